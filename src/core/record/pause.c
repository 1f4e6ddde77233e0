/* Reaching into recorders whose threads are running: to copy a recording in memory for a snapshot,
 * and to name a thread from another.
 *
 * The builder's gate is closed first, which sends every call on a recorder down a slow path. There
 * the call waits while the recorder's `pause` lock is held. So a thread that takes that lock, and
 * sees the recorder idle, has the recorder to itself. Only one recorder is paused at a time.
 *
 * A *builder* makes a tree from calls as they happen, and each thread gives it calls through a
 * *recorder* of its own. A *record* is the bytes of one node (a call or an instant) in a DFTCGRP2
 * file. A *journal* is a file that calls are recorded into instead of memory, so that they survive
 * a kill. A ct_scope holds the memory and the first failure of the work. */
#include "core/record/recorder.h"

#include "core/base/scope.h"
#include "core/base/value.h"

enum {
    BYTES_PER_PAUSE = 1 << 20 /* of a thread's records */
};

/* ---- Copying --------------------------------------------------------------------------------- */

/* The gate must be closed. Whatever this returns, the caller must give `recorder->pause` back. */
static bool pause_recorder(ct_scope *scope, ct_recorder *recorder)
{
    ct_lock_take(&recorder->pause);
    return ct_recorder_await_idle(recorder, CT_PATIENCE) ||
           ct_scope_check(
               scope, ct_recorder_fail_busy(recorder, "nothing was saved", ct_scope_error(scope)));
}

static bool check_copy_memory(ct_scope *scope, ct_builder *copy, bool had_memory)
{
    return had_memory || ct_scope_check(scope, ct_heap_fail(&copy->heap, ct_scope_error(scope)));
}

static bool copy_buffer(ct_buffer *copy, const ct_buffer *buffer)
{
    return buffer->size == 0 || ct_buffer_append(copy, buffer->data, buffer->size);
}

static bool copy_metadata_group(ct_metadata_group *copy, const ct_metadata_group *group)
{
    copy->count = group->count;
    copy->matters = group->matters;
    return copy_buffer(&copy->entries, &group->entries);
}

/* Copies all that finishing needs of a paused recorder, except the records of its closed calls. */
static bool copy_recorder_state(ct_recorder *copy, const ct_recorder *recorder)
{
    copy->way = recorder->way;
    copy->has_failed = recorder->has_failed;
    copy->node_count = recorder->node_count;
    copy->latest_time = recorder->latest_time;
    copy->writer.node_count = recorder->writer.node_count;
    memcpy(copy->repair_counts, recorder->repair_counts, sizeof copy->repair_counts);
    ct_recorder_set_depth(copy, ct_recorder_depth(recorder));
    ct_heap *heap = &copy->builder->heap;
    return copy_buffer(&copy->writer.ids, &recorder->writer.ids) &&
           CT_APPEND_ALL(heap, &copy->writer.open, &recorder->writer.open) &&
           copy_buffer(&copy->writer.args, &recorder->writer.args) &&
           copy_buffer(&copy->sequence, &recorder->sequence) &&
           CT_APPEND_ALL(heap, &copy->spans.list, &recorder->spans.list) &&
           copy_buffer(&copy->spans.args, &recorder->spans.args) &&
           CT_APPEND_ALL(heap, &copy->waiting.stack, &recorder->waiting.stack) &&
           copy_buffer(&copy->waiting.texts, &recorder->waiting.texts) &&
           CT_APPEND_ALL(heap, &copy->stacks.paths, &recorder->stacks.paths) &&
           CT_APPEND_ALL(heap, &copy->stacks.args, &recorder->stacks.args) &&
           copy_metadata_group(&copy->metadata, &recorder->metadata);
}

/* Records are only ever appended, so the first `size` bytes can be copied in steps while the thread
 * goes on. Their buffer may move as it grows, so each step needs a pause. */
static void copy_closed_records(ct_scope *scope, ct_recorder *copy, ct_recorder *recorder,
                                size_t size)
{
    ct_buffer *records = &copy->writer.section;
    while (ct_scope_is_ok(scope) && records->size < size) {
        size_t at = records->size;
        size_t step = ct_size_min(size - at, BYTES_PER_PAUSE);
        if (check_copy_memory(scope, copy->builder, ct_buffer_push(records, step))) {
            memset(records->data + at, 0, step); /* the thread need not wait for fresh pages */
            if (pause_recorder(scope, recorder)) {
                memcpy(records->data + at, recorder->writer.section.data + at, step);
            }
            ct_lock_give(&recorder->pause);
        }
    }
}

static void copy_recorder(ct_scope *scope, ct_builder *builder, ct_recorder *recorder)
{
    bool is_paused = pause_recorder(scope, recorder);
    ct_recorder *copy = is_paused ? ct_builder_recorder(builder, recorder->key) : NULL;
    size_t records_size = copy ? recorder->writer.section.size : 0;
    bool is_copied =
        is_paused && check_copy_memory(scope, builder, copy && copy_recorder_state(copy, recorder));
    ct_lock_give(&recorder->pause);
    if (is_copied) {
        copy_closed_records(scope, copy, recorder, records_size);
    }
}

/* This comes after the recorders, so that the copy has every string that they use. */
static void copy_strings_and_metadata(ct_scope *scope, ct_builder *copy, ct_builder *builder)
{
    if (!ct_builder_lock(builder)) {
        ct_scope_fail(scope, CT_ERR_ARGUMENT, 0, "the builder cannot be saved from inside itself");
        return;
    }
    check_copy_memory(scope, copy, copy_metadata_group(&copy->metadata, &builder->metadata));
    copy->is_in_microseconds = builder->is_in_microseconds;
    uint32_t count = ct_string_table_count(&builder->strings);
    ct_lock_give(&builder->lock);

    for (uint32_t id = 0; id < count && ct_scope_is_ok(scope); id++) {
        const ct_interned *string = NULL;
        ct_string text = ct_builder_text(builder, id);
        ct_scope_check(scope, ct_builder_intern(copy, text, &string, ct_scope_error(scope)));
    }
}

ct_status ct_copy_recording(ct_builder *builder, ct_builder *copy, ct_error *error)
{
    ct_scope scope; /* it only keeps the first failure, since the copy has a heap of its own */
    ct_scope_open(&scope, &copy->heap);
    copy->notes = builder->notes;
    ct_builder_close_gate(builder);
    ct_recorder *each = atomic_load(&builder->newest);
    for (; each && ct_scope_is_ok(&scope); each = each->older) {
        copy_recorder(&scope, copy, each);
    }
    ct_builder_open_gate(builder);
    copy_strings_and_metadata(&scope, copy, builder);
    return ct_scope_close(&scope, error);
}

/* ---- Naming ---------------------------------------------------------------------------------- */

/* A thread that has ended holds no block of the journal, and must hold none afterwards. */
static void rename_paused_thread(ct_recorder *recorder, ct_string name)
{
    ct_arg entry = {ct_str(CT_KEY_THREAD_NAME), ct_string_value(name)};
    ct_value old;
    if (ct_metadata_group_find(&recorder->metadata, entry.key, &old) &&
        ct_value_equal(&old, &entry.value)) {
        return;
    }
    bool had_block = recorder->log.block != NULL;
    ct_recorder_put_entry(recorder, &entry);
    if (!had_block && recorder->waiting.stack.count == 0) { /* waiting calls need the block */
        ct_log_rest(&recorder->log);
    }
}

/* This gives up if the recorder stays busy, since a name is not worth a long wait. The key is
 * checked again during the pause, as a flight recorder may have given the recorder to a new
 * thread. */
void ct_builder_name_thread(ct_builder *builder, ct_thread_key key, ct_string name)
{
    if (!builder || ct_builder_has_stopped(builder) || !ct_lock_take(&builder->saving)) {
        return;
    }
    ct_recorder *recorder = ct_builder_find_recorder(builder, key);
    if (recorder) {
        ct_builder_close_gate(builder);
        ct_lock_take(&recorder->pause);
        if (ct_recorder_await_idle(recorder, CT_PATIENCE / 20) &&
            ct_recorder_is_for(recorder, key)) {
            rename_paused_thread(recorder, name);
        }
        ct_lock_give(&recorder->pause);
        ct_builder_open_gate(builder);
    }
    ct_lock_give(&builder->saving);
}
