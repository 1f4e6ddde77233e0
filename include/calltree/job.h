/* calltree: jobs of any size, in bounded memory and on every core.
 * The rules at the head of calltree.h hold here too. */
#ifndef CALLTREE_JOB_H
#define CALLTREE_JOB_H

#include <calltree/analyze.h>
#include <calltree/convert.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Working on many inputs ------------------------------------------------------------------ */

/* A *job* is the work of one call on a list of inputs (see ct_inputs_list()). These functions read
 * the inputs a few threads at a time, in *pieces*. Each gives what you would get by importing all
 * of the inputs with ct_inputs_import(), applying ct_select(), and calling the function of the same
 * name for one tree, but needs far less memory. Only an input in another tool's format is held
 * whole, while it is read. Whatever must wait for the last input goes to a scratch file with no
 * name, beside the output or else in $TMPDIR.
 *
 * Any options may be NULL. The functions fail as ct_inputs_import() and ct_select() do, and with:
 *   CT_ERR_LIMIT     if one piece, or the answer, does not fit the limit of memory;
 *   CT_ERR_IO        if the scratch file cannot be written;
 *   CT_ERR_ARGUMENT  if the output would replace an input and lose some of it, or if a directory
 *                    has files whose calls might count twice. */

/* A crew is several processes that share a job. <calltree/mpi.h> makes one. */
typedef struct ct_crew ct_crew;

typedef struct ct_job_options {
    /* Here `load.max_memory` bounds all of the work together, and the job uses fewer threads than
     * `load.threads` if it must. `weight` may also name an arg, as for ct_weigh(). */
    ct_import_options import;
    ct_selection selection;
    /* The unit to convert to, such as "ms"; a trace is rounded to whole numbers of it. Default: the
     * finest of the inputs'. Only ct_job_visit(), ct_job_load() and ct_job_export() heed it. */
    const char *unit;
    /* The plain bytes of calltree's own files to read at once; default: 4 MiB or less. */
    size_t piece_size;
    ct_crew *crew; /* or NULL; ct_job_visit(), ct_job_load() and ct_job_verify() ignore it */
} ct_job_options;

/* As ct_inputs_list(). With a crew in the options, all of its processes get the same list. */
ct_status ct_job_list(const char *const *paths, size_t path_count, const ct_job_options *options,
                      ct_inputs **inputs, ct_error *error);

/* A piece is a tree of whole threads. It lasts until `visit` returns, and any tree that was made
 * from it must be freed by then. Calls come in order and never overlap, but may come from any of
 * the work's threads. Any status but CT_OK ends the visit, with the message that `visit` gave. */
typedef struct ct_piece_visitor {
    ct_status (*visit)(void *context, const ct_tree *piece, const char *path, ct_error *error);
    void *context;
    /* By default the pieces make up the merge of the inputs, and `path` is NULL. If this is set,
     * the pieces come as each input has them, with that input's `path`, keys and unit. That needs
     * no scratch file, but a copy of a trace in a directory is not skipped. A selection by times is
     * the exception: it needs the whole job, so the pieces are those of the merge, with a `path`.
     */
    bool is_unmerged;
} ct_piece_visitor;

ct_status ct_job_visit(const ct_inputs *inputs, const ct_job_options *options,
                       const ct_piece_visitor *visitor, ct_error *error);

/* Makes one tree of what is selected, which the caller owns. In a packed file it skips the blocks
 * of the threads and times that are not selected. The limit of memory applies to each input and to
 * the tree, and not to their sum. */
ct_status ct_job_load(const ct_inputs *inputs, const ct_job_options *options, ct_tree **tree,
                      ct_error *error);

/* As ct_verify(), for each input. It reads them strictly, so it also fails on the first that is cut
 * short, or that has anything to skip or to repair. */
ct_status ct_job_verify(const ct_inputs *inputs, const ct_job_options *options,
                        const ct_listener *problems, ct_error *error);

/* As ct_export(). The export's own warnings and progress go to `export_options`. */
ct_status ct_job_export(const ct_inputs *inputs, const ct_job_options *options, const char *path,
                        const ct_export_options *export_options, ct_error *error);

/* As ct_tree_statistics(). Unless `outline` is NULL it receives a tree with the job's metadata and
 * no threads, which the caller owns. */
ct_status ct_job_statistics(const ct_inputs *inputs, const ct_job_options *options,
                            ct_statistics *statistics, ct_tree **outline, ct_error *error);

/* As ct_report(), ct_diff() and ct_flamegraph(). `totals` and `base` may be NULL; the `base` in
 * `flamegraph_options` is ignored. Options with no listener for their warnings use that of
 * `import.load`. */
ct_status ct_job_report(const ct_inputs *inputs, const ct_job_options *options, const char *path,
                        const ct_report_options *report_options, ct_error *error);
ct_status ct_job_diff(const ct_inputs *before, const ct_inputs *after,
                      const ct_job_options *options, const char *path,
                      const ct_diff_options *diff_options, ct_diff_totals *totals, ct_error *error);
ct_status ct_job_flamegraph(const ct_inputs *inputs, const ct_inputs *base,
                            const ct_job_options *options, const char *path,
                            const ct_flamegraph_options *flamegraph_options, ct_error *error);

/* ---- Packing trees one by one ---------------------------------------------------------------- */

/* Writes a packed file that loads as the ct_merge() of its trees, or as its only tree. One thread
 * at a time may use it. */
typedef struct ct_appender ct_appender;

/* Begins a file that will replace `path`, as ct_save() does. The path must end in .ctz, unless the
 * encoding is CT_ENCODING_PACKED. The caller closes `*appender`. Fails with CT_ERR_ARGUMENT,
 * CT_ERR_IO or CT_ERR_MEMORY. */
ct_status ct_appender_open(const char *path, const ct_save_options *options, ct_appender **appender,
                           ct_error *error);

/* Packs the tree, which may then be freed. CT_ERR_ARGUMENT means that its unit cannot be merged
 * with the earlier ones, and leaves the file as it was. After CT_ERR_IO or CT_ERR_MEMORY the file
 * is lost, and every later call gives the same error. */
ct_status ct_append(ct_appender *appender, const ct_tree *tree, ct_error *error);

/* With `keeps`, puts the file in place; without, or after a failure, leaves `path` as it was. Frees
 * the appender in any case, and accepts NULL. */
ct_status ct_appender_close(ct_appender *appender, bool keeps, ct_error *error);

#ifdef __cplusplus
}
#endif

#endif
