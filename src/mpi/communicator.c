/* Messages between the ranks of one collective call, and how they come to agree on a failure.
 *
 * Any rank may fail alone, as by running out of memory, and the others must not then wait for it
 * for ever. So a rank keeps its first failure and goes on taking part, with empty messages. Before
 * any step that all ranks must be fit for, they *agree*: one reduction finds the lowest rank that
 * has failed, which sends its error to all. A receiver needs memory too, so a message of unknown
 * size is first offered, and is sent only if the receiver has found room for it. */
#include "mpi/ranks.h"

#include <stdio.h>

enum {
    TAG = 0,
    LARGEST_MESSAGE = 1 << 30, /* MPI counts in ints */
    POLLS_BEFORE_NAPPING = 200,
    NAP_STEP_NS = 2000,
    LONGEST_NAP_NS = 1000000
};

/* The layout of every CT_ARRAY. */
typedef CT_ARRAY(uint8_t) any_array;

bool ct_comm_check_memory(ct_communicator *comm, bool has_memory)
{
    if (!has_memory && ct_comm_is_ok(comm)) {
        ct_heap_fail(comm->heap, &comm->error);
    }
    return ct_comm_is_ok(comm);
}

bool ct_comm_check_mpi(ct_communicator *comm, int code, const char *action, const char *path)
{
    if (code != MPI_SUCCESS && ct_comm_is_ok(comm)) {
        char text[MPI_MAX_ERROR_STRING] = "";
        MPI_Error_string(code, text, &(int){0});
        for (char *end = strchr(text, '\n'); end; end = strchr(end, '\n')) {
            *end = ' ';
        }
        ct_fail(&comm->error, CT_ERR_IO, 0, "cannot %s: %s", action, text);
        ct_error_name_path(&comm->error, CT_ERR_IO, path);
    }
    return ct_comm_is_ok(comm);
}

/* ---- Messages of known size ------------------------------------------------------------------ */

/* MPI's own waits spin, which takes the core from any rank or thread that shares it and still has
 * work to do. So this one naps, longer each time. */
static void nap_until_done(MPI_Request request)
{
    long nap = 0;
    int is_done = 0;
    for (unsigned polls = 0;
         MPI_Request_get_status(request, &is_done, MPI_STATUS_IGNORE) == MPI_SUCCESS && !is_done;) {
        if (polls < POLLS_BEFORE_NAPPING) {
            polls++;
        } else {
            nap += nap < LONGEST_NAP_NS ? NAP_STEP_NS : 0;
            ct_os_nap(nap);
        }
    }
}

/* Waits for the operation whose start gave `code`. */
static void complete(ct_communicator *comm, int code, MPI_Request *request)
{
    nap_until_done(*request);
    int waited = MPI_Wait(request, MPI_STATUS_IGNORE);
    ct_comm_check_mpi(comm, code != MPI_SUCCESS ? code : waited, "reach the other ranks", NULL);
}

static int next_count(size_t done, size_t size)
{
    return (int)ct_size_min(size - done, LARGEST_MESSAGE);
}

void ct_comm_send(ct_communicator *comm, int to, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size && !comm->has_given_up; done += LARGEST_MESSAGE) {
        MPI_Request request = MPI_REQUEST_NULL;
        int code = MPI_Isend((const uint8_t *)bytes + done, next_count(done, size), MPI_BYTE, to,
                             TAG, comm->ranks, &request);
        complete(comm, code, &request);
    }
}

void ct_comm_receive(ct_communicator *comm, int from, void *bytes, size_t size)
{
    for (size_t done = 0; done < size && !comm->has_given_up; done += LARGEST_MESSAGE) {
        MPI_Request request = MPI_REQUEST_NULL;
        int code = MPI_Irecv((uint8_t *)bytes + done, next_count(done, size), MPI_BYTE, from, TAG,
                             comm->ranks, &request);
        complete(comm, code, &request);
    }
}

void ct_comm_broadcast_bytes(ct_communicator *comm, int from, void *bytes, size_t size)
{
    for (size_t done = 0; done < size && !comm->has_given_up; done += LARGEST_MESSAGE) {
        MPI_Request request = MPI_REQUEST_NULL;
        int code = MPI_Ibcast((uint8_t *)bytes + done, next_count(done, size), MPI_BYTE, from,
                              comm->ranks, &request);
        complete(comm, code, &request);
    }
}

/* A rank that gives false enters the number of ranks, which is above every rank, so the minimum is
 * the lowest rank that gives true. */
int ct_comm_first(ct_communicator *comm, bool truth)
{
    int own = truth ? comm->rank : comm->size;
    int first = comm->size;
    if (!comm->has_given_up) {
        MPI_Request request = MPI_REQUEST_NULL;
        complete(comm, MPI_Iallreduce(&own, &first, 1, MPI_INT, MPI_MIN, comm->ranks, &request),
                 &request);
    }
    return first;
}

bool ct_comm_agree(ct_communicator *comm)
{
    int culprit = ct_comm_first(comm, !ct_comm_is_ok(comm));
    if (culprit < comm->size) {
        char name[sizeof "rank -2147483648"];
        snprintf(name, sizeof name, "rank %d", culprit);
        ct_comm_broadcast_bytes(comm, culprit, &comm->error, sizeof comm->error);
        ct_error_name_path(&comm->error, comm->error.status, name);
        comm->has_given_up = true;
    }
    return ct_comm_is_ok(comm);
}

/* ---- Arrays ---------------------------------------------------------------------------------- */

/* Adds `count` items to an array. Returns NULL if there are none, or if this rank has failed. */
static void *make_room(ct_communicator *comm, void *array, size_t item_size, uint64_t count)
{
    if (count == 0 || !ct_comm_is_ok(comm)) {
        return NULL;
    }
    void *room = ct_array_extend(comm->heap, array, item_size, ct_size_from_u64(count));
    ct_comm_check_memory(comm, room != NULL);
    return room;
}

void ct_comm_offer(ct_communicator *comm, int to, const void *items, size_t count, size_t item_size)
{
    uint64_t offered = ct_comm_is_ok(comm) ? count : 0;
    bool is_wanted = false;
    ct_comm_send(comm, to, &offered, sizeof offered);
    ct_comm_receive(comm, to, &is_wanted, sizeof is_wanted);
    ct_comm_send(comm, to, items, is_wanted ? count * item_size : 0);
}

size_t ct_comm_accept(ct_communicator *comm, int from, void *array, size_t item_size)
{
    uint64_t offered = 0;
    ct_comm_receive(comm, from, &offered, sizeof offered);
    void *room = make_room(comm, array, item_size, offered);
    bool is_wanted = room != NULL;
    size_t count = is_wanted ? (size_t)offered : 0;
    ct_comm_send(comm, from, &is_wanted, sizeof is_wanted);
    ct_comm_receive(comm, from, room, count * item_size);
    return count;
}

bool ct_comm_broadcast(ct_communicator *comm, void *array, size_t item_size)
{
    any_array own;
    memcpy(&own, array, sizeof own);
    uint64_t count = own.count;
    ct_comm_broadcast_bytes(comm, 0, &count, sizeof count);
    void *items = own.items;
    if (comm->rank != 0) {
        own.count = 0;
        memcpy(array, &own, sizeof own);
        items = make_room(comm, array, item_size, count);
    }
    if (ct_comm_agree(comm)) {
        ct_comm_broadcast_bytes(comm, 0, items, (size_t)count * item_size);
    }
    return ct_comm_is_ok(comm);
}

bool ct_comm_share(ct_communicator *comm, void *array, size_t item_size)
{
    if (!ct_comm_agree(comm)) {
        return false;
    }
    for (int rank = 1; comm->rank == 0 && rank < comm->size; rank++) {
        ct_comm_accept(comm, rank, array, item_size);
    }
    if (comm->rank != 0) {
        any_array own;
        memcpy(&own, array, sizeof own);
        ct_comm_offer(comm, 0, own.items, own.count, item_size);
    }
    return ct_comm_broadcast(comm, array, item_size);
}

/* ---- Opening and closing --------------------------------------------------------------------- */

ct_status ct_comm_open(ct_communicator *comm, MPI_Comm ranks, ct_heap *heap, ct_error *error)
{
    *comm = (ct_communicator){.ranks = MPI_COMM_NULL, .heap = heap};
    int has_begun = 0;
    int has_ended = 0;
    MPI_Initialized(&has_begun);
    MPI_Finalized(&has_ended);
    if (!has_begun || has_ended) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0,
                       "a collective call must come between MPI_Init() and MPI_Finalize()");
    }
    int joins_two_groups = 0;
    if (ranks == MPI_COMM_NULL || MPI_Comm_test_inter(ranks, &joins_two_groups) != MPI_SUCCESS ||
        joins_two_groups) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0, "a collective call needs an intracommunicator");
    }
    if (!ct_comm_check_mpi(comm, MPI_Comm_dup(ranks, &comm->ranks), "duplicate the communicator",
                           NULL)) {
        return ct_fail_like(error, &comm->error);
    }
    MPI_Comm_rank(comm->ranks, &comm->rank);
    MPI_Comm_size(comm->ranks, &comm->size);
    return CT_OK;
}

ct_status ct_comm_conclude(ct_communicator *comm, ct_error *error)
{
    ct_comm_agree(comm);
    if (comm->has_given_up) { /* a rank that returns may abort the job, so all clean up first */
        comm->has_given_up = false;

        /* This is only a barrier, and its result means nothing. */
        ct_comm_first(comm, false);
    }
    ct_status status = ct_fail_like(error, &comm->error);
    ct_error_clear(&comm->error);
    return status;
}

ct_status ct_comm_close(ct_communicator *comm, ct_error *error)
{
    ct_status status = ct_comm_conclude(comm, error);
    MPI_Comm_free(&comm->ranks);
    return status;
}

ct_status ct_mpi_agree(MPI_Comm ranks, ct_status status, ct_error *error)
{
    ct_communicator comm;
    ct_status opened = ct_comm_open(&comm, ranks, NULL, error);
    if (opened != CT_OK) {
        return opened;
    }
    if (status != CT_OK && error && error->status == status) {
        comm.error = *error;
    } else if (status != CT_OK) {
        ct_fail(&comm.error, status, 0, "failed with status %d", (int)status);
    }
    return ct_comm_close(&comm, error);
}
