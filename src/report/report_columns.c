#include "report/report_columns.h"

#include "core/format/keys.h"
#include "query/aggregate/spread.h"
#include "report/labels.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

typedef enum column {
    NAME,
    CATEGORY,
    THREAD,
    ASYNC,
    START,
    CALLS,
    UNFINISHED,
    TOTAL,
    SELF,
    BUSY,
    SHARE,

    MIN,
    MEAN,
    MAX,
    DEVIATION,

    RANK_MIN,
    RANK_MEAN,
    RANK_MAX,
    SLOWEST_RANK,

    FIRST_EXTRA /* then a percentile, a sum and its rate, for each number in turn */
} column;

typedef enum extra {
    PERCENTILE,
    SUM,
    RATE,
    EXTRA_COUNT
} extra;

static ct_cell shown_name_cell(const ct_reporter *report, uint32_t index)
{
    const ct_aggregator_row *row = ct_aggregator_at(&report->aggregator, index);
    ct_cell cell = {.text = ct_shown_name(&report->aggregator, index),
                    .indent = report->aggregator.options.is_flat ? 0 : row->depth - 1};
    char *note = cell.number.text;
    if (row->thread == CT_OF_SPANS) {
        snprintf(note, sizeof cell.number.text, " (async)");
    } else if (report->has_threads_in_rows && row->thread != CT_NO_THREAD) {
        snprintf(note, sizeof cell.number.text, " (thread %" PRIu32 ")", row->thread);
    }
    if (row->unfinished > 0) {
        size_t used = strlen(note);
        snprintf(note + used, sizeof cell.number.text - used, " (%" PRIu64 " unfinished)",
                 row->unfinished);
    }
    return cell;
}

static ct_cell share_cell(const ct_reporter *report, const ct_aggregator_row *row)
{
    double part =
        ct_sum_to_double(ct_shares_are_of_self(report) && row->depth > 0 ? row->self : row->total);
    double whole = ct_sum_to_double(report->aggregator.notes.summed);
    ct_cell cell = {.number = ct_percent_text(part, whole, false)};
    if (part >= whole / 10) {
        cell.tone = CT_TONE_STRONG;
    } else if (part < whole / 100) {
        cell.tone = CT_TONE_FAINT;
    }
    return cell;
}

static ct_cell plain_cell(const ct_reporter *report, uint32_t index, column id)
{
    const ct_aggregator *aggregator = &report->aggregator;
    const ct_aggregator_row *row = ct_aggregator_at(aggregator, index);
    switch (id) {
    case NAME:
        return ct_is_table(&report->sheet) ? shown_name_cell(report, index)
                                           : ct_text_cell(ct_aggregator_name(aggregator, index));
    case CATEGORY:
        return ct_text_cell(ct_string_table_get(&aggregator->names, row->category));
    case THREAD:
        return row->thread < CT_OF_SPANS ? ct_count_cell(row->thread) : (ct_cell){0};
    case ASYNC:
        return ct_count_cell(row->thread == CT_OF_SPANS);
    case START:
        return ct_is_table(&report->sheet)
                   ? (ct_cell){.number = ct_interval_start_text(aggregator, row->thread)}
                   : ct_weight_cell(&report->sheet, ct_interval_start(aggregator, row->thread));
    case BUSY:
        return ct_weight_cell(&report->sheet, *ct_aggregator_busy(aggregator, index));
    case CALLS:
        return ct_count_cell(row->calls);
    case UNFINISHED:
        return ct_count_cell(row->unfinished);
    case SHARE:
        return row->thread == CT_OF_SPANS ? (ct_cell){0} : share_cell(report, row);
    default:
        return ct_weight_cell(&report->sheet, id == TOTAL ? row->total : row->self);
    }
}

static ct_cell moment_cell(const ct_reporter *report, uint32_t row, column id)
{
    if (!ct_aggregator_has_moments(&report->aggregator, row)) {
        return (ct_cell){0};
    }
    const ct_moments *moments = ct_aggregator_moments(&report->aggregator, row);
    if (id == MIN || id == MAX) {
        return ct_weight_cell(&report->sheet, ct_sum_of(id == MIN ? moments->min : moments->max));
    }
    double figure = id == MEAN ? ct_moments_mean(moments) : sqrt(ct_moments_variance(moments));
    return isnan(figure) ? (ct_cell){0} : ct_real_weight_cell(&report->sheet, figure);
}

/* People get no rank that the source did not name. */
static ct_cell slowest_cell(const ct_reporter *report, const ct_member *member)
{
    if (member->has_given_rank || !ct_is_table(&report->sheet)) {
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

static ct_cell spread_cell(const ct_reporter *report, uint32_t row, column id)
{
    const ct_aggregator *aggregator = &report->aggregator;
    ct_spread spread = ct_spread_of(aggregator, row);
    if (spread.rank_count == 0) {
        return (ct_cell){0};
    }
    if (id == SLOWEST_RANK) {
        return spread.is_tied ? (ct_cell){0}
                              : slowest_cell(report, &aggregator->ranks.members[spread.slowest]);
    }
    if (id == RANK_MEAN) {
        return ct_real_weight_cell(&report->sheet,
                                   ct_sum_to_double(spread.sum) /
                                       (double)ct_group_of(aggregator, row)->rank_count);
    }
    return ct_weight_cell(&report->sheet, id == RANK_MIN ? spread.min : spread.max);
}

static ct_cell extra_cell(const ct_reporter *report, uint32_t row, extra kind, size_t number)
{
    if (kind == PERCENTILE) {
        ct_percentile found = report->percentiles[row * report->options.percentile_count + number];
        return found.is_known ? ct_weight_cell(&report->sheet, ct_sum_of(found.duration))
                              : (ct_cell){0};
    }
    ct_amount amount = *ct_aggregator_amount(&report->aggregator, row, number);
    if (kind == RATE) {
        uint32_t interval = ct_aggregator_at(&report->aggregator, row)->thread;
        double rate = ct_rate_of(&report->aggregator, interval, ct_amount_real(&amount));
        amount =
            (ct_amount){.real = rate, .has_real = true, .has_any = amount.has_any && !isnan(rate)};
    }
    return ct_amount_cell(&report->sheet, &amount, number);
}

static ct_cell row_cell(const ct_reporter *report, uint32_t row, int id)
{
    if (id >= FIRST_EXTRA) {
        id -= FIRST_EXTRA;
        return extra_cell(report, row, (extra)(id % EXTRA_COUNT), (size_t)(id / EXTRA_COUNT));
    }
    if (id >= RANK_MIN) {
        return spread_cell(report, row, (column)id);
    }
    return id >= MIN ? moment_cell(report, row, (column)id) : plain_cell(report, row, (column)id);
}

/* Only a table shows a group's own row, as the heading of its block. */
static ct_cell cell_at(void *context, uint32_t row, int id)
{
    ct_reporter *report = context;
    if (ct_aggregator_at(&report->aggregator, row)->depth > 0) {
        return row_cell(report, row, id);
    }
    if (id == NAME) {
        ct_string label =
            ct_check_text(&report->sheet, ct_describe_group(&report->aggregator, row));
        return (ct_cell){.text = label, .tone = CT_TONE_STRONG};
    }
    ct_cell cell = id == SELF || id == BUSY || id == CALLS || id == START
                       ? (ct_cell){0}
                       : row_cell(report, row, id);
    cell.starts_block = id == (report->options.every ? START : TOTAL) && row > 0;
    return cell;
}

static void add(ct_reporter *report, column id, const char *title)
{
    ct_add_column(&report->sheet, (int)id, "", title);
}

static void add_extra(ct_reporter *report, extra kind, size_t number, const char *prefix,
                      const char *title)
{
    ct_add_column(&report->sheet, FIRST_EXTRA + (int)number * EXTRA_COUNT + (int)kind, prefix,
                  title);
}

static void add_percentiles(ct_reporter *report)
{
    for (size_t i = 0; i < report->options.percentile_count; i++) {
        ct_sum millionths = ct_sum_of((uint64_t)llround(report->options.percentiles[i] * 1e6));
        add_extra(report, PERCENTILE, i, "p", ct_decimal_text(millionths, 6).text);
    }
}

static void add_sums(ct_reporter *report)
{
    const ct_aggregate_options *calls = &report->options.calls;
    bool is_table = ct_is_table(&report->sheet);
    for (size_t i = 0; i < calls->sum_count; i++) {
        add_extra(report, SUM, i, is_table ? "" : "sum_", calls->sums[i]);
        if (report->options.every) {
            const char *suffix = ct_rate_suffix(&report->aggregator);
            add_extra(report, RATE, i, is_table ? calls->sums[i] : "rate_",
                      is_table ? suffix : calls->sums[i]);
        }
    }
}

static void add_table_columns(ct_reporter *report)
{
    const ct_aggregator *aggregator = &report->aggregator;
    if (report->options.every) {
        add(report, START, "Start");
    }
    add(report, TOTAL, "Total");
    add(report, SELF, "Self");
    if (aggregator->options.has_busy) {
        add(report, BUSY, "Busy");
    }
    if (!ct_sum_is_zero(aggregator->notes.calls) || report->has_spans) {
        add(report, CALLS, "Calls");
    }
    if (!report->options.every) {
        add(report, SHARE, "Share");
    }
    if (aggregator->options.has_moments) {
        add(report, MEAN, "Mean");
        add_percentiles(report);
        add(report, MAX, "Max");
    }
    add_sums(report);
    if (aggregator->options.has_spreads) {
        const char *each = aggregator->ranks.are_given ? "Rank " : "Process ";
        ct_add_column(&report->sheet, RANK_MIN, each, "min");
        ct_add_column(&report->sheet, RANK_MEAN, each, "mean");
        ct_add_column(&report->sheet, RANK_MAX, each, "max");
        add(report, SLOWEST_RANK, "Slowest");
    }
    const char *rank_title = aggregator->ranks.are_given ? "Rank" : "Process";
    add(report, NAME, report->options.by_rank ? rank_title : ct_name_title(&report->options));
}

static void add_exact_columns(ct_reporter *report)
{
    add(report, NAME, "name");
    if (report->options.every) {
        add(report, START, "start");
    }
    add(report, CALLS, "calls");
    add(report, TOTAL, "total");
    add(report, SELF, "self");
    if (report->aggregator.options.has_busy) {
        add(report, BUSY, "busy");
    }
    add(report, MIN, "min");
    add(report, MEAN, "mean");
    add(report, MAX, "max");
    add(report, DEVIATION, "stddev");
    add_percentiles(report);
    add(report, UNFINISHED, "unfinished");
    add(report, CATEGORY, "category");
    ct_add_path_columns(&report->sheet);
    ct_add_group_columns(&report->sheet);
    if (report->has_threads_in_rows) {
        add(report, THREAD, "thread");
    }
    if (report->aggregator.options.has_spreads) {
        add(report, RANK_MIN, "rank_min");
        add(report, RANK_MEAN, "rank_mean");
        add(report, RANK_MAX, "rank_max");
        add(report, SLOWEST_RANK, "slowest_rank");
    }
    add_sums(report);
    if (report->has_spans) {
        add(report, ASYNC, "async");
    }
}

void ct_add_report_columns(ct_reporter *report)
{
    report->sheet.cell_at = cell_at;
    report->sheet.context = report;
    if (ct_is_table(&report->sheet)) {
        add_table_columns(report);
    } else {
        add_exact_columns(report);
    }
}
