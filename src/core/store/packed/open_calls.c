#include "core/store/packed/writing.h"

#include "core/base/sum.h"
#include "core/format/process.h"

enum {
    /* Each cut repeats the calls that are open there. A thread may repeat this many for each block,
     * and this share of its nodes besides. */
    REPEATS_A_BLOCK = 256,
    REPEATED_SHARE = 32,

    MOST_SECTION_SIZE = 1 << 30
};

typedef struct open_call {
    uint64_t id;
    ct_id_counts children;

    /* For its stand-in in this block. */
    bool has_callees;
    uint64_t first_start;
    uint64_t callee_time;
} open_call;

static size_t open_count(const ct_open_calls *spine)
{
    return spine->open.size / sizeof(open_call) - 1;
}

static open_call *innermost(const ct_open_calls *spine)
{
    return ct_buffer_last(&spine->open, sizeof(open_call));
}

static void append(ct_open_calls *spine, ct_buffer *buffer, const void *bytes, size_t size)
{
    spine->was_refused |= !ct_buffer_append(buffer, bytes, size);
    spine->is_wanted &= !spine->was_refused && buffer->size <= MOST_SECTION_SIZE;
}

void ct_open_calls_begin(ct_open_calls *spine, uint32_t node_count)
{
    spine->section.size = 0;
    spine->open.size = 0;
    *spine = (ct_open_calls){
        .section = spine->section,
        .open = spine->open,
        .is_wanted = true,
        .was_refused = spine->was_refused,
        .node_count = node_count,
        .allowance = node_count / REPEATED_SHARE,
        .seed = spine->seed != 0 ? spine->seed : ct_hash_seed(spine),
    };
    append(spine, &spine->section, (uint8_t[CT_SECTION_HEAD_SIZE]){0}, CT_SECTION_HEAD_SIZE);
    append(spine, &spine->open, &(open_call){0}, sizeof(open_call));
}

static CT_ALWAYS_INLINE ct_id_counts with_id(ct_id_counts list, uint64_t id, uint64_t seed)
{
    return (ct_id_counts){list.count + 1, ct_fold_product(list.hash + (id ^ seed), seed | 1)};
}

static CT_ALWAYS_INLINE ct_id_counts with_ids(ct_id_counts list, ct_ids ids, uint64_t seed)
{
    for (size_t i = 0; i < ids.count; i++) {
        list = with_id(list, ct_get_id(ids, i), seed);
    }
    return list;
}

void ct_open_calls_list(ct_open_calls *spine, ct_ids ids)
{
    if (spine->is_wanted) {
        spine->listed = with_ids(spine->listed, ids, spine->seed);
    }
}

static bool are_children_of(ct_id_counts listed, const open_call *call)
{
    return listed.count == call->children.count && listed.hash == call->children.hash;
}

static void keep(ct_open_calls *spine, ct_node_head head, const uint8_t *args, size_t args_size)
{
    uint8_t bytes[CT_NODE_HEAD_SIZE];
    head.child_count = 0;
    ct_put_node_head(bytes, &head);
    append(spine, &spine->section, bytes, sizeof bytes);
    append(spine, &spine->section, args, args_size);
    spine->kept_count++;
}

/* For the open call whose children have this level. */
static void keep_stand_in(ct_open_calls *spine, size_t level, ct_packed_frame *block)
{
    open_call *caller = (open_call *)ct_buffer_items(&spine->open) + level;
    if (!caller->has_callees) {
        return;
    }
    ct_node_head head = {
        .id = CT_FIRST_STAND_IN + spine->block_number,
        .start = caller->first_start,
        .duration = caller->callee_time,
        .level = (int32_t)level,
        .parent_id = caller->id,
    };
    keep(spine, head, (uint8_t[CT_COUNT_SIZE]){0}, CT_COUNT_SIZE);
    uint64_t end = ct_saturating_add(head.start, head.duration);
    block->most_time = end > block->most_time ? end : block->most_time;
    *caller = (open_call){caller->id, caller->children, .has_callees = false};
}

/* The builder numbers calls as they begin, so a leaf shows which callers began just before it.
 * This and the next return false if the record is not in the builder's order. */
static CT_ALWAYS_INLINE bool begin_leaf(ct_open_calls *spine, uint64_t id, size_t level)
{
    size_t depth = open_count(spine);
    if (level < depth || id > spine->node_count || id != spine->highest_id + (level - depth) + 1) {
        return false;
    }
    spine->highest_id = id;
    for (; depth < level; depth++) {
        open_call *caller = ct_buffer_push(&spine->open, sizeof *caller);
        if (!caller) {
            spine->was_refused = true;
            return false;
        }
        *caller = (open_call){.id = id - (level - depth)};
    }
    return true;
}

static CT_ALWAYS_INLINE bool ends_caller(const ct_open_calls *spine, uint64_t id, size_t level,
                                         ct_id_counts listed)
{
    return open_count(spine) == (uint64_t)level + 1 && id == innermost(spine)->id &&
           are_children_of(listed, innermost(spine));
}

static void keep_call(ct_open_calls *spine, const uint8_t *record, ct_packed_frame *block)
{
    const uint8_t *args = ct_record_args(record);
    keep_stand_in(spine, spine->depth--, block);
    keep(spine, ct_get_node_head(record), args, (size_t)(ct_record_end(record) - args));
}

static CT_ALWAYS_INLINE bool add_record(ct_open_calls *spine, const uint8_t *record,
                                        ct_id_counts listed, ct_packed_frame *block)
{
    ct_node_head head = ct_get_node_head(record);
    size_t level = (uint32_t)head.level;
    bool is_leaf = listed.count == 0;
    if (is_leaf ? !begin_leaf(spine, head.id, level)
                : !ends_caller(spine, head.id, level, listed)) {
        return false;
    }
    bool is_spine = !is_leaf && level < spine->depth;
    if (CT_UNLIKELY(is_spine)) {
        keep_call(spine, record, block);
    }
    spine->open.size -= is_leaf ? 0 : sizeof(open_call);
    open_call *caller = innermost(spine);
    caller->children = with_id(caller->children, head.id, spine->seed);
    if (!is_spine) {
        caller->first_start = caller->has_callees ? caller->first_start : head.start;
        caller->has_callees = true;
        caller->callee_time = ct_saturating_add(caller->callee_time, head.duration);
    }
    return head.parent_id == caller->id && spine->is_wanted;
}

void ct_open_calls_add_records(ct_open_calls *spine, ct_range records, ct_packed_frame *block)
{
    const uint8_t *end = records.data + records.size;
    for (const uint8_t *at = records.data; at < end && spine->is_wanted; at = ct_record_end(at)) {
        ct_id_counts listed = with_ids((ct_id_counts){0}, ct_record_children(at), spine->seed);
        if (!add_record(spine, at, listed, block)) {
            spine->is_wanted = false;
        }
    }
}

void ct_open_calls_add_sliced(ct_open_calls *spine, ct_range record, ct_packed_frame *block)
{
    spine->is_wanted = spine->is_wanted && add_record(spine, record.data, spine->listed, block);
    spine->listed = (ct_id_counts){0};
}

void ct_open_calls_end_block(ct_open_calls *spine, ct_packed_frame *block)
{
    if (!spine->is_wanted) {
        return;
    }
    spine->depth = open_count(spine);
    spine->allowance += REPEATS_A_BLOCK;
    spine->is_wanted = spine->depth <= spine->allowance;
    for (size_t level = 1; spine->is_wanted && level <= spine->depth; level++) {
        keep_stand_in(spine, level, block);
    }
    spine->allowance -= spine->depth;
    spine->block_number++;
}

bool ct_open_calls_end(ct_open_calls *spine)
{
    if (!spine->is_wanted || open_count(spine) > 0 ||
        !are_children_of(spine->listed, innermost(spine))) {
        return false;
    }
    static const uint8_t empty_lists[2 * CT_COUNT_SIZE] = {0};
    append(spine, &spine->section, empty_lists, sizeof empty_lists);
    ct_put_section_head(spine->section.data, (ct_thread_key){0}, spine->kept_count);
    return spine->is_wanted;
}
