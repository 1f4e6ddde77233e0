/* Numbers as text, whatever the locale. */
#ifndef CT_TEXT_NUMBER_H
#define CT_TEXT_NUMBER_H

#include "core/base/sum.h"
#include "core/io/stream.h"

/* Returned by value, so that a call can stand in an argument list: ct_decimal_text(n, 0).text */
typedef struct ct_number_text {
    char text[64];
} ct_number_text;

/* Exactly value / 10^places, with no zeros at the end of a fraction. `places` is at most 38. */
ct_number_text ct_decimal_text(ct_sum value, unsigned places);

/* The fewest of 15, 16 or 17 digits that read back as the same double, always with a point or an
 * exponent; or "nan", "inf" or "-inf". */
ct_number_text ct_double_text(double value);

/* Like "%.*f", for up to 17 places. From 10^40 on it falls back to ct_double_text(). */
ct_number_text ct_fixed_text(double value, int places);

/* For people: a stored number in a fitting multiple of its unit, such as "12.40 ms", "3.00 MiB"
 * or, for a unit that has no multiples, "285". */
ct_number_text ct_quantity_text(double stored, const ct_measure *measure);

/* The ending of a regular noun after a count. */
static inline const char *ct_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

void ct_write_u64(ct_writer *writer, uint64_t value);
void ct_write_i64(ct_writer *writer, int64_t value);
void ct_write_decimal(ct_writer *writer, ct_sum value, unsigned places);

#endif
