/* What the views of an aggregator share: reports, diffs, flame graphs and heat maps. A function
 * here that fails leaves the reason in the aggregator's scope. */
#ifndef CT_REPORT_VIEWS_H
#define CT_REPORT_VIEWS_H

#include "query/aggregate/partials.h"
#include "report/table.h"

/* ---- order.c: which rows to show, and in what order ------------------------------------------ */

/* Whether a report has a row for each name, and not for each call path. */
bool ct_is_flat(const ct_report_options *options);

/* Never CT_SORT_DEFAULT. */
ct_report_order ct_order_of(const ct_report_options *options);

/* A sort key by which larger doubles come first. */
ct_sum ct_sort_key_of(double real);

typedef struct ct_row_order {
    bool (*find_key)(void *context, uint32_t row, ct_sum *key); /* false leaves the row out */
    void *context;
    size_t top;         /* unless it is 0, only this many rows stay */
    bool is_each_group; /* `top` is for each group, whose rows stand together */
    bool adds_callers;  /* the ancestors of those rows are listed too, whatever their keys */
} ct_row_order;

typedef struct ct_row_list {
    uint32_t *rows; /* lasts as long as the aggregator */
    size_t count;
    size_t cut_count; /* of the rows that were wanted, but beyond `top` */
} ct_row_list;

/* Lists rows by falling key; ties go to the shallower, and then by name. The groups' own rows are
 * never listed. */
bool ct_order_rows(ct_aggregator *aggregator, const ct_row_order *order, ct_row_list *list);

/* ---- labels.c: names for rows, groups and intervals ------------------------------------------ */

/* What a flat report's rows are named after: "Name", "Category" or an arg. */
const char *ct_name_title(const ct_report_options *options);

/* A row's name for people, who would overlook an empty one. */
ct_string ct_shown_name(const ct_aggregator *aggregator, uint32_t row);

/* Appends to a buffer of a scope, which notices if memory runs out. */
void ct_append_text(ct_buffer *text, const char *lead, ct_string more);

/* "rank 3, pid 812, tid 815 worker", or "process 812 in a.json" where the source names no rank.
 * These texts last as long as the aggregator, and are empty after a failure. */
ct_string ct_describe_member(ct_aggregator *aggregator, const ct_member *member, ct_grouping by);
ct_string ct_describe_group(ct_aggregator *aggregator, uint32_t row);

/* If the aggregator `splits_by_rank`, names its rows "3", or as a member where there is no rank. */
void ct_name_ranks(ct_aggregator *aggregator);

/* When an interval starts, counted from the run's first start. The text is for people, and has the
 * digits that tell the interval from its neighbours. */
ct_sum ct_interval_start(const ct_aggregator *aggregator, uint64_t interval);
ct_number_text ct_interval_start_text(const ct_aggregator *aggregator, uint64_t interval);

/* Divides an amount by the time of its interval that the run and the window cover, in seconds if
 * the unit is a time. NaN if they cover none of it. */
double ct_rate_of(const ct_aggregator *aggregator, uint64_t interval, double amount);

bool ct_is_time(const ct_measure *measure);

/* ---- labels.c: cells and headings ------------------------------------------------------------ */

enum {
    CT_LONGEST_SVG_UNIT = 24 /* in bytes; a picture repeats its unit thousands of times */
};

/* A table that shows the aggregator's rows. */
ct_table ct_table_of(ct_aggregator *aggregator, const ct_report_options *options);

/* For JSON and CSV: puts the cells that say which path a row is, and whose calls it has. */
void ct_put_position_cells(ct_table *table, const ct_aggregator *aggregator, uint32_t index);

/* An amount of the summed arg number `sum`. */
ct_cell ct_amount_cell(const ct_table *table, const ct_aggregator *aggregator, size_t sum,
                       ct_amount amount);

/* Blank for a process that has no rank, where others have one. */
ct_cell ct_rank_cell(const ct_member *member);

/* Each writes lines above a table for people, members in JSON, and nothing in CSV. The first says
 * why a job is not the whole run; `side` is "before" or "after" in a diff, or else NULL. */
void ct_write_lacks(const ct_table *table, const ct_tree *head, const char *side);
void ct_write_selection(const ct_table *table, const char *selection);

/* These write `lead`, and then such as "12.40 ms", "285 samples" or "2 calls". */
void ct_write_weight(const ct_table *table, const char *lead, double weight);
void ct_write_svg_weight(ct_writer *out, const char *lead, double weight,
                         const ct_measure *measure);
void ct_write_count(ct_writer *out, const char *lead, ct_sum count, const char *one,
                    const char *many);

/* "12.5%", with a sign if `is_signed`; 0 of nothing is 0%. */
ct_number_text ct_percent_text(double part, double whole, bool is_signed);

/* Puts a + before a number whose value is above 0. */
ct_number_text ct_with_sign(ct_number_text number, double value);

/* Opens an SVG document, with its style sheet and its background. */
void ct_begin_svg(ct_writer *out, unsigned width, unsigned height, ct_string style);

/* Ends a picture's heading with what its jobs lack and what was selected. `base` may be NULL. */
void ct_end_svg_heading(ct_writer *out, const ct_partials *job, const ct_partials *base,
                        size_t longest_selection);

/* The longest start of `text` that has at most `size` bytes and splits no character. */
ct_string ct_cut_text(ct_string text, size_t size);

/* ---- The kinds of report that have a file of their own --------------------------------------- */

/* The aggregator is empty, and the partials are of the kind CT_PARTIAL_SLOWEST. */
void ct_list_slowest_calls(ct_aggregator *aggregator, const ct_partials *partials, const char *path,
                           const ct_report_options *options);

/* The aggregator has joined the partials, which have no intervals yet, and `names` lists its rows.
 */
void ct_draw_heat_map(ct_aggregator *aggregator, const ct_partials *partials, const char *path,
                      const ct_row_list *names);

#endif
