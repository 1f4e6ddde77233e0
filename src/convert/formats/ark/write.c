/* The lines of Ark's converter, and its list of modules. */
#include "convert/export/deliver.h"
#include "convert/export/exporter.h"
#include "convert/formats/ark/ark.h"
#include "core/base/error.h"
#include "core/base/hash.h"
#include "core/base/sort.h"
#include "core/format/keys.h"
#include "core/io/destination.h"
#include "core/io/input.h"
#include "core/io/path.h"
#include "query/aggregate/aggregate.h"
#include "text/escape.h"

#include <inttypes.h>
#include <stdio.h>

/* The converter counts by thread id and method, and hides frames afterwards, so two lines may read
 * alike. A tally counts by name, so a frame's name there is this, followed by its text. */
typedef struct frame_key {
    uint64_t thread;
    uint64_t module;
    uint64_t method;
    uint64_t name_hash;
    uint64_t is_altered;
} frame_key;

typedef struct line_writer {
    ct_exporter *exporter;
    bool shows_thread;
    bool shows_status;
    bool shows_system_frames;
    ct_buffer text;
    ct_aggregator aggregator;
    uint32_t row;        /* where the walk is */
    ct_sort_entry *next; /* the rows that are yet to be written, keyed by thread id */
    ct_sort_entry *end;
} line_writer;

static bool has_mode(const ct_exporter *exporter, const char *mode)
{
    const char *given = ct_exporter_setting(exporter, CT_ARK_THREADS);
    return strcmp(given ? given : "tagged", mode) == 0;
}

/* A trace's calls are added up first, which also leaves out its marks and summaries. */
ct_status ct_ark_prepare_lines(ct_exporter *exporter)
{
    bool has_files = has_mode(exporter, "files");
    if (!has_files && !has_mode(exporter, "tagged") && !has_mode(exporter, "merged")) {
        return ct_fail(exporter->error, CT_ERR_ARGUMENT, 0,
                       CT_ARK_THREADS " must be tagged, merged or files, not '%s'",
                       ct_exporter_setting(exporter, CT_ARK_THREADS));
    }
    if (has_files && (!exporter->path || ct_path_descriptor(exporter->path) >= 0)) {
        return ct_fail(exporter->error, CT_ERR_ARGUMENT, 0,
                       "a file for each thread needs a path to put the thread ids in");
    }
    bool has_calls = !exporter->measure.is_profile;
    for (size_t i = 0; i < ct_tree_thread_count(exporter->tree); i++) {
        has_calls |= ct_has_single_calls(ct_tree_thread(exporter->tree, i));
    }
    ct_aggregate_options options = {.by = CT_BY_THREAD, .warnings = exporter->options->warnings};
    ct_tree *profile = NULL;
    ct_status status =
        has_calls ? ct_aggregate_source(exporter->source, &options, &profile, exporter->error)
                  : CT_OK;
    if (profile) {
        ct_exporter_hold(exporter, profile);
    }
    return status == CT_OK ? ct_exporter_survey(exporter) : status;
}

/* ---- Counting -------------------------------------------------------------------------------- */

/* The format has no escapes, so what would read as its syntax is replaced. */
static void make_plain(char *text, size_t size)
{
    static const char *const prefixes[] = {CT_ARK_THREAD_PREFIX, CT_ARK_STATUS_PREFIX};
    for (size_t i = 0; i < CT_COUNT_OF(prefixes); i++) {
        if (ct_string_starts_with((ct_string){text, size}, ct_str(prefixes[i]))) {
            text[strlen(prefixes[i]) - 2] = ':';
        }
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

/* The result lasts until the next call. Its `data` is NULL if the heap refused. */
static ct_string name_frame(line_writer *writer, const ct_node *node, size_t depth)
{
    ct_string name = node->name.size > 0 ? node->name : ct_str("_");
    size_t size = sizeof(frame_key) + name.size + strlen(CT_ARK_SEPARATOR);
    writer->text.size = 0;
    char *renamed = ct_buffer_push(&writer->text, size + 1);
    if (!renamed) {
        return (ct_string){0};
    }
    char *text = renamed + sizeof(frame_key);
    memcpy(text, name.data, name.size);
    memcpy(text + name.size, CT_ARK_SEPARATOR, sizeof CT_ARK_SEPARATOR);
    make_plain(text, name.size);

    frame_key key = {
        .thread = writer->shows_thread ? node->thread->key.tid : 0,
        .name_hash = ct_hash_string(node->name, 0),
        .is_altered = !ct_string_equal((ct_string){text, name.size}, node->name),
    };
    ct_find_u64_arg(node, CT_ARK_MODULE_KEY, &key.module);
    ct_find_u64_arg(node, CT_ARK_METHOD_OFFSET, &key.method);
    memcpy(renamed, &key, sizeof key);
    bool is_hidden = (!writer->shows_system_frames && ct_string_is(name, CT_ARK_SYSTEM_FRAME)) ||
                     (depth == 1 && ct_string_is(name, CT_ARK_NO_STACK));
    return (ct_string){renamed, is_hidden ? sizeof key : size};
}

static bool enter_call(void *context, const ct_thread *thread, const ct_call *call)
{
    line_writer *writer = context;
    ct_aggregator *aggregator = &writer->aggregator;
    ct_error *error = writer->exporter->error;
    const ct_node node = ct_node_of_call(thread, call);
    ct_string name = name_frame(writer, &node, call->depth);
    if (!name.data) {
        return false;
    }
    while (ct_aggregator_at(aggregator, writer->row)->depth >= call->depth) {
        writer->row = ct_aggregator_at(aggregator, writer->row)->parent;
    }
    uint32_t id = ct_aggregator_intern(aggregator, name, error);
    writer->row = ct_aggregator_row_for(aggregator, writer->row, id, CT_NO_THREAD);
    if (writer->row == CT_NO_ROW) {
        ct_aggregator_fail(aggregator, error);
        return false;
    }
    ct_aggregator_row *row = ct_aggregator_at(aggregator, writer->row);
    row->self = ct_sum_add(row->self, ct_sum_of(call->self));
    for (size_t i = 0; i < aggregator->options.calls.sum_count; i++) {
        uint64_t count = 0;
        ct_find_u64_arg(&node, aggregator->options.calls.sums[i], &count);
        ct_amount *amount = ct_aggregator_amount(aggregator, writer->row, i);
        amount->gained = ct_sum_add(amount->gained, ct_sum_of(count));
    }
    return error->status == CT_OK;
}

static frame_key key_of(ct_string renamed)
{
    frame_key key = {0};
    memcpy(&key, renamed.data, ct_size_min(renamed.size, sizeof key));
    return key;
}

static ct_status sort_rows(line_writer *writer)
{
    ct_exporter *exporter = writer->exporter;
    ct_aggregator *aggregator = &writer->aggregator;
    size_t count = ct_aggregator_size(aggregator) - 1;
    writer->next = ct_aggregator_array(aggregator, count, sizeof(ct_sort_entry));
    if (!writer->next) {
        return ct_aggregator_fail(aggregator, exporter->error);
    }
    writer->end = writer->next + count;
    uint64_t frames = 0;
    for (uint32_t i = 1; i <= count; i++) {
        const ct_aggregator_row *row = ct_aggregator_at(aggregator, i);
        frames += ct_sum_is_zero(row->self) ? 0 : row->depth;
        writer->next[i - 1] = (ct_sort_entry){key_of(ct_aggregator_name(aggregator, i)).thread, i};
    }
    if (!ct_sort_entries(writer->next, count, NULL, NULL, exporter->heap)) {
        return ct_heap_fail(exporter->heap, exporter->error);
    }
    return ct_expect_paths(exporter, count, frames);
}

/* All stacks hang from row 0. */
static ct_status count_stacks(line_writer *writer)
{
    ct_exporter *exporter = writer->exporter;
    if (ct_aggregator_add_row(&writer->aggregator, CT_NO_ROW, 0, 0) == CT_NO_ROW) {
        return ct_aggregator_fail(&writer->aggregator, exporter->error);
    }
    ct_status status =
        ct_exporter_walk_all(exporter, &(ct_call_visitor){NULL, enter_call, NULL, writer});
    return status == CT_OK ? sort_rows(writer) : status;
}

/* ---- Writing --------------------------------------------------------------------------------- */

/* Fills `text` from its end, since a row knows only what is above it. */
static bool spell_stack(line_writer *writer, uint32_t leaf)
{
    const ct_aggregator *aggregator = &writer->aggregator;
    size_t size = 0;
    for (uint32_t row = leaf; row != 0; row = ct_aggregator_at(aggregator, row)->parent) {
        size = ct_size_add(size, ct_aggregator_name(aggregator, row).size - sizeof(frame_key));
    }
    writer->text.size = 0;
    char *line = ct_buffer_push(&writer->text, size);
    for (uint32_t row = leaf; line && row != 0; row = ct_aggregator_at(aggregator, row)->parent) {
        ct_string name = ct_aggregator_name(aggregator, row);
        size -= name.size - sizeof(frame_key);
        memcpy(line + size, name.data + sizeof(frame_key), name.size - sizeof(frame_key));
    }
    return line != NULL;
}

static void write_line(const line_writer *writer, uint64_t thread, size_t status, ct_sum weight)
{
    ct_writer *out = writer->exporter->out;
    ct_sum count = ct_sum_round(weight, writer->exporter->measure.scale);
    if (ct_sum_is_zero(count)) {
        return;
    }
    if (writer->shows_thread) {
        ct_write_text(out, CT_ARK_THREAD_PREFIX);
        ct_write_u64(out, thread);
        ct_write_text(out, CT_ARK_SEPARATOR);
    }
    if (status != CT_ARK_UNSET) {
        ct_write_format(out, CT_ARK_STATUS_PREFIX "%s" CT_ARK_SEPARATOR,
                        ct_ark_status_name(status));
    }
    ct_write(out, writer->text.data, writer->text.size);
    ct_write_decimal(out, count, 0);
    ct_write_char(out, '\n');
}

static ct_status write_row(line_writer *writer, uint64_t thread, uint32_t row)
{
    ct_sum counts[CT_ARK_STATUS_COUNT] = {ct_aggregator_at(&writer->aggregator, row)->self};
    ct_sum *unset = &counts[CT_ARK_UNSET];
    if (!ct_sum_is_zero(*unset) && !spell_stack(writer, row)) {
        return ct_heap_fail(writer->exporter->heap, writer->exporter->error);
    }
    for (size_t i = CT_ARK_ACTIVE; writer->shows_status && i < CT_ARK_STATUS_COUNT; i++) {
        ct_sum stated = ct_aggregator_amount(&writer->aggregator, row, i - CT_ARK_ACTIVE)->gained;
        counts[i] = ct_sum_compare(stated, *unset) < 0 ? stated : *unset;
        *unset = ct_sum_subtract(*unset, counts[i]);
    }
    for (size_t status = 0; status < CT_ARK_STATUS_COUNT; status++) {
        write_line(writer, thread, status, counts[status]);
    }
    return ct_path_written(writer->exporter);
}

/* Threads that share an id are one here: a line has no place for a process. */
static ct_status write_thread(line_writer *writer)
{
    uint64_t thread = writer->next->key;
    ct_status status = CT_OK;
    for (; status == CT_OK && writer->next < writer->end && writer->next->key == thread;
         writer->next++) {
        status = write_row(writer, thread, (uint32_t)writer->next->item);
    }
    return status;
}

/* The user did not spell this name, so it may be another file's, even an input's. */
static ct_status check_replaceable(const ct_exporter *exporter, const char *path)
{
    if (ct_path_file_size(path) == 0) {
        return CT_OK;
    }
    char head[sizeof CT_ARK_THREAD_PREFIX];
    ct_input old = {.heap = exporter->heap};
    ct_status status = ct_input_open(&old, path, ct_str(""), head, sizeof head, exporter->error);
    if (status == CT_OK && old.head.size > 0 &&
        !ct_string_starts_with(old.head, ct_str(CT_ARK_THREAD_PREFIX))) {
        status = ct_fail(
            exporter->error, CT_ERR_ARGUMENT, 0,
            "a thread's lines would replace this file of another kind; choose another name");
    }
    ct_input_close(&old);
    return ct_error_name_path(exporter->error, status, path);
}

/* "out.csv.gz" becomes "out4101.csv.gz". */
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
        snprintf(numbered, sizeof numbered, "%.*s%" PRIu64 "%s", (int)stem, path, writer->next->key,
                 path + stem) >= CT_PATH_MAX) {
        return ct_fail(exporter->error, CT_ERR_ARGUMENT, 0, "the path to write is too long");
    }
    ct_status status = check_replaceable(exporter, numbered);
    exporter->context = writer;
    if (status == CT_OK) {
        status = ct_exporter_save(exporter, numbered);
    }
    exporter->context = NULL;
    return status;
}

static void warn_of_losses(const line_writer *writer)
{
    const ct_listener *warnings = &writer->exporter->options->warnings;
    size_t altered = 0;
    for (uint32_t i = 0; i < ct_string_table_count(&writer->aggregator.names); i++) {
        altered += key_of(ct_string_table_get(&writer->aggregator.names, i)).is_altered != 0;
    }
    if (altered > 0) {
        ct_warn(warnings, CT_ERR_FORMAT, 0, "changed names that Ark's lines cannot hold: %zu",
                altered);
    }
    if (writer->exporter->measure.scale > 0) {
        ct_warn(warnings, CT_ERR_LIMIT, 0, "rounded the weights, as Ark's counts are whole");
    }
}

static ct_status put_threads(ct_exporter *exporter, ct_status (*put_thread)(line_writer *))
{
    line_writer writer = {
        .exporter = exporter,
        .shows_thread = !has_mode(exporter, "merged"),
        .shows_status = ct_exporter_setting(exporter, "ark-status") != NULL,
        .shows_system_frames = ct_exporter_setting(exporter, "ark-system-frames") != NULL,
        .text.heap = exporter->heap,
    };
    const char *sums[] = {ct_ark_status_name(CT_ARK_ACTIVE), ct_ark_status_name(CT_ARK_SUSPENDED)};
    ct_aggregator_options options = {
        .calls = {.sums = sums, .sum_count = writer.shows_status ? CT_COUNT_OF(sums) : 0}};
    ct_aggregator_init(&writer.aggregator, exporter->tree, &options);
    ct_status status = count_stacks(&writer);
    while (status == CT_OK && writer.next != writer.end) {
        status = put_thread(&writer);
    }
    if (status == CT_OK) {
        warn_of_losses(&writer);
    }
    ct_aggregator_free(&writer.aggregator);
    ct_buffer_free(&writer.text);
    return status;
}

ct_status ct_ark_write_lines(ct_exporter *exporter)
{
    return exporter->context ? write_thread(exporter->context)
                             : put_threads(exporter, write_thread);
}

ct_status ct_ark_save_lines(ct_exporter *exporter)
{
    return has_mode(exporter, "files") ? put_threads(exporter, save_thread)
                                       : ct_exporter_save(exporter, exporter->path);
}

ct_status ct_ark_write_modules(ct_exporter *exporter)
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
