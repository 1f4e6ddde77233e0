/* The collective save, for ranks that each hold any number of trees. */
#ifndef CT_MPI_SAVE_H
#define CT_MPI_SAVE_H

#include "mpi/team.h"

typedef struct ct_named_tree {
    const ct_tree *tree;
    const char *name; /* for messages */
} ct_named_tree;

/* Collective, also for a rank that has failed. At least one rank has a tree. `options` may be NULL,
 * and `heap` is for scratch memory. */
void ct_team_save(ct_team *team, const ct_named_tree *trees, size_t count, const char *path,
                  const ct_mpi_save_options *options, ct_heap *heap);

#endif
