/* Compresses a raw block into the two streams of its frame. After columns.c has sorted the block's
 * numbers into columns, each column goes through three steps:
 *
 *     4096, 8192, 12288  -> divided by their common factor:   1, 2, 3
 *                        -> in the coding that suits them:    +1, +1, +1, as varints
 *                        -> deflated, with Huffman codes of their own
 *
 * The core stream has the tables of columns and shapes, most columns, and the text. The other
 * stream has the columns of args that are not ours. False always means that memory has run out.
 *
 * Terms:
 *   - A *raw block* is a block that has been filled but not yet compressed.
 *   - A block stores its numbers in *columns*. A *shape* is what many of its records share: a
 *     name, a category, the keys and types of the args, and the columns that hold the rest.
 *   - A frame has two deflated *streams*. Columns of args that are not calltree's own (ct.*) lie
 *     *apart*, in the second, so that most reports need not inflate them. All else is in the
 *     *core* stream.
 *   - A *frame* is a block or a table, with its header. A block's *text* is its strings and raw
 *     bytes.
 *   - A *varint* stores 7 bits in each byte. *Zigzag* maps 0, -1, 1, -2 to 0, 1, 2, 3. */
#include "core/store/packed/writing.h"

#include "core/format/varint.h"
#include "core/io/deflate.h"

#include <math.h>

enum {
    CODING_SAMPLE_SIZE = 128,
    CODING_RUN_SIZE = 64,
    BITS_TO_LIST_A_BYTE = 4, /* roughly, in a Huffman table */

    /* Each column gets Huffman codes of its own, but one below this size shares with the next. */
    LEAST_SIZE_FOR_OWN_CODES = 200,

    /* Columns of less than this take no time to speak of, so they are compressed with more care. */
    LEAST_SIZE_FOR_HASTE = 16 << 10
};

/* ---- The common factor ----------------------------------------------------------------------- */

/* The absolute value of a number in two's complement. */
static uint64_t magnitude_of_value(uint64_t value)
{
    return value >> 63 ? 0 - value : value;
}

/* Division is slow, but dividing a multiple takes only a shift and a product: by the inverse,
 * modulo 2^64, of the divisor's odd part. */
typedef struct exact_divisor {
    uint64_t value;
    unsigned shift;
    uint64_t inverse;
    uint64_t largest_quotient;
} exact_divisor;

static exact_divisor divisor_of(uint64_t value)
{
    unsigned shift = 0;
    while ((value >> shift & 1) == 0) {
        shift++;
    }
    uint64_t odd = value >> shift;
    uint64_t inverse = odd;
    while (inverse * odd != 1) { /* Newton's method doubles the right bits each time */
        inverse *= 2 - inverse * odd;
    }
    return (exact_divisor){value, shift, inverse, UINT64_MAX / value};
}

static uint64_t divide_multiple(uint64_t multiple, exact_divisor by)
{
    return (multiple >> by.shift) * by.inverse;
}

static bool is_multiple(uint64_t number, exact_divisor of)
{
    uint64_t quotient = divide_multiple(number, of);
    return quotient <= of.largest_quotient && quotient * of.value == number;
}

static uint64_t greatest_common_divisor(uint64_t a, uint64_t b)
{
    while (b != 0) {
        uint64_t remainder = a % b;
        a = b;
        b = remainder;
    }
    return a;
}

/* Divides the values by their greatest common divisor, and returns it. Coarse clocks, whole
 * microseconds counted in nanoseconds and sizes in whole pages all have one. */
static uint64_t take_out_factor(uint64_t *values, size_t count)
{
    size_t first = 0;
    while (first < count && values[first] == 0) {
        first++;
    }
    exact_divisor factor = divisor_of(first < count ? magnitude_of_value(values[first]) : 1);
    for (size_t i = first; i < count && factor.value != 1; i++) {
        if (CT_UNLIKELY(!is_multiple(magnitude_of_value(values[i]), factor))) {
            factor =
                divisor_of(greatest_common_divisor(factor.value, magnitude_of_value(values[i])));
        }
    }
    for (size_t i = first; i < count && factor.value != 1; i++) {
        uint64_t quotient = divide_multiple(magnitude_of_value(values[i]), factor);
        values[i] = values[i] >> 63 ? 0 - quotient : quotient;
    }
    return factor.value;
}

/* ---- Varints --------------------------------------------------------------------------------- */

/* Turns values into the codes that are stored. `before` has the value before each. Returns the
 * union of the codes' bits. */
static uint64_t make_column_codes(const uint64_t *values, const uint64_t *before, size_t count,
                                  ct_coding coding, uint64_t *restrict codes)
{
    uint64_t all = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t value = coding == CT_CODING_DELTA ? values[i] - before[i] : values[i];
        codes[i] = coding == CT_CODING_UNSIGNED ? value : ct_zigzag(value);
        all |= codes[i];
    }
    return all;
}

/* Numbers often take one byte or two at random, so arithmetic stands in for that branch. */
static inline uint8_t *put_column_code(uint8_t *at, uint64_t code)
{
    if (CT_UNLIKELY(code >> 2 * CT_VARINT_BITS != 0)) {
        return ct_put_varint(at, code);
    }
    bool has_second = code >= CT_VARINT_MORE;
    at[0] = (uint8_t)(code | (uint64_t)has_second << CT_VARINT_BITS);
    at[1] = (uint8_t)(code >> CT_VARINT_BITS);
    return at + 1 + has_second;
}

/* Writes the values, and returns their end. It takes them in short runs, since the compiler can
 * vectorize a run in which each takes one byte. */
static uint8_t *put_column_values(uint8_t *at, const uint64_t *values, const uint64_t *before,
                                  size_t count, ct_coding coding)
{
    uint64_t codes[CODING_RUN_SIZE];
    for (size_t done = 0; done < count; done += CODING_RUN_SIZE) {
        size_t size = ct_size_min(count - done, CODING_RUN_SIZE);
        if (make_column_codes(values + done, before + done, size, coding, codes) < CT_VARINT_MORE) {
            for (size_t i = 0; i < size; i++) {
                *at++ = (uint8_t)codes[i];
            }
        } else {
            for (size_t i = 0; i < size; i++) {
                at = put_column_code(at, codes[i]);
            }
        }
    }
    return at;
}

/* The bits that a Huffman code would need for the bytes. */
static float estimate_huffman_bits(const uint8_t *first, const uint8_t *end)
{
    uint16_t frequencies[UINT8_MAX + 1] = {0};
    uint8_t present[UINT8_MAX + 2] = {0};
    size_t present_count = 0;
    for (const uint8_t *byte = first; byte < end; byte++) {
        /* Always store the byte, but keep it only if it is new. That spares a branch. */
        present[present_count] = *byte;
        present_count += frequencies[*byte]++ == 0;
    }
    float total = (float)(end - first);
    /* This is the entropy, total * log2(total) less the sum of f * log2(f), plus the cost of the
     * table. */
    float bits = total * log2f(total);
    for (size_t i = 0; i < present_count; i++) {
        float frequency = frequencies[present[i]];
        bits += BITS_TO_LIST_A_BYTE - (frequency > 1 ? frequency * log2f(frequency) : 0);
    }
    return bits;
}

/* Tries each coding on a sample, in `room` that would hold the column. */
static ct_coding choose_coding(const uint64_t *values, size_t count, uint8_t *room)
{
    size_t stride =
        (count / CODING_SAMPLE_SIZE) | 1; /* odd, since patterns often have even periods */
    uint64_t sample[2 * CODING_SAMPLE_SIZE];
    uint64_t before[2 * CODING_SAMPLE_SIZE];
    size_t size = 0;
    for (size_t i = 0; i < count; i += stride) {
        sample[size] = values[i];
        before[size++] = i > 0 ? values[i - 1] : 0;
    }
    ct_coding best = CT_CODING_UNSIGNED;
    float least_cost = INFINITY;
    for (ct_coding coding = CT_CODING_UNSIGNED; coding < CT_CODING_COUNT; coding++) {
        float cost =
            estimate_huffman_bits(room, put_column_values(room, sample, before, size, coding));
        /* A small gain may be the sample's chance, and differences hide repeats from deflate. */
        if (cost * 1.03F + 1 < least_cost) {
            best = coding;
            least_cost = cost;
        }
    }
    return best;
}

/* Appends a column's varints to `data`, and notes how they are coded. It overwrites the values. */
static bool encode_column(ct_column_values *column, ct_buffer *data)
{
    uint64_t *values = column->first;
    size_t count = (size_t)(column->end - values);
    if (!ct_buffer_reserve(data, count * CT_VARINT_MOST_SIZE)) {
        return false;
    }
    column->factor = take_out_factor(values, count);
    if (count > 0) {
        uint8_t *first = data->data + data->size;
        column->coding = choose_coding(values, count, first);
        /* The value before the first is 0. For the rest, the array shifted by one gives the values
         * before. */
        uint8_t *end = put_column_values(first, values, &(uint64_t){0}, 1, column->coding);
        end = put_column_values(end, values + 1, values, count - 1, column->coding);
        column->size = (size_t)(end - first);
        data->size += column->size;
    }
    return true;
}

/* Fills the encoder's `column_bytes`, and its `tables` with those of the columns and the shapes. */
static bool encode_columns(ct_block_encoder *encoder)
{
    ct_buffer *tables = &encoder->tables;
    bool is_ok = ct_buffer_append_varint(tables, encoder->columns.count);
    for (size_t i = 0; is_ok && i < encoder->columns.count; i++) {
        ct_column_values *column = &encoder->columns.items[i];
        is_ok = encode_column(column, &encoder->column_bytes[column->is_apart]) &&
                ct_buffer_append_varint(tables, column->coding +
                                                    (column->is_apart ? CT_CODING_APART : 0U)) &&
                ct_buffer_append_varint(tables, column->factor);
    }
    for (size_t i = 0; is_ok && i < encoder->columns.count; i++) {
        is_ok = ct_buffer_append_varint(tables, encoder->columns.items[i].size);
    }
    return is_ok && ct_buffer_append(tables, encoder->shape_table.data, encoder->shape_table.size);
}

/* ---- Deflating ------------------------------------------------------------------------------- */

/* Deflates the columns of one stream. The bytes from `done` to `end` are columns that wait until
 * together they are large enough for Huffman codes of their own. */
static bool deflate_columns(ct_block_encoder *encoder, bool are_apart, ct_buffer *stored)
{
    const ct_buffer *data = &encoder->column_bytes[are_apart];
    size_t done = 0;
    size_t end = 0;
    bool is_ok = true;
    for (const ct_column_values *column = encoder->columns.items; is_ok && done < data->size;
         column++) {
        end += column->is_apart == are_apart ? column->size : 0;
        if (end - done >= LEAST_SIZE_FOR_OWN_CODES || end == data->size) {
            is_ok = ct_deflate(encoder->deflater, data->data + done, end - done,
                               CT_DEFLATE_NUMBERS_END, stored);
            done = end;
        }
    }
    return is_ok;
}

/* Appends one of the two streams to the block's `stored`: any tables, its columns, and any text. */
static bool deflate_frame_stream(ct_block_encoder *encoder, ct_raw_block *block, size_t stream,
                                 const ct_buffer *tables, const ct_buffer *text)
{
    size_t columns_size = encoder->column_bytes[stream].size;
    size_t size = tables->size + columns_size + text->size;
    if (size == 0) {
        return true;
    }
    ct_deflater *deflater = encoder->deflater;
    ct_buffer *stored = &block->stored;
    size_t first = stored->size;
    bool is_columns = columns_size >= LEAST_SIZE_FOR_HASTE && columns_size > size / 2;
    ct_deflate_part after_tables =
        tables->size >= LEAST_SIZE_FOR_OWN_CODES ? CT_DEFLATE_NUMBERS_END : CT_DEFLATE_NUMBERS;
    if (!ct_deflate_begin(deflater, is_columns ? CT_DEFLATE_COLUMNS : CT_DEFLATE_ANYTHING) ||
        !ct_deflate(deflater, tables->data, tables->size, after_tables, stored) ||
        !deflate_columns(encoder, stream == CT_ARG_STREAM, stored) ||
        !ct_deflate(deflater, text->data, text->size, CT_DEFLATE_LAST, stored)) {
        return false;
    }
    size_t stored_size = stored->size - first;
    uint32_t crc = ct_crc32(0, stored->data + first, stored_size);
    block->frame.streams[stream] = (ct_packed_stream){(uint32_t)size, (uint32_t)stored_size, crc};
    return true;
}

bool ct_compress_block(ct_block_encoder *encoder, ct_raw_block *block)
{
    /* A deflater that has run out of memory cannot be used again. */
    if (atomic_load(&encoder->heap->has_run_out)) {
        return false;
    }
    if (!encoder->deflater) {
        encoder->deflater = ct_deflater_new(encoder->level, encoder->heap);
    }
    block->stored.size = 0;
    encoder->tables.size = 0;
    encoder->column_bytes[CT_CORE_STREAM].size = 0;
    encoder->column_bytes[CT_ARG_STREAM].size = 0;
    bool is_block = block->frame.kind <= CT_FRAME_NODES;
    const ct_buffer none = {0};
    return encoder->deflater &&
           (!is_block || (ct_make_columns(encoder, block) && encode_columns(encoder))) &&
           deflate_frame_stream(encoder, block, CT_CORE_STREAM, &encoder->tables, &block->text) &&
           deflate_frame_stream(encoder, block, CT_ARG_STREAM, &none, &none);
}
