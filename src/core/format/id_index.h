/* Finds a thread's records by position and by id.
 *
 * Ids from a counter lie close together, and each gets a slot of its own. Any others hash into
 * chains. Neither way compares ids while it builds, so no pattern of them can slow a load.
 *
 * A *record* is the bytes of one node (a call or an instant) in a DFTCGRP2 file. Its *position* is
 * its number in the order in which its thread stores them. */
#ifndef CT_CORE_FORMAT_ID_INDEX_H
#define CT_CORE_FORMAT_ID_INDEX_H

#include "core/base/arena.h"
#include "core/base/hash.h"
#include "core/format/node.h"

#define CT_NO_NODE SIZE_MAX

/* A slot or a link holds a position plus one, or 0 for none. */
typedef struct ct_id_index {
    const uint8_t **records;
    uint32_t *slots;
    size_t slot_count;
    uint64_t least_id; /* without chains: the id of slot 0 */
    uint32_t *links;   /* with chains: for each record, the one before it in its slot */
    uint64_t seed;
} ct_id_index;

/* Builds an index from records as they pass through the cache, so that none is read twice. */
typedef struct ct_id_indexer {
    const uint8_t **records;
    uint32_t *low_halves; /* the low 32 bits of each record's id */
    uint64_t least;
    uint64_t greatest;
    uint32_t count;
    ct_arena *arena; /* holds the index */
} ct_id_indexer;

/* Begin, add each of the `count` records, and finish; free in any case. False means that the
 * arena's heap is out of memory. */
bool ct_id_indexer_begin(ct_id_indexer *indexer, uint32_t count, ct_arena *arena);
bool ct_id_indexer_finish(const ct_id_indexer *indexer, uint64_t seed, ct_id_index *index);
void ct_id_indexer_free(ct_id_indexer *indexer);

static inline void ct_id_indexer_add(ct_id_indexer *indexer, uint32_t position,
                                     const uint8_t *record)
{
    uint64_t id = ct_get_u64(record + CT_NODE_ID_AT);
    indexer->records[position] = record;
    indexer->low_halves[position] = (uint32_t)id;
    indexer->least = id < indexer->least ? id : indexer->least;
    indexer->greatest = id > indexer->greatest ? id : indexer->greatest;
}

size_t ct_id_index_search_chain(const ct_id_index *index, uint64_t id);

/* A cheap look-up that reads no record. It gives the id's position, or CT_NO_NODE if the id is
 * absent or the index uses chains. An empty slot holds 0, which less one is CT_NO_NODE. */
static inline size_t ct_id_index_peek(const ct_id_index *index, uint64_t id)
{
    uint64_t slot = id - index->least_id;
    return !index->links && slot < index->slot_count ? (size_t)index->slots[slot] - 1 : CT_NO_NODE;
}

/* The position of the last record with this id, or CT_NO_NODE. */
static inline size_t ct_id_index_find(const ct_id_index *index, uint64_t id)
{
    return index->links ? ct_id_index_search_chain(index, id) : ct_id_index_peek(index, id);
}

#endif
