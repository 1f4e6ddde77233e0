/* Growable bytes. For items of any other type there is CT_ARRAY, in core/base/array.h. */
#ifndef CT_CORE_BASE_BUFFER_H
#define CT_CORE_BASE_BUFFER_H

#include "core/base/compiler.h"
#include "core/base/heap.h"

/* Start with {.heap = heap}. If memory runs out, the buffer stays as it was, and the function
 * returns false or NULL. */
typedef struct ct_buffer {
    uint8_t *data;
    size_t size;
    size_t capacity;
    ct_heap *heap;
} ct_buffer;

/* The slow half of ct_buffer_reserve(). */
bool ct_buffer_grow(ct_buffer *buffer, size_t extra);

/* Makes room for `extra` more bytes. This may move the data, which is never NULL afterwards. */
static inline bool ct_buffer_reserve(ct_buffer *buffer, size_t extra)
{
    /* With `>=`, an empty buffer gets memory even for 0 bytes, so that `data` is not NULL. */
    if (CT_UNLIKELY(extra >= buffer->capacity - buffer->size)) {
        return ct_buffer_grow(buffer, extra);
    }
    return true;
}

/* Adds `size` unset bytes and returns the first, or NULL. */
static inline void *ct_buffer_push(ct_buffer *buffer, size_t size)
{
    if (!ct_buffer_reserve(buffer, size)) {
        return NULL;
    }
    uint8_t *first = buffer->data + buffer->size;
    buffer->size += size;
    return first;
}

bool ct_buffer_append(ct_buffer *buffer, const void *bytes, size_t size);
bool ct_buffer_append_u32(ct_buffer *buffer, uint32_t value);

/* Sets the capacity exactly, to no less than the size. */
bool ct_buffer_set_capacity(ct_buffer *buffer, size_t capacity);

/* Leaves the buffer empty and ready for use. Accepts a zeroed one. */
void ct_buffer_free(ct_buffer *buffer);

#endif
