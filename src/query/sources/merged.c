/* The merge of many inputs as one source, whose calls are read or whose bytes are written without
 * the merge ever being held. Each input is a *part*, a tree whose threads are loaded some at a time
 * in *pieces*.
 *
 * Opening the source plans the merge (core/store/merge/plan.h) from the parts' heads. The merge has
 * its threads in order of key, so those of different parts may alternate. A reading therefore cuts
 * them into *runs*: threads that follow each other both in the merge and in one piece.
 *
 *     threads of the merge    0   1   2   3   4   5
 *     their pieces            A   A   B   A   C   C
 *     runs                  |-------|---|---|-------|
 *     tasks                 | A     | B     | C     |
 *
 * A task begins at each run that needs a new piece. Workers load their tasks' pieces in parallel,
 * and then take turns to pass the runs on, patched to fit the plan. A piece stays loaded until its
 * last run, unless memory is short.
 *
 * Terms:
 *   - A tree's *head* is all but its nodes: the strings, the metadata and the list of threads.
 *   - A *section* is the bytes of one thread in a plain (DFTCGRP2) file: its key, its records,
 *     and two lists of ids.
 *   - A *batch* is an array of one thread's calls, callers before callees. A *source* gives
 *     batches to a *sink*.
 *   - A *reading* is one request to a source: which threads, which args, and which window of
 *     time.
 *   - The *plan* of a merge gives each thread that has nodes a *place* (ct_place): its key, its
 *     offset and its conversion in the result. Places are numbered in the order of the inputs.
 *   - A *position* numbers a thread within one tree. The result is sorted by key, so a thread's
 *     position there differs from the number of its place.
 *   - To *patch* a thread is to rewrite its key, its string ids and its times for the merged
 *     file.
 *   - A *lone* part is the only input. It needs no plan, and is passed on as it is.
 *   - A *conversion*, at the end of the file, is a merge of one source. It sorts the threads,
 *     and may change the unit. */
#include "query/sources/merged.h"

#include "core/base/sum.h"
#include "core/base/workers.h"

enum {
    ROOM_A_WORKER = 16 << 20 /* for a piece that is loaded ahead */
};

/* What is remembered of a piece once its part has been closed. */
typedef struct ct_merged_piece {
    uint32_t number; /* in its part */
    uint32_t first;  /* thread there */
    uint64_t least_time;
    uint64_t most_time;
} merged_piece;

/* ---- Patching bytes -------------------------------------------------------------------------- */

/* Is called for each field of the sections that pass. The first field of a section moves on to the
 * next place. */
static ct_status patch_field(void *context, ct_section_field field, uint8_t *bytes, uint32_t count,
                             ct_error *error)
{
    ct_patching *patching = context;
    ct_patcher *patcher = &patching->patcher;
    if (field == CT_SECTION_FIELD_HEAD) {
        *patcher = ct_patcher_for(patching->plan, patching->next_place++);
        ct_put_section_head(bytes, patcher->place->key, patcher->place->node_count);
    } else if (field == CT_SECTION_FIELD_NODE_HEAD) {
        ct_patch_node_head(patcher, bytes);
    } else if (field == CT_SECTION_FIELD_ARGS) {
        ct_patch_args(patcher, bytes, count);
    }
    patching->has_rounded |= patcher->has_rounded;
    if (patcher->is_too_large && patching->name) {
        return ct_fail(error, CT_ERR_LIMIT, 0,
                       "a number of %s passes 64 bits in the file's unit and origin",
                       patching->name);
    }
    return patcher->is_too_large ? ct_fail_conversion(patching->plan, patcher->place->input, error)
                                 : CT_OK;
}

ct_status ct_write_patched(ct_patching *patching, ct_thread_source *source, size_t first,
                           size_t end, ct_sink *sink, ct_error *error)
{
    ct_section_stream stream = {
        .out = sink, .visit = patch_field, .context = patching, .string_count = UINT32_MAX};
    ct_open_section_stream(&stream, patching->plan->scope.heap.outer);
    ct_status status = source->write(source, first, end, &stream.sink, error);
    return ct_close_section_stream(&stream, status, error);
}

/* ---- One reading ----------------------------------------------------------------------------- */

typedef struct run {
    size_t first; /* thread of the merge */
    size_t count;
} run;

/* A part or a piece, while it is open, and how many runs still need it. */
typedef struct held {
    void *item;
    size_t runs_left;
} held;

/* One reading of a merge's calls, or one writing of its bytes. */
typedef struct merge_reading {
    ct_batch_sink patcher; /* takes the pieces' batches */
    ct_merged *merged;
    ct_reading asked;
    ct_batch_sink *calls_out; /* one of these two is NULL */
    ct_sink *bytes_out;

    ct_scope scope;
    ct_piece_options options;
    CT_ARRAY(run) runs;
    CT_ARRAY(size_t) tasks; /* the first run of each, and last the count of runs */
    pthread_mutex_t lock;   /* guards `parts` */
    held *parts;
    held *pieces;

    size_t shift; /* from a thread's position in the current run's piece to that in the merge */
    CT_ARRAY(ct_call) calls; /* the current batch, patched */
    ct_arena args;
} merge_reading;

static bool patch_call(merge_reading *work, ct_patcher *patcher, ct_call *call)
{
    if (patcher->moves_times) {
        ct_patch_times(patcher, &call->start, &call->duration);
    }
    if (patcher->string_ids) {
        call->name = patcher->string_ids[call->name];
        call->category = patcher->string_ids[call->category];
    }
    uint32_t count = ct_get_u32(call->args);
    if (count > 0 && (patcher->string_ids || patcher->rules)) {
        size_t size = ct_args_size(call->args);
        uint8_t *args = ct_arena_allocate(&work->args, size);
        if (!args) {
            return false;
        }
        call->args = memcpy(args, call->args, size);
        ct_patch_args(patcher, args + CT_COUNT_SIZE, count);
    }
    return true;
}

static ct_status patch_batch(ct_batch_sink *sink, const ct_batch *batch, ct_error *error)
{
    merge_reading *work = (merge_reading *)sink;
    ct_merged *merged = work->merged;
    size_t position = ct_thread_position(batch->thread) + work->shift;
    ct_batch patched = *batch;
    patched.thread = &merged->source.head->threads[position];
    ct_patcher patcher = {0};
    if (!merged->lone) {
        patcher = ct_patcher_for(&merged->plan, ct_place_in_file(&merged->plan, position));
    }
    if (ct_patches_nodes(&patcher) && batch->count > 0) {
        ct_arena_reset(&work->args);
        work->calls.count = 0;
        bool is_patched = ct_array_append(work->args.heap, &work->calls, sizeof(ct_call),
                                          batch->calls, batch->count);
        for (size_t i = 0; i < batch->count && is_patched; i++) {
            is_patched = patch_call(work, &patcher, &work->calls.items[i]);
        }
        if (!is_patched) {
            return ct_heap_fail(work->args.heap, error);
        }
        patched.calls = work->calls.items;
        merged->patching.has_rounded |= patcher.has_rounded;
    }
    return patcher.is_too_large ? ct_fail_conversion(&merged->plan, patcher.place->input, error)
                                : work->calls_out->take(work->calls_out, &patched, error);
}

/* The reading that was asked for, with its window converted back to the times of the part that
 * `thread` comes from. If the merge rounds times, the window is dropped and everything is read. */
static ct_reading reading_in_part(const merge_reading *work, size_t thread)
{
    const ct_plan *plan = &work->merged->plan;
    ct_reading own = work->asked;
    own.is_wanted = NULL;
    if (!work->merged->lone && own.has_window) {
        ct_conversion by = ct_place_at(plan, ct_place_in_file(plan, thread))->conversion;
        own.has_window = by.divisor == 1;
        own.since = own.since > by.offset ? (own.since - by.offset) / by.factor : 0;
        own.until = own.until > by.offset ? (own.until - by.offset) / by.factor : 0;
    }
    return own;
}

/* Passes on a run whose threads `source` has from `first` on. */
static ct_status pass_run(merge_reading *work, run threads, ct_thread_source *source, size_t first,
                          ct_error *error)
{
    ct_merged *merged = work->merged;
    size_t end = first + threads.count;
    if (work->calls_out) {
        ct_reading own = reading_in_part(work, threads.first);
        own.first = first;
        own.end = end;
        work->shift = threads.first - first;
        return source->read(source, &own, &work->patcher, error);
    }
    if (merged->lone) {
        return source->write(source, first, end, work->bytes_out, error);
    }
    merged->patching.next_place = ct_place_in_file(&merged->plan, threads.first);
    return ct_write_patched(&merged->patching, source, first, end, work->bytes_out, error);
}

/* Adds a thread of the merge to the last run if it follows that run both in the merge and in its
 * piece. Otherwise it begins a run, and a task too if no earlier run uses its piece. origin[-1] is
 * the origin of the thread before. */
static bool add_to_runs(merge_reading *work, size_t thread)
{
    const ct_thread_origin *origin = &work->merged->origins.items[thread];
    run *last = work->runs.count > 0 ? CT_LAST(&work->runs) : NULL;
    if (last && last->first + last->count == thread && origin[-1].piece == origin->piece &&
        origin[-1].thread + 1 == origin->thread) {
        last->count++;
        return true;
    }
    work->parts[origin->part].runs_left++;
    bool needs_new_piece = work->pieces[origin->piece].runs_left++ == 0;
    return (!needs_new_piece || CT_APPEND(&work->scope.heap, &work->tasks, work->runs.count)) &&
           CT_APPEND(&work->scope.heap, &work->runs, (run){thread, 1});
}

/* Leaves out the threads that are not wanted, and the pieces that lie outside the window. */
static bool list_runs(merge_reading *work)
{
    const ct_merged *merged = work->merged;
    for (size_t i = work->asked.first; i < work->asked.end; i++) {
        const merged_piece *piece = &merged->pieces.items[merged->origins.items[i].piece];
        ct_reading own = reading_in_part(work, i);
        if (ct_reads_thread(&work->asked, i) &&
            ct_reads_times(&own, piece->least_time, piece->most_time) && !add_to_runs(work, i)) {
            return false;
        }
    }
    return CT_APPEND(&work->scope.heap, &work->tasks, work->runs.count);
}

static ct_status load_piece(merge_reading *work, ct_thread_origin origin, ct_error *error)
{
    const ct_merged *merged = work->merged;
    ct_status status = CT_OK;
    ct_piece *piece = NULL;
    pthread_mutex_lock(&work->lock);
    ct_part *part = merged->lone ? merged->lone : work->parts[origin.part].item;
    if (!part) {
        ct_part_ref ref = merged->parts[origin.part];
        status = ct_open_part(ref.reader, ref.number, &part, error);
        work->parts[origin.part].item = part;
    }
    if (status == CT_OK) {
        size_t number = merged->pieces.items[origin.piece].number;
        status = ct_open_piece(part, number, &work->options, &piece, error);
    }
    pthread_mutex_unlock(&work->lock);
    work->pieces[origin.piece].item = piece;
    return status == CT_OK ? ct_load_piece(piece, error) : status;
}

static ct_status load_for_task(void *context, size_t task, unsigned worker, ct_error *error)
{
    (void)worker;
    merge_reading *work = context;
    run first = work->runs.items[work->tasks.items[task]];
    return load_piece(work, work->merged->origins.items[first.first], error);
}

/* After a run: closes its piece and its part if no later run needs them, or if memory is short. */
static void end_run(merge_reading *work, ct_thread_origin origin)
{
    bool is_short = ct_heap_room(&work->merged->heap) < 2 * ROOM_A_WORKER;
    held *piece = &work->pieces[origin.piece];
    held *part = &work->parts[origin.part];
    if (--piece->runs_left == 0 || is_short) {
        ct_free_piece(piece->item);
        piece->item = NULL;
    }
    pthread_mutex_lock(&work->lock);
    if (--part->runs_left == 0 || (is_short && piece->runs_left > 0)) {
        ct_release_part(part->item);
        part->item = NULL;
    }
    pthread_mutex_unlock(&work->lock);
}

static ct_status pass_runs_of_task(void *context, size_t task, unsigned worker, ct_error *error)
{
    (void)worker;
    merge_reading *work = context;
    const ct_merged *merged = work->merged;
    ct_status status = CT_OK;
    for (size_t i = work->tasks.items[task]; i < work->tasks.items[task + 1] && status == CT_OK;
         i++) {
        ct_thread_origin origin = merged->origins.items[work->runs.items[i].first];
        /* end_run() may have closed the piece to save memory. It is then loaded again. */
        status = work->pieces[origin.piece].item ? CT_OK : load_piece(work, origin, error);
        if (status == CT_OK) {
            ct_piece *piece = work->pieces[origin.piece].item;
            /* A conversion's part is only a stand-in that gives the head. Its calls come from
             * `input`. */
            ct_thread_source *source = merged->input ? merged->input : &piece->source;
            size_t first = origin.thread - merged->pieces.items[origin.piece].first;
            status = pass_run(work, work->runs.items[i], source, first, error);
        }
        end_run(work, origin);
    }
    return status;
}

static ct_status read_or_write(ct_merged *merged, ct_reading asked, ct_batch_sink *calls_out,
                               ct_sink *bytes_out, ct_error *error)
{
    merge_reading work = {{patch_batch},
                          merged,
                          asked,
                          calls_out,
                          bytes_out,
                          .options = merged->options,
                          .lock = PTHREAD_MUTEX_INITIALIZER,
                          .args.heap = &work.scope.heap};
    ct_scope *scope = &work.scope;
    ct_scope_open(scope, &merged->heap);
    /* A piece reads these when it is loaded: which args to unpack, and whether to make the bytes of
     * sections or only calls. Each worker holds a piece, so little memory means few workers. */
    work.options.scan_options = asked.scan_options;
    work.options.needs_records = bytes_out != NULL;
    work.options.threads =
        (unsigned)ct_size_min(work.options.threads, ct_heap_room(&merged->heap) / ROOM_A_WORKER);
    work.parts = ct_scope_allocate(scope, merged->part_count, sizeof(held));
    work.pieces = ct_scope_allocate(scope, merged->pieces.count, sizeof(held));
    if (work.parts && work.pieces && list_runs(&work)) {
        ct_tasks tasks = {work.tasks.count - 1, work.options.threads, load_for_task,
                          pass_runs_of_task, &work};
        ct_scope_check(scope, ct_run_tasks(&tasks, &scope->error));

        /* A failure leaves some open. */
        for (size_t i = 0; i < merged->pieces.count; i++) {
            ct_free_piece(work.pieces[i].item);
        }
        for (size_t i = 0; i < merged->part_count; i++) {
            ct_release_part(work.parts[i].item);
        }
    }
    return ct_scope_close(scope, error);
}

static ct_status read_merged(ct_thread_source *source, const ct_reading *reading,
                             ct_batch_sink *sink, ct_error *error)
{
    return read_or_write((ct_merged *)source, *reading, sink, NULL, error);
}

static ct_status write_merged(ct_thread_source *source, size_t first, size_t end, ct_sink *sink,
                              ct_error *error)
{
    return read_or_write((ct_merged *)source, (ct_reading){.first = first, .end = end}, NULL, sink,
                         error);
}

/* ---- Planning -------------------------------------------------------------------------------- */

/* Workers open the parts in parallel, and then add them to the plan in order. */
typedef struct planner {
    ct_merged *merged;
    ct_part *parts[CT_MOST_WORKERS];
    CT_ARRAY(ct_first_start) starts; /* of each part, in its own unit */
} planner;

/* Sets `part->start`, the time at which its first call began, by reading all of its pieces. */
static ct_status find_start(const ct_merged *merged, ct_part *part, ct_error *error)
{
    ct_piece_options options = merged->options;
    options.scan_options = (ct_scan_options){.limits_args = true};
    ct_status status = CT_OK;
    for (size_t i = 0; i < part->ranges.count && status == CT_OK; i++) {
        ct_piece *piece = NULL;
        status = ct_open_piece(part, i, &options, &piece, error);
        status = status == CT_OK ? ct_load_piece(piece, error) : status;
        status = status == CT_OK ? ct_find_first_start(&piece->source, error) : status;
        if (status == CT_OK) {
            ct_join_first_start(&part->start, piece->source.start);
        }
        ct_free_piece(piece);
    }
    return status;
}

static ct_status open_part(void *context, size_t task, unsigned worker, ct_error *error)
{
    planner *work = context;
    ct_part_ref ref = work->merged->parts[task];
    ct_part **part = &work->parts[worker];
    ct_release_part(*part);
    ct_status status = ct_open_part(ref.reader, ref.number, part, error);
    bool lacks_start = status == CT_OK && (*part)->start.kind == CT_START_UNKNOWN;
    return lacks_start && work->merged->needs_start ? find_start(work->merged, *part, error)
                                                    : status;
}

/* Notes the pieces of a part, and the origin of each of its threads. The plan has no place for a
 * thread without nodes, so such a thread is left out here too, and origin N belongs to place N. A
 * lone part keeps all its threads. */
static bool list_pieces_and_threads(ct_merged *merged, const ct_part *part, size_t number)
{
    for (size_t i = 0; i < part->ranges.count; i++) {
        const ct_piece_range *range = &part->ranges.items[i];
        for (size_t k = range->first; k < range->end; k++) {
            const ct_thread *thread = &part->head->threads[k];
            ct_thread_origin origin = {(uint32_t)number, (uint32_t)k,
                                       (uint32_t)merged->pieces.count, thread->file_offset};
            if ((thread->node_count > 0 || merged->lone) &&
                !CT_APPEND(&merged->heap, &merged->origins, origin)) {
                return false;
            }
        }
        merged_piece piece = {(uint32_t)i, (uint32_t)range->first, range->least_time,
                              range->most_time};
        if (!CT_APPEND(&merged->heap, &merged->pieces, piece)) {
            return false;
        }
    }
    return true;
}

static ct_status add_part(void *context, size_t task, unsigned worker, ct_error *error)
{
    planner *work = context;
    ct_merged *merged = work->merged;
    ct_part *part = work->parts[worker];
    if (merged->part_count == 1 && !merged->input) {
        work->parts[worker] = NULL;
        merged->lone = part;
        merged->source.head = part->head;
        merged->source.start = part->start;
    }
    if (!list_pieces_and_threads(merged, part, task) ||
        !CT_APPEND(&merged->heap, &work->starts, part->start)) {
        return ct_heap_fail(&merged->heap, error);
    }
    return merged->lone ? CT_OK : ct_plan_add(&merged->plan, part->head, part->reader->path, error);
}

/* Decides the plan, makes the head of its result, and puts the origins in the order of that. */
static ct_status make_head(ct_merged *merged, ct_error *error)
{
    ct_plan *plan = &merged->plan;
    ct_buffer bytes = {.heap = &merged->heap};
    ct_status status = ct_plan_decide(plan, &bytes, error);
    status = status == CT_OK ? ct_adopt_head(&bytes, &merged->head, error) : status;
    ct_buffer_free(&bytes);
    ct_thread_origins by_place = merged->origins;
    merged->origins = (ct_thread_origins){0};
    if (status == CT_OK && !CT_EXTEND(&merged->heap, &merged->origins, by_place.count)) {
        status = ct_heap_fail(&merged->heap, error);
    }
    for (size_t i = 0; status == CT_OK && i < merged->head->thread_count; i++) {
        size_t index = ct_place_in_file(plan, i);
        const ct_place *place = ct_place_at(plan, index);
        ct_thread *thread = &merged->head->threads[i];
        thread->key = place->key;
        thread->node_count = place->node_count;
        thread->section.size = ct_size_from_u64(place->size);
        thread->file_offset = place->offset;
        merged->head->threads_are_sorted = true;
        merged->origins.items[i] = by_place.items[index];
    }
    ct_array_free(&by_place);
    merged->source.head = merged->head;
    return status;
}

/* Converts each part's first start to the unit of the merge, and keeps the earliest. */
static ct_status join_starts(ct_merged *merged, const ct_first_start *starts, ct_error *error)
{
    for (size_t i = 0; i < merged->part_count; i++) {
        ct_conversion by = merged->plan.inputs[i].conversion;
        ct_sum time = ct_sum_add(ct_sum_product(starts[i].time, by.factor), ct_sum_of(by.offset));
        if (time.high != 0) {
            return ct_fail_conversion(&merged->plan, i, error);
        }
        ct_join_first_start(&merged->source.start, (ct_first_start){time.low, starts[i].kind});
    }
    return CT_OK;
}

/* Opens every part, decides the plan and makes the source ready. The caller has initialised the
 * heap and the plan. */
static ct_status plan_merge(ct_merged *merged, ct_error *error)
{
    merged->source.read = read_merged;
    merged->source.write = !merged->input || merged->input->write ? write_merged : NULL;
    merged->patching.plan = &merged->plan;
    planner work = {.merged = merged};
    ct_tasks tasks = {merged->part_count, merged->options.threads, open_part, add_part, &work};
    ct_status status = ct_run_tasks(&tasks, error);
    for (size_t i = 0; i < CT_MOST_WORKERS; i++) {
        ct_release_part(work.parts[i]);
    }
    if (status == CT_OK && !merged->lone) {
        status = make_head(merged, error);
    }
    if (status == CT_OK && !merged->lone && merged->needs_start) {
        status = join_starts(merged, work.starts.items, error);
    }
    ct_array_free(&work.starts);
    return status;
}

ct_status ct_open_merged(ct_merged *merged, ct_error *error)
{
    ct_heap_init(&merged->heap, &merged->parts->reader->heap.allocator, SIZE_MAX);
    ct_plan_init(&merged->plan, &merged->heap);
    return plan_merge(merged, error);
}

void ct_close_merged(ct_merged *merged)
{
    ct_release_part(merged->lone);
    ct_tree_free(merged->head);
    ct_plan_free(&merged->plan);
    ct_array_free(&merged->origins);
    ct_array_free(&merged->pieces);
}

ct_status ct_open_converted(ct_converted *converted, ct_thread_source *input, const char *name,
                            const char *unit, bool rounds_profiles, ct_error *error)
{
    *converted = (ct_converted){.parts = &converted->input_part,
                                .part_count = 1,
                                .input = input,
                                .input_part.reader = &converted->input_reader};
    ct_borrow_tree(&converted->input_reader, input->head, name);
    ct_tree_scratch_heap(input->head, &converted->heap);
    ct_plan_init(&converted->plan, &converted->heap);
    /* ct_plan_decide() reads these three: the unit of the result, and whether to round to whole
     * numbers of it rather than keep decimal places. */
    converted->plan.unit = unit;
    converted->plan.rounds_traces = true;
    converted->plan.rounds_profiles = rounds_profiles;
    return plan_merge(converted, error);
}

void ct_close_converted(ct_converted *converted, const ct_listener *warnings)
{
    if (warnings && converted->patching.has_rounded) {
        ct_plan_warn(&converted->plan, true, warnings);
    }
    ct_close_merged(converted);
}
