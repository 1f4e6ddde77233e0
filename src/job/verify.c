/* Checking a job's inputs one by one, since a merge would mend keys and hide which is at fault. */
#include "core/format/verify.h"
#include "core/base/error.h"
#include "job/pass.h"
#include "query/sections.h"
#include "query/sources/links.h"

typedef struct verifier {
    const ct_inputs *inputs;
    const ct_listener *problems;
    const char *path; /* to put before a fault, if there are several */
    ct_map seen_keys;
    ct_error first;
} verifier;

static void hear_fault(void *context, const ct_error *fault)
{
    verifier *work = context;
    ct_error named = *fault;
    ct_error_name_path(&named, named.status, work->path);
    if (work->first.status == CT_OK) {
        work->first = named;
    }
    if (work->problems && work->problems->report) {
        work->problems->report(work->problems->context, &named);
    }
}

static ct_status verify_piece(void *context, const ct_scanned *scanned, ct_error *error)
{
    verifier *work = context;
    if (scanned->opens_part) {
        ct_map_free(&work->seen_keys);
    }
    if (ct_inputs_count(work->inputs) > 1) {
        work->path = ct_inputs_path(work->inputs, (size_t)scanned->origin.input);
    }
    ct_piece *piece = scanned->piece;
    ct_thread_source *source = &piece->source;
    bool are_valid = piece->has_valid_links;
    ct_status status = CT_OK;
    if (!piece->has_nodes && !are_valid) {
        status = ct_check_ordered_links(source, &are_valid, error);
    }
    ct_tree *loaded = NULL;
    if (status == CT_OK && !piece->has_nodes && !are_valid) {
        status = ct_load_threads(source, 0, source->head->thread_count, &loaded, error);
    }
    if (status == CT_OK) {
        ct_listener faults = {hear_fault, work};
        status = ct_verify_piece(loaded ? loaded : source->head, &work->seen_keys, &faults, error);
    }
    ct_tree_free(loaded);
    return status == CT_ERR_LINKS ? CT_OK : status;
}

ct_status ct_job_verify(const ct_inputs *inputs, const ct_job_options *options,
                        const ct_listener *problems, ct_error *error)
{
    if (!inputs) {
        return ct_fail_null(error, "ct_job_verify", "inputs");
    }
    ct_job job;
    ct_error cause;
    ct_status status = ct_job_open(&job, options, &cause);
    verifier work = {.inputs = inputs, .problems = problems, .seen_keys.heap = &job.budget};
    if (status == CT_OK) {
        job.refused_lack = job.options.import.strict ? CT_LACK_MINOR : CT_LACK_FAULT;
        job.options.import.strict = true;
        ct_pass pass;
        ct_open_pass(&pass, &job, inputs, NULL);
        pass.deliver = verify_piece;
        pass.context = &work;
        pass.pieces.needs_records = true;
        status = ct_run_pass(&pass, &cause);
        ct_close_pass(&pass, status);
    }
    if (status == CT_OK) {
        status = ct_fail_like(&cause, &work.first);
    }
    ct_map_free(&work.seen_keys);
    return ct_job_close(&job, status, &cause, error);
}
