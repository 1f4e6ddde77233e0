/* A histogram of durations for each row of a report, from which percentiles come.
 *
 * A duration's bucket is its first three digits and their position: 0 to 999 have a bucket each,
 * 1000 to 1009 share the next, and so on. That loses less than 1%, and a change of unit by a power
 * of ten moves whole buckets, so the histograms of different files join exactly.
 *
 * A row of a report stands for the calls of one path or name. The histograms of all rows share
 * one *log*: an array of counts, in which each entry links to the previous entry of the same
 * row. A *scope* owns memory, which is freed all at once, and remembers the first failure. */
#ifndef CT_QUERY_AGGREGATE_HISTOGRAM_H
#define CT_QUERY_AGGREGATE_HISTOGRAM_H

#include "core/base/array.h"
#include "core/base/scope.h"

enum {
    CT_BUCKETS_PER_DIGIT = 900,                       /* from 100 to 999 */
    CT_BUCKET_COUNT = 17 * CT_BUCKETS_PER_DIGIT + 185 /* UINT64_MAX is 184 and 17 more digits */
};

/* Says that `count` calls fell in one bucket. */
typedef struct ct_bucket_count {
    uint64_t count;
    uint32_t bucket;
    uint32_t earlier; /* in the log: the position of the row's previous entry plus one, or 0 */
} ct_bucket_count;

typedef CT_ARRAY(ct_bucket_count) ct_bucket_counts;

/* Start zeroed, and give `latest` a zeroed item for each row. histogram.c explains the log. */
typedef struct ct_histograms {
    CT_ARRAY(uint32_t) latest; /* for each row: the position of its last entry plus one, or 0 */
    ct_bucket_counts log;
    size_t log_limit; /* the log has room for so many entries */
    ct_bucket_counts spare_log;
    ct_bucket_counts gathered; /* the result of ct_gather_buckets() */
    uint64_t *totals;          /* for each bucket; all 0 outside of that function */
} ct_histograms;

/* Returns a duration's bucket: 900 for each digit that is dropped, plus the digits that are
 * kept. So 12345 is in bucket 2 * 900 + 123. Durations vary at random, so the last three
 * divisions by ten are made without a branch. */
static inline uint32_t ct_bucket_of(uint64_t duration)
{
    /* 2^32 / 10^n, rounded up, which divides any number under a million exactly. */
    static const uint64_t reciprocals[] = {UINT64_C(1) << 32, 429496730, 42949673, 4294968};
    uint32_t dropped = 0;
    for (; duration >= 1000000; duration /= 1000) {
        dropped += 3;
    }
    uint32_t more = (uint32_t)(duration >= 1000) + (duration >= 10000) + (duration >= 100000);
    return (dropped + more) * CT_BUCKETS_PER_DIGIT + (uint32_t)(duration * reciprocals[more] >> 32);
}

/* The least duration in a bucket. */
uint64_t ct_bucket_duration(uint32_t bucket);

/* Makes room in a full log, by merging the entries that have the same row and bucket. Only
 * ct_histogram_add() needs this. Returns false on failure. */
bool ct_compact_histograms(ct_scope *scope, ct_histograms *all);

/* Adds `count` calls, which must not be 0, to a bucket of a row. A failure is left in the scope. */
static inline void ct_histogram_add(ct_scope *scope, ct_histograms *all, uint32_t row,
                                    uint32_t bucket, uint64_t count)
{
    if (all->log.count < all->log_limit || ct_compact_histograms(scope, all)) {
        all->log.items[all->log.count++] = (ct_bucket_count){count, bucket, all->latest.items[row]};
        all->latest.items[row] = (uint32_t)all->log.count;
    }
}

/* Lists each of a row's buckets once, in no order. The list lasts until the next call of any
 * function here, and is empty if the scope is out of memory. */
ct_bucket_counts *ct_gather_buckets(ct_scope *scope, ct_histograms *all, uint32_t row);

#endif
