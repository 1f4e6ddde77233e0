/* Checking a question's options, and saying how to digest for it. */
#ifndef CT_REPORT_PLAN_H
#define CT_REPORT_PLAN_H

#include "query/aggregate/rows.h"

/* Each fails with CT_ERR_ARGUMENT. `*counting` borrows from the options. */
ct_status ct_plan_report(const ct_report_options *options, ct_aggregator_options *counting,
                         ct_error *error);
ct_status ct_plan_diff(const ct_diff_options *options, ct_aggregator_options *counting,
                       ct_error *error);

/* With a `base` or a `base_name`, all threads add up. */
ct_status ct_plan_flamegraph(const ct_flamegraph_options *options, ct_aggregator_options *counting,
                             ct_error *error);

/* Never CT_SORT_DEFAULT. */
ct_report_order ct_order_of(const ct_report_options *options);

/* Whether the report is a table that timemory made, which is shown as it is and so needs the whole
 * tree. `head` may be any piece of it. */
bool ct_is_ready_table(const ct_tree *head, const ct_report_options *options);

#endif
