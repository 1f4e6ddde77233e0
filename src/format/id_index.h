/* Finds a thread's records by position and by id.
 *
 * Ids hash into chains. Adding one compares nothing, so no pattern of ids can slow a load. The
 * hash keeps neighbouring ids in neighbouring buckets, which suits the cache when ids come from a
 * counter, and moves each run of them by a seeded amount, which scatters all other patterns. */
#ifndef CT_FORMAT_ID_INDEX_H
#define CT_FORMAT_ID_INDEX_H

#include "base/arena.h"
#include "base/hash.h"
#include "format/node.h"

#define CT_NO_NODE SIZE_MAX

/* A link is a position plus one, and 0 ends a chain. */
typedef struct ct_id_index {
    const uint8_t **records;
    uint32_t *links;   /* for each record, the one added to its bucket before it */
    uint32_t *buckets; /* the latest record in each */
    uint64_t seed;
    unsigned bucket_bits;
} ct_id_index;

/* Makes an empty index for `count` records. False means that the arena's heap refused. */
bool ct_id_index_init(ct_id_index *index, uint32_t count, uint64_t seed, ct_arena *arena);

static inline uint32_t *ct_id_bucket(const ct_id_index *index, uint64_t id)
{
    uint64_t shift = ct_hash_pair(id >> index->bucket_bits, 0, index->seed);
    return &index->buckets[(id + shift) & (((uint64_t)1 << index->bucket_bits) - 1)];
}

static inline void ct_id_index_add(const ct_id_index *index, uint32_t position,
                                   const uint8_t *record)
{
    uint32_t *bucket = ct_id_bucket(index, ct_get_u64(record + CT_NODE_ID_AT));
    index->records[position] = record;
    index->links[position] = *bucket;
    *bucket = position + 1;
}

/* The position of the last record with this id, or CT_NO_NODE. */
static inline size_t ct_id_index_find(const ct_id_index *index, uint64_t id)
{
    for (uint32_t link = *ct_id_bucket(index, id); link != 0; link = index->links[link - 1]) {
        if (ct_get_u64(index->records[link - 1] + CT_NODE_ID_AT) == id) {
            return link - 1;
        }
    }
    return CT_NO_NODE;
}

#endif
