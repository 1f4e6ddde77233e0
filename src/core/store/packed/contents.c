/* Gives the bytes of a packed file at any offset, and lists its frames.
 *
 * A whole file of version 2 ends with the offset of its index, which is a copy of all the frame
 * headers, so listing it takes three reads. If the index cannot be used, the file is cut or
 * damaged. It is then listed from frame to frame, to say where and why, and so that salvage can
 * keep the frames before a cut. Version 1 has no index, and is always listed in that way.
 *
 * After a crash, a file may have its full size but zeros for its last bytes. That counts as a cut
 * where the zeros begin, and not as damage.
 *
 * Terms:
 *   - A *packed file* (.ctz) is the compressed format. It is a series of *frames*, each with a
 *     header of its own. Most frames are *blocks*, which each unpack to a stretch of a plain
 *     file.
 *   - A *part* is one whole tree in a file. Only a packed file can have several.
 *   - To *salvage* a file that is cut short is to load what comes before the cut, with a
 *     warning.
 *   - A *scratch file* is a temporary file for bytes that are put aside.
 *   - A *scope* holds the memory and the first failure of some work. Closing it frees that
 *     memory.
 *   - A part's frames are its *head* (strings and metadata), its blocks of nodes, a list of
 *     *open calls* after a thread of many blocks, and last a list of its threads.
 *   - A frame's content is two deflated *streams*. Its *plain size* is what it unpacks to. */
#include "core/store/packed/reading.h"

#include "core/io/deflate.h"
#include "core/io/file.h"

#include <errno.h>
#include <inttypes.h>

enum {
    PACKED_PLAIN_SIZE_AT = 8,
    PACKED_HEADER_CHECK_AT = 16,
    PACKED_COPY_SIZE = 256 << 10
};

/* ---- The bytes ------------------------------------------------------------------------------- */

/* The message ends with `where` and `number`, as in "block 3". The format %.0zu prints nothing for
 * 0. */
static ct_status fail_packed_cut(ct_error *error, uint64_t size, const char *where, size_t number)
{
    return ct_fail(error, CT_ERR_TRUNCATED, size,
                   "the packed file is cut short at byte %" PRIu64 ", in %s%.0zu", size, where,
                   number);
}

static ct_status read_packed_header(ct_contents *contents, ct_source *source, ct_error *error)
{
    ct_status status = ct_source_read_up_to(source, &contents->copy, CT_PACKED_HEADER_SIZE, error);
    if (status != CT_OK || contents->copy.size < CT_PACKED_HEADER_SIZE) {
        return status != CT_OK ? status
                               : fail_packed_cut(error, contents->copy.size, "the header", 0);
    }
    /* Every version has this header, so damage is never taken for a newer file. */
    const uint8_t *header = contents->copy.data;
    contents->header_check = ct_crc32(0, header, PACKED_HEADER_CHECK_AT);
    if (contents->header_check != ct_get_u32(header + PACKED_HEADER_CHECK_AT)) {
        return ct_fail(error, CT_ERR_CORRUPT, 0,
                       "the header of the packed file is damaged: its checksum is wrong");
    }
    contents->version = ct_get_u32(header + CT_PACKED_VERSION_AT);
    contents->plain_size = ct_get_u64(header + PACKED_PLAIN_SIZE_AT);
    if (contents->version == 0 || contents->version > CT_PACKED_VERSION) {
        return ct_fail(error, CT_ERR_VERSION, CT_PACKED_VERSION_AT,
                       "the packed file has version %" PRIu32 "; only versions 1 to %d are read",
                       contents->version, CT_PACKED_VERSION);
    }
    return CT_OK;
}

/* Copies what `copy` holds, and then the rest of the source. */
static ct_status copy_packed_to_scratch(ct_contents *contents, ct_source *source, ct_error *error)
{
    ct_buffer *copy = &contents->copy;
    ct_status status = CT_OK;
    for (bool has_more = true; has_more && status == CT_OK; copy->size = 0) {
        status = ct_source_read_up_to(source, copy, PACKED_COPY_SIZE, error);
        has_more = copy->size == PACKED_COPY_SIZE;
        if (status == CT_OK) {
            status =
                ct_scratch_append(contents->scratch, copy->data, copy->size, &(uint64_t){0}, error);
        }
    }
    contents->size = contents->scratch->size;
    return status;
}

ct_status ct_contents_open(ct_contents *contents, const ct_input *input, ct_error *error)
{
    contents->bytes = input->bytes;
    contents->descriptor = input->descriptor;
    contents->size = input->size;
    contents->copy.heap = contents->heap;
    ct_status status = read_packed_header(contents, input->source, error);
    if (status != CT_OK || input->bytes || input->descriptor >= 0) {
        return status;
    }
    if (contents->scratch) {
        return copy_packed_to_scratch(contents, input->source, error);
    }
    status = ct_source_read_all(input->source, &contents->copy, error);
    contents->bytes = contents->copy.data;
    contents->size = contents->copy.size;
    return status;
}

void ct_contents_close(ct_contents *contents)
{
    ct_buffer_free(&contents->copy);
    ct_array_free(&contents->frames);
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

/* ---- Listing the frames ---------------------------------------------------------------------- */

typedef struct frame_lister {
    ct_scope scope;
    ct_contents *contents;
    ct_buffer room;
    ct_packed_frame next; /* has the number and the offsets of the frame that comes next */
    ct_frame_kind last_kind;
    uint32_t check;
    uint64_t zeros_at; /* where the zeros that end the file begin, if they have been looked for */
} frame_lister;

/* The bytes last until the next fetch. NULL means failure. */
static const uint8_t *fetch_packed_bytes(frame_lister *work, uint64_t offset, size_t size)
{
    const uint8_t *bytes = NULL;
    ct_status status =
        ct_contents_read(work->contents, offset, size, &work->room, &bytes, &work->scope.error);
    return ct_scope_check(&work->scope, status) ? bytes : NULL;
}

static bool fail_next_frame(frame_lister *work, const char *fault)
{
    return ct_scope_check(&work->scope, ct_fail_frame(&work->scope.error, &work->next, fault));
}

static bool fail_listing_cut(frame_lister *work, const char *where, size_t number)
{
    return ct_scope_check(&work->scope,
                          fail_packed_cut(&work->scope.error, work->contents->size, where, number));
}

static bool fail_for_zeros(frame_lister *work)
{
    return ct_scope_fail(&work->scope, CT_ERR_TRUNCATED, work->zeros_at,
                         "the packed file is cut short by zeros from byte %" PRIu64
                         " on, in block %zu",
                         work->zeros_at, work->next.number);
}

/* Moves `zeros_at` back from the end of the file to where its last run of zeros begins. `left` is
 * what remains of a chunk before its zeros, so 0 means that the run may go on in the chunk
 * before. */
static bool find_final_zeros(frame_lister *work)
{
    for (size_t left = 0; left == 0 && work->zeros_at > 0;) {
        size_t size = (size_t)ct_u64_min(work->zeros_at, PACKED_COPY_SIZE);
        const uint8_t *bytes = fetch_packed_bytes(work, work->zeros_at - size, size);
        if (!bytes) {
            return false;
        }
        for (left = size; left > 0 && bytes[left - 1] == 0; left--) {
            work->zeros_at--;
        }
    }
    /* A single zero does not count, since a valid deflate stream often ends in one. */
    work->zeros_at += work->zeros_at + 1 == work->contents->size;
    return true;
}

/* Fails if the zeros at the end of the file have overwritten some of the next frame. A valid frame
 * may end in zeros too, so its checksums decide. */
static bool is_spared_by_zeros(frame_lister *work)
{
    uint64_t end = work->next.offset + work->next.header_size;
    for (size_t i = 0; i < CT_STREAM_COUNT; i++) {
        size_t size = work->next.streams[i].stored_size;
        end += size;
        if (end > work->zeros_at && size > 0) {
            const uint8_t *bytes = fetch_packed_bytes(work, end - size, size);
            if (!bytes || ct_crc32(0, bytes, size) != work->next.streams[i].crc) {
                return fail_for_zeros(work);
            }
        }
    }
    return true;
}

/* A part is its head, then any blocks of nodes and lists of open calls, and then its threads. */
static bool may_follow_frame(ct_frame_kind last, const ct_packed_frame *frame)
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

/* Lists the next frame, whose header has been read, and moves past it. */
static bool list_next_frame(frame_lister *work)
{
    ct_contents *contents = work->contents;
    ct_packed_frame frame = work->next;
    if (contents->version > 1 && !may_follow_frame(work->last_kind, &frame)) {
        return fail_next_frame(work, "it is of a kind that cannot stand there");
    }
    if (ct_frame_size(&frame) > contents->size - frame.offset) {
        return fail_listing_cut(work, "block ", frame.number);
    }
    if (!is_spared_by_zeros(work)) {
        return false;
    }
    work->last_kind = frame.kind;
    work->next = (ct_packed_frame){.number = frame.number + 1,
                                   .offset = frame.offset + ct_frame_size(&frame),
                                   .plain_offset = frame.plain_offset + frame.plain_size};
    return CT_APPEND(contents->heap, &contents->frames, frame) ||
           ct_scope_check(&work->scope, ct_heap_fail(contents->heap, &work->scope.error));
}

/* Reads the next frame's header from bytes that may end too soon. */
static bool read_next_header(frame_lister *work, const uint8_t *header, size_t size)
{
    uint32_t version = work->contents->version;
    size_t needed = version == 1 || size < CT_FRAME_HEADER_START_SIZE
                        ? CT_OLD_FRAME_HEADER_SIZE
                        : ct_frame_header_size(header);
    if (size < needed) {
        return fail_listing_cut(work, "block ", work->next.number);
    }
    ct_status status =
        ct_read_frame_header(header, version, &work->check, &work->next, &work->scope.error);
    bool meets_zeros = work->next.offset + needed > work->zeros_at;
    return status != CT_OK && meets_zeros ? fail_for_zeros(work)
                                          : ct_scope_check(&work->scope, status);
}

static bool fetch_next_header(frame_lister *work)
{
    uint64_t offset = work->next.offset;
    size_t size = (size_t)ct_u64_min(work->contents->size - offset, CT_FRAME_HEADER_MOST_SIZE);
    const uint8_t *header = fetch_packed_bytes(work, offset, size);
    return header && read_next_header(work, header, size);
}

static bool check_packed_end(frame_lister *work, uint64_t end)
{
    if (end < work->contents->size) {
        return ct_scope_fail(&work->scope, CT_ERR_CORRUPT, end,
                             "the packed tree ends at byte %" PRIu64 ", but the file goes on", end);
    }
    return end == work->contents->size || fail_listing_cut(work, "the index", 0);
}

/* In version 1, the file's header gives the plain size, and the blocks leave out its first bytes.
 */
static bool list_old_blocks(frame_lister *work)
{
    uint64_t total = work->contents->plain_size;
    work->check = work->contents->header_check;
    bool is_ok = find_final_zeros(work);
    while (is_ok && CT_HEADER_SIZE + work->next.plain_offset < total) {
        is_ok = fetch_next_header(work) &&
                (work->next.plain_size <= total - CT_HEADER_SIZE - work->next.plain_offset ||
                 fail_next_frame(work, "it runs past the size that the header gives")) &&
                list_next_frame(work);
    }
    return is_ok && check_packed_end(work, work->next.offset);
}

/* For a file whose index is of no use: goes from frame to frame, to find out why. It always fails.
 */
static bool list_up_to_fault(frame_lister *work)
{
    bool is_ok = find_final_zeros(work) && fetch_next_header(work);
    while (is_ok && work->next.kind != CT_FRAME_INDEX) {
        is_ok = list_next_frame(work) && fetch_next_header(work);
    }
    /* The file ends with the *trailer*: the offset of the index as a little-endian u64. Its high
     * bytes are zeros in any file. So zeros are a cut only if they reach its highest byte that
     * should not be zero, which lies at `last_to_count`. */
    uint64_t trailer = work->next.offset + ct_frame_size(&work->next);
    uint64_t last_to_count = trailer;
    for (uint64_t rest = work->next.offset >> 8; rest > 0; rest >>= 8) {
        last_to_count++;
    }
    if (is_ok && work->zeros_at <= last_to_count && last_to_count < work->contents->size) {
        return fail_for_zeros(work);
    }
    return is_ok && check_packed_end(work, trailer + CT_PACKED_TRAILER_SIZE) &&
           fail_next_frame(work, "it is not the index of this file");
}

/* Returns false for an index that is of no use, with or without a failure in the scope. */
static bool list_from_index(frame_lister *work)
{
    ct_packed_frame first = work->next;
    uint64_t end = work->contents->size - CT_PACKED_TRAILER_SIZE;
    const uint8_t *trailer = fetch_packed_bytes(work, end, CT_PACKED_TRAILER_SIZE);
    work->next.offset = trailer ? ct_get_u64(trailer) : end;
    if (work->next.offset >= end || !fetch_next_header(work)) {
        return false;
    }
    ct_packed_frame index = work->next;
    ct_packed_stream stream = index.streams[CT_CORE_STREAM];
    if (index.kind != CT_FRAME_INDEX || index.offset + ct_frame_size(&index) != end) {
        return false;
    }
    const uint8_t *headers =
        fetch_packed_bytes(work, index.offset + index.header_size, stream.stored_size);
    bool is_ok = headers && ct_crc32(0, headers, stream.stored_size) == stream.crc;
    work->next = first;
    work->check = 0;
    for (size_t at = 0; is_ok && at < stream.stored_size;) {
        is_ok = read_next_header(work, headers + at, stream.stored_size - at);
        at += work->next.header_size;
        is_ok = is_ok && list_next_frame(work);
    }
    return is_ok && work->next.offset == index.offset && work->last_kind == CT_FRAME_THREADS;
}

/* Runs one of the three ways to list. A scope keeps its first failure, so the message about the
 * index is used only if `list` gave none. */
static ct_status list_frames_by(ct_contents *contents, bool (*list)(frame_lister *work),
                                ct_error *error)
{
    frame_lister work = {.contents = contents,
                         .room.heap = &work.scope.heap,
                         .next = {.number = 1, .offset = CT_PACKED_HEADER_SIZE},
                         .last_kind = CT_FRAME_THREADS,
                         .zeros_at = contents->size};
    contents->frames.count = 0;
    ct_scope_open(&work.scope, contents->heap);
    if (!list(&work)) {
        ct_scope_fail(&work.scope, CT_ERR_CORRUPT, 0, "the index of the packed file is damaged");
    }
    return ct_scope_close(&work.scope, error);
}

ct_status ct_list_frames(ct_contents *contents, ct_error *error)
{
    if (contents->version == 1) {
        return list_frames_by(contents, list_old_blocks, error);
    }
    ct_status status = list_frames_by(contents, list_from_index, error);
    bool has_no_index = status == CT_ERR_CORRUPT || status == CT_ERR_TRUNCATED;
    return has_no_index ? list_frames_by(contents, list_up_to_fault, error) : status;
}

ct_packed_frames ct_all_frames(const ct_contents *contents)
{
    const ct_packed_frame *first = contents->frames.items;
    return (ct_packed_frames){first, first ? first + contents->frames.count : NULL};
}

ct_packed_frames ct_take_part(ct_packed_frames *rest)
{
    const ct_packed_frame *first = rest->first;
    for (bool has_ended = false; rest->first != rest->end && !has_ended; rest->first++) {
        has_ended = rest->first->kind == CT_FRAME_THREADS;
    }
    return (ct_packed_frames){first, rest->first};
}

uint64_t ct_plain_size_of(ct_packed_frames frames)
{
    return frames.first == frames.end ? 0
                                      : frames.end[-1].plain_offset + frames.end[-1].plain_size -
                                            frames.first->plain_offset;
}
