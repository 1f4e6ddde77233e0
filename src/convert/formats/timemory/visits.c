/* Which threads each row of the tree layout came from. Aggregating merges them and forgets, so the
 * source is walked once more. */
#include "base/sort.h"
#include "convert/formats/timemory/output.h"
#include "query/aggregate/tally.h"
#include "text/decimal.h"
#include "text/line.h"

typedef struct tracker {
    ct_tally paths; /* of the output's profile, so after the groups' its rows are the output's */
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
        work->row = ct_tally_row_for(&work->paths, work->row, name->id, CT_NO_THREAD);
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
        work->row = ct_tally_at(&work->paths, work->row)->parent;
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
        work->row = ct_tally_at(&work->paths, first_root)->parent;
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
    ct_tally_options options = {.calls = {.by = CT_BY_PROCESS}};
    ct_tally_init(&work.paths, output->profile, &options);
    ct_thread_source profile = ct_source_of_tree(output->profile);
    ct_status status = ct_tally_add_source(&work.paths, &profile, exporter->error);
    if (status == CT_OK) {
        status = track_threads(&work, output);
    }
    ct_tally_free(&work.paths);
    ct_map_free(&work.seen);
    size_t size = sizeof(ct_timemory_visit);
    if (work.is_out_of_memory ||
        !ct_sort_items(visits->data, visits->size / size, size, compare_visits, exporter->heap)) {
        return ct_heap_fail(exporter->heap, exporter->error);
    }
    return status;
}
