/* The packer. It takes the pieces of a plain file in order (strings, thread heads, calls, lists of
 * ids), predicts what it can of each, and adds the rest to a raw block. A block is full when its
 * pieces would take `block_size` bytes in the plain file, and then goes to the queue in output.c.
 *
 * The head of the file has blocks of its own. Any other block holds whole threads, or a stretch of
 * one *long* thread, which no block could hold:
 *
 *     | head | thread 1, thread 2 | thread 3 ... | ... thread 3 | its open calls | thread 4 | ...
 *
 * A thread's size is not known when it begins. So if it overflows a block that it shares, what
 * there is of it moves to a new block. That is a plain copy, since every thread's predictions start
 * afresh. A piece that even an empty block could not hold is stored as bytes and ids, which can be
 * cut anywhere.
 *
 * A long thread in the builder's order is followed by its list of open calls, which lets a reader
 * take each block alone. The list has the calls that span the end of a block, and entries of
 * *skipped time*: leaves that each add up the other callees that one such call has in one block.
 *
 * Terms:
 *   - A *plain file* is the uncompressed format, DFTCGRP2: a head, and then a section for each
 *     thread.
 *   - A *node* is a call, or a mark such as an instant. A *record* is a node as a plain file
 *     stores it.
 *   - A node's *links* are its id, its level (0 for a root), and the ids of its parent and
 *     children.
 *   - A thread's two *lists* are the ids of its roots, and its *sequence*: the ids of all its
 *     nodes.
 *   - In the *builder's order*, ids count up from 1 as calls begin, and records are stored as
 *     calls end. Every tree that calltree records or imports is in that order.
 *   - A *raw block* is a block that has been filled but not yet compressed.
 *   - An *item* is one entry in a block's first column. It says what comes next in the plain
 *     file: a record, the start of a thread, a list, or some bytes, strings or ids.
 *   - A record's *step* says how it stands to the record before: as its caller, or as a leaf so
 *     many levels deeper. The two lowest steps mean that its links are stored instead.
 *   - A record *waits* from when it is met until its caller's record is, or until the block
 *     ends.
 *   - A *mark* is a node that is no call, such as an instant. A *summary* is a call that repeats
 *     time that is counted elsewhere.
 *   - An *aggregated record* is a mark that stands for many short calls.
 *   - A *scope* holds the memory and the first failure of some work. Closing it frees that
 *     memory.
 *   - A *piece* here is any one of the things that the packer takes, such as a string or a call.
 *   - A *frame* is a block or a table with its header. A *part* is all the frames of one tree.
 *   - A block stores its numbers in *columns*. The *fixed* columns are those that every block
 *     has. */
#include "core/store/packed/writing.h"

#include "core/base/sum.h"
#include "core/format/keys.h"
#include "core/format/process.h"
#include "core/format/varint.h"

enum {
    /* Ids that lie further apart are taken for hashes. A difference of two is as random as they
     * are, whereas deflate finds an id that comes again. */
    NEAR_ID_BITS = 26,

    /* An id takes more memory to encode than 8 bytes of a record. So a list that is cut between
     * blocks fills them only up to this plain size. */
    CUT_LIST_BLOCK_SIZE = CT_PACKED_BLOCK_SIZE / 4,

    /* A reader goes through the open calls at each block's end. A thread gets no list of them if
     * they add up to more than this many for each block, plus this share of its nodes. */
    OPEN_CALLS_A_BLOCK = 256,
    OPEN_CALLS_SHARE = 32,
    MOST_OPEN_CALLS_SIZE = 1 << 30
};

static const ct_node_span empty_node_span = {0, UINT64_MAX, 0};

/* ---- Items. A failure here is only for memory, and shows in the scope. ----------------------- */

static void put_fixed(ct_packer *packer, ct_fixed_column column, uint64_t value)
{
    (void)CT_APPEND(&packer->scope->heap, &packer->block->fixed[column], value);
}

static void put_id_column(ct_packer *packer, ct_ids ids)
{
    uint64_t *values =
        CT_EXTEND(&packer->scope->heap, &packer->block->fixed[CT_COLUMN_IDS], ids.count);
    for (size_t i = 0; values && i < ids.count; i++) {
        values[i] = ct_get_id(ids, i);
    }
}

static void put_item(ct_packer *packer, uint64_t item, uint64_t plain_size)
{
    put_fixed(packer, CT_COLUMN_ITEMS, item);
    packer->block->frame.plain_size += (uint32_t)plain_size;
}

/* Bytes, strings or ids. They join the previous item if that is of their kind. */
static void put_counted_item(ct_packer *packer, uint64_t item, size_t count, size_t plain_size)
{
    ct_raw_block *block = packer->block;
    const ct_column_numbers *items = &block->fixed[CT_COLUMN_ITEMS];
    if (ct_scope_is_ok(packer->scope) && items->count > 0 && *CT_LAST(items) == item) {
        *CT_LAST(&block->fixed[CT_COLUMN_COUNTS]) += count;
        block->frame.plain_size += (uint32_t)plain_size;
    } else {
        put_fixed(packer, CT_COLUMN_COUNTS, count);
        put_item(packer, item, plain_size);
    }
}

/* ---- Counts and times for the frame headers -------------------------------------------------- */

static void add_to_node_span(ct_node_span *span, uint64_t start, uint64_t length)
{
    span->count++;
    span->least = ct_u64_min(span->least, start);
    span->most = ct_u64_max(span->most, ct_saturating_add(start, length));
}

static void count_in_frame(ct_packed_frame *frame, ct_node_span span)
{
    if (span.count > 0 && (frame->node_count == 0 || span.least < frame->least_time)) {
        frame->least_time = span.least;
    }
    frame->most_time = ct_u64_max(frame->most_time, span.most);
    frame->node_count += span.count;
}

/* Counts a call that may be a mark or a summary, or have an arg that gives it a length beside its
 * duration. */
static void count_flagged_call(ct_packer *packer, const ct_closed_call *call)
{
    bool has_count = false;
    uint64_t flags = 0;
    uint64_t length = call->duration;
    ct_raw_args args = ct_raw_args_at(call->args);
    for (ct_raw_arg arg; ct_next_raw_arg(&args, &arg);) {
        uint8_t kind = arg.type == CT_U64 ? packer->key_kinds.data[arg.key] : CT_OTHER_KEY;
        has_count |= kind == CT_COUNT_KEY;
        flags |= kind == CT_FLAGS_KEY ? arg.bits : 0;
        length = kind == CT_LENGTH_KEY ? ct_u64_max(length, arg.bits) : length;
    }

    /* A reader that skips a block takes the skipped time, a sum of durations, from the callers
     * instead. That would be wrong for a summary, and for a mark that is aggregated or has callees
     * or a duration. So a block with such a node claims all times, and is never skipped. */
    bool is_odd_mark = (flags & CT_MARK) && call->level != 0 &&
                       (has_count || call->child_count > 0 || call->duration > 0);
    ct_packed_thread *thread = &packer->thread;
    if (is_odd_mark || (flags & CT_SUMMARY)) {
        add_to_node_span(&thread->others, 0, UINT64_MAX);
    } else {
        add_to_node_span(flags & CT_MARK ? &thread->others : &thread->calls, call->start, length);
    }
}

/* Once the thread's latest nodes are sure to stay in this block, its frame counts them. */
static void count_thread_in_block(ct_packer *packer)
{
    ct_packed_thread *thread = &packer->thread;
    count_in_frame(&packer->block->frame, thread->calls);
    count_in_frame(&packer->block->frame, thread->others);
    count_in_frame(&packer->part, thread->calls);
    thread->earlier_count += thread->calls.count + thread->others.count;
    thread->calls = empty_node_span;
    thread->others = empty_node_span;
}

/* ---- The list of open calls ------------------------------------------------------------------ */

/* Whether a call in the builder's order has a descendant that ended in an earlier block. Before it
 * began, id - 1 calls had begun, and all of those had ended but its `level` callers. */
static bool spans_blocks(const ct_packer *packer, uint64_t id, uint32_t level)
{
    return id - level <= packer->thread.earlier_count;
}

static void list_open_call(ct_packer *packer, const ct_closed_call *call)
{
    ct_packed_thread *thread = &packer->thread;
    size_t size = CT_NODE_HEAD_SIZE + call->args_size;
    thread->lists_open_calls &= packer->open_calls.size + size <= MOST_OPEN_CALLS_SIZE;
    uint8_t *record = thread->lists_open_calls ? ct_buffer_push(&packer->open_calls, size) : NULL;
    if (record) {
        ct_put_call_head(record, call, 0);
        ct_put_bytes(record + CT_NODE_HEAD_SIZE, call->args, call->args_size);
        thread->listed_count++;
    }
}

/* Lists the skipped time of each group of siblings among the latest `count` waiting records. Roots
 * need none, and a call that spans blocks is in the list itself. */
static void list_skipped_times(ct_packer *packer, size_t count)
{
    const ct_links *end = CT_LAST(&packer->nesting.waiting) + 1;
    for (const ct_links *next = end - count; packer->thread.lists_open_calls && next < end;) {
        if (next->level == 0 || spans_blocks(packer, next->id, next->level)) {
            next++;
            continue;
        }
        ct_closed_call sum = {
            .id = CT_FIRST_SKIPPED_TIME + packer->thread.block_number,
            .parent_id = next->parent_id,
            .start = next->start,
            .args = ct_empty_args,
            .args_size = CT_COUNT_SIZE,
            .level = next->level,
        };
        for (; next < end && next->level == sum.level; next++) {
            sum.duration = ct_saturating_add(sum.duration, next->duration);
        }
        list_open_call(packer, &sum);
        ct_packed_frame *frame = &packer->block->frame;
        frame->most_time = ct_u64_max(frame->most_time, ct_saturating_add(sum.start, sum.duration));
    }
}

/* ---- Ending a block -------------------------------------------------------------------------- */

/* The first entry of `waiting` is no record, and is not counted. */
static size_t count_waiting_records(const ct_packer *packer)
{
    return packer->nesting.waiting.count - 1;
}

/* Appends the ids of the latest `count` waiting records. */
static void append_waiting_ids(const ct_packer *packer, size_t count, ct_buffer *ids)
{
    const ct_links *first = CT_LAST(&packer->nesting.waiting) + 1 - count;
    uint8_t *at = ct_buffer_push(ids, count * CT_ID_SIZE);
    for (size_t i = 0; at && i < count; i++) {
        at = ct_put_u64(at, first[i].id);
    }
}

/* The callers of the waiting records will have to list them, in some later block. */
static void remember_waiting_ids(ct_packer *packer)
{
    ct_id_stack *ids = packer->thread.ids;
    if (ids && count_waiting_records(packer) > 0) {
        append_waiting_ids(packer, count_waiting_records(packer), &ids->top);
        ct_scope_check(packer->scope, ct_id_stack_settle(ids, ct_scope_error(packer->scope)));
    }
}

/* Hands the block to the queue, and takes an empty one. A block of the file's head is followed by
 * another, until ct_pack_thread_head() changes the kind. */
static void submit_raw_block(ct_packer *packer)
{
    ct_frame_kind kind =
        packer->block->frame.kind == CT_FRAME_HEAD ? CT_FRAME_HEAD : CT_FRAME_NODES;
    packer->plain_offset += packer->block->frame.plain_size;
    packer->block = ct_submit_block(&packer->queue);
    packer->block->frame.kind = kind;
}

static void end_raw_block(ct_packer *packer)
{
    ct_packed_thread *thread = &packer->thread;
    /* Each block adds to the allowance, and the calls that are open at its end use it up. A thread
     * that overdraws it gets no list of open calls. */
    thread->depth_allowance += OPEN_CALLS_A_BLOCK;
    thread->lists_open_calls &= thread->depth <= thread->depth_allowance;
    thread->depth_allowance -= thread->depth;
    list_skipped_times(packer, count_waiting_records(packer));
    remember_waiting_ids(packer);
    count_thread_in_block(packer);
    thread->block_number++;
    thread->predictable_level = UINT32_MAX;
    submit_raw_block(packer);
    ct_nesting_reset(&packer->scope->heap, &packer->nesting, 0);
}

/* Submits a frame that holds a table, such as the list of threads. The current block must be empty,
 * and carries the frame: its `text` is swapped with `*table`, which is left empty. */
static void submit_table_frame(ct_packer *packer, ct_packed_frame frame, ct_buffer *table)
{
    ct_buffer empty = packer->block->text;
    packer->block->frame = frame;
    packer->block->text = *table;
    *table = empty;
    submit_raw_block(packer);
}

static void append_tail(ct_buffer *to, const ct_buffer *from, size_t start)
{
    if (start < from->size) {
        ct_buffer_append(to, from->data + start, from->size - start);
    }
}

/* Ends the block before the current thread, and moves the thread to the next. The worker that gets
 * the shortened block leaves the tails of its arrays alone, so they can still be copied. */
static void move_thread_to_new_block(ct_packer *packer)
{
    const ct_raw_block *kept = &packer->before_thread;
    ct_raw_block whole = *packer->block;
    ct_raw_block *block = packer->block;
    block->frame = kept->frame;
    block->calls.count = kept->calls.count;
    block->args.size = kept->args.size;
    block->text.size = kept->text.size;
    for (size_t i = 0; i < CT_FIXED_COLUMN_COUNT; i++) {
        block->fixed[i].count = kept->fixed[i].count;
    }
    submit_raw_block(packer);
    if (!ct_scope_is_ok(packer->scope)) {
        return;
    }
    block = packer->block;
    block->frame.thread_count = 1;
    block->frame.plain_size = whole.frame.plain_size - kept->frame.plain_size;
    append_tail(&block->args, &whole.args, kept->args.size);
    append_tail(&block->text, &whole.text, kept->text.size);
    for (size_t i = kept->calls.count; i < whole.calls.count; i++) {
        (void)CT_APPEND(&packer->scope->heap, &block->calls, whole.calls.items[i]);
    }
    for (ct_fixed_column column = 0; column < CT_FIXED_COLUMN_COUNT; column++) {
        for (size_t i = kept->fixed[column].count; i < whole.fixed[column].count; i++) {
            put_fixed(packer, column, whole.fixed[column].items[i]);
        }
    }
}

static size_t room_in_block(const ct_packer *packer)
{
    return packer->block_size - packer->block->frame.plain_size;
}

/* Whether `size` more plain bytes fit without cutting the current thread. If they do not fit and
 * the thread shares its block, this first moves the thread to a new block. */
static bool fits_in_block(ct_packer *packer, uint64_t size)
{
    if (size > room_in_block(packer) && packer->block->frame.thread_count > 1) {
        move_thread_to_new_block(packer);
    }
    return size <= room_in_block(packer);
}

/* Ends the block if need be. False means that not even an empty block has room for `size` bytes. */
static bool make_room_in_block(ct_packer *packer, uint64_t size)
{
    if (!fits_in_block(packer, size) && packer->block->frame.plain_size > 0) {
        end_raw_block(packer);
    }
    return size <= room_in_block(packer);
}

/* ---- Bytes, strings and ids ------------------------------------------------------------------ */

bool ct_pack_bytes(ct_packer *packer, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size && ct_scope_is_ok(packer->scope);) {
        make_room_in_block(packer, 1);
        size_t taken = ct_size_min(size - done, room_in_block(packer));
        ct_buffer_append(&packer->block->text, (const uint8_t *)bytes + done, taken);
        put_counted_item(packer, CT_ITEM_BYTES, taken, taken);
        done += taken;
    }
    return ct_scope_is_ok(packer->scope);
}

static bool pack_count(ct_packer *packer, uint32_t count)
{
    uint8_t bytes[CT_COUNT_SIZE];
    ct_put_u32(bytes, count);
    return ct_pack_bytes(packer, bytes, sizeof bytes);
}

bool ct_pack_string(ct_packer *packer, uint32_t size, ct_string text)
{
    bool is_ours = ct_string_starts_with(text, ct_str(CT_ARG_PREFIX));
    uint8_t kind = is_ours ? (uint8_t)ct_kind_of_key(text) : CT_FOREIGN_KEY;
    ct_buffer_append(&packer->key_kinds, &kind, 1);

    /* In a block's text, a string ends with a NUL. */
    if (!make_room_in_block(packer, (uint64_t)CT_COUNT_SIZE + size) ||
        memchr(text.data, '\0', text.size)) {
        return pack_count(packer, size) && ct_pack_bytes(packer, text.data, text.size);
    }
    ct_buffer_append(&packer->block->text, text.data, text.size);
    ct_buffer_append(&packer->block->text, "", 1);
    put_counted_item(packer, CT_ITEM_STRINGS, 1, CT_COUNT_SIZE + text.size);
    return ct_scope_is_ok(packer->scope);
}

bool ct_pack_ids(ct_packer *packer, ct_ids ids)
{
    size_t full_size =
        ct_size_min(packer->block_size, packer->is_list_cut ? CUT_LIST_BLOCK_SIZE : SIZE_MAX);
    while (ids.count > 0 && ct_scope_is_ok(packer->scope)) {
        if (packer->block->frame.plain_size + CT_ID_SIZE > full_size) {
            end_raw_block(packer);
        }
        size_t room = full_size - packer->block->frame.plain_size;
        ct_ids taken = {ct_size_min(ids.count, room / CT_ID_SIZE), ids.encoded};
        put_id_column(packer, taken);
        put_counted_item(packer, CT_ITEM_IDS, taken.count, taken.count * CT_ID_SIZE);
        ids = (ct_ids){ids.count - taken.count, ids.encoded + taken.count * CT_ID_SIZE};
    }
    return ct_scope_is_ok(packer->scope);
}

/* A sink that packs the ids that are written to it. */
typedef struct id_packing_sink {
    ct_sink sink;
    ct_packer *packer;
} id_packing_sink;

static ct_status pack_written_ids(ct_sink *sink, const void *bytes, size_t size, ct_error *error)
{
    ct_packer *packer = ((id_packing_sink *)sink)->packer;
    ct_pack_ids(packer, (ct_ids){size / CT_ID_SIZE, bytes});
    return ct_scope_status(packer->scope, error);
}

/* Takes the latest `count` ids off a stack, and writes them to a sink. */
static bool pop_remembered_ids(ct_packer *packer, ct_id_stack *ids, uint64_t count, ct_sink *sink)
{
    ct_scope *scope = packer->scope;
    return ct_scope_is_ok(scope) &&
           ct_scope_check(scope, ct_id_stack_pop(ids, count, sink, &scope->error));
}

/* ---- Calls ----------------------------------------------------------------------------------- */

/* For a call that was read from a record, where the ids of its children lie just before its
 * args. */
static ct_ids listed_children(const ct_closed_call *call)
{
    return (ct_ids){call->child_count, call->args - (size_t)call->child_count * CT_ID_SIZE};
}

/* Whether `ids` are those of the latest `count` waiting records. */
static inline bool are_waiting_ids(const ct_nesting *nesting, ct_ids ids, size_t count)
{
    const ct_links *first = CT_LAST(&nesting->waiting) + 1 - count;
    bool are_equal = ids.count == count;
    for (size_t i = 0; i < count && are_equal; i++) {
        are_equal = ct_get_id(ids, i) == first[i].id;
    }
    return are_equal;
}

/* The children of a call that does not list them: those in earlier blocks, and those that wait. */
static ct_ids gather_children(ct_packer *packer, const ct_closed_call *call, size_t waiting_count)
{
    ct_buffer *children = &packer->children;
    ct_buffer_sink sink = ct_sink_to_buffer(children);
    children->size = 0;
    pop_remembered_ids(packer, packer->thread.ids, call->child_count - waiting_count, &sink.sink);
    append_waiting_ids(packer, waiting_count, children);
    return (ct_ids){children->size / CT_ID_SIZE, children->data};
}

/* Stores the links of a call, since they cannot be predicted. Returns its step. */
static uint32_t store_links(ct_packer *packer, const ct_closed_call *call, size_t waiting_count)
{
    ct_ids children =
        packer->thread.ids ? gather_children(packer, call, waiting_count) : listed_children(call);
    const ct_links *last = CT_LAST(&packer->nesting.waiting);
    put_fixed(packer, CT_COLUMN_LEVEL, call->level);
    put_fixed(packer, CT_COLUMN_START, call->start - last->start);
    put_fixed(packer, CT_COLUMN_CHILD_COUNT, children.count);
    if (ct_zigzag(call->id - last->id) >> NEAR_ID_BITS != 0) {
        put_fixed(packer, CT_COLUMN_IDS, call->id);
        put_fixed(packer, CT_COLUMN_IDS, call->parent_id);
        put_id_column(packer, children);
        return CT_STEP_SCATTERED;
    }
    put_fixed(packer, CT_COLUMN_NEAR_ID, call->id);
    put_fixed(packer, CT_COLUMN_NEAR_PARENT, call->id - call->parent_id);
    for (size_t i = 0; i < children.count; i++) {
        uint64_t previous = i > 0 ? ct_get_id(children, i - 1) : call->id;
        put_fixed(packer, CT_COLUMN_NEAR_CHILDREN, ct_get_id(children, i) - previous);
    }
    return CT_STEP_LOOSE;
}

/* Fills in what is left to store of a call whose links a reader can predict. A caller's two times
 * are the gaps before its first child and after its last, which is the `last` record. A leaf's are
 * the gap after the last record, and its duration. */
static inline void set_raw_call(ct_raw_call *raw, const ct_closed_call *call, const ct_links *last,
                                size_t child_count)
{
    bool is_caller = child_count > 0;
    /* The children are the latest `child_count` records, up to `last`. For a leaf this gives
     * `last`, which is safe to read and is not used. */
    const ct_links *first_child = last + is_caller - child_count;
    uint64_t gap = call->start - (last->start + last->duration);
    raw->start = ct_choose_u64(is_caller, first_child->start - call->start, gap);
    raw->end = call->duration + ct_choose_u64(is_caller, gap, 0);
    raw->step = call->level - last->level + CT_STEP_LEAF;
    raw->name = call->name;
    raw->category = call->category;
    raw->arg_count = ct_get_u32(call->args);
}

static uint64_t plain_size_of_call(const ct_closed_call *call)
{
    return CT_NODE_HEAD_SIZE + (uint64_t)call->child_count * CT_ID_SIZE + call->args_size;
}

static inline bool append_call_args(ct_raw_block *block, const ct_closed_call *call)
{
    return call->args_size == CT_COUNT_SIZE ||
           ct_buffer_append(&block->args, call->args + CT_COUNT_SIZE,
                            call->args_size - CT_COUNT_SIZE);
}

static inline ct_links links_of_call(const ct_closed_call *call)
{
    return (ct_links){call->id, call->parent_id, call->start, call->duration, call->level};
}

static void count_packed_call(ct_packer *packer, const ct_closed_call *call)
{
    if (call->may_have_flags) {
        count_flagged_call(packer, call);
    } else {
        add_to_node_span(&packer->thread.calls, call->start, call->duration);
    }
    packer->thread.depth = call->level;
}

/* Adds any call whose record fits in the block. */
static bool add_call_to_block(ct_packer *packer, const ct_closed_call *call)
{
    ct_heap *heap = &packer->scope->heap;
    ct_nesting *nesting = &packer->nesting;
    ct_raw_block *block = packer->block;
    if (!CT_RESERVE(heap, &block->calls, 1) || !CT_RESERVE(heap, &nesting->waiting, 1)) {
        return false;
    }
    size_t waiting_count = ct_count_waiting_children(nesting, call->id);
    bool is_spanning = spans_blocks(packer, call->id, call->level);
    if (is_spanning) {
        list_skipped_times(packer, waiting_count);
        list_open_call(packer, call);
    }
    ct_raw_call *raw = &block->calls.items[block->calls.count++];
    set_raw_call(raw, call, CT_LAST(&nesting->waiting), waiting_count);
    /* The links can be left out only if a reader would predict every one of them: the children, the
     * level, the id and the parent. */
    bool is_predicted =
        waiting_count == call->child_count && raw->step >= CT_STEP_CALLER &&
        (raw->step == CT_STEP_CALLER) == (waiting_count > 0) &&
        ct_predict_id(nesting, raw->step) == call->id &&
        ct_predict_parent(nesting, call->id, call->level, waiting_count) == call->parent_id &&
        (packer->thread.ids || are_waiting_ids(nesting, listed_children(call), waiting_count));
    if (!is_predicted) {
        raw->step = store_links(packer, call, waiting_count);
        raw->end = call->duration;
    }
    ct_nesting_add(nesting, links_of_call(call), waiting_count);
    count_packed_call(packer, call);
    put_item(packer, CT_ITEM_FIRST_SHAPE, plain_size_of_call(call));
    packer->thread.predictable_level = is_spanning ? UINT32_MAX : call->level;
    return append_call_args(block, call);
}

/* In the builder's order, once a block has a call that lies wholly in it, a reader can predict all
 * that follows until that call's caller ends. So this adds those calls with no checks, but stops at
 * one that does not fit or may have flags. Returns how many it added. It works on copies of the
 * packer's state, which can stay in registers. */
static size_t add_predictable_calls(ct_packer *packer, const ct_closed_call *calls, size_t count)
{
    ct_heap *heap = &packer->scope->heap;
    ct_raw_block *block = packer->block;
    ct_column_numbers *items = &block->fixed[CT_COLUMN_ITEMS];
    if (!CT_RESERVE(heap, &block->calls, count) || !CT_RESERVE(heap, items, count) ||
        !CT_RESERVE(heap, &packer->nesting.waiting, count)) {
        return 0;
    }
    ct_nesting nesting = packer->nesting;
    ct_node_span span = packer->thread.calls;
    ct_raw_call *raw = block->calls.items + block->calls.count;
    uint64_t *item = items->items + items->count;
    uint32_t least_level = packer->thread.predictable_level;
    bool lists_children = !packer->thread.ids;
    size_t room = room_in_block(packer);
    const ct_closed_call *call = calls;
    for (; call < calls + count; call++) {
        if (call->level < least_level || plain_size_of_call(call) > room || call->may_have_flags ||
            (lists_children &&
             !are_waiting_ids(&nesting, listed_children(call), call->child_count)) ||
            !append_call_args(block, call)) {
            break;
        }
        room -= (size_t)plain_size_of_call(call);
        *item++ = CT_ITEM_FIRST_SHAPE;
        set_raw_call(raw++, call, CT_LAST(&nesting.waiting), call->child_count);
        add_to_node_span(&span, call->start, call->duration);
        ct_nesting_add(&nesting, links_of_call(call), call->child_count);
    }
    size_t added = (size_t)(call - calls);
    items->count += added;
    block->calls.count += added;
    block->frame.plain_size = (uint32_t)(packer->block_size - room);
    packer->nesting = nesting;
    packer->thread.calls = span;
    packer->thread.depth = CT_LAST(&nesting.waiting)->level;
    return added;
}

bool ct_pack_long_call_head(ct_packer *packer, const ct_closed_call *call)
{
    uint8_t head[CT_NODE_HEAD_SIZE];
    ct_put_call_head(head, call, call->child_count);
    /* No block has this much room, so this ends the current block unless it is empty. */
    make_room_in_block(packer, UINT64_MAX);
    packer->is_list_cut = true;

    /* A reader of calls skips bytes and ids, and takes this call from the list of open calls. But
     * that list cannot hold a leaf. */
    packer->thread.lists_open_calls &= call->child_count > 0;
    return ct_pack_bytes(packer, head, sizeof head);
}

bool ct_pack_long_call_args(ct_packer *packer, const ct_closed_call *call)
{
    ct_pack_bytes(packer, call->args, call->args_size);
    count_packed_call(packer, call);
    list_open_call(packer, call);
    return ct_scope_is_ok(packer->scope);
}

/* Packs a call that no block could hold. Its head ends the block, so none of its children wait. */
static bool pack_long_call(ct_packer *packer, const ct_closed_call *call)
{
    ct_id_stack *ids = packer->thread.ids;
    id_packing_sink children = {{pack_written_ids}, packer};
    bool is_packed = ct_pack_long_call_head(packer, call) &&
                     (ids ? pop_remembered_ids(packer, ids, call->child_count, &children.sink)
                          : ct_pack_ids(packer, listed_children(call))) &&
                     ct_pack_long_call_args(packer, call);
    if (!is_packed || !ids) {
        return is_packed;
    }
    ct_id_stack_push(ids, call->id);
    return ct_scope_check(packer->scope, ct_id_stack_settle(ids, ct_scope_error(packer->scope)));
}

bool ct_pack_calls(ct_packer *packer, const ct_closed_call *calls, size_t count)
{
    /* Reserve room for as many calls as can still come in this block. Growing by doubling would
     * take the array of a full block past 2 MiB, and so into huge pages. */
    ct_packed_thread *thread = &packer->thread;
    uint64_t done = thread->earlier_count + thread->calls.count + thread->others.count;
    size_t most =
        (size_t)ct_u64_min(thread->node_count - done, room_in_block(packer) / CT_NODE_LEAST_SIZE);
    bool is_ok = ct_scope_is_ok(packer->scope) &&
                 CT_RESERVE(&packer->scope->heap, &packer->block->calls, most);

    /* The thread's head gives the start of its first record, from which later times count. */
    if (is_ok && done == 0 && count > 0) {
        *CT_LAST(&packer->block->fixed[CT_COLUMN_FIRST_START]) = calls->start;
        packer->nesting.waiting.items->start = calls->start;
    }
    for (size_t i = 0; is_ok && i < count; i++) {
        /* The fast way takes as many calls as it can. `lists_open_calls` is true only while the
         * thread is in the builder's order. The call at which that way stops is packed below. */
        if (thread->lists_open_calls && calls[i].level >= thread->predictable_level &&
            !calls[i].may_have_flags) {
            i += add_predictable_calls(packer, &calls[i], count - i);
        }
        is_ok = i == count || (make_room_in_block(packer, plain_size_of_call(&calls[i]))
                                   ? add_call_to_block(packer, &calls[i])
                                   : pack_long_call(packer, &calls[i]));
    }
    return ct_scope_is_ok(packer->scope);
}

/* ---- Threads --------------------------------------------------------------------------------- */

bool ct_pack_thread_head(ct_packer *packer, ct_thread_key key, uint32_t node_count,
                         ct_id_stack *ids)
{
    if (packer->block->frame.kind == CT_FRAME_HEAD ||
        room_in_block(packer) < CT_SECTION_HEAD_SIZE) {
        submit_raw_block(packer);
    }
    ct_packed_frame *frame = &packer->block->frame;
    frame->kind = CT_FRAME_NODES;
    packer->before_thread = *packer->block;

    /* The list of threads has each key as its difference from the previous thread's. */
    ct_thread_key last = packer->thread.key;
    ct_buffer_append_varint(&packer->threads, ct_zigzag((uint64_t)key.pid - last.pid));
    ct_buffer_append_varint(&packer->threads, ct_zigzag((uint64_t)key.tid - last.tid));
    ct_buffer_append_varint(&packer->threads, ct_zigzag((uint64_t)key.host - last.host));
    ct_buffer_append_varint(&packer->threads, node_count);
    packer->part.thread_count++;

    packer->thread = (ct_packed_thread){
        .key = key,
        .node_count = node_count,
        .plain_offset = packer->plain_offset + frame->plain_size,
        .ids = ids,
        .calls = empty_node_span,
        .others = empty_node_span,
        .predictable_level = UINT32_MAX,
        .lists_open_calls = true,
        .depth_allowance = node_count / OPEN_CALLS_SHARE,
    };
    packer->open_calls.size = 0;
    /* The list of open calls is laid out like a thread. ct_pack_thread_end() fills in this head. */
    ct_buffer_push(&packer->open_calls, CT_SECTION_HEAD_SIZE);

    frame->thread_count++;
    put_item(packer, CT_ITEM_THREAD, CT_SECTION_HEAD_SIZE);
    put_fixed(packer, CT_COLUMN_PID, key.pid);
    put_fixed(packer, CT_COLUMN_TID, key.tid);
    put_fixed(packer, CT_COLUMN_HOST, key.host);
    put_fixed(packer, CT_COLUMN_NODE_COUNT, node_count);
    put_fixed(packer, CT_COLUMN_FIRST_START, 0);
    ct_nesting_reset(&packer->scope->heap, &packer->nesting, 0);
    return ct_scope_is_ok(packer->scope);
}

/* Begins a list of `count` ids, and returns whether the caller must now pack the ids. It need not
 * if the list `is_predicted` and fits in the block, since one item then stands for all of it. A
 * failure also gives false. */
static bool begin_id_list(ct_packer *packer, uint64_t item, uint32_t count, bool is_predicted)
{
    packer->is_list_cut = !fits_in_block(packer, ct_id_list_size(count));
    if (is_predicted && !packer->is_list_cut) {
        put_item(packer, item, ct_id_list_size(count));
        return false;
    }
    return pack_count(packer, count);
}

static bool counts_from_one(ct_ids ids, uint64_t count)
{
    size_t right_count = 0;
    while (right_count < ids.count && ct_get_id(ids, right_count) == right_count + 1) {
        right_count++;
    }
    return right_count == ids.count && right_count == count;
}

bool ct_pack_list(ct_packer *packer, uint64_t item, uint32_t count, ct_ids ids)
{
    bool is_predicted = item == CT_ITEM_ROOTS
                            ? are_waiting_ids(&packer->nesting, ids, count_waiting_records(packer))
                            : counts_from_one(ids, packer->nesting.record_count);
    return begin_id_list(packer, item, count, is_predicted) ? ct_pack_ids(packer, ids)
                                                            : ct_scope_is_ok(packer->scope);
}

/* Packs the two lists of a thread whose calls came without them. In the builder's order, the roots
 * are all the calls that no caller has listed, and the sequence counts from 1. */
static void pack_implied_lists(ct_packer *packer)
{
    ct_id_stack *ids = packer->thread.ids;
    uint64_t earlier_roots = ct_id_stack_count(ids);
    uint32_t root_count = (uint32_t)(earlier_roots + count_waiting_records(packer));
    remember_waiting_ids(packer);
    packer->thread.ids = NULL;
    id_packing_sink list = {{pack_written_ids}, packer};
    bool needs_roots = begin_id_list(packer, CT_ITEM_ROOTS, root_count, earlier_roots == 0);
    if (!pop_remembered_ids(packer, ids, root_count, needs_roots ? &list.sink : NULL)) {
        return;
    }
    uint32_t count = packer->thread.node_count;
    if (begin_id_list(packer, CT_ITEM_SEQUENCE, count, packer->nesting.record_count == count)) {
        ct_write_counting_ids(0, count, &list.sink, NULL);
    }
}

bool ct_pack_thread_end(ct_packer *packer)
{
    ct_packed_thread *thread = &packer->thread;
    if (thread->ids) {
        pack_implied_lists(packer);
    }
    uint64_t plain_end = packer->plain_offset + packer->block->frame.plain_size;
    ct_buffer_append_varint(&packer->threads, plain_end - thread->plain_offset);
    count_thread_in_block(packer);
    /* If some thread begins in this block, the current thread lies wholly in it, and others may
     * follow. */
    if (packer->block->frame.thread_count > 0) {
        return ct_scope_is_ok(packer->scope);
    }

    /* A long thread shares no block. */
    submit_raw_block(packer);
    static const uint8_t empty_lists[2 * CT_COUNT_SIZE] = {0};
    if (thread->lists_open_calls && ct_scope_is_ok(packer->scope)) {
        ct_put_section_head(packer->open_calls.data, (ct_thread_key){0}, thread->listed_count);
        ct_buffer_append(&packer->open_calls, empty_lists, sizeof empty_lists);
        submit_table_frame(packer, (ct_packed_frame){.kind = CT_FRAME_OPEN_CALLS},
                           &packer->open_calls);
    }
    return ct_scope_is_ok(packer->scope);
}

/* ---- The part -------------------------------------------------------------------------------- */

bool ct_open_packer(ct_packer *packer, ct_scope *scope, const ct_packing *packing, ct_sink *out)
{
    ct_heap *heap = &scope->heap;
    size_t asked = packing->block_size;
    *packer = (ct_packer){
        .scope = scope,
        .block_size = asked > 0 ? ct_size_max(asked, CT_NODE_HEAD_SIZE) : CT_PACKED_BLOCK_SIZE,
        .key_kinds.heap = heap,
        .open_calls.heap = heap,
        .children.heap = heap,
        .part.kind = CT_FRAME_THREADS,
        .threads.heap = heap,
    };
    if (ct_nesting_reset(heap, &packer->nesting, 0)) {
        packer->block =
            ct_open_block_queue(&packer->queue, scope, packing, &packer->key_kinds, out);
    }
    return packer->block != NULL;
}

void ct_close_packer(ct_packer *packer)
{
    if (packer->block->frame.plain_size > 0) {
        submit_raw_block(packer);
    }
    submit_table_frame(packer, packer->part, &packer->threads);
    ct_close_block_queue(&packer->queue);
}
