#include "core/io/writer.h"

#include "core/base/error.h"

#include <stdio.h>

enum {
    /* The buffer grows to this size: few system calls, and still within a core's cache. */
    FLUSH_SIZE = 128 << 10
};

void ct_writer_open(ct_writer *writer, ct_sink *sink, ct_heap *heap)
{
    writer->sink = sink;
    writer->pending = (ct_buffer){.heap = heap};
    ct_error_clear(&writer->error);
}

static void send(ct_writer *writer, const void *bytes, size_t size)
{
    if (size > 0 && !ct_writer_failed(writer)) {
        writer->error.status = writer->sink->write(writer->sink, bytes, size, &writer->error);
    }
}

void ct_writer_flush(ct_writer *writer)
{
    send(writer, writer->pending.data, writer->pending.size);
    writer->pending.size = 0;
}

ct_status ct_writer_close(ct_writer *writer, ct_error *error)
{
    ct_writer_flush(writer);
    ct_buffer_free(&writer->pending);
    return ct_writer_failed(writer) ? ct_fail_like(error, &writer->error) : CT_OK;
}

/* Returns where `size` more bytes may go, or NULL after a failure. */
static uint8_t *make_room(ct_writer *writer, size_t size)
{
    ct_buffer *pending = &writer->pending;
    if (pending->size + size > FLUSH_SIZE) {
        ct_writer_flush(writer);
    }
    if (!ct_writer_failed(writer) && !ct_buffer_reserve(pending, size)) {
        ct_heap_fail(pending->heap, &writer->error);
    }
    return ct_writer_failed(writer) ? NULL : pending->data + pending->size;
}

void ct_write_past_buffer(ct_writer *writer, const void *bytes, size_t size)
{
    if (size >= FLUSH_SIZE) {
        ct_writer_flush(writer);
        send(writer, bytes, size);
        return;
    }
    uint8_t *at = make_room(writer, size);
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

    uint8_t *at = size > 0 ? make_room(writer, (size_t)size + 1) : NULL;
    if (at) {
        va_start(arguments, format);
        vsnprintf((char *)at, (size_t)size + 1, format, arguments);
        va_end(arguments);
        writer->pending.size += (size_t)size;
    }
}
