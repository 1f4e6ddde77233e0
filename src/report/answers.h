/* ct_report(), ct_diff() and ct_flamegraph() of jobs, whose digests follow the plan for the same
 * options. No options may be NULL. */
#ifndef CT_REPORT_ANSWERS_H
#define CT_REPORT_ANSWERS_H

#include "query/aggregate/partials.h"
#include "report/plan.h"

ct_status ct_answer_report(const ct_partials *partials, const char *path,
                           const ct_report_options *options, ct_error *error);

/* These two take the jobs' names from their digests, and no tree from the options. `totals` and
 * `base` may be NULL. */
ct_status ct_answer_diff(const ct_partials *before, const ct_partials *after, const char *path,
                         const ct_diff_options *options, ct_diff_totals *totals, ct_error *error);
ct_status ct_answer_flamegraph(const ct_partials *partials, const ct_partials *base,
                               const char *path, const ct_flamegraph_options *options,
                               ct_error *error);

#endif
