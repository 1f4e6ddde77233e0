/* The bounds-checked cursor. Every byte of untrusted binary input is reached through it.
 *
 * A read that runs past the end *cuts* the cursor: it sets `is_cut`, and that read and all later
 * ones give zero or NULL. So a parser may read several fields in a row, and look at `is_cut` once
 * before it trusts them. The readers are inline and none keeps the cursor's address, so a local
 * cursor lives in registers. */
#ifndef CT_CORE_FORMAT_CURSOR_H
#define CT_CORE_FORMAT_CURSOR_H

#include "core/base/bytes.h"
#include "core/io/stream.h"

/* Fills a block from a source just ahead of a cursor, so that each stretch is checked while it is
 * still in the cache. If the source fails, the cursor is cut and `error` holds the real cause. */
typedef struct ct_supply {
    ct_source *source;
    uint8_t *filled;
    uint8_t *end;
    ct_error error;
} ct_supply;

/* A position in a block of bytes. If the whole block is in memory, `supply` is NULL and `ready`
 * starts out equal to `end`. Once the cursor is cut, with or without a supply, `ready` is moved
 * back to `next`, so that nothing more can be read.
 *
 *     start          next            ready              end
 *       | already read | can be read   | not yet arrived  | */
typedef struct ct_cursor {
    const uint8_t *start;
    const uint8_t *next;
    const uint8_t *ready; /* the bytes from `next` up to this can be read at once */
    const uint8_t *end;
    ct_supply *supply;
    uint64_t file_offset; /* of `start`, for messages */
    bool is_cut;
} ct_cursor;

/* Reads on to `wanted` or a little further, and returns how far the block is filled. */
const uint8_t *ct_supply_fill(ct_supply *supply, const uint8_t *wanted);

/* A cursor over a block that `supply` has yet to fill. */
ct_cursor ct_cursor_supplied(ct_supply *supply, ct_source *source, uint8_t *block, size_t size);

/* A cursor over bytes that are all in memory. `bytes` may be NULL if `size` is 0; an empty string
 * then stands in, since C allows no arithmetic on NULL. */
static inline ct_cursor ct_cursor_over(const void *bytes, size_t size)
{
    const uint8_t *start = size > 0 ? bytes : (const uint8_t *)"";
    return (ct_cursor){.start = start, .next = start, .ready = start + size, .end = start + size};
}

static inline size_t ct_cursor_offset(const ct_cursor *cursor)
{
    return (size_t)(cursor->next - cursor->start);
}

static inline size_t ct_cursor_size(const ct_cursor *cursor)
{
    return (size_t)(cursor->end - cursor->start);
}

static inline size_t ct_cursor_left(const ct_cursor *cursor)
{
    return cursor->is_cut ? 0 : (size_t)(cursor->end - cursor->next);
}

/* Whether the next `size` bytes can be read; if not, the cursor is cut. */
static CT_ALWAYS_INLINE bool ct_cursor_has(ct_cursor *cursor, uint64_t size)
{
    if (CT_UNLIKELY(size > (size_t)(cursor->ready - cursor->next))) {
        if (cursor->supply && size <= ct_cursor_left(cursor)) {
            cursor->ready = ct_supply_fill(cursor->supply, cursor->next + size);
        }
        if (size > (size_t)(cursor->ready - cursor->next)) {
            /* This makes the failure stick. With no bytes ready, every later read of a byte or more
             * fails the first test above, so the usual path need not look at `is_cut`. Nor is the
             * supply asked again, since ct_cursor_left() is then 0. */
            cursor->ready = cursor->next;
            cursor->is_cut = true;
            return false;
        }
    }
    return true;
}

/* Steps over `size` bytes. False means that they are not all there. */
static CT_ALWAYS_INLINE bool ct_cursor_skip(ct_cursor *cursor, uint64_t size)
{
    if (!ct_cursor_has(cursor, size)) {
        return false;
    }
    cursor->next += size;
    return true;
}

/* Steps over `size` bytes and returns the first, or NULL. */
static CT_ALWAYS_INLINE const uint8_t *ct_cursor_take(ct_cursor *cursor, uint64_t size)
{
    const uint8_t *first = cursor->next;
    return ct_cursor_skip(cursor, size) ? first : NULL;
}

static inline uint8_t ct_cursor_u8(ct_cursor *cursor)
{
    return ct_cursor_skip(cursor, 1) ? cursor->next[-1] : 0;
}

static inline uint16_t ct_cursor_u16(ct_cursor *cursor)
{
    return ct_cursor_skip(cursor, 2) ? ct_get_u16(cursor->next - 2) : 0;
}

static inline uint32_t ct_cursor_u32(ct_cursor *cursor)
{
    return ct_cursor_skip(cursor, 4) ? ct_get_u32(cursor->next - 4) : 0;
}

static inline uint64_t ct_cursor_u64(ct_cursor *cursor)
{
    return ct_cursor_skip(cursor, 8) ? ct_get_u64(cursor->next - 8) : 0;
}

/* A u32 size and that many bytes; empty if the cursor is cut. */
static inline ct_string ct_cursor_string(ct_cursor *cursor)
{
    uint32_t size = ct_cursor_u32(cursor);
    const uint8_t *bytes = ct_cursor_take(cursor, size);
    return bytes ? (ct_string){(const char *)bytes, size} : ct_str("");
}

/* Whether the bytes that are left could hold `count` items of at least `least_size` bytes each. A
 * count in a damaged file may be huge, so ask this before allocating for it. */
static inline bool ct_cursor_could_hold(const ct_cursor *cursor, uint64_t count, size_t least_size)
{
    return count <= ct_cursor_left(cursor) / least_size;
}

#endif
