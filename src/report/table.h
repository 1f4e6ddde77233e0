/* The one writer of rows and columns: as a table for people, timemory's boxed table, JSON or CSV.
 *
 * Its user supplies a function that puts the cells of one row, each with its column's title:
 *
 *     static void fill_row(ct_table *table, uint32_t row)
 *     {
 *         ct_put_cell(table, "calls", ct_count_cell(calls[row]));
 *         ct_put_cell(table, "name", ct_text_cell(names[row]));
 *     }
 *
 * Every row must put the same columns. The function is first called for row 0 to learn the titles,
 * even if there are no rows to write. */
#ifndef CT_REPORT_TABLE_H
#define CT_REPORT_TABLE_H

#include "core/base/array.h"
#include "core/base/scope.h"
#include "text/number.h"

#include <calltree/analyze.h>

/* Colours on a terminal. */
typedef enum ct_tone {
    CT_TONE_PLAIN = 0,
    CT_TONE_STRONG,
    CT_TONE_FAINT,
    CT_TONE_BAD,
    CT_TONE_GOOD
} ct_tone;

/* A zeroed cell is blank, or null in JSON. */
typedef struct ct_cell {
    ct_string text; /* a user's, which is escaped; its `data` is NULL in a cell for a number */
    ct_number_text number; /* in a table for people it may also be a note after the text */
    size_t indent;         /* in levels, for the last column of such a table */
    ct_tone tone;
    bool is_json; /* the text is a JSON value already */
} ct_cell;

typedef enum ct_table_pass {
    CT_LISTING_COLUMNS = 0,
    CT_MEASURING_COLUMNS,
    CT_WRITING_CELLS
} ct_table_pass;

typedef struct ct_column {
    ct_string title;
    size_t width;
} ct_column;

/* The first member of the struct that fills it. Start with the fields down to `least_width`. */
typedef struct ct_table {
    ct_scope *scope;
    const ct_report_options *options; /* only `format`, `raw` and `colour` matter */
    const ct_measure *measure;        /* of the weights */
    void (*fill_row)(struct ct_table *table, uint32_t row);
    size_t least_width; /* of a column */

    ct_writer *out; /* ct_write_file() sets this */
    CT_ARRAY(ct_column) columns;
    ct_table_pass pass;
    size_t next_column;
} ct_table;

/* Whether numbers are for people, who get rounded ones with their units, and not for programs. */
static inline bool ct_is_for_people(const ct_table *table)
{
    return table->options->format == CT_REPORT_TABLE;
}

/* Sets `*out` to a writer to `path`, and calls `write`. The file is replaced only if neither the
 * writer nor the scope has failed by the end. A failure is left in the scope. */
void ct_write_file(ct_scope *scope, const char *path, ct_writer **out, void (*write)(void *context),
                   void *context);

/* Writes the titles and `count` rows: those in `rows` or, if it is NULL, those from 0 on. In JSON
 * they are the member "rows", which ends the object that ct_begin_json() began. */
void ct_write_table(ct_table *table, const uint32_t *rows, size_t count);

/* Finds the columns and their widths ahead of ct_write_table(), for a caller that needs them. */
void ct_measure_table(ct_table *table, const uint32_t *rows, size_t count);

/* For `fill_row`. The second joins the title from three texts, any of which may be a user's. */
void ct_put_cell(ct_table *table, const char *title, ct_cell cell);
void ct_put_titled_cell(ct_table *table, const char *prefix, const char *title, const char *suffix,
                        ct_cell cell);

/* For `fill_row`: puts a blank line above the row. */
void ct_start_block(const ct_table *table);

/* A weight is a duration, or whatever else the tree measures. Programs get the first exactly. */
ct_cell ct_weight_cell(const ct_table *table, ct_sum weight);
ct_cell ct_real_weight_cell(const ct_table *table, double weight);
ct_cell ct_count_cell(uint64_t count);
ct_cell ct_text_cell(ct_string text);

/* If the format is JSON, opens its object with the kind and the unit. */
void ct_begin_json(const ct_table *table);

/* These give that object a member. */
void ct_write_json_number(const ct_table *table, const char *key, ct_sum value, unsigned places);
void ct_write_json_text(const ct_table *table, const char *key, const char *text);

#endif
