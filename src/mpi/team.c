#include "mpi/team.h"

#include "core/base/bytes.h"
#include "core/base/error.h"
#include "core/io/os.h"

#include <stdio.h>

enum {
    TAG = 0,
    LARGEST_MESSAGE = 1 << 30, /* MPI counts in ints */
    POLLS_BEFORE_NAPPING = 200,
    NAP_STEP_NS = 2000,
    LONGEST_NAP_NS = 1000000
};

ct_status ct_fail_mpi(ct_error *error, int code, const char *action)
{
    char text[MPI_MAX_ERROR_STRING] = "";
    int size = 0;
    MPI_Error_string(code, text, &size);
    for (char *end = strchr(text, '\n'); end; end = strchr(end, '\n')) {
        *end = ' ';
    }
    return ct_fail(error, CT_ERR_IO, 0, "cannot %s: %s", action, text);
}

static void check(ct_team *team, int code)
{
    if (code != MPI_SUCCESS && ct_team_is_well(team)) {
        team->status = ct_fail_mpi(&team->error, code, "reach the other ranks");
    }
}

/* MPI's own waits spin, which takes the core from any rank or thread that shares it and still has
 * work to do. */
static void nap_until_done(MPI_Request request)
{
    long nap = 0;
    unsigned polls = 0;
    int is_done = 0;
    while (MPI_Request_get_status(request, &is_done, MPI_STATUS_IGNORE) == MPI_SUCCESS &&
           !is_done) {
        if (polls < POLLS_BEFORE_NAPPING) {
            polls++;
        } else {
            nap += nap < LONGEST_NAP_NS ? NAP_STEP_NS : 0;
            ct_os_nap(nap);
        }
    }
}

/* Waits for the operation whose start gave `code`. */
static void complete(ct_team *team, int code, MPI_Request *request)
{
    check(team, code);
    nap_until_done(*request);
    check(team, MPI_Wait(request, MPI_STATUS_IGNORE));
}

static int next_count(size_t done, size_t size)
{
    return (int)ct_size_min(size - done, LARGEST_MESSAGE);
}

void ct_team_send(ct_team *team, int to, const void *bytes, size_t size)
{
    for (size_t done = 0; done < size && !team->has_given_up;) {
        MPI_Request request = MPI_REQUEST_NULL;
        int count = next_count(done, size);
        const uint8_t *rest = (const uint8_t *)bytes + done;
        complete(team, MPI_Isend(rest, count, MPI_BYTE, to, TAG, team->ranks, &request), &request);
        done += (size_t)count;
    }
}

void ct_team_receive(ct_team *team, int from, void *bytes, size_t size)
{
    for (size_t done = 0; done < size && !team->has_given_up;) {
        MPI_Request request = MPI_REQUEST_NULL;
        int count = next_count(done, size);
        uint8_t *rest = (uint8_t *)bytes + done;
        int code = MPI_Irecv(rest, count, MPI_BYTE, from, TAG, team->ranks, &request);
        complete(team, code, &request);
        done += (size_t)count;
    }
}

static void spread(ct_team *team, int from, void *bytes, size_t size)
{
    for (size_t done = 0; done < size && !team->has_given_up;) {
        MPI_Request request = MPI_REQUEST_NULL;
        int count = next_count(done, size);
        uint8_t *rest = (uint8_t *)bytes + done;
        complete(team, MPI_Ibcast(rest, count, MPI_BYTE, from, team->ranks, &request), &request);
        done += (size_t)count;
    }
}

/* The lowest rank that gives true, or the team's size. */
static int first_to_say(ct_team *team, bool truth)
{
    int own = truth ? team->rank : team->size;
    int first = own;
    MPI_Request request = MPI_REQUEST_NULL;
    int code = MPI_Iallreduce(&own, &first, 1, MPI_INT, MPI_MIN, team->ranks, &request);
    complete(team, code, &request);
    return first;
}

int ct_team_first(ct_team *team, bool truth)
{
    return team->has_given_up ? team->size : first_to_say(team, truth);
}

bool ct_team_any(ct_team *team, bool truth)
{
    return ct_team_first(team, truth) < team->size;
}

bool ct_team_agree(ct_team *team)
{
    if (team->has_given_up) {
        return false;
    }
    int culprit = first_to_say(team, !ct_team_is_well(team));
    if (culprit == team->size) {
        return ct_team_is_well(team);
    }
    char name[sizeof "rank -2147483648"];
    snprintf(name, sizeof name, "rank %d", culprit);
    team->error.status = team->status;
    spread(team, culprit, &team->error, sizeof team->error);
    team->status = ct_error_name_path(&team->error, team->error.status, name);
    team->has_given_up = true;
    return false;
}

/* Adds `size` unset bytes to the buffer. NULL if there are none, or if this rank has failed. */
static void *make_room(ct_team *team, ct_buffer *buffer, uint64_t size)
{
    if (size == 0 || !ct_team_is_well(team)) {
        return NULL;
    }
    void *room = ct_buffer_push(buffer, ct_size_from_u64(size));
    ct_team_check_memory(team, room != NULL, buffer->heap);
    return room;
}

bool ct_team_broadcast(ct_team *team, ct_buffer *buffer)
{
    uint64_t size = buffer->size;
    spread(team, 0, &size, sizeof size);
    if (!ct_team_leads(team)) {
        make_room(team, buffer, size);
    }
    if (ct_team_agree(team)) {
        spread(team, 0, buffer->data, buffer->size);
    }
    return ct_team_is_well(team);
}

void ct_team_offer(ct_team *team, int to, const ct_buffer *buffer)
{
    uint64_t size = ct_team_is_well(team) ? buffer->size : 0;
    bool is_wanted = false;
    ct_team_send(team, to, &size, sizeof size);
    ct_team_receive(team, to, &is_wanted, sizeof is_wanted);
    ct_team_send(team, to, buffer->data, is_wanted ? buffer->size : 0);
}

size_t ct_team_accept(ct_team *team, int from, ct_buffer *buffer)
{
    uint64_t offered = 0;
    ct_team_receive(team, from, &offered, sizeof offered);
    void *room = make_room(team, buffer, offered);
    bool is_wanted = room != NULL;
    size_t size = is_wanted ? (size_t)offered : 0;
    ct_team_send(team, from, &is_wanted, sizeof is_wanted);
    ct_team_receive(team, from, room, size);
    return size;
}

bool ct_team_exchange(ct_team *team, const void *bytes, size_t size, ct_buffer *all)
{
    ct_team_check_memory(team, ct_buffer_append(all, bytes, size), all->heap);
    if (!ct_team_agree(team)) {
        return false;
    }
    for (int rank = 1; ct_team_leads(team) && rank < team->size; rank++) {
        ct_team_accept(team, rank, all);
    }
    if (!ct_team_leads(team)) {
        ct_team_offer(team, 0, all);
        all->size = 0;
    }
    return ct_team_broadcast(team, all);
}

/* NULL if the communicator can be used, else why not. */
static const char *obstacle_to(MPI_Comm ranks)
{
    int has_begun = 0;
    int has_ended = 0;
    MPI_Initialized(&has_begun);
    MPI_Finalized(&has_ended);
    if (!has_begun || has_ended) {
        return "a collective call must come between MPI_Init() and MPI_Finalize()";
    }
    int joins_two_groups = 0;
    if (ranks == MPI_COMM_NULL || MPI_Comm_test_inter(ranks, &joins_two_groups) != MPI_SUCCESS ||
        joins_two_groups) {
        return "a collective call needs an intracommunicator";
    }
    return NULL;
}

ct_status ct_team_open(ct_team *team, MPI_Comm ranks, ct_error *error)
{
    *team = (ct_team){.ranks = MPI_COMM_NULL};
    const char *obstacle = obstacle_to(ranks);
    if (obstacle) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0, "%s", obstacle);
    }
    int code = MPI_Comm_dup(ranks, &team->ranks);
    if (code != MPI_SUCCESS) {
        return ct_fail_mpi(error, code, "duplicate the communicator");
    }
    MPI_Comm_rank(team->ranks, &team->rank);
    MPI_Comm_size(team->ranks, &team->size);
    return CT_OK;
}

ct_status ct_team_conclude(ct_team *team, ct_error *error)
{
    bool is_well = ct_team_agree(team);
    if (team->has_given_up) {
        /* A rank that returns may abort the job, so it waits until all have cleaned up. */
        first_to_say(team, false);
    }
    team->status = CT_OK;
    team->has_given_up = false;
    ct_error_clear(error);
    return is_well ? CT_OK : ct_fail_like(error, &team->error);
}

ct_status ct_team_close(ct_team *team, ct_error *error)
{
    ct_status status = ct_team_conclude(team, error);
    MPI_Comm_free(&team->ranks);
    return status;
}

ct_status ct_mpi_agree(MPI_Comm ranks, ct_status status, ct_error *error)
{
    ct_team team;
    ct_status opened = ct_team_open(&team, ranks, error);
    if (opened != CT_OK) {
        return opened;
    }
    team.status = status;
    if (status != CT_OK && error && error->status == status) {
        team.error = *error;
    } else {
        ct_fail(&team.error, status, 0, "failed with status %d", (int)status);
    }
    return ct_team_close(&team, error);
}
