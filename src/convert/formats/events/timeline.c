/* A timeline's times. They are stored as they come, and all are rewritten on the rare occasions
 * when the first fraction or the first negative time turns up. */
#include "convert/formats/events/events.h"

#include "core/base/error.h"
#include "core/base/units.h"
#include "core/format/keys.h"
#include "text/number.h"

#include <inttypes.h>
#include <stdio.h>

#define BIAS (UINT64_C(1) << 63)

enum {
    MICROSECONDS = -6,
    NANOSECONDS = -9
};

void ct_timeline_open(ct_timeline *timeline, ct_importer *importer)
{
    ct_heap *heap = importer->heap;
    *timeline = (ct_timeline){
        .importer = importer,
        .path = importer->path,
        .hosts.heap = heap,
        .processes.heap = heap,
        .threads.heap = heap,
        .process_by_label.heap = heap,
        .thread_by_label.heap = heap,
        .exponent = MICROSECONDS,
        .earliest = UINT64_MAX,
        .entries.heap = heap,
        .names.builder = importer->builder,
    };
    ct_names_append(&timeline->names, &timeline->hosts, &(ct_timeline_host){0},
                    sizeof(ct_timeline_host));
}

void ct_timeline_close(ct_timeline *timeline)
{
    for (size_t i = 0; i < ct_timeline_thread_count(timeline); i++) {
        ct_buffer_free(&ct_timeline_thread_at(timeline, i)->hints);
    }
    ct_buffer_free(&timeline->hosts);
    ct_buffer_free(&timeline->processes);
    ct_buffer_free(&timeline->threads);
    ct_map_free(&timeline->process_by_label);
    ct_map_free(&timeline->thread_by_label);
    ct_buffer_free(&timeline->entries);
}

static ct_spans *spans_of(const ct_timeline *timeline, size_t thread)
{
    return &ct_timeline_thread_at(timeline, thread)->recorder->spans;
}

/* ---- Rewriting ------------------------------------------------------------------------------- */

void ct_timeline_edit_args(ct_timeline *timeline, ct_arg_editor *edit, void *context)
{
    for (size_t thread = 0; thread < ct_timeline_thread_count(timeline); thread++) {
        ct_spans *spans = spans_of(timeline, thread);
        ct_kept_span *list = ct_buffer_items(&spans->list);
        uint8_t *bytes = spans->args.data;
        size_t size = 0;
        for (size_t i = 0; i < ct_span_count(spans) && bytes; i++) {
            ct_raw_args args = {bytes + list[i].args_at, list[i].arg_count};
            list[i].args_at = size;
            for (ct_raw_arg arg; ct_next_raw_arg(&args, &arg);) {
                edit(context, &list[i], &arg);
                size = (size_t)(ct_put_arg(bytes + size, arg) - bytes);
            }
        }
        spans->args.size = size;
    }
}

/* Each stored time becomes time * factor + addend, in arithmetic that wraps. */
static void retime(ct_timeline *timeline, uint64_t factor, uint64_t addend)
{
    for (size_t thread = 0; thread < ct_timeline_thread_count(timeline); thread++) {
        const ct_spans *spans = spans_of(timeline, thread);
        ct_kept_span *list = ct_buffer_items(&spans->list);
        for (size_t i = 0; i < ct_span_count(spans); i++) {
            list[i].start = list[i].start * factor + addend;
            list[i].end = list[i].end * factor + addend;
        }
    }
    if (timeline->earliest <= timeline->latest) {
        timeline->earliest = timeline->earliest * factor + addend;
        timeline->latest = timeline->latest * factor + addend;
    }
}

static bool is_length(const ct_names *names, uint32_t flags, const ct_raw_arg *arg)
{
    return ct_is_event_time(ct_text_of(names, arg->key), flags & CT_MARK);
}

static void refine_lengths(void *names, const ct_kept_span *span, ct_raw_arg *arg)
{
    if (arg->type == CT_U64 && is_length(names, span->flags, arg)) {
        arg->bits *= 1000;
    }
}

static uint64_t largest_magnitude(const ct_timeline *timeline)
{
    return timeline->bias != 0 ? BIAS - 1 : UINT64_MAX;
}

/* Goes over to a unit a thousand times finer, if there is one and the times so far fit it. */
static bool refine(ct_timeline *timeline)
{
    if (timeline->exponent - (int)timeline->places <= NANOSECONDS ||
        timeline->largest > largest_magnitude(timeline) / 1000) {
        return false;
    }
    retime(timeline, 1000, timeline->bias - 1000 * timeline->bias);
    ct_timeline_edit_args(timeline, refine_lengths, &timeline->names);
    timeline->largest *= 1000;
    timeline->places += 3;
    return true;
}

/* ---- Adding ---------------------------------------------------------------------------------- */

static bool store_time(ct_timeline *timeline, ct_decimal time, uint64_t *stored)
{
    uint64_t magnitude = 0;
    if (!ct_decimal_scale(time, timeline->places, &magnitude) ||
        magnitude > largest_magnitude(timeline)) {
        return false;
    }
    timeline->largest = magnitude > timeline->largest ? magnitude : timeline->largest;
    *stored = time.is_negative ? timeline->bias - magnitude : timeline->bias + magnitude;
    return true;
}

static bool fits_finer_unit(const ct_timeline *timeline, ct_decimal start, ct_decimal end)
{
    uint64_t whole = start.whole > end.whole ? start.whole : end.whole;
    return whole < (BIAS - 1) / ct_ten_to_the(timeline->places + 3);
}

/* The start and the end are rounded, not the duration, so that callees stay inside. */
static bool store_odd_times(ct_timeline *timeline, ct_decimal start, ct_decimal duration,
                            ct_span *span)
{
    ct_decimal end = start;
    if (!ct_decimal_add(&end, duration)) {
        return false;
    }
    if (start.is_negative && timeline->bias == 0) {
        if (timeline->largest >= BIAS) {
            return false;
        }
        retime(timeline, 1, BIAS);
        timeline->bias = BIAS;
    }
    size_t places = ct_size_max(ct_decimal_places(start), ct_decimal_places(end));
    while (places > timeline->places) {
        if (!fits_finer_unit(timeline, start, end) || !refine(timeline)) {
            timeline->rounded++;
            break;
        }
    }
    uint64_t stored_end = 0;
    bool fits = store_time(timeline, start, &span->start) && store_time(timeline, end, &stored_end);
    span->duration = stored_end - span->start;
    return fits;
}

/* A time in the stored unit, if that is the source's or the next finer, and the time is exact. */
static CT_ALWAYS_INLINE bool scale_plainly(const ct_timeline *timeline, ct_decimal time,
                                           uint64_t *stored)
{
    const uint64_t thousandth = UINT64_C(1000000000000000);
    if (timeline->places == 0) {
        *stored = time.whole;
        return time.fraction == 0 && time.whole < BIAS;
    }
    *stored = time.whole * 1000 + time.fraction / thousandth;
    return timeline->places == 3 && time.fraction % thousandth == 0 && time.whole < BIAS / 1000;
}

static bool store_times(ct_timeline *timeline, ct_decimal start, ct_decimal duration, ct_span *span)
{
    if (CT_UNLIKELY(timeline->bias != 0 || start.is_negative ||
                    !scale_plainly(timeline, start, &span->start) ||
                    !scale_plainly(timeline, duration, &span->duration))) {
        return store_odd_times(timeline, start, duration, span);
    }
    uint64_t end = span->start + span->duration;
    timeline->largest = end > timeline->largest ? end : timeline->largest;
    return true;
}

/* Left as it is, such a call would swallow all that follow it. */
static ct_decimal check_duration(ct_timeline *timeline, const ct_timed_span *timed)
{
    uint64_t ten_years = CT_LONGEST_CALL_SECONDS * ct_ten_to_the((unsigned)-timeline->exponent);
    if (timed->duration.is_negative) {
        ct_note_incident(&timeline->negative, timed->hint.line, 0);
        return (ct_decimal){0};
    }
    if (timed->duration.whole < ten_years || timed->is_our_own) {
        return timed->duration;
    }
    if (timeline->absurd.count == 0) {
        timeline->absurd_years = timed->duration.whole / (ten_years / 10);
    }
    ct_note_incident(&timeline->absurd, timed->hint.line, 0);
    return (ct_decimal){0};
}

/* Args that are times come in the source's unit too. A fraction needs the finer one. */
static void refine_for_lengths(ct_timeline *timeline, const ct_timed_span *timed)
{
    for (size_t i = 0; i < timed->arg_count && timeline->places == 0; i++) {
        const ct_raw_arg *arg = &timed->args[i];
        if (arg->type == CT_DOUBLE && is_length(&timeline->names, timed->span.flags, arg)) {
            (void)refine(timeline);
        }
    }
}

static ct_raw_arg stored_length(const ct_timeline *timeline, ct_raw_arg arg)
{
    ct_decimal length;
    uint64_t stored = 0;
    bool fits = ct_decimal_in(&timeline->names, &arg, &length) && !length.is_negative &&
                ct_decimal_scale(length, timeline->places, &stored);
    return fits ? (ct_raw_arg){arg.key, CT_U64, stored} : arg;
}

/* Returns the end of what it wrote. */
static uint8_t *put_args(const ct_timeline *timeline, uint8_t *at, const ct_timed_span *timed)
{
    uint32_t flags = timed->span.flags;
    const ct_raw_arg *args = timed->args;
    for (size_t i = 0, count = timed->arg_count; i < count; i++) {
        bool is_scaled = timeline->places > 0 && is_length(&timeline->names, flags, &args[i]);
        at = ct_put_arg(at, CT_UNLIKELY(is_scaled) ? stored_length(timeline, args[i]) : args[i]);
    }
    return at;
}

/* Does what ct_add_span() and ct_add_arg() would, with none of the checks that callers need. */
static bool keep_span(ct_timeline *timeline, ct_timeline_thread *thread, const ct_span *span,
                      const ct_timed_span *timed)
{
    ct_spans *spans = &thread->recorder->spans;
    size_t most_size = ct_size_multiply(timed->arg_count + 1, CT_ARG_MOST_SIZE);
    if (!ct_recorder_admits_node(thread->recorder, CT_RECORDING_SPANS) ||
        !ct_buffer_reserve(&spans->args, most_size) ||
        !ct_buffer_reserve(&spans->list, sizeof(ct_kept_span)) ||
        !ct_buffer_reserve(&thread->hints, sizeof timed->hint)) {
        return false;
    }
    uint8_t *at = spans->args.data + spans->args.size;
    at = put_args(timeline, at, timed);
    bool has_length = span->flags & CT_MARK && span->duration != 0;
    if (has_length) {
        ct_name key = ct_name_of(&timeline->names, ct_str(CT_ARG_LENGTH));
        at = ct_put_arg(at, (ct_raw_arg){key, CT_U64, span->duration});
    }
    *(ct_kept_span *)ct_buffer_push(&spans->list, sizeof(ct_kept_span)) = (ct_kept_span){
        .start = span->start,
        .end = has_length ? span->start : span->start + span->duration,
        .args_at = spans->args.size,
        .name = span->name,
        .category = span->category,
        .flags = span->flags,
        .order = span->order,
        .end_order = span->end_order,
        .arg_count = (uint32_t)timed->arg_count + has_length,
    };
    spans->args.size = (size_t)(at - spans->args.data);
    *(ct_span_hint *)ct_buffer_push(&thread->hints, sizeof timed->hint) = timed->hint;
    thread->traits |= timed->hint.traits;
    thread->recorder->node_count++;
    return true;
}

void ct_timeline_add(ct_timeline *timeline, size_t thread, const ct_timed_span *timed)
{
    ct_span span = timed->span;
    bool is_doubtful =
        timed->duration.is_negative || timed->duration.whole >= CT_LONGEST_CALL_SECONDS;
    ct_decimal duration = is_doubtful ? check_duration(timeline, timed) : timed->duration;
    refine_for_lengths(timeline, timed);
    if (!store_times(timeline, timed->start, duration, &span)) {
        ct_note_incident(&timeline->out_of_range, timed->hint.line, 0);
        return;
    }
    uint64_t end = span.start + span.duration;
    timeline->earliest = span.start < timeline->earliest ? span.start : timeline->earliest;
    timeline->latest = end > timeline->latest ? end : timeline->latest;
    if (timed->hint.traits & CT_SPAN_HAS_NO_END) {
        span.flags |= CT_UNFINISHED;
        ct_note_incident(&timeline->unfinished, timed->hint.line, 0);
    }
    if (!keep_span(timeline, ct_timeline_thread_at(timeline, thread), &span, timed)) {
        ct_names_fail_memory(&timeline->names);
    }
}

void ct_timeline_reach(ct_timeline *timeline, ct_decimal time)
{
    ct_span span;
    if (timeline->unfinished.count > 0 && store_times(timeline, time, (ct_decimal){0}, &span)) {
        timeline->latest = ct_u64_max(timeline->latest, span.start);
    }
}

ct_status ct_timeline_report(ct_timeline *timeline)
{
    char absurd[CT_WINDOW_PADDING + sizeof "call of  years"];
    snprintf(absurd, sizeof absurd, "call of %" PRIu64 " years", timeline->absurd_years);
    const ct_trouble troubles[] = {
        {&timeline->negative, "gave no length to", "call with a negative duration",
         "calls with a negative duration"},
        {&timeline->absurd, "gave no length to", absurd, "calls of more than 10 years"},
        {&timeline->out_of_range, "skipped", "call whose times pass 64 bits",
         "calls whose times pass 64 bits"},
    };
    ct_importer_mention(timeline->importer, &timeline->unfinished, "kept as unfinished",
                        "call without an end", "calls without an end");
    ct_status status = ct_importer_report(timeline->importer, troubles, CT_COUNT_OF(troubles));
    timeline->unfinished = (ct_incidents){0};
    timeline->negative = (ct_incidents){0};
    timeline->absurd = (ct_incidents){0};
    timeline->out_of_range = (ct_incidents){0};
    return status;
}

/* ---- Settling -------------------------------------------------------------------------------- */

uint64_t ct_timeline_microsecond(const ct_timeline *timeline)
{
    int places = MICROSECONDS - timeline->exponent + (int)timeline->places;
    return places < 0 ? 0 : ct_ten_to_the((unsigned)places);
}

/* Takes the bias away, and moves the times up so that none is negative. Returns the origin. */
static int64_t settle_origin(ct_timeline *timeline, const ct_trace_facts *facts)
{
    if ((facts->base_ns % 1000 != 0 || facts->shift_ns % 1000 != 0) && timeline->places == 0) {
        (void)refine(timeline);
    }
    int64_t step = timeline->places == 0 ? 1000 : 1;
    int64_t base = facts->base_ns / step;
    uint64_t lift = facts->shift_ns > 0 ? (uint64_t)(facts->shift_ns / step) : 0;
    if (timeline->bias != 0) {
        lift = timeline->earliest < BIAS ? BIAS - timeline->earliest : 0;
    } else if (lift > UINT64_MAX - timeline->latest) {
        lift = 0;
    }
    if (lift != timeline->bias) {
        retime(timeline, 1, lift - timeline->bias);
    }
    return base < INT64_MIN + (int64_t)lift ? INT64_MIN : base - (int64_t)lift;
}

void ct_settle_times(ct_timeline *timeline, const ct_trace_facts *facts)
{
    ct_measure measure = {.origin = settle_origin(timeline, facts)};
    int exponent = timeline->exponent - (int)timeline->places;
    measure.unit = ct_str(ct_time_unit(exponent < NANOSECONDS ? NANOSECONDS : exponent));
    measure.scale = exponent < NANOSECONDS ? (unsigned)(NANOSECONDS - exponent) : 0;
    ct_builder_set_measure(timeline->importer->builder, &measure);
    if (timeline->rounded > 0) {
        ct_warn(&timeline->importer->warnings, CT_ERR_LIMIT, 0,
                "rounded the times of %" PRIu64 " event%s to whole %s", timeline->rounded,
                ct_plural(timeline->rounded), measure.unit.data);
    }
}
