/* A flight recorder's file is a ring of equal slots, all mapped. A stream holds one slot for its
 * live block, and takes the one that was given back longest ago for its next. No lock is needed. */
#ifndef CT_CORE_RECORD_JOURNAL_RING_H
#define CT_CORE_RECORD_JOURNAL_RING_H

#include "core/record/journal/file.h"

/* Makes a slot into an empty block with this head. CT_ERR_LIMIT if all of them stay in use. */
ct_status ct_ring_take(ct_journal *journal, const uint8_t *head, uint8_t **block, ct_error *error);

/* The block stays in the file until its turn comes to make way. */
void ct_ring_give(ct_journal *journal, const uint8_t *block);

/* Must follow a ct_ring_take() that succeeded, once the stream has given back any earlier slot. */
void ct_ring_settle(ct_journal *journal);

#endif
