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
 * To write a file, call ct_write_file(scope, path, &table.out, write, context). It calls your
 * `write`, which calls ct_begin_json(), writes any heading, and ends with ct_write_table().
 *
 * Every row must put the same columns. The function is first called for row 0 to learn the titles,
 * even if there are no rows to write.
 *
 * The formats are a text table "for people", with rounded numbers; the boxed table of the
 * profiler timemory; and JSON and CSV, whose numbers are exact. A *weight* is a duration, or
 * whatever else the tree measures, such as samples or bytes. A *scope* owns memory, which is
 * freed all at once, and remembers the first failure. */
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
    /* Text from the input, which is escaped as it is written. Its `data` is NULL in a cell for a
     * number. */
    ct_string text;

    /* A number as text. In a table for people it may instead be a note that follows `text`, such
     * as " (async)". */
    ct_number_text number;

    size_t indent; /* in levels, for the last column of a table for people */
    ct_tone tone;
    bool is_json; /* the text is a JSON value already */
} ct_cell;

/* What ct_put_cell() does with a cell. No cells are stored, so `fill_row` is called again in
 * each pass. */
typedef enum ct_table_pass {
    CT_LISTING_COLUMNS = 0,
    CT_MEASURING_COLUMNS,
    CT_WRITING_CELLS
} ct_table_pass;

typedef struct ct_column {
    ct_string title;
    size_t width;
} ct_column;

/* Make this the first field of a struct of your own, so that `fill_row` can cast its argument to
 * that struct. Set the fields down to `least_width`, and zero the rest. */
typedef struct ct_table {
    ct_scope *scope;
    const ct_report_options *options; /* for `format`, `colour` and `raw` (unescaped CSV) */
    const ct_measure *measure;        /* of the weights */
    void (*fill_row)(struct ct_table *table, uint32_t row);
    size_t least_width; /* of a column */

    /* Pass the address of this field to ct_write_file(), which sets it. */
    ct_writer *out;

    CT_ARRAY(ct_column) columns;
    ct_table_pass pass;
    size_t next_column;
} ct_table;

/* Whether numbers are for people, who get rounded ones with their units, and not for programs. */
static inline bool ct_is_for_people(const ct_table *table)
{
    return table->options->format == CT_REPORT_TABLE;
}

/* Opens the file `path`, points `*out` at a writer to it, and calls `write(context)` to produce
 * its content. An existing file is replaced only if neither the writer nor the scope has failed
 * by the end. A failure is left in the scope. */
void ct_write_file(ct_scope *scope, const char *path, ct_writer **out, void (*write)(void *context),
                   void *context);

/* Writes the titles and `count` rows. `rows` has the numbers to pass to `fill_row`; NULL means
 * 0, 1, 2 and so on. In JSON the rows are the value of the key "rows", and this also closes the
 * object that ct_begin_json() opened. */
void ct_write_table(ct_table *table, const uint32_t *rows, size_t count);

/* Finds the columns and their widths ahead of ct_write_table(), for a caller that needs them. */
void ct_measure_table(ct_table *table, const uint32_t *rows, size_t count);

/* For `fill_row`: these give the row its next cell. The second makes the column's title by
 * joining `prefix`, `title` and `suffix`. Titles are escaped, so they may come from the user. */
void ct_put_cell(ct_table *table, const char *title, ct_cell cell);
void ct_put_titled_cell(ct_table *table, const char *prefix, const char *title, const char *suffix,
                        ct_cell cell);

/* For `fill_row`: puts a blank line above the row. */
void ct_start_block(const ct_table *table);

/* These two make a cell for a weight, given as the tree stores it. People get it rounded, as in
 * "12.40 ms". JSON and CSV get a bare number, which from the first function is exact. */
ct_cell ct_weight_cell(const ct_table *table, ct_sum weight);
ct_cell ct_real_weight_cell(const ct_table *table, double weight);
ct_cell ct_count_cell(uint64_t count);
ct_cell ct_text_cell(ct_string text);

/* If the format is JSON, opens its object with the tree's kind ("trace" or "profile") and unit. */
void ct_begin_json(const ct_table *table);

/* These add a key and its value to that object. Call them only if the format is JSON, and before
 * ct_write_table(). The number that is written is `value` / 10^places. */
void ct_write_json_number(const ct_table *table, const char *key, ct_sum value, unsigned places);
void ct_write_json_text(const ct_table *table, const char *key, const char *text);

#endif
