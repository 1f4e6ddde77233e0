/* Joining the digests of rows in one tally. */
#include "query/aggregate/digest_kinds.h"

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
    ct_tally *tally;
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
    ct_digest *digest;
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
    return join->error.status == CT_OK && !join->digest->body.is_cut;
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
    if (join->tally->options.has_spreads && !ct_spread_add(join->tally, index, join->rank, total)) {
        ct_heap_fail(&join->tally->heap, &join->error);
    }
    ct_tally_row *row = ct_tally_at(join->tally, index);
    row->total = ct_sum_add(row->total, total);
}

static void add_figures(joiner *join, uint32_t row)
{
    ct_tally *tally = join->tally;
    if (tally->options.has_moments) {
        ct_moments_join(ct_tally_moments(tally, row), &join->moments);
    }
    for (size_t i = 0; i < tally->options.calls.sum_count; i++) {
        ct_amount_join(ct_tally_amount(tally, row, i), &join->amounts[i]);
    }
    for (size_t i = 0; i < tally->metric_count && i < join->metric_count; i++) {
        ct_join_metric(ct_tally_metric(tally, row, i), &join->metrics[i]);
    }
    const ct_bucket *buckets = ct_buffer_items(&join->buckets);
    for (size_t i = 0; i < join->buckets.size / sizeof *buckets; i++) {
        if (!ct_histogram_add(tally, row, buckets[i].duration, buckets[i].count)) {
            ct_heap_fail(&tally->heap, &join->error);
        }
    }
}

/* Returns the row that it added to, or CT_NO_ROW. */
static CT_ALWAYS_INLINE uint32_t add_beneath(joiner *join, uint32_t parent, const path *step,
                                             const sums *more)
{
    ct_tally *tally = join->tally;
    uint32_t index = ct_tally_row_for(tally, parent, step->name, step->thread);
    if (index == CT_NO_ROW) {
        ct_tally_fail(tally, &join->error);
        return index;
    }
    ct_tally_row *row = ct_tally_at(tally, index);
    row->group = ct_tally_at(tally, parent)->group;
    ct_note_category(row, step->category);
    row->self = ct_sum_add(row->self, more->self);
    row->calls += more->calls;
    row->unfinished += more->unfinished;
    if (row->calls < more->calls || row->unfinished < more->unfinished) {
        ct_tally_fail_count(tally, index, &join->error);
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
    if (!join->tally->splits_totals) {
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
                (join->tally->splits_totals && !ct_sum_is_zero(more->total));
    for (size_t i = 0; more->has_figures && i < join->tally->options.calls.sum_count; i++) {
        adds |= join->amounts[i].has_any;
    }
    return adds;
}

static CT_ALWAYS_INLINE void add_path(joiner *join, path *step, const sums *more)
{
    uint32_t parent = path_at(join, step->parent)->row;
    if (join->tally->options.splits_by_rank && step->parent == 0) {
        step->thread = join->leader;
    }
    if (!join->tally->options.calls.callers) {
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
    uint64_t position = ct_digest_take(join->digest);
    if (position < join->names.size / sizeof(uint32_t)) {
        return ((const uint32_t *)ct_buffer_items(&join->names))[position];
    }
    uint32_t name = ct_tally_intern(join->tally, ct_digest_take_text(join->digest), &join->error);
    append(join, &join->names, &name, sizeof name);
    return name;
}

static ct_sum take_sum(ct_digest *digest)
{
    ct_sum sum;
    ct_digest_take_words(digest, &sum, sizeof sum);
    return ct_scale_sum(&digest->scale, sum);
}

static void widen(ct_sum *first_start, ct_sum *last_end, ct_sum start, ct_sum end)
{
    *first_start = ct_sum_compare(start, *first_start) < 0 ? start : *first_start;
    *last_end = ct_sum_compare(end, *last_end) > 0 ? end : *last_end;
}

static void take_span(joiner *join)
{
    ct_digest *digest = join->digest;
    uint64_t first = ct_digest_take(digest);
    ct_sum offset = ct_sum_of(digest->scale.offset);
    ct_sum end = take_sum(digest);
    if (first != UINT64_MAX || !ct_sum_is_zero(end)) {
        ct_sum start = ct_sum_add(ct_scale_sum(&digest->scale, ct_sum_of(first)), offset);
        end = ct_sum_add(end, offset);
        widen(&join->first_start, &join->last_end, start, end);
        if (join->group_row != CT_NO_ROW) {
            ct_tally *tally = join->tally;
            ct_group *group = &tally->groups[ct_tally_at(tally, join->group_row)->group];
            widen(&group->first_start, &group->last_end, start, end);
        }
    }
}

static void take_notes(joiner *join)
{
    ct_digest *digest = join->digest;
    ct_tally *tally = join->tally;
    tally->notes.summaries += ct_digest_take(digest);
    tally->notes.marks += ct_digest_take(digest);
    tally->notes.overlapping += ct_digest_take(digest);
    tally->notes.named_by_arg += ct_digest_take(digest);
    tally->notes.outside += ct_digest_take(digest);
    tally->notes.untimed += ct_digest_take(digest);
    uint32_t overlap = take_name(join);
    tally->notes.first_overlap = tally->notes.first_overlap ? tally->notes.first_overlap : overlap;
    take_span(join);
    join->metric_count = ct_digest_take(digest);
    digest->body.is_cut |= join->metric_count > CT_MOST_METRICS;
    for (size_t i = 0; i < tally->options.calls.sum_count; i++) {
        ct_measure from = {.unit = ct_digest_take_text(digest)};
        ct_places_between(&from, &(ct_measure){.unit = tally->sum_units[i]}, &join->sum_places[i]);
        join->uncounted[i] += ct_digest_take(digest);
    }
}

static void take_figures(joiner *join, path *step)
{
    ct_digest *digest = join->digest;
    const ct_tally_options *options = &join->tally->options;
    if (options->has_moments) {
        step->category = take_name(join);
        ct_digest_take_words(digest, &join->moments, sizeof join->moments);
        digest->scale.has_overflowed |=
            digest->scale.factor != 1 && !ct_moments_scale(&join->moments, digest->scale.factor);
    }
    for (size_t i = 0; i < options->calls.sum_count; i++) {
        ct_digest_take_words(digest, &join->amounts[i], sizeof(ct_amount));
        if (join->sum_places[i] != 0) {
            ct_amount_scale(&join->amounts[i], join->sum_places[i]);
        }
    }
    for (size_t i = 0; i < join->metric_count; i++) {
        ct_digest_take_words(digest, &join->metrics[i], sizeof(ct_metric));
    }
    join->buckets.size = 0;
    for (ct_bucket bucket = {0};
         options->has_histograms && (bucket.count = ct_digest_take(digest)) > 0;) {
        bucket.duration = ct_scale_duration(&digest->scale, ct_digest_take(digest));
        append(join, &join->buckets, &bucket, sizeof bucket);
    }
}

static void take_row(joiner *join, size_t index, bool has_figures)
{
    ct_digest *digest = join->digest;
    uint64_t lead = ct_digest_take(digest);
    digest->body.is_cut |= lead / 2 == 0 || lead / 2 > index;
    path *step = path_at(join, index);
    *step = (path){(uint32_t)(index - lead / 2), take_name(join), .thread = CT_NO_THREAD};
    sums more = {.calls = ct_digest_take(digest), .has_figures = has_figures};
    more.total.low = ct_digest_take(digest);
    more.self.low = ct_digest_take(digest);
    if (lead % 2 == 1) {
        step->thread = (uint32_t)ct_digest_take(digest);
        more.unfinished = ct_digest_take(digest);
        more.total.high = ct_digest_take(digest);
        more.self.high = ct_digest_take(digest);
    }
    more.total = ct_scale_sum(&digest->scale, more.total);
    more.self = ct_scale_sum(&digest->scale, more.self);
    if (has_figures) {
        take_figures(join, step);
    }
    if (is_going(join)) {
        add_path(join, step, &more);
    }
}

static void take_rows(joiner *join)
{
    ct_digest *digest = join->digest;
    const ct_tally_options *options = &join->tally->options;
    ct_sum total = take_sum(digest);
    if (digest->has_calls && (!options->calls.callers || join->tally->splits_totals)) {
        add_total(join, join->group_row, total);
    }
    uint64_t count = ct_digest_take(digest);
    digest->body.is_cut |=
        count > ct_cursor_left(&digest->body) || (count > 0) != digest->has_calls;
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
        if (!ct_plan_periods(&join->busy, join->digest, count)) {
            ct_heap_fail(&join->tally->heap, &join->error);
        }
    }
}

/* ---- The job --------------------------------------------------------------------------------- */

static ct_status join_digest(void *context, ct_digest *digest, ct_error *error)
{
    joiner *join = context;
    join->digest = digest;
    join->names.size = 0;
    take_notes(join);
    digest->body.is_cut |= digest->has_calls && join->group_row == CT_NO_ROW;
    take_rows(join);
    if (join->tally->options.has_busy && is_going(join)) {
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
static seat *seat_members(ct_tally *tally, const ct_tree *head, const uint32_t *group_rows)
{
    const ct_member *members = tally->ranks.members;
    seat *seats = ct_tally_array(tally, head->thread_count, sizeof *seats);
    for (uint32_t i = 0, leader = 0; seats && i < tally->ranks.member_count; i++) {
        leader = shares_rank(&members[leader], &members[i]) ? leader : i;
        seats[members[i].thread - head->threads] = (seat){group_rows[i], leader, true};
    }
    return seats;
}

/* A thread with no calls is no member, but its marks and its outside calls count. So all threads
 * are read, rank by rank. */
static ct_status join_threads(joiner *join, ct_digest_reader *reader, const uint32_t *group_rows,
                              ct_error *error)
{
    ct_tally *tally = join->tally;
    const ct_tree *head = reader->digests->head;
    const seat *seats = seat_members(tally, head, group_rows);
    ct_ranks all = tally->ranks;
    if (!seats || (all.member_count < head->thread_count &&
                   !ct_rank_threads(head, NULL, &tally->arena, &all))) {
        return ct_heap_fail(&tally->heap, error);
    }
    ct_status status = CT_OK;
    for (size_t i = 0; i < all.member_count && status == CT_OK; i++) {
        const ct_member *own = &all.members[i];
        size_t thread = (size_t)(own->thread - head->threads);
        seat place = seats[thread];
        bool is_rank = place.is_member && tally->ranks.members[place.leader].place != CT_NO_RANK;
        join->group_row = place.is_member ? place.group_row : CT_NO_ROW;
        join->leader = place.leader;
        join->rank = is_rank ? place.leader : CT_NO_RANK;
        status = ct_read_digest(reader, thread, join_digest, join, error);
        bool ends_rank = i + 1 == all.member_count || !shares_rank(own, own + 1);
        if (status == CT_OK && ends_rank && tally->options.has_busy && !ct_end_rank(&join->busy)) {
            status = ct_heap_fail(&tally->heap, error);
        }
    }
    return status;
}

ct_status ct_join_rows(ct_tally *tally, ct_digest_reader *reader, const uint32_t *group_rows,
                       uint64_t *uncounted, ct_error *error)
{
    ct_heap *heap = &tally->heap;
    size_t sum_count = tally->options.calls.sum_count;
    joiner join = {
        .tally = tally,
        .first_start = {UINT64_MAX, UINT64_MAX},
        .busy = {.rows.heap = heap, .lists.heap = heap, .rank_ends.heap = heap},
        .names.heap = heap,
        .paths.heap = heap,
        .buckets.heap = heap,
    };
    join.uncounted = uncounted;
    join.sum_places = ct_tally_array(tally, sum_count, sizeof(int));
    join.amounts = ct_tally_array(tally, sum_count, sizeof(ct_amount));
    ct_status status = join.sum_places && join.amounts
                           ? join_threads(&join, reader, group_rows, error)
                           : ct_heap_fail(heap, error);
    if (status == CT_OK && tally->options.has_busy) {
        status = ct_add_busy_times(tally, &join.busy, reader->digests, error);
    }
    tally->notes.elapsed = ct_sum_subtract(join.last_end, join.first_start);
    ct_busy_plan_free(&join.busy);
    ct_buffer_free(&join.names);
    ct_buffer_free(&join.paths);
    ct_buffer_free(&join.buckets);
    return status;
}
