/* Reads the captures of easy_profiler, a C++ library that times blocks of code. A capture holds:
 *
 *     header       signature, version, process id, clock, counts
 *     descriptors  one for each instrumented line of source: its name, file and kind
 *     threads      each an id, a name, its context switches and its records
 *     trailer      from version 2.1 on: the signature again, and bookmarks (notes on the timeline)
 *
 * Each descriptor, name, record and bookmark is an *item*: a u16 size and that many bytes. A
 * *record* is one run of an instrumented line, and is a block (a timed stretch of code), an event
 * (an instant) or a value that the program stored. A context switch is much like a record:
 *
 *     record   u64 begin, u64 end, u32 index of its descriptor, and then a name or a value
 *     switch   u64 begin, u64 end, the id of the thread that ran next, the name of its process
 *
 * The whole file is parsed and checked first, since a thread may continue later in the file. Then
 * each thread's records are nested, by the rule of easy_profiler's own reader, and given to a
 * recorder, which builds one thread of calltree's tree. A block becomes a call. The others become
 * *marks*, which are leaves of duration 0. Their details become *args*, the keys and values on a
 * node.
 *
 * Reading goes through a ct_cursor. Past its end, a cursor gives zeros and sets its `is_cut`. */
#include "convert/formats/formats.h"
#include "convert/import/importer.h"
#include "core/format/cursor.h"
#include "core/format/keys.h"
#include "core/record/calls.h"

#include <inttypes.h>
#include <stdio.h>

#define SIGNATURE UINT32_C(0x45617379)
#define VERSION(major, minor) ((uint32_t)(major) << 24 | (uint32_t)(minor) << 16)

/* A tree's pids and tids have 32 bits, and a capture's may have 64. An id that does not fit is
 * replaced by a number from here on, far above those that systems give. */
#define FIRST_SPARE_ID UINT32_C(0x80000000)

/* The kinds of record. The first three have the numbers that a descriptor stores. The names become
 * the nodes' categories. */
enum {
    EVENT,
    BLOCK,
    VALUE,
    SWITCH,
    KIND_COUNT
};

static const char *const kind_names[KIND_COUNT] = {"event", "block", "value", "switch"};

typedef struct descriptor {
    bool is_present; /* false if the descriptor was removed */
    uint8_t kind;
    uint8_t status;
    int32_t line;
    uint32_t color;
    ct_name name;
    ct_name file;
} descriptor;

/* A block, an event, a value or a context switch. Its links are indexes in the thread's list. */
typedef struct record {
    uint64_t begin; /* in nanoseconds */
    uint64_t end;
    const uint8_t *rest; /* the checked bytes after the times, in the file */
    uint16_t rest_size;
    uint32_t number;      /* its index among the file's records, without the skipped ones */
    uint32_t first_child; /* link_records() sets these two; a leaf is its own first child */

    /* Only for a leaf: the highest record from which a chain of first children leads to this leaf.
     * That is the leaf itself if it is not a first child. */
    uint32_t outermost;
} record;

typedef CT_ARRAY(record) record_list;

typedef struct capture_thread {
    uint64_t id;
    ct_string name;
    record_list switches;
    record_list records; /* in the order in which they ended, so children come first */
} capture_thread;

typedef struct capture_reader {
    ct_importer *importer;
    ct_cursor file;
    size_t item_at; /* where the latest item began, for messages */

    /* From the header. */
    uint32_t version;
    uint64_t process;
    double ns_per_tick; /* 0 if times are nanoseconds already */
    uint64_t begin;
    uint32_t record_count;
    uint32_t descriptor_count;
    uint32_t thread_count;
    uint16_t bookmark_count;

    CT_ARRAY(descriptor) descriptors;
    CT_ARRAY(capture_thread) threads;
    ct_map thread_by_id;
    uint64_t records_met;   /* so far, including switches and skipped records */
    ct_incidents early;     /* records that ended before the capture began, which are skipped */
    ct_incidents backwards; /* records that end before they begin */

    /* For recording. */
    ct_recorder *recorder;
    uint32_t spare_id; /* the next to try; see FIRST_SPARE_ID */
    ct_name categories[KIND_COUNT];
    ct_name file_key;
    ct_name line_key;
    ct_name descriptor_key;
    ct_name record_key;
} capture_reader;

/* ---- Items ----------------------------------------------------------------------------------- */

static bool fail_cut(const capture_reader *reader, const char *where)
{
    size_t size = ct_cursor_size(&reader->file);
    return ct_scope_fail(reader->importer->scope, CT_ERR_TRUNCATED, size,
                         "the capture is cut short at byte %zu, in %s", size, where);
}

/* Fails with `fault`, unless the file ended early. take_item() gives an empty item in that case,
 * so the fault is only a symptom, and the message says instead that the file is cut short in
 * `where`. */
static bool fail_damaged(const capture_reader *reader, const char *where, const char *fault)
{
    return reader->file.is_cut
               ? fail_cut(reader, where)
               : ct_scope_fail(reader->importer->scope, CT_ERR_CORRUPT, reader->item_at,
                               "the capture is damaged at byte %zu: %s", reader->item_at, fault);
}

static CT_ALWAYS_INLINE ct_cursor take_item(capture_reader *reader)
{
    reader->item_at = ct_cursor_offset(&reader->file);
    size_t size = ct_cursor_u16(&reader->file);
    const uint8_t *bytes = ct_cursor_take(&reader->file, size);
    return ct_cursor_over(bytes, bytes ? size : 0);
}

/* The id of a thread or a process. */
static uint64_t take_id(const capture_reader *reader, ct_cursor *cursor)
{
    return reader->version >= VERSION(1, 3) ? ct_cursor_u64(cursor) : ct_cursor_u32(cursor);
}

/* Whether the rest of an item holds a NUL, and so can be read as a C string. The NUL is nearly
 * always the last byte, so that is tested first. */
static bool ends_in_text(const ct_cursor *item)
{
    size_t size = ct_cursor_left(item);
    return size > 0 && (item->next[size - 1] == '\0' || memchr(item->next, '\0', size));
}

/* The rest of an item, up to its first NUL if it has one. */
static ct_string text_of(ct_cursor item)
{
    const char *text = (const char *)item.next;
    return (ct_string){text, strnlen(text, ct_cursor_left(&item))};
}

/* Converts a time from clock ticks, and returns false if it then passes 64 bits. This uses doubles
 * as easy_profiler does, since exact arithmetic would round differently. */
static bool convert_to_ns(const capture_reader *reader, uint64_t *time)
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

/* ---- Values: the scalars, arrays and strings that a program stores beside its blocks --------- */

/* A value's record stores its type as an index in this table. */
static const struct value_type {
    const char *name;
    size_t size;
    ct_type stored_as;
} value_types[] = {
    {"bool", 1, CT_BOOL},     {"char", 1, CT_U64},     {"i8", 1, CT_I64},
    {"u8", 1, CT_U64},        {"i16", 2, CT_I64},      {"u16", 2, CT_U64},
    {"i32", 4, CT_I64},       {"u32", 4, CT_U64},      {"i64", 8, CT_I64},
    {"u64", 8, CT_U64},       {"float", 4, CT_DOUBLE}, {"double", 8, CT_DOUBLE},
    {"string", 1, CT_STRING},
};

typedef struct stored_value {
    const struct value_type *type;
    bool is_array;
    uint64_t series; /* easy_profiler's id for the variable whose values these are */
    const uint8_t *data;
    size_t size;
} stored_value;

/* Fills in `*value` from a value's record. Returns what is wrong with the record, or NULL. */
static const char *parse_value(const record *holder, stored_value *value)
{
    ct_cursor cursor = ct_cursor_over(holder->rest, holder->rest_size);
    ct_cursor_skip(&cursor, 6); /* the descriptor, and what passes for an empty name */
    value->size = ct_cursor_u16(&cursor);
    size_t type = ct_cursor_u8(&cursor);
    value->is_array = ct_cursor_u8(&cursor) != 0;
    value->series = ct_cursor_u64(&cursor);
    value->data = ct_cursor_take(&cursor, value->size);
    if (cursor.is_cut || !value->data) {
        return "a value is longer than its record";
    }
    if (type >= CT_COUNT_OF(value_types)) {
        return "a value has an unknown type";
    }
    value->type = &value_types[type];
    bool is_scalar = !value->is_array && value->type->stored_as != CT_STRING;
    bool fits = is_scalar ? value->size == value->type->size : value->size % value->type->size == 0;
    return fits ? NULL : "a value's size does not fit its type";
}

/* Decodes one little-endian element of an array. A scalar or a string is element 0. */
static ct_value element_at(const stored_value *value, size_t position)
{
    const struct value_type *type = value->type;
    if (type->stored_as == CT_STRING) {
        return ct_string_value(text_of(ct_cursor_over(value->data, value->size)));
    }
    const uint8_t *bytes = value->data + position * type->size;
    bool is_negative = type->stored_as == CT_I64 && bytes[type->size - 1] >= 0x80;
    uint64_t bits = is_negative ? UINT64_MAX : 0; /* extends the sign */
    for (size_t i = type->size; i-- > 0;) {
        bits = bits << 8 | bytes[i];
    }
    if (type->stored_as == CT_DOUBLE && type->size == sizeof(float)) {
        float narrow = 0;
        memcpy(&narrow, &(uint32_t){(uint32_t)bits}, sizeof narrow);
        return ct_double_value((double)narrow);
    }
    ct_value element;
    ct_value_set_bits(&element, type->stored_as, bits);
    return element;
}

static void add_value_args(ct_recorder *recorder, const stored_value *value)
{
    ct_add_named_arg(recorder, "type", ct_string_value(ct_str(value->type->name)));
    ct_add_named_arg(recorder, "array", ct_bool_value(value->is_array));
    ct_add_named_arg(recorder, "data_size", ct_u64_value(value->size));
    ct_add_named_arg(recorder, "series", ct_u64_value(value->series));
    if (!value->is_array || value->type->stored_as == CT_STRING) {
        ct_add_named_arg(recorder, "value", element_at(value, 0));
        return;
    }
    for (size_t i = 0; i < value->size / value->type->size; i++) {
        ct_add_named_arg(recorder, ct_key_of_item("value", i, NULL).text, element_at(value, i));
    }
}

/* ---- Parsing --------------------------------------------------------------------------------- */

static bool has_trailer(const capture_reader *reader)
{
    return reader->version >= VERSION(2, 1);
}

static bool read_version(capture_reader *reader)
{
    const ct_importer *importer = reader->importer;
    if (ct_cursor_u32(&reader->file) != SIGNATURE && !reader->file.is_cut) {
        return ct_scope_fail(
            importer->scope, CT_ERR_FORMAT, 0,
            "the file lacks the signature of a little-endian easy_profiler capture");
    }
    reader->version = ct_cursor_u32(&reader->file);
    char text[16];
    snprintf(text, sizeof text, "%" PRIu32 ".%" PRIu32 ".%" PRIu32, reader->version >> 24,
             reader->version >> 16 & 0xff, reader->version & 0xffff);
    ct_builder_add_metadata(importer->builder, "version", ct_string_value(ct_str(text)));
    return reader->file.is_cut || reader->version >= VERSION(0, 1) ||
           ct_scope_fail(importer->scope, CT_ERR_VERSION, 4,
                         "the capture has version %s, and the oldest known is 0.1.0", text);
}

/* The header counts the records and the descriptors, and also gives the u64 total of bytes for
 * each. From version 2.0 on, the two totals come first. Before that, each follows its count. The
 * totals are skipped, since they only size easy_profiler's buffers and may be too large. */
static void read_counts(capture_reader *reader)
{
    ct_cursor *file = &reader->file;
    bool has_totals_first = reader->version >= VERSION(2, 0);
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

static bool read_header(capture_reader *reader)
{
    ct_cursor *file = &reader->file;
    reader->process = reader->version > VERSION(1, 0) ? take_id(reader, file) : 0;
    reader->item_at = ct_cursor_offset(file);
    uint64_t frequency = ct_cursor_u64(file);
    reader->begin = ct_cursor_u64(file);
    uint64_t end = ct_cursor_u64(file);
    read_counts(reader);
    uint16_t reserved = has_trailer(reader) ? ct_cursor_u16(file) : 0;
    reader->ns_per_tick = frequency != 0 ? 1e9 / (double)frequency : 0;
    if (file->is_cut || frequency > INT64_MAX || !convert_to_ns(reader, &reader->begin) ||
        !convert_to_ns(reader, &end)) {
        return fail_damaged(reader, "its header",
                            "the clock's frequency puts the times out of range");
    }
    if (reserved != 0) {
        reader->item_at = ct_cursor_offset(file) - sizeof reserved;
        return fail_damaged(reader, "its header", "the header's reserved field is not zero");
    }
    ct_builder *builder = reader->importer->builder;
    ct_builder_add_metadata(builder, "frequency", ct_u64_value(frequency));
    ct_builder_add_metadata(builder, "capture_begin", ct_u64_value(reader->begin));
    ct_builder_add_metadata(builder, "capture_end", ct_u64_value(end));
    return true;
}

/* An empty item stands for a descriptor that was removed. */
static bool read_descriptor(capture_reader *reader)
{
    const ct_importer *importer = reader->importer;
    ct_cursor item = take_item(reader);
    /* An item that the end of the file cut off is empty too. It counts as present, so that the
     * check below fails. */
    descriptor added = {.is_present = ct_cursor_left(&item) > 0 || reader->file.is_cut};
    ct_cursor_skip(&item, 4); /* its id; records refer to its position */
    added.line = (int32_t)ct_cursor_u32(&item);
    added.color = ct_cursor_u32(&item);
    added.kind = ct_cursor_u8(&item);
    added.status = ct_cursor_u8(&item);
    size_t name_size = ct_cursor_u16(&item);
    const uint8_t *name_bytes = ct_cursor_take(&item, name_size);
    ct_cursor name = ct_cursor_over(name_bytes, name_bytes ? name_size : 0);
    if (added.is_present && (!ends_in_text(&item) || !ends_in_text(&name) || added.kind > VALUE)) {
        return fail_damaged(reader, "its descriptors",
                            added.kind > VALUE
                                ? "a descriptor is of an unknown kind"
                                : "a descriptor's name or file does not end within it");
    }
    added.name = ct_shared_name(importer->builder, text_of(name));
    added.file = ct_shared_name(importer->builder, text_of(item));
    return CT_APPEND(importer->heap, &reader->descriptors, added);
}

/* Returns what is wrong with the bytes after a record's times, or NULL. */
static const char *check_record(const capture_reader *reader, const record *checked, ct_cursor rest,
                                bool is_switch)
{
    if (is_switch) {
        take_id(reader, &rest);
        return ends_in_text(&rest) ? NULL : "a context switch is too short for its fields";
    }
    uint32_t index = ct_cursor_u32(&rest);
    if (!ends_in_text(&rest)) {
        return "a record is too short for its fields";
    }
    if (index >= reader->descriptors.count || !reader->descriptors.items[index].is_present) {
        return "a record refers to a descriptor that is not there";
    }
    stored_value value;
    return reader->descriptors.items[index].kind == VALUE ? parse_value(checked, &value) : NULL;
}

/* Reads a record or a context switch, and appends it to `list`. One that ended before the capture
 * began is skipped, and one that was running then is shortened to begin with the capture. */
static bool read_record(capture_reader *reader, bool is_switch, record_list *list)
{
    ct_cursor item = take_item(reader);
    record added = {.number = (uint32_t)(reader->records_met++ - reader->early.count)};
    added.begin = ct_cursor_u64(&item);
    added.end = ct_cursor_u64(&item);
    added.rest = item.next;
    added.rest_size = (uint16_t)ct_cursor_left(&item);
    const char *fault = check_record(reader, &added, item, is_switch);
    if (!fault && (!convert_to_ns(reader, &added.begin) || !convert_to_ns(reader, &added.end))) {
        fault = "a time passes 64 bits of nanoseconds";
    }
    if (fault || reader->records_met > UINT32_MAX) {
        return fail_damaged(reader, "a thread's records",
                            fault ? fault : "there are more records than a header can count");
    }
    if (added.end < reader->begin || (is_switch && added.end == reader->begin)) {
        ct_note_incident(&reader->early, 0, reader->item_at);
        return true;
    }
    if (added.end < added.begin) {
        ct_note_incident(&reader->backwards, 0, reader->item_at);
    }
    added.begin = ct_u64_max(added.begin, reader->begin);
    return CT_APPEND(reader->importer->heap, list, added);
}

static bool read_records(capture_reader *reader, bool are_switches, record_list *list)
{
    uint32_t count = ct_cursor_u32(&reader->file);
    bool is_ok = !reader->file.is_cut || fail_cut(reader, "a thread's header");
    for (uint32_t i = 0; is_ok && i < count; i++) {
        is_ok = read_record(reader, are_switches, list);
    }
    return is_ok;
}

/* If the id has occurred before, the records are added to that thread, and an empty name leaves
 * the earlier name as it is. */
static bool read_thread(capture_reader *reader)
{
    uint64_t id = take_id(reader, &reader->file);
    ct_string name = text_of(take_item(reader));
    capture_thread *thread =
        CT_FIND_OR_ADD(reader->importer->heap, &reader->threads, &reader->thread_by_id, id, 0);
    if (!thread) {
        return false;
    }
    thread->id = id;
    thread->name = thread->name.size > 0 && name.size == 0 ? thread->name : name;
    return read_records(reader, true, &thread->switches) &&
           read_records(reader, false, &thread->records);
}

/* Before version 2.1 the threads are not counted, and run to the end of the file. */
static bool read_descriptors_and_threads(capture_reader *reader)
{
    bool is_ok = true;
    for (uint32_t i = 0; is_ok && i < reader->descriptor_count; i++) {
        is_ok = read_descriptor(reader);
    }
    bool is_counted = has_trailer(reader);
    for (uint32_t i = 0;
         is_ok && (is_counted ? i < reader->thread_count : ct_cursor_left(&reader->file) > 0);
         i++) {
        is_ok = read_thread(reader);
    }
    return is_ok && (is_counted || reader->records_met >= reader->record_count ||
                     fail_cut(reader, "its list of threads"));
}

static bool read_signature(capture_reader *reader)
{
    reader->item_at = ct_cursor_offset(&reader->file);
    return ct_cursor_u32(&reader->file) == SIGNATURE ||
           fail_damaged(reader, "its trailer", "the trailer's signature is missing");
}

static bool read_bookmark(capture_reader *reader, uint32_t number)
{
    ct_cursor item = take_item(reader);
    uint64_t time = ct_cursor_u64(&item); /* in nanoseconds, whatever the frequency */
    uint32_t color = ct_cursor_u32(&item);
    if (!ends_in_text(&item)) {
        return fail_damaged(reader, "its bookmarks", "a bookmark is too short for its fields");
    }
    const ct_arg fields[] = {
        {ct_str("time"), ct_u64_value(time)},
        {ct_str("color"), ct_u64_value(color)},
        {ct_str("text"), ct_string_value(text_of(item))},
    };
    ct_add_item(reader->importer->builder, "bookmark", number, fields, CT_COUNT_OF(fields));
    return true;
}

static bool read_trailer(capture_reader *reader)
{
    bool is_ok = !has_trailer(reader) || read_signature(reader);
    for (uint32_t i = 0; is_ok && i < reader->bookmark_count; i++) {
        is_ok = read_bookmark(reader, i);
    }
    return is_ok && (reader->bookmark_count == 0 || read_signature(reader));
}

static bool report_oddities(const capture_reader *reader)
{
    const ct_importer *importer = reader->importer;
    ct_importer_mention(importer, &reader->early, "skipped", "record from before the capture began",
                        "records from before the capture began");
    ct_importer_mention(importer, &reader->backwards, "gave no length to",
                        "record that ends before it begins", "records that end before they begin");
    /* Each byte that is left over counts as one incident, so there is no report if none is left. */
    ct_incidents rest = {ct_cursor_left(&reader->file), 0, ct_cursor_offset(&reader->file)};
    return ct_importer_report_incidents(importer, &rest, "skipped", "byte after the trailer",
                                        "bytes after the trailer") &&
           (reader->records_met == reader->record_count ||
            ct_importer_report_damage(importer, CT_ERR_CORRUPT, 0,
                                      "the header counts %" PRIu32
                                      " records, but there are %" PRIu64,
                                      reader->record_count, reader->records_met));
}

/* ---- Nesting and recording ------------------------------------------------------------------- */

/* A record that has no parent yet. */
typedef struct orphan {
    uint32_t position;   /* in the thread's list */
    uint32_t first_leaf; /* the leaf that is reached by following its first children */
} orphan;

/* Works out how a thread's records nest, and sets their `first_child` and `outermost`.
 *
 * The records stand in the order in which they ended, so children come before their parent. Those
 * with no parent yet wait on a stack. If a record begins before the top one ended, it adopts that
 * one, and then each further one that began no earlier than itself. Then it goes on the stack. For
 * the records b, c, a, where a encloses b and c, the stack goes [b], [b c], [a]. As in
 * easy_profiler, the last child need only overlap its parent, and need not lie within it. */
static bool link_records(record_list *list, ct_heap *heap)
{
    record *records = list->items;
    CT_ARRAY(orphan) orphans = {0};
    for (uint32_t i = 0; i < list->count; i++) {
        uint64_t begin = records[i].begin;
        orphan first = {i, i}; /* its first child, or itself if it adopts none */
        if (orphans.count > 0 && begin < records[i - 1].end) {
            do {
                first = orphans.items[--orphans.count];
            } while (orphans.count > 0 && begin <= records[CT_LAST(&orphans)->position].begin);
        }
        records[i].first_child = first.position;
        records[first.first_leaf].outermost = i;
        if (!CT_APPEND(heap, &orphans, (orphan){i, first.first_leaf})) {
            return false;
        }
    }
    ct_array_free(&orphans);
    return true;
}

static const descriptor *descriptor_of(const capture_reader *reader, const record *described)
{
    return &reader->descriptors.items[ct_get_u32(described->rest)];
}

/* Opens a record's node and adds its args. The node has its descriptor's name, unless the program
 * gave this record a name of its own at run time. */
static void open_record(const capture_reader *reader, const record *opened)
{
    ct_recorder *recorder = reader->recorder;
    const descriptor *about = descriptor_of(reader, opened);
    /* The record's own name follows the index of its descriptor. */
    const char *own_name = (const char *)opened->rest + sizeof(uint32_t);
    bool has_own_name = own_name[0] != '\0' && about->kind != VALUE;
    ct_name name = has_own_name ? ct_intern(recorder, ct_str(own_name)) : about->name;
    ct_open_call(recorder, name, reader->categories[about->kind], opened->begin);
    ct_add_raw_arg(recorder, (ct_raw_arg){reader->file_key, CT_STRING, about->file});
    ct_add_raw_arg(recorder, (ct_raw_arg){reader->line_key, CT_I64, (uint64_t)about->line});
    ct_add_raw_arg(recorder,
                   (ct_raw_arg){reader->descriptor_key, CT_U64, ct_get_u32(opened->rest)});
    ct_add_raw_arg(recorder, (ct_raw_arg){reader->record_key, CT_U64, opened->number});
    if (has_own_name) {
        ct_add_named_arg(recorder, "run_time_name", ct_bool_value(true));
    }
    stored_value value;
    if (about->kind == VALUE && !parse_value(opened, &value)) {
        add_value_args(recorder, &value);
    }
}

/* Closes the node that was opened last. A mark has no duration, so its length becomes an arg. */
static void close_record(ct_recorder *recorder, const record *closed, bool is_mark)
{
    uint64_t length = closed->end > closed->begin ? closed->end - closed->begin : 0;
    if (is_mark) {
        ct_add_raw_arg(recorder, (ct_raw_arg){CT_NAME_FLAGS, CT_U64, CT_MARK});
    }
    if (is_mark && length > 0) {
        ct_add_named_arg(recorder, CT_ARG_LENGTH, ct_u64_value(length));
    }
    ct_close_call(recorder, is_mark ? 0 : length);
}

static void record_switch(const capture_reader *reader, const record *switched)
{
    ct_recorder *recorder = reader->recorder;
    ct_cursor rest = ct_cursor_over(switched->rest, switched->rest_size);
    ct_open_call(recorder, ct_intern(recorder, ct_str(CT_CONTEXT_SWITCH)),
                 reader->categories[SWITCH], switched->begin);
    ct_add_raw_arg(recorder, (ct_raw_arg){reader->record_key, CT_U64, switched->number});
    ct_add_named_arg(recorder, "to_thread", ct_u64_value(take_id(reader, &rest)));
    ct_add_named_arg(recorder, "to_process", ct_string_value(text_of(rest)));
    close_record(recorder, switched, true);
}

/* The recorder wants each node opened before its children and closed after them. The list is
 * already in the order of closing, so only the openings must be found. They all come just before a
 * leaf is closed: the chain of first children is opened, from the leaf's `outermost` down to the
 * leaf. For the list b, c, a, where a encloses b and c:
 *
 *     at b: open a, open b, close b      at c: open c, close c      at a: close a
 *
 * Context switches belong to no block, so they go between the roots, by time. */
static void record_nodes(const capture_reader *reader, const capture_thread *thread)
{
    const record *records = thread->records.items;
    const record *switches = thread->switches.items;
    size_t next_switch = 0;
    size_t depth = 0;
    for (size_t i = 0; i < thread->records.count; i++) {
        bool is_leaf = records[i].first_child == i;
        size_t opening = records[i].outermost;
        while (depth == 0 && next_switch < thread->switches.count &&
               switches[next_switch].begin < records[opening].begin) {
            record_switch(reader, &switches[next_switch++]);
        }
        /* A record that is no leaf is open already, since it was opened with its first leaf. */
        for (bool is_open = !is_leaf; !is_open; opening = records[opening].first_child) {
            open_record(reader, &records[opening]);
            is_open = opening == i;
            depth++;
        }
        /* A mark is a leaf, so an event or a value that has adopted others stays a call. */
        bool is_mark = is_leaf && descriptor_of(reader, &records[i])->kind != BLOCK;
        close_record(reader->recorder, &records[i], is_mark);
        depth--;
    }
    while (next_switch < thread->switches.count) {
        record_switch(reader, &switches[next_switch++]);
    }
}

/* Makes `reader->recorder` the thread's. If its pid or tid needs more than 32 bits, it gets a
 * spare one that no thread has, and the real id goes into its metadata. */
static void open_thread(capture_reader *reader, const capture_thread *thread)
{
    while (ct_map_get(&reader->thread_by_id, reader->spare_id, 0) != CT_MAP_ABSENT) {
        reader->spare_id++;
    }
    ct_thread_key key = {
        .pid = reader->process <= UINT32_MAX ? (uint32_t)reader->process : FIRST_SPARE_ID,
        .tid = thread->id <= UINT32_MAX ? (uint32_t)thread->id : reader->spare_id++,
    };
    ct_recorder *recorder = ct_builder_recorder(reader->importer->builder, key);
    if (thread->name.size > 0) {
        ct_recorder_add_metadata(recorder, CT_KEY_THREAD_NAME, ct_string_value(thread->name));
    }
    if (key.pid != reader->process) {
        ct_recorder_add_metadata(recorder, "original_pid", ct_u64_value(reader->process));
    }
    if (key.tid != thread->id) {
        ct_recorder_add_metadata(recorder, CT_KEY_ORIGINAL_TID, ct_u64_value(thread->id));
    }
    reader->recorder = recorder;
}

/* Lists the descriptors in the tree's metadata, as "descriptor.3.name" and so on. They come after
 * the bookmarks, since the command `calltree info` shows only the first entries. */
static void keep_descriptors(const capture_reader *reader)
{
    ct_builder *builder = reader->importer->builder;
    for (size_t i = 0; i < reader->descriptors.count; i++) {
        const descriptor *kept = &reader->descriptors.items[i];
        const ct_arg fields[] = {
            {ct_str("name"), ct_string_value(ct_builder_text(builder, kept->name))},
            {ct_str("kind"), ct_string_value(ct_str(kind_names[kept->kind]))},
            {ct_str("file"), ct_string_value(ct_builder_text(builder, kept->file))},
            {ct_str("line"), ct_i64_value(kept->line)},
            {ct_str("color"), ct_u64_value(kept->color)},
            {ct_str("status"), ct_u64_value(kept->status)},
        };
        ct_add_item(builder, "descriptor", i, fields, kept->is_present ? CT_COUNT_OF(fields) : 0);
    }
}

static void record_threads(capture_reader *reader)
{
    const ct_importer *importer = reader->importer;
    reader->file_key = ct_shared_name(importer->builder, ct_str("file"));
    reader->line_key = ct_shared_name(importer->builder, ct_str("line"));
    reader->descriptor_key = ct_shared_name(importer->builder, ct_str("descriptor"));
    reader->record_key = ct_shared_name(importer->builder, ct_str("record"));
    for (size_t i = 0; i < KIND_COUNT; i++) {
        reader->categories[i] = ct_shared_name(importer->builder, ct_str(kind_names[i]));
    }
    for (size_t i = 0; i < reader->threads.count && ct_importer_is_ok(importer); i++) {
        capture_thread *thread = &reader->threads.items[i];
        if (thread->records.count == 0 && thread->switches.count == 0) {
            /* A tree has no empty threads, so this one is only named in the metadata. */
            const ct_arg name = {ct_str("name"), ct_string_value(thread->name)};
            ct_add_item(importer->builder, "idle_thread", thread->id, &name, 1);
        } else if (link_records(&thread->records, importer->heap)) {
            open_thread(reader, thread);
            record_nodes(reader, thread);
            ct_array_free(&thread->records); /* makes room for the next thread's nodes */
            ct_array_free(&thread->switches);
        }
    }
}

static void read_capture(ct_importer *importer)
{
    ct_string bytes;
    bool is_read = ct_importer_read_all(importer, &bytes);
    capture_reader reader = {
        .importer = importer,
        .file = ct_cursor_over(bytes.data, bytes.size),
        .spare_id = FIRST_SPARE_ID,
    };
    ct_builder_set_measure(importer->builder, &(ct_measure){.unit = ct_str("ns")});
    if (is_read && read_version(&reader) && read_header(&reader) &&
        read_descriptors_and_threads(&reader) && read_trailer(&reader) &&
        report_oddities(&reader)) {
        keep_descriptors(&reader);
        record_threads(&reader);
    }
    /* The caller refuses a tree with no calls unless this is set. */
    importer->may_be_empty = reader.record_count == 0;
}

static ct_status probe_capture(ct_importer *importer)
{
    ct_cursor head = ct_cursor_over(importer->head.data, importer->head.size);
    return ct_cursor_u32(&head) == SIGNATURE ? CT_OK : CT_ERR_FORMAT;
}

const ct_format_row ct_easy_profiler_format = {
    .about = {"easy-profiler", "an easy_profiler capture", "", .can_import = true},
    .probe = probe_capture,
    .read = read_capture,
};
