/* Runs a program with the profiler preloaded. Each process records into a journal in one scratch
 * folder, and the journals that are there at the end become the output. */
#include "cli/console.h"
#include "cli/input.h"
#include "cli/output.h"
#include "cli/supervise.h"
#include "core/base/error.h"
#include "core/base/machine.h"
#include "core/base/value.h"
#include "core/io/file.h"
#include "core/io/os.h"
#include "core/record/journal/notes.h"
#include "profiler/launch.h"
#include "profiler/matcher.h"
#include "text/decimal.h"

#include <calltree/record.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifndef CLI_LIBRARY_FOLDER
#define CLI_LIBRARY_FOLDER "."
#endif

enum {
    EXIT_CANNOT_RUN = 126, /* as in the shell */
    EXIT_NOT_FOUND = 127,
    LEAST_PAGES_KEPT = 16, /* by ct_builder_flight_recorder() */
    NAME_SIZE = 2 * CT_PATH_MAX
};

typedef struct recording {
    const char *output;
    const char *journals;
    cli_number keep_last;
    const char *min_duration;
    cli_number depth;
    cli_list excluded;
    cli_list hidden;
    char **program;

    char ranked_output[NAME_SIZE];
    char folder[CT_PATH_MAX + 64];
    ct_buffer endings; /* of cli_ending */
    size_t file_count;
    ct_error loss; /* the first that a journal notes */
} recording;

/* ---- The program's environment --------------------------------------------------------------- */

static bool find_profiler(char path[NAME_SIZE])
{
    static const char *const folders[] = {".", CLI_LIBRARY_FOLDER};
    char self[CT_PATH_MAX] = "";
    ssize_t size = readlink("/proc/self/exe", self, sizeof self - 1);
    for (size_t i = 0; size > 0 && i < CT_COUNT_OF(folders); i++) {
        snprintf(path, NAME_SIZE, "%.*s%s/libcalltree_profiler.so",
                 (int)ct_path_directory_size(self), self, folders[i]);
        if (access(path, R_OK) == 0) {
            return true;
        }
    }
    return false;
}

/* Sets a variable to those of the texts that are not NULL, if there are any. */
static bool set_joined(const char *name, const char *const *texts, size_t count, char separator)
{
    char *joined = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&joined, &size);
    for (size_t i = 0; stream && i < count; i++) {
        if (texts[i]) {
            fprintf(stream, "%s%c", texts[i], separator);
        }
    }
    bool is_set = stream && fclose(stream) == 0;
    if (is_set && size > 0) {
        joined[size - 1] = '\0';
        is_set = setenv(name, joined, 1) == 0;
    }
    free(joined);
    return is_set;
}

static bool set_number(const char *name, cli_number number)
{
    char text[32];
    snprintf(text, sizeof text, "%" PRIu64, number.value);
    return !number.is_given || setenv(name, text, 1) == 0;
}

/* AddressSanitizer would refuse to run behind any preloaded library. */
static bool set_environment(const recording *work, char profiler[NAME_SIZE])
{
    /* The loader splits its list at these, so it gets another name for the same file. */
    if (strpbrk(profiler, " :")) {
        int descriptor = ct_file_open(profiler, O_RDONLY, 0);
        snprintf(profiler, NAME_SIZE, "/proc/%ld/fd/%d", (long)getpid(), descriptor);
    }
    const char *libraries[] = {getenv("LD_PRELOAD"), profiler};
    const char *sanitizer[] = {"verify_asan_link_order=0", getenv("ASAN_OPTIONS")};
    return set_joined("LD_PRELOAD", libraries, CT_COUNT_OF(libraries), ':') &&
           set_joined("ASAN_OPTIONS", sanitizer, CT_COUNT_OF(sanitizer), ':') &&
           setenv("CALLTREE_FOLDER", work->folder, 1) == 0 &&
           set_number("CALLTREE_KEEP_LAST", work->keep_last) &&
           set_joined("CALLTREE_MIN_DURATION", &work->min_duration, 1, '\0') &&
           set_number("CALLTREE_DEPTH", work->depth) &&
           set_joined("CALLTREE_EXCLUDE", work->excluded.values, work->excluded.count, '|') &&
           set_joined("CALLTREE_HIDE", work->hidden.values, work->hidden.count, '|');
}

/* ---- The folder ------------------------------------------------------------------------------ */

static bool is_device(const char *output)
{
    return cli_is_standard_output(output) || strncmp(output, "/dev/", 5) == 0;
}

static ct_status remove_file(void *context, const char *folder, const char *name, ct_error *error)
{
    (void)context;
    (void)error;
    char path[NAME_SIZE];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    unlink(path);
    return CT_OK;
}

static void remove_folder(const recording *work)
{
    ct_os_list(work->folder, remove_file, NULL, NULL);
    rmdir(work->folder);
}

static ct_status add_run_journal(const recording *work, ct_error *error)
{
    char path[NAME_SIZE];
    snprintf(path, sizeof path, "%s/" CT_RUN_JOURNAL, work->folder);
    ct_builder *builder = NULL;
    ct_status status = ct_builder_new(NULL, &builder, error);
    if (status == CT_OK) {
        status = ct_builder_journal(builder, path, 0, error);
    }
    ct_builder_free(builder);
    return status;
}

/* By default it lies beside the output, where there is room. Only its owner may enter it. */
static cli_exit make_folder(recording *work)
{
    char beside[CT_PATH_MAX];
    ct_path_directory(is_device(work->output) ? "" : work->output, beside);
    if (!is_device(work->output) && access(beside, W_OK) != 0) {
        return cli_fail_because("%s: cannot write there: %s", work->output, strerror(errno));
    }
    const char *parent = work->journals ? work->journals : beside;
    char absolute[CT_PATH_MAX] = "";
    bool is_found = realpath(parent, absolute) != NULL;
    snprintf(work->folder, sizeof work->folder, "%s/calltree-record-XXXXXX", absolute);
    if (!is_found || !mkdtemp(work->folder)) {
        return cli_fail_because("%s: cannot write there: %s", parent, strerror(errno));
    }
    ct_error error;
    if (add_run_journal(work, &error) != CT_OK) {
        remove_folder(work);
        return cli_fail(&error);
    }
    return CLI_SUCCESS;
}

static cli_exit prepare(recording *work)
{
    char profiler[NAME_SIZE];
    if (!find_profiler(profiler)) {
        return cli_fail_because("cannot find libcalltree_profiler.so beside this command or in "
                                "its " CLI_LIBRARY_FOLDER);
    }
    if (make_folder(work) != CLI_SUCCESS) {
        return CLI_FAILURE;
    }
    if (!set_environment(work, profiler)) {
        remove_folder(work);
        return cli_fail_because("out of memory");
    }
    return CLI_SUCCESS;
}

/* ---- Gathering ------------------------------------------------------------------------------- */

/* A process that was killed could not say when it ended. */
static void note_ending(const recording *work, const char *name, ct_notes *notes)
{
    const cli_ending *endings = ct_buffer_items(&work->endings);
    size_t count = work->endings.size / sizeof *endings;
    for (size_t i = count; i-- > 0 && ct_note_get(notes, CT_NOTE_END) == 0;) {
        if (ct_string_starts_with(ct_str(name), ct_str(ct_process_tag(endings[i].pid).text))) {
            ct_note_set(notes, CT_NOTE_END, endings[i].time);
        }
    }
}

/* A program that links the profiler of 1.1.0 saves a file of its own, and if it is killed meanwhile
 * leaves a temporary file, or a journal that it has saved. */
static bool is_recording(const char *path)
{
    char saved[NAME_SIZE];
    snprintf(saved, sizeof saved, "%.*sz", (int)strlen(path) - 1, path);
    return ct_string_ends_with(ct_str(path), ct_str(".ctz")) ||
           (ct_string_ends_with(ct_str(path), ct_str(".ctj")) && access(saved, F_OK) != 0);
}

static ct_status examine_file(void *context, const char *folder, const char *name, ct_error *error)
{
    recording *work = context;
    char path[NAME_SIZE];
    snprintf(path, sizeof path, "%s/%s", folder, name);
    ct_notes *notes = ct_notes_map(path);
    ct_error loss;
    bool has_loss = notes && (ct_notes_explain(notes, CT_NOTE_STOPPED, &loss) ||
                              ct_notes_explain(notes, CT_NOTE_MISSING, &loss));
    if (has_loss && work->loss.status == CT_OK) {
        work->loss = loss;
    }
    if (notes) {
        note_ending(work, name, notes);
    }
    ct_notes_unmap(notes);
    bool is_run_journal = strcmp(name, CT_RUN_JOURNAL) == 0;
    if (is_run_journal ? !has_loss : !is_recording(path)) {
        return remove_file(context, folder, name, error);
    }
    work->file_count += !is_run_journal;
    return CT_OK;
}

/* The output must be on the disk before the journals go. */
static ct_status export_folder(const recording *work, bool salvages, cli_job *job)
{
    cli_input input = {.import.load.salvage = salvages};
    const char *folder = work->folder;
    ct_status status = cli_begin_job(job, &input, &folder, 1);
    cli_progress progress;
    ct_export_options options = {
        .save = {.threads = cli_thread_count(&input), .sync = true},
        .progress = cli_progress_begin(&progress, "writing"),
        .warnings = cli_progress_warnings(&progress),
    };
    if (status == CT_OK) {
        status = ct_job_export(job->inputs, &job->options, cli_output_path(work->output), &options,
                               &job->error);
    }
    cli_progress_clear(&progress);
    cli_free_job(job);
    return status;
}

/* Salvage holds each journal whole, so it is only for one that turns out to be damaged. */
static cli_exit convert(const recording *work)
{
    cli_job job;
    ct_status status = export_folder(work, false, &job);
    if (status == CT_ERR_CORRUPT || status == CT_ERR_TRUNCATED) {
        status = export_folder(work, true, &job);
    }
    return status == CT_OK ? CLI_SUCCESS : cli_fail(&job.error);
}

static cli_exit gather(recording *work)
{
    /* From here on, a process that still runs can neither add a file nor remove one. */
    char open_folder[sizeof work->folder];
    memcpy(open_folder, work->folder, sizeof open_folder);
    memcpy(strchr(work->folder, '\0'), "-done", sizeof "-done");
    if (rename(open_folder, work->folder) != 0) {
        return cli_fail_because("%s: %s", open_folder, strerror(errno));
    }
    ct_error error;
    if (ct_os_list(work->folder, examine_file, work, &error) != CT_OK) {
        return cli_fail(&error);
    }
    if (work->file_count > 0 && convert(work) != CLI_SUCCESS) {
        return cli_fail_because("the recordings stay in %s", work->folder);
    }
    remove_folder(work);
    if (work->loss.status != CT_OK) {
        const char *result = work->file_count > 0 ? "is not the whole run" : "was not written";
        return cli_fail_because("%s %s: %s", work->output, result, work->loss.message);
    }
    if (work->file_count == 0) {
        return cli_fail_because("nothing was recorded: build %s with -finstrument-functions and "
                                "without -static, or give it a CT_ZONE",
                                work->program[0]);
    }
    return CLI_SUCCESS;
}

/* ---- The command ----------------------------------------------------------------------------- */

static const char *read_time(const char *value, void *target)
{
    return ct_is_quantity(value) ? cli_read_text(value, target) : "a time such as 10us";
}

/* An empty variable would count as unset, so the empty pattern is spelt otherwise. */
static const char *read_pattern(const char *value, void *target)
{
    return ct_is_matchable(value) ? cli_read_list(value[0] != '\0' ? value : "^", target)
                                  : CT_MATCHABLE;
}

static void add_options(cli_parser *parser, recording *work)
{
    cli_add_output(parser, &work->output, "the file to write (default: calltree.ctz)");
    cli_add_option(parser, "journals", "DIR", cli_read_text, &work->journals,
                   "keep the journals here (default: beside OUT)");
    cli_add_option(parser, "keep-last", "SIZE", cli_read_size, &work->keep_last,
                   "keep only the last SIZE bytes of each process");
    cli_add_option(parser, "min-duration", "TIME", read_time, &work->min_duration,
                   "keep calls that last this long, such as 10us");
    cli_add_option(parser, "depth", "N", cli_read_count, &work->depth,
                   "keep N levels; 1 is the roots alone");
    cli_add_option(parser, "exclude", "REGEX", read_pattern, &work->excluded,
                   "drop calls by name, with their callees");
    cli_add_option(parser, "hide", "REGEX", read_pattern, &work->hidden,
                   "drop calls by name, but keep their callees");
}

/* The program need not be the first word: it may follow env or mpiexec. */
static bool is_program(const char *path)
{
    struct stat status;
    bool may_run = stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
    char head[8] = "";
    if (may_run) {
        ct_os_read_text(path, head, sizeof head);
    }
    return strncmp(head, "\177ELF", 4) == 0 || strncmp(head, "#!", 2) == 0;
}

static cli_exit check_options(const cli_parser *parser, const recording *work)
{
    if (cli_has_unknown_extension(work->output)) {
        return cli_misuse(parser->command, "no format has the extension of '%s'", work->output);
    }
    if (is_program(work->output)) {
        return cli_misuse(parser->command, "the output would replace the program '%s'",
                          work->output);
    }
    long least_kept = LEAST_PAGES_KEPT * sysconf(_SC_PAGESIZE);
    if (work->keep_last.is_given && work->keep_last.value < (uint64_t)least_kept) {
        return cli_misuse(parser->command, "--keep-last needs at least %ldK", least_kept / 1024);
    }
    return CLI_SUCCESS;
}

static cli_exit record(recording *work)
{
    int wait_status = 0;
    int failure = cli_supervise(work->program, &wait_status, &work->endings);
    if (failure != 0) {
        remove_folder(work);
        cli_fail_because("%s: cannot run: %s", work->program[0], strerror(failure));
        return (cli_exit)(failure == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
    }
    cli_exit gathered = gather(work);
    return wait_status != 0 ? (cli_exit)cli_exit_like(wait_status) : gathered;
}

static cli_exit run_record(cli_parser *parser)
{
    ct_heap heap;
    ct_heap_init(&heap, NULL, SIZE_MAX);
    recording work = {
        .output = "calltree.ctz", .program = parser->arguments, .endings.heap = &heap};
    add_options(parser, &work);
    if (!cli_parse(parser)) {
        return parser->exit;
    }
    work.program[parser->file_count] = NULL;
    cli_exit result = check_options(parser, &work);
    if (!is_device(work.output)) {
        ct_tag_path(work.ranked_output, NAME_SIZE, work.output, ct_rank_tag().text);
        work.output = work.ranked_output;
    }
    if (result == CLI_SUCCESS) {
        result = prepare(&work);
    }
    if (result == CLI_SUCCESS) {
        result = record(&work);
    }
    ct_buffer_free(&work.endings);
    return result;
}

const cli_command cli_record = {
    .name = "record",
    .synopsis = "[-o OUT] [--min-duration TIME] -- PROGRAM ARGS...",
    .summary = "Run a program and record its functions and zones",
    .examples = "  calltree record -o run.ctz -- ./program input.txt\n",
    .operand = "a program to run",
    .runs_operands = true,
    .run = run_record,
};
