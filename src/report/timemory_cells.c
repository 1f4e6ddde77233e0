/* Works out the text of each cell of timemory's table; timemory_table.c lays them out. A row of a
 * profile takes one line for each of its metrics. The tree's metadata gives their names and units,
 * and "% SELF" is the part of a row's value that its children's values do not cover. */
#include "report/timemory_cells.h"

#include "core/base/units.h"
#include "core/base/utf8.h"
#include "core/format/keys.h"
#include "text/number.h"

#include <math.h>

enum {
    USUAL_PRECISION = 3,
    FINEST_PRECISION = 17
};

/* ---- The metadata ---------------------------------------------------------------------------- */

static void read_texts(const ct_tree *tree, const char *key, ct_string texts[CT_MOST_METRICS])
{
    ct_metadata metadata = ct_tree_metadata(tree);
    for (size_t i = 0, count = 0; i < metadata.count && count < CT_MOST_METRICS; i++) {
        const ct_arg *entry = &metadata.entries[i];
        if (ct_string_is(entry->key, key) && entry->value.type == CT_STRING) {
            texts[count++] = entry->value.as.string;
        }
    }
}

/* timemory's "sec" and "msec" are our "s" and "ms". */
static bool find_time_exponent(ct_string unit, int *exponent)
{
    unit.size -= ct_string_ends_with(unit, ct_str("sec")) ? 2 : 0;
    return ct_unit_exponent(unit, exponent);
}

static double find_divisor(const ct_tree *tree, ct_string shown_unit)
{
    ct_measure measure = ct_tree_measure(tree);
    int stored = 0;
    int shown = 0;
    if (ct_unit_exponent(measure.unit, &stored) && find_time_exponent(shown_unit, &shown)) {
        return pow(10, shown - stored + (int)measure.scale);
    }
    double size = 0;
    const ct_value *given = ct_metadata_find(ct_tree_metadata(tree), CT_KEY_TABLE_UNIT_SIZE);
    bool has_size = given && ct_value_as_real(given, &size) && size > 0;
    return (has_size ? size : 1) * pow(10, measure.scale);
}

static void read_metadata(ct_timemory_content *content, const ct_tree *tree)
{
    ct_measure measure = ct_tree_measure(tree);
    int exponent = 0;
    bool is_time = ct_unit_exponent(measure.unit, &exponent);
    content->value_count = ct_size_max(ct_metric_count(tree), 1);
    content->metrics[0] = ct_str(is_time ? "time" : "weight");
    content->units[0] = is_time ? ct_str("sec") : measure.unit;
    ct_find_text_entry(ct_tree_metadata(tree), CT_KEY_WEIGHT, &content->metrics[0]);
    read_texts(tree, CT_KEY_TABLE_METRIC, content->metrics);
    read_texts(tree, CT_KEY_TABLE_UNIT, content->units);
    content->divisor = find_divisor(tree, content->units[0]);

    uint64_t precision = USUAL_PRECISION;
    ct_find_u64_entry(ct_tree_metadata(tree), CT_KEY_TABLE_PRECISION, &precision);
    content->precision = precision < FINEST_PRECISION ? (int)precision : FINEST_PRECISION;
}

/* ---- The values ------------------------------------------------------------------------------ */

ct_metric ct_timemory_value(const ct_timemory_content *content, const ct_node *node, size_t index)
{
    ct_metric value = ct_read_metric(node, index);
    if (value.is_present || index > 0) {
        return value;
    }
    uint64_t min = 0;
    uint64_t max = 0;
    ct_value variance;
    value.is_present = true;
    value.has_statistics = ct_find_u64_arg(node, CT_ARG_MIN, &min) &&
                           ct_find_u64_arg(node, CT_ARG_MAX, &max) &&
                           ct_node_find_arg(node, ct_str(CT_ARG_VARIANCE), &variance) &&
                           ct_value_as_real(&variance, &value.variance);
    value.total = (double)node->duration / content->divisor;
    value.min = (double)min / content->divisor;
    value.max = (double)max / content->divisor;
    value.variance /= content->divisor * content->divisor;
    return value;
}

bool ct_timemory_content_init(ct_timemory_content *content, const ct_tree *tree,
                              const ct_rows *rows, ct_arena *arena)
{
    *content = (ct_timemory_content){.rows = rows};
    read_metadata(content, tree);
    size_t values = content->value_count;
    size_t size = ct_size_multiply(ct_row_count(rows), values * sizeof(double));
    content->children_sums = ct_arena_allocate(arena, size);
    ct_row row;
    for (size_t i = 0; content->children_sums && ct_row_at(rows, i, &row); i++) {
        for (size_t j = 0; j < values; j++) {
            ct_metric value = ct_timemory_value(content, &row.node, j);
            content->has_statistics |= value.has_statistics;
            content->children_sums[i * values + j] = 0;
            if (row.parent != CT_NO_PARENT) {
                content->children_sums[row.parent * values + j] += value.total;
            }
        }
    }
    return content->children_sums != NULL;
}

/* ---- The cells ------------------------------------------------------------------------------- */

/* Spells the text as for a terminal, and cuts it between characters. */
static void set_text(ct_timemory_cell *cell, ct_string text)
{
    size_t size = 0;
    size_t cut_at = 0;
    while (text.size > 0) {
        char shown[CT_SHOWN_CHARACTER_MAX];
        size_t shown_size = ct_show_character(&text, shown);
        if (size + shown_size > CT_LONGEST_TIMEMORY_CELL) {
            memcpy(cell->text + cut_at, "...", 3);
            size = cut_at + 3;
            break;
        }
        memcpy(cell->text + size, shown, shown_size);
        size += shown_size;
        cut_at = size + 3 <= CT_LONGEST_TIMEMORY_CELL ? size : cut_at;
    }
    cell->text[size] = '\0';
    cell->is_left_aligned = true;
}

static void set_number(ct_timemory_cell *cell, ct_number_text number)
{
    memcpy(cell->text, number.text, strlen(number.text) + 1);
    cell->is_left_aligned = false;
}

/* The callees that a selection left out have no rows, but their time is not the row's own. */
static double own_part(const ct_node *node, double uncovered)
{
    uint64_t time = 0;
    if (node->flags & CT_ENCLOSING || node->duration == 0) {
        return node->flags & CT_ENCLOSING ? 0 : uncovered;
    }
    if (ct_find_u64_arg(node, CT_ARG_SELF, &time)) {
        return fmin(uncovered, (double)time / (double)node->duration);
    }
    ct_find_u64_arg(node, CT_ARG_UNSELECTED, &time);
    return fmax(uncovered - (double)time / (double)node->duration, 0);
}

static void fill_figures(const ct_timemory_content *content, const ct_metric *value, double self,
                         ct_timemory_cell *cells)
{
    int places = content->precision;
    set_number(&cells[CT_TIMEMORY_SUM], ct_fixed_text(value->total, places));
    if (value->count > 0) {
        set_number(&cells[CT_TIMEMORY_MEAN], ct_fixed_text(value->total / value->count, places));
    }
    if (value->has_statistics) {
        set_number(&cells[CT_TIMEMORY_MIN], ct_fixed_text(value->min, places));
        set_number(&cells[CT_TIMEMORY_MAX], ct_fixed_text(value->max, places));
        set_number(&cells[CT_TIMEMORY_VAR], ct_fixed_text(value->variance, places));
        set_number(&cells[CT_TIMEMORY_STDDEV], ct_fixed_text(sqrt(fabs(value->variance)), places));
    }
    set_number(&cells[CT_TIMEMORY_SELF], ct_fixed_text(100 * self, 1));
}

static void fill_place(const ct_timemory_content *content, size_t index, const ct_row *row,
                       ct_timemory_cell *cells)
{
    char label[2 * CT_LONGEST_TIMEMORY_CELL];
    size_t size = ct_row_label(content->rows, index, label, sizeof label);
    set_text(&cells[CT_TIMEMORY_LABEL], (ct_string){label, ct_size_min(size, sizeof label - 1)});
    set_number(&cells[CT_TIMEMORY_DEPTH], ct_decimal_text(ct_sum_of(row->depth), 0));
}

void ct_fill_timemory_line(const ct_timemory_content *content, size_t line,
                           ct_timemory_cell cells[CT_TIMEMORY_COLUMNS])
{
    size_t index = line / content->value_count;
    size_t which = line % content->value_count;
    ct_row row;
    ct_row_at(content->rows, index, &row);
    for (size_t i = 0; i < CT_TIMEMORY_COLUMNS; i++) {
        set_text(&cells[i], ct_str(which > 0 && i <= CT_TIMEMORY_DEPTH ? "" : "-"));
    }
    if (which == 0) {
        fill_place(content, index, &row, cells);
    }
    uint64_t count = 0;
    bool is_counted = ct_find_u64_arg(&row.node, CT_ARG_COUNT, &count);
    if (is_counted && count == 0) {
        return;
    }
    if (is_counted && which == 0) {
        set_number(&cells[CT_TIMEMORY_COUNT], ct_decimal_text(ct_sum_of(count), 0));
    }
    set_text(&cells[CT_TIMEMORY_METRIC], content->metrics[which]);
    set_text(&cells[CT_TIMEMORY_UNITS], content->units[which]);
    ct_metric value = ct_timemory_value(content, &row.node, which);
    if (value.is_present) {
        double sum = content->children_sums[line];
        double self = value.total > 0 ? fmax(1 - sum / value.total, 0) : 0;
        fill_figures(content, &value, which == 0 ? own_part(&row.node, self) : self, cells);
    }
}
