#include "core/store/packed/reading.h"

#include "core/base/error.h"
#include "core/base/sum.h"
#include "core/format/piece.h"
#include "core/format/varint.h"
#include "core/io/deflate.h"

/* ---- Streams --------------------------------------------------------------------------------- */

/* The label comes with the core stream, since it may so far be known only from the index. */
static ct_status fetch_stream(const ct_contents *contents, const ct_packed_frame *frame,
                              size_t number, ct_buffer *room, const uint8_t **stored,
                              ct_error *error)
{
    const ct_packed_stream *stream = &frame->streams[number];
    bool is_core = number == CT_CORE_STREAM;
    size_t label_size = is_core ? frame->label_size : 0;
    uint64_t offset = frame->offset + (is_core ? 0 : ct_frame_size(frame) - stream->stored_size);
    size_t size = ct_size_add(label_size, stream->stored_size);
    ct_status status = ct_contents_read(contents, offset, size, room, stored, error);
    if (status != CT_OK) {
        return status;
    }
    if (is_core && !ct_is_label_of(frame, *stored)) {
        return ct_fail_frame(error, frame, "its label is not the one in the index");
    }
    *stored += label_size;
    if (ct_crc32(0, *stored, stream->stored_size) != stream->crc) {
        return ct_fail_frame(error, frame, "the checksum of its content is wrong");
    }
    return CT_OK;
}

static ct_inflate_result inflate_all(const uint8_t *stored, const ct_packed_stream *stream,
                                     ct_buffer *out)
{
    if (!ct_buffer_push(out, stream->size)) {
        return CT_INFLATE_NO_MEMORY;
    }
    ct_inflate_buffers buffers = {stored, stream->stored_size, out->data, stream->size};
    return ct_inflate_exactly(buffers, out->heap);
}

/* Fills an empty buffer. */
static ct_status read_stream(const ct_contents *contents, const ct_packed_frame *frame,
                             size_t number, ct_buffer *out, ct_error *error)
{
    const ct_packed_stream *stream = &frame->streams[number];
    ct_buffer room = {.heap = contents->heap};
    const uint8_t *stored = NULL;
    ct_status status = fetch_stream(contents, frame, number, &room, &stored, error);
    bool is_empty = stream->size == 0 && stream->stored_size == 0;
    ct_inflate_result result =
        status == CT_OK && !is_empty ? inflate_all(stored, stream, out) : CT_INFLATE_ENDED;
    ct_buffer_free(&room);
    if (result == CT_INFLATE_ENDED) {
        return status;
    }
    return result == CT_INFLATE_NO_MEMORY
               ? ct_heap_fail(out->heap, error)
               : ct_fail_frame(error, frame,
                               "it does not inflate to the size that its label gives");
}

/* ---- Frames ---------------------------------------------------------------------------------- */

ct_status ct_unpack_table(const ct_contents *contents, const ct_packed_frame *frame,
                          ct_buffer *table, ct_error *error)
{
    return read_stream(contents, frame, CT_CORE_STREAM, table, error);
}

ct_status ct_open_block(ct_block *block, const ct_contents *contents, const ct_packed_frame *frame,
                        ct_wanted_keys keys, ct_error *error)
{
    ct_heap *heap = contents->heap;
    *block = (ct_block){
        .frame = frame,
        .keys = keys,
        .body = {.columns.heap = heap, .shapes.heap = heap, .args.heap = heap},
        .core.heap = heap,
        .args.heap = heap,
    };
    ct_status status = read_stream(contents, frame, CT_CORE_STREAM, &block->core, error);
    if (status == CT_OK && frame->plain_size > 0) {
        status = ct_read_body(&block->body, frame, block->core.data, keys, error);
    }
    if (status == CT_OK && block->body.needs_args) {
        status = read_stream(contents, frame, CT_ARG_STREAM, &block->args, error);
        ct_find_arg_values(&block->body, (ct_range){block->args.data, block->args.size});
    }
    return status;
}

ct_status ct_rewind_block(ct_block *block, ct_error *error)
{
    ct_status status =
        ct_read_body(&block->body, block->frame, block->core.data, block->keys, error);
    if (status == CT_OK && block->body.needs_args) {
        ct_find_arg_values(&block->body, (ct_range){block->args.data, block->args.size});
    }
    return status;
}

void ct_close_block(ct_block *block)
{
    ct_body_free(&block->body);
    ct_buffer_free(&block->core);
    ct_buffer_free(&block->args);
}

ct_status ct_unpack_frame(const ct_contents *contents, const ct_packed_frame *frame,
                          ct_wanted_keys keys, uint8_t **plain, ct_error *error)
{
    ct_block block;
    ct_status status = ct_open_block(&block, contents, frame, keys, error);
    if (status == CT_OK && frame->plain_size > 0) {
        status = ct_decode_block(&block.body, frame, plain, error);
    }
    ct_close_block(&block);
    return status;
}

ct_status ct_unpack_frames(const ct_contents *contents, ct_packed_frames frames,
                           ct_wanted_keys keys, ct_buffer *plain, ct_error *error)
{
    if (!ct_buffer_set_capacity(plain, ct_size_from_u64(ct_plain_size_of(frames)))) {
        return ct_heap_fail(plain->heap, error);
    }
    uint8_t *at = plain->data;
    ct_status status = CT_OK;
    for (const ct_packed_frame *frame = frames.first; frame != frames.end && status == CT_OK;
         frame++) {
        status = ct_unpack_frame(contents, frame, keys, &at, error);
    }
    plain->size = (size_t)(at - plain->data);
    return status;
}

/* ---- Heads ----------------------------------------------------------------------------------- */

const uint8_t ct_empty_file[CT_EMPTY_FILE_SIZE] = CT_MAGIC "\2";

ct_status ct_blame_packed(ct_error *error, ct_status status)
{
    if (status == CT_OK || status == CT_ERR_MEMORY || status == CT_ERR_LIMIT) {
        return status;
    }
    ct_error fault = error ? *error : (ct_error){0};
    return ct_fail(error, status == CT_ERR_VERSION ? status : CT_ERR_CORRUPT, 0,
                   "the packed file holds no sound tree: unpacked, %s", fault.message);
}

ct_status ct_fail_unlisted(ct_error *error)
{
    return ct_fail(error, CT_ERR_CORRUPT, 0,
                   "the threads of the packed file are not those that it lists");
}

/* False unless they are as many as the head counts, and take `plain_size` bytes in all. */
static bool list_threads(ct_tree *head, ct_cursor table, uint64_t plain_size)
{
    ct_thread_key key = {0};
    head->file_size = head->head.size;
    for (size_t i = 0; i < head->thread_count && head->file_size <= plain_size; i++) {
        ct_thread *thread = &head->threads[i];
        key.pid += (uint32_t)ct_unzigzag(ct_cursor_varint(&table));
        key.tid += (uint32_t)ct_unzigzag(ct_cursor_varint(&table));
        key.host += (uint32_t)ct_unzigzag(ct_cursor_varint(&table));
        thread->key = key;
        thread->node_count = (uint32_t)ct_cursor_varint(&table);
        thread->section.size = ct_size_from_u64(ct_cursor_varint(&table));
        thread->file_offset = head->file_size;
        head->file_size = ct_saturating_add(head->file_size, thread->section.size);
    }
    return !table.is_cut && ct_cursor_left(&table) == 0 && head->file_size == plain_size;
}

static ct_status read_head(const ct_contents *contents, ct_packed_frames part, ct_tree *head,
                           ct_error *error)
{
    ct_packed_frames blocks = {part.first, part.first};
    while (blocks.end->kind == CT_FRAME_HEAD) {
        blocks.end++;
    }
    ct_buffer plain = {.heap = &head->heap};
    ct_status status = ct_unpack_frames(contents, blocks, (ct_wanted_keys){0}, &plain, error);
    ct_range bytes = {plain.data, plain.size};
    ct_tree_own(head, &plain);
    if (status != CT_OK) {
        return status;
    }
    /* This bounds the memory for the threads by the size of their table. */
    const ct_packed_frame *threads = part.end - 1;
    if (bytes.size < CT_COUNT_SIZE ||
        ct_get_u32(bytes.data + bytes.size - CT_COUNT_SIZE) != threads->thread_count ||
        threads->thread_count > threads->streams[CT_CORE_STREAM].size) {
        return ct_fail_frame(error, threads, "it does not list the threads of its part");
    }
    return ct_blame_packed(error, ct_tree_parse_head(head, bytes, error));
}

static ct_status read_threads(const ct_contents *contents, ct_packed_frames part, ct_tree *head,
                              ct_error *error)
{
    const ct_packed_frame *threads = part.end - 1;
    uint64_t in_blocks = 0;
    for (const ct_packed_frame *frame = part.first; frame != threads; frame++) {
        in_blocks += frame->kind == CT_FRAME_NODES ? frame->thread_count : 0;
    }
    ct_buffer table = {.heap = contents->heap};
    ct_status status = ct_unpack_table(contents, threads, &table, error);
    if (status == CT_OK &&
        (in_blocks != head->thread_count ||
         !list_threads(head, ct_cursor_over(table.data, table.size), ct_plain_size_of(part)))) {
        status = ct_fail_frame(error, threads, "it does not list the threads of its part");
    }
    ct_buffer_free(&table);
    return status;
}

ct_status ct_unpack_head(const ct_contents *contents, ct_packed_frames part, ct_tree **head,
                         ct_error *error)
{
    ct_status status = ct_tree_new(&contents->heap->allocator, contents->heap->limit, head, error);
    if (status == CT_OK) {
        status = ct_tree_expect_blocks(*head, 1) ? read_head(contents, part, *head, error)
                                                 : ct_heap_fail(&(*head)->heap, error);
    }
    return status == CT_OK ? read_threads(contents, part, *head, error) : status;
}
