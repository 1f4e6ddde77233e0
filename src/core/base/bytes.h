/* Little-endian integers at any alignment, and arithmetic on sizes that cannot wrap. */
#ifndef CT_CORE_BASE_BYTES_H
#define CT_CORE_BASE_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Compilers turn these shifts into single loads, on either byte order. */
static inline uint16_t ct_get_u16(const uint8_t *at)
{
    return (uint16_t)(at[0] | at[1] << 8);
}

static inline uint32_t ct_get_u32(const uint8_t *at)
{
    return (uint32_t)at[0] | (uint32_t)at[1] << 8 | (uint32_t)at[2] << 16 | (uint32_t)at[3] << 24;
}

static inline uint64_t ct_get_u64(const uint8_t *at)
{
    return (uint64_t)ct_get_u32(at) | (uint64_t)ct_get_u32(at + 4) << 32;
}

/* Each store returns the position after what it wrote. Compilers merge neighbouring byte stores
 * badly, so a little-endian machine copies the value whole. */
static inline uint8_t *ct_put_integer(uint8_t *at, uint64_t value, size_t width)
{
#if defined(__BYTE_ORDER__) && __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
    memcpy(at, &value, width);
#else
    for (size_t i = 0; i < width; i++) {
        at[i] = (uint8_t)(value >> (8 * i));
    }
#endif
    return at + width;
}

static inline uint8_t *ct_put_u32(uint8_t *at, uint32_t value)
{
    return ct_put_integer(at, value, 4);
}

static inline uint8_t *ct_put_u64(uint8_t *at, uint64_t value)
{
    return ct_put_integer(at, value, 8);
}

/* Unlike memcpy(), accepts NULL with a size of 0. */
static inline uint8_t *ct_put_bytes(uint8_t *at, const void *bytes, size_t size)
{
    if (size == 0) {
        return at;
    }
    memcpy(at, bytes, size);
    return at + size;
}

/* These saturate at SIZE_MAX, which no allocation can satisfy, so one check covers a formula. */
static inline size_t ct_size_add(size_t a, size_t b)
{
    return a > SIZE_MAX - b ? SIZE_MAX : a + b;
}

static inline size_t ct_size_multiply(size_t count, size_t item_size)
{
    return item_size != 0 && count > SIZE_MAX / item_size ? SIZE_MAX : count * item_size;
}

static inline size_t ct_size_from_u64(uint64_t size)
{
    return size >= SIZE_MAX ? SIZE_MAX : (size_t)size;
}

static inline size_t ct_size_min(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline uint64_t ct_u64_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t ct_u64_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

static inline size_t ct_size_max(size_t a, size_t b)
{
    return a > b ? a : b;
}

#endif
