/* calltree: the ranks of an MPI job save one file, or work on many, together. Link calltree::mpi.
 * The rules at the head of calltree.h hold here too, and docs/mpi.md has the rest.
 *
 * Every function is collective: each rank of the intracommunicator calls it, from a thread that may
 * call MPI. If any rank fails, all return the same ct_error, that of the lowest, which begins
 * "rank N: ". Only a communicator that cannot be used gives CT_ERR_ARGUMENT at once, and a failure
 * of MPI's own messages is left to the communicator's error handler. */
#ifndef CALLTREE_MPI_H
#define CALLTREE_MPI_H

#include <calltree/job.h>
#include <mpi.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Only the options that rank 0 gives count. */
typedef struct ct_mpi_save_options {
    /* "ps", "ns", "us", "ms" or "s"; default: the finest of the trees'. A trace is rounded to whole
     * numbers of it, and a profile stays exact. */
    const char *unit;
    bool sync;            /* return only once the file and its name are on the disk */
    ct_listener warnings; /* hears that times were rounded */
} ct_mpi_save_options;

/* Writes the plain file that ct_merge() of the ranks' trees, in rank order, and ct_save() would. No
 * node leaves its rank. A rank with no calls gives a tree with no threads. Every rank gives the
 * same `path`, of a regular file in a directory that all share; it is replaced atomically.
 *
 * Fails as ct_merge() and ct_save() do, and with CT_ERR_ARGUMENT for paths that differ, or that
 * name a pipe, a device or a compressed file. */
ct_status ct_mpi_save(MPI_Comm ranks, const ct_tree *tree, const char *path,
                      const ct_mpi_save_options *options, ct_error *error);

/* Lists rank 0's `inputs` as ct_inputs_list() does, imports a contiguous run of them on each rank,
 * and saves the merge of all. The file does not depend on the number of ranks. Each rank's `import`
 * options, limits and listeners apply to its own run; `found` is not set.
 *
 * Fails as ct_job_export() and ct_mpi_save() do. */
ct_status ct_mpi_convert(MPI_Comm ranks, const char *const *inputs, size_t input_count,
                         const ct_import_options *import, const char *path,
                         const ct_mpi_save_options *options, ct_error *error);

/* Makes a *crew*, which lets the ranks share a job. The caller closes it on all ranks. With the
 * crew in their ct_job_options, ct_job_list(), ct_job_export(), ct_job_statistics(),
 * ct_job_report(), ct_job_diff() and ct_job_flamegraph() are collective. All ranks give those the
 * same arguments, except that limits, allocators and listeners may differ. Each rank reads a
 * contiguous run of the inputs, and warns of those. Rank 0 alone gets the result, which does not
 * depend on the number of ranks. Fails with CT_ERR_MEMORY. */
ct_status ct_mpi_open_crew(MPI_Comm ranks, ct_crew **crew, ct_error *error);
void ct_mpi_close_crew(ct_crew *crew);

/* Shares the outcome of a step that each rank took alone, such as ct_builder_finish(). `status` and
 * `*error` are this rank's on entry. Returns CT_OK only if every rank gave it. */
ct_status ct_mpi_agree(MPI_Comm ranks, ct_status status, ct_error *error);

#ifdef __cplusplus
}
#endif

#endif
