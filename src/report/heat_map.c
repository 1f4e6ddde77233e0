/* Draws `report --every ... --format svg` as a heat map, in one SVG file without a script. Time
 * runs across, and each line is a name, or a group of threads if the report has groups:
 *
 *     compute  [##][##][  ][##]       A cell's colour is its self time, or
 *        read  [..][  ][##][..]       the rate of the first summed arg.
 *              0 s     2 s
 *
 * A row for every name and interval could fill memory, and most would not be drawn. So the calls
 * are read twice. The first reading, which has no intervals, shows which lines to draw and how long
 * the run is. The second adds up only those lines, in intervals as wide as the map's columns.
 *
 * Terms:
 *
 *   - An *interval* is one of the equal stretches of time into which --every cuts the run.
 *   - An *aggregator* holds calls that have been added up, with one *row* for each call path, or
 *     for each name in a *flat* report.
 *   - A *group* is a set of threads whose calls are added up together: all threads, or as --by
 *     and --bins say. It has a row of depth 0, above the rows of its calls.
 *   - A *partial* is one thread's calls, added up and packed into bytes; *joining* adds the
 *     partials of all threads together.
 *   - An *amount* is the sum of a numeric arg of the calls, as for `--sum size`.
 *
 * After the second reading the rows form three levels: groups at depth 0, names at depth 1, and
 * intervals at depth 2. An interval's row has the interval's number as its `tag`. */
#include "query/aggregate/accumulator.h"
#include "report/views.h"
#include "text/escape.h"

#include <inttypes.h>
#include <math.h>

/* In pixels. */
enum {
    WIDTH = 1200,
    MARGIN = 10,
    MAP_LEFT = 250,
    MAP_WIDTH = WIDTH - MAP_LEFT - 3 * MARGIN,
    MAP_TOP = 92,
    FOOTING_HEIGHT = 34,
    TEXT_HEIGHT = 16,
    LEGEND_STEP_WIDTH = 10
};

/* In bytes. A label that is too long keeps its start (HEAD) and a later stretch (TAIL), with ".."
 * between them. */
enum {
    /* The limits are for a label beside the map and, last, for a text in a tooltip or heading. */
    LONGEST_LABEL = 32,
    LABEL_HEAD = 15,
    LABEL_TAIL = LONGEST_LABEL - LABEL_HEAD - 2,
    LONGEST_TEXT = 100
};

enum {
    MOST_LINES = 1024,

    /* Up to this many lines are as tall as their text. If there are more, they are a quarter as
     * tall, and only every fourth has a label. */
    MOST_TALL_LINES = 80,
    MOST_CELLS = 16000, /* about 3 MB */
    LEGEND_STEPS = 20,
    AXIS_STEPS = 8
};

typedef struct cell {
    double self;
    double amount;
    uint64_t calls;
    bool is_used;
} cell;

typedef struct painter {
    ct_aggregator *aggregator;
    const ct_partials *partials;

    /* Whether colours show the rate of the first summed arg, and not self time. */
    bool has_amounts;

    ct_writer *out;

    size_t line_count;
    size_t omitted_count;
    unsigned line_height;
    uint32_t *line_rows; /* for each line, the row of its group or its name */
    ct_string *labels;
    size_t column_count;
    uint64_t intervals_per_column;
    cell *cells; /* line by line */
    double most; /* the highest value of any cell */
} painter;

/* ---- Working out the cells ------------------------------------------------------------------- */

/* Decides which groups, or else which of the rows in `names`, get a line. For now `labels` gets
 * the rows' bare names, which read_intervals() needs; fill_cells() puts in the final texts. */
static bool choose_lines(painter *paint, const ct_row_list *names)
{
    ct_aggregator *aggregator = paint->aggregator;
    bool has_groups = ct_has_groups(aggregator);
    size_t wanted = has_groups ? aggregator->group_count : names->count;
    paint->line_count = ct_size_min(wanted, has_groups ? MOST_LINES : MOST_TALL_LINES);
    paint->omitted_count = wanted - paint->line_count + (has_groups ? 0 : names->cut_count);
    paint->line_height = paint->line_count <= MOST_TALL_LINES ? TEXT_HEIGHT : TEXT_HEIGHT / 4;
    paint->line_rows = ct_aggregator_array(aggregator, paint->line_count, sizeof(uint32_t));
    paint->labels = ct_aggregator_array(aggregator, paint->line_count, sizeof(ct_string));
    for (size_t i = 0; ct_scope_is_ok(&aggregator->scope) && i < paint->line_count; i++) {
        paint->line_rows[i] = has_groups ? aggregator->groups[i].row : names->rows[i];
        paint->labels[i] = ct_aggregator_name(aggregator, paint->line_rows[i]);
    }
    return ct_scope_is_ok(&aggregator->scope);
}

/* If there are more intervals than the map has room for, merges neighbours by multiplying the
 * aggregator's interval width. From here on, an interval and a column are the same thing. */
static void choose_columns(painter *paint)
{
    ct_intervals *timeline = &paint->aggregator->options.timeline;
    uint64_t last_end = paint->partials->last_end;

    /* An end is exclusive, so the last moment of the run is one before it. */
    uint64_t last_moment = last_end - ct_u64_min(last_end, timeline->first_start + 1);
    uint64_t last_interval = last_moment / timeline->width;
    size_t most = ct_size_min(MAP_WIDTH / 2, MOST_CELLS / ct_size_max(paint->line_count, 1));
    paint->intervals_per_column = last_interval / most + 1;
    paint->column_count = (size_t)(last_interval / paint->intervals_per_column) + 1;
    timeline->width *= paint->intervals_per_column;
}

/* Reads the calls a second time, now with intervals. The result is joined in the same
 * aggregator, so the intervals' rows appear beneath the rows of the names that are there
 * already. */
static bool read_intervals(const painter *paint)
{
    ct_scope *scope = &paint->aggregator->scope;
    ct_aggregator_options *options = &paint->aggregator->options;

    /* ct_hold_partials() adds up by these options. It now makes intervals, but only for the
     * calls with one of the `drawn_names`. If the lines are groups, all calls get the empty
     * name, which is also the name of every group's row. The warnings were given by the first
     * reading. */
    options->defers_intervals = false;
    options->naming = ct_has_groups(paint->aggregator) ? CT_NAMED_ALIKE : options->naming;
    options->drawn_names = paint->labels;
    options->drawn_count = paint->line_count;
    options->calls.warnings = (ct_listener){0};
    ct_partials again = *paint->partials;
    ct_held_partials held;
    if (ct_scope_check(scope, ct_hold_partials(&held, again.source, options, again.beside,
                                               ct_scope_error(scope)))) {
        again.scratch = held.partials.scratch;
        again.extents = held.partials.extents;
        ct_aggregator_join(paint->aggregator, &again);
    }
    ct_release_partials(&held);
    return ct_scope_is_ok(scope);
}

static cell *cell_at(const painter *paint, size_t line, size_t column)
{
    return &paint->cells[line * paint->column_count + column];
}

static double value_at(const painter *paint, size_t line, size_t column)
{
    const cell *own = cell_at(paint, line, column);
    return paint->has_amounts ? ct_rate_of(paint->aggregator, column, own->amount) : own->self;
}

static void add_to_cell(const painter *paint, size_t line, uint32_t interval_row)
{
    const ct_aggregator_row *row = ct_aggregator_at(paint->aggregator, interval_row);

    /* A call of no length may lie at the very end, beyond the last column. */
    cell *own = cell_at(paint, line, ct_size_min(row->tag, paint->column_count - 1));
    own->self += ct_sum_to_double(row->self);
    own->amount += paint->has_amounts
                       ? ct_amount_real(ct_aggregator_amount(paint->aggregator, interval_row, 0))
                       : 0;
    own->calls += row->calls;
    own->is_used = true;
}

static void fill_cells(painter *paint)
{
    ct_aggregator *aggregator = paint->aggregator;
    bool has_groups = ct_has_groups(aggregator);
    size_t count = paint->line_count * paint->column_count;
    paint->cells = ct_aggregator_array(aggregator, count, sizeof(cell));
    uint32_t *line_numbers =
        ct_aggregator_array(aggregator, aggregator->rows.count, sizeof(uint32_t)); /* from 1 */
    if (!paint->cells || !line_numbers) {
        return;
    }
    ct_name_ranks(aggregator);
    for (uint32_t i = 0; i < paint->line_count; i++) {
        uint32_t row = paint->line_rows[i];
        line_numbers[row] = i + 1;
        paint->labels[i] =
            has_groups ? ct_describe_group(aggregator, row) : ct_shown_name(aggregator, row);
    }
    for (uint32_t i = 0; i < ct_aggregator_size(aggregator); i++) {
        const ct_aggregator_row *row = ct_aggregator_at(aggregator, i);
        uint32_t number =
            row->depth == 2
                ? line_numbers[has_groups ? ct_group_of(aggregator, i)->row : row->parent]
                : 0;
        if (number > 0) {
            add_to_cell(paint, number - 1, i);
        }
    }
    for (size_t i = 0; i < count; i++) {
        double value = value_at(paint, i / paint->column_count, i % paint->column_count);
        paint->most = isfinite(value) ? fmax(paint->most, value) : paint->most;
    }
}

/* ---- Drawing them ---------------------------------------------------------------------------- */

/* From pale yellow through orange to dark red, darker all the way, so that it survives printing. */
static uint32_t colour_of(double fraction)
{
    static const double stops[3][3] = {{255, 247, 200}, {247, 140, 50}, {110, 0, 35}};
    double position = 2 * fmin(fmax(fraction, 0), 1);
    size_t from = position >= 1;
    uint32_t colour = 0;
    for (size_t i = 0; i < 3; i++) {
        double step = (stops[from + 1][i] - stops[from][i]) * (position - (double)from);
        colour = colour << 8 | (uint32_t)(stops[from][i] + step);
    }
    return colour;
}

static void write_time(const painter *paint, const char *lead, double time)
{
    ct_write_svg_weight(paint->out, lead, time, &paint->aggregator->measure);
}

static void write_rate(const painter *paint, double rate)
{
    ct_write_svg_weight(paint->out, "", rate,
                        &(ct_measure){.unit = paint->aggregator->summed_args[0].unit});
    ct_write_text(paint->out, ct_is_time(&paint->aggregator->measure) ? "/s" : "/unit");
}

static void write_heading(const painter *paint)
{
    ct_writer *out = paint->out;
    const ct_aggregator *aggregator = paint->aggregator;
    ct_string subject = paint->has_amounts ? aggregator->summed_args[0].key : ct_str("Self time");
    ct_write_format(out, "<text x=\"%d\" y=\"26\" font-size=\"17\">", MARGIN);
    ct_write_xml_text(out, ct_cut_text(subject, LONGEST_LABEL));
    write_time(paint, " in each ", (double)aggregator->options.timeline.width);
    ct_write_format(out, "</text>\n<text x=\"%d\" y=\"47\">", MARGIN);
    write_time(paint, "Elapsed ", ct_sum_to_double(aggregator->notes.elapsed));
    if (paint->intervals_per_column > 1) {
        ct_write_format(out, "; a column is %" PRIu64 " intervals", paint->intervals_per_column);
    }
    if (paint->omitted_count > 0) {
        ct_write_count(out, "; ", ct_sum_of(paint->omitted_count), "more line is not shown",
                       "more lines are not shown");
    }
    ct_end_svg_heading(out, paint->partials, NULL, LONGEST_TEXT);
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
    if (paint->has_amounts) {
        write_rate(paint, paint->most);
    } else {
        write_time(paint, "", paint->most);
    }
    ct_write_text(out, "; grey has no calls</text></g>\n");
}

static double left_of(const painter *paint, size_t column)
{
    return MAP_LEFT + (double)column * MAP_WIDTH / (double)paint->column_count;
}

static void write_cell(const painter *paint, size_t line, size_t column)
{
    ct_writer *out = paint->out;
    double value = value_at(paint, line, column);
    ct_write_format(
        out, "<rect x=\"%s\" y=\"%zu\" width=\"%s\" height=\"%u\" fill=\"#%06" PRIx32 "\"><title>",
        ct_fixed_text(left_of(paint, column), 2).text, MAP_TOP + line * paint->line_height,
        ct_fixed_text(left_of(paint, 1) - MAP_LEFT, 2).text,
        paint->line_height - (paint->line_height == TEXT_HEIGHT),
        colour_of(paint->most > 0 ? value / paint->most : 0));
    ct_write_xml_text(out, ct_cut_text(paint->labels[line], LONGEST_TEXT));
    ct_write_format(out, "\nfrom %s: ", ct_interval_start_text(paint->aggregator, column).text);
    bool has_rate = paint->has_amounts && !isnan(value);
    if (has_rate) {
        write_rate(paint, value);
    }
    write_time(paint, has_rate ? ", self " : "self ", cell_at(paint, line, column)->self);
    ct_write_count(out, ", ", ct_sum_of(cell_at(paint, line, column)->calls), "call begun",
                   "calls begun");
    ct_write_text(out, "</title></rect>\n");
}

/* The length of the longest prefix that a line's label shares with any other line's. */
static size_t common_start(const painter *paint, size_t line)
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

/* Writes a text of at most `most` bytes. A longer one is cut, and ends in "..". */
static void write_cut(ct_writer *out, ct_string text, size_t most)
{
    ct_write_xml_text(out, text.size > most ? ct_cut_text(text, most - 2) : text);
    ct_write_text(out, text.size > most ? ".." : "");
}

/* Writes a line's label, shortened so that it still differs from the others. Usually its start
 * is enough. If another label starts in the same way, or if it is a file's path, it is written
 * as its start, "..", and a later stretch. */
static void write_label(const painter *paint, size_t line)
{
    ct_string label = paint->labels[line];
    size_t common = common_start(paint, line);
    if (label.size <= LONGEST_LABEL || (common < LABEL_TAIL && label.data[0] != '/')) {
        write_cut(paint->out, label, LONGEST_LABEL);
        return;
    }

    /* The later stretch is the label's end, unless the first difference lies in the middle; it
     * then begins a little before that difference. It must begin at a whole character. */
    size_t skipped = label.size - LABEL_TAIL;
    skipped = common >= LABEL_HEAD && common < skipped ? common - LABEL_HEAD / 2 : skipped;
    skipped = ct_cut_text(label, skipped).size;

    /* The 2 is for the "..". The 3 is for the bytes gained by moving back to a whole character. */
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
        if (cell_at(paint, line, column)->is_used) {
            write_cell(paint, line, column);
        }
    }
}

/* The ticks stand 1, 2 or 5 times a power of ten columns apart. */
static void write_axis(const painter *paint, size_t bottom)
{
    size_t step = 1;
    for (size_t i = 0; step * AXIS_STEPS < paint->column_count; i++) {
        /* This gives 2, 5, 10, 20, 50 and so on. */
        step = i % 3 == 1 ? step * 5 / 2 : step * 2;
    }
    for (size_t column = 0; column < paint->column_count; column += step) {
        ct_number_text left = ct_fixed_text(left_of(paint, column), 2);
        ct_write_format(paint->out,
                        "<path d=\"M%s %zuv5\" stroke=\"#444\"/><text x=\"%s\" y=\"%zu\" "
                        "text-anchor=\"middle\">%s</text>\n",
                        left.text, bottom, left.text, bottom + 18,
                        ct_interval_start_text(paint->aggregator, column).text);
    }
}

static void write_map(void *context)
{
    const painter *paint = context;
    ct_writer *out = paint->out;
    size_t map_height = paint->line_count * paint->line_height;
    ct_begin_svg(out, WIDTH, (unsigned)(MAP_TOP + map_height + FOOTING_HEIGHT),
                 ct_str("#cells rect:hover { stroke: #000; }\n"));
    write_heading(paint);
    write_legend(paint);
    ct_write_format(out,
                    "<rect x=\"%d\" y=\"%d\" width=\"%d\" height=\"%zu\" fill=\"#e9e9e9\"/>\n"
                    "<g id=\"cells\" shape-rendering=\"crispEdges\">\n",
                    MAP_LEFT, MAP_TOP, MAP_WIDTH, map_height);
    for (size_t line = 0; line < paint->line_count && !ct_writer_failed(out); line++) {
        write_line(paint, line);
    }
    ct_write_text(out, "</g>\n");
    write_axis(paint, MAP_TOP + map_height);
    ct_write_text(out, "</svg>\n");
}

void ct_draw_heat_map(ct_aggregator *aggregator, const ct_partials *partials, const char *path,
                      const ct_row_list *names)
{
    painter paint = {aggregator, partials, .has_amounts = aggregator->options.calls.sum_count > 0};
    bool has_lines = choose_lines(&paint, names);
    choose_columns(&paint);
    if (has_lines && read_intervals(&paint)) {
        fill_cells(&paint);
        ct_write_file(&aggregator->scope, path, &paint.out, write_map, &paint);
    }
}
