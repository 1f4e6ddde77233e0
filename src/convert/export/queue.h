/* Two aids that make the text formats fast. *Spellings* are a tree's strings, each quoted and
 * escaped once. The *queue* turns calls into text on several worker threads. A format uses it so:
 *
 *     ct_queue_open()       with the function that writes one call
 *     ct_queue_thread()     before the calls of each of the tree's threads
 *     ct_queue_call()       for each call
 *     ct_queue_close() */
#ifndef CT_CONVERT_EXPORT_QUEUE_H
#define CT_CONVERT_EXPORT_QUEUE_H

#include "core/base/scope.h"
#include "core/io/stream.h"
#include "query/batch.h"

/* ---- Spellings ------------------------------------------------------------------------------- */

enum {
    CT_SPELLING_STEP = 32 /* so many bytes can be read from the start of any spelling */
};

/* Writes a string as a format has it, with quotes and escapes. */
typedef void ct_speller(ct_writer *out, ct_string text);

/* A tree's strings as a speller writes them. Calls repeat a few strings endlessly, so each short
 * one is spelled once beforehand. Any threads may use the spellings at once. */
typedef struct ct_spellings {
    const ct_string *strings;
    ct_speller *spell;
    ct_buffer text;          /* the spellings in turn; a long string has none */
    CT_ARRAY(size_t) starts; /* for each string and then for the end; empty after a failure */
} ct_spellings;

/* Spells the strings of the tree `head` with `spell`. Nothing is written to `out`: it lends its
 * heap, and keeps any failure. ct_free_spellings() must follow. */
void ct_spell_strings(ct_spellings *spellings, const ct_tree *head, ct_speller *spell,
                      ct_writer *out);
void ct_free_spellings(ct_spellings *spellings);

/* Writes the tree's string number `id`, and spells it now if that was not done beforehand. */
static inline void ct_write_spelled(ct_writer *out, const ct_spellings *spellings, uint32_t id)
{
    const size_t *starts = spellings->starts.items;
    size_t size = spellings->starts.count > 0 ? starts[id + 1] - starts[id] : 0;
    if (size == 0) {
        spellings->spell(out, spellings->strings[id]);
    } else if (size <= CT_SPELLING_STEP && ct_writer_has_room(out, CT_SPELLING_STEP)) {
        /* A copy of fixed size needs no call, and later writes cover the excess. */
        memcpy(ct_writer_next(out), spellings->text.data + starts[id], CT_SPELLING_STEP);
        ct_writer_advance(out, ct_writer_next(out) + size);
    } else {
        ct_write(out, spellings->text.data + starts[id], size);
    }
}

/* ---- The queue ------------------------------------------------------------------------------- */

typedef struct ct_queued_thread {
    const ct_thread *thread;
    const void *state; /* what the format gave to ct_queue_thread() */
} ct_queued_thread;

typedef struct ct_queued_call {
    ct_call call;
    uint64_t tags[2]; /* what the format gave to ct_queue_call() */
    const ct_queued_thread *thread;
} ct_queued_call;

/* Writes the text of one call. Several threads may call it at once. */
typedef void ct_call_writer(const void *context, ct_writer *out, const ct_queued_call *queued);

/* A format walks the calls on one thread, decides whatever depends on earlier calls, and puts each
 * call in the queue. The calls' text comes out in that order. A queue must not move. */
typedef struct ct_text_queue {
    ct_sink sink; /* of `other_text` */
    ct_call_writer *write;
    const void *context;
    ct_writer *out;     /* the file's writer, which also keeps any failure */
    ct_writer *between; /* while the queue is open, the format writes any other text here */

    ct_scope scope;
    unsigned threads;
    struct ct_queue_worker *workers; /* NULL if each call is written at once */
    ct_writer other_text;
    CT_ARRAY(ct_queued_call) calls;
    ct_arena copies; /* of the args, states and other text that `calls` point to */
    size_t copied_size;
    ct_queued_thread latest;
    size_t state_size;
    const ct_queued_thread *kept; /* a copy of `latest`, once a call needs it */
} ct_text_queue;

/* Opens a queue whose text goes to `out`. Up to `threads` workers will call `write` with
 * `context`. A failure shows in `out`. ct_queue_close() must follow. */
void ct_queue_open(ct_text_queue *queue, ct_call_writer *write, const void *context, ct_writer *out,
                   unsigned threads);

/* Says that the calls that follow are of `thread`. `state` is `size` bytes of the format's own,
 * which the function that writes a call finds in `queued->thread->state`. It must stay unchanged
 * while the thread's calls are queued. The queue copies what it needs, so it may be reused for the
 * next thread. */
void ct_queue_thread(ct_text_queue *queue, const ct_thread *thread, const void *state, size_t size);

/* Queues a call, with a copy of its args. The two *tags* are any numbers that the format wants to
 * find in `queued->tags`, such as the id of the call's parent. */
void ct_queue_call(ct_text_queue *queue, const ct_call *call, uint64_t tag, uint64_t other_tag);

/* Writes what is left. */
void ct_queue_close(ct_text_queue *queue);

#endif
