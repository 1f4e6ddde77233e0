/* Exporting a job. A packed file of several inputs gets a part for each, which needs no merge; any
 * other output is written from the pass's source. */
#include "convert/export.h"
#include "core/base/error.h"
#include "core/io/destination.h"
#include "core/io/path.h"
#include "core/store/packed/packed.h"
#include "job/output.h"
#include "job/pass.h"
#include "query/filter/describe.h"

typedef struct exporting {
    ct_job job;
    ct_pass pass;
    ct_export_options options;
} exporting;

static ct_status write_parts(void *context, ct_sink *sink, ct_error *error)
{
    exporting *work = context;
    const ct_pass *pass = &work->pass;
    const ct_spooled *const *records = ct_buffer_items(&pass->spool.firsts);
    ct_observer observer;
    ct_observer_open(&observer, (ct_listener){0}, work->options.progress, pass->merged.part_count);
    ct_packed_file file;
    ct_status status = ct_packed_file_open(&file, sink, &work->job.budget, error);
    for (size_t i = 0; i < pass->merged.part_count && status == CT_OK; i++) {
        ct_part_place place = pass->merged.parts[i];
        status = records[i]->is_newly_packed
                     ? ct_copy_frames(place.reader, &file.sink, error)
                     : ct_pack_place(place, &pass->pieces, &work->options.save, &file.sink, error);
        status = status == CT_OK ? ct_observer_advance(&observer, 1, error) : status;
    }
    ct_observer_close(&observer);
    return ct_packed_file_close(&file, status, error);
}

static bool keeps_sections(const exporting *work)
{
    const ct_query *query = &work->pass.query;
    return !work->options.omit_args && !query->weight && !ct_selects_anything(&query->selection);
}

/* A lone input is one part anyway, and may have all of the threads. */
static bool writes_parts(const exporting *work, const ct_format *format)
{
    return format == ct_format_named("packed") && work->options.save.encoding == CT_ENCODING_AUTO &&
           keeps_sections(work) && !work->job.options.unit &&
           ct_inputs_count(work->pass.inputs) > 1;
}

static bool writes_plain_file(const exporting *work, const char *path, const ct_format *format)
{
    ct_chosen_encoding encoding = ct_choose_encoding(work->options.save.encoding, path);
    ct_chosen_encoding named = ct_choose_encoding(CT_ENCODING_AUTO, path);
    return format == ct_format_named("dftcgrp2") && keeps_sections(work) && !encoding.is_packed &&
           !encoding.is_gzipped && !named.is_packed && !named.is_gzipped &&
           !ct_path_is_stream(path);
}

static ct_status check_output(exporting *work, const char *path, const ct_format *format,
                              ct_error *error)
{
    const ct_job_options *options = &work->job.options;
    ct_output_plan output = {path, format,
                             .keeps_everything = keeps_sections(work) && !options->unit &&
                                                 !options->import.load.salvage};
    ct_status status = ct_check_output(&work->job, work->pass.inputs, &output, error);
    work->pass.replaced = output.may_be_earlier_result ? path : NULL;
    return status;
}

static ct_status export_job(exporting *work, const char *path, ct_error *error)
{
    ct_pass *pass = &work->pass;
    const ct_format_row *row = NULL;
    ct_status status = ct_check_export(path, &work->options, &row, error);
    if (status == CT_OK) {
        status = check_output(work, path, &row->about, error);
    }
    if (status == CT_OK) {
        status = ct_try_output(&work->job, path, error);
    }
    if (status != CT_OK) {
        return status;
    }
    bool has_parts = writes_parts(work, &row->about);
    if (has_parts) {
        pass->keeping.packs = true;
        pass->keeping.packing.level = work->options.save.level;
    }
    pass->pieces.wants.limits_args = work->options.omit_args;
    pass->plain_path = writes_plain_file(work, path, &row->about) ? path : NULL;
    pass->sync = work->options.save.sync;
    status = ct_run_pass(pass, error);
    if (status != CT_OK || !has_parts) {
        return status == CT_OK ? ct_export_source(pass->source, path, NULL, &work->options, error)
                               : status;
    }
    ct_save_options save = work->options.save;
    if (!ct_choose_encoding(CT_ENCODING_AUTO, path).is_packed) { /* the format has won */
        save.encoding = CT_ENCODING_PACKED;
    }
    return ct_write_to_path(path, &save, &work->job.budget, write_parts, work, error);
}

ct_status ct_job_export(const ct_inputs *inputs, const ct_job_options *options, const char *path,
                        const ct_export_options *export_options, ct_error *error)
{
    if (!inputs || !path) {
        return ct_fail_null(error, "ct_job_export", "inputs and a path");
    }
    exporting work = {0};
    work.options = export_options ? *export_options : work.options;
    ct_error cause;
    ct_status status = ct_job_open(&work.job, options, &cause);
    work.job.crew = work.job.options.crew;
    ct_open_pass(&work.pass, &work.job, inputs, path);
    if (status == CT_OK) {
        status = export_job(&work, path, &cause);
    }
    ct_close_pass(&work.pass, status);
    return ct_job_close(&work.job, status, &cause, error);
}
