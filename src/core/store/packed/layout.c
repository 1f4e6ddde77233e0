/* Writes and reads the header of a packed file's frame. The header gives the frame's kind, counts
 * and times, and the sizes and checksums of its two streams, so a reader can judge and skip a frame
 * without inflating it. Its own CRC continues that of the part's previous frame header.
 *
 * Terms:
 *   - A *packed file* (.ctz) is the compressed format. It is a series of *frames*, each with a
 *     header of its own. Most frames are *blocks*, which each unpack to a stretch of a plain
 *     file.
 *   - A *part* is one whole tree in a file. Only a packed file can have several.
 *   - A frame has two deflated *streams*. Columns of args that are not calltree's own (ct.*) lie
 *     *apart*, in the second, so that most reports need not inflate them. All else is in the
 *     *core* stream.
 *   - A *varint* stores 7 bits in each byte. A frame's *plain size* is what it unpacks to. */
#include "core/store/packed/layout.h"

#include "core/base/error.h"
#include "core/format/varint.h"
#include "core/io/deflate.h"

#include <inttypes.h>

enum {
    FRAME_CHECK_SIZE = 4,

    /* A block's stream, deflated or not, is at most this many times its plain size, and this much
     * more. The worst that a writer needs is 19 bytes for a 6-byte arg and its entry in a shape. */
    MOST_STREAM_GROWTH = 4,
    MOST_STREAM_OVERHEAD = 1024,

    MOST_INFLATION = 1032 /* the highest ratio that deflate can reach */
};

ct_status ct_fail_frame(ct_error *error, const ct_packed_frame *frame, const char *fault)
{
    return ct_fail(error, CT_ERR_CORRUPT, frame->offset,
                   "block %zu of the packed file, at byte %" PRIu64 ", is damaged: %s",
                   frame->number, frame->offset, fault);
}

ct_status ct_write_frame(ct_sink *sink, uint32_t *check, const ct_packed_frame *frame,
                         const uint8_t *stored, ct_error *error)
{
    uint8_t header[CT_FRAME_HEADER_MOST_SIZE];
    uint8_t *at = ct_put_varint(header + CT_FRAME_HEADER_START_SIZE, frame->kind);
    at = ct_put_varint(at, frame->plain_size);
    at = ct_put_varint(at, frame->thread_count);
    at = ct_put_varint(at, frame->node_count);
    at = ct_put_varint(at, frame->least_time);
    at = ct_put_varint(at, frame->most_time - frame->least_time);
    size_t stored_size = 0;
    for (size_t i = 0; i < CT_STREAM_COUNT; i++) {
        at = ct_put_varint(at, frame->streams[i].size);
        at = ct_put_varint(at, frame->streams[i].stored_size);
        at = ct_put_varint(at, frame->streams[i].crc);
        stored_size += frame->streams[i].stored_size;
    }
    size_t size = (size_t)(at - header);
    /* A header begins with the size of its varints, and the same inverted. So damage to the size
     * shows before the size is used to find the CRC. */
    header[0] = (uint8_t)(size - CT_FRAME_HEADER_START_SIZE);
    header[1] = (uint8_t)~header[0];
    *check = ct_crc32(*check, header, size);
    ct_put_u32(at, *check);
    ct_status status = sink->write(sink, header, size + FRAME_CHECK_SIZE, error);
    return status == CT_OK ? sink->write(sink, stored, stored_size, error) : status;
}

size_t ct_frame_header_size(const uint8_t *header)
{
    bool agree = (header[0] ^ header[1]) == UINT8_MAX;
    return CT_FRAME_HEADER_START_SIZE + (agree ? (size_t)header[0] + FRAME_CHECK_SIZE : 0);
}

bool ct_is_header_of_frame(const ct_packed_frame *frame, const uint8_t *header)
{
    size_t size = frame->header_size - FRAME_CHECK_SIZE;
    return ct_crc32(frame->earlier_check, header, size) == frame->check &&
           ct_get_u32(header + size) == frame->check;
}

/* These limits keep a small file from asking for much memory. */
static bool has_allowed_sizes(const ct_packed_frame *frame)
{
    const ct_packed_stream *core = &frame->streams[CT_CORE_STREAM];
    const ct_packed_stream *args = &frame->streams[CT_ARG_STREAM];
    /* The higher kinds are tables, which unpack to no plain bytes and have only a core stream. */
    if (frame->kind > CT_FRAME_NODES) {
        return frame->plain_size == 0 && args->size == 0 && args->stored_size == 0 &&
               core->size <= (uint64_t)core->stored_size * MOST_INFLATION;
    }
    uint64_t most_size = (uint64_t)frame->plain_size * MOST_STREAM_GROWTH + MOST_STREAM_OVERHEAD;
    return frame->plain_size > 0 && frame->plain_size <= CT_BLOCK_MOST_PLAIN_SIZE &&
           core->size <= most_size && core->stored_size <= most_size && args->size <= most_size &&
           args->stored_size <= most_size;
}

static uint32_t read_u32_varint(ct_cursor *cursor, bool *is_too_wide)
{
    uint64_t number = ct_cursor_varint(cursor);
    *is_too_wide |= number > UINT32_MAX;
    return (uint32_t)number;
}

/* Reads the twelve varints of a header of version 2. False means that they are malformed. */
static bool read_frame_numbers(const uint8_t *header, ct_packed_frame *frame, bool *is_too_wide)
{
    ct_cursor cursor = ct_cursor_over(header + CT_FRAME_HEADER_START_SIZE, header[0]);
    uint64_t kind = ct_cursor_varint(&cursor);
    frame->kind = (ct_frame_kind)ct_u64_min(kind, CT_FRAME_INDEX);
    frame->plain_size = read_u32_varint(&cursor, is_too_wide);
    frame->thread_count = read_u32_varint(&cursor, is_too_wide);
    frame->node_count = ct_cursor_varint(&cursor);
    frame->least_time = ct_cursor_varint(&cursor);
    frame->most_time = frame->least_time + ct_cursor_varint(&cursor);
    for (size_t i = 0; i < CT_STREAM_COUNT; i++) {
        frame->streams[i].size = read_u32_varint(&cursor, is_too_wide);
        frame->streams[i].stored_size = read_u32_varint(&cursor, is_too_wide);
        frame->streams[i].crc = read_u32_varint(&cursor, is_too_wide);
    }
    return kind <= CT_FRAME_INDEX && !cursor.is_cut && ct_cursor_left(&cursor) == 0;
}

ct_status ct_read_frame_header(const uint8_t *header, uint32_t version, uint32_t *check,
                               ct_packed_frame *frame, ct_error *error)
{
    size_t size = version == 1 ? CT_OLD_FRAME_HEADER_SIZE : ct_frame_header_size(header);
    bool has_check = size > CT_FRAME_HEADER_START_SIZE;
    frame->header_size = (uint32_t)size;
    frame->earlier_check = *check;
    frame->check = has_check ? ct_get_u32(header + size - FRAME_CHECK_SIZE) : 0;
    if (!has_check || !ct_is_header_of_frame(frame, header)) {
        return ct_fail_frame(error, frame, "the checksum of its frame header is wrong");
    }
    bool is_too_wide = false;
    if (version == 1) {
        frame->kind = CT_FRAME_NODES;
        frame->plain_size = ct_get_u32(header);
        frame->streams[CT_CORE_STREAM] = (ct_packed_stream){
            ct_get_u32(header + 4), ct_get_u32(header + 8), ct_get_u32(header + 12)};
    } else if (!read_frame_numbers(header, frame, &is_too_wide)) {
        return ct_fail_frame(error, frame, "its frame header is malformed");
    }
    if (is_too_wide || !has_allowed_sizes(frame)) {
        return ct_fail_frame(error, frame, "one of its sizes is outside the format's limits");
    }
    /* The list of threads ends a part, and the next part's CRCs start afresh. */
    *check = frame->kind == CT_FRAME_THREADS ? 0 : frame->check;
    return CT_OK;
}
