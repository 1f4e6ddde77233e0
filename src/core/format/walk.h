/* The depth-first walk in batches, for loops that cannot afford ct_walk()'s calls. Following links
 * is a chain of loads, which runs fastest with no other work in it.
 *
 * A *record* is the bytes of one node (a call or an instant) in a DFTCGRP2 file. A node is *open*
 * while the walk is among its descendants. A *stray* is a node that no root leads to; strays are
 * visited last, as if they were roots. */
#ifndef CT_CORE_FORMAT_WALK_H
#define CT_CORE_FORMAT_WALK_H

#include "core/format/tree.h"

enum {
    CT_WALK_BATCH = 128
};

/* A node in pre-order. Those before it that were as deep or deeper have ended. */
typedef struct ct_visit {
    const uint8_t *record;
    uint32_t index;
    uint32_t depth; /* a root has 1 */
} ct_visit;

/* The children of an open node that are still to be visited. `count` is never 0. */
typedef struct ct_siblings {
    const uint8_t *ids;
    uint32_t count;
    uint32_t depth;
} ct_siblings;

typedef struct ct_walker {
    ct_visit visits[CT_WALK_BATCH];
    bool is_out_of_memory; /* the caller may set it too; it ends the walk */

    const ct_thread *thread;
    ct_heap *heap;
    uint8_t *states;               /* for each node, whether it has been visited */
    CT_ARRAY(ct_siblings) waiting; /* the walk's stack, with the deepest last */
    size_t visited_count;
    uint64_t fetched_id; /* the records up to this id have been prefetched */
    size_t strays_tried; /* how far the search for strays has come */
} ct_walker;

/* ct_walker_end() must follow. */
void ct_walker_begin(ct_walker *walker, const ct_thread *thread, ct_heap *heap);
ct_status ct_walker_end(ct_walker *walker, ct_error *error);

/* Refills the visits, and returns how many there are: 0 at the end. */
size_t ct_walker_next(ct_walker *walker);

#endif
