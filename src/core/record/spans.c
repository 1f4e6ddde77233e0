/* A span is a call that is given whole, with its start and end, in any order. A thread's spans are
 * only listed until the builder finishes. They are then sorted by start, and one sweep with a stack
 * of the open spans makes each a callee of the innermost that holds it. */
#include "core/record/spans.h"

#include "core/base/pages.h"
#include "core/base/sort.h"
#include "core/format/keys.h"

enum {
    LEAST_DISCARDED = 1 << 17, /* spans in a thread */
    DISCARDING_STEPS = 8,
    PREFETCH_DISTANCE = 16 /* spans; enough to hide a miss of the cache */
};

/* ---- Adding ---------------------------------------------------------------------------------- */

void ct_spans_add_arg(ct_recorder *recorder, ct_raw_arg arg)
{
    ct_kept_span *span = ct_buffer_last(&recorder->spans.list, sizeof *span);
    if (ct_is_flags_arg(arg)) {
        span->flags |= (uint32_t)arg.bits;
        span->end = span->flags & CT_MARK ? span->start : span->end;
    } else if (span->arg_count < UINT32_MAX - 1 && ct_append_arg(&recorder->spans.args, arg)) {
        span->arg_count++;
    } else {
        ct_recorder_fail_memory(recorder);
    }
}

static void add_span(ct_recorder *recorder, const ct_span *span)
{
    bool is_mark = span->flags & CT_MARK;
    if (!is_mark && span->duration > UINT64_MAX - span->start) {
        ct_recorder_fail(recorder, CT_ERR_ARGUMENT, "a span ends past the last 64-bit time");
        return;
    }
    ct_spans *spans = &recorder->spans;
    ct_kept_span *kept = ct_buffer_push(&spans->list, sizeof *kept);
    if (!kept) {
        ct_recorder_fail_memory(recorder);
        return;
    }
    *kept = (ct_kept_span){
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
    if (!ct_recorder_claim_for_node(recorder)) {
        return;
    }
    ct_span resolved = span ? *span : (ct_span){0};
    if (!span) {
        ct_recorder_fail(recorder, CT_ERR_ARGUMENT, "ct_add_span() needs a span");
    } else if (ct_recorder_admits_node(recorder, CT_RECORDING_SPANS) &&
               ct_recorder_resolve(recorder, &resolved.name) &&
               ct_recorder_resolve(recorder, &resolved.category)) {
        add_span(recorder, &resolved);
    }
    ct_recorder_release(recorder);
}

/* ---- Nesting --------------------------------------------------------------------------------- */

typedef struct open_span {
    uint64_t end;
    uint64_t limit; /* its end, or its caller's if that comes first */
    uint32_t end_order;
} open_span;

typedef struct sweep {
    const ct_spans *spans;
    const ct_kept_span *list;
    const ct_sort_entry *sorted;
    size_t count;
    ct_nesting_rules rules;
    ct_buffer open; /* of open_span, one for each call that is open in the nest */
    ct_section_writer *nest;
} sweep;

static bool is_instant(const ct_kept_span *span)
{
    return span->end == span->start;
}

/* For spans that start together. Instants stand side by side, and so keep the order of adding. */
static bool comes_first(const void *context, size_t a, size_t b)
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
    return is_instant(&list[a]) ? a < b : a > b;
}

static bool holds(const sweep *work, const open_span *outer, const ct_kept_span *span)
{
    if (span->start >= outer->limit) {
        return span->end == outer->limit && span->end_order != 0 &&
               span->end_order < outer->end_order;
    }
    uint64_t overhang = span->end - outer->limit;
    return span->end <= outer->limit ||
           (overhang <= work->rules.slack && overhang <= (span->end - span->start - 1) / 100);
}

/* Closes the open spans that do not hold `span`, or all of them if it is NULL. */
static bool close_before(sweep *work, const ct_kept_span *span)
{
    while (work->open.size > 0) {
        const open_span *outer = ct_buffer_last(&work->open, sizeof *outer);
        if (span && holds(work, outer, span)) {
            break;
        }
        if (!ct_section_close(work->nest, outer->end - ct_section_innermost(work->nest)->start)) {
            return false;
        }
        work->open.size -= sizeof *outer;
    }
    return true;
}

static const ct_kept_span *span_at(const sweep *work, size_t position)
{
    return &work->list[work->sorted[position].item];
}

static bool add_args(const sweep *work, const ct_kept_span *span)
{
    const ct_buffer *args = &work->spans->args;
    size_t end = span + 1 < work->list + ct_span_count(work->spans) ? span[1].args_at : args->size;
    ct_encoded_args encoded = {args->data + span->args_at, end - span->args_at, span->arg_count};
    return ct_section_add_encoded(work->nest, encoded);
}

static bool place(sweep *work, size_t position)
{
    if (position + PREFETCH_DISTANCE < work->count) {
        ct_prefetch(span_at(work, position + PREFETCH_DISTANCE), 0);
        ct_prefetch(span_at(work, position + PREFETCH_DISTANCE), sizeof(ct_kept_span));
    }
    const ct_kept_span *span = span_at(work, position);
    if (!close_before(work, span) ||
        !ct_section_open(work->nest, span->name, span->category, span->start, span->flags) ||
        (span->arg_count > 0 && !add_args(work, span))) {
        return false;
    }
    open_span *opened = ct_buffer_push(&work->open, sizeof *opened);
    if (opened) {
        bool overhangs = work->open.size > sizeof *opened && opened[-1].limit < span->end;
        *opened = (open_span){span->end, overhangs ? opened[-1].limit : span->end,
                              span->flags & CT_MARK ? 0 : span->end_order};
    }
    return opened != NULL;
}

static bool ended_before(const ct_kept_span *instant, const ct_kept_span *span)
{
    return instant->end_order != 0 && instant->end_order < span->order;
}

/* Places spans that start together. The instants are sorted last, but one that is known to have
 * ended before a longer span began goes ahead of it. */
static bool place_group(sweep *work, size_t first, size_t end)
{
    size_t instants = end;
    while (instants > first && is_instant(span_at(work, instants - 1))) {
        instants--;
    }
    size_t longer = first;
    size_t instant = instants;
    while (longer < instants || instant < end) {
        bool takes_instant =
            longer == instants ||
            (instant < end && ended_before(span_at(work, instant), span_at(work, longer)));
        if (!place(work, takes_instant ? instant++ : longer++)) {
            return false;
        }
    }
    return true;
}

/* Spans mostly come nearly in order, so this keeps a long thread from being held twice. */
static void discard_placed(const sweep *work, size_t position)
{
    size_t first_needed = work->sorted[position].item;
    for (size_t i = position; i < work->count; i++) {
        first_needed = ct_size_min(first_needed, work->sorted[i].item);
    }
    ct_discard_pages(work->spans->args.data, work->list[first_needed].args_at);
    ct_discard_pages(work->spans->list.data, first_needed * sizeof(ct_kept_span));
}

static bool place_all(sweep *work)
{
    bool discards = work->rules.consumes && work->count >= LEAST_DISCARDED;
    size_t step = discards ? work->count / DISCARDING_STEPS : SIZE_MAX;
    for (size_t first = 0, end = 0, discarded = 0; first < work->count; first = end) {
        if (first - discarded >= step) {
            discard_placed(work, first);
            discarded = first;
        }
        while (end < work->count && work->sorted[end].key == work->sorted[first].key) {
            end++;
        }
        if (!place_group(work, first, end)) {
            return false;
        }
    }
    return close_before(work, NULL);
}

bool ct_spans_sort_again(const ct_spans *spans, ct_buffer *sorted)
{
    const ct_kept_span *list = ct_buffer_items(&spans->list);
    ct_sort_entry *entries = ct_buffer_items(sorted);
    size_t count = sorted->size / sizeof *entries;
    for (size_t i = 0; i < count; i++) {
        entries[i].key = list[entries[i].item].start;
    }
    return ct_sort_entries(entries, count, comes_first, list, sorted->heap);
}

bool ct_spans_sort(const ct_spans *spans, ct_buffer *sorted)
{
    size_t count = ct_span_count(spans);
    sorted->size = 0;
    ct_sort_entry *entries = ct_buffer_push(sorted, count * sizeof *entries);
    for (size_t i = 0; entries && i < count; i++) {
        entries[i].item = i;
    }
    return entries && ct_spans_sort_again(spans, sorted);
}

bool ct_spans_nest_sorted(const ct_spans *spans, const ct_buffer *sorted, ct_nesting_rules rules,
                          ct_section_writer *nest)
{
    sweep work = {
        .spans = spans,
        .list = ct_buffer_items(&spans->list),
        .sorted = ct_buffer_items(sorted),
        .count = sorted->size / sizeof(ct_sort_entry),
        .rules = rules,
        .open.heap = sorted->heap,
        .nest = nest,
    };
    /* Each id stands in one list of children or roots, and in the sequence. */
    size_t size = work.count * (CT_NODE_LEAST_SIZE + 2 * CT_ID_SIZE) + spans->args.size;
    bool is_done = ct_buffer_set_capacity(&nest->section, nest->section.size + size + size / 64) &&
                   place_all(&work);
    ct_buffer_free(&work.open);
    return is_done;
}

bool ct_spans_nest(const ct_spans *spans, ct_section_writer *nest)
{
    ct_buffer sorted = {.heap = spans->list.heap};
    bool is_done = ct_spans_sort(spans, &sorted) &&
                   ct_spans_nest_sorted(spans, &sorted, (ct_nesting_rules){0}, nest);
    ct_buffer_free(&sorted);
    return is_done;
}
