/* The reading half of core/io/deflate.h, once for each library. */
#include "core/base/bytes.h"
#include "core/io/deflate.h"

enum {
    LARGEST_STEP = 1 << 30 /* both libraries count bytes in 32 bits */
};

static uint32_t step_size(size_t size)
{
    return (uint32_t)ct_size_min(size, LARGEST_STEP);
}

static void move_to(ct_inflate_buffers *buffers, const uint8_t *in, uint8_t *out)
{
    buffers->in_size = (size_t)(buffers->in + buffers->in_size - in);
    buffers->in = in;
    buffers->out_size -= (size_t)(out - buffers->out);
    buffers->out = out;
}

#ifdef CT_ISAL

#include <isa-l/crc.h>
#include <isa-l/igzip_lib.h>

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

void ct_inflater_free(ct_inflater *inflater)
{
    if (inflater) {
        ct_heap_release(inflater->heap, inflater, sizeof *inflater);
    }
}

ct_inflate_result ct_inflate(ct_inflater *inflater, ct_inflate_buffers *buffers)
{
    struct inflate_state *state = &inflater->state;
    memcpy(&state->next_in, &buffers->in, sizeof buffers->in); /* only read, but not const */
    state->avail_in = step_size(buffers->in_size);
    state->next_out = buffers->out;
    state->avail_out = step_size(buffers->out_size);
    int result = isal_inflate(state);
    if (result != ISAL_DECOMP_OK) {
        /* ISA-L counts a faulty match as output, although it has not written those bytes. */
        size_t made = (size_t)(state->next_out - buffers->out);
        move_to(buffers, state->next_in, state->next_out - ct_size_min(made, ISAL_LOOK_AHEAD));
        return CT_INFLATE_DAMAGED;
    }
    move_to(buffers, state->next_in, state->next_out);
    if (state->block_state != ISAL_BLOCK_FINISH) {
        return CT_INFLATE_MORE;
    }
    /* The whole bytes that are left in the bit buffer belong to what follows the stream. */
    move_to(buffers, buffers->in - state->read_in_length / 8, buffers->out);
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

void ct_inflater_free(ct_inflater *inflater)
{
    if (inflater) {
        inflateEnd(&inflater->stream);
        ct_heap_release(inflater->heap, inflater, sizeof *inflater);
    }
}

ct_inflate_result ct_inflate(ct_inflater *inflater, ct_inflate_buffers *buffers)
{
    z_stream *stream = &inflater->stream;
    stream->next_in = buffers->in;
    stream->avail_in = step_size(buffers->in_size);
    stream->next_out = buffers->out;
    stream->avail_out = step_size(buffers->out_size);
    int result = inflate(stream, Z_NO_FLUSH);
    move_to(buffers, stream->next_in, stream->next_out);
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
