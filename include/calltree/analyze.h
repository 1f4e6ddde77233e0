/* calltree: statistics of call trees. The rules at the head of calltree.h hold here too. */
#ifndef CALLTREE_ANALYZE_H
#define CALLTREE_ANALYZE_H

#include <calltree/calltree.h>
#include <calltree/sum.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Statistics ------------------------------------------------------------------------------ */

enum {
    CT_STATISTICS_LEVELS = 64
};

typedef struct ct_level {
    uint64_t calls;
    ct_sum duration_sum;
} ct_level;

/* A call is a node that is not a mark. All but `nodes` and `marks` count calls only. */
typedef struct ct_statistics {
    uint64_t processes;
    uint64_t threads;
    uint64_t nodes;
    uint64_t calls;
    uint64_t unfinished;
    uint64_t marks;
    uint64_t summaries;
    uint64_t roots;
    uint64_t leaves;
    uint64_t depth; /* a root has depth 1 */
    ct_sum duration_sum;
    ct_sum root_duration_sum;
    uint64_t first_start;
    ct_sum elapsed;                        /* from the first start to the last end */
    ct_level levels[CT_STATISTICS_LEVELS]; /* by depth; the last holds all deeper calls too */
} ct_statistics;

/* Counts what ct_walk() meets in every thread. Fails with CT_ERR_MEMORY. */
ct_status ct_tree_statistics(const ct_tree *tree, ct_statistics *statistics, ct_error *error);

#ifdef __cplusplus
}
#endif

#endif
