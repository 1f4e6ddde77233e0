/* An allocator that refuses when told to, counts what is live, and checks the sizes it is given. */
#ifndef TEST_SUPPORT_FAULTY_HEAP_H
#define TEST_SUPPORT_FAULTY_HEAP_H

#include "support/test.h"

#include <stdatomic.h>

/* Start from {0}, which refuses nothing. Threads may share one. */
typedef struct faulty_heap {
    size_t refuse_at; /* the number of the request to refuse, counted from 1 */
    bool keeps_refusing;
    atomic_size_t requests;
    atomic_size_t refusals;
    atomic_size_t live_bytes;
    atomic_size_t peak_bytes;
    ct_allocator allocator;
} faulty_heap;

const ct_allocator *allocator_of(faulty_heap *heap);

/* Does a whole piece of work with the allocator, frees all that it made, and returns the first
 * failure. */
typedef ct_status swept_operation(const ct_allocator *allocator, void *context);

/* Refuses the operation's first request, then its second, and so on; each once, and each from then
 * on. Every refusal must give CT_ERR_MEMORY and leak nothing, and the last run must succeed. */
void sweep_allocations(swept_operation *operation, void *context);

#endif
