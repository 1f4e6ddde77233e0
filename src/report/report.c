/* A report's rows, and what stands above and below them. */
#include "core/base/error.h"
#include "core/base/sort.h"
#include "query/aggregate/accumulator.h"
#include "query/aggregate/aggregate.h"
#include "query/aggregate/spread.h"
#include "report/answers.h"
#include "report/heat_map.h"
#include "report/labels.h"
#include "report/ranking.h"
#include "report/report_columns.h"
#include "report/slowest_calls.h"
#include "report/timemory_table.h"
#include "text/escape.h"

/* ---- Choosing the rows ----------------------------------------------------------------------- */

static ct_sum weight_of(const ct_reporter *report, uint32_t index)
{
    const ct_aggregator *aggregator = &report->aggregator;
    const ct_aggregator_row *row = ct_aggregator_at(aggregator, index);
    const ct_report_options *options = &report->options;
    if (report->order >= CT_SORT_MAX && !ct_aggregator_has_moments(aggregator, index)) {
        return ct_sum_of(0);
    }
    switch (report->order) {
    case CT_SORT_TOTAL:
        return row->total;
    case CT_SORT_SELF:
        /* Spans have no self time, so they follow all calls in order of length. */
        return row->thread == CT_OF_SPANS
                   ? ct_sum_of(row->total.high ? UINT64_MAX : row->total.low)
                   : (ct_sum){.high = row->self.high + 1, .low = row->self.low};
    case CT_SORT_CALLS:
        return ct_sum_of(row->calls);
    case CT_SORT_SUM:
        return ct_weight_of_real(ct_amount_real(ct_aggregator_amount(aggregator, index, 0)));
    case CT_SORT_MAX:
        return ct_sum_of(ct_aggregator_moments(aggregator, index)->max);
    case CT_SORT_MEAN:
        return ct_weight_of_real(ct_moments_mean(ct_aggregator_moments(aggregator, index)));
    case CT_SORT_PERCENTILE:
        return ct_sum_of(
            report->percentiles[index * options->percentile_count + options->sorting_percentile]
                .duration);
    default:
        return ct_sum_of(0);
    }
}

/* With intervals, names are ranked by the whole run. */
static bool weigh_row(void *context, uint32_t index, ct_sum *weight)
{
    const ct_reporter *report = context;
    *weight = weight_of(report, index);
    return !report->options.every || ct_aggregator_at(&report->aggregator, index)->depth == 1;
}

static bool choose_rows(ct_reporter *report, ct_ranking *shown)
{
    ct_aggregator *aggregator = &report->aggregator;
    const ct_report_options *options = &report->options;
    report->percentiles =
        ct_find_percentiles(aggregator, options->percentiles, options->percentile_count);
    ct_rank_order order = {weigh_row, report, options->top, .is_each_group = true,
                           .adds_callers = true};
    return report->percentiles && ct_rank_rows(aggregator, &order, shown);
}

/* Links the chosen rows, and lists them in pre-order, group by group. */
static bool list_rows(ct_reporter *report, ct_ranking *shown)
{
    ct_aggregator *aggregator = &report->aggregator;
    ct_aggregator_unlink(aggregator);
    for (size_t i = shown->count; i-- > 0;) {
        ct_aggregator_link(aggregator, shown->rows[i]);
    }
    shown->rows =
        ct_aggregator_array(aggregator, shown->count + aggregator->group_count, sizeof(uint32_t));
    shown->count = 0;
    bool shows_groups = ct_is_table(&report->sheet) && ct_has_groups(aggregator);
    for (uint32_t group = 0; shown->rows && group < aggregator->group_count; group++) {
        uint32_t row = shows_groups ? group : ct_aggregator_next(aggregator, group);
        for (; row != CT_NO_ROW; row = ct_aggregator_next(aggregator, row)) {
            shown->rows[shown->count++] = row;
            report->has_threads_in_rows |= ct_aggregator_at(aggregator, row)->thread < CT_OF_SPANS;
            report->has_spans |= ct_is_span_row(aggregator, row);
        }
    }
    return shown->rows != NULL;
}

/* Replaces the rows of names by those of their intervals: by group, by time, and then as before. */
static bool list_intervals(ct_aggregator *aggregator, ct_ranking *shown)
{
    uint32_t size = ct_aggregator_size(aggregator);
    for (uint32_t row = size; row-- > 0;) {
        if (ct_aggregator_at(aggregator, row)->depth == 2) {
            ct_aggregator_link(aggregator, row);
        }
    }
    ct_sort_entry *entries = ct_aggregator_array(aggregator, size, sizeof *entries);
    size_t count = 0;
    for (size_t i = 0; entries && i < shown->count; i++) {
        const ct_aggregator_row *row = ct_aggregator_at(aggregator, shown->rows[i]);
        uint64_t group = (uint64_t)row->group << 32;
        if (row->depth == 0) {
            entries[count++] = (ct_sort_entry){group, shown->rows[i]};
        }
        for (uint32_t at = row->first_child; row->depth == 1 && at != CT_NO_ROW;
             at = ct_aggregator_at(aggregator, at)->next_sibling) {
            entries[count++] =
                (ct_sort_entry){group | ct_aggregator_at(aggregator, at)->thread, at};
        }
    }
    shown->rows = ct_aggregator_array(aggregator, count, sizeof(uint32_t));
    if (!entries || !shown->rows ||
        !ct_sort_entries(entries, count, NULL, NULL, &aggregator->heap)) {
        return false;
    }
    for (shown->count = 0; shown->count < count; shown->count++) {
        shown->rows[shown->count] = (uint32_t)entries[shown->count].item;
    }
    return true;
}

/* ---- What stands above and below them -------------------------------------------------------- */

static void write_totals(const ct_reporter *report)
{
    ct_writer *out = report->sheet.out;
    const ct_measure *measure = &report->sheet.measure;
    const ct_aggregator *aggregator = &report->aggregator;
    if (!measure->is_profile) {
        ct_write_text(out, "Elapsed ");
        ct_write_weight(out, ct_sum_to_double(aggregator->notes.elapsed), measure, ct_write_shown);
    }
    ct_write_text(out, measure->is_profile ? "Summed " : ", summed ");
    ct_write_weight(out, ct_sum_to_double(aggregator->notes.summed), measure, ct_write_shown);
    ct_string weight;
    if (ct_find_text_entry(report->partials->head->metadata, CT_KEY_WEIGHT, &weight) &&
        !ct_string_equal(weight, measure->unit)) {
        ct_write_text(out, " (");
        ct_write_shown(out, weight);
        ct_write_char(out, ')');
    }
    /* A profile's only section may stand for any number of threads. */
    if (!measure->is_profile || aggregator->ranks.member_count > 1) {
        ct_write_text(out, " over ");
        ct_write_count(out, ct_sum_of(aggregator->ranks.member_count), "thread", "threads");
    }
    if (aggregator->ranks.process_count > 1) {
        ct_write_format(out, " of %zu processes", aggregator->ranks.process_count);
    }
    if (aggregator->ranks.rank_count != aggregator->ranks.process_count) {
        ct_write_text(out, " (");
        ct_write_count(out, ct_sum_of(aggregator->ranks.rank_count), "rank)", "ranks)");
    }
    if (!measure->is_profile || !ct_sum_is_zero(aggregator->notes.calls)) {
        ct_write_text(out, ", in ");
        ct_write_count(out, aggregator->notes.calls, "call", "calls");
    }
    ct_write_text(out, ".\n");
}

static void write_slowest_rank(ct_reporter *report)
{
    ct_writer *out = report->sheet.out;
    ct_aggregator *aggregator = &report->aggregator;
    ct_spread spread = ct_spread_of(aggregator, 0);
    if (spread.is_tied) {
        return;
    }
    const ct_member *slowest = &aggregator->ranks.members[spread.slowest];
    ct_write_text(out, "The slowest is ");
    ct_write_shown(
        out, ct_check_text(&report->sheet, ct_describe_member(aggregator, slowest, CT_BY_PROCESS)));
    ct_write_text(out, ", with ");
    ct_write_weight(out, ct_sum_to_double(spread.max), &report->sheet.measure, ct_write_shown);
    ct_write_text(out, ".\n");
}

static void explain_busy(const ct_reporter *report)
{
    ct_writer *out = report->sheet.out;
    ct_text_list outside = report->options.outside;
    ct_write_text(out, "Busy is the time in which any of a row's calls runs");
    for (size_t i = 0; i < outside.count; i++) {
        ct_write_text(out, i == 0 ? " outside " : " and ");
        ct_write_shown(out, ct_str(outside.items[i]));
    }
    ct_write_format(out, ", added over the %s.\n",
                    report->aggregator.ranks.are_given ? "ranks" : "processes");
}

static void write_heading(ct_reporter *report)
{
    ct_write_lacks(&report->sheet, report->partials->head, NULL);
    ct_write_selection(&report->sheet, report->partials->selection);
    write_totals(report);
    if (report->aggregator.options.has_spreads && report->aggregator.group_count == 1) {
        write_slowest_rank(report);
    }
    if (report->options.calls.callers) {
        ct_write_format(report->sheet.out,
                        "Beneath each function, its %s %s is split among its callers.\n",
                        report->aggregator.splits_totals ? "total" : "self",
                        ct_weight_noun(&report->sheet.measure));
    }
    if (report->aggregator.options.has_busy) {
        explain_busy(report);
    }
    if (report->options.every) {
        ct_write_text(report->sheet.out, "Each interval lasts ");
        ct_write_weight(report->sheet.out, (double)report->aggregator.options.timeline.width,
                        &report->sheet.measure, ct_write_shown);
        ct_write_text(report->sheet.out,
                      ". A call counts where it starts, and its time where it ran.\n");
    } else if (report->aggregator.group_count > 0) {
        ct_write_format(report->sheet.out, "Share is %s as a part of the summed %s.\n",
                        ct_shares_are_of_self(report) ? "Self" : "Total",
                        ct_weight_noun(&report->sheet.measure));
    }
}

static void write_note(ct_writer *out, bool *is_first, ct_sum count, const char *one,
                       const char *many)
{
    if (!ct_sum_is_zero(count)) {
        ct_write_text(out, *is_first ? "\n" : "");
        ct_write_count(out, count, one, many);
        ct_write_text(out, ".\n");
        *is_first = false;
    }
}

static void write_notes(const ct_reporter *report, size_t cut_count)
{
    ct_writer *out = report->sheet.out;
    const ct_aggregator_notes *notes = &report->aggregator.notes;
    bool is_first = true;
    write_note(out, &is_first, ct_sum_of(cut_count), "more row is not shown; --top 0 shows all",
               "more rows are not shown; --top 0 shows all");
    if (report->has_spans) {
        ct_write_text(out, is_first ? "\n" : "");
        ct_write_text(out,
                      "Async spans run beside the calls, and add nothing to the summed time.\n");
        is_first = false;
    }
    write_note(out, &is_first, notes->unfinished,
               "call never returned, and counts for as long as it was open",
               "calls never returned, and count for as long as they were open");
    write_note(out, &is_first, ct_sum_of(notes->summaries),
               "summary of other calls is left out; --summaries counts it",
               "summaries of other calls are left out; --summaries counts them");
    write_note(out, &is_first, ct_sum_of(notes->marks), "mark takes no time and is left out",
               "marks take no time and are left out");
}

static void write_json_totals(const ct_reporter *report)
{
    const ct_sheet *sheet = &report->sheet;
    const ct_aggregator *aggregator = &report->aggregator;
    ct_begin_json(sheet);
    ct_write_lacks(sheet, report->partials->head, NULL);
    ct_write_selection(sheet, report->partials->selection);
    if (report->options.every) {
        ct_write_json_member(sheet, "every", ct_sum_of(aggregator->options.timeline.width),
                             sheet->measure.scale);
    }
    if (!sheet->measure.is_profile) {
        ct_write_json_member(sheet, "elapsed", aggregator->notes.elapsed, sheet->measure.scale);
    }
    ct_write_json_member(sheet, "summed", aggregator->notes.summed, sheet->measure.scale);
    ct_write_json_member(sheet, "processes", ct_sum_of(aggregator->ranks.process_count), 0);
    if (aggregator->ranks.are_given) {
        ct_write_json_member(sheet, "ranks", ct_sum_of(aggregator->ranks.rank_count), 0);
    }
    ct_write_json_member(sheet, "threads", ct_sum_of(aggregator->ranks.member_count), 0);
    ct_write_json_member(sheet, "calls", aggregator->notes.calls, 0);
    ct_write_json_member(sheet, "unfinished", aggregator->notes.unfinished, 0);
    ct_write_json_member(sheet, "overlapping", ct_sum_of(aggregator->notes.overlapping), 0);
}

static void write_report(void *context, ct_writer *out)
{
    ct_reporter *report = context;
    report->sheet = (ct_sheet){out, &report->aggregator, &report->options,
                               .measure = report->aggregator.measure};
    ct_ranking shown;
    bool has_memory = choose_rows(report, &shown);
    if (has_memory && report->options.format == CT_REPORT_SVG) {
        ct_draw_heat_map(&report->sheet, &shown, report->partials);
        return;
    }
    ct_name_ranks(&report->aggregator, &out->error);
    if (!has_memory || !list_rows(report, &shown) ||
        (report->options.every && !list_intervals(&report->aggregator, &shown))) {
        ct_heap_fail(&report->aggregator.heap, &out->error);
        return;
    }
    if (ct_is_table(&report->sheet)) {
        write_heading(report);
    } else if (report->options.format == CT_REPORT_JSON) {
        write_json_totals(report);
    }
    ct_add_report_columns(report);
    ct_write_sheet(&report->sheet, shown.rows, shown.count);
    if (ct_is_table(&report->sheet)) {
        write_notes(report, shown.cut_count);
    }
}

/* ---- The report ------------------------------------------------------------------------------ */

static ct_status answer_as_timemory(const ct_partials *partials, const char *path, ct_error *error)
{
    ct_tree *profile = NULL;
    ct_status status = ct_aggregate_partials(partials, &profile, error);
    if (status == CT_OK) {
        status = ct_write_timemory_table(profile, path, error);
    }
    ct_tree_free(profile);
    return status;
}

ct_status ct_answer_report(const ct_partials *partials, const char *path,
                           const ct_report_options *options, ct_error *error)
{
    if (options->format == CT_REPORT_TIMEMORY) {
        return answer_as_timemory(partials, path, error);
    }
    ct_reporter report = {partials, *options, .order = ct_order_of(options)};
    ct_aggregator_init(&report.aggregator, partials->head, partials->counting);
    ct_status status = CT_OK;
    if (options->slowest > 0) {
        status = ct_list_slowest_calls(&report.aggregator, partials, path, options, error);
    } else {
        status = ct_aggregator_join(&report.aggregator, partials, error);
        status = status == CT_OK
                     ? ct_write_view(path, &report.aggregator.heap, write_report, &report, error)
                     : status;
    }
    ct_aggregator_free(&report.aggregator);
    return status;
}

static ct_status report_tree(const ct_tree *tree, const char *path,
                             const ct_report_options *options,
                             const ct_aggregator_options *counting, ct_error *error)
{
    ct_held_partials held;
    ct_status status = ct_hold_tree(&held, tree, NULL, counting, error);
    if (status == CT_OK) {
        status = ct_answer_report(&held.partials, path, options, error);
    }
    ct_release_partials(&held);
    return status;
}

ct_status ct_report(const ct_tree *tree, const char *path, const ct_report_options *options,
                    ct_error *error)
{
    ct_error_clear(error);
    if (!tree || !path) {
        return ct_fail_null(error, "ct_report", "a tree and a path");
    }
    ct_report_options given = options ? *options : (ct_report_options){0};
    ct_aggregator_options counting;
    ct_status status = ct_plan_report(&given, &counting, error);
    if (status != CT_OK) {
        return status;
    }
    return ct_is_ready_table(tree, &given) ? ct_write_timemory_table(tree, path, error)
                                           : report_tree(tree, path, &given, &counting, error);
}
