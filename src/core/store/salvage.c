/* The tree gets a new head, which counts only the threads that are left, the whole sections as they
 * are, and a new section in place of the one that was cut. */
#include "core/store/store.h"

#include "core/base/error.h"
#include "core/base/sort.h"
#include "core/format/head.h"
#include "core/format/metadata.h"
#include "core/format/parse.h"
#include "core/format/process.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct salvager {
    const ct_survey *survey;
    ct_arena scratch;
    ct_id_index index;    /* of the survivors, which are the cut section's whole nodes */
    bool *has_parent;     /* for each survivor */
    ct_sort_entry *order; /* of the survivors, by start and then id */
    ct_buffer head;
    ct_buffer section;
    uint32_t orphans;
    uint64_t lost_children;
} salvager;

static uint32_t kept_threads(const ct_survey *survey)
{
    return survey->whole_threads + (survey->last.whole_nodes > 0);
}

/* ---- The head -------------------------------------------------------------------------------- */

static bool write_head(salvager *work)
{
    const ct_survey *survey = work->survey;
    const uint8_t *image = survey->image.data;
    ct_buffer *head = &work->head;
    if (survey->head_size == 0) {
        return ct_buffer_append(head, image, CT_HEADER_SIZE) && ct_buffer_append_u32(head, 0) &&
               ct_buffer_append_u32(head, 0);
    }
    if (!ct_buffer_set_capacity(head, survey->head_size)) {
        return false;
    }
    ct_put_bytes(head->data, image, survey->head_size);
    uint8_t *end = head->data + survey->head_size - CT_COUNT_SIZE;
    if (survey->metadata.size > 0) {
        ct_string kept = ct_metadata_of_first_threads(survey->metadata, kept_threads(survey));
        uint8_t *size_field = end - survey->metadata.size - CT_COUNT_SIZE;
        end = ct_put_u32(size_field, (uint32_t)kept.size) + kept.size;
    }
    head->size = (size_t)(ct_put_u32(end, kept_threads(survey)) - head->data);
    return true;
}

/* ---- The cut section ------------------------------------------------------------------------- */

static bool index_survivors(salvager *work, uint64_t seed)
{
    const ct_survey *survey = work->survey;
    uint32_t count = survey->last.whole_nodes;
    ct_id_indexer indexer;
    if (!ct_id_indexer_begin(&indexer, count, &work->scratch)) {
        return false;
    }
    ct_cursor cursor = ct_cursor_over(survey->image.data, survey->last.nodes_end);
    ct_cursor_skip(&cursor, survey->last.at + CT_SECTION_HEAD_SIZE);
    for (uint32_t i = 0; i < count; i++) {
        ct_id_indexer_add(&indexer, i, cursor.next);
        ct_check_node(&cursor, survey->string_count);
    }
    bool is_built = ct_id_indexer_finish(&indexer, seed, &work->index);
    ct_id_indexer_free(&indexer);
    return is_built;
}

static bool find_parents(salvager *work)
{
    uint32_t count = work->survey->last.whole_nodes;
    work->has_parent = ct_arena_allocate(&work->scratch, count * sizeof(bool));
    if (!work->has_parent) {
        return false;
    }
    memset(work->has_parent, 0, count * sizeof(bool));
    for (uint32_t i = 0; i < count; i++) {
        ct_ids children = ct_record_children(work->index.records[i]);
        for (size_t k = 0; k < children.count; k++) {
            size_t child = ct_id_index_find(&work->index, ct_get_id(children, k));
            if (child != CT_NO_NODE) {
                work->has_parent[child] = true;
            }
        }
    }
    return true;
}

/* Copies a node without the children that are lost, and as a root if its parent is. */
static uint8_t *put_survivor(salvager *work, uint32_t position, uint8_t *at)
{
    const ct_section_survey *section = &work->survey->last;
    const uint8_t *record = work->index.records[position];
    ct_node_head head = ct_get_node_head(record);
    bool has_lost_nodes = section->whole_nodes < section->node_count;
    if (has_lost_nodes && !work->has_parent[position] && head.parent_id != 0) {
        head.parent_id = 0;
        work->orphans++;
    }

    uint8_t *next = at + CT_NODE_HEAD_SIZE;
    ct_ids children = ct_record_children(record);
    for (size_t i = 0; i < children.count; i++) {
        uint64_t id = ct_get_id(children, i);
        if (ct_id_index_find(&work->index, id) != CT_NO_NODE) {
            next = ct_put_u64(next, id);
        } else {
            head.child_count--;
            work->lost_children++;
        }
    }
    ct_put_node_head(at, &head);

    const uint8_t *args = ct_record_args(record);
    const uint8_t *end = position + 1 < section->whole_nodes
                             ? work->index.records[position + 1]
                             : work->survey->image.data + section->nodes_end;
    return ct_put_bytes(next, args, (size_t)(end - args));
}

static uint64_t id_of(const salvager *work, size_t position)
{
    return ct_get_u64(work->index.records[position] + CT_NODE_ID_AT);
}

static bool has_lower_id(const void *work, size_t a, size_t b)
{
    return id_of(work, a) < id_of(work, b);
}

/* The order of recording is lost with the list; the order of starting is the nearest to it. */
static bool order_survivors(salvager *work)
{
    uint32_t count = work->survey->last.whole_nodes;
    work->order = ct_arena_allocate(&work->scratch, ct_size_multiply(count, sizeof *work->order));
    if (!work->order) {
        return false;
    }
    for (uint32_t i = 0; i < count; i++) {
        work->order[i] = (ct_sort_entry){ct_get_node_head(work->index.records[i]).start, i};
    }
    return ct_sort_entries(work->order, count, has_lower_id, work, work->scratch.heap);
}

static uint8_t *put_list(const salvager *work, bool roots_only, uint8_t *at)
{
    uint32_t count = 0;
    uint8_t *next = at + CT_COUNT_SIZE;
    for (uint32_t i = 0; i < work->survey->last.whole_nodes; i++) {
        size_t position = work->order[i].item;
        if (!roots_only || !work->has_parent[position]) {
            next = ct_put_u64(next, id_of(work, position));
            count++;
        }
    }
    ct_put_u32(at, count);
    return next;
}

static bool write_section(salvager *work, uint64_t seed)
{
    const ct_section_survey *section = &work->survey->last;
    uint32_t count = section->whole_nodes;
    uint64_t most_size = section->nodes_end - section->at + ct_id_list_size(count) +
                         ct_id_list_size(section->has_roots ? section->roots.count : count);
    if (!index_survivors(work, seed) || !find_parents(work) || !order_survivors(work) ||
        !ct_buffer_set_capacity(&work->section, ct_size_from_u64(most_size))) {
        return false;
    }
    uint8_t *at = ct_put_section_head(work->section.data, section->key, count);
    for (uint32_t i = 0; i < count; i++) {
        at = put_survivor(work, i, at);
    }
    at = section->has_roots ? ct_put_id_list(at, section->roots) : put_list(work, true, at);
    at = put_list(work, false, at);
    work->section.size = (size_t)(at - work->section.data);
    return true;
}

/* ---- The tree -------------------------------------------------------------------------------- */

static ct_status parse_kept(ct_tree *tree, salvager *work, ct_buffer *owner, ct_error *error)
{
    ct_survey whole_part = *work->survey;
    whole_part.image.size = whole_part.last.at;
    if (owner) {
        owner->size = whole_part.image.size;
        if (!ct_buffer_set_capacity(owner, owner->size)) {
            return ct_heap_fail(&tree->heap, error);
        }
        whole_part.image.data = owner->data;
    }
    size_t count = whole_part.whole_threads;
    ct_range *sections =
        ct_arena_allocate(&work->scratch, ct_size_multiply(count + 1, sizeof *sections));
    if (!sections) {
        return ct_heap_fail(&tree->heap, error);
    }
    size_t at = whole_part.head_size;
    for (size_t i = 0; i < count; i++) {
        size_t size = ct_surveyed_section_size(&whole_part, at);
        sections[i] = (ct_range){whole_part.image.data + at, size};
        at += size;
    }
    sections[count] = (ct_range){work->section.data, work->section.size};
    return ct_tree_parse_sections(tree, (ct_range){work->head.data, work->head.size}, sections,
                                  error);
}

static void report_losses(const salvager *work, const ct_listener *warnings)
{
    const ct_survey *survey = work->survey;
    const ct_section_survey *section = &survey->last;
    size_t cut_at = survey->image.size;
    if (survey->head_size == 0) {
        ct_warn(warnings, CT_ERR_TRUNCATED, cut_at,
                "the file is cut short at byte %zu, before its first thread: salvaged 0 nodes",
                cut_at);
        return;
    }
    char cut_thread[256] = "";
    if (section->has_head) {
        snprintf(cut_thread, sizeof cut_thread,
                 "; pid %" PRIu32 ", tid %" PRIu32 " is missing %" PRIu32 " of its %" PRIu32
                 " nodes (orphans made roots: %" PRIu32 ", links to lost children: %" PRIu64 ")",
                 section->key.pid, section->key.tid, section->node_count - section->whole_nodes,
                 section->node_count, work->orphans, work->lost_children);
    }
    ct_warn(warnings, CT_ERR_TRUNCATED, cut_at,
            "the file is cut short at byte %zu: salvaged %" PRIu64 " node%s; %" PRIu32
            " of %" PRIu32 " threads lost%s",
            cut_at, survey->whole_nodes, survey->whole_nodes == 1 ? "" : "s",
            survey->thread_count - kept_threads(survey), survey->thread_count, cut_thread);
}

ct_status ct_salvage(ct_tree *tree, const ct_survey *survey, ct_buffer *owner,
                     const ct_listener *warnings, ct_error *error)
{
    if (!ct_tree_expect_blocks(tree, 2)) {
        return ct_heap_fail(&tree->heap, error);
    }
    salvager work = {
        .survey = survey,
        .scratch.heap = &tree->heap,
        .head.heap = &tree->heap,
        .section.heap = &tree->heap,
    };
    bool is_written =
        write_head(&work) && (survey->last.whole_nodes == 0 || write_section(&work, tree->seed));
    ct_arena_free(&work.scratch);
    ct_status status =
        is_written ? parse_kept(tree, &work, owner, error) : ct_heap_fail(&tree->heap, error);
    if (status == CT_OK) {
        report_losses(&work, warnings);
    }
    ct_arena_free(&work.scratch);
    ct_tree_own(tree, &work.head);
    ct_tree_own(tree, &work.section);
    return status;
}
