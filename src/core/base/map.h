/* A hash map from a pair of integers to a position in the caller's own array. */
#ifndef CT_CORE_BASE_MAP_H
#define CT_CORE_BASE_MAP_H

#include "core/base/array.h"

#include <string.h>

#define CT_MAP_ABSENT SIZE_MAX

/* A zeroed map is empty. */
typedef struct ct_map {
    ct_heap *heap;
    struct ct_map_slot *slots;
    size_t slot_count;
    size_t count;
    uint64_t seed;
} ct_map;

/* The key's value, or CT_MAP_ABSENT. */
size_t ct_map_get(const ct_map *map, uint64_t first, uint64_t second);

/* Adds or replaces a value other than CT_MAP_ABSENT. False means that the heap is out of memory. */
bool ct_map_set(ct_heap *heap, ct_map *map, uint64_t first, uint64_t second, size_t value);

/* Empties the map, and keeps its memory. */
void ct_map_clear(ct_map *map);

/* Leaves the map empty and ready for use. Accepts a zeroed one. */
void ct_map_free(ct_map *map);

/* For a CT_ARRAY with a map that finds its items by a pair of integers. Gives the item with that
 * key, which is added as zeros if it is new. NULL means that the heap is out of memory. */
#define CT_FIND_OR_ADD(heap, array, map, first, second)                                            \
    ct_find_or_add(heap, array, sizeof *(array)->items, map, first, second)

static inline void *ct_find_or_add(ct_heap *heap, void *array, size_t item_size, ct_map *map,
                                   uint64_t first, uint64_t second)
{
    size_t position = ct_map_get(map, first, second);
    if (position == CT_MAP_ABSENT) {
        void *added = ct_array_extend(heap, array, item_size, 1);
        /* The map has one key for each earlier item, so its count is the new item's position. */
        return added && ct_map_set(heap, map, first, second, map->count) ? added : NULL;
    }
    char *items = NULL;
    memcpy(&items, array, sizeof items); /* every CT_ARRAY begins with this pointer */
    return items + position * item_size;
}

#endif
