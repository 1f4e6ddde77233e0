#include "support/packing.h"

#include "core/format/head.h"
#include "core/io/deflate.h"
#include "core/store/packed/packed.h"
#include "core/store/packed/reading.h"
#include "query/sections.h"

#include <stdlib.h>

enum {
    WRITE_SIZE = 997,
    BODY_NUMBER_COUNT = 8
};

static void insist(bool condition)
{
    if (!condition) {
        abort();
    }
}

static ct_status write_slowly(ct_sink *sink, ct_range bytes, ct_error *error)
{
    ct_status status = CT_OK;
    for (size_t at = 0; at < bytes.size && status == CT_OK; at += WRITE_SIZE) {
        size_t size = ct_size_min(bytes.size - at, WRITE_SIZE);
        status = sink->write(sink, bytes.data + at, size, error);
    }
    return status;
}

ct_status write_plain_file(void *tree, ct_sink *sink, ct_error *error)
{
    const ct_tree *whole = tree;
    ct_status status = write_slowly(sink, whole->head, error);
    for (size_t i = 0; i < whole->thread_count && status == CT_OK; i++) {
        status = write_slowly(sink, whole->threads[i].section, error);
    }
    return status;
}

void pack_in_blocks(ct_tree *const *trees, size_t count, size_t block_size, unsigned threads,
                    ct_buffer *out)
{
    ct_buffer_sink sink = ct_sink_to_buffer(out);
    ct_save_options options = {.threads = threads};
    ct_packed_file file;
    insist(ct_packed_file_open(&file, &sink.sink, out->heap, NULL) == CT_OK);
    for (size_t i = 0; i < count; i++) {
        /* By way of memory, so that the file meets labels in several writes. */
        ct_buffer part = {.heap = out->heap};
        ct_buffer_sink to_part = ct_sink_to_buffer(&part);
        ct_packing packing = {write_plain_file, trees[i], &options, out->heap, block_size};
        insist(ct_pack_part(&packing, &to_part.sink, NULL) == CT_OK);
        insist(write_slowly(&file.sink, (ct_range){part.data, part.size}, NULL) == CT_OK);
        ct_buffer_free(&part);
    }
    insist(ct_packed_file_close(&file, CT_OK, NULL) == CT_OK);
}

static void open_contents(ct_string packed, ct_contents *contents)
{
    ct_input input = {.heap = contents->heap};
    uint8_t head[CT_HEADER_SIZE];
    insist(ct_input_open(&input, NULL, packed, head, sizeof head, NULL) == CT_OK);
    insist(ct_contents_open(contents, &input, NULL) == CT_OK);
    insist(ct_list_frames(contents, NULL) == CT_OK);
    ct_input_close(&input);
}

void list_frames(ct_string packed, ct_buffer *out)
{
    ct_contents contents = {.heap = out->heap};
    open_contents(packed, &contents);
    insist(ct_buffer_append(out, contents.frames.items,
                            contents.frames.count * sizeof(ct_packed_frame)));
    ct_contents_close(&contents);
}

/* ---- Bodies ---------------------------------------------------------------------------------- */

static const uint8_t *append_inflated(const uint8_t *stored, ct_packed_stream sizes, ct_buffer *out)
{
    z_stream stream = ct_zlib_stream(out->heap);
    stream.next_in = stored;
    stream.avail_in = sizes.stored_size;
    stream.next_out = ct_buffer_push(out, sizes.size);
    stream.avail_out = sizes.size;
    insist(stream.next_out && sizes.size <= UINT16_MAX);
    insist(inflateInit2(&stream, -MAX_WBITS) == Z_OK);
    insist(sizes.size == 0 || inflate(&stream, Z_FINISH) == Z_STREAM_END);
    inflateEnd(&stream);
    return stored + sizes.stored_size;
}

void bodies_of_packed(ct_string packed, ct_buffer *out)
{
    ct_contents contents = {.heap = out->heap};
    open_contents(packed, &contents);
    ct_packed_frames all = ct_all_frames(&contents);
    for (const ct_packed_frame *frame = all.first; frame != all.end; frame++) {
        const uint64_t numbers[BODY_NUMBER_COUNT] = {
            frame->kind,       frame->plain_size, frame->thread_count,    frame->node_count,
            frame->least_time, frame->most_time,  frame->streams[0].size, frame->streams[1].size,
        };
        uint8_t *at = ct_buffer_push(out, BODY_NUMBER_COUNT * sizeof(uint16_t));
        insist(at != NULL);
        for (size_t i = 0; i < BODY_NUMBER_COUNT; i++) {
            at = ct_put_integer(at, numbers[i], sizeof(uint16_t));
        }
        const uint8_t *stored = contents.bytes + frame->offset + frame->header_size;
        append_inflated(append_inflated(stored, frame->streams[0], out), frame->streams[1], out);
    }
    ct_contents_close(&contents);
}

/* As one deflate block that is not compressed. */
static ct_packed_stream append_stored(const void *bytes, size_t size, ct_buffer *out)
{
    if (size == 0) {
        return (ct_packed_stream){0};
    }
    size_t stored_size = 1 + 2 * sizeof(uint16_t) + size;
    uint8_t *first = ct_buffer_push(out, stored_size);
    insist(first != NULL);
    uint8_t *at = ct_put_integer(first, 1, 1);
    at = ct_put_integer(at, size, sizeof(uint16_t));
    ct_put_bytes(ct_put_integer(at, ~size, sizeof(uint16_t)), bytes, size);
    return (ct_packed_stream){(uint32_t)size, (uint32_t)stored_size,
                              ct_crc32(0, first, stored_size)};
}

static ct_packed_frame next_body(ct_cursor *bodies, ct_buffer *stored)
{
    ct_packed_frame frame = {.kind = (ct_frame_kind)(ct_cursor_u16(bodies) % CT_FRAME_INDEX)};
    frame.plain_size = ct_cursor_u16(bodies);
    frame.thread_count = ct_cursor_u16(bodies);
    frame.node_count = ct_cursor_u16(bodies);
    frame.least_time = ct_cursor_u16(bodies);
    frame.most_time = ct_cursor_u16(bodies);
    size_t sizes[CT_STREAM_COUNT];
    for (size_t i = 0; i < CT_STREAM_COUNT; i++) {
        sizes[i] = ct_cursor_u16(bodies);
    }
    for (size_t i = 0; i < CT_STREAM_COUNT; i++) {
        size_t size = ct_size_min(sizes[i], ct_cursor_left(bodies));
        frame.streams[i] = append_stored(ct_cursor_take(bodies, size), size, stored);
    }
    return frame;
}

/* The file ends early at a label that breaks the limits. */
void packed_of_bodies(ct_string bodies, ct_buffer *out)
{
    ct_buffer_sink sink = ct_sink_to_buffer(out);
    ct_packed_file file;
    ct_status status = ct_packed_file_open(&file, &sink.sink, out->heap, NULL);
    ct_cursor cursor = ct_cursor_over(bodies.data, bodies.size);
    for (uint32_t check = 0; status == CT_OK && ct_cursor_left(&cursor) > 0;) {
        ct_buffer stored = {.heap = out->heap};
        ct_packed_frame frame = next_body(&cursor, &stored);
        status = ct_write_frame(&file.sink, &check, &frame, stored.data, NULL);
        check = frame.kind == CT_FRAME_THREADS ? 0 : check;
        ct_buffer_free(&stored);
    }
    ct_packed_file_close(&file, status, NULL);
}

void old_packed_of_body(size_t plain_size, ct_string body, ct_buffer *out)
{
    const size_t checked_size = 16;
    size_t first = out->size;
    insist(ct_buffer_push(out, CT_PACKED_HEADER_SIZE + CT_OLD_FRAME_HEADER_SIZE) != NULL);
    ct_packed_stream stream = append_stored(body.data, body.size, out);

    uint8_t *header = out->data + first;
    uint8_t *at = ct_put_u32(ct_put_bytes(header, CT_PACKED_MAGIC, CT_PACKED_VERSION_AT), 1);
    at = ct_put_u64(at, CT_HEADER_SIZE + plain_size);
    uint32_t check = ct_crc32(0, header, checked_size);
    uint8_t *label = ct_put_u32(at, check);
    at = ct_put_u32(ct_put_u32(label, (uint32_t)plain_size), stream.size);
    at = ct_put_u32(ct_put_u32(at, stream.stored_size), stream.crc);
    ct_put_u32(at, ct_crc32(check, label, checked_size));
}

/* ---- Pieces ---------------------------------------------------------------------------------- */

static ct_status use_piece(ct_piece *piece, size_t part, const piece_reading *how, ct_error *error)
{
    ct_thread_source *source = &piece->source;
    ct_reading asked = how->asked;
    asked.end = source->head->thread_count;
    ct_status status = ct_load_piece(piece, error);
    if (status == CT_OK && how->sink) {
        return source->read(source, &asked, how->sink, error);
    }
    ct_tree *whole = NULL;
    if (status == CT_OK && !piece->has_nodes) {
        status = ct_load_threads(source, 0, asked.end, &whole, error);
    }
    if (status == CT_OK && how->visit) {
        how->visit(how->context, whole ? whole : source->head, part);
    }
    ct_tree_free(whole);
    return status;
}

static ct_status read_stream(ct_reader *reader, const ct_piece_options *options,
                             const piece_reading *how, ct_error *error)
{
    ct_status status = CT_OK;
    for (bool has_more = true; has_more && status == CT_OK;) {
        ct_tree *tree = NULL;
        ct_piece *piece = NULL;
        status = reader->next_tree(reader, &tree, error);
        has_more = tree != NULL;
        status = has_more ? ct_piece_of_tree(tree, options, &piece, error) : status;
        status = has_more && status == CT_OK ? use_piece(piece, 0, how, error) : status;
        ct_free_piece(piece);
    }
    return status;
}

static ct_status read_part(ct_reader *reader, size_t number, const ct_piece_options *options,
                           const piece_reading *how, ct_error *error)
{
    ct_part *part = NULL;
    ct_status status = ct_open_part(reader, number, &part, error);
    for (size_t i = 0; status == CT_OK && i < part->ranges.count; i++) {
        ct_piece *piece = NULL;
        status = ct_open_piece(part, i, options, &piece, error);
        status = status == CT_OK ? use_piece(piece, number, how, error) : status;
        ct_free_piece(piece);
    }
    ct_release_part(part);
    return status;
}

ct_status read_pieces_of(ct_input *input, const piece_reading *how, ct_error *error)
{
    size_t size = how->piece_size > 0 ? how->piece_size : CT_USUAL_PIECE_SIZE;
    ct_piece_options options = {how->asked.scan_options, !how->sink, how->load.threads, size, NULL};
    ct_reader *reader = NULL;
    ct_status status = ct_open_reader(input, &how->load, size, &reader, error);
    if (status == CT_OK && reader->next_tree) {
        status = read_stream(reader, &options, how, error);
    }
    for (size_t i = 0; status == CT_OK && i < reader->part_count; i++) {
        status = read_part(reader, i, &options, how, error);
    }
    ct_close_reader(reader);
    return status;
}

ct_status read_pieces(const char *path, ct_string file, const piece_reading *how, ct_error *error)
{
    ct_heap heap;
    ct_heap_init(&heap, how->load.allocator, SIZE_MAX);
    ct_input input = {.heap = &heap};
    uint8_t head[CT_HEADER_SIZE];
    ct_status status = ct_input_open(&input, path, file, head, sizeof head, error);
    status = status == CT_OK ? read_pieces_of(&input, how, error) : status;
    ct_input_close(&input);
    return status;
}
