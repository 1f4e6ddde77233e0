/* A hash map from a pair of integers to a number. It is one array of slots, with linear probing,
 * and doubles when it is half full. Nothing is ever removed, so an empty slot always ends a
 * search. */
#include "core/base/map.h"

#include "core/base/bytes.h"
#include "core/base/hash.h"

enum {
    FIRST_MAP_SLOTS = 16
};

typedef struct ct_map_slot {
    uint64_t first;
    uint64_t second;
    size_t value;
} map_slot;

/* The slot that holds the key, or the empty one where it belongs. */
static map_slot *probe_map(const ct_map *map, uint64_t first, uint64_t second)
{
    size_t mask = map->slot_count - 1;
    for (size_t at = (size_t)ct_hash_pair(first, second, map->seed);; at++) {
        map_slot *candidate = &map->slots[at & mask];
        if (candidate->value == CT_MAP_ABSENT ||
            (candidate->first == first && candidate->second == second)) {
            return candidate;
        }
    }
}

static bool grow_map(ct_heap *heap, ct_map *map)
{
    ct_map larger = *map;
    larger.heap = map->slots ? map->heap : heap;
    larger.slot_count = ct_size_max(2 * map->slot_count, FIRST_MAP_SLOTS);
    larger.seed = map->slots ? map->seed : ct_hash_seed(map);
    size_t size = ct_size_multiply(larger.slot_count, sizeof(map_slot));
    larger.slots = ct_heap_allocate(larger.heap, size);
    if (!larger.slots) {
        return false;
    }
    memset(larger.slots, 0xff, size); /* every value becomes CT_MAP_ABSENT */
    for (size_t i = 0; map->slots && i < map->slot_count; i++) {
        const map_slot *old = &map->slots[i];
        if (old->value != CT_MAP_ABSENT) {
            *probe_map(&larger, old->first, old->second) = *old;
        }
    }
    ct_map_free(map);
    *map = larger;
    return true;
}

size_t ct_map_get(const ct_map *map, uint64_t first, uint64_t second)
{
    return map->count == 0 ? CT_MAP_ABSENT : probe_map(map, first, second)->value;
}

bool ct_map_set(ct_heap *heap, ct_map *map, uint64_t first, uint64_t second, size_t value)
{
    if (map->count >= map->slot_count / 2 && !grow_map(heap, map)) {
        return false;
    }
    map_slot *found = probe_map(map, first, second);
    if (found->value == CT_MAP_ABSENT) {
        map->count++;
    }
    *found = (map_slot){first, second, value};
    return true;
}

void ct_map_clear(ct_map *map)
{
    if (map->count > 0) {
        memset(map->slots, 0xff, map->slot_count * sizeof(map_slot));
    }
    map->count = 0;
}

void ct_map_free(ct_map *map)
{
    ct_heap_release(map->heap, map->slots, map->slot_count * sizeof(map_slot));
    *map = (ct_map){0};
}
