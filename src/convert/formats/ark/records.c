#include "convert/formats/ark/ark.h"

#include "core/io/path.h"
#include "text/number.h"

#define MODULE_MARKER UINT32_MAX

enum {
    LOWEST_ADDRESS = 1 << 16
};

static const ct_aspt_layout layouts[] = {
    {16, 8, false}, {24, 8, false}, {40, 8, false}, {8, 4, false}, {12, 4, false}, {20, 4, false},
};

bool ct_aspt_given_layout(const char *frame_size, ct_aspt_layout *layout)
{
    for (size_t i = 0; i < CT_COUNT_OF(layouts); i++) {
        if (strcmp(frame_size, ct_decimal_text(ct_sum_of(layouts[i].frame_size), 0).text) == 0) {
            *layout = layouts[i];
            layout->is_given = true;
            return true;
        }
    }
    return false;
}

static uint64_t take_word(ct_cursor *file, const ct_aspt_layout *layout)
{
    return layout->word_size == 8 ? ct_cursor_u64(file) : ct_cursor_u32(file);
}

static ct_aspt_step take_module(ct_cursor *file, const ct_aspt_layout *layout,
                                ct_aspt_record *record)
{
    take_word(file, layout);
    record->key = take_word(file, layout);
    if (!file->is_cut && record->key < LOWEST_ADDRESS && !layout->is_given) {
        return CT_ASPT_BAD;
    }
    record->checksum = ct_cursor_u32(file);
    uint64_t size = take_word(file, layout);
    if (!file->is_cut && (size == 0 || size > CT_PATH_MAX)) {
        return CT_ASPT_BAD;
    }
    record->path = (ct_string){(const char *)ct_cursor_take(file, size), (size_t)size};
    return file->is_cut ? CT_ASPT_CUT : CT_ASPT_MODULE;
}

static ct_aspt_step take_sample(ct_cursor *file, const ct_aspt_layout *layout,
                                ct_aspt_record *record)
{
    record->thread = ct_cursor_u32(file);
    uint32_t status = ct_cursor_u32(file);
    uint64_t depth = take_word(file, layout);
    if (status >= CT_ARK_STATUS_COUNT) {
        return CT_ASPT_BAD;
    }
    if (file->is_cut) {
        return CT_ASPT_CUT;
    }
    /* The zeros that a crash can leave at the end of a file are no samples. */
    bool may_be_empty = layout->is_given && status != CT_ARK_UNSET;
    if (depth > CT_ASPT_MOST_FRAMES || (depth == 0 && !may_be_empty)) {
        return CT_ASPT_BAD;
    }
    record->status = (ct_ark_status)status;
    record->frames = file->next;
    record->depth = ct_size_min((size_t)depth, ct_cursor_left(file) / layout->frame_size);
    return ct_cursor_skip(file, depth * layout->frame_size) ? CT_ASPT_SAMPLE : CT_ASPT_CUT;
}

ct_aspt_step ct_aspt_next(ct_cursor *file, const ct_aspt_layout *layout, ct_aspt_record *record)
{
    *record = (ct_aspt_record){.offset = ct_cursor_offset(file)};
    if (ct_cursor_left(file) == 0) {
        return CT_ASPT_END;
    }
    ct_cursor ahead = *file;
    return take_word(&ahead, layout) == MODULE_MARKER ? take_module(file, layout, record)
                                                      : take_sample(file, layout, record);
}

/* Of a sample that is cut, this judges the frames that are there. */
static bool has_likely_frames(const ct_aspt_layout *layout, const ct_aspt_record *record)
{
    /* This is the upper half of a 64-bit depth, taken for a method. */
    if (layout->word_size == 4 && record->depth > 0 && ct_get_u32(record->frames) == 0) {
        return false;
    }
    for (size_t i = 0; i < record->depth; i++) {
        ct_aspt_frame frame = ct_aspt_frame_at(layout, record->frames, i);
        bool is_special = frame.key == CT_ASPT_BRIDGE || frame.key == CT_ASPT_EXTERNAL;
        if (frame.method > UINT32_MAX || (frame.key < LOWEST_ADDRESS && !is_special)) {
            return false;
        }
    }
    return true;
}

ct_aspt_walk ct_aspt_walk_as(ct_string file, ct_aspt_layout layout)
{
    ct_aspt_walk walk = {.layout = layout};
    ct_cursor cursor = ct_cursor_over(file.data, file.size);
    do {
        ct_aspt_record record;
        walk.end = ct_aspt_next(&cursor, &layout, &record);
        if (!layout.is_given && !has_likely_frames(&layout, &record)) {
            walk.end = CT_ASPT_BAD;
        }
        walk.size = record.offset;
        walk.modules += walk.end == CT_ASPT_MODULE;
        walk.samples += walk.end == CT_ASPT_SAMPLE;
    } while (walk.end < CT_ASPT_END);
    return walk;
}

static bool is_better(const ct_aspt_walk *a, const ct_aspt_walk *b)
{
    if ((a->end == CT_ASPT_BAD) != (b->end == CT_ASPT_BAD)) {
        return b->end == CT_ASPT_BAD;
    }
    return a->samples != b->samples ? a->samples > b->samples : a->end < b->end;
}

ct_aspt_walk ct_aspt_best_walk(ct_string file)
{
    ct_aspt_walk walks[CT_COUNT_OF(layouts)];
    ct_aspt_walk *best = &walks[0];
    for (size_t i = 0; i < CT_COUNT_OF(layouts); i++) {
        walks[i] = ct_aspt_walk_as(file, layouts[i]);
        best = is_better(&walks[i], best) ? &walks[i] : best;
    }
    /* Even a clean end can be a cut that falls where frames of another size would end. */
    for (size_t i = 0; i < CT_COUNT_OF(layouts) && best->rival_size == 0; i++) {
        if (&walks[i] != best && walks[i].end != CT_ASPT_BAD) {
            best->rival_size = layouts[i].frame_size;
        }
    }
    return *best;
}
