/* An operator that gives each call what only its callees can tell: whether it stays at all, its
 * self time, the time of the callees that were left out, and its weight.
 *
 * Most calls end within their batch, and so are settled in one sweep. For the few that go on into
 * a later batch, the source is read twice. The first reading, the *survey*, gives no batches: it
 * keeps the outcome of those calls, and counts what stays of each thread. */
#ifndef CT_QUERY_FILTER_LOOKAHEAD_H
#define CT_QUERY_FILTER_LOOKAHEAD_H

#include "query/batch.h"

/* Counts of nodes, which add up over pieces. */
typedef struct ct_weighing {
    uint64_t nodes;
    uint64_t found;       /* those that have a number to weigh by */
    uint64_t refused;     /* those of them where it is negative or not finite */
    uint64_t not_numbers; /* those that have some other value */
} ct_weighing;

typedef struct ct_thread_survey {
    uint32_t node_count;
    size_t first_outcome;
    ct_thread_facts facts;
} ct_thread_survey;

/* Start with ct_lookahead_init(), and set the fields down to `added_keys`. */
typedef struct ct_lookahead {
    ct_batch_sink sink;
    ct_batch_sink *next; /* NULL in the survey */
    bool edits;          /* if not, every call stays as it is, and gains only its self time */
    bool is_profile;     /* the result is one, so its starts are laid out anew */
    ct_string weight;    /* the arg to weigh by; its `data` may be NULL */
    uint64_t factor;     /* that makes a weight into a stored number */
    uint32_t added_keys; /* the id of the matcher's first */

    /* What the survey finds. */
    ct_thread_survey *threads; /* the caller's zeroed array */
    ct_buffer kept;            /* the outcomes of the calls that span batches, in order */
    ct_weighing weighing;
    unsigned places; /* that the weights need to be whole */
    double weight_sum;
    bool has_enclosing;

    ct_thread_survey *thread;
    size_t next_kept;
    uint64_t latest_id;
    bool is_too_large;
    ct_buffer frames;
    ct_buffer outcomes;
    ct_buffer starts;
    ct_buffer calls;
    ct_arena args;
} ct_lookahead;

void ct_lookahead_init(ct_lookahead *ahead, ct_heap *heap);

/* Accepts a zeroed one. */
void ct_lookahead_free(ct_lookahead *ahead);

#endif
