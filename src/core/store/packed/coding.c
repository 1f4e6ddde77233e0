#include "core/store/packed/writing.h"

#include "core/format/varint.h"

#include <math.h>

enum {
    SAMPLE_SIZE = 128,
    RUN_SIZE = 64,
    BYTE_VALUES = 256,
    BITS_TO_LIST_A_BYTE = 4 /* roughly, in a Huffman table */
};

static bool is_negative(uint64_t value)
{
    return value >> 63 != 0;
}

static uint64_t magnitude(uint64_t value)
{
    return is_negative(value) ? 0 - value : value;
}

/* Division is slow, but dividing a multiple takes only a shift and a product: by the inverse,
 * modulo 2^64, of the divisor's odd part. */
typedef struct divisor {
    uint64_t value;
    unsigned shift;
    uint64_t inverse;
    uint64_t largest_quotient;
} divisor;

static divisor divisor_of(uint64_t value)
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
    return (divisor){value, shift, inverse, UINT64_MAX / value};
}

static uint64_t divide_multiple(uint64_t multiple, divisor by)
{
    return (multiple >> by.shift) * by.inverse;
}

static bool is_multiple(uint64_t number, divisor of)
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
    divisor factor = divisor_of(first < count ? magnitude(values[first]) : 1);
    for (size_t i = first; i < count && factor.value != 1; i++) {
        if (CT_UNLIKELY(!is_multiple(magnitude(values[i]), factor))) {
            factor = divisor_of(greatest_common_divisor(factor.value, magnitude(values[i])));
        }
    }
    for (size_t i = first; i < count && factor.value != 1; i++) {
        uint64_t quotient = divide_multiple(magnitude(values[i]), factor);
        values[i] = is_negative(values[i]) ? 0 - quotient : quotient;
    }
    return factor.value;
}

/* Turns values into the numbers that are stored. `before` has the value before each. Returns the
 * union of their bits. */
static uint64_t make_codes(const uint64_t *values, const uint64_t *before, size_t count,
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
static CT_ALWAYS_INLINE uint8_t *put_code(uint8_t *at, uint64_t code)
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
static uint8_t *put_values(uint8_t *at, const uint64_t *values, const uint64_t *before,
                           size_t count, ct_coding coding)
{
    uint64_t codes[RUN_SIZE];
    for (size_t done = 0; done < count; done += RUN_SIZE) {
        size_t size = ct_size_min(count - done, RUN_SIZE);
        if (make_codes(values + done, before + done, size, coding, codes) < CT_VARINT_MORE) {
            for (size_t i = 0; i < size; i++) {
                *at++ = (uint8_t)codes[i];
            }
        } else {
            for (size_t i = 0; i < size; i++) {
                at = put_code(at, codes[i]);
            }
        }
    }
    return at;
}

/* The bits that a Huffman code would need for the bytes. */
static float estimate_cost(const uint8_t *first, const uint8_t *end)
{
    uint16_t frequencies[BYTE_VALUES] = {0};
    uint8_t present[BYTE_VALUES + 1] = {0};
    size_t present_count = 0;
    for (const uint8_t *byte = first; byte < end; byte++) {
        present[present_count] = *byte;
        present_count += frequencies[*byte]++ == 0;
    }
    float total = (float)(end - first);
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
    size_t stride = (count / SAMPLE_SIZE) | 1; /* odd, since patterns often have even periods */
    uint64_t sample[2 * SAMPLE_SIZE];
    uint64_t before[2 * SAMPLE_SIZE];
    size_t size = 0;
    for (size_t i = 0; i < count; i += stride) {
        sample[size] = values[i];
        before[size++] = i > 0 ? values[i - 1] : 0;
    }
    ct_coding best = CT_CODING_UNSIGNED;
    float least_cost = INFINITY;
    for (ct_coding coding = CT_CODING_UNSIGNED; coding < CT_CODING_COUNT && count > 0; coding++) {
        float cost = estimate_cost(room, put_values(room, sample, before, size, coding));
        /* A small gain may be the sample's chance, and differences hide repeats from deflate. */
        if (cost * 1.03F + 1 < least_cost) {
            best = coding;
            least_cost = cost;
        }
    }
    return best;
}

bool ct_write_column(uint64_t *values, size_t count, ct_buffer *data, ct_column_entry *entry)
{
    if (!ct_buffer_reserve(data, count * CT_VARINT_MOST_SIZE)) {
        return false;
    }
    uint64_t factor = take_out_factor(values, count);
    uint8_t *first = data->data + data->size;
    ct_coding coding = choose_coding(values, count, first);
    uint8_t *at = first;
    if (count > 0) {
        at = put_values(at, values, &(uint64_t){0}, 1, coding);
        at = put_values(at, values + 1, values, count - 1, coding);
    }
    *entry = (ct_column_entry){coding, factor, .size = (size_t)(at - first)};
    data->size += entry->size;
    return true;
}

bool ct_write_column_table(const ct_column_entry *entries, size_t count, ct_buffer *table)
{
    bool fits = ct_buffer_append_varint(table, count);
    for (size_t i = 0; fits && i < count; i++) {
        unsigned apart = entries[i].is_apart ? CT_CODING_APART : 0;
        fits = ct_buffer_append_varint(table, entries[i].coding + apart) &&
               ct_buffer_append_varint(table, entries[i].factor);
    }
    for (size_t i = 0; fits && i < count; i++) {
        fits = ct_buffer_append_varint(table, entries[i].size);
    }
    return fits;
}
