/* Finds the blocks of a journal, whose program may still be writing it, and gives each stream's
 * valid blocks in order.
 *
 * The header is read first, and promises what was there by then. A block that it does not promise
 * is *new*. A new block is used if it is valid and follows on, and is otherwise no damage.
 *
 * Words used here:
 *   - A *journal* is a file that calls are recorded into instead of memory, so that they survive
 *     a kill.
 *   - A journal is made of *blocks* of events, such as enter and leave.
 *   - A *stream* is the blocks of one thread, or those of the shared strings and metadata.
 *   - A *ring*, or flight recorder, is a journal of fixed size that overwrites its oldest calls.
 *   - Each block of a thread in a ring begins with a *context*, which repeats the thread's
 *     metadata and its open calls.
 *   - If only calls of some least duration are kept, an open call *waits* on a stack, unwritten,
 *     until it has lasted that long.
 *   - A block *shows* those calls after its events.
 *   - A *check* is a checksum, a block's *link* repeats the check of the block before, and a
 *     ring's *serial* counts the blocks that it has begun. */
#ifndef CT_CORE_RECORD_JOURNAL_INDEX_H
#define CT_CORE_RECORD_JOURNAL_INDEX_H

#include "core/base/array.h"
#include "core/base/scope.h"
#include "core/record/journal/file.h"

/* A count of damaged things, and where in the file the first of them lies. */
typedef struct ct_journal_losses {
    uint64_t count;
    uint64_t first_offset;
} ct_journal_losses;

typedef struct ct_journal_damage {
    uint64_t absent_blocks;        /* that the header counts, beyond those that were found */
    ct_journal_losses stray_bytes; /* that belong to no block and are not zeros */
    ct_journal_losses lost_blocks; /* a missing block has the offset of the one after it */
} ct_journal_damage;

/* What the head of a block said when it was found. */
typedef struct ct_found_block {
    uint64_t offset;
    uint64_t kept_at; /* its offset in the place that is read from now on; see `ring` */
    uint64_t order;   /* its number; or for a ring's threads, whose numbers wrap, its serial */
    ct_stream_id stream;
    uint32_t sequence;
    uint32_t used; /* the size of its events */
    uint32_t check;
    bool is_whole; /* its events lie within the block and the file, and are not known to be bad */
    bool is_new;
    size_t waiting_at; /* its events in the index's `waiting` */
    size_t waiting_size;
} ct_found_block;

/* Where a journal is. Set one of these: `own` for a journal that this process is writing, `bytes`
 * for one in memory, or else `descriptor` for an open file. */
typedef struct ct_journal_place {
    ct_journal *own;
    ct_range bytes;
    int descriptor;
} ct_journal_place;

typedef struct ct_journal_index {
    ct_journal_place place;
    uint64_t size;    /* of the file */
    uint32_t version; /* this and the next five are the header's */
    uint64_t length;
    uint64_t string_count;
    uint64_t slot_size;
    uint64_t serial;
    ct_notes notes;
    bool has_overwritten; /* it is a ring, with notes, that has come round */

    CT_ARRAY(ct_found_block) blocks; /* by stream, then in order, and the fuller copy first */
    ct_buffer ring;    /* a copy of a ring's blocks, since its program may overwrite them */
    ct_buffer waiting; /* events that open the waiting calls which the blocks show */
    ct_journal_damage damage;
} ct_journal_index;

/* How far one stream has been read. Once a stream has been read to its end, any number of threads
 * may read it again at once, and get the same blocks whatever has been written since. */
typedef struct ct_stream_position {
    ct_stream_id stream;
    size_t next; /* in the index */
    uint64_t next_order;
    const ct_found_block *last; /* the latest that was given, until its waiting calls have been */
    ct_journal_losses losses;
} ct_stream_position;

typedef struct ct_journal_block {
    ct_range events; /* NULL data at the end of the stream */
    uint64_t offset;
    bool follows_gap;
} ct_journal_block;

/* The index takes its memory from the scope, which also holds any failure. */
bool ct_open_journal_index(ct_journal_index *index, ct_journal_place place, ct_scope *scope);

ct_stream_position ct_stream_start(const ct_journal_index *index, ct_stream_id stream);

/* Gives the events to play next, which may lie in `fetched`. They leave out a block's link, and a
 * ring's context unless the open calls are not known. After the last block come the waiting calls
 * that it shows, as if they were one more. False means a failure, which `scope` holds. */
bool ct_next_journal_block(const ct_journal_index *index, ct_stream_position *position,
                           ct_scope *scope, ct_buffer *fetched, ct_journal_block *block);

int ct_compare_streams(ct_stream_id a, ct_stream_id b);
void ct_add_losses(ct_journal_losses *all, ct_journal_losses more);

#endif
