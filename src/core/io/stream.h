/* Streams of bytes. A *source* gives bytes and a *sink* takes them. Each is the first member of the
 * struct that implements it, so its function can cast the pointer back to that struct. Streams
 * stack: a gzip source reads a file's source, and a *writer* collects small writes for a sink. */
#ifndef CT_CORE_IO_STREAM_H
#define CT_CORE_IO_STREAM_H

#include "core/base/buffer.h"
#include "core/base/bytes.h"

typedef struct ct_source {
    /* Reads `size` bytes, or fewer only at the end. Sets `*got` even when it fails. */
    ct_status (*read)(struct ct_source *source, void *bytes, size_t size, size_t *got,
                      ct_error *error);
} ct_source;

typedef struct ct_sink {
    /* Writes all of the bytes, or fails. */
    ct_status (*write)(struct ct_sink *sink, const void *bytes, size_t size, ct_error *error);
} ct_sink;

/* A function that writes the whole content of some file to a sink. */
typedef ct_status ct_content(void *context, ct_sink *sink, ct_error *error);

typedef struct ct_memory_source {
    ct_source source;
    const uint8_t *next;
    size_t left;
} ct_memory_source;

typedef struct ct_buffer_sink {
    ct_sink sink;
    ct_buffer *buffer;
} ct_buffer_sink;

ct_memory_source ct_source_of_memory(const void *bytes, size_t size);
ct_buffer_sink ct_sink_to_buffer(ct_buffer *buffer);

/* Appends all that is left of a source. After a failure the buffer holds what came before it. */
ct_status ct_source_read_all(ct_source *source, ct_buffer *buffer, ct_error *error);

/* As ct_source_read_all(), but stops when the buffer holds `size` bytes. */
ct_status ct_source_read_up_to(ct_source *source, ct_buffer *buffer, size_t size, ct_error *error);

/* ---- The writer ------------------------------------------------------------------------------ */

/* Buffered writing to a sink. The first failure sticks and later writes do nothing, so only
 * ct_writer_close() needs checking. Long work may also watch ct_writer_failed(), to end early. */
typedef struct ct_writer {
    ct_sink *sink;
    ct_buffer pending;
    ct_error error;
} ct_writer;

void ct_writer_open(ct_writer *writer, ct_sink *sink, ct_heap *heap);

/* Flushes, frees the buffer and returns the first failure. */
ct_status ct_writer_close(ct_writer *writer, ct_error *error);

void ct_writer_flush(ct_writer *writer);

static inline bool ct_writer_failed(const ct_writer *writer)
{
    return writer->error.status != CT_OK;
}

/* The slow half of ct_write(). Large writes go to the sink without being copied. */
void ct_write_past_buffer(ct_writer *writer, const void *bytes, size_t size);

static inline void ct_write(ct_writer *writer, const void *bytes, size_t size)
{
    ct_buffer *pending = &writer->pending;
    if (CT_UNLIKELY(size >= pending->capacity - pending->size)) {
        ct_write_past_buffer(writer, bytes, size);
        return;
    }
    ct_put_bytes(pending->data + pending->size, bytes, size);
    pending->size += size;
}

/* For writing straight into the buffer. If this returns true, the caller may put up to `size` bytes
 * at ct_writer_next(), and then passes their end to ct_writer_advance(). */
static inline bool ct_writer_has_room(const ct_writer *writer, size_t size)
{
    return size < writer->pending.capacity - writer->pending.size;
}

static inline uint8_t *ct_writer_next(const ct_writer *writer)
{
    return writer->pending.data + writer->pending.size;
}

static inline void ct_writer_advance(ct_writer *writer, const uint8_t *end)
{
    writer->pending.size = (size_t)(end - writer->pending.data);
}

static inline void ct_write_char(ct_writer *writer, char character)
{
    ct_write(writer, &character, 1);
}

/* For the program's own text. A user's text goes through text/escape.h. */
static inline void ct_write_text(ct_writer *writer, const char *text)
{
    ct_write(writer, text, strlen(text));
}

void ct_write_repeated(ct_writer *writer, char character, size_t count);

/* printf() for the program's own text and for integers. Reals would follow the locale, so they go
 * through text/number.h. */
void ct_write_format(ct_writer *writer, const char *format, ...) CT_PRINTF(2, 3);

#endif
