#include "report/heat_map.h"

#include "query/aggregate/accumulator.h"
#include "query/aggregate/aggregator.h"
#include "report/labels.h"
#include "report/svg.h"
#include "text/escape.h"

#include <inttypes.h>
#include <math.h>

enum {
    WIDTH = 1200, /* all in pixels */
    MARGIN = 10,
    MAP_LEFT = 250,
    MAP_WIDTH = WIDTH - MAP_LEFT - 3 * MARGIN,
    MAP_TOP = 92,
    FOOTING_HEIGHT = 34,
    TEXT_HEIGHT = 16,
    LEGEND_STEPS = 20,
    LEGEND_STEP_WIDTH = 10,

    LONGEST_LABEL = 32, /* in bytes */
    LABEL_HEAD = 15,    /* what stays of its start, if more is needed to tell it from others */
    LABEL_TAIL = LONGEST_LABEL - LABEL_HEAD - 2,
    LONGEST_TEXT = 100,
    MOST_LINES = 1024,
    MOST_TALL_LINES = 80,
    MOST_CELLS = 16000, /* about 3 MB */
    AXIS_STEPS = 8
};

typedef struct cell {
    double self;
    double amount;
    uint64_t calls;
    bool is_used;
} cell;

typedef struct painter {
    const ct_sheet *sheet;
    ct_aggregator *aggregator;
    ct_writer *out;
    bool has_amounts;

    uint32_t *lines; /* the row of each: a group's or a name's */
    ct_string *labels;
    size_t line_count;
    size_t omitted_count;
    unsigned line_height;
    size_t column_count;
    uint64_t merged; /* the intervals in a column */
    cell *cells;
    double most; /* of any cell's value */
} painter;

/* ---- Laying it out --------------------------------------------------------------------------- */

static bool choose_lines(painter *paint, const ct_ranking *shown)
{
    ct_aggregator *aggregator = paint->aggregator;
    bool has_groups = ct_has_groups(aggregator);
    size_t wanted = has_groups ? aggregator->group_count : shown->count;
    paint->line_count = ct_size_min(wanted, has_groups ? MOST_LINES : MOST_TALL_LINES);
    paint->omitted_count = wanted - paint->line_count + (has_groups ? 0 : shown->cut_count);
    paint->line_height = paint->line_count <= MOST_TALL_LINES ? TEXT_HEIGHT : TEXT_HEIGHT / 4;
    paint->lines = ct_aggregator_array(aggregator, paint->line_count, sizeof(uint32_t));
    paint->labels = ct_aggregator_array(aggregator, paint->line_count, sizeof(ct_string));
    for (uint32_t i = 0; paint->lines && paint->labels && i < paint->line_count; i++) {
        paint->lines[i] = has_groups ? aggregator->groups[i].row : shown->rows[i];
        paint->labels[i] = ct_aggregator_name(aggregator, paint->lines[i]);
    }
    return paint->lines && paint->labels;
}

/* Widens the tally's intervals to those of the columns. */
static void choose_columns(painter *paint, uint64_t last_end)
{
    ct_intervals *timeline = &paint->aggregator->options.timeline;
    uint64_t length = last_end - ct_u64_min(last_end, timeline->first_start + 1);
    uint64_t last = length / timeline->width;
    size_t most = ct_size_min(MAP_WIDTH / 2, MOST_CELLS / ct_size_max(paint->line_count, 1));
    paint->merged = last / most + 1;
    paint->column_count = (size_t)(last / paint->merged) + 1;
    timeline->width *= paint->merged;
}

/* The first reading has shown which lines and columns there are. This one works out their cells. */
static ct_status read_intervals(const painter *paint, const ct_partials *partials, ct_error *error)
{
    ct_aggregator_options *options = &paint->aggregator->options;
    options->defers_intervals = false;
    options->has_one_name |= ct_has_groups(paint->aggregator);
    options->drawn_names = paint->labels;
    options->drawn_count = paint->line_count;
    options->calls.warnings = (ct_listener){0};
    ct_held_partials held;
    ct_status status = ct_hold_partials(&held, partials->source, options, partials->beside, error);
    if (status == CT_OK) {
        ct_partials again = *partials;
        again.scratch = held.partials.scratch;
        again.extents = held.partials.extents;
        status = ct_aggregator_join(paint->aggregator, &again, error);
    }
    ct_release_partials(&held);
    return status;
}

/* Returns, for each row that has a line, that line plus one; NULL if the heap refused. */
static const uint32_t *label_lines(painter *paint)
{
    ct_aggregator *aggregator = paint->aggregator;
    ct_name_ranks(aggregator, &paint->out->error);
    uint32_t *line_of =
        ct_aggregator_array(aggregator, ct_aggregator_size(aggregator), sizeof(uint32_t));
    for (uint32_t i = 0; line_of && i < paint->line_count; i++) {
        uint32_t row = paint->lines[i];
        line_of[row] = i + 1;
        paint->labels[i] = ct_has_groups(aggregator)
                               ? ct_check_text(paint->sheet, ct_describe_group(aggregator, row))
                               : ct_shown_name(aggregator, row);
    }
    return line_of;
}

static double value_of(const painter *paint, size_t line, size_t column)
{
    const cell *place = &paint->cells[line * paint->column_count + column];
    return paint->has_amounts ? ct_rate_of(paint->aggregator, column, place->amount) : place->self;
}

static bool fill_cells(painter *paint, const uint32_t *line_of)
{
    ct_aggregator *aggregator = paint->aggregator;
    size_t count = paint->line_count * paint->column_count;
    paint->cells = ct_aggregator_array(aggregator, count, sizeof(cell));
    for (uint32_t i = 0; paint->cells && i < ct_aggregator_size(aggregator); i++) {
        const ct_aggregator_row *row = ct_aggregator_at(aggregator, i);
        uint32_t line =
            row->depth == 2
                ? line_of[ct_has_groups(aggregator) ? ct_group_of(aggregator, i)->row : row->parent]
                : 0;
        if (line > 0) {
            /* A call of no length may lie at the very end. */
            size_t column = ct_size_min(row->thread, paint->column_count - 1);
            cell *place = &paint->cells[(line - 1) * paint->column_count + column];
            place->self += ct_sum_to_double(row->self);
            place->amount +=
                paint->has_amounts ? ct_amount_real(ct_aggregator_amount(aggregator, i, 0)) : 0;
            place->calls += row->calls;
            place->is_used = true;
        }
    }
    for (size_t i = 0; paint->cells && i < count; i++) {
        double value = value_of(paint, i / paint->column_count, i % paint->column_count);
        paint->most = isfinite(value) ? fmax(paint->most, value) : paint->most;
    }
    return paint->cells != NULL;
}

/* ---- Drawing it ------------------------------------------------------------------------------ */

/* From pale yellow through orange to dark red, darker all the way, so that it survives printing. */
static uint32_t colour_of(double part)
{
    static const double stops[3][3] = {{255, 247, 200}, {247, 140, 50}, {110, 0, 35}};
    double position = 2 * fmin(fmax(part, 0), 1);
    size_t from = position >= 1;
    uint32_t colour = 0;
    for (size_t i = 0; i < 3; i++) {
        double step = (stops[from + 1][i] - stops[from][i]) * (position - (double)from);
        colour = colour << 8 | (uint32_t)(stops[from][i] + step);
    }
    return colour;
}

static void write_in_unit(const painter *paint, double number, ct_measure measure)
{
    measure.unit = ct_cut_text(measure.unit, LONGEST_LABEL);
    ct_write_weight(paint->out, number, &measure, ct_write_xml_text);
}

static void write_start(const painter *paint, size_t column)
{
    ct_write_text(paint->out, ct_interval_start_text(paint->aggregator, column).text);
}

static void write_value(const painter *paint, double value)
{
    write_in_unit(paint, value,
                  paint->has_amounts ? (ct_measure){.unit = paint->aggregator->sum_units[0]}
                                     : paint->sheet->measure);
    ct_write_text(paint->out, paint->has_amounts ? ct_rate_suffix(paint->aggregator) : "");
}

static void write_heading(const painter *paint, const ct_tree *head, const char *selection)
{
    ct_writer *out = paint->out;
    ct_write_format(out, "<text x=\"%d\" y=\"26\" font-size=\"17\">", MARGIN);
    const char *subject =
        paint->has_amounts ? paint->aggregator->options.calls.sums[0] : "Self time";
    ct_write_xml_text(out, ct_cut_text(ct_str(subject), LONGEST_LABEL));
    ct_write_text(out, " in each ");
    write_in_unit(paint, (double)paint->aggregator->options.timeline.width, paint->sheet->measure);
    ct_write_format(out, "</text>\n<text x=\"%d\" y=\"47\">Elapsed ", MARGIN);
    write_in_unit(paint, ct_sum_to_double(paint->aggregator->notes.elapsed), paint->sheet->measure);
    if (paint->merged > 1) {
        ct_write_format(out, "; a column is %" PRIu64 " intervals", paint->merged);
    }
    if (paint->omitted_count > 0) {
        ct_write_text(out, "; ");
        ct_write_count(out, ct_sum_of(paint->omitted_count), "more line is", "more lines are");
        ct_write_text(out, " not shown");
    }
    ct_write_svg_lacks(out, head, "; not the whole run: ");
    if (selection && *selection) {
        ct_write_text(out, "; selected with ");
        ct_write_xml_text(out, ct_cut_text(ct_str(selection), LONGEST_TEXT));
    }
    ct_write_text(out, "</text>\n");
}

static void write_legend(const painter *paint)
{
    ct_writer *out = paint->out;
    ct_write_format(out, "<g id=\"legend\"><text x=\"%d\" y=\"76\" text-anchor=\"end\">0</text>\n",
                    MAP_LEFT - 6);
    for (int i = 0; i < LEGEND_STEPS; i++) {
        ct_write_format(
            out, "<rect x=\"%d\" y=\"66\" width=\"%d\" height=\"12\" fill=\"#%06" PRIx32 "\"/>\n",
            MAP_LEFT + i * LEGEND_STEP_WIDTH, LEGEND_STEP_WIDTH,
            colour_of((double)i / (LEGEND_STEPS - 1)));
    }
    ct_write_format(out, "<text x=\"%d\" y=\"76\">",
                    MAP_LEFT + LEGEND_STEPS * LEGEND_STEP_WIDTH + 6);
    write_value(paint, paint->most);
    ct_write_text(out, "; grey has no calls</text></g>\n");
}

static double left_of(const painter *paint, size_t column)
{
    return MAP_LEFT + (double)column * MAP_WIDTH / (double)paint->column_count;
}

static void write_cell(const painter *paint, size_t line, size_t column)
{
    ct_writer *out = paint->out;
    const cell *place = &paint->cells[line * paint->column_count + column];
    double value = value_of(paint, line, column);
    ct_write_format(
        out, "<rect x=\"%s\" y=\"%zu\" width=\"%s\" height=\"%u\" fill=\"#%06" PRIx32 "\"><title>",
        ct_fixed_text(left_of(paint, column), 2).text, MAP_TOP + line * paint->line_height,
        ct_fixed_text(left_of(paint, 1) - MAP_LEFT, 2).text,
        paint->line_height - (paint->line_height == TEXT_HEIGHT),
        colour_of(paint->most > 0 ? value / paint->most : 0));
    ct_write_xml_text(out, ct_cut_text(paint->labels[line], LONGEST_TEXT));
    ct_write_text(out, "\nfrom ");
    write_start(paint, column);
    ct_write_text(out, ": ");
    if (paint->has_amounts && !isnan(value)) {
        write_value(paint, value);
        ct_write_text(out, ", ");
    }
    ct_write_text(out, "self ");
    write_in_unit(paint, place->self, paint->sheet->measure);
    ct_write_text(out, ", ");
    ct_write_count(out, ct_sum_of(place->calls), "call begun", "calls begun");
    ct_write_text(out, "</title></rect>\n");
}

/* How much of its start a line's label has in common with any other. */
static size_t shared_start(const painter *paint, size_t line)
{
    ct_string own = paint->labels[line];
    size_t most = 0;
    for (size_t i = 0; i < paint->line_count; i++) {
        size_t size = i == line ? 0 : ct_size_min(own.size, paint->labels[i].size);
        size_t same = 0;
        while (same < size && own.data[same] == paint->labels[i].data[same]) {
            same++;
        }
        most = ct_size_max(most, same);
    }
    return most;
}

static void write_cut(ct_writer *out, ct_string text, size_t most)
{
    ct_write_xml_text(out, text.size > most ? ct_cut_text(text, most - 2) : text);
    ct_write_text(out, text.size > most ? ".." : "");
}

/* A long label keeps its start if that tells it from the others, unless it is a path. Otherwise it
 * keeps its end, or the part of its middle where it first differs. */
static void write_label(const painter *paint, size_t line)
{
    ct_string label = paint->labels[line];
    size_t shared = shared_start(paint, line);
    if (label.size <= LONGEST_LABEL || (shared < LABEL_TAIL && label.data[0] != '/')) {
        write_cut(paint->out, label, LONGEST_LABEL);
        return;
    }
    size_t skipped = label.size - LABEL_TAIL;
    skipped = shared >= LABEL_HEAD && shared < skipped ? shared - LABEL_HEAD / 2 : skipped;
    skipped = ct_cut_text(label, skipped).size;
    write_cut(paint->out, label, LABEL_HEAD + 2);
    write_cut(paint->out, (ct_string){label.data + skipped, label.size - skipped}, LABEL_TAIL + 3);
}

static void write_line(const painter *paint, size_t line)
{
    size_t top = line * paint->line_height;
    if (top % TEXT_HEIGHT == 0) {
        ct_write_format(paint->out, "<text x=\"%d\" y=\"%zu\" text-anchor=\"end\">", MAP_LEFT - 6,
                        MAP_TOP + top + 12);
        write_label(paint, line);
        ct_write_text(paint->out, "</text>\n");
    }
    for (size_t column = 0; column < paint->column_count; column++) {
        if (paint->cells[line * paint->column_count + column].is_used) {
            write_cell(paint, line, column);
        }
    }
}

/* Marks stand 1, 2 or 5 times a power of ten columns apart. */
static void write_axis(const painter *paint, size_t bottom)
{
    size_t step = 1;
    for (size_t i = 0; step * AXIS_STEPS < paint->column_count; i++) {
        step = i % 3 == 1 ? step * 5 / 2 : step * 2;
    }
    for (size_t column = 0; column < paint->column_count; column += step) {
        ct_number_text left = ct_fixed_text(left_of(paint, column), 2);
        ct_write_format(paint->out,
                        "<path d=\"M%s %zuv5\" stroke=\"#444\"/><text x=\"%s\" y=\"%zu\" "
                        "text-anchor=\"middle\">",
                        left.text, bottom, left.text, bottom + 18);
        write_start(paint, column);
        ct_write_text(paint->out, "</text>\n");
    }
}

void ct_draw_heat_map(const ct_sheet *sheet, const ct_ranking *shown, const ct_partials *partials)
{
    ct_writer *out = sheet->out;
    painter paint = {sheet, sheet->aggregator, out,
                     .has_amounts = sheet->options->calls.sum_count > 0};
    bool has_lines = choose_lines(&paint, shown);
    choose_columns(&paint, partials->last_end);
    if (has_lines && read_intervals(&paint, partials, &out->error) != CT_OK) {
        return;
    }
    const uint32_t *line_of = has_lines ? label_lines(&paint) : NULL;
    if (!line_of || !fill_cells(&paint, line_of)) {
        ct_heap_fail(&paint.aggregator->heap, &out->error);
        return;
    }
    size_t map_height = paint.line_count * paint.line_height;
    ct_begin_svg(out, WIDTH, (unsigned)(MAP_TOP + map_height + FOOTING_HEIGHT),
                 ct_str("#cells rect:hover { stroke: #000; }\n"));
    write_heading(&paint, partials->head, partials->selection);
    write_legend(&paint);
    ct_write_format(out,
                    "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%zu\" fill=\"#e9e9e9\"/>\n"
                    "<g id=\"cells\" shape-rendering=\"crispEdges\">\n",
                    MAP_LEFT, MAP_TOP, MAP_WIDTH, map_height);
    for (size_t line = 0; line < paint.line_count && !ct_writer_failed(out); line++) {
        write_line(&paint, line);
    }
    ct_write_text(out, "</g>\n");
    write_axis(&paint, MAP_TOP + map_height);
    ct_write_text(out, "</svg>\n");
}
