/* Hands out numbers that are not in use. When files are merged, two hosts, processes or threads
 * may have the same number, and one must then get a fresh one. First reserve every number that is
 * in use, and then ask for fresh ones: with `next` at 5, and 5 and 7 reserved, they are 6, 8, 9
 * and so on. */
#ifndef CT_CORE_BASE_NUMBERING_H
#define CT_CORE_BASE_NUMBERING_H

#include "core/base/map.h"

enum {
    /* Far above real pids, even those of other files, and within the 31 bits that viewers take. */
    CT_FIRST_FRESH_PID = 1000000000
};

/* Start with {.heap = heap, .next = first}, and end with ct_map_free() of `taken`. */
typedef struct ct_numbering {
    ct_heap *heap;
    ct_map taken;
    uint32_t next;
} ct_numbering;

/* All real numbers must be reserved before the first fresh one. False if the heap is out of memory.
 */
static inline bool ct_reserve_number(ct_numbering *numbering, uint64_t number)
{
    return number < numbering->next || ct_map_set(numbering->heap, &numbering->taken, number, 0, 0);
}

static inline uint32_t ct_fresh_number(ct_numbering *numbering)
{
    while (ct_map_get(&numbering->taken, numbering->next, 0) != CT_MAP_ABSENT) {
        numbering->next++;
    }
    return numbering->next++;
}

#endif
