/* Compares two jobs, and decides the *gate* of `diff --fail-above`: the check that fails if the
 * later job is too much slower than the earlier.
 *
 * Both jobs are joined in one aggregator, which is how their call paths are matched. After the
 * earlier job, the rows' sums are copied aside and zeroed. The later job then adds to the same
 * rows, and makes new ones for the paths that only it has.
 *
 * Terms:
 *
 *   - A *job* is all the input files of one command, taken as one tree, and the *run* is the
 *     execution of the profiled program that those files record.
 *   - A *lack* is a reason why a job does not hold the whole run, such as a file that was cut
 *     short or a missing process.
 *   - An *aggregator* holds calls that have been added up, with one *row* for each call path, or
 *     for each name in a *flat* report.
 *   - A *partial* is one thread's calls, added up and packed into bytes; *joining* adds the
 *     partials of all threads together.
 *   - A *group* is a set of threads whose calls are added up together: all threads, or as --by
 *     and --bins say. It has a row of depth 0, above the rows of its calls.
 *   - A *rank* is an MPI process together with the processes that it forked.
 *   - A *member* is a thread together with its rank and its position in the job.
 *   - A *head* is a tree without its calls: only the strings, the metadata and the list of
 *     threads.
 *   - A *measure* says what a tree's numbers mean: their unit, their decimal places and the
 *     origin of its times. */
#include "report/comparison.h"

#include "core/base/units.h"
#include "core/format/keys.h"
#include "report/views.h"

#include <inttypes.h>
#include <stdio.h>

static const char *name_before(const ct_comparison *both)
{
    return both->before->name ? both->before->name : "the earlier tree";
}

static const char *name_after(const ct_comparison *both)
{
    return both->after->name ? both->after->name : "the later tree";
}

ct_row_sums ct_sums_before(const ct_comparison *both, uint32_t row)
{
    return row < both->old_row_count ? both->old_sums[row] : (ct_row_sums){0};
}

ct_row_sums ct_sums_after(const ct_comparison *both, uint32_t row)
{
    const ct_aggregator_row *sums = ct_aggregator_at(&both->aggregator, row);
    return (ct_row_sums){sums->total, sums->self, sums->calls};
}

ct_amount ct_amount_before(const ct_comparison *both, uint32_t row, size_t sum)
{
    size_t sum_count = both->aggregator.options.calls.sum_count;
    return row < both->old_row_count ? both->old_amounts[row * sum_count + sum] : (ct_amount){0};
}

static bool is_empty(ct_row_sums sums)
{
    return sums.calls == 0 && ct_sum_is_zero(sums.total);
}

bool ct_has_vanished(const ct_comparison *both, uint32_t row)
{
    return is_empty(ct_sums_after(both, row)) && !is_empty(ct_sums_before(both, row));
}

/* ---- Joining both jobs ----------------------------------------------------------------------- */

/* Makes the aggregator count in the finer of the two jobs' units. A job with no threads takes
 * the other's unit. Fails if the two measure different things, such as time and bytes. */
static bool choose_measure(ct_comparison *both)
{
    const ct_tree *before = both->before->head;
    const ct_tree *after = both->after->head;
    ct_measure first = ct_tree_measure(before->thread_count > 0 ? before : after);
    ct_measure second = ct_tree_measure(after->thread_count > 0 ? after : before);
    int places = 0;
    bool agree = ct_places_between(&first, &second, &places);
    both->aggregator.measure = places > 0 ? second : first;
    both->aggregator.measure.is_profile = first.is_profile || second.is_profile;
    ct_scope *scope = &both->aggregator.scope;
    return agree ||
           ct_scope_check(scope, ct_fail_units(ct_scope_error(scope), "compare", name_before(both),
                                               &first, name_after(both), &second));
}

/* Moves the sums out of the aggregator, and leaves its rows for the next job to find. */
static bool set_aside(ct_comparison *both)
{
    ct_aggregator *aggregator = &both->aggregator;
    both->old_row_count = ct_aggregator_size(aggregator);
    both->old_sums = ct_aggregator_array(aggregator, aggregator->rows.count, sizeof(ct_row_sums));
    both->old_amounts =
        ct_aggregator_array(aggregator, aggregator->amounts.count, sizeof(ct_amount));
    both->old_notes = aggregator->notes;
    both->old_ranks = aggregator->ranks;
    both->old_groups = aggregator->groups; /* the next job gets a copy */
    both->old_group_count = aggregator->group_count;
    for (size_t i = 0; both->old_amounts && i < aggregator->amounts.count; i++) {
        both->old_amounts[i] = aggregator->amounts.items[i];
        aggregator->amounts.items[i] = (ct_amount){0};
    }
    for (uint32_t i = 0; both->old_sums && i < both->old_row_count; i++) {
        both->old_sums[i] = ct_sums_after(both, i);
        ct_aggregator_row *row = ct_aggregator_at(aggregator, i);
        row->total = ct_sum_of(0);
        row->self = ct_sum_of(0);
        row->calls = 0;
        row->unfinished = 0;
    }
    return ct_scope_is_ok(&aggregator->scope);
}

static void warn_if_cut_short(const ct_listener *warnings, const char *name, ct_sum unfinished)
{
    if (!ct_sum_is_zero(unfinished)) {
        ct_warn(warnings, CT_ERR_ARGUMENT, 0,
                "%s may have been cut short: %s of its calls never ended", name,
                ct_decimal_text(unfinished, 0).text);
    }
}

/* Whether some process can be told from another only by its order: it is not the first of its
 * rank, or it has no stated rank and is not the first of the job. */
static bool has_unnamed_processes(const ct_ranks *ranks)
{
    bool has_one = false;
    for (size_t i = 0; i < ranks->member_count; i++) {
        const ct_member *member = &ranks->members[i];
        has_one |= member->sibling > 0 || (!member->has_given_rank && member->rank > 0);
    }
    return has_one;
}

static void warn_if_unlike(const ct_comparison *both)
{
    const ct_aggregate_options *calls = &both->aggregator.options.calls;
    const ct_ranks *earlier = &both->old_ranks;
    const ct_ranks *later = &both->aggregator.ranks;

    /* A profile may have merged its processes into one. So the counts of processes are compared
     * only if both jobs are profiles, or neither is. */
    if (earlier->process_count != later->process_count && earlier->process_count > 0 &&
        later->process_count > 0 &&
        ct_tree_measure(both->before->head).is_profile ==
            ct_tree_measure(both->after->head).is_profile) {
        ct_warn(&calls->warnings, CT_ERR_ARGUMENT, 0,
                "the runs differ in processes, and their sums with them: %s has %zu and %s has %zu",
                name_before(both), earlier->process_count, name_after(both), later->process_count);
    }

    /* If the sums are split by process, thread or range of ranks, each process of one run is
     * paired with one of the other. Without stated ranks that pairing is a guess. */
    bool have_ranks = earlier->are_given && later->are_given;
    if ((calls->by != CT_BY_ALL || (calls->bins > 1 && !have_ranks)) &&
        (has_unnamed_processes(earlier) || has_unnamed_processes(later))) {
        ct_warn(&calls->warnings, CT_ERR_ARGUMENT, 0,
                "processes %s are paired by their order of pid, which may differ between the runs",
                have_ranks ? "that have no rank to themselves" : "without ranks");
    }
    warn_if_cut_short(&calls->warnings, name_before(both), both->old_notes.unfinished);
    warn_if_cut_short(&calls->warnings, name_after(both), both->aggregator.notes.unfinished);
}

bool ct_compare(ct_comparison *both, const ct_partials *before, const ct_partials *after)
{
    ct_aggregator *aggregator = &both->aggregator;
    both->before = before;
    both->after = after;
    ct_aggregator_init(aggregator, after->head, after->plan);
    if (!before) {
        return ct_aggregator_join(aggregator, after);
    }
    /* The earlier job's amounts must be kept in the later job's units, if those are finer. */
    ct_adopt_arg_units(aggregator, after->head);
    bool is_joined = choose_measure(both) && ct_aggregator_join(aggregator, before) &&
                     set_aside(both) && ct_aggregator_join(aggregator, after);
    if (is_joined) {
        warn_if_unlike(both);
    }
    return is_joined;
}

/* ---- What each run lacks --------------------------------------------------------------------- */

/* Returns whether a thread was read and states a rank, and sets `*rank`. A thread that the
 * selection excludes was not read, and so the extent of its partial is empty. */
static bool find_rank(const ct_partials *run, size_t thread, uint64_t *rank)
{
    return run->extents[thread].size > 0 &&
           ct_find_u64_entry(run->head->threads[thread].metadata, CT_KEY_RANK, rank);
}

/* Sets `*lack` to the most serious lack of the job `own`. If both jobs state their ranks, a rank
 * that only `other` has counts as a process that `own` is missing. */
static void find_lack(ct_scope *scope, const ct_partials *own, const ct_partials *other,
                      ct_lack *lack)
{
    /* The set of the ranks that `own` has. */
    ct_map ranks = {0};
    uint64_t rank = 0;
    for (size_t i = 0; i < own->head->thread_count; i++) {
        if (find_rank(own, i, &rank)) {
            ct_map_set(&scope->heap, &ranks, rank, 0, 0);
        }
    }
    ct_tree_lack(own->head, 0, lack);
    for (size_t i = 0;
         i < other->head->thread_count && ranks.count > 0 && lack->level < CT_LACK_FAULT; i++) {
        if (find_rank(other, i, &rank) && ct_map_get(&ranks, rank, 0) == CT_MAP_ABSENT) {
            *lack = (ct_lack){"process", CT_LACK_FAULT, ""};
            snprintf(lack->reason, sizeof lack->reason,
                     "it has no rank %" PRIu64 ", which the other run has", rank);
        }
    }
}

/* ---- The gate -------------------------------------------------------------------------------- */

enum {
    /* A failure spells out this many reasons, and then says "and more". */
    MOST_REASONS = 4
};

typedef struct gate {
    ct_diff_totals *totals;
    double limit; /* in percent */
    bool checks_elapsed;
    bool checks_sum;
    size_t reason_count;
} gate;

/* Appends a reason to the totals' `failure`. The text is formatted through a ct_error, because
 * that escapes any control characters in the names. */
CT_PRINTF(2, 3) static void fail_gate(gate *check, const char *format, ...)
{
    ct_error reason;
    va_list arguments;
    va_start(arguments, format);
    ct_fail_with_list(&reason, CT_ERR_ARGUMENT, 0, format, arguments);
    va_end(arguments);
    char *all = check->totals->failure;
    size_t size = strlen(all);
    if (check->reason_count++ <= MOST_REASONS) {
        snprintf(all + size, sizeof check->totals->failure - size, "%s%s", size > 0 ? "; " : "",
                 check->reason_count <= MOST_REASONS ? reason.message : "and more");
    }
}

/* Fails the gate if a figure grew by more than the limit. `figure` names it, as in "elapsed
 * time". `group` describes the threads that it belongs to, and is empty for the whole job. */
static void check_growth(gate *check, const char *figure, const char *group, ct_sum before,
                         ct_sum after)
{
    double growth = ct_sum_to_double(ct_sum_subtract(after, before));
    const char *of = *group != '\0' ? " of " : "";
    if (growth > 0 && ct_sum_is_zero(before)) {
        fail_gate(check, "the %s%s%s grew from nothing", figure, of, group);
    } else if (growth > 0 && growth * 100 / ct_sum_to_double(before) > check->limit) {
        ct_number_text limit = ct_double_text(check->limit);
        int size = (int)strlen(limit.text);

        /* A limit of 5.0 is shown as "5". */
        size -= ct_string_ends_with(ct_str(limit.text), ct_str(".0")) ? 2 : 0;
        fail_gate(check, "the %s%s%s grew by %s%%, which is more than %.*s%%", figure, of, group,
                  ct_fixed_text(growth * 100 / ct_sum_to_double(before), 2).text, size, limit.text);
    }
}

/* Checks the whole job, and then each group if there are several. */
static void check_figures(gate *check, ct_comparison *both)
{
    const ct_diff_totals *totals = check->totals;
    const char *sum = totals->has_elapsed ? "summed time" : "sum";
    if (check->checks_elapsed) {
        check_growth(check, "elapsed time", "", totals->elapsed_before, totals->elapsed_after);
    }
    if (check->checks_sum) {
        check_growth(check, sum, "", totals->summed_before, totals->summed_after);
    }
    ct_aggregator *aggregator = &both->aggregator;
    for (size_t i = 0; i < aggregator->group_count && aggregator->group_count > 1; i++) {
        const ct_group *group = &aggregator->groups[i];
        const char *label = ct_describe_group(aggregator, group->row).data;
        ct_time_range old =
            i < both->old_group_count ? both->old_groups[i].time : (ct_time_range){0};
        if (check->checks_elapsed) {
            check_growth(check, "elapsed time", label, ct_sum_subtract(old.end, old.start),
                         ct_sum_subtract(group->time.end, group->time.start));
        }
        if (check->checks_sum) {
            check_growth(check, sum, label, ct_sums_before(both, group->row).total,
                         ct_sums_after(both, group->row).total);
        }
    }
}

/* `words` are the options of a selection, such as "--name read", or NULL. Returns whether they
 * may drop calls between the ones that they keep. The time from the first kept call to the last
 * then says little about the kept calls. */
static bool leaves_gaps(const char *words)
{
    static const char *const options[] = {"--name ", "--category ", "--where ", "--exclude",
                                          "--hide ", "--since ",    "--until ", "--min-duration "};
    bool has_one = false;
    for (size_t i = 0; words && i < CT_COUNT_OF(options); i++) {
        has_one |= strstr(words, options[i]) != NULL;
    }
    return has_one;
}

/* Whether a selection may have left gaps in the job: either this command's, or one that was
 * applied before the file was saved. Such a file lists that selection's options as a lack. */
static bool has_gaps(const ct_partials *run)
{
    bool has_any = leaves_gaps(run->selection);
    ct_lack lack;
    for (size_t i = 0; ct_tree_lack(run->head, i, &lack); i++) {
        has_any |= lack.level == CT_LACK_WANTED && leaves_gaps(lack.reason);
    }
    return has_any;
}

/* Fails the gate if a job is unfit to be judged: it is badly incomplete, or has no calls. */
static void check_run(gate *check, const char *name, bool has_calls, const ct_lack *lack)
{
    if (lack->level >= CT_LACK_SALVAGED) {
        fail_gate(check, "%s cannot be judged, as it is not the whole run: %s", name, lack->reason);
    } else if (!has_calls) {
        fail_gate(check, "%s has no calls to judge, or none that is selected", name);
    }
}

static void apply_gate(ct_comparison *both, const ct_diff_options *options, ct_diff_totals *totals)
{
    ct_diff_metric metric = options->metric;
    bool is_whole = totals->has_elapsed && !has_gaps(both->before) && !has_gaps(both->after);
    gate check = {totals, options->fail_above,
                  .checks_elapsed =
                      metric == CT_METRIC_ELAPSED || (metric == CT_METRIC_DEFAULT && is_whole),
                  .checks_sum = metric != CT_METRIC_ELAPSED};
    check_run(&check, name_before(both), totals->has_calls_before, &totals->lack_before);
    check_run(&check, name_after(both), totals->has_calls_after, &totals->lack_after);
    if (metric == CT_METRIC_ELAPSED && !totals->has_elapsed) {
        fail_gate(&check, "a profile has no elapsed time; use --metric summed");
    }
    if (check.reason_count == 0) {
        check_figures(&check, both);
    }
}

void ct_find_diff_totals(ct_comparison *both, const ct_diff_options *options,
                         ct_diff_totals *totals)
{
    ct_aggregator *aggregator = &both->aggregator;
    bool has_elapsed = !aggregator->measure.is_profile;
    *totals = (ct_diff_totals){
        .summed_before = both->old_notes.summed,
        .summed_after = aggregator->notes.summed,
        .elapsed_before = has_elapsed ? both->old_notes.elapsed : ct_sum_of(0),
        .elapsed_after = has_elapsed ? aggregator->notes.elapsed : ct_sum_of(0),
        .has_elapsed = has_elapsed,
        .has_calls_before = both->old_ranks.member_count > 0,
        .has_calls_after = aggregator->ranks.member_count > 0,
    };
    find_lack(&aggregator->scope, both->before, both->after, &totals->lack_before);
    find_lack(&aggregator->scope, both->after, both->before, &totals->lack_after);
    if (options->has_gate) {
        apply_gate(both, options, totals);
    }
}
