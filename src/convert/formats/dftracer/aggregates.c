#include "convert/formats/dftracer/parts.h"

#include "convert/formats/events/state.h"
#include "core/base/sum.h"

#include <calltree/analyze.h>
#include <stdio.h>

enum {
    INTERVAL_US = 10000 /* the tracer's default; the next record's start may show a shorter one */
};

/* ---- Reading --------------------------------------------------------------------------------- */

static const ct_raw_arg *find_arg(ct_event_reader *reader, const char *key, const char *ending)
{
    char whole_key[sizeof "count_sum"];
    snprintf(whole_key, sizeof whole_key, "%s%s", key, ending);
    return ct_find_event_arg(&reader->event, reader->names, whole_key);
}

static bool find_count(ct_event_reader *reader, const char *key, const char *ending,
                       uint64_t *count)
{
    return ct_count_in(reader->names, find_arg(reader, key, ending), count);
}

static void add_arg(ct_event_reader *reader, const char *key, ct_type type, uint64_t bits)
{
    if (!ct_find_event_arg(&reader->event, reader->names, key)) {
        ct_add_event_arg(reader, (ct_raw_arg){ct_name_of(reader->names, ct_str(key)), type, bits});
    }
}

/* A value that never varied may stand alone, in place of its sum. */
static bool find_sum(ct_event_reader *reader, const char *key, uint64_t calls, uint64_t *sum)
{
    uint64_t each = 0;
    if (find_count(reader, key, "_sum", sum)) {
        return true;
    }
    bool is_given = find_count(reader, key, "", &each) && (each == 0 || calls <= UINT64_MAX / each);
    *sum = is_given ? calls * each : 0;
    return is_given;
}

/* Older files have the calls in `count`, which the arg of that name overwrites for a read or a
 * write. The sums then give the fewest that there can have been, which is exact if a value never
 * varied. */
static void count_calls(ct_event_reader *reader, ct_aggregate_record *record)
{
    static const char *const keys[] = {"count", "ret", "dur"};
    uint64_t sum = 0;
    record->is_count_exact = find_count(reader, "dft_cnt", "", &record->calls) ||
                             (!find_count(reader, "count", "_sum", &sum) &&
                              find_count(reader, "count", "", &record->calls));
    record->calls = record->is_count_exact ? record->calls : 1;
    for (size_t i = 0; i < CT_COUNT_OF(keys) && !record->is_count_exact; i++) {
        uint64_t min = 0;
        uint64_t max = 0;
        if (find_count(reader, keys[i], "_sum", &sum) &&
            find_count(reader, keys[i], "_min", &min) &&
            find_count(reader, keys[i], "_max", &max) && max > 0) {
            uint64_t fewest = sum / max + (sum % max != 0);
            record->calls = fewest > record->calls ? fewest : record->calls;
            record->is_count_exact = min == max || (min > 0 && sum / min == record->calls);
        }
    }
}

static bool find_constant(ct_event_reader *reader, const char *key, uint64_t *value)
{
    uint64_t max = 0;
    return find_count(reader, key, "", value) ||
           (find_count(reader, key, "_min", value) && find_count(reader, key, "_max", &max) &&
            max == *value);
}

/* The sum of results times sizes follows only if one of the two never varied. */
static uint64_t bytes_of_items(ct_event_reader *reader, const ct_aggregate_record *record)
{
    uint64_t each = 0;
    uint64_t size_sum = 0;
    if (find_constant(reader, "size", &each)) {
        return ct_bytes_of_items(record->result_sum, each);
    }
    return find_constant(reader, "ret", &each) && find_count(reader, "size", "_sum", &size_sum)
               ? ct_bytes_of_items(each, size_sum)
               : CT_UNKNOWN_BYTES;
}

static void add_extreme(ct_event_reader *reader, const char *key, const char *ending)
{
    const ct_raw_arg *arg = find_arg(reader, "dur", ending);
    uint64_t count = 0;
    arg = arg ? arg : find_arg(reader, "dur", "");
    if (ct_count_in(reader->names, arg, &count)) {
        add_arg(reader, key, CT_U64, count);
    } else if (arg && arg->type == CT_DOUBLE) {
        add_arg(reader, key, CT_DOUBLE, arg->bits);
    }
}

static void read_total(ct_event_reader *reader, ct_aggregate_record *record)
{
    const ct_raw_arg *sum = find_arg(reader, "dur", "_sum");
    if (sum) {
        record->has_bad_total = !ct_decimal_in(reader->names, sum, &record->total);
        return;
    }
    record->has_bad_total = !find_sum(reader, "dur", record->calls, &record->total.whole) &&
                            find_arg(reader, "dur", "");
    add_arg(reader, "dur_sum", CT_U64, record->total.whole);
}

bool ct_read_aggregate(ct_event_reader *reader, ct_aggregate_record *record)
{
    if (!find_arg(reader, "dur", "_sum") && !find_count(reader, "dft_cnt", "", &record->calls)) {
        return false;
    }
    count_calls(reader, record);
    read_total(reader, record);
    record->has_results = find_sum(reader, "ret", record->calls, &record->result_sum);
    record->item_bytes = bytes_of_items(reader, record);
    add_arg(reader, CT_ARG_COUNT, CT_U64, record->calls);
    add_extreme(reader, CT_ARG_MIN, "_min");
    add_extreme(reader, CT_ARG_MAX, "_max");
    return true;
}

/* ---- Placing --------------------------------------------------------------------------------- */

/* A time in which one call is the innermost. */
typedef struct stretch {
    uint64_t start;
    uint64_t end;
    size_t owner; /* the call's position plus one, or 0 for none */
} stretch;

typedef struct placer {
    ct_meanings *meanings;
    ct_kept_span *list;
    const ct_span_hint *hints;
    ct_buffer stretches; /* in order of time */
    size_t next_stretch;
    uint64_t now;
    ct_buffer open;  /* of size_t: owners */
    uint64_t *rooms; /* for each owner, its time in the interval at hand */
} placer;

ct_life ct_life_of(const ct_timeline *timeline)
{
    ct_life life = {UINT64_MAX, 0};
    for (size_t thread = 0; thread < ct_timeline_thread_count(timeline); thread++) {
        const ct_spans *spans = &ct_timeline_thread_at(timeline, thread)->recorder->spans;
        const ct_kept_span *list = ct_buffer_items(&spans->list);
        for (size_t i = 0; i < ct_span_count(spans); i++) {
            if (!(list[i].flags & CT_MARK)) {
                life.start = list[i].start < life.start ? list[i].start : life.start;
                life.end = list[i].end > life.end ? list[i].end : life.end;
            }
        }
    }
    return life;
}

/* Adds the stretches up to `time`, but none for a call that can have no callees. */
static bool advance_to(placer *work, uint64_t time)
{
    while (work->now < time) {
        size_t owner =
            work->open.size > 0 ? *(const size_t *)ct_buffer_last(&work->open, sizeof owner) : 0;
        const ct_kept_span *call = owner > 0 ? &work->list[owner - 1] : NULL;
        stretch added = {work->now, call && call->end < time ? call->end : time, owner};
        if (added.end <= added.start) {
            work->open.size -= sizeof owner;
            continue;
        }
        work->now = added.end;
        if (!(call && ct_meaning_of(work->meanings, call->category).is_io) &&
            !ct_buffer_append(&work->stretches, &added, sizeof added)) {
            return false;
        }
    }
    return true;
}

static bool find_stretches(placer *work, const ct_sort_entry *entries, size_t count, uint64_t end)
{
    for (size_t i = 0; i < count; i++) {
        size_t owner = entries[i].item + 1;
        const ct_kept_span *span = &work->list[entries[i].item];
        if (span->end > span->start && !(advance_to(work, span->start) &&
                                         ct_buffer_append(&work->open, &owner, sizeof owner))) {
            return false;
        }
    }
    return advance_to(work, end);
}

/* The first time in the interval at which the owner with the most room there is the innermost. */
static uint64_t choose_time(placer *work, uint64_t start, uint64_t end)
{
    const stretch *all = ct_buffer_items(&work->stretches);
    size_t count = work->stretches.size / sizeof *all;
    while (work->next_stretch < count && all[work->next_stretch].end <= start) {
        work->next_stretch++;
    }
    size_t last = work->next_stretch;
    size_t best = 0;
    for (; last < count && all[last].start < end; last++) {
        uint64_t *room = &work->rooms[all[last].owner];
        *room += (all[last].end < end ? all[last].end : end) -
                 (all[last].start > start ? all[last].start : start);
        best = *room > work->rooms[best] ? all[last].owner : best;
    }
    uint64_t time = start;
    while (last-- > work->next_stretch) {
        work->rooms[all[last].owner] = 0;
        time = all[last].owner == best ? all[last].start : time;
    }
    return time > start ? time : start;
}

static bool is_aggregate(const placer *work, ct_sort_entry entry)
{
    return work->hints[entry.item].traits & CT_SPAN_IS_AGGREGATE;
}

/* The entries keep their old keys till all have moved. */
static void move_records(placer *work, const ct_sort_entry *entries, size_t count,
                         uint64_t interval)
{
    for (size_t first = 0, next = 0; first < count; first = next) {
        uint64_t start = entries[first].key;
        while (next < count && (entries[next].key == start || !is_aggregate(work, entries[next]))) {
            next++;
        }
        uint64_t end = ct_saturating_add(start, interval);
        uint64_t time = choose_time(
            work, start, next < count && entries[next].key < end ? entries[next].key : end);
        for (size_t i = first; i < next; i++) {
            ct_kept_span *span = &work->list[entries[i].item];
            if (is_aggregate(work, entries[i])) {
                span->start = time;
                span->end = time;
                span->order = 0;
                span->end_order = 0;
            }
        }
    }
}

bool ct_place_aggregates(const ct_timeline *timeline, ct_meanings *meanings, ct_life life,
                         const ct_timeline_thread *thread, ct_buffer *sorted)
{
    const ct_spans *spans = &thread->recorder->spans;
    ct_sort_entry *entries = ct_buffer_items(sorted);
    size_t count = sorted->size / sizeof *entries;
    size_t rooms_size = (ct_span_count(spans) + 1) * sizeof(uint64_t);
    placer work = {
        .meanings = meanings,
        .list = ct_buffer_items(&spans->list),
        .hints = ct_buffer_items(&thread->hints),
        .stretches.heap = sorted->heap,
        .now = life.start,
        .open.heap = sorted->heap,
        .rooms = ct_heap_allocate_zeroed(sorted->heap, rooms_size),
    };
    bool has_memory = work.rooms && find_stretches(&work, entries, count, life.end);
    if (has_memory) {
        move_records(&work, entries, count, INTERVAL_US * ct_timeline_microsecond(timeline));
    }
    ct_heap_release(sorted->heap, work.rooms, rooms_size);
    ct_buffer_free(&work.stretches);
    ct_buffer_free(&work.open);
    return has_memory && ct_spans_sort_again(spans, sorted);
}
