/* The file that a journal is written to. Threads add blocks to it without a lock. Messages name
 * the path. */
#ifndef CT_CORE_RECORD_JOURNAL_FILE_H
#define CT_CORE_RECORD_JOURNAL_FILE_H

#include "core/format/tree.h"
#include "core/io/file.h"
#include "core/record/journal/layout.h"
#include "core/record/journal/notes.h"
#include "core/record/lock.h"

typedef struct ct_journal {
    atomic_int descriptor;
    dev_t device;
    ino_t inode;
    bool blocks_signals; /* while it adds a block; see ct_recorder_repair() */
    size_t page_size;
    size_t budget;
    uint8_t *header;           /* mapped, and in a ring all of the file with it */
    atomic_uint_least64_t end; /* the pages given to blocks, and the writes to them under way */
    atomic_size_t mapped;      /* the bytes in live blocks */
    char path[CT_PATH_MAX];    /* absolute, since the host program may change its directory */

    size_t slot_size; /* 0 unless it is a ring; see ring.h */
    size_t slot_count;
    ct_lock copying;       /* while a snapshot holds this, no slot is overwritten */
    atomic_size_t moving;  /* the streams that hold two slots, and are about to give one back */
    atomic_size_t refused; /* the streams that found no slot */
    atomic_uint_least64_t last_turn;
    atomic_uint_least64_t turns[]; /* one for each slot */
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

/* The least budget, from this ring's on, that gives a ring so many slots. */
uint64_t ct_journal_budget_for(const ct_journal *journal, size_t slot_count);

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

/* Adds one to a number in the header, and returns what it was. */
uint64_t ct_journal_count(ct_journal *journal, size_t at);

/* Gives a descriptor for the file, which stays the journal's. */
ct_status ct_journal_reach(ct_journal *journal, int *descriptor, ct_error *error);

/* Writes all of the bytes. */
ct_status ct_journal_write_at(const ct_journal *journal, int descriptor, const void *bytes,
                              size_t size, uint64_t offset, ct_error *error);

#endif
