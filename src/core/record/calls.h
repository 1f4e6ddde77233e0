/* Recording nested calls: what importers, profilers and finishing need beside the public
 * ct_enter() and ct_leave(), and the inline fast path of those two.
 *
 * Words used here:
 *   - A *builder* makes a tree from calls as they happen, and each thread gives it calls through
 *     a *recorder* of its own.
 *   - A *journal* is a file that calls are recorded into instead of memory, so that they survive
 *     a kill.
 *   - A call is *open* from its enter until its leave.
 *   - To *acquire* a recorder is to set its busy flag, which keeps out signal handlers and other
 *     threads.
 *   - The *gate* is a flag of the builder's that every recording call reads; it is closed to
 *     stop or pause the recorders.
 *   - To *commit* events is to store their size and checksum in the block's head, which makes
 *     them visible to readers. */
#ifndef CT_CORE_RECORD_CALLS_H
#define CT_CORE_RECORD_CALLS_H

#include "core/record/recorder.h"

/* ---- For code that knows a tree's shape already, such as an importer ------------------------- */

/* Unlike ct_enter() and ct_leave(), these three take times as given, and do not acquire the
 * recorder. They accept a NULL or stopped recorder, and report failure through the builder. */
void ct_open_call(ct_recorder *recorder, ct_name name, ct_name category, uint64_t start);

/* Gives an arg to the innermost open call, or to the latest span or stack. A CT_U64 named
 * CT_NAME_FLAGS joins the flags. */
void ct_add_raw_arg(ct_recorder *recorder, ct_raw_arg arg);

void ct_close_call(ct_recorder *recorder, uint64_t duration);

/* ---- For a profiler -------------------------------------------------------------------------- */

/* Makes a recorder fit for use again, after a signal handler has jumped out of an enter, a leave or
 * an arg on this thread. That call has then happened wholly or not at all, and `*depth` tells
 * which. The journal must have been made with `blocks_signals`, so that no jump comes while a lock
 * is held or memory moves. False means that the recorder takes nothing more, as when it has no
 * journal to go by. */
bool ct_recorder_repair(ct_recorder *recorder, size_t *depth);

/* ---- For finishing --------------------------------------------------------------------------- */

/* Turns the waiting calls of a recorder with no journal into open calls, except those that began
 * at CT_NOTE_TOO_YOUNG or later. False if memory ran out. */
bool ct_settle_waiting_calls(ct_recorder *recorder);

/* Closes every open call as unfinished, even on a stopped recorder. False if memory ran out. */
bool ct_close_unfinished(ct_recorder *recorder, uint64_t end_time);

/* ---- The fast path --------------------------------------------------------------------------- */

/* ct_enter_fast() and ct_leave_fast() do the usual case: the gate is open, time runs forwards, and
 * the buffers have room. They need a recorder that ct_recorder_set_busy() has accepted, and the ids
 * of the names. False means that nothing was done, and that ct_enter() or ct_leave() must be
 * called. They call no function, so a profiler's hook that uses them need not save any register.
 *
 * With a `least_duration`, a call first *waits* on a stack of its own. It is written only once it,
 * or a call inside it, has lasted that long. */

static CT_ALWAYS_INLINE void ct_count_opened(ct_recorder *recorder)
{
    recorder->node_count++;
    ct_recorder_set_depth(recorder, ct_recorder_depth(recorder) + 1);
}

static CT_ALWAYS_INLINE void ct_count_closed(ct_recorder *recorder)
{
    ct_recorder_set_depth(recorder, ct_recorder_depth(recorder) - 1);
}

/* Ends the innermost call if it is waiting and too short to keep, and says whether it did. The
 * stack holds each call followed by its args, so the search skips the args on top. For a call,
 * `kind` is below CT_WAITING_ARG and `value` is its start. */
static CT_ALWAYS_INLINE bool ct_forget_short_call(ct_recorder *recorder, uint64_t time)
{
    ct_waiting *waiting = &recorder->waiting;
    for (size_t i = waiting->stack.count; i-- > 0;) {
        const ct_waiting_item *item = &waiting->stack.items[i];
        if (item->kind < CT_WAITING_ARG) {
            bool is_short = time - item->value < recorder->least_duration;
            /* Popping down to the present count pops nothing, so a long call stays. */
            ct_waiting_pop(waiting, &recorder->log, is_short ? i : waiting->stack.count);
            return is_short;
        }
    }
    return false;
}

/* Pushes a waiting call. It is also *shown*: copied to the free part of the journal's block, where
 * a reader finds it if the program is killed. False, with nothing done, if earlier items are not
 * shown yet, or if the stack or the block is full. */
static CT_ALWAYS_INLINE bool ct_wait_fast(ct_recorder *recorder, uint32_t name, uint32_t category,
                                          uint64_t time)
{
    ct_waiting *waiting = &recorder->waiting;
    size_t count = waiting->shown_count;
    if (CT_UNLIKELY(count != waiting->stack.count || count == waiting->stack.memory.capacity ||
                    !ct_can_show(&recorder->log, count + 1))) {
        return false;
    }
    uint32_t depth =
        count > 0 ? waiting->stack.items[count - 1].depth : ct_recorder_depth(recorder);
    uint32_t text_end = ct_waiting_text_start(waiting, count);
    ct_waiting_put(waiting, count, (ct_waiting_item){name, category, time, depth + 1, text_end});
    ct_show_item(&recorder->log, count, ct_pair_word(name, category), time);
    waiting->shown_count = count + 1;
    recorder->latest_time = time;
    return true;
}

static CT_ALWAYS_INLINE bool ct_enter_fast(ct_recorder *recorder, uint32_t name, uint32_t category,
                                           uint64_t time)
{
    uint32_t known = ct_builder_logged_count(recorder->builder);
    if (CT_UNLIKELY(!ct_recorder_gate_is_open(recorder) || time < recorder->latest_time ||
                    recorder->node_count == UINT32_MAX || name >= known || category >= known)) {
        return false;
    }
    ct_recording way = atomic_load_explicit(&recorder->accepts, memory_order_relaxed);
    if (recorder->least_duration > 0) {
        return way == CT_RECORDING_EVENTS && ct_wait_fast(recorder, name, category, time);
    }
    if (way == CT_RECORDING_EVENTS && ct_log_has_room(&recorder->log, CT_LOG_MOST_CALL_SIZE)) {
        ct_log_enter(&recorder->log, CT_EVENT_ENTER, name, category, time);
        ct_log_commit(&recorder->log);
    } else if (way == CT_RECORDING_CALLS && ct_section_can_open_shortly(&recorder->writer)) {
        ct_section_open_shortly(&recorder->writer, name, category, time, 0);
    } else {
        return false;
    }
    recorder->latest_time = time;
    ct_count_opened(recorder);
    return true;
}

static CT_ALWAYS_INLINE bool ct_leave_fast(ct_recorder *recorder, uint64_t time)
{
    if (CT_UNLIKELY(!ct_recorder_gate_is_open(recorder) || time < recorder->latest_time)) {
        return false;
    }
    if (recorder->waiting.stack.count > 0) {
        recorder->latest_time = time;
        return !recorder->is_stopped && ct_forget_short_call(recorder, time);
    }
    if (CT_UNLIKELY(ct_recorder_depth(recorder) == 0)) {
        return false;
    }
    ct_section_writer *writer = &recorder->writer;
    ct_recording way = atomic_load_explicit(&recorder->accepts, memory_order_relaxed);
    if (way == CT_RECORDING_EVENTS && ct_log_has_room(&recorder->log, CT_LOG_MOST_CALL_SIZE)) {
        ct_log_timed(&recorder->log, CT_EVENT_LEAVE, 0, time);
        ct_log_commit(&recorder->log);
    } else if (way == CT_RECORDING_CALLS && ct_section_can_close_shortly(writer)) {
        ct_section_close_shortly(writer, time - ct_section_innermost(writer)->start);
    } else {
        return false;
    }
    recorder->latest_time = time;
    ct_count_closed(recorder);
    return true;
}

#endif
