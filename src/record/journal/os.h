/* The system calls that only a journal makes. As in base/os.h, they behave as the POSIX ones, and
 * tests wrap them at link time to make them fail. */
#ifndef CT_RECORD_JOURNAL_OS_H
#define CT_RECORD_JOURNAL_OS_H

#include "base/os.h"

ssize_t ct_os_pread(int descriptor, void *bytes, size_t size, uint64_t offset);

/* A file-size limit gives EFBIG, and no signal to the host program. */
ssize_t ct_os_pwrite(int descriptor, const void *bytes, size_t size, uint64_t offset);

/* For reading and writing. NULL means failure. */
void *ct_os_map_shared(int descriptor, size_t size, uint64_t offset);

int ct_os_unlink(const char *path);

#endif
