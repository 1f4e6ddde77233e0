/* Raw deflate streams (RFC 1951) and the CRC-32, by zlib or by ISA-L. No other file knows which
 * library does the work. Where the build has found ISA-L, it defines CT_ISAL as the version.
 *
 * ISA-L is five to twenty times as fast as zlib, so it does all of the inflating. It compresses
 * long columns of numbers nearly as well as zlib's default level does, but anything else only as
 * well as zlib's lowest levels. So it compresses the streams on which it can match the level that
 * was asked for, and zlib compresses the others in every build.
 *
 * Terms:
 *   - A *heap* (ct_heap) is an allocator that counts its bytes against a limit. Its *room* is
 *     what is left.
 *   - ISA-L is Intel's Intelligent Storage Acceleration Library.
 *   - *Columns* are the runs of like numbers that a packed file (.ctz) consists of.
 *   - *Hasty* compression gives up a little size for much speed. It is used only on columns. */
#include "core/io/deflate.h"

#include "core/base/bytes.h"

#ifdef CT_ISAL
#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>
#endif

/* ---- zlib's memory --------------------------------------------------------------------------- */

/* zlib does not say how large a block is when it frees it, so the size stands before the block. */
typedef union zlib_prefix {
    size_t size;
    max_align_t alignment;
} zlib_prefix;

static void *allocate_for_zlib(void *heap, unsigned count, unsigned item_size)
{
    size_t size = ct_size_add(sizeof(zlib_prefix), ct_size_multiply(count, item_size));
    zlib_prefix *block = ct_heap_allocate(heap, size);
    if (!block) {
        return NULL;
    }
    block->size = size;
    return block + 1;
}

static void release_for_zlib(void *heap, void *address)
{
    zlib_prefix *block = (zlib_prefix *)address - 1;
    ct_heap_release(heap, block, block->size);
}

z_stream ct_zlib_stream(ct_heap *heap)
{
    return (z_stream){.zalloc = allocate_for_zlib, .zfree = release_for_zlib, .opaque = heap};
}

/* ---- Inflating ------------------------------------------------------------------------------- */

enum {
    INFLATE_LARGEST_STEP = 1 << 30 /* both libraries count bytes in 32 bits */
};

static uint32_t inflate_step_size(size_t size)
{
    return (uint32_t)ct_size_min(size, INFLATE_LARGEST_STEP);
}

/* Notes how far a library has come. */
static void advance_inflate_buffers(ct_inflate_buffers *buffers, const uint8_t *in, uint8_t *out)
{
    buffers->in_size = (size_t)(buffers->in + buffers->in_size - in);
    buffers->in = in;
    buffers->out_size -= (size_t)(out - buffers->out);
    buffers->out = out;
}

#ifdef CT_ISAL

struct ct_inflater {
    struct inflate_state state;
    ct_heap *heap;
};

const char *ct_deflate_library(void)
{
    return "ISA-L " CT_ISAL;
}

uint32_t ct_crc32(uint32_t crc, const void *bytes, size_t size)
{
    return crc32_gzip_refl(crc, bytes, size);
}

ct_inflater *ct_inflater_new(ct_heap *heap)
{
    ct_inflater *inflater = ct_heap_allocate(heap, sizeof *inflater);
    if (inflater) {
        inflater->heap = heap;
        isal_inflate_init(&inflater->state);
    }
    return inflater;
}

ct_inflate_result ct_inflate(ct_inflater *inflater, ct_inflate_buffers *buffers)
{
    struct inflate_state *state = &inflater->state;
    memcpy(&state->next_in, &buffers->in, sizeof buffers->in); /* only read, but not const */
    state->avail_in = inflate_step_size(buffers->in_size);
    state->next_out = buffers->out;
    state->avail_out = inflate_step_size(buffers->out_size);
    int result = isal_inflate(state);
    if (result != ISAL_DECOMP_OK) {
        /* ISA-L counts a faulty match as output, although it has not written those bytes. */
        size_t made = (size_t)(state->next_out - buffers->out);
        advance_inflate_buffers(buffers, state->next_in,
                                state->next_out - ct_size_min(made, ISAL_LOOK_AHEAD));
        return CT_INFLATE_DAMAGED;
    }
    advance_inflate_buffers(buffers, state->next_in, state->next_out);
    if (state->block_state != ISAL_BLOCK_FINISH) {
        return CT_INFLATE_MORE;
    }
    /* The whole bytes that are left in the bit buffer belong to what follows the stream. */
    advance_inflate_buffers(buffers, buffers->in - state->read_in_length / 8, buffers->out);
    isal_inflate_init(state);
    return CT_INFLATE_ENDED;
}

#else

struct ct_inflater {
    z_stream stream;
    ct_heap *heap;
};

const char *ct_deflate_library(void)
{
    return "zlib " ZLIB_VERSION;
}

uint32_t ct_crc32(uint32_t crc, const void *bytes, size_t size)
{
    return size > 0 ? (uint32_t)crc32_z(crc, bytes, size) : crc; /* NULL would reset it */
}

ct_inflater *ct_inflater_new(ct_heap *heap)
{
    ct_inflater *inflater = ct_heap_allocate(heap, sizeof *inflater);
    if (!inflater) {
        return NULL;
    }
    *inflater = (ct_inflater){ct_zlib_stream(heap), heap};
    if (inflateInit2(&inflater->stream, -MAX_WBITS) != Z_OK) {
        ct_heap_release(heap, inflater, sizeof *inflater);
        return NULL;
    }
    return inflater;
}

ct_inflate_result ct_inflate(ct_inflater *inflater, ct_inflate_buffers *buffers)
{
    z_stream *stream = &inflater->stream;
    stream->next_in = buffers->in;
    stream->avail_in = inflate_step_size(buffers->in_size);
    stream->next_out = buffers->out;
    stream->avail_out = inflate_step_size(buffers->out_size);
    int result = inflate(stream, Z_NO_FLUSH);
    advance_inflate_buffers(buffers, stream->next_in, stream->next_out);
    switch (result) {
    case Z_OK:
    case Z_BUF_ERROR:
        return CT_INFLATE_MORE;
    case Z_STREAM_END:
        inflateReset(stream);
        return CT_INFLATE_ENDED;
    case Z_MEM_ERROR:
        return CT_INFLATE_NO_MEMORY;
    default:
        return CT_INFLATE_DAMAGED;
    }
}

#endif

void ct_inflater_free(ct_inflater *inflater)
{
    if (inflater) {
#ifndef CT_ISAL
        inflateEnd(&inflater->stream);
#endif
        ct_heap_release(inflater->heap, inflater, sizeof *inflater);
    }
}

ct_inflate_result ct_inflate_exactly(ct_inflate_buffers buffers, ct_heap *heap)
{
    ct_inflater *inflater = ct_inflater_new(heap);
    if (!inflater) {
        return CT_INFLATE_NO_MEMORY;
    }
    ct_inflate_result result = CT_INFLATE_MORE;
    for (bool has_moved = true; has_moved && result == CT_INFLATE_MORE;) {
        ct_inflate_buffers before = buffers;
        result = ct_inflate(inflater, &buffers);
        has_moved = buffers.in != before.in || buffers.out != before.out;
    }
    ct_inflater_free(inflater);
    bool is_exact = result == CT_INFLATE_ENDED && buffers.in_size == 0 && buffers.out_size == 0;
    return is_exact || result == CT_INFLATE_NO_MEMORY ? result : CT_INFLATE_DAMAGED;
}

/* ---- Deflating ------------------------------------------------------------------------------- */

enum {
    DEFLATE_DEFAULT_LEVEL =
        5, /* up to twice as fast as zlib's own default, and a few percent larger */
    HIGHEST_HASTY_LEVEL = 6, /* above it, the caller cares more for size than for time */
    ZLIB_MEMORY_LEVEL = 8,   /* zlib's default */

    /* Columns have few distinct bytes, so a longer search takes far longer and finds little. */
    HASTY_LEVEL = 4,
    HASTY_GOOD_MATCH = 4,
    HASTY_LAZY_MATCH = 4,
    HASTY_NICE_MATCH = 16,
    HASTY_MOST_TRIES = 2,

    /* How much output a library may make at a time. It is always the same, since a flush that
     * fills the room exactly can change the bytes. */
    DEFLATE_ROOM = 32 << 10
};

struct ct_deflater {
    ct_heap *heap;
    int level;
    bool uses_isal; /* for this stream */

    /* Each library gets its memory with its first stream. */
    bool has_zlib;
    z_stream zlib;
    struct isal_deflater *isal;
};

/* ---- Deflating with ISA-L -------------------------------------------------------------------- */

#ifdef CT_ISAL

enum {
    ISAL_HIGHEST_LEVEL = 3,
    ISAL_LEVEL = 2 /* as fast as its level 1; level 3 takes twice as long, and gains nothing */
};

typedef struct isal_deflater {
    struct isal_zstream stream;
    uint8_t work[ISAL_DEF_LVL2_MEDIUM];
} isal_deflater;

static bool begin_isal(ct_deflater *deflater)
{
    if (!deflater->isal) {
        deflater->isal = ct_heap_allocate(deflater->heap, sizeof *deflater->isal);
    }
    isal_deflater *isal = deflater->isal;
    if (!isal) {
        return false;
    }
    isal_deflate_init(&isal->stream);
    isal->stream.level = ISAL_LEVEL;
    isal->stream.level_buf = isal->work;
    isal->stream.level_buf_size = sizeof isal->work;
    return true;
}

static bool deflate_with_isal(isal_deflater *isal, const void *bytes, size_t size,
                              ct_deflate_part part, ct_buffer *out)
{
    struct isal_zstream *stream = &isal->stream;
    bytes = size > 0 ? bytes : ""; /* it does arithmetic on the pointer, which may be NULL */
    memcpy(&stream->next_in, &bytes, sizeof bytes); /* only read, but not const */
    stream->avail_in = (uint32_t)size;
    stream->flush = part == CT_DEFLATE_NUMBERS_END ? SYNC_FLUSH : NO_FLUSH;
    stream->end_of_stream = part == CT_DEFLATE_LAST;
    do {
        if (!ct_buffer_reserve(out, DEFLATE_ROOM)) {
            return false;
        }
        stream->next_out = out->data + out->size;
        stream->avail_out = DEFLATE_ROOM;
        isal_deflate(stream); /* it fails only for settings that do not exist */
        out->size += DEFLATE_ROOM - stream->avail_out;
    } while (stream->avail_out == 0 || stream->avail_in > 0);
    return true;
}

#endif

/* ---- Deflating with zlib --------------------------------------------------------------------- */

static bool begin_zlib(ct_deflater *deflater)
{
    if (deflater->has_zlib) {
        return deflateReset(&deflater->zlib) == Z_OK;
    }
    deflater->zlib = ct_zlib_stream(deflater->heap);
    deflater->has_zlib = deflateInit2(&deflater->zlib, deflater->level, Z_DEFLATED, -MAX_WBITS,
                                      ZLIB_MEMORY_LEVEL, Z_DEFAULT_STRATEGY) == Z_OK;
    return deflater->has_zlib;
}

/* Points zlib at fresh room in `out`. What it writes there is not yet counted in the size. */
static bool offer_zlib_room(z_stream *zlib, ct_buffer *out)
{
    if (!ct_buffer_reserve(out, DEFLATE_ROOM)) {
        return false;
    }
    zlib->next_out = out->data + out->size;
    zlib->avail_out = DEFLATE_ROOM;
    return true;
}

/* Z_FILTERED passes over short matches, which among numbers are mostly chance. A change of strategy
 * flushes at most some small tables, for which zlib has the room. */
static bool choose_zlib_strategy(ct_deflater *deflater, bool are_numbers, ct_buffer *out)
{
    z_stream *zlib = &deflater->zlib;
    if (!offer_zlib_room(zlib, out)) {
        return false;
    }
    int level = deflater->level;
    bool is_hasty = are_numbers && level > HASTY_LEVEL && level <= HIGHEST_HASTY_LEVEL;
    deflateParams(zlib, is_hasty ? HASTY_LEVEL : level,
                  are_numbers ? Z_FILTERED : Z_DEFAULT_STRATEGY);
    out->size += DEFLATE_ROOM - zlib->avail_out;
    if (is_hasty) { /* until the level changes again */
        deflateTune(zlib, HASTY_GOOD_MATCH, HASTY_LAZY_MATCH, HASTY_NICE_MATCH, HASTY_MOST_TRIES);
    }
    return true;
}

static bool deflate_with_zlib(ct_deflater *deflater, const void *bytes, size_t size,
                              ct_deflate_part part, ct_buffer *out)
{
    static const int flushes[] = {
        [CT_DEFLATE_NUMBERS] = Z_NO_FLUSH,
        [CT_DEFLATE_NUMBERS_END] = Z_BLOCK,
        [CT_DEFLATE_LAST] = Z_FINISH,
    };
    if (!choose_zlib_strategy(deflater, part != CT_DEFLATE_LAST, out)) {
        return false;
    }
    z_stream *zlib = &deflater->zlib;
    zlib->next_in = bytes;
    zlib->avail_in = (uInt)size;
    do {
        if (!offer_zlib_room(zlib, out)) {
            return false;
        }
        deflate(zlib, flushes[part]);
        out->size += DEFLATE_ROOM - zlib->avail_out;
    } while (zlib->avail_out == 0);
    return true;
}

/* ---- Choosing the library -------------------------------------------------------------------- */

ct_deflater *ct_deflater_new(int level, ct_heap *heap)
{
    ct_deflater *deflater = ct_heap_allocate(heap, sizeof *deflater);
    if (deflater) {
        *deflater =
            (ct_deflater){.heap = heap, .level = level != 0 ? level : DEFLATE_DEFAULT_LEVEL};
    }
    return deflater;
}

void ct_deflater_free(ct_deflater *deflater)
{
    if (!deflater) {
        return;
    }
#ifdef CT_ISAL
    ct_heap_release(deflater->heap, deflater->isal, sizeof *deflater->isal);
#endif
    if (deflater->has_zlib) {
        deflateEnd(&deflater->zlib);
    }
    ct_heap_release(deflater->heap, deflater, sizeof *deflater);
}

bool ct_deflate_begin(ct_deflater *deflater, ct_deflate_content content)
{
#ifdef CT_ISAL
    int highest_level = content == CT_DEFLATE_COLUMNS ? HIGHEST_HASTY_LEVEL : ISAL_HIGHEST_LEVEL;
    deflater->uses_isal = deflater->level <= highest_level;
    if (deflater->uses_isal) {
        return begin_isal(deflater);
    }
#endif
    (void)content;
    return begin_zlib(deflater);
}

bool ct_deflate(ct_deflater *deflater, const void *bytes, size_t size, ct_deflate_part part,
                ct_buffer *out)
{
#ifdef CT_ISAL
    if (deflater->uses_isal) {
        return deflate_with_isal(deflater->isal, bytes, size, part, out);
    }
#endif
    return deflate_with_zlib(deflater, bytes, size, part, out);
}
