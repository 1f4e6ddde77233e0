#include "core/store/packed/reading.h"

#include "core/base/sum.h"
#include "core/format/node.h"

typedef struct table_reader {
    ct_body *body;
    ct_cursor cursor;
    ct_wanted_keys keys;
    const char *fault;
    bool was_refused;

    /* Every shape is used, so one record of each fits in the block. This bounds their memory. */
    uint32_t plain_left;
} table_reader;

void ct_body_free(ct_body *body)
{
    ct_buffer_free(&body->columns);
    ct_buffer_free(&body->shapes);
    ct_buffer_free(&body->args);
}

static size_t column_count(const ct_body *body)
{
    return body->columns.size / sizeof(ct_column);
}

static bool is_valid(const table_reader *reader)
{
    return !reader->fault && !reader->was_refused && !reader->cursor.is_cut;
}

/* Keeps the first fault. What is read after a cut is not at fault. */
static void require(table_reader *reader, bool condition, const char *fault)
{
    if (!condition && is_valid(reader)) {
        reader->fault = fault;
    }
}

static void append(table_reader *reader, ct_buffer *array, const void *item, size_t size)
{
    if (is_valid(reader) && !ct_buffer_append(array, item, size)) {
        reader->was_refused = true;
    }
}

static void read_columns(table_reader *reader)
{
    uint64_t count = ct_cursor_varint(&reader->cursor);
    require(reader, count >= CT_FIXED_COLUMN_COUNT && count <= CT_MOST_COLUMNS,
            "it has too few or too many columns");
    for (uint64_t i = 0; i < count && is_valid(reader); i++) {
        uint64_t coding = ct_cursor_varint(&reader->cursor);
        bool is_apart = coding >= CT_CODING_APART && i >= CT_FIXED_COLUMN_COUNT;
        coding -= is_apart ? CT_CODING_APART : 0;
        require(reader, coding < CT_CODING_COUNT, "a column has an unknown coding");
        ct_column column = {.coding = (ct_coding)coding,
                            .is_apart = is_apart,
                            .is_used = i < CT_FIXED_COLUMN_COUNT || !reader->keys.is_wanted};
        column.factor = ct_cursor_varint(&reader->cursor);
        append(reader, &reader->body->columns, &column, sizeof column);
    }
    ct_column *columns = ct_buffer_items(&reader->body->columns);
    for (size_t i = 0; i < column_count(reader->body); i++) {
        columns[i].size = ct_cursor_varint(&reader->cursor);
    }
}

static ct_column *read_column_number(table_reader *reader)
{
    ct_column *columns = ct_buffer_items(&reader->body->columns);
    uint64_t number = ct_cursor_varint(&reader->cursor);
    bool exists = number < column_count(reader->body);
    require(reader, exists, "a shape names a column that is not there");
    return exists ? &columns[number] : NULL;
}

static uint32_t read_difference(table_reader *reader)
{
    return (uint32_t)ct_unzigzag(ct_cursor_varint(&reader->cursor));
}

static uint32_t size_of_arg(ct_type type)
{
    uint8_t example[CT_ARG_MOST_SIZE];
    return (uint32_t)(ct_put_arg(example, (ct_raw_arg){.type = type}) - example);
}

static void count_plain_bytes(table_reader *reader, ct_shape *shape, uint32_t size)
{
    require(reader, size <= reader->plain_left, "it has more shapes than it could use");
    reader->plain_left -= size;
    shape->least_size += size;
}

static void read_arg(table_reader *reader, ct_shape *shape, uint32_t key)
{
    ct_shape_arg arg = {.key = key};
    uint64_t type = ct_cursor_varint(&reader->cursor);
    require(reader, type <= CT_BOOL, "a shape has an unknown arg type");
    arg.type = (ct_type)type;
    arg.column = read_column_number(reader);
    if (arg.column && !arg.column->is_used && reader->keys.is_wanted(reader->keys.context, key)) {
        arg.column->is_used = true;
    }
    count_plain_bytes(reader, shape, size_of_arg(arg.type));
    append(reader, &reader->body->args, &arg, sizeof arg);
    shape->arg_count++;
}

static void read_shapes(table_reader *reader)
{
    uint64_t count = ct_cursor_varint(&reader->cursor);
    uint32_t name = 0;
    for (uint64_t i = 0; i < count && is_valid(reader); i++) {
        name += read_difference(reader);
        ct_shape shape = {
            .name = name,
            .category = (uint32_t)ct_cursor_varint(&reader->cursor),
            .first_arg = (uint32_t)(reader->body->args.size / sizeof(ct_shape_arg)),
        };
        for (size_t column = 0; column < CT_SHAPE_COLUMN_COUNT; column++) {
            shape.columns[column] = read_column_number(reader);
            require(reader, !shape.columns[column] || !shape.columns[column]->is_apart,
                    "a shape's times lie among the args");
            if (shape.columns[column]) {
                shape.columns[column]->is_used = true;
            }
        }
        count_plain_bytes(reader, &shape, CT_NODE_LEAST_SIZE);
        uint64_t arg_count = ct_cursor_varint(&reader->cursor);
        for (uint32_t key = 0; shape.arg_count < arg_count && is_valid(reader);) {
            key += read_difference(reader);
            read_arg(reader, &shape, key);
        }
        append(reader, &reader->body->shapes, &shape, sizeof shape);
    }
}

static void leave_out_args(ct_shape *shape, ct_shape_arg *args)
{
    uint32_t kept = 0;
    for (uint32_t i = shape->first_arg; i < shape->first_arg + shape->arg_count; i++) {
        if (args[i].column->is_used) {
            args[shape->first_arg + kept++] = args[i];
        } else {
            shape->omitted_size += size_of_arg(args[i].type);
        }
    }
    shape->arg_count = kept;
    shape->least_size -= shape->omitted_size;
}

static void find_values(ct_body *body, ct_cursor *stream, bool are_apart)
{
    ct_column *columns = ct_buffer_items(&body->columns);
    for (size_t i = 0; i < column_count(body); i++) {
        if (columns[i].is_apart == are_apart) {
            const uint8_t *values = ct_cursor_take(stream, columns[i].size);
            columns[i].cursor = ct_cursor_over(values, values ? (size_t)columns[i].size : 0);
        }
    }
}

void ct_find_arg_values(ct_body *body, ct_range stream)
{
    ct_cursor cursor = ct_cursor_over(stream.data, stream.size);
    find_values(body, &cursor, true);
}

/* Returns whether the columns that lie apart fill their stream exactly. */
static bool plan_args(ct_body *body, uint32_t stream_size, bool wants_all)
{
    const ct_column *columns = ct_buffer_items(&body->columns);
    uint64_t size = 0;
    body->needs_args = wants_all;
    for (size_t i = 0; i < column_count(body); i++) {
        size = ct_saturating_add(size, columns[i].is_apart ? columns[i].size : 0);
        body->needs_args |= columns[i].is_apart && columns[i].is_used;
    }
    ct_shape *shapes = ct_buffer_items(&body->shapes);
    for (size_t i = 0; i < body->shapes.size / sizeof *shapes; i++) {
        leave_out_args(&shapes[i], ct_buffer_items(&body->args));
    }
    return size == stream_size;
}

ct_status ct_read_body(ct_body *body, const ct_packed_frame *block, const uint8_t *core,
                       ct_wanted_keys keys, ct_error *error)
{
    body->columns.size = 0;
    body->shapes.size = 0;
    body->args.size = 0;
    table_reader reader = {
        .body = body,
        .cursor = ct_cursor_over(core, block->streams[CT_CORE_STREAM].size),
        .keys = keys,
        .plain_left = block->plain_size,
    };
    read_columns(&reader);
    read_shapes(&reader);
    find_values(body, &reader.cursor, false);
    body->text = ct_cursor_over(reader.cursor.next, ct_cursor_left(&reader.cursor));
    if (reader.was_refused) {
        return ct_heap_fail(body->columns.heap, error);
    }
    if (reader.fault) {
        return ct_fail_frame(error, block, reader.fault);
    }
    if (reader.cursor.is_cut ||
        !plan_args(body, block->streams[CT_ARG_STREAM].size, !keys.is_wanted)) {
        return ct_fail_frame(error, block, "its tables overrun its body");
    }
    return CT_OK;
}

static bool is_used_up(const ct_cursor *cursor)
{
    return !cursor->is_cut && ct_cursor_left(cursor) == 0;
}

bool ct_body_is_used_up(const ct_body *body)
{
    const ct_column *columns = ct_buffer_items(&body->columns);
    for (size_t i = 0; i < column_count(body); i++) {
        if (columns[i].is_used && !is_used_up(&columns[i].cursor)) {
            return false;
        }
    }
    return is_used_up(&body->text);
}
