/* Works out busy time: how long at least one of a row's calls runs in a rank.
 *
 *     thread 1    read ------        read ---
 *     thread 2        read -------
 *     --outside             compute ----
 *     busy             #####            #####
 *
 * That spans threads, which are added up apart. So each thread's partial sums also list the
 * *periods* in which its calls ran, as three varints each: the step from the previous start, the
 * length and the row. Row 0 stands for the calls that match --outside, whose time is left out.
 *
 * Periods stand in *runs*, in each of which the starts never fall. A run begins with its size in
 * bytes, and a thread whose calls are in order needs only one. To join a rank, a worker fetches the
 * runs of its threads and sweeps through them all in order of time, like the merge of a merge sort.
 * So nothing is sorted, and a worker holds only one rank at a time.
 *
 * Terms:
 *
 *   - A *row* stands for the calls of one name.
 *   - A *rank* is an MPI process together with the processes that it forked.
 *   - A thread's *partial sums*, or its partial, are its calls added up and packed into bytes.
 *     They wait in a temporary *scratch file*, where an *extent* is an offset and a size.
 *   - The *plan* says where each rank's periods lie in that file. A ct_scale converts a
 *     partial's times to the unit of the whole report. */
#include "query/aggregate/partials.h"

#include "core/base/workers.h"

enum {
    MOST_SWEEPERS = 8 /* each needs memory for a rank, and for every row */
};

/* ---- Listing one thread's periods ------------------------------------------------------------ */

void ct_add_period(ct_periods *periods, uint32_t row, ct_period period)
{
    ct_buffer *bytes = &periods->bytes;
    if (period.end == period.start ||
        !ct_buffer_reserve(bytes, sizeof(uint64_t) + 3 * (size_t)CT_VARINT_MOST_SIZE)) {
        return;
    }

    /* Begins a new run, with eight bytes for its size, which is updated after every period. */
    if (CT_UNLIKELY(bytes->size == 0 || period.start < periods->latest_start)) {
        periods->run_offset = bytes->size;
        periods->latest_start = 0;
        bytes->size += sizeof(uint64_t);
    }
    uint8_t *run = bytes->data + periods->run_offset;
    uint8_t *at = ct_put_varint(bytes->data + bytes->size, period.start - periods->latest_start);
    at = ct_put_varint(ct_put_varint(at, period.end - period.start), row);
    ct_put_u64(run, (size_t)(at - run) - sizeof(uint64_t));
    bytes->size = (size_t)(at - bytes->data);
    periods->latest_start = period.start;
    periods->last_end = ct_u64_max(periods->last_end, period.end);
}

void ct_put_periods(ct_buffer *partial, ct_periods *periods)
{
    ct_partial_put(partial, periods->last_end);
    ct_partial_put_text(partial,
                        (ct_string){(const char *)periods->bytes.data, periods->bytes.size});
    periods->bytes.size = 0;
    periods->last_end = 0;
}

/* The runs that one ct_put_periods() wrote. */
typedef struct ct_period_list {
    ct_extent extent;
    ct_scale scale;
    size_t first_row; /* among the plan's `rows` */
    size_t row_count;
} period_list;

void ct_plan_periods(ct_busy_plan *plan, ct_partial_reader *reader, size_t row_count)
{
    /* If the last end fits the job's unit, so do all times, and the sweep need not check them. */
    ct_scale_start(&reader->scale, ct_partial_take(reader));
    size_t size = ct_partial_take_text(reader).size;

    /* The cursor now stands just past the runs, so they begin `size` bytes before it. */
    ct_extent extent = {reader->offset + ct_cursor_offset(&reader->body) - size, size};
    period_list list = {extent, reader->scale, plan->rows.count - row_count, row_count};
    if (size > 0) {
        (void)CT_APPEND(&reader->aggregator->scope.heap, &plan->lists, list);
    }
}

/* ---- Sweeping through one rank --------------------------------------------------------------- */

typedef struct run {
    ct_cursor rest;
    ct_scale scale;
    const uint32_t *rows; /* the aggregator's row for each of the thread's */
    size_t row_count;
} run;

/* A run, and when its next period starts; UINT64_MAX if it has no more. */
typedef struct turn {
    uint64_t start;
    size_t run;
} turn;

/* A stretch of time in which one or more outside calls run. */
typedef struct stretch {
    ct_period period;
    uint64_t earlier; /* the length of all stretches before it */
} stretch;

typedef struct row_state {
    uint64_t busy;
    ct_period open; /* the latest overlapping periods, which are not yet part of `busy` */
} row_state;

/* One for each worker. */
typedef struct sweeper {
    ct_heap *heap;
    ct_buffer bytes;
    CT_ARRAY(run) runs;
    CT_ARRAY(turn) queue;
    CT_ARRAY(stretch) outside; /* in order of time; the first is empty, at time 0 */
    row_state *states;         /* for each of the aggregator's rows; zeroed between ranks */
} sweeper;

/* Notes when an *outside call*, one that matches --outside, ran. Periods come in order of their
 * starts, so this one either extends the last stretch or begins a new one. */
static bool add_outside(sweeper *sweep, ct_period period)
{
    stretch *last = CT_LAST(&sweep->outside);
    if (period.start <= last->period.end) {
        last->period.end = ct_u64_max(last->period.end, period.end);
        return true;
    }
    stretch next = {period, last->earlier + (last->period.end - last->period.start)};
    return CT_APPEND(sweep->heap, &sweep->outside, next);
}

/* The time on a clock that stands still during the outside calls. A time usually lies after the
 * start of the last stretch; otherwise a binary search finds its stretch. */
static CT_ALWAYS_INLINE uint64_t clock_at(const sweeper *sweep, uint64_t time)
{
    const stretch *low = sweep->outside.items;
    const stretch *found = CT_LAST(&sweep->outside);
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

/* Adds the row's open period to its busy time, less the time of outside calls, and opens `next`.
 * Every outside call that starts before the open period's end has been met by now. */
static CT_ALWAYS_INLINE void close_period(const sweeper *sweep, row_state *row, ct_period next)
{
    row->busy += clock_at(sweep, row->open.end) - clock_at(sweep, row->open.start);
    row->open = next;
}

/* Steps one run on to its next period, and returns the earliest turn of all runs.
 *
 * The queue is a tournament. With n runs, its slots n to 2n - 1 hold their turns, and each slot i
 * before those holds the earlier of slots 2i and 2i + 1. Unlike a heap, it can be updated with
 * masks, and needs no branch that would be mispredicted. */
static CT_ALWAYS_INLINE turn next_turn(const sweeper *sweep, turn own)
{
    turn *queue = sweep->queue.items;
    run *from = &sweep->runs.items[own.run];
    own.start = ct_cursor_left(&from->rest) > 0
                    ? own.start + ct_cursor_varint(&from->rest) * from->scale.factor
                    : UINT64_MAX;
    for (size_t at = sweep->runs.count + own.run; at > 1; at /= 2) {
        queue[at] = own;
        turn rival = queue[at ^ 1];

        /* This is all ones if the rival starts earlier, and the next line then takes the rival's
         * run. */
        size_t if_earlier = 0 - (size_t)(rival.start < own.start);
        own.run ^= (own.run ^ rival.run) & if_earlier;
        own.start = ct_u64_min(own.start, rival.start);
    }
    return own;
}

/* Reads the length and the row of the period whose turn it is, and adds it to that row. */
static CT_ALWAYS_INLINE ct_status take_period(sweeper *sweep, turn next, ct_error *error)
{
    run *own = &sweep->runs.items[next.run];
    ct_period period = {next.start, next.start + ct_cursor_varint(&own->rest) * own->scale.factor};
    uint64_t row = ct_cursor_varint(&own->rest);
    if (CT_UNLIKELY(row >= own->row_count || own->rest.is_cut)) {
        return ct_fail_damaged_partial(error);
    }
    if (row == 0) {
        return add_outside(sweep, period) ? CT_OK : ct_heap_fail(sweep->heap, error);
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
    size_t count = sweep->runs.count;
    sweep->queue.count = 0;
    sweep->outside.count = 0;
    if (!CT_EXTEND(sweep->heap, &sweep->queue, 2 * count) ||
        !CT_EXTEND(sweep->heap, &sweep->outside, 1)) {
        return ct_heap_fail(sweep->heap, error);
    }
    memset(sweep->queue.items, 0xff, 2 * count * sizeof(turn)); /* no run has a turn yet */
    turn next = {.start = UINT64_MAX};

    /* Enters each run's first period. Its step counts from 0, which the conversion moves to
     * `offset`. After the last run, `next` is the earliest of all. */
    for (size_t i = 0; i < count; i++) {
        next = next_turn(sweep, (turn){sweep->runs.items[i].scale.offset, i});
    }
    ct_status status = CT_OK;
    for (; next.start < UINT64_MAX && status == CT_OK; next = next_turn(sweep, next)) {
        status = take_period(sweep, next, error);
    }
    return status;
}

/* ---- All ranks, on several workers ----------------------------------------------------------- */

/* What the workers share. */
typedef struct rank_work {
    ct_aggregator *aggregator;
    ct_scratch *scratch;
    const ct_busy_plan *plan;
    sweeper sweepers[MOST_SWEEPERS];
} rank_work;

static size_t first_list(const ct_busy_plan *plan, size_t rank)
{
    return rank > 0 ? plan->rank_ends.items[rank - 1] : 0;
}

/* Splits the fetched bytes of one list into its runs, and adds them to the sweeper's. */
static ct_status find_runs(sweeper *sweep, const ct_busy_plan *plan, const period_list *list,
                           ct_cursor bytes, ct_error *error)
{
    while (ct_cursor_left(&bytes) > 0) {
        uint64_t size = ct_cursor_u64(&bytes);
        const uint8_t *first = ct_cursor_take(&bytes, size);
        if (bytes.is_cut) {
            return ct_fail_damaged_partial(error);
        }
        run found = {ct_cursor_over(first, (size_t)size), list->scale,
                     plan->rows.items + list->first_row, list->row_count};
        if (!CT_APPEND(sweep->heap, &sweep->runs, found)) {
            return ct_heap_fail(sweep->heap, error);
        }
    }
    return CT_OK;
}

/* Runs in parallel. All lists are fetched before any run points into them, since fetching may move
 * the bytes. */
static ct_status sweep_rank(void *context, size_t rank, unsigned worker, ct_error *error)
{
    rank_work *work = context;
    sweeper *sweep = &work->sweepers[worker];
    const period_list *lists = work->plan->lists.items;
    size_t end = work->plan->rank_ends.items[rank];
    sweep->bytes.size = 0;
    sweep->runs.count = 0;
    ct_status status = CT_OK;
    for (size_t i = first_list(work->plan, rank); i < end && status == CT_OK; i++) {
        status = ct_scratch_fetch(work->scratch, lists[i].extent, &sweep->bytes, error);
    }
    const uint8_t *at = sweep->bytes.data;
    for (size_t i = first_list(work->plan, rank); i < end && status == CT_OK; i++) {
        size_t size = (size_t)lists[i].extent.size;
        status = find_runs(sweep, work->plan, &lists[i], ct_cursor_over(at, size), error);
        at += size;
    }
    return status == CT_OK ? merge_runs(sweep, error) : status;
}

/* Moves a rank's busy times from the sweeper to the aggregator's rows. ct_run_tasks() calls this
 * after sweep_rank() on the same worker, and never for two ranks at once. */
static ct_status add_rank(void *context, size_t rank, unsigned worker, ct_error *error)
{
    (void)error;
    rank_work *work = context;
    const ct_busy_plan *plan = work->plan;
    sweeper *sweep = &work->sweepers[worker];
    for (size_t i = first_list(plan, rank); i < plan->rank_ends.items[rank]; i++) {
        const uint32_t *rows = plan->rows.items + plan->lists.items[i].first_row;
        for (size_t j = 1; j < plan->lists.items[i].row_count; j++) {
            row_state *state = &sweep->states[rows[j]];
            close_period(sweep, state, (ct_period){0});
            ct_sum *busy = &work->aggregator->busy.items[rows[j]];
            *busy = ct_sum_add(*busy, ct_sum_of(state->busy));
            state->busy = 0;
        }
    }
    return CT_OK;
}

bool ct_add_busy_times(ct_aggregator *aggregator, const ct_busy_plan *plan,
                       const ct_partials *partials)
{
    rank_work work = {aggregator, partials->scratch, .plan = plan};
    unsigned threads = (unsigned)ct_size_min(partials->threads, MOST_SWEEPERS);
    ct_tasks tasks = {plan->rank_ends.count, threads, sweep_rank, add_rank, &work};
    ct_scope sweeping; /* so that the workers' memory is freed before the report is made */
    ct_scope_open(&sweeping, &aggregator->heap);
    for (unsigned i = 0; i < ct_worker_count(&tasks); i++) {
        row_state *states = ct_scope_allocate(&sweeping, aggregator->rows.count, sizeof *states);
        work.sweepers[i] =
            (sweeper){&sweeping.heap, .bytes.heap = &sweeping.heap, .states = states};
    }
    if (ct_scope_is_ok(&sweeping)) {
        ct_scope_check(&sweeping, ct_run_tasks(&tasks, ct_scope_error(&sweeping)));
    }
    ct_scope *scope = &aggregator->scope;
    return ct_scope_check(scope, ct_scope_close(&sweeping, ct_scope_error(scope)));
}
