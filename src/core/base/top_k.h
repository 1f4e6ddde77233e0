/* Keeps the first `wanted` of many items, in the order that `compare` gives; equal items keep the
 * order of adding. Call ct_top_k_add() for each item and ct_top_k_cut() at the end, and then read
 * `items`.
 *
 * Whenever there are twice as many items as are wanted, they are sorted and the worse half goes. A
 * caller that first compares an item with ct_top_k_bar() can skip most items at once. */
#ifndef CT_CORE_BASE_TOP_K_H
#define CT_CORE_BASE_TOP_K_H

#include "core/base/buffer.h"
#include "core/base/bytes.h"
#include "core/base/sort.h"

typedef struct ct_top_k {
    ct_buffer items; /* the caller frees it */
    size_t item_size;
    ct_comparer *compare;
    size_t wanted; /* not 0 */
    bool is_full;
} ct_top_k;

/* The item that a new one must come before, or NULL while any will do. */
static inline const void *ct_top_k_bar(const ct_top_k *list)
{
    return list->is_full ? list->items.data + (list->wanted - 1) * list->item_size : NULL;
}

static inline size_t ct_top_k_count(const ct_top_k *list)
{
    return list->items.size / list->item_size;
}

/* Sorts the items, and keeps those that are wanted. False, here and below, means that the heap
 * is out of memory. */
static inline bool ct_top_k_cut(ct_top_k *list)
{
    size_t count = ct_top_k_count(list);
    bool is_sorted =
        ct_sort_items(list->items.data, count, list->item_size, list->compare, list->items.heap);
    list->is_full = count >= list->wanted;
    list->items.size = ct_size_min(count, list->wanted) * list->item_size;
    return is_sorted;
}

static inline bool ct_top_k_add(ct_top_k *list, const void *item)
{
    return ct_buffer_append(&list->items, item, list->item_size) &&
           (ct_top_k_count(list) / 2 < list->wanted || ct_top_k_cut(list));
}

#endif
