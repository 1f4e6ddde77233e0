/* Inflates any bytes in large reads and small, and with zlib's own gzip reader; and compresses
 * them. */
#include "core/io/deflate.h"
#include "core/io/gzip.h"
#include "fuzz/fuzz.h"
#include "support/test.h"

enum {
    MOST_INFLATED = 256 << 10
};

typedef struct inflated {
    ct_error error;
    size_t size;
    bool has_bad_table; /* in the eyes of zlib */
    uint8_t bytes[MOST_INFLATED];
} inflated;

static void inflate_with_source(ct_string input, size_t piece, ct_heap *heap, inflated *out)
{
    ct_memory_source memory = ct_source_of_memory(input.data, input.size);
    ct_source *plain = NULL;
    out->size = 0;
    out->error.status = ct_gzip_source_open(&plain, &memory.source, heap, &out->error);
    size_t got = piece;
    while (out->error.status == CT_OK && got == piece && out->size < MOST_INFLATED) {
        out->error.status = plain->read(plain, out->bytes + out->size, piece, &got, &out->error);
        out->size += got;
    }
    ct_gzip_source_close(plain);
}

/* Returns whether the input is whole members and then nothing but zeros. */
static bool inflate_with_zlib(ct_string input, ct_heap *heap, inflated *out)
{
    z_stream stream = ct_zlib_stream(heap);
    fuzz_require(inflateInit2(&stream, MAX_WBITS + 16) == Z_OK, "zlib starts");
    stream.next_in = (const uint8_t *)input.data;
    stream.avail_in = (uInt)input.size;
    stream.next_out = out->bytes;
    stream.avail_out = MOST_INFLATED;
    int result;
    do {
        inflateReset(&stream);
        result = inflate(&stream, Z_FINISH);
    } while (result == Z_STREAM_END && stream.avail_in > 0 && *stream.next_in != 0);
    while (stream.avail_in > 0 && stream.next_in[stream.avail_in - 1] == 0) {
        stream.avail_in--;
    }
    out->size = MOST_INFLATED - stream.avail_out;
    out->has_bad_table =
        stream.msg && (strstr(stream.msg, " set") || strstr(stream.msg, "symbols"));
    inflateEnd(&stream);
    return result == Z_STREAM_END && stream.avail_in == 0;
}

static void compress_with_sink(ct_string input, ct_buffer *out)
{
    ct_buffer_sink sink = ct_sink_to_buffer(out);
    ct_sink *plain = NULL;
    ct_status status = ct_gzip_sink_open(&plain, &sink.sink, 1, 1, out->heap, NULL);
    if (status == CT_OK) {
        status = plain->write(plain, input.data, input.size, NULL);
    }
    fuzz_require(ct_gzip_sink_close(plain, status, NULL) == CT_OK, "any bytes compress");
}

static bool holds(const inflated *result, const void *bytes, size_t size)
{
    return result->size == size && (size == 0 || memcmp(result->bytes, bytes, size) == 0);
}

/* Before a fault, one library may give a few more bytes than the other. */
static bool agree(const inflated *a, const inflated *b)
{
    return memcmp(a->bytes, b->bytes, a->size < b->size ? a->size : b->size) == 0;
}

void fuzz_one(const uint8_t *data, size_t size)
{
    static inflated large;
    static inflated other;
    ct_string input = {(const char *)data, size};
    ct_heap heap;
    ct_heap_init(&heap, NULL, SIZE_MAX);

    inflate_with_source(input, MOST_INFLATED, &heap, &large);
    inflate_with_source(input, (size_t)16 << size % 8, &heap, &other);
    fuzz_require(agree(&other, &large), "the size of a read does not change the bytes");
    if (large.size < MOST_INFLATED && other.size < MOST_INFLATED) {
        bool is_valid = large.error.status == CT_OK;
        fuzz_require(large.error.status == other.error.status &&
                         (!is_valid || other.size == large.size),
                     "the size of a read does not change the result");
        bool is_whole = inflate_with_zlib(input, &heap, &other);
        fuzz_require(agree(&other, &large) && (!is_whole || other.size == large.size),
                     "zlib gives the same bytes");

        /* Only a label can show a cut that falls between members. ISA-L accepts a few Huffman
         * tables that zlib refuses, and then the checksum decides. */
        fuzz_require(is_whole ? large.error.status != CT_ERR_CORRUPT
                              : !is_valid || other.has_bad_table,
                     "zlib gives the same verdict");
    }
    if (size < MOST_INFLATED) {
        ct_buffer gzipped = {.heap = &heap};
        compress_with_sink(input, &gzipped);
        ct_string compressed = {(const char *)gzipped.data, gzipped.size};
        fuzz_require(inflate_with_zlib(compressed, &heap, &other) && holds(&other, data, size),
                     "zlib inflates what we compress");
        ct_buffer_free(&gzipped);
    }
    fuzz_require(heap.used == 0, "nothing leaks");
}

void fuzz_seeds(void)
{
    static const char *const texts[] = {"one member", "", "again again again again again", "x"};
    ct_heap heap;
    ct_heap_init(&heap, NULL, SIZE_MAX);
    ct_buffer members = {.heap = &heap};
    for (size_t i = 0; i < 3 * CT_COUNT_OF(texts); i++) {
        compress_with_sink(ct_str(texts[i % CT_COUNT_OF(texts)]), &members);
        fuzz_add_seed((ct_string){(const char *)members.data, members.size});
    }
    ct_buffer_free(&members);
}
