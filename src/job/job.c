#include "job/job.h"

#include "convert/import.h"
#include "core/base/error.h"
#include "job/crew.h"
#include "job/scan.h"
#include "query/sources/reader.h"

enum {
    PIECES_IN_THE_BUDGET = 16, /* at the least: a piece has an index, and a selection copies it */

    ROOMY_LIMIT = 512 << 20,

    /* A thread's stack and its arena in malloc() lie outside the budget, so they must be a small
     * part of its share. */
    LEAST_SHARE = 16 << 20
};

static void hear_warning(void *context, const ct_error *problem)
{
    ct_job *job = context;
    const ct_listener *callers = &job->options.import.load.warnings;
    bool is_damage = problem->status == CT_ERR_CORRUPT || problem->status == CT_ERR_TRUNCATED;
    if (job->options.import.strict && is_damage && job->damage.status == CT_OK) {
        job->damage = *problem;
    } else if (callers->report) {
        callers->report(callers->context, problem);
    }
}

ct_status ct_job_open(ct_job *job, const ct_job_options *options, ct_error *error)
{
    static const ct_job_options defaults = {0};
    *job = (ct_job){.options = options ? *options : defaults, .refused_lack = CT_LACK_MINOR};
    ct_import_options asked = job->options.import;
    ct_status status = ct_settle_import_options(&asked, &job->options.import, error);
    job->callers_allocator = asked.load.allocator;
    ct_heap_init(&job->budget, asked.load.allocator, asked.load.max_memory);

    /* Huge pages, and what malloc() keeps, would take the process past the limit. */
    if (!asked.load.allocator && (asked.load.max_memory > 0 || job->budget.limit < ROOMY_LIMIT)) {
        job->thrift.step = ct_size_max(job->budget.limit / 16, 1 << 20);
        job->budget.allocator = ct_frugal_allocator(&job->thrift);
    }
    unsigned *threads = &job->options.import.load.threads;
    *threads = (unsigned)ct_size_min(*threads, ct_size_max(job->budget.limit / LEAST_SHARE, 2));
    if (job->options.piece_size == 0) {
        job->options.piece_size =
            ct_size_min(CT_USUAL_PIECE_SIZE, job->budget.limit / PIECES_IN_THE_BUDGET + 1);
    }
    job->allocator = ct_heap_allocator(&job->budget);
    job->options.import.load.allocator = &job->allocator;
    job->options.import.load.max_memory = SIZE_MAX;
    job->warnings = (ct_listener){hear_warning, job};
    ct_observer_open(&job->observer, job->warnings, asked.progress, 0);
    return status;
}

ct_status ct_job_close(ct_job *job, ct_status status, const ct_error *cause, ct_error *error)
{
    ct_observer_close(&job->observer);
    ct_error outcome = status == CT_OK || job->is_relieved ? job->damage : *cause;
    if (job->is_answering && ct_is_for_room(&job->budget, status)) {
        ct_refuse_job(&job->budget, "the answer", 1, &outcome);
    }
    status = job->crew ? job->crew->end(job->crew, outcome.status, &outcome) : outcome.status;
    ct_error_clear(error);
    return status == CT_OK ? CT_OK : ct_fail_like(error, &outcome);
}

ct_status ct_job_list(const char *const *paths, size_t path_count, const ct_job_options *options,
                      ct_inputs **inputs, ct_error *error)
{
    if (options && options->crew && inputs) {
        return options->crew->list(options->crew, paths, path_count, &options->import, inputs,
                                   error);
    }
    return ct_inputs_list(paths, path_count, options ? &options->import : NULL, inputs, error);
}
