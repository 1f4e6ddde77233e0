#include "core/base/map.h"

#include "core/base/bytes.h"
#include "core/base/hash.h"

enum {
    FIRST_SLOT_COUNT = 16
};

typedef struct ct_map_slot {
    uint64_t first;
    uint64_t second;
    size_t value;
} slot;

/* The slot that holds the key, or the empty one where it belongs. */
static slot *probe(const ct_map *map, uint64_t first, uint64_t second)
{
    size_t mask = map->slot_count - 1;
    for (size_t at = (size_t)ct_hash_pair(first, second, map->seed);; at++) {
        slot *candidate = &map->slots[at & mask];
        if (candidate->value == CT_MAP_ABSENT ||
            (candidate->first == first && candidate->second == second)) {
            return candidate;
        }
    }
}

static bool grow(ct_map *map)
{
    ct_map larger = *map;
    larger.slot_count = ct_size_max(2 * map->slot_count, FIRST_SLOT_COUNT);
    larger.seed = map->slots ? map->seed : ct_hash_seed(map);
    size_t size = ct_size_multiply(larger.slot_count, sizeof(slot));
    larger.slots = ct_heap_allocate(map->heap, size);
    if (!larger.slots) {
        return false;
    }
    memset(larger.slots, 0xff, size); /* every value becomes CT_MAP_ABSENT */
    for (size_t i = 0; map->slots && i < map->slot_count; i++) {
        const slot *old = &map->slots[i];
        if (old->value != CT_MAP_ABSENT) {
            *probe(&larger, old->first, old->second) = *old;
        }
    }
    ct_map_free(map);
    *map = larger;
    return true;
}

size_t ct_map_get(const ct_map *map, uint64_t first, uint64_t second)
{
    return map->count == 0 ? CT_MAP_ABSENT : probe(map, first, second)->value;
}

bool ct_map_put(ct_map *map, uint64_t first, uint64_t second, size_t value)
{
    if (map->count >= map->slot_count / 2 && !grow(map)) {
        return false;
    }
    slot *found = probe(map, first, second);
    if (found->value == CT_MAP_ABSENT) {
        map->count++;
    }
    *found = (slot){first, second, value};
    return true;
}

bool ct_map_set(ct_heap *heap, ct_map *map, uint64_t first, uint64_t second, size_t value)
{
    map->heap = map->slots ? map->heap : heap;
    return ct_map_put(map, first, second, value);
}

void ct_map_clear(ct_map *map)
{
    if (map->count > 0) {
        memset(map->slots, 0xff, map->slot_count * sizeof(slot));
    }
    map->count = 0;
}

void ct_map_free(ct_map *map)
{
    ct_heap_release(map->heap, map->slots, map->slot_count * sizeof(slot));
    *map = (ct_map){.heap = map->heap};
}
