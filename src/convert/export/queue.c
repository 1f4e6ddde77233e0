/* Makes the text formats (Chrome, DFTracer and CSV) fast. *Spellings* are a tree's strings, escaped
 * once. The *queue* spreads the making of text, which is most of an export's work, over several
 * workers:
 *
 *     the format's walk, on one thread  -->  up to 65,536 calls  -->  worker 0: calls 0 to 2047
 *                                            with copied args         worker 1: calls 2048 to 4095
 *
 * When the queue is full, each worker writes a run of calls into its own memory, and then sends
 * that text to the file when the runs before it have gone. Text that belongs to no call, such as a
 * thread's name, takes its turn as an item of the queue too. With one worker, nothing is queued at
 * all.
 *
 * A *task* is one such run of 2,048 calls. A ct_writer gathers bytes in its buffer `pending`, and
 * passes them to its *sink* when that buffer is full. */
#include "convert/export/queue.h"

#include "core/base/error.h"
#include "core/base/workers.h"

/* ---- Spellings ------------------------------------------------------------------------------- */

enum {
    LONGEST_STRING = 256,  /* that gets a spelling */
    MOST_SPELLED = 4 << 20 /* bytes of spellings; later strings are spelled at each use */
};

void ct_spell_strings(ct_spellings *spellings, const ct_tree *head, ct_speller *spell,
                      ct_writer *out)
{
    ct_heap *heap = out->pending.heap;
    *spellings = (ct_spellings){head->strings, spell, .text.heap = heap};
    ct_buffer_sink sink = ct_sink_to_buffer(&spellings->text);
    ct_writer writer;
    ct_writer_open(&writer, &sink.sink, heap);
    size_t *starts = CT_EXTEND(heap, &spellings->starts, head->string_count + (size_t)1);
    for (size_t i = 0; starts && i < head->string_count; i++) {
        if (head->strings[i].size <= LONGEST_STRING && starts[i] < MOST_SPELLED) {
            spell(&writer, head->strings[i]);
        }
        starts[i + 1] = spellings->text.size + writer.pending.size;
    }

    /* Padding, since ct_write_spelled() copies this many bytes even for a shorter spelling. */
    ct_write_repeated(&writer, ' ', CT_SPELLING_STEP);
    if (ct_writer_close(&writer, NULL) != CT_OK || !starts) {
        spellings->starts.count = 0;
        ct_heap_fail(heap, ct_writer_failed(out) ? NULL : &out->error);
    }
}

void ct_free_spellings(ct_spellings *spellings)
{
    ct_buffer_free(&spellings->text);
    ct_array_free(&spellings->starts);
}

/* ---- The queue ------------------------------------------------------------------------------- */

enum {
    MOST_THREADS = 8, /* beyond this, the walk and the output set the pace */
    CALLS_A_TASK = 2048,
    MOST_QUEUED = 32 * CALLS_A_TASK,
    MOST_COPIED = 4 << 20, /* bytes of args and other text that may wait in the queue */

    /* A worker's writer holds USUAL_TEXT bytes, and any more spill into its `overflow`. Once that
     * has MOST_WAITING, the worker stops, and writes the rest straight to the file in its turn. */
    USUAL_TEXT = CALLS_A_TASK * 400,
    MOST_WAITING = 1 << 20,
    ROOM_A_WORKER = 16 << 20 /* so that most of a tight limit on memory is left for reading */
};

/* A worker's text is its `overflow`, and then what its writer has pending. */
typedef struct ct_queue_worker {
    ct_buffer overflow;
    ct_buffer_sink sink;
    ct_writer writer;
    size_t next;      /* the first of its task's calls that is not in the text */
    char padding[64]; /* keeps the workers off each other's cache lines */
} worker;

static size_t end_of_task(const ct_text_queue *queue, size_t task)
{
    return ct_size_min((task + 1) * CALLS_A_TASK, queue->calls.count);
}

/* Writes one item of the queue. An item with no thread is not a call but text between calls:
 * `call.args` then points to the text, and `tags[0]` is its size. */
static void write_queued(const ct_text_queue *queue, ct_writer *out, size_t position)
{
    const ct_queued_call *queued = &queue->calls.items[position];
    if (queued->thread) {
        queue->write(queue->context, out, queued);
    } else {
        ct_write(out, queued->call.args, (size_t)queued->tags[0]);
    }
}

/* The first step of a task, which workers run side by side: makes its text in the worker's memory.
 */
static ct_status make_text(void *context, size_t task, unsigned number, ct_error *error)
{
    const ct_text_queue *queue = context;
    worker *self = &queue->workers[number];
    size_t end = end_of_task(queue, task);
    for (self->next = task * CALLS_A_TASK;
         self->next < end && self->overflow.size < MOST_WAITING;) {
        write_queued(queue, &self->writer, self->next++);
    }
    return ct_writer_failed(&self->writer) ? ct_fail_like(error, &self->writer.error) : CT_OK;
}

/* The second step, which runs for one task at a time, in order: writes the text to the file. */
static ct_status send_text(void *context, size_t task, unsigned number, ct_error *error)
{
    const ct_text_queue *queue = context;
    worker *self = &queue->workers[number];
    ct_write(queue->out, self->overflow.data, self->overflow.size);
    ct_write(queue->out, self->writer.pending.data, self->writer.pending.size);
    self->overflow.size = 0;
    self->writer.pending.size = 0;
    while (self->next < end_of_task(queue, task)) {
        write_queued(queue, queue->out, self->next++);
    }
    return ct_writer_failed(queue->out) ? ct_fail_like(error, &queue->out->error) : CT_OK;
}

/* Writes all that is queued, and passes any failure of the queue on to the file's writer. */
static void flush(ct_text_queue *queue)
{
    ct_scope *scope = &queue->scope;
    size_t task_count = (queue->calls.count + CALLS_A_TASK - 1) / CALLS_A_TASK;
    ct_tasks tasks = {task_count, queue->threads, make_text, send_text, queue};
    if (!ct_scope_is_ok(scope) ||
        !ct_scope_check(scope, ct_run_tasks(&tasks, ct_scope_error(scope)))) {
        ct_scope_status(scope, ct_writer_failed(queue->out) ? NULL : &queue->out->error);
    }
    queue->calls.count = 0;
    queue->copied_size = 0;
    queue->kept = NULL;
    ct_arena_reset(&queue->copies);
}

/* Copies bytes into memory that lasts until the next flush. NULL means that memory ran out. */
static const void *copy_of(ct_text_queue *queue, const void *bytes, size_t size)
{
    uint8_t *copy = ct_arena_allocate(&queue->copies, size);
    queue->copied_size += size;
    if (copy) {
        ct_put_bytes(copy, bytes, size);
    }
    return copy;
}

static void add_item(ct_text_queue *queue, const ct_queued_call *item)
{
    if (!ct_scope_is_ok(&queue->scope) || !CT_APPEND(&queue->scope.heap, &queue->calls, *item) ||
        queue->calls.count == MOST_QUEUED || queue->copied_size > MOST_COPIED) {
        flush(queue);
    }
}

/* The sink of the writer `other_text`. The sink is the queue's first field, hence the cast. */
static ct_status queue_other_text(ct_sink *sink, const void *bytes, size_t size, ct_error *error)
{
    ct_text_queue *queue = (ct_text_queue *)sink;
    add_item(queue, &(ct_queued_call){.call.args = copy_of(queue, bytes, size), .tags = {size}});
    return ct_scope_status(&queue->scope, error);
}

void ct_queue_open(ct_text_queue *queue, ct_call_writer *write, const void *context, ct_writer *out,
                   unsigned threads)
{
    ct_heap *heap = &queue->scope.heap;

    /* `between` starts as `out` itself. It becomes `other_text` below, if there are workers. */
    *queue = (ct_text_queue){{queue_other_text}, write, context, out, out, .copies.heap = heap};
    ct_scope_open(&queue->scope, out->pending.heap);
    ct_writer_open(&queue->other_text, &queue->sink, heap);
    size_t affordable = ct_size_min(ct_heap_room(out->pending.heap) / ROOM_A_WORKER, MOST_THREADS);
    queue->threads = (unsigned)ct_size_min(threads, affordable);
    if (queue->threads > 1) {
        queue->workers = ct_scope_allocate(&queue->scope, queue->threads, sizeof(worker));
    }
    for (size_t i = 0; queue->workers && i < queue->threads; i++) {
        worker *each = &queue->workers[i];
        each->overflow.heap = heap;
        each->sink = ct_sink_to_buffer(&each->overflow);
        ct_writer_open(&each->writer, &each->sink.sink, heap);
        ct_buffer_set_capacity(&each->writer.pending, USUAL_TEXT);
        queue->between = &queue->other_text;
    }
}

void ct_queue_thread(ct_text_queue *queue, const ct_thread *thread, const void *state, size_t size)
{
    queue->latest = (ct_queued_thread){thread, state};
    queue->state_size = size;
    queue->kept = NULL;
}

void ct_queue_call(ct_text_queue *queue, const ct_call *call, uint64_t tag, uint64_t other_tag)
{
    ct_queued_call item = {*call, {tag, other_tag}, &queue->latest};
    if (!queue->workers) {
        queue->write(queue->context, queue->out, &item);
        return;
    }
    if (queue->other_text.pending.size > 0) {
        /* Text that the format wrote since the last call must be queued ahead of this one. */
        ct_writer_flush(&queue->other_text);
    }
    if (!queue->kept) {
        ct_queued_thread kept = {queue->latest.thread,
                                 copy_of(queue, queue->latest.state, queue->state_size)};
        queue->kept = copy_of(queue, &kept, sizeof kept);
    }
    item.thread = queue->kept;
    uint32_t arg_count = ct_get_u32(call->args); /* encoded args begin with their count */
    item.call.args =
        arg_count > 0 ? copy_of(queue, call->args, ct_args_size(call->args)) : ct_no_args;
    add_item(queue, &item);
}

void ct_queue_close(ct_text_queue *queue)
{
    ct_writer_flush(&queue->other_text);
    flush(queue);
    ct_scope_close(&queue->scope, NULL);
}
