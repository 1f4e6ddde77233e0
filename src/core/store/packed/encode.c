#include "core/store/packed/writing.h"

#include "core/format/process.h"
#include "core/format/varint.h"

enum {
    /* Ids that lie further apart are taken for hashes. A difference of two is as random as they
     * are, whereas deflate finds an id that comes again. */
    NEAR_ID_BITS = 26
};

void ct_block_encoder_init(ct_block_encoder *encoder, ct_heap *heap)
{
    *encoder = (ct_block_encoder){
        .columns = {.columns.heap = heap, .values.heap = heap},
        .text.heap = heap,
        .nesting.waiting.heap = heap,
    };
    ct_shapes_init(&encoder->shapes, heap);
    for (size_t i = 0; i < CT_FIXED_COLUMN_COUNT; i++) {
        encoder->fixed[i].heap = heap;
    }
}

void ct_block_encoder_free(ct_block_encoder *encoder)
{
    ct_shapes_free(&encoder->shapes);
    ct_buffer_free(&encoder->columns.columns);
    ct_buffer_free(&encoder->columns.values);
    ct_buffer_free(&encoder->text);
    ct_buffer_free(&encoder->nesting.waiting);
    for (size_t i = 0; i < CT_FIXED_COLUMN_COUNT; i++) {
        ct_buffer_free(&encoder->fixed[i]);
    }
}

/* Returns the first of `count` more values of a fixed column, or NULL if the heap refused. */
static CT_ALWAYS_INLINE uint64_t *push(ct_block_encoder *encoder, ct_fixed_column column,
                                       size_t count)
{
    uint64_t *values = ct_buffer_push(&encoder->fixed[column], count * sizeof *values);
    if (CT_UNLIKELY(!values)) {
        encoder->was_refused = true;
    }
    return values;
}

static CT_ALWAYS_INLINE void put(ct_block_encoder *encoder, ct_fixed_column column, uint64_t value)
{
    uint64_t *place = push(encoder, column, 1);
    if (place) {
        *place = value;
    }
}

/* For any column that is not fixed, which has its room already. */
static CT_ALWAYS_INLINE void append(ct_column_values *column, uint64_t value)
{
    *column->end++ = value;
}

static void put_text(ct_block_encoder *encoder, const void *bytes, size_t size)
{
    encoder->was_refused |= !ct_buffer_append(&encoder->text, bytes, size);
}

static void put_counted(ct_block_encoder *encoder, uint64_t item, size_t count)
{
    put(encoder, CT_COLUMN_ITEMS, item);
    put(encoder, CT_COLUMN_COUNTS, count);
}

static void put_ids(ct_block_encoder *encoder, ct_ids ids)
{
    uint64_t *values = push(encoder, CT_COLUMN_IDS, ids.count);
    for (size_t i = 0; values && i < ids.count; i++) {
        values[i] = ct_get_id(ids, i);
    }
}

/* ---- Records --------------------------------------------------------------------------------- */

static bool lists_exactly(ct_ids ids, const ct_links *records, size_t count)
{
    if (ids.count != count) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        if (ct_get_id(ids, i) != records[i].id) {
            return false;
        }
    }
    return true;
}

/* For a record whose children have been taken. */
static uint64_t choose_step(const ct_nesting *nesting, const ct_links *record, bool has_children,
                            bool lists_children)
{
    uint64_t descent = (uint32_t)(record->level - nesting->last.level);
    ct_links guess = has_children ? ct_predict_caller(nesting) : ct_predict_leaf(nesting, descent);
    if (lists_children && guess.id == record->id && guess.level == record->level &&
        ct_predict_parent(nesting, record) == record->parent_id) {
        return has_children ? CT_STEP_CALLER : CT_STEP_LEAF + descent;
    }
    bool is_near = ct_zigzag(record->id - nesting->last.id) >> NEAR_ID_BITS == 0;
    return is_near ? CT_STEP_LOOSE : CT_STEP_SCATTERED;
}

static void encode_near_ids(ct_block_encoder *encoder, const ct_links *record, ct_ids children)
{
    put(encoder, CT_COLUMN_NEAR_ID, record->id);
    put(encoder, CT_COLUMN_NEAR_PARENT, record->id - record->parent_id);
    uint64_t last_id = record->id;
    for (size_t i = 0; i < children.count; i++) {
        uint64_t id = ct_get_id(children, i);
        put(encoder, CT_COLUMN_NEAR_CHILDREN, id - last_id);
        last_id = id;
    }
}

static void encode_unforeseen(ct_block_encoder *encoder, uint64_t step, const ct_links *record,
                              ct_ids children)
{
    put(encoder, CT_COLUMN_LEVEL, record->level);
    put(encoder, CT_COLUMN_START, record->start - encoder->nesting.last.start);
    put(encoder, CT_COLUMN_CHILD_COUNT, children.count);
    if (step == CT_STEP_LOOSE) {
        encode_near_ids(encoder, record, children);
    } else {
        put(encoder, CT_COLUMN_IDS, record->id);
        put(encoder, CT_COLUMN_IDS, record->parent_id);
        put_ids(encoder, children);
    }
}

static void encode_links_and_times(ct_block_encoder *encoder, const uint8_t *bytes,
                                   ct_column_values *columns)
{
    ct_nesting *nesting = &encoder->nesting;
    ct_node_head head = ct_get_node_head(bytes);
    ct_links record = {head.id, head.parent_id, head.start, (uint32_t)head.level};
    size_t child_count = 0;
    const ct_links *children = ct_take_children(nesting, head.id, &child_count);
    bool lists_children = lists_exactly(ct_record_children(bytes), children, child_count);
    uint64_t step = choose_step(nesting, &record, children != NULL, lists_children);

    append(&columns[CT_SHAPE_STEP], step);
    if (step < CT_STEP_CALLER) {
        encode_unforeseen(encoder, step, &record, ct_record_children(bytes));
        append(&columns[CT_SHAPE_END], head.duration);
    } else if (children) {
        append(&columns[CT_SHAPE_START], children->start - head.start);
        append(&columns[CT_SHAPE_END], head.start + head.duration - nesting->last_end);
    } else {
        append(&columns[CT_SHAPE_START], head.start - nesting->last_end);
        append(&columns[CT_SHAPE_END], head.duration);
    }
    if (CT_UNLIKELY(!ct_nesting_add(nesting, record, head.duration))) {
        encoder->was_refused = true;
    }
}

/* Returns the end of the record. */
static const uint8_t *encode_record(ct_block_encoder *encoder, const uint8_t *bytes)
{
    size_t number = *encoder->next_shape++;
    const ct_record_shape *shapes = ct_buffer_items(&encoder->shapes.shapes);
    const ct_arg_slot *slots = ct_buffer_items(&encoder->shapes.slots);
    const ct_arg_slot *slot = slots + shapes[number].first_slot;
    ct_column_values *columns = ct_buffer_items(&encoder->columns.columns);
    ct_raw_args args = ct_raw_args_of(bytes);

    put(encoder, CT_COLUMN_ITEMS, CT_ITEM_FIRST_SHAPE + number);
    encode_links_and_times(encoder, bytes, &columns[shapes[number].place]);
    for (ct_raw_arg arg; ct_next_raw_arg(&args, &arg); slot++) {
        append(&columns[slot->place], arg.bits);
    }
    return args.next;
}

static void encode_records(ct_block_encoder *encoder, ct_range bytes)
{
    const uint8_t *at = bytes.data;
    while (at < bytes.data + bytes.size && !encoder->was_refused) {
        at = encode_record(encoder, at);
    }
}

/* ---- Other elements -------------------------------------------------------------------------- */

static void encode_bytes(ct_block_encoder *encoder, ct_range bytes)
{
    put_counted(encoder, CT_ITEM_BYTES, bytes.size);
    put_text(encoder, bytes.data, bytes.size);
}

static void encode_ids(ct_block_encoder *encoder, ct_ids ids)
{
    if (ids.count > 0) {
        put_counted(encoder, CT_ITEM_IDS, ids.count);
        put_ids(encoder, ids);
    }
}

static void encode_strings(ct_block_encoder *encoder, ct_range bytes)
{
    size_t count = 0;
    ct_cursor cursor = ct_cursor_over(bytes.data, bytes.size);
    for (; ct_cursor_left(&cursor) > 0; count++) {
        ct_string text = ct_cursor_string(&cursor);
        put_text(encoder, text.data, text.size);
        put_text(encoder, "", 1);
    }
    put_counted(encoder, CT_ITEM_STRINGS, count);
}

/* `rest` runs to the end of the block, which may hold the first record. */
static void encode_thread_head(ct_block_encoder *encoder, ct_range rest)
{
    ct_cursor cursor = ct_cursor_over(rest.data, rest.size);
    ct_thread_key key = ct_read_thread_key(&cursor);
    uint32_t node_count = ct_cursor_u32(&cursor);
    ct_cursor_skip(&cursor, CT_NODE_START_AT);
    uint64_t first_start = node_count > 0 ? ct_cursor_u64(&cursor) : 0;
    put(encoder, CT_COLUMN_ITEMS, CT_ITEM_THREAD);
    put(encoder, CT_COLUMN_PID, key.pid);
    put(encoder, CT_COLUMN_TID, key.tid);
    put(encoder, CT_COLUMN_HOST, key.host);
    put(encoder, CT_COLUMN_NODE_COUNT, node_count);
    put(encoder, CT_COLUMN_FIRST_START, first_start);
    ct_nesting_reset(&encoder->nesting, first_start);
}

static bool counts_up_to(ct_ids ids, uint64_t count)
{
    for (size_t i = 0; i < ids.count; i++) {
        if (ct_get_id(ids, i) != i + 1) {
            return false;
        }
    }
    return ids.count == count;
}

static void encode_list(ct_block_encoder *encoder, bool is_roots, ct_range bytes)
{
    const ct_nesting *nesting = &encoder->nesting;
    ct_ids ids = {ct_get_u32(bytes.data), bytes.data + CT_COUNT_SIZE};
    if (is_roots ? lists_exactly(ids, ct_buffer_items(&nesting->waiting), ct_waiting_count(nesting))
                 : counts_up_to(ids, nesting->record_count)) {
        put(encoder, CT_COLUMN_ITEMS, is_roots ? CT_ITEM_ROOTS : CT_ITEM_SEQUENCE);
    } else {
        encode_bytes(encoder, (ct_range){bytes.data, CT_COUNT_SIZE});
        encode_ids(encoder, ids);
    }
}

static void encode_element(ct_block_encoder *encoder, ct_element element, ct_range rest)
{
    ct_range bytes = {rest.data, element.size};
    switch (element.kind) {
    case CT_ELEMENT_BYTES:
        encode_bytes(encoder, bytes);
        break;
    case CT_ELEMENT_STRINGS:
        encode_strings(encoder, bytes);
        break;
    case CT_ELEMENT_RECORDS:
        encode_records(encoder, bytes);
        break;
    case CT_ELEMENT_IDS:
        encode_ids(encoder, (ct_ids){bytes.size / CT_ID_SIZE, bytes.data});
        break;
    case CT_ELEMENT_THREAD_HEAD:
        encode_thread_head(encoder, rest);
        break;
    default:
        encode_list(encoder, element.kind == CT_ELEMENT_ROOTS, bytes);
    }
}

/* ---- Blocks ---------------------------------------------------------------------------------- */

static bool make_columns(ct_block_encoder *encoder, const ct_drafts *drafts, const ct_draft *block)
{
    const ct_element *elements = ct_buffer_items(&drafts->elements);
    const uint8_t *at = block->plain;
    for (size_t i = block->first; i < block->end; i++) {
        if (elements[i].kind == CT_ELEMENT_RECORDS &&
            !ct_find_shapes(&encoder->shapes, (ct_range){at, elements[i].size})) {
            return false;
        }
        at += elements[i].size;
    }
    return ct_place_shapes(&encoder->shapes, &encoder->columns);
}

static void list_fixed_columns(ct_block_encoder *encoder)
{
    ct_column_values *columns = ct_buffer_items(&encoder->columns.columns);
    for (size_t i = 0; i < CT_FIXED_COLUMN_COUNT; i++) {
        if (encoder->fixed[i].size > 0) {
            columns[i].first = ct_buffer_items(&encoder->fixed[i]);
            columns[i].end = columns[i].first + encoder->fixed[i].size / sizeof(uint64_t);
        }
    }
}

bool ct_encode_block(ct_block_encoder *encoder, const ct_drafts *drafts, const ct_draft *block,
                     const uint8_t *roles)
{
    ct_shapes_reset(&encoder->shapes, roles);
    if (!make_columns(encoder, drafts, block)) {
        return false;
    }
    encoder->next_shape = ct_buffer_items(&encoder->shapes.numbers);
    encoder->text.size = 0;
    ct_nesting_reset(&encoder->nesting, 0);
    for (size_t i = 0; i < CT_FIXED_COLUMN_COUNT; i++) {
        encoder->fixed[i].size = 0;
    }

    const ct_element *elements = ct_buffer_items(&drafts->elements);
    ct_range rest = {block->plain, block->frame.plain_size};
    for (size_t i = block->first; i < block->end && !encoder->was_refused; i++) {
        encode_element(encoder, elements[i], rest);
        rest = (ct_range){rest.data + elements[i].size, rest.size - elements[i].size};
    }
    list_fixed_columns(encoder);
    return !encoder->was_refused;
}
