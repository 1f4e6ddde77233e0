/* Drawing a flame graph as SVG. flamegraph.js reads all that it needs from the frames themselves,
 * so a user's text never stands in a script. */
#include "core/base/error.h"
#include "core/base/utf8.h"
#include "query/aggregate/accumulator.h"
#include "report/answers.h"
#include "report/comparison.h"
#include "report/flames.h"
#include "report/sheet.h"
#include "report/svg.h"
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

enum {
    MARGIN = 10,
    HEADING_HEIGHT = 62,
    FOOTING_HEIGHT = 30,
    LEVEL_HEIGHT = 17,
    LABEL_INSET = 3,
    LONGEST_UNIT = 24,
    FRAME_SIZE = 220, /* in bytes, about */
    CHANGE_SIZE = 60
};

/* Of the 12-pixel monospaced font that the style asks for. */
static const double character_width = 7.25;

typedef struct painter {
    const ct_flamegraph_options *options;
    const char *selection;
    const ct_tree *head;
    bool has_base;
    ct_comparison both; /* with no base, only its tally is used */
    ct_flames flames;
    ct_writer *out;
} painter;

/* What a frame's colour and title tell. */
typedef struct frame_facts {
    ct_row_sums now;
    ct_sum total_before;
    bool has_self;
} frame_facts;

static void write_weight(const painter *paint, double weight)
{
    ct_write_weight(paint->out, weight, &paint->both.aggregator.measure, ct_write_xml_text);
}

static void write_change(const painter *paint, const frame_facts *facts)
{
    ct_writer *out = paint->out;
    double change = ct_difference(facts->now.total, facts->total_before);
    if (ct_sum_is_zero(facts->total_before) || change == 0) {
        ct_write_text(out, change == 0 ? "; unchanged" : "; new");
        return;
    }
    ct_write_text(out, "; was ");
    write_weight(paint, ct_sum_to_double(facts->total_before));
    ct_write_format(out, " (%s)",
                    ct_percent_text(change, ct_sum_to_double(facts->total_before), true).text);
}

static void write_details(const painter *paint, const frame_facts *facts)
{
    ct_writer *out = paint->out;
    double total = ct_sum_to_double(facts->now.total);
    double whole = ct_sum_to_double(paint->both.aggregator.notes.summed);
    write_weight(paint, total);
    ct_write_format(out, " (%s)", ct_percent_text(total, whole, false).text);
    if (facts->has_self) {
        ct_write_text(out, ", self ");
        write_weight(paint, ct_sum_to_double(facts->now.self));
    }
    if (facts->now.calls > 0) {
        ct_write_text(out, ", ");
        ct_write_count(out, ct_sum_of(facts->now.calls), "call", "calls");
    }
    if (paint->has_base) {
        write_change(paint, facts);
    }
}

/* A name has one warm colour in every graph. The hash is FNV-1a. */
static uint32_t colour_of_name(ct_string name)
{
    uint32_t hash = 2166136261U;
    for (size_t i = 0; i < name.size; i++) {
        hash = (hash ^ (uint8_t)name.data[i]) * 16777619U;
    }
    return (235 + hash % 21) << 16 | (125 + (hash >> 8) % 95) << 8 | (60 + (hash >> 16) % 40);
}

/* Red for growth and blue for shrinking, the stronger the larger the part that changed. */
static uint32_t colour_of_change(const frame_facts *facts)
{
    double change = ct_difference(facts->now.total, facts->total_before);
    double larger = fmax(ct_sum_to_double(facts->now.total), ct_sum_to_double(facts->total_before));
    double strength = larger > 0 ? sqrt(fabs(change) / larger) : 0;
    uint32_t strong = 228 + (uint32_t)(27 * strength);
    uint32_t weak = 228 - (uint32_t)(138 * strength);
    uint32_t between = 228 - (uint32_t)(78 * strength);
    return change > 0 ? strong << 16 | weak << 8 | weak : weak << 16 | between << 8 | strong;
}

/* The longest start of a name that is shown in so many columns. */
static ct_string fit_text(ct_string text, size_t columns)
{
    ct_string kept = {text.data, 0};
    for (ct_string rest = text; rest.size > 0; kept.size = text.size - rest.size) {
        char shown[CT_SHOWN_CHARACTER_MAX];
        size_t size = ct_show_character(&rest, shown);
        size_t width = size >= 3 ? 2 : 1; /* most characters of three bytes or more are wide */
        width = shown[0] == '\\' ? size : width;
        if (width > columns) {
            break;
        }
        columns -= width;
    }
    return kept;
}

static void write_label(ct_writer *out, const ct_flame *frame, unsigned top)
{
    size_t columns = (size_t)(fmax(frame->width - 2 * LABEL_INSET, 0) / character_width);
    bool is_cut = fit_text(frame->name, columns).size < frame->name.size;
    if (is_cut && columns < 3) {
        return;
    }
    ct_write_format(out, "<text x=\"%s\" y=\"%u\">",
                    ct_fixed_text(MARGIN + frame->left + LABEL_INSET, 1).text, top + 12);
    ct_write_xml_text(out, is_cut ? fit_text(frame->name, columns - 2) : frame->name);
    ct_write_text(out, is_cut ? "..</text>" : "</text>");
}

static void write_frame(const painter *paint, const ct_flame *frame, const frame_facts *facts)
{
    ct_writer *out = paint->out;
    unsigned top = HEADING_HEIGHT + (paint->flames.top_level - frame->level) * LEVEL_HEIGHT;
    uint32_t colour = frame->is_group ? 0xd8d0c4 : colour_of_name(frame->name);
    ct_write_text(out, "<g><title>");
    ct_write_xml_text(out, frame->name);
    ct_write_text(out, frame->is_name_cut ? "...\n" : "\n");
    write_details(paint, facts);
    ct_write_format(
        out, "</title><rect x=\"%s\" y=\"%u\" width=\"%s\" height=\"%d\" fill=\"#%06" PRIx32 "\"/>",
        ct_fixed_text(MARGIN + frame->left, 4).text, top, ct_fixed_text(frame->width, 4).text,
        LEVEL_HEIGHT - 1, paint->has_base ? colour_of_change(facts) : colour);
    write_label(out, frame, top);
    ct_write_text(out, "</g>\n");
}

static void write_frames(const painter *paint)
{
    const ct_comparison *both = &paint->both;
    ct_flame all = {.name = ct_str("all"), .is_group = true, .width = CT_FLAME_WIDTH};
    frame_facts facts = {.now.total = both->aggregator.notes.summed,
                         .total_before = both->before_notes.summed};
    ct_write_text(paint->out, "<g id=\"frames\">\n");
    write_frame(paint, &all, &facts);
    for (size_t i = 0; i < paint->flames.count; i++) {
        const ct_flame *frame = &paint->flames.frames[i];
        facts = (frame_facts){ct_sums_after(both, frame->row),
                              ct_sums_before(both, frame->row).total, !frame->is_group};
        write_frame(paint, frame, &facts);
    }
    ct_write_text(paint->out, "</g>\n");
}

static void write_key_to_changes(const painter *paint)
{
    uint64_t vanished = 0;
    for (uint32_t row = 1; row < ct_aggregator_size(&paint->both.aggregator); row++) {
        vanished += ct_has_vanished(&paint->both, row);
    }
    ct_write_text(paint->out, ", was ");
    write_weight(paint, ct_sum_to_double(paint->both.before_notes.summed));
    ct_write_text(paint->out, "; red grew and blue shrank");
    if (vanished > 0) {
        ct_write_text(paint->out, "; ");
        ct_write_count(paint->out, ct_sum_of(vanished), "path is gone", "paths are gone");
    }
}

static void write_heading(const painter *paint)
{
    ct_writer *out = paint->out;
    const char *usual = paint->options->calls.callers ? "Flame graph of callers" : "Flame graph";
    const char *title = paint->options->title ? paint->options->title : usual;
    ct_write_format(out, "<text id=\"heading\" x=\"%d\" y=\"26\">", MARGIN);
    ct_write_xml_text(out, ct_cut_text(ct_str(title), CT_LONGEST_FLAME_NAME));
    ct_write_format(out, "</text>\n<text id=\"summary\" x=\"%d\" y=\"47\">Summed ", MARGIN);
    write_weight(paint, ct_sum_to_double(paint->both.aggregator.notes.summed));
    if (paint->has_base) {
        write_key_to_changes(paint);
    }
    if (paint->flames.omitted_count > 0) {
        ct_write_text(out, "; ");
        ct_write_count(out, ct_sum_of(paint->flames.omitted_count), "frame is", "frames are");
        ct_write_text(out, " too thin or too deep to draw");
    }
    ct_write_svg_lacks(out, paint->head, "; not the whole run: ");
    if (paint->has_base) {
        ct_write_svg_lacks(out, paint->both.head_before, "; the base is not the whole run: ");
    }
    if (paint->selection && *paint->selection) {
        ct_write_text(out, "; selected with ");
        ct_write_xml_text(out, ct_cut_text(ct_str(paint->selection), CT_LONGEST_FLAME_NAME));
    }
    ct_write_text(out, "</text>\n");
}

static void write_graph(void *context, ct_writer *out)
{
    painter *paint = context;
    paint->out = out;
    unsigned height =
        HEADING_HEIGHT + (paint->flames.top_level + 1) * LEVEL_HEIGHT + FOOTING_HEIGHT;
    ct_begin_svg(out, CT_FLAME_WIDTH + 2 * MARGIN, height,
                 (ct_string){(const char *)style, sizeof style});
    write_heading(paint);
    write_frames(paint);
    ct_write_format(out, "<text id=\"details\" x=\"%d\" y=\"%u\"/>\n<script><![CDATA[\n", MARGIN,
                    height - 11);
    ct_write(out, script, sizeof script);
    ct_write_text(out, "]]></script>\n</svg>\n");
}

static ct_status draw(painter *paint, const char *path, ct_error *error)
{
    ct_aggregator *aggregator = &paint->both.aggregator;
    ct_measure *measure = &paint->both.aggregator.measure;
    measure->unit = ct_cut_text(measure->unit, LONGEST_UNIT);
    size_t frame_size = FRAME_SIZE + 3 * measure->unit.size + (paint->has_base ? CHANGE_SIZE : 0);
    if (!ct_lay_out_flames(aggregator, frame_size, &paint->flames)) {
        return ct_heap_fail(&aggregator->heap, error);
    }
    return ct_write_view(path, &aggregator->heap, write_graph, paint, error);
}

ct_status ct_answer_flamegraph(const ct_partials *partials, const ct_partials *base,
                               const char *path, const ct_flamegraph_options *options,
                               ct_error *error)
{
    ct_status status = CT_OK;
    painter paint = {options, partials->selection, .head = partials->head,
                     .has_base = base != NULL};
    if (base) {
        status = ct_compare(&paint.both, base, partials, error);
    } else {
        ct_aggregator_init(&paint.both.aggregator, partials->head, partials->counting);
        status = ct_aggregator_join(&paint.both.aggregator, partials, error);
    }
    if (status == CT_OK) {
        status = draw(&paint, path, error);
    }
    ct_aggregator_free(&paint.both.aggregator);
    return status;
}

ct_status ct_flamegraph(const ct_tree *tree, const char *path, const ct_flamegraph_options *options,
                        ct_error *error)
{
    ct_error_clear(error);
    if (!tree || !path) {
        return ct_fail_null(error, "ct_flamegraph", "a tree and a path");
    }
    ct_flamegraph_options given = options ? *options : (ct_flamegraph_options){0};
    ct_aggregator_options counting;
    ct_held_partials own = {0};
    ct_held_partials base = {0};
    ct_status status = ct_plan_flamegraph(&given, &counting, error);
    if (status == CT_OK) {
        status = ct_hold_tree(&own, tree, given.name, &counting, error);
    }
    if (status == CT_OK && given.base) {
        status = ct_hold_tree(&base, given.base, given.base_name, &counting, error);
    }
    if (status == CT_OK) {
        status = ct_answer_flamegraph(&own.partials, given.base ? &base.partials : NULL, path,
                                      &given, error);
    }
    ct_release_partials(&own);
    ct_release_partials(&base);
    return status;
}
