/* The options that report, diff and flamegraph share. */
#ifndef CLI_VIEW_OPTIONS_H
#define CLI_VIEW_OPTIONS_H

#include "cli/options.h"

#include <calltree/analyze.h>

/* Start from {0}. */
typedef struct cli_view {
    const char *output;
    cli_choice by;
    cli_number bins;
    bool counts_summaries;
    bool shows_callers;

    cli_choice format;
    cli_choice order;
    cli_number top;
    const char *group;
    bool is_flat;
    bool is_raw;
    cli_list sums;

    /* Of a report alone. */
    double percentiles[CLI_MOST_REPEATS + 1]; /* with room for the one to sort by */
    size_t percentile_count;
    double sorting_percent;
    const char *every;
    cli_number slowest;
    bool shows_busy;
    cli_list outside;
} cli_view;

void cli_add_output_options(cli_parser *parser, cli_view *view);   /* -o, --summaries, --callers */
void cli_add_grouping_options(cli_parser *parser, cli_view *view); /* --by and --bins */

/* Only a report has percentiles, intervals, single calls and the formats for those. */
void cli_add_table_options(cli_parser *parser, cli_view *view, bool is_report);

ct_aggregate_options cli_aggregate_options(const cli_view *view);

/* They borrow from the view. */
ct_report_options cli_report_options(cli_view *view);

#endif
