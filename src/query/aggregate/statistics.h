/* The running statistics that a row of a report may have beside its total and self time. Each kind
 * starts zeroed, takes calls one at a time, and can be joined with another of its kind.
 *
 * The rows of a report hold calls that have been added up. A ct_sum is an unsigned integer of
 * 128 bits. To *join* two statistics is to add the second to the first. */
#ifndef CT_QUERY_AGGREGATE_STATISTICS_H
#define CT_QUERY_AGGREGATE_STATISTICS_H

#include "text/number.h"

/* a - b, which may be negative. The text is exactly that difference divided by 10^places. */
double ct_difference(ct_sum a, ct_sum b);
ct_number_text ct_difference_text(ct_sum a, ct_sum b, unsigned places);

/* ---- Moments: the extremes, the mean and the variance of durations --------------------------- */

/* A sum of squares, which needs 192 bits. */
typedef struct ct_wide_sum {
    ct_sum low;
    uint64_t high;
} ct_wide_sum;

/* The sums of single calls are integers, so they come out the same in whatever order the calls
 * are added. Only a ct_call_group, whose variance is a double, brings a fraction. */
typedef struct ct_moments {
    uint64_t count;
    uint64_t min;
    uint64_t max;
    ct_sum sum;
    ct_wide_sum squares;
    double more_squares; /* what `squares` lacks for call groups: their variance, and fractions */
} ct_moments;

/* Calls that their source has already added up, such as a node of a profile. */
typedef struct ct_call_group {
    uint64_t count;
    uint64_t total;
    uint64_t min;
    uint64_t max;
    double variance; /* over count - 1; NaN if it is unknown */
} ct_call_group;

static inline void ct_wide_add(ct_wide_sum *sum, ct_sum more)
{
    sum->low = ct_sum_add(sum->low, more);
    sum->high += ct_sum_compare(sum->low, more) < 0;
}

static inline void ct_moments_add_call(ct_moments *moments, uint64_t duration)
{
    moments->min = moments->count == 0 ? duration : ct_u64_min(moments->min, duration);
    moments->max = ct_u64_max(moments->max, duration);
    moments->count++;
    moments->sum = ct_sum_add(moments->sum, ct_sum_of(duration));
    ct_wide_add(&moments->squares, duration >> 32 == 0 ? ct_sum_of(duration * duration)
                                                       : ct_sum_product(duration, duration));
}

/* The group's count must not be 0. */
void ct_moments_add_group(ct_moments *moments, ct_call_group group);
void ct_moments_join(ct_moments *moments, const ct_moments *more);

/* Multiplies every duration. False means that one then passes 64 bits. */
bool ct_moments_scale(ct_moments *moments, uint64_t factor);

/* These need at least one call. The variance is over count - 1: 0 for one call, NaN if unknown. */
double ct_moments_mean(const ct_moments *moments);
double ct_moments_variance(const ct_moments *moments);

/* ---- Amounts: the sum of a numeric arg, as for --sum ----------------------------------------- */

/* Its value is gained - lost + real. It is exact until a double joins it. */
typedef struct ct_amount {
    ct_sum gained; /* the positive integers */
    ct_sum lost;   /* the negative ones, without their sign */
    double real;
    bool has_real;
    bool has_any; /* false until a number has been added */
} ct_amount;

/* A value that is not a u64, an i64 or a double gives an empty amount. */
ct_amount ct_amount_of(const ct_value *number);

static inline void ct_amount_join(ct_amount *amount, const ct_amount *more)
{
    amount->gained = ct_sum_add(amount->gained, more->gained);
    amount->lost = ct_sum_add(amount->lost, more->lost);
    amount->real += more->real;
    amount->has_real |= more->has_real;
    amount->has_any |= more->has_any;
}

/* Multiplies by 10^places. If `places` is negative or the product too large, the amount becomes a
 * double. */
void ct_amount_scale(ct_amount *amount, int places);

/* Takes the amount as spread evenly from 0 to `whole`, and returns the share that lies between
 * `from` and `to`. Neighbouring shares of an integer add up exactly: the thirds of 10 are 3, 3
 * and 4. */
ct_amount ct_amount_part(const ct_amount *amount, uint64_t from, uint64_t to, uint64_t whole);

double ct_amount_real(const ct_amount *amount);

/* Turns the amount into a u64, an i64 or a double. Returns false if it is an integer that does
 * not fit 64 bits. */
bool ct_amount_value(const ct_amount *amount, ct_value *value);

/* ---- Metrics: the several values that a row of timemory's table may have --------------------- */

enum {
    CT_MOST_METRICS = 64
};

/* The profiler timemory can measure several things for each call path, such as time and memory,
 * and each is a *metric*. A node stores metric K as the args ct.value.K.total, .min, .max and
 * .variance. They are doubles in the unit that timemory's table shows, and may be negative, so
 * ct_moments cannot hold them. */
typedef struct ct_metric {
    double count;
    double total;
    double min;
    double max;
    double variance;
    bool is_present;
    bool has_statistics; /* min, max and variance are known */
} ct_metric;

/* How many metrics the tree's metadata names. */
size_t ct_metric_count(const ct_tree *tree);

/* Reads a node's metric number `index`. If the node has none, `is_present` is false. */
ct_metric ct_read_metric(const ct_node *node, size_t index);
void ct_join_metric(ct_metric *sum, const ct_metric *more);

/* Writes a metric as those args, on the call that the recorder began last and has not yet ended. */
void ct_record_metric(ct_recorder *recorder, size_t index, const ct_metric *metric);

#endif
