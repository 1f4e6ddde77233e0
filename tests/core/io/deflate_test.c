#include "core/io/deflate.h"
#include "support/test.h"

enum {
    SAMPLE_SIZE = 100000
};

static ct_heap heap;
static uint8_t sample[SAMPLE_SIZE];

/* Compresses the start of the sample in three parts. */
static ct_buffer deflated(size_t size, int level, ct_deflate_content content)
{
    ct_buffer out = {.heap = &heap};
    ct_deflater *deflater = ct_deflater_new(level, &heap);
    assert_true(ct_deflate_begin(deflater, content));
    size_t third = size / 3;
    assert_true(ct_deflate(deflater, sample, third, CT_DEFLATE_NUMBERS, &out));
    assert_true(ct_deflate(deflater, sample + third, third, CT_DEFLATE_NUMBERS_END, &out));
    assert_true(ct_deflate(deflater, sample + 2 * third, size - 2 * third, CT_DEFLATE_LAST, &out));
    ct_deflater_free(deflater);
    return out;
}

static void zlib_reads_what_every_level_writes(void **state)
{
    (void)state;
    static uint8_t plain[SAMPLE_SIZE];
    for (int level = 0; level <= 9; level++) {
        for (ct_deflate_content content = CT_DEFLATE_ANYTHING; content <= CT_DEFLATE_COLUMNS;
             content++) {
            ct_buffer stored = deflated(SAMPLE_SIZE, level, content);
            z_stream zlib = ct_zlib_stream(&heap);
            assert_int_equal(inflateInit2(&zlib, -MAX_WBITS), Z_OK);
            zlib.next_in = stored.data;
            zlib.avail_in = (uInt)stored.size;
            zlib.next_out = plain;
            zlib.avail_out = sizeof plain;
            assert_int_equal(inflate(&zlib, Z_FINISH), Z_STREAM_END);
            assert_int_equal(zlib.avail_in + zlib.avail_out, 0);
            assert_memory_equal(plain, sample, sizeof plain);
            inflateEnd(&zlib);
            ct_buffer_free(&stored);
        }
    }
    assert_int_equal(heap.used, 0);
}

/* Returns where the inflater says that the stream ends. */
static size_t end_of_stream(const ct_buffer *stored, size_t in_step, size_t out_step, size_t size)
{
    uint8_t *plain = scratch_memory(size + out_step);
    ct_inflater *inflater = ct_inflater_new(&heap);
    ct_inflate_buffers buffers = {.in = stored->data, .out = plain};
    ct_inflate_result result = CT_INFLATE_MORE;
    while (result == CT_INFLATE_MORE) {
        size_t left = (size_t)(stored->data + stored->size - buffers.in);
        buffers.in_size = in_step < left ? in_step : left;
        buffers.out_size = out_step;
        result = ct_inflate(inflater, &buffers);
    }
    ct_inflater_free(inflater);
    assert_int_equal(result, CT_INFLATE_ENDED);
    assert_int_equal(buffers.out - plain, size);
    assert_memory_equal(plain, sample, size);
    return (size_t)(buffers.in - stored->data);
}

static void the_bytes_after_a_stream_are_left_unread_however_it_arrives(void **state)
{
    (void)state;
    static const size_t steps[] = {1, 3, 8, 13, 1000};
    for (size_t size = 0; size < 300; size += 7) {
        ct_buffer stored = deflated(size, (int)(size % 10), CT_DEFLATE_ANYTHING);
        size_t end = stored.size;
        assert_true(ct_buffer_append(&stored, sample, 20));
        for (size_t i = 0; i < CT_COUNT_OF(steps); i++) {
            assert_int_equal(end_of_stream(&stored, steps[i], 1, size), end);
            assert_int_equal(end_of_stream(&stored, steps[i], 1000, size), end);
        }
        ct_buffer_free(&stored);
    }
}

static void a_whole_stream_must_have_exactly_both_sizes(void **state)
{
    (void)state;
    uint8_t plain[501];
    ct_buffer stored = deflated(500, 0, CT_DEFLATE_COLUMNS);
    size_t end = stored.size;
    assert_true(ct_buffer_append(&stored, sample, 10));
    for (size_t in_size = end - 10; in_size <= end + 10; in_size++) {
        for (size_t out_size = 499; out_size <= 501; out_size++) {
            ct_inflate_buffers buffers = {stored.data, in_size, plain, out_size};
            bool is_exact = in_size == end && out_size == 500;
            assert_int_equal(ct_inflate_exactly(buffers, &heap),
                             is_exact ? CT_INFLATE_ENDED : CT_INFLATE_DAMAGED);
        }
    }
    ct_buffer_free(&stored);
}

static void the_crc_is_that_of_zlib_at_every_size_place_and_start(void **state)
{
    (void)state;
    uint8_t bytes[1100];
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof bytes; i++) {
        bytes[i] = (uint8_t)next_random(&seed);
    }
    for (size_t size = 0; size < 1024; size++) {
        const uint8_t *first = bytes + size % 67;
        uint32_t start = size % 3 == 0 ? 0 : (uint32_t)next_random(&seed);
        assert_int_equal(ct_crc32(start, first, size), crc32_z(start, first, size));
    }
}

int main(void)
{
    ct_heap_init(&heap, NULL, SIZE_MAX);
    uint64_t seed = 1;
    for (size_t i = 0; i < SAMPLE_SIZE; i++) {
        sample[i] = (uint8_t)(next_random(&seed) % (1 + i % 200));
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(zlib_reads_what_every_level_writes),
        cmocka_unit_test(the_bytes_after_a_stream_are_left_unread_however_it_arrives),
        cmocka_unit_test(a_whole_stream_must_have_exactly_both_sizes),
        cmocka_unit_test(the_crc_is_that_of_zlib_at_every_size_place_and_start),
    };
    return RUN_TESTS(tests);
}
