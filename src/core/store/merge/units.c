/* Brings the numbers of a merge's inputs to one *measure*: a unit, a power-of-ten scale, and the
 * origin from which starts count.
 *
 * The result counts as finely as the finest input, so nothing is rounded, and its origin is the
 * earliest. Each input then gets a factor and an offset. For example:
 *
 *     input 1: us, origin 5          start * 1000 + 3000
 *     input 2: ns, origin 2000  ->   start * 1    + 0         result: ns, origin 2000
 *
 * If the caller asks for a coarser unit, a scale keeps the numbers exact, unless the caller also
 * asks to round them: every input then gets a divisor. An input with no threads conflicts with no
 * other.
 *
 * Some args count in the tree's unit, and follow it. Any other arg has the unit that the metadata
 * entry "unit.KEY" gives it. Where the inputs give it different units of time, the finest wins.
 *
 * Terms:
 *   - A *trace* has a node for each call, at its real time. A *profile* has a node for each call
 *     path, and its durations are weights, such as counts of samples.
 *   - A *scope* holds the memory and the first failure of some work. Closing it frees that
 *     memory.
 *   - The *plan* (plan.h) holds what a merge has decided. An input's `place_count` is the number
 *     of its threads that have nodes.
 *   - Elsewhere in this file, *places* are decimal places: ns counts 3 places finer than us.
 *   - A *scale* of 3 means that the numbers are thousandths of the unit.
 *   - An arg's *rule* gives the factor and the divisor that bring its values to the merged unit. */
#include "core/base/units.h"
#include "core/format/keys.h"
#include "core/format/metadata.h"
#include "core/store/merge/plan.h"

#include <stdio.h>

/* ---- The measure ----------------------------------------------------------------------------- */

typedef struct merge_input_name {
    char text[200];
} merge_input_name;

/* Two names must fit in a message, and the end of a path says the most. */
static merge_input_name name_merge_input(const ct_plan *plan, size_t input)
{
    merge_input_name name;
    const char *given = plan->inputs[input].name;
    size_t size = strlen(given);
    size_t kept = ct_size_min(size, sizeof name.text - sizeof "...");
    if (size == 0) {
        snprintf(name.text, sizeof name.text, "tree %zu", input + 1);
    } else {
        snprintf(name.text, sizeof name.text, "%s%s", kept < size ? "..." : "",
                 given + size - kept);
    }
    return name;
}

static bool input_has_threads(const ct_plan *plan, size_t input)
{
    return plan->inputs[input].place_count > 0;
}

/* Finds the first of the inputs that count most finely. Returns false if two inputs measure
 * different things, such as time and bytes: they are then `*finest` and `*other`. */
static bool find_finest_input(const ct_plan *plan, size_t *finest, size_t *other)
{
    *finest = 0;
    for (*other = 0; *other < plan->input_count; ++*other) {
        const ct_measure *best = &plan->inputs[*finest].measure;
        int places = 0;
        if (!input_has_threads(plan, *other)) {
            continue;
        }
        if (!ct_places_between(best, &plan->inputs[*other].measure, &places) &&
            input_has_threads(plan, *finest)) {
            return false;
        }
        if (places > 0 || !input_has_threads(plan, *finest)) {
            *finest = *other;
        }
    }
    return true;
}

ct_status ct_fail_conversion(const ct_plan *plan, size_t input, ct_error *error)
{
    size_t finest = 0;
    find_finest_input(plan, &finest, &(size_t){0});
    bool has_partner = finest != input;
    return ct_fail(error, CT_ERR_LIMIT, 0, "a number of %s passes 64 bits in the %s%s",
                   name_merge_input(plan, input).text,
                   has_partner ? "unit and origin shared with " : "new unit",
                   has_partner ? name_merge_input(plan, finest).text : "");
}

static bool fail_to_convert(ct_plan *plan, size_t input)
{
    return ct_scope_check(&plan->scope, ct_fail_conversion(plan, input, &plan->scope.error));
}

/* Sets the plan's measure, but for its origin, to the finest of the inputs or to the unit that was
 * asked for. Its scale then still has the decimal places that rounding will drop. */
static bool choose_merged_unit(ct_plan *plan)
{
    ct_scope *scope = &plan->scope;
    size_t finest = 0;
    size_t other = 0;
    if (!find_finest_input(plan, &finest, &other)) {
        return ct_scope_check(
            scope, ct_fail_units(&scope->error, "merge", name_merge_input(plan, finest).text,
                                 &plan->inputs[finest].measure, name_merge_input(plan, other).text,
                                 &plan->inputs[other].measure));
    }
    ct_measure measure = plan->inputs[finest].measure;
    bool has_profile = measure.is_profile;
    int places = 0;
    for (size_t i = 0; i < plan->input_count; i++) {
        /* A selection may have emptied the finest input, and must not change the result's unit. */
        const ct_measure *own = &plan->inputs[i].measure;
        if (own->is_profile == measure.is_profile && ct_places_between(&measure, own, &places) &&
            places > 0) {
            measure = *own;
        }
        has_profile |= own->is_profile && input_has_threads(plan, i);
    }
    plan->measure =
        (ct_measure){.is_profile = has_profile, .unit = measure.unit, .scale = measure.scale};
    if (!plan->unit) {
        return true;
    }
    plan->measure = (ct_measure){.is_profile = has_profile, .unit = ct_str(plan->unit)};
    if (!ct_places_between(&measure, &plan->measure, &places)) {
        return ct_scope_fail(scope, CT_ERR_ARGUMENT, 0, "cannot convert %s from %.*s to %s",
                             name_merge_input(plan, finest).text,
                             (int)ct_size_min(measure.unit.size, 40), measure.unit.data,
                             plan->unit);
    }
    plan->measure.scale = places < 0 ? (unsigned)-places : 0;
    return plan->measure.scale <= CT_LARGEST_SCALE || fail_to_convert(plan, finest);
}

/* An input's origin in the plan's measure. A profile's starts are no times, so it has none. Returns
 * false if the origin passes 64 bits. */
static bool scale_input_origin(const ct_plan *plan, size_t input, int64_t *origin)
{
    int64_t own = plan->measure.is_profile ? 0 : plan->inputs[input].measure.origin;
    uint64_t factor = plan->inputs[input].conversion.factor;
    ct_sum size = ct_sum_product(own < 0 ? 0 - (uint64_t)own : (uint64_t)own, factor);
    *origin = (int64_t)((uint64_t)own * factor);
    return factor == 1 || (size.high == 0 && size.low <= INT64_MAX);
}

/* Finds each input's factor, and the earliest origin. */
static bool plan_factors(ct_plan *plan, uint64_t divisor)
{
    bool has_origin = false;
    for (size_t i = 0; i < plan->input_count; i++) {
        plan->inputs[i].conversion = (ct_conversion){.factor = 1, .divisor = divisor};
        if (!input_has_threads(plan, i)) {
            continue;
        }
        int places = 0;
        int64_t origin = 0;
        ct_places_between(&plan->inputs[i].measure, &plan->measure, &places);
        if (!ct_power_of_ten((unsigned)places, &plan->inputs[i].conversion.factor) ||
            !scale_input_origin(plan, i, &origin)) {
            return fail_to_convert(plan, i);
        }
        if (!has_origin || origin < plan->measure.origin) {
            plan->measure.origin = origin;
        }
        has_origin = true;
    }
    return true;
}

/* Sets the result's origin to the earliest origin divided by `divisor`, rounded down. An input's
 * offset is the remainder of that division, plus how much later the input's own origin lies. */
static bool plan_offsets(ct_plan *plan, int64_t divisor)
{
    int64_t earliest = plan->measure.origin;
    int64_t rest = earliest % divisor;
    /* C divides towards zero, so a negative origin needs one step further down. */
    plan->measure.origin = earliest / divisor - (rest < 0);
    rest += rest < 0 ? divisor : 0;
    for (size_t i = 0; i < plan->input_count; i++) {
        int64_t origin = earliest;
        if (input_has_threads(plan, i)) {
            scale_input_origin(plan, i, &origin);
        }
        uint64_t lead = (uint64_t)origin - (uint64_t)earliest;
        if (lead > UINT64_MAX - (uint64_t)rest) {
            return fail_to_convert(plan, i);
        }
        plan->inputs[i].conversion.offset = lead + (uint64_t)rest;
    }
    return true;
}

static bool plan_conversions(ct_plan *plan)
{
    bool rounds = plan->measure.is_profile ? plan->rounds_profiles : plan->rounds_traces;
    unsigned dropped_places = plan->unit && rounds ? plan->measure.scale : 0;
    uint64_t divisor = ct_ten_to_the(dropped_places);
    bool has_factors = plan_factors(plan, divisor);
    plan->measure.scale -= dropped_places;
    return has_factors && plan_offsets(plan, (int64_t)divisor);
}

/* ---- The units of args ----------------------------------------------------------------------- */

static const ct_interned *find_interned(const ct_string_table *table, ct_string text)
{
    return ct_string_set_find(&table->set, text, ct_string_table_hash(table, text));
}

/* False unless the entry gives the unit of an arg, whose key is then `*key`. */
static bool gives_arg_unit(const ct_arg *entry, ct_string *key)
{
    ct_string prefix = ct_str(CT_KEY_ARG_UNIT_PREFIX);
    if (entry->value.type != CT_STRING || !ct_string_starts_with(entry->key, prefix)) {
        return false;
    }
    *key = (ct_string){entry->key.data + prefix.size, entry->key.size - prefix.size};
    return true;
}

static bool places_between_units(ct_string from, ct_string to, int *places)
{
    return ct_places_between(&(ct_measure){.unit = from}, &(ct_measure){.unit = to}, places);
}

static bool note_arg_unit(ct_plan *plan, ct_string key, ct_string unit)
{
    ct_scope *scope = &plan->scope;
    const ct_interned *interned = NULL;
    if (!ct_scope_check(scope,
                        ct_string_table_intern(&plan->unit_keys, key, &interned, &scope->error))) {
        return false;
    }
    /* Ids count up from 0, so this is the first unit that the arg has been given. */
    if (interned->id == plan->arg_units.count) {
        return CT_APPEND(&scope->heap, &plan->arg_units, (ct_arg_unit){.unit = unit});
    }
    ct_arg_unit *known = &plan->arg_units.items[interned->id];
    int places = 0;
    if (!places_between_units(known->unit, unit, &places)) {
        known->rival = unit;
    } else if (places > 0) {
        known->unit = unit;
    }
    return true;
}

ct_value ct_merged_entry_value(const ct_plan *plan, const ct_arg *entry)
{
    ct_string key;
    if (!gives_arg_unit(entry, &key)) {
        return entry->value;
    }
    ct_string merged = plan->arg_units.items[find_interned(&plan->unit_keys, key)->id].unit;
    bool is_converted = places_between_units(entry->value.as.string, merged, &(int){0});
    return is_converted ? ct_string_value(merged) : entry->value;
}

/* An arg that no node has needs no rule. */
static void add_arg_rule(ct_plan *plan, ct_string key, uint64_t factor, uint64_t divisor)
{
    const ct_interned *string = factor != divisor ? find_interned(&plan->strings, key) : NULL;
    if (string) {
        ct_arg_rule rule = {string->id, ct_string_is(key, CT_ARG_VARIANCE), factor, divisor};
        (void)CT_APPEND(&plan->scope.heap, &plan->arg_rules, rule);
    }
}

static void add_arg_rules(ct_plan *plan, ct_plan_input *input)
{
    static const char *const in_tree_unit[] = {CT_ARG_LENGTH,  CT_ARG_SELF,  CT_ARG_MIN,
                                               CT_ARG_MAX,     CT_ARG_WHOLE, CT_ARG_UNSELECTED,
                                               CT_ARG_VARIANCE};
    ct_conversion *by = &input->conversion;
    by->first_rule = plan->arg_rules.count;
    for (size_t i = 0; i < CT_COUNT_OF(in_tree_unit); i++) {
        add_arg_rule(plan, ct_str(in_tree_unit[i]), by->factor, by->divisor);
    }
    for (size_t i = 0; i < input->metadata.count; i++) {
        const ct_arg *entry = &input->metadata.entries[i];
        ct_string key;
        int places = 0;
        if (gives_arg_unit(entry, &key) && !ct_string_starts_with(key, ct_str(CT_ARG_PREFIX))) {
            ct_string merged = ct_merged_entry_value(plan, entry).as.string;
            places_between_units(entry->value.as.string, merged, &places);
            add_arg_rule(plan, key, ct_ten_to_the((unsigned)places), 1);
        }
    }
    by->rule_count = plan->arg_rules.count - by->first_rule;
    if (by->rule_count > 0) {
        ct_sort_items(&plan->arg_rules.items[by->first_rule], (size_t)by->rule_count,
                      sizeof(ct_arg_rule), ct_compare_rules, &plan->scope.heap);
    }
}

bool ct_plan_units(ct_plan *plan)
{
    if (!choose_merged_unit(plan) || !plan_conversions(plan)) {
        return false;
    }
    for (size_t i = 0; i < plan->input_count; i++) {
        ct_metadata metadata = plan->inputs[i].metadata;
        for (size_t k = 0; k < metadata.count; k++) {
            const ct_arg *entry = &metadata.entries[k];
            ct_string key;
            if (gives_arg_unit(entry, &key) && !note_arg_unit(plan, key, entry->value.as.string)) {
                return false;
            }
        }
    }
    for (size_t i = 0; i < plan->input_count; i++) {
        add_arg_rules(plan, &plan->inputs[i]);
    }
    return ct_scope_is_ok(&plan->scope);
}

/* ---- Warnings -------------------------------------------------------------------------------- */

/* Wall time and CPU time share a unit, yet their sum means nothing. */
static void warn_of_mixed_weights(const ct_plan *plan, const ct_listener *warnings)
{
    ct_string first = {0};
    for (size_t i = 0; i < plan->input_count; i++) {
        ct_string weight = first;
        ct_find_text_entry(plan->inputs[i].metadata, CT_KEY_WEIGHT, &weight);
        if (first.data && !ct_string_equal(first, weight)) {
            ct_warn(warnings, CT_ERR_ARGUMENT, 0,
                    "the merged profiles weigh different things (%s, %s); --weight picks one",
                    first.data, weight.data);
            return;
        }
        first = weight;
    }
}

void ct_plan_warn(const ct_plan *plan, bool has_rounded, const ct_listener *warnings)
{
    warn_of_mixed_weights(plan, warnings);
    for (uint32_t i = 0; i < plan->arg_units.count; i++) {
        const ct_arg_unit *units = &plan->arg_units.items[i];
        if (units->rival.data) {
            ct_warn(warnings, CT_ERR_ARGUMENT, 0,
                    "the inputs give the arg \"%s\" in %s and in %s, so its sums mean nothing",
                    ct_string_table_get(&plan->unit_keys, i).data, units->unit.data,
                    units->rival.data);
            break;
        }
    }
    if (has_rounded) {
        ct_warn(warnings, CT_ERR_LIMIT, 0, "times were rounded to whole %s", plan->unit);
    }
}
