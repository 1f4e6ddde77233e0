#include "report/timemory_table.h"

#include "core/base/utf8.h"
#include "core/format/keys.h"
#include "report/sheet.h"
#include "report/timemory_cells.h"

enum {
    USUAL_LEAST_WIDTH = 8
};

static const char *const titles[CT_TIMEMORY_COLUMNS] = {"LABEL", "COUNT", "DEPTH",  "METRIC",
                                                        "UNITS", "SUM",   "MEAN",   "MIN",
                                                        "MAX",   "VAR",   "STDDEV", "% SELF"};

typedef struct table {
    const ct_tree *tree;
    ct_heap heap;
    ct_timemory_content content;
    size_t line_count;
    size_t widths[CT_TIMEMORY_COLUMNS]; /* 0 for a column that is left out */
    size_t whole_width;
    ct_writer *out;
} table;

static bool is_left_out(const table *text, size_t column)
{
    ct_metadata metadata = ct_tree_metadata(text->tree);
    ct_value title = ct_string_value(ct_str(titles[column]));
    for (size_t i = 0; i < metadata.count && column != CT_TIMEMORY_LABEL; i++) {
        const ct_arg *entry = &metadata.entries[i];
        if (ct_string_is(entry->key, CT_KEY_TABLE_OMIT) && ct_value_equal(&entry->value, &title)) {
            return true;
        }
    }
    return !text->content.has_statistics && column >= CT_TIMEMORY_MIN &&
           column <= CT_TIMEMORY_STDDEV;
}

static void measure_columns(table *text)
{
    uint64_t least = USUAL_LEAST_WIDTH;
    ct_find_u64_entry(ct_tree_metadata(text->tree), CT_KEY_TABLE_WIDTH, &least);
    least = least < CT_LONGEST_TIMEMORY_CELL ? least : CT_LONGEST_TIMEMORY_CELL;
    for (size_t i = 0; i < CT_TIMEMORY_COLUMNS; i++) {
        text->widths[i] = ct_size_max((size_t)least, strlen(titles[i]) + 2);
    }
    for (size_t line = 0; line < text->line_count; line++) {
        ct_timemory_cell cells[CT_TIMEMORY_COLUMNS];
        ct_fill_timemory_line(&text->content, line, cells);
        for (size_t i = 0; i < CT_TIMEMORY_COLUMNS; i++) {
            text->widths[i] = ct_size_max(text->widths[i], strlen(cells[i].text) + 2);
        }
    }
    for (size_t i = 0; i < CT_TIMEMORY_COLUMNS; i++) {
        text->widths[i] = is_left_out(text, i) ? 0 : text->widths[i];
        text->whole_width += text->widths[i] > 0 ? text->widths[i] + 1 : 0;
    }
}

static size_t less_by(size_t size, size_t amount)
{
    return size - ct_size_min(size, amount);
}

static void write_padded(ct_writer *out, ct_string cell, size_t lead, size_t width)
{
    ct_write_char(out, '|');
    ct_write_repeated(out, ' ', lead);
    ct_write(out, cell.data, cell.size);
    ct_write_repeated(out, ' ', less_by(width, lead + cell.size));
}

static void write_full_rule(const table *text)
{
    ct_write_char(text->out, '|');
    ct_write_repeated(text->out, '-', text->whole_width - 1);
    ct_write_text(text->out, "|\n");
}

static bool spell_in_capitals(ct_string text, ct_buffer *spelled)
{
    while (text.size > 0) {
        char shown[CT_SHOWN_CHARACTER_MAX];
        size_t size = ct_show_character(&text, shown);
        if (shown[0] >= 'a' && shown[0] <= 'z') {
            shown[0] = (char)(shown[0] - 'a' + 'A');
        }
        if (!ct_buffer_append(spelled, shown, size)) {
            return false;
        }
    }
    return true;
}

/* The size of the words that go on the first line: always one, and then those that fit. */
static size_t first_line_size(ct_string words, size_t width)
{
    size_t size = 0;
    for (size_t end = 1; end <= words.size; end++) {
        if (end < words.size && words.data[end] != ' ') {
            continue;
        }
        if (size > 0 && end + 1 >= width) {
            break;
        }
        size = end;
    }
    return size;
}

static void write_banner(table *text)
{
    ct_string description = text->content.metrics[0];
    ct_find_text_entry(ct_tree_metadata(text->tree), CT_KEY_TABLE_DESCRIPTION, &description);
    ct_buffer spelled = {.heap = &text->heap};
    if (!spell_in_capitals(description, &spelled)) {
        ct_heap_fail(&text->heap, &text->out->error);
    }
    ct_string rest = {spelled.size > 0 ? (const char *)spelled.data : "", spelled.size};
    size_t width = text->whole_width;
    do {
        ct_string line = {rest.data, first_line_size(rest, width)};
        write_padded(text->out, line, less_by(width / 2, line.size / 2), width - 1);
        ct_write_text(text->out, "|\n");
        size_t used = ct_size_min(line.size + 1, rest.size);
        rest = (ct_string){rest.data + used, rest.size - used};
    } while (rest.size > 0);
    ct_buffer_free(&spelled);
}

static void write_titles(const table *text)
{
    for (size_t i = 0; i < CT_TIMEMORY_COLUMNS; i++) {
        size_t width = text->widths[i];
        ct_string title = ct_str(titles[i]);
        if (width > 0) {
            size_t lead = ct_size_min(less_by(width / 2, (title.size + 1) / 2),
                                      less_by(width, title.size + 3));
            write_padded(text->out, title, ct_size_max(lead, 1), width);
        }
    }
    ct_write_text(text->out, "|\n");
    for (size_t i = 0; i < CT_TIMEMORY_COLUMNS; i++) {
        ct_write_text(text->out, text->widths[i] > 0 ? "|" : "");
        ct_write_repeated(text->out, '-', text->widths[i]);
    }
    ct_write_text(text->out, "|\n");
}

static void write_line(const table *text, size_t line)
{
    ct_timemory_cell cells[CT_TIMEMORY_COLUMNS];
    ct_fill_timemory_line(&text->content, line, cells);
    for (size_t i = 0; i < CT_TIMEMORY_COLUMNS; i++) {
        size_t width = text->widths[i];
        ct_string cell = ct_str(cells[i].text);
        if (width > 0) {
            write_padded(text->out, cell, cells[i].is_left_aligned ? 1 : width - 1 - cell.size,
                         width);
        }
    }
    ct_write_text(text->out, "|\n");
}

static void write_table(void *context, ct_writer *out)
{
    table *text = context;
    text->out = out;
    measure_columns(text);
    write_full_rule(text);
    write_banner(text);
    write_full_rule(text);
    write_titles(text);
    for (size_t line = 0; line < text->line_count && !ct_writer_failed(out); line++) {
        write_line(text, line);
    }
    write_full_rule(text);
}

ct_status ct_write_timemory_table(const ct_tree *profile, const char *path, ct_error *error)
{
    ct_rows *rows = NULL;
    ct_status status = ct_flatten(profile, &rows, error);
    if (status != CT_OK) {
        return status;
    }
    table text = {.tree = profile};
    ct_tree_scratch_heap(profile, &text.heap);
    ct_arena arena = {.heap = &text.heap};
    if (ct_timemory_content_init(&text.content, profile, rows, &arena)) {
        text.line_count = ct_row_count(rows) * text.content.value_count;
        status = ct_write_view(path, &text.heap, write_table, &text, error);
    } else {
        status = ct_heap_fail(&text.heap, error);
    }
    ct_arena_free(&arena);
    ct_rows_free(rows);
    return status;
}
