/* Rebuilds the plain bytes of a block. The column `items` says what comes next: some bytes, strings
 * or ids, a thread's head, one of its two lists, or a record of some shape. Each item takes its
 * numbers from the next values of other columns, and a record's links are mostly predicted from the
 * records before it, as layout.h explains.
 *
 * The block may be forged. A column that has run out gives zeros, which is found at the end. Every
 * item writes at least one byte, and none may pass the block's plain size, so decoding always ends
 * and stays within its room. A function that returns false ends the block: with the decoder's
 * `fault` set, or without if memory has run out.
 *
 * Terms:
 *   - A *packed file* (.ctz) is the compressed format. It is a series of *frames*, each with a
 *     header of its own. Most frames are *blocks*, which each unpack to a stretch of a plain
 *     file.
 *   - A *node* is a call, or a mark such as an instant. A *record* is a node as a plain file
 *     stores it.
 *   - A node's *links* are its id, its level (0 for a root), and the ids of its parent and
 *     children.
 *   - A thread's two *lists* are the ids of its roots, and its *sequence*: the ids of all its
 *     nodes.
 *   - A block stores its numbers in *columns*. A *shape* is what many of its records share: a
 *     name, a category, the keys and types of the args, and the columns that hold the rest.
 *   - A record's *step* says how it stands to the record before: as its caller, or as a leaf so
 *     many levels deeper. The two lowest steps mean that its links are stored instead.
 *   - A record *waits* from when it is met until its caller's record is, or until the block
 *     ends.
 *   - A block's *text* is its strings and raw bytes. The *fixed* columns are those that every
 *     block has. */
#include "core/store/packed/reading.h"

#include "core/format/process.h"

typedef struct block_decoder {
    ct_heap *heap;
    ct_column *columns;
    const ct_shape *shapes;
    size_t shape_count;
    const ct_shape_arg *args;
    ct_cursor text;

    ct_nesting nesting;
    uint8_t *next; /* of the plain bytes */
    size_t room;   /* the plain bytes that are still to be written or left out */
    const char *fault;
} block_decoder;

static bool fail_decoding(block_decoder *decoder, const char *fault)
{
    decoder->fault = fault;
    return false;
}

/* This is not marked inline, because it is seldom called: most records use no fixed column but
 * `items`, which decode_block_item() reads itself. */
static uint64_t next_fixed_value(const block_decoder *decoder, ct_fixed_column column)
{
    return ct_next_value(&decoder->columns[column]);
}

/* All output goes through here. Returns the room for `size` bytes and `id_count` ids, or NULL. */
static inline uint8_t *take_plain_room(block_decoder *decoder, uint64_t size, uint64_t id_count)
{
    uint8_t *first = decoder->next;
    size_t room = decoder->room;
    if (CT_UNLIKELY(size > room || id_count > (room - size) / CT_ID_SIZE)) {
        fail_decoding(decoder, "it unpacks to more bytes than its frame header says");
        return NULL;
    }
    decoder->next += size + id_count * CT_ID_SIZE;
    decoder->room -= (size_t)(size + id_count * CT_ID_SIZE);
    return first;
}

/* Writes the ids of the latest `count` waiting records. */
static inline uint8_t *put_waiting_ids(const block_decoder *decoder, uint8_t *at, size_t count)
{
    const ct_links *first = CT_LAST(&decoder->nesting.waiting) + 1 - count;
    for (size_t i = 0; i < count; i++) {
        at = ct_put_u64(at, first[i].id);
    }
    return at;
}

/* Writes the next values of a column as ids or, given `near_id`, as differences from that on. */
static uint8_t *put_stored_ids(const block_decoder *decoder, uint8_t *at, uint64_t count,
                               const uint64_t *near_id)
{
    ct_column *column = &decoder->columns[near_id ? CT_COLUMN_NEAR_CHILDREN : CT_COLUMN_IDS];
    ct_column copy = *column; /* stays in registers */
    uint64_t id = near_id ? *near_id : 0;
    for (uint64_t i = 0; i < count; i++) {
        id = ct_next_value(&copy) + (near_id ? id : 0);
        at = ct_put_u64(at, id);
    }
    *column = copy;
    return at;
}

/* ---- Records --------------------------------------------------------------------------------- */

/* Returns the count of children that the record lists. */
static uint64_t read_stored_links(const block_decoder *decoder, const ct_shape *shape, bool is_near,
                                  ct_links *links)
{
    links->level = (uint32_t)next_fixed_value(decoder, CT_COLUMN_LEVEL);
    links->start =
        CT_LAST(&decoder->nesting.waiting)->start + next_fixed_value(decoder, CT_COLUMN_START);
    uint64_t child_count = next_fixed_value(decoder, CT_COLUMN_CHILD_COUNT);
    links->id = next_fixed_value(decoder, is_near ? CT_COLUMN_NEAR_ID : CT_COLUMN_IDS);
    links->parent_id = is_near ? links->id - next_fixed_value(decoder, CT_COLUMN_NEAR_PARENT)
                               : next_fixed_value(decoder, CT_COLUMN_IDS);
    links->duration = ct_next_time(shape->columns[CT_SHAPE_END]);
    return child_count;
}

/* Returns the count of the record's children, which are the latest waiting records. A caller's
 * times are the gaps before its first child and after its last. A leaf's are the gap after the
 * previous record, and its duration. */
static inline size_t read_predicted_links(const ct_nesting *nesting, const ct_shape *shape,
                                          uint64_t step, ct_links *links)
{
    const ct_links *last = CT_LAST(&nesting->waiting);
    links->id = ct_predict_id(nesting, step);
    links->level = last->level + (uint32_t)(step - CT_STEP_LEAF);
    size_t child_count = ct_count_waiting_children(nesting, links->id);
    links->parent_id = ct_predict_parent(nesting, links->id, links->level, child_count);

    uint64_t last_end = last->start + last->duration;
    uint64_t start = ct_next_time(shape->columns[CT_SHAPE_START]);
    uint64_t end = ct_next_time(shape->columns[CT_SHAPE_END]);
    links->start = child_count > 0 ? (last + 1 - child_count)->start - start : last_end + start;
    links->duration = child_count > 0 ? last_end + end - links->start : end;
    return child_count;
}

static bool decode_plain_record(block_decoder *decoder, uint64_t shape_number)
{
    if (shape_number >= decoder->shape_count) {
        return fail_decoding(decoder, "an item names a shape that is not there");
    }
    const ct_shape *shape = &decoder->shapes[shape_number];
    uint64_t step = ct_next_value(shape->columns[CT_SHAPE_STEP]);
    bool is_stored = step < CT_STEP_CALLER;
    ct_links links;
    uint64_t child_count = is_stored
                               ? read_stored_links(decoder, shape, step == CT_STEP_LOOSE, &links)
                               : read_predicted_links(&decoder->nesting, shape, step, &links);
    uint8_t *at = take_plain_room(decoder, shape->least_size + shape->omitted_size, child_count);
    if (!at) {
        return false;
    }
    /* Args that the caller does not want count against the block's plain size, but are not
     * written. */
    decoder->next -= shape->omitted_size;
    at = ct_put_node_head(at, &(ct_node_head){links.id, shape->name, shape->category, links.start,
                                              links.duration, (int32_t)links.level, links.parent_id,
                                              (uint32_t)child_count});
    size_t waiting_count = (size_t)child_count;
    if (is_stored) {
        uint64_t id = links.id;
        at = put_stored_ids(decoder, at, child_count, step == CT_STEP_LOOSE ? &id : NULL);
        waiting_count = ct_count_waiting_children(&decoder->nesting, id);
    } else {
        at = put_waiting_ids(decoder, at, waiting_count);
    }
    at = ct_put_u32(at, shape->arg_count);
    for (uint32_t i = shape->first_arg, end = i + shape->arg_count; i < end; i++) {
        const ct_shape_arg *arg = &decoder->args[i];
        at = ct_put_arg(at, (ct_raw_arg){arg->key, arg->type, ct_next_value(arg->column)});
    }
    if (!CT_RESERVE(decoder->heap, &decoder->nesting.waiting, 1)) {
        return false;
    }
    ct_nesting_add(&decoder->nesting, links, waiting_count);
    return true;
}

/* ---- Other items ----------------------------------------------------------------------------- */

/* Copies `size` bytes of the text. A string ends with a NUL in the text, and in the plain file has
 * its size before it instead. */
static bool copy_block_text(block_decoder *decoder, uint64_t size, bool is_string)
{
    const uint8_t *bytes = ct_cursor_take(&decoder->text, size + is_string);
    if (!bytes) {
        return fail_decoding(decoder, "its text runs out");
    }
    uint8_t *at = take_plain_room(decoder, size + (is_string ? CT_COUNT_SIZE : 0), 0);
    if (at) {
        ct_put_bytes(is_string ? ct_put_u32(at, (uint32_t)size) : at, bytes, (size_t)size);
    }
    return at != NULL;
}

/* Decodes an item of raw bytes, of ids or of strings. The column of counts says how many. */
static bool decode_counted_item(block_decoder *decoder, uint64_t item)
{
    uint64_t count = next_fixed_value(decoder, CT_COLUMN_COUNTS);
    if (count == 0) {
        return fail_decoding(decoder, "an item is missing or empty");
    }
    if (item == CT_ITEM_BYTES) {
        return copy_block_text(decoder, count, false);
    }
    if (item == CT_ITEM_IDS) {
        uint8_t *at = take_plain_room(decoder, 0, count);
        return at && put_stored_ids(decoder, at, count, NULL);
    }
    bool is_ok = true;
    for (uint64_t i = 0; i < count && is_ok; i++) {
        size_t size = strnlen((const char *)decoder->text.next, ct_cursor_left(&decoder->text));
        is_ok = copy_block_text(decoder, size, true);
    }
    return is_ok;
}

static bool decode_thread_item(block_decoder *decoder)
{
    ct_thread_key key;
    key.pid = (uint32_t)next_fixed_value(decoder, CT_COLUMN_PID);
    key.tid = (uint32_t)next_fixed_value(decoder, CT_COLUMN_TID);
    key.host = (uint32_t)next_fixed_value(decoder, CT_COLUMN_HOST);
    uint32_t node_count = (uint32_t)next_fixed_value(decoder, CT_COLUMN_NODE_COUNT);
    uint64_t first_start = next_fixed_value(decoder, CT_COLUMN_FIRST_START);
    uint8_t *at = take_plain_room(decoder, CT_SECTION_HEAD_SIZE, 0);
    return at && ct_put_section_head(at, key, node_count) &&
           ct_nesting_reset(decoder->heap, &decoder->nesting, first_start);
}

/* The roots are all the records that still wait, and the sequence counts the records from 1. */
static bool decode_list_item(block_decoder *decoder, bool is_roots)
{
    uint64_t count = is_roots ? decoder->nesting.waiting.count - 1 : decoder->nesting.record_count;
    uint8_t *at = take_plain_room(decoder, CT_COUNT_SIZE, count);
    return at &&
           (is_roots ? put_waiting_ids(decoder, ct_put_u32(at, (uint32_t)count), (size_t)count)
                     : ct_put_counting_list(at, (uint32_t)count));
}

static bool decode_block_item(block_decoder *decoder)
{
    uint64_t item = ct_next_value(&decoder->columns[CT_COLUMN_ITEMS]);
    if (item >= CT_ITEM_FIRST_SHAPE) {
        return decode_plain_record(decoder, item - CT_ITEM_FIRST_SHAPE);
    }
    if (item == CT_ITEM_THREAD) {
        return decode_thread_item(decoder);
    }
    return item >= CT_ITEM_ROOTS ? decode_list_item(decoder, item == CT_ITEM_ROOTS)
                                 : decode_counted_item(decoder, item);
}

/* ---- Blocks ---------------------------------------------------------------------------------- */

ct_status ct_decode_block(const ct_body *body, const ct_packed_frame *block, uint8_t **plain,
                          ct_error *error)
{
    block_decoder decoder = {
        .heap = body->columns.memory.heap,
        .columns = body->columns.items,
        .shapes = body->shapes.items,
        .shape_count = body->shapes.count,
        .args = body->args.items,
        .text = body->text,
        .next = *plain,
        .room = block->plain_size,
    };
    bool is_decoded = ct_nesting_reset(decoder.heap, &decoder.nesting, 0);
    while (is_decoded && decoder.room > 0) {
        is_decoded = decode_block_item(&decoder);
    }
    ct_array_free(&decoder.nesting.waiting);
    *plain = decoder.next;
    ct_body rest = *body;
    rest.text = decoder.text;
    if (is_decoded && !ct_body_is_used_up(&rest)) {
        decoder.fault = "its items use more or fewer values than it holds";
    }
    if (decoder.fault) {
        return ct_fail_frame(error, block, decoder.fault);
    }
    return is_decoded ? CT_OK : ct_heap_fail(decoder.heap, error);
}

ct_status ct_unpack_frame(const ct_contents *contents, const ct_packed_frame *frame,
                          ct_wanted_keys keys, uint8_t **plain, ct_error *error)
{
    ct_block block;
    ct_status status = ct_open_block(&block, contents, frame, keys, error);
    if (status == CT_OK && frame->plain_size > 0) {
        status = ct_decode_block(&block.body, frame, plain, error);
    }
    ct_close_block(&block);
    return status;
}

ct_status ct_unpack_frames(const ct_contents *contents, ct_packed_frames frames,
                           ct_wanted_keys keys, ct_buffer *plain, ct_error *error)
{
    if (!ct_buffer_set_capacity(plain, ct_size_from_u64(ct_plain_size_of(frames)))) {
        return ct_heap_fail(plain->heap, error);
    }
    uint8_t *at = plain->data;
    ct_status status = CT_OK;
    for (; frames.first != frames.end && status == CT_OK; frames.first++) {
        status = ct_unpack_frame(contents, frames.first, keys, &at, error);
    }
    plain->size = (size_t)(at - plain->data);
    return status;
}
