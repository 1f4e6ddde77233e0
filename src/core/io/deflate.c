/* The writing half of core/io/deflate.h.
 *
 * ISA-L is five to twenty times as fast as zlib. It compresses long columns nearly as well as
 * zlib's default level does, but anything else only as well as zlib's lowest levels. So it takes
 * the streams on which it can match the level, and zlib takes the others in every build. */
#include "core/io/deflate.h"

#include "core/base/bytes.h"

#include <string.h>

#ifdef CT_ISAL
#include <isa-l/igzip_lib.h>
#endif

enum {
    DEFAULT_LEVEL = 5, /* up to twice as fast as zlib's own default, and a few percent larger */
    HIGHEST_HASTY_LEVEL = 6,
    MEMORY_LEVEL = 8, /* zlib's default */

    /* Columns have few distinct bytes, so a longer search takes far longer and finds little. */
    NUMBERS_LEVEL = 4,
    GOOD_MATCH = 4,
    LAZY_MATCH = 4,
    NICE_MATCH = 16,
    MOST_TRIES = 2,

    /* How much output a library may make at a time. It is always the same, since a flush that
     * fills the room exactly can change the bytes. */
    ROOM = 32 << 10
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

/* ---- ISA-L ----------------------------------------------------------------------------------- */

#ifdef CT_ISAL

enum {
    HIGHEST_FAST_LEVEL = 3,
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
        if (!ct_buffer_reserve(out, ROOM)) {
            return false;
        }
        stream->next_out = out->data + out->size;
        stream->avail_out = ROOM;
        isal_deflate(stream); /* it fails only for settings that do not exist */
        out->size += ROOM - stream->avail_out;
    } while (stream->avail_out == 0 || stream->avail_in > 0);
    return true;
}

#endif

/* ---- zlib ------------------------------------------------------------------------------------ */

static bool begin_zlib(ct_deflater *deflater)
{
    if (deflater->has_zlib) {
        return deflateReset(&deflater->zlib) == Z_OK;
    }
    deflater->zlib = ct_zlib_stream(deflater->heap);
    deflater->has_zlib = deflateInit2(&deflater->zlib, deflater->level, Z_DEFLATED, -MAX_WBITS,
                                      MEMORY_LEVEL, Z_DEFAULT_STRATEGY) == Z_OK;
    return deflater->has_zlib;
}

static bool offer_room(z_stream *zlib, ct_buffer *out)
{
    if (!ct_buffer_reserve(out, ROOM)) {
        return false;
    }
    zlib->next_out = out->data + out->size;
    zlib->avail_out = ROOM;
    return true;
}

/* Z_FILTERED passes over short matches, which among numbers are mostly chance. A change of strategy
 * flushes at most some small tables, for which zlib has the room. */
static bool choose_strategy(ct_deflater *deflater, bool are_numbers, ct_buffer *out)
{
    z_stream *zlib = &deflater->zlib;
    if (!offer_room(zlib, out)) {
        return false;
    }
    int level = deflater->level;
    bool is_hasty = are_numbers && level > NUMBERS_LEVEL && level <= HIGHEST_HASTY_LEVEL;
    deflateParams(zlib, is_hasty ? NUMBERS_LEVEL : level,
                  are_numbers ? Z_FILTERED : Z_DEFAULT_STRATEGY);
    out->size += ROOM - zlib->avail_out;
    if (is_hasty) { /* until the level changes again */
        deflateTune(zlib, GOOD_MATCH, LAZY_MATCH, NICE_MATCH, MOST_TRIES);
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
    if (!choose_strategy(deflater, part != CT_DEFLATE_LAST, out)) {
        return false;
    }
    z_stream *zlib = &deflater->zlib;
    zlib->next_in = bytes;
    zlib->avail_in = (uInt)size;
    do {
        if (!offer_room(zlib, out)) {
            return false;
        }
        deflate(zlib, flushes[part]);
        out->size += ROOM - zlib->avail_out;
    } while (zlib->avail_out == 0);
    return true;
}

/* ---- Either ---------------------------------------------------------------------------------- */

ct_deflater *ct_deflater_new(int level, ct_heap *heap)
{
    ct_deflater *deflater = ct_heap_allocate(heap, sizeof *deflater);
    if (deflater) {
        *deflater = (ct_deflater){.heap = heap, .level = level != 0 ? level : DEFAULT_LEVEL};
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
    int highest_level = content == CT_DEFLATE_COLUMNS ? HIGHEST_HASTY_LEVEL : HIGHEST_FAST_LEVEL;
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

/* ---- zlib's memory --------------------------------------------------------------------------- */

/* zlib does not say how large a block is when it frees it, so the size stands before the block. */
typedef union prefix {
    size_t size;
    max_align_t alignment;
} prefix;

static void *allocate(void *heap, unsigned count, unsigned item_size)
{
    size_t size = ct_size_add(sizeof(prefix), ct_size_multiply(count, item_size));
    prefix *block = ct_heap_allocate(heap, size);
    if (!block) {
        return NULL;
    }
    block->size = size;
    return block + 1;
}

static void release(void *heap, void *address)
{
    prefix *block = (prefix *)address - 1;
    ct_heap_release(heap, block, block->size);
}

z_stream ct_zlib_stream(ct_heap *heap)
{
    return (z_stream){.zalloc = allocate, .zfree = release, .opaque = heap};
}
