/* Packed files made to measure. Nothing here uses cmocka, so a fuzzer may call it; running out of
 * memory aborts. Each function appends to `out`. */
#ifndef TEST_SUPPORT_PACKING_H
#define TEST_SUPPORT_PACKING_H

#include "base/buffer.h"

/* With small blocks, a small tree meets everything that a large one does. */
void pack_in_blocks(const ct_tree *tree, size_t block_size, unsigned threads, ct_buffer *out);

/* Bodies are blocks with no checksums and no compression: for each, its plain size and its body's
 * size as u16, and then the body. A last body may be shorter than it says. */
void bodies_of_packed(ct_string packed, ct_buffer *out);
void packed_of_bodies(ct_string bodies, ct_buffer *out);

#endif
