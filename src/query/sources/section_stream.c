/* Parses DFTCGRP2 sections as their bytes go by, for a thread that is too long to hold. A merge
 * uses this to patch string ids and times, and `calltree verify` to check links (at the end of the
 * file).
 *
 * A section is one thread. Its fields come in this order, and each list follows its own count:
 *
 *     head, { node head, children, arg count, args } for each node,
 *     root count, roots, sequence count, sequence
 *
 * A write may end anywhere. The stream visits each whole field, and as many whole items of a list
 * as have come, and keeps the rest for the next write.
 *
 * Terms:
 *   - A *node* is a call, or a mark such as an instant. A *record* is a node as a plain file
 *     stores it.
 *   - A node's *links* are its id, its level (0 for a root), and the ids of its parent and
 *     children.
 *   - A thread's two *lists* are the ids of its roots, and its *sequence*: the ids of all its
 *     nodes.
 *   - DFTCGRP2 is the plain, uncompressed file format.
 *   - A section's *head* is its thread's key and count of nodes. A *node head* is the fields of
 *     fixed size with which a record begins. */
#include "query/sources/section_stream.h"

#include "core/base/error.h"
#include "core/base/hash.h"

enum {
    CHUNK_SIZE = 256 << 10 /* the most of one write that is copied at a time */
};

/* The size of one item of each field, but for the args, whose sizes vary. */
static const struct {
    uint8_t size;
    bool is_list;
} fields[] = {
    [CT_SECTION_FIELD_HEAD] = {CT_SECTION_HEAD_SIZE, false},
    [CT_SECTION_FIELD_NODE_HEAD] = {CT_NODE_HEAD_SIZE, false},
    [CT_SECTION_FIELD_CHILDREN] = {CT_ID_SIZE, true},
    [CT_SECTION_FIELD_ARG_COUNT] = {CT_COUNT_SIZE, false},
    [CT_SECTION_FIELD_ARGS] = {0, true},
    [CT_SECTION_FIELD_ROOT_COUNT] = {CT_COUNT_SIZE, false},
    [CT_SECTION_FIELD_ROOTS] = {CT_ID_SIZE, true},
    [CT_SECTION_FIELD_SEQUENCE_COUNT] = {CT_COUNT_SIZE, false},
    [CT_SECTION_FIELD_SEQUENCE] = {CT_ID_SIZE, true},
};

/* Steps over the whole items of the next field that are there, and returns their count. */
static uint32_t take_items(const ct_section_stream *stream, ct_cursor *cursor, bool *is_damaged)
{
    uint32_t count = 0;
    if (stream->next == CT_SECTION_FIELD_ARGS) {
        for (ct_cursor ahead = *cursor; count < stream->items_left; count++) {
            ct_node_fault fault = ct_check_arg(&ahead, stream->string_count);
            if (fault != CT_NODE_VALID) {
                *is_damaged = fault != CT_NODE_CUT;
                break;
            }
            cursor->next = ahead.next;
        }
        return count;
    }
    uint64_t size = fields[stream->next].size;
    size_t left = ct_cursor_left(cursor);
    count = stream->items_left * size <= left ? stream->items_left : (uint32_t)(left / size);
    const uint8_t *at = ct_cursor_take(cursor, count * size);
    *is_damaged = stream->next == CT_SECTION_FIELD_NODE_HEAD && count > 0 &&
                  (ct_get_u32(at + CT_NODE_NAME_AT) >= stream->string_count ||
                   ct_get_u32(at + CT_NODE_CATEGORY_AT) >= stream->string_count);
    return count;
}

/* Moves on from a field that ends at `end`. The last four bytes of a field that is no list count
 * what follows. */
static void end_field(ct_section_stream *stream, const uint8_t *end)
{
    ct_section_field field = stream->next;
    if (field == CT_SECTION_FIELD_HEAD || field == CT_SECTION_FIELD_ARGS) {
        stream->nodes_left = field == CT_SECTION_FIELD_HEAD ? ct_get_u32(end - CT_COUNT_SIZE)
                                                            : stream->nodes_left - 1;
        stream->next =
            stream->nodes_left > 0 ? CT_SECTION_FIELD_NODE_HEAD : CT_SECTION_FIELD_ROOT_COUNT;
    } else {
        stream->next = field == CT_SECTION_FIELD_SEQUENCE ? CT_SECTION_FIELD_HEAD : field + 1;
    }
    stream->items_left = fields[stream->next].is_list ? ct_get_u32(end - CT_COUNT_SIZE) : 1;
}

/* The short way for the usual case: visits the next nodes, as long as they are whole and valid.
 * The last node of a section is left to the long way, which knows what follows it. */
static ct_status visit_whole_nodes(ct_section_stream *stream, ct_cursor *cursor, ct_error *error)
{
    ct_status status = CT_OK;
    for (ct_cursor ahead = *cursor; status == CT_OK && stream->nodes_left > 1 &&
                                    ct_check_node(&ahead, stream->string_count) == CT_NODE_VALID;
         stream->nodes_left--) {
        uint8_t *at = stream->pending.data + ct_cursor_offset(cursor);
        /* The number of items in each of a node's four fields: head, children, arg count and
         * args. */
        const uint32_t counts[] = {1, ct_get_u32(at + CT_NODE_CHILD_COUNT_AT), 1,
                                   ct_raw_args_of(at).remaining};
        for (unsigned i = 0; i < CT_COUNT_OF(counts) && status == CT_OK; i++) {
            ct_section_field field = CT_SECTION_FIELD_NODE_HEAD + i;
            status =
                counts[i] > 0 ? stream->visit(stream->context, field, at, counts[i], error) : CT_OK;
            at += (size_t)counts[i] * fields[field].size;
        }
        cursor->next = ahead.next;
    }
    return status;
}

/* Visits what is pending and whole, and sets `*used` to its size. */
static ct_status visit_fields(ct_section_stream *stream, size_t *used, ct_error *error)
{
    ct_cursor cursor = ct_cursor_over(stream->pending.data, stream->pending.size);
    ct_status status = CT_OK;
    for (bool is_whole = true; is_whole && status == CT_OK; *used = ct_cursor_offset(&cursor)) {
        ct_section_field field = stream->next;
        uint8_t *bytes = stream->pending.data + ct_cursor_offset(&cursor);
        bool is_damaged = false;
        uint32_t count = take_items(stream, &cursor, &is_damaged);
        if (is_damaged) {
            return ct_fail(error, CT_ERR_CORRUPT, 0,
                           "a node has a string id past the table or an unknown arg type");
        }
        stream->items_left -= count;
        is_whole = stream->items_left == 0;
        if (is_whole) {
            end_field(stream, cursor.next);
        }
        status = count > 0 ? stream->visit(stream->context, field, bytes, count, error) : CT_OK;
        if (status == CT_OK && stream->next == CT_SECTION_FIELD_NODE_HEAD) {
            status = visit_whole_nodes(stream, &cursor, error);
        }
    }
    return status;
}

static ct_status take_bytes(ct_sink *sink, const void *bytes, size_t size, ct_error *error)
{
    ct_section_stream *stream = (ct_section_stream *)sink;
    ct_buffer *pending = &stream->pending;
    ct_status status = CT_OK;
    for (size_t done = 0; done < size && status == CT_OK; done += CHUNK_SIZE) {
        if (!ct_buffer_append(pending, (const uint8_t *)bytes + done,
                              ct_size_min(size - done, CHUNK_SIZE))) {
            return ct_heap_fail(pending->heap, error);
        }
        size_t used = 0;
        status = visit_fields(stream, &used, error);
        if (status == CT_OK && stream->out) {
            status = stream->out->write(stream->out, pending->data, used, error);
        }
        pending->size -= used;
        memmove(pending->data, pending->data + used, pending->size);
    }
    return status;
}

void ct_open_section_stream(ct_section_stream *stream, ct_heap *heap)
{
    stream->sink.write = take_bytes;
    stream->pending = (ct_buffer){.heap = heap};
    stream->next = CT_SECTION_FIELD_HEAD;
    stream->items_left = 1;
}

ct_status ct_close_section_stream(ct_section_stream *stream, ct_status status, ct_error *error)
{
    if (status == CT_OK && (stream->next != CT_SECTION_FIELD_HEAD || stream->pending.size > 0)) {
        status = ct_fail(error, CT_ERR_CORRUPT, 0, "a thread's section ends too soon");
    }
    ct_buffer_free(&stream->pending);
    return status;
}

/* ---- Checking links -------------------------------------------------------------------------- */

/* In the builder's order, ids count up as calls begin, and a record follows those of its callees:
 *
 *     main (1)            records:  read (2), step (4), solve (3), main (1)
 *       read (2)
 *       solve (3)         So the ids of a call and of all calls beneath it run on without a gap,
 *         step (4)        and its children are the latest records that still wait for a parent.
 *
 * A stack with one entry for each parent still to come is therefore enough to check every link. An
 * entry keeps a hash of the children's ids, which the parent's own list must match. */

typedef struct siblings {
    uint64_t parent_id;
    uint64_t hash; /* of their ids, in order */
    uint64_t first_id;
    uint64_t last_id; /* of the calls beneath them too */
} siblings;

typedef struct link_checker {
    ct_heap heap;
    bool is_valid;
    uint64_t seed;
    CT_ARRAY(siblings) stack;
    ct_node_head node; /* the one that is passing */
    uint64_t hash;     /* of the list that is passing */
    siblings roots;
} link_checker;

/* Takes the latest siblings off the stack. They must be the list that has just passed. */
static siblings pop_listed(link_checker *work)
{
    work->is_valid &= work->stack.count > 0;
    siblings top = work->is_valid ? work->stack.items[--work->stack.count] : (siblings){0};
    work->is_valid &= top.hash == work->hash;
    return top;
}

/* Follows a node's list of children. False means that the heap is out of memory. */
static bool end_node(link_checker *work)
{
    uint64_t id = work->node.id;
    siblings own = {work->node.parent_id, ct_hash_pair(0, id, work->seed), id, id};
    if (work->node.child_count > 0) {
        siblings children = pop_listed(work);
        work->is_valid &=
            children.parent_id == id && children.first_id == id + 1 && id < UINT64_MAX;
        own.last_id = children.last_id;
    }
    siblings *top = work->stack.count > 0 ? CT_LAST(&work->stack) : NULL;
    if (!top || top->parent_id != own.parent_id) {
        return !work->is_valid || CT_APPEND(&work->heap, &work->stack, own);
    }
    work->is_valid &= id == top->last_id + 1 && id > 0;
    top->hash = ct_hash_pair(top->hash, id, work->seed);
    top->last_id = own.last_id;
    return true;
}

/* Hashes each list of ids as it passes. The count that follows a list shows that it has ended: the
 * arg count ends a node's children, and the sequence count ends the roots. */
static ct_status check_field(void *context, ct_section_field field, uint8_t *bytes, uint32_t count,
                             ct_error *error)
{
    link_checker *work = context;
    if (field == CT_SECTION_FIELD_NODE_HEAD || field == CT_SECTION_FIELD_ROOT_COUNT) {
        work->node = field == CT_SECTION_FIELD_NODE_HEAD ? ct_get_node_head(bytes) : work->node;
        work->hash = 0;
    } else if (field == CT_SECTION_FIELD_ARG_COUNT && !end_node(work)) {
        return ct_heap_fail(&work->heap, error);
    } else if (field == CT_SECTION_FIELD_SEQUENCE_COUNT) {
        work->roots = pop_listed(work);
        work->is_valid &= work->stack.count == 0;
    }
    /* Only the three lists of ids have items of this size. */
    for (size_t i = 0; i < count && fields[field].size == CT_ID_SIZE; i++) {
        uint64_t id = ct_get_u64(bytes + i * CT_ID_SIZE);
        work->hash = ct_hash_pair(work->hash, id, work->seed);
        work->is_valid &= field != CT_SECTION_FIELD_SEQUENCE ||
                          (id >= work->roots.first_id && id <= work->roots.last_id);
    }
    return CT_OK;
}

ct_status ct_check_ordered_links(ct_thread_source *source, bool *are_valid, ct_error *error)
{
    link_checker work = {.is_valid = true, .seed = source->head->seed};
    ct_tree_scratch_heap(source->head, &work.heap);
    ct_section_stream stream = {.visit = check_field, .context = &work, .string_count = UINT32_MAX};
    ct_open_section_stream(&stream, &work.heap);
    ct_status status = source->write(source, 0, source->head->thread_count, &stream.sink, error);
    ct_array_free(&work.stack);
    *are_valid = work.is_valid;
    return ct_close_section_stream(&stream, status, error);
}
