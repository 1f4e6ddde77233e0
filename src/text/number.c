/* Writing numbers as text, with a full stop whatever the locale. There are three kinds: exact
 * integers and decimals, which exports write millions of times; doubles, which go through
 * printf(); and quantities for people, such as "12.40 ms".
 *
 * The fast path for integers works out up to eight digits at once, one in each byte of a uint64_t,
 * and stores them with one write. It divides by multiplying: for the small numbers here, x * 10486
 * >> 20 is x / 100, and x * 103 >> 10 is x / 10.
 *
 * A ct_sum is an unsigned integer of 128 bits. */
#include "text/number.h"

#include "core/base/units.h"
#include "core/base/value.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* Eight '0' characters. OR turns eight digits into their text. */
#define ZEROS UINT64_C(0x3030303030303030)

static unsigned take_last_digit(ct_sum *value)
{
    if (value->high != 0) {
        return ct_sum_divide(value, 10);
    }
    unsigned digit = (unsigned)(value->low % 10);
    value->low /= 10;
    return digit;
}

/* Writes value / 10^places backwards from `end`, and returns the first character. `at == end`
 * means that nothing has been written yet, so zeros at the end of the fraction are dropped. */
static char *spell_decimal(char *end, ct_sum value, unsigned places)
{
    char *at = end;
    for (unsigned i = 0; i < places; i++) {
        unsigned digit = take_last_digit(&value);
        if (digit != 0 || at != end) {
            *--at = (char)('0' + digit);
        }
    }
    if (at != end) {
        *--at = '.';
    }
    do {
        *--at = (char)('0' + take_last_digit(&value));
    } while (!ct_sum_is_zero(value));
    return at;
}

ct_number_text ct_decimal_text(ct_sum value, unsigned places)
{
    ct_number_text number;
    char *end = &number.text[sizeof number.text - 1];
    *end = '\0';
    const char *first = spell_decimal(end, value, places);
    memmove(number.text, first, (size_t)(end - first) + 1);
    return number;
}

static void write_slowly(ct_writer *writer, ct_sum value, unsigned places)
{
    ct_number_text number;
    char *end = number.text + sizeof number.text;
    const char *first = spell_decimal(end, value, places);
    ct_write(writer, first, (size_t)(end - first));
}

/* The eight digits of a number below 10^8, one to a byte, with the first in the lowest. Each step
 * halves all groups of digits at once. */
static uint64_t eight_digits(uint64_t number)
{
    uint64_t fours = number / 10000 | (number % 10000) << 32;
    uint64_t hundreds = (fours * 10486 >> 20) & UINT64_C(0x0000007f0000007f);
    uint64_t twos = hundreds | (fours - hundreds * 100) << 16;
    uint64_t tens = (twos * 103 >> 10) & UINT64_C(0x000f000f000f000f);
    return tens | (twos - tens * 10) << 8;
}

/* These two write a number below 10^8, and return the end of its digits. put_eight() writes
 * leading zeros. Both may overwrite eight bytes, however few the digits are. */
static uint8_t *put_eight(uint8_t *at, uint64_t number)
{
    return ct_put_u64(at, eight_digits(number) | ZEROS);
}

static uint8_t *put_without_leading_zeros(uint8_t *at, uint64_t number)
{
    if (number < 10) {
        *at = (uint8_t)('0' + number);
        return at + 1;
    }
    if (number < 10000) { /* ids, sizes and durations mostly are */

        /* As eight_digits(), for four. The shift then drops the leading zeros, which are the
         * lowest bytes. */
        uint32_t twos = (uint32_t)number / 100 | (uint32_t)number % 100 << 16;
        uint32_t tens = (twos * 103 >> 10) & 0x000f000f;
        uint32_t digits = tens | (twos - tens * 10) << 8;
        int spare = (number < 100) + (number < 1000);
        return ct_put_u32(at, (digits | (uint32_t)ZEROS) >> 8 * spare) - spare;
    }
    int zeros = (number < 100000) + (number < 1000000) + (number < 10000000);
    return ct_put_u64(at, (eight_digits(number) | ZEROS) >> 8 * zeros) - zeros;
}

void ct_write_u64(ct_writer *writer, uint64_t value)
{
    const uint64_t group = 100000000;
    if (value >= group * group || !ct_writer_has_room(writer, 16)) {
        write_slowly(writer, ct_sum_of(value), 0);
        return;
    }
    uint8_t *at = ct_writer_next(writer);
    if (value < group) {
        ct_writer_advance(writer, put_without_leading_zeros(at, value));
    } else {
        ct_writer_advance(writer,
                          put_eight(put_without_leading_zeros(at, value / group), value % group));
    }
}

void ct_write_decimal(ct_writer *writer, ct_sum value, unsigned places)
{
    if (places == 0 && value.high == 0) {
        ct_write_u64(writer, value.low);
    } else if (places == 3 && value.high == 0) { /* nanoseconds, as Chrome's microseconds */

        /* The shift keeps the last three of the eight digits. They are written after a point,
         * without the zeros at their end, which are the highest bytes of `digits`. */
        uint64_t digits = eight_digits(value.low % 1000) >> 40;
        uint8_t fraction[8];
        ct_put_u64(fraction, (digits | ZEROS) << 8 | '.');
        ct_write_u64(writer, value.low / 1000);
        ct_write(writer, fraction, digits == 0 ? 0 : 2U + (digits > 0xff) + (digits > 0xffff));
    } else {
        write_slowly(writer, value, places);
    }
}

void ct_write_i64(ct_writer *writer, int64_t value)
{
    if (value < 0) {
        ct_write_char(writer, '-');
    }
    ct_write_u64(writer, value < 0 ? 0 - (uint64_t)value : (uint64_t)value);
}

/* printf() writes the locale's decimal point, which may be several bytes long. */
static void use_full_stop(char *text)
{
    char *point = text + strspn(text, "-0123456789");
    size_t size = strcspn(point, "0123456789e");
    if (size > 0) {
        *point = '.';
        memmove(point + 1, point + size, strlen(point + size) + 1);
    }
}

/* Exactly value / 10^places, with all of its places, so 150 with two places is "1.50". */
static ct_number_text text_with_places(uint64_t value, unsigned places)
{
    ct_number_text number = ct_decimal_text(ct_sum_of(value), places);
    size_t point = strcspn(number.text, ".");
    size_t size = strlen(number.text);
    if (places > 0) {
        memset(number.text + size, '0', point + 1 + places - size);
        number.text[point] = '.';
        number.text[point + 1 + places] = '\0';
    }
    return number;
}

ct_number_text ct_double_text(double value)
{
    if (!signbit(value) && value < 1e15 && value == floor(value)) {
        return text_with_places(10 * (uint64_t)value, 1);
    }
    if (isnan(value)) {
        return (ct_number_text){"nan"};
    }
    if (isinf(value)) {
        return value < 0 ? (ct_number_text){"-inf"} : (ct_number_text){"inf"};
    }
    ct_number_text number;
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(number.text, sizeof number.text, "%.*g", digits, value);
        if (strtod(number.text, NULL) == value) {
            break;
        }
    }
    use_full_stop(number.text);
    if (!strpbrk(number.text, ".e")) {
        memcpy(number.text + strlen(number.text), ".0", sizeof ".0");
    }
    return number;
}

ct_number_text ct_fixed_text(double value, int places)
{
    if (!(value > -1e40 && value < 1e40)) {
        return ct_double_text(value);
    }
    /* printf() takes most of a large table's time. It is needed only close to a half, where the
     * tiny error of this product could change the way of rounding. */
    double scaled = value * (double)ct_ten_to_the((unsigned)places);
    if (!signbit(value) && scaled < 1e9 && fabs(scaled - floor(scaled) - 0.5) > 1e-6) {
        return text_with_places((uint64_t)round(scaled), (unsigned)places);
    }
    ct_number_text number;
    snprintf(number.text, sizeof number.text, "%.*f", places, value);
    use_full_stop(number.text);
    return number;
}

/* The multiples of a unit, such as B, KiB and MiB. Each is `step` times the one before. */
typedef struct multiples {
    const char *(*name)(int index);
    int count;
    double step;
} multiples;

static const char *time_name(int index)
{
    return ct_time_unit(CT_FINEST_TIME_EXPONENT + 3 * index);
}

static const char *size_name(int index)
{
    static const char *const names[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB"};
    return names[index];
}

static const multiples times = {time_name, 5, 1000};
static const multiples sizes = {size_name, 6, 1024};

static double magnitude(double value)
{
    return value < 0 ? -value : value;
}

static ct_number_text spell_multiple(double value, const multiples *kinds, int index)
{
    /* The margin keeps 999.999 from being rounded to "1000.00". */
    while (magnitude(value) >= kinds->step - 0.005 && index + 1 < kinds->count) {
        value /= kinds->step;
        index++;
    }
    while (value != 0 && magnitude(value) < 0.995 && index > 0) {
        value *= kinds->step;
        index--;
    }
    ct_number_text number = ct_fixed_text(value, kinds == &sizes && index == 0 ? 0 : 2);
    size_t size = strlen(number.text);
    const char *name = kinds->name(index);
    number.text[size] = ' ';
    memcpy(number.text + size + 1, name, strlen(name) + 1);
    return number;
}

ct_number_text ct_quantity_text(double stored, const ct_measure *measure)
{
    double value = ct_unscaled(stored, measure->scale);
    int exponent = 0;
    if (ct_unit_exponent(measure->unit, &exponent)) {
        return spell_multiple(value, &times, (exponent - CT_FINEST_TIME_EXPONENT) / 3);
    }
    if (ct_string_is(measure->unit, "bytes")) {
        return spell_multiple(value, &sizes, 0);
    }
    bool is_whole = magnitude(value) >= 0x1p53 || (double)(int64_t)value == value;
    if (measure->scale == 0) {
        return ct_fixed_text(value, is_whole ? 0 : 2);
    }
    return ct_fixed_text(value, (int)ct_size_min(measure->scale, 17));
}
