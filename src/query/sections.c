#include "query/sections.h"

#include "core/base/error.h"
#include "core/base/sum.h"
#include "core/format/head.h"
#include "core/format/metadata.h"
#include "core/format/parse.h"
#include "core/record/journal/spill.h"

#define UNNUMBERED UINT32_MAX

/* ---- Making sections of calls ---------------------------------------------------------------- */

typedef struct section_size {
    uint64_t bytes;
    uint32_t node_count;
    uint32_t earlier_id; /* the last before its own */
} section_size;

/* The first reading only numbers the strings and measures the sections, and has no spill. */
typedef struct copier {
    ct_batch_sink sink;
    ct_copied *self;
    ct_error error;  /* the first */
    uint64_t offset; /* added to every start */
    section_size *size;
    uint32_t last_id;
    ct_buffer args;

    ct_spill *spill;
    ct_section_writer nest;
    ct_buffer open; /* of open_call */
} copier;

typedef struct open_call {
    uint64_t duration;
    uint32_t depth; /* in the input, where a mark that is dropped may have callees */
} open_call;

static void require_memory(copier *work, bool has_memory)
{
    if (!has_memory && work->error.status == CT_OK) {
        ct_heap_fail(&work->self->heap, &work->error);
    }
}

static uint32_t new_id(copier *work, uint32_t old_id)
{
    ct_copied *self = work->self;
    uint32_t *id = (uint32_t *)ct_buffer_items(&self->new_ids) + old_id;
    if (CT_UNLIKELY(*id == UNNUMBERED) && work->error.status == CT_OK) {
        const ct_interned *string = NULL;
        ct_string_table_intern(&self->strings, self->input->head->strings[old_id], &string,
                               &work->error);
        *id = string ? string->id : UNNUMBERED;
    }
    return *id;
}

static ct_encoded_args copy_args(copier *work, const ct_thread *thread, const ct_call *call)
{
    const ct_copy_options *options = &work->self->options;
    ct_raw_args args = ct_raw_args_at(call->args);
    uint8_t *first = ct_buffer_refill(&work->args, args.remaining, CT_ARG_MOST_SIZE);
    require_memory(work, first != NULL);
    ct_encoded_args kept = {.data = first};
    for (ct_raw_arg arg; first && ct_next_raw_arg(&args, &arg);) {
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

static void close_calls(copier *work, uint32_t depth)
{
    while (work->spill && work->open.size > 0 && work->error.status == CT_OK) {
        const open_call *call = ct_buffer_last(&work->open, sizeof *call);
        if (call->depth < depth) {
            return;
        }
        size_t record = work->nest.section.size;
        require_memory(work, ct_section_close(&work->nest, call->duration));
        work->open.size -= sizeof *call;
        if (work->nest.depth < work->spill->depth && work->error.status == CT_OK) {
            ct_spill_complete_record(work->spill, &work->nest, record, &work->error);
        }
    }
}

static void copy_call(copier *work, const ct_thread *thread, const ct_call *call)
{
    if (work->self->options.is_for_utils && call->flags & CT_MARK) {
        work->self->marks_dropped += !work->spill;
        close_calls(work, call->depth);
        return;
    }
    uint32_t name = new_id(work, call->name);
    uint32_t category = new_id(work, call->category);
    ct_encoded_args args = copy_args(work, thread, call);
    if (!work->spill) {
        work->size->bytes += CT_NODE_LEAST_SIZE + 2 * CT_ID_SIZE + args.size;
        work->size->node_count++;
        return;
    }
    close_calls(work, call->depth);
    uint64_t start = ct_saturating_add(call->start, work->offset);
    open_call own = {call->duration, call->depth};
    require_memory(work, ct_section_open(&work->nest, name, category, start, 0) &&
                             (args.count == 0 || ct_section_add_encoded(&work->nest, args)) &&
                             ct_buffer_append(&work->open, &own, sizeof own));
}

static void begin_section(copier *work, const ct_thread *thread)
{
    uint8_t head[CT_SECTION_HEAD_SIZE];
    ct_put_section_head(head, thread->key, work->size->node_count);
    ct_write(work->spill->writer, head, sizeof head);
    ct_section_clear(&work->nest);

    /* dftracer-utils counts levels from 1, as if the roots hung from a call with the id 0. */
    if (work->self->options.is_for_utils) {
        require_memory(work, ct_section_open(&work->nest, 0, 0, 0, 0));
    }
    if (work->nest.depth > 0) {
        *ct_section_innermost(&work->nest) = (ct_open){0};
        work->nest.ids.size = 0;
    }
    work->nest.node_count = work->size->earlier_id;
}

static ct_status copy_batch(ct_batch_sink *sink, const ct_batch *batch, ct_error *error)
{
    copier *work = (copier *)sink;
    work->size =
        (section_size *)ct_buffer_items(&work->self->sizes) + ct_thread_position(batch->thread);
    if (batch->is_first && !work->spill) {
        /* Ids are unique across threads, for as long as 32 bits last. */
        bool runs_on = (work->self->options.is_for_utils || work->self->options.keeps_arg) &&
                       batch->thread->node_count <= UINT32_MAX - work->last_id;
        *work->size = (section_size){CT_SECTION_LEAST_SIZE, 0, runs_on ? work->last_id : 0};
    }
    bool is_written = work->spill && work->size->node_count > 0;
    if (batch->is_first && is_written) {
        begin_section(work, batch->thread);
    }
    for (size_t i = 0; i < batch->count && work->error.status == CT_OK; i++) {
        copy_call(work, batch->thread, &batch->calls[i]);
    }
    work->last_id = work->size->earlier_id + work->size->node_count;
    close_calls(work, batch->is_last ? 1 : UINT32_MAX);
    if (work->error.status != CT_OK || !is_written) {
        return work->error.status == CT_OK ? CT_OK : ct_fail_like(error, &work->error);
    }
    if (!batch->is_last) {
        return ct_spill_drain(work->spill, &work->nest, error);
    }
    work->spill->depth = 0;
    work->spill->starts.size = 0;
    return ct_spill_end_section(work->spill, &work->nest, work->size->earlier_id, error);
}

static ct_status copy_threads(ct_copied *self, size_t first, size_t end, ct_spill *spill,
                              ct_error *error)
{
    ct_heap *heap = &self->heap;
    int64_t origin = ct_tree_measure(self->input->head).origin;
    copier work = {{copy_batch}, self, .args.heap = heap, .spill = spill, .open.heap = heap};
    work.offset = self->options.is_for_utils && origin > 0 ? (uint64_t)origin : 0;
    ct_reading reading = {first, end, .wants.limits_args = self->options.keeps_arg != NULL};
    reading.wants.args = (const char *[]){CT_ARG_BYTES};
    reading.wants.arg_count = 1;
    ct_status status = ct_section_init(&work.nest, heap)
                           ? self->input->read(self->input, &reading, &work.sink, error)
                           : ct_heap_fail(heap, error);
    ct_section_free(&work.nest);
    ct_buffer_free(&work.args);
    ct_buffer_free(&work.open);
    return status;
}

/* A thread of the head keeps its position in the input as its `file_offset`. */
static ct_status write_copied(ct_thread_source *source, size_t first, size_t end, ct_sink *sink,
                              ct_error *error)
{
    ct_copied *self = (ct_copied *)source;
    if (first == end) {
        return CT_OK;
    }
    const ct_thread *threads = self->head->threads;
    ct_writer writer;
    ct_spill spill;
    ct_writer_open(&writer, sink, &self->heap);
    ct_spill_open(&spill, self->options.beside, ct_heap_room(&self->heap), &writer, &self->heap);
    ct_status status = copy_threads(self, (size_t)threads[first].file_offset,
                                    (size_t)threads[end - 1].file_offset + 1, &spill, error);
    ct_spill_close(&spill);
    ct_status closing = ct_writer_close(&writer, status == CT_OK ? error : NULL);
    return status == CT_OK ? closing : status;
}

/* `outline` has room for the input's threads. */
static ct_status make_head(ct_copied *self, ct_tree *outline, ct_error *error)
{
    const ct_tree *input = self->input->head;
    const section_size *sizes = ct_buffer_items(&self->sizes);
    bool has_metadata = !self->options.is_for_utils;
    outline->metadata = has_metadata ? input->metadata : (ct_metadata){0};
    for (size_t i = 0; i < input->thread_count; i++) {
        if (sizes[i].node_count > 0) {
            outline->threads[outline->thread_count++] = (ct_thread){
                .key = input->threads[i].key,
                .node_count = sizes[i].node_count,
                .section.size = ct_size_from_u64(sizes[i].bytes),
                .file_offset = i,
                .metadata = has_metadata ? input->threads[i].metadata : (ct_metadata){0},
            };
        }
    }
    ct_buffer bytes = {.heap = &self->heap};
    ct_status status =
        ct_write_outline(&bytes, outline, &self->strings, outline->thread_count, error);
    status = status == CT_OK ? ct_adopt_head(&bytes, &self->head, error) : status;
    ct_buffer_free(&bytes);
    for (size_t i = 0; i < outline->thread_count && status == CT_OK; i++) {
        outline->threads[i].tree = self->head;
        outline->threads[i].metadata = self->head->threads[i].metadata;
        self->head->threads[i] = outline->threads[i];
    }
    return status;
}

static bool has_rising_keys(const ct_tree *head)
{
    for (size_t i = 1; i < head->thread_count; i++) {
        if (ct_thread_key_compare(head->threads[i - 1].key, head->threads[i].key) >= 0) {
            return false;
        }
    }
    return true;
}

static ct_status measure(ct_copied *self, ct_error *error)
{
    const ct_tree *input = self->input->head;
    void *ids = ct_buffer_refill(&self->new_ids, input->string_count, sizeof(uint32_t));
    void *sizes = ct_buffer_refill(&self->sizes, input->thread_count, sizeof(section_size));
    if (!ids || !sizes) {
        return ct_heap_fail(&self->heap, error);
    }
    memset(ids, 0xff, self->new_ids.size); /* every one becomes UNNUMBERED */
    memset(sizes, 0, self->sizes.size);

    /* As in a tree that a builder made. */
    const ct_interned *string = NULL;
    ct_status status = ct_string_table_intern(&self->strings, ct_str(""), &string, error);
    if (status == CT_OK) {
        status = ct_string_table_intern(&self->strings, ct_str(CT_ARG_FLAGS), &string, error);
    }
    return status == CT_OK ? copy_threads(self, 0, input->thread_count, NULL, error) : status;
}

ct_status ct_open_copied(ct_copied *copied, ct_thread_source *input, const ct_copy_options *options,
                         ct_error *error)
{
    ct_heap *heap = &copied->heap;
    *copied = (ct_copied){.source.write = write_copied,
                          .input = input,
                          .options = *options,
                          .new_ids.heap = heap,
                          .sizes.heap = heap};
    ct_tree_scratch_heap(input->head, heap);
    ct_string_table_init(&copied->strings, heap);
    ct_status status = CT_OK;
    if (!has_rising_keys(input->head)) {
        status = ct_open_converted(&copied->sorted, input, NULL, NULL, false, error);
        copied->input = &copied->sorted.source;
    }
    ct_tree *outline = NULL;
    status = status == CT_OK ? measure(copied, error) : status;
    if (status == CT_OK) {
        status =
            ct_piece_new(copied->input->head, copied->input->head->thread_count, &outline, error);
    }
    status = status == CT_OK ? make_head(copied, outline, error) : status;
    ct_tree_free(outline);
    ct_string_table_free(&copied->strings);
    copied->source.head = copied->head;
    return status;
}

void ct_close_copied(ct_copied *copied)
{
    ct_tree_free(copied->head);
    ct_close_converted(&copied->sorted, NULL);
    ct_buffer_free(&copied->new_ids);
    ct_buffer_free(&copied->sizes);
}

/* ---- Files and trees ------------------------------------------------------------------------- */

ct_status ct_write_plain_file(void *source, ct_sink *sink, ct_error *error)
{
    ct_thread_source *threads = source;
    const ct_tree *head = threads->head;
    ct_status status = sink->write(sink, head->head.data, head->head.size, error);
    return status == CT_OK ? threads->write(threads, 0, head->thread_count, sink, error) : status;
}

/* Gives the tree one block, of `start` and then the sections, and sets the cursor to that. */
static ct_status load_block(ct_tree *tree, ct_range start, ct_thread_source *source, size_t first,
                            size_t end, ct_cursor *cursor, ct_error *error)
{
    size_t size = start.size + 1;
    for (size_t i = first; i < end; i++) {
        size = ct_size_add(size, source->head->threads[i].section.size);
    }
    ct_buffer bytes = {.heap = &tree->heap};
    ct_buffer_sink sink = ct_sink_to_buffer(&bytes);
    bool has_memory = ct_tree_expect_blocks(tree, 1) && ct_buffer_set_capacity(&bytes, size) &&
                      ct_buffer_append(&bytes, start.data, start.size);
    ct_status status = has_memory ? source->write(source, first, end, &sink.sink, error)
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
