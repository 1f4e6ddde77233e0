/* Checks, inflates and decodes the frames of a packed file. */
#ifndef CT_STORE_PACKED_UNPACK_H
#define CT_STORE_PACKED_UNPACK_H

#include "format/head.h"
#include "store/packed/contents.h"
#include "store/packed/decode.h"

/* A block whose streams are inflated, and whose columns are ready to be read. */
typedef struct ct_block {
    const ct_packed_frame *frame;
    ct_wanted_keys keys;
    ct_body body;
    ct_buffer core;
    ct_buffer args;
} ct_block;

/* Whatever it returns, ct_close_block() must follow. */
ct_status ct_open_block(ct_block *block, const ct_contents *contents, const ct_packed_frame *frame,
                        ct_wanted_keys keys, ct_error *error);
void ct_close_block(ct_block *block);

/* Goes back to the start of each column. */
ct_status ct_rewind_block(ct_block *block, ct_error *error);

/* Writes a frame's plain bytes, with the wanted args, at `*plain`, and moves that past them. A
 * frame that is no block has none, and is only checked. Any threads may call these at once. */
ct_status ct_unpack_frame(const ct_contents *contents, const ct_packed_frame *frame,
                          ct_wanted_keys keys, uint8_t **plain, ct_error *error);

/* Likewise for several, into an empty buffer. */
ct_status ct_unpack_frames(const ct_contents *contents, ct_packed_frames frames,
                           ct_wanted_keys keys, ct_buffer *plain, ct_error *error);

/* Fills an empty buffer with the content of a frame that is no block. */
ct_status ct_unpack_table(const ct_contents *contents, const ct_packed_frame *frame,
                          ct_buffer *table, ct_error *error);

/* Makes the head of a whole part of version 2, with each thread's key, count of nodes and size. The
 * caller frees `*head`, also after a failure. */
ct_status ct_unpack_head(const ct_contents *contents, ct_packed_frames part, ct_tree **head,
                         ct_error *error);

/* Returns `status`, the result of parsing unpacked bytes, as the packed file's own. The checksums
 * were right, so a fault was packed with the bytes: it is no cut, and has no offset here. */
ct_status ct_blame_packed(ct_error *error, ct_status status);

/* CT_ERR_CORRUPT, for threads that differ from their part's table of them. */
ct_status ct_fail_unlisted(ct_error *error);

enum {
    CT_EMPTY_FILE_SIZE = CT_HEADER_SIZE + 2 * CT_COUNT_SIZE
};

/* What a packed file with no blocks unpacks to. */
extern const uint8_t ct_empty_file[CT_EMPTY_FILE_SIZE];

#endif
