/* Growing a buffer of bytes. Its capacity doubles, except close to the heap's limit. */
#include "core/base/buffer.h"

#include "core/base/bytes.h"

enum {
    FIRST_CAPACITY = 128
};

bool ct_buffer_set_capacity(ct_buffer *buffer, size_t capacity)
{
    uint8_t *data = ct_heap_resize(buffer->heap, buffer->data, buffer->capacity, capacity);
    if (!data) {
        return false;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

bool ct_buffer_grow(ct_buffer *buffer, size_t extra)
{
    size_t needed = ct_size_add(buffer->size, extra);
    if (buffer->data && needed <= buffer->capacity) {
        return true;
    }
    /* Near the limit, doubling would refuse data that fits. */
    size_t growth = ct_size_max(buffer->capacity, FIRST_CAPACITY);
    growth = ct_size_min(growth, ct_heap_room(buffer->heap) / 4);
    return ct_buffer_set_capacity(buffer, ct_size_max(needed, buffer->capacity + growth));
}

bool ct_buffer_append(ct_buffer *buffer, const void *bytes, size_t size)
{
    uint8_t *at = ct_buffer_push(buffer, size);
    if (at) {
        ct_put_bytes(at, bytes, size);
    }
    return at != NULL;
}

bool ct_buffer_append_u32(ct_buffer *buffer, uint32_t value)
{
    uint8_t bytes[4];
    ct_put_u32(bytes, value);
    return ct_buffer_append(buffer, bytes, sizeof bytes);
}

void ct_buffer_free(ct_buffer *buffer)
{
    ct_heap_release(buffer->heap, buffer->data, buffer->capacity);
    *buffer = (ct_buffer){.heap = buffer->heap};
}
