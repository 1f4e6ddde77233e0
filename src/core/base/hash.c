/* A fast hash of strings, for tables in memory. It takes 16 bytes at a time, and mixes them with
 * one 128-bit multiplication. The seed comes from the clock and an address, so whoever writes a
 * file cannot choose strings that all collide. */
#include "core/base/hash.h"

#include "core/base/bytes.h"

#include <time.h>

uint64_t ct_hash_string(ct_string text, uint64_t seed)
{
    const uint8_t *at = (const uint8_t *)text.data;
    size_t left = text.size;
    uint64_t state = seed + left;
    for (; left > 16; left -= 16) {
        state = ct_hash_pair(ct_get_u64(at), ct_get_u64(at + 8), state);
        at += 16;
    }

    /* Two reads that may overlap cover the rest with no loop. */
    if (left >= 8) {
        return ct_hash_pair(ct_get_u64(at), ct_get_u64(at + left - 8), state);
    }
    if (left >= 4) {
        return ct_hash_pair(ct_get_u32(at), ct_get_u32(at + left - 4), state);
    }
    if (left > 0) {
        return ct_hash_pair((uint64_t)at[0] << 8 | at[left / 2], at[left - 1], state);
    }
    return ct_hash_pair(0, 0, state);
}

uint64_t ct_hash_seed(const void *owner)
{
    const uint64_t digits_of_pi = 0x243f6a8885a308d3;
    struct timespec now = {0};
    timespec_get(&now, TIME_UTC);
    uint64_t moment = (uint64_t)now.tv_sec << 32 | (uint64_t)now.tv_nsec;
    return ct_hash_pair(moment, (uintptr_t)owner, digits_of_pi);
}
