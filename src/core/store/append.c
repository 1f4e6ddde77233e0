/* The appender writes a packed file a tree at a time, so that the file may hold more than memory
 * can. Each tree becomes one part, and the file loads as the merge of its parts. So a tree is
 * refused if it could not be merged with those before it. Any other failure sticks, and the file
 * then never appears.
 *
 * Terms:
 *   - A *packed file* (.ctz) is the compressed format. It is a series of *frames*, each with a
 *     header of its own. Most frames are *blocks*, which each unpack to a stretch of a plain
 *     file.
 *   - A *part* is one whole tree in a file. Only a packed file can have several.
 *   - A *measure* says what a tree's numbers mean: a unit, a power-of-ten scale, and the origin
 *     from which starts count.
 *   - A *scope* holds the memory and the first failure of some work. Closing it frees that
 *     memory. */
#include "core/base/scope.h"
#include "core/base/units.h"
#include "core/io/output.h"
#include "core/store/packed/packed.h"
#include "core/store/store.h"

#include <calltree/job.h>

struct ct_appender {
    ct_heap heap;
    ct_scope scope;
    ct_arena texts;
    const char *path;
    ct_save_options options;
    ct_output output;
    ct_packed_file file;
    ct_measure measure; /* of the first tree that has nodes; until then it has no unit */
};

/* Completes the file, or after a failure removes it, and frees the appender. */
static ct_status end_appending(ct_appender *appender, ct_error *error)
{
    ct_status status = ct_scope_status(&appender->scope, error);
    status = ct_packed_file_close(&appender->file, status, error);
    status = ct_output_close(&appender->output, status, appender->options.sync, error);
    ct_error_name_path(error, status, appender->path);
    ct_scope_close(&appender->scope, NULL);
    ct_allocator_release(appender->heap.allocator, appender, sizeof *appender);
    return status;
}

static ct_status check_appending(const char *path, const ct_save_options *options, ct_error *error)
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

static bool begin_appending(ct_appender *made, const char *path)
{
    ct_scope *scope = &made->scope;
    ct_heap_init(&made->heap, NULL, SIZE_MAX);
    ct_scope_open(scope, &made->heap);
    made->texts.heap = &scope->heap;
    ct_string copy = ct_arena_copy(&made->texts, ct_str(path));
    made->path = copy.data ? copy.data : path;
    return ct_scope_check(scope, ct_output_open(&made->output, path, &scope->error)) &&
           ct_scope_check(scope, ct_packed_file_open(&made->file, &made->output.sink, &scope->heap,
                                                     &scope->error));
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
    ct_status status = check_appending(path, &chosen, error);
    if (status != CT_OK) {
        return status;
    }
    ct_heap heap;
    ct_heap_init(&heap, NULL, SIZE_MAX);
    ct_appender *made = ct_heap_allocate_zeroed(&heap, sizeof *made);
    if (!made) {
        return ct_heap_fail(&heap, error);
    }
    made->options = chosen;
    if (!begin_appending(made, path)) {
        return end_appending(made, error);
    }
    *appender = made;
    return CT_OK;
}

ct_status ct_append(ct_appender *appender, const ct_tree *tree, ct_error *error)
{
    ct_error_clear(error);
    if (!appender || !tree) {
        return ct_fail_null(error, "ct_append", "an appender and a tree");
    }
    /* A tree with no nodes merges with any other, whatever its unit. */
    bool has_nodes = false;
    for (size_t i = 0; i < tree->thread_count; i++) {
        has_nodes |= tree->threads[i].node_count > 0;
    }
    ct_measure measure = ct_tree_measure(tree);
    if (has_nodes && !appender->measure.unit.data) {
        /* The first tree with nodes sets the measure. A later one must be convertible to it, which
         * is what ct_places_between() returns. */
        appender->measure = measure;
        appender->measure.unit = ct_arena_copy(&appender->texts, measure.unit);
    } else if (has_nodes && !ct_places_between(&appender->measure, &measure, &(int){0})) {
        return ct_fail_units(error, "merge", appender->path, &appender->measure, "the tree",
                             &measure);
    }
    ct_scope *scope = &appender->scope;
    if (ct_scope_is_ok(scope)) {
        ct_scope_check(scope,
                       ct_pack_tree(tree, &appender->options, &appender->file.sink, &scope->error));
    }
    return ct_error_name_path(error, ct_scope_status(scope, error), appender->path);
}

ct_status ct_appender_close(ct_appender *appender, bool keeps, ct_error *error)
{
    ct_error_clear(error);
    if (appender && !keeps) {
        /* A failure in the scope makes end_appending() discard the file. */
        ct_scope_check(&appender->scope, CT_ERR_CANCELLED);
        end_appending(appender, NULL);
    }
    return appender && keeps ? end_appending(appender, error) : CT_OK;
}
