/* Merging trees that are all in memory. */
#include "core/base/error.h"
#include "core/base/workers.h"
#include "core/format/parse.h"
#include "core/store/merge/plan.h"

#include <calltree/analyze.h>

typedef struct merger {
    const ct_tree *const *trees;
    ct_merge_options options;
    ct_plan plan;
    ct_tree *tree;
    ct_buffer file; /* one block, since huge pages make a large one far cheaper to fill */
    atomic_bool has_rounded;
} merger;

static ct_status copy_thread(void *context, size_t position, unsigned worker, ct_error *error)
{
    (void)worker;
    merger *work = context;
    size_t index = ct_place_in_file(&work->plan, position);
    const ct_place *place = ct_place_at(&work->plan, index);
    const ct_thread *thread = &work->trees[place->input]->threads[place->thread];
    ct_patcher patcher = ct_patcher_for(&work->plan, index);
    uint8_t *copy = work->file.data + place->offset;
    memcpy(copy, thread->section.data, thread->section.size);
    ct_patch_section(&patcher, copy);
    if (patcher.has_rounded) {
        atomic_store(&work->has_rounded, true);
    }
    return patcher.is_too_large ? ct_fail_conversion(&work->plan, place->input, error) : CT_OK;
}

static ct_status assemble(merger *work, ct_error *error)
{
    size_t size = ct_size_from_u64(work->plan.file_size);
    if (!ct_buffer_set_capacity(&work->file, size) || !ct_tree_expect_blocks(work->tree, 1)) {
        return ct_heap_fail(&work->tree->heap, error);
    }
    ct_tasks tasks = {ct_place_count(&work->plan), work->options.threads, copy_thread, NULL, work};
    ct_status status = ct_run_tasks(&tasks, error);
    if (status != CT_OK) {
        return status;
    }
    ct_cursor cursor = ct_cursor_over(work->file.data, size);
    ct_tree_own(work->tree, &work->file);
    return ct_tree_parse(work->tree, cursor, error);
}

static ct_status merge_trees(merger *work, size_t count, ct_error *error)
{
    const ct_merge_options *options = &work->options;
    ct_plan *plan = &work->plan;
    plan->unit = options->unit;
    plan->rounds_traces = options->rounds;
    plan->rounds_profiles = options->rounds;
    ct_status status = ct_tree_new(&plan->heap->allocator, options->max_memory, &work->tree, error);
    for (size_t i = 0; i < count && status == CT_OK; i++) {
        const char *name = options->names ? options->names[i] : NULL;
        status = ct_plan_add(plan, work->trees[i], name, error);
    }
    if (status == CT_OK) {
        work->file.heap = &work->tree->heap;
        status = ct_plan_decide(plan, &work->file, error);
    }
    return status == CT_OK ? assemble(work, error) : status;
}

static bool are_all_given(const ct_tree *const *trees, size_t count)
{
    for (size_t i = 0; trees && i < count; i++) {
        if (!trees[i]) {
            return false;
        }
    }
    return trees && count > 0;
}

ct_status ct_merge(const ct_tree *const *trees, size_t count, const ct_merge_options *options,
                   ct_tree **merged, ct_error *error)
{
    ct_error_clear(error);
    if (merged) {
        *merged = NULL;
    }
    if (!merged || !are_all_given(trees, count)) {
        return ct_fail_null(error, "ct_merge", "one tree or more and a place for the result");
    }
    ct_heap heap;
    ct_tree_scratch_heap(trees[0], &heap);
    merger work = {.trees = trees};
    work.options = options ? *options : work.options;
    ct_plan_init(&work.plan, &heap);

    ct_status status = merge_trees(&work, count, error);
    ct_buffer_free(&work.file);
    if (status == CT_OK) {
        ct_plan_warn(&work.plan, atomic_load(&work.has_rounded), &work.options.warnings);
        *merged = work.tree;
    } else {
        ct_tree_free(work.tree);
    }
    ct_plan_free(&work.plan);
    return status;
}
