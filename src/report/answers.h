/* Reports, diffs and flame graphs, of a tree or of a job alike.
 *
 * Each takes three steps. A *plan* checks the options, and says how calls must be added up. The
 * caller then makes partial sums by that plan. The *answer* joins those and writes the result. */
#ifndef CT_REPORT_ANSWERS_H
#define CT_REPORT_ANSWERS_H

#include "query/aggregate/partials.h"

/* Each fails with CT_ERR_ARGUMENT. No options may be NULL, and `*plan` borrows from them. */
ct_status ct_plan_report(const ct_report_options *options, ct_aggregator_options *plan,
                         ct_error *error);
ct_status ct_plan_diff(const ct_diff_options *options, ct_aggregator_options *plan,
                       ct_error *error);

/* With a `base` or a `base_name`, all threads add up together. */
ct_status ct_plan_flamegraph(const ct_flamegraph_options *options, ct_aggregator_options *plan,
                             ct_error *error);

/* Whether the report is of a table that timemory made. Such a table is shown as it is, and so needs
 * the whole tree and no partials. `head` may be any piece of that tree. */
bool ct_is_ready_table(const ct_tree *head, const ct_report_options *options);

/* These take the jobs' names from their partials, and no tree from the options. `totals` and `base`
 * may be NULL. */
ct_status ct_answer_report(const ct_partials *partials, const char *path,
                           const ct_report_options *options, ct_error *error);
ct_status ct_answer_diff(const ct_partials *before, const ct_partials *after, const char *path,
                         const ct_diff_options *options, ct_diff_totals *totals, ct_error *error);
ct_status ct_answer_flamegraph(const ct_partials *partials, const ct_partials *base,
                               const char *path, const ct_flamegraph_options *options,
                               ct_error *error);

#endif
