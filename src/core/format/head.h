/* The head of a file: all that comes before the threads.
 *
 *     magic, u32 version, u32 flags, u32 string count, strings, u32 thread count */
#ifndef CT_CORE_FORMAT_HEAD_H
#define CT_CORE_FORMAT_HEAD_H

#include "core/format/string_table.h"
#include "core/format/tree.h"

#define CT_MAGIC "DFTCGRP2"

/* Set in the version of a file whose numbers are not whole microseconds. dftracer-utils would take
 * them for microseconds; with this bit it refuses the file instead. */
#define CT_OTHER_UNIT_MARK UINT32_C(0x80000000)

enum {
    CT_MAGIC_SIZE = 8,
    CT_FORMAT_VERSION = 2,
    CT_HEADER_SIZE = 16 /* the magic, the version and the flags */
};

/* Fills an empty buffer. `metadata` is the entry that core/format/metadata.h makes, or is empty. */
ct_status ct_write_head(ct_buffer *head, const ct_string_table *strings, ct_string metadata,
                        uint32_t thread_count, ct_error *error);

/* Checks the first CT_HEADER_SIZE bytes. If they are of another format, says what they seem. */
ct_status ct_read_header(ct_cursor *cursor, ct_error *error);

/* Checks the head, and gives the tree its strings and its count of threads. */
ct_status ct_read_head(ct_tree *tree, ct_cursor *cursor, ct_error *error);

/* Once the metadata is read: refuses a tree that has the mark, but nothing to give its unit. */
ct_status ct_check_unit_mark(const ct_tree *tree, ct_error *error);

#endif
