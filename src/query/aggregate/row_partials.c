/* Writes one thread's rows as partial sums, and joins the partials of all threads in the rows of
 * the job's aggregator. After the header that partials.c writes, such a partial holds
 *
 *     the notes    counts for warnings, the first start and last end, the summed args' units
 *     the total    of the thread's roots
 *     the rows     their count, and then for each, parents first:
 *                    the distance back to its parent | name | calls | total | self
 *                    the statistics that the options ask for
 *     the periods  when each call ran, if --busy is asked for; see busy.c
 *
 * A name is written as its position among the partial's names. The first time, its text follows.
 * Each put_ function here has a take_ function that reads the same fields in the same order.
 *
 * Terms:
 *
 *   - A *job* is all the input files of one command, taken as one tree.
 *   - An *aggregator* holds calls that have been added up, with one *row* for each call path, or
 *     for each name in a *flat* report.
 *   - A *partial* is one thread's calls, added up and packed into bytes; *joining* adds the
 *     partials of all threads together.
 *   - A *group* is a set of threads whose calls are added up together: all threads, or as --by
 *     and --bins say. It has a row of depth 0, above the rows of its calls.
 *   - A *rank* is an MPI process together with the processes that it forked.
 *   - A *member* is a thread together with its rank and its position in the job.
 *   - A row's `tag` tells it from siblings of the same name, as the intervals of --every need.
 *   - A row's *moments* are the running sums that give the minimum, maximum, mean and variance
 *     of its durations.
 *   - An *amount* is the sum of a numeric arg of the calls, as for `--sum size`.
 *   - A *metric* is an extra value from the profiler timemory.
 *   - A *scope* owns memory, which is freed all at once, and remembers the first failure. */
#include "query/aggregate/partials.h"

#include "core/base/units.h"

enum {
    /* --callers turns each path upside down, which takes a step for each name in it. A chain of
     * n calls takes n * n / 2 steps, so their number is limited. */
    MOST_CALLER_FRAMES = 1 << 29
};

/* ---- Writing --------------------------------------------------------------------------------- */

typedef struct writer {
    ct_buffer *out;
    ct_aggregator *aggregator;
    ct_written_names *names;
} writer;

/* Names are numbered from 1 as they are first written, and the numbers run on across partials,
 * so that nothing needs clearing between threads. A name whose number is at most `earlier_count`
 * has not been in this partial yet. */
static void put_name(const writer *work, uint32_t name)
{
    ct_written_names *names = work->names;
    bool is_new = names->numbers.items[name] <= names->earlier_count;
    names->numbers.items[name] = is_new ? ++names->count : names->numbers.items[name];
    ct_partial_put(work->out, names->numbers.items[name] - names->earlier_count - 1);
    if (is_new) {
        ct_partial_put_text(work->out, ct_string_table_get(&work->aggregator->names, name));
    }
}

static void put_notes(const writer *work, ct_time_range time)
{
    ct_aggregator *aggregator = work->aggregator;
    ct_partial_put_words(work->out, aggregator->notes.counts, sizeof aggregator->notes.counts);
    put_name(work, aggregator->notes.first_overlap);
    ct_partial_put_words(work->out, &time, sizeof time);
    ct_partial_put(work->out, aggregator->metric_count);
    for (size_t i = 0; i < aggregator->options.calls.sum_count; i++) {
        ct_summed_arg *arg = &aggregator->summed_args[i];
        ct_partial_put_text(work->out, arg->unit);
        ct_partial_put(work->out, arg->values);
        ct_partial_put(work->out, arg->non_numbers);

        /* Resets the counts for the next thread. */
        *arg = (ct_summed_arg){arg->key, .unit = arg->unit};
    }
}

static void put_statistics(const writer *work, uint32_t row)
{
    ct_aggregator *aggregator = work->aggregator;
    if (aggregator->options.has_moments) {
        uint32_t category = ct_aggregator_at(aggregator, row)->category;
        put_name(work, category == CT_NO_CATEGORY ? 0 : category);
        ct_partial_put_words(work->out, &aggregator->moments.items[row], sizeof(ct_moments));
    }
    for (size_t i = 0; i < aggregator->options.calls.sum_count; i++) {
        ct_partial_put_words(work->out, ct_aggregator_amount(aggregator, row, i),
                             sizeof(ct_amount));
    }
    for (size_t i = 0; i < aggregator->metric_count; i++) {
        ct_partial_put_words(work->out, &ct_row_metrics(aggregator, row)[i], sizeof(ct_metric));
    }
    if (aggregator->options.has_histograms) {
        const ct_bucket_counts *buckets =
            ct_gather_buckets(&aggregator->scope, &aggregator->histograms, row);
        for (size_t i = 0; i < buckets->count; i++) {
            ct_partial_put(work->out, buckets->items[i].count);
            ct_partial_put(work->out, buckets->items[i].bucket);
        }
        ct_partial_put(work->out, 0); /* a count of 0 ends the list */
    }
}

/* Few rows have a tag, unfinished calls or sums past 64 bits. So the lowest bit of the first
 * number says whether those follow, and its other bits are the distance to the parent. */
static void put_row(const writer *work, uint32_t index)
{
    const ct_aggregator_row *row = ct_aggregator_at(work->aggregator, index);
    bool is_rare =
        row->tag != CT_NO_TAG || (row->unfinished | row->total.high | row->self.high) != 0;
    ct_partial_put(work->out, 2 * (uint64_t)(index - row->parent) + is_rare);
    put_name(work, row->name);
    ct_partial_put(work->out, row->calls);
    ct_partial_put(work->out, row->total.low);
    ct_partial_put(work->out, row->self.low);
    if (is_rare) {
        ct_partial_put(work->out, row->tag);
        ct_partial_put(work->out, row->unfinished);
        ct_partial_put(work->out, row->total.high);
        ct_partial_put(work->out, row->self.high);
    }
    put_statistics(work, index);
}

void ct_write_row_partial(ct_accumulator *accumulator, ct_written_names *names, ct_time_range time)
{
    ct_aggregator *aggregator = &accumulator->aggregator;
    size_t new_names = ct_string_table_count(&aggregator->names) - names->numbers.count;
    if (!CT_EXTEND(&aggregator->scope.heap, &names->numbers, new_names)) {
        return;
    }
    names->earlier_count = names->count;

    /* Row 0 stands for the thread itself, and only its total is written. */
    uint32_t count = ct_aggregator_size(aggregator) - 1;
    writer work = {ct_begin_partial(accumulator, count > 0), aggregator, names};
    put_notes(&work, time);
    ct_partial_put_words(work.out, &ct_aggregator_at(aggregator, 0)->total, sizeof(ct_sum));
    ct_partial_put(work.out, count);
    for (uint32_t row = 1; row <= count; row++) {
        put_row(&work, row);
    }
}

/* ---- Adding a row that has been read --------------------------------------------------------- */

/* One of a partial's rows: the last step of a call path. Its names are the aggregator's. */
typedef struct step {
    uint32_t parent; /* among the partial's rows */
    uint32_t name;
    uint32_t category;
    uint32_t tag;
    uint32_t depth;
    uint32_t row; /* the aggregator's row for it, except under --callers */
} step;

typedef struct joiner {
    ct_partial_reader reader;
    ct_aggregator *aggregator;
    ct_scope *scope;
    ct_time_range time; /* of the whole job */
    uint64_t caller_frames;
    ct_busy_plan busy;

    /* Of the current partial. */
    const ct_member *member; /* NULL if its thread has no calls */
    CT_ARRAY(uint32_t) names;
    CT_ARRAY(step) steps;
    int *arg_places; /* for each summed arg, by how many decimal places the job's unit is finer */
    uint64_t metric_count;

    /* Of its current row. */
    ct_aggregator_row sums;
    ct_moments moments;
    ct_amount *amounts;
    ct_metric metrics[CT_MOST_METRICS];
    ct_bucket_counts buckets;
} joiner;

/* Adds to a row's total on behalf of the current thread's rank, which is identified by its
 * `leader`, the index of its first member. */
static void add_total(const joiner *join, uint32_t row, ct_sum total)
{
    uint32_t leader = join->member->rank_index == CT_NO_RANK ? CT_NO_RANK : join->member->leader;
    ct_add_row_total(join->aggregator, row, leader, total);
}

/* Adds the current row to one of the aggregator's. */
static CT_ALWAYS_INLINE void add_sums(joiner *join, uint32_t row)
{
    ct_aggregator *aggregator = join->aggregator;
    ct_sum *self = &ct_aggregator_at(aggregator, row)->self;
    *self = ct_sum_add(*self, join->sums.self);
    add_total(join, row, join->sums.total);
    ct_add_row_calls(aggregator, row, join->sums.calls, join->sums.unfinished);
    if (aggregator->options.has_moments) {
        ct_moments_join(&aggregator->moments.items[row], &join->moments);
    }
    for (size_t i = 0; i < aggregator->options.calls.sum_count; i++) {
        ct_amount_join(ct_aggregator_amount(aggregator, row, i), &join->amounts[i]);
    }
    for (size_t i = 0; i < aggregator->metric_count && i < join->metric_count; i++) {
        ct_join_metric(&ct_row_metrics(aggregator, row)[i], &join->metrics[i]);
    }
    for (size_t i = 0; i < join->buckets.count; i++) {
        ct_bucket_count own = join->buckets.items[i];
        ct_histogram_add(join->scope, &aggregator->histograms, row, own.bucket, own.count);
    }
}

/* Adds the current row beneath `parent`, under the name of `own`. Returns the row, or CT_NO_ROW. */
static CT_ALWAYS_INLINE uint32_t add_beneath(joiner *join, uint32_t parent, const step *own)
{
    uint32_t index = ct_aggregator_row_for(join->aggregator, parent, own->name, own->tag);
    if (index != CT_NO_ROW) {
        ct_aggregator_row *row = ct_aggregator_at(join->aggregator, index);
        row->group = ct_aggregator_at(join->aggregator, parent)->group;
        ct_note_category(row, own->category);
        add_sums(join, index);
    }
    return index;
}

/* False if the current row is there only as the caller of calls that a selection kept. */
static bool has_own_sums(const joiner *join)
{
    bool has_any = join->sums.calls > 0 || !ct_sum_is_zero(join->sums.self) ||
                   (join->aggregator->splits_totals && !ct_sum_is_zero(join->sums.total));
    for (size_t i = 0; i < join->aggregator->options.calls.sum_count; i++) {
        has_any |= join->amounts[i].has_any;
    }
    return has_any;
}

/* For --callers. The self time of the path main > load > read becomes the total of each of the
 * rows read, read > load and read > load > main. Only the first of those keeps it as self time.
 * If calls were selected without their callees (`splits_totals`), the path's total time is used
 * in place of its self time. */
static void add_upside_down(joiner *join, const step *own)
{
    uint32_t row = join->member->group_row;
    join->caller_frames += own->depth;
    if (join->caller_frames > MOST_CALLER_FRAMES) {
        ct_scope_fail(join->scope, CT_ERR_LIMIT, 0,
                      "upside down, the paths pass %d frames; cut them down with --depth or --name",
                      MOST_CALLER_FRAMES);
        return;
    }
    if (!join->aggregator->splits_totals) {
        join->sums.total = join->sums.self;
        add_total(join, row, join->sums.total);
    }
    for (; own->depth > 0 && row != CT_NO_ROW; own = &join->steps.items[own->parent]) {
        row = add_beneath(join, row, own);
        join->sums.self = ct_sum_of(0);
    }
}

/* Adds the row that has just been read to the aggregator. Under `--group rank` all rows have the
 * same name, and the tag keeps each rank's row apart. */
static void add_row(joiner *join, step *own)
{
    const ct_aggregator_options *options = &join->aggregator->options;
    uint32_t parent = join->steps.items[own->parent].row;
    own->tag = options->splits_by_rank && own->depth == 1 ? join->member->leader : own->tag;
    if (!options->calls.callers) {
        own->row = add_beneath(join, parent, own);
    } else if (has_own_sums(join)) {
        add_upside_down(join, own);
    }
    if (options->every && own->depth == 2) {
        add_sums(join, parent); /* a name's row is the sum of its intervals */
    }
}

/* ---- Reading --------------------------------------------------------------------------------- */

/* Whether nothing has failed. Setting the cursor's `is_cut` is how this file reports bytes that
 * make no sense; ct_close_partial() turns that into an error. */
static bool is_going(const joiner *join)
{
    return ct_scope_is_ok(join->scope) && !join->reader.body.is_cut;
}

static CT_ALWAYS_INLINE uint32_t take_name(joiner *join)
{
    uint64_t position = ct_partial_take(&join->reader);
    if (position < join->names.count) {
        return join->names.items[position];
    }
    uint32_t name = ct_aggregator_intern(join->aggregator, ct_partial_take_text(&join->reader));
    return CT_APPEND(&join->scope->heap, &join->names, name) ? name : 0;
}

static ct_sum take_sum(ct_partial_reader *reader)
{
    ct_sum sum;
    ct_partial_take_words(reader, &sum, sizeof sum);
    return ct_scale_sum(&reader->scale, sum);
}

static void widen(ct_time_range *range, ct_sum start, ct_sum end)
{
    range->start = ct_sum_compare(start, range->start) < 0 ? start : range->start;
    range->end = ct_sum_compare(end, range->end) > 0 ? end : range->end;
}

static void take_notes(joiner *join)
{
    ct_partial_reader *reader = &join->reader;
    ct_aggregator *aggregator = join->aggregator;
    for (size_t i = 0; i < CT_NOTE_KINDS; i++) {
        aggregator->notes.counts[i] += ct_partial_take(reader);
    }
    uint32_t overlap = take_name(join);
    aggregator->notes.first_overlap =
        aggregator->notes.first_overlap ? aggregator->notes.first_overlap : overlap;
    ct_sum start = ct_sum_add(take_sum(reader), ct_sum_of(reader->scale.offset));
    ct_sum end = ct_sum_add(take_sum(reader), ct_sum_of(reader->scale.offset));
    if (join->member && ct_sum_compare(start, end) <= 0) {
        widen(&join->time, start, end);
        widen(&ct_group_of(aggregator, join->member->group_row)->time, start, end);
    }
    join->metric_count = ct_partial_take(reader);
    reader->body.is_cut |= join->metric_count > CT_MOST_METRICS;
    for (size_t i = 0; i < aggregator->options.calls.sum_count; i++) {
        ct_summed_arg *arg = &aggregator->summed_args[i];
        ct_measure own = {.unit = ct_partial_take_text(reader)};
        ct_places_between(&own, &(ct_measure){.unit = arg->unit}, &join->arg_places[i]);
        arg->values += ct_partial_take(reader);
        arg->non_numbers += ct_partial_take(reader);
    }
}

static void take_buckets(joiner *join)
{
    ct_partial_reader *reader = &join->reader;
    join->buckets.count = 0;
    for (ct_bucket_count own = {0}; (own.count = ct_partial_take(reader)) > 0;) {
        own.bucket = (uint32_t)ct_u64_min(ct_partial_take(reader), CT_BUCKET_COUNT - 1);
        if (reader->scale.factor != 1) {
            own.bucket =
                ct_bucket_of(ct_scale_duration(&reader->scale, ct_bucket_duration(own.bucket)));
        }
        (void)CT_APPEND(&join->scope->heap, &join->buckets, own);
    }
}

static void take_statistics(joiner *join, step *own)
{
    ct_partial_reader *reader = &join->reader;
    const ct_aggregator_options *options = &join->aggregator->options;
    if (options->has_moments) {
        own->category = take_name(join);
        ct_partial_take_words(reader, &join->moments, sizeof join->moments);
        reader->scale.has_overflowed |=
            reader->scale.factor != 1 && !ct_moments_scale(&join->moments, reader->scale.factor);
    }
    for (size_t i = 0; i < options->calls.sum_count; i++) {
        ct_partial_take_words(reader, &join->amounts[i], sizeof(ct_amount));
        if (join->arg_places[i] != 0) {
            ct_amount_scale(&join->amounts[i], join->arg_places[i]);
        }
    }
    for (size_t i = 0; i < join->metric_count; i++) {
        ct_partial_take_words(reader, &join->metrics[i], sizeof(ct_metric));
    }
    if (options->has_histograms) {
        take_buckets(join);
    }
}

static void take_row(joiner *join, uint32_t index)
{
    ct_partial_reader *reader = &join->reader;
    ct_aggregator_row *sums = &join->sums;

    /* Twice the distance back to the parent, plus one if the rare fields follow; see put_row(). */
    uint64_t lead = ct_partial_take(reader);
    reader->body.is_cut |= lead / 2 == 0 || lead / 2 > index;
    bool is_rare = lead % 2 == 1;
    step *own = &join->steps.items[index];
    own->parent = (uint32_t)(index - lead / 2);
    own->name = take_name(join);
    sums->calls = ct_partial_take(reader);
    sums->total.low = ct_partial_take(reader);
    sums->self.low = ct_partial_take(reader);
    own->tag = is_rare ? (uint32_t)ct_partial_take(reader) : CT_NO_TAG;
    sums->unfinished = is_rare ? ct_partial_take(reader) : 0;
    sums->total.high = is_rare ? ct_partial_take(reader) : 0;
    sums->self.high = is_rare ? ct_partial_take(reader) : 0;
    sums->total = ct_scale_sum(&reader->scale, sums->total);
    sums->self = ct_scale_sum(&reader->scale, sums->self);
    take_statistics(join, own);
    if (is_going(join)) {
        own->depth = join->steps.items[own->parent].depth + 1;
        add_row(join, own);
    }
}

static void take_rows(joiner *join)
{
    ct_partial_reader *reader = &join->reader;
    ct_sum total = take_sum(reader);
    uint64_t count = ct_partial_take(reader);
    reader->body.is_cut |=
        count > ct_cursor_left(&reader->body) || (count > 0) != (join->member != NULL);
    join->steps.count = 0;
    if (!is_going(join) || !CT_EXTEND(&join->scope->heap, &join->steps, (size_t)count + 1) ||
        count == 0) {
        return;
    }
    join->steps.items[0].row = join->member->group_row;

    /* Otherwise add_upside_down() builds the group's total from the self times. */
    if (!join->aggregator->options.calls.callers || join->aggregator->splits_totals) {
        add_total(join, join->member->group_row, total);
    }
    for (uint32_t i = 1; i <= count && is_going(join); i++) {
        take_row(join, i);
    }
}

/* The periods of the rows come first, and then those of the calls that match --outside. */
static void take_periods(joiner *join)
{
    for (size_t i = 0; i < join->steps.count; i++) {
        (void)CT_APPEND(&join->scope->heap, &join->busy.rows, join->steps.items[i].row);
    }
    ct_plan_periods(&join->busy, &join->reader, join->steps.count);
    ct_plan_periods(&join->busy, &join->reader, join->steps.count);
}

static void join_partial(joiner *join)
{
    join->names.count = 0;
    take_notes(join);
    take_rows(join);
    if (join->aggregator->options.has_busy && is_going(join)) {
        take_periods(join);
    }
    ct_close_partial(&join->reader);
}

/* Reads the partials of all threads, rank by rank. A thread with no calls is not among the
 * `members`, but is read too: it may have instant events to count, or calls that match --outside
 * and were not selected. */
bool ct_join_row_partials(ct_aggregator *aggregator, const ct_partials *partials)
{
    ct_scope *scope = &aggregator->scope;
    size_t sum_count = aggregator->options.calls.sum_count;
    joiner join = {{.aggregator = aggregator, .partials = partials},
                   aggregator,
                   scope,
                   .time.start = {UINT64_MAX, UINT64_MAX}};
    join.arg_places = ct_scope_allocate(scope, sum_count, sizeof(int));
    join.amounts = ct_scope_allocate(scope, sum_count, sizeof(ct_amount));
    const ct_member *next_member = aggregator->ranks.members;
    const ct_member *end = aggregator->ranks.all + partials->head->thread_count;
    for (const ct_member *own = aggregator->ranks.all; own < end; own++) {
        join.member = own->is_listed ? next_member++ : NULL;
        if (ct_open_partial(&join.reader, ct_thread_position(own->thread))) {
            join_partial(&join);
        }

        /* After a rank's last thread, notes for busy.c where that rank's lists of periods end. */
        if (aggregator->options.has_busy && (own + 1 == end || !ct_shares_rank(own, own + 1))) {
            (void)CT_APPEND(&scope->heap, &join.busy.rank_ends, join.busy.lists.count);
        }
    }
    aggregator->notes.elapsed = ct_sum_subtract(join.time.end, join.time.start);

    /* These grow with the largest thread, and the report has yet to be made. */
    ct_buffer_free(&join.reader.bytes);
    ct_array_free(&join.steps);
    return ct_scope_is_ok(scope) &&
           (!aggregator->options.has_busy || ct_add_busy_times(aggregator, &join.busy, partials));
}
