/* Writing a tally out as a profile. */
#ifndef CT_QUERY_AGGREGATE_AGGREGATE_H
#define CT_QUERY_AGGREGATE_AGGREGATE_H

#include "query/aggregate/aggregator.h"

/* How to digest for a profile. `options` may be NULL. */
ct_aggregator_options ct_plan_aggregate(const ct_aggregate_options *options);

/* ct_aggregate() of a job. */
ct_status ct_aggregate_partials(const ct_partials *partials, ct_tree **profile, ct_error *error);
ct_status ct_aggregate_source(ct_thread_source *source, const ct_aggregate_options *options,
                              ct_tree **profile, ct_error *error);

#endif
