/* The links are predicted as in core/store/packed/layout.h. But no list of children is made here,
 * so the records that wait for one parent need only one entry between them. */
#include "query/sources/columns.h"

/* Siblings that have ended, and whose parent has not. */
typedef struct siblings {
    uint64_t parent_id;
    uint64_t first_start;
    uint64_t level;
} siblings;

typedef struct decoder {
    const ct_tree *head;
    const ct_shape *shapes;
    size_t shape_count;
    const ct_shape_arg *shape_args;
    ct_column *columns;

    siblings *bottom; /* stands for nothing, so that the stack is never empty */
    siblings *top;
    uint64_t level; /* of the latest record, as are the next two */
    uint64_t start;
    uint64_t end;
    uint64_t highest_id;

    ct_call *calls;
    size_t capacity;
    uint64_t ended;    /* before the block */
    bool allows_links; /* stored ones, as a long thread needs at the start of each block */
    uint8_t *next_arg;
    const uint8_t *args_end;
} decoder;

static void reset(decoder *work, uint64_t time)
{
    work->top = work->bottom;
    work->level = 0;
    work->start = time;
    work->end = time;
    work->highest_id = 0;
}

static CT_ALWAYS_INLINE uint64_t next_fixed(const decoder *work, ct_fixed_column column)
{
    return ct_next_value(&work->columns[column]);
}

static bool skip_values(const decoder *work, ct_fixed_column column, uint64_t count)
{
    for (uint64_t i = 0; i < count && !work->columns[column].cursor.is_cut; i++) {
        next_fixed(work, column);
    }
    return !work->columns[column].cursor.is_cut;
}

/* Puts the latest record among its siblings. `parent_id` counts only if it has none yet. */
static CT_ALWAYS_INLINE void join_siblings(decoder *work, uint64_t parent_id)
{
    work->top[1] = (siblings){parent_id, work->start, work->level};
    work->top += work->top->level != work->level;
}

/* Each of these two returns the record's id. */
static CT_NEVER_INLINE uint64_t read_stored_links(decoder *work, const ct_shape *shape,
                                                  uint64_t step)
{
    work->level = (uint32_t)next_fixed(work, CT_COLUMN_LEVEL);
    work->start += next_fixed(work, CT_COLUMN_START);
    uint64_t child_count = next_fixed(work, CT_COLUMN_CHILD_COUNT);
    bool is_near = step == CT_STEP_LOOSE;
    uint64_t id = next_fixed(work, is_near ? CT_COLUMN_NEAR_ID : CT_COLUMN_IDS);
    uint64_t parent_id =
        is_near ? id - next_fixed(work, CT_COLUMN_NEAR_PARENT) : next_fixed(work, CT_COLUMN_IDS);
    work->end = work->start + ct_next_time(shape->columns[CT_SHAPE_END]);
    skip_values(work, is_near ? CT_COLUMN_NEAR_CHILDREN : CT_COLUMN_IDS, child_count);
    work->top -= work->top > work->bottom && work->top->parent_id == id;
    join_siblings(work, parent_id);
    return id;
}

static CT_ALWAYS_INLINE uint64_t predict_links(decoder *work, const ct_shape *shape, uint64_t step)
{
    uint64_t lead = ct_next_time(shape->columns[CT_SHAPE_START]);
    uint64_t length = ct_next_time(shape->columns[CT_SHAPE_END]);
    /* Whether a record is a caller or a leaf is hard to predict, so neither takes a branch. */
    bool is_caller = step == CT_STEP_CALLER;
    uint64_t id = is_caller ? work->top->parent_id : work->highest_id + step - CT_STEP_CALLER;
    work->start = is_caller ? work->top->first_start - lead : work->end + lead;
    work->end = (is_caller ? work->end : work->start) + length;
    work->level += step - CT_STEP_LEAF;
    work->top -= is_caller & (work->top > work->bottom);
    join_siblings(work, work->level > 0 ? id - 1 : 0);
    return id;
}

static CT_ALWAYS_INLINE bool read_args(decoder *work, const ct_shape *shape, ct_call *call)
{
    const ct_tree *head = work->head;
    if (shape->least_size - CT_NODE_HEAD_SIZE > (size_t)(work->args_end - work->next_arg)) {
        return false;
    }
    call->args = work->next_arg;
    uint8_t *at = ct_put_u32(work->next_arg, shape->arg_count);
    const ct_shape_arg *wanted = work->shape_args + shape->first_arg;
    for (const ct_shape_arg *end = wanted + shape->arg_count; wanted < end; wanted++) {
        ct_raw_arg arg = {wanted->key, wanted->type, ct_next_value(wanted->column)};
        if (CT_UNLIKELY(arg.type == CT_STRING && (uint32_t)arg.bits >= head->string_count)) {
            return false;
        }
        uint8_t kind = head->key_kinds[arg.key];
        call->has_known_args |= kind != CT_OTHER_KEY;
        call->flags |= kind == CT_FLAGS_KEY && arg.type == CT_U64 ? (uint32_t)arg.bits : 0;
        at = ct_put_arg(at, arg);
    }
    work->next_arg = at;
    return true;
}

/* False if the record does not fit the order. */
static CT_ALWAYS_INLINE bool decode_record(decoder *work, uint64_t shape_number)
{
    if (CT_UNLIKELY(shape_number >= work->shape_count)) {
        return false;
    }
    const ct_shape *shape = &work->shapes[shape_number];
    uint64_t step = ct_next_value(shape->columns[CT_SHAPE_STEP]);
    uint64_t id = 0;
    if (CT_UNLIKELY(step < CT_STEP_CALLER)) {
        if (!work->allows_links) {
            return false;
        }
        decoder copy = *work; /* so that the original can stay in registers */
        id = read_stored_links(&copy, shape, step);
        *work = copy;
    } else {
        id = predict_links(work, shape, step);
    }
    work->highest_id = id > work->highest_id ? id : work->highest_id;
    if (CT_UNLIKELY(work->level >= id || (id | step) > UINT32_MAX)) {
        return false;
    }
    ct_call earlier; /* for a call that began in an earlier block */
    bool is_new = id - work->level > work->ended;
    if (CT_UNLIKELY(is_new && id - work->ended > work->capacity)) {
        return false;
    }
    ct_call *call = is_new ? &work->calls[id - work->ended - 1] : &earlier;
    *call = (ct_call){
        .start = work->start,
        .duration = work->end - work->start,
        .id = id,
        .args = ct_no_args,
        .name = shape->name,
        .category = shape->category,
        .depth = (uint32_t)work->level + 1,
    };
    return shape->arg_count == 0 || read_args(work, shape, call);
}

/* Decodes at most `*most` records, and counts them off. Sets `*item` to the one that follows them,
 * or to UINT64_MAX at the end of the block. */
static bool decode_records(decoder *work, uint64_t *most, uint64_t *item)
{
    decoder own = *work;
    ct_column items = own.columns[CT_COLUMN_ITEMS];
    uint64_t left = *most;
    uint64_t next = UINT64_MAX;
    bool fits = true;
    while (fits && ct_cursor_left(&items.cursor) > 0) {
        uint64_t number = ct_next_value(&items);
        if (number < CT_ITEM_FIRST_SHAPE) {
            next = number;
            break;
        }
        fits = left-- > 0 && decode_record(&own, number - CT_ITEM_FIRST_SHAPE);
    }
    own.columns[CT_COLUMN_ITEMS] = items;
    *work = own;
    *most = left;
    *item = next;
    return fits;
}

/* ---- Blocks ---------------------------------------------------------------------------------- */

static bool has_valid_shapes(const decoder *work, size_t *largest_args)
{
    uint32_t string_count = work->head->string_count;
    bool is_valid = true;
    for (size_t number = 0; number < work->shape_count; number++) {
        const ct_shape *shape = &work->shapes[number];
        is_valid &= shape->name < string_count && shape->category < string_count;
        for (size_t i = 0; i < shape->arg_count; i++) {
            is_valid &= work->shape_args[shape->first_arg + i].key < string_count;
        }
        size_t size = shape->arg_count > 0 ? shape->least_size - CT_NODE_HEAD_SIZE : 0;
        *largest_args = ct_size_max(*largest_args, size);
    }
    return is_valid;
}

/* `stack` is an empty buffer, for the caller to free. */
static ct_status begin(decoder *work, ct_block *block, ct_buffer *stack, ct_buffer *args,
                       bool *is_valid, ct_error *error)
{
    const ct_packed_frame *frame = block->frame;
    work->shapes = ct_buffer_items(&block->body.shapes);
    work->shape_count = block->body.shapes.size / sizeof(ct_shape);
    work->shape_args = ct_buffer_items(&block->body.args);
    work->columns = ct_buffer_items(&block->body.columns);
    size_t largest_args = 0;
    *is_valid = has_valid_shapes(work, &largest_args) &&
                frame->node_count <= frame->plain_size / CT_NODE_LEAST_SIZE + 1;
    size_t count = *is_valid ? (size_t)frame->node_count : 0;
    size_t args_size = ct_size_min(ct_size_multiply(count, largest_args), frame->plain_size);
    work->bottom = ct_buffer_refill(stack, count + 2, sizeof(siblings));
    work->next_arg = ct_buffer_refill(args, args_size, 1);
    if (!work->bottom || !work->next_arg) {
        return ct_heap_fail(args->heap, error);
    }
    work->args_end = work->next_arg + args_size;
    *work->bottom = (siblings){.level = UINT64_MAX};
    reset(work, 0);
    return CT_OK;
}

static bool decode_thread(decoder *work, const ct_thread *thread)
{
    bool is_listed = next_fixed(work, CT_COLUMN_ITEMS) == CT_ITEM_THREAD &&
                     (uint32_t)next_fixed(work, CT_COLUMN_PID) == thread->key.pid &&
                     (uint32_t)next_fixed(work, CT_COLUMN_TID) == thread->key.tid &&
                     (uint32_t)next_fixed(work, CT_COLUMN_HOST) == thread->key.host &&
                     (uint32_t)next_fixed(work, CT_COLUMN_NODE_COUNT) == thread->node_count;
    reset(work, next_fixed(work, CT_COLUMN_FIRST_START));
    work->capacity = thread->node_count;
    uint64_t left = thread->node_count;
    uint64_t item = 0;
    /* Each id up to the highest was given to one call, and at level 0 all of them have ended. */
    return is_listed && decode_records(work, &left, &item) && left == 0 && work->level == 0 &&
           work->highest_id == thread->node_count && item == CT_ITEM_ROOTS &&
           next_fixed(work, CT_COLUMN_ITEMS) == CT_ITEM_SEQUENCE;
}

ct_status ct_decode_threads(ct_block *block, const ct_tree *piece, ct_buffer *calls,
                            ct_buffer *args, bool *is_ordered, ct_error *error)
{
    decoder work = {.head = piece};
    ct_buffer stack = {.heap = calls->heap};
    ct_status status = begin(&work, block, &stack, args, is_ordered, error);
    uint64_t count = 0;
    for (size_t i = 0; i < piece->thread_count; i++) {
        count += piece->threads[i].node_count;
    }
    *is_ordered = *is_ordered && status == CT_OK && count == block->frame->node_count;
    if (*is_ordered && !(work.calls = ct_buffer_refill(calls, (size_t)count, sizeof(ct_call)))) {
        status = ct_heap_fail(calls->heap, error);
    }
    for (size_t i = 0; i < piece->thread_count && *is_ordered && status == CT_OK; i++) {
        *is_ordered = decode_thread(&work, &piece->threads[i]);
        work.calls += piece->threads[i].node_count;
    }
    *is_ordered = *is_ordered && ct_body_is_used_up(&block->body);
    ct_buffer_free(&stack);
    return status;
}

/* Bytes and ids are slices of a list, or of a call that the spine has too. */
static bool skip_item(decoder *work, ct_body *body, uint64_t item)
{
    if (item == CT_ITEM_THREAD) {
        for (ct_fixed_column column = CT_COLUMN_PID; column < CT_COLUMN_FIRST_START; column++) {
            next_fixed(work, column);
        }
        reset(work, next_fixed(work, CT_COLUMN_FIRST_START));
    } else if (item == CT_ITEM_IDS) {
        return skip_values(work, CT_COLUMN_IDS, next_fixed(work, CT_COLUMN_COUNTS));
    } else if (item == CT_ITEM_BYTES) {
        return ct_cursor_skip(&body->text, next_fixed(work, CT_COLUMN_COUNTS));
    }
    return item != CT_ITEM_STRINGS;
}

ct_status ct_decode_stretch(ct_block *block, const ct_tree *head, uint64_t ended, ct_call *calls,
                            size_t capacity, ct_buffer *args, ct_error *error)
{
    decoder work = {
        .head = head, .calls = calls, .capacity = capacity, .ended = ended, .allows_links = true};
    ct_buffer stack = {.heap = args->heap};
    bool fits = false;
    ct_status status = begin(&work, block, &stack, args, &fits, error);
    uint64_t left = block->frame->node_count;
    for (uint64_t item = 0; status == CT_OK && fits && item != UINT64_MAX;) {
        fits = decode_records(&work, &left, &item) && skip_item(&work, &block->body, item);
    }
    ct_buffer_free(&stack);
    if (status == CT_OK && !(fits && ct_body_is_used_up(&block->body))) {
        return ct_fail_frame(error, block->frame, "its calls do not nest as its spine says");
    }
    return status;
}
