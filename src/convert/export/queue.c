#include "convert/export/queue.h"

#include "core/base/error.h"
#include "core/base/workers.h"

/* ---- Spellings ------------------------------------------------------------------------------- */

enum {
    LONGEST_STRING = 256,
    MOST_TEXT = 4 << 20
};

void ct_spell_strings(ct_spellings *spellings, const ct_tree *head, ct_speller *spell,
                      ct_writer *out)
{
    ct_heap *heap = out->pending.heap;
    *spellings = (ct_spellings){head->strings, spell, .text.heap = heap, .starts.heap = heap};
    ct_buffer_sink sink = ct_sink_to_buffer(&spellings->text);
    ct_writer writer;
    ct_writer_open(&writer, &sink.sink, heap);
    size_t *starts =
        ct_buffer_push(&spellings->starts, (head->string_count + (size_t)1) * sizeof *starts);
    for (size_t i = 0; starts && i <= head->string_count; i++) {
        starts[i] = spellings->text.size + writer.pending.size;
        if (i < head->string_count && head->strings[i].size <= LONGEST_STRING &&
            starts[i] < MOST_TEXT) {
            spell(&writer, head->strings[i]);
        }
    }
    ct_write_repeated(&writer, ' ', CT_SPELLING_STEP);
    if (ct_writer_close(&writer, NULL) != CT_OK || !starts) {
        spellings->text.size = 0;
        ct_heap_fail(heap, ct_writer_failed(out) ? NULL : &out->error);
    }
}

void ct_free_spellings(ct_spellings *spellings)
{
    ct_buffer_free(&spellings->text);
    ct_buffer_free(&spellings->starts);
}

/* ---- The queue ------------------------------------------------------------------------------- */

enum {
    MOST_THREADS = 8, /* beyond this, the walk and the output set the pace */
    CALLS_A_TASK = 2048,
    MOST_QUEUED = 32 * CALLS_A_TASK,
    MOST_COPIED = 4 << 20,
    /* A task's text waits in memory up to here. The rest of it is made when its turn has come. */
    MOST_WAITING = 3 << 19,
    ROOM_A_WORKER = 16 << 20 /* so that most of a tight limit is left for reading */
};

typedef struct ct_queue_text {
    ct_buffer bytes;
    ct_buffer_sink sink;
    ct_writer writer;
    size_t next;      /* the first of its task's calls that is not in the text */
    char padding[64]; /* keeps the workers off each other's cache lines */
} queue_text;

static void fail_memory(ct_text_queue *queue)
{
    ct_heap_fail(queue->calls.heap, ct_writer_failed(queue->out) ? NULL : &queue->out->error);
}

void ct_queue_open(ct_text_queue *queue, ct_call_writer *write, const void *context, ct_writer *out,
                   unsigned threads)
{
    ct_heap *heap = out->pending.heap;
    *queue = (ct_text_queue){write, context, out, out, .calls.heap = heap, .copies.heap = heap};
    size_t affordable = ct_size_min(ct_heap_room(heap) / ROOM_A_WORKER, MOST_THREADS);
    queue->threads = (unsigned)ct_size_min(threads, affordable);
    if (queue->threads <= 1) {
        return;
    }
    queue->texts = ct_heap_allocate(heap, (queue->threads + 1) * sizeof(queue_text));
    for (size_t i = 0; queue->texts && i <= queue->threads; i++) {
        queue_text *text = &queue->texts[i];
        text->bytes = (ct_buffer){.heap = heap};
        text->sink = ct_sink_to_buffer(&text->bytes);
        ct_writer_open(&text->writer, &text->sink.sink, heap);
        queue->between = &text->writer;
    }
    if (!queue->texts) {
        fail_memory(queue);
    }
}

static size_t end_of_task(const ct_text_queue *queue, size_t task)
{
    return ct_size_min((task + 1) * CALLS_A_TASK, queue->calls.size / sizeof(ct_queued_call));
}

static void write_queued(const ct_text_queue *queue, ct_writer *out, size_t position)
{
    const ct_queued_call *queued =
        (const ct_queued_call *)ct_buffer_items(&queue->calls) + position;
    size_t text_start = position > 0 ? queued[-1].text_end : 0;
    if (queued->text_end > text_start) {
        ct_write(out, queue->texts[queue->threads].bytes.data + text_start,
                 queued->text_end - text_start);
    }
    queue->write(queue->context, out, queued);
}

static ct_status make_text(void *context, size_t task, unsigned worker, ct_error *error)
{
    const ct_text_queue *queue = context;
    queue_text *own = &queue->texts[worker];
    size_t end = end_of_task(queue, task);
    for (own->next = task * CALLS_A_TASK; own->next < end && own->bytes.size < MOST_WAITING;) {
        write_queued(queue, &own->writer, own->next++);
    }
    return ct_writer_failed(&own->writer) ? ct_fail_like(error, &own->writer.error) : CT_OK;
}

static ct_status send_text(void *context, size_t task, unsigned worker, ct_error *error)
{
    const ct_text_queue *queue = context;
    queue_text *own = &queue->texts[worker];
    ct_write(queue->out, own->bytes.data, own->bytes.size);
    ct_write(queue->out, own->writer.pending.data, own->writer.pending.size);
    own->bytes.size = 0;
    own->writer.pending.size = 0;
    while (own->next < end_of_task(queue, task)) {
        write_queued(queue, queue->out, own->next++);
    }
    return ct_writer_failed(queue->out) ? ct_fail_like(error, &queue->out->error) : CT_OK;
}

static void flush(ct_text_queue *queue)
{
    queue_text *between = &queue->texts[queue->threads];
    ct_writer_flush(&between->writer);
    ct_error cause = between->writer.error;
    size_t count = queue->calls.size / sizeof(ct_queued_call);
    size_t task_count = (count + CALLS_A_TASK - 1) / CALLS_A_TASK;
    ct_tasks tasks = {task_count, queue->threads, make_text, send_text, queue};
    if (cause.status == CT_OK && ct_run_tasks(&tasks, &cause) == CT_OK) {
        const ct_queued_call *calls = ct_buffer_items(&queue->calls);
        size_t written = count > 0 ? calls[count - 1].text_end : 0;
        if (between->bytes.size > written) {
            ct_write(queue->out, between->bytes.data + written, between->bytes.size - written);
        }
    } else if (!ct_writer_failed(queue->out)) {
        queue->out->error = cause;
    }
    between->bytes.size = 0;
    queue->calls.size = 0;
    queue->copied_size = 0;
    queue->kept = NULL;
    ct_arena_reset(&queue->copies);
}

void ct_queue_thread(ct_text_queue *queue, const ct_thread *thread, const void *state, size_t size)
{
    queue->latest = (ct_queued_thread){thread, state};
    queue->state_size = size;
    queue->kept = NULL;
}

static const void *copy_of(ct_text_queue *queue, const void *bytes, size_t size)
{
    uint8_t *copy = ct_arena_allocate(&queue->copies, size);
    if (!copy) {
        fail_memory(queue);
        return NULL;
    }
    queue->copied_size += size;
    ct_put_bytes(copy, bytes, size);
    return copy;
}

void ct_queue_call(ct_text_queue *queue, const ct_call *call, uint64_t tag, uint64_t other_tag)
{
    if (!queue->texts) {
        queue->write(queue->context, queue->out,
                     &(ct_queued_call){*call, {tag, other_tag}, &queue->latest, 0});
        return;
    }
    if (!queue->kept) {
        ct_queued_thread kept = {queue->latest.thread,
                                 copy_of(queue, queue->latest.state, queue->state_size)};
        queue->kept = kept.state ? copy_of(queue, &kept, sizeof kept) : NULL;
    }
    bool has_args = ct_get_u32(call->args) > 0;
    const uint8_t *args =
        has_args ? copy_of(queue, call->args, ct_args_size(call->args)) : ct_no_args;
    ct_queued_call *added =
        args && queue->kept ? ct_buffer_push(&queue->calls, sizeof *added) : NULL;
    if (!added) {
        fail_memory(queue);
        return;
    }
    size_t text_end = queue->texts[queue->threads].bytes.size + queue->between->pending.size;
    *added = (ct_queued_call){*call, {tag, other_tag}, queue->kept, text_end};
    added->call.args = args;
    if (queue->calls.size == MOST_QUEUED * sizeof *added ||
        queue->copied_size + text_end > MOST_COPIED) {
        flush(queue);
    }
}

void ct_queue_close(ct_text_queue *queue)
{
    if (!queue->texts) {
        return;
    }
    flush(queue);
    for (size_t i = 0; i <= queue->threads; i++) {
        ct_buffer_free(&queue->texts[i].writer.pending);
        ct_buffer_free(&queue->texts[i].bytes);
    }
    ct_heap_release(queue->calls.heap, queue->texts, (queue->threads + 1) * sizeof(queue_text));
    ct_buffer_free(&queue->calls);
    ct_arena_free(&queue->copies);
}
