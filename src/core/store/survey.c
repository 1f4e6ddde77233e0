#include "core/store/store.h"

#include "core/format/head.h"
#include "core/format/metadata.h"
#include "core/format/process.h"

/* Notes that the file must have `size` more bytes than the cursor has passed. */
static void claim(ct_survey *survey, const ct_cursor *cursor, uint64_t size)
{
    uint64_t total = ct_cursor_offset(cursor) + size;
    if (total > survey->least_size) {
        survey->least_size = total;
    }
}

/* Reads a count of items that take `least_size` bytes or more each. */
static uint32_t read_count(ct_survey *survey, ct_cursor *cursor, size_t least_size)
{
    uint32_t count = ct_cursor_u32(cursor);
    claim(survey, cursor, (uint64_t)count * least_size);
    return count;
}

static void survey_head(ct_survey *survey, ct_cursor *cursor)
{
    ct_string last = ct_str("");
    survey->string_count = read_count(survey, cursor, CT_COUNT_SIZE);
    for (uint32_t i = 0; i < survey->string_count && !cursor->is_cut; i++) {
        last.size = read_count(survey, cursor, 1);
        last.data = (const char *)ct_cursor_take(cursor, last.size);
    }
    survey->thread_count = read_count(survey, cursor, CT_SECTION_LEAST_SIZE);
    if (!cursor->is_cut) {
        survey->head_size = ct_cursor_offset(cursor);
        survey->metadata = ct_looks_like_metadata(last) ? last : ct_str("");
    }
}

static ct_node_fault survey_node(ct_survey *survey, ct_cursor *cursor)
{
    const uint8_t *record = cursor->next;
    bool has_metadata = survey->metadata.size > 0;
    ct_node_fault fault = ct_check_node(cursor, survey->string_count - has_metadata);
    if (fault == CT_NODE_BAD_STRING && has_metadata) {
        cursor->next = record;
        fault = ct_check_node(cursor, survey->string_count);
        if (fault == CT_NODE_VALID) {
            survey->metadata = ct_str("");
        }
    }
    return fault;
}

static ct_ids read_list(ct_survey *survey, ct_cursor *cursor)
{
    ct_cursor ahead = *cursor;
    read_count(survey, &ahead, CT_ID_SIZE);
    return ct_read_id_list(cursor);
}

/* Notes the counts of a node that is not whole. */
static void claim_for_node(ct_survey *survey, size_t at)
{
    ct_cursor cursor = ct_cursor_over(survey->image.data, survey->image.size);
    ct_cursor_skip(&cursor, (uint64_t)at + CT_NODE_CHILD_COUNT_AT);
    read_list(survey, &cursor);
    read_count(survey, &cursor, CT_ARG_PAYLOAD_AT + 1);
}

static ct_image_state survey_section(ct_survey *survey, ct_cursor *cursor)
{
    ct_section_survey *section = &survey->last;
    *section = (ct_section_survey){.at = ct_cursor_offset(cursor)};
    section->key = ct_read_thread_key(cursor);
    section->node_count = read_count(survey, cursor, CT_NODE_LEAST_SIZE);
    section->has_head = !cursor->is_cut;
    section->nodes_end = ct_cursor_offset(cursor);

    while (section->whole_nodes < section->node_count) {
        ct_node_fault fault = survey_node(survey, cursor);
        if (fault != CT_NODE_VALID) {
            claim_for_node(survey, section->nodes_end);
            survey->sound_size = section->nodes_end;
            return fault == CT_NODE_CUT ? CT_IMAGE_CUT : CT_IMAGE_DAMAGED;
        }
        section->nodes_end = ct_cursor_offset(cursor);
        section->whole_nodes++;
        survey->whole_nodes++;
    }
    section->roots = read_list(survey, cursor);
    section->has_roots = !cursor->is_cut;
    read_list(survey, cursor);
    survey->sound_size = cursor->is_cut ? section->nodes_end : ct_cursor_offset(cursor);
    return cursor->is_cut ? CT_IMAGE_CUT : CT_IMAGE_WHOLE;
}

void ct_survey_head(ct_range image, ct_survey *survey)
{
    *survey = (ct_survey){.image = image};
    ct_cursor cursor = ct_cursor_over(image.data, image.size);
    ct_cursor_skip(&cursor, CT_HEADER_SIZE);
    survey_head(survey, &cursor);
}

ct_image_state ct_survey_image(ct_range image, ct_survey *survey)
{
    *survey = (ct_survey){.image = image};
    ct_cursor cursor = ct_cursor_over(image.data, image.size);
    if (ct_read_header(&cursor, NULL) != CT_OK) {
        return CT_IMAGE_FOREIGN;
    }
    survey_head(survey, &cursor);
    if (cursor.is_cut) {
        return CT_IMAGE_CUT;
    }
    survey->sound_size = survey->head_size;
    for (; survey->whole_threads < survey->thread_count; survey->whole_threads++) {
        ct_image_state state = survey_section(survey, &cursor);
        if (state != CT_IMAGE_WHOLE) {
            return state;
        }
    }
    return CT_IMAGE_WHOLE;
}

size_t ct_surveyed_section_size(const ct_survey *survey, size_t at)
{
    ct_survey again = {.string_count = survey->string_count};
    ct_cursor cursor = ct_cursor_over(survey->image.data + at, survey->image.size - at);
    survey_section(&again, &cursor);
    return ct_cursor_offset(&cursor);
}
