/* The depth-first walk. It keeps its own stack, since the depth comes from the file. */
#include "base/error.h"
#include "format/view.h"

enum {
    IDS_AHEAD = 24
};

typedef enum node_state {
    UNSEEN = 0,
    LISTED, /* no root leads to it, but another such node has it as a child */
    VISITED
} node_state;

typedef struct open_node {
    size_t index;
    ct_ids children; /* those still to visit */
} open_node;

typedef struct walk {
    const ct_thread *thread;
    ct_visitor visitor;
    uint8_t *states;
    size_t visited_count;
    uint64_t fetched_id;
    ct_buffer path;      /* of open_node */
    size_t deepest_told; /* the visitor skips all below this depth */
    bool has_ended;      /* the visitor stopped, or memory ran out */
    bool is_out_of_memory;
} walk;

static size_t depth_of(const walk *state)
{
    return state->path.size / sizeof(open_node);
}

/* Each step of a walk waits for a record that may lie anywhere. But ids mostly come from a counter,
 * and then the ids just above this one are next: fetching those hides the wait. */
static void fetch_ahead(walk *state, uint64_t id)
{
    const ct_id_index *index = &state->thread->index;
    uint64_t goal = id + IDS_AHEAD;
    uint64_t next = goal - state->fetched_id > IDS_AHEAD ? goal : state->fetched_id;
    state->fetched_id = goal;
    for (; next != goal; next++) {
        size_t soon = ct_id_index_peek(index, next);
        size_t later = ct_id_index_peek(index, next + IDS_AHEAD);
        if (soon != CT_NO_NODE) {
            ct_prefetch(index->records[soon], 0);
            ct_prefetch(index->records[soon], CT_NODE_LEAST_SIZE + CT_ID_SIZE);
        }
        if (later != CT_NO_NODE) {
            ct_prefetch(&index->records[later], 0);
        }
    }
}

static void enter(walk *state, size_t index)
{
    open_node *opened = ct_buffer_push(&state->path, sizeof *opened);
    if (!opened) {
        state->is_out_of_memory = true;
        state->has_ended = true;
        return;
    }
    const uint8_t *record = state->thread->index.records[index];
    fetch_ahead(state, ct_get_u64(record + CT_NODE_ID_AT));
    *opened = (open_node){index, ct_record_children(record)};
    state->states[index] = VISITED;
    state->visited_count++;

    size_t depth = depth_of(state);
    if (state->visitor.enter && depth <= state->deepest_told) {
        ct_node node;
        ct_view_node(state->thread, index, &node);
        ct_step step = state->visitor.enter(state->visitor.context, &node, depth);
        state->deepest_told = step == CT_SKIP ? depth : SIZE_MAX;
        state->has_ended = step == CT_STOP;
    }
}

static void leave(walk *state, size_t index)
{
    size_t depth = depth_of(state);
    state->path.size -= sizeof(open_node);
    if (depth > state->deepest_told) {
        return;
    }
    state->deepest_told = SIZE_MAX;
    if (state->visitor.leave) {
        ct_node node;
        ct_view_node(state->thread, index, &node);
        state->visitor.leave(state->visitor.context, &node, depth);
    }
}

static bool is_to_visit(const walk *state, size_t index)
{
    return index != CT_NO_NODE && state->states[index] != VISITED;
}

static size_t take_child(const walk *state, open_node *parent)
{
    uint64_t id = ct_get_id(parent->children, 0);
    parent->children.encoded += CT_ID_SIZE;
    parent->children.count--;
    return ct_id_index_find(&state->thread->index, id);
}

static void walk_from(walk *state, size_t next)
{
    while (!state->has_ended) {
        if (is_to_visit(state, next)) {
            enter(state, next);
        }
        if (state->path.size == 0 || state->has_ended) {
            return;
        }
        open_node *innermost = ct_buffer_last(&state->path, sizeof *innermost);
        if (innermost->children.count > 0) {
            next = take_child(state, innermost);
        } else {
            next = CT_NO_NODE;
            leave(state, innermost->index);
        }
    }
}

static void mark_listed_children(walk *state, size_t parent)
{
    const ct_id_index *index = &state->thread->index;
    ct_ids children = ct_record_children(index->records[parent]);
    for (size_t i = 0; i < children.count; i++) {
        size_t child = ct_id_index_find(index, ct_get_id(children, i));
        if (is_to_visit(state, child)) {
            state->states[child] = LISTED;
        }
    }
}

/* Starts from the nodes that nothing lists, so that a subtree cut off from its root keeps its
 * shape. Only cycles are left after that. */
static void walk_unreached(walk *state)
{
    size_t count = state->thread->node_count;
    for (size_t i = 0; i < count; i++) {
        if (state->states[i] != VISITED) {
            mark_listed_children(state, i);
        }
    }
    for (size_t i = 0; i < count; i++) {
        if (state->states[i] == UNSEEN) {
            walk_from(state, i);
        }
    }
    for (size_t i = 0; i < count; i++) {
        walk_from(state, i);
    }
}

ct_status ct_walk(const ct_thread *thread, const ct_visitor *visitor, ct_error *error)
{
    ct_error_clear(error);
    if (!thread || !visitor) {
        return ct_fail_null(error, "ct_walk", "a thread and a visitor");
    }
    ct_heap heap;
    ct_tree_scratch_heap(thread->tree, &heap);
    walk state = {
        .thread = thread,
        .visitor = *visitor,
        .states = ct_heap_allocate_zeroed(&heap, thread->node_count),
        .path.heap = &heap,
        .deepest_told = SIZE_MAX,
    };
    if (!state.states) {
        return ct_heap_fail(&heap, error);
    }

    for (size_t i = 0; i < thread->roots.count && !state.has_ended; i++) {
        walk_from(&state, ct_id_index_find(&thread->index, ct_get_id(thread->roots, i)));
    }
    if (state.visited_count < thread->node_count && !state.has_ended) {
        walk_unreached(&state);
    }

    ct_buffer_free(&state.path);
    ct_heap_release(&heap, state.states, thread->node_count);
    return state.is_out_of_memory ? ct_heap_fail(&heap, error) : CT_OK;
}
