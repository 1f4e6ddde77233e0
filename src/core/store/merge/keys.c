/* Giving every thread of a merge a key of its own, and putting the threads in order. */
#include "core/format/keys.h"
#include "core/base/error.h"
#include "core/base/numbering.h"
#include "core/store/merge/plan.h"

typedef struct key_giver {
    ct_plan *plan;
    ct_numbering hosts; /* each thread takes at most one, so they last */
    ct_numbering tids;  /* likewise */
    ct_map resumed;     /* a key and a process's identity, to the first place that had them */
    ct_map threads;     /* the keys given out */
    ct_map processes;   /* to the first place of each */
    ct_map moving;      /* the current input's processes that collide */
    ct_map new_hosts;   /* to the first place that the current input moved from each host */
} key_giver;

static uint64_t process_of(ct_thread_key key)
{
    return (uint64_t)key.host << 32 | key.pid;
}

static bool is_taken(const key_giver *giver, ct_thread_key key)
{
    return ct_map_get(&giver->threads, process_of(key), key.tid) != CT_MAP_ABSENT;
}

/* Importers number hosts file by file, so equal numbers prove nothing where the names differ. */
static bool is_on_other_host(const key_giver *giver, const ct_plan_thread *thread)
{
    size_t namesake = ct_map_get(&giver->processes, process_of(thread->key), 0);
    if (namesake == CT_MAP_ABSENT) {
        return false;
    }
    ct_metadata earlier = giver->plan->threads[namesake].metadata;
    const ct_value *its_host = ct_metadata_find(earlier, CT_KEY_HOST_NAME);
    const ct_value *own_host = ct_metadata_find(thread->metadata, CT_KEY_HOST_NAME);
    return its_host && own_host && !ct_value_equal(its_host, own_host);
}

/* Processes that shared a host in their input still do after they move. */
static bool move_to_new_host(key_giver *giver, size_t place)
{
    ct_thread_key *key = &ct_place_at(giver->plan, place)->key;
    uint32_t old_host = key->host;
    size_t moved = ct_map_get(&giver->new_hosts, old_host, 0);
    if (moved != CT_MAP_ABSENT) {
        key->host = ct_place_at(giver->plan, moved)->key.host;
        return true;
    }
    key->host = ct_fresh_number(&giver->hosts);
    return ct_map_put(&giver->new_hosts, old_host, 0, place);
}

/* Files that one process wrote in turn are one process, with a thread of its own for each file's.
 */
static bool choose_key(key_giver *giver, size_t place)
{
    ct_thread_key *key = &ct_place_at(giver->plan, place)->key;
    uint64_t process = process_of(*key);
    uint64_t identity = 0;
    bool has_identity =
        ct_find_u64_entry(giver->plan->threads[place].metadata, CT_KEY_PROCESS_IDENTITY, &identity);
    size_t earlier = has_identity ? ct_map_get(&giver->resumed, process, identity) : CT_MAP_ABSENT;
    if (earlier != CT_MAP_ABSENT) {
        key->host = ct_place_at(giver->plan, earlier)->key.host;
        key->tid = is_taken(giver, *key) ? ct_fresh_number(&giver->tids) : key->tid;
        return true;
    }
    bool must_move = ct_map_get(&giver->moving, process, 0) != CT_MAP_ABSENT;
    if (must_move && !move_to_new_host(giver, place)) {
        return false;
    }
    if (is_taken(giver, *key)) { /* the input itself repeats the key */
        key->host = ct_fresh_number(&giver->hosts);
    }
    return !has_identity || ct_map_put(&giver->resumed, process, identity, place);
}

static bool give_key(key_giver *giver, size_t place)
{
    if (!choose_key(giver, place)) {
        return false;
    }
    const ct_thread_key *key = &ct_place_at(giver->plan, place)->key;
    giver->plan->order[place] = (ct_sort_entry){(uint64_t)key->pid << 32 | key->tid, place};
    return ct_map_put(&giver->threads, process_of(*key), key->tid, 0) &&
           (ct_map_get(&giver->processes, process_of(*key), 0) != CT_MAP_ABSENT ||
            ct_map_put(&giver->processes, process_of(*key), 0, place));
}

/* For the places of one input. */
static bool give_keys(key_giver *giver, size_t first, size_t end)
{
    bool has_memory = true;
    for (size_t i = first; i < end && has_memory; i++) {
        const ct_plan_thread *thread = &giver->plan->threads[i];
        if (is_taken(giver, thread->key) || is_on_other_host(giver, thread)) {
            has_memory = ct_map_put(&giver->moving, process_of(thread->key), 0, 0);
        }
    }
    for (size_t i = first; i < end && has_memory; i++) {
        has_memory = give_key(giver, i);
    }
    ct_map_free(&giver->moving);
    ct_map_free(&giver->new_hosts);
    return has_memory;
}

static bool has_lower_host(const void *plan, size_t a, size_t b)
{
    return ct_place_at(plan, a)->key.host < ct_place_at(plan, b)->key.host;
}

ct_status ct_plan_keys(ct_plan *plan, ct_error *error)
{
    size_t count = ct_place_count(plan);
    if (count > UINT32_MAX / 2) {
        return ct_fail(error, CT_ERR_LIMIT, 0, "the threads pass the format's 32-bit count");
    }
    ct_heap *heap = plan->heap;
    key_giver giver = {
        .plan = plan,
        .hosts.taken.heap = heap,
        .tids = {.taken.heap = heap, .next = CT_FIRST_FRESH_PID},
        .resumed.heap = heap,
        .threads.heap = heap,
        .processes.heap = heap,
        .moving.heap = heap,
        .new_hosts.heap = heap,
    };
    bool has_memory = true;
    for (size_t i = 0; i < count && has_memory; i++) {
        has_memory = ct_reserve_number(&giver.hosts, plan->threads[i].key.host) &&
                     ct_reserve_number(&giver.tids, plan->threads[i].key.tid);
    }
    for (size_t i = 0; i < plan->input_count && has_memory; i++) {
        size_t first = plan->inputs[i].first_place;
        has_memory = give_keys(&giver, first, first + plan->inputs[i].place_count);
    }
    ct_map_free(&giver.hosts.taken);
    ct_map_free(&giver.tids.taken);
    ct_map_free(&giver.resumed);
    ct_map_free(&giver.threads);
    ct_map_free(&giver.processes);
    has_memory = has_memory && ct_sort_entries(plan->order, count, has_lower_host, plan, heap);
    return has_memory ? CT_OK : ct_heap_fail(heap, error);
}
