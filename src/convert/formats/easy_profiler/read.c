/* Parsing and checking a capture: its header, descriptors, threads and trailer. */
#include "convert/formats/formats.h"

#include "convert/formats/easy_profiler/capture.h"
#include "convert/import/importer.h"
#include "core/base/error.h"
#include "core/base/value.h"
#include "core/format/cursor.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    SIGNATURE = 0x45617379
};

typedef struct capture_reader {
    ct_easy_capture capture;
    ct_cursor file;
    size_t item_at; /* where the latest descriptor, record or bookmark began */

    double ns_per_tick; /* 0 if times are nanoseconds already */
    uint64_t begin;
    uint32_t record_count;
    uint32_t descriptor_count;
    uint32_t thread_count;
    uint16_t bookmark_count;

    uint64_t stored;
    ct_incidents early;
    ct_incidents backwards;
} capture_reader;

static ct_status fail_cut(const capture_reader *reader, const char *part)
{
    size_t size = ct_cursor_size(&reader->file);
    return ct_fail(reader->capture.importer->error, CT_ERR_TRUNCATED, size,
                   "the capture is cut short at byte %zu, in %s", size, part);
}

static ct_status fail_damaged(const capture_reader *reader, const char *fault)
{
    return ct_fail(reader->capture.importer->error, CT_ERR_CORRUPT, reader->item_at,
                   "the capture is damaged at byte %zu: %s", reader->item_at, fault);
}

static bool has_trailer(const capture_reader *reader)
{
    return reader->capture.version >= CT_EASY_VERSION(2, 1);
}

/* A u16 size and that many bytes. If the file is cut, the result is empty. */
static CT_ALWAYS_INLINE ct_cursor take_item(capture_reader *reader)
{
    reader->item_at = ct_cursor_offset(&reader->file);
    size_t size = ct_cursor_u16(&reader->file);
    const uint8_t *payload = ct_cursor_take(&reader->file, size);
    return ct_cursor_over(payload, payload ? size : 0);
}

static bool ends_in_text(const ct_cursor *item)
{
    size_t size = ct_cursor_left(item);
    return size > 0 && (item->next[size - 1] == '\0' || memchr(item->next, '\0', size));
}

/* The steps are easy_profiler's own: exact arithmetic would round differently. */
static bool convert_time(const capture_reader *reader, uint64_t *time)
{
    if (reader->ns_per_tick > 0) {
        double ns = (double)*time * reader->ns_per_tick;
        if (ns >= 0x1p64) {
            return false;
        }
        *time = (uint64_t)ns;
    }
    return true;
}

/* ---- Header and descriptors ------------------------------------------------------------------ */

static ct_status read_version(capture_reader *reader)
{
    const ct_importer *importer = reader->capture.importer;
    if (ct_cursor_u32(&reader->file) != SIGNATURE && !reader->file.is_cut) {
        return ct_fail(importer->error, CT_ERR_FORMAT, 0,
                       "the file lacks the signature of a little-endian easy_profiler capture");
    }
    uint32_t version = ct_cursor_u32(&reader->file);
    if (reader->file.is_cut) {
        return fail_cut(reader, "its header");
    }
    char text[16];
    snprintf(text, sizeof text, "%" PRIu32 ".%" PRIu32 ".%" PRIu32, version >> 24,
             version >> 16 & 0xff, version & 0xffff);
    if (version < CT_EASY_VERSION(0, 1)) {
        return ct_fail(importer->error, CT_ERR_VERSION, 4,
                       "the capture has version %s, and the oldest known is 0.1.0", text);
    }
    reader->capture.version = version;
    ct_builder_add_metadata(importer->builder, "version", ct_string_value(ct_str(text)));
    return CT_OK;
}

/* The byte totals beside the counts only size upstream's buffers, and may be too large. */
static void read_counts(capture_reader *reader)
{
    ct_cursor *file = &reader->file;
    bool has_totals_first = reader->capture.version >= CT_EASY_VERSION(2, 0);
    ct_cursor_skip(file, has_totals_first ? 16 : 0);
    reader->record_count = ct_cursor_u32(file);
    ct_cursor_skip(file, has_totals_first ? 0 : 8);
    reader->descriptor_count = ct_cursor_u32(file);
    ct_cursor_skip(file, has_totals_first ? 0 : 8);
    if (has_trailer(reader)) {
        reader->thread_count = ct_cursor_u32(file);
        reader->bookmark_count = ct_cursor_u16(file);
    }
}

static uint64_t take_id(capture_reader *reader, ct_cursor *cursor)
{
    return ct_easy_thread_id_size(&reader->capture) == 8 ? ct_cursor_u64(cursor)
                                                         : ct_cursor_u32(cursor);
}

static ct_status read_header(capture_reader *reader)
{
    ct_cursor *file = &reader->file;
    if (reader->capture.version > CT_EASY_VERSION(1, 0)) {
        reader->capture.process = take_id(reader, file);
    }
    reader->item_at = ct_cursor_offset(file);
    uint64_t frequency = ct_cursor_u64(file);
    reader->begin = ct_cursor_u64(file);
    uint64_t end = ct_cursor_u64(file);
    read_counts(reader);
    uint16_t reserved = has_trailer(reader) ? ct_cursor_u16(file) : 0;
    if (file->is_cut) {
        return fail_cut(reader, "its header");
    }
    reader->ns_per_tick = frequency != 0 ? 1e9 / (double)frequency : 0;
    if (frequency > INT64_MAX || !convert_time(reader, &reader->begin) ||
        !convert_time(reader, &end)) {
        return fail_damaged(reader, "the clock's frequency puts the times out of range");
    }
    if (reserved != 0) {
        reader->item_at = ct_cursor_offset(file) - sizeof reserved;
        return fail_damaged(reader, "the header's reserved field is not zero");
    }
    ct_builder *builder = reader->capture.importer->builder;
    ct_builder_add_metadata(builder, "frequency", ct_u64_value(frequency));
    ct_builder_add_metadata(builder, "capture_begin", ct_u64_value(reader->begin));
    ct_builder_add_metadata(builder, "capture_end", ct_u64_value(end));
    return CT_OK;
}

static const char *parse_descriptor(ct_cursor item, ct_easy_descriptor *descriptor)
{
    ct_cursor_skip(&item, 4); /* its id; records refer to its position */
    descriptor->is_present = true;
    descriptor->line = (int32_t)ct_cursor_u32(&item);
    descriptor->color = ct_cursor_u32(&item);
    uint8_t kind = ct_cursor_u8(&item);
    descriptor->status = ct_cursor_u8(&item);
    size_t name_size = ct_cursor_u16(&item);
    const uint8_t *name = ct_cursor_take(&item, name_size);
    if (!ends_in_text(&item) || !name || !memchr(name, '\0', name_size)) {
        return "a descriptor's name or file does not end within it";
    }
    if (kind > CT_EASY_VALUE) {
        return "a descriptor is of an unknown kind";
    }
    descriptor->kind = (ct_easy_kind)kind;
    descriptor->name = ct_easy_text(name, name_size);
    descriptor->file = ct_easy_text(item.next, ct_cursor_left(&item));
    return NULL;
}

static ct_status read_descriptors(capture_reader *reader)
{
    for (uint32_t i = 0; i < reader->descriptor_count; i++) {
        ct_cursor item = take_item(reader);
        if (reader->file.is_cut) {
            return fail_cut(reader, "its descriptors");
        }
        ct_easy_descriptor descriptor = {0};
        const char *fault = ct_cursor_left(&item) > 0 ? parse_descriptor(item, &descriptor) : NULL;
        if (fault) {
            return fail_damaged(reader, fault);
        }
        if (!ct_buffer_append(&reader->capture.descriptors, &descriptor, sizeof descriptor)) {
            return ct_importer_fail_memory(reader->capture.importer);
        }
    }
    return CT_OK;
}

/* ---- Threads --------------------------------------------------------------------------------- */

static const char *check_switch(capture_reader *reader, ct_cursor rest)
{
    take_id(reader, &rest);
    return ends_in_text(&rest) ? NULL : "a context switch is too short for its fields";
}

static const char *check_block(const capture_reader *reader, ct_cursor rest,
                               const ct_easy_record *record)
{
    const ct_easy_descriptor *descriptors = ct_buffer_items(&reader->capture.descriptors);
    uint32_t index = ct_cursor_u32(&rest);
    if (!ends_in_text(&rest)) {
        return "a record is too short for its fields";
    }
    if (index >= reader->descriptor_count || !descriptors[index].is_present) {
        return "a record refers to a descriptor that is not there";
    }
    ct_easy_value value;
    return descriptors[index].kind == CT_EASY_VALUE ? ct_easy_parse_value(record, &value) : NULL;
}

static ct_status read_record(capture_reader *reader, bool is_switch, ct_buffer *list)
{
    ct_cursor item = take_item(reader);
    if (reader->file.is_cut) {
        return fail_cut(reader, "a thread's records");
    }
    ct_easy_record record = {.number = (uint32_t)(reader->stored++ - reader->early.count)};
    record.begin = ct_cursor_u64(&item);
    record.end = ct_cursor_u64(&item);
    record.rest = item.next;
    record.rest_size = (uint16_t)ct_cursor_left(&item);
    const char *fault = is_switch ? check_switch(reader, item) : check_block(reader, item, &record);
    if (fault || !convert_time(reader, &record.begin) || !convert_time(reader, &record.end)) {
        return fail_damaged(reader, fault ? fault : "a time passes 64 bits of nanoseconds");
    }
    if (reader->stored > UINT32_MAX) {
        return fail_damaged(reader, "there are more records than a header can count");
    }
    if (record.end < reader->begin || (is_switch && record.end == reader->begin)) {
        ct_note_incident(&reader->early, 0, reader->item_at);
        return CT_OK;
    }
    if (record.end < record.begin) {
        ct_note_incident(&reader->backwards, 0, reader->item_at);
    }
    record.begin = record.begin < reader->begin ? reader->begin : record.begin;
    ct_easy_record *kept = ct_buffer_push(list, sizeof record);
    if (!kept) {
        return ct_importer_fail_memory(reader->capture.importer);
    }
    *kept = record;
    return CT_OK;
}

static ct_status read_records(capture_reader *reader, bool are_switches, ct_buffer *list)
{
    uint32_t count = ct_cursor_u32(&reader->file);
    ct_status status = reader->file.is_cut ? fail_cut(reader, "a thread's header") : CT_OK;
    for (uint32_t i = 0; i < count && status == CT_OK; i++) {
        status = read_record(reader, are_switches, list);
    }
    return status;
}

/* An id that recurs continues its thread. NULL means that the heap refused. */
static ct_easy_thread *thread_with_id(ct_easy_capture *capture, uint64_t id)
{
    size_t position = ct_map_get(&capture->thread_by_id, id, 0);
    if (position == CT_MAP_ABSENT) {
        ct_heap *heap = capture->importer->heap;
        ct_easy_thread added = {id, ct_str(""), {.heap = heap}, {.heap = heap}};
        position = capture->threads.size / sizeof added;
        if (!ct_buffer_append(&capture->threads, &added, sizeof added) ||
            !ct_map_put(&capture->thread_by_id, id, 0, position)) {
            return NULL;
        }
    }
    return (ct_easy_thread *)ct_buffer_items(&capture->threads) + position;
}

static ct_status read_thread(capture_reader *reader)
{
    uint64_t id = take_id(reader, &reader->file);
    ct_cursor item = take_item(reader);
    ct_easy_thread *thread = thread_with_id(&reader->capture, id);
    if (!thread) {
        return ct_importer_fail_memory(reader->capture.importer);
    }
    ct_string name = ct_easy_text(item.next, ct_cursor_left(&item));
    thread->name = name.size > 0 ? name : thread->name;
    ct_status status = read_records(reader, true, &thread->switches);
    return status == CT_OK ? read_records(reader, false, &thread->records) : status;
}

static ct_status read_threads(capture_reader *reader)
{
    ct_status status = CT_OK;
    bool is_counted = has_trailer(reader);
    for (uint32_t i = 0; status == CT_OK; i++) {
        if (is_counted ? i == reader->thread_count : ct_cursor_left(&reader->file) == 0) {
            bool lacks_threads = !is_counted && reader->stored < reader->record_count;
            return lacks_threads ? fail_cut(reader, "its list of threads") : CT_OK;
        }
        status = read_thread(reader);
    }
    return status;
}

/* ---- Trailer --------------------------------------------------------------------------------- */

static ct_status read_signature(capture_reader *reader)
{
    reader->item_at = ct_cursor_offset(&reader->file);
    if (ct_cursor_u32(&reader->file) == SIGNATURE) {
        return CT_OK;
    }
    return reader->file.is_cut ? fail_cut(reader, "its trailer")
                               : fail_damaged(reader, "the trailer's signature is missing");
}

static ct_status read_bookmark(capture_reader *reader, uint32_t number)
{
    ct_cursor item = take_item(reader);
    if (reader->file.is_cut) {
        return fail_cut(reader, "its bookmarks");
    }
    uint64_t time = ct_cursor_u64(&item); /* in nanoseconds, whatever the frequency */
    uint32_t color = ct_cursor_u32(&item);
    if (!ends_in_text(&item)) {
        return fail_damaged(reader, "a bookmark is too short for its fields");
    }
    const ct_arg fields[] = {
        {ct_str("time"), ct_u64_value(time)},
        {ct_str("color"), ct_u64_value(color)},
        {ct_str("text"), ct_string_value(ct_easy_text(item.next, ct_cursor_left(&item)))},
    };
    ct_add_item(reader->capture.importer->builder, "bookmark", number, fields, CT_COUNT_OF(fields));
    return CT_OK;
}

static ct_status read_trailer(capture_reader *reader)
{
    ct_status status = has_trailer(reader) ? read_signature(reader) : CT_OK;
    for (uint32_t i = 0; i < reader->bookmark_count && status == CT_OK; i++) {
        status = read_bookmark(reader, i);
    }
    return status == CT_OK && reader->bookmark_count > 0 ? read_signature(reader) : status;
}

static ct_status report_oddities(capture_reader *reader)
{
    const ct_importer *importer = reader->capture.importer;
    ct_importer_mention(importer, &reader->early, "skipped", "record from before the capture began",
                        "records from before the capture began");
    ct_importer_mention(importer, &reader->backwards, "gave no length to",
                        "record that ends before it begins", "records that end before they begin");
    ct_incidents rest = {ct_cursor_left(&reader->file), 0, ct_cursor_offset(&reader->file)};
    ct_status status =
        ct_importer_lose(importer, &rest, "byte after the trailer", "bytes after the trailer");
    if (status != CT_OK || reader->stored == reader->record_count) {
        return status;
    }
    return ct_importer_damage(importer, CT_ERR_CORRUPT, 0,
                              "the header counts %" PRIu32 " records, but there are %" PRIu64,
                              reader->record_count, reader->stored);
}

/* ---- The format ------------------------------------------------------------------------------ */

static void free_capture(ct_easy_capture *capture)
{
    ct_easy_thread *threads = ct_buffer_items(&capture->threads);
    for (size_t i = 0; i < capture->threads.size / sizeof *threads; i++) {
        ct_buffer_free(&threads[i].switches);
        ct_buffer_free(&threads[i].records);
    }
    ct_buffer_free(&capture->threads);
    ct_buffer_free(&capture->descriptors);
    ct_map_free(&capture->thread_by_id);
}

static ct_status read_capture(ct_importer *importer)
{
    static ct_status (*const steps[])(capture_reader *) = {
        read_version, read_header, read_descriptors, read_threads, read_trailer, report_oddities,
    };
    ct_buffer bytes;
    ct_status status = ct_importer_read_all(importer, &bytes);
    capture_reader reader = {
        .capture.importer = importer,
        .capture.descriptors.heap = importer->heap,
        .capture.threads.heap = importer->heap,
        .capture.thread_by_id.heap = importer->heap,
        .file = ct_cursor_over(bytes.data, bytes.size),
    };
    ct_builder_set_measure(importer->builder, &(ct_measure){.unit = ct_str("ns")});
    for (size_t i = 0; i < CT_COUNT_OF(steps) && status == CT_OK; i++) {
        status = steps[i](&reader);
    }
    if (status == CT_OK) {
        status = ct_easy_record_capture(&reader.capture);
    }
    importer->may_be_empty = reader.record_count == 0;
    free_capture(&reader.capture);
    ct_buffer_free(&bytes);
    return status;
}

static ct_status probe_capture(ct_importer *importer)
{
    ct_cursor head = ct_cursor_over(importer->head.data, importer->head.size);
    return ct_cursor_u32(&head) == SIGNATURE ? CT_OK : CT_ERR_FORMAT;
}

const ct_format_row ct_easy_profiler_format = {
    .about = {"easy-profiler", "an easy_profiler capture", "", true, false, NULL, 0},
    .probe = probe_capture,
    .read = read_capture,
};
