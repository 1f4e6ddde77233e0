/* A row's durations, each cut to its first three digits. That loses less than 1%, and a change of
 * unit moves whole buckets, so histograms join exactly. */
#ifndef CT_QUERY_AGGREGATE_HISTOGRAM_H
#define CT_QUERY_AGGREGATE_HISTOGRAM_H

#include "query/aggregate/rows.h"

typedef struct ct_bucket {
    uint64_t duration;
    uint64_t count;
    size_t next; /* the position of the row's next, plus one; or 0 */
    uint32_t row;
    uint32_t next_in_slot; /* likewise */
} ct_bucket;

/* False means that the heap refused. */
bool ct_histogram_add(ct_aggregator *aggregator, uint32_t row, uint64_t duration, uint64_t count);

/* A row's buckets, in no order, until NULL. */
const ct_bucket *ct_first_bucket(const ct_aggregator *aggregator, uint32_t row);
const ct_bucket *ct_next_bucket(const ct_aggregator *aggregator, const ct_bucket *bucket);

typedef struct ct_percentile {
    uint64_t duration;
    bool is_known; /* all of the row's calls were timed one by one */
} ct_percentile;

/* The nearest-rank percentiles of a tally with moments, `count` for each row. They last as long as
 * the tally. NULL means that its heap refused. */
ct_percentile *ct_find_percentiles(ct_aggregator *aggregator, const double *percents, size_t count);

#endif
