/* The default allocator. A small block comes from malloc(). On Linux, a block of 2 MiB or more is
 * a mapping of its own, in huge pages; other systems use malloc() for every block.
 *
 * The frugal allocator serves work under a tight --max-memory, where the size of the process
 * matters more than speed. */
#include "core/base/linux.h"

#include "core/base/pages.h"

#include "core/base/bytes.h"

#include <stdlib.h>
#include <sys/mman.h>

#ifdef __GLIBC__
#include <malloc.h>
#endif

enum {
    /* Faulting in fresh memory 4 KiB at a time costs more than checking what is read into it. So a
     * block that fills a huge page gets a mapping of its own, which also grows without copying. */
    HUGE_PAGE = 2 << 20
};

static void *resize_with_malloc(void *block, size_t new_size)
{
    if (new_size == 0) {
        free(block);
        return NULL;
    }
    return realloc(block, new_size);
}

#ifdef CT_USE_LINUX

/* The kernel aligns a mapping for huge pages only if its size is a multiple of them. */
static size_t whole_pages(size_t size)
{
    return size < HUGE_PAGE ? size : ct_size_add(size, HUGE_PAGE - 1) & ~(size_t)(HUGE_PAGE - 1);
}

static void *map_pages(size_t size, bool is_huge)
{
    size = whole_pages(size);
    void *block = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (block != MAP_FAILED && is_huge) {
        madvise(block, size, MADV_HUGEPAGE); /* where it is refused, small pages serve */
    }
    return block == MAP_FAILED ? NULL : block;
}

/* Allocates, resizes or frees. The size alone tells where a block came from: malloc() below
 * HUGE_PAGE, and otherwise mmap(). A block that crosses that size is copied. */
static void *resize_block(bool is_huge, void *block, size_t old_size, size_t new_size)
{
    if (old_size < HUGE_PAGE && new_size < HUGE_PAGE) {
        return resize_with_malloc(block, new_size);
    }
    if (old_size >= HUGE_PAGE && new_size >= HUGE_PAGE) {
        void *moved = mremap(block, whole_pages(old_size), whole_pages(new_size), MREMAP_MAYMOVE);
        return moved == MAP_FAILED ? NULL : moved;
    }
    void *copy = NULL;
    if (new_size > 0) {
        copy = new_size < HUGE_PAGE ? malloc(new_size) : map_pages(new_size, is_huge);
        if (!copy) {
            return NULL;
        }
        ct_put_bytes(copy, block, ct_size_min(old_size, new_size));
    }
    if (old_size < HUGE_PAGE) {
        free(block);
    } else {
        munmap(block, whole_pages(old_size));
    }
    return copy;
}

void ct_discard_pages(uint8_t *bytes, size_t size)
{
    /* Only the whole, aligned huge pages within the bytes are given back. */
    size_t skipped = (HUGE_PAGE - (uintptr_t)bytes % HUGE_PAGE) % HUGE_PAGE;
    if (size >= skipped + HUGE_PAGE) {
        madvise(bytes + skipped, (size - skipped) / HUGE_PAGE * HUGE_PAGE, MADV_DONTNEED);
    }
}

#else

/* NOLINTNEXTLINE(readability-non-const-parameter): on Linux the bytes are lost */
void ct_discard_pages(uint8_t *bytes, size_t size)
{
    (void)bytes;
    (void)size;
}

static void *resize_block(bool is_huge, void *block, size_t old_size, size_t new_size)
{
    (void)is_huge;
    (void)old_size;
    return resize_with_malloc(block, new_size);
}

#endif

static void *resize_by_default(void *context, void *block, size_t old_size, size_t new_size)
{
    (void)context;
    return resize_block(true, block, old_size, new_size);
}

static void *resize_frugally(void *context, void *block, size_t old_size, size_t new_size)
{
    ct_thrift *thrift = context;
    void *resized = resize_block(false, block, old_size, new_size);
    if (old_size < HUGE_PAGE && atomic_fetch_add(&thrift->freed, old_size) > thrift->step) {
        atomic_store(&thrift->freed, 0);
#ifdef __GLIBC__
        malloc_trim(0);
#endif
    }
    return resized;
}

ct_allocator ct_default_allocator(void)
{
    return (ct_allocator){.resize = resize_by_default};
}

ct_allocator ct_frugal_allocator(ct_thrift *thrift)
{
    return (ct_allocator){resize_frugally, thrift};
}
