/* Reading decimal numbers exactly, whatever the locale. */
#ifndef CT_TEXT_DECIMAL_H
#define CT_TEXT_DECIMAL_H

#include <calltree/calltree.h>

enum {
    CT_DECIMAL_PLACES = 18
};

/* whole + fraction / 10^CT_DECIMAL_PLACES */
typedef struct ct_decimal {
    uint64_t whole;
    uint64_t fraction;
    bool is_negative; /* never set for zero */
} ct_decimal;

static inline bool ct_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

/* Whether the text is digits, with an optional sign, point and exponent. */
bool ct_is_number(ct_string text);

/* False if the text is not a number or its whole part passes 64 bits. Further places are cut. */
bool ct_parse_decimal(ct_string text, ct_decimal *number);

/* False unless the text is one or more digits, and fits 64 bits. */
bool ct_parse_u64(ct_string text, uint64_t *number);

/* The nearest double. Also reads nan, inf and infinity, in any case. False for other text. */
bool ct_parse_double(ct_string text, double *number);

/* The fewest places that hold the fraction. */
unsigned ct_decimal_places(ct_decimal number);

/* The magnitude times 10^places, to the nearest whole number. False if that passes 64 bits. */
bool ct_decimal_scale(ct_decimal number, unsigned places, uint64_t *scaled);

/* False, with `*sum` unchanged, if the whole part would pass 64 bits. */
bool ct_decimal_add(ct_decimal *sum, ct_decimal number);

/* Negative, zero or positive, like strcmp(). */
int ct_decimal_compare(ct_decimal a, ct_decimal b);

/* ---- Quantities ------------------------------------------------------------------------------ */

/* Times and weights as people write them, such as 250, 1.5ms or 2s. */

bool ct_is_quantity(const char *text);

/* Converts a text that ct_is_quantity() accepts to the whole numbers that a tree stores, rounding
 * up. For a tree in microseconds, "1.5ms" gives 1500. A number with no unit is in the tree's unit,
 * and a result that is too large becomes UINT64_MAX. False if the text is a time and the tree's
 * unit is not. */
bool ct_stored_quantity(const char *text, const ct_measure *measure, uint64_t *stored);

/* A size in bytes above 0, with K, M, G or T for a power of 1024. False if it is none. */
bool ct_parse_size(const char *text, uint64_t *size);

#endif
