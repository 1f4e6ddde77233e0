/* The tree layout: for each rank a placeholder, with the calls of all its threads beneath. */
#include "convert/formats/timemory/output.h"
#include "convert/formats/timemory/timemory.h"
#include "core/base/sort.h"
#include "query/aggregate/aggregator.h"
#include "text/decimal.h"
#include "text/escape.h"
#include "text/line.h"
#include "text/number.h"

/* ---- Visits ---------------------------------------------------------------------------------- */

/* Which threads each row of the tree layout came from. Aggregating merges them and forgets, so the
 * source is walked once more. */

typedef struct tracker {
    ct_aggregator
        paths; /* of the output's profile, so after the groups' its rows are the output's */
    ct_buffer *visits;
    ct_map seen;
    uint32_t row; /* of `paths`, where the walk is */
    uint64_t thread;
    bool is_out_of_memory;
} tracker;

static void add_visit(tracker *work, uint64_t thread)
{
    ct_timemory_visit visit = {work->row - work->paths.group_count, thread};
    if (ct_map_get(&work->seen, work->row, thread) == CT_MAP_ABSENT) {
        work->is_out_of_memory |= !ct_map_put(&work->seen, work->row, thread, 0) ||
                                  !ct_buffer_append(work->visits, &visit, sizeof visit);
    }
}

static bool enter_call(void *context, const ct_thread *own, const ct_call *call)
{
    tracker *work = context;
    if (!ct_timemory_has_row(own, call)) {
        return true;
    }
    const ct_node node = ct_node_of_call(own, call);
    const ct_interned *name = NULL;
    if (ct_string_table_intern(&work->paths.names, node.name, &name, NULL) == CT_OK) {
        work->row = ct_aggregator_row_for(&work->paths, work->row, name->id, CT_NO_THREAD);
    }
    work->is_out_of_memory |= !name || work->row == CT_NO_ROW;
    uint64_t thread = work->thread;
    ct_find_u64_arg(&node, CT_ARG_THREAD, &thread);
    add_visit(work, thread);
    ct_value list = {0};
    ct_node_find_arg(&node, ct_str(CT_ARG_TIMEMORY_THREADS), &list);
    while (list.type == CT_STRING && list.as.string.size > 0) {
        ct_string number;
        ct_take_until(&list.as.string, ',', &number);
        if (ct_parse_u64(number, &thread)) {
            add_visit(work, thread);
        }
    }
    return !work->is_out_of_memory;
}

static bool leave_call(void *context, const ct_thread *thread, const ct_call *call)
{
    tracker *work = context;
    if (ct_timemory_has_row(thread, call)) {
        work->row = ct_aggregator_at(&work->paths, work->row)->parent;
    }
    return true;
}

static ct_status track_threads(tracker *work, ct_timemory_output *output)
{
    ct_exporter *exporter = output->exporter;
    ct_map rank_by_process = {.heap = exporter->heap};
    ct_ranks ranks;
    ct_status status = ct_timemory_rank_source(output, &ranks);
    for (size_t i = 0; i < ct_timemory_rank_count(output) && status == CT_OK; i++) {
        /* The empty lists before a rank have its key, and it replaces them. */
        ct_thread_key key = ct_timemory_rank_at(output, i)->key;
        if (!ct_map_put(&rank_by_process, key.host, key.pid, i)) {
            status = ct_heap_fail(exporter->heap, exporter->error);
        }
    }
    for (size_t i = 0; status == CT_OK && i < ranks.member_count; i++) {
        const ct_thread *thread = ranks.members[i].thread;
        ct_timemory_rank *rank = ct_timemory_rank_at(
            output, ct_map_get(&rank_by_process, thread->key.host, thread->key.pid));
        rank->pid = thread->key.pid;
        ct_find_u64_entry(thread->metadata, CT_KEY_TIMEMORY_PID, &rank->pid);
        work->thread = ranks.members[i].number;
        uint32_t first_root = (uint32_t)(work->paths.group_count + rank->first_row);
        work->row = ct_aggregator_at(&work->paths, first_root)->parent;
        size_t position = ct_thread_position(thread);
        status = ct_exporter_walk(exporter, position, position + 1,
                                  &(ct_call_visitor){NULL, enter_call, leave_call, work});
    }
    ct_map_free(&rank_by_process);
    return status;
}

static int compare_visits(const void *a, const void *b)
{
    const ct_timemory_visit *first = a;
    const ct_timemory_visit *second = b;
    if (first->row != second->row) {
        return first->row < second->row ? -1 : 1;
    }
    return (first->thread > second->thread) - (first->thread < second->thread);
}

ct_status ct_timemory_list_visits(ct_timemory_output *output, ct_buffer *visits)
{
    ct_exporter *exporter = output->exporter;
    tracker work = {.visits = visits, .seen.heap = exporter->heap};
    ct_aggregator_options options = {.calls = {.by = CT_BY_PROCESS}};
    ct_aggregator_init(&work.paths, output->profile, &options);
    ct_thread_source profile = ct_source_of_tree(output->profile);
    ct_status status = ct_aggregator_add_source(&work.paths, &profile, exporter->error);
    if (status == CT_OK) {
        status = track_threads(&work, output);
    }
    ct_aggregator_free(&work.paths);
    ct_map_free(&work.seen);
    size_t size = sizeof(ct_timemory_visit);
    if (work.is_out_of_memory ||
        !ct_sort_items(visits->data, visits->size / size, size, compare_visits, exporter->heap)) {
        return ct_heap_fail(exporter->heap, exporter->error);
    }
    return status;
}

/* ---- The layout ------------------------------------------------------------------------------ */

typedef struct tree_writer {
    ct_timemory_output output;
    ct_buffer visits;
    size_t next_visit;
    uint64_t pid; /* of the current rank */
} tree_writer;

/* Hatchet reads a node's value from its "sum" alone, so that is set even with no statistics. */
static void write_with_sums(ct_timemory_output *output, ct_timemory_measurement *measurement)
{
    for (size_t i = 0; i < output->content.value_count && measurement->laps > 0; i++) {
        measurement->values[i].sum = measurement->values[i].total;
    }
    ct_timemory_write_measurement(output, measurement);
}

/* Writes a node from its "pid" on, and opens its children. The placeholder has no `node`. */
static void write_rest(tree_writer *tree, const ct_thread *thread, const ct_node *node,
                       size_t depth)
{
    ct_timemory_output *output = &tree->output;
    ct_write_text(output->out, ",\"pid\":[");
    ct_write_u64(output->out, tree->pid);
    ct_write_text(output->out, "],\"depth\":");
    ct_write_u64(output->out, depth);
    ct_write_text(output->out, ",\"is_dummy\":false,\"inclusive\":{");
    ct_timemory_measurement own;
    ct_timemory_measure(output, node, &own);
    write_with_sums(output, &own);

    ct_ids children = node ? node->children : ct_thread_roots(thread);
    for (size_t i = 0; i < children.count; i++) {
        ct_node child;
        ct_timemory_measurement theirs;
        ct_thread_find_node(thread, ct_id_at(children, i), &child);
        ct_timemory_measure(output, &child, &theirs);
        ct_timemory_subtract(output, &own, &theirs);
    }
    ct_write_text(output->out, "},\"exclusive\":{");
    write_with_sums(output, &own);
    ct_write_text(output->out, "}},\"children\":[");
}

static void write_threads(tree_writer *tree, size_t row)
{
    ct_writer *out = tree->output.out;
    const ct_timemory_visit *visits = ct_buffer_items(&tree->visits);
    size_t count = tree->visits.size / sizeof *visits;
    size_t first = tree->next_visit;
    ct_write_text(out, ",\"tid\":[");
    for (; tree->next_visit < count && visits[tree->next_visit].row == row; tree->next_visit++) {
        ct_write_text(out, tree->next_visit > first ? "," : "");
        ct_write_u64(out, visits[tree->next_visit].thread);
    }
    ct_write_char(out, ']');
}

static void open_node(tree_writer *tree, size_t index, const ct_row *row)
{
    ct_writer *out = tree->output.out;
    ct_write_text(out, "{\"node\":{\"hash\":");
    ct_write_u64(out, row->hash);
    ct_write_text(out, ",\"prefix\":");
    ct_write_json_string(out, row->node.name);
    write_threads(tree, index);
    write_rest(tree, row->node.thread, &row->node, row->depth + 1);
}

static void close_nodes(ct_writer *out, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        ct_write_text(out, "]}");
    }
}

static ct_status write_rank(tree_writer *tree, const ct_timemory_rank *rank)
{
    ct_timemory_output *output = &tree->output;
    ct_row row;
    ct_row_at(output->rows, rank->first_row, &row);
    ct_write_text(output->out, rank->first_row == 0 ? "{\"cereal_class_version\":0," : "{");
    ct_write_text(output->out, "\"node\":{\"hash\":0,\"prefix\":\"unknown-hash=0\",\"tid\":[0]");
    write_rest(tree, row.node.thread, NULL, 0);

    size_t open_count = 0;
    ct_status status = CT_OK;
    for (size_t i = rank->first_row; i < rank->end_row && status == CT_OK; i++) {
        ct_row_at(output->rows, i, &row);
        close_nodes(output->out, open_count - row.depth);
        ct_write_text(output->out, open_count > row.depth ? "," : "");
        open_node(tree, i, &row);
        open_count = row.depth + 1;
        status = ct_path_written(output->exporter);
    }
    close_nodes(output->out, open_count + 1);
    return status;
}

static ct_status write_ranks(tree_writer *tree)
{
    ct_timemory_output *output = &tree->output;
    size_t count = ct_timemory_rank_count(output);
    ct_status status = ct_timemory_list_visits(output, &tree->visits);
    if (status == CT_OK) {
        status = ct_expect_paths(output->exporter, ct_row_count(output->rows), 0);
    }
    ct_timemory_write_head(output, count > 1 ? "mpi" : "graph");
    for (size_t i = 0; i < count && status == CT_OK; i++) {
        const ct_timemory_rank *rank = ct_timemory_rank_at(output, i);
        ct_write_text(output->out, i > 0 ? ",[" : "[");
        if (rank->end_row > rank->first_row) {
            tree->pid = rank->pid;
            status = write_rank(tree, rank);
        }
        ct_write_char(output->out, ']');
    }
    ct_write_text(output->out, CT_TIMEMORY_TAIL);
    return status;
}

ct_status ct_timemory_write_tree(ct_exporter *exporter)
{
    ct_aggregate_options grouping = {.by = CT_BY_PROCESS, .warnings = exporter->options->warnings};
    tree_writer tree = {.visits.heap = exporter->heap};
    ct_status status = ct_timemory_output_open(&tree.output, exporter, &grouping);
    if (status == CT_OK) {
        status = write_ranks(&tree);
    }
    ct_buffer_free(&tree.visits);
    ct_timemory_output_close(&tree.output);
    return status;
}
