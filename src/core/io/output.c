/* Writes a file so that it appears whole or not at all:
 *
 *   1. The bytes go to a temporary file in the directory of the target. Where the system allows,
 *      that file has no name, so a crash leaves nothing behind.
 *   2. Closing gives the temporary file a hidden name, and renames it over the target.
 *
 * A replacement takes over the old file's permissions. A pipe, a device or an inherited descriptor
 * cannot be replaced, so it is written directly. */
#include "core/io/output.h"

#include "core/base/error.h"

#include <errno.h>

enum {
    OUTPUT_LARGE_WRITE = 2 << 20,
    PERMISSION_BITS = 0777,
    NEW_FILE_MODE = 0666,
    PRIVATE_FILE_MODE = 0600
};

static const char creating_output[] = "create a file in its directory";

ct_status ct_write_all(int descriptor, const void *bytes, size_t size, ct_error *error)
{
    return ct_file_write(descriptor, bytes, size) ? CT_OK : ct_fail_system(error, errno, "write");
}

/* Reserving disk blocks speeds up a large write, but is done only for a file that replaces none.
 * When a file is renamed over another, ext4 starts to write it out first, which often saves the
 * content if the power fails. It does so only if the file has no blocks yet. */
static ct_status write_output_sink(ct_sink *sink, const void *bytes, size_t size, ct_error *error)
{
    ct_output *output = (ct_output *)sink;
    if (output->is_new && size >= OUTPUT_LARGE_WRITE) {
        ct_os_expect_write(output->descriptor, size, output->size);
    }
    output->size += size;
    return ct_write_all(output->descriptor, bytes, size, error);
}

static ct_status create_output_file(ct_output *output, mode_t mode, ct_error *error)
{
    output->descriptor = ct_file_create_temporary(output->target, mode, output->temporary);
    return output->descriptor >= 0 ? CT_OK : ct_fail_system(error, errno, creating_output);
}

ct_status ct_output_name(ct_output *output, ct_error *error)
{
    bool is_named =
        output->is_direct || output->temporary[0] != '\0' ||
        ct_file_name_temporary(output->target, output->descriptor, 0, output->temporary) >= 0;
    return is_named ? CT_OK : ct_fail_system(error, errno, creating_output);
}

/* What a file system, or a kind of file, says of a call that means nothing to it. */
static bool is_unsupported(int cause)
{
    return cause == EINVAL || cause == ENOSYS || cause == ENOTSUP;
}

static bool is_unsupported_or_forbidden(int cause)
{
    return is_unsupported(cause) || cause == EPERM || cause == EACCES;
}

/* The new file takes over the permissions of the old, and its owner as far as we are allowed. */
static ct_status copy_permissions(ct_output *output, const struct stat *old, ct_error *error)
{
    bool has_group = ct_os_fchown(output->descriptor, old->st_uid, old->st_gid) == 0 ||
                     ct_os_fchown(output->descriptor, (uid_t)-1, old->st_gid) == 0;
    ct_acl_copy list = ct_os_copy_acl(output->target, output->descriptor);
    if (has_group && list == CT_ACL_COPIED) {
        return CT_OK;
    }
    mode_t mode = old->st_mode & PERMISSION_BITS;
    if (!has_group || list == CT_ACL_LOST) {
        /* The group's bits were meant for another group, or were the mask of an access control
         * list. So the group gets only what everybody had. */
        mode = (mode & ~(mode_t)S_IRWXG) | (mode & S_IRWXO) << 3;
    }
    if (ct_os_fchmod(output->descriptor, mode) != 0 && !is_unsupported_or_forbidden(errno)) {
        return ct_fail_system(error, errno, "keep the file's permissions");
    }
    return CT_OK;
}

static ct_status create_replacement(ct_output *output, const struct stat *old, ct_error *error)
{
    if (!ct_os_may_write(output->target) && errno == EACCES) {
        return ct_fail_system(error, EACCES, "replace the file");
    }
    ct_status status = create_output_file(output, PRIVATE_FILE_MODE, error);
    return status == CT_OK ? copy_permissions(output, old, error) : status;
}

ct_status ct_output_open(ct_output *output, const char *path, ct_error *error)
{
    *output = (ct_output){.sink.write = write_output_sink, .descriptor = -1};
    ct_status status = ct_path_follow_links(path, output->target, error);
    if (status != CT_OK) {
        return status;
    }

    struct stat old;
    int inherited = ct_path_descriptor(output->target);
    if (inherited >= 0) {
        output->descriptor = ct_os_dup(inherited);
    } else if (ct_os_stat(path, &old) != 0) {
        output->is_new = errno == ENOENT && path[0] != '\0';
        return output->is_new ? create_output_file(output, NEW_FILE_MODE, error)
                              : ct_fail_system(error, errno, "open");
    } else if (S_ISREG(old.st_mode)) {
        return create_replacement(output, &old, error);
    } else {
        output->descriptor = ct_file_open(path, O_WRONLY, 0);
    }
    output->is_direct = true;
    return output->descriptor >= 0 ? CT_OK : ct_fail_system(error, errno, "open");
}

static bool sync_descriptor(int descriptor)
{
    while (ct_os_fsync(descriptor) != 0) {
        if (errno != EINTR) {
            return is_unsupported(errno);
        }
    }
    return true;
}

/* Puts the new name on the disk. A directory that we may write to but not read cannot be synced,
 * and that is no failure. */
static ct_status sync_directory(const char *file, ct_error *error)
{
    char directory[CT_PATH_MAX];
    int descriptor = ct_file_open(ct_path_directory(file, directory), O_RDONLY | O_DIRECTORY, 0);
    int cause = descriptor >= 0 && sync_descriptor(descriptor) ? 0 : errno;
    if (descriptor >= 0) {
        ct_os_close(descriptor);
    }
    if (cause == 0 || cause == EBADF || is_unsupported_or_forbidden(cause)) {
        return CT_OK;
    }
    return ct_fail_system(error, cause, "sync the directory, though the new file is in place");
}

ct_status ct_output_close(ct_output *output, ct_status status, bool sync, ct_error *error)
{
    if (status == CT_OK && sync && !sync_descriptor(output->descriptor)) {
        status = ct_fail_system(error, errno, "sync");
    }
    if (status == CT_OK) {
        status = ct_output_name(output, error);
    }

    /* A network file system may report a full disk only now. Closing is never tried twice: even
     * after EINTR the descriptor is gone, and whether the data arrived is unknown. */
    if (output->descriptor >= 0 && ct_os_close(output->descriptor) != 0 && status == CT_OK) {
        status = ct_fail_system(error, errno, "close");
    }
    output->descriptor = -1;
    if (output->temporary[0] == '\0') {
        return status;
    }

    while (status == CT_OK && ct_os_rename(output->temporary, output->target) != 0) {
        if (errno != EINTR) {
            status = ct_fail_system(error, errno, "rename the new file into place");
        }
    }
    if (status != CT_OK) {
        ct_os_discard(output->temporary);
        return status;
    }
    return sync ? sync_directory(output->target, error) : CT_OK;
}
