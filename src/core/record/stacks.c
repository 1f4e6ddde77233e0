#include "core/record/stacks.h"

#include "core/base/value.h"

/* Paths and cells are linked by position. Path 0 is the empty one, above the roots, and cell 0 is
 * unused, so a link of 0 leads nowhere. */
typedef struct path {
    uint64_t self_weight;
    ct_frame frame;
    uint32_t parent;
    uint32_t first_child;
    uint32_t last_child;
    uint32_t next_sibling;
    size_t first_cell;
    size_t last_cell;
} path;

/* One arg of one path. */
typedef struct cell {
    ct_raw_arg arg;
    size_t next;
} cell;

static path *path_at(const ct_stacks *stacks, size_t position)
{
    return (path *)ct_buffer_items(&stacks->paths) + position;
}

static cell *cell_at(const ct_stacks *stacks, size_t position)
{
    return (cell *)ct_buffer_items(&stacks->cells) + position;
}

/* ---- Paths ----------------------------------------------------------------------------------- */

static bool has_stacks(ct_recorder *recorder)
{
    if (!ct_recorder_admits_node(recorder, CT_RECORDING_STACKS)) {
        return false;
    }
    ct_stacks *stacks = &recorder->stacks;
    if (stacks->cells.size == 0 && (!ct_buffer_append(&stacks->paths, &(path){0}, sizeof(path)) ||
                                    !ct_buffer_append(&stacks->cells, &(cell){0}, sizeof(cell)))) {
        ct_recorder_fail_memory(recorder);
    }
    return !recorder->is_stopped;
}

uint32_t ct_child_path(ct_recorder *recorder, uint32_t parent, ct_frame frame, uint32_t variant)
{
    if (!recorder || !has_stacks(recorder) || !ct_recorder_resolve(recorder, &frame.name) ||
        !ct_recorder_resolve(recorder, &frame.category)) {
        return 0;
    }
    ct_stacks *stacks = &recorder->stacks;
    uint64_t place = (uint64_t)variant << 32 | parent;
    uint64_t key = (uint64_t)frame.name << 32 | frame.category;
    size_t found = ct_map_get(&stacks->path_by_frame, place, key);
    if (found != CT_MAP_ABSENT) {
        return (uint32_t)found;
    }
    uint32_t added = recorder->node_count + 1;
    if (!ct_buffer_reserve(&stacks->paths, sizeof(path)) ||
        !ct_map_put(&stacks->path_by_frame, place, key, added)) {
        ct_recorder_fail_memory(recorder);
        return 0;
    }
    ct_buffer_append(&stacks->paths, &(path){.frame = frame, .parent = parent}, sizeof(path));
    path *above = path_at(stacks, parent);
    if (above->last_child == 0) {
        above->first_child = added;
    } else {
        path_at(stacks, above->last_child)->next_sibling = added;
    }
    above->last_child = added;
    recorder->node_count = added;
    return added;
}

/* Neighbouring stacks mostly begin alike, and those frames need no search. */
static size_t shared_depth(const ct_recorder *recorder, const ct_frame *frames, size_t depth)
{
    const ct_stacks *stacks = &recorder->stacks;
    const uint32_t *latest = ct_buffer_items(&stacks->latest);
    size_t most = ct_size_min(depth, stacks->latest.size / sizeof *latest);
    for (size_t i = 0; i < most; i++) {
        ct_frame frame = path_at(stacks, latest[i])->frame;
        if (frame.name != ct_id_of_name(recorder, frames[i].name) ||
            frame.category != ct_id_of_name(recorder, frames[i].category)) {
            return i;
        }
    }
    return most;
}

static bool has_room_for(ct_recorder *recorder, uint64_t weight)
{
    if (weight > UINT64_MAX - recorder->stacks.total_weight) {
        ct_recorder_fail(recorder, CT_ERR_LIMIT, "the weights add up to more than 64 bits hold");
    }
    return !recorder->is_stopped;
}

void ct_add_self_weight(ct_recorder *recorder, uint32_t owner, uint64_t weight)
{
    if (owner != 0 && has_room_for(recorder, weight)) {
        recorder->stacks.total_weight += weight;
        path_at(&recorder->stacks, owner)->self_weight += weight;
    }
}

static void merge_stack(ct_recorder *recorder, const ct_frame *frames, size_t depth,
                        uint64_t weight)
{
    ct_stacks *stacks = &recorder->stacks;
    size_t shared = shared_depth(recorder, frames, depth);
    stacks->latest.size = shared * sizeof(uint32_t);
    if (!ct_buffer_push(&stacks->latest, (depth - shared) * sizeof(uint32_t))) {
        ct_recorder_fail_memory(recorder);
        return;
    }
    uint32_t *latest = ct_buffer_items(&stacks->latest);
    for (size_t i = shared; i < depth; i++) {
        latest[i] = ct_child_path(recorder, i > 0 ? latest[i - 1] : 0, frames[i], 0);
        if (latest[i] == 0) {
            return;
        }
    }
    ct_add_self_weight(recorder, latest[depth - 1], weight);
}

static void add_stack(ct_recorder *recorder, const ct_frame *frames, size_t depth, uint64_t weight)
{
    if (depth == 0) {
        uint32_t id = ct_recorder_intern(recorder, ct_str("(no stack)"));
        ct_frame none = {.name = ct_name_of_id(recorder, id)};
        merge_stack(recorder, &none, 1, weight);
    } else if (frames) {
        merge_stack(recorder, frames, depth, weight);
    } else {
        ct_recorder_fail(recorder, CT_ERR_ARGUMENT, "a stack has a depth but no frames");
    }
}

void ct_add_stack(ct_recorder *recorder, const ct_frame *frames, size_t depth, uint64_t weight)
{
    if (!ct_recorder_claim_for_node(recorder)) {
        return;
    }
    if (has_stacks(recorder) && has_room_for(recorder, weight)) {
        add_stack(recorder, frames, depth, weight);
    }
    ct_recorder_release(recorder);
}

/* ---- Args and metrics ------------------------------------------------------------------------ */

/* 0 means that the heap refused. */
static size_t add_cell(ct_stacks *stacks, uint32_t owner, ct_raw_arg arg)
{
    size_t position = stacks->cells.size / sizeof(cell);
    if (!ct_buffer_append(&stacks->cells, &(cell){.arg = arg}, sizeof(cell))) {
        return 0;
    }
    path *holder = path_at(stacks, owner);
    if (holder->last_cell == 0) {
        holder->first_cell = position;
    } else {
        cell_at(stacks, holder->last_cell)->next = position;
    }
    holder->last_cell = position;
    return position;
}

void ct_append_path_arg(ct_recorder *recorder, uint32_t owner, ct_raw_arg arg)
{
    if (owner != 0 && !recorder->is_stopped && add_cell(&recorder->stacks, owner, arg) == 0) {
        ct_recorder_fail_memory(recorder);
    }
}

/* A new cell holds 0 if it is a number, and else the arg. */
static size_t find_or_add_cell(ct_stacks *stacks, uint32_t owner, ct_raw_arg arg)
{
    uint64_t key = (uint64_t)arg.key << 32 | (uint64_t)arg.type;
    size_t position = ct_map_get(&stacks->cell_by_key, owner, key);
    if (position != CT_MAP_ABSENT) {
        return position;
    }
    arg.bits = ct_is_number_type(arg.type) ? 0 : arg.bits;
    position = add_cell(stacks, owner, arg);
    return position != 0 && ct_map_put(&stacks->cell_by_key, owner, key, position) ? position : 0;
}

static bool sum_overflows(ct_raw_arg total, uint64_t bits)
{
    uint64_t sum = total.bits + bits;
    if (total.type == CT_I64) {
        return ((total.bits ^ sum) & (bits ^ sum)) >> 63;
    }
    return total.type == CT_U64 && !ct_is_flags_arg(total) && sum < bits;
}

static void add_to(ct_raw_arg *total, uint64_t bits)
{
    if (total->type == CT_DOUBLE) {
        ct_value sum = {.as.u64 = total->bits};
        ct_value more = {.as.u64 = bits};
        sum.as.f64 += more.as.f64;
        total->bits = sum.as.u64;
    } else if (ct_is_flags_arg(*total)) {
        total->bits |= bits;
    } else if (ct_is_number_type(total->type)) {
        total->bits += bits;
    }
}

uint32_t ct_latest_path(const ct_recorder *recorder)
{
    const ct_buffer *latest = &recorder->stacks.latest;
    return latest->size > 0 ? *(const uint32_t *)ct_buffer_last(latest, sizeof(uint32_t)) : 0;
}

void ct_stacks_add_arg(ct_recorder *recorder, ct_raw_arg arg)
{
    ct_stacks *stacks = &recorder->stacks;
    uint32_t owner = ct_latest_path(recorder);
    if (owner == 0) {
        return;
    }
    size_t position = find_or_add_cell(stacks, owner, arg);
    if (position == 0) {
        ct_recorder_fail_memory(recorder);
    } else if (sum_overflows(cell_at(stacks, position)->arg, arg.bits)) {
        ct_recorder_fail(recorder, CT_ERR_LIMIT, "a metric adds up to more than 64 bits hold");
    } else {
        add_to(&cell_at(stacks, position)->arg, arg.bits);
    }
}

void ct_add_metric(ct_recorder *recorder, ct_name key, ct_value value)
{
    if (!ct_recorder_claim(recorder)) {
        return;
    }
    if (!ct_is_number_type(value.type)) {
        ct_recorder_fail(recorder, CT_ERR_ARGUMENT, "a metric is not a number");
    } else if (recorder->accepts == CT_RECORDING_STACKS && ct_recorder_resolve(recorder, &key)) {
        ct_stacks_add_arg(recorder, (ct_raw_arg){key, value.type, ct_value_bits(&value)});
    }
    ct_recorder_release(recorder);
}

/* ---- Laying out ------------------------------------------------------------------------------ */

static bool open_path(const ct_stacks *stacks, const path *opened, uint64_t start,
                      ct_section_writer *nest)
{
    if (!ct_section_open(nest, opened->frame.name, opened->frame.category, start, 0)) {
        return false;
    }
    for (size_t at = opened->first_cell; at != 0; at = cell_at(stacks, at)->next) {
        if (!ct_section_add_arg(nest, cell_at(stacks, at)->arg)) {
            return false;
        }
    }
    return true;
}

bool ct_stacks_nest(const ct_stacks *stacks, ct_section_writer *nest)
{
    uint64_t start = 0;
    uint32_t next = path_at(stacks, 0)->first_child;
    uint32_t innermost = 0;
    while (next != 0 || innermost != 0) {
        if (next != 0) {
            if (!open_path(stacks, path_at(stacks, next), start, nest)) {
                return false;
            }
            innermost = next;
            next = path_at(stacks, innermost)->first_child;
        } else {
            const path *closed = path_at(stacks, innermost);
            start += closed->self_weight;
            if (!ct_section_close(nest, start - ct_section_innermost(nest)->start)) {
                return false;
            }
            innermost = closed->parent;
            next = closed->next_sibling;
        }
    }
    return true;
}
