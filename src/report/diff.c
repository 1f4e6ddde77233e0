/* Writes what changed between two jobs, largest change first, for people or as JSON or CSV:
 *
 *     Total before  Total after     Change       %  Self change  Calls  Path
 *         70.00 us    100.00 us  +30.00 us  +42.9%    +30.00 us      0  main > read
 *
 * comparison.c has matched the jobs' call paths, and gives each row's sums before and after.
 *
 * Terms:
 *
 *   - A *job* is all the input files of one command, taken as one tree.
 *   - An *aggregator* holds calls that have been added up, with one *row* for each call path, or
 *     for each name in a *flat* report. A diff's aggregator has the rows of both jobs.
 *   - A *figure* is a row's total time, self time or count of calls.
 *   - An *amount* is the sum of a numeric arg of the calls, as for `--sum size`.
 *   - A *weight* is a duration, or whatever else the tree measures, such as samples or bytes.
 *   - Output "for programs" is JSON or CSV. */
#include "report/answers.h"
#include "report/comparison.h"
#include "report/views.h"

#include <math.h>

enum {
    /* People see only this many names from the end of a call path. With whole paths, a chain of
     * n calls would print n * n / 2 names. */
    FRAMES_SHOWN = 4
};

typedef enum figure {
    TOTAL,
    SELF,
    CALLS,
    FIGURE_COUNT
} figure;

typedef struct pair {
    ct_sum before;
    ct_sum after;
} pair;

typedef struct differ {
    /* This comes first, so that the fill_ functions can cast their table to its differ. */
    ct_table table;

    ct_comparison both;
    const ct_diff_options *options;
    ct_report_order order;

    /* TOTAL or SELF: the figure for which people see the values before and after. For the other
     * they see only the change. */
    figure leading;

    ct_diff_totals *totals;
    ct_row_list shown;
    ct_buffer path; /* the text of the latest row's last cell */
} differ;

/* ---- Changes --------------------------------------------------------------------------------- */

static pair pair_of(const differ *diff, uint32_t row, figure which)
{
    ct_row_sums before = ct_sums_before(&diff->both, row);
    ct_row_sums after = ct_sums_after(&diff->both, row);
    if (which == CALLS) {
        return (pair){ct_sum_of(before.calls), ct_sum_of(after.calls)};
    }
    return which == TOTAL ? (pair){before.total, after.total} : (pair){before.self, after.self};
}

/* The absolute change of a figure. ct_sum_subtract() stops at 0, so one of the two terms is 0. */
static ct_sum distance(const differ *diff, uint32_t row, figure which)
{
    pair values = pair_of(diff, row, which);
    return ct_sum_add(ct_sum_subtract(values.after, values.before),
                      ct_sum_subtract(values.before, values.after));
}

/* Whether counts of calls can be compared. A profile made by sampling has a count of 0, which
 * means "not counted". */
static bool compares_calls(const differ *diff)
{
    return !diff->both.aggregator.measure.is_profile ||
           (!ct_sum_is_zero(diff->both.old_notes.calls) &&
            !ct_sum_is_zero(diff->both.aggregator.notes.calls));
}

/* How much the amount of the summed arg number `sum` changed: after minus before. */
static ct_amount change_of_sum(const differ *diff, uint32_t row, size_t sum)
{
    ct_amount before = ct_amount_before(&diff->both, row, sum);

    /* An amount is `gained - lost + real`, so swapping the first two and negating the third
     * gives minus `before`. */
    ct_amount change = {before.lost, before.gained, -before.real, before.has_real, before.has_any};
    ct_amount_join(&change, ct_aggregator_amount(&diff->both.aggregator, row, sum));
    return change;
}

static bool has_changed(const differ *diff, uint32_t row)
{
    for (size_t i = 0; i < diff->options->report.calls.sum_count; i++) {
        ct_amount change = change_of_sum(diff, row, i);
        if (fabs(ct_amount_real(&change)) > 0) {
            return true;
        }
    }
    return !ct_sum_is_zero(distance(diff, row, TOTAL)) ||
           !ct_sum_is_zero(distance(diff, row, SELF)) ||
           (compares_calls(diff) && !ct_sum_is_zero(distance(diff, row, CALLS)));
}

/* For ct_order_rows(): a row is sorted by the size of its change, and left out if it has none. */
static bool find_key(void *context, uint32_t row, ct_sum *key)
{
    const differ *diff = context;
    figure which = diff->order == CT_SORT_CALLS ? CALLS : diff->leading;
    *key = diff->order == CT_SORT_NAME ? ct_sum_of(0) : distance(diff, row, which);
    if (diff->order == CT_SORT_SUM) {
        ct_amount change = change_of_sum(diff, row, 0);
        *key = ct_sort_key_of(fabs(ct_amount_real(&change)));
    }
    return has_changed(diff, row);
}

/* "new" or "gone", or NULL for a row that both jobs have. */
static const char *presence_of(const differ *diff, uint32_t row)
{
    if (row >= diff->both.old_row_count) {
        return "new";
    }
    return ct_has_vanished(&diff->both, row) ? "gone" : NULL;
}

/* ---- Cells ----------------------------------------------------------------------------------- */

static ct_tone tone_of(double change)
{
    ct_tone changed = change > 0 ? CT_TONE_BAD : CT_TONE_GOOD;
    return change == 0 ? CT_TONE_PLAIN : changed;
}

static ct_cell value_cell(const ct_table *table, figure which, ct_sum value)
{
    return which == CALLS ? ct_count_cell(value.low) : ct_weight_cell(table, value);
}

static ct_cell change_cell(const differ *diff, uint32_t row, figure which)
{
    const ct_table *table = &diff->table;
    pair values = pair_of(diff, row, which);
    unsigned places = which == CALLS ? 0 : table->measure->scale;
    ct_cell cell = {.number = ct_difference_text(values.after, values.before, places)};
    double change = ct_difference(values.after, values.before);
    if (ct_is_for_people(table) && change != 0) {
        cell = which == CALLS ? cell : ct_real_weight_cell(table, change);
        cell.number = ct_with_sign(cell.number, change);
        cell.tone = tone_of(change);
    }
    return cell;
}

static ct_cell percent_cell(const differ *diff, uint32_t row)
{
    pair values = pair_of(diff, row, diff->leading);
    double change = ct_difference(values.after, values.before);
    const char *presence = presence_of(diff, row);
    ct_cell cell = {.text = presence ? ct_str(presence) : (ct_string){0}, .tone = tone_of(change)};
    if (!presence && !ct_sum_is_zero(values.before)) {
        cell.number = ct_percent_text(change, ct_sum_to_double(values.before), true);
    }
    return cell;
}

/* The end of a row's call path, such as "rank 3, pid 812: ... > step > solve > apply > read".
 * The text before the colon names the threads, if the diff keeps threads apart. */
static ct_cell path_cell(differ *diff, uint32_t row)
{
    ct_aggregator *aggregator = &diff->both.aggregator;

    /* Climbs from the row towards its root. `row` ends at the first caller that is not shown, or
     * at the row of depth 0 that stands above all roots. */
    uint32_t frames[FRAMES_SHOWN];
    size_t count = 0;
    for (; count < FRAMES_SHOWN && ct_aggregator_at(aggregator, row)->depth > 0; count++) {
        frames[count] = row;
        row = ct_aggregator_at(aggregator, row)->parent;
    }
    ct_buffer *path = &diff->path;
    path->size = 0;
    if (count > 0 && ct_has_groups(aggregator)) {
        ct_append_text(path, "", ct_describe_group(aggregator, row));
        ct_append_text(path, ": ", ct_str(""));
    }
    bool has_more_callers = ct_aggregator_at(aggregator, row)->depth > 0;
    for (const char *lead = has_more_callers ? "... > " : ""; count-- > 0; lead = " > ") {
        ct_append_text(path, lead, ct_shown_name(aggregator, frames[count]));
    }
    return ct_text_cell((ct_string){(const char *)path->data, path->size});
}

/* Puts three cells for each summed arg: before, after and the change. Their titles are `prefix`,
 * the arg's key and one of the `suffixes`. */
static void put_amounts(differ *diff, uint32_t row, const char *prefix,
                        const char *const suffixes[3])
{
    ct_table *table = &diff->table;
    const ct_aggregator *aggregator = &diff->both.aggregator;
    for (size_t i = 0; i < aggregator->options.calls.sum_count; i++) {
        ct_amount amounts[] = {ct_amount_before(&diff->both, row, i),
                               *ct_aggregator_amount(aggregator, row, i),
                               change_of_sum(diff, row, i)};
        for (size_t j = 0; j < CT_COUNT_OF(amounts); j++) {
            ct_cell cell = ct_amount_cell(table, aggregator, i, amounts[j]);
            bool is_change = j == 2;
            bool has_sign = is_change && ct_is_for_people(table);
            cell.number = ct_with_sign(cell.number, has_sign ? ct_amount_real(&amounts[j]) : 0);
            ct_put_titled_cell(table, prefix, aggregator->options.calls.sums[i], suffixes[j], cell);
        }
    }
}

static void fill_for_people(ct_table *table, uint32_t row)
{
    static const char *const titles[] = {[TOTAL] = "Total", [SELF] = "Self"};
    differ *diff = (differ *)table;
    figure leading = diff->leading == TOTAL ? TOTAL : SELF;
    figure other = leading == TOTAL ? SELF : TOTAL;
    pair values = pair_of(diff, row, leading);
    ct_put_titled_cell(table, "", titles[leading], " before", ct_weight_cell(table, values.before));
    ct_put_titled_cell(table, "", titles[leading], " after", ct_weight_cell(table, values.after));
    ct_put_cell(table, "Change", change_cell(diff, row, leading));
    ct_put_cell(table, "%", percent_cell(diff, row));
    ct_put_titled_cell(table, "", titles[other], " change", change_cell(diff, row, other));
    if (compares_calls(diff)) {
        ct_put_cell(table, "Calls", change_cell(diff, row, CALLS));
    }
    put_amounts(diff, row, "", (const char *const[]){" before", " after", " change"});
    bool is_flat = diff->both.aggregator.options.is_flat;
    ct_put_cell(table, is_flat ? ct_name_title(table->options) : "Path", path_cell(diff, row));
}

static void fill_for_programs(ct_table *table, uint32_t row)
{
    static const char *const titles[FIGURE_COUNT] = {"total", "self", "calls"};
    differ *diff = (differ *)table;
    const char *presence = presence_of(diff, row);
    const char *status = has_changed(diff, row) ? "changed" : "same";
    ct_put_cell(table, "name", ct_text_cell(ct_aggregator_name(&diff->both.aggregator, row)));
    ct_put_cell(table, "status", ct_text_cell(ct_str(presence ? presence : status)));
    for (figure which = TOTAL; which < FIGURE_COUNT; which++) {
        pair values = pair_of(diff, row, which);
        ct_put_titled_cell(table, "", titles[which], "_before",
                           value_cell(table, which, values.before));
        ct_put_titled_cell(table, "", titles[which], "_after",
                           value_cell(table, which, values.after));
        ct_put_titled_cell(table, "", titles[which], "_change", change_cell(diff, row, which));
    }
    ct_put_position_cells(table, &diff->both.aggregator, row);
    put_amounts(diff, row, "sum_", (const char *const[]){"_before", "_after", "_change"});
}

/* ---- What stands above and below the rows ---------------------------------------------------- */

/* "Summed 70.00 us before, 100.00 us after: +30.00 us (+42.9%)" */
static void write_total(const ct_table *table, const char *label, ct_sum before, ct_sum after)
{
    double change = ct_difference(after, before);
    ct_write_weight(table, label, ct_sum_to_double(before));
    ct_write_weight(table, " before, ", ct_sum_to_double(after));
    ct_write_weight(table, change > 0 ? " after: +" : " after: ", change);
    if (!ct_sum_is_zero(before)) {
        ct_write_format(table->out, " (%s)",
                        ct_percent_text(change, ct_sum_to_double(before), true).text);
    }
    ct_write_char(table->out, '\n');
}

static void write_for_people(differ *diff)
{
    ct_table *table = &diff->table;
    const ct_diff_totals *totals = diff->totals;
    if (totals->has_elapsed) {
        write_total(table, "Elapsed ", totals->elapsed_before, totals->elapsed_after);
    }
    write_total(table, "Summed ", totals->summed_before, totals->summed_after);
    table->fill_row = fill_for_people;
    ct_write_table(table, diff->shown.rows, diff->shown.count);
    if (diff->shown.count == 0) {
        ct_write_text(table->out, "\nNo calls changed.\n");
    } else if (diff->shown.cut_count > 0) {
        ct_write_count(table->out, "\n", ct_sum_of(diff->shown.cut_count), "more change is",
                       "more changes are");
        ct_write_text(table->out, " not shown; --top 0 shows all.\n");
    }
}

static void write_json_totals(const ct_table *table, const ct_diff_totals *totals, bool has_gate)
{
    unsigned scale = table->measure->scale;
    if (totals->has_elapsed) {
        ct_write_json_number(table, "elapsed_before", totals->elapsed_before, scale);
        ct_write_json_number(table, "elapsed_after", totals->elapsed_after, scale);
    }
    ct_write_json_number(table, "summed_before", totals->summed_before, scale);
    ct_write_json_number(table, "summed_after", totals->summed_after, scale);
    if (has_gate) {
        ct_write_json_text(table, "verdict", *totals->failure != '\0' ? "fail" : "pass");
    }
    if (*totals->failure != '\0') {
        ct_write_json_text(table, "reason", totals->failure);
    }
}

static void write_diff(void *context)
{
    differ *diff = context;
    ct_table *table = &diff->table;
    ct_begin_json(table);
    ct_write_lacks(table, diff->both.before->head, "before");
    ct_write_lacks(table, diff->both.after->head, "after");
    ct_write_selection(table, diff->both.after->selection);
    if (ct_is_for_people(table)) {
        write_for_people(diff);
        return;
    }
    if (table->options->format == CT_REPORT_JSON) {
        write_json_totals(table, diff->totals, diff->options->has_gate);
    }
    table->fill_row = fill_for_programs;
    ct_write_table(table, diff->shown.rows, diff->shown.count);
}

ct_status ct_answer_diff(const ct_partials *before, const ct_partials *after, const char *path,
                         const ct_diff_options *options, ct_diff_totals *totals, ct_error *error)
{
    ct_diff_totals own_totals;
    differ diff = {.options = options,
                   .order = ct_order_of(&options->report),
                   .totals = totals ? totals : &own_totals};
    diff.leading = diff.order == CT_SORT_SELF ? SELF : TOTAL;
    ct_aggregator *aggregator = &diff.both.aggregator;
    if (ct_compare(&diff.both, before, after)) {
        ct_find_diff_totals(&diff.both, options, diff.totals);
        diff.table = ct_table_of(aggregator, &options->report);
        diff.path.heap = &aggregator->scope.heap;

        /* Programs get the callers of each row too, so that they can follow `parent`. */
        ct_row_order order = {find_key, &diff, options->report.top,
                              .adds_callers = !ct_is_for_people(&diff.table)};
        ct_order_rows(aggregator, &order, &diff.shown);
        ct_write_file(&aggregator->scope, path, &diff.table.out, write_diff, &diff);
    }
    return ct_aggregator_close(aggregator, error);
}
