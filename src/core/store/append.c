/* Writes a packed file a tree at a time. */
#include "core/base/error.h"
#include "core/base/units.h"
#include "core/io/output.h"
#include "core/store/packed/packed.h"
#include "core/store/store.h"

#include <calltree/job.h>

struct ct_appender {
    ct_heap heap;
    ct_arena texts;
    const char *path;
    ct_save_options options;
    ct_output output;
    ct_packed_file file;
    ct_measure measure; /* of the first tree that has nodes; until then it has no unit */
    ct_error failure;
};

/* Returns the first failure, which the appender must have unless `status` is CT_OK. */
static ct_status end(ct_appender *appender, ct_status status, ct_error *error)
{
    ct_error *failure = &appender->failure;
    status = ct_packed_file_close(&appender->file, status, failure);
    status = ct_output_close(&appender->output, status, appender->options.sync, failure);
    if (status != CT_OK) {
        ct_error_name_path(error, ct_fail_like(error, failure), appender->path);
    }
    ct_arena_free(&appender->texts);
    ct_allocator_release(appender->heap.allocator, appender, sizeof *appender);
    return status;
}

static ct_status check_request(const char *path, const ct_save_options *options, ct_error *error)
{
    ct_status status = ct_check_save_options(options, error);
    ct_chosen_encoding encoding = ct_choose_encoding(options->encoding, path);
    if (status == CT_OK && (!encoding.is_packed || encoding.is_gzipped)) {
        status = ct_fail(error, CT_ERR_ARGUMENT, 0,
                         "only a packed file (.ctz) can be written a tree at a time");
    }
    return status == CT_OK ? ct_check_own_extension(path, error)
                           : ct_error_name_path(error, status, path);
}

static ct_status begin(ct_appender *made, const char *path)
{
    made->texts.heap = &made->heap;
    ct_string copy = ct_arena_copy(&made->texts, ct_str(path));
    made->path = copy.data ? copy.data : path;
    ct_status status = ct_output_open(&made->output, path, &made->failure);
    if (status != CT_OK) {
        return status;
    }
    return copy.data
               ? ct_packed_file_open(&made->file, &made->output.sink, &made->heap, &made->failure)
               : ct_heap_fail(&made->heap, &made->failure);
}

ct_status ct_appender_open(const char *path, const ct_save_options *options, ct_appender **appender,
                           ct_error *error)
{
    ct_error_clear(error);
    if (appender) {
        *appender = NULL;
    }
    if (!path || !appender) {
        return ct_fail_null(error, "ct_appender_open", "a path and a place for the appender");
    }
    ct_save_options chosen = options ? *options : (ct_save_options){0};
    ct_status status = check_request(path, &chosen, error);
    if (status != CT_OK) {
        return status;
    }
    ct_heap heap;
    ct_heap_init(&heap, NULL, SIZE_MAX);
    ct_appender *made = ct_heap_allocate_zeroed(&heap, sizeof *made);
    if (!made) {
        return ct_heap_fail(&heap, error);
    }
    ct_heap_init(&made->heap, NULL, SIZE_MAX);
    made->options = chosen;
    status = begin(made, path);
    if (status != CT_OK) {
        return end(made, status, error);
    }
    *appender = made;
    return CT_OK;
}

static bool has_nodes(const ct_tree *tree)
{
    for (size_t i = 0; i < tree->thread_count; i++) {
        if (tree->threads[i].node_count > 0) {
            return true;
        }
    }
    return false;
}

static ct_status add_part(ct_appender *appender, const ct_tree *tree)
{
    if (!appender->measure.unit.data && has_nodes(tree)) {
        appender->measure = ct_tree_measure(tree);
        appender->measure.unit = ct_arena_copy(&appender->texts, appender->measure.unit);
        if (!appender->measure.unit.data) {
            return ct_heap_fail(&appender->heap, &appender->failure);
        }
    }
    return ct_pack_tree(tree, &appender->options, &appender->file.sink, &appender->failure);
}

ct_status ct_append(ct_appender *appender, const ct_tree *tree, ct_error *error)
{
    ct_error_clear(error);
    if (!appender || !tree) {
        return ct_fail_null(error, "ct_append", "an appender and a tree");
    }
    ct_measure measure = ct_tree_measure(tree);
    int places = 0;
    if (appender->measure.unit.data && has_nodes(tree) &&
        !ct_places_between(&appender->measure, &measure, &places)) {
        return ct_fail_units(error, "merge", appender->path, &appender->measure, "the tree",
                             &measure);
    }
    if (appender->failure.status == CT_OK && add_part(appender, tree) == CT_OK) {
        return CT_OK;
    }
    return ct_error_name_path(error, ct_fail_like(error, &appender->failure), appender->path);
}

ct_status ct_appender_close(ct_appender *appender, bool keeps, ct_error *error)
{
    ct_error_clear(error);
    if (appender && !keeps) {
        end(appender, CT_ERR_CANCELLED, NULL);
    }
    return appender && keeps ? end(appender, appender->failure.status, error) : CT_OK;
}
