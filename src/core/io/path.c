#include "core/io/path.h"

#include "core/base/error.h"
#include "core/base/value.h"
#include "core/io/os.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#define DIGITS "0123456789"

enum {
    MOST_LINKS = 40,
    MOST_DESCRIPTOR_DIGITS = 9
};

static int number_after(const char *path, const char *prefix)
{
    if (!ct_string_starts_with(ct_str(path), ct_str(prefix))) {
        return -1;
    }
    const char *digits = path + strlen(prefix);
    size_t count = strspn(digits, "0123456789");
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
    int descriptor = number_after(path, "/dev/fd/");
    return descriptor >= 0 ? descriptor : number_after(path, "/proc/self/fd/");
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

uint64_t ct_path_file_size(const char *path)
{
    struct stat file;
    return ct_os_stat(path, &file) == 0 && S_ISREG(file.st_mode) ? (uint64_t)file.st_size : 0;
}

ct_status ct_path_follow_links(const char *path, char followed[CT_PATH_MAX], ct_error *error)
{
    char link[CT_PATH_MAX];
    ct_string next = ct_str(path);
    size_t kept = 0;
    for (int links = 0; links <= MOST_LINKS; links++) {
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

int ct_compare_paths(const char *a, const char *b)
{
    const char *left = a;
    const char *right = b;
    while (*left != '\0' || *right != '\0') {
        size_t size = 1;
        if (strspn(left, DIGITS) > 0 && strspn(right, DIGITS) > 0) {
            left += strspn(left, "0");
            right += strspn(right, "0");
            size = strspn(left, DIGITS);
            if (size != strspn(right, DIGITS)) {
                return size < strspn(right, DIGITS) ? -1 : 1;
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
