/* An arena hands out many small blocks that never move, and frees them together. It takes large
 * chunks from a heap, each twice the size of the one before, and cuts blocks from the newest
 * chunk. The chunks are linked, newest first. */
#include "core/base/arena.h"

#include "core/base/bytes.h"

enum {
    ARENA_ALIGNMENT = 8,
    FIRST_CHUNK = 1024,
    LARGEST_CHUNK = 8 << 20
};

typedef struct ct_arena_chunk {
    struct ct_arena_chunk *previous;
    size_t size;
    uint64_t data[];
} arena_chunk;

static void *add_chunk(ct_arena *arena, size_t size)
{
    arena_chunk *added = ct_heap_allocate(arena->heap, size);
    if (!added) {
        return NULL;
    }
    added->previous = arena->chunks;
    added->size = size;
    arena->chunks = added;
    return added->data;
}

void *ct_arena_allocate(ct_arena *arena, size_t size)
{
    /* Round up to the alignment. */
    size = ct_size_add(ct_size_max(size, 1), ARENA_ALIGNMENT - 1) & ~(size_t)(ARENA_ALIGNMENT - 1);
    if (size > arena->left) {
        /* A chunk should hold four such blocks, but take at most a quarter of what the limit
         * allows. */
        size_t chunk_size = ct_size_max(2 * arena->chunk_size, ct_size_multiply(size, 4));
        chunk_size = ct_size_min(chunk_size, LARGEST_CHUNK);
        chunk_size = ct_size_min(chunk_size, ct_heap_room(arena->heap) / 4);
        chunk_size = ct_size_max(chunk_size, FIRST_CHUNK);
        arena->chunk_size = chunk_size;

        /* A large block gets a chunk to itself, so that no shared chunk is left half empty. */
        if (size > chunk_size / 4) {
            return add_chunk(arena, ct_size_add(sizeof(arena_chunk), size));
        }
        uint8_t *fresh = add_chunk(arena, chunk_size);
        if (!fresh) {
            return NULL;
        }
        arena->next = fresh;
        arena->left = chunk_size - sizeof(arena_chunk);
    }
    void *block = arena->next;
    arena->next += size;
    arena->left -= size;
    return block;
}

ct_string ct_arena_copy(ct_arena *arena, ct_string text)
{
    uint8_t *copy = ct_arena_allocate(arena, ct_size_add(text.size, 1));
    if (copy) {
        *ct_put_bytes(copy, text.data, text.size) = '\0';
    }
    return (ct_string){(const char *)copy, text.size};
}

void ct_arena_reset(ct_arena *arena)
{
    arena_chunk *latest = arena->chunks;
    if (latest) {
        arena->chunks = latest->previous;
        ct_arena_free(arena);
        latest->previous = NULL;
        arena->chunks = latest;
        arena->chunk_size = latest->size;
        arena->next = (uint8_t *)latest->data;
        arena->left = latest->size - sizeof(arena_chunk);
    }
}

void ct_arena_free(ct_arena *arena)
{
    while (arena->chunks) {
        arena_chunk *last = arena->chunks;
        arena->chunks = last->previous;
        ct_heap_release(arena->heap, last, last->size);
    }
    *arena = (ct_arena){.heap = arena->heap};
}
