/* Chooses a container for a tree, and writes it to a path or to memory. */
#include "core/base/error.h"
#include "core/io/destination.h"
#include "core/record/finish.h"
#include "core/store/packed/packed.h"
#include "core/store/store.h"

#include <calltree/analyze.h>

typedef struct saving {
    const ct_tree *tree;
    ct_save_options options;
    ct_chosen_encoding encoding;
    ct_heap heap;
} saving;

static ct_status write_tree(const ct_tree *tree, ct_heap *heap, ct_sink *sink, ct_error *error)
{
    ct_writer writer;
    ct_writer_open(&writer, sink, heap);
    ct_write(&writer, tree->head.data, tree->head.size);
    for (size_t i = 0; i < tree->thread_count; i++) {
        ct_write(&writer, tree->threads[i].section.data, tree->threads[i].section.size);
    }
    return ct_writer_close(&writer, error);
}

/* A piece has no head of its own, and its merge with nothing has. */
static ct_status write_plain(void *context, ct_sink *sink, ct_error *error)
{
    saving *save = context;
    if (!save->tree->lender) {
        return write_tree(save->tree, &save->heap, sink, error);
    }
    ct_tree *whole = NULL;
    ct_status status = ct_merge(&save->tree, 1, NULL, &whole, error);
    if (status == CT_OK) {
        status = write_tree(whole, &save->heap, sink, error);
    }
    ct_tree_free(whole);
    return status;
}

static ct_status write_container(void *context, ct_sink *sink, ct_error *error)
{
    saving *save = context;
    if (save->encoding.is_packed) {
        ct_packing packing = {write_plain, save, &save->options, &save->heap, 0};
        return ct_write_packed(&packing, sink, error);
    }
    return write_plain(save, sink, error);
}

/* `path` is NULL when saving to memory. */
static ct_status prepare(saving *save, const ct_tree *tree, const char *path,
                         const ct_save_options *options, ct_error *error)
{
    save->tree = tree;
    save->options = options ? *options : (ct_save_options){0};
    save->encoding = ct_choose_encoding(save->options.encoding, path);
    ct_tree_scratch_heap(tree, &save->heap);
    return ct_check_save_options(&save->options, error);
}

ct_status ct_pack_tree(const ct_tree *tree, const ct_save_options *options, ct_sink *sink,
                       ct_error *error)
{
    saving save;
    ct_status status = prepare(&save, tree, NULL, options, error);
    ct_packing packing = {write_plain, &save, &save.options, &save.heap, 0};
    return status == CT_OK ? ct_pack_part(&packing, sink, error) : status;
}

ct_status ct_save(const ct_tree *tree, const char *path, const ct_save_options *options,
                  ct_error *error)
{
    ct_error_clear(error);
    if (!tree || !path) {
        return ct_fail_null(error, "ct_save", "a tree and a path");
    }
    saving save;
    ct_status status = ct_check_own_extension(path, error);
    if (status == CT_OK) {
        status = ct_error_name_path(error, prepare(&save, tree, path, options, error), path);
    }
    return status == CT_OK
               ? ct_write_to_path(path, &save.options, &save.heap, write_container, &save, error)
               : status;
}

ct_status ct_save_memory(const ct_tree *tree, const ct_save_options *options, ct_bytes *bytes,
                         ct_error *error)
{
    ct_error_clear(error);
    if (bytes) {
        *bytes = (ct_bytes){0};
    }
    if (!tree || !bytes) {
        return ct_fail_null(error, "ct_save_memory", "a tree and a place for the bytes");
    }
    saving save;
    ct_status status = prepare(&save, tree, NULL, options, error);
    if (status != CT_OK) {
        return status;
    }
    bool is_plain = !save.encoding.is_packed && !save.encoding.is_gzipped;
    size_t size = is_plain ? ct_size_from_u64(tree->file_size) : 0;
    return ct_write_to_memory(bytes, size, &save.options, &save.heap, write_container, &save,
                              error);
}

void ct_bytes_free(ct_bytes *bytes)
{
    if (bytes) {
        ct_allocator_release(bytes->allocator, bytes->data, bytes->size);
        *bytes = (ct_bytes){0};
    }
}

/* ---- A builder's calls ----------------------------------------------------------------------- */

/* Saves what a builder has recorded, and only then lets go of it. */

static ct_status write_finished(void *context, ct_sink *sink, ct_error *error)
{
    return ct_finisher_write(context, sink, error);
}

static ct_status save(ct_finisher *work, const char *path, const ct_save_options *options,
                      ct_error *error)
{
    ct_status status = ct_check_save_options(options, error);
    if (status != CT_OK) {
        return status;
    }
    ct_heap *heap = &work->builder->heap;
    if (ct_choose_encoding(options->encoding, path).is_packed) {
        ct_packing packing = {write_finished, work, options, heap, 0};
        return ct_write_to_path(path, options, heap, ct_write_packed, &packing, error);
    }
    return ct_write_to_path(path, options, heap, write_finished, work, error);
}

static ct_status check_call(const char *function, const ct_builder *builder, const char *path,
                            ct_error *error)
{
    ct_error_clear(error);
    return builder && path ? ct_check_own_extension(path, error)
                           : ct_fail_null(error, function, "a builder and a path");
}

ct_status ct_builder_save(ct_builder *builder, uint64_t end_time, const char *path,
                          const ct_save_options *options, ct_error *error)
{
    if (check_call("ct_builder_save", builder, path, error) != CT_OK) {
        return CT_ERR_ARGUMENT;
    }
    ct_journal *journal = builder->log.journal;
    ct_save_options chosen = options ? *options : (ct_save_options){0};

    /* A crash of the machine must find the journal or the tree. */
    chosen.sync |= journal && !chosen.no_sync;

    ct_finisher work;
    ct_status status = ct_finisher_begin(&work, builder, end_time, error);
    if (status == CT_OK) {
        status = save(&work, path, &chosen, error);
    }
    status = ct_finisher_end(&work, status, NULL);
    return status == CT_OK && journal ? ct_journal_remove(journal, error) : status;
}

ct_status ct_builder_snapshot(ct_builder *builder, uint64_t end_time, const char *path,
                              const ct_save_options *options, ct_error *error)
{
    if (check_call("ct_builder_snapshot", builder, path, error) != CT_OK) {
        return CT_ERR_ARGUMENT;
    }
    if (builder->log.journal && ct_paths_are_one_file(path, builder->log.journal->path)) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0, "%s: a snapshot cannot replace its journal",
                       path);
    }
    ct_finisher work;
    ct_status status = ct_finisher_begin_snapshot(&work, builder, end_time, error);
    if (status == CT_OK) {
        status = save(&work, path, options ? options : &(ct_save_options){0}, error);
    }
    return ct_finisher_end(&work, status, NULL);
}
