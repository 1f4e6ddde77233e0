/* Paths, temporary files, and reads and writes that do not stop halfway. Everything here is built
 * on the single system calls of os.h, so the tests can interrupt or fail each of those. */
#include "core/io/file.h"

#include "core/base/error.h"
#include "core/base/hash.h"
#include "core/base/value.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MOST_SYMBOLIC_LINKS = 40,
    MOST_DESCRIPTOR_DIGITS = 9,
    TEMPORARY_NAME_ATTEMPTS = 100
};

/* ---- Paths ----------------------------------------------------------------------------------- */

/* The number that makes up the rest of the path after `prefix`, or -1. */
static int descriptor_after(const char *path, const char *prefix)
{
    if (!ct_string_starts_with(ct_str(path), ct_str(prefix))) {
        return -1;
    }
    const char *digits = path + strlen(prefix);
    size_t count = strspn(digits, CT_DIGITS);
    if (count == 0 || count > MOST_DESCRIPTOR_DIGITS || digits[count] != '\0') {
        return -1;
    }
    return (int)strtol(digits, NULL, 10);
}

int ct_path_descriptor(const char *path)
{
    static const char *const standard[] = {"/dev/stdin", "/dev/stdout", "/dev/stderr"};
    for (size_t i = 0; i < CT_COUNT_OF(standard); i++) {
        if (strcmp(path, standard[i]) == 0) {
            return (int)i;
        }
    }
    int descriptor = descriptor_after(path, "/dev/fd/");
    return descriptor >= 0 ? descriptor : descriptor_after(path, "/proc/self/fd/");
}

size_t ct_path_directory_size(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash - path) + 1 : 0;
}

const char *ct_path_directory(const char *path, char directory[CT_PATH_MAX])
{
    size_t size = ct_path_directory_size(path);
    ct_string part = size > 0 ? (ct_string){path, size} : ct_str("./");
    snprintf(directory, CT_PATH_MAX, "%.*s", (int)part.size, part.data);
    return directory;
}

ct_string ct_path_without_gz(const char *path)
{
    ct_string name = ct_str(path);
    ct_string suffix = ct_str(".gz");
    if (ct_string_ends_with(name, suffix)) {
        name.size -= suffix.size;
    }
    return name;
}

uint64_t ct_path_file_size(const char *path)
{
    struct stat file;
    return ct_os_stat(path, &file) == 0 && S_ISREG(file.st_mode) ? (uint64_t)file.st_size : 0;
}

ct_status ct_path_follow_links(const char *path, char followed[CT_PATH_MAX], ct_error *error)
{
    char link[CT_PATH_MAX];
    ct_string next = ct_str(path);
    size_t kept = 0; /* of `followed`: the directory that a relative link starts from */
    for (int links = 0; links <= MOST_SYMBOLIC_LINKS; links++) {
        if (next.size >= CT_PATH_MAX - kept) {
            return ct_fail_system(error, ENAMETOOLONG, "use the path");
        }
        memcpy(followed + kept, next.data, next.size);
        followed[kept + next.size] = '\0';

        ssize_t size = ct_os_readlink(followed, link, sizeof link);
        if (size <= 0 || ct_path_descriptor(followed) >= 0) {
            return CT_OK;
        }
        next = (ct_string){link, (size_t)size};
        kept = link[0] == '/' ? 0 : ct_path_directory_size(followed);
    }
    return ct_fail_system(error, ELOOP, "follow the link");
}

/* Compares a character at a time, or a whole number where both paths have digits. Without their
 * leading zeros, the longer of two numbers is the larger. Paths that tie, such as "a01" and "a1",
 * are ordered by strcmp(). */
int ct_compare_paths(const char *a, const char *b)
{
    const char *left = a;
    const char *right = b;
    while (*left != '\0' || *right != '\0') {
        size_t size = 1;
        if (strspn(left, CT_DIGITS) > 0 && strspn(right, CT_DIGITS) > 0) {
            left += strspn(left, "0");
            right += strspn(right, "0");
            size = strspn(left, CT_DIGITS);
            if (size != strspn(right, CT_DIGITS)) {
                return size < strspn(right, CT_DIGITS) ? -1 : 1;
            }
        }
        int order = memcmp(left, right, size);
        if (order != 0) {
            return order;
        }
        left += size;
        right += size;
    }
    return strcmp(a, b);
}

bool ct_path_is_stream(const char *path)
{
    char target[CT_PATH_MAX];
    struct stat file;
    return (ct_path_follow_links(path, target, NULL) == CT_OK && ct_path_descriptor(target) >= 0) ||
           (ct_os_stat(path, &file) == 0 && !S_ISREG(file.st_mode));
}

static bool find_regular_file(const char *path, struct stat *file)
{
    int descriptor = ct_path_descriptor(path);
    int result = descriptor >= 0 ? ct_os_fstat(descriptor, file) : ct_os_stat(path, file);
    return result == 0 && S_ISREG(file->st_mode);
}

bool ct_paths_are_one_file(const char *a, const char *b)
{
    struct stat first;
    struct stat second;
    return find_regular_file(a, &first) && find_regular_file(b, &second) &&
           first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

/* ---- Opening and creating -------------------------------------------------------------------- */

int ct_file_open(const char *path, int flags, mode_t mode)
{
    int descriptor;
    do {
        descriptor = ct_os_open(path, flags, mode);
    } while (descriptor < 0 && errno == EINTR);
    return descriptor;
}

/* Spells ".calltree-HASH.tmp" in the directory of `beside`. The name does not contain that of
 * `beside`, which may already be as long as a name can be. */
static bool spell_temporary_name(const char *beside, uint64_t seed, char name[CT_PATH_MAX])
{
    uint64_t tag = ct_hash_pair((uint64_t)ct_os_process(), ct_hash_string(ct_str(beside), 1), seed);
    /* This is the cause if the name does not fit. It means nothing otherwise. */
    errno = ENAMETOOLONG;
    return snprintf(name, CT_PATH_MAX, "%.*s.calltree-%016" PRIx64 ".tmp",
                    (int)ct_path_directory_size(beside), beside, tag) < CT_PATH_MAX;
}

bool ct_file_first_temporary_name(const char *beside, char name[CT_PATH_MAX])
{
    /* The address of a variable tells apart processes that have one pid on different hosts. */
    static const char landmark = 0;
    return spell_temporary_name(beside, (uintptr_t)&landmark, name);
}

/* Tries names until one is free. With a file that is `unnamed` it links that file to the name, and
 * without one it creates the file. */
int ct_file_name_temporary(const char *beside, int unnamed, mode_t mode, char name[CT_PATH_MAX])
{
    bool has_name = ct_file_first_temporary_name(beside, name);
    for (unsigned attempt = 0; attempt < TEMPORARY_NAME_ATTEMPTS && has_name; attempt++) {
        if (unnamed >= 0 && ct_os_link(unnamed, name) == 0) {
            return unnamed;
        }
        int made = unnamed < 0 ? ct_file_open(name, O_RDWR | O_CREAT | O_EXCL, mode) : -1;
        if (made >= 0) {
            return made;
        }
        has_name = (errno == EEXIST || errno == EINTR) &&
                   spell_temporary_name(beside, ct_hash_seed(name) + attempt, name);
    }
    name[0] = '\0';
    return -1;
}

int ct_file_create_temporary(const char *beside, mode_t mode, char name[CT_PATH_MAX])
{
    char directory[CT_PATH_MAX];
    int descriptor = ct_os_open_unnamed(ct_path_directory(beside, directory), mode);
    return descriptor >= 0 ? descriptor : ct_file_name_temporary(beside, -1, mode, name);
}

/* ---- Whole transfers ------------------------------------------------------------------------- */

/* Adds the result of one system call to `*done`, and returns whether to go on. A call that moves no
 * byte sets no errno, so it gets `cause_of_none`. */
static bool note_transfer(ssize_t count, size_t *done, int cause_of_none)
{
    if (count > 0) {
        *done += (size_t)count;
    } else if (count == 0) {
        errno = cause_of_none;
    }
    return count > 0 || errno == EINTR;
}

bool ct_file_write(int descriptor, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = ct_os_write(descriptor, (const char *)bytes + done, size - done);
        if (!note_transfer(count, &done, ENOSPC)) {
            return false;
        }
    }
    return true;
}

bool ct_file_write_at(int descriptor, const void *bytes, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t count =
            ct_os_pwrite(descriptor, (const char *)bytes + done, size - done, offset + done);
        if (!note_transfer(count, &done, ENOSPC)) {
            return false;
        }
    }
    return true;
}

bool ct_file_read_at(int descriptor, void *bytes, size_t size, uint64_t offset)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = ct_os_pread(descriptor, (char *)bytes + done, size - done, offset + done);
        if (!note_transfer(count, &done, EIO)) {
            return false;
        }
    }
    return true;
}
