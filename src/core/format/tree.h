/* A tree is checked DFTCGRP2 bytes and a small index. The file is `head` and then each thread's
 * `section`; they need not lie together in memory.
 *
 * A file's *head* is all that comes before its threads: the header, the strings and the count of
 * threads. A *section* is the bytes of one thread in a DFTCGRP2 file: its nodes, the list of its
 * roots, and the list of its calls in order. */
#ifndef CT_CORE_FORMAT_TREE_H
#define CT_CORE_FORMAT_TREE_H

#include "core/base/array.h"
#include "core/format/id_index.h"
#include "core/io/stream.h"

typedef struct ct_range {
    const uint8_t *data;
    size_t size;
} ct_range;

/* One thread's section of the file, with what was noted while it was checked. The lists and the
 * index point into `section`. */
struct ct_thread {
    const ct_tree *tree;
    ct_thread_key key;
    uint32_t node_count;
    ct_range section;
    uint64_t file_offset;
    ct_id_index index;
    ct_ids roots;
    ct_ids sequence;
    ct_metadata metadata;
};

/* A tree never changes once it is filled. Saving it as a plain file writes `head` and then each
 * thread's `section`, as they are. Besides whole trees, two partial kinds exist inside the
 * library: a head alone, whose threads have no nodes, and a piece, which has a few threads of a
 * head (see piece.c). */
struct ct_tree {
    ct_heap heap;
    ct_arena arena;            /* the strings, the threads and their indexes */
    CT_ARRAY(ct_buffer) owned; /* the blocks that hold the bytes, unless they are borrowed */

    const ct_tree *lender; /* of a piece: the head whose strings and metadata it borrows */
    ct_range head;         /* the header, the string table and the thread count */
    uint64_t file_size;
    ct_string *strings;
    uint32_t string_count;   /* without the metadata's entry */
    uint32_t stored_strings; /* with it, where the tree was read from a head's bytes */
    uint64_t strings_id;     /* equal for the trees that share these strings */
    uint8_t *key_kinds;      /* a ct_key_kind for each string */
    bool has_known_keys;     /* without one, no node's args need a look */

    ct_thread *threads;
    uint32_t thread_count;
    bool threads_are_sorted;
    ct_metadata metadata;
    uint64_t seed; /* for the id indexes */

    /* For bytes that did not come from the heap, such as a mapped file. */
    ct_range foreign;
    void (*release_foreign)(ct_range bytes);
};

/* Makes a tree with nothing in it, for core/format/parse.h to fill. */
ct_status ct_tree_new(const ct_allocator *allocator, size_t max_memory, ct_tree **tree,
                      ct_error *error);

/* Makes room for `count` calls of ct_tree_own(), which then cannot fail. */
bool ct_tree_expect_blocks(ct_tree *tree, size_t count);

/* Takes over a block from the tree's allocator, and leaves `block` empty. */
void ct_tree_own(ct_tree *tree, ct_buffer *block);

/* Prepares a heap for the scratch memory of work on a tree, which other threads may be reading. */
void ct_tree_scratch_heap(const ct_tree *tree, ct_heap *heap);

/* Orders by pid, then tid, then host, as dftracer-utils does. */
int ct_thread_key_compare(ct_thread_key a, ct_thread_key b);

#endif
