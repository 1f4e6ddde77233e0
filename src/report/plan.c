#include "report/plan.h"

#include "core/base/error.h"
#include "query/aggregate/accumulator.h"
#include "query/aggregate/aggregate.h"
#include "text/decimal.h"

static bool is_grouped(const ct_report_options *options)
{
    return options->by_category || options->by_arg || options->by_rank;
}

static bool is_flat(const ct_report_options *options)
{
    return options->flat || is_grouped(options) || options->every;
}

static bool has_busy(const ct_report_options *options)
{
    return options->busy || options->outside.count > 0;
}

ct_report_order ct_order_of(const ct_report_options *options)
{
    if (options->order != CT_SORT_DEFAULT) {
        return options->order;
    }
    return is_flat(options) ? CT_SORT_SELF : CT_SORT_TOTAL;
}

static bool has_valid_percentiles(const ct_report_options *options)
{
    for (size_t i = 0; i < options->percentile_count; i++) {
        if (!options->percentiles ||
            !(options->percentiles[i] >= 0 && options->percentiles[i] <= 100)) {
            return false;
        }
    }
    return options->order != CT_SORT_PERCENTILE ||
           options->sorting_percentile < options->percentile_count;
}

static const char *find_fault(const ct_report_options *options)
{
    if ((unsigned)options->format > CT_REPORT_SVG ||
        (unsigned)options->order > CT_SORT_PERCENTILE) {
        return "the options need a ct_report_format and a ct_report_order";
    }
    if (options->order == CT_SORT_SUM && options->calls.sum_count == 0) {
        return "--sort sum needs --sum";
    }
    if (!has_valid_percentiles(options)) {
        return "percentiles lie from 0 to 100, and rows can be sorted only by one of them";
    }
    if (options->every ? !ct_is_quantity(options->every) : options->format == CT_REPORT_SVG) {
        return "intervals, and so --format svg, need --every with a length such as 1s";
    }
    return NULL;
}

static const char *find_conflict(const ct_report_options *options)
{
    const ct_aggregate_options *calls = &options->calls;
    bool is_shaped = is_flat(options) || options->order != CT_SORT_DEFAULT ||
                     calls->sum_count > 0 || options->percentile_count > 0 || calls->callers;
    if ((options->by_arg != NULL) + options->by_category + options->by_rank > 1) {
        return "rows are for categories, for ranks or for an arg, and only one of those";
    }
    if (has_busy(options) && (!is_flat(options) || options->every)) {
        return "--busy and --outside need --flat or --group, and take no --every";
    }
    if (options->format == CT_REPORT_TIMEMORY &&
        (is_shaped || options->top > 0 || options->slowest > 0)) {
        return "--format timemory takes none of --flat, --group, --sort, --top and --sum, nor "
               "--percentiles, --every, --slowest or --callers";
    }
    if (options->slowest > 0 && (is_shaped || calls->by > CT_BY_ALL || calls->bins > 0)) {
        return "--slowest lists single calls, so it takes no option that groups, sorts or adds "
               "them up";
    }
    return calls->callers && is_flat(options)
               ? "--callers takes none of --flat, --group and --every"
               : NULL;
}

ct_status ct_check_report_options(const ct_report_options *options, ct_error *error)
{
    ct_error_clear(error);
    ct_aggregator_options counting;
    return options ? ct_plan_report(options, &counting, error) : CT_OK;
}

ct_status ct_plan_report(const ct_report_options *options, ct_aggregator_options *counting,
                         ct_error *error)
{
    bool is_exact = options->format == CT_REPORT_JSON || options->format == CT_REPORT_CSV;
    *counting = (ct_aggregator_options){
        .kind = options->slowest > 0 ? CT_PARTIAL_SLOWEST : CT_PARTIAL_ROWS,
        .calls = options->calls,
        .is_flat = is_flat(options),
        .names_by_category = options->by_category,
        .naming_arg = options->by_arg,
        .has_one_name = options->by_rank,
        .splits_by_rank = options->by_rank,
        .lists_spans = options->flat && !is_grouped(options) && !options->every,
        .has_moments = is_exact || options->percentile_count > 0 || options->order >= CT_SORT_MAX,
        .has_histograms = options->percentile_count > 0,
        .has_spreads = options->format != CT_REPORT_SVG && !options->by_rank,
        .slowest = options->slowest,
        .every = options->every,
        .defers_intervals = options->format == CT_REPORT_SVG,
        .has_busy = has_busy(options),
        .outside = options->outside,
    };
    if (options->format == CT_REPORT_TIMEMORY) {
        *counting = ct_plan_aggregate(&options->calls);
    }
    const char *fault = find_fault(options);
    fault = fault ? fault : find_conflict(options);
    return fault ? ct_fail(error, CT_ERR_ARGUMENT, 0, "%s", fault)
                 : ct_check_aggregator_options(counting, error);
}

ct_status ct_plan_diff(const ct_diff_options *options, ct_aggregator_options *counting,
                       ct_error *error)
{
    const ct_report_options *report = &options->report;
    if (report->format == CT_REPORT_TIMEMORY || report->order >= CT_SORT_MAX ||
        report->percentile_count > 0 || report->every || report->slowest > 0 || has_busy(report)) {
        return ct_fail(
            error, CT_ERR_ARGUMENT, 0,
            "a diff has no timemory format, and compares only totals, self times, calls and sums");
    }
    if (report->by_rank) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0,
                       "a diff takes no --group rank; --by process compares each rank");
    }
    ct_status status = ct_plan_report(report, counting, error);
    counting->lists_spans = false;
    counting->has_moments = false;
    counting->has_spreads = false;
    return status;
}

ct_status ct_plan_flamegraph(const ct_flamegraph_options *options, ct_aggregator_options *counting,
                             ct_error *error)
{
    *counting = (ct_aggregator_options){.calls = options->calls};
    if (options->base || options->base_name) {
        counting->calls.by = CT_BY_ALL;
        counting->calls.bins = 0;
    }
    return ct_check_aggregator_options(counting, error);
}

bool ct_is_ready_table(const ct_tree *head, const ct_report_options *options)
{
    const ct_aggregate_options *calls = &options->calls;
    return options->format == CT_REPORT_TIMEMORY && calls->by == CT_BY_DEFAULT &&
           calls->bins == 0 && ct_metadata_find(head->metadata, CT_KEY_TABLE_READY);
}
