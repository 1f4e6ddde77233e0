#include "query/aggregate/aggregate.h"

#include "core/base/error.h"
#include "core/format/keys.h"
#include "query/aggregate/accumulator.h"
#include "query/rebuild.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

typedef enum figure {
    COUNT,
    UNFINISHED,
    SELF,
    MIN,
    MAX,
    VARIANCE,
    THREAD,
    FIGURE_COUNT
} figure;

static const char *const figure_keys[FIGURE_COUNT] = {
    CT_ARG_COUNT, CT_ARG_UNFINISHED, CT_ARG_SELF,  CT_ARG_MIN,
    CT_ARG_MAX,   CT_ARG_VARIANCE,   CT_ARG_THREAD};

typedef struct tree_maker {
    ct_aggregator aggregator;
    ct_rebuild rebuild;
    ct_name keys[FIGURE_COUNT]; /* 0 until needed */
    ct_name *names;             /* for each of the tally's; likewise */
    uint64_t *next_starts;      /* for each row, where its next child starts */
} tree_maker;

static ct_name name_for(tree_maker *work, uint32_t name)
{
    if (work->names[name] == 0) {
        work->names[name] =
            ct_intern(work->rebuild.recorder, ct_string_table_get(&work->aggregator.names, name));
    }
    return work->names[name];
}

static void add_figure(tree_maker *work, figure which, ct_value value)
{
    ct_recorder *recorder = work->rebuild.recorder;
    if (work->keys[which] == 0) {
        work->keys[which] = ct_intern(recorder, ct_str(figure_keys[which]));
    }
    ct_add_arg(recorder, work->keys[which], value);
}

static void add_figures(tree_maker *work, uint32_t index)
{
    const ct_aggregator_row *row = ct_aggregator_at(&work->aggregator, index);
    if (row->calls > 0) {
        add_figure(work, COUNT, ct_u64_value(row->calls));
    }
    if (row->unfinished > 0) {
        ct_add_arg(work->rebuild.recorder, CT_NAME_FLAGS, ct_u64_value(CT_UNFINISHED));
        add_figure(work, UNFINISHED, ct_u64_value(row->unfinished));
    }
    add_figure(work, SELF, ct_u64_value(row->self.low));
    if (ct_aggregator_has_moments(&work->aggregator, index)) {
        const ct_moments *moments = ct_aggregator_moments(&work->aggregator, index);
        add_figure(work, MIN, ct_u64_value(moments->min));
        add_figure(work, MAX, ct_u64_value(moments->max));
        double variance = ct_moments_variance(moments);
        if (!isnan(variance)) {
            add_figure(work, VARIANCE, ct_double_value(variance));
        }
    }
    if (row->thread != CT_NO_THREAD) {
        add_figure(work, THREAD, ct_u64_value(row->thread));
    }
}

/* False if one passes 64 bits. */
static bool add_sums(const tree_maker *work, uint32_t row)
{
    const ct_aggregator_options *options = &work->aggregator.options;
    ct_recorder *recorder = work->rebuild.recorder;
    for (size_t i = 0; i < work->aggregator.metric_count; i++) {
        ct_record_metric(recorder, i, ct_aggregator_metric(&work->aggregator, row, i));
    }
    for (size_t i = 0; i < options->calls.sum_count; i++) {
        const ct_amount *amount = ct_aggregator_amount(&work->aggregator, row, i);
        ct_value value;
        if (!ct_amount_value(amount, &value)) {
            return false;
        }
        if (amount->has_any) {
            ct_add_arg(recorder, ct_intern(recorder, ct_str(options->calls.sums[i])), value);
        }
    }
    return true;
}

static ct_status open_row(tree_maker *work, uint32_t index, ct_error *error)
{
    const ct_aggregator_row *row = ct_aggregator_at(&work->aggregator, index);
    uint64_t start = work->next_starts[row->parent];
    work->next_starts[row->parent] = ct_saturating_add(start, row->total.low);
    work->next_starts[index] = start;

    ct_name name = name_for(work, row->name);
    ct_open_call(work->rebuild.recorder, name, name_for(work, row->category), start);
    add_figures(work, index);
    if (row->total.high != 0 || row->self.high != 0 || !add_sums(work, index)) {
        return ct_fail(error, CT_ERR_LIMIT, 0, "a sum for \"%s\" passes a profile's 64 bits",
                       ct_aggregator_name(&work->aggregator, index).data);
    }
    return CT_OK;
}

static ct_status record_rows(tree_maker *work, uint32_t top, ct_error *error)
{
    const ct_aggregator *aggregator = &work->aggregator;
    for (uint32_t row = top;;) {
        uint32_t next = ct_aggregator_next(aggregator, row);
        uint32_t caller = next == CT_NO_ROW ? top : ct_aggregator_at(aggregator, next)->parent;
        for (; row != caller; row = ct_aggregator_at(aggregator, row)->parent) {
            ct_close_call(work->rebuild.recorder, ct_aggregator_at(aggregator, row)->total.low);
        }
        ct_status status = next == CT_NO_ROW ? CT_OK : open_row(work, next, error);
        if (next == CT_NO_ROW || status != CT_OK) {
            return status;
        }
        row = next;
    }
}

static bool is_kept_for_thread(ct_string key)
{
    return !ct_string_is(key, CT_KEY_SINGLE_CALLS) &&
           !ct_string_starts_with(key, ct_str(CT_KEY_TABLE_PREFIX));
}

static bool is_kept_for_process(ct_string key)
{
    return ct_string_is(key, CT_KEY_PROCESS_NAME) || ct_string_is(key, CT_KEY_HOST_NAME) ||
           ct_string_is(key, CT_KEY_RANK) || ct_string_is(key, CT_KEY_ORIGINAL_HOST);
}

static void add_rank_label(const tree_maker *work, const ct_group *group)
{
    char label[48];
    int digits = ct_digit_count(work->aggregator.ranks.process_count);
    if (group->has_bin) {
        snprintf(label, sizeof label, "%0*" PRIu64 ":%0*" PRIu64, digits, group->first_rank, digits,
                 group->last_rank);
    } else {
        snprintf(label, sizeof label, "%0*" PRIu64, digits, group->first_rank);
    }
    ct_recorder_add_metadata(work->rebuild.recorder, CT_KEY_TABLE_RANK,
                             ct_string_value(ct_str(label)));
}

static void begin_group(tree_maker *work, const ct_group *group)
{
    ct_grouping by = work->aggregator.options.calls.by;
    const ct_member *first = group->members;
    if (by == CT_BY_ALL) {
        ct_rebuild_thread(&work->rebuild, (ct_thread_key){.pid = first->process}, (ct_metadata){0},
                          NULL);
        return;
    }
    ct_rebuild_thread(&work->rebuild, first->thread->key, first->thread->metadata,
                      by == CT_BY_THREAD ? is_kept_for_thread : is_kept_for_process);
    if (work->aggregator.ranks.process_count > 1 || first->has_given_rank) {
        add_rank_label(work, group);
    }
    if (by == CT_BY_THREAD) {
        ct_recorder_add_metadata(work->rebuild.recorder, CT_KEY_TABLE_THREAD,
                                 ct_u64_value(first->number));
    }
}

static bool is_kept_for_tree(ct_string key)
{
    return !ct_is_measure_key(key) && !ct_string_is(key, CT_KEY_TABLE_READY) &&
           !ct_string_is(key, CT_KEY_TABLE_THREAD_COUNT);
}

static void add_metadata(tree_maker *work, const ct_tree *tree)
{
    ct_builder *builder = work->rebuild.builder;
    ct_measure measure = ct_tree_measure(tree);
    ct_builder_set_measure(builder, &(ct_measure){true, measure.unit, measure.scale, 0});
    ct_rebuild_copy_metadata(&work->rebuild, is_kept_for_tree);
    ct_builder_add_metadata(builder, CT_KEY_TABLE_READY, ct_bool_value(true));

    uint64_t threads = 0;
    ct_find_u64_entry(tree->metadata, CT_KEY_TABLE_THREAD_COUNT, &threads);
    threads = threads > work->aggregator.ranks.most_threads ? threads
                                                            : work->aggregator.ranks.most_threads;
    ct_builder_add_metadata(builder, CT_KEY_TABLE_THREAD_COUNT, ct_u64_value(threads));
}

static ct_status record_aggregator(tree_maker *work, const ct_tree *tree, ct_error *error)
{
    ct_aggregator *aggregator = &work->aggregator;
    work->names =
        ct_aggregator_array(aggregator, ct_string_table_count(&aggregator->names), sizeof(ct_name));
    work->next_starts =
        ct_aggregator_array(aggregator, ct_aggregator_size(aggregator), sizeof(uint64_t));
    if (!work->names || !work->next_starts) {
        return ct_heap_fail(&aggregator->heap, error);
    }
    ct_aggregator_unlink(aggregator);
    for (uint32_t row = ct_aggregator_size(aggregator); row-- > 0;) {
        ct_aggregator_link(aggregator, row);
    }
    add_metadata(work, tree);
    ct_status status = CT_OK;
    for (size_t i = 0; i < aggregator->group_count && status == CT_OK; i++) {
        begin_group(work, &aggregator->groups[i]);
        status = record_rows(work, aggregator->groups[i].row, error);
    }
    return status;
}

ct_aggregator_options ct_plan_aggregate(const ct_aggregate_options *options)
{
    ct_aggregator_options counting = {.has_moments = true, .has_metrics = true};
    counting.calls = options ? *options : counting.calls;
    return counting;
}

ct_status ct_aggregate_partials(const ct_partials *partials, ct_tree **profile, ct_error *error)
{
    tree_maker work = {0};
    ct_aggregator_init(&work.aggregator, partials->head, partials->counting);
    ct_status status = ct_rebuild_begin(&work.rebuild, partials->head, error);
    if (status == CT_OK) {
        status = ct_aggregator_join(&work.aggregator, partials, error);
    }
    if (status == CT_OK) {
        status = record_aggregator(&work, partials->head, error);
    }
    ct_aggregator_free(&work.aggregator);
    return ct_rebuild_end(&work.rebuild, status, profile, error);
}

ct_status ct_aggregate_source(ct_thread_source *source, const ct_aggregate_options *options,
                              ct_tree **profile, ct_error *error)
{
    ct_aggregator_options counting = ct_plan_aggregate(options);
    ct_held_partials held;
    ct_status status = ct_hold_partials(&held, source, &counting, NULL, error);
    if (status == CT_OK) {
        status = ct_aggregate_partials(&held.partials, profile, error);
    }
    ct_release_partials(&held);
    return status;
}

ct_status ct_aggregate(const ct_tree *tree, const ct_aggregate_options *options, ct_tree **profile,
                       ct_error *error)
{
    ct_error_clear(error);
    if (profile) {
        *profile = NULL;
    }
    if (!tree || !profile) {
        return ct_fail_null(error, "ct_aggregate", "a tree and a place for the result");
    }
    ct_thread_source source = ct_source_of_tree(tree);
    return ct_aggregate_source(&source, options, profile, error);
}
