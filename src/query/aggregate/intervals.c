#include "query/aggregate/intervals.h"

#include "core/base/error.h"

static ct_period from_first_start(const ct_intervals *timeline, ct_period span)
{
    uint64_t first = timeline->first_start;
    uint64_t start = span.start > first ? span.start - first : 0;
    return (ct_period){start, ct_saturating_add(start, span.end - span.start)};
}

/* The part of the span that lies in an interval which it touches. */
static uint64_t length_in(ct_period span, uint64_t interval, uint64_t width)
{
    uint64_t start = interval * width;
    uint64_t end = ct_saturating_add(start, width);
    return (span.end < end ? span.end : end) - (span.start > start ? span.start : start);
}

ct_status ct_open_slices(ct_aggregator *aggregator, uint32_t row, uint32_t *hint, ct_period span,
                         ct_buffer *all, ct_slices *slices, ct_error *error)
{
    uint64_t width = aggregator->options.timeline.width;
    span = from_first_start(&aggregator->options.timeline, span);
    uint64_t first = span.start / width;
    uint64_t last = span.end - first * width <= width ? first : (span.end - 1) / width;
    if (last >= CT_MOST_INTERVALS) {
        return ct_fail(error, CT_ERR_LIMIT, 0, "the calls span more than %d intervals of %s",
                       CT_MOST_INTERVALS, aggregator->options.every);
    }
    *slices = (ct_slices){span, all->size / sizeof(ct_slice), (size_t)(last - first + 1)};
    ct_slice *slice = ct_buffer_push(all, slices->count * sizeof *slice);
    uint32_t name = ct_aggregator_at(aggregator, row)->name;
    for (uint64_t interval = first; interval <= last; interval++, slice++) {
        uint32_t found = ct_aggregator_row_near(aggregator, hint, row, name, (uint32_t)interval);
        if (!slice || found == CT_NO_ROW) {
            return ct_aggregator_fail(aggregator, error);
        }
        *slice = (ct_slice){found, .length = length_in(span, interval, width)};
    }
    return CT_OK;
}

void ct_share_total(const ct_aggregator *aggregator, const ct_buffer *all, const ct_slices *slices,
                    bool is_outermost)
{
    for (size_t i = 0; is_outermost && i < slices->count; i++) {
        const ct_slice *slice = ct_slice_at(all, slices, i);
        ct_aggregator_row *row = ct_aggregator_at(aggregator, slice->row);
        row->total = ct_sum_add(row->total, ct_sum_of(slice->length));
    }
}

void ct_share_amount(const ct_aggregator *aggregator, const ct_buffer *all, const ct_slices *slices,
                     size_t sum, const ct_amount *amount)
{
    uint64_t whole = slices->span.end - slices->span.start;
    uint64_t passed = 0;
    for (size_t i = 0; i < slices->count; i++) {
        const ct_slice *slice = ct_slice_at(all, slices, i);
        ct_amount part = ct_amount_part(amount, passed, passed + slice->length, whole);
        ct_amount_join(ct_aggregator_amount(aggregator, slice->row, sum), &part);
        passed += slice->length;
    }
}

void ct_cover_slices(const ct_aggregator *aggregator, const ct_buffer *all, const ct_slices *slices,
                     ct_period callee)
{
    uint64_t width = aggregator->options.timeline.width;
    callee = from_first_start(&aggregator->options.timeline, callee);
    callee.start = callee.start > slices->span.start ? callee.start : slices->span.start;
    callee.end = callee.end < slices->span.end ? callee.end : slices->span.end;
    if (callee.start >= callee.end) {
        return;
    }
    uint64_t first = slices->span.start / width;
    for (uint64_t interval = callee.start / width; interval <= (callee.end - 1) / width;
         interval++) {
        ct_slice *slice = ct_slice_at(all, slices, (size_t)(interval - first));
        uint64_t covered = ct_saturating_add(slice->covered, length_in(callee, interval, width));
        slice->covered = covered < slice->length ? covered : slice->length;
    }
}

void ct_close_slices(const ct_aggregator *aggregator, ct_buffer *all, const ct_slices *slices,
                     uint64_t time)
{
    uint64_t whole = 0;
    for (size_t i = 0; i < slices->count; i++) {
        whole += ct_slice_at(all, slices, i)->length - ct_slice_at(all, slices, i)->covered;
    }
    bool is_even = whole == 0;
    whole = is_even ? slices->span.end - slices->span.start : whole;
    uint64_t passed = 0;
    for (size_t i = 0; i < slices->count; i++) {
        const ct_slice *slice = ct_slice_at(all, slices, i);
        uint64_t weight = is_even ? slice->length : slice->length - slice->covered;
        ct_sum part = ct_sum_of(ct_part_of(time, passed, passed + weight, whole));
        ct_aggregator_row *row = ct_aggregator_at(aggregator, slice->row);
        row->self = ct_sum_add(row->self, part);
        passed += weight;
    }
    all->size = slices->first * sizeof(ct_slice);
}
