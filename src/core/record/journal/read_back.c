#include "core/record/journal/read_back.h"

#include "core/base/error.h"
#include "core/format/process.h"

static ct_status fail_changed(const ct_playback *playback, ct_error *error)
{
    const ct_journal *own = playback->index.place.own;
    if (!own) {
        return ct_fail(error, CT_ERR_CORRUPT, 0, "the journal was damaged while it was being read");
    }
    ct_fail(error, CT_ERR_CORRUPT, 0,
            "the journal has been damaged; ct_load() with salvage gives what is left of it");
    return ct_error_name_path(error, CT_ERR_CORRUPT, own->path);
}

ct_status ct_read_back(ct_replay *replay, uint64_t end_time, ct_error *error)
{
    const ct_playback *playback = replay->playback;
    ct_recorder *recorder = replay->recorder;
    ct_section_writer *nest = replay->nest;
    ct_spill *spill = replay->spill;
    if (spill) {
        uint8_t head[CT_SECTION_HEAD_SIZE];
        ct_put_section_head(head, recorder->key, recorder->node_count);
        ct_write(spill->writer, head, sizeof head);
    }
    ct_section_clear(nest);
    ct_status status = ct_replay_stream(replay, error);
    if (status != CT_OK) {
        return status;
    }
    if ((playback->has_own_ids && replay->lost_blocks > 0) ||
        nest->node_count != recorder->node_count || nest->depth != ct_recorder_depth(recorder)) {
        return fail_changed(playback, error);
    }
    status = ct_replay_cut_short(replay, ct_recorder_end_time(recorder, end_time), error);
    return status == CT_OK && spill ? ct_spill_end_section(spill, nest, 0, error) : status;
}
