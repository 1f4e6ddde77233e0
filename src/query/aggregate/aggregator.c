#include "query/aggregate/aggregator.h"

#include "core/base/error.h"
#include "core/base/units.h"
#include "core/format/keys.h"
#include "query/aggregate/accumulator.h"
#include "query/aggregate/groups.h"

#include <inttypes.h>

void ct_aggregator_init(ct_aggregator *aggregator, const ct_tree *head,
                        const ct_aggregator_options *options)
{
    ct_heap like;
    ct_tree_scratch_heap(head, &like);
    ct_rows_init(aggregator, &like, options);
    aggregator->measure = ct_tree_measure(head);
    aggregator->metric_count = options->has_metrics ? ct_metric_count(head) : 0;
}

bool ct_aggregator_adopt_units(ct_aggregator *aggregator, const ct_tree *head)
{
    const ct_aggregate_options *calls = &aggregator->options.calls;
    if (!aggregator->sum_units) {
        aggregator->sum_units =
            ct_aggregator_array(aggregator, calls->sum_count, sizeof(ct_string));
    }
    for (size_t i = 0; aggregator->sum_units && i < calls->sum_count; i++) {
        ct_measure old = {.unit = aggregator->sum_units[i]};
        ct_measure own = {.unit = ct_unit_of_arg(head, calls->sums[i])};
        int places = 0;
        if (!old.unit.data || (ct_places_between(&old, &own, &places) && places > 0)) {
            aggregator->sum_units[i] = own.unit;
        }
    }
    return aggregator->sum_units != NULL;
}

static void finish_rows(ct_aggregator *aggregator)
{
    ct_aggregator_notes *notes = &aggregator->notes;
    bool has_copies =
        aggregator->options.every || aggregator->options.calls.callers; /* below depth 1 */
    for (uint32_t i = 0; i < ct_aggregator_size(aggregator); i++) {
        ct_aggregator_row *row = ct_aggregator_at(aggregator, i);
        if (row->depth == 0) {
            notes->summed = ct_sum_add(notes->summed, row->total);
        } else if ((row->depth == 1 || !has_copies) && !ct_is_span_row(aggregator, i)) {
            notes->calls = ct_sum_add(notes->calls, ct_sum_of(row->calls));
            notes->unfinished = ct_sum_add(notes->unfinished, ct_sum_of(row->unfinished));
        }
    }
}

static bool has_amount(const ct_aggregator *aggregator, size_t sum)
{
    for (uint32_t row = 0; row < ct_aggregator_size(aggregator); row++) {
        if (ct_aggregator_amount(aggregator, row, sum)->has_any) {
            return true;
        }
    }
    return false;
}

static void warn_of_args(const ct_aggregator *aggregator, const uint64_t *uncounted)
{
    const ct_aggregate_options *options = &aggregator->options.calls;
    if (aggregator->options.naming_arg && aggregator->notes.named_by_arg == 0) {
        ct_warn(&options->warnings, CT_ERR_ARGUMENT, 0, "no call has an arg \"%s\" to group by",
                aggregator->options.naming_arg);
    }
    for (size_t i = 0; i < options->sum_count; i++) {
        if (uncounted[i] > 0) {
            ct_warn(&options->warnings, CT_ERR_ARGUMENT, 0,
                    "the sum of \"%s\" leaves out %" PRIu64 " %s", options->sums[i], uncounted[i],
                    uncounted[i] == 1 ? "value that is no number" : "values that are no numbers");
        } else if (!has_amount(aggregator, i)) {
            ct_warn(&options->warnings, CT_ERR_ARGUMENT, 0,
                    "no call has a numeric arg \"%s\" to add up", options->sums[i]);
        }
    }
}

static void warn_of_busy(const ct_aggregator *aggregator)
{
    const ct_listener *warnings = &aggregator->options.calls.warnings;
    if (aggregator->notes.untimed > 0) {
        ct_warn(warnings, CT_ERR_ARGUMENT, 0,
                "busy time leaves out the calls of aggregated records, which have no times of "
                "their own; there are %" PRIu64,
                aggregator->notes.untimed);
    }
    if (aggregator->options.outside.count > 0 && aggregator->notes.outside == 0) {
        ct_warn(warnings, CT_ERR_ARGUMENT, 0, "no call matches --outside %.80s",
                aggregator->options.outside.items[0]);
    }
}

static void warn_of_overlaps(const ct_aggregator *aggregator)
{
    uint64_t count = aggregator->notes.overlapping;
    ct_string name =
        ct_string_table_get(&aggregator->names, (uint32_t)aggregator->notes.first_overlap);
    ct_warn(&aggregator->options.calls.warnings, CT_ERR_CORRUPT, 0,
            "the children of %" PRIu64
            " %s overlap in time, as when threads are mixed, so some time counts twice; "
            "look first at \"%.*s\"",
            count, count == 1 ? "call or thread" : "calls or threads",
            (int)ct_size_min(name.size, 80), name.data);
}

static ct_status join_job(ct_aggregator *aggregator, ct_partial_reader *reader, ct_error *error)
{
    if (aggregator->options.has_busy && aggregator->measure.is_profile) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0,
                       "busy time needs a trace, and a profile has no timeline");
    }
    ct_status status = ct_rank_partials(aggregator, reader, error);
    if (status != CT_OK) {
        return status;
    }
    const uint32_t *group_rows = ct_make_groups(aggregator);
    uint64_t *uncounted =
        ct_aggregator_array(aggregator, aggregator->options.calls.sum_count, sizeof *uncounted);
    if (!group_rows || !uncounted ||
        !ct_aggregator_adopt_units(aggregator, reader->partials->head)) {
        return ct_aggregator_fail(aggregator, error);
    }
    status = ct_join_rows(aggregator, reader, group_rows, uncounted, error);
    if (status != CT_OK) {
        return status;
    }
    finish_rows(aggregator);
    if (aggregator->notes.overlapping > 0) {
        warn_of_overlaps(aggregator);
    }
    if (aggregator->ranks.member_count > 0) {
        warn_of_args(aggregator, uncounted);
        warn_of_busy(aggregator);
    }

    /* An answer that is bound to fail must not replace its output. */
    const ct_error *damage = reader->partials->damage;
    return damage && damage->status != CT_OK ? ct_fail_like(error, damage) : CT_OK;
}

ct_status ct_aggregator_join(ct_aggregator *aggregator, const ct_partials *partials,
                             ct_error *error)
{
    /* The tally's unit may be finer than the job's, but starts still count from the job's origin.
     */
    ct_measure own = ct_tree_measure(partials->head);
    ct_partial_reader reader = {partials, aggregator->measure, {.heap = &aggregator->heap}};
    reader.measure.origin =
        (int64_t)((uint64_t)own.origin * ct_scale_between(&own, &aggregator->measure).factor);
    aggregator->notes = (ct_aggregator_notes){0};
    aggregator->splits_totals |=
        partials->is_of_matches || ct_metadata_find(partials->head->metadata, CT_KEY_MATCHES_ONLY);

    const ct_interned *empty = NULL;
    ct_status status = ct_string_table_intern(&aggregator->names, ct_str(""), &empty, error);
    if (status == CT_OK) {
        status = join_job(aggregator, &reader, error);
    }
    ct_buffer_free(&reader.bytes);
    return status;
}

ct_status ct_aggregator_add_source(ct_aggregator *aggregator, ct_thread_source *source,
                                   ct_error *error)
{
    ct_held_partials held;
    ct_status status = ct_hold_partials(&held, source, &aggregator->options, NULL, error);
    if (status == CT_OK) {
        status = ct_aggregator_join(aggregator, &held.partials, error);
    }
    ct_release_partials(&held);
    return status;
}

ct_status ct_tree_statistics(const ct_tree *tree, ct_statistics *statistics, ct_error *error)
{
    ct_error_clear(error);
    if (!tree || !statistics) {
        return ct_fail_null(error, "ct_tree_statistics", "a tree and a place for the result");
    }
    ct_held_partials held;
    ct_status status = ct_hold_tree(&held, tree, NULL,
                                    &(ct_aggregator_options){.kind = CT_PARTIAL_STATISTICS}, error);
    if (status == CT_OK) {
        status = ct_join_statistics(&held.partials, statistics, error);
    }
    ct_release_partials(&held);
    return status;
}
