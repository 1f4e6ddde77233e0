/* Turns a journal's events back into calls. An enter pushes a call on a stack, args join the
 * innermost call, and a leave pops it and hands it on as a ct_closed_call:
 *
 *     enter main, enter read, arg size, leave, leave   ->   read (id 2, size), main (id 1)
 *
 * The same code *scans* a journal, which is the first pass over one that another process wrote. A
 * scan hands on no calls. It fills a builder with the strings, the metadata and each thread's
 * counts, and notes the damage. Later passes change nothing that they share, so they can run on
 * many threads at once.
 *
 * Where a block is lost or an event makes no sense, the open calls end there as unfinished, and
 * the replay goes on with the next block.
 *
 * Words used here:
 *   - A *journal* is a file that calls are recorded into instead of memory, so that they survive
 *     a kill.
 *   - A journal is made of *blocks* of events, such as enter and leave.
 *   - A *stream* is the blocks of one thread, or those of the shared strings and metadata.
 *   - A *ring*, or flight recorder, is a journal of fixed size that overwrites its oldest calls.
 *   - Each block of a thread in a ring begins with a *context*, which repeats the thread's
 *     metadata and its open calls.
 *   - A *builder* makes a tree from calls as they happen, and each thread gives it calls through
 *     a *recorder* of its own.
 *   - A call is *open* from its enter until its leave.
 *   - A *mark* is a node of no duration that is not a call, such as an instant or a counter's
 *     value.
 *   - A *bare* call has no args and no flags.
 *   - The *sink* takes the calls that have ended. */
#include "core/record/journal/replay.h"

#include "core/format/keys.h"

#include <inttypes.h>

enum {
    REPLAY_RUN_SIZE = 256, /* the events to play, and so the most calls to close, at a time */
    CLOSED_ARGS_SIZE = 16 << 10
};

/* Here a function that returns false may mean one of three things. If the scope has failed, the
 * work ends. If the position `has_ended`, an event used a string that is newer than those that were
 * read, so the stream ends there. Otherwise the event made no sense, and its block is damaged. */

static bool is_scanning(const ct_replay *replay)
{
    return !replay->sink;
}

/* ---- Strings and metadata -------------------------------------------------------------------- */

/* A scan has met every string, so a later pass only looks it up. */
static bool intern_replayed(ct_replay *replay, ct_string text, uint32_t *name)
{
    ct_string_table *strings = &replay->playback->builder->strings;
    const ct_interned *string = NULL;
    if (is_scanning(replay)) {
        ct_scope_check(replay->scope,
                       ct_string_table_intern(strings, text, &string, &replay->scope->error));
    } else {
        string = ct_string_set_find(&strings->set, text, ct_string_table_hash(strings, text));
    }
    *name = string ? string->id : CT_NAME_EMPTY;
    return string != NULL;
}

/* The journal's string ids below this count need no search. In a builder's own journal they are
 * the builder's ids already. Otherwise `dense_ids` translates them. */
static size_t dense_name_count(const ct_playback *playback)
{
    return playback->has_own_ids ? ct_string_table_count(&playback->builder->strings)
                                 : playback->dense_ids.count;
}

/* Turns the journal's id of a string into the builder's. */
static bool find_replayed_name(ct_replay *replay, uint32_t id, uint32_t *name)
{
    ct_playback *playback = replay->playback;
    if (id < dense_name_count(playback) || playback->has_own_ids) {
        *name = playback->has_own_ids ? id : playback->dense_ids.items[id];
        return id < dense_name_count(playback);
    }
    size_t found = id >= CT_TEXT_ID ? replay->at.texts[id - CT_TEXT_ID]
                                    : ct_map_get(&playback->scattered_ids, id, 0);
    if (found != CT_MAP_ABSENT) {
        *name = (uint32_t)found;
        return true;
    }
    /* The journal's program is still running, and added this string after we read the header. Any
     * other unknown string was in a block that is lost. */
    if (id >= playback->index.string_count) {
        replay->at.has_ended = true;
        return false;
    }
    if (is_scanning(replay)) {
        playback->lost_uses++;
    }
    return intern_replayed(replay, ct_str("(lost)"), name);
}

/* Notes which text a string id stands for. Only the shared stream, which has no recorder, may
 * define ordinary ids. A thread may define just the two temporary ids from CT_TEXT_ID on, which a
 * ring uses for a text that is written beside its use. */
static bool define_replayed_string(ct_replay *replay, uint32_t id, ct_string text)
{
    if (id >= CT_TEXT_ID) {
        return intern_replayed(replay, text, &replay->at.texts[id - CT_TEXT_ID]);
    }
    ct_playback *playback = replay->playback;
    ct_heap *heap = &playback->scope.heap;
    uint32_t name = 0;
    return !replay->recorder && intern_replayed(replay, text, &name) &&
           (id == playback->dense_ids.count
                ? CT_APPEND(heap, &playback->dense_ids, name)
                : ct_map_set(heap, &playback->scattered_ids, id, 0, name));
}

/* A scan gives an entry of metadata to the thread or the tree, and later passes skip it. They
 * still find the same calls as the scan, since only an entry of the tree can be refused as damage,
 * and the tree's stream has no calls. */
static bool keep_replayed_entry(ct_replay *replay, const ct_arg *entry)
{
    if (!is_scanning(replay)) {
        return true;
    }
    ct_error *error = &replay->scope->error;
    if (replay->recorder) {
        return ct_scope_check(replay->scope,
                              ct_recorder_keep_entry(replay->recorder, entry, true, error));
    }
    ct_status status =
        ct_metadata_group_add(&replay->playback->builder->metadata, true, *entry, error);
    return status != CT_ERR_ARGUMENT && ct_scope_check(replay->scope, status);
}

static ct_string take_padded_text(ct_cursor *events, uint64_t size)
{
    const uint8_t *text = ct_cursor_take(events, size);
    ct_cursor_skip(events, ct_padded_size(size) - size);
    return text ? (ct_string){(const char *)text, (size_t)size} : ct_str("");
}

/* Plays the definition of a string, or an entry of metadata. */
static bool play_text_event(ct_replay *replay, ct_event event)
{
    ct_cursor *events = &replay->events;
    bool is_entry = event.tag == CT_EVENT_ENTRY;
    uint64_t bits = ct_cursor_u64(events);
    ct_arg entry = {.key = take_padded_text(events, is_entry ? event.wide : 0)};
    if (event.small == CT_STRING) {
        entry.value = ct_string_value(take_padded_text(events, bits));
    } else if (is_entry && event.small <= CT_BOOL) {
        ct_value_set_bits(&entry.value, (ct_type)event.small, bits);
    } else {
        return false;
    }
    return !events->is_cut &&
           (is_entry ? keep_replayed_entry(replay, &entry)
                     : define_replayed_string(replay, event.wide, entry.value.as.string));
}

/* ---- Calls ----------------------------------------------------------------------------------- */

static bool flush_closed_calls(ct_replay *replay)
{
    size_t count = replay->closed.count;
    replay->closed.count = 0;
    replay->closed_args.size = 0;
    return count == 0 || ct_scope_check(replay->scope,
                                        replay->sink->take_calls(replay->sink, replay->closed.items,
                                                                 count, &replay->scope->error));
}

/* Describes a call as if it had no args. It goes field by field, since a compiler builds a whole
 * struct on the stack, and copying that from there has to wait for its narrow stores. */
static CT_ALWAYS_INLINE void set_closed_call(ct_closed_call *closed, const ct_replayed_call *call,
                                             uint32_t parent_id, size_t level, uint64_t duration)
{
    closed->id = call->id;
    closed->parent_id = parent_id;
    closed->start = call->start;
    closed->duration = duration;
    closed->args = ct_empty_args;
    closed->args_size = CT_COUNT_SIZE;
    closed->name = call->name;
    closed->category = call->category;
    closed->level = (uint32_t)level;
    closed->child_count = call->child_count;
    closed->may_have_flags = false;
}

/* Moves the args of a call that has ended to `closed_args`, which has the room, with its flags as
 * the first. */
static void move_closed_args(ct_replay *replay, const ct_replayed_call *call,
                             ct_closed_call *closed)
{
    uint8_t *first = replay->closed_args.data + replay->closed_args.size;
    uint8_t *at = ct_put_u32(first, call->arg_count + (call->flags != 0));
    if (call->flags != 0) {
        at = ct_put_arg(at, (ct_raw_arg){CT_NAME_FLAGS, CT_U64, call->flags});
    }
    if (call->arg_count > 0) {
        at = ct_put_bytes(at, replay->open_args.data + call->args_at,
                          replay->open_args.size - call->args_at);
    }
    closed->args = first;
    closed->args_size = (size_t)(at - first);
    closed->may_have_flags = true;
    replay->closed_args.size += closed->args_size;
    replay->open_args.size = call->args_at;
}

/* Makes room for one more closed call, with so many bytes of args. The calls in `closed` point into
 * `closed_args`, so they go to the sink before that can move. */
static bool make_room_to_close(ct_replay *replay, size_t args_size)
{
    ct_buffer *args = &replay->closed_args;
    return (args_size < args->capacity - args->size && replay->closed.count < REPLAY_RUN_SIZE) ||
           (flush_closed_calls(replay) && ct_buffer_reserve(args, args_size + CLOSED_ARGS_SIZE) &&
            CT_RESERVE(&replay->scope->heap, &replay->closed, REPLAY_RUN_SIZE));
}

/* Ends the innermost call at `time`. A mark lasts no time, wherever it lies. */
static bool close_replayed_call(ct_replay *replay, uint64_t time)
{
    const ct_replayed_call *call = &replay->open.items[--replay->open.count];
    ct_replayed_call *caller = CT_LAST(&replay->open);
    uint64_t duration = call->flags & CT_MARK ? 0 : time - call->start;
    caller->child_count++;
    if (is_scanning(replay)) {
        caller->callee_time += duration;
    }
    if (!make_room_to_close(replay, CT_COUNT_SIZE + CT_ARG_MOST_SIZE + replay->open_args.size -
                                        call->args_at)) {
        return false;
    }
    ct_closed_call *closed = &replay->closed.items[replay->closed.count];
    set_closed_call(closed, call, caller->id, replay->open.count - 1, duration);
    if (call->flags != 0 || call->arg_count > 0) {
        move_closed_args(replay, call, closed);
    }
    /* A scan has no sink, so it does not keep the call; only the observer sees it. */
    replay->closed.count += !is_scanning(replay);
    ct_scan_observer *observer = replay->observer;
    return !observer ||
           ct_scope_check(replay->scope, observer->see_call(observer, replay, call, closed,
                                                            &replay->scope->error));
}

/* Ends all open calls as unfinished, no earlier than the latest time in the stream. */
static bool cut_open_calls_short(ct_replay *replay, uint64_t end_time)
{
    replay->at.unseen_count = 0;
    replay->at.unseen_depth = 0;
    bool is_ok = true;
    /* `open.items[0]` is no call. It stands above the roots, so that every call has a caller. */
    while (is_ok && replay->open.count > 1) {
        ct_replayed_call *call = CT_LAST(&replay->open);
        call->flags |= call->flags & CT_MARK ? 0 : CT_UNFINISHED;
        is_ok = close_replayed_call(replay, ct_u64_max(end_time, replay->at.latest_time));
    }
    return is_ok;
}

/* Time never runs backwards, so calls always lie inside their callers. */
static uint64_t advance_replay_time(ct_replay *replay, ct_event event)
{
    replay->time += event.small;
    replay->at.latest_time = ct_u64_max(replay->at.latest_time, replay->time);
    return replay->at.latest_time;
}

/* The call that a leave or an arg belongs to. It is NULL if no call is open, as after a lost
 * block. It is also NULL inside an *unseen* call, which is one that a ring's context had no room
 * for. One test covers both, since `unseen_depth` is 0 when there are no unseen calls. */
static ct_replayed_call *innermost_replayed_call(const ct_replay *replay)
{
    return replay->open.count - 1 != replay->at.unseen_depth ? CT_LAST(&replay->open) : NULL;
}

static bool play_enter_event(ct_replay *replay, ct_event event)
{
    ct_replayed_call call = {.flags = event.tag == CT_EVENT_MARK ? CT_MARK : 0,
                             .args_at = replay->open_args.size};
    if (!find_replayed_name(replay, event.wide, &call.name) ||
        !find_replayed_name(replay, replay->category, &call.category) ||
        replay->at.node_count == UINT32_MAX) {
        return false;
    }
    call.id = ++replay->at.node_count;
    call.start = advance_replay_time(replay, event);
    if (replay->first_call.id == 0 && call.flags == 0) {
        replay->first_call = call;
    }
    return CT_APPEND(&replay->scope->heap, &replay->open, call);
}

static bool play_leave_event(ct_replay *replay, ct_event event)
{
    uint64_t time = advance_replay_time(replay, event);
    if (innermost_replayed_call(replay)) {
        return close_replayed_call(replay, time);
    }
    if (replay->at.unseen_count > 0 && --replay->at.unseen_count == 0) {
        replay->at.unseen_depth = 0;
    }
    return true;
}

/* The format counts args in 32 bits, and one place is kept for the flags. */
static bool add_replayed_arg(ct_replay *replay, ct_replayed_call *call, ct_raw_arg arg)
{
    if (ct_is_flags_arg(arg)) {
        call->flags |= arg.bits;
        return true;
    }
    if (call->arg_count == UINT32_MAX - 1) {
        return false;
    }
    call->arg_count++;
    return ct_append_arg(&replay->open_args, arg);
}

static bool play_arg_event(ct_replay *replay, ct_event event, uint64_t bits)
{
    ct_replayed_call *call = innermost_replayed_call(replay);
    bool is_string = event.small == CT_STRING;
    if (event.small > CT_BOOL || (is_string && bits > UINT32_MAX)) {
        return false;
    }
    uint32_t key = 0;
    uint32_t text = 0;
    return !call ||
           (find_replayed_name(replay, event.wide, &key) &&
            (!is_string || find_replayed_name(replay, (uint32_t)bits, &text)) &&
            add_replayed_arg(replay, call,
                             (ct_raw_arg){key, (ct_type)event.small, is_string ? text : bits}));
}

/* A mark moves to when it truly began. A call in a ring's context stays where the kept part of the
 * recording starts, or the callees that the ring has overwritten would become its own time. It gets
 * an arg that says how much earlier it began. */
static bool play_began_event(ct_replay *replay, uint64_t start)
{
    ct_replayed_call *call = innermost_replayed_call(replay);
    /* An unseen call is ignored. A start later than the call's enter makes no sense. */
    if (!call || start >= call->start) {
        return !call || start == call->start;
    }
    if (call->flags & CT_MARK) {
        call->start = start;
        return true;
    }
    ct_raw_arg arg = {.type = CT_U64, .bits = call->start - start};
    return intern_replayed(replay, ct_str(CT_ARG_EARLIER), &arg.key) &&
           add_replayed_arg(replay, call, arg);
}

static bool play_journal_event(ct_replay *replay)
{
    ct_event event = ct_event_of(ct_cursor_u64(&replay->events));
    if (event.tag == CT_EVENT_STRING || event.tag == CT_EVENT_ENTRY) {
        return play_text_event(replay, event);
    }
    uint64_t number = ct_has_second_word(event.tag) ? ct_cursor_u64(&replay->events) : 0;
    if (!replay->recorder || replay->events.is_cut) {
        return false;
    }
    switch (event.tag) {
    case CT_EVENT_ENTER:
    case CT_EVENT_MARK:
        return play_enter_event(replay, event);
    case CT_EVENT_LEAVE:
        return play_leave_event(replay, event);
    case CT_EVENT_ARG:
        return play_arg_event(replay, event, number);
    case CT_EVENT_BEGAN:
        return play_began_event(replay, number);
    case CT_EVENT_CATEGORY:
        replay->category = event.wide;
        return true;
    case CT_EVENT_TIME:
        replay->time = number;
        return true;
    case CT_EVENT_RESUME:
        replay->at.unseen_count = event.wide;
        replay->at.unseen_depth = event.wide > 0 ? (uint32_t)replay->open.count - 1 : 0;
        replay->category = 0;
        replay->time = 0;
        return true;
    case CT_EVENT_REPAIRED:
        if (event.small < CT_REPAIR_COUNT && is_scanning(replay)) {
            replay->recorder->repair_counts[event.small]++;
        }
        return event.small < CT_REPAIR_COUNT;
    default:
        return false;
    }
}

/* ---- The fast way, for calls that are only an enter and a leave ------------------------------ */

/* Plays up to `count` enters and leaves, and returns how many. It stops at any other event, at a
 * name that needs a look-up, and where a call at `floor` or above would end.
 *
 * Whether an enter or a leave comes next is as good as random, and a wrong guess costs more than
 * all else here. So every event does the work of both: it writes a call above the top of the stack,
 * and a closed call after the last. Only the counts then say which of the two was meant. */
static CT_ALWAYS_INLINE size_t play_bare_events(ct_replay *replay, size_t count, size_t floor,
                                                uint32_t category, bool is_scan)
{
    const uint32_t *names = replay->playback->dense_ids.items;
    size_t name_count = dense_name_count(replay->playback);
    const uint8_t *words = replay->events.next;
    ct_replayed_call *top = CT_LAST(&replay->open);
    ct_closed_call *closed = replay->closed.items + replay->closed.count;
    size_t depth = replay->open.count - 1;
    uint32_t node_count = replay->at.node_count;
    uint64_t time = replay->time;
    const uint8_t *at = words;
    for (; at < words + count * CT_WORD_SIZE; at += CT_WORD_SIZE) {
        ct_event event = ct_event_of(ct_get_u64(at));
        /* This is 0 for an enter, 1 for a leave, and more for any other event. */
        size_t is_leave = (size_t)event.tag - CT_EVENT_ENTER;
        if (CT_UNLIKELY(is_leave > 1 || event.wide >= name_count || depth < floor + is_leave)) {
            break;
        }
        ptrdiff_t step = 1 - 2 * (ptrdiff_t)is_leave; /* +1 for an enter, -1 for a leave */
        ct_replayed_call *next_top = top + step;
        depth += (size_t)step;
        time += event.small;
        node_count += 1 - (uint32_t)is_leave;
        top[1].start = time;
        top[1].id = node_count;
        top[1].child_count = 0;
        top[1].name = names ? names[event.wide] : event.wide;
        top[1].category = category;
        if (is_scan) {
            top[1].callee_time = 0;
            next_top->callee_time += (time - top->start) * is_leave;
        } else {
            set_closed_call(closed, top, next_top->id, depth, time - top->start);
            closed += is_leave;
            next_top->child_count += (uint32_t)is_leave;
        }
        top = next_top;
    }
    replay->events.next = at;
    replay->open.count = depth + 1;
    replay->closed.count = (size_t)(closed - replay->closed.items);
    replay->at.node_count = node_count;
    replay->time = time;
    return (size_t)(at - words) / CT_WORD_SIZE;
}

/* Whether a run of bare events can be played, with no risk that the time or the ids overflow. */
static bool can_play_bare_events(const ct_replay *replay)
{
    return replay->time <= UINT64_MAX - (uint64_t)REPLAY_RUN_SIZE * CT_LONGEST_DELTA &&
           replay->at.node_count <= UINT32_MAX - REPLAY_RUN_SIZE;
}

/* If an enter is next, plays on for as long as calls have no args. Those are nearly all of a usual
 * journal. The calls that are open already may have args, so none of them ends here. */
static bool play_bare_calls(ct_replay *replay)
{
    const ct_playback *playback = replay->playback;
    /* The slow way must also take the thread's first call, which it notes, a time that has run
     * backwards, and a category that needs a search. True only means that nothing failed. */
    if (ct_event_of(ct_get_u64(replay->events.next)).tag != CT_EVENT_ENTER ||
        replay->first_call.id == 0 || replay->time < replay->at.latest_time ||
        replay->category >= dense_name_count(playback)) {
        return true;
    }
    ct_heap *heap = &replay->scope->heap;
    uint32_t category =
        playback->has_own_ids ? replay->category : playback->dense_ids.items[replay->category];
    size_t floor = replay->open.count - 1;
    /* Go on for as long as each run is played in full. `is_scan` is passed as a constant, so that
     * the compiler makes a separate loop for each case. */
    for (size_t done = REPLAY_RUN_SIZE; done == REPLAY_RUN_SIZE && can_play_bare_events(replay);) {
        size_t count = ct_size_min(ct_cursor_left(&replay->events) / CT_WORD_SIZE, REPLAY_RUN_SIZE);
        if ((replay->closed.count >= REPLAY_RUN_SIZE / 2 && !flush_closed_calls(replay)) ||
            !CT_RESERVE(heap, &replay->open, count) || !CT_RESERVE(heap, &replay->closed, count)) {
            return false;
        }
        done = is_scanning(replay) ? play_bare_events(replay, count, floor, category, true)
                                   : play_bare_events(replay, count, floor, category, false);
        replay->at.latest_time = done > 0 ? replay->time : replay->at.latest_time;
    }
    /* play_bare_events() does not set these fields, so the calls that it left open get them now. */
    for (size_t depth = floor + 1; depth < replay->open.count; depth++) {
        replay->open.items[depth].flags = 0;
        replay->open.items[depth].args_at = replay->open_args.size;
        replay->open.items[depth].arg_count = 0;
    }
    return true;
}

/* ---- Streams --------------------------------------------------------------------------------- */

static bool play_block_events(ct_replay *replay, ct_range events)
{
    replay->events = ct_cursor_over(events.data, events.size);
    replay->time = 0;
    replay->category = 0;
    bool is_played = true;
    while (is_played && ct_cursor_left(&replay->events) > 0) {
        is_played = play_bare_calls(replay) &&
                    (ct_cursor_left(&replay->events) == 0 || play_journal_event(replay));
    }
    return is_played;
}

static bool replay_next_block(ct_replay *replay)
{
    ct_replay_position *at = &replay->at;
    ct_journal_block block;
    if (!ct_next_journal_block(&replay->playback->index, &at->stream, replay->scope,
                               &replay->fetched, &block) ||
        (block.follows_gap && !cut_open_calls_short(replay, 0))) {
        return false;
    }
    if (!play_block_events(replay, block.events) && !at->has_ended &&
        ct_scope_is_ok(replay->scope)) {
        ct_add_losses(&at->stream.losses, (ct_journal_losses){1, block.offset});
        cut_open_calls_short(replay, 0);
    }
    at->has_ended |= !block.events.data;
    at->block_count++;
    at->depth = (uint32_t)replay->open.count - 1;
    return ct_scope_is_ok(replay->scope) && flush_closed_calls(replay);
}

/* Goes to a position in a recorder's stream, or to its start. Blanks stand for the open calls. */
static bool begin_replay(ct_replay *replay, ct_recorder *recorder, const ct_replay_position *from)
{
    ct_heap *heap = &replay->scope->heap;
    ct_stream_id stream = {CT_STREAM_SHARED, {0}};
    if (recorder) {
        stream = (ct_stream_id){CT_STREAM_THREAD, recorder->key};
    }
    replay->recorder = recorder;
    replay->at =
        from ? *from
             : (ct_replay_position){.stream = ct_stream_start(&replay->playback->index, stream)};
    replay->first_call.id = 0;
    replay->fetched.heap = heap;
    replay->closed_args.heap = heap;
    replay->open_args.heap = heap;
    replay->open_args.size = 0;
    replay->open.count = 0;
    return CT_EXTEND(heap, &replay->open, (size_t)replay->at.depth + 1) != NULL;
}

/* Fails unless the replay has found the calls that the scan, or the builder, counted. */
static bool check_replayed_counts(ct_replay *replay, uint32_t node_count, uint32_t depth)
{
    const ct_playback *playback = replay->playback;
    const ct_journal *own = playback->index.place.own;
    if (replay->at.node_count == node_count && replay->at.depth == depth &&
        !(playback->has_own_ids && replay->at.stream.losses.count > 0)) {
        return true;
    }
    if (!own) {
        return ct_scope_fail(replay->scope, CT_ERR_CORRUPT, 0,
                             "the journal was damaged while it was being read");
    }
    ct_scope_fail(replay->scope, CT_ERR_CORRUPT, 0,
                  "the journal has been damaged; ct_load() with salvage gives what is left of it");
    ct_error_name_path(&replay->scope->error, CT_ERR_CORRUPT, own->path);
    return false;
}

bool ct_replay_thread(ct_replay *replay, ct_recorder *recorder, uint64_t end_time)
{
    bool is_ok = begin_replay(replay, recorder, NULL);
    while (is_ok && !replay->at.has_ended) {
        is_ok = replay_next_block(replay);
    }
    return is_ok &&
           check_replayed_counts(replay, recorder->node_count, ct_recorder_depth(recorder)) &&
           cut_open_calls_short(replay, ct_recorder_end_time(recorder, end_time)) &&
           flush_closed_calls(replay);
}

bool ct_replay_between(ct_replay *replay, ct_recorder *recorder, const ct_replay_position *from,
                       const ct_replay_position *to)
{
    /* Setting up the open calls anew for each stretch would be slow for a very deep thread. */
    bool is_there =
        from && replay->recorder == recorder && replay->at.block_count == from->block_count;
    bool is_ok = is_there || begin_replay(replay, recorder, from);
    while (is_ok && replay->at.block_count < to->block_count) {
        is_ok = replay_next_block(replay);
    }
    return is_ok && check_replayed_counts(replay, to->node_count, to->depth);
}

/* ---- Scanning -------------------------------------------------------------------------------- */

static bool scan_journal_stream(ct_replay *replay, ct_stream_id stream)
{
    ct_scope *scope = replay->scope;
    ct_builder *builder = replay->playback->builder;
    bool is_thread = stream.kind == CT_STREAM_THREAD;
    ct_recorder *recorder = is_thread ? ct_builder_recorder(builder, stream.key) : NULL;
    if (is_thread && !recorder) {
        return ct_scope_check(scope, ct_builder_status(builder, &scope->error));
    }
    ct_scan_observer *observer = is_thread ? replay->observer : NULL;
    bool is_ok = begin_replay(replay, recorder, NULL);
    while (is_ok && !replay->at.has_ended) {
        is_ok = replay_next_block(replay) &&
                (!observer ||
                 ct_scope_check(scope, observer->see_block_end(observer, replay, &scope->error)));
    }
    ct_add_losses(&replay->playback->index.damage.lost_blocks, replay->at.stream.losses);
    if (recorder) {
        recorder->node_count = replay->at.node_count;
        recorder->latest_time = replay->at.latest_time;
        ct_recorder_set_depth(recorder, replay->at.depth);
    }
    return is_ok && cut_open_calls_short(replay, UINT64_MAX);
}

static void report_journal_damage(const ct_playback *playback, const ct_listener *listener)
{
    const ct_journal_index *index = &playback->index;
    const ct_journal_damage *damage = &index->damage;
    ct_journal_losses strays = damage->stray_bytes;
    ct_journal_losses lost = damage->lost_blocks;
    if (index->length > index->size) {
        ct_warn(listener, CT_ERR_TRUNCATED, index->size,
                "the journal is cut short at byte %" PRIu64 " of %" PRIu64, index->size,
                index->length);
    }
    if (strays.count > 0) {
        ct_warn(listener, CT_ERR_CORRUPT, strays.first_offset,
                "bytes that are in no block of the journal: %" PRIu64 ", from byte %" PRIu64,
                strays.count, strays.first_offset);
    }
    if (lost.count > 0) {
        ct_warn(listener, CT_ERR_CORRUPT, lost.first_offset,
                "blocks of the journal that are damaged or missing: %" PRIu64
                ", near byte %" PRIu64,
                lost.count, lost.first_offset);
    }
    if (damage->absent_blocks > lost.count) {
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

/* Without salvage, the first warning of damage is the failure. */
static void fail_for_journal_damage(void *scope, const ct_error *damage)
{
    const char *advice = "; the salvage option (--salvage) keeps the rest";
    ct_scope_fail(scope, damage->status, damage->offset, "%s%s", damage->message,
                  damage->status == CT_ERR_CORRUPT ? advice : "");
}

static bool open_playback(ct_playback *playback, ct_builder *builder, ct_journal_place place)
{
    *playback = (ct_playback){.builder = builder};
    ct_scope_open(&playback->scope, &builder->heap);
    return ct_open_journal_index(&playback->index, place, &playback->scope);
}

ct_status ct_playback_open_own(ct_playback *playback, ct_builder *builder, ct_error *error)
{
    open_playback(playback, builder, (ct_journal_place){.own = builder->log.journal});
    playback->has_own_ids = true;
    return ct_scope_status(&playback->scope, error);
}

ct_status ct_playback_scan(ct_playback *playback, ct_builder *builder, ct_journal_place place,
                           ct_scan_observer *observer, const ct_load_options *options,
                           ct_error *error)
{
    ct_scope *scope = &playback->scope;
    const ct_journal_index *index = &playback->index;
    /* Every builder starts with the same two strings, so their ids are known beforehand. */
    bool is_ok = open_playback(playback, builder, place) &&
                 CT_APPEND(&scope->heap, &playback->dense_ids, CT_NAME_EMPTY) &&
                 CT_APPEND(&scope->heap, &playback->dense_ids, CT_NAME_FLAGS);
    /* describe.c turns these two into metadata that says how the recording ended. */
    builder->notes = &playback->index.notes;
    builder->has_overwritten = index->has_overwritten;

    /* The stream of the strings comes first. */
    ct_replay replay = {scope, playback, .observer = observer};
    const ct_found_block *blocks = index->blocks.items;
    for (size_t i = 0; is_ok && i < index->blocks.count; i++) {
        if (i == 0 || ct_compare_streams(blocks[i - 1].stream, blocks[i].stream) != 0) {
            is_ok = scan_journal_stream(&replay, blocks[i].stream);
        }
    }
    ct_buffer_free(&replay.fetched);
    ct_array_free(&replay.open);
    if (is_ok) {
        report_journal_damage(playback, options->salvage
                                            ? &options->warnings
                                            : &(ct_listener){fail_for_journal_damage, scope});
    }
    return ct_scope_status(scope, error);
}

void ct_playback_close(ct_playback *playback)
{
    ct_scope_close(&playback->scope, NULL);
}
