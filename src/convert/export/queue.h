/* Turning calls into text on several workers. The walk, which is serial, decides what depends on
 * earlier calls and puts each call in this queue; the text comes out in that order. */
#ifndef CT_CONVERT_EXPORT_QUEUE_H
#define CT_CONVERT_EXPORT_QUEUE_H

#include "query/batch.h"
#include "text/writer.h"

typedef struct ct_queued_call {
    ct_call call;
    uint64_t tags[2]; /* for the format's own use */
    const struct ct_queued_thread *thread;
    size_t text_end; /* of what was written to `between` before it */
} ct_queued_call;

typedef struct ct_queued_thread {
    const ct_thread *thread;
    const void *state; /* the format's */
} ct_queued_thread;

/* Several threads may call it at once. */
typedef void ct_call_writer(const void *context, ct_writer *out, const ct_queued_call *queued);

/* It must not move. */
typedef struct ct_text_queue {
    ct_call_writer *write;
    const void *context;
    ct_writer *between; /* for any other text, as long as calls are queued */
    ct_writer *out;     /* it also keeps any failure */

    unsigned threads;
    ct_queued_thread latest;
    size_t state_size;
    const ct_queued_thread *kept; /* a copy of `latest`, once a call needs it */
    ct_buffer calls;
    ct_arena copies;
    size_t copied_size;
    struct ct_queue_text *texts; /* one for each worker, and then that of `between` */
} ct_text_queue;

/* A failure shows in `out`. ct_queue_close() must follow. */
void ct_queue_open(ct_text_queue *queue, ct_call_writer *write, const void *context, ct_writer *out,
                   unsigned threads);

/* Turns to a thread. The queue copies `state` if it needs to, so it may change with the next. */
void ct_queue_thread(ct_text_queue *queue, const ct_thread *thread, const void *state, size_t size);

void ct_queue_call(ct_text_queue *queue, const ct_call *call, uint64_t tag, uint64_t other_tag);

/* Writes what is left. */
void ct_queue_close(ct_text_queue *queue);

#endif
