/* Seeded hashes for tables in memory. A file cannot know the seed, so no pattern of ids or strings
 * fills one bucket. Nothing that is written out may depend on them. */
#ifndef CT_CORE_BASE_HASH_H
#define CT_CORE_BASE_HASH_H

#include <calltree/calltree.h>

/* The two halves of a 128-bit product, combined. */
static inline uint64_t ct_fold_product(uint64_t a, uint64_t b)
{
#if defined(__SIZEOF_INT128__)
    __extension__ unsigned __int128 product = (unsigned __int128)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
#else
    uint64_t cross = (a >> 32) * (uint32_t)b + (uint32_t)a * (b >> 32);
    return (a * b) ^ ((a >> 32) * (b >> 32) + (cross >> 32));
#endif
}

static inline uint64_t ct_hash_pair(uint64_t a, uint64_t b, uint64_t seed)
{
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    return ct_fold_product(ct_fold_product(a ^ seed, b ^ (seed * golden_ratio)), golden_ratio);
}

uint64_t ct_hash_string(ct_string text, uint64_t seed);

/* A seed that differs between processes, moments and `owner`s. */
uint64_t ct_hash_seed(const void *owner);

#endif
