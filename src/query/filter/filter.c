/* The filter is an operator on batches of calls. It decides, call by call, what a selection makes
 * of each. A selection must never make up time, so a call that is not selected has one of two
 * fates:
 *
 *   - --exclude, --hide, --depth and --min-duration *fold* a call into its caller. The call
 *     is not passed on, so its time becomes the caller's self time.
 *   - Any other call, such as one that --name does not match or that lies outside the window, goes
 *     on with the flag CT_ENCLOSING, so that its time is not taken for the caller's.
 *
 *     input            --name read --hide wrap       output
 *     main                                           main (enclosing)
 *       wrap                                           read
 *         read                                         sleep (enclosing)
 *       sleep
 *
 * Only later calls could show that `sleep` encloses nothing. The sums of a report cope with such
 * calls, and for everything else lookahead.c removes them.
 *
 * The filter also renames calls, and under --clip cuts them off at the edges of the window.
 *
 * Terms:
 *
 *   - A *selection* is the set of options, such as --name and --since, that say which calls to
 *     keep.
 *   - The *window* is the time from --since to --until.
 *   - A *batch* is a stretch of one thread's calls, callers first, each with its depth (1 for a
 *     root).
 *   - A *source* gives batches to a *sink*, and one such pass is a *reading*.
 *   - An *operator* is a sink that hands changed batches to the next sink.
 *   - A *head* is a tree without its calls: only the strings, the metadata and the list of
 *     threads.
 *   - The *matcher* says which patterns match a string.
 *   - A *trace* has a node for each call, at its real time; a *profile* has a node for each call
 *     path, and no timeline.
 *   - A *mark* is a node of no duration that is not a call, such as an instant event.
 *   - An *aggregated record* is a mark that stands for many short calls, with their count and
 *     summed time.
 *   - An *async span* is a mark for work that does not nest, such as a request; its length is an
 *     arg.
 *   - The arg ct.unselected holds the time of a call's callees that an earlier selection
 *     removed. */
#include "core/base/sum.h"
#include "query/filter/selection.h"

typedef enum fate {
    SELECTED,
    UNSELECTED,
    SPLICED, /* it is folded, and its callees take its place */
    DROPPED  /* it is folded with its callees */
} fate;

/* ---- Clipping -------------------------------------------------------------------------------- */

/* The nearest time that lies in the window. */
static uint64_t clipped(const ct_time_bounds *window, uint64_t time)
{
    return ct_u64_max(ct_u64_min(time, window->until), window->since);
}

/* Whether an arg is cut in proportion when its call is clipped. */
static bool is_amount(const ct_filter *filter, const ct_tree *head, uint32_t key)
{
    ct_string text = head->strings[key];
    ct_text_list amounts = filter->selection->amounts;
    bool is_listed =
        head->key_kinds[key] == CT_LENGTH_KEY || head->key_kinds[key] == CT_UNSELECTED_KEY ||
        ct_string_is(text, CT_ARG_BYTES) || (filter->weight && ct_string_is(text, filter->weight));
    for (size_t i = 0; i < amounts.count && !is_listed; i++) {
        is_listed = ct_string_is(text, amounts.items[i]);
    }
    return is_listed;
}

/* Leaves a number with the part of it that falls in the window, for a call that runs from `start`
 * to `end`. The parts of neighbouring windows add up to the whole. */
static void clip_amount(const ct_time_bounds *window, uint64_t start, uint64_t end,
                        ct_value *amount)
{
    uint64_t from = clipped(window, start);
    uint64_t to = clipped(window, end);
    if (amount->type == CT_DOUBLE) {
        amount->as.f64 *= (double)(to - from) / (double)(end - start);
        return;
    }
    bool is_negative = amount->type == CT_I64 && amount->as.i64 < 0;

    /* An integer is cut by its magnitude, and then gets its sign back. */
    uint64_t size = is_negative ? 0 - ct_value_bits(amount) : ct_value_bits(amount);
    uint64_t part = from == to ? 0 : ct_part_of(size, from - start, to - start, end - start);
    ct_value_set_bits(amount, amount->type, is_negative ? 0 - part : part);
}

/* Cuts a call, which runs until `end`, down to the window. A call that is cut keeps its whole
 * duration as the arg ct.whole, for percentiles and extremes. False means that the heap is out of
 * memory. */
static bool clip_call(ct_filter *filter, const ct_tree *head, ct_call *call, uint64_t end)
{
    const ct_time_bounds *window = &filter->window;
    uint64_t start = call->start;
    call->start = clipped(window, start);
    call->duration = clipped(window, ct_saturating_add(start, call->duration)) - call->start;
    ct_raw_args args = ct_raw_args_at(call->args);
    bool adds_whole = !(call->flags & CT_ENCLOSING) &&
                      !ct_find_known_arg(head, call, CT_WHOLE_KEY, &(uint64_t){0});

    /* The args can stay if nothing was cut off, or if there is none to change or add. */
    if (clipped(window, end) - call->start == end - start || (args.remaining == 0 && !adds_whole)) {
        return true;
    }

    /* Encodes the args anew: their count, and then each arg, with room for ct.whole. */
    size_t size = ct_size_multiply((size_t)args.remaining + 1, CT_ARG_MOST_SIZE);
    uint8_t *at = ct_arena_allocate(&filter->args, ct_size_add(size, CT_COUNT_SIZE));
    if (!at) {
        return false;
    }
    call->args = at;
    at = ct_put_u32(at, args.remaining + adds_whole);
    for (ct_raw_arg arg; ct_next_raw_arg(&args, &arg); at = ct_put_arg(at, arg)) {
        ct_value amount;
        ct_view_value(head->strings, arg, &amount);
        if (is_amount(filter, head, arg.key) && ct_make_number(&amount)) {
            clip_amount(window, start, end, &amount);
            arg = (ct_raw_arg){arg.key, amount.type, ct_value_bits(&amount)};
        }
    }
    if (adds_whole) {
        /* The matcher has put the string "ct.whole" after the tree's own strings. */
        uint32_t key = filter->matcher->own_count + CT_ADDED_WHOLE_KEY;
        ct_put_arg(at, (ct_raw_arg){key, CT_U64, end - start});
        call->has_known_args = true;
    }
    return true;
}

/* ---- Deciding -------------------------------------------------------------------------------- */

/* A call's fate by its name, its category and its args. `name` is what ct_match_string() gave
 * for the call's name: a bit for each list of patterns that matches it. */
static CT_ALWAYS_INLINE fate fate_by_matches(ct_filter *filter, const ct_tree *head,
                                             const ct_call *call, unsigned name)
{
    ct_matcher *matcher = filter->matcher;
    unsigned category = ct_match_string(matcher, call->category);
    if ((name & 1U << CT_EXCLUDED_NAMES) | (category & 1U << CT_EXCLUDED_CATEGORIES)) {
        return DROPPED;
    }
    bool is_wanted = ((name >> CT_WANTED_NAMES) & (category >> CT_WANTED_CATEGORIES) & 1) != 0;
    if (matcher->conditions.count > 0 && is_wanted) {
        is_wanted = ct_meets_conditions(matcher, head, call);
    }

    /* Under --callees, everything beneath a wanted call is wanted too. */
    if (filter->selection->keeps_callees) {
        bool is_beneath = filter->matched_depth > 0 && call->depth > filter->matched_depth;
        uint32_t own = is_wanted ? call->depth : 0;
        filter->matched_depth = is_beneath ? filter->matched_depth : own;
        is_wanted |= is_beneath;
    }
    if (name & 1U << CT_HIDDEN_NAMES) {
        return SPLICED;
    }
    return is_wanted ? SELECTED : UNSELECTED;
}

/* Finds two durations for a mark, which has none of its own. `*extent` is how long it runs, to
 * be compared with the window, and `*each` is compared with --min-duration. For an async span
 * both are its length. An aggregated record's length is the sum of many calls, so its extent
 * stays 0, and `*each` is their mean. */
static void measure_mark(const ct_tree *head, const ct_call *mark, uint64_t *extent, uint64_t *each)
{
    uint64_t count = 0;
    uint64_t length = 0;
    if (!ct_call_is_aggregate(head, mark, &count)) {
        ct_find_known_arg(head, mark, CT_LENGTH_KEY, extent);
        *each = *extent;
    } else if (count > 0 && ct_find_known_arg(head, mark, CT_LENGTH_KEY, &length)) {
        *each = length / count;
    }
}

/* Turns a folded call into a *marker*, a nameless node that only tells later steps that a call
 * was folded here. Returns whether the marker is needed, which it is in two cases. In a profile,
 * it says that the self time that the caller states no longer holds. And if the call has
 * ct.unselected, the marker carries that time as its duration, so that it does not become the
 * caller's self time. */
static bool make_marker(const ct_filter *filter, const ct_tree *head, ct_call *call, fate own)
{
    uint64_t unselected = 0;
    if (own == SPLICED) {
        ct_find_known_arg(head, call, CT_UNSELECTED_KEY, &unselected);
    }
    *call = (ct_call){.start = call->start,
                      .duration = unselected,
                      .args = ct_no_args,
                      .depth = call->depth,
                      .flags = CT_ENCLOSING,
                      .is_folded = true};
    return filter->is_profile || unselected > 0;
}

/* Decides a call's fate, and writes the call, a marker or nothing at `out`. Returns where the
 * next call goes, or NULL if memory runs out. */
static CT_ALWAYS_INLINE ct_call *filter_call(ct_filter *filter, const ct_tree *head,
                                             const ct_call *call, ct_call *out)
{
    const ct_time_bounds *window = &filter->window;
    unsigned name = ct_match_string(filter->matcher, call->name);

    /* This is depth > limit, except that a limit of 0 wraps around and so means no limit. */
    bool is_too_deep = call->depth - 1 > filter->selection->depth - 1;
    fate own = is_too_deep ? DROPPED : fate_by_matches(filter, head, call, name);
    uint64_t extent = call->duration;
    uint64_t each = call->duration;
    if (CT_UNLIKELY(call->flags & CT_MARK)) {
        measure_mark(head, call, &extent, &each);
    }
    uint64_t end = ct_saturating_add(call->start, extent);
    bool is_outside = (end <= window->since && call->start < window->since) ||
                      (call->start >= window->until && window->until != UINT64_MAX);
    filter->dropped_depth = own == DROPPED ? call->depth : UINT32_MAX;
    if (is_outside) {
        /* Time outside the window never folds into a caller. But under --clip the caller has lost
         * that time already, so an aggregated record must not take it away again. */
        own = filter->clips && (call->flags & CT_MARK) ? SPLICED : UNSELECTED;
    } else if (each < window->least_duration && own != DROPPED) {
        own = SPLICED;
    }
    bool is_folded = own >= SPLICED;

    /* The call's depth in the output is its caller's, `depths[-1]`, plus one. A folded call adds
     * no level for its callees. */
    uint32_t *depths = filter->depths.items + call->depth;
    depths[0] = depths[-1] + !is_folded;
    if (is_folded) {
        filter->has_new_paths |= own == SPLICED;
        if (!filter->is_profile && !call->has_known_args) {
            return out; /* the usual case, in which no marker can be needed */
        }
    }
    *out = *call;
    out->depth = depths[-1] + 1;
    out->flags |= own == UNSELECTED ? CT_ENCLOSING : 0;
    filter->has_selected |= own == SELECTED;
    if (CT_UNLIKELY(name & 1U << CT_RENAMES)) {
        /* The matcher keeps the new name of each string at a fixed distance from the old one. */
        out->name += filter->matcher->own_count + CT_FIRST_NEW_NAME;
        filter->has_new_paths = true;
    }
    if (filter->clips && !clip_call(filter, head, out, end)) {
        return NULL;
    }
    if (is_folded && !make_marker(filter, head, out, own)) {
        return out;
    }
    return out + 1;
}

ct_status ct_filter_batch(ct_batch_sink *sink, const ct_batch *batch, ct_error *error)
{
    ct_filter *filter = (ct_filter *)sink;
    ct_heap *heap = filter->args.heap;

    /* Each call is at most one deeper than the one before it. */
    size_t deepest = batch->count > 0 ? batch->calls->depth + batch->count : 1;
    if (!CT_RESERVE(heap, &filter->calls, batch->count + 1) ||
        (deepest > filter->depths.count &&
         !CT_EXTEND(heap, &filter->depths, deepest - filter->depths.count))) {
        return ct_heap_fail(heap, error);
    }
    if (batch->is_first) {
        filter->dropped_depth = UINT32_MAX;
        filter->matched_depth = 0;
    }
    ct_arena_reset(&filter->args);

    /* The loop works on a local copy, whose fields can stay in registers: the compiler knows
     * that the stores to `out` cannot change it. */
    ct_filter own = *filter;
    ct_call *out = own.calls.items;
    for (const ct_call *call = batch->calls; out && call < batch->calls + batch->count; call++) {
        if (call->depth <= own.dropped_depth) {
            out = filter_call(&own, batch->thread->tree, call, out);
        }
    }
    *filter = own;
    if (!out || !ct_scope_is_ok(&filter->matcher->tables)) {
        return ct_heap_fail(heap, error);
    }
    ct_batch kept = *batch;
    kept.calls = filter->calls.items;
    kept.count = (size_t)(out - kept.calls);
    return filter->next->take(filter->next, &kept, error);
}
