#include "core/record/pause.h"

#include "core/base/error.h"
#include "core/base/value.h"
#include "core/record/lifetime.h"

enum {
    COPY_SIZE = 1 << 20 /* of a thread's records in one pause */
};

/* The builder's gate must be closed. Whatever it returns, resume() must follow. */
static ct_status pause_recorder(ct_recorder *recorder, ct_error *error)
{
    ct_lock_take(&recorder->pause);
    return ct_recorder_await_idle(recorder, CT_PATIENCE)
               ? CT_OK
               : ct_recorder_fail_busy(recorder, "nothing was saved", error);
}

static void resume(ct_recorder *recorder)
{
    ct_lock_give(&recorder->pause);
}

/* All but the records, of which it says how many bytes belong with the rest. */
static ct_status copy_state(ct_recorder *recorder, ct_recorder *copy, size_t *records_size,
                            ct_error *error)
{
    ct_buffer *from[CT_RECORDER_BUFFER_COUNT];
    ct_buffer *to[CT_RECORDER_BUFFER_COUNT];
    ct_recorder_list_buffers(recorder, from);
    ct_recorder_list_buffers(copy, to);
    for (size_t i = 0; i < CT_RECORDER_BUFFER_COUNT; i++) {
        if (from[i] != &recorder->nest.section && from[i]->size > 0 &&
            !ct_buffer_append(to[i], from[i]->data, from[i]->size)) {
            return ct_heap_fail(to[i]->heap, error);
        }
    }
    *records_size = recorder->nest.section.size;
    copy->way = recorder->way;
    copy->has_failed = recorder->has_failed;
    copy->node_count = recorder->node_count;
    copy->latest_time = recorder->latest_time;
    copy->nest.depth = recorder->nest.depth;
    copy->nest.node_count = recorder->nest.node_count;
    copy->metadata.count = recorder->metadata.count;
    copy->metadata.matters = recorder->metadata.matters;
    memcpy(copy->mended, recorder->mended, sizeof copy->mended);
    ct_recorder_set_depth(copy, ct_recorder_depth(recorder));
    return CT_OK;
}

/* Records are only ever appended, but their buffer may move. */
static ct_status copy_recorder(ct_recorder *recorder, ct_builder *builder, ct_error *error)
{
    size_t size = 0;
    ct_recorder *copy = NULL;
    ct_status status = pause_recorder(recorder, error);
    if (status == CT_OK) {
        copy = ct_builder_recorder(builder, recorder->key);
        status =
            copy ? copy_state(recorder, copy, &size, error) : ct_builder_status(builder, error);
    }
    resume(recorder);
    if (!copy) {
        return status;
    }

    ct_buffer *records = &copy->nest.section;
    while (status == CT_OK && records->size < size) {
        size_t at = records->size;
        uint8_t *room = ct_buffer_push(records, ct_size_min(size - at, COPY_SIZE));
        if (!room) {
            return ct_heap_fail(records->heap, error);
        }
        memset(room, 0, records->size - at); /* the thread need not wait for fresh pages */
        status = pause_recorder(recorder, error);
        if (status == CT_OK) {
            memcpy(room, recorder->nest.section.data + at, records->size - at);
        }
        resume(recorder);
    }
    return status;
}

/* It follows the threads, so it has every string that they use. */
static ct_status copy_shared(ct_builder *builder, ct_builder *copy, ct_error *error)
{
    if (!ct_builder_lock(builder)) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0, "the builder cannot be saved from inside itself");
    }
    const ct_buffer *entries = &builder->metadata.entries;
    bool is_copied = ct_buffer_append(&copy->metadata.entries, entries->data, entries->size);
    copy->metadata.count = builder->metadata.count;
    copy->metadata.matters = builder->metadata.matters;
    copy->has_kind = builder->has_kind;
    copy->has_unit = builder->has_unit;
    uint32_t count = ct_string_table_count(&builder->strings);
    ct_lock_give(&builder->lock);

    ct_status status = is_copied ? CT_OK : ct_heap_fail(&copy->heap, error);
    for (uint32_t id = 0; id < count && status == CT_OK; id++) {
        const ct_interned *string = NULL;
        status = ct_builder_intern(copy, ct_builder_text(builder, id), &string, error);
    }
    return status;
}

ct_status ct_copy_recording(ct_builder *builder, ct_builder *copy, ct_error *error)
{
    ct_status status = CT_OK;
    copy->notes = builder->notes;
    ct_builder_close_gate(builder);
    for (ct_recorder *each = atomic_load(&builder->newest); each && status == CT_OK;
         each = each->older) {
        status = copy_recorder(each, copy, error);
    }
    ct_builder_open_gate(builder);
    return status == CT_OK ? copy_shared(builder, copy, error) : status;
}

static void rename_paused(ct_recorder *recorder, ct_string name)
{
    ct_arg entry = {ct_str(CT_KEY_THREAD_NAME), ct_string_value(name)};
    ct_value old;
    if (ct_metadata_group_find(&recorder->metadata, entry.key, &old) &&
        ct_value_equal(&old, &entry.value)) {
        return;
    }
    bool was_resting = !recorder->log.block;
    ct_recorder_put_entry(recorder, &entry);
    if (was_resting && ct_waiting_count(&recorder->waiting) == 0) {
        ct_log_rest(&recorder->log);
    }
}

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
            rename_paused(recorder, name);
        }
        resume(recorder);
        ct_builder_open_gate(builder);
    }
    ct_lock_give(&builder->saving);
}
