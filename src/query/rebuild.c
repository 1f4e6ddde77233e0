/* Makes a new tree from an old one through a builder. This file has what ct_transform() and
 * ct_aggregate() share: setting the builder up, copying metadata, and keeping threads apart. */
#include "query/rebuild.h"

#include <calltree/analyze.h>

ct_status ct_rebuild_begin(ct_rebuild *rebuild, const ct_tree *source, ct_error *error)
{
    *rebuild = (ct_rebuild){.source = source, .hosts.taken.heap = &rebuild->scope.heap};
    ct_tree_scratch_heap(source, &rebuild->heap);
    ct_scope_open(&rebuild->scope, &rebuild->heap);
    for (size_t i = 0; i < source->thread_count; i++) {
        ct_reserve_number(&rebuild->hosts, source->threads[i].key.host);
    }
    /* The old tree passed the caller's limit on memory, and it bounds the new one. */
    ct_builder_options options = {.allocator = &rebuild->heap.allocator, .max_memory = SIZE_MAX};
    return ct_builder_new_private(&options, &rebuild->builder, error);
}

ct_status ct_rebuild_end(ct_rebuild *rebuild, ct_status status, ct_tree **tree, ct_error *error)
{
    ct_status closing = ct_scope_close(&rebuild->scope, status == CT_OK ? error : NULL);
    status = status == CT_OK ? closing : status;
    if (status == CT_OK) {
        status = tree ? ct_builder_finish(rebuild->builder, 0, tree, error)
                      : ct_builder_status(rebuild->builder, error);
    }
    ct_builder_free(rebuild->builder);
    return status;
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

/* A damaged file may have two threads with one key, which a builder would give one recorder. The
 * second thread therefore moves to a host that the old tree does not use. */
void ct_rebuild_thread(ct_rebuild *rebuild, ct_thread_key key, ct_metadata metadata,
                       ct_key_test *is_kept)
{
    uint64_t process = (uint64_t)key.host << 32 | key.pid;
    bool is_taken = ct_map_get(&rebuild->keys, process, key.tid) != CT_MAP_ABSENT;
    ct_map_set(&rebuild->scope.heap, &rebuild->keys, process, key.tid, 0);
    uint32_t host = is_taken ? ct_fresh_number(&rebuild->hosts) : key.host;
    rebuild->recorder =
        ct_builder_recorder(rebuild->builder, (ct_thread_key){key.pid, key.tid, host});
    for (size_t i = 0; i < metadata.count; i++) {
        if (!is_kept || is_kept(metadata.entries[i].key)) {
            ct_recorder_add_entry(rebuild->recorder, metadata.entries[i]);
        }
    }
    if (is_taken) {
        ct_recorder_add_metadata(rebuild->recorder, CT_KEY_ORIGINAL_HOST, ct_u64_value(key.host));
    }
}
