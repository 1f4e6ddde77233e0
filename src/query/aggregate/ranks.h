/* Puts a tree's threads in order of rank, and numbers them. ranks.c has an example.
 *
 * Terms:
 *
 *   - A *process* is the threads that share a pid and a host.
 *   - A *rank* is an MPI process together with the processes that it forked.
 *   - A rank is *given* if the threads' metadata states it. If no rank is given at all, each
 *     process counts as a rank.
 *   - The *listed* threads are those that the caller cares about, usually the ones that have
 *     calls. All positions count from 0. */
#ifndef CT_QUERY_AGGREGATE_RANKS_H
#define CT_QUERY_AGGREGATE_RANKS_H

#include "core/format/tree.h"

#define CT_NO_RANK UINT32_MAX

/* One thread, and where it stands among the ranks, processes and threads. */
typedef struct ct_member {
    const ct_thread *thread;
    const char *input; /* the name of its file, if the job has several; or NULL */

    /* The given rank, or else the position of its process among all processes. */
    uint64_t rank;

    uint32_t rank_index; /* its rank's position; CT_NO_RANK if only others have ranks */
    uint32_t sibling;    /* the position of its process in its rank */
    uint32_t number;     /* its position in its process */
    bool has_given_rank;

    /* Whether the thread was numbered. If not, the four numbers above mean nothing. */
    bool has_position;

    bool is_listed;

    /* These are set only in ct_ranks' `members`, and count only the listed threads. */
    uint32_t process;
    uint32_t leader;    /* the index in `members` of the first thread of its rank */
    uint32_t group_row; /* set by join.c: the row beneath which its calls are added up */
} ct_member;

typedef struct ct_ranks {
    ct_member *all;      /* every thread of the tree, in order */
    uint64_t *all_ranks; /* the `rank` for each `rank_index`, if the ranks are given */
    size_t all_rank_count;
    bool are_given; /* the source gave some process a rank */

    /* The listed threads, in the same order, and their counts. */
    ct_member *members;
    size_t member_count;
    size_t process_count;
    size_t rank_count;
    size_t most_threads; /* the highest `number`, plus one */
} ct_ranks;

/* Fills in `*ranks` for the threads of `head`, with memory from the arena. `is_listed` has an
 * item for each thread, or is NULL to list them all. Threads that are not listed are normally
 * skipped in the numbering. If `is_selection`, they are numbered too, so that selecting one
 * process does not change its position. Returns false if memory runs out. */
bool ct_rank_threads(const ct_tree *head, const bool *is_listed, bool is_selection, ct_arena *arena,
                     ct_ranks *ranks);

/* Whether two threads have one rank or, if they have none, one process. */
static inline bool ct_shares_rank(const ct_member *a, const ct_member *b)
{
    return a->rank_index == b->rank_index && a->rank == b->rank;
}

/* The decimal digits in a number. The profiler timemory pads the numbers of ranks and threads in
 * its labels to the digits of their count. */
int ct_digit_count(uint64_t number);

#endif
