/* Carries out the plan of a merge. The plan gives each thread a *place*: its key and offset in the
 * merged file, the new ids of its strings, and the factors that bring its numbers to the common
 * unit. Only fields of fixed size change, so a *patcher* fits a copy of the thread's section to its
 * place where that copy lies.
 *
 * ct_merge(), at the end, is the simplest use: all of the trees are in memory. */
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
    uint64_t size = is_negative ? 0 - arg.bits : arg.bits;
    for (uint32_t i = 0; i <= rule->is_squared; i++) {
        size = patch_product(patcher, size, rule->factor);
        patcher->has_rounded |= size % rule->divisor != 0;
        size /= rule->divisor;
    }
    patcher->is_too_large |= arg.type == CT_I64 && size > INT64_MAX;
    return is_negative ? 0 - size : size;
}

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

uint8_t *ct_patch_args(ct_patcher *patcher, uint8_t *at, uint32_t count)
{
    ct_raw_args args = {at, count};
    for (ct_raw_arg arg; ct_next_raw_arg(&args, &arg); at += args.next - at) {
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
        at = ct_patch_args(patcher, at + (args.next - at), args.remaining);
    }
}

/* ---- Merging trees in memory ----------------------------------------------------------------- */

typedef struct tree_merger {
    const ct_tree *const *trees;
    ct_plan plan;
    ct_buffer file; /* one block, since huge pages make a large one far cheaper to fill */
    atomic_bool has_rounded;
} tree_merger;

static ct_status copy_merged_thread(void *context, size_t position, unsigned worker,
                                    ct_error *error)
{
    (void)worker;
    tree_merger *work = context;
    ct_patcher patcher = ct_patcher_for(&work->plan, ct_place_in_file(&work->plan, position));
    const ct_place *place = patcher.place;
    ct_range section = work->trees[place->input]->threads[place->thread].section;
    ct_patch_section(&patcher, memcpy(work->file.data + place->offset, section.data, section.size));
    if (patcher.has_rounded) {
        atomic_store(&work->has_rounded, true);
    }
    return patcher.is_too_large ? ct_fail_conversion(&work->plan, place->input, error) : CT_OK;
}

static ct_status merge_into_tree(tree_merger *work, size_t count, const ct_merge_options *options,
                                 ct_tree *tree, ct_error *error)
{
    ct_plan *plan = &work->plan;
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
