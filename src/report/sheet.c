#include "report/sheet.h"

#include "core/base/error.h"
#include "core/base/units.h"
#include "core/base/value.h"
#include "core/io/output.h"
#include "report/labels.h"
#include "text/escape.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    /* Deeper rows give their depth as a number, or a long chain would print its square. */
    DEEPEST_INDENT = 40,
    GUTTER = 2
};

enum {
    RANKS = -8,
    RANK,
    HOST,
    PID,
    TID,
    ID,
    PARENT,
    DEPTH
};

typedef struct sheet_column {
    int id;
    ct_string title;
    size_t width;
} sheet_column;

ct_status ct_write_view(const char *path, ct_heap *heap, ct_view_writer *write, void *context,
                        ct_error *error)
{
    ct_output output;
    ct_status status = ct_output_open(&output, path, error);
    if (status == CT_OK) {
        ct_writer out;
        ct_writer_open(&out, &output.sink, heap);
        write(context, &out);
        status = ct_writer_close(&out, error);
    }
    status = ct_output_close(&output, status, false, error);
    return status == CT_ERR_IO ? ct_error_name_path(error, status, path) : status;
}

/* ---- Cells ----------------------------------------------------------------------------------- */

ct_cell ct_weight_cell(const ct_sheet *sheet, ct_sum weight)
{
    if (ct_is_table(sheet)) {
        return ct_real_weight_cell(sheet, ct_sum_to_double(weight));
    }
    return (ct_cell){.number = ct_decimal_text(weight, sheet->measure.scale)};
}

ct_cell ct_real_weight_cell(const ct_sheet *sheet, double weight)
{
    if (ct_is_table(sheet)) {
        return (ct_cell){.number = ct_quantity_text(weight, &sheet->measure)};
    }
    return (ct_cell){.number = ct_double_text(ct_unscaled(weight, sheet->measure.scale))};
}

ct_cell ct_count_cell(uint64_t count)
{
    return (ct_cell){.number = ct_decimal_text(ct_sum_of(count), 0)};
}

ct_cell ct_text_cell(ct_string text)
{
    return (ct_cell){.text = text};
}

ct_cell ct_amount_cell(const ct_sheet *sheet, const ct_amount *amount, size_t sum)
{
    if (!amount->has_any) {
        return (ct_cell){0};
    }
    ct_measure measure = {.unit = sheet->aggregator->sum_units[sum]};
    return (ct_cell){.number = ct_is_table(sheet)
                                   ? ct_quantity_text(ct_amount_real(amount), &measure)
                                   : ct_amount_text(amount)};
}

ct_cell ct_rank_cell(const ct_member *member)
{
    return member->place == CT_NO_RANK ? (ct_cell){0} : ct_count_cell(member->rank);
}

ct_string ct_check_text(const ct_sheet *sheet, ct_string text)
{
    if (!text.data) {
        ct_heap_fail(&sheet->aggregator->heap, &sheet->out->error);
    }
    return text.data ? text : ct_str("");
}

void ct_write_selection(const ct_sheet *sheet, const char *selection)
{
    if (selection && *selection && ct_is_table(sheet)) {
        ct_write_text(sheet->out, "Selected with ");
        ct_write_shown(sheet->out, ct_str(selection));
        ct_write_char(sheet->out, '\n');
    } else if (selection && *selection && sheet->options->format == CT_REPORT_JSON) {
        ct_write_text(sheet->out, "  \"selection\": ");
        ct_write_json_string(sheet->out, ct_str(selection));
        ct_write_text(sheet->out, ",\n");
    }
}

static void write_json_lacks(ct_writer *out, const ct_tree *head, const char *side)
{
    ct_lack lack;
    size_t count = 0;
    for (; ct_tree_lack(head, count, &lack); count++) {
        if (count == 0) {
            ct_write_format(out, "  \"lacks%s%s\": {", side ? "_" : "", side ? side : "");
        }
        ct_write_format(out, "%s\"%s\": ", count > 0 ? ", " : "", lack.kind);
        ct_write_json_string(out, ct_str(lack.reason));
    }
    ct_write_text(out, count > 0 ? "},\n" : "");
}

void ct_write_lacks(const ct_sheet *sheet, const ct_tree *head, const char *side)
{
    if (sheet->options->format == CT_REPORT_JSON) {
        write_json_lacks(sheet->out, head, side);
    }
    ct_lack lack;
    for (size_t i = 0; ct_is_table(sheet) && ct_tree_lack(head, i, &lack); i++) {
        ct_write_format(sheet->out, "Not the whole run%s%s: ", side ? " " : "", side ? side : "");
        ct_write_shown(sheet->out, ct_str(lack.reason));
        ct_write_text(sheet->out, ".\n");
    }
}

void ct_write_weight(ct_writer *out, double weight, const ct_measure *measure,
                     void (*write_text)(ct_writer *writer, ct_string text))
{
    ct_number_text number = ct_quantity_text(weight, measure);
    ct_write_text(out, number.text);
    if (!strchr(number.text, ' ')) {
        ct_write_char(out, ' ');
        /* Other units are the sources' words, whose singulars we do not know. */
        bool is_one = strcmp(number.text + (weight < 0), "1") == 0;
        bool is_sample = is_one && ct_string_is(measure->unit, "samples");
        write_text(out, is_sample ? ct_str("sample") : measure->unit);
    }
}

void ct_write_count(ct_writer *out, ct_sum count, const char *one, const char *many)
{
    ct_write_decimal(out, count, 0);
    ct_write_format(out, " %s", count.high == 0 && count.low == 1 ? one : many);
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

/* ---- Columns --------------------------------------------------------------------------------- */

void ct_add_column(ct_sheet *sheet, int id, const char *prefix, const char *title)
{
    ct_string whole =
        ct_join_text(sheet->aggregator, (ct_string[]){ct_str(prefix), ct_str(title)}, 2);
    sheet_column column = {id, whole, whole.size};
    sheet->columns.heap = &sheet->aggregator->heap;
    if (!whole.data || !ct_buffer_append(&sheet->columns, &column, sizeof column)) {
        ct_heap_fail(sheet->columns.heap, &sheet->out->error);
    }
}

void ct_add_path_columns(ct_sheet *sheet)
{
    if (!sheet->aggregator->options.is_flat) {
        ct_add_column(sheet, ID, "", "id");
        ct_add_column(sheet, PARENT, "", "parent");
        ct_add_column(sheet, DEPTH, "", "depth");
    }
}

void ct_add_group_columns(ct_sheet *sheet)
{
    const ct_aggregate_options *calls = &sheet->aggregator->options.calls;
    if (calls->bins > 0) {
        ct_add_column(sheet, RANKS, "", "ranks");
    }
    if (calls->by != CT_BY_ALL) {
        ct_add_column(sheet, RANK, "", "rank");
        ct_add_column(sheet, HOST, "", "host");
        ct_add_column(sheet, PID, "", "pid");
    }
    if (calls->by == CT_BY_THREAD) {
        ct_add_column(sheet, TID, "", "tid");
    }
}

static size_t column_count(const ct_sheet *sheet)
{
    return sheet->columns.size / sizeof(sheet_column);
}

static sheet_column *column_at(const ct_sheet *sheet, size_t index)
{
    return (sheet_column *)ct_buffer_items(&sheet->columns) + index;
}

static ct_cell group_cell(ct_sheet *sheet, const ct_group *group, int id)
{
    ct_thread_key key = group->members->thread->key;
    if (id == RANKS && group->rank_count > 0) {
        snprintf(sheet->range.text, sizeof sheet->range.text, "%" PRIu64 ":%" PRIu64,
                 group->first_rank, group->last_rank);
        return ct_text_cell(ct_str(sheet->range.text));
    }
    if (id == RANKS || id == RANK) {
        return ct_rank_cell(group->members);
    }
    if (id == HOST) {
        return ct_count_cell(key.host);
    }
    return ct_count_cell(id == PID ? key.pid : key.tid);
}

static ct_cell cell_at(ct_sheet *sheet, uint32_t index, size_t column)
{
    int id = column_at(sheet, column)->id;
    if (id >= 0) {
        return sheet->cell_at(sheet->context, index, id);
    }
    if (id < ID) {
        return group_cell(sheet, ct_group_of(sheet->aggregator, index), id);
    }
    const ct_aggregator_row *row = ct_aggregator_at(sheet->aggregator, index);
    if (id == PARENT) {
        return row->depth > 1 ? ct_count_cell(row->parent) : (ct_cell){0};
    }
    return ct_count_cell(id == ID ? index : row->depth);
}

/* ---- For people ------------------------------------------------------------------------------ */

static void set_tone(const ct_sheet *sheet, ct_tone tone, bool begins)
{
    static const char *const codes[] = {"", "\033[1m", "\033[2m", "\033[31m", "\033[32m"};
    if (sheet->options->colour && tone != CT_TONE_PLAIN) {
        ct_write_text(sheet->out, begins ? codes[tone] : "\033[0m");
    }
}

static void write_table_cell(const ct_sheet *sheet, size_t index, const ct_cell *cell)
{
    ct_writer *out = sheet->out;
    bool is_last = index + 1 == column_count(sheet);
    size_t padding =
        is_last ? 2 * ct_size_min(cell->indent, DEEPEST_INDENT)
                : column_at(sheet, index)->width - cell->text.size - strlen(cell->number.text);
    ct_write_text(out, cell->starts_block ? "\n" : "");
    ct_write_repeated(out, ' ', padding + (index > 0 ? GUTTER : 0));
    set_tone(sheet, cell->tone, true);
    if (cell->indent > DEEPEST_INDENT) {
        ct_write_format(out, "(depth %zu) ", cell->indent + 1);
    }
    ct_write_shown(out, cell->text);
    ct_write_text(out, cell->number.text);
    set_tone(sheet, cell->tone, false);
    ct_write_text(out, is_last ? "\n" : "");
}

static void write_table(ct_sheet *sheet, const uint32_t *rows, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j + 1 < column_count(sheet); j++) {
            sheet_column *column = column_at(sheet, j);
            ct_cell cell = cell_at(sheet, rows[i], j);
            column->width = ct_size_max(column->width, cell.text.size + strlen(cell.number.text));
        }
    }
    for (size_t j = 0; j < column_count(sheet) && count > 0; j++) {
        ct_cell cell = {
            .text = column_at(sheet, j)->title, .tone = CT_TONE_STRONG, .starts_block = j == 0};
        write_table_cell(sheet, j, &cell);
    }
    for (size_t i = 0; i < count && !ct_writer_failed(sheet->out); i++) {
        for (size_t j = 0; j < column_count(sheet); j++) {
            ct_cell cell = cell_at(sheet, rows[i], j);
            write_table_cell(sheet, j, &cell);
        }
    }
}

/* ---- For programs ---------------------------------------------------------------------------- */

static void write_csv(ct_sheet *sheet, const uint32_t *rows, size_t count)
{
    ct_writer *out = sheet->out;
    for (size_t j = 0; j < column_count(sheet); j++) {
        ct_write_csv_cell(out, column_at(sheet, j)->title, sheet->options->raw);
        ct_write_char(out, j + 1 < column_count(sheet) ? ',' : '\n');
    }
    for (size_t i = 0; i < count && !ct_writer_failed(out); i++) {
        for (size_t j = 0; j < column_count(sheet); j++) {
            ct_cell cell = cell_at(sheet, rows[i], j);
            if (cell.text.data) {
                ct_write_csv_cell(out, cell.text, sheet->options->raw);
            } else {
                ct_write_text(out, cell.number.text);
            }
            ct_write_char(out, j + 1 < column_count(sheet) ? ',' : '\n');
        }
    }
}

void ct_begin_json(const ct_sheet *sheet)
{
    ct_write_format(sheet->out, "{\n  \"kind\": \"%s\",\n  \"unit\": ",
                    sheet->measure.is_profile ? "profile" : "trace");
    ct_write_json_string(sheet->out, sheet->measure.unit);
    ct_write_text(sheet->out, ",\n");
}

void ct_write_json_member(const ct_sheet *sheet, const char *key, ct_sum value, unsigned places)
{
    ct_write_format(sheet->out, "  \"%s\": %s,\n", key, ct_decimal_text(value, places).text);
}

static void write_json_cell(ct_writer *out, const ct_cell *cell)
{
    const char *number = cell->number.text;
    if (cell->is_json) {
        ct_write(out, cell->text.data, cell->text.size);
    } else if (cell->text.data) {
        ct_write_json_string(out, cell->text);
    } else if (strchr(number, 'n')) { /* nan or inf, for which JSON has no number */
        ct_write_json_string(out, ct_str(number));
    } else {
        ct_write_text(out, number[0] != '\0' ? number : "null");
    }
}

static void write_json(ct_sheet *sheet, const uint32_t *rows, size_t count)
{
    ct_writer *out = sheet->out;
    ct_write_text(out, "  \"rows\": [");
    for (size_t i = 0; i < count && !ct_writer_failed(out); i++) {
        ct_write_text(out, i > 0 ? ",\n    {" : "\n    {");
        for (size_t j = 0; j < column_count(sheet); j++) {
            ct_write_json_string(out, column_at(sheet, j)->title);
            ct_write_text(out, ": ");
            ct_cell cell = cell_at(sheet, rows[i], j);
            write_json_cell(out, &cell);
            ct_write_text(out, j + 1 < column_count(sheet) ? ", " : "}");
        }
    }
    ct_write_text(out, count > 0 ? "\n  ]\n}\n" : "]\n}\n");
}

void ct_write_sheet(ct_sheet *sheet, const uint32_t *rows, size_t count)
{
    if (ct_is_table(sheet)) {
        write_table(sheet, rows, count);
    } else if (sheet->options->format == CT_REPORT_CSV) {
        write_csv(sheet, rows, count);
    } else {
        write_json(sheet, rows, count);
    }
    ct_buffer_free(&sheet->columns);
}
