/* Busy time: how long at least one of a row's calls runs in a rank.
 *
 * Threads are digested apart, so each digest lists the periods of its rows, a few bytes each. Those
 * of row 0 are the *outside* calls, whose time is left out. The periods stand in *runs*, in each of
 * which the starts never fall; a tidy thread needs one for its rows. Joining merges the runs of one
 * rank's threads, so nothing is sorted and each worker holds one rank at a time. */
#ifndef CT_QUERY_AGGREGATE_BUSY_H
#define CT_QUERY_AGGREGATE_BUSY_H

#include "query/aggregate/partials.h"
#include "query/aggregate/rows.h"

/* Start with {.bytes.heap = heap}. */
typedef struct ct_periods {
    ct_buffer bytes;
    size_t run_at; /* where the latest run begins, with its size */
    uint64_t latest_start;
    uint64_t last_end;
} ct_periods;

/* False means that the heap refused. */
bool ct_add_period(ct_periods *periods, uint32_t row, ct_period period);

/* Writes the periods, and empties them. */
void ct_put_periods(ct_partial_writer *out, ct_periods *periods);

/* Where the periods of a job lie, rank by rank. Start with each buffer's heap. */
typedef struct ct_busy_plan {
    ct_buffer rows; /* of uint32_t: the tally's row for each row of each digest */
    ct_buffer lists;
    ct_buffer rank_ends; /* of size_t: the count of lists up to each rank's last */
} ct_busy_plan;

void ct_busy_plan_free(ct_busy_plan *plan);

/* Notes what one ct_put_periods() wrote. The digest's `row_count` rows are the last of `rows`. For
 * both of these, false means that the heap refused. */
bool ct_plan_periods(ct_busy_plan *plan, ct_partial *partial, size_t row_count);
bool ct_end_rank(ct_busy_plan *plan);

/* Adds each rank's busy times to the tally's rows. */
ct_status ct_add_busy_times(ct_aggregator *aggregator, const ct_busy_plan *plan,
                            const ct_partials *partials, ct_error *error);

#endif
