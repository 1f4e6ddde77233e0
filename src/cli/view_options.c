#include "cli/view_options.h"

#include "cli/console.h"
#include "cli/output.h"
#include "cli/selection.h"
#include "text/decimal.h"
#include "text/line.h"

#include <limits.h>

enum {
    USUAL_TABLE_ROWS = 100
};

void cli_add_output_options(cli_parser *parser, cli_view *view)
{
    cli_add_output(parser, &view->output, "the file to write");
    cli_add_flag(parser, "summaries", &view->counts_summaries,
                 "count calls that only repeat the time of others");
    cli_add_flag(parser, "callers", &view->shows_callers,
                 "show who calls each function, upside down");
}

/* Each list of words is in the order of its enum. */
void cli_add_grouping_options(cli_parser *parser, cli_view *view)
{
    view->by.words = "all, process or thread";
    cli_add_option(parser, "by", "WHAT", cli_read_choice, &view->by,
                   "add up by thread, process or all (default)");
    cli_add_option(parser, "bins", "N", cli_read_count, &view->bins,
                   "merge ranks into N groups; under --by, label them");
}

static bool parse_percent(ct_string text, double *percent)
{
    return ct_is_number(text) && ct_parse_double(text, percent) && *percent >= 0 && *percent <= 100;
}

static const char *read_percentiles(const char *value, void *target)
{
    cli_view *view = target;
    ct_string rest = ct_str(value);
    do {
        ct_string item;
        ct_take_until(&rest, ',', &item);
        if (view->percentile_count == CLI_MOST_REPEATS ||
            !parse_percent(item, &view->percentiles[view->percentile_count++])) {
            return "up to 64 numbers from 0 to 100, such as 50,99";
        }
    } while (rest.size > 0);
    return NULL;
}

static const char *read_report_order(const char *value, void *target)
{
    cli_view *view = target;
    if (value[0] == 'p' && parse_percent(ct_str(value + 1), &view->sorting_percent)) {
        view->order.position = CT_SORT_PERCENTILE;
        return NULL;
    }
    return cli_read_choice(value, &view->order)
               ? "total, self, calls, name, sum, max, mean or one like p99"
               : NULL;
}

static const char *read_interval(const char *value, void *target)
{
    return ct_is_quantity(value) && strpbrk(value, "123456789") ? cli_read_text(value, target)
                                                                : "a time such as 250, 1.5ms or 2s";
}

static const char *read_group(const char *value, void *target)
{
    return *(const char **)target ? "one key, given once" : cli_read_text(value, target);
}

static void add_report_options(cli_parser *parser, cli_view *view)
{
    cli_add_flag(parser, "busy", &view->shows_busy,
                 "add the time in which any of a row's calls runs");
    cli_add_option(parser, "outside", "REGEX", cli_read_pattern, &view->outside,
                   "as --busy, less the time in which such calls run");
    cli_add_option(parser, "percentiles", "LIST", read_percentiles, view,
                   "add columns such as p50 and p99, for 50,99");
    cli_add_option(parser, "every", "TIME", read_interval, &view->every,
                   "a flat row for each interval; as svg, a heat map");
    cli_add_option(parser, "slowest", "N", cli_read_count, &view->slowest,
                   "list the N longest calls, with their args");
    cli_add_option(parser, "sort", "ORDER", read_report_order, view,
                   "total, self, calls, name, sum, max, mean or pN");
}

void cli_add_table_options(cli_parser *parser, cli_view *view, bool is_report)
{
    view->format.words = is_report ? "table, json, csv, timemory or svg" : "table, json or csv";
    view->order.words = is_report ? "total, self, calls, name, sum, max or mean"
                                  : "total, self, calls, name or sum";
    cli_add_flag(parser, "flat", &view->is_flat, "one row a function, not one a call path");
    cli_add_option(parser, "group", "KEY", read_group, &view->group,
                   is_report ? "one row a value of an arg, 'category' or 'rank'"
                             : "one row a value of the arg KEY, or of 'category'");
    cli_add_option(parser, "sum", "ARG", cli_read_list, &view->sums, "add up an arg in a column");
    if (is_report) {
        add_report_options(parser, view);
    } else {
        cli_add_option(parser, "sort", "ORDER", cli_read_choice, &view->order, view->order.words);
    }
    cli_add_option(parser, "top", "N", cli_read_number, &view->top,
                   "show N rows; 0 is all (default: 100 in a table)");
    cli_add_option(parser, "format", "FORMAT", cli_read_choice, &view->format, view->format.words);
    cli_add_flag(parser, "raw", &view->is_raw, "keep the bytes of CSV cells, even of formulas");
}

ct_aggregate_options cli_aggregate_options(const cli_view *view)
{
    return (ct_aggregate_options){
        .by = (ct_grouping)view->by.position,
        .bins = view->bins.value < UINT_MAX ? (unsigned)view->bins.value : UINT_MAX,
        .counts_summaries = view->counts_summaries,
        .sums = view->sums.values,
        .sum_count = view->sums.count,
        .callers = view->shows_callers,
    };
}

/* Sorting by a percentile shows it too. */
static size_t place_percentile(cli_view *view)
{
    size_t place = 0;
    while (place < view->percentile_count && view->percentiles[place] != view->sorting_percent) {
        place++;
    }
    view->percentiles[place] = view->sorting_percent;
    view->percentile_count += place == view->percentile_count;
    return place;
}

/* Without --format, the output's extension may name one. */
static ct_report_format format_of(const cli_view *view)
{
    static const ct_report_format formats[] = {CT_REPORT_TABLE, CT_REPORT_TABLE,    CT_REPORT_JSON,
                                               CT_REPORT_CSV,   CT_REPORT_TIMEMORY, CT_REPORT_SVG};
    cli_choice format = view->format;
    const char *dot = view->output ? strrchr(view->output, '.') : NULL;
    bool is_named = format.position == 0 && dot && cli_read_choice(dot + 1, &format) == NULL;
    return formats[is_named ? format.position : view->format.position];
}

ct_report_options cli_report_options(cli_view *view)
{
    size_t sorting = view->order.position == CT_SORT_PERCENTILE ? place_percentile(view) : 0;
    ct_report_options options = {
        .format = format_of(view),
        .order = (ct_report_order)view->order.position,
        .top = ct_size_from_u64(view->top.value),
        .by_category = view->group && strcmp(view->group, "category") == 0,
        .flat = view->is_flat,
        .raw = view->is_raw,
        .colour = cli_is_standard_output(view->output) && cli_wants_colour(),
        .calls = cli_aggregate_options(view),
        .percentiles = view->percentiles,
        .percentile_count = view->percentile_count,
        .sorting_percentile = sorting,
        .every = view->every,
        .slowest = ct_size_from_u64(view->slowest.value),
        .by_rank = view->group && strcmp(view->group, "rank") == 0,
        .busy = view->shows_busy,
        .outside = {view->outside.values, view->outside.count},
    };
    if (view->group && !options.by_category && !options.by_rank) {
        options.by_arg = view->group + (strncmp(view->group, "arg:", 4) == 0 ? 4 : 0);
    }
    if (!view->top.is_given && options.format == CT_REPORT_TABLE) {
        options.top = USUAL_TABLE_ROWS;
    }
    return options;
}
