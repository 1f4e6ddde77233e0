/* Enter and leave. Calls go into the recorder's nest, or as events into the builder's journal. */
#include "core/record/calls.h"

#include "core/record/spans.h"
#include "core/record/stacks.h"

enum {
    /* Room that is made before a mark, so that no reader finds a usual one without its args. */
    MARK_SIZE = 32 * CT_WORD_SIZE
};

static bool is_journaled(const ct_recorder *recorder)
{
    return recorder->log.journal != NULL;
}

static bool has_open_call(const ct_recorder *recorder)
{
    return !recorder->is_stopped && ct_recorder_full_depth(recorder) > 0;
}

/* Takes what a function of the nest returned, and returns it. */
static CT_ALWAYS_INLINE bool check_memory(ct_recorder *recorder, bool had_memory)
{
    if (CT_UNLIKELY(!had_memory)) {
        ct_recorder_fail_memory(recorder);
    }
    return had_memory;
}

/* ---- Strings in the journal ------------------------------------------------------------------ */

static bool log_has_room(ct_recorder *recorder, uint64_t size)
{
    ct_error error;
    if (ct_log_make_room(&recorder->log, size, &error) != CT_OK) {
        ct_recorder_fail_like(recorder, &error);
        return false;
    }
    if (ct_builder_has_ring(recorder->builder)) {
        recorder->node_count = 0; /* it keeps too few to pass the format's count */
    }
    return true;
}

static ct_log_label label_of_id(ct_recorder *recorder, uint32_t id)
{
    if (id < ct_builder_logged_count(recorder->builder)) {
        return (ct_log_label){.id = id};
    }
    return (ct_log_label){CT_TEXT_ID, ct_builder_text(recorder->builder, id)};
}

/* A flight recorder interns no text that it can do without, since nothing is ever uninterned. */
static ct_log_label label_of_text(ct_recorder *recorder, ct_string text)
{
    if (ct_builder_has_ring(recorder->builder) && text.data && text.size > 0) {
        return (ct_log_label){CT_TEXT_ID, text};
    }
    return (ct_log_label){.id = ct_recorder_intern(recorder, text)};
}

/* Makes room for an event of `size` bytes, and writes any text of its two labels before it. */
static bool log_labels(ct_recorder *recorder, ct_log_label labels[2], uint64_t size)
{
    for (size_t i = 0; i < 2; i++) {
        size += labels[i].text.data ? ct_log_string_size(&recorder->log, labels[i].text) : 0;
    }
    if (!log_has_room(recorder, size)) {
        return false;
    }
    for (uint32_t i = 0; i < 2; i++) {
        if (labels[i].text.data) {
            labels[i].id = CT_TEXT_ID + i;
            ct_log_string(&recorder->log, labels[i].id, labels[i].text);
        }
    }
    return true;
}

/* ---- Writing --------------------------------------------------------------------------------- */

void ct_count_repair(ct_recorder *recorder, ct_repair repair)
{
    if (recorder->is_stopped) {
        return;
    }
    recorder->mended[repair]++;
    if (is_journaled(recorder) && log_has_room(recorder, CT_WORD_SIZE)) {
        ct_log_word(&recorder->log, ct_event_word(CT_EVENT_REPAIRED, repair, 0));
    }
}

/* Time never runs backwards in a recorder, so calls always lie inside their callers. */
static uint64_t settle_time(ct_recorder *recorder, uint64_t time)
{
    if (time < recorder->latest_time) {
        ct_count_repair(recorder, CT_CLAMPED_TIME);
    }
    return ct_recorder_advance(recorder, time);
}

static bool admits_call(ct_recorder *recorder)
{
    return ct_recorder_admits_node(recorder, is_journaled(recorder) ? CT_RECORDING_EVENTS
                                                                    : CT_RECORDING_CALLS);
}

/* `flags` is 0 or CT_MARK. */
static bool write_call(ct_recorder *recorder, ct_log_label name, uint32_t category, uint64_t time,
                       uint32_t flags)
{
    if (is_journaled(recorder)) {
        ct_log_label labels[] = {name, label_of_id(recorder, category)};
        if (!log_labels(recorder, labels, flags ? MARK_SIZE : CT_LOG_MOST_CALL_SIZE)) {
            return false;
        }
        ct_log_enter(&recorder->log, flags ? CT_EVENT_MARK : CT_EVENT_ENTER, labels[0].id,
                     labels[1].id, time);
    } else if (!check_memory(recorder,
                             ct_section_open(&recorder->nest, name.id, category, time, flags))) {
        return false;
    }
    ct_note_opened(recorder);
    return true;
}

/* `text` stands for the value of a CT_STRING. */
static bool write_arg(ct_recorder *recorder, ct_raw_arg arg, ct_log_label text)
{
    if (!is_journaled(recorder)) {
        return check_memory(recorder, ct_section_add_arg(&recorder->nest, arg));
    }
    ct_log_label labels[] = {label_of_id(recorder, arg.key), text};
    if (recorder->is_stopped || !log_labels(recorder, labels, CT_LOG_MOST_CALL_SIZE)) {
        return false;
    }
    ct_log_word(&recorder->log, ct_event_word(CT_EVENT_ARG, arg.type, labels[0].id));
    ct_log_word(&recorder->log, arg.type == CT_STRING ? labels[1].id : arg.bits);
    return true;
}

/* ---- Waiting calls; see core/record/journal/waiting.h
 * --------------------------------------------- */

static bool put_on_wait(ct_recorder *recorder, ct_waiting_item item, ct_string text)
{
    ct_waiting *waiting = &recorder->waiting;
    size_t text_end = ct_waiting_text_start(waiting, ct_waiting_count(waiting)) + text.size;
    bool may_grow = waiting->items.capacity - waiting->items.size < sizeof item ||
                    waiting->texts.capacity < text_end;
    ct_signal_mask signals;
    ct_block_signals(&signals, may_grow && ct_builder_blocks_signals(recorder->builder));
    bool has_memory = ct_waiting_push(waiting, item, text);
    ct_unblock_signals(&signals);
    return check_memory(recorder, has_memory);
}

static bool write_waiting_item(ct_recorder *recorder, size_t index)
{
    const ct_waiting *waiting = &recorder->waiting;
    const ct_waiting_item *item = ct_waiting_at(waiting, index);
    bool is_call = item->kind < CT_WAITING_ARG;
    bool is_string = item->kind == CT_WAITING_ARG + CT_STRING;
    uint32_t text_start = ct_waiting_text_start(waiting, index);
    ct_log_label label = {0};
    if (item->text_end > text_start) {
        const char *text = (const char *)waiting->texts.data + text_start;
        label = (ct_log_label){CT_TEXT_ID, {text, item->text_end - text_start}};
    } else if (is_call || is_string) {
        label = label_of_id(recorder, is_call ? item->name : (uint32_t)item->value);
    }
    if (is_call) {
        return write_call(recorder, label, item->kind, item->value, 0);
    }
    ct_raw_arg arg = {item->name, (ct_type)(item->kind - CT_WAITING_ARG), item->value};
    return write_arg(recorder, arg, label);
}

/* Writes the first `count` items, and forgets them all. */
static bool write_waiting(ct_recorder *recorder, size_t count)
{
    bool is_written = true;
    for (size_t i = 0; i < count && is_written; i++) {
        is_written = write_waiting_item(recorder, i);
    }
    if (recorder->log.block) {
        ct_log_commit(&recorder->log);
    }
    recorder->waiting.shown_count = 0;
    recorder->waiting.items.size = 0;
    return is_written;
}

bool ct_settle_waiting_calls(ct_recorder *recorder)
{
    const ct_waiting *waiting = &recorder->waiting;
    uint64_t too_young = ct_note_get(recorder->builder->notes, CT_NOTE_TOO_YOUNG);
    size_t count = 0;
    for (; count < ct_waiting_count(waiting); count++) {
        const ct_waiting_item *item = ct_waiting_at(waiting, count);
        if (item->kind < CT_WAITING_ARG && too_young != 0 && item->value >= too_young) {
            break;
        }
    }
    return count == 0 || write_waiting(recorder, count);
}

/* ---- Calls ----------------------------------------------------------------------------------- */

static bool open_call(ct_recorder *recorder, ct_log_label name, ct_name category, uint64_t time,
                      uint32_t flags)
{
    if (!admits_call(recorder) || !ct_recorder_resolve(recorder, &category)) {
        return false;
    }
    time = settle_time(recorder, time);
    if (recorder->least_duration == 0) {
        return write_call(recorder, name, category, time, flags);
    }
    ct_waiting_item item = {name.id, category, time, .depth = ct_recorder_full_depth(recorder) + 1};
    return flags == 0 && put_on_wait(recorder, item, name.text);
}

static bool open_named(ct_recorder *recorder, ct_name name, ct_name category, uint64_t time,
                       uint32_t flags)
{
    return admits_call(recorder) && ct_recorder_resolve(recorder, &name) &&
           open_call(recorder, label_of_id(recorder, name), category, time, flags);
}

static void leave(ct_recorder *recorder, uint64_t time)
{
    if (!has_open_call(recorder)) {
        ct_count_repair(recorder, CT_UNMATCHED_LEAVE);
        return;
    }
    time = settle_time(recorder, time);
    size_t waiting_count = ct_waiting_count(&recorder->waiting);
    if (waiting_count > 0 &&
        (ct_forget_short_call(recorder, time) || !write_waiting(recorder, waiting_count))) {
        return;
    }
    if (!is_journaled(recorder)) {
        if (check_memory(recorder, ct_section_leave(&recorder->nest, time))) {
            ct_note_closed(recorder);
        }
    } else if (log_has_room(recorder, CT_LOG_MOST_CALL_SIZE)) {
        ct_log_timed(&recorder->log, CT_EVENT_LEAVE, 0, time);
        ct_note_closed(recorder);
    }
}

bool ct_begin_mark(ct_recorder *recorder, ct_name name, ct_name category, uint64_t time,
                   const uint64_t *start)
{
    time = start ? ct_recorder_advance(recorder, time) : time;
    if (!open_named(recorder, name, category, time, CT_MARK)) {
        return false;
    }
    if (start && is_journaled(recorder)) {
        ct_log_word(&recorder->log, ct_event_word(CT_EVENT_BEGAN, 0, 0));
        ct_log_word(&recorder->log, *start);
    } else if (start) {
        ct_section_innermost(&recorder->nest)->start = *start;
    }
    return true;
}

void ct_end_mark(ct_recorder *recorder)
{
    leave(recorder, recorder->latest_time);
}

/* ---- Args ------------------------------------------------------------------------------------ */

static bool takes_args(const ct_recorder *recorder)
{
    return has_open_call(recorder) || recorder->accepts == CT_RECORDING_SPANS ||
           recorder->accepts == CT_RECORDING_STACKS;
}

static void give_call_arg(ct_recorder *recorder, ct_raw_arg arg, ct_log_label text)
{
    if (ct_waiting_count(&recorder->waiting) == 0) {
        write_arg(recorder, arg, text);
        return;
    }
    ct_waiting_item item = {arg.key, CT_WAITING_ARG + arg.type,
                            arg.type == CT_STRING ? text.id : arg.bits,
                            .depth = ct_recorder_full_depth(recorder)};
    put_on_wait(recorder, item, text.text);
}

static void keep_arg(ct_recorder *recorder, ct_raw_arg arg)
{
    if (recorder->accepts == CT_RECORDING_SPANS) {
        ct_spans_add_arg(recorder, arg);
    } else if (recorder->accepts == CT_RECORDING_STACKS) {
        ct_stacks_add_arg(recorder, arg);
    } else {
        give_call_arg(recorder, arg, (ct_log_label){.id = (uint32_t)arg.bits});
    }
}

void ct_give_arg(ct_recorder *recorder, uint32_t key, const ct_value *value)
{
    ct_raw_arg arg = {key, value->type, 0};
    if (!takes_args(recorder)) {
        return;
    }
    if (value->type == CT_STRING && is_journaled(recorder)) {
        give_call_arg(recorder, arg, label_of_text(recorder, value->as.string));
    } else if (ct_recorder_encode_arg(recorder, key, value, &arg)) {
        keep_arg(recorder, arg);
    }
}

/* ---- For the library's own use --------------------------------------------------------------- */

void ct_open_call(ct_recorder *recorder, ct_name name, ct_name category, uint64_t start)
{
    if (recorder && ct_recorder_admits_node(recorder, CT_RECORDING_CALLS) &&
        ct_recorder_resolve(recorder, &name) && ct_recorder_resolve(recorder, &category) &&
        check_memory(recorder, ct_section_open(&recorder->nest, name, category, start, 0))) {
        ct_note_opened(recorder);
    }
}

void ct_add_raw_arg(ct_recorder *recorder, ct_raw_arg arg)
{
    if (recorder && takes_args(recorder) && ct_recorder_resolve(recorder, &arg.key)) {
        keep_arg(recorder, arg);
    }
}

void ct_close_call(ct_recorder *recorder, uint64_t duration)
{
    if (recorder && has_open_call(recorder) && !is_journaled(recorder) &&
        check_memory(recorder, ct_section_close(&recorder->nest, duration))) {
        ct_note_closed(recorder);
    }
}

bool ct_close_unfinished(ct_recorder *recorder, uint64_t end_time)
{
    end_time = ct_recorder_end_time(recorder, end_time);
    for (; recorder->nest.depth > 0; ct_note_closed(recorder)) {
        if (!ct_section_cut_short(&recorder->nest, end_time)) {
            return false;
        }
    }
    return true;
}

static void repair(ct_recorder *recorder)
{
    recorder->builder->needs_replay = true;
    ct_recorder_set_depth(recorder, ct_log_repair(&recorder->log));
    ct_waiting *waiting = &recorder->waiting;
    bool was_being_written = ct_waiting_count(waiting) > 0 &&
                             ct_waiting_at(waiting, 0)->depth <= ct_recorder_depth(recorder);
    waiting->items.size = was_being_written ? 0 : waiting->items.size;
    waiting->shown_count = 0;
    ct_recorder_commit(recorder);
}

bool ct_recorder_repair(ct_recorder *recorder, size_t *depth)
{
    if (atomic_load(&recorder->is_busy) && is_journaled(recorder) && !ct_has_stopped(recorder)) {
        repair(recorder);
    }
    if (!ct_recorder_claim(recorder)) {
        return false;
    }
    *depth = ct_recorder_full_depth(recorder);
    ct_recorder_release(recorder);
    return true;
}

/* ---- Public ---------------------------------------------------------------------------------- */

static CT_NEVER_INLINE void enter_slowly(ct_recorder *recorder, ct_name name, ct_name category,
                                         uint64_t time)
{
    if (ct_recorder_claim_for_node(recorder)) {
        open_named(recorder, name, category, time, 0);
        ct_recorder_commit(recorder);
    }
}

static CT_NEVER_INLINE void leave_slowly(ct_recorder *recorder, uint64_t time)
{
    if (ct_recorder_claim(recorder)) {
        leave(recorder, time);
        ct_recorder_commit(recorder);
    }
}

void ct_enter(ct_recorder *recorder, ct_name name, ct_name category, uint64_t time)
{
    if (ct_recorder_take(recorder)) {
        bool is_done = ct_enter_shortly(recorder, ct_id_of_name(recorder, name),
                                        ct_id_of_name(recorder, category), time);
        ct_recorder_release(recorder);
        if (is_done) {
            return;
        }
    }
    enter_slowly(recorder, name, category, time);
}

void ct_leave(ct_recorder *recorder, uint64_t time)
{
    if (ct_recorder_take(recorder)) {
        bool is_done = ct_leave_shortly(recorder, time);
        ct_recorder_release(recorder);
        if (!is_done) {
            leave_slowly(recorder, time);
        }
    }
}

void ct_enter_text(ct_recorder *recorder, ct_string name, ct_name category, uint64_t time)
{
    if (ct_recorder_claim_for_node(recorder)) {
        open_call(recorder, label_of_text(recorder, name), category, time, 0);
        ct_recorder_commit(recorder);
    }
}

void ct_add_arg(ct_recorder *recorder, ct_name key, ct_value value)
{
    if (!ct_recorder_claim(recorder)) {
        return;
    }
    if (takes_args(recorder) && ct_recorder_resolve(recorder, &key)) {
        ct_give_arg(recorder, key, &value);
    }
    ct_recorder_commit(recorder);
}

size_t ct_depth(const ct_recorder *recorder)
{
    return recorder ? ct_recorder_depth(recorder) : 0;
}

static void unwind(ct_recorder *recorder, size_t depth, uint64_t time)
{
    while (has_open_call(recorder) && ct_recorder_full_depth(recorder) > depth) {
        keep_arg(recorder, (ct_raw_arg){CT_NAME_FLAGS, CT_U64, CT_UNFINISHED});
        leave(recorder, time);
    }
}

void ct_unwind(ct_recorder *recorder, size_t depth, uint64_t time)
{
    if (ct_recorder_claim(recorder)) {
        unwind(recorder, depth, time);
        ct_recorder_commit(recorder);
    }
}

void ct_end_thread(ct_recorder *recorder, uint64_t time)
{
    if (!ct_recorder_claim(recorder)) {
        return;
    }
    unwind(recorder, 0, time);
    ct_string_set_free(&recorder->seen);
    ct_log_rest(&recorder->log);
    ct_recorder_release(recorder);
}
