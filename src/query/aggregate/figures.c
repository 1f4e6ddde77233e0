#include "query/aggregate/figures.h"

#include "core/base/units.h"

#include <math.h>

double ct_difference(ct_sum a, ct_sum b)
{
    return ct_sum_to_double(ct_sum_subtract(a, b)) - ct_sum_to_double(ct_sum_subtract(b, a));
}

ct_number_text ct_difference_text(ct_sum a, ct_sum b, unsigned places)
{
    if (ct_sum_compare(a, b) >= 0) {
        return ct_decimal_text(ct_sum_subtract(a, b), places);
    }
    ct_number_text number = ct_decimal_text(ct_sum_subtract(b, a), places);
    memmove(number.text + 1, number.text, strlen(number.text) + 1);
    number.text[0] = '-';
    return number;
}

static ct_wide_sum wide_product(ct_sum sum, uint64_t factor)
{
    ct_sum upper = ct_sum_product(sum.high, factor);
    ct_wide_sum product = {{.high = upper.low}, upper.high};
    ct_wide_add(&product, ct_sum_product(sum.low, factor));
    return product;
}

/* The squares of `count` equal durations with this sum: a whole number, and `*rest` more. */
static ct_wide_sum even_squares(ct_sum sum, uint64_t count, double *rest)
{
    uint64_t remainder = 0;
    uint64_t mean = ct_sum_quotient(sum, count, &remainder);
    *rest = (double)remainder * (double)remainder / (double)count;
    ct_wide_sum squares = wide_product(sum, mean);
    ct_wide_add(&squares, ct_sum_product(mean, remainder));
    return squares;
}

void ct_moments_add(ct_moments *moments, const ct_call_group *batch)
{
    ct_moments more = {batch->count, batch->min, batch->max, .sum = ct_sum_of(batch->total)};
    more.squares = even_squares(more.sum, more.count, &more.more_squares);
    more.more_squares += batch->count > 1 ? batch->variance * (double)(batch->count - 1) : 0;
    ct_moments_join(moments, &more);
}

void ct_moments_join(ct_moments *moments, const ct_moments *more)
{
    if (more->count == 0) {
        return;
    }
    moments->min = moments->count == 0 || more->min < moments->min ? more->min : moments->min;
    moments->max = more->max > moments->max ? more->max : moments->max;
    moments->count += more->count;
    moments->sum = ct_sum_add(moments->sum, more->sum);
    ct_wide_add(&moments->squares, more->squares.low);
    moments->squares.high += more->squares.high;
    moments->more_squares += more->more_squares;
}

bool ct_moments_scale(ct_moments *moments, uint64_t factor)
{
    for (int twice = 0; twice < 2; twice++) {
        uint64_t high = moments->squares.high * factor;
        moments->squares = wide_product(moments->squares.low, factor);
        moments->squares.high += high;
        moments->more_squares *= (double)factor;
    }
    bool fits = moments->max <= UINT64_MAX / factor && ct_sum_multiply(&moments->sum, factor);
    moments->min *= factor;
    moments->max *= factor;
    return fits;
}

double ct_moments_mean(const ct_moments *moments)
{
    uint64_t remainder = 0;
    uint64_t whole = ct_sum_quotient(moments->sum, moments->count, &remainder);
    return (double)whole + (double)remainder / (double)moments->count;
}

/* The large terms cancel as integers, so a large mean costs no precision. */
double ct_moments_variance(const ct_moments *moments)
{
    double rest = 0;
    ct_wide_sum even = even_squares(moments->sum, moments->count, &rest);
    ct_wide_sum all = moments->squares;
    double deviations = ct_difference(ct_sum_of(all.high), ct_sum_of(even.high)) * 0x1p128 +
                        ct_difference(all.low, even.low);
    if (all.high > even.high && ct_sum_compare(all.low, even.low) < 0) {
        ct_sum borrowed = ct_sum_add(all.low, ct_sum_negate(even.low));
        deviations = (double)(all.high - even.high - 1) * 0x1p128 + ct_sum_to_double(borrowed);
    }
    deviations += moments->more_squares - rest;
    return moments->count < 2 || deviations < 0 ? 0 : deviations / (double)(moments->count - 1);
}

ct_amount ct_amount_of(const ct_value *number)
{
    if (number->type == CT_DOUBLE) {
        return (ct_amount){.real = number->as.f64, .has_real = true, .has_any = true};
    }
    if (number->type != CT_I64 && number->type != CT_U64) {
        return (ct_amount){0};
    }
    if (number->type == CT_I64 && number->as.i64 < 0) {
        return (ct_amount){.lost.low = 0 - number->as.u64, .has_any = true};
    }
    return (ct_amount){.gained.low = number->as.u64, .has_any = true};
}

static ct_amount real_amount(const ct_amount *amount, double factor)
{
    return (ct_amount){.real = ct_amount_real(amount) * factor,
                       .has_real = amount->has_any,
                       .has_any = amount->has_any};
}

void ct_amount_scale(ct_amount *amount, int places)
{
    ct_amount exact = *amount;
    uint64_t factor = 1;
    bool is_exact = places >= 0 && ct_power_of_ten((unsigned)places, &factor) &&
                    ct_sum_multiply(&exact.gained, factor) && ct_sum_multiply(&exact.lost, factor);
    exact.real *= (double)factor;
    *amount = is_exact ? exact : real_amount(amount, pow(10, places));
}

ct_amount ct_amount_part(const ct_amount *amount, uint64_t from, uint64_t to, uint64_t whole)
{
    if (amount->has_real || amount->gained.high != 0 || amount->lost.high != 0) {
        return real_amount(amount, (double)(to - from) / (double)whole);
    }
    return (ct_amount){.gained.low = ct_part_of(amount->gained.low, from, to, whole),
                       .lost.low = ct_part_of(amount->lost.low, from, to, whole),
                       .has_any = amount->has_any};
}

double ct_amount_real(const ct_amount *amount)
{
    return ct_difference(amount->gained, amount->lost) + amount->real;
}

ct_number_text ct_amount_text(const ct_amount *amount)
{
    return amount->has_real ? ct_double_text(ct_amount_real(amount))
                            : ct_difference_text(amount->gained, amount->lost, 0);
}

bool ct_amount_value(const ct_amount *amount, ct_value *value)
{
    if (amount->has_real) {
        *value = ct_double_value(ct_amount_real(amount));
        return true;
    }
    ct_sum deficit = ct_sum_subtract(amount->lost, amount->gained);
    if (ct_sum_is_zero(deficit)) {
        ct_sum surplus = ct_sum_subtract(amount->gained, amount->lost);
        *value = ct_u64_value(surplus.low);
        return surplus.high == 0;
    }
    if (deficit.high != 0 || deficit.low - 1 > INT64_MAX) {
        return false;
    }
    *value = ct_i64_value(-(int64_t)(deficit.low - 1) - 1);
    return true;
}
