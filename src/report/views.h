/* Helpers for the *views*: the reports, diffs, flame graphs and heat maps that show added-up
 * calls. They choose and sort rows, name them, and write the headings that the views have in
 * common.
 *
 * A *job* is all the input files of one command, taken as one tree, and the *run* is the
 * execution of the profiled program that those files record. A *lack* is a reason why a job does
 * not hold the whole run, such as a file that was cut short or a missing process.
 *
 * Terms:
 *
 *   - An *aggregator* holds calls that have been added up, with one *row* for each call path, or
 *     for each name in a *flat* report.
 *   - A *group* is a set of threads whose calls are added up together: all threads, or as --by
 *     and --bins say. It has a row of depth 0, above the rows of its calls.
 *   - A *rank* is an MPI process together with the processes that it forked.
 *   - A *member* is a thread together with its rank and its position in the job.
 *   - An *interval* is one of the equal stretches of time into which --every cuts the run.
 *   - A *weight* is a duration, or whatever else the tree measures, such as samples or bytes.
 *
 * Output "for people" is a text table with rounded numbers, as opposed to JSON or CSV. A
 * function here that fails leaves the reason in `aggregator->scope`, which also owns all memory. */
#ifndef CT_REPORT_VIEWS_H
#define CT_REPORT_VIEWS_H

#include "query/aggregate/partials.h"
#include "report/table.h"

/* ---- order.c: which rows to show, and in what order ------------------------------------------ */

/* Whether a report has a row for each name, and not for each call path. */
bool ct_is_flat(const ct_report_options *options);

/* The order that the options ask for. CT_SORT_DEFAULT is resolved: to self time in a flat
 * report, and to total time otherwise. */
ct_report_order ct_order_of(const ct_report_options *options);

/* Turns a double into a 128-bit sort key. A larger double gives a larger key. */
ct_sum ct_sort_key_of(double real);

/* Tells ct_order_rows() which rows to list. */
typedef struct ct_row_order {
    /* Sets `*key` to what the row is sorted by. Returns false to leave the row out. */
    bool (*find_key)(void *context, uint32_t row, ct_sum *key);

    void *context;
    size_t top; /* unless it is 0, only this many rows stay */

    /* Whether `top` applies to each group separately. The rows of each group must then have
     * consecutive indexes in the aggregator. */
    bool is_each_group;

    bool adds_callers; /* the ancestors of those rows are listed too, whatever their keys */
} ct_row_order;

typedef struct ct_row_list {
    uint32_t *rows; /* lasts as long as the aggregator */
    size_t count;

    /* How many rows `find_key` accepted that are not listed because of `top`. */
    size_t cut_count;
} ct_row_list;

/* Fills `list` with row indexes, largest key first. Of two rows with equal keys the shallower
 * comes first, and then the one whose name sorts first. Rows of depth 0, which stand for whole
 * groups, are never listed. Returns false on failure. */
bool ct_order_rows(ct_aggregator *aggregator, const ct_row_order *order, ct_row_list *list);

/* ---- labels.c: names for rows, groups and intervals ------------------------------------------ */

/* The title of a flat report's column of names: "Name", "Category", or the key of the arg by
 * which calls are grouped. */
const char *ct_name_title(const ct_report_options *options);

/* A row's name. An empty name would be overlooked, so it becomes "(no name)" or "(none)". */
ct_string ct_shown_name(const ct_aggregator *aggregator, uint32_t row);

/* Appends `lead` and then `more`. The buffer must use a scope's heap, since running out of
 * memory is reported only through that scope. */
void ct_append_text(ct_buffer *text, const char *lead, ct_string more);

/* Describes a thread or its process, in as much detail as the grouping `by` needs. Examples are
 * "rank 3, pid 812, tid 815 worker" and, if the input states no rank, "process 812 in a.json".
 * The text lasts as long as the aggregator, and is empty after a failure. */
ct_string ct_describe_member(ct_aggregator *aggregator, const ct_member *member, ct_grouping by);

/* Likewise describes the group to which `row` belongs. A range of ranks reads "ranks 0:3". */
ct_string ct_describe_group(ct_aggregator *aggregator, uint32_t row);

/* Under `--group rank` each row stands for one rank, and has no name at first. This names each
 * such row by its rank's number, as in "3". A process without a rank gets a description instead,
 * as in "process 812". In any other report this does nothing. */
void ct_name_ranks(ct_aggregator *aggregator);

/* The time from the start of the run to the start of interval number `interval`. */
ct_sum ct_interval_start(const ct_aggregator *aggregator, uint64_t interval);

/* The same time as text, with enough digits to tell the interval from its neighbours. */
ct_number_text ct_interval_start_text(const ct_aggregator *aggregator, uint64_t interval);

/* Turns an amount, such as the bytes read in an interval, into a rate. The rate is per second if
 * the tree measures time. Only the stretch of the interval that lies within the run and within
 * --since and --until counts; if there is none, the result is NaN. */
double ct_rate_of(const ct_aggregator *aggregator, uint64_t interval, double amount);

/* Whether the unit is a time, such as "us", and not something like "samples". */
bool ct_is_time(const ct_measure *measure);

/* ---- labels.c: cells and headings ------------------------------------------------------------ */

enum {
    /* A unit's name is cut to this many bytes in a picture, which repeats it thousands of times. */
    CT_LONGEST_SVG_UNIT = 24
};

/* Starts a table that shows the aggregator's rows. The caller must still set its `fill_row`. */
ct_table ct_table_of(ct_aggregator *aggregator, const ct_report_options *options);

/* For JSON and CSV: puts the cells that identify row `index`. Those are "id", "parent" and
 * "depth", unless the report is flat, and then whichever of "ranks", "rank", "host", "pid" and
 * "tid" name the row's group. */
void ct_put_position_cells(ct_table *table, const ct_aggregator *aggregator, uint32_t index);

/* A cell for the sum of an arg, in that arg's unit. `sum` says which of the args of --sum it is,
 * counting from 0. */
ct_cell ct_amount_cell(const ct_table *table, const ct_aggregator *aggregator, size_t sum,
                       ct_amount amount);

/* A cell with the member's rank. It is blank if its process has no rank while others have one. */
ct_cell ct_rank_cell(const ct_member *member);

/* Writes what a job lacks, above the rows. `head` is a tree with the job's metadata. People get
 * a line "Not the whole run: ..." for each lack, JSON gets the key "lacks", and CSV gets
 * nothing. In a diff, `side` is "before" or "after" to say which job is meant; otherwise it is
 * NULL. */
void ct_write_lacks(const ct_table *table, const ct_tree *head, const char *side);

/* Writes the options that selected the calls, such as "--name read", unless `selection` is NULL
 * or empty. People get a line "Selected with ...", JSON gets the key "selection", and CSV gets
 * nothing. */
void ct_write_selection(const ct_table *table, const char *selection);

/* These two write `lead` and then a weight with its unit, such as "12.40 ms" or "285 samples".
 * The first escapes the unit for a terminal, and the second for XML. */
void ct_write_weight(const ct_table *table, const char *lead, double weight);
void ct_write_svg_weight(ct_writer *out, const char *lead, double weight,
                         const ct_measure *measure);

/* Writes `lead` and then a count with the noun `one` or `many`: "1 call", "2 calls". */
void ct_write_count(ct_writer *out, const char *lead, ct_sum count, const char *one,
                    const char *many);

/* `part` as a percentage of `whole`, such as "12.5%", or "+12.5%" if `is_signed`. If `whole` is
 * 0, the result is "0.0%". */
ct_number_text ct_percent_text(double part, double whole, bool is_signed);

/* Puts a + before a number whose value is above 0. */
ct_number_text ct_with_sign(ct_number_text number, double value);

/* Opens an SVG document, with its style sheet and its background. */
void ct_begin_svg(ct_writer *out, unsigned width, unsigned height, ct_string style);

/* Ends the open <text> element of a picture's heading. It first appends what the jobs lack, and
 * the selecting options, cut to `longest_selection` bytes. `base` is the job that a flame graph
 * is compared with, or NULL. */
void ct_end_svg_heading(ct_writer *out, const ct_partials *job, const ct_partials *base,
                        size_t longest_selection);

/* The longest start of `text` that has at most `size` bytes and splits no character. */
ct_string ct_cut_text(ct_string text, size_t size);

/* ---- The kinds of report that have a file of their own --------------------------------------- */

/* Both write their report to the file `path`. `partials` are the job's threads, each added up on
 * its own; *joining* them fills the aggregator. */

/* Writes `report --slowest`. The aggregator must be empty, and the partials must be of the kind
 * CT_PARTIAL_SLOWEST. */
void ct_list_slowest_calls(ct_aggregator *aggregator, const ct_partials *partials, const char *path,
                           const ct_report_options *options);

/* Writes `report --every --format svg`. The aggregator must have joined the partials, which were
 * made without intervals; this reads the calls again to get those. `names` lists the rows to
 * draw, unless the report has groups, which are then drawn instead. */
void ct_draw_heat_map(ct_aggregator *aggregator, const ct_partials *partials, const char *path,
                      const ct_row_list *names);

#endif
