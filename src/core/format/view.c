/* The public functions that read nodes and args. A node stays in the file's encoding, so each of
 * these decodes a record into a ct_node or a ct_arg that points into the tree.
 *
 * A *record* is the bytes of one node (a call or an instant) in a DFTCGRP2 file. An *arg* is a key
 * with a typed value, on a node. */
#include "core/format/view.h"

#include "core/base/sum.h"
#include "core/format/keys.h"

bool ct_thread_node(const ct_thread *thread, size_t index, ct_node *node)
{
    if (!thread || index >= thread->node_count) {
        return false;
    }
    ct_view_node(thread, index, node);
    return true;
}

bool ct_thread_find_node(const ct_thread *thread, uint64_t id, ct_node *node)
{
    return thread && ct_thread_node(thread, ct_id_index_find(&thread->index, id), node);
}

uint64_t ct_id_at(ct_ids ids, size_t index)
{
    return index < ids.count ? ct_get_id(ids, index) : 0;
}

ct_arg_iterator ct_node_args(const ct_node *node)
{
    ct_raw_args args = ct_raw_args_of_node(node);
    return (ct_arg_iterator){args.remaining, args.next, node->thread->tree->strings};
}

bool ct_next_arg(ct_arg_iterator *args, ct_arg *arg)
{
    if (args->remaining == 0) {
        return false;
    }
    ct_raw_arg raw;
    args->encoded = ct_get_arg(args->encoded, &raw);
    args->remaining--;

    arg->key = args->strings[raw.key];
    ct_view_value(args->strings, raw, &arg->value);
    return true;
}

bool ct_node_arg(const ct_node *node, size_t index, ct_arg *arg)
{
    if (index >= node->arg_count) {
        return false;
    }
    ct_arg_iterator args = ct_node_args(node);
    for (size_t i = 0; i <= index; i++) {
        ct_next_arg(&args, arg);
    }
    return true;
}

bool ct_node_find_arg(const ct_node *node, ct_string key, ct_value *value)
{
    ct_arg arg;
    for (ct_arg_iterator args = ct_node_args(node); ct_next_arg(&args, &arg);) {
        if (ct_string_equal(arg.key, key)) {
            *value = arg.value;
            return true;
        }
    }
    return false;
}
