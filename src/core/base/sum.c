/* Multiplying and dividing 128-bit sums. Adding up many 64-bit durations can pass 64 bits, and C
 * has no portable wider type, so these functions work on halves of 32 bits, as one does on paper.
 */
#include "core/base/sum.h"

static ct_sum shifted_by_32(uint64_t value)
{
    return (ct_sum){.high = value >> 32, .low = value << 32};
}

ct_sum ct_sum_product(uint64_t a, uint64_t b)
{
    uint64_t a_low = (uint32_t)a;
    uint64_t b_low = (uint32_t)b;
    ct_sum product = {.high = (a >> 32) * (b >> 32), .low = a_low * b_low};
    product = ct_sum_add(product, shifted_by_32((a >> 32) * b_low));
    return ct_sum_add(product, shifted_by_32(a_low * (b >> 32)));
}

uint32_t ct_sum_divide(ct_sum *sum, uint32_t divisor)
{
    uint64_t upper = (sum->high % divisor) << 32 | sum->low >> 32;
    uint64_t lower = (upper % divisor) << 32 | (uint32_t)sum->low;
    sum->high /= divisor;
    sum->low = (upper / divisor) << 32 | lower / divisor;
    return (uint32_t)(lower % divisor);
}

ct_sum ct_sum_round(ct_sum sum, unsigned places)
{
    uint32_t first_dropped = 0;
    for (unsigned i = 0; i < places; i++) {
        first_dropped = ct_sum_divide(&sum, 10);
    }
    return ct_sum_add(sum, ct_sum_of(first_dropped >= 5));
}

bool ct_sum_multiply(ct_sum *sum, uint64_t factor)
{
    ct_sum upper = ct_sum_product(sum->high, factor);
    *sum = ct_sum_product(sum->low, factor);
    sum->high += upper.low;
    return upper.high == 0 && sum->high >= upper.low;
}

uint64_t ct_sum_quotient(ct_sum sum, uint64_t divisor, uint64_t *remainder)
{
    if (sum.high == 0) {
        *remainder = sum.low % divisor;
        return sum.low / divisor;
    }
    /* Long division in binary: the quotient grows in `low`, and the remainder is left in `high`. */
    for (int bit = 0; bit < 64; bit++) {
        bool carries = sum.high >> 63;
        sum = ct_sum_add(sum, sum);
        if (carries || sum.high >= divisor) {
            sum.high -= divisor;
            sum.low++;
        }
    }
    *remainder = sum.high;
    return sum.low;
}

uint64_t ct_part_of(uint64_t number, uint64_t from, uint64_t to, uint64_t whole)
{
    uint64_t remainder = 0;
    return ct_sum_quotient(ct_sum_product(number, to), whole, &remainder) -
           ct_sum_quotient(ct_sum_product(number, from), whole, &remainder);
}
