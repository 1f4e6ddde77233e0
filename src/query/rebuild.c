#include "query/rebuild.h"

#include <calltree/analyze.h>

ct_status ct_rebuild_begin(ct_rebuild *rebuild, const ct_tree *source, ct_error *error)
{
    ct_heap *heap = &rebuild->heap;
    *rebuild = (ct_rebuild){.source = source, .keys.heap = heap, .hosts.taken.heap = heap};
    ct_tree_scratch_heap(source, heap);
    for (size_t i = 0; i < source->thread_count; i++) {
        if (!ct_reserve_number(&rebuild->hosts, source->threads[i].key.host)) {
            return ct_heap_fail(heap, error);
        }
    }
    /* The old tree passed the caller's limit on memory, and it bounds the new one. */
    ct_builder_options options = {.allocator = &heap->allocator, .max_memory = SIZE_MAX};
    return ct_builder_new_private(&options, &rebuild->builder, error);
}

ct_status ct_rebuild_end(ct_rebuild *rebuild, ct_status status, ct_tree **tree, ct_error *error)
{
    if (status == CT_OK) {
        status = tree ? ct_builder_finish(rebuild->builder, 0, tree, error)
                      : ct_builder_status(rebuild->builder, error);
    }
    ct_builder_free(rebuild->builder);
    ct_map_free(&rebuild->keys);
    ct_map_free(&rebuild->hosts.taken);
    return status;
}

bool ct_rebuild_check(ct_rebuild *rebuild, bool has_memory)
{
    if (!has_memory) {
        ct_error cause;
        ct_heap_fail(&rebuild->heap, &cause);
        ct_builder_keep_error(rebuild->builder, &cause);
    }
    return has_memory;
}

void ct_rebuild_copy_metadata(ct_rebuild *rebuild, ct_key_test *is_kept)
{
    ct_metadata metadata = rebuild->source->metadata;
    for (size_t i = 0; i < metadata.count; i++) {
        if (!is_kept || is_kept(metadata.entries[i].key)) {
            ct_builder_add_entry(rebuild->builder, metadata.entries[i]);
        }
    }
}

static uint32_t free_host_for(ct_rebuild *rebuild, ct_thread_key key)
{
    uint64_t process = (uint64_t)key.host << 32 | key.pid;
    if (ct_map_get(&rebuild->keys, process, key.tid) == CT_MAP_ABSENT) {
        ct_rebuild_check(rebuild, ct_map_put(&rebuild->keys, process, key.tid, 0));
        return key.host;
    }
    return ct_fresh_number(&rebuild->hosts);
}

void ct_rebuild_thread(ct_rebuild *rebuild, ct_thread_key key, ct_metadata metadata,
                       ct_key_test *is_kept)
{
    uint32_t old_host = key.host;
    key.host = free_host_for(rebuild, key);
    rebuild->recorder = ct_builder_recorder(rebuild->builder, key);
    for (size_t i = 0; i < metadata.count; i++) {
        if (!is_kept || is_kept(metadata.entries[i].key)) {
            ct_recorder_add_entry(rebuild->recorder, metadata.entries[i]);
        }
    }
    if (key.host != old_host) {
        ct_recorder_add_metadata(rebuild->recorder, CT_KEY_ORIGINAL_HOST, ct_u64_value(old_host));
    }
}
