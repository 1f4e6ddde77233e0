/* Carries out the plan of a merge (see plan.h). A merge changes only fields of fixed size in a
 * thread's bytes: the thread's key, the ids of strings, and numbers that move to the common unit.
 * So each thread is copied to the merged file as it is, and a *patcher* then rewrites those fields
 * in the copy.
 *
 * ct_merge(), at the end, is the simplest use: all of the trees are in memory.
 *
 * Terms:
 *   - A *section* is the bytes of one thread in a plain (DFTCGRP2) file: its key, its records,
 *     and two lists of ids.
 *   - A *node* is a call, or a mark such as an instant. A *record* is a node as a plain file
 *     stores it.
 *   - The *plan* of a merge gives each thread that has nodes a *place* (ct_place): its key, its
 *     offset and its conversion in the result. Places are numbered in the order of the inputs.
 *   - A *position* numbers a thread within one tree. The result is sorted by key, so a thread's
 *     position there differs from the number of its place.
 *   - An arg's *rule* gives the factor and the divisor that bring its values to the common unit. */
#include "core/base/sum.h"
#include "core/base/value.h"
#include "core/base/workers.h"
#include "core/format/parse.h"
#include "core/format/process.h"
#include "core/store/merge/plan.h"

#include <calltree/analyze.h>
#include <stdlib.h>

/* ---- Patching -------------------------------------------------------------------------------- */

ct_patcher ct_patcher_for(const ct_plan *plan, size_t place)
{
    const ct_place *own = &plan->places.items[place];
    const ct_conversion *by = &own->conversion;
    return (ct_patcher){
        .place = own,
        .string_ids = own->keeps_ids ? NULL : &plan->string_ids.items[own->first_id],
        .moves_times = by->factor != 1 || by->divisor != 1 || by->offset != 0,
        .rules = by->rule_count > 0 ? &plan->arg_rules.items[by->first_rule] : NULL,
    };
}

/* Multiplies, and notes in the patcher if the product passes 64 bits. */
static uint64_t patch_product(ct_patcher *patcher, uint64_t value, uint64_t factor)
{
    ct_sum product = factor == 1 ? ct_sum_of(value) : ct_sum_product(value, factor);
    patcher->is_too_large |= product.high != 0;
    return product.low;
}

/* Rounds both ends of a call down, so that calls nest and follow each other as they did. */
void ct_patch_times(ct_patcher *patcher, uint64_t *start, uint64_t *duration)
{
    const ct_conversion *by = &patcher->place->conversion;
    *start = patch_product(patcher, *start, by->factor);
    *duration = patch_product(patcher, *duration, by->factor);
    patcher->is_too_large |= *start > UINT64_MAX - by->offset;
    *start += by->offset;
    if (by->divisor > 1) {
        /* The new duration is the rounded end less the rounded start. Adding the remainders finds
         * that without start + duration, which could overflow. */
        uint64_t rest = *start % by->divisor + *duration % by->divisor;
        patcher->has_rounded |= rest != 0;
        *start /= by->divisor;
        *duration = *duration / by->divisor + rest / by->divisor;
    }
}

/* Returns the new bits of a number. An integer is rounded towards zero. */
static uint64_t convert_arg_number(ct_patcher *patcher, const ct_arg_rule *rule, ct_raw_arg arg)
{
    ct_value value;
    ct_value_set_bits(&value, arg.type, arg.bits);
    if (arg.type == CT_DOUBLE) {
        double ratio = (double)rule->factor / (double)rule->divisor;
        value.as.f64 *= rule->is_squared ? ratio * ratio : ratio;
        return ct_value_bits(&value);
    }
    bool is_negative = arg.type == CT_I64 && value.as.i64 < 0;
    uint64_t magnitude = is_negative ? 0 - arg.bits : arg.bits;
    unsigned power = rule->is_squared ? 2 : 1; /* a variance is in the square of the unit */
    for (unsigned i = 0; i < power; i++) {
        magnitude = patch_product(patcher, magnitude, rule->factor);
        patcher->has_rounded |= magnitude % rule->divisor != 0;
        magnitude /= rule->divisor;
    }
    patcher->is_too_large |= arg.type == CT_I64 && magnitude > INT64_MAX;
    return is_negative ? 0 - magnitude : magnitude;
}

/* `arg` has been read from `at`, where this writes the changes. Rules go by the new id of the
 * key. */
static void patch_arg(ct_patcher *patcher, uint8_t *at, ct_raw_arg arg)
{
    if (patcher->string_ids) {
        arg.key = patcher->string_ids[arg.key];
        ct_put_u32(at, arg.key);
        if (arg.type == CT_STRING) {
            ct_put_u32(at + CT_ARG_PAYLOAD_AT, patcher->string_ids[arg.bits]);
        }
    }
    if (patcher->rules && arg.type != CT_STRING && arg.type != CT_BOOL) {
        const ct_arg_rule *rule =
            bsearch(&(ct_arg_rule){.key = arg.key}, patcher->rules,
                    (size_t)patcher->place->conversion.rule_count, sizeof *rule, ct_compare_rules);
        if (rule) {
            ct_put_u64(at + CT_ARG_PAYLOAD_AT, convert_arg_number(patcher, rule, arg));
        }
    }
}

static void renumber_string(uint8_t *field, const uint32_t *ids)
{
    ct_put_u32(field, ids[ct_get_u32(field)]);
}

/* Moves `at` forward to `target`, which points into the same bytes. The functions that read args
 * give const pointers, and this makes a writable one without a cast. */
static uint8_t *advance_writable(uint8_t *at, const uint8_t *target)
{
    return at + (target - at);
}

uint8_t *ct_patch_args(ct_patcher *patcher, uint8_t *at, uint32_t count)
{
    ct_raw_args args = {at, count};
    for (ct_raw_arg arg; ct_next_raw_arg(&args, &arg); at = advance_writable(at, args.next)) {
        patch_arg(patcher, at, arg);
    }
    return at;
}

void ct_patch_node_head(ct_patcher *patcher, uint8_t *record)
{
    if (patcher->moves_times) {
        ct_node_head head = ct_get_node_head(record);
        ct_patch_times(patcher, &head.start, &head.duration);
        ct_put_node_head(record, &head);
    }
    if (patcher->string_ids) {
        renumber_string(record + CT_NODE_NAME_AT, patcher->string_ids);
        renumber_string(record + CT_NODE_CATEGORY_AT, patcher->string_ids);
    }
}

void ct_patch_section(ct_patcher *patcher, uint8_t *copy)
{
    const ct_place *place = patcher->place;
    uint8_t *at = ct_put_section_head(copy, place->key, place->node_count);
    for (size_t i = 0; i < place->node_count && ct_patches_nodes(patcher); i++) {
        ct_patch_node_head(patcher, at);
        ct_raw_args args = ct_raw_args_of(at);
        at = ct_patch_args(patcher, advance_writable(at, args.next), args.remaining);
    }
}

/* ---- Merging trees in memory ----------------------------------------------------------------- */

typedef struct tree_merger {
    const ct_tree *const *trees;
    ct_plan plan;
    ct_buffer file; /* one block, since huge pages make a large one far cheaper to fill */
    atomic_bool has_rounded;
} tree_merger;

/* One task, which may run beside others: copies and patches the thread that has this position in
 * the result. */
static ct_status copy_merged_thread(void *context, size_t position, unsigned worker,
                                    ct_error *error)
{
    (void)worker;
    tree_merger *work = context;
    size_t place_number = ct_place_in_file(&work->plan, position);
    ct_patcher patcher = ct_patcher_for(&work->plan, place_number);
    const ct_place *place = patcher.place;
    ct_range section = work->trees[place->input]->threads[place->thread].section;
    uint8_t *copy = work->file.data + place->offset;
    memcpy(copy, section.data, section.size);
    ct_patch_section(&patcher, copy);
    if (patcher.has_rounded) {
        atomic_store(&work->has_rounded, true);
    }
    return patcher.is_too_large ? ct_fail_conversion(&work->plan, place->input, error) : CT_OK;
}

static ct_status merge_into_tree(tree_merger *work, size_t count, const ct_merge_options *options,
                                 ct_tree *tree, ct_error *error)
{
    ct_plan *plan = &work->plan;
    /* ct_plan_decide() reads these three: the unit of the result, and whether to round to whole
     * numbers of it rather than keep decimal places. */
    plan->unit = options->unit;
    plan->rounds_traces = options->rounds;
    plan->rounds_profiles = options->rounds;
    work->file.heap = &tree->heap;
    ct_status status = CT_OK;
    for (size_t i = 0; i < count && status == CT_OK; i++) {
        status =
            ct_plan_add(plan, work->trees[i], options->names ? options->names[i] : NULL, error);
    }
    status = status == CT_OK ? ct_plan_decide(plan, &work->file, error) : status;
    if (status != CT_OK) {
        return status;
    }
    /* `file` now holds what comes before the threads. Grow it to its full size, and make room for
     * the tree to own it. */
    size_t size = ct_size_from_u64(plan->file_size);
    if (!ct_buffer_set_capacity(&work->file, size) || !ct_tree_expect_blocks(tree, 1)) {
        return ct_heap_fail(&tree->heap, error);
    }
    ct_tasks tasks = {plan->places.count, options->threads, copy_merged_thread, NULL, work};
    status = ct_run_tasks(&tasks, error);
    ct_cursor cursor = ct_cursor_over(work->file.data, size);
    ct_tree_own(tree, &work->file);
    return status == CT_OK ? ct_tree_parse(tree, cursor, error) : status;
}

static bool are_all_trees_given(const ct_tree *const *trees, size_t count)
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
    if (!merged || !are_all_trees_given(trees, count)) {
        return ct_fail_null(error, "ct_merge", "one tree or more and a place for the result");
    }
    ct_merge_options chosen = options ? *options : (ct_merge_options){0};
    ct_heap heap;
    ct_tree_scratch_heap(trees[0], &heap);
    tree_merger work = {.trees = trees};
    ct_plan_init(&work.plan, &heap);
    ct_status status = ct_tree_new(&heap.allocator, chosen.max_memory, merged, error);
    status = status == CT_OK ? merge_into_tree(&work, count, &chosen, *merged, error) : status;
    ct_buffer_free(&work.file);
    if (status == CT_OK) {
        ct_plan_warn(&work.plan, atomic_load(&work.has_rounded), &chosen.warnings);
    } else {
        ct_tree_free(*merged);
        *merged = NULL;
    }
    ct_plan_free(&work.plan);
    return status;
}
