/* The scheduler of a job: it has several workers read the job's input files, a *piece* at a time.
 * A piece is a few of a file's traced threads. The caller's functions then handle each piece.
 *
 * In each *turn*, a worker takes the next piece of the earliest input that has one, and opens that
 * input if need be. Only one worker at a time takes from an input, but it lets go before it handles
 * the piece. So many small inputs and one large input both fill every core.
 *
 * No result depends on the number of workers. Warnings wait until the inputs before theirs are
 * done, and of several failures the one in the earliest piece counts.
 *
 * Nobody knows beforehand how much memory a piece takes. If the workers together pass the budget,
 * the *round* ends, and the next begins the unfinished inputs again with half as many workers. Only
 * a lone worker fails for memory.
 *
 * A *job* is the work of one public call on a list of input files. Its *budget* is the heap that
 * has its limit on memory; a failure "for room" means that this limit was reached. A piece is
 * first *handled*, in parallel with others, and then, if the caller wants, *delivered*, one at a
 * time and in order. */
#include "core/base/workers.h"
#include "job/job.h"

#include <inttypes.h>

enum {
    LEAST_SUGGESTION = 16 /* MB, for the buffers that any work needs */
};

/* The state of one input. */
typedef struct slot {
    ct_job_input *input; /* while it is open */
    CT_ARRAY(ct_error) warnings;
    ct_heap *heap;         /* for those */
    size_t taken;          /* pieces, in this round */
    size_t delivered;      /* pieces, in all rounds */
    unsigned users;        /* the workers that are in a turn on it */
    bool is_busy;          /* a worker is opening it, or taking its next piece */
    bool is_drained;       /* it has no more pieces */
    bool has_lost_warning; /* for want of memory */
} slot;

typedef struct scheduler {
    const ct_scan *scan;
    ct_heap *budget;
    ct_import_options options; /* with the threads that one input may use */
    unsigned workers;

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    slot *slots;
    size_t slot_count;
    size_t pending_count;
    size_t oldest;   /* the first input that is pending */
    bool is_crowded; /* the budget has run out, so this round is ending */

    ct_error failure;
    ct_origin failed_at;
    bool failed_for_room;
    double fraction_read; /* of the piece that failed */
} scheduler;

/* What one worker is doing. */
typedef struct turn {
    scheduler *shared;
    slot *slot;
    ct_scanned scanned;
    ct_error error;
} turn;

/* ---- With the lock held ---------------------------------------------------------------------- */

/* False if the round is ending, or if this piece or an earlier one has failed. */
static bool is_still_wanted(const scheduler *shared, ct_origin origin)
{
    return !shared->is_crowded && ct_comes_before(origin, shared->failed_at);
}

static ct_origin next_origin(const scheduler *shared, size_t input)
{
    return (ct_origin){.input = input, .number = shared->slots[input].taken};
}

/* Waits until some input is free to take a piece from. Returns false if none will be. */
static bool begin_turn(turn *work)
{
    scheduler *shared = work->shared;
    for (;;) {
        bool may_wait = false;
        for (size_t i = shared->oldest;
             i < shared->slot_count && is_still_wanted(shared, next_origin(shared, i)); i++) {
            slot *state = &shared->slots[i];
            if (shared->scan->is_pending[i] && !state->is_drained && !state->is_busy) {
                state->is_busy = true;
                state->users++;
                work->slot = state;
                work->scanned.origin = next_origin(shared, i);
                return true;
            }
            may_wait |= state->is_busy;
        }
        if (!may_wait) {
            return false;
        }
        pthread_cond_wait(&shared->changed, &shared->lock);
    }
}

/* Lets the next worker take from the input. Returns whether this worker has a piece to handle. It
 * has none at the end of the input, after a failure, or if an earlier round has delivered the
 * piece. */
static bool end_taking(turn *work, ct_status status)
{
    slot *state = work->slot;
    state->is_busy = false;
    state->is_drained = status != CT_OK || !work->scanned.piece;
    pthread_cond_broadcast(&work->shared->changed);
    if (state->is_drained) {
        return false;
    }

    /* Sets the bit of this input's format, from which pass.c names the format of the whole job. */
    for (size_t i = 0; ct_format_row_at(i); i++) {
        work->scanned.pass->formats |=
            (uint64_t)(ct_format_row_at(i) == state->input->import.importer.row) << i;
    }
    return state->taken++ >= state->delivered;
}

/* Waits until all earlier pieces have been delivered. Returns false if this piece is no longer
 * wanted. */
static bool wait_to_deliver(turn *work)
{
    scheduler *shared = work->shared;
    ct_origin origin = work->scanned.origin;
    while (is_still_wanted(shared, origin) &&
           (origin.input != shared->oldest || work->slot->delivered != origin.number)) {
        pthread_cond_wait(&shared->changed, &shared->lock);
    }
    return is_still_wanted(shared, origin);
}

static void give_warnings(const scheduler *shared, slot *state)
{
    for (size_t i = 0; i < state->warnings.count; i++) {
        ct_observer_warn(shared->scan->observer, &state->warnings.items[i]);
    }
    ct_array_free(&state->warnings);
}

/* Moves `oldest` past the inputs that are done, and gives out their warnings in order. */
static void advance_oldest(scheduler *shared)
{
    while (shared->oldest < shared->slot_count && !shared->scan->is_pending[shared->oldest]) {
        give_warnings(shared, &shared->slots[shared->oldest++]);
    }
}

static void end_input(const scheduler *shared, size_t index)
{
    ct_job_input *open = ct_end_input(shared->slots[index].input);
    shared->slots[index].input = NULL;
    if (open) {
        shared->scan->open_inputs[index] = open;
    }
}

static void note_failure(turn *work, ct_status status)
{
    scheduler *shared = work->shared;
    bool is_for_room = ct_is_for_room(shared->budget, status);
    if (is_for_room && shared->workers > 1) {
        shared->is_crowded = true;
    } else if (ct_comes_before(work->scanned.origin, shared->failed_at)) {
        shared->failed_at = work->scanned.origin;
        shared->failure = work->error;
        shared->failed_for_room = is_for_room;
        shared->fraction_read = work->slot->input ? work->slot->input->fraction_read : 1;
    }
}

static void end_turn(turn *work, ct_status status)
{
    scheduler *shared = work->shared;
    size_t index = (size_t)work->scanned.origin.input;
    if (status != CT_OK) {
        note_failure(work, status);
    }
    if (--work->slot->users == 0 && work->slot->is_drained) {
        end_input(shared, index);
        bool is_done = is_still_wanted(shared, next_origin(shared, index));
        shared->scan->is_pending[index] = !is_done;
        shared->pending_count -= is_done;
        advance_oldest(shared);
    }
    pthread_cond_broadcast(&shared->changed);
}

/* ---- A worker -------------------------------------------------------------------------------- */

static void keep_warning(void *context, const ct_error *problem)
{
    slot *state = context;
    state->has_lost_warning |= !CT_APPEND(state->heap, &state->warnings, *problem);
}

static ct_status take_piece(turn *work)
{
    const scheduler *shared = work->shared;
    slot *state = work->slot;
    ct_status status = CT_OK;
    if (!state->input) {
        state->heap = shared->budget;
        status = ct_open_input(shared->scan, (size_t)work->scanned.origin.input, &shared->options,
                               (ct_listener){keep_warning, state}, &state->input, &work->error);
    }
    if (status == CT_OK) {
        status = ct_take_piece(shared->scan, state->input, &work->scanned, &work->error);
    }
    return status == CT_OK && state->has_lost_warning ? ct_heap_fail(shared->budget, &work->error)
                                                      : status;
}

/* The lock is held before and after, but not during any step that takes time. */
static void take_turn(turn *work)
{
    scheduler *shared = work->shared;
    const ct_scan *scan = shared->scan;
    pthread_mutex_unlock(&shared->lock);
    ct_status status = take_piece(work);
    pthread_mutex_lock(&shared->lock);
    bool has_piece = end_taking(work, status);
    pthread_mutex_unlock(&shared->lock);

    status = has_piece ? scan->handle(scan->context, &work->scanned, &work->error) : status;
    bool delivers = false;
    if (has_piece && status == CT_OK && scan->deliver) {
        pthread_mutex_lock(&shared->lock);
        delivers = wait_to_deliver(work);
        pthread_mutex_unlock(&shared->lock);
    }
    status = delivers ? scan->deliver(scan->context, &work->scanned, &work->error) : status;
    ct_free_piece(work->scanned.piece);
    work->scanned.piece = NULL;

    pthread_mutex_lock(&shared->lock);
    work->slot->delivered += delivers && status == CT_OK;
    end_turn(work, status);
}

/* A ct_task. Failures go to the scheduler. */
static ct_status work_until_done(void *context, size_t task, unsigned worker, ct_error *error)
{
    (void)task;
    (void)worker;
    (void)error;
    scheduler *shared = context;
    turn work = {.shared = shared, .scanned.pass = shared->scan->pass};
    pthread_mutex_lock(&shared->lock);
    while (begin_turn(&work)) {
        take_turn(&work);
    }
    pthread_mutex_unlock(&shared->lock);
    if (work.scanned.worker_state) {
        shared->scan->end_worker(&work.scanned);
    }
    return CT_OK;
}

/* ---- Rounds ---------------------------------------------------------------------------------- */

static void run_round(scheduler *shared)
{
    const ct_scan *scan = shared->scan;
    if (scan->forget) {
        scan->forget(scan->pass, scan->is_pending);
    }
    shared->is_crowded = false;
    atomic_store(&shared->budget->hit_limit, false);

    /* Where there are more workers than inputs, each import may use the spare ones. A pipe cannot
     * be begun again, so with one in the job the budget must never be shared. */
    unsigned threads = shared->workers;
    shared->workers = ct_has_pipe(scan->pass->inputs) ? 1 : threads;
    shared->options.load.threads =
        threads / (unsigned)ct_size_min(shared->workers, shared->pending_count);
    ct_tasks tasks = {shared->workers, shared->workers, work_until_done, NULL, shared};
    ct_run_tasks(&tasks, NULL);

    /* An input that is begun again gives its warnings again. */
    for (size_t i = shared->oldest; i < shared->slot_count; i++) {
        slot *state = &shared->slots[i];
        end_input(shared, i);
        if (shared->is_crowded && scan->is_pending[i]) {
            ct_array_free(&state->warnings);
            *state = (slot){.delivered = state->delivered};
        }
    }
}

/* The suggested limit is the present one, scaled up to the whole of the work and then tripled:
 * growing and finishing what has been read takes up to three times its size. */
ct_status ct_refuse_job(const ct_heap *budget, const char *needer, double fraction, ct_error *error)
{
    ct_error plain;
    ct_fail_room(budget, needer, &plain);
    double megabytes =
        3 * (double)budget->limit / (fraction > 0 && fraction < 1 ? fraction : 1) / (1 << 20);
    return ct_fail(error, CT_ERR_LIMIT, 0, "%s; about %" PRIu64 "M should do", plain.message,
                   (uint64_t)megabytes + LEAST_SUGGESTION);
}

/* Words a failure for memory. All pieces have been freed by now. If the budget is still more than
 * half full, the cause is what was kept of them for the answer. Otherwise one piece was too large.
 */
static void explain_lack_of_room(scheduler *shared, size_t input_count)
{
    ct_error *failure = &shared->failure;
    if (ct_heap_room(shared->budget) < shared->budget->limit / 2) {
        double done = (double)(input_count - shared->pending_count + 1);
        ct_refuse_job(shared->budget, "the answer", done / (double)input_count, failure);
        return;
    }
    ct_status status =
        ct_refuse_job(shared->budget, "one piece of it", shared->fraction_read, failure);
    ct_error_name_path(failure, status,
                       ct_inputs_path(shared->scan->pass->inputs, (size_t)shared->failed_at.input));
}

bool ct_run_scan(const ct_scan *scan)
{
    ct_job *job = scan->pass->job;
    scheduler shared = {
        .scan = scan,
        .budget = &job->budget,
        .options = job->options.import,
        .workers = (unsigned)ct_size_min(ct_size_max(job->options.import.load.threads, 1),
                                         CT_MOST_WORKERS),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .slots = ct_scope_allocate(&job->scope, scan->pass->inputs->listed.count, sizeof(slot)),
        .slot_count = scan->pass->inputs->listed.count,
        .failed_at.input = UINT64_MAX,
    };
    if (!shared.slots) {
        return false;
    }
    for (size_t i = 0; i < shared.slot_count; i++) {
        shared.pending_count += scan->is_pending[i];
    }
    size_t input_count = shared.pending_count;
    advance_oldest(&shared);

    /* A round that ran out of memory is followed by another, with half the workers. */
    for (bool is_due = input_count > 0; is_due; shared.workers /= 2) {
        run_round(&shared);
        is_due = shared.is_crowded;
    }
    if (shared.failed_for_room) {
        explain_lack_of_room(&shared, input_count);
    }
    for (size_t i = shared.oldest; i < shared.slot_count; i++) {
        if (i == shared.failed_at.input) {
            give_warnings(&shared, &shared.slots[i]);
        }
        ct_array_free(&shared.slots[i].warnings);
    }
    ct_heap_release(&job->scope.heap, shared.slots, shared.slot_count * sizeof(slot));
    pthread_cond_destroy(&shared.changed);
    return ct_job_check(job, ct_fail_like(&job->scope.error, &shared.failure));
}
