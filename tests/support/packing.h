/* Packed files made to measure. Nothing here uses cmocka, so a fuzzer may call it; running out of
 * memory aborts. Each function appends to `out`. */
#ifndef TEST_SUPPORT_PACKING_H
#define TEST_SUPPORT_PACKING_H

#include "query/sources/reader.h"

/* A ct_content: the plain file of a tree, in writes of a few odd sizes. */
ct_status write_plain_file(void *tree, ct_sink *sink, ct_error *error);

/* A part for each tree. With small blocks, a small tree meets everything that a large one does. */
void pack_in_blocks(ct_tree *const *trees, size_t count, size_t block_size, unsigned threads,
                    ct_buffer *out);

/* Appends a ct_packed_frame for each frame of a sound file. */
void list_frames(ct_string packed, ct_buffer *out);

/* Bodies are the frames of version 2 with no checksums and no compression. Each has eight u16: its
 * kind, plain size, counts of threads and nodes, least and most time and the sizes of its streams,
 * which follow. The last may be shorter than they say. */
void bodies_of_packed(ct_string packed, ct_buffer *out);
void packed_of_bodies(ct_string bodies, ct_buffer *out);

/* A file of version 1, with one block. */
void old_packed_of_body(size_t plain_size, ct_string body, ct_buffer *out);

/* What to do with each piece of one of our files. Zeroed, it is read as a tree and dropped. */
typedef struct piece_reading {
    ct_load_options load;
    size_t piece_size;
    ct_reading asked; /* its threads are each piece's own */

    /* It is shown to `visit` as a tree or, if there is a `sink`, read as calls. */
    void (*visit)(void *context, const ct_tree *piece, size_t part);
    void *context;
    ct_batch_sink *sink;
} piece_reading;

ct_status read_pieces_of(ct_input *input, const piece_reading *how, ct_error *error);

/* From `path` or, if that is NULL, from `file`. */
ct_status read_pieces(const char *path, ct_string file, const piece_reading *how, ct_error *error);

#endif
