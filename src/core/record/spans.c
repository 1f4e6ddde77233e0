/* A span is a call that is given whole, with its start and end, in any order. A thread's spans are
 * only listed until the builder finishes. They are then sorted by start, and one sweep with a stack
 * of the open spans makes each a callee of the innermost that holds it:
 *
 *     a [---------------)           a holds b and d, and b holds c.
 *     b   [-----)                   e starts inside a, but ends later. So a is closed, and
 *     c     [-)                     e becomes its sibling: a(b(c) d) e
 *     d         [---)
 *     e               [-----)
 *
 * Where times are equal, a span's `order` and `end_order` decide. They number its beginning and its
 * end among the events of its thread, and are 0 if unknown. calltree/record.h has the rules.
 *
 * Words used here:
 *   - A *builder* makes a tree from calls as they happen, and each thread gives it calls through
 *     a *recorder* of its own.
 *   - A *mark* is a node of no duration that is not a call, such as an instant or a counter's
 *     value.
 *   - A span is *open* while the sweep is inside it.
 *   - To *place* a span is to give it to the section writer, which encodes nested calls as the
 *     file holds them. */
#include "core/record/spans.h"

#include "core/base/pages.h"
#include "core/base/sort.h"
#include "core/format/keys.h"

enum {
    LEAST_DISCARDED_SPANS = 1 << 17, /* a shorter thread gives back no memory while it is nested */
    DISCARDING_STEPS = 8,
    SPAN_PREFETCH_DISTANCE = 16 /* spans; enough to hide a miss of the cache */
};

/* ---- Adding ---------------------------------------------------------------------------------- */

void ct_spans_add_arg(ct_recorder *recorder, ct_raw_arg arg)
{
    ct_kept_span *span = CT_LAST(&recorder->spans.list);
    if (ct_is_flags_arg(arg)) {
        span->flags |= (uint32_t)arg.bits;
        span->end = span->flags & CT_MARK ? span->start : span->end;
    } else if (span->arg_count < UINT32_MAX - 1 && ct_append_arg(&recorder->spans.args, arg)) {
        span->arg_count++;
    } else {
        ct_recorder_fail_memory(recorder);
    }
}

static void list_span(ct_recorder *recorder, const ct_span *span)
{
    bool is_mark = span->flags & CT_MARK;
    if (!is_mark && span->duration > UINT64_MAX - span->start) {
        ct_recorder_fail(recorder, CT_ERR_ARGUMENT, "a span ends past the last 64-bit time");
        return;
    }
    ct_spans *spans = &recorder->spans;
    if (!CT_RESERVE(spans->args.heap, &spans->list, 1)) {
        ct_recorder_fail_memory(recorder);
        return;
    }
    spans->list.items[spans->list.count++] = (ct_kept_span){
        .start = span->start,
        .end = is_mark ? span->start : span->start + span->duration,
        .args_at = spans->args.size,
        .name = span->name,
        .category = span->category,
        .flags = span->flags,
        .order = span->order,
        .end_order = span->end_order,
    };
    recorder->node_count++;
    if (is_mark && span->duration != 0) {
        ct_name key = ct_recorder_intern(recorder, ct_str(CT_ARG_LENGTH));
        if (!recorder->is_stopped) {
            ct_spans_add_arg(recorder, (ct_raw_arg){key, CT_U64, span->duration});
        }
    }
}

void ct_add_span(ct_recorder *recorder, const ct_span *span)
{
    if (!ct_recorder_acquire_for_node(recorder)) {
        return;
    }
    ct_span resolved = span ? *span : (ct_span){0};
    if (!span) {
        ct_recorder_fail(recorder, CT_ERR_ARGUMENT, "ct_add_span() needs a span");
    } else if (ct_recorder_admits_node(recorder, CT_RECORDING_SPANS) &&
               ct_recorder_resolve(recorder, &resolved.name) &&
               ct_recorder_resolve(recorder, &resolved.category)) {
        list_span(recorder, &resolved);
    }
    ct_recorder_release(recorder);
}

/* ---- Nesting --------------------------------------------------------------------------------- */

typedef struct open_span {
    uint64_t end;
    uint64_t limit; /* where its callees must end: its end, or its caller's limit if sooner */
    uint32_t end_order;
} open_span;

typedef struct span_sweep {
    const ct_spans *spans;
    const ct_kept_span *list;
    const ct_sort_entry *sorted;
    size_t count;
    ct_nesting_rules rules;
    CT_ARRAY(open_span) open; /* one for each call that is open in the writer */
    ct_section_writer *writer;
    ct_heap *heap;
} span_sweep;

static bool is_instant_span(const ct_kept_span *span)
{
    return span->end == span->start;
}

/* Orders spans that start together, outermost first. Of two that are alike, the later one encloses
 * the earlier. But instants, which last no time, stand side by side and keep the order of adding.
 */
static bool span_comes_first(const void *context, size_t a, size_t b)
{
    const ct_kept_span *list = context;
    if (list[a].end != list[b].end) {
        return list[a].end > list[b].end;
    }
    if (list[a].order != list[b].order) {
        return list[a].order < list[b].order;
    }
    if (list[a].end_order != list[b].end_order) {
        return list[a].end_order > list[b].end_order;
    }
    return is_instant_span(&list[a]) ? a < b : a > b;
}

/* A span that starts at the outer one's limit is inside only if it is known to have ended first. A
 * span may overhang by the rules' slack, if that is less than 1% of its length. */
static bool span_holds(const span_sweep *work, const open_span *outer, const ct_kept_span *span)
{
    if (span->start >= outer->limit) {
        return span->end == outer->limit && span->end_order != 0 &&
               span->end_order < outer->end_order;
    }
    /* This wraps if the span ends before the limit, but it is then not used. */
    uint64_t overhang = span->end - outer->limit;
    return span->end <= outer->limit ||
           (overhang <= work->rules.slack && overhang <= (span->end - span->start - 1) / 100);
}

/* Closes the open spans that do not hold `span`, or all of them if it is NULL. */
static bool close_spans_before(span_sweep *work, const ct_kept_span *span)
{
    for (; work->open.count > 0; work->open.count--) {
        const open_span *outer = CT_LAST(&work->open);
        if (span && span_holds(work, outer, span)) {
            break;
        }
        if (!ct_section_close(work->writer,
                              outer->end - ct_section_innermost(work->writer)->start)) {
            return false;
        }
    }
    return true;
}

static const ct_kept_span *sorted_span_at(const span_sweep *work, size_t position)
{
    return &work->list[work->sorted[position].item];
}

static bool copy_span_args(const span_sweep *work, const ct_kept_span *span)
{
    const ct_buffer *args = &work->spans->args;
    size_t end = span + 1 < work->list + work->spans->list.count ? span[1].args_at : args->size;
    ct_encoded_args encoded = {args->data + span->args_at, end - span->args_at, span->arg_count};
    return ct_section_add_encoded(work->writer, encoded);
}

static bool place_span(span_sweep *work, size_t position)
{
    if (position + SPAN_PREFETCH_DISTANCE < work->count) {
        ct_prefetch(sorted_span_at(work, position + SPAN_PREFETCH_DISTANCE), 0);
        ct_prefetch(sorted_span_at(work, position + SPAN_PREFETCH_DISTANCE), sizeof(ct_kept_span));
    }
    const ct_kept_span *span = sorted_span_at(work, position);
    if (!close_spans_before(work, span) ||
        !ct_section_open(work->writer, span->name, span->category, span->start, span->flags) ||
        (span->arg_count > 0 && !copy_span_args(work, span))) {
        return false;
    }
    bool overhangs = work->open.count > 0 && CT_LAST(&work->open)->limit < span->end;
    /* A mark gets an `end_order` of 0, so that span_holds() puts nothing inside it. */
    open_span opened = {span->end, overhangs ? CT_LAST(&work->open)->limit : span->end,
                        span->flags & CT_MARK ? 0 : span->end_order};
    return CT_APPEND(work->heap, &work->open, opened);
}

static bool instant_ended_before(const ct_kept_span *instant, const ct_kept_span *span)
{
    return instant->end_order != 0 && instant->end_order < span->order;
}

/* Places spans that start together. The instants are sorted last, but one that is known to have
 * ended before a longer span began goes ahead of it. */
static bool place_span_group(span_sweep *work, size_t first, size_t end)
{
    size_t instants = end;
    while (instants > first && is_instant_span(sorted_span_at(work, instants - 1))) {
        instants--;
    }
    size_t longer = first;
    size_t instant = instants;
    while (longer < instants || instant < end) {
        bool takes_instant = longer == instants ||
                             (instant < end && instant_ended_before(sorted_span_at(work, instant),
                                                                    sorted_span_at(work, longer)));
        if (!place_span(work, takes_instant ? instant++ : longer++)) {
            return false;
        }
    }
    return true;
}

/* Gives the system the pages of the spans that have been written. Spans mostly come nearly in
 * order, so this keeps a long thread from being held twice. */
static void discard_placed_spans(const span_sweep *work, size_t position)
{
    size_t first_needed = work->sorted[position].item;
    for (size_t i = position; i < work->count; i++) {
        first_needed = ct_size_min(first_needed, work->sorted[i].item);
    }
    ct_discard_pages(work->spans->args.data, work->list[first_needed].args_at);
    ct_discard_pages((uint8_t *)work->spans->list.items, first_needed * sizeof(ct_kept_span));
}

static bool place_all_spans(span_sweep *work)
{
    bool discards = work->rules.consumes && work->count >= LEAST_DISCARDED_SPANS;
    size_t step = discards ? work->count / DISCARDING_STEPS : SIZE_MAX;
    /* Each turn places the sorted spans from `first` up to `end`, which all have the same start.
     * `discarded` is what `first` was when memory was last given back. */
    for (size_t first = 0, end = 0, discarded = 0; first < work->count; first = end) {
        if (first - discarded >= step) {
            discard_placed_spans(work, first);
            discarded = first;
        }
        while (end < work->count && work->sorted[end].key == work->sorted[first].key) {
            end++;
        }
        if (!place_span_group(work, first, end)) {
            return false;
        }
    }
    return close_spans_before(work, NULL);
}

bool ct_spans_sort_again(const ct_spans *spans, ct_span_order *sorted)
{
    const ct_kept_span *list = spans->list.items;
    ct_sort_entry *entries = sorted->items;
    for (size_t i = 0; i < sorted->count; i++) {
        entries[i].key = list[entries[i].item].start;
    }
    return ct_sort_entries(entries, sorted->count, span_comes_first, list, sorted->memory.heap);
}

bool ct_spans_sort(ct_heap *heap, const ct_spans *spans, ct_span_order *sorted)
{
    size_t count = spans->list.count;
    sorted->count = 0;
    if (!CT_RESERVE(heap, sorted, ct_size_max(count, 1))) {
        return false;
    }
    for (size_t i = 0; i < count; i++) {
        sorted->items[i].item = i;
    }
    sorted->count = count;
    return ct_spans_sort_again(spans, sorted);
}

bool ct_spans_nest_sorted(const ct_spans *spans, const ct_span_order *sorted,
                          ct_nesting_rules rules, ct_section_writer *writer)
{
    span_sweep work = {
        .spans = spans,
        .list = spans->list.items,
        .sorted = sorted->items,
        .count = sorted->count,
        .rules = rules,
        .heap = sorted->memory.heap,
        .writer = writer,
    };
    /* The section is reserved at once. Each id stands in one list of children or roots, and in the
     * sequence of calls. A 64th more is spare room, as for the args that hold flags. */
    size_t size = work.count * (CT_NODE_LEAST_SIZE + 2 * CT_ID_SIZE) + spans->args.size;
    bool is_done =
        ct_buffer_set_capacity(&writer->section, writer->section.size + size + size / 64) &&
        place_all_spans(&work);
    ct_array_free(&work.open);
    return is_done;
}

bool ct_spans_nest(const ct_spans *spans, ct_section_writer *writer)
{
    ct_span_order sorted = {0};
    bool is_done = ct_spans_sort(spans->args.heap, spans, &sorted) &&
                   ct_spans_nest_sorted(spans, &sorted, (ct_nesting_rules){0}, writer);
    ct_array_free(&sorted);
    return is_done;
}
