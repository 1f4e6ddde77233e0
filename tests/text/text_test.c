/* Escaping and numbers. */
#include "core/base/units.h"
#include "support/test.h"
#include "text/escape.h"
#include "text/number.h"
#include "text/window.h"

#include <float.h>
#include <math.h>
#include <stdio.h>

typedef struct page {
    ct_heap heap;
    ct_buffer text;
    ct_buffer_sink sink;
    ct_writer writer;
} page;

static ct_writer *open_page(page *sheet)
{
    ct_heap_init(&sheet->heap, NULL, 0);
    sheet->text = (ct_buffer){.heap = &sheet->heap};
    sheet->sink = ct_sink_to_buffer(&sheet->text);
    ct_writer_open(&sheet->writer, &sheet->sink.sink, &sheet->heap);
    return &sheet->writer;
}

static const char *close_page(page *sheet)
{
    ct_write_char(&sheet->writer, '\0');
    assert_ok(ct_writer_close(&sheet->writer, NULL), NULL);
    const char *text = text_of("%s", (const char *)sheet->text.data);
    ct_buffer_free(&sheet->text);
    return text;
}

static const char *written_by(void (*write)(ct_writer *, ct_string), const char *text)
{
    page sheet;
    write(open_page(&sheet), ct_str(text));
    return close_page(&sheet);
}

static void a_terminal_is_shown_what_it_would_obey(void **state)
{
    (void)state;
    assert_string_equal(
        written_by(ct_write_shown, "a\\b \"c\" \303\257\350\257\273\360\237\214\263"),
        "a\\b \"c\" \303\257\350\257\273\360\237\214\263");
    assert_string_equal(written_by(ct_write_shown, "\033[2J\r\n\t\177"),
                        "\\x1b[2J\\x0d\\n\\t\\x7f");
    assert_string_equal(written_by(ct_write_shown, "\302\233 \233 \342\200\250"),
                        "\\u009b \\x9b \\u2028");
}

static void malformed_utf8_is_escaped_a_byte_at_a_time(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"\300\200", "\\xc0\\x80"},                   /* overlong */
        {"\340\200\233", "\\xe0\\x80\\x9b"},          /* overlong */
        {"\355\240\200", "\\xed\\xa0\\x80"},          /* a surrogate */
        {"\364\220\200\200", "\\xf4\\x90\\x80\\x80"}, /* past the last code point */
        {"\350\257", "\\xe8\\xaf"},                   /* cut short */
        {"\303(", "\\xc3("},
    };
    for (size_t i = 0; i < CT_COUNT_OF(cases); i++) {
        assert_string_equal(written_by(ct_write_shown, cases[i][0]), cases[i][1]);
    }
}

static const char *json_of(ct_value value)
{
    page sheet;
    ct_write_json_value(open_page(&sheet), &value);
    return close_page(&sheet);
}

static void json_stays_json(void **state)
{
    (void)state;
    assert_string_equal(json_of(ct_string_value((ct_string){"\"\\\0\n\177\377<\302\233", 9})),
                        "\"\\\"\\\\\\u0000\\u000a\\u007f\\ufffd<\\u009b\"");
    assert_string_equal(json_of(ct_double_value(NAN)), "\"nan\"");
    assert_string_equal(json_of(ct_double_value(-INFINITY)), "\"-inf\"");
    assert_string_equal(json_of(ct_double_value(3)), "3.0");
    assert_string_equal(json_of(ct_i64_value(INT64_MIN)), "-9223372036854775808");
    assert_string_equal(json_of(ct_bool_value(false)), "false");
}

static void xml_holds_no_markup(void **state)
{
    (void)state;
    assert_string_equal(written_by(ct_write_xml_text, "<a b='\"'>&\001\357\277\277\303\257"),
                        "&#60;a b=&#39;&#34;&#39;&#62;&#38;\\x01\\uffff\303\257");
}

static const char *cell_of(const char *text, bool raw)
{
    page sheet;
    ct_write_csv_cell(open_page(&sheet), ct_str(text), raw);
    return close_page(&sheet);
}

static void a_csv_cell_is_one_cell_and_no_formula(void **state)
{
    (void)state;
    assert_string_equal(cell_of("plain-text", false), "plain-text");
    assert_string_equal(cell_of("a,\"b\"", false), "\"a,\"\"b\"\"\"");
    assert_string_equal(cell_of("=1+1", false), "'=1+1");
    assert_string_equal(cell_of("  @x;y", false), "\"'  @x;y\"");
    assert_string_equal(cell_of("\t=1", false), "\\t=1");
    assert_string_equal(cell_of("=\"\n\377", true), "\"=\"\"\n\377\"");
}

static void sums_are_exact_to_128_bits(void **state)
{
    (void)state;
    ct_sum square = ct_sum_product(UINT64_MAX, UINT64_MAX);
    assert_string_equal(ct_decimal_text(square, 0).text, "340282366920938463426481119284349108225");
    ct_sum carried = ct_sum_add(ct_sum_of(UINT64_MAX), ct_sum_of(1));
    assert_string_equal(ct_decimal_text(carried, 3).text, "18446744073709551.616");
    assert_int_equal(ct_sum_subtract(carried, ct_sum_of(1)).low, UINT64_MAX);
    assert_true(ct_sum_is_zero(ct_sum_subtract(ct_sum_of(UINT64_MAX), carried)));
    assert_string_equal(ct_decimal_text(ct_sum_of(1500), 3).text, "1.5");
    assert_string_equal(ct_decimal_text(ct_sum_of(7), 3).text, "0.007");
    assert_string_equal(ct_decimal_text(ct_sum_of(0), 3).text, "0");
}

static void doubles_read_back_the_same(void **state)
{
    (void)state;
    assert_string_equal(ct_double_text(0.1).text, "0.1");
    assert_string_equal(ct_double_text(0.1 + 0.2).text, "0.30000000000000004");
    assert_string_equal(ct_double_text(DBL_MAX).text, "1.7976931348623157e+308");
    assert_string_equal(ct_fixed_text(-2.5, 3).text, "-2.500");
    assert_string_equal(ct_fixed_text(1e300, 3).text, "1e+300");
}

static const char *quantity(double stored, const char *unit, unsigned scale)
{
    const ct_measure measure = {.unit = ct_str(unit), .scale = scale};
    return text_of("%s", ct_quantity_text(stored, &measure).text);
}

static void quantities_take_a_fitting_multiple(void **state)
{
    (void)state;
    assert_string_equal(quantity(12400, "us", 0), "12.40 ms");
    assert_string_equal(quantity(999999, "ns", 0), "1.00 ms");
    assert_string_equal(quantity(-250, "s", 3), "-250.00 ms");
    assert_string_equal(quantity(0, "us", 0), "0.00 us");
    assert_string_equal(quantity(512, "bytes", 0), "512 B");
    assert_string_equal(quantity(3 << 20, "bytes", 0), "3.00 MiB");
    assert_string_equal(quantity(285, "samples", 0), "285");
    assert_string_equal(quantity(2.5, "samples", 0), "2.50");
    assert_string_equal(quantity(334618, "samples", 3), "334.618");

    int exponent = 0;
    assert_true(ct_unit_exponent(ct_str("ns"), &exponent));
    assert_int_equal(exponent, -9);
    assert_false(ct_unit_exponent(ct_str("bytes"), &exponent));
}

/* Reads of the UTF-16 end every 4096 bytes, so the padding moves that end through the pair. */
static void utf16_becomes_utf8_wherever_reads_end(void **state)
{
    (void)state;
    static const char ending[] = "\x3d\xd8\x00\xde" /* a pair */
                                 "\x00\xdc\x3d\xd8" /* its halves, the wrong way round */
                                 "\xe9\x00\x3d";    /* a letter, and a cut one */
    ct_heap heap;
    ct_heap_init(&heap, NULL, 0);
    for (size_t padding = 2042; padding < 2050; padding++) {
        char wide[4200] = "\xff\xfe";
        memcpy(wide + 2 + 2 * padding, ending, sizeof ending - 1);
        ct_memory_source memory = ct_source_of_memory(wide, 2 + 2 * padding + sizeof ending - 1);
        ct_source *utf8 = NULL;
        ct_buffer text = {.heap = &heap};
        assert_int_equal(ct_utf16_open(&utf8, &memory.source, &heap, NULL), CT_OK);
        assert_int_equal(ct_source_read_all(utf8, &text, NULL), CT_OK);
        assert_int_equal(text.size, padding + 12);
        assert_memory_equal(text.data + padding, "\xf0\x9f\x98\x80\xef\xbf\xbd\xef\xbf\xbd\xc3\xa9",
                            12);
        ct_utf16_close(utf8);
        ct_buffer_free(&text);
    }
}

static void a_writer_keeps_the_order_of_small_and_large_writes(void **state)
{
    (void)state;
    const char *large = text_of("%0300000d", 7);
    page sheet;
    ct_writer *out = open_page(&sheet);
    ct_write_text(out, "a");
    ct_write_text(out, large);
    ct_write_repeated(out, '0', 299999);
    ct_write_format(out, "%d%s", 7, large);
    assert_true(strcmp(close_page(&sheet), text_of("a%s%s%s", large, large, large)) == 0);
}

static void fixed_places_round_as_printf_does(void **state)
{
    (void)state;
    for (int i = 0; i < 20000; i++) {
        /* Thousandths and eighths hold the halves, and the numbers that are nearly halves. */
        const double values[] = {i / 1000.0, i / 8.0, i * 1e5 / 7};
        for (size_t k = 0; k < CT_COUNT_OF(values); k++) {
            char expected[64];
            int places = (i + (int)k) % 7;
            snprintf(expected, sizeof expected, "%.*f", places, values[k]);
            assert_string_equal(ct_fixed_text(values[k], places).text, expected);
        }
    }
    assert_string_equal(ct_fixed_text(-0.0, 1).text, "-0.0");
    assert_string_equal(ct_double_text(999999999999999.0).text, "999999999999999.0");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_terminal_is_shown_what_it_would_obey),
        cmocka_unit_test(malformed_utf8_is_escaped_a_byte_at_a_time),
        cmocka_unit_test(json_stays_json),
        cmocka_unit_test(xml_holds_no_markup),
        cmocka_unit_test(a_csv_cell_is_one_cell_and_no_formula),
        cmocka_unit_test(sums_are_exact_to_128_bits),
        cmocka_unit_test(doubles_read_back_the_same),
        cmocka_unit_test(quantities_take_a_fitting_multiple),
        cmocka_unit_test(utf16_becomes_utf8_wherever_reads_end),
        cmocka_unit_test(a_writer_keeps_the_order_of_small_and_large_writes),
        cmocka_unit_test(fixed_places_round_as_printf_does),
    };
    return RUN_TESTS(tests);
}
