/* Putting a tree's threads in order of rank, as in an MPI job. ranks.c has an example. */
#ifndef CT_QUERY_AGGREGATE_RANKS_H
#define CT_QUERY_AGGREGATE_RANKS_H

#include "core/format/tree.h"

#define CT_NO_RANK UINT32_MAX

/* One thread, and its position in the job. */
typedef struct ct_member {
    const ct_thread *thread;
    const char *input;   /* the name of its file, if the job has several; or NULL */
    uint64_t rank;       /* as its source gave it, or else the position of its process */
    uint32_t rank_index; /* the position of its rank, or CT_NO_RANK */
    uint32_t sibling;    /* the position of its process in its rank */
    uint32_t number;     /* its position in its process */
    bool has_given_rank;
    bool has_position; /* it counts in the four numbers above */
    bool is_listed;

    /* These count the listed threads only. */
    uint32_t process;   /* the position of its process */
    uint32_t leader;    /* the position of the first member for which ct_shares_rank() holds */
    uint32_t group_row; /* the aggregator's row for its group, once groups are made */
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

/* Lists the threads for which `is_listed` holds, or all if it is NULL. If `is_selection`, the
 * other threads keep their positions too. False means that the arena's heap is out of memory. */
bool ct_rank_threads(const ct_tree *head, const bool *is_listed, bool is_selection, ct_arena *arena,
                     ct_ranks *ranks);

/* Whether two threads have one rank or, if they have none, one process. */
static inline bool ct_shares_rank(const ct_member *a, const ct_member *b)
{
    return a->rank_index == b->rank_index && a->rank == b->rank;
}

/* timemory pads the number of a rank or a thread to the digits of their count. */
int ct_digit_count(uint64_t number);

#endif
