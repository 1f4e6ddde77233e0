/* Recording whole nodes, with every field as the caller gives it. */
#include "core/record/recorder.h"

static bool check_list(ct_recorder *recorder, const void *items, size_t count)
{
    if (count > 0 && !items) {
        ct_recorder_fail(recorder, CT_ERR_ARGUMENT, "a list has a count but no items");
    } else if (count >= UINT32_MAX) {
        ct_recorder_fail(recorder, CT_ERR_LIMIT, "a list passes the format's 32-bit count");
    }
    return !recorder->is_stopped;
}

static bool reserve_node(ct_recorder *recorder, const ct_node_fields *node)
{
    uint64_t most_size = CT_NODE_LEAST_SIZE + (uint64_t)node->child_count * CT_ID_SIZE +
                         (uint64_t)node->arg_count * CT_ARG_MOST_SIZE;
    if (!ct_buffer_reserve(&recorder->nest.section, ct_size_from_u64(most_size)) ||
        !ct_buffer_reserve(&recorder->nest.ids, CT_ID_SIZE) ||
        !ct_buffer_reserve(&recorder->sequence, CT_ID_SIZE)) {
        ct_recorder_fail_memory(recorder);
    }
    return !recorder->is_stopped;
}

/* Returns the end of the record, which counts only if the recorder has not stopped. */
static uint8_t *put_node(ct_recorder *recorder, uint8_t *at, const ct_node_fields *node)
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

/* There is room for them already. */
static void append_ids(ct_buffer *list, const uint64_t *ids, size_t count)
{
    ct_put_ids(list->data + list->size, ids, count);
    list->size += count * CT_ID_SIZE;
}

static void add_node(ct_recorder *recorder, const ct_node_fields *node)
{
    if (!ct_recorder_admits_node(recorder, CT_RECORDING_NODES)) {
        return;
    }
    if (!node) {
        ct_recorder_fail(recorder, CT_ERR_ARGUMENT, "ct_add_node() needs a node");
        return;
    }
    if (!check_list(recorder, node->children, node->child_count) ||
        !check_list(recorder, node->args, node->arg_count) || !reserve_node(recorder, node)) {
        return;
    }
    ct_buffer *section = &recorder->nest.section;
    const uint8_t *end = put_node(recorder, section->data + section->size, node);
    if (recorder->is_stopped) {
        return;
    }
    section->size = (size_t)(end - section->data);
    recorder->node_count++;
    append_ids(&recorder->sequence, &node->id, 1);
    if (node->parent_id == 0) {
        append_ids(&recorder->nest.ids, &node->id, 1);
    }
}

void ct_add_node(ct_recorder *recorder, const ct_node_fields *node)
{
    if (ct_recorder_claim_for_node(recorder)) {
        add_node(recorder, node);
        ct_recorder_release(recorder);
    }
}

static bool reserve_list(ct_buffer *list, size_t count)
{
    size_t size = ct_size_multiply(count, CT_ID_SIZE);
    return ct_buffer_reserve(list, size - ct_size_min(size, list->size));
}

static void set_lists(ct_recorder *recorder, const uint64_t *roots, size_t root_count,
                      const uint64_t *sequence, size_t sequence_count)
{
    if (!ct_recorder_admits_node(recorder, CT_RECORDING_NODES) ||
        !check_list(recorder, roots, root_count) ||
        !check_list(recorder, sequence, sequence_count)) {
        return;
    }
    if (!reserve_list(&recorder->nest.ids, root_count) ||
        !reserve_list(&recorder->sequence, sequence_count)) {
        ct_recorder_fail_memory(recorder);
        return;
    }
    recorder->nest.ids.size = 0;
    recorder->sequence.size = 0;
    append_ids(&recorder->nest.ids, roots, root_count);
    append_ids(&recorder->sequence, sequence, sequence_count);
}

void ct_set_lists(ct_recorder *recorder, const uint64_t *roots, size_t root_count,
                  const uint64_t *sequence, size_t sequence_count)
{
    if (ct_recorder_claim(recorder)) {
        set_lists(recorder, roots, root_count, sequence, sequence_count);
        ct_recorder_release(recorder);
    }
}
