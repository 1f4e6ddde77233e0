/* Turning calls into text on several workers. The walk, which is serial, decides what depends on
 * earlier calls and puts each call in this queue; the text comes out in that order. */
#ifndef CT_CONVERT_EXPORT_QUEUE_H
#define CT_CONVERT_EXPORT_QUEUE_H

#include "core/format/tree.h"
#include "core/io/writer.h"
#include "query/batch.h"

/* ---- Spellings ------------------------------------------------------------------------------- */

/* A tree's strings as a format writes them. Calls repeat a few strings endlessly, so each short one
 * is escaped once. Any threads may use them at once. */

enum {
    CT_SPELLING_STEP = 32 /* so many bytes can be read from the start of any spelling */
};

typedef void ct_speller(ct_writer *out, ct_string text);

typedef struct ct_spellings {
    const ct_string *strings;
    ct_speller *spell;
    ct_buffer text;
    ct_buffer starts; /* of size_t: for each string, and then the end */
} ct_spellings;

/* A failure is left in `out`. ct_free_spellings() must follow. */
void ct_spell_strings(ct_spellings *spellings, const ct_tree *head, ct_speller *spell,
                      ct_writer *out);
void ct_free_spellings(ct_spellings *spellings);

static inline void ct_write_spelled(ct_writer *out, const ct_spellings *spellings, uint32_t id)
{
    const size_t *starts = ct_buffer_items(&spellings->starts);
    size_t size = spellings->text.size > 0 ? starts[id + 1] - starts[id] : 0;
    if (size == 0) {
        spellings->spell(out, spellings->strings[id]);
    } else if (size <= CT_SPELLING_STEP && ct_writer_has_room(out, CT_SPELLING_STEP)) {
        memcpy(ct_writer_next(out), spellings->text.data + starts[id], CT_SPELLING_STEP);
        ct_writer_advance(out, ct_writer_next(out) + size);
    } else {
        ct_write(out, spellings->text.data + starts[id], size);
    }
}

/* ---- The queue ------------------------------------------------------------------------------- */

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
