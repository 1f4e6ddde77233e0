#include "analyze/units.h"

#include "base/error.h"
#include "base/number.h"
#include "base/value.h"

enum {
    LARGEST_POWER = 19,
    LONGEST_UNIT_SHOWN = 40
};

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

bool ct_power_of_ten(unsigned places, uint64_t *power)
{
    *power = 1;
    for (unsigned i = 0; i < places && i < LARGEST_POWER; i++) {
        *power *= 10;
    }
    return places <= LARGEST_POWER;
}

bool ct_sum_multiply(ct_sum *sum, uint64_t factor)
{
    ct_sum upper = ct_sum_product(sum->high, factor);
    *sum = ct_sum_product(sum->low, factor);
    sum->high += upper.low;
    return upper.high == 0 && sum->high >= upper.low;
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

bool ct_is_measure_key(ct_string key)
{
    return ct_string_is(key, CT_KEY_KIND) || ct_string_is(key, CT_KEY_UNIT) ||
           ct_string_is(key, CT_KEY_SCALE) || ct_string_is(key, CT_KEY_ORIGIN);
}
