#include "convert/export.h"

#include "convert/export/deliver.h"
#include "convert/table.h"
#include "core/base/error.h"
#include "core/format/tree.h"
#include "core/io/gzip.h"

static const ct_export_options default_options = {0};

ct_status ct_check_export(const char *path, const ct_export_options *options,
                          const ct_format_row **row, ct_error *error)
{
    const ct_format *by_path = ct_format_of_path(path);
    const char *name = by_path ? by_path->name : "dftcgrp2";
    ct_status status = ct_find_format(options->format ? options->format : name, true, row, error);
    if (status == CT_OK) {
        status = ct_check_settings(options->settings, options->setting_count, error);
    }
    if (status == CT_OK && (*row)->write && options->save.encoding > CT_ENCODING_GZIP) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0, "%s can only be plain or gzipped",
                       (*row)->about.name);
    }
    return status == CT_OK ? ct_check_level(options->save.level, error) : status;
}

ct_status ct_export_source(ct_thread_source *source, const char *path, ct_bytes *bytes,
                           const ct_export_options *options, ct_error *error)
{
    options = options ? options : &default_options;
    ct_heap heap;
    ct_tree_scratch_heap(source->head, &heap);
    ct_error cause = {0};
    ct_exporter exporter = {.options = options, .path = path, .heap = &heap, .error = &cause};
    ct_observer_open(&exporter.observer, options->warnings, options->progress, 0);
    ct_exporter_use(&exporter, source);

    ct_status status = ct_check_export(path, options, &exporter.row, &cause);
    if (status == CT_OK && exporter.row->prepare) {
        status = exporter.row->prepare(&exporter);
    }
    if (status == CT_OK) {
        status = ct_exporter_deliver(&exporter, bytes);
    }
    ct_exporter_release(&exporter, status);
    ct_observer_close(&exporter.observer);
    return status == CT_OK ? CT_OK : ct_fail_like(error, &cause);
}

ct_status ct_export(const ct_tree *tree, const char *path, const ct_export_options *options,
                    ct_error *error)
{
    ct_error_clear(error);
    if (!tree || !path) {
        return ct_fail_null(error, "ct_export", "a tree and a path");
    }
    ct_thread_source source = ct_source_of_tree(tree);
    return ct_export_source(&source, path, NULL, options, error);
}

ct_status ct_export_memory(const ct_tree *tree, const ct_export_options *options, ct_bytes *bytes,
                           ct_error *error)
{
    ct_error_clear(error);
    if (bytes) {
        *bytes = (ct_bytes){0};
    }
    if (!tree || !bytes) {
        return ct_fail_null(error, "ct_export_memory", "a tree and a place for the bytes");
    }
    ct_thread_source source = ct_source_of_tree(tree);
    return ct_export_source(&source, NULL, bytes, options, error);
}
