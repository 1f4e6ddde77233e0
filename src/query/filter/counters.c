/* Carries the values of counters into a window of time.
 *
 * A counter is a series of samples, each a mark with the arg ct.counter, and it keeps its value
 * until its next sample. If --since 5s only dropped the earlier nodes, a counter that was last
 * sampled at 3 s would vanish from the window. So one reading finds the last sample of each counter
 * before the window. Later readings then get a copy of that sample at 5 s, as a root ahead of its
 * thread's calls.
 *
 * Terms:
 *
 *   - A *mark* is a node of no duration that is not a call, such as an instant event.
 *   - A *batch* is a stretch of one thread's calls, callers first, each with its depth (1 for a
 *     root).
 *   - A *source* gives batches to a *sink*, and one such pass is a *reading*.
 *   - A thread's *position* is its index in its tree's list of threads. */
#include "core/base/hash.h"
#include "core/base/map.h"
#include "core/base/sort.h"
#include "query/filter/selection.h"

typedef struct ct_counter_sample {
    const ct_thread *thread;
    ct_call call;
    ct_buffer args; /* a copy, since a batch's own last only as long as the batch */
} sample;

/* ---- Finding the samples --------------------------------------------------------------------- */

typedef struct finder {
    /* This comes first, so that the sink's function can cast it to the finder. The same goes for
     * the giver below. */
    ct_batch_sink sink;

    ct_heap *heap;
    uint64_t since;
    ct_counter_samples *samples;
    ct_map by_counter; /* from a process and hash_counter() to a position in `samples` */
    uint64_t seed;
} finder;

/* Within a process, a counter is known by its name, the keys of its args, and the values of
 * calltree's own args, such as an event's id. The order of the args plays no part. */
static uint64_t hash_counter(const ct_tree *head, const ct_call *call, uint64_t seed)
{
    uint64_t hash = ct_hash_pair(call->name, call->category, seed);
    ct_raw_arg arg;
    for (ct_raw_args args = ct_raw_args_at(call->args); ct_next_raw_arg(&args, &arg);) {
        bool is_ours = ct_string_starts_with(head->strings[arg.key], ct_str(CT_ARG_PREFIX));
        hash += ct_hash_pair(arg.key, is_ours ? arg.bits : 0, ~seed);
    }
    return hash;
}

/* Keeps a sample if it is its counter's latest. False means that the heap is out of memory. */
static bool keep_sample(finder *work, const ct_thread *thread, const ct_call *call)
{
    uint64_t process = (uint64_t)thread->key.host << 32 | thread->key.pid;
    uint64_t counter = hash_counter(thread->tree, call, work->seed);
    size_t position = ct_map_get(&work->by_counter, process, counter);
    if (position == CT_MAP_ABSENT) {
        position = work->samples->count;
        if (!CT_APPEND(work->heap, work->samples, (sample){.args.heap = work->heap}) ||
            !ct_map_set(work->heap, &work->by_counter, process, counter, position)) {
            return false;
        }
    }
    sample *latest = &work->samples->items[position];
    if (call->start < latest->call.start) {
        return true;
    }

    /* The buffer of the sample that is replaced is emptied and used again. */
    *latest = (sample){thread, *call, latest->args};
    latest->args.size = 0;
    return ct_buffer_append(&latest->args, call->args, ct_args_size(call->args));
}

static ct_status find_samples(ct_batch_sink *sink, const ct_batch *batch, ct_error *error)
{
    finder *work = (finder *)sink;
    for (const ct_call *call = batch->calls; call < batch->calls + batch->count; call++) {
        ct_raw_arg arg;
        if (call->flags == CT_MARK && call->start <= work->since &&
            ct_find_call_arg(batch->thread->tree, call, ct_str(CT_ARG_COUNTER), &arg) &&
            !keep_sample(work, batch->thread, call)) {
            return ct_heap_fail(work->heap, error);
        }
    }
    return CT_OK;
}

static int compare_samples(const void *a, const void *b)
{
    const sample *first = a;
    const sample *second = b;
    if (first->thread != second->thread) {
        return first->thread < second->thread ? -1 : 1;
    }
    return (first->call.start > second->call.start) - (first->call.start < second->call.start);
}

bool ct_find_counters(ct_scope *scope, ct_thread_source *input, const bool *is_wanted,
                      uint64_t since, ct_counter_samples *samples)
{
    /* A tree that does not have the string "ct.counter" has no counters, and need not be read. */
    bool has_counters = false;
    for (size_t i = 0; i < input->head->string_count; i++) {
        has_counters |= ct_string_is(input->head->strings[i], CT_ARG_COUNTER);
    }
    finder work = {{find_samples}, &scope->heap, since, samples, .seed = ct_hash_seed(samples)};
    ct_reading before = {0, input->head->thread_count, is_wanted, .has_window = true,
                         .until = since};
    return !has_counters ||
           (ct_scope_check(scope, input->read(input, &before, &work.sink, ct_scope_error(scope))) &&
            ct_sort_items(samples->items, samples->count, sizeof(sample), compare_samples,
                          work.heap));
}

/* ---- Giving them with the calls -------------------------------------------------------------- */

typedef struct giver {
    ct_batch_sink sink;
    ct_batch_sink *next;
    const ct_reading *reading;
    const ct_counter_samples *samples;
    size_t passed;           /* the samples that have been given, or were not asked for */
    const ct_thread *latest; /* the thread of the latest batch */
} giver;

/* Passes a batch on. A sample may now come before a thread's first batch, so `is_first` is
 * worked out anew. */
static ct_status give(giver *work, ct_batch batch, ct_error *error)
{
    batch.is_first = batch.thread != work->latest;
    work->latest = batch.thread;
    return work->next->take(work->next, &batch, error);
}

/* Gives the remaining samples of all threads whose position is less than `end`, each in a batch
 * of its own. `current` is the thread whose calls come next, or NULL. The input has skipped any
 * other such thread, as lying outside the window, so its last sample is also its last batch. */
static ct_status give_samples(giver *work, size_t end, const ct_thread *current, ct_error *error)
{
    const ct_reading *reading = work->reading;
    size_t count = work->samples->count;
    ct_status status = CT_OK;
    while (status == CT_OK && work->passed < count &&
           ct_thread_position(work->samples->items[work->passed].thread) < end) {
        const sample *own = &work->samples->items[work->passed++];
        ct_call call = own->call;
        call.start = reading->since;
        call.depth = 1;
        call.args = own->args.data;

        /* A sample at the window's very start comes with the input anyway, so its batch here is
         * empty. */
        ct_batch batch = {own->thread, &call, .count = own->call.start < reading->since};
        batch.is_last =
            own->thread != current && (work->passed == count || own[1].thread != own->thread);
        size_t thread = ct_thread_position(own->thread);
        if (thread >= reading->first && ct_reads_thread(reading, thread)) {
            status = give(work, batch, error);
        }
    }
    return status;
}

static ct_status give_batch(ct_batch_sink *sink, const ct_batch *batch, ct_error *error)
{
    giver *work = (giver *)sink;
    ct_status status =
        give_samples(work, ct_thread_position(batch->thread) + 1, batch->thread, error);
    return status == CT_OK ? give(work, *batch, error) : status;
}

ct_status ct_read_with_counters(const ct_counter_samples *samples, ct_thread_source *input,
                                const ct_reading *reading, ct_batch_sink *sink, ct_error *error)
{
    giver work = {{give_batch}, sink, reading, samples, .passed = 0};
    ct_status status = input->read(input, reading, &work.sink, error);
    return status == CT_OK ? give_samples(&work, reading->end, NULL, error) : status;
}
