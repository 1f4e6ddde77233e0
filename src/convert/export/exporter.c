/* The help that the writers of all formats share. A writer gets its calls from the exporter's
 * `source`, in batches (query/batch.h). This file has, in order:
 *
 *   - the ways to put another source before that one, to round times or to add self times;
 *   - the walk, which turns batches into calls of a writer's `begin`, `enter` and `leave`;
 *   - what several formats write alike: times, and the args that --no-args must keep;
 *   - adding the calls up by path, for the formats that hold stacks and no times.
 *
 * A source's *head* is a tree with the strings, metadata and threads, but no nodes. A *selection*
 * is a source or tree that options such as --name have filtered. A *mark* is a node that takes no
 * time, and an *aggregated record* is a mark that sums up many short calls. */
#include "convert/export/exporter.h"

#include "core/base/sort.h"
#include "core/base/units.h"

#include <inttypes.h>

/* ---- The source ------------------------------------------------------------------------------ */

void ct_exporter_use(ct_exporter *exporter, ct_thread_source *source)
{
    exporter->source = source;
    exporter->tree = source->head;
    exporter->measure = ct_tree_measure(source->head);
    exporter->observer.done = 0;
    exporter->observer.total = 0;
    for (uint32_t i = 0; i < source->head->thread_count; i++) {
        exporter->observer.total += source->head->threads[i].node_count;
    }
}

void ct_exporter_hold(ct_exporter *exporter, ct_tree *tree)
{
    exporter->held = tree;
    exporter->held_source = ct_source_of_tree(tree);
    ct_exporter_use(exporter, &exporter->held_source);
}

ct_status ct_exporter_gather(ct_exporter *exporter)
{
    if (exporter->source->read == ct_source_of_tree(exporter->tree).read) {
        return CT_OK; /* the source is a tree already */
    }
    ct_tree *whole = NULL;
    ct_status status = ct_load_source(exporter->source, &exporter->heap->allocator, SIZE_MAX,
                                      &whole, exporter->error);
    if (status == CT_OK) {
        ct_exporter_hold(exporter, whole);
    }
    return status;
}

ct_status ct_exporter_round(ct_exporter *exporter, const char *unit)
{
    ct_status status = ct_open_converted(&exporter->rounded, exporter->source, NULL, unit,
                                         unit != NULL, exporter->error);
    if (status == CT_OK) {
        ct_exporter_use(exporter, &exporter->rounded.source);
    }
    return status;
}

/* Gives the source its `facts` (each thread's earliest start and extreme durations) and, unless
 * `omits_self`, gives the calls their self times. The code for selections works both out, so we
 * open a selection with an empty query, which keeps every call. A source that has facts is a
 * selection already. */
static ct_status survey(ct_exporter *exporter, bool omits_self)
{
    if (exporter->source->facts) {
        return CT_OK;
    }
    exporter->matcher.heap = exporter->heap;
    ct_status status = ct_open_selected(&exporter->surveyed, exporter->source,
                                        &(ct_query){.omits_self = omits_self}, &exporter->matcher,
                                        exporter->error);
    if (status == CT_OK) {
        ct_exporter_use(exporter, &exporter->surveyed.source);
    }
    return status;
}

ct_status ct_exporter_survey(ct_exporter *exporter)
{
    return survey(exporter, false);
}

ct_status ct_prepare_events(ct_exporter *exporter)
{
    int exponent = 0;
    bool is_finer = ct_unit_exponent(exporter->measure.unit, &exponent) &&
                    exponent - (int)exporter->measure.scale < -9; /* than a nanosecond */
    ct_status status = is_finer ? ct_exporter_round(exporter, "ns") : CT_OK;
    return status == CT_OK ? survey(exporter, true) : status;
}

void ct_exporter_release(ct_exporter *exporter, ct_status status)
{
    ct_close_copied(&exporter->copied);
    ct_close_selected(&exporter->surveyed);
    ct_close_converted(&exporter->rounded, status == CT_OK ? &exporter->options->warnings : NULL);
    ct_tree_free(exporter->held);
}

/* ---- Walking --------------------------------------------------------------------------------- */

/* A call that waits for its `leave`. It may outlast its batch, so it has a copy of its args. */
typedef struct open_call {
    ct_call call;
    size_t args_at; /* in the walker's `args` */
} open_call;

typedef struct walker {
    ct_batch_sink sink;
    ct_exporter *exporter;
    ct_call_visitor visitor;
    CT_ARRAY(open_call) open; /* stays empty if the visitor has no `leave` */
    ct_buffer args;
} walker;

/* Leaves the open calls that are as deep as `depth`, or deeper. */
static bool leave_calls(walker *walk, const ct_thread *thread, uint32_t depth)
{
    bool is_fine = true;
    while (is_fine && walk->open.count >= depth) {
        open_call *last = &walk->open.items[--walk->open.count];
        last->call.args = walk->args.data + last->args_at;
        walk->args.size = last->args_at;
        is_fine = walk->visitor.leave(walk->visitor.context, thread, &last->call);
    }
    return is_fine;
}

static bool visit_call(walker *walk, const ct_batch *batch, const ct_call *call)
{
    const ct_call_visitor *visitor = &walk->visitor;
    if (!leave_calls(walk, batch->thread, call->depth) ||
        (visitor->enter && !visitor->enter(visitor->context, batch->thread, call))) {
        return false;
    }
    if (!visitor->leave) {
        return true;
    }
    /* Most calls are leaves, as the next call shows, and so need no copy. */
    if (call + 1 < batch->calls + batch->count && call[1].depth <= call->depth) {
        return visitor->leave(visitor->context, batch->thread, call);
    }
    return CT_APPEND(walk->args.heap, &walk->open, (open_call){*call, walk->args.size}) &&
           ct_buffer_append(&walk->args, call->args, ct_args_size(call->args));
}

static ct_status visit_batch(ct_batch_sink *sink, const ct_batch *batch, ct_error *error)
{
    walker *walk = (walker *)sink;
    ct_exporter *exporter = walk->exporter;
    const ct_call_visitor *visitor = &walk->visitor;
    bool is_fine =
        !batch->is_first || !visitor->begin || visitor->begin(visitor->context, batch->thread);
    for (size_t i = 0; i < batch->count && is_fine; i++) {
        is_fine = visit_call(walk, batch, &batch->calls[i]);
    }
    if (!is_fine || (batch->is_last && !leave_calls(walk, batch->thread, 1))) {
        return exporter->error->status != CT_OK ? ct_fail_like(error, exporter->error)
                                                : ct_heap_fail(exporter->heap, error);
    }
    return ct_exporter_advance(exporter, batch->count, error);
}

ct_status ct_exporter_walk(ct_exporter *exporter, size_t first, size_t end,
                           const ct_call_visitor *visitor)
{
    walker walk = {{visit_batch}, exporter, *visitor, .args.heap = exporter->heap};
    ct_reading reading = {.first = first, .end = end};
    ct_error cause;
    ct_status status = exporter->source->read(exporter->source, &reading, &walk.sink, &cause);
    ct_array_free(&walk.open);
    ct_buffer_free(&walk.args);
    return status == CT_OK ? CT_OK : ct_fail_like(exporter->error, &cause);
}

ct_status ct_exporter_walk_all(ct_exporter *exporter, const ct_call_visitor *visitor)
{
    return ct_exporter_walk(exporter, 0, exporter->tree->thread_count, visitor);
}

ct_status ct_exporter_advance(ct_exporter *exporter, uint64_t amount, ct_error *error)
{
    if (exporter->out && ct_writer_failed(exporter->out)) {
        return ct_fail_like(error, &exporter->out->error);
    }
    return ct_observer_advance(&exporter->observer, amount, error);
}

/* ---- Writing --------------------------------------------------------------------------------- */

const char *ct_exporter_setting(const ct_exporter *exporter, const char *name)
{
    return ct_find_setting(exporter->options->settings, exporter->options->setting_count, name);
}

bool ct_exporter_has_times(const ct_exporter *exporter)
{
    int exponent = 0;
    if (ct_unit_exponent(exporter->measure.unit, &exponent)) {
        return true;
    }
    ct_warn(&exporter->options->warnings, CT_ERR_FORMAT, 0,
            "%s knows only times, so its microseconds stand for %.100s", exporter->row->about.name,
            exporter->measure.unit.data);
    return false;
}

/* These args must stay even under --no-args:
 *
 *     - a node's flags, and the two args in which a selection notes the time that it cut away;
 *     - all "ct." args of an aggregated record;
 *     - in calltree's own files, all "ct." args of a profile or of a node that has a count.
 *
 * Other formats lose the last kind, since it would only keep a viewer from adding calls up. */
bool ct_is_vital_arg(const ct_exporter *exporter, const ct_node *node, ct_string key)
{
    if (!ct_string_starts_with(key, ct_str(CT_ARG_PREFIX))) {
        return false;
    }
    uint64_t count = 0;
    bool is_own_file = !exporter->row->write;
    return ct_string_is(key, CT_ARG_FLAGS) || ct_string_is(key, CT_ARG_UNSELECTED) ||
           ct_string_is(key, CT_ARG_WHOLE) || (is_own_file && exporter->measure.is_profile) ||
           ((is_own_file || node->flags & CT_MARK) && ct_find_u64_arg(node, CT_ARG_COUNT, &count));
}

void ct_write_time(ct_writer *out, uint64_t stored, int64_t origin, int exponent)
{
    if (origin == 0 && exponent == 0) { /* the usual case */
        ct_write_u64(out, stored);
        return;
    }
    uint64_t shift = origin < 0 ? 0 - (uint64_t)origin : (uint64_t)origin;
    ct_sum magnitude = ct_sum_add(ct_sum_of(stored), ct_sum_of(shift));
    if (origin < 0) {
        ct_write_text(out, stored < shift ? "-" : "");
        magnitude = ct_sum_of(stored < shift ? shift - stored : stored - shift);
    }
    ct_write_decimal(out, magnitude, exponent < 0 ? (unsigned)-exponent : 0);
    if (exponent > 0 && !ct_sum_is_zero(magnitude)) {
        ct_write_repeated(out, '0', (size_t)exponent);
    }
}

/* ---- Call paths ------------------------------------------------------------------------------ */

static bool has_earlier_name(const void *context, size_t a, size_t b)
{
    return ct_string_compare(ct_aggregator_name(context, (uint32_t)a),
                             ct_aggregator_name(context, (uint32_t)b)) < 0;
}

/* Links each row to its parent anew, so that children stand in order of name. */
static bool link_by_name(ct_aggregator *aggregator)
{
    size_t count = ct_aggregator_size(aggregator);
    ct_sort_entry *sorted = ct_aggregator_array(aggregator, count, sizeof *sorted);
    if (!sorted) {
        return false;
    }
    for (uint32_t row = 0; row < count; row++) {
        sorted[row] = (ct_sort_entry){ct_aggregator_at(aggregator, row)->parent, row};
    }
    if (!ct_sort_entries(sorted, count, has_earlier_name, aggregator, &aggregator->heap)) {
        return false;
    }
    ct_aggregator_unlink(aggregator);

    /* Linking puts a row before its siblings, so we go from the last name to the first. */
    for (size_t i = count; i-- > 0;) {
        if (ct_aggregator_at(aggregator, (uint32_t)sorted[i].item)->depth > 0) {
            ct_aggregator_link(aggregator, (uint32_t)sorted[i].item);
        }
    }
    return true;
}

ct_status ct_aggregator_paths(ct_exporter *exporter, ct_grouping by, bool spells_all,
                              ct_aggregator *aggregator)
{
    ct_aggregator_options options = {.calls = {.by = by}};
    ct_aggregator_init(aggregator, exporter->tree, &options);
    ct_status status = ct_aggregator_add_source(aggregator, exporter->source, exporter->error);
    if (status != CT_OK) {
        return status;
    }
    uint64_t frames = 0; /* the names in all the stacks that will be written */
    for (uint32_t i = 0; i < ct_aggregator_size(aggregator); i++) {
        const ct_aggregator_row *row = ct_aggregator_at(aggregator, i);
        frames += spells_all || !ct_sum_is_zero(row->self) ? row->depth : 0;
    }
    status =
        ct_expect_paths(exporter, ct_aggregator_size(aggregator) - aggregator->group_count, frames);
    if (status != CT_OK) {
        return status;
    }
    return link_by_name(aggregator) ? CT_OK : ct_heap_fail(&aggregator->heap, exporter->error);
}

ct_status ct_expect_paths(ct_exporter *exporter, uint64_t rows, uint64_t frames)
{
    if (frames > UINT32_MAX) {
        return ct_fail(exporter->error, CT_ERR_LIMIT, 0,
                       "as %s the tree would take %" PRIu64 " frames; cut it down with --depth",
                       exporter->row->about.name, frames);
    }
    exporter->observer.done = 0;
    exporter->observer.total = rows;
    return CT_OK;
}
