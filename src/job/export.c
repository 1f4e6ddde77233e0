/* Turns many input files into one output that has all of their selected calls: a file in any
 * format, or a tree in memory. The checks of an output path are here too, and reports use them as
 * well.
 *
 * A *job* is the work of one public call on a list of input files. A *pass* is one reading of that
 * list. The *spool* is where a pass keeps what it has read, in memory and in a scratch file, until
 * the last input is in. ct_merge_pass() runs a pass, and leaves the merged inputs in
 * `pass->source`, from which the output is made.
 *
 * Two outputs have a shorter way. A packed file (.ctz) can hold several trees, its *parts*, so
 * each input is stored as it is, with no merging of calls. And when several MPI processes (a
 * *crew*) share the job, each writes its own calls straight into a plain (uncompressed .ct) file.
 */
#include "convert/export/deliver.h"
#include "core/io/output.h"
#include "core/record/builder.h"
#include "core/store/store.h"
#include "job/job.h"

/* ---- Checking the output --------------------------------------------------------------------- */

/* The output path names the input at `index`, as in `convert a.ct -o a.ct`. Returns true if the
 * file may be overwritten, and else fails the job. It may be overwritten in three cases:
 *
 * 1. The job would skip the file, because it is empty or holds no profile. It is then no real
 * input, and is replaced like any other old output, such as an earlier report in the input
 * directory.
 *
 * 2. The output has the same format, that format is calltree's own, and no option drops anything.
 *
 * 3. The output has the same format, and the user named only the file's directory (`is_unasked`).
 * That happens when `convert dir -o dir/all.json` is run a second time. Overwriting is safe if the
 * other files hold the same calls, which is known only after all have been read. So this sets
 * `replaces_input`, and duplicates.c fails the job later unless the file proves to be a duplicate.
 */
static bool check_replaced_input(ct_pass *pass, size_t index, const ct_format_row *format,
                                 bool keeps_everything)
{
    ct_job *job = pass->job;
    const ct_listed_input *input = &pass->inputs->listed.items[index];
    const char *name = ct_inputs_path(pass->inputs, index);
    if (!input->is_rereadable) { /* a look at its format would use it up */
        return ct_fail_lost_input(job, name);
    }
    const ct_format_row *found = NULL;
    if (!ct_job_check(job, ct_peek_format(pass->inputs, index, &job->options.import, &found,
                                          &job->scope.error))) {
        return false;
    }
    bool keeps_format = found == format && input->path_count == 1;
    bool is_skipped = found == NULL;
    if (is_skipped || (keeps_format && keeps_everything && ct_is_own_format(found))) {
        return true;
    }
    pass->replaces_input = keeps_format && input->is_unasked;
    return pass->replaces_input || ct_fail_lost_input(job, name);
}

bool ct_check_output(ct_pass *pass, const ct_format_row *format, bool keeps_everything)
{
    ct_job *job = pass->job;
    const ct_inputs *inputs = pass->inputs;
    for (size_t i = 0; i < inputs->listed.count; i++) {
        const ct_listed_input *input = &inputs->listed.items[i];
        for (size_t k = 0; k < input->path_count; k++) {
            if (ct_paths_are_one_file(job->output, inputs->paths.items[input->first_path + k]) &&
                !check_replaced_input(pass, i, format, keeps_everything)) {
                return false;
            }
        }
    }

    /* Open the output on trial and discard it, so that a bad path fails before the work. A named
     * pipe is not tried, since closing it would end its reader's input. In a crew, only the
     * leader tries. */
    if (ct_path_is_stream(job->output) || (job->options.crew && !job->options.crew->leads)) {
        return true;
    }
    ct_output trial;
    ct_status status = ct_output_open(&trial, job->output, &job->scope.error);
    ct_output_close(&trial, CT_ERR_CANCELLED, false, NULL);
    return ct_job_check(job, ct_error_name_path(&job->scope.error, status, job->output));
}

/* ---- Exporting ------------------------------------------------------------------------------- */

/* Writes a packed file with the parts of all inputs, one after another. `save` is `options->save`
 * with its encoding decided. */
static bool export_parts(ct_pass *pass, const ct_export_options *options, ct_save_options save)
{
    ct_job *job = pass->job;
    if (!ct_merge_pass(pass, (ct_keeping){.packs = true, .level = save.level})) {
        return false;
    }
    ct_parts_writing parts = {pass, options->save,
                              ct_observer_of((ct_listener){0}, options->progress)};
    parts.progress.total = pass->spool.parts.count;
    ct_saving saving = {ct_write_spooled_parts,   &parts, &job->budget, save, job->output,
                        .is_packed_already = true};
    return ct_job_check(job, ct_save_content(&saving, &job->scope.error));
}

/* Whether a file would be saved without compression. For CT_ENCODING_AUTO, the path's extension
 * decides. */
static bool is_plain(ct_encoding asked, const char *path)
{
    ct_chosen_encoding encoding = ct_choose_encoding(asked, path);
    return !encoding.is_packed && !encoding.is_gzipped;
}

static bool export_job(ct_job *job, const ct_export_options *options)
{
    ct_pass *pass = &job->passes[0];
    const char *path = job->output;
    const ct_format_row *row = NULL;

    /* A *section* is the stored bytes of one thread's calls. They can be copied as they are
     * unless an option drops args, selects calls, or replaces durations by another number (the
     * `weight`). */
    bool keeps_sections =
        !options->omit_args && !pass->query.weight && !ct_selects_anything(&pass->query.selection);
    bool keeps_everything =
        keeps_sections && !job->options.unit && !job->options.import.load.salvage;
    if (!ct_job_check(job, ct_check_export(path, options, &row, &job->scope.error)) ||
        !ct_check_output(pass, row, keeps_everything)) {
        return false;
    }

    /* This tells the readers of the inputs to skip the args that nothing has asked for. */
    pass->pieces.scan_options.limits_args = options->omit_args;
    ct_save_options save = ct_save_options_for(row, options->save, path);

    /* A lone input is one part anyway, and is packed best on all of the threads. */
    if (row->encoding == CT_ENCODING_PACKED && options->save.encoding == CT_ENCODING_AUTO &&
        keeps_sections && !job->options.unit && pass->inputs->listed.count > 1) {
        return export_parts(pass, options, save);
    }

    /* Only a crew reads `plain_output` (mpi/crew.c). If it is set, the ranks may write the file
     * together inside ct_merge_pass(), which then returns false without a failure. is_plain() is
     * asked first about the encoding and then about the name alone, because that way of writing
     * refuses a name such as x.ct.gz even if the caller asked for no compression. */
    if (&row->about == ct_format_named("dftcgrp2") && keeps_sections &&
        is_plain(save.encoding, path) && is_plain(CT_ENCODING_AUTO, path) &&
        !ct_path_is_stream(path)) {
        job->plain_output = &options->save;
    }
    return ct_merge_pass(pass, (ct_keeping){0}) &&
           ct_job_check(job,
                        ct_export_source(pass->source, path, NULL, options, &job->scope.error));
}

ct_status ct_job_export(const ct_inputs *inputs, const ct_job_options *options, const char *path,
                        const ct_export_options *export_options, ct_error *error)
{
    if (!inputs || !path) {
        return ct_fail_null(error, "ct_job_export", "inputs and a path");
    }
    ct_export_options asked = export_options ? *export_options : (ct_export_options){0};
    ct_job job;
    if (ct_open_job(&job, options, inputs, path)) {
        export_job(&job, &asked);
    }
    return ct_close_job(&job, error);
}

/* ---- Making one tree ------------------------------------------------------------------------- */

static ct_status make_empty_tree(const ct_allocator *allocator, ct_tree **tree, ct_error *error)
{
    ct_builder *builder = NULL;
    ct_status status =
        ct_builder_new_private(&(ct_builder_options){.allocator = allocator}, &builder, error);
    status = status == CT_OK ? ct_builder_finish(builder, 0, tree, error) : status;
    ct_builder_free(builder);
    return status;
}

/* Merges `count` inputs from `first` on into one tree in memory.
 *
 * `options.import.weight` has two effects. In a format with several columns of values, such as
 * pprof, it always picks the column to import. With `weighs`, it may also name an arg, whose value
 * then replaces each call's duration. */
static ct_status load_inputs(const ct_inputs *inputs, size_t first, size_t count,
                             ct_job_options options, bool weighs, ct_tree **tree, ct_error *error)
{
    *tree = NULL;
    ct_job job;
    options.crew = NULL;
    bool is_open = ct_open_job(&job, &options, inputs, NULL);
    ct_pass *pass = &job.passes[0];
    pass->first = first;
    pass->count = count;
    pass->query.weight = weighs ? pass->query.weight : NULL;

    /* The tree must fit in memory, so the inputs wait there too. The caller's limit then applies
     * three times over: to each input, to all that waits, and to the tree. So the job's own
     * limit on the sum of those is lifted. */
    const ct_allocator *allocator = options.import.load.allocator;
    size_t limit = job.budget.limit;
    job.budget.limit = SIZE_MAX;
    job.options.import.load.max_memory = limit;

    /* The spool's scratch file (core/io/scratch.c) keeps its first `most_held` bytes in the
     * buffer `held`, and only the rest on disk. These settings keep all of it in memory, under a
     * limit of its own. */
    ct_heap for_pieces;
    ct_heap_init(&for_pieces, allocator, limit);
    pass->spool.scratch.held.heap = &for_pieces;
    pass->spool.scratch.most_held = SIZE_MAX;

    if (is_open && ct_merge_pass(pass, (ct_keeping){0})) {
        ct_job_check(&job, ct_load_source(pass->source, allocator, limit, tree, &job.scope.error));
    } else if (ct_scope_is_ok(&job.scope)) { /* these inputs were all skipped */
        ct_job_check(&job, make_empty_tree(allocator, tree, &job.scope.error));
    }
    ct_status status = ct_close_job(&job, error);
    if (status != CT_OK) {
        ct_tree_free(*tree);
        *tree = NULL;
    }
    return status;
}

ct_status ct_job_load(const ct_inputs *inputs, const ct_job_options *options, ct_tree **tree,
                      ct_error *error)
{
    if (!inputs || !tree) {
        return ct_refuse_to_make_tree(tree, "ct_job_load", "inputs and a place for the tree",
                                      error);
    }
    ct_job_options asked = options ? *options : (ct_job_options){0};
    return load_inputs(inputs, 0, inputs->listed.count, asked, true, tree, error);
}

ct_status ct_inputs_import(const ct_inputs *inputs, size_t first, size_t count,
                           const ct_import_options *options, ct_tree **tree, ct_error *error)
{
    if (!inputs || !tree || first > inputs->listed.count || count > inputs->listed.count - first) {
        return ct_refuse_to_make_tree(tree, "ct_inputs_import",
                                      "a run of a list and a place for the tree", error);
    }
    ct_job_options asked = {0};
    asked.import = options ? *options : asked.import;
    return load_inputs(inputs, first, count, asked, false, tree, error);
}
