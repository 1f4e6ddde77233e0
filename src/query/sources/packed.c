/* The reader of a packed file (.ctz) of version 2, which implements the interface of reader.h.
 *
 * A packed file is a series of *frames*. Most are *blocks*, which each unpack to a stretch of a
 * plain, uncompressed file. The file holds one or more *parts*, each a whole tree: first its
 * strings, then the blocks of its threads, and last a table of those threads.
 *
 * A *piece* is what can be read on its own. It begins at a block in which a thread begins, and
 * runs up to the next such block or to the table:
 *
 *     | strings | block: 3 threads | block: 1 thread | block | block | open calls | threads |
 *               \---- a piece ----/\------------ a piece: a long thread ---------/
 *
 * Loading a piece chooses among three ways to read it.
 *
 * 1. A long thread that has a list of open calls is never held in memory. long_thread.c decodes it
 * anew each time that it is read.
 *
 * 2. A single block in the builder's order is decoded straight into calls, by columns.c.
 *
 * 3. Any other piece is unpacked into records, which become a small tree. This is for a long
 * thread without that list, for a block in another order, and for a caller that sets
 * `needs_records`.
 *
 * Terms:
 *   - A *node* is a call, or a mark such as an instant. A *record* is a node as a plain file
 *     stores it.
 *   - A *section* is the bytes of one thread in a plain (DFTCGRP2) file: its key, its records,
 *     and two lists of ids.
 *   - In the *builder's order*, ids count up from 1 as calls begin, and records are stored as
 *     calls end. Every tree that calltree records or imports is in that order.
 *   - A *long thread* fills several blocks. Its *open calls* are those that have begun but not
 *     ended where one of its blocks ends. A frame after its last block may list them.
 *   - A ct_call is a node in the form that reports take. They take arrays of them, called
 *     *batches*. */
#include "core/base/error.h"
#include "query/sources/packed_piece.h"

/* ---- Loading a piece ------------------------------------------------------------------------- */

/* The `read` function of a piece that holds its calls in `piece->calls`, one thread after another.
 * The loop starts at thread 0 to step over the calls of the threads before the first that is asked
 * for. */
static ct_status read_held(ct_thread_source *source, const ct_reading *reading, ct_batch_sink *sink,
                           ct_error *error)
{
    const ct_piece *piece = (const ct_piece *)source;
    const ct_call *calls = piece->calls.items;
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

/* Decodes a block that is open into DFTCGRP2 sections, which spares inflating it again. */
static ct_status decode_sections(ct_block *block, ct_buffer *sections, ct_error *error)
{
    uint8_t *at = ct_buffer_push(sections, block->frame->plain_size);
    ct_status status = at ? ct_rewind_block(block, error) : ct_heap_fail(sections->heap, error);
    if (status == CT_OK) {
        status = ct_decode_block(&block->body, block->frame, &at, error);
        sections->size = (size_t)(at - sections->data);
    }
    return status;
}

/* Decodes the one block of a piece into `piece->calls`, and sets `piece->source.read`. If the block
 * does not fit that way of decoding, because it is in another order or damaged, this fills
 * `sections` instead and leaves `read` NULL. */
static ct_status load_block(ct_piece *piece, ct_buffer *sections, ct_error *error)
{
    const ct_packed_frame *frame = ct_frames_of_piece(piece).first;
    if (!CT_RESERVE(&piece->heap, &piece->calls, ct_size_max(ct_most_calls(frame), 1))) {
        return ct_heap_fail(&piece->heap, error);
    }
    ct_decoding decoding = {piece->tree, .calls = piece->calls.items, .args = &piece->args};
    ct_block block;
    bool fits = false;
    ct_status status =
        ct_open_block(&block, ct_contents_of_piece(piece), frame, ct_keys_of_piece(piece), error);
    status = status == CT_OK ? ct_decode_calls(&block, &decoding, &fits, error) : status;
    if (status == CT_OK && fits) {
        piece->source.read = read_held;
    } else if (status == CT_OK) {
        ct_array_free(&piece->calls);
        ct_buffer_free(&piece->args);
        status = decode_sections(&block, sections, error);
    }
    ct_close_block(&block);
    return status;
}

/* Chooses one of the three ways above. A piece is loaded once its `source.read` is set. */
static ct_status load(ct_piece *piece, ct_error *error)
{
    ct_packed_frames frames = ct_frames_of_piece(piece);
    size_t frame_count = piece->range.end_frame - piece->range.first_frame;
    bool has_open_calls = frame_count > 1 && frames.end[-1].kind == CT_FRAME_OPEN_CALLS;
    if (has_open_calls && piece->tree->thread_count == 1) {
        piece->source.read = ct_read_long_thread;
        piece->source.write = ct_write_long_thread;
        return CT_OK;
    }
    ct_buffer sections = {.heap = &piece->heap};
    ct_status status = frame_count == 1 && !piece->options.needs_records
                           ? load_block(piece, &sections, error)
                           : ct_unpack_frames(ct_contents_of_piece(piece), frames,
                                              ct_keys_of_piece(piece), &sections, error);
    if (status == CT_OK && !piece->source.read) {
        /* The piece was unpacked into sections, so parse those. ct_blame_packed() rewords a
         * parser's error as damage of the packed file. */
        status = ct_blame_packed(error, ct_fill_piece(piece, &sections, error));
    }
    ct_buffer_free(&sections);
    return status;
}

/* ---- Parts ----------------------------------------------------------------------------------- */

/* Fills `part->ranges`, with one range for each piece. A range counts two things: `first` and `end`
 * number the part's threads, while `first_frame` and `end_frame` number the file's frames. A part
 * with no threads gets one empty range. False means that the heap is out of memory. */
static bool list_pieces(const ct_packed_reader *self, ct_packed_frames frames, ct_part *part)
{
    const ct_packed_frame *all = ct_all_frames(&self->contents).first;
    ct_piece_range range = {.least_time = UINT64_MAX}; /* of the piece that is being gathered */
    for (const ct_packed_frame *frame = frames.first; frame != frames.end; frame++) {
        bool begins_threads = frame->kind == CT_FRAME_NODES && frame->thread_count > 0;
        bool has_threads = range.end > range.first; /* false among the frames of strings */
        bool ends_part = frame->kind == CT_FRAME_THREADS;
        if (ends_part || (begins_threads && has_threads)) {
            if (!CT_APPEND(&part->reader->heap, &part->ranges, range)) {
                return false;
            }
            range =
                (ct_piece_range){.first = range.end, .end = range.end, .least_time = UINT64_MAX};
        }
        /* The frame joins the current piece. Frames of strings add only their size, for
         * progress. */
        range.stored_size += ct_frame_size(frame);
        if (begins_threads) {
            range.end += frame->thread_count;
            range.first_frame = (size_t)(frame - all);
        }
        if (has_threads || begins_threads) {
            range.end_frame = (size_t)(frame - all) + 1;
        }
        if (frame->kind == CT_FRAME_NODES && frame->node_count > 0) {
            range.least_time = ct_u64_min(range.least_time, frame->least_time);
            range.most_time = ct_u64_max(range.most_time, frame->most_time);
        }
    }
    return true;
}

static ct_status open_part(ct_reader *reader, size_t number, ct_part *part, ct_error *error)
{
    const ct_packed_reader *self = (const ct_packed_reader *)reader;
    ct_packed_frames frames = self->parts.items[number];
    ct_status status = ct_unpack_head(&self->contents, frames, &part->owned, error);
    part->head = part->owned;
    /* The last frame is the table of threads. Its header counts the part's calls, and has the time
     * at which the earliest began. */
    if (frames.end[-1].node_count > 0) {
        part->start = (ct_first_start){frames.end[-1].least_time, CT_START_OF_CALL};
    }
    if (status != CT_OK) {
        return status;
    }
    return list_pieces(self, frames, part) ? CT_OK : ct_heap_fail(&reader->heap, error);
}

/* ---- The file -------------------------------------------------------------------------------- */

static void close_reader(ct_reader *reader)
{
    ct_packed_reader *self = (ct_packed_reader *)reader;
    ct_array_free(&self->parts);
    ct_contents_close(&self->contents);
    ct_scratch_close(&self->copy);
}

static ct_status new_packed_reader(const ct_load_options *options, ct_reader **reader,
                                   ct_error *error)
{
    ct_status status = ct_new_reader(sizeof(ct_packed_reader), options, reader, error);
    if (status == CT_OK) {
        ct_packed_reader *self = (ct_packed_reader *)*reader;
        ct_heap *heap = &self->reader.heap;
        self->reader.open_part = open_part;
        self->reader.load = load;
        self->reader.close = close_reader;
        ct_scratch_open(&self->copy, NULL, heap);
        self->contents = (ct_contents){.heap = heap, .scratch = &self->copy};
    }
    return status;
}

/* Finds the frames of each part. If the file has no parts, this closes `*reader` and replaces it
 * with a reader of an empty tree. */
static ct_status list_parts(ct_reader **reader, ct_error *error)
{
    ct_packed_reader *self = (ct_packed_reader *)*reader;
    ct_status status = ct_list_frames(&self->contents, error);
    ct_packed_frames rest = ct_all_frames(&self->contents);
    for (; status == CT_OK && rest.first != rest.end; self->reader.part_count++) {
        if (!CT_APPEND(&self->reader.heap, &self->parts, ct_take_part(&rest))) {
            return ct_heap_fail(&self->reader.heap, error);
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
        return CT_OK; /* with no reader, so that the caller loads the file whole */
    }
    ct_status status = new_packed_reader(options, reader, error);
    if (status == CT_OK) {
        status = ct_contents_open(&((ct_packed_reader *)*reader)->contents, input, error);
    }
    return status == CT_OK ? list_parts(reader, error) : status;
}

ct_status ct_open_packed_extent(ct_scratch *scratch, ct_extent extent,
                                const ct_load_options *options, ct_reader **reader, ct_error *error)
{
    ct_status status = new_packed_reader(options, reader, error);
    if (status != CT_OK) {
        return status;
    }
    ct_heap *heap = &(*reader)->heap;
    /* The packed file is a stretch of the caller's temporary file. With no `bytes` and no
     * descriptor, ct_contents_read() reads from `scratch`, and adds `base` to each offset. */
    ((ct_packed_reader *)*reader)->contents = (ct_contents){
        .heap = heap,
        .scratch = scratch,
        .descriptor = -1,
        .base = extent.offset,
        .size = extent.size,
        .version = CT_PACKED_VERSION,
    };
    return list_parts(reader, error);
}

const ct_contents *ct_packed_contents(const ct_reader *reader)
{
    /* Only a packed reader has this file's load() as its function. */
    return reader->load == load ? &((const ct_packed_reader *)reader)->contents : NULL;
}
