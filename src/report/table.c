/* Writes rows and columns in each format of a report:
 *
 *     for people          timemory's           CSV           JSON
 *     Calls  Name         | LABEL | COUNT |    name,calls    {"name": "main", "calls": 1},
 *         1  main         |-------|-------|    main,1        {"name": "read", "calls": 20}
 *        20    read       | main  |     1 |    read,20
 *
 * No cells are stored, since a report may have a million rows. Instead the table's `fill_row` is
 * called in up to three passes: for one row to learn the columns, for all rows to measure them if
 * the format aligns its columns, and for all rows to write them.
 *
 * timemory is a profiler, whose boxed table is imitated here. A *weight* is a
 * duration, or whatever else the tree measures, such as samples or bytes. A *scope* owns memory,
 * which is freed all at once, and remembers the first failure. table.h says how to call each
 * public function. */
#include "report/table.h"

#include "core/base/units.h"
#include "core/io/output.h"
#include "text/escape.h"

#include <stdio.h>

enum {
    /* Deeper rows are indented no further, and state their depth as a number. Otherwise a chain
     * of n calls would print about n * n spaces. */
    DEEPEST_INDENT = 40,
    GUTTER = 2 /* the spaces between two columns, or around a boxed cell's text */
};

void ct_write_file(ct_scope *scope, const char *path, ct_writer **out, void (*write)(void *context),
                   void *context)
{
    if (!ct_scope_is_ok(scope)) {
        return;
    }
    ct_error error = {0};
    ct_output file;
    ct_status status = ct_output_open(&file, path, &error);
    if (status == CT_OK) {
        ct_writer writer;
        ct_writer_open(&writer, &file.sink, &scope->heap);
        *out = &writer;
        write(context);
        *out = NULL;
        status = ct_writer_close(&writer, &error);
    }

    /* `write` reports its failures through the scope. Closing with a failure keeps the old file. */
    status = status == CT_OK ? ct_scope_status(scope, &error) : status;
    status = ct_output_close(&file, status, false, &error);
    if (status != CT_OK) {
        ct_error_name_path(&error, status, status == CT_ERR_IO ? path : NULL);
        ct_scope_check(scope, ct_fail_like(ct_scope_error(scope), &error));
    }
}

/* ---- Making cells ---------------------------------------------------------------------------- */

ct_cell ct_weight_cell(const ct_table *table, ct_sum weight)
{
    return ct_is_for_people(table)
               ? ct_real_weight_cell(table, ct_sum_to_double(weight))
               : (ct_cell){.number = ct_decimal_text(weight, table->measure->scale)};
}

ct_cell ct_real_weight_cell(const ct_table *table, double weight)
{
    return (ct_cell){.number = ct_is_for_people(table)
                                   ? ct_quantity_text(weight, table->measure)
                                   : ct_double_text(ct_unscaled(weight, table->measure->scale))};
}

ct_cell ct_count_cell(uint64_t count)
{
    return (ct_cell){.number = ct_decimal_text(ct_sum_of(count), 0)};
}

ct_cell ct_text_cell(ct_string text)
{
    return (ct_cell){.text = text};
}

/* ---- Writing one cell ------------------------------------------------------------------------ */

static size_t size_of(const ct_cell *cell)
{
    return cell->text.size + strlen(cell->number.text);
}

/* Columns are right-aligned, but for the last, which has the names and may be of any length. */
static void write_plain_cell(const ct_table *table, size_t column, const ct_cell *cell)
{
    /* The terminal's codes for each ct_tone: plain, bold, faint, red and green. */
    static const char *const tones[] = {"", "\033[1m", "\033[2m", "\033[31m", "\033[32m"};
    ct_writer *out = table->out;
    bool is_last = column + 1 == table->columns.count;
    bool has_tone = table->options->colour && cell->tone != CT_TONE_PLAIN;
    size_t padding = is_last ? 2 * ct_size_min(cell->indent, DEEPEST_INDENT)
                             : table->columns.items[column].width - size_of(cell);
    ct_write_repeated(out, ' ', padding + (column > 0 ? GUTTER : 0));
    if (has_tone) {
        ct_write_text(out, tones[cell->tone]);
    }
    if (cell->indent > DEEPEST_INDENT) {
        ct_write_format(out, "(depth %zu) ", cell->indent + 1);
    }
    ct_write_shown(out, cell->text);
    ct_write_text(out, cell->number.text);
    ct_write_text(out, has_tone ? "\033[0m" : "");
    ct_write_text(out, is_last ? "\n" : "");
}

/* Text is left-aligned and a number right-aligned. timemory centres a title, but leaves three
 * spaces after it where it can. The text has been escaped already, since its size in bytes counts.
 */
static void write_boxed_cell(const ct_table *table, size_t column, const ct_cell *cell,
                             bool is_title)
{
    size_t width = table->columns.items[column].width;
    size_t spaces = width - size_of(cell);
    size_t lead = cell->text.data ? 1 : spaces - 1;
    if (is_title && spaces > 3) {
        lead = ct_size_min(width / 2 - (size_of(cell) + 1) / 2, spaces - 3);
    }
    ct_write_char(table->out, '|');
    ct_write_repeated(table->out, ' ', lead);
    if (cell->text.data) {
        ct_write(table->out, cell->text.data, cell->text.size);
    }
    ct_write_text(table->out, cell->number.text);
    ct_write_repeated(table->out, ' ', spaces - lead);
    ct_write_text(table->out, column + 1 == table->columns.count ? "|\n" : "");
}

static void write_csv_cell(const ct_table *table, size_t column, const ct_cell *cell)
{
    if (cell->text.data) {
        ct_write_csv_cell(table->out, cell->text, table->options->raw);
    }
    ct_write_text(table->out, cell->number.text);
    ct_write_char(table->out, column + 1 < table->columns.count ? ',' : '\n');
}

static void write_json_cell(const ct_table *table, size_t column, const ct_cell *cell)
{
    ct_writer *out = table->out;
    const char *number = cell->number.text;
    ct_write_json_string(out, table->columns.items[column].title);
    ct_write_text(out, ": ");
    if (cell->is_json) {
        ct_write(out, cell->text.data, cell->text.size);
    } else if (cell->text.data || strchr(number, 'n')) { /* JSON has no number for nan or inf */
        ct_write_json_string(out, cell->text.data ? cell->text : ct_str(number));
    } else {
        ct_write_text(out, number[0] != '\0' ? number : "null");
    }
    ct_write_text(out, column + 1 < table->columns.count ? ", " : "}");
}

static void write_cell(const ct_table *table, size_t column, const ct_cell *cell, bool is_title)
{
    ct_report_format format = table->options->format;
    if (format == CT_REPORT_TABLE) {
        write_plain_cell(table, column, cell);
    } else if (format == CT_REPORT_TIMEMORY) {
        write_boxed_cell(table, column, cell, is_title);
    } else {
        (format == CT_REPORT_CSV ? write_csv_cell : write_json_cell)(table, column, cell);
    }
}

/* ---- The passes ------------------------------------------------------------------------------ */

/* Makes a column wide enough for a text of `size` bytes. */
static void widen(const ct_table *table, ct_column *column, size_t size)
{
    size += table->options->format == CT_REPORT_TIMEMORY ? GUTTER : 0;
    column->width = ct_size_max(column->width, size);
}

static void add_column(ct_table *table, const char *prefix, const char *title, const char *suffix)
{
    size_t size = strlen(prefix) + strlen(title) + strlen(suffix);
    char *text = ct_scope_allocate(table->scope, size + 1, 1);
    if (text && CT_APPEND(&table->scope->heap, &table->columns,
                          (ct_column){{text, size}, table->least_width})) {
        snprintf(text, size + 1, "%s%s%s", prefix, title, suffix);
        widen(table, CT_LAST(&table->columns), size);
    }
}

void ct_put_titled_cell(ct_table *table, const char *prefix, const char *title, const char *suffix,
                        ct_cell cell)
{
    size_t column = table->next_column++;
    if (table->pass == CT_LISTING_COLUMNS) {
        add_column(table, prefix, title, suffix);
    } else if (table->pass == CT_MEASURING_COLUMNS) {
        widen(table, &table->columns.items[column], size_of(&cell));
    } else {
        write_cell(table, column, &cell, false);
    }
}

void ct_put_cell(ct_table *table, const char *title, ct_cell cell)
{
    ct_put_titled_cell(table, "", title, "", cell);
}

void ct_start_block(const ct_table *table)
{
    ct_write_text(table->out, table->pass == CT_WRITING_CELLS ? "\n" : "");
}

static void fill_rows(ct_table *table, ct_table_pass pass, const uint32_t *rows, size_t count)
{
    table->pass = pass;
    for (size_t i = 0; i < count && ct_scope_is_ok(table->scope) && !ct_writer_failed(table->out);
         i++) {
        if (pass == CT_WRITING_CELLS && table->options->format == CT_REPORT_JSON) {
            ct_write_text(table->out, i > 0 ? ",\n    {" : "\n    {");
        }
        table->next_column = 0;
        table->fill_row(table, rows ? rows[i] : (uint32_t)i);
    }
}

void ct_measure_table(ct_table *table, const uint32_t *rows, size_t count)
{
    bool is_aligned = ct_is_for_people(table) || table->options->format == CT_REPORT_TIMEMORY;

    /* Row 0 gives the titles. JSON and CSV need no widths, so no rows are measured for them. */
    fill_rows(table, CT_LISTING_COLUMNS, NULL, 1);
    fill_rows(table, CT_MEASURING_COLUMNS, rows, is_aligned ? count : 0);
}

static void write_titles(const ct_table *table)
{
    ct_write_text(table->out, ct_is_for_people(table) ? "\n" : "");
    for (size_t i = 0; i < table->columns.count; i++) {
        write_cell(table, i, &(ct_cell){table->columns.items[i].title, .tone = CT_TONE_STRONG},
                   true);
    }
    for (size_t i = 0; i < table->columns.count && table->options->format == CT_REPORT_TIMEMORY;
         i++) {
        ct_write_char(table->out, '|');
        ct_write_repeated(table->out, '-', table->columns.items[i].width);
        ct_write_text(table->out, i + 1 == table->columns.count ? "|\n" : "");
    }
}

void ct_write_table(ct_table *table, const uint32_t *rows, size_t count)
{
    bool is_json = table->options->format == CT_REPORT_JSON;
    if (table->pass == CT_LISTING_COLUMNS) {
        ct_measure_table(table, rows, count);
    }
    if (is_json) {
        ct_write_text(table->out, "  \"rows\": [");
    } else if (count > 0 || !ct_is_for_people(table)) {
        write_titles(table);
    }
    fill_rows(table, CT_WRITING_CELLS, rows, count);
    if (is_json) {
        ct_write_text(table->out, count > 0 ? "\n  ]\n}\n" : "]\n}\n");
    }
}

/* ---- The JSON around the rows ---------------------------------------------------------------- */

void ct_begin_json(const ct_table *table)
{
    if (table->options->format == CT_REPORT_JSON) {
        ct_write_format(table->out, "{\n  \"kind\": \"%s\",\n  \"unit\": ",
                        table->measure->is_profile ? "profile" : "trace");
        ct_write_json_string(table->out, table->measure->unit);
        ct_write_text(table->out, ",\n");
    }
}

void ct_write_json_number(const ct_table *table, const char *key, ct_sum value, unsigned places)
{
    ct_write_format(table->out, "  \"%s\": %s,\n", key, ct_decimal_text(value, places).text);
}

void ct_write_json_text(const ct_table *table, const char *key, const char *text)
{
    ct_write_format(table->out, "  \"%s\": ", key);
    ct_write_json_string(table->out, ct_str(text));
    ct_write_text(table->out, ",\n");
}
