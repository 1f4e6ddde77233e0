/* Reads gzip (RFC 1952): any number of members, each a header, a deflate stream and a trailer. The
 * headers and trailers are read here, so that both deflate libraries accept the same files. */
#include "core/base/bytes.h"
#include "core/base/error.h"
#include "core/io/deflate.h"
#include "core/io/gzip.h"

#include <inttypes.h>

enum {
    FIRST_OF_MAGIC = 0x1f,
    FIRST_READ = 4 << 10,
    LARGEST_READ = 128 << 10,
    LARGEST_INFLATE = 256 << 10 /* so that the checksum finds the bytes still in the cache */
};

/* The fixed part of a header, and its flags. */
enum {
    FIXED_HEADER_SIZE = 10,
    FLAGS_AT = 3,
    HAS_HEADER_CRC = 2,
    HAS_EXTRA = 4,
    HAS_NAME = 8,
    HAS_COMMENT = 16,
    RESERVED_FLAGS = 0xe0
};

typedef struct gzip_source {
    ct_source source;
    ct_heap *heap;
    ct_error failure;
    ct_error hole; /* the first, kept back until all that follows it has been read */
    bool has_ended;

    ct_source *gzipped;
    ct_buffer input;
    size_t input_used;
    uint64_t offset; /* in the file, of the first unread byte */
    bool input_has_ended;
    ct_error input_failure; /* kept back until the bytes before it are used */

    bool is_in_member;
    bool expects_member;
    ct_inflater *inflater;
    uint32_t crc;        /* of the header so far, and then of the member's plain bytes */
    uint32_t plain_size; /* of the member, modulo 2^32 */
} gzip_source;

/* ---- The compressed input -------------------------------------------------------------------- */

static const uint8_t *unread(const gzip_source *gzip)
{
    return gzip->input.data + gzip->input_used;
}

static size_t unread_size(const gzip_source *gzip)
{
    return gzip->input.size - gzip->input_used;
}

static void consume(gzip_source *gzip, size_t size)
{
    gzip->input_used += size;
    gzip->offset += size;
}

/* Whether `size` unread bytes are at hand, after reading more if need be. That may move them. */
static bool have_input(gzip_source *gzip, size_t size)
{
    ct_buffer *input = &gzip->input;
    if (unread_size(gzip) >= size || gzip->input_has_ended) {
        return unread_size(gzip) >= size;
    }
    if (gzip->input_used > CT_INFLATE_LOOKAHEAD) {
        size_t dropped = gzip->input_used - CT_INFLATE_LOOKAHEAD;
        input->size -= dropped;
        gzip->input_used -= dropped;
        memmove(input->data, input->data + dropped, input->size);
    }
    size_t usual = ct_size_min(ct_size_from_u64(gzip->offset + FIRST_READ), LARGEST_READ);
    size_t wanted = ct_size_max(size - unread_size(gzip), usual);
    size_t got = 0;
    ct_error *failure = &gzip->input_failure;
    failure->status =
        ct_buffer_reserve(input, wanted)
            ? gzip->gzipped->read(gzip->gzipped, input->data + input->size, wanted, &got, failure)
            : ct_heap_fail(gzip->heap, failure);
    input->size += got;
    gzip->input_has_ended = got < wanted || failure->status != CT_OK;
    return unread_size(gzip) >= size;
}

static ct_status fail_for_want_of_input(const gzip_source *gzip, ct_error *error)
{
    if (gzip->input_failure.status != CT_OK) {
        return ct_fail_like(error, &gzip->input_failure);
    }
    uint64_t end = gzip->offset + unread_size(gzip);
    return ct_fail(error, CT_ERR_TRUNCATED, end, "the gzip data is cut short at byte %" PRIu64,
                   end);
}

static ct_status fail_damaged(const gzip_source *gzip, const char *cause, ct_error *error)
{
    return ct_fail(error, CT_ERR_CORRUPT, gzip->offset,
                   "the gzip data is damaged at or before byte %" PRIu64 ": %s", gzip->offset,
                   cause);
}

/* ---- Headers --------------------------------------------------------------------------------- */

/* Returns the next bytes of a header, or NULL if the input ends first. */
static const uint8_t *take_header_bytes(gzip_source *gzip, size_t size)
{
    if (!have_input(gzip, size)) {
        return NULL;
    }
    const uint8_t *bytes = unread(gzip);
    gzip->crc = ct_crc32(gzip->crc, bytes, size);
    consume(gzip, size);
    return bytes;
}

static bool skip_extra_field(gzip_source *gzip)
{
    const uint8_t *size = take_header_bytes(gzip, sizeof(uint16_t));
    return size && take_header_bytes(gzip, ct_get_u16(size));
}

static bool skip_text_field(gzip_source *gzip)
{
    const uint8_t *byte = NULL;
    do {
        byte = take_header_bytes(gzip, 1);
    } while (byte && *byte != 0);
    return byte != NULL;
}

static ct_status check_header_crc(gzip_source *gzip, ct_error *error)
{
    uint16_t expected = (uint16_t)gzip->crc;
    const uint8_t *stored = take_header_bytes(gzip, sizeof expected);
    if (!stored) {
        return fail_for_want_of_input(gzip, error);
    }
    return ct_get_u16(stored) == expected
               ? CT_OK
               : fail_damaged(gzip, "the checksum of a header does not match", error);
}

static ct_status read_header(gzip_source *gzip, ct_error *error)
{
    static const uint8_t opening[] = {FIRST_OF_MAGIC, 0x8b, 8};
    if (memcmp(unread(gzip), opening, ct_size_min(unread_size(gzip), sizeof opening)) != 0) {
        return fail_damaged(gzip, "a member does not begin with a gzip header", error);
    }
    gzip->crc = 0;
    const uint8_t *fixed = take_header_bytes(gzip, FIXED_HEADER_SIZE);
    if (!fixed) {
        return fail_for_want_of_input(gzip, error);
    }
    uint8_t flags = fixed[FLAGS_AT];
    if (flags & RESERVED_FLAGS) {
        return fail_damaged(gzip, "a header has unknown flags", error);
    }
    if (((flags & HAS_EXTRA) && !skip_extra_field(gzip)) ||
        ((flags & HAS_NAME) && !skip_text_field(gzip)) ||
        ((flags & HAS_COMMENT) && !skip_text_field(gzip))) {
        return fail_for_want_of_input(gzip, error);
    }
    return flags & HAS_HEADER_CRC ? check_header_crc(gzip, error) : CT_OK;
}

/* ---- Members --------------------------------------------------------------------------------- */

static ct_status check_trailer(gzip_source *gzip, ct_error *error)
{
    if (!have_input(gzip, CT_MEMBER_TRAILER_SIZE)) {
        return fail_for_want_of_input(gzip, error);
    }
    uint64_t expected = (uint64_t)gzip->plain_size << 32 | gzip->crc;
    bool matches = ct_get_u64(unread(gzip)) == expected;
    consume(gzip, CT_MEMBER_TRAILER_SIZE);
    gzip->is_in_member = false;
    return matches ? CT_OK : fail_damaged(gzip, "its checksum does not match", error);
}

/* Adds to `*got` the bytes that it puts in `out`. */
static ct_status inflate_some(gzip_source *gzip, uint8_t *out, size_t room, size_t *got,
                              ct_error *error)
{
    bool has_input = have_input(gzip, 1); /* even with none, the inflater may still owe output */
    ct_inflate_buffers buffers = {unread(gzip), unread_size(gzip), out, room};
    ct_inflate_result result = ct_inflate(gzip->inflater, &buffers);
    size_t used = (size_t)(buffers.in - gzip->input.data); /* which may be less than before */
    gzip->offset = gzip->offset - gzip->input_used + used;
    gzip->input_used = used;

    size_t made = room - buffers.out_size;
    gzip->crc = ct_crc32(gzip->crc, out, made);
    gzip->plain_size += (uint32_t)made;
    *got += made;
    switch (result) {
    case CT_INFLATE_MORE:
        return has_input || made > 0 ? CT_OK : fail_for_want_of_input(gzip, error);
    case CT_INFLATE_ENDED:
        return check_trailer(gzip, error);
    case CT_INFLATE_NO_MEMORY:
        return ct_heap_fail(gzip->heap, error);
    default:
        return fail_damaged(gzip, "it is not a valid deflate stream", error);
    }
}

/* Tapes and block devices pad a file with zeros, and gzip itself accepts that. Zeros between
 * members are a hole, which a write that failed has left. */
static ct_status pass_zeros(gzip_source *gzip, ct_error *error)
{
    uint64_t end = gzip->offset;
    while (have_input(gzip, 1) && *unread(gzip) == 0) {
        consume(gzip, 1);
    }
    if (!have_input(gzip, 1)) {
        gzip->offset = end;
        gzip->has_ended = !gzip->expects_member && gzip->input_failure.status == CT_OK;
        return gzip->has_ended ? CT_OK : fail_for_want_of_input(gzip, error);
    }
    if (*unread(gzip) != FIRST_OF_MAGIC || gzip->expects_member) {
        return ct_fail(error, CT_ERR_CORRUPT, end,
                       "the gzip data ends at byte %" PRIu64 ", but something else follows", end);
    }
    if (gzip->hole.status == CT_OK) {
        ct_fail(&gzip->hole, CT_ERR_CORRUPT, end,
                "the gzip data has %" PRIu64 " zeros between its members at byte %" PRIu64
                ", where something may have been lost",
                gzip->offset - end, end);
    }
    return CT_OK;
}

static ct_status begin_member_or_end(gzip_source *gzip, ct_error *error)
{
    have_input(gzip, CT_MEMBER_HEADER_SIZE);
    if (unread_size(gzip) == 0 || *unread(gzip) != FIRST_OF_MAGIC) {
        return pass_zeros(gzip, error);
    }
    ct_member_label label;
    gzip->expects_member =
        ct_get_member_label(unread(gzip), unread_size(gzip), &label) && label.is_followed;
    gzip->is_in_member = true;
    ct_status status = read_header(gzip, error);
    gzip->crc = 0;
    gzip->plain_size = 0;
    return status;
}

/* ---- The source ------------------------------------------------------------------------------ */

static ct_status read_plain(ct_source *source, void *bytes, size_t size, size_t *got,
                            ct_error *error)
{
    gzip_source *gzip = (gzip_source *)source;
    ct_error *failure = &gzip->failure;
    *got = 0;
    while (*got < size && !gzip->has_ended && failure->status == CT_OK) {
        size_t room = ct_size_min(size - *got, LARGEST_INFLATE);
        failure->status = gzip->is_in_member
                              ? inflate_some(gzip, (uint8_t *)bytes + *got, room, got, failure)
                              : begin_member_or_end(gzip, failure);
    }
    if (gzip->hole.status != CT_OK &&
        (gzip->has_ended || gzip->failure.status == CT_ERR_TRUNCATED)) {
        gzip->failure = gzip->hole;
    }
    return gzip->failure.status == CT_OK ? CT_OK : ct_fail_like(error, &gzip->failure);
}

ct_status ct_gzip_source_open(ct_source **plain, ct_source *gzipped, ct_heap *heap, ct_error *error)
{
    *plain = NULL;
    gzip_source *gzip = ct_heap_allocate_zeroed(heap, sizeof *gzip);
    if (!gzip) {
        return ct_heap_fail(heap, error);
    }
    gzip->source.read = read_plain;
    gzip->heap = heap;
    gzip->gzipped = gzipped;
    gzip->input.heap = heap;
    gzip->expects_member = true;
    gzip->inflater = ct_inflater_new(heap);
    if (!gzip->inflater || !ct_buffer_reserve(&gzip->input, FIRST_READ)) {
        ct_gzip_source_close(&gzip->source);
        return ct_heap_fail(heap, error);
    }
    *plain = &gzip->source;
    return CT_OK;
}

void ct_gzip_source_close(ct_source *plain)
{
    gzip_source *gzip = (gzip_source *)plain;
    if (!gzip) {
        return;
    }
    ct_inflater_free(gzip->inflater);
    ct_buffer_free(&gzip->input);
    ct_heap_release(gzip->heap, gzip, sizeof *gzip);
}
