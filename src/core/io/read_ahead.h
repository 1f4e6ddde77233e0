/* Reading a source in advance on other threads, so that reading or inflating overlaps the use of
 * its bytes. The source is read in chunks, one at a time and in order. The thread that has read a
 * chunk may go on to examine it, while other threads read and examine the next ones.
 *
 * Terms:
 *   - A *source* gives bytes and a *sink* takes them (core/io/stream.h).
 *   - A *home* is an optional buffer of the caller's that is to hold the whole source. */
#ifndef CT_CORE_IO_READ_AHEAD_H
#define CT_CORE_IO_READ_AHEAD_H

#include "core/io/stream.h"

enum {
    CT_CHUNK_SIZE = 256 << 10,
    CT_CHUNK_PADDING = 32 /* the NULs that follow a chunk's bytes, unless it lies in a home */
};

typedef struct ct_chunk {
    uint8_t *bytes;
    size_t size;
    uint64_t offset; /* in the source */
    void *notes;     /* memory for what `examine` finds */
} ct_chunk;

typedef struct ct_read_ahead_options {
    unsigned threads; /* at least two, the caller's included */

    /* Optional: the source is read into this buffer, up to its capacity and no further. If each
     * stretch is then read to where it already lies, nothing is copied. */
    const ct_buffer *home;

    /* Optional: runs on any of the threads, for several chunks at once. */
    void (*examine)(const ct_chunk *chunk, void *context);
    void *context;
    size_t notes_size;
} ct_read_ahead_options;

/* `*ahead` gives the same bytes and errors as `source`. It is NULL after a failure. If threads
 * cannot be started, the caller's thread does their work. */
ct_status ct_read_ahead_open(ct_source **ahead, ct_source *source,
                             const ct_read_ahead_options *options, ct_heap *heap, ct_error *error);

/* The chunk from which the latest byte was read, or NULL. It lasts until the next read. */
const ct_chunk *ct_read_ahead_chunk(const ct_source *ahead);

/* Passes over bytes of that chunk, as if they had been read. */
void ct_read_ahead_skip(ct_source *ahead, size_t size);

/* Waits for the work that is under way. Accepts NULL. */
void ct_read_ahead_close(ct_source *ahead);

#endif
