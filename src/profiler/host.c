/* What the profiler needs to live inside another program, where a zone may begin in a signal
 * handler or in that program's own malloc(): critical sections, and memory that does not come from
 * malloc().
 *
 * A *zone* is a stretch of the program that is timed as one call: a block with a CT_ZONE, or a
 * call of a function that was built with -finstrument-functions. A *critical section* blocks
 * signals and cancellation on the thread, so that it can hold a lock safely. The *host* is the
 * program that is being profiled. */
#include "profiler/profiler.h"

#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

/* ---- Critical sections ----------------------------------------------------------------------- */

CT_PER_THREAD volatile uintptr_t ct_thread_activity;

/* Only the outermost section needs to block signals, which costs a system call. */
void ct_enter_critical(ct_critical *section)
{
    ct_block_signals(&section->signals, ct_thread_activity != CT_IN_CRITICAL);
    section->host = ct_save_host_state();
    section->activity = ct_thread_activity;
    ct_thread_activity = CT_IN_CRITICAL;
}

void ct_leave_critical(const ct_critical *section)
{
    ct_thread_activity = section->activity;
    ct_restore_host_state(section->host);
    ct_unblock_signals(&section->signals);
}

void ct_profiler_complain(const char *message)
{
    char line[sizeof(ct_error) + 32];
    int size = snprintf(line, sizeof line, "calltree profiler: %s\n", message);

    /* The program may have closed stdio's stream, or be inside it. */
    if (size < 0 || write(STDERR_FILENO, line, strlen(line)) < 0) {
        return;
    }
}

/* ---- Memory ---------------------------------------------------------------------------------- */

/* A large block is pages of its own from the system. Small blocks are cut from shared chunks, in
 * sizes that are powers of two, and each size has a list of free blocks. Every thread that has ever
 * run keeps a few small blocks. If each were a mapping, a program of many short threads would reach
 * the system's limit on mappings. */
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

/* 0 for up to 64 bytes, 1 for up to 128, and so on. */
static unsigned size_class(size_t size)
{
    unsigned number = 0;
    while ((size_t)SMALLEST_SIZE << number < size) {
        number++;
    }
    return number;
}

static void *take_block(size_t size)
{
    if (size > LARGEST_SMALL_SIZE) {
        return resize_pages(NULL, 0, size);
    }
    void **list = &pool.free_lists[size_class(size)];
    size = (size_t)SMALLEST_SIZE << size_class(size);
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

static void give_block(void **block, size_t size)
{
    if (size > LARGEST_SMALL_SIZE) {
        resize_pages(block, size, 0);
    } else {
        *block = pool.free_lists[size_class(size)];
        pool.free_lists[size_class(size)] = block;
    }
}

/* The function of a ct_allocator: a NULL `block` allocates, and a `new_size` of 0 frees. */
static void *resize(void *context, void *block, size_t old_size, size_t new_size)
{
    (void)context;
    bool was_small = block && old_size <= LARGEST_SMALL_SIZE;
    if (!was_small && (new_size == 0 || new_size > LARGEST_SMALL_SIZE)) {
        return resize_pages(block, old_size, new_size);
    }
    ct_critical section;
    ct_enter_critical(&section);
    pthread_mutex_lock(&pool.lock);
    void *resized = new_size > 0 ? take_block(new_size) : NULL;
    if (block && resized) {
        memcpy(resized, block, old_size < new_size ? old_size : new_size);
    }
    if (block && (resized || new_size == 0)) {
        give_block(block, old_size);
    }
    pthread_mutex_unlock(&pool.lock);
    ct_leave_critical(&section);
    return resized;
}

ct_heap ct_profiler_heap = {.allocator.resize = resize, .limit = SIZE_MAX};

/* Another thread of the parent may have been changing the lists, so the child forgets them. */
void ct_profiler_restart_memory(void)
{
    memset(&pool, 0, sizeof pool);
    pthread_mutex_init(&pool.lock, NULL);
}
