/* A scope frees all of its memory at once, so it must know every block. Its heap has a special
 * allocator, which takes each block from the outer heap with a small header in front, and keeps
 * the headers in a linked list. A block may still be resized or freed early; it then leaves the
 * list. */
#include "core/base/scope.h"

#include "core/base/bytes.h"

/* Stands before each block, and links it to the scope's other blocks. */
typedef struct ct_scope_block {
    struct ct_scope_block *next;
    struct ct_scope_block **link; /* the pointer that points to this block */
    size_t size;                  /* with this header */
    size_t padding;               /* keeps the allocator's alignment */
} scope_block;

static void link_block(ct_scope *scope, scope_block *block, size_t size)
{
    pthread_mutex_lock(&scope->lock);
    *block = (scope_block){.next = scope->blocks, .link = &scope->blocks, .size = size};
    if (block->next) {
        block->next->link = &block->next;
    }
    scope->blocks = block;
    pthread_mutex_unlock(&scope->lock);
}

static void unlink_block(ct_scope *scope, const scope_block *block)
{
    pthread_mutex_lock(&scope->lock);
    *block->link = block->next;
    if (block->next) {
        block->next->link = block->link;
    }
    pthread_mutex_unlock(&scope->lock);
}

static void *resize_in_scope(void *context, void *data, size_t old_size, size_t new_size)
{
    ct_scope *scope = context;
    scope_block *block = data ? (scope_block *)data - 1 : NULL;
    old_size += sizeof *block;
    if (block) {
        unlink_block(scope, block);
    }
    if (new_size == 0) {
        ct_heap_release(scope->heap.outer, block, old_size);
        return NULL;
    }
    new_size = ct_size_add(new_size, sizeof *block);
    scope_block *resized = ct_heap_resize(scope->heap.outer, block, old_size, new_size);
    if (resized) {
        link_block(scope, resized, new_size);
        return resized + 1;
    }
    if (block) {
        link_block(scope, block, old_size);
    }
    return NULL;
}

void ct_scope_open(ct_scope *scope, ct_heap *outer)
{
    *scope = (ct_scope){.lock = PTHREAD_MUTEX_INITIALIZER};
    ct_heap_init(&scope->heap, &(ct_allocator){resize_in_scope, scope}, outer->limit);
    scope->heap.outer = outer;
    scope->heap.is_scope = true;
}

ct_status ct_scope_status(const ct_scope *scope, ct_error *error)
{
    /* Once memory has run out, another kind of failure may be only a consequence. */
    bool names_memory = scope->status == CT_ERR_MEMORY || scope->status == CT_ERR_LIMIT;
    if (atomic_load(&scope->heap.has_run_out) && !names_memory) {
        return ct_heap_fail(&scope->heap, error);
    }
    if (scope->status != CT_OK && error) {
        *error = scope->error;
    }
    return scope->status;
}

ct_status ct_scope_close(ct_scope *scope, ct_error *error)
{
    ct_status status = ct_scope_status(scope, error);
    while (scope->blocks) {
        scope_block *block = scope->blocks;
        scope->blocks = block->next;
        ct_heap_release(scope->heap.outer, block, block->size);
    }
    return status;
}

void *ct_scope_allocate(ct_scope *scope, size_t count, size_t item_size)
{
    return ct_heap_allocate_zeroed(&scope->heap, ct_size_multiply(count, item_size));
}

bool ct_scope_fail(ct_scope *scope, ct_status status, uint64_t offset, const char *format, ...)
{
    if (ct_scope_is_ok(scope)) {
        va_list arguments;
        va_start(arguments, format);
        scope->status = ct_fail_with_list(&scope->error, status, offset, format, arguments);
        va_end(arguments);
    }
    return false;
}

bool ct_scope_check(ct_scope *scope, ct_status status)
{
    if (scope->status == CT_OK) {
        scope->status = status;
    }
    return ct_scope_is_ok(scope);
}
