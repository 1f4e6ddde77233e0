/* The depth-first walk over a thread's nodes. A node lists its children by id, and a file may nest
 * calls a million deep or link them in a circle. So the walk keeps a stack of its own, with the
 * unvisited rest of each open node's list of children, and it marks each node that it visits.
 *
 * When the stack is empty, nodes may be left that no root leads to. These *strays* are then
 * visited as if they were roots, so every node is visited exactly once.
 *
 * ct_walker_next() follows the links, 128 nodes at a time. ct_walk(), at the end of this file,
 * turns those batches into calls of the user's `enter` and `leave`.
 *
 * A *record* is the bytes of one node (a call or an instant) in a DFTCGRP2 file. A node is *open*
 * while the walk is among its descendants. */
#include "core/format/walk.h"

#include "core/base/error.h"
#include "core/format/view.h"

enum {
    IDS_AHEAD = 24
};

typedef enum node_state {
    UNSEEN = 0,
    LISTED, /* no root leads to it, but another such node has it as a child */
    VISITED
} node_state;

void ct_walker_begin(ct_walker *walker, const ct_thread *thread, ct_heap *heap)
{
    *walker = (ct_walker){
        .thread = thread,
        .states = ct_heap_allocate_zeroed(heap, thread->node_count),
        .heap = heap,
    };
    ct_siblings roots = {thread->roots.encoded, (uint32_t)thread->roots.count, 1};
    walker->is_out_of_memory =
        !walker->states || (roots.count > 0 && !CT_APPEND(heap, &walker->waiting, roots));
}

ct_status ct_walker_end(ct_walker *walker, ct_error *error)
{
    ct_heap *heap = walker->heap;
    ct_array_free(&walker->waiting);
    ct_heap_release(heap, walker->states, walker->thread->node_count);
    return walker->is_out_of_memory ? ct_heap_fail(heap, error) : CT_OK;
}

static void mark_listed_children(ct_walker *walker, size_t parent)
{
    ct_ids children = ct_record_children(walker->thread->index.records[parent]);
    for (size_t i = 0; i < children.count; i++) {
        size_t child = ct_id_index_find(&walker->thread->index, ct_get_id(children, i));
        if (child != CT_NO_NODE && walker->states[child] == UNSEEN) {
            walker->states[child] = LISTED;
        }
    }
}

/* The next node that no root leads to, or CT_NO_NODE. The search goes round the nodes twice. The
 * first round takes only nodes that are nobody's child, so that a subtree cut off from its root
 * keeps its shape. Only cycles are left for the second round. */
static size_t find_stray(ct_walker *walker)
{
    size_t count = walker->thread->node_count;
    if (count == 0 || walker->visited_count == count) {
        return CT_NO_NODE;
    }
    /* Only the first search runs this loop, which flags the nodes that are some stray's child. */
    for (size_t i = 0; i < count && walker->strays_tried == 0; i++) {
        if (walker->states[i] != VISITED) {
            mark_listed_children(walker, i);
        }
    }
    for (;;) {
        /* `strays_tried` runs on from one search to the next. It is below `count` in the first
         * round. Some node is still unvisited, so the loop ends. */
        size_t tried = walker->strays_tried++;
        if (walker->states[tried % count] == (tried < count ? UNSEEN : LISTED)) {
            return tried % count;
        }
    }
}

/* Each step of a walk waits for a record that may lie anywhere. But ids mostly come from a
 * counter, and then the ids just above `id` are next. So this prefetches the records from
 * `fetched_id` up to IDS_AHEAD past `id`, and returns the new `fetched_id`. After a jump in the
 * ids it fetches nothing, and starts afresh from there. */
static CT_ALWAYS_INLINE uint64_t fetch_ahead(const ct_id_index *ids, uint64_t fetched_id,
                                             uint64_t id)
{
    uint64_t goal = id + IDS_AHEAD;
    for (uint64_t next = goal - fetched_id > IDS_AHEAD ? goal : fetched_id; next != goal; next++) {
        size_t soon = ct_id_index_peek(ids, next);
        size_t later = ct_id_index_peek(ids, next + IDS_AHEAD);
        if (soon != CT_NO_NODE) {
            ct_prefetch(ids->records[soon], 0);
            ct_prefetch(ids->records[soon], CT_NODE_LEAST_SIZE + CT_ID_SIZE);
        }
        if (later != CT_NO_NODE) {
            ct_prefetch(&ids->records[later], 0);
        }
    }
    return goal;
}

/* Fills `visits` from the stack, which has room for a list from each of them. Whether a node has
 * children is hard for the processor to predict, so the stack is pushed and popped by adding 0 or
 * 1, with no branch. In a thread whose ids count up in pre-order, the next id is known before it
 * is read. */
static size_t follow_links(ct_walker *walker)
{
    const ct_id_index ids = walker->thread->index;
    uint8_t *states = walker->states;
    uint64_t fetched_id = walker->fetched_id;
    /* fetch_ahead() left `fetched_id` IDS_AHEAD past the latest id, so this is that id plus one. */
    uint64_t expected_id = fetched_id - IDS_AHEAD + 1;
    ct_siblings *first = walker->waiting.items;
    ct_siblings *end = first + walker->waiting.count;
    size_t count = 0;
    while (count < CT_WALK_BATCH && end > first) {
        ct_siblings *deepest = end - 1;
        uint64_t id = ct_get_u64(deepest->ids);
        uint32_t depth = deepest->depth;
        deepest->ids += CT_ID_SIZE;
        end -= --deepest->count == 0; /* pops the list if that was its last id */
        /* The branch lets the processor go on with the expected node before the id has come. */
        size_t index = ct_id_index_peek(&ids, expected_id);
        if (CT_UNLIKELY(id != expected_id || index == CT_NO_NODE)) {
            index = ct_id_index_find(&walker->thread->index, id);
            expected_id = id;
        }
        if (CT_UNLIKELY(index == CT_NO_NODE || states[index] == VISITED)) {
            continue;
        }
        ct_ids children = ct_record_children(ids.records[index]);
        *end = (ct_siblings){children.encoded, (uint32_t)children.count, depth + 1};
        end += children.count > 0; /* pushes the list unless it is empty */
        states[index] = VISITED;
        walker->visits[count++] = (ct_visit){ids.records[index], (uint32_t)index, depth};
        fetched_id = fetch_ahead(&ids, fetched_id, expected_id++);
    }
    walker->fetched_id = fetched_id;
    walker->waiting.count = (size_t)(end - first);
    return count;
}

static size_t visit_stray(ct_walker *walker)
{
    size_t index = find_stray(walker);
    if (index == CT_NO_NODE) {
        return 0;
    }
    const uint8_t *record = walker->thread->index.records[index];
    ct_ids children = ct_record_children(record);
    /* The stack is empty. The stray has the depth 1, like a root, so its children have 2. */
    walker->waiting.items[0] = (ct_siblings){children.encoded, (uint32_t)children.count, 2};
    walker->waiting.count = children.count > 0;
    walker->states[index] = VISITED;
    walker->visits[0] = (ct_visit){record, (uint32_t)index, 1};
    return 1;
}

size_t ct_walker_next(ct_walker *walker)
{
    if (walker->is_out_of_memory || !CT_RESERVE(walker->heap, &walker->waiting, CT_WALK_BATCH)) {
        walker->is_out_of_memory = true;
        return 0;
    }
    size_t count = follow_links(walker);
    count = count > 0 ? count : visit_stray(walker);
    walker->visited_count += count;
    return count;
}

/* ---- The public walk ------------------------------------------------------------------------- */

typedef struct visitor_walk {
    const ct_thread *thread;
    ct_visitor visitor;
    CT_ARRAY(uint32_t) open; /* the nodes that the visitor has entered and not left */
    size_t deepest_wanted;   /* the visitor skips all below this depth */
} visitor_walk;

static void leave_nodes(visitor_walk *walk, size_t kept)
{
    for (size_t depth = walk->open.count; walk->visitor.leave && depth > kept; depth--) {
        ct_node node;
        ct_view_node(walk->thread, walk->open.items[depth - 1], &node);
        walk->visitor.leave(walk->visitor.context, &node, depth);
    }
    walk->open.count = kept;
}

/* False if the visitor stops. */
static bool enter_visited_node(visitor_walk *walk, const ct_visit *visit)
{
    leave_nodes(walk, visit->depth - 1);
    walk->open.items[walk->open.count++] = visit->index;
    ct_step step = CT_CONTINUE;
    if (walk->visitor.enter) {
        ct_node node;
        ct_view_node(walk->thread, visit->index, &node);
        step = walk->visitor.enter(walk->visitor.context, &node, visit->depth);
    }
    walk->deepest_wanted = step == CT_SKIP ? visit->depth : SIZE_MAX;
    return step != CT_STOP;
}

static void visit_nodes(visitor_walk *walk, ct_walker *walker)
{
    for (size_t count; (count = ct_walker_next(walker)) > 0;) {
        walker->is_out_of_memory = !CT_RESERVE(walker->heap, &walk->open, count);
        for (size_t i = 0; i < count && !walker->is_out_of_memory; i++) {
            if (walker->visits[i].depth <= walk->deepest_wanted &&
                !enter_visited_node(walk, &walker->visits[i])) {
                return;
            }
        }
    }
    if (!walker->is_out_of_memory) {
        leave_nodes(walk, 0);
    }
}

ct_status ct_walk(const ct_thread *thread, const ct_visitor *visitor, ct_error *error)
{
    ct_error_clear(error);
    if (!visitor) {
        return ct_fail_null(error, "ct_walk", "a visitor");
    }
    if (!thread) {
        return CT_OK;
    }
    ct_heap heap;
    ct_tree_scratch_heap(thread->tree, &heap);
    ct_walker walker;
    ct_walker_begin(&walker, thread, &heap);
    visitor_walk walk = {thread, *visitor, .deepest_wanted = SIZE_MAX};
    visit_nodes(&walk, &walker);
    ct_array_free(&walk.open);
    return ct_walker_end(&walker, error);
}
