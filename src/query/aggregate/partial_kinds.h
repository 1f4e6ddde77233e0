/* What the kinds of digest share: rows, statistics and the slowest calls. Each leaves a failure in
 * the digester's `error`. */
#ifndef CT_QUERY_AGGREGATE_PARTIAL_KINDS_H
#define CT_QUERY_AGGREGATE_PARTIAL_KINDS_H

#include "core/base/top_k.h"
#include "query/aggregate/busy.h"
#include "query/batch.h"
#include "text/patterns.h"

/* What is remembered of each of the tally's names. */
typedef struct ct_name_hints {
    uint32_t row;
    uint32_t interval_row;
    uint32_t outermost; /* the depth of its latest call inside no other */
    uint32_t position;  /* among a digest's names */
} ct_name_hints;

/* One for each worker. It must not move. After a failure it can only be freed. */
typedef struct ct_accumulator {
    ct_batch_sink sink;
    ct_scratch *scratch; /* where the digests go */
    ct_extent *extents;  /* where each lies, for the threads of the head that is being read */

    ct_aggregator aggregator; /* row 0 stands for the thread */
    ct_error error;           /* the first; it sticks */
    ct_buffer bytes;
    ct_buffer hints;
    ct_string naming_key;
    ct_string *sum_keys;
    uint64_t *uncounted; /* for each sum, the thread's values that were no numbers */
    uint32_t last_drawn; /* later names get no intervals */
    ct_patterns outside;
    uint64_t job_end; /* the last end of all threads */

    /* Of the latest head. */
    const ct_tree *head;
    uint64_t head_seed;
    uint64_t strings_id;
    ct_buffer names;            /* the tally's for each of its strings, once it is needed */
    ct_buffer outside_verdicts; /* a byte for each of its strings, 0 until it has been tried */
    ct_string *sum_units;
    uint64_t slack; /* a microsecond, by which a tracer's rounding may make calls overlap */

    /* Of the latest thread. */
    const ct_thread *thread;
    bool has_single_calls;
    ct_buffer frames;
    ct_buffer slices;
    size_t watched; /* the depth of the innermost call that must be closed */
    uint64_t first_start;
    ct_sum last_end;
    ct_periods periods;
    ct_periods outside_periods;

    ct_statistics statistics;
    uint32_t leaf_depth; /* of the latest call, until it ends or has a callee; then 0 */

    ct_top_k slowest;
    ct_buffer slow_args;
    size_t most_slow_args; /* their size, at which those that are no longer needed go */
} ct_accumulator;

/* These take one batch, and after a thread's last they leave its digest in `bytes`. */
void ct_add_to_rows(ct_accumulator *accumulator, const ct_batch *batch);
void ct_add_to_statistics(ct_accumulator *accumulator, const ct_batch *batch);
void ct_add_to_slowest(ct_accumulator *accumulator, const ct_batch *batch);

/* Writes the rows that ct_add_to_rows() has made. */
void ct_write_rows(ct_accumulator *accumulator);

/* The text's place among the tally's names, which gets hints too. */
uint32_t ct_accumulator_intern(ct_accumulator *accumulator, ct_string text);

static inline ct_name_hints *ct_hints_for(const ct_accumulator *accumulator, uint32_t name)
{
    return (ct_name_hints *)ct_buffer_items(&accumulator->hints) + name;
}

/* Says which threads have one of the job's slowest calls. The digests are of that kind. */
ct_status ct_find_slowest_threads(const ct_partials *partials, bool *has_one, ct_error *error);

/* The digests are of the kind CT_PARTIAL_STATISTICS. */
ct_status ct_join_statistics(const ct_partials *partials, ct_statistics *statistics,
                             ct_error *error);

/* Joins digests of rows in a tally whose groups are made. `group_rows` has, for each of the tally's
 * members, the row of its group. `uncounted` gets, for each sum, how many values were no numbers.
 */
ct_status ct_join_rows(ct_aggregator *aggregator, ct_partial_reader *reader,
                       const uint32_t *group_rows, uint64_t *uncounted, ct_error *error);

#endif
