/* Three ways to go through the inputs of a job without holding them all. ct_job_visit() shows them
 * to the caller's visitor as small trees. ct_job_read() gives their calls to a sink, in arrays.
 * ct_job_verify() checks that their parent and child ids agree.
 *
 * Where the pieces are wanted as each input has them, they are handed on as they are read.
 * Otherwise the inputs are merged first, and the merge is cut into pieces again.
 *
 * Terms:
 *   - A *part* is one whole tree in a file. Only a packed file can have several.
 *   - A tree's *head* is all but its nodes: the strings, the metadata and the list of threads.
 *   - A *section* is the bytes of one thread in a plain (DFTCGRP2) file: its key, its records,
 *     and two lists of ids.
 *   - A *job* is all the inputs of one command, taken as one tree. A *pass* is one trip through
 *     them.
 *   - A *piece* is a few threads of an input. A ct_scanned is a piece that a pass has just read.
 *   - A *crew* is several processes, such as MPI ranks, that share a job.
 *   - A *lack* is a note in a tree's metadata that something is missing from it, as after
 *     salvage. */
#include "job/visit.h"

#include "core/format/verify.h"
#include "job/job.h"
#include "query/sections.h"
#include "query/sources/section_stream.h"

/* Opens a job that this process does by itself, since the caller's callbacks must see every piece.
 * A pass shares its work only if `options.crew` is set. */
static bool open_job_alone(ct_job *job, const ct_job_options *options, const ct_inputs *inputs)
{
    bool is_open = ct_open_job(job, options, inputs, NULL);
    job->options.crew = NULL;
    return is_open;
}

/* ---- Visiting -------------------------------------------------------------------------------- */

typedef struct visit {
    const ct_piece_visitor *visitor;
    ct_query_counts counts;
} visit;

/* A visitor may fail without filling in the error. */
static ct_status hand_over(const ct_piece_visitor *visitor, const ct_tree *piece, const char *path,
                           ct_error *error)
{
    error->status = visitor->visit(visitor->context, piece, path, error);
    return error->status;
}

/* Shows the visitor one piece as its input has it. The visitor needs a tree, so one is made if the
 * query changes the piece, or if the piece does not hold its nodes as a tree. */
static ct_status visit_as_read(void *context, ct_scanned *scanned, ct_error *error)
{
    visit *work = context;
    ct_pass *pass = scanned->pass;
    ct_thread_source *source = &scanned->piece->source;
    ct_tree *made = NULL;
    ct_status status = CT_OK;
    if (ct_changes_tree(&pass->query, source->head)) {
        ct_selected selected;
        status = ct_open_selected(&selected, source, &pass->query, &pass->matcher, error);
        if (status == CT_OK) {
            status = ct_load_source(&selected.source, &pass->job->heap.allocator, SIZE_MAX, &made,
                                    error);
            ct_add_query_counts(&work->counts, &selected.counts);
        }
        ct_close_selected(&selected);
    } else if (!scanned->piece->has_nodes) {
        status = ct_load_threads(source, 0, source->head->thread_count, &made, error);
    }
    if (status == CT_OK) {
        status = hand_over(work->visitor, made ? made : source->head, scanned->input->reader->path,
                           error);
    }
    ct_tree_free(made);
    return status;
}

/* The path of the input that a thread comes from, or NULL unless the visitor has set `is_unmerged`.
 * A selection may have dropped threads, so the thread is found in the merge by its key. */
static const char *path_of(const ct_pass *pass, const ct_piece_visitor *visitor,
                           const ct_thread *thread)
{
    if (!visitor->is_unmerged) {
        return NULL;
    }
    const ct_thread *merged = ct_tree_find_thread(pass->merged.source.head, thread->key);
    return ct_path_of_thread(&pass->merged, merged ? ct_thread_position(merged) : 0);
}

/* A piece takes threads while they have one path and fit the size of a piece. */
static ct_status visit_threads(const ct_pass *pass, const ct_piece_visitor *visitor,
                               ct_thread_source *source, ct_error *error)
{
    const ct_thread *threads = source->head->threads;
    size_t count = source->head->thread_count;
    size_t most_nodes = pass->pieces.piece_size / CT_NODE_LEAST_SIZE;
    ct_status status = CT_OK;
    for (size_t first = 0, end = 0; first < count && status == CT_OK; first = end) {
        const char *path = path_of(pass, visitor, &threads[first]);
        uint64_t nodes = threads[end++].node_count;
        while (end < count && nodes + threads[end].node_count <= most_nodes &&
               path_of(pass, visitor, &threads[end]) == path) {
            nodes += threads[end++].node_count;
        }
        ct_tree *piece = NULL;
        status = ct_load_threads(source, first, end, &piece, error);
        status = status == CT_OK ? hand_over(visitor, piece, path, error) : status;
        ct_tree_free(piece);
    }
    return status;
}

/* A selection gives only calls, so they are first encoded as sections again. */
static ct_status visit_merge(const ct_pass *pass, const ct_piece_visitor *visitor, ct_error *error)
{
    if (pass->source->write) {
        return visit_threads(pass, visitor, pass->source, error);
    }
    ct_copied copied;
    ct_status status = ct_open_copied(&copied, pass->source, &(ct_copy_options){0}, error);
    status = status == CT_OK ? visit_threads(pass, visitor, &copied.source, error) : status;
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
    ct_pass *pass = &job.passes[0];
    bool is_open = open_job_alone(&job, options, inputs);
    /* The merge converts times to `options.unit`. Unmerged pieces keep the units of their
     * inputs. */
    job.options.unit = visitor->is_unmerged ? NULL : job.options.unit;
    bool streams = visitor->is_unmerged && !ct_needs_whole_job(&pass->query.selection);
    visit work = {.visitor = visitor};
    if (is_open && streams && ct_stream_pass(pass, visit_as_read, &work)) {
        ct_job_check(
            &job, ct_conclude_query(&pass->query, &work.counts, &job.warnings, &job.scope.error));
    } else if (is_open && !streams && ct_merge_pass(pass, (ct_keeping){0})) {
        ct_job_check(&job, visit_merge(pass, visitor, &job.scope.error));
    }
    return ct_close_job(&job, error);
}

ct_status ct_job_read(const ct_inputs *inputs, const ct_job_options *options,
                      ct_scan_options scan_options, ct_batch_sink *sink, ct_error *error)
{
    ct_job job;
    ct_pass *pass = &job.passes[0];
    bool is_open = open_job_alone(&job, options, inputs);
    /* The pass loads its pieces with these options, and may skip the args that they do not ask
     * for. */
    pass->pieces.scan_options = scan_options;
    if (is_open && ct_merge_pass(pass, (ct_keeping){0})) {
        ct_reading reading = ct_reading_of_all(pass->source, scan_options);
        ct_job_check(&job, pass->source->read(pass->source, &reading, sink, &job.scope.error));
    }
    return ct_close_job(&job, error);
}

/* ---- Verifying ------------------------------------------------------------------------------- */

/* Inputs are checked one by one, since a merge would mend their keys and hide which is at fault. */
typedef struct verifier {
    const ct_listener *problems;
    const char *path; /* to put before a fault, if there are several inputs */
    ct_heap *heap;
    ct_map seen_keys; /* of the current part's threads */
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

/* Checks one piece. A long thread, which is not held in memory, gets a quick check as its bytes
 * pass. It is loaded only if that check cannot prove it valid, so that the full check can name the
 * fault. */
static ct_status verify_piece(void *context, ct_scanned *scanned, ct_error *error)
{
    verifier *work = context;
    if (scanned->opens_part) {
        ct_map_free(&work->seen_keys);
    }
    work->path = scanned->pass->inputs->listed.count > 1 ? scanned->input->reader->path : NULL;
    ct_thread_source *source = &scanned->piece->source;
    bool needs_no_load = scanned->piece->has_nodes || scanned->piece->has_valid_links;
    /* The quick check sets `needs_no_load` if it finds the links valid. */
    ct_status status =
        needs_no_load ? CT_OK : ct_check_ordered_links(source, &needs_no_load, error);
    ct_tree *loaded = NULL;
    if (status == CT_OK && !needs_no_load) {
        status = ct_load_threads(source, 0, source->head->thread_count, &loaded, error);
    }
    if (status == CT_OK) {
        ct_listener faults = {hear_fault, work};
        status = ct_verify_piece(loaded ? loaded : source->head, work->heap, &work->seen_keys,
                                 &faults, error);
    }
    ct_tree_free(loaded);
    /* hear_fault() has noted any bad links. Go on, so that those of later pieces are reported
     * too. */
    return status == CT_ERR_LINKS ? CT_OK : status;
}

ct_status ct_job_verify(const ct_inputs *inputs, const ct_job_options *options,
                        const ct_listener *problems, ct_error *error)
{
    if (!inputs) {
        return ct_fail_null(error, "ct_job_verify", "inputs");
    }
    ct_job job;
    bool is_open = open_job_alone(&job, options, inputs);
    /* job/input.c reads these two. Under `strict`, it fails an input that has a lack of the level
     * `refused_lack` or worse. Verifying always refuses a lack that is a fault, and refuses a minor
     * one only if the caller asked for `strict`. */
    job.refused_lack = job.options.import.strict ? CT_LACK_MINOR : CT_LACK_FAULT;
    job.options.import.strict = true;
    verifier work = {.problems = problems, .heap = &job.budget};
    if (is_open && ct_stream_pass(&job.passes[0], verify_piece, &work)) {
        ct_job_check(&job, ct_fail_like(&job.scope.error, &work.first));
    }
    ct_map_free(&work.seen_keys);
    return ct_close_job(&job, error);
}
