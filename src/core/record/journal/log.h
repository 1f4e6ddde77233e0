/* Writes one stream of a journal. Its live block is a shared mapping of the file, so an event is
 * the kernel's to keep as soon as it is committed, whatever then becomes of the process. A full
 * block is copied to the end of the file and used again, or in a ring is left where it is.
 *
 * Words used here:
 *   - A *journal* is a file that calls are recorded into instead of memory, so that they survive
 *     a kill.
 *   - A journal is made of *blocks* of events, such as enter and leave.
 *   - A *stream* is the blocks of one thread, or those of the shared strings and metadata.
 *   - A stream's *live* block is the one that it is writing to.
 *   - To *commit* events is to store their size and checksum in the block's head, which makes
 *     them visible to readers.
 *   - A *ring*, or flight recorder, is a journal of fixed size that overwrites its oldest calls.
 *   - A call is *open* from its enter until its leave. */
#ifndef CT_CORE_RECORD_JOURNAL_LOG_H
#define CT_CORE_RECORD_JOURNAL_LOG_H

#include "core/format/metadata.h"
#include "core/record/journal/file.h"

enum {
    CT_LOG_MOST_CALL_SIZE = 4 * CT_WORD_SIZE, /* of an enter, a leave or an arg */

    /* This lies past a block's `room`, so that even on a full disk a recorder can say that it has
     * stopped. */
    CT_LOG_LAST_WORDS_SIZE = 3 * CT_WORD_SIZE
};

/* Start with the journal, the stream and, for a thread, its metadata and depth. */
typedef struct ct_log {
    ct_journal *journal;
    uint8_t *block; /* NULL until there is something to write */
    size_t room;    /* for events, in all */
    size_t used;    /* by events, committed or not */
    uint64_t check; /* the running check of those */
    uint64_t time;  /* this and the category are those of the block's latest event */
    uint32_t category;
    uint32_t next_sequence; /* the number of the stream's next block */
    ct_stream_id stream;
    const ct_metadata_group *metadata;  /* which a ring repeats in each block */
    const atomic_uint_least32_t *depth; /* the count of a thread's open calls */
    uint32_t first_depth;               /* what that was when the block began */
    /* Set while ct_log_turn_over() runs. The profiler reads it, so that a call which our own
     * writing caused, as in a wrapped pwrite(), is not counted as dropped. */
    bool is_turning_over;
} ct_log;

/* A string's id or, if that is CT_TEXT_ID, text that a ring writes beside its use. */
typedef struct ct_logged_string {
    uint32_t id;
    ct_string text;
} ct_logged_string;

/* Moves on to a block with room for `size` bytes. After a failure the log is as it was. */
ct_status ct_log_turn_over(ct_log *log, uint64_t size, ct_error *error);

/* After a jump out of the middle of an event: forgets what was not committed, and returns the count
 * of the calls that are open in the rest. */
uint32_t ct_log_repair(ct_log *log);

/* Leaves the live block in the file and gives back its memory. The log may be used again. */
void ct_log_rest(ct_log *log);

/* The room that ct_log_string() and ct_log_entry() take. */
uint64_t ct_log_string_size(const ct_log *log, ct_string text);
uint64_t ct_log_entry_size(const ct_log *log, const ct_arg *entry);

/* ---- Adding events. Each needs room, and counts only from the next commit. ------------------- */

void ct_log_string(ct_log *log, uint32_t id, ct_string text);
void ct_log_entry(ct_log *log, const ct_arg *entry);

static CT_ALWAYS_INLINE bool ct_log_has_room(const ct_log *log, uint64_t size)
{
    return log->used + size <= log->room;
}

static inline ct_status ct_log_make_room(ct_log *log, uint64_t size, ct_error *error)
{
    return ct_log_has_room(log, size) ? CT_OK : log->journal->turn_over(log, size, error);
}

static CT_ALWAYS_INLINE void ct_log_word(ct_log *log, uint64_t word)
{
    size_t used = log->used;
    uint64_t check = log->check;

    /* The compiler fears that this store changes the log, and would read the two back after it. */
    ct_put_u64(log->block + CT_JOURNAL_BLOCK_HEAD_SIZE + used, word);
    log->used = used + CT_WORD_SIZE;
    log->check = ct_check_step(check, word);
}

/* Makes the events so far part of the file, with one store of their size and check. Needs a block.
 */
static CT_ALWAYS_INLINE void ct_log_commit(ct_log *log)
{
    uint64_t commit = ct_pair_word((uint32_t)log->used, ct_check_of(log->check));
    atomic_store_explicit(ct_mapped_word(log->block + CT_BLOCK_COMMIT_AT), ct_little_endian(commit),
                          memory_order_release);
}

/* An enter, a mark or a leave. Times must never fall. */
static CT_ALWAYS_INLINE void ct_log_timed(ct_log *log, ct_event_tag tag, uint32_t name,
                                          uint64_t time)
{
    uint64_t delta = time - log->time;
    log->time = time;
    if (CT_UNLIKELY(delta > CT_LONGEST_DELTA)) {
        ct_log_word(log, ct_event_word(CT_EVENT_TIME, 0, 0));
        ct_log_word(log, time);
        delta = 0;
    }
    ct_log_word(log, ct_event_word(tag, (uint32_t)delta, name));
}

static CT_ALWAYS_INLINE void ct_log_enter(ct_log *log, ct_event_tag tag, uint32_t name,
                                          uint32_t category, uint64_t time)
{
    if (category != log->category) {
        log->category = category;
        ct_log_word(log, ct_event_word(CT_EVENT_CATEGORY, 0, category));
    }
    ct_log_timed(log, tag, name, time);
}

#endif
