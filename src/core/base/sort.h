/* A stable merge sort that takes its memory from a heap, which qsort() does not, and that is
 * nearly linear on input that is nearly in order. */
#ifndef CT_CORE_BASE_SORT_H
#define CT_CORE_BASE_SORT_H

#include "core/base/heap.h"

typedef struct ct_sort_entry {
    uint64_t key;
    size_t item; /* the caller's own position */
} ct_sort_entry;

/* Whether item `a` must come before item `b`, whose key is the same. */
typedef bool ct_tie_breaker(const void *context, size_t a, size_t b);

/* Without `precedes`, equal keys keep their order. False means that the heap is out of memory. */
bool ct_sort_entries(ct_sort_entry *entries, size_t count, ct_tie_breaker *precedes,
                     const void *context, ct_heap *heap);

/* Negative, zero or positive, like strcmp(). */
typedef int ct_comparer(const void *a, const void *b);

/* The same sort with qsort()'s arguments, for items that no one number orders. */
bool ct_sort_items(void *items, size_t count, size_t item_size, ct_comparer *compare,
                   ct_heap *heap);

#endif
