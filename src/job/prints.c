#include "job/prints.h"

#include "core/base/hash.h"
#include "core/base/units.h"
#include "core/format/lacks.h"

/* Prints are only compared, and must be equal on every rank. */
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

static uint64_t hash_of_entry(ct_metadata metadata, const char *key)
{
    const ct_value *value = ct_metadata_find(metadata, key);
    return value ? hash_of_value(value) | 1 : 0;
}

static ct_print print_of_input(const ct_scanned *scanned)
{
    const ct_job_source *input = scanned->input;
    const ct_tree *head = scanned->piece->source.head;
    ct_print print = {
        .input = scanned->origin.input,
        .format = ct_hash_string(ct_str(input->row->about.name), SEED),
        .source = hash_of_entry(head->metadata, CT_KEY_SOURCE),
        .weight = input->request.options->weight ? 0 : hash_of_entry(head->metadata, CT_KEY_WEIGHT),
        .is_profile = ct_tree_measure(head).is_profile,
        .is_own_format = !input->row->read,
    };
    ct_string key = ct_lack_entry(CT_LACKS_SELECTED, "").key;
    for (size_t i = 0; i < head->metadata.count; i++) {
        const ct_arg *entry = &head->metadata.entries[i];
        print.selection += ct_string_equal(entry->key, key) ? hash_of_value(&entry->value) : 0;
    }
    return print;
}

/* With the numbers that the thread had before any merge. */
static void place_thread(const ct_thread *thread, ct_print *print)
{
    uint64_t tid = thread->key.tid;
    ct_find_u64_entry(thread->metadata, CT_KEY_ORIGINAL_TID, &tid);
    print->ids = (uint64_t)thread->key.pid << 32 | tid;
    print->host = thread->key.host;
    ct_find_u64_entry(thread->metadata, CT_KEY_ORIGINAL_HOST, &print->host);
    print->host_name = hash_of_entry(thread->metadata, CT_KEY_HOST_NAME);
    print->rank = hash_of_entry(thread->metadata, CT_KEY_RANK);
    print->identity = hash_of_entry(thread->metadata, CT_KEY_PROCESS_IDENTITY);
}

/* ---- Its calls ------------------------------------------------------------------------------- */

typedef struct open_call {
    uint64_t path;
    uint64_t self;
    size_t holder; /* its own depth, or for a summary that of the caller that its callees get */
} open_call;

/* All hashes are sums, so the order of calls and of args does not matter. */
typedef struct printer {
    ct_batch_sink sink;
    ct_print print;
    uint64_t factor; /* gives attoseconds; products wrap around alike in every unit */
    uint64_t origin;
    ct_buffer open; /* of open_call, by depth */
} printer;

static uint64_t factor_of(const ct_measure *measure)
{
    int exponent = 0;
    if (!ct_unit_exponent(measure->unit, &exponent)) {
        exponent = 0;
    }
    int places = ATTOSECOND_PLACES + exponent - (int)measure->scale;
    return ct_ten_to_the(places > 0 ? (unsigned)places : 0);
}

static int64_t in_nanoseconds(const printer *work, uint64_t time)
{
    uint64_t step = work->print.step;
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

/* As a report would count it. Returns the hash of the call's path. */
static uint64_t add_path(printer *work, const ct_tree *head, const ct_call *call, uint64_t name)
{
    open_call *open = ct_buffer_items(&work->open);
    open_call *caller = &open[open[call->depth - 1].holder];
    uint64_t path = ct_hash_pair(caller->path, name, SEED);
    uint64_t duration = ct_counted_duration(head, call);
    open[call->depth] = (open_call){path, duration, call->depth};
    if (call->flags & CT_SUMMARY) {
        open[call->depth].holder = caller->holder;
        return path;
    }
    uint64_t taken = ct_take_self_time(&caller->self, duration);
    work->print.paths += (duration * path - taken * caller->path) * work->factor;
    return path;
}

/* Returns the hash of the call's name and times. Other marks than aggregated records add to no
 * total, and not every format keeps their lengths. */
static uint64_t add_times(printer *work, const ct_tree *head, const ct_call *call, uint64_t name)
{
    ct_print *print = &work->print;
    uint64_t opening = ct_hash_pair(name, (call->start + work->origin) * work->factor, SEED);
    uint64_t hash = ct_hash_pair(opening, call->duration * work->factor, SEED);
    if (call->flags & CT_MARK && !ct_call_is_aggregate(head, call, &(uint64_t){0})) {
        return hash;
    }
    int64_t start = in_nanoseconds(work, call->start);
    int64_t end = in_nanoseconds(work, call->start + call->duration);
    if (print->count == 0 || start < print->first) {
        print->first = start;
        print->opening = opening;
    }
    print->last = print->count++ == 0 || end > print->last ? end : print->last;
    print->unfinished += (call->flags & CT_UNFINISHED) != 0;
    print->calls += hash;
    return hash;
}

static ct_status add_calls(ct_batch_sink *sink, const ct_batch *batch, ct_error *error)
{
    printer *work = (printer *)sink;
    const ct_tree *head = batch->thread->tree;
    for (const ct_call *call = batch->calls; call < batch->calls + batch->count; call++) {
        while (work->open.size / sizeof(open_call) <= call->depth) {
            if (!ct_buffer_append(&work->open, &(open_call){0}, sizeof(open_call))) {
                return ct_heap_fail(work->open.heap, error);
            }
        }
        uint64_t name = ct_hash_string(head->strings[call->name], SEED);
        uint64_t path = add_path(work, head, call, name);
        uint64_t times = add_times(work, head, call, name);
        work->print.args +=
            hash_of_args(head, call) * ((work->print.is_profile ? path : times) | 1);
    }
    return CT_OK;
}

/* ---- A piece --------------------------------------------------------------------------------- */

/* A file of another tool is in memory already. If nothing but ids tells its threads from others,
 * a look at their calls now will mostly spare it a second reading. */
static bool is_worth_reading(const ct_print *print)
{
    return !print->is_own_format && print->host_name == 0 && print->rank == 0;
}

ct_status ct_take_prints(const ct_scanned *scanned, bool reads_all, ct_buffer *prints,
                         ct_error *error)
{
    ct_thread_source *source = &scanned->piece->source;
    ct_measure measure = ct_tree_measure(source->head);
    ct_print shared = print_of_input(scanned);
    printer work = {{add_calls},
                    .factor = factor_of(&measure),
                    .origin = (uint64_t)measure.origin,
                    .open.heap = prints->heap};
    shared.step = work.factor / ATTOSECONDS_IN_A_NANOSECOND;
    ct_status status = reads_all ? ct_load_piece(scanned->piece, error) : CT_OK;
    for (size_t i = 0; i < source->head->thread_count && status == CT_OK; i++) {
        const ct_thread *thread = &source->head->threads[i];
        ct_print *print = &work.print;
        *print = shared;
        place_thread(thread, print);
        print->is_read = reads_all || is_worth_reading(print);
        if (print->is_read) {
            status =
                source->read(source, &(ct_reading){.first = i, .end = i + 1}, &work.sink, error);
        }
        print->calls = print->is_profile ? print->paths : print->calls;
        bool has_calls = print->is_read ? print->count > 0 : thread->node_count > 0;
        if (status == CT_OK && has_calls && !ct_buffer_append(prints, print, sizeof *print)) {
            status = ct_heap_fail(prints->heap, error);
        }
    }
    ct_buffer_free(&work.open);
    return status;
}

void ct_forget_prints(ct_buffer *prints, size_t input)
{
    ct_print *all = ct_buffer_items(prints);
    size_t kept = 0;
    for (size_t i = 0; i < prints->size / sizeof *all; i++) {
        all[kept] = all[i];
        kept += all[i].input != input;
    }
    prints->size = kept * sizeof *all;
}
