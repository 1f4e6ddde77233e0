/* A worker takes the next piece of the earliest open input that no other worker is reading, and
 * else opens the next input. So many small inputs and one large one both fill every core. */
#include "job/scan.h"

#include "core/base/error.h"
#include "core/base/workers.h"

#include <inttypes.h>

enum {
    LEAST_SUGGESTION = 16 /* MB, for the buffers that any work needs */
};

/* One input. */
typedef struct slot {
    ct_job_source *source; /* while it is open */
    ct_buffer warnings;    /* of ct_error, until the inputs before it are done */
    size_t taken;
    size_t delivered;
    size_t part; /* of the latest piece */
    unsigned users;
    bool is_busy;    /* a worker is opening it, or finding its next piece */
    bool is_drained; /* it has no more pieces */
    bool is_done;
    bool has_lost_warning; /* for want of memory */
} slot;

typedef struct scheduler {
    const ct_scan *scan;
    ct_import_options options; /* for one input */
    slot *slots;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    unsigned workers;
    size_t oldest;   /* the first input that is not done */
    bool is_crowded; /* the budget ran out, so this round is ending */

    ct_error failure; /* the earliest */
    ct_origin failed_at;
    bool lacked_room;
    double share_read; /* of the piece that lacked it */
    uint64_t formats;
} scheduler;

/* What one worker is doing. */
typedef struct turn {
    scheduler *shared;
    slot *input;
    ct_scanned scanned;
    ct_error error;
} turn;

static bool is_wanted(const scheduler *shared, ct_origin origin)
{
    return !shared->is_crowded && ct_comes_before(origin, shared->failed_at);
}

static ct_origin next_origin(const scheduler *shared, const slot *input)
{
    return (ct_origin){.input = shared->scan->request.index + (size_t)(input - shared->slots),
                       .number = input->taken};
}

/* ---- With the lock held ---------------------------------------------------------------------- */

static slot *find_input(scheduler *shared, bool *may_wait)
{
    for (size_t i = shared->oldest; i < shared->scan->count; i++) {
        slot *input = &shared->slots[i];
        if (!is_wanted(shared, next_origin(shared, input))) {
            return NULL;
        }
        if (!input->is_drained && !input->is_busy) {
            return input;
        }
        *may_wait |= input->is_busy;
    }
    return NULL;
}

static bool begin_turn(turn *work)
{
    scheduler *shared = work->shared;
    for (;;) {
        bool may_wait = false;
        work->input = find_input(shared, &may_wait);
        if (work->input || !may_wait) {
            break;
        }
        pthread_cond_wait(&shared->changed, &shared->lock);
    }
    if (work->input) {
        work->input->is_busy = true;
        work->input->users++;
        work->scanned.origin = next_origin(shared, work->input);
    }
    return work->input != NULL;
}

/* Lets the next worker at the input. True if there is a piece that is still to be done. */
static bool note_piece(turn *work, ct_status status, size_t part)
{
    slot *input = work->input;
    input->is_busy = false;
    input->is_drained = status != CT_OK || !work->scanned.piece;
    pthread_cond_broadcast(&work->shared->changed);
    if (input->is_drained) {
        return false;
    }
    for (size_t i = 0; ct_format_row_at(i); i++) {
        work->shared->formats |= (uint64_t)(ct_format_row_at(i) == input->source->row) << i;
    }
    work->scanned.input = input->source;
    work->scanned.origin.part = part;
    work->scanned.opens_part = input->taken == 0 || part != input->part;
    input->part = part;
    return input->taken++ >= input->delivered;
}

static bool wait_to_deliver(turn *work)
{
    scheduler *shared = work->shared;
    ct_origin origin = work->scanned.origin;
    while (is_wanted(shared, origin) && (work->input != &shared->slots[shared->oldest] ||
                                         work->input->delivered != origin.number)) {
        pthread_cond_wait(&shared->changed, &shared->lock);
    }
    return is_wanted(shared, origin);
}

static void give_warnings(const scheduler *shared, slot *input)
{
    const ct_error *problems = ct_buffer_items(&input->warnings);
    for (size_t i = 0; i < input->warnings.size / sizeof *problems; i++) {
        ct_observer_warn(shared->scan->request.observer, &problems[i]);
    }
    ct_buffer_free(&input->warnings);
}

static void note_failure(turn *work, ct_status status)
{
    scheduler *shared = work->shared;
    bool is_for_room = ct_is_for_room(shared->scan->budget, status);
    if (is_for_room && shared->workers > 1) {
        shared->is_crowded = true;
    } else if (ct_comes_before(work->scanned.origin, shared->failed_at)) {
        shared->failed_at = work->scanned.origin;
        shared->failure = work->error;
        shared->lacked_room = is_for_room;
        shared->share_read = work->input->source ? work->input->source->share_read : 1;
    }
}

static void end_turn(turn *work, ct_status status)
{
    scheduler *shared = work->shared;
    slot *input = work->input;
    if (status != CT_OK) {
        note_failure(work, status);
    }
    if (--input->users == 0 && input->is_drained) {
        ct_end_source(input->source);
        input->source = NULL;
        input->is_done = is_wanted(shared, next_origin(shared, input));
    }
    while (shared->oldest < shared->scan->count && shared->slots[shared->oldest].is_done) {
        give_warnings(shared, &shared->slots[shared->oldest++]);
    }
    pthread_cond_broadcast(&shared->changed);
}

/* ---- Without it ------------------------------------------------------------------------------ */

static void keep_warning(void *context, const ct_error *problem)
{
    slot *input = context;
    input->has_lost_warning |= !ct_buffer_append(&input->warnings, problem, sizeof *problem);
}

static ct_status take_piece(turn *work, size_t *part)
{
    slot *input = work->input;
    ct_status status = CT_OK;
    if (!input->source) {
        ct_source_request request = work->shared->scan->request;
        request.index = (size_t)work->scanned.origin.input;
        request.options = &work->shared->options;
        request.warnings = (ct_listener){keep_warning, input};
        status = ct_open_source(&request, &input->source, &work->error);
    }
    if (status == CT_OK) {
        status = ct_source_take(input->source, &work->scanned.piece, part, &work->error);
    }
    return status == CT_OK && input->has_lost_warning
               ? ct_heap_fail(work->shared->scan->budget, &work->error)
               : status;
}

static ct_status handle_piece(turn *work, bool *is_delivered)
{
    scheduler *shared = work->shared;
    const ct_scan *scan = shared->scan;
    ct_status status = scan->handle(scan->context, &work->scanned, &work->error);
    if (status != CT_OK || !scan->deliver) {
        return status;
    }
    pthread_mutex_lock(&shared->lock);
    bool has_turn = wait_to_deliver(work);
    pthread_mutex_unlock(&shared->lock);
    status = has_turn ? scan->deliver(scan->context, &work->scanned, &work->error) : CT_OK;
    *is_delivered = has_turn && status == CT_OK;
    return status;
}

static ct_status work_until_done(void *context, size_t task, unsigned worker, ct_error *error)
{
    (void)task;
    (void)error;
    scheduler *shared = context;
    turn work = {.shared = shared, .scanned.worker = worker};
    pthread_mutex_lock(&shared->lock);
    while (begin_turn(&work)) {
        pthread_mutex_unlock(&shared->lock);
        size_t part = 0;
        ct_status status = take_piece(&work, &part);
        pthread_mutex_lock(&shared->lock);
        bool is_due = note_piece(&work, status, part);
        pthread_mutex_unlock(&shared->lock);
        bool is_delivered = false;
        status = is_due ? handle_piece(&work, &is_delivered) : status;
        ct_free_piece(work.scanned.piece);
        work.scanned.piece = NULL;
        pthread_mutex_lock(&shared->lock);
        work.input->delivered += is_delivered;
        end_turn(&work, status);
    }
    pthread_mutex_unlock(&shared->lock);
    if (shared->scan->rest) {
        shared->scan->rest(shared->scan->context, worker);
    }
    return CT_OK;
}

/* ---- Rounds ---------------------------------------------------------------------------------- */

/* Inputs that are not done will be opened anew, and give their warnings again. */
static void close_unfinished(scheduler *shared)
{
    for (size_t i = shared->oldest; i < shared->scan->count; i++) {
        slot *input = &shared->slots[i];
        ct_end_source(input->source);
        input->source = NULL;
        if (shared->is_crowded && !input->is_done) {
            if (input->taken > 0) {
                shared->scan->forget(shared->scan->context, shared->scan->request.index + i);
            }
            input->warnings.size = 0;
            input->has_lost_warning = false;
            input->taken = 0;
            input->is_drained = false;
        }
    }
}

static void run_round(scheduler *shared)
{
    const ct_scan *scan = shared->scan;
    ct_tasks tasks = {shared->workers, shared->workers, work_until_done, NULL, shared};
    shared->options.load.threads =
        shared->workers / (unsigned)ct_size_min(shared->workers, scan->count);
    shared->is_crowded = false;
    atomic_store(&scan->budget->hit_limit, false);

    /* A pipe cannot be read again, so it must never be crowded out. */
    if (ct_has_pipe(scan->request.inputs)) {
        shared->options.load.threads = shared->workers;
        shared->workers = 1;
        tasks.threads = 1;
    }
    ct_run_tasks(&tasks, NULL);
    close_unfinished(shared);
}

/* Growing and finishing what has been read takes up to three times its size. */
ct_status ct_refuse_job(const ct_heap *budget, const char *needer, double share, ct_error *error)
{
    ct_error plain;
    ct_fail_room(budget, needer, &plain);
    double megabytes = 3 * (double)budget->limit / (share > 0 && share < 1 ? share : 1) / (1 << 20);
    return ct_fail(error, CT_ERR_LIMIT, 0, "%s; about %" PRIu64 "M should do", plain.message,
                   (uint64_t)megabytes + LEAST_SUGGESTION);
}

/* All pieces are gone by now, so what still fills the budget is what was kept of them. */
static void explain_lack_of_room(scheduler *shared)
{
    const ct_scan *scan = shared->scan;
    size_t input = (size_t)shared->failed_at.input;
    if (ct_heap_room(scan->budget) < scan->budget->limit / 2) {
        double share = (double)(input - scan->request.index + 1) / (double)scan->count;
        ct_refuse_job(scan->budget, "the answer", share, &shared->failure);
        return;
    }
    ct_status status =
        ct_refuse_job(scan->budget, "one piece of it", shared->share_read, &shared->failure);
    ct_error_name_path(&shared->failure, status, ct_inputs_path(scan->request.inputs, input));
}

ct_status ct_run_scan(const ct_scan *scan, uint64_t *formats, ct_error *error)
{
    size_t size = ct_size_multiply(scan->count, sizeof(slot));
    scheduler shared = {
        .scan = scan,
        .options = *scan->request.options,
        .slots = ct_heap_allocate_zeroed(scan->budget, size),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .changed = PTHREAD_COND_INITIALIZER,
        .workers = (unsigned)ct_size_min(ct_size_max(scan->request.options->load.threads, 1),
                                         CT_MOST_WORKERS),
        .failed_at.input = UINT64_MAX,
    };
    if (!shared.slots) {
        return ct_heap_fail(scan->budget, error);
    }
    for (size_t i = 0; i < scan->count; i++) {
        shared.slots[i].warnings.heap = scan->budget;
    }
    for (bool is_due = scan->count > 0; is_due; shared.workers /= 2) {
        run_round(&shared);
        is_due = shared.is_crowded;
    }
    *formats |= shared.formats;
    if (shared.lacked_room) {
        explain_lack_of_room(&shared);
    }
    for (size_t i = 0; i < scan->count; i++) {
        if (scan->request.index + i == shared.failed_at.input) {
            give_warnings(&shared, &shared.slots[i]);
        }
        ct_buffer_free(&shared.slots[i].warnings);
    }
    ct_heap_release(scan->budget, shared.slots, size);
    pthread_cond_destroy(&shared.changed);
    pthread_mutex_destroy(&shared.lock);
    return shared.failure.status == CT_OK ? CT_OK : ct_fail_like(error, &shared.failure);
}
