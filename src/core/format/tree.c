/* Making and freeing a tree, and the public functions that find its threads. A tree is the checked
 * bytes of a DFTCGRP2 file and a small index; parse.c fills it. The bytes lie in blocks that the
 * tree owns, in a mapped file, or in the caller's own memory. */
#include "core/format/tree.h"

ct_status ct_tree_new(const ct_allocator *allocator, size_t max_memory, ct_tree **tree,
                      ct_error *error)
{
    /* The tree's heap is a field of the tree, so a temporary heap allocates the tree itself. */
    ct_heap heap;
    ct_heap_init(&heap, allocator, max_memory);
    ct_tree *made = ct_heap_allocate_zeroed(&heap, sizeof *made);
    *tree = made;
    if (!made) {
        return ct_heap_fail(&heap, error);
    }
    ct_heap_init(&made->heap, &heap.allocator, heap.limit);
    made->arena.heap = &made->heap;
    made->seed = ct_hash_seed(made);
    made->strings_id = made->seed;
    return CT_OK;
}

bool ct_tree_expect_blocks(ct_tree *tree, size_t count)
{
    return CT_RESERVE(&tree->heap, &tree->owned, count);
}

void ct_tree_own(ct_tree *tree, ct_buffer *block)
{
    CT_APPEND(&tree->heap, &tree->owned, *block); /* ct_tree_expect_blocks() made the room */
    *block = (ct_buffer){.heap = block->heap};
}

void ct_tree_free(ct_tree *tree)
{
    if (!tree) {
        return;
    }
    for (size_t i = 0; i < tree->owned.count; i++) {
        const ct_buffer *block = &tree->owned.items[i];
        ct_allocator_release(tree->heap.allocator, block->data, block->capacity);
    }
    if (tree->release_foreign) {
        tree->release_foreign(tree->foreign);
    }
    ct_array_free(&tree->owned);
    ct_arena_free(&tree->arena);
    ct_allocator_release(tree->heap.allocator, tree, sizeof *tree);
}

void ct_tree_scratch_heap(const ct_tree *tree, ct_heap *heap)
{
    ct_heap_init(heap, &tree->heap.allocator, SIZE_MAX);
}

int ct_thread_key_compare(ct_thread_key a, ct_thread_key b)
{
    if (a.pid != b.pid) {
        return a.pid < b.pid ? -1 : 1;
    }
    if (a.tid != b.tid) {
        return a.tid < b.tid ? -1 : 1;
    }
    return (a.host > b.host) - (a.host < b.host);
}

size_t ct_tree_thread_count(const ct_tree *tree)
{
    return tree->thread_count;
}

const ct_thread *ct_tree_thread(const ct_tree *tree, size_t index)
{
    return index < tree->thread_count ? &tree->threads[index] : NULL;
}

/* The first thread that could have this key. That is found by binary search if the threads are
 * sorted, and is otherwise 0, so that the caller looks at them all. */
static size_t search_start(const ct_tree *tree, ct_thread_key key)
{
    size_t low = 0;
    size_t high = tree->threads_are_sorted ? tree->thread_count : 0;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (ct_thread_key_compare(tree->threads[middle].key, key) < 0) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

const ct_thread *ct_tree_find_thread(const ct_tree *tree, ct_thread_key key)
{
    for (size_t i = search_start(tree, key); i < tree->thread_count; i++) {
        if (ct_thread_key_compare(tree->threads[i].key, key) == 0) {
            return &tree->threads[i];
        }
        if (tree->threads_are_sorted) {
            break;
        }
    }
    return NULL;
}

ct_thread_key ct_thread_key_of(const ct_thread *thread)
{
    return thread ? thread->key : (ct_thread_key){0};
}

size_t ct_thread_node_count(const ct_thread *thread)
{
    return thread ? thread->node_count : 0;
}

ct_ids ct_thread_roots(const ct_thread *thread)
{
    return thread ? thread->roots : (ct_ids){0};
}

ct_ids ct_thread_sequence(const ct_thread *thread)
{
    return thread ? thread->sequence : (ct_ids){0};
}
