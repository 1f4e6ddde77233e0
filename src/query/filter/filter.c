#include "query/filter/filter.h"

#include "core/base/error.h"
#include "core/base/sum.h"
#include "core/format/view.h"
#include "query/amount.h"
#include "text/decimal.h"

typedef enum verdict {
    SELECTED,
    UNSELECTED,
    SPLICED, /* its callees take its place */
    DROPPED  /* with its callees */
} verdict;

/* ---- Clipping -------------------------------------------------------------------------------- */

/* The nearest time that lies in the window. */
static uint64_t clipped(const ct_time_bounds *window, uint64_t time)
{
    return ct_u64_max(ct_u64_min(time, window->until), window->since);
}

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

/* Leaves a number with the share of it that falls in the window, for a call that runs from `start`
 * to `end`. The shares of neighbouring windows add up to the whole. */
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
    uint64_t size = is_negative ? 0 - ct_value_bits(amount) : ct_value_bits(amount);
    uint64_t share = from == to ? 0 : ct_part_of(size, from - start, to - start, end - start);
    ct_value_set_bits(amount, amount->type, is_negative ? 0 - share : share);
}

/* A call that is cut keeps its whole duration as an arg, for percentiles and extremes. False means
 * that the heap refused. */
static bool clip_call(ct_filter *filter, const ct_tree *head, ct_call *call, uint64_t end)
{
    const ct_time_bounds *window = &filter->window;
    uint64_t start = call->start;
    call->start = clipped(window, start);
    call->duration = clipped(window, ct_saturating_add(start, call->duration)) - call->start;
    ct_raw_args args = ct_raw_args_at(call->args);
    bool adds_whole = !(call->flags & CT_ENCLOSING) &&
                      !ct_find_known_arg(head, call, CT_WHOLE_KEY, &(uint64_t){0});
    if (clipped(window, end) - call->start == end - start || (args.remaining == 0 && !adds_whole)) {
        return true;
    }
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
        uint32_t key = filter->matcher->own_count + CT_ADDED_WHOLE_KEY;
        ct_put_arg(at, (ct_raw_arg){key, CT_U64, end - start});
        call->has_known_args = true;
    }
    return true;
}

/* ---- Deciding -------------------------------------------------------------------------------- */

static CT_ALWAYS_INLINE verdict judge_names(ct_filter *filter, const ct_tree *head,
                                            const ct_call *call, unsigned name)
{
    ct_matcher *matcher = filter->matcher;
    unsigned category = ct_match_string(matcher, call->category);
    if ((name & 1U << CT_EXCLUDED_NAMES) | (category & 1U << CT_EXCLUDED_CATEGORIES)) {
        return DROPPED;
    }
    bool is_wanted = (name >> CT_WANTED_NAMES & category >> CT_WANTED_CATEGORIES & 1) != 0;
    if (matcher->conditions.size > 0 && is_wanted) {
        is_wanted = ct_meets_conditions(matcher, head, call);
    }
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

/* An async span runs for its length. An aggregated record's length is a sum, so it lies where it
 * starts, and its calls are judged by their mean. */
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

/* What stands for a folded call: nothing, unless its caller must hear of it. A call of an earlier
 * selection may have had time beneath it that was no self time. */
static ct_call *leave_trace(const ct_filter *filter, const ct_tree *head, ct_call *call,
                            verdict fate)
{
    uint64_t unselected = 0;
    if (fate == SPLICED) {
        ct_find_known_arg(head, call, CT_UNSELECTED_KEY, &unselected);
    }
    *call = (ct_call){.start = call->start,
                      .duration = unselected,
                      .args = ct_no_args,
                      .depth = call->depth,
                      .flags = CT_ENCLOSING,
                      .is_folded = true};
    return call + (filter->is_profile || unselected > 0);
}

/* Returns the end of what it put at `out`, or NULL if the heap refused. */
static CT_ALWAYS_INLINE ct_call *filter_call(ct_filter *filter, const ct_tree *head,
                                             const ct_call *call, ct_call *out)
{
    const ct_time_bounds *window = &filter->window;
    unsigned name = ct_match_string(filter->matcher, call->name);
    bool is_too_deep = call->depth - 1 > filter->selection->depth - 1;
    verdict fate = is_too_deep ? DROPPED : judge_names(filter, head, call, name);
    uint64_t extent = call->duration;
    uint64_t each = call->duration;
    if (CT_UNLIKELY(call->flags & CT_MARK)) {
        measure_mark(head, call, &extent, &each);
    }
    uint64_t end = ct_saturating_add(call->start, extent);
    bool is_outside = (end <= window->since && call->start < window->since) ||
                      (call->start >= window->until && window->until != UINT64_MAX);
    filter->dropped_depth = fate == DROPPED ? call->depth : UINT32_MAX;
    if (is_outside) {
        /* Its time never folds into a caller. But clipping has cut a mark's from there already. */
        fate = filter->clips && (call->flags & CT_MARK) ? SPLICED : UNSELECTED;
    } else if (each < window->least_duration && fate != DROPPED) {
        fate = SPLICED;
    }
    uint32_t *depths = (uint32_t *)ct_buffer_items(&filter->depths) + call->depth;
    depths[0] = depths[-1] + (fate < SPLICED);
    if (fate >= SPLICED) {
        filter->has_new_paths |= fate == SPLICED;
        if (!filter->is_profile && !call->has_known_args) {
            return out;
        }
    }
    *out = *call;
    out->depth = depths[-1] + 1;
    out->flags |= fate == UNSELECTED ? CT_ENCLOSING : 0;
    filter->has_selected |= fate == SELECTED;
    if (CT_UNLIKELY(name & 1U << CT_RENAMES)) {
        out->name += filter->matcher->own_count + CT_FIRST_NEW_NAME;
        filter->has_new_paths = true;
    }
    if (filter->clips && !clip_call(filter, head, out, end)) {
        return NULL;
    }
    return fate < SPLICED ? out + 1 : leave_trace(filter, head, out, fate);
}

static ct_status filter_batch(ct_batch_sink *sink, const ct_batch *batch, ct_error *error)
{
    ct_filter *filter = (ct_filter *)sink;
    ct_arena_reset(&filter->args);
    if (batch->is_first) {
        filter->dropped_depth = UINT32_MAX;
        filter->matched_depth = 0;
    }
    size_t deepest = batch->count > 0 ? batch->calls->depth + batch->count : 1;
    filter->depths.size = 0;
    ct_call *first = ct_buffer_refill(&filter->calls, batch->count, sizeof *first);
    ct_call *out = ct_buffer_reserve(&filter->depths, deepest * sizeof(uint32_t)) ? first : NULL;
    if (out) {
        *(uint32_t *)ct_buffer_items(&filter->depths) = 0;
    }
    ct_filter own = *filter; /* a copy, which the stores to `out` cannot change */
    for (const ct_call *call = batch->calls; out && call < batch->calls + batch->count; call++) {
        if (call->depth <= own.dropped_depth) {
            out = filter_call(&own, batch->thread->tree, call, out);
        }
    }
    *filter = own;
    if (!out || filter->matcher->is_out_of_memory) {
        return ct_heap_fail(filter->calls.heap, error);
    }
    ct_batch kept = *batch;
    kept.calls = first;
    kept.count = (size_t)(out - first);
    return filter->next->take(filter->next, &kept, error);
}

/* ---- Times ----------------------------------------------------------------------------------- */

/* A bare number is in the unit of the job, and a time is the same in any. */
bool ct_needs_whole_job(const ct_selection *selection)
{
    const char *least = selection->least_duration;
    return selection->since || selection->until || (least && !strchr(least, 's'));
}

static ct_status read_time(const char *text, const ct_measure *measure, uint64_t *stored,
                           ct_error *error)
{
    if (text && !ct_is_quantity(text)) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0, "\"%s\" is neither a number nor a time", text);
    }
    if (text && !ct_stored_quantity(text, measure, stored)) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0, "%s is a time, but the tree is in %s", text,
                       measure->unit.data);
    }
    return CT_OK;
}

static ct_status read_window(ct_time_bounds *window, const ct_selection *asked,
                             const ct_measure *measure, ct_error *error)
{
    ct_status status = read_time(asked->least_duration, measure, &window->least_duration, error);
    if (status == CT_OK && measure->is_profile && (asked->since || asked->until)) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0,
                       "--since and --until need a trace, and a profile has no timeline");
    }
    if (status == CT_OK) {
        status = read_time(asked->since, measure, &window->since, error);
    }
    if (status == CT_OK) {
        status = read_time(asked->until, measure, &window->until, error);
    }
    if (status == CT_OK && window->since > window->until) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0, "--since must come before --until");
    }
    return status;
}

ct_status ct_filter_init(ct_filter *filter, const ct_selection *selection, const char *weight,
                         ct_matcher *matcher, const ct_tree *head, uint64_t first_start,
                         ct_error *error)
{
    ct_measure measure = ct_tree_measure(head);
    *filter = (ct_filter){
        .sink.take = filter_batch,
        .selection = selection,
        .weight = weight,
        .matcher = matcher,
        .window.until = UINT64_MAX,
        .clips = selection->clips && (selection->since || selection->until),
        .is_profile = measure.is_profile,
        .depths.heap = matcher->heap,
        .calls.heap = matcher->heap,
        .args.heap = matcher->heap,
    };
    ct_time_bounds *window = &filter->window;
    ct_status status = read_window(window, selection, &measure, error);

    /* An aggregated record may start before the first call, and belongs to the first window. */
    window->since = window->since > 0 ? ct_saturating_add(first_start, window->since) : 0;
    window->until = ct_saturating_add(first_start, window->until);
    return status;
}

void ct_filter_free(ct_filter *filter)
{
    ct_buffer_free(&filter->depths);
    ct_buffer_free(&filter->calls);
    ct_arena_free(&filter->args);
}
