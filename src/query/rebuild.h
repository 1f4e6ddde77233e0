/* Making a new tree from an old one, through a builder. Failure sticks in the builder, so only
 * ct_rebuild_end() needs checking. */
#ifndef CT_QUERY_REBUILD_H
#define CT_QUERY_REBUILD_H

#include "core/base/numbering.h"
#include "core/record/calls.h"

typedef struct ct_rebuild {
    const ct_tree *source;
    ct_heap heap; /* for scratch memory */
    ct_builder *builder;
    ct_recorder *recorder; /* of the current thread */
    ct_map keys;           /* those given out */
    ct_numbering hosts;
} ct_rebuild;

/* Says which metadata to copy; NULL copies all. */
typedef bool ct_key_test(ct_string key);

/* Whatever it returns, ct_rebuild_end() must follow. */
ct_status ct_rebuild_begin(ct_rebuild *rebuild, const ct_tree *source, ct_error *error);

/* Finishes the tree if `status` is CT_OK and `tree` is not NULL, frees the rest, and returns the
 * first failure. */
ct_status ct_rebuild_end(ct_rebuild *rebuild, ct_status status, ct_tree **tree, ct_error *error);

void ct_rebuild_copy_metadata(ct_rebuild *rebuild, ct_key_test *is_kept);

/* Starts a thread. A key that was given before gets a fresh host, so threads never fuse. */
void ct_rebuild_thread(ct_rebuild *rebuild, ct_thread_key key, ct_metadata metadata,
                       ct_key_test *is_kept);

/* Records a refusal by the heap unless `has_memory`, which it returns. */
bool ct_rebuild_check(ct_rebuild *rebuild, bool has_memory);

#endif
