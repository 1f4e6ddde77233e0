/* `calltree info`: counts a job's threads, calls and levels, and prints the counts with the
 * metadata, either for people or as JSON.
 *
 * A *job* is all of the input files, taken as one tree. A *trace* has a node for each call, at its
 * real time, and a *profile* has one for each call path. A *mark* is a node that is no call, such
 * as an instant or the value of a counter. A *summary* is a call that only repeats time which is
 * counted elsewhere. */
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

/* Writes one line: the exact number under its JSON key, or the rounded one after its label. */
static void write_figure(const char *key, const char *label, ct_number_text exact,
                         ct_number_text rounded)
{
    if (wants_json) {
        ct_write_format(&cli_out, "  \"%s\": %s,\n", key, exact.text);
    } else {
        ct_write_format(&cli_out, "%-14s%s\n", label, rounded.text);
    }
}

static void write_count(const char *key, const char *label, uint64_t count)
{
    ct_number_text text = ct_decimal_text(ct_sum_of(count), 0);
    write_figure(key, label, text, text);
}

/* A weight is a time, or whatever else the tree's unit measures. */
static void write_weight(const char *key, const char *label, ct_sum weight)
{
    write_figure(key, label, ct_decimal_text(weight, measure.scale),
                 ct_quantity_text(ct_sum_to_double(weight), &measure));
}

static void write_figures(void)
{
    write_count("processes", "Processes", statistics.processes);
    write_count("threads", "Threads", statistics.threads);
    write_count("nodes", "Nodes", statistics.nodes);
    write_count("calls", "Calls", statistics.calls);
    write_count("unfinished", "Unfinished", statistics.unfinished);
    write_count("summaries", "Summaries", statistics.summaries);
    write_count("marks", "Marks", statistics.marks);
    write_count("roots", "Roots", statistics.roots);
    write_count("leaves", "Leaves", statistics.leaves);
    write_count("depth", "Depth", statistics.depth);
    write_weight("duration_sum", "Sum of calls", statistics.duration_sum);
    write_weight("root_duration_sum", "Sum of roots", statistics.root_duration_sum);
    if (!measure.is_profile) {
        write_weight("elapsed", "Elapsed", statistics.elapsed);
    }
    if (statistics.dropped_calls > 0) {
        write_count("dropped_calls", "Dropped calls", statistics.dropped_calls);
    }
    if (statistics.clamped_times > 0) {
        write_count("clamped_times", "Clamped times", statistics.clamped_times);
    }
    if (statistics.unmatched_leaves > 0) {
        write_count("unmatched_leaves", "Stray leaves", statistics.unmatched_leaves);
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

    /* A *lack* is the tree's own statement that something is missing from it, such as dropped
     * calls. */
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
    /* The library stores the name of the inputs' format here. */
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
