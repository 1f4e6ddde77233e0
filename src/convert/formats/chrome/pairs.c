#include "convert/formats/chrome/parts.h"

#include "core/base/sort.h"

enum {
    FAR_FROM_ZERO = 5 /* times a call's length */
};

typedef struct open_half {
    size_t position;
    size_t namesake; /* the next one out that has its name, or CT_MAP_ABSENT */
    bool is_closed;
} open_half;

typedef struct joiner {
    ct_pairs *pairs;
    ct_names *names;
    const ct_half *halves;
    ct_name clock_key; /* of a thread's CPU time */
    ct_name clock_length_key;
    ct_buffer open;           /* of open_half, outermost first */
    ct_map innermost_by_name; /* a position in `open` plus one, so that no end costs a search */
    ct_map stray_by_name;     /* in each group, the latest end that found no begin, plus one */
    ct_buffer strays;         /* of size_t */
    ct_buffer merged;         /* of ct_raw_arg */
    ct_map end_keys;          /* for each key, the latest end that has it */
} joiner;

void ct_pairs_open(ct_pairs *pairs, ct_timeline *timeline)
{
    ct_heap *heap = timeline->importer->heap;
    *pairs = (ct_pairs){
        .timeline = timeline, .halves.heap = heap, .args.heap = heap, .innermost.heap = heap};
}

void ct_pairs_close(ct_pairs *pairs)
{
    ct_buffer_free(&pairs->halves);
    ct_buffer_free(&pairs->args);
    ct_buffer_free(&pairs->innermost);
}

/* Whether a nameless end has slipped just before the begin that it follows in a file that is
 * otherwise in order. Sorted by time, it would end the caller. */
static bool is_early_end(const ct_pairs *pairs, const ct_half *end)
{
    size_t count = pairs->halves.size / sizeof *end;
    if (!end->is_end || end->name != CT_NAME_EMPTY || count == 0) {
        return false;
    }
    const ct_half *begin = ct_buffer_last(&pairs->halves, sizeof *begin);
    return !begin->is_end && begin->group == end->group &&
           ct_decimal_compare(end->time, begin->time) < 0 &&
           (count == 1 || ct_decimal_compare(begin[-1].time, end->time) <= 0);
}

/* Pairs a call's half as the order of the file would. That only settles ties in time. */
static void propose_partner(ct_pairs *pairs, ct_half *half)
{
    while (pairs->innermost.size / sizeof(uint32_t) <= half->thread) {
        if (!ct_names_append(&pairs->timeline->names, &pairs->innermost, &(uint32_t){0},
                             sizeof(uint32_t))) {
            return;
        }
    }
    uint32_t *innermost = (uint32_t *)ct_buffer_items(&pairs->innermost) + half->thread;
    uint32_t number = (uint32_t)(pairs->halves.size / sizeof *half) + 1;
    if (!half->is_end) {
        half->outer = *innermost;
        *innermost = number;
        return;
    }
    ct_half *begin =
        *innermost > 0 ? (ct_half *)ct_buffer_items(&pairs->halves) + *innermost - 1 : NULL;
    if (!begin || (half->name != CT_NAME_EMPTY && half->name != begin->name)) {
        return;
    }
    if (ct_decimal_compare(begin->time, half->time) < 0) {
        begin->partner = number;
        half->partner = *innermost;
    }
    *innermost = begin->outer;
}

void ct_keep_half(ct_pairs *pairs, ct_half half, const ct_trace_event *event)
{
    half.time = event->time;
    half.name = event->name;
    half.category = event->category;
    half.flags |= event->flags;
    half.args_at = pairs->args.size / sizeof(ct_raw_arg);
    half.arg_count = (uint32_t)event->arg_count;
    if (is_early_end(pairs, &half)) {
        half.time = ((const ct_half *)ct_buffer_last(&pairs->halves, sizeof half))->time;
        ct_note_incident(&pairs->timeline->negative, half.line, 0);
    }
    if (half.group == half.thread) {
        propose_partner(pairs, &half);
    }
    ct_names *names = &pairs->timeline->names;
    ct_names_append(names, &pairs->args, event->args, event->arg_count * sizeof(ct_raw_arg));
    ct_names_append(names, &pairs->halves, &half, sizeof half);
}

static const ct_raw_arg *args_of(const joiner *work, const ct_half *half)
{
    return (const ct_raw_arg *)ct_buffer_items(&work->pairs->args) + half->args_at;
}

static const ct_raw_arg *clock_of(const joiner *work, const ct_half *half)
{
    for (const ct_raw_arg *arg = args_of(work, half); arg < args_of(work, half) + half->arg_count;
         arg++) {
        if (arg->key == work->clock_key && arg->type == CT_U64) {
            return arg;
        }
    }
    return NULL;
}

/* The keys for viewers that an end has are its begin's, or else say nothing of the whole. */
static bool is_extra(const joiner *work, ct_name key)
{
    return ct_string_starts_with(ct_text_of(work->names, key), ct_str(CT_EXTRA_PREFIX));
}

/* The args of both halves, those of the end winning a clash. The thread's CPU times at the two
 * become a start and a length, as a whole call has them. */
static void merge_args(joiner *work, const ct_half *begin, const ct_half *end, ct_timed_span *timed)
{
    ct_names *names = work->names;
    size_t stamp = (size_t)(end - work->halves);
    for (size_t i = 0; i < end->arg_count; i++) {
        ct_names_put(names, &work->end_keys, args_of(work, end)[i].key, 0, stamp);
    }
    work->merged.size = 0;
    for (const ct_raw_arg *arg = args_of(work, begin);
         arg < args_of(work, begin) + begin->arg_count; arg++) {
        bool is_kept = is_extra(work, arg->key) ? arg->key != work->clock_length_key
                                                : ct_map_get(&work->end_keys, arg->key, 0) != stamp;
        if (is_kept) {
            ct_names_append(names, &work->merged, arg, sizeof *arg);
        }
    }
    for (const ct_raw_arg *arg = args_of(work, end); arg < args_of(work, end) + end->arg_count;
         arg++) {
        if (!is_extra(work, arg->key)) {
            ct_names_append(names, &work->merged, arg, sizeof *arg);
        }
    }
    const ct_raw_arg *from = clock_of(work, begin);
    const ct_raw_arg *to = clock_of(work, end);
    if (from && to && from->bits <= to->bits && !(begin->flags & CT_MARK)) {
        ct_raw_arg length = {work->clock_length_key, CT_U64, to->bits - from->bits};
        ct_names_append(names, &work->merged, &length, sizeof length);
    }
    timed->args = ct_buffer_items(&work->merged);
    timed->arg_count = work->merged.size / sizeof(ct_raw_arg);
}

static size_t open_count(const joiner *work)
{
    return work->open.size / sizeof(open_half);
}

static open_half *open_at(const joiner *work, size_t index)
{
    return (open_half *)ct_buffer_items(&work->open) + index;
}

/* A map's value less one, or CT_MAP_ABSENT for 0 too. */
static size_t position_in(const ct_map *map, uint64_t first, uint64_t second)
{
    size_t value = ct_map_get(map, first, second);
    return value == CT_MAP_ABSENT ? value : value - 1;
}

/* An end of the begin's name that sorted ahead of it: at the same time, or from later in the file.
 */
static const ct_half *take_early_end(joiner *work, const ct_half *begin)
{
    size_t found = position_in(&work->stray_by_name, begin->group, begin->name);
    if (found == CT_MAP_ABSENT) {
        return NULL;
    }
    size_t *stray = (size_t *)ct_buffer_items(&work->strays) + found;
    const ct_half *end = &work->halves[*stray];
    int order = ct_decimal_compare(end->time, begin->time);
    if (order > 0 || (order < 0 && end->order < begin->order)) {
        return NULL;
    }
    *stray = CT_MAP_ABSENT;
    ct_names_put(work->names, &work->stray_by_name, begin->group, begin->name, 0);
    return end;
}

static ct_timed_span span_of_begin(const joiner *work, const ct_half *begin)
{
    return (ct_timed_span){
        .span = {begin->name, begin->category, .flags = begin->flags, .order = begin->order},
        .start = begin->time,
        .hint.line = begin->line,
        .args = args_of(work, begin),
        .arg_count = begin->arg_count,
    };
}

static void add_pair(joiner *work, const ct_half *begin, const ct_half *end, ct_timed_span *timed)
{
    ct_timeline *timeline = work->pairs->timeline;
    timed->span.end_order = end->order;
    timed->duration = begin->time;
    timed->duration.is_negative = !begin->time.is_negative;
    if (ct_decimal_add(&timed->duration, end->time)) {
        ct_timeline_add(timeline, begin->thread, timed);
    } else {
        ct_note_incident(&timeline->out_of_range, begin->line, 0);
    }
}

/* `end` is its own, or else `outer_end` is that of a call around it, or else none came. */
static void add_span(joiner *work, const ct_half *begin, const ct_half *end,
                     const ct_half *outer_end)
{
    ct_timeline *timeline = work->pairs->timeline;
    ct_timed_span timed = span_of_begin(work, begin);
    end = end ? end : take_early_end(work, begin);
    if (end) {
        if (end->arg_count > 0) {
            merge_args(work, begin, end, &timed);
        }
        add_pair(work, begin, end, &timed);
        return;
    }
    timed.span.flags |= CT_UNFINISHED;
    if (outer_end) {
        ct_note_incident(&timeline->unfinished, begin->line, 0);
        add_pair(work, begin, outer_end, &timed);
        return;
    }
    if (!(begin->flags & CT_MARK)) {
        timed.hint.traits = CT_SPAN_HAS_NO_END;
        timed.span.end_order = UINT32_MAX - begin->order;
    }
    ct_timeline_add(timeline, begin->thread, &timed);
}

static void close_half(joiner *work, size_t index, const ct_half *end, const ct_half *outer_end)
{
    open_half *closed = open_at(work, index);
    const ct_half *begin = &work->halves[closed->position];
    add_span(work, begin, end, outer_end);
    ct_names_put(work->names, &work->innermost_by_name, begin->name, 0, closed->namesake + 1);
    closed->is_closed = true;
    while (open_count(work) > 0 && open_at(work, open_count(work) - 1)->is_closed) {
        work->open.size -= sizeof *closed;
    }
}

/* A nameless end closes the innermost begin, and a named one the innermost of that name. Calls
 * inside that one have lost their ends, but async spans need not nest. */
static void take_half(joiner *work, size_t position)
{
    const ct_half *half = &work->halves[position];
    size_t index = position_in(&work->innermost_by_name, half->name, 0);
    if (!half->is_end) {
        open_half opened = {position, index, false};
        ct_names_append(work->names, &work->open, &opened, sizeof opened);
        ct_names_put(work->names, &work->innermost_by_name, half->name, 0, open_count(work));
        return;
    }
    index = half->name != CT_NAME_EMPTY ? index : open_count(work) - 1;
    if (index == CT_MAP_ABSENT) {
        ct_names_append(work->names, &work->strays, &position, sizeof position);
        ct_names_put(work->names, &work->stray_by_name, half->group, half->name,
                     work->strays.size / sizeof position);
        return;
    }
    while (!(half->flags & CT_MARK) && open_count(work) > index + 1) {
        close_half(work, open_count(work) - 1, NULL, half);
    }
    close_half(work, index, half, NULL);
}

/* At one time, calls end before others begin. What has no partner or no length stands between. */
static int turn_of(const ct_half *half)
{
    if (half->partner == 0) {
        return 1;
    }
    return half->is_end ? 0 : 2;
}

/* Of calls that begin together the longer is the first, and of those that end together the last.
 * Many writers give both halves at once, so the order of the file would make such calls cross. */
static bool wins_tie(const ct_half *halves, size_t a, size_t b)
{
    int turn = turn_of(&halves[a]);
    if (turn != turn_of(&halves[b])) {
        return turn < turn_of(&halves[b]);
    }
    if (halves[a].partner == 0) {
        return a < b;
    }
    int order =
        ct_decimal_compare(halves[halves[a].partner - 1].time, halves[halves[b].partner - 1].time);
    if (order != 0) {
        return order > 0;
    }
    return halves[a].is_end ? halves[a].partner > halves[b].partner : a < b;
}

static bool is_earlier(const void *context, size_t a, size_t b)
{
    const ct_half *halves = context;
    int order = ct_decimal_compare(halves[a].time, halves[b].time);
    return order != 0 ? order < 0 : wins_tie(halves, a, b);
}

static void join_sorted(joiner *work, const ct_sort_entry *sorted, size_t count)
{
    for (size_t i = 0; i < count && !work->names->has_failed; i++) {
        take_half(work, sorted[i].item);
        bool ends_group = i + 1 == count || sorted[i + 1].key != sorted[i].key;
        while (ends_group && open_count(work) > 0) {
            close_half(work, open_count(work) - 1, NULL, NULL);
        }
    }
    const size_t *strays = ct_buffer_items(&work->strays);
    for (size_t i = 0; i < work->strays.size / sizeof *strays; i++) {
        if (strays[i] != CT_MAP_ABSENT) {
            ct_note_incident(&work->pairs->stray, work->halves[strays[i]].line, 0);
            ct_timeline_reach(work->pairs->timeline, work->halves[strays[i]].time);
        }
    }
}

/* Whether a begin at time 0 stands, with its end, in a call that lies far from 0 for its length.
 * Sorted by time, it would become that call's caller. */
static bool is_unstamped(const ct_half *halves, const ct_half *begin)
{
    if (begin->is_end || begin->time.whole != 0 || begin->time.fraction != 0 ||
        begin->partner == 0 || begin->outer == 0 || halves[begin->outer - 1].partner == 0) {
        return false;
    }
    const ct_half *caller = &halves[begin->outer - 1];
    ct_decimal end = halves[begin->partner - 1].time;
    ct_decimal last = halves[caller->partner - 1].time;
    return !caller->time.is_negative && ct_decimal_compare(caller->time, end) <= 0 &&
           ct_decimal_compare(end, last) <= 0 &&
           last.whole - caller->time.whole < caller->time.whole / FAR_FROM_ZERO;
}

static void stamp_begins(ct_pairs *pairs, size_t count)
{
    ct_half *halves = ct_buffer_items(&pairs->halves);
    for (ct_half *begin = halves; begin < halves + count; begin++) {
        if (is_unstamped(halves, begin)) {
            ct_half *end = &halves[begin->partner - 1];
            begin->time = end->time;
            begin->partner = 0;
            end->partner = 0;
            ct_note_incident(&pairs->unstamped, begin->line, 0);
        }
    }
}

void ct_join_halves(ct_pairs *pairs)
{
    size_t count = pairs->halves.size / sizeof(ct_half);
    if (count == 0) {
        return;
    }
    stamp_begins(pairs, count);
    ct_heap *heap = pairs->halves.heap;
    ct_names *names = &pairs->timeline->names;
    joiner work = {
        .pairs = pairs,
        .names = names,
        .halves = ct_buffer_items(&pairs->halves),
        .clock_key = ct_name_of(names, ct_str(CT_EXTRA_PREFIX "tts")),
        .clock_length_key = ct_name_of(names, ct_str(CT_EXTRA_PREFIX "tdur")),
        .open.heap = heap,
        .innermost_by_name.heap = heap,
        .stray_by_name.heap = heap,
        .strays.heap = heap,
        .merged.heap = heap,
        .end_keys.heap = heap,
    };
    ct_sort_entry *sorted = ct_heap_allocate(heap, count * sizeof *sorted);
    for (size_t i = 0; sorted && i < count; i++) {
        sorted[i] = (ct_sort_entry){work.halves[i].group, i};
    }
    if (sorted && ct_sort_entries(sorted, count, is_earlier, work.halves, heap)) {
        join_sorted(&work, sorted, count);
    } else {
        ct_names_fail_memory(names);
    }
    ct_heap_release(heap, sorted, count * sizeof *sorted);
    ct_buffer_free(&work.open);
    ct_map_free(&work.innermost_by_name);
    ct_map_free(&work.stray_by_name);
    ct_buffer_free(&work.strays);
    ct_buffer_free(&work.merged);
    ct_map_free(&work.end_keys);
    ct_pairs_close(pairs);
}
