/* Writes a profile as the text table of the profiler timemory:
 *
 *     |----------------------------------------------------------|
 *     |                          TIME                            |
 *     |----------------------------------------------------------|
 *     |   LABEL    | COUNT  | DEPTH  | METRIC |  SUM   | % SELF |
 *     |------------|--------|--------|--------|--------|--------|
 *     | >>> main   |      1 |      0 | time   |  1.840 |   50.4 |
 *     | >>> |_step |     20 |      1 | time   |  0.912 |  100.0 |
 *     |----------------------------------------------------------|
 *
 * Each node takes one line for each of its metrics. If the profile was imported from timemory, its
 * metadata "table.*" gives the metrics' names and units, the precision and so on, so that the table
 * comes back as it was. All lengths are in bytes, as they are in timemory.
 *
 * A *profile* is a tree with one node for each call path, and each node is a *row*. A *metric*
 * is one of the things that were measured for every row, such as time or memory. */
#include "report/timemory_table.h"

#include "core/base/units.h"
#include "core/base/utf8.h"
#include "core/format/keys.h"
#include "core/format/tree.h"
#include "report/table.h"

#include <math.h>

enum {
    USUAL_PRECISION = 3,
    FINEST_PRECISION = 17,
    USUAL_LEAST_WIDTH = 8,
    LONGEST_CELL = 120
};

/* ---- The values ------------------------------------------------------------------------------ */

/* Copies the values of the metadata entries named `key`, of which there is one for each metric. */
static void read_texts(const ct_tree *tree, const char *key, ct_string texts[CT_MOST_METRICS])
{
    for (size_t i = 0, count = 0; i < tree->metadata.count && count < CT_MOST_METRICS; i++) {
        const ct_arg *entry = &tree->metadata.entries[i];
        if (ct_string_is(entry->key, key) && entry->value.type == CT_STRING) {
            texts[count++] = entry->value.as.string;
        }
    }
}

/* Returns what a stored duration must be divided by to be in `shown_unit`. If the two units are
 * not both times, the metadata may give the size of the shown unit. */
static double find_divisor(const ct_tree *tree, ct_string shown_unit)
{
    ct_measure measure = ct_tree_measure(tree);
    int stored = 0;
    int shown = 0;
    shown_unit.size -=
        ct_string_ends_with(shown_unit, ct_str("sec")) ? 2 : 0; /* "msec" is our "ms" */
    if (ct_unit_exponent(measure.unit, &stored) && ct_unit_exponent(shown_unit, &shown)) {
        return pow(10, shown - stored + (int)measure.scale);
    }
    double size = 0;
    const ct_value *given = ct_metadata_find(tree->metadata, CT_KEY_TABLE_UNIT_SIZE);
    bool has_size = given && ct_value_as_real(given, &size) && size > 0;
    return (has_size ? size : 1) * pow(10, measure.scale);
}

static void read_metadata(ct_timemory_content *content, const ct_tree *tree)
{
    ct_measure measure = ct_tree_measure(tree);
    bool is_time = ct_unit_exponent(measure.unit, &(int){0});
    *content = (ct_timemory_content){ct_size_max(ct_metric_count(tree), 1),
                                     .metrics = {ct_str(is_time ? "time" : "weight")},
                                     .units = {is_time ? ct_str("sec") : measure.unit}};
    ct_find_text_entry(tree->metadata, CT_KEY_WEIGHT, &content->metrics[0]);
    read_texts(tree, CT_KEY_TABLE_METRIC, content->metrics);
    read_texts(tree, CT_KEY_TABLE_UNIT, content->units);
    content->divisor = find_divisor(tree, content->units[0]);

    uint64_t precision = USUAL_PRECISION;
    ct_find_u64_entry(tree->metadata, CT_KEY_TABLE_PRECISION, &precision);
    content->precision = (int)ct_u64_min(precision, FINEST_PRECISION);
}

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
    read_metadata(content, tree);
    size_t values = content->value_count;
    content->children_sums =
        ct_arena_allocate(arena, ct_size_multiply(ct_row_count(rows), values * sizeof(double)));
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

typedef enum column {
    LABEL,
    COUNT,
    DEPTH,
    METRIC,
    UNITS,
    SUM,
    MEAN,
    MIN,
    MAX,
    VAR,
    STDDEV,
    SELF,
    COLUMN_COUNT
} column;

static const char *const titles[COLUMN_COUNT] = {"LABEL", "COUNT", "DEPTH",  "METRIC",
                                                 "UNITS", "SUM",   "MEAN",   "MIN",
                                                 "MAX",   "VAR",   "STDDEV", "% SELF"};

typedef struct printer {
    /* This comes first, so that fill_line() can cast its table to the printer. */
    ct_table table;

    const ct_tree *tree;
    ct_rows *rows;
    ct_timemory_content content;
    bool is_omitted[COLUMN_COUNT];

    /* The current line. */
    ct_cell cells[COLUMN_COUNT];

    /* The bytes of the cells that hold text, of which UNITS is the last. */
    char texts[UNITS + 1][LONGEST_CELL];
} printer;

/* Escapes the text as for a terminal. If it is too long, it is cut between characters. */
static void set_text(printer *work, column which, ct_string text)
{
    char *escaped = work->texts[which];
    size_t size = 0;

    /* The last boundary between characters that leaves room for "...". */
    size_t cut_at = 0;
    while (text.size > 0) {
        char shown[CT_SHOWN_CHARACTER_MAX];
        size_t shown_size = ct_show_character(&text, shown);
        if (size + shown_size > LONGEST_CELL) {
            memset(escaped + cut_at, '.', 3);
            size = cut_at + 3;
            break;
        }
        memcpy(escaped + size, shown, shown_size);
        size += shown_size;
        cut_at = size + 3 <= LONGEST_CELL ? size : cut_at;
    }
    work->cells[which] = ct_text_cell((ct_string){escaped, size});
}

static void set_real(printer *work, column which, double value)
{
    work->cells[which] =
        (ct_cell){.number = ct_fixed_text(value, which == SELF ? 1 : work->content.precision)};
}

/* The fraction of a node's duration that is self time. `uncovered` is the fraction that its
 * children's rows do not cover, and is usually the answer. But if the profile was made by a
 * selection such as --name, some callees have no rows, and their time is not self time. The node
 * then states its self time or the time of those callees. A node flagged CT_ENCLOSING was kept
 * only as the caller of selected calls, and has no self time. */
static double self_fraction(const ct_node *node, double uncovered)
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

static void set_metric(printer *work, const ct_node *node, size_t line, size_t metric)
{
    set_text(work, METRIC, work->content.metrics[metric]);
    set_text(work, UNITS, work->content.units[metric]);
    ct_metric value = ct_timemory_value(&work->content, node, metric);
    if (value.is_present) {
        double uncovered =
            value.total > 0 ? fmax(1 - work->content.children_sums[line] / value.total, 0) : 0;
        set_real(work, SUM, value.total);
        set_real(work, SELF, 100 * (metric == 0 ? self_fraction(node, uncovered) : uncovered));
    }
    if (value.is_present && value.count > 0) {
        set_real(work, MEAN, value.total / value.count);
    }
    if (value.has_statistics) {
        set_real(work, MIN, value.min);
        set_real(work, MAX, value.max);
        set_real(work, VAR, value.variance);
        set_real(work, STDDEV, sqrt(fabs(value.variance)));
    }
}

/* Sets the cells of line number `line` of the table, which belongs to `row`. Only a row's first
 * line has its label, count and depth. A value that is missing shows as "-", as do all values of
 * a row whose count is 0. */
static void set_cells(printer *work, const ct_row *row, size_t line)
{
    size_t metric = line % work->content.value_count;
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        work->cells[i] = ct_text_cell(ct_str(metric > 0 && i <= DEPTH ? "" : "-"));
    }
    uint64_t count = 0;
    bool is_counted = ct_find_u64_arg(&row->node, CT_ARG_COUNT, &count);
    if (metric == 0) {
        char label[2 * LONGEST_CELL];
        size_t size =
            ct_row_label(work->rows, line / work->content.value_count, label, sizeof label);
        set_text(work, LABEL, (ct_string){label, ct_size_min(size, sizeof label - 1)});
        work->cells[COUNT] = count > 0 ? ct_count_cell(count) : work->cells[COUNT];
        work->cells[DEPTH] = ct_count_cell(row->depth);
    }
    if (!is_counted || count > 0) {
        set_metric(work, &row->node, line, metric);
    }
}

static void fill_line(ct_table *table, uint32_t line)
{
    printer *work = (printer *)table;
    ct_row row;
    if (ct_row_at(work->rows, line / work->content.value_count, &row)) {
        set_cells(work, &row, line);
    }
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        if (!work->is_omitted[i]) {
            ct_put_cell(table, titles[i], work->cells[i]);
        }
    }
}

/* ---- The table ------------------------------------------------------------------------------- */

/* Leaves out the columns MIN to STDDEV if no row has such values, and any column that the
 * metadata says to omit. */
static void choose_columns(printer *work)
{
    ct_metadata metadata = work->tree->metadata;
    uint64_t least = USUAL_LEAST_WIDTH;
    ct_find_u64_entry(metadata, CT_KEY_TABLE_WIDTH, &least);
    work->table.least_width = (size_t)ct_u64_min(least, LONGEST_CELL);
    for (size_t i = COUNT; i < COLUMN_COUNT; i++) {
        ct_value title = ct_string_value(ct_str(titles[i]));
        work->is_omitted[i] = !work->content.has_statistics && i >= MIN && i <= STDDEV;
        for (size_t j = 0; j < metadata.count; j++) {
            work->is_omitted[i] |= ct_string_is(metadata.entries[j].key, CT_KEY_TABLE_OMIT) &&
                                   ct_value_equal(&metadata.entries[j].value, &title);
        }
    }
}

/* Here and below, `width` is that of the table without its right border. */
static void write_rule(ct_writer *out, size_t width)
{
    ct_write_char(out, '|');
    ct_write_repeated(out, '-', width - 1);
    ct_write_text(out, "|\n");
}

static ct_string in_capitals(ct_scope *scope, ct_string text)
{
    ct_buffer capitals = {.heap = &scope->heap};
    while (text.size > 0) {
        char shown[CT_SHOWN_CHARACTER_MAX];
        size_t size = ct_show_character(&text, shown);
        shown[0] = (char)(shown[0] >= 'a' && shown[0] <= 'z' ? shown[0] - 'a' + 'A' : shown[0]);
        ct_buffer_append(&capitals, shown, size);
    }
    return capitals.size > 0 ? (ct_string){(const char *)capitals.data, capitals.size} : ct_str("");
}

/* The size of the words that go on the first line: always one, and then those that fit. */
static size_t first_line_size(ct_string words, size_t width)
{
    size_t size = 0;
    for (size_t end = 1; end <= words.size && (size == 0 || end + 1 < width); end++) {
        size = end == words.size || words.data[end] == ' ' ? end : size;
    }
    return size;
}

/* The description is centred, on as many lines as it needs. */
static void write_banner(const printer *work, size_t width)
{
    ct_writer *out = work->table.out;
    ct_string description = work->content.metrics[0];
    ct_find_text_entry(work->tree->metadata, CT_KEY_TABLE_DESCRIPTION, &description);
    ct_string rest = in_capitals(work->table.scope, description);
    do {
        size_t size = first_line_size(rest, width);
        size_t lead = width / 2 - ct_size_min(width / 2, size / 2);
        ct_write_char(out, '|');
        ct_write_repeated(out, ' ', lead);
        ct_write(out, rest.data, size);
        ct_write_repeated(out, ' ', width - 1 - ct_size_min(width - 1, lead + size));
        ct_write_text(out, "|\n");
        size_t used = ct_size_min(size + 1, rest.size);
        rest = (ct_string){rest.data + used, rest.size - used};
    } while (rest.size > 0);
}

static void write_table(void *context)
{
    printer *work = context;
    ct_table *table = &work->table;
    size_t line_count = ct_row_count(work->rows) * work->content.value_count;
    choose_columns(work);
    ct_measure_table(table, NULL, line_count);
    size_t width = 0;
    for (size_t i = 0; i < table->columns.count; i++) {
        width += 1 + table->columns.items[i].width;
    }
    if (ct_scope_is_ok(table->scope)) {
        write_rule(table->out, width);
        write_banner(work, width);
        write_rule(table->out, width);
        ct_write_table(table, NULL, line_count);
        write_rule(table->out, width);
    }
}

ct_status ct_write_timemory_table(const ct_tree *profile, const char *path, ct_error *error)
{
    ct_heap heap;
    ct_scope scope;
    ct_tree_scratch_heap(profile, &heap);
    ct_scope_open(&scope, &heap);
    ct_arena arena = {.heap = &scope.heap};
    ct_report_options options = {.format = CT_REPORT_TIMEMORY};
    printer work = {{&scope, &options, .fill_row = fill_line}, .tree = profile};
    if (ct_scope_check(&scope, ct_flatten(profile, &work.rows, ct_scope_error(&scope))) &&
        ct_timemory_content_init(&work.content, profile, work.rows, &arena)) {
        ct_write_file(&scope, path, &work.table.out, write_table, &work);
    }
    ct_rows_free(work.rows);
    return ct_scope_close(&scope, error);
}
