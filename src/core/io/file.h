/* Whole operations on files, which go on through interruptions and short transfers. */
#ifndef CT_CORE_IO_FILE_H
#define CT_CORE_IO_FILE_H

#include "core/io/os.h"
#include "core/io/path.h"

/* ---- These return a descriptor, or -1 and errno ---------------------------------------------- */

int ct_file_open(const char *path, int flags, mode_t mode);

/* Gives a hidden name, in the directory of `beside`, to `unnamed` or, if that is -1, to a new file
 * for reading and writing. `name` is empty after a failure. */
int ct_file_name_temporary(const char *beside, int unnamed, mode_t mode, char name[CT_PATH_MAX]);

/* A file with no name in the directory of `beside`, which goes when it is closed. */
int ct_file_create_scratch(const char *beside);

/* ---- These return false and errno ------------------------------------------------------------ */

/* The first hidden name that this process tries, so that a program can remove the file when a
 * signal ends it. */
bool ct_file_first_temporary_name(const char *beside, char name[CT_PATH_MAX]);

bool ct_file_write(int descriptor, const void *bytes, size_t size);
bool ct_file_write_at(int descriptor, const void *bytes, size_t size, uint64_t offset);

/* A file that ends too soon gives EIO. */
bool ct_file_read_at(int descriptor, void *bytes, size_t size, uint64_t offset);

#endif
