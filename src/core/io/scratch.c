/* A scratch file: bytes that are put aside, and read again later by their offset. Small work should
 * not touch the disk, so the first bytes are held in memory. A file with no name is made for the
 * first append that does not fit there, and takes all later ones:
 *
 *     offset 0          held.size                          size
 *            | in memory | in the file, from its first byte |
 *
 * The lock only guards the handing out of offsets, so threads write and read the file at once. */
#include "core/io/scratch.h"

#include "core/base/bytes.h"
#include "core/base/error.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    SCRATCH_MOST_HELD = 1 << 20
};

void ct_scratch_open(ct_scratch *scratch, const char *beside, ct_heap *heap)
{
    *scratch = (ct_scratch){.lock = PTHREAD_MUTEX_INITIALIZER,
                            .held.heap = heap,
                            .most_held = SCRATCH_MOST_HELD,
                            .descriptor = -1};
    char target[CT_PATH_MAX];
    if (beside && !ct_path_is_stream(beside) &&
        ct_path_follow_links(beside, target, NULL) == CT_OK) {
        ct_path_directory(target, scratch->folder);
        return;
    }
    const char *folder = getenv("TMPDIR");
    snprintf(scratch->folder, CT_PATH_MAX, "%s/", folder && folder[0] != '\0' ? folder : "/tmp");
}

void ct_scratch_close(ct_scratch *scratch)
{
    if (scratch->descriptor >= 0) {
        ct_os_release(scratch->descriptor);
    }
    ct_buffer_free(&scratch->held);
    pthread_mutex_destroy(&scratch->lock);
}

static ct_status fail_scratch(const ct_scratch *scratch, const char *action, ct_error *error)
{
    return ct_error_name_path(error, ct_fail_system(error, errno, action), scratch->folder);
}

/* Takes the bytes if memory can hold them, and else sees that there is a file. */
static ct_status find_scratch_room(ct_scratch *scratch, const void *bytes, size_t size,
                                   ct_error *error)
{
    if (scratch->descriptor >= 0) {
        return CT_OK;
    }
    if (size <= scratch->most_held - scratch->held.size) {
        return ct_buffer_append(&scratch->held, bytes, size)
                   ? CT_OK
                   : ct_heap_fail(scratch->held.heap, error);
    }
    char name[CT_PATH_MAX] = "";
    scratch->descriptor = ct_file_create_temporary(scratch->folder, S_IRUSR | S_IWUSR, name);
    /* Where the system could not make a file with no name, the name is removed at once. */
    if (name[0] != '\0') {
        ct_os_discard(name);
    }
    return scratch->descriptor >= 0 ? CT_OK : fail_scratch(scratch, "make a scratch file", error);
}

ct_status ct_scratch_append(ct_scratch *scratch, const void *bytes, size_t size, uint64_t *offset,
                            ct_error *error)
{
    pthread_mutex_lock(&scratch->lock);
    ct_status status = find_scratch_room(scratch, bytes, size, error);
    int descriptor = scratch->descriptor;
    *offset = scratch->size;
    scratch->size += status == CT_OK ? size : 0;
    pthread_mutex_unlock(&scratch->lock);

    /* With no file, find_scratch_room() has stored the bytes already, or has failed. */
    if (descriptor >= 0 &&
        !ct_file_write_at(descriptor, bytes, size, *offset - scratch->held.size)) {
        return fail_scratch(scratch, "write a scratch file", error);
    }
    return status;
}

ct_status ct_scratch_read(ct_scratch *scratch, uint64_t offset, void *bytes, size_t size,
                          ct_error *error)
{
    pthread_mutex_lock(&scratch->lock);
    const ct_buffer held = scratch->held;
    size_t copied = 0;
    if (offset < held.size) {
        copied = ct_size_min(size, held.size - (size_t)offset);
        ct_put_bytes(bytes, held.data + offset, copied);
    }
    int descriptor = scratch->descriptor;
    pthread_mutex_unlock(&scratch->lock);

    if (copied < size && !ct_file_read_at(descriptor, (char *)bytes + copied, size - copied,
                                          offset + copied - held.size)) {
        return fail_scratch(scratch, "read a scratch file", error);
    }
    return CT_OK;
}

ct_status ct_scratch_fetch(ct_scratch *scratch, ct_extent extent, ct_buffer *bytes, ct_error *error)
{
    size_t size = ct_size_from_u64(extent.size);
    void *room = ct_buffer_push(bytes, size);
    return room ? ct_scratch_read(scratch, extent.offset, room, size, error)
                : ct_heap_fail(bytes->heap, error);
}
