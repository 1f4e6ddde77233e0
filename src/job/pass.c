/* A job, which is the work of one public call, and its passes over the inputs.
 *
 * Every pass begins with a scan, which opens each input and hands its *pieces*, of a few threads
 * each, to workers. A pass that *streams* gives those pieces straight to its caller. A pass that
 * *merges* goes on:
 *
 *   1. The workers put each piece aside in the *spool*: its calls, or only their sums.
 *   2. Files of a directory that repeat others are dropped from the spool.
 *   3. The rest is merged into one source, which the selection and the unit are applied to.
 *
 * With a *crew*, several processes each do step 1 for a run of the inputs. They take step 2
 * together, and their leader then takes step 3 for all.
 *
 * The *budget* is the one heap that all of a job's memory is counted against. A *selection* is the
 * calls that options such as --name keep. A *weight* is a number that stands in for a call's
 * duration, such as a count of samples or the arg that --weight names. A *part* is one tree of an
 * input; only a packed file (.ctz) can hold several. A *scope* (ct_scope) owns the memory of some
 * work and keeps its first failure. A *fingerprint* is a few hashes of a thread, by which step 2
 * compares files. */
#include "core/base/machine.h"
#include "job/job.h"

enum {
    PIECES_IN_THE_BUDGET = 16, /* at the least: a piece has an index, and a selection copies it */
    ROOMY_LIMIT = 512 << 20,
    MOST_OPEN_FILES = 256, /* and no more than a quarter of what the process may have */

    /* A thread's stack and its arena in malloc() lie outside the budget, so they must be a small
     * part of its share. */
    LEAST_ROOM_A_THREAD = 16 << 20
};

/* ---- The job --------------------------------------------------------------------------------- */

/* Passes a warning on to the caller. Under `strict`, the first one about a damaged input is kept
 * instead, and becomes the job's failure. */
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

/* The default allocator, except that it keeps the last freed block of a piece's size as a spare. A
 * job frees and takes such a block for each piece of a plain file, and the system's clearing of
 * fresh pages would take a tenth of a report's time. */
static void *resize_with_spare(void *context, void *block, size_t old_size, size_t new_size)
{
    ct_job *job = context;
    ct_allocator usual = ct_default_allocator();
    if (new_size == 0 && old_size == CT_USUAL_PIECE_SIZE) {
        ct_allocator_release(usual, atomic_exchange(&job->spare, block), old_size);
        return NULL;
    }
    void *spare = new_size == CT_USUAL_PIECE_SIZE ? atomic_exchange(&job->spare, NULL) : NULL;
    if (!spare) {
        return usual.resize(usual.context, block, old_size, new_size);
    }
    ct_put_bytes(spare, block, ct_size_min(old_size, new_size));
    ct_allocator_release(usual, block, old_size);
    return spare;
}

/* Makes the budget from the caller's allocator and limit, and fits the number of workers and the
 * size of pieces to it. The options then get an allocator that draws on the budget, and no limit
 * of their own, so that whatever is loaded with them counts against the one limit. */
static void set_budget(ct_job *job)
{
    ct_load_options *load = &job->options.import.load;
    ct_heap_init(&job->budget, load->allocator, load->max_memory);
    size_t limit = job->budget.limit;

    /* Huge pages, and what malloc() keeps, would take the process past a tight limit. */
    if (!load->allocator && (load->max_memory > 0 || limit < ROOMY_LIMIT)) {
        job->thrift.step = ct_size_max(limit / 16, 1 << 20);
        job->budget.allocator = ct_frugal_allocator(&job->thrift);
    } else if (!load->allocator) {
        job->budget.allocator = (ct_allocator){resize_with_spare, job};
    }
    load->threads =
        (unsigned)ct_size_min(load->threads, ct_size_max(limit / LEAST_ROOM_A_THREAD, 2));
    if (job->options.piece_size == 0) {
        job->options.piece_size =
            ct_size_min(CT_USUAL_PIECE_SIZE, limit / PIECES_IN_THE_BUDGET + 1);
    }
    ct_allocator within_budget = ct_heap_allocator(&job->budget);
    ct_heap_init(&job->heap, &within_budget, SIZE_MAX);
    load->allocator = &job->heap.allocator;
    load->max_memory = SIZE_MAX;
}

ct_pass *ct_add_pass(ct_job *job, const ct_inputs *inputs)
{
    const ct_job_options *options = &job->options;
    ct_pass *pass = &job->passes[job->pass_count++];
    *pass = (ct_pass){
        .job = job,
        .inputs = inputs,
        .count = inputs->listed.count,
        .query = {.selection = options->selection, .weight = options->import.weight},
        .pieces = {.threads = options->import.load.threads,
                   .piece_size = options->piece_size,
                   .beside = job->output},
        .spool.lock = PTHREAD_MUTEX_INITIALIZER,
    };
    ct_scratch_open(&pass->spool.scratch, job->output, &job->heap);
    return pass;
}

bool ct_open_job(ct_job *job, const ct_job_options *options, const ct_inputs *inputs,
                 const char *output)
{
    ct_job_options asked = options ? *options : (ct_job_options){0};
    *job = (ct_job){
        .options = asked,
        .output = output,
        .files_left = (long)ct_u64_min(ct_os_most_open_files() / 4, MOST_OPEN_FILES),
        .arena.heap = &job->scope.heap,
        .warnings = {hear_warning, job},
        .refused_lack = CT_LACK_MINOR,
    };
    ct_error cause = {0};
    ct_settle_import_options(&asked.import, &job->options.import, &cause);
    set_budget(job);
    ct_scope_open(&job->scope, &job->heap);
    job->observer = ct_observer_of(job->warnings, asked.import.progress);
    ct_add_pass(job, inputs);
    return ct_job_check(job, ct_fail_like(&job->scope.error, &cause));
}

static void close_pass(ct_pass *pass)
{
    ct_job *job = pass->job;
    ct_close_converted(&pass->converted, ct_scope_is_ok(&job->scope) ? &job->warnings : NULL);
    ct_close_selected(&pass->selected);
    ct_matcher_free(&pass->matcher);
    ct_close_merged(&pass->merged);
    ct_drop_inputs(pass, NULL);
    ct_array_free(&pass->spool.pieces);
    ct_array_free(&pass->spool.fingerprints);
    ct_scratch_close(&pass->spool.scratch);
}

ct_status ct_close_job(ct_job *job, ct_error *error)
{
    while (job->pass_count > 0) {
        close_pass(&job->passes[--job->pass_count]);
    }
    ct_error outcome = job->damage; /* unless the scope has a failure */
    ct_status status = ct_scope_close(&job->scope, &outcome);
    ct_allocator_release(ct_default_allocator(), job->spare, CT_USUAL_PIECE_SIZE);
    if (job->is_answering && ct_is_for_room(&job->budget, status)) {
        ct_refuse_job(&job->budget, "the answer", 1, &outcome);
    }
    if (job->options.crew) {
        job->options.crew->end(job->options.crew, &outcome);
    }
    ct_error_clear(error);
    return outcome.status == CT_OK ? CT_OK : ct_fail_like(error, &outcome);
}

/* ---- What both kinds of pass do -------------------------------------------------------------- */

/* A job that is bound to fail under `strict` stops early, so that it does not replace its output.
 */
static bool has_no_damage(ct_job *job)
{
    return ct_job_check(job, ct_fail_like(&job->scope.error, &job->damage));
}

/* Takes a scan with its handlers, fills in the rest, and runs it over the pass's inputs. */
static bool scan_inputs(ct_pass *pass, ct_scan *scan)
{
    ct_job *job = pass->job;
    size_t count = pass->inputs->listed.count;
    scan->is_pending = ct_scope_allocate(&job->scope, count, sizeof(bool));
    pass->versions = ct_scope_allocate(&job->scope, count, sizeof(uint64_t));
    pass->has_changed = ct_scope_allocate(&job->scope, count, sizeof(bool));

    /* The matcher refuses a bad pattern before any input is read. */
    if (!ct_scope_is_ok(&job->scope) ||
        !ct_add_query_args(&pass->query, &pass->pieces.scan_options, &job->arena) ||
        !ct_job_check(job, ct_matcher_init(&pass->matcher, &pass->query.selection, &job->heap,
                                           &job->scope.error))) {
        return false;
    }
    for (size_t i = 0; i < pass->count; i++) {
        scan->is_pending[pass->first + i] = true;
    }
    scan->pass = pass;
    scan->pieces = pass->pieces;
    scan->observer = &job->observer;

    /* Progress is counted in bytes of input, over both passes if the job has two. */
    const ct_pass *last = &job->passes[job->pass_count - 1];
    uint64_t later_size = pass == last ? 0 : ct_size_of_inputs(last->inputs, 0, last->count);
    ct_observer *observer = &job->observer;
    uint64_t end = observer->done + ct_size_of_inputs(pass->inputs, pass->first, pass->count);
    observer->total = end + later_size;
    if (!ct_run_scan(scan)) {
        return false;
    }

    /* Progress moves to the end: skipped files were never counted, and a pipe had no size. */
    end = ct_u64_max(end, observer->done);
    observer->total = end + later_size;
    return ct_job_check(job,
                        ct_observer_advance(observer, end - observer->done, &job->scope.error)) &&
           has_no_damage(job);
}

/* In a crew, replaces the items of a CT_ARRAY by those of all processes. Otherwise does nothing. */
static bool share(ct_job *job, void *array, size_t item_size)
{
    return !job->options.crew || job->options.crew->share(job, array, item_size);
}

/* Tells the caller the name of the inputs' format, or "mixed". If every input was skipped, it
 * returns false. That is a failure of the job, unless the caller asked for only a stretch of the
 * list. */
static bool note_formats(ct_pass *pass)
{
    ct_job *job = pass->job;
    CT_ARRAY(uint64_t) of_processes = {0};
    if (!CT_APPEND(&job->scope.heap, &of_processes, pass->formats) ||
        !share(job, &of_processes, sizeof(uint64_t))) {
        return false;
    }
    uint64_t formats = 0;
    for (size_t i = 0; i < of_processes.count; i++) {
        formats |= of_processes.items[i];
    }
    if (formats == 0) {
        return (job->options.crew || pass->count == pass->inputs->listed.count) &&
               ct_scope_fail(&job->scope, CT_ERR_FORMAT, 0,
                             "no file holds a profile; calltree reads %s",
                             ct_list_formats(false).text);
    }
    const char *name = "mixed";
    for (size_t i = 0; ct_format_at(i); i++) {
        name = formats == UINT64_C(1) << i ? ct_format_at(i)->name : name;
    }
    if (job->options.import.found) {
        *job->options.import.found = name;
    }
    job->is_answering = pass == &job->passes[job->pass_count - 1];
    return true;
}

/* ---- Streaming ------------------------------------------------------------------------------- */

static ct_status load_piece(void *context, ct_scanned *scanned, ct_error *error)
{
    (void)context;
    return ct_load_piece(scanned->piece, error);
}

bool ct_stream_pass(ct_pass *pass, ct_piece_handler *deliver, void *context)
{
    pass->pieces.needs_records = true;
    ct_scan scan = {.handle = load_piece, .deliver = deliver, .context = context};
    return scan_inputs(pass, &scan) && note_formats(pass);
}

/* ---- Spooling -------------------------------------------------------------------------------- */

/* Fingerprints a piece if need be, and puts it in the spool. `reads_all` points to a bool that
 * says whether the fingerprints cover all calls and args. A file that the user has named always
 * counts, so only files that were found in a directory (`is_unasked`) need fingerprints. */
static ct_status spool_piece(void *reads_all, ct_scanned *scanned, ct_error *error)
{
    bool may_repeat =
        scanned->pass->inputs->listed.count > 1 && scanned->input->import.importer.is_unasked;
    ct_status status =
        may_repeat ? ct_take_fingerprints(scanned, *(bool *)reads_all, error) : CT_OK;
    return status == CT_OK ? ct_keep_piece(scanned, error) : status;
}

static ct_status fingerprint_again(void *context, ct_scanned *scanned, ct_error *error)
{
    (void)context;
    return ct_take_fingerprints(scanned, true, error);
}

/* Opens the chosen inputs again, and fingerprints them with all their calls and args. `first_scan`
 * is the scan that filled the spool.
 *
 * A file may have been changed or replaced since that scan, and its new fingerprints would then
 * not describe what the spool holds. So a further scan drops each such file from the spool, and
 * takes its pieces and its fingerprints in one reading. `is_chosen` is overwritten. */
static void look_closer(ct_scan first_scan, bool *is_chosen)
{
    ct_pass *pass = first_scan.pass;
    ct_scan again = {pass, .pieces = first_scan.pieces, .handle = fingerprint_again,
                     .forget = ct_drop_fingerprints};
    again.is_pending = is_chosen;
    again.pieces.scan_options = (ct_scan_options){0};
    memset(pass->has_changed, 0, pass->inputs->listed.count * sizeof(bool));
    if (!ct_run_scan(&again)) {
        return;
    }
    memcpy(is_chosen, pass->has_changed, pass->inputs->listed.count * sizeof(bool));
    ct_observer warnings_only = ct_observer_of(pass->job->warnings, (ct_progress){0});
    ct_scan anew = first_scan;
    anew.is_pending = is_chosen;
    anew.pieces = again.pieces;
    anew.observer = &warnings_only;
    anew.context = &(bool){true}; /* spool_piece()'s `reads_all` */
    ct_run_scan(&anew);
}

/* Removes from the spool the inputs that repeat others. An input is *in doubt* if its fingerprints
 * are too rough to tell, and is then read more closely. If it has changed meanwhile, it may now
 * resemble other files than before, so the loop goes on until no doubt is left. It ends, since no
 * input is in doubt twice. */
static bool drop_duplicates(ct_scan first_scan)
{
    ct_pass *pass = first_scan.pass;
    ct_job *job = pass->job;
    size_t count = pass->inputs->listed.count;
    bool *is_foreign = ct_scope_allocate(&job->scope, count, sizeof(bool));
    bool *is_chosen = ct_scope_allocate(&job->scope, count, sizeof(bool));
    while (ct_scope_is_ok(&job->scope) &&
           share(job, &pass->spool.fingerprints, sizeof(ct_fingerprint)) &&
           ct_find_doubts(pass, is_chosen)) {
        for (size_t i = 0; i < count; i++) { /* another process of the crew sees to its own */
            is_foreign[i] = i < pass->first || i >= pass->first + pass->count;
            is_chosen[i] &= !is_foreign[i];
        }

        /* The next share() brings the other processes' fingerprints again. */
        ct_drop_fingerprints(pass, is_foreign);
        look_closer(first_scan, is_chosen);
    }
    bool warns = !job->options.crew || job->options.crew->leads;
    if (!ct_scope_is_ok(&job->scope) ||
        !ct_find_duplicates(pass, is_chosen, warns ? &job->warnings : NULL)) {
        return false;
    }
    ct_drop_inputs(pass, is_chosen);
    ct_array_free(&pass->spool.fingerprints);
    return has_no_damage(job);
}

static bool spool_inputs(ct_pass *pass)
{
    ct_job *job = pass->job;
    pass->spool.open_inputs =
        ct_scope_allocate(&job->scope, pass->inputs->listed.count, sizeof(ct_job_input *));
    ct_scan scan = {.handle = spool_piece,
                    .end_worker = ct_end_keeping_worker,
                    .forget = ct_drop_inputs,
                    .context = &(bool){false}};

    /* Sums need no input afterwards, and an open file cannot be sent to a crew's leader. */
    scan.open_inputs = pass->keeping.sums || job->options.crew ? NULL : pass->spool.open_inputs;
    return scan_inputs(pass, &scan) && drop_duplicates(scan) && note_formats(pass);
}

/* ---- Merging --------------------------------------------------------------------------------- */

/* Warns if the selection has left nothing, and fails if no call had the weight that was asked for.
 */
static bool judge_query(ct_pass *pass, const ct_query_counts *counts)
{
    ct_job *job = pass->job;
    return ct_job_check(job,
                        ct_conclude_query(&pass->query, counts, &job->warnings, &job->scope.error));
}

static bool merge_parts(ct_pass *pass)
{
    ct_job *job = pass->job;
    ct_query_counts counts = {0};
    for (size_t i = 0; i < pass->spool.pieces.count; i++) {
        ct_add_query_counts(&counts, &pass->spool.pieces.items[i].counts);
    }
    if ((pass->keeping.sums && !judge_query(pass, &counts)) || !ct_open_spooled_parts(pass)) {
        return false;
    }
    pass->merged = (ct_merged){.parts = pass->spool.parts.items,
                               .part_count = pass->spool.parts.count,
                               .options = pass->pieces,
                               .needs_start = pass->keeping.needs_start};
    pass->source = &pass->merged.source;
    if (!ct_job_check(job, ct_open_merged(&pass->merged, &job->scope.error))) {
        return false;
    }
    ct_plan_warn(&pass->merged.plan, false, &job->warnings);
    return true;
}

/* Prepares the query for a merge of several parts, in two ways. The merge may renumber threads,
 * but --pid and --tid mean the numbers in the inputs, so the wanted threads are worked out here
 * from the merge's plan. And a weight is applied to the whole merge, so this fails if some inputs
 * have that weight already and others do not. */
static bool fit_query_to_merge(ct_pass *pass)
{
    const ct_plan *plan = &pass->merged.plan;
    bool *is_wanted = ct_scope_allocate(&pass->job->scope, plan->places.count, sizeof(bool));
    for (size_t i = 0; is_wanted && i < plan->places.count; i++) {
        const ct_plan_thread *thread = &plan->threads[ct_place_in_file(plan, i)];
        is_wanted[i] = ct_selects_thread(&pass->query.selection, thread->key, thread->metadata);
    }
    pass->query.is_wanted = is_wanted;
    const char *weight = pass->query.weight;
    for (size_t i = 1; i < plan->input_count; i++) {
        if (ct_must_weigh(&(ct_tree){.metadata = plan->inputs[i].metadata}, weight) !=
            ct_must_weigh(&(ct_tree){.metadata = plan->inputs[0].metadata}, weight)) {
            return ct_scope_fail(
                &pass->job->scope, CT_ERR_ARGUMENT, 0,
                "only one of %s and %s is weighed by \"%s\" already; convert the other "
                "with that weight first",
                plan->inputs[0].name, plan->inputs[i].name, weight);
        }
    }
    return is_wanted != NULL;
}

/* Puts the selection and the weight on top of the pass's source, if they change anything. A query
 * that `is_for_sums` has its counts only once the source has been read, so queries.c judges that
 * one. */
static bool apply_query(ct_pass *pass)
{
    ct_job *job = pass->job;
    if (!pass->merged.lone && !fit_query_to_merge(pass)) {
        return false;
    }
    if (!ct_changes_tree(&pass->query, pass->source->head)) {
        return true;
    }
    ct_status status = ct_open_selected(&pass->selected, pass->source, &pass->query, &pass->matcher,
                                        &job->scope.error);
    pass->source = &pass->selected.source;
    return ct_job_check(job, status) &&
           (pass->query.is_for_sums || judge_query(pass, &pass->selected.counts));
}

static bool apply_unit(ct_pass *pass)
{
    ct_job *job = pass->job;
    const char *name = pass->merged.parts->reader->path;
    ct_status status = ct_open_converted(&pass->converted, pass->source, name, job->options.unit,
                                         false, &job->scope.error);
    pass->source = &pass->converted.source;
    return ct_job_check(job, status);
}

bool ct_merge_pass(ct_pass *pass, ct_keeping keeping)
{
    const ct_selection *selection = &pass->query.selection;
    if (!keeping.packs) { /* a selection may keep little, so its scratch file should be small too */
        keeping.packs = pass->query.weight || ct_selects_calls(selection);
        keeping.level = 1;
    }
    keeping.needs_start |= selection->since || selection->until;
    pass->keeping = keeping;
    ct_job *job = pass->job;
    const ct_crew *crew = job->options.crew;
    return (!crew || crew->begin_pass(pass)) && spool_inputs(pass) &&
           (!crew || crew->gather(pass)) && merge_parts(pass) &&
           (keeping.sums || apply_query(pass)) && (!job->options.unit || apply_unit(pass)) &&
           has_no_damage(job);
}
