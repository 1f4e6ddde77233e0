/* The linker sends the library's calls of core/io/os.h here. */
#include "core/io/os.h"
#include "support/faulty_io.h"

#include <fcntl.h>

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names */

int __real_ct_os_open(const char *path, int flags, mode_t mode);
int __wrap_ct_os_open(const char *path, int flags, mode_t mode);
int __wrap_ct_os_open(const char *path, int flags, mode_t mode)
{
    return io_call_fails("open", IO_INTERRUPTIBLE) ? -1 : __real_ct_os_open(path, flags, mode);
}

int __real_ct_os_dup(int descriptor);
int __wrap_ct_os_dup(int descriptor);
int __wrap_ct_os_dup(int descriptor)
{
    return io_call_fails("dup", 0) ? -1 : __real_ct_os_dup(descriptor);
}

/* As on Linux, the descriptor is gone even if closing fails. */
int __real_ct_os_close(int descriptor);
int __wrap_ct_os_close(int descriptor);
int __wrap_ct_os_close(int descriptor)
{
    bool was_only_read = (fcntl(descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY;
    int result = __real_ct_os_close(descriptor);
    return io_call_fails("close", was_only_read ? IO_DISPENSABLE : 0) ? -1 : result;
}

ssize_t __real_ct_os_read(int descriptor, void *bytes, size_t size);
ssize_t __wrap_ct_os_read(int descriptor, void *bytes, size_t size);
ssize_t __wrap_ct_os_read(int descriptor, void *bytes, size_t size)
{
    if (io_call_fails("read", IO_INTERRUPTIBLE)) {
        return -1;
    }
    return __real_ct_os_read(descriptor, bytes, io_transfer_size(size));
}

ssize_t __real_ct_os_write(int descriptor, const void *bytes, size_t size);
ssize_t __wrap_ct_os_write(int descriptor, const void *bytes, size_t size);
ssize_t __wrap_ct_os_write(int descriptor, const void *bytes, size_t size)
{
    if (io_call_fails("write", IO_INTERRUPTIBLE)) {
        return -1;
    }
    return __real_ct_os_write(descriptor, bytes, io_transfer_size(size));
}

int __real_ct_os_fstat(int descriptor, struct stat *status);
int __wrap_ct_os_fstat(int descriptor, struct stat *status);
int __wrap_ct_os_fstat(int descriptor, struct stat *status)
{
    return io_call_fails("fstat", 0) ? -1 : __real_ct_os_fstat(descriptor, status);
}

int __real_ct_os_fchmod(int descriptor, mode_t mode);
int __wrap_ct_os_fchmod(int descriptor, mode_t mode);
int __wrap_ct_os_fchmod(int descriptor, mode_t mode)
{
    return io_call_fails("fchmod", 0) ? -1 : __real_ct_os_fchmod(descriptor, mode);
}

int __real_ct_os_fsync(int descriptor);
int __wrap_ct_os_fsync(int descriptor);
int __wrap_ct_os_fsync(int descriptor)
{
    return io_call_fails("fsync", IO_INTERRUPTIBLE) ? -1 : __real_ct_os_fsync(descriptor);
}

int __real_ct_os_rename(const char *from, const char *to);
int __wrap_ct_os_rename(const char *from, const char *to);
int __wrap_ct_os_rename(const char *from, const char *to)
{
    return io_call_fails("rename", IO_INTERRUPTIBLE) ? -1 : __real_ct_os_rename(from, to);
}

const uint8_t *__real_ct_os_map_for_reading(int descriptor, size_t size);
const uint8_t *__wrap_ct_os_map_for_reading(int descriptor, size_t size);
const uint8_t *__wrap_ct_os_map_for_reading(int descriptor, size_t size)
{
    if (io_call_fails("mmap", IO_DISPENSABLE)) {
        return NULL;
    }
    return __real_ct_os_map_for_reading(descriptor, size);
}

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

int __real_ct_os_open_unnamed(const char *directory, mode_t mode);
int __wrap_ct_os_open_unnamed(const char *directory, mode_t mode);
int __wrap_ct_os_open_unnamed(const char *directory, mode_t mode)
{
    return io_call_fails("open_unnamed", IO_DISPENSABLE)
               ? -1
               : __real_ct_os_open_unnamed(directory, mode);
}

int __real_ct_os_link(int descriptor, const char *path);
int __wrap_ct_os_link(int descriptor, const char *path);
int __wrap_ct_os_link(int descriptor, const char *path)
{
    return io_call_fails("link", IO_INTERRUPTIBLE) ? -1 : __real_ct_os_link(descriptor, path);
}

/* NOLINTEND(bugprone-reserved-identifier) */
