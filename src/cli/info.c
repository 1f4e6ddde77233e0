#include "cli/console.h"
#include "cli/input.h"
#include "core/base/units.h"
#include "text/escape.h"
#include "text/number.h"

#include <calltree/analyze.h>
#include <inttypes.h>

enum {
    MOST_ENTRIES_SHOWN = 60
};

typedef struct facts {
    const char *format;
    ct_measure measure;
    const ct_tree *outline;
    ct_statistics statistics;
} facts;

typedef struct figure {
    const char *key;
    const char *label;
    ct_sum value;
    bool is_weight; /* in the tree's unit, not a count */
} figure;

typedef void figure_writer(ct_writer *out, const facts *tree, const figure *item);

static void write_figures(ct_writer *out, const facts *tree, figure_writer *write_figure)
{
    const ct_statistics *all = &tree->statistics;
    const figure figures[] = {
        {"processes", "Processes", ct_sum_of(all->processes), false},
        {"threads", "Threads", ct_sum_of(all->threads), false},
        {"nodes", "Nodes", ct_sum_of(all->nodes), false},
        {"calls", "Calls", ct_sum_of(all->calls), false},
        {"unfinished", "Unfinished", ct_sum_of(all->unfinished), false},
        {"summaries", "Summaries", ct_sum_of(all->summaries), false},
        {"marks", "Marks", ct_sum_of(all->marks), false},
        {"roots", "Roots", ct_sum_of(all->roots), false},
        {"leaves", "Leaves", ct_sum_of(all->leaves), false},
        {"depth", "Depth", ct_sum_of(all->depth), false},
        {"duration_sum", "Sum of calls", all->duration_sum, true},
        {"root_duration_sum", "Sum of roots", all->root_duration_sum, true},
    };
    for (size_t i = 0; i < CT_COUNT_OF(figures); i++) {
        write_figure(out, tree, &figures[i]);
    }
    if (!tree->measure.is_profile) {
        write_figure(out, tree, &(figure){"elapsed", "Elapsed", all->elapsed, true});
    }
    const figure losses[] = {
        {"dropped_calls", "Dropped calls", ct_sum_of(all->dropped_calls), false},
        {"clamped_times", "Clamped times", ct_sum_of(all->clamped_times), false},
        {"unmatched_leaves", "Stray leaves", ct_sum_of(all->unmatched_leaves), false},
    };
    for (size_t i = 0; i < CT_COUNT_OF(losses); i++) {
        if (!ct_sum_is_zero(losses[i].value)) {
            write_figure(out, tree, &losses[i]);
        }
    }
}

static const char *kind_of(const facts *tree)
{
    return tree->measure.is_profile ? "profile" : "trace";
}

static size_t level_count(const facts *tree)
{
    return ct_size_min(ct_size_from_u64(tree->statistics.depth), CT_STATISTICS_LEVELS);
}

static bool holds_deeper_levels(const facts *tree, size_t level)
{
    return level + 1 == CT_STATISTICS_LEVELS && tree->statistics.depth > CT_STATISTICS_LEVELS;
}

static double mean_duration(const ct_level *level)
{
    return level->calls == 0 ? 0 : ct_sum_to_double(level->duration_sum) / (double)level->calls;
}

/* ---- For people ------------------------------------------------------------------------------ */

static void write_text_figure(ct_writer *out, const facts *tree, const figure *item)
{
    ct_number_text value = item->is_weight
                               ? ct_quantity_text(ct_sum_to_double(item->value), &tree->measure)
                               : ct_decimal_text(item->value, 0);
    ct_write_format(out, "%-14s%s\n", item->label, value.text);
}

static void write_text_levels(ct_writer *out, const facts *tree)
{
    if (level_count(tree) > 0) {
        ct_write_format(out, "\n%6s %12s %14s\n", "Level", "Nodes", "Mean duration");
    }
    for (size_t i = 0; i < level_count(tree); i++) {
        const ct_level *level = &tree->statistics.levels[i];
        ct_write_format(out, "%6zu%c%12" PRIu64 " %14s\n", i + 1,
                        holds_deeper_levels(tree, i) ? '+' : ' ', level->calls,
                        ct_quantity_text(mean_duration(level), &tree->measure).text);
    }
}

static void write_text_metadata(ct_writer *out, ct_metadata metadata)
{
    ct_write_text(out, metadata.count > 0 ? "\nMetadata\n" : "");
    for (size_t i = 0; i < ct_size_min(metadata.count, MOST_ENTRIES_SHOWN); i++) {
        ct_write_text(out, "  ");
        ct_write_shown(out, metadata.entries[i].key);
        ct_write_text(out, " = ");
        ct_write_shown_value(out, &metadata.entries[i].value);
        ct_write_char(out, '\n');
    }
    if (metadata.count > MOST_ENTRIES_SHOWN) {
        ct_write_format(out, "  ... and %zu more, which --json lists\n",
                        metadata.count - MOST_ENTRIES_SHOWN);
    }
}

static void write_text(ct_writer *out, const facts *tree)
{
    ct_write_format(out, "%-14s%s\n%-14s%s\n%-14s", "Format", tree->format, "Kind", kind_of(tree),
                    "Unit");
    ct_write_shown(out, tree->measure.unit);
    ct_write_char(out, '\n');
    write_figures(out, tree, write_text_figure);
    ct_lack lack;
    for (size_t i = 0; ct_tree_lack(tree->outline, i, &lack); i++) {
        ct_write_text(out, "Not the whole run: ");
        ct_write_shown(out, ct_str(lack.reason));
        ct_write_text(out, ".\n");
    }
    write_text_levels(out, tree);
    write_text_metadata(out, ct_tree_metadata(tree->outline));
}

/* ---- For programs ---------------------------------------------------------------------------- */

static void write_json_figure(ct_writer *out, const facts *tree, const figure *item)
{
    unsigned places = item->is_weight ? tree->measure.scale : 0;
    ct_write_format(out, "  \"%s\": %s,\n", item->key, ct_decimal_text(item->value, places).text);
}

static void write_json_levels(ct_writer *out, const facts *tree)
{
    ct_write_text(out, "  \"levels\": [");
    for (size_t i = 0; i < level_count(tree); i++) {
        const ct_level *level = &tree->statistics.levels[i];
        double mean = ct_unscaled(mean_duration(level), tree->measure.scale);
        ct_write_format(out,
                        "%s\n    {\"level\": %zu, \"nodes\": %" PRIu64
                        ", \"duration_sum\": %s, \"mean_duration\": %s%s}",
                        i > 0 ? "," : "", i + 1, level->calls,
                        ct_decimal_text(level->duration_sum, tree->measure.scale).text,
                        ct_double_text(mean).text,
                        holds_deeper_levels(tree, i) ? ", \"and_deeper\": true" : "");
    }
    ct_write_text(out, level_count(tree) > 0 ? "\n  ],\n" : "],\n");
}

/* An array, since keys may repeat. */
static void write_json_metadata(ct_writer *out, ct_metadata metadata)
{
    ct_write_text(out, "  \"metadata\": [");
    for (size_t i = 0; i < metadata.count; i++) {
        ct_write_text(out, i > 0 ? ",\n    {\"key\": " : "\n    {\"key\": ");
        ct_write_json_string(out, metadata.entries[i].key);
        ct_write_text(out, ", \"value\": ");
        ct_write_json_value(out, &metadata.entries[i].value);
        ct_write_char(out, '}');
    }
    ct_write_text(out, metadata.count > 0 ? "\n  ]\n" : "]\n");
}

static void write_json(ct_writer *out, const facts *tree)
{
    ct_write_format(out,
                    "{\n  \"format\": \"%s\",\n  \"kind\": \"%s\",\n  \"unit\": ", tree->format,
                    kind_of(tree));
    ct_write_json_string(out, tree->measure.unit);
    ct_write_text(out, ",\n");
    write_figures(out, tree, write_json_figure);
    write_json_levels(out, tree);
    write_json_metadata(out, ct_tree_metadata(tree->outline));
    ct_write_text(out, "}\n");
}

static cli_exit describe(const facts *found, bool as_json)
{
    cli_console console;
    ct_writer *out = cli_console_open(&console);
    if (as_json) {
        write_json(out, found);
    } else {
        write_text(out, found);
    }
    return cli_console_close(&console, CT_OK, NULL);
}

static cli_exit run_info(cli_parser *parser)
{
    bool as_json = false;
    cli_input input = {0};
    cli_add_flag(parser, "json", &as_json, "print one JSON object, with exact numbers");
    cli_add_input_options(parser, &input);
    if (!cli_parse(parser)) {
        return parser->exit;
    }
    facts found = {0};
    ct_tree *outline = NULL;
    cli_job job;
    ct_status status = cli_begin_job(&job, &input, parser->files, parser->file_count);
    if (status == CT_OK) {
        status =
            ct_job_statistics(job.inputs, &job.options, &found.statistics, &outline, &job.error);
    }
    cli_exit result = cli_end_job(&job, status);
    if (outline) {
        found.format = input.format;
        found.measure = ct_tree_measure(outline);
        found.outline = outline;
        result = describe(&found, as_json);
    }
    ct_tree_free(outline);
    return result;
}

const cli_command cli_info = {
    .name = "info",
    .synopsis = "FILE... [--json]",
    .summary = "Count a tree's threads, calls and levels",
    .examples = "  calltree info run.ct\n"
                "  calltree info traces/ --json\n",
    .run = run_info,
};
