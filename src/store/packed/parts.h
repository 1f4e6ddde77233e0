/* A tree's plain file as a series of parts, and where blocks cut it. */
#ifndef CT_STORE_PACKED_PARTS_H
#define CT_STORE_PACKED_PARTS_H

#include "format/tree.h"

/* In the order of the file, from after its header, which is always the same and is not packed. */
typedef enum ct_part_kind {
    CT_PART_STRING_COUNT = 0,
    CT_PART_STRING,
    CT_PART_THREAD_COUNT,
    CT_PART_THREAD_HEAD,
    CT_PART_RECORD,
    CT_PART_ROOTS,
    CT_PART_SEQUENCE,
    CT_PART_END
} ct_part_kind;

typedef struct ct_part {
    ct_part_kind kind;
    ct_range bytes;
    const ct_thread *thread; /* NULL before the first */
    uint32_t record;         /* its position in the thread */
} ct_part;

/* A block's share of the file: `size` bytes, from `skipped` bytes into the part `first`. */
typedef struct ct_stretch {
    ct_part first;
    size_t skipped;
    size_t size;
} ct_stretch;

void ct_next_part(const ct_tree *tree, ct_part *part);

/* Appends ct_stretch entries of at most `block_size` bytes that cover the file. False means that
 * the heap refused. */
bool ct_plan_blocks(const ct_tree *tree, size_t block_size, ct_buffer *stretches);

#endif
