/* Filling a new tree from DFTCGRP2 bytes, which must outlive it. Every tree, loaded or built,
 * passes through here, so no reader ever meets an unchecked byte. After a failure the tree is only
 * fit to be freed.
 *
 * A file's *head* is all that comes before its threads: the header, the strings and the count of
 * threads. A *section* is the bytes of one thread in a DFTCGRP2 file: its nodes, the list of its
 * roots, and the list of its calls in order. */
#ifndef CT_CORE_FORMAT_PARSE_H
#define CT_CORE_FORMAT_PARSE_H

#include "core/format/tree.h"

/* The cursor covers a whole file. */
ct_status ct_tree_parse(ct_tree *tree, ct_cursor cursor, ct_error *error);

/* The file lies in several places: its head, and then as many sections as the head counts. */
ct_status ct_tree_parse_sections(ct_tree *tree, ct_range head, const ct_range *sections,
                                 ct_error *error);

/* CT_ERR_CORRUPT, for bytes after the last thread. `file_size` is 0 if it is not known. */
ct_status ct_fail_excess(ct_error *error, uint64_t tree_size, uint64_t file_size);

/* Gives a tree a new head, in which the encoded `metadata` (see metadata.h) replaces any that it
 * had. The unit must stay the same. The tree must hold all of its file's threads. */
ct_status ct_tree_replace_metadata(ct_tree *tree, ct_string metadata, ct_error *error);

#endif
