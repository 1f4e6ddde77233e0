/* A journal's notes: a few numbers that say how its recording ended and what it lacks.
 *
 * They lie in the header's page, which is mapped and has its place on the disk from the start. So a
 * note can be made where no event can be written: on a full disk, in a signal handler that has
 * interrupted the recorder, or by another process. A builder with no journal has them in memory.
 * Whoever saves or loads the recording turns them into metadata.
 *
 * Words used here:
 *   - A *journal* is a file that calls are recorded into instead of memory, so that they survive
 *     a kill.
 *   - A *ring*, or flight recorder, is a journal of fixed size that overwrites its oldest calls.
 *   - A *builder* makes a tree from calls as they happen, and each thread gives it calls through
 *     a *recorder* of its own.
 *   - If only calls of some least duration are kept, an open call *waits* on a stack, unwritten,
 *     until it has lasted that long. */
#ifndef CT_CORE_RECORD_JOURNAL_NOTES_H
#define CT_CORE_RECORD_JOURNAL_NOTES_H

#include <calltree/calltree.h>
#include <stdatomic.h>

typedef enum ct_note {
    CT_NOTE_END,       /* the time at which the process ended, and its open calls with it */
    CT_NOTE_TOO_YOUNG, /* a waiting call that began at this time or later is left out */
    CT_NOTE_DROPPED,   /* the count of calls that a profiler had to drop */
    CT_NOTE_STOPPED,   /* the count of recorders that failed */
    CT_NOTE_CAUSE,     /* the errno of such a failure, or of a process's that is missing */
    CT_NOTE_RING_SIZE, /* the bytes that a ring would have needed for all of its threads */
    CT_NOTE_MISSING,   /* the count of other processes that could not record */
    CT_NOTE_PAUSED,    /* 1 if the profiler was ever paused */
    CT_NOTE_COUNT
} ct_note;

enum {
    CT_NOTE_TIME_STEP = 16
};

/* Start from zero. Each word has a number in its upper 56 bits, and the XOR of those seven bytes in
 * the lowest. Times are rounded down to a step, so that nanoseconds last for 36 years. */
typedef struct ct_notes {
    atomic_uint_least64_t words[CT_NOTE_COUNT];
} ct_notes;

/* Any thread or signal handler may call these three. A note that is damaged reads as 0. */
uint64_t ct_note_get(const ct_notes *notes, ct_note note);
void ct_note_set(ct_notes *notes, ct_note note, uint64_t value);

/* Adds to a count, and returns the sum. */
uint64_t ct_note_add(ct_notes *notes, ct_note note, uint64_t more);

/* Whether a journal that begins with these bytes has notes. Those of 1.1.0 have none. */
bool ct_has_notes(const uint8_t *header, size_t size);

/* Copies the notes from a journal's first bytes, or zeros if it has none. False means damage. */
bool ct_notes_read(ct_notes *notes, const uint8_t *header, size_t size);

/* The notes in a header that is mapped. */
ct_notes *ct_notes_in(uint8_t *header);

/* Maps the notes of another process's journal, or gives NULL. ct_notes_unmap() accepts NULL. */
ct_notes *ct_notes_map(const char *path);
void ct_notes_unmap(ct_notes *notes);

/* `note` is CT_NOTE_STOPPED or CT_NOTE_MISSING. Returns whether its count is above 0, and puts a
 * sentence in `reason`, such as "2 processes are missing: recording failed". */
bool ct_notes_explain(const ct_notes *notes, ct_note note, ct_error *reason);

#endif
