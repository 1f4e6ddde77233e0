/* The report that says where the time went, as a table for people, JSON or CSV:
 *
 *     Elapsed 1.84 s, summed 1.84 s over 1 thread, in 20481 calls.        the heading
 *
 *         Total       Self  Calls   Share  Name                           the rows
 *        1.84 s  927.93 ms      1  100.0%  main
 *     912.07 ms  912.07 ms  20480   49.6%    parse_line
 *
 *     3 more rows are not shown; --top 0 shows all.                       the notes
 *
 * The job's partial sums are joined in an aggregator. Its rows are then sorted and cut to the top
 * few, listed so that callees stand beneath their callers, and handed to the table writer.
 *
 * Terms:
 *
 *   - A *job* is all the input files of one command, taken as one tree. Its *partial sums* are
 *     its threads, each added up on its own.
 *   - An *aggregator* holds calls that have been added up, with one *row* for each call path, or
 *     for each name in a *flat* report.
 *   - A *group* is a set of threads whose calls are added up together: all threads, or as --by
 *     and --bins say. It has a row of depth 0, above the rows of its calls.
 *   - A *rank* is an MPI process together with the processes that it forked.
 *   - A *weight* is a duration, or whatever else the tree measures, such as samples or bytes.
 *   - An *amount* is the sum of a numeric arg of the calls, as for `--sum size`.
 *   - A row's *moments* are the running sums that give the minimum, maximum, mean and variance
 *     of its durations.
 *   - An *async span* is a node for work that does not nest, such as a request; its length is an
 *     arg.
 *   - An *interval* is one of the equal stretches of time into which --every cuts the run.
 *   - Output "for programs" is JSON or CSV.
 *
 * A row's `tag` tells it from siblings of the same name. It is CT_ASYNC_TAG for a row of async
 * spans, and CT_NO_TAG for most others. A smaller tag is the number of an interval under
 * --every, and otherwise that of a thread in a profile from the profiler timemory. */
#include "core/base/sort.h"
#include "core/format/keys.h"
#include "query/aggregate/accumulator.h"
#include "report/answers.h"
#include "report/timemory_table.h"
#include "report/views.h"
#include "text/escape.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

enum {
    /* A percentile such as 99.9 is handled as a whole number of millionths of a percent. */
    MILLIONTHS_PER_PERCENT = 1000000
};

typedef struct percentile {
    uint64_t duration;
    bool is_known; /* all of the row's calls were timed one by one */
} percentile;

typedef struct reporter {
    /* This comes first, so that the fill_ functions can cast their table to its reporter. */
    ct_table table;

    ct_aggregator *aggregator;
    const ct_partials *partials;
    const ct_report_options *options;
    ct_report_order order;
    percentile *percentiles; /* for each row, as many as the options list */
    ct_row_list shown;
    bool has_threads; /* some shown row is of one thread of a timemory table */
    bool has_spans;   /* some shown row has async spans */
} reporter;

/* ---- Percentiles ----------------------------------------------------------------------------- */

static uint64_t millionths_of(double percent)
{
    return (uint64_t)llround(percent * MILLIONTHS_PER_PERCENT);
}

static int compare_buckets(const void *a, const void *b)
{
    return (int)((const ct_bucket_count *)a)->bucket - (int)((const ct_bucket_count *)b)->bucket;
}

/* Returns the shortest duration that at least `percent` percent of a row's calls do not exceed.
 * `sorted` is the row's histogram: counts of calls by ranges of duration (*buckets*), shortest
 * first. A bucket stands for its least duration, except where the exact minimum or maximum is
 * known. */
static uint64_t find_percentile(const ct_moments *moments, const ct_bucket_count *sorted,
                                double percent)
{
    const uint64_t whole = millionths_of(100);

    /* How many calls may be longer than the result: count * (100 - percent) / 100, rounded down. */
    uint64_t above = ct_part_of(moments->count, 0, whole - millionths_of(percent), whole);
    for (uint64_t met = sorted->count; met < moments->count - above; met += sorted->count) {
        sorted++;
    }
    return above == 0 ? moments->max : ct_u64_max(ct_bucket_duration(sorted->bucket), moments->min);
}

static bool find_percentiles(reporter *report)
{
    ct_aggregator *aggregator = report->aggregator;
    ct_scope *scope = &aggregator->scope;
    size_t count = report->options->percentile_count;
    report->percentiles = ct_scope_allocate(scope, ct_size_multiply(aggregator->rows.count, count),
                                            sizeof(percentile));
    for (uint32_t row = 0; count > 0 && row < aggregator->rows.count && ct_scope_is_ok(scope);
         row++) {
        const ct_moments *moments = ct_row_moments(aggregator, row);
        const ct_bucket_counts *buckets = ct_gather_buckets(scope, &aggregator->histograms, row);
        uint64_t timed = 0;
        for (size_t i = 0; i < buckets->count; i++) {
            timed += buckets->items[i].count;
        }
        ct_sort_items(buckets->items, buckets->count, sizeof(ct_bucket_count), compare_buckets,
                      &scope->heap);

        /* The percentiles are known only if the histogram has every one of the row's calls. */
        for (size_t i = 0; moments && timed == moments->count && i < count; i++) {
            uint64_t duration =
                find_percentile(moments, buckets->items, report->options->percentiles[i]);
            report->percentiles[row * count + i] = (percentile){duration, true};
        }
    }
    return ct_scope_is_ok(scope);
}

static percentile percentile_of(const reporter *report, uint32_t row, size_t number)
{
    return report->percentiles[row * report->options->percentile_count + number];
}

/* ---- Choosing the rows ----------------------------------------------------------------------- */

static ct_sum sort_key_of(const reporter *report, uint32_t index)
{
    const ct_aggregator_row *row = ct_aggregator_at(report->aggregator, index);
    const ct_moments *moments = ct_row_moments(report->aggregator, index);
    switch (report->order) {
    case CT_SORT_TOTAL:
        return row->total;
    case CT_SORT_SELF:
        /* Async spans have no self time, so they follow all calls, in order of length. The 1 added
         * to `high` puts the key of every call above that of every span. */
        return row->tag == CT_ASYNC_TAG
                   ? ct_sum_of(row->total.high ? UINT64_MAX : row->total.low)
                   : (ct_sum){.high = row->self.high + 1, .low = row->self.low};
    case CT_SORT_CALLS:
        return ct_sum_of(row->calls);
    case CT_SORT_SUM:
        return ct_sort_key_of(ct_amount_real(ct_aggregator_amount(report->aggregator, index, 0)));
    case CT_SORT_MAX:
        return ct_sum_of(moments ? moments->max : 0);
    case CT_SORT_MEAN:
        return moments ? ct_sort_key_of(ct_moments_mean(moments)) : ct_sum_of(0);
    case CT_SORT_PERCENTILE:
        return ct_sum_of(
            percentile_of(report, index, report->options->sorting_percentile).duration);
    default:
        return ct_sum_of(0); /* ties go by name */
    }
}

/* For ct_order_rows(). Under --every only the rows of names (depth 1) compete, by their sums
 * over the whole run. list_intervals() later shows all intervals of the chosen names. */
static bool find_key(void *context, uint32_t row, ct_sum *key)
{
    const reporter *report = context;
    *key = sort_key_of(report, row);
    return !report->options->every || ct_aggregator_at(report->aggregator, row)->depth == 1;
}

/* Reorders the chosen rows so that each stands beneath its caller, group by group, while
 * siblings keep their sorted order. For people, a group's own row comes first as its heading.
 * The row of group number n is row n. */
static bool list_in_tree_order(reporter *report)
{
    ct_aggregator *aggregator = report->aggregator;
    ct_row_list *shown = &report->shown;

    /* Rebuilds the aggregator's lists of children from the chosen rows alone. Linking puts a row
     * at the front of its list, so the last row goes first. */
    ct_aggregator_unlink(aggregator);
    for (size_t i = shown->count; i-- > 0;) {
        ct_aggregator_link(aggregator, shown->rows[i]);
    }
    shown->rows =
        ct_aggregator_array(aggregator, shown->count + aggregator->group_count, sizeof(uint32_t));
    shown->count = 0;
    bool shows_groups = ct_is_for_people(&report->table) && ct_has_groups(aggregator);
    for (uint32_t group = 0; shown->rows && group < aggregator->group_count; group++) {
        uint32_t row = shows_groups ? group : ct_aggregator_next(aggregator, group);
        for (; row != CT_NO_ROW; row = ct_aggregator_next(aggregator, row)) {
            shown->rows[shown->count++] = row;
            report->has_threads |= ct_aggregator_at(aggregator, row)->tag < CT_ASYNC_TAG;
            report->has_spans |= ct_aggregator_at(aggregator, row)->tag == CT_ASYNC_TAG;
        }
    }
    return shown->rows != NULL;
}

/* Replaces the rows of names by those of their intervals, which are their children. The sort is by
 * group and then by time. It is stable, so within an interval the names keep their order. */
static void list_intervals(ct_aggregator *aggregator, ct_row_list *shown)
{
    const ct_aggregator_row *rows = aggregator->rows.items;
    for (uint32_t row = 0; row < aggregator->rows.count; row++) {
        if (rows[row].depth == 2) {
            ct_aggregator_link(aggregator, row);
        }
    }
    ct_sort_entry *entries =
        ct_aggregator_array(aggregator, aggregator->rows.count, sizeof *entries);

    /* Each entry's sort key has the group in its upper half, and the interval in its lower half.
     * A group's heading has 0 there and is listed first, so it stays on top. */
    size_t count = 0;
    for (size_t i = 0; entries && i < shown->count; i++) {
        const ct_aggregator_row *row = &rows[shown->rows[i]];
        uint64_t group = (uint64_t)row->group << 32;
        if (row->depth == 0) {
            entries[count++] = (ct_sort_entry){group, shown->rows[i]};
        }
        for (uint32_t at = row->first_child; row->depth == 1 && at != CT_NO_ROW;
             at = rows[at].next_sibling) {
            entries[count++] = (ct_sort_entry){group | rows[at].tag, at};
        }
    }
    ct_sort_entries(entries, count, NULL, NULL, &aggregator->scope.heap);
    shown->rows = ct_aggregator_array(aggregator, count, sizeof(uint32_t));
    for (shown->count = 0; shown->rows && shown->count < count; shown->count++) {
        shown->rows[shown->count] = (uint32_t)entries[shown->count].item;
    }
}

/* ---- Cells ----------------------------------------------------------------------------------- */

static const ct_cell blank;

/* Whether the column "Share" shows self time, and not total time. */
static bool is_share_of_self(const reporter *report)
{
    return report->aggregator->options.is_flat && report->order != CT_SORT_TOTAL;
}

/* The row's part of the summed time. Large ones stand out, and small ones fade. */
static ct_cell share_cell(const reporter *report, const ct_aggregator_row *row)
{
    double part =
        ct_sum_to_double(is_share_of_self(report) && row->depth > 0 ? row->self : row->total);
    double whole = ct_sum_to_double(report->aggregator->notes.summed);
    ct_tone lesser = part < whole / 100 ? CT_TONE_FAINT : CT_TONE_PLAIN;
    return (ct_cell){.number = ct_percent_text(part, whole, false),
                     .tone = part >= whole / 10 ? CT_TONE_STRONG : lesser};
}

static ct_cell name_cell(const reporter *report, uint32_t index)
{
    const ct_aggregator_row *row = ct_aggregator_at(report->aggregator, index);
    if (row->depth == 0) {
        bool is_group = report->aggregator->group_count > 0;
        return is_group
                   ? (ct_cell){ct_describe_group(report->aggregator, index), .tone = CT_TONE_STRONG}
                   : blank;
    }
    ct_cell cell = {ct_shown_name(report->aggregator, index),
                    .indent = report->aggregator->options.is_flat ? 0 : row->depth - 1};
    char *note = cell.number.text;
    if (row->tag == CT_ASYNC_TAG) {
        snprintf(note, sizeof cell.number.text, " (async)");
    } else if (report->has_threads && row->tag != CT_NO_TAG) {
        snprintf(note, sizeof cell.number.text, " (thread %" PRIu32 ")", row->tag);
    }
    if (row->unfinished > 0) {
        size_t used = strlen(note);
        snprintf(note + used, sizeof cell.number.text - used, " (%" PRIu64 " unfinished)",
                 row->unfinished);
    }
    return cell;
}

/* Names the slowest rank. If the input states no rank, its number is only a position that would
 * mean nothing to people. They get the name of its file or host, and its pid. */
static ct_cell slowest_cell(const ct_table *table, const ct_member *member)
{
    if (member->has_given_rank || !ct_is_for_people(table)) {
        return ct_rank_cell(member);
    }
    ct_cell cell = {0};
    if (member->input) {
        const char *slash = strrchr(member->input, '/');
        cell.text = ct_str(slash ? slash + 1 : member->input);
    } else {
        ct_find_text_entry(member->thread->metadata, CT_KEY_HOST_NAME, &cell.text);
    }
    snprintf(cell.number.text, sizeof cell.number.text, "%spid %" PRIu32,
             cell.text.size > 0 ? ", " : "", member->thread->key.pid);
    return cell;
}

/* If there are several ranks, puts the least, mean and greatest of the ranks' totals for this
 * row, and the rank that has the greatest. The first three titles begin with `prefix`. */
static void put_spread(reporter *report, uint32_t row, const char *prefix,
                       const char *slowest_title)
{
    ct_table *table = &report->table;
    const ct_aggregator *aggregator = report->aggregator;
    if (!aggregator->options.has_spreads) {
        return;
    }
    ct_spread spread = ct_row_spread(aggregator, row);
    bool has_any = spread.rank_count > 0;
    double mean =
        has_any ? ct_sum_to_double(spread.sum) / (double)ct_group_of(aggregator, row)->rank_count
                : 0;
    ct_put_titled_cell(table, prefix, "min", "",
                       has_any ? ct_weight_cell(table, spread.min) : blank);
    ct_put_titled_cell(table, prefix, "mean", "",
                       has_any ? ct_real_weight_cell(table, mean) : blank);
    ct_put_titled_cell(table, prefix, "max", "",
                       has_any ? ct_weight_cell(table, spread.max) : blank);
    const ct_member *slowest = &aggregator->ranks.members[spread.slowest];
    ct_put_cell(table, slowest_title,
                has_any && !spread.is_tied ? slowest_cell(table, slowest) : blank);
}

static void put_percentiles(reporter *report, uint32_t row)
{
    for (size_t i = 0; i < report->options->percentile_count; i++) {
        ct_number_text percent =
            ct_decimal_text(ct_sum_of(millionths_of(report->options->percentiles[i])), 6);
        percentile found = percentile_of(report, row, i);
        ct_put_titled_cell(
            &report->table, "p", percent.text, "",
            found.is_known ? ct_weight_cell(&report->table, ct_sum_of(found.duration)) : blank);
    }
}

/* Each summed arg, and under --every its rate. */
static void put_amounts(reporter *report, uint32_t row)
{
    ct_table *table = &report->table;
    const ct_aggregator *aggregator = report->aggregator;
    bool is_for_people = ct_is_for_people(table);
    for (size_t i = 0; i < report->options->calls.sum_count; i++) {
        const char *key = report->options->calls.sums[i];
        ct_amount amount = *ct_aggregator_amount(aggregator, row, i);
        ct_put_titled_cell(table, is_for_people ? "" : "sum_", key, "",
                           ct_amount_cell(table, aggregator, i, amount));
        if (report->options->every) {
            double rate = ct_rate_of(aggregator, ct_aggregator_at(aggregator, row)->tag,
                                     ct_amount_real(&amount));
            amount = (ct_amount){
                .real = rate, .has_real = true, .has_any = amount.has_any && !isnan(rate)};
            const char *suffix = ct_is_time(table->measure) ? "/s" : "/unit";
            ct_put_titled_cell(table, is_for_people ? "" : "rate_", key,
                               is_for_people ? suffix : "",
                               ct_amount_cell(table, aggregator, i, amount));
        }
    }
}

static void put_times_for_people(reporter *report, uint32_t index)
{
    ct_table *table = &report->table;
    const ct_aggregator *aggregator = report->aggregator;
    const ct_aggregator_row *row = ct_aggregator_at(aggregator, index);
    bool is_group = row->depth == 0; /* the heading of a block, which has only a total */
    if (is_group && index > 0) {
        ct_start_block(table);
    }
    if (report->options->every) {
        ct_put_cell(table, "Start",
                    is_group ? blank
                             : (ct_cell){.number = ct_interval_start_text(aggregator, row->tag)});
    }
    ct_put_cell(table, "Total", ct_weight_cell(table, row->total));
    ct_put_cell(table, "Self", is_group ? blank : ct_weight_cell(table, row->self));
    if (aggregator->options.has_busy) {
        ct_put_cell(table, "Busy",
                    is_group ? blank : ct_weight_cell(table, aggregator->busy.items[index]));
    }
    if (!ct_sum_is_zero(aggregator->notes.calls) || report->has_spans) {
        ct_put_cell(table, "Calls", is_group ? blank : ct_count_cell(row->calls));
    }
    if (!report->options->every) {
        ct_put_cell(table, "Share", row->tag == CT_ASYNC_TAG ? blank : share_cell(report, row));
    }
}

static void fill_for_people(ct_table *table, uint32_t row)
{
    reporter *report = (reporter *)table;
    const ct_aggregator *aggregator = report->aggregator;
    put_times_for_people(report, row);
    if (aggregator->options.has_moments) {
        const ct_moments *moments = ct_row_moments(aggregator, row);
        ct_put_cell(table, "Mean",
                    moments ? ct_real_weight_cell(table, ct_moments_mean(moments)) : blank);
        put_percentiles(report, row);
        ct_put_cell(table, "Max", moments ? ct_weight_cell(table, ct_sum_of(moments->max)) : blank);
    }
    put_amounts(report, row);
    put_spread(report, row, aggregator->ranks.are_given ? "Rank " : "Process ", "Slowest");
    const char *rank_title = aggregator->ranks.are_given ? "Rank" : "Process";
    ct_put_cell(table, report->options->by_rank ? rank_title : ct_name_title(report->options),
                name_cell(report, row));
}

static void put_exact_moments(ct_table *table, const ct_moments *moments)
{
    double deviation = moments ? sqrt(ct_moments_variance(moments)) : NAN;
    ct_put_cell(table, "min", moments ? ct_weight_cell(table, ct_sum_of(moments->min)) : blank);
    ct_put_cell(table, "mean",
                moments ? ct_real_weight_cell(table, ct_moments_mean(moments)) : blank);
    ct_put_cell(table, "max", moments ? ct_weight_cell(table, ct_sum_of(moments->max)) : blank);
    ct_put_cell(table, "stddev", isnan(deviation) ? blank : ct_real_weight_cell(table, deviation));
}

static void fill_for_programs(ct_table *table, uint32_t index)
{
    reporter *report = (reporter *)table;
    const ct_aggregator *aggregator = report->aggregator;
    const ct_aggregator_row *row = ct_aggregator_at(aggregator, index);
    ct_put_cell(table, "name", ct_text_cell(ct_aggregator_name(aggregator, index)));
    if (report->options->every) {
        ct_put_cell(table, "start", ct_weight_cell(table, ct_interval_start(aggregator, row->tag)));
    }
    ct_put_cell(table, "calls", ct_count_cell(row->calls));
    ct_put_cell(table, "total", ct_weight_cell(table, row->total));
    ct_put_cell(table, "self", ct_weight_cell(table, row->self));
    if (aggregator->options.has_busy) {
        ct_put_cell(table, "busy", ct_weight_cell(table, aggregator->busy.items[index]));
    }
    put_exact_moments(table, ct_row_moments(aggregator, index));
    put_percentiles(report, index);
    ct_put_cell(table, "unfinished", ct_count_cell(row->unfinished));
    ct_put_cell(table, "category",
                ct_text_cell(ct_string_table_get(&aggregator->names, row->category)));
    ct_put_position_cells(table, aggregator, index);
    if (report->has_threads) {
        ct_put_cell(table, "thread", row->tag < CT_ASYNC_TAG ? ct_count_cell(row->tag) : blank);
    }
    put_spread(report, index, "rank_", "slowest_rank");
    put_amounts(report, index);
    if (report->has_spans) {
        ct_put_cell(table, "async", ct_count_cell(row->tag == CT_ASYNC_TAG));
    }
}

/* ---- What stands above and below the rows ---------------------------------------------------- */

/* "Elapsed 2.10 s, summed 8.02 s over 4 threads of 2 processes, in 731 calls." */
static void write_totals(const reporter *report)
{
    const ct_table *table = &report->table;
    const ct_aggregator_notes *notes = &report->aggregator->notes;
    const ct_ranks *ranks = &report->aggregator->ranks;
    bool is_trace = !table->measure->is_profile;
    if (is_trace) {
        ct_write_weight(table, "Elapsed ", ct_sum_to_double(notes->elapsed));
    }
    ct_write_weight(table, is_trace ? ", summed " : "Summed ", ct_sum_to_double(notes->summed));
    ct_string weight;
    if (ct_find_text_entry(report->partials->head->metadata, CT_KEY_WEIGHT, &weight) &&
        !ct_string_equal(weight, table->measure->unit)) {
        ct_write_text(table->out, " (");
        ct_write_shown(table->out, weight);
        ct_write_char(table->out, ')');
    }
    /* `member_count` counts the threads that have calls. A profile with one thread may have
     * merged any number of real ones, so that count is not shown. */
    if (is_trace || ranks->member_count > 1) {
        ct_write_count(table->out, " over ", ct_sum_of(ranks->member_count), "thread", "threads");
    }
    if (ranks->process_count > 1) {
        ct_write_format(table->out, " of %zu processes", ranks->process_count);
    }
    if (ranks->rank_count != ranks->process_count) {
        ct_write_count(table->out, " (", ct_sum_of(ranks->rank_count), "rank)", "ranks)");
    }
    if (is_trace || !ct_sum_is_zero(notes->calls)) {
        ct_write_count(table->out, ", in ", notes->calls, "call", "calls");
    }
    ct_write_text(table->out, ".\n");
}

static void write_slowest_rank(const reporter *report)
{
    ct_aggregator *aggregator = report->aggregator;
    ct_spread spread = ct_row_spread(aggregator, 0);
    if (!spread.is_tied) {
        const ct_member *slowest = &aggregator->ranks.members[spread.slowest];
        ct_write_text(report->table.out, "The slowest is ");
        ct_write_shown(report->table.out, ct_describe_member(aggregator, slowest, CT_BY_PROCESS));
        ct_write_weight(&report->table, ", with ", ct_sum_to_double(spread.max));
        ct_write_text(report->table.out, ".\n");
    }
}

static void explain_busy(const reporter *report)
{
    ct_writer *out = report->table.out;
    ct_write_text(out, "Busy is the time in which any of a row's calls runs");
    for (size_t i = 0; i < report->options->outside.count; i++) {
        ct_write_text(out, i == 0 ? " outside " : " and ");
        ct_write_shown(out, ct_str(report->options->outside.items[i]));
    }
    ct_write_format(out, ", added over the %s.\n",
                    report->aggregator->ranks.are_given ? "ranks" : "processes");
}

static void write_heading(const reporter *report)
{
    ct_writer *out = report->table.out;
    const ct_aggregator *aggregator = report->aggregator;
    const char *noun = ct_is_time(&aggregator->measure) ? "time" : "weight";
    write_totals(report);
    if (aggregator->options.has_spreads && aggregator->group_count == 1) {
        write_slowest_rank(report);
    }
    if (report->options->calls.callers) {
        ct_write_format(out, "Beneath each function, its %s %s is split among its callers.\n",
                        aggregator->splits_totals ? "total" : "self", noun);
    }
    if (aggregator->options.has_busy) {
        explain_busy(report);
    }
    if (report->options->every) {
        ct_write_weight(&report->table, "Each interval lasts ",
                        (double)aggregator->options.timeline.width);
        ct_write_text(out, ". A call counts where it starts, and its time where it ran.\n");
    } else if (aggregator->group_count > 0) {
        ct_write_format(out, "Share is %s as a part of the summed %s.\n",
                        is_share_of_self(report) ? "Self" : "Total", noun);
    }
}

/* Writes a line such as "3 marks take no time and are left out.", unless `count` is 0. `*lead`
 * starts as a newline and is cleared here, so that only the first note has a blank line above
 * it. */
static void write_note(ct_writer *out, const char **lead, ct_sum count, const char *one,
                       const char *many)
{
    if (!ct_sum_is_zero(count)) {
        ct_write_count(out, *lead, count, one, many);
        ct_write_text(out, ".\n");
        *lead = "";
    }
}

/* A *summary* is a call that repeats time that is counted elsewhere. A *mark* is a node of no
 * duration that is not a call, such as an instant event. */
static void write_notes(const reporter *report)
{
    ct_writer *out = report->table.out;
    const ct_aggregator_notes *notes = &report->aggregator->notes;
    const char *lead = "\n";
    write_note(out, &lead, ct_sum_of(report->shown.cut_count),
               "more row is not shown; --top 0 shows all",
               "more rows are not shown; --top 0 shows all");
    if (report->has_spans) {
        ct_write_format(
            out, "%sAsync spans run beside the calls, and add nothing to the summed time.\n", lead);
        lead = "";
    }
    write_note(out, &lead, notes->unfinished,
               "call never returned, and counts for as long as it was open",
               "calls never returned, and count for as long as they were open");
    write_note(out, &lead, ct_sum_of(notes->counts[CT_SKIPPED_SUMMARY]),
               "summary of other calls is left out; --summaries counts it",
               "summaries of other calls are left out; --summaries counts them");
    write_note(out, &lead, ct_sum_of(notes->counts[CT_SKIPPED_MARK]),
               "mark takes no time and is left out", "marks take no time and are left out");
}

static void write_json_totals(const reporter *report)
{
    const ct_table *table = &report->table;
    const ct_aggregator *aggregator = report->aggregator;
    unsigned scale = aggregator->measure.scale;
    if (report->options->every) {
        ct_write_json_number(table, "every", ct_sum_of(aggregator->options.timeline.width), scale);
    }
    if (!aggregator->measure.is_profile) {
        ct_write_json_number(table, "elapsed", aggregator->notes.elapsed, scale);
    }
    ct_write_json_number(table, "summed", aggregator->notes.summed, scale);
    ct_write_json_number(table, "processes", ct_sum_of(aggregator->ranks.process_count), 0);
    if (aggregator->ranks.are_given) {
        ct_write_json_number(table, "ranks", ct_sum_of(aggregator->ranks.rank_count), 0);
    }
    ct_write_json_number(table, "threads", ct_sum_of(aggregator->ranks.member_count), 0);
    ct_write_json_number(table, "calls", aggregator->notes.calls, 0);
    ct_write_json_number(table, "unfinished", aggregator->notes.unfinished, 0);
    ct_write_json_number(table, "overlapping", ct_sum_of(aggregator->notes.counts[CT_OVERLAP]), 0);
}

/* ---- The report ------------------------------------------------------------------------------ */

static void write_report(void *context)
{
    reporter *report = context;
    ct_table *table = &report->table;
    table->fill_row = ct_is_for_people(table) ? fill_for_people : fill_for_programs;
    ct_begin_json(table);
    ct_write_lacks(table, report->partials->head, NULL);
    ct_write_selection(table, report->partials->selection);
    if (ct_is_for_people(table)) {
        write_heading(report);
    } else if (report->options->format == CT_REPORT_JSON) {
        write_json_totals(report);
    }
    ct_write_table(table, report->shown.rows, report->shown.count);
    if (ct_is_for_people(table)) {
        write_notes(report);
    }
}

static void report_rows(ct_aggregator *aggregator, const ct_partials *partials, const char *path,
                        const ct_report_options *options)
{
    reporter report = {ct_table_of(aggregator, options), aggregator, partials, options,
                       .order = ct_order_of(options)};
    ct_row_order order = {find_key, &report, options->top, .is_each_group = true,
                          .adds_callers = true};
    if (!find_percentiles(&report) || !ct_order_rows(aggregator, &order, &report.shown)) {
        return;
    }
    if (options->format == CT_REPORT_SVG) {
        ct_draw_heat_map(aggregator, partials, path, &report.shown);
        return;
    }
    ct_name_ranks(aggregator);
    if (list_in_tree_order(&report) && options->every) {
        list_intervals(aggregator, &report.shown);
    }
    ct_write_file(&aggregator->scope, path, &report.table.out, write_report, &report);
}

ct_status ct_answer_report(const ct_partials *partials, const char *path,
                           const ct_report_options *options, ct_error *error)
{
    if (options->format == CT_REPORT_TIMEMORY) {
        ct_tree *profile = NULL;
        ct_status status = ct_aggregate_partials(partials, &profile, error);
        status = status == CT_OK ? ct_write_timemory_table(profile, path, error) : status;
        ct_tree_free(profile);
        return status;
    }
    ct_aggregator aggregator;
    ct_aggregator_init(&aggregator, partials->head, partials->plan);
    if (options->slowest > 0) {
        ct_list_slowest_calls(&aggregator, partials, path, options);
    } else if (ct_aggregator_join(&aggregator, partials)) {
        report_rows(&aggregator, partials, path, options);
    }
    return ct_aggregator_close(&aggregator, error);
}
