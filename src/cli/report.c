/* `calltree report`, `diff` and `flamegraph`. All three add calls up, so they share most of their
 * options. The library does the adding and the writing.
 *
 * A read_ function stores an option's value and returns NULL, or else returns the words that
 * complete "--option needs ...". A cli_choice gets the `position` of the chosen word among its
 * `words`, from 1, or keeps 0 if the option was not given. */
#include "cli/cli.h"

#include "text/decimal.h"
#include "text/line.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    USUAL_TABLE_ROWS = 100
};

static ct_report_options report;
static ct_diff_options diff;
static ct_diff_totals diff_totals;
static ct_flamegraph_options flamegraph;

/* These options need some work before the library can take them. The words of a choice are in the
 * order of the library's enum, except for the formats. */
static const char *output;
static const char *group;
static ct_text_list sums;
static size_t bins;
static bool has_top;
static double sorting_percent;
static cli_choice grouping = {.words = "all, process or thread"};
static cli_choice metric = {.words = "elapsed or summed"};
static cli_choice format; /* report and diff each give these two their own words */
static cli_choice order;

#define REPORT_FORMATS "table, json, csv, timemory or svg"
#define DIFF_FORMATS "table, json or csv"
#define DIFF_ORDERS "total, self, calls, name or sum"

/* ---- Reading the options --------------------------------------------------------------------- */

static bool parse_percent(ct_string text, double *percent)
{
    return ct_is_number(text) && ct_parse_double(text, percent) && *percent >= 0 && *percent <= 100;
}

static void add_percentile(double percent)
{
    report.percentiles =
        cli_appended(report.percentiles, report.percentile_count++, &percent, sizeof percent);
}

static const char *read_percentiles(const cli_option *option, const char *value)
{
    (void)option;
    ct_string rest = ct_str(value);
    do {
        ct_string item;
        double percent = 0;
        ct_take_until(&rest, ',', &item);
        if (report.percentile_count == CLI_MOST_REPEATS || !parse_percent(item, &percent)) {
            return "up to 64 numbers from 0 to 100, such as 50,99";
        }
        add_percentile(percent);
    } while (rest.size > 0);
    return NULL;
}

static const char *read_report_order(const cli_option *option, const char *value)
{
    if (value[0] == 'p' && parse_percent(ct_str(value + 1), &sorting_percent)) {
        order.position = CT_SORT_PERCENTILE;
        return NULL;
    }
    return cli_read_choice(option, value)
               ? "total, self, calls, name, sum, max, mean or one like p99"
               : NULL;
}

static const char *read_interval(const cli_option *option, const char *value)
{
    bool is_above_zero = ct_is_quantity(value) && strpbrk(value, "123456789");
    return is_above_zero ? cli_read_text(option, value) : "a time such as 250, 1.5ms or 2s";
}

static const char *read_group(const cli_option *option, const char *value)
{
    return group ? "one key, given once" : cli_read_text(option, value);
}

static const char *read_top(const cli_option *option, const char *value)
{
    has_top = true;
    return cli_read_number(option, value);
}

static const char *read_limit(const cli_option *option, const char *value)
{
    char *end = NULL;
    *(double *)option->target = strtod(value, &end);
    diff.has_gate = true;
    size_t size = strspn(value, "0123456789.");
    bool is_percent = size > 0 && end == value + size && (*end == '\0' || strcmp(end, "%") == 0);
    return is_percent ? NULL : "a percentage such as 5 or 2.5";
}

/* Which subcommands take an option. */
enum {
    REPORT = 1,
    DIFF = 2,
    BOTH = REPORT | DIFF
};

static const struct {
    int commands;
    cli_option option;
} table_options[] = {
    {DIFF,
     {"fail-above", "PERCENT", read_limit, &diff.fail_above,
      "exit 1 if elapsed or summed time grew by more"}},
    {DIFF, {"metric", "WHICH", cli_read_choice, &metric, "check only elapsed or only summed"}},
    {BOTH, {"flat", NULL, cli_read_flag, &report.flat, "one row a function, not one a call path"}},
    {REPORT,
     {"group", "KEY", read_group, &group, "one row a value of an arg, 'category' or 'rank'"}},
    {DIFF,
     {"group", "KEY", read_group, &group, "one row a value of the arg KEY, or of 'category'"}},
    {BOTH, {"sum", "ARG", cli_read_list, &sums, "add up an arg in a column"}},
    {REPORT,
     {"busy", NULL, cli_read_flag, &report.busy,
      "add the time in which any of a row's calls runs"}},
    {REPORT,
     {"outside", "REGEX", cli_read_pattern, &report.outside,
      "as --busy, less the time in which such calls run"}},
    {REPORT,
     {"percentiles", "LIST", read_percentiles, NULL, "add columns such as p50 and p99, for 50,99"}},
    {REPORT,
     {"every", "TIME", read_interval, &report.every,
      "a flat row for each interval; as svg, a heat map"}},
    {REPORT,
     {"slowest", "N", cli_read_count, &report.slowest,
      "list the N longest calls, with their args"}},
    {REPORT,
     {"sort", "ORDER", read_report_order, &order,
      "total, self, calls, name, sum, max, mean or pN"}},
    {DIFF, {"sort", "ORDER", cli_read_choice, &order, DIFF_ORDERS}},
    {BOTH, {"top", "N", read_top, &report.top, "show N rows; 0 is all (default: 100 in a table)"}},
    {REPORT, {"format", "FORMAT", cli_read_choice, &format, REPORT_FORMATS}},
    {DIFF, {"format", "FORMAT", cli_read_choice, &format, DIFF_FORMATS}},
    {BOTH,
     {"raw", NULL, cli_read_flag, &report.raw, "keep the bytes of CSV cells, even of formulas"}},
};

static const cli_option grouping_options[] = {
    {"by", "WHAT", cli_read_choice, &grouping, "add up by thread, process or all (default)"},
    {"bins", "N", cli_read_count, &bins, "merge ranks into N groups; under --by, label them"},
};

static const cli_option output_options[] = {
    {"output", "OUT", cli_read_output, &output, "the file to write"},
    {"summaries", NULL, cli_read_flag, &report.calls.counts_summaries,
     "count calls that only repeat the time of others"},
    {"callers", NULL, cli_read_flag, &report.calls.callers,
     "show who calls each function, upside down"},
};

static const cli_option flamegraph_options[] = {
    {"base", "BEFORE", cli_read_text, &flamegraph.base_name, "colour by the change from this file"},
    {"title", "TEXT", cli_read_text, &flamegraph.title, "the heading"},
};

static void declare_table_options(int command)
{
    for (size_t i = 0; i < CT_COUNT_OF(table_options); i++) {
        if (table_options[i].commands & command) {
            cli_declare(&table_options[i].option, 1);
        }
    }
    cli_declare(grouping_options, CT_COUNT_OF(grouping_options));
    cli_declare(output_options, CT_COUNT_OF(output_options));
    cli_declare_input_options();
}

/* ---- Completing the library's options -------------------------------------------------------- */

static void complete_aggregate_options(void)
{
    report.calls.by = (ct_grouping)grouping.position;
    report.calls.bins = (unsigned)ct_size_min(bins, UINT_MAX);
    report.calls.sums = sums.items;
    report.calls.sum_count = sums.count;
}

/* Without --format, the output's extension may name a format. */
static ct_report_format chosen_format(void)
{
    /* By position in REPORT_FORMATS. The first entry is the default. */
    static const ct_report_format formats[] = {CT_REPORT_TABLE, CT_REPORT_TABLE,    CT_REPORT_JSON,
                                               CT_REPORT_CSV,   CT_REPORT_TIMEMORY, CT_REPORT_SVG};
    const char *dot = output ? strrchr(output, '.') : NULL;
    if (format.position == 0 && dot) {
        /* This sets `format.position` as if the extension had been given to --format, if it is
         * one of the words. */
        cli_read_choice(&(cli_option){.target = &format}, dot + 1);
    }
    return formats[format.position];
}

/* Sorting by a percentile gives it a column, if it has none. */
static size_t column_of_percentile(double percent)
{
    for (size_t i = 0; i < report.percentile_count; i++) {
        if (report.percentiles[i] == percent) {
            return i;
        }
    }
    add_percentile(percent);
    return report.percentile_count - 1;
}

static bool terminal_takes_colour(void)
{
    const char *refusal = getenv("NO_COLOR");
    const char *terminal = getenv("TERM");
    return isatty(STDOUT_FILENO) && (!refusal || refusal[0] == '\0') &&
           (!terminal || strcmp(terminal, "dumb") != 0);
}

/* Runs a report or a diff, unless its options conflict. */
static cli_exit run_table(ct_text_list files, const char *other_file, cli_work *work)
{
    complete_aggregate_options();
    report.format = chosen_format();
    report.colour = cli_is_standard_output(output) && terminal_takes_colour();
    report.order = (ct_report_order)order.position;
    if (report.order == CT_SORT_PERCENTILE) {
        report.sorting_percentile = column_of_percentile(sorting_percent);
    }
    report.by_category = group && strcmp(group, "category") == 0;
    report.by_rank = group && strcmp(group, "rank") == 0;
    if (group && !report.by_category && !report.by_rank) {
        /* "arg:rank" means the arg called rank, and not the threads' ranks. */
        report.by_arg = group + (strncmp(group, "arg:", 4) == 0 ? 4 : 0);
    }
    if (!has_top && report.format == CT_REPORT_TABLE) {
        report.top = USUAL_TABLE_ROWS;
    }
    ct_error conflict;
    if (ct_check_report_options(&report, &conflict) != CT_OK) {
        return cli_misuse("%s", conflict.message);
    }
    return cli_run_job(files, other_file, work);
}

/* ---- report ---------------------------------------------------------------------------------- */

static void declare_report_options(void)
{
    format.words = REPORT_FORMATS;
    order.words = "total, self, calls, name, sum, max or mean";
    declare_table_options(REPORT);
}

static ct_status write_report(cli_job *job)
{
    return ct_job_report(job->inputs, &cli_job_options, cli_output_path(output), &report,
                         &job->error);
}

static cli_exit run_report(ct_text_list files)
{
    return run_table(files, NULL, write_report);
}

const cli_command cli_report = {
    .name = "report",
    .synopsis = "FILE... [--flat] [--by thread|process|all] [--bins N] [--format FORMAT]",
    .summary = "Show where the time went",
    .examples = "  calltree report run.ct --flat --top 20\n"
                "  calltree report traces/ --group fname --sum ct.bytes\n"
                "  calltree report traces/ --group category --outside '^compute$'\n"
                "  calltree report run.ct --flat --percentiles 50,99 --sort p99\n",
    .declare_options = declare_report_options,
    .run = run_report,
};

/* ---- diff ------------------------------------------------------------------------------------ */

static void declare_diff_options(void)
{
    format.words = DIFF_FORMATS;
    order.words = DIFF_ORDERS;
    declare_table_options(DIFF);
}

static ct_status write_diff(cli_job *job)
{
    diff.before_name = job->files.items[0];
    diff.after_name = job->other_file;
    diff.report = report;
    diff.metric = (ct_diff_metric)metric.position;
    return ct_job_diff(job->inputs, job->other_inputs, &cli_job_options, cli_output_path(output),
                       &diff, &diff_totals, &job->error);
}

static cli_exit run_diff(ct_text_list files)
{
    if (metric.position > 0 && !diff.has_gate) {
        return cli_misuse("--metric needs --fail-above");
    }
    cli_exit result = run_table((ct_text_list){files.items, 1}, files.items[1], write_diff);
    if (result != CLI_SUCCESS || diff_totals.failure[0] == '\0') {
        return result;
    }
    fprintf(stderr, "calltree: %s\n", diff_totals.failure);
    return CLI_FAILURE;
}

const cli_command cli_diff = {
    .name = "diff",
    .synopsis = "BEFORE AFTER [--fail-above PERCENT]",
    .summary = "Show what got slower and what got faster",
    .examples = "  calltree diff before.ct after.ct --fail-above 5\n",
    .file_count = 2,
    .declare_options = declare_diff_options,
    .run = run_diff,
};

/* ---- flamegraph ------------------------------------------------------------------------------ */

static void declare_flamegraph_options(void)
{
    cli_declare(output_options, CT_COUNT_OF(output_options));
    cli_declare(flamegraph_options, CT_COUNT_OF(flamegraph_options));
    cli_declare(grouping_options, CT_COUNT_OF(grouping_options));
    cli_declare_input_options();
}

static ct_status draw_flamegraph(cli_job *job)
{
    return ct_job_flamegraph(job->inputs, job->other_inputs, &cli_job_options,
                             cli_output_path(output), &flamegraph, &job->error);
}

static cli_exit run_flamegraph(ct_text_list files)
{
    complete_aggregate_options();
    flamegraph.calls = report.calls;
    flamegraph.name = files.items[0];
    if (!output) {
        return cli_misuse("flamegraph needs -o and a file to write");
    }
    if (flamegraph.base_name && (flamegraph.calls.by > CT_BY_ALL || bins > 0)) {
        return cli_misuse("--base adds up all threads, so it takes no --by or --bins");
    }
    return cli_run_job(files, flamegraph.base_name, draw_flamegraph);
}

const cli_command cli_flamegraph = {
    .name = "flamegraph",
    .synopsis = "FILE... -o OUT.svg [--base BEFORE]",
    .summary = "Draw a flame graph that zooms and searches",
    .examples = "  calltree flamegraph run.ct -o run.svg\n"
                "  calltree flamegraph after.ct --base before.ct -o change.svg\n",
    .declare_options = declare_flamegraph_options,
    .run = run_flamegraph,
};
