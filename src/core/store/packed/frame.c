#include "core/store/packed/frame.h"

#include "core/base/error.h"
#include "core/format/varint.h"
#include "core/io/deflate.h"

#include <inttypes.h>

enum {
    CHECK_SIZE = 4,

    /* A block's stream, deflated or not, is at most this many times its plain size, and this much
     * more. The worst that a writer needs is 19 bytes for a 6-byte arg, with its place in a shape.
     */
    MOST_GROWTH = 4,
    MOST_OVERHEAD = 1024,

    MOST_INFLATION = 1032 /* that deflate is capable of */
};

ct_status ct_fail_frame(ct_error *error, const ct_packed_frame *frame, const char *fault)
{
    return ct_fail(error, CT_ERR_CORRUPT, frame->offset,
                   "block %zu of the packed file, at byte %" PRIu64 ", is damaged: %s",
                   frame->number, frame->offset, fault);
}

/* ---- Writing --------------------------------------------------------------------------------- */

void ct_put_packed_header(uint8_t header[CT_PACKED_HEADER_SIZE])
{
    uint8_t *at = ct_put_bytes(header, CT_PACKED_MAGIC, strlen(CT_PACKED_MAGIC));
    at = ct_put_u32(at, CT_PACKED_VERSION);
    at = ct_put_u64(at, 0);
    ct_put_u32(at, ct_crc32(0, header, (size_t)(at - header)));
}

ct_status ct_write_frame(ct_sink *sink, uint32_t *check, const ct_packed_frame *frame,
                         const uint8_t *stored, ct_error *error)
{
    uint8_t label[CT_LABEL_MOST_SIZE];
    uint8_t *at = ct_put_varint(label + CT_LABEL_START_SIZE, frame->kind);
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
    size_t size = (size_t)(at - label);
    label[0] = (uint8_t)(size - CT_LABEL_START_SIZE);
    label[1] = (uint8_t)~label[0];
    *check = ct_crc32(*check, label, size);
    ct_put_u32(at, *check);
    ct_status status = sink->write(sink, label, size + CHECK_SIZE, error);
    return status == CT_OK ? sink->write(sink, stored, stored_size, error) : status;
}

/* ---- Reading --------------------------------------------------------------------------------- */

size_t ct_frame_header_size(const uint8_t *label)
{
    bool agree = (label[0] ^ label[1]) == UINT8_MAX;
    return CT_LABEL_START_SIZE + (agree ? (size_t)label[0] + CHECK_SIZE : 0);
}

bool ct_is_label_of(const ct_packed_frame *frame, const uint8_t *label)
{
    size_t size = frame->label_size - CHECK_SIZE;
    return ct_crc32(frame->earlier_check, label, size) == frame->check &&
           ct_get_u32(label + size) == frame->check;
}

static bool passes_check(const uint8_t *label, size_t size, uint32_t *check, ct_packed_frame *frame)
{
    frame->label_size = (uint32_t)size;
    frame->earlier_check = *check;
    frame->check = ct_get_u32(label + size - CHECK_SIZE);
    *check = frame->check;
    return ct_is_label_of(frame, label);
}

static bool keeps_to_limits(const ct_packed_frame *frame)
{
    const ct_packed_stream *core = &frame->streams[CT_CORE_STREAM];
    const ct_packed_stream *args = &frame->streams[CT_ARG_STREAM];
    if (frame->kind > CT_FRAME_NODES) {
        return frame->plain_size == 0 && args->size == 0 && args->stored_size == 0 &&
               core->size <= (uint64_t)core->stored_size * MOST_INFLATION;
    }
    uint64_t most_size = (uint64_t)frame->plain_size * MOST_GROWTH + MOST_OVERHEAD;
    return frame->plain_size > 0 && frame->plain_size <= CT_BLOCK_MOST_PLAIN_SIZE &&
           core->size <= most_size && core->stored_size <= most_size && args->size <= most_size &&
           args->stored_size <= most_size;
}

/* Notes in `*all_bits` whether the number is too wide. */
static uint32_t read_narrow(ct_cursor *cursor, uint64_t *all_bits)
{
    uint64_t number = ct_cursor_varint(cursor);
    *all_bits |= number;
    return (uint32_t)number;
}

ct_status ct_read_frame_header(const uint8_t *label, uint32_t *check, ct_packed_frame *frame,
                               ct_error *error)
{
    size_t size = ct_frame_header_size(label);
    if (size == CT_LABEL_START_SIZE || !passes_check(label, size, check, frame)) {
        return ct_fail_frame(error, frame, "the checksum of its label is wrong");
    }
    ct_cursor cursor = ct_cursor_over(label + CT_LABEL_START_SIZE, label[0]);
    uint64_t kind = ct_cursor_varint(&cursor);
    uint64_t all_bits = 0;
    frame->plain_size = read_narrow(&cursor, &all_bits);
    frame->thread_count = read_narrow(&cursor, &all_bits);
    frame->node_count = ct_cursor_varint(&cursor);
    frame->least_time = ct_cursor_varint(&cursor);
    frame->most_time = frame->least_time + ct_cursor_varint(&cursor);
    for (size_t i = 0; i < CT_STREAM_COUNT; i++) {
        frame->streams[i].size = read_narrow(&cursor, &all_bits);
        frame->streams[i].stored_size = read_narrow(&cursor, &all_bits);
        frame->streams[i].crc = read_narrow(&cursor, &all_bits);
    }
    if (kind > CT_FRAME_INDEX || cursor.is_cut || ct_cursor_left(&cursor) > 0) {
        return ct_fail_frame(error, frame, "its label is malformed");
    }
    frame->kind = (ct_frame_kind)kind;
    *check = frame->kind == CT_FRAME_THREADS ? 0 : *check;
    if (all_bits > UINT32_MAX || !keeps_to_limits(frame)) {
        return ct_fail_frame(error, frame, "one of its sizes is outside the format's limits");
    }
    return CT_OK;
}

ct_status ct_read_old_label(const uint8_t *label, uint32_t *check, ct_packed_frame *frame,
                            ct_error *error)
{
    if (!passes_check(label, CT_OLD_LABEL_SIZE, check, frame)) {
        return ct_fail_frame(error, frame, "the checksum of its label is wrong");
    }
    ct_cursor cursor = ct_cursor_over(label, CT_OLD_LABEL_SIZE);
    ct_packed_stream *body = &frame->streams[CT_CORE_STREAM];
    frame->kind = CT_FRAME_NODES;
    frame->plain_size = ct_cursor_u32(&cursor);
    body->size = ct_cursor_u32(&cursor);
    body->stored_size = ct_cursor_u32(&cursor);
    body->crc = ct_cursor_u32(&cursor);
    if (!keeps_to_limits(frame)) {
        return ct_fail_frame(error, frame, "one of its sizes is outside the format's limits");
    }
    return CT_OK;
}
