/* Decoding a record into the public ct_node. Inline, for the loops that do it for every node. */
#ifndef CT_FORMAT_VIEW_H
#define CT_FORMAT_VIEW_H

#include "base/value.h"
#include "format/tree.h"

/* `args` is where a record's arg count stands. */
static inline uint32_t ct_view_flags(const ct_string *strings, const uint8_t *args)
{
    const uint8_t *first = args + CT_COUNT_SIZE;
    if (ct_get_u32(args) == 0 || first[CT_ARG_TYPE_AT] != CT_U64 ||
        !ct_string_is(strings[ct_get_u32(first)], CT_FLAGS_KEY)) {
        return 0;
    }
    return ct_get_u32(first + CT_ARG_PAYLOAD_AT);
}

static CT_ALWAYS_INLINE void ct_view_node(const ct_thread *thread, size_t index, ct_node *node)
{
    const ct_string *strings = thread->tree->strings;
    const uint8_t *record = thread->index.records[index];
    const uint8_t *args = ct_record_args(record);
    ct_node_head head = ct_get_node_head(record);
    *node = (ct_node){
        .id = head.id,
        .name = strings[head.name],
        .category = strings[head.category],
        .start = head.start,
        .duration = head.duration,
        .parent_id = head.parent_id,
        .level = head.level,
        .flags = ct_view_flags(strings, args),
        .children = ct_record_children(record),
        .arg_count = ct_get_u32(args),
        .index = index,
        .thread = thread,
    };
}

#endif
