/* A block holds the calls that end in it, but a batch needs those that begin in it. The difference
 * is the calls that span the end of a block, and the thread's spine frame lists them. So each
 * block decodes alone and in parallel: its own calls, less those that began earlier, plus those of
 * the spine that begin in it.
 *
 * A run of blocks outside the window of time is not read. Its batch comes from the spine alone: the
 * calls that begin there and go on, and the stand-ins that add up their other callees. */
#include "query/sources/long_thread.h"

#include "core/base/error.h"
#include "core/base/sort.h"
#include "core/base/workers.h"
#include "core/format/process.h"
#include "core/store/packed/writing.h"
#include "query/sources/columns.h"

typedef struct stand_in {
    ct_call call;
    uint64_t parent_id;
} stand_in;

/* One block that is read, or a run of blocks that are not. */
typedef struct stretch {
    const ct_packed_frame *block; /* NULL for the latter */
    uint64_t ended;               /* the calls that ended before it */
    size_t first_caller;
    size_t first_stand_in;
} stretch;

typedef struct worker {
    ct_buffer calls;
    ct_buffer args;
    ct_batch batch;
} worker;

typedef struct thread_reader {
    const ct_piece *piece;
    const ct_contents *contents;
    ct_wanted_keys keys;
    ct_batch_sink *sink;

    ct_buffer spine;     /* its bytes */
    ct_buffer callers;   /* of ct_call: the spine's calls, by id */
    ct_buffer stand_ins; /* of stand_in, block by block */
    ct_buffer stretches; /* and one more, which marks their end */
    size_t deepest;
    uint32_t depth; /* of the latest call that the sink has had */
    worker workers[CT_MOST_WORKERS];
} thread_reader;

static ct_status name_path(const thread_reader *work, ct_status status, ct_error *error)
{
    return ct_error_name_path(error, status, work->piece->part->reader->path);
}

static ct_status fail_nesting(const thread_reader *work, ct_error *error)
{
    ct_fail(error, CT_ERR_CORRUPT, 0, "a long thread does not nest as its spine says");
    return name_path(work, CT_ERR_CORRUPT, error);
}

/* ---- Planning -------------------------------------------------------------------------------- */

static int compare_ids(const void *a, const void *b)
{
    uint64_t first = ((const ct_call *)a)->id;
    uint64_t second = ((const ct_call *)b)->id;
    return (first > second) - (first < second);
}

static ct_status parse_spine(thread_reader *work, ct_error *error)
{
    const ct_tree *head = work->piece->tree;
    ct_cursor cursor = ct_cursor_over(work->spine.data, work->spine.size);
    ct_read_thread_key(&cursor);
    uint32_t count = ct_cursor_u32(&cursor);
    bool has_memory = true;
    for (uint32_t i = 0; i < count && has_memory; i++) {
        const uint8_t *record = cursor.next;
        if (ct_check_node(&cursor, head->string_count) != CT_NODE_VALID ||
            ct_get_u32(record + CT_NODE_LEVEL_AT) >= count) {
            return fail_nesting(work, error);
        }
        stand_in found = {.parent_id = ct_get_u64(record + CT_NODE_PARENT_AT)};
        ct_call_of_record(head, record, ct_get_u32(record + CT_NODE_LEVEL_AT) + 1, &found.call);
        work->deepest = ct_size_max(work->deepest, found.call.depth);
        has_memory = found.call.id >= CT_FIRST_STAND_IN
                         ? ct_buffer_append(&work->stand_ins, &found, sizeof found)
                         : ct_buffer_append(&work->callers, &found.call, sizeof found.call);
    }
    ct_buffer *callers = &work->callers;
    has_memory = has_memory && ct_sort_items(callers->data, callers->size / sizeof(ct_call),
                                             sizeof(ct_call), compare_ids, callers->heap);
    return has_memory ? CT_OK : ct_heap_fail(callers->heap, error);
}

/* Moves `next` past a block, which is the thread's block `number`. */
static void pass_block(const thread_reader *work, stretch *next, const ct_packed_frame *block,
                       uint64_t number)
{
    const ct_call *callers = ct_buffer_items(&work->callers);
    const stand_in *stand_ins = ct_buffer_items(&work->stand_ins);
    next->ended += block->node_count;
    while (next->first_caller < work->callers.size / sizeof *callers &&
           callers[next->first_caller].id - callers[next->first_caller].depth < next->ended) {
        next->first_caller++;
    }
    while (next->first_stand_in < work->stand_ins.size / sizeof *stand_ins &&
           stand_ins[next->first_stand_in].call.id <= CT_FIRST_STAND_IN + number) {
        next->first_stand_in++;
    }
}

static ct_status plan_stretches(thread_reader *work, ct_packed_frames blocks,
                                const ct_reading *reading, ct_error *error)
{
    stretch next = {0};
    bool is_skipping = false;
    bool has_memory = true;
    for (const ct_packed_frame *block = blocks.first; block != blocks.end && has_memory; block++) {
        bool is_read =
            block->node_count > 0 && ct_reads_times(reading, block->least_time, block->most_time);
        next.block = is_read ? block : NULL;
        has_memory =
            (is_skipping && !is_read) || ct_buffer_append(&work->stretches, &next, sizeof next);
        is_skipping = !is_read;
        pass_block(work, &next, block, (uint64_t)(block - blocks.first));
    }
    if (!has_memory || !ct_buffer_append(&work->stretches, &next, sizeof next)) {
        return ct_heap_fail(work->stretches.heap, error);
    }
    bool is_whole = next.ended == work->piece->tree->threads->node_count &&
                    next.first_caller == work->callers.size / sizeof(ct_call);
    return is_whole ? CT_OK : fail_nesting(work, error);
}

/* ---- Making batches -------------------------------------------------------------------------- */

static ct_status skip_stretch(const thread_reader *work, const stretch *own, worker *self,
                              ct_error *error)
{
    const ct_call *callers = ct_buffer_items(&work->callers);
    const stand_in *stand_ins = ct_buffer_items(&work->stand_ins);
    size_t caller = own->first_caller;
    size_t other = own->first_stand_in;
    size_t count = own[1].first_caller - caller + own[1].first_stand_in - other;
    ct_call *calls = ct_buffer_refill(&self->calls, count, sizeof *calls);
    for (size_t i = 0; calls && i < count; i++) {
        bool is_caller_next =
            caller < own[1].first_caller &&
            (other == own[1].first_stand_in || callers[caller].id <= stand_ins[other].parent_id);
        calls[i] = is_caller_next ? callers[caller++] : stand_ins[other++].call;
    }
    self->batch = (ct_batch){.calls = calls, .count = count};
    return calls ? CT_OK : ct_heap_fail(self->calls.heap, error);
}

/* Adds the calls that go on in later blocks. A place that is still empty has depth 0. */
static ct_status add_callers(const thread_reader *work, const stretch *own, worker *self,
                             ct_error *error)
{
    ct_call *calls = ct_buffer_items(&self->calls);
    size_t end = self->calls.size / sizeof *calls;
    const ct_call *callers = ct_buffer_items(&work->callers);
    for (size_t i = own->first_caller; i < own[1].first_caller; i++) {
        uint64_t place = callers[i].id - own->ended - 1;
        if (place >= end) {
            return fail_nesting(work, error);
        }
        calls[place] = callers[i];
    }
    size_t first = 0;
    while (first < end && calls[first].depth == 0) {
        first++;
    }
    while (end > first && calls[end - 1].depth == 0) {
        end--;
    }
    self->batch = (ct_batch){.calls = calls + first, .count = end - first};
    return CT_OK;
}

static ct_status decode_stretch(const thread_reader *work, const stretch *own, worker *self,
                                ct_error *error)
{
    size_t most_nodes = own->block->plain_size / CT_NODE_LEAST_SIZE + 1;
    size_t capacity =
        ct_size_min(ct_size_from_u64(own->block->node_count), most_nodes) + work->deepest;
    ct_call *calls = ct_buffer_refill(&self->calls, capacity, sizeof *calls);
    if (!calls) {
        return ct_heap_fail(self->calls.heap, error);
    }
    for (size_t i = 0; i < capacity; i++) {
        calls[i].depth = 0;
    }
    ct_block block;
    ct_status status = ct_open_block(&block, work->contents, own->block, work->keys, error);
    if (status == CT_OK) {
        status = ct_decode_stretch(&block, work->piece->tree, own->ended, calls, capacity,
                                   &self->args, error);
    }
    ct_close_block(&block);
    return status == CT_OK ? add_callers(work, own, self, error) : name_path(work, status, error);
}

static ct_status make_batch(void *context, size_t task, unsigned number, ct_error *error)
{
    thread_reader *work = context;
    const stretch *own = (const stretch *)ct_buffer_items(&work->stretches) + task;
    worker *self = &work->workers[number];
    ct_status status =
        own->block ? decode_stretch(work, own, self, error) : skip_stretch(work, own, self, error);
    const ct_call *calls = self->batch.calls;
    bool nests = true;
    for (size_t i = 1; status == CT_OK && calls && i < self->batch.count; i++) {
        nests &= calls[i].depth - 1 <= calls[i - 1].depth;
    }
    return nests ? status : fail_nesting(work, error);
}

static ct_status give_batch(void *context, size_t task, unsigned number, ct_error *error)
{
    thread_reader *work = context;
    ct_batch *batch = &work->workers[number].batch;
    if (batch->count > 0) {
        if (batch->calls->depth > work->depth + 1) {
            return fail_nesting(work, error);
        }
        work->depth = batch->calls[batch->count - 1].depth;
    }
    batch->thread = work->piece->tree->threads;
    batch->is_first = task == 0;
    batch->is_last = task + 2 == work->stretches.size / sizeof(stretch);
    return work->sink->take(work->sink, batch, error);
}

ct_status ct_read_long_thread(const ct_piece *piece, const ct_contents *contents,
                              ct_packed_frames blocks, ct_wanted_keys keys,
                              const ct_reading *reading, ct_batch_sink *sink, ct_error *error)
{
    ct_heap *heap = contents->heap;
    thread_reader work = {piece,
                          contents,
                          keys,
                          sink,
                          .spine.heap = heap,
                          .callers.heap = heap,
                          .stand_ins.heap = heap,
                          .stretches.heap = heap};
    for (size_t i = 0; i < CT_MOST_WORKERS; i++) {
        work.workers[i] = (worker){.calls.heap = heap, .args.heap = heap};
    }
    ct_status status =
        name_path(&work, ct_unpack_table(contents, blocks.end, &work.spine, error), error);
    if (status == CT_OK) {
        status = parse_spine(&work, error);
    }
    if (status == CT_OK) {
        status = plan_stretches(&work, blocks, reading, error);
    }
    if (status == CT_OK) {
        size_t count = work.stretches.size / sizeof(stretch) - 1;
        ct_tasks tasks = {count, piece->options.threads, make_batch, give_batch, &work};
        status = ct_run_tasks(&tasks, error);
    }
    for (size_t i = 0; i < CT_MOST_WORKERS; i++) {
        ct_buffer_free(&work.workers[i].calls);
        ct_buffer_free(&work.workers[i].args);
    }
    ct_buffer_free(&work.spine);
    ct_buffer_free(&work.callers);
    ct_buffer_free(&work.stand_ins);
    ct_buffer_free(&work.stretches);
    return status;
}
