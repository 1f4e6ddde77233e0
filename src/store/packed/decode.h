/* Rebuilds a block's share of the plain file from its body. */
#ifndef CT_STORE_PACKED_DECODE_H
#define CT_STORE_PACKED_DECODE_H

#include "store/packed/body.h"

/* Follows ct_read_body(). Writes at most the block's plain size at `*plain`, whatever the body
 * holds, and moves that past it. Fails with CT_ERR_CORRUPT, CT_ERR_MEMORY or CT_ERR_LIMIT. */
ct_status ct_decode_block(const ct_body *body, const ct_packed_frame *block, uint8_t **plain,
                          ct_error *error);

#endif
