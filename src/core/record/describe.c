#include "core/record/describe.h"

#include "core/format/keys.h"
#include "core/format/lacks.h"

static ct_status default_to(ct_builder *builder, bool is_given, const char *key, const char *text,
                            ct_error *error)
{
    ct_arg entry = {ct_str(key), ct_string_value(ct_str(text))};
    return is_given ? CT_OK : ct_builder_add_locked(builder, entry, error);
}

typedef struct repairs {
    uint64_t dropped;
    uint64_t clamped;
    uint64_t unmatched;
} repairs;

static void add_repairs(repairs *sum, const ct_recorder *recorder)
{
    sum->dropped += ct_dropped(recorder);
    sum->clamped += recorder->mended[CT_CLAMPED_TIME];
    sum->unmatched += recorder->mended[CT_UNMATCHED_LEAVE];
}

/* Those of threads that have no calls and so are left out, such as one that only ends another's
 * call, and those that a profiler counted for its whole process. */
static repairs repairs_of_no_thread(ct_builder *builder)
{
    repairs sum = {0};
    ct_value dropped;
    if (ct_metadata_group_find(&builder->metadata, ct_str(CT_KEY_DROPPED), &dropped) &&
        dropped.type == CT_U64) {
        sum.dropped = dropped.as.u64;
    }
    for (ct_recorder *each = atomic_load(&builder->newest); each; each = each->older) {
        if (!each->is_left_out && each->node_count == 0) {
            add_repairs(&sum, each);
        }
    }
    return sum;
}

/* Adds the metadata that follows from what a recorder did, counting on from `sum`. */
static ct_status describe(ct_recorder *recorder, repairs sum, ct_error *error)
{
    ct_builder *builder = recorder->builder;
    add_repairs(&sum, recorder);
    const ct_arg counts[] = {
        {ct_str(CT_KEY_DROPPED), ct_u64_value(sum.dropped)},
        {ct_str(CT_KEY_CLAMPED), ct_u64_value(sum.clamped)},
        {ct_str(CT_KEY_UNMATCHED), ct_u64_value(sum.unmatched)},
    };
    ct_status status = CT_OK;
    for (size_t i = 0; i < CT_COUNT_OF(counts) && status == CT_OK; i++) {
        if (counts[i].value.as.u64 > 0) {
            status = ct_metadata_group_set(&recorder->metadata, counts[i], error);
        }
    }
    if (status == CT_OK && recorder->has_failed) {
        ct_arg stopped = {ct_str(CT_KEY_STOPPED), ct_bool_value(true)};
        status = ct_metadata_group_set(&recorder->metadata, stopped, error);
    }
    if (status == CT_OK && recorder->way == CT_RECORDING_STACKS) {
        status = default_to(builder, builder->has_kind, CT_KEY_KIND, "profile", error);
    }
    if (status == CT_OK && recorder->way == CT_RECORDING_STACKS) {
        status = default_to(builder, builder->has_unit, CT_KEY_UNIT, "samples", error);
    }
    return status;
}

static bool find_rank(const ct_recorder *recorder, ct_value *rank)
{
    return ct_metadata_group_find(&recorder->metadata, ct_str(CT_KEY_RANK), rank);
}

/* A rank is the whole process's, but a program may reach only its own thread's recorder, and a job
 * selects each thread on its own. */
static ct_status share_ranks(ct_recorder *const *used, size_t count, ct_heap *heap, ct_error *error)
{
    ct_map givers = {.heap = heap};
    ct_arg rank = {.key = ct_str(CT_KEY_RANK)};
    ct_status status = CT_OK;

    /* Backwards, so that a process's first rank stands, as it does in reports. */
    for (size_t i = count; i-- > 0 && status == CT_OK;) {
        if (find_rank(used[i], &rank.value) && rank.value.type == CT_U64 &&
            !ct_map_put(&givers, used[i]->key.host, used[i]->key.pid, i)) {
            status = ct_heap_fail(givers.heap, error);
        }
    }
    for (size_t i = 0; i < count && status == CT_OK; i++) {
        size_t giver = ct_map_get(&givers, used[i]->key.host, used[i]->key.pid);
        if (giver != CT_MAP_ABSENT && !find_rank(used[i], &rank.value)) {
            find_rank(used[giver], &rank.value);
            status = ct_metadata_group_add(&used[i]->metadata, false, rank, error);
        }
    }
    ct_map_free(&givers);
    return status;
}

/* Setting an entry, unlike adding it, gives the same tree when a failed save is tried again. */
static ct_status describe_losses(ct_builder *builder, ct_error *error)
{
    const ct_notes *notes = builder->notes;
    ct_error stopped;
    ct_error missing;
    ct_arg entries[5];
    size_t count = 0;
    if (ct_notes_explain(notes, CT_NOTE_STOPPED, &stopped)) {
        entries[count++] = ct_lack_entry(CT_LACKS_STOPPED, stopped.message);
    }
    if (ct_notes_explain(notes, CT_NOTE_MISSING, &missing)) {
        entries[count++] = ct_lack_entry(CT_LACKS_PROCESS, missing.message);
    }
    if (builder->has_overwritten) {
        entries[count++] = ct_lack_entry(CT_LACKS_OLDER, CT_OVERWRITTEN);
    }
    if (ct_note_get(notes, CT_NOTE_PAUSED) > 0) {
        entries[count++] = ct_lack_entry(CT_LACKS_PAUSED, "the profiler was paused");
    }
    uint64_t dropped = ct_note_get(notes, CT_NOTE_DROPPED);
    if (dropped > 0) {
        entries[count++] = (ct_arg){ct_str(CT_KEY_DROPPED), ct_u64_value(dropped)};
    }
    ct_status status = CT_OK;
    for (size_t i = 0; i < count && status == CT_OK; i++) {
        status = ct_metadata_group_set(&builder->metadata, entries[i], error);
    }
    return status;
}

ct_status ct_describe_threads(ct_builder *builder, ct_recorder *const *used, size_t count,
                              bool is_recording, ct_error *error)
{
    ct_status status = describe_losses(builder, error);
    for (size_t i = 0; i < count && status == CT_OK; i++) {
        ct_value stopped;
        used[i]->has_failed |=
            is_recording &&
            ct_metadata_group_find(&used[i]->metadata, ct_str(CT_KEY_STOPPED), &stopped);
        repairs more = i == 0 && is_recording ? repairs_of_no_thread(builder) : (repairs){0};
        status = describe(used[i], more, error);
    }
    return status == CT_OK && is_recording ? share_ranks(used, count, &builder->heap, error)
                                           : status;
}
