/* Reads and writes the lines that aspt_converter, a tool of ArkCompiler's sampling profiler,
 * prints. A line is a call stack from root to leaf, and then the count of its samples, all joined
 * by "; ". Each function in the stack is a *frame*. Two *tags* may come first, for the thread and
 * its status:
 *
 *     thread_id = 7; status = active; main; draw; 8
 *
 * The converter calls its output .csv, so a file may have been through a spreadsheet. The reader
 * accepts what that leaves: a header, quotes around a line, and empty cells after it.
 *
 * The writer takes any tree. It counts all the stacks first, and then writes them thread by
 * thread, to one file or to a file for each thread. A stack's *weight* is the self time (or count
 * of samples) of the calls that end it. A *system frame* is one between interpreted and native
 * code.
 *
 * This file also writes the format "ark-modules", which is a line "CHECKSUM PATH" for each file of
 * bytecode that a profile names. */
#include "convert/export/deliver.h"
#include "convert/formats/ark/ark.h"
#include "core/base/hash.h"
#include "core/base/sort.h"
#include "core/format/keys.h"
#include "core/io/file.h"
#include "core/io/input.h"
#include "core/io/stream.h"
#include "query/aggregate/accumulator.h"
#include "text/escape.h"
#include "text/guess.h"

#include <inttypes.h>
#include <stdio.h>

#define SEPARATOR "; "
#define THREAD_TAG "thread_id = "
#define STATUS_TAG "status = "
#define THREADS_SETTING "ark-threads"

/* ---- Reading --------------------------------------------------------------------------------- */

typedef struct parsed_line {
    bool is_tagged;
    uint32_t thread;
    ct_ark_status status;
    ct_string frames; /* such as "main; draw; ", with the last separator */
    uint64_t count;
} parsed_line;

/* Takes the text up to the next separator. False, with `rest` unchanged, if there is none. */
static bool take_field(ct_string *rest, ct_string *field)
{
    const char *end = rest->data + rest->size;
    for (const char *at = rest->data; (at = memchr(at, ';', (size_t)(end - at))) != NULL; at++) {
        if (end - at >= 2 && at[1] == ' ') {
            *field = (ct_string){rest->data, (size_t)(at - rest->data)};
            *rest = (ct_string){at + 2, (size_t)(end - at) - 2};
            return true;
        }
    }
    return false;
}

/* Whether `text` begins with `word`, in any case and with a space allowed for an underscore. A
 * spreadsheet may restyle the first line as a header, so "Thread Id = " must match "thread_id = ".
 */
static bool starts_with_word(ct_string text, const char *word)
{
    for (size_t i = 0; word[i] != '\0'; i++) {
        int found = i < text.size ? text.data[i] : 0;
        found = found >= 'A' && found <= 'Z' ? found - 'A' + 'a' : found;
        if (found != word[i] && !(found == ' ' && word[i] == '_')) {
            return false;
        }
    }
    return true;
}

/* If the first field of `parsed->frames` begins with `tag`, removes that field, sets `*value` to
 * what follows the tag, and returns true. */
static bool take_tag(parsed_line *parsed, const char *tag, ct_string *value)
{
    bool is_there = starts_with_word(parsed->frames, tag) && take_field(&parsed->frames, value);
    if (is_there) {
        *value = ct_after(*value, strlen(tag));
    }
    return is_there;
}

/* Takes a line apart. Returns false if it has no count or a bad tag. */
static bool parse_line(ct_string line, parsed_line *parsed)
{
    /* Removes a spreadsheet's empty cells, and then its quotes around the line. */
    while (line.size > 0 && ct_is_one_of(line.data[line.size - 1], ",;")) {
        line.size--;
    }
    if (line.size > 1 && line.data[0] == '"' &&
        memchr(line.data + 1, '"', line.size - 1) == &line.data[line.size - 1]) {
        line = (ct_string){line.data + 1, line.size - 2};
    }
    size_t count_at = line.size;
    while (count_at > 0 && ct_is_digit(line.data[count_at - 1])) {
        count_at--;
    }
    *parsed = (parsed_line){.frames = {line.data, count_at}};
    parsed->is_tagged = starts_with_word(line, THREAD_TAG) || starts_with_word(line, STATUS_TAG);
    if (!ct_parse_u64(ct_after(line, count_at), &parsed->count) ||
        (count_at > 0 && !ct_string_ends_with(parsed->frames, ct_str(SEPARATOR)))) {
        return false;
    }
    ct_string value;
    uint64_t thread = 0;
    if (take_tag(parsed, THREAD_TAG, &value) &&
        (!ct_parse_u64(value, &thread) || thread > UINT32_MAX)) {
        return false;
    }
    parsed->thread = (uint32_t)thread;
    if (take_tag(parsed, STATUS_TAG, &value)) {
        bool is_active = starts_with_word(value, ct_ark_status_name(CT_ARK_ACTIVE));
        parsed->status = is_active ? CT_ARK_ACTIVE : CT_ARK_SUSPENDED;
        const char *name = ct_ark_status_name(parsed->status);
        return value.size == strlen(name) && starts_with_word(value, name);
    }
    return true;
}

/* Tells the frames of a line with no tag from other text that has semicolons. A semicolon with no
 * space after it, as in "main;draw", belongs to flamegraph.pl's folded stacks. A field that is a
 * number, as in "x; 3.5; ", belongs to a table. */
static bool are_likely_frames(ct_string frames)
{
    for (size_t i = 0; i + 1 < frames.size; i++) {
        if (frames.data[i] == ';' && frames.data[i + 1] != ' ' && frames.data[i + 1] != ';') {
            return false;
        }
    }
    bool is_likely = !ct_looks_like_log_line(frames);
    for (ct_string frame; is_likely && take_field(&frames, &frame);) {
        is_likely = !ct_is_number(ct_trimmed_line(frame));
    }
    return is_likely;
}

static size_t count_separators(ct_string line)
{
    size_t count = 0;
    for (ct_string field; take_field(&line, &field);) {
        count++;
    }
    return count;
}

/* Says whether the first bytes of an input, its `head`, are in this format. Most lines must be
 * stacks, not counting the first, which may be a header. But a table such as "name; count", "x;
 * 3", "y; 4" is refused: it has a header, each later line has as many fields as the header, and
 * none has a tag. */
static ct_status probe_lines(ct_importer *importer)
{
    ct_string rest = importer->head;
    char ending = ct_line_ending(rest);
    size_t stacks = 0;
    size_t others = 0;
    /* How many separators the header has. It becomes 0 once a line shows that this is no table. */
    size_t table_separators = 0;
    while (rest.size > 0) {
        ct_string line;
        parsed_line parsed;
        bool is_whole = ct_take_until(&rest, ending, &line);
        line = ct_trimmed_line(line);
        if (parse_line(line, &parsed) && (parsed.is_tagged || are_likely_frames(parsed.frames))) {
            stacks += parsed.is_tagged || parsed.frames.size > 0;
            bool fits_table = !parsed.is_tagged && count_separators(line) == table_separators;
            table_separators = fits_table ? table_separators : 0;
        } else if (line.size > 0 && line.data[0] != '#' && is_whole) {
            table_separators = stacks == 0 ? count_separators(line) : table_separators;
            others += line.data != importer->head.data; /* the first line is not counted */
        }
    }
    bool is_likely = stacks > others && table_separators == 0;
    return is_likely && ct_looks_like_text(importer->head) ? CT_OK : CT_ERR_FORMAT;
}

typedef struct line_reader {
    const ct_importer *importer;
    CT_ARRAY(ct_frame) frames;
    ct_incidents skipped;
} line_reader;

static bool read_line(void *context, const ct_line *line)
{
    line_reader *reader = context;
    const ct_importer *importer = reader->importer;
    parsed_line parsed;
    if (!parse_line(line->text, &parsed) || line->is_cut) {
        ct_note_incident(&reader->skipped, line->number, line->offset);
        return true;
    }
    /* The converter ends every line with a newline, so a count without one may have lost digits.
     * For any other line `unended` counts 0 incidents, and there is no warning. */
    ct_incidents unended = {!line->is_ended, line->number, line->offset};
    ct_importer_mention(importer, &unended, "kept", "last line that has no ending and may be cut",
                        "");
    ct_recorder *recorder =
        ct_builder_recorder(importer->builder, (ct_thread_key){.tid = parsed.thread});
    reader->frames.count = 0;
    for (ct_string name; take_field(&parsed.frames, &name);) {
        ct_frame frame = {.name = ct_intern(recorder, name)};
        if (ct_string_is(name, CT_ARK_SYSTEM_FRAME)) {
            frame.category = ct_intern(recorder, ct_str("system"));
        }
        if (!CT_APPEND(importer->heap, &reader->frames, frame)) {
            return false;
        }
    }
    ct_add_stack(recorder, reader->frames.items, reader->frames.count, parsed.count);
    if (parsed.status != CT_ARK_UNSET && parsed.count > 0) {
        ct_add_named_arg(recorder, ct_ark_status_name(parsed.status), ct_u64_value(parsed.count));
    }
    return true;
}

static void read_lines(ct_importer *importer)
{
    if (!ct_looks_like_text(importer->head)) {
        ct_scope_fail(importer->scope, CT_ERR_FORMAT, 0,
                      "the file is not text; the Ark sampler's binary format is called aspt");
        return;
    }
    ct_ark_set_measure(importer);
    line_reader reader = {.importer = importer};
    ct_read_lines(importer, read_line, &reader, NULL);
    ct_importer_report_incidents(importer, &reader.skipped, "skipped", "damaged line",
                                 "damaged lines");
}

/* ---- Writing: counting the stacks ------------------------------------------------------------ */

/* A stack, as its last frame and a link to the stack without that frame. Each thread id has an
 * empty stack, of depth 0, at which the links end.
 *
 * Like the converter, the writer keeps two methods of one name apart, and hides system frames only
 * after counting. So two lines of the output may have the same frames. */
typedef struct stack {
    uint32_t text;   /* of the last frame, in the writer's `texts` */
    uint32_t parent; /* an index in the writer's `stacks` */
    uint32_t thread;
    uint32_t depth;
    ct_sum weight;         /* of the samples that end here */
    uint64_t by_status[2]; /* how many of those were active, and suspended */
} stack;

typedef struct line_writer {
    ct_exporter *exporter;
    ct_scope scope;
    bool shows_thread;
    bool shows_status;
    bool shows_system_frames;
    uint64_t seed;

    CT_ARRAY(ct_string) texts; /* of the frames, with their separators; empty for a hidden frame */
    ct_map text_by_name;
    ct_arena text_bytes;
    size_t altered_names; /* how many replace_syntax() has changed, for a warning */
    CT_ARRAY(stack) stacks;
    ct_map stack_by_frame; /* see begin_thread() and count_call() for its keys */
    uint32_t current;      /* the stack of the call that was visited last */

    CT_ARRAY(ct_sort_entry) order; /* the stacks, sorted by thread id */
    size_t next;                   /* the first in that order that is yet to be written */
    CT_ARRAY(ct_string) frames;    /* of the stack that is being written, innermost first */
} line_writer;

/* The format has no escapes, so whatever in a name would be read as syntax is replaced. The "=" of
 * a tag and the ";" of a separator become ":", a control character "?", and a leading space "_". */
static void replace_syntax(char *text, size_t size)
{
    ct_string name = {text, size};
    if (starts_with_word(name, THREAD_TAG) || starts_with_word(name, STATUS_TAG)) {
        text[strcspn(text, "=")] = ':';
    }
    for (size_t i = 0; i < size; i++) {
        if ((unsigned char)text[i] < ' ' || text[i] == '\177') {
            text[i] = '?';
        } else if (text[i] == ';' && i + 1 < size && text[i + 1] == ' ') {
            text[i] = ':';
        }
    }
    if (text[0] == ' ') {
        text[0] = '_';
    }
}

/* Finds or makes the text that stands for a call in a line, such as "draw; ". Sets `*position` to
 * its index in `texts`. Returns false if memory runs out. */
static bool find_text(line_writer *writer, const ct_call *call, ct_string name, uint32_t *position)
{
    bool is_hidden = (!writer->shows_system_frames && ct_string_is(name, CT_ARK_SYSTEM_FRAME)) ||
                     (call->depth == 1 && ct_string_is(name, CT_NO_STACK));
    ct_string *found = CT_FIND_OR_ADD(&writer->scope.heap, &writer->texts, &writer->text_by_name,
                                      call->name, is_hidden);
    if (!found) {
        return false;
    }
    *position = (uint32_t)(found - writer->texts.items);
    if (found->data || is_hidden) {
        return true;
    }
    ct_string shown = name.size > 0 ? name : ct_str("_");
    char *text = ct_arena_allocate(&writer->text_bytes, shown.size + sizeof SEPARATOR);
    if (!text) {
        return false;
    }
    memcpy(text, shown.data, shown.size);
    memcpy(text + shown.size, SEPARATOR, sizeof SEPARATOR);
    replace_syntax(text, shown.size);
    writer->altered_names += !ct_string_equal((ct_string){text, shown.size}, name);
    *found = (ct_string){text, shown.size + strlen(SEPARATOR)};
    return true;
}

/* Finds the stack whose key is the pair `first` and `second`, or adds it as zeros, and makes it
 * the current one. Returns NULL if memory runs out. */
static stack *enter_stack(line_writer *writer, uint64_t first, uint64_t second)
{
    stack *found = CT_FIND_OR_ADD(&writer->scope.heap, &writer->stacks, &writer->stack_by_frame,
                                  first, second);
    writer->current = found ? (uint32_t)(found - writer->stacks.items) : 0;
    return found;
}

/* Enters a thread's empty stack, whose key is UINT64_MAX and the thread's id. Threads of different
 * processes that share an id are merged, since a line has no place for a process. */
static bool begin_thread(void *context, const ct_thread *thread)
{
    line_writer *writer = context;
    uint32_t id = writer->shows_thread ? thread->key.tid : 0;
    stack *empty = enter_stack(writer, UINT64_MAX, id);
    if (empty) {
        empty->thread = id;
    }
    return empty != NULL;
}

/* Adds a call's self weight to its stack. Calls come in pre-order, so the caller's stack is the
 * current one or an ancestor of it. A stack's key is its parent, its last name, and a hash of the
 * two args that identify an Ark method. Those are 0 in a tree from any other source. */
static bool count_call(void *context, const ct_thread *thread, const ct_call *call)
{
    line_writer *writer = context;
    const ct_node node = ct_node_of_call(thread, call);
    uint32_t parent = writer->current;
    while (writer->stacks.items[parent].depth >= call->depth) {
        parent = writer->stacks.items[parent].parent;
    }
    uint64_t module = 0;
    uint64_t method = 0;
    ct_find_u64_arg(&node, CT_ARK_MODULE_KEY, &module);
    ct_find_u64_arg(&node, CT_ARK_METHOD_OFFSET, &method);
    stack *found = enter_stack(writer, (uint64_t)parent << 32 | call->name,
                               ct_hash_pair(module, method, writer->seed));
    /* A depth of 0 means that the stack has just been added, so it has no text yet. */
    if (!found || (found->depth == 0 && !find_text(writer, call, node.name, &found->text))) {
        return false;
    }
    found->parent = parent;
    found->thread = writer->stacks.items[parent].thread;
    found->depth = call->depth;
    found->weight = ct_sum_add(found->weight, ct_sum_of(call->self));
    for (size_t i = CT_ARK_ACTIVE; writer->shows_status && i < CT_ARK_STATUS_COUNT; i++) {
        uint64_t count = 0;
        ct_find_u64_arg(&node, ct_ark_status_name(i), &count);
        uint64_t *sum = &found->by_status[i - CT_ARK_ACTIVE];
        *sum = ct_saturating_add(*sum, count);
    }
    return true;
}

/* Counts the stacks of the whole tree, and lists them by thread id in `order`. */
static bool count_stacks(line_writer *writer)
{
    ct_exporter *exporter = writer->exporter;
    ct_scope *scope = &writer->scope;
    ct_call_visitor visitor = {.begin = begin_thread, .enter = count_call, .context = writer};
    if (!ct_export_step(scope, exporter, ct_exporter_walk_all(exporter, &visitor))) {
        return false;
    }
    ct_map_free(&writer->stack_by_frame);
    uint64_t frames = 0; /* in all lines; ct_expect_paths() refuses an output with too many */
    for (size_t i = 0; i < writer->stacks.count; i++) {
        const stack *counted = &writer->stacks.items[i];
        frames += ct_sum_is_zero(counted->weight) ? 0 : counted->depth;
        if (counted->depth > 0) {
            (void)CT_APPEND(&scope->heap, &writer->order, (ct_sort_entry){counted->thread, i});
        }
    }
    return ct_sort_entries(writer->order.items, writer->order.count, NULL, NULL, &scope->heap) &&
           ct_export_step(scope, exporter, ct_expect_paths(exporter, writer->order.count, frames));
}

/* ---- Writing the lines ----------------------------------------------------------------------- */

static void write_line(line_writer *writer, const stack *leaf, size_t status, ct_sum weight)
{
    ct_writer *out = writer->exporter->out;
    ct_sum count = ct_sum_round(weight, writer->exporter->measure.scale);
    if (ct_sum_is_zero(count)) {
        return;
    }
    if (writer->shows_thread) {
        ct_write_text(out, THREAD_TAG);
        ct_write_u64(out, leaf->thread);
        ct_write_text(out, SEPARATOR);
    }
    if (status != CT_ARK_UNSET) {
        ct_write_format(out, STATUS_TAG "%s" SEPARATOR, ct_ark_status_name(status));
    }
    writer->frames.count = 0;
    for (const stack *at = leaf; at->depth > 0; at = &writer->stacks.items[at->parent]) {
        (void)CT_APPEND(&writer->scope.heap, &writer->frames, writer->texts.items[at->text]);
    }
    for (size_t i = writer->frames.count; i-- > 0;) {
        ct_write(out, writer->frames.items[i].data, writer->frames.items[i].size);
    }
    ct_write_decimal(out, count, 0);
    ct_write_char(out, '\n');
}

/* Writes the stacks of the next thread id, with a line for each status that a stack has. */
static ct_status write_thread(line_writer *writer)
{
    const ct_sort_entry *order = writer->order.items;
    uint64_t thread = order[writer->next].key;
    ct_status status = CT_OK;
    while (status == CT_OK && writer->next < writer->order.count &&
           order[writer->next].key == thread) {
        const stack *leaf = &writer->stacks.items[order[writer->next++].item];
        /* The whole weight starts with no status. The active and the suspended samples are then
         * moved out of it, but never more than is left. */
        ct_sum weights[CT_ARK_STATUS_COUNT] = {leaf->weight};
        ct_sum *unset = &weights[CT_ARK_UNSET];
        for (size_t i = CT_ARK_ACTIVE; i < CT_ARK_STATUS_COUNT; i++) {
            ct_sum stated = ct_sum_of(leaf->by_status[i - CT_ARK_ACTIVE]);
            weights[i] = ct_sum_compare(stated, *unset) < 0 ? stated : *unset;
            *unset = ct_sum_subtract(*unset, weights[i]);
        }
        for (size_t i = 0; i < CT_ARK_STATUS_COUNT; i++) {
            write_line(writer, leaf, i, weights[i]);
        }
        status = ct_path_written(writer->exporter);
    }
    return status == CT_OK ? ct_scope_status(&writer->scope, writer->exporter->error) : status;
}

/* Fails if `path` exists and is not an earlier output of this writer, which begins with a thread's
 * tag. The path was made up by save_thread() and not given by the user, so it could name some
 * unrelated file, or even an input. */
static ct_status check_replaceable(const ct_exporter *exporter, const char *path)
{
    if (ct_path_file_size(path) == 0) {
        return CT_OK;
    }
    char head[sizeof THREAD_TAG];
    ct_input old = {.heap = exporter->heap};
    ct_status status = ct_input_open(&old, path, ct_str(""), head, sizeof head, exporter->error);
    if (status == CT_OK && old.head.size > 0 &&
        !ct_string_starts_with(old.head, ct_str(THREAD_TAG))) {
        status = ct_fail(
            exporter->error, CT_ERR_ARGUMENT, 0,
            "a thread's lines would replace this file of another kind; choose another name");
    }
    ct_input_close(&old);
    return ct_error_name_path(exporter->error, status, path);
}

/* Gives the next thread id a file of its own: "out.csv.gz" becomes "out4101.csv.gz". The exporter
 * opens the file and calls write_lines(), which finds the writer in the exporter's `context`. */
static ct_status save_thread(line_writer *writer)
{
    ct_exporter *exporter = writer->exporter;
    const char *path = exporter->path;
    size_t stem = ct_path_without_gz(path).size;
    for (size_t at = stem; at-- > ct_path_directory_size(path);) {
        if (path[at] == '.') {
            stem = at;
            break;
        }
    }
    char numbered[CT_PATH_MAX];
    if (stem >= sizeof numbered ||
        snprintf(numbered, sizeof numbered, "%.*s%" PRIu64 "%s", (int)stem, path,
                 writer->order.items[writer->next].key, path + stem) >= CT_PATH_MAX) {
        return ct_fail(exporter->error, CT_ERR_ARGUMENT, 0, "the path to write is too long");
    }
    ct_status status = check_replaceable(exporter, numbered);
    exporter->context = writer;
    status = status == CT_OK ? ct_exporter_save(exporter, numbered) : status;
    exporter->context = NULL;
    return status;
}

static bool has_mode(const ct_exporter *exporter, const char *mode)
{
    const char *given = ct_exporter_setting(exporter, THREADS_SETTING);
    return strcmp(given ? given : "tagged", mode) == 0;
}

/* Counts the stacks, and calls `put_thread` for each thread id. That is write_thread() or
 * save_thread(), and either moves `next` past the thread's stacks. */
static ct_status put_threads(ct_exporter *exporter, ct_status (*put_thread)(line_writer *))
{
    line_writer writer = {
        .exporter = exporter,
        .shows_thread = !has_mode(exporter, "merged"),
        .shows_status = ct_exporter_setting(exporter, "ark-status") != NULL,
        .shows_system_frames = ct_exporter_setting(exporter, "ark-system-frames") != NULL,
        .seed = ct_hash_seed(exporter),
        .text_bytes.heap = &writer.scope.heap,
    };
    ct_scope_open(&writer.scope, exporter->heap);
    bool is_ok = count_stacks(&writer);
    while (is_ok && writer.next < writer.order.count) {
        is_ok = ct_export_step(&writer.scope, exporter, put_thread(&writer));
    }
    const ct_listener *warnings = &exporter->options->warnings;
    if (is_ok && writer.altered_names > 0) {
        ct_warn(warnings, CT_ERR_FORMAT, 0, "changed names that Ark's lines cannot hold: %zu",
                writer.altered_names);
    }
    if (is_ok && exporter->measure.scale > 0) {
        ct_warn(warnings, CT_ERR_LIMIT, 0, "rounded the weights, as Ark's counts are whole");
    }
    return ct_scope_close(&writer.scope, exporter->error);
}

/* The exporter calls this with an open output. If save_thread() has set `context`, the stacks have
 * been counted already and the output is for one thread. Otherwise it is for all threads. */
static ct_status write_lines(ct_exporter *exporter)
{
    return exporter->context ? write_thread(exporter->context)
                             : put_threads(exporter, write_thread);
}

/* The exporter calls this for an export to a path. ct_exporter_save() opens a file and calls
 * write_lines(). */
static ct_status save_lines(ct_exporter *exporter)
{
    return has_mode(exporter, "files") ? put_threads(exporter, save_thread)
                                       : ct_exporter_save(exporter, exporter->path);
}

/* Runs before writing, and checks the settings. A tree with a node for each single call is
 * replaced by a profile, which has a node for each call path. That also leaves out marks (instants
 * and counters) and summaries (calls that repeat time counted elsewhere). Last,
 * ct_exporter_survey() works out the self weight of each call. */
static ct_status prepare_lines(ct_exporter *exporter)
{
    bool has_files = has_mode(exporter, "files");
    if (!has_files && !has_mode(exporter, "tagged") && !has_mode(exporter, "merged")) {
        return ct_fail(exporter->error, CT_ERR_ARGUMENT, 0,
                       THREADS_SETTING " must be tagged, merged or files, not '%s'",
                       ct_exporter_setting(exporter, THREADS_SETTING));
    }
    if (has_files && (!exporter->path || ct_path_descriptor(exporter->path) >= 0)) {
        return ct_fail(exporter->error, CT_ERR_ARGUMENT, 0,
                       "a file for each thread needs a path to put the thread ids in");
    }
    bool has_single_calls = !exporter->measure.is_profile;
    for (size_t i = 0; i < ct_tree_thread_count(exporter->tree); i++) {
        has_single_calls |= ct_has_single_calls(ct_tree_thread(exporter->tree, i));
    }
    ct_aggregate_options options = {.by = CT_BY_THREAD, .warnings = exporter->options->warnings};
    ct_tree *profile = NULL;
    ct_status status = has_single_calls ? ct_aggregate_source(exporter->source, &options, &profile,
                                                              exporter->error)
                                        : CT_OK;
    if (profile) {
        ct_exporter_hold(exporter, profile);
    }
    return status == CT_OK ? ct_exporter_survey(exporter) : status;
}

static ct_status write_modules(ct_exporter *exporter)
{
    ct_metadata metadata = ct_tree_metadata(exporter->tree);
    if (!ct_metadata_find(metadata, CT_ARK_MODULE)) {
        return ct_fail(exporter->error, CT_ERR_ARGUMENT, 0,
                       "the input lists no modules, as an .aspt file does");
    }
    for (size_t i = 0; i < metadata.count; i++) {
        const ct_arg *entry = &metadata.entries[i];
        if (ct_string_is(entry->key, CT_ARK_MODULE) && entry->value.type == CT_STRING) {
            ct_write_shown(exporter->out, entry->value.as.string);
            ct_write_char(exporter->out, '\n');
        }
    }
    return CT_OK;
}

static const ct_setting_info settings[] = {
    {THREADS_SETTING, "MODE", "ark: threads are tagged (default), merged, or in files", true},
    {"ark-status", NULL, "ark: keep active and suspended samples apart", true},
    {"ark-system-frames", NULL, "ark: show the frames between interpreted and native code", true},
};

const ct_format_row ct_ark_format = {
    .about = {"ark", "the folded lines of Ark's converter", "", .can_import = true,
              .can_export = true, .settings = settings, CT_COUNT_OF(settings)},
    .probe = probe_lines,
    .read = read_lines,
    .is_text = true,
    .is_stream = true,
    .prepare = prepare_lines,
    .write = write_lines,
    .save = save_lines,
};

const ct_format_row ct_ark_modules_format = {
    .about = {"ark-modules", "the modules of an Ark sampler profile", "", .can_export = true},
    .write = write_modules,
};
