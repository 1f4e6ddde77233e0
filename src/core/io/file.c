#include "core/io/file.h"

#include "core/base/hash.h"
#include "core/io/os.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

enum {
    NAME_ATTEMPTS = 100
};

int ct_file_open(const char *path, int flags, mode_t mode)
{
    int descriptor;
    do {
        descriptor = ct_os_open(path, flags, mode);
    } while (descriptor < 0 && errno == EINTR);
    return descriptor;
}

/* The name does not contain the other file's, which may already be as long as a name can be. */
static bool spell_name(const char *beside, uint64_t seed, char name[CT_PATH_MAX])
{
    uint64_t tag = ct_hash_pair((uint64_t)ct_os_process(), ct_hash_string(ct_str(beside), 1), seed);
    errno = ENAMETOOLONG;
    return snprintf(name, CT_PATH_MAX, "%.*s.calltree-%016" PRIx64 ".tmp",
                    (int)ct_path_directory_size(beside), beside, tag) < CT_PATH_MAX;
}

bool ct_file_first_temporary_name(const char *beside, char name[CT_PATH_MAX])
{
    /* Where this was loaded tells apart processes that have one number on different hosts. */
    static const char landmark = 0;
    return spell_name(beside, (uintptr_t)&landmark, name);
}

int ct_file_name_temporary(const char *beside, int unnamed, mode_t mode, char name[CT_PATH_MAX])
{
    bool has_name = ct_file_first_temporary_name(beside, name);
    for (unsigned attempt = 0; attempt < NAME_ATTEMPTS && has_name; attempt++) {
        if (unnamed >= 0 && ct_os_link(unnamed, name) == 0) {
            return unnamed;
        }
        int made = unnamed < 0 ? ct_file_open(name, O_RDWR | O_CREAT | O_EXCL, mode) : -1;
        if (made >= 0) {
            return made;
        }
        has_name = (errno == EEXIST || errno == EINTR) &&
                   spell_name(beside, ct_hash_seed(name) + attempt, name);
    }
    name[0] = '\0';
    return -1;
}

int ct_file_create_scratch(const char *beside)
{
    const mode_t mode = S_IRUSR | S_IWUSR;
    char path[CT_PATH_MAX];
    int descriptor = ct_os_open_unnamed(ct_path_directory(beside, path), mode);
    if (descriptor >= 0) {
        return descriptor;
    }
    descriptor = ct_file_name_temporary(beside, -1, mode, path);
    if (descriptor >= 0) {
        ct_os_discard(path);
    }
    return descriptor;
}

/* Adds one call's count to `*done`, and returns whether to go on. */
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
    bool is_well = true;
    for (size_t done = 0; done < size && is_well;) {
        ssize_t count = ct_os_write(descriptor, (const char *)bytes + done, size - done);
        is_well = note_transfer(count, &done, ENOSPC);
    }
    return is_well;
}

bool ct_file_write_at(int descriptor, const void *bytes, size_t size, uint64_t offset)
{
    bool is_well = true;
    for (size_t done = 0; done < size && is_well;) {
        ssize_t count =
            ct_os_pwrite(descriptor, (const char *)bytes + done, size - done, offset + done);
        is_well = note_transfer(count, &done, ENOSPC);
    }
    return is_well;
}

bool ct_file_read_at(int descriptor, void *bytes, size_t size, uint64_t offset)
{
    bool is_well = true;
    for (size_t done = 0; done < size && is_well;) {
        ssize_t count = ct_os_pread(descriptor, (char *)bytes + done, size - done, offset + done);
        is_well = note_transfer(count, &done, EIO);
    }
    return is_well;
}
