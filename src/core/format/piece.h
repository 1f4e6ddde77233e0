/* Holding a tree a few threads at a time. Both of these are a ct_tree:
 *
 * A *head* is a tree without its nodes: strings, metadata, and threads that have a key and
 * metadata. It is parsed from the bytes that come before a file's threads. A *piece* is a tree of
 * some of those threads, with their nodes. It borrows the head's strings and metadata, and its own
 * `head` field is empty. A *section* is the bytes of one thread in the file.
 *
 * ct_piece_new() makes such a tree. It does not make the struct ct_piece of
 * query/sources/reader.h, which is a reader's unit of work, and may hold one of these trees along
 * with its memory and its options. */
#ifndef CT_CORE_FORMAT_PIECE_H
#define CT_CORE_FORMAT_PIECE_H

#include "core/format/string_table.h"
#include "core/format/tree.h"

/* Fills a new tree from the bytes of a file's head, which must outlive it. It allocates for as many
 * threads as the head counts, so bound that by the size of the file first. The threads get their
 * metadata; their keys, node counts and sections' sizes are for the caller to set, if it knows. */
ct_status ct_tree_parse_head(ct_tree *head, ct_range bytes, ct_error *error);

/* Makes a head that takes over `bytes`, whatever happens. The caller frees `*head`, also after a
 * failure. */
ct_status ct_adopt_head(ct_buffer *bytes, ct_tree **head, ct_error *error);

/* Makes a piece with room for `thread_count` threads. It has the head's allocator, and must be
 * freed before the head. Give it the bytes of its sections with ct_tree_own(). */
ct_status ct_piece_new(const ct_tree *head, size_t thread_count, ct_tree **piece, ct_error *error);

/* Checks the section at the cursor, and adds it with the metadata of the head's thread `position`.
 */
ct_status ct_piece_add(ct_tree *piece, const ct_tree *head, size_t position, ct_cursor *cursor,
                       ct_error *error);

/* Fills the empty buffer `head` with the bytes of a file's head, which has the metadata of `tree`
 * and of its first `thread_count` threads. Its string table is `strings`. If that is NULL the
 * table is empty, except that CT_ARG_EARLIER is kept if `tree` has it, since that string shows
 * that older calls were overwritten. */
ct_status ct_write_outline(ct_buffer *head, const ct_tree *tree, const ct_string_table *strings,
                           uint32_t thread_count, ct_error *error);

#endif
