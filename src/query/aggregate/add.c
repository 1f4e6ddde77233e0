/* Adds one thread's calls up in the rows of an aggregator. This is the hot loop of every report.
 *
 * Calls arrive callers first, each with its depth, and `frames[depth]` describes the latest call at
 * each depth. A call's self time is known only when it ends, but closing each call would cost a
 * mispredicted branch. So a call's row gets all of its time as self time when it begins, and each
 * callee takes its own time back:
 *
 *     main    100      main.self = 100
 *       read   30      main.self =  70, read.self = 30
 *       read   20      main.self =  50, read.self = 50
 *
 * Most calls are therefore never closed; the next call at their depth overwrites their frame. The
 * few that need work at their end are *watched*, and form a stack of their own. They are:
 *
 *   - calls whose callees overlap, or take more time than the call has, which earns a warning;
 *   - calls that span several intervals of --every, among which their self time is divided;
 *   - *enclosing* calls, which a selection kept only for the selected calls beneath them. Their
 *     total is the time of those calls. An enclosing call is *pending* until one has come, and gets
 *     no row if none does.
 *
 * To follow an ordinary call, read add_calls(), enter_call() and count_call(), in that order.
 *
 * Terms:
 *
 *   - An *aggregator* holds calls that have been added up, with one *row* for each call path, or
 *     for each name in a *flat* report. Row 0 stands for the thread.
 *   - A row's `tag` tells it from siblings of the same name.
 *   - When the thread ends, its rows are packed into a *partial*, which is later *joined* with
 *     those of the other threads.
 *   - Calls come in *batches*, from a tree whose strings and metadata are called its *head*.
 *   - A *selection* is the set of options, such as --name and --since, that say which calls to
 *     keep.
 *   - An *interval* is one of the equal stretches of time into which --every cuts the run.
 *   - A *trace* has a node for each call, at its real time; a *profile* has a node for each call
 *     path, and no timeline.
 *   - A *mark* is a node of no duration that is not a call, such as an instant event.
 *   - An *aggregated record* is a mark that stands for many short calls, with their count and
 *     summed time.
 *   - An *async span* is a mark for work that does not nest, such as a request; its length is an
 *     arg.
 *   - A *summary* is a call that repeats time that is counted elsewhere.
 *   - A row's *busy time* is how long any of its calls was running, apart from the time of the
 *     calls that match --outside.
 *   - A row's *moments* are the running sums that give the minimum, maximum, mean and variance
 *     of its durations. */
#include "query/aggregate/partials.h"
#include "query/filter/selection.h"

#include <math.h>

#define UNKNOWN_NAME UINT32_MAX

enum {
    MOST_INTERVALS = 1000000,

    /* How many calls ahead starts_repeats() looks for the same name. */
    LEAST_REPEATS = 6
};

/* The latest call at one depth. Frame 0 stands for the thread: it encloses, and is always watched.
 */
typedef struct frame {
    uint64_t self_left; /* the self time that callees can still take back */
    ct_period span;
    ct_period last_callee; /* of those that took any time */

    /* The depth of the call that this frame's callees count under. That is its own depth, unless
     * it is a mark or a summary, which hands its callees to its caller. So the caller of any
     * frame `own` is `frames[own[-1].owner]`. */
    uint32_t owner;

    uint32_t row;

    /* The row that has its self time. It is 0 if its callees must take nothing from a real row;
     * they then take from row 0, whose self time is never used. */
    uint32_t self_row;

    /* Calls with the same number here count as recursive. It is the row in a flat report, the
     * name plus one under --callers, and 0 for a frame that cannot recur. */
    uint32_t recursion;

    uint32_t name; /* an id among the head's strings */
    bool encloses;
    bool is_pending;
    bool is_watched;

    /* Only if it encloses, for the row that it may get later. */
    uint32_t category;
    uint32_t tag;

    /* The rest is set only if it is watched. */
    ct_sum excess;          /* the time of its callees beyond `self_left` */
    uint32_t outer_watched; /* the depth of the next watched call */

    /* How many slices it has: one for each interval that it touches, or none if it lies in one.
     * They are at the end of the adder's `slices` whenever no deeper call is watched. */
    uint32_t slice_count;

    bool has_overlap;

    /* One of its callees is an aggregated record. The caller of such a record is a guess, so
     * there is no warning if it does not fit. */
    bool has_aggregate;
} frame;

/* The stretch of a call that lies in one interval. */
typedef struct slice {
    uint32_t row;
    uint64_t length;
    uint64_t covered; /* how much of that its callees ran */
} slice;

/* What one node adds to its row. A node of a profile, or an aggregated record, stands for many
 * calls. */
typedef struct node_sums {
    ct_call_group calls; /* its count is 0 if the source counted none */
    uint64_t duration;   /* on the timeline */
    uint64_t whole;      /* the total before any clipping */
    uint64_t unfinished;
    uint64_t unselected; /* the time of callees that a selection left out */
    uint64_t self;
    uint32_t tag;
    bool has_moments;
    bool has_self; /* the node states its self time */
    bool is_aggregate;
} node_sums;

/* What is remembered of each of the aggregator's names. Any of it may be stale, and is checked. */
typedef struct name_hints {
    uint32_t row; /* that of the latest call, which the next is likely to have too */
    uint32_t interval_row;
    uint32_t outermost; /* for outermost_mask() */
} name_hints;

typedef enum outside_verdict {
    UNTRIED,
    NOT_OUTSIDE,
    OUTSIDE
} outside_verdict;

typedef struct adder {
    ct_accumulator *accumulator;
    ct_aggregator *aggregator;
    ct_heap *heap;
    CT_ARRAY(name_hints) hints;
    ct_written_names written;
    ct_string naming_key;
    uint32_t last_drawn; /* names with a higher id get no intervals */
    bool has_extras;     /* add_extras() has work to do */

    /* Of the current head. */
    const ct_tree *head;
    uint64_t strings_id;
    CT_ARRAY(uint32_t) names;   /* the aggregator's id for each of its strings, or UNKNOWN_NAME */
    CT_ARRAY(uint8_t) verdicts; /* an outside_verdict for each of its strings */

    /* Of the current thread. */
    const ct_thread *thread;

    /* Whether each node is one call, as in a trace. The nodes of a sampled profile count no
     * calls. */
    bool has_single_calls;

    uint64_t slack; /* a microsecond, by which a tracer's rounding may make calls overlap */
    CT_ARRAY(frame) frames;
    uint32_t watched; /* the depth of the innermost watched call */
    CT_ARRAY(slice) slices;
    uint32_t interval;       /* the latest that a call lay in */
    ct_period interval_span; /* its time, counted from the start of interval 0 */
    ct_period time;          /* from the first start to the last end, up to UINT64_MAX */
    uint64_t overrun;        /* by how much the last end passes UINT64_MAX */
    ct_periods periods;
    ct_periods outside_periods;
} adder;

static CT_ALWAYS_INLINE ct_period period_of(uint64_t start, uint64_t duration)
{
    return (ct_period){start, ct_saturating_add(start, duration)};
}

/* ---- Names and rows -------------------------------------------------------------------------- */

/* After a failure these give name 0 and row 0, so that the batch can run to its end unchecked. */

/* Returns the aggregator's id for a text, and makes sure that the id has an item in `hints`. */
static uint32_t intern(adder *work, ct_string text)
{
    uint32_t name = ct_aggregator_intern(work->aggregator, text);
    return name < work->hints.count || CT_EXTEND(work->heap, &work->hints, 1) ? name : 0;
}

/* The aggregator's id for one of the head's strings. */
static CT_ALWAYS_INLINE uint32_t name_of(adder *work, uint32_t id)
{
    if (CT_UNLIKELY(work->names.items[id] == UNKNOWN_NAME)) {
        work->names.items[id] = intern(work, work->head->strings[id]);
    }
    return work->names.items[id];
}

/* For any naming but CT_NAMED_BY_NAME. A call without the naming arg gets the empty name. */
static uint32_t other_name_of(adder *work, const ct_call *call)
{
    ct_naming naming = work->aggregator->options.naming;
    ct_raw_arg arg;
    if (naming != CT_NAMED_BY_ARG || !ct_find_call_arg(work->head, call, work->naming_key, &arg)) {
        return naming == CT_NAMED_BY_CATEGORY ? name_of(work, call->category) : 0;
    }
    work->aggregator->notes.counts[CT_NAMING_ARG]++;
    if (arg.type == CT_STRING) {
        return name_of(work, (uint32_t)arg.bits);
    }
    ct_value value;
    ct_value_set_bits(&value, arg.type, arg.bits);
    return intern(work, ct_str(ct_scalar_text(&value).text));
}

/* Finds or adds the child of `parent` with this name and tag. It tries the row `*hint` first,
 * and leaves the right one there. */
static CT_ALWAYS_INLINE uint32_t find_row(const adder *work, uint32_t *hint, uint32_t parent,
                                          uint32_t name, uint32_t tag)
{
    const ct_aggregator_row *rows = work->aggregator->rows.items;
    uint32_t row = *hint;
    if (CT_UNLIKELY(row >= work->aggregator->rows.count || rows[row].parent != parent ||
                    rows[row].name != name || rows[row].tag != tag)) {
        row = ct_aggregator_row_for(work->aggregator, parent, name, tag);
        row = row == CT_NO_ROW ? 0 : row;
        *hint = row;
    }
    return row;
}

static CT_ALWAYS_INLINE void note_category(adder *work, uint32_t row, uint32_t category)
{
    if (work->aggregator->options.has_moments) {
        ct_note_category(ct_aggregator_at(work->aggregator, row), name_of(work, category));
    }
}

static CT_ALWAYS_INLINE void add_times(const adder *work, uint32_t index, uint64_t total,
                                       uint64_t self)
{
    ct_aggregator_row *row = ct_aggregator_at(work->aggregator, index);
    row->total = ct_sum_add(row->total, ct_sum_of(total));
    row->self = ct_sum_add(row->self, ct_sum_of(self));
}

/* ---- What a callee does to its caller -------------------------------------------------------- */

/* Pushes a call on the stack of watched calls, unless it is there. No deeper call may be on it. */
static void watch(adder *work, frame *own)
{
    if (!own->is_watched) {
        own->is_watched = true;
        own->excess = ct_sum_of(0);
        own->outer_watched = work->watched;
        own->slice_count = 0;
        own->has_overlap = false;
        own->has_aggregate = false;
        work->watched = own->owner;
    }
}

/* Takes a callee's time out of its caller's self time, in the frame and in the row. What the
 * caller has no self time left for becomes its `excess`. */
static CT_ALWAYS_INLINE void take_time(adder *work, frame *caller, uint64_t time)
{
    uint64_t taken = ct_take_self_time(&caller->self_left, time);
    ct_sum *self = &ct_aggregator_at(work->aggregator, caller->self_row)->self;

    /* A subtraction in 128 bits, with its borrow. */
    if (CT_UNLIKELY(self->low < taken)) {
        self->high--;
    }
    self->low -= taken;
    if (time > taken) {
        watch(work, caller);
        caller->excess = ct_sum_add(caller->excess, ct_sum_of(time - taken));
    }
}

/* A tracer's rounding explains an excess of up to the slack, if that is under 1% of the whole. */
static bool is_rounding(const adder *work, uint64_t excess, uint64_t whole)
{
    return excess <= work->slack && excess <= (whole - 1) / 100;
}

/* The warning about overlaps names the first call that was involved. */
static void name_overlap(adder *work, const frame *call)
{
    if (work->aggregator->notes.first_overlap == 0) {
        work->aggregator->notes.first_overlap = name_of(work, call->name);
    }
}

static void check_overlap(adder *work, frame *caller, const frame *callee)
{
    uint64_t from = ct_u64_max(callee->span.start, caller->last_callee.start);
    uint64_t to = ct_u64_min(callee->span.end, caller->last_callee.end);
    if (from < to && !work->aggregator->measure.is_profile &&
        !is_rounding(work, to - from, callee->span.end - callee->span.start)) {
        watch(work, caller);
        caller->has_overlap = true;
        name_overlap(work, callee);
    }
}

/* Checks a callee against the one before it for overlap, and makes it the caller's
 * `last_callee`. */
static CT_ALWAYS_INLINE void note_callee(adder *work, frame *caller, const frame *callee,
                                         ct_period span)
{
    if (CT_UNLIKELY(span.start < caller->last_callee.end)) {
        check_overlap(work, caller, callee);
    }
    bool takes_time = span.end > span.start;
    caller->last_callee.start = takes_time ? span.start : caller->last_callee.start;
    caller->last_callee.end = takes_time ? span.end : caller->last_callee.end;
}

/* A selected call has come, so the pending calls down to `depth` belong to the result after all. */
static void confirm_pending(adder *work, uint32_t depth)
{
    frame *frames = work->frames.items;

    /* Climbs to just above the outermost pending call, and then confirms each on the way down. */
    uint32_t outer = depth;
    while (frames[frames[outer].owner].is_pending) {
        outer = frames[outer].owner - 1;
    }
    for (frame *own = frames + outer + 1; own <= frames + depth; own++) {
        frame *caller = &frames[own[-1].owner];
        if (!own->is_pending) {
            continue;
        }
        own->is_pending = false;
        note_callee(work, caller, own, own->span);
        watch(work, own);
        if (!work->aggregator->options.is_flat) {
            uint32_t name = name_of(work, own->name);
            own->row = find_row(work, &work->hints.items[name].row, caller->row, name, own->tag);
            note_category(work, own->row, own->category);
        }
    }
}

/* ---- Intervals ------------------------------------------------------------------------------- */

/* Under --every, a call adds only to the rows of its intervals. Joining later adds those rows to
 * their parent, the row of the call's name. */

/* Counts a span from the start of interval 0. An aggregated record may start before that, and is
 * then moved there. */
static CT_ALWAYS_INLINE ct_period on_timeline(const adder *work, ct_period span)
{
    uint64_t shift = ct_u64_min(span.start, work->aggregator->options.timeline.first_start);
    return (ct_period){span.start - shift, span.end - shift};
}

/* How much of a span lies in an interval that it touches. */
static uint64_t length_in(ct_period span, uint64_t interval, uint64_t width)
{
    ct_period whole = period_of(interval * width, width);
    return ct_u64_min(span.end, whole.end) - ct_u64_max(span.start, whole.start);
}

static slice *slices_of(const adder *work, const frame *own)
{
    return work->slices.items + work->slices.count - own->slice_count;
}

/* Makes the interval in which a call starts the current one. If the call reaches beyond it, gives
 * the call a slice for each of its intervals. */
static void find_intervals(adder *work, frame *own, uint32_t name, bool adds_total)
{
    const ct_aggregator_options *options = &work->aggregator->options;
    uint64_t width = options->timeline.width;
    ct_period span = on_timeline(work, own->span);
    uint64_t first = span.start / width;
    uint64_t last = span.end - first * width <= width ? first : (span.end - 1) / width;
    if (last >= MOST_INTERVALS) {
        ct_scope_fail(&work->aggregator->scope, CT_ERR_LIMIT, 0,
                      "the calls span more than %d intervals of %s", MOST_INTERVALS,
                      options->every);
        return;
    }
    work->interval = (uint32_t)first;
    work->interval_span = period_of(first * width, width);
    if (first == last ||
        !CT_RESERVE(work->heap, &work->slices, ct_size_from_u64(last - first + 1))) {
        return;
    }
    watch(work, own);
    own->slice_count = (uint32_t)(last - first + 1);
    for (uint32_t interval = work->interval; interval <= last; interval++) {
        uint32_t row =
            find_row(work, &work->hints.items[name].interval_row, own->row, name, interval);
        slice added = {row, .length = length_in(span, interval, width)};
        work->slices.items[work->slices.count++] = added;
        add_times(work, row, adds_total ? added.length : 0, 0);
    }
}

/* Returns the row of the interval in which a call starts. If the call reaches into further
 * intervals, this also gives it slices, adds its total time to their rows, and watches it. */
static CT_ALWAYS_INLINE uint32_t enter_intervals(adder *work, frame *own, uint32_t name,
                                                 bool adds_total)
{
    ct_period span = on_timeline(work, own->span);
    ct_period current = work->interval_span;
    if (CT_UNLIKELY(span.start < current.start || span.start >= current.end ||
                    span.end > current.end)) {
        find_intervals(work, own, name, adds_total);
    }
    return find_row(work, &work->hints.items[name].interval_row, own->row, name, work->interval);
}

/* Notes in a caller's slices when one of its callees ran. */
static void cover_slices(const adder *work, const frame *caller, ct_period callee)
{
    uint64_t width = work->aggregator->options.timeline.width;
    ct_period whole = on_timeline(work, caller->span);
    callee = on_timeline(work, callee);
    callee = (ct_period){ct_u64_max(callee.start, whole.start), ct_u64_min(callee.end, whole.end)};
    if (callee.start >= callee.end) {
        return;
    }
    for (uint64_t i = callee.start / width; i <= (callee.end - 1) / width; i++) {
        slice *own = &slices_of(work, caller)[i - whole.start / width];
        uint64_t covered = ct_saturating_add(own->covered, length_in(callee, i, width));
        own->covered = ct_u64_min(covered, own->length);
    }
}

/* Divides a call's self time among the gaps between its callees or, if they left none, among its
 * whole slices. */
static void close_slices(adder *work, const frame *own)
{
    const slice *slices = slices_of(work, own);
    uint64_t gaps = 0;
    for (size_t i = 0; i < own->slice_count; i++) {
        gaps += slices[i].length - slices[i].covered;
    }
    uint64_t whole = gaps > 0 ? gaps : own->span.end - own->span.start;
    uint64_t passed = 0;
    for (size_t i = 0; i < own->slice_count; i++) {
        uint64_t length = slices[i].length - (gaps > 0 ? slices[i].covered : 0);
        add_times(work, slices[i].row, 0,
                  ct_part_of(own->self_left, passed, passed + length, whole));
        passed += length;
    }
    work->slices.count -= own->slice_count;
}

/* Divides the amount of summed arg number `sum` among a call's slices, by their lengths. */
static void divide_amount(const adder *work, const frame *own, size_t sum, const ct_amount *amount)
{
    const slice *slices = slices_of(work, own);
    uint64_t whole = own->span.end - own->span.start;
    uint64_t passed = 0;
    for (size_t i = 0; i < own->slice_count; i++) {
        ct_amount part = ct_amount_part(amount, passed, passed + slices[i].length, whole);
        ct_amount_join(ct_aggregator_amount(work->aggregator, slices[i].row, sum), &part);
        passed += slices[i].length;
    }
}

/* ---- Counting a call ------------------------------------------------------------------------- */

/* Adds a call's args of --sum, and its extra values from the profiler timemory, to `row`. At
 * this point a call is watched only if it has slices, among which its sums are then divided. */
static void add_args(adder *work, const frame *own, uint32_t row, const ct_call *call)
{
    ct_aggregator *aggregator = work->aggregator;
    for (size_t i = 0; i < aggregator->options.calls.sum_count; i++) {
        ct_summed_arg *arg = &aggregator->summed_args[i];
        ct_value value;
        if (!ct_find_call_amount(work->thread, call, arg->key, &value)) {
            continue;
        }
        ct_amount amount = ct_amount_of(&value);
        arg->values++;
        arg->non_numbers += !amount.has_any;
        if (own->is_watched) {
            divide_amount(work, own, i, &amount);
        } else {
            ct_amount_join(ct_aggregator_amount(aggregator, row, i), &amount);
        }
    }
    for (size_t i = 0; i < aggregator->metric_count; i++) {
        ct_node node = ct_node_of_call(work->thread, call);
        ct_metric metric = ct_read_metric(&node, i);
        ct_join_metric(&ct_row_metrics(aggregator, row)[i], &metric);
    }
}

/* Notes when a call ran, for busy.c. A recursive call that lies within the outermost call of its
 * row adds no busy time, and is left out. */
static void note_busy(adder *work, const frame *own)
{
    const frame *outer =
        &work->frames.items[ct_aggregator_at(work->aggregator, own->row)->outermost];
    if (outer == own || own->span.start < outer->span.start || own->span.end > outer->span.end) {
        ct_add_period(&work->periods, own->row, own->span);
    }
}

/* Adds to `row` whatever only some reports need: moments, a histogram, busy time and summed args.
 * The call is watched only if it has slices. */
static CT_ALWAYS_INLINE void add_extras(adder *work, const frame *own, uint32_t row,
                                        const ct_call *call, const node_sums *sums)
{
    ct_aggregator *aggregator = work->aggregator;
    const ct_call_group *calls = &sums->calls;
    if (aggregator->options.has_moments && sums->has_moments) {
        if (calls->count == 1 && calls->min == sums->whole && calls->max == sums->whole) {
            ct_moments_add_call(&aggregator->moments.items[row], sums->whole);
        } else {
            ct_moments_add_group(&aggregator->moments.items[row], *calls);
        }
        if (aggregator->options.has_histograms && calls->min == calls->max) {
            ct_histogram_add(&aggregator->scope, &aggregator->histograms, row,
                             ct_bucket_of(calls->min), calls->count);
        }
    }
    if (aggregator->options.has_busy) {
        note_busy(work, own);
        aggregator->notes.counts[CT_UNTIMED_CALL] += sums->is_aggregate ? calls->count : 0;
    }
    if (aggregator->options.calls.sum_count + aggregator->metric_count > 0) {
        add_args(work, own, row, call);
    }
}

/* A recursive call adds nothing to a total, since the outermost call has its time already.
 * `*outermost` is the depth of the latest outermost call with this `recursion` number, which is
 * still open only if the frame at that depth has the number too.
 *
 * Returns all ones for an outermost call, and else 0. Recursion comes and goes at random, so this
 * is done with masks, and not with branches. */
static CT_ALWAYS_INLINE uint64_t outermost_mask(const adder *work, frame *own, uint32_t recursion,
                                                uint32_t *outermost)
{
    /* With branches, this would read: `outer` is `*outermost` if that is above this call, and
     * else 0. If the frame at `outer` has the same number, this call is recursive. If not, this
     * call is the outermost, and `*outermost` becomes its depth. */
    uint32_t depth = own->owner;
    uint32_t outer = *outermost & (0 - (uint32_t)(*outermost < depth));
    uint64_t mask = (uint64_t)(work->frames.items[outer].recursion == recursion) - 1;
    *outermost = outer + ((depth - outer) & (uint32_t)mask);
    own->recursion = recursion;
    return mask;
}

/* Finds the call's row, beneath the row `parent` unless the report is flat, and adds the call to
 * it. Returns all ones if the call added to the total, and 0 if it is recursive and did not. */
static CT_ALWAYS_INLINE uint64_t count_call(adder *work, frame *own, uint32_t parent,
                                            const ct_call *call, const node_sums *sums)
{
    const ct_aggregator_options *options = &work->aggregator->options;
    uint32_t name = CT_UNLIKELY(options->naming != CT_NAMED_BY_NAME) ? other_name_of(work, call)
                                                                     : name_of(work, call->name);
    name_hints *hints = &work->hints.items[name];
    uint32_t row = find_row(work, &hints->row, options->is_flat ? 0 : parent, name, sums->tag);
    uint64_t mask = UINT64_MAX;
    own->row = row;
    if (options->is_flat) {
        mask = outermost_mask(work, own, row, &ct_aggregator_at(work->aggregator, row)->outermost);
    } else if (options->calls.callers) {
        mask = outermost_mask(work, own, name + 1, &hints->outermost);
    }
    bool has_slices = false;
    if (options->every && name <= work->last_drawn) {
        row = enter_intervals(work, own, name, mask != 0);
        has_slices = own->is_watched;
    }
    own->self_row = sums->has_self || has_slices ? 0 : row;
    if (!has_slices) {
        add_times(work, row, sums->calls.total & mask,
                  sums->has_self ? sums->self : sums->calls.total);
    }
    ct_add_row_calls(work->aggregator, row, sums->calls.count, sums->unfinished);
    if (work->has_extras) {
        note_category(work, own->row, call->category);
        add_extras(work, own, row, call, sums);
    }
    if (sums->unselected > 0) {
        take_time(work, own, sums->unselected);
    }
    return mask;
}

/* Sets up a call's frame, takes its time from its caller, and counts it. Returns the mask that
 * count_call() gives, or 0 for an enclosing call, which is not counted. */
static CT_ALWAYS_INLINE uint64_t enter_call(adder *work, const ct_call *call, const node_sums *sums,
                                            bool encloses)
{
    frame *own = &work->frames.items[call->depth];
    frame *caller = &work->frames.items[own[-1].owner];
    ct_period span = {call->start, call->start + sums->duration};

    /* The end has wrapped past 64 bits. It is capped, and `overrun` keeps the remainder. */
    if (CT_UNLIKELY(span.end < span.start)) {
        work->overrun = encloses ? work->overrun : ct_u64_max(work->overrun, span.end + 1);
        span.end = UINT64_MAX;
    }

    /* Field by field, since clearing the whole frame would take a fifth of the loop's time. */
    own->self_left = encloses ? 0 : sums->calls.total;
    own->span = span;
    own->last_callee = (ct_period){0};
    own->owner = call->depth;
    own->name = call->name;
    own->encloses = encloses;
    own->is_pending = encloses;
    own->is_watched = false;
    if (encloses) {
        own->row = 0;
        own->self_row = 0;
        own->recursion = 0;
        own->category = call->category;
        own->tag = sums->tag;
    }
    if (encloses && caller->encloses) {
        return 0;
    }
    if (CT_UNLIKELY(caller->is_pending)) {
        confirm_pending(work, caller->owner);
    }
    take_time(work, caller, sums->calls.total);
    if (sums->is_aggregate) {
        watch(work, caller);
        caller->has_aggregate = true;
    }
    if (CT_UNLIKELY(work->slices.count > 0 && caller->is_watched && caller->slice_count > 0)) {
        /* An aggregated record's calls are taken to run one after another from its start. */
        cover_slices(work, caller, period_of(call->start, sums->calls.total));
    }
    if (encloses) {
        return 0;
    }
    note_callee(work, caller, own, span);
    work->time.start = ct_u64_min(work->time.start, span.start);
    work->time.end = ct_u64_max(work->time.end, span.end);
    return count_call(work, own, caller->row, call, sums);
}

/* ---- Nodes whose flags or args have a meaning ------------------------------------------------ */

/* The sums of a node that has none of the library's own args, such as a count. Its count of
 * calls is 1 if `is_one_call`, and otherwise 0, as in a sampled profile. */
static CT_ALWAYS_INLINE node_sums plain_sums(uint64_t duration, bool is_one_call)
{
    return (node_sums){.calls = {is_one_call, duration, duration, .max = duration},
                       .duration = duration,
                       .whole = duration,
                       .tag = CT_NO_TAG,
                       .has_moments = is_one_call};
}

/* Returns whether the args give the extremes of the node's calls. */
static bool read_extremes(const ct_tree *head, const ct_call *call, ct_call_group *calls)
{
    bool has_both = ct_find_known_arg(head, call, CT_MIN_KEY, &calls->min) &&
                    ct_find_known_arg(head, call, CT_MAX_KEY, &calls->max);
    calls->variance = calls->min == calls->max ? 0 : NAN;
    ct_raw_arg arg;
    if (has_both && ct_find_call_arg(head, call, ct_str(CT_ARG_VARIANCE), &arg)) {
        ct_value value;
        ct_view_value(head->strings, arg, &value);
        ct_value_as_real(&value, &calls->variance);
    }
    return has_both && calls->count > 0;
}

static void read_profile_node(const adder *work, const ct_call *call, node_sums *sums)
{
    const ct_tree *head = work->head;
    if (ct_find_known_arg(head, call, CT_COUNT_KEY, &sums->calls.count)) {
        sums->has_moments = read_extremes(head, call, &sums->calls);
    }
    sums->has_self = ct_find_known_arg(head, call, CT_SELF_KEY, &sums->self);
    ct_find_known_arg(head, call, CT_UNFINISHED_KEY, &sums->unfinished);
    uint64_t thread = CT_NO_TAG;
    if (work->aggregator->options.calls.by == CT_BY_THREAD) {
        ct_find_known_arg(head, call, CT_THREAD_KEY, &thread);
    }
    sums->tag = thread < CT_ASYNC_TAG ? (uint32_t)thread : CT_NO_TAG;
}

/* An aggregated record is a mark that stands for `count` short calls. */
static node_sums read_aggregate(const ct_tree *head, const ct_call *call, uint64_t count)
{
    uint64_t length = 0;
    ct_find_known_arg(head, call, CT_LENGTH_KEY, &length);
    node_sums sums = plain_sums(length, true);
    sums.calls.count = count;
    sums.has_moments = read_extremes(head, call, &sums.calls) || count == 1;
    sums.duration = 0;
    sums.is_aggregate = true;
    return sums;
}

/* If --clip cut a call at the edge of a window of time, the arg ct.whole has its original
 * duration. Extremes and percentiles use that. */
static void read_whole(const ct_tree *head, const ct_call *call, node_sums *sums)
{
    ct_find_known_arg(head, call, CT_WHOLE_KEY, &sums->whole);
    sums->calls.min = sums->whole;
    sums->calls.max = sums->whole;
}

/* Returns whether a mark is an async span, and sets `*length` if it states one. A context switch
 * has a length too, but is no work. A span from a Chrome trace that took no time has no length,
 * and is known by its event type, "b" or "S", both of which begin a span. */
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

/* An async span has a row of its own, and takes no time from any call. That row's `outermost`
 * stays 0, and frame 0 covers no time, so note_busy() counts all of the span as busy time. */
static void count_span(adder *work, const ct_call *mark, uint64_t length)
{
    node_sums sums = plain_sums(length, work->has_single_calls);
    read_whole(work->head, mark, &sums);
    uint32_t name = name_of(work, mark->name);
    frame own = {.span = period_of(mark->start, length),
                 .row = find_row(work, &work->hints.items[name].row, 0, name, CT_ASYNC_TAG)};
    add_times(work, own.row, length, 0);
    ct_add_row_calls(work->aggregator, own.row, sums.calls.count,
                     (mark->flags & CT_UNFINISHED) != 0);
    note_category(work, own.row, mark->category);
    add_extras(work, &own, own.row, mark, &sums);
}

/* A mark or a summary is no call, and its children count as those of its caller. */
static void skip_node(adder *work, const ct_call *call, uint64_t unselected)
{
    frame *own = &work->frames.items[call->depth];
    *own = (frame){.owner = own[-1].owner};
    frame *caller = &work->frames.items[own->owner];
    if (!caller->encloses) {
        take_time(work, caller, unselected);
    }
    uint64_t length = call->duration;
    if (work->aggregator->options.lists_spans &&
        (call->flags & ~(uint32_t)CT_UNFINISHED) == CT_MARK &&
        find_span_length(work->head, call, &length)) {
        count_span(work, call, length);
    } else if (!(call->flags & CT_ENCLOSING)) {
        ct_note_kind kind = call->flags & CT_MARK ? CT_SKIPPED_MARK : CT_SKIPPED_SUMMARY;
        work->aggregator->notes.counts[kind]++;
    }
}

static CT_NEVER_INLINE void enter_unusual_node(adder *work, const ct_call *call)
{
    uint64_t count = 0;
    bool is_aggregate = ct_call_is_aggregate(work->head, call, &count);
    node_sums sums = is_aggregate ? read_aggregate(work->head, call, count)
                                  : plain_sums(call->duration, work->has_single_calls);
    sums.unfinished = (call->flags & CT_UNFINISHED) != 0;
    ct_find_known_arg(work->head, call, CT_UNSELECTED_KEY, &sums.unselected);
    if (!is_aggregate && work->aggregator->measure.is_profile) {
        read_profile_node(work, call, &sums);
    } else if (!is_aggregate) {
        read_whole(work->head, call, &sums);
    }
    uint32_t flags = call->flags & ~(uint32_t)(is_aggregate ? CT_MARK : 0);
    if (flags & ct_ignored_flags(work->aggregator->options.calls.counts_summaries)) {
        skip_node(work, call, sums.unselected);
    } else {
        enter_call(work, call, &sums, flags & CT_ENCLOSING);
    }
}

/* ---- Closing the watched calls --------------------------------------------------------------- */

/* An enclosing call has no self time to give, so its `excess` is all of the selected time beneath
 * it. Under --callers a row has only the time of its own selected calls. */
static void close_enclosing(adder *work, const frame *own)
{
    if (own->row != 0 && !work->aggregator->options.calls.callers) {
        ct_add_row_total(work->aggregator, own->row, CT_NO_RANK, own->excess);
    }
    frame *caller = &work->frames.items[own[-1].owner];
    if (caller->encloses) {
        caller->excess = ct_sum_add(caller->excess, own->excess);
    }
}

static void close_call(adder *work, const frame *own)
{
    if (own->slice_count > 0) {
        close_slices(work, own);
    }
    uint64_t callees = ct_saturating_add(own->span.end - own->span.start, own->excess.low);
    bool fits = own->excess.high == 0 &&
                (own->excess.low == 0 || is_rounding(work, own->excess.low, callees));
    if (own->has_overlap || (!fits && !own->has_aggregate)) {
        work->aggregator->notes.counts[CT_OVERLAP]++;
        name_overlap(work, own);
    }
}

/* Closes the watched calls that are as deep as `depth`, or deeper. */
static void close_watched(adder *work, uint32_t depth)
{
    while (work->watched >= depth) {
        const frame *own = &work->frames.items[work->watched];
        work->watched = own->outer_watched;
        (own->encloses ? close_enclosing : close_call)(work, own);
    }
}

/* ---- Batches and threads --------------------------------------------------------------------- */

/* The calls that match --outside count whether or not they are selected. */
static void note_outside_calls(adder *work, const ct_batch *batch)
{
    uint32_t skipped = ct_ignored_flags(work->aggregator->options.calls.counts_summaries);
    for (const ct_call *call = batch->calls; call < batch->calls + batch->count; call++) {
        uint8_t *verdict = &work->verdicts.items[call->name];
        if (*verdict == UNTRIED) {
            ct_string name = work->head->strings[call->name];
            *verdict = ct_any_matches(&work->accumulator->outside, name) ? OUTSIDE : NOT_OUTSIDE;
        }
        if (*verdict == OUTSIDE && !(call->flags & skipped)) {
            ct_add_period(&work->outside_periods, 0, period_of(call->start, call->duration));
            work->aggregator->notes.counts[CT_OUTSIDE_CALL]++;
        }
    }
}

/* Sets the adder up, on the first batch. A heat map wants intervals only for its `drawn_names`.
 * Those are interned first, so that one comparison of a name's id with `last_drawn` tells them
 * from the rest. */
static void begin_work(adder *work, ct_accumulator *accumulator)
{
    const ct_aggregator_options *options = &accumulator->aggregator.options;
    ct_heap *heap = &accumulator->aggregator.scope.heap;
    *work = (adder){accumulator,
                    &accumulator->aggregator,
                    heap,
                    .naming_key = ct_str(options->naming_arg),
                    .periods.bytes.heap = heap,
                    .outside_periods.bytes.heap = heap};
    work->has_extras = options->has_moments || options->has_busy || options->calls.sum_count > 0;
    intern(work, ct_str(""));
    for (size_t i = 0; i < options->drawn_count; i++) {
        intern(work, options->drawn_names[i]);
    }
    work->last_drawn = options->drawn_names ? (uint32_t)work->hints.count - 1 : UINT32_MAX;
}

/* Forgets what is known of the previous head's strings. */
static void begin_strings(adder *work, const ct_tree *head)
{
    ct_aggregator *aggregator = work->aggregator;
    work->strings_id = head->strings_id;
    work->names.count = 0;
    work->verdicts.count = 0;
    if (CT_EXTEND(work->heap, &work->names, head->string_count)) {
        memset(work->names.items, 0xff, head->string_count * sizeof(uint32_t)); /* UNKNOWN_NAME */
    }
    CT_EXTEND(work->heap, &work->verdicts,
              aggregator->options.outside.count > 0 ? head->string_count : 0);
    for (size_t i = 0; i < aggregator->options.calls.sum_count; i++) {
        aggregator->summed_args[i].unit = ct_unit_of_arg(head, aggregator->options.calls.sums[i]);
    }
    aggregator->metric_count = aggregator->options.has_metrics ? ct_metric_count(head) : 0;
}

static void begin_thread(adder *work, const ct_thread *thread)
{
    if (!work->head || thread->tree->strings_id != work->strings_id) {
        begin_strings(work, thread->tree);
    }
    const ct_measure *measure = &work->aggregator->measure;

    /* Its `factor` is the number of the tree's units in a microsecond. */
    ct_scale microsecond = ct_scale_between(&(ct_measure){.unit = ct_str("us")}, measure);
    work->slack = measure->is_profile || microsecond.has_overflowed ? 0 : microsecond.factor;
    work->head = thread->tree;
    work->thread = thread;
    work->has_single_calls = !measure->is_profile || ct_has_single_calls(thread);
    work->time = (ct_period){UINT64_MAX, 0};
    work->overrun = 0;
    work->frames.items[0] = (frame){.encloses = true, .is_watched = true};
    ct_aggregator_clear(work->aggregator);
    ct_aggregator_add_row(work->aggregator, CT_NO_ROW, 0, CT_NO_TAG);
}

static void end_thread(adder *work)
{
    ct_accumulator *accumulator = work->accumulator;
    close_watched(work, 1);
    ct_aggregator_at(work->aggregator, 0)->total = work->frames.items[0].excess;
    work->aggregator->notes.counts[CT_OVERLAP] += work->frames.items[0].has_overlap;
    accumulator->last_end = ct_u64_max(accumulator->last_end, work->time.end);
    ct_sum end = ct_sum_add(ct_sum_of(work->time.end), ct_sum_of(work->overrun));
    ct_write_row_partial(accumulator, &work->written,
                         (ct_time_range){ct_sum_of(work->time.start), end});
    if (work->aggregator->options.has_busy) {
        ct_put_periods(&accumulator->partial, &work->periods);
        ct_put_periods(&accumulator->partial, &work->outside_periods);
    }
}

/* Whether none of a node's flags or args has a meaning. */
static CT_ALWAYS_INLINE bool is_plain(const ct_call *call)
{
    return call->flags == 0 && !call->has_known_args;
}

/* Whether add_repeats() is worth trying after `call`. A short series would not repay the
 * mispredicted branch, so both the next call and one further ahead must have the same name.
 * Slices and names from args need work for each call, which add_repeats() does not do. */
static CT_ALWAYS_INLINE bool starts_repeats(const adder *work, const ct_call *call,
                                            const ct_call *end)
{
    return end - call > LEAST_REPEATS &&
           ((call[1].name ^ call->name) | (call[LEAST_REPEATS].name ^ call->name)) == 0 &&
           work->slices.count == 0 && work->aggregator->options.naming != CT_NAMED_BY_ARG;
}

/* A loop often calls one function many times in a row, as in a trace of reads. `first` is a plain
 * call that has just been entered. The calls that repeat it have its caller, its row and its frame,
 * so their times are first added up here, and then counted as one. Returns the last of them. */
static CT_NEVER_INLINE const ct_call *add_repeats(adder *work, const ct_call *first,
                                                  const ct_call *end, uint64_t total_mask)
{
    frame *own = &work->frames.items[first->depth];
    frame *caller = &work->frames.items[own[-1].owner];

    /* A repeat must overlap no earlier call, and must lie in the current interval. */
    const ct_aggregator_options *options = &work->aggregator->options;
    uint64_t origin = options->timeline.first_start;
    uint64_t earliest = ct_u64_max(ct_u64_max(own->span.end, caller->last_callee.end), origin);
    uint64_t limit =
        options->every ? ct_saturating_add(origin, work->interval_span.end) : UINT64_MAX;
    uint64_t time = 0;
    const ct_call *call = first + 1;
    for (; call < end && call->name == first->name && call->depth == first->depth &&
           call->category == first->category && is_plain(call) && call->start >= earliest &&
           call->start < limit && call->duration <= limit - call->start;
         call++) {
        earliest = call->start + call->duration;
        time += call->duration;
        own->span = (ct_period){call->start, earliest};
        caller->last_callee = call->duration > 0 ? own->span : caller->last_callee;
        if (work->has_extras) {
            node_sums sums = plain_sums(call->duration, work->has_single_calls);
            add_extras(work, own, own->self_row, call, &sums);
        }
    }

    /* The frame now stands for the last repeat, whose callees may follow. */
    own->self_left = call[-1].duration;
    work->time.end = ct_u64_max(work->time.end, own->span.end);
    take_time(work, caller, time);
    add_times(work, own->self_row, time & total_mask, time);
    ct_add_row_calls(work->aggregator, own->self_row,
                     work->has_single_calls ? (uint64_t)(call - first - 1) : 0, 0);
    return call - 1;
}

/* enter_call() is inlined for the two usual kinds of node. Most of their sums are constants, so the
 * compiler drops most of its branches. */
static void add_calls(adder *work, const ct_call *call, const ct_call *end)
{
    for (; call < end; call++) {
        if (CT_UNLIKELY(work->watched >= call->depth)) {
            close_watched(work, call->depth);
        }
        node_sums sums = plain_sums(call->duration, work->has_single_calls);
        if (is_plain(call)) {
            uint64_t total_mask = enter_call(work, call, &sums, false);
            if (CT_UNLIKELY(starts_repeats(work, call, end))) {
                call = add_repeats(work, call, end, total_mask);
            }
        } else if (call->flags == CT_ENCLOSING && !call->has_known_args) {
            enter_call(work, call, &sums, true);
        } else {
            enter_unusual_node(work, call);
        }
    }
}

void ct_add_to_rows(ct_accumulator *accumulator, const ct_batch *batch)
{
    adder *work = ct_accumulator_state(accumulator, sizeof *work);
    if (!work) {
        return;
    }
    if (!work->accumulator) {
        begin_work(work, accumulator);
    }

    /* Each call is at most one deeper than the one before it. A frame is set when a call
     * reaches it. */
    size_t needed = batch->count > 0 ? batch->calls->depth + batch->count : 1;

    /* CT_RESERVE() takes the room beyond `count`. It is used because, unlike CT_EXTEND(), it
     * does not spend time on zeroing. */
    work->frames.count = ct_size_min(work->frames.count, needed);
    if (!CT_RESERVE(work->heap, &work->frames, needed - work->frames.count)) {
        return;
    }
    work->frames.count = needed;
    if (batch->is_first) {
        begin_thread(work, batch->thread);
    }
    if (!ct_scope_is_ok(&work->aggregator->scope)) {
        return;
    }
    add_calls(work, batch->calls, batch->calls + batch->count);
    if (accumulator->outside.count > 0) {
        note_outside_calls(work, batch->unfiltered ? batch->unfiltered : batch);
    }
    if (batch->is_last) {
        end_thread(work);
    }
}
