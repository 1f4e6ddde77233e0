#include "record/calls.h"

static bool has_open_call(const ct_recorder *recorder)
{
    return recorder->accepts == CT_RECORDING_CALLS && recorder->nest.depth > 0;
}

static CT_ALWAYS_INLINE void open_call(ct_recorder *recorder, ct_name name, ct_name category,
                                       uint64_t start)
{
    if (!ct_recorder_admits_node(recorder, CT_RECORDING_CALLS) ||
        !ct_recorder_knows(recorder, name, category)) {
        return;
    }
    if (ct_nest_open(&recorder->nest, name, category, start, 0)) {
        recorder->node_count++;
    } else {
        ct_recorder_fail_memory(recorder);
    }
}

static bool takes_args(const ct_recorder *recorder)
{
    return has_open_call(recorder) || recorder->accepts == CT_RECORDING_SPANS ||
           recorder->accepts == CT_RECORDING_STACKS;
}

static void add_arg(ct_recorder *recorder, ct_raw_arg arg)
{
    if (!ct_recorder_knows(recorder, arg.key, arg.key)) {
        return;
    }
    if (recorder->accepts == CT_RECORDING_SPANS) {
        ct_spans_add_arg(recorder, arg);
    } else if (recorder->accepts == CT_RECORDING_STACKS) {
        ct_stacks_add_arg(recorder, arg);
    } else if (!ct_nest_add_arg(&recorder->nest, arg)) {
        ct_recorder_fail_memory(recorder);
    }
}

void ct_open_call(ct_recorder *recorder, ct_name name, ct_name category, uint64_t start)
{
    if (recorder) {
        open_call(recorder, name, category, start);
    }
}

void ct_add_raw_arg(ct_recorder *recorder, ct_raw_arg arg)
{
    if (recorder && takes_args(recorder)) {
        add_arg(recorder, arg);
    }
}

void ct_close_call(ct_recorder *recorder, uint64_t duration)
{
    if (recorder && has_open_call(recorder) && !ct_nest_close(&recorder->nest, duration)) {
        ct_recorder_fail_memory(recorder);
    }
}

bool ct_close_unfinished(ct_recorder *recorder, uint64_t end_time)
{
    end_time = end_time > recorder->latest_time ? end_time : recorder->latest_time;
    while (recorder->nest.depth > 0) {
        if (!ct_nest_cut_short(&recorder->nest, end_time)) {
            return false;
        }
    }
    return true;
}

void ct_enter(ct_recorder *recorder, ct_name name, ct_name category, uint64_t time)
{
    if (ct_recorder_claim_for_node(recorder)) {
        open_call(recorder, name, category, ct_recorder_advance(recorder, time));
        ct_recorder_release(recorder);
    }
}

void ct_add_arg(ct_recorder *recorder, ct_name key, ct_value value)
{
    if (!ct_recorder_claim(recorder)) {
        return;
    }
    ct_raw_arg arg;
    if (takes_args(recorder) && ct_recorder_encode_arg(recorder, key, &value, &arg)) {
        add_arg(recorder, arg);
    }
    ct_recorder_release(recorder);
}

void ct_leave(ct_recorder *recorder, uint64_t time)
{
    if (!ct_recorder_claim(recorder)) {
        return;
    }
    if (has_open_call(recorder)) {
        uint64_t start = ct_nest_innermost(&recorder->nest)->start;
        if (!ct_nest_close(&recorder->nest, ct_recorder_advance(recorder, time) - start)) {
            ct_recorder_fail_memory(recorder);
        }
    }
    ct_recorder_release(recorder);
}
