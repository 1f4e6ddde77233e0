/* Checking that a tree's links form trees.
 *
 * A *piece* is a ct_tree that holds only a few of a file's threads. It borrows its strings from a
 * *head tree*, which describes the whole file but has no nodes. */
#ifndef CT_CORE_FORMAT_VERIFY_H
#define CT_CORE_FORMAT_VERIFY_H

#include "core/base/map.h"
#include "core/format/tree.h"

/* As ct_verify(), for a file that is checked one piece at a time. Pass the same `seen_keys`,
 * zeroed at first, for every piece: it gathers the threads' keys, in `heap`, so that a key that
 * repeats across pieces is found. For a head tree, only the keys are checked. */
ct_status ct_verify_piece(const ct_tree *piece, ct_heap *heap, ct_map *seen_keys,
                          const ct_listener *problems, ct_error *error);

#endif
