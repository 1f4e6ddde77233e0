/* A hash map from a pair of integers to a position in the caller's own array. */
#ifndef CT_CORE_BASE_MAP_H
#define CT_CORE_BASE_MAP_H

#include "core/base/heap.h"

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
bool ct_map_put(ct_map *map, uint64_t first, uint64_t second, size_t value);

/* Adds or replaces a value other than CT_MAP_ABSENT. False means that the heap is out of memory. */
bool ct_map_set(ct_heap *heap, ct_map *map, uint64_t first, uint64_t second, size_t value);

/* Empties the map, and keeps its memory. */
void ct_map_clear(ct_map *map);

/* Leaves the map empty and ready for use. Accepts a zeroed one. */
void ct_map_free(ct_map *map);

#endif
