#include "query/aggregate/tally.h"

#include "core/base/error.h"
#include "core/base/units.h"
#include "core/format/keys.h"
#include "query/aggregate/digester.h"
#include "query/aggregate/groups.h"

#include <inttypes.h>

void ct_tally_init(ct_tally *tally, const ct_tree *head, const ct_tally_options *options)
{
    ct_heap like;
    ct_tree_scratch_heap(head, &like);
    ct_rows_init(tally, &like, options);
    tally->measure = ct_tree_measure(head);
    tally->metric_count = options->has_metrics ? ct_metric_count(head) : 0;
}

bool ct_tally_adopt_units(ct_tally *tally, const ct_tree *head)
{
    const ct_aggregate_options *calls = &tally->options.calls;
    if (!tally->sum_units) {
        tally->sum_units = ct_tally_array(tally, calls->sum_count, sizeof(ct_string));
    }
    for (size_t i = 0; tally->sum_units && i < calls->sum_count; i++) {
        ct_measure old = {.unit = tally->sum_units[i]};
        ct_measure own = {.unit = ct_unit_of_arg(head, calls->sums[i])};
        int places = 0;
        if (!old.unit.data || (ct_places_between(&old, &own, &places) && places > 0)) {
            tally->sum_units[i] = own.unit;
        }
    }
    return tally->sum_units != NULL;
}

static void finish_rows(ct_tally *tally)
{
    ct_tally_notes *notes = &tally->notes;
    bool has_copies = tally->options.every || tally->options.calls.callers; /* below depth 1 */
    for (uint32_t i = 0; i < ct_tally_size(tally); i++) {
        ct_tally_row *row = ct_tally_at(tally, i);
        if (row->depth == 0) {
            notes->summed = ct_sum_add(notes->summed, row->total);
        } else if ((row->depth == 1 || !has_copies) && !ct_is_span_row(tally, i)) {
            notes->calls = ct_sum_add(notes->calls, ct_sum_of(row->calls));
            notes->unfinished = ct_sum_add(notes->unfinished, ct_sum_of(row->unfinished));
        }
    }
}

static bool has_amount(const ct_tally *tally, size_t sum)
{
    for (uint32_t row = 0; row < ct_tally_size(tally); row++) {
        if (ct_tally_amount(tally, row, sum)->has_any) {
            return true;
        }
    }
    return false;
}

static void warn_of_args(const ct_tally *tally, const uint64_t *uncounted)
{
    const ct_aggregate_options *options = &tally->options.calls;
    if (tally->options.naming_arg && tally->notes.named_by_arg == 0) {
        ct_warn(&options->warnings, CT_ERR_ARGUMENT, 0, "no call has an arg \"%s\" to group by",
                tally->options.naming_arg);
    }
    for (size_t i = 0; i < options->sum_count; i++) {
        if (uncounted[i] > 0) {
            ct_warn(&options->warnings, CT_ERR_ARGUMENT, 0,
                    "the sum of \"%s\" leaves out %" PRIu64 " %s", options->sums[i], uncounted[i],
                    uncounted[i] == 1 ? "value that is no number" : "values that are no numbers");
        } else if (!has_amount(tally, i)) {
            ct_warn(&options->warnings, CT_ERR_ARGUMENT, 0,
                    "no call has a numeric arg \"%s\" to add up", options->sums[i]);
        }
    }
}

static void warn_of_busy(const ct_tally *tally)
{
    const ct_listener *warnings = &tally->options.calls.warnings;
    if (tally->notes.untimed > 0) {
        ct_warn(warnings, CT_ERR_ARGUMENT, 0,
                "busy time leaves out the calls of aggregated records, which have no times of "
                "their own; there are %" PRIu64,
                tally->notes.untimed);
    }
    if (tally->options.outside.count > 0 && tally->notes.outside == 0) {
        ct_warn(warnings, CT_ERR_ARGUMENT, 0, "no call matches --outside %.80s",
                tally->options.outside.items[0]);
    }
}

static void warn_of_overlaps(const ct_tally *tally)
{
    uint64_t count = tally->notes.overlapping;
    ct_string name = ct_string_table_get(&tally->names, (uint32_t)tally->notes.first_overlap);
    ct_warn(&tally->options.calls.warnings, CT_ERR_CORRUPT, 0,
            "the children of %" PRIu64
            " %s overlap in time, as when threads are mixed, so some time counts twice; "
            "look first at \"%.*s\"",
            count, count == 1 ? "call or thread" : "calls or threads",
            (int)ct_size_min(name.size, 80), name.data);
}

static ct_status join_job(ct_tally *tally, ct_digest_reader *reader, ct_error *error)
{
    if (tally->options.has_busy && tally->measure.is_profile) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0,
                       "busy time needs a trace, and a profile has no timeline");
    }
    ct_status status = ct_rank_digests(tally, reader, error);
    if (status != CT_OK) {
        return status;
    }
    const uint32_t *group_rows = ct_make_groups(tally);
    uint64_t *uncounted = ct_tally_array(tally, tally->options.calls.sum_count, sizeof *uncounted);
    if (!group_rows || !uncounted || !ct_tally_adopt_units(tally, reader->digests->head)) {
        return ct_tally_fail(tally, error);
    }
    status = ct_join_rows(tally, reader, group_rows, uncounted, error);
    if (status != CT_OK) {
        return status;
    }
    finish_rows(tally);
    if (tally->notes.overlapping > 0) {
        warn_of_overlaps(tally);
    }
    if (tally->ranks.member_count > 0) {
        warn_of_args(tally, uncounted);
        warn_of_busy(tally);
    }

    /* An answer that is bound to fail must not replace its output. */
    const ct_error *damage = reader->digests->damage;
    return damage && damage->status != CT_OK ? ct_fail_like(error, damage) : CT_OK;
}

ct_status ct_tally_join(ct_tally *tally, const ct_digests *digests, ct_error *error)
{
    /* The tally's unit may be finer than the job's, but starts still count from the job's origin.
     */
    ct_measure own = ct_tree_measure(digests->head);
    ct_digest_reader reader = {digests, tally->measure, {.heap = &tally->heap}};
    reader.measure.origin =
        (int64_t)((uint64_t)own.origin * ct_scale_between(&own, &tally->measure).factor);
    tally->notes = (ct_tally_notes){0};
    tally->splits_totals |=
        digests->is_of_matches || ct_metadata_find(digests->head->metadata, CT_KEY_MATCHES_ONLY);

    const ct_interned *empty = NULL;
    ct_status status = ct_string_table_intern(&tally->names, ct_str(""), &empty, error);
    if (status == CT_OK) {
        status = join_job(tally, &reader, error);
    }
    ct_buffer_free(&reader.bytes);
    return status;
}

ct_status ct_tally_add_source(ct_tally *tally, ct_thread_source *source, ct_error *error)
{
    ct_held_digests held;
    ct_status status = ct_hold_digests(&held, source, &tally->options, NULL, error);
    if (status == CT_OK) {
        status = ct_tally_join(tally, &held.digests, error);
    }
    ct_release_digests(&held);
    return status;
}

ct_status ct_tree_statistics(const ct_tree *tree, ct_statistics *statistics, ct_error *error)
{
    ct_error_clear(error);
    if (!tree || !statistics) {
        return ct_fail_null(error, "ct_tree_statistics", "a tree and a place for the result");
    }
    ct_held_digests held;
    ct_status status =
        ct_hold_tree(&held, tree, NULL, &(ct_tally_options){.kind = CT_DIGEST_STATISTICS}, error);
    if (status == CT_OK) {
        status = ct_join_statistics(&held.digests, statistics, error);
    }
    ct_release_digests(&held);
    return status;
}
