/* Statistics, reports, diffs and flame graphs of jobs. */
#include "core/base/error.h"
#include "job/output.h"
#include "job/summing.h"
#include "query/sections.h"
#include "report/answers.h"
#include "text/slices.h"

/* One or two jobs, under one budget. It must not move. */
typedef struct question {
    ct_job job;
    const char *path;
    ct_summing first;
    ct_summing second; /* if there is none, its pass has no inputs */
    ct_buffer selections;
    ct_aggregator_options counting;
    ct_error error;
} question;

static ct_status open_question(question *work, const ct_job_options *options,
                               const ct_inputs *first, const ct_inputs *second, const char *path)
{
    *work = (question){.path = path, .selections.heap = &work->job.budget};
    ct_status status = ct_job_open(&work->job, options, &work->error);
    work->job.crew = work->job.options.crew;
    work->job.options.unit = NULL; /* rounding is for single calls, and only sums are kept */
    ct_summing_open(&work->first, &work->job, first, path);
    if (second) {
        ct_summing_open(&work->second, &work->job, second, path);
        work->first.pass.later_size = ct_size_of_run(second, 0, ct_inputs_count(second));
    }
    if (status == CT_OK && path) {
        status = ct_check_output(&work->job, first, &(ct_output_plan){.path = path}, &work->error);
    }
    if (status == CT_OK && second) {
        status = ct_check_output(&work->job, second, &(ct_output_plan){.path = path}, &work->error);
    }
    return status == CT_OK && path ? ct_try_output(&work->job, path, &work->error) : status;
}

/* A bare number counts in each run's own unit. Where those differ, the heading gives both. */
static ct_status describe_both(question *work)
{
    const char *first = work->first.partials.selection;
    const char *second = work->second.partials.selection;
    if (!first || !second || strcmp(first, second) == 0) {
        return CT_OK;
    }
    ct_string last = {second, strlen(second) + 1};
    const char *both = ct_join_texts(&work->selections, ct_str(first), " against ", last).data;
    work->first.partials.selection = both;
    work->second.partials.selection = both;
    return both ? CT_OK : ct_heap_fail(work->selections.heap, &work->error);
}

static ct_status sum_jobs(question *work)
{
    ct_status status = ct_sum_job(&work->first, &work->counting, false, &work->error);
    if ((status == CT_OK || work->job.is_relieved) && work->second.pass.inputs) {
        work->job.is_relieved = false;
        status = ct_sum_job(&work->second, &work->counting, false, &work->error);
    }
    return status == CT_OK ? describe_both(work) : status;
}

static ct_status close_question(question *work, ct_status status, ct_error *error)
{
    if (work->second.pass.inputs) {
        ct_summing_close(&work->second);
    }
    ct_summing_close(&work->first);
    ct_buffer_free(&work->selections);
    return ct_job_close(&work->job, status, &work->error, error);
}

/* The answer's warnings go where the inputs' do, unless they have a listener of their own. */
static void share_warnings(question *work, ct_aggregate_options *calls)
{
    if (!calls->warnings.report) {
        calls->warnings = work->job.warnings;
    }
}

/* ---- Statistics ------------------------------------------------------------------------------ */

static ct_status make_outline(question *work, ct_tree **outline)
{
    ct_buffer head = {.heap = &work->job.budget};
    ct_status status = ct_write_outline(&head, work->first.partials.head, NULL, 0, &work->error);
    if (status == CT_OK) {
        ct_load_options options = {.allocator = work->job.callers_allocator};
        status = ct_load_memory(head.data, head.size, &options, outline, &work->error);
    }
    ct_buffer_free(&head);
    return status;
}

ct_status ct_job_statistics(const ct_inputs *inputs, const ct_job_options *options,
                            ct_statistics *statistics, ct_tree **outline, ct_error *error)
{
    if (outline) {
        *outline = NULL;
    }
    if (!inputs || !statistics) {
        return ct_fail_null(error, "ct_job_statistics", "inputs and a place for the statistics");
    }
    question work;
    ct_status status = open_question(&work, options, inputs, NULL, NULL);
    work.counting.kind = CT_PARTIAL_STATISTICS;
    if (status == CT_OK) {
        status = sum_jobs(&work);
    }
    if (status == CT_OK) {
        status = ct_join_statistics(&work.first.partials, statistics, &work.error);
    }
    if (status == CT_OK && outline && work.job.damage.status == CT_OK) {
        status = make_outline(&work, outline);
    }
    return close_question(&work, status, error);
}

/* ---- Reports --------------------------------------------------------------------------------- */

/* A table that timemory made is shown as it is, from its nodes. Such a file is small. */
static ct_status report_as_timemory(question *work, const ct_report_options *options)
{
    ct_summing *job = &work->first;
    ct_status status = ct_sum_job(job, &work->counting, true, &work->error);
    if (status != CT_OK || !ct_is_ready_table(job->partials.head, options)) {
        return status == CT_OK ? ct_answer_report(&job->partials, work->path, options, &work->error)
                               : status;
    }
    ct_tree *table = NULL;
    status = ct_load_source(job->pass.source, &work->job.allocator, SIZE_MAX, &table, &work->error);
    status = status == CT_OK ? ct_report(table, work->path, options, &work->error) : status;
    ct_tree_free(table);
    return status;
}

static ct_status report_job(question *work, const ct_report_options *options)
{
    if (work->job.options.import.weight &&
        (options->every || options->slowest > 0 || work->counting.has_busy)) {
        return ct_fail(
            &work->error, CT_ERR_ARGUMENT, 0,
            "--every, --slowest and --busy need the times that --weight replaces; try --sum or "
            "--where");
    }
    if (options->format == CT_REPORT_TIMEMORY && options->calls.by == CT_BY_DEFAULT &&
        options->calls.bins == 0) {
        return report_as_timemory(work, options);
    }
    ct_status status = sum_jobs(work);
    return status == CT_OK
               ? ct_answer_report(&work->first.partials, work->path, options, &work->error)
               : status;
}

ct_status ct_job_report(const ct_inputs *inputs, const ct_job_options *options, const char *path,
                        const ct_report_options *report_options, ct_error *error)
{
    if (!inputs || !path) {
        return ct_fail_null(error, "ct_job_report", "inputs and a path");
    }
    ct_report_options asked = report_options ? *report_options : (ct_report_options){0};
    question work;
    ct_status status = open_question(&work, options, inputs, NULL, path);
    share_warnings(&work, &asked.calls);
    if (status == CT_OK) {
        status = ct_plan_report(&asked, &work.counting, &work.error);
    }
    if (status == CT_OK) {
        status = report_job(&work, &asked);
    }
    return close_question(&work, status, error);
}

ct_status ct_job_diff(const ct_inputs *before, const ct_inputs *after,
                      const ct_job_options *options, const char *path,
                      const ct_diff_options *diff_options, ct_diff_totals *totals, ct_error *error)
{
    if (!before || !after || !path) {
        return ct_fail_null(error, "ct_job_diff", "two lists of inputs and a path");
    }
    ct_diff_options asked = diff_options ? *diff_options : (ct_diff_options){0};
    question work;
    ct_status status = open_question(&work, options, before, after, path);
    work.first.partials.name = asked.before_name;
    work.second.partials.name = asked.after_name;
    share_warnings(&work, &asked.report.calls);
    if (status == CT_OK) {
        status = ct_plan_diff(&asked, &work.counting, &work.error);
    }
    if (status == CT_OK) {
        status = sum_jobs(&work);
    }
    if (status == CT_OK) {
        status = ct_answer_diff(&work.first.partials, &work.second.partials, path, &asked, totals,
                                &work.error);
    }
    return close_question(&work, status, error);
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
    question work;
    ct_status status = open_question(&work, options, inputs, base, path);
    work.first.partials.name = asked.name;
    work.second.partials.name = asked.base_name;
    share_warnings(&work, &asked.calls);
    if (status == CT_OK) {
        status = ct_plan_flamegraph(&asked, &work.counting, &work.error);
    }
    if (status == CT_OK) {
        status = sum_jobs(&work);
    }
    if (status == CT_OK) {
        status = ct_answer_flamegraph(&work.first.partials, base ? &work.second.partials : NULL,
                                      path, &asked, &work.error);
    }
    return close_question(&work, status, error);
}
