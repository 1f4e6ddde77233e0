/* A packed file that can be read at any place, and the list of its frames. */
#ifndef CT_STORE_PACKED_CONTENTS_H
#define CT_STORE_PACKED_CONTENTS_H

#include "io/intake.h"
#include "io/scratch.h"
#include "store/packed/frame.h"

/* Start with `heap`. A pipe or gzip is copied to `scratch`, or if that is NULL to memory. */
typedef struct ct_contents {
    ct_heap *heap;
    ct_scratch *scratch;
    const uint8_t *bytes; /* if the file is in memory */
    int descriptor;       /* if it is a regular file; else -1 */
    ct_buffer copy;
    uint64_t base; /* where the file begins in `scratch` */
    uint64_t size;
    uint64_t unseen_size; /* of what never passes through the intake */

    uint32_t version;
    uint64_t plain_size; /* as the header of version 1 claims */
    uint32_t header_check;
    ct_buffer frames; /* of ct_packed_frame, without the index */
} ct_contents;

/* For an intake that begins with the magic. Whatever it returns, ct_contents_close() must follow.
 */
ct_status ct_contents_open(ct_contents *contents, const ct_intake *intake, ct_error *error);
void ct_contents_close(ct_contents *contents);

/* Lists the frames, in an order that the format allows. After CT_ERR_TRUNCATED it has listed those
 * before the cut. */
ct_status ct_list_frames(ct_contents *contents, ct_error *error);

/* Sets `*bytes` to a stretch that lies within the file, which it may read into `room`. Any threads
 * may call it at once. */
ct_status ct_contents_read(const ct_contents *contents, uint64_t offset, size_t size,
                           ct_buffer *room, const uint8_t **bytes, ct_error *error);

typedef struct ct_packed_frames {
    const ct_packed_frame *first;
    const ct_packed_frame *end;
} ct_packed_frames;

ct_packed_frames ct_all_frames(const ct_contents *contents);

/* Takes the next part off the front. Unless the file is cut, its last frame lists its threads. */
ct_packed_frames ct_take_part(ct_packed_frames *rest);

uint64_t ct_plain_size_of(ct_packed_frames frames);

#endif
