/* The head of a file: all that comes before the threads.
 *
 *     magic, u32 version, u32 flags, u32 string count, strings, u32 thread count */
#ifndef CT_CORE_FORMAT_HEAD_H
#define CT_CORE_FORMAT_HEAD_H

#include "core/format/string_table.h"
#include "core/format/tree.h"

#define CT_MAGIC "DFTCGRP2"

/* Set in the version of a file whose numbers are not whole microseconds. ct_write_head() sets it
 * from the metadata. dftracer-utils, the library that defines the format, would take the numbers
 * for microseconds; with this bit it refuses the file instead. */
#define CT_OTHER_UNIT_MARK UINT32_C(0x80000000)

enum {
    CT_MAGIC_SIZE = 8,
    CT_FORMAT_VERSION = 2,
    CT_HEADER_SIZE = 16 /* the magic, the version and the flags */
};

/* Writes a head into the empty buffer `head`. `metadata` is the encoded metadata (see metadata.h),
 * which becomes the last string; its size is 0 if there is none. */
ct_status ct_write_head(ct_buffer *head, const ct_string_table *strings, ct_string metadata,
                        uint32_t thread_count, ct_error *error);

/* Checks the *header*, which is the first CT_HEADER_SIZE bytes of the head. For a file of another
 * format, the error says what it seems to be, such as JSON. */
ct_status ct_read_header(ct_cursor *cursor, ct_error *error);

/* Checks the whole head, its header included, and gives the tree its strings and its count of
 * threads. */
ct_status ct_read_head(ct_tree *tree, ct_cursor *cursor, ct_error *error);

/* Call this once the metadata is read. It fails if the version has CT_OTHER_UNIT_MARK and the tree
 * has threads, but there is no metadata to say what the unit is. */
ct_status ct_check_unit_mark(const ct_tree *tree, ct_error *error);

#endif
