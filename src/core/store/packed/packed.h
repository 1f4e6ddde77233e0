/* The packed container, .ctz: plain files cut into blocks, each of which holds only what cannot be
 * predicted, in compressed columns. docs/reference/packed.md specifies it.
 *
 *     writing   cutter.c cuts the plain file, and spine.c follows its long threads; encode.c
 *               predicts; shapes.c, fields.c and coding.c make the tables and the columns;
 *               pack.c runs all that and compresses the result, and index.c ends the file
 *     reading   contents.c lists the frames, and unpack.c inflates them; body.c reads a block's
 *               tables, and decode.c rebuilds its bytes; load.c makes one tree
 *     both      frame.c is the labels and their checksums, and layout.h the prediction of links */
#ifndef CT_CORE_STORE_PACKED_PACKED_H
#define CT_CORE_STORE_PACKED_PACKED_H

#include "core/io/destination.h"
#include "core/io/input.h"
#include "core/store/packed/frame.h"

ct_status ct_load_packed(const ct_input *input, const ct_load_options *options, ct_tree **tree,
                         ct_error *error);

typedef struct ct_packing {
    ct_content *write; /* gives a whole, sound plain file */
    void *context;
    const ct_save_options *options; /* not NULL, and checked */
    ct_heap *heap;
    size_t block_size; /* up to CT_PACKED_BLOCK_SIZE; 0 leaves it to the packer */
} ct_packing;

/* Writes one part, in bounded memory. Its bytes depend on the plain file and the level, and not on
 * the threads or on where it will stand. With several threads, `sink` is written to while
 * `packing->write` goes on. */
ct_status ct_pack_part(const ct_packing *packing, ct_sink *sink, ct_error *error);

/* Makes a file of the parts that are written to `sink`, in writes of any size. It unpacks to their
 * merge, so their units must agree. */
typedef struct ct_packed_file {
    ct_sink sink;
    ct_sink *out;
    ct_buffer index;
    size_t label_at;      /* in the index: where the label begins that is on its way */
    uint64_t stored_left; /* of the frame whose label has passed */
    uint64_t size;
    uint32_t check;
} ct_packed_file;

/* Whatever it returns, ct_packed_file_close() must follow. */
ct_status ct_packed_file_open(ct_packed_file *file, ct_sink *out, ct_heap *heap, ct_error *error);

/* Writes the index if `status`, the result of writing the parts, is CT_OK. Returns the first
 * failure. */
ct_status ct_packed_file_close(ct_packed_file *file, ct_status status, ct_error *error);

/* A ct_content that writes a file of one part. */
ct_status ct_write_packed(void *packing, ct_sink *sink, ct_error *error);

#endif
