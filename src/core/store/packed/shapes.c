#include "core/store/packed/writing.h"

#include "core/format/varint.h"
#include "core/store/packed/frame.h"
#include "core/store/packed/layout.h"

enum {
    /* The args of the first few of every so many records show which fields should share a column.
     */
    SAMPLE_PERIOD = 2048,
    SAMPLE_SIZE = 256
};

_Static_assert(CT_PACKED_BLOCK_SIZE / CT_NODE_LEAST_SIZE <= UINT16_MAX,
               "a shape's number must fit 16 bits");

void ct_shapes_init(ct_shapes *shapes, ct_heap *heap)
{
    *shapes = (ct_shapes){
        .shapes.heap = heap, .slots.heap = heap, .numbers.heap = heap, .by_hash.heap = heap};
    ct_fields_init(&shapes->fields, heap);
}

void ct_shapes_free(ct_shapes *shapes)
{
    ct_buffer_free(&shapes->shapes);
    ct_buffer_free(&shapes->slots);
    ct_buffer_free(&shapes->numbers);
    ct_fields_free(&shapes->fields);
    ct_map_free(&shapes->by_hash);
}

void ct_shapes_reset(ct_shapes *shapes, const uint8_t *roles)
{
    shapes->shapes.size = 0;
    shapes->slots.size = 0;
    shapes->numbers.size = 0;
    ct_fields_reset(&shapes->fields, roles);
    ct_map_clear(&shapes->by_hash);
    memset(shapes->recent, 0xff, sizeof shapes->recent);
}

static size_t shape_count(const ct_shapes *shapes)
{
    return shapes->shapes.size / sizeof(ct_record_shape);
}

static ct_record_shape *shape_at(const ct_shapes *shapes, size_t number)
{
    ct_record_shape *all = ct_buffer_items(&shapes->shapes);
    return &all[number];
}

static ct_arg_slot *slot_at(const ct_shapes *shapes, const ct_record_shape *shape, size_t index)
{
    ct_arg_slot *all = ct_buffer_items(&shapes->slots);
    return &all[shape->first_slot + index];
}

/* ---- Finding --------------------------------------------------------------------------------- */

static uint64_t name_and_category(const uint8_t *record)
{
    return ct_get_u64(record + CT_NODE_NAME_AT);
}

/* Unseeded, since a collision shows in the file: as a shape that is listed twice. */
static uint64_t hash_keys(const uint8_t *record)
{
    const uint64_t prime = 0x9e3779b97f4a7c15;
    uint64_t hash = 1;
    ct_raw_arg arg;
    for (ct_raw_args args = ct_raw_args_of(record); ct_next_raw_arg(&args, &arg);) {
        hash = (hash ^ ((uint64_t)arg.key << 8 | arg.type)) * prime;
    }
    return hash;
}

/* Returns the end of the record if it has the shape, and else NULL. */
static CT_ALWAYS_INLINE const uint8_t *match_shape(const ct_shapes *shapes, size_t number,
                                                   const uint8_t *record)
{
    if (number >= shape_count(shapes)) {
        return NULL;
    }
    const ct_record_shape *shape = shape_at(shapes, number);
    ct_raw_args args = ct_raw_args_of(record);
    if (shape->name_and_category != name_and_category(record) ||
        shape->arg_count != args.remaining) {
        return NULL;
    }
    const uint8_t *at = args.next;
    for (size_t i = 0; i < shape->arg_count; i++) {
        const ct_arg_slot *slot = slot_at(shapes, shape, i);
        if (ct_get_u32(at) != slot->key || at[CT_ARG_TYPE_AT] != slot->type) {
            return NULL;
        }
        at += slot->size;
    }
    return at;
}

static bool add_shape(ct_shapes *shapes, const uint8_t *record)
{
    ct_raw_args args = ct_raw_args_of(record);
    uint32_t name = ct_get_u32(record + CT_NODE_NAME_AT);
    ct_record_shape added = {
        .name_and_category = name_and_category(record),
        .first_slot = (uint32_t)(shapes->slots.size / sizeof(ct_arg_slot)),
        .arg_count = args.remaining,
        .place = ct_time_field(&shapes->fields, name),
    };
    ct_arg_slot *slot = ct_buffer_push(&shapes->slots, args.remaining * sizeof *slot);
    ct_raw_arg arg;
    for (const uint8_t *at = args.next; slot && ct_next_raw_arg(&args, &arg); at = args.next) {
        *slot++ = (ct_arg_slot){arg.key, (uint8_t)arg.type, (uint8_t)(args.next - at),
                                ct_arg_field(&shapes->fields, name, arg)};
    }
    return slot && !shapes->fields.was_refused &&
           ct_buffer_append(&shapes->shapes, &added, sizeof added);
}

/* Sets `*number`, or returns false if the heap refused. */
static bool find_or_add_shape(ct_shapes *shapes, const uint8_t *record, uint16_t *number)
{
    uint64_t hash = hash_keys(record);
    size_t found = ct_map_get(&shapes->by_hash, name_and_category(record), hash);
    bool is_known = match_shape(shapes, found, record) != NULL;
    *number = (uint16_t)(is_known ? found : shape_count(shapes));
    return is_known || (add_shape(shapes, record) &&
                        ct_map_put(&shapes->by_hash, name_and_category(record), hash, *number));
}

static void sample_args(ct_shapes *shapes, const ct_record_shape *shape, const uint8_t *record)
{
    ct_raw_args args = ct_raw_args_of(record);
    ct_raw_arg arg;
    for (size_t i = 0; ct_next_raw_arg(&args, &arg); i++) {
        ct_sample_value(&shapes->fields, slot_at(shapes, shape, i)->place, arg.bits);
    }
}

static uint16_t *guess_for(ct_shapes *shapes, const uint8_t *record)
{
    uint32_t name = ct_get_u32(record + CT_NODE_NAME_AT);
    uint32_t arg_count = ct_get_u32(ct_record_args(record));
    return &shapes->recent[(name + 257 * arg_count) % CT_RECENT_SHAPES];
}

bool ct_find_shapes(ct_shapes *shapes, ct_range records)
{
    if (!ct_buffer_reserve(&shapes->numbers,
                           records.size / CT_NODE_LEAST_SIZE * sizeof(uint16_t))) {
        return false;
    }
    uint16_t *numbers = ct_buffer_items(&shapes->numbers);
    size_t count = shapes->numbers.size / sizeof *numbers;
    for (const uint8_t *record = records.data; record < records.data + records.size;) {
        uint16_t *guess = guess_for(shapes, record);
        const uint8_t *end = match_shape(shapes, *guess, record);
        if (CT_UNLIKELY(!end)) {
            if (!find_or_add_shape(shapes, record, guess)) {
                return false;
            }
            end = ct_record_end(record);
        }
        ct_record_shape *shape = shape_at(shapes, *guess);
        shape->record_count++;
        if (shape->arg_count > 0 && count % SAMPLE_PERIOD < SAMPLE_SIZE) {
            sample_args(shapes, shape, record);
        }
        numbers[count++] = *guess;
        record = end;
    }
    shapes->numbers.size = count * sizeof *numbers;
    return true;
}

/* ---- Placing and writing --------------------------------------------------------------------- */

bool ct_place_shapes(ct_shapes *shapes, ct_columns *columns)
{
    ct_fields *fields = &shapes->fields;
    for (size_t i = 0; i < shape_count(shapes); i++) {
        const ct_record_shape *shape = shape_at(shapes, i);
        ct_count_values(fields, shape->place, shape->record_count);
        for (size_t arg = 0; arg < shape->arg_count; arg++) {
            ct_count_values(fields, slot_at(shapes, shape, arg)->place, shape->record_count);
        }
    }
    if (!ct_make_columns(fields, columns)) {
        return false;
    }
    for (size_t i = 0; i < shape_count(shapes); i++) {
        shape_at(shapes, i)->place = ct_field_column(fields, shape_at(shapes, i)->place);
    }
    ct_arg_slot *slots = ct_buffer_items(&shapes->slots);
    for (size_t i = 0; i < shapes->slots.size / sizeof *slots; i++) {
        slots[i].place = ct_field_column(fields, slots[i].place);
    }
    return true;
}

/* Returns the end of what it wrote. */
static uint8_t *put_shape(uint8_t *at, const ct_shapes *shapes, const ct_record_shape *shape,
                          uint32_t last_name)
{
    uint64_t name = (uint32_t)shape->name_and_category;
    at = ct_put_varint(at, ct_zigzag(name - last_name));
    at = ct_put_varint(at, shape->name_and_category >> 32);
    for (size_t i = 0; i < CT_SHAPE_COLUMN_COUNT; i++) {
        at = ct_put_varint(at, shape->place + i);
    }
    at = ct_put_varint(at, shape->arg_count);
    uint32_t last_key = 0;
    for (size_t i = 0; i < shape->arg_count; i++) {
        const ct_arg_slot *slot = slot_at(shapes, shape, i);
        at = ct_put_varint(at, ct_zigzag((uint64_t)slot->key - last_key));
        at = ct_put_varint(at, slot->type);
        at = ct_put_varint(at, slot->place);
        last_key = slot->key;
    }
    return at;
}

bool ct_write_shapes(const ct_shapes *shapes, ct_buffer *table)
{
    bool fits = ct_buffer_append_varint(table, shape_count(shapes));
    uint32_t last_name = 0;
    for (size_t i = 0; fits && i < shape_count(shapes); i++) {
        const ct_record_shape *shape = shape_at(shapes, i);
        size_t number_count = 3 + CT_SHAPE_COLUMN_COUNT + 3 * (size_t)shape->arg_count;
        fits = ct_buffer_reserve(table, number_count * CT_VARINT_MOST_SIZE);
        if (fits) {
            uint8_t *end = put_shape(table->data + table->size, shapes, shape, last_name);
            table->size = (size_t)(end - table->data);
        }
        last_name = (uint32_t)shape->name_and_category;
    }
    return fits;
}
