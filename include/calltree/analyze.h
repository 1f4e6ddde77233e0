/* calltree: count, edit, merge, aggregate and report call trees.
 *
 * The rules at the head of calltree.h hold here too. A function that makes a tree leaves its input
 * as it was; the caller owns the result, which has the input's allocator and may outlive it. */
#ifndef CALLTREE_ANALYZE_H
#define CALLTREE_ANALYZE_H

#include <calltree/calltree.h>
#include <calltree/sum.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The args of a profile's node, each optional. Its duration is the total, callees included. */
#define CT_ARG_COUNT "ct.count"           /* u64: the calls that it stands for */
#define CT_ARG_UNFINISHED "ct.unfinished" /* u64: those of them that never ended */
#define CT_ARG_SELF "ct.self"             /* u64: the total without callees */
#define CT_ARG_MIN "ct.min"               /* u64: the shortest call */
#define CT_ARG_MAX "ct.max"               /* u64: the longest call */
#define CT_ARG_VARIANCE "ct.variance"     /* double: of the calls, over count - 1 */
#define CT_ARG_THREAD "ct.thread"         /* u64: its thread's number, if a section has several */

/* Metadata with a meaning here. */
#define CT_KEY_WEIGHT "weight"               /* tree, string: what the durations were taken from */
#define CT_KEY_RANK "rank"                   /* thread, u64: its process's rank in the job */
#define CT_KEY_ORIGINAL_HOST "original_host" /* thread, u64: its host before a key collided */
#define CT_KEY_SINGLE_CALLS "single_calls"   /* thread of a profile, bool: each node is one call */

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

/* ---- Merge ----------------------------------------------------------------------------------- */

typedef struct ct_merge_options {
    const char *const *names; /* of the trees, for messages; default: "tree 1", "tree 2"... */
    const char *unit;         /* of the result: "ps", "ns", "us", "ms", "s"; default: the finest */
    bool rounds;              /* to whole numbers of `unit`, where a scale would keep them exact */
    size_t max_memory;        /* as in ct_load_options */
    unsigned threads;         /* the most threads to copy with; default: the caller's only */
    ct_listener warnings;     /* hears that times were rounded */
} ct_merge_options;

/* Puts every thread that has nodes into one tree, sorted by key, with its ids as they were. If a
 * thread's key is taken, its process moves to a host number that no input uses. The result is a
 * profile if any input is. Merging one tree converts its unit.
 *
 * Fails with CT_ERR_ARGUMENT if two units measure different things, CT_ERR_LIMIT if a converted
 * number passes 64 bits, or CT_ERR_MEMORY. */
ct_status ct_merge(const ct_tree *const *trees, size_t count, const ct_merge_options *options,
                   ct_tree **merged, ct_error *error);

#ifdef __cplusplus
}
#endif

#endif
