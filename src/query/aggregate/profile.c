/* ct_aggregate(): adds a tree's calls up by path, and records the result as a new tree, a profile.
 *
 * Each group of threads becomes one thread of the profile, and each of the aggregator's rows
 * becomes one node. A node's duration is its row's total, and its args hold the rest: the count of
 * calls, the self time, the extremes and so on. A profile has no timeline, so siblings are laid
 * side by side from their parent's start. The metadata "table.*" lets the profile be shown as
 * timemory's table.
 *
 * Terms:
 *
 *   - The *aggregator* holds the added-up calls, with one *row* for each call path.
 *   - A *group* is a set of threads whose calls are added up together: all threads, or as --by
 *     and --bins say. It has a row of depth 0, above the rows of its calls.
 *   - A *partial* is one thread's calls, added up and packed into bytes; *joining* adds the
 *     partials of all threads together.
 *   - A *head* is a tree without its calls: only the strings, the metadata and the list of
 *     threads.
 *   - timemory is a profiler whose tables this library can write.
 *   - A *rank* is an MPI process together with the processes that it forked.
 *   - A *bin* is a range of ranks. */
#include "query/aggregate/accumulator.h"

#include "core/format/keys.h"
#include "query/transform.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

typedef enum node_arg {
    COUNT,
    UNFINISHED,
    SELF,
    MIN,
    MAX,
    VARIANCE,
    THREAD,
    NODE_ARG_COUNT
} node_arg;

static const char *const arg_keys[NODE_ARG_COUNT] = {
    CT_ARG_COUNT, CT_ARG_UNFINISHED, CT_ARG_SELF,  CT_ARG_MIN,
    CT_ARG_MAX,   CT_ARG_VARIANCE,   CT_ARG_THREAD};

typedef struct profile_maker {
    ct_aggregator aggregator;

    /* The builder and the recorder that make the new tree. */
    ct_rebuild rebuild;

    /* The new tree's strings. Each is 0 until it is needed, so that no unused one is stored. */
    ct_name keys[NODE_ARG_COUNT];
    ct_name *names; /* for each of the aggregator's names */

    uint64_t *next_starts; /* for each row, where its next child starts */
} profile_maker;

/* ---- Nodes ----------------------------------------------------------------------------------- */

static ct_name intern_once(const profile_maker *work, ct_name *name, ct_string text)
{
    *name = *name != 0 ? *name : ct_intern(work->rebuild.recorder, text);
    return *name;
}

static ct_name name_for(const profile_maker *work, uint32_t name)
{
    return intern_once(work, &work->names[name],
                       ct_string_table_get(&work->aggregator.names, name));
}

static void add_arg(profile_maker *work, node_arg which, ct_value value)
{
    ct_add_arg(work->rebuild.recorder,
               intern_once(work, &work->keys[which], ct_str(arg_keys[which])), value);
}

static void add_statistics(profile_maker *work, uint32_t index)
{
    const ct_aggregator_row *row = ct_aggregator_at(&work->aggregator, index);
    if (row->calls > 0) {
        add_arg(work, COUNT, ct_u64_value(row->calls));
    }
    if (row->unfinished > 0) {
        ct_add_arg(work->rebuild.recorder, CT_NAME_FLAGS, ct_u64_value(CT_UNFINISHED));
        add_arg(work, UNFINISHED, ct_u64_value(row->unfinished));
    }
    add_arg(work, SELF, ct_u64_value(row->self.low));
    const ct_moments *moments = ct_row_moments(&work->aggregator, index);
    if (moments) {
        add_arg(work, MIN, ct_u64_value(moments->min));
        add_arg(work, MAX, ct_u64_value(moments->max));
    }
    double variance = moments ? ct_moments_variance(moments) : NAN;
    if (!isnan(variance)) {
        add_arg(work, VARIANCE, ct_double_value(variance));
    }
    if (row->tag != CT_NO_TAG) {
        add_arg(work, THREAD, ct_u64_value(row->tag));
    }
    for (size_t i = 0; i < work->aggregator.metric_count; i++) {
        ct_record_metric(work->rebuild.recorder, i, &ct_row_metrics(&work->aggregator, index)[i]);
    }
}

/* Gives the open node an arg for each arg of --sum. Returns false if such a sum passes 64 bits. */
static bool add_amounts(const profile_maker *work, uint32_t row)
{
    ct_recorder *recorder = work->rebuild.recorder;
    for (size_t i = 0; i < work->aggregator.options.calls.sum_count; i++) {
        const ct_amount *amount = ct_aggregator_amount(&work->aggregator, row, i);
        ct_value value;
        if (!ct_amount_value(amount, &value)) {
            return false;
        }
        if (amount->has_any) {
            ct_add_arg(recorder, ct_intern(recorder, work->aggregator.summed_args[i].key), value);
        }
    }
    return true;
}

/* Begins the node of a row, and gives it its args. Returns false if a sum is too large to store. */
static bool open_node(profile_maker *work, uint32_t index)
{
    const ct_aggregator_row *row = ct_aggregator_at(&work->aggregator, index);
    uint64_t start = work->next_starts[row->parent];
    work->next_starts[row->parent] = ct_saturating_add(start, row->total.low);
    work->next_starts[index] = start;

    ct_name name = name_for(work, row->name);
    ct_open_call(work->rebuild.recorder, name, name_for(work, row->category), start);
    add_statistics(work, index);
    bool fits = row->total.high == 0 && row->self.high == 0 && add_amounts(work, index);
    return fits || ct_scope_fail(&work->aggregator.scope, CT_ERR_LIMIT, 0,
                                 "a sum for \"%s\" passes a profile's 64 bits",
                                 ct_aggregator_name(&work->aggregator, index).data);
}

/* Records a group's rows in pre-order. `row` is the innermost node that is still open. Before
 * the next node opens, all open nodes that are not its callers are closed. */
static void record_nodes(profile_maker *work, uint32_t group_row)
{
    const ct_aggregator_row *rows = work->aggregator.rows.items;
    uint32_t row = group_row;
    do {
        uint32_t next = ct_aggregator_next(&work->aggregator, row);
        uint32_t caller = next == CT_NO_ROW ? group_row : rows[next].parent;
        for (; row != caller; row = rows[row].parent) {
            ct_close_call(work->rebuild.recorder, rows[row].total.low);
        }
        row = next;
    } while (row != CT_NO_ROW && open_node(work, row));
}

/* ---- Threads and metadata -------------------------------------------------------------------- */

/* These three say which metadata is copied to the profile: for a group that is one thread, for a
 * group that is one process, and for the tree itself. */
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

static bool is_kept_for_tree(ct_string key)
{
    return !ct_is_measure_key(key) && !ct_string_is(key, CT_KEY_TABLE_READY) &&
           !ct_string_is(key, CT_KEY_TABLE_THREAD_COUNT);
}

/* The rank as timemory's labels show it: "03", or "00:07" for a bin. */
static void add_rank_label(const profile_maker *work, const ct_group *group)
{
    char label[48];
    int digits = ct_digit_count(work->aggregator.ranks.process_count);
    int size = snprintf(label, sizeof label, "%0*" PRIu64, digits, group->first_rank);
    if (group->has_bin) {
        snprintf(label + size, sizeof label - (size_t)size, ":%0*" PRIu64, digits,
                 group->last_rank);
    }
    ct_recorder_add_metadata(work->rebuild.recorder, CT_KEY_TABLE_RANK,
                             ct_string_value(ct_str(label)));
}

/* Begins the profile's thread for a group. A group of one process or thread keeps the key of its
 * first thread, and the metadata that holds for all of the group. A group that merges processes
 * has no metadata, and its pid is the position of its first process. */
static void begin_thread(profile_maker *work, const ct_group *group)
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

static void add_metadata(profile_maker *work, const ct_tree *head)
{
    ct_builder *builder = work->rebuild.builder;
    const ct_measure *measure = &work->aggregator.measure;
    ct_builder_set_measure(builder, &(ct_measure){true, measure->unit, measure->scale, 0});
    ct_rebuild_copy_metadata(&work->rebuild, is_kept_for_tree);

    /* This tells a report that the nodes can be shown as timemory's table without adding them up
     * again. */
    ct_builder_add_metadata(builder, CT_KEY_TABLE_READY, ct_bool_value(true));

    uint64_t threads = 0;
    ct_find_u64_entry(head->metadata, CT_KEY_TABLE_THREAD_COUNT, &threads);
    threads = ct_u64_max(threads, work->aggregator.ranks.most_threads);
    ct_builder_add_metadata(builder, CT_KEY_TABLE_THREAD_COUNT, ct_u64_value(threads));
}

/* ---- The profile ----------------------------------------------------------------------------- */

static void record_profile(profile_maker *work, const ct_tree *head)
{
    ct_aggregator *aggregator = &work->aggregator;
    work->names =
        ct_aggregator_array(aggregator, ct_string_table_count(&aggregator->names), sizeof(ct_name));
    work->next_starts = ct_aggregator_array(aggregator, aggregator->rows.count, sizeof(uint64_t));

    /* Siblings stand in the order in which they were first met. */
    ct_aggregator_unlink(aggregator);
    for (uint32_t row = ct_aggregator_size(aggregator); row-- > 0;) {
        ct_aggregator_link(aggregator, row);
    }
    add_metadata(work, head);
    for (size_t i = 0; i < aggregator->group_count && ct_scope_is_ok(&aggregator->scope); i++) {
        begin_thread(work, &aggregator->groups[i]);
        record_nodes(work, aggregator->groups[i].row);
    }
}

ct_aggregator_options ct_plan_aggregate(const ct_aggregate_options *options)
{
    return (ct_aggregator_options){options ? *options : (ct_aggregate_options){0},
                                   .has_moments = true, .has_metrics = true};
}

ct_status ct_aggregate_partials(const ct_partials *partials, ct_tree **profile, ct_error *error)
{
    profile_maker work = {0};
    ct_scope *scope = &work.aggregator.scope;
    ct_aggregator_init(&work.aggregator, partials->head, partials->plan);
    if (ct_scope_check(scope,
                       ct_rebuild_begin(&work.rebuild, partials->head, ct_scope_error(scope))) &&
        ct_aggregator_join(&work.aggregator, partials)) {
        record_profile(&work, partials->head);
    }
    return ct_rebuild_end(&work.rebuild, ct_aggregator_close(&work.aggregator, error), profile,
                          error);
}

ct_status ct_aggregate_source(ct_thread_source *source, const ct_aggregate_options *options,
                              ct_tree **profile, ct_error *error)
{
    ct_aggregator_options plan = ct_plan_aggregate(options);
    ct_held_partials held;
    ct_status status = ct_hold_partials(&held, source, &plan, NULL, error);
    status = status == CT_OK ? ct_aggregate_partials(&held.partials, profile, error) : status;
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
