/* Draws a flame graph as one SVG file. Each row of the aggregator is a frame, as wide as its total
 * time, which stands on the frame of its caller:
 *
 *     level 2    [ read ][ solve        ]
 *     level 1    [ main                       ]
 *     level 0    [ all                        ]
 *
 * A job may have millions of paths, so the frames are first chosen: those that can be seen, widest
 * first, until the file's budget is spent. They are then placed level by level, and written. With a
 * base job, a frame's colour says how its total changed.
 *
 * flamegraph.js, which zooms and searches, reads all that it needs from the frames themselves. So a
 * user's text never stands in a script.
 *
 * Terms:
 *
 *   - A *job* is all the input files of one command, taken as one tree.
 *   - The *base* job is an earlier one to compare with.
 *   - An *aggregator* holds calls that have been added up, with one *row* for each call path, or
 *     for each name in a *flat* report.
 *   - A *group* is a set of threads whose calls are added up together: all threads, or as --by
 *     and --bins say. It has a row of depth 0, above the rows of its calls. If there are several
 *     groups, each gets a frame at level 1, and its calls start at level 2.
 *   - A *weight* is a duration, or whatever else the tree measures, such as samples or bytes. */
#include "core/base/sort.h"
#include "core/base/utf8.h"
#include "core/base/value.h"
#include "report/answers.h"
#include "report/comparison.h"
#include "report/views.h"
#include "text/escape.h"

#include <inttypes.h>
#include <math.h>

/* The build makes these lists of bytes from the files of the same names. */
static const unsigned char style[] = {
#include "flamegraph.css.inc"
};
static const unsigned char script[] = {
#include "flamegraph.js.inc"
};

/* In pixels. */
enum {
    GRAPH_WIDTH = 1180,
    MARGIN = 10,
    HEADING_HEIGHT = 62,
    FOOTING_HEIGHT = 30,
    LEVEL_HEIGHT = 17,
    LABEL_INSET = 3
};

/* In pixels. A thinner frame is not drawn. */
static const double thinnest_width = 0.1;
static const double character_width = 7.25; /* of the 12-pixel monospaced font in the style */

enum {
    HIGHEST_LEVEL = 1000,

    /* In bytes. */
    FILE_BUDGET = 3000000,
    LONGEST_NAME = 300,
    FRAME_SIZE = 220,  /* about, without its name and its units */
    CHANGE_SIZE = 60,  /* what a base adds to that */
    LONGEST_ESCAPE = 5 /* of one byte, in XML */
};

typedef struct frame {
    ct_string name;
    bool is_name_cut;
    bool is_group; /* it stands for a group of threads, or for all, and not for calls */
    uint32_t row;
    uint32_t level;
    double left; /* in pixels, from the left of level 0 */
    double width;
} frame;

typedef struct painter {
    const ct_flamegraph_options *options;

    /* The rows of the job, and of the base. `both.before` is NULL if there is no base. */
    ct_comparison both;

    CT_ARRAY(frame) frames; /* from level 1 up */

    /* How many rows have some weight and yet are not drawn. */
    size_t omitted_count;

    uint32_t top_level;
    ct_writer *out;
} painter;

/* ---- Laying the frames out ------------------------------------------------------------------- */

/* Sets each row's item of `extents`, which start at 0, to the weight that decides its width.
 * That is its total, or the sum of its children's extents if that is more. Returns the extent of
 * the whole graph. Children come after their parent, so going backwards meets them first. */
static double measure_extents(const ct_aggregator *aggregator, double *extents)
{
    double whole = 0;
    for (uint32_t i = ct_aggregator_size(aggregator); i-- > 0;) {
        const ct_aggregator_row *row = ct_aggregator_at(aggregator, i);
        extents[i] = fmax(extents[i], ct_sum_to_double(row->total));
        double *parent_extent = row->depth > 0 ? &extents[row->parent] : &whole;
        *parent_extent += extents[i];
    }
    return whole;
}

/* Lists a frame for each row that is wide enough and low enough to draw. Level 0 is left out,
 * since write_graph() draws the frame "all" there. */
static void list_visible_frames(painter *paint, double *extents)
{
    ct_aggregator *aggregator = &paint->both.aggregator;
    double whole = measure_extents(aggregator, extents);
    for (uint32_t i = 0; i < ct_aggregator_size(aggregator) && whole > 0; i++) {
        uint32_t depth = ct_aggregator_at(aggregator, i)->depth;
        frame own = {.is_group = depth == 0,
                     .row = i,
                     .level = depth + ct_has_groups(aggregator),
                     .width = extents[i] / whole * GRAPH_WIDTH};
        paint->omitted_count += own.level > 0 && own.width > 0;
        if (own.level > 0 && own.level <= HIGHEST_LEVEL && own.width >= thinnest_width) {
            (void)CT_APPEND(&aggregator->scope.heap, &paint->frames, own);
        }
    }
}

/* A caller is never thinner than its callee, and its row comes first. The sort is stable, so
 * wherever the sorted list is cut, each frame that is kept also keeps its callers. */
static int widest_first(const void *a, const void *b)
{
    const frame *first = a;
    const frame *second = b;
    return (first->width < second->width) - (first->width > second->width);
}

/* Estimates, on the high side, the bytes that a frame's name takes in the file. The whole name
 * is in the frame's tooltip. The start that fits the frame, reckoned at 4 pixels a byte, is in
 * its label too, and so counts twice. */
static size_t size_of_name(const frame *own)
{
    size_t total = 0;
    for (size_t i = 0; i < own->name.size; i++) {
        char c = own->name.data[i];
        size_t size = c >= ' ' && c <= '~' && !strchr("\"'&<>", c) ? 1 : LONGEST_ESCAPE;
        total += (double)i < own->width / 4 ? 2 * size : size;
    }
    return total;
}

/* Names the frames from the first on, and drops those that the file has no room for. */
static void keep_within_budget(painter *paint)
{
    ct_aggregator *aggregator = &paint->both.aggregator;
    size_t unit_size = ct_size_min(aggregator->measure.unit.size, CT_LONGEST_SVG_UNIT);

    /* A tooltip has up to three weights, each with its unit: total, self and the total before. */
    size_t frame_size = FRAME_SIZE + 3 * unit_size + (paint->both.before ? CHANGE_SIZE : 0);
    size_t kept = 0;
    for (size_t spent = 0; kept < paint->frames.count && spent < FILE_BUDGET; kept++) {
        frame *own = &paint->frames.items[kept];
        ct_string name = own->is_group ? ct_describe_group(aggregator, own->row)
                                       : ct_shown_name(aggregator, own->row);
        own->name = ct_cut_text(name, LONGEST_NAME);
        own->is_name_cut = own->name.size < name.size;
        spent += frame_size + size_of_name(own);
    }
    paint->frames.count = kept;
    paint->omitted_count -= kept;
}

/* Within a level by name, so that two runs look alike. Groups keep the order of their ranks. */
static int lowest_first(const void *a, const void *b)
{
    const frame *first = a;
    const frame *second = b;
    if (first->level != second->level) {
        return first->level < second->level ? -1 : 1;
    }
    int order = first->is_group ? 0 : ct_string_compare(first->name, second->name);
    return order != 0 ? order : (first->row > second->row) - (first->row < second->row);
}

/* `next_lefts` gets, for each row that is placed, where its next child goes. */
static void place_frames(painter *paint, double *next_lefts)
{
    double next_root = 0;
    for (size_t i = 0; i < paint->frames.count; i++) {
        frame *own = &paint->frames.items[i];
        uint32_t parent = ct_aggregator_at(&paint->both.aggregator, own->row)->parent;
        double *next = own->level == 1 ? &next_root : &next_lefts[parent];
        own->left = *next;
        *next += own->width;
        next_lefts[own->row] = own->left;
        paint->top_level = own->level;
    }
}

static void lay_out(painter *paint)
{
    ct_aggregator *aggregator = &paint->both.aggregator;
    ct_heap *heap = &aggregator->scope.heap;

    /* This array serves twice: first for the rows' extents, and then for where their children
     * go. */
    double *for_each_row = ct_aggregator_array(aggregator, aggregator->rows.count, sizeof(double));
    if (for_each_row) {
        list_visible_frames(paint, for_each_row);
        ct_sort_items(paint->frames.items, paint->frames.count, sizeof(frame), widest_first, heap);
        keep_within_budget(paint);
        ct_sort_items(paint->frames.items, paint->frames.count, sizeof(frame), lowest_first, heap);
        place_frames(paint, for_each_row);
    }
}

/* ---- Drawing them ---------------------------------------------------------------------------- */

static void write_weight(const painter *paint, const char *lead, ct_sum weight)
{
    ct_write_svg_weight(paint->out, lead, ct_sum_to_double(weight),
                        &paint->both.aggregator.measure);
}

/* What hovering shows: the name, and then such as "15.00 us (15.0%), self 9.00 us, 2 calls". */
static void write_title(const painter *paint, const frame *own, ct_row_sums now, ct_sum before)
{
    ct_writer *out = paint->out;
    double whole = ct_sum_to_double(paint->both.aggregator.notes.summed);
    ct_write_xml_text(out, own->name);
    write_weight(paint, own->is_name_cut ? "...\n" : "\n", now.total);
    ct_write_format(out, " (%s)", ct_percent_text(ct_sum_to_double(now.total), whole, false).text);
    if (!own->is_group) {
        write_weight(paint, ", self ", now.self);
    }
    if (now.calls > 0) {
        ct_write_count(out, ", ", ct_sum_of(now.calls), "call", "calls");
    }
    double change = ct_difference(now.total, before);
    if (paint->both.before && (change == 0 || ct_sum_is_zero(before))) {
        ct_write_text(out, change == 0 ? "; unchanged" : "; new");
    } else if (paint->both.before) {
        write_weight(paint, "; was ", before);
        ct_write_format(out, " (%s)", ct_percent_text(change, ct_sum_to_double(before), true).text);
    }
}

/* A name has the same warm colour in every graph. The hash is FNV-1a. */
static uint32_t colour_of_name(ct_string name)
{
    uint32_t hash = 2166136261U;
    for (size_t i = 0; i < name.size; i++) {
        hash = (hash ^ (uint8_t)name.data[i]) * 16777619U;
    }
    return (235 + hash % 21) << 16 | (125 + (hash >> 8) % 95) << 8 | (60 + (hash >> 16) % 40);
}

/* Red for growth and blue for shrinking, as 0xRRGGBB. No change gives a light grey, with 228 in
 * each channel, and the colour is stronger the larger the fraction of the total that changed. */
static uint32_t colour_of_change(ct_sum before, ct_sum after)
{
    double change = ct_difference(after, before);
    double larger = fmax(ct_sum_to_double(after), ct_sum_to_double(before));
    double strength = larger > 0 ? sqrt(fabs(change) / larger) : 0;
    uint32_t strong = 228 + (uint32_t)(27 * strength);
    uint32_t weak = 228 - (uint32_t)(138 * strength);
    uint32_t between = 228 - (uint32_t)(78 * strength);
    return change > 0 ? strong << 16 | weak << 8 | weak : weak << 16 | between << 8 | strong;
}

/* The longest start of a text that fits in `columns` character cells once it is escaped. */
static ct_string fit_text(ct_string text, size_t columns)
{
    ct_string kept = {text.data, 0};
    for (ct_string rest = text; rest.size > 0; kept.size = text.size - rest.size) {
        char shown[CT_SHOWN_CHARACTER_MAX];
        size_t size = ct_show_character(&rest, shown);
        size_t width = size >= 3 ? 2 : 1; /* most characters of three bytes or more are wide */

        /* An escape sequence takes a column for each of its bytes. */
        width = shown[0] == '\\' ? size : width;
        if (width > columns) {
            break;
        }
        columns -= width;
    }
    return kept;
}

/* Writes the name inside a frame whose top edge is at `top`. A name that does not fit is cut and
 * ends in "..", or is left out if not even that fits. */
static void write_label(ct_writer *out, const frame *own, unsigned top)
{
    size_t columns = (size_t)(fmax(own->width - 2 * LABEL_INSET, 0) / character_width);
    bool is_cut = fit_text(own->name, columns).size < own->name.size;
    if (!is_cut || columns >= 3) {
        ct_write_format(out, "<text x=\"%s\" y=\"%u\">",
                        ct_fixed_text(MARGIN + own->left + LABEL_INSET, 1).text, top + 12);
        ct_write_xml_text(out, is_cut ? fit_text(own->name, columns - 2) : own->name);
        ct_write_text(out, is_cut ? "..</text>" : "</text>");
    }
}

static void write_frame(const painter *paint, const frame *own, ct_row_sums now, ct_sum before)
{
    ct_writer *out = paint->out;
    unsigned top = HEADING_HEIGHT + (paint->top_level - own->level) * LEVEL_HEIGHT;
    uint32_t colour = own->is_group ? 0xd8d0c4 : colour_of_name(own->name);
    ct_write_text(out, "<g><title>");
    write_title(paint, own, now, before);
    ct_write_format(
        out, "</title><rect x=\"%s\" y=\"%u\" width=\"%s\" height=\"%d\" fill=\"#%06" PRIx32 "\"/>",
        ct_fixed_text(MARGIN + own->left, 4).text, top, ct_fixed_text(own->width, 4).text,
        LEVEL_HEIGHT - 1, paint->both.before ? colour_of_change(before, now.total) : colour);
    write_label(out, own, top);
    ct_write_text(out, "</g>\n");
}

static void explain_changes(const painter *paint)
{
    uint64_t vanished = 0;
    for (uint32_t row = 1; row < ct_aggregator_size(&paint->both.aggregator); row++) {
        vanished += ct_has_vanished(&paint->both, row);
    }
    write_weight(paint, ", was ", paint->both.old_notes.summed);
    ct_write_text(paint->out, "; red grew and blue shrank");
    if (vanished > 0) {
        ct_write_count(paint->out, "; ", ct_sum_of(vanished), "path is gone", "paths are gone");
    }
}

static void write_heading(const painter *paint)
{
    ct_writer *out = paint->out;
    const char *usual = paint->options->calls.callers ? "Flame graph of callers" : "Flame graph";
    const char *title = paint->options->title ? paint->options->title : usual;
    ct_write_format(out, "<text id=\"heading\" x=\"%d\" y=\"26\">", MARGIN);
    ct_write_xml_text(out, ct_cut_text(ct_str(title), LONGEST_NAME));
    ct_write_format(out, "</text>\n<text id=\"summary\" x=\"%d\" y=\"47\">", MARGIN);
    write_weight(paint, "Summed ", paint->both.aggregator.notes.summed);
    if (paint->both.before) {
        explain_changes(paint);
    }
    if (paint->omitted_count > 0) {
        ct_write_count(out, "; ", ct_sum_of(paint->omitted_count), "frame is", "frames are");
        ct_write_text(out, " too thin or too deep to draw");
    }
    ct_end_svg_heading(out, paint->both.after, paint->both.before, LONGEST_NAME);
}

static void write_graph(void *context)
{
    const painter *paint = context;
    const ct_comparison *both = &paint->both;
    ct_writer *out = paint->out;
    unsigned height = HEADING_HEIGHT + (paint->top_level + 1) * LEVEL_HEIGHT + FOOTING_HEIGHT;
    ct_begin_svg(out, GRAPH_WIDTH + 2 * MARGIN, height,
                 (ct_string){(const char *)style, sizeof style});
    write_heading(paint);
    ct_write_text(out, "<g id=\"frames\">\n");
    frame all = {.name = ct_str("all"), .is_group = true, .width = GRAPH_WIDTH};
    write_frame(paint, &all, (ct_row_sums){.total = both->aggregator.notes.summed},
                both->old_notes.summed);
    for (size_t i = 0; i < paint->frames.count; i++) {
        const frame *own = &paint->frames.items[i];
        write_frame(paint, own, ct_sums_after(both, own->row),
                    ct_sums_before(both, own->row).total);
    }
    ct_write_format(out, "</g>\n<text id=\"details\" x=\"%d\" y=\"%u\"/>\n<script><![CDATA[\n",
                    MARGIN, height - 11);
    ct_write(out, script, sizeof script);
    ct_write_text(out, "]]></script>\n</svg>\n");
}

ct_status ct_answer_flamegraph(const ct_partials *partials, const ct_partials *base,
                               const char *path, const ct_flamegraph_options *options,
                               ct_error *error)
{
    painter paint = {.options = options};
    if (ct_compare(&paint.both, base, partials)) {
        lay_out(&paint);
        ct_write_file(&paint.both.aggregator.scope, path, &paint.out, write_graph, &paint);
    }
    return ct_aggregator_close(&paint.both.aggregator, error);
}
