#include "query/batch.h"

#include "core/base/error.h"
#include "core/base/sum.h"
#include "core/format/view.h"
#include "core/format/walk.h"
#include "query/amount.h"

const uint8_t ct_no_args[CT_COUNT_SIZE] = {0};

/* ---- A tree as a source ---------------------------------------------------------------------- */

static ct_status read_thread(const ct_thread *thread, ct_buffer *room, ct_batch_sink *sink,
                             ct_error *error)
{
    ct_call *calls = ct_buffer_items(room);
    size_t capacity = room->size / sizeof *calls;
    ct_batch batch = {thread, calls, .is_first = true};
    ct_status status = CT_OK;
    ct_walker walker;
    ct_walker_begin(&walker, thread, room->heap);
    for (size_t count; status == CT_OK && (count = ct_walker_next(&walker)) > 0;) {
        for (size_t i = 0; i < count && status == CT_OK; i++) {
            if (batch.count == capacity) {
                status = sink->take(sink, &batch, error);
                batch = (ct_batch){thread, calls, .count = 0};
            }
            const ct_visit *visit = &walker.visits[i];
            ct_call_of_record(thread->tree, visit->record, visit->depth, &calls[batch.count++]);
        }
    }
    ct_status walked = ct_walker_end(&walker, status == CT_OK ? error : NULL);
    if (status != CT_OK || walked != CT_OK) {
        return status != CT_OK ? status : walked;
    }
    batch.is_last = true;
    return sink->take(sink, &batch, error);
}

static ct_status read_tree(ct_thread_source *source, const ct_reading *reading, ct_batch_sink *sink,
                           ct_error *error)
{
    ct_heap heap;
    ct_tree_scratch_heap(source->head, &heap);
    ct_buffer room = {.heap = &heap};
    size_t batch_size = source->batch_size > 0 ? source->batch_size : CT_USUAL_BATCH_SIZE;
    ct_status status = CT_OK;
    for (size_t i = reading->first; i < reading->end && status == CT_OK; i++) {
        const ct_thread *thread = &source->head->threads[i];
        if (ct_reads_thread(reading, i)) {
            size_t count = ct_size_min(thread->node_count, batch_size);
            status = ct_buffer_refill(&room, count, sizeof(ct_call))
                         ? read_thread(thread, &room, sink, error)
                         : ct_heap_fail(&heap, error);
        }
    }
    ct_buffer_free(&room);
    return status;
}

static ct_status write_tree(ct_thread_source *source, size_t first, size_t end, ct_sink *sink,
                            ct_error *error)
{
    ct_status status = CT_OK;
    for (size_t i = first; i < end && status == CT_OK; i++) {
        ct_range section = source->head->threads[i].section;
        status = sink->write(sink, section.data, section.size, error);
    }
    return status;
}

ct_thread_source ct_source_of_tree(const ct_tree *tree)
{
    return (ct_thread_source){.head = tree, .read = read_tree, .write = write_tree};
}

/* ---- The first start and the last end -------------------------------------------------------- */

void ct_join_first_start(ct_first_start *all, ct_first_start more)
{
    if (more.kind > all->kind || (more.kind == all->kind && more.time < all->time)) {
        *all = more;
    }
}

typedef struct start_finder {
    ct_batch_sink sink;
    ct_first_start start;
} start_finder;

static ct_status note_starts(ct_batch_sink *sink, const ct_batch *batch, ct_error *error)
{
    (void)error;
    start_finder *finder = (start_finder *)sink;
    for (const ct_call *call = batch->calls; call < batch->calls + batch->count; call++) {
        uint64_t kind = call->flags & (CT_MARK | CT_SUMMARY) ? CT_START_OF_MARK : CT_START_OF_CALL;
        ct_join_first_start(&finder->start, (ct_first_start){call->start, kind});
    }
    return CT_OK;
}

ct_status ct_find_first_start(ct_thread_source *source, ct_error *error)
{
    if (source->start.kind != CT_START_UNKNOWN) {
        return CT_OK;
    }
    start_finder finder = {{note_starts}, {.kind = CT_START_OF_NOTHING}};
    ct_reading reading = ct_reading_of_all(source, (ct_scan_options){.limits_args = true});
    ct_status status = source->read(source, &reading, &finder.sink, error);
    source->start = status == CT_OK ? finder.start : source->start;
    return status;
}

typedef struct end_finder {
    ct_batch_sink sink;
    uint64_t end;
    uint64_t bound;
} end_finder;

static ct_status note_ends(ct_batch_sink *sink, const ct_batch *batch, ct_error *error)
{
    end_finder *finder = (end_finder *)sink;
    for (const ct_call *call = batch->calls; call < batch->calls + batch->count; call++) {
        if (!(call->flags & ct_ignored_flags(false)) ||
            ct_call_is_aggregate(batch->thread->tree, call, &(uint64_t){0})) {
            finder->end = ct_u64_max(finder->end, ct_saturating_add(call->start, call->duration));
        }
    }
    return finder->end < finder->bound ? CT_OK : ct_fail(error, CT_ERR_CANCELLED, 0, "far enough");
}

ct_status ct_find_last_end(ct_thread_source *source, const bool *is_wanted, uint64_t bound,
                           uint64_t *end, ct_error *error)
{
    end_finder finder = {{note_ends}, *end, bound};
    ct_reading later = {.end = source->head->thread_count,
                        .is_wanted = is_wanted,
                        .wants.limits_args = true,
                        .has_window = true,
                        .since = *end + 1,
                        .until = UINT64_MAX};
    ct_error cause = {0};
    ct_status status = *end < bound ? source->read(source, &later, &finder.sink, &cause) : CT_OK;
    *end = ct_u64_min(finder.end, bound);
    return status == CT_OK || finder.end >= bound ? CT_OK : ct_fail_like(error, &cause);
}

/* ---- Args ------------------------------------------------------------------------------------ */

bool ct_want_arg(ct_scan_options *wants, ct_string key, bool is_amount, ct_arena *arena)
{
    const char **keys = ct_arena_allocate(arena, (wants->arg_count + 2) * sizeof *keys);
    const char *own_key = ct_arena_copy(arena, key).data;
    uint8_t *sum_key = ct_arena_allocate(arena, key.size + sizeof "_sum");
    if (!keys || !own_key || !sum_key) {
        return false;
    }
    ct_put_bytes((uint8_t *)keys, wants->args, wants->arg_count * sizeof *keys);
    ct_put_bytes(ct_put_bytes(sum_key, key.data, key.size), "_sum", sizeof "_sum");
    keys[wants->arg_count] = own_key;
    keys[wants->arg_count + 1] = (const char *)sum_key;
    wants->args = keys;
    wants->arg_count += is_amount ? 2 : 1;
    return true;
}

bool ct_wants_arg(const ct_scan_options *wants, ct_string key)
{
    bool is_wanted = !wants->limits_args || (ct_string_starts_with(key, ct_str(CT_ARG_PREFIX)) &&
                                             !ct_string_is(key, CT_ARG_BYTES));
    for (size_t i = 0; i < wants->arg_count && !is_wanted; i++) {
        is_wanted = ct_string_is(key, wants->args[i]);
    }
    return is_wanted;
}

bool ct_find_known_arg(const ct_tree *head, const ct_call *call, ct_key_kind kind, uint64_t *value)
{
    ct_raw_args args = ct_raw_args_at(call->args);
    for (ct_raw_arg arg; call->has_known_args && ct_next_raw_arg(&args, &arg);) {
        if (head->key_kinds[arg.key] == kind) {
            *value = arg.type == CT_U64 ? arg.bits : *value;
            return arg.type == CT_U64;
        }
    }
    return false;
}

bool ct_find_call_amount(const ct_thread *thread, const ct_call *call, ct_string key,
                         ct_value *amount)
{
    if (call->flags & CT_MARK) {
        ct_node node = ct_node_of_call(thread, call);
        return ct_find_amount(&node, key, amount);
    }
    ct_raw_arg arg;
    if (!ct_find_call_arg(thread->tree, call, key, &arg)) {
        return false;
    }
    ct_view_value(thread->tree->strings, arg, amount);
    if (arg.type == CT_STRING) {
        ct_make_number(amount);
    }
    return true;
}
