/* Making and freeing a builder, its journal and its recorders.
 *
 * A builder has one recorder for each thread key. All are on a list that only grows, so any thread
 * may walk it without the lock, and a pointer to a recorder stays good until the builder is freed.
 *
 * A flight recorder must run for ever in bounded memory, while threads come and go. So the recorder
 * of a retired thread becomes a *spare*, and the next new thread gets it under its own key.
 *
 * Words used here:
 *   - A *builder* makes a tree from calls as they happen, and each thread gives it calls through
 *     a *recorder* of its own.
 *   - A *private* builder is one that the library makes for its own use on one thread, as when
 *     it imports a trace.
 *   - A *journal* is a file that calls are recorded into instead of memory, so that they survive
 *     a kill.
 *   - A *ring*, or flight recorder, is a journal of fixed size that overwrites its oldest calls.
 *   - The *gate* is a flag of the builder's that every recording call reads; it is closed to
 *     stop or pause the recorders. */
#include "core/record/recorder.h"

#include "core/base/error.h"
#include "core/base/hash.h"
#include "core/format/keys.h"
#include "core/io/os.h"

enum {
    DEFAULT_JOURNAL_BUDGET = 64 << 20,
    LEAST_NAME_BASE = 1 << 24 /* so that no small number passes for a name */
};

/* ---- Recorders ------------------------------------------------------------------------------- */

void ct_recorder_free_spans_and_stacks(ct_recorder *recorder)
{
    ct_recorder_stop(recorder);
    ct_array_free(&recorder->spans.list);
    ct_buffer_free(&recorder->spans.args);
    ct_array_free(&recorder->stacks.paths);
    ct_array_free(&recorder->stacks.args);
    ct_array_free(&recorder->stacks.latest);
    ct_map_free(&recorder->stacks.path_by_frame);
    ct_map_free(&recorder->stacks.arg_by_key);
}

void ct_recorder_retire(ct_recorder *recorder)
{
    ct_recorder_free_spans_and_stacks(recorder);
    ct_recorder_set_depth(recorder, 0);
    ct_log_rest(&recorder->log);
    ct_section_free(&recorder->writer);
    ct_string_set_free(&recorder->seen);
    ct_buffer_free(&recorder->sequence);
    ct_buffer_free(&recorder->metadata.entries);
    ct_array_free(&recorder->waiting.stack);
    ct_buffer_free(&recorder->waiting.texts);
}

/* A new recorder begins as a spare. */
static ct_recorder *new_recorder(ct_builder *builder)
{
    ct_heap *heap = &builder->heap;
    ct_recorder *recorder = ct_heap_allocate(heap, sizeof *recorder);
    if (!recorder) {
        return NULL;
    }
    *recorder = (ct_recorder){
        .name_base = builder->name_base,
        .gate = builder->gate,
        .least_duration = builder->least_duration,
        .builder = builder,
        .is_spare = true,
        .older = atomic_load(&builder->newest),
        .waiting.texts.heap = heap,
        .sequence.heap = heap,
        .spans.args.heap = heap,
        .seen.heap = heap,
        .metadata.entries.heap = heap,
    };
    if (!ct_section_init(&recorder->writer, heap)) {
        ct_heap_release(heap, recorder, sizeof *recorder);
        return NULL;
    }
    builder->recorder_count++;
    atomic_store(&builder->newest, recorder);
    return recorder;
}

static uint64_t process_of_key(ct_thread_key key)
{
    return (uint64_t)key.host << 32 | key.pid;
}

static bool map_recorder(ct_builder *builder, ct_thread_key key, const ct_recorder *recorder)
{
    return ct_map_set(&builder->heap, &builder->recorder_by_key, process_of_key(key), key.tid,
                      (uintptr_t)recorder);
}

/* A map cannot forget one key, so the keys of retired threads pile up in it. This fills it anew
 * with only the threads that have a recorder. It keeps its memory, so this cannot fail. */
static void prune_recorder_map(ct_builder *builder)
{
    ct_map_clear(&builder->recorder_by_key);
    for (ct_recorder *each = atomic_load(&builder->newest); each; each = each->older) {
        if (!each->is_spare) {
            map_recorder(builder, each->key, each);
        }
    }
}

/* Gives a spare, which has been acquired, to a thread. */
static void assign_recorder(ct_recorder *recorder, ct_thread_key key)
{
    ct_builder *builder = recorder->builder;
    recorder->is_spare = false;
    recorder->is_stopped = false;
    recorder->has_failed = false;
    recorder->waiting.stack.count = 0;
    recorder->waiting.shown_count = 0;
    recorder->key = key;
    recorder->latest_time = 0;
    recorder->dropped = 0;
    recorder->metadata.entries.size = 0;
    recorder->metadata.count = 0;
    recorder->log = (ct_log){builder->log.journal, .stream = {CT_STREAM_THREAD, key},
                             .metadata = &recorder->metadata, .depth = &recorder->depth};
    ct_recorder_set_depth(recorder, 0);
    /* The identity lets files that one process saves in turn merge as one process. */
    if (!builder->is_private && key.pid == (uint32_t)builder->process) {
        ct_value identity = ct_u64_value(builder->process_identity);
        ct_recorder_put_entry(recorder, &(ct_arg){ct_str(CT_KEY_PROCESS_IDENTITY), identity});
    }
}

static ct_recorder *add_recorder(ct_builder *builder, ct_thread_key key)
{
    if (builder->recorder_by_key.count > 2 * builder->recorder_count) {
        prune_recorder_map(builder);
    }
    builder->spares = builder->spares ? builder->spares : new_recorder(builder);
    ct_recorder *recorder = builder->spares;
    if (!recorder || !map_recorder(builder, key, recorder)) {
        ct_error cause;
        ct_heap_fail(&builder->heap, &cause);
        ct_builder_keep_error(builder, &cause);
        return NULL;
    }
    if (!ct_recorder_acquire(recorder)) {
        return NULL;
    }
    builder->spares = recorder->next_spare;
    assign_recorder(recorder, key);
    ct_recorder_release(recorder);
    return recorder;
}

static ct_recorder *get_recorder(ct_builder *builder, ct_thread_key key, bool may_add)
{
    if (!ct_builder_lock(builder)) {
        return NULL;
    }
    size_t found = ct_map_get(&builder->recorder_by_key, process_of_key(key), key.tid);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it was a pointer when it was put there */
    ct_recorder *recorder = found == CT_MAP_ABSENT ? NULL : (ct_recorder *)found;
    if (!recorder || !ct_recorder_is_for(recorder, key)) {
        recorder = may_add ? add_recorder(builder, key) : NULL;
    }
    ct_lock_give(&builder->lock);
    return recorder;
}

/* The key is read from the log, since an importer may change `recorder->key`. */
bool ct_recorder_is_for(const ct_recorder *recorder, ct_thread_key key)
{
    return !recorder->is_spare && ct_thread_key_compare(recorder->log.stream.key, key) == 0;
}

void ct_retire_thread(ct_recorder *recorder, uint64_t time)
{
    ct_end_thread(recorder, time);
    if (!recorder || !ct_builder_has_ring(recorder->builder) || !ct_recorder_acquire(recorder)) {
        return;
    }
    ct_builder *builder = recorder->builder;
    bool is_locked = !recorder->is_spare && ct_builder_lock(builder);
    if (is_locked) {
        ct_recorder_stop(recorder);
        recorder->is_spare = true;
        recorder->next_spare = builder->spares;
        builder->spares = recorder;
    }
    ct_recorder_release(recorder);
    if (is_locked) {
        ct_lock_give(&builder->lock);
    }
}

ct_recorder *ct_builder_recorder(ct_builder *builder, ct_thread_key key)
{
    return get_recorder(builder, key, true);
}

ct_recorder *ct_builder_find_recorder(ct_builder *builder, ct_thread_key key)
{
    return get_recorder(builder, key, false);
}

/* ---- The builder ----------------------------------------------------------------------------- */

ct_status ct_builder_new_private(const ct_builder_options *options, ct_builder **builder,
                                 ct_error *error)
{
    ct_error_clear(error);
    if (!builder) {
        return ct_fail_null(error, "ct_builder_new", "a place for the builder");
    }
    *builder = NULL;
    ct_heap heap;
    ct_heap_init(&heap, options ? options->allocator : NULL, options ? options->max_memory : 0);
    ct_builder *made = ct_heap_allocate_zeroed(&heap, sizeof *made);
    if (!made) {
        return ct_heap_fail(&heap, error);
    }
    ct_heap_init(&made->heap, &heap.allocator, heap.limit);
    ct_string_table_init(&made->strings, &made->heap);
    made->metadata.entries.heap = &made->heap;
    made->notes = &made->own_notes;
    made->is_private = true;
    made->can_open_gate = true;
    made->gate = &made->own_gate;
    ct_builder_open_gate(made);

    /* Every builder begins with the same two strings: CT_NAME_EMPTY and CT_NAME_FLAGS. */
    const ct_interned *string = NULL;
    ct_status status = ct_builder_intern(made, ct_str(""), &string, error);
    if (status == CT_OK) {
        status = ct_builder_intern(made, ct_str(CT_ARG_FLAGS), &string, error);
    }
    if (status != CT_OK) {
        ct_builder_free(made);
        return status;
    }
    *builder = made;
    return CT_OK;
}

ct_status ct_builder_new(const ct_builder_options *options, ct_builder **builder, ct_error *error)
{
    ct_status status = ct_builder_new_private(options, builder, error);
    ct_builder *made = builder ? *builder : NULL;
    if (!made) {
        return status;
    }
    ct_host_state host = ct_save_host_state();
    made->is_private = false;
    /* A ct_name is a string's id plus this random base, so that a name from another builder is very
     * likely to be noticed. */
    made->name_base =
        LEAST_NAME_BASE + (uint32_t)(ct_hash_seed(made) % (INT32_MAX - LEAST_NAME_BASE));
    made->process = ct_os_process();
    made->process_identity = ct_host_identity();
    made->can_open_gate = ct_host_prepare_fence();
    ct_builder_open_gate(made);
    ct_restore_host_state(host);
    return CT_OK;
}

ct_status ct_builder_add_journal(ct_builder *builder, const char *path, ct_journal_options options,
                                 ct_error *error)
{
    bool is_ring = options.is_ring;
    options.budget = options.budget != 0 || is_ring ? options.budget : DEFAULT_JOURNAL_BUDGET;
    ct_error_clear(error);
    if (!builder || !path) {
        return ct_fail_null(error, is_ring ? "ct_builder_flight_recorder" : "ct_builder_journal",
                            "a builder and a path");
    }
    if (builder->is_finished || builder->log.journal || builder->metadata.count > 0 ||
        atomic_load(&builder->newest)) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0,
                       "a builder takes one journal, before any recorder or metadata");
    }
    ct_status status =
        ct_journal_create(&builder->log.journal, path, &options, &builder->heap, error);
    if (status != CT_OK) {
        return status;
    }
    /* ct_log_make_room() calls this when a block is full. It is set only here, so that a program
     * that makes no journal does not link the code that writes one. */
    builder->log.journal->turn_over = ct_log_turn_over;
    builder->notes = ct_notes_in(builder->log.journal->header);

    /* The builder may have been made before a fork. The journal is this process's. */
    if (builder->process != ct_os_process()) {
        builder->process = ct_os_process();
        builder->process_identity = ct_host_identity();
    }
    /* A child shares the journal's mapping, so every call must notice a fork. The gate moves to a
     * page that a child finds zeroed. Without such a page, it stays closed. */
    builder->wiped_page = ct_host_map_wiped_on_fork(sizeof *builder->gate);
    builder->gate = builder->wiped_page ? builder->wiped_page : builder->gate;
    builder->can_open_gate &= builder->wiped_page != NULL;
    ct_builder_open_gate(builder);
    return CT_OK;
}

ct_status ct_builder_journal(ct_builder *builder, const char *path, size_t budget, ct_error *error)
{
    return ct_builder_add_journal(builder, path, (ct_journal_options){.budget = budget}, error);
}

ct_status ct_builder_flight_recorder(ct_builder *builder, const char *path, size_t keep_last,
                                     ct_error *error)
{
    ct_journal_options options = {.budget = keep_last, .is_ring = true};
    return ct_builder_add_journal(builder, path, options, error);
}

/* This runs in the child of a fork(). Another thread of the parent may have been in the middle of
 * changing the builder, so nothing is freed. Flags are set that make every call do nothing. */
void ct_builder_abandon(ct_builder *builder)
{
    if (!builder) {
        return;
    }
    builder->is_abandoned = true;
    builder->is_stopping = true;
    builder->is_finished = true;
    atomic_store(builder->gate, false);
    if (builder->log.journal) {
        ct_host_state host = ct_save_host_state();
        ct_journal_close(builder->log.journal);
        ct_restore_host_state(host);
    }
}

void ct_builder_free(ct_builder *builder)
{
    if (!builder || builder->is_abandoned || ct_builder_is_inherited(builder)) {
        return;
    }
    for (ct_recorder *each = atomic_load(&builder->newest); each;) {
        ct_recorder *older = each->older;
        if (!each->is_busy) { /* a jump may have left its buffers half changed */
            ct_recorder_retire(each);
        }
        ct_heap_release(&builder->heap, each, sizeof *each);
        each = older;
    }
    ct_map_free(&builder->recorder_by_key);
    ct_buffer_free(&builder->metadata.entries);
    ct_string_table_free(&builder->strings);
    ct_log_rest(&builder->log);
    ct_journal_free(builder->log.journal, &builder->heap);
    if (builder->wiped_page) {
        ct_os_unmap(builder->wiped_page, sizeof *builder->gate);
    }
    ct_allocator_release(builder->heap.allocator, builder, sizeof *builder);
}
