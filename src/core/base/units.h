/* Reconciling what two trees' numbers mean. Every conversion is by a power of ten.
 *
 * A tree stores whole numbers, and its ct_measure gives their unit and their *scale*, which is a
 * count of decimal places. With the unit "ms" and the scale 2, a stored 150 means 1.5 ms. */
#ifndef CT_CORE_BASE_UNITS_H
#define CT_CORE_BASE_UNITS_H

#include "core/base/sum.h"

#include <calltree/calltree.h>

enum {
    CT_FINEST_TIME_EXPONENT = -12
};

/* For an exponent up to 19. */
uint64_t ct_ten_to_the(unsigned exponent);

/* A stored number in whole units: stored / 10^scale. */
double ct_unscaled(double stored, unsigned scale);

/* The unit that is 10^exponent seconds, for a multiple of 3 from 0 down to the finest. */
const char *ct_time_unit(int exponent);

/* The power of ten that makes one `unit` into seconds (-9 for "ns"). False if it is not a time. */
bool ct_unit_exponent(ct_string unit, int *exponent);

/* How many decimal places finer `to` counts than `from`; negative if it is coarser. False if they
 * measure different things. */
bool ct_places_between(const ct_measure *from, const ct_measure *to, int *places);

/* 10^places. False if that passes 64 bits. */
bool ct_power_of_ten(unsigned places, uint64_t *power);

/* CT_ERR_ARGUMENT: the named trees cannot be merged, or compared, as `action` says. */
ct_status ct_fail_units(ct_error *error, const char *action, const char *first_name,
                        const ct_measure *first, const char *second_name, const ct_measure *second);

#endif
