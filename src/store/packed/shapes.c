#include "store/packed/shapes.h"

#include "format/node.h"
#include "format/varint.h"
#include "store/packed/layout.h"

typedef struct shape {
    const uint8_t *example; /* its first record */
    size_t first_field;
} shape;

void ct_shapes_init(ct_shapes *shapes, ct_heap *heap)
{
    *shapes = (ct_shapes){.shapes.heap = heap, .fields.heap = heap, .by_hash.heap = heap};
}

void ct_shapes_free(ct_shapes *shapes)
{
    ct_buffer_free(&shapes->shapes);
    ct_buffer_free(&shapes->fields);
    ct_map_free(&shapes->by_hash);
}

void ct_shapes_reset(ct_shapes *shapes)
{
    shapes->shapes.size = 0;
    shapes->fields.size = 0;
    ct_map_free(&shapes->by_hash);
}

static size_t shape_count(const ct_shapes *shapes)
{
    return shapes->shapes.size / sizeof(shape);
}

static const shape *shape_at(const ct_shapes *shapes, size_t number)
{
    const shape *all = ct_buffer_items(&shapes->shapes);
    return &all[number];
}

static const uint32_t *fields_of(const ct_shapes *shapes, size_t number)
{
    const uint32_t *all = ct_buffer_items(&shapes->fields);
    return all + shape_at(shapes, number)->first_field;
}

/* Unseeded, since a collision shows in the file: as a shape that is listed twice. */
static uint64_t hash_keys(const uint8_t *args)
{
    const uint64_t prime = 0x9e3779b97f4a7c15;
    const uint8_t *at = args + CT_COUNT_SIZE;
    uint64_t hash = 1;
    for (uint32_t left = ct_get_u32(args); left > 0; left--) {
        ct_raw_arg arg;
        at = ct_get_arg(at, &arg);
        hash = (hash ^ ((uint64_t)arg.key << 8 | arg.type)) * prime;
    }
    return hash;
}

static bool have_same_keys(const uint8_t *a, const uint8_t *b)
{
    uint32_t count = ct_get_u32(a);
    if (count != ct_get_u32(b)) {
        return false;
    }
    size_t offset = CT_COUNT_SIZE;
    for (uint32_t i = 0; i < count; i++) {
        if (memcmp(a + offset, b + offset, CT_ARG_PAYLOAD_AT) != 0) {
            return false;
        }
        ct_raw_arg arg;
        offset = (size_t)(ct_get_arg(a + offset, &arg) - a);
    }
    return true;
}

static bool add_shape(ct_shapes *shapes, ct_fields *fields, const uint8_t *record)
{
    const uint8_t *at = ct_record_args(record);
    size_t count = CT_SHAPE_COLUMN_COUNT + (size_t)ct_get_u32(at);
    shape added = {record, shapes->fields.size / sizeof(uint32_t)};
    uint32_t *own = ct_buffer_push(&shapes->fields, count * sizeof *own);
    if (!own) {
        return false;
    }
    uint32_t name = ct_get_u32(record + CT_NODE_NAME_AT);
    for (unsigned i = 0; i < CT_SHAPE_COLUMN_COUNT; i++) {
        own[i] = ct_shape_field(fields, name, i);
    }
    at += CT_COUNT_SIZE;
    for (size_t i = CT_SHAPE_COLUMN_COUNT; i < count; i++) {
        ct_raw_arg arg;
        at = ct_get_arg(at, &arg);
        own[i] = ct_arg_field(fields, name, arg.key, arg.type);
    }
    return ct_buffer_append(&shapes->shapes, &added, sizeof added);
}

bool ct_find_shape(ct_shapes *shapes, ct_fields *fields, const uint8_t *record,
                   ct_found_shape *found)
{
    const uint8_t *args = ct_record_args(record);
    uint64_t name_and_category = ct_get_u64(record + CT_NODE_NAME_AT);
    uint64_t hash = hash_keys(args);
    size_t number = ct_map_get(&shapes->by_hash, name_and_category, hash);
    if (number == CT_MAP_ABSENT ||
        !have_same_keys(args, ct_record_args(shape_at(shapes, number)->example))) {
        number = shape_count(shapes);
        if (!add_shape(shapes, fields, record) ||
            !ct_map_put(&shapes->by_hash, name_and_category, hash, number)) {
            return false;
        }
    }
    *found = (ct_found_shape){number, fields_of(shapes, number)};
    return true;
}

static bool write_shape(const uint8_t *example, uint32_t last_name, const uint32_t *own,
                        const ct_fields *fields, ct_buffer *table)
{
    ct_node_head head = ct_get_node_head(example);
    const uint8_t *at = ct_record_args(example);
    uint32_t arg_count = ct_get_u32(at);
    bool fits = ct_buffer_append_varint(table, ct_zigzag((uint64_t)head.name - last_name)) &&
                ct_buffer_append_varint(table, head.category);
    for (size_t i = 0; fits && i < CT_SHAPE_COLUMN_COUNT; i++) {
        fits = ct_buffer_append_varint(table, ct_field_column(fields, *own++));
    }
    fits = fits && ct_buffer_append_varint(table, arg_count);
    at += CT_COUNT_SIZE;
    uint32_t last_key = 0;
    for (uint32_t i = 0; fits && i < arg_count; i++) {
        ct_raw_arg arg;
        at = ct_get_arg(at, &arg);
        fits = ct_buffer_append_varint(table, ct_zigzag((uint64_t)arg.key - last_key)) &&
               ct_buffer_append_varint(table, arg.type) &&
               ct_buffer_append_varint(table, ct_field_column(fields, *own++));
        last_key = arg.key;
    }
    return fits;
}

bool ct_write_shapes(const ct_shapes *shapes, const ct_fields *fields, ct_buffer *table)
{
    bool fits = ct_buffer_append_varint(table, shape_count(shapes));
    uint32_t last_name = 0;
    for (size_t i = 0; fits && i < shape_count(shapes); i++) {
        const uint8_t *example = shape_at(shapes, i)->example;
        fits = write_shape(example, last_name, fields_of(shapes, i), fields, table);
        last_name = ct_get_u32(example + CT_NODE_NAME_AT);
    }
    return fits;
}
