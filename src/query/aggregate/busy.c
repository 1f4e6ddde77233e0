#include "query/aggregate/busy.h"

#include "core/base/error.h"
#include "core/base/workers.h"

enum {
    MOST_SWEEPERS = 8 /* each needs memory for a rank, and for every row */
};

/* ---- One thread ------------------------------------------------------------------------------ */

static void end_run(ct_periods *periods)
{
    if (periods->bytes.size > 0) {
        size_t size = periods->bytes.size - periods->run_at - sizeof(uint64_t);
        ct_put_u64(periods->bytes.data + periods->run_at, size);
    }
}

bool ct_add_period(ct_periods *periods, uint32_t row, ct_period period)
{
    ct_buffer *bytes = &periods->bytes;
    if (!ct_buffer_reserve(bytes, sizeof(uint64_t) + 3 * (size_t)CT_VARINT_MOST_SIZE)) {
        return false;
    }
    if (CT_UNLIKELY(bytes->size == 0 || period.start < periods->latest_start)) {
        end_run(periods);
        periods->run_at = bytes->size;
        periods->latest_start = 0;
        bytes->size += sizeof(uint64_t);
    }
    uint8_t *at = ct_put_varint(bytes->data + bytes->size, period.start - periods->latest_start);
    at = ct_put_varint(ct_put_varint(at, period.end - period.start), row);
    bytes->size = (size_t)(at - bytes->data);
    periods->latest_start = period.start;
    periods->last_end = ct_u64_max(periods->last_end, period.end);
    return true;
}

void ct_put_periods(ct_partial_writer *out, ct_periods *periods)
{
    end_run(periods);
    ct_partial_put(out, periods->last_end);
    ct_partial_put_text(out, (ct_string){(const char *)periods->bytes.data, periods->bytes.size});
    periods->bytes.size = 0;
    periods->last_end = 0;
}

/* ---- Planning -------------------------------------------------------------------------------- */

/* The runs that one ct_put_periods() wrote. */
typedef struct list {
    ct_extent extent;
    ct_scale scale;
    size_t first_row; /* among the plan's */
    size_t row_count;
} list;

void ct_busy_plan_free(ct_busy_plan *plan)
{
    ct_buffer_free(&plan->rows);
    ct_buffer_free(&plan->lists);
    ct_buffer_free(&plan->rank_ends);
}

bool ct_plan_periods(ct_busy_plan *plan, ct_partial *partial, size_t row_count)
{
    /* If the last end fits the job's unit, so do all times. */
    ct_scale_start(&partial->scale, ct_partial_take(partial));
    size_t size = ct_partial_take_text(partial).size;
    list added = {{partial->offset + ct_cursor_offset(&partial->body) - size, size},
                  partial->scale,
                  plan->rows.size / sizeof(uint32_t) - row_count,
                  row_count};
    return size == 0 || ct_buffer_append(&plan->lists, &added, sizeof added);
}

bool ct_end_rank(ct_busy_plan *plan)
{
    size_t end = plan->lists.size / sizeof(list);
    return ct_buffer_append(&plan->rank_ends, &end, sizeof end);
}

/* ---- The outside calls ----------------------------------------------------------------------- */

/* A stretch of time in which one or more of them run. The first is empty, at time 0. */
typedef struct stretch {
    ct_period period;
    uint64_t earlier; /* the length of the stretches before it */
} stretch;

static bool add_outside(ct_buffer *outside, ct_period period)
{
    stretch *last = ct_buffer_last(outside, sizeof *last);
    if (period.start <= last->period.end) {
        last->period.end = ct_u64_max(last->period.end, period.end);
        return true;
    }
    stretch next = {period, last->earlier + (last->period.end - last->period.start)};
    return ct_buffer_append(outside, &next, sizeof next);
}

/* The time on a clock that stands still during the outside calls. */
static CT_ALWAYS_INLINE uint64_t clock_at(const ct_buffer *outside, uint64_t time)
{
    const stretch *low = ct_buffer_items(outside);
    const stretch *found = ct_buffer_last(outside, sizeof *found);
    while (CT_UNLIKELY(found->period.start > time)) {
        const stretch *middle = found - (found - low) / 2;
        if (middle->period.start > time) {
            found = middle - 1;
        } else {
            low = middle;
        }
    }
    return time - found->earlier - (ct_u64_min(time, found->period.end) - found->period.start);
}

/* ---- Sweeping a rank ------------------------------------------------------------------------- */

typedef struct run {
    ct_cursor rest;
    ct_scale scale;
    const uint32_t *rows;
    size_t row_count;
} run;

typedef struct row_state {
    uint64_t time;
    ct_period open; /* the latest period, which is not yet part of it */
} row_state;

/* One for each worker. */
typedef struct sweeper {
    ct_buffer bytes;
    ct_buffer runs;
    ct_buffer queue;
    ct_buffer outside;
    row_state *states; /* for each of the tally's rows; zeroed between ranks */
} sweeper;

/* The queue is a tournament: its last `count` places are the runs', and each place before those
 * has the earlier of two later ones, up to the earliest of all. Unlike a heap, it needs no branch
 * that would be mispredicted. */
typedef struct turn {
    uint64_t start; /* of the run's next period, or UINT64_MAX if it has no more */
    size_t run;
} turn;

static run *run_at(const sweeper *sweep, size_t index)
{
    return (run *)ct_buffer_items(&sweep->runs) + index;
}

/* Steps from the start of a run's latest period to that of its next. Returns the earliest turn. */
static CT_ALWAYS_INLINE turn queue_next(const sweeper *sweep, size_t count, turn own)
{
    turn *queue = ct_buffer_items(&sweep->queue);
    run *from = run_at(sweep, own.run);
    own.start = ct_cursor_left(&from->rest) > 0
                    ? own.start + ct_cursor_varint(&from->rest) * from->scale.factor
                    : UINT64_MAX;
    for (size_t at = count + own.run; at > 1; at /= 2) {
        queue[at] = own;
        turn rival = queue[at ^ 1];
        size_t if_earlier = 0 - (size_t)(rival.start < own.start);
        own.run ^= (own.run ^ rival.run) & if_earlier;
        own.start = ct_u64_min(own.start, rival.start);
    }
    return own;
}

/* Every outside call that starts before the open period's end has been met by now. */
static CT_ALWAYS_INLINE void close_period(const sweeper *sweep, row_state *row, ct_period next)
{
    row->time +=
        clock_at(&sweep->outside, row->open.end) - clock_at(&sweep->outside, row->open.start);
    row->open = next;
}

static CT_ALWAYS_INLINE ct_status take_period(sweeper *sweep, turn next, ct_error *error)
{
    run *own = run_at(sweep, next.run);
    ct_period period = {next.start, next.start + ct_cursor_varint(&own->rest) * own->scale.factor};
    uint64_t row = ct_cursor_varint(&own->rest);
    if (CT_UNLIKELY(row >= own->row_count || own->rest.is_cut)) {
        return ct_fail_damaged_partial(error);
    }
    if (row == 0) {
        return add_outside(&sweep->outside, period) ? CT_OK
                                                    : ct_heap_fail(sweep->outside.heap, error);
    }
    row_state *state = &sweep->states[own->rows[row]];
    if (period.start > state->open.end) {
        close_period(sweep, state, period);
    } else {
        state->open.end = ct_u64_max(state->open.end, period.end);
    }
    return CT_OK;
}

static ct_status merge_runs(sweeper *sweep, ct_error *error)
{
    size_t count = sweep->runs.size / sizeof(run);
    sweep->queue.size = 0;
    sweep->outside.size = 0;
    turn *queue = ct_buffer_push(&sweep->queue, 2 * count * sizeof *queue);
    if (!queue || !ct_buffer_append(&sweep->outside, &(stretch){0}, sizeof(stretch))) {
        return ct_heap_fail(sweep->queue.heap, error);
    }
    memset(queue, 0xff, sweep->queue.size);
    turn next = {.start = UINT64_MAX};
    for (size_t i = 0; i < count; i++) {
        next = queue_next(sweep, count, (turn){run_at(sweep, i)->scale.offset, i});
    }
    ct_status status = CT_OK;
    for (; next.start < UINT64_MAX && status == CT_OK; next = queue_next(sweep, count, next)) {
        status = take_period(sweep, next, error);
    }
    return status;
}

/* ---- The job --------------------------------------------------------------------------------- */

typedef struct job {
    ct_aggregator *aggregator;
    ct_scratch *scratch;
    const uint32_t *rows;
    const list *lists;
    const size_t *rank_ends;
    sweeper sweepers[MOST_SWEEPERS];
} job;

static size_t first_list(const job *work, size_t rank)
{
    return rank > 0 ? work->rank_ends[rank - 1] : 0;
}

static ct_status find_runs(const job *work, const list *from, ct_cursor bytes, ct_buffer *runs,
                           ct_error *error)
{
    while (ct_cursor_left(&bytes) > 0) {
        uint64_t size = ct_cursor_u64(&bytes);
        const uint8_t *first = ct_cursor_take(&bytes, size);
        if (bytes.is_cut) {
            return ct_fail_damaged_partial(error);
        }
        run found = {ct_cursor_over(first, (size_t)size), from->scale, work->rows + from->first_row,
                     from->row_count};
        if (!ct_buffer_append(runs, &found, sizeof found)) {
            return ct_heap_fail(runs->heap, error);
        }
    }
    return CT_OK;
}

static ct_status sweep_rank(void *context, size_t rank, unsigned worker, ct_error *error)
{
    job *work = context;
    sweeper *sweep = &work->sweepers[worker];
    sweep->bytes.size = 0;
    sweep->runs.size = 0;
    ct_status status = CT_OK;
    for (size_t i = first_list(work, rank); i < work->rank_ends[rank] && status == CT_OK; i++) {
        status = ct_scratch_fetch(work->scratch, work->lists[i].extent, &sweep->bytes, error);
    }
    const uint8_t *at = sweep->bytes.data;
    for (size_t i = first_list(work, rank); i < work->rank_ends[rank] && status == CT_OK; i++) {
        size_t size = (size_t)work->lists[i].extent.size;
        status = find_runs(work, &work->lists[i], ct_cursor_over(at, size), &sweep->runs, error);
        at += size;
    }
    return status == CT_OK ? merge_runs(sweep, error) : status;
}

static ct_status add_rank(void *context, size_t rank, unsigned worker, ct_error *error)
{
    (void)error;
    job *work = context;
    sweeper *sweep = &work->sweepers[worker];
    for (size_t i = first_list(work, rank); i < work->rank_ends[rank]; i++) {
        const uint32_t *rows = work->rows + work->lists[i].first_row;
        for (size_t j = 1; j < work->lists[i].row_count; j++) {
            row_state *state = &sweep->states[rows[j]];
            close_period(sweep, state, (ct_period){0});
            ct_sum *busy = ct_aggregator_busy(work->aggregator, rows[j]);
            *busy = ct_sum_add(*busy, ct_sum_of(state->time));
            state->time = 0;
        }
    }
    return CT_OK;
}

ct_status ct_add_busy_times(ct_aggregator *aggregator, const ct_busy_plan *plan,
                            const ct_partials *partials, ct_error *error)
{
    job work = {aggregator, partials->scratch, ct_buffer_items(&plan->rows),
                ct_buffer_items(&plan->lists), .rank_ends = ct_buffer_items(&plan->rank_ends)};
    ct_tasks tasks = {plan->rank_ends.size / sizeof(size_t),
                      (unsigned)ct_size_min(partials->threads, MOST_SWEEPERS), sweep_rank, add_rank,
                      &work};
    bool has_memory = true;
    for (unsigned i = 0; i < ct_worker_count(&tasks) && has_memory; i++) {
        ct_buffer empty = {.heap = &aggregator->heap};
        row_state *states =
            ct_aggregator_array(aggregator, ct_aggregator_size(aggregator), sizeof *states);
        work.sweepers[i] = (sweeper){empty, empty, empty, empty, states};
        has_memory = states != NULL;
    }
    ct_status status =
        has_memory ? ct_run_tasks(&tasks, error) : ct_heap_fail(&aggregator->heap, error);
    for (sweeper *sweep = work.sweepers; sweep < work.sweepers + MOST_SWEEPERS; sweep++) {
        ct_buffer_free(&sweep->bytes);
        ct_buffer_free(&sweep->runs);
        ct_buffer_free(&sweep->queue);
        ct_buffer_free(&sweep->outside);
    }
    return status;
}
