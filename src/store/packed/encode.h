/* Turns a stretch of a tree's plain file into items, shapes, values and text. */
#ifndef CT_STORE_PACKED_ENCODE_H
#define CT_STORE_PACKED_ENCODE_H

#include "store/packed/nesting.h"
#include "store/packed/parts.h"
#include "store/packed/shapes.h"

/* One thread's, used for block after block. */
typedef struct ct_encoder {
    ct_fields fields; /* its `was_refused` speaks for the whole encoder */
    ct_shapes shapes;
    ct_buffer text;
    ct_nesting nesting;
    size_t unlisted_strings; /* in the text, and yet to get their item */
} ct_encoder;

void ct_encoder_init(ct_encoder *encoder, ct_heap *heap);
void ct_encoder_free(ct_encoder *encoder);

void ct_encode_block(ct_encoder *encoder, const ct_tree *tree, const ct_stretch *stretch);

#endif
