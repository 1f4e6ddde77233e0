/* The look-ahead is an operator on batches of calls. It gives each call what only its callees can
 * tell, which is here called the call's *outcome*:
 *
 *   - whether it stays. The filter passes unselected calls on with the flag CT_ENCLOSING, and those
 *     that enclose no selected call are removed here;
 *   - its self time, and the time of its callees that were removed (the arg ct.unselected);
 *   - under --weight, its weight: its own arg plus the weights of its callees.
 *
 * A caller comes before its callees, so each batch is swept twice. The first sweep keeps a stack of
 * the open calls, and adds each call to its caller when it ends. The second copies the calls that
 * stay, with their outcomes. That settles every call but the few that end in a later batch:
 *
 *     batch 1:  main  read  solve  |  batch 2:  step  write        `main` and `solve` span batches
 *
 * So the source is read once beforehand. That reading, the *survey*, has no next sink and makes
 * only the first sweep. It saves the outcomes of the spanning calls in the order in which they
 * began, and counts what stays of each thread. Every later reading cuts its batches at the same
 * calls, and takes those outcomes from the list.
 *
 * Terms:
 *
 *   - A *batch* is a stretch of one thread's calls, callers first, each with its depth (1 for a
 *     root).
 *   - A *source* gives batches to a *sink*, and one such pass is a *reading*.
 *   - An *operator* is a sink that hands changed batches to the `next` sink, so `!ahead->next`
 *     means "in the survey".
 *   - A call is *open* from when it is met until its last callee has been.
 *   - A *head* is a tree without its calls: only the strings, the metadata and the list of
 *     threads.
 *   - A *trace* has a node for each call, at its real time; a *profile* has a node for each call
 *     path, and no timeline.
 *   - A *mark* is a node of no duration that is not a call, such as an instant event.
 *   - An *aggregated record* is a mark that stands for many short calls, with their count and
 *     summed time.
 *   - A *summary* is a call that repeats time that is counted elsewhere. */
#include "core/base/units.h"
#include "query/filter/selection.h"

#include <math.h>

enum {
    FINEST_SCALE = 9 /* the most decimal places of weights that are fractions */
};

typedef struct ct_outcome {
    uint64_t time;       /* what the call takes from its caller: its duration, or its weight */
    uint64_t self;       /* its time without the callees that stay */
    uint64_t unselected; /* the time of the callees that were removed */
    bool stays;
    bool has_folded; /* the filter has made a callee's time its own */
} outcome;

/* An open call, whose outcome grows as its callees end. */
typedef struct ct_pending_call {
    outcome own;
    uint64_t start;
    uint64_t duration;
    size_t position; /* of its outcome: in `spanning` if it spans batches, else in `outcomes` */
    bool spans_batches;
    uint32_t flags;
} pending_call;

/* ---- Weights --------------------------------------------------------------------------------- */

static bool is_whole_at(double real, unsigned places)
{
    double factor = (double)ct_ten_to_the(places);
    return round(real * factor) / factor == real;
}

/* Makes a weight into an integer, by multiplying it by `factor`. `real` is `value` as a double.
 * This also notes the sum of the weights and the decimal places that they need, from which
 * selected.c chooses the factor after the survey. */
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

/* Under --weight: a call's outcome before any callee has been added. The call stays if it has a
 * number in the arg. Enclosing calls and summaries weigh nothing of their own. */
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
    ahead->weighing.unusable += !can_weigh;
    uint64_t weight = can_weigh ? stored_weight(ahead, &value, real) : 0;
    return (outcome){weight, weight, .stays = true};
}

/* ---- The first sweep: finding the outcomes --------------------------------------------------- */

/* Fills in `opened`, which is the new top of the stack. Its caller lies just before it. */
static CT_ALWAYS_INLINE void open_call(ct_lookahead *ahead, const ct_batch *batch, size_t position,
                                       pending_call *opened)
{
    const ct_call *call = &batch->calls[position];
    const ct_tree *head = batch->thread->tree;
    *opened = (pending_call){.start = call->start,
                             .duration = call->duration,
                             .position = position,
                             .flags = call->flags};
    opened[-1].own.has_folded |= call->is_folded;
    if (ahead->weight.data) {
        opened->own = weigh(ahead, batch->thread, call);
        return;
    }
    uint64_t time = ct_counted_duration(head, call);
    opened->own = (outcome){time, time, .stays = !ahead->edits || !(call->flags & CT_ENCLOSING)};
    if (call->has_known_args) { /* the input may be a selection already */
        ct_find_known_arg(head, call, CT_UNSELECTED_KEY, &opened->own.unselected);
    }
}

/* For the survey: counts a call that stays. */
static CT_ALWAYS_INLINE void count_call(ct_lookahead *ahead, const pending_call *call)
{
    ct_thread_facts *facts = &ahead->thread->facts;
    uint64_t duration = ahead->weight.data ? call->own.time : call->duration;

    /* If the starts will be laid out anew, as settle_call() does for a profile, they begin at 0. */
    bool keeps_start = !ahead->edits || !ahead->is_profile;
    ahead->thread->node_count++;
    ahead->has_enclosing |= (call->flags & CT_ENCLOSING) != 0;
    facts->earliest = ct_u64_min(facts->earliest, keeps_start ? call->start : 0);
    facts->shortest = ct_u64_min(facts->shortest, duration);
    facts->longest = ct_u64_max(facts->longest, duration);
}

/* The time that a removed node adds to its caller's ct.unselected. It must equal what a report
 * would have taken from the caller's self time. For a call, that is its duration. A mark or a
 * summary counts only the time of its callees. An aggregated record, known here by a `time` that
 * differs from its duration, also counts that of the calls it stands for. */
static uint64_t removed_time(const pending_call *call)
{
    uint64_t time = call->own.time;
    return call->flags & ct_ignored_flags(false)
               ? ct_saturating_add(call->own.unselected, time != call->duration ? time : 0)
               : time;
}

/* Adds a call that has ended to its caller, which lies just before it on the stack, and saves
 * its outcome. The survey saves only those of spanning calls, and a later reading only the
 * others. */
static CT_ALWAYS_INLINE void close_call(ct_lookahead *ahead, pending_call *call)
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
        caller->unselected = ct_saturating_add(caller->unselected, removed_time(call));
    }
    if (!ahead->next && own->stays) {
        count_call(ahead, call);
    }
    if (ahead->next && !call->spans_batches) {
        ahead->outcomes.items[call->position] = *own;
    } else if (!ahead->next && call->spans_batches) {
        ahead->spanning.items[call->position] = *own;
    }
}

/* Deals with the calls that began in this batch and are still open. The survey makes room for their
 * outcomes, and a later reading fetches them from there. */
static ct_status note_spanning_calls(ct_lookahead *ahead, ct_error *error)
{
    pending_call *open = ahead->open_calls.items;

    /* The calls of earlier batches are lower on the stack, and are flagged already. Item 0
     * stands for the thread. */
    size_t first = ahead->open_calls.count;
    while (first > 1 && !open[first - 1].spans_batches) {
        first--;
    }
    for (pending_call *call = open + first; call < open + ahead->open_calls.count; call++) {
        if (!ahead->next && !CT_APPEND(ahead->args.heap, &ahead->spanning, call->own)) {
            return ct_heap_fail(ahead->args.heap, error);
        }
        if (ahead->next_spanning >= ahead->spanning.count) {
            return ct_fail(error, CT_ERR_CORRUPT, 0, "an input changed while it was being read");
        }
        if (ahead->next) {
            ahead->outcomes.items[call->position] = ahead->spanning.items[ahead->next_spanning];
        }
        call->position = ahead->next_spanning++;
        call->spans_batches = true;
    }
    return CT_OK;
}

static ct_status find_outcomes(ct_lookahead *ahead, const ct_batch *batch, ct_error *error)
{
    ct_heap *heap = ahead->args.heap;
    if (!CT_RESERVE(heap, &ahead->open_calls, batch->count) ||
        !CT_RESERVE(heap, &ahead->outcomes, batch->count)) {
        return ct_heap_fail(heap, error);
    }
    pending_call *open = ahead->open_calls.items;
    size_t depth = ahead->open_calls.count - 1;
    for (size_t i = 0; i < batch->count; i++) {
        for (; depth >= batch->calls[i].depth; depth--) {
            close_call(ahead, &open[depth]);
        }
        open_call(ahead, batch, i, &open[++depth]);
    }
    for (; batch->is_last && depth > 0; depth--) {
        close_call(ahead, &open[depth]);
    }
    ahead->open_calls.count = depth + 1;
    if (ahead->is_too_large) {
        return ct_fail(error, CT_ERR_LIMIT, 0, "the sum of the arg \"%s\" passes 64 bits",
                       ahead->weight.data);
    }
    return note_spanning_calls(ahead, error);
}

/* ---- The second sweep: giving the calls ------------------------------------------------------ */

/* Encodes the call's args anew, with its flags first and ct.unselected last, so that a file
 * saved from the result gives the same report as the selection itself. If `has_new_self`, the
 * arg that states the self time is updated. Returns false if memory runs out. */
static bool rewrite_args(ct_lookahead *ahead, const ct_tree *head, ct_call *call, bool has_new_self,
                         uint64_t unselected)
{
    ct_raw_args args = ct_raw_args_at(call->args);

    /* The three extra slots are for the count, the flags and ct.unselected. */
    size_t size = ct_size_multiply((size_t)args.remaining + 3, CT_ARG_MOST_SIZE);
    uint8_t *first = ct_arena_allocate(&ahead->args, size);
    if (!first) {
        return false;
    }
    uint8_t *at = first + CT_COUNT_SIZE;
    uint32_t count = (uint32_t)(call->flags != 0) + (unselected > 0);
    if (call->flags != 0) {
        at = ct_put_arg(at,
                        (ct_raw_arg){ahead->added_keys + CT_ADDED_FLAGS_KEY, CT_U64, call->flags});
    }
    for (ct_raw_arg arg; ct_next_raw_arg(&args, &arg);) {
        ct_key_kind kind = head->key_kinds[arg.key];
        bool is_replaced =
            (kind == CT_FLAGS_KEY || kind == CT_UNSELECTED_KEY) && arg.type == CT_U64;

        /* The kinds from CT_LENGTH_KEY on, such as a minimum or a self time, count in the unit
         * that weighing replaces. */
        bool is_in_old_unit = ahead->weight.data && kind >= CT_LENGTH_KEY;
        if (!is_replaced && !is_in_old_unit) {
            arg.bits =
                has_new_self && kind == CT_SELF_KEY && arg.type == CT_U64 ? call->self : arg.bits;
            at = ct_put_arg(at, arg);
            count++;
        }
    }
    if (unselected > 0) {
        ct_put_arg(at,
                   (ct_raw_arg){ahead->added_keys + CT_ADDED_UNSELECTED_KEY, CT_U64, unselected});
    }
    ct_put_u32(first, count);
    call->args = first;
    call->has_known_args = true;
    return true;
}

/* Puts an outcome into the copy of its call. False means that the heap is out of memory. */
static CT_ALWAYS_INLINE bool settle_call(ct_lookahead *ahead, const ct_tree *head, ct_call *call,
                                         const outcome *own)
{
    call->self = own->self;
    ct_take_self_time(&call->self, own->unselected);
    if (ahead->weight.data) {
        call->duration = own->time;
        call->flags &= ~(uint32_t)CT_MARK;
    } else if (ahead->is_profile && !own->has_folded) { /* a profile may state its self times */
        ct_find_known_arg(head, call, CT_SELF_KEY, &call->self);
    }
    bool is_enclosing = call->flags & CT_ENCLOSING;
    call->self = is_enclosing ? 0 : call->self;
    if (!ahead->edits) {
        return true;
    }
    call->id = ++ahead->latest_id;
    if (ahead->is_profile) { /* siblings lie side by side, from their caller's start on */

        /* `starts[-1]` is where the caller's next callee goes, and `starts[0]` is where this
         * call's first callee will. */
        uint64_t *starts = ahead->starts.items + call->depth;
        call->start = starts[-1];
        starts[-1] = ct_saturating_add(call->start, call->duration);
        starts[0] = call->start;
    }
    /* An enclosing call has no self time to correct. But a mark or a summary must still say what
     * was removed beneath it, since a report takes that from the self time of its caller. */
    bool needs_unselected = !is_enclosing || (call->flags & ct_ignored_flags(false));
    uint64_t unselected = needs_unselected ? own->unselected : 0;
    bool is_as_stored = !call->has_known_args && call->flags == 0 && unselected == 0;
    return is_as_stored ||
           rewrite_args(ahead, head, call, ahead->is_profile && own->has_folded, unselected);
}

static ct_status give_calls(ct_lookahead *ahead, const ct_batch *batch, ct_error *error)
{
    ct_heap *heap = ahead->args.heap;

    /* Each call is at most one deeper than the one before it. */
    size_t deepest = batch->count > 0 ? batch->calls->depth + batch->count : 1;
    if (!CT_RESERVE(heap, &ahead->calls, batch->count + 1) ||
        (deepest > ahead->starts.count &&
         !CT_EXTEND(heap, &ahead->starts, deepest - ahead->starts.count))) {
        return ct_heap_fail(heap, error);
    }
    ahead->starts.items[0] = batch->is_first ? 0 : ahead->starts.items[0];
    ct_arena_reset(&ahead->args);
    const outcome *outcomes = ahead->outcomes.items;
    ct_call *out = ahead->calls.items;
    for (size_t i = 0; i < batch->count; i++) {
        if (outcomes[i].stays) {
            *out = batch->calls[i];
            if (!settle_call(ahead, batch->thread->tree, out++, &outcomes[i])) {
                return ct_heap_fail(heap, error);
            }
        }
    }
    ct_batch settled = *batch;
    settled.calls = ahead->calls.items;
    settled.count = (size_t)(out - settled.calls);
    return ahead->next->take(ahead->next, &settled, error);
}

ct_status ct_look_ahead(ct_batch_sink *sink, const ct_batch *batch, ct_error *error)
{
    ct_lookahead *ahead = (ct_lookahead *)sink;
    if (batch->is_first) {
        ahead->thread = &ahead->threads[ct_thread_position(batch->thread)];
        if (!ahead->next) {
            /* No calls are counted yet. The earliest start and the shortest duration begin at
             * their maximum. */
            *ahead->thread =
                (ct_thread_survey){0, ahead->spanning.count, {UINT64_MAX, UINT64_MAX, 0}};
        }
        ahead->next_spanning = ahead->thread->first_outcome;
        ahead->latest_id = 0;
        ahead->open_calls.count = 0;
        if (!CT_EXTEND(ahead->args.heap, &ahead->open_calls, 1)) {
            return ct_heap_fail(ahead->args.heap, error);
        }
    }
    ct_status status = find_outcomes(ahead, batch, error);
    return status == CT_OK && ahead->next ? give_calls(ahead, batch, error) : status;
}
