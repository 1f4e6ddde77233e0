/* The public functions that report on trees in memory, and the plans that they share with jobs.
 *
 * Each function makes a plan from its options, adds its trees' threads up into partial sums, and
 * hands those to the ct_answer_ function in report.c, diff.c or flamegraph.c. A job of many files
 * takes the same first and last step, and differs only in how it makes the partial sums.
 *
 * A *job* is all the input files of one command, taken as one tree. A *plan* is a
 * ct_aggregator_options, which says how calls must be added up. *Partial sums*, or partials, are
 * a tree's threads, each added up on its own by that plan. */
#include "report/answers.h"

#include "query/aggregate/accumulator.h"
#include "report/timemory_table.h"
#include "report/views.h"
#include "text/decimal.h"

/* ---- Plans ----------------------------------------------------------------------------------- */

/* Whether the report needs busy time: how long at least one of a row's calls was running. */
static bool has_busy(const ct_report_options *options)
{
    return options->busy || options->outside.count > 0;
}

static bool has_valid_percentiles(const ct_report_options *options)
{
    bool is_valid = options->order != CT_SORT_PERCENTILE ||
                    options->sorting_percentile < options->percentile_count;
    for (size_t i = 0; i < options->percentile_count && is_valid; i++) {
        is_valid =
            options->percentiles && options->percentiles[i] >= 0 && options->percentiles[i] <= 100;
    }
    return is_valid;
}

/* Returns what is wrong with the options, or NULL. */
static const char *find_fault(const ct_report_options *options)
{
    const ct_aggregate_options *calls = &options->calls;
    bool is_flat = ct_is_flat(options);

    /* Whether some option changes which rows or columns there are, or their order. */
    bool shapes_rows = is_flat || options->order != CT_SORT_DEFAULT || calls->sum_count > 0 ||
                       options->percentile_count > 0 || calls->callers;
    if ((unsigned)options->format > CT_REPORT_SVG ||
        (unsigned)options->order > CT_SORT_PERCENTILE) {
        return "the options need a ct_report_format and a ct_report_order";
    }
    if (options->order == CT_SORT_SUM && calls->sum_count == 0) {
        return "--sort sum needs --sum";
    }
    if (!has_valid_percentiles(options)) {
        return "percentiles lie from 0 to 100, and rows can be sorted only by one of them";
    }
    if (options->every ? !ct_is_quantity(options->every) : options->format == CT_REPORT_SVG) {
        return "intervals, and so --format svg, need --every with a length such as 1s";
    }
    if ((options->by_arg != NULL) + options->by_category + options->by_rank > 1) {
        return "rows are for categories, for ranks or for an arg, and only one of those";
    }
    if (has_busy(options) && (!is_flat || options->every)) {
        return "--busy and --outside need --flat or --group, and take no --every";
    }
    if (options->format == CT_REPORT_TIMEMORY &&
        (shapes_rows || options->top > 0 || options->slowest > 0)) {
        return "--format timemory takes none of --flat, --group, --sort, --top and --sum, nor "
               "--percentiles, --every, --slowest or --callers";
    }
    if (options->slowest > 0 && (shapes_rows || calls->by > CT_BY_ALL || calls->bins > 0)) {
        return "--slowest lists single calls, so it takes no option that groups, sorts or adds "
               "them up";
    }
    return calls->callers && is_flat ? "--callers takes none of --flat, --group and --every" : NULL;
}

/* Which text of a call names its row. Under `--group rank` all calls get the same name, so that
 * each rank has one row. */
static ct_naming naming_of(const ct_report_options *options)
{
    if (options->by_arg || options->by_category) {
        return options->by_arg ? CT_NAMED_BY_ARG : CT_NAMED_BY_CATEGORY;
    }
    return options->by_rank ? CT_NAMED_ALIKE : CT_NAMED_BY_NAME;
}

ct_status ct_plan_report(const ct_report_options *options, ct_aggregator_options *plan,
                         ct_error *error)
{
    /* JSON and CSV always have the *moments*: minimum, mean, maximum and deviation. People get
     * them only with percentiles or when sorting by them, which is every order from CT_SORT_MAX
     * on. aggregator.h explains each field of the plan. */
    bool is_exact = options->format == CT_REPORT_JSON || options->format == CT_REPORT_CSV;
    *plan = (ct_aggregator_options){
        .calls = options->calls,
        .kind = options->slowest > 0 ? CT_PARTIAL_SLOWEST : CT_PARTIAL_ROWS,
        .has_moments = is_exact || options->percentile_count > 0 || options->order >= CT_SORT_MAX,
        .has_histograms = options->percentile_count > 0,
        .has_spreads = options->format != CT_REPORT_SVG && !options->by_rank,
        .slowest = options->slowest,
        .is_flat = ct_is_flat(options),
        .naming = naming_of(options),
        .naming_arg = options->by_arg,
        .splits_by_rank = options->by_rank,
        .lists_spans = options->flat && naming_of(options) == CT_NAMED_BY_NAME && !options->every,
        .has_busy = has_busy(options),
        .outside = options->outside,
        .every = options->every,
        .defers_intervals = options->format == CT_REPORT_SVG,
    };
    if (options->format == CT_REPORT_TIMEMORY) {
        *plan = ct_plan_aggregate(&options->calls);
    }
    const char *fault = find_fault(options);
    return fault ? ct_fail(error, CT_ERR_ARGUMENT, 0, "%s", fault)
                 : ct_check_aggregator_options(plan, error);
}

ct_status ct_plan_diff(const ct_diff_options *options, ct_aggregator_options *plan, ct_error *error)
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
    ct_status status = ct_plan_report(report, plan, error);

    /* A diff shows no async spans, no minimum or mean, and no spread over the ranks, so they
     * need not be collected. */
    plan->lists_spans = false;
    plan->has_moments = false;
    plan->has_spreads = false;
    return status;
}

ct_status ct_plan_flamegraph(const ct_flamegraph_options *options, ct_aggregator_options *plan,
                             ct_error *error)
{
    *plan = (ct_aggregator_options){.calls = options->calls};

    /* A comparison with a base adds all threads up together. */
    if (options->base || options->base_name) {
        plan->calls.by = CT_BY_ALL;
        plan->calls.bins = 0;
    }
    return ct_check_aggregator_options(plan, error);
}

bool ct_is_ready_table(const ct_tree *head, const ct_report_options *options)
{
    return options->format == CT_REPORT_TIMEMORY && options->calls.by == CT_BY_DEFAULT &&
           options->calls.bins == 0 && ct_metadata_find(head->metadata, CT_KEY_TABLE_READY);
}

ct_status ct_check_report_options(const ct_report_options *options, ct_error *error)
{
    ct_error_clear(error);
    return options ? ct_plan_report(options, &(ct_aggregator_options){0}, error) : CT_OK;
}

/* ---- Trees ----------------------------------------------------------------------------------- */

/* The partial sums of one tree or two. Start zeroed, and end with release(). The struct points
 * into itself, so it must not be copied. */
typedef struct summed_trees {
    ct_aggregator_options plan;
    ct_thread_source sources[2];
    ct_held_partials held[2];
    size_t count;
    ct_status status; /* of the plan, and then of adding up */
} summed_trees;

/* Adds up a tree's threads by `trees->plan`. `name` is for messages, and may be NULL. Returns
 * NULL if `tree` is NULL, and after any failure, whose status is then in `trees->status`. */
static const ct_partials *sum_tree(summed_trees *trees, const ct_tree *tree, const char *name,
                                   ct_error *error)
{
    if (!tree || trees->status != CT_OK) {
        return NULL;
    }
    size_t i = trees->count++;
    trees->sources[i] = ct_source_of_tree(tree);
    trees->status =
        ct_hold_partials(&trees->held[i], &trees->sources[i], &trees->plan, NULL, error);
    trees->held[i].partials.name = name;
    return trees->status == CT_OK ? &trees->held[i].partials : NULL;
}

/* Frees the partial sums, and passes `status` through. */
static ct_status release(summed_trees *trees, ct_status status)
{
    ct_release_partials(&trees->held[0]);
    ct_release_partials(&trees->held[1]);
    return status;
}

ct_status ct_tree_statistics(const ct_tree *tree, ct_statistics *statistics, ct_error *error)
{
    ct_error_clear(error);
    if (!tree || !statistics) {
        return ct_fail_null(error, "ct_tree_statistics", "a tree and a place for the result");
    }
    summed_trees trees = {.plan.kind = CT_PARTIAL_STATISTICS};
    const ct_partials *sums = sum_tree(&trees, tree, NULL, error);
    return release(&trees, sums ? ct_join_statistics(sums, statistics, error) : trees.status);
}

ct_status ct_report(const ct_tree *tree, const char *path, const ct_report_options *options,
                    ct_error *error)
{
    ct_error_clear(error);
    if (!tree || !path) {
        return ct_fail_null(error, "ct_report", "a tree and a path");
    }
    ct_report_options given = options ? *options : (ct_report_options){0};
    summed_trees trees = {0};
    trees.status = ct_plan_report(&given, &trees.plan, error);
    if (trees.status == CT_OK && ct_is_ready_table(tree, &given)) {
        return ct_write_timemory_table(tree, path, error);
    }
    const ct_partials *sums = sum_tree(&trees, tree, NULL, error);
    return release(&trees, sums ? ct_answer_report(sums, path, &given, error) : trees.status);
}

ct_status ct_diff(const ct_tree *before, const ct_tree *after, const char *path,
                  const ct_diff_options *options, ct_diff_totals *totals, ct_error *error)
{
    ct_error_clear(error);
    if (!before || !after || !path) {
        return ct_fail_null(error, "ct_diff", "two trees and a path");
    }
    ct_diff_options given = options ? *options : (ct_diff_options){0};
    summed_trees trees = {0};
    trees.status = ct_plan_diff(&given, &trees.plan, error);
    const ct_partials *earlier = sum_tree(&trees, before, given.before_name, error);
    const ct_partials *later = sum_tree(&trees, after, given.after_name, error);
    return release(&trees, later ? ct_answer_diff(earlier, later, path, &given, totals, error)
                                 : trees.status);
}

ct_status ct_flamegraph(const ct_tree *tree, const char *path, const ct_flamegraph_options *options,
                        ct_error *error)
{
    ct_error_clear(error);
    if (!tree || !path) {
        return ct_fail_null(error, "ct_flamegraph", "a tree and a path");
    }
    ct_flamegraph_options given = options ? *options : (ct_flamegraph_options){0};
    summed_trees trees = {0};
    trees.status = ct_plan_flamegraph(&given, &trees.plan, error);
    const ct_partials *base = sum_tree(&trees, given.base, given.base_name, error);
    const ct_partials *sums = sum_tree(&trees, tree, given.name, error);
    return release(&trees,
                   sums ? ct_answer_flamegraph(sums, base, path, &given, error) : trees.status);
}
