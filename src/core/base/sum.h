/* Arithmetic on ct_sum, an unsigned 128-bit integer in two halves, in portable C. Adding up many
 * 64-bit durations can pass 64 bits. */
#ifndef CT_CORE_BASE_SUM_H
#define CT_CORE_BASE_SUM_H

#include <calltree/sum.h>
#include <stdbool.h>

static inline ct_sum ct_sum_of(uint64_t value)
{
    return (ct_sum){.low = value};
}

static inline bool ct_sum_is_zero(ct_sum sum)
{
    return sum.high == 0 && sum.low == 0;
}

static inline ct_sum ct_sum_add(ct_sum a, ct_sum b)
{
    uint64_t low = a.low + b.low;
    return (ct_sum){.high = a.high + b.high + (low < a.low), .low = low};
}

/* Negative, zero or positive, like strcmp(). */
static inline int ct_sum_compare(ct_sum a, ct_sum b)
{
    if (a.high != b.high) {
        return a.high < b.high ? -1 : 1;
    }
    return (a.low > b.low) - (a.low < b.low);
}

/* a - b, or 0 if b is larger. */
static inline ct_sum ct_sum_subtract(ct_sum a, ct_sum b)
{
    if (ct_sum_compare(a, b) < 0) {
        return ct_sum_of(0);
    }
    return (ct_sum){.high = a.high - b.high - (a.low < b.low), .low = a.low - b.low};
}

/* Sums wrap, so adding this takes `sum` away. */
static inline ct_sum ct_sum_negate(ct_sum sum)
{
    return ct_sum_add((ct_sum){.high = ~sum.high, .low = ~sum.low}, ct_sum_of(1));
}

static inline double ct_sum_to_double(ct_sum sum)
{
    return (double)sum.high * 0x1p64 + (double)sum.low;
}

/* The exact product. */
ct_sum ct_sum_product(uint64_t a, uint64_t b);

/* Divides `*sum` in place and returns the remainder. */
uint32_t ct_sum_divide(ct_sum *sum, uint32_t divisor);

/* Returns sum / divisor, which must fit in 64 bits, and sets the remainder. */
uint64_t ct_sum_quotient(ct_sum sum, uint64_t divisor, uint64_t *remainder);

/* The part of `number` that falls between `from` and `to`, if it is spread evenly from 0 to
 * `whole`, which is not 0. Neighbouring parts add up exactly: 10 over the thirds of a whole gives
 * 3, 3 and 4. */
uint64_t ct_part_of(uint64_t number, uint64_t from, uint64_t to, uint64_t whole);

/* sum / 10^places, with a half rounded up. */
ct_sum ct_sum_round(ct_sum sum, unsigned places);

/* Multiplies in place. False if the product passes 128 bits. */
bool ct_sum_multiply(ct_sum *sum, uint64_t factor);

/* For positions and bounds, where the largest number serves as well as a larger one. */
static inline uint64_t ct_saturating_add(uint64_t a, uint64_t b)
{
    return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

#endif
