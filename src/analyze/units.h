/* Reconciling what two trees' numbers mean. Every conversion is by a power of ten. */
#ifndef CT_ANALYZE_UNITS_H
#define CT_ANALYZE_UNITS_H

#include "base/sum.h"

#include <calltree/calltree.h>

/* How many decimal places finer `to` counts than `from`; negative if it is coarser. False if they
 * measure different things. */
bool ct_places_between(const ct_measure *from, const ct_measure *to, int *places);

/* 10^places. False if that passes 64 bits. */
bool ct_power_of_ten(unsigned places, uint64_t *power);

/* Multiplies in place. False if the product passes 128 bits. */
bool ct_sum_multiply(ct_sum *sum, uint64_t factor);

/* For positions and bounds, where the largest number serves as well as a larger one. */
static inline uint64_t ct_saturating_add(uint64_t a, uint64_t b)
{
    return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

/* CT_ERR_ARGUMENT: the named trees cannot be merged, or compared, as `action` says. */
ct_status ct_fail_units(ct_error *error, const char *action, const char *first_name,
                        const ct_measure *first, const char *second_name, const ct_measure *second);

/* Whether a metadata key is one of those that ct_tree_measure() reads. */
bool ct_is_measure_key(ct_string key);

#endif
