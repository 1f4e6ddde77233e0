#include "query/aggregate/slowest.h"

#include "core/base/error.h"
#include "core/base/shortlist.h"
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

static ct_shortlist begin_shortlist(ct_tally *tally)
{
    return (ct_shortlist){{.heap = &tally->heap},
                          sizeof(ct_slow_call),
                          compare_calls,
                          .wanted = tally->options.slowest};
}

static bool is_wanted(const ct_shortlist *best, const ct_slow_call *call)
{
    const ct_slow_call *bar = ct_shortlist_bar(best);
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

static void write_digest(ct_digester *digester)
{
    const ct_slow_call *calls = ct_buffer_items(&digester->slowest.items);
    size_t count = ct_shortlist_count(&digester->slowest);
    ct_digest_writer out = ct_begin_digest(&digester->bytes, &digester->tally.measure, count > 0);
    ct_buffer args = {.heap = &digester->tally.heap};
    ct_buffer_sink text = ct_sink_to_buffer(&args);
    ct_writer json;
    ct_writer_open(&json, &text.sink, args.heap);
    for (size_t i = 0; i < count; i++) {
        args.size = 0;
        write_args(&json, digester->head, digester->slow_args.data + calls[i].args_at);
        ct_writer_flush(&json);
        ct_digest_put(&out, calls[i].duration);
        ct_digest_put(&out, calls[i].start);
        ct_digest_put_text(&out, calls[i].name);
        ct_digest_put_text(&out, calls[i].category);
        ct_digest_put_text(&out, (ct_string){(const char *)args.data, args.size});
    }
    out.is_out_of_memory |= ct_writer_close(&json, NULL) != CT_OK;
    ct_buffer_free(&args);
    ct_end_digest(&out, &digester->error);
}

/* Drops the args of the calls that slower ones have pushed off the list. */
static bool compact_args(ct_digester *digester)
{
    ct_slow_call *calls = ct_buffer_items(&digester->slowest.items);
    ct_buffer kept = {.heap = digester->slow_args.heap};
    bool has_memory = true;
    for (size_t i = 0; i < ct_shortlist_count(&digester->slowest) && has_memory; i++) {
        const uint8_t *args = digester->slow_args.data + calls[i].args_at;
        calls[i].args_at = kept.size;
        has_memory = ct_buffer_append(&kept, args, ct_args_size(args));
    }
    ct_buffer_free(&digester->slow_args);
    digester->slow_args = kept;
    digester->most_slow_args = 2 * kept.size;
    return has_memory;
}

static bool consider(ct_digester *digester, const ct_call *call)
{
    const ct_string *strings = digester->head->strings;
    ct_slow_call slow = {call->duration, call->start, .args_at = digester->slow_args.size};
    if (call->has_known_args) {
        ct_find_known_arg(digester->head, call, CT_WHOLE_KEY, &slow.duration);
    }
    uint32_t ignored = ct_ignored_flags(digester->tally.options.calls.counts_summaries);
    if (!is_wanted(&digester->slowest, &slow) || call->flags & (ignored | CT_ENCLOSING)) {
        return true;
    }
    slow.name = strings[call->name];
    slow.category = strings[call->category];
    return ct_buffer_append(&digester->slow_args, call->args, ct_args_size(call->args)) &&
           ct_shortlist_add(&digester->slowest, &slow);
}

void ct_add_to_slowest(ct_digester *digester, const ct_batch *batch)
{
    if (batch->is_first) {
        ct_buffer_free(&digester->slowest.items);
        digester->slowest = begin_shortlist(&digester->tally);
        digester->slow_args.size = 0;
    }
    bool has_memory =
        digester->slow_args.size <= digester->most_slow_args || compact_args(digester);
    for (size_t i = 0; i < batch->count && has_memory; i++) {
        has_memory = consider(digester, &batch->calls[i]);
    }
    if (!has_memory || (batch->is_last && !ct_shortlist_cut(&digester->slowest))) {
        ct_heap_fail(&digester->tally.heap, &digester->error);
    } else if (batch->is_last) {
        write_digest(digester);
    }
}

/* ---- The job --------------------------------------------------------------------------------- */

typedef struct joiner {
    ct_tally *tally;
    ct_shortlist best;
    const ct_member *member;
} joiner;

static ct_status join_digest(void *context, ct_digest *digest, ct_error *error)
{
    joiner *join = context;
    ct_arena *arena = &join->tally->arena;
    while (ct_cursor_left(&digest->body) > 0) {
        ct_slow_call call = {ct_scale_duration(&digest->scale, ct_digest_take(digest)),
                             .member = join->member};
        call.start = ct_scale_start(&digest->scale, ct_digest_take(digest));
        if (!is_wanted(&join->best, &call)) {
            break; /* nor are the rest, which are shorter */
        }
        call.name = ct_arena_copy(arena, ct_digest_take_text(digest));
        call.category = ct_arena_copy(arena, ct_digest_take_text(digest));
        call.args = ct_arena_copy(arena, ct_digest_take_text(digest));
        if (!call.name.data || !call.category.data || !call.args.data ||
            !ct_shortlist_add(&join->best, &call)) {
            return ct_heap_fail(arena->heap, error);
        }
    }
    return CT_OK;
}

ct_status ct_join_slowest(ct_tally *tally, const ct_digests *digests, ct_buffer *calls,
                          ct_error *error)
{
    if (tally->measure.is_profile) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0,
                       "the slowest calls need a trace, and a profile has no single calls");
    }
    ct_digest_reader reader = {digests, tally->measure, {.heap = &tally->heap}};
    joiner join = {tally, .best = begin_shortlist(tally)};
    ct_status status = ct_rank_digests(tally, &reader, error);
    for (size_t i = 0; status == CT_OK && i < tally->ranks.member_count; i++) {
        join.member = &tally->ranks.members[i];
        size_t thread = (size_t)(join.member->thread - digests->head->threads);
        status = ct_read_digest(&reader, thread, join_digest, &join, error);
    }
    ct_buffer_free(&reader.bytes);
    if (status == CT_OK && !ct_shortlist_cut(&join.best)) {
        status = ct_heap_fail(&tally->heap, error);
    }
    *calls = join.best.items;
    return status;
}

ct_status ct_find_slowest_threads(const ct_digests *digests, bool *has_one, ct_error *error)
{
    ct_tally tally;
    ct_heap like;
    ct_tree_scratch_heap(digests->head, &like);
    ct_rows_init(&tally, &like, digests->counting);
    tally.measure = ct_tree_measure(digests->head);
    ct_buffer list = {0};
    ct_status status = ct_join_slowest(&tally, digests, &list, error);
    const ct_slow_call *calls = ct_buffer_items(&list);
    for (size_t i = 0; status == CT_OK && i < list.size / sizeof *calls; i++) {
        has_one[ct_thread_position(calls[i].member->thread)] = true;
    }
    ct_buffer_free(&list);
    ct_tally_free(&tally);
    return status;
}
