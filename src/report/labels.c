/* The words that reports, diffs and pictures have in common: what a row, a group of threads or an
 * interval is called, the cells that several tables have, and the phrases of their headings.
 *
 * Names, units and reasons come from the user's files and may hold any bytes. They are escaped for
 * where they land: ct_write_shown() for a terminal, and ct_write_xml_text() for SVG.
 *
 * Terms:
 *
 *   - A *job* is all the input files of one command, taken as one tree, and the *run* is the
 *     execution of the profiled program that those files record.
 *   - A *lack* is a reason why a job does not hold the whole run, such as a file that was cut
 *     short or a missing process.
 *   - An *aggregator* holds calls that have been added up, with one *row* for each call path, or
 *     for each name in a *flat* report.
 *   - A *group* is a set of threads whose calls are added up together: all threads, or as --by
 *     and --bins say. It has a row of depth 0, above the rows of its calls.
 *   - A *rank* is an MPI process together with the processes that it forked.
 *   - A *member* is a thread together with its rank and its position in the job.
 *   - A *bin* is a range of ranks, as made by --bins.
 *   - An *interval* is one of the equal stretches of time into which --every cuts the run.
 *   - A *weight* is a duration, or whatever else the tree measures, such as samples or bytes.
 *   - An *amount* is the sum of a numeric arg of the calls, as for `--sum size`.
 *
 * views.h says how to call each public function here. */
#include "report/views.h"

#include "core/base/units.h"
#include "core/base/utf8.h"
#include "core/format/keys.h"
#include "text/escape.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

/* ---- Rows and groups ------------------------------------------------------------------------- */

const char *ct_name_title(const ct_report_options *options)
{
    const char *usual = options->by_category ? "Category" : "Name";
    return options->by_arg ? options->by_arg : usual;
}

ct_string ct_shown_name(const ct_aggregator *aggregator, uint32_t row)
{
    ct_string name = ct_aggregator_name(aggregator, row);
    const char *empty = aggregator->options.naming == CT_NAMED_BY_NAME ? "(no name)" : "(none)";
    return name.size > 0 ? name : ct_str(empty);
}

void ct_append_text(ct_buffer *text, const char *lead, ct_string more)
{
    ct_buffer_append(text, lead, strlen(lead));
    ct_buffer_append(text, more.data, more.size);
}

static void append_number(ct_buffer *text, const char *lead, uint64_t number)
{
    ct_append_text(text, lead, ct_str(ct_decimal_text(ct_sum_of(number), 0).text));
}

/* Appends `lead` and the thread's metadata entry `key`, if the thread has that entry. */
static void append_name(ct_buffer *text, const char *lead, const ct_thread *thread, const char *key)
{
    ct_string name;
    if (ct_find_text_entry(thread->metadata, key, &name)) {
        ct_append_text(text, lead, name);
    }
}

/* Finishes the description of a member or its group. So far `text` is "rank 3", "ranks 0:3" or
 * empty. This adds the process, unless `by` merges all processes and the text says enough
 * already, and under CT_BY_THREAD it adds the thread. The result ends in a NUL. */
static ct_string describe(ct_buffer text, const ct_member *member, ct_grouping by)
{
    const ct_thread *thread = member->thread;
    if (by != CT_BY_ALL || text.size == 0) {
        append_number(&text, text.size > 0 ? ", pid " : "process ", thread->key.pid);
        append_name(&text, " ", thread, CT_KEY_PROCESS_NAME);
        append_name(&text, " on ", thread, CT_KEY_HOST_NAME);
        if (member->input && !member->has_given_rank) {
            ct_append_text(&text, " in ", ct_str(member->input));
        }
    }
    if (by == CT_BY_THREAD) {
        append_number(&text, ", tid ", thread->key.tid);
        append_name(&text, " ", thread, CT_KEY_THREAD_NAME);
    }
    return ct_buffer_append(&text, "", 1) ? (ct_string){(const char *)text.data, text.size - 1}
                                          : ct_str("");
}

ct_string ct_describe_member(ct_aggregator *aggregator, const ct_member *member, ct_grouping by)
{
    ct_buffer text = {.heap = &aggregator->scope.heap};
    if (member->has_given_rank) {
        append_number(&text, "rank ", member->rank);
    }
    return describe(text, member, by);
}

ct_string ct_describe_group(ct_aggregator *aggregator, uint32_t row)
{
    ct_group *group = ct_group_of(aggregator, row);
    ct_grouping by = aggregator->options.calls.by;
    if (!group->label.data && group->has_bin) {
        ct_buffer text = {.heap = &aggregator->scope.heap};
        append_number(&text, group->members->has_given_rank ? "ranks " : "processes ",
                      group->first_rank);
        append_number(&text, ":", group->last_rank);
        group->label = describe(text, group->members, by);
    } else if (!group->label.data) {
        /* Under --bins, the processes that have no rank form one last group. */
        bool is_rest = by == CT_BY_ALL && group->rank_count == 0;
        group->label =
            is_rest ? ct_str("no rank") : ct_describe_member(aggregator, group->members, by);
    }
    return group->label;
}

void ct_name_ranks(ct_aggregator *aggregator)
{
    for (size_t i = 0; aggregator->options.splits_by_rank && i < aggregator->rows.count; i++) {
        ct_aggregator_row *row = &aggregator->rows.items[i];
        if (row->depth == 1) {
            /* Until now the row's `tag` has been the index of its rank's first member. */
            const ct_member *leader = &aggregator->ranks.members[row->tag];
            ct_number_text number = ct_decimal_text(ct_sum_of(leader->rank), 0);
            ct_string name = leader->has_given_rank
                                 ? ct_str(number.text)
                                 : ct_describe_member(aggregator, leader, CT_BY_PROCESS);
            row->name = ct_aggregator_intern(aggregator, name);
            row->tag = CT_NO_TAG;
        } else if (row->depth == 2) { /* one of the rank's intervals */
            row->name = ct_aggregator_at(aggregator, row->parent)->name;
        }
    }
}

/* ---- Intervals ------------------------------------------------------------------------------- */

bool ct_is_time(const ct_measure *measure)
{
    return ct_unit_exponent(measure->unit, &(int){0});
}

/* The n for which a stored 1 means 10^-n seconds; 9 for nanoseconds. If the tree does not
 * measure time, it means 10^-n of the tree's unit. */
static unsigned places_of(const ct_measure *measure)
{
    int exponent = 0;
    return measure->scale + (ct_unit_exponent(measure->unit, &exponent) ? (unsigned)-exponent : 0);
}

ct_sum ct_interval_start(const ct_aggregator *aggregator, uint64_t interval)
{
    const ct_intervals *timeline = &aggregator->options.timeline;
    return ct_sum_add(ct_sum_product(interval, timeline->width), ct_sum_of(timeline->skipped));
}

/* The usual text, such as "10.00 s", has two decimal places in the multiple that suits the run's
 * length. Intervals shorter than that get seconds with more places: "10.000009 s". */
ct_number_text ct_interval_start_text(const ct_aggregator *aggregator, uint64_t interval)
{
    const ct_intervals *timeline = &aggregator->options.timeline;
    double start = ct_sum_to_double(ct_interval_start(aggregator, interval));
    unsigned places = places_of(&aggregator->measure);
    uint64_t length = timeline->covered.end - (timeline->first_start - timeline->skipped);

    /* The largest of ns, us, ms and s that the run's length reaches, as a stored number. */
    double multiple = 1;
    for (unsigned i = 0; i + 3 <= places && 1000 * multiple <= (double)length; i += 3) {
        multiple *= 1000;
    }
    if ((double)timeline->width >= multiple / 100 || !ct_is_time(&aggregator->measure)) {
        return ct_quantity_text(start, &aggregator->measure);
    }

    /* Keeps the decimal places down to the first digit of the interval's width. */
    unsigned digits = places;
    for (uint64_t rest = timeline->width; rest >= 10 && digits > 0; rest /= 10) {
        digits--;
    }
    ct_number_text text = ct_fixed_text(ct_unscaled(start, places), (int)ct_size_min(digits, 17));
    memcpy(text.text + strlen(text.text), " s", sizeof " s");
    return text;
}

double ct_rate_of(const ct_aggregator *aggregator, uint64_t interval, double amount)
{
    const ct_intervals *timeline = &aggregator->options.timeline;
    uint64_t start = ct_saturating_add(timeline->first_start, interval * timeline->width);
    uint64_t end = ct_u64_min(ct_saturating_add(start, timeline->width), timeline->covered.end);
    start = ct_u64_max(start, timeline->covered.start);
    return start < end ? amount * pow(10, places_of(&aggregator->measure)) / (double)(end - start)
                       : NAN;
}

/* ---- Cells ----------------------------------------------------------------------------------- */

/* A table learns its columns from row 0, so an aggregator that has no calls gets an empty row. */
ct_table ct_table_of(ct_aggregator *aggregator, const ct_report_options *options)
{
    if (aggregator->rows.count == 0) {
        ct_aggregator_add_row(aggregator, CT_NO_ROW, 0, CT_NO_TAG);
    }
    return (ct_table){&aggregator->scope, options, .measure = &aggregator->measure};
}

ct_cell ct_amount_cell(const ct_table *table, const ct_aggregator *aggregator, size_t sum,
                       ct_amount amount)
{
    ct_cell cell = {0};
    if (amount.has_any && ct_is_for_people(table)) {
        ct_measure measure = {.unit = aggregator->summed_args[sum].unit};
        cell.number = ct_quantity_text(ct_amount_real(&amount), &measure);
    } else if (amount.has_any) {
        cell.number = amount.has_real ? ct_double_text(ct_amount_real(&amount))
                                      : ct_difference_text(amount.gained, amount.lost, 0);
    }
    return cell;
}

ct_cell ct_rank_cell(const ct_member *member)
{
    return member->rank_index == CT_NO_RANK ? (ct_cell){0} : ct_count_cell(member->rank);
}

static void put_group_cells(ct_table *table, const ct_aggregate_options *calls,
                            const ct_group *group)
{
    ct_thread_key key = group->members->thread->key;
    if (calls->bins > 0) {
        char range[48];
        snprintf(range, sizeof range, "%" PRIu64 ":%" PRIu64, group->first_rank, group->last_rank);
        ct_put_cell(table, "ranks",
                    group->rank_count > 0 ? ct_text_cell(ct_str(range)) : (ct_cell){0});
    }
    if (calls->by != CT_BY_ALL) {
        ct_put_cell(table, "rank", ct_rank_cell(group->members));
        ct_put_cell(table, "host", ct_count_cell(key.host));
        ct_put_cell(table, "pid", ct_count_cell(key.pid));
    }
    if (calls->by == CT_BY_THREAD) {
        ct_put_cell(table, "tid", ct_count_cell(key.tid));
    }
}

void ct_put_position_cells(ct_table *table, const ct_aggregator *aggregator, uint32_t index)
{
    /* These stand in if there are no calls, since the table still asks row 0 for its columns. */
    static const ct_thread no_thread;
    static const ct_member no_member = {.thread = &no_thread};
    static const ct_group no_group = {.members = &no_member};
    const ct_aggregator_row *row = ct_aggregator_at(aggregator, index);
    if (!aggregator->options.is_flat) {
        ct_put_cell(table, "id", ct_count_cell(index));
        ct_put_cell(table, "parent", row->depth > 1 ? ct_count_cell(row->parent) : (ct_cell){0});
        ct_put_cell(table, "depth", ct_count_cell(row->depth));
    }
    put_group_cells(table, &aggregator->options.calls,
                    aggregator->group_count > 0 ? ct_group_of(aggregator, index) : &no_group);
}

ct_number_text ct_with_sign(ct_number_text number, double value)
{
    if (value > 0) {
        memmove(number.text + 1, number.text, strlen(number.text) + 1);
        number.text[0] = '+';
    }
    return number;
}

ct_number_text ct_percent_text(double part, double whole, bool is_signed)
{
    ct_number_text number = ct_fixed_text(whole == 0 ? 0 : 100 * part / whole, 1);
    memcpy(number.text + strlen(number.text), "%", sizeof "%");
    return is_signed ? ct_with_sign(number, part) : number;
}

/* ---- Headings -------------------------------------------------------------------------------- */

void ct_write_lacks(const ct_table *table, const ct_tree *head, const char *side)
{
    ct_writer *out = table->out;
    bool is_json = table->options->format == CT_REPORT_JSON;
    ct_lack lack;
    size_t count = 0;
    for (; ct_tree_lack(head, count, &lack); count++) {
        if (is_json && count == 0) {
            ct_write_format(out, "  \"lacks%s%s\": {", side ? "_" : "", side ? side : "");
        }
        if (is_json) {
            ct_write_format(out, "%s\"%s\": ", count > 0 ? ", " : "", lack.kind);
            ct_write_json_string(out, ct_str(lack.reason));
        } else if (ct_is_for_people(table)) {
            ct_write_format(out, "Not the whole run%s%s: ", side ? " " : "", side ? side : "");
            ct_write_shown(out, ct_str(lack.reason));
            ct_write_text(out, ".\n");
        }
    }
    ct_write_text(out, is_json && count > 0 ? "},\n" : "");
}

void ct_write_selection(const ct_table *table, const char *selection)
{
    if (selection && *selection && ct_is_for_people(table)) {
        ct_write_text(table->out, "Selected with ");
        ct_write_shown(table->out, ct_str(selection));
        ct_write_char(table->out, '\n');
    } else if (selection && *selection && table->options->format == CT_REPORT_JSON) {
        ct_write_json_text(table, "selection", selection);
    }
}

/* Writes `lead` and a weight, and returns the unit that the caller must still escape and write.
 * That is empty if the number's text includes its unit, as "12.40 ms" does. */
static ct_string write_quantity(ct_writer *out, const char *lead, double weight,
                                const ct_measure *measure)
{
    ct_number_text number = ct_quantity_text(weight, measure);
    bool has_unit = strchr(number.text, ' ') != NULL;
    ct_write_format(out, "%s%s%s", lead, number.text, has_unit ? "" : " ");

    /* 1 and -1 take the singular, so the comparison skips a minus sign. Other units are words
     * from the input files, whose singulars are unknown. */
    if (strcmp(number.text + (weight < 0), "1") == 0 && ct_string_is(measure->unit, "samples")) {
        return ct_str("sample");
    }
    return has_unit ? ct_str("") : measure->unit;
}

void ct_write_weight(const ct_table *table, const char *lead, double weight)
{
    ct_write_shown(table->out, write_quantity(table->out, lead, weight, table->measure));
}

void ct_write_svg_weight(ct_writer *out, const char *lead, double weight, const ct_measure *measure)
{
    ct_write_xml_text(out,
                      ct_cut_text(write_quantity(out, lead, weight, measure), CT_LONGEST_SVG_UNIT));
}

void ct_write_count(ct_writer *out, const char *lead, ct_sum count, const char *one,
                    const char *many)
{
    ct_write_format(out, "%s%s %s", lead, ct_decimal_text(count, 0).text,
                    count.high == 0 && count.low == 1 ? one : many);
}

/* ---- Pictures -------------------------------------------------------------------------------- */

void ct_begin_svg(ct_writer *out, unsigned width, unsigned height, ct_string style)
{
    ct_write_format(out,
                    "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                    "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%u\" height=\"%u\" "
                    "viewBox=\"0 0 %u %u\" font-family=\"monospace\" font-size=\"12\">\n"
                    "<style><![CDATA[\n",
                    width, height, width, height);
    ct_write(out, style.data, style.size);
    ct_write_text(out, "]]></style>\n<rect width=\"100%\" height=\"100%\" fill=\"#fdfcf9\"/>\n");
}

static void write_svg_lacks(ct_writer *out, const ct_partials *job, const char *lead)
{
    ct_lack lack;
    for (size_t i = 0; job && ct_tree_lack(job->head, i, &lack); i++) {
        ct_write_text(out, i == 0 ? lead : "; ");
        ct_write_xml_text(out, ct_str(lack.reason));
    }
}

void ct_end_svg_heading(ct_writer *out, const ct_partials *job, const ct_partials *base,
                        size_t longest_selection)
{
    write_svg_lacks(out, job, "; not the whole run: ");
    write_svg_lacks(out, base, "; the base is not the whole run: ");
    if (job->selection && *job->selection) {
        ct_write_text(out, "; selected with ");
        ct_write_xml_text(out, ct_cut_text(ct_str(job->selection), longest_selection));
    }
    ct_write_text(out, "</text>\n");
}

ct_string ct_cut_text(ct_string text, size_t size)
{
    ct_string kept = {text.data, 0};
    for (ct_string rest = text; rest.size > 0; kept.size = text.size - rest.size) {
        ct_utf8_next(&rest);
        if (text.size - rest.size > size) {
            break;
        }
    }
    return kept;
}
