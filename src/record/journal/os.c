#include "record/journal/os.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

ssize_t ct_os_pread(int descriptor, void *bytes, size_t size, uint64_t offset)
{
    return pread(descriptor, bytes, size, (off_t)offset);
}

ssize_t ct_os_pwrite(int descriptor, const void *bytes, size_t size, uint64_t offset)
{
    struct rlimit limit;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY &&
        offset + size > limit.rlim_cur) {
        errno = EFBIG;
        return -1;
    }
    return pwrite(descriptor, bytes, size, (off_t)offset);
}

void *ct_os_map_shared(int descriptor, size_t size, uint64_t offset)
{
    void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, (off_t)offset);
    return bytes == MAP_FAILED ? NULL : bytes;
}

int ct_os_unlink(const char *path)
{
    return unlink(path);
}
