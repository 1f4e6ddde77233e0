/* The cursor and the string-interning table on their own. */
#include "core/format/cursor.h"
#include "core/format/string_table.h"
#include "support/faulty_heap.h"

static void a_cursor_reads_little_endian_integers(void **state)
{
    (void)state;
    ct_cursor cursor = ct_cursor_over("\1\2\3\4\5\6\7\10\11\12\13\14\15\16\17\2\0\0\0hi", 21);
    assert_int_equal(ct_cursor_u8(&cursor), 0x01);
    assert_int_equal(ct_cursor_u16(&cursor), 0x0302);
    assert_int_equal(ct_cursor_u32(&cursor), 0x07060504);
    assert_int_equal(ct_cursor_u64(&cursor), 0x0f0e0d0c0b0a0908);
    assert_true(ct_cursor_could_hold(&cursor, 2, 3));
    assert_false(ct_cursor_could_hold(&cursor, UINT64_MAX / 3 + 1, 3));
    assert_text(ct_cursor_string(&cursor), "hi");
    assert_false(cursor.is_cut);
    assert_int_equal(ct_cursor_left(&cursor), 0);
}

static void a_cut_cursor_stays_where_it_failed_and_gives_zeros(void **state)
{
    (void)state;
    ct_cursor cursor = ct_cursor_over("\1\2\3", 3);
    assert_int_equal(ct_cursor_u8(&cursor), 1);
    assert_null(ct_cursor_take(&cursor, UINT64_MAX));
    assert_true(cursor.is_cut);
    assert_int_equal(ct_cursor_u8(&cursor), 0);
    assert_int_equal(ct_cursor_offset(&cursor), 1);
}

static void a_supplied_cursor_is_cut_where_its_source_ends_early(void **state)
{
    (void)state;
    const size_t size = 1 << 20;
    uint8_t *original = scratch_memory(size);
    original[size - 9] = 42;
    ct_memory_source source = ct_source_of_memory(original, size - 8);
    ct_supply supply;
    ct_cursor cursor = ct_cursor_supplied(&supply, &source.source, scratch_memory(size), size);

    assert_int_equal(ct_cursor_u32(&cursor), 0);
    assert_in_range(source.left, size / 2, size); /* it reads only a little ahead */
    assert_true(ct_cursor_skip(&cursor, size - 13));
    assert_int_equal(ct_cursor_u8(&cursor), 42);
    assert_false(ct_cursor_skip(&cursor, 1));
}

static ct_status intern_twice(const ct_allocator *allocator, void *context)
{
    (void)context;
    const uint32_t count = 300;
    ct_heap heap;
    ct_heap_init(&heap, allocator, 0);
    ct_string_table table;
    ct_string_table_init(&table, &heap);

    /* Every size of string, and strings that differ only in how many NULs they hold. */
    static const char zeros[300] = {0};
    ct_status status = CT_OK;
    for (uint32_t i = 0; i < 2 * count && status == CT_OK; i++) {
        const ct_interned *string = NULL;
        status = ct_string_table_intern(&table, (ct_string){zeros, i % count}, &string, NULL);
        if (status == CT_OK) {
            assert_int_equal(string->id, i % count);
            assert_int_equal(ct_string_table_get(&table, string->id).size, i % count);
        }
        assert_int_equal(ct_string_table_count(&table), i < count ? i + (status == CT_OK) : count);
    }
    ct_string_table_free(&table);
    return status;
}

static void equal_strings_get_one_id_and_a_refusal_changes_nothing(void **state)
{
    (void)state;
    sweep_allocations(intern_twice, NULL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cursor_reads_little_endian_integers),
        cmocka_unit_test(a_cut_cursor_stays_where_it_failed_and_gives_zeros),
        cmocka_unit_test(a_supplied_cursor_is_cut_where_its_source_ends_early),
        cmocka_unit_test(equal_strings_get_one_id_and_a_refusal_changes_nothing),
    };
    return RUN_TESTS(tests);
}
