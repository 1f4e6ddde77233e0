/* Adding up calls, by path or by name. Aggregates, reports, diffs and flame graphs all read a
 * tally. */
#ifndef CT_QUERY_AGGREGATE_AGGREGATOR_H
#define CT_QUERY_AGGREGATE_AGGREGATOR_H

#include "query/aggregate/partials.h"
#include "query/aggregate/rows.h"
#include "query/batch.h"

/* It takes the allocator and the measure of `head`. ct_aggregator_free() must follow. */
void ct_aggregator_init(ct_aggregator *aggregator, const ct_tree *head,
                        const ct_aggregator_options *options);

/* Takes the units of the sums from `head`, where they are the first or finer than those so far.
 * Joining does that too. False means that the heap refused. */
bool ct_aggregator_adopt_units(ct_aggregator *aggregator, const ct_tree *head);

/* Joins the digests of a job, which were made with the tally's options, and warns. Without spreads,
 * a second job's join the same rows. The head must outlive the tally. */
ct_status ct_aggregator_join(ct_aggregator *aggregator, const ct_partials *partials,
                             ct_error *error);

/* The same, for threads that have yet to be digested. */
ct_status ct_aggregator_add_source(ct_aggregator *aggregator, ct_thread_source *source,
                                   ct_error *error);

#endif
