/* A merge's metadata. Threads keep their own. The tree gets each input's entries in turn, except
 * for a key whose whole list of values an earlier input gave already. */
#include "core/format/metadata.h"
#include "core/base/error.h"
#include "core/base/map.h"
#include "core/base/units.h"
#include "core/base/value.h"
#include "core/format/keys.h"
#include "core/store/merge/plan.h"

typedef struct gatherer {
    const ct_plan *plan;
    ct_buffer *encoded;
    ct_metadata_group group;
    ct_error error;        /* the first */
    ct_string_table texts; /* numbers the keys and the string values */
    ct_map steps;          /* a list and one more item, to the number of the longer list */
    ct_map lists;          /* an input and a key, to the key's list there */
    ct_map first_inputs;   /* a list, to the first input that had it */
} gatherer;

static bool has_failed(const gatherer *work)
{
    return work->error.status != CT_OK;
}

static void add(gatherer *work, bool is_for_tree, ct_arg entry)
{
    if (!has_failed(work)) {
        ct_metadata_group_add(&work->group, is_for_tree, entry, &work->error);
    }
}

static void put(gatherer *work, ct_map *map, uint64_t first, uint64_t second, size_t value)
{
    if (!has_failed(work) && !ct_map_put(map, first, second, value)) {
        ct_heap_fail(map->heap, &work->error);
    }
}

static void end_group(gatherer *work, size_t owner)
{
    ct_buffer *encoded = work->encoded;
    if (!has_failed(work) && !ct_write_metadata_group(encoded, (uint32_t)owner, &work->group)) {
        ct_heap_fail(encoded->heap, &work->error);
    }
    work->group = (ct_metadata_group){.entries = work->group.entries};
    work->group.entries.size = 0;
}

static uint32_t number_text(gatherer *work, ct_string text)
{
    const ct_interned *string = NULL;
    if (!has_failed(work)) {
        ct_string_table_intern(&work->texts, text, &string, &work->error);
    }
    return string ? string->id : 0;
}

/* Equal lists get equal numbers. 0 is the empty list. */
static size_t extend_list(gatherer *work, size_t list, const ct_value *value)
{
    uint64_t step = (uint64_t)list * (CT_BOOL + 1) + value->type;
    uint64_t bits =
        value->type == CT_STRING ? number_text(work, value->as.string) : ct_value_bits(value);
    size_t longer = ct_map_get(&work->steps, step, bits);
    if (longer == CT_MAP_ABSENT) {
        longer = work->steps.count + 1;
        put(work, &work->steps, step, bits, longer);
    }
    return longer;
}

static void add_input(gatherer *work, size_t input)
{
    ct_metadata metadata = work->plan->inputs[input].metadata;
    for (size_t i = 0; i < metadata.count; i++) {
        const ct_arg *entry = &metadata.entries[i];
        uint32_t key = number_text(work, entry->key);
        size_t list = ct_map_get(&work->lists, input, key);
        ct_value value = ct_merged_entry_value(work->plan, entry);
        list = extend_list(work, list == CT_MAP_ABSENT ? 0 : list, &value);
        put(work, &work->lists, input, key, list);
    }
    for (size_t i = 0; i < metadata.count; i++) {
        const ct_arg *entry = &metadata.entries[i];
        uint32_t key = number_text(work, entry->key);
        size_t list = ct_map_get(&work->lists, input, key);
        bool is_new = ct_map_get(&work->first_inputs, key, list) >= input;
        if (is_new && !ct_is_measure_key(entry->key)) {
            put(work, &work->first_inputs, key, list, input);
            add(work, true, (ct_arg){entry->key, ct_merged_entry_value(work->plan, entry)});
        }
    }
}

static void add_measure(gatherer *work)
{
    const ct_measure *measure = &work->plan->measure;
    if (measure->is_profile) {
        add(work, true, (ct_arg){ct_str(CT_KEY_KIND), ct_string_value(ct_str("profile"))});
    }
    if (!ct_string_is(measure->unit, "us")) {
        add(work, true, (ct_arg){ct_str(CT_KEY_UNIT), ct_string_value(measure->unit)});
    }
    if (measure->scale != 0) {
        add(work, true, (ct_arg){ct_str(CT_KEY_SCALE), ct_u64_value(measure->scale)});
    }
    if (measure->origin != 0) {
        add(work, true, (ct_arg){ct_str(CT_KEY_ORIGIN), ct_i64_value(measure->origin)});
    }
}

static void add_tree(gatherer *work)
{
    const ct_plan *plan = work->plan;
    add_measure(work);
    for (size_t i = 0; i < plan->input_count; i++) {
        add_input(work, i);
    }
}

static void add_thread(gatherer *work, size_t place)
{
    const ct_plan_thread *thread = &work->plan->threads[place];
    for (size_t i = 0; i < thread->metadata.count; i++) {
        add(work, false, thread->metadata.entries[i]);
    }
    ct_thread_key key = ct_place_at(work->plan, place)->key;
    if (key.host != thread->key.host) {
        add(work, false, (ct_arg){ct_str(CT_KEY_ORIGINAL_HOST), ct_u64_value(thread->key.host)});
    }
    if (key.tid != thread->key.tid) {
        add(work, false, (ct_arg){ct_str(CT_KEY_ORIGINAL_TID), ct_u64_value(thread->key.tid)});
    }
    if (work->plan->measure.is_profile && !thread->input->measure.is_profile) {
        add(work, false, (ct_arg){ct_str(CT_KEY_SINGLE_CALLS), ct_bool_value(true)});
    }
}

ct_status ct_plan_metadata(const ct_plan *plan, ct_buffer *encoded, ct_error *error)
{
    ct_heap *heap = plan->heap;
    gatherer work = {
        .plan = plan,
        .encoded = encoded,
        .group.entries.heap = heap,
        .steps.heap = heap,
        .lists.heap = heap,
        .first_inputs.heap = heap,
    };
    ct_string_table_init(&work.texts, heap);
    add_tree(&work);
    end_group(&work, CT_TREE_OWNER);
    for (size_t i = 0; i < ct_place_count(plan); i++) {
        add_thread(&work, ct_place_in_file(plan, i));
        end_group(&work, i + 1);
    }
    ct_buffer_free(&work.group.entries);
    ct_string_table_free(&work.texts);
    ct_map_free(&work.steps);
    ct_map_free(&work.lists);
    ct_map_free(&work.first_inputs);
    return has_failed(&work) ? ct_fail_like(error, &work.error) : CT_OK;
}
