#include "query/sources/merged.h"

#include "core/base/error.h"
#include "core/base/sum.h"
#include "core/base/workers.h"
#include "core/store/merge/plan.h"

enum {
    ROOM_A_WORKER = 16 << 20 /* for a piece that is loaded ahead */
};

/* ---- Fitting threads to a plan --------------------------------------------------------------- */

typedef struct section_patcher {
    ct_patching asked;
    ct_patcher patcher;
} section_patcher;

static ct_status patch_field(void *context, ct_section_field field, uint8_t *bytes, uint32_t count,
                             ct_error *error)
{
    section_patcher *work = context;
    ct_patcher *patcher = &work->patcher;
    if (field == CT_SECTION_FIELD_HEAD) {
        *patcher = ct_patcher_for(work->asked.plan, work->asked.next_place++);
        ct_put_section_head(bytes, patcher->place->key, patcher->place->node_count);
    } else if (field == CT_SECTION_FIELD_NODE_HEAD) {
        ct_patch_node_head(patcher, bytes);
    } else if (field == CT_SECTION_FIELD_ARGS) {
        ct_patch_args(patcher, bytes, count);
    }
    *work->asked.has_rounded |= patcher->has_rounded;
    if (patcher->is_too_large && work->asked.name) {
        return ct_fail(error, CT_ERR_LIMIT, 0,
                       "a number of %s passes 64 bits in the file's unit and origin",
                       work->asked.name);
    }
    return patcher->is_too_large
               ? ct_fail_conversion(work->asked.plan, patcher->place->input, error)
               : CT_OK;
}

ct_status ct_write_patched(const ct_patching *patching, ct_thread_source *source, size_t first,
                           size_t end, ct_sink *sink, ct_error *error)
{
    section_patcher work = {.asked = *patching};
    ct_section_stream stream = {
        .out = sink, .visit = patch_field, .context = &work, .string_count = UINT32_MAX};
    ct_open_section_stream(&stream, patching->plan->heap);
    ct_status status = source->write(source, first, end, &stream.sink, error);
    return ct_close_section_stream(&stream, status, error);
}

/* One reading or writing of a merge, and the operator that fits calls to it. */
typedef struct pass {
    ct_batch_sink sink;
    const ct_plan *plan; /* NULL for a lone part */
    const ct_tree *head;
    ct_reading reading;
    ct_batch_sink *next; /* either this or `bytes` */
    ct_sink *bytes;
    bool has_rounded;

    size_t shift; /* from a thread's position in the current run's source to that in the merge */
    ct_buffer calls;
    ct_arena args;
} pass;

static bool patch_call(pass *work, ct_patcher *patcher, ct_call *call)
{
    if (patcher->moves_times) {
        ct_patch_times(patcher, &call->start, &call->duration);
    }
    if (patcher->string_ids) {
        call->name = patcher->string_ids[call->name];
        call->category = patcher->string_ids[call->category];
    }
    uint32_t count = ct_get_u32(call->args);
    if (count == 0 || !(patcher->string_ids || patcher->rules)) {
        return true;
    }
    size_t size = ct_args_size(call->args);
    uint8_t *args = ct_arena_allocate(&work->args, size);
    if (args) {
        call->args = memcpy(args, call->args, size);
        ct_patch_args(patcher, args + CT_COUNT_SIZE, count);
    }
    return args != NULL;
}

static ct_status patch_batch(ct_batch_sink *sink, const ct_batch *batch, ct_error *error)
{
    pass *work = (pass *)sink;
    size_t position = ct_thread_position(batch->thread) + work->shift;
    ct_batch patched = *batch;
    patched.thread = &work->head->threads[position];
    ct_patcher patcher = {0};
    if (work->plan) {
        patcher = ct_patcher_for(work->plan, ct_place_in_file(work->plan, position));
    }
    if (ct_patches_nodes(&patcher)) {
        ct_arena_reset(&work->args);
        ct_call *calls = ct_buffer_refill(&work->calls, batch->count, sizeof *calls);
        bool has_memory = calls != NULL;
        for (size_t i = 0; i < batch->count && has_memory; i++) {
            calls[i] = batch->calls[i];
            has_memory = patch_call(work, &patcher, &calls[i]);
        }
        if (!has_memory || patcher.is_too_large) {
            return has_memory ? ct_fail_conversion(work->plan, patcher.place->input, error)
                              : ct_heap_fail(work->calls.heap, error);
        }
        patched.calls = calls;
        work->has_rounded |= patcher.has_rounded;
    }
    return work->next->take(work->next, &patched, error);
}

/* The reading as it bears on the times that the merge's thread has in its own part. */
static ct_reading own_reading(const pass *work, size_t thread)
{
    ct_reading own = work->reading;
    own.is_wanted = NULL;
    if (work->plan && own.has_window) {
        ct_conversion by =
            ct_place_at(work->plan, ct_place_in_file(work->plan, thread))->conversion;
        own.has_window = by.divisor == 1;
        own.since = own.since > by.offset ? (own.since - by.offset) / by.factor : 0;
        own.until = own.until > by.offset ? (own.until - by.offset) / by.factor : 0;
    }
    return own;
}

/* Passes on `count` threads from the merge's `thread` on, which `source` has from `first` on. */
static ct_status pass_run(pass *work, ct_thread_source *source, size_t first, size_t thread,
                          size_t count, ct_error *error)
{
    if (work->bytes && !work->plan) {
        return source->write(source, first, first + count, work->bytes, error);
    }
    if (work->bytes) {
        ct_patching patching = {work->plan, ct_place_in_file(work->plan, thread), NULL,
                                &work->has_rounded};
        return ct_write_patched(&patching, source, first, first + count, work->bytes, error);
    }
    ct_reading own = own_reading(work, thread);
    own.first = first;
    own.end = first + count;
    work->shift = thread - first;
    return source->read(source, &own, &work->sink, error);
}

static pass begin_pass(const ct_plan *plan, const ct_tree *head, ct_heap *heap)
{
    return (pass){{patch_batch}, plan, head, .calls.heap = heap, .args.heap = heap};
}

static void end_pass(pass *work)
{
    ct_buffer_free(&work->calls);
    ct_arena_free(&work->args);
}

/* Decides a plan, and makes the head of its result. */
static ct_status make_head(ct_plan *plan, ct_tree **head, ct_error *error)
{
    ct_buffer bytes = {.heap = plan->heap};
    ct_status status = ct_plan_decide(plan, &bytes, error);
    status = status == CT_OK ? ct_adopt_head(&bytes, head, error) : status;
    ct_buffer_free(&bytes);
    for (size_t i = 0; status == CT_OK && i < (*head)->thread_count; i++) {
        const ct_place *place = ct_place_at(plan, ct_place_in_file(plan, i));
        ct_thread *thread = &(*head)->threads[i];
        thread->key = place->key;
        thread->node_count = place->node_count;
        thread->section.size = ct_size_from_u64(place->size);
        thread->file_offset = place->offset;
        (*head)->threads_are_sorted = true;
    }
    return status;
}

/* ---- One source ------------------------------------------------------------------------------ */

static size_t input_thread(const ct_converted *self, size_t thread)
{
    return ct_place_at(&self->plan, ct_place_in_file(&self->plan, thread))->thread;
}

static ct_status pass_converted(ct_converted *self, pass *work, ct_error *error)
{
    const ct_reading *reading = &work->reading;
    ct_status status = CT_OK;
    for (size_t first = reading->first, end = 0; first < reading->end && status == CT_OK;
         first = ct_size_max(end, first + 1)) {
        for (end = first; end < reading->end && ct_reads_thread(reading, end) &&
                          input_thread(self, end) == input_thread(self, first) + (end - first);) {
            end++;
        }
        if (end > first) {
            status =
                pass_run(work, self->input, input_thread(self, first), first, end - first, error);
        }
    }
    self->has_rounded |= work->has_rounded;
    end_pass(work);
    return status;
}

static ct_status read_converted(ct_thread_source *source, const ct_reading *reading,
                                ct_batch_sink *sink, ct_error *error)
{
    ct_converted *self = (ct_converted *)source;
    pass work = begin_pass(&self->plan, self->head, &self->heap);
    work.reading = *reading;
    work.next = sink;
    return pass_converted(self, &work, error);
}

static ct_status write_converted(ct_thread_source *source, size_t first, size_t end, ct_sink *sink,
                                 ct_error *error)
{
    ct_converted *self = (ct_converted *)source;
    pass work = begin_pass(&self->plan, self->head, &self->heap);
    work.reading = (ct_reading){.first = first, .end = end};
    work.bytes = sink;
    return pass_converted(self, &work, error);
}

ct_status ct_open_converted(ct_converted *converted, ct_thread_source *input, const char *name,
                            const char *unit, bool rounds_profiles, ct_error *error)
{
    *converted = (ct_converted){
        .source = {.read = read_converted, .write = input->write ? write_converted : NULL},
        .input = input,
    };
    ct_tree_scratch_heap(input->head, &converted->heap);
    ct_plan *plan = &converted->plan;
    ct_plan_init(plan, &converted->heap);
    plan->unit = unit;
    plan->rounds_traces = true;
    plan->rounds_profiles = rounds_profiles;
    ct_status status = ct_plan_add(plan, input->head, name, error);
    status = status == CT_OK ? make_head(plan, &converted->head, error) : status;
    converted->source.head = converted->head;
    return status;
}

void ct_close_converted(ct_converted *converted, const ct_listener *warnings)
{
    if (warnings && converted->has_rounded) {
        ct_plan_warn(&converted->plan, true, warnings);
    }
    ct_tree_free(converted->head);
    ct_plan_free(&converted->plan);
}

/* ---- Reading many parts ---------------------------------------------------------------------- */

typedef struct listed_piece {
    uint32_t number; /* in its part */
    uint32_t first;  /* thread there */
    uint64_t least_time;
    uint64_t most_time;
} listed_piece;

/* Threads that follow each other both in the merge and in one piece. */
typedef struct run {
    size_t first;
    size_t count;
} run;

/* Where the threads of several parts alternate, a piece stays loaded from its first run to its
 * last. The same goes for a part's head. */
typedef struct held {
    void *item;
    size_t runs_left;
} held;

typedef struct scheduler {
    ct_merged *merged;
    pass work;
    ct_piece_options options;
    pthread_mutex_t lock; /* of the parts */
    held *parts;
    held *pieces;
    ct_buffer runs;
    ct_buffer tasks; /* of size_t: a run that loads its piece, and last the count of runs */
} scheduler;

static const listed_piece *piece_at(const ct_merged *merged, size_t piece)
{
    return (const listed_piece *)ct_buffer_items(&merged->pieces) + piece;
}

static const run *run_at(const scheduler *plan, size_t number)
{
    return (const run *)ct_buffer_items(&plan->runs) + number;
}

static bool add_to_runs(scheduler *plan, size_t thread)
{
    ct_thread_origin origin = ct_origin_of_thread(plan->merged, thread);
    size_t count = plan->runs.size / sizeof(run);
    run *last = count > 0 ? ct_buffer_last(&plan->runs, sizeof *last) : NULL;
    if (last && last->first + last->count == thread) {
        ct_thread_origin previous = ct_origin_of_thread(plan->merged, thread - 1);
        if (previous.piece == origin.piece && previous.thread + 1 == origin.thread) {
            last->count++;
            return true;
        }
    }
    plan->parts[origin.part].runs_left++;
    bool loads = plan->pieces[origin.piece].runs_left++ == 0;
    return ct_buffer_append(&plan->runs, &(run){thread, 1}, sizeof(run)) &&
           (!loads || ct_buffer_append(&plan->tasks, &count, sizeof count));
}

static bool list_runs(scheduler *plan)
{
    const ct_reading *reading = &plan->work.reading;
    for (size_t i = reading->first; i < reading->end; i++) {
        const listed_piece *piece =
            piece_at(plan->merged, ct_origin_of_thread(plan->merged, i).piece);
        ct_reading own = own_reading(&plan->work, i);
        if (ct_reads_thread(reading, i) &&
            ct_reads_times(&own, piece->least_time, piece->most_time) && !add_to_runs(plan, i)) {
            return false;
        }
    }
    size_t count = plan->runs.size / sizeof(run);
    return ct_buffer_append(&plan->tasks, &count, sizeof count);
}

static ct_status load_piece(scheduler *plan, ct_thread_origin origin, ct_error *error)
{
    ct_merged *merged = plan->merged;
    ct_status status = CT_OK;
    ct_piece *piece = NULL;
    pthread_mutex_lock(&plan->lock);
    ct_part *part = merged->lone ? merged->lone : plan->parts[origin.part].item;
    if (!part) {
        ct_part_place place = merged->parts[origin.part];
        status = ct_open_part(place.reader, place.number, &part, error);
        plan->parts[origin.part].item = status == CT_OK ? part : NULL;
        ct_release_part(status == CT_OK ? NULL : part);
    }
    if (status == CT_OK) {
        size_t number = piece_at(merged, origin.piece)->number;
        status = ct_open_piece(part, number, &plan->options, &piece, error);
    }
    pthread_mutex_unlock(&plan->lock);
    plan->pieces[origin.piece].item = piece;
    return status == CT_OK ? ct_load_piece(piece, error) : status;
}

static ct_status load_ahead(void *context, size_t task, unsigned worker, ct_error *error)
{
    (void)worker;
    scheduler *plan = context;
    const run *first = run_at(plan, ((const size_t *)ct_buffer_items(&plan->tasks))[task]);
    return load_piece(plan, ct_origin_of_thread(plan->merged, first->first), error);
}

/* When memory runs short, what a later run needs is loaded again. */
static void let_go(scheduler *plan, ct_thread_origin origin)
{
    bool is_short = ct_heap_room(&plan->merged->heap) < 2 * ROOM_A_WORKER;
    held *piece = &plan->pieces[origin.piece];
    held *part = &plan->parts[origin.part];
    if (--piece->runs_left == 0 || is_short) {
        ct_free_piece(piece->item);
        piece->item = NULL;
    }
    pthread_mutex_lock(&plan->lock);
    if (--part->runs_left == 0 || (is_short && piece->runs_left > 0)) {
        ct_release_part(part->item);
        part->item = NULL;
    }
    pthread_mutex_unlock(&plan->lock);
}

static ct_status pass_runs(void *context, size_t task, unsigned worker, ct_error *error)
{
    (void)worker;
    scheduler *plan = context;
    const size_t *tasks = ct_buffer_items(&plan->tasks);
    ct_status status = CT_OK;
    for (size_t i = tasks[task]; i < tasks[task + 1] && status == CT_OK; i++) {
        const run *own = run_at(plan, i);
        ct_thread_origin origin = ct_origin_of_thread(plan->merged, own->first);
        status = plan->pieces[origin.piece].item ? CT_OK : load_piece(plan, origin, error);
        if (status == CT_OK) {
            ct_piece *piece = plan->pieces[origin.piece].item;
            size_t first = origin.thread - piece_at(plan->merged, origin.piece)->first;
            status = pass_run(&plan->work, &piece->source, first, own->first, own->count, error);
        }
        let_go(plan, origin);
    }
    return status;
}

static ct_status pass_parts(ct_merged *merged, ct_reading reading, ct_batch_sink *sink,
                            ct_sink *bytes, ct_error *error)
{
    ct_heap *heap = &merged->heap;
    size_t count = merged->part_count + merged->pieces.size / sizeof(listed_piece);
    scheduler plan = {
        .merged = merged,
        .work = begin_pass(merged->lone ? NULL : &merged->plan, merged->source.head, heap),
        .options = merged->options,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .parts = ct_heap_allocate_zeroed(heap, count * sizeof(held)),
        .runs.heap = heap,
        .tasks.heap = heap,
    };
    if (!plan.parts) {
        return ct_heap_fail(heap, error);
    }
    plan.pieces = plan.parts + merged->part_count;
    plan.work.reading = reading;
    plan.work.next = sink;
    plan.work.bytes = bytes;
    plan.options.wants = reading.wants;
    plan.options.needs_records = bytes != NULL;
    plan.options.threads =
        (unsigned)ct_size_min(plan.options.threads, ct_heap_room(heap) / ROOM_A_WORKER);
    ct_status status = list_runs(&plan) ? CT_OK : ct_heap_fail(heap, error);
    if (status == CT_OK) {
        size_t task_count = plan.tasks.size / sizeof(size_t) - 1;
        ct_tasks tasks = {task_count, plan.options.threads, load_ahead, pass_runs, &plan};
        status = ct_run_tasks(&tasks, error);
    }
    for (size_t i = 0; i < count; i++) {
        ct_release_part(i < merged->part_count ? plan.parts[i].item : NULL);
        ct_free_piece(i < merged->part_count ? NULL : plan.parts[i].item);
    }
    ct_heap_release(heap, plan.parts, count * sizeof(held));
    ct_buffer_free(&plan.runs);
    ct_buffer_free(&plan.tasks);
    pthread_mutex_destroy(&plan.lock);
    end_pass(&plan.work);
    return status;
}

static ct_status read_merged(ct_thread_source *source, const ct_reading *reading,
                             ct_batch_sink *sink, ct_error *error)
{
    return pass_parts((ct_merged *)source, *reading, sink, NULL, error);
}

static ct_status write_merged(ct_thread_source *source, size_t first, size_t end, ct_sink *sink,
                              ct_error *error)
{
    return pass_parts((ct_merged *)source, (ct_reading){.first = first, .end = end}, NULL, sink,
                      error);
}

/* ---- Planning -------------------------------------------------------------------------------- */

typedef struct planner {
    ct_merged *merged;
    ct_buffer origins; /* in the order of the plan's places */
    ct_part *parts[CT_MOST_WORKERS];
} planner;

static ct_status find_start(const ct_merged *merged, ct_part *part, ct_error *error)
{
    ct_piece_options options = merged->options;
    options.wants = (ct_scan_options){.limits_args = true};
    ct_status status = CT_OK;
    for (size_t i = 0; i < ct_piece_count(part) && status == CT_OK; i++) {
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
    ct_part_place place = work->merged->parts[task];
    ct_release_part(work->parts[worker]);
    ct_status status = ct_open_part(place.reader, place.number, &work->parts[worker], error);
    bool lacks_start = status == CT_OK && work->parts[worker]->start.kind == CT_START_UNKNOWN;
    return lacks_start && work->merged->needs_start
               ? find_start(work->merged, work->parts[worker], error)
               : status;
}

/* A merge leaves out the threads that have no nodes. */
static bool list_threads(planner *work, const ct_part *part, size_t number)
{
    ct_merged *merged = work->merged;
    bool has_memory = ct_buffer_append(&merged->starts, &part->start, sizeof part->start);
    for (size_t i = 0; i < ct_piece_count(part) && has_memory; i++) {
        const ct_piece_range *range = ct_piece_range_at(part, i);
        listed_piece piece = {(uint32_t)i, (uint32_t)range->first, range->least_time,
                              range->most_time};
        ct_thread_origin origin = {(uint32_t)number, piece.first,
                                   .piece = (uint32_t)(merged->pieces.size / sizeof piece)};
        has_memory = ct_buffer_append(&merged->pieces, &piece, sizeof piece);
        for (; origin.thread < range->end && has_memory; origin.thread++) {
            origin.place = (uint32_t)(work->origins.size / sizeof origin);
            if (part->head->threads[origin.thread].node_count > 0 || merged->part_count == 1) {
                has_memory = ct_buffer_append(&work->origins, &origin, sizeof origin);
            }
        }
    }
    return has_memory;
}

static ct_status add_part(void *context, size_t task, unsigned worker, ct_error *error)
{
    planner *work = context;
    ct_merged *merged = work->merged;
    ct_part *part = work->parts[worker];
    if (!list_threads(work, part, task)) {
        return ct_heap_fail(&merged->heap, error);
    }
    if (merged->part_count > 1) {
        return ct_plan_add(&merged->plan, part->head, part->reader->path, error);
    }
    merged->lone = part;
    work->parts[worker] = NULL;
    merged->source.head = part->head;
    merged->source.start = part->start;
    return CT_OK;
}

static ct_status decide(ct_merged *merged, const ct_thread_origin *origins, ct_error *error)
{
    const ct_plan *plan = &merged->plan;
    ct_status status = make_head(&merged->plan, &merged->head, error);
    merged->source.head = merged->head;
    for (size_t i = 0; status == CT_OK && i < ct_place_count(plan); i++) {
        if (!ct_buffer_append(&merged->origins, &origins[ct_place_in_file(plan, i)],
                              sizeof *origins)) {
            status = ct_heap_fail(&merged->heap, error);
        }
    }
    const ct_first_start *starts = ct_buffer_items(&merged->starts);
    for (size_t i = 0; status == CT_OK && merged->needs_start && i < merged->part_count; i++) {
        ct_conversion by = plan->inputs[i].conversion;
        ct_sum time = ct_sum_add(ct_sum_product(starts[i].time, by.factor), ct_sum_of(by.offset));
        ct_join_first_start(&merged->source.start, (ct_first_start){time.low, starts[i].kind});
        status = time.high == 0 ? CT_OK : ct_fail_conversion(plan, i, error);
    }
    return status;
}

ct_status ct_open_merged(ct_merged *merged, ct_error *error)
{
    ct_heap *heap = &merged->heap;
    ct_heap_init(heap, &merged->parts->reader->heap.allocator, SIZE_MAX);
    ct_plan_init(&merged->plan, heap);
    merged->source = (ct_thread_source){.read = read_merged, .write = write_merged};
    merged->origins.heap = heap;
    merged->pieces.heap = heap;
    merged->starts.heap = heap;
    planner work = {merged, .origins.heap = heap};
    ct_tasks tasks = {merged->part_count, merged->options.threads, open_part, add_part, &work};
    ct_status status = ct_run_tasks(&tasks, error);
    for (size_t i = 0; i < CT_MOST_WORKERS; i++) {
        ct_release_part(work.parts[i]);
    }
    if (status == CT_OK && merged->lone) {
        merged->origins = work.origins;
        return CT_OK;
    }
    status = status == CT_OK ? decide(merged, ct_buffer_items(&work.origins), error) : status;
    ct_buffer_free(&work.origins);
    return status;
}

void ct_close_merged(ct_merged *merged)
{
    ct_release_part(merged->lone);
    ct_tree_free(merged->head);
    ct_plan_free(&merged->plan);
    ct_buffer_free(&merged->origins);
    ct_buffer_free(&merged->pieces);
    ct_buffer_free(&merged->starts);
}
