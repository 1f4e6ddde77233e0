/* Questions about paths. */
#ifndef CT_CORE_IO_PATH_H
#define CT_CORE_IO_PATH_H

#include <calltree/calltree.h>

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

/* Like strcmp(), but runs of digits compare by value. */
int ct_compare_paths(const char *a, const char *b);

#endif
