/* Makes a tree or a file of a recording. The recording is one of three things:
 *
 *   - A builder that is being finished. Its recorders are stopped, and their calls are taken from
 *     their memory or from the builder's journal.
 *   - A builder that goes on recording, for a snapshot. It is first copied to a private builder.
 *   - A journal that some other process wrote. It is scanned into a private builder.
 *
 * From there on all three are alike: the recorders that have calls are sorted by key, the head of
 * the file is written, and then each thread's section is made. The caller's builder gives up its
 * recording only at the very end, so after any failure it can go on, or be saved again.
 *
 * Words used here:
 *   - A *builder* makes a tree from calls as they happen, and each thread gives it calls through
 *     a *recorder* of its own.
 *   - A *private* builder is one that the library makes for its own use on one thread, as when
 *     it imports a trace.
 *   - A *journal* is a file that calls are recorded into instead of memory, so that they survive
 *     a kill.
 *   - A *ring*, or flight recorder, is a journal of fixed size that overwrites its oldest calls.
 *   - A file's *head* is all that comes before its threads: the header, the strings and the
 *     count of threads.
 *   - A *section* is the bytes of one thread in a DFTCGRP2 file: its nodes, the list of its
 *     roots, and the list of its calls in order.
 *   - A call is *open* from its enter until its leave.
 *   - If only calls of some least duration are kept, an open call *waits* on a stack, unwritten,
 *     until it has lasted that long.
 *   - The *gate* is a flag of the builder's that every recording call reads; it is closed to
 *     stop or pause the recorders.
 *   - The *packer* is the writer of calltree's compressed format, and a *plain* file is an
 *     uncompressed DFTCGRP2 file.
 *   - The *owner* is the caller's builder, and `work->builder` is the one that is turned into a
 *     tree: either the owner or its private copy.
 *   - To *play back* or *replay* a journal is to turn its events back into calls, and a *scan*
 *     is a first pass that only checks and counts them. */
#include "core/record/finish.h"

#include "core/format/head.h"
#include "core/format/parse.h"
#include "core/format/process.h"
#include "core/record/calls.h"
#include "core/record/spans.h"
#include "core/record/stacks.h"

enum {
    /* A call's record, its id in its caller's list, and its id in the sequence. */
    LEAST_SIZE_A_CALL = CT_NODE_LEAST_SIZE + 2 * CT_ID_SIZE
};

/* ---- The head -------------------------------------------------------------------------------- */

static int compare_recorder_keys(const void *a, const void *b)
{
    ct_recorder *const *first = a;
    ct_recorder *const *second = b;
    return ct_thread_key_compare((*first)->key, (*second)->key);
}

/* False means that memory ran out. */
static bool list_finished_threads(ct_finisher *work)
{
    ct_heap *heap = &work->builder->heap;
    for (ct_recorder *each = atomic_load(&work->builder->newest); each; each = each->older) {
        if (!each->is_left_out && each->node_count > 0 && !CT_APPEND(heap, &work->threads, each)) {
            return false;
        }
    }
    return ct_sort_items(work->threads.items, work->threads.count, sizeof(void *),
                         compare_recorder_keys, heap);
}

/* The time at which the process ended, if that was noted, or else the latest that was recorded. */
static uint64_t latest_recorded_time(const ct_finisher *work)
{
    uint64_t latest = ct_note_get(work->builder->notes, CT_NOTE_END);
    for (size_t i = 0; i < work->threads.count; i++) {
        ct_recorder *recorder = work->threads.items[i];
        for (size_t span = 0; span < recorder->spans.list.count; span++) {
            ct_recorder_advance(recorder, recorder->spans.list.items[span].end);
        }
        latest = ct_u64_max(latest, recorder->latest_time);
    }
    return latest;
}

static ct_status write_finished_head(ct_finisher *work, ct_error *error)
{
    ct_builder *builder = work->builder;
    uint32_t count = (uint32_t)work->threads.count;
    ct_buffer metadata = {.heap = &builder->heap};
    bool is_encoded = ct_write_metadata_group(&metadata, CT_TREE_OWNER, &builder->metadata);
    for (uint32_t i = 0; i < count && is_encoded; i++) {
        is_encoded = ct_write_metadata_group(&metadata, i + 1, &work->threads.items[i]->metadata);
    }
    ct_string entry = {(const char *)metadata.data, metadata.size};
    ct_status status = is_encoded
                           ? ct_write_head(&work->head, &builder->strings, entry, count, error)
                           : ct_heap_fail(&builder->heap, error);
    ct_buffer_free(&metadata);
    return status;
}

/* The last step of every way to begin. An `end_time` of 0 means the latest time. */
static ct_status prepare_to_finish(ct_finisher *work, uint64_t end_time, ct_error *error)
{
    ct_heap *heap = &work->builder->heap;
    /* The memory limit is lifted while finishing, or a recording that stopped at the limit could
     * never be saved. resume_owner() puts it back after a failure. */
    heap->limit = SIZE_MAX;
    work->head.heap = heap;
    if (!list_finished_threads(work)) {
        return ct_heap_fail(heap, error);
    }
    work->end_time = end_time != 0 ? end_time : latest_recorded_time(work);

    /* The library's own builders copy a source, whose counts and ranks stay as they are. */
    bool is_recording = !work->owner || !work->owner->is_private;
    ct_status status = ct_describe_threads(work->builder, work->threads.items, work->threads.count,
                                           is_recording, error);
    return status == CT_OK ? write_finished_head(work, error) : status;
}

/* ---- Beginning ------------------------------------------------------------------------------- */

/* As prepare_to_finish(), for a builder of this process. Under a least duration, its recorders may
 * hold open calls that are still waiting to prove long enough. */
static ct_status settle_and_prepare(ct_finisher *work, uint64_t end_time, ct_error *error)
{
    /* Writing the waiting calls takes memory, so the limit is lifted here already. */
    work->builder->heap.limit = SIZE_MAX;
    for (ct_recorder *each = atomic_load(&work->builder->newest); each; each = each->older) {
        if (!each->is_left_out && !ct_settle_waiting_calls(each)) {
            return ct_heap_fail(&work->builder->heap, error);
        }
    }
    return prepare_to_finish(work, end_time, error);
}

static ct_status take_owner(ct_finisher *work, ct_builder *builder, ct_error *error)
{
    *work = (ct_finisher){0};
    if (builder->is_abandoned || ct_builder_is_inherited(builder)) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0,
                       "the builder is the parent process's; after fork(), call "
                       "ct_builder_abandon() and make another");
    }
    if (!ct_lock_take(&builder->saving)) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0, "the builder cannot be saved from inside itself");
    }
    work->owner = builder;
    work->builder = builder;
    work->memory_limit = builder->heap.limit;
    return builder->is_finished
               ? ct_fail(error, CT_ERR_ARGUMENT, 0, "the builder has finished already")
               : CT_OK;
}

/* A call is dropped when nothing can be written, so no journal has the count. The lock keeps the
 * recorders' keys from changing, and is refused only when they cannot change anyway. */
static void copy_drop_counts(ct_builder *owner, ct_builder *copy)
{
    bool is_locked = ct_builder_lock(owner);
    for (ct_recorder *each = atomic_load(&owner->newest); each; each = each->older) {
        ct_recorder *twin = ct_dropped(each) > 0 ? ct_builder_find_recorder(copy, each->key) : NULL;
        if (twin) {
            twin->dropped = each->dropped;
        }
    }
    if (is_locked) {
        ct_lock_give(&owner->lock);
    }
}

/* Makes a private builder of the owner's journal, or else of its memory, to be finished instead. */
static ct_status copy_owner(ct_finisher *work, ct_error *error)
{
    ct_builder *owner = work->owner;
    ct_journal_place place = {.own = owner->log.journal};
    ct_builder_options options = {&owner->heap.allocator, SIZE_MAX};
    ct_status status = ct_builder_new_private(&options, &work->builder, error);
    if (status != CT_OK) {
        return status;
    }
    status = place.own ? ct_playback_scan(&work->playback, work->builder, place, NULL,
                                          &(ct_load_options){0}, error)
                       : ct_copy_recording(owner, work->builder, error);
    copy_drop_counts(owner, work->builder);
    return status;
}

/* Stops the recorders, and says whether all of them and the builder came to rest. A recorder that
 * stays busy may be half changed, so it is not touched. A journal has all of its calls anyway, and
 * so a builder with one does not wait long. */
static ct_status stop_owner(ct_finisher *work, ct_builder *builder, bool *is_at_rest,
                            ct_error *error)
{
    bool has_journal = builder->log.journal != NULL;
    unsigned patience = has_journal ? CT_PATIENCE / 20 : CT_PATIENCE;
    work->has_stopped_owner = true;
    /* A recorder that finds the gate closed reads this flag, and stops for good. */
    builder->is_stopping = true;
    ct_builder_close_gate(builder);
    *is_at_rest = true;
    for (ct_recorder *each = atomic_load(&builder->newest); each; each = each->older) {
        /* A recorder that stays busy fails the first attempt to finish, unless there is a journal.
         * A second attempt does not wait for it again, and leaves its thread out. */
        bool was_left_out = each->is_left_out;
        each->is_left_out = !ct_recorder_await_idle(each, was_left_out ? 0 : patience);
        if (each->is_left_out && !was_left_out && !has_journal) {
            return ct_recorder_fail_busy(each, "if it stays so, its thread will be left out",
                                         error);
        }
        *is_at_rest &= !each->is_left_out;
    }
    builder->is_finished = true; /* from here on, ct_builder_lock() refuses */
    bool is_unlocked = ct_lock_await(&builder->lock, has_journal ? patience : UINT64_MAX);
    *is_at_rest &= is_unlocked;
    return is_unlocked || has_journal
               ? ct_builder_take_error(builder, error)
               : ct_fail(error, CT_ERR_ARGUMENT, 0, "the builder cannot finish from inside itself");
}

/* The recorders usually know how many calls their journal has, which saves a scan. But only the
 * journal knows what a ring still holds, what a busy recorder had finished, and which calls were
 * waiting to prove long enough. */
static ct_status open_owners_journal(ct_finisher *work, bool is_at_rest, ct_error *error)
{
    ct_builder *builder = work->owner;
    if (ct_builder_has_ring(builder) || !is_at_rest || builder->needs_replay ||
        builder->least_duration > 0) {
        return copy_owner(work, error);
    }
    builder->heap.limit = SIZE_MAX;
    return ct_playback_open_own(&work->playback, builder, error);
}

ct_status ct_finisher_begin(ct_finisher *work, ct_builder *builder, uint64_t end_time,
                            ct_error *error)
{
    bool is_at_rest = false;
    ct_status status = take_owner(work, builder, error);
    status = status == CT_OK ? ct_builder_take_error(builder, error) : status;
    status = status == CT_OK ? stop_owner(work, builder, &is_at_rest, error) : status;
    if (status == CT_OK && builder->log.journal) {
        status = open_owners_journal(work, is_at_rest, error);
    }
    return status == CT_OK ? settle_and_prepare(work, end_time, error) : status;
}

ct_status ct_finisher_begin_snapshot(ct_finisher *work, ct_builder *builder, uint64_t end_time,
                                     ct_error *error)
{
    ct_status status = take_owner(work, builder, error);
    status = status == CT_OK ? copy_owner(work, error) : status;
    return status == CT_OK ? settle_and_prepare(work, end_time, error) : status;
}

ct_status ct_finisher_begin_journal(ct_finisher *work, ct_journal_place place,
                                    ct_scan_observer *observer, const ct_load_options *options,
                                    ct_error *error)
{
    *work = (ct_finisher){0};
    ct_builder_options building = {options->allocator, options->max_memory};
    ct_status status = ct_builder_new_private(&building, &work->builder, error);
    if (status == CT_OK) {
        work->memory_limit = work->builder->heap.limit;
        status = ct_playback_scan(&work->playback, work->builder, place, observer, options, error);
    }
    return status == CT_OK ? prepare_to_finish(work, 0, error) : status;
}

/* ---- Threads that are in a journal ----------------------------------------------------------- */

ct_status ct_finisher_write_threads(ct_finisher *work, ct_journal_threads asked, ct_sink *sink,
                                    ct_error *error)
{
    ct_scope scope;
    ct_writer writer;
    ct_spill spill;
    ct_scope_open(&scope, asked.heap);
    ct_writer_open(&writer, sink, &scope.heap);
    ct_spill_open(&spill, asked.beside, asked.budget, &writer, asked.heap);

    /* The packer takes calls as they are. For any other sink, the *spill* encodes them as records,
     * and keeps the lists of children that outgrow memory in a scratch file. */
    ct_call_sink *calls = ct_as_call_sink(sink) ? ct_as_call_sink(sink) : &spill.calls;
    ct_replay replay = {&scope, &work->playback, .sink = calls};
    bool is_ok = true;
    for (size_t i = asked.first; i < asked.end && is_ok; i++) {
        ct_recorder *thread = work->threads.items[i];
        is_ok = ct_scope_check(&scope, calls->begin_thread(calls, thread->key, thread->node_count,
                                                           &spill.ids, &scope.error)) &&
                ct_replay_thread(&replay, thread, work->end_time) &&
                ct_scope_check(&scope, calls->end_thread(calls, &scope.error));
    }
    if (is_ok) {
        ct_scope_check(&scope, ct_writer_close(&writer, &scope.error));
    }
    ct_spill_close(&spill);
    return ct_scope_close(&scope, error);
}

/* A journal may hold far more than memory can, so here the builder's limit counts. */
static ct_status parse_journal_threads(ct_finisher *work, ct_error *error)
{
    /* The sections are appended to the head, so that this buffer becomes the whole file. */
    ct_buffer *file = &work->head;
    ct_heap *heap = file->heap;
    size_t least_size = 0;
    for (size_t i = 0; i < work->threads.count; i++) {
        uint64_t size = work->threads.items[i]->node_count * (uint64_t)LEAST_SIZE_A_CALL;
        least_size = ct_size_add(least_size, ct_size_from_u64(CT_SECTION_LEAST_SIZE + size));
    }
    ct_heap unlimited; /* for the few buffers that replaying takes */
    ct_heap_init(&unlimited, &heap->allocator, SIZE_MAX);
    ct_journal_threads all = {0, work->threads.count, NULL, SIZE_MAX, &unlimited};
    ct_buffer_sink sink = ct_sink_to_buffer(file);
    heap->limit = ct_size_max(work->memory_limit, atomic_load(&heap->used));
    /* Reserving the least size first makes a journal that cannot fit fail before any replay. */
    ct_status status = ct_buffer_reserve(file, ct_size_add(least_size, 1))
                           ? ct_finisher_write_threads(work, all, &sink.sink, error)
                           : ct_heap_fail(heap, error);
    heap->limit = SIZE_MAX;
    if (status == CT_OK && !ct_buffer_set_capacity(file, file->size)) {
        return ct_heap_fail(heap, error);
    }
    return status == CT_OK
               ? ct_tree_parse(work->tree, ct_cursor_over(file->data, file->size), error)
               : status;
}

/* ---- Threads that are in memory. Here false means that memory ran out. ----------------------- */

/* Spans and stacks are freed as soon as they are nested, so only one thread is ever held twice. */
static bool nest_spans_or_stacks(ct_recorder *recorder)
{
    bool has_stacks = recorder->stacks.paths.count > 0;
    if (!has_stacks && recorder->spans.list.count == 0) {
        return true;
    }
    bool is_nested = has_stacks ? ct_stacks_nest(&recorder->stacks, &recorder->writer)
                                : ct_spans_nest(&recorder->spans, &recorder->writer);
    if (is_nested) {
        ct_recorder_free_spans_and_stacks(recorder);
    } else {
        ct_section_clear(&recorder->writer);
    }
    return is_nested;
}

/* Writes a section's head and its two lists around the recorder's records. The lists go into the
 * buffer's spare room and leave its size alone, so that recording can go on if finishing fails. */
static bool complete_section(ct_recorder *recorder, uint64_t end_time, ct_range *section)
{
    if (!nest_spans_or_stacks(recorder) || !ct_close_unfinished(recorder, end_time)) {
        return false;
    }
    bool has_own_sequence = recorder->way == CT_RECORDING_NODES;
    ct_ids roots = {recorder->writer.ids.size / CT_ID_SIZE, recorder->writer.ids.data};
    ct_ids sequence = {recorder->sequence.size / CT_ID_SIZE, recorder->sequence.data};
    ct_buffer *bytes = &recorder->writer.section;
    uint64_t size = bytes->size + ct_id_list_size(roots.count) +
                    ct_id_list_size(has_own_sequence ? sequence.count : recorder->node_count);
    if (!ct_buffer_set_capacity(bytes, ct_size_from_u64(size))) {
        return false;
    }
    ct_put_section_head(bytes->data, recorder->key, recorder->node_count);
    uint8_t *at = ct_put_id_list(bytes->data + bytes->size, roots);
    if (has_own_sequence) {
        ct_put_id_list(at, sequence);
    } else {
        ct_put_counting_list(at, recorder->node_count);
    }
    *section = (ct_range){bytes->data, bytes->capacity};
    return true;
}

static ct_status parse_memory_threads(ct_finisher *work, ct_error *error)
{
    ct_heap *heap = &work->builder->heap;
    CT_ARRAY(ct_range) sections = {0};
    bool is_ok = CT_EXTEND(heap, &sections, work->threads.count) != NULL;
    for (size_t i = 0; is_ok && i < sections.count; i++) {
        is_ok = complete_section(work->threads.items[i], work->end_time, &sections.items[i]);
    }
    ct_range head = {work->head.data, work->head.size};
    ct_status status = is_ok ? ct_tree_parse_sections(work->tree, head, sections.items, error)
                             : ct_heap_fail(heap, error);
    ct_array_free(&sections);
    return status;
}

/* ---- The tree or the file -------------------------------------------------------------------- */

static ct_status make_empty_tree(ct_finisher *work, ct_error *error)
{
    ct_status status = ct_tree_new(&work->builder->heap.allocator, SIZE_MAX, &work->tree, error);
    if (status == CT_OK && !ct_tree_expect_blocks(work->tree, work->threads.count + 1)) {
        return ct_heap_fail(&work->tree->heap, error);
    }
    return status;
}

ct_status ct_finisher_make_journal_tree(ct_finisher *work, ct_error *error)
{
    ct_status status = make_empty_tree(work, error);
    return status == CT_OK ? parse_journal_threads(work, error) : status;
}

static ct_status make_builders_tree(ct_finisher *work, ct_error *error)
{
    /* The playback has a builder only if the calls are in a journal. */
    if (work->playback.builder) {
        return ct_finisher_make_journal_tree(work, error);
    }
    ct_status status = make_empty_tree(work, error);
    return status == CT_OK ? parse_memory_threads(work, error) : status;
}

ct_status ct_finisher_write(ct_finisher *work, ct_sink *sink, ct_error *error)
{
    ct_heap *heap = &work->builder->heap;
    if (work->playback.builder) {
        const ct_journal *journal = work->owner->log.journal;
        ct_journal_threads all = {0, work->threads.count, journal->path, journal->budget, heap};
        ct_status status = sink->write(sink, work->head.data, work->head.size, error);
        return status == CT_OK ? ct_finisher_write_threads(work, all, sink, error) : status;
    }
    ct_writer writer;
    ct_writer_open(&writer, sink, heap);
    ct_write(&writer, work->head.data, work->head.size);
    for (size_t i = 0; i < work->threads.count && !ct_writer_failed(&writer); i++) {
        ct_range section;
        if (complete_section(work->threads.items[i], work->end_time, &section)) {
            ct_write(&writer, section.data, section.size);
        } else {
            ct_heap_fail(heap, &writer.error);
        }
    }
    return ct_writer_close(&writer, error);
}

/* ---- Ending ---------------------------------------------------------------------------------- */

/* Frees the recording of a builder that has finished. A recorder that was found busy, or a thread
 * that holds the lock, may yet go on. So that recorder is not freed, and nor are the strings. */
static void retire_owner(ct_builder *builder)
{
    bool is_at_rest = !atomic_load(&builder->lock.holder);
    for (ct_recorder *each = atomic_load(&builder->newest); each; each = each->older) {
        if (each->is_left_out) {
            is_at_rest = false;
        } else {
            ct_recorder_retire(each);
        }
    }
    if (is_at_rest) {
        ct_string_table_free(&builder->strings);
        ct_log_rest(&builder->log);
    }
}

static void resume_owner(ct_builder *builder, size_t memory_limit)
{
    if (builder->heap.limit != memory_limit) {
        builder->heap.limit = ct_size_max(memory_limit, atomic_load(&builder->heap.used));
    }
    builder->is_finished = false;
    builder->is_stopping = false;
    ct_builder_open_gate(builder);
}

ct_status ct_finisher_end(ct_finisher *work, ct_status status, ct_tree **tree)
{
    if (status == CT_OK && tree) {
        *tree = work->tree;
        ct_tree_own(*tree, &work->head);
        for (size_t i = 0; i < work->threads.count && !work->playback.builder; i++) {
            ct_tree_own(*tree, &work->threads.items[i]->writer.section);
        }
    } else {
        ct_tree_free(work->tree);
    }
    ct_buffer_free(&work->head);
    ct_array_free(&work->threads);
    ct_playback_close(&work->playback);
    if (work->builder != work->owner) {
        ct_builder_free(work->builder);
    }
    if (work->has_stopped_owner && status == CT_OK) {
        retire_owner(work->owner);
    } else if (work->has_stopped_owner) {
        resume_owner(work->owner, work->memory_limit);
    }
    if (work->owner) {
        ct_lock_give(&work->owner->saving);
    }
    return status;
}

ct_status ct_builder_finish(ct_builder *builder, uint64_t end_time, ct_tree **tree, ct_error *error)
{
    ct_error_clear(error);
    if (tree) {
        *tree = NULL;
    }
    if (!builder || !tree) {
        return ct_fail_null(error, "ct_builder_finish", "a builder and a place for the tree");
    }
    ct_finisher work;
    ct_status status = ct_finisher_begin(&work, builder, end_time, error);
    if (status == CT_OK) {
        status = make_builders_tree(&work, error);
    }
    return ct_finisher_end(&work, status, tree);
}
