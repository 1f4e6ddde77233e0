#include "query/aggregate/accumulator.h"

#include "core/base/error.h"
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

bool ct_want_args(const ct_aggregator_options *options, ct_arena *arena, ct_scan_options *wants)
{
    *wants = (ct_scan_options){.limits_args =
                                   options->kind != CT_PARTIAL_SLOWEST || options->omits_args};
    bool has_memory =
        !options->naming_arg || ct_want_arg(wants, ct_str(options->naming_arg), false, arena);
    for (size_t i = 0; i < options->calls.sum_count && has_memory; i++) {
        has_memory = ct_want_arg(wants, ct_str(options->calls.sums[i]), true, arena);
    }
    return has_memory;
}

/* ---- The sink -------------------------------------------------------------------------------- */

static void use_head(ct_accumulator *accumulator, const ct_tree *head)
{
    ct_aggregator *aggregator = &accumulator->aggregator;
    void *names = ct_buffer_refill(&accumulator->names, head->string_count, sizeof(uint32_t));
    size_t verdict_count = aggregator->options.outside.count > 0 ? head->string_count : 0;
    void *verdicts = ct_buffer_refill(&accumulator->outside_verdicts, verdict_count, 1);
    if (!names || !verdicts) {
        ct_heap_fail(&aggregator->heap, &accumulator->error);
        return;
    }
    memset(names, 0xff, accumulator->names.size);
    memset(verdicts, 0, verdict_count);
    accumulator->strings_id = head->strings_id;
    for (size_t i = 0; i < aggregator->options.calls.sum_count; i++) {
        accumulator->sum_units[i] = ct_unit_of_arg(head, aggregator->options.calls.sums[i]);
    }
    aggregator->metric_count = aggregator->options.has_metrics ? ct_metric_count(head) : 0;
}

/* The pieces of one part share their strings, but weighing gives each a measure of its own. */
static void begin_thread(ct_accumulator *accumulator, const ct_thread *thread)
{
    const ct_tree *head = thread->tree;
    bool has_new_strings = !accumulator->head || head->strings_id != accumulator->strings_id;
    if (has_new_strings) {
        use_head(accumulator, head);
    }
    if (has_new_strings || head->seed != accumulator->head_seed) {
        ct_measure *measure = &accumulator->aggregator.measure;
        *measure = ct_tree_measure(head);
        ct_scale microsecond = ct_scale_between(&(ct_measure){.unit = ct_str("us")}, measure);
        accumulator->slack =
            measure->is_profile || microsecond.has_overflowed ? 0 : microsecond.factor;
    }
    accumulator->head = head;
    accumulator->head_seed = head->seed;
    accumulator->thread = thread;
    accumulator->bytes.size = 0;
}

static ct_status take_batch(ct_batch_sink *sink, const ct_batch *batch, ct_error *error)
{
    ct_accumulator *accumulator = (ct_accumulator *)sink;
    if (batch->is_first && accumulator->error.status == CT_OK) {
        begin_thread(accumulator, batch->thread);
    }
    ct_partial_kind kind = accumulator->aggregator.options.kind;
    if (accumulator->error.status == CT_OK && kind == CT_PARTIAL_ROWS) {
        ct_add_to_rows(accumulator, batch);
    } else if (accumulator->error.status == CT_OK) {
        (kind == CT_PARTIAL_SLOWEST ? ct_add_to_slowest : ct_add_to_statistics)(accumulator, batch);
    }
    if (accumulator->error.status != CT_OK || !batch->is_last) {
        return accumulator->error.status == CT_OK ? CT_OK
                                                  : ct_fail_like(error, &accumulator->error);
    }
    ct_sum end = accumulator->last_end;
    accumulator->job_end = ct_u64_max(accumulator->job_end, end.high != 0 ? UINT64_MAX : end.low);
    ct_extent *extent = &accumulator->extents[ct_thread_position(batch->thread)];
    extent->size = accumulator->bytes.size;
    return ct_scratch_append(accumulator->scratch, accumulator->bytes.data, accumulator->bytes.size,
                             &extent->offset, error);
}

void ct_accumulator_init(ct_accumulator *accumulator, const ct_aggregator_options *options,
                         const ct_heap *like, ct_scratch *scratch)
{
    ct_aggregator *aggregator = &accumulator->aggregator;
    ct_heap *heap = &aggregator->heap;
    *accumulator = (ct_accumulator){
        .sink.take = take_batch,
        .scratch = scratch,
        .naming_key = ct_str(options->naming_arg),
        .bytes.heap = heap,
        .hints.heap = heap,
        .names.heap = heap,
        .outside_verdicts.heap = heap,
        .periods.bytes.heap = heap,
        .outside_periods.bytes.heap = heap,
        .frames.heap = heap,
        .slices.heap = heap,
        .slowest.items.heap = heap,
        .slow_args.heap = heap,
    };
    ct_rows_init(aggregator, like, options);
    aggregator->options.has_spreads = false;
    aggregator->options.every = options->defers_intervals ? NULL : options->every;
    size_t count = options->calls.sum_count;
    accumulator->sum_keys = ct_aggregator_array(aggregator, count, sizeof(ct_string));
    accumulator->sum_units = ct_aggregator_array(aggregator, count, sizeof(ct_string));
    accumulator->uncounted = ct_aggregator_array(aggregator, count, sizeof(uint64_t));
    if (!accumulator->sum_keys || !accumulator->sum_units || !accumulator->uncounted) {
        ct_heap_fail(heap, &accumulator->error);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        accumulator->sum_keys[i] = ct_str(options->calls.sums[i]);
    }
    if (options->outside.count > 0) {
        ct_compile_patterns(&accumulator->outside, options->outside.items, options->outside.count,
                            false, heap, &accumulator->error);
    }
    ct_accumulator_intern(accumulator, ct_str(""));
    accumulator->last_drawn = options->drawn_names ? 0 : UINT32_MAX;
    for (size_t i = 0; options->drawn_names && i < options->drawn_count; i++) {
        uint32_t name = ct_accumulator_intern(accumulator, options->drawn_names[i]);
        accumulator->last_drawn = name > 0 ? name : accumulator->last_drawn;
    }
}

void ct_accumulator_free(ct_accumulator *accumulator)
{
    ct_buffer_free(&accumulator->bytes);
    ct_buffer_free(&accumulator->hints);
    ct_buffer_free(&accumulator->names);
    ct_buffer_free(&accumulator->outside_verdicts);
    ct_buffer_free(&accumulator->periods.bytes);
    ct_buffer_free(&accumulator->outside_periods.bytes);
    ct_free_patterns(&accumulator->outside);
    ct_buffer_free(&accumulator->frames);
    ct_buffer_free(&accumulator->slices);
    ct_buffer_free(&accumulator->slowest.items);
    ct_buffer_free(&accumulator->slow_args);
    ct_aggregator_free(&accumulator->aggregator);
}

/* ---- The digests of a source ----------------------------------------------------------------- */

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

static ct_status sum_source(ct_held_partials *held, ct_thread_source *source, const bool *is_wanted,
                            ct_error *error)
{
    size_t count = source->head->thread_count;
    ct_accumulator accumulator;
    ct_accumulator_init(&accumulator, &held->options, &held->heap, &held->scratch);
    accumulator.extents = ct_buffer_refill(&held->extents, count, sizeof(ct_extent));
    held->partials.extents = accumulator.extents;
    ct_reading reading = {.end = count, .is_wanted = is_wanted};
    ct_status status = CT_OK;
    if (accumulator.extents &&
        ct_want_args(&held->options, &accumulator.aggregator.arena, &reading.wants)) {
        memset(accumulator.extents, 0, held->extents.size);
        status = source->read(source, &reading, &accumulator.sink, error);
    } else {
        status = ct_heap_fail(&held->heap, error);
    }
    held->partials.last_end = accumulator.job_end;
    held->options.timeline.covered.end =
        ct_u64_max(held->options.timeline.covered.end, accumulator.job_end);
    ct_accumulator_free(&accumulator);
    return status;
}

/* Args cost more to read than all else, so they are read only of the threads that turn out to have
 * one of the slowest calls. */
static ct_status partial_slowest(ct_held_partials *held, ct_thread_source *source, ct_error *error)
{
    size_t count = source->head->thread_count;
    bool *is_wanted = ct_heap_allocate_zeroed(&held->heap, count);
    if (!is_wanted) {
        return ct_heap_fail(&held->heap, error);
    }
    held->options.omits_args = true;
    ct_status status = sum_source(held, source, NULL, error);
    if (status == CT_OK) {
        status = ct_find_slowest_threads(&held->partials, is_wanted, error);
    }
    held->options.omits_args = false;
    ct_buffer all = held->extents;
    held->extents = (ct_buffer){.heap = &held->heap};
    status = status == CT_OK ? sum_source(held, source, is_wanted, error) : status;
    for (size_t i = 0; i < count && status == CT_OK; i++) {
        ct_extent *extent = (ct_extent *)ct_buffer_items(&held->extents) + i;
        *extent = is_wanted[i] ? *extent : ((const ct_extent *)ct_buffer_items(&all))[i];
    }
    ct_buffer_free(&all);
    ct_heap_release(&held->heap, is_wanted, count);
    return status;
}

ct_status ct_hold_partials(ct_held_partials *held, ct_thread_source *source,
                           const ct_aggregator_options *options, const char *beside,
                           ct_error *error)
{
    *held = (ct_held_partials){.partials = {source->head, &held->options, .scratch = &held->scratch,
                                            .source = source, .beside = beside},
                               .options = *options,
                               .extents.heap = &held->heap};
    ct_tree_scratch_heap(source->head, &held->heap);
    ct_scratch_open(&held->scratch, beside, &held->heap);
    held->scratch.most_held = beside ? held->scratch.most_held : SIZE_MAX;
    ct_status status = ct_check_aggregator_options(options, error);
    if (status == CT_OK && ct_needs_first_start(options)) {
        status = ct_find_first_start(source, error);
        held->partials.first_start = source->start.time;
    }
    if (status == CT_OK && options->every && options->timeline.width == 0) {
        status = set_intervals(&held->options, source, error);
    }
    if (status != CT_OK) {
        return status;
    }
    return options->kind == CT_PARTIAL_SLOWEST ? partial_slowest(held, source, error)
                                               : sum_source(held, source, NULL, error);
}

ct_status ct_hold_tree(ct_held_partials *held, const ct_tree *tree, const char *name,
                       const ct_aggregator_options *options, ct_error *error)
{
    ct_thread_source source = ct_source_of_tree(tree);
    ct_status status = ct_hold_partials(held, &source, options, NULL, error);
    held->tree_source = source;
    held->partials.source = &held->tree_source;
    held->partials.name = name;
    return status;
}

void ct_release_partials(ct_held_partials *held)
{
    if (held->partials.scratch) {
        ct_scratch_close(&held->scratch);
    }
    ct_buffer_free(&held->extents);
}
