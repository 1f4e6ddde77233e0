/* Two jobs in one tally, with their sums in one unit. */
#ifndef CT_REPORT_COMPARISON_H
#define CT_REPORT_COMPARISON_H

#include "query/aggregate/aggregator.h"

typedef struct ct_row_sums {
    ct_sum total;
    ct_sum self;
    uint64_t calls;
} ct_row_sums;

/* The tally's rows and notes are those of the later job; a path that it lacks has zeros. */
typedef struct ct_comparison {
    ct_aggregator aggregator;
    ct_row_sums *before;
    ct_amount *before_amounts;
    uint32_t before_count; /* the rows from here on are new */
    ct_aggregator_notes before_notes;
    ct_ranks before_ranks;
    const ct_group *before_groups;
    size_t before_group_count;
    const char *selection;
    const ct_tree *head_before;
    const ct_tree *head_after;
    const char *name_before;
    const char *name_after;
    ct_lack lack_before; /* as in ct_diff_totals */
    ct_lack lack_after;
} ct_comparison;

/* Warns if the runs are not alike. Whatever it returns, free the tally. */
ct_status ct_compare(ct_comparison *both, const ct_partials *before, const ct_partials *after,
                     ct_error *error);

/* With the verdict of the gate, if the options have one. */
ct_diff_totals ct_totals_of(ct_comparison *both, const ct_diff_options *options);

ct_amount ct_amount_before(const ct_comparison *both, uint32_t row, size_t sum);
ct_row_sums ct_sums_before(const ct_comparison *both, uint32_t row);
ct_row_sums ct_sums_after(const ct_comparison *both, uint32_t row);

bool ct_is_new(const ct_comparison *both, uint32_t row);
bool ct_has_vanished(const ct_comparison *both, uint32_t row);

#endif
