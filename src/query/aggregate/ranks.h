/* Putting a tree's threads in order of rank. A process is the threads with one pid and host.
 * Processes stand by their CT_KEY_RANK, and else as they first appear.
 *
 * Several processes may have one rank, as a forked worker has its parent's. Where the source gives
 * some process a rank, those without one are no ranks. Where it gives none, each stands for one. */
#ifndef CT_QUERY_AGGREGATE_RANKS_H
#define CT_QUERY_AGGREGATE_RANKS_H

#include "core/format/tree.h"

#define CT_NO_RANK UINT32_MAX

typedef struct ct_member {
    const ct_thread *thread;
    const char *input; /* the name of its file, if the job has several; or NULL */
    uint64_t rank;     /* as its source gave it, or else `process` */
    uint32_t process;  /* the position of its process */
    uint32_t sibling;  /* the position of its process in its rank */
    uint32_t number;   /* its position in its process */
    uint32_t place;    /* the position of its rank, or CT_NO_RANK */
    bool has_given_rank;
} ct_member;

typedef struct ct_ranks {
    ct_member *members;
    size_t member_count;
    size_t process_count;
    size_t rank_count;
    size_t most_threads; /* of any one process */
    bool are_given;
} ct_ranks;

/* Lists the threads for which `is_listed` holds (all, if it is NULL), or those that have a node
 * with none of `ignored_flags`. False means that the arena's heap refused. */
bool ct_rank_threads(const ct_tree *head, const bool *is_listed, ct_arena *arena, ct_ranks *ranks);
bool ct_list_ranks(const ct_tree *tree, uint32_t ignored_flags, ct_arena *arena, ct_ranks *ranks);

/* timemory pads a number to the digits of the count. */
int ct_digit_count(uint64_t number);

#endif
