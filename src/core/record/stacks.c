/* Weighted stacks, such as a sampler's. Each is merged into a tree of call paths as it comes. When
 * the builder finishes, every path becomes one node, and siblings are laid side by side:
 *
 *     main;read  2          0     2           5  6
 *     main;draw  3    ->    [main                )
 *     main       1          [read)[draw       )
 *
 * Paths, and the args of paths, lie in two arrays and are linked by position. Path 0 is the empty
 * path above the roots, and arg 0 is unused, so a link of 0 leads nowhere.
 *
 * Words used here:
 *   - A *weight* is what a stack counts for, such as a number of samples; it becomes the node's
 *     duration.
 *   - A *frame* is one level of a stack, and a *path* is the frames from a root down to a call.
 *   - A path's *self weight* is that of the stacks that end there.
 *   - A *metric* is a numeric arg that is summed over those stacks.
 *   - A *builder* makes a tree from calls as they happen, and each thread gives it calls through
 *     a *recorder* of its own. */
#include "core/record/stacks.h"

#include "core/base/value.h"

/* ---- Paths ----------------------------------------------------------------------------------- */

/* Whether the recorder takes stacks. The first time, this adds path 0 and arg 0. */
static bool admits_stack(ct_recorder *recorder)
{
    ct_stacks *stacks = &recorder->stacks;
    return ct_recorder_admits_node(recorder, CT_RECORDING_STACKS) &&
           (stacks->args.count > 0 ||
            ct_recorder_check_memory(recorder,
                                     CT_EXTEND(&recorder->builder->heap, &stacks->paths, 1) &&
                                         CT_EXTEND(&recorder->builder->heap, &stacks->args, 1)));
}

uint32_t ct_child_path(ct_recorder *recorder, uint32_t parent, ct_frame frame, uint32_t variant)
{
    if (!recorder || !admits_stack(recorder) || !ct_recorder_resolve(recorder, &frame.name) ||
        !ct_recorder_resolve(recorder, &frame.category)) {
        return 0;
    }
    ct_stacks *stacks = &recorder->stacks;
    uint64_t parent_key = (uint64_t)variant << 32 | parent;
    uint64_t frame_key = (uint64_t)frame.name << 32 | frame.category;
    size_t found = ct_map_get(&stacks->path_by_frame, parent_key, frame_key);
    if (found != CT_MAP_ABSENT) {
        return (uint32_t)found;
    }
    /* Every path but path 0 is one node, so this is the new path's position. */
    uint32_t added = recorder->node_count + 1;
    ct_stack_path path = {.frame = frame, .parent = parent};
    if (!ct_map_set(&recorder->builder->heap, &stacks->path_by_frame, parent_key, frame_key,
                    added) ||
        !CT_APPEND(&recorder->builder->heap, &stacks->paths, path)) {
        ct_recorder_fail_memory(recorder);
        return 0;
    }
    ct_stack_path *above = &stacks->paths.items[parent];
    if (above->last_child == 0) {
        above->first_child = added;
    } else {
        stacks->paths.items[above->last_child].next_sibling = added;
    }
    above->last_child = added;
    recorder->node_count = added;
    return added;
}

/* How many outer frames a stack has in common with the one before it. Neighbouring stacks mostly
 * begin alike, and those frames need no search. */
static size_t depth_shared_with_latest(const ct_recorder *recorder, const ct_frame *frames,
                                       size_t depth)
{
    const ct_stacks *stacks = &recorder->stacks;
    size_t most = ct_size_min(depth, stacks->latest.count);
    for (size_t i = 0; i < most; i++) {
        ct_frame frame = stacks->paths.items[stacks->latest.items[i]].frame;
        if (frame.name != ct_id_of_name(recorder, frames[i].name) ||
            frame.category != ct_id_of_name(recorder, frames[i].category)) {
            return i;
        }
    }
    return most;
}

static bool admits_weight(ct_recorder *recorder, uint64_t weight)
{
    if (weight > UINT64_MAX - recorder->stacks.total_weight) {
        ct_recorder_fail(recorder, CT_ERR_LIMIT, "the weights add up to more than 64 bits hold");
    }
    return !recorder->is_stopped;
}

void ct_add_self_weight(ct_recorder *recorder, uint32_t owner, uint64_t weight)
{
    if (owner != 0 && admits_weight(recorder, weight)) {
        recorder->stacks.total_weight += weight;
        recorder->stacks.paths.items[owner].self_weight += weight;
    }
}

uint32_t ct_latest_path(const ct_recorder *recorder)
{
    return recorder->stacks.latest.count > 0 ? *CT_LAST(&recorder->stacks.latest) : 0;
}

static void merge_stack(ct_recorder *recorder, const ct_frame *frames, size_t depth,
                        uint64_t weight)
{
    ct_stacks *stacks = &recorder->stacks;
    stacks->latest.count = depth_shared_with_latest(recorder, frames, depth);
    uint32_t path = ct_latest_path(recorder);
    while (stacks->latest.count < depth) {
        path = ct_child_path(recorder, path, frames[stacks->latest.count], 0);
        if (path == 0 || !ct_recorder_check_memory(recorder, CT_APPEND(&recorder->builder->heap,
                                                                       &stacks->latest, path))) {
            return;
        }
    }
    ct_add_self_weight(recorder, path, weight);
}

void ct_add_stack(ct_recorder *recorder, const ct_frame *frames, size_t depth, uint64_t weight)
{
    if (!ct_recorder_acquire_for_node(recorder)) {
        return;
    }
    if (admits_stack(recorder) && admits_weight(recorder, weight)) {
        if (depth == 0) {
            uint32_t id = ct_recorder_intern(recorder, ct_str("(no stack)"));
            merge_stack(recorder, &(ct_frame){.name = ct_name_of_id(recorder, id)}, 1, weight);
        } else if (frames) {
            merge_stack(recorder, frames, depth, weight);
        } else {
            ct_recorder_fail(recorder, CT_ERR_ARGUMENT, "a stack has a depth but no frames");
        }
    }
    ct_recorder_release(recorder);
}

/* ---- Args and metrics ------------------------------------------------------------------------ */

void ct_append_path_arg(ct_recorder *recorder, uint32_t owner, ct_raw_arg arg)
{
    if (owner == 0 || recorder->is_stopped) {
        return;
    }
    ct_stacks *stacks = &recorder->stacks;
    size_t added = stacks->args.count;
    if (!CT_APPEND(&recorder->builder->heap, &stacks->args, (ct_path_arg){.arg = arg})) {
        ct_recorder_fail_memory(recorder);
        return;
    }
    ct_stack_path *path = &stacks->paths.items[owner];
    if (path->last_arg == 0) {
        path->first_arg = added;
    } else {
        stacks->args.items[path->last_arg].next = added;
    }
    path->last_arg = added;
}

/* Numbers add up and flags join. Of other values, the first stays. False if an integer overflows.
 */
static bool add_to_path_arg(ct_raw_arg *total, uint64_t bits)
{
    uint64_t sum = total->bits + bits;
    if (total->type == CT_DOUBLE) {
        ct_value real = {.as.u64 = total->bits};
        real.as.f64 += (ct_value){.as.u64 = bits}.as.f64;
        total->bits = real.as.u64;
    } else if (ct_is_flags_arg(*total)) {
        total->bits |= bits;
    } else if (ct_is_number_type(total->type)) {
        /* A signed sum has overflowed if its sign differs from that of both terms. */
        if (total->type == CT_I64 ? ((total->bits ^ sum) & (bits ^ sum)) >> 63 : sum < bits) {
            return false;
        }
        total->bits = sum;
    }
    return true;
}

/* A path has one arg for each key and type. */
void ct_stacks_add_arg(ct_recorder *recorder, ct_raw_arg arg)
{
    ct_stacks *stacks = &recorder->stacks;
    uint32_t owner = ct_latest_path(recorder);
    uint64_t key = (uint64_t)arg.key << 32 | (uint64_t)arg.type;
    size_t position = ct_map_get(&stacks->arg_by_key, owner, key);
    if (position == CT_MAP_ABSENT && owner != 0) {
        position = stacks->args.count;
        /* A number starts at 0, since the first value is added below like any other. */
        uint64_t first_bits = ct_is_number_type(arg.type) ? 0 : arg.bits;
        ct_heap *heap = &recorder->builder->heap;
        ct_recorder_check_memory(recorder,
                                 ct_map_set(heap, &stacks->arg_by_key, owner, key, position));
        ct_append_path_arg(recorder, owner, (ct_raw_arg){arg.key, arg.type, first_bits});
    }
    /* The arg is absent if there is no latest stack, or if memory ran out. */
    if (position < stacks->args.count &&
        !add_to_path_arg(&stacks->args.items[position].arg, arg.bits)) {
        ct_recorder_fail(recorder, CT_ERR_LIMIT, "a metric adds up to more than 64 bits hold");
    }
}

void ct_add_metric(ct_recorder *recorder, ct_name key, ct_value value)
{
    if (!ct_recorder_acquire(recorder)) {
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

static bool open_stack_path(const ct_stacks *stacks, const ct_stack_path *path, uint64_t start,
                            ct_section_writer *writer)
{
    if (!ct_section_open(writer, path->frame.name, path->frame.category, start, 0)) {
        return false;
    }
    for (size_t at = path->first_arg; at != 0; at = stacks->args.items[at].next) {
        if (!ct_section_add_arg(writer, stacks->args.items[at].arg)) {
            return false;
        }
    }
    return true;
}

/* Walks the paths depth first. `weight` is that of all the paths closed so far: a node starts
 * there, its children come first, and its own weight comes last. */
bool ct_stacks_nest(const ct_stacks *stacks, ct_section_writer *writer)
{
    uint64_t weight = 0;
    /* `innermost` is the path that was opened last and is not closed yet. `next` is its next child
     * to open, or 0 if it has no more and must be closed. */
    uint32_t next = stacks->paths.items[0].first_child;
    uint32_t innermost = 0;
    while (next != 0 || innermost != 0) {
        const ct_stack_path *path = &stacks->paths.items[next != 0 ? next : innermost];
        if (next != 0) {
            if (!open_stack_path(stacks, path, weight, writer)) {
                return false;
            }
            innermost = next;
            next = path->first_child;
        } else {
            weight += path->self_weight;
            if (!ct_section_close(writer, weight - ct_section_innermost(writer)->start)) {
                return false;
            }
            innermost = path->parent;
            next = path->next_sibling;
        }
    }
    return true;
}
