/* Joining the digests of rows in one tally. */
#include "query/aggregate/partial_kinds.h"

#include "core/base/error.h"
#include "core/base/units.h"
#include "query/aggregate/histogram.h"
#include "query/aggregate/spread.h"

#include <inttypes.h>

enum {
    /* Turned upside down, a chain grows with its square. */
    MOST_CALLER_FRAMES = 1 << 29
};

/* One of a digest's rows, with the tally's names. */
typedef struct path {
    uint32_t parent;
    uint32_t name;
    uint32_t category;
    uint32_t thread;
    uint32_t row; /* in the tally; if that is upside down, its depth instead */
} path;

/* What one of those adds. */
typedef struct sums {
    ct_sum total;
    ct_sum self;
    uint64_t calls;
    uint64_t unfinished;
    bool has_figures; /* those of the joiner */
} sums;

typedef struct joiner {
    ct_aggregator *aggregator;
    ct_error error; /* the first */
    ct_sum first_start;
    ct_sum last_end;
    uint64_t *uncounted;
    uint64_t caller_frames;
    ct_busy_plan busy;

    /* Of the thread. */
    uint32_t group_row;
    uint32_t leader; /* the position of the first member of its rank, or else of its process */
    uint32_t rank;   /* the same, or CT_NO_RANK */

    /* Of the digest. */
    ct_partial *partial;
    ct_buffer names;
    ct_buffer paths;
    int *sum_places;
    uint64_t metric_count;

    /* Of its latest row. */
    ct_moments moments;
    ct_amount *amounts;
    ct_metric metrics[CT_MOST_METRICS];
    ct_buffer buckets;
} joiner;

static bool is_going(const joiner *join)
{
    return join->error.status == CT_OK && !join->partial->body.is_cut;
}

static void append(joiner *join, ct_buffer *buffer, const void *item, size_t size)
{
    if (!ct_buffer_append(buffer, item, size)) {
        ct_heap_fail(buffer->heap, &join->error);
    }
}

static path *path_at(const joiner *join, size_t index)
{
    return (path *)ct_buffer_items(&join->paths) + index;
}

/* ---- Adding to the tally --------------------------------------------------------------------- */

static void add_total(joiner *join, uint32_t index, ct_sum total)
{
    if (join->aggregator->options.has_spreads &&
        !ct_spread_add(join->aggregator, index, join->rank, total)) {
        ct_heap_fail(&join->aggregator->heap, &join->error);
    }
    ct_aggregator_row *row = ct_aggregator_at(join->aggregator, index);
    row->total = ct_sum_add(row->total, total);
}

static void add_figures(joiner *join, uint32_t row)
{
    ct_aggregator *aggregator = join->aggregator;
    if (aggregator->options.has_moments) {
        ct_moments_join(ct_aggregator_moments(aggregator, row), &join->moments);
    }
    for (size_t i = 0; i < aggregator->options.calls.sum_count; i++) {
        ct_amount_join(ct_aggregator_amount(aggregator, row, i), &join->amounts[i]);
    }
    for (size_t i = 0; i < aggregator->metric_count && i < join->metric_count; i++) {
        ct_join_metric(ct_aggregator_metric(aggregator, row, i), &join->metrics[i]);
    }
    const ct_bucket *buckets = ct_buffer_items(&join->buckets);
    for (size_t i = 0; i < join->buckets.size / sizeof *buckets; i++) {
        if (!ct_histogram_add(aggregator, row, buckets[i].duration, buckets[i].count)) {
            ct_heap_fail(&aggregator->heap, &join->error);
        }
    }
}

/* Returns the row that it added to, or CT_NO_ROW. */
static CT_ALWAYS_INLINE uint32_t add_beneath(joiner *join, uint32_t parent, const path *step,
                                             const sums *more)
{
    ct_aggregator *aggregator = join->aggregator;
    uint32_t index = ct_aggregator_row_for(aggregator, parent, step->name, step->thread);
    if (index == CT_NO_ROW) {
        ct_aggregator_fail(aggregator, &join->error);
        return index;
    }
    ct_aggregator_row *row = ct_aggregator_at(aggregator, index);
    row->group = ct_aggregator_at(aggregator, parent)->group;
    ct_note_category(row, step->category);
    row->self = ct_sum_add(row->self, more->self);
    row->calls += more->calls;
    row->unfinished += more->unfinished;
    if (row->calls < more->calls || row->unfinished < more->unfinished) {
        ct_aggregator_fail_count(aggregator, index, &join->error);
    }
    add_total(join, index, more->total);
    if (more->has_figures) {
        add_figures(join, index);
    }
    return index;
}

/* A path's self time is the total of each row from its function down through its callers. Where
 * calls were picked without their callees, its total time is. */
static void add_upside_down(joiner *join, const path *step, sums more)
{
    join->caller_frames += step->row;
    if (join->caller_frames > MOST_CALLER_FRAMES) {
        ct_fail(&join->error, CT_ERR_LIMIT, 0,
                "upside down, the paths pass %d frames; cut them down with --depth or --name",
                MOST_CALLER_FRAMES);
    }
    if (!join->aggregator->splits_totals) {
        more.total = more.self;
        add_total(join, join->group_row, more.total);
    }
    for (uint32_t row = join->group_row; step != path_at(join, 0) && join->error.status == CT_OK;) {
        row = add_beneath(join, row, step, &more);
        more.self = ct_sum_of(0);
        step = path_at(join, step->parent);
    }
}

/* A call that only encloses selected ones does not. */
static bool adds_anything(const joiner *join, const sums *more)
{
    bool adds = more->calls > 0 || !ct_sum_is_zero(more->self) ||
                (join->aggregator->splits_totals && !ct_sum_is_zero(more->total));
    for (size_t i = 0; more->has_figures && i < join->aggregator->options.calls.sum_count; i++) {
        adds |= join->amounts[i].has_any;
    }
    return adds;
}

static CT_ALWAYS_INLINE void add_path(joiner *join, path *step, const sums *more)
{
    uint32_t parent = path_at(join, step->parent)->row;
    if (join->aggregator->options.splits_by_rank && step->parent == 0) {
        step->thread = join->leader;
    }
    if (!join->aggregator->options.calls.callers) {
        step->row = add_beneath(join, parent, step, more);
        return;
    }
    step->row = step->parent == 0 ? 1 : parent + 1;
    if (adds_anything(join, more)) {
        add_upside_down(join, step, *more);
    }
}

/* ---- Reading a digest ------------------------------------------------------------------------ */

static CT_ALWAYS_INLINE uint32_t take_name(joiner *join)
{
    uint64_t position = ct_partial_take(join->partial);
    if (position < join->names.size / sizeof(uint32_t)) {
        return ((const uint32_t *)ct_buffer_items(&join->names))[position];
    }
    uint32_t name =
        ct_aggregator_intern(join->aggregator, ct_partial_take_text(join->partial), &join->error);
    append(join, &join->names, &name, sizeof name);
    return name;
}

static ct_sum take_sum(ct_partial *partial)
{
    ct_sum sum;
    ct_partial_take_words(partial, &sum, sizeof sum);
    return ct_scale_sum(&partial->scale, sum);
}

static void widen(ct_sum *first_start, ct_sum *last_end, ct_sum start, ct_sum end)
{
    *first_start = ct_sum_compare(start, *first_start) < 0 ? start : *first_start;
    *last_end = ct_sum_compare(end, *last_end) > 0 ? end : *last_end;
}

static void take_span(joiner *join)
{
    ct_partial *partial = join->partial;
    uint64_t first = ct_partial_take(partial);
    ct_sum offset = ct_sum_of(partial->scale.offset);
    ct_sum end = take_sum(partial);
    if (first != UINT64_MAX || !ct_sum_is_zero(end)) {
        ct_sum start = ct_sum_add(ct_scale_sum(&partial->scale, ct_sum_of(first)), offset);
        end = ct_sum_add(end, offset);
        widen(&join->first_start, &join->last_end, start, end);
        if (join->group_row != CT_NO_ROW) {
            ct_aggregator *aggregator = join->aggregator;
            ct_group *group =
                &aggregator->groups[ct_aggregator_at(aggregator, join->group_row)->group];
            widen(&group->first_start, &group->last_end, start, end);
        }
    }
}

static void take_notes(joiner *join)
{
    ct_partial *partial = join->partial;
    ct_aggregator *aggregator = join->aggregator;
    aggregator->notes.summaries += ct_partial_take(partial);
    aggregator->notes.marks += ct_partial_take(partial);
    aggregator->notes.overlapping += ct_partial_take(partial);
    aggregator->notes.named_by_arg += ct_partial_take(partial);
    aggregator->notes.outside += ct_partial_take(partial);
    aggregator->notes.untimed += ct_partial_take(partial);
    uint32_t overlap = take_name(join);
    aggregator->notes.first_overlap =
        aggregator->notes.first_overlap ? aggregator->notes.first_overlap : overlap;
    take_span(join);
    join->metric_count = ct_partial_take(partial);
    partial->body.is_cut |= join->metric_count > CT_MOST_METRICS;
    for (size_t i = 0; i < aggregator->options.calls.sum_count; i++) {
        ct_measure from = {.unit = ct_partial_take_text(partial)};
        ct_places_between(&from, &(ct_measure){.unit = aggregator->sum_units[i]},
                          &join->sum_places[i]);
        join->uncounted[i] += ct_partial_take(partial);
    }
}

static void take_figures(joiner *join, path *step)
{
    ct_partial *partial = join->partial;
    const ct_aggregator_options *options = &join->aggregator->options;
    if (options->has_moments) {
        step->category = take_name(join);
        ct_partial_take_words(partial, &join->moments, sizeof join->moments);
        partial->scale.has_overflowed |=
            partial->scale.factor != 1 && !ct_moments_scale(&join->moments, partial->scale.factor);
    }
    for (size_t i = 0; i < options->calls.sum_count; i++) {
        ct_partial_take_words(partial, &join->amounts[i], sizeof(ct_amount));
        if (join->sum_places[i] != 0) {
            ct_amount_scale(&join->amounts[i], join->sum_places[i]);
        }
    }
    for (size_t i = 0; i < join->metric_count; i++) {
        ct_partial_take_words(partial, &join->metrics[i], sizeof(ct_metric));
    }
    join->buckets.size = 0;
    for (ct_bucket bucket = {0};
         options->has_histograms && (bucket.count = ct_partial_take(partial)) > 0;) {
        bucket.duration = ct_scale_duration(&partial->scale, ct_partial_take(partial));
        append(join, &join->buckets, &bucket, sizeof bucket);
    }
}

static void take_row(joiner *join, size_t index, bool has_figures)
{
    ct_partial *partial = join->partial;
    uint64_t lead = ct_partial_take(partial);
    partial->body.is_cut |= lead / 2 == 0 || lead / 2 > index;
    path *step = path_at(join, index);
    *step = (path){(uint32_t)(index - lead / 2), take_name(join), .thread = CT_NO_THREAD};
    sums more = {.calls = ct_partial_take(partial), .has_figures = has_figures};
    more.total.low = ct_partial_take(partial);
    more.self.low = ct_partial_take(partial);
    if (lead % 2 == 1) {
        step->thread = (uint32_t)ct_partial_take(partial);
        more.unfinished = ct_partial_take(partial);
        more.total.high = ct_partial_take(partial);
        more.self.high = ct_partial_take(partial);
    }
    more.total = ct_scale_sum(&partial->scale, more.total);
    more.self = ct_scale_sum(&partial->scale, more.self);
    if (has_figures) {
        take_figures(join, step);
    }
    if (is_going(join)) {
        add_path(join, step, &more);
    }
}

static void take_rows(joiner *join)
{
    ct_partial *partial = join->partial;
    const ct_aggregator_options *options = &join->aggregator->options;
    ct_sum total = take_sum(partial);
    if (partial->has_calls && (!options->calls.callers || join->aggregator->splits_totals)) {
        add_total(join, join->group_row, total);
    }
    uint64_t count = ct_partial_take(partial);
    partial->body.is_cut |=
        count > ct_cursor_left(&partial->body) || (count > 0) != partial->has_calls;
    join->paths.size = 0;
    if (!is_going(join) ||
        !ct_buffer_push(&join->paths, ct_size_multiply((size_t)count + 1, sizeof(path)))) {
        if (is_going(join)) {
            ct_heap_fail(join->paths.heap, &join->error);
        }
        return;
    }
    *path_at(join, 0) = (path){.row = join->group_row};
    bool has_figures =
        options->has_moments || options->calls.sum_count > 0 || join->metric_count > 0;
    for (size_t i = 1; i <= count && is_going(join); i++) {
        take_row(join, i, has_figures);
    }
}

static void take_periods(joiner *join)
{
    size_t count = join->paths.size / sizeof(path);
    for (size_t i = 0; i < count; i++) {
        append(join, &join->busy.rows, &path_at(join, i)->row, sizeof(uint32_t));
    }

    /* First come those of the rows, and then those of the outside calls. */
    for (int list = 0; list < 2 && is_going(join); list++) {
        if (!ct_plan_periods(&join->busy, join->partial, count)) {
            ct_heap_fail(&join->aggregator->heap, &join->error);
        }
    }
}

/* ---- The job --------------------------------------------------------------------------------- */

static ct_status join_partial(void *context, ct_partial *partial, ct_error *error)
{
    joiner *join = context;
    join->partial = partial;
    join->names.size = 0;
    take_notes(join);
    partial->body.is_cut |= partial->has_calls && join->group_row == CT_NO_ROW;
    take_rows(join);
    if (join->aggregator->options.has_busy && is_going(join)) {
        take_periods(join);
    }
    return join->error.status == CT_OK ? CT_OK : ct_fail_like(error, &join->error);
}

/* A process that has no rank stands for one of its own. */
static bool shares_rank(const ct_member *a, const ct_member *b)
{
    return a->place == b->place && (a->place != CT_NO_RANK || a->process == b->process);
}

/* Where a thread's sums go. */
typedef struct seat {
    uint32_t group_row;
    uint32_t leader;
    bool is_member;
} seat;

/* For each of the head's threads; NULL if the heap refused. */
static seat *seat_members(ct_aggregator *aggregator, const ct_tree *head,
                          const uint32_t *group_rows)
{
    const ct_member *members = aggregator->ranks.members;
    seat *seats = ct_aggregator_array(aggregator, head->thread_count, sizeof *seats);
    for (uint32_t i = 0, leader = 0; seats && i < aggregator->ranks.member_count; i++) {
        leader = shares_rank(&members[leader], &members[i]) ? leader : i;
        seats[members[i].thread - head->threads] = (seat){group_rows[i], leader, true};
    }
    return seats;
}

/* A thread with no calls is no member, but its marks and its outside calls count. So all threads
 * are read, rank by rank. */
static ct_status join_threads(joiner *join, ct_partial_reader *reader, const uint32_t *group_rows,
                              ct_error *error)
{
    ct_aggregator *aggregator = join->aggregator;
    const ct_tree *head = reader->partials->head;
    const seat *seats = seat_members(aggregator, head, group_rows);
    ct_ranks all = aggregator->ranks;
    if (!seats || (all.member_count < head->thread_count &&
                   !ct_rank_threads(head, NULL, &aggregator->arena, &all))) {
        return ct_heap_fail(&aggregator->heap, error);
    }
    ct_status status = CT_OK;
    for (size_t i = 0; i < all.member_count && status == CT_OK; i++) {
        const ct_member *own = &all.members[i];
        size_t thread = (size_t)(own->thread - head->threads);
        seat place = seats[thread];
        bool is_rank =
            place.is_member && aggregator->ranks.members[place.leader].place != CT_NO_RANK;
        join->group_row = place.is_member ? place.group_row : CT_NO_ROW;
        join->leader = place.leader;
        join->rank = is_rank ? place.leader : CT_NO_RANK;
        status = ct_read_partial(reader, thread, join_partial, join, error);
        bool ends_rank = i + 1 == all.member_count || !shares_rank(own, own + 1);
        if (status == CT_OK && ends_rank && aggregator->options.has_busy &&
            !ct_end_rank(&join->busy)) {
            status = ct_heap_fail(&aggregator->heap, error);
        }
    }
    return status;
}

ct_status ct_join_rows(ct_aggregator *aggregator, ct_partial_reader *reader,
                       const uint32_t *group_rows, uint64_t *uncounted, ct_error *error)
{
    ct_heap *heap = &aggregator->heap;
    size_t sum_count = aggregator->options.calls.sum_count;
    joiner join = {
        .aggregator = aggregator,
        .first_start = {UINT64_MAX, UINT64_MAX},
        .busy = {.rows.heap = heap, .lists.heap = heap, .rank_ends.heap = heap},
        .names.heap = heap,
        .paths.heap = heap,
        .buckets.heap = heap,
    };
    join.uncounted = uncounted;
    join.sum_places = ct_aggregator_array(aggregator, sum_count, sizeof(int));
    join.amounts = ct_aggregator_array(aggregator, sum_count, sizeof(ct_amount));
    ct_status status = join.sum_places && join.amounts
                           ? join_threads(&join, reader, group_rows, error)
                           : ct_heap_fail(heap, error);
    if (status == CT_OK && aggregator->options.has_busy) {
        status = ct_add_busy_times(aggregator, &join.busy, reader->partials, error);
    }
    aggregator->notes.elapsed = ct_sum_subtract(join.last_end, join.first_start);
    ct_busy_plan_free(&join.busy);
    ct_buffer_free(&join.names);
    ct_buffer_free(&join.paths);
    ct_buffer_free(&join.buckets);
    return status;
}
