#include "query/filter/counters.h"

#include "core/base/hash.h"
#include "core/base/map.h"
#include "core/base/sort.h"

typedef struct sample {
    size_t thread;
    ct_call call;
    ct_buffer args;
} sample;

static sample *sample_at(const ct_counters *counters, size_t index)
{
    return (sample *)ct_buffer_items(&counters->samples) + index;
}

static size_t sample_count(const ct_counters *counters)
{
    return counters->samples.size / sizeof(sample);
}

/* ---- Finding the samples --------------------------------------------------------------------- */

typedef struct finder {
    ct_batch_sink sink;
    ct_counters *counters;
    ct_map places;
    uint64_t seed;
} finder;

/* Within a process, a counter is known by its name, the keys of its series, and the values of our
 * own args, such as an event's id. */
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

/* False means that the heap refused. */
static bool keep_sample(finder *work, const ct_thread *thread, const ct_call *call)
{
    ct_buffer *samples = &work->counters->samples;
    uint64_t process = (uint64_t)thread->key.host << 32 | thread->key.pid;
    uint64_t counter = hash_counter(thread->tree, call, work->seed);
    size_t place = ct_map_get(&work->places, process, counter);
    if (place == CT_MAP_ABSENT) {
        place = sample_count(work->counters);
        if (!ct_buffer_append(samples, &(sample){.args.heap = samples->heap}, sizeof(sample)) ||
            !ct_map_put(&work->places, process, counter, place)) {
            return false;
        }
    }
    sample *latest = sample_at(work->counters, place);
    if (call->start < latest->call.start) {
        return true;
    }
    latest->thread = ct_thread_position(thread);
    latest->call = *call;
    latest->args.size = 0;
    return ct_buffer_append(&latest->args, call->args, ct_args_size(call->args));
}

static ct_status find_samples(ct_batch_sink *sink, const ct_batch *batch, ct_error *error)
{
    finder *work = (finder *)sink;
    for (const ct_call *call = batch->calls; call < batch->calls + batch->count; call++) {
        ct_raw_arg arg;
        if (call->flags == CT_MARK && call->start <= work->counters->since &&
            ct_find_call_arg(batch->thread->tree, call, ct_str(CT_ARG_COUNTER), &arg) &&
            !keep_sample(work, batch->thread, call)) {
            return ct_heap_fail(work->places.heap, error);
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

static bool has_counters(const ct_tree *head)
{
    for (size_t i = 0; i < head->string_count; i++) {
        if (ct_string_is(head->strings[i], CT_ARG_COUNTER)) {
            return true;
        }
    }
    return false;
}

/* ---- Giving them ----------------------------------------------------------------------------- */

typedef struct giver {
    ct_batch_sink sink;
    const ct_counters *counters;
    const ct_reading *reading;
    ct_batch_sink *next;
    size_t given; /* the samples that have been passed */
} giver;

/* Gives the samples of the threads before `end`. The input has skipped those threads, unless one
 * is `going_on`. */
static ct_status give_samples(giver *work, size_t end, size_t going_on, ct_error *error)
{
    const ct_counters *counters = work->counters;
    size_t count = sample_count(counters);
    ct_status status = CT_OK;
    for (; status == CT_OK && work->given < count && sample_at(counters, work->given)->thread < end;
         work->given++) {
        const sample *own = sample_at(counters, work->given);
        ct_call call = own->call;
        call.start = counters->since;
        call.depth = 1;
        call.args = own->args.data;

        /* A sample at the very start lies in the window already. */
        ct_batch batch = {&counters->source.head->threads[own->thread], &call,
                          .count = own->call.start < counters->since};
        batch.is_first = work->given == 0 || own[-1].thread != own->thread;
        batch.is_last =
            own->thread != going_on && (work->given + 1 == count || own[1].thread != own->thread);
        if (own->thread >= work->reading->first && ct_reads_thread(work->reading, own->thread)) {
            status = work->next->take(work->next, &batch, error);
        }
    }
    return status;
}

static ct_status give_batch(ct_batch_sink *sink, const ct_batch *batch, ct_error *error)
{
    giver *work = (giver *)sink;
    size_t thread = ct_thread_position(batch->thread);
    ct_status status = give_samples(work, thread + 1, thread, error);
    ct_batch own = *batch;
    own.is_first &=
        work->given == 0 || sample_at(work->counters, work->given - 1)->thread != thread;
    return status == CT_OK ? work->next->take(work->next, &own, error) : status;
}

static ct_status read_counters(ct_thread_source *source, const ct_reading *reading,
                               ct_batch_sink *sink, ct_error *error)
{
    const ct_counters *counters = (const ct_counters *)source;
    giver work = {{give_batch}, counters, reading, sink, .given = 0};
    ct_status status = counters->input->read(counters->input, reading, &work.sink, error);
    return status == CT_OK ? give_samples(&work, reading->end, SIZE_MAX, error) : status;
}

ct_status ct_open_counters(ct_counters *counters, ct_thread_source *input, const bool *is_wanted,
                           uint64_t since, ct_heap *heap, ct_error *error)
{
    *counters = (ct_counters){
        {input->head, read_counters, .start = input->start}, input, since, .samples.heap = heap};
    if (!has_counters(input->head)) {
        return CT_OK;
    }
    finder work = {{find_samples}, counters, .places.heap = heap, .seed = ct_hash_seed(counters)};
    ct_reading before = {.end = input->head->thread_count,
                         .is_wanted = is_wanted,
                         .has_window = true,
                         .until = since};
    ct_status status = input->read(input, &before, &work.sink, error);
    ct_map_free(&work.places);
    if (status == CT_OK && !ct_sort_items(counters->samples.data, sample_count(counters),
                                          sizeof(sample), compare_samples, heap)) {
        return ct_heap_fail(heap, error);
    }
    return status;
}

void ct_close_counters(ct_counters *counters)
{
    for (size_t i = 0; i < sample_count(counters); i++) {
        ct_buffer_free(&sample_at(counters, i)->args);
    }
    ct_buffer_free(&counters->samples);
}
