/* The running figures that a row of a tally may have beside its totals. Each starts zeroed. */
#ifndef CT_QUERY_AGGREGATE_FIGURES_H
#define CT_QUERY_AGGREGATE_FIGURES_H

#include "text/number.h"

/* A sum of squares, which needs 192 bits. */
typedef struct ct_wide_sum {
    ct_sum low;
    uint64_t high;
} ct_wide_sum;

/* The extremes, the mean and the variance of durations. Those of single calls are exact, so they
 * come out the same in whatever order or parts the calls are added. */
typedef struct ct_moments {
    uint64_t count;
    uint64_t min;
    uint64_t max;
    ct_sum sum;
    ct_wide_sum squares;
    double more_squares; /* what batches add beyond whole numbers */
} ct_moments;

/* Several calls at once, or one. */
typedef struct ct_call_group {
    uint64_t count; /* not 0 */
    uint64_t total;
    uint64_t min;
    uint64_t max;
    double variance; /* NaN if it is unknown */
} ct_call_group;

static inline void ct_wide_add(ct_wide_sum *sum, ct_sum more)
{
    sum->low = ct_sum_add(sum->low, more);
    sum->high += ct_sum_compare(sum->low, more) < 0;
}

static inline void ct_moments_add_call(ct_moments *moments, uint64_t duration)
{
    moments->min = moments->count == 0 || duration < moments->min ? duration : moments->min;
    moments->max = duration > moments->max ? duration : moments->max;
    moments->count++;
    moments->sum = ct_sum_add(moments->sum, ct_sum_of(duration));
    ct_wide_add(&moments->squares, duration >> 32 == 0 ? ct_sum_of(duration * duration)
                                                       : ct_sum_product(duration, duration));
}

void ct_moments_add(ct_moments *moments, const ct_call_group *batch);
void ct_moments_join(ct_moments *moments, const ct_moments *more);

/* Multiplies every duration. False if one then passes 64 bits. */
bool ct_moments_scale(ct_moments *moments, uint64_t factor);

/* Of at least one call. The variance is over count - 1, 0 for one call, and NaN if unknown. */
double ct_moments_mean(const ct_moments *moments);
double ct_moments_variance(const ct_moments *moments);

/* The sum of a numeric arg: exact, unless a double joins it. */
typedef struct ct_amount {
    ct_sum gained;
    ct_sum lost;
    double real;
    bool has_real;
    bool has_any;
} ct_amount;

/* Of a u64, an i64 or a double. Any other value amounts to nothing. */
ct_amount ct_amount_of(const ct_value *number);

static inline void ct_amount_join(ct_amount *amount, const ct_amount *more)
{
    amount->gained = ct_sum_add(amount->gained, more->gained);
    amount->lost = ct_sum_add(amount->lost, more->lost);
    amount->real += more->real;
    amount->has_real |= more->has_real;
    amount->has_any |= more->has_any;
}

/* Multiplies by 10^places. */
void ct_amount_scale(ct_amount *amount, int places);

/* See ct_part_of(). */
ct_amount ct_amount_part(const ct_amount *amount, uint64_t from, uint64_t to, uint64_t whole);

double ct_amount_real(const ct_amount *amount);
ct_number_text ct_amount_text(const ct_amount *amount);

/* False if an exact sum passes 64 bits. */
bool ct_amount_value(const ct_amount *amount, ct_value *value);

/* a - b, exactly. */
ct_number_text ct_difference_text(ct_sum a, ct_sum b, unsigned places);
double ct_difference(ct_sum a, ct_sum b);

#endif
