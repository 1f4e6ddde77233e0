/* One file that all ranks write, and that appears whole or not at all. Rank 0 makes a temporary
 * file, as core/io/output.h describes, and tells the others its name. Every rank writes its own
 * ranges through MPI-IO. If all have succeeded, rank 0 renames the file.
 *
 * Each rank opens the file for itself. Collective writes would hand its nodes to other ranks, and a
 * collective open that fails on only some ranks need not return.
 *
 * A failure goes to the communicator, and becomes that of all ranks when they next *agree*
 * (ranks.h). */
#include "core/store/store.h"
#include "mpi/ranks.h"

#include <errno.h>
#include <stdio.h>

enum {
    LARGEST_WRITE = 1 << 30 /* MPI counts in ints */
};

/* What rank 0 tells the others. */
typedef struct notice {
    bool sync;
    char path[CT_PATH_MAX];
    char temporary[CT_PATH_MAX];
} notice;

/* Takes the result of a step whose error went to the communicator. Returns whether it succeeded. */
static bool check(const ct_shared_file *file, ct_status status)
{
    return ct_error_name_path(&file->comm->error, status, file->path) == CT_OK;
}

static ct_status create_file(ct_shared_file *file, ct_error *error)
{
    ct_chosen_encoding named = ct_choose_encoding(CT_ENCODING_AUTO, file->path);
    if (named.is_packed || named.is_gzipped) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0,
                       "a collective save writes plain DFTCGRP2; compress the file afterwards");
    }
    if (ct_path_is_stream(file->path)) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0, "a collective save needs a regular file");
    }
    file->is_created = true;
    ct_status status = ct_output_open(&file->output, file->path, error);
    return status == CT_OK ? ct_output_name(&file->output, error) : status;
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
    *handle = code == MPI_SUCCESS ? *handle : MPI_FILE_NULL;
    return code;
}

static void join_file(ct_shared_file *file, const notice *told)
{
    ct_error *error = &file->comm->error;
    file->sync = told->sync;
    if (strcmp(told->path, file->path) != 0) {
        check(file, ct_fail(error, CT_ERR_ARGUMENT, 0, "rank 0 gave another path, %s", told->path));
    } else if (!ct_os_may_write(told->temporary)) { /* MPI would not give the errno */
        check(file, ct_fail_system(error, errno, "reach the file that rank 0 made"));
    } else {
        ct_comm_check_mpi(file->comm, open_handle(told->temporary, &file->handle), "open",
                          file->path);
    }
}

void ct_shared_file_open(ct_shared_file *file, ct_communicator *comm, const char *path, bool sync)
{
    *file = (ct_shared_file){
        .comm = comm, .path = path, .handle = MPI_FILE_NULL, .size_limit = ct_os_file_size_limit()};
    notice told = {.sync = sync};
    if (comm->rank == 0 && ct_comm_is_ok(comm) && check(file, create_file(file, &comm->error))) {
        snprintf(told.path, sizeof told.path, "%s", path);
        memcpy(told.temporary, file->output.temporary, sizeof told.temporary);
    }
    if (ct_comm_agree(comm)) {
        ct_comm_broadcast_bytes(comm, 0, &told, sizeof told);
        join_file(file, &told);
    }
}

void ct_shared_file_write(ct_shared_file *file, uint64_t offset, const void *bytes, size_t size)
{
    ct_communicator *comm = file->comm;

    /* Inside MPI, passing the limit would raise a signal that ends the rank. */
    if (ct_comm_is_ok(comm) && size > 0 && offset + size > file->size_limit) {
        check(file, ct_fail_system(&comm->error, EFBIG, "write"));
    }
    for (size_t done = 0; done < size && ct_comm_is_ok(comm);) {
        MPI_Status result;
        int count = (int)ct_size_min(size - done, LARGEST_WRITE);
        int code = MPI_File_write_at(file->handle, (MPI_Offset)(offset + done),
                                     (const uint8_t *)bytes + done, count, MPI_BYTE, &result);
        code = code == MPI_SUCCESS ? MPI_Get_count(&result, MPI_BYTE, &count) : code;
        if (ct_comm_check_mpi(comm, code, "write", file->path) && count <= 0) {
            check(file, ct_fail(&comm->error, CT_ERR_IO, 0,
                                "cannot write: nothing was stored, as happens on a full disk"));
        }
        done += (size_t)count;
    }
}

void ct_shared_file_close(ct_shared_file *file, bool is_wanted)
{
    ct_communicator *comm = file->comm;
    if (file->handle != MPI_FILE_NULL) {
        if (file->sync && ct_comm_is_ok(comm)) {
            ct_comm_check_mpi(comm, MPI_File_sync(file->handle), "sync", file->path);
        }
        ct_comm_check_mpi(comm, MPI_File_close(&file->handle), "close", file->path);
    }
    bool is_kept = ct_comm_agree(comm) && is_wanted;
    if (file->is_created && is_kept) {
        check(file, ct_output_close(&file->output, CT_OK, file->sync, &comm->error));
    } else if (file->is_created) {
        ct_output_close(&file->output, CT_ERR_CANCELLED, false, NULL);
    }
}

void ct_try_shared_file(ct_communicator *comm, const char *path)
{
    ct_shared_file file;
    ct_shared_file_open(&file, comm, path, false);
    ct_shared_file_close(&file, false);
}
