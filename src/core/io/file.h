/* Questions about paths, and whole operations on files, which go on through interruptions and
 * short transfers. */
#ifndef CT_CORE_IO_FILE_H
#define CT_CORE_IO_FILE_H

#include "core/io/os.h"

/* ---- Paths ----------------------------------------------------------------------------------- */

#define CT_DIGITS "0123456789"

enum {
    CT_PATH_MAX = 4096
};

/* The open descriptor that a path such as /dev/stdout or /dev/fd/3 names, or -1. Opening such a
 * path anew would lose the position and the append mode that the shell gave it. */
int ct_path_descriptor(const char *path);

/* The size of the directory part, its last slash included. */
size_t ct_path_directory_size(const char *path);

/* Fills in and returns `directory`: the directory part, or "./". */
const char *ct_path_directory(const char *path, char directory[CT_PATH_MAX]);

/* Whether the path is a pipe, a device or a descriptor, which are written to and not replaced. */
bool ct_path_is_stream(const char *path);

/* Whether both paths lead to one regular file, by whatever names, links or descriptors. */
bool ct_paths_are_one_file(const char *a, const char *b);

/* The size of a regular file, or 0 for anything else. */
uint64_t ct_path_file_size(const char *path);

/* Follows the last component through any symbolic links, to a name that need not exist or that
 * names a descriptor. */
ct_status ct_path_follow_links(const char *path, char followed[CT_PATH_MAX], ct_error *error);

/* The path without its ".gz", if it has one. */
ct_string ct_path_without_gz(const char *path);

/* Like strcmp(), but runs of digits compare by value: "rank9" comes before "rank10". */
int ct_compare_paths(const char *a, const char *b);

/* ---- These return a descriptor, or -1 and errno ---------------------------------------------- */

int ct_file_open(const char *path, int flags, mode_t mode);

/* Picks an unused hidden name in the directory of the path `beside`, and puts it in `name`. If
 * `unnamed` is the descriptor of a file with no name, that file gets the name. If it is -1, a new
 * file is created with `mode`, for reading and writing. `name` is empty after a failure. */
int ct_file_name_temporary(const char *beside, int unnamed, mode_t mode, char name[CT_PATH_MAX]);

/* Creates a file in the directory of the path `beside`. Where the system allows, the file has no
 * name and `name` is left as it is. Elsewhere the file has a hidden `name`. */
int ct_file_create_temporary(const char *beside, mode_t mode, char name[CT_PATH_MAX]);

/* ---- These return false and errno ------------------------------------------------------------ */

/* The first hidden name that this process tries, so that a program can remove the file when a
 * signal ends it. */
bool ct_file_first_temporary_name(const char *beside, char name[CT_PATH_MAX]);

bool ct_file_write(int descriptor, const void *bytes, size_t size);
bool ct_file_write_at(int descriptor, const void *bytes, size_t size, uint64_t offset);

/* A file that ends too soon gives EIO. */
bool ct_file_read_at(int descriptor, void *bytes, size_t size, uint64_t offset);

#endif
