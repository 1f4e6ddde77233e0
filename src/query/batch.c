/* Reports, selections and exports take a thread's calls in batches: arrays of ct_call, callers
 * before callees, which a thread source gives to a sink (see batch.h). This file has the simplest
 * source, which walks a tree in memory; a small sink, which finds when a run began and ended; and
 * the scan options, by which a sink says what args it needs.
 *
 * Terms:
 *   - A tree's *head* is all but its nodes: the strings, the metadata and the list of threads.
 *   - A *mark* is a node that is no call, such as an instant. A *summary* is a call that repeats
 *     time that is counted elsewhere.
 *   - An *aggregated record* is a mark that stands for many short calls.
 *   - A *reading* is one request to a source: which threads, which args, and which window of
 *     time.
 *   - A *known* arg is one of calltree's own whose key has a ct_key_kind, such as ct.count. */
#include "query/batch.h"

#include "core/base/error.h"
#include "core/base/sum.h"
#include "core/format/walk.h"

const uint8_t ct_no_args[CT_COUNT_SIZE] = {0};

/* ---- A tree as a source ---------------------------------------------------------------------- */

/* Gives one thread to the sink. `calls` has room for a batch, of `batch_size` calls. */
static ct_status read_thread(const ct_thread *thread, ct_call *calls, size_t batch_size,
                             ct_heap *heap, ct_batch_sink *sink, ct_error *error)
{
    ct_batch batch = {thread, calls, .is_first = true};
    ct_status status = CT_OK;
    ct_walker walker;
    ct_walker_begin(&walker, thread, heap);
    for (size_t count; status == CT_OK && (count = ct_walker_next(&walker)) > 0;) {
        for (size_t i = 0; i < count && status == CT_OK; i++) {
            if (batch.count == batch_size) {
                status = sink->take(sink, &batch, error);
                batch = (ct_batch){thread, calls, .count = 0};
            }
            const ct_visit *visit = &walker.visits[i];
            ct_call_of_record(thread->tree, visit->record, visit->depth, &calls[batch.count++]);
        }
    }
    ct_status walked = ct_walker_end(&walker, status == CT_OK ? error : NULL);
    status = status == CT_OK ? walked : status;
    batch.is_last = true;
    return status == CT_OK ? sink->take(sink, &batch, error) : status;
}

static ct_status read_tree(ct_thread_source *source, const ct_reading *reading, ct_batch_sink *sink,
                           ct_error *error)
{
    ct_heap heap;
    ct_tree_scratch_heap(source->head, &heap);
    CT_ARRAY(ct_call) calls = {0};
    size_t batch_size = source->batch_size > 0 ? source->batch_size : CT_USUAL_BATCH_SIZE;
    ct_status status = CT_OK;
    for (size_t i = reading->first; i < reading->end && status == CT_OK; i++) {
        const ct_thread *thread = &source->head->threads[i];
        if (ct_reads_thread(reading, i)) {
            status = CT_RESERVE(&heap, &calls, ct_size_min(thread->node_count, batch_size) + 1)
                         ? read_thread(thread, calls.items, batch_size, &heap, sink, error)
                         : ct_heap_fail(&heap, error);
        }
    }
    ct_array_free(&calls);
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

typedef struct time_finder {
    ct_batch_sink sink;
    ct_first_start start;
    uint64_t end;
    uint64_t bound; /* the reading stops once `end` has passed this */
} time_finder;

void ct_join_first_start(ct_first_start *all, ct_first_start more)
{
    if (more.kind > all->kind || (more.kind == all->kind && more.time < all->time)) {
        *all = more;
    }
}

static ct_status note_times(ct_batch_sink *sink, const ct_batch *batch, ct_error *error)
{
    time_finder *finder = (time_finder *)sink;
    for (const ct_call *call = batch->calls; call < batch->calls + batch->count; call++) {
        bool is_call = !(call->flags & (CT_MARK | CT_SUMMARY));
        ct_first_start start = {call->start, is_call ? CT_START_OF_CALL : CT_START_OF_MARK};
        ct_join_first_start(&finder->start, start);
        if (is_call || ct_call_is_aggregate(batch->thread->tree, call, &(uint64_t){0})) {
            finder->end = ct_u64_max(finder->end, ct_saturating_add(call->start, call->duration));
        }
    }
    /* Failing is the only way to stop a reading. ct_find_last_end() takes this failure for
     * success. */
    return finder->end <= finder->bound ? CT_OK : ct_fail(error, CT_ERR_CANCELLED, 0, "far enough");
}

ct_status ct_find_first_start(ct_thread_source *source, ct_error *error)
{
    if (source->start.kind != CT_START_UNKNOWN) {
        return CT_OK;
    }
    time_finder finder = {{note_times}, {.kind = CT_START_OF_NOTHING}, .bound = UINT64_MAX};
    ct_reading reading = ct_reading_of_all(source, (ct_scan_options){.limits_args = true});
    ct_status status = source->read(source, &reading, &finder.sink, error);
    source->start = status == CT_OK ? finder.start : source->start;
    return status;
}

ct_status ct_find_last_end(ct_thread_source *source, const bool *is_wanted, uint64_t bound,
                           uint64_t *end, ct_error *error)
{
    time_finder finder = {{note_times}, .end = *end, .bound = bound};
    /* Only calls that end after `*end` matter, so the window lets the source skip the rest. */
    ct_reading later = {.end = source->head->thread_count,
                        .is_wanted = is_wanted,
                        .scan_options.limits_args = true,
                        .has_window = true,
                        .since = *end + 1,
                        .until = UINT64_MAX};
    ct_error cause = {0};
    ct_status status = *end < bound ? source->read(source, &later, &finder.sink, &cause) : CT_OK;
    *end = ct_u64_min(finder.end, bound);
    return status == CT_OK || finder.end > bound ? CT_OK : ct_fail_like(error, &cause);
}

/* ---- Args ------------------------------------------------------------------------------------ */

bool ct_add_scan_arg(ct_scan_options *options, ct_string key, bool is_amount, ct_arena *arena)
{
    const char **keys = ct_arena_allocate(arena, (options->arg_count + 2) * sizeof *keys);
    const char *own_key = ct_arena_copy(arena, key).data;
    uint8_t *sum_key = ct_arena_allocate(arena, key.size + sizeof "_sum");
    if (!keys || !own_key || !sum_key) {
        return false;
    }
    ct_put_bytes((uint8_t *)keys, options->args, options->arg_count * sizeof *keys);
    ct_put_bytes(ct_put_bytes(sum_key, key.data, key.size), "_sum", sizeof "_sum");
    keys[options->arg_count] = own_key;
    keys[options->arg_count + 1] = (const char *)sum_key;
    options->args = keys;
    options->arg_count += is_amount ? 2 : 1;
    return true;
}

/* calltree's own args (ct.*) change how a call counts, so every sink gets them. The exception is
 * CT_ARG_BYTES, which changes nothing and is given only on request. */
bool ct_scans_arg(const ct_scan_options *options, ct_string key)
{
    bool is_wanted = !options->limits_args || (ct_string_starts_with(key, ct_str(CT_ARG_PREFIX)) &&
                                               !ct_string_is(key, CT_ARG_BYTES));
    for (size_t i = 0; i < options->arg_count && !is_wanted; i++) {
        is_wanted = ct_string_is(key, options->args[i]);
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
