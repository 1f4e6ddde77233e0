/* The file that a journal is written to: one that grows, or for a flight recorder a ring of slots.
 * Threads add blocks to either without a lock. Messages name the path.
 *
 * Words used here:
 *   - A *journal* is a file that calls are recorded into instead of memory, so that they survive
 *     a kill.
 *   - A *ring*, or flight recorder, is a journal of fixed size that overwrites its oldest calls.
 *   - A journal is made of *blocks* of events, such as enter and leave.
 *   - A *stream* is the blocks of one thread, or those of the shared strings and metadata.
 *   - A *slot* is the room for one block in a ring.
 *   - The *budget* is a ring's size, or else the memory that writing the journal may use. */
#ifndef CT_CORE_RECORD_JOURNAL_FILE_H
#define CT_CORE_RECORD_JOURNAL_FILE_H

#include "core/format/tree.h"
#include "core/io/file.h"
#include "core/record/journal/layout.h"
#include "core/record/journal/notes.h"
#include "core/record/lock.h"

struct ct_log;

typedef struct ct_journal {
    atomic_int descriptor;
    dev_t device; /* this and `inode` tell whether a descriptor or the path still leads here */
    ino_t inode;
    char path[CT_PATH_MAX]; /* absolute, since the host program may change its directory */
    bool blocks_signals;    /* while it adds a block; see ct_recorder_repair() */
    size_t page_size;
    size_t budget;
    uint8_t *header; /* mapped, and in a ring all of the file with it */

    /* ct_log_turn_over(). Called through here, so that only a program that makes a journal links
     * the code that writes one. */
    ct_status (*turn_over)(struct ct_log *log, uint64_t size, ct_error *error);

    /* For a file that grows. `end` has two counts, so that one atomic step changes both: the pages
     * that have been given to blocks, and in its low bits the writes to them that are under way. */
    atomic_uint_least64_t end;
    atomic_size_t mapped; /* the bytes in the blocks that streams are writing to */

    /* For a ring. A slot's turn is 0 until it is first used, and later counts when it was last
     * given back, so the slot with the lowest turn is the next to be overwritten. */
    size_t slot_size; /* 0 unless it is a ring */
    size_t slot_count;
    ct_lock copying;       /* while a snapshot holds this, no slot is overwritten */
    atomic_size_t moving;  /* the streams that hold two slots, and are about to give one back */
    atomic_size_t refused; /* the streams that found no slot */
    atomic_uint_least64_t last_turn;
    atomic_uint_least64_t turns[];
} ct_journal;

typedef struct ct_journal_options {
    size_t budget;
    bool is_ring;    /* its file then takes all of the budget at once */
    bool is_private; /* only its owner may read it */
    bool blocks_signals;
} ct_journal_options;

/* Refuses a path that exists. */
ct_status ct_journal_create(ct_journal **journal, const char *path,
                            const ct_journal_options *options, ct_heap *heap, ct_error *error);

/* Leaves the file where it is. Accepts NULL. */
void ct_journal_free(ct_journal *journal, ct_heap *heap);

/* Closes the descriptor and no more, which is safe in a forked child. */
void ct_journal_close(ct_journal *journal);

/* Removes the file, unless the path has come to name another. */
ct_status ct_journal_remove(ct_journal *journal, ct_error *error);

/* Adds a block of whole pages: `start`, and then zeros. Maps it, unless `mapped` is NULL. */
ct_status ct_journal_add_block(ct_journal *journal, ct_range start, size_t size, uint8_t **mapped,
                               ct_error *error);
void ct_journal_unmap_block(ct_journal *journal, uint8_t *block, size_t size);

/* Gives a descriptor for the file, which stays the journal's. */
ct_status ct_journal_reach(ct_journal *journal, int *descriptor, ct_error *error);

/* Makes a ring's oldest slot an empty block with this head. CT_ERR_LIMIT if all stay in use. After
 * success, ct_ring_settle() must follow, once the stream has given back any earlier slot. */
ct_status ct_ring_take(ct_journal *journal, const uint8_t *head, uint8_t **block, ct_error *error);
void ct_ring_settle(ct_journal *journal);

/* The block stays in the file until its turn comes to be overwritten. */
void ct_ring_give(ct_journal *journal, const uint8_t *block);

#endif
