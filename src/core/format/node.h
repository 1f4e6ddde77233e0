/* The node serializer: the layout of a node's record, and how to write, check and read one.
 *
 *     head (48 bytes, ending in the child count), child ids, u32 arg count, args
 *     arg: u32 key, u8 type, payload
 *
 * A *record* is the bytes of one node (a call or an instant) in a DFTCGRP2 file. Its *head* is the
 * fields of fixed size, and an *arg* is a key with a typed value. Names, categories, keys and
 * string values are stored as ids in the file's string table. */
#ifndef CT_CORE_FORMAT_NODE_H
#define CT_CORE_FORMAT_NODE_H

#include "core/format/cursor.h"

/* A record has no field for CT_UNFINISHED and the other flags, so they are a u64 arg. */
#define CT_ARG_FLAGS "ct.flags"

enum {
    CT_NODE_ID_AT = 0,
    CT_NODE_NAME_AT = 8,
    CT_NODE_CATEGORY_AT = 12,
    CT_NODE_START_AT = 16,
    CT_NODE_DURATION_AT = 24,
    CT_NODE_LEVEL_AT = 32,
    CT_NODE_PARENT_AT = 36,
    CT_NODE_CHILD_COUNT_AT = 44,
    CT_NODE_HEAD_SIZE = 48,

    CT_ID_SIZE = 8,
    CT_COUNT_SIZE = 4,
    CT_NODE_LEAST_SIZE = CT_NODE_HEAD_SIZE + CT_COUNT_SIZE,

    CT_ARG_TYPE_AT = 4,
    CT_ARG_PAYLOAD_AT = 5,
    CT_ARG_MOST_SIZE = CT_ARG_PAYLOAD_AT + 8
};

typedef struct ct_node_head {
    uint64_t id;
    uint32_t name;
    uint32_t category;
    uint64_t start;
    uint64_t duration;
    int32_t level;
    uint64_t parent_id;
    uint32_t child_count;
} ct_node_head;

/* An arg as it is stored: for a CT_STRING, `bits` is the string's id. */
typedef struct ct_raw_arg {
    uint32_t key;
    ct_type type;
    uint64_t bits;
} ct_raw_arg;

/* ---- Writing. Each function returns the end of what it wrote. -------------------------------- */

static inline uint8_t *ct_put_node_head(uint8_t *at, const ct_node_head *head)
{
    at = ct_put_u64(at, head->id);
    at = ct_put_u32(at, head->name);
    at = ct_put_u32(at, head->category);
    at = ct_put_u64(at, head->start);
    at = ct_put_u64(at, head->duration);
    at = ct_put_u32(at, (uint32_t)head->level);
    at = ct_put_u64(at, head->parent_id);
    return ct_put_u32(at, head->child_count);
}

static inline uint8_t *ct_put_ids(uint8_t *at, const uint64_t *ids, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        at = ct_put_u64(at, ids[i]);
    }
    return at;
}

static inline uint8_t *ct_put_arg(uint8_t *at, ct_raw_arg arg)
{
    at = ct_put_u32(at, arg.key);
    *at++ = (uint8_t)arg.type;
    if (arg.type == CT_STRING) {
        return ct_put_u32(at, (uint32_t)arg.bits);
    }
    return arg.type == CT_BOOL ? ct_put_integer(at, arg.bits, 1) : ct_put_u64(at, arg.bits);
}

/* ---- Reading a record that has been checked -------------------------------------------------- */

static inline ct_node_head ct_get_node_head(const uint8_t *record)
{
    return (ct_node_head){
        .id = ct_get_u64(record + CT_NODE_ID_AT),
        .name = ct_get_u32(record + CT_NODE_NAME_AT),
        .category = ct_get_u32(record + CT_NODE_CATEGORY_AT),
        .start = ct_get_u64(record + CT_NODE_START_AT),
        .duration = ct_get_u64(record + CT_NODE_DURATION_AT),
        .level = (int32_t)ct_get_u32(record + CT_NODE_LEVEL_AT),
        .parent_id = ct_get_u64(record + CT_NODE_PARENT_AT),
        .child_count = ct_get_u32(record + CT_NODE_CHILD_COUNT_AT),
    };
}

static inline ct_ids ct_record_children(const uint8_t *record)
{
    return (ct_ids){ct_get_u32(record + CT_NODE_CHILD_COUNT_AT), record + CT_NODE_HEAD_SIZE};
}

static inline uint64_t ct_get_id(ct_ids ids, size_t index)
{
    return ct_get_u64(ids.encoded + index * CT_ID_SIZE);
}

/* Where the arg count stands; the args follow it. */
static inline const uint8_t *ct_record_args(const uint8_t *record)
{
    ct_ids children = ct_record_children(record);
    return children.encoded + children.count * CT_ID_SIZE;
}

/* Reads one arg and returns its end. */
static inline const uint8_t *ct_get_arg(const uint8_t *at, ct_raw_arg *arg)
{
    const uint8_t *payload = at + CT_ARG_PAYLOAD_AT;
    arg->key = ct_get_u32(at);
    arg->type = (ct_type)at[CT_ARG_TYPE_AT];
    if (arg->type == CT_STRING) {
        arg->bits = ct_get_u32(payload);
        return payload + 4;
    }
    if (arg->type == CT_BOOL) {
        arg->bits = *payload;
        return payload + 1;
    }
    arg->bits = ct_get_u64(payload);
    return payload + 8;
}

/* A record's args as they are stored:
 *     for (ct_raw_args args = ct_raw_args_of(record); ct_next_raw_arg(&args, &arg);) { ... } */
typedef struct ct_raw_args {
    const uint8_t *next; /* after the last arg, the end of the record */
    uint32_t remaining;
} ct_raw_args;

/* `count` is where their count stands. */
static inline ct_raw_args ct_raw_args_at(const uint8_t *count)
{
    return (ct_raw_args){count + CT_COUNT_SIZE, ct_get_u32(count)};
}

static inline ct_raw_args ct_raw_args_of(const uint8_t *record)
{
    return ct_raw_args_at(ct_record_args(record));
}

static inline ct_raw_args ct_raw_args_of_node(const ct_node *node)
{
    return ct_raw_args_at(node->children.encoded + node->children.count * CT_ID_SIZE);
}

static inline bool ct_next_raw_arg(ct_raw_args *args, ct_raw_arg *arg)
{
    if (args->remaining == 0) {
        return false;
    }
    args->remaining--;
    args->next = ct_get_arg(args->next, arg);
    return true;
}

/* The bytes that some args take, with their count. */
static inline size_t ct_args_size(const uint8_t *count)
{
    ct_raw_args args = ct_raw_args_at(count);
    for (ct_raw_arg arg; args.remaining > 0;) {
        ct_next_raw_arg(&args, &arg);
    }
    return (size_t)(args.next - count);
}

/* The record that a ct_node was decoded from, for code that works with string ids. The node points
 * at the record's list of children, which comes straight after the head. */
static inline const uint8_t *ct_node_record(const ct_node *node)
{
    return node->children.encoded - CT_NODE_HEAD_SIZE;
}

/* ---- Checking -------------------------------------------------------------------------------- */

typedef enum ct_node_fault {
    CT_NODE_VALID = 0,
    CT_NODE_CUT,
    CT_NODE_BAD_STRING,
    CT_NODE_BAD_TYPE
} ct_node_fault;

/* Moves the cursor back to the bad field, so that the error can give its offset and its value. */
static CT_ALWAYS_INLINE ct_node_fault ct_fault_at(ct_cursor *cursor, const uint8_t *field,
                                                  ct_node_fault fault)
{
    cursor->next = field;
    return fault;
}

static CT_ALWAYS_INLINE ct_node_fault ct_check_arg(ct_cursor *cursor, uint32_t string_count)
{
    const uint8_t *arg = cursor->next;
    if (!ct_cursor_skip(cursor, CT_ARG_PAYLOAD_AT)) {
        return CT_NODE_CUT;
    }
    if (CT_UNLIKELY(ct_get_u32(arg) >= string_count)) {
        return ct_fault_at(cursor, arg, CT_NODE_BAD_STRING);
    }
    uint8_t type = arg[CT_ARG_TYPE_AT];
    if (type == CT_STRING) {
        if (!ct_cursor_skip(cursor, 4)) {
            return CT_NODE_CUT;
        }
        if (CT_UNLIKELY(ct_get_u32(arg + CT_ARG_PAYLOAD_AT) >= string_count)) {
            return ct_fault_at(cursor, arg + CT_ARG_PAYLOAD_AT, CT_NODE_BAD_STRING);
        }
        return CT_NODE_VALID;
    }

    /* A branch for each width lets the processor run ahead to the next arg; a width computed from
     * the type would make it wait for every type byte. */
    if (type < CT_BOOL) {
        return ct_cursor_skip(cursor, 8) ? CT_NODE_VALID : CT_NODE_CUT;
    }
    if (type == CT_BOOL) {
        return ct_cursor_skip(cursor, 1) ? CT_NODE_VALID : CT_NODE_CUT;
    }
    return ct_fault_at(cursor, arg + CT_ARG_TYPE_AT, CT_NODE_BAD_TYPE);
}

/* Steps over a record up to its first arg. */
static CT_ALWAYS_INLINE ct_node_fault ct_check_node_head(ct_cursor *cursor, uint32_t string_count)
{
    const uint8_t *record = cursor->next;
    if (!ct_cursor_skip(cursor, CT_NODE_HEAD_SIZE)) {
        return CT_NODE_CUT;
    }
    if (CT_UNLIKELY(ct_get_u32(record + CT_NODE_NAME_AT) >= string_count)) {
        return ct_fault_at(cursor, record + CT_NODE_NAME_AT, CT_NODE_BAD_STRING);
    }
    if (CT_UNLIKELY(ct_get_u32(record + CT_NODE_CATEGORY_AT) >= string_count)) {
        return ct_fault_at(cursor, record + CT_NODE_CATEGORY_AT, CT_NODE_BAD_STRING);
    }
    uint64_t child_count = ct_get_u32(record + CT_NODE_CHILD_COUNT_AT);
    bool is_whole = ct_cursor_skip(cursor, child_count * CT_ID_SIZE + CT_COUNT_SIZE);
    return is_whole ? CT_NODE_VALID : CT_NODE_CUT;
}

/* Steps over one record, checking all of it. After a bad string or type, the cursor is left at
 * the field at fault. */
static CT_ALWAYS_INLINE ct_node_fault ct_check_node(ct_cursor *cursor, uint32_t string_count)
{
    ct_node_fault head_fault = ct_check_node_head(cursor, string_count);
    if (CT_UNLIKELY(head_fault != CT_NODE_VALID)) {
        return head_fault;
    }
    /* The count of args is the last thing that ct_check_node_head() stepped over. */
    for (uint32_t args = ct_get_u32(cursor->next - CT_COUNT_SIZE); args > 0; args--) {
        ct_node_fault fault = ct_check_arg(cursor, string_count);
        if (CT_UNLIKELY(fault != CT_NODE_VALID)) {
            return fault;
        }
    }
    return CT_NODE_VALID;
}

#endif
