/* Sharing a call's time and sums among the intervals that it spans. */
#ifndef CT_QUERY_AGGREGATE_INTERVALS_H
#define CT_QUERY_AGGREGATE_INTERVALS_H

#include "query/aggregate/rows.h"

enum {
    CT_MOST_INTERVALS = 1000000
};

/* The interval of a call that lies in one; else UINT64_MAX. An aggregated record may start before
 * the first call, and then belongs to the first. */
static inline uint64_t ct_only_interval(const ct_intervals *intervals, ct_period span)
{
    uint64_t start = span.start - ct_u64_min(span.start, intervals->first_start);
    bool fits = span.end - span.start <= intervals->width - start % intervals->width;
    return fits ? start / intervals->width : UINT64_MAX;
}

/* One interval of an open call. */
typedef struct ct_slice {
    uint32_t row;
    uint64_t length;
    uint64_t covered; /* by callees */
} ct_slice;

/* An open call's slices, which are the last of a buffer when it opens and when it closes. */
typedef struct ct_slices {
    ct_period span; /* from the timeline's first start */
    size_t first;   /* in the buffer */
    size_t count;
} ct_slices;

/* Finds a row beneath `row` for each interval; `hint` is for ct_aggregator_row_near(). */
ct_status ct_open_slices(ct_aggregator *aggregator, uint32_t row, uint32_t *hint, ct_period span,
                         ct_buffer *all, ct_slices *slices, ct_error *error);

static inline ct_slice *ct_slice_at(const ct_buffer *all, const ct_slices *slices, size_t index)
{
    return (ct_slice *)ct_buffer_items(all) + slices->first + index;
}

void ct_share_total(const ct_aggregator *aggregator, const ct_buffer *all, const ct_slices *slices,
                    bool is_outermost);
void ct_share_amount(const ct_aggregator *aggregator, const ct_buffer *all, const ct_slices *slices,
                     size_t sum, const ct_amount *amount);

/* Notes where a callee ran. */
void ct_cover_slices(const ct_aggregator *aggregator, const ct_buffer *all, const ct_slices *slices,
                     ct_period callee);

/* Shares the self time among the gaps between the callees. */
void ct_close_slices(const ct_aggregator *aggregator, ct_buffer *all, const ct_slices *slices,
                     uint64_t time);

#endif
