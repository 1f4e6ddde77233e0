/* A tree's description is a row of groups, each a u32 count and entries as in format/metadata.h:
 * its facts, its metadata, and the metadata of each thread that has nodes. */
#include "mpi/plan.h"

#include "base/error.h"
#include "format/metadata.h"

enum {
    FACT_NAME,
    FACT_IS_PROFILE,
    FACT_UNIT,
    FACT_SCALE,
    FACT_ORIGIN,
    FACT_THREAD_COUNT,
    FACT_COUNT
};

typedef struct planner {
    ct_arena arena;
    ct_place *places;
    ct_merge_thread *threads; /* in step with the places */
    size_t thread_count;
    ct_buffer parts; /* of ct_merge_part */
} planner;

static ct_status write_group(ct_buffer *descriptions, ct_metadata metadata, ct_error *error)
{
    if (!ct_buffer_append_u32(descriptions, (uint32_t)metadata.count)) {
        return ct_heap_fail(descriptions->heap, error);
    }
    ct_metadata_group group = {.entries.heap = descriptions->heap};
    ct_status status = CT_OK;
    for (size_t i = 0; i < metadata.count && status == CT_OK; i++) {
        status = ct_metadata_group_add(&group, false, metadata.entries[i], error);
    }
    if (status == CT_OK &&
        !ct_buffer_append(descriptions, group.entries.data, group.entries.size)) {
        status = ct_heap_fail(descriptions->heap, error);
    }
    ct_buffer_free(&group.entries);
    return status;
}

static ct_status write_facts(ct_buffer *descriptions, const ct_tree *tree, const char *name,
                             ct_error *error)
{
    size_t thread_count = 0;
    for (size_t i = 0; i < tree->thread_count; i++) {
        thread_count += tree->threads[i].node_count > 0;
    }
    ct_measure measure = ct_tree_measure(tree);
    const ct_arg facts[FACT_COUNT] = {
        [FACT_NAME].value = ct_string_value(ct_str(name)),
        [FACT_IS_PROFILE].value = ct_bool_value(measure.is_profile),
        [FACT_UNIT].value = ct_string_value(measure.unit),
        [FACT_SCALE].value = ct_u64_value(measure.scale),
        [FACT_ORIGIN].value = ct_i64_value(measure.origin),
        [FACT_THREAD_COUNT].value = ct_u64_value(thread_count),
    };
    return write_group(descriptions, (ct_metadata){facts, FACT_COUNT}, error);
}

static ct_status add_thread(ct_summary *summary, const ct_thread *thread, ct_error *error)
{
    ct_place place = {.size = thread->section.size, .key = thread->key};
    if (!ct_buffer_append(&summary->places, &place, sizeof place)) {
        return ct_heap_fail(summary->places.heap, error);
    }
    return write_group(&summary->descriptions, thread->metadata, error);
}

ct_status ct_summary_add(ct_summary *summary, const ct_tree *tree, const char *name,
                         ct_error *error)
{
    ct_status status = write_facts(&summary->descriptions, tree, name, error);
    if (status == CT_OK) {
        status = write_group(&summary->descriptions, tree->metadata, error);
    }
    for (size_t i = 0; i < tree->thread_count && status == CT_OK; i++) {
        if (tree->threads[i].node_count > 0) {
            status = add_thread(summary, &tree->threads[i], error);
        }
    }
    return status;
}

/* The bytes are this program's own, so only memory can fail here and in read_part(). */
static bool read_group(planner *work, ct_cursor *cursor, ct_metadata *metadata)
{
    uint32_t count = ct_cursor_u32(cursor);
    ct_arg *entries = ct_arena_allocate(&work->arena, ct_size_multiply(count, sizeof *entries));
    for (size_t i = 0; entries && i < count; i++) {
        ct_read_metadata_entry(cursor, &entries[i]);
    }
    *metadata = (ct_metadata){entries, count};
    return entries != NULL;
}

static bool read_part(planner *work, ct_cursor *cursor)
{
    ct_merge_part *part = ct_buffer_push(&work->parts, sizeof *part);
    ct_metadata facts;
    if (!part || !read_group(work, cursor, &facts) || !read_group(work, cursor, &part->metadata)) {
        return false;
    }
    part->name = facts.entries[FACT_NAME].value.as.string.data;
    part->measure = (ct_measure){
        .is_profile = facts.entries[FACT_IS_PROFILE].value.as.boolean,
        .unit = facts.entries[FACT_UNIT].value.as.string,
        .scale = (unsigned)facts.entries[FACT_SCALE].value.as.u64,
        .origin = facts.entries[FACT_ORIGIN].value.as.i64,
    };
    part->threads = work->threads + work->thread_count;
    part->thread_count = (size_t)facts.entries[FACT_THREAD_COUNT].value.as.u64;
    for (size_t i = 0; i < part->thread_count; i++) {
        ct_merge_thread *thread = &work->threads[work->thread_count];
        thread->key = work->places[work->thread_count++].key;
        if (!read_group(work, cursor, &thread->metadata)) {
            return false;
        }
    }
    return true;
}

static bool read_parts(planner *work, const ct_summary *summary)
{
    size_t count = summary->places.size / sizeof(ct_place);
    work->threads = ct_arena_allocate(&work->arena, ct_size_multiply(count, sizeof *work->threads));
    ct_cursor cursor = ct_cursor_over(summary->descriptions.data, summary->descriptions.size);
    bool has_memory = work->threads != NULL;
    while (has_memory && ct_cursor_left(&cursor) > 0) {
        has_memory = read_part(work, &cursor);
    }
    return has_memory;
}

static bool are_all_traces(const ct_merge_part *parts, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (parts[i].thread_count > 0 && parts[i].measure.is_profile) {
            return false;
        }
    }
    return true;
}

/* The prefix sum. It runs in the order of keys, in which the ranks' sections may interleave. */
static void place_sections(const planner *work, const ct_merge_plan *plan, uint64_t offset)
{
    for (size_t i = 0; i < plan->section_count; i++) {
        const ct_planned_section *section = &plan->sections[i];
        const ct_merge_thread *thread = &plan->parts[section->part].threads[section->thread];
        ct_place *place = &work->places[thread - work->threads];
        place->key = section->key;
        place->conversion = plan->conversions[section->part];
        place->offset = offset;
        offset += place->size;
    }
}

static ct_status decide(const planner *work, ct_string_union *strings, const char *unit,
                        ct_error *error)
{
    const ct_merge_part *parts = ct_buffer_items(&work->parts);
    size_t count = work->parts.size / sizeof *parts;
    ct_merge_options options = {.unit = unit, .rounds = are_all_traces(parts, count)};
    ct_merge_plan plan;
    ct_status status = ct_plan_merge(&plan, parts, count, &options, work->arena.heap, error);
    if (status == CT_OK) {
        ct_string metadata = {(const char *)plan.metadata.data, plan.metadata.size};
        status = ct_string_union_make_head(strings, metadata, (uint32_t)plan.section_count, error);
    }
    if (status == CT_OK) {
        place_sections(work, &plan, strings->encoded.size);
    }
    ct_merge_plan_free(&plan);
    return status;
}

ct_status ct_plan_file(ct_summary *summary, ct_string_union *strings, const char *unit,
                       ct_error *error)
{
    ct_heap *heap = summary->places.heap;
    planner work = {
        .arena.heap = heap,
        .places = ct_buffer_items(&summary->places),
        .parts.heap = heap,
    };
    ct_status status = read_parts(&work, summary) ? decide(&work, strings, unit, error)
                                                  : ct_heap_fail(heap, error);
    ct_buffer_free(&work.parts);
    ct_arena_free(&work.arena);
    return status;
}
