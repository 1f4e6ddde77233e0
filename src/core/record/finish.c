#include "core/record/finish.h"

#include "core/base/error.h"
#include "core/base/sort.h"
#include "core/format/head.h"
#include "core/format/parse.h"
#include "core/format/process.h"
#include "core/record/calls.h"
#include "core/record/describe.h"
#include "core/record/journal/read_back.h"
#include "core/record/lifetime.h"
#include "core/record/pause.h"
#include "core/record/spans.h"
#include "core/record/stacks.h"

/* ---- The head -------------------------------------------------------------------------------- */

static int compare_keys(const void *a, const void *b)
{
    ct_recorder *const *first = a;
    ct_recorder *const *second = b;
    return ct_thread_key_compare((*first)->key, (*second)->key);
}

static bool list_used_recorders(ct_finisher *work)
{
    ct_buffer *used = &work->used;
    for (ct_recorder *each = atomic_load(&work->builder->newest); each; each = each->older) {
        if (!each->is_left_out && each->node_count > 0 &&
            !ct_buffer_append(used, &each, sizeof(void *))) {
            return false;
        }
    }
    return ct_sort_items(used->data, ct_finisher_count(work), sizeof(void *), compare_keys,
                         used->heap);
}

static uint64_t latest_time(const ct_finisher *work)
{
    ct_recorder **used = ct_buffer_items(&work->used);
    uint64_t latest = 0;
    for (size_t i = 0; i < ct_finisher_count(work); i++) {
        const ct_kept_span *spans = ct_buffer_items(&used[i]->spans.list);
        for (size_t span = 0; span < ct_span_count(&used[i]->spans); span++) {
            ct_recorder_advance(used[i], spans[span].end);
        }
        latest = used[i]->latest_time > latest ? used[i]->latest_time : latest;
    }
    return latest;
}

static ct_status write_head(ct_finisher *work, ct_error *error)
{
    ct_builder *builder = work->builder;
    ct_recorder **used = ct_buffer_items(&work->used);
    uint32_t count = (uint32_t)ct_finisher_count(work);
    ct_buffer metadata = {.heap = &builder->heap};
    bool is_encoded = ct_write_metadata_group(&metadata, CT_TREE_OWNER, &builder->metadata);
    for (uint32_t i = 0; i < count && is_encoded; i++) {
        is_encoded = ct_write_metadata_group(&metadata, i + 1, &used[i]->metadata);
    }
    ct_string entry = {(const char *)metadata.data, metadata.size};
    ct_status status = is_encoded
                           ? ct_write_head(&work->head, &builder->strings, entry, count, error)
                           : ct_heap_fail(&builder->heap, error);
    ct_buffer_free(&metadata);
    return status;
}

static bool settle_waiting_calls(ct_builder *builder)
{
    bool has_memory = true;
    for (ct_recorder *each = atomic_load(&builder->newest); each && has_memory;
         each = each->older) {
        has_memory = each->is_left_out || ct_settle_waiting_calls(each);
    }
    return has_memory;
}

static ct_status prepare(ct_finisher *work, uint64_t end_time, ct_error *error)
{
    ct_heap *heap = &work->builder->heap;
    work->used.heap = heap;
    work->head.heap = heap;

    /* A recording that stopped at the limit could otherwise never be saved. */
    heap->limit = SIZE_MAX;
    if (!settle_waiting_calls(work->builder) || !list_used_recorders(work)) {
        return ct_heap_fail(heap, error);
    }
    uint64_t noted_end = ct_note_get(work->builder->notes, CT_NOTE_END);
    if (end_time == 0 && noted_end > latest_time(work)) {
        end_time = noted_end;
    }
    work->end_time = end_time != 0 ? end_time : latest_time(work);

    /* The library's own builders copy a source, whose counts and ranks stay as they are. */
    bool is_recording = !work->owner || !work->owner->is_private;
    ct_status status = ct_describe_threads(work->builder, ct_buffer_items(&work->used),
                                           ct_finisher_count(work), is_recording, error);
    return status == CT_OK ? write_head(work, error) : status;
}

/* ---- Beginning ------------------------------------------------------------------------------- */

static ct_status take_builder(ct_finisher *work, ct_builder *builder, ct_error *error)
{
    *work = (ct_finisher){.builder = builder};
    if (builder->is_abandoned || ct_builder_is_inherited(builder)) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0,
                       "the builder is the parent process's; after fork(), call "
                       "ct_builder_abandon() and make another");
    }
    if (!ct_lock_take(&builder->saving)) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0, "the builder cannot be saved from inside itself");
    }
    work->owner = builder;
    work->memory_limit = builder->heap.limit;
    return builder->is_finished
               ? ct_fail(error, CT_ERR_ARGUMENT, 0, "the builder has finished already")
               : CT_OK;
}

/* A call is dropped when nothing can be written, so no journal has the count. The lock, which keeps
 * the keys still, is refused only when they are still anyway. */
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

/* Makes a second builder, of the owner's journal or else of its memory. */
static ct_status copy_owner(ct_finisher *work, ct_error *error)
{
    ct_builder *owner = work->builder;
    ct_journal *journal = owner->log.journal;
    ct_load_options options = {&owner->heap.allocator, .max_memory = SIZE_MAX};
    ct_status status = CT_OK;
    if (journal) {
        status = ct_recovery_open(&work->recovery, (ct_journal_place){.own = journal},
                                  CT_REPLAY_SURVEY, &options, error);
    } else {
        status = ct_builder_new_private(&(ct_builder_options){options.allocator, SIZE_MAX},
                                        &work->recovery.builder, error);
        status = status == CT_OK ? ct_copy_recording(owner, work->recovery.builder, error) : status;
    }
    work->builder = work->recovery.builder;
    work->reads_journal = journal != NULL;
    copy_drop_counts(owner, work->builder);
    return status;
}

/* What a busy recorder holds may be half changed, so it is not touched. A journal has all of its
 * calls anyway, and so is not worth a long wait. Gives whether all is at rest. */
static ct_status stop_owner(ct_finisher *work, bool *is_at_rest, ct_error *error)
{
    ct_builder *builder = work->builder;
    bool has_journal = builder->log.journal != NULL;
    unsigned patience = has_journal ? CT_PATIENCE / 20 : CT_PATIENCE;
    work->has_stopped_owner = true;
    builder->is_stopping = true;
    ct_builder_close_gate(builder);
    *is_at_rest = true;
    for (ct_recorder *each = atomic_load(&builder->newest); each; each = each->older) {
        bool was_left_out = each->is_left_out;
        each->is_left_out = !ct_recorder_await_idle(each, was_left_out ? 0 : patience);
        if (each->is_left_out && !was_left_out && !has_journal) {
            return ct_recorder_fail_busy(each, "if it stays so, its thread will be left out",
                                         error);
        }
        *is_at_rest &= !each->is_left_out;
    }
    builder->is_finished = true;
    if (!ct_lock_await(&builder->lock, has_journal ? patience : UINT64_MAX)) {
        *is_at_rest = false;
        if (!has_journal) {
            return ct_fail(error, CT_ERR_ARGUMENT, 0,
                           "the builder cannot finish from inside itself");
        }
    }
    return ct_builder_take_error(builder, error);
}

ct_status ct_finisher_begin(ct_finisher *work, ct_builder *builder, uint64_t end_time,
                            ct_error *error)
{
    bool is_at_rest = false;
    ct_status status = take_builder(work, builder, error);
    if (status == CT_OK) {
        status = ct_builder_take_error(builder, error);
    }
    if (status == CT_OK) {
        status = stop_owner(work, &is_at_rest, error);
    }
    if (status != CT_OK) {
        return status;
    }
    /* Only the journal knows what a ring still holds, or what a busy recorder has finished. It also
     * shows the waiting calls. */
    ct_journal *journal = builder->log.journal;
    if (journal && (ct_builder_has_ring(builder) || !is_at_rest || builder->needs_replay ||
                    builder->least_duration > 0)) {
        status = copy_owner(work, error);
    } else if (journal) {
        builder->heap.limit = SIZE_MAX;
        work->reads_journal = true;
        work->recovery.playback.has_own_ids = true;
        status = ct_index_open(&work->recovery.playback.index, (ct_journal_place){.own = journal},
                               &builder->heap, error);
    }
    return status == CT_OK ? prepare(work, end_time, error) : status;
}

ct_status ct_finisher_begin_snapshot(ct_finisher *work, ct_builder *builder, uint64_t end_time,
                                     ct_error *error)
{
    ct_status status = take_builder(work, builder, error);
    if (status == CT_OK) {
        status = copy_owner(work, error);
    }
    return status == CT_OK ? prepare(work, end_time, error) : status;
}

ct_status ct_finisher_begin_journal(ct_finisher *work, ct_journal_place place,
                                    ct_replay_purpose purpose, const ct_load_options *options,
                                    ct_error *error)
{
    *work = (ct_finisher){.reads_journal = purpose == CT_REPLAY_SURVEY};
    ct_status status = ct_recovery_open(&work->recovery, place, purpose, options, error);
    work->builder = work->recovery.builder;
    return status == CT_OK ? prepare(work, 0, error) : status;
}

/* ---- Making the tree or the file ------------------------------------------------------------- */

/* Spans and stacks are freed as soon as they are nested, so only one thread is ever held twice. */
static bool nest_kept_nodes(ct_recorder *recorder)
{
    bool has_stacks = recorder->stacks.paths.size > 0;
    if (!has_stacks && ct_span_count(&recorder->spans) == 0) {
        return true;
    }
    bool is_nested = has_stacks ? ct_stacks_nest(&recorder->stacks, &recorder->nest)
                                : ct_spans_nest(&recorder->spans, &recorder->nest);
    if (is_nested) {
        ct_recorder_drop_kept(recorder);
    } else {
        ct_section_clear(&recorder->nest);
    }
    return is_nested;
}

static ct_ids list_in(const ct_buffer *encoded)
{
    return (ct_ids){encoded->size / CT_ID_SIZE, encoded->data};
}

/* Writes the head and the lists around the records. The lists go into the buffer's spare room and
 * leave its size alone, so that recording can go on if finishing fails. */
static bool complete_section(const ct_recorder *recorder, ct_section_writer *nest,
                             ct_range *section)
{
    bool is_counted = recorder->way != CT_RECORDING_NODES;
    ct_ids roots = list_in(&nest->ids);
    ct_ids sequence = list_in(&recorder->sequence);
    ct_buffer *bytes = &nest->section;
    uint64_t size = bytes->size + ct_id_list_size(roots.count) +
                    ct_id_list_size(is_counted ? recorder->node_count : sequence.count);
    if (!ct_buffer_set_capacity(bytes, ct_size_from_u64(size))) {
        return false;
    }
    ct_put_section_head(bytes->data, recorder->key, recorder->node_count);
    uint8_t *at = ct_put_id_list(bytes->data + bytes->size, roots);
    if (is_counted) {
        ct_put_counting_list(at, recorder->node_count);
    } else {
        ct_put_id_list(at, sequence);
    }
    *section = (ct_range){bytes->data, bytes->capacity};
    return true;
}

static bool complete_threads(ct_finisher *work, ct_buffer *sections)
{
    ct_recorder **used = ct_buffer_items(&work->used);
    ct_range *ranges = ct_buffer_push(sections, ct_finisher_count(work) * sizeof *ranges);
    for (size_t i = 0; ranges && i < ct_finisher_count(work); i++) {
        if (!nest_kept_nodes(used[i]) || !ct_close_unfinished(used[i], work->end_time) ||
            !complete_section(used[i], &used[i]->nest, &ranges[i])) {
            return false;
        }
    }
    return ranges != NULL;
}

ct_replay ct_finisher_replay(ct_finisher *work, size_t thread, ct_section_writer *nest)
{
    ct_recorder *recorder = ct_finisher_thread(work, thread);
    return (ct_replay){CT_REPLAY_CALLS, &work->recovery.playback, recorder->builder, recorder,
                       .nest = nest};
}

/* A journal may hold far more than memory can, so here the limit counts. */
static ct_status read_back_within_limit(ct_finisher *work, ct_error *error)
{
    ct_heap *heap = &work->builder->heap;
    heap->limit = ct_size_max(work->memory_limit, atomic_load(&heap->used));
    ct_status status = CT_OK;
    for (size_t i = 0; i < ct_finisher_count(work) && status == CT_OK; i++) {
        ct_replay replay = ct_finisher_replay(work, i, &ct_finisher_thread(work, i)->nest);
        status = ct_read_back(&replay, work->end_time, error);
    }
    heap->limit = SIZE_MAX;
    return status;
}

ct_status ct_finisher_make_tree(ct_finisher *work, ct_error *error)
{
    ct_heap *heap = &work->builder->heap;
    ct_buffer sections = {.heap = heap};
    ct_status status = work->reads_journal ? read_back_within_limit(work, error) : CT_OK;
    if (status == CT_OK && !complete_threads(work, &sections)) {
        status = ct_heap_fail(heap, error);
    }
    if (status == CT_OK) {
        status = ct_tree_new(&heap->allocator, SIZE_MAX, &work->tree, error);
    }
    if (status == CT_OK && !ct_tree_expect_blocks(work->tree, ct_finisher_count(work) + 1)) {
        status = ct_heap_fail(&work->tree->heap, error);
    }
    if (status == CT_OK) {
        ct_range head = {work->head.data, work->head.size};
        status = ct_tree_parse_sections(work->tree, head, ct_buffer_items(&sections), error);
    }
    ct_buffer_free(&sections);
    return status;
}

ct_status ct_finisher_write_threads(ct_finisher *work, size_t first, size_t end, ct_spill *spill,
                                    ct_error *error)
{
    ct_heap *heap = spill->chunk.heap;
    ct_section_writer nest;
    ct_status status = ct_section_init(&nest, heap) ? CT_OK : ct_heap_fail(heap, error);
    for (size_t i = first; i < end && status == CT_OK; i++) {
        ct_replay replay = ct_finisher_replay(work, i, &nest);
        replay.spill = spill;
        status = ct_read_back(&replay, work->end_time, error);
    }
    ct_section_free(&nest);
    return status;
}

static ct_status write_from_journal(ct_finisher *work, ct_writer *writer, ct_error *error)
{
    const ct_journal *journal = work->owner->log.journal;
    ct_spill spill;
    ct_spill_open(&spill, journal->path, journal->budget, writer, &work->builder->heap);
    ct_status status = ct_finisher_write_threads(work, 0, ct_finisher_count(work), &spill, error);
    ct_spill_close(&spill);
    return status;
}

static ct_status write_threads(ct_finisher *work, ct_writer *writer, ct_error *error)
{
    if (work->reads_journal) {
        return write_from_journal(work, writer, error);
    }
    ct_buffer sections = {.heap = &work->builder->heap};
    bool is_complete = complete_threads(work, &sections);
    const ct_range *ranges = ct_buffer_items(&sections);
    for (size_t i = 0; is_complete && i < ct_finisher_count(work); i++) {
        ct_write(writer, ranges[i].data, ranges[i].size);
    }
    ct_buffer_free(&sections);
    return is_complete ? CT_OK : ct_heap_fail(sections.heap, error);
}

ct_status ct_finisher_write(ct_finisher *work, ct_sink *sink, ct_error *error)
{
    ct_writer writer;
    ct_writer_open(&writer, sink, &work->builder->heap);
    ct_write(&writer, work->head.data, work->head.size);
    ct_status status = write_threads(work, &writer, error);
    ct_status closed = ct_writer_close(&writer, status == CT_OK ? error : NULL);
    return status == CT_OK ? closed : status;
}

/* ---- Ending ---------------------------------------------------------------------------------- */

static ct_tree *hand_over(ct_finisher *work)
{
    ct_tree *tree = work->tree;
    work->tree = NULL;
    ct_tree_own(tree, &work->head);
    ct_recorder **used = ct_buffer_items(&work->used);
    for (size_t i = 0; i < ct_finisher_count(work); i++) {
        ct_tree_own(tree, &used[i]->nest.section);
    }
    return tree;
}

/* Whatever was found busy may yet go on, and keeps what it uses. */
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

static void resume_owner(ct_finisher *work)
{
    ct_builder *builder = work->owner;
    if (work->builder == builder && work->reads_journal) {
        for (size_t i = 0; i < ct_finisher_count(work); i++) {
            ct_section_trim(&ct_finisher_thread(work, i)->nest);
        }
    }
    if (builder->heap.limit != work->memory_limit) {
        builder->heap.limit = ct_size_max(work->memory_limit, atomic_load(&builder->heap.used));
    }
    builder->is_finished = false;
    builder->is_stopping = false;
    ct_builder_open_gate(builder);
}

ct_status ct_finisher_end(ct_finisher *work, ct_status status, ct_tree **tree)
{
    if (status == CT_OK && tree) {
        *tree = hand_over(work);
    }
    ct_tree_free(work->tree);
    ct_buffer_free(&work->head);
    if (work->has_stopped_owner && status == CT_OK) {
        retire_owner(work->owner);
    } else if (work->has_stopped_owner) {
        resume_owner(work);
    }
    ct_buffer_free(&work->used);
    ct_recovery_close(&work->recovery);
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
        status = ct_finisher_make_tree(&work, error);
    }
    return ct_finisher_end(&work, status, tree);
}
