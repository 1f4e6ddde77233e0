/* A scope holds the memory and the first failure of one piece of work, such as an import or a
 * report. Closing it frees every block that came from its heap, so the work needs no clean-up code.
 * The steps of the work return false after a failure, and need no ct_error of their own:
 *
 *     ct_scope scope;
 *     ct_scope_open(&scope, heap);
 *     if (read_head(&scope, ...) && read_body(&scope, ...)) {
 *         write_result(...);
 *     }
 *     return ct_scope_close(&scope, error);
 *
 * Running out of memory is a failure of the scope, even if the step that met it says nothing.
 * Whatever must outlive the scope must come from another heap. Any thread may allocate from a
 * scope, but only one at a time may call the functions here. A scope must not move while open. */
#ifndef CT_CORE_BASE_SCOPE_H
#define CT_CORE_BASE_SCOPE_H

#include "core/base/error.h"
#include "core/base/heap.h"

#include <pthread.h>

typedef struct ct_scope {
    ct_heap heap;         /* for arrays, maps, buffers and arenas; it draws on the outer heap */
    pthread_mutex_t lock; /* guards `blocks` */
    struct ct_scope_block *blocks;
    ct_status status;
    ct_error error;
} ct_scope;

void ct_scope_open(ct_scope *scope, ct_heap *outer);

/* Frees all of the scope's memory, and returns its first failure. Accepts a zeroed scope. */
ct_status ct_scope_close(ct_scope *scope, ct_error *error);

/* Returns the first failure so far, and leaves the scope open. */
ct_status ct_scope_status(const ct_scope *scope, ct_error *error);

static inline bool ct_scope_is_ok(const ct_scope *scope)
{
    return scope->status == CT_OK &&
           !atomic_load_explicit(&scope->heap.has_run_out, memory_order_relaxed);
}

/* Zeroed memory for `count` items, or NULL. */
void *ct_scope_allocate(ct_scope *scope, size_t count, size_t item_size);

/* Records a failure, unless there has been one, and returns false. */
CT_COLD bool ct_scope_fail(ct_scope *scope, ct_status status, uint64_t offset, const char *format,
                           ...) CT_PRINTF(4, 5);

/* For a step that calls a function which returns a status. The result is ct_scope_is_ok():
 *     return ct_scope_check(scope, ct_load(path, NULL, &tree, ct_scope_error(scope))); */
bool ct_scope_check(ct_scope *scope, ct_status status);

static inline ct_error *ct_scope_error(ct_scope *scope)
{
    return scope->status == CT_OK ? &scope->error : NULL;
}

#endif
