/* The simplest streams: a source that reads memory, a sink that fills a buffer, and the slow paths
 * of the writer, which collects small writes into large ones for a sink.
 *
 * Terms:
 *   - A *source* gives bytes and a *sink* takes them (core/io/stream.h). */
#include "core/io/stream.h"

#include "core/base/error.h"

#include <stdio.h>

static ct_status read_memory_source(ct_source *source, void *bytes, size_t size, size_t *got,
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
    return (ct_memory_source){.source.read = read_memory_source, .next = bytes, .left = size};
}

static ct_status write_buffer_sink(ct_sink *sink, const void *bytes, size_t size, ct_error *error)
{
    ct_buffer *buffer = ((ct_buffer_sink *)sink)->buffer;
    return ct_buffer_append(buffer, bytes, size) ? CT_OK : ct_heap_fail(buffer->heap, error);
}

ct_buffer_sink ct_sink_to_buffer(ct_buffer *buffer)
{
    return (ct_buffer_sink){.sink.write = write_buffer_sink, .buffer = buffer};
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

/* ---- The writer ------------------------------------------------------------------------------ */

enum {
    /* The buffer grows to this size: few system calls, and still within a core's cache. */
    WRITER_FLUSH_SIZE = 128 << 10
};

void ct_writer_open(ct_writer *writer, ct_sink *sink, ct_heap *heap)
{
    writer->sink = sink;
    writer->pending = (ct_buffer){.heap = heap};
    ct_error_clear(&writer->error);
}

static void send_to_sink(ct_writer *writer, const void *bytes, size_t size)
{
    if (size > 0 && !ct_writer_failed(writer)) {
        writer->error.status = writer->sink->write(writer->sink, bytes, size, &writer->error);
    }
}

void ct_writer_flush(ct_writer *writer)
{
    send_to_sink(writer, writer->pending.data, writer->pending.size);
    writer->pending.size = 0;
}

ct_status ct_writer_close(ct_writer *writer, ct_error *error)
{
    ct_writer_flush(writer);
    ct_buffer_free(&writer->pending);
    return ct_writer_failed(writer) ? ct_fail_like(error, &writer->error) : CT_OK;
}

/* Returns where `size` more bytes may go, or NULL after a failure. */
static uint8_t *make_writer_room(ct_writer *writer, size_t size)
{
    ct_buffer *pending = &writer->pending;
    if (pending->size + size > WRITER_FLUSH_SIZE) {
        ct_writer_flush(writer);
    }
    if (!ct_writer_failed(writer) && !ct_buffer_reserve(pending, size)) {
        ct_heap_fail(pending->heap, &writer->error);
    }
    return ct_writer_failed(writer) ? NULL : pending->data + pending->size;
}

void ct_write_past_buffer(ct_writer *writer, const void *bytes, size_t size)
{
    if (size >= WRITER_FLUSH_SIZE) {
        ct_writer_flush(writer);
        send_to_sink(writer, bytes, size);
        return;
    }
    uint8_t *at = make_writer_room(writer, size);
    if (at) {
        ct_put_bytes(at, bytes, size);
        writer->pending.size += size;
    }
}

void ct_write_repeated(ct_writer *writer, char character, size_t count)
{
    char run[64];
    memset(run, character, sizeof run);
    while (count > 0) {
        size_t size = ct_size_min(count, sizeof run);
        ct_write(writer, run, size);
        count -= size;
    }
}

void ct_write_format(ct_writer *writer, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    int size = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);

    uint8_t *at = size > 0 ? make_writer_room(writer, (size_t)size + 1) : NULL;
    if (at) {
        va_start(arguments, format);
        vsnprintf((char *)at, (size_t)size + 1, format, arguments);
        va_end(arguments);
        writer->pending.size += (size_t)size;
    }
}
