/* Rows and columns, written as a table for people, as JSON or as CSV. */
#ifndef CT_REPORT_SHEET_H
#define CT_REPORT_SHEET_H

#include "query/aggregate/rows.h"

typedef enum ct_tone {
    CT_TONE_PLAIN = 0,
    CT_TONE_STRONG,
    CT_TONE_FAINT,
    CT_TONE_BAD,
    CT_TONE_GOOD
} ct_tone;

/* A zeroed cell is blank, or null in JSON. */
typedef struct ct_cell {
    ct_string text;        /* a user's; its `data` is NULL in a cell that holds a number */
    ct_number_text number; /* in a table, it also serves as a note after the text */
    size_t indent;         /* in levels, for a table */
    ct_tone tone;
    bool is_json;      /* the text is a JSON value already */
    bool starts_block; /* in a table's first column: a blank line comes first */
} ct_cell;

/* A table's columns are right-aligned, but for the last. */
typedef struct ct_sheet {
    ct_writer *out;
    ct_aggregator *aggregator;
    const ct_report_options *options;
    ct_measure measure;
    ct_buffer columns;
    ct_cell (*cell_at)(void *context, uint32_t row, int column_id);
    void *context;
    ct_number_text range; /* the text of the latest such cell */
} ct_sheet;

static inline bool ct_is_table(const ct_sheet *sheet)
{
    return sheet->options->format == CT_REPORT_TABLE;
}

/* An `id` is not negative, and a `title` may be a user's text. A refusal of memory fails the
 * writer. */
void ct_add_column(ct_sheet *sheet, int id, const char *prefix, const char *title);

/* The sheet fills these itself: "id", "parent" and "depth", unless the tally is flat; and those
 * that say whose calls a row has, if the tally has groups. */
void ct_add_path_columns(ct_sheet *sheet);
void ct_add_group_columns(ct_sheet *sheet);

/* Writes the titles and the rows, and frees the columns. In JSON they are the member "rows", which
 * ends the object. */
void ct_write_sheet(ct_sheet *sheet, const uint32_t *rows, size_t count);

/* Opens a JSON object, and gives it the unit or a number. */
void ct_begin_json(const ct_sheet *sheet);
void ct_write_json_member(const ct_sheet *sheet, const char *key, ct_sum value, unsigned places);

/* Exact for programs, and in a fitting multiple of the unit for people. */
ct_cell ct_weight_cell(const ct_sheet *sheet, ct_sum weight);
ct_cell ct_real_weight_cell(const ct_sheet *sheet, double weight);
ct_cell ct_count_cell(uint64_t count);
ct_cell ct_text_cell(ct_string text);
ct_cell ct_amount_cell(const ct_sheet *sheet, const ct_amount *amount, size_t sum);

/* Blank for a process that is no rank. Where the source names none, it is the position. */
ct_cell ct_rank_cell(const ct_member *member);

/* For a text made in the tally: if there was no memory for it, the writer fails. */
ct_string ct_check_text(const ct_sheet *sheet, ct_string text);

/* Says what was selected, if `selection` is not NULL: a line of a table, or a member in JSON. */
void ct_write_selection(const ct_sheet *sheet, const char *selection);

/* Likewise says why a job is not the whole run. `side` is "before" or "after" in a diff, or NULL.
 */
void ct_write_lacks(const ct_sheet *sheet, const ct_tree *head, const char *side);

/* For running text: "12.40 ms", or "285 samples" for a unit that has no multiples. */
void ct_write_weight(ct_writer *out, double weight, const ct_measure *measure,
                     void (*write_text)(ct_writer *writer, ct_string text));

/* "1 call" or "2 calls". */
void ct_write_count(ct_writer *out, ct_sum count, const char *one, const char *many);

/* "12.5%", with a sign if `is_signed`; 0 of nothing is 0%. */
ct_number_text ct_percent_text(double part, double whole, bool is_signed);

/* Puts a + before a number that is above 0. */
ct_number_text ct_with_sign(ct_number_text number, double value);

/* Runs `write` on a writer to `path`, which is replaced only if all goes well. */
typedef void ct_view_writer(void *context, ct_writer *out);
ct_status ct_write_view(const char *path, ct_heap *heap, ct_view_writer *write, void *context,
                        ct_error *error);

#endif
