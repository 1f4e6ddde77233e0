/* Making one tree of a job. Its pieces wait in memory, since the tree must fit there anyway. */
#include "core/base/error.h"
#include "core/record/builder.h"
#include "job/pass.h"
#include "query/sections.h"

typedef struct loading {
    ct_job job;
    ct_load_options load; /* as the caller gave them */
    size_t first;
    size_t count;
    bool weighs;
} loading;

static ct_status make_empty_tree(const loading *work, ct_tree **tree, ct_error *error)
{
    ct_builder *builder = NULL;
    ct_builder_options options = {.allocator = work->load.allocator};
    ct_status status = ct_builder_new_private(&options, &builder, error);
    if (status == CT_OK) {
        status = ct_builder_finish(builder, 0, tree, error);
    }
    ct_builder_free(builder);
    return status;
}

static ct_status load_tree(loading *work, const ct_inputs *inputs, ct_tree **tree, ct_error *error)
{
    ct_pass pass;
    ct_open_pass(&pass, &work->job, inputs, NULL);
    ct_heap held;
    ct_heap_init(&held, work->load.allocator, work->load.max_memory);
    pass.spool.scratch.held.heap = &held;
    pass.spool.scratch.most_held = SIZE_MAX;
    pass.first = work->first;
    pass.count = work->count;
    pass.query.weight = work->weighs ? pass.query.weight : NULL;
    pass.keeping.packs &= work->weighs;
    ct_status status = ct_run_pass(&pass, error);
    if (status == CT_OK) {
        status =
            ct_load_source(pass.source, work->load.allocator, work->load.max_memory, tree, error);
    } else if (pass.has_found_nothing && work->count < ct_inputs_count(inputs)) {
        status = make_empty_tree(work, tree, error);
    }
    ct_close_pass(&pass, status);
    return status;
}

static ct_status load_run(loading *work, const ct_inputs *inputs, const ct_job_options *options,
                          ct_tree **tree, ct_error *error)
{
    work->load = options ? options->import.load : work->load;
    ct_error cause;
    ct_status status = ct_job_open(&work->job, options, &cause);

    /* The limit is each input's and the result's, and the spool's in all. */
    work->job.options.import.load.max_memory = work->job.budget.limit;
    work->load.max_memory = work->job.budget.limit;
    work->job.budget.limit = SIZE_MAX;
    if (status == CT_OK) {
        status = load_tree(work, inputs, tree, &cause);
    }
    status = ct_job_close(&work->job, status, &cause, error);
    if (status != CT_OK) {
        ct_tree_free(*tree);
        *tree = NULL;
    }
    return status;
}

ct_status ct_job_load(const ct_inputs *inputs, const ct_job_options *options, ct_tree **tree,
                      ct_error *error)
{
    if (tree) {
        *tree = NULL;
    }
    if (!inputs || !tree) {
        return ct_fail_null(error, "ct_job_load", "inputs and a place for the tree");
    }
    loading work = {.count = ct_inputs_count(inputs), .weighs = true};
    return load_run(&work, inputs, options, tree, error);
}

ct_status ct_inputs_import(const ct_inputs *inputs, size_t first, size_t count,
                           const ct_import_options *options, ct_tree **tree, ct_error *error)
{
    if (tree) {
        *tree = NULL;
    }
    if (!inputs || !tree || first > ct_inputs_count(inputs) ||
        count > ct_inputs_count(inputs) - first) {
        return ct_fail_null(error, "ct_inputs_import", "a run of a list and a place for the tree");
    }
    loading work = {.first = first, .count = count};
    ct_job_options whole = {0};
    whole.import = options ? *options : whole.import;
    return load_run(&work, inputs, &whole, tree, error);
}
