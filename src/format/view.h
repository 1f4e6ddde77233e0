/* Decoding a record into the public ct_node. Inline, for the loops that do it for every node. */
#ifndef CT_FORMAT_VIEW_H
#define CT_FORMAT_VIEW_H

#include "base/value.h"
#include "format/keys.h"
#include "format/tree.h"

#include <calltree/calltree.h>

/* We write the flags first, but a tool that keeps args in a hash map may save them anywhere.
 * `*has_known_args` says whether any arg has a ct_key_kind. */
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

/* In place, since copying a value that has just been written stalls the processor. */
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

/* ---- Amounts --------------------------------------------------------------------------------- */

/* What an arg amounts to, wherever args are added up, weighed by or compared. */

/* Leaves a u64, an i64 or a double, reading a text such as "4096" or "-1.5e3" as the first of those
 * that holds it. False, with `*value` as it was, for a bool or any other text. */
bool ct_make_number(ct_value *value);

/* Whether the node is a mark that stands for `*count` calls that were not kept one by one. */
bool ct_is_aggregate(const ct_node *node, uint64_t *count);

/* What the node adds to the sum of an arg; false if it has none. It is a number, unless the value
 * cannot count. An aggregate gives KEY_sum, or else a KEY that never varied once for each call. */
bool ct_find_amount(const ct_node *node, ct_string key, ct_value *amount);

#endif
