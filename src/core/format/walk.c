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

/* Nodes that are still to be visited; never none. */
typedef struct siblings {
    const uint8_t *ids;
    uint32_t count;
    uint32_t depth;
} siblings;

void ct_walker_begin(ct_walker *walker, const ct_thread *thread, ct_heap *heap)
{
    *walker = (ct_walker){
        .thread = thread,
        .states = ct_heap_allocate_zeroed(heap, thread->node_count),
        .waiting.heap = heap,
    };
    siblings roots = {thread->roots.encoded, (uint32_t)thread->roots.count, 1};
    walker->is_out_of_memory =
        !walker->states ||
        (roots.count > 0 && !ct_buffer_append(&walker->waiting, &roots, sizeof roots));
}

ct_status ct_walker_end(ct_walker *walker, ct_error *error)
{
    ct_heap *heap = walker->waiting.heap;
    ct_buffer_free(&walker->waiting);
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

/* The first round takes the nodes that nothing lists, so that a subtree cut off from its root keeps
 * its shape. Only cycles are left for the second. */
static size_t find_stray(ct_walker *walker)
{
    size_t count = walker->thread->node_count;
    if (count == 0 || walker->visited_count == count) {
        return CT_NO_NODE;
    }
    for (size_t i = 0; i < count && walker->strays_tried == 0; i++) {
        if (walker->states[i] != VISITED) {
            mark_listed_children(walker, i);
        }
    }
    for (;;) {
        size_t tried = walker->strays_tried++;
        if (walker->states[tried % count] == (tried < count ? UNSEEN : LISTED)) {
            return tried % count;
        }
    }
}

/* Each step of a walk waits for a record that may lie anywhere. But ids mostly come from a counter,
 * and then the ids just above this one are next: fetching those hides the wait. */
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

/* A tree's shape is hard to predict, so arithmetic stands in for branches on it. */
static size_t follow_links(ct_walker *walker)
{
    const ct_id_index ids = walker->thread->index;
    uint8_t *states = walker->states;
    uint64_t fetched_id = walker->fetched_id;
    uint64_t expected_id = fetched_id - IDS_AHEAD + 1;
    siblings *first = ct_buffer_items(&walker->waiting);
    siblings *end = ct_buffer_last(&walker->waiting, 0);
    size_t count = 0;
    while (count < CT_WALK_BATCH && end > first) {
        siblings *deepest = end - 1;
        uint64_t id = ct_get_u64(deepest->ids);
        uint32_t depth = deepest->depth;
        deepest->ids += CT_ID_SIZE;
        end -= --deepest->count == 0;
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
        *end = (siblings){children.encoded, (uint32_t)children.count, depth + 1};
        end += children.count > 0;
        states[index] = VISITED;
        walker->visits[count++] = (ct_visit){ids.records[index], (uint32_t)index, depth};
        fetched_id = fetch_ahead(&ids, fetched_id, expected_id++);
    }
    walker->fetched_id = fetched_id;
    walker->waiting.size = (size_t)(end - first) * sizeof *end;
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
    *(siblings *)ct_buffer_items(&walker->waiting) =
        (siblings){children.encoded, (uint32_t)children.count, 2};
    walker->waiting.size = children.count > 0 ? sizeof(siblings) : 0;
    walker->states[index] = VISITED;
    walker->visits[0] = (ct_visit){record, (uint32_t)index, 1};
    return 1;
}

size_t ct_walker_next(ct_walker *walker)
{
    if (walker->is_out_of_memory ||
        !ct_buffer_reserve(&walker->waiting, CT_WALK_BATCH * sizeof(siblings))) {
        walker->is_out_of_memory = true;
        return 0;
    }
    size_t count = follow_links(walker);
    count = count > 0 ? count : visit_stray(walker);
    walker->visited_count += count;
    return count;
}

/* ---- The public walk ------------------------------------------------------------------------- */

typedef struct guide {
    const ct_thread *thread;
    ct_visitor visitor;
    ct_buffer open;      /* of uint32_t: the nodes that the visitor has entered and not left */
    size_t deepest_told; /* the visitor skips all below this depth */
} guide;

static void leave_nodes(guide *walk, size_t kept)
{
    const uint32_t *open = ct_buffer_items(&walk->open);
    for (size_t depth = walk->open.size / sizeof *open; walk->visitor.leave && depth > kept;
         depth--) {
        ct_node node;
        ct_view_node(walk->thread, open[depth - 1], &node);
        walk->visitor.leave(walk->visitor.context, &node, depth);
    }
    walk->open.size = kept * sizeof *open;
}

/* False if the visitor stops. */
static bool enter_node(guide *walk, const ct_visit *visit)
{
    leave_nodes(walk, visit->depth - 1);
    *(uint32_t *)ct_buffer_last(&walk->open, 0) = visit->index;
    walk->open.size += sizeof visit->index;
    ct_step step = CT_CONTINUE;
    if (walk->visitor.enter) {
        ct_node node;
        ct_view_node(walk->thread, visit->index, &node);
        step = walk->visitor.enter(walk->visitor.context, &node, visit->depth);
    }
    walk->deepest_told = step == CT_SKIP ? visit->depth : SIZE_MAX;
    return step != CT_STOP;
}

static void visit_nodes(guide *walk, ct_walker *walker)
{
    for (size_t count; (count = ct_walker_next(walker)) > 0;) {
        walker->is_out_of_memory = !ct_buffer_reserve(&walk->open, count * sizeof(uint32_t));
        for (size_t i = 0; i < count && !walker->is_out_of_memory; i++) {
            if (walker->visits[i].depth <= walk->deepest_told &&
                !enter_node(walk, &walker->visits[i])) {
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
    guide walk = {thread, *visitor, {.heap = &heap}, SIZE_MAX};
    visit_nodes(&walk, &walker);
    ct_buffer_free(&walk.open);
    return ct_walker_end(&walker, error);
}
