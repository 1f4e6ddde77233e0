/* Joins the begin and end events of a Chrome trace into spans. Each such event is a *half*.
 *
 *     B main 10    B load 12    E 15    E 20    become    main 10..20    load 12..15
 *
 * Halves may stand in any order, so we keep them all until the file ends. We then sort each group
 * (a thread's calls, or the async spans of one id) by time, and sweep it with a stack of the open
 * begins. A nameless end closes the innermost begin, and a named end the innermost of that name.
 *
 * Times alone do not say what belongs together if they tie. So while the file is read, each half of
 * a call is also given the `partner` that the order of the file suggests. Partners settle ties in
 * the sort, and show up two mistakes that tracers make with times.
 *
 * A *span* is a call with its start and end, before it is nested. An *async span* is work that
 * need not nest, such as a request, and its halves have the flag CT_MARK. Halves refer to each
 * other by *number*, which is a position in `halves` plus one, so that 0 means none. A half's
 * `outer` is the number of the begin that was open when it came. A *stray* end is one that found
 * no begin. */
#include "convert/formats/chrome/chrome.h"

#include "core/base/sort.h"
#include "text/slices.h"

enum {
    FAR_FROM_ZERO = 5 /* a call is far from time 0 if its start is over this many of its lengths */
};

/* ---- Keeping halves -------------------------------------------------------------------------- */

/* The first of the two mistakes: a nameless end has a time just before that of the begin that it
 * follows, as in "B main 10, B load 15, E 14". Sorted by time, that end would close main.
 * `begin[-1]` is the half before the begin, and shows that the file is otherwise in order. */
static bool is_early_end(const ct_pairs *pairs, const ct_half *end)
{
    if (!end->is_end || end->name != CT_NAME_EMPTY || pairs->halves.count == 0) {
        return false;
    }
    const ct_half *begin = CT_LAST(&pairs->halves);
    return !begin->is_end && begin->group == end->group &&
           ct_decimal_compare(end->time, begin->time) < 0 &&
           (pairs->halves.count == 1 || ct_decimal_compare(begin[-1].time, end->time) <= 0);
}

/* Pairs a "B" or "E" half by the order of the file: an end goes with its thread's innermost open
 * begin. The two become partners only if the end is later than the begin. The open begins form a
 * linked stack, from the thread's `innermost` through each one's `outer`. */
static void suggest_partner(ct_pairs *pairs, ct_half *half)
{
    size_t known = pairs->innermost.count;
    if (known <= half->thread &&
        !CT_EXTEND(pairs->trace->heap, &pairs->innermost, half->thread + 1 - known)) {
        return;
    }
    uint32_t *innermost = &pairs->innermost.items[half->thread];
    uint32_t number = (uint32_t)pairs->halves.count + 1;
    if (!half->is_end) {
        half->outer = *innermost;
        *innermost = number;
        return;
    }
    ct_half *begin = *innermost > 0 ? &pairs->halves.items[*innermost - 1] : NULL;
    if (!begin || (half->name != CT_NAME_EMPTY && half->name != begin->name)) {
        return;
    }
    if (ct_decimal_compare(begin->time, half->time) < 0) {
        begin->partner = number;
        half->partner = *innermost;
    }
    *innermost = begin->outer;
}

void ct_keep_half(ct_pairs *pairs, ct_half half, const ct_event_reader *reader)
{
    ct_heap *heap = pairs->trace->heap;
    half.time = reader->event.time;
    half.name = reader->event.name;
    half.category = reader->event.category;
    half.flags |= reader->event.flags;
    half.line = (uint32_t)reader->line;
    half.args_at = pairs->args.count;
    half.arg_count = (uint32_t)reader->args.count;
    if (is_early_end(pairs, &half)) {
        half.time = CT_LAST(&pairs->halves)->time;
        ct_note_incident(&pairs->trace->incidents.negative, half.line, 0);
    }
    if (half.group == half.thread) { /* it is a "B" or an "E", and not async */
        suggest_partner(pairs, &half);
    }
    for (size_t i = 0; i < half.arg_count; i++) {
        (void)CT_APPEND(heap, &pairs->args, reader->args.items[i]);
    }
    (void)CT_APPEND(heap, &pairs->halves, half);
}

/* The second mistake: a begin was left with the time 0, as in "B main 1000, B load 0, E 1005, E
 * 1010". Sorted by time, load would become the caller of main. We take it for a mistake if the end
 * lies inside the call around it, and that call is far from time 0. */
static bool is_unstamped(const ct_half *halves, const ct_half *begin)
{
    if (begin->is_end || begin->time.whole != 0 || begin->time.fraction != 0 ||
        begin->partner == 0 || begin->outer == 0 || halves[begin->outer - 1].partner == 0) {
        return false;
    }
    const ct_half *caller = &halves[begin->outer - 1];
    ct_decimal end = halves[begin->partner - 1].time;
    ct_decimal callers_end = halves[caller->partner - 1].time;
    return !caller->time.is_negative && ct_decimal_compare(caller->time, end) <= 0 &&
           ct_decimal_compare(end, callers_end) <= 0 &&
           callers_end.whole - caller->time.whole < caller->time.whole / FAR_FROM_ZERO;
}

/* If the begin has the time 0 by mistake, gives it the time of its end. */
static void repair_unstamped(ct_pairs *pairs, ct_half *begin)
{
    if (is_unstamped(pairs->halves.items, begin)) {
        ct_half *end = &pairs->halves.items[begin->partner - 1];
        begin->time = end->time;
        begin->partner = 0;
        end->partner = 0;
        ct_note_incident(&pairs->unstamped, begin->line, 0);
    }
}

/* ---- Sorting --------------------------------------------------------------------------------- */

/* Orders the halves that have the same time: first the ends, then the halves that have no partner,
 * and last the begins. */
static int turn_of(const ct_half *half)
{
    if (half->partner == 0) {
        return 1;
    }
    return half->is_end ? 0 : 2;
}

/* Whether half `a` sorts before half `b`. If two calls begin together, the longer begins first. If
 * they end together, the longer ends last. In both cases the half whose partner is later comes
 * first. The order of the file would make such calls cross, since many writers give both halves of
 * a call at once. */
static bool is_earlier(const void *context, size_t a, size_t b)
{
    const ct_half *halves = context;
    int order = ct_decimal_compare(halves[a].time, halves[b].time);
    order = order != 0 ? order : turn_of(&halves[a]) - turn_of(&halves[b]);
    if (order != 0 || halves[a].partner == 0) {
        return order != 0 ? order < 0 : a < b;
    }
    order =
        ct_decimal_compare(halves[halves[a].partner - 1].time, halves[halves[b].partner - 1].time);
    if (order != 0) {
        return order > 0;
    }
    return halves[a].is_end ? halves[a].partner > halves[b].partner : a < b;
}

/* ---- Joining --------------------------------------------------------------------------------- */

typedef struct open_begin {
    const ct_half *half; /* NULL once it is closed: async spans need not close innermost first */
    size_t namesake;     /* the depth of the next begin outwards that has its name, or 0 */
} open_begin;

typedef struct joiner {
    ct_pairs *pairs;
    ct_trace *trace;
    CT_ARRAY(open_begin) open; /* outermost first; a begin's *depth* is its position plus one */
    ct_map depth_by_name;      /* of the innermost open begin, so that no end costs a search */
    ct_map stray_by_name;      /* in each group, the position of the latest stray end */
    ct_event_args merged;
    ct_map end_by_key; /* the `order` of the latest end that has an arg of that key */
} joiner;

static const ct_raw_arg *args_of(const joiner *work, const ct_half *half)
{
    return half->arg_count > 0 ? &work->pairs->args.items[half->args_at] : NULL;
}

/* The CPU time that the half's thread had used, or CT_NO_COUNT. */
static uint64_t cpu_time_of(const joiner *work, const ct_half *half)
{
    const ct_raw_arg *args = args_of(work, half);
    for (size_t i = 0; i < half->arg_count; i++) {
        if (args[i].type == CT_U64 &&
            ct_name_is(&work->trace->names, args[i].key, CT_EXTRA_PREFIX "tts")) {
            return args[i].bits;
        }
    }
    return CT_NO_COUNT;
}

/* Gives the span the args of both halves. Where both have a key, the end's value wins. Fields that
 * only viewers use (the args "ct.event.*") are taken from the begin alone. Of those, "tts" is the
 * thread's CPU time so far, and the difference between the two halves becomes "tdur", as in an "X"
 * event. */
static void merge_args(joiner *work, const ct_half *begin, const ct_half *end, ct_trace_span *span)
{
    ct_names *names = &work->trace->names;
    ct_heap *heap = work->trace->heap;
    for (size_t i = 0; i < end->arg_count; i++) {
        (void)ct_map_set(heap, &work->end_by_key, args_of(work, end)[i].key, 0, end->order);
    }
    work->merged.count = 0;
    for (size_t i = 0; i < (size_t)begin->arg_count + end->arg_count; i++) {
        bool is_of_end = i >= begin->arg_count;
        ct_raw_arg arg =
            is_of_end ? args_of(work, end)[i - begin->arg_count] : args_of(work, begin)[i];
        ct_string key = ct_text_of(names, arg.key);
        bool is_kept = ct_take_prefix(&key, CT_EXTRA_PREFIX)
                           ? !is_of_end && !ct_string_is(key, "tdur")
                           : is_of_end || ct_map_get(&work->end_by_key, arg.key, 0) != end->order;
        if (is_kept) {
            (void)CT_APPEND(heap, &work->merged, arg);
        }
    }
    uint64_t from = cpu_time_of(work, begin);
    uint64_t to = cpu_time_of(work, end);
    if (to != CT_NO_COUNT && from <= to && !(begin->flags & CT_MARK)) {
        ct_name key = ct_name_of(names, ct_str(CT_EXTRA_PREFIX "tdur"));
        (void)CT_APPEND(heap, &work->merged, (ct_raw_arg){key, CT_U64, to - from});
    }
    span->args = work->merged.items;
    span->arg_count = work->merged.count;
}

/* Looks for the end of a begin that found none in the sweep. A stray end of the same name belongs
 * to it if it has the same time, or has an earlier time but stands later in the file. Such an end
 * is returned, and is stray no longer. Otherwise the result is NULL. */
static const ct_half *take_stray_end(joiner *work, const ct_half *begin)
{
    size_t found = ct_map_get(&work->stray_by_name, begin->group, begin->name);
    ct_half *end = found != CT_MAP_ABSENT ? &work->pairs->halves.items[found] : NULL;
    if (!end || !end->is_stray) {
        return NULL;
    }
    int order = ct_decimal_compare(end->time, begin->time);
    end->is_stray = order > 0 || (order < 0 && end->order < begin->order);
    return end->is_stray ? NULL : end;
}

/* If the begin has no `end` of its own, it is unfinished. It then lasts until `outer_end`, the end
 * of a call around it, or if that is NULL too, until the trace ends. */
static void add_span(joiner *work, const ct_half *begin, const ct_half *end,
                     const ct_half *outer_end)
{
    ct_trace *trace = work->trace;
    end = end ? end : take_stray_end(work, begin);
    ct_trace_span span = {.name = begin->name,
                          .category = begin->category,
                          .flags = begin->flags | (end ? 0 : CT_UNFINISHED),
                          .order = begin->order,
                          .hint.line = begin->line,
                          .start = begin->time,
                          .args = args_of(work, begin),
                          .arg_count = begin->arg_count};
    if (end && end->arg_count > 0) {
        merge_args(work, begin, end, &span);
    } else if (!end && outer_end) {
        ct_note_incident(&trace->incidents.unfinished, begin->line, 0);
        end = outer_end;
    } else if (!end && !(begin->flags & CT_MARK)) {
        span.hint.traits = CT_SPAN_HAS_NO_END;
        span.end_order = UINT32_MAX - begin->order; /* inner calls end first */
    }
    if (end) {
        span.end_order = end->order;

        /* Decimals can only be added, so we negate the begin's time here and add the end's
         * below. */
        span.duration = begin->time;
        span.duration.is_negative = !begin->time.is_negative;
    }
    if (end && !ct_decimal_add(&span.duration, end->time)) {
        ct_note_incident(&trace->incidents.out_of_range, begin->line, 0);
    } else {
        ct_trace_add(trace, &trace->threads.items[begin->thread], &span);
    }
}

/* Makes a span of the open begin at `depth`, and takes that begin off the stack. */
static void close_begin(joiner *work, size_t depth, const ct_half *end, const ct_half *outer_end)
{
    open_begin *closed = &work->open.items[depth - 1];
    add_span(work, closed->half, end, outer_end);
    (void)ct_map_set(work->trace->heap, &work->depth_by_name, closed->half->name, 0,
                     closed->namesake);
    closed->half = NULL;
    while (work->open.count > 0 && !CT_LAST(&work->open)->half) {
        work->open.count--;
    }
}

/* Takes the next half in order of time. A begin is pushed, and an end closes its begin. */
static void sweep_half(joiner *work, size_t position)
{
    ct_heap *heap = work->trace->heap;
    ct_half *half = &work->pairs->halves.items[position];
    size_t depth = ct_map_get(&work->depth_by_name, half->name, 0);
    depth = depth != CT_MAP_ABSENT ? depth : 0;
    if (!half->is_end) {
        (void)CT_APPEND(heap, &work->open, (open_begin){half, depth});
        (void)ct_map_set(heap, &work->depth_by_name, half->name, 0, work->open.count);
        return;
    }
    depth = half->name != CT_NAME_EMPTY ? depth : work->open.count;
    if (depth == 0 || !work->open.items) {
        half->is_stray = true;
        (void)ct_map_set(heap, &work->stray_by_name, half->group, half->name, position);
        return;
    }
    /* Calls inside the one that ends have lost their ends, but async spans need not nest. */
    while (!(half->flags & CT_MARK) && work->open.count > depth) {
        close_begin(work, work->open.count, NULL, half);
    }
    close_begin(work, depth, half, NULL);
}

static void sweep_groups(ct_pairs *pairs, const ct_sort_entry *sorted, size_t count)
{
    joiner work = {.pairs = pairs, .trace = pairs->trace};
    for (size_t i = 0; i < count && ct_scope_is_ok(pairs->trace->importer->scope); i++) {
        sweep_half(&work, sorted[i].item);
        bool ends_group = i + 1 == count || sorted[i + 1].key != sorted[i].key;
        while (ends_group && work.open.count > 0) {
            close_begin(&work, work.open.count, NULL, NULL);
        }
    }
    for (size_t i = 0; i < count; i++) {
        const ct_half *half = &pairs->halves.items[sorted[i].item];
        if (half->is_stray) {
            ct_note_incident(&pairs->stray, half->line, 0);
            ct_trace_reach(pairs->trace, half->time); /* unfinished calls last at least so long */
        }
    }
}

/* The large arrays are freed here, since nesting the spans needs as much again. */
bool ct_join_halves(ct_pairs *pairs)
{
    ct_heap *heap = pairs->trace->heap;
    size_t count = pairs->halves.count;
    ct_sort_entry *sorted = ct_heap_allocate(heap, count * sizeof *sorted);
    for (size_t i = 0; sorted && i < count; i++) {
        repair_unstamped(pairs, &pairs->halves.items[i]);
        sorted[i] = (ct_sort_entry){pairs->halves.items[i].group, i};
    }
    if (sorted && ct_sort_entries(sorted, count, is_earlier, pairs->halves.items, heap)) {
        sweep_groups(pairs, sorted, count);
    }
    ct_heap_release(heap, sorted, count * sizeof *sorted);
    ct_array_free(&pairs->halves);
    ct_array_free(&pairs->args);
    return ct_scope_is_ok(pairs->trace->importer->scope);
}
