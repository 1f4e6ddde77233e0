/* Units and powers of ten. A tree stores whole numbers, and its ct_measure says what they count: a
 * unit such as "ms", and a scale, which is a number of decimal places. With the unit "ms" and the
 * scale 2, a stored 150 means 1.5 ms. Two trees in units of time can always be converted to each
 * other; trees in other units only if the units are the same. */
#include "core/base/units.h"

#include "core/base/bytes.h"
#include "core/base/error.h"
#include "core/base/value.h"

enum {
    LARGEST_POWER = 19,
    LONGEST_UNIT_SHOWN = 40
};

uint64_t ct_ten_to_the(unsigned exponent)
{
    static const uint64_t small[] = {1,      10,      100,      1000,      10000,
                                     100000, 1000000, 10000000, 100000000, 1000000000};
    return exponent < 10 ? small[exponent] : small[exponent - 10] * UINT64_C(10000000000);
}

bool ct_power_of_ten(unsigned places, uint64_t *power)
{
    *power = ct_ten_to_the(places < LARGEST_POWER ? places : LARGEST_POWER);
    return places <= LARGEST_POWER;
}

double ct_unscaled(double stored, unsigned scale)
{
    double divisor = 1;
    for (unsigned i = 0; i < scale; i++) {
        divisor *= 10;
    }
    return stored / divisor;
}

const char *ct_time_unit(int exponent)
{
    static const char *const names[] = {"s", "ms", "us", "ns", "ps"};
    return names[-exponent / 3];
}

bool ct_unit_exponent(ct_string unit, int *exponent)
{
    for (*exponent = 0; *exponent >= CT_FINEST_TIME_EXPONENT; *exponent -= 3) {
        if (ct_string_is(unit, ct_time_unit(*exponent))) {
            return true;
        }
    }
    return false;
}

bool ct_places_between(const ct_measure *from, const ct_measure *to, int *places)
{
    int from_exponent = 0;
    int to_exponent = 0;
    *places = (int)to->scale - (int)from->scale;
    if (ct_unit_exponent(from->unit, &from_exponent) && ct_unit_exponent(to->unit, &to_exponent)) {
        *places += from_exponent - to_exponent;
        return true;
    }
    return ct_string_equal(from->unit, to->unit);
}

ct_status ct_fail_units(ct_error *error, const char *action, const char *first_name,
                        const ct_measure *first, const char *second_name, const ct_measure *second)
{
    return ct_fail(error, CT_ERR_ARGUMENT, 0,
                   "cannot %s %s, which is in %.*s, with %s, which is in %.*s", action, first_name,
                   (int)ct_size_min(first->unit.size, LONGEST_UNIT_SHOWN), first->unit.data,
                   second_name, (int)ct_size_min(second->unit.size, LONGEST_UNIT_SHOWN),
                   second->unit.data);
}
