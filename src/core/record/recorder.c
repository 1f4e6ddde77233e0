/* What every way of recording shares: a recorder's failure, its slow path at a closed gate, its
 * names and its metadata. A recorder is one thread's share of a builder.
 *
 * No function that records returns an error. A failure stops the recorder, which keeps what it has
 * and ignores later calls, and the builder reports the failure when it finishes.
 *
 * A public function first *acquires* the recorder by setting its `is_busy` flag, which keeps out
 * signal handlers and tells other threads to wait. recorder.h has the protocol.
 *
 * Words used here:
 *   - A *builder* makes a tree from calls as they happen, and each thread gives it calls through
 *     a *recorder* of its own.
 *   - A *private* builder is one that the library makes for its own use on one thread, as when
 *     it imports a trace.
 *   - A *journal* is a file that calls are recorded into instead of memory, so that they survive
 *     a kill.
 *   - The *gate* is a flag of the builder's that every recording call reads; it is closed to
 *     stop or pause the recorders.
 *   - To *commit* events is to store their size and checksum in the block's head, which makes
 *     them visible to readers.
 *   - If only calls of some least duration are kept, an open call *waits* on a stack, unwritten,
 *     until it has lasted that long.
 *   - The *notes* are a few numbers that say how a recording ended, such as the time of its end
 *     and the count of dropped calls.
 *   - The *ways* of recording are enter and leave, whole calls (spans), sampled stacks with
 *     weights, and raw nodes; each recorder keeps to one. */
#include "core/record/recorder.h"

#include "core/base/error.h"
#include "core/base/value.h"
#include "core/format/keys.h"

#include <inttypes.h>

/* ---- Failing --------------------------------------------------------------------------------- */

void ct_recorder_stop(ct_recorder *recorder)
{
    recorder->accepts = CT_RECORDING_NOTHING;
    recorder->is_stopped = true;
}

/* The saved tree must say that this thread is cut short, even if only the journal survives. A block
 * of the journal always keeps room for this one entry. */
static void note_recorder_failure(ct_recorder *recorder, const ct_error *cause)
{
    ct_notes *notes = recorder->builder->notes;
    recorder->has_failed = true;
    ct_note_add(notes, CT_NOTE_STOPPED, 1);
    if (cause->system_error != 0) {
        ct_note_set(notes, CT_NOTE_CAUSE, (uint64_t)cause->system_error);
    }
    if (recorder->log.block) {
        ct_log_entry(&recorder->log, &(ct_arg){ct_str(CT_KEY_STOPPED), ct_bool_value(true)});
        ct_log_commit(&recorder->log);
    }
}

bool ct_recorder_fail_like(ct_recorder *recorder, const ct_error *cause)
{
    if (!recorder->has_failed && !recorder->builder->is_private) {
        note_recorder_failure(recorder, cause);
    }
    ct_recorder_stop(recorder);
    ct_builder_keep_error(recorder->builder, cause);
    return false;
}

bool ct_recorder_fail(ct_recorder *recorder, ct_status status, const char *cause)
{
    ct_error error;
    ct_fail(&error, status, 0, "recording pid %" PRIu32 ", tid %" PRIu32 ": %s", recorder->key.pid,
            recorder->key.tid, cause);
    return ct_recorder_fail_like(recorder, &error);
}

bool ct_recorder_fail_memory(ct_recorder *recorder)
{
    ct_error error;
    ct_heap_fail(&recorder->builder->heap, &error);
    return ct_recorder_fail_like(recorder, &error);
}

bool ct_recorder_check_list(ct_recorder *recorder, const void *items, size_t count)
{
    if (count > 0 && !items) {
        return ct_recorder_fail(recorder, CT_ERR_ARGUMENT, "a list has a count but no items");
    }
    return count < UINT32_MAX ||
           ct_recorder_fail(recorder, CT_ERR_LIMIT, "a list passes the format's 32-bit count");
}

bool ct_has_stopped(const ct_recorder *recorder)
{
    return !recorder || recorder->is_stopped || ct_builder_has_stopped(recorder->builder);
}

bool ct_recorder_drop_node(ct_recorder *recorder)
{
    if (!ct_has_stopped(recorder)) {
        atomic_fetch_add_explicit(&recorder->dropped, 1, memory_order_relaxed);
    }
    return false;
}

uint64_t ct_dropped(const ct_recorder *recorder)
{
    return recorder ? atomic_load_explicit(&recorder->dropped, memory_order_relaxed) : 0;
}

uint64_t ct_recorder_end_time(const ct_recorder *recorder, uint64_t end_time)
{
    bool is_later = end_time > recorder->latest_time && !recorder->has_failed;
    return is_later ? end_time : recorder->latest_time;
}

/* ---- Acquiring and releasing ----------------------------------------------------------------- */

/* The gate is closed if the builder is stopping, if another thread is pausing recorders, or if this
 * system cannot keep it open. A recorder that has missed a call stays stopped even if finishing
 * fails, as its enters and leaves would no longer pair up. */
bool ct_recorder_pass_gate(ct_recorder *recorder)
{
    do {
        atomic_store(&recorder->is_busy, true); /* again, with a fence of our own */
        if (ct_builder_has_stopped(recorder->builder)) {
            ct_recorder_stop(recorder);
            ct_recorder_release(recorder);
            return false;
        }
        if (!atomic_load(&recorder->pause.holder)) {
            return true;
        }
        ct_recorder_release(recorder);
    } while (ct_lock_await(&recorder->pause, UINT64_MAX));
    return false;
}

/* Calls that wait to see whether they last long enough are shown after the committed events, so
 * that a killed program's journal has its open calls. */
static void commit_recorder_events(ct_recorder *recorder)
{
    if (recorder->log.block) {
        ct_log_commit(&recorder->log);
    }
    if (recorder->least_duration > 0 && recorder->log.journal && !recorder->is_stopped) {
        ct_waiting_show(&recorder->waiting, &recorder->log,
                        ct_builder_logged_count(recorder->builder));
    }
}

void ct_recorder_commit(ct_recorder *recorder)
{
    commit_recorder_events(recorder);
    ct_recorder_release(recorder);
}

/* A thread that records all the time is seldom idle at any one look, so each turn takes many. */
bool ct_recorder_await_idle(ct_recorder *recorder, unsigned most_naps)
{
    for (unsigned naps = 0; naps <= most_naps; naps++) {
        for (unsigned looks = 0; looks < 100; looks++) {
            if (!atomic_load(&recorder->is_busy)) {
                return true;
            }
        }
        ct_nap();
    }
    return false;
}

ct_status ct_recorder_fail_busy(const ct_recorder *recorder, const char *result, ct_error *error)
{
    return ct_fail(error, CT_ERR_ARGUMENT, 0,
                   "the recorder of pid %" PRIu32 ", tid %" PRIu32
                   " is in use, or was left by a jump; %s",
                   recorder->key.pid, recorder->key.tid, result);
}

/* ---- The way of recording -------------------------------------------------------------------- */

/* A tree holds times or weights, and the first recorder to take a node decides which. */
enum {
    FAMILY_NONE = 0,
    FAMILY_TIMED,
    FAMILY_WEIGHTED
};

/* Whole nodes go with either family. */
static bool joins_family(ct_builder *builder, ct_recording way)
{
    int own = way == CT_RECORDING_STACKS ? FAMILY_WEIGHTED : FAMILY_TIMED;
    int first = FAMILY_NONE;
    return builder->is_private || way == CT_RECORDING_NODES ||
           atomic_compare_exchange_strong(&builder->family, &first, own) || first == own;
}

bool ct_recorder_choose_way(ct_recorder *recorder, ct_recording way)
{
    if (recorder->is_stopped) {
        return false;
    }
    if (recorder->way != CT_RECORDING_NOTHING && recorder->way != way) {
        return ct_recorder_fail(recorder, CT_ERR_ARGUMENT,
                                "one recorder cannot mix two ways of recording");
    }
    if (recorder->log.journal && way != CT_RECORDING_EVENTS) {
        return ct_recorder_fail(recorder, CT_ERR_ARGUMENT, "a journal is for enter and leave only");
    }
    if (recorder->node_count == UINT32_MAX) {
        return ct_recorder_fail(recorder, CT_ERR_LIMIT, "the nodes pass the format's 32-bit count");
    }
    if (!joins_family(recorder->builder, way)) {
        return ct_recorder_fail(
            recorder, CT_ERR_ARGUMENT,
            "one builder cannot mix stacks with timed calls; give each its own");
    }
    recorder->way = way;
    recorder->accepts = way;
    return true;
}

/* ---- Names and args -------------------------------------------------------------------------- */

/* Asks the builder for a string, and remembers the answer in `seen`. Coming back into the builder
 * from inside it, as from a wrapped malloc(), costs the name and is no failure. */
static uint32_t intern_unseen(ct_recorder *recorder, ct_string text, uint64_t hash)
{
    const ct_interned *string = NULL;
    ct_error error;
    ct_status status = ct_builder_intern(recorder->builder, text, &string, &error);
    if (status == CT_OK) {
        ct_recorder_check_memory(recorder, ct_string_set_add(&recorder->seen, string, hash));
        return string->id;
    }
    if (status != CT_ERR_CANCELLED) {
        ct_recorder_fail_like(recorder, &error);
    } else if (recorder->builder->is_finished) {
        ct_recorder_stop(recorder);
    }
    return CT_NAME_EMPTY;
}

uint32_t ct_recorder_intern(ct_recorder *recorder, ct_string text)
{
    if (recorder->is_stopped || text.size == 0) {
        return CT_NAME_EMPTY;
    }
    if (!text.data) {
        ct_recorder_fail(recorder, CT_ERR_ARGUMENT, "a string has a size but no data");
        return CT_NAME_EMPTY;
    }
    uint64_t hash = ct_string_table_hash(&recorder->builder->strings, text);
    const ct_interned *string = ct_string_set_find(&recorder->seen, text, hash);
    if (string) {
        return string->id;
    }
    /* A signal handler must not jump away while this thread holds the builder's lock. */
    ct_signal_mask signals;
    ct_block_signals(&signals, ct_builder_blocks_signals(recorder->builder));
    uint32_t id = intern_unseen(recorder, text, hash);
    ct_unblock_signals(&signals);
    return id;
}

ct_name ct_intern(ct_recorder *recorder, ct_string text)
{
    if (!ct_recorder_acquire(recorder)) {
        return CT_NAME_EMPTY;
    }
    ct_name name = ct_name_of_id(recorder, ct_recorder_intern(recorder, text));
    ct_recorder_release(recorder);
    return name;
}

bool ct_recorder_encode_arg(ct_recorder *recorder, uint32_t key, const ct_value *value,
                            ct_raw_arg *arg)
{
    if (!ct_value_is_valid(value)) {
        return ct_recorder_fail(recorder, CT_ERR_ARGUMENT, "an arg is not a valid ct_value");
    }
    uint64_t bits = value->type == CT_STRING ? ct_recorder_intern(recorder, value->as.string)
                                             : ct_value_bits(value);
    *arg = (ct_raw_arg){key, value->type, bits};
    return !recorder->is_stopped;
}

/* ---- Metadata -------------------------------------------------------------------------------- */

ct_status ct_recorder_keep_entry(ct_recorder *recorder, const ct_arg *entry, bool renames,
                                 ct_error *error)
{
    bool replaces = renames && (ct_string_is(entry->key, CT_KEY_THREAD_NAME) ||
                                ct_string_is(entry->key, CT_KEY_PROCESS_NAME) ||
                                ct_string_is(entry->key, CT_KEY_HOST_NAME));
    return replaces ? ct_metadata_group_set(&recorder->metadata, *entry, error)
                    : ct_metadata_group_add(&recorder->metadata, false, *entry, error);
}

void ct_recorder_put_entry(ct_recorder *recorder, const ct_arg *entry)
{
    if (recorder->is_stopped) {
        return;
    }
    bool is_public = !recorder->builder->is_private;
    ct_error error;
    ct_log *log = &recorder->log;
    if (is_public && ct_string_is(entry->key, CT_KEY_UNIT)) {
        ct_recorder_fail(recorder, CT_ERR_ARGUMENT,
                         "the unit is the whole tree's; give it to ct_builder_add_metadata()");
    } else if ((log->journal &&
                ct_log_make_room(log, ct_log_entry_size(log, entry), &error) != CT_OK) ||
               ct_recorder_keep_entry(recorder, entry, is_public, &error) != CT_OK) {
        ct_recorder_fail_like(recorder, &error);
    } else if (log->journal) {
        ct_log_entry(log, entry);
        commit_recorder_events(recorder);
    }
}

void ct_recorder_add_entry(ct_recorder *recorder, ct_arg entry)
{
    if (ct_recorder_acquire(recorder)) {
        ct_recorder_put_entry(recorder, &entry);
        ct_recorder_release(recorder);
    }
}

void ct_recorder_add_metadata(ct_recorder *recorder, const char *key, ct_value value)
{
    ct_recorder_add_entry(recorder, (ct_arg){ct_str(key), value});
}
