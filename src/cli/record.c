/* `calltree record`: runs a program with the profiler preloaded, and saves all of its processes as
 * one file.
 *
 *   1. It makes a scratch folder, and names it and the filters in the program's environment.
 *   2. It runs the program. Each process writes its calls to a journal of its own in the folder.
 *   3. When all have ended, it converts the journals to the output, and removes the folder.
 *
 * A *journal* is a file that a process appends its calls to as they happen, so that they survive a
 * crash. Its *notes* are a few numbers in its header, which say when the process ended and whether
 * its recording lost anything. */
#include "cli/cli.h"

#include "core/base/machine.h"
#include "core/base/value.h"
#include "core/io/file.h"
#include "core/record/journal/notes.h"
#include "profiler/launch.h"
#include "profiler/matcher.h"
#include "text/decimal.h"

#include <calltree/record.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Where installing puts libraries, from the folder of the command. */
#ifndef CLI_LIBRARY_FOLDER
#define CLI_LIBRARY_FOLDER "."
#endif

enum {
    EXIT_CANNOT_RUN = 126, /* as in the shell */
    EXIT_NOT_FOUND = 127,
    LEAST_PAGES_KEPT = 16 /* by ct_builder_flight_recorder() */
};

/* The options. */
static const char *output = "calltree.ctz";
static const char *journals;
static size_t keep_last;
static const char *min_duration;
static size_t depth;
static const char *excluded;
static const char *hidden;

/* The run. */
static char *folder;
static cli_outcome outcome;
static size_t recording_count;
static ct_error first_loss; /* that a journal notes */

/* ---- The program's environment --------------------------------------------------------------- */

static const char *find_profiler(void)
{
    static const char *const folders[] = {".", CLI_LIBRARY_FOLDER};
    char self[CT_PATH_MAX] = "";
    ssize_t size = readlink("/proc/self/exe", self, sizeof self - 1);
    for (size_t i = 0; size > 0 && i < CT_COUNT_OF(folders); i++) {
        const char *path = cli_text("%.*s%s/libcalltree_profiler.so",
                                    (int)ct_path_directory_size(self), self, folders[i]);
        if (access(path, R_OK) == 0) {
            return path;
        }
    }
    return NULL;
}

/* Either text may be NULL. */
static const char *joined(const char *first, char separator, const char *second)
{
    if (first && second) {
        return cli_text("%s%c%s", first, separator, second);
    }
    return first ? first : second;
}

static bool set_environment(const char *profiler)
{
    /* The loader splits its list at spaces and colons, so it gets another name for such a file. */
    if (strpbrk(profiler, " :")) {
        profiler = cli_text("/proc/%ld/fd/%d", (long)getpid(), ct_file_open(profiler, O_RDONLY, 0));
    }
    const char *const variables[][2] = {
        {"LD_PRELOAD", joined(getenv("LD_PRELOAD"), ':', profiler)},
        /* AddressSanitizer would refuse to run behind any preloaded library. */
        {"ASAN_OPTIONS", joined("verify_asan_link_order=0", ':', getenv("ASAN_OPTIONS"))},
        {"CALLTREE_FOLDER", folder},
        {"CALLTREE_KEEP_LAST", keep_last > 0 ? cli_text("%zu", keep_last) : NULL},
        {"CALLTREE_MIN_DURATION", min_duration},
        {"CALLTREE_DEPTH", depth > 0 ? cli_text("%zu", depth) : NULL},
        {"CALLTREE_EXCLUDE", excluded},
        {"CALLTREE_HIDE", hidden},
    };
    for (size_t i = 0; i < CT_COUNT_OF(variables); i++) {
        if (variables[i][1] && setenv(variables[i][0], variables[i][1], 1) != 0) {
            return false;
        }
    }
    return true;
}

/* ---- The folder ------------------------------------------------------------------------------ */

static bool is_output_a_device(void)
{
    return cli_is_standard_output(output) || strncmp(output, "/dev/", 5) == 0;
}

static ct_status remove_file(void *context, const char *parent, const char *name, ct_error *error)
{
    (void)context;
    (void)error;
    unlink(cli_text("%s/%s", parent, name));
    return CT_OK;
}

static void remove_folder(void)
{
    ct_os_list(folder, remove_file, NULL, NULL);
    rmdir(folder);
}

/* By default the folder lies beside the output, where there is room. Only its owner may enter. */
static cli_exit make_folder(void)
{
    char beside[CT_PATH_MAX];
    ct_path_directory(is_output_a_device() ? "" : output, beside);
    if (!is_output_a_device() && access(beside, W_OK) != 0) {
        return cli_fail_because("%s: cannot write there: %s", output, strerror(errno));
    }
    const char *parent = journals ? journals : beside;
    char absolute[CT_PATH_MAX];
    folder = realpath(parent, absolute) ? mkdtemp(cli_text("%s/calltree-record-XXXXXX", absolute))
                                        : NULL;
    return folder ? CLI_SUCCESS
                  : cli_fail_because("%s: cannot write there: %s", parent, strerror(errno));
}

/* A process that cannot make a journal of its own says so in the notes of this empty one. */
static cli_exit add_run_journal(void)
{
    const char *path = cli_text("%s/" CT_RUN_JOURNAL, folder);
    ct_builder *builder = NULL;
    ct_error error;
    bool is_made = ct_builder_new(NULL, &builder, &error) == CT_OK &&
                   ct_builder_journal(builder, path, 0, &error) == CT_OK;
    ct_builder_free(builder);
    return is_made ? CLI_SUCCESS : cli_fail(&error);
}

/* ---- Gathering the journals ------------------------------------------------------------------ */

/* A process that was killed could not note when it ended, but this command may have seen it die.
 * If so, this writes that time into the notes. A journal's name begins with its process's host and
 * pid. */
static void note_ending(const char *journal_name, ct_notes *notes)
{
    for (size_t i = outcome.endings.count; i-- > 0 && ct_note_get(notes, CT_NOTE_END) == 0;) {
        cli_ending ending = outcome.endings.items[i];
        if (ct_string_starts_with(ct_str(journal_name), ct_str(ct_process_tag(ending.pid).text))) {
            ct_note_set(notes, CT_NOTE_END, ending.time);
        }
    }
}

/* Whether a file of the folder belongs in the output. That is any journal (.ctj), with one
 * exception. A program that links the profiler of 1.1.0 saves its journal x.ctj as x.ctz itself.
 * If it is killed meanwhile, both files may be left, and then only x.ctz counts. */
static bool is_recording(const char *path)
{
    const char *saved = cli_text("%.*sz", (int)strlen(path) - 1, path);
    return ct_string_ends_with(ct_str(path), ct_str(".ctz")) ||
           (ct_string_ends_with(ct_str(path), ct_str(".ctj")) && access(saved, F_OK) != 0);
}

/* Reads and completes a file's notes, and removes the file if the output has no use for it. */
static ct_status examine_file(void *context, const char *parent, const char *name, ct_error *error)
{
    const char *path = cli_text("%s/%s", parent, name);
    ct_notes *notes = ct_notes_map(path);
    ct_error loss;
    bool has_loss = notes && (ct_notes_explain(notes, CT_NOTE_STOPPED, &loss) ||
                              ct_notes_explain(notes, CT_NOTE_MISSING, &loss));
    if (has_loss && first_loss.status == CT_OK) {
        first_loss = loss;
    }
    if (notes) {
        note_ending(name, notes);
    }
    ct_notes_unmap(notes);

    /* The journal of add_run_journal() has no calls. It stays only if it notes a loss, so that
     * the output says so too. */
    bool is_run_journal = strcmp(name, CT_RUN_JOURNAL) == 0;
    if (is_run_journal ? !has_loss : !is_recording(path)) {
        return remove_file(context, parent, name, error);
    }
    recording_count += !is_run_journal;
    return CT_OK;
}

/* The output must be on the disk before the journals go. */
static ct_status write_output(cli_job *job)
{
    return cli_export(job, output, (ct_export_options){.save.sync = true});
}

/* Converts the journals to the output. If one is damaged, it tries again with `salvage`, which
 * makes the library keep what it can of such a file. That is not the first try, since it holds
 * each journal in memory whole. */
static cli_exit convert_folder(void)
{
    ct_text_list files = {(const char *const *)&folder, 1};
    cli_job job = {.files = files};
    ct_status status = cli_try_job(&job, write_output);
    if (status == CT_ERR_CORRUPT || status == CT_ERR_TRUNCATED) {
        cli_job_options.import.load.salvage = true;
        return cli_run_job(files, NULL, write_output);
    }
    return status == CT_OK ? CLI_SUCCESS : cli_fail(&job.error);
}

static cli_exit gather(const char *program)
{
    /* Once the folder has another name, a process that still runs can add or remove no file. */
    const char *open_folder = folder;
    folder = cli_text("%s-done", open_folder);
    if (rename(open_folder, folder) != 0) {
        return cli_fail_because("%s: %s", open_folder, strerror(errno));
    }
    ct_error error;
    if (ct_os_list(folder, examine_file, NULL, &error) != CT_OK) {
        return cli_fail(&error);
    }
    if (recording_count > 0 && convert_folder() != CLI_SUCCESS) {
        return cli_fail_because("the recordings stay in %s", folder);
    }
    remove_folder();
    if (first_loss.status != CT_OK) {
        const char *result = recording_count > 0 ? "is not the whole run" : "was not written";
        return cli_fail_because("%s %s: %s", output, result, first_loss.message);
    }
    if (recording_count == 0) {
        return cli_fail_because("nothing was recorded: build %s with -finstrument-functions and "
                                "without -static, or give it a CT_ZONE",
                                program);
    }
    return CLI_SUCCESS;
}

/* ---- The command ----------------------------------------------------------------------------- */

static const char *read_time(const cli_option *option, const char *value)
{
    return ct_is_quantity(value) ? cli_read_text(option, value) : "a time such as 10us";
}

/* Repeated patterns are joined into one. An empty variable would count as unset, so the empty
 * pattern is spelt "^". */
static const char *read_pattern(const cli_option *option, const char *value)
{
    const char **pattern = option->target;
    *pattern = joined(*pattern, '|', value[0] != '\0' ? value : "^");
    return ct_is_matchable(value) ? NULL : CT_MATCHABLE;
}

static const cli_option options[] = {
    {"output", "OUT", cli_read_output, &output, "the file to write (default: calltree.ctz)"},
    {"journals", "DIR", cli_read_text, &journals, "keep the journals here (default: beside OUT)"},
    {"keep-last", "SIZE", cli_read_size, &keep_last,
     "keep only the last SIZE bytes of each process"},
    {"min-duration", "TIME", read_time, &min_duration,
     "keep calls that last this long, such as 10us"},
    {"depth", "N", cli_read_count, &depth, "keep N levels; 1 is the roots alone"},
    {"exclude", "REGEX", read_pattern, &excluded, "drop calls by name, with their callees"},
    {"hide", "REGEX", read_pattern, &hidden, "drop calls by name, but keep their callees"},
};

static void declare_options(void)
{
    cli_declare(options, CT_COUNT_OF(options));
}

/* `-o ./program` is an easy slip. The output is not just compared with the first word of the
 * command line, since the program may follow env or mpiexec. */
static bool is_program(const char *path)
{
    struct stat status;
    char head[8] = "";
    if (stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0) {
        ct_os_read_text(path, head, sizeof head);
    }
    return strncmp(head, "\177ELF", 4) == 0 || strncmp(head, "#!", 2) == 0;
}

/* Each rank of a job gets an output of its own: run.ctz becomes run.rank-3.ctz. */
static void add_rank_to_output(void)
{
    size_t capacity = strlen(output) + sizeof(ct_tag);
    char *ranked = cli_allocate(capacity);
    ct_tag_path(ranked, capacity, output, ct_rank_tag().text);
    output = ranked;
}

static cli_exit record(ct_text_list program, const char *profiler)
{
    cli_exit result = add_run_journal();
    if (result == CLI_SUCCESS && !set_environment(profiler)) {
        result = cli_fail_because("out of memory");
    }
    int failure = result == CLI_SUCCESS ? cli_supervise(program, &outcome) : 0;
    if (failure != 0) {
        cli_fail_because("%s: cannot run: %s", program.items[0], strerror(failure));
        result = (cli_exit)(failure == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
    }
    if (result != CLI_SUCCESS) {
        remove_folder();
        return result;
    }
    result = gather(program.items[0]);
    return outcome.wait_status != 0 ? (cli_exit)cli_exit_like(outcome.wait_status) : result;
}

static cli_exit run_record(ct_text_list program)
{
    if (cli_has_unknown_extension(output)) {
        return cli_misuse("no format has the extension of '%s'", output);
    }
    if (is_program(output)) {
        return cli_misuse("the output would replace the program '%s'", output);
    }
    size_t least_kept = LEAST_PAGES_KEPT * (size_t)sysconf(_SC_PAGESIZE);
    if (keep_last > 0 && keep_last < least_kept) {
        return cli_misuse("--keep-last needs at least %zuK", least_kept / 1024);
    }
    if (!is_output_a_device()) {
        add_rank_to_output();
    }
    const char *profiler = find_profiler();
    if (!profiler) {
        return cli_fail_because("cannot find libcalltree_profiler.so beside this command or in "
                                "its " CLI_LIBRARY_FOLDER);
    }
    return make_folder() == CLI_SUCCESS ? record(program, profiler) : CLI_FAILURE;
}

const cli_command cli_record = {
    .name = "record",
    .synopsis = "[-o OUT] [--min-duration TIME] -- PROGRAM ARGS...",
    .summary = "Run a program and record its functions and zones",
    .examples = "  calltree record -o run.ctz -- ./program input.txt\n",
    .runs_program = true,
    .declare_options = declare_options,
    .run = run_record,
};
