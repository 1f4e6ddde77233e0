/* Enter, leave, args and marks: all of them but the usual case, which is inline in calls.h.
 *
 * A call goes to one of two places. With no journal, the recorder's `writer` encodes it in memory
 * as the file will hold it. With a journal, the recorder's `log` writes it there as events.
 *
 * If only calls of some least duration are wanted, a call cannot be written when it begins. It then
 * *waits* on a stack, with its args. If it ends too soon it is popped. Otherwise the whole stack is
 * written, since its callers have lasted longer still.
 *
 *     ct_enter() -> enter_call() -+--------------------------> write_enter() -+-> memory
 *                                 +-> waiting -> leave_call() -^              +-> journal
 *
 * A mark is an instant, a counter, an async span or a link. It is recorded as a call that is
 * entered with the flag CT_MARK and left at once, and its args say which kind it is.
 *
 * Words used here:
 *   - A *builder* makes a tree from calls as they happen, and each thread gives it calls through
 *     a *recorder* of its own.
 *   - A *journal* is a file that calls are recorded into instead of memory, so that they survive
 *     a kill.
 *   - A *ring*, or flight recorder, is a journal of fixed size that overwrites its oldest calls.
 *   - A call is *open* from its enter until its leave.
 *   - To *commit* events is to store their size and checksum in the block's head, which makes
 *     them visible to readers.
 *   - To *acquire* a recorder is to set its busy flag, which keeps out signal handlers and other
 *     threads.
 *   - A *label* is a string as an event names it: by its id, or in a ring perhaps by its text. */
#include "core/record/calls.h"

#include "core/format/keys.h"
#include "core/record/spans.h"
#include "core/record/stacks.h"

enum {
    /* Room that is made before a mark, so that a usual mark and its args land in one block. */
    MARK_EVENTS_SIZE = 32 * CT_WORD_SIZE
};

static bool is_journaled(const ct_recorder *recorder)
{
    return recorder->log.journal != NULL;
}

/* The count of open calls, both those that have been written and those that still wait. */
static uint32_t depth_with_waiting(const ct_recorder *recorder)
{
    size_t count = recorder->waiting.stack.count;
    return count > 0 ? recorder->waiting.stack.items[count - 1].depth : ct_recorder_depth(recorder);
}

static bool has_open_call(const ct_recorder *recorder)
{
    return !recorder->is_stopped && depth_with_waiting(recorder) > 0;
}

/* ---- Strings in the journal ------------------------------------------------------------------ */

static bool make_room_for_event(ct_recorder *recorder, uint64_t size)
{
    ct_error error;
    if (ct_log_make_room(&recorder->log, size, &error) != CT_OK) {
        return ct_recorder_fail_like(recorder, &error);
    }
    if (ct_builder_has_ring(recorder->builder)) {
        /* The count would reach the format's 32-bit limit in a long run, and stop the recorder. A
         * ring keeps far fewer calls, and they are counted afresh when it is saved. */
        recorder->node_count = 0;
    }
    return true;
}

/* An event mostly names a string by its id. But a flight recorder, whose journal is a ring of fixed
 * size, may have to write the text itself just before the event. A ct_logged_string holds either.
 */
static ct_logged_string label_of_id(ct_recorder *recorder, uint32_t id)
{
    if (id < ct_builder_logged_count(recorder->builder)) {
        return (ct_logged_string){.id = id};
    }
    return (ct_logged_string){CT_TEXT_ID, ct_builder_text(recorder->builder, id)};
}

/* A flight recorder interns no text that it can do without, since nothing is ever uninterned. */
static ct_logged_string label_of_text(ct_recorder *recorder, ct_string text)
{
    if (ct_builder_has_ring(recorder->builder) && text.data && text.size > 0) {
        return (ct_logged_string){CT_TEXT_ID, text};
    }
    return (ct_logged_string){.id = ct_recorder_intern(recorder, text)};
}

/* An event has two labels: a name and a category, or an arg's key and its value. This makes room
 * for an event of `size` bytes. A label that has text is first written out, and gets one of the
 * two temporary ids, CT_TEXT_ID and the next, for the event to use. */
static bool log_labels(ct_recorder *recorder, ct_logged_string labels[2], uint64_t size)
{
    for (size_t i = 0; i < 2; i++) {
        size += labels[i].text.data ? ct_log_string_size(&recorder->log, labels[i].text) : 0;
    }
    if (!make_room_for_event(recorder, size)) {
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

/* Counts a mistake of the caller's that recording has put right. */
static void count_repair(ct_recorder *recorder, ct_repair repair)
{
    if (recorder->is_stopped) {
        return;
    }
    recorder->repair_counts[repair]++;
    if (is_journaled(recorder) && make_room_for_event(recorder, CT_WORD_SIZE)) {
        ct_log_word(&recorder->log, ct_event_word(CT_EVENT_REPAIRED, repair, 0));
    }
}

/* Time never runs backwards in a recorder, so calls always lie inside their callers. */
static uint64_t settle_time(ct_recorder *recorder, uint64_t time)
{
    if (time < recorder->latest_time) {
        count_repair(recorder, CT_CLAMPED_TIME);
    }
    return ct_recorder_advance(recorder, time);
}

static bool admits_timed_call(ct_recorder *recorder)
{
    return ct_recorder_admits_node(recorder, is_journaled(recorder) ? CT_RECORDING_EVENTS
                                                                    : CT_RECORDING_CALLS);
}

/* `flags` is 0 or CT_MARK. */
static bool write_enter(ct_recorder *recorder, ct_logged_string name, uint32_t category,
                        uint64_t time, uint32_t flags)
{
    if (is_journaled(recorder)) {
        ct_logged_string labels[] = {name, label_of_id(recorder, category)};
        if (!log_labels(recorder, labels, flags ? MARK_EVENTS_SIZE : CT_LOG_MOST_CALL_SIZE)) {
            return false;
        }
        ct_log_enter(&recorder->log, flags ? CT_EVENT_MARK : CT_EVENT_ENTER, labels[0].id,
                     labels[1].id, time);
    } else if (!ct_section_open(&recorder->writer, name.id, category, time, flags)) {
        return ct_recorder_fail_memory(recorder);
    }
    ct_count_opened(recorder);
    return true;
}

/* The value of a CT_STRING is an id, or CT_TEXT_ID with its `text`. */
static bool write_call_arg(ct_recorder *recorder, ct_raw_arg arg, ct_string text)
{
    if (!is_journaled(recorder)) {
        return ct_recorder_check_memory(recorder, ct_section_add_arg(&recorder->writer, arg));
    }
    ct_logged_string labels[] = {label_of_id(recorder, arg.key), {(uint32_t)arg.bits, text}};
    if (recorder->is_stopped || !log_labels(recorder, labels, CT_LOG_MOST_CALL_SIZE)) {
        return false;
    }
    ct_log_word(&recorder->log, ct_event_word(CT_EVENT_ARG, arg.type, labels[0].id));
    ct_log_word(&recorder->log, arg.type == CT_STRING ? labels[1].id : arg.bits);
    return true;
}

/* ---- Waiting calls --------------------------------------------------------------------------- */

/* A signal handler must not jump away while the stack's memory moves. */
static bool put_on_wait(ct_recorder *recorder, ct_waiting_item item, ct_string text)
{
    ct_waiting *waiting = &recorder->waiting;
    size_t text_end = ct_waiting_text_start(waiting, waiting->stack.count) + text.size;
    bool may_grow = waiting->stack.count == waiting->stack.memory.capacity ||
                    waiting->texts.capacity < text_end;
    ct_signal_mask signals;
    ct_block_signals(&signals, may_grow && ct_builder_blocks_signals(recorder->builder));
    bool has_memory = ct_waiting_push(waiting, item, text);
    ct_unblock_signals(&signals);
    return ct_recorder_check_memory(recorder, has_memory);
}

/* Writes one item of the waiting stack. If its `kind` is below CT_WAITING_ARG, it is a call:
 * `kind` is then the category, and `value` the start. Otherwise it is an arg of the call before
 * it, with the type `kind - CT_WAITING_ARG`. */
static bool write_waiting_item(ct_recorder *recorder, size_t index)
{
    const ct_waiting *waiting = &recorder->waiting;
    const ct_waiting_item *item = &waiting->stack.items[index];
    uint32_t text_start = ct_waiting_text_start(waiting, index);
    ct_string text = {NULL, item->text_end - text_start};
    text.data = text.size > 0 ? (const char *)waiting->texts.data + text_start : NULL;
    if (item->kind < CT_WAITING_ARG) {
        return write_enter(recorder, (ct_logged_string){item->name, text}, item->kind, item->value,
                           0);
    }
    ct_raw_arg arg = {item->name, (ct_type)(item->kind - CT_WAITING_ARG), item->value};
    return write_call_arg(recorder, arg, text);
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
    /* The journal's block shows a copy of the waiting items after its events, in case of a kill.
     * The events that were just written have made that copy void. */
    recorder->waiting.shown_count = 0;
    recorder->waiting.stack.count = 0;
    return is_written;
}

/* At the finish, calls that still wait are kept as open calls, unless they began too late to have
 * lasted for the least duration. */
bool ct_settle_waiting_calls(ct_recorder *recorder)
{
    const ct_waiting *waiting = &recorder->waiting;
    /* A call that began at this time or later is left out. 0 means that there is no such time. */
    uint64_t too_young = ct_note_get(recorder->builder->notes, CT_NOTE_TOO_YOUNG);
    size_t count = 0;
    for (; count < waiting->stack.count; count++) {
        const ct_waiting_item *item = &waiting->stack.items[count];
        if (item->kind < CT_WAITING_ARG && too_young != 0 && item->value >= too_young) {
            break;
        }
    }
    return count == 0 || write_waiting(recorder, count);
}

/* ---- Calls ----------------------------------------------------------------------------------- */

/* A mark lasts no time, so a least duration leaves it out. False if nothing was entered. */
static bool enter_call(ct_recorder *recorder, ct_logged_string name, ct_name category,
                       uint64_t time, uint32_t flags)
{
    if (!admits_timed_call(recorder) || !ct_recorder_resolve(recorder, &category)) {
        return false;
    }
    time = settle_time(recorder, time);
    if (recorder->least_duration == 0) {
        return write_enter(recorder, name, category, time, flags);
    }
    ct_waiting_item item = {name.id, category, time, .depth = depth_with_waiting(recorder) + 1};
    return flags == 0 && put_on_wait(recorder, item, name.text);
}

static bool enter_named_call(ct_recorder *recorder, ct_name name, ct_name category, uint64_t time,
                             uint32_t flags)
{
    return admits_timed_call(recorder) && ct_recorder_resolve(recorder, &name) &&
           enter_call(recorder, label_of_id(recorder, name), category, time, flags);
}

static void leave_call(ct_recorder *recorder, uint64_t time)
{
    if (!has_open_call(recorder)) {
        count_repair(recorder, CT_UNMATCHED_LEAVE);
        return;
    }
    time = settle_time(recorder, time);
    size_t waiting_count = recorder->waiting.stack.count;
    if (waiting_count > 0 &&
        (ct_forget_short_call(recorder, time) || !write_waiting(recorder, waiting_count))) {
        return;
    }
    if (!is_journaled(recorder)) {
        if (ct_recorder_check_memory(recorder, ct_section_leave(&recorder->writer, time))) {
            ct_count_closed(recorder);
        }
    } else if (make_room_for_event(recorder, CT_LOG_MOST_CALL_SIZE)) {
        ct_log_timed(&recorder->log, CT_EVENT_LEAVE, 0, time);
        ct_count_closed(recorder);
    }
}

/* ---- Args ------------------------------------------------------------------------------------ */

static bool recorder_takes_args(const ct_recorder *recorder)
{
    return has_open_call(recorder) || recorder->accepts == CT_RECORDING_SPANS ||
           recorder->accepts == CT_RECORDING_STACKS;
}

static void store_arg(ct_recorder *recorder, ct_raw_arg arg, ct_string text)
{
    if (recorder->accepts == CT_RECORDING_SPANS) {
        ct_spans_add_arg(recorder, arg);
    } else if (recorder->accepts == CT_RECORDING_STACKS) {
        ct_stacks_add_arg(recorder, arg);
    } else if (recorder->waiting.stack.count == 0) {
        write_call_arg(recorder, arg, text);
    } else {
        ct_waiting_item item = {arg.key, CT_WAITING_ARG + arg.type, arg.bits,
                                .depth = depth_with_waiting(recorder)};
        put_on_wait(recorder, item, text);
    }
}

static void store_value(ct_recorder *recorder, uint32_t key, const ct_value *value)
{
    ct_raw_arg arg;
    if (value->type == CT_STRING && is_journaled(recorder)) {
        ct_logged_string label = label_of_text(recorder, value->as.string);
        store_arg(recorder, (ct_raw_arg){key, CT_STRING, label.id}, label.text);
    } else if (ct_recorder_encode_arg(recorder, key, value, &arg)) {
        store_arg(recorder, arg, (ct_string){0});
    }
}

/* ---- For importers, finishing and the profiler ----------------------------------------------- */

/* An importer knows the tree's shape, so its times are taken as given. Its builder is private to
 * one thread, so the recorder need not be acquired. */
void ct_open_call(ct_recorder *recorder, ct_name name, ct_name category, uint64_t start)
{
    if (recorder && ct_recorder_admits_node(recorder, CT_RECORDING_CALLS) &&
        ct_recorder_resolve(recorder, &name) && ct_recorder_resolve(recorder, &category) &&
        ct_recorder_check_memory(recorder,
                                 ct_section_open(&recorder->writer, name, category, start, 0))) {
        ct_count_opened(recorder);
    }
}

void ct_add_raw_arg(ct_recorder *recorder, ct_raw_arg arg)
{
    if (recorder && recorder_takes_args(recorder) && ct_recorder_resolve(recorder, &arg.key)) {
        store_arg(recorder, arg, (ct_string){0});
    }
}

void ct_close_call(ct_recorder *recorder, uint64_t duration)
{
    if (recorder && has_open_call(recorder) && !is_journaled(recorder) &&
        ct_recorder_check_memory(recorder, ct_section_close(&recorder->writer, duration))) {
        ct_count_closed(recorder);
    }
}

bool ct_close_unfinished(ct_recorder *recorder, uint64_t end_time)
{
    end_time = ct_recorder_end_time(recorder, end_time);
    for (; recorder->writer.open.count > 0; ct_count_closed(recorder)) {
        if (!ct_section_cut_short(&recorder->writer, end_time)) {
            return false;
        }
    }
    return true;
}

/* A signal handler has jumped out of a call on the recorder, and left it busy. The journal's last
 * commit says which calls are open. If it has the first waiting call, the jump came while the
 * waiting calls were written, and all are gone. */
bool ct_recorder_repair(ct_recorder *recorder, size_t *depth)
{
    if (atomic_load(&recorder->is_busy) && is_journaled(recorder) && !ct_has_stopped(recorder)) {
        /* The recorder's count of calls may now be wrong. This makes finish.c count them in the
         * journal instead. */
        recorder->builder->needs_replay = true;
        ct_recorder_set_depth(recorder, ct_log_repair(&recorder->log));
        ct_waiting *waiting = &recorder->waiting;
        if (waiting->stack.count > 0 &&
            waiting->stack.items[0].depth <= ct_recorder_depth(recorder)) {
            waiting->stack.count = 0;
        }
        waiting->shown_count = 0;
        ct_recorder_commit(recorder);
    }
    if (!ct_recorder_acquire(recorder)) {
        return false;
    }
    *depth = depth_with_waiting(recorder);
    ct_recorder_release(recorder);
    return true;
}

/* ---- The public enter and leave -------------------------------------------------------------- */

/* These two stay out of line, so that ct_enter() and ct_leave() need no stack frame. */
static CT_NEVER_INLINE void enter_slowly(ct_recorder *recorder, ct_name name, ct_name category,
                                         uint64_t time)
{
    if (ct_recorder_acquire_for_node(recorder)) {
        enter_named_call(recorder, name, category, time, 0);
        ct_recorder_commit(recorder);
    }
}

static CT_NEVER_INLINE void leave_slowly(ct_recorder *recorder, uint64_t time)
{
    if (ct_recorder_acquire(recorder)) {
        leave_call(recorder, time);
        ct_recorder_commit(recorder);
    }
}

void ct_enter(ct_recorder *recorder, ct_name name, ct_name category, uint64_t time)
{
    if (ct_recorder_set_busy(recorder)) {
        bool is_done = ct_enter_fast(recorder, ct_id_of_name(recorder, name),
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
    if (ct_recorder_set_busy(recorder)) {
        bool is_done = ct_leave_fast(recorder, time);
        ct_recorder_release(recorder);
        if (!is_done) {
            leave_slowly(recorder, time);
        }
    }
}

void ct_enter_text(ct_recorder *recorder, ct_string name, ct_name category, uint64_t time)
{
    if (ct_recorder_acquire_for_node(recorder)) {
        enter_call(recorder, label_of_text(recorder, name), category, time, 0);
        ct_recorder_commit(recorder);
    }
}

void ct_add_arg(ct_recorder *recorder, ct_name key, ct_value value)
{
    if (!ct_recorder_acquire(recorder)) {
        return;
    }
    if (recorder_takes_args(recorder) && ct_recorder_resolve(recorder, &key)) {
        store_value(recorder, key, &value);
    }
    ct_recorder_commit(recorder);
}

size_t ct_depth(const ct_recorder *recorder)
{
    return recorder ? ct_recorder_depth(recorder) : 0;
}

/* Ends the open calls, each flagged as unfinished, until only `depth` are left. */
static void unwind_calls(ct_recorder *recorder, size_t depth, uint64_t time)
{
    while (has_open_call(recorder) && depth_with_waiting(recorder) > depth) {
        store_arg(recorder, (ct_raw_arg){CT_NAME_FLAGS, CT_U64, CT_UNFINISHED}, (ct_string){0});
        leave_call(recorder, time);
    }
}

void ct_unwind(ct_recorder *recorder, size_t depth, uint64_t time)
{
    if (ct_recorder_acquire(recorder)) {
        unwind_calls(recorder, depth, time);
        ct_recorder_commit(recorder);
    }
}

void ct_end_thread(ct_recorder *recorder, uint64_t time)
{
    if (ct_recorder_acquire(recorder)) {
        unwind_calls(recorder, 0, time);
        ct_string_set_free(&recorder->seen);
        ct_log_rest(&recorder->log);
        ct_recorder_release(recorder);
    }
}

/* ---- Marks ----------------------------------------------------------------------------------- */

static bool is_mark_admitted(ct_recorder *recorder, ct_name name)
{
    ct_builder *builder = recorder->builder;
    return !builder->admits_mark ||
           (ct_recorder_resolve(recorder, &name) &&
            builder->admits_mark(builder->context, ct_builder_text(builder, name)));
}

static bool enter_mark(ct_recorder *recorder, ct_name name, ct_name category, uint64_t time)
{
    return is_mark_admitted(recorder, name) &&
           enter_named_call(recorder, name, category, time, CT_MARK);
}

/* An async span is recorded when it ends, and its mark is then moved back to `start`. Another
 * thread's clock may have given these times, so an `end` in the past is no mistake. */
static bool enter_async_mark(ct_recorder *recorder, ct_name name, ct_name category, uint64_t start,
                             uint64_t end)
{
    if (!is_mark_admitted(recorder, name) ||
        !enter_named_call(recorder, name, category, ct_recorder_advance(recorder, end), CT_MARK)) {
        return false;
    }
    if (is_journaled(recorder)) {
        ct_log_word(&recorder->log, ct_event_word(CT_EVENT_BEGAN, 0, 0));
        ct_log_word(&recorder->log, start);
    } else {
        ct_section_innermost(&recorder->writer)->start = start;
    }
    return true;
}

static void add_mark_arg(ct_recorder *recorder, ct_arg arg)
{
    uint32_t key = ct_recorder_intern(recorder, arg.key);
    if (recorder_takes_args(recorder)) {
        store_value(recorder, key, &arg.value);
    }
}

static void leave_mark(ct_recorder *recorder, const ct_arg *args, size_t arg_count)
{
    for (size_t i = 0; i < arg_count; i++) {
        add_mark_arg(recorder, args[i]);
    }
    leave_call(recorder, recorder->latest_time);
}

static bool has_length_arg(const ct_arg *args, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (args[i].key.data && ct_string_is(args[i].key, CT_ARG_LENGTH)) {
            return true;
        }
    }
    return false;
}

/* A mark with a length is an async span, however it was made. */
void ct_mark(ct_recorder *recorder, ct_name name, ct_name category, uint64_t time,
             const ct_arg *args, size_t arg_count)
{
    if (!ct_recorder_acquire_for_node(recorder)) {
        return;
    }
    if (ct_recorder_check_list(recorder, args, arg_count) &&
        (has_length_arg(args, arg_count) ? enter_async_mark(recorder, name, category, time, time)
                                         : enter_mark(recorder, name, category, time))) {
        leave_mark(recorder, args, arg_count);
    }
    ct_recorder_commit(recorder);
}

void ct_async_span(ct_recorder *recorder, ct_name name, ct_name category, uint64_t start,
                   uint64_t end, const ct_arg *args, size_t arg_count)
{
    if (!ct_recorder_acquire_for_node(recorder)) {
        return;
    }
    if (end < start) {
        count_repair(recorder, CT_CLAMPED_TIME);
        end = start;
    }
    if (ct_recorder_check_list(recorder, args, arg_count) &&
        enter_async_mark(recorder, name, category, start, end)) {
        add_mark_arg(recorder, (ct_arg){ct_str(CT_ARG_LENGTH), ct_u64_value(end - start)});
        leave_mark(recorder, args, arg_count);
    }
    ct_recorder_commit(recorder);
}

void ct_counter(ct_recorder *recorder, ct_name name, uint64_t time, ct_value value)
{
    const ct_arg args[] = {{ct_str(CT_ARG_COUNTER), ct_bool_value(true)}, {ct_str("value"), value}};
    if (ct_is_number_type(value.type)) {
        ct_mark(recorder, name, 0, time, args, CT_COUNT_OF(args));
    } else if (ct_recorder_acquire_for_node(recorder)) {
        ct_recorder_fail(recorder, CT_ERR_ARGUMENT, "a counter's value is not a number");
        ct_recorder_release(recorder);
    }
}

void ct_link_from(ct_recorder *recorder, uint64_t id, uint64_t time)
{
    ct_arg arg = {ct_str(CT_ARG_LINK_FROM), ct_u64_value(id)};
    ct_mark(recorder, ct_intern(recorder, ct_str("link")), 0, time, &arg, 1);
}

void ct_link_to(ct_recorder *recorder, uint64_t id, uint64_t time)
{
    ct_arg arg = {ct_str(CT_ARG_LINK_TO), ct_u64_value(id)};
    ct_mark(recorder, ct_intern(recorder, ct_str("link")), 0, time, &arg, 1);
}
