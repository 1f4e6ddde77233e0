/* One file that all ranks write, and that appears whole or not at all. Rank 0 makes and renames it
 * as core/io/output.h describes; every rank writes its own ranges through MPI-IO. */
#ifndef CT_MPI_FILE_H
#define CT_MPI_FILE_H

#include "core/io/output.h"
#include "mpi/team.h"

typedef struct ct_shared_file {
    ct_team *team;
    const char *path;
    bool sync;
    bool is_created; /* by this rank, as `output` */
    ct_output output;
    MPI_File handle;
    uint64_t size_limit;
} ct_shared_file;

/* Collective. Rank 0's `sync` counts. Whatever happens, ct_shared_file_close() must follow. */
void ct_shared_file_open(ct_shared_file *file, ct_team *team, const char *path, bool sync,
                         ct_heap *heap);

/* Does nothing if this rank has failed. */
void ct_shared_file_write(ct_shared_file *file, uint64_t offset, const void *bytes, size_t size);

/* Collective. Puts the file in place if it `is_wanted` and no rank has failed, and else discards
 * it. Only rank 0 knows how that went, until the next agreement. */
void ct_shared_file_close(ct_shared_file *file, bool is_wanted);

/* Collective. Better to hear that the file cannot be written before the work than after it. */
void ct_try_shared_file(ct_team *team, const char *path, ct_heap *heap);

#endif
