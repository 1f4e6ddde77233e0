#include "store/packed/body.h"

#include "format/node.h"

typedef struct table_reader {
    ct_body *body;
    ct_cursor cursor;
    const char *fault;
    bool was_refused;

    /* Every shape is used, so one record of each fits in the block. This bounds their memory. */
    uint32_t plain_left;
} table_reader;

void ct_body_init(ct_body *body, ct_heap *heap)
{
    *body = (ct_body){.columns.heap = heap, .shapes.heap = heap, .args.heap = heap};
}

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

static bool is_sound(const table_reader *reader)
{
    return !reader->fault && !reader->was_refused && !reader->cursor.is_cut;
}

/* Keeps the first fault. What is read after a cut is not at fault. */
static void require(table_reader *reader, bool condition, const char *fault)
{
    if (!condition && is_sound(reader)) {
        reader->fault = fault;
    }
}

static void append(table_reader *reader, ct_buffer *array, const void *item, size_t size)
{
    if (is_sound(reader) && !ct_buffer_append(array, item, size)) {
        reader->was_refused = true;
    }
}

static void read_columns(table_reader *reader)
{
    uint64_t count = ct_cursor_varint(&reader->cursor);
    require(reader, count >= CT_FIXED_COLUMN_COUNT && count <= CT_MOST_COLUMNS,
            "it has too few or too many columns");
    for (uint64_t i = 0; i < count && is_sound(reader); i++) {
        uint64_t coding = ct_cursor_varint(&reader->cursor);
        require(reader, coding < CT_CODING_COUNT, "a column has an unknown coding");
        ct_column column = {.coding = (ct_coding)coding};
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

    uint8_t example[CT_ARG_MOST_SIZE];
    const uint8_t *end = ct_put_arg(example, (ct_raw_arg){.type = arg.type});
    count_plain_bytes(reader, shape, (uint32_t)(end - example));
    append(reader, &reader->body->args, &arg, sizeof arg);
    shape->arg_count++;
}

static void read_shapes(table_reader *reader)
{
    uint64_t count = ct_cursor_varint(&reader->cursor);
    uint32_t name = 0;
    for (uint64_t i = 0; i < count && is_sound(reader); i++) {
        name += read_difference(reader);
        ct_shape shape = {
            .name = name,
            .category = (uint32_t)ct_cursor_varint(&reader->cursor),
            .first_arg = (uint32_t)(reader->body->args.size / sizeof(ct_shape_arg)),
        };
        for (size_t column = 0; column < CT_SHAPE_COLUMN_COUNT; column++) {
            shape.columns[column] = read_column_number(reader);
        }
        count_plain_bytes(reader, &shape, CT_NODE_LEAST_SIZE);
        uint64_t arg_count = ct_cursor_varint(&reader->cursor);
        for (uint32_t key = 0; shape.arg_count < arg_count && is_sound(reader);) {
            key += read_difference(reader);
            read_arg(reader, &shape, key);
        }
        append(reader, &reader->body->shapes, &shape, sizeof shape);
    }
}

static void find_values(table_reader *reader)
{
    ct_column *columns = ct_buffer_items(&reader->body->columns);
    for (size_t i = 0; i < column_count(reader->body); i++) {
        const uint8_t *values = ct_cursor_take(&reader->cursor, columns[i].size);
        columns[i].cursor = ct_cursor_over(values, values ? (size_t)columns[i].size : 0);
    }
    reader->body->text = ct_cursor_over(reader->cursor.next, ct_cursor_left(&reader->cursor));
}

ct_status ct_read_body(ct_body *body, const ct_block *block, const uint8_t *bytes, ct_error *error)
{
    body->columns.size = 0;
    body->shapes.size = 0;
    body->args.size = 0;
    table_reader reader = {
        .body = body,
        .cursor = ct_cursor_over(bytes, block->body_size),
        .plain_left = block->plain_size,
    };
    read_columns(&reader);
    read_shapes(&reader);
    find_values(&reader);
    if (reader.was_refused) {
        return ct_heap_fail(body->columns.heap, error);
    }
    if (reader.fault) {
        return ct_fail_block(error, block, reader.fault);
    }
    return reader.cursor.is_cut ? ct_fail_block(error, block, "its tables overrun its body")
                                : CT_OK;
}

static bool is_used_up(const ct_cursor *cursor)
{
    return !cursor->is_cut && ct_cursor_left(cursor) == 0;
}

bool ct_body_is_used_up(const ct_body *body)
{
    const ct_column *columns = ct_buffer_items(&body->columns);
    for (size_t i = 0; i < column_count(body); i++) {
        if (!is_used_up(&columns[i].cursor)) {
            return false;
        }
    }
    return is_used_up(&body->text);
}
