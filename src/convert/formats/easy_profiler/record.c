/* Nesting a capture's records as easy_profiler does, and recording them. */
#include "convert/formats/easy_profiler/capture.h"
#include "convert/import/importer.h"
#include "core/base/value.h"
#include "core/format/cursor.h"
#include "core/format/keys.h"
#include "core/record/calls.h"

/* ---- Values ---------------------------------------------------------------------------------- */

/* The values that a program stores beside its blocks: scalars, arrays and strings. */

typedef struct ct_easy_type {
    const char *name;
    size_t size;
    ct_type stored_as;
} ct_easy_type;

static const ct_easy_type types[] = {
    {"bool", 1, CT_BOOL},     {"char", 1, CT_U64},     {"i8", 1, CT_I64},
    {"u8", 1, CT_U64},        {"i16", 2, CT_I64},      {"u16", 2, CT_U64},
    {"i32", 4, CT_I64},       {"u32", 4, CT_U64},      {"i64", 8, CT_I64},
    {"u64", 8, CT_U64},       {"float", 4, CT_DOUBLE}, {"double", 8, CT_DOUBLE},
    {"string", 1, CT_STRING},
};

const char *ct_easy_parse_value(const ct_easy_record *record, ct_easy_value *value)
{
    ct_cursor cursor = ct_cursor_over(record->rest, record->rest_size);
    ct_cursor_skip(&cursor, 6); /* the descriptor, and what passes for an empty name */
    size_t size = ct_cursor_u16(&cursor);
    size_t type = ct_cursor_u8(&cursor);
    value->is_array = ct_cursor_u8(&cursor) != 0;
    value->series = ct_cursor_u64(&cursor);
    value->data = (ct_string){(const char *)ct_cursor_take(&cursor, size), size};
    if (cursor.is_cut) {
        return "a value is longer than its record";
    }
    if (type >= CT_COUNT_OF(types)) {
        return "a value has an unknown type";
    }
    value->type = &types[type];
    bool is_scalar = !value->is_array && value->type->stored_as != CT_STRING;
    if (is_scalar ? size != value->type->size : size % value->type->size != 0) {
        return "a value's size does not fit its type";
    }
    return NULL;
}

static ct_value element_at(const ct_easy_value *value, size_t position)
{
    const ct_easy_type *type = value->type;
    if (type->stored_as == CT_STRING) {
        return ct_string_value(ct_easy_text(value->data.data, value->data.size));
    }
    const uint8_t *bytes = (const uint8_t *)value->data.data + position * type->size;
    bool is_negative = type->stored_as == CT_I64 && bytes[type->size - 1] >= 0x80;
    uint64_t bits = is_negative ? UINT64_MAX : 0;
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

void ct_easy_add_value(ct_recorder *recorder, const ct_easy_value *value)
{
    ct_add_named_arg(recorder, "type", ct_string_value(ct_str(value->type->name)));
    ct_add_named_arg(recorder, "array", ct_bool_value(value->is_array));
    ct_add_named_arg(recorder, "data_size", ct_u64_value(value->data.size));
    ct_add_named_arg(recorder, "series", ct_u64_value(value->series));
    if (!value->is_array || value->type->stored_as == CT_STRING) {
        ct_add_named_arg(recorder, "value", element_at(value, 0));
        return;
    }
    for (size_t i = 0; i < value->data.size / value->type->size; i++) {
        ct_add_named_arg(recorder, ct_key_of_item("value", i, NULL).text, element_at(value, i));
    }
}

/* ---- Recording ------------------------------------------------------------------------------- */

/* Ids that 32 bits cannot hold get numbers from here on, far above those that systems give. */
#define FIRST_SPARE_ID UINT32_C(0x80000000)

static const char *const kind_names[CT_EASY_KIND_COUNT] = {"event", "block", "value", "switch"};

/* A node that has no parent yet. */
typedef struct orphan {
    uint32_t position;
    uint32_t first_leaf;
} orphan;

typedef struct thread_writer {
    const ct_easy_capture *capture;
    ct_recorder *recorder;
    uint32_t spare_id;
    ct_name kinds[CT_EASY_KIND_COUNT];
    ct_name file_key;
    ct_name line_key;
    ct_name descriptor_key;
    ct_name record_key;
} thread_writer;

/* Records stand in the order in which they finished, so each adopts from the end of the orphans.
 * The latest is taken on overlap alone, so a child need not lie within its parent. */
static bool link_records(ct_easy_record *records, uint32_t count, ct_heap *heap)
{
    size_t size = ct_size_multiply(count, sizeof(orphan));
    orphan *orphans = ct_heap_allocate(heap, size);
    if (!orphans) {
        return false;
    }
    size_t waiting = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint64_t begin = records[i].begin;
        orphan first = {i, i};
        if (waiting > 0 && begin < records[i - 1].end) {
            do {
                first = orphans[--waiting];
            } while (waiting > 0 && begin <= records[orphans[waiting - 1].position].begin);
        }
        records[i].first_child = first.position;
        records[first.first_leaf].outermost = i;
        orphans[waiting++] = (orphan){i, first.first_leaf};
    }
    ct_heap_release(heap, orphans, size);
    return true;
}

/* ---- Nodes ----------------------------------------------------------------------------------- */

static uint64_t length_of(const ct_easy_record *record)
{
    return record->end > record->begin ? record->end - record->begin : 0;
}

static void close_as_mark(ct_recorder *recorder, const ct_easy_record *record)
{
    ct_add_raw_arg(recorder, (ct_raw_arg){CT_NAME_FLAGS, CT_U64, CT_MARK});
    if (length_of(record) > 0) {
        ct_add_named_arg(recorder, CT_ARG_LENGTH, ct_u64_value(length_of(record)));
    }
    ct_close_call(recorder, 0);
}

static void write_switch(const thread_writer *writer, const ct_easy_record *record)
{
    ct_recorder *recorder = writer->recorder;
    size_t id_size = ct_easy_thread_id_size(writer->capture);
    uint64_t thread = id_size == 8 ? ct_get_u64(record->rest) : ct_get_u32(record->rest);
    ct_string process = ct_easy_text(record->rest + id_size, record->rest_size - id_size);
    ct_open_call(recorder, ct_intern(recorder, ct_str(CT_CONTEXT_SWITCH)),
                 writer->kinds[CT_EASY_SWITCH], record->begin);
    ct_add_raw_arg(recorder, (ct_raw_arg){writer->record_key, CT_U64, record->number});
    ct_add_named_arg(recorder, "to_thread", ct_u64_value(thread));
    ct_add_named_arg(recorder, "to_process", ct_string_value(process));
    close_as_mark(recorder, record);
}

static const ct_easy_descriptor *descriptor_of(const thread_writer *writer,
                                               const ct_easy_record *record)
{
    const ct_easy_descriptor *all = ct_buffer_items(&writer->capture->descriptors);
    return &all[ct_get_u32(record->rest)];
}

static void open_record(const thread_writer *writer, const ct_easy_record *record)
{
    ct_recorder *recorder = writer->recorder;
    const ct_easy_descriptor *descriptor = descriptor_of(writer, record);
    const char *own_name = (const char *)record->rest + sizeof(uint32_t);
    bool has_own_name = own_name[0] != '\0' && descriptor->kind != CT_EASY_VALUE;
    ct_name name = has_own_name ? ct_intern(recorder, ct_str(own_name)) : descriptor->interned_name;
    ct_open_call(recorder, name, writer->kinds[descriptor->kind], record->begin);

    const ct_raw_arg args[] = {
        {writer->file_key, CT_STRING, descriptor->interned_file},
        {writer->line_key, CT_I64, (uint64_t)(int64_t)descriptor->line},
        {writer->descriptor_key, CT_U64, ct_get_u32(record->rest)},
        {writer->record_key, CT_U64, record->number},
    };
    for (size_t i = 0; i < CT_COUNT_OF(args); i++) {
        ct_add_raw_arg(recorder, args[i]);
    }
    if (has_own_name) {
        ct_add_named_arg(recorder, "run_time_name", ct_bool_value(true));
    }
    ct_easy_value value;
    if (descriptor->kind == CT_EASY_VALUE && !ct_easy_parse_value(record, &value)) {
        ct_easy_add_value(recorder, &value);
    }
}

/* A mark is a leaf, so an event or a value that has adopted others stays a call. */
static void close_record(const thread_writer *writer, const ct_easy_record *record, bool is_leaf)
{
    if (is_leaf && descriptor_of(writer, record)->kind != CT_EASY_BLOCK) {
        close_as_mark(writer->recorder, record);
    } else {
        ct_close_call(writer->recorder, length_of(record));
    }
}

/* Context switches belong to no block, so they go between the roots, by time. */
static void write_nodes(const thread_writer *writer, const ct_easy_thread *thread)
{
    const ct_easy_record *records = ct_buffer_items(&thread->records);
    const ct_easy_record *switches = ct_buffer_items(&thread->switches);
    size_t switch_count = thread->switches.size / sizeof *switches;
    size_t next_switch = 0;
    size_t depth = 0;
    for (size_t i = 0; i < thread->records.size / sizeof *records; i++) {
        bool is_leaf = records[i].first_child == i;
        size_t opening = records[i].outermost;
        while (depth == 0 && next_switch < switch_count &&
               switches[next_switch].begin < records[opening].begin) {
            write_switch(writer, &switches[next_switch++]);
        }
        for (bool is_open = !is_leaf; !is_open; opening = records[opening].first_child) {
            open_record(writer, &records[opening]);
            is_open = opening == i;
            depth++;
        }
        close_record(writer, &records[i], is_leaf);
        depth--;
    }
    while (next_switch < switch_count) {
        write_switch(writer, &switches[next_switch++]);
    }
}

/* ---- Threads --------------------------------------------------------------------------------- */

static uint32_t number_thread(thread_writer *writer, uint64_t id)
{
    if (id <= UINT32_MAX) {
        return (uint32_t)id;
    }
    while (ct_map_get(&writer->capture->thread_by_id, writer->spare_id, 0) != CT_MAP_ABSENT) {
        writer->spare_id++;
    }
    return writer->spare_id++;
}

static void open_thread(thread_writer *writer, const ct_easy_thread *thread)
{
    uint64_t process = writer->capture->process;
    ct_thread_key key = {
        .pid = process <= UINT32_MAX ? (uint32_t)process : FIRST_SPARE_ID,
        .tid = number_thread(writer, thread->id),
    };
    ct_recorder *recorder = ct_builder_recorder(writer->capture->importer->builder, key);
    if (thread->name.size > 0) {
        ct_recorder_add_metadata(recorder, CT_KEY_THREAD_NAME, ct_string_value(thread->name));
    }
    if (key.pid != process) {
        ct_recorder_add_metadata(recorder, "original_pid", ct_u64_value(process));
    }
    if (key.tid != thread->id) {
        ct_recorder_add_metadata(recorder, "original_tid", ct_u64_value(thread->id));
    }
    writer->recorder = recorder;
}

static ct_status write_thread(thread_writer *writer, ct_easy_thread *thread)
{
    const ct_importer *importer = writer->capture->importer;
    if (thread->records.size == 0 && thread->switches.size == 0) {
        /* A tree has no empty threads. */
        const ct_arg name = {ct_str("name"), ct_string_value(thread->name)};
        ct_add_item(importer->builder, "idle_thread", thread->id, &name, 1);
        return CT_OK;
    }
    uint32_t count = (uint32_t)(thread->records.size / sizeof(ct_easy_record));
    if (!link_records(ct_buffer_items(&thread->records), count, importer->heap)) {
        return ct_importer_fail_memory(importer);
    }
    open_thread(writer, thread);
    write_nodes(writer, thread);
    ct_buffer_free(&thread->records);
    ct_buffer_free(&thread->switches);
    return ct_builder_status(importer->builder, importer->error);
}

static void keep_descriptor(ct_builder *builder, size_t number, ct_easy_descriptor *descriptor)
{
    const ct_arg fields[] = {
        {ct_str("name"), ct_string_value(descriptor->name)},
        {ct_str("kind"), ct_string_value(ct_str(kind_names[descriptor->kind]))},
        {ct_str("file"), ct_string_value(descriptor->file)},
        {ct_str("line"), ct_i64_value(descriptor->line)},
        {ct_str("color"), ct_u64_value(descriptor->color)},
        {ct_str("status"), ct_u64_value(descriptor->status)},
    };
    ct_add_item(builder, "descriptor", number, fields, CT_COUNT_OF(fields));
    descriptor->interned_name = ct_shared_name(builder, descriptor->name);
    descriptor->interned_file = ct_shared_name(builder, descriptor->file);
}

ct_status ct_easy_record_capture(ct_easy_capture *capture)
{
    ct_builder *builder = capture->importer->builder;
    thread_writer writer = {.capture = capture, .spare_id = FIRST_SPARE_ID};
    writer.file_key = ct_shared_name(builder, ct_str("file"));
    writer.line_key = ct_shared_name(builder, ct_str("line"));
    writer.descriptor_key = ct_shared_name(builder, ct_str("descriptor"));
    writer.record_key = ct_shared_name(builder, ct_str("record"));
    for (size_t i = 0; i < CT_EASY_KIND_COUNT; i++) {
        writer.kinds[i] = ct_shared_name(builder, ct_str(kind_names[i]));
    }
    ct_easy_descriptor *descriptors = ct_buffer_items(&capture->descriptors);
    for (size_t i = 0; i < capture->descriptors.size / sizeof *descriptors; i++) {
        if (descriptors[i].is_present) {
            keep_descriptor(builder, i, &descriptors[i]);
        }
    }
    ct_easy_thread *threads = ct_buffer_items(&capture->threads);
    ct_status status = CT_OK;
    for (size_t i = 0; i < capture->threads.size / sizeof *threads && status == CT_OK; i++) {
        status = write_thread(&writer, &threads[i]);
    }
    return status;
}
