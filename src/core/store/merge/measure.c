/* Choosing a merge's unit, scale and origin. An input with no threads can conflict with none. */
#include "core/base/error.h"
#include "core/base/units.h"
#include "core/format/metadata.h"
#include "core/store/merge/plan.h"

#include <stdio.h>

typedef struct input_name {
    char text[200];
} input_name;

static input_name name_of(const ct_plan *plan, size_t input)
{
    input_name name;
    const char *given = plan->inputs[input].name;
    if (*given == '\0') {
        snprintf(name.text, sizeof name.text, "tree %zu", input + 1);
        return name;
    }
    /* Two names must fit in a message, and the end of a path says the most. */
    size_t size = strlen(given);
    size_t kept = ct_size_min(size, sizeof name.text - sizeof "...");
    snprintf(name.text, sizeof name.text, "%s%s", kept < size ? "..." : "", given + size - kept);
    return name;
}

static bool has_say(const ct_plan *plan, size_t input)
{
    return plan->inputs[input].place_count > 0;
}

/* The first of the inputs that count most finely. False if two disagree: `*other` is the second. */
static bool find_finest(const ct_plan *plan, size_t *finest, size_t *other)
{
    *finest = 0;
    for (*other = 0; *other < plan->input_count; ++*other) {
        const ct_measure *best = &plan->inputs[*finest].measure;
        int places = 0;
        if (!has_say(plan, *other)) {
            continue;
        }
        if (!ct_places_between(best, &plan->inputs[*other].measure, &places) &&
            has_say(plan, *finest)) {
            return false;
        }
        if (places > 0 || !has_say(plan, *finest)) {
            *finest = *other;
        }
    }
    return true;
}

/* A selection may have emptied the finest input, and must not change the unit of the result. */
static void refine_by_empty_inputs(ct_plan *plan)
{
    for (size_t i = 0; i < plan->input_count; i++) {
        const ct_measure *own = &plan->inputs[i].measure;
        int places = 0;
        if (own->is_profile == plan->measure.is_profile &&
            ct_places_between(&plan->measure, own, &places) && places > 0) {
            plan->measure = *own;
        }
    }
}

ct_status ct_fail_conversion(const ct_plan *plan, size_t input, ct_error *error)
{
    size_t finest = 0;
    size_t other = 0;
    find_finest(plan, &finest, &other);
    bool has_partner = finest != input;
    return ct_fail(error, CT_ERR_LIMIT, 0, "a number of %s passes 64 bits in the %s%s",
                   name_of(plan, input).text,
                   has_partner ? "unit and origin shared with " : "new unit",
                   has_partner ? name_of(plan, finest).text : "");
}

/* Moves the plan to the unit that was asked for. `*rounded_places` are those that it then drops. */
static ct_status adopt_unit(ct_plan *plan, size_t finest, unsigned *rounded_places, ct_error *error)
{
    ct_measure asked = {.is_profile = plan->measure.is_profile, .unit = ct_str(plan->unit)};
    int places = 0;
    if (!ct_places_between(&plan->measure, &asked, &places)) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0, "cannot convert %s from %.*s to %s",
                       name_of(plan, finest).text, (int)ct_size_min(plan->measure.unit.size, 40),
                       plan->measure.unit.data, plan->unit);
    }
    asked.scale = places < 0 ? (unsigned)-places : 0;
    if (asked.scale > CT_LARGEST_SCALE) {
        return ct_fail_conversion(plan, finest, error);
    }
    bool rounds = asked.is_profile ? plan->rounds_profiles : plan->rounds_traces;
    *rounded_places = rounds ? asked.scale : 0;
    plan->measure = asked;
    return CT_OK;
}

/* An input's origin in the plan's measure. A profile's starts are no times, so it has none. */
static bool scale_origin(const ct_plan *plan, size_t input, int64_t *origin)
{
    int64_t own = plan->measure.is_profile ? 0 : plan->inputs[input].measure.origin;
    uint64_t factor = plan->inputs[input].conversion.factor;
    *origin = own;
    if (own == 0 || factor == 1) {
        return true;
    }
    ct_sum size = ct_sum_product(own < 0 ? 0 - (uint64_t)own : (uint64_t)own, factor);
    if (size.high != 0 || size.low > INT64_MAX) {
        return false;
    }
    *origin = own < 0 ? -(int64_t)size.low : (int64_t)size.low;
    return true;
}

/* Finds each input's factor, and the earliest origin. */
static ct_status plan_factors(ct_plan *plan, uint64_t divisor, ct_error *error)
{
    bool has_origin = false;
    plan->measure.origin = 0;
    for (size_t i = 0; i < plan->input_count; i++) {
        plan->inputs[i].conversion = (ct_conversion){.factor = 1, .divisor = divisor};
        if (!has_say(plan, i)) {
            continue;
        }
        int places = 0;
        int64_t origin = 0;
        ct_places_between(&plan->inputs[i].measure, &plan->measure, &places);
        if (!ct_power_of_ten((unsigned)places, &plan->inputs[i].conversion.factor) ||
            !scale_origin(plan, i, &origin)) {
            return ct_fail_conversion(plan, i, error);
        }
        if (!has_origin || origin < plan->measure.origin) {
            plan->measure.origin = origin;
        }
        has_origin = true;
    }
    return CT_OK;
}

/* Rounds the origin down, and moves each input's starts by the rest of its own. */
static ct_status plan_offsets(ct_plan *plan, int64_t divisor, ct_error *error)
{
    int64_t earliest = plan->measure.origin;
    int64_t rest = earliest % divisor;
    plan->measure.origin = earliest / divisor - (rest < 0);
    rest += rest < 0 ? divisor : 0;
    for (size_t i = 0; i < plan->input_count; i++) {
        int64_t origin = earliest;
        if (has_say(plan, i)) {
            scale_origin(plan, i, &origin);
        }
        uint64_t lead = (uint64_t)origin - (uint64_t)earliest;
        if (lead > UINT64_MAX - (uint64_t)rest) {
            return ct_fail_conversion(plan, i, error);
        }
        plan->inputs[i].conversion.offset = lead + (uint64_t)rest;
    }
    return CT_OK;
}

ct_status ct_plan_measure(ct_plan *plan, ct_error *error)
{
    size_t finest = 0;
    size_t other = 0;
    if (!find_finest(plan, &finest, &other)) {
        return ct_fail_units(error, "merge", name_of(plan, finest).text,
                             &plan->inputs[finest].measure, name_of(plan, other).text,
                             &plan->inputs[other].measure);
    }
    plan->measure = plan->inputs[finest].measure;
    refine_by_empty_inputs(plan);
    for (size_t i = 0; i < plan->input_count; i++) {
        if (has_say(plan, i) && plan->inputs[i].measure.is_profile) {
            plan->measure.is_profile = true;
        }
    }

    unsigned rounded_places = 0;
    uint64_t divisor = 1;
    ct_status status = plan->unit ? adopt_unit(plan, finest, &rounded_places, error) : CT_OK;
    ct_power_of_ten(rounded_places, &divisor);
    if (status == CT_OK) {
        status = plan_factors(plan, divisor, error);
    }
    plan->measure.scale -= rounded_places;
    return status == CT_OK ? plan_offsets(plan, (int64_t)divisor, error) : status;
}
