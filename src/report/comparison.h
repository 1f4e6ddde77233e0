/* Matches the call paths of two jobs, for a diff or for a flame graph that shows changes.
 *
 * Terms:
 *
 *   - A *job* is all the input files of one command, taken as one tree.
 *   - A *partial* is one thread's calls, added up and packed into bytes; *joining* adds the
 *     partials of all threads together.
 *   - An *aggregator* holds calls that have been added up, with one *row* for each call path, or
 *     for each name in a *flat* report. Both jobs are joined in the same aggregator, so a path
 *     that both have gets one row, with sums "before" and "after". */
#ifndef CT_REPORT_COMPARISON_H
#define CT_REPORT_COMPARISON_H

#include "query/aggregate/partials.h"

typedef struct ct_row_sums {
    ct_sum total;
    ct_sum self;
    uint64_t calls;
} ct_row_sums;

/* The aggregator has a row for each path of either job. Its own sums are those of the later job,
 * so a path that only the earlier job has holds zeros there. The earlier job's sums are in the
 * `old_` fields. Start with a zeroed struct. */
typedef struct ct_comparison {
    ct_aggregator aggregator;
    const ct_partials *before;
    const ct_partials *after;

    /* What the aggregator held after the earlier job. */
    uint32_t old_row_count;        /* the rows from here on are new */
    ct_row_sums *old_sums;         /* for each old row */
    ct_amount *old_amounts;        /* for each old row, one for each arg of --sum */
    ct_aggregator_notes old_notes; /* the totals of the whole job */
    ct_ranks old_ranks;            /* its threads and processes */
    const ct_group *old_groups;    /* its sets of threads, as for --by */
    size_t old_group_count;
} ct_comparison;

/* Joins both jobs, in the finer of their two units. It warns if they are hard to compare, as
 * when they differ in their number of processes. If `before` is NULL, all rows are new. Returns
 * false on failure. In any case call ct_aggregator_close(), which returns the reason. */
bool ct_compare(ct_comparison *both, const ct_partials *before, const ct_partials *after);

/* A row's sums in the earlier and in the later job; zeros if that job has no such path. */
ct_row_sums ct_sums_before(const ct_comparison *both, uint32_t row);
ct_row_sums ct_sums_after(const ct_comparison *both, uint32_t row);

/* The earlier job's sum of an arg. `sum` says which of the args of --sum, counting from 0. */
ct_amount ct_amount_before(const ct_comparison *both, uint32_t row, size_t sum);

/* Whether the row has calls or time in the earlier job, and neither in the later. */
bool ct_has_vanished(const ct_comparison *both, uint32_t row);

/* Fills in `totals`. If the options have a limit on growth (--fail-above), this also checks it,
 * and puts the reasons for a failure in `totals->failure`. */
void ct_find_diff_totals(ct_comparison *both, const ct_diff_options *options,
                         ct_diff_totals *totals);

#endif
