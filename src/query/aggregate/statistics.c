/* Arithmetic for the statistics of a report's rows: the moments of durations (extremes, mean and
 * variance), the amounts of summed args, and timemory's metrics.
 *
 * A report must not depend on how its calls were divided among workers, so sums stay integers for
 * as long as their inputs are integers. A ct_sum has 128 bits, and a ct_wide_sum 192.
 *
 * Terms:
 *
 *   - An *amount* is `gained - lost + real`: the positive integers, the negative ones and the
 *     doubles are summed apart.
 *   - A *metric* is one of the things that the profiler timemory measured for a call path.
 *   - A *call group* is many calls that the input has already added up.
 *   - To *join* is to add one statistic to another. */
#include "query/aggregate/statistics.h"

#include "core/base/units.h"
#include "core/format/keys.h"

#include <math.h>
#include <stdio.h>

/* ct_sum_subtract() stops at 0, so one of the two terms is 0. */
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

/* ---- Moments --------------------------------------------------------------------------------- */

static ct_wide_sum wide_product(ct_sum sum, uint64_t factor)
{
    ct_sum upper = ct_sum_product(sum.high, factor);
    ct_wide_sum product = {{.high = upper.low}, upper.high};
    ct_wide_add(&product, ct_sum_product(sum.low, factor));
    return product;
}

/* Works out sum^2 / count, the sum of squares that `count` equal durations would have. It
 * returns an integer, and sets `*rest` to what must be added to that. With sum = mean * count +
 * remainder, the integer is sum * mean + mean * remainder, and the rest is remainder^2 / count. */
static ct_wide_sum even_squares(ct_sum sum, uint64_t count, double *rest)
{
    uint64_t remainder = 0;
    uint64_t mean = ct_sum_quotient(sum, count, &remainder);
    *rest = (double)remainder * (double)remainder / (double)count;
    ct_wide_sum squares = wide_product(sum, mean);
    ct_wide_add(&squares, ct_sum_product(mean, remainder));
    return squares;
}

/* A group's squares are those of its mean, plus the deviations that its variance stands for. */
void ct_moments_add_group(ct_moments *moments, ct_call_group group)
{
    ct_moments more = {group.count, group.min, group.max, .sum = ct_sum_of(group.total)};
    more.squares = even_squares(more.sum, more.count, &more.more_squares);
    more.more_squares += group.count > 1 ? group.variance * (double)(group.count - 1) : 0;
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
    /* The squares take the factor twice. */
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

/* The squared deviations are the sum of squares less sum^2 / count. The two large terms cancel as
 * integers, so a large mean costs no precision. */
double ct_moments_variance(const ct_moments *moments)
{
    double rest = 0;
    ct_wide_sum even = even_squares(moments->sum, moments->count, &rest);
    ct_wide_sum all = moments->squares;
    double deviations = ct_difference(ct_sum_of(all.high), ct_sum_of(even.high)) * 0x1p128 +
                        ct_difference(all.low, even.low);
    /* If the subtraction borrows from the top word, the two terms above nearly cancel as
     * doubles. So that case is worked out again, with the borrow taken in integers. */
    if (all.high > even.high && ct_sum_compare(all.low, even.low) < 0) {
        ct_sum borrowed = ct_sum_add(all.low, ct_sum_negate(even.low));
        deviations = (double)(all.high - even.high - 1) * 0x1p128 + ct_sum_to_double(borrowed);
    }
    deviations += moments->more_squares - rest;
    return moments->count < 2 || deviations < 0 ? 0 : deviations / (double)(moments->count - 1);
}

/* ---- Amounts --------------------------------------------------------------------------------- */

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

/* The amount times `factor`, where no exact result is possible. */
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

    /* This is minus the deficit, written so that INT64_MIN does not overflow. */
    *value = ct_i64_value(-(int64_t)(deficit.low - 1) - 1);
    return true;
}

/* ---- Metrics --------------------------------------------------------------------------------- */

typedef struct arg_key {
    char text[48];
} arg_key;

/* Such as "ct.value.2.min". */
static arg_key key_of(size_t index, const char *suffix)
{
    arg_key key;
    snprintf(key.text, sizeof key.text, CT_ARG_VALUE_PREFIX "%zu.%s", index, suffix);
    return key;
}

size_t ct_metric_count(const ct_tree *tree)
{
    ct_metadata metadata = ct_tree_metadata(tree);
    size_t count = 0;
    for (size_t i = 0; i < metadata.count && count < CT_MOST_METRICS; i++) {
        count += ct_string_is(metadata.entries[i].key, CT_KEY_TABLE_METRIC);
    }
    return count;
}

static bool read_real(const ct_node *node, size_t index, const char *suffix, double *real)
{
    ct_value value;
    return ct_node_find_arg(node, ct_str(key_of(index, suffix).text), &value) &&
           ct_value_as_real(&value, real);
}

ct_metric ct_read_metric(const ct_node *node, size_t index)
{
    uint64_t count = 0;
    ct_find_u64_arg(node, CT_ARG_COUNT, &count);
    ct_metric metric = {.count = (double)count};
    metric.is_present = read_real(node, index, "total", &metric.total);
    metric.has_statistics = metric.is_present && count > 0 &&
                            read_real(node, index, "min", &metric.min) &&
                            read_real(node, index, "max", &metric.max) &&
                            read_real(node, index, "variance", &metric.variance);
    return metric;
}

/* The joint variance is that within the two sets, plus that between their means. */
void ct_join_metric(ct_metric *sum, const ct_metric *more)
{
    if (!more->is_present) {
        return;
    }
    if (!sum->is_present) {
        *sum = *more;
        return;
    }
    double count = sum->count + more->count;
    sum->has_statistics = sum->has_statistics && more->has_statistics;
    if (sum->has_statistics) {
        double step = more->total / more->count - sum->total / sum->count;
        double squares = sum->variance * (sum->count - 1) + more->variance * (more->count - 1) +
                         step * step * sum->count * more->count / count;
        sum->variance = squares / (count - 1);
        sum->min = fmin(sum->min, more->min);
        sum->max = fmax(sum->max, more->max);
    }
    sum->count = count;
    sum->total += more->total;
}

static void record_real(ct_recorder *recorder, size_t index, const char *suffix, double real)
{
    ct_name key = ct_intern(recorder, ct_str(key_of(index, suffix).text));
    ct_add_arg(recorder, key, ct_double_value(real));
}

void ct_record_metric(ct_recorder *recorder, size_t index, const ct_metric *metric)
{
    if (metric->is_present) {
        record_real(recorder, index, "total", metric->total);
    }
    if (metric->has_statistics) {
        record_real(recorder, index, "min", metric->min);
        record_real(recorder, index, "max", metric->max);
        record_real(recorder, index, "variance", metric->variance);
    }
}
