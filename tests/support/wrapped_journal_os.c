/* The linker sends the library's calls of record/journal/os.h here. */
#include "record/journal/os.h"
#include "support/faulty_io.h"

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names */

ssize_t __real_ct_os_pread(int descriptor, void *bytes, size_t size, uint64_t offset);
ssize_t __wrap_ct_os_pread(int descriptor, void *bytes, size_t size, uint64_t offset);
ssize_t __wrap_ct_os_pread(int descriptor, void *bytes, size_t size, uint64_t offset)
{
    if (io_call_fails("pread", IO_INTERRUPTIBLE)) {
        return -1;
    }
    return __real_ct_os_pread(descriptor, bytes, io_transfer_size(size), offset);
}

ssize_t __real_ct_os_pwrite(int descriptor, const void *bytes, size_t size, uint64_t offset);
ssize_t __wrap_ct_os_pwrite(int descriptor, const void *bytes, size_t size, uint64_t offset);
ssize_t __wrap_ct_os_pwrite(int descriptor, const void *bytes, size_t size, uint64_t offset)
{
    if (io_call_fails("pwrite", IO_INTERRUPTIBLE)) {
        return -1;
    }
    return __real_ct_os_pwrite(descriptor, bytes, io_transfer_size(size), offset);
}

void *__real_ct_os_map_shared(int descriptor, size_t size, uint64_t offset);
void *__wrap_ct_os_map_shared(int descriptor, size_t size, uint64_t offset);
void *__wrap_ct_os_map_shared(int descriptor, size_t size, uint64_t offset)
{
    return io_call_fails("mmap", 0) ? NULL : __real_ct_os_map_shared(descriptor, size, offset);
}

int __real_ct_os_unlink(const char *path);
int __wrap_ct_os_unlink(const char *path);
int __wrap_ct_os_unlink(const char *path)
{
    return io_call_fails("unlink", 0) ? -1 : __real_ct_os_unlink(path);
}

/* NOLINTEND(bugprone-reserved-identifier) */
