#include "record/journal/replay.h"

#include "base/error.h"
#include "base/value.h"

/* Within this file CT_ERR_CORRUPT, with no message, means an event that makes no sense. */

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
    return ct_heap_fail(&replay->builder->heap, error);
}

/* ---- Names ----------------------------------------------------------------------------------- */

static ct_status find_scattered_name(ct_replay *replay, uint32_t id, ct_name *name, ct_error *error)
{
    size_t found = ct_map_get(&replay->names->scattered, id, 0);
    if (found != CT_MAP_ABSENT) {
        *name = (ct_name)found;
        return CT_OK;
    }
    replay->names->lost_uses++;
    const ct_interned *string = NULL;
    ct_status status = ct_builder_intern(replay->builder, ct_str("(lost)"), &string, error);
    *name = status == CT_OK ? string->id : CT_NAME_EMPTY;
    return status;
}

static CT_ALWAYS_INLINE ct_status find_name(ct_replay *replay, uint32_t id, ct_name *name,
                                            ct_error *error)
{
    if (!replay->names) {
        *name = id;
        return id < ct_string_table_count(&replay->builder->strings) ? CT_OK : CT_ERR_CORRUPT;
    }
    const ct_name *dense = ct_buffer_items(&replay->names->dense);
    if (id < replay->names->dense.size / sizeof *dense) {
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
    ct_journal_names *names = replay->names;
    const ct_interned *string = NULL;
    ct_status status = ct_builder_intern(replay->builder, text, &string, error);
    if (status != CT_OK) {
        return status;
    }
    bool is_kept = id == names->dense.size / sizeof(ct_name)
                       ? ct_buffer_append(&names->dense, &string->id, sizeof(ct_name))
                       : ct_map_put(&names->scattered, id, 0, string->id);
    return is_kept ? CT_OK : fail_memory(replay, error);
}

static ct_status play_entry(ct_replay *replay, const ct_arg *entry, ct_error *error)
{
    ct_recorder *recorder = replay->recorder;
    ct_metadata_group *group = recorder ? &recorder->metadata : &replay->builder->metadata;
    ct_status status = ct_metadata_group_add(group, !recorder, *entry, error);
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
    if (events->is_cut || !replay->names) {
        return events->is_cut ? CT_ERR_CORRUPT : CT_OK;
    }
    return event.tag == CT_EVENT_ENTRY
               ? play_entry(replay, &entry, error)
               : play_string(replay, event.wide, entry.value.as.string, error);
}

/* ---- Calls ----------------------------------------------------------------------------------- */

static CT_ALWAYS_INLINE ct_status play_enter(playing *play, ct_event event)
{
    ct_replay *replay = play->replay;
    ct_name name = 0;
    ct_name category = 0;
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
    return ct_nest_open(replay->nest, name, category, play->latest, flags)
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

/* A leave or an arg finds no open call if its enter was in a lost block. */
static CT_ALWAYS_INLINE ct_status play_leave(playing *play, ct_event event)
{
    ct_nest *nest = play->replay->nest;
    play->time += event.small;
    play->latest = play->time > play->latest ? play->time : play->latest;
    if (nest->depth == 0) {
        return CT_OK;
    }
    size_t record = nest->section.size;
    if (!ct_nest_close(nest, play->latest - ct_nest_innermost(nest)->start)) {
        return fail_memory(play->replay, play->error);
    }
    return after_closing(play->replay, record, play->error);
}

static ct_status play_arg(ct_replay *replay, ct_event event, uint64_t bits, ct_error *error)
{
    if (event.small > CT_BOOL || (event.small == CT_STRING && bits > UINT32_MAX)) {
        return CT_ERR_CORRUPT;
    }
    if (replay->nest->depth == 0) {
        return CT_OK;
    }
    ct_raw_arg arg = {.type = (ct_type)event.small, .bits = bits};
    ct_status status = find_name(replay, event.wide, &arg.key, error);
    if (status == CT_OK && arg.type == CT_STRING) {
        ct_name text = 0;
        status = find_name(replay, (uint32_t)bits, &text, error);
        arg.bits = text;
    }
    if (status == CT_OK && !ct_nest_add_arg(replay->nest, arg)) {
        return fail_memory(replay, error);
    }
    return status;
}

static CT_ALWAYS_INLINE ct_status play_call_event(playing *play, ct_event event)
{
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
    uint64_t bits = ct_cursor_u64(&play->events);
    if (event.tag == CT_EVENT_TIME && !play->events.is_cut) {
        play->time = bits;
        return CT_OK;
    }
    if (event.tag == CT_EVENT_ARG && !play->events.is_cut) {
        return play_arg(play->replay, event, bits, play->error);
    }
    return CT_ERR_CORRUPT;
}

static ct_status play_block(ct_replay *replay, ct_range events, ct_error *error)
{
    playing play = {replay, ct_cursor_over(events.data, events.size), .latest = replay->latest,
                    .error = error};
    ct_status status = CT_OK;
    while (status == CT_OK && ct_cursor_left(&play.events) > 0) {
        ct_event event = ct_event_of(ct_cursor_u64(&play.events));
        if (CT_UNLIKELY(event.tag == CT_EVENT_STRING || event.tag == CT_EVENT_ENTRY)) {
            ct_cursor rest = play.events; /* a copy, so that `play` can stay in registers */
            status = play_text(replay, &rest, event, error);
            play.events = rest;
        } else {
            status = replay->recorder ? play_call_event(&play, event) : CT_ERR_CORRUPT;
        }
    }
    replay->latest = play.latest;
    return status;
}

ct_status ct_replay_cut_short(ct_replay *replay, uint64_t end_time, ct_error *error)
{
    ct_status status = CT_OK;
    end_time = end_time > replay->latest ? end_time : replay->latest;
    while (replay->recorder && replay->nest->depth > 0 && status == CT_OK) {
        size_t record = replay->nest->section.size;
        status = ct_nest_cut_short(replay->nest, end_time) ? after_closing(replay, record, error)
                                                           : fail_memory(replay, error);
    }
    return status;
}

static ct_status replay_block(ct_replay *replay, const ct_journal_block *block, ct_error *error)
{
    ct_status status = block->follows_loss ? ct_replay_cut_short(replay, 0, error) : CT_OK;
    if (status == CT_OK) {
        status = play_block(replay, block->events, error);
    }
    if (status == CT_ERR_CORRUPT) {
        ct_error_clear(error);
        ct_reader_note_loss(replay->reader, 1, block->offset);
        status = ct_replay_cut_short(replay, 0, error);
    }
    if (status == CT_OK && replay->spill) {
        status = ct_spill_drain(replay->spill, replay->nest, error);
    }
    return status;
}

ct_status ct_replay_stream(ct_replay *replay, ct_error *error)
{
    replay->latest = 0;
    for (;;) {
        ct_journal_block block;
        ct_status status = ct_reader_next_block(replay->reader, &block, error);
        if (status == CT_OK) {
            status = replay_block(replay, &block, error);
        }
        if (status != CT_OK || !block.events.data) {
            return status;
        }
    }
}
