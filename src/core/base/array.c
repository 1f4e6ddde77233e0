/* Every CT_ARRAY has the layout of `any_array`. These functions copy an array into one and back,
 * since C's aliasing rules forbid reading it through a cast. */
#include "core/base/array.h"

#include "core/base/buffer.h"
#include "core/base/bytes.h"

typedef CT_ARRAY(uint8_t) any_array;

bool ct_array_grow(ct_heap *heap, void *array, size_t item_size, size_t extra)
{
    any_array any;
    memcpy(&any, array, sizeof any);
    /* An array stays with the heap that it first grew in. */
    heap = any.items ? any.memory.heap : heap;
    ct_buffer bytes = {any.items, any.count * item_size, any.memory.size, heap};
    if (!ct_buffer_grow(&bytes, ct_size_multiply(extra, item_size))) {
        return false;
    }
    any.items = bytes.data;
    any.memory = (ct_array_memory){bytes.capacity / item_size, bytes.capacity, heap};
    memcpy(array, &any, sizeof any);
    return true;
}

void *ct_array_extend(ct_heap *heap, void *array, size_t item_size, size_t count)
{
    any_array any;
    memcpy(&any, array, sizeof any);
    if (count >= any.memory.capacity - any.count) {
        if (!ct_array_grow(heap, array, item_size, count)) {
            return NULL;
        }
        memcpy(&any, array, sizeof any);
    }
    uint8_t *first = any.items + any.count * item_size;
    any.count += count;
    memcpy(array, &any, sizeof any);
    return memset(first, 0, count * item_size);
}

bool ct_array_append(ct_heap *heap, void *array, size_t item_size, const void *items, size_t count)
{
    if (count == 0) {
        return true;
    }
    void *first = ct_array_extend(heap, array, item_size, count);
    return first && memcpy(first, items, count * item_size);
}

void ct_array_free(void *array)
{
    any_array any;
    memcpy(&any, array, sizeof any);
    ct_heap_release(any.memory.heap, any.items, any.memory.size);
    memset(array, 0, sizeof any);
}
