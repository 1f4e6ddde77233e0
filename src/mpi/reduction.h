/* Agreeing on strings and places, along a binomial tree of the ranks.
 *
 * On the way up, a rank appends its children's strings and summaries to its own, which keeps the
 * order of ranks, and passes the whole to its parent. On the way down, only the final ids and the
 * places travel. So no rank but 0 sees more strings than its own subtree has. */
#ifndef CT_MPI_REDUCTION_H
#define CT_MPI_REDUCTION_H

#include "mpi/plan.h"
#include "mpi/team.h"

enum {
    CT_MOST_CHILDREN = 31 /* one for each bit of a rank */
};

typedef struct ct_child {
    int rank;
    size_t ids_size; /* the bytes that it is owed */
    size_t places_size;
} ct_child;

typedef struct ct_reduction {
    ct_team *team;
    ct_heap *heap;
    ct_string_union strings;
    ct_summary summary; /* this rank's trees first, then each child's */
    ct_buffer ids;      /* of uint32_t, for each string of those: in `strings`, later in the file */
    ct_buffer final_ids; /* of uint32_t, for each of `strings`; unused on rank 0 */
    ct_child children[CT_MOST_CHILDREN];
    size_t child_count;
} ct_reduction;

void ct_reduction_init(ct_reduction *reduction, ct_team *team, ct_heap *heap);
void ct_reduction_free(ct_reduction *reduction);

/* Adds one of this rank's trees. The rank has not failed. */
void ct_reduction_add(ct_reduction *reduction, const ct_tree *tree, const char *name);

/* Collective. Leaves rank 0 with all strings and the summary of all trees. */
void ct_reduce_up(ct_reduction *reduction);

/* Collective, once all ranks agree that rank 0 has decided the places. Needs no memory. */
void ct_reduce_down(ct_reduction *reduction);

#endif
