#include "job/pass.h"

#include "core/base/error.h"
#include "core/base/machine.h"
#include "core/format/lacks.h"
#include "core/store/merge/plan.h"
#include "job/crew.h"
#include "job/output.h"
#include "query/filter/describe.h"

enum {
    MOST_KEPT = 256 /* open files, and no more than a quarter of what the process may have */
};

typedef struct ct_pass_worker {
    ct_matcher matcher;
    ct_accumulator accumulator;
} worker;

void ct_open_pass(ct_pass *pass, ct_job *job, const ct_inputs *inputs, const char *output)
{
    const ct_job_options *options = &job->options;
    *pass = (ct_pass){
        .job = job,
        .inputs = inputs,
        .count = ct_inputs_count(inputs),
        .query = {.selection = options->selection, .weight = options->import.weight},
        .pieces = {.threads = options->import.load.threads,
                   .piece_size = options->piece_size,
                   .beside = output},
        .keeping = {.selection = &pass->query.selection,
                    .packing.level = 1,
                    .needs_start = options->selection.since || options->selection.until},
        .arena.heap = &pass->heap,
    };
    pass->keeping.packs = pass->query.weight || ct_selects_calls(&pass->query.selection);
    ct_heap_init(&pass->heap, &job->allocator, SIZE_MAX);
    ct_spool_open(&pass->spool, output, &pass->heap);
}

void ct_close_pass(ct_pass *pass, ct_status status)
{
    ct_close_converted(&pass->converted, status == CT_OK ? &pass->job->warnings : NULL);
    ct_close_selected(&pass->selected);
    ct_matcher_free(&pass->matcher);
    ct_close_merged(&pass->merged);
    ct_spool_close(&pass->spool);
    ct_arena_free(&pass->arena);
}

/* ---- The pieces ------------------------------------------------------------------------------ */

static void rest(void *context, unsigned number)
{
    ct_pass *pass = context;
    worker *self = pass->workers[number];
    if (self) {
        ct_matcher_free(&self->matcher);
        ct_accumulator_free(&self->accumulator);
        ct_heap_release(&pass->heap, self, sizeof *self);
        pass->workers[number] = NULL;
    }
}

static ct_status start_worker(ct_pass *pass, unsigned number, ct_error *error)
{
    worker *self = ct_heap_allocate(&pass->heap, sizeof *self);
    pass->workers[number] = self;
    if (!self) {
        return ct_heap_fail(&pass->heap, error);
    }
    ct_accumulator_init(&self->accumulator, pass->counting, &pass->heap, &pass->spool.scratch);
    return ct_matcher_init(&self->matcher, &pass->query.selection, &pass->heap, error);
}

static ct_status partial_threads(ct_pass *pass, const ct_scanned *scanned, ct_extent *extents,
                                 ct_query_counts *counts, ct_error *error)
{
    ct_status status =
        pass->workers[scanned->worker] ? CT_OK : start_worker(pass, scanned->worker, error);
    worker *self = pass->workers[scanned->worker];
    ct_thread_source *source = &scanned->piece->source;
    ct_selected selected = {0};
    if (status == CT_OK && ct_changes_tree(&pass->query, source->head)) {
        status = ct_open_selected(&selected, source, &pass->query, &self->matcher, error);
        source = &selected.source;
    }
    if (status == CT_OK) {
        ct_reading reading = ct_reading_of_all(source, pass->pieces.wants);
        self->accumulator.extents = extents;
        status = source->read(source, &reading, &self->accumulator.sink, error);
    }
    *counts = selected.counts;
    ct_close_selected(&selected);
    return status;
}

static bool has_wanted_thread(const ct_pass *pass, const ct_tree *head)
{
    bool is_wanted = head->thread_count == 0 || pass->query.reads_all;
    for (size_t i = 0; i < head->thread_count && !is_wanted; i++) {
        const ct_thread *thread = &head->threads[i];
        is_wanted = ct_selects_thread(&pass->query.selection, thread->key, thread->metadata);
    }
    return is_wanted;
}

static ct_status partial_piece(ct_pass *pass, const ct_scanned *scanned, bool is_wanted,
                               ct_spooled *record, ct_error *error)
{
    const ct_tree *head = scanned->piece->source.head;
    size_t size = head->thread_count * sizeof(ct_extent);
    ct_extent *extents = ct_heap_allocate_zeroed(&pass->heap, size);
    ct_status status = extents ? CT_OK : ct_heap_fail(&pass->heap, error);
    if (status == CT_OK && is_wanted) {
        status = partial_threads(pass, scanned, extents, &record->counts, error);
    }
    if (status == CT_OK) {
        status = ct_keep_threads(&pass->spool, scanned, true, extents, record, error);
    }
    ct_heap_release(&pass->heap, extents, size);
    return status;
}

static ct_status check_lacks(const ct_pass *pass, const ct_scanned *scanned, ct_error *error)
{
    if (!pass->job->options.import.strict) {
        return CT_OK;
    }
    ct_status status = ct_refuse_lacks(scanned->piece->source.head, pass->job->refused_lack, error);
    return ct_error_name_path(error, status, scanned->input->reader->path);
}

static ct_status handle_piece(void *context, const ct_scanned *scanned, ct_error *error)
{
    ct_pass *pass = context;
    bool has_prints = !pass->deliver && ct_inputs_count(pass->inputs) > 1 &&
                      ct_listed_at(pass->inputs, (size_t)scanned->origin.input)->is_unasked;
    bool is_wanted = has_wanted_thread(pass, scanned->piece->source.head);
    ct_spooled record = {.origin = scanned->origin};
    ct_buffer prints = {.heap = &pass->heap};
    ct_status status = check_lacks(pass, scanned, error);
    if (status == CT_OK && (pass->deliver || (is_wanted && pass->counting))) {
        status = ct_load_piece(scanned->piece, error);
    }
    if (status == CT_OK && has_prints) {
        status = ct_take_prints(scanned, false, &prints, error);
    }
    if (status == CT_OK && !pass->deliver) {
        status = pass->counting
                     ? partial_piece(pass, scanned, is_wanted, &record, error)
                     : ct_keep_piece(&pass->spool, &pass->keeping, scanned, &record, error);
    }
    status = status == CT_OK ? ct_spool_add(&pass->spool, &record, &prints, error) : status;
    ct_release_source(status == CT_OK ? NULL : record.kept);
    ct_buffer_free(&prints);
    return status;
}

static ct_status deliver_piece(void *context, const ct_scanned *scanned, ct_error *error)
{
    const ct_pass *pass = context;
    return pass->deliver(pass->context, scanned, error);
}

static void forget(void *context, size_t input)
{
    ct_spool_forget(&((ct_pass *)context)->spool, input);
}

static ct_status scan_inputs(ct_pass *pass, ct_error *error)
{
    ct_job *job = pass->job;
    atomic_long keeps_left = (long)ct_u64_min(ct_os_most_open_files() / 4, MOST_KEPT);
    bool may_keep = !job->crew && !pass->deliver && !pass->counting;
    ct_scan scan = {
        .request = {pass->inputs, pass->first, &job->options.import, &pass->pieces, &job->observer,
                    .keeps_left = may_keep ? &keeps_left : NULL},
        .count = pass->count,
        .budget = &job->budget,
        .handle = handle_piece,
        .deliver = pass->deliver ? deliver_piece : NULL,
        .rest = rest,
        .forget = forget,
        .context = pass,
    };
    ct_observer *observer = &job->observer;
    uint64_t end = observer->done + ct_size_of_run(pass->inputs, pass->first, pass->count);
    observer->total = end + pass->later_size;
    ct_status status = ct_run_scan(&scan, &pass->findings.formats, error);
    for (size_t i = 0; i < ct_record_count(&pass->spool); i++) {
        ct_add_query_counts(&pass->findings.counts, &ct_record_at(&pass->spool, i)->counts);
    }

    /* Skipped files were never counted, and a pipe had no size. */
    end = ct_u64_max(end, observer->done);
    observer->total = end + pass->later_size;
    return status == CT_OK ? ct_observer_advance(observer, end - observer->done, error) : status;
}

/* ---- The whole ------------------------------------------------------------------------------- */

ct_status ct_refine_prints(ct_pass *pass, ct_error *error)
{
    ct_job *job = pass->job;
    ct_scan scan = {{pass->inputs, pass->first, &job->options.import, .pieces = &pass->pieces},
                    pass->count,
                    .budget = &job->budget};
    return pass->spool.prints.size > 0 ? ct_look_closer(&scan, &pass->spool.prints, error) : CT_OK;
}

ct_status ct_settle_pass(ct_pass *pass, const ct_listener *warnings, ct_error *error)
{
    size_t size = ct_inputs_count(pass->inputs) * sizeof(bool);
    bool *is_duplicate = ct_heap_allocate_zeroed(&pass->heap, size);
    if (!is_duplicate) {
        return ct_heap_fail(&pass->heap, error);
    }
    ct_status status = ct_find_duplicates(pass->inputs, &pass->spool.prints, pass->replaced,
                                          is_duplicate, warnings, error);
    if (status == CT_OK && pass->replaced) {
        status = ct_check_replaced(pass->inputs, pass->replaced, is_duplicate, error);
    }
    status = status == CT_OK ? ct_spool_settle(&pass->spool, is_duplicate, error) : status;
    ct_heap_release(&pass->heap, is_duplicate, size);
    return status;
}

static ct_status settle_alone(ct_pass *pass, ct_error *error)
{
    ct_status status = ct_refine_prints(pass, error);
    return status == CT_OK ? ct_settle_pass(pass, &pass->job->warnings, error) : status;
}

/* The selection means the keys that threads have in their inputs, and not those of the merge. */
static ct_status judge_inputs(ct_pass *pass, ct_error *error)
{
    const ct_plan *plan = &pass->merged.plan;
    bool *is_wanted = ct_arena_allocate(&pass->arena, ct_place_count(plan));
    for (size_t i = 0; is_wanted && i < ct_place_count(plan); i++) {
        const ct_plan_thread *thread = &plan->threads[ct_place_in_file(plan, i)];
        is_wanted[i] = ct_selects_thread(&pass->query.selection, thread->key, thread->metadata);
    }
    pass->query.is_wanted = is_wanted;
    const char *weight = pass->query.weight;
    for (size_t i = 1; i < plan->input_count; i++) {
        if (ct_must_weigh(&(ct_tree){.metadata = plan->inputs[i].metadata}, weight) !=
            ct_must_weigh(&(ct_tree){.metadata = plan->inputs[0].metadata}, weight)) {
            return ct_fail(error, CT_ERR_ARGUMENT, 0,
                           "only one of %s and %s is weighed by \"%s\" already; convert the other "
                           "with that weight first",
                           plan->inputs[0].name, plan->inputs[i].name, weight);
        }
    }
    return is_wanted ? CT_OK : ct_heap_fail(&pass->heap, error);
}

static ct_status apply_query(ct_pass *pass, ct_error *error)
{
    ct_status status = pass->merged.lone ? CT_OK : judge_inputs(pass, error);
    if (status != CT_OK || !ct_changes_tree(&pass->query, pass->source->head)) {
        return status;
    }
    status = ct_open_selected(&pass->selected, pass->source, &pass->query, &pass->matcher, error);
    pass->source = &pass->selected.source;
    return status == CT_OK && !pass->query.is_for_sums
               ? ct_judge_query(&pass->query, &pass->selected.counts, &pass->job->warnings, error)
               : status;
}

static ct_status make_source(ct_pass *pass, ct_error *error)
{
    ct_job *job = pass->job;
    ct_spool *spool = &pass->spool;
    ct_status status =
        ct_spool_open_parts(spool, pass->inputs, pass->counting ? pass->query.weight : NULL,
                            job->options.piece_size, error);
    pass->merged = (ct_merged){.parts = ct_buffer_items(&spool->places),
                               .part_count = ct_spooled_part_count(spool),
                               .options = pass->pieces,
                               .needs_start = pass->keeping.needs_start};
    pass->source = &pass->merged.source;
    status = status == CT_OK ? ct_open_merged(&pass->merged, error) : status;
    if (status == CT_OK && !pass->merged.lone) {
        ct_plan_warn(&pass->merged.plan, false, &job->warnings);
    }
    status = status == CT_OK && !pass->counting ? apply_query(pass, error) : status;
    if (status == CT_OK && job->options.unit) {
        const char *name = pass->merged.parts->reader->path;
        status = ct_open_converted(&pass->converted, pass->source, name, job->options.unit, false,
                                   error);
        pass->source = &pass->converted.source;
    }
    return status;
}

static const char *name_formats(uint64_t formats)
{
    for (size_t i = 0; ct_format_at(i); i++) {
        if (formats == UINT64_C(1) << i) {
            return ct_format_at(i)->name;
        }
    }
    return "mixed";
}

static ct_status conclude(ct_pass *pass, ct_error *error)
{
    ct_job *job = pass->job;
    ct_crew *crew = job->crew;
    ct_status status = crew ? crew->join_findings(crew, pass, error) : CT_OK;
    pass->has_found_nothing = status == CT_OK && pass->findings.formats == 0;
    if (status != CT_OK || pass->has_found_nothing) {
        return status != CT_OK ? status : ct_fail_no_profile(error);
    }
    if (job->options.import.found) {
        *job->options.import.found = name_formats(pass->findings.formats);
    }
    job->is_answering = pass->later_size == 0;
    if (pass->counting) {
        const ct_listener *warnings = !crew || crew->leads ? &job->warnings : NULL;
        status = ct_judge_query(&pass->query, &pass->findings.counts, warnings, error);
    }
    if (status != CT_OK || pass->deliver) {
        return status;
    }
    status = crew ? crew->gather(crew, pass, error) : settle_alone(pass, error);
    if (job->is_relieved) {
        return CT_ERR_CANCELLED;
    }
    return status == CT_OK ? make_source(pass, error) : status;
}

/* A job that is bound to fail must not replace its output. */
static ct_status heed_damage(const ct_job *job, ct_status status, ct_error *error)
{
    return status == CT_OK && job->damage.status != CT_OK ? ct_fail_like(error, &job->damage)
                                                          : status;
}

ct_status ct_run_pass(ct_pass *pass, ct_error *error)
{
    ct_job *job = pass->job;
    ct_status status = job->crew ? job->crew->begin_pass(job->crew, pass, error) : CT_OK;

    /* This refuses a bad pattern before any input is read. */
    if (status == CT_OK) {
        status = ct_matcher_init(&pass->matcher, &pass->query.selection, &pass->heap, error);
    }
    if (status == CT_OK && !ct_want_query_args(&pass->query, &pass->pieces.wants, &pass->arena)) {
        status = ct_heap_fail(&pass->heap, error);
    }
    status = status == CT_OK ? heed_damage(job, scan_inputs(pass, error), error) : status;
    return status == CT_OK ? heed_damage(job, conclude(pass, error), error) : status;
}
