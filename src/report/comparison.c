#include "report/comparison.h"

#include "base/error.h"
#include "base/map.h"
#include "base/units.h"
#include "format/keys.h"

#include <inttypes.h>
#include <stdio.h>

static const char *name_of(const ct_digests *job, bool is_earlier)
{
    if (job->name) {
        return job->name;
    }
    return is_earlier ? "the earlier tree" : "the later tree";
}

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
    ct_tally *tally = &both->tally;
    both->before_notes = tally->notes;
    both->before_processes = tally->ranks.process_count;
    both->before_count = ct_tally_size(tally);
    both->before = ct_tally_array(tally, both->before_count, sizeof(ct_row_sums));
    ct_buffer *amounts = &tally->figures[CT_AMOUNTS];
    both->before_amounts = ct_tally_array(tally, amounts->size, 1);
    if (!both->before || !both->before_amounts) {
        return ct_heap_fail(&tally->heap, error);
    }
    if (amounts->size > 0) {
        memcpy(both->before_amounts, amounts->data, amounts->size);
        memset(amounts->data, 0, amounts->size);
    }
    for (uint32_t i = 0; i < both->before_count; i++) {
        both->before[i] = ct_sums_after(both, i);
        ct_tally_row *row = ct_tally_at(tally, i);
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

/* A profile may have merged its processes, so it is held only against another. */
static void warn_if_unlike(const ct_comparison *both, const ct_digests *before,
                           const ct_digests *after)
{
    const ct_listener *warnings = &both->tally.options.calls.warnings;
    size_t earlier = both->before_processes;
    size_t later = both->tally.ranks.process_count;
    if (earlier != later && earlier > 0 && later > 0 &&
        ct_tree_measure(before->head).is_profile == ct_tree_measure(after->head).is_profile) {
        ct_warn(warnings, CT_ERR_ARGUMENT, 0,
                "the runs differ in processes, and their sums with them: %s has %zu and %s has %zu",
                name_of(before, true), earlier, name_of(after, false), later);
    }
    warn_if_cut_short(warnings, name_of(before, true), both->before_notes.unfinished);
    warn_if_cut_short(warnings, name_of(after, false), both->tally.notes.unfinished);
}

/* Of a thread that the selection allows. */
static bool find_rank(const ct_digests *run, size_t thread, uint64_t *rank)
{
    return run->extents[thread].size > 0 &&
           ct_find_u64_entry(run->head->threads[thread].metadata, CT_KEY_RANK, rank);
}

/* Finds the worst that a run lacks. If both runs name their ranks, one that only the other has is a
 * missing process. False means that the heap refused. */
static bool find_lack(const ct_digests *own, const ct_digests *other, ct_heap *heap, ct_lack *lack)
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

ct_status ct_compare(ct_comparison *both, const ct_digests *before, const ct_digests *after,
                     ct_error *error)
{
    ct_tally *tally = &both->tally;
    ct_tally_init(tally, after->head, after->counting);
    if (!choose_measure(before->head, after->head, &tally->measure)) {
        ct_measure first = ct_tree_measure(before->head);
        ct_measure second = ct_tree_measure(after->head);
        return ct_fail_units(error, "compare", name_of(before, true), &first, name_of(after, false),
                             &second);
    }
    both->head_before = before->head;
    both->head_after = after->head;
    bool has_memory = find_lack(before, after, &tally->heap, &both->lack_before) &&
                      find_lack(after, before, &tally->heap, &both->lack_after) &&
                      ct_tally_adopt_units(tally, after->head);
    ct_status status =
        has_memory ? ct_tally_join(tally, before, error) : ct_heap_fail(&tally->heap, error);
    if (status == CT_OK) {
        status = set_aside(both, error);
    }
    if (status == CT_OK) {
        status = ct_tally_join(tally, after, error);
    }
    if (status == CT_OK) {
        warn_if_unlike(both, before, after);
    }
    return status;
}

ct_amount ct_amount_before(const ct_comparison *both, uint32_t row, size_t sum)
{
    return ct_is_new(both, row)
               ? (ct_amount){0}
               : both->before_amounts[row * both->tally.options.calls.sum_count + sum];
}

ct_row_sums ct_sums_before(const ct_comparison *both, uint32_t row)
{
    return ct_is_new(both, row) ? (ct_row_sums){0} : both->before[row];
}

ct_row_sums ct_sums_after(const ct_comparison *both, uint32_t row)
{
    const ct_tally_row *sums = ct_tally_at(&both->tally, row);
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
