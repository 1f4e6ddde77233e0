/* What a selection and a weight make of a source, as a source of its own. */
#ifndef CT_QUERY_FILTER_SELECTED_H
#define CT_QUERY_FILTER_SELECTED_H

#include "query/filter/counters.h"
#include "query/filter/filter.h"
#include "query/filter/lookahead.h"

typedef struct ct_query {
    ct_selection selection;
    const char *weight; /* the arg to weigh by, unless the tree does so already; or NULL */
    bool always_weighs; /* even then */

    /* The calls are only to be added up, which needs no survey of a trace. The head then keeps
     * all threads, and calls that enclose nothing are not removed. */
    bool is_for_sums;

    /* For sums: the batches' `unfiltered` calls are needed too, even of the threads that are not
     * wanted, and of all times that a selected call may reach. */
    bool reads_all;

    /* If not NULL, says for each thread whether the selection's pids, tids and ranks want it. */
    const bool *is_wanted;
} ct_query;

/* They add up over pieces, and hold no pointer, so they can travel. */
typedef struct ct_query_counts {
    uint64_t selected; /* more than 0 if any node was */
    ct_key_search keys;
    ct_weighing weighing;
    uint64_t scale; /* the finest that weighing has used */
} ct_query_counts;

/* It must not move. */
typedef struct ct_selected {
    ct_thread_source source;
    ct_thread_source *input;
    ct_query query;
    ct_query_counts counts; /* whole after the survey, or else after a reading */

    ct_tree *matched; /* the input's head with the matcher's strings */
    ct_tree *head;    /* the result's */
    bool *is_wanted;  /* for each of the input's threads */
    bool *is_read;    /* likewise, in the current reading */
    size_t *inputs;   /* the input's thread for each of the result's */
    size_t *outputs;  /* and the reverse */
    bool filters;
    bool looks_ahead;
    ct_counters counters;
    ct_filter filter;
    ct_lookahead ahead;
    ct_batch_sink entry;
    ct_batch_sink exit;
    ct_batch_sink *next;
} ct_selected;

/* The matcher has the query's selection, and serves nothing else until the source is closed. With
 * nothing to select or weigh, the source only gains `facts` and self times. Whatever it returns,
 * ct_close_selected() must follow, which also accepts a zeroed one. */
ct_status ct_open_selected(ct_selected *selected, ct_thread_source *input, const ct_query *query,
                           ct_matcher *matcher, ct_error *error);
void ct_close_selected(ct_selected *selected);

/* Whether the selection's pids, tids and ranks allow a thread. */
bool ct_selects_thread(const ct_selection *selection, ct_thread_key key, ct_metadata metadata);

/* Whether the query would change a tree with this head. */
bool ct_changes_tree(const ct_query *query, const ct_tree *head);

/* Adds the args that the query itself needs. False means that the heap refused. */
bool ct_want_query_args(const ct_query *query, ct_scan_options *wants, ct_arena *arena);

bool ct_must_weigh(const ct_tree *head, const char *weight);

/* Gives a head, which is not shared, the metadata of its profile by `weight`. */
ct_status ct_weigh_head(ct_tree *head, const char *weight, unsigned scale, ct_error *error);

void ct_add_query_counts(ct_query_counts *all, const ct_query_counts *more);

/* After the last piece: warns if nothing is left, and fails if nothing could be weighed. */
ct_status ct_judge_query(const ct_query *query, const ct_query_counts *counts,
                         const ct_listener *warnings, ct_error *error);

#endif
