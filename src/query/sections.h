/* The way back from batches of calls to the bytes of a file, or to a tree. A *section* is one
 * thread as DFTCGRP2 stores it. A source that reads a file can write its sections as they are, but
 * a selection has only calls, and a ct_copied then makes sections of those.
 *
 * Terms:
 *   - A *plain file* is the uncompressed format, DFTCGRP2: a head, and then a section for each
 *     thread.
 *   - A tree's *head* is all but its nodes: the strings, the metadata and the list of threads.
 *   - A *batch* is an array of one thread's calls, callers before callees. A *source* gives
 *     batches to a *sink*.
 *   - A *builder* is the object that records a new tree. It has one *recorder* for each thread.
 *   - A *selection* is the calls that options such as --name keep. A *mark* is a node that is no
 *     call, such as an instant. */
#ifndef CT_QUERY_SECTIONS_H
#define CT_QUERY_SECTIONS_H

#include "core/base/scope.h"
#include "core/format/string_table.h"
#include "core/io/stream.h"
#include "query/sources/merged.h"

typedef struct ct_copy_options {
    /* Says whether to keep an arg. It may keep only calltree's own args (ct.*), since the others
     * need not be read at all. NULL keeps every arg. */
    bool (*keeps_arg)(const void *context, const ct_node *node, ct_string key);
    const void *context;

    /* Write what dftracer-utils expects: no marks and no metadata, levels from 1, ids that run on
     * from thread to thread, and starts that include the origin. */
    bool is_for_utils;
    const char *beside; /* for a scratch file, as for ct_scratch_open() */
} ct_copy_options;

/* A source that makes sections of another source's calls, as a builder would, and sorted by key.
 * Its head has only the strings that the calls use. It must not move. */
typedef struct ct_copied {
    ct_thread_source source; /* it can only be written */
    ct_thread_source *input;
    ct_copy_options options;
    uint64_t marks_dropped;

    ct_heap heap;
    ct_scope scope;
    ct_converted sorted; /* stands before the input, if that is not sorted by key */
    ct_string_table strings;
    uint32_t *new_ids; /* for each of the input's strings: its id in `strings` plus 1, or 0 */
    struct ct_section_plan *plans; /* for each of the input's threads */
    ct_tree *head;
} ct_copied;

/* Reads the input once. Whatever it returns, ct_close_copied() must follow, which also accepts a
 * zeroed struct. */
ct_status ct_open_copied(ct_copied *copied, ct_thread_source *input, const ct_copy_options *options,
                         ct_error *error);
void ct_close_copied(ct_copied *copied);

/* Whether a source can give a plain file as it is. If not, it must be copied. */
static inline bool ct_has_bytes(const ct_thread_source *source)
{
    return source->write && source->head->head.size > 0;
}

/* Writes a source that has bytes as a plain file. This is a ct_content, hence the `void *`. */
ct_status ct_write_plain_file(void *source, ct_sink *sink, ct_error *error);

/* Makes one tree of any source. The allocator and the limit are as in ct_load_options. */
ct_status ct_load_source(ct_thread_source *source, const ct_allocator *allocator, size_t max_memory,
                         ct_tree **tree, ct_error *error);

/* Makes a tree of some threads of a source that can be written. It borrows the source's strings, so
 * the caller frees `*piece` before the source, also after a failure. */
ct_status ct_load_threads(ct_thread_source *source, size_t first, size_t end, ct_tree **piece,
                          ct_error *error);

#endif
