/* Plans a merge from the heads of its inputs: it gathers what each input says of itself, and then
 * decides the result's unit, the threads' keys and order, the head, and each section's offset.
 *
 * What is gathered has no pointers, since MPI ranks gather apart and then join their plans. So an
 * input's name and metadata wait as bytes, its *description*, until the plan is decided:
 *
 *     u32 size, name with a NUL, u32 count of places, the tree's metadata, each place's metadata
 *
 * Metadata is a u32 count and then entries, as in core/format/metadata.h.
 *
 * Terms:
 *   - A tree's *head* is all but its nodes: the strings, the metadata and the list of threads.
 *   - A *section* is the bytes of one thread in a plain (DFTCGRP2) file: its key, its records,
 *     and two lists of ids.
 *   - The *plan* of a merge gives each thread that has nodes a *place* (ct_place): its key, its
 *     offset and its conversion in the result. Places are numbered in the order of the inputs.
 *   - A *scope* holds the memory and the first failure of some work. Closing it frees that
 *     memory. */
#include "core/base/value.h"
#include "core/format/head.h"
#include "core/format/metadata.h"
#include "core/store/merge/plan.h"

/* In place of a count: the metadata is the previous place's, as in most threads of a process. */
#define SAME_METADATA UINT32_MAX

void ct_plan_init(ct_plan *plan, ct_heap *heap)
{
    *plan = (ct_plan){.descriptions.heap = &plan->scope.heap};
    ct_scope_open(&plan->scope, heap);
    ct_string_table_init(&plan->strings, &plan->scope.heap);
    ct_string_table_init(&plan->unit_keys, &plan->scope.heap);
}

void ct_plan_free(ct_plan *plan)
{
    ct_scope_close(&plan->scope, NULL);
    *plan = (ct_plan){0};
}

/* ---- Gathering ------------------------------------------------------------------------------- */

bool ct_plan_add_string(ct_plan *plan, ct_string text)
{
    ct_scope *scope = &plan->scope;
    const ct_interned *string = NULL;
    ct_status status = ct_string_table_intern(&plan->strings, text, &string, ct_scope_error(scope));
    return ct_scope_check(scope, status) && CT_APPEND(&scope->heap, &plan->string_ids, string->id);
}

/* Gives each of the tree's strings its id in the result, and adds a place for each thread that has
 * nodes. `place` is the template for those: only its fields of the thread change. */
static bool add_strings_and_places(ct_plan *plan, const ct_tree *tree)
{
    ct_place place = {
        .first_id = plan->string_ids.count, .keeps_ids = true, .input = plan->input_count++};
    for (uint32_t i = 0; i < tree->string_count; i++) {
        if (!ct_plan_add_string(plan, tree->strings[i])) {
            return false;
        }
        place.keeps_ids &= *CT_LAST(&plan->string_ids) == i;
    }
    for (; place.thread < tree->thread_count; place.thread++) {
        const ct_thread *thread = &tree->threads[place.thread];
        place.size = thread->section.size;
        place.key = thread->key;
        place.node_count = thread->node_count;
        if (thread->node_count > 0 && !CT_APPEND(&plan->scope.heap, &plan->places, place)) {
            return false;
        }
    }
    return true;
}

static bool is_same_metadata(ct_metadata a, ct_metadata b)
{
    bool is_same = a.count == b.count;
    for (size_t i = 0; i < a.count && is_same; i++) {
        is_same = ct_string_equal(a.entries[i].key, b.entries[i].key) &&
                  ct_value_equal(&a.entries[i].value, &b.entries[i].value);
    }
    return is_same;
}

/* `previous` is the metadata that was described last. */
static void describe_metadata(ct_plan *plan, ct_metadata metadata, ct_metadata previous)
{
    ct_scope *scope = &plan->scope;
    bool is_same = metadata.count > 0 && is_same_metadata(metadata, previous);
    ct_buffer_append_u32(&plan->descriptions, is_same ? SAME_METADATA : (uint32_t)metadata.count);
    /* A group is the encoder of metadata entries. It borrows the buffer of descriptions, appends to
     * it, and gives it back below. */
    ct_metadata_group group = {.entries = plan->descriptions};
    for (size_t i = 0; i < metadata.count && !is_same && ct_scope_is_ok(scope); i++) {
        ct_scope_check(scope,
                       ct_metadata_group_add(&group, false, metadata.entries[i], &scope->error));
    }
    plan->descriptions = group.entries;
}

ct_status ct_plan_add(ct_plan *plan, const ct_tree *tree, const char *name, ct_error *error)
{
    size_t first = plan->places.count;
    ct_string text = ct_str(name);
    if (add_strings_and_places(plan, tree) &&
        ct_buffer_append_u32(&plan->descriptions, (uint32_t)text.size + 1) &&
        ct_buffer_append(&plan->descriptions, text.data, text.size + 1) &&
        ct_buffer_append_u32(&plan->descriptions, (uint32_t)(plan->places.count - first))) {
        ct_metadata previous = {0};
        describe_metadata(plan, tree->metadata, previous);
        for (size_t i = first; i < plan->places.count; i++) {
            ct_metadata metadata = tree->threads[plan->places.items[i].thread].metadata;
            describe_metadata(plan, metadata, previous);
            previous = metadata;
        }
    }
    return ct_scope_status(&plan->scope, error);
}

/* ---- Deciding -------------------------------------------------------------------------------- */

/* Leaves `*metadata` alone for SAME_METADATA. The bytes are this program's own, so only memory can
 * fail in reading them. */
static bool read_described_metadata(ct_arena *arena, ct_cursor *cursor, ct_metadata *metadata)
{
    uint32_t count = ct_cursor_u32(cursor);
    if (count == SAME_METADATA) {
        return true;
    }
    ct_arg *entries = ct_arena_allocate(arena, ct_size_multiply(count, sizeof *entries));
    for (size_t i = 0; entries && i < count; i++) {
        ct_read_metadata_entry(cursor, &entries[i]);
    }
    *metadata = (ct_metadata){entries, count};
    return entries != NULL;
}

/* Fills in the plan's `inputs` and `threads`. */
static bool read_descriptions(ct_plan *plan)
{
    ct_scope *scope = &plan->scope;
    plan->inputs = ct_scope_allocate(scope, plan->input_count, sizeof *plan->inputs);
    plan->threads = ct_scope_allocate(scope, plan->places.count, sizeof *plan->threads);
    ct_arena arena = {.heap = &scope->heap};
    ct_cursor cursor = ct_cursor_over(plan->descriptions.data, plan->descriptions.size);
    for (size_t i = 0, place = 0; i < plan->input_count && ct_scope_is_ok(scope); i++) {
        ct_plan_input *input = &plan->inputs[i];
        input->name = ct_cursor_string(&cursor).data;
        input->first_place = place;
        input->place_count = ct_cursor_u32(&cursor);
        if (!read_described_metadata(&arena, &cursor, &input->metadata)) {
            return false;
        }
        input->measure = ct_measure_in(input->metadata);
        /* `metadata` carries over from place to place, which is what SAME_METADATA asks for. */
        ct_metadata metadata = {0};
        for (; place < input->first_place + input->place_count &&
               read_described_metadata(&arena, &cursor, &metadata);
             place++) {
            plan->threads[place] = (ct_plan_thread){input, plan->places.items[place].key, metadata};
        }
    }
    return ct_scope_is_ok(scope);
}

static bool write_merged_head(ct_plan *plan, ct_buffer *head)
{
    ct_scope *scope = &plan->scope;
    ct_buffer encoded = {.heap = &scope->heap};
    if (ct_plan_metadata(plan, &encoded)) {
        ct_string metadata = {(const char *)encoded.data, encoded.size};
        uint32_t count = (uint32_t)plan->places.count;
        ct_scope_check(scope, ct_write_head(head, &plan->strings, metadata, count, &scope->error));
    }

    /* Both can be large, and the plan lives on while the sections are patched. */
    ct_buffer_free(&encoded);
    ct_string_table_free(&plan->strings);
    return ct_scope_is_ok(scope);
}

ct_status ct_plan_decide(ct_plan *plan, ct_buffer *head, ct_error *error)
{
    if (read_descriptions(plan) && ct_plan_units(plan) && ct_plan_keys(plan) &&
        write_merged_head(plan, head)) {
        plan->file_size = head->size;
        for (size_t i = 0; i < plan->places.count; i++) {
            size_t index = ct_place_in_file(plan, i);
            ct_place *place = &plan->places.items[index];
            place->conversion = plan->threads[index].input->conversion;
            place->offset = plan->file_size;
            plan->file_size += place->size;
        }
    }
    return ct_scope_status(&plan->scope, error);
}
