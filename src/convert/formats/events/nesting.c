#include "convert/formats/events/events.h"

#include "core/base/workers.h"
#include "core/record/lifetime.h"

enum {
    MOST_TIED_CALLEES = 64 /* that are looked past, so that any input takes linear time */
};

/* ---- Calls without an end -------------------------------------------------------------------- */

/* The end of the innermost of the open spans that began before `span`. */
static uint64_t end_of_caller(const ct_timeline *timeline, const ct_kept_span *list,
                              const ct_buffer *open, const ct_kept_span *span)
{
    const size_t *positions = ct_buffer_items(open);
    size_t count = open->size / sizeof *positions;
    for (size_t i = 0; i < count; i++) {
        const ct_kept_span *outer = &list[positions[count - 1 - i]];
        if (outer->start < span->start || outer->order < span->order || i == MOST_TIED_CALLEES) {
            return outer->end;
        }
    }
    return timeline->latest;
}

/* A call that never ended ends with its caller, or else at the latest time. Till now it has had no
 * length. */
static bool end_unfinished(const ct_timeline *timeline, const ct_timeline_thread *thread,
                           ct_buffer *sorted)
{
    ct_kept_span *list = ct_buffer_items(&thread->recorder->spans.list);
    const ct_span_hint *hints = ct_buffer_items(&thread->hints);
    ct_buffer open = {.heap = sorted->heap};
    bool has_memory = ct_spans_sort(&thread->recorder->spans, sorted);
    const ct_sort_entry *entries = ct_buffer_items(sorted);
    for (size_t i = 0; has_memory && i < sorted->size / sizeof *entries; i++) {
        size_t position = entries[i].item;
        ct_kept_span *span = &list[position];
        while (open.size > 0 &&
               list[*(const size_t *)ct_buffer_last(&open, sizeof position)].end <= span->start) {
            open.size -= sizeof position;
        }
        if (!(hints[position].traits & CT_SPAN_HAS_NO_END)) {
            has_memory = ct_buffer_append(&open, &position, sizeof position);
        } else if (!(span->flags & CT_MARK)) {
            span->end = end_of_caller(timeline, list, &open, span);
        }
    }
    ct_buffer_free(&open);
    return has_memory;
}

/* ---- Ties ------------------------------------------------------------------------------------ */

/* Calls nest by time, but times can tie: two calls share an interval, or one of no length lies on
 * another's edge. The order of the file and any depths then decide. They are turned into each
 * span's `order` and `end_order`, which the builder heeds only in a tie. */

/* Whether a span that was written earlier is a callee of this one, at any depth. */
static bool is_callee(const ct_kept_span *earlier, uint32_t earlier_depth, const ct_kept_span *span,
                      uint32_t depth)
{
    if (earlier->start != span->start || earlier->end > span->end) {
        return earlier->start > span->start && earlier->end <= span->end;
    }
    bool has_depths = earlier_depth != 0 && depth != 0;
    if (earlier->end == earlier->start) {
        return has_depths ? earlier_depth > depth : span->end > span->start;
    }
    return earlier->end < span->end || !has_depths || earlier_depth >= depth;
}

/* A call began just before its first callee did. Stepping back over whole subtrees keeps this
 * linear. */
static void order_by_return(ct_kept_span *list, const ct_span_hint *hints, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        size_t first = i;
        while (first > 0 &&
               is_callee(&list[first - 1], hints[first - 1].depth, &list[i], hints[i].depth)) {
            first = list[first - 1].order - 1;
        }
        list[i].order = (uint32_t)first + 1;
        list[i].end_order = (uint32_t)i + 1;
    }
}

/* While a call is open, its `end_order` holds the position of its caller, plus one. */
static void order_by_entry(ct_kept_span *list, const ct_span_hint *hints, size_t count)
{
    uint32_t clock = 0;
    size_t innermost = 0;
    for (size_t i = 0; i <= count; i++) {
        uint32_t depth = i < count ? hints[i].depth : 1;
        if (depth == 0) {
            list[i].order = 0;
            list[i].end_order = 0;
            continue;
        }
        while (innermost > 0 && hints[innermost - 1].depth >= depth) {
            ct_kept_span *closed = &list[innermost - 1];
            innermost = closed->end_order;
            closed->end_order = ++clock;
        }
        if (i < count) {
            list[i].order = ++clock;
            list[i].end_order = (uint32_t)innermost;
            innermost = i + 1;
        }
    }
}

/* ---- Threads --------------------------------------------------------------------------------- */

static bool sort_thread(const ct_timeline *timeline, const ct_timeline_thread *thread,
                        ct_buffer *sorted)
{
    if (thread->traits & CT_SPAN_HAS_NO_END && !end_unfinished(timeline, thread, sorted)) {
        return false;
    }
    const ct_spans *spans = &thread->recorder->spans;
    const ct_span_hint *hints = ct_buffer_items(&thread->hints);
    if (thread->order == CT_ORDER_OF_RETURN) {
        order_by_return(ct_buffer_items(&spans->list), hints, ct_span_count(spans));
    } else if (thread->order == CT_ORDER_OF_ENTRY) {
        order_by_entry(ct_buffer_items(&spans->list), hints, ct_span_count(spans));
    }
    return ct_spans_sort(spans, sorted);
}

/* A start and a duration that were each rounded can add up to a little past the caller's end. */
static bool nest_thread(const ct_timeline *timeline, ct_timeline_thread *thread,
                        const ct_buffer *sorted)
{
    ct_recorder *recorder = thread->recorder;
    ct_buffer_free(&thread->hints);
    ct_nesting_rules rules = {.slack = ct_timeline_microsecond(timeline), .consumes = true};
    bool is_nested = ct_spans_nest_sorted(&recorder->spans, sorted, rules, &recorder->nest);
    recorder->node_count = recorder->nest.node_count;
    ct_recorder_drop_kept(recorder);
    return is_nested;
}

typedef struct nesting {
    const ct_timeline *timeline;
    ct_thread_reviser *revise;
    void *context;
    ct_buffer sorted[CT_MOST_WORKERS];
} nesting;

static ct_status nest_task(void *context, size_t task, unsigned worker, ct_error *error)
{
    nesting *work = context;
    const ct_timeline *timeline = work->timeline;
    ct_timeline_thread *thread = ct_timeline_thread_at(timeline, task);
    ct_buffer *sorted = &work->sorted[worker];
    sorted->heap = timeline->importer->heap;
    bool is_nested = thread->recorder->node_count == 0 ||
                     (sort_thread(timeline, thread, sorted) &&
                      (!work->revise || work->revise(work->context, thread, sorted)) &&
                      nest_thread(timeline, thread, sorted));
    return is_nested ? CT_OK : ct_heap_fail(sorted->heap, error);
}

void ct_timeline_nest(ct_timeline *timeline, unsigned threads, ct_thread_reviser *revise,
                      void *context)
{
    if (timeline->names.has_failed) {
        return;
    }
    nesting work = {timeline, revise, context, {{0}}};
    ct_tasks tasks = {ct_timeline_thread_count(timeline), threads, nest_task, NULL, &work};
    if (ct_run_tasks(&tasks, NULL) != CT_OK) {
        ct_names_fail_memory(&timeline->names);
    }
    for (size_t i = 0; i < CT_COUNT_OF(work.sorted); i++) {
        ct_buffer_free(&work.sorted[i]);
    }
}
