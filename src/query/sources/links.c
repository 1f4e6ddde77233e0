/* In the builder's order a record follows those of its callees, and the ids of a call and of all
 * beneath it run on without a gap. So a stack of the callers still to come is enough. Each has a
 * hash of the ids that it must list. */
#include "query/sources/links.h"

#include "core/base/hash.h"
#include "query/sources/section_stream.h"

/* Calls in a row that have one caller. */
typedef struct siblings {
    uint64_t caller;
    uint64_t hash;
    uint64_t first_id;
    uint64_t last_id; /* of all beneath them too */
} siblings;

typedef struct checker {
    bool is_valid;
    uint64_t seed;
    ct_buffer stack; /* of siblings */
    ct_node_head node;
    uint64_t hash; /* of the list that is passing */
    siblings roots;
} checker;

static siblings pop_listed(checker *work)
{
    siblings top = {0};
    work->is_valid &= work->stack.size > 0;
    if (work->is_valid) {
        top = *(const siblings *)ct_buffer_last(&work->stack, sizeof top);
        work->stack.size -= sizeof top;
    }
    work->is_valid &= top.hash == work->hash;
    return top;
}

static bool end_node(checker *work)
{
    uint64_t id = work->node.id;
    siblings own = {work->node.parent_id, ct_hash_pair(0, id, work->seed), id, id};
    if (work->node.child_count > 0) {
        siblings callees = pop_listed(work);
        work->is_valid &= callees.caller == id && callees.first_id == id + 1 && id < UINT64_MAX;
        own.last_id = callees.last_id;
    }
    siblings *top = work->stack.size > 0 ? ct_buffer_last(&work->stack, sizeof *top) : NULL;
    if (!top || top->caller != own.caller) {
        return !work->is_valid || ct_buffer_append(&work->stack, &own, sizeof own);
    }
    work->is_valid &= id == top->last_id + 1 && id > 0;
    top->hash = ct_hash_pair(top->hash, id, work->seed);
    top->last_id = own.last_id;
    return true;
}

static ct_status check_field(void *context, ct_section_field field, uint8_t *bytes, uint32_t count,
                             ct_error *error)
{
    checker *work = context;
    if (field == CT_SECTION_FIELD_NODE_HEAD || field == CT_SECTION_FIELD_ROOT_COUNT) {
        work->node = field == CT_SECTION_FIELD_NODE_HEAD ? ct_get_node_head(bytes) : work->node;
        work->hash = 0;
    } else if (field == CT_SECTION_FIELD_ARG_COUNT && !end_node(work)) {
        return ct_heap_fail(work->stack.heap, error);
    } else if (field == CT_SECTION_FIELD_SEQUENCE_COUNT) {
        work->roots = pop_listed(work);
        work->is_valid &= work->stack.size == 0;
    }
    bool is_list = field == CT_SECTION_FIELD_CHILDREN || field == CT_SECTION_FIELD_ROOTS;
    for (size_t i = 0; i < count && (is_list || field == CT_SECTION_FIELD_SEQUENCE); i++) {
        uint64_t id = ct_get_u64(bytes + i * CT_ID_SIZE);
        work->hash = ct_hash_pair(work->hash, id, work->seed);
        work->is_valid &= is_list || (id >= work->roots.first_id && id <= work->roots.last_id);
    }
    return CT_OK;
}

ct_status ct_check_ordered_links(ct_thread_source *source, bool *are_valid, ct_error *error)
{
    ct_heap heap;
    ct_tree_scratch_heap(source->head, &heap);
    checker work = {true, source->head->seed, .stack.heap = &heap};
    ct_section_stream stream = {.visit = check_field, .context = &work, .string_count = UINT32_MAX};
    ct_open_section_stream(&stream, &heap);
    ct_status status = source->write(source, 0, source->head->thread_count, &stream.sink, error);
    ct_buffer_free(&work.stack);
    *are_valid = work.is_valid;
    return ct_close_section_stream(&stream, status, error);
}
