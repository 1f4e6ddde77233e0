/* `calltree info`: counts a job's threads, calls and levels, and prints the counts with the
 * metadata, either for people or as JSON. */
#include "cli/cli.h"

#include "core/base/units.h"
#include "text/escape.h"
#include "text/number.h"

#include <inttypes.h>

enum {
    MOST_ENTRIES_SHOWN = 60
};

static bool wants_json;

/* What the job found. */
static const char *format_name;
static ct_statistics statistics;
static ct_tree *outline;   /* a tree with the job's metadata, and no calls */
static ct_measure measure; /* the kind of tree, and the unit of its times or weights */

/* One number of the output, with its key in JSON and its label in text. */
typedef struct figure {
    const char *key;
    const char *label;
    ct_sum value;
    bool is_weight; /* in the tree's unit, not a count */
    bool is_shown;
} figure;

static void write_figure(const figure *item)
{
    if (wants_json) {
        unsigned places = item->is_weight ? measure.scale : 0;
        ct_write_format(&cli_out, "  \"%s\": %s,\n", item->key,
                        ct_decimal_text(item->value, places).text);
    } else {
        ct_number_text value = item->is_weight
                                   ? ct_quantity_text(ct_sum_to_double(item->value), &measure)
                                   : ct_decimal_text(item->value, 0);
        ct_write_format(&cli_out, "%-14s%s\n", item->label, value.text);
    }
}

static void write_figures(void)
{
    const ct_statistics *all = &statistics;
    const figure figures[] = {
        {"processes", "Processes", ct_sum_of(all->processes), false, true},
        {"threads", "Threads", ct_sum_of(all->threads), false, true},
        {"nodes", "Nodes", ct_sum_of(all->nodes), false, true},
        {"calls", "Calls", ct_sum_of(all->calls), false, true},
        {"unfinished", "Unfinished", ct_sum_of(all->unfinished), false, true},
        {"summaries", "Summaries", ct_sum_of(all->summaries), false, true},
        {"marks", "Marks", ct_sum_of(all->marks), false, true},
        {"roots", "Roots", ct_sum_of(all->roots), false, true},
        {"leaves", "Leaves", ct_sum_of(all->leaves), false, true},
        {"depth", "Depth", ct_sum_of(all->depth), false, true},
        {"duration_sum", "Sum of calls", all->duration_sum, true, true},
        {"root_duration_sum", "Sum of roots", all->root_duration_sum, true, true},
        {"elapsed", "Elapsed", all->elapsed, true, !measure.is_profile},
        {"dropped_calls", "Dropped calls", ct_sum_of(all->dropped_calls), false,
         all->dropped_calls > 0},
        {"clamped_times", "Clamped times", ct_sum_of(all->clamped_times), false,
         all->clamped_times > 0},
        {"unmatched_leaves", "Stray leaves", ct_sum_of(all->unmatched_leaves), false,
         all->unmatched_leaves > 0},
    };
    for (size_t i = 0; i < CT_COUNT_OF(figures); i++) {
        if (figures[i].is_shown) {
            write_figure(&figures[i]);
        }
    }
}

static size_t level_count(void)
{
    return ct_size_min(ct_size_from_u64(statistics.depth), CT_STATISTICS_LEVELS);
}

/* The statistics keep a fixed number of levels, and the last also counts all calls beneath it. */
static bool holds_deeper_levels(size_t level)
{
    return level + 1 == CT_STATISTICS_LEVELS && statistics.depth > CT_STATISTICS_LEVELS;
}

static double mean_duration(const ct_level *level)
{
    return level->calls == 0 ? 0 : ct_sum_to_double(level->duration_sum) / (double)level->calls;
}

/* ---- For people ------------------------------------------------------------------------------ */

static void write_text_levels(ct_writer *out)
{
    if (level_count() > 0) {
        ct_write_format(out, "\n%6s %12s %14s\n", "Level", "Nodes", "Mean duration");
    }
    for (size_t i = 0; i < level_count(); i++) {
        const ct_level *level = &statistics.levels[i];
        ct_write_format(out, "%6zu%c%12" PRIu64 " %14s\n", i + 1,
                        holds_deeper_levels(i) ? '+' : ' ', level->calls,
                        ct_quantity_text(mean_duration(level), &measure).text);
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

static void write_text(ct_writer *out, const char *kind)
{
    ct_write_format(out, "%-14s%s\n%-14s%s\n%-14s", "Format", format_name, "Kind", kind, "Unit");
    ct_write_shown(out, measure.unit);
    ct_write_char(out, '\n');
    write_figures();
    ct_lack lack;
    for (size_t i = 0; ct_tree_lack(outline, i, &lack); i++) {
        ct_write_text(out, "Not the whole run: ");
        ct_write_shown(out, ct_str(lack.reason));
        ct_write_text(out, ".\n");
    }
    write_text_levels(out);
    write_text_metadata(out, ct_tree_metadata(outline));
}

/* ---- For programs ---------------------------------------------------------------------------- */

static void write_json_levels(ct_writer *out)
{
    ct_write_text(out, "  \"levels\": [");
    for (size_t i = 0; i < level_count(); i++) {
        const ct_level *level = &statistics.levels[i];
        double mean = ct_unscaled(mean_duration(level), measure.scale);
        ct_write_format(out,
                        "%s\n    {\"level\": %zu, \"nodes\": %" PRIu64
                        ", \"duration_sum\": %s, \"mean_duration\": %s%s}",
                        i > 0 ? "," : "", i + 1, level->calls,
                        ct_decimal_text(level->duration_sum, measure.scale).text,
                        ct_double_text(mean).text,
                        holds_deeper_levels(i) ? ", \"and_deeper\": true" : "");
    }
    ct_write_text(out, level_count() > 0 ? "\n  ],\n" : "],\n");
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

static void write_json(ct_writer *out, const char *kind)
{
    ct_write_format(out, "{\n  \"format\": \"%s\",\n  \"kind\": \"%s\",\n  \"unit\": ", format_name,
                    kind);
    ct_write_json_string(out, measure.unit);
    ct_write_text(out, ",\n");
    write_figures();
    write_json_levels(out);
    write_json_metadata(out, ct_tree_metadata(outline));
    ct_write_text(out, "}\n");
}

/* ---- The command ----------------------------------------------------------------------------- */

static void declare_options(void)
{
    static const cli_option json = {"json", NULL, cli_read_flag, &wants_json,
                                    "print one JSON object, with exact numbers"};
    cli_declare(&json, 1);
    cli_declare_input_options();
}

static ct_status count_calls(cli_job *job)
{
    cli_job_options.import.found = &format_name;
    return ct_job_statistics(job->inputs, &cli_job_options, &statistics, &outline, &job->error);
}

static cli_exit run_info(ct_text_list files)
{
    cli_exit result = cli_run_job(files, NULL, count_calls);
    if (outline) {
        measure = ct_tree_measure(outline);
        const char *kind = measure.is_profile ? "profile" : "trace";
        (wants_json ? write_json : write_text)(&cli_out, kind);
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
    .declare_options = declare_options,
    .run = run_info,
};
