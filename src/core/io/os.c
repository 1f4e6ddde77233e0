/* The library's system calls, each in a function of its own. Most do nothing more, and exist so
 * that the tests can wrap them at link time and make them fail. The others protect the program that
 * links the library: no descriptor takes the number of a standard stream or survives an exec, and
 * no write raises a signal. What only Linux can do comes last, with a portable stand-in.
 *
 * Terms:
 *   - The ct_host_ functions serve recording. Their *host* is the program that links the
 *     library.
 *   - An *ACL* is a file's access control list. */
#include "core/base/linux.h"

#ifndef _DEFAULT_SOURCE
/* NOLINTNEXTLINE(bugprone-reserved-identifier): for MAP_ANONYMOUS, new to POSIX in 2024 */
#define _DEFAULT_SOURCE
#endif

#include "core/io/os.h"

#include "core/base/bytes.h"
#include "core/base/error.h"
#include "core/base/hash.h"
#include "core/base/machine.h"

#include <calltree/record.h>
#include <dirent.h>
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

#ifdef CT_USE_LINUX
#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <sys/xattr.h>
#endif

enum {
    /* Some systems refuse a transfer of 2 GiB or more. */
    LARGEST_TRANSFER = 1 << 30,
    LARGEST_ACL = 8 << 10,
    POPULATE_FOR_WRITING = 23 /* MADV_POPULATE_WRITE, which older headers lack */
};

/* ---- Descriptors ----------------------------------------------------------------------------- */

/* Moves a new descriptor above 2. A program that runs with its standard output closed would
 * otherwise print into the file that took its number. */
static int leave_standard_streams(int descriptor)
{
    if (descriptor < 0 || descriptor > STDERR_FILENO) {
        return descriptor;
    }
    int moved = fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    int cause = errno;
    close(descriptor);
    errno = cause;
    return moved;
}

int ct_os_open(const char *path, int flags, mode_t mode)
{
    return leave_standard_streams(open(path, flags | O_CLOEXEC | O_NOCTTY, mode));
}

bool ct_os_is_at(int descriptor, uint64_t position)
{
    return lseek(descriptor, 0, SEEK_CUR) == (off_t)position;
}

void ct_os_move_to(int descriptor, uint64_t position)
{
    lseek(descriptor, (off_t)position, SEEK_SET);
}

int ct_os_dup(int descriptor)
{
    return fcntl(descriptor, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
}

int ct_os_close(int descriptor)
{
    return close(descriptor);
}

int ct_os_fstat(int descriptor, struct stat *status)
{
    return fstat(descriptor, status);
}

int ct_os_fchmod(int descriptor, mode_t mode)
{
    return fchmod(descriptor, mode);
}

int ct_os_fchown(int descriptor, uid_t owner, gid_t group)
{
    return fchown(descriptor, owner, group);
}

int ct_os_fsync(int descriptor)
{
    return fsync(descriptor);
}

void ct_os_release(int descriptor)
{
    close(descriptor);
}

void ct_os_close_if_same(int descriptor, dev_t device, ino_t inode)
{
    struct stat status;
    if (fstat(descriptor, &status) == 0 && status.st_dev == device && status.st_ino == inode) {
        close(descriptor);
    }
}

/* An inherited descriptor may have been made non-blocking by whoever shares it. This waits until it
 * is ready, and sets EINTR so that the caller tries again. */
static ssize_t wait_if_not_ready(ssize_t count, int descriptor, short events)
{
    if (count < 0 && errno == EAGAIN) {
        poll(&(struct pollfd){.fd = descriptor, .events = events}, 1, -1);
        errno = EINTR;
    }
    return count;
}

ssize_t ct_os_read(int descriptor, void *bytes, size_t size)
{
    ssize_t count = read(descriptor, bytes, ct_size_min(size, LARGEST_TRANSFER));
    return wait_if_not_ready(count, descriptor, POLLIN);
}

/* Takes away a signal that our write raised, unless the caller had blocked it and expects it. */
static void discard_signal(int number, const sigset_t *callers_mask)
{
    sigset_t pending;
    if (sigismember(callers_mask, number) || sigpending(&pending) != 0 ||
        !sigismember(&pending, number)) {
        return;
    }
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    sigwait(&only, &number);
}

/* Blocks the two signals that a write can raise, so that each becomes a plain errno. */
ssize_t ct_os_write(int descriptor, const void *bytes, size_t size)
{
    sigset_t fatal;
    sigset_t callers_mask;
    sigemptyset(&fatal);
    sigaddset(&fatal, SIGPIPE);
    sigaddset(&fatal, SIGXFSZ);
    pthread_sigmask(SIG_BLOCK, &fatal, &callers_mask);

    size = ct_size_min(size, LARGEST_TRANSFER);
    ssize_t written = write(descriptor, bytes, size);
    int cause = errno;

    /* A pipe that closes part of the way through gives a short count and the signal too. */
    if (written != (ssize_t)size) {
        discard_signal(SIGPIPE, &callers_mask);
        discard_signal(SIGXFSZ, &callers_mask);
    }
    pthread_sigmask(SIG_SETMASK, &callers_mask, NULL);
    errno = cause;
    return wait_if_not_ready(written, descriptor, POLLOUT);
}

ssize_t ct_os_pread(int descriptor, void *bytes, size_t size, uint64_t offset)
{
    return pread(descriptor, bytes, ct_size_min(size, LARGEST_TRANSFER), (off_t)offset);
}

/* Checks the limit itself, since passing it would raise SIGXFSZ. */
ssize_t ct_os_pwrite(int descriptor, const void *bytes, size_t size, uint64_t offset)
{
    if (offset + size > ct_os_file_size_limit()) {
        errno = EFBIG;
        return -1;
    }
    return pwrite(descriptor, bytes, ct_size_min(size, LARGEST_TRANSFER), (off_t)offset);
}

const uint8_t *ct_os_map_for_reading(int descriptor, size_t size)
{
    if (size > PTRDIFF_MAX) {
        return NULL;
    }
    void *bytes = mmap(NULL, size, PROT_READ, MAP_SHARED, descriptor, 0);
    return bytes == MAP_FAILED ? NULL : bytes;
}

void *ct_os_map_shared(int descriptor, size_t size, uint64_t offset)
{
    void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, (off_t)offset);
    return bytes == MAP_FAILED ? NULL : bytes;
}

/* munmap() and madvise() take a pointer that is not const. A union drops the const without the
 * warning that a cast would give. */
static void *without_const(const uint8_t *bytes)
{
    union {
        const uint8_t *readable;
        void *mapped;
    } address = {bytes};
    return address.mapped;
}

void ct_os_unmap(const uint8_t *bytes, size_t size)
{
    munmap(without_const(bytes), size);
}

/* ---- Paths ----------------------------------------------------------------------------------- */

int ct_os_stat(const char *path, struct stat *status)
{
    return stat(path, status);
}

ssize_t ct_os_readlink(const char *path, char *target, size_t size)
{
    return readlink(path, target, size);
}

char *ct_os_getcwd(char *path, size_t size)
{
    return getcwd(path, size);
}

int ct_os_rename(const char *from, const char *to)
{
    return rename(from, to);
}

int ct_os_unlink(const char *path)
{
    return unlink(path);
}

void ct_os_discard(const char *path)
{
    unlink(path);
}

bool ct_os_may_write(const char *path)
{
    return faccessat(AT_FDCWD, path, W_OK, AT_EACCESS) == 0;
}

ct_status ct_os_list(const char *directory, ct_name_visitor *visit, void *context, ct_error *error)
{
    DIR *names = opendir(directory);
    if (!names) {
        return ct_fail_system(error, errno, "open");
    }
    ct_status status = CT_OK;
    while (status == CT_OK) {
        errno = 0;
        const struct dirent *entry = readdir(names);
        if (!entry) {
            status = errno == 0 ? CT_OK : ct_fail_system(error, errno, "read");
            break;
        }
        status = visit(context, directory, entry->d_name, error);
    }
    closedir(names);
    return status;
}

/* ---- The process ----------------------------------------------------------------------------- */

pid_t ct_os_process(void)
{
    return getpid();
}

uint64_t ct_os_file_size_limit(void)
{
    struct rlimit limit;
    bool is_limited = getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
    return is_limited ? limit.rlim_cur : UINT64_MAX;
}

void ct_os_nap(long nanoseconds)
{
    nanosleep(&(struct timespec){.tv_nsec = nanoseconds}, NULL);
}

/* In /proc/self/stat, the time at which the process began is the 20th field after its name. */
static ct_string start_time_in(const char *status)
{
    const char *field = strrchr(status, ')');
    for (unsigned i = 0; i < 20 && field; i++) {
        field = strchr(field + 1, ' ');
    }
    return field ? (ct_string){field + 1, strcspn(field + 1, " ")} : ct_str("");
}

/* Hashes the host's name, the pid, the boot, and the moment at which the process began. */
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
static bool is_disk_too_full(int descriptor, uint64_t size)
{
    struct statvfs disk;
    return fstatvfs(descriptor, &disk) == 0 && disk.f_blocks > 0 &&
           size > (uint64_t)disk.f_bavail * disk.f_frsize;
}

int ct_host_reserve(int descriptor, uint64_t size)
{
    if (is_disk_too_full(descriptor, size)) {
        return ENOSPC;
    }
    int cause = size > ct_os_file_size_limit() || size > INT64_MAX ? EFBIG : EINTR;
    while (cause == EINTR) {
        cause = posix_fallocate(descriptor, 0, (off_t)size);
    }
    return cause;
}

static void *map_zeroed_pages(size_t size)
{
    void *block = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return block == MAP_FAILED ? NULL : block;
}

/* ---- Hints, which only Linux heeds ----------------------------------------------------------- */

static void advise_on_pages(const uint8_t *bytes, size_t size, bool are_needed)
{
#ifdef CT_USE_LINUX
    size_t lead = (uintptr_t)bytes % ct_os_page_size();
    madvise(without_const(bytes - lead), lead + size,
            are_needed ? POPULATE_FOR_WRITING : MADV_DONTNEED);
#else
    (void)bytes;
    (void)size;
    (void)are_needed;
#endif
}

void ct_os_forget_pages(const uint8_t *bytes, size_t size)
{
    advise_on_pages(bytes, size, false);
}

/* Without huge pages, one call for many pages costs a third less than a fault for each. */
void ct_os_expect_pages(const uint8_t *bytes, size_t size)
{
    advise_on_pages(bytes, size, true);
}

/* Finding all of the blocks at once takes a quarter off the write, on ext4. */
void ct_os_expect_write(int descriptor, size_t size, uint64_t offset)
{
    if (offset + size <= ct_os_file_size_limit()) {
#ifdef CT_USE_LINUX
        fallocate(descriptor, FALLOC_FL_KEEP_SIZE, (off_t)offset, (off_t)size);
#endif
        (void)descriptor;
    }
}

/* ---- What only Linux does -------------------------------------------------------------------- */

#ifdef CT_USE_LINUX

typedef struct descriptor_path {
    char text[32];
} descriptor_path;

static descriptor_path path_of_descriptor(int descriptor)
{
    descriptor_path path;
    snprintf(path.text, sizeof path.text, "/proc/self/fd/%d", descriptor);
    return path;
}

int ct_os_open_unnamed(const char *directory, mode_t mode)
{
    int descriptor = leave_standard_streams(open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, mode));
    if (descriptor >= 0 && access(path_of_descriptor(descriptor).text, F_OK) != 0) {
        close(descriptor); /* without /proc, it could never be linked */
        return -1;
    }
    return descriptor;
}

int ct_os_link(int descriptor, const char *path)
{
    return linkat(AT_FDCWD, path_of_descriptor(descriptor).text, AT_FDCWD, path, AT_SYMLINK_FOLLOW);
}

ct_acl_copy ct_os_copy_acl(const char *from, int to)
{
    static const char *const kinds[] = {"system.posix_acl_access", "system.nfs4_acl"};
    for (size_t i = 0; i < CT_COUNT_OF(kinds); i++) {
        char list[LARGEST_ACL];
        ssize_t size = getxattr(from, kinds[i], list, sizeof list);
        if (size > 0) {
            return fsetxattr(to, kinds[i], list, (size_t)size, 0) == 0 ? CT_ACL_COPIED
                                                                       : CT_ACL_LOST;
        }
        if (size < 0 && errno == ERANGE) {
            return CT_ACL_LOST;
        }
    }
    fremovexattr(to, kinds[0]); /* which the directory's default list may have given it */
    return CT_ACL_ABSENT;
}

bool ct_host_prepare_fence(void)
{
    return syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0;
}

/* A sandbox may begin to refuse the system call after it was prepared. Sleeping then has the same
 * effect, since no store stays in a processor's buffer for 10 ms. */
void ct_host_fence(void)
{
    if (syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) != 0) {
        ct_os_nap(10000000);
    }
}

void *ct_host_map_wiped_on_fork(size_t size)
{
    void *block = map_zeroed_pages(size);
    if (block && madvise(block, size, MADV_WIPEONFORK) != 0) {
        munmap(block, size);
        return NULL;
    }
    return block;
}

static void *move_mapped_pages(void *block, size_t old_size, size_t new_size)
{
    void *moved = mremap(block, old_size, new_size, MREMAP_MAYMOVE);
    return moved == MAP_FAILED ? NULL : moved;
}

#else

int ct_os_open_unnamed(const char *directory, mode_t mode)
{
    (void)directory;
    (void)mode;
    errno = ENOTSUP;
    return -1;
}

int ct_os_link(int descriptor, const char *path)
{
    (void)descriptor;
    (void)path;
    errno = ENOTSUP;
    return -1;
}

ct_acl_copy ct_os_copy_acl(const char *from, int to)
{
    (void)from;
    (void)to;
    return CT_ACL_ABSENT;
}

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

static void *move_mapped_pages(void *block, size_t old_size, size_t new_size)
{
    void *moved = map_zeroed_pages(new_size);
    if (moved) {
        memcpy(moved, block, ct_size_min(old_size, new_size));
        munmap(block, old_size);
    }
    return moved;
}

#endif

/* ---- An allocator for signal handlers -------------------------------------------------------- */

/* Every block is a mapping of its own, so no lock is taken, as malloc() would. */
static void *resize_mapped_pages(void *context, void *block, size_t old_size, size_t new_size)
{
    (void)context;
    int saved_errno = errno;
    void *resized = NULL;
    if (new_size > 0) {
        resized = block ? move_mapped_pages(block, old_size, new_size) : map_zeroed_pages(new_size);
    } else if (block) {
        munmap(block, old_size);
    }
    errno = saved_errno;
    return resized;
}

ct_allocator ct_signal_safe_allocator(void)
{
    return (ct_allocator){.resize = resize_mapped_pages};
}
