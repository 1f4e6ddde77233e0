#include "base/mapping.h"

#include <sys/mman.h>

const uint8_t *ct_os_map_for_reading(int descriptor, size_t size)
{
    if (size > PTRDIFF_MAX) {
        return NULL;
    }
    void *bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, descriptor, 0);
    return bytes == MAP_FAILED ? NULL : bytes;
}

void ct_os_unmap_after_reading(const uint8_t *bytes, size_t size)
{
    union {
        const uint8_t *readable;
        void *mapped;
    } address = {bytes};
    munmap(address.mapped, size);
}
