#include "core/base/linux.h"

#ifndef _DEFAULT_SOURCE
/* NOLINTNEXTLINE(bugprone-reserved-identifier): for MAP_ANONYMOUS, new to POSIX in 2024 */
#define _DEFAULT_SOURCE
#endif

#include "core/io/host.h"

#include "core/base/bytes.h"
#include "core/base/hash.h"
#include "core/base/machine.h"
#include "core/io/os.h"

#include <calltree/record.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <unistd.h>

static void *map_pages(size_t size)
{
    void *block = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return block == MAP_FAILED ? NULL : block;
}

#ifdef CT_USE_LINUX

#include <linux/membarrier.h>
#include <sys/syscall.h>

bool ct_host_prepare_fence(void)
{
    return syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0;
}

/* A sandbox may have come to refuse it. No store stays in a processor's buffer for 10 ms. */
void ct_host_fence(void)
{
    if (syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) != 0) {
        ct_os_nap(10000000);
    }
}

void *ct_host_map_wiped_on_fork(size_t size)
{
    void *block = map_pages(size);
    if (block && madvise(block, size, MADV_WIPEONFORK) != 0) {
        munmap(block, size);
        return NULL;
    }
    return block;
}

static void *move_pages(void *block, size_t old_size, size_t new_size)
{
    void *moved = mremap(block, old_size, new_size, MREMAP_MAYMOVE);
    return moved == MAP_FAILED ? NULL : moved;
}

#else

bool ct_host_prepare_fence(void)
{
    return false;
}

void ct_host_fence(void)
{
}

void *ct_host_map_wiped_on_fork(size_t size)
{
    (void)size;
    return NULL;
}

static void *move_pages(void *block, size_t old_size, size_t new_size)
{
    void *moved = map_pages(new_size);
    if (moved) {
        memcpy(moved, block, ct_size_min(old_size, new_size));
        munmap(block, old_size);
    }
    return moved;
}

#endif

static void *resize_pages(void *context, void *block, size_t old_size, size_t new_size)
{
    (void)context;
    int saved_errno = errno;
    void *resized = NULL;
    if (new_size > 0) {
        resized = block ? move_pages(block, old_size, new_size) : map_pages(new_size);
    } else if (block) {
        munmap(block, old_size);
    }
    errno = saved_errno;
    return resized;
}

ct_allocator ct_signal_safe_allocator(void)
{
    return (ct_allocator){.resize = resize_pages};
}

/* The process's start, in ticks since the boot, is the 20th field after its name. */
static ct_string start_time_in(const char *status)
{
    const char *field = strrchr(status, ')');
    for (unsigned i = 0; i < 20 && field; i++) {
        field = strchr(field + 1, ' ');
    }
    return field ? (ct_string){field + 1, strcspn(field + 1, " ")} : ct_str("");
}

uint64_t ct_host_identity(void)
{
    char text[1024] = "";
    gethostname(text, sizeof text - 1);
    uint64_t identity = ct_hash_string(ct_str(text), (uint64_t)getpid());
    ct_os_read_text("/proc/sys/kernel/random/boot_id", text, sizeof text);
    identity = ct_hash_string(ct_str(text), identity);
    ct_os_read_text("/proc/self/stat", text, sizeof text);
    identity = ct_hash_string(start_time_in(text), identity);

    /* Containers that start together may each have a process of this number. */
    struct stat space = {0};
    return stat("/proc/self/ns/pid", &space) == 0 ? identity ^ space.st_ino : identity;
}

/* Asking for too much would fill the disk, for every program, before it failed. */
static bool is_short_of_room(int descriptor, uint64_t size)
{
    struct statvfs disk;
    return fstatvfs(descriptor, &disk) == 0 && disk.f_blocks > 0 &&
           size > (uint64_t)disk.f_bavail * disk.f_frsize;
}

int ct_host_reserve(int descriptor, uint64_t size)
{
    if (is_short_of_room(descriptor, size)) {
        return ENOSPC;
    }
    int cause = size > ct_os_file_size_limit() || size > INT64_MAX ? EFBIG : EINTR;
    while (cause == EINTR) {
        cause = posix_fallocate(descriptor, 0, (off_t)size);
    }
    return cause;
}
