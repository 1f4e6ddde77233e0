#include "query/filter/lookahead.h"

#include "core/base/error.h"
#include "core/base/units.h"
#include "query/filter/matcher.h"

#include <math.h>

enum {
    FINEST_SCALE = 9 /* of weights that are fractions */
};

typedef struct outcome {
    uint64_t time;       /* what it takes from its caller: its duration, or else its weight */
    uint64_t self;       /* so far */
    uint64_t unselected; /* the time of the callees that were left out */
    bool stays;
    bool has_folded; /* a callee's time has become its own */
} outcome;

/* An open call. The first frame stands for the thread. */
typedef struct frame {
    outcome own;
    uint64_t start;
    uint64_t duration;
    size_t place; /* in the batch, or else among those that are kept */
    bool is_kept;
    bool encloses;
    bool is_ignored; /* its callees, and not its duration, take time from its caller */
} frame;

/* ---- Weights --------------------------------------------------------------------------------- */

static bool is_whole_at(double real, unsigned places)
{
    double factor = (double)ct_ten_to_the(places);
    return round(real * factor) / factor == real;
}

static uint64_t stored_weight(ct_lookahead *ahead, const ct_value *value, double real)
{
    ahead->weight_sum += real;
    if (value->type != CT_DOUBLE) {
        return ct_value_bits(value) * ahead->factor; /* the scale leaves room for the factor */
    }
    while (ahead->places < FINEST_SCALE && !is_whole_at(real, ahead->places)) {
        ahead->places++;
    }
    double scaled = round(real * (double)ahead->factor);
    ahead->is_too_large |= scaled >= 0x1p64;
    return scaled >= 0x1p64 ? 0 : (uint64_t)scaled;
}

/* A summary repeats what other calls hold. */
static outcome weigh(ct_lookahead *ahead, const ct_thread *thread, const ct_call *call)
{
    ct_value value;
    double real = 0;
    ahead->weighing.nodes += !(call->flags & CT_ENCLOSING);
    if (call->flags & (CT_SUMMARY | CT_ENCLOSING) ||
        !ct_find_call_amount(thread, call, ahead->weight, &value)) {
        return (outcome){0};
    }
    if (!ct_value_as_real(&value, &real)) {
        ahead->weighing.not_numbers++;
        return (outcome){0};
    }
    bool can_weigh = real >= 0 && isfinite(real);
    ahead->weighing.found++;
    ahead->weighing.refused += !can_weigh;
    uint64_t weight = can_weigh ? stored_weight(ahead, &value, real) : 0;
    return (outcome){weight, weight, .stays = true};
}

/* ---- Finding the outcomes -------------------------------------------------------------------- */

static CT_ALWAYS_INLINE void open_call(ct_lookahead *ahead, const ct_thread *thread,
                                       const ct_call *call, size_t place, frame *own)
{
    *own = (frame){.start = call->start, .duration = call->duration, .place = place};
    own->encloses = call->flags & CT_ENCLOSING;
    own[-1].own.has_folded |= call->is_folded;
    if (ahead->weight.data) {
        own->own = weigh(ahead, thread, call);
        return;
    }
    uint64_t time = ct_counted_duration(thread->tree, call);
    own->own = (outcome){time, time, .stays = !ahead->edits || !(call->flags & CT_ENCLOSING)};
    own->is_ignored = call->flags & ct_ignored_flags(false);
    if (call->has_known_args) {
        ct_find_known_arg(thread->tree, call, CT_UNSELECTED_KEY, &own->own.unselected);
    }
}

static CT_ALWAYS_INLINE void count_call(ct_lookahead *ahead, const frame *call)
{
    ct_thread_facts *facts = &ahead->thread->facts;
    uint64_t duration = ahead->weight.data ? call->own.time : call->duration;
    bool has_start = !ahead->edits || !ahead->is_profile;
    ahead->thread->node_count++;
    ahead->has_enclosing |= call->encloses;
    facts->earliest = ct_u64_min(facts->earliest, has_start ? call->start : 0);
    facts->shortest = ct_u64_min(facts->shortest, duration);
    facts->longest = ct_u64_max(facts->longest, duration);
}

static CT_ALWAYS_INLINE void close_call(ct_lookahead *ahead, frame *call)
{
    const outcome *own = &call->own;
    outcome *caller = &call[-1].own;
    caller->stays |= own->stays;
    if (ahead->weight.data) {
        caller->time += own->time;
        ahead->is_too_large |= caller->time < own->time;
    } else if (own->stays) {
        ct_take_self_time(&caller->self, own->time);
    } else {
        /* What a report would have taken from the caller. */
        uint64_t time = own->time;
        if (call->is_ignored) {
            time = ct_saturating_add(own->unselected, time != call->duration ? time : 0);
        }
        caller->unselected = ct_saturating_add(caller->unselected, time);
    }
    if (!ahead->next && own->stays) {
        count_call(ahead, call);
    }
    if (!call->is_kept || !ahead->next) {
        ((outcome *)ct_buffer_items(call->is_kept ? &ahead->kept : &ahead->outcomes))[call->place] =
            *own;
    }
}

/* The survey makes a place for each call that goes on, and the next reading finds it there. */
static ct_status keep_open_calls(ct_lookahead *ahead, frame *frames, size_t depth, ct_error *error)
{
    size_t first = depth + 1;
    while (first > 1 && !frames[first - 1].is_kept) {
        first--;
    }
    for (frame *call = frames + first; call <= frames + depth; call++) {
        if (!ahead->next && !ct_buffer_push(&ahead->kept, sizeof(outcome))) {
            return ct_heap_fail(ahead->kept.heap, error);
        }
        if (ahead->next_kept >= ahead->kept.size / sizeof(outcome)) {
            return ct_fail(error, CT_ERR_CORRUPT, 0, "an input changed while it was being read");
        }
        outcome *outcomes = ct_buffer_items(&ahead->outcomes);
        if (ahead->next) {
            outcomes[call->place] = ((outcome *)ct_buffer_items(&ahead->kept))[ahead->next_kept];
        }
        call->place = ahead->next_kept++;
        call->is_kept = true;
    }
    return CT_OK;
}

static ct_status find_outcomes(ct_lookahead *ahead, const ct_batch *batch, ct_error *error)
{
    size_t depth = ahead->frames.size / sizeof(frame) - 1;
    if (!ct_buffer_reserve(&ahead->frames, batch->count * sizeof(frame)) ||
        !ct_buffer_refill(&ahead->outcomes, batch->count, sizeof(outcome))) {
        return ct_heap_fail(ahead->frames.heap, error);
    }
    frame *frames = ct_buffer_items(&ahead->frames);
    for (size_t i = 0; i < batch->count; i++) {
        for (; depth >= batch->calls[i].depth; depth--) {
            close_call(ahead, &frames[depth]);
        }
        open_call(ahead, batch->thread, &batch->calls[i], i, &frames[++depth]);
    }
    for (; batch->is_last && depth > 0; depth--) {
        close_call(ahead, &frames[depth]);
    }
    ahead->frames.size = (depth + 1) * sizeof(frame);
    if (ahead->is_too_large) {
        return ct_fail(error, CT_ERR_LIMIT, 0, "the sum of the arg \"%s\" passes 64 bits",
                       ahead->weight.data);
    }
    return keep_open_calls(ahead, frames, depth, error);
}

/* ---- Giving the calls ------------------------------------------------------------------------ */

static bool keeps_arg(const ct_lookahead *ahead, ct_key_kind kind, ct_type type)
{
    bool is_replaced = (kind == CT_FLAGS_KEY || kind == CT_UNSELECTED_KEY) && type == CT_U64;
    return !is_replaced && !(ahead->weight.data && kind >= CT_LENGTH_KEY);
}

/* Makes the call's args say what its fields do. False means that the heap refused. */
static bool rewrite_args(ct_lookahead *ahead, const ct_tree *head, ct_call *call,
                         const outcome *own, uint64_t unselected)
{
    ct_raw_args args = ct_raw_args_at(call->args);
    size_t size = ct_size_multiply((size_t)args.remaining + 3, CT_ARG_MOST_SIZE);
    uint8_t *first = ct_arena_allocate(&ahead->args, size);
    if (!first) {
        return false;
    }
    uint8_t *at = first + CT_COUNT_SIZE;
    uint32_t count = (uint32_t)(call->flags != 0) + (unselected > 0);
    if (call->flags != 0) {
        uint32_t key = ahead->added_keys + CT_ADDED_FLAGS_KEY;
        at = ct_put_arg(at, (ct_raw_arg){key, CT_U64, call->flags});
    }
    for (ct_raw_arg arg; ct_next_raw_arg(&args, &arg);) {
        ct_key_kind kind = head->key_kinds[arg.key];
        if (kind == CT_SELF_KEY && arg.type == CT_U64 && ahead->is_profile && own->has_folded) {
            arg.bits = call->self;
        }
        if (keeps_arg(ahead, kind, arg.type)) {
            at = ct_put_arg(at, arg);
            count++;
        }
    }
    if (unselected > 0) {
        uint32_t key = ahead->added_keys + CT_ADDED_UNSELECTED_KEY;
        ct_put_arg(at, (ct_raw_arg){key, CT_U64, unselected});
    }
    ct_put_u32(first, count);
    call->args = first;
    call->has_known_args = true;
    return true;
}

/* A profile's siblings lie side by side. `starts` has the next start at each depth. */
static void lay_out(ct_call *call, uint64_t *starts)
{
    call->start = starts[call->depth - 1];
    starts[call->depth - 1] = ct_saturating_add(call->start, call->duration);
    starts[call->depth] = call->start;
}

static CT_ALWAYS_INLINE bool settle_call(ct_lookahead *ahead, const ct_tree *head, ct_call *call,
                                         const outcome *own)
{
    call->self = own->self;
    ct_take_self_time(&call->self, own->unselected);
    if (ahead->weight.data) {
        call->duration = own->time;
        call->flags &= ~(uint32_t)CT_MARK;
    } else if (ahead->is_profile && !own->has_folded) {
        ct_find_known_arg(head, call, CT_SELF_KEY, &call->self);
    }
    bool has_own_time = !(call->flags & CT_ENCLOSING);
    call->self = has_own_time ? call->self : 0;
    if (!ahead->edits) {
        return true;
    }
    call->id = ++ahead->latest_id;
    if (ahead->is_profile) {
        lay_out(call, ct_buffer_items(&ahead->starts));
    }
    bool passes_time_on = has_own_time || (call->flags & ct_ignored_flags(false));
    uint64_t unselected = passes_time_on ? own->unselected : 0;
    bool is_as_stored = !call->has_known_args && call->flags == 0 && unselected == 0;
    return is_as_stored || rewrite_args(ahead, head, call, own, unselected);
}

static ct_status give_calls(ct_lookahead *ahead, const ct_batch *batch, ct_error *error)
{
    ct_arena_reset(&ahead->args);
    size_t deepest = batch->count > 0 ? batch->calls->depth + batch->count : 1;
    ct_call *calls = ct_buffer_refill(&ahead->calls, batch->count, sizeof *calls);
    uint64_t *starts = ct_buffer_refill(&ahead->starts, deepest, sizeof *starts);
    if (starts && batch->is_first) {
        starts[0] = 0;
    }
    const outcome *outcomes = ct_buffer_items(&ahead->outcomes);
    ct_batch settled = *batch;
    settled.calls = calls;
    settled.count = 0;
    bool has_memory = calls && starts;
    for (size_t i = 0; i < batch->count && has_memory; i++) {
        if (outcomes[i].stays) {
            ct_call *call = &calls[settled.count++];
            *call = batch->calls[i];
            has_memory = settle_call(ahead, batch->thread->tree, call, &outcomes[i]);
        }
    }
    return has_memory ? ahead->next->take(ahead->next, &settled, error)
                      : ct_heap_fail(ahead->calls.heap, error);
}

static ct_status take_batch(ct_batch_sink *sink, const ct_batch *batch, ct_error *error)
{
    ct_lookahead *ahead = (ct_lookahead *)sink;
    if (batch->is_first) {
        ahead->thread = &ahead->threads[ct_thread_position(batch->thread)];
        if (!ahead->next) {
            *ahead->thread = (ct_thread_survey){.first_outcome = ahead->kept.size / sizeof(outcome),
                                                .facts = {UINT64_MAX, UINT64_MAX, 0}};
        }
        ahead->next_kept = ahead->thread->first_outcome;
        ahead->latest_id = 0;
        frame *top = ct_buffer_refill(&ahead->frames, 1, sizeof *top);
        if (!top) {
            return ct_heap_fail(ahead->frames.heap, error);
        }
        *top = (frame){0};
    }
    ct_status status = find_outcomes(ahead, batch, error);
    return status == CT_OK && ahead->next ? give_calls(ahead, batch, error) : status;
}

void ct_lookahead_init(ct_lookahead *ahead, ct_heap *heap)
{
    *ahead = (ct_lookahead){
        .sink.take = take_batch,
        .factor = 1,
        .kept.heap = heap,
        .frames.heap = heap,
        .outcomes.heap = heap,
        .starts.heap = heap,
        .calls.heap = heap,
        .args.heap = heap,
    };
}

void ct_lookahead_free(ct_lookahead *ahead)
{
    ct_buffer_free(&ahead->kept);
    ct_buffer_free(&ahead->frames);
    ct_buffer_free(&ahead->outcomes);
    ct_buffer_free(&ahead->starts);
    ct_buffer_free(&ahead->calls);
    ct_arena_free(&ahead->args);
}
