/* Many blocks that never move and are freed together.
 *
 * A ct_heap is an allocator with a limit on the bytes that it hands out. */
#ifndef CT_CORE_BASE_ARENA_H
#define CT_CORE_BASE_ARENA_H

#include "core/base/heap.h"

/* Start with {.heap = heap}. */
typedef struct ct_arena {
    ct_heap *heap;
    struct ct_arena_chunk *chunks;
    uint8_t *next;
    size_t left;
    size_t chunk_size;
} ct_arena;

/* Returns unset memory aligned to 8 bytes, or NULL; ct_heap_fail() then says why. */
void *ct_arena_allocate(ct_arena *arena, size_t size);

/* A NUL-terminated copy, whose `data` is NULL if there was no memory. */
ct_string ct_arena_copy(ct_arena *arena, ct_string text);

/* Frees all blocks, but keeps some memory for the next. */
void ct_arena_reset(ct_arena *arena);

/* Leaves the arena empty and ready for use. Accepts a zeroed one. */
void ct_arena_free(ct_arena *arena);

#endif
