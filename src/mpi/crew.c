/* A *crew*: the ranks of an MPI job share the work of the functions in <calltree/job.h>. Those
 * functions know nothing of MPI, and call the crew where the ranks must meet (see job/job.h):
 *
 *   1. Rank 0 lists the inputs, and gives all ranks the list.
 *   2. Each rank reads a run of the inputs into its *spool*, a scratch file of calls or of sums.
 *   3. The ranks send their spools to rank 0, which makes the result as if it had read everything.
 *      Only a plain file is written by all ranks together, so that no call leaves its rank.
 *
 * A *job* is the work of one public call on a list of input files. A *pass* is one reading of that
 * list. A *piece* is a few traced threads of one input, which are read together. A *part* is one
 * tree of an input; only a packed file (.ctz) can hold several. A *plain* file is an uncompressed
 * .ct file. A thread's *sums* are its calls added up. A failure stays with one rank until the
 * ranks *agree* on it, and ranks.h says how that works and how offer and accept differ from send
 * and receive. */
#include "mpi/ranks.h"

enum {
    CHUNK_SIZE = 1 << 20
};

typedef struct mpi_crew {
    ct_crew crew;
    ct_communicator comm;

    /* Set by ct_mpi_convert(), which merges even a lone input. */
    const ct_mpi_save_options *saving;
} mpi_crew;

/* The communicator of the job's crew, set to allocate from the job's heap. */
static ct_communicator *comm_of(ct_job *job)
{
    ct_communicator *comm = &((mpi_crew *)job->options.crew)->comm;
    comm->heap = &job->heap;
    return comm;
}

/* Makes the ranks' failure the job's. Returns whether there is none. */
static bool pass_failure_on(ct_job *job)
{
    const ct_error *failure = &comm_of(job)->error;
    return failure->status == CT_OK ||
           ct_job_check(job, ct_fail_like(ct_scope_error(&job->scope), failure));
}

/* ---- The inputs ------------------------------------------------------------------------------ */

/* The paths travel as one text, with a NUL after each. */
static void broadcast_list(ct_communicator *comm, ct_inputs *inputs,
                           const ct_import_options *options)
{
    comm->heap = &inputs->heap;
    CT_ARRAY(char) text = {0};
    for (size_t i = 0; i < inputs->paths.count && ct_comm_is_ok(comm); i++) {
        size_t size = strlen(inputs->paths.items[i]) + 1;
        char *room = CT_EXTEND(comm->heap, &text, size);
        ct_comm_check_memory(comm, room && memcpy(room, inputs->paths.items[i], size));
    }
    if (ct_comm_broadcast(comm, &text, 1) &&
        ct_comm_broadcast(comm, &inputs->listed, sizeof(ct_listed_input)) && comm->rank != 0) {
        const char *copy = ct_arena_copy(&inputs->texts, (ct_string){text.items, text.count}).data;
        for (size_t at = 0; copy && at < text.count; at += strlen(text.items + at) + 1) {
            ct_comm_check_memory(comm, CT_APPEND(comm->heap, &inputs->paths, copy + at));
        }
        ct_comm_check_memory(comm, copy && ct_comm_is_ok(comm) &&
                                       ct_introduce_neighbours(inputs, options));
    }
    ct_array_free(&text);
}

/* Only rank 0 reads the directories, which spares the file system and gives all ranks one list. */
static ct_status list(ct_crew *crew, const char *const *paths, size_t path_count,
                      const ct_import_options *options, ct_inputs **inputs, ct_error *error)
{
    ct_communicator *comm = &((mpi_crew *)crew)->comm;
    *inputs = NULL;
    if (ct_comm_is_ok(comm) && crew->leads) {
        ct_inputs_list(paths, path_count, options, inputs, &comm->error);
    } else if (ct_comm_is_ok(comm)) {
        ct_inputs_new(options->load.allocator, inputs, &comm->error);
    }
    if (ct_comm_agree(comm) && *inputs) {
        broadcast_list(comm, *inputs, options);
    }
    ct_status status = ct_comm_conclude(comm, error);
    if (status != CT_OK) {
        ct_inputs_free(*inputs);
        *inputs = NULL;
    }
    return status;
}

/* The run of inputs that `rank` gets if each rank in turn takes as many as fit in `budget` bytes.
 * An input costs one more than its size, so that empty files are shared out like any others. */
static ct_input_run take_greedily(const ct_inputs *inputs, int rank, uint64_t budget)
{
    size_t first = 0;
    size_t end = 0;
    for (int taker = 0; taker <= rank; taker++) {
        first = end;
        for (uint64_t left = budget;
             end < inputs->listed.count && ct_inputs_size(inputs, end) < left; end++) {
            left -= ct_inputs_size(inputs, end) + 1;
        }
    }
    return (ct_input_run){first, end - first};
}

/* A binary search finds the least budget with which the last rank reaches the end of the list. */
ct_input_run ct_run_of_rank(const ct_inputs *inputs, int rank, int rank_count)
{
    size_t count = inputs->listed.count;
    if (ct_has_pipe(inputs)) {
        return (ct_input_run){0, rank == 0 ? count : 0};
    }
    uint64_t too_little = 0;
    uint64_t enough = ct_size_of_inputs(inputs, 0, count) + count;
    while (enough - too_little > 1) {
        uint64_t budget = too_little + (enough - too_little) / 2;
        ct_input_run last = take_greedily(inputs, rank_count - 1, budget);
        if (last.first + last.count == count) {
            enough = budget;
        } else {
            too_little = budget;
        }
    }
    return take_greedily(inputs, rank, enough);
}

/* ---- A pass ---------------------------------------------------------------------------------- */

static bool begin_pass(ct_pass *pass)
{
    ct_job *job = pass->job;
    ct_communicator *comm = comm_of(job);

    /* Ranks that took different steps would wait for each other for ever. */
    const bool own[] = {job->plain_output != NULL, pass->keeping.sums != NULL, pass->keeping.packs,
                        pass->keeping.needs_start};
    bool leaders[CT_COUNT_OF(own)];
    memcpy(leaders, own, sizeof own);
    ct_comm_agree(comm);
    ct_comm_broadcast_bytes(comm, 0, leaders, sizeof leaders);
    if (memcmp(leaders, own, sizeof own) != 0) {
        ct_fail(&comm->error, CT_ERR_ARGUMENT, 0, "rank 0 gave other options");
    }
    if (ct_comm_agree(comm) && job->plain_output) {
        ct_try_shared_file(comm, job->output);
    }
    ct_input_run run = ct_run_of_rank(pass->inputs, comm->rank, comm->size);
    pass->first = run.first;
    pass->count = run.count;
    return pass_failure_on(job);
}

static bool share(ct_job *job, void *array, size_t item_size)
{
    ct_comm_share(comm_of(job), array, item_size);
    return pass_failure_on(job);
}

static void send_spool(ct_communicator *comm, ct_spool *spool)
{
    uint64_t size = spool->scratch.size;
    ct_comm_send(comm, 0, &size, sizeof size);
    ct_buffer chunk = {.heap = comm->heap};
    for (uint64_t done = 0; done < size; done += CHUNK_SIZE) {
        chunk.size = 0;
        if (ct_comm_is_ok(comm)) {
            ct_extent next = {done, ct_u64_min(size - done, CHUNK_SIZE)};
            ct_scratch_fetch(&spool->scratch, next, &chunk, &comm->error);
        }
        ct_comm_offer(comm, 0, chunk.data, chunk.size, 1);
    }
    ct_buffer_free(&chunk);
    ct_comm_offer(comm, 0, spool->pieces.items, spool->pieces.count, sizeof(ct_spooled));
}

/* Appends another rank's scratch file to this one's, so its pieces' offsets get a base. */
static void receive_spool(ct_communicator *comm, int rank, ct_spool *spool)
{
    uint64_t base = spool->scratch.size;
    uint64_t size = 0;
    ct_comm_receive(comm, rank, &size, sizeof size);
    CT_ARRAY(uint8_t) chunk = {0};
    for (uint64_t done = 0; done < size; done += CHUNK_SIZE) {
        chunk.count = 0;
        if (ct_comm_accept(comm, rank, &chunk, 1) > 0) {
            ct_scratch_append(&spool->scratch, chunk.items, chunk.count, &(uint64_t){0},
                              &comm->error);
        }
    }
    ct_array_free(&chunk);
    size_t first = spool->pieces.count;
    ct_comm_accept(comm, rank, &spool->pieces, sizeof(ct_spooled));
    for (size_t i = first; i < spool->pieces.count; i++) {
        spool->pieces.items[i].base = base;
    }
}

/* Collective. Whether the ranks have more than one part in all. A lone part is left to rank 0,
 * which copies it byte for byte, as a merge would not. */
static bool have_several_parts(ct_communicator *comm, const ct_spool *spool)
{
    /* There are several if this rank has pieces and so has a lower rank, or if this rank's own
     * pieces come from more than one part. */
    bool has_several =
        ct_comm_first(comm, spool->pieces.count > 0) != comm->rank && spool->pieces.count > 0;
    for (size_t i = 0; i < spool->pieces.count; i++) {
        ct_origin origin = spool->pieces.items[i].origin;
        has_several |= origin.part > 0 || origin.input != spool->pieces.items[0].origin.input;
    }
    return ct_comm_first(comm, has_several) < comm->size;
}

/* Collective. All ranks write their own parts into the one output file. */
static void save_spools(ct_communicator *comm, ct_pass *pass, const ct_mpi_save_options *saving)
{
    ct_job *job = pass->job;
    if (!ct_open_spooled_parts(pass)) {
        ct_scope_status(&job->scope, &comm->error);
    }
    ct_mpi_save_options options = {job->options.unit, job->plain_output->sync, job->warnings};
    ct_save_parts(comm, pass->spool.parts.items, pass->spool.parts.count, &pass->pieces,
                  job->output, saving ? *saving : options);
}

/* Collective. Step 3 at the top. job/export.c sets `plain_output` if the ranks may write the file
 * together. Returns true only on rank 0, and only if the result has still to be made. */
static bool gather(ct_pass *pass)
{
    ct_job *job = pass->job;
    const mpi_crew *self = (const mpi_crew *)job->options.crew;
    ct_communicator *comm = comm_of(job);
    if (!ct_comm_agree(comm)) {
        return pass_failure_on(job);
    }
    bool is_saved = job->plain_output && (have_several_parts(comm, &pass->spool) || self->saving);
    if (is_saved) {
        save_spools(comm, pass, self->saving);
    } else if (comm->rank != 0) {
        send_spool(comm, &pass->spool);
    }
    for (int rank = 1; !is_saved && comm->rank == 0 && rank < comm->size; rank++) {
        receive_spool(comm, rank, &pass->spool);
    }
    ct_comm_agree(comm);
    return pass_failure_on(job) && !is_saved && comm->rank == 0;
}

static void end(ct_crew *crew, ct_error *outcome)
{
    ct_communicator *comm = &((mpi_crew *)crew)->comm;
    if (ct_comm_is_ok(comm)) {
        comm->error = *outcome;
    }
    ct_comm_conclude(comm, outcome);
}

/* ---- The public functions -------------------------------------------------------------------- */

static ct_status open_crew(mpi_crew *crew, MPI_Comm ranks, ct_heap *heap, ct_error *error)
{
    *crew = (mpi_crew){.crew = {false, list, begin_pass, share, gather, end}};
    ct_status status = ct_comm_open(&crew->comm, ranks, heap, error);
    crew->crew.leads = crew->comm.rank == 0;
    return status;
}

ct_status ct_mpi_open_crew(MPI_Comm ranks, ct_crew **crew, ct_error *error)
{
    if (crew) {
        *crew = NULL;
    }
    ct_heap heap;
    ct_heap_init(&heap, NULL, SIZE_MAX);
    mpi_crew opened;
    ct_status status = open_crew(&opened, ranks, &heap, error);
    if (status != CT_OK) {
        return status;
    }
    if (!crew) {
        ct_fail_null(&opened.comm.error, "ct_mpi_open_crew", "a place for it");
    }
    mpi_crew *made = crew ? ct_heap_allocate(&heap, sizeof *made) : NULL;
    ct_comm_check_memory(&opened.comm, made != NULL);
    if (!ct_comm_agree(&opened.comm) || !made) {
        ct_heap_release(&heap, made, sizeof *made);
        return ct_comm_close(&opened.comm, error);
    }
    *made = opened;
    made->comm.heap = NULL;
    *crew = &made->crew;
    ct_error_clear(error);
    return CT_OK;
}

void ct_mpi_close_crew(ct_crew *crew)
{
    if (crew) {
        ct_comm_close(&((mpi_crew *)crew)->comm, NULL);
        ct_allocator_release(ct_default_allocator(), crew, sizeof(mpi_crew));
    }
}

ct_status ct_mpi_convert(MPI_Comm ranks, const char *const *inputs, size_t input_count,
                         const ct_import_options *import, const char *path,
                         const ct_mpi_save_options *options, ct_error *error)
{
    mpi_crew crew;
    ct_status status = open_crew(&crew, ranks, NULL, error);
    if (status != CT_OK) {
        return status;
    }
    crew.saving = options ? options : &(const ct_mpi_save_options){0};
    ct_job_options job = {.crew = &crew.crew};
    job.import = import ? *import : job.import;
    job.import.found = NULL;
    if (!path || (crew.crew.leads && (!inputs || input_count == 0))) {
        ct_fail_null(&crew.comm.error, "ct_mpi_convert", "an input and a path");
    }
    ct_try_shared_file(&crew.comm, path);
    ct_inputs *listed = NULL;
    status = ct_job_list(inputs, input_count, &job, &listed, error);
    if (status == CT_OK) {
        status =
            ct_job_export(listed, &job, path, &(ct_export_options){.format = "dftcgrp2"}, error);
    }
    ct_inputs_free(listed);
    ct_comm_close(&crew.comm, NULL);
    return status;
}
