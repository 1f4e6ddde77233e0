/* DFTracer's aggregated records. To save space, the tracer can write one record for all the calls
 * of one kind that began in one interval, with the sum, minimum and maximum of each of their args:
 *
 *     {"name":"read","ph":3,"ts":20000,"args":{"dft_cnt":3,"dur_sum":45,"dur_min":9,...}}
 *
 * Such a record becomes a *mark*, a node that takes no time, whose args give the count of calls and
 * their summed time. The first half of this file reads the record. A record does not name its
 * caller, so the second half chooses a likely one. */
#include "convert/formats/dftracer/dftracer.h"

#include <calltree/analyze.h>
#include <stdio.h>

enum {
    INTERVAL_US = 10000 /* the tracer's default; the next record's start may show a shorter one */
};

/* ---- Reading --------------------------------------------------------------------------------- */

/* What a record says of one arg of its calls. Any of these may be CT_NO_COUNT. */
typedef struct summary {
    uint64_t each; /* a value that never varied may stand alone, under the arg's own key */
    uint64_t sum;
    uint64_t min;
    uint64_t max;
} summary;

/* The value of the arg named `key` plus `ending`, such as "dur" and "_sum"; or CT_NO_COUNT. */
static uint64_t count_under(const ct_event_reader *reader, const char *key, const char *ending)
{
    char whole_key[sizeof "count_sum"];
    snprintf(whole_key, sizeof whole_key, "%s%s", key, ending);
    return ct_count_in(reader->names, ct_find_event_arg(reader, whole_key));
}

static summary summary_of(const ct_event_reader *reader, const char *key)
{
    return (summary){count_under(reader, key, ""), count_under(reader, key, "_sum"),
                     count_under(reader, key, "_min"), count_under(reader, key, "_max")};
}

static uint64_t sum_of(summary values, uint64_t calls)
{
    return values.sum != CT_NO_COUNT ? values.sum : ct_multiply_counts(values.each, calls);
}

/* The value that all of the calls had, or CT_NO_COUNT. */
static uint64_t constant_of(summary values)
{
    return values.each == CT_NO_COUNT && values.min == values.max ? values.min : values.each;
}

/* The number of calls that the record stands for. Newer files have it in "dft_cnt". Older files
 * have it in "count", but a read or a write has an arg of that name, which overwrites it. We then
 * work out the fewest calls possible: a sum of 100 with a maximum of 30 needs at least 4. That is
 * exact if no more calls fit, as with a minimum of 22. */
static uint64_t count_calls(const ct_event_reader *reader, bool *is_exact)
{
    static const char *const keys[] = {"count", "ret", "dur"};
    uint64_t calls = count_under(reader, "dft_cnt", "");
    if (calls == CT_NO_COUNT && count_under(reader, "count", "_sum") == CT_NO_COUNT) {
        calls = count_under(reader, "count", "");
    }
    *is_exact = calls != CT_NO_COUNT;
    calls = *is_exact ? calls : 1;
    for (size_t i = 0; i < CT_COUNT_OF(keys) && !*is_exact; i++) {
        summary values = summary_of(reader, keys[i]);
        if (values.sum != CT_NO_COUNT && values.min != CT_NO_COUNT && values.max != CT_NO_COUNT &&
            values.max > 0) {
            calls = ct_u64_max(calls, values.sum / values.max + (values.sum % values.max != 0));
            *is_exact =
                values.min == values.max || (values.min > 0 && values.sum / values.min == calls);
        }
    }
    return calls;
}

static void add_missing_arg(ct_event_reader *reader, const char *key, ct_type type, uint64_t bits)
{
    if (!ct_find_event_arg(reader, key)) {
        ct_add_event_arg(reader, key, type, bits);
    }
}

/* Copies the shortest or the longest duration to an arg of ours. */
static void add_extreme(ct_event_reader *reader, const char *our_key, const char *key)
{
    const ct_raw_arg *arg = ct_find_event_arg(reader, key);
    arg = arg ? arg : ct_find_event_arg(reader, "dur");
    uint64_t count = ct_count_in(reader->names, arg);
    if (count != CT_NO_COUNT) {
        add_missing_arg(reader, our_key, CT_U64, count);
    } else if (arg && arg->type == CT_DOUBLE) {
        add_missing_arg(reader, our_key, CT_DOUBLE, arg->bits);
    }
}

bool ct_read_aggregate(ct_event_reader *reader, ct_aggregate_record *record)
{
    const ct_raw_arg *total = ct_find_event_arg(reader, "dur_sum");
    if (!total && count_under(reader, "dft_cnt", "") == CT_NO_COUNT) {
        return false;
    }
    uint64_t calls = count_calls(reader, &record->is_count_exact);
    if (total) {
        record->has_bad_total = !ct_decimal_in(reader->names, total, &record->total);
    } else {
        uint64_t sum = sum_of(summary_of(reader, "dur"), calls);
        record->has_bad_total = sum == CT_NO_COUNT && ct_find_event_arg(reader, "dur");
        record->total.whole = sum != CT_NO_COUNT ? sum : 0;
        ct_add_event_arg(reader, "dur_sum", CT_U64, record->total.whole);
    }
    /* fread() and fwrite() move "ret" times "size" bytes. The total of those products can be had
     * from the sums only if one of the two args never varied. */
    summary results = summary_of(reader, "ret");
    summary sizes = summary_of(reader, "size");
    record->result_sum = sum_of(results, calls);
    record->item_bytes = constant_of(sizes) != CT_NO_COUNT
                             ? ct_multiply_counts(record->result_sum, constant_of(sizes))
                             : ct_multiply_counts(constant_of(results), sizes.sum);
    add_missing_arg(reader, CT_ARG_COUNT, CT_U64, calls);
    add_extreme(reader, CT_ARG_MIN, "dur_min");
    add_extreme(reader, CT_ARG_MAX, "dur_max");
    return true;
}

/* ---- Placing --------------------------------------------------------------------------------- */

/* A record starts with its interval. We move it into the call that had the most time of its own in
 * that interval, to the first moment at which that call was the innermost:
 *
 *     |------------------ interval ------------------|
 *     [ step ..........................................]
 *     [ read ..............][ load ]^                        the record goes here, into `step`
 *
 * A call of the C library, such as `read`, can have no callees. The record stays outside all calls
 * if most of the time was spent there. One sweep through the thread's calls serves all intervals.
 */

/* A call that has begun by the sweep's `now`. Its *own time* is the time in which none of its
 * callees ran. */
typedef struct open_call {
    uint64_t end;
    bool can_call;     /* it may have callees, so it is no call of the C library */
    uint64_t own_time; /* in the latest interval in which it had any */
    uint64_t first;    /* when that time began */
} open_call;

/* The state of the sweep. `sorted` has a *span* (a call or a mark, with its times) for each record
 * of the thread, and *entries* that list the spans in order of start. */
typedef struct placer {
    const ct_trace *trace;
    const ct_sorted_spans *sorted;
    size_t next; /* the first entry that the sweep has not passed */
    uint64_t now;
    CT_ARRAY(open_call) open; /* the first stands for the time outside all calls */
} placer;

ct_life ct_life_of(const ct_trace *trace)
{
    ct_life life = {UINT64_MAX, 0};
    for (size_t i = 0; i < trace->threads.count; i++) {
        const ct_kept_span *spans = ct_spans_of(&trace->threads.items[i]);
        for (size_t j = 0; j < trace->threads.items[i].hints.count; j++) {
            if (!(spans[j].flags & CT_MARK)) {
                life = (ct_life){ct_u64_min(life.start, spans[j].start),
                                 ct_u64_max(life.end, spans[j].end)};
            }
        }
    }
    return life;
}

/* Opens the calls that have begun by now, and returns the start of the next call. */
static uint64_t open_begun_calls(placer *work)
{
    for (; work->next < work->sorted->count; work->next++) {
        const ct_kept_span *span = &work->sorted->spans[work->sorted->entries[work->next].item];
        if (span->end == span->start) {
            continue;
        }
        if (span->start > work->now) {
            return span->start;
        }
        open_call call = {span->end, !ct_is_io_category(&work->trace->names, span->category), 0, 0};
        (void)CT_APPEND(work->trace->heap, &work->open, call);
    }
    return UINT64_MAX;
}

/* Sweeps on to the end of the interval from `start` to `end`, and returns the time to which its
 * records are to move. Each round either closes the innermost call, or advances `now` to the next
 * moment at which something begins or ends, and credits the innermost call with that stretch. */
static uint64_t choose_time(placer *work, uint64_t start, uint64_t end)
{
    open_call best = {.first = start};
    while (work->now < end && work->open.count > 0) {
        uint64_t until = ct_u64_min(open_begun_calls(work), work->now < start ? start : end);
        open_call *innermost = CT_LAST(&work->open);
        if (innermost->end <= work->now) {
            work->open.count--;
            continue;
        }
        until = ct_u64_min(until, innermost->end);
        if (work->now >= start && innermost->can_call) {
            if (innermost->own_time == 0 || innermost->first < start) {
                /* This is its first stretch in this interval, so its count starts afresh. */
                *innermost = (open_call){innermost->end, true, 0, work->now};
            }
            innermost->own_time += until - work->now;
            best = innermost->own_time > best.own_time ? *innermost : best;
        }
        work->now = until;
    }
    return best.first;
}

/* The first entry from `from` on that is an aggregated record, or the count of entries. */
static size_t next_record(const ct_sorted_spans *sorted, size_t from)
{
    while (from < sorted->count &&
           !(sorted->hints[sorted->entries[from].item].traits & CT_SPAN_IS_AGGREGATE)) {
        from++;
    }
    return from;
}

/* Each round takes the records of one interval, which share a start. They lie among the entries
 * from `first` to before `next`. An entry's `key` stays the old start while its span moves. */
bool ct_place_aggregates(const ct_trace *trace, ct_life life, ct_sorted_spans *sorted)
{
    const ct_sort_entry *entries = sorted->entries;
    placer work = {trace, sorted, .now = life.start};
    (void)CT_APPEND(trace->heap, &work.open, (open_call){.end = life.end, .can_call = true});
    for (size_t first = next_record(sorted, 0), next = first; first < sorted->count;) {
        uint64_t start = entries[first].key;
        while (next < sorted->count && entries[next].key == start) {
            next = next_record(sorted, next + 1);
        }
        uint64_t end = ct_saturating_add(start, INTERVAL_US * ct_trace_microsecond(trace));
        end = next < sorted->count ? ct_u64_min(end, entries[next].key) : end;
        uint64_t time = choose_time(&work, start, end);
        for (; first < next; first = next_record(sorted, first + 1)) {
            ct_kept_span *span = &sorted->spans[entries[first].item];
            span->start = time;
            span->end = time;
            span->order = 0; /* its place in the file says nothing about ties at the new time */
            span->end_order = 0;
        }
    }
    ct_array_free(&work.open);
    sorted->has_moved = true; /* makes ct_trace_nest() sort the entries again */
    return ct_scope_is_ok(trace->importer->scope);
}
