/* Finds the longest single calls of a job, for `report --slowest K`.
 *
 * Each thread's partial sums list its own top K calls, longest first, each as
 *
 *     duration | start | name | category | its args as JSON
 *
 * The job's top K are among those, so joining only has to pick them out.
 *
 * Terms:
 *
 *   - A *job* is all the input files of one command, taken as one tree.
 *   - A thread's *partial sums* are its result packed into bytes, and *joining* reads those of
 *     all threads.
 *   - Calls arrive in *batches*, a stretch of one thread at a time.
 *   - A *head* is a tree without its calls: only the strings, the metadata and the list of
 *     threads.
 *   - A *member* is a thread with its MPI rank. The aggregator gets no rows here, and only
 *     supplies the options and the memory. */
#include "query/aggregate/partials.h"

#include "core/base/top_k.h"
#include "text/escape.h"

/* The longer call comes first, and then the earlier. */
static int compare_calls(const void *a, const void *b)
{
    const ct_slow_call *first = a;
    const ct_slow_call *second = b;
    if (first->duration != second->duration) {
        return first->duration > second->duration ? -1 : 1;
    }
    return (first->start > second->start) - (first->start < second->start);
}

static ct_top_k new_top_k(ct_aggregator *aggregator)
{
    return (ct_top_k){{.heap = &aggregator->scope.heap},
                      sizeof(ct_slow_call),
                      compare_calls,
                      .wanted = aggregator->options.slowest};
}

static ct_slow_call *calls_in(const ct_top_k *best)
{
    return (void *)best->items.data;
}

/* Whether a call beats the `bar`, the call that it would have to push off the list. */
static bool is_slow_enough(const ct_top_k *best, const ct_slow_call *call)
{
    const ct_slow_call *bar = ct_top_k_bar(best);
    return !bar || compare_calls(call, bar) < 0;
}

/* ---- One thread ------------------------------------------------------------------------------ */

/* A batch's args last only as long as the batch, so those of the listed calls are copied. They are
 * made into JSON only at the thread's end, when it is known which calls have stayed on the list. */
typedef struct finder {
    ct_top_k best;
    ct_buffer args;
    size_t args_limit; /* the size at which the copies that are no longer needed are dropped */
} finder;

/* Writes a call's args as a JSON object. It leaves out the two that a selection adds for its own
 * bookkeeping, ct.unselected and ct.whole. */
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

static void write_partial(ct_accumulator *accumulator, const finder *work, const ct_tree *head)
{
    const ct_slow_call *calls = calls_in(&work->best);
    ct_buffer *out = ct_begin_partial(accumulator, ct_top_k_count(&work->best) > 0);
    ct_buffer json = {.heap = out->heap};
    ct_buffer_sink sink = ct_sink_to_buffer(&json);
    ct_writer writer;
    ct_writer_open(&writer, &sink.sink, out->heap);
    for (size_t i = 0; i < ct_top_k_count(&work->best); i++) {
        json.size = 0;
        write_args(&writer, head, work->args.data + calls[i].args_offset);
        ct_writer_flush(&writer);
        ct_partial_put(out, calls[i].duration);
        ct_partial_put(out, calls[i].start);
        ct_partial_put_text(out, calls[i].name);
        ct_partial_put_text(out, calls[i].category);
        ct_partial_put_text(out, (ct_string){(const char *)json.data, json.size});
    }
    ct_writer_close(&writer, NULL); /* it can fail only for memory, which the scope notices */
    ct_buffer_free(&json);
}

/* Drops the args of the calls that slower ones have pushed off the list. */
static void compact_args(finder *work)
{
    ct_slow_call *calls = calls_in(&work->best);
    ct_buffer kept = {.heap = work->args.heap};
    for (size_t i = 0; i < ct_top_k_count(&work->best); i++) {
        const uint8_t *args = work->args.data + calls[i].args_offset;
        calls[i].args_offset = kept.size;
        ct_buffer_append(&kept, args, ct_args_size(args));
    }
    ct_buffer_free(&work->args);
    work->args = kept;
    work->args_limit = 2 * kept.size;
}

/* Adds a call to the list if it is slow enough. If --clip cut the call at the edge of a window
 * of time, it competes with its original duration, which is in the arg ct.whole. */
static void consider(finder *work, const ct_tree *head, const ct_call *call, uint32_t skipped_flags)
{
    ct_slow_call slow = {call->duration, call->start, .args_offset = work->args.size};
    if (call->has_known_args) {
        ct_find_known_arg(head, call, CT_WHOLE_KEY, &slow.duration);
    }
    if (is_slow_enough(&work->best, &slow) && !(call->flags & skipped_flags) &&
        ct_buffer_append(&work->args, call->args, ct_args_size(call->args))) {
        slow.name = head->strings[call->name];
        slow.category = head->strings[call->category];
        ct_top_k_add(&work->best, &slow);
    }
}

void ct_add_to_slowest(ct_accumulator *accumulator, const ct_batch *batch)
{
    ct_aggregator *aggregator = &accumulator->aggregator;
    finder *work = ct_accumulator_state(accumulator, sizeof *work);
    if (!work) {
        return;
    }
    if (batch->is_first) {
        ct_buffer_free(&work->best.items);
        ct_buffer_free(&work->args);
        *work = (finder){new_top_k(aggregator), .args.heap = &aggregator->scope.heap};
    }
    if (work->args.size > work->args_limit) {
        compact_args(work);
    }

    /* Not listed are the nodes that are no real calls, and the callers that a selection kept
     * only to enclose its calls. */
    uint32_t skipped = ct_ignored_flags(aggregator->options.calls.counts_summaries) | CT_ENCLOSING;
    for (size_t i = 0; i < batch->count; i++) {
        consider(work, batch->thread->tree, &batch->calls[i], skipped);
    }
    if (batch->is_last && ct_top_k_cut(&work->best) && ct_scope_is_ok(&aggregator->scope)) {
        write_partial(accumulator, work, batch->thread->tree);
    }
}

/* ---- The job --------------------------------------------------------------------------------- */

static void join_partial(ct_top_k *best, ct_partial_reader *reader, const ct_member *member)
{
    ct_arena *arena = &reader->aggregator->arena;
    while (ct_cursor_left(&reader->body) > 0) {
        ct_slow_call call = {ct_scale_duration(&reader->scale, ct_partial_take(reader)),
                             .member = member};
        call.start = ct_scale_start(&reader->scale, ct_partial_take(reader));
        if (!is_slow_enough(best, &call)) {
            break; /* nor are the rest, which are shorter */
        }
        call.name = ct_arena_copy(arena, ct_partial_take_text(reader));
        call.category = ct_arena_copy(arena, ct_partial_take_text(reader));
        call.args = ct_arena_copy(arena, ct_partial_take_text(reader));
        ct_top_k_add(best, &call);
    }
    ct_close_partial(reader);
}

bool ct_join_slowest(ct_aggregator *aggregator, const ct_partials *partials,
                     const ct_slow_call **calls, size_t *count)
{
    if (aggregator->measure.is_profile) {
        return ct_scope_fail(&aggregator->scope, CT_ERR_ARGUMENT, 0,
                             "the slowest calls need a trace, and a profile has no single calls");
    }
    ct_partial_reader reader = {.aggregator = aggregator, .partials = partials};
    ct_top_k best = new_top_k(aggregator);
    ct_rank_partials(aggregator, partials);
    for (size_t i = 0; i < aggregator->ranks.member_count; i++) {
        const ct_member *member = &aggregator->ranks.members[i];
        if (ct_open_partial(&reader, ct_thread_position(member->thread))) {
            join_partial(&best, &reader, member);
        }
    }
    ct_top_k_cut(&best);
    *calls = calls_in(&best);
    *count = ct_top_k_count(&best);
    return ct_scope_is_ok(&aggregator->scope);
}
