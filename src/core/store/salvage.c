/* Makes a tree of the whole nodes in a plain file that is cut short.
 *
 * A plain file is a head, with the strings and the count of threads, and then a section for each
 * thread: its nodes, the list of its roots, and the list of all its nodes in order. A *survey*
 * walks the bytes, with no memory and no tree, to find where the cut falls. The tree is then made
 * of:
 *
 *     the file   | head     | section | section | nodes of a section..X
 *     the tree   | new head | section | section | new section |
 *
 * The new head counts only the threads that are left. The whole sections are used where they lie.
 * The new section has the *survivors*, which are the whole nodes before the cut, without their
 * links to lost nodes, and new lists.
 *
 * Terms:
 *   - A *node* is a call, or a mark such as an instant. A *record* is a node as a plain file
 *     stores it.
 *   - A node's *links* are its id, its level (0 for a root), and the ids of its parent and
 *     children.
 *   - A *scope* holds the memory and the first failure of some work. Closing it frees that
 *     memory.
 *   - The *image* is the file's bytes, in one block of memory.
 *   - An *orphan* is a survivor whose parent is lost. It becomes a root.
 *   - A file keeps its metadata, if it has any, encoded in its last string. */
#include "core/base/scope.h"
#include "core/base/sort.h"
#include "core/format/head.h"
#include "core/format/metadata.h"
#include "core/format/parse.h"
#include "core/format/process.h"
#include "core/store/store.h"

#include <inttypes.h>
#include <stdio.h>

/* ---- The survey ------------------------------------------------------------------------------ */

/* Reads a count of items that take `item_size` bytes or more each, and notes how large the file
 * must be to hold them. */
static uint32_t survey_count(ct_image_survey *survey, ct_cursor *cursor, size_t item_size)
{
    uint32_t count = ct_cursor_u32(cursor);
    uint64_t end = ct_cursor_offset(cursor) + (uint64_t)count * item_size;
    survey->least_size = ct_u64_max(survey->least_size, end);
    return count;
}

static ct_ids survey_id_list(ct_image_survey *survey, ct_cursor *cursor)
{
    ct_cursor ahead = *cursor;
    survey_count(survey, &ahead, CT_ID_SIZE);
    return ct_read_id_list(cursor);
}

static ct_cursor cursor_in_image(ct_range image, size_t at)
{
    ct_cursor cursor = ct_cursor_over(image.data, image.size);
    ct_cursor_skip(&cursor, at);
    return cursor;
}

ct_image_survey ct_survey_head(ct_range image)
{
    ct_image_survey survey = {0};
    ct_cursor cursor = cursor_in_image(image, CT_HEADER_SIZE);
    ct_string last = ct_str("");
    survey.string_count = survey_count(&survey, &cursor, CT_COUNT_SIZE);
    for (uint32_t i = 0; i < survey.string_count && !cursor.is_cut; i++) {
        last.size = survey_count(&survey, &cursor, 1);
        last.data = (const char *)ct_cursor_take(&cursor, last.size);
    }
    survey.thread_count = survey_count(&survey, &cursor, CT_SECTION_LEAST_SIZE);
    if (!cursor.is_cut) {
        survey.head_size = ct_cursor_offset(&cursor);
        survey.metadata = ct_looks_like_metadata(last) ? last : ct_str("");
    }
    survey.valid_size = survey.head_size;
    return survey;
}

/* A last string that looks like metadata is an ordinary one after all if some node refers to it. */
static ct_node_fault survey_node(ct_image_survey *survey, ct_cursor *cursor)
{
    const uint8_t *record = cursor->next;
    bool has_metadata = survey->metadata.size > 0;
    /* First check the node as if the table ended before the metadata's string. */
    ct_node_fault fault = ct_check_node(cursor, survey->string_count - has_metadata);
    if (fault == CT_NODE_BAD_STRING && has_metadata) {
        cursor->next = record;
        fault = ct_check_node(cursor, survey->string_count);
        survey->metadata = fault == CT_NODE_VALID ? ct_str("") : survey->metadata;
    }
    return fault;
}

/* Surveys the section that begins at the survey's `valid_size`, and moves that on. */
static ct_image_state survey_section(ct_range image, ct_image_survey *survey)
{
    ct_cursor cursor = cursor_in_image(image, survey->valid_size);
    struct ct_surveyed_section *section = &survey->last;
    *section = (struct ct_surveyed_section){.at = survey->valid_size};
    section->key = ct_read_thread_key(&cursor);
    section->node_count = survey_count(survey, &cursor, CT_NODE_LEAST_SIZE);
    section->has_head = !cursor.is_cut;
    section->nodes_end = ct_cursor_offset(&cursor);
    for (; section->whole_nodes < section->node_count; section->whole_nodes++) {
        ct_node_fault fault = survey_node(survey, &cursor);
        if (fault != CT_NODE_VALID) {
            /* The node's counts of children and of args still tell how large the file must be. */
            cursor = cursor_in_image(image, section->nodes_end + CT_NODE_CHILD_COUNT_AT);
            survey_id_list(survey, &cursor);
            /* The smallest arg has a value of one byte. */
            survey_count(survey, &cursor, CT_ARG_PAYLOAD_AT + 1);
            survey->valid_size = section->nodes_end;
            return fault == CT_NODE_CUT ? CT_IMAGE_CUT : CT_IMAGE_DAMAGED;
        }
        section->nodes_end = ct_cursor_offset(&cursor);
        survey->whole_nodes++;
    }
    section->roots = survey_id_list(survey, &cursor);
    section->has_roots = !cursor.is_cut;
    survey_id_list(survey, &cursor);
    survey->valid_size = cursor.is_cut ? section->nodes_end : ct_cursor_offset(&cursor);
    return cursor.is_cut ? CT_IMAGE_CUT : CT_IMAGE_WHOLE;
}

ct_image_state ct_survey_image(ct_range image, ct_image_survey *survey)
{
    *survey = ct_survey_head(image);
    ct_image_state state = survey->head_size > 0 ? CT_IMAGE_WHOLE : CT_IMAGE_CUT;
    while (state == CT_IMAGE_WHOLE && survey->whole_threads < survey->thread_count) {
        state = survey_section(image, survey);
        survey->whole_threads += state == CT_IMAGE_WHOLE;
    }
    return state;
}

size_t ct_size_before_zeros(ct_range image)
{
    while (image.size > CT_HEADER_SIZE && image.data[image.size - 1] == 0) {
        image.size--;
    }
    return image.size;
}

/* ---- The new head and section ---------------------------------------------------------------- */

typedef struct salvager {
    ct_scope scope;
    ct_range image; /* up to the cut */
    ct_image_survey survey;
    uint32_t kept_threads;

    ct_id_index survivors;
    bool *has_parent;     /* for each survivor, whether another one lists it as a child */
    ct_sort_entry *order; /* of the survivors, by start and then id */
    uint32_t orphans;
    uint64_t lost_children;

    /* These go to the tree, so they come from its heap. */
    ct_buffer head;
    ct_buffer section;
} salvager;

static bool write_salvaged_head(salvager *work)
{
    const ct_image_survey *survey = &work->survey;
    ct_buffer *head = &work->head;
    if (survey->head_size == 0) { /* no strings and no threads */
        return ct_buffer_append(head, work->image.data, CT_HEADER_SIZE) &&
               ct_buffer_append_u32(head, 0) && ct_buffer_append_u32(head, 0);
    }
    if (!ct_buffer_set_capacity(head, survey->head_size)) {
        return false;
    }
    ct_put_bytes(head->data, work->image.data, survey->head_size);

    /* The head ends with the metadata's string, which loses the entries of lost threads, and then
     * the count of threads. */
    uint8_t *end = head->data + survey->head_size - CT_COUNT_SIZE;
    if (survey->metadata.size > 0) {
        ct_string kept = ct_metadata_of_first_threads(survey->metadata, work->kept_threads);
        uint8_t *size_field = end - survey->metadata.size - CT_COUNT_SIZE;
        end = ct_put_u32(size_field, (uint32_t)kept.size) + kept.size;
    }
    head->size = (size_t)(ct_put_u32(end, work->kept_threads) - head->data);
    return true;
}

static uint64_t survivor_id(const salvager *work, size_t position)
{
    return ct_get_u64(work->survivors.records[position] + CT_NODE_ID_AT);
}

static bool has_lower_survivor_id(const void *work, size_t a, size_t b)
{
    return survivor_id(work, a) < survivor_id(work, b);
}

static bool index_survivors(salvager *work, ct_arena *arena, uint64_t seed)
{
    const struct ct_surveyed_section *section = &work->survey.last;
    ct_id_indexer indexer;
    if (!ct_id_indexer_begin(&indexer, section->whole_nodes, arena)) {
        return false;
    }
    ct_cursor cursor = cursor_in_image(work->image, section->at + CT_SECTION_HEAD_SIZE);
    for (uint32_t i = 0; i < section->whole_nodes; i++) {
        ct_id_indexer_add(&indexer, i, cursor.next);
        /* The survey has checked the node already. This only steps over it. */
        ct_check_node(&cursor, work->survey.string_count);
    }
    return ct_id_indexer_finish(&indexer, seed, &work->survivors);
}

/* The order of recording is lost with the section's list. The order of starting is nearest to it.
 */
static bool link_and_order_survivors(salvager *work)
{
    uint32_t count = work->survey.last.whole_nodes;
    work->has_parent = ct_scope_allocate(&work->scope, count, sizeof(bool));
    work->order = ct_scope_allocate(&work->scope, count, sizeof *work->order);
    if (!work->has_parent || !work->order) {
        return false;
    }
    for (uint32_t i = 0; i < count; i++) {
        const uint8_t *record = work->survivors.records[i];
        work->order[i] = (ct_sort_entry){ct_get_node_head(record).start, i};
        ct_ids children = ct_record_children(record);
        for (size_t k = 0; k < children.count; k++) {
            size_t child = ct_id_index_find(&work->survivors, ct_get_id(children, k));
            if (child != CT_NO_NODE) {
                work->has_parent[child] = true;
            }
        }
    }
    return ct_sort_entries(work->order, count, has_lower_survivor_id, work, &work->scope.heap);
}

/* Copies a node without the children that are lost, and as a root if its parent is lost. */
static uint8_t *put_survivor(salvager *work, uint32_t position, uint8_t *at)
{
    const struct ct_surveyed_section *section = &work->survey.last;
    const uint8_t *record = work->survivors.records[position];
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
        if (ct_id_index_find(&work->survivors, id) != CT_NO_NODE) {
            next = ct_put_u64(next, id);
        } else {
            head.child_count--;
            work->lost_children++;
        }
    }
    ct_put_node_head(at, &head);
    const uint8_t *args = ct_record_args(record);
    return ct_put_bytes(next, args, ct_args_size(args));
}

static uint8_t *put_survivor_list(const salvager *work, bool roots_only, uint8_t *at)
{
    uint32_t count = 0;
    uint8_t *next = at + CT_COUNT_SIZE;
    for (uint32_t i = 0; i < work->survey.last.whole_nodes; i++) {
        size_t position = work->order[i].item;
        if (!roots_only || !work->has_parent[position]) {
            next = ct_put_u64(next, survivor_id(work, position));
            count++;
        }
    }
    ct_put_u32(at, count);
    return next;
}

static bool write_salvaged_section(salvager *work, uint64_t seed)
{
    const struct ct_surveyed_section *section = &work->survey.last;
    uint32_t count = section->whole_nodes;
    uint64_t most_size = section->nodes_end - section->at + ct_id_list_size(count) +
                         ct_id_list_size(section->has_roots ? section->roots.count : count);
    ct_arena arena = {.heap = &work->scope.heap};
    if (!index_survivors(work, &arena, seed) || !link_and_order_survivors(work) ||
        !ct_buffer_set_capacity(&work->section, ct_size_from_u64(most_size))) {
        return false;
    }
    uint8_t *at = ct_put_section_head(work->section.data, section->key, count);
    for (uint32_t i = 0; i < count; i++) {
        at = put_survivor(work, i, at);
    }
    at =
        section->has_roots ? ct_put_id_list(at, section->roots) : put_survivor_list(work, true, at);
    at = put_survivor_list(work, false, at);
    work->section.size = (size_t)(at - work->section.data);
    return true;
}

/* ---- The tree -------------------------------------------------------------------------------- */

static ct_status parse_salvaged(ct_tree *tree, const salvager *work, ct_buffer *owner,
                                ct_error *error)
{
    ct_range whole = {work->image.data, work->survey.last.at};
    if (owner) { /* the cut section has been copied, so its memory can go */
        owner->size = whole.size;
        if (!ct_buffer_set_capacity(owner, owner->size)) {
            return ct_heap_fail(&tree->heap, error);
        }
        whole.data = owner->data;
    }
    CT_ARRAY(ct_range) sections = {0};
    if (!CT_EXTEND(&tree->heap, &sections, (size_t)work->survey.whole_threads + 1)) {
        return ct_heap_fail(&tree->heap, error);
    }

    /* A section does not state its size, and the first survey had no memory to note the sizes. */
    ct_image_survey again = {work->survey.head_size, .string_count = work->survey.string_count};
    for (size_t i = 0; i + 1 < sections.count; i++) {
        survey_section(whole, &again);
        sections.items[i] =
            (ct_range){whole.data + again.last.at, again.valid_size - again.last.at};
    }
    /* The new section comes last. If there are no survivors, the new head does not count it. */
    *CT_LAST(&sections) = (ct_range){work->section.data, work->section.size};
    ct_range head = {work->head.data, work->head.size};
    ct_status status = ct_tree_parse_sections(tree, head, sections.items, error);
    ct_array_free(&sections);
    return status;
}

/* `fault` is "is cut short at" or the like. */
static void warn_of_salvage(const salvager *work, const char *fault, const ct_listener *warnings)
{
    const ct_image_survey *survey = &work->survey;
    const struct ct_surveyed_section *section = &survey->last;
    size_t cut_at = work->image.size;
    if (survey->head_size == 0) {
        ct_warn(warnings, CT_ERR_TRUNCATED, cut_at,
                "the file %s byte %zu, before its first thread: salvaged 0 nodes", fault, cut_at);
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
            "the file %s byte %zu: salvaged %" PRIu64 " node%s; %" PRIu32 " of %" PRIu32
            " threads lost%s",
            fault, cut_at, survey->whole_nodes, survey->whole_nodes == 1 ? "" : "s",
            survey->thread_count - work->kept_threads, survey->thread_count, cut_thread);
}

/* A power cut can leave zeros in place of a file's last blocks. Zeros read as valid nodes and empty
 * sections, so they show only in that the file does not end where its last section does. The cut is
 * then taken to lie where the zeros begin. Returns whether there is a cut to salvage. */
static bool find_cut(salvager *work)
{
    ct_image_state state = ct_survey_image(work->image, &work->survey);
    size_t size = work->image.size;
    if (state == CT_IMAGE_WHOLE && work->survey.valid_size == size) {
        return false;
    }
    size_t zeros = size - ct_size_before_zeros(work->image);
    if (zeros >= CT_LEAST_ZERO_TAIL || (state == CT_IMAGE_WHOLE && zeros > 0)) {
        work->image.size -= zeros;
        state = ct_survey_image(work->image, &work->survey);
    }
    return state == CT_IMAGE_CUT;
}

ct_status ct_salvage(ct_tree *tree, ct_range image, ct_buffer *owner, const ct_listener *warnings,
                     ct_error *error)
{
    salvager work = {.image = image, .head.heap = &tree->heap, .section.heap = &tree->heap};
    if (!find_cut(&work)) {
        return ct_tree_parse(tree, ct_cursor_over(image.data, image.size), error);
    }
    if (!ct_tree_expect_blocks(tree, 2)) {
        return ct_heap_fail(&tree->heap, error);
    }
    bool has_survivors = work.survey.last.whole_nodes > 0;
    work.kept_threads = work.survey.whole_threads + has_survivors;
    ct_scope_open(&work.scope, &tree->heap);
    bool is_written =
        write_salvaged_head(&work) && (!has_survivors || write_salvaged_section(&work, tree->seed));
    ct_scope_close(&work.scope, NULL); /* only memory can have failed */
    ct_status status =
        is_written ? parse_salvaged(tree, &work, owner, error) : ct_heap_fail(&tree->heap, error);
    if (status == CT_OK) {
        bool has_zeros = work.image.size < image.size;
        warn_of_salvage(&work, has_zeros ? "has only zeros from" : "is cut short at", warnings);
    }
    ct_tree_own(tree, &work.head);
    ct_tree_own(tree, &work.section);
    return status;
}
