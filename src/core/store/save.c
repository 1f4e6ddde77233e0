/* Saving: ct_save() and its relatives, and the one way by which any file of ours or any export is
 * written. The caller gives a function that writes the content, and the rest is stacked here:
 *
 *     content -> packer, for .ctz -> gzip, for .gz -> a file that is replaced atomically, or memory
 *
 * The content of a tree is the bytes that it already holds, so saving encodes nothing.
 *
 * Terms:
 *   - A *builder* is the object that records a new tree. It has one *recorder* for each thread.
 *   - A *finisher* (core/record/finish.h) turns recorded events into a tree or into the bytes of
 *     a file.
 *   - A *journal* is the log of events that a program writes while it records. To *replay* it is
 *     to turn those events into calls.
 *   - A tree's *head* is all but its nodes: the strings, the metadata and the list of threads.
 *   - A *section* is the bytes of one thread in a plain (DFTCGRP2) file: its key, its records,
 *     and two lists of ids.
 *   - A *piece* is a tree of a few threads, which borrows the strings of another tree, its
 *     `lender`. */
#include "core/base/error.h"
#include "core/base/value.h"
#include "core/io/gzip.h"
#include "core/io/output.h"
#include "core/record/finish.h"
#include "core/store/packed/packed.h"
#include "core/store/store.h"

#include <calltree/analyze.h>

/* ---- Options and names ----------------------------------------------------------------------- */

ct_chosen_encoding ct_choose_encoding(ct_encoding asked, const char *path)
{
    if (asked != CT_ENCODING_AUTO) {
        return (ct_chosen_encoding){asked == CT_ENCODING_PACKED, asked == CT_ENCODING_GZIP};
    }
    ct_string stem = ct_path_without_gz(path);
    return (ct_chosen_encoding){ct_string_ends_with(stem, ct_str(".ctz")),
                                stem.size < ct_str(path).size};
}

ct_status ct_check_save_options(const ct_save_options *options, ct_error *error)
{
    if ((unsigned)options->encoding > CT_ENCODING_PACKED) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0, "there is no encoding %u",
                       (unsigned)options->encoding);
    }
    return ct_check_level(options->level, error);
}

/* The table of formats has these extensions too. They are repeated here so that a program that only
 * saves need not link every importer and exporter. */
ct_status ct_check_own_extension(const char *path, ct_error *error)
{
    static const char *const foreign[] = {".json", ".pfw", ".folded", ".collapsed",
                                          ".csv",  ".pb",  ".pprof",  ".svg"};
    for (size_t i = 0; i < CT_COUNT_OF(foreign); i++) {
        if (ct_string_ends_with(ct_path_without_gz(path), ct_str(foreign[i]))) {
            ct_fail(error, CT_ERR_ARGUMENT, 0,
                    "%s is another format's extension; use ct_export() for that, or save as .ct or "
                    ".ctz",
                    foreign[i]);
            return ct_error_name_path(error, CT_ERR_ARGUMENT, path);
        }
    }
    return CT_OK;
}

/* ---- Any content ----------------------------------------------------------------------------- */

static ct_status encode_content(const ct_saving *saving, ct_sink *out, ct_error *error)
{
    const ct_save_options *options = &saving->options;
    ct_chosen_encoding encoding = ct_choose_encoding(options->encoding, saving->path);
    ct_sink *gzip = NULL;
    ct_status status = CT_OK;
    if (encoding.is_gzipped) {
        status =
            ct_gzip_sink_open(&gzip, out, options->level, options->threads, saving->heap, error);
        out = gzip;
    }
    if (status == CT_OK && encoding.is_packed && !saving->is_packed_already) {
        ct_packing packing = {saving->write, saving->context, options, saving->heap, 0};
        status = ct_write_packed(&packing, out, error);
    } else if (status == CT_OK) {
        status = saving->write(saving->context, out, error);
    }
    return ct_gzip_sink_close(gzip, status, error);
}

static ct_status save_content_to_path(const ct_saving *saving, ct_error *error)
{
    ct_output output;
    ct_status status = ct_output_open(&output, saving->path, error);
    status = status == CT_OK ? encode_content(saving, &output.sink, error) : status;
    return ct_output_close(&output, status, saving->options.sync, error);
}

static ct_status save_content_to_memory(const ct_saving *saving, ct_error *error)
{
    ct_buffer block = {.heap = saving->heap};
    /* The two lowest encodings, automatic and plain, leave the content as it is when there is no
     * path. */
    bool is_size_known = saving->content_size > 0 && saving->options.encoding <= CT_ENCODING_PLAIN;
    if (is_size_known && !ct_buffer_set_capacity(&block, saving->content_size)) {
        return ct_heap_fail(block.heap, error);
    }
    ct_buffer_sink sink = ct_sink_to_buffer(&block);
    ct_status status = encode_content(saving, &sink.sink, error);

    /* A ct_bytes has no capacity, so the block must be exactly as large as its content. */
    if (status == CT_OK && block.capacity != block.size &&
        !ct_buffer_set_capacity(&block, block.size)) {
        status = ct_heap_fail(block.heap, error);
    }
    if (status == CT_OK) {
        *saving->bytes = (ct_bytes){block.data, block.size, block.heap->allocator};
    } else {
        ct_buffer_free(&block);
    }
    return status;
}

ct_status ct_save_content(const ct_saving *saving, ct_error *error)
{
    ct_status status = ct_check_save_options(&saving->options, error);
    if (status == CT_OK) {
        status = saving->bytes ? save_content_to_memory(saving, error)
                               : save_content_to_path(saving, error);
    }
    return ct_error_name_path(error, status, saving->path);
}

void ct_bytes_free(ct_bytes *bytes)
{
    if (bytes) {
        ct_allocator_release(bytes->allocator, bytes->data, bytes->size);
        *bytes = (ct_bytes){0};
    }
}

/* ---- A tree ---------------------------------------------------------------------------------- */

/* A ct_content, whose context points to a pointer to the tree. */
static ct_status write_tree_content(void *context, ct_sink *sink, ct_error *error)
{
    const ct_tree *tree = *(const ct_tree **)context;

    /* A piece borrows its strings and has no head of its own, so it is merged to get one. */
    ct_tree *merged = NULL;
    if (tree->lender) {
        ct_status status = ct_merge(&tree, 1, NULL, &merged, error);
        if (status != CT_OK) {
            return status;
        }
        tree = merged;
    }
    ct_heap heap;
    ct_tree_scratch_heap(tree, &heap);
    ct_writer writer;
    ct_writer_open(&writer, sink, &heap);
    ct_write(&writer, tree->head.data, tree->head.size);
    for (size_t i = 0; i < tree->thread_count; i++) {
        ct_write(&writer, tree->threads[i].section.data, tree->threads[i].section.size);
    }
    ct_status status = ct_writer_close(&writer, error);
    ct_tree_free(merged);
    return status;
}

ct_status ct_pack_tree(const ct_tree *tree, const ct_save_options *options, ct_sink *sink,
                       ct_error *error)
{
    ct_heap heap;
    ct_tree_scratch_heap(tree, &heap);
    return ct_pack_part(&(ct_packing){write_tree_content, &tree, options, &heap, 0}, sink, error);
}

/* To `bytes` or, if that is NULL, to `path`. */
static ct_status save_tree(const ct_tree *tree, const char *path, ct_bytes *bytes,
                           const ct_save_options *options, ct_error *error)
{
    ct_heap heap;
    ct_tree_scratch_heap(tree, &heap);
    ct_saving saving = {write_tree_content, &tree, &heap, .path = path, .bytes = bytes};
    saving.options = options ? *options : saving.options;
    saving.content_size = ct_size_from_u64(tree->file_size);
    return ct_save_content(&saving, error);
}

ct_status ct_save(const ct_tree *tree, const char *path, const ct_save_options *options,
                  ct_error *error)
{
    ct_error_clear(error);
    if (!tree || !path) {
        return ct_fail_null(error, "ct_save", "a tree and a path");
    }
    ct_status status = ct_check_own_extension(path, error);
    return status == CT_OK ? save_tree(tree, path, NULL, options, error) : status;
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
    return save_tree(tree, NULL, bytes, options, error);
}

/* ---- A builder's calls ----------------------------------------------------------------------- */

/* These never make a tree: a finisher turns what the builder has recorded into a file's bytes, as
 * they are written. */

static ct_status write_finisher_content(void *finisher, ct_sink *sink, ct_error *error)
{
    return ct_finisher_write(finisher, sink, error);
}

/* Saves if `status`, the result of beginning the finisher, is CT_OK. Ends the finisher anyway. */
static ct_status save_finisher(ct_finisher *finisher, ct_status status, const char *path,
                               ct_save_options options, ct_error *error)
{
    if (status == CT_OK) {
        ct_saving saving = {write_finisher_content, finisher, &finisher->builder->heap, options,
                            .path = path};
        status = ct_save_content(&saving, error);
    }
    return ct_finisher_end(finisher, status, NULL);
}

static ct_status check_builder_call(const char *function, const ct_builder *builder,
                                    const char *path, ct_error *error)
{
    ct_error_clear(error);
    return builder && path ? ct_check_own_extension(path, error)
                           : ct_fail_null(error, function, "a builder and a path");
}

ct_status ct_builder_save(ct_builder *builder, uint64_t end_time, const char *path,
                          const ct_save_options *options, ct_error *error)
{
    if (check_builder_call("ct_builder_save", builder, path, error) != CT_OK) {
        return CT_ERR_ARGUMENT;
    }
    ct_journal *journal = builder->log.journal;
    ct_save_options chosen = options ? *options : (ct_save_options){0};

    /* The journal is removed afterwards, and a crash of the machine must find it or the tree. */
    chosen.sync |= journal && !chosen.no_sync;

    ct_finisher finisher;
    ct_status status = ct_finisher_begin(&finisher, builder, end_time, error);
    status = save_finisher(&finisher, status, path, chosen, error);
    return status == CT_OK && journal ? ct_journal_remove(journal, error) : status;
}

ct_status ct_builder_snapshot(ct_builder *builder, uint64_t end_time, const char *path,
                              const ct_save_options *options, ct_error *error)
{
    if (check_builder_call("ct_builder_snapshot", builder, path, error) != CT_OK) {
        return CT_ERR_ARGUMENT;
    }
    if (builder->log.journal && ct_paths_are_one_file(path, builder->log.journal->path)) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0, "%s: a snapshot cannot replace its journal",
                       path);
    }
    ct_finisher finisher;
    ct_status status = ct_finisher_begin_snapshot(&finisher, builder, end_time, error);
    return save_finisher(&finisher, status, path, options ? *options : (ct_save_options){0}, error);
}
