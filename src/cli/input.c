/* What every subcommand that reads files has in common: the options for reading and for selecting
 * calls, which fill in `cli_job_options`, and running the library on the files as one job.
 *
 * A *job* is one call of the library on all of the input files. A read_ function stores an
 * option's value and returns NULL, or else returns the words that complete "--option needs ...".
 * Under calltree-mpi, `cli_mpi.crew` stands for the ranks that share the job. */
#include "cli/cli.h"

#include "core/base/machine.h"
#include "text/decimal.h"

#include <limits.h>

cli_mpi_rank cli_mpi;
ct_job_options cli_job_options;

/* ---- Formats --------------------------------------------------------------------------------- */

/* Reads --from or --to. Their help text is "one of chrome, csv, ...", so it also serves as the
 * message for a bad value. */
static const char *read_format(const cli_option *option, const char *value)
{
    const ct_format *format = ct_format_named(value);
    bool is_for_export = strcmp(option->name, "to") == 0;
    bool is_good = format && (is_for_export ? format->can_export : format->can_import);
    return is_good ? cli_read_text(option, value) : option->help;
}

/* A setting is an option that belongs to one format. The library is the judge of its value. */
static const char *read_setting(const cli_option *option, const char *value)
{
    cli_format *chosen = option->target;
    ct_setting setting = {option->name, value};
    chosen->settings =
        cli_appended(chosen->settings, chosen->setting_count++, &setting, sizeof setting);
    return chosen->setting_count > CLI_MOST_REPEATS ? "to be given less often" : NULL;
}

const char *cli_format_names(bool is_for_export)
{
    const char *names = NULL;
    const ct_format *format = NULL;
    for (size_t i = 0; (format = ct_format_at(i)); i++) {
        if (is_for_export ? format->can_export : format->can_import) {
            names = names ? cli_text("%s, %s", names, format->name) : format->name;
        }
    }
    return cli_text("one of %s", names);
}

void cli_declare_format_options(cli_format *chosen, bool is_for_export)
{
    cli_declare(&(cli_option){is_for_export ? "to" : "from", "FORMAT", read_format, &chosen->name,
                              cli_format_names(is_for_export)},
                1);
    if (is_for_export) {
        cli_declare(&(cli_option){.help = "Writing particular formats"}, 1);
    }
    const ct_format *format = NULL;
    for (size_t i = 0; (format = ct_format_at(i)); i++) {
        for (size_t j = 0; j < format->setting_count; j++) {
            const ct_setting_info *info = &format->settings[j];
            cli_option row = {info->name, info->value_name, read_setting, chosen, info->help};
            if (info->is_for_export == is_for_export) {
                cli_declare(&row, 1);
            }
        }
    }
}

/* ---- Selecting ------------------------------------------------------------------------------- */

/* A bad pattern is a misuse, to be reported before any file is read. The library is the judge, so
 * it is asked to make the selection from an empty tree. */
static bool is_valid(ct_selection trial)
{
    ct_tree *nothing = NULL;
    ct_tree *selected = NULL;
    ct_builder *builder = NULL;
    bool is_accepted = ct_builder_new(NULL, &builder, NULL) == CT_OK &&
                       ct_builder_finish(builder, 0, &nothing, NULL) == CT_OK &&
                       ct_select(nothing, &trial, &selected, NULL) == CT_OK;
    ct_tree_free(selected);
    ct_tree_free(nothing);
    ct_builder_free(builder);
    return is_accepted;
}

#define REGEX "an extended regular expression (with [0-9] for \\d)"

const char *cli_read_pattern(const cli_option *option, const char *value)
{
    return is_valid((ct_selection){.names = {&value, 1}}) ? cli_read_list(option, value) : REGEX;
}

static const char *read_rename(const cli_option *option, const char *value)
{
    return is_valid((ct_selection){.renames = {&value, 1}}) ? cli_read_list(option, value)
                                                            : REGEX ", = and the new text";
}

static const char *read_condition(const cli_option *option, const char *value)
{
    return is_valid((ct_selection){.conditions = {&value, 1}})
               ? cli_read_list(option, value)
               : "KEY, one of = != > >= < <=, and a number; or after = or !=, " REGEX;
}

static const char *read_quantity(const cli_option *option, const char *value)
{
    return ct_is_quantity(value) ? cli_read_text(option, value)
                                 : "a number, with ps, ns, us, ms or s for a time";
}

static ct_selection selection;

static const cli_option selection_options[] = {
    {.help = "Selecting calls (those that enclose a selected call stay)"},
    {"rank", "N", cli_read_ids, &selection.ranks, "keep this rank"},
    {"pid", "P", cli_read_ids, &selection.pids, "keep this process"},
    {"tid", "T", cli_read_ids, &selection.tids, "keep this thread"},
    {"name", "REGEX", cli_read_pattern, &selection.names, "keep calls whose name matches"},
    {"category", "REGEX", cli_read_pattern, &selection.categories,
     "keep calls whose category matches"},
    {"where", "TEST", read_condition, &selection.conditions,
     "keep calls by an arg, as in KEY=REGEX or KEY>N"},
    {"callees", NULL, cli_read_flag, &selection.keeps_callees,
     "keep what those calls call as well"},
    {"exclude", "REGEX", cli_read_pattern, &selection.excluded_names,
     "drop calls by name, with their callees"},
    {"exclude-category", "REGEX", cli_read_pattern, &selection.excluded_categories,
     "drop calls by category, with their callees"},
    {"hide", "REGEX", cli_read_pattern, &selection.hidden_names,
     "drop calls by name, but keep their callees"},
    {"since", "TIME", read_quantity, &selection.since,
     "keep calls that run after this, from the first start"},
    {"until", "TIME", read_quantity, &selection.until,
     "keep calls that run before this, from the first start"},
    {"clip", NULL, cli_read_flag, &selection.clips, "cut calls off at --since and --until"},
    {"min-duration", "TIME", read_quantity, &selection.least_duration,
     "keep calls that last this long, such as 1.5ms"},
    {"depth", "N", cli_read_count, &selection.depth, "keep N levels; 1 is the roots alone"},
    {"rename", "REGEX=TEXT", read_rename, &selection.renames,
     "replace each match in a name; \\1 is a group"},
};

/* ---- Reading --------------------------------------------------------------------------------- */

static cli_format input_format;
static size_t thread_count = SIZE_MAX; /* which stands for the default */

static const cli_option reading_options[] = {
    {"strict", NULL, cli_read_flag, &cli_job_options.import.strict,
     "fail on a damaged line or a cut tail"},
    {"salvage", NULL, cli_read_flag, &cli_job_options.import.load.salvage,
     "keep every whole node of a calltree file that is cut short"},
    {"map", NULL, cli_read_flag, &cli_job_options.import.load.map,
     "map a plain file instead of reading it"},
    {"max-memory", "SIZE", cli_read_size, &cli_job_options.import.load.max_memory,
     "use no more than this (default: half of memory)"},
    {"max-line", "SIZE", cli_read_size, &cli_job_options.import.max_line,
     "refuse a longer line or string (default: 64M)"},
    {"max-nesting", "N", cli_read_number, &cli_job_options.import.max_nesting,
     "refuse JSON that nests deeper (default: 512)"},
    {"weight", "NAME", cli_read_text, &cli_job_options.import.weight,
     "weigh by this value column or arg"},
};

void cli_declare_input_options(void)
{
    const char *threads_help = cli_mpi.crew ? "use at most N threads on each rank (default: 1)"
                                            : "use at most N threads (default: one a core)";
    cli_declare(&(cli_option){.help = "Reading"}, 1);
    cli_declare_format_options(&input_format, false);
    cli_declare(reading_options, CT_COUNT_OF(reading_options));
    cli_declare(&(cli_option){"threads", "N", cli_read_number, &thread_count, threads_help}, 1);
    cli_declare(selection_options, CT_COUNT_OF(selection_options));
}

/* ---- Jobs ------------------------------------------------------------------------------------ */

static void complete_job_options(void)
{
    ct_import_options *import = &cli_job_options.import;
    if (thread_count == SIZE_MAX) {
        thread_count = cli_mpi.crew ? 1 : ct_os_processor_count();
    }
    import->format = input_format.name;
    import->settings = input_format.settings;
    import->setting_count = input_format.setting_count;
    import->load.threads = (unsigned)ct_size_min(thread_count, UINT_MAX);
    import->load.warnings = cli_warnings;
    import->progress = cli_begin_progress("reading");
    cli_job_options.selection = selection;
    cli_job_options.crew = cli_mpi.crew;
}

static ct_status list_inputs(const char *const *files, size_t count, ct_inputs **inputs,
                             ct_error *error)
{
    const char **paths = cli_allocate(count * sizeof *paths);
    for (size_t i = 0; i < count; i++) {
        paths[i] = strcmp(files[i], "-") == 0 ? "/dev/stdin" : files[i];
    }
    return ct_job_list(paths, count, &cli_job_options, inputs, error);
}

ct_status cli_try_job(cli_job *job, cli_work *work)
{
    if (cli_mpi.crew) {
        cli_mpi.join_job();
    }
    complete_job_options();
    ct_status status = list_inputs(job->files.items, job->files.count, &job->inputs, &job->error);
    if (status == CT_OK && job->other_file) {
        status = list_inputs(&job->other_file, 1, &job->other_inputs, &job->error);
    }
    if (status == CT_OK) {
        status = work(job);
    }
    cli_clear_progress();
    ct_writer_flush(&cli_out);
    ct_inputs_free(job->inputs);
    ct_inputs_free(job->other_inputs);
    return status;
}

cli_exit cli_run_job(ct_text_list files, const char *other_file, cli_work *work)
{
    cli_job job = {.files = files, .other_file = other_file};
    ct_status status = cli_try_job(&job, work);

    /* Only rank 0 has a result to print, and this stops the other ranks' subcommands from
     * trying. All ranks exit with rank 0's status (mpi/main.c). */
    if (cli_mpi.is_follower) {
        return CLI_FAILURE;
    }
    return status == CT_OK ? CLI_SUCCESS : cli_fail(&job.error);
}
