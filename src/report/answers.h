/* The steps by which a report, a diff or a flame graph is made. They are the same for one tree
 * in memory and for a *job*, which is all the input files of one command.
 *
 * First, a ct_plan_ function checks the user's options, and turns them into a *plan* that says
 * how calls must be added up. Second, the caller adds up each thread by that plan, for example
 * with ct_hold_partials(); the results are the *partials*. Third, a ct_answer_ function adds the
 * partials together and writes the result. */
#ifndef CT_REPORT_ANSWERS_H
#define CT_REPORT_ANSWERS_H

#include "query/aggregate/partials.h"

/* These three fill in `*plan`, or fail with CT_ERR_ARGUMENT. `options` must not be NULL, and its
 * texts and lists must outlive the plan, which points to them. */
ct_status ct_plan_report(const ct_report_options *options, ct_aggregator_options *plan,
                         ct_error *error);
ct_status ct_plan_diff(const ct_diff_options *options, ct_aggregator_options *plan,
                       ct_error *error);

/* If the graph is compared with another job (`base` or `base_name` is set), the plan adds all
 * threads up together, whatever grouping the options ask for. */
ct_status ct_plan_flamegraph(const ct_flamegraph_options *options, ct_aggregator_options *plan,
                             ct_error *error);

/* Whether the report asks for timemory's table, of a tree whose nodes already are the rows of
 * such a table. The caller must then skip the steps above, and give the whole tree to
 * ct_write_timemory_table(). Only the metadata of `head` is read, so it need not hold any calls. */
bool ct_is_ready_table(const ct_tree *head, const ct_report_options *options);

/* These three write their result to the file `path`. They ignore the job names and the base tree
 * in the options, and use those of the partials. A diff also fills in `*totals`, unless that is
 * NULL. `base` is the job that a flame graph is compared with, or NULL. */
ct_status ct_answer_report(const ct_partials *partials, const char *path,
                           const ct_report_options *options, ct_error *error);
ct_status ct_answer_diff(const ct_partials *before, const ct_partials *after, const char *path,
                         const ct_diff_options *options, ct_diff_totals *totals, ct_error *error);
ct_status ct_answer_flamegraph(const ct_partials *partials, const ct_partials *base,
                               const char *path, const ct_flamegraph_options *options,
                               ct_error *error);

#endif
