/* Bytes put aside until later. The first megabyte stays in memory, and the rest goes to a file with
 * no name. Any threads may append and read at once. */
#ifndef CT_CORE_IO_SCRATCH_H
#define CT_CORE_IO_SCRATCH_H

#include "core/base/buffer.h"
#include "core/io/file.h"

#include <pthread.h>

/* Some bytes of a scratch file. */
typedef struct ct_extent {
    uint64_t offset;
    uint64_t size;
} ct_extent;

typedef struct ct_scratch {
    pthread_mutex_t lock;
    ct_buffer held;   /* the first bytes; it does not change once there is a file */
    size_t most_held; /* may be raised before the first append */
    int descriptor;
    uint64_t size;
    char folder[CT_PATH_MAX]; /* ends in a slash */
} ct_scratch;

/* The file, if it comes to one, lies in the directory of the output `beside`. Where that is NULL, a
 * pipe or a device, it lies in $TMPDIR, or else in /tmp. */
void ct_scratch_open(ct_scratch *scratch, const char *beside, ct_heap *heap);
void ct_scratch_close(ct_scratch *scratch);

/* Sets `*offset` to where the bytes lie: right after those of the previous call. Errors name the
 * folder. */
ct_status ct_scratch_append(ct_scratch *scratch, const void *bytes, size_t size, uint64_t *offset,
                            ct_error *error);

/* Reads any stretch of bytes whose ct_scratch_append() has returned. */
ct_status ct_scratch_read(ct_scratch *scratch, uint64_t offset, void *bytes, size_t size,
                          ct_error *error);

/* As ct_scratch_read(), but appends the bytes to a buffer. */
ct_status ct_scratch_fetch(ct_scratch *scratch, ct_extent extent, ct_buffer *bytes,
                           ct_error *error);

#endif
