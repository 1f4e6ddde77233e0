/* Joins the partial sums of a job's threads in one aggregator: it ranks the threads, puts them in
 * groups, has row_partials.c add up their rows, and warns of what was odd.
 *
 * The options `by` and `bins` say which threads form a group. With eight ranks:
 *
 *     by all              one group
 *     by all, 2 bins      two groups, "ranks 0:3" and "ranks 4:7"
 *     by process          a group for each process (or, by thread, for each thread)
 *     by process, 2 bins  the same groups, labelled "ranks 0:1", "ranks 2:3" and so on
 *
 * Bins are cut from all of the job's ranks, so a selection that empties a rank does not move the
 * others. A group is known by a key. When a diff joins its second job, a group with the key of an
 * earlier one takes over that group's rows.
 *
 * Terms:
 *
 *   - A *job* is all the input files of one command, taken as one tree.
 *   - A thread's *partial sums* are its calls added up and packed into bytes.
 *   - An *aggregator* holds calls that have been added up, with one *row* for each call path, or
 *     for each name in a *flat* report.
 *   - A *group* is a set of threads whose calls are added up together, beneath one row of depth
 *     0.
 *   - A *rank* is an MPI process together with the processes that it forked.
 *   - A *bin* is a range of neighbouring ranks.
 *   - A *member* is a thread together with its rank and its position in the job.
 *   - The *notes* are the totals and counts of the whole job.
 *   - A *head* is a tree without its calls: only the strings, the metadata and the list of
 *     threads. */
#include "query/aggregate/partials.h"

#include "core/base/units.h"
#include "core/format/keys.h"

#include <inttypes.h>

/* ---- Groups ---------------------------------------------------------------------------------- */

typedef struct group_key {
    uint64_t rank;   /* or bin; UINT64_MAX for the processes that have no rank */
    uint64_t within; /* the process and the thread in that rank */
} group_key;

/* How many neighbouring ranks form a bin, or 0 if there are no bins. This copies the profiler
 * timemory, which has two rules. Where it merges the ranks, a bin has ranks / bins of them,
 * rounded up. Where it only labels them, a bin has the count of ranks divided by that number: 8
 * ranks and 2 bins give 8 / 4 = 2. */
static size_t bin_size(const ct_aggregator *aggregator)
{
    size_t count = aggregator->ranks.all_rank_count;
    size_t bins = aggregator->options.calls.bins;
    if (bins == 0 || count == 0) {
        return 0;
    }
    size_t merged = count / bins + (count % bins != 0);
    if (aggregator->options.calls.by == CT_BY_ALL) {
        return merged;
    }
    return bins < count ? count / merged : 0;
}

static group_key key_of(const ct_aggregator *aggregator, const ct_member *member)
{
    ct_grouping by = aggregator->options.calls.by;
    bool is_rank = member->rank_index != CT_NO_RANK;
    if (by != CT_BY_ALL) {
        return (group_key){is_rank ? member->rank : UINT64_MAX,
                           (uint64_t)member->sibling << 32 |
                               (by == CT_BY_THREAD ? member->number : 0)};
    }
    size_t size = bin_size(aggregator);
    if (size == 0) {
        return (group_key){0};
    }
    return (group_key){.rank = is_rank ? member->rank_index / size : UINT64_MAX};
}

/* Starts the group whose first thread is `member`. If an earlier job had a group with this key,
 * that group and its row are used again. Returns NULL if memory runs out. */
static ct_group *begin_group(ct_aggregator *aggregator, group_key key, const ct_member *member)
{
    size_t position = ct_map_get(&aggregator->group_by_key, key.rank, key.within);
    if (position == CT_MAP_ABSENT) {
        position = aggregator->group_count;
        uint32_t row = ct_aggregator_add_row(aggregator, CT_NO_ROW, 0, CT_NO_TAG);
        if (row == CT_NO_ROW || !ct_map_set(&aggregator->scope.heap, &aggregator->group_by_key,
                                            key.rank, key.within, position)) {
            return NULL;
        }
        ct_aggregator_at(aggregator, row)->group = (uint32_t)position;
        aggregator->groups[aggregator->group_count++].row = row;
    }
    ct_group *group = &aggregator->groups[position];

    /* The time starts as an empty range, which the threads' times later widen. */
    *group = (ct_group){group->row, member, .first_rank = member->rank, .last_rank = member->rank,
                        .time.start = {UINT64_MAX, UINT64_MAX}};
    size_t size = bin_size(aggregator);
    if (size > 0 && member->rank_index != CT_NO_RANK) {
        const ct_ranks *ranks = &aggregator->ranks;
        size_t first = member->rank_index / size * size;
        size_t last = ct_size_min(first + size, ranks->all_rank_count) - 1;
        group->has_bin = first < last || aggregator->options.calls.by != CT_BY_ALL;
        group->first_rank = ranks->are_given ? ranks->all_ranks[first] : first;
        group->last_rank = ranks->are_given ? ranks->all_ranks[last] : last;
    }
    return group;
}

/* Puts each member in a group. Members are sorted, so those of one group follow one another. The
 * array of groups is allocated anew, because a diff still reads the one that its first job left. */
static bool make_groups(ct_aggregator *aggregator)
{
    const ct_ranks *ranks = &aggregator->ranks;
    ct_group *groups = ct_aggregator_array(
        aggregator, aggregator->group_count + ranks->member_count, sizeof *groups);
    if (!groups) {
        return false;
    }
    ct_put_bytes((uint8_t *)groups, aggregator->groups, aggregator->group_count * sizeof *groups);
    aggregator->groups = groups;

    bool has_several_ranks = false;
    ct_group *group = NULL;
    group_key latest = {0};
    for (size_t i = 0; i < ranks->member_count; i++) {
        ct_member *member = &ranks->members[i];
        group_key key = key_of(aggregator, member);
        if (!group || key.rank != latest.rank || key.within != latest.within) {
            group = begin_group(aggregator, key, member);
            latest = key;
        }
        if (!group) {
            return false;
        }
        member->group_row = group->row;

        /* A member's `leader` is the index of the first member of its rank. */
        bool starts_rank = member == group->members || member->leader == i;
        group->rank_count += starts_rank && member->rank_index != CT_NO_RANK;
        has_several_ranks |= group->rank_count > 1;
    }

    /* This makes the aggregator track, and the report show, how each row's total is divided
     * among the ranks. That is pointless if no group has two. */
    aggregator->options.has_spreads &= has_several_ranks;
    return true;
}

/* ---- Warnings -------------------------------------------------------------------------------- */

static void warn_of_overlaps(const ct_aggregator *aggregator)
{
    uint64_t count = aggregator->notes.counts[CT_OVERLAP];
    ct_string name = ct_string_table_get(&aggregator->names, aggregator->notes.first_overlap);
    if (count > 0) {
        ct_warn(&aggregator->options.calls.warnings, CT_ERR_CORRUPT, 0,
                "the children of %" PRIu64
                " %s overlap in time, as when threads are mixed, so some time counts twice; "
                "look first at \"%.*s\"",
                count, count == 1 ? "call or thread" : "calls or threads",
                (int)ct_size_min(name.size, 80), name.data);
    }
}

/* Warns of the options that found less to work on than their user may expect. */
static void warn_of_options(const ct_aggregator *aggregator)
{
    const ct_aggregator_options *options = &aggregator->options;
    const ct_listener *warnings = &options->calls.warnings;
    const uint64_t *counts = aggregator->notes.counts;
    if (options->naming_arg && counts[CT_NAMING_ARG] == 0) {
        ct_warn(warnings, CT_ERR_ARGUMENT, 0, "no call has an arg \"%s\" to group by",
                options->naming_arg);
    }
    for (size_t i = 0; i < options->calls.sum_count; i++) {
        const ct_summed_arg *arg = &aggregator->summed_args[i];
        if (arg->non_numbers > 0) {
            ct_warn(warnings, CT_ERR_ARGUMENT, 0, "the sum of \"%s\" leaves out %" PRIu64 " %s",
                    arg->key.data, arg->non_numbers,
                    arg->non_numbers == 1 ? "value that is no number"
                                          : "values that are no numbers");
        } else if (arg->values == 0) {
            ct_warn(warnings, CT_ERR_ARGUMENT, 0, "no call has a numeric arg \"%s\" to add up",
                    arg->key.data);
        }
    }
    if (counts[CT_UNTIMED_CALL] > 0) {
        ct_warn(warnings, CT_ERR_ARGUMENT, 0,
                "busy time leaves out the calls of aggregated records, which have no times of "
                "their own; there are %" PRIu64,
                counts[CT_UNTIMED_CALL]);
    }
    if (options->outside.count > 0 && counts[CT_OUTSIDE_CALL] == 0) {
        ct_warn(warnings, CT_ERR_ARGUMENT, 0, "no call matches --outside %.80s",
                options->outside.items[0]);
    }
}

/* ---- Joining --------------------------------------------------------------------------------- */

void ct_adopt_arg_units(ct_aggregator *aggregator, const ct_tree *head)
{
    for (size_t i = 0; aggregator->summed_args && i < aggregator->options.calls.sum_count; i++) {
        ct_summed_arg *arg = &aggregator->summed_args[i];
        ct_measure old = {.unit = arg->unit};
        ct_measure own = {.unit = ct_unit_of_arg(head, arg->key.data)};
        int places = 0;
        bool is_better = !old.unit.data || (ct_places_between(&old, &own, &places) && places > 0);
        *arg = (ct_summed_arg){arg->key, .unit = is_better ? own.unit : old.unit};
    }
}

static void add_up_notes(ct_aggregator *aggregator)
{
    ct_aggregator_notes *notes = &aggregator->notes;

    /* Under these options, the rows below depth 1 count the same calls again. */
    bool has_copies = aggregator->options.every || aggregator->options.calls.callers;
    for (size_t i = 0; i < aggregator->rows.count; i++) {
        const ct_aggregator_row *row = &aggregator->rows.items[i];
        if (row->depth == 0) {
            notes->summed = ct_sum_add(notes->summed, row->total);
        } else if ((row->depth == 1 || !has_copies) && row->tag != CT_ASYNC_TAG) {
            notes->calls = ct_sum_add(notes->calls, ct_sum_of(row->calls));
            notes->unfinished = ct_sum_add(notes->unfinished, ct_sum_of(row->unfinished));
        }
    }
}

bool ct_aggregator_join(ct_aggregator *aggregator, const ct_partials *partials)
{
    ct_scope *scope = &aggregator->scope;
    if (aggregator->options.has_busy && aggregator->measure.is_profile) {
        return ct_scope_fail(scope, CT_ERR_ARGUMENT, 0,
                             "busy time needs a trace, and a profile has no timeline");
    }
    aggregator->notes = (ct_aggregator_notes){0};

    /* If calls were selected without their callees, now or before the file was saved, then under
     * --callers row_partials.c divides their total time among their callers, and not their self
     * time. */
    aggregator->splits_totals |=
        partials->is_of_matches || ct_metadata_find(partials->head->metadata, CT_KEY_MATCHES_ONLY);
    ct_adopt_arg_units(aggregator, partials->head);
    if (!ct_rank_partials(aggregator, partials) || !make_groups(aggregator) ||
        !ct_join_row_partials(aggregator, partials)) {
        return false;
    }
    add_up_notes(aggregator);
    warn_of_overlaps(aggregator);
    if (aggregator->ranks.member_count > 0) {
        warn_of_options(aggregator);
    }

    /* A strict job treats a warning as a failure, and stores it in `damage`. Failing here keeps
     * the report from replacing its output file. */
    return !partials->damage || partials->damage->status == CT_OK ||
           ct_scope_check(scope, ct_fail_like(ct_scope_error(scope), partials->damage));
}
