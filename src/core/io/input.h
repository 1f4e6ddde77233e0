/* An input as readers want it: a file, a pipe or memory, inflated if it is gzipped, and with its
 * first bytes at hand. Messages do not name the path; ct_error_name_path() adds it.
 *
 * Terms:
 *   - A *source* gives bytes and a *sink* takes them (core/io/stream.h). */
#ifndef CT_CORE_IO_INPUT_H
#define CT_CORE_IO_INPUT_H

#include "core/io/stream.h"

#define CT_UNKNOWN_SIZE UINT64_MAX

/* The bytes of a file or a pipe, as they are stored. */
typedef struct ct_file_source {
    ct_source source;
    int descriptor;
    bool has_size; /* a regular file, read from its start */
    uint64_t size;
    uint64_t version; /* a hash that changes when the file is written to or replaced */
} ct_file_source;

/* Refuses a directory. Whatever it returns, ct_file_source_close() is safe. */
ct_status ct_file_source_open(ct_file_source *file, const char *path, ct_error *error);
void ct_file_source_close(ct_file_source *file);

/* A source whose first bytes have been read already. It gives those again, and then the rest. */
typedef struct ct_peeked_source {
    ct_source source;
    ct_memory_source unread_head;
    ct_source *rest; /* NULL if the head is all that there is */
} ct_peeked_source;

/* Zero it, set `heap` and, to hear of progress, `count` and `context`. Then call ct_input_open().
 * Once open, an input must not move. */
typedef struct ct_input {
    ct_source stored; /* the bytes before any inflating */
    ct_heap *heap;
    ct_status (*count)(void *context, uint64_t stored_size, ct_error *error); /* hears each read */
    void *context;

    /* For the reader. The *content* is the bytes after any inflating. */
    ct_source *source;    /* gives the content from its first byte */
    ct_string head;       /* the start of the content */
    ct_error damage;      /* the cut or fault in gzip data that has been met, if any */
    uint64_t size;        /* of the content, or CT_UNKNOWN_SIZE for a pipe or gzip */
    const uint8_t *bytes; /* all of the content, if it lies in memory; else NULL */
    int descriptor;       /* of the regular file that is the content; else -1 */
    uint64_t size_read;   /* of the stored bytes, so far */

    /* The stack of sources, from the bottom up, as input.c draws it. */
    bool has_file;
    ct_file_source file;
    ct_memory_source memory;
    uint8_t magic[2];
    ct_peeked_source after_magic;
    ct_source *gzip;
    ct_peeked_source content;
} ct_input;

/* Opens `path` or, if that is NULL, `bytes`. It reads up to `head_size` bytes of the content into
 * `storage`, which must outlive the input, and points `head` at them. Damaged gzip data within
 * those bytes is no failure here: reading `source` meets it again. Whatever it returns,
 * ct_input_close() must follow. */
ct_status ct_input_open(ct_input *input, const char *path, ct_string bytes, void *storage,
                        size_t head_size, ct_error *error);
void ct_input_close(ct_input *input);

/* A source that ends quietly where `strict` is cut short, and keeps the error in `*damage`. */
typedef struct ct_forgiving_source {
    ct_source source;
    ct_source *strict;
    bool forgives_faults; /* it also ends where `strict` is damaged */
    ct_error *damage;
} ct_forgiving_source;

ct_forgiving_source ct_forgive(ct_source *strict, bool forgives_faults, ct_error *damage);

#endif
