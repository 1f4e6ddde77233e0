/* ct_add_node() and ct_set_lists(): recording whole nodes, with every field as the caller gives it.
 * No link between nodes is checked. A thread's section in the file is its nodes' records, the list
 * of its roots, and the sequence of its calls. Those three are kept here already encoded, in the
 * recorder's `writer.section`, `writer.ids` and `sequence`.
 *
 * A *builder* makes a tree from calls as they happen, and each thread gives it calls through a
 * *recorder* of its own. A *record* is the bytes of one node (a call or an instant) in a DFTCGRP2
 * file. To *acquire* a recorder is to set its busy flag, which keeps out signal handlers and other
 * threads. */
#include "core/record/recorder.h"

static bool reserve_given_node(ct_recorder *recorder, const ct_node_fields *node)
{
    uint64_t most_size = CT_NODE_LEAST_SIZE + (uint64_t)node->child_count * CT_ID_SIZE +
                         (uint64_t)node->arg_count * CT_ARG_MOST_SIZE;
    return ct_buffer_reserve(&recorder->writer.section, ct_size_from_u64(most_size)) &&
           ct_buffer_reserve(&recorder->writer.ids, CT_ID_SIZE) &&
           ct_buffer_reserve(&recorder->sequence, CT_ID_SIZE);
}

/* Returns the end of the record, which counts only if the recorder has not stopped. */
static uint8_t *encode_given_node(ct_recorder *recorder, uint8_t *at, const ct_node_fields *node)
{
    ct_node_head head = {
        .id = node->id,
        .start = node->start,
        .duration = node->duration,
        .level = node->level,
        .parent_id = node->parent_id,
        .child_count = (uint32_t)node->child_count,
    };
    /* Initializers run in no fixed order, and the order of interning decides the bytes. */
    head.name = ct_recorder_intern(recorder, node->name);
    head.category = ct_recorder_intern(recorder, node->category);

    at = ct_put_node_head(at, &head);
    at = ct_put_ids(at, node->children, node->child_count);
    at = ct_put_u32(at, (uint32_t)node->arg_count);
    for (size_t i = 0; i < node->arg_count; i++) {
        ct_raw_arg arg;
        uint32_t key = ct_recorder_intern(recorder, node->args[i].key);
        if (!ct_recorder_encode_arg(recorder, key, &node->args[i].value, &arg)) {
            break;
        }
        at = ct_put_arg(at, arg);
    }
    return at;
}

/* The list must have room. */
static void append_node_ids(ct_buffer *list, const uint64_t *ids, size_t count)
{
    ct_put_ids(list->data + list->size, ids, count);
    list->size += count * CT_ID_SIZE;
}

/* There must be room. Until ct_set_lists() says otherwise, a node with no parent is a root, and the
 * sequence is the order of adding. */
static void add_given_node(ct_recorder *recorder, const ct_node_fields *node)
{
    ct_buffer *section = &recorder->writer.section;
    const uint8_t *end = encode_given_node(recorder, section->data + section->size, node);
    if (recorder->is_stopped) {
        return;
    }
    section->size = (size_t)(end - section->data);
    recorder->node_count++;
    append_node_ids(&recorder->sequence, &node->id, 1);
    if (node->parent_id == 0) {
        append_node_ids(&recorder->writer.ids, &node->id, 1);
    }
}

void ct_add_node(ct_recorder *recorder, const ct_node_fields *node)
{
    if (!ct_recorder_acquire_for_node(recorder)) {
        return;
    }
    if (!node) {
        ct_recorder_fail(recorder, CT_ERR_ARGUMENT, "ct_add_node() needs a node");
    } else if (ct_recorder_admits_node(recorder, CT_RECORDING_NODES) &&
               ct_recorder_check_list(recorder, node->children, node->child_count) &&
               ct_recorder_check_list(recorder, node->args, node->arg_count) &&
               ct_recorder_check_memory(recorder, reserve_given_node(recorder, node))) {
        add_given_node(recorder, node);
    }
    ct_recorder_release(recorder);
}

/* Makes room for `count` ids in all, and leaves the list's content alone. */
static bool reserve_id_list(ct_buffer *list, size_t count)
{
    size_t size = ct_size_multiply(count, CT_ID_SIZE);
    return ct_buffer_reserve(list, size - ct_size_min(size, list->size));
}

void ct_set_lists(ct_recorder *recorder, const uint64_t *roots, size_t root_count,
                  const uint64_t *sequence, size_t sequence_count)
{
    if (!ct_recorder_acquire(recorder)) {
        return;
    }
    if (ct_recorder_admits_node(recorder, CT_RECORDING_NODES) &&
        ct_recorder_check_list(recorder, roots, root_count) &&
        ct_recorder_check_list(recorder, sequence, sequence_count) &&
        ct_recorder_check_memory(recorder,
                                 reserve_id_list(&recorder->writer.ids, root_count) &&
                                     reserve_id_list(&recorder->sequence, sequence_count))) {
        recorder->writer.ids.size = 0;
        recorder->sequence.size = 0;
        append_node_ids(&recorder->writer.ids, roots, root_count);
        append_node_ids(&recorder->sequence, sequence, sequence_count);
    }
    ct_recorder_release(recorder);
}
