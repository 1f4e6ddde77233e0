#include "job/summing.h"

#include "core/store/merge/plan.h"
#include "query/filter/describe.h"

void ct_summing_open(ct_summing *work, ct_job *job, const ct_inputs *inputs, const char *output)
{
    *work = (ct_summing){.selection.heap = &job->budget};
    ct_open_pass(&work->pass, job, inputs, output);
}

void ct_summing_close(ct_summing *work)
{
    ct_release_partials(&work->held);
    ct_close_pass(&work->pass, CT_OK);
    ct_buffer_free(&work->selection);
}

/* Puts the digests that the workers have made in the order of the merge. The plan is large for a
 * job of many threads, and an answer needs no more of it. */
static ct_status find_partials(ct_summing *work, ct_error *error)
{
    ct_pass *pass = &work->pass;
    ct_spool *spool = &pass->spool;
    const ct_tree *head = pass->source->head;
    ct_plan_free(&pass->merged.plan);
    ct_buffer threads = {.heap = &pass->heap};
    ct_extent *extents = ct_arena_allocate(&pass->arena, head->thread_count * sizeof *extents);
    size_t *firsts = ct_arena_allocate(&pass->arena, ct_spooled_part_count(spool) * sizeof *firsts);
    if (!extents || !firsts) {
        return ct_heap_fail(&pass->heap, error);
    }
    const ct_spooled *const *records = ct_buffer_items(&spool->firsts);
    ct_status status = CT_OK;
    for (size_t i = 0; i < ct_spooled_part_count(spool) && status == CT_OK; i++) {
        firsts[i] = threads.size / sizeof(ct_spooled_thread);
        status = ct_spool_list_threads(spool, records[i], &threads, error);
    }
    const ct_spooled_thread *listed = ct_buffer_items(&threads);
    for (size_t i = 0; i < head->thread_count && status == CT_OK; i++) {
        ct_thread_origin origin = ct_origin_of_thread(&pass->merged, i);
        extents[i] = listed[firsts[origin.part] + origin.thread].bytes;
    }
    ct_buffer_free(&threads);
    work->partials = (ct_partials){head, pass->counting, &spool->scratch, .extents = extents};
    return status;
}

/* A rate is over the time that the run covers, which may go on after the last selected call. */
static ct_status cover_run(ct_summing *work, ct_error *error)
{
    ct_selected *selected = &work->pass.selected;
    const ct_aggregator_options *counting = &work->held.options;
    if (!counting->every || counting->calls.sum_count == 0 || !selected->filters) {
        return CT_OK;
    }
    return ct_find_last_end(selected->input, selected->is_wanted, selected->filter.window.until,
                            &work->held.options.timeline.covered.end, error);
}

static ct_status sum_source(ct_summing *work, ct_aggregator_options counting, ct_error *error)
{
    ct_pass *pass = &work->pass;
    counting.timeline.covered.start = pass->selected.filter.window.since;
    ct_status status =
        ct_hold_partials(&work->held, pass->source, &counting, pass->pieces.beside, error);
    work->partials = work->held.partials;
    status = status == CT_OK ? cover_run(work, error) : status;
    return status == CT_OK && pass->query.is_for_sums
               ? ct_judge_query(&pass->query, &pass->selected.counts, &pass->job->warnings, error)
               : status;
}

static ct_status name_inputs(ct_summing *work, ct_error *error)
{
    ct_pass *pass = &work->pass;
    size_t count = pass->source->head->thread_count;
    const char **inputs = ct_arena_allocate(&pass->arena, count * sizeof *inputs);
    for (size_t i = 0; inputs && i < count; i++) {
        size_t thread = pass->selected.inputs ? pass->selected.inputs[i] : i;
        inputs[i] =
            pass->merged.parts[ct_origin_of_thread(&pass->merged, thread).part].reader->path;
    }
    work->partials.inputs = inputs;
    return inputs ? CT_OK : ct_heap_fail(&pass->heap, error);
}

static ct_status describe_selection(ct_summing *work, ct_error *error)
{
    ct_pass *pass = &work->pass;
    ct_string unit = ct_tree_measure(pass->merged.source.head).unit;
    if (!ct_describe_selection(&pass->job->options.selection, unit, &work->selection)) {
        return ct_heap_fail(&pass->heap, error);
    }
    work->partials.selection = (const char *)work->selection.data;
    return CT_OK;
}

ct_status ct_sum_job(ct_summing *work, const ct_aggregator_options *counting, bool needs_calls,
                     ct_error *error)
{
    ct_pass *pass = &work->pass;
    static const ct_selection everything = {0};
    ct_selection *selection = &pass->query.selection;
    bool is_selected = ct_selects_anything(selection);
    if (counting->calls.sum_count > 0) {
        selection->amounts = (ct_text_list){counting->calls.sums, counting->calls.sum_count};
    }

    /* Statistics are of the nodes that a selection would store. */
    needs_calls |= counting->kind == CT_PARTIAL_STATISTICS && (is_selected || pass->query.weight);
    pass->query.is_for_sums = !needs_calls;
    pass->query.reads_all = counting->outside.count > 0;
    pass->keeping.selection = pass->query.reads_all ? &everything : selection;
    pass->keeping.packs = true;
    pass->keeping.needs_start |= ct_needs_first_start(counting);
    bool is_direct = !needs_calls && !pass->keeping.needs_start && !ct_needs_whole_job(selection);
    pass->counting = is_direct ? counting : NULL;
    if (!ct_want_args(counting, &pass->arena, &pass->pieces.wants)) {
        return ct_heap_fail(&pass->heap, error);
    }

    /* Intervals outside the window would need the blocks that it skips. The slowest calls are
     * listed whole, with their own starts and args. */
    selection->clips |= counting->every && (selection->since || selection->until);
    selection->clips &= counting->kind != CT_PARTIAL_SLOWEST;
    const char *name = work->partials.name;
    ct_status status = ct_run_pass(pass, error);
    if (status == CT_OK) {
        status = is_direct ? find_partials(work, error) : sum_source(work, *counting, error);
    }
    work->partials.name = name;
    work->partials.damage = &pass->job->damage;
    work->partials.threads = pass->pieces.threads;
    work->partials.is_of_matches = ct_keeps_only_matches(selection);
    if (status == CT_OK && is_selected) {
        status = describe_selection(work, error);
    }
    return status == CT_OK ? name_inputs(work, error) : status;
}
