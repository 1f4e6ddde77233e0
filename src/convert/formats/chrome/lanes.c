#include "convert/formats/chrome/lanes.h"

#include "base/units.h"

enum {
    /* Only the newest lanes are tried, so that any pattern of overlaps takes linear time. */
    LANES_TRIED = 256
};

typedef struct lane {
    uint64_t floor;      /* nothing may start before this */
    ct_buffer open_ends; /* of uint64_t, outermost first */
} lane;

static size_t lane_count(const ct_lanes *lanes)
{
    return lanes->lanes.size / sizeof(lane);
}

static lane *lane_at(const ct_lanes *lanes, size_t index)
{
    return (lane *)ct_buffer_items(&lanes->lanes) + index;
}

static bool has_room(lane *tried, uint64_t start, uint64_t end)
{
    if (start < tried->floor) {
        return false;
    }
    while (tried->open_ends.size > 0) {
        uint64_t open_end = *(const uint64_t *)ct_buffer_last(&tried->open_ends, sizeof open_end);
        if (open_end > start) {
            return end <= open_end;
        }
        tried->floor = open_end;
        tried->open_ends.size -= sizeof open_end;
    }
    return true;
}

static size_t find_room(ct_lanes *lanes, size_t preferred, uint64_t start, uint64_t end)
{
    size_t count = lane_count(lanes);
    if (preferred < count && has_room(lane_at(lanes, preferred), start, end)) {
        return preferred;
    }
    for (size_t i = count > LANES_TRIED ? count - LANES_TRIED : 0; i < count; i++) {
        if (has_room(lane_at(lanes, i), start, end)) {
            return i;
        }
    }
    lane added = {.open_ends.heap = lanes->lanes.heap};
    return ct_buffer_append(&lanes->lanes, &added, sizeof added) ? count : CT_NO_LANE;
}

size_t ct_choose_lane(ct_lanes *lanes, const ct_call *call)
{
    size_t chosen = 0;
    lanes->callers.size = (call->depth - 1) * sizeof chosen;
    if (call->depth > 1) {
        chosen = *(const size_t *)ct_buffer_last(&lanes->callers, sizeof chosen);
    }
    if (call->duration > 0) {
        uint64_t end = ct_saturating_add(call->start, call->duration);
        chosen = find_room(lanes, chosen, call->start, end);
        if (chosen == CT_NO_LANE ||
            !ct_buffer_append(&lane_at(lanes, chosen)->open_ends, &end, sizeof end)) {
            return CT_NO_LANE;
        }
        lane_at(lanes, chosen)->floor = call->start;
    }
    return ct_buffer_append(&lanes->callers, &chosen, sizeof chosen) ? chosen : CT_NO_LANE;
}

void ct_lanes_free(ct_lanes *lanes)
{
    for (size_t i = 0; i < lane_count(lanes); i++) {
        ct_buffer_free(&lane_at(lanes, i)->open_ends);
    }
    ct_buffer_free(&lanes->lanes);
    ct_buffer_free(&lanes->callers);
}
