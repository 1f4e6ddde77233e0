/* Decodes a block of a packed file straight into an array of calls, without making DFTCGRP2
 * records. docs/reference/packed.md gives the format. A block is columns of varints. The column of
 * *items* says what comes next, which is mostly a record of some *shape*: a name, a category, the
 * keys of some args, and the columns that hold the record's step, its times and the values of those
 * args.
 *
 * Records come in the order in which calls ended, and their links are not stored. A record's *step*
 * says how it stands to the one before, and from that follow its level, its id and its parent:
 *
 *     main          record   step                              level   id
 *       read        read     a leaf, 1 level further down        1      2
 *       solve       step     a leaf, 1 level further down        2      4
 *         step      solve    the caller of the record before     1      3
 *                   main     the caller of the record before     0      1
 *
 * A batch needs the calls in the order in which they began. But that is the order of their ids, so
 * each call goes straight to calls[id - 1]. This must predict links exactly as the packer does, in
 * core/store/packed. Every value is untrusted, so an id is checked before it becomes an index.
 *
 * Terms:
 *   - A *packed file* (.ctz) is the compressed format. It is a series of *frames*, each with a
 *     header of its own. Most frames are *blocks*, which each unpack to a stretch of a plain
 *     file.
 *   - A *node* is a call, or a mark such as an instant. A *record* is a node as a plain file
 *     stores it.
 *   - A node's *links* are its id, its level (0 for a root), and the ids of its parent and
 *     children.
 *   - In the *builder's order*, ids count up from 1 as calls begin, and records are stored as
 *     calls end. Every tree that calltree records or imports is in that order.
 *   - A tree's *head* is all but its nodes: the strings, the metadata and the list of threads.
 *   - A *batch* is an array of one thread's calls, callers before callees. A *source* gives
 *     batches to a *sink*.
 *   - A *long thread* fills several blocks. Its *open calls* span the end of a block, and
 *     long_thread.c takes those from a list. */
#include "query/sources/packed_piece.h"

/* Calls with one parent that have ended, while the parent has not. */
typedef struct siblings {
    uint64_t parent_id;
    uint64_t first_start; /* the parent's start is stored as a distance from this */
    uint64_t level;
} siblings;

typedef struct decoder {
    const ct_tree *head;
    const ct_shape *shapes;
    size_t shape_count;
    const ct_shape_arg *shape_args;
    ct_column *columns;

    siblings *bottom; /* of a stack; this entry stands for nothing, so that it is never empty */
    siblings *top;
    uint64_t level; /* of the latest record, as are the next two */
    uint64_t start;
    uint64_t end;
    uint64_t highest_id;

    ct_call *calls;
    size_t capacity;
    uint64_t ended;    /* the calls of the thread that ended in earlier blocks */
    bool allows_links; /* stored ones, which a long thread needs at the start of each block */
    uint8_t *next_arg;
    const uint8_t *args_end;
} decoder;

/* ---- Records --------------------------------------------------------------------------------- */

/* Begins a block or a thread. */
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
    /* Always write a new entry above the top, but push it only if the top is of another level. That
     * spares a branch. */
    work->top[1] = (siblings){parent_id, work->start, work->level};
    work->top += work->top->level != work->level;
}

/* For a record that could not be predicted, and has its links in columns. Returns its id. */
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
    /* If the top entry is this record's children, pop it. The bottom entry is never popped. */
    work->top -= work->top > work->bottom && work->top->parent_id == id;
    join_siblings(work, parent_id);
    return id;
}

/* Returns the record's id. A leaf starts some time after the record before it ended. A caller
 * starts some time before its first child, and ends some time after its last. */
static CT_ALWAYS_INLINE uint64_t predict_links(decoder *work, const ct_shape *shape, uint64_t step)
{
    uint64_t lead = ct_next_time(shape->columns[CT_SHAPE_START]);
    uint64_t length = ct_next_time(shape->columns[CT_SHAPE_END]);
    /* Whether a record is a caller or a leaf is hard to predict, so neither takes a branch. */
    bool is_caller = step == CT_STEP_CALLER;
    uint64_t id = is_caller ? work->top->parent_id : work->highest_id + step - CT_STEP_CALLER;
    work->start = is_caller ? work->top->first_start - lead : work->end + lead;
    work->end = (is_caller ? work->end : work->start) + length;
    /* A caller's step is CT_STEP_LEAF - 1, so this wraps round and takes 1 from the level. A caller
     * also pops the entry of its children. */
    work->level += step - CT_STEP_LEAF;
    work->top -= is_caller & (work->top > work->bottom);
    /* A first child began just after its parent, whose id is therefore one less. */
    join_siblings(work, work->level > 0 ? id - 1 : 0);
    return id;
}

/* Encodes the call's args as a record holds them. False if they are damaged. */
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

/* False if the record is damaged, or not in the builder's order. */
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
    /* A call has a higher id than each of its `level` callers. Ids and steps fit 32 bits. */
    if (CT_UNLIKELY(work->level >= id || (id | step) > UINT32_MAX)) {
        return false;
    }
    /* When a call began, `level` calls were open and all other lower ids had ended. That tells
     * whether it began in an earlier block, whose batch has it already. Such a call is still
     * decoded, to move the columns on, but into `earlier`, which is thrown away. */
    ct_call earlier;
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

/* Decodes records until an item comes that is no record, and sets `*item` to that, or to UINT64_MAX
 * at the end of the block. It takes their number from `*most`. False means that a record did not
 * fit, or that there were more than `*most`. */
static bool decode_records(decoder *work, uint64_t *most, uint64_t *item)
{
    decoder own = *work; /* copies, which the compiler can keep in registers */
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

/* Checks the string ids, and finds the most bytes that the args of one call can take. */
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

/* Reads a thread's key, count of nodes and first start. Returns whether the key and the count are
 * those of `thread`. */
static bool begin_thread(decoder *work, const ct_thread *thread)
{
    bool is_listed = (uint32_t)next_fixed(work, CT_COLUMN_PID) == thread->key.pid &&
                     (uint32_t)next_fixed(work, CT_COLUMN_TID) == thread->key.tid &&
                     (uint32_t)next_fixed(work, CT_COLUMN_HOST) == thread->key.host &&
                     (uint32_t)next_fixed(work, CT_COLUMN_NODE_COUNT) == thread->node_count;
    reset(work, next_fixed(work, CT_COLUMN_FIRST_START));
    return is_listed;
}

/* For a block that holds all threads of the head. Each must be a thread item, its records, and the
 * two items that stand for its list of roots and its list of all nodes. */
static bool decode_whole_threads(decoder *work, uint64_t node_count)
{
    for (size_t i = 0; i < work->head->thread_count; i++) {
        const ct_thread *thread = &work->head->threads[i];
        uint64_t left = thread->node_count;
        uint64_t item = 0;
        work->capacity = thread->node_count;

        /* Each id up to the highest was given to one call, and at level 0 all of them have ended.
         */
        if (thread->node_count > node_count ||
            next_fixed(work, CT_COLUMN_ITEMS) != CT_ITEM_THREAD || !begin_thread(work, thread) ||
            !decode_records(work, &left, &item) || left > 0 || work->level > 0 ||
            work->highest_id != thread->node_count || item != CT_ITEM_ROOTS ||
            next_fixed(work, CT_COLUMN_ITEMS) != CT_ITEM_SEQUENCE) {
            return false;
        }
        work->calls += thread->node_count;
        node_count -= thread->node_count;
    }
    return node_count == 0;
}

/* For one block of a long thread. Items of raw bytes and ids are skipped. They are slices of one of
 * the thread's lists of ids, which a batch does not need, or of a call with too many children for
 * one block, which the list of open calls has too. */
static bool decode_stretch(decoder *work, uint64_t node_count, ct_cursor *text)
{
    bool fits = true;
    for (uint64_t item = 0; fits && item != UINT64_MAX;) {
        fits = decode_records(work, &node_count, &item) && item != CT_ITEM_STRINGS;
        if (fits && item == CT_ITEM_THREAD) {
            fits = begin_thread(work, work->head->threads);
        } else if (fits && item == CT_ITEM_IDS) {
            fits = skip_values(work, CT_COLUMN_IDS, next_fixed(work, CT_COLUMN_COUNTS));
        } else if (fits && item == CT_ITEM_BYTES) {
            fits = ct_cursor_skip(text, next_fixed(work, CT_COLUMN_COUNTS));
        }
    }
    return fits;
}

ct_status ct_decode_calls(ct_block *block, const ct_decoding *asked, bool *fits, ct_error *error)
{
    const ct_packed_frame *frame = block->frame;
    decoder work = {
        .head = asked->head,
        .shapes = block->body.shapes.items,
        .shape_count = block->body.shapes.count,
        .shape_args = block->body.args.items,
        .columns = block->body.columns.items,
        .calls = asked->calls,
        .capacity = asked->capacity,
        .ended = asked->ended,
        .allows_links = asked->is_long_thread,
    };
    size_t count = ct_most_calls(frame);
    size_t largest_args = 0;
    *fits = count == frame->node_count && has_valid_shapes(&work, &largest_args);
    if (!*fits) {
        return CT_OK;
    }
    size_t args_size = ct_size_min(ct_size_multiply(count, largest_args), frame->plain_size);
    CT_ARRAY(siblings) stack = {0};
    if (!ct_buffer_reserve(asked->args, args_size) ||
        !CT_RESERVE(asked->args->heap, &stack, count + 2)) {
        return ct_heap_fail(asked->args->heap, error);
    }
    work.next_arg = asked->args->data;
    work.args_end = work.next_arg + args_size;
    work.bottom = stack.items;
    *work.bottom = (siblings){.level = UINT64_MAX};
    reset(&work, 0);
    *fits = (asked->is_long_thread ? decode_stretch(&work, count, &block->body.text)
                                   : decode_whole_threads(&work, count)) &&
            ct_body_is_used_up(&block->body);
    ct_array_free(&stack);
    return CT_OK;
}

/* A key whose id is past the string table counts as wanted, so that decoding meets the damage and
 * reports it. */
static bool is_key_wanted(const void *context, uint32_t key)
{
    const ct_piece *piece = context;
    return key >= piece->tree->string_count ||
           ct_scans_arg(&piece->options.scan_options, piece->tree->strings[key]);
}

ct_wanted_keys ct_keys_of_piece(const ct_piece *piece)
{
    return (ct_wanted_keys){piece->options.scan_options.limits_args ? is_key_wanted : NULL, piece};
}
