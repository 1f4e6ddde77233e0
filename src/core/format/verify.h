/* Checking that a tree's links form trees. */
#ifndef CT_CORE_FORMAT_VERIFY_H
#define CT_CORE_FORMAT_VERIFY_H

#include "core/base/map.h"
#include "core/format/tree.h"

/* As ct_verify(). `seen_keys` gathers the keys of the threads, from one piece of a tree to the
 * next, and grows in `heap`. Of a head, only those keys are checked. */
ct_status ct_verify_piece(const ct_tree *piece, ct_heap *heap, ct_map *seen_keys,
                          const ct_listener *problems, ct_error *error);

#endif
