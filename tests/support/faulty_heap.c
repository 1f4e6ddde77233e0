#include "support/faulty_heap.h"

#include <stdio.h>
#include <stdlib.h>

/* Stands before each block. */
typedef union header {
    size_t size;
    max_align_t alignment;
} header;

static bool is_refused(faulty_heap *heap)
{
    size_t number = ++heap->requests;
    if (heap->refuse_at == 0 || number < heap->refuse_at ||
        (number > heap->refuse_at && !heap->keeps_refusing)) {
        return false;
    }
    heap->refusals++;
    return true;
}

static void *resize(void *context, void *block, size_t old_size, size_t new_size)
{
    faulty_heap *heap = context;
    header *old = block ? (header *)block - 1 : NULL;
    if (old_size != (old ? old->size : 0)) {
        /* This may be any thread, where cmocka cannot be used. */
        fputs("the allocator was told the wrong size of a block\n", stderr);
        abort();
    }
    if (new_size == 0) {
        heap->live_bytes -= old_size;
        free(old);
        return NULL;
    }
    header *resized = is_refused(heap) ? NULL : realloc(old, sizeof *resized + new_size);
    if (!resized) {
        return NULL;
    }
    resized->size = new_size;
    size_t growth = new_size - old_size; /* wraps around for a block that shrinks */
    size_t live = atomic_fetch_add(&heap->live_bytes, growth) + growth;
    if (live > heap->peak_bytes) {
        heap->peak_bytes = live;
    }
    return resized + 1;
}

const ct_allocator *allocator_of(faulty_heap *heap)
{
    heap->allocator = (ct_allocator){resize, heap};
    return &heap->allocator;
}

/* Returns whether the run met a refusal. */
static bool run_once(swept_operation *operation, void *context, size_t refuse_at, bool from_then_on)
{
    faulty_heap heap = {.refuse_at = refuse_at, .keeps_refusing = from_then_on};
    ct_status status = operation(allocator_of(&heap), context);
    ct_status expected = heap.refusals > 0 ? CT_ERR_MEMORY : CT_OK;
    if (status != expected || heap.live_bytes != 0) {
        fail_test("refusing request %zu%s gave status %d, not %d, and leaked %zu bytes", refuse_at,
                  from_then_on ? " and all after it" : "", status, expected,
                  (size_t)heap.live_bytes);
    }
    return heap.refusals > 0;
}

void sweep_allocations(swept_operation *operation, void *context)
{
    size_t refuse_at = 1;
    while (run_once(operation, context, refuse_at, false)) {
        run_once(operation, context, refuse_at, true);
        refuse_at++;
    }
    if (refuse_at == 1) {
        fail_test("the operation never used the allocator");
    }
}
