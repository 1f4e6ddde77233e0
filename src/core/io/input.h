/* An input as readers want it: a file, a pipe or memory, inflated if it is gzipped, and with its
 * first bytes at hand. Messages do not name the path; ct_error_name_path() adds it. */
#ifndef CT_CORE_IO_INPUT_H
#define CT_CORE_IO_INPUT_H

#include "core/io/stream.h"

/* ---- Files and pipes ------------------------------------------------------------------------- */

/* A file or a pipe to read. Messages do not name the path; ct_error_name_path() adds it. */

typedef struct ct_file_source {
    ct_source source;
    int descriptor;
    bool has_size; /* a regular file, read from its start */
    uint64_t size;
} ct_file_source;

/* Refuses a directory. Whatever it returns, ct_file_source_close() is safe. */
ct_status ct_file_source_open(ct_file_source *input, const char *path, ct_error *error);
void ct_file_source_close(ct_file_source *input);

/* ---- The intake ------------------------------------------------------------------------------ */

#define CT_UNKNOWN_SIZE UINT64_MAX

/* Start with `heap` and, if wanted, `count`. Once open, an intake must not move. */
typedef struct ct_input {
    ct_source stored; /* the bytes before any inflating */
    ct_heap *heap;
    ct_status (*count)(void *context, uint64_t stored_size, ct_error *error); /* hears each read */
    void *context;

    ct_source *source;    /* gives the content from its first byte */
    ct_string head;       /* the start of the content */
    ct_error damage;      /* the cut or fault in gzip data that has been met, if any */
    uint64_t size;        /* of the content, or CT_UNKNOWN_SIZE for a pipe or gzip */
    const uint8_t *bytes; /* all of the content, if it lies in memory; else NULL */
    int descriptor;       /* of the regular file that is the content; else -1 */
    uint64_t size_read;   /* of the stored bytes, so far */

    bool has_file;
    ct_file_source file;
    ct_memory_source memory;
    uint8_t magic[2];
    ct_peeked_source after_magic;
    ct_source *gzip;
    ct_peeked_source content;
} ct_input;

/* Opens `path` or, if that is NULL, `bytes`, and reads the head into `storage`. Damage within the
 * head is left for `source` to meet again. Whatever it returns, ct_input_close() must follow. */
ct_status ct_input_open(ct_input *input, const char *path, ct_string bytes, void *storage,
                        size_t head_size, ct_error *error);
void ct_input_close(ct_input *input);

/* Whether two files are equal once they are inflated. One that cannot be read equals none. Fails
 * only for memory. */
ct_status ct_compare_contents(const char *a, const char *b, ct_heap *heap, bool *are_equal,
                              ct_error *error);

/* A source that ends quietly where `strict` is cut short, and keeps the error in `*damage`. */
typedef struct ct_forgiving_source {
    ct_source source;
    ct_source *strict;
    bool forgives_faults; /* it also ends where `strict` is damaged */
    ct_error *damage;
} ct_forgiving_source;

ct_forgiving_source ct_forgive(ct_source *strict, bool forgives_faults, ct_error *damage);

#endif
