/* Two jobs in one aggregator, for a diff or for a flame graph with a base. */
#ifndef CT_REPORT_COMPARISON_H
#define CT_REPORT_COMPARISON_H

#include "query/aggregate/partials.h"

typedef struct ct_row_sums {
    ct_sum total;
    ct_sum self;
    uint64_t calls;
} ct_row_sums;

/* The aggregator has a row for each path of either job. Its sums, notes and ranks are those of the
 * later job, so a path that only the earlier job has holds zeros. Start zeroed. */
typedef struct ct_comparison {
    ct_aggregator aggregator;
    const ct_partials *before;
    const ct_partials *after;

    /* What the aggregator held after the earlier job. */
    uint32_t old_row_count; /* the rows from here on are new */
    ct_row_sums *old_sums;
    ct_amount *old_amounts;
    ct_aggregator_notes old_notes;
    ct_ranks old_ranks;
    const ct_group *old_groups;
    size_t old_group_count;
} ct_comparison;

/* Joins both jobs in the finer of their units, and warns if they are not alike. If `before` is
 * NULL, all rows are new. Whatever this returns, close the aggregator, which has any failure. */
bool ct_compare(ct_comparison *both, const ct_partials *before, const ct_partials *after);

ct_row_sums ct_sums_before(const ct_comparison *both, uint32_t row);
ct_row_sums ct_sums_after(const ct_comparison *both, uint32_t row);
ct_amount ct_amount_before(const ct_comparison *both, uint32_t row, size_t sum);
bool ct_has_vanished(const ct_comparison *both, uint32_t row);

/* Fills in `totals`, with the verdict of the gate if the options have one. */
void ct_find_diff_totals(ct_comparison *both, const ct_diff_options *options,
                         ct_diff_totals *totals);

#endif
