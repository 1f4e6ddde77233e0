#include "memory.h"

#include <sys/mman.h>

void *resize_pages(void *context, void *block, size_t old_size, size_t new_size)
{
    (void)context;
    if (new_size == 0) {
        munmap(block, old_size);
        return NULL;
    }
    void *resized =
        block ? mremap(block, old_size, new_size, MREMAP_MAYMOVE)
              : mmap(NULL, new_size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return resized == MAP_FAILED ? NULL : resized;
}
