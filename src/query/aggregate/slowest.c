#include "query/aggregate/slowest.h"

#include "core/base/error.h"
#include "core/base/top_k.h"
#include "query/aggregate/groups.h"
#include "text/escape.h"

static int compare_calls(const void *a, const void *b)
{
    const ct_slow_call *first = a;
    const ct_slow_call *second = b;
    if (first->duration != second->duration) {
        return first->duration > second->duration ? -1 : 1;
    }
    return (first->start > second->start) - (first->start < second->start);
}

static ct_top_k begin_top_k(ct_aggregator *aggregator)
{
    return (ct_top_k){{.heap = &aggregator->heap},
                      sizeof(ct_slow_call),
                      compare_calls,
                      .wanted = aggregator->options.slowest};
}

static bool is_wanted(const ct_top_k *best, const ct_slow_call *call)
{
    const ct_slow_call *bar = ct_top_k_bar(best);
    return !bar || compare_calls(call, bar) < 0;
}

/* ---- One thread ------------------------------------------------------------------------------ */

static void write_args(ct_writer *out, const ct_tree *head, const uint8_t *encoded)
{
    const char *lead = "";
    ct_raw_arg arg;
    ct_write_char(out, '{');
    for (ct_raw_args args = ct_raw_args_at(encoded); ct_next_raw_arg(&args, &arg);) {
        ct_key_kind kind = head->key_kinds[arg.key];
        if (kind != CT_UNSELECTED_KEY && kind != CT_WHOLE_KEY) {
            ct_value value;
            ct_view_value(head->strings, arg, &value);
            ct_write_text(out, lead);
            ct_write_json_string(out, head->strings[arg.key]);
            ct_write_text(out, ": ");
            ct_write_json_value(out, &value);
            lead = ", ";
        }
    }
    ct_write_char(out, '}');
}

static void write_partial(ct_accumulator *accumulator)
{
    const ct_slow_call *calls = ct_buffer_items(&accumulator->slowest.items);
    size_t count = ct_top_k_count(&accumulator->slowest);
    ct_partial_writer out =
        ct_begin_partial(&accumulator->bytes, &accumulator->aggregator.measure, count > 0);
    ct_buffer args = {.heap = &accumulator->aggregator.heap};
    ct_buffer_sink text = ct_sink_to_buffer(&args);
    ct_writer json;
    ct_writer_open(&json, &text.sink, args.heap);
    for (size_t i = 0; i < count; i++) {
        args.size = 0;
        write_args(&json, accumulator->head, accumulator->slow_args.data + calls[i].args_at);
        ct_writer_flush(&json);
        ct_partial_put(&out, calls[i].duration);
        ct_partial_put(&out, calls[i].start);
        ct_partial_put_text(&out, calls[i].name);
        ct_partial_put_text(&out, calls[i].category);
        ct_partial_put_text(&out, (ct_string){(const char *)args.data, args.size});
    }
    out.is_out_of_memory |= ct_writer_close(&json, NULL) != CT_OK;
    ct_buffer_free(&args);
    ct_end_partial(&out, &accumulator->error);
}

/* Drops the args of the calls that slower ones have pushed off the list. */
static bool compact_args(ct_accumulator *accumulator)
{
    ct_slow_call *calls = ct_buffer_items(&accumulator->slowest.items);
    ct_buffer kept = {.heap = accumulator->slow_args.heap};
    bool has_memory = true;
    for (size_t i = 0; i < ct_top_k_count(&accumulator->slowest) && has_memory; i++) {
        const uint8_t *args = accumulator->slow_args.data + calls[i].args_at;
        calls[i].args_at = kept.size;
        has_memory = ct_buffer_append(&kept, args, ct_args_size(args));
    }
    ct_buffer_free(&accumulator->slow_args);
    accumulator->slow_args = kept;
    accumulator->most_slow_args = 2 * kept.size;
    return has_memory;
}

static bool consider(ct_accumulator *accumulator, const ct_call *call)
{
    const ct_string *strings = accumulator->head->strings;
    ct_slow_call slow = {call->duration, call->start, .args_at = accumulator->slow_args.size};
    if (call->has_known_args) {
        ct_find_known_arg(accumulator->head, call, CT_WHOLE_KEY, &slow.duration);
    }
    uint32_t ignored = ct_ignored_flags(accumulator->aggregator.options.calls.counts_summaries);
    if (!is_wanted(&accumulator->slowest, &slow) || call->flags & (ignored | CT_ENCLOSING)) {
        return true;
    }
    slow.name = strings[call->name];
    slow.category = strings[call->category];
    return ct_buffer_append(&accumulator->slow_args, call->args, ct_args_size(call->args)) &&
           ct_top_k_add(&accumulator->slowest, &slow);
}

void ct_add_to_slowest(ct_accumulator *accumulator, const ct_batch *batch)
{
    if (batch->is_first) {
        ct_buffer_free(&accumulator->slowest.items);
        accumulator->slowest = begin_top_k(&accumulator->aggregator);
        accumulator->slow_args.size = 0;
    }
    bool has_memory =
        accumulator->slow_args.size <= accumulator->most_slow_args || compact_args(accumulator);
    for (size_t i = 0; i < batch->count && has_memory; i++) {
        has_memory = consider(accumulator, &batch->calls[i]);
    }
    if (!has_memory || (batch->is_last && !ct_top_k_cut(&accumulator->slowest))) {
        ct_heap_fail(&accumulator->aggregator.heap, &accumulator->error);
    } else if (batch->is_last) {
        write_partial(accumulator);
    }
}

/* ---- The job --------------------------------------------------------------------------------- */

typedef struct joiner {
    ct_aggregator *aggregator;
    ct_top_k best;
    const ct_member *member;
} joiner;

static ct_status join_partial(void *context, ct_partial *partial, ct_error *error)
{
    joiner *join = context;
    ct_arena *arena = &join->aggregator->arena;
    while (ct_cursor_left(&partial->body) > 0) {
        ct_slow_call call = {ct_scale_duration(&partial->scale, ct_partial_take(partial)),
                             .member = join->member};
        call.start = ct_scale_start(&partial->scale, ct_partial_take(partial));
        if (!is_wanted(&join->best, &call)) {
            break; /* nor are the rest, which are shorter */
        }
        call.name = ct_arena_copy(arena, ct_partial_take_text(partial));
        call.category = ct_arena_copy(arena, ct_partial_take_text(partial));
        call.args = ct_arena_copy(arena, ct_partial_take_text(partial));
        if (!call.name.data || !call.category.data || !call.args.data ||
            !ct_top_k_add(&join->best, &call)) {
            return ct_heap_fail(arena->heap, error);
        }
    }
    return CT_OK;
}

ct_status ct_join_slowest(ct_aggregator *aggregator, const ct_partials *partials, ct_buffer *calls,
                          ct_error *error)
{
    if (aggregator->measure.is_profile) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0,
                       "the slowest calls need a trace, and a profile has no single calls");
    }
    ct_partial_reader reader = {partials, aggregator->measure, {.heap = &aggregator->heap}};
    joiner join = {aggregator, .best = begin_top_k(aggregator)};
    ct_status status = ct_rank_partials(aggregator, &reader, error);
    for (size_t i = 0; status == CT_OK && i < aggregator->ranks.member_count; i++) {
        join.member = &aggregator->ranks.members[i];
        size_t thread = (size_t)(join.member->thread - partials->head->threads);
        status = ct_read_partial(&reader, thread, join_partial, &join, error);
    }
    ct_buffer_free(&reader.bytes);
    if (status == CT_OK && !ct_top_k_cut(&join.best)) {
        status = ct_heap_fail(&aggregator->heap, error);
    }
    *calls = join.best.items;
    return status;
}

ct_status ct_find_slowest_threads(const ct_partials *partials, bool *has_one, ct_error *error)
{
    ct_aggregator aggregator;
    ct_heap like;
    ct_tree_scratch_heap(partials->head, &like);
    ct_rows_init(&aggregator, &like, partials->counting);
    aggregator.measure = ct_tree_measure(partials->head);
    ct_buffer list = {0};
    ct_status status = ct_join_slowest(&aggregator, partials, &list, error);
    const ct_slow_call *calls = ct_buffer_items(&list);
    for (size_t i = 0; status == CT_OK && i < list.size / sizeof *calls; i++) {
        has_one[ct_thread_position(calls[i].member->thread)] = true;
    }
    ct_buffer_free(&list);
    ct_aggregator_free(&aggregator);
    return status;
}
