/* What changed between two trees. */
#include "core/base/error.h"
#include "query/aggregate/accumulator.h"
#include "report/answers.h"
#include "report/comparison.h"
#include "report/labels.h"
#include "report/ranking.h"
#include "report/sheet.h"
#include "text/escape.h"

#include <math.h>

enum {
    /* A table names a path by its last few frames, or a long chain would print its square. */
    FRAMES_SHOWN = 4
};

typedef enum column {
    NAME,
    STATUS,
    PERCENT,
    FIRST_FIGURE /* then before, after and change, for each figure in turn */
} column;

typedef enum figure {
    TOTAL,
    SELF,
    CALLS,
    FIRST_SUM
} figure;

typedef enum moment {
    BEFORE,
    AFTER,
    CHANGE,
    MOMENT_COUNT
} moment;

typedef struct pair {
    ct_sum before;
    ct_sum after;
} pair;

typedef struct differ {
    ct_report_options options;
    ct_report_order order;
    figure leading; /* the one that the table gives in full */
    ct_comparison both;
    ct_sheet sheet;
    ct_buffer path;
    ct_diff_totals totals;
    bool has_gate;
} differ;

static pair pair_of(const differ *diff, uint32_t row, figure which)
{
    ct_row_sums before = ct_sums_before(&diff->both, row);
    ct_row_sums after = ct_sums_after(&diff->both, row);
    if (which == CALLS) {
        return (pair){ct_sum_of(before.calls), ct_sum_of(after.calls)};
    }
    return which == TOTAL ? (pair){before.total, after.total} : (pair){before.self, after.self};
}

static ct_sum distance(pair values)
{
    return ct_sum_add(ct_sum_subtract(values.after, values.before),
                      ct_sum_subtract(values.before, values.after));
}

/* A sampled profile counts no calls, which is not to say that there were none. */
static bool compares_calls(const differ *diff)
{
    return !diff->both.aggregator.measure.is_profile ||
           (!ct_sum_is_zero(diff->both.before_notes.calls) &&
            !ct_sum_is_zero(diff->both.aggregator.notes.calls));
}

static ct_amount change_of_sum(const differ *diff, uint32_t row, size_t sum)
{
    ct_amount before = ct_amount_before(&diff->both, row, sum);
    ct_amount change = {before.lost, before.gained, -before.real, before.has_real, before.has_any};
    ct_amount_join(&change, ct_aggregator_amount(&diff->both.aggregator, row, sum));
    return change;
}

static bool has_changed(const differ *diff, uint32_t row)
{
    for (size_t i = 0; i < diff->options.calls.sum_count; i++) {
        ct_amount change = change_of_sum(diff, row, i);
        if (fabs(ct_amount_real(&change)) > 0) {
            return true;
        }
    }
    return !ct_sum_is_zero(distance(pair_of(diff, row, TOTAL))) ||
           !ct_sum_is_zero(distance(pair_of(diff, row, SELF))) ||
           (compares_calls(diff) && !ct_sum_is_zero(distance(pair_of(diff, row, CALLS))));
}

static bool weigh_row(void *context, uint32_t row, ct_sum *weight)
{
    const differ *diff = context;
    figure which = diff->order == CT_SORT_CALLS ? CALLS : diff->leading;
    *weight = diff->order == CT_SORT_NAME ? ct_sum_of(0) : distance(pair_of(diff, row, which));
    if (diff->order == CT_SORT_SUM) {
        ct_amount change = change_of_sum(diff, row, 0);
        *weight = ct_weight_of_real(fabs(ct_amount_real(&change)));
    }
    return has_changed(diff, row);
}

/* ---- Cells ----------------------------------------------------------------------------------- */

static ct_cell path_cell(differ *diff, uint32_t row)
{
    ct_aggregator *aggregator = &diff->both.aggregator;
    uint32_t frames[FRAMES_SHOWN];
    size_t count = 0;
    for (; count < FRAMES_SHOWN && ct_aggregator_at(aggregator, row)->depth > 0; count++) {
        frames[count] = row;
        row = ct_aggregator_at(aggregator, row)->parent;
    }
    ct_buffer *path = &diff->path;
    path->size = 0;
    ct_string group = ct_has_groups(aggregator)
                          ? ct_check_text(&diff->sheet, ct_describe_group(aggregator, row))
                          : ct_str("");
    bool has_memory =
        ct_buffer_append(path, group.data, group.size) &&
        ct_buffer_append(path, ": ", group.size > 0 ? 2 : 0) &&
        (ct_aggregator_at(aggregator, row)->depth == 0 || ct_buffer_append(path, "... > ", 6));
    while (count-- > 0 && has_memory) {
        ct_string name = ct_shown_name(aggregator, frames[count]);
        has_memory = ct_buffer_append(path, name.data, name.size) &&
                     ct_buffer_append(path, " > ", count > 0 ? 3 : 0);
    }
    if (!has_memory) {
        ct_heap_fail(path->heap, &diff->sheet.out->error);
    }
    return ct_text_cell((ct_string){(const char *)path->data, path->size});
}

static const char *status_of(const differ *diff, uint32_t row)
{
    if (ct_is_new(&diff->both, row)) {
        return "new";
    }
    if (ct_has_vanished(&diff->both, row)) {
        return "gone";
    }
    return has_changed(diff, row) ? "changed" : "same";
}

static ct_tone tone_of(double change)
{
    if (change == 0) {
        return CT_TONE_PLAIN;
    }
    return change > 0 ? CT_TONE_BAD : CT_TONE_GOOD;
}

static ct_cell percent_cell(const differ *diff, uint32_t row)
{
    pair values = pair_of(diff, row, diff->leading);
    double change = ct_difference(values.after, values.before);
    ct_cell cell = {.tone = tone_of(change)};
    if (ct_is_new(&diff->both, row) || ct_has_vanished(&diff->both, row)) {
        const char *status = status_of(diff, row);
        memcpy(cell.number.text, status, strlen(status) + 1);
    } else if (!ct_sum_is_zero(values.before)) {
        cell.number = ct_percent_text(change, ct_sum_to_double(values.before), true);
    }
    return cell;
}

static ct_cell sum_cell(const differ *diff, uint32_t row, size_t sum, moment when)
{
    ct_amount amount =
        when == CHANGE ? change_of_sum(diff, row, sum) : ct_amount_before(&diff->both, row, sum);
    ct_cell cell = ct_amount_cell(
        &diff->sheet,
        when == AFTER ? ct_aggregator_amount(&diff->both.aggregator, row, sum) : &amount, sum);
    if (when == CHANGE && ct_is_table(&diff->sheet)) {
        cell.number = ct_with_sign(cell.number, ct_amount_real(&amount));
    }
    return cell;
}

static ct_cell figure_cell(const differ *diff, uint32_t row, figure which, moment when)
{
    if (which >= FIRST_SUM) {
        return sum_cell(diff, row, (size_t)which - FIRST_SUM, when);
    }
    const ct_sheet *sheet = &diff->sheet;
    pair values = pair_of(diff, row, which);
    if (when != CHANGE) {
        ct_sum value = when == BEFORE ? values.before : values.after;
        return which == CALLS ? ct_count_cell(value.low) : ct_weight_cell(sheet, value);
    }
    unsigned places = which == CALLS ? 0 : sheet->measure.scale;
    ct_cell cell = {.number = ct_difference_text(values.after, values.before, places)};
    double change = ct_difference(values.after, values.before);
    if (ct_is_table(sheet) && change != 0) {
        cell = which == CALLS ? cell : ct_real_weight_cell(sheet, change);
        cell.number = ct_with_sign(cell.number, change);
        cell.tone = tone_of(change);
    }
    return cell;
}

static ct_cell cell_at(void *context, uint32_t index, int id)
{
    differ *diff = context;
    switch (id) {
    case NAME:
        return ct_is_table(&diff->sheet)
                   ? path_cell(diff, index)
                   : ct_text_cell(ct_aggregator_name(&diff->both.aggregator, index));
    case STATUS:
        return ct_text_cell(ct_str(status_of(diff, index)));
    case PERCENT:
        return percent_cell(diff, index);
    default:
        return figure_cell(diff, index, (figure)((id - FIRST_FIGURE) / MOMENT_COUNT),
                           (moment)((id - FIRST_FIGURE) % MOMENT_COUNT));
    }
}

/* ---- Columns and headings -------------------------------------------------------------------- */

static void add_figure(differ *diff, figure which, moment when, const char *prefix,
                       const char *title)
{
    ct_add_column(&diff->sheet, FIRST_FIGURE + (int)which * MOMENT_COUNT + (int)when, prefix,
                  title);
}

static void add_sums(differ *diff, const char *prefix, const char *const moments[MOMENT_COUNT])
{
    const ct_aggregate_options *calls = &diff->options.calls;
    for (size_t i = 0; i < calls->sum_count; i++) {
        ct_string parts[] = {ct_str(prefix), ct_str(calls->sums[i])};
        ct_string name =
            ct_check_text(&diff->sheet, ct_join_text(&diff->both.aggregator, parts, 2));
        for (int when = 0; when < MOMENT_COUNT; when++) {
            add_figure(diff, (figure)(FIRST_SUM + i), (moment)when, name.data, moments[when]);
        }
    }
}

static void add_table_columns(differ *diff)
{
    const char *leading = diff->leading == TOTAL ? "Total " : "Self ";
    add_figure(diff, diff->leading, BEFORE, leading, "before");
    add_figure(diff, diff->leading, AFTER, leading, "after");
    add_figure(diff, diff->leading, CHANGE, "", "Change");
    ct_add_column(&diff->sheet, PERCENT, "", "%");
    add_figure(diff, diff->leading == TOTAL ? SELF : TOTAL, CHANGE,
               diff->leading == TOTAL ? "Self " : "Total ", "change");
    if (compares_calls(diff)) {
        add_figure(diff, CALLS, CHANGE, "", "Calls");
    }
    add_sums(diff, "", (const char *const[]){" before", " after", " change"});
    bool is_flat = diff->both.aggregator.options.is_flat;
    ct_add_column(&diff->sheet, NAME, "", is_flat ? ct_name_title(&diff->options) : "Path");
}

static void add_exact_columns(differ *diff)
{
    static const char *const figures[FIRST_SUM] = {"total", "self", "calls"};
    static const char *const moments[MOMENT_COUNT] = {"_before", "_after", "_change"};
    ct_add_column(&diff->sheet, NAME, "", "name");
    ct_add_column(&diff->sheet, STATUS, "", "status");
    for (int which = 0; which < FIRST_SUM; which++) {
        for (int when = 0; when < MOMENT_COUNT; when++) {
            add_figure(diff, (figure)which, (moment)when, figures[which], moments[when]);
        }
    }
    ct_add_path_columns(&diff->sheet);
    ct_add_group_columns(&diff->sheet);
    add_sums(diff, "sum_", moments);
}

static void write_total(const differ *diff, const char *label, ct_sum before, ct_sum after)
{
    ct_writer *out = diff->sheet.out;
    const ct_measure *measure = &diff->sheet.measure;
    double change = ct_difference(after, before);
    ct_write_text(out, label);
    ct_write_weight(out, ct_sum_to_double(before), measure, ct_write_shown);
    ct_write_text(out, " before, ");
    ct_write_weight(out, ct_sum_to_double(after), measure, ct_write_shown);
    ct_write_text(out, change > 0 ? " after: +" : " after: ");
    ct_write_weight(out, change, measure, ct_write_shown);
    if (!ct_sum_is_zero(before)) {
        ct_write_format(out, " (%s)", ct_percent_text(change, ct_sum_to_double(before), true).text);
    }
    ct_write_char(out, '\n');
}

static void write_provenance(const differ *diff)
{
    ct_write_lacks(&diff->sheet, diff->both.head_before, "before");
    ct_write_lacks(&diff->sheet, diff->both.head_after, "after");
    ct_write_selection(&diff->sheet, diff->both.selection);
}

static void write_verdict(ct_writer *out, const char *failure)
{
    ct_write_format(out, "  \"verdict\": \"%s\",\n", *failure != '\0' ? "fail" : "pass");
    if (*failure != '\0') {
        ct_write_text(out, "  \"reason\": ");
        ct_write_json_string(out, ct_str(failure));
        ct_write_text(out, ",\n");
    }
}

static void write_heading(const differ *diff)
{
    const ct_sheet *sheet = &diff->sheet;
    const ct_diff_totals *totals = &diff->totals;
    if (ct_is_table(sheet)) {
        write_provenance(diff);
        if (totals->has_elapsed) {
            write_total(diff, "Elapsed ", totals->elapsed_before, totals->elapsed_after);
        }
        write_total(diff, "Summed ", totals->summed_before, totals->summed_after);
    } else if (diff->options.format == CT_REPORT_JSON) {
        unsigned scale = sheet->measure.scale;
        ct_begin_json(sheet);
        write_provenance(diff);
        if (totals->has_elapsed) {
            ct_write_json_member(sheet, "elapsed_before", totals->elapsed_before, scale);
            ct_write_json_member(sheet, "elapsed_after", totals->elapsed_after, scale);
        }
        ct_write_json_member(sheet, "summed_before", totals->summed_before, scale);
        ct_write_json_member(sheet, "summed_after", totals->summed_after, scale);
        if (diff->has_gate) {
            write_verdict(sheet->out, totals->failure);
        }
    }
}

static void write_footing(const differ *diff, const ct_ranking *shown)
{
    ct_writer *out = diff->sheet.out;
    if (shown->count == 0) {
        ct_write_text(out, "\nNo calls changed.\n");
    } else if (shown->cut_count > 0) {
        ct_write_char(out, '\n');
        ct_write_count(out, ct_sum_of(shown->cut_count), "more change is", "more changes are");
        ct_write_text(out, " not shown; --top 0 shows all.\n");
    }
}

static void write_diff(void *context, ct_writer *out)
{
    differ *diff = context;
    diff->sheet = (ct_sheet){out,
                             &diff->both.aggregator,
                             &diff->options,
                             diff->both.aggregator.measure,
                             .cell_at = cell_at,
                             .context = diff};
    bool is_table = ct_is_table(&diff->sheet);
    ct_ranking shown;
    ct_rank_order order = {weigh_row, diff, diff->options.top, .adds_callers = !is_table};
    if (!ct_rank_rows(&diff->both.aggregator, &order, &shown)) {
        ct_heap_fail(&diff->both.aggregator.heap, &out->error);
        return;
    }
    write_heading(diff);
    if (is_table) {
        add_table_columns(diff);
    } else {
        add_exact_columns(diff);
    }
    ct_write_sheet(&diff->sheet, shown.rows, shown.count);
    if (is_table) {
        write_footing(diff, &shown);
    }
}

ct_status ct_answer_diff(const ct_partials *before, const ct_partials *after, const char *path,
                         const ct_diff_options *options, ct_diff_totals *totals, ct_error *error)
{
    differ diff = {options->report, ct_order_of(&options->report),
                   .path.heap = &diff.both.aggregator.heap, .has_gate = options->has_gate};
    diff.leading = diff.order == CT_SORT_SELF ? SELF : TOTAL;
    ct_status status = ct_compare(&diff.both, before, after, error);
    if (status == CT_OK) {
        diff.totals = ct_totals_of(&diff.both, options);
        if (totals) {
            *totals = diff.totals;
        }
        status = ct_write_view(path, &diff.both.aggregator.heap, write_diff, &diff, error);
    }
    ct_buffer_free(&diff.path);
    ct_aggregator_free(&diff.both.aggregator);
    return status;
}

ct_status ct_diff(const ct_tree *before, const ct_tree *after, const char *path,
                  const ct_diff_options *options, ct_diff_totals *totals, ct_error *error)
{
    ct_error_clear(error);
    if (!before || !after || !path) {
        return ct_fail_null(error, "ct_diff", "two trees and a path");
    }
    ct_diff_options given = options ? *options : (ct_diff_options){0};
    ct_aggregator_options counting;
    ct_held_partials earlier = {0};
    ct_held_partials later = {0};
    ct_status status = ct_plan_diff(&given, &counting, error);
    if (status == CT_OK) {
        status = ct_hold_tree(&earlier, before, given.before_name, &counting, error);
    }
    if (status == CT_OK) {
        status = ct_hold_tree(&later, after, given.after_name, &counting, error);
    }
    if (status == CT_OK) {
        status = ct_answer_diff(&earlier.partials, &later.partials, path, &given, totals, error);
    }
    ct_release_partials(&earlier);
    ct_release_partials(&later);
    return status;
}
