/* Builds the index that finds a thread's node by its id. A file may use any 64-bit ids, so there
 * are two kinds of index:
 *
 * Ids that lie close together, as those from a counter do, index a plain table: the node with id N
 * is at slots[N - least_id]. Other ids are hashed to a slot, and the nodes that share a slot are
 * chained through `links`. In both, an entry is the node's position plus one, and 0 means none.
 *
 * A *record* is the bytes of one node (a call or an instant) in a DFTCGRP2 file. A node's
 * *position* is its number in the order in which its thread stores them. */
#include "core/format/id_index.h"

enum {
    /* Threads often share one counter, which leaves gaps in the ids of each. */
    MOST_SLOTS_PER_RECORD = 4,
    PREFETCH_RECORDS = 32
};

static bool allocate_slots(ct_id_index *index, uint64_t count, ct_arena *arena)
{
    size_t size = ct_size_from_u64(count * sizeof *index->slots);
    index->slots = ct_arena_allocate(arena, size);
    if (!index->slots) {
        return false;
    }
    memset(index->slots, 0, size);
    index->slot_count = (size_t)count;
    return true;
}

static uint32_t hashed_slot(const ct_id_index *index, uint64_t id)
{
    uint64_t hash = (uint32_t)ct_hash_pair(id, 0, index->seed);
    /* This scales a 32-bit hash to the range of the slots, which is cheaper than `%`. */
    return (uint32_t)(hash * index->slot_count >> 32);
}

static bool build_chains(ct_id_index *index, uint32_t count, ct_arena *arena)
{
    uint32_t *links = ct_arena_allocate(arena, count * sizeof *links);
    if (!links || !allocate_slots(index, count, arena)) {
        return false;
    }
    /* The first loop borrows `links[i]` to hold node i's slot. The second puts the node at the
     * front of that slot's chain, and stores the true link. As one loop they would miss the cache
     * twice at every step; apart, each can prefetch. */
    for (uint32_t i = 0; i < count; i++) {
        if (count - i > PREFETCH_RECORDS) {
            ct_prefetch(index->records[i + PREFETCH_RECORDS], 0);
        }
        links[i] = hashed_slot(index, ct_get_u64(index->records[i] + CT_NODE_ID_AT));
    }
    for (uint32_t i = 0; i < count; i++) {
        if (count - i > PREFETCH_RECORDS) {
            ct_prefetch(&index->slots[links[i + PREFETCH_RECORDS]], 0);
        }
        uint32_t *slot = &index->slots[links[i]];
        links[i] = *slot;
        *slot = i + 1;
    }
    index->links = links;
    return true;
}

bool ct_id_indexer_begin(ct_id_indexer *indexer, uint32_t count, ct_arena *arena)
{
    *indexer = (ct_id_indexer){.least = UINT64_MAX, .count = count, .arena = arena};
    indexer->records = ct_arena_allocate(arena, ct_size_multiply(count, sizeof(void *)));
    if (indexer->records) {
        indexer->low_halves = ct_heap_allocate(arena->heap, count * sizeof(uint32_t));
    }
    return indexer->low_halves != NULL;
}

bool ct_id_indexer_finish(const ct_id_indexer *indexer, uint64_t seed, ct_id_index *index)
{
    *index = (ct_id_index){.records = indexer->records, .least_id = indexer->least, .seed = seed};
    uint32_t count = indexer->count;
    if (count == 0) {
        return true;
    }
    uint64_t spread = indexer->greatest - indexer->least;
    if (spread / MOST_SLOTS_PER_RECORD >= count || spread > UINT32_MAX) {
        return build_chains(index, count, indexer->arena);
    }
    if (!allocate_slots(index, spread + 1, indexer->arena)) {
        return false;
    }
    for (uint32_t i = 0; i < count; i++) {
        /* The ids differ by less than 2^32, so their low 32 bits give the exact difference. */
        index->slots[indexer->low_halves[i] - (uint32_t)indexer->least] = i + 1;
    }
    return true;
}

void ct_id_indexer_free(ct_id_indexer *indexer)
{
    ct_heap_release(indexer->arena->heap, indexer->low_halves, indexer->count * sizeof(uint32_t));
    indexer->low_halves = NULL;
}

size_t ct_id_index_search_chain(const ct_id_index *index, uint64_t id)
{
    uint32_t link = index->slots[hashed_slot(index, id)];
    while (link != 0 && ct_get_u64(index->records[link - 1] + CT_NODE_ID_AT) != id) {
        link = index->links[link - 1];
    }
    return (size_t)link - 1; /* a link of 0 wraps to CT_NO_NODE */
}
