/* Handing a job's pieces to the caller. */
#include "job/visit.h"

#include "core/base/error.h"
#include "job/pass.h"
#include "query/sections.h"

typedef struct visit {
    ct_pass pass;
    const ct_piece_visitor *visitor;
    ct_query_counts counts;
} visit;

static ct_status hand_over(const visit *work, const ct_tree *piece, const char *path,
                           ct_error *error)
{
    error->status = work->visitor->visit(work->visitor->context, piece, path, error);
    return error->status;
}

static ct_status visit_as_read(void *context, const ct_scanned *scanned, ct_error *error)
{
    visit *work = context;
    ct_pass *pass = &work->pass;
    ct_thread_source *source = &scanned->piece->source;
    ct_tree *made = NULL;
    ct_status status = CT_OK;
    if (ct_changes_tree(&pass->query, source->head)) {
        ct_selected selected;
        status = ct_open_selected(&selected, source, &pass->query, &pass->matcher, error);
        if (status == CT_OK) {
            status =
                ct_load_source(&selected.source, &pass->heap.allocator, SIZE_MAX, &made, error);
            ct_add_query_counts(&work->counts, &selected.counts);
        }
        ct_close_selected(&selected);
    } else if (!scanned->piece->has_nodes) {
        status = ct_load_threads(source, 0, source->head->thread_count, &made, error);
    }
    if (status == CT_OK) {
        status = hand_over(work, made ? made : source->head, scanned->input->reader->path, error);
    }
    ct_tree_free(made);
    return status;
}

/* The input of a thread of the pass's source, if the visitor asks for that. */
static const char *path_of(const visit *work, const ct_thread *thread)
{
    const ct_merged *merged = &work->pass.merged;
    const ct_thread *own =
        work->visitor->is_unmerged ? ct_tree_find_thread(merged->source.head, thread->key) : NULL;
    size_t part = own ? ct_origin_of_thread(merged, ct_thread_position(own)).part : 0;
    return work->visitor->is_unmerged ? merged->parts[part].reader->path : NULL;
}

static ct_status visit_threads(const visit *work, ct_thread_source *source, ct_error *error)
{
    const ct_thread *threads = source->head->threads;
    size_t count = source->head->thread_count;
    size_t most_nodes = work->pass.pieces.piece_size / CT_NODE_LEAST_SIZE;
    ct_status status = CT_OK;
    for (size_t first = 0, end = 0; first < count && status == CT_OK; first = end) {
        const char *path = path_of(work, &threads[first]);
        uint64_t nodes = threads[end++].node_count;
        while (end < count && nodes + threads[end].node_count <= most_nodes &&
               path_of(work, &threads[end]) == path) {
            nodes += threads[end++].node_count;
        }
        ct_tree *piece = NULL;
        status = ct_load_threads(source, first, end, &piece, error);
        status = status == CT_OK ? hand_over(work, piece, path, error) : status;
        ct_tree_free(piece);
    }
    return status;
}

static ct_status visit_job(visit *work, ct_error *error)
{
    ct_pass *pass = &work->pass;
    if (work->visitor->is_unmerged) {
        pass->job->options.unit = NULL;
    }
    if (work->visitor->is_unmerged && !ct_needs_whole_job(&pass->query.selection)) {
        pass->deliver = visit_as_read;
        pass->context = work;
        pass->pieces.needs_records = true;
    }
    ct_status status = ct_run_pass(pass, error);
    if (status != CT_OK || pass->deliver) {
        return status == CT_OK
                   ? ct_judge_query(&pass->query, &work->counts, &pass->job->warnings, error)
                   : status;
    }
    if (pass->source->write) {
        return visit_threads(work, pass->source, error);
    }
    ct_copied copied;
    status = ct_open_copied(&copied, pass->source, &(ct_copy_options){0}, error);
    status = status == CT_OK ? visit_threads(work, &copied.source, error) : status;
    ct_close_copied(&copied);
    return status;
}

ct_status ct_job_visit(const ct_inputs *inputs, const ct_job_options *options,
                       const ct_piece_visitor *visitor, ct_error *error)
{
    if (!inputs || !visitor || !visitor->visit) {
        return ct_fail_null(error, "ct_job_visit", "inputs and a visitor");
    }
    ct_job job;
    ct_error cause = {0};
    visit work = {.visitor = visitor};
    ct_status status = ct_job_open(&job, options, &cause);
    ct_open_pass(&work.pass, &job, inputs, NULL);
    status = status == CT_OK ? visit_job(&work, &cause) : status;
    ct_close_pass(&work.pass, status);
    return ct_job_close(&job, status, &cause, error);
}

ct_status ct_job_read(const ct_inputs *inputs, const ct_job_options *options, ct_scan_options wants,
                      ct_batch_sink *sink, ct_error *error)
{
    ct_job job;
    ct_pass pass;
    ct_error cause = {0};
    ct_status status = ct_job_open(&job, options, &cause);
    ct_open_pass(&pass, &job, inputs, NULL);
    pass.pieces.wants = wants;
    status = status == CT_OK ? ct_run_pass(&pass, &cause) : status;
    if (status == CT_OK) {
        ct_reading reading = ct_reading_of_all(pass.source, wants);
        status = pass.source->read(pass.source, &reading, sink, &cause);
    }
    ct_close_pass(&pass, status);
    return ct_job_close(&job, status, &cause, error);
}
