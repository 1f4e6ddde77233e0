/* Counting a job's threads, calls and levels. */
#include "query/aggregate/partial_kinds.h"

#include <calltree/record.h>

/* `elapsed` is the last end, until the digests are joined. */
static void widen(ct_statistics *totals, uint64_t start, ct_sum end)
{
    totals->first_start =
        totals->calls == 0 || start < totals->first_start ? start : totals->first_start;
    totals->elapsed = ct_sum_compare(end, totals->elapsed) > 0 ? end : totals->elapsed;
}

static size_t size_of_levels(const ct_statistics *totals)
{
    return (size_t)ct_u64_min(totals->depth, CT_STATISTICS_LEVELS) * sizeof(ct_level);
}

/* ---- One thread ------------------------------------------------------------------------------ */

static void count_call(ct_statistics *totals, const ct_call *call)
{
    ct_level *level = &totals->levels[ct_u64_min(call->depth, CT_STATISTICS_LEVELS) - 1];
    level->calls++;
    level->duration_sum = ct_sum_add(level->duration_sum, ct_sum_of(call->duration));
    widen(totals, call->start, ct_sum_add(ct_sum_of(call->start), ct_sum_of(call->duration)));
    totals->calls++;
    totals->unfinished += (call->flags & CT_UNFINISHED) != 0;
    totals->summaries += (call->flags & CT_SUMMARY) != 0;
    totals->depth = ct_u64_max(totals->depth, call->depth);
}

void ct_add_to_statistics(ct_accumulator *accumulator, const ct_batch *batch)
{
    ct_statistics *totals = &accumulator->statistics;
    if (batch->is_first) {
        *totals = (ct_statistics){0};
        accumulator->leaf_depth = 0;
    }
    totals->nodes += batch->count;
    for (const ct_call *call = batch->calls; call < batch->calls + batch->count; call++) {
        bool ends_leaf = call->depth <= accumulator->leaf_depth;
        totals->leaves += ends_leaf;
        if (call->flags & CT_MARK) {
            totals->marks++;
            accumulator->leaf_depth = ends_leaf ? 0 : accumulator->leaf_depth;
        } else {
            count_call(totals, call);
            accumulator->leaf_depth = call->depth;
        }
    }
    if (batch->is_last) {
        totals->leaves += accumulator->leaf_depth > 0;
        ct_partial_writer out = ct_begin_partial(
            &accumulator->bytes, &accumulator->aggregator.measure, totals->calls > 0);
        ct_partial_put_words(&out, totals, offsetof(ct_statistics, levels));
        ct_partial_put_words(&out, totals->levels, size_of_levels(totals));
        ct_end_partial(&out, &accumulator->error);
    }
}

/* ---- The job --------------------------------------------------------------------------------- */

static ct_status join_partial(void *context, ct_partial *partial, ct_error *error)
{
    (void)error;
    ct_statistics *totals = context;
    ct_scale *scale = &partial->scale;
    ct_statistics more;
    ct_partial_take_words(partial, &more, offsetof(ct_statistics, levels));
    ct_partial_take_words(partial, more.levels, size_of_levels(&more));
    if (more.calls > 0) {
        widen(totals, ct_scale_start(scale, more.first_start),
              ct_sum_add(ct_scale_sum(scale, more.elapsed), ct_sum_of(scale->offset)));
    }
    totals->nodes += more.nodes;
    totals->calls += more.calls;
    totals->unfinished += more.unfinished;
    totals->marks += more.marks;
    totals->summaries += more.summaries;
    totals->leaves += more.leaves;
    totals->depth = ct_u64_max(totals->depth, more.depth);
    for (size_t i = 0; i < size_of_levels(&more) / sizeof(ct_level); i++) {
        ct_level *level = &totals->levels[i];
        level->calls += more.levels[i].calls;
        level->duration_sum =
            ct_sum_add(level->duration_sum, ct_scale_sum(scale, more.levels[i].duration_sum));
    }
    return CT_OK;
}

static void add_entry(uint64_t *sum, const ct_thread *thread, const char *key)
{
    uint64_t count = 0;
    ct_find_u64_entry(thread->metadata, key, &count);
    *sum = ct_saturating_add(*sum, count);
}

static void finish_totals(ct_statistics *totals, const ct_tree *head)
{
    for (size_t i = 0; i < head->thread_count; i++) {
        add_entry(&totals->dropped_calls, &head->threads[i], CT_KEY_DROPPED);
        add_entry(&totals->clamped_times, &head->threads[i], CT_KEY_CLAMPED);
        add_entry(&totals->unmatched_leaves, &head->threads[i], CT_KEY_UNMATCHED);
    }
    for (size_t i = 0; i < CT_STATISTICS_LEVELS; i++) {
        totals->duration_sum = ct_sum_add(totals->duration_sum, totals->levels[i].duration_sum);
    }
    totals->roots = totals->levels[0].calls;
    totals->root_duration_sum = totals->levels[0].duration_sum;
    totals->elapsed = ct_sum_subtract(totals->elapsed, ct_sum_of(totals->first_start));
}

ct_status ct_join_statistics(const ct_partials *partials, ct_statistics *statistics,
                             ct_error *error)
{
    const ct_tree *head = partials->head;
    ct_heap heap;
    ct_tree_scratch_heap(head, &heap);
    ct_partial_reader reader = {partials, ct_tree_measure(head), {.heap = &heap}};
    ct_map processes = {.heap = &heap};
    *statistics = (ct_statistics){0};

    ct_status status = CT_OK;
    for (size_t i = 0; i < head->thread_count && status == CT_OK; i++) {
        uint64_t calls_before = statistics->calls;
        status = ct_read_partial(&reader, i, join_partial, statistics, error);
        if (status == CT_OK && statistics->calls > calls_before) {
            ct_thread_key key = head->threads[i].key;
            statistics->threads++;
            status =
                ct_map_put(&processes, key.host, key.pid, 0) ? CT_OK : ct_heap_fail(&heap, error);
        }
    }
    statistics->processes = processes.count;
    finish_totals(statistics, head);
    ct_map_free(&processes);
    ct_buffer_free(&reader.bytes);
    return status;
}
