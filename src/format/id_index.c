#include "format/id_index.h"

bool ct_id_index_init(ct_id_index *index, uint32_t count, uint64_t seed, ct_arena *arena)
{
    unsigned bucket_bits = 0;
    while (((uint64_t)1 << bucket_bits) < count) {
        bucket_bits++;
    }

    /* One block for all three, so that together they reach the size of a huge page sooner. */
    uint64_t records_size = (uint64_t)count * sizeof(void *);
    uint64_t links_size = (uint64_t)count * sizeof(uint32_t);
    uint64_t buckets_size = (uint64_t)sizeof(uint32_t) << bucket_bits;
    void *block =
        ct_arena_allocate(arena, ct_size_from_u64(records_size + links_size + buckets_size));
    if (!block) {
        return false;
    }
    index->records = block;
    index->links = (uint32_t *)(index->records + count);
    index->buckets = index->links + count;
    index->seed = seed;
    index->bucket_bits = bucket_bits;
    memset(index->buckets, 0, (size_t)buckets_size);
    return true;
}
