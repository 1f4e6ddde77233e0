/* The seam between the library and the system. Outside it, only core/base/machine.c and
 * core/base/pages.c call the system. Unless it says otherwise, a function here behaves as the POSIX
 * one of the same name, errno and all. Tests wrap these functions at link time to make them fail.
 */
#ifndef CT_CORE_IO_OS_H
#define CT_CORE_IO_OS_H

#include <calltree/calltree.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/types.h>

/* ---- Descriptors, which are closed on exec --------------------------------------------------- */

int ct_os_open(const char *path, int flags, mode_t mode);
int ct_os_dup(int descriptor);
int ct_os_close(int descriptor);
int ct_os_fstat(int descriptor, struct stat *status);
int ct_os_fchmod(int descriptor, mode_t mode);
int ct_os_fchown(int descriptor, uid_t owner, gid_t group);
int ct_os_fsync(int descriptor);
/* These two test and set the descriptor's position in its file. */
bool ct_os_is_at(int descriptor, uint64_t position);
void ct_os_move_to(int descriptor, uint64_t position);

/* Closes a descriptor where nothing that is still needed could be lost. */
void ct_os_release(int descriptor);

/* Closes a descriptor, unless the host program has given its number to some other file. */
void ct_os_close_if_same(int descriptor, dev_t device, ino_t inode);

/* A descriptor that is not ready is waited for, and then gives EINTR. A closed pipe or a file-size
 * limit gives EPIPE or EFBIG, and no signal to the host program. */
ssize_t ct_os_read(int descriptor, void *bytes, size_t size);
ssize_t ct_os_write(int descriptor, const void *bytes, size_t size);
ssize_t ct_os_pread(int descriptor, void *bytes, size_t size, uint64_t offset);
ssize_t ct_os_pwrite(int descriptor, const void *bytes, size_t size, uint64_t offset);

/* Mappings outlive the descriptor. NULL means failure. */
const uint8_t *ct_os_map_for_reading(int descriptor, size_t size);
void *ct_os_map_shared(int descriptor, size_t size, uint64_t offset);
void ct_os_unmap(const uint8_t *bytes, size_t size);

/* Hints, which change no content: a stretch of a file's mapping need not stay resident; fresh
 * memory is about to be written; a stretch of a file is about to be written. */
void ct_os_forget_pages(const uint8_t *bytes, size_t size);
void ct_os_expect_pages(const uint8_t *bytes, size_t size);
void ct_os_expect_write(int descriptor, size_t size, uint64_t offset);

/* A file in `directory` that has no name until ct_os_link() gives it one, and else goes when it is
 * closed. Only some systems and file systems can make one. */
int ct_os_open_unnamed(const char *directory, mode_t mode);
int ct_os_link(int descriptor, const char *path);

typedef enum ct_acl_copy {
    CT_ACL_ABSENT, /* neither file has an access control list now */
    CT_ACL_COPIED, /* and with it the permission bits */
    CT_ACL_LOST
} ct_acl_copy;

/* Copies the access control list of the file at the path `from` to the open file `to`. */
ct_acl_copy ct_os_copy_acl(const char *from, int to);

/* ---- Paths ----------------------------------------------------------------------------------- */

int ct_os_stat(const char *path, struct stat *status);
ssize_t ct_os_readlink(const char *path, char *target, size_t size);
char *ct_os_getcwd(char *path, size_t size);
int ct_os_rename(const char *from, const char *to);
int ct_os_unlink(const char *path);

/* Unlinks a file of our own making, where nothing could be done about a failure. */
void ct_os_discard(const char *path);

/* Whether the process may write to the path. If not, errno says why. */
bool ct_os_may_write(const char *path);

/* Shows `visit` each name in a directory, in no order, until it fails. */
typedef ct_status ct_name_visitor(void *context, const char *directory, const char *name,
                                  ct_error *error);
ct_status ct_os_list(const char *directory, ct_name_visitor *visit, void *context, ct_error *error);

/* ---- The process ----------------------------------------------------------------------------- */

pid_t ct_os_process(void);

/* UINT64_MAX where `ulimit -f` sets none. */
uint64_t ct_os_file_size_limit(void);

/* Sleeps. The time must be less than a second. */
void ct_os_nap(long nanoseconds);

/* ---- For recording --------------------------------------------------------------------------- */

/* What recording needs of the program that it runs in. Only Linux has the first three. Elsewhere,
 * or with CT_PORTABLE, the caller is told so and takes a slower way. */

/* Whether ct_host_fence() can be used. */
bool ct_host_prepare_fence(void);

/* Has every thread of the process pass a memory fence, so that they need none of their own. */
void ct_host_fence(void);

/* Zeroed memory that is zeros again in the child of a fork(), or NULL. ct_os_unmap() frees it. */
void *ct_host_map_wiped_on_fork(size_t size);

/* A number that stays the same while this process lives, and that no other has, on any host. */
uint64_t ct_host_identity(void);

/* Gives a file `size` bytes of the disk, as zeros. Returns an errno, or 0. */
int ct_host_reserve(int descriptor, uint64_t size);

#endif
