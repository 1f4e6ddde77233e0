/* When a builder finishes, this adds the metadata that follows from what was recorded:
 *
 *   - for the tree, why it is not the whole run, and that a tree of stacks is a profile;
 *   - for each thread, counts of the calls that it dropped and of the mistakes that it repaired,
 *     whether it stopped early, and the rank of its process.
 *
 * A save that fails may be tried again. So an entry is set, or added only if absent, and the second
 * try gives the same tree as the first would have.
 *
 * Words used here:
 *   - A *builder* makes a tree from calls as they happen, and each thread gives it calls through
 *     a *recorder* of its own.
 *   - A *journal* is a file that calls are recorded into instead of memory, so that they survive
 *     a kill.
 *   - A *group* is the metadata of the tree or of one thread.
 *   - A *lack* is an entry that says why the tree is not the whole run.
 *   - A *profile* is a tree with one node for each call path, and a *rank* is a process's number
 *     in a parallel job, as in MPI. */
#include "core/record/recorder.h"

#include "core/base/scope.h"
#include "core/format/keys.h"
#include "core/format/lacks.h"

static bool set_described_entry(ct_scope *scope, ct_metadata_group *group, ct_arg entry)
{
    return ct_scope_check(scope, ct_metadata_group_set(group, entry, ct_scope_error(scope)));
}

/* A count of 0 gets no entry. */
static bool set_count_entry(ct_scope *scope, ct_metadata_group *group, const char *key,
                            uint64_t count)
{
    return count == 0 ||
           set_described_entry(scope, group, (ct_arg){ct_str(key), ct_u64_value(count)});
}

static bool group_has_key(const ct_metadata_group *group, const char *key)
{
    ct_value unused;
    return ct_metadata_group_find(group, ct_str(key), &unused);
}

/* ---- The tree -------------------------------------------------------------------------------- */

/* The builder's notes are the counts and flags that recorders and profilers left on the way. */
static bool describe_losses(ct_scope *scope, ct_builder *builder)
{
    const ct_notes *notes = builder->notes;
    ct_error stopped;
    ct_error missing;
    const struct {
        ct_lack_kind kind;
        bool is_so;
        const char *reason;
    } losses[] = {
        {CT_LACKS_STOPPED, ct_notes_explain(notes, CT_NOTE_STOPPED, &stopped), stopped.message},
        {CT_LACKS_PROCESS, ct_notes_explain(notes, CT_NOTE_MISSING, &missing), missing.message},
        {CT_LACKS_OLDER, builder->has_overwritten, CT_OVERWRITTEN},
        {CT_LACKS_PAUSED, ct_note_get(notes, CT_NOTE_PAUSED) > 0, "the profiler was paused"},
    };
    for (size_t i = 0; i < CT_COUNT_OF(losses); i++) {
        if (losses[i].is_so) {
            set_described_entry(scope, &builder->metadata,
                                ct_lack_entry(losses[i].kind, losses[i].reason));
        }
    }
    return set_count_entry(scope, &builder->metadata, CT_KEY_DROPPED,
                           ct_note_get(notes, CT_NOTE_DROPPED)) &&
           ct_scope_is_ok(scope);
}

static bool add_default_entry(ct_scope *scope, ct_builder *builder, const char *key,
                              const char *text)
{
    ct_arg entry = {ct_str(key), ct_string_value(ct_str(text))};
    return group_has_key(&builder->metadata, key) ||
           ct_scope_check(scope, ct_metadata_group_add(&builder->metadata, true, entry,
                                                       ct_scope_error(scope)));
}

static bool describe_as_profile(ct_scope *scope, ct_builder *builder)
{
    return add_default_entry(scope, builder, CT_KEY_KIND, "profile") &&
           (builder->is_in_microseconds ||
            add_default_entry(scope, builder, CT_KEY_UNIT, "samples"));
}

/* ---- Each thread ----------------------------------------------------------------------------- */

typedef struct mistake_counts {
    uint64_t dropped;
    uint64_t clamped;
    uint64_t unmatched;
} mistake_counts;

static void add_mistakes(mistake_counts *sum, const ct_recorder *recorder)
{
    sum->dropped += ct_dropped(recorder);
    sum->clamped += recorder->repair_counts[CT_CLAMPED_TIME];
    sum->unmatched += recorder->repair_counts[CT_UNMATCHED_LEAVE];
}

/* A thread with no calls is not saved, and a profiler counts dropped calls for its whole process.
 * Such counts have no thread of their own, so the tree's first thread takes them. */
static mistake_counts mistakes_of_no_thread(ct_builder *builder)
{
    ct_value dropped;
    bool has_dropped = ct_metadata_group_find(&builder->metadata, ct_str(CT_KEY_DROPPED), &dropped);
    mistake_counts sum = {.dropped = has_dropped && dropped.type == CT_U64 ? dropped.as.u64 : 0};
    for (ct_recorder *each = atomic_load(&builder->newest); each; each = each->older) {
        if (!each->is_left_out && each->node_count == 0) {
            add_mistakes(&sum, each);
        }
    }
    return sum;
}

/* The thread's counts are added to those in `sum`. */
static bool describe_recorder(ct_scope *scope, ct_recorder *recorder, mistake_counts sum)
{
    ct_metadata_group *metadata = &recorder->metadata;
    ct_arg stopped = {ct_str(CT_KEY_STOPPED), ct_bool_value(true)};
    add_mistakes(&sum, recorder);
    return set_count_entry(scope, metadata, CT_KEY_DROPPED, sum.dropped) &&
           set_count_entry(scope, metadata, CT_KEY_CLAMPED, sum.clamped) &&
           set_count_entry(scope, metadata, CT_KEY_UNMATCHED, sum.unmatched) &&
           (!recorder->has_failed || set_described_entry(scope, metadata, stopped)) &&
           (recorder->way != CT_RECORDING_STACKS || describe_as_profile(scope, recorder->builder));
}

/* A rank belongs to the whole process, but a program may set it on only one thread's recorder.
 * Options that select by rank look at each thread on its own, so every thread gets a copy. */
static void copy_ranks_to_threads(ct_scope *scope, ct_recorder *const *used, size_t count)
{
    ct_map givers = {0}; /* for each process, the position of its first thread that has a rank */
    ct_arg rank = {.key = ct_str(CT_KEY_RANK)};
    /* Going backwards, the first thread with a rank is set last, and so wins. */
    for (size_t i = count; i-- > 0;) {
        if (ct_metadata_group_find(&used[i]->metadata, rank.key, &rank.value) &&
            rank.value.type == CT_U64) {
            ct_map_set(&scope->heap, &givers, used[i]->key.host, used[i]->key.pid, i);
        }
    }
    for (size_t i = 0; i < count && ct_scope_is_ok(scope); i++) {
        size_t giver = ct_map_get(&givers, used[i]->key.host, used[i]->key.pid);
        if (giver != CT_MAP_ABSENT && !group_has_key(&used[i]->metadata, CT_KEY_RANK)) {
            ct_metadata_group_find(&used[giver]->metadata, rank.key, &rank.value);
            set_described_entry(scope, &used[i]->metadata, rank);
        }
    }
}

/* `is_recording` is false for an importer's builder, whose threads stay as their source has them.
 */
ct_status ct_describe_threads(ct_builder *builder, ct_recorder *const *used, size_t count,
                              bool is_recording, ct_error *error)
{
    ct_scope scope;
    ct_scope_open(&scope, &builder->heap);
    bool is_ok = describe_losses(&scope, builder);
    for (size_t i = 0; i < count && is_ok; i++) {
        /* A recorder that was recovered from a journal knows of its failure only by this key. */
        used[i]->has_failed |= is_recording && group_has_key(&used[i]->metadata, CT_KEY_STOPPED);
        mistake_counts more =
            i == 0 && is_recording ? mistakes_of_no_thread(builder) : (mistake_counts){0};
        is_ok = describe_recorder(&scope, used[i], more);
    }
    if (is_ok && is_recording) {
        copy_ranks_to_threads(&scope, used, count);
    }
    return ct_scope_close(&scope, error);
}
