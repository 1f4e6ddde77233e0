/* Reading decimal numbers. A trace's "1712345678.123456789" seconds must become exact nanoseconds,
 * which a double cannot hold, and strtod() depends on the locale. So the text is taken apart here
 * into its sign, digits and exponent, and becomes a ct_decimal: a 64-bit whole part and 18 exact
 * decimal places.
 *
 * The end of the file reads the times and sizes that users type in options, such as 1.5ms and 64M.
 */
#include "text/decimal.h"

#include "core/base/bytes.h"
#include "core/base/compiler.h"
#include "core/base/units.h"
#include "text/slices.h"

#include <errno.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

/* 1, as a ct_decimal's fraction counts: 10^18. */
#define ONE UINT64_C(1000000000000000000)

enum {
    WHOLE_DIGITS = 20,
    /* Digits past these cannot move a double, except to break an exact tie. */
    DOUBLE_DIGITS = 768,
    LARGEST_EXPONENT = 1000000000
};

/* A number's text, taken apart. */
typedef struct spelling {
    bool is_negative;
    ct_string whole;
    ct_string fraction;
    int64_t exponent;
} spelling;

static bool take(ct_string *text, char wanted)
{
    if (text->size == 0 || text->data[0] != wanted) {
        return false;
    }
    *text = ct_after(*text, 1);
    return true;
}

/* Returns whether it was a minus. */
static bool take_sign(ct_string *text)
{
    return !take(text, '+') && take(text, '-');
}

static ct_string take_digits(ct_string *text)
{
    ct_string digits = {text->data, 0};
    while (digits.size < text->size && ct_is_digit(text->data[digits.size])) {
        digits.size++;
    }
    *text = ct_after(*text, digits.size);
    return digits;
}

static bool take_apart(ct_string text, spelling *parts)
{
    *parts = (spelling){.is_negative = take_sign(&text)};
    parts->whole = take_digits(&text);
    if (take(&text, '.')) {
        parts->fraction = take_digits(&text);
    }
    if (take(&text, 'e') || take(&text, 'E')) {
        bool is_negative = take_sign(&text);
        ct_string digits = take_digits(&text);
        if (digits.size == 0) {
            return false;
        }
        for (size_t i = 0; i < digits.size && parts->exponent < LARGEST_EXPONENT; i++) {
            parts->exponent = 10 * parts->exponent + (digits.data[i] - '0');
        }
        parts->exponent = is_negative ? -parts->exponent : parts->exponent;
    }
    return text.size == 0 && parts->whole.size + parts->fraction.size > 0;
}

static size_t digit_count(const spelling *parts)
{
    return parts->whole.size + parts->fraction.size;
}

static unsigned digit_at(const spelling *parts, size_t index)
{
    size_t whole_size = parts->whole.size;
    const char *digit =
        index < whole_size ? &parts->whole.data[index] : &parts->fraction.data[index - whole_size];
    return (unsigned)(*digit - '0');
}

/* The power of ten that a digit counts. */
static int64_t power_of_digit(const spelling *parts, size_t index)
{
    return (int64_t)parts->whole.size - 1 - (int64_t)index + parts->exponent;
}

bool ct_is_number(ct_string text)
{
    spelling parts;
    return take_apart(text, &parts);
}

bool ct_parse_decimal(ct_string text, ct_decimal *number)
{
    spelling parts;
    *number = (ct_decimal){0};
    if (!take_apart(text, &parts)) {
        return false;
    }
    for (size_t i = 0; i < digit_count(&parts); i++) {
        unsigned digit = digit_at(&parts, i);
        int64_t place = power_of_digit(&parts, i);
        if (digit == 0 || place < -CT_DECIMAL_PLACES) {
            continue;
        }
        if (place < 0) {
            number->fraction += digit * ct_ten_to_the((unsigned)(CT_DECIMAL_PLACES + place));
            continue;
        }
        if (place >= WHOLE_DIGITS || (place == WHOLE_DIGITS - 1 && digit > 1)) {
            return false;
        }
        uint64_t worth = digit * ct_ten_to_the((unsigned)place);
        if (worth > UINT64_MAX - number->whole) {
            return false;
        }
        number->whole += worth;
    }
    number->is_negative = parts.is_negative && (number->whole | number->fraction) != 0;
    return true;
}

bool ct_parse_u64(ct_string text, uint64_t *number)
{
    *number = 0;
    for (size_t i = 0; i < text.size; i++) {
        unsigned digit = (unsigned)(text.data[i] - '0');
        if (digit > 9 || *number > (UINT64_MAX - digit) / 10) {
            return false;
        }
        *number = *number * 10 + digit;
    }
    return text.size > 0;
}

/* Compares without regard to case. ORing with a space makes a letter lower case. */
static bool is_word(ct_string text, const char *lower_case)
{
    size_t size = 0;
    while (size < text.size && lower_case[size] == (text.data[size] | ' ')) {
        size++;
    }
    return size == text.size && lower_case[size] == '\0';
}

static bool parse_non_finite(ct_string text, double *number)
{
    bool is_negative = take_sign(&text);
    if (is_word(text, "inf") || is_word(text, "infinity")) {
        *number = is_negative ? -INFINITY : INFINITY;
        return true;
    }
    *number = NAN;
    return is_word(text, "nan");
}

/* The quick way to a double. Where the digits and the power of ten are both exact doubles, one
 * division rounds correctly. Returns false if they are not, and `*number` is then of no use. */
static bool divide_exactly(const spelling *parts, double *number)
{
    size_t count = digit_count(parts);
    int64_t places = -power_of_digit(parts, count - 1);
    if (FLT_EVAL_METHOD != 0 || count >= WHOLE_DIGITS || places < 0 || places >= WHOLE_DIGITS) {
        return false;
    }
    uint64_t digits = 0;
    for (size_t i = 0; i < count; i++) {
        digits = 10 * digits + digit_at(parts, i);
    }
    double magnitude = (double)digits / (double)ct_ten_to_the((unsigned)places);
    *number = parts->is_negative ? -magnitude : magnitude;
    return digits >> DBL_MANT_DIG == 0;
}

/* strtod() wants the locale's decimal point, so it is given whole digits and an exponent. */
bool ct_parse_double(ct_string text, double *number)
{
    spelling parts;
    if (!take_apart(text, &parts)) {
        return parse_non_finite(text, number);
    }
    if (divide_exactly(&parts, number)) {
        return true;
    }
    char plain[DOUBLE_DIGITS + 32] = {parts.is_negative ? '-' : '+', '0'};
    size_t size = 2;
    size_t index = 0;
    while (index < digit_count(&parts) && digit_at(&parts, index) == 0) {
        index++;
    }
    for (; index < digit_count(&parts) && size < DOUBLE_DIGITS; index++) {
        plain[size++] = (char)('0' + digit_at(&parts, index));
    }
    snprintf(plain + size, sizeof plain - size, "e%" PRId64, power_of_digit(&parts, index) + 1);
    *number = strtod(plain, NULL);
    return true;
}

unsigned ct_decimal_places(ct_decimal number)
{
    unsigned places = number.fraction == 0 ? 0 : CT_DECIMAL_PLACES;
    for (; places > 0 && number.fraction % 10 == 0; places--) {
        number.fraction /= 10;
    }
    return places;
}

bool ct_decimal_scale(ct_decimal number, unsigned places, uint64_t *scaled)
{
    uint64_t factor = ct_ten_to_the(places);
    uint64_t step = ct_ten_to_the(CT_DECIMAL_PLACES - places);
    uint64_t rounded = (number.fraction + step / 2) / step;
    *scaled = number.whole * factor + rounded;
    return number.whole <= (UINT64_MAX - rounded) / factor;
}

/* The magnitude times 10^places, rounded up, or UINT64_MAX if that is less. */
static uint64_t decimal_ceiling(ct_decimal number, int places)
{
    /* `exact` is the number times 10^18, in 128 bits. The loops move that power to `places`, and
     * the first rounds up at each step. */
    ct_sum exact = ct_sum_add(ct_sum_product(number.whole, ONE), ct_sum_of(number.fraction));
    for (; places < CT_DECIMAL_PLACES; places++) {
        bool has_rest = ct_sum_divide(&exact, 10) != 0;
        exact = ct_sum_add(exact, ct_sum_of(has_rest));
    }
    for (; places > CT_DECIMAL_PLACES && exact.high == 0; places--) {
        exact = ct_sum_product(exact.low, 10);
    }
    return exact.high == 0 ? exact.low : UINT64_MAX;
}

static int compare_magnitudes(ct_decimal a, ct_decimal b)
{
    if (a.whole != b.whole) {
        return a.whole < b.whole ? -1 : 1;
    }
    return (a.fraction > b.fraction) - (a.fraction < b.fraction);
}

int ct_decimal_compare(ct_decimal a, ct_decimal b)
{
    if (a.is_negative != b.is_negative) {
        return a.is_negative ? -1 : 1;
    }
    return a.is_negative ? compare_magnitudes(b, a) : compare_magnitudes(a, b);
}

/* The sum of two numbers of opposite signs. */
static ct_decimal take_smaller_from_larger(ct_decimal larger, ct_decimal smaller)
{
    bool borrows = larger.fraction < smaller.fraction;
    larger.fraction += (borrows ? ONE : 0) - smaller.fraction;
    larger.whole -= smaller.whole + borrows;
    larger.is_negative = larger.is_negative && (larger.whole | larger.fraction) != 0;
    return larger;
}

bool ct_decimal_add(ct_decimal *sum, ct_decimal number)
{
    if (sum->is_negative != number.is_negative) {
        *sum = compare_magnitudes(*sum, number) < 0 ? take_smaller_from_larger(number, *sum)
                                                    : take_smaller_from_larger(*sum, number);
        return true;
    }
    uint64_t fraction = sum->fraction + number.fraction;
    bool carries = fraction >= ONE;
    uint64_t room = UINT64_MAX - sum->whole;
    if (number.whole > room || (carries && number.whole == room)) {
        return false;
    }
    sum->whole += number.whole + carries;
    sum->fraction = carries ? fraction - ONE : fraction;
    return true;
}

/* ---- Quantities ------------------------------------------------------------------------------ */

typedef struct quantity {
    ct_decimal amount;
    bool has_unit;
    int exponent; /* of the unit, in seconds */
} quantity;

static bool parse_quantity(const char *text, quantity *number)
{
    ct_string digits = {text, strspn(text, "0123456789.")};
    const char *rest = text + digits.size;
    number->has_unit = ct_unit_exponent(ct_str(rest + strspn(rest, " ")), &number->exponent);
    return ct_parse_decimal(digits, &number->amount) && (number->has_unit || *rest == '\0');
}

bool ct_is_quantity(const char *text)
{
    quantity number;
    return parse_quantity(text, &number);
}

bool ct_stored_quantity(const char *text, const ct_measure *measure, uint64_t *stored)
{
    quantity number;
    parse_quantity(text, &number);
    int tree_exponent = 0;
    if (number.has_unit && !ct_unit_exponent(measure->unit, &tree_exponent)) {
        return false;
    }
    int places = (number.has_unit ? number.exponent - tree_exponent : 0) + (int)measure->scale;
    *stored = decimal_ceiling(number.amount, places);
    return true;
}

bool ct_parse_size(const char *text, uint64_t *size)
{
    static const char suffixes[] = "KMGT";
    char *end = NULL;
    errno = 0;
    unsigned long long number = strtoull(text, &end, 10);
    const char *suffix = *end != '\0' && end[1] == '\0' ? strchr(suffixes, *end) : NULL;
    unsigned shift = suffix ? 10 * (unsigned)(suffix - suffixes + 1) : 0;
    if (text[0] < '1' || text[0] > '9' || errno != 0 || (*end != '\0' && !suffix) ||
        number > UINT64_MAX >> shift) {
        return false;
    }
    *size = number << shift;
    return true;
}
