/* What the tests of the packed form share. Bytes live until the program ends. */
#ifndef TEST_STORE_PACKED_TREES_H
#define TEST_STORE_PACKED_TREES_H

#include "store/encoded.h"

ct_string packed_in_blocks(const ct_tree *tree, size_t block_size, unsigned threads);

/* See support/packing.h. */
ct_string sealed(ct_string bodies);

/* Calls that nest at random, with args, in the builder's order. The caller frees the tree. */
ct_tree *nested_calls(uint32_t thread_count, size_t calls_a_thread);

/* Where a block's head stands, counting blocks from 0; after the last, the file's size. */
size_t block_offset(ct_string packed, size_t index);

void assert_unpacks_to(ct_string packed, const ct_tree *tree, unsigned threads);

#endif
