#include "record/calls.h"

typedef struct open_call {
    uint64_t start;
    uint64_t flags;
    size_t children_at; /* where its children begin in the recorder's `ids` */
    size_t args_at;     /* where its args begin in the recorder's `args` */
    uint32_t id;
    ct_name name;
    ct_name category;
    uint32_t arg_count;
} open_call;

static bool has_open_call(const ct_recorder *recorder)
{
    return recorder && recorder->accepts == CT_RECORDING_CALLS && recorder->open_calls.size > 0;
}

static open_call *innermost(const ct_recorder *recorder)
{
    return ct_buffer_last(&recorder->open_calls, sizeof(open_call));
}

/* A wrong name is caught here; in the section it would spoil the whole tree. */
static bool check_name(ct_recorder *recorder, ct_name name)
{
    ct_builder *builder = recorder->builder;
    if (CT_UNLIKELY(name >= atomic_load_explicit(&builder->name_count, memory_order_relaxed))) {
        ct_recorder_fail(recorder, CT_ERR_ARGUMENT, "a ct_name did not come from this builder");
        return false;
    }
    return true;
}

static CT_ALWAYS_INLINE void push_call(ct_recorder *recorder, ct_name name, ct_name category,
                                       uint64_t start)
{
    bool is_routine = recorder->accepts == CT_RECORDING_CALLS && recorder->node_count < UINT32_MAX;
    if (CT_UNLIKELY(!is_routine) && !ct_recorder_admits_node(recorder, CT_RECORDING_CALLS)) {
        return;
    }
    if (!check_name(recorder, name > category ? name : category)) {
        return;
    }
    if (!ct_buffer_reserve(&recorder->ids, CT_ID_SIZE) ||
        !ct_buffer_push(&recorder->open_calls, sizeof(open_call))) {
        ct_recorder_fail_memory(recorder);
        return;
    }
    uint32_t id = ++recorder->node_count;
    ct_put_u64(recorder->ids.data + recorder->ids.size, id);
    recorder->ids.size += CT_ID_SIZE;
    *innermost(recorder) = (open_call){
        .start = start,
        .children_at = recorder->ids.size,
        .args_at = recorder->args.size,
        .id = id,
        .name = name,
        .category = category,
    };
}

/* Moves what a buffer holds from `from` on into a record. */
static uint8_t *move_tail(uint8_t *at, ct_buffer *buffer, size_t from)
{
    if (buffer->size > from) {
        at = ct_put_bytes(at, buffer->data + from, buffer->size - from);
        buffer->size = from;
    }
    return at;
}

/* Writes the innermost call's record. False if the heap refused; the call then stays open. */
static CT_ALWAYS_INLINE bool pop_call(ct_recorder *recorder, uint64_t duration)
{
    const open_call *call = innermost(recorder);
    size_t children_size = recorder->ids.size - call->children_at;
    size_t args_size = recorder->args.size - call->args_at;
    size_t flags_size = call->flags != 0 ? CT_ARG_MOST_SIZE : 0;
    uint8_t *at = ct_buffer_push(&recorder->section,
                                 CT_NODE_LEAST_SIZE + children_size + flags_size + args_size);
    if (!at) {
        return false;
    }
    recorder->open_calls.size -= sizeof(open_call);
    size_t level = recorder->open_calls.size / sizeof(open_call);
    ct_node_head head = {
        .id = call->id,
        .name = call->name,
        .category = call->category,
        .start = call->start,
        .duration = duration,
        .level = (int32_t)level,
        .parent_id = level > 0 ? call[-1].id : 0,
        .child_count = (uint32_t)(children_size / CT_ID_SIZE),
    };
    at = ct_put_node_head(at, &head);
    at = move_tail(at, &recorder->ids, call->children_at);
    at = ct_put_u32(at, call->arg_count + (call->flags != 0));
    if (call->flags != 0) {
        at = ct_put_arg(at, (ct_raw_arg){CT_NAME_FLAGS, CT_U64, call->flags});
    }
    move_tail(at, &recorder->args, call->args_at);
    return true;
}

void ct_open_call(ct_recorder *recorder, ct_name name, ct_name category, uint64_t start)
{
    if (recorder) {
        push_call(recorder, name, category, start);
    }
}

void ct_add_raw_arg(ct_recorder *recorder, ct_raw_arg arg)
{
    if (!has_open_call(recorder) || !check_name(recorder, arg.key)) {
        return;
    }
    open_call *call = innermost(recorder);
    if (arg.key == CT_NAME_FLAGS && arg.type == CT_U64) {
        call->flags |= arg.bits;
    } else if (call->arg_count == UINT32_MAX - 1) { /* one place is kept for the flags */
        ct_recorder_fail(recorder, CT_ERR_LIMIT, "a call's args pass the format's 32-bit count");
    } else if (!ct_buffer_reserve(&recorder->args, CT_ARG_MOST_SIZE)) {
        ct_recorder_fail_memory(recorder);
    } else {
        uint8_t *end = ct_put_arg(recorder->args.data + recorder->args.size, arg);
        recorder->args.size = (size_t)(end - recorder->args.data);
        call->arg_count++;
    }
}

void ct_close_call(ct_recorder *recorder, uint64_t duration)
{
    if (has_open_call(recorder) && !pop_call(recorder, duration)) {
        ct_recorder_fail_memory(recorder);
    }
}

bool ct_close_unfinished(ct_recorder *recorder, uint64_t end_time)
{
    end_time = end_time > recorder->latest_time ? end_time : recorder->latest_time;
    while (recorder->open_calls.size > 0) {
        open_call *call = innermost(recorder);
        call->flags |= CT_UNFINISHED;
        if (!pop_call(recorder, end_time > call->start ? end_time - call->start : 0)) {
            return false;
        }
    }
    return true;
}

/* Time never runs backwards in a recorder, so calls always lie inside their callers. */
static uint64_t advance_time(ct_recorder *recorder, uint64_t time)
{
    if (time > recorder->latest_time) {
        recorder->latest_time = time;
    }
    return recorder->latest_time;
}

void ct_enter(ct_recorder *recorder, ct_name name, ct_name category, uint64_t time)
{
    if (recorder) {
        push_call(recorder, name, category, advance_time(recorder, time));
    }
}

void ct_add_arg(ct_recorder *recorder, ct_name key, ct_value value)
{
    ct_raw_arg arg;
    if (has_open_call(recorder) && ct_recorder_encode_arg(recorder, key, &value, &arg)) {
        ct_add_raw_arg(recorder, arg);
    }
}

void ct_leave(ct_recorder *recorder, uint64_t time)
{
    if (has_open_call(recorder)) {
        ct_close_call(recorder, advance_time(recorder, time) - innermost(recorder)->start);
    }
}
