#include "record/journal/read_back.h"

#include "base/error.h"
#include "format/process.h"
#include "record/journal/replay.h"

static bool find_stream(ct_journal_reader *reader, ct_thread_key key)
{
    while (ct_reader_next_stream(reader)) {
        if (reader->stream.kind == CT_STREAM_THREAD &&
            ct_thread_key_compare(reader->stream.key, key) == 0) {
            return true;
        }
    }
    return false;
}

static ct_status read_thread(ct_replay *replay, uint64_t end_time, ct_error *error)
{
    const ct_journal_reader *reader = replay->reader;
    const ct_recorder *recorder = replay->recorder;
    ct_nest_clear(replay->nest);
    ct_status status =
        find_stream(replay->reader, recorder->key) ? ct_replay_stream(replay, error) : CT_OK;
    if (status != CT_OK) {
        return status;
    }
    if (reader->damage.lost_blocks > 0 || replay->nest->node_count != recorder->node_count ||
        replay->nest->depth != recorder->depth) {
        ct_fail(error, CT_ERR_CORRUPT, reader->damage.first_loss,
                "the journal has been damaged; ct_load() gives what is left of it");
        return ct_error_name_path(error, CT_ERR_CORRUPT, reader->journal->path);
    }
    end_time = end_time > recorder->latest_time ? end_time : recorder->latest_time;
    return ct_replay_cut_short(replay, end_time, error);
}

ct_status ct_read_back_calls(ct_finisher *work, ct_error *error)
{
    ct_builder *builder = work->builder;
    ct_recorder **used = ct_buffer_items(&work->used);
    ct_journal_reader reader;
    ct_status status = ct_reader_open_file(&reader, builder->log.journal, &builder->heap, error);
    for (size_t i = 0; i < ct_finisher_count(work) && status == CT_OK; i++) {
        ct_replay replay = {&reader, builder, .recorder = used[i], .nest = &used[i]->nest};
        status = read_thread(&replay, work->end_time, error);
    }
    ct_reader_close(&reader);
    return status;
}

static ct_status write_threads(ct_finisher *work, ct_replay *replay, ct_error *error)
{
    ct_recorder **used = ct_buffer_items(&work->used);
    ct_status status = CT_OK;
    for (size_t i = 0; i < ct_finisher_count(work) && status == CT_OK; i++) {
        uint8_t head[CT_SECTION_HEAD_SIZE];
        ct_put_section_head(head, used[i]->key, used[i]->node_count);
        ct_write(replay->spill->writer, head, sizeof head);
        replay->recorder = used[i];
        status = read_thread(replay, work->end_time, error);
        if (status == CT_OK) {
            status = ct_spill_end_section(replay->spill, replay->nest, error);
        }
    }
    return status;
}

ct_status ct_read_back_file(ct_finisher *work, ct_sink *sink, ct_error *error)
{
    ct_heap *heap = &work->builder->heap;
    ct_journal *journal = work->builder->log.journal;
    ct_writer writer;
    ct_writer_open(&writer, sink, heap);
    ct_spill spill;
    ct_spill_open(&spill, journal, &writer, heap);
    ct_nest nest = {0};
    ct_journal_reader reader;

    ct_status status = ct_reader_open_file(&reader, journal, heap, error);
    if (status == CT_OK && !ct_nest_init(&nest, heap)) {
        status = ct_heap_fail(heap, error);
    }
    if (status == CT_OK) {
        ct_write(&writer, work->head.data, work->head.size);
        ct_replay replay = {&reader, work->builder, .spill = &spill, .nest = &nest};
        status = write_threads(work, &replay, error);
    }
    ct_reader_close(&reader);
    ct_nest_free(&nest);
    ct_spill_close(&spill);
    ct_status closed = ct_writer_close(&writer, status == CT_OK ? error : NULL);
    return status == CT_OK ? closed : status;
}
