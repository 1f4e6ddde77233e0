/* What the profiler has been asked to record: the names of the output and the journal, and the
 * filter that leaves calls out. A request comes from the options of ct_profiler_start(), or from
 * the CALLTREE_ variables of the environment. The options win, unless the profiler started by
 * itself and has read the environment already.
 *
 * A *journal* is the file to which a running program writes its calls as they happen, so that they
 * survive a crash. `keep_last` limits it to that many bytes. A *mark* is a node that is no call,
 * such as an instant or the value of a counter. */
#include "profiler/profiler.h"

#include "core/base/error.h"
#include "core/format/lacks.h"
#include "profiler/matcher.h"
#include "text/decimal.h"
#include "text/number.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static const ct_measure nanoseconds = {.unit = {"ns", 2}};

/* ---- Paths ----------------------------------------------------------------------------------- */

void ct_make_absolute(ct_file_name *name, const char *path)
{
    bool is_relative = path[0] != '\0' && path[0] != '/' && getcwd(name->text, PATH_MAX);
    size_t size = is_relative ? strlen(name->text) : 0;
    snprintf(name->text + size, PATH_MAX + 1, "%s%s", is_relative ? "/" : "", path);
}

/* Appends two strings, as far as they fit. */
static void append(char *text, size_t capacity, const char *first, const char *second)
{
    strncat(text, first, capacity - strlen(text) - 1);
    strncat(text, second, capacity - strlen(text) - 1);
}

/* Sets the absolute paths of the output and the journal. The journal of run.ct or run.ctz is
 * run.ctj. It lies beside the output if `journal_path` is NULL, and in `journal_path` if that is a
 * directory. Any other `journal_path` is the journal's own path. */
static void name_files(ct_request *request, const char *output, const char *journal_path)
{
    ct_file_name *journal = &request->journal;
    ct_make_absolute(&request->output, output);
    ct_make_absolute(journal, journal_path ? journal_path : output);
    struct stat status;
    if (journal_path && (stat(journal_path, &status) != 0 || !S_ISDIR(status.st_mode))) {
        return;
    }
    if (journal_path) {
        const char *slash = strrchr(output, '/');
        append(journal->text, sizeof journal->text, "/", slash ? slash + 1 : output);
    }
    char *extension = strrchr(journal->text, '.');
    if (extension && (strcmp(extension, ".ct") == 0 || strcmp(extension, ".ctz") == 0)) {
        *extension = '\0';
    }
    append(journal->text, sizeof journal->text, ".ctj", "");
}

/* ---- The filter ------------------------------------------------------------------------------ */

/* Whether the text is NULL, or a valid pattern that fits in a ct_filter. */
static bool is_pattern(const char *text)
{
    return !text || (strlen(text) < sizeof((ct_filter *)NULL)->hide && ct_is_matchable(text));
}

/* Copies `other` to `pattern` if that is still empty. */
static void default_pattern(char *pattern, const char *other)
{
    if (pattern[0] == '\0' && other) {
        memcpy(pattern, other, strlen(other) + 1);
    }
}

ct_status ct_request_add_limits(ct_request *request, const ct_profiler_options *options,
                                ct_error *error)
{
    if (!options) {
        return CT_OK;
    }
    if (!is_pattern(options->exclude) || !is_pattern(options->hide)) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0, "'%.200s' is not " CT_MATCHABLE,
                       is_pattern(options->hide) ? options->exclude : options->hide);
    }
    ct_filter *filter = &request->filter;
    request->keep_last = request->keep_last > 0 ? request->keep_last : options->keep_last;
    filter->min_duration = filter->min_duration > 0 ? filter->min_duration : options->min_duration;
    filter->depth = filter->depth > 0 ? filter->depth : options->depth;
    default_pattern(filter->exclude, options->exclude);
    default_pattern(filter->hide, options->hide);
    return CT_OK;
}

static bool matches(const char *pattern, ct_string name)
{
    return pattern[0] != '\0' && ct_is_found_in(pattern, name, &ct_profiler_heap);
}

ct_fate ct_fate_of(const ct_filter *filter, ct_string name)
{
    if (matches(filter->exclude, name)) {
        return CT_EXCLUDED;
    }
    return matches(filter->hide, name) ? CT_HIDDEN : CT_RECORDED;
}

static bool admits_mark(void *filter, ct_string name)
{
    return ct_fate_of(filter, name) == CT_RECORDED;
}

/* The builder (core/record) reads the three fields that are set here. It drops calls shorter than
 * `least_duration`, and calls `admits_mark` with `context` to ask whether to keep a mark. The
 * tree's metadata gets a *lack*, an entry which says that it is not the whole run, such as
 * "recorded with --depth 3". */
void ct_apply_filter(ct_filter *filter, ct_builder *builder)
{
    builder->least_duration = filter->min_duration;
    builder->admits_mark = ct_has_patterns(filter) ? admits_mark : NULL;
    builder->context = filter;

    char reason[400] = "recorded with";
    if (filter->min_duration > 0) {
        append(reason, sizeof reason, " --min-duration ",
               ct_quantity_text((double)filter->min_duration, &nanoseconds).text);
    }
    if (filter->depth > 0) {
        append(reason, sizeof reason, " --depth ",
               ct_decimal_text(ct_sum_of(filter->depth), 0).text);
    }
    append(reason, sizeof reason, filter->exclude[0] ? " --exclude " : "", filter->exclude);
    append(reason, sizeof reason, filter->hide[0] ? " --hide " : "", filter->hide);
    if (strcmp(reason, "recorded with") != 0) {
        ct_builder_add_entry(builder, ct_lack_entry(CT_LACKS_FILTERED, reason));
    }
}

/* ---- The environment ------------------------------------------------------------------------- */

/* An empty variable counts as unset, and so does any in a program that runs with privileges. */
static const char *variable(const char *name)
{
    const char *value = secure_getenv(name);
    return value && value[0] != '\0' ? value : NULL;
}

/* Gives NULL, with a complaint, for a value that is not `need`. */
static const char *checked_variable(const char *name, bool (*is_good)(const char *text),
                                    const char *need)
{
    const char *value = variable(name);
    if (!value || is_good(value)) {
        return value;
    }
    ct_error complaint;
    ct_fail(&complaint, CT_ERR_ARGUMENT, 0, "%s is not %s, and is ignored", name, need);
    ct_profiler_complain(complaint.message);
    return NULL;
}

static bool is_count(const char *text)
{
    return text[strspn(text, "0123456789")] == '\0';
}

static bool is_size(const char *text)
{
    uint64_t size = 0;
    return is_count(text) || ct_parse_size(text, &size);
}

static void add_limits_from_environment(ct_request *request)
{
    const char *keep_last = checked_variable("CALLTREE_KEEP_LAST", is_size, "a size such as 64M");
    const char *time =
        checked_variable("CALLTREE_MIN_DURATION", ct_is_quantity, "a time such as 10us");
    const char *depth = checked_variable("CALLTREE_DEPTH", is_count, "a number");
    ct_profiler_options options = {
        .depth = depth ? strtoul(depth, NULL, 10) : 0,
        .exclude = checked_variable("CALLTREE_EXCLUDE", is_pattern, CT_MATCHABLE),
        .hide = checked_variable("CALLTREE_HIDE", is_pattern, CT_MATCHABLE),
    };
    uint64_t size = 0;
    if (keep_last && ct_parse_size(keep_last, &size)) {
        options.keep_last = ct_size_from_u64(size);
    }
    if (time) {
        ct_stored_quantity(time, &nanoseconds, &options.min_duration);
    }
    ct_request_add_limits(request, &options, NULL);
}

/* `calltree record` sets CALLTREE_FOLDER. ct_request_to_environment() sets CALLTREE_FIRST_PID and
 * CALLTREE_DEFAULT_OUTPUT. The other variables are the user's. */
void ct_request_from_environment(ct_request *request)
{
    const char *folder = variable("CALLTREE_FOLDER");
    const char *asked = folder ? folder : variable("CALLTREE_OUTPUT");
    const char *output = asked ? asked : variable("CALLTREE_DEFAULT_OUTPUT");
    const char *first_pid = folder ? NULL : variable("CALLTREE_FIRST_PID");
    memset(request, 0, sizeof *request);
    name_files(request, output ? output : "calltree.ct", secure_getenv("CALLTREE_JOURNAL"));
    request->is_asked = asked != NULL;
    request->is_under_record = folder != NULL;
    request->may_follow_exec = first_pid != NULL;
    request->first_pid = first_pid ? (pid_t)strtol(first_pid, NULL, 10) : getpid();
    add_limits_from_environment(request);
}

ct_status ct_request_from_caller(ct_request *request, const char *path,
                                 const ct_profiler_options *options, ct_error *error)
{
    memset(request, 0, sizeof *request);
    request->first_pid = getpid();
    const char *journal = options ? options->journal : NULL;
    name_files(request, path, journal ? journal : secure_getenv("CALLTREE_JOURNAL"));
    ct_status status = ct_request_add_limits(request, options, error);
    add_limits_from_environment(request);
    return status;
}

/* A default output does not by itself make a descendant record. */
void ct_request_to_environment(const ct_request *request)
{
    ct_number_text pid = ct_decimal_text(ct_sum_of((uint64_t)request->first_pid), 0);
    const char *output_variable = request->is_asked ? "CALLTREE_OUTPUT" : "CALLTREE_DEFAULT_OUTPUT";
    setenv("CALLTREE_FIRST_PID", pid.text, 1);
    setenv(output_variable, request->output.text, 1);
    if (getenv("CALLTREE_JOURNAL")) {
        setenv("CALLTREE_JOURNAL", request->journal.text, 1);
    }
}
