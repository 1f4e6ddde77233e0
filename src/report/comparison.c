#include "report/comparison.h"

#include "core/base/error.h"
#include "core/base/map.h"
#include "core/base/units.h"
#include "core/format/keys.h"
#include "report/labels.h"
#include "text/number.h"

#include <inttypes.h>
#include <stdio.h>

/* A tree with no threads has no say, as in a merge. False if the two cannot be compared. */
static bool choose_measure(const ct_tree *before, const ct_tree *after, ct_measure *measure)
{
    ct_measure first = ct_tree_measure(before->thread_count > 0 ? before : after);
    ct_measure second = ct_tree_measure(after->thread_count > 0 ? after : before);
    int places = 0;
    bool agree = ct_places_between(&first, &second, &places);
    *measure = places > 0 ? second : first;
    measure->is_profile = first.is_profile || second.is_profile;
    return agree;
}

/* Moves the sums out of the tally, and leaves its rows for the next job to find. */
static ct_status set_aside(ct_comparison *both, ct_error *error)
{
    ct_aggregator *aggregator = &both->aggregator;
    both->before_notes = aggregator->notes;
    both->before_ranks = aggregator->ranks;
    both->before_groups = aggregator->groups; /* the next job gets a copy */
    both->before_group_count = aggregator->group_count;
    both->before_count = ct_aggregator_size(aggregator);
    both->before = ct_aggregator_array(aggregator, both->before_count, sizeof(ct_row_sums));
    ct_buffer *amounts = &aggregator->figures[CT_AMOUNTS];
    both->before_amounts = ct_aggregator_array(aggregator, amounts->size, 1);
    if (!both->before || !both->before_amounts) {
        return ct_heap_fail(&aggregator->heap, error);
    }
    if (amounts->size > 0) {
        memcpy(both->before_amounts, amounts->data, amounts->size);
        memset(amounts->data, 0, amounts->size);
    }
    for (uint32_t i = 0; i < both->before_count; i++) {
        both->before[i] = ct_sums_after(both, i);
        ct_aggregator_row *row = ct_aggregator_at(aggregator, i);
        row->total = ct_sum_of(0);
        row->self = ct_sum_of(0);
        row->calls = 0;
        row->unfinished = 0;
    }
    return CT_OK;
}

static void warn_if_cut_short(const ct_listener *warnings, const char *name, ct_sum unfinished)
{
    if (!ct_sum_is_zero(unfinished)) {
        ct_warn(warnings, CT_ERR_ARGUMENT, 0,
                "%s may have been cut short: %s of its calls never ended", name,
                ct_decimal_text(unfinished, 0).text);
    }
}

/* Whether only its order tells some process from another. */
static bool has_unnamed_processes(const ct_ranks *ranks)
{
    for (size_t i = 0; i < ranks->member_count; i++) {
        const ct_member *member = &ranks->members[i];
        if (member->sibling > 0 || (!member->has_given_rank && member->rank > 0)) {
            return true;
        }
    }
    return false;
}

/* A profile may have merged its processes, so it is held only against another. */
static void warn_if_unlike(const ct_comparison *both)
{
    const ct_aggregate_options *calls = &both->aggregator.options.calls;
    const ct_ranks *earlier = &both->before_ranks;
    const ct_ranks *later = &both->aggregator.ranks;
    if (earlier->process_count != later->process_count && earlier->process_count > 0 &&
        later->process_count > 0 &&
        ct_tree_measure(both->head_before).is_profile ==
            ct_tree_measure(both->head_after).is_profile) {
        ct_warn(&calls->warnings, CT_ERR_ARGUMENT, 0,
                "the runs differ in processes, and their sums with them: %s has %zu and %s has %zu",
                both->name_before, earlier->process_count, both->name_after, later->process_count);
    }
    bool have_ranks = earlier->are_given && later->are_given;
    if ((calls->by != CT_BY_ALL || (calls->bins > 1 && !have_ranks)) &&
        (has_unnamed_processes(earlier) || has_unnamed_processes(later))) {
        ct_warn(&calls->warnings, CT_ERR_ARGUMENT, 0,
                "processes %s are paired by their order of pid, which may differ between the runs",
                have_ranks ? "that have no rank to themselves" : "without ranks");
    }
    warn_if_cut_short(&calls->warnings, both->name_before, both->before_notes.unfinished);
    warn_if_cut_short(&calls->warnings, both->name_after, both->aggregator.notes.unfinished);
}

/* Of a thread that the selection allows. */
static bool find_rank(const ct_partials *run, size_t thread, uint64_t *rank)
{
    return run->extents[thread].size > 0 &&
           ct_find_u64_entry(run->head->threads[thread].metadata, CT_KEY_RANK, rank);
}

/* Finds the worst that a run lacks. If both runs name their ranks, one that only the other has is a
 * missing process. False means that the heap refused. */
static bool find_lack(const ct_partials *own, const ct_partials *other, ct_heap *heap,
                      ct_lack *lack)
{
    ct_map ranks = {.heap = heap};
    uint64_t rank = 0;
    bool has_memory = true;
    for (size_t i = 0; i < own->head->thread_count && has_memory; i++) {
        if (find_rank(own, i, &rank)) {
            has_memory = ct_map_put(&ranks, rank, 0, 0);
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
    ct_map_free(&ranks);
    return has_memory;
}

ct_status ct_compare(ct_comparison *both, const ct_partials *before, const ct_partials *after,
                     ct_error *error)
{
    ct_aggregator *aggregator = &both->aggregator;
    ct_aggregator_init(aggregator, after->head, after->counting);
    both->name_before = before->name ? before->name : "the earlier tree";
    both->name_after = after->name ? after->name : "the later tree";
    both->selection = after->selection;
    if (!choose_measure(before->head, after->head, &aggregator->measure)) {
        ct_measure first = ct_tree_measure(before->head);
        ct_measure second = ct_tree_measure(after->head);
        return ct_fail_units(error, "compare", both->name_before, &first, both->name_after,
                             &second);
    }
    both->head_before = before->head;
    both->head_after = after->head;
    bool has_memory = find_lack(before, after, &aggregator->heap, &both->lack_before) &&
                      find_lack(after, before, &aggregator->heap, &both->lack_after) &&
                      ct_aggregator_adopt_units(aggregator, after->head);
    ct_status status = has_memory ? ct_aggregator_join(aggregator, before, error)
                                  : ct_heap_fail(&aggregator->heap, error);
    if (status == CT_OK) {
        status = set_aside(both, error);
    }
    if (status == CT_OK) {
        status = ct_aggregator_join(aggregator, after, error);
    }
    if (status == CT_OK) {
        warn_if_unlike(both);
    }
    return status;
}

ct_amount ct_amount_before(const ct_comparison *both, uint32_t row, size_t sum)
{
    return ct_is_new(both, row)
               ? (ct_amount){0}
               : both->before_amounts[row * both->aggregator.options.calls.sum_count + sum];
}

ct_row_sums ct_sums_before(const ct_comparison *both, uint32_t row)
{
    return ct_is_new(both, row) ? (ct_row_sums){0} : both->before[row];
}

ct_row_sums ct_sums_after(const ct_comparison *both, uint32_t row)
{
    const ct_aggregator_row *sums = ct_aggregator_at(&both->aggregator, row);
    return (ct_row_sums){sums->total, sums->self, sums->calls};
}

bool ct_is_new(const ct_comparison *both, uint32_t row)
{
    return row >= both->before_count;
}

static bool is_empty(ct_row_sums sums)
{
    return sums.calls == 0 && ct_sum_is_zero(sums.total);
}

bool ct_has_vanished(const ct_comparison *both, uint32_t row)
{
    return is_empty(ct_sums_after(both, row)) && !is_empty(ct_sums_before(both, row));
}

/* ---- The gate -------------------------------------------------------------------------------- */

enum {
    MOST_REASONS = 4 /* that are spelled out */
};

typedef struct gate {
    ct_diff_totals totals;
    double limit;
    bool judges_elapsed;
    bool judges_sum;
    size_t reason_count;
} gate;

CT_PRINTF(2, 3) static void fail(gate *check, const char *format, ...)
{
    ct_error reason;
    va_list arguments;
    va_start(arguments, format);
    ct_fail_with_list(&reason, CT_ERR_ARGUMENT, 0, format, arguments);
    va_end(arguments);
    char *all = check->totals.failure;
    size_t size = strlen(all);
    if (check->reason_count++ <= MOST_REASONS) {
        snprintf(all + size, sizeof check->totals.failure - size, "%s%s", size > 0 ? "; " : "",
                 check->reason_count <= MOST_REASONS ? reason.message : "and more");
    }
}

/* `group` names whose figure it is, and is empty for the whole job's. */
static void judge(gate *check, const char *figure, const char *group, ct_sum before, ct_sum after)
{
    double growth = ct_sum_to_double(ct_sum_subtract(after, before));
    const char *of = *group != '\0' ? " of " : "";
    if (growth > 0 && ct_sum_is_zero(before)) {
        fail(check, "the %s%s%s grew from nothing", figure, of, group);
    } else if (growth > 0 && growth * 100 / ct_sum_to_double(before) > check->limit) {
        ct_number_text limit = ct_double_text(check->limit);
        int size = (int)strlen(limit.text);
        size -= ct_string_ends_with(ct_str(limit.text), ct_str(".0")) ? 2 : 0;
        fail(check, "the %s%s%s grew by %s%%, which is more than %.*s%%", figure, of, group,
             ct_fixed_text(growth * 100 / ct_sum_to_double(before), 2).text, size, limit.text);
    }
}

static ct_sum elapsed_of(const ct_group *group)
{
    return ct_sum_subtract(group->last_end, group->first_start);
}

static void judge_figures(gate *check, ct_comparison *both)
{
    const ct_diff_totals *totals = &check->totals;
    const char *sum = totals->has_elapsed ? "summed time" : "sum";
    if (check->judges_elapsed) {
        judge(check, "elapsed time", "", totals->elapsed_before, totals->elapsed_after);
    }
    if (check->judges_sum) {
        judge(check, sum, "", totals->summed_before, totals->summed_after);
    }
    ct_aggregator *aggregator = &both->aggregator;
    for (size_t i = 0; i < aggregator->group_count && aggregator->group_count > 1; i++) {
        const ct_group *group = &aggregator->groups[i];
        const char *label = ct_describe_group(aggregator, group->row).data;
        label = label ? label : "a group";
        if (check->judges_elapsed) {
            bool is_old = i < both->before_group_count;
            judge(check, "elapsed time", label,
                  is_old ? elapsed_of(&both->before_groups[i]) : ct_sum_of(0), elapsed_of(group));
        }
        if (check->judges_sum) {
            judge(check, sum, label, ct_sums_before(both, group->row).total,
                  ct_sums_after(both, group->row).total);
        }
    }
}

/* Whether a selection, in the words of its options, may leave gaps where other calls ran. */
static bool leaves_gaps(const char *words)
{
    static const char *const options[] = {"--name ", "--category ", "--where ", "--exclude",
                                          "--hide ", "--since ",    "--until ", "--min-duration "};
    for (size_t i = 0; words && i < CT_COUNT_OF(options); i++) {
        if (strstr(words, options[i])) {
            return true;
        }
    }
    return false;
}

static bool has_gaps(const ct_comparison *both, const ct_tree *head)
{
    bool is_found = leaves_gaps(both->selection);
    ct_lack lack;
    for (size_t i = 0; !is_found && ct_tree_lack(head, i, &lack); i++) {
        is_found = lack.level == CT_LACK_WANTED && leaves_gaps(lack.reason);
    }
    return is_found;
}

static void check_run(gate *check, const char *name, bool has_calls, const ct_lack *lack)
{
    if (lack->level >= CT_LACK_SALVAGED) {
        fail(check, "%s cannot be judged, as it is not the whole run: %s", name, lack->reason);
    } else if (!has_calls) {
        fail(check, "%s has no calls to judge, or none that is selected", name);
    }
}

static void apply_gate(gate *check, ct_comparison *both, ct_diff_metric metric)
{
    const ct_diff_totals *totals = &check->totals;
    check_run(check, both->name_before, totals->has_calls_before, &totals->lack_before);
    check_run(check, both->name_after, totals->has_calls_after, &totals->lack_after);
    if (metric == CT_METRIC_ELAPSED && !totals->has_elapsed) {
        fail(check, "a profile has no elapsed time; use --metric summed");
    }
    bool is_whole = !has_gaps(both, both->head_before) && !has_gaps(both, both->head_after);
    check->judges_sum = metric != CT_METRIC_ELAPSED;
    check->judges_elapsed = metric == CT_METRIC_ELAPSED ||
                            (metric == CT_METRIC_DEFAULT && totals->has_elapsed && is_whole);
    if (check->reason_count == 0) {
        judge_figures(check, both);
    }
}

ct_diff_totals ct_totals_of(ct_comparison *both, const ct_diff_options *options)
{
    gate check = {
        .totals = {.summed_before = both->before_notes.summed,
                   .summed_after = both->aggregator.notes.summed,
                   .has_elapsed = !both->aggregator.measure.is_profile,
                   .has_calls_before = both->before_ranks.process_count > 0,
                   .has_calls_after = both->aggregator.ranks.process_count > 0,
                   .lack_before = both->lack_before,
                   .lack_after = both->lack_after},
        .limit = options->fail_above,
    };
    if (check.totals.has_elapsed) {
        check.totals.elapsed_before = both->before_notes.elapsed;
        check.totals.elapsed_after = both->aggregator.notes.elapsed;
    }
    if (options->has_gate) {
        apply_gate(&check, both, options->metric);
    }
    return check.totals;
}
