/* Decoding a record into the public ct_node. Inline, for the loops that do it for every node.
 *
 * A *record* is the bytes of one node (a call or an instant) in a DFTCGRP2 file. */
#ifndef CT_CORE_FORMAT_VIEW_H
#define CT_CORE_FORMAT_VIEW_H

#include "core/base/value.h"
#include "core/format/keys.h"
#include "core/format/tree.h"

#include <calltree/calltree.h>

/* Returns a node's flags, such as CT_UNFINISHED, which are stored in its arg "ct.flags". calltree
 * writes that arg first, but other tools may reorder args, so all are searched. `encoded_args`
 * points at the count of args. `*has_known_args` is set to whether any arg has a key with a
 * meaning to calltree (see ct_key_kind). If the tree has no such key, no arg is read. */
static inline uint32_t ct_flags_among(const ct_tree *tree, const uint8_t *encoded_args,
                                      bool *has_known_args)
{
    uint32_t flags = 0;
    unsigned kinds = CT_OTHER_KEY;
    ct_raw_args args = ct_raw_args_at(encoded_args);
    for (ct_raw_arg arg; tree->has_known_keys && ct_next_raw_arg(&args, &arg);) {
        kinds |= tree->key_kinds[arg.key];
        if (tree->key_kinds[arg.key] == CT_FLAGS_KEY && arg.type == CT_U64) {
            flags |= (uint32_t)arg.bits;
        }
    }
    *has_known_args = kinds != CT_OTHER_KEY;
    return flags;
}

/* Decodes an arg's value. It fills `*value` instead of returning a struct, since copying a struct
 * that has just been written stalls the processor. */
static inline void ct_view_value(const ct_string *strings, ct_raw_arg arg, ct_value *value)
{
    if (arg.type == CT_STRING) {
        value->type = CT_STRING;
        value->as.string = strings[arg.bits];
    } else {
        ct_value_set_bits(value, arg.type, arg.bits);
    }
}

static CT_ALWAYS_INLINE void ct_view_node(const ct_thread *thread, size_t index, ct_node *node)
{
    const ct_string *strings = thread->tree->strings;
    const uint8_t *record = thread->index.records[index];
    ct_node_head head = ct_get_node_head(record);
    *node = (ct_node){
        .id = head.id,
        .name = strings[head.name],
        .category = strings[head.category],
        .start = head.start,
        .duration = head.duration,
        .parent_id = head.parent_id,
        .level = head.level,
        .flags = ct_flags_among(thread->tree, ct_record_args(record), &(bool){false}),
        .children = ct_record_children(record),
        .arg_count = ct_raw_args_of(record).remaining,
        .index = index,
        .thread = thread,
    };
}

#endif
