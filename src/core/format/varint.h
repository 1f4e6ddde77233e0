/* Variable-length integers (LEB128): seven bits a byte, lowest first, and the top bit set in every
 * byte but the last. */
#ifndef CT_CORE_FORMAT_VARINT_H
#define CT_CORE_FORMAT_VARINT_H

#include "core/format/cursor.h"

enum {
    CT_VARINT_MOST_SIZE = 10,
    CT_VARINT_BITS = 7,
    CT_VARINT_MORE = 0x80
};

/* Zigzag coding keeps small negative numbers short: 0, -1, 1, -2 become 0, 1, 2, 3. The signed
 * side is two's complement in a uint64_t, so that a difference may wrap. */
static inline uint64_t ct_zigzag(uint64_t number)
{
    return (number << 1) ^ (0 - (number >> 63));
}

static inline uint64_t ct_unzigzag(uint64_t code)
{
    return (code >> 1) ^ (0 - (code & 1));
}

static inline size_t ct_varint_size(uint64_t value)
{
    size_t size = 1;
    for (; value >= CT_VARINT_MORE; value >>= CT_VARINT_BITS) {
        size++;
    }
    return size;
}

/* Writes at most CT_VARINT_MOST_SIZE bytes, and returns their end. */
static inline uint8_t *ct_put_varint(uint8_t *at, uint64_t value)
{
    for (; value >= CT_VARINT_MORE; value >>= CT_VARINT_BITS) {
        *at++ = (uint8_t)(value | CT_VARINT_MORE);
    }
    *at++ = (uint8_t)value;
    return at;
}

/* False means that the heap is out of memory. */
static inline bool ct_buffer_append_varint(ct_buffer *buffer, uint64_t value)
{
    if (!ct_buffer_reserve(buffer, CT_VARINT_MOST_SIZE)) {
        return false;
    }
    buffer->size = (size_t)(ct_put_varint(buffer->data + buffer->size, value) - buffer->data);
    return true;
}

/* Gives 0 and cuts the cursor if the bytes end first, or if the number does not fit in 64 bits. In
 * the second case the cursor stays on the byte at fault, so it is not at its end. */
static CT_ALWAYS_INLINE uint64_t ct_cursor_varint(ct_cursor *cursor)
{
    /* Most numbers take one byte or two. */
    const uint8_t *at = cursor->next;
    /* The AND has its top bit clear if either of the first two bytes ends the number. */
    if (cursor->ready - at >= 2 && (at[0] & at[1]) < CT_VARINT_MORE) {
        if (at[0] < CT_VARINT_MORE) {
            cursor->next += 1;
            return at[0];
        }
        cursor->next += 2;
        return (uint64_t)(at[0] - CT_VARINT_MORE) | (uint64_t)at[1] << CT_VARINT_BITS;
    }
    uint64_t value = 0;
    for (unsigned shift = 0; ct_cursor_has(cursor, 1); shift += CT_VARINT_BITS) {
        uint64_t byte = *cursor->next;
        if (CT_UNLIKELY(shift == 63 && byte > 1)) {
            (void)ct_cursor_has(cursor, UINT64_MAX); /* always fails, and so cuts the cursor */
            break;
        }
        cursor->next++;
        value |= (byte & (CT_VARINT_MORE - 1)) << shift;
        if (byte < CT_VARINT_MORE) {
            return value;
        }
    }
    return 0;
}

#endif
