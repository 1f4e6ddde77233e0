/* Takes the fingerprints by which duplicates.c tells whether one file of a directory repeats
 * another.
 *
 * A thread's fingerprint has hashes of what its file says of it, such as its host and rank, and of
 * its calls. A copy may be in another format, in another unit, or merged with other threads, so the
 * hashes must not depend on any of those. They use texts and never string ids, and times in
 * attoseconds from the clock's own zero. Each is a sum over the calls, so order does not matter.
 *
 * The hash of `paths` is the sum of each call path's hash times its self time. It is therefore the
 * same for a trace and for a profile that was made of it, and the hash of two profiles that are
 * added up is the sum of their hashes.
 *
 * A *trace* has a node for each call, at its real time, and a *profile* has one for each call
 * path. *Self time* is a call's duration less that of its callees. A *piece* is a few traced
 * threads of one input, which are read together. A tree's *head* is its strings, its metadata and
 * its list of threads, without the calls. A *mark* is a node that is no call, such as an instant
 * or the value of a counter. A *summary* is a call that only repeats time which is counted
 * elsewhere. The fields of a fingerprint are explained in job.h. */
#include "core/base/hash.h"
#include "core/base/units.h"
#include "core/format/lacks.h"
#include "job/job.h"

/* It is fixed, since the ranks of an MPI job compare their fingerprints. */
#define SEED 0x243f6a8885a308d3U

enum {
    ATTOSECOND_PLACES = 18,
    ATTOSECONDS_IN_A_NANOSECOND = 1000000000
};

/* ---- What a file says ------------------------------------------------------------------------ */

static uint64_t hash_of_value(const ct_value *value)
{
    return value->type == CT_STRING ? ct_hash_string(value->as.string, SEED)
                                    : ct_hash_pair(ct_value_bits(value), 0, SEED);
}

/* 0 stands for a missing entry, so the hash of a present one has its lowest bit set. */
static uint64_t hash_of_entry(ct_metadata metadata, const char *key)
{
    const ct_value *value = ct_metadata_find(metadata, key);
    return value ? hash_of_value(value) | 1 : 0;
}

/* What all threads of a piece share. */
static ct_fingerprint fingerprint_of_input(const ct_scanned *scanned)
{
    const ct_format_row *row = scanned->input->import.importer.row;
    const ct_tree *head = scanned->piece->source.head;
    bool is_weight_chosen = scanned->pass->job->options.import.weight != NULL;
    ct_fingerprint shared = {
        .input = scanned->origin.input,
        .format = ct_hash_string(ct_str(row->about.name), SEED),
        .source = hash_of_entry(head->metadata, CT_KEY_SOURCE),
        .weight = is_weight_chosen ? 0 : hash_of_entry(head->metadata, CT_KEY_WEIGHT),
        .is_profile = ct_tree_measure(head).is_profile,
        .is_own_format = ct_is_own_format(row),
    };

    /* A file that holds only selected calls says so in metadata entries with this key. */
    ct_string key = ct_lack_entry(CT_LACKS_SELECTED, "").key;
    for (size_t i = 0; i < head->metadata.count; i++) {
        const ct_arg *entry = &head->metadata.entries[i];
        shared.selection += ct_string_equal(entry->key, key) ? hash_of_value(&entry->value) : 0;
    }
    return shared;
}

/* With the numbers that the thread had before any merge. */
static void identify_thread(const ct_thread *thread, ct_fingerprint *made)
{
    uint64_t tid = thread->key.tid;
    ct_find_u64_entry(thread->metadata, CT_KEY_ORIGINAL_TID, &tid);
    made->ids = (uint64_t)thread->key.pid << 32 | tid;
    made->host = thread->key.host;
    ct_find_u64_entry(thread->metadata, CT_KEY_ORIGINAL_HOST, &made->host);
    made->host_name = hash_of_entry(thread->metadata, CT_KEY_HOST_NAME);
    made->rank = hash_of_entry(thread->metadata, CT_KEY_RANK);
    made->identity = hash_of_entry(thread->metadata, CT_KEY_PROCESS_IDENTITY);
}

/* ---- Its calls ------------------------------------------------------------------------------- */

/* A call that encloses the one being read. The callees of a summary count as those of the
 * summary's own caller, which is what `real_depth` leads to. */
typedef struct open_call {
    uint64_t path;
    uint64_t self;     /* the time that its callees have not taken yet */
    size_t real_depth; /* its own depth or, for a summary, that of its caller */
} open_call;

/* The sink for one thread's calls. */
typedef struct hasher {
    ct_batch_sink sink;
    ct_fingerprint made;
    uint64_t factor; /* gives attoseconds; products wrap around alike in every unit */
    uint64_t origin;
    ct_heap *heap;
    CT_ARRAY(open_call) open; /* by depth; the first stands for the thread */
} hasher;

/* The attoseconds in one step of the stored numbers. A unit that is no time counts as seconds. */
static uint64_t factor_of(const ct_measure *measure)
{
    int exponent = 0;
    if (!ct_unit_exponent(measure->unit, &exponent)) {
        exponent = 0;
    }
    int places = ATTOSECOND_PLACES + exponent - (int)measure->scale;
    return ct_ten_to_the(places > 0 ? (unsigned)places : 0);
}

/* Turns a stored time into nanoseconds from the clock's zero. `step` is 0 for a unit finer than a
 * nanosecond. */
static int64_t in_nanoseconds(const hasher *work, uint64_t time)
{
    uint64_t step = work->made.step;
    time += work->origin;
    return step > 0 ? (int64_t)(time * step)
                    : (int64_t)time / (int64_t)(ATTOSECONDS_IN_A_NANOSECOND / work->factor);
}

/* calltree's own args follow the unit and the format, so they are left out. */
static uint64_t hash_of_args(const ct_tree *head, const ct_call *call)
{
    uint64_t sum = 0;
    ct_raw_arg arg;
    for (ct_raw_args args = ct_raw_args_at(call->args); ct_next_raw_arg(&args, &arg);) {
        ct_string key = head->strings[arg.key];
        if (!ct_string_starts_with(key, ct_str(CT_ARG_PREFIX))) {
            uint64_t value =
                arg.type == CT_STRING ? ct_hash_string(head->strings[arg.bits], SEED) : arg.bits;
            sum += ct_hash_pair(ct_hash_string(key, SEED), value, SEED);
        }
    }
    return sum;
}

/* Adds a call's time to its own path, and takes it from its caller's, as a report would. Returns
 * the hash of the call's path. */
static uint64_t add_path(hasher *work, const ct_tree *head, const ct_call *call, uint64_t name)
{
    open_call *open = work->open.items;
    open_call *caller = &open[open[call->depth - 1].real_depth];
    uint64_t path = ct_hash_pair(caller->path, name, SEED);
    uint64_t duration = ct_counted_duration(head, call);
    open[call->depth] = (open_call){path, duration, call->depth};
    if (call->flags & CT_SUMMARY) {
        open[call->depth].real_depth = caller->real_depth;
        return path;
    }
    uint64_t taken = ct_take_self_time(&caller->self, duration);
    work->made.paths += (duration * path - taken * caller->path) * work->factor;
    return path;
}

/* Adds a call's name and times, and returns their hash. A mark is left out, since not every format
 * keeps its length, unless it is an aggregated record and so stands for calls. */
static uint64_t add_times(hasher *work, const ct_tree *head, const ct_call *call, uint64_t name)
{
    ct_fingerprint *made = &work->made;
    uint64_t opening = ct_hash_pair(name, (call->start + work->origin) * work->factor, SEED);
    uint64_t hash = ct_hash_pair(opening, call->duration * work->factor, SEED);
    if (call->flags & CT_MARK && !ct_call_is_aggregate(head, call, &(uint64_t){0})) {
        return hash;
    }
    int64_t start = in_nanoseconds(work, call->start);
    int64_t end = in_nanoseconds(work, call->start + call->duration);
    if (made->count == 0 || start < made->first) {
        made->first = start;
        made->opening = opening;
    }
    made->last = made->count++ == 0 || end > made->last ? end : made->last;
    made->unfinished += (call->flags & CT_UNFINISHED) != 0;
    made->calls += hash;
    return hash;
}

static ct_status add_calls(ct_batch_sink *sink, const ct_batch *batch, ct_error *error)
{
    hasher *work = (hasher *)sink;
    const ct_tree *head = batch->thread->tree;
    for (const ct_call *call = batch->calls; call < batch->calls + batch->count; call++) {
        if (call->depth >= work->open.count &&
            !CT_EXTEND(work->heap, &work->open, call->depth + 1 - work->open.count)) {
            return ct_heap_fail(work->heap, error);
        }
        uint64_t name = ct_hash_string(head->strings[call->name], SEED);
        uint64_t path = add_path(work, head, call, name);
        uint64_t times = add_times(work, head, call, name);

        /* The product ties the args to their call. The factor is made odd so that it loses no
         * bits of their hash. */
        work->made.args += hash_of_args(head, call) * ((work->made.is_profile ? path : times) | 1);
    }
    return CT_OK;
}

/* ---- A piece --------------------------------------------------------------------------------- */

ct_status ct_take_fingerprints(const ct_scanned *scanned, bool reads_all, ct_error *error)
{
    ct_spool *spool = &scanned->pass->spool;
    ct_thread_source *source = &scanned->piece->source;
    ct_measure measure = ct_tree_measure(source->head);
    hasher work = {{add_calls},
                   .factor = factor_of(&measure),
                   .origin = (uint64_t)measure.origin,
                   .heap = &scanned->pass->job->heap};
    ct_fingerprint shared = fingerprint_of_input(scanned);
    shared.step = work.factor / ATTOSECONDS_IN_A_NANOSECOND;
    ct_status status = reads_all ? ct_load_piece(scanned->piece, error) : CT_OK;
    for (size_t i = 0; i < source->head->thread_count && status == CT_OK; i++) {
        const ct_thread *thread = &source->head->threads[i];
        ct_fingerprint *made = &work.made;
        *made = shared;
        identify_thread(thread, made);

        /* A file of another tool is in memory already. If nothing but ids tells its threads from
         * others, a look at their calls now will mostly spare it a second reading. */
        if (reads_all || (!made->is_own_format && made->host_name == 0 && made->rank == 0)) {
            made->depth = reads_all ? CT_READ_ARGS : CT_READ_CALLS;
            status =
                source->read(source, &(ct_reading){.first = i, .end = i + 1}, &work.sink, error);
            made->calls = made->is_profile ? made->paths : made->calls;
        }
        bool has_calls = made->depth == CT_READ_HEAD ? thread->node_count > 0 : made->count > 0;
        pthread_mutex_lock(&spool->lock);
        if (status == CT_OK && has_calls && !CT_APPEND(work.heap, &spool->fingerprints, *made)) {
            status = ct_heap_fail(work.heap, error);
        }
        pthread_mutex_unlock(&spool->lock);
    }
    ct_array_free(&work.open);
    return status;
}
