/* The reader of a packed file of version 2. A piece is the threads of one block, or a long thread.
 * Threads that are not in the builder's order are unpacked into a tree. */
#include "core/base/error.h"
#include "core/base/workers.h"
#include "query/sources/columns.h"
#include "query/sources/long_thread.h"
#include "query/sources/section_stream.h"

typedef struct packed_reader {
    ct_reader reader;
    ct_scratch copy; /* of a pipe or of gzip */
    ct_contents contents;
    ct_buffer parts; /* of ct_packed_frames */
} packed_reader;

static const ct_contents *contents_of(const ct_piece *piece)
{
    return &((const packed_reader *)piece->part->reader)->contents;
}

static ct_packed_frames frames_of(const ct_piece *piece)
{
    const ct_packed_frame *all = ct_all_frames(contents_of(piece)).first;
    return (ct_packed_frames){all + piece->range.first_frame, all + piece->range.end_frame};
}

static bool wants_key(const void *context, uint32_t key)
{
    const ct_piece *piece = context;
    return key >= piece->tree->string_count ||
           ct_wants_arg(&piece->options.wants, piece->tree->strings[key]);
}

static ct_wanted_keys keys_of(const ct_piece *piece)
{
    return (ct_wanted_keys){piece->options.wants.limits_args ? wants_key : NULL, piece};
}

/* ---- A long thread --------------------------------------------------------------------------- */

static ct_status read_long(ct_thread_source *source, const ct_reading *reading, ct_batch_sink *sink,
                           ct_error *error)
{
    const ct_piece *piece = (const ct_piece *)source;
    ct_packed_frames blocks = frames_of(piece);
    blocks.end--;
    return reading->first < reading->end && ct_reads_thread(reading, 0)
               ? ct_read_long_thread(piece, contents_of(piece), blocks, keys_of(piece), reading,
                                     sink, error)
               : CT_OK;
}

typedef struct long_writer {
    ct_sink forwarder;
    ct_sink *out;
    bool has_output_failed;
    const ct_piece *piece;
    ct_section_stream checker;
    size_t section_count;
    ct_buffer blocks[CT_MOST_WORKERS];
} long_writer;

static ct_status check_field(void *context, ct_section_field field, uint8_t *bytes, uint32_t count,
                             ct_error *error)
{
    (void)count;
    long_writer *work = context;
    if (field != CT_SECTION_FIELD_HEAD) {
        return CT_OK;
    }
    const ct_thread *thread = work->piece->tree->threads;
    uint8_t listed[CT_SECTION_HEAD_SIZE];
    ct_put_section_head(listed, thread->key, thread->node_count);
    bool is_listed = work->section_count++ == 0 && memcmp(bytes, listed, sizeof listed) == 0;
    return is_listed ? CT_OK : ct_fail_unlisted(error);
}

static ct_status forward(ct_sink *sink, const void *bytes, size_t size, ct_error *error)
{
    long_writer *work = (long_writer *)sink;
    ct_status status = work->out->write(work->out, bytes, size, error);
    work->has_output_failed = status != CT_OK;
    return status;
}

static ct_status unpack_block(void *context, size_t task, unsigned worker, ct_error *error)
{
    long_writer *work = context;
    const ct_packed_frame *frame = frames_of(work->piece).first + task;
    uint8_t *at = ct_buffer_refill(&work->blocks[worker], frame->plain_size, 1);
    return at ? ct_unpack_frame(contents_of(work->piece), frame, (ct_wanted_keys){0}, &at, error)
              : ct_heap_fail(work->blocks->heap, error);
}

static ct_status write_block(void *context, size_t task, unsigned worker, ct_error *error)
{
    (void)task;
    long_writer *work = context;
    ct_sink *checker = &work->checker.sink;
    return checker->write(checker, work->blocks[worker].data, work->blocks[worker].size, error);
}

static ct_status write_long(ct_thread_source *source, size_t first, size_t end, ct_sink *sink,
                            ct_error *error)
{
    ct_piece *piece = (ct_piece *)source;
    long_writer work = {{forward}, sink, .piece = piece};
    work.checker = (ct_section_stream){.out = &work.forwarder,
                                       .visit = check_field,
                                       .context = &work,
                                       .string_count = piece->tree->string_count};
    ct_open_section_stream(&work.checker, &piece->heap);
    for (size_t i = 0; i < CT_MOST_WORKERS; i++) {
        work.blocks[i].heap = &piece->heap;
    }
    size_t count = first < end ? piece->range.end_frame - piece->range.first_frame : 0;
    ct_tasks tasks = {count, piece->options.threads, unpack_block, write_block, &work};
    ct_status status = ct_close_section_stream(&work.checker, ct_run_tasks(&tasks, error), error);
    for (size_t i = 0; i < CT_MOST_WORKERS; i++) {
        ct_buffer_free(&work.blocks[i]);
    }
    const char *path = piece->part->reader->path;
    return work.has_output_failed ? status : ct_error_name_path(error, status, path);
}

/* ---- Threads that are held ------------------------------------------------------------------- */

static ct_status read_held(ct_thread_source *source, const ct_reading *reading, ct_batch_sink *sink,
                           ct_error *error)
{
    const ct_piece *piece = (const ct_piece *)source;
    const ct_call *calls = ct_buffer_items(&piece->calls);
    ct_status status = CT_OK;
    for (size_t i = 0; i < reading->end && status == CT_OK; i++) {
        const ct_thread *thread = &piece->tree->threads[i];
        if (i >= reading->first && ct_reads_thread(reading, i)) {
            ct_batch all = {thread, calls, thread->node_count, .is_first = true, .is_last = true};
            status = sink->take(sink, &all, error);
        }
        calls += thread->node_count;
    }
    return status;
}

static ct_status load_records(ct_piece *piece, ct_status status, ct_buffer *plain, ct_error *error)
{
    if (status != CT_OK) {
        ct_buffer_free(plain);
        return status;
    }
    return ct_blame_packed(error, ct_fill_piece(piece, plain, error));
}

static ct_status unpack_again(ct_piece *piece, ct_block *block, ct_error *error)
{
    ct_buffer_free(&piece->calls);
    ct_buffer_free(&piece->args);
    ct_buffer plain = {.heap = &piece->heap};
    uint8_t *at = ct_buffer_refill(&plain, block->frame->plain_size, 1);
    ct_status status = at ? ct_rewind_block(block, error) : ct_heap_fail(plain.heap, error);
    if (status == CT_OK) {
        status = ct_decode_block(&block->body, block->frame, &at, error);
        plain.size = (size_t)(at - plain.data);
    }
    return load_records(piece, status, &plain, error);
}

static ct_status load_calls(ct_piece *piece, ct_error *error)
{
    ct_block block;
    bool is_ordered = false;
    ct_status status =
        ct_open_block(&block, contents_of(piece), frames_of(piece).first, keys_of(piece), error);
    if (status == CT_OK) {
        status =
            ct_decode_threads(&block, piece->tree, &piece->calls, &piece->args, &is_ordered, error);
    }
    if (status == CT_OK && is_ordered) {
        piece->source.read = read_held;
    } else if (status == CT_OK) {
        status = unpack_again(piece, &block, error);
    }
    ct_close_block(&block);
    return status;
}

static ct_status load(ct_piece *piece, ct_error *error)
{
    ct_packed_frames frames = frames_of(piece);
    size_t count = piece->range.end_frame - piece->range.first_frame;
    if (count > 1 && piece->tree->thread_count == 1 && frames.end[-1].kind == CT_FRAME_OPEN_CALLS) {
        piece->source.read = read_long;
        piece->source.write = write_long;
        return CT_OK;
    }
    if (count == 1 && !piece->options.needs_records) {
        return load_calls(piece, error);
    }
    ct_buffer plain = {.heap = &piece->heap};
    ct_status status = ct_unpack_frames(contents_of(piece), frames, keys_of(piece), &plain, error);
    return load_records(piece, status, &plain, error);
}

/* ---- Parts ----------------------------------------------------------------------------------- */

static bool list_pieces(const packed_reader *self, ct_packed_frames frames, ct_part *part)
{
    const ct_packed_frame *all = ct_all_frames(&self->contents).first;
    ct_piece_range range = {.least_time = UINT64_MAX};
    for (const ct_packed_frame *frame = frames.first; frame != frames.end; frame++) {
        bool is_next = frame->kind == CT_FRAME_NODES && frame->thread_count > 0;
        if (frame->kind == CT_FRAME_THREADS || (is_next && range.end > range.first)) {
            if (!ct_buffer_append(&part->ranges, &range, sizeof range)) {
                return false;
            }
            range = (ct_piece_range){range.end, range.end, .least_time = UINT64_MAX};
        }
        range.stored_size += ct_frame_size(frame);
        if (is_next) {
            range.end += frame->thread_count;
            range.first_frame = (size_t)(frame - all);
        }
        range.end_frame = range.end > range.first ? (size_t)(frame - all) + 1 : 0;
        if (frame->kind == CT_FRAME_NODES && frame->node_count > 0) {
            range.least_time = ct_u64_min(range.least_time, frame->least_time);
            range.most_time = ct_u64_max(range.most_time, frame->most_time);
        }
    }
    return true;
}

static ct_status open_part(ct_reader *reader, size_t number, ct_part *part, ct_error *error)
{
    const packed_reader *self = (const packed_reader *)reader;
    ct_packed_frames frames = ((const ct_packed_frames *)ct_buffer_items(&self->parts))[number];
    ct_status status = ct_unpack_head(&self->contents, frames, &part->owned, error);
    part->head = part->owned;
    if (frames.end[-1].node_count > 0) {
        part->start = (ct_first_start){frames.end[-1].least_time, CT_START_OF_CALL};
    }
    return status != CT_OK || list_pieces(self, frames, part) ? status
                                                              : ct_heap_fail(&reader->heap, error);
}

/* ---- The file -------------------------------------------------------------------------------- */

static void close_reader(ct_reader *reader)
{
    packed_reader *self = (packed_reader *)reader;
    ct_buffer_free(&self->parts);
    ct_contents_close(&self->contents);
    ct_scratch_close(&self->copy);
}

static ct_status new_reader(const ct_load_options *options, ct_reader **reader, ct_error *error)
{
    ct_status status = ct_new_reader(sizeof(packed_reader), options, reader, error);
    if (status == CT_OK) {
        packed_reader *self = (packed_reader *)*reader;
        ct_heap *heap = &self->reader.heap;
        self->reader.open_part = open_part;
        self->reader.load = load;
        self->reader.close = close_reader;
        ct_scratch_open(&self->copy, NULL, heap);
        self->contents = (ct_contents){.heap = heap, .scratch = &self->copy};
        self->parts.heap = heap;
    }
    return status;
}

/* A file of no parts is read as an empty tree. */
static ct_status list_parts(ct_reader **reader, ct_error *error)
{
    packed_reader *self = (packed_reader *)*reader;
    ct_status status = ct_list_frames(&self->contents, error);
    ct_packed_frames rest = ct_all_frames(&self->contents);
    for (; status == CT_OK && rest.first != rest.end; self->reader.part_count++) {
        ct_packed_frames part = ct_take_part(&rest);
        if (!ct_buffer_append(&self->parts, &part, sizeof part)) {
            return ct_heap_fail(self->parts.heap, error);
        }
    }
    if (status != CT_OK || self->reader.part_count > 0) {
        return status;
    }
    ct_allocator allocator = self->reader.heap.allocator;
    ct_close_reader(*reader);
    *reader = NULL;
    ct_tree *tree = NULL;
    status = ct_load_memory(ct_empty_file, sizeof ct_empty_file,
                            &(ct_load_options){.allocator = &allocator}, &tree, error);
    return status == CT_OK ? ct_open_tree_reader(tree, reader, error) : status;
}

ct_status ct_open_packed_reader(const ct_input *input, const ct_load_options *options,
                                ct_reader **reader, ct_error *error)
{
    if (ct_get_u32((const uint8_t *)input->head.data + CT_PACKED_VERSION_AT) == 1) {
        return CT_OK;
    }
    ct_status status = new_reader(options, reader, error);
    if (status == CT_OK) {
        status = ct_contents_open(&((packed_reader *)*reader)->contents, input, error);
    }
    return status == CT_OK ? list_parts(reader, error) : status;
}

ct_status ct_open_packed_extent(ct_scratch *scratch, ct_extent extent,
                                const ct_load_options *options, ct_reader **reader, ct_error *error)
{
    ct_status status = new_reader(options, reader, error);
    if (status != CT_OK) {
        return status;
    }
    ct_heap *heap = &(*reader)->heap;
    ((packed_reader *)*reader)->contents = (ct_contents){
        .heap = heap,
        .scratch = scratch,
        .descriptor = -1,
        .base = extent.offset,
        .size = extent.size,
        .version = CT_PACKED_VERSION,
        .frames.heap = heap,
    };
    return list_parts(reader, error);
}

const ct_contents *ct_packed_contents(const ct_reader *reader)
{
    return reader->load == load ? &((const packed_reader *)reader)->contents : NULL;
}
