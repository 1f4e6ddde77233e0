/* Adding up calls, by path or by name. Aggregates, reports, diffs and flame graphs all read a
 * tally. */
#ifndef CT_QUERY_AGGREGATE_TALLY_H
#define CT_QUERY_AGGREGATE_TALLY_H

#include "query/aggregate/digests.h"
#include "query/aggregate/rows.h"
#include "query/batch.h"

/* It takes the allocator and the measure of `head`. ct_tally_free() must follow. */
void ct_tally_init(ct_tally *tally, const ct_tree *head, const ct_tally_options *options);

/* Takes the units of the sums from `head`, where they are the first or finer than those so far.
 * Joining does that too. False means that the heap refused. */
bool ct_tally_adopt_units(ct_tally *tally, const ct_tree *head);

/* Joins the digests of a job, which were made with the tally's options, and warns. Without spreads,
 * a second job's join the same rows. The head must outlive the tally. */
ct_status ct_tally_join(ct_tally *tally, const ct_digests *digests, ct_error *error);

/* The same, for threads that have yet to be digested. */
ct_status ct_tally_add_source(ct_tally *tally, ct_thread_source *source, ct_error *error);

#endif
