/* Turning the blocks of a packed file back into the plain file. */
#ifndef CT_STORE_PACKED_UNPACK_H
#define CT_STORE_PACKED_UNPACK_H

#include "store/packed/frame.h"

/* Completes `image`, which holds the plain header, from a reader that has read the packed one. The
 * bytes have yet to be parsed. After CT_ERR_TRUNCATED the image holds every block before the cut.
 */
ct_status ct_unpack_blocks(ct_frame_reader frames, const ct_load_options *options, ct_buffer *image,
                           ct_error *error);

#endif
