/* ct_verify(): checks that the links between nodes form trees. Loading checks only that the bytes
 * are well formed, so a loaded thread may still repeat an id, list a child that does not exist, or
 * hold a cycle.
 *
 * Each thread is walked once, with a byte of flags for each node. Every fault goes to the listener
 * with the offset of the field at fault, and the first fault is the result.
 *
 * A *piece* is a ct_tree that holds only a few of a file's threads. It borrows its strings from a
 * *head tree*, which describes the whole file but has no nodes. A *section* is the bytes of one
 * thread in a DFTCGRP2 file: its nodes, the list of its roots, and the list of its calls in order.
 */
#include "core/format/verify.h"

#include "core/base/error.h"

#include <inttypes.h>
#include <stdio.h>

/* What is known of a node. */
enum {
    IS_ROOT = 1,
    IS_CHILD = 2,
    IS_OPEN = 4,  /* it is on the walk's present path */
    IS_HIDDEN = 8 /* a later node has its id */
};

typedef struct verifier {
    const ct_listener *listener;
    ct_error first;
    ct_heap heap;
    const ct_thread *thread;
    uint8_t *flags;
} verifier;

/* `field` points into the section of the thread being checked. */
static void report_link_fault(verifier *check, const uint8_t *field, const char *format, ...)
    CT_PRINTF(3, 4);

static void report_link_fault(verifier *check, const uint8_t *field, const char *format, ...)
{
    bool is_heard = check->listener && check->listener->report;
    if (check->first.status != CT_OK && !is_heard) {
        return;
    }
    char fault[sizeof check->first.message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fault, sizeof fault, format, arguments);
    va_end(arguments);

    const ct_thread *thread = check->thread;
    ct_error problem;
    ct_fail(&problem, CT_ERR_LINKS, thread->file_offset + (uint64_t)(field - thread->section.data),
            "pid %" PRIu32 ", tid %" PRIu32 ", host %" PRIu32 ": %s", thread->key.pid,
            thread->key.tid, thread->key.host, fault);
    if (check->first.status == CT_OK) {
        check->first = problem;
    }
    if (is_heard) {
        check->listener->report(check->listener->context, &problem);
    }
}

static void check_unique_ids(verifier *check)
{
    const ct_id_index *index = &check->thread->index;
    for (size_t i = 0; i < check->thread->node_count; i++) {
        uint64_t id = ct_get_node_head(index->records[i]).id;
        if (ct_id_index_find(index, id) != i) {
            check->flags[i] |= IS_HIDDEN;
            report_link_fault(check, index->records[i], "repeated node id %" PRIu64, id);
        }
    }
}

static void check_roots(verifier *check)
{
    ct_ids roots = check->thread->roots;
    for (size_t i = 0; i < roots.count; i++) {
        const uint8_t *field = roots.encoded + i * CT_ID_SIZE;
        uint64_t id = ct_get_u64(field);
        size_t root = ct_id_index_find(&check->thread->index, id);
        if (root == CT_NO_NODE) {
            report_link_fault(check, field, "dangling root: there is no node %" PRIu64, id);
        } else if (check->flags[root] & IS_ROOT) {
            report_link_fault(check, field, "repeated root: node %" PRIu64 " is listed again", id);
        } else {
            check->flags[root] |= IS_ROOT;
        }
    }
}

/* The sequence is a log: it may repeat a call or leave one out. */
static void check_sequence(verifier *check)
{
    ct_ids sequence = check->thread->sequence;
    for (size_t i = 0; i < sequence.count; i++) {
        uint64_t id = ct_get_id(sequence, i);
        if (ct_id_index_find(&check->thread->index, id) == CT_NO_NODE) {
            report_link_fault(check, sequence.encoded + i * CT_ID_SIZE,
                              "dangling entry in the call sequence: there is no node %" PRIu64, id);
        }
    }
}

/* NULL if the link is valid; otherwise the fault's name, and in `*detail` what is wrong. */
static const char *link_fault(const verifier *check, uint64_t parent_id, size_t child,
                              const char **detail)
{
    if (child == CT_NO_NODE) {
        *detail = "does not exist";
        return "dangling child";
    }
    if (check->flags[child] & IS_OPEN) {
        *detail = "leads back to it";
        return "cycle";
    }
    if (check->flags[child] & (IS_ROOT | IS_CHILD)) {
        *detail = check->flags[child] & IS_ROOT ? "is also a root" : "is listed already";
        return "repeated child";
    }
    if (ct_get_node_head(check->thread->index.records[child]).parent_id != parent_id) {
        *detail = "has another parent id";
        return "wrong parent";
    }
    return NULL;
}

static ct_step check_children(void *context, const ct_node *node, size_t depth)
{
    verifier *check = context;
    /* ct_walk() visits a node that no root leads to as if it were a root, at depth 1. */
    if (depth == 1 && !(check->flags[node->index] & (IS_ROOT | IS_HIDDEN))) {
        report_link_fault(check, ct_node_record(node),
                          "unlinked node %" PRIu64 ": no root leads to it", node->id);
    }
    check->flags[node->index] |= IS_OPEN;

    for (size_t i = 0; i < node->children.count; i++) {
        uint64_t id = ct_get_id(node->children, i);
        size_t child = ct_id_index_find(&check->thread->index, id);
        const char *detail = NULL;
        const char *fault = link_fault(check, node->id, child, &detail);
        if (fault) {
            report_link_fault(check, node->children.encoded + i * CT_ID_SIZE,
                              "%s: node %" PRIu64 " lists child %" PRIu64 ", which %s", fault,
                              node->id, id, detail);
        }
        if (child != CT_NO_NODE) {
            check->flags[child] |= IS_CHILD;
        }
    }
    return CT_CONTINUE;
}

static void close_checked_node(void *context, const ct_node *node, size_t depth)
{
    (void)depth;
    verifier *check = context;
    check->flags[node->index] &= (uint8_t)~IS_OPEN;
}

static ct_status check_links(verifier *check, ct_error *error)
{
    const ct_thread *thread = check->thread;
    check->flags = ct_heap_allocate_zeroed(&check->heap, thread->node_count);
    if (!check->flags) {
        return ct_heap_fail(&check->heap, error);
    }
    check_unique_ids(check);
    check_roots(check);
    check_sequence(check);
    ct_status status =
        ct_walk(thread, &(ct_visitor){check_children, close_checked_node, check}, error);
    ct_heap_release(&check->heap, check->flags, thread->node_count);
    return status;
}

static ct_status check_thread_key(verifier *check, ct_heap *heap, ct_map *seen, ct_error *error)
{
    ct_thread_key key = check->thread->key;
    uint64_t process = (uint64_t)key.host << 32 | key.pid;
    if (ct_map_get(seen, process, key.tid) != CT_MAP_ABSENT) {
        report_link_fault(check, check->thread->section.data, "repeated thread key");
    }
    return ct_map_set(heap, seen, process, key.tid, 0) ? CT_OK : ct_heap_fail(heap, error);
}

ct_status ct_verify_piece(const ct_tree *piece, ct_heap *heap, ct_map *seen_keys,
                          const ct_listener *problems, ct_error *error)
{
    verifier check = {.listener = problems};
    ct_tree_scratch_heap(piece, &check.heap);
    ct_status status = CT_OK;
    for (size_t i = 0; i < piece->thread_count && status == CT_OK; i++) {
        check.thread = &piece->threads[i];
        status = check_thread_key(&check, heap, seen_keys, error);
        /* A thread of a head tree has no section, and so no links to check. */
        if (status == CT_OK && check.thread->section.data) {
            status = check_links(&check, error);
        }
    }
    return status == CT_OK ? ct_fail_like(error, &check.first) : status;
}

ct_status ct_verify(const ct_tree *tree, const ct_listener *problems, ct_error *error)
{
    ct_error_clear(error);
    if (!tree) {
        return ct_fail_null(error, "ct_verify", "a tree");
    }
    ct_heap heap;
    ct_tree_scratch_heap(tree, &heap);
    ct_map seen_keys = {0};
    ct_status status = ct_verify_piece(tree, &heap, &seen_keys, problems, error);
    ct_map_free(&seen_keys);
    return status;
}
