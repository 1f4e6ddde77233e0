/* Each function that returns a bool gives false to end the block: with the decoder's `fault` set,
 * or without if the heap refused. */
#include "core/store/packed/reading.h"

#include "core/format/process.h"
#include "core/store/packed/layout.h"

typedef struct block_decoder {
    ct_body body; /* a copy, which shares the columns */
    ct_nesting nesting;
    uint8_t *next; /* of the plain bytes */
    size_t room;   /* what the block has yet to account for, written or left out */
    const char *fault;
} block_decoder;

static bool refuse(block_decoder *decoder, const char *fault)
{
    decoder->fault = fault;
    return false;
}

static CT_ALWAYS_INLINE uint64_t next_fixed(const block_decoder *decoder, ct_fixed_column column)
{
    ct_column *columns = ct_buffer_items(&decoder->body.columns);
    return ct_next_value(&columns[column]);
}

/* All output goes through here: the next `size` bytes and `id_count` ids, or NULL. */
static CT_ALWAYS_INLINE uint8_t *claim(block_decoder *decoder, uint64_t size, uint64_t id_count)
{
    uint8_t *first = decoder->next;
    size_t room = decoder->room;
    if (CT_UNLIKELY(size > room || id_count > (room - size) / CT_ID_SIZE)) {
        refuse(decoder, "it unpacks to more bytes than its label says");
        return NULL;
    }
    decoder->next += size + id_count * CT_ID_SIZE;
    decoder->room -= (size_t)(size + id_count * CT_ID_SIZE);
    return first;
}

static uint8_t *put_ids_of(uint8_t *at, const ct_links *records, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        at = ct_put_u64(at, records[i].id);
    }
    return at;
}

static uint8_t *put_stored_ids(const block_decoder *decoder, uint8_t *at, uint64_t count)
{
    ct_column *columns = ct_buffer_items(&decoder->body.columns);
    ct_column ids = columns[CT_COLUMN_IDS]; /* a copy stays in registers */
    for (uint64_t i = 0; i < count; i++) {
        at = ct_put_u64(at, ct_next_value(&ids));
    }
    columns[CT_COLUMN_IDS] = ids;
    return at;
}

/* ---- Records --------------------------------------------------------------------------------- */

/* A record without its args. */
typedef struct call {
    ct_links links;
    uint64_t duration;
    uint64_t child_count;
    const ct_links *children; /* NULL if it has none, or if they are stored */
} call;

static call read_unforeseen(block_decoder *decoder, const ct_shape *shape, uint64_t step)
{
    call record = {.links.level = (uint32_t)next_fixed(decoder, CT_COLUMN_LEVEL)};
    ct_links *links = &record.links;
    links->start = decoder->nesting.last.start + next_fixed(decoder, CT_COLUMN_START);
    record.child_count = next_fixed(decoder, CT_COLUMN_CHILD_COUNT);
    if (step == CT_STEP_LOOSE) {
        links->id = next_fixed(decoder, CT_COLUMN_NEAR_ID);
        links->parent_id = links->id - next_fixed(decoder, CT_COLUMN_NEAR_PARENT);
    } else {
        links->id = next_fixed(decoder, CT_COLUMN_IDS);
        links->parent_id = next_fixed(decoder, CT_COLUMN_IDS);
    }
    record.duration = ct_next_time(shape->columns[CT_SHAPE_END]);
    size_t taken = 0;
    ct_take_children(&decoder->nesting, links->id, &taken);
    return record;
}

static uint8_t *put_children(const block_decoder *decoder, uint8_t *at, const call *record,
                             uint64_t step)
{
    if (step >= CT_STEP_CALLER) {
        return put_ids_of(at, record->children, (size_t)record->child_count);
    }
    if (step == CT_STEP_SCATTERED) {
        return put_stored_ids(decoder, at, record->child_count);
    }
    uint64_t id = record->links.id;
    for (uint64_t i = 0; i < record->child_count; i++) {
        id += next_fixed(decoder, CT_COLUMN_NEAR_CHILDREN);
        at = ct_put_u64(at, id);
    }
    return at;
}

static call read_nested(ct_nesting *nesting, const ct_shape *shape, uint64_t step)
{
    call nested = {.links = step == CT_STEP_CALLER ? ct_predict_caller(nesting)
                                                   : ct_predict_leaf(nesting, step - CT_STEP_LEAF)};
    size_t child_count = 0;
    nested.children = ct_take_children(nesting, nested.links.id, &child_count);
    nested.child_count = child_count;
    nested.links.parent_id = ct_predict_parent(nesting, &nested.links);

    uint64_t start = ct_next_time(shape->columns[CT_SHAPE_START]);
    uint64_t end = ct_next_time(shape->columns[CT_SHAPE_END]);
    if (nested.children) {
        nested.links.start = nested.children->start - start;
        nested.duration = nesting->last_end + end - nested.links.start;
    } else {
        nested.links.start = nesting->last_end + start;
        nested.duration = end;
    }
    return nested;
}

static void put_args(const ct_body *body, const ct_shape *shape, uint8_t *at)
{
    const ct_shape_arg *args = ct_buffer_items(&body->args);
    uint32_t end = shape->first_arg + shape->arg_count;
    at = ct_put_u32(at, shape->arg_count);
    for (uint32_t i = shape->first_arg; i < end; i++) {
        at = ct_put_arg(at, (ct_raw_arg){args[i].key, args[i].type, ct_next_value(args[i].column)});
    }
}

static bool decode_record(block_decoder *decoder, uint64_t shape_number)
{
    const ct_shape *shapes = ct_buffer_items(&decoder->body.shapes);
    if (shape_number >= decoder->body.shapes.size / sizeof *shapes) {
        return refuse(decoder, "an item names a shape that is not there");
    }
    const ct_shape *shape = &shapes[shape_number];
    uint64_t step = ct_next_value(shape->columns[CT_SHAPE_STEP]);
    call record = step < CT_STEP_CALLER ? read_unforeseen(decoder, shape, step)
                                        : read_nested(&decoder->nesting, shape, step);
    uint8_t *at = claim(decoder, shape->least_size + shape->omitted_size, record.child_count);
    if (!at) {
        return false;
    }
    decoder->next -= shape->omitted_size;
    ct_node_head head = {
        .id = record.links.id,
        .name = shape->name,
        .category = shape->category,
        .start = record.links.start,
        .duration = record.duration,
        .level = (int32_t)record.links.level,
        .parent_id = record.links.parent_id,
        .child_count = (uint32_t)record.child_count,
    };
    at = ct_put_node_head(at, &head);
    at = put_children(decoder, at, &record, step);
    put_args(&decoder->body, shape, at);
    return ct_nesting_add(&decoder->nesting, record.links, record.duration);
}

/* ---- Other items ----------------------------------------------------------------------------- */

static bool decode_bytes(block_decoder *decoder, uint64_t size)
{
    const uint8_t *bytes = ct_cursor_take(&decoder->body.text, size);
    if (!bytes) {
        return refuse(decoder, "its text runs out");
    }
    uint8_t *at = claim(decoder, size, 0);
    if (at) {
        ct_put_bytes(at, bytes, (size_t)size);
    }
    return at != NULL;
}

static bool decode_strings(block_decoder *decoder, uint64_t count)
{
    ct_cursor *text = &decoder->body.text;
    for (uint64_t i = 0; i < count; i++) {
        const uint8_t *end = memchr(text->next, '\0', ct_cursor_left(text));
        if (!end) {
            return refuse(decoder, "its text runs out");
        }
        uint32_t size = (uint32_t)(end - text->next);
        uint8_t *at = claim(decoder, CT_COUNT_SIZE + size, 0);
        if (!at) {
            return false;
        }
        ct_put_bytes(ct_put_u32(at, size), text->next, size);
        ct_cursor_skip(text, size + 1);
    }
    return true;
}

static bool decode_ids(block_decoder *decoder, uint64_t count)
{
    uint8_t *at = claim(decoder, 0, count);
    if (at) {
        put_stored_ids(decoder, at, count);
    }
    return at != NULL;
}

static bool decode_counted(block_decoder *decoder, uint64_t item)
{
    /* With this, every item makes progress, even once its column has run out. */
    uint64_t count = next_fixed(decoder, CT_COLUMN_COUNTS);
    if (count == 0) {
        return refuse(decoder, "an item is missing or empty");
    }
    if (item == CT_ITEM_BYTES) {
        return decode_bytes(decoder, count);
    }
    return item == CT_ITEM_STRINGS ? decode_strings(decoder, count) : decode_ids(decoder, count);
}

static bool decode_thread_head(block_decoder *decoder)
{
    ct_thread_key key;
    key.pid = (uint32_t)next_fixed(decoder, CT_COLUMN_PID);
    key.tid = (uint32_t)next_fixed(decoder, CT_COLUMN_TID);
    key.host = (uint32_t)next_fixed(decoder, CT_COLUMN_HOST);
    uint32_t node_count = (uint32_t)next_fixed(decoder, CT_COLUMN_NODE_COUNT);
    ct_nesting_reset(&decoder->nesting, next_fixed(decoder, CT_COLUMN_FIRST_START));
    uint8_t *at = claim(decoder, CT_SECTION_HEAD_SIZE, 0);
    if (at) {
        ct_put_section_head(at, key, node_count);
    }
    return at != NULL;
}

static bool decode_roots(block_decoder *decoder)
{
    size_t count = ct_waiting_count(&decoder->nesting);
    uint8_t *at = claim(decoder, CT_COUNT_SIZE, count);
    if (at) {
        at = ct_put_u32(at, (uint32_t)count);
        put_ids_of(at, ct_buffer_items(&decoder->nesting.waiting), count);
    }
    return at != NULL;
}

static bool decode_sequence(block_decoder *decoder)
{
    uint8_t *at = claim(decoder, CT_COUNT_SIZE, decoder->nesting.record_count);
    if (at) {
        ct_put_counting_list(at, (uint32_t)decoder->nesting.record_count);
    }
    return at != NULL;
}

static bool decode_item(block_decoder *decoder)
{
    uint64_t item = next_fixed(decoder, CT_COLUMN_ITEMS);
    switch (item) {
    case CT_ITEM_THREAD:
        return decode_thread_head(decoder);
    case CT_ITEM_ROOTS:
        return decode_roots(decoder);
    case CT_ITEM_SEQUENCE:
        return decode_sequence(decoder);
    default:
        return item >= CT_ITEM_FIRST_SHAPE ? decode_record(decoder, item - CT_ITEM_FIRST_SHAPE)
                                           : decode_counted(decoder, item);
    }
}

ct_status ct_decode_block(const ct_body *body, const ct_packed_frame *block, uint8_t **plain,
                          ct_error *error)
{
    ct_heap *heap = body->columns.heap;
    block_decoder decoder = {*body, .nesting.waiting.heap = heap, .next = *plain,
                             .room = block->plain_size};
    bool is_decoded = true;
    while (is_decoded && decoder.room > 0) {
        is_decoded = decode_item(&decoder);
    }
    ct_buffer_free(&decoder.nesting.waiting);
    *plain = decoder.next;
    if (is_decoded && !ct_body_is_used_up(&decoder.body)) {
        decoder.fault = "its items use more or fewer values than it holds";
    }
    if (decoder.fault) {
        return ct_fail_frame(error, block, decoder.fault);
    }
    return is_decoded ? CT_OK : ct_heap_fail(heap, error);
}
