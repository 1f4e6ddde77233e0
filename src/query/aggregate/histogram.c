/* Keeps a histogram of durations for each row of a report.
 *
 * A table of all 15,485 buckets would be too large for each of a million rows, and a hash table
 * costs each call a look-up whose branches cannot be predicted. So a call only appends an entry to
 * one log, in which the entries of each row form a list:
 *
 *     latest[row] ------------------------------------------------------+
 *                                                                       v
 *     log:  [bucket 7, count 1]  <--  [bucket 9, count 1]  <--  [bucket 7, count 1]
 *
 * When the log is full it is compacted: each row's list is added up in one shared table of all
 * buckets, and written to a new log with one entry for each bucket that was used. So memory grows
 * with the number of different buckets, and not with the number of calls.
 *
 * A *bucket* is the durations that share their first three digits and their length, such as
 * 12300 to 12399. A row stands for the calls of one path or name. A link to an entry is its
 * index plus one, so that 0 ends a list. A *scope* owns memory, which is freed all at once, and
 * remembers the first failure. */
#include "query/aggregate/histogram.h"

#include "core/base/bytes.h"
#include "core/base/units.h"

enum {
    LEAST_FREE_ENTRIES = 8192 /* after compacting; so many still fit the cache */
};

/* The inverse of ct_bucket_of(). From 1000 on, a bucket is 900 for each dropped digit plus the
 * three kept digits, which lie from 100 to 999. */
uint64_t ct_bucket_duration(uint32_t bucket)
{
    uint32_t dropped = bucket < 1000 ? 0 : (bucket - 100) / CT_BUCKETS_PER_DIGIT;
    return (bucket - dropped * CT_BUCKETS_PER_DIGIT) * ct_ten_to_the(dropped);
}

ct_bucket_counts *ct_gather_buckets(ct_scope *scope, ct_histograms *all, uint32_t row)
{
    all->gathered.count = 0;
    all->totals =
        all->totals ? all->totals : ct_scope_allocate(scope, CT_BUCKET_COUNT, sizeof(uint64_t));

    /* One more than can be found, since the loop writes a slot before it knows whether to keep
     * it. */
    size_t most = ct_size_min(all->log.count, CT_BUCKET_COUNT) + 1;
    if (!all->totals || !CT_RESERVE(&scope->heap, &all->gathered, most)) {
        return &all->gathered;
    }
    ct_bucket_count *found = all->gathered.items;
    size_t count = 0;
    for (uint32_t link = all->latest.items[row]; link != 0;) {
        /* The bucket is always written, but stays in the list only if it is new. */
        ct_bucket_count entry = all->log.items[link - 1];
        found[count].bucket = entry.bucket;
        count += all->totals[entry.bucket] == 0;
        all->totals[entry.bucket] += entry.count;
        link = entry.earlier;
    }
    for (size_t i = 0; i < count; i++) {
        found[i].count = all->totals[found[i].bucket];
        all->totals[found[i].bucket] = 0;
    }
    all->gathered.count = count;
    return &all->gathered;
}

bool ct_compact_histograms(ct_scope *scope, ct_histograms *all)
{
    ct_bucket_counts *compacted = &all->spare_log;
    compacted->count = 0;
    for (uint32_t row = 0; row < all->latest.count && ct_scope_is_ok(scope); row++) {
        const ct_bucket_counts *buckets = ct_gather_buckets(scope, all, row);
        uint32_t latest = 0;
        for (size_t i = 0; i < buckets->count; i++) {
            buckets->items[i].earlier = latest;
            latest = CT_APPEND(&scope->heap, compacted, buckets->items[i])
                         ? (uint32_t)compacted->count
                         : 0;
        }
        all->latest.items[row] = latest;
    }

    /* With this much room, the calls that fill it outnumber the steps of the next compaction. */
    size_t room = ct_size_max(ct_size_max(compacted->count, all->latest.count), LEAST_FREE_ENTRIES);
    if (room > UINT32_MAX - compacted->count) {
        ct_scope_fail(scope, CT_ERR_LIMIT, 0, "the histograms pass a 32-bit count");
    }
    if (!ct_scope_is_ok(scope) || !CT_RESERVE(&scope->heap, compacted, room)) {
        /* Some rows already point into the new log, so all histograms are given up. */
        memset(all->latest.items, 0, all->latest.count * sizeof(uint32_t));
        return false;
    }
    ct_bucket_counts full = all->log;
    all->log = *compacted;
    all->spare_log = full;
    all->log_limit = all->log.count + room;
    return true;
}
