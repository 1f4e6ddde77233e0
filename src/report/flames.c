#include "report/flames.h"

#include "core/base/sort.h"
#include "core/base/value.h"
#include "report/labels.h"
#include "report/svg.h"

#include <math.h>

enum {
    HIGHEST_LEVEL = 1000,
    BYTE_BUDGET = 3000000,
    LONGEST_ESCAPE = 5 /* of one byte, in XML */
};

static const double thinnest_pixels = 0.1;

typedef struct layout {
    ct_aggregator *aggregator;
    double *extents; /* for each row: its total, or its children's extents if they add up to more */
    double whole;
    ct_flames *flames;
} layout;

static void measure_extents(layout *work)
{
    for (uint32_t i = ct_aggregator_size(work->aggregator); i-- > 0;) {
        const ct_aggregator_row *row = ct_aggregator_at(work->aggregator, i);
        work->extents[i] = fmax(work->extents[i], ct_sum_to_double(row->total));
        *(row->depth > 0 ? &work->extents[row->parent] : &work->whole) += work->extents[i];
    }
}

/* False for a row that cannot be seen. */
static bool size_frame(const layout *work, uint32_t row, ct_flame *frame)
{
    *frame = (ct_flame){
        .row = row,
        .is_group = ct_aggregator_at(work->aggregator, row)->depth == 0,
        .level = ct_aggregator_at(work->aggregator, row)->depth + ct_has_groups(work->aggregator),
        .width = work->whole > 0 ? work->extents[row] / work->whole * CT_FLAME_WIDTH : 0,
    };
    return frame->level > 0 && frame->level <= HIGHEST_LEVEL && frame->width >= thinnest_pixels;
}

static bool list_visible(layout *work)
{
    ct_flames *flames = work->flames;
    ct_flame frame;
    size_t count = 0;
    for (uint32_t i = 0; i < ct_aggregator_size(work->aggregator); i++) {
        count += size_frame(work, i, &frame);
        flames->omitted_count += frame.level > 0 && frame.width > 0;
    }
    flames->frames = ct_aggregator_array(work->aggregator, count, sizeof frame);
    for (uint32_t i = 0; flames->frames && i < ct_aggregator_size(work->aggregator); i++) {
        if (size_frame(work, i, &frame)) {
            flames->frames[flames->count++] = frame;
        }
    }
    return flames->frames != NULL;
}

/* A caller is never thinner than its callee, and its row comes first. */
static int widest_first(const void *a, const void *b)
{
    const ct_flame *first = a;
    const ct_flame *second = b;
    return (first->width < second->width) - (first->width > second->width);
}

static bool name_frame(const layout *work, ct_flame *frame)
{
    ct_aggregator *aggregator = work->aggregator;
    ct_string name = ct_shown_name(aggregator, frame->row);
    if (frame->is_group) {
        name = ct_describe_group(aggregator, frame->row);
    }
    frame->name = ct_cut_text(name, CT_LONGEST_FLAME_NAME);
    frame->is_name_cut = frame->name.size < name.size;
    return name.data != NULL;
}

/* The name stands in the frame's title, and as much as fits in its label. */
static size_t name_cost(const ct_flame *frame)
{
    size_t cost = 0;
    for (size_t i = 0; i < frame->name.size; i++) {
        char c = frame->name.data[i];
        size_t size = c >= ' ' && c <= '~' && !strchr("\"'&<>", c) ? 1 : LONGEST_ESCAPE;
        cost += (double)i < frame->width / 4 ? 2 * size : size;
    }
    return cost;
}

static bool keep_within_budget(layout *work, size_t frame_size)
{
    ct_flames *flames = work->flames;
    size_t kept = 0;
    for (size_t spent = 0; kept < flames->count && spent < BYTE_BUDGET; kept++) {
        if (!name_frame(work, &flames->frames[kept])) {
            return false;
        }
        spent += frame_size + name_cost(&flames->frames[kept]);
    }
    flames->count = kept;
    flames->omitted_count -= kept;
    return true;
}

/* By name, so that two runs look alike; groups keep the order of their ranks. */
static int lowest_first(const void *a, const void *b)
{
    const ct_flame *first = a;
    const ct_flame *second = b;
    if (first->level != second->level) {
        return first->level < second->level ? -1 : 1;
    }
    int order = first->is_group ? 0 : ct_string_compare(first->name, second->name);
    return order != 0 ? order : (first->row > second->row) - (first->row < second->row);
}

/* The extents have served, and now hold where each row's next child goes. */
static void place_frames(layout *work)
{
    ct_flames *flames = work->flames;
    double next_root = 0;
    for (size_t i = 0; i < flames->count; i++) {
        ct_flame *frame = &flames->frames[i];
        uint32_t parent = ct_aggregator_at(work->aggregator, frame->row)->parent;
        double *next = frame->level == 1 ? &next_root : &work->extents[parent];
        frame->left = *next;
        *next += frame->width;
        work->extents[frame->row] = frame->left;
        flames->top_level = frame->level;
    }
}

static bool sort_frames(const layout *work, ct_comparer *compare)
{
    const ct_flames *flames = work->flames;
    return ct_sort_items(flames->frames, flames->count, sizeof(ct_flame), compare,
                         &work->aggregator->heap);
}

bool ct_lay_out_flames(ct_aggregator *aggregator, size_t frame_size, ct_flames *flames)
{
    *flames = (ct_flames){0};
    layout work = {.aggregator = aggregator, .flames = flames};
    work.extents = ct_aggregator_array(aggregator, ct_aggregator_size(aggregator), sizeof(double));
    if (!work.extents) {
        return false;
    }
    measure_extents(&work);
    if (!list_visible(&work) || !sort_frames(&work, widest_first) ||
        !keep_within_budget(&work, frame_size) || !sort_frames(&work, lowest_first)) {
        return false;
    }
    place_frames(&work);
    return true;
}
