/* Follows a long thread as its records pass, and gathers its spine: the calls that span the end of
 * a block, without their lists of children. Among them stand *stand-ins*: leaves that each add up
 * the other children that one such call has in one block. A thread that is not in the builder's
 * order, or that is too deep to gain from cuts, has no spine. */
#ifndef CT_STORE_PACKED_SPINE_H
#define CT_STORE_PACKED_SPINE_H

#include "store/packed/frame.h"

/* A stand-in's id is this, plus the number of its block within the thread. */
#define CT_FIRST_STAND_IN ((uint64_t)1 << 32)

/* A list of ids, in constant space. */
typedef struct ct_id_tally {
    uint64_t count;
    uint64_t hash;
} ct_id_tally;

/* Start with heaps for the buffers. A refusal by the heap sticks. */
typedef struct ct_spine {
    ct_buffer section; /* the result, laid out as a thread */
    ct_buffer open;    /* the calls that have begun, beneath an entry for the roots */
    bool is_wanted;    /* false once the thread has proved unfit */
    bool was_refused;

    uint32_t node_count; /* of the thread */
    uint32_t kept_count; /* in the section */
    uint64_t highest_id;
    size_t depth;       /* the open calls down to here belong to the spine */
    uint64_t allowance; /* for repeating them in cuts */
    uint64_t block_number;
    ct_id_tally listed;
    uint64_t seed;
} ct_spine;

void ct_spine_begin(ct_spine *spine, uint32_t node_count);

/* Takes the children of a record that is being sliced, or the roots, or some of either. */
void ct_spine_list(ct_spine *spine, ct_ids ids);

/* These take what ends in `block`: whole records, or one record whose children ct_spine_list() has
 * taken, and whose own list is empty. They and ct_spine_end_block() widen the block's times to
 * cover its stand-ins. */
void ct_spine_add_records(ct_spine *spine, ct_range records, ct_packed_frame *block);
void ct_spine_add_sliced(ct_spine *spine, ct_range record, ct_packed_frame *block);
void ct_spine_end_block(ct_spine *spine, ct_packed_frame *block);

/* Follows the roots and the thread's last block. Returns whether the section is to be stored. */
bool ct_spine_end(ct_spine *spine);

#endif
