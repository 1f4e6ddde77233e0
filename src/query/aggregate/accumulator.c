/* Drives the adding up of calls. An accumulator is a sink for batches of calls: it hands each batch
 * to add.c, counts.c or slowest.c, and when a thread ends it puts that thread's partial sums in a
 * scratch file. partials.h says how they are joined from there.
 *
 * Each worker of a job has an accumulator of its own. ct_hold_partials() does the same work for one
 * whole source, such as a tree in memory.
 *
 * Terms:
 *
 *   - A thread's *partial sums*, or its partial, are its calls added up and packed into bytes.
 *   - A *batch* is a stretch of one thread's calls, callers first, each with its depth (1 for a
 *     root).
 *   - A *source* gives batches to a *sink*, and one such pass is a *reading*.
 *   - A *head* is a tree without its calls: only the strings, the metadata and the list of
 *     threads.
 *   - A *job* is all the input files of one command, taken as one tree.
 *   - A *measure* says what a tree's numbers mean: their unit, their decimal places and the
 *     origin of its times.
 *   - A *scratch file* is temporary storage, and an *extent* is an offset and a size in it.
 *   - A *scope* owns memory, which is freed all at once, and remembers the first failure. */
#include "query/aggregate/accumulator.h"

#include "text/decimal.h"

ct_status ct_check_aggregator_options(const ct_aggregator_options *options, ct_error *error)
{
    const ct_aggregate_options *calls = &options->calls;
    bool is_valid = (unsigned)calls->by <= CT_BY_THREAD;
    for (size_t i = 0; i < calls->sum_count && is_valid; i++) {
        is_valid = calls->sums && calls->sums[i];
    }
    return is_valid ? CT_OK
                    : ct_fail(error, CT_ERR_ARGUMENT, 0,
                              "the options need a ct_grouping, and a key for each sum");
}

bool ct_want_args(const ct_aggregator_options *options, ct_arena *arena,
                  ct_scan_options *scan_options)
{
    *scan_options = (ct_scan_options){.limits_args = options->kind != CT_PARTIAL_SLOWEST};
    bool is_ok = !options->naming_arg ||
                 ct_add_scan_arg(scan_options, ct_str(options->naming_arg), false, arena);
    for (size_t i = 0; i < options->calls.sum_count && is_ok; i++) {
        is_ok = ct_add_scan_arg(scan_options, ct_str(options->calls.sums[i]), true, arena);
    }
    return is_ok;
}

/* ---- The accumulator ------------------------------------------------------------------------- */

/* The sink's function. The sink is the accumulator's first field, hence the cast. */
static ct_status take_batch(ct_batch_sink *sink, const ct_batch *batch, ct_error *error)
{
    static void (*const adders[])(ct_accumulator *, const ct_batch *) = {
        [CT_PARTIAL_ROWS] = ct_add_to_rows,
        [CT_PARTIAL_STATISTICS] = ct_add_to_counts,
        [CT_PARTIAL_SLOWEST] = ct_add_to_slowest,
    };
    ct_accumulator *accumulator = (ct_accumulator *)sink;
    ct_aggregator *aggregator = &accumulator->aggregator;
    const ct_tree *head = batch->thread->tree;

    /* Finding the measure searches the metadata, so it is done only when the head changes.
     * `strings_id` alone cannot tell: a file that is read a few threads at a time gives heads
     * with the same strings, and --weight may give each of them another measure. Their random
     * `seed` differs. */
    if (head->seed != accumulator->head_seed || head->strings_id != accumulator->strings_id ||
        !aggregator->measure.unit.data) {
        aggregator->measure = ct_tree_measure(head);
        accumulator->head_seed = head->seed;
        accumulator->strings_id = head->strings_id;
    }
    if (ct_scope_is_ok(&aggregator->scope)) {
        adders[aggregator->options.kind](accumulator, batch);
    }
    if (!ct_scope_is_ok(&aggregator->scope) || !batch->is_last) {
        return ct_scope_status(&aggregator->scope, error);
    }
    const ct_buffer *partial = &accumulator->partial;
    ct_extent *extent = &accumulator->extents[ct_thread_position(batch->thread)];
    extent->size = partial->size;
    return ct_scratch_append(accumulator->scratch, partial->data, partial->size, &extent->offset,
                             error);
}

void ct_accumulator_init(ct_accumulator *accumulator, const ct_aggregator_options *options,
                         const ct_heap *like, ct_scratch *scratch)
{
    ct_aggregator *aggregator = &accumulator->aggregator;
    ct_scope *scope = &aggregator->scope;
    *accumulator = (ct_accumulator){{take_batch}, scratch, .partial.heap = &scope->heap};
    ct_aggregator_open(aggregator, like, options);
    aggregator->options.has_spreads = false; /* a thread has only one rank */

    /* add.c makes rows for intervals whenever `every` is set, and a heat map's first reading
     * wants none. */
    aggregator->options.every = options->defers_intervals ? NULL : options->every;
    if (options->outside.count > 0) {
        ct_scope_check(scope, ct_compile_patterns(&accumulator->outside, options->outside.items,
                                                  options->outside.count, false, &scope->heap,
                                                  ct_scope_error(scope)));
    }
}

void ct_accumulator_free(ct_accumulator *accumulator)
{
    ct_free_patterns(&accumulator->outside);
    ct_aggregator_free(&accumulator->aggregator);
}

/* ---- The partials of a whole source ---------------------------------------------------------- */

/* Works out `options->timeline`, the equal intervals of --every. They count from the first start
 * in the source. If there is a --since, the caller has put it in `timeline.covered.start`, and
 * the intervals that end before it are skipped. */
static ct_status set_intervals(ct_aggregator_options *options, const ct_thread_source *source,
                               ct_error *error)
{
    ct_measure measure = ct_tree_measure(source->head);
    ct_intervals *intervals = &options->timeline;
    if (measure.is_profile) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0,
                       "intervals need a trace, and a profile has no timeline");
    }
    if (!ct_stored_quantity(options->every, &measure, &intervals->width)) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0, "%s is a time, but the tree is in %.*s",
                       options->every, (int)ct_size_min(measure.unit.size, 40), measure.unit.data);
    }
    if (intervals->width == 0) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0, "an interval must be longer than 0");
    }
    intervals->covered.start = ct_u64_max(intervals->covered.start, source->start.time);
    uint64_t before = intervals->covered.start - source->start.time;
    intervals->skipped = before - before % intervals->width;
    intervals->first_start = source->start.time + intervals->skipped;
    return CT_OK;
}

/* The second reading for --slowest. Args cost more to decode than all else, so the first reading
 * left them out. This finds the threads that have one of the slowest calls, and reads only those
 * again, with all args. Their new partials replace the old ones. */
static ct_status read_slowest_args(ct_held_partials *held, ct_reading reading, ct_batch_sink *sink,
                                   ct_error *error)
{
    ct_thread_source *source = held->partials.source;
    ct_aggregator aggregator;
    ct_aggregator_init(&aggregator, source->head, &held->options);
    bool *is_wanted = ct_aggregator_array(&aggregator, reading.end, sizeof(bool));
    const ct_slow_call *calls = NULL;
    size_t count = 0;
    if (is_wanted && ct_join_slowest(&aggregator, &held->partials, &calls, &count)) {
        for (size_t i = 0; i < count; i++) {
            is_wanted[ct_thread_position(calls[i].member->thread)] = true;
        }
        reading.is_wanted = is_wanted;
        reading.scan_options.limits_args = false;
        ct_scope *scope = &aggregator.scope;
        ct_scope_check(scope, source->read(source, &reading, sink, ct_scope_error(scope)));
    }
    return ct_aggregator_close(&aggregator, error);
}

static ct_status read_source(ct_held_partials *held, ct_thread_source *source, ct_error *error)
{
    ct_reading reading = {.end = source->head->thread_count};
    ct_accumulator accumulator;
    ct_accumulator_init(&accumulator, &held->options, &held->heap, &held->scratch);
    accumulator.extents = CT_EXTEND(&held->heap, &held->extents, reading.end);
    held->partials.extents = accumulator.extents;
    ct_want_args(&held->options, &accumulator.aggregator.arena, &reading.scan_options);

    /* Even --slowest starts without its args; see read_slowest_args(). */
    reading.scan_options.limits_args = true;
    ct_status status = accumulator.extents ? ct_scope_status(&accumulator.aggregator.scope, error)
                                           : ct_heap_fail(&held->heap, error);
    if (status == CT_OK) {
        status = source->read(source, &reading, &accumulator.sink, error);
    }
    if (status == CT_OK && held->options.kind == CT_PARTIAL_SLOWEST) {
        status = read_slowest_args(held, reading, &accumulator.sink, error);
    }
    held->partials.last_end = accumulator.last_end;
    ct_period *covered = &held->options.timeline.covered;
    covered->end = ct_u64_max(covered->end, accumulator.last_end);
    ct_accumulator_free(&accumulator);
    return status;
}

ct_status ct_hold_partials(ct_held_partials *held, ct_thread_source *source,
                           const ct_aggregator_options *options, const char *beside,
                           ct_error *error)
{
    *held = (ct_held_partials){
        {source->head, &held->options, &held->scratch, .source = source, .beside = beside},
        .options = *options};
    ct_tree_scratch_heap(source->head, &held->heap);
    ct_scratch_open(&held->scratch, beside, &held->heap);

    /* A scratch file keeps up to `most_held` bytes in memory before it turns to the disk. With
     * no place for a file, it must keep them all. */
    held->scratch.most_held = beside ? held->scratch.most_held : SIZE_MAX;
    ct_status status = ct_check_aggregator_options(options, error);
    if (status == CT_OK && ct_needs_first_start(options)) {
        status = ct_find_first_start(source, error);
        held->partials.first_start = source->start.time;
    }
    if (status == CT_OK && options->every && options->timeline.width == 0) {
        status = set_intervals(&held->options, source, error);
    }
    return status == CT_OK ? read_source(held, source, error) : status;
}

void ct_release_partials(ct_held_partials *held)
{
    if (held->partials.scratch) {
        ct_scratch_close(&held->scratch);
    }
    ct_array_free(&held->extents);
}

ct_status ct_aggregator_add_source(ct_aggregator *aggregator, ct_thread_source *source,
                                   ct_error *error)
{
    ct_scope *scope = &aggregator->scope;
    ct_held_partials held;
    if (ct_scope_check(scope, ct_hold_partials(&held, source, &aggregator->options, NULL,
                                               ct_scope_error(scope)))) {
        ct_aggregator_join(aggregator, &held.partials);
    }
    ct_release_partials(&held);
    return ct_scope_status(scope, error);
}
