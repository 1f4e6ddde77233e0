/* Turns batches of calls back into the bytes of a DFTCGRP2 file, or into a tree. This is how a
 * selection is stored, and how args or marks are left out of a copy.
 *
 * A file begins with its string table, and each thread's *section* begins with its count of nodes.
 * Neither is known until the calls have been seen, and they are too many to hold. So the input is
 * read twice:
 *
 *   1. ct_open_copied() numbers the strings that are used, measures each section, and makes a head.
 *   2. Writing passes the calls through a ct_section_writer, as a builder does. The finished
 *      records leave after each batch through a ct_spill, so memory does not grow with a thread's
 *      length.
 *
 * Terms:
 *   - A *batch* is an array of one thread's calls, callers before callees. A *source* gives
 *     batches to a *sink*.
 *   - A tree's *head* is all but its nodes: the strings, the metadata and the list of threads.
 *   - A *node* is a call, or a mark such as an instant. A *record* is a node as a plain file
 *     stores it.
 *   - A *builder* is the object that records a new tree. It has one *recorder* for each thread.
 *   - A *scope* holds the memory and the first failure of some work. Closing it frees that
 *     memory.
 *   - A *selection* is the calls that options such as --name keep. A *mark* is a node that is no
 *     call, such as an instant.
 *   - A ct_spill writes out finished records. It keeps the ids that open calls must still list
 *     as their children, in a temporary file if they are many.
 *   - `is_for_utils` asks for the variant of the format that the dftracer-utils program reads. */
#include "query/sections.h"

#include "core/base/sum.h"
#include "core/format/parse.h"
#include "core/format/process.h"
#include "core/record/journal/spill.h"

/* What the first reading finds of one thread. */
typedef struct ct_section_plan {
    uint64_t nodes_size; /* the bytes of its records, and of their ids in the lists */
    uint32_t node_count;
    uint32_t earlier_id; /* its ids begin after this one */
} section_plan;

typedef struct open_call {
    uint64_t duration;
    uint32_t depth; /* in the input, where a mark that is dropped may have callees */
} open_call;

/* The sink of either reading. */
typedef struct copier {
    ct_batch_sink sink;
    ct_copied *self;
    ct_scope scope;
    ct_buffer args;   /* of the current call, with their new string ids */
    uint32_t last_id; /* for measuring: of the threads so far */

    /* For writing. */
    uint64_t offset; /* is added to every start */
    ct_spill spill;
    ct_section_writer section;
    CT_ARRAY(open_call) open;
} copier;

/* ---- What both readings do ------------------------------------------------------------------- */

/* The first reading numbers each string when it first meets it. */
static CT_NEVER_INLINE void number_string(copier *work, uint32_t old_id)
{
    ct_copied *self = work->self;
    const ct_interned *string = NULL;
    ct_scope_check(&work->scope,
                   ct_string_table_intern(&self->strings, self->input->head->strings[old_id],
                                          &string, ct_scope_error(&work->scope)));
    self->new_ids[old_id] = string ? string->id + 1 : 0;
}

/* The id means nothing if the scope has failed. */
static uint32_t new_id(copier *work, uint32_t old_id)
{
    if (CT_UNLIKELY(work->self->new_ids[old_id] == 0)) {
        number_string(work, old_id);
    }
    return work->self->new_ids[old_id] - 1;
}

/* Encodes the args that the call keeps. They last until the next call. */
static ct_encoded_args copy_args(copier *work, const ct_thread *thread, const ct_call *call)
{
    const ct_copy_options *options = &work->self->options;
    ct_raw_args args = ct_raw_args_at(call->args);
    if (!ct_buffer_reserve(&work->args, ct_size_multiply(args.remaining, CT_ARG_MOST_SIZE))) {
        return (ct_encoded_args){0};
    }
    uint8_t *first = work->args.data;
    ct_encoded_args kept = {.data = first};
    for (ct_raw_arg arg; ct_next_raw_arg(&args, &arg);) {
        if (options->keeps_arg) {
            ct_node node = ct_node_of_call(thread, call);
            if (!options->keeps_arg(options->context, &node, thread->tree->strings[arg.key])) {
                continue;
            }
        }
        arg.key = new_id(work, arg.key);
        arg.bits = arg.type == CT_STRING ? new_id(work, (uint32_t)arg.bits) : arg.bits;
        kept.size = (size_t)(ct_put_arg(first + kept.size, arg) - first);
        kept.count++;
    }
    return kept;
}

static bool is_dropped(const copier *work, const ct_call *call)
{
    return work->self->options.is_for_utils && (call->flags & CT_MARK);
}

/* Reads some of the input's threads into a copier whose `sink` and `self` are set. */
static ct_status read_input(copier *work, size_t first, size_t end, ct_error *error)
{
    ct_copied *self = work->self;
    ct_scope_open(&work->scope, &self->heap);
    work->args.heap = &work->scope.heap;

    /* A `keeps_arg` function keeps none but calltree's own args (ct.*), so the input may then skip
     * the others. CT_ARG_BYTES is the one own arg that must be asked for by name. */
    ct_reading reading = {
        first, end,
        .scan_options = {self->options.keeps_arg != NULL, (const char *[]){CT_ARG_BYTES}, 1}};
    ct_status status = ct_section_init(&work->section, &work->scope.heap)
                           ? self->input->read(self->input, &reading, &work->sink, error)
                           : ct_heap_fail(&self->heap, error);
    ct_scope_close(&work->scope, NULL);
    return status;
}

/* ---- The second reading: writing ------------------------------------------------------------- */

/* Closes the open calls that are as deep as `depth`, or deeper. */
static void close_calls(copier *work, uint32_t depth)
{
    ct_scope *scope = &work->scope;
    while (work->open.count > 0 && CT_LAST(&work->open)->depth >= depth && ct_scope_is_ok(scope)) {
        size_t record = work->section.section.size;
        uint64_t duration = work->open.items[--work->open.count].duration;

        /* The ids of a long call's earlier children may be waiting in the spill's scratch file. */
        if (ct_section_close(&work->section, duration) &&
            work->section.open.count < work->spill.depth) {
            ct_scope_check(scope, ct_spill_complete_record(&work->spill, &work->section, record,
                                                           ct_scope_error(scope)));
        }
    }
}

static void write_call(copier *work, const ct_thread *thread, const ct_call *call)
{
    close_calls(work, call->depth);
    if (is_dropped(work, call)) {
        return;
    }
    uint64_t start = ct_saturating_add(call->start, work->offset);
    ct_encoded_args args = copy_args(work, thread, call);
    if (ct_section_open(&work->section, new_id(work, call->name), new_id(work, call->category),
                        start, 0) &&
        (args.count == 0 || ct_section_add_encoded(&work->section, args))) {
        (void)CT_APPEND(&work->scope.heap, &work->open, (open_call){call->duration, call->depth});
    }
}

static void begin_section(copier *work, const ct_thread *thread, const section_plan *plan)
{
    uint8_t head[CT_SECTION_HEAD_SIZE];
    ct_put_section_head(head, thread->key, plan->node_count);
    ct_write(work->spill.writer, head, sizeof head);
    ct_section_clear(&work->section);

    /* dftracer-utils counts levels from 1, as if the roots hung from a call with the id 0. So such
     * a call is opened here. It is in no list, and it is never closed. */
    if (work->self->options.is_for_utils && ct_section_open(&work->section, 0, 0, 0, 0)) {
        *ct_section_innermost(&work->section) = (ct_open){0};
        work->section.ids.size = 0;
    }
    /* The section writer gives each call the id `node_count` + 1, so this sets the thread's first
     * id. */
    work->section.node_count = plan->earlier_id;
}

static ct_status write_batch(ct_batch_sink *sink, const ct_batch *batch, ct_error *error)
{
    copier *work = (copier *)sink;
    const section_plan *plan = &work->self->plans[ct_thread_position(batch->thread)];
    if (plan->node_count == 0) {
        return CT_OK;
    }
    if (batch->is_first) {
        begin_section(work, batch->thread, plan);
    }
    for (size_t i = 0; i < batch->count && ct_scope_is_ok(&work->scope); i++) {
        write_call(work, batch->thread, &batch->calls[i]);
    }
    /* The last batch closes every call. After any other, the next batch may bring more callees. */
    close_calls(work, batch->is_last ? 1 : UINT32_MAX);
    if (!ct_scope_is_ok(&work->scope)) {
        return ct_scope_status(&work->scope, error);
    }
    if (!batch->is_last) {
        return ct_spill_drain(&work->spill, &work->section, error);
    }
    /* These two fields are the spill's note of the open calls. For dftracer-utils, the call with
     * the id 0 is still among them, and must not carry over to the next thread. */
    work->spill.depth = 0;
    work->spill.starts.size = 0;
    return ct_spill_end_section(&work->spill, &work->section, plan->earlier_id, error);
}

static ct_status write_copied(ct_thread_source *source, size_t first, size_t end, ct_sink *sink,
                              ct_error *error)
{
    ct_copied *self = (ct_copied *)source;
    if (first == end) {
        return CT_OK;
    }
    int64_t origin = ct_tree_measure(self->input->head).origin;
    copier work = {{write_batch},
                   self,
                   .offset = self->options.is_for_utils && origin > 0 ? (uint64_t)origin : 0};
    ct_writer writer;
    ct_writer_open(&writer, sink, &self->heap);
    ct_spill_open(&work.spill, self->options.beside, ct_heap_room(&self->heap), &writer,
                  &self->heap);
    /* make_head() has put each thread's position in the input into its `file_offset`. */
    const ct_thread *threads = self->head->threads;
    ct_status status = read_input(&work, (size_t)threads[first].file_offset,
                                  (size_t)threads[end - 1].file_offset + 1, error);
    ct_spill_close(&work.spill);
    ct_status closing = ct_writer_close(&writer, status == CT_OK ? error : NULL);
    return status == CT_OK ? closing : status;
}

/* ---- The first reading: measuring ------------------------------------------------------------ */

static ct_status measure_batch(ct_batch_sink *sink, const ct_batch *batch, ct_error *error)
{
    copier *work = (copier *)sink;
    ct_copied *self = work->self;
    section_plan *plan = &self->plans[ct_thread_position(batch->thread)];

    /* Ids usually start at 1 in each thread. In a copy for dftracer-utils, and in one that drops
     * args, they run on from thread to thread, as long as they fit 32 bits. */
    if (batch->is_first && (self->options.is_for_utils || self->options.keeps_arg) &&
        batch->thread->node_count <= UINT32_MAX - work->last_id) {
        plan->earlier_id = work->last_id;
    }
    for (const ct_call *call = batch->calls; call < batch->calls + batch->count; call++) {
        if (is_dropped(work, call)) {
            self->marks_dropped++;
            continue;
        }
        /* These calls only number the strings. Each node adds its record, and its id in two
         * lists. */
        new_id(work, call->name);
        new_id(work, call->category);
        plan->nodes_size +=
            CT_NODE_LEAST_SIZE + 2 * CT_ID_SIZE + copy_args(work, batch->thread, call).size;
        plan->node_count++;
    }
    work->last_id = plan->earlier_id + plan->node_count;
    return ct_scope_status(&work->scope, error);
}

static bool measure(ct_copied *self)
{
    ct_scope *scope = &self->scope;
    const ct_tree *input = self->input->head;
    self->new_ids = ct_scope_allocate(scope, input->string_count, sizeof(uint32_t));
    self->plans = ct_scope_allocate(scope, input->thread_count, sizeof(section_plan));

    /* A section writer takes these for the first two strings, as they are in every builder. */
    const char *const first_strings[] = {"", CT_ARG_FLAGS};
    for (size_t i = 0; i < CT_COUNT_OF(first_strings); i++) {
        const ct_interned *string = NULL;
        ct_scope_check(scope, ct_string_table_intern(&self->strings, ct_str(first_strings[i]),
                                                     &string, ct_scope_error(scope)));
    }
    copier work = {{measure_batch}, self, .last_id = 0};
    return ct_scope_is_ok(scope) &&
           ct_scope_check(scope, read_input(&work, 0, input->thread_count, ct_scope_error(scope)));
}

/* Makes the head, of the threads that have nodes. Each keeps its position in the input as its
 * `file_offset`. The strings and the metadata get there by being encoded and parsed again. */
static void make_head(ct_copied *self)
{
    ct_scope *scope = &self->scope;
    const ct_tree *input = self->input->head;
    bool has_metadata = !self->options.is_for_utils;
    ct_tree outline = {.threads = ct_scope_allocate(scope, input->thread_count, sizeof(ct_thread)),
                       .metadata = has_metadata ? input->metadata : (ct_metadata){0}};
    for (size_t i = 0; outline.threads && i < input->thread_count; i++) {
        if (self->plans[i].node_count > 0) {
            outline.threads[outline.thread_count++] = (ct_thread){
                .key = input->threads[i].key,
                .node_count = self->plans[i].node_count,
                .section.size = ct_size_from_u64(CT_SECTION_LEAST_SIZE + self->plans[i].nodes_size),
                .file_offset = i,
                .metadata = has_metadata ? input->threads[i].metadata : (ct_metadata){0},
            };
        }
    }
    ct_buffer bytes = {.heap = &self->heap}; /* not the scope's, since the head takes them over */
    if (ct_scope_check(scope, ct_write_outline(&bytes, &outline, &self->strings,
                                               outline.thread_count, ct_scope_error(scope))) &&
        ct_scope_check(scope, ct_adopt_head(&bytes, &self->head, ct_scope_error(scope)))) {
        for (size_t i = 0; i < outline.thread_count; i++) {
            outline.threads[i].tree = self->head;
            outline.threads[i].metadata = self->head->threads[i].metadata;
            self->head->threads[i] = outline.threads[i];
        }
    }
    ct_buffer_free(&bytes);
    ct_heap_release(&scope->heap, outline.threads, input->thread_count * sizeof(ct_thread));
}

/* Puts a source before the input that sorts its threads and gives each a key of its own, unless the
 * input needs none. */
static bool sort_input(ct_copied *self)
{
    ct_scope *scope = &self->scope;
    ct_thread_source *input = self->input;
    const ct_thread *threads = input->head->threads;
    for (size_t i = 1; i < input->head->thread_count; i++) {
        if (ct_thread_key_compare(threads[i - 1].key, threads[i].key) >= 0) {
            self->input = &self->sorted.source;
            return ct_scope_check(scope, ct_open_converted(&self->sorted, input, NULL, NULL, false,
                                                           ct_scope_error(scope)));
        }
    }
    return true;
}

ct_status ct_open_copied(ct_copied *copied, ct_thread_source *input, const ct_copy_options *options,
                         ct_error *error)
{
    *copied = (ct_copied){.source.write = write_copied, .input = input, .options = *options};
    ct_tree_scratch_heap(input->head, &copied->heap);
    ct_scope_open(&copied->scope, &copied->heap);
    ct_string_table_init(&copied->strings, &copied->scope.heap);
    if (sort_input(copied) && measure(copied)) {
        make_head(copied);
    }
    ct_string_table_free(&copied->strings);
    copied->source.head = copied->head;
    return ct_scope_status(&copied->scope, error);
}

void ct_close_copied(ct_copied *copied)
{
    ct_tree_free(copied->head);
    ct_close_converted(&copied->sorted, NULL);
    ct_scope_close(&copied->scope, NULL);
}

/* ---- Files and trees ------------------------------------------------------------------------- */

ct_status ct_write_plain_file(void *source, ct_sink *sink, ct_error *error)
{
    ct_thread_source *threads = source;
    const ct_tree *head = threads->head;
    ct_status status = sink->write(sink, head->head.data, head->head.size, error);
    return status == CT_OK ? threads->write(threads, 0, head->thread_count, sink, error) : status;
}

/* Gives the tree one block of memory, which holds `start` and then the sections of the threads from
 * `first` to before `end`. Sets the cursor to that block. */
static ct_status load_block(ct_tree *tree, ct_range start, ct_thread_source *source, size_t first,
                            size_t end, ct_cursor *cursor, ct_error *error)
{
    size_t size = start.size + 1;
    for (size_t i = first; i < end; i++) {
        size = ct_size_add(size, source->head->threads[i].section.size);
    }
    ct_buffer bytes = {.heap = &tree->heap};
    ct_buffer_sink sink = ct_sink_to_buffer(&bytes);
    bool has_room = ct_tree_expect_blocks(tree, 1) && ct_buffer_set_capacity(&bytes, size) &&
                    ct_buffer_append(&bytes, start.data, start.size);
    ct_status status = has_room ? source->write(source, first, end, &sink.sink, error)
                                : ct_heap_fail(&tree->heap, error);
    *cursor = ct_cursor_over(bytes.data, bytes.size);
    if (status == CT_OK) {
        ct_tree_own(tree, &bytes);
    }
    ct_buffer_free(&bytes);
    return status;
}

ct_status ct_load_source(ct_thread_source *source, const ct_allocator *allocator, size_t max_memory,
                         ct_tree **tree, ct_error *error)
{
    ct_copied copied = {0};
    ct_status status = ct_tree_new(allocator, max_memory, tree, error);
    if (status == CT_OK && !ct_has_bytes(source)) {
        status = ct_open_copied(&copied, source, &(ct_copy_options){0}, error);
        source = &copied.source;
    }
    ct_cursor cursor;
    if (status == CT_OK) {
        const ct_tree *head = source->head;
        status = load_block(*tree, head->head, source, 0, head->thread_count, &cursor, error);
    }
    ct_close_copied(&copied);
    status = status == CT_OK ? ct_tree_parse(*tree, cursor, error) : status;
    if (status != CT_OK) {
        ct_tree_free(*tree);
        *tree = NULL;
    }
    return status;
}

ct_status ct_load_threads(ct_thread_source *source, size_t first, size_t end, ct_tree **piece,
                          ct_error *error)
{
    ct_cursor cursor;
    ct_status status = ct_piece_new(source->head, end - first, piece, error);
    if (status == CT_OK) {
        status = load_block(*piece, (ct_range){0}, source, first, end, &cursor, error);
    }
    for (size_t i = first; i < end && status == CT_OK; i++) {
        status = ct_piece_add(*piece, source->head, i, &cursor, error);
    }
    return status;
}
