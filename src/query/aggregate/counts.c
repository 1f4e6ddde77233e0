/* Counts a job's threads, calls and levels in a ct_statistics, for `calltree info`.
 *
 * Each thread is counted on its own, perhaps by a different worker, and its partial sums are simply
 * the words of its ct_statistics. Joining converts them to the job's unit and adds them up. Until
 * the very end, the field `elapsed` holds the last end, and not yet the time since the first start.
 *
 * Terms:
 *
 *   - A *job* is all the input files of one command, taken as one tree.
 *   - A thread's *partial sums* are its result packed into bytes, and *joining* reads those of
 *     all threads.
 *   - Calls arrive in *batches*, callers first, each with its depth.
 *   - A *level* is all the calls at one depth, and a *leaf* is a call with no callee.
 *   - A *mark* is a node of no duration that is not a call, such as an instant event.
 *   - A *summary* is a call that repeats time that is counted elsewhere. */
#include "query/aggregate/partials.h"

#include <calltree/record.h>

/* Widens the time from the first start to the last end, so that it includes `start` and `end`.
 * Call this before adding to `totals->calls`, since a count of 0 means that there is no start
 * yet. */
static void widen(ct_statistics *totals, uint64_t start, ct_sum end)
{
    totals->first_start = totals->calls == 0 ? start : ct_u64_min(totals->first_start, start);
    totals->elapsed = ct_sum_compare(end, totals->elapsed) > 0 ? end : totals->elapsed;
}

static size_t level_count(const ct_statistics *totals)
{
    return (size_t)ct_u64_min(totals->depth, CT_STATISTICS_LEVELS);
}

/* ---- One thread ------------------------------------------------------------------------------ */

typedef struct counter {
    ct_statistics totals;

    /* The depth of the latest call, which is a leaf unless a callee follows. It is 0 once that
     * call has been counted. */
    uint32_t leaf_depth;
} counter;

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

void ct_add_to_counts(ct_accumulator *accumulator, const ct_batch *batch)
{
    counter *work = ct_accumulator_state(accumulator, sizeof *work);
    if (!work) {
        return;
    }
    ct_statistics *totals = &work->totals;
    totals->nodes += batch->count;
    for (const ct_call *call = batch->calls; call < batch->calls + batch->count; call++) {
        bool ends_leaf = call->depth <= work->leaf_depth;
        totals->leaves += ends_leaf;
        if (call->flags & CT_MARK) {
            totals->marks++;
            work->leaf_depth = ends_leaf ? 0 : work->leaf_depth;
        } else {
            count_call(totals, call);
            work->leaf_depth = call->depth;
        }
    }
    if (batch->is_last) {
        totals->leaves += work->leaf_depth > 0;
        ct_buffer *out = ct_begin_partial(accumulator, totals->calls > 0);
        ct_partial_put_words(out, totals, offsetof(ct_statistics, levels));
        ct_partial_put_words(out, totals->levels, level_count(totals) * sizeof(ct_level));
        *work = (counter){0};
    }
}

/* ---- The job --------------------------------------------------------------------------------- */

/* Adds the reader's open partial to `totals`. Returns whether its thread has calls. */
static bool join_partial(ct_statistics *totals, ct_partial_reader *reader)
{
    ct_scale *scale = &reader->scale;
    ct_statistics more;
    ct_partial_take_words(reader, &more, offsetof(ct_statistics, levels));
    ct_partial_take_words(reader, more.levels, level_count(&more) * sizeof(ct_level));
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
    for (size_t i = 0; i < level_count(&more); i++) {
        ct_sum duration = ct_scale_sum(scale, more.levels[i].duration_sum);
        totals->levels[i].calls += more.levels[i].calls;
        totals->levels[i].duration_sum = ct_sum_add(totals->levels[i].duration_sum, duration);
        totals->duration_sum = ct_sum_add(totals->duration_sum, duration);
    }
    ct_close_partial(reader);
    return more.calls > 0;
}

/* Adds a count that a thread's recorder left in its metadata. */
static void add_entry(uint64_t *sum, const ct_thread *thread, const char *key)
{
    uint64_t count = 0;
    ct_find_u64_entry(thread->metadata, key, &count);
    *sum = ct_saturating_add(*sum, count);
}

ct_status ct_join_statistics(const ct_partials *partials, ct_statistics *statistics,
                             ct_error *error)
{
    ct_aggregator aggregator; /* lends its scope and its measure, and gets no rows */
    ct_aggregator_init(&aggregator, partials->head, &(ct_aggregator_options){0});
    ct_partial_reader reader = {.aggregator = &aggregator, .partials = partials};
    ct_map processes = {0};
    *statistics = (ct_statistics){0};
    for (size_t i = 0; i < partials->head->thread_count; i++) {
        const ct_thread *thread = &partials->head->threads[i];
        if (ct_open_partial(&reader, i) && join_partial(statistics, &reader)) {
            statistics->threads++;
            ct_map_set(&aggregator.scope.heap, &processes, thread->key.host, thread->key.pid, 0);
        }
        add_entry(&statistics->dropped_calls, thread, CT_KEY_DROPPED);
        add_entry(&statistics->clamped_times, thread, CT_KEY_CLAMPED);
        add_entry(&statistics->unmatched_leaves, thread, CT_KEY_UNMATCHED);
    }
    statistics->processes = processes.count;
    statistics->roots = statistics->levels[0].calls;
    statistics->root_duration_sum = statistics->levels[0].duration_sum;
    statistics->elapsed = ct_sum_subtract(statistics->elapsed, ct_sum_of(statistics->first_start));
    return ct_aggregator_close(&aggregator, error);
}
