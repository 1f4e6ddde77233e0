/* Loading and writing packed files (.ctz). A packed file holds plain files, cut into blocks that
 * keep only what cannot be predicted, in compressed columns. Each plain file is one *part*.
 * docs/reference/packed.md specifies the format, and README.md has the way through the code.
 *
 * Terms:
 *   - A *plain file* is the uncompressed format, DFTCGRP2: a head, and then a section for each
 *     thread.
 *   - A *node* is a call, or a mark such as an instant. A *record* is a node as a plain file
 *     stores it.
 *   - A *frame* is a block or a table, with its header. The *index* is a copy of all those
 *     headers.
 *   - A ct_content is a function that writes a file's bytes to a sink. */
#ifndef CT_CORE_STORE_PACKED_PACKED_H
#define CT_CORE_STORE_PACKED_PACKED_H

#include "core/io/file.h"
#include "core/io/input.h"
#include "core/io/stream.h"
#include "core/store/packed/layout.h"

/* Makes one tree of a packed file, merging its parts. The caller frees `*tree`, also after a
 * failure. */
ct_status ct_load_packed(const ct_input *input, const ct_load_options *options, ct_tree **tree,
                         ct_error *error);

/* What to pack, and how. */
typedef struct ct_packing {
    /* Writes one whole, valid plain file. Its sink is also a ct_call_sink, so a writer that knows
     * how its calls nest may hand them over as they are, and need not make records of them. */
    ct_content *write;
    void *context;
    const ct_save_options *options; /* not NULL, and checked */
    ct_heap *heap;
    size_t block_size; /* up to CT_PACKED_BLOCK_SIZE; 0 leaves it to the packer */
} ct_packing;

/* Writes one part, in bounded memory. Its bytes depend only on the plain file and the level: not on
 * the number of threads, nor on where the part will stand. */
ct_status ct_pack_part(const ct_packing *packing, ct_sink *sink, ct_error *error);

/* A ct_content, whose context is a ct_packing, that writes a whole file of one part. */
ct_status ct_write_packed(void *packing, ct_sink *sink, ct_error *error);

/* Makes a file of the parts that are written to `sink`, in writes of any size. The file unpacks to
 * their merge, so their units must agree. */
typedef struct ct_packed_file {
    ct_sink sink;
    ct_sink *out;
    ct_buffer index;      /* a copy of each frame header that has passed */
    size_t header_at;     /* where in the index the frame header begins that is passing now */
    uint64_t stored_left; /* the bytes that are still to come before the next frame header */
    uint64_t size;
    uint32_t check;
} ct_packed_file;

/* Whatever it returns, ct_packed_file_close() must follow. */
ct_status ct_packed_file_open(ct_packed_file *file, ct_sink *out, ct_heap *heap, ct_error *error);

/* Writes the index if `status`, the result of writing the parts, is CT_OK. Returns the first
 * failure. */
ct_status ct_packed_file_close(ct_packed_file *file, ct_status status, ct_error *error);

#endif
