/* Making a new tree from an old one through a builder, as ct_transform() and ct_aggregate() do.
 * The caller begins, starts each thread and records its calls with core/record/calls.h, and ends.
 * A failure sticks in the builder or in the scope, so only ct_rebuild_end() needs checking.
 *
 * Terms:
 *   - A *builder* is the object that records a new tree. It has one *recorder* for each thread.
 *   - A *scope* holds the memory and the first failure of some work. Closing it frees that
 *     memory.
 *   - A thread's *key* is its pid, its tid and its host number. */
#ifndef CT_QUERY_TRANSFORM_H
#define CT_QUERY_TRANSFORM_H

#include "core/base/numbering.h"
#include "core/base/scope.h"
#include "core/record/calls.h"

/* It must not move. */
typedef struct ct_rebuild {
    const ct_tree *source;
    ct_heap heap;   /* has the old tree's allocator, which the new tree inherits */
    ct_scope scope; /* for scratch memory, the caller's included */
    ct_builder *builder;
    ct_recorder *recorder; /* of the current thread */
    ct_map keys;           /* the keys of the threads so far */
    ct_numbering hosts;    /* gives a fresh host to a thread whose key is taken */
} ct_rebuild;

/* Says by its key whether to copy an entry of metadata. A NULL test copies all entries. */
typedef bool ct_key_test(ct_string key);

/* Whatever it returns, ct_rebuild_end() must follow. */
ct_status ct_rebuild_begin(ct_rebuild *rebuild, const ct_tree *source, ct_error *error);

/* Finishes the tree if `status` is CT_OK and `tree` is not NULL, frees the rest, and returns the
 * first failure. */
ct_status ct_rebuild_end(ct_rebuild *rebuild, ct_status status, ct_tree **tree, ct_error *error);

/* Copies the metadata of the old tree itself. */
void ct_rebuild_copy_metadata(ct_rebuild *rebuild, ct_key_test *is_kept);

/* Starts a thread with the entries of `metadata` that `is_kept` accepts, and sets `recorder` to it.
 * A key that was given before gets an unused host number, so two threads never become one. */
void ct_rebuild_thread(ct_rebuild *rebuild, ct_thread_key key, ct_metadata metadata,
                       ct_key_test *is_kept);

#endif
