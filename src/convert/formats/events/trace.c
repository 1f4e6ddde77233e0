/* Stores the spans of a trace that is being imported. A span is a call or a mark with its times.
 *
 * A file gives times as decimals, which may be negative, and the tree needs whole numbers from 0
 * on. To keep memory small we store each span at once, as if the file had only the times seen so
 * far:
 *
 *     stored time = the file's time * 10^places + bias
 *
 * Both `places` and `bias` start at 0. The first fraction, such as 12.5 us, raises `places` by
 * three, so that we count nanoseconds. The first negative time sets `bias` to 2^63. Either change
 * rewrites all spans so far, which happens only a few times in a file. At the end, the bias is
 * traded for an origin.
 *
 * The *origin* is a number that the tree adds to all of its times. A *mark* is a node that takes
 * no time, such as an instant. Some args hold times too, such as the length of an async span, and
 * those are scaled along with the others. */
#include "convert/formats/events/trace.h"

#include "core/base/error.h"
#include "core/base/units.h"
#include "text/number.h"

#include <inttypes.h>
#include <stdio.h>

#define BIAS (UINT64_C(1) << 63)

/* Powers of ten, of a second. */
enum {
    MICROSECONDS = -6,
    NANOSECONDS = -9
};

void ct_trace_open(ct_trace *trace, ct_importer *importer)
{
    *trace = (ct_trace){
        .importer = importer,
        .heap = importer->heap,
        .path = importer->path,
        .exponent = MICROSECONDS,
        .earliest = UINT64_MAX,
        .names = {.builder = importer->builder, .scope = importer->scope},
    };
}

void ct_trace_fail_memory(ct_trace *trace)
{
    ct_scope *scope = trace->importer->scope;
    ct_scope_check(scope, ct_heap_fail(trace->heap, ct_scope_error(scope)));
}

/* ---- Rewriting ------------------------------------------------------------------------------- */

/* A thread's args lie encoded in one buffer, span after span. We set its size to 0, and write each
 * arg back as soon as it is read. No arg grows, so the writing never overtakes the reading. */
void ct_trace_edit_args(ct_trace *trace, ct_arg_editor *edit, void *context)
{
    for (size_t i = 0; i < trace->threads.count; i++) {
        const ct_trace_thread *thread = &trace->threads.items[i];
        ct_buffer *bytes = &thread->recorder->spans.args;
        bytes->size = 0;
        for (size_t j = 0; j < thread->hints.count; j++) {
            ct_kept_span *span = &ct_spans_of(thread)[j];
            ct_raw_args args = {bytes->data + span->args_at, span->arg_count};
            span->args_at = bytes->size;
            for (ct_raw_arg arg; ct_next_raw_arg(&args, &arg);) {
                edit(context, span, &arg);
                bytes->size = (size_t)(ct_put_arg(bytes->data + bytes->size, arg) - bytes->data);
            }
        }
    }
}

/* Each stored time becomes time * factor + addend, in arithmetic that wraps. */
static void rewrite_times(ct_trace *trace, uint64_t factor, uint64_t addend)
{
    for (size_t i = 0; i < trace->threads.count; i++) {
        ct_kept_span *spans = ct_spans_of(&trace->threads.items[i]);
        for (size_t j = 0; j < trace->threads.items[i].hints.count; j++) {
            spans[j].start = spans[j].start * factor + addend;
            spans[j].end = spans[j].end * factor + addend;
        }
    }
    if (trace->earliest <= trace->latest) {
        trace->earliest = trace->earliest * factor + addend;
        trace->latest = trace->latest * factor + addend;
    }
}

static bool is_time_arg(const ct_names *names, uint32_t flags, const ct_raw_arg *arg)
{
    return ct_is_time_arg(ct_text_of(names, arg->key), flags);
}

static void refine_time_arg(void *names, const ct_kept_span *span, ct_raw_arg *arg)
{
    if (arg->type == CT_U64 && is_time_arg(names, span->flags, arg)) {
        arg->bits *= 1000;
    }
}

/* How far from 0 a time can be and still be stored. */
static uint64_t most_magnitude(const ct_trace *trace)
{
    return trace->bias != 0 ? BIAS - 1 : UINT64_MAX;
}

/* Goes over to a unit a thousand times finer, if there is one and the times so far fit it. */
static bool refine_unit(ct_trace *trace)
{
    uint64_t most = most_magnitude(trace) / 1000;
    if (trace->exponent - (int)trace->places <= NANOSECONDS || trace->latest > trace->bias + most ||
        (trace->bias != 0 && trace->earliest < trace->bias - most)) {
        return false;
    }

    /* This gives (time - bias) * 1000 + bias. */
    rewrite_times(trace, 1000, trace->bias - 1000 * trace->bias);
    ct_trace_edit_args(trace, refine_time_arg, &trace->names);
    trace->places += 3;
    return true;
}

/* ---- Storing times --------------------------------------------------------------------------- */

static bool store_time(const ct_trace *trace, ct_decimal time, uint64_t *stored)
{
    uint64_t magnitude = 0;
    bool fits =
        ct_decimal_scale(time, trace->places, &magnitude) && magnitude <= most_magnitude(trace);
    *stored = time.is_negative ? trace->bias - magnitude : trace->bias + magnitude;
    return fits;
}

/* The general case of store_times(), which changes `places` or `bias` if the times need that. If
 * the unit can get no finer, the times are rounded. We round the start and the end, and not the
 * duration, so that callees stay inside their callers. */
static bool store_any_times(ct_trace *trace, ct_decimal start, ct_decimal duration,
                            ct_kept_span *kept)
{
    ct_decimal end = start;
    if (!ct_decimal_add(&end, duration)) {
        return false;
    }
    if (start.is_negative && trace->bias == 0) {
        if (trace->latest >= BIAS) {
            return false;
        }
        rewrite_times(trace, 1, BIAS);
        trace->bias = BIAS;
    }
    uint64_t whole = ct_u64_max(start.whole, end.whole);
    while (ct_decimal_places(start) > trace->places || ct_decimal_places(end) > trace->places) {
        if (whole >= (BIAS - 1) / ct_ten_to_the(trace->places + 3) || !refine_unit(trace)) {
            trace->rounded_count++;
            break;
        }
    }
    return store_time(trace, start, &kept->start) && store_time(trace, end, &kept->end);
}

/* The usual case, for speed: the time is below 2^63 and exact, with 0 or 3 places. */
static CT_ALWAYS_INLINE bool scale_plainly(const ct_trace *trace, ct_decimal time, uint64_t *stored)
{
    const uint64_t thousandth = UINT64_C(1000000000000000); /* as a ct_decimal's fraction */
    if (trace->places == 0) {
        *stored = time.whole;
        return time.fraction == 0 && time.whole < BIAS;
    }
    *stored = time.whole * 1000 + time.fraction / thousandth;
    return trace->places == 3 && time.fraction % thousandth == 0 && time.whole < BIAS / 1000;
}

/* Sets the start and the end of `kept`. False if they do not fit 64 bits. */
static CT_ALWAYS_INLINE bool store_times(ct_trace *trace, ct_decimal start, ct_decimal duration,
                                         ct_kept_span *kept)
{
    uint64_t length = 0;
    if (trace->bias == 0 && !start.is_negative && scale_plainly(trace, start, &kept->start) &&
        scale_plainly(trace, duration, &length)) {
        kept->end = kept->start + length;
        return true;
    }
    return store_any_times(trace, start, duration, kept);
}

/* The duration to store. Left as it is, an absurd call would swallow all that follow it. */
static ct_decimal checked_duration(ct_trace *trace, const ct_trace_span *span)
{
    ct_time_incidents *incidents = &trace->incidents;
    if (span->duration.is_negative) {
        ct_note_incident(&incidents->negative, span->hint.line, 0);
        return (ct_decimal){0};
    }
    uint64_t ten_years = CT_LONGEST_CALL_SECONDS * ct_ten_to_the((unsigned)-trace->exponent);
    if (span->duration.whole < ten_years || span->is_our_own) {
        return span->duration;
    }
    if (incidents->absurd.count == 0) {
        incidents->absurd_years = span->duration.whole / (ten_years / 10);
    }
    ct_note_incident(&incidents->absurd, span->hint.line, 0);
    return (ct_decimal){0};
}

/* ---- Adding spans ---------------------------------------------------------------------------- */

/* An arg that is a time comes in the file's unit too, and must be stored like the other times. */
static ct_raw_arg stored_arg(const ct_trace *trace, uint32_t flags, ct_raw_arg arg)
{
    ct_decimal time;
    uint64_t stored = 0;
    bool is_time = is_time_arg(&trace->names, flags, &arg) &&
                   ct_decimal_in(&trace->names, &arg, &time) && !time.is_negative &&
                   ct_decimal_scale(time, trace->places, &stored);
    return is_time ? (ct_raw_arg){arg.key, CT_U64, stored} : arg;
}

/* Does what ct_add_span() and ct_add_arg() would, without the checks that other callers need. */
static bool keep_span(ct_trace *trace, ct_trace_thread *thread, ct_kept_span kept,
                      const ct_trace_span *span)
{
    ct_spans *spans = &thread->recorder->spans;
    if (!ct_recorder_admits_node(thread->recorder, CT_RECORDING_SPANS) ||
        !ct_buffer_reserve(&spans->args, ct_size_multiply(span->arg_count + 1, CT_ARG_MOST_SIZE)) ||
        !CT_RESERVE(spans->args.heap, &spans->list, 1) ||
        !CT_APPEND(trace->heap, &thread->hints, span->hint)) {
        return false;
    }
    kept.args_at = spans->args.size;
    kept.arg_count = (uint32_t)span->arg_count;
    uint8_t *at = spans->args.data + kept.args_at;
    bool scales_args = trace->places > 0 && !span->lacks_time_args;
    const ct_raw_arg *args = span->args;
    for (size_t i = 0, count = span->arg_count; i < count; i++) {
        at = ct_put_arg(at, CT_UNLIKELY(scales_args) ? stored_arg(trace, kept.flags, args[i])
                                                     : args[i]);
    }
    if (kept.flags & CT_MARK && kept.end != kept.start) { /* a mark takes no time in a tree */
        ct_name key = ct_name_of(&trace->names, ct_str(CT_ARG_LENGTH));
        at = ct_put_arg(at, (ct_raw_arg){key, CT_U64, kept.end - kept.start});
        kept.arg_count++;
        kept.end = kept.start;
    }
    spans->args.size = (size_t)(at - spans->args.data);
    spans->list.items[spans->list.count++] = kept;
    thread->traits |= span->hint.traits;
    thread->recorder->node_count++;
    return true;
}

void ct_trace_add(ct_trace *trace, ct_trace_thread *thread, const ct_trace_span *span)
{
    ct_decimal duration = span->duration;

    /* This cheap test lets most durations by, since ten years is at least that number in any
     * unit. */
    if (CT_UNLIKELY(duration.is_negative || duration.whole >= CT_LONGEST_CALL_SECONDS)) {
        duration = checked_duration(trace, span);
    }

    /* A time in an arg may be the file's first fraction, and then needs a finer unit too. */
    for (size_t i = 0; !span->lacks_time_args && i < span->arg_count && trace->places == 0; i++) {
        const ct_raw_arg *arg = &span->args[i];
        if (arg->type == CT_DOUBLE && is_time_arg(&trace->names, span->flags, arg)) {
            (void)refine_unit(trace);
        }
    }
    ct_kept_span kept = {.name = span->name,
                         .category = span->category,
                         .flags = span->flags,
                         .order = span->order,
                         .end_order = span->end_order};
    if (!store_times(trace, span->start, duration, &kept)) {
        ct_note_incident(&trace->incidents.out_of_range, span->hint.line, 0);
        return;
    }
    trace->earliest = ct_u64_min(trace->earliest, kept.start);
    trace->latest = ct_u64_max(trace->latest, kept.end);
    if (span->hint.traits & CT_SPAN_HAS_NO_END) {
        kept.flags |= CT_UNFINISHED;
        ct_note_incident(&trace->incidents.unfinished, span->hint.line, 0);
    }
    if (!keep_span(trace, thread, kept, span)) {
        ct_trace_fail_memory(trace);
    }
}

void ct_trace_reach(ct_trace *trace, ct_decimal time)
{
    ct_kept_span kept;
    if (trace->incidents.unfinished.count > 0 &&
        store_any_times(trace, time, (ct_decimal){0}, &kept)) {
        trace->latest = ct_u64_max(trace->latest, kept.start);
    }
}

bool ct_trace_report(ct_trace *trace)
{
    const ct_importer *importer = trace->importer;
    ct_time_incidents incidents = trace->incidents;
    trace->incidents = (ct_time_incidents){0};
    char absurd[sizeof "call of  years" + sizeof(ct_number_text)];
    snprintf(absurd, sizeof absurd, "call of %" PRIu64 " years", incidents.absurd_years);
    ct_importer_mention(importer, &incidents.unfinished, "kept as unfinished",
                        "call without an end", "calls without an end");
    return ct_importer_report_incidents(importer, &incidents.negative, "gave no length to",
                                        "call with a negative duration",
                                        "calls with a negative duration") &&
           ct_importer_report_incidents(importer, &incidents.absurd, "gave no length to", absurd,
                                        "calls of more than 10 years") &&
           ct_importer_report_incidents(importer, &incidents.out_of_range, "skipped",
                                        "call whose times pass 64 bits",
                                        "calls whose times pass 64 bits");
}

/* ---- Settling -------------------------------------------------------------------------------- */

uint64_t ct_trace_microsecond(const ct_trace *trace)
{
    int places = MICROSECONDS - trace->exponent + (int)trace->places;
    return places < 0 ? 0 : ct_ten_to_the((unsigned)places);
}

/* Takes the bias out of the stored times, adds a `lift` to them, and returns the origin: the
 * file's base time, less the lift. If any time is negative, the lift brings the earliest to 0.
 * Otherwise it is the shift that calltree's Chrome writer took from each time, if any.
 *
 * The base and the shift come in nanoseconds, from the *wrapper*, the JSON object around a Chrome
 * trace's events. Such a trace is in microseconds, so a stored unit is 1000 ns or 1 ns. */
static int64_t settle_origin(ct_trace *trace, const ct_wrapper_fields *wrapper)
{
    if ((wrapper->base_ns % 1000 != 0 || wrapper->shift_ns % 1000 != 0) && trace->places == 0) {
        (void)refine_unit(trace);
    }
    int64_t unit_ns = trace->places == 0 ? 1000 : 1;
    int64_t base = wrapper->base_ns / unit_ns;
    uint64_t lift = wrapper->shift_ns > 0 ? (uint64_t)(wrapper->shift_ns / unit_ns) : 0;
    if (trace->bias != 0) {
        lift = trace->earliest < BIAS ? BIAS - trace->earliest : 0;
    } else if (lift > UINT64_MAX - trace->latest) {
        lift = 0;
    }
    if (lift != trace->bias) {
        rewrite_times(trace, 1, lift - trace->bias);
    }
    return base < INT64_MIN + (int64_t)lift ? INT64_MIN : base - (int64_t)lift;
}

void ct_settle_times(ct_trace *trace, const ct_wrapper_fields *wrapper)
{
    ct_measure measure = {.origin = settle_origin(trace, wrapper)};
    int exponent = trace->exponent - (int)trace->places;
    measure.unit = ct_str(ct_time_unit(exponent < NANOSECONDS ? NANOSECONDS : exponent));
    measure.scale = exponent < NANOSECONDS ? (unsigned)(NANOSECONDS - exponent) : 0;
    ct_builder_set_measure(trace->importer->builder, &measure);
    if (trace->rounded_count > 0) {
        ct_warn(&trace->importer->warnings, CT_ERR_LIMIT, 0,
                "rounded the times of %" PRIu64 " event%s to whole %s", trace->rounded_count,
                ct_plural(trace->rounded_count), measure.unit.data);
    }
}
