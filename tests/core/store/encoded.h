/* Trees as bytes, and bytes as trees, in the ways that the store's tests share. */
#ifndef TEST_STORE_ENCODED_H
#define TEST_STORE_ENCODED_H

#include "support/test.h"

/* At the fastest level. The bytes live until the program ends. */
ct_string encoded_as(const ct_tree *tree, ct_encoding encoding);

/* The load must succeed. The caller frees the tree. */
ct_tree *load_file_with(const char *path, ct_load_options options);
ct_tree *load_bytes_with(ct_string bytes, ct_load_options options);

/* The load must fail. */
ct_error refusal_of(ct_string bytes, ct_load_options options);

size_t total_nodes(const ct_tree *tree);

/* One tree of a little over two of our gzip members, which is quick to compress. */
ct_tree *tree_of_three_members(void);

#endif
