/* What the tests of the packed form share. Bytes live until the program ends. */
#ifndef TEST_STORE_PACKED_TREES_H
#define TEST_STORE_PACKED_TREES_H

#include "core/store/encoded.h"
#include "core/store/packed/layout.h"
#include "support/packing.h"

/* See support/packing.h. */
ct_string packed_in_blocks(ct_tree *tree, size_t block_size, unsigned threads);
ct_string packed_parts(ct_tree *const *trees, size_t count, size_t block_size);
ct_string sealed(ct_string bodies);
ct_string unsealed(ct_string packed);
ct_string sealed_as_old(size_t plain_size, ct_string body);

/* Calls that nest at random, with args, in the builder's order. The caller frees the tree. */
ct_tree *nested_calls(uint32_t thread_count, size_t calls_a_thread);

/* One thread of such calls under one root, some of which have very many children. */
ct_tree *widely_nested_calls(size_t calls, uint64_t seed);

/* Counting from 0. After the last frame comes one that has only an offset. */
ct_packed_frame frame_at(ct_string packed, size_t index);
size_t block_offset(ct_string packed, size_t index);

void assert_unpacks_to(ct_string packed, const ct_tree *tree, unsigned threads);

#endif
