#include "convert/import.h"

#include "convert/import/importer.h"
#include "convert/table.h"
#include "core/base/error.h"
#include "core/io/path.h"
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

static void pass_warning_on(void *context, const ct_error *problem)
{
    const ct_open_import *import = context;
    const ct_listener *listener = &import->task->warnings;
    ct_error named = *problem;
    ct_error_name_path(&named, CT_ERR_FORMAT, import->importer.path);
    if (listener->report) {
        listener->report(listener->context, &named);
    }
}

static void use_row(ct_importer *importer, const ct_format_row *row)
{
    importer->row = row;
    importer->head = row->is_text ? importer->feed->text_head : importer->feed->head;
    importer->is_head_whole = importer->feed->is_head_whole;
}

static ct_status choose_row(ct_importer *importer)
{
    const ct_feed *feed = importer->feed;
    const char *name = importer->options->format;
    const ct_format *known = ct_format_named(name ? name : ct_container_name(feed->head));
    use_row(importer, known ? ct_row_of(known) : ct_format_row_at(0));
    if (known) {
        return CT_OK;
    }
    /* The formats of text have no signature, and would find themselves inside an archive. */
    bool is_foreign = ct_foreign_content(feed->head, feed->text_head) != NULL;
    for (size_t i = 0; ct_format_row_at(i); i++) {
        use_row(importer, ct_format_row_at(i));
        if (is_foreign && importer->row->is_text) {
            continue;
        }
        ct_status status = importer->row->probe ? importer->row->probe(importer) : CT_ERR_FORMAT;
        if (status != CT_ERR_FORMAT) {
            return status;
        }
    }
    if (feed->damage.status != CT_OK) {
        return ct_fail_like(importer->error, &feed->damage);
    }
    return ct_importer_refuse(importer, ct_guess_content(feed->head, feed->text_head));
}

static ct_status record_input(ct_importer *importer)
{
    const ct_format_row *row = importer->row;
    ct_builder_add_metadata(importer->builder, CT_KEY_SOURCE,
                            ct_string_value(ct_str(row->about.name)));
    ct_status status = ct_feed_start(importer->feed, row, &importer->source, importer->error);
    if (status == CT_OK) {
        status = ct_importer_read(importer);
    }
    /* A reader whose recorders have stopped may take the effect for the cause. */
    ct_status recording = ct_builder_status(importer->builder, importer->error);
    return recording != CT_OK ? recording : status;
}

static ct_status read_other_file(ct_importer *importer, ct_import_task *task)
{
    const ct_load_options *load = &importer->options->load;
    ct_builder_options options = {.allocator = load->allocator, .max_memory = load->max_memory};
    ct_status status = ct_builder_new_private(&options, &importer->builder, importer->error);
    if (status == CT_OK) {
        status = record_input(importer);
    }
    if (status == CT_OK) {
        status = ct_builder_finish(importer->builder, 0, &task->tree, importer->error);
    }
    ct_builder_free(importer->builder);
    if (status == CT_OK && ct_tree_thread_count(task->tree) == 0 && !importer->may_be_empty) {
        task->is_empty = true;
        return ct_fail(importer->error, CT_ERR_FORMAT, 0,
                       "the file %s %s, but holds nothing usable; calltree reads %s",
                       importer->options->format ? "was read as" : "seems to be",
                       importer->row->about.summary, importer->readable_formats);
    }
    return status;
}

static ct_status find_format(ct_importer *importer, ct_import_task *task)
{
    const ct_feed *feed = importer->feed;
    if (feed->head.size == 0) {
        task->is_empty = true;
        return feed->damage.status != CT_OK
                   ? ct_fail_like(importer->error, &feed->damage)
                   : ct_fail(importer->error, CT_ERR_TRUNCATED, 0, "the file is empty");
    }
    ct_status status = choose_row(importer);
    if (status != CT_OK) {
        /* It is cut before its format shows, or only its name says that it was a trace. */
        const ct_format *named = ct_format_of_path(importer->path);
        task->is_empty =
            status == feed->damage.status ||
            (status == CT_ERR_FORMAT && task->is_unasked && named && named->can_import);
        return status;
    }
    task->format = importer->row->about.name;
    return CT_OK;
}

static ct_status name_path(const ct_importer *importer, ct_status status)
{
    if (status == CT_OK) {
        ct_error_clear(importer->error);
        return CT_OK;
    }
    return ct_error_name_path(importer->error, status, importer->path);
}

ct_status ct_import_open(ct_open_import *import, ct_import_task *task,
                         const ct_import_options *options, ct_observer *observer, ct_error *error)
{
    ct_importer *importer = &import->importer;
    *import = (ct_open_import){
        .task = task,
        .feed = {.heap = &import->scratch, .threads = options->load.threads, .observer = observer},
        .readable = ct_list_formats(false),
        .load = options->load,
    };
    ct_heap_init(&import->scratch, options->load.allocator, SIZE_MAX);
    import->load.warnings = (ct_listener){pass_warning_on, import};
    *importer = (ct_importer){
        .options = options,
        .is_unasked = task->is_unasked,
        .wants = task->wants,
        .neighbours = task->neighbours,
        .scratch = &import->scratch,
        .error = error,
        .warnings = import->load.warnings,
        .readable_formats = import->readable.text,
        .feed = &import->feed,
    };
    if (task->parts) {
        importer->path = task->parts[0];
        importer->later_parts = task->parts + 1;
        importer->later_part_count = task->part_count - 1;
    }
    ct_status status = ct_feed_open(&import->feed, importer->path, task->bytes, error);
    return name_path(importer, status == CT_OK ? find_format(importer, task) : status);
}

void ct_import_close(ct_open_import *import)
{
    ct_feed_close(&import->feed);
}

ct_input *ct_import_own_file(ct_open_import *import)
{
    return import->importer.row->read ? NULL : &import->feed.input;
}

ct_status ct_import_read(ct_open_import *import, ct_error *error)
{
    ct_import_task *task = import->task;
    ct_input *own_file = ct_import_own_file(import);
    import->importer.error = error;
    ct_status status = own_file ? ct_load_input(own_file, &import->load, &task->tree, error)
                                : read_other_file(&import->importer, task);
    if (status != CT_OK) {
        ct_tree_free(task->tree);
        task->tree = NULL;
    }
    return name_path(&import->importer, status);
}

static ct_status import_alone(ct_import_task *task, uint64_t size, const ct_import_options *options,
                              ct_tree **tree, ct_error *error)
{
    ct_import_options settled;
    ct_status status = ct_settle_import_options(options, &settled, error);
    if (status != CT_OK) {
        return status;
    }
    ct_observer observer;
    ct_open_import import;
    ct_error ignored;
    error = error ? error : &ignored;
    task->warnings = settled.load.warnings;
    ct_observer_open(&observer, task->warnings, settled.progress, size);
    status = ct_import_open(&import, task, &settled, &observer, error);
    if (status == CT_OK) {
        status = ct_import_read(&import, error);
    }
    ct_import_close(&import);
    ct_observer_close(&observer);
    *tree = task->tree;
    if (status == CT_OK && settled.found) {
        *settled.found = task->format;
    }
    return status;
}

ct_status ct_import(const char *path, const ct_import_options *options, ct_tree **tree,
                    ct_error *error)
{
    ct_error_clear(error);
    if (tree) {
        *tree = NULL;
    }
    if (!path || !tree) {
        return ct_fail_null(error, "ct_import", "a path and a place for the tree");
    }
    ct_import_task task = {.parts = &path, .part_count = 1};
    return import_alone(&task, ct_path_file_size(path), options, tree, error);
}

ct_status ct_import_memory(const void *bytes, size_t size, const ct_import_options *options,
                           ct_tree **tree, ct_error *error)
{
    ct_error_clear(error);
    if (tree) {
        *tree = NULL;
    }
    if ((!bytes && size > 0) || !tree) {
        return ct_fail_null(error, "ct_import_memory", "bytes and a place for the tree");
    }
    ct_import_task task = {.bytes = {bytes, size}};
    return import_alone(&task, size, options, tree, error);
}
