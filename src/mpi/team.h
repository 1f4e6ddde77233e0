/* The ranks of one collective call, and the messages between them.
 *
 * A rank's first failure sticks. It then skips its own work but still takes part in each exchange,
 * so that nobody waits for it in vain, until ct_team_agree() makes the failure everybody's. From
 * there on, only concluding sends anything. */
#ifndef CT_MPI_TEAM_H
#define CT_MPI_TEAM_H

#include "core/base/buffer.h"

#include <calltree/mpi.h>

typedef struct ct_team {
    MPI_Comm ranks; /* a duplicate, so that our messages never meet the caller's */
    int rank;
    int size;
    ct_status status;
    ct_error error; /* has a meaning only beside a `status` that is not CT_OK */
    bool has_given_up;
} ct_team;

/* Collective. After success, ct_team_close() must follow. */
ct_status ct_team_open(ct_team *team, MPI_Comm ranks, ct_error *error);

/* Collective. Agrees, gives the outcome, and leaves the team well for another call. */
ct_status ct_team_conclude(ct_team *team, ct_error *error);

/* Collective. Concludes for the last time. */
ct_status ct_team_close(ct_team *team, ct_error *error);

static inline bool ct_team_is_well(const ct_team *team)
{
    return team->status == CT_OK;
}

static inline bool ct_team_leads(const ct_team *team)
{
    return team->rank == 0;
}

/* Records a refusal by `heap` unless `is_granted`, which it returns. */
static inline bool ct_team_check_memory(ct_team *team, bool is_granted, const ct_heap *heap)
{
    if (!is_granted && ct_team_is_well(team)) {
        team->status = ct_heap_fail(heap, &team->error);
    }
    return is_granted;
}

/* Collective. True if no rank has failed; else all take the failure of the lowest that has. */
bool ct_team_agree(ct_team *team);

/* Collective. The lowest rank that gives true, or else the team's size. */
int ct_team_first(ct_team *team, bool truth);

/* Collective. Whether any rank gives true. */
bool ct_team_any(ct_team *team, bool truth);

/* Collective. Fills the other ranks' empty buffers from rank 0's. False if any rank has failed. */
bool ct_team_broadcast(ct_team *team, ct_buffer *buffer);

/* Collective. Fills each rank's empty buffer with the bytes of all, in order. False if any rank has
 * failed. */
bool ct_team_exchange(ct_team *team, const void *bytes, size_t size, ct_buffer *all);

/* A message whose size both ranks know, which needs no memory. */
void ct_team_send(ct_team *team, int to, const void *bytes, size_t size);
void ct_team_receive(ct_team *team, int from, void *bytes, size_t size);

/* A message of any size, which is appended to the buffer. Nothing passes if either rank has failed.
 * Returns how many bytes did. */
void ct_team_offer(ct_team *team, int to, const ct_buffer *buffer);
size_t ct_team_accept(ct_team *team, int from, ct_buffer *buffer);

/* CT_ERR_IO: "cannot write: ...", in MPI's words for `code`, for an `action` of "write". */
ct_status ct_fail_mpi(ct_error *error, int code, const char *action);

#endif
