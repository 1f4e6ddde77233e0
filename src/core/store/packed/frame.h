/* What a packed file is a row of.
 *
 *     file:  header, parts, the index's frame, u64 offset of that frame
 *     part:  frames of its head, frames of its nodes and spines, the frame of its threads
 *     frame: label, the core stream, the stream of other args
 *     label: u8 size, the same inverted, varints, u32 check
 *
 * A check continues the CRC of the part's earlier labels, so a frame that is lost or moved is
 * noticed, and a part may stand anywhere. The index is a copy of all the labels. */
#ifndef CT_CORE_STORE_PACKED_FRAME_H
#define CT_CORE_STORE_PACKED_FRAME_H

#include "core/format/tree.h"

#define CT_PACKED_MAGIC "\211CTZ"

enum {
    CT_PACKED_VERSION = 2,
    CT_PACKED_VERSION_AT = 4,
    CT_PACKED_HEADER_SIZE = 20,
    CT_PACKED_TRAILER_SIZE = 8,
    CT_LABEL_START_SIZE = 2,
    CT_LABEL_MOST_SIZE = CT_LABEL_START_SIZE + UINT8_MAX + 4,
    CT_OLD_LABEL_SIZE = 20,
    CT_BLOCK_MOST_PLAIN_SIZE = 1 << 24,

    /* The plain bytes in a block that we write. Larger blocks save little more, and leave fewer to
     * share between threads, to skip and to salvage. */
    CT_PACKED_BLOCK_SIZE = 2 << 20
};

/* Files hold these numbers. The first two are blocks: they stand for plain bytes. */
typedef enum ct_frame_kind {
    CT_FRAME_HEAD = 0,
    CT_FRAME_NODES = 1,      /* whole threads, or a stretch of a long one */
    CT_FRAME_OPEN_CALLS = 2, /* follows a long thread that can be cut */
    CT_FRAME_THREADS = 3,
    CT_FRAME_INDEX = 4
} ct_frame_kind;

enum {
    CT_CORE_STREAM = 0,
    CT_ARG_STREAM = 1,
    CT_STREAM_COUNT
};

typedef struct ct_packed_stream {
    uint32_t size;
    uint32_t stored_size;
    uint32_t crc; /* of the stored bytes */
} ct_packed_stream;

typedef struct ct_packed_frame {
    ct_frame_kind kind;
    uint32_t plain_size;
    uint32_t thread_count; /* that begin in it */
    uint64_t node_count;   /* that end in it; for CT_FRAME_THREADS, the calls of the part */
    uint64_t least_time;   /* of those nodes */
    uint64_t most_time;
    ct_packed_stream streams[CT_STREAM_COUNT];

    /* Of a frame that was read. */
    uint32_t label_size;
    uint32_t earlier_check; /* that its own continues */
    uint32_t check;
    size_t number; /* from 1 */
    uint64_t offset;
    uint64_t plain_offset; /* what the earlier frames of the file give */
} ct_packed_frame;

static inline uint64_t ct_frame_size(const ct_packed_frame *frame)
{
    return (uint64_t)frame->label_size + frame->streams[CT_CORE_STREAM].stored_size +
           frame->streams[CT_ARG_STREAM].stored_size;
}

void ct_put_packed_header(uint8_t header[CT_PACKED_HEADER_SIZE]);

/* `*check` is 0 at the start of a part; both of these move it on. */
ct_status ct_write_frame(ct_sink *sink, uint32_t *check, const ct_packed_frame *frame,
                         const uint8_t *stored, ct_error *error);

/* Fills in a frame whose number and offset are set. `label` has ct_frame_header_size() bytes. */
ct_status ct_read_frame_header(const uint8_t *label, uint32_t *check, ct_packed_frame *frame,
                               ct_error *error);

/* From a label's first CT_LABEL_START_SIZE bytes. If they disagree, they are all of the label. */
size_t ct_frame_header_size(const uint8_t *label);

/* Likewise for version 1, which has nothing but blocks, and labels of one size. */
ct_status ct_read_old_label(const uint8_t *label, uint32_t *check, ct_packed_frame *frame,
                            ct_error *error);

/* Whether these are the bytes that the frame was read from, or a copy. */
bool ct_is_label_of(const ct_packed_frame *frame, const uint8_t *label);

/* CT_ERR_CORRUPT: "block 2 of the packed file, at byte 9000, is damaged: " and the `fault`. */
ct_status ct_fail_frame(ct_error *error, const ct_packed_frame *frame, const char *fault);

#endif
