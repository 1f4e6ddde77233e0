/* Reads and writes gzip (RFC 1952). A gzip file is any number of members:
 *
 *     | header | deflate stream | CRC-32, size | header | deflate stream | CRC-32, size | ...
 *
 * The headers and trailers are handled here, and only the deflate streams by zlib or ISA-L, so that
 * both libraries accept the same files. The headers that we write carry a *label*: an extra field
 * with the member's sizes, and a byte that says whether another member follows.
 *
 * Terms:
 *   - A *source* gives bytes and a *sink* takes them (core/io/stream.h).
 *   - A *scope* holds the memory and the first failure of some work. Closing it frees that
 *     memory.
 *   - *Plain* bytes are the uncompressed ones.
 *   - A *batch* is the plain bytes of several members, which are compressed in parallel. */
#include "core/io/gzip.h"

#include "core/base/scope.h"
#include "core/base/workers.h"
#include "core/io/deflate.h"

#include <inttypes.h>

/* The fixed part of any header, and its flags. */
enum {
    GZIP_MAGIC_SIZE = 2,
    GZIP_FLAGS_AT = 3,
    GZIP_FIXED_HEADER_SIZE = 10,
    GZIP_HAS_HEADER_CRC = 2,
    GZIP_HAS_EXTRA = 4,
    GZIP_HAS_NAME = 8,
    GZIP_HAS_COMMENT = 16,
    GZIP_RESERVED_FLAGS = 0xe0
};

/* Our header, up to the label's values. It records no time, name or system, so equal input gives
 * equal bytes everywhere. */
static const uint8_t member_opening[] = {
    0x1f, 0x8b, 8, 4, /* gzip, deflate, with an extra field */
    0,    0,    0, 0, /* no time */
    0,    255,        /* no hint of the level, an unknown system */
    13,   0,          /* the size of the extra field */
    'C',  'T',  9, 0, /* the label's id, and the size of its values */
};

bool ct_is_gzip(ct_string head)
{
    return head.size > 0 &&
           memcmp(head.data, member_opening, ct_size_min(head.size, GZIP_MAGIC_SIZE)) == 0;
}

bool ct_get_member_label(const uint8_t *bytes, size_t size, ct_member_label *label)
{
    if (size < CT_MEMBER_HEADER_SIZE || memcmp(bytes, member_opening, sizeof member_opening) != 0) {
        return false;
    }
    const uint8_t *fields = bytes + sizeof member_opening;
    *label = (ct_member_label){ct_get_u32(fields), ct_get_u32(fields + 4), fields[8] == 1};
    return label->size >= CT_MEMBER_HEADER_SIZE + CT_MEMBER_TRAILER_SIZE &&
           label->size <= 2 * CT_MEMBER_PLAIN_SIZE && label->plain_size <= CT_MEMBER_PLAIN_SIZE;
}

/* ---- Reading --------------------------------------------------------------------------------- */

enum {
    GZIP_FIRST_READ = 4 << 10,
    GZIP_LARGEST_READ = 128 << 10,
    GZIP_LARGEST_INFLATE = 256 << 10 /* so that the checksum finds the bytes still in the cache */
};

/* The reader is either inside a member, where it inflates, or between two, where it looks for the
 * next header. Its steps return false once the scope has a failure. */
typedef struct gzip_source {
    ct_source source;
    ct_scope scope;
    ct_error hole; /* the first zeros between members; reported once all the rest has been read */
    bool has_ended;

    /* A window on the compressed bytes. */
    ct_source *gzipped;
    ct_buffer input;
    size_t input_used;
    uint64_t offset; /* in the file, of the first unread byte */
    bool input_has_ended;
    ct_error input_failure; /* reported once the bytes before it have been used */

    bool is_in_member;
    bool expects_member; /* the file may not end here */
    ct_inflater *inflater;
    uint32_t crc;        /* of the header so far, and then of the member's plain bytes */
    uint32_t plain_size; /* of the member, modulo 2^32 */
} gzip_source;

static const uint8_t *unread_gzip(const gzip_source *gzip)
{
    return gzip->input.data + gzip->input_used;
}

static size_t unread_gzip_size(const gzip_source *gzip)
{
    return gzip->input.size - gzip->input_used;
}

/* Whether `size` unread bytes are in the window, after reading more if need be. Reading moves the
 * bytes, and keeps the last few that were used, since the inflater may give those back. */
static bool have_gzip_bytes(gzip_source *gzip, size_t size)
{
    ct_buffer *input = &gzip->input;
    if (unread_gzip_size(gzip) >= size || gzip->input_has_ended) {
        return unread_gzip_size(gzip) >= size;
    }
    if (gzip->input_used > CT_INFLATE_LOOKAHEAD) {
        size_t dropped = gzip->input_used - CT_INFLATE_LOOKAHEAD;
        input->size -= dropped;
        gzip->input_used -= dropped;
        memmove(input->data, input->data + dropped, input->size);
    }

    /* Reads start small, for a caller that only wants the first bytes of the file. */
    size_t usual = (size_t)ct_u64_min(gzip->offset + GZIP_FIRST_READ, GZIP_LARGEST_READ);
    size_t wanted = ct_size_max(gzip->input_used + size, input->size + usual);
    ct_error *failure = &gzip->input_failure;
    failure->status = ct_source_read_up_to(gzip->gzipped, input, wanted, failure);
    gzip->input_has_ended = input->size < wanted || failure->status != CT_OK;
    return unread_gzip_size(gzip) >= size;
}

/* Fails because the input has ended too soon. An earlier failure to read, or a hole, is the better
 * explanation and is reported instead. */
static bool fail_gzip_cut(gzip_source *gzip)
{
    ct_scope *scope = &gzip->scope;
    const ct_error *earlier = gzip->input_failure.status ? &gzip->input_failure : &gzip->hole;
    if (earlier->status != CT_OK) {
        return ct_scope_check(scope, ct_fail_like(ct_scope_error(scope), earlier));
    }
    uint64_t end = gzip->offset + unread_gzip_size(gzip);
    return ct_scope_fail(scope, CT_ERR_TRUNCATED, end,
                         "the gzip data is cut short at byte %" PRIu64, end);
}

static bool fail_gzip_damaged(gzip_source *gzip, const char *cause)
{
    return ct_scope_fail(&gzip->scope, CT_ERR_CORRUPT, gzip->offset,
                         "the gzip data is damaged at or before byte %" PRIu64 ": %s", gzip->offset,
                         cause);
}

/* Takes the next bytes of a header or a trailer, and adds them to the checksum. Returns NULL, and
 * fails, if the input ends first. */
static const uint8_t *take_gzip_bytes(gzip_source *gzip, size_t size)
{
    if (!have_gzip_bytes(gzip, size)) {
        fail_gzip_cut(gzip);
        return NULL;
    }
    const uint8_t *bytes = unread_gzip(gzip);
    gzip->crc = ct_crc32(gzip->crc, bytes, size);
    gzip->input_used += size;
    gzip->offset += size;
    return bytes;
}

static bool skip_gzip_extra_field(gzip_source *gzip)
{
    const uint8_t *size = take_gzip_bytes(gzip, sizeof(uint16_t));
    return size && take_gzip_bytes(gzip, ct_get_u16(size));
}

static bool skip_gzip_text_field(gzip_source *gzip)
{
    const uint8_t *byte = take_gzip_bytes(gzip, 1);
    while (byte && *byte != 0) {
        byte = take_gzip_bytes(gzip, 1);
    }
    return byte != NULL;
}

static bool check_gzip_header_crc(gzip_source *gzip)
{
    uint16_t expected = (uint16_t)gzip->crc;
    const uint8_t *stored = take_gzip_bytes(gzip, sizeof expected);
    return stored && (ct_get_u16(stored) == expected ||
                      fail_gzip_damaged(gzip, "the checksum of a header does not match"));
}

static bool read_gzip_header(gzip_source *gzip)
{
    /* The bytes before the flags are the same in every gzip header, so ours serves to check
     * them. */
    size_t compared = ct_size_min(unread_gzip_size(gzip), GZIP_FLAGS_AT);
    if (memcmp(unread_gzip(gzip), member_opening, compared) != 0) {
        return fail_gzip_damaged(gzip, "a member does not begin with a gzip header");
    }
    gzip->crc = 0;
    const uint8_t *fixed = take_gzip_bytes(gzip, GZIP_FIXED_HEADER_SIZE);
    uint8_t flags = fixed ? fixed[GZIP_FLAGS_AT] : 0;
    if (flags & GZIP_RESERVED_FLAGS) {
        return fail_gzip_damaged(gzip, "a header has unknown flags");
    }
    return fixed && (!(flags & GZIP_HAS_EXTRA) || skip_gzip_extra_field(gzip)) &&
           (!(flags & GZIP_HAS_NAME) || skip_gzip_text_field(gzip)) &&
           (!(flags & GZIP_HAS_COMMENT) || skip_gzip_text_field(gzip)) &&
           (!(flags & GZIP_HAS_HEADER_CRC) || check_gzip_header_crc(gzip));
}

/* Inflates up to `room` bytes into `out`, and returns how many. At the end of the member's deflate
 * stream, it checks the trailer. */
static size_t inflate_gzip_member(gzip_source *gzip, uint8_t *out, size_t room)
{
    bool has_input = have_gzip_bytes(gzip, 1); /* even with none, the inflater may owe output */
    ct_inflate_buffers buffers = {unread_gzip(gzip), unread_gzip_size(gzip), out, room};
    ct_inflate_result result = ct_inflate(gzip->inflater, &buffers);
    size_t used = (size_t)(buffers.in - gzip->input.data); /* which may be less than before */
    gzip->offset = gzip->offset - gzip->input_used + used;
    gzip->input_used = used;

    size_t made = room - buffers.out_size;
    gzip->crc = ct_crc32(gzip->crc, out, made);
    gzip->plain_size += (uint32_t)made;
    if (result == CT_INFLATE_ENDED) {
        /* The trailer is the CRC and then the size, which read together as one little-endian
         * u64. */
        uint64_t expected = (uint64_t)gzip->plain_size << 32 | gzip->crc;
        const uint8_t *trailer = take_gzip_bytes(gzip, CT_MEMBER_TRAILER_SIZE);
        if (trailer && ct_get_u64(trailer) != expected) {
            fail_gzip_damaged(gzip, "its checksum does not match");
        }
        gzip->is_in_member = false;
    } else if (result == CT_INFLATE_DAMAGED) {
        fail_gzip_damaged(gzip, "it is not a valid deflate stream");
    } else if (!has_input && made == 0) {
        fail_gzip_cut(gzip);
    }
    return made;
}

/* Handles whatever follows a member and is not one. Tapes and block devices pad a file with zeros,
 * and gzip itself accepts that. Zeros between members are a hole that a failed write has left. */
static void pass_gzip_zeros(gzip_source *gzip)
{
    uint64_t end = gzip->offset;
    while (have_gzip_bytes(gzip, 1) && *unread_gzip(gzip) == 0) {
        gzip->input_used++;
        gzip->offset++;
    }
    if (unread_gzip_size(gzip) == 0) {
        gzip->offset = end;
        gzip->has_ended = true;
        if (gzip->expects_member || gzip->input_failure.status || gzip->hole.status) {
            fail_gzip_cut(gzip);
        }
    } else if (*unread_gzip(gzip) != member_opening[0] || gzip->expects_member) {
        ct_scope_fail(&gzip->scope, CT_ERR_CORRUPT, end,
                      "the gzip data ends at byte %" PRIu64 ", but something else follows", end);
    } else if (gzip->hole.status == CT_OK) {
        ct_fail(&gzip->hole, CT_ERR_CORRUPT, end,
                "the gzip data has %" PRIu64 " zeros between its members at byte %" PRIu64
                ", where something may have been lost",
                gzip->offset - end, end);
    }
}

static void find_gzip_member(gzip_source *gzip)
{
    have_gzip_bytes(gzip, CT_MEMBER_HEADER_SIZE);
    if (unread_gzip_size(gzip) == 0 || *unread_gzip(gzip) != member_opening[0]) {
        pass_gzip_zeros(gzip);
        return;
    }
    ct_member_label label;
    gzip->expects_member =
        ct_get_member_label(unread_gzip(gzip), unread_gzip_size(gzip), &label) && label.is_followed;
    gzip->is_in_member = read_gzip_header(gzip);
    gzip->crc = 0;
    gzip->plain_size = 0;
}

static ct_status read_gzip_source(ct_source *source, void *bytes, size_t size, size_t *got,
                                  ct_error *error)
{
    gzip_source *gzip = (gzip_source *)source;
    for (*got = 0; *got < size && !gzip->has_ended && ct_scope_is_ok(&gzip->scope);) {
        if (gzip->is_in_member) {
            size_t room = ct_size_min(size - *got, GZIP_LARGEST_INFLATE);
            *got += inflate_gzip_member(gzip, (uint8_t *)bytes + *got, room);
        } else {
            find_gzip_member(gzip);
        }
    }
    return ct_scope_status(&gzip->scope, error);
}

ct_status ct_gzip_source_open(ct_source **plain, ct_source *gzipped, ct_heap *heap, ct_error *error)
{
    *plain = NULL;
    gzip_source *gzip = ct_heap_allocate(heap, sizeof *gzip);
    if (!gzip) {
        return ct_heap_fail(heap, error);
    }
    *gzip = (gzip_source){{read_gzip_source}, .gzipped = gzipped, .expects_member = true};
    ct_scope_open(&gzip->scope, heap);
    gzip->input.heap = &gzip->scope.heap;
    gzip->inflater = ct_inflater_new(&gzip->scope.heap);
    if (!gzip->inflater || !ct_buffer_reserve(&gzip->input, GZIP_FIRST_READ)) {
        ct_gzip_source_close(&gzip->source);
        return ct_heap_fail(heap, error);
    }
    *plain = &gzip->source;
    return CT_OK;
}

void ct_gzip_source_close(ct_source *plain)
{
    gzip_source *gzip = (gzip_source *)plain;
    if (gzip) {
        ct_scope_close(&gzip->scope, NULL);
        ct_heap_release(gzip->scope.heap.outer, gzip, sizeof *gzip);
    }
}

/* ---- Writing --------------------------------------------------------------------------------- */

enum {
    /* Threads idle at the end of each batch, for up to one member in this many. */
    GZIP_MEMBERS_A_THREAD = 16,
    GZIP_LARGEST_BATCH = 128,
    GZIP_ROOM_A_THREAD = 32 << 20, /* so that a batch takes a quarter of a tight limit at most */
    GZIP_HIGHEST_LEVEL = 9
};

/* The writer gathers the plain bytes of a batch of members, compresses the members in parallel, and
 * writes them in order. */
typedef struct gzip_sink {
    ct_sink sink;
    ct_scope scope;
    ct_sink *gzipped;
    int level;
    unsigned threads;
    ct_buffer batch;
    size_t full_batch_size;
    bool is_last_batch;

    /* For each worker: its deflater, once it has needed one, and the member that it made last. */
    ct_deflater *deflaters[CT_MOST_WORKERS];
    ct_buffer members[CT_MOST_WORKERS];
} gzip_sink;

static ct_status compress_gzip_member(void *context, size_t task, unsigned worker, ct_error *error)
{
    gzip_sink *gzip = context;
    ct_buffer *member = &gzip->members[worker];
    if (!gzip->deflaters[worker]) {
        member->heap = &gzip->scope.heap;
        gzip->deflaters[worker] = ct_deflater_new(gzip->level, member->heap);
    }
    ct_deflater *deflater = gzip->deflaters[worker];
    const uint8_t *plain = gzip->batch.data + task * CT_MEMBER_PLAIN_SIZE;
    size_t left = gzip->batch.size - task * CT_MEMBER_PLAIN_SIZE;
    uint32_t size = (uint32_t)ct_size_min(left, CT_MEMBER_PLAIN_SIZE);
    member->size = 0;
    if (!deflater || !ct_buffer_push(member, CT_MEMBER_HEADER_SIZE) ||
        !ct_deflate_begin(deflater, CT_DEFLATE_ANYTHING) ||
        !ct_deflate(deflater, plain, size, CT_DEFLATE_LAST, member) ||
        !ct_buffer_append_u32(member, ct_crc32(0, plain, size)) ||
        !ct_buffer_append_u32(member, size)) {
        return ct_heap_fail(member->heap, error);
    }

    /* The header comes last, since its label has the size of the member. */
    uint8_t *label = ct_put_bytes(member->data, member_opening, sizeof member_opening);
    uint8_t *is_followed = ct_put_u32(ct_put_u32(label, (uint32_t)member->size), size);
    *is_followed = !gzip->is_last_batch || left > size;
    return CT_OK;
}

static ct_status write_gzip_member(void *context, size_t task, unsigned worker, ct_error *error)
{
    (void)task;
    gzip_sink *gzip = context;
    const ct_buffer *member = &gzip->members[worker];
    return gzip->gzipped->write(gzip->gzipped, member->data, member->size, error);
}

/* Even no bytes make a member. */
static bool write_gzip_batch(gzip_sink *gzip)
{
    size_t count = (ct_size_max(gzip->batch.size, 1) - 1) / CT_MEMBER_PLAIN_SIZE + 1;
    ct_tasks tasks = {count, gzip->threads, compress_gzip_member, write_gzip_member, gzip};
    ct_status status = ct_run_tasks(&tasks, ct_scope_error(&gzip->scope));
    gzip->batch.size = 0;
    return ct_scope_check(&gzip->scope, status);
}

/* A full batch waits for one more byte, since its last member must say whether any follows. */
static ct_status write_gzip_sink(ct_sink *sink, const void *bytes, size_t size, ct_error *error)
{
    gzip_sink *gzip = (gzip_sink *)sink;
    for (size_t done = 0; done < size && ct_scope_is_ok(&gzip->scope);) {
        size_t taken = ct_size_min(size - done, gzip->full_batch_size - gzip->batch.size);
        if (taken == 0) {
            write_gzip_batch(gzip);
        } else if (ct_buffer_append(&gzip->batch, (const uint8_t *)bytes + done, taken)) {
            done += taken;
        }
    }
    return ct_scope_status(&gzip->scope, error);
}

ct_status ct_check_level(int level, ct_error *error)
{
    if (level < 0 || level > GZIP_HIGHEST_LEVEL) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0,
                       "the level of compression is %d; it must be from 1 to 9", level);
    }
    return CT_OK;
}

ct_status ct_gzip_sink_open(ct_sink **plain, ct_sink *gzipped, int level, unsigned threads,
                            ct_heap *heap, ct_error *error)
{
    *plain = NULL;
    if (ct_check_level(level, error) != CT_OK) {
        return CT_ERR_ARGUMENT;
    }
    gzip_sink *gzip = ct_heap_allocate(heap, sizeof *gzip);
    if (!gzip) {
        return ct_heap_fail(heap, error);
    }
    threads = (unsigned)ct_size_min(threads, ct_heap_room(heap) / GZIP_ROOM_A_THREAD);
    size_t members = threads > 1 ? ct_size_multiply(threads, GZIP_MEMBERS_A_THREAD) : 1;
    *gzip = (gzip_sink){{write_gzip_sink}, .gzipped = gzipped, .level = level, .threads = threads};
    ct_scope_open(&gzip->scope, heap);
    gzip->batch.heap = &gzip->scope.heap;
    gzip->full_batch_size = ct_size_min(members, GZIP_LARGEST_BATCH) * CT_MEMBER_PLAIN_SIZE;
    *plain = &gzip->sink;
    return CT_OK;
}

ct_status ct_gzip_sink_close(ct_sink *plain, ct_status status, ct_error *error)
{
    gzip_sink *gzip = (gzip_sink *)plain;
    if (!gzip) {
        return status;
    }
    gzip->is_last_batch = true;
    /* If nothing was written, the batch has no memory yet. Reserving 0 bytes keeps its pointer from
     * being NULL. */
    if (status == CT_OK && (gzip->batch.data || ct_buffer_reserve(&gzip->batch, 0))) {
        write_gzip_batch(gzip);
    }
    ct_status closing = ct_scope_close(&gzip->scope, status == CT_OK ? error : NULL);
    ct_heap_release(gzip->scope.heap.outer, gzip, sizeof *gzip);
    return status == CT_OK ? closing : status;
}
