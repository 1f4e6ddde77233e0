/* Small blocks share pages. Each thread that has ever run keeps a few, and if each were a mapping,
 * a program of many short threads would reach the system's limit on those. */
#include "profiler/memory.h"

#include "profiler/host.h"

#include <calltree/record.h>
#include <pthread.h>

enum {
    SMALLEST_SIZE = 64, /* a cache line, so that threads share none */
    SIZE_COUNT = 7,
    LARGEST_SMALL_SIZE = SMALLEST_SIZE << (SIZE_COUNT - 1),
    CHUNK_SIZE = 1 << 20
};

static struct {
    pthread_mutex_t lock;
    void *free_lists[SIZE_COUNT]; /* a free block begins with the address of the next */
    char *chunk;
    size_t chunk_left;
} pool = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void *resize_pages(void *block, size_t old_size, size_t new_size)
{
    ct_allocator pages = ct_signal_safe_allocator();
    return pages.resize(pages.context, block, old_size, new_size);
}

static unsigned size_number(size_t size)
{
    unsigned number = 0;
    while ((size_t)SMALLEST_SIZE << number < size) {
        number++;
    }
    return number;
}

static void *take(size_t size)
{
    if (size > LARGEST_SMALL_SIZE) {
        return resize_pages(NULL, 0, size);
    }
    void **list = &pool.free_lists[size_number(size)];
    size = (size_t)SMALLEST_SIZE << size_number(size);
    void **block = *list;
    if (block) {
        *list = *block;
        return memset(block, 0, size);
    }
    if (pool.chunk_left < size) {
        pool.chunk = resize_pages(NULL, 0, CHUNK_SIZE);
        pool.chunk_left = pool.chunk ? CHUNK_SIZE : 0;
    }
    if (!pool.chunk) {
        return NULL;
    }
    pool.chunk_left -= size;
    return pool.chunk + pool.chunk_left;
}

static void give(void **block, size_t size)
{
    if (size > LARGEST_SMALL_SIZE) {
        resize_pages(block, size, 0);
    } else {
        *block = pool.free_lists[size_number(size)];
        pool.free_lists[size_number(size)] = block;
    }
}

static void *resize(void *context, void *block, size_t old_size, size_t new_size)
{
    (void)context;
    bool was_small = block && old_size <= LARGEST_SMALL_SIZE;
    if (!was_small && (new_size == 0 || new_size > LARGEST_SMALL_SIZE)) {
        return resize_pages(block, old_size, new_size);
    }
    ct_shield shield;
    ct_shield_raise(&shield);
    pthread_mutex_lock(&pool.lock);
    void *resized = new_size > 0 ? take(new_size) : NULL;
    if (block && resized) {
        memcpy(resized, block, old_size < new_size ? old_size : new_size);
    }
    if (block && (resized || new_size == 0)) {
        give(block, old_size);
    }
    pthread_mutex_unlock(&pool.lock);
    ct_shield_lower(&shield);
    return resized;
}

ct_heap ct_profiler_heap = {.allocator.resize = resize, .limit = SIZE_MAX};

void ct_profiler_restart_memory(void)
{
    memset(&pool, 0, sizeof pool);
    pthread_mutex_init(&pool.lock, NULL);
}
