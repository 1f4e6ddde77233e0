/* What a merge says of its threads: a key for each that no other has, their order, and the
 * metadata.
 *
 * A thread's key is its pid, tid and host number. Threads of different inputs never fuse. A process
 * whose key is taken moves to a host number of its own, with all of its threads, and the metadata
 * keeps the number that it had:
 *
 *     input 1: pid 7, tid 7, host 0            pid 7, tid 7, host 0
 *     input 2: pid 7, tid 7, host 0     ->     pid 7, tid 7, host 1   (original host 0)
 *              pid 7, tid 8, host 0            pid 7, tid 8, host 1   (original host 0)
 *
 * The exception is files that one process wrote in turn, as its "process_identity" shows. They stay
 * one process, and a thread whose key is taken gets a tid of its own.
 *
 * Terms:
 *   - The *plan* of a merge gives each thread that has nodes a *place* (ct_place): its key, its
 *     offset and its conversion in the result. Places are numbered in the order of the inputs.
 *   - A *position* numbers a thread within one tree. The result is sorted by key, so a thread's
 *     position there differs from the number of its place.
 *   - A *measure* says what a tree's numbers mean: a unit, a power-of-ten scale, and the origin
 *     from which starts count.
 *   - A *trace* has a node for each call, at its real time. A *profile* has a node for each call
 *     path, and its durations are weights, such as counts of samples.
 *   - A *scope* holds the memory and the first failure of some work. Closing it frees that
 *     memory.
 *   - A metadata *group* is the encoded entries of one *owner*: the tree, or one thread.
 *   - A ct_map leads from a pair of numbers to one number. Where one key is enough, the second
 *     is 0. */
#include "core/base/numbering.h"
#include "core/base/value.h"
#include "core/format/keys.h"
#include "core/format/metadata.h"
#include "core/store/merge/plan.h"

/* ---- Keys ------------------------------------------------------------------------------------ */

/* In the maps, a process is its host number and pid, and a value is the index of a place. */
typedef struct key_giver {
    ct_plan *plan;
    ct_scope scope;
    ct_numbering hosts; /* fresh numbers; a thread takes at most one of each, so they last */
    ct_numbering tids;
    ct_map taken;     /* a process and a tid: the keys that have been given out */
    ct_map processes; /* a process, as given out: its first place */
    ct_map resumed;   /* a process, as its input has it, and its identity: its first place */

    /* For the current input. */
    ct_map colliding; /* the processes that must move */
    ct_map new_hosts; /* a host number: the first place that moved from there */
} key_giver;

static uint64_t host_and_pid_of(ct_thread_key key)
{
    return (uint64_t)key.host << 32 | key.pid;
}

static bool is_key_taken(const key_giver *giver, ct_thread_key key)
{
    return ct_map_get(&giver->taken, host_and_pid_of(key), key.tid) != CT_MAP_ABSENT;
}

/* Returns the first place that was noted under a pair of numbers, which is `place` if none was. */
static size_t note_first_place(key_giver *giver, ct_map *map, uint64_t a, uint64_t b, size_t place)
{
    size_t first = ct_map_get(map, a, b);
    if (first != CT_MAP_ABSENT) {
        return first;
    }
    ct_map_set(&giver->scope.heap, map, a, b, place);
    return place;
}

/* Importers number hosts file by file, so equal numbers prove nothing where the names differ. */
static bool is_on_other_host(const key_giver *giver, const ct_plan_thread *thread)
{
    size_t namesake = ct_map_get(&giver->processes, host_and_pid_of(thread->key), 0);
    if (namesake == CT_MAP_ABSENT) {
        return false;
    }
    ct_metadata earlier = giver->plan->threads[namesake].metadata;
    const ct_value *its_host = ct_metadata_find(earlier, CT_KEY_HOST_NAME);
    const ct_value *own_host = ct_metadata_find(thread->metadata, CT_KEY_HOST_NAME);
    return its_host && own_host && !ct_value_equal(its_host, own_host);
}

/* Returns the key that the thread at `place` gets in the result. */
static ct_thread_key choose_thread_key(key_giver *giver, size_t place)
{
    const ct_place *places = giver->plan->places.items;
    ct_thread_key key = places[place].key;
    uint64_t identity = 0;
    size_t first = place;
    if (ct_find_u64_entry(giver->plan->threads[place].metadata, CT_KEY_PROCESS_IDENTITY,
                          &identity)) {
        first = note_first_place(giver, &giver->resumed, host_and_pid_of(key), identity, place);
    }
    if (first != place) { /* its process has a host number already */
        key.host = places[first].key.host;
        key.tid = is_key_taken(giver, key) ? ct_fresh_number(&giver->tids) : key.tid;
        return key;
    }

    /* Processes that shared a host in their input still do after they move. */
    if (ct_map_get(&giver->colliding, host_and_pid_of(key), 0) != CT_MAP_ABSENT) {
        first = note_first_place(giver, &giver->new_hosts, key.host, 0, place);
        key.host = first == place ? ct_fresh_number(&giver->hosts) : places[first].key.host;
    }
    if (is_key_taken(giver, key)) { /* the input itself repeats the key */
        key.host = ct_fresh_number(&giver->hosts);
    }
    return key;
}

/* Gives keys to the threads of one input. A process moves as a whole, so the first loop finds the
 * processes that collide with an earlier input, before the second gives out any key. */
static void give_thread_keys(key_giver *giver, const ct_plan_input *input)
{
    ct_plan *plan = giver->plan;
    size_t end = input->first_place + input->place_count;
    for (size_t i = input->first_place; i < end; i++) {
        const ct_plan_thread *thread = &plan->threads[i];
        if (is_key_taken(giver, thread->key) || is_on_other_host(giver, thread)) {
            note_first_place(giver, &giver->colliding, host_and_pid_of(thread->key), 0, i);
        }
    }
    for (size_t i = input->first_place; i < end && ct_scope_is_ok(&giver->scope); i++) {
        ct_thread_key key = choose_thread_key(giver, i);
        plan->places.items[i].key = key;
        /* The result is sorted by pid and tid, and then by has_lower_host(). */
        plan->order[i] = (ct_sort_entry){(uint64_t)key.pid << 32 | key.tid, i};
        note_first_place(giver, &giver->taken, host_and_pid_of(key), key.tid, i);
        note_first_place(giver, &giver->processes, host_and_pid_of(key), 0, i);
    }
    ct_map_free(&giver->colliding);
    ct_map_free(&giver->new_hosts);
}

static bool has_lower_host(const void *plan, size_t a, size_t b)
{
    return ct_place_at(plan, a)->key.host < ct_place_at(plan, b)->key.host;
}

bool ct_plan_keys(ct_plan *plan)
{
    ct_scope *scope = &plan->scope;
    size_t count = plan->places.count;
    if (count > UINT32_MAX / 2) {
        return ct_scope_fail(scope, CT_ERR_LIMIT, 0, "the threads pass the format's 32-bit count");
    }
    plan->order = ct_scope_allocate(scope, count, sizeof *plan->order);
    key_giver giver = {plan, .hosts.heap = &giver.scope.heap,
                       .tids = {.heap = &giver.scope.heap, .next = CT_FIRST_FRESH_PID}};
    ct_scope_open(&giver.scope, &scope->heap); /* so that the maps are gone before the sort */
    for (size_t i = 0; i < count && ct_scope_is_ok(scope); i++) {
        ct_reserve_number(&giver.hosts, plan->threads[i].key.host);
        ct_reserve_number(&giver.tids, plan->threads[i].key.tid);
    }
    for (size_t i = 0; i < plan->input_count && ct_scope_is_ok(scope); i++) {
        give_thread_keys(&giver, &plan->inputs[i]);
    }
    return ct_scope_check(scope, ct_scope_close(&giver.scope, ct_scope_error(scope))) &&
           ct_sort_entries(plan->order, count, has_lower_host, plan, &scope->heap);
}

/* ---- Metadata -------------------------------------------------------------------------------- */

/* Threads keep their own metadata. The tree gets each input's entries in turn, except for a key
 * whose whole list of values an earlier input gave already. So a thousand ranks that each say
 * "source: dftracer" give one entry. To compare lists in constant time, each distinct list gets a
 * number: 0 is the empty list, and `longer_lists` leads from a list and a value to the next. */
typedef struct metadata_merger {
    const ct_plan *plan;
    ct_scope scope;
    ct_metadata_group group; /* the entries of the tree or thread that is being written */
    ct_string_table texts;   /* numbers the keys and the string values */
    ct_map longer_lists;
    ct_map lists;        /* an input and a key: the key's list of values in that input */
    ct_map first_inputs; /* a key and a list: the first input that had them */
} metadata_merger;

static void add_merged_entry(metadata_merger *work, bool is_for_tree, ct_string key, ct_value value)
{
    ct_error *error = ct_scope_error(&work->scope);
    ct_scope_check(&work->scope,
                   ct_metadata_group_add(&work->group, is_for_tree, (ct_arg){key, value}, error));
}

static uint32_t number_of_text(metadata_merger *work, ct_string text)
{
    const ct_interned *string = NULL;
    ct_error *error = ct_scope_error(&work->scope);
    ct_status status = ct_string_table_intern(&work->texts, text, &string, error);
    return ct_scope_check(&work->scope, status) ? string->id : 0;
}

static size_t extend_value_list(metadata_merger *work, size_t list, ct_value value)
{
    /* A map has two keys. So the list and the value's type, of which CT_BOOL is the highest, share
     * one. */
    uint64_t step = (uint64_t)list * (CT_BOOL + 1) + value.type;
    uint64_t bits =
        value.type == CT_STRING ? number_of_text(work, value.as.string) : ct_value_bits(&value);
    size_t longer = ct_map_get(&work->longer_lists, step, bits);
    if (longer == CT_MAP_ABSENT) {
        longer = work->longer_lists.count + 1;
        ct_map_set(&work->scope.heap, &work->longer_lists, step, bits, longer);
    }
    return longer;
}

/* The first loop finds the number of each key's list of values in this input. The second adds the
 * entries of each key whose list no earlier input had. */
static void add_entries_of_input(metadata_merger *work, size_t input)
{
    ct_metadata metadata = work->plan->inputs[input].metadata;
    for (size_t i = 0; i < metadata.count; i++) {
        uint32_t key = number_of_text(work, metadata.entries[i].key);
        size_t list = ct_map_get(&work->lists, input, key);
        ct_value value = ct_merged_entry_value(work->plan, &metadata.entries[i]);
        list = extend_value_list(work, list == CT_MAP_ABSENT ? 0 : list, value);
        ct_map_set(&work->scope.heap, &work->lists, input, key, list);
    }
    for (size_t i = 0; i < metadata.count; i++) {
        const ct_arg *entry = &metadata.entries[i];
        uint32_t key = number_of_text(work, entry->key);
        size_t list = ct_map_get(&work->lists, input, key);
        /* The list is new if this input was the first to have it, or if none has yet: CT_MAP_ABSENT
         * is larger than any input. */
        bool is_new = ct_map_get(&work->first_inputs, key, list) >= input;
        if (is_new && !ct_is_measure_key(entry->key)) {
            ct_map_set(&work->scope.heap, &work->first_inputs, key, list, input);
            add_merged_entry(work, true, entry->key, ct_merged_entry_value(work->plan, entry));
        }
    }
}

/* The default measure, a trace in microseconds, needs no entry. */
static void add_entries_of_tree(metadata_merger *work)
{
    const ct_measure *measure = &work->plan->measure;
    if (measure->is_profile) {
        add_merged_entry(work, true, ct_str(CT_KEY_KIND), ct_string_value(ct_str("profile")));
    }
    if (!ct_string_is(measure->unit, "us")) {
        add_merged_entry(work, true, ct_str(CT_KEY_UNIT), ct_string_value(measure->unit));
    }
    if (measure->scale != 0) {
        add_merged_entry(work, true, ct_str(CT_KEY_SCALE), ct_u64_value(measure->scale));
    }
    if (measure->origin != 0) {
        add_merged_entry(work, true, ct_str(CT_KEY_ORIGIN), ct_i64_value(measure->origin));
    }
    for (size_t i = 0; i < work->plan->input_count && ct_scope_is_ok(&work->scope); i++) {
        add_entries_of_input(work, i);
    }
}

static void add_entries_of_thread(metadata_merger *work, size_t place)
{
    const ct_plan_thread *thread = &work->plan->threads[place];
    for (size_t i = 0; i < thread->metadata.count; i++) {
        const ct_arg *entry = &thread->metadata.entries[i];
        add_merged_entry(work, false, entry->key, entry->value);
    }
    ct_thread_key key = ct_place_at(work->plan, place)->key;
    if (key.host != thread->key.host) {
        add_merged_entry(work, false, ct_str(CT_KEY_ORIGINAL_HOST), ct_u64_value(thread->key.host));
    }
    if (key.tid != thread->key.tid) {
        add_merged_entry(work, false, ct_str(CT_KEY_ORIGINAL_TID), ct_u64_value(thread->key.tid));
    }
    /* A trace's thread in a merged profile is marked, since each of its nodes is still one call. */
    if (work->plan->measure.is_profile && !thread->input->measure.is_profile) {
        add_merged_entry(work, false, ct_str(CT_KEY_SINGLE_CALLS), ct_bool_value(true));
    }
}

/* A group's owner is 0 for the tree, and else a thread's position plus one. */
bool ct_plan_metadata(ct_plan *plan, ct_buffer *encoded)
{
    ct_scope *scope = &plan->scope;
    metadata_merger work = {plan, .group.entries.heap = &work.scope.heap};
    ct_scope_open(&work.scope, &scope->heap);
    ct_string_table_init(&work.texts, &work.scope.heap);
    for (size_t owner = 0; owner <= plan->places.count && ct_scope_is_ok(scope); owner++) {
        if (owner == CT_TREE_OWNER) {
            add_entries_of_tree(&work);
        } else {
            add_entries_of_thread(&work, ct_place_in_file(plan, owner - 1));
        }
        ct_write_metadata_group(encoded, (uint32_t)owner, &work.group);
        /* Empty the group for the next owner, but keep its memory. */
        work.group = (ct_metadata_group){.entries = work.group.entries};
        work.group.entries.size = 0;
    }
    return ct_scope_check(scope, ct_scope_close(&work.scope, ct_scope_error(scope)));
}
