/* The tokenizers on their own: JSON after text decoding, decimals, and protobuf. */
#include "convert/formats/pprof/pprof.h"
#include "fuzz/fuzz.h"
#include "support/foreign_files.h"
#include "text/json.h"

/* Copies the first value to `out`, and returns whether it was sound. */
static bool copy_value(ct_string text, size_t max_line, ct_buffer *out)
{
    ct_memory_source memory = ct_source_of_memory(text.data, text.size);
    ct_source *utf8 = NULL;
    if (ct_is_utf16(text)) {
        fuzz_require(ct_utf16_open(&utf8, &memory.source, out->heap, NULL) == CT_OK, "iconv opens");
    }
    ct_buffer_sink sink = ct_sink_to_buffer(out);
    ct_writer writer;
    ct_writer_open(&writer, &sink.sink, out->heap);
    ct_json json;
    ct_json_open(&json, utf8 ? utf8 : &memory.source, out->heap, max_line, 64);
    ct_json_token token;
    ct_json_value(&json, &token);
    ct_json_copy(&json, &token, &writer);
    bool is_valid = ct_json_status(&json, NULL) == CT_OK;
    fuzz_require(!is_valid || json.depth == 0, "a whole value closes all that it opens");
    ct_json_close(&json);
    ct_utf16_close(utf8);
    return ct_writer_close(&writer, NULL) == CT_OK && is_valid;
}

static ct_string text_in(const ct_buffer *buffer)
{
    return (ct_string){(const char *)buffer->data, buffer->size};
}

static void check_json(ct_string text, ct_heap *heap)
{
    ct_buffer strict = {.heap = heap};
    ct_buffer narrow = {.heap = heap};
    ct_buffer again = {.heap = heap};
    bool is_valid = copy_value(text, SIZE_MAX, &strict);
    if (copy_value(text, 40, &narrow)) { /* a low limit also makes every read short */
        fuzz_require(is_valid && narrow.size == strict.size &&
                         memcmp(narrow.data, strict.data, strict.size) == 0,
                     "the sizes of reads change nothing");
    }
    fuzz_require(!is_valid || copy_value(text_in(&strict), SIZE_MAX, &again), "a copy is sound");
    ct_buffer_free(&again);
    ct_buffer_free(&narrow);
    ct_buffer_free(&strict);
}

static void check_fields(ct_string bytes, ct_heap *heap)
{
    ct_wire_numbers numbers = {0};
    ct_cursor cursor = ct_cursor_in(bytes);
    for (ct_wire_field field; ct_next_field(&cursor, &field);) {
        fuzz_require(field.number > 0 && field.bytes.size < bytes.size, "a field lies inside");
        ct_cursor ignored = ct_cursor_in(bytes);
        fuzz_require(ct_append_numbers(heap, &ignored, &field, &numbers), "there is memory");
    }
    fuzz_require(numbers.count <= bytes.size, "each number takes a byte");
    ct_array_free(&numbers);
}

void fuzz_one(const uint8_t *data, size_t size)
{
    ct_string input = {size > 0 ? (const char *)data : "", size};
    ct_heap heap;
    ct_heap_init(&heap, NULL, SIZE_MAX);
    check_json(input, &heap);
    check_fields(input, &heap);
    fuzz_require(heap.used == 0, "nothing leaks");

    ct_decimal exact;
    double nearest = 0;
    if (ct_parse_decimal(input, &exact) && exact.whole > 0) {
        double sum = (double)exact.whole + (double)exact.fraction / 1e18;
        fuzz_require(ct_parse_double(input, &nearest), "a decimal is a double too");
        double ratio = (exact.is_negative ? -nearest : nearest) / sum;
        fuzz_require(ratio > 1 - 1e-14 && ratio < 1 + 1e-14, "both readings agree");
    }
}

void fuzz_seeds(void)
{
    fuzz_add_seed(busy_chrome());
    fuzz_add_seed(busy_pprof());
    fuzz_add_seed(ct_str("-1712195495519703.772e+1"));
    fuzz_add_seed(quoted("['\\ud83d\\ude00\\n',NaN,-0,{'a':[],},18446744073709551616]"));
    fuzz_add_seed((ct_string){"\xff\xfe\"\0\x3d\xd8\0\xde\"\0", 10});
}
