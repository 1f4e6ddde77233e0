#include "core/record/recorder.h"

#include "core/base/error.h"
#include "core/base/value.h"
#include "core/format/keys.h"

#include <inttypes.h>

/* The ways of recording that one tree can hold together. Whole nodes go with either. */
enum {
    FAMILY_NONE = 0,
    FAMILY_TIMED,
    FAMILY_WEIGHTED
};

void ct_recorder_stop(ct_recorder *recorder)
{
    recorder->accepts = CT_RECORDING_NOTHING;
    recorder->is_stopped = true;
}

void ct_recorder_publish(ct_recorder *recorder)
{
    if (recorder->log.block) {
        ct_log_commit(&recorder->log);
    }
    if (recorder->least_duration > 0 && recorder->log.journal && !recorder->is_stopped) {
        ct_waiting_show(&recorder->waiting, &recorder->log,
                        ct_builder_logged_count(recorder->builder));
    }
}

static void note_failure(ct_recorder *recorder, const ct_error *cause)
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

void ct_recorder_fail_like(ct_recorder *recorder, const ct_error *cause)
{
    if (!recorder->has_failed && !recorder->builder->is_private) {
        note_failure(recorder, cause);
    }
    ct_recorder_stop(recorder);
    ct_builder_keep_error(recorder->builder, cause);
}

void ct_recorder_fail(ct_recorder *recorder, ct_status status, const char *cause)
{
    ct_error error;
    ct_fail(&error, status, 0, "recording pid %" PRIu32 ", tid %" PRIu32 ": %s", recorder->key.pid,
            recorder->key.tid, cause);
    ct_recorder_fail_like(recorder, &error);
}

void ct_recorder_fail_memory(ct_recorder *recorder)
{
    ct_error error;
    ct_heap_fail(&recorder->builder->heap, &error);
    ct_recorder_fail_like(recorder, &error);
}

uint64_t ct_dropped(const ct_recorder *recorder)
{
    return recorder ? atomic_load_explicit(&recorder->dropped, memory_order_relaxed) : 0;
}

bool ct_has_stopped(const ct_recorder *recorder)
{
    return !recorder || recorder->is_stopped || ct_builder_has_stopped(recorder->builder);
}

/* A recorder that has missed a call stays stopped even if finishing fails, as its calls would no
 * longer pair up. */
bool ct_recorder_pass_gate(ct_recorder *recorder)
{
    for (;;) {
        atomic_store(&recorder->is_busy, true); /* with a fence of our own */
        bool has_stopped = ct_builder_has_stopped(recorder->builder);
        if (!has_stopped && !atomic_load(&recorder->pause.holder)) {
            return true;
        }
        if (has_stopped) {
            ct_recorder_stop(recorder);
        }
        ct_recorder_release(recorder);
        if (has_stopped || !ct_lock_await(&recorder->pause, UINT64_MAX)) {
            return false;
        }
    }
}

/* A thread that calls all the time is seldom idle at any one look. */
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

static bool joins_family(ct_builder *builder, ct_recording way)
{
    int own = way == CT_RECORDING_STACKS ? FAMILY_WEIGHTED : FAMILY_TIMED;
    int first = FAMILY_NONE;
    return builder->is_private || way == CT_RECORDING_NODES ||
           atomic_compare_exchange_strong(&builder->family, &first, own) || first == own;
}

bool ct_recorder_take_up(ct_recorder *recorder, ct_recording way)
{
    if (recorder->is_stopped) {
        return false;
    }
    if (recorder->way != CT_RECORDING_NOTHING && recorder->way != way) {
        ct_recorder_fail(recorder, CT_ERR_ARGUMENT,
                         "one recorder cannot mix two ways of recording");
        return false;
    }
    if (recorder->log.journal && way != CT_RECORDING_EVENTS) {
        ct_recorder_fail(recorder, CT_ERR_ARGUMENT, "a journal is for enter and leave only");
        return false;
    }
    if (recorder->node_count == UINT32_MAX) {
        ct_recorder_fail(recorder, CT_ERR_LIMIT, "the nodes pass the format's 32-bit count");
        return false;
    }
    if (!joins_family(recorder->builder, way)) {
        ct_recorder_fail(recorder, CT_ERR_ARGUMENT,
                         "one builder cannot mix stacks with timed calls; give each its own");
        return false;
    }
    recorder->way = way;
    recorder->accepts = way;
    return true;
}

static uint32_t intern_unseen(ct_recorder *recorder, ct_string text, uint64_t hash)
{
    const ct_interned *string = NULL;
    ct_error error;
    ct_status status = ct_builder_intern(recorder->builder, text, &string, &error);
    if (status != CT_OK) {
        /* Coming back into the builder from inside it costs a name, and is no failure. */
        if (status != CT_ERR_CANCELLED) {
            ct_recorder_fail_like(recorder, &error);
        } else if (recorder->builder->is_finished) {
            ct_recorder_stop(recorder);
        }
        return CT_NAME_EMPTY;
    }
    if (!ct_string_set_add(&recorder->seen, string, hash)) {
        ct_recorder_fail_memory(recorder);
    }
    return string->id;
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
    ct_signal_mask signals;
    ct_block_signals(&signals, ct_builder_blocks_signals(recorder->builder));
    uint32_t id = intern_unseen(recorder, text, hash);
    ct_unblock_signals(&signals);
    return id;
}

ct_name ct_intern(ct_recorder *recorder, ct_string text)
{
    if (!ct_recorder_claim(recorder)) {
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
        ct_recorder_fail(recorder, CT_ERR_ARGUMENT, "an arg is not a valid ct_value");
        return false;
    }
    arg->key = key;
    arg->type = value->type;
    arg->bits = value->type == CT_STRING ? ct_recorder_intern(recorder, value->as.string)
                                         : ct_value_bits(value);
    return !recorder->is_stopped;
}

static bool is_name_key(ct_string key)
{
    return ct_string_is(key, CT_KEY_THREAD_NAME) || ct_string_is(key, CT_KEY_PROCESS_NAME) ||
           ct_string_is(key, CT_KEY_HOST_NAME);
}

ct_status ct_recorder_keep_entry(ct_recorder *recorder, const ct_arg *entry, bool renames,
                                 ct_error *error)
{
    return renames && is_name_key(entry->key)
               ? ct_metadata_group_set(&recorder->metadata, *entry, error)
               : ct_metadata_group_add(&recorder->metadata, false, *entry, error);
}

void ct_recorder_put_entry(ct_recorder *recorder, const ct_arg *entry)
{
    bool is_public = !recorder->builder->is_private;
    if (!recorder->is_stopped && is_public && ct_string_is(entry->key, CT_KEY_UNIT)) {
        ct_recorder_fail(recorder, CT_ERR_ARGUMENT,
                         "the unit is the whole tree's; give it to ct_builder_add_metadata()");
    }
    if (recorder->is_stopped) {
        return;
    }
    ct_error error;
    ct_log *log = &recorder->log;
    if ((log->journal && ct_log_make_room(log, ct_log_entry_size(log, entry), &error) != CT_OK) ||
        ct_recorder_keep_entry(recorder, entry, is_public, &error) != CT_OK) {
        ct_recorder_fail_like(recorder, &error);
    } else if (log->journal) {
        ct_log_entry(log, entry);
        ct_recorder_publish(recorder);
    }
}

void ct_recorder_add_entry(ct_recorder *recorder, ct_arg entry)
{
    if (ct_recorder_claim(recorder)) {
        ct_recorder_put_entry(recorder, &entry);
        ct_recorder_release(recorder);
    }
}

void ct_recorder_add_metadata(ct_recorder *recorder, const char *key, ct_value value)
{
    ct_recorder_add_entry(recorder, (ct_arg){ct_str(key), value});
}
