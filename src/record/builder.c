/* What a builder's threads share: the strings, the list of recorders and the first error. */
#include "record/builder.h"

#include "base/error.h"
#include "base/value.h"
#include "record/recorder.h"

static void init_builder(ct_builder *builder, const ct_heap *heap)
{
    ct_heap_init(&builder->heap, &heap->allocator, heap->limit);
    atomic_init(&builder->name_count, 0);
    builder->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    ct_string_table_init(&builder->strings, &builder->heap);
    builder->recorders.heap = &builder->heap;
    builder->recorder_by_key.heap = &builder->heap;
    builder->metadata.entries.heap = &builder->heap;
}

ct_status ct_builder_new(const ct_builder_options *options, ct_builder **builder, ct_error *error)
{
    ct_error_clear(error);
    if (!builder) {
        return ct_fail_null(error, "ct_builder_new", "a place for the builder");
    }
    *builder = NULL;
    ct_heap heap;
    ct_heap_init(&heap, options ? options->allocator : NULL, options ? options->max_memory : 0);
    ct_builder *made = ct_heap_allocate_zeroed(&heap, sizeof *made);
    if (!made) {
        return ct_heap_fail(&heap, error);
    }
    init_builder(made, &heap);

    const ct_interned *string = NULL;
    ct_status status = ct_builder_intern(made, ct_str(""), &string, error);
    if (status == CT_OK) {
        status = ct_builder_intern(made, ct_str(CT_FLAGS_KEY), &string, error);
    }
    if (status != CT_OK) {
        ct_builder_free(made);
        return status;
    }
    *builder = made;
    return CT_OK;
}

void ct_builder_free(ct_builder *builder)
{
    if (!builder) {
        return;
    }
    ct_recorder **recorders = ct_buffer_items(&builder->recorders);
    for (size_t i = 0; i < ct_builder_recorder_count(builder); i++) {
        ct_recorder_free(recorders[i]);
    }
    ct_buffer_free(&builder->recorders);
    ct_map_free(&builder->recorder_by_key);
    ct_buffer_free(&builder->metadata.entries);
    ct_string_table_free(&builder->strings);
    pthread_mutex_destroy(&builder->lock);
    ct_allocator_release(builder->heap.allocator, builder, sizeof *builder);
}

void ct_builder_keep_error(ct_builder *builder, const ct_error *cause)
{
    pthread_mutex_lock(&builder->lock);
    if (builder->error.status == CT_OK) {
        builder->error = *cause;
    }
    pthread_mutex_unlock(&builder->lock);
}

ct_status ct_builder_status(ct_builder *builder, ct_error *error)
{
    pthread_mutex_lock(&builder->lock);
    ct_status status = builder->error.status;
    if (status != CT_OK) {
        ct_fail_like(error, &builder->error);
    }
    pthread_mutex_unlock(&builder->lock);
    return status;
}

static ct_recorder *find_or_add_recorder(ct_builder *builder, ct_thread_key key)
{
    uint64_t process = (uint64_t)key.host << 32 | key.pid;
    size_t position = ct_map_get(&builder->recorder_by_key, process, key.tid);
    if (position != CT_MAP_ABSENT) {
        ct_recorder **recorders = ct_buffer_items(&builder->recorders);
        return recorders[position];
    }
    position = ct_builder_recorder_count(builder);
    ct_recorder *recorder = ct_recorder_new(builder, key);
    if (!recorder || !ct_buffer_reserve(&builder->recorders, sizeof(void *)) ||
        !ct_map_put(&builder->recorder_by_key, process, key.tid, position)) {
        ct_recorder_free(recorder);
        return NULL;
    }
    ct_buffer_append(&builder->recorders, &recorder, sizeof(void *));
    return recorder;
}

ct_recorder *ct_builder_recorder(ct_builder *builder, ct_thread_key key)
{
    if (!builder) {
        return NULL;
    }
    ct_recorder *recorder = NULL;
    pthread_mutex_lock(&builder->lock);
    if (!builder->is_finished) {
        recorder = find_or_add_recorder(builder, key);
        if (!recorder && builder->error.status == CT_OK) {
            ct_heap_fail(&builder->heap, &builder->error);
        }
    }
    pthread_mutex_unlock(&builder->lock);
    return recorder;
}

ct_status ct_builder_intern(ct_builder *builder, ct_string text, const ct_interned **string,
                            ct_error *error)
{
    pthread_mutex_lock(&builder->lock);
    ct_status status = ct_string_table_intern(&builder->strings, text, string, error);
    atomic_store_explicit(&builder->name_count, ct_string_table_count(&builder->strings),
                          memory_order_relaxed);
    pthread_mutex_unlock(&builder->lock);
    return status;
}

ct_string ct_builder_text(ct_builder *builder, ct_name name)
{
    pthread_mutex_lock(&builder->lock);
    ct_string text = ct_string_table_get(&builder->strings, name);
    pthread_mutex_unlock(&builder->lock);
    return text;
}

void ct_builder_add_entry(ct_builder *builder, ct_arg entry)
{
    ct_error cause;
    pthread_mutex_lock(&builder->lock);
    ct_status status = ct_metadata_group_add(&builder->metadata, true, entry, &cause);
    builder->has_kind |= status == CT_OK && ct_string_is(entry.key, CT_KEY_KIND);
    builder->has_unit |= status == CT_OK && ct_string_is(entry.key, CT_KEY_UNIT);
    pthread_mutex_unlock(&builder->lock);
    if (status != CT_OK) {
        ct_builder_keep_error(builder, &cause);
    }
}

void ct_builder_add_metadata(ct_builder *builder, const char *key, ct_value value)
{
    if (builder) {
        ct_builder_add_entry(builder, (ct_arg){ct_str(key), value});
    }
}

void ct_builder_set_measure(ct_builder *builder, const ct_measure *measure)
{
    if (measure->is_profile) {
        ct_builder_add_metadata(builder, CT_KEY_KIND, ct_string_value(ct_str("profile")));
    }
    if (!ct_string_is(measure->unit, "us")) {
        ct_builder_add_metadata(builder, CT_KEY_UNIT, ct_string_value(measure->unit));
    }
    builder->has_unit |= ct_string_is(measure->unit, "us");
    if (measure->scale != 0) {
        ct_builder_add_metadata(builder, CT_KEY_SCALE, ct_u64_value(measure->scale));
    }
    if (measure->origin != 0) {
        ct_builder_add_metadata(builder, CT_KEY_ORIGIN, ct_i64_value(measure->origin));
    }
}
