/* Turns a block of a plain file into items, shapes, values and text. */
#ifndef CT_STORE_PACKED_ENCODE_H
#define CT_STORE_PACKED_ENCODE_H

#include "store/packed/cutter.h"
#include "store/packed/layout.h"
#include "store/packed/nesting.h"
#include "store/packed/shapes.h"

/* One thread's, used for block after block. */
typedef struct ct_block_encoder {
    /* The results. */
    ct_shapes shapes;
    ct_columns columns;
    ct_buffer text;

    ct_buffer fixed[CT_FIXED_COLUMN_COUNT]; /* of uint64_t: the values of those columns */
    const uint16_t *next_shape;             /* among the shapes' numbers */
    ct_nesting nesting;
    bool was_refused;
} ct_block_encoder;

void ct_block_encoder_init(ct_block_encoder *encoder, ct_heap *heap);
void ct_block_encoder_free(ct_block_encoder *encoder);

/* `roles` has a ct_key_role for each string. False means that the heap refused. */
bool ct_encode_block(ct_block_encoder *encoder, const ct_drafts *drafts, const ct_draft *block,
                     const uint8_t *roles);

#endif
