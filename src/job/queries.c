/* Statistics, reports, diffs and flame graphs of many inputs. Each is answered, by the report
 * layer, from the *partial sums* of every thread: a few bytes that hold that thread's calls added
 * up. This file reads one list of inputs into those sums, or two lists for a comparison. There are
 * two ways:
 *
 *   - Mostly, the workers add each piece up as they read it, and only the sums are kept. The merge
 *     of the inputs' heads then just puts the threads in order.
 *   - Some queries need to know the whole job first, as --since does, which counts from its first
 *     call. The calls are then kept, and the merge is read and added up afterwards.
 *
 * A *job* is the work of one public call on a list of input files. A *pass* is one reading of that
 * list. A *piece* is a few traced threads of one input, which are read together. The *spool* is
 * where a pass keeps what it has read, in memory and in a scratch file, until the last input is
 * in. A tree's *head* is its strings, its metadata and its list of threads, without the calls. A
 * *section* is the stored bytes of one thread's calls. A *selection* is the calls that options
 * such as --name keep. A *weight* is a number that stands in for a call's duration, such as a
 * count of samples or the arg that --weight names. When several MPI processes share the job (a
 * *crew*), only the first makes the answer. */
#include "job/job.h"
#include "query/sections.h"
#include "report/answers.h"
#include "text/slices.h"

/* The sums of one list of inputs. */
typedef struct summed {
    const char *name; /* for messages, or NULL */
    ct_partials partials;
    ct_held_partials held; /* owns them, if they were made after the merge */
} summed;

/* A job and its sums. It must not move, since the job points into itself. */
typedef struct job_query {
    ct_job job;
    ct_aggregator_options counting;
    summed sums[2]; /* in step with the job's passes */
} job_query;

/* ---- Adding up one list ---------------------------------------------------------------------- */

/* The first way: the sums are in the spool's scratch file already. Each merged thread's offset and
 * size, which would otherwise be those of its section, say where. */
static bool find_spooled_sums(ct_pass *pass, ct_partials *partials)
{
    const ct_tree *head = pass->source->head;
    ct_plan_free(&pass->merged.plan); /* it is large for many threads, and no longer needed */
    ct_extent *extents = ct_scope_allocate(&pass->job->scope, head->thread_count, sizeof *extents);
    for (size_t i = 0; extents && i < head->thread_count; i++) {
        extents[i] =
            (ct_extent){pass->merged.origins.items[i].offset, head->threads[i].section.size};
    }
    *partials = (ct_partials){head, pass->keeping.sums, &pass->spool.scratch, .extents = extents};
    return extents != NULL;
}

/* The second way: reads the merged calls, and adds them up. */
static bool sum_source(ct_pass *pass, ct_aggregator_options counting, summed *sums)
{
    ct_job *job = pass->job;
    ct_error *error = &job->scope.error;
    ct_selected *selected = &pass->selected;

    /* `covered` is the time over which --every works out its rates. */
    counting.timeline.covered.start = selected->filter.window.since;
    ct_status status = ct_hold_partials(&sums->held, pass->source, &counting, job->output, error);
    sums->partials = sums->held.partials;

    /* A rate is over the time that the run covers, which may go on after the last selected call. */
    if (status == CT_OK && counting.every && counting.calls.sum_count > 0 && selected->filters) {
        status =
            ct_find_last_end(selected->input, selected->is_wanted, selected->filter.window.until,
                             &sums->held.options.timeline.covered.end, error);
    }
    if (status == CT_OK && pass->query.is_for_sums) {
        status = ct_conclude_query(&pass->query, &selected->counts, &job->warnings, error);
    }
    return ct_job_check(job, status);
}

/* Adds what the answer's headings and messages say. */
static bool describe_sums(ct_pass *pass, summed *sums)
{
    ct_job *job = pass->job;
    ct_partials *partials = &sums->partials;
    size_t count = pass->source->head->thread_count;
    const char **paths = ct_scope_allocate(&job->scope, count, sizeof *paths);
    for (size_t i = 0; paths && i < count; i++) {
        paths[i] =
            ct_path_of_thread(&pass->merged, pass->selected.inputs ? pass->selected.inputs[i] : i);
    }
    ct_buffer selection = {.heap = &job->scope.heap};
    if (ct_selects_anything(&job->options.selection)) {
        ct_string unit = ct_tree_measure(pass->merged.source.head).unit;
        ct_describe_selection(&job->options.selection, unit, &selection);
    }
    partials->inputs = paths;
    partials->selection = (const char *)selection.data;
    partials->name = sums->name;
    partials->damage = &job->damage;
    partials->threads = pass->pieces.threads;
    partials->is_of_matches = ct_keeps_only_matches(&pass->query.selection);
    return ct_scope_is_ok(&job->scope);
}

/* Runs pass number `which`, and sets its sums. With `needs_calls`, the calls are kept too, so that
 * the pass's source can be read afterwards. */
static bool sum_inputs(job_query *work, size_t which, bool needs_calls)
{
    const ct_aggregator_options *counting = &work->counting;
    ct_pass *pass = &work->job.passes[which];
    summed *sums = &work->sums[which];
    ct_query *query = &pass->query;
    ct_selection *selection = &query->selection;

    /* Statistics count the nodes that `convert` would store with the same options, so a
     * selection or a weight must really be applied to the calls. */
    needs_calls |= counting->kind == CT_PARTIAL_STATISTICS &&
                   (ct_selects_anything(selection) || query->weight);

    /* The code that selects calls reads these fields (query/filter/selection.h). `is_for_sums`
     * lets it read the calls only once. `reads_all` makes it pass on unselected calls too, for
     * --outside. */
    query->is_for_sums = !needs_calls;
    query->reads_all = counting->outside.count > 0;
    if (counting->calls.sum_count > 0) {
        selection->amounts = (ct_text_list){counting->calls.sums, counting->calls.sum_count};
    }

    /* `clips` cuts calls off at --since and --until. --every needs that, since calls outside
     * that window are not all read, and intervals there would be wrong. --slowest must not have
     * it, since it lists calls whole. */
    selection->clips |= counting->every && (selection->since || selection->until);
    selection->clips &= counting->kind != CT_PARTIAL_SLOWEST;

    ct_keeping keeping = {.packs = true, .level = 1, .needs_start = ct_needs_first_start(counting)};
    keeping.sums =
        needs_calls || keeping.needs_start || ct_needs_whole_job(selection) ? NULL : counting;
    return ct_want_args(counting, &work->job.arena, &pass->pieces.scan_options) &&
           ct_merge_pass(pass, keeping) &&
           (keeping.sums ? find_spooled_sums(pass, &sums->partials)
                         : sum_source(pass, *counting, sums)) &&
           describe_sums(pass, sums);
}

/* ---- What all queries do --------------------------------------------------------------------- */

/* `second` and `path` may be NULL. Whatever it returns, close_query() must follow. */
static bool open_query(job_query *work, const ct_job_options *options, const ct_inputs *first,
                       const ct_inputs *second, const char *path)
{
    *work = (job_query){0};
    ct_job *job = &work->job;
    bool is_open = ct_open_job(job, options, first, path);
    job->options.unit = NULL; /* rounding is for single calls, and only sums are kept */
    return is_open && (!path || ct_check_output(&job->passes[0], NULL, false)) &&
           (!second || ct_check_output(ct_add_pass(job, second), NULL, false));
}

static ct_status close_query(job_query *work, ct_error *error)
{
    ct_release_partials(&work->sums[0].held);
    ct_release_partials(&work->sums[1].held);
    return ct_close_job(&work->job, error);
}

/* Adds up the one or two lists. In a crew, sum_inputs() returns false without a failure on all
 * processes but the first. They must still help with the second list, so only a real failure stops
 * them. */
static bool sum_all_inputs(job_query *work)
{
    bool has_sums = sum_inputs(work, 0, false);
    if (work->job.pass_count == 1 || !ct_scope_is_ok(&work->job.scope)) {
        return has_sums;
    }
    if (!sum_inputs(work, 1, false)) {
        return false;
    }

    /* The heading describes the selection. A number without a unit, as in --since 5, counts in
     * each list's own unit, so the two descriptions may differ. The heading then gives both. */
    ct_partials *first = &work->sums[0].partials;
    ct_partials *second = &work->sums[1].partials;
    if (first->selection && second->selection && strcmp(first->selection, second->selection) != 0) {
        ct_buffer both = {.heap = &work->job.scope.heap};
        ct_string with_nul = {second->selection, strlen(second->selection) + 1};
        first->selection =
            ct_join_texts(&both, ct_str(first->selection), " against ", with_nul).data;
        second->selection = first->selection;
    }
    return ct_scope_is_ok(&work->job.scope);
}

/* The answer's warnings go where the inputs' do, unless they have a listener of their own. */
static void share_warnings(const job_query *work, ct_aggregate_options *calls)
{
    calls->warnings = calls->warnings.report ? calls->warnings : work->job.warnings;
}

/* ---- The queries ----------------------------------------------------------------------------- */

ct_status ct_job_statistics(const ct_inputs *inputs, const ct_job_options *options,
                            ct_statistics *statistics, ct_tree **outline, ct_error *error)
{
    if (outline) {
        *outline = NULL;
    }
    if (!inputs || !statistics) {
        return ct_fail_null(error, "ct_job_statistics", "inputs and a place for the statistics");
    }
    job_query work;
    ct_job *job = &work.job;
    const ct_partials *sums = &work.sums[0].partials;
    ct_buffer head = {.heap = &job->scope.heap};
    bool is_open = open_query(&work, options, inputs, NULL, NULL);
    work.counting.kind = CT_PARTIAL_STATISTICS;
    if (is_open && sum_all_inputs(&work) &&
        ct_job_check(job, ct_join_statistics(sums, statistics, &job->scope.error)) && outline &&
        job->damage.status == CT_OK &&
        ct_job_check(job, ct_write_outline(&head, sums->head, NULL, 0, &job->scope.error))) {
        ct_load_options load = {.allocator = options ? options->import.load.allocator : NULL};
        ct_job_check(job, ct_load_memory(head.data, head.size, &load, outline, &job->scope.error));
    }
    return close_query(&work, error);
}

/* A table that timemory made is shown as it is, from its nodes. Such a file is small. */
static ct_status report_ready_table(ct_job *job, const ct_report_options *options, ct_error *error)
{
    ct_tree *table = NULL;
    ct_status status =
        ct_load_source(job->passes[0].source, &job->heap.allocator, SIZE_MAX, &table, error);
    status = status == CT_OK ? ct_report(table, job->output, options, error) : status;
    ct_tree_free(table);
    return status;
}

static bool report_job(job_query *work, const ct_report_options *options)
{
    ct_job *job = &work->job;
    if (job->options.import.weight &&
        (options->every || options->slowest > 0 || work->counting.has_busy)) {
        return ct_scope_fail(
            &job->scope, CT_ERR_ARGUMENT, 0,
            "--every, --slowest and --busy need the times that --weight replaces; try --sum or "
            "--where");
    }
    const ct_partials *sums = &work->sums[0].partials;
    bool may_be_ready = options->format == CT_REPORT_TIMEMORY &&
                        options->calls.by == CT_BY_DEFAULT && options->calls.bins == 0;
    if (!sum_inputs(work, 0, may_be_ready)) {
        return false;
    }
    return ct_job_check(job, may_be_ready && ct_is_ready_table(sums->head, options)
                                 ? report_ready_table(job, options, &job->scope.error)
                                 : ct_answer_report(sums, job->output, options, &job->scope.error));
}

ct_status ct_job_report(const ct_inputs *inputs, const ct_job_options *options, const char *path,
                        const ct_report_options *report_options, ct_error *error)
{
    if (!inputs || !path) {
        return ct_fail_null(error, "ct_job_report", "inputs and a path");
    }
    ct_report_options asked = report_options ? *report_options : (ct_report_options){0};
    job_query work;
    bool is_open = open_query(&work, options, inputs, NULL, path);
    share_warnings(&work, &asked.calls);
    if (is_open &&
        ct_job_check(&work.job, ct_plan_report(&asked, &work.counting, &work.job.scope.error))) {
        report_job(&work, &asked);
    }
    return close_query(&work, error);
}

ct_status ct_job_diff(const ct_inputs *before, const ct_inputs *after,
                      const ct_job_options *options, const char *path,
                      const ct_diff_options *diff_options, ct_diff_totals *totals, ct_error *error)
{
    if (!before || !after || !path) {
        return ct_fail_null(error, "ct_job_diff", "two lists of inputs and a path");
    }
    ct_diff_options asked = diff_options ? *diff_options : (ct_diff_options){0};
    job_query work;
    ct_error *cause = &work.job.scope.error;
    bool is_open = open_query(&work, options, before, after, path);
    work.sums[0].name = asked.before_name;
    work.sums[1].name = asked.after_name;
    share_warnings(&work, &asked.report.calls);
    if (is_open && ct_job_check(&work.job, ct_plan_diff(&asked, &work.counting, cause)) &&
        sum_all_inputs(&work)) {
        ct_job_check(&work.job, ct_answer_diff(&work.sums[0].partials, &work.sums[1].partials, path,
                                               &asked, totals, cause));
    }
    return close_query(&work, error);
}

ct_status ct_job_flamegraph(const ct_inputs *inputs, const ct_inputs *base,
                            const ct_job_options *options, const char *path,
                            const ct_flamegraph_options *flamegraph_options, ct_error *error)
{
    if (!inputs || !path) {
        return ct_fail_null(error, "ct_job_flamegraph", "inputs and a path");
    }
    ct_flamegraph_options asked =
        flamegraph_options ? *flamegraph_options : (ct_flamegraph_options){0};
    asked.base = NULL;
    if (!base || !asked.base_name) {
        asked.base_name = base ? ct_inputs_path(base, 0) : NULL;
    }
    job_query work;
    ct_error *cause = &work.job.scope.error;
    bool is_open = open_query(&work, options, inputs, base, path);
    work.sums[0].name = asked.name;
    work.sums[1].name = asked.base_name;
    share_warnings(&work, &asked.calls);
    if (is_open && ct_job_check(&work.job, ct_plan_flamegraph(&asked, &work.counting, cause)) &&
        sum_all_inputs(&work)) {
        const ct_partials *base_sums = base ? &work.sums[1].partials : NULL;
        ct_job_check(&work.job,
                     ct_answer_flamegraph(&work.sums[0].partials, base_sums, path, &asked, cause));
    }
    return close_query(&work, error);
}
