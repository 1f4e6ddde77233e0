/* ct_import() and ct_export(), and their forms for memory.
 *
 * An import opens its input and shows the first 64 KiB, the *head*, to each format's probe until
 * one recognises it. That format's reader then records the calls in a builder, which makes the
 * tree. calltree's own formats have no reader, since core/store loads them.
 *
 * An export finds its format by name or by the path's extension, and export/deliver.c runs it.
 *
 * A *row* is a format's entry in the table of formats (row.h), and its *probe* is the function
 * that says whether a head is in that format. */
#include "convert/convert.h"

#include "convert/export/deliver.h"
#include "core/io/file.h"
#include "core/io/gzip.h"
#include "core/store/store.h"
#include "text/guess.h"

enum {
    DEFAULT_MAX_NESTING = 512,
    DEFAULT_MAX_LINE = 64 << 20
};

ct_status ct_settle_import_options(const ct_import_options *options, ct_import_options *settled,
                                   ct_error *error)
{
    *settled = options ? *options : (ct_import_options){0};
    settled->max_nesting = settled->max_nesting != 0 ? settled->max_nesting : DEFAULT_MAX_NESTING;
    settled->max_line = settled->max_line != 0 ? settled->max_line : DEFAULT_MAX_LINE;
    const ct_format_row *row = NULL;
    ct_status status = ct_check_settings(settled->settings, settled->setting_count, error);
    if (status == CT_OK && settled->format) {
        status = ct_find_format(settled->format, false, &row, error);
    }
    return status;
}

/* ---- Finding the format ---------------------------------------------------------------------- */

static void use_format(ct_importer *importer, const ct_format_row *row)
{
    importer->row = row;
    importer->head = row->is_text ? importer->input->text_head : importer->input->stream.head;
    importer->is_head_whole = importer->input->is_head_whole;
}

static ct_status probe_formats(ct_importer *importer)
{
    const ct_import_input *input = importer->input;

    /* A *foreign* file is of a known kind that we do not read, such as an archive. Text formats
     * have no signature, so their probes could match text inside it, and are not asked. */
    bool is_foreign = ct_foreign_content(input->stream.head, input->text_head) != NULL;
    for (size_t i = 0; ct_format_row_at(i); i++) {
        const ct_format_row *row = ct_format_row_at(i);
        use_format(importer, row);
        bool is_candidate = row->probe && !(is_foreign && row->is_text);
        ct_status status = is_candidate ? row->probe(importer) : CT_ERR_FORMAT;
        if (status != CT_ERR_FORMAT) {
            return status;
        }
    }
    if (input->damage.status != CT_OK) {
        return ct_fail_like(importer->error, &input->damage);
    }
    return ct_importer_refuse(importer, ct_guess_content(input->stream.head, input->text_head),
                              importer->error);
}

/* Takes the format that the options name, or else one of calltree's own by its first bytes, or
 * else the first whose probe accepts the head. */
static ct_status find_format(ct_importing *import)
{
    ct_importer *importer = &import->importer;
    const ct_error *damage = &import->input.damage;
    ct_string head = import->input.stream.head;
    if (head.size == 0) {
        import->is_empty = true;
        return damage->status != CT_OK
                   ? ct_fail_like(importer->error, damage)
                   : ct_fail(importer->error, CT_ERR_TRUNCATED, 0, "the file is empty");
    }
    const char *asked = importer->options->format;
    const ct_format *known = ct_format_named(asked ? asked : ct_container_name(head));
    if (known) {
        use_format(importer, ct_row_of(known));
        return CT_OK;
    }
    ct_status status = probe_formats(importer);

    const ct_format *named = ct_format_of_path(importer->path);

    /* Two failures count as an empty input, which a command with many inputs may skip. One is gzip
     * data that breaks off before any format shows. The other is a file that was found in a
     * directory (`is_unasked`), and has the extension of a format, but that no probe recognises. */
    import->is_empty =
        (status != CT_OK && status == damage->status) ||
        (status == CT_ERR_FORMAT && importer->is_unasked && named && named->can_import);
    return status;
}

/* ---- Importing ------------------------------------------------------------------------------- */

static void name_path_in_warning(void *context, const ct_error *problem)
{
    const ct_importing *import = context;
    ct_error named = *problem;
    ct_error_name_path(&named, CT_ERR_FORMAT, import->importer.path);
    if (import->warnings.report) {
        import->warnings.report(import->warnings.context, &named);
    }
}

/* Ends a step of the import: puts the path before the message of a failure. After a success it
 * clears the error, since a probe or a reader may have left a message there on the way. */
static ct_status name_path(const ct_importer *importer, ct_status status)
{
    if (status == CT_OK) {
        ct_error_clear(importer->error);
    }
    return ct_error_name_path(importer->error, status, importer->path);
}

ct_status ct_import_open(ct_importing *import, ct_error *error)
{
    ct_importer *importer = &import->importer;
    import->load = importer->options->load;
    import->load.warnings = (ct_listener){name_path_in_warning, import};
    import->readable = ct_list_formats(false);
    import->input =
        (ct_import_input){&import->heap, import->load.threads, .observer = import->observer};
    ct_heap_init(&import->heap, import->load.allocator, SIZE_MAX);
    importer->scratch = &import->heap;
    importer->error = error;
    importer->warnings = import->load.warnings;
    importer->readable_formats = import->readable.text;
    importer->input = &import->input;
    ct_status status = ct_import_input_open(&import->input, importer->path, import->bytes, error);
    return name_path(importer, status == CT_OK ? find_format(import) : status);
}

static ct_status record_calls(ct_importer *importer)
{
    const ct_format_row *row = importer->row;
    ct_builder_add_metadata(importer->builder, CT_KEY_SOURCE,
                            ct_string_value(ct_str(row->about.name)));
    ct_status status =
        ct_import_input_start(importer->input, row, &importer->source, importer->error);
    status = status == CT_OK ? ct_importer_read(importer) : status;

    /* Once the builder has failed, what the reader then fails with may be a mere consequence. */
    ct_status recording = ct_builder_status(importer->builder, importer->error);
    return recording != CT_OK ? recording : status;
}

static ct_status read_other_format(ct_importing *import, ct_tree **tree, ct_error *error)
{
    ct_importer *importer = &import->importer;
    ct_builder_options options = {.allocator = import->load.allocator,
                                  .max_memory = import->load.max_memory};
    ct_status status = ct_builder_new_private(&options, &importer->builder, error);
    status = status == CT_OK ? record_calls(importer) : status;
    status = status == CT_OK ? ct_builder_finish(importer->builder, 0, tree, error) : status;
    ct_builder_free(importer->builder);
    if (status != CT_OK || ct_tree_thread_count(*tree) > 0 || importer->may_be_empty) {
        return status;
    }
    ct_tree_free(*tree);
    *tree = NULL;
    import->is_empty = true;
    return ct_fail(error, CT_ERR_FORMAT, 0,
                   "the file %s %s, but holds nothing usable; calltree reads %s",
                   importer->options->format ? "was read as" : "seems to be",
                   importer->row->about.summary, importer->readable_formats);
}

ct_status ct_import_read(ct_importing *import, ct_tree **tree, ct_error *error)
{
    *tree = NULL;
    import->importer.error = error;
    ct_status status = ct_is_own_format(import->importer.row)
                           ? ct_load_input(&import->input.stream, &import->load, tree, error)
                           : read_other_format(import, tree, error);
    return name_path(&import->importer, status);
}

/* From `path` or, if that is NULL, from `bytes`. */
static ct_status import_whole(const char *path, ct_string bytes, const ct_import_options *options,
                              ct_tree **tree, ct_error *error)
{
    *tree = NULL;
    ct_error ignored;
    error = error ? error : &ignored;
    ct_import_options settled;
    ct_status status = ct_settle_import_options(options, &settled, error);
    ct_observer observer = ct_observer_of(settled.load.warnings, settled.progress);
    observer.total = path ? ct_path_file_size(path) : bytes.size;
    ct_importing import = {
        {.options = &settled, .path = path}, bytes, settled.load.warnings, .observer = &observer};
    status = status == CT_OK ? ct_import_open(&import, error) : status;
    status = status == CT_OK ? ct_import_read(&import, tree, error) : status;
    ct_import_input_close(&import.input);
    if (status == CT_OK && settled.found) {
        *settled.found = import.importer.row->about.name;
    }
    return status;
}

ct_status ct_import(const char *path, const ct_import_options *options, ct_tree **tree,
                    ct_error *error)
{
    if (!path || !tree) {
        return ct_refuse_to_make_tree(tree, "ct_import", "a path and a place for the tree", error);
    }
    return import_whole(path, (ct_string){0}, options, tree, error);
}

ct_status ct_import_memory(const void *bytes, size_t size, const ct_import_options *options,
                           ct_tree **tree, ct_error *error)
{
    if ((!bytes && size > 0) || !tree) {
        return ct_refuse_to_make_tree(tree, "ct_import_memory", "bytes and a place for the tree",
                                      error);
    }
    return import_whole(NULL, (ct_string){bytes, size}, options, tree, error);
}

/* ---- Exporting ------------------------------------------------------------------------------- */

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
    ct_error_clear(error);
    ct_export_options chosen = options ? *options : (ct_export_options){0};
    const ct_format_row *row = NULL;
    ct_status status = ct_check_export(path, &chosen, &row, error);
    return status == CT_OK ? ct_deliver(row, source, path, bytes, &chosen, error) : status;
}

ct_status ct_export(const ct_tree *tree, const char *path, const ct_export_options *options,
                    ct_error *error)
{
    if (!tree || !path) {
        return ct_fail_null(error, "ct_export", "a tree and a path");
    }
    ct_thread_source source = ct_source_of_tree(tree);
    return ct_export_source(&source, path, NULL, options, error);
}

ct_status ct_export_memory(const ct_tree *tree, const ct_export_options *options, ct_bytes *bytes,
                           ct_error *error)
{
    if (bytes) {
        *bytes = (ct_bytes){0};
    }
    if (!tree || !bytes) {
        return ct_fail_null(error, "ct_export_memory", "a tree and a place for the bytes");
    }
    ct_thread_source source = ct_source_of_tree(tree);
    return ct_export_source(&source, NULL, bytes, options, error);
}
