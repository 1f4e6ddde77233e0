/* Recording nested calls. A call gets its id when it opens and its record when it closes, so ids
 * count from 1 in pre-order and records stand in post-order.
 *
 * Code that already knows a tree's shape, such as an importer or a transform, uses these functions
 * in place of ct_enter() and ct_leave(): they take times as given. They accept a NULL or stopped
 * recorder, and report failure through the builder. */
#ifndef CT_CORE_RECORD_CALLS_H
#define CT_CORE_RECORD_CALLS_H

#include "core/record/recorder.h"

void ct_open_call(ct_recorder *recorder, ct_name name, ct_name category, uint64_t start);

/* Gives an arg to the innermost open call, or to the latest span or stack. A CT_U64 named
 * CT_NAME_FLAGS joins the flags. */
void ct_add_raw_arg(ct_recorder *recorder, ct_raw_arg arg);

void ct_close_call(ct_recorder *recorder, uint64_t duration);

/* ---- For marks.c, on a recorder that has been claimed ---------------------------------------- */

/* Opens a mark. Given `start`, it lies there, and `time` is not judged. */
bool ct_begin_mark(ct_recorder *recorder, ct_name name, ct_name category, uint64_t time,
                   const uint64_t *start);
void ct_end_mark(ct_recorder *recorder);

/* ct_add_arg(), with the id of the key. */
void ct_give_arg(ct_recorder *recorder, uint32_t key, const ct_value *value);

void ct_count_repair(ct_recorder *recorder, ct_repair repair);

/* ---- For a profiler -------------------------------------------------------------------------- */

/* Makes a recorder fit for use again, after a signal handler has jumped out of an enter, a leave or
 * an arg on this thread. That call has then happened wholly or not at all, and `*depth` tells
 * which. The journal must block signals, so that no jump comes while a lock is held or memory
 * moves. False means that the recorder takes nothing more, as when it has no journal to go by. */
bool ct_recorder_repair(ct_recorder *recorder, size_t *depth);

/* ---- For finishing --------------------------------------------------------------------------- */

/* Keeps the waiting calls of a recorder with no journal as open calls, but for any that the notes
 * call too young. False if the heap refused. */
bool ct_settle_waiting_calls(ct_recorder *recorder);

/* Closes every open call as unfinished, even on a stopped recorder. False if the heap refused. */
bool ct_close_unfinished(ct_recorder *recorder, uint64_t end_time);

/* ---- Enter and leave, in line ---------------------------------------------------------------- */

/* The usual case, on a recorder that has been taken, and with the ids of the names. False means
 * that nothing was done, and that ct_enter() or ct_leave() must be called. These make no calls, so
 * a profiler's hook need make none. */

static CT_ALWAYS_INLINE void ct_note_opened(ct_recorder *recorder)
{
    recorder->node_count++;
    ct_recorder_set_depth(recorder, ct_recorder_depth(recorder) + 1);
}

static CT_ALWAYS_INLINE void ct_note_closed(ct_recorder *recorder)
{
    ct_recorder_set_depth(recorder, ct_recorder_depth(recorder) - 1);
}

/* Ends the innermost call if it is waiting and too short to keep, and says whether it did. */
static CT_ALWAYS_INLINE bool ct_forget_short_call(ct_recorder *recorder, uint64_t time)
{
    ct_waiting *waiting = &recorder->waiting;
    for (size_t i = ct_waiting_count(waiting); i-- > 0;) {
        const ct_waiting_item *item = ct_waiting_at(waiting, i);
        if (item->kind < CT_WAITING_ARG) {
            bool is_short = time - item->value < recorder->least_duration;
            ct_waiting_pop(waiting, &recorder->log, is_short ? i : ct_waiting_count(waiting));
            return is_short;
        }
    }
    return false;
}

static CT_ALWAYS_INLINE bool ct_wait_shortly(ct_recorder *recorder, uint32_t name,
                                             uint32_t category, uint64_t time)
{
    ct_waiting *waiting = &recorder->waiting;
    size_t count = waiting->shown_count;
    size_t size = (count + 1) * sizeof(ct_waiting_item);
    if (CT_UNLIKELY(size != waiting->items.size + sizeof(ct_waiting_item) ||
                    size > waiting->items.capacity || !ct_can_show(&recorder->log, count + 1))) {
        return false;
    }
    uint32_t depth =
        count > 0 ? ct_waiting_at(waiting, count - 1)->depth : ct_recorder_depth(recorder);
    uint32_t text_end = ct_waiting_text_start(waiting, count);
    ct_waiting_put(waiting, count, (ct_waiting_item){name, category, time, depth + 1, text_end});
    ct_show_item(&recorder->log, count, ct_pair_word(name, category), time);
    waiting->shown_count = count + 1;
    recorder->latest_time = time;
    return true;
}

static CT_ALWAYS_INLINE bool ct_enter_shortly(ct_recorder *recorder, uint32_t name,
                                              uint32_t category, uint64_t time)
{
    uint32_t known = ct_builder_logged_count(recorder->builder);
    if (CT_UNLIKELY(!ct_recorder_gate_is_open(recorder) || time < recorder->latest_time ||
                    recorder->node_count == UINT32_MAX || name >= known || category >= known)) {
        return false;
    }
    ct_recording way = atomic_load_explicit(&recorder->accepts, memory_order_relaxed);
    if (recorder->least_duration > 0) {
        return way == CT_RECORDING_EVENTS && ct_wait_shortly(recorder, name, category, time);
    }
    if (way == CT_RECORDING_EVENTS && ct_log_has_room(&recorder->log, CT_LOG_MOST_CALL_SIZE)) {
        ct_log_enter(&recorder->log, CT_EVENT_ENTER, name, category, time);
        ct_log_commit(&recorder->log);
    } else if (way == CT_RECORDING_CALLS && ct_section_can_open_shortly(&recorder->nest)) {
        ct_section_open_shortly(&recorder->nest, name, category, time, 0);
    } else {
        return false;
    }
    recorder->latest_time = time;
    ct_note_opened(recorder);
    return true;
}

static CT_ALWAYS_INLINE bool ct_leave_shortly(ct_recorder *recorder, uint64_t time)
{
    if (CT_UNLIKELY(!ct_recorder_gate_is_open(recorder) || time < recorder->latest_time)) {
        return false;
    }
    if (recorder->waiting.items.size > 0) {
        recorder->latest_time = time;
        return !recorder->is_stopped && ct_forget_short_call(recorder, time);
    }
    if (CT_UNLIKELY(ct_recorder_depth(recorder) == 0)) {
        return false;
    }
    ct_section_writer *nest = &recorder->nest;
    ct_recording way = atomic_load_explicit(&recorder->accepts, memory_order_relaxed);
    if (way == CT_RECORDING_EVENTS && ct_log_has_room(&recorder->log, CT_LOG_MOST_CALL_SIZE)) {
        ct_log_timed(&recorder->log, CT_EVENT_LEAVE, 0, time);
        ct_log_commit(&recorder->log);
    } else if (way == CT_RECORDING_CALLS && ct_section_can_close_shortly(nest)) {
        ct_section_close_shortly(nest, time - ct_section_innermost(nest)->start);
    } else {
        return false;
    }
    recorder->latest_time = time;
    ct_note_closed(recorder);
    return true;
}

#endif
