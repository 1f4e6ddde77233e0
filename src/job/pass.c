/* A selection by time counts from the job's first start, so a first scan looks for that. The inputs
 * are then read again, unless one is a pipe or the first scan had to hold all of them anyway: those
 * are replayed from a harvest of their own. */
#include "job/pass.h"

#include "base/error.h"
#include "base/workers.h"
#include "format/lacks.h"
#include "job/crew.h"
#include "job/source.h"

typedef struct worker {
    ct_selector selector;
    bool has_selector;
    ct_choice_counts counts;
    ct_timebase timebase;
    const char *format;
} worker;

typedef struct reader {
    ct_pass *pass;
    ct_scan scan;
    ct_buffer arg_keys; /* of const char * */
    ct_harvest unselected;
    bool is_replayed;
    worker workers[CT_MOST_WORKERS];
} reader;

ct_pass ct_pass_over(ct_job *job, const ct_inputs *inputs, ct_harvest *harvest)
{
    return (ct_pass){
        .job = job,
        .inputs = inputs,
        .count = ct_inputs_count(inputs),
        .choice = {.selection = job->options.selection, .weight = job->options.import.weight},
        .wants.piece_size = job->options.piece_size,
        .harvest = harvest,
    };
}

const char *ct_join_formats(const char *first, const char *second)
{
    if (!first || !second) {
        return first ? first : second;
    }
    return strcmp(first, second) == 0 ? first : "mixed";
}

static ct_status take_prints(const reader *work, const ct_scanned *scanned, ct_buffer *prints,
                             ct_error *error)
{
    bool is_needed = ct_may_be_duplicate(work->pass->inputs, (size_t)scanned->origin.input);
    return !is_needed || ct_take_prints(scanned, prints) ? CT_OK
                                                         : ct_heap_fail(prints->heap, error);
}

/* ---- The first start ------------------------------------------------------------------------- */

static ct_status survey_piece(void *context, ct_scanned *scanned, ct_error *error)
{
    reader *work = context;
    worker *self = &work->workers[scanned->worker];
    ct_timebase own = ct_timebase_of_tree(scanned->piece);
    ct_join_timebase(&self->timebase, &own);
    self->format = ct_join_formats(self->format, scanned->format);
    if (!work->is_replayed) {
        return CT_OK;
    }
    ct_buffer prints = {.heap = work->scan.budget};
    ct_status status = take_prints(work, scanned, &prints, error);
    if (status == CT_OK) {
        status = ct_harvest_add(&work->unselected, scanned, &prints, error);
    }
    ct_buffer_free(&prints);
    return status;
}

static ct_status scan_for_start(reader *work, bool only_of_calls, ct_error *error)
{
    ct_scan scan = work->scan;
    scan.handle = survey_piece;
    scan.deliver = NULL;
    scan.is_quiet = !work->is_replayed;
    scan.wants.thread = NULL;
    scan.wants.times = NULL;
    scan.wants.allows_cuts = !work->is_replayed;
    scan.wants.only_first_start = only_of_calls;
    if (!work->is_replayed) {
        scan.wants.limits_args = true;
        scan.wants.arg_count = 0;
    }
    ct_status status = ct_run_scan(&scan, error);
    for (size_t i = 0; i < CT_MOST_WORKERS; i++) {
        ct_join_timebase(&work->pass->choice.timebase, &work->workers[i].timebase);
    }
    return status;
}

/* A packed file states when its first call began, but has to be read for its first mark. */
static ct_status survey(reader *work, ct_error *error)
{
    ct_status status = scan_for_start(work, !work->is_replayed, error);
    if (status == CT_OK && !work->is_replayed && !work->pass->choice.timebase.has_call) {
        status = scan_for_start(work, false, error);
    }
    ct_crew *crew = work->pass->job->crew;
    return status == CT_OK && crew ? crew->join_timebase(crew, work->pass, error) : status;
}

/* ---- Selecting ------------------------------------------------------------------------------- */

static void rest(void *context, unsigned number)
{
    reader *work = context;
    worker *self = &work->workers[number];
    const ct_harvest *harvest = work->pass->harvest;
    if (self->has_selector) {
        ct_selector_free(&self->selector);
        self->has_selector = false;
    }
    if (harvest && harvest->keeping.rest) {
        harvest->keeping.rest(harvest->keeping.context, number);
    }
}

static ct_status ready_selector(reader *work, worker *self, ct_error *error)
{
    if (self->has_selector) {
        self->selector.counts = (ct_choice_counts){0};
        return CT_OK;
    }
    self->has_selector = true;
    return ct_selector_init(&self->selector, &work->pass->choice, work->scan.budget, error);
}

static ct_status check_lacks(const ct_pass *pass, const ct_scanned *scanned, ct_error *error)
{
    if (!pass->job->options.import.strict) {
        return CT_OK;
    }
    ct_status status = ct_refuse_lacks(scanned->piece, pass->job->refused_lack, error);
    return ct_error_name_path(error, status,
                              ct_inputs_path(pass->inputs, (size_t)scanned->origin.input));
}

static ct_status select_piece(reader *work, ct_scanned *scanned, const ct_buffer *prints,
                              ct_error *error)
{
    worker *self = &work->workers[scanned->worker];
    ct_harvest *harvest = work->pass->harvest;
    ct_tree *chosen = NULL;
    ct_status status = check_lacks(work->pass, scanned, error);
    if (status == CT_OK) {
        status = ready_selector(work, self, error);
    }
    if (status == CT_OK) {
        status = ct_selector_apply(&self->selector, scanned->piece, &chosen, error);
    }
    if (chosen) {
        ct_tree_free(scanned->piece);
        scanned->piece = chosen;
    }
    if (status == CT_OK && harvest) {
        status = ct_harvest_add(harvest, scanned, prints, error);
    }
    if (status == CT_OK) {
        ct_add_choice_counts(&self->counts, &self->selector.counts);
        self->format = ct_join_formats(self->format, scanned->format);
    }
    return status;
}

static ct_status handle_piece(void *context, ct_scanned *scanned, ct_error *error)
{
    reader *work = context;
    ct_buffer prints = {.heap = work->scan.budget};
    ct_status status = work->pass->harvest ? take_prints(work, scanned, &prints, error) : CT_OK;
    if (status == CT_OK) {
        status = select_piece(work, scanned, &prints, error);
    }
    ct_buffer_free(&prints);
    return status;
}

static ct_status deliver_piece(void *context, ct_scanned *scanned, ct_error *error)
{
    const ct_pass *pass = ((const reader *)context)->pass;
    return pass->deliver(pass->context, scanned, error);
}

/* ---- Replaying ------------------------------------------------------------------------------- */

static ct_status replay_piece(reader *work, ct_scanned *scanned, ct_error *error)
{
    ct_status status = select_piece(work, scanned, &(ct_buffer){0}, error);
    if (status == CT_OK && work->pass->deliver) {
        status = deliver_piece(work, scanned, error);
    }
    ct_tree_free(scanned->piece);
    return status;
}

/* A series with no threads still has a head to give. */
static ct_status fetch_piece(const ct_series *series, size_t index, ct_tree **piece,
                             ct_error *error)
{
    if (series->head->thread_count == 0) {
        return ct_piece_new(series->head, 0, piece, error);
    }
    ct_fetched fetched = {0};
    ct_status status = series->fetch(series, index, &fetched, error);
    *piece = fetched.owner;
    return status;
}

static ct_status replay(reader *work, ct_error *error)
{
    ct_harvest *unselected = &work->unselected;
    ct_scanned scanned = {.origin.input = work->pass->first, .opens_part = true};
    if (unselected->held) {
        scanned.piece = unselected->held;
        unselected->held = NULL;
        return replay_piece(work, &scanned, error);
    }
    ct_status status = ct_harvest_join(unselected, NULL, true, error);
    const ct_series *series = unselected->series;
    scanned.is_own_format = true;
    for (size_t i = 0; status == CT_OK && (i == 0 || i < series->head->thread_count); i++) {
        status = fetch_piece(series, i, &scanned.piece, error);
        if (status == CT_OK) {
            status = replay_piece(work, &scanned, error);
        }
        scanned.origin.number++;
        scanned.opens_part = false;
    }
    ct_whole_warn(&unselected->whole, &work->pass->job->warnings);
    return status;
}

/* ---- The pass -------------------------------------------------------------------------------- */

/* Beside the args that the caller wants, those that select and weigh. */
static bool want_args(reader *work, const ct_judge *judge)
{
    ct_wants *wants = &work->scan.wants;
    const char *weight = work->pass->choice.weight;
    ct_buffer *keys = &work->arg_keys;
    bool has_memory =
        ct_buffer_append(keys, wants->args, wants->arg_count * sizeof weight) &&
        ct_buffer_append(keys, judge->arg_keys, judge->condition_count * sizeof weight) &&
        (!weight || ct_buffer_append(keys, &weight, sizeof weight));
    wants->args = ct_buffer_items(keys);
    wants->arg_count = keys->size / sizeof weight;
    return has_memory;
}

static bool may_hold_duplicates(const ct_pass *pass)
{
    for (size_t i = 0; i < ct_inputs_count(pass->inputs); i++) {
        if (ct_may_be_duplicate(pass->inputs, i)) {
            return true;
        }
    }
    return false;
}

static ct_status choose_replay(reader *work, ct_error *error)
{
    const ct_pass *pass = work->pass;
    work->is_replayed = ct_has_pipe(pass->inputs);
    if (work->is_replayed || ct_inputs_count(pass->inputs) > 1) {
        return CT_OK;
    }
    const ct_format_row *row = NULL;
    ct_status status = ct_peek_format(pass->inputs, 0, work->scan.options, false, &row, error);
    work->is_replayed = row && row->read;
    return status;
}

static ct_status read_inputs(reader *work, const ct_judge *judge, ct_error *error)
{
    ct_pass *pass = work->pass;
    if (!want_args(work, judge)) {
        return ct_heap_fail(work->arg_keys.heap, error);
    }
    ct_narrow_wants(&pass->choice, &work->scan.wants);
    if (may_hold_duplicates(pass)) { /* whose prints need all of a thread */
        work->scan.wants.times = NULL;
    }
    bool has_survey = pass->needs_timebase || ct_needs_timebase(&pass->choice.selection);
    uint64_t scans = has_survey ? 2 : 1;
    uint64_t size = scans * ct_size_of_run(pass->inputs, pass->first, pass->count);
    ct_observer *observer = &pass->job->observer;
    uint64_t end = observer->done + size;
    observer->total = end + scans * pass->later_size;

    ct_status status = has_survey && pass->count > 0 ? choose_replay(work, error) : CT_OK;
    if (status == CT_OK && has_survey) {
        status = survey(work, error);
    }
    if (status != CT_OK) {
        return status;
    }
    status = work->is_replayed ? replay(work, error) : ct_run_scan(&work->scan, error);
    rest(work, 0);

    /* Skipped files and blocks were never counted, and a pipe had no size. */
    end = end > observer->done ? end : observer->done;
    observer->total = end + scans * pass->later_size;
    return status == CT_OK ? ct_observer_advance(observer, end - observer->done, error) : status;
}

static ct_status conclude(reader *work, ct_error *error)
{
    ct_pass *pass = work->pass;
    ct_choice_counts counts = {0};
    const char *format = NULL;
    for (size_t i = 0; i < CT_MOST_WORKERS; i++) {
        ct_add_choice_counts(&counts, &work->workers[i].counts);
        format = ct_join_formats(format, work->workers[i].format);
    }
    ct_crew *crew = pass->job->crew;
    ct_status status = crew ? crew->join_counts(crew, pass, &counts, &format, error) : CT_OK;
    if (status != CT_OK) {
        return status;
    }
    if (!format) {
        pass->has_found_nothing = true;
        return ct_fail_no_profile(error);
    }
    if (work->scan.options->found) {
        *work->scan.options->found = format;
    }
    pass->job->is_answering = pass->later_size == 0;
    const ct_choice *choice = &pass->choice;
    status =
        ct_judge_choice(choice, &counts, !crew || crew->leads ? &pass->job->warnings : NULL, error);
    if (status == CT_OK && crew) {
        status = crew->gather(crew, pass, error);
    }
    if (pass->job->is_relieved) {
        return CT_ERR_CANCELLED;
    }
    if (status != CT_OK || !pass->harvest) {
        return status;
    }
    bool is_unchanged = !pass->harvest->keeping.digest && !choice->weight &&
                        !ct_selects_anything(&choice->selection);
    return ct_harvest_join(pass->harvest, pass->job->options.unit, is_unchanged, error);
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
    if (status != CT_OK) {
        return status;
    }
    reader *work = ct_heap_allocate_zeroed(&job->budget, sizeof *work);
    if (!work) {
        return ct_heap_fail(&job->budget, error);
    }
    work->pass = pass;
    work->arg_keys.heap = &job->budget;
    work->scan = (ct_scan){
        .inputs = pass->inputs,
        .first = pass->first,
        .count = pass->count,
        .options = &job->options.import,
        .budget = &job->budget,
        .wants = pass->wants,
        .observer = &job->observer,
        .handle = handle_piece,
        .deliver = pass->deliver ? deliver_piece : NULL,
        .rest = rest,
        .context = work,
    };
    ct_harvest_open(&work->unselected, job, pass->inputs, NULL);

    /* This refuses a bad pattern before any input is read, and owns the keys of conditions. */
    ct_judge judge;
    status = ct_judge_init(&judge, &pass->choice.selection, &job->budget, error);
    if (status == CT_OK) {
        status = read_inputs(work, &judge, error);
    }
    ct_harvest_close(&work->unselected);
    status = heed_damage(job, status, error);
    if (status == CT_OK) {
        status = heed_damage(job, conclude(work, error), error);
    }
    ct_judge_free(&judge);
    ct_buffer_free(&work->arg_keys);
    ct_heap_release(&job->budget, work, sizeof *work);
    return status;
}
