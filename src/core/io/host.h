/* What recording needs of the program that it runs in. Linux does each best; elsewhere, or with
 * CT_PORTABLE, the caller is told so and takes a slower way. */
#ifndef CT_CORE_IO_HOST_H
#define CT_CORE_IO_HOST_H

#include <calltree/calltree.h>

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
