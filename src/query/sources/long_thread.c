/* Reads a thread that fills several blocks of a packed file, a block at a time and in parallel.
 *
 * A block holds the calls that *end* in it, but a batch needs the calls that *begin* in it. The two
 * differ only in the calls that are open at the end of some block. The frame after the thread's
 * last block lists those *open calls*, so each block can be made into a batch on its own:
 *
 *     time -->   |------------------ main -------------------|      open calls: main, solve
 *                  |- read -|  |------- solve -------| |write|
 *                                |- a -|  |- b -|
 *     block 1: read, a                   :   block 2: b, solve, write, main
 *     batch 1: main, read, solve, a      :   batch 2: b, write
 *
 * Blocks that lie outside a reading's window of time are not read at all. The batch for such a run
 * of blocks comes from the list alone. It has the open calls that begin there, and the list's nodes
 * of *skipped time*. Each of those adds up the callees that one open call has in one block, so that
 * the time of the calls that were not read does not become the open call's self time.
 *
 * Terms:
 *   - A *packed file* (.ctz) is the compressed format. It is a series of *frames*, each with a
 *     header of its own. Most frames are *blocks*, which each unpack to a stretch of a plain
 *     file.
 *   - A *piece* is some threads of one tree, which are read together.
 *   - A *batch* is an array of one thread's calls, callers before callees. A *source* gives
 *     batches to a *sink*.
 *   - A *reading* is one request to a source: which threads, which args, and which window of
 *     time.
 *   - A *section* is the bytes of one thread in a plain (DFTCGRP2) file: its key, its records,
 *     and two lists of ids.
 *   - A call's *self time* is its duration less that of its callees.
 *   - A *scope* holds the memory and the first failure of some work. Closing it frees that
 *     memory. */
#include "core/base/scope.h"
#include "core/base/sort.h"
#include "core/base/workers.h"
#include "core/store/packed/writing.h"
#include "query/sources/packed_piece.h"
#include "query/sources/section_stream.h"

typedef struct skipped_time {
    ct_call call; /* its id is CT_FIRST_SKIPPED_TIME plus the number of its block */
    uint64_t parent_id;
} skipped_time;

/* What makes one batch: a block that is read, or a run of blocks that are not. Its open calls and
 * its skipped times end where those of the next stretch begin. */
typedef struct stretch {
    const ct_packed_frame *block; /* NULL for a run that is not read */
    uint64_t ended;               /* the calls that ended in earlier stretches */
    size_t first_open;
    size_t first_skipped;
} stretch;

typedef struct worker {
    CT_ARRAY(ct_call) calls;
    ct_buffer args;
    ct_batch batch;
} worker;

typedef struct thread_reader {
    ct_scope scope;
    const ct_piece *piece;
    ct_batch_sink *sink;

    CT_ARRAY(ct_call) open;         /* by id */
    CT_ARRAY(skipped_time) skipped; /* block by block */
    CT_ARRAY(stretch) stretches;    /* and one more, which marks their end */
    size_t deepest;                 /* of the list */
    uint32_t depth;                 /* of the latest call that the sink has had */
    worker workers[CT_MOST_WORKERS];
} thread_reader;

/* The file's own faults get its path. The failures of a sink do not. */
static ct_status name_path(const ct_piece *piece, ct_status status, ct_error *error)
{
    return ct_error_name_path(error, status, piece->part->reader->path);
}

static ct_status fail_nesting(const thread_reader *work, ct_error *error)
{
    ct_fail(error, CT_ERR_CORRUPT, 0, "a long thread does not nest as its list of open calls says");
    return name_path(work->piece, CT_ERR_CORRUPT, error);
}

/* ---- Planning the stretches ------------------------------------------------------------------ */

static int compare_ids(const void *a, const void *b)
{
    uint64_t first = ((const ct_call *)a)->id;
    uint64_t second = ((const ct_call *)b)->id;
    return (first > second) - (first < second);
}

/* The list of open calls has the layout of a section. Its bytes stay in the scope, since the calls'
 * args point into them. */
static bool read_open_calls(thread_reader *work, const ct_packed_frame *frame)
{
    ct_scope *scope = &work->scope;
    const ct_tree *head = work->piece->tree;
    ct_buffer bytes = {.heap = &scope->heap};
    ct_error *error = ct_scope_error(scope);
    ct_status status = ct_unpack_table(ct_contents_of_piece(work->piece), frame, &bytes, error);
    ct_scope_check(scope, name_path(work->piece, status, error));
    ct_cursor cursor = ct_cursor_over(bytes.data, bytes.size);
    ct_read_thread_key(&cursor);
    uint32_t count = ct_cursor_u32(&cursor);
    for (uint32_t i = 0; i < count && ct_scope_is_ok(scope); i++) {
        const uint8_t *record = cursor.next;
        if (ct_check_node(&cursor, head->string_count) != CT_NODE_VALID ||
            ct_get_u32(record + CT_NODE_LEVEL_AT) >= count) {
            return ct_scope_check(scope, fail_nesting(work, error));
        }
        skipped_time found = {.parent_id = ct_get_u64(record + CT_NODE_PARENT_AT)};
        ct_call_of_record(head, record, ct_get_u32(record + CT_NODE_LEVEL_AT) + 1, &found.call);
        work->deepest = ct_size_max(work->deepest, found.call.depth);
        (void)(found.call.id >= CT_FIRST_SKIPPED_TIME
                   ? CT_APPEND(&scope->heap, &work->skipped, found)
                   : CT_APPEND(&scope->heap, &work->open, found.call));
    }
    return ct_scope_is_ok(scope) && ct_sort_items(work->open.items, work->open.count,
                                                  sizeof(ct_call), compare_ids, &scope->heap);
}

/* Moves `next` past the thread's block `number`, and past the open calls and skipped times that
 * belong to that block. A call with the id N at depth D began when N - D calls had ended, which
 * tells the block in which it began. */
static void pass_block(const thread_reader *work, stretch *next, const ct_packed_frame *block,
                       uint64_t number)
{
    const ct_call *open = work->open.items;
    next->ended += block->node_count;
    while (next->first_open < work->open.count &&
           open[next->first_open].id - open[next->first_open].depth < next->ended) {
        next->first_open++;
    }
    while (next->first_skipped < work->skipped.count &&
           work->skipped.items[next->first_skipped].call.id <= CT_FIRST_SKIPPED_TIME + number) {
        next->first_skipped++;
    }
}

static bool plan_stretches(thread_reader *work, ct_packed_frames blocks, const ct_reading *reading)
{
    ct_scope *scope = &work->scope;
    if (!CT_RESERVE(&scope->heap, &work->stretches, (size_t)(blocks.end - blocks.first) + 1)) {
        return false;
    }
    stretch next = {0};
    for (const ct_packed_frame *block = blocks.first; block != blocks.end; block++) {
        bool is_read =
            block->node_count > 0 && ct_reads_times(reading, block->least_time, block->most_time);
        next.block = is_read ? block : NULL;
        /* A block that is not read joins the stretch before it, if that is not read either. */
        if (is_read || block == blocks.first || CT_LAST(&work->stretches)->block) {
            work->stretches.items[work->stretches.count++] = next;
        }
        pass_block(work, &next, block, (uint64_t)(block - blocks.first));
    }
    work->stretches.items[work->stretches.count++] = next;
    return (next.ended == work->piece->tree->threads->node_count &&
            next.first_open == work->open.count) ||
           ct_scope_check(scope, fail_nesting(work, ct_scope_error(scope)));
}

/* ---- Making batches -------------------------------------------------------------------------- */

/* Makes the batch of a stretch that is not read. It merges the stretch's open calls and skipped
 * times, so that each time follows its parent. own[1] is the next stretch, which shows where this
 * one ends. */
static void skip_stretch(const thread_reader *work, const stretch *own, worker *self, size_t count)
{
    size_t open = own->first_open;
    size_t skipped = own->first_skipped;
    for (size_t i = 0; i < count; i++) {
        bool is_open_next = open < own[1].first_open &&
                            (skipped == own[1].first_skipped ||
                             work->open.items[open].id <= work->skipped.items[skipped].parent_id);
        self->calls.items[i] =
            is_open_next ? work->open.items[open++] : work->skipped.items[skipped++].call;
    }
    self->batch = (ct_batch){.calls = self->calls.items, .count = count};
}

/* Decodes a block into the worker's calls, by id, and adds the open calls that begin in the block.
 * `end` is the number of slots. Slots at either end may be for ids of other batches. Those keep the
 * depth 0, and are trimmed off. */
static ct_status decode_stretch(const thread_reader *work, const stretch *own, worker *self,
                                size_t end, ct_error *error)
{
    const ct_piece *piece = work->piece;
    ct_call *calls = self->calls.items;
    for (size_t i = 0; i < end; i++) {
        calls[i].depth = 0;
    }
    ct_decoding decoding = {piece->tree, calls, &self->args, true, own->ended, end};
    ct_block block;
    bool fits = false;
    ct_status status = ct_open_block(&block, ct_contents_of_piece(piece), own->block,
                                     ct_keys_of_piece(piece), error);
    status = status == CT_OK ? ct_decode_calls(&block, &decoding, &fits, error) : status;
    ct_close_block(&block);
    if (status == CT_OK && !fits) {
        status = ct_fail_frame(error, own->block,
                               "its calls do not nest as the list of open calls says");
    }
    for (size_t i = own->first_open; i < own[1].first_open && status == CT_OK; i++) {
        uint64_t position = work->open.items[i].id - own->ended - 1;
        if (position >= end) {
            return fail_nesting(work, error);
        }
        calls[position] = work->open.items[i];
    }
    size_t first = 0;
    while (first < end && calls[first].depth == 0) {
        first++;
    }
    while (end > first && calls[end - 1].depth == 0) {
        end--;
    }
    self->batch = (ct_batch){.calls = calls + first, .count = end - first};
    return name_path(piece, status, error);
}

/* Runs in parallel. Sinks trust that no call lies more than one level below the call before it, so
 * that is checked here within a batch, and in give_batch() between batches. */
static ct_status make_batch(void *context, size_t task, unsigned number, ct_error *error)
{
    thread_reader *work = context;
    const stretch *own = &work->stretches.items[task];
    worker *self = &work->workers[number];
    size_t count = own->block ? ct_most_calls(own->block) + work->deepest
                              : own[1].first_open - own->first_open + own[1].first_skipped -
                                    own->first_skipped;
    self->args.heap = &work->scope.heap;
    if (!CT_RESERVE(&work->scope.heap, &self->calls, count + 1)) {
        return ct_heap_fail(&work->scope.heap, error);
    }
    ct_status status = CT_OK;
    if (own->block) {
        status = decode_stretch(work, own, self, count, error);
    } else {
        skip_stretch(work, own, self, count);
    }
    const ct_call *calls = self->batch.calls;
    bool nests = true;
    for (size_t i = 1; status == CT_OK && i < self->batch.count; i++) {
        /* A slot that nothing filled has the depth 0, which wraps round and fails too. */
        nests &= calls[i].depth - 1 <= calls[i - 1].depth;
    }
    return nests ? status : fail_nesting(work, error);
}

/* Runs for one stretch at a time, in order. */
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
    batch->is_last = task + 2 == work->stretches.count; /* the last entry only marks the end */
    return work->sink->take(work->sink, batch, error);
}

ct_status ct_read_long_thread(ct_thread_source *source, const ct_reading *reading,
                              ct_batch_sink *sink, ct_error *error)
{
    ct_piece *piece = (ct_piece *)source;
    thread_reader work = {.piece = piece, .sink = sink};
    ct_scope_open(&work.scope, ct_contents_of_piece(piece)->heap);
    ct_packed_frames blocks = ct_frames_of_piece(piece);
    blocks.end--; /* to the list of open calls */
    if (reading->first < reading->end && ct_reads_thread(reading, 0) &&
        read_open_calls(&work, blocks.end) && plan_stretches(&work, blocks, reading)) {
        ct_tasks tasks = {work.stretches.count - 1, piece->options.threads, make_batch, give_batch,
                          &work};
        ct_scope_check(&work.scope, ct_run_tasks(&tasks, ct_scope_error(&work.scope)));
    }
    return ct_scope_close(&work.scope, error);
}

/* ---- Writing the thread's section ------------------------------------------------------------ */

/* The blocks unpack in parallel to the section's plain bytes. The output sink trusts those bytes to
 * be valid, so each block first passes through `checker`, which parses it. */
typedef struct thread_writer {
    ct_piece *piece;
    ct_sink *out;
    ct_section_stream checker;
    size_t section_count;
    ct_buffer blocks[CT_MOST_WORKERS];
} thread_writer;

/* There must be one section, of the thread that the file's table lists. */
static ct_status check_field(void *context, ct_section_field field, uint8_t *bytes, uint32_t count,
                             ct_error *error)
{
    (void)count;
    thread_writer *work = context;
    if (field != CT_SECTION_FIELD_HEAD) {
        return CT_OK;
    }
    const ct_thread *thread = work->piece->tree->threads;
    uint8_t listed[CT_SECTION_HEAD_SIZE];
    ct_put_section_head(listed, thread->key, thread->node_count);
    bool is_listed = work->section_count++ == 0 && memcmp(bytes, listed, sizeof listed) == 0;
    return is_listed ? CT_OK : ct_fail_unlisted(error);
}

static ct_status unpack_block(void *context, size_t task, unsigned number, ct_error *error)
{
    thread_writer *work = context;
    const ct_packed_frame *frame = ct_frames_of_piece(work->piece).first + task;
    ct_buffer *block = &work->blocks[number];
    /* Empty the worker's buffer but keep its memory. It has no heap before its first use. */
    *block = (ct_buffer){block->data, 0, block->capacity, &work->piece->heap};
    uint8_t *at = ct_buffer_push(block, frame->plain_size);
    ct_status status = at ? ct_unpack_frame(ct_contents_of_piece(work->piece), frame,
                                            (ct_wanted_keys){0}, &at, error)
                          : ct_heap_fail(block->heap, error);
    return name_path(work->piece, status, error);
}

static ct_status write_block(void *context, size_t task, unsigned number, ct_error *error)
{
    (void)task;
    thread_writer *work = context;
    const ct_buffer *block = &work->blocks[number];
    ct_status status =
        work->checker.sink.write(&work->checker.sink, block->data, block->size, error);
    return status == CT_OK ? work->out->write(work->out, block->data, block->size, error)
                           : name_path(work->piece, status, error);
}

ct_status ct_write_long_thread(ct_thread_source *source, size_t first, size_t end, ct_sink *sink,
                               ct_error *error)
{
    ct_piece *piece = (ct_piece *)source;
    thread_writer work = {piece, sink,
                          .checker = {.visit = check_field,
                                      .context = &work,
                                      .string_count = piece->tree->string_count}};
    ct_open_section_stream(&work.checker, &piece->heap);
    /* The piece has one thread, so the caller asks for all of its frames or for none. */
    size_t count = first < end ? piece->range.end_frame - piece->range.first_frame : 0;
    ct_tasks tasks = {count, piece->options.threads, unpack_block, write_block, &work};
    ct_status status = ct_run_tasks(&tasks, error);
    for (size_t i = 0; i < CT_MOST_WORKERS; i++) {
        ct_buffer_free(&work.blocks[i]);
    }
    ct_status closing = ct_close_section_stream(&work.checker, status, error);
    return status == CT_OK ? name_path(piece, closing, error) : status;
}
