#include "core/format/varint.h"
#include "support/test.h"

static void a_varint_has_the_bytes_that_protobuf_gives_it(void **state)
{
    (void)state;
    uint8_t bytes[CT_VARINT_MOST_SIZE];
    assert_int_equal(ct_put_varint(bytes, 150) - bytes, 2);
    assert_memory_equal(bytes, "\x96\x01", 2);
    assert_int_equal(ct_zigzag(UINT64_MAX), 1);
    assert_int_equal(ct_zigzag(1), 2);
    assert_int_equal(ct_zigzag((uint64_t)INT64_MIN), UINT64_MAX);
}

static void every_width_reads_back_and_is_cut_without_its_last_byte(void **state)
{
    (void)state;
    for (unsigned bits = 1; bits <= 64; bits++) {
        uint64_t value = UINT64_MAX >> (64 - bits);
        uint8_t bytes[CT_VARINT_MOST_SIZE] = {0xff, 0xff, 0xff};
        size_t size = (size_t)(ct_put_varint(bytes, value) - bytes);
        assert_int_equal(size, (bits + 6) / 7);
        assert_int_equal(ct_varint_size(value), size);
        assert_int_equal(ct_unzigzag(ct_zigzag(value)), value);

        ct_cursor whole = ct_cursor_over(bytes, size);
        assert_int_equal(ct_cursor_varint(&whole), value);
        assert_false(whole.is_cut);
        ct_cursor padded = ct_cursor_over(bytes, sizeof bytes);
        assert_int_equal(ct_cursor_varint(&padded), value);
        assert_int_equal(ct_cursor_offset(&padded), size);
        ct_cursor part = ct_cursor_over(bytes, size - 1);
        assert_int_equal(ct_cursor_varint(&part), 0);
        assert_true(part.is_cut);
    }
}

static void a_number_past_64_bits_cuts_the_cursor_at_its_tenth_byte(void **state)
{
    (void)state;
    ct_cursor cursor = ct_cursor_over("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x02\x01", 11);
    assert_int_equal(ct_cursor_varint(&cursor), 0);
    assert_true(cursor.is_cut);
    assert_int_equal(ct_cursor_offset(&cursor), 9);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_varint_has_the_bytes_that_protobuf_gives_it),
        cmocka_unit_test(every_width_reads_back_and_is_cut_without_its_last_byte),
        cmocka_unit_test(a_number_past_64_bits_cuts_the_cursor_at_its_tenth_byte),
    };
    return RUN_TESTS(tests);
}
