#include "core/store/packed/reading.h"

#include "core/base/error.h"
#include "core/format/head.h"
#include "core/io/deflate.h"
#include "core/io/file.h"

#include <errno.h>
#include <inttypes.h>

enum {
    PLAIN_SIZE_AT = 8,
    HEADER_CHECK_AT = 16,
    COPY_SIZE = 256 << 10
};

/* ---- The bytes ------------------------------------------------------------------------------- */

static ct_status fail_cut(uint64_t size, const char *place, size_t number, ct_error *error)
{
    return ct_fail(error, CT_ERR_TRUNCATED, size,
                   "the packed file is cut short at byte %" PRIu64 ", in %s%.0zu", size, place,
                   number);
}

static ct_status check_header(ct_contents *contents, const uint8_t *header, size_t size,
                              ct_error *error)
{
    if (size < CT_PACKED_HEADER_SIZE) {
        return fail_cut(size, "the header", 0, error);
    }
    /* Every version has this header, so damage is never taken for a newer file. */
    contents->header_check = ct_crc32(0, header, HEADER_CHECK_AT);
    if (contents->header_check != ct_get_u32(header + HEADER_CHECK_AT)) {
        return ct_fail(error, CT_ERR_CORRUPT, 0,
                       "the header of the packed file is damaged: its checksum is wrong");
    }
    contents->version = ct_get_u32(header + CT_PACKED_VERSION_AT);
    contents->plain_size = ct_get_u64(header + PLAIN_SIZE_AT);
    if (contents->version == 0 || contents->version > CT_PACKED_VERSION) {
        return ct_fail(error, CT_ERR_VERSION, CT_PACKED_VERSION_AT,
                       "the packed file has version %" PRIu32 "; only versions 1 to %d are read",
                       contents->version, CT_PACKED_VERSION);
    }
    return CT_OK;
}

/* Follows what `copy` holds with the rest of the source. */
static ct_status copy_to_scratch(ct_contents *contents, ct_source *source, ct_error *error)
{
    ct_buffer *copy = &contents->copy;
    ct_status status = CT_OK;
    for (bool has_more = true; has_more && status == CT_OK; copy->size = 0) {
        status = ct_source_read_up_to(source, copy, COPY_SIZE, error);
        has_more = copy->size == COPY_SIZE;
        if (status == CT_OK) {
            uint64_t offset = 0;
            status = ct_scratch_append(contents->scratch, copy->data, copy->size, &offset, error);
            contents->size = offset + copy->size;
        }
    }
    return status;
}

ct_status ct_contents_open(ct_contents *contents, const ct_input *input, ct_error *error)
{
    contents->bytes = input->bytes;
    contents->descriptor = input->descriptor;
    contents->size = input->size;
    contents->frames.heap = contents->heap;
    ct_buffer *copy = &contents->copy;
    copy->heap = contents->heap;
    ct_status status = ct_source_read_up_to(input->source, copy, CT_PACKED_HEADER_SIZE, error);
    if (status == CT_OK) {
        status = check_header(contents, copy->data, copy->size, error);
    }
    if (status != CT_OK) {
        return status;
    }
    if (input->bytes || input->descriptor >= 0) {
        contents->unseen_size = input->size > input->size_read ? input->size - input->size_read : 0;
        return status;
    }
    if (contents->scratch) {
        return copy_to_scratch(contents, input->source, error);
    }
    status = ct_source_read_all(input->source, copy, error);
    contents->bytes = copy->data;
    contents->size = copy->size;
    return status;
}

void ct_contents_close(ct_contents *contents)
{
    ct_buffer_free(&contents->copy);
    ct_buffer_free(&contents->frames);
}

ct_status ct_contents_read(const ct_contents *contents, uint64_t offset, size_t size,
                           ct_buffer *room, const uint8_t **bytes, ct_error *error)
{
    if (contents->bytes) {
        *bytes = contents->bytes + offset;
        return CT_OK;
    }
    if (!ct_buffer_reserve(room, size)) {
        return ct_heap_fail(room->heap, error);
    }
    *bytes = room->data;
    if (contents->descriptor < 0) {
        return ct_scratch_read(contents->scratch, contents->base + offset, room->data, size, error);
    }
    bool is_read = ct_file_read_at(contents->descriptor, room->data, size, offset);
    return is_read ? CT_OK : ct_fail_system(error, errno, "read");
}

/* ---- The frames ------------------------------------------------------------------------------ */

typedef struct lister {
    ct_contents *contents;
    ct_buffer room;
    uint32_t check;
    ct_frame_kind last_kind;
    uint64_t offset; /* of the next frame */
    uint64_t plain_offset;
    uint64_t zeros_at; /* where the zeros that end the file begin, once that matters */
} lister;

/* After a crash, a file may have its size but not its last bytes. That is as good as a cut. */
static ct_status find_zeros(lister *work, ct_error *error)
{
    for (size_t left = 0; left == 0 && work->zeros_at > 0;) {
        size_t size = (size_t)ct_u64_min(work->zeros_at, COPY_SIZE);
        const uint8_t *bytes = NULL;
        ct_status status = ct_contents_read(work->contents, work->zeros_at - size, size,
                                            &work->room, &bytes, error);
        if (status != CT_OK) {
            return status;
        }
        for (left = size; left > 0 && bytes && bytes[left - 1] == 0; left--) {
            work->zeros_at--;
        }
    }
    work->zeros_at += work->zeros_at + 1 == work->contents->size; /* deflate often ends in one */
    return CT_OK;
}

static ct_status fail_zeros(const lister *work, const ct_packed_frame *frame, ct_error *error)
{
    return ct_fail(error, CT_ERR_TRUNCATED, work->zeros_at,
                   "the packed file is cut short by zeros from byte %" PRIu64 " on, in block %zu",
                   work->zeros_at, frame->number);
}

/* A sound frame may end in zeros too, so its checksums decide. */
static ct_status check_zeros(lister *work, const ct_packed_frame *frame, ct_error *error)
{
    uint64_t end = frame->offset + frame->label_size;
    ct_status status = CT_OK;
    for (size_t i = 0; i < CT_STREAM_COUNT && status == CT_OK; i++) {
        size_t size = frame->streams[i].stored_size;
        const uint8_t *bytes = NULL;
        end += size;
        if (end > work->zeros_at && size > 0) {
            status = ct_contents_read(work->contents, end - size, size, &work->room, &bytes, error);
            if (status == CT_OK && ct_crc32(0, bytes, size) != frame->streams[i].crc) {
                return fail_zeros(work, frame, error);
            }
        }
    }
    return status;
}

static void restart(lister *work)
{
    work->contents->frames.size = 0;
    work->check = 0;
    work->plain_offset = 0;
    work->last_kind = CT_FRAME_THREADS;
    work->offset = CT_PACKED_HEADER_SIZE;
}

static ct_packed_frame next_frame(const lister *work)
{
    size_t count = work->contents->frames.size / sizeof(ct_packed_frame);
    return (ct_packed_frame){
        .number = count + 1, .offset = work->offset, .plain_offset = work->plain_offset};
}

static bool may_follow(ct_frame_kind last, const ct_packed_frame *frame)
{
    switch (frame->kind) {
    case CT_FRAME_HEAD:
        return last == CT_FRAME_THREADS || last == CT_FRAME_HEAD;
    case CT_FRAME_NODES:
        return last == CT_FRAME_NODES || (last != CT_FRAME_THREADS && frame->thread_count > 0);
    case CT_FRAME_OPEN_CALLS:
        return last == CT_FRAME_NODES;
    case CT_FRAME_THREADS:
        return last != CT_FRAME_THREADS;
    default:
        return false;
    }
}

static ct_status add_frame(lister *work, const ct_packed_frame *frame, ct_error *error)
{
    ct_contents *contents = work->contents;
    if (contents->version > 1 && !may_follow(work->last_kind, frame)) {
        return ct_fail_frame(error, frame, "it is of a kind that cannot stand there");
    }
    if (ct_frame_size(frame) > contents->size - work->offset) {
        return fail_cut(contents->size, "block ", frame->number, error);
    }
    ct_status status = check_zeros(work, frame, error);
    if (status != CT_OK) {
        return status;
    }
    work->last_kind = frame->kind;
    work->offset += ct_frame_size(frame);
    work->plain_offset += frame->plain_size;
    bool fits = ct_buffer_append(&contents->frames, frame, sizeof *frame);
    return fits ? CT_OK : ct_heap_fail(contents->heap, error);
}

/* Reads the label at the frame's offset, which lies within the file. */
static ct_status fetch_label(lister *work, ct_packed_frame *frame, ct_error *error)
{
    const ct_contents *contents = work->contents;
    size_t size = ct_size_min(ct_size_from_u64(contents->size - frame->offset), CT_LABEL_MOST_SIZE);
    const uint8_t *label = NULL;
    ct_status status = ct_contents_read(contents, frame->offset, size, &work->room, &label, error);
    if (status != CT_OK) {
        return status;
    }
    bool is_old = contents->version == 1;
    size_t needed =
        is_old || size < CT_LABEL_START_SIZE ? CT_OLD_LABEL_SIZE : ct_frame_header_size(label);
    if (size < needed) {
        return fail_cut(contents->size, "block ", frame->number, error);
    }
    status = is_old ? ct_read_old_label(label, &work->check, frame, error)
                    : ct_read_frame_header(label, &work->check, frame, error);
    bool is_zeroed = status != CT_OK && frame->offset + needed > work->zeros_at;
    return is_zeroed ? fail_zeros(work, frame, error) : status;
}

static ct_status check_end(const ct_contents *contents, uint64_t end, ct_error *error)
{
    if (end < contents->size) {
        return ct_fail(error, CT_ERR_CORRUPT, end,
                       "the packed tree ends at byte %" PRIu64 ", but the file goes on", end);
    }
    return end == contents->size ? CT_OK : fail_cut(contents->size, "the index", 0, error);
}

static ct_status list_old_blocks(lister *work, ct_error *error)
{
    const ct_contents *contents = work->contents;
    work->check = contents->header_check;
    for (uint64_t plain_size = CT_HEADER_SIZE; plain_size < contents->plain_size;) {
        ct_packed_frame frame = next_frame(work);
        ct_status status = fetch_label(work, &frame, error);
        if (status == CT_OK && frame.plain_size > contents->plain_size - plain_size) {
            return ct_fail_frame(error, &frame, "it runs past the size that the header gives");
        }
        if (status == CT_OK) {
            status = add_frame(work, &frame, error);
        }
        if (status != CT_OK) {
            return status;
        }
        plain_size += frame.plain_size;
    }
    return check_end(contents, work->offset, error);
}

/* For a file whose index is of no use: goes from label to label, to find out why. */
static ct_status find_fault(lister *work, ct_error *error)
{
    ct_packed_frame frame = next_frame(work);
    ct_status status = fetch_label(work, &frame, error);
    while (status == CT_OK && frame.kind != CT_FRAME_INDEX) {
        status = add_frame(work, &frame, error);
        frame = next_frame(work);
        status = status == CT_OK ? fetch_label(work, &frame, error) : status;
    }
    if (status != CT_OK) {
        return status;
    }
    uint64_t trailer = frame.offset + ct_frame_size(&frame);
    uint64_t last_to_count = trailer; /* the high bytes of the offset there are zeros anyway */
    for (uint64_t rest = frame.offset >> 8; rest > 0; rest >>= 8) {
        last_to_count++;
    }
    if (work->zeros_at <= last_to_count && last_to_count < work->contents->size) {
        return fail_zeros(work, &frame, error);
    }
    status = check_end(work->contents, trailer + CT_PACKED_TRAILER_SIZE, error);
    return status != CT_OK ? status
                           : ct_fail_frame(error, &frame, "it is not the index of this file");
}

/* Here and in the next two, bad bytes give any status but CT_OK, and no message worth keeping. */
static ct_status find_index(lister *work, ct_packed_frame *index, ct_error *error)
{
    const ct_contents *contents = work->contents;
    uint64_t end = contents->size - CT_PACKED_TRAILER_SIZE;
    const uint8_t *trailer = (const uint8_t[CT_PACKED_TRAILER_SIZE]){0};
    ct_status status =
        ct_contents_read(contents, end, CT_PACKED_TRAILER_SIZE, &work->room, &trailer, error);
    if (status != CT_OK) {
        return status;
    }
    index->offset = ct_get_u64(trailer);
    status = index->offset < end ? fetch_label(work, index, error) : CT_ERR_CORRUPT;
    bool fits = index->kind == CT_FRAME_INDEX && index->offset + ct_frame_size(index) == end;
    return status == CT_OK && !fits ? CT_ERR_CORRUPT : status;
}

static ct_status add_labels(lister *work, ct_range labels, ct_error *error)
{
    ct_status status = CT_OK;
    for (size_t at = 0; at < labels.size && status == CT_OK;) {
        size_t left = labels.size - at;
        if (left < CT_LABEL_START_SIZE || left < ct_frame_header_size(labels.data + at)) {
            return CT_ERR_CORRUPT;
        }
        ct_packed_frame frame = next_frame(work);
        status = ct_read_frame_header(labels.data + at, &work->check, &frame, error);
        status = status == CT_OK ? add_frame(work, &frame, error) : status;
        at += frame.label_size;
    }
    return status;
}

static ct_status read_index(lister *work, ct_error *error)
{
    ct_packed_frame index = {0};
    ct_status status = find_index(work, &index, error);
    const ct_packed_stream *stream = &index.streams[CT_CORE_STREAM];
    ct_range labels = {NULL, stream->stored_size};
    if (status == CT_OK) {
        status = ct_contents_read(work->contents, index.offset + index.label_size, labels.size,
                                  &work->room, &labels.data, error);
    }
    if (status == CT_OK && ct_crc32(0, labels.data, labels.size) != stream->crc) {
        return CT_ERR_CORRUPT;
    }
    restart(work);
    status = status == CT_OK ? add_labels(work, labels, error) : status;
    bool is_whole = work->offset == index.offset && work->last_kind == CT_FRAME_THREADS;
    return status == CT_OK && !is_whole ? CT_ERR_CORRUPT : status;
}

ct_status ct_list_frames(ct_contents *contents, ct_error *error)
{
    lister work = {contents, .room.heap = contents->heap, .zeros_at = contents->size};
    bool is_old = contents->version == 1;
    ct_status status = is_old ? CT_OK : read_index(&work, error);
    if (is_old || status == CT_ERR_CORRUPT || status == CT_ERR_TRUNCATED) {
        restart(&work);
        status = find_zeros(&work, error);
        if (status == CT_OK) {
            status = is_old ? list_old_blocks(&work, error) : find_fault(&work, error);
        }
    }
    ct_buffer_free(&work.room);
    return status;
}

ct_packed_frames ct_all_frames(const ct_contents *contents)
{
    const ct_packed_frame *first = ct_buffer_items(&contents->frames);
    return (ct_packed_frames){first, first ? first + contents->frames.size / sizeof *first : NULL};
}

ct_packed_frames ct_take_part(ct_packed_frames *rest)
{
    const ct_packed_frame *first = rest->first;
    bool has_ended = false;
    for (; rest->first != rest->end && !has_ended; rest->first++) {
        has_ended = rest->first->kind == CT_FRAME_THREADS;
    }
    return (ct_packed_frames){first, rest->first};
}

uint64_t ct_plain_size_of(ct_packed_frames frames)
{
    uint64_t size = 0;
    for (const ct_packed_frame *frame = frames.first; frame != frames.end; frame++) {
        size += frame->plain_size;
    }
    return size;
}
