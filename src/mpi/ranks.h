/* What the files of this folder share. A function that is *collective* must be called by every
 * rank, in the same order.
 *
 * A *job* is the work of one call of <calltree/job.h>, and a *crew* is the ranks that share it. A
 * *plain* file is an uncompressed .ct file. */
#ifndef CT_MPI_RANKS_H
#define CT_MPI_RANKS_H

#include "core/io/output.h"
#include "job/job.h"

#include <calltree/mpi.h>

/* ---- Messages: communicator.c ---------------------------------------------------------------- */

/* The ranks of one collective call, and this rank's first failure.
 *
 * A rank that has failed skips its own work but still takes part in each exchange, so that nobody
 * waits for it in vain. The next ct_comm_agree() makes the failure everybody's. From there on, all
 * ranks have *given up*, and nothing is sent until they conclude. */
typedef struct ct_communicator {
    MPI_Comm ranks; /* a duplicate, so that our messages never meet the caller's */
    int rank;
    int size;
    ct_heap *heap; /* for the arrays that receive messages; the current call sets it */
    ct_error error;
    bool has_given_up;
} ct_communicator;

/* Collective. After success, ct_comm_close() must follow. */
ct_status ct_comm_open(ct_communicator *comm, MPI_Comm ranks, ct_heap *heap, ct_error *error);

/* Collective. Both call ct_comm_agree(), and give all ranks the same outcome. ct_comm_conclude()
 * leaves `comm` ready for another call, and ct_comm_close() frees it. */
ct_status ct_comm_conclude(ct_communicator *comm, ct_error *error);
ct_status ct_comm_close(ct_communicator *comm, ct_error *error);

static inline bool ct_comm_is_ok(const ct_communicator *comm)
{
    return comm->error.status == CT_OK;
}

/* Records that the heap is out of memory, unless `has_memory`. Returns ct_comm_is_ok(). */
bool ct_comm_check_memory(ct_communicator *comm, bool has_memory);

/* Records a failure of MPI as "cannot write: ...", for an `action` of "write". Unless `path` is
 * NULL, it comes first. Returns ct_comm_is_ok(). */
bool ct_comm_check_mpi(ct_communicator *comm, int code, const char *action, const char *path);

/* Collective. True if no rank has failed; else all take the failure of the lowest that has. */
bool ct_comm_agree(ct_communicator *comm);

/* Collective. The lowest rank whose `truth` is true, or `comm->size` if there is none. So a result
 * below `comm->size` means "true on some rank". */
int ct_comm_first(ct_communicator *comm, bool truth);

/* Send and receive are for a message whose size both ranks know. They allocate nothing, and work
 * on a rank that has failed too. */
void ct_comm_send(ct_communicator *comm, int to, const void *bytes, size_t size);
void ct_comm_receive(ct_communicator *comm, int from, void *bytes, size_t size);

/* Collective. The same from one rank to all others. */
void ct_comm_broadcast_bytes(ct_communicator *comm, int from, void *bytes, size_t size);

/* Offer and accept are for a message whose size only the sender knows. ct_comm_accept() appends
 * the items to a CT_ARRAY, and returns how many came. None come if either rank has failed, or if
 * there is no memory for them. */
void ct_comm_offer(ct_communicator *comm, int to, const void *items, size_t count,
                   size_t item_size);
size_t ct_comm_accept(ct_communicator *comm, int from, void *array, size_t item_size);

/* Collective. `array` points to a CT_ARRAY. ct_comm_broadcast() replaces its items by those of
 * rank 0, and ct_comm_share() by those of all ranks, in the order of ranks. False if any rank has
 * failed. */
bool ct_comm_broadcast(ct_communicator *comm, void *array, size_t item_size);
bool ct_comm_share(ct_communicator *comm, void *array, size_t item_size);

/* ---- One file for all ranks: file.c ---------------------------------------------------------- */

typedef struct ct_shared_file {
    ct_communicator *comm;
    const char *path;
    bool sync;
    bool is_created; /* by this rank, as `output` */
    ct_output output;
    MPI_File handle;
    uint64_t size_limit;
} ct_shared_file;

/* Collective. Rank 0's `sync` counts. Whatever happens, ct_shared_file_close() must follow. */
void ct_shared_file_open(ct_shared_file *file, ct_communicator *comm, const char *path, bool sync);

/* Does nothing if this rank has failed. */
void ct_shared_file_write(ct_shared_file *file, uint64_t offset, const void *bytes, size_t size);

/* Collective. Puts the file in place if it `is_wanted` and no rank has failed, and else discards
 * it. Only rank 0 knows how that went, until the next agreement. */
void ct_shared_file_close(ct_shared_file *file, bool is_wanted);

/* Collective. Opens the file and discards it, so that a path that cannot be written fails before
 * the work. The failure goes to `comm`. */
void ct_try_shared_file(ct_communicator *comm, const char *path);

/* ---- Saving: save.c -------------------------------------------------------------------------- */

/* Collective, also for a rank that has failed. Writes the merge of all ranks' parts as a plain
 * file. At least one rank has a part.
 *
 * A *part* is one tree of an input, and `pieces` says how many of its threads to load at a time. */
void ct_save_parts(ct_communicator *comm, const ct_part_ref *parts, size_t count,
                   const ct_piece_options *pieces, const char *path, ct_mpi_save_options options);

/* ---- Sharing a job: crew.c ------------------------------------------------------------------- */

typedef struct ct_input_run {
    size_t first;
    size_t count;
} ct_input_run;

/* The inputs that a rank reads. The list is cut into contiguous runs whose largest, in bytes, is as
 * small as it can be. A list with a pipe is all for rank 0, which alone has the standard input. */
ct_input_run ct_run_of_rank(const ct_inputs *inputs, int rank, int rank_count);

#endif
