/* The seam to the deflate libraries: raw deflate streams (RFC 1951) and the CRC-32 of gzip.
 *
 * zlib can do all of it. Where the build has found ISA-L (CT_ISAL), that library inflates, computes
 * the CRC, and compresses at the fast levels. Either library reads what the other writes.
 *
 * Terms:
 *   - A *heap* (ct_heap) is an allocator that counts its bytes against a limit. Its *room* is
 *     what is left.
 *   - ISA-L is Intel's Intelligent Storage Acceleration Library.
 *   - A *raw* stream has no gzip or zlib header and no checksum. */
#ifndef CT_CORE_IO_DEFLATE_H
#define CT_CORE_IO_DEFLATE_H

#include "core/base/buffer.h"

#define ZLIB_CONST
#include <zlib.h>

/* The name and version of the library that inflates, such as "zlib 1.3.1". */
const char *ct_deflate_library(void);

/* Starts from 0, or continues an earlier result. */
uint32_t ct_crc32(uint32_t crc, const void *bytes, size_t size);

/* ---- Inflating ------------------------------------------------------------------------------- */

enum {
    CT_INFLATE_LOOKAHEAD = 8
};

typedef struct ct_inflater ct_inflater;

/* The input and the room for output. ct_inflate() moves both on. */
typedef struct ct_inflate_buffers {
    const uint8_t *in;
    size_t in_size;
    uint8_t *out;
    size_t out_size;
} ct_inflate_buffers;

typedef enum ct_inflate_result {
    CT_INFLATE_MORE,  /* the stream goes on; call again with more input or more room */
    CT_INFLATE_ENDED, /* the input now begins at the first byte after the stream */
    CT_INFLATE_DAMAGED,
    CT_INFLATE_NO_MEMORY
} ct_inflate_result;

/* Returns NULL if the heap is out of memory. */
ct_inflater *ct_inflater_new(ct_heap *heap);

/* Accepts NULL. */
void ct_inflater_free(ct_inflater *inflater);

/* Inflates some of a stream. Once that has ended, the next call begins another.
 *
 * The library may have read past the end of the stream in an earlier call. The input then moves
 * back, so the last CT_INFLATE_LOOKAHEAD bytes that were taken must still lie just before it. */
ct_inflate_result ct_inflate(ct_inflater *inflater, ct_inflate_buffers *buffers);

/* Inflates a whole stream. It counts as damaged unless it has exactly both sizes. */
ct_inflate_result ct_inflate_exactly(ct_inflate_buffers buffers, ct_heap *heap);

/* ---- Deflating ------------------------------------------------------------------------------- */

/* What a stream holds. With the level, that decides which library compresses it. */
typedef enum ct_deflate_content {
    CT_DEFLATE_ANYTHING,
    CT_DEFLATE_COLUMNS /* mostly numbers, and enough of them for the time to matter */
} ct_deflate_content;

/* What the bytes of one call of ct_deflate() are. Each stream ends with one CT_DEFLATE_LAST. */
typedef enum ct_deflate_part {
    CT_DEFLATE_NUMBERS,     /* they share their Huffman codes with what follows */
    CT_DEFLATE_NUMBERS_END, /* what follows gets Huffman codes of its own */
    CT_DEFLATE_LAST         /* any bytes, which end the stream */
} ct_deflate_part;

typedef struct ct_deflater ct_deflater;

/* `level` is 1 to 9, or 0 for the default. Returns NULL if the heap is out of memory. */
ct_deflater *ct_deflater_new(int level, ct_heap *heap);

/* Accepts NULL. */
void ct_deflater_free(ct_deflater *deflater);

/* A stream is begun, and then compressed part by part, each of less than 4 GiB. The output is
 * appended to `out`. Both return false if the heap is out of memory; the deflater can then only be
 * freed. */
bool ct_deflate_begin(ct_deflater *deflater, ct_deflate_content content);
bool ct_deflate(ct_deflater *deflater, const void *bytes, size_t size, ct_deflate_part part,
                ct_buffer *out);

/* ---- zlib's memory --------------------------------------------------------------------------- */

/* A stream that takes its memory from a heap, ready for deflateInit() or inflateInit(). After
 * Z_MEM_ERROR, ct_heap_fail() says why. */
z_stream ct_zlib_stream(ct_heap *heap);

#endif
