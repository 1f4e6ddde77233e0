#include "core/record/journal/recover.h"

#include "core/base/error.h"
#include "core/record/lifetime.h"

#include <inttypes.h>

static ct_status recover_stream(ct_recovery *recovery, ct_stream_id stream,
                                ct_replay_purpose purpose, ct_error *error)
{
    ct_replay replay = {purpose, &recovery->playback, .builder = recovery->builder};
    if (stream.kind == CT_STREAM_SHARED) {
        return ct_replay_stream(&replay, error);
    }
    ct_recorder *recorder = ct_builder_recorder(recovery->builder, stream.key);
    if (!recorder) {
        return ct_builder_status(recovery->builder, error);
    }
    ct_section_writer passing = {0};
    replay.recorder = recorder;
    replay.nest = purpose == CT_REPLAY_SURVEY ? &passing : &recorder->nest;
    ct_heap *heap = &recovery->builder->heap;
    ct_status status = purpose != CT_REPLAY_SURVEY || ct_section_init(&passing, heap)
                           ? ct_replay_stream(&replay, error)
                           : ct_heap_fail(heap, error);
    recorder->node_count = replay.nest->node_count;
    recorder->latest_time = replay.latest;
    ct_recorder_set_depth(recorder, replay.nest->depth);
    ct_section_free(&passing);
    return status;
}

static void report(const ct_playback *playback, const ct_listener *listener)
{
    const ct_journal_index *index = &playback->index;
    const ct_journal_damage *damage = &index->damage;
    if (damage->missing_tail > 0) {
        ct_warn(listener, CT_ERR_TRUNCATED, index->size,
                "the journal is cut short at byte %" PRIu64 " of %" PRIu64, index->size,
                index->size + damage->missing_tail);
    }
    if (damage->stray_bytes > 0) {
        ct_warn(listener, CT_ERR_CORRUPT, damage->first_stray,
                "bytes that are in no block of the journal: %" PRIu64 ", from byte %" PRIu64,
                damage->stray_bytes, damage->first_stray);
    }
    if (damage->lost_blocks > 0) {
        ct_warn(listener, CT_ERR_CORRUPT, damage->first_loss,
                "blocks of the journal that are damaged or missing: %" PRIu64
                ", near byte %" PRIu64,
                damage->lost_blocks, damage->first_loss);
    }
    if (damage->absent_blocks > damage->lost_blocks) {
        ct_warn(listener, CT_ERR_CORRUPT, CT_JOURNAL_BLOCK_COUNT_AT,
                "blocks that the journal once had, and that cannot be found: %" PRIu64,
                damage->absent_blocks);
    }
    if (playback->lost_uses > 0) {
        ct_warn(listener, CT_ERR_CORRUPT, 0,
                "uses of strings that the journal has lost, and that salvage calls \"(lost)\": "
                "%" PRIu64,
                playback->lost_uses);
    }
}

static void keep_first(void *context, const ct_error *problem)
{
    ct_error *first = context;
    if (first->status == CT_OK) {
        *first = *problem;
    }
}

static ct_status judge(const ct_playback *playback, const ct_load_options *options, ct_error *error)
{
    ct_error first = {0};
    report(playback, options->salvage ? &options->warnings : &(ct_listener){keep_first, &first});
    if (first.status != CT_ERR_CORRUPT) {
        return first.status == CT_OK ? CT_OK : ct_fail_like(error, &first);
    }
    return ct_fail(error, first.status, first.offset,
                   "%s; the salvage option (--salvage) keeps the rest", first.message);
}

ct_status ct_recovery_open(ct_recovery *recovery, ct_journal_place place, ct_replay_purpose purpose,
                           const ct_load_options *options, ct_error *error)
{
    static const uint32_t given[] = {CT_NAME_EMPTY, CT_NAME_FLAGS};
    *recovery = (ct_recovery){0};
    ct_builder_options building = {options->allocator, options->max_memory};
    ct_status status = ct_builder_new_private(&building, &recovery->builder, error);
    if (status != CT_OK) {
        return status;
    }
    ct_heap *heap = &recovery->builder->heap;
    ct_playback *playback = &recovery->playback;
    *playback = (ct_playback){.dense_ids.heap = heap, .scattered_ids.heap = heap};
    status = ct_buffer_append(&playback->dense_ids, given, sizeof given)
                 ? ct_index_open(&playback->index, place, heap, error)
                 : ct_heap_fail(heap, error);
    recovery->builder->notes = &playback->index.notes;
    recovery->builder->has_overwritten = playback->index.has_overwritten;

    const ct_found_block *blocks = ct_buffer_items(&playback->index.blocks);
    for (size_t i = 0; status == CT_OK && i < ct_index_count(&playback->index); i++) {
        if (i == 0 || ct_compare_streams(blocks[i - 1].stream, blocks[i].stream) != 0) {
            status = recover_stream(recovery, blocks[i].stream, purpose, error);
        }
    }
    return status == CT_OK ? judge(playback, options, error) : status;
}

void ct_recovery_close(ct_recovery *recovery)
{
    ct_index_close(&recovery->playback.index);
    ct_buffer_free(&recovery->playback.dense_ids);
    ct_map_free(&recovery->playback.scattered_ids);
    ct_builder_free(recovery->builder);
    recovery->builder = NULL;
}
