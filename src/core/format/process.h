/* The process serializer. What DFTCGRP2 calls a process is one thread, and a *section* is the
 * bytes of one thread in the file:
 *
 *     head (pid, tid, host, node count), nodes, root list, sequence list
 *     list: u32 count, ids
 *
 * The root list has the nodes with no parent, and the sequence list has the calls in order. */
#ifndef CT_CORE_FORMAT_PROCESS_H
#define CT_CORE_FORMAT_PROCESS_H

#include "core/format/tree.h"

enum {
    CT_SECTION_HEAD_SIZE = 16,
    CT_SECTION_LEAST_SIZE = CT_SECTION_HEAD_SIZE + 2 * CT_COUNT_SIZE
};

/* Each returns the end of what it wrote. */
uint8_t *ct_put_section_head(uint8_t *at, ct_thread_key key, uint32_t node_count);
uint8_t *ct_put_id_list(uint8_t *at, ct_ids ids);

/* Writes the list 1, 2, ... `count`. */
uint8_t *ct_put_counting_list(uint8_t *at, uint32_t count);

static inline uint64_t ct_id_list_size(uint64_t count)
{
    return CT_COUNT_SIZE + count * CT_ID_SIZE;
}

/* These read past the end as the cursor does: they give zeros, and cut it. */
ct_thread_key ct_read_thread_key(ct_cursor *cursor);
ct_ids ct_read_id_list(ct_cursor *cursor);

/* Checks the section at the cursor and indexes it as the tree's thread number `position`.
 *
 * The tree's `string_count` bounds the string ids, but may leave out a last entry that looks like
 * metadata: `stored_strings` counts that too. If a node refers to it, it is counted back in. */
ct_status ct_read_section(ct_tree *tree, uint32_t position, uint32_t stored_strings,
                          ct_cursor *cursor, ct_error *error);

/* As ct_read_section(), but appends the thread to `piece`, a tree that holds only a few of a
 * file's threads (see piece.h). `head` describes the whole file, and `position` is the thread's
 * number there. Both serve only for messages, such as "thread 7 of 90". */
ct_status ct_read_section_of(const ct_tree *head, size_t position, ct_tree *piece,
                             ct_cursor *cursor, ct_error *error);

/* CT_ERR_TRUNCATED, for a cursor that was cut in the place that `format` describes. */
CT_COLD ct_status ct_fail_cut(ct_error *error, const ct_cursor *cursor, const char *format, ...)
    CT_PRINTF(3, 4);

#endif
