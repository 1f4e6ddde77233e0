/* A heap counts the bytes that it has handed out, and fails a request that would pass its limit.
 * The memory itself comes from the user's allocator, or from the default one in pages.c.
 *
 * Heaps nest. A job has one heap for its whole budget, and each tree that the job loads has a heap
 * of its own, whose allocator draws on the job's:
 *
 *     tree's heap --> job's heap --> allocator
 *
 * A request is charged to every heap on the way, and may fail at any of them. Each heap remembers
 * whether its own limit was the cause, so that ct_heap_fail() can name the limit to raise.
 *
 * A *job* is all the inputs of one command. A *scope* (scope.h) has a heap that frees all of its
 * blocks at once; that heap leaves the limit to the heap that it draws on. */
#include "core/base/heap.h"

#include "core/base/bytes.h"
#include "core/base/error.h"
#include "core/base/machine.h"
#include "core/base/pages.h"

#include <errno.h>
#include <inttypes.h>

/* Half of what the machine and the control group have, or all that `ulimit -v` allows if less. */
static size_t default_limit(void)
{
    uint64_t machine = ct_os_physical_memory();
    uint64_t group = ct_os_group_memory("");
    return ct_size_min(ct_size_from_u64((group < machine ? group : machine) / 2),
                       ct_size_from_u64(ct_os_address_space()));
}

static void *resize_within(void *heap, void *block, size_t old_size, size_t new_size)
{
    if (new_size == 0) {
        ct_heap_release(heap, block, old_size);
        return NULL;
    }
    return ct_heap_resize(heap, block, old_size, new_size);
}

ct_allocator ct_heap_allocator(ct_heap *heap)
{
    return (ct_allocator){resize_within, heap};
}

void ct_heap_init(ct_heap *heap, const ct_allocator *allocator, size_t max_memory)
{
    heap->allocator = allocator && allocator->resize ? *allocator : ct_default_allocator();
    /* An allocator from ct_heap_allocator() is known by its function, and its context is the
     * heap. */
    heap->outer = heap->allocator.resize == resize_within ? heap->allocator.context : NULL;
    heap->is_scope = false;
    heap->limit = max_memory;
    if (max_memory == 0) {
        heap->limit = heap->outer ? heap->outer->limit : default_limit();
    }
    atomic_init(&heap->used, 0);
    atomic_init(&heap->hit_limit, false);
    atomic_init(&heap->has_run_out, false);
}

/* The nearest heap whose limit counts. */
static const ct_heap *past_scopes(const ct_heap *heap)
{
    while (heap && heap->is_scope) {
        heap = heap->outer;
    }
    return heap;
}

size_t ct_heap_room(const ct_heap *heap)
{
    size_t room = SIZE_MAX;
    for (heap = past_scopes(heap); heap; heap = past_scopes(heap->outer)) {
        room = ct_size_min(room, heap->limit - atomic_load(&heap->used));
    }
    return room;
}

void ct_heap_disown(ct_heap *heap, size_t size)
{
    atomic_fetch_sub(&heap->used, size);
}

/* Counts `size` more bytes as used, unless that would pass the limit. */
static bool charge(ct_heap *heap, size_t size)
{
    size_t used = atomic_load(&heap->used);
    do {
        if (!heap->is_scope && size > heap->limit - used) {
            return false;
        }
    } while (!atomic_compare_exchange_weak(&heap->used, &used, used + size));
    return true;
}

/* To an allocator, 0 means "free". */
static size_t at_least_one(size_t size)
{
    return ct_size_max(size, 1);
}

/* Keeps errno, because a tracer may record a call between a system call and the moment at which
 * the traced program reads errno. */
static void *call_allocator(ct_allocator allocator, void *block, size_t old_size, size_t new_size)
{
    int callers_errno = errno;
    void *resized = allocator.resize(allocator.context, block, old_size, new_size);
    errno = callers_errno;
    return resized;
}

void *ct_heap_resize(ct_heap *heap, void *block, size_t old_size, size_t new_size)
{
    old_size = block ? at_least_one(old_size) : 0;
    new_size = at_least_one(new_size);
    size_t growth = new_size > old_size ? new_size - old_size : 0;
    if (!charge(heap, growth)) {
        atomic_store(&heap->hit_limit, true);
        atomic_store(&heap->has_run_out, true);
        return NULL;
    }
    void *resized = NULL;
    if (new_size <= PTRDIFF_MAX) {
        resized = call_allocator(heap->allocator, block, old_size, new_size);
    }
    if (!resized) {
        atomic_store(&heap->hit_limit, false);
        atomic_store(&heap->has_run_out, true);
        atomic_fetch_sub(&heap->used, growth);
    } else if (growth == 0) {
        atomic_fetch_sub(&heap->used, old_size - new_size);
    }
    return resized;
}

void *ct_heap_allocate(ct_heap *heap, size_t size)
{
    return ct_heap_resize(heap, NULL, 0, size);
}

void *ct_heap_allocate_zeroed(ct_heap *heap, size_t size)
{
    void *block = ct_heap_allocate(heap, size);
    return block ? memset(block, 0, size) : NULL;
}

void ct_allocator_release(ct_allocator allocator, void *block, size_t size)
{
    if (block) {
        call_allocator(allocator, block, at_least_one(size), 0);
    }
}

void ct_heap_release(ct_heap *heap, void *block, size_t size)
{
    if (block) {
        atomic_fetch_sub(&heap->used, at_least_one(size));
        ct_allocator_release(heap->allocator, block, size);
    }
}

ct_status ct_fail_room(const ct_heap *heap, const char *needer, ct_error *error)
{
    return ct_fail(error, CT_ERR_LIMIT, 0,
                   "%s needs more memory than the limit of %zu bytes (max_memory%s)", needer,
                   heap->limit, heap->limit == ct_os_address_space() ? ", from ulimit -v" : "");
}

ct_status ct_heap_fail(const ct_heap *heap, ct_error *error)
{
    uint64_t address_space = ct_os_address_space();
    const char *needer = "the tree";
    heap = past_scopes(heap);
    /* Look outwards for the heap whose limit refused the request. */
    while (!atomic_load(&heap->hit_limit) && heap->outer) {
        heap = past_scopes(heap->outer);
        needer = "the work";
    }
    if (atomic_load(&heap->hit_limit)) {
        return ct_fail_room(heap, needer, error);
    }
    if (address_space != UINT64_MAX) {
        return ct_fail(error, CT_ERR_MEMORY, 0,
                       "out of memory, under an address space limit of %" PRIu64
                       " bytes (ulimit -v)",
                       address_space);
    }
    return ct_fail(error, CT_ERR_MEMORY, 0, "out of memory");
}
