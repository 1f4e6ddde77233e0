/* Finds the blocks of a journal, whose program may still be writing it.
 *
 * The header is read first, and promises what was there by then. A block that it does not promise
 * is *new*: it is used if it is sound and follows on, and is otherwise no damage. */
#ifndef CT_CORE_RECORD_JOURNAL_INDEX_H
#define CT_CORE_RECORD_JOURNAL_INDEX_H

#include "core/record/journal/file.h"

/* What is wrong with a journal. */
typedef struct ct_journal_damage {
    uint64_t missing_tail;  /* the bytes that the file once had past its end */
    uint64_t absent_blocks; /* those that the header counts, beyond those that were found */
    uint64_t stray_bytes;   /* those that belong to no block and are not zeros */
    uint64_t first_stray;
    uint64_t lost_blocks;
    uint64_t first_loss; /* the offset of the first bad block, or of the one after a missing one */
} ct_journal_damage;

typedef struct ct_found_block {
    uint64_t offset;
    uint64_t kept_at; /* in the index's `bytes`, if it has them */
    uint64_t order;   /* its number; or for a ring's threads, whose numbers wrap, its serial */
    ct_stream_id stream;
    uint32_t sequence;
    uint32_t used;
    uint32_t check;
    bool is_whole; /* its events lie within the block and the file, and are not known to be bad */
    bool is_new;
    size_t waiting_at; /* in the index's `waiting` */
    size_t waiting_size;
} ct_found_block;

/* Where a journal is: our own, or else in memory, or else in a file. */
typedef struct ct_journal_place {
    ct_journal *own;
    ct_range bytes;
    int descriptor;
} ct_journal_place;

typedef struct ct_journal_index {
    ct_journal_place place;
    uint64_t size;
    uint32_t version;
    uint64_t length; /* this and the next three are the header's */
    uint64_t string_count;
    uint64_t slot_size;
    uint64_t serial;
    ct_buffer blocks;  /* of ct_found_block: by stream, then in order, and the fuller copy first */
    ct_buffer ring;    /* a copy of its blocks, since the file may overwrite them */
    ct_buffer waiting; /* events that open the waiting calls which its blocks show */
    ct_notes notes;
    bool has_overwritten; /* it is a ring, with notes, that has come round */
    ct_journal_damage damage;
} ct_journal_index;

/* Whatever it returns, ct_index_close() must follow, which also accepts a zeroed index. */
ct_status ct_index_open(ct_journal_index *index, ct_journal_place place, ct_heap *heap,
                        ct_error *error);
void ct_index_close(ct_journal_index *index);

/* Gives a block's events, which may lie in `fetched`, or NULL data if it has no sound ones.
 * The first reading of a live block may bring its size up to date. */
ct_status ct_index_events(const ct_journal_index *index, ct_found_block *block, ct_buffer *fetched,
                          ct_range *events, ct_error *error);

/* Whether a block's events say that it comes straight after a block with this check. */
bool ct_index_links(const ct_journal_index *index, ct_range events, uint32_t last_check);

int ct_compare_streams(ct_stream_id a, ct_stream_id b);
void ct_note_loss(ct_journal_damage *damage, uint64_t count, uint64_t offset);

static inline size_t ct_index_count(const ct_journal_index *index)
{
    return index->blocks.size / sizeof(ct_found_block);
}

#endif
