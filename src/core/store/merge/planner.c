/* An input's description is its name as a string with a NUL, a u32 count of its
 * places, and then its own metadata and that of each place: a u32 count, and entries as in
 * core/format/metadata.h, or else SAME_METADATA. */
#include "core/store/merge/plan.h"

#include "core/base/error.h"
#include "core/format/head.h"
#include "core/format/keys.h"
#include "core/format/metadata.h"

/* In place of a count: the metadata is the previous place's, as in most threads of a process. */
#define SAME_METADATA UINT32_MAX

void ct_plan_init(ct_plan *plan, ct_heap *heap)
{
    *plan = (ct_plan){
        .heap = heap,
        .string_ids.heap = heap,
        .descriptions.heap = heap,
        .places.heap = heap,
        .arena.heap = heap,
        .arg_units.heap = heap,
        .arg_rules.heap = heap,
    };
    ct_string_table_init(&plan->strings, heap);
    ct_string_table_init(&plan->unit_keys, heap);
}

void ct_plan_free(ct_plan *plan)
{
    ct_string_table_free(&plan->strings);
    ct_buffer_free(&plan->string_ids);
    ct_buffer_free(&plan->descriptions);
    ct_buffer_free(&plan->places);
    ct_arena_free(&plan->arena);
    ct_string_table_free(&plan->unit_keys);
    ct_buffer_free(&plan->arg_units);
    ct_buffer_free(&plan->arg_rules);
}

/* ---- Gathering ------------------------------------------------------------------------------- */

ct_status ct_plan_add_string(ct_plan *plan, ct_string text, ct_error *error)
{
    const ct_interned *string = NULL;
    ct_status status = ct_string_table_intern(&plan->strings, text, &string, error);
    if (status == CT_OK && !ct_buffer_append(&plan->string_ids, &string->id, sizeof string->id)) {
        return ct_heap_fail(plan->heap, error);
    }
    return status;
}

/* Fills in what the tree's places share. */
static ct_status add_strings(ct_plan *plan, const ct_tree *tree, ct_place *shared, ct_error *error)
{
    *shared = (ct_place){.first_id = plan->string_ids.size / sizeof(uint32_t), .keeps_ids = true};
    for (uint32_t i = 0; i < tree->string_count; i++) {
        ct_status status = ct_plan_add_string(plan, tree->strings[i], error);
        if (status != CT_OK) {
            return status;
        }
        shared->keeps_ids &= *(uint32_t *)ct_buffer_last(&plan->string_ids, sizeof i) == i;
    }
    return CT_OK;
}

static ct_status add_places(ct_plan *plan, const ct_tree *tree, ct_place place, ct_error *error)
{
    place.input = plan->input_count++;
    for (; place.thread < tree->thread_count; place.thread++) {
        const ct_thread *thread = &tree->threads[place.thread];
        place.size = thread->section.size;
        place.key = thread->key;
        place.node_count = thread->node_count;
        if (thread->node_count > 0 && !ct_buffer_append(&plan->places, &place, sizeof place)) {
            return ct_heap_fail(plan->heap, error);
        }
    }
    return CT_OK;
}

static ct_status describe_metadata(ct_plan *plan, ct_metadata metadata, ct_error *error)
{
    if (!ct_buffer_append_u32(&plan->descriptions, (uint32_t)metadata.count)) {
        return ct_heap_fail(plan->heap, error);
    }
    ct_metadata_group group = {.entries = plan->descriptions};
    ct_status status = CT_OK;
    for (size_t i = 0; i < metadata.count && status == CT_OK; i++) {
        status = ct_metadata_group_add(&group, false, metadata.entries[i], error);
    }
    plan->descriptions = group.entries;
    return status;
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

ct_status ct_plan_add(ct_plan *plan, const ct_tree *tree, const char *name, ct_error *error)
{
    size_t first = ct_place_count(plan);
    ct_place shared;
    ct_status status = add_strings(plan, tree, &shared, error);
    if (status == CT_OK) {
        status = add_places(plan, tree, shared, error);
    }
    if (status != CT_OK) {
        return status;
    }
    ct_string text = ct_str(name);
    if (!ct_buffer_append_u32(&plan->descriptions, (uint32_t)text.size + 1) ||
        !ct_buffer_append(&plan->descriptions, text.data, text.size + 1) ||
        !ct_buffer_append_u32(&plan->descriptions, (uint32_t)(ct_place_count(plan) - first))) {
        return ct_heap_fail(plan->heap, error);
    }
    status = describe_metadata(plan, tree->metadata, error);
    for (size_t i = first; i < ct_place_count(plan) && status == CT_OK; i++) {
        const ct_thread *thread = &tree->threads[ct_place_at(plan, i)->thread];
        if (i == first ||
            !is_same_metadata(thread->metadata,
                              tree->threads[ct_place_at(plan, i - 1)->thread].metadata)) {
            status = describe_metadata(plan, thread->metadata, error);
        } else if (!ct_buffer_append_u32(&plan->descriptions, SAME_METADATA)) {
            status = ct_heap_fail(plan->heap, error);
        }
    }
    return status;
}

/* ---- Deciding -------------------------------------------------------------------------------- */

static void *allocate_array(ct_plan *plan, size_t count, size_t item_size)
{
    return ct_arena_allocate(&plan->arena, ct_size_multiply(count, item_size));
}

/* The bytes are this program's own, so only memory can fail in reading them. */
static bool read_metadata(ct_plan *plan, ct_cursor *cursor, ct_metadata *metadata)
{
    uint32_t count = ct_cursor_u32(cursor);
    if (count == SAME_METADATA) {
        return true;
    }
    ct_arg *entries = allocate_array(plan, count, sizeof *entries);
    for (size_t i = 0; entries && i < count; i++) {
        ct_read_metadata_entry(cursor, &entries[i]);
    }
    *metadata = (ct_metadata){entries, count};
    return entries != NULL;
}

static bool read_input(ct_plan *plan, ct_cursor *cursor, ct_plan_input *input, size_t first_place)
{
    input->name = ct_cursor_string(cursor).data;
    input->first_place = first_place;
    input->place_count = ct_cursor_u32(cursor);
    if (!read_metadata(plan, cursor, &input->metadata)) {
        return false;
    }
    input->measure = ct_measure_in(input->metadata);
    ct_metadata metadata = {0};
    for (size_t i = first_place; i < first_place + input->place_count; i++) {
        if (!read_metadata(plan, cursor, &metadata)) {
            return false;
        }
        plan->threads[i] = (ct_plan_thread){input, ct_place_at(plan, i)->key, metadata};
    }
    return true;
}

static bool read_inputs(ct_plan *plan)
{
    plan->inputs = allocate_array(plan, plan->input_count, sizeof *plan->inputs);
    plan->threads = allocate_array(plan, ct_place_count(plan), sizeof *plan->threads);
    plan->order = allocate_array(plan, ct_place_count(plan), sizeof *plan->order);
    if (!plan->inputs || !plan->threads || !plan->order) {
        return false;
    }
    ct_cursor cursor = ct_cursor_over(plan->descriptions.data, plan->descriptions.size);
    for (size_t i = 0, first_place = 0; i < plan->input_count; i++) {
        if (!read_input(plan, &cursor, &plan->inputs[i], first_place)) {
            return false;
        }
        first_place += plan->inputs[i].place_count;
    }
    return true;
}

static ct_status make_head(ct_plan *plan, ct_buffer *head, ct_error *error)
{
    ct_buffer encoded = {.heap = plan->heap};
    ct_status status = ct_plan_metadata(plan, &encoded, error);
    if (status == CT_OK) {
        ct_string metadata = {(const char *)encoded.data, encoded.size};
        status =
            ct_write_head(head, &plan->strings, metadata, (uint32_t)ct_place_count(plan), error);
    }
    ct_buffer_free(&encoded);
    ct_string_table_free(&plan->strings);
    return status;
}

ct_status ct_plan_decide(ct_plan *plan, ct_buffer *head, ct_error *error)
{
    if (!read_inputs(plan)) {
        return ct_heap_fail(plan->heap, error);
    }
    ct_status status = ct_plan_measure(plan, error);
    if (status == CT_OK) {
        status = ct_plan_arg_units(plan, error);
    }
    if (status == CT_OK) {
        status = ct_plan_keys(plan, error);
    }
    if (status == CT_OK) {
        status = make_head(plan, head, error);
    }
    plan->file_size = head->size;
    for (size_t i = 0; i < ct_place_count(plan) && status == CT_OK; i++) {
        ct_place *place = ct_place_at(plan, ct_place_in_file(plan, i));
        place->conversion = plan->threads[ct_place_in_file(plan, i)].input->conversion;
        place->offset = plan->file_size;
        plan->file_size += place->size;
    }
    return status;
}

/* Wall time and CPU time share a unit, yet their sum means nothing. */
static void warn_of_mixed_weights(const ct_plan *plan, const ct_listener *warnings)
{
    ct_string first = {0};
    for (size_t i = 0; i < plan->input_count; i++) {
        ct_string weight;
        if (!ct_find_text_entry(plan->inputs[i].metadata, CT_KEY_WEIGHT, &weight)) {
            continue;
        }
        if (first.data && !ct_string_equal(first, weight)) {
            ct_warn(warnings, CT_ERR_ARGUMENT, 0,
                    "the merged profiles weigh different things (%s, %s); --weight picks one",
                    first.data, weight.data);
            return;
        }
        first = weight;
    }
}

static void warn_of_mixed_units(const ct_plan *plan, const ct_listener *warnings)
{
    const ct_arg_unit *units = ct_buffer_items(&plan->arg_units);
    for (uint32_t i = 0; i < ct_string_table_count(&plan->unit_keys); i++) {
        if (units[i].rival.data) {
            ct_warn(warnings, CT_ERR_ARGUMENT, 0,
                    "the inputs give the arg \"%s\" in %s and in %s, so its sums mean nothing",
                    ct_string_table_get(&plan->unit_keys, i).data, units[i].unit.data,
                    units[i].rival.data);
            return;
        }
    }
}

void ct_plan_warn(const ct_plan *plan, bool has_rounded, const ct_listener *warnings)
{
    warn_of_mixed_weights(plan, warnings);
    warn_of_mixed_units(plan, warnings);
    if (has_rounded) {
        ct_warn(warnings, CT_ERR_LIMIT, 0, "times were rounded to whole %s", plan->unit);
    }
}
