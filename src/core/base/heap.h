/* All memory comes from a heap: an allocator and a limit on what it may hand out. Threads may
 * share one. A heap holds no memory itself, so it needs no clean-up. */
#ifndef CT_CORE_BASE_HEAP_H
#define CT_CORE_BASE_HEAP_H

#include "core/base/compiler.h"

#include <calltree/calltree.h>
#include <stdatomic.h>

typedef struct ct_heap {
    ct_allocator allocator;
    size_t limit;
    atomic_size_t used;
    struct ct_heap *outer;   /* the heap that this one draws on, or NULL */
    bool is_scope;           /* it belongs to a ct_scope, and leaves the limit to `outer` */
    atomic_bool hit_limit;   /* the latest failure came from `limit`, and not from the allocator */
    atomic_bool has_run_out; /* some request has failed */
} ct_heap;

/* NULL and 0 mean the defaults, as in the public options. */
void ct_heap_init(ct_heap *heap, const ct_allocator *allocator, size_t max_memory);

/* An allocator that draws on `heap`, which must outlive its blocks. This puts many heaps under one
 * budget: a heap that is made with this allocator charges `heap` too, takes the limit of `heap` as
 * its default, and fails with CT_ERR_LIMIT when that limit is reached. */
ct_allocator ct_heap_allocator(ct_heap *heap);

/* These return NULL if memory runs out; ct_heap_fail() then gives the error. A size may be 0, and
 * the size given back must be the size that was asked for. */
void *ct_heap_allocate(ct_heap *heap, size_t size);
void *ct_heap_allocate_zeroed(ct_heap *heap, size_t size);
void *ct_heap_resize(ct_heap *heap, void *block, size_t old_size, size_t new_size);

/* Accepts NULL. */
void ct_heap_release(ct_heap *heap, void *block, size_t size);

/* Frees a block that has outlived its heap, such as the object that the heap is part of. */
void ct_allocator_release(ct_allocator allocator, void *block, size_t size);

/* Stops counting a block that has a new owner, who frees it with ct_allocator_release(). */
void ct_heap_disown(ct_heap *heap, size_t size);

/* How much more the limit allows. */
size_t ct_heap_room(const ct_heap *heap);

/* Describes the latest failure: CT_ERR_LIMIT or CT_ERR_MEMORY. */
CT_COLD ct_status ct_heap_fail(const ct_heap *heap, ct_error *error);

/* CT_ERR_LIMIT: `needer`, such as "the tree", needs more than this heap's limit. */
ct_status ct_fail_room(const ct_heap *heap, const char *needer, ct_error *error);

/* Whether `status` is a failure for want of room under this heap's own limit, and not under an
 * outer heap's or the system's. */
static inline bool ct_is_for_room(const ct_heap *heap, ct_status status)
{
    return status == CT_ERR_LIMIT && atomic_load(&heap->hit_limit);
}

#endif
