#include "core/record/journal/replay.h"

#include "core/base/error.h"
#include "core/format/keys.h"

/* Within this file, with no message, CT_ERR_CORRUPT means an event that makes no sense, and
 * CT_ERR_CANCELLED one that is newer than the strings that were read. */

typedef struct playing {
    ct_replay *replay;
    ct_cursor events;
    uint64_t time;
    uint64_t latest; /* differs from `time` only in a journal that we did not write */
    uint32_t category;
    ct_error *error;
} playing;

static ct_status fail_memory(const ct_replay *replay, ct_error *error)
{
    return ct_heap_fail(replay->nest ? replay->nest->section.heap : &replay->builder->heap, error);
}

/* ---- Names ----------------------------------------------------------------------------------- */

/* A survey has met every string, so after one this changes nothing. */
static ct_status intern(ct_replay *replay, ct_string text, uint32_t *id, ct_error *error)
{
    ct_string_table *strings = &replay->builder->strings;
    const ct_interned *string = NULL;
    ct_status status = CT_ERR_CORRUPT;
    if (replay->purpose != CT_REPLAY_CALLS) {
        status = ct_string_table_intern(strings, text, &string, error);
    } else {
        string = ct_string_set_find(&strings->set, text, ct_string_table_hash(strings, text));
    }
    *id = string ? string->id : CT_NAME_EMPTY;
    return string ? CT_OK : status;
}

static ct_status find_scattered_name(ct_replay *replay, uint32_t id, uint32_t *name,
                                     ct_error *error)
{
    ct_playback *playback = replay->playback;
    size_t found = id >= CT_TEXT_ID ? replay->texts[id - CT_TEXT_ID]
                                    : ct_map_get(&playback->scattered_ids, id, 0);
    if (found != CT_MAP_ABSENT) {
        *name = (uint32_t)found;
        return CT_OK;
    }
    if (id >= playback->index.string_count) {
        return CT_ERR_CANCELLED;
    }
    if (replay->purpose != CT_REPLAY_CALLS) {
        playback->lost_uses++;
    }
    return intern(replay, ct_str("(lost)"), name, error);
}

static CT_ALWAYS_INLINE ct_status find_name(ct_replay *replay, uint32_t id, uint32_t *name,
                                            ct_error *error)
{
    const ct_playback *playback = replay->playback;
    if (playback->has_own_ids) {
        *name = id;
        return id < ct_string_table_count(&replay->builder->strings) ? CT_OK : CT_ERR_CORRUPT;
    }
    const uint32_t *dense = ct_buffer_items(&playback->dense_ids);
    if (id < playback->dense_ids.size / sizeof *dense) {
        *name = dense[id];
        return CT_OK;
    }
    return find_scattered_name(replay, id, name, error);
}

static ct_string take_text(ct_cursor *events, uint64_t size)
{
    const uint8_t *text = ct_cursor_take(events, size);
    if (!text) {
        return ct_str("");
    }
    ct_cursor_skip(events, ct_padded_size(size) - size);
    return (ct_string){(const char *)text, (size_t)size};
}

static ct_status play_string(ct_replay *replay, uint32_t id, ct_string text, ct_error *error)
{
    ct_playback *playback = replay->playback;
    if (id >= CT_TEXT_ID) {
        return intern(replay, text, &replay->texts[id - CT_TEXT_ID], error);
    }
    if (replay->recorder) {
        return CT_ERR_CORRUPT;
    }
    uint32_t name = 0;
    ct_status status = intern(replay, text, &name, error);
    if (status != CT_OK) {
        return status;
    }
    bool is_kept = id == playback->dense_ids.size / sizeof name
                       ? ct_buffer_append(&playback->dense_ids, &name, sizeof name)
                       : ct_map_put(&playback->scattered_ids, id, 0, name);
    return is_kept ? CT_OK : fail_memory(replay, error);
}

/* A thread's entry cannot be refused, so passing over it later gives the same calls. */
static ct_status play_entry(ct_replay *replay, const ct_arg *entry, ct_error *error)
{
    if (replay->purpose == CT_REPLAY_CALLS) {
        return CT_OK;
    }
    if (replay->recorder) {
        return ct_recorder_keep_entry(replay->recorder, entry, true, error);
    }
    ct_status status = ct_metadata_group_add(&replay->builder->metadata, true, *entry, error);
    return status == CT_ERR_ARGUMENT ? CT_ERR_CORRUPT : status;
}

/* Strings and metadata. */
static ct_status play_text(ct_replay *replay, ct_cursor *events, ct_event event, ct_error *error)
{
    uint64_t bits = ct_cursor_u64(events);
    ct_arg entry = {.key = take_text(events, event.tag == CT_EVENT_ENTRY ? event.wide : 0)};
    if (event.small == CT_STRING) {
        entry.value = ct_string_value(take_text(events, bits));
    } else if (event.small <= CT_BOOL && event.tag == CT_EVENT_ENTRY) {
        ct_value_set_bits(&entry.value, (ct_type)event.small, bits);
    } else {
        return CT_ERR_CORRUPT;
    }
    if (events->is_cut) {
        return CT_ERR_CORRUPT;
    }
    return event.tag == CT_EVENT_ENTRY
               ? play_entry(replay, &entry, error)
               : play_string(replay, event.wide, entry.value.as.string, error);
}

/* ---- Calls ----------------------------------------------------------------------------------- */

static CT_ALWAYS_INLINE ct_status play_enter(playing *play, ct_event event)
{
    ct_replay *replay = play->replay;
    uint32_t name = 0;
    uint32_t category = 0;
    ct_status status = find_name(replay, event.wide, &name, play->error);
    if (status == CT_OK) {
        status = find_name(replay, play->category, &category, play->error);
    }
    if (status != CT_OK || replay->nest->node_count == UINT32_MAX) {
        return status != CT_OK ? status : CT_ERR_CORRUPT;
    }
    play->time += event.small;
    play->latest = play->time > play->latest ? play->time : play->latest;
    uint64_t flags = event.tag == CT_EVENT_MARK ? CT_MARK : 0;
    return ct_section_open(replay->nest, name, category, play->latest, flags)
               ? CT_OK
               : fail_memory(replay, play->error);
}

/* `record` is where the record of the call that has just closed begins. */
static CT_ALWAYS_INLINE ct_status after_closing(ct_replay *replay, size_t record, ct_error *error)
{
    if (CT_UNLIKELY(replay->spill && replay->nest->depth < replay->spill->depth)) {
        return ct_spill_complete_record(replay->spill, replay->nest, record, error);
    }
    return CT_OK;
}

/* A leave or an arg finds no open call if its enter was in a lost block, or below a context. */
static void leave_unseen(ct_replay *replay)
{
    if (replay->unseen > 0 && --replay->unseen == 0) {
        replay->unseen_depth = 0;
    }
}

static CT_ALWAYS_INLINE ct_status play_leave(playing *play, ct_event event)
{
    ct_section_writer *nest = play->replay->nest;
    play->time += event.small;
    play->latest = play->time > play->latest ? play->time : play->latest;
    if (CT_UNLIKELY(nest->depth == play->replay->unseen_depth)) {
        leave_unseen(play->replay);
        return CT_OK;
    }
    size_t record = nest->section.size;
    if (!ct_section_leave(nest, play->latest)) {
        return fail_memory(play->replay, play->error);
    }
    return after_closing(play->replay, record, play->error);
}

static ct_status play_arg(ct_replay *replay, ct_event event, uint64_t bits, ct_error *error)
{
    if (event.small > CT_BOOL || (event.small == CT_STRING && bits > UINT32_MAX)) {
        return CT_ERR_CORRUPT;
    }
    if (replay->nest->depth == replay->unseen_depth) {
        return CT_OK;
    }
    ct_raw_arg arg = {.type = (ct_type)event.small, .bits = bits};
    ct_status status = find_name(replay, event.wide, &arg.key, error);
    if (status == CT_OK && arg.type == CT_STRING) {
        uint32_t text = 0;
        status = find_name(replay, (uint32_t)bits, &text, error);
        arg.bits = text;
    }
    if (status == CT_OK && !ct_section_add_arg(replay->nest, arg)) {
        return fail_memory(replay, error);
    }
    return status;
}

/* A call of a context starts with what is kept of it, or its callees that made way would become its
 * own time. */
static ct_status play_beginning(ct_replay *replay, uint64_t start, ct_error *error)
{
    if (replay->nest->depth == replay->unseen_depth) {
        return CT_OK;
    }
    ct_open *call = ct_section_innermost(replay->nest);
    if (start > call->start) {
        return CT_ERR_CORRUPT;
    }
    if (call->flags & CT_MARK || start == call->start) {
        call->start = start;
        return CT_OK;
    }
    ct_raw_arg arg = {.type = CT_U64, .bits = call->start - start};
    ct_status status = intern(replay, ct_str(CT_ARG_EARLIER), &arg.key, error);
    return status != CT_OK || ct_section_add_arg(replay->nest, arg) ? status
                                                                    : fail_memory(replay, error);
}

static ct_status play_repair(ct_replay *replay, uint32_t repair)
{
    if (repair >= CT_REPAIR_COUNT) {
        return CT_ERR_CORRUPT;
    }
    if (replay->purpose != CT_REPLAY_CALLS) {
        replay->recorder->mended[repair]++;
    }
    return CT_OK;
}

static CT_ALWAYS_INLINE ct_status play_call_event(playing *play, ct_event event)
{
    ct_replay *replay = play->replay;
    if (event.tag == CT_EVENT_LEAVE) {
        return play_leave(play, event);
    }
    if (event.tag == CT_EVENT_ENTER || event.tag == CT_EVENT_MARK) {
        return play_enter(play, event);
    }
    if (event.tag == CT_EVENT_CATEGORY) {
        play->category = event.wide;
        return CT_OK;
    }
    if (event.tag == CT_EVENT_REPAIRED) {
        return play_repair(replay, event.small);
    }
    if (event.tag == CT_EVENT_RESUME) {
        replay->unseen = event.wide;
        replay->unseen_depth = event.wide > 0 ? replay->nest->depth : 0;
        play->category = 0;
        play->time = 0;
        return CT_OK;
    }
    uint64_t bits = ct_cursor_u64(&play->events);
    if (play->events.is_cut) {
        return CT_ERR_CORRUPT;
    }
    if (event.tag == CT_EVENT_TIME) {
        play->time = bits;
        return CT_OK;
    }
    if (event.tag == CT_EVENT_ARG) {
        return play_arg(replay, event, bits, play->error);
    }
    return event.tag == CT_EVENT_BEGAN ? play_beginning(replay, bits, play->error) : CT_ERR_CORRUPT;
}

/* Plays the enters and leaves that need no look-up, memory or repair, up to the first that does.
 * They are nearly all of a journal, and on copies this loop keeps its state in registers. */
static CT_NEVER_INLINE void play_plain_calls(playing *shared)
{
    const ct_replay *replay = shared->replay;
    const ct_playback *playback = replay->playback;
    const uint32_t *names = playback->has_own_ids ? NULL : ct_buffer_items(&playback->dense_ids);
    size_t name_count = playback->has_own_ids ? ct_string_table_count(&replay->builder->strings)
                                              : playback->dense_ids.size / sizeof *names;
    if (shared->category >= name_count || shared->time != shared->latest) {
        return;
    }
    uint32_t category = names ? names[shared->category] : shared->category;
    size_t least_depth =
        ct_size_max(replay->unseen_depth, replay->spill ? replay->spill->depth : 0);
    ct_section_writer nest = *replay->nest;
    uint64_t time = shared->time;
    const uint8_t *at = shared->events.next;
    const uint8_t *end = at + ct_cursor_left(&shared->events) / CT_WORD_SIZE * CT_WORD_SIZE;
    for (; at < end && time <= UINT64_MAX - CT_LONGEST_DELTA; at += CT_WORD_SIZE) {
        ct_event event = ct_event_of(ct_get_u64(at));
        if (event.tag == CT_EVENT_ENTER && event.wide < name_count &&
            nest.node_count < UINT32_MAX && ct_section_can_open_shortly(&nest)) {
            time += event.small;
            ct_section_open_shortly(&nest, names ? names[event.wide] : event.wide, category, time,
                                    0);
        } else if (event.tag == CT_EVENT_LEAVE && nest.depth > least_depth &&
                   ct_section_can_close_shortly(&nest)) {
            time += event.small;
            ct_section_close_shortly(&nest, time - ct_section_innermost(&nest)->start);
        } else {
            break;
        }
    }
    *replay->nest = nest;
    shared->events.next = at;
    shared->time = time;
    shared->latest = time;
}

static ct_status play_block(ct_replay *replay, ct_range events, ct_error *error)
{
    playing play = {replay, ct_cursor_over(events.data, events.size), .latest = replay->latest,
                    .error = error};
    ct_status status = CT_OK;
    while (status == CT_OK && ct_cursor_left(&play.events) > 0) {
        ct_event event = ct_event_of(ct_cursor_u64(&play.events));
        if (CT_UNLIKELY(event.tag == CT_EVENT_STRING || event.tag == CT_EVENT_ENTRY)) {
            status = play_text(replay, &play.events, event, error);
        } else {
            status = replay->recorder ? play_call_event(&play, event) : CT_ERR_CORRUPT;
            if (status == CT_OK && event.tag == CT_EVENT_ENTER) {
                play_plain_calls(&play);
            }
        }
    }
    replay->latest = play.latest;
    return status;
}

ct_status ct_replay_cut_short(ct_replay *replay, uint64_t end_time, ct_error *error)
{
    ct_status status = CT_OK;
    replay->unseen = 0;
    replay->unseen_depth = 0;
    end_time = end_time > replay->latest ? end_time : replay->latest;
    while (replay->recorder && replay->nest->depth > 0 && status == CT_OK) {
        size_t record = replay->nest->section.size;
        status = ct_section_cut_short(replay->nest, end_time) ? after_closing(replay, record, error)
                                                              : fail_memory(replay, error);
    }
    return status;
}

/* The link has been checked, and the context is needed only where the calls are not known. */
static ct_range events_to_play(const ct_journal_block *block, bool is_first)
{
    ct_range events = block->events;
    ct_event link = ct_event_of(events.size > 0 ? ct_get_u64(events.data) : 0);
    if (link.tag != CT_EVENT_LINK) {
        return events;
    }
    size_t words = 1 + (is_first || block->follows_gap ? 0 : (size_t)link.small);
    size_t size = ct_size_min(words * CT_WORD_SIZE, events.size);
    return (ct_range){events.data + size, events.size - size};
}

static ct_status replay_block(ct_replay *replay, ct_stream_reader *reader,
                              const ct_journal_block *block, bool is_first, ct_error *error)
{
    ct_status status = block->follows_gap ? ct_replay_cut_short(replay, 0, error) : CT_OK;
    if (status == CT_OK) {
        status = play_block(replay, events_to_play(block, is_first), error);
    }
    if (status == CT_ERR_CORRUPT) {
        ct_error_clear(error);
        ct_note_loss(&reader->damage, 1, block->offset);
        status = ct_replay_cut_short(replay, 0, error);
    }
    if (replay->purpose == CT_REPLAY_SURVEY && replay->recorder) {
        ct_section_discard_closed(replay->nest);
    }
    if (status == CT_OK && replay->drain) {
        return replay->drain(replay->context, replay->nest, error);
    }
    return status == CT_OK && replay->spill ? ct_spill_drain(replay->spill, replay->nest, error)
                                            : status;
}

ct_status ct_replay_stream(ct_replay *replay, ct_error *error)
{
    ct_journal_index *index = &replay->playback->index;
    ct_stream_id stream = {CT_STREAM_SHARED, {0}};
    ct_heap *heap = &replay->builder->heap;
    if (replay->recorder) {
        stream = (ct_stream_id){CT_STREAM_THREAD, replay->recorder->key};
        heap = replay->nest->section.heap;
    }
    ct_stream_reader reader = ct_read_stream(index, stream, heap);
    ct_status status = CT_OK;
    ct_journal_block block = {0};
    do {
        bool is_first = !block.events.data;
        status = ct_next_block(&reader, &block, error);
        if (status == CT_OK) {
            status = replay_block(replay, &reader, &block, is_first, error);
        }
    } while (status == CT_OK && block.events.data);

    ct_buffer_free(&reader.fetched);
    replay->lost_blocks = reader.damage.lost_blocks;
    if (replay->purpose != CT_REPLAY_CALLS) {
        ct_note_loss(&index->damage, reader.damage.lost_blocks, reader.damage.first_loss);
    }
    return status == CT_ERR_CANCELLED ? CT_OK : status;
}
