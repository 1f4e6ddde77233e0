#include "job/duplicates.h"

#include "base/error.h"
#include "base/hash.h"
#include "base/map.h"
#include "base/sort.h"
#include "base/units.h"
#include "query/filter/selected.h"

/* Prints are only compared, and must be equal on every rank. */
#define SEED 0x243f6a8885a308d3U

enum {
    FINEST_PLACES = 18
};

bool ct_may_be_duplicate(const ct_inputs *inputs, size_t index)
{
    return ct_listed_at(inputs, index)->is_unasked && ct_inputs_count(inputs) > 1;
}

/* ---- Taking prints --------------------------------------------------------------------------- */

/* Turns a stored time into attoseconds. Products wrap around alike in every unit. */
static uint64_t common_factor(const ct_measure *measure)
{
    int exponent = 0;
    if (!ct_unit_exponent(measure->unit, &exponent)) {
        exponent = 0;
    }
    uint64_t factor = 1;
    for (int i = (int)measure->scale; i < FINEST_PLACES + exponent; i++) {
        factor *= 10;
    }
    return factor;
}

/* As the thread's first source gave it. */
static uint64_t host_of(const ct_thread *thread)
{
    ct_string name;
    uint64_t number = thread->key.host;
    ct_find_u64_entry(thread->metadata, CT_KEY_ORIGINAL_HOST, &number);
    return ct_find_text_entry(thread->metadata, CT_KEY_HOST_NAME, &name)
               ? ct_hash_string(name, SEED)
               : number;
}

static uint64_t rank_of(const ct_thread *thread)
{
    uint64_t rank = 0;
    return ct_find_u64_entry(thread->metadata, CT_KEY_RANK, &rank) ? rank + 1 : 0;
}

static uint64_t ids_of(const ct_thread *thread)
{
    return ct_hash_pair(thread->key.pid, thread->key.tid, SEED);
}

typedef struct printer {
    ct_batch_sink sink;
    uint64_t factor;
    uint64_t origin;
    uint64_t sum; /* so that the order of the calls does not matter */
} printer;

/* Other marks than aggregated records add to no total, and not every format keeps them. */
static ct_status add_calls(ct_batch_sink *sink, const ct_batch *batch, ct_error *error)
{
    (void)error;
    printer *work = (printer *)sink;
    const ct_tree *head = batch->thread->tree;
    uint64_t ids = ids_of(batch->thread);
    for (const ct_call *call = batch->calls; call < batch->calls + batch->count; call++) {
        if (!(call->flags & CT_MARK) || ct_call_is_aggregate(head, call, &(uint64_t){0})) {
            uint64_t start = (call->start + work->origin) * work->factor;
            uint64_t times = ct_hash_pair(start, call->duration * work->factor, SEED);
            work->sum += ct_hash_pair(times, ct_hash_string(head->strings[call->name], ids), SEED);
        }
    }
    return CT_OK;
}

ct_status ct_take_prints(const ct_scanned *scanned, const ct_selection *selection,
                         ct_buffer *prints, ct_error *error)
{
    ct_thread_source *source = &scanned->piece->source;
    ct_measure measure = ct_tree_measure(source->head);
    ct_status status = CT_OK;
    for (size_t i = 0; i < source->head->thread_count && status == CT_OK; i++) {
        const ct_thread *thread = &source->head->threads[i];
        printer work = {{add_calls}, common_factor(&measure), (uint64_t)measure.origin, 0};
        if (ct_selects_thread(selection, thread->key, thread->metadata)) {
            status = source->read(source, &(ct_reading){i, i + 1, .wants.limits_args = true},
                                  &work.sink, error);
        }
        uint64_t place = ct_hash_pair(scanned->origin.part, thread->key.host, SEED);
        ct_print print = {
            .input = scanned->origin.input,
            .thread = ct_hash_pair(place, ids_of(thread), SEED),
            .value = work.sum,
            .host = host_of(thread),
            .rank = rank_of(thread),
            .is_profile = measure.is_profile,
            .is_own_format = !scanned->input->row->read,
        };
        if (status == CT_OK && work.sum != 0 && !ct_buffer_append(prints, &print, sizeof print)) {
            status = ct_heap_fail(prints->heap, error);
        }
    }
    return status;
}

/* ---- Comparing them -------------------------------------------------------------------------- */

/* The prints of one input. */
typedef struct holder {
    const ct_print *prints;
    size_t count;
    size_t shared; /* how many of them an input that stays has too */
    uint64_t twin; /* such an input */
} holder;

static int compare_numbers(uint64_t a, uint64_t b)
{
    return (a > b) - (a < b);
}

static int compare_prints(const void *a, const void *b)
{
    const ct_print *first = a;
    const ct_print *second = b;
    return first->input != second->input ? compare_numbers(first->input, second->input)
                                         : compare_numbers(first->thread, second->thread);
}

/* Sources stay rather than their merge or conversion, which may have lost args. */
static int compare_holders(const void *a, const void *b)
{
    const holder *first = a;
    const holder *second = b;
    return first->count != second->count
               ? compare_numbers(first->count, second->count)
               : compare_numbers(first->prints->is_own_format, second->prints->is_own_format);
}

static int compare_inputs(const void *a, const void *b)
{
    return compare_numbers(((const holder *)a)->prints->input, ((const holder *)b)->prints->input);
}

/* Adds up the threads that have one key, and lists each input's prints. */
static bool list_holders(ct_buffer *all, ct_buffer *holders)
{
    ct_print *prints = ct_buffer_items(all);
    size_t count = all->size / sizeof *prints;
    bool has_memory = ct_sort_items(prints, count, sizeof *prints, compare_prints, all->heap);
    for (size_t i = 0, kept = 0; i < count && has_memory; i++) {
        if (kept > 0 && compare_prints(&prints[kept - 1], &prints[i]) == 0) {
            prints[kept - 1].value += prints[i].value;
            continue;
        }
        prints[kept] = prints[i];
        if (kept > 0 && prints[kept - 1].input == prints[kept].input) {
            ((holder *)ct_buffer_last(holders, sizeof(holder)))->count++;
        } else {
            holder first = {.prints = &prints[kept], .count = 1};
            has_memory = ct_buffer_append(holders, &first, sizeof first);
        }
        kept++;
    }
    return has_memory;
}

static bool is_covered(const holder *input)
{
    return input->shared == input->count;
}

/* The prints of the inputs that stay so far: by their value and their place, and by value alone. */
typedef struct keepers {
    const ct_print *prints;
    ct_map positions;
} keepers;

static uint64_t place_of(const ct_print *print)
{
    return ct_hash_pair(print->host, print->rank, SEED) | 1;
}

static bool may_be_equal(uint64_t a, uint64_t b)
{
    return a == b || a == 0 || b == 0;
}

static const ct_print *find_twin(const keepers *kept, const ct_print *print)
{
    size_t position = ct_map_get(&kept->positions, print->value, place_of(print));
    if (position == CT_MAP_ABSENT) {
        position = ct_map_get(&kept->positions, print->value, 0);
    }
    if (position == CT_MAP_ABSENT) {
        return NULL;
    }
    /* In calltree's own files, host 0 is a host like any other. */
    const ct_print *twin = &kept->prints[position];
    bool is_same_host =
        twin->host == print->host ||
        (may_be_equal(twin->host, print->host) && !(twin->is_own_format && print->is_own_format));
    return is_same_host && may_be_equal(twin->rank, print->rank) ? twin : NULL;
}

static bool weigh_up(holder *input, keepers *kept)
{
    input->shared = 0;
    for (size_t i = 0; i < input->count; i++) {
        const ct_print *twin = find_twin(kept, &input->prints[i]);
        if (twin && input->shared++ == 0) {
            input->twin = twin->input;
        }
    }
    bool has_memory = true;
    for (size_t i = 0; i < input->count && has_memory && !is_covered(input); i++) {
        const ct_print *print = &input->prints[i];
        size_t position = (size_t)(print - kept->prints);
        has_memory = ct_map_put(&kept->positions, print->value, place_of(print), position) &&
                     ct_map_put(&kept->positions, print->value, 0, position);
    }
    return has_memory;
}

/* The second sweep lets a merge stand for its sources if it holds more than they do. */
static bool sweep(holder *holders, size_t count, bool is_backwards, const ct_buffer *prints)
{
    keepers kept = {.prints = ct_buffer_items(prints), .positions.heap = prints->heap};
    bool has_memory = true;
    for (size_t i = 0; i < count && has_memory; i++) {
        holder *input = &holders[is_backwards ? count - 1 - i : i];
        has_memory = is_covered(input) || weigh_up(input, &kept);
    }
    ct_map_free(&kept.positions);
    return has_memory;
}

/* Two profiles may well have an idle thread in common, but two traces cannot. */
static void warn_of(const holder *input, const ct_inputs *inputs, const ct_listener *warnings)
{
    const char *path = ct_inputs_path(inputs, (size_t)input->prints->input);
    const char *twin = ct_inputs_path(inputs, (size_t)input->twin);
    if (is_covered(input)) {
        ct_warn(warnings, CT_ERR_ARGUMENT, 0, "skipped %s: it repeats the calls of %s", path, twin);
    } else if (input->shared > 0 && !input->prints->is_profile) {
        ct_warn(warnings, CT_ERR_CORRUPT, 0,
                "%zu of the threads of %s %s also in %s, and %s twice; remove one of the files",
                input->shared, path, input->shared == 1 ? "is" : "are", twin,
                input->shared == 1 ? "counts" : "count");
    }
}

ct_status ct_find_duplicates(const ct_inputs *inputs, ct_buffer *prints, bool *is_duplicate,
                             const ct_listener *warnings, ct_error *error)
{
    ct_heap *heap = prints->heap;
    ct_buffer list = {.heap = heap};
    bool has_memory = list_holders(prints, &list);
    holder *holders = ct_buffer_items(&list);
    size_t count = list.size / sizeof *holders;
    has_memory = has_memory &&
                 ct_sort_items(holders, count, sizeof *holders, compare_holders, heap) &&
                 sweep(holders, count, false, prints) && sweep(holders, count, true, prints) &&
                 ct_sort_items(holders, count, sizeof *holders, compare_inputs, heap);
    for (size_t i = 0; i < count && has_memory; i++) {
        is_duplicate[holders[i].prints->input] = is_covered(&holders[i]);
        warn_of(&holders[i], inputs, warnings);
    }
    ct_buffer_free(&list);
    return has_memory ? CT_OK : ct_heap_fail(heap, error);
}
