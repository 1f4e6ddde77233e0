/* Where bytes come from and go to. Each is the first member of the struct that implements it. */
#ifndef CT_CORE_IO_STREAM_H
#define CT_CORE_IO_STREAM_H

#include "core/base/buffer.h"

typedef struct ct_source {
    /* Reads `size` bytes, or fewer only at the end. Sets `*got` even when it fails. */
    ct_status (*read)(struct ct_source *source, void *bytes, size_t size, size_t *got,
                      ct_error *error);
} ct_source;

typedef struct ct_sink {
    /* Writes all of the bytes, or fails. */
    ct_status (*write)(struct ct_sink *sink, const void *bytes, size_t size, ct_error *error);
} ct_sink;

typedef struct ct_memory_source {
    ct_source source;
    const uint8_t *next;
    size_t left;
} ct_memory_source;

typedef struct ct_buffer_sink {
    ct_sink sink;
    ct_buffer *buffer;
} ct_buffer_sink;

/* A source whose first bytes can be looked at, and are then read like the rest. */
typedef struct ct_peeked_source {
    ct_source source;
    ct_string head;
    ct_memory_source unread_head;
    ct_source *rest; /* NULL if the head is all that there is */
} ct_peeked_source;

ct_memory_source ct_source_of_memory(const void *bytes, size_t size);
ct_buffer_sink ct_sink_to_buffer(ct_buffer *buffer);

/* Reads up to `size` bytes of `source` into `storage`, which must outlive `peeked`. */
ct_status ct_source_peek(ct_peeked_source *peeked, ct_source *source, void *storage, size_t size,
                         ct_error *error);

/* Appends all that is left of a source. After a failure the buffer holds what came before it. */
ct_status ct_source_read_all(ct_source *source, ct_buffer *buffer, ct_error *error);

/* Likewise, but stops when the buffer holds `size` bytes. */
ct_status ct_source_read_up_to(ct_source *source, ct_buffer *buffer, size_t size, ct_error *error);

#endif
