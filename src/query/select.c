/* The public functions that select from a tree, and weigh it. */
#include "core/base/error.h"
#include "query/filter/describe.h"
#include "query/filter/selected.h"
#include "query/sections.h"

static ct_status apply(const ct_tree *tree, ct_thread_source *input, const ct_query *query,
                       const ct_listener *warnings, ct_tree **result, ct_error *error)
{
    ct_heap heap;
    ct_tree_scratch_heap(tree, &heap);
    ct_matcher matcher;
    ct_selected selected = {0};
    ct_status status = ct_matcher_init(&matcher, &query->selection, &heap, error);
    if (status == CT_OK) {
        status = ct_open_selected(&selected, input, query, &matcher, error);
    }
    if (status == CT_OK) {
        status = ct_judge_query(query, &selected.counts, warnings, error);
    }
    if (status == CT_OK) {
        status = ct_load_source(&selected.source, &heap.allocator, SIZE_MAX, result, error);
    }
    ct_close_selected(&selected);
    ct_matcher_free(&matcher);
    return status;
}

ct_status ct_select(const ct_tree *tree, const ct_selection *selection, ct_tree **selected,
                    ct_error *error)
{
    ct_error_clear(error);
    if (selected) {
        *selected = NULL;
    }
    if (!tree || !selection || !selected) {
        return ct_fail_null(error, "ct_select", "a tree, a selection and a place for the result");
    }
    ct_thread_source source = ct_source_of_tree(tree);
    return ct_selects_anything(selection)
               ? apply(tree, &source, &(ct_query){.selection = *selection}, NULL, selected, error)
               : ct_load_source(&source, &tree->heap.allocator, SIZE_MAX, selected, error);
}

ct_status ct_weigh(const ct_tree *tree, const char *key, const ct_listener *warnings,
                   ct_tree **profile, ct_error *error)
{
    ct_error_clear(error);
    if (profile) {
        *profile = NULL;
    }
    if (!tree || !key || !profile) {
        return ct_fail_null(error, "ct_weigh", "a tree, a key and a place for the result");
    }
    ct_thread_source source = ct_source_of_tree(tree);
    ct_query query = {.weight = key, .always_weighs = true};
    return apply(tree, &source, &query, warnings, profile, error);
}
