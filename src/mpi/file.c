/* Each rank opens the file for itself. Collective writes would hand its nodes to other ranks, and a
 * collective open that fails on only some ranks need not return. */
#include "mpi/file.h"

#include "core/base/bytes.h"
#include "core/base/error.h"
#include "core/base/value.h"
#include "core/io/destination.h"
#include "core/io/os.h"

#include <errno.h>
#include <stdio.h>

enum {
    LARGEST_WRITE = 1 << 30 /* MPI counts in ints */
};

/* Records the result of a step, whose error is the team's. */
static void note(const ct_shared_file *file, ct_status status)
{
    file->team->status = ct_error_name_path(&file->team->error, status, file->path);
}

static void note_mpi(const ct_shared_file *file, int code, const char *action)
{
    if (code != MPI_SUCCESS && ct_team_is_well(file->team)) {
        note(file, ct_fail_mpi(&file->team->error, code, action));
    }
}

static ct_status check_target(const char *path, ct_error *error)
{
    ct_chosen_encoding named = ct_choose_encoding(CT_ENCODING_AUTO, path);
    if (named.is_packed || named.is_gzipped) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0,
                       "a collective save writes plain DFTCGRP2; compress the file afterwards");
    }
    char target[CT_PATH_MAX];
    ct_status status = ct_path_follow_links(path, target, error);
    struct stat old;
    if (status == CT_OK && (ct_path_descriptor(target) >= 0 ||
                            (ct_os_stat(path, &old) == 0 && !S_ISREG(old.st_mode)))) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0, "a collective save needs a regular file");
    }
    return status;
}

static bool append_text(ct_buffer *notice, const char *text)
{
    return ct_buffer_append(notice, text, strlen(text) + 1);
}

/* The notice for the other ranks is a byte for `sync`, the path, and the temporary name. */
static void create(ct_shared_file *file, ct_buffer *notice)
{
    ct_team *team = file->team;
    note(file, check_target(file->path, &team->error));
    if (ct_team_is_well(team)) {
        file->is_created = true;
        note(file, ct_output_open(&file->output, file->path, &team->error));
    }
    if (ct_team_is_well(team)) {
        note(file, ct_output_name(&file->output, &team->error));
    }
    if (ct_team_is_well(team)) {
        bool has_memory = ct_buffer_append(notice, &(uint8_t){file->sync}, 1) &&
                          append_text(notice, file->path) &&
                          append_text(notice, file->output.temporary);
        ct_team_check_memory(team, has_memory, notice->heap);
    }
}

static int open_handle(const char *name, MPI_File *handle)
{
    int code = MPI_File_open(MPI_COMM_SELF, name, MPI_MODE_WRONLY, MPI_INFO_NULL, handle);
    if (code != MPI_SUCCESS && strchr(name, ':')) {
        /* ROMIO takes what precedes the first colon for the name of a driver. */
        char prefixed[sizeof "ufs:" + CT_PATH_MAX];
        snprintf(prefixed, sizeof prefixed, "ufs:%s", name);
        code = MPI_File_open(MPI_COMM_SELF, prefixed, MPI_MODE_WRONLY, MPI_INFO_NULL, handle);
    }
    if (code != MPI_SUCCESS) {
        *handle = MPI_FILE_NULL;
    }
    return code;
}

static void join(ct_shared_file *file, const ct_buffer *notice)
{
    ct_error *error = &file->team->error;
    const char *path = (const char *)notice->data + 1;
    const char *temporary = path + strlen(path) + 1;
    file->sync = notice->data[0];
    if (strcmp(path, file->path) != 0) {
        note(file, ct_fail(error, CT_ERR_ARGUMENT, 0, "rank 0 gave another path, %s", path));
    } else if (!ct_os_may_write(temporary)) {
        /* MPI would not give the errno. */
        note(file, ct_fail_system(error, errno, "reach the file that rank 0 made"));
    } else {
        note_mpi(file, open_handle(temporary, &file->handle), "open");
    }
}

void ct_shared_file_open(ct_shared_file *file, ct_team *team, const char *path, bool sync,
                         ct_heap *heap)
{
    *file = (ct_shared_file){.team = team, .path = path, .sync = sync, .handle = MPI_FILE_NULL};
    file->size_limit = ct_os_file_size_limit();
    ct_buffer notice = {.heap = heap};
    if (ct_team_leads(team) && ct_team_is_well(team)) {
        create(file, &notice);
    }
    if (ct_team_broadcast(team, &notice)) {
        join(file, &notice);
    }
    ct_buffer_free(&notice);
}

/* Returns how many bytes went. */
static size_t write_some(const ct_shared_file *file, uint64_t offset, const void *bytes,
                         size_t size)
{
    MPI_Status result;
    int count = (int)ct_size_min(size, LARGEST_WRITE);
    int code = MPI_File_write_at(file->handle, (MPI_Offset)offset, bytes, count, MPI_BYTE, &result);
    if (code == MPI_SUCCESS) {
        code = MPI_Get_count(&result, MPI_BYTE, &count);
    }
    note_mpi(file, code, "write");
    if (ct_team_is_well(file->team) && count <= 0) {
        note(file, ct_fail(&file->team->error, CT_ERR_IO, 0,
                           "cannot write: nothing was stored, as happens on a full disk"));
    }
    return ct_team_is_well(file->team) ? (size_t)count : 0;
}

void ct_shared_file_write(ct_shared_file *file, uint64_t offset, const void *bytes, size_t size)
{
    /* Inside MPI, passing the limit would raise a signal that ends the rank. */
    if (ct_team_is_well(file->team) && size > 0 && offset + size > file->size_limit) {
        note(file, ct_fail_system(&file->team->error, EFBIG, "write"));
    }
    for (size_t done = 0; done < size && ct_team_is_well(file->team);) {
        done += write_some(file, offset + done, (const uint8_t *)bytes + done, size - done);
    }
}

void ct_shared_file_close(ct_shared_file *file, bool is_wanted)
{
    ct_team *team = file->team;
    if (file->handle != MPI_FILE_NULL) {
        if (file->sync && ct_team_is_well(team)) {
            note_mpi(file, MPI_File_sync(file->handle), "sync");
        }
        note_mpi(file, MPI_File_close(&file->handle), "close");
    }
    bool is_kept = ct_team_agree(team) && is_wanted;
    if (file->is_created && is_kept) {
        note(file, ct_output_close(&file->output, CT_OK, file->sync, &team->error));
    } else if (file->is_created) {
        ct_output_close(&file->output, CT_ERR_CANCELLED, false, NULL);
    }
}

void ct_try_shared_file(ct_team *team, const char *path, ct_heap *heap)
{
    ct_shared_file file;
    ct_shared_file_open(&file, team, path, false, heap);
    ct_shared_file_close(&file, false);
}
