/* Adding one thread's calls up in rows. This is the hot loop of every report.
 *
 * Closing each call would cost a mispredicted branch. So a call gets all of its time as self time
 * when it begins, and each callee takes its own back. Only the few calls that are *watched* are
 * closed: those whose callees do not fit, those that span intervals, and those that only enclose
 * selected calls. */
#include "core/base/error.h"
#include "query/aggregate/histogram.h"
#include "query/aggregate/intervals.h"
#include "query/aggregate/partial_kinds.h"
#include "query/filter/matcher.h"

#include <math.h>

#define UNNAMED UINT32_MAX

/* The latest call at one depth. The first frame stands for the thread, and only encloses. */
typedef struct frame {
    uint64_t self_left; /* that callees can take back; 0 if it only encloses */
    ct_sum excess;      /* the time of callees beyond that */
    ct_period span;
    ct_period last_callee; /* of those that take time */
    uint32_t host;         /* the frame that its callees belong to: its own, unless it is ignored */
    uint32_t row;
    uint32_t self_row;     /* the same, or 0 if its self time is stated */
    uint32_t interval_row; /* if it lies in one interval; else 0 */
    uint32_t name;         /* this and the next are the head's strings */
    uint32_t category;
    uint32_t thread;
    bool encloses;
    bool is_unplaced; /* it encloses, but no selected call has shown that yet */
    bool is_watched;
    bool has_overlap;
    bool has_aggregate; /* whose caller is a guess, so it may not fit */

    /* If it is watched. */
    size_t outer_watched;
    ct_slices slices;
} frame;

/* What a node stands for. */
typedef struct share {
    ct_call_group calls; /* its count is 0 if that is unknown */
    uint64_t duration;   /* on the timeline */
    uint64_t whole;      /* the total before any clipping */
    uint64_t unfinished;
    uint64_t unselected;
    uint64_t self;
    uint32_t thread;
    bool has_moments;
    bool has_self;
    bool is_aggregate;
} share;

static frame *frame_at(const ct_accumulator *accumulator, size_t depth)
{
    return (frame *)ct_buffer_items(&accumulator->frames) + depth;
}

/* ---- Names and rows -------------------------------------------------------------------------- */

uint32_t ct_accumulator_intern(ct_accumulator *accumulator, ct_string text)
{
    if (!ct_buffer_reserve(&accumulator->hints, sizeof(ct_name_hints))) {
        ct_heap_fail(&accumulator->aggregator.heap, &accumulator->error);
        return 0;
    }
    uint32_t name = ct_aggregator_intern(&accumulator->aggregator, text, &accumulator->error);
    if (name == accumulator->hints.size / sizeof(ct_name_hints)) {
        accumulator->hints.size += sizeof(ct_name_hints);
        *ct_hints_for(accumulator, name) = (ct_name_hints){0};
    }
    return name;
}

/* The tally's name for one of the head's strings. */
static CT_ALWAYS_INLINE uint32_t name_of(ct_accumulator *accumulator, uint32_t id)
{
    uint32_t *names = ct_buffer_items(&accumulator->names);
    if (CT_UNLIKELY(names[id] == UNNAMED)) {
        names[id] = ct_accumulator_intern(accumulator, accumulator->head->strings[id]);
    }
    return names[id];
}

/* A call without the naming arg gets the empty name. */
static uint32_t name_by_arg(ct_accumulator *accumulator, const ct_call *call)
{
    ct_raw_arg arg;
    if (accumulator->aggregator.options.has_one_name ||
        !ct_find_call_arg(accumulator->head, call, accumulator->naming_key, &arg)) {
        return 0;
    }
    accumulator->aggregator.notes.named_by_arg++;
    if (arg.type == CT_STRING) {
        return name_of(accumulator, (uint32_t)arg.bits);
    }
    ct_value value;
    ct_value_set_bits(&value, arg.type, arg.bits);
    return ct_accumulator_intern(accumulator, ct_str(ct_scalar_text(&value).text));
}

/* After a failure the row is 0, so that the batch can run to its end. */
static CT_ALWAYS_INLINE uint32_t find_row(ct_accumulator *accumulator, uint32_t *hint,
                                          uint32_t parent, uint32_t name, uint32_t thread)
{
    uint32_t row = ct_aggregator_row_near(&accumulator->aggregator, hint, parent, name, thread);
    if (CT_UNLIKELY(row == CT_NO_ROW)) {
        ct_aggregator_fail(&accumulator->aggregator, &accumulator->error);
        return 0;
    }
    return row;
}

static CT_ALWAYS_INLINE void give_row(ct_accumulator *accumulator, frame *own, uint32_t parent,
                                      uint32_t name)
{
    own->row =
        find_row(accumulator, &ct_hints_for(accumulator, name)->row, parent, name, own->thread);
    if (accumulator->aggregator.options.has_moments) {
        uint32_t category = name_of(accumulator, own->category);
        ct_note_category(ct_aggregator_at(&accumulator->aggregator, own->row), category);
    }
}

/* ---- Reading a node's args ------------------------------------------------------------------- */

static bool read_extremes(const ct_accumulator *accumulator, const ct_call *call,
                          ct_call_group *calls)
{
    bool has_both = ct_find_known_arg(accumulator->head, call, CT_MIN_KEY, &calls->min) &&
                    ct_find_known_arg(accumulator->head, call, CT_MAX_KEY, &calls->max);
    calls->variance = calls->min == calls->max ? 0 : NAN;
    ct_raw_arg arg;
    if (has_both && ct_find_call_arg(accumulator->head, call, ct_str(CT_ARG_VARIANCE), &arg)) {
        ct_value value;
        ct_view_value(accumulator->head->strings, arg, &value);
        ct_value_as_real(&value, &calls->variance);
    }
    return has_both && calls->count > 0;
}

static void read_path(const ct_accumulator *accumulator, const ct_call *call, share *own)
{
    const ct_tree *head = accumulator->head;
    own->calls.count = accumulator->has_single_calls;
    own->has_moments = ct_find_known_arg(head, call, CT_COUNT_KEY, &own->calls.count)
                           ? read_extremes(accumulator, call, &own->calls)
                           : accumulator->has_single_calls;
    own->has_self = ct_find_known_arg(head, call, CT_SELF_KEY, &own->self);
    ct_find_known_arg(head, call, CT_UNFINISHED_KEY, &own->unfinished);
    uint64_t thread = CT_NO_THREAD;
    if (accumulator->aggregator.options.calls.by == CT_BY_THREAD) {
        ct_find_known_arg(head, call, CT_THREAD_KEY, &thread);
    }
    own->thread = thread < CT_OF_SPANS ? (uint32_t)thread : CT_NO_THREAD;
}

static void read_aggregate(const ct_accumulator *accumulator, const ct_call *call, share *own)
{
    ct_call_group *calls = &own->calls;
    calls->total = 0;
    ct_find_known_arg(accumulator->head, call, CT_LENGTH_KEY, &calls->total);
    calls->min = calls->total;
    calls->max = calls->total;
    own->has_moments = read_extremes(accumulator, call, calls) || calls->count == 1;
    own->duration = 0;
    own->whole = calls->total;
    own->is_aggregate = true;
}

/* Of one call, which may have been clipped. */
static void read_whole(const ct_accumulator *accumulator, const ct_call *call, share *own)
{
    ct_find_known_arg(accumulator->head, call, CT_WHOLE_KEY, &own->whole);
    own->calls.min = own->whole;
    own->calls.max = own->whole;
}

static CT_ALWAYS_INLINE share plain_share(const ct_accumulator *accumulator, const ct_call *call)
{
    uint64_t duration = call->duration;
    return (share){
        .calls = {accumulator->has_single_calls, duration, duration, .max = duration},
        .duration = duration,
        .whole = duration,
        .unfinished = (call->flags & CT_UNFINISHED) != 0,
        .thread = CT_NO_THREAD,
        .has_moments = accumulator->has_single_calls,
    };
}

/* ---- Callers --------------------------------------------------------------------------------- */

static void watch(ct_accumulator *accumulator, frame *own)
{
    if (!own->is_watched) {
        own->is_watched = true;
        own->outer_watched = accumulator->watched;
        own->slices.count = 0;
        accumulator->watched = own->host;
    }
}

static CT_ALWAYS_INLINE void take_self_time(const ct_aggregator *aggregator, uint32_t row,
                                            uint64_t time)
{
    ct_sum *self = &ct_aggregator_at(aggregator, row)->self;
    if (CT_UNLIKELY(self->low < time)) {
        self->high--;
    }
    self->low -= time;
}

static CT_ALWAYS_INLINE void take_time(ct_accumulator *accumulator, frame *caller, uint64_t time)
{
    uint64_t taken = ct_take_self_time(&caller->self_left, time);
    take_self_time(&accumulator->aggregator, caller->self_row, taken);
    if (accumulator->aggregator.options.every) {
        take_self_time(&accumulator->aggregator, caller->interval_row, taken);
    }
    caller->excess = ct_sum_add(caller->excess, ct_sum_of(time - taken));
    if (CT_UNLIKELY((time > taken) & !caller->is_watched)) {
        watch(accumulator, caller);
    }
}

/* A tracer's rounding explains an excess of up to the slack, if that is under 1% of the whole. */
static bool is_rounding(const ct_accumulator *accumulator, uint64_t excess, uint64_t whole)
{
    return excess <= accumulator->slack && excess <= (whole - 1) / 100;
}

static void blame(ct_accumulator *accumulator, const frame *call)
{
    if (accumulator->aggregator.notes.first_overlap == 0) {
        accumulator->aggregator.notes.first_overlap = name_of(accumulator, call->name);
    }
}

static void check_overlap(ct_accumulator *accumulator, frame *caller, const frame *callee)
{
    ct_period span = callee->span;
    uint64_t from = ct_u64_max(span.start, caller->last_callee.start);
    uint64_t to = ct_u64_min(span.end, caller->last_callee.end);
    if (from < to && !accumulator->aggregator.measure.is_profile &&
        !is_rounding(accumulator, to - from, span.end - span.start)) {
        caller->has_overlap = true;
        watch(accumulator, caller);
        blame(accumulator, callee);
    }
}

static CT_ALWAYS_INLINE void note_callee(ct_accumulator *accumulator, frame *caller,
                                         const frame *callee)
{
    if (CT_UNLIKELY(callee->span.start < caller->last_callee.end)) {
        check_overlap(accumulator, caller, callee);
    }
    bool takes_time = callee->span.end > callee->span.start;
    caller->last_callee.start = takes_time ? callee->span.start : caller->last_callee.start;
    caller->last_callee.end = takes_time ? callee->span.end : caller->last_callee.end;
}

/* A selected call has come, so the calls down to `depth` that only enclose it are part of the
 * result after all. */
static void place_enclosing(ct_accumulator *accumulator, size_t depth)
{
    size_t outer = depth;
    while (frame_at(accumulator, frame_at(accumulator, outer)->host)->is_unplaced) {
        outer = frame_at(accumulator, outer)->host - 1;
    }
    for (frame *own = frame_at(accumulator, outer + 1); own <= frame_at(accumulator, depth);
         own++) {
        frame *caller = frame_at(accumulator, own[-1].host);
        if (!own->is_unplaced) {
            continue;
        }
        own->is_unplaced = false;
        note_callee(accumulator, caller, own);
        watch(accumulator, own);
        if (!accumulator->aggregator.options.is_flat) {
            give_row(accumulator, own, caller->row, name_of(accumulator, own->name));
        }
    }
}

/* ---- Counting a call ------------------------------------------------------------------------- */

static CT_ALWAYS_INLINE void count_calls(ct_accumulator *accumulator, uint32_t index,
                                         const share *own)
{
    ct_aggregator *aggregator = &accumulator->aggregator;
    ct_aggregator_row *row = ct_aggregator_at(aggregator, index);
    const ct_call_group *calls = &own->calls;
    row->calls += calls->count;
    row->unfinished += own->unfinished;
    if (CT_UNLIKELY((row->calls < calls->count) | (row->unfinished < own->unfinished))) {
        ct_aggregator_fail_count(aggregator, index, &accumulator->error);
    }
    if (!aggregator->options.has_moments || !own->has_moments) {
        return;
    }
    if (calls->count == 1 && calls->min == own->whole && calls->max == own->whole) {
        ct_moments_add_call(ct_aggregator_moments(aggregator, index), own->whole);
    } else {
        ct_call_group copy = *calls; /* so that a plain share can stay in registers */
        ct_moments_add(ct_aggregator_moments(aggregator, index), &copy);
    }
    if (aggregator->options.has_histograms && calls->min == calls->max &&
        !ct_histogram_add(aggregator, index, calls->min, calls->count)) {
        ct_heap_fail(&aggregator->heap, &accumulator->error);
    }
}

static CT_ALWAYS_INLINE void add_times(const ct_aggregator *aggregator, uint32_t index,
                                       uint64_t total, uint64_t self)
{
    ct_aggregator_row *row = ct_aggregator_at(aggregator, index);
    row->total = ct_sum_add(row->total, ct_sum_of(total));
    row->self = ct_sum_add(row->self, ct_sum_of(self));
}

static void add_args(ct_accumulator *accumulator, const frame *own, const ct_call *call)
{
    ct_aggregator *aggregator = &accumulator->aggregator;
    for (size_t i = 0; i < aggregator->options.calls.sum_count; i++) {
        ct_value value;
        if (!ct_find_call_amount(accumulator->thread, call, accumulator->sum_keys[i], &value)) {
            continue;
        }
        ct_amount amount = ct_amount_of(&value);
        accumulator->uncounted[i] += !amount.has_any;
        ct_amount_join(ct_aggregator_amount(aggregator, own->row, i), &amount);
        if (own->interval_row != 0) {
            ct_amount_join(ct_aggregator_amount(aggregator, own->interval_row, i), &amount);
        } else if (own->is_watched) {
            ct_share_amount(aggregator, &accumulator->slices, &own->slices, i, &amount);
        }
    }
    for (size_t i = 0; i < aggregator->metric_count; i++) {
        ct_node node = ct_node_of_call(accumulator->thread, call);
        ct_metric metric = ct_read_metric(&node, i);
        ct_join_metric(ct_aggregator_metric(aggregator, own->row, i), &metric);
    }
}

/* A call inside another of its row adds nothing to the total. Recursion comes and goes at random,
 * so this gives a mask, of all ones for an outermost call, and needs no branch. */
static CT_ALWAYS_INLINE uint64_t if_outermost(const ct_accumulator *accumulator, const frame *own)
{
    ct_aggregator_row *row = ct_aggregator_at(&accumulator->aggregator, own->row);
    uint32_t outer = row->outermost & (0 - (uint32_t)(row->outermost < own->host));
    uint64_t mask = (uint64_t)(frame_at(accumulator, outer)->row == own->row) - 1;
    row->outermost = outer + ((own->host - outer) & (uint32_t)mask);
    return mask;
}

/* Likewise, where rows are paths, for a call inside another of its name. */
static uint64_t if_outermost_of_name(const ct_accumulator *accumulator, const frame *own,
                                     uint32_t name)
{
    uint32_t *latest = &ct_hints_for(accumulator, name)->outermost;
    const frame *outer = frame_at(accumulator, *latest < own->host ? *latest : 0);
    if (outer->row != 0 && !outer->encloses &&
        ct_aggregator_at(&accumulator->aggregator, outer->row)->name == name) {
        return 0;
    }
    *latest = own->host;
    return UINT64_MAX;
}

/* Returns the row of the interval in which the call starts, or 0. */
static uint32_t enter_intervals(ct_accumulator *accumulator, frame *own, uint64_t total)
{
    ct_aggregator *aggregator = &accumulator->aggregator;
    uint32_t name = ct_aggregator_at(aggregator, own->row)->name;
    if (name > accumulator->last_drawn) {
        return 0;
    }
    uint32_t *hint = &ct_hints_for(accumulator, name)->interval_row;
    uint64_t interval = ct_only_interval(&aggregator->options.timeline, own->span);
    if (interval < CT_MOST_INTERVALS) {
        own->interval_row = find_row(accumulator, hint, own->row, name, (uint32_t)interval);
        add_times(aggregator, own->interval_row, total, own->self_left);
        return own->interval_row;
    }
    watch(accumulator, own);
    if (ct_open_slices(aggregator, own->row, hint, own->span, &accumulator->slices, &own->slices,
                       &accumulator->error) != CT_OK) {
        own->slices.count = 0;
        return 0;
    }
    ct_share_total(aggregator, &accumulator->slices, &own->slices, total > 0);
    return ct_slice_at(&accumulator->slices, &own->slices, 0)->row;
}

static void add_period(ct_accumulator *accumulator, ct_periods *periods, uint32_t row,
                       ct_period span)
{
    if (span.end > span.start && !ct_add_period(periods, row, span)) {
        ct_heap_fail(&accumulator->aggregator.heap, &accumulator->error);
    }
}

/* A call that lies within another of its row keeps the row no busier. */
static void note_busy(ct_accumulator *accumulator, const frame *own)
{
    const frame *outer =
        frame_at(accumulator, ct_aggregator_at(&accumulator->aggregator, own->row)->outermost);
    if (outer == own || own->span.start < outer->span.start || own->span.end > outer->span.end) {
        add_period(accumulator, &accumulator->periods, own->row, own->span);
    }
}

static CT_ALWAYS_INLINE void count_call(ct_accumulator *accumulator, frame *own, uint32_t parent,
                                        const ct_call *call, const share *sums)
{
    ct_aggregator *aggregator = &accumulator->aggregator;
    const ct_aggregator_options *options = &aggregator->options;
    uint32_t name =
        options->naming_arg || options->has_one_name
            ? name_by_arg(accumulator, call)
            : name_of(accumulator, options->names_by_category ? call->category : call->name);
    give_row(accumulator, own, options->is_flat ? 0 : parent, name);
    own->self_row = sums->has_self ? 0 : own->row;
    uint64_t total = sums->calls.total & (CT_UNLIKELY(options->calls.callers)
                                              ? if_outermost_of_name(accumulator, own, name)
                                              : if_outermost(accumulator, own));
    add_times(aggregator, own->row, total, sums->has_self ? sums->self : own->self_left);
    count_calls(accumulator, own->row, sums);
    if (options->every) {
        count_calls(accumulator, enter_intervals(accumulator, own, total), sums);
    }
    if (CT_UNLIKELY(options->has_busy)) {
        note_busy(accumulator, own);
        aggregator->notes.untimed += sums->is_aggregate ? sums->calls.count : 0;
    }
    if (options->calls.sum_count + aggregator->metric_count > 0) {
        add_args(accumulator, own, call);
    }
    if (sums->unselected > 0) {
        take_time(accumulator, own, sums->unselected);
    }
    ct_sum end = ct_sum_add(ct_sum_of(call->start), ct_sum_of(sums->duration));
    accumulator->first_start = ct_u64_min(accumulator->first_start, call->start);
    if (CT_UNLIKELY(end.high | accumulator->last_end.high)) {
        accumulator->last_end =
            ct_sum_compare(end, accumulator->last_end) > 0 ? end : accumulator->last_end;
    } else {
        accumulator->last_end.low = ct_u64_max(accumulator->last_end.low, end.low);
    }
}

static CT_ALWAYS_INLINE void enter_call(ct_accumulator *accumulator, const ct_call *call,
                                        const share *sums, bool encloses)
{
    frame *own = frame_at(accumulator, call->depth);
    frame *caller = frame_at(accumulator, own[-1].host);

    /* Field by field, since clearing all of it at once takes a fifth of the loop's time. */
    own->self_left = encloses ? 0 : sums->calls.total;
    own->excess = ct_sum_of(0);
    own->span = (ct_period){call->start, ct_saturating_add(call->start, sums->duration)};
    own->last_callee = (ct_period){0};
    own->host = call->depth;
    own->row = 0;
    own->self_row = 0;
    own->interval_row = 0;
    own->name = call->name;
    own->category = call->category;
    own->thread = sums->thread;
    own->encloses = encloses;
    own->is_unplaced = encloses;
    own->is_watched = false;
    own->has_overlap = false;
    own->has_aggregate = false;
    if (encloses && caller->encloses) {
        return;
    }
    if (caller->is_unplaced) {
        place_enclosing(accumulator, caller->host);
    }
    take_time(accumulator, caller, sums->calls.total);
    caller->has_aggregate |= sums->is_aggregate;
    if (accumulator->aggregator.options.every && caller->is_watched && caller->slices.count > 0) {
        /* An aggregated record's calls are taken to run one after another from its start. */
        ct_period busy = {call->start, ct_saturating_add(call->start, sums->calls.total)};
        ct_cover_slices(&accumulator->aggregator, &accumulator->slices, &caller->slices, busy);
    }
    if (!encloses) {
        note_callee(accumulator, caller, own);
        count_call(accumulator, own, caller->row, call, sums);
    }
}

/* A context switch has a length too, but is no work. A Chrome span that took no time has no length,
 * and is known by its phase. */
static bool find_span_length(const ct_tree *head, const ct_call *mark, uint64_t *length)
{
    if (ct_find_known_arg(head, mark, CT_LENGTH_KEY, length)) {
        return !ct_string_is(head->strings[mark->name], CT_CONTEXT_SWITCH);
    }
    ct_raw_arg phase;
    return ct_find_call_arg(head, mark, ct_str(CT_ARG_PREFIX "event.ph"), &phase) &&
           phase.type == CT_STRING &&
           (ct_string_is(head->strings[phase.bits], "b") ||
            ct_string_is(head->strings[phase.bits], "S"));
}

/* An async span has a row of its own, which no call's time depends on. False for other marks. */
static bool count_span(ct_accumulator *accumulator, const ct_call *mark)
{
    ct_call span = *mark;
    if (!accumulator->aggregator.options.lists_spans ||
        (mark->flags & ~(uint32_t)CT_UNFINISHED) != CT_MARK ||
        !find_span_length(accumulator->head, mark, &span.duration)) {
        return false;
    }
    share sums = plain_share(accumulator, &span);
    read_whole(accumulator, mark, &sums);
    frame own = {.category = mark->category, .thread = CT_OF_SPANS};
    give_row(accumulator, &own, 0, name_of(accumulator, mark->name));
    add_times(&accumulator->aggregator, own.row, span.duration, 0);
    count_calls(accumulator, own.row, &sums);
    add_args(accumulator, &own, mark);
    if (accumulator->aggregator.options.has_busy) {
        ct_period period = {span.start, ct_saturating_add(span.start, span.duration)};
        add_period(accumulator, &accumulator->periods, own.row, period);
    }
    return true;
}

/* A mark or a summary: its children take its place. */
static void ignore_node(ct_accumulator *accumulator, const ct_call *call, uint64_t unselected)
{
    frame *own = frame_at(accumulator, call->depth);
    *own = (frame){.host = own[-1].host};
    frame *caller = frame_at(accumulator, own->host);
    if (!caller->encloses) {
        take_time(accumulator, caller, unselected);
    }
    ct_aggregator_notes *notes = &accumulator->aggregator.notes;
    if (!(call->flags & CT_ENCLOSING) && !count_span(accumulator, call)) {
        (*(call->flags & CT_MARK ? &notes->marks : &notes->summaries))++;
    }
}

/* For a node whose flags or args have a meaning. */
static CT_NEVER_INLINE void enter_unusual_node(ct_accumulator *accumulator, const ct_call *call)
{
    share sums = plain_share(accumulator, call);
    ct_find_known_arg(accumulator->head, call, CT_UNSELECTED_KEY, &sums.unselected);
    if (ct_call_is_aggregate(accumulator->head, call, &sums.calls.count)) {
        read_aggregate(accumulator, call, &sums);
    } else if (accumulator->aggregator.measure.is_profile) {
        read_path(accumulator, call, &sums);
    } else {
        read_whole(accumulator, call, &sums);
    }
    uint32_t flags = call->flags & ~(uint32_t)(sums.is_aggregate ? CT_MARK : 0);
    if (flags & ct_ignored_flags(accumulator->aggregator.options.calls.counts_summaries)) {
        ignore_node(accumulator, call, sums.unselected);
    } else {
        enter_call(accumulator, call, &sums, flags & CT_ENCLOSING);
    }
}

/* ---- Closing --------------------------------------------------------------------------------- */

/* Upside down, a row has only the time of its own selected calls. */
static void close_enclosing(ct_accumulator *accumulator, frame *own)
{
    if (own->row != 0 && !accumulator->aggregator.options.calls.callers) {
        ct_aggregator_row *row = ct_aggregator_at(&accumulator->aggregator, own->row);
        row->total = ct_sum_add(row->total, own->excess);
    }
    frame *caller = frame_at(accumulator, own[-1].host);
    if (caller->encloses) {
        caller->excess = ct_sum_add(caller->excess, own->excess);
    }
}

static void close_call(ct_accumulator *accumulator, const frame *own)
{
    if (own->slices.count > 0) {
        ct_close_slices(&accumulator->aggregator, &accumulator->slices, &own->slices,
                        own->self_left);
    }
    uint64_t callees = ct_saturating_add(own->span.end - own->span.start, own->excess.low);
    bool fits = own->excess.high == 0 &&
                (own->excess.low == 0 || is_rounding(accumulator, own->excess.low, callees));
    if (own->has_overlap || (!fits && !own->has_aggregate)) {
        accumulator->aggregator.notes.overlapping++;
        blame(accumulator, own);
    }
}

/* Closes the watched calls that are as deep as `depth`, or deeper. */
static void close_watched(ct_accumulator *accumulator, size_t depth)
{
    while (accumulator->watched >= depth) {
        frame *own = frame_at(accumulator, accumulator->watched);
        accumulator->watched = own->outer_watched;
        if (own->encloses) {
            close_enclosing(accumulator, own);
        } else {
            close_call(accumulator, own);
        }
    }
}

/* ---- Batches --------------------------------------------------------------------------------- */

static bool is_outside(ct_accumulator *accumulator, uint32_t name)
{
    enum {
        UNTRIED,
        FAILS,
        MATCHES
    };
    uint8_t *verdict = &accumulator->outside_verdicts.data[name];
    if (*verdict == UNTRIED) {
        *verdict = ct_any_matches(&accumulator->outside, accumulator->head->strings[name]) ? MATCHES
                                                                                           : FAILS;
    }
    return *verdict == MATCHES;
}

/* These calls count whether or not they are selected. */
static void note_outside(ct_accumulator *accumulator, const ct_batch *batch)
{
    uint32_t ignored = ct_ignored_flags(accumulator->aggregator.options.calls.counts_summaries);
    for (const ct_call *call = batch->calls; call < batch->calls + batch->count; call++) {
        if (is_outside(accumulator, call->name) && !(call->flags & ignored)) {
            ct_period span = {call->start, ct_saturating_add(call->start, call->duration)};
            add_period(accumulator, &accumulator->outside_periods, 0, span);
            accumulator->aggregator.notes.outside++;
        }
    }
}

static bool begin_thread(ct_accumulator *accumulator)
{
    ct_aggregator *aggregator = &accumulator->aggregator;
    ct_aggregator_clear(aggregator);
    accumulator->has_single_calls =
        !aggregator->measure.is_profile || ct_has_single_calls(accumulator->thread);
    accumulator->first_start = UINT64_MAX;
    accumulator->last_end = ct_sum_of(0);
    accumulator->watched = 0;
    *frame_at(accumulator, 0) = (frame){.encloses = true, .is_watched = true};
    return ct_aggregator_add_row(aggregator, CT_NO_ROW, 0, CT_NO_THREAD) != CT_NO_ROW;
}

void ct_add_to_rows(ct_accumulator *accumulator, const ct_batch *batch)
{
    size_t deepest = batch->count > 0 ? batch->calls->depth + batch->count : 1;
    if (!ct_buffer_refill(&accumulator->frames, deepest, sizeof(frame)) ||
        (batch->is_first && !begin_thread(accumulator))) {
        ct_aggregator_fail(&accumulator->aggregator, &accumulator->error);
        return;
    }
    for (const ct_call *call = batch->calls; call < batch->calls + batch->count; call++) {
        if (CT_UNLIKELY(accumulator->watched >= call->depth)) {
            close_watched(accumulator, call->depth);
        }
        if (CT_UNLIKELY(call->has_known_args || (call->flags & ~(uint32_t)CT_ENCLOSING))) {
            enter_unusual_node(accumulator, call);
        } else {
            share sums = plain_share(accumulator, call);
            enter_call(accumulator, call, &sums, call->flags != 0);
        }
    }
    if (accumulator->outside.count > 0) {
        note_outside(accumulator, batch->unfiltered ? batch->unfiltered : batch);
    }
    if (batch->is_last) {
        close_watched(accumulator, 1);
        ct_aggregator_at(&accumulator->aggregator, 0)->total = frame_at(accumulator, 0)->excess;
        accumulator->aggregator.notes.overlapping += frame_at(accumulator, 0)->has_overlap;
        ct_write_rows(accumulator);
    }
}
