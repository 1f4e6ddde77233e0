#include "core/io/stream.h"

#include "core/base/bytes.h"

static ct_status read_memory(ct_source *source, void *bytes, size_t size, size_t *got,
                             ct_error *error)
{
    (void)error;
    ct_memory_source *memory = (ct_memory_source *)source;
    *got = ct_size_min(size, memory->left);
    if (*got > 0) {
        memcpy(bytes, memory->next, *got);
        memory->next += *got;
        memory->left -= *got;
    }
    return CT_OK;
}

ct_memory_source ct_source_of_memory(const void *bytes, size_t size)
{
    return (ct_memory_source){.source.read = read_memory, .next = bytes, .left = size};
}

static ct_status read_peeked(ct_source *source, void *bytes, size_t size, size_t *got,
                             ct_error *error)
{
    ct_peeked_source *peeked = (ct_peeked_source *)source;
    ct_status status = read_memory(&peeked->unread_head.source, bytes, size, got, error);
    if (*got < size && peeked->rest) {
        size_t more = 0;
        status =
            peeked->rest->read(peeked->rest, (uint8_t *)bytes + *got, size - *got, &more, error);
        *got += more;
    }
    return status;
}

ct_status ct_source_peek(ct_peeked_source *peeked, ct_source *source, void *storage, size_t size,
                         ct_error *error)
{
    size_t got = 0;
    ct_status status = source->read(source, storage, size, &got, error);
    *peeked = (ct_peeked_source){
        .source.read = read_peeked,
        .head = {storage, got},
        .unread_head = ct_source_of_memory(storage, got),
        /* After a failure, reading on must meet it again and not a clean end. */
        .rest = got == size || status != CT_OK ? source : NULL,
    };
    return status;
}

static ct_status write_buffer(ct_sink *sink, const void *bytes, size_t size, ct_error *error)
{
    ct_buffer *buffer = ((ct_buffer_sink *)sink)->buffer;
    return ct_buffer_append(buffer, bytes, size) ? CT_OK : ct_heap_fail(buffer->heap, error);
}

ct_buffer_sink ct_sink_to_buffer(ct_buffer *buffer)
{
    return (ct_buffer_sink){.sink.write = write_buffer, .buffer = buffer};
}

ct_status ct_source_read_up_to(ct_source *source, ct_buffer *buffer, size_t size, ct_error *error)
{
    while (buffer->size < size) {
        if (!ct_buffer_reserve(buffer, 1)) {
            return ct_heap_fail(buffer->heap, error);
        }
        size_t wanted = ct_size_min(buffer->capacity, size) - buffer->size;
        size_t got = 0;
        ct_status status = source->read(source, buffer->data + buffer->size, wanted, &got, error);
        buffer->size += got;
        if (status != CT_OK || got < wanted) {
            return status;
        }
    }
    return CT_OK;
}

ct_status ct_source_read_all(ct_source *source, ct_buffer *buffer, ct_error *error)
{
    return ct_source_read_up_to(source, buffer, SIZE_MAX, error);
}
