/* The units of a merge's args. Some count in the tree's unit, and follow it. Any other has the unit
 * that the metadata gives it; where the inputs give it different units of time, the finest wins. */
#include "core/base/error.h"
#include "core/base/units.h"
#include "core/format/keys.h"
#include "core/store/merge/plan.h"

static const ct_interned *find(const ct_string_table *table, ct_string text)
{
    return ct_string_set_find(&table->set, text, ct_string_table_hash(table, text));
}

/* False unless the entry gives the unit of an arg, whose key is then `*key`. */
static bool gives_unit(const ct_arg *entry, ct_string *key)
{
    ct_string prefix = ct_str(CT_KEY_ARG_UNIT_PREFIX);
    if (entry->value.type != CT_STRING || !ct_string_starts_with(entry->key, prefix)) {
        return false;
    }
    *key = (ct_string){entry->key.data + prefix.size, entry->key.size - prefix.size};
    return true;
}

static ct_arg_unit *unit_of(const ct_plan *plan, ct_string key)
{
    const ct_interned *known = find(&plan->unit_keys, key);
    return known ? (ct_arg_unit *)ct_buffer_items(&plan->arg_units) + known->id : NULL;
}

static bool places_between(ct_string from, ct_string to, int *places)
{
    return ct_places_between(&(ct_measure){.unit = from}, &(ct_measure){.unit = to}, places);
}

static ct_status note_unit(ct_plan *plan, ct_string key, ct_string unit, ct_error *error)
{
    ct_arg_unit *known = unit_of(plan, key);
    int places = 0;
    if (!known) {
        const ct_interned *added = NULL;
        return ct_buffer_append(&plan->arg_units, &(ct_arg_unit){.unit = unit}, sizeof *known)
                   ? ct_string_table_intern(&plan->unit_keys, key, &added, error)
                   : ct_heap_fail(plan->heap, error);
    }
    if (!places_between(known->unit, unit, &places)) {
        known->rival = unit;
    } else if (places > 0) {
        known->unit = unit;
    }
    return CT_OK;
}

ct_value ct_merged_entry_value(const ct_plan *plan, const ct_arg *entry)
{
    ct_string key;
    const ct_arg_unit *merged = gives_unit(entry, &key) ? unit_of(plan, key) : NULL;
    int places = 0;
    bool is_converted = merged && places_between(entry->value.as.string, merged->unit, &places);
    return is_converted ? ct_string_value(merged->unit) : entry->value;
}

/* For an entry that gives a unit. */
static uint64_t factor_of(const ct_plan *plan, const ct_arg *entry)
{
    int places = 0;
    places_between(entry->value.as.string, ct_merged_entry_value(plan, entry).as.string, &places);
    return ct_ten_to_the((unsigned)places);
}

/* An arg that no node has needs no rule. */
static bool add_rule(ct_plan *plan, ct_string key, uint64_t factor, uint64_t divisor)
{
    const ct_interned *string = factor != divisor ? find(&plan->strings, key) : NULL;
    if (!string) {
        return true;
    }
    ct_arg_rule rule = {string->id, ct_string_is(key, CT_ARG_VARIANCE), factor, divisor};
    return ct_buffer_append(&plan->arg_rules, &rule, sizeof rule);
}

static bool add_rules(ct_plan *plan, ct_plan_input *input)
{
    static const char *const in_tree_unit[] = {CT_ARG_LENGTH,  CT_ARG_SELF,  CT_ARG_MIN,
                                               CT_ARG_MAX,     CT_ARG_WHOLE, CT_ARG_UNSELECTED,
                                               CT_ARG_VARIANCE};
    ct_conversion *by = &input->conversion;
    size_t first = plan->arg_rules.size / sizeof(ct_arg_rule);
    bool has_memory = true;
    for (size_t i = 0; i < CT_COUNT_OF(in_tree_unit) && has_memory; i++) {
        has_memory = add_rule(plan, ct_str(in_tree_unit[i]), by->factor, by->divisor);
    }
    for (size_t i = 0; i < input->metadata.count && has_memory; i++) {
        const ct_arg *entry = &input->metadata.entries[i];
        ct_string key;
        if (gives_unit(entry, &key) && !ct_string_starts_with(key, ct_str(CT_ARG_PREFIX))) {
            has_memory = add_rule(plan, key, factor_of(plan, entry), 1);
        }
    }
    by->first_rule = first;
    by->rule_count = plan->arg_rules.size / sizeof(ct_arg_rule) - first;
    if (!has_memory || by->rule_count == 0) {
        return has_memory;
    }
    return ct_sort_items((ct_arg_rule *)ct_buffer_items(&plan->arg_rules) + first,
                         (size_t)by->rule_count, sizeof(ct_arg_rule), ct_compare_rules, plan->heap);
}

ct_status ct_plan_arg_units(ct_plan *plan, ct_error *error)
{
    ct_status status = CT_OK;
    for (size_t i = 0; i < plan->input_count; i++) {
        ct_metadata metadata = plan->inputs[i].metadata;
        for (size_t j = 0; j < metadata.count && status == CT_OK; j++) {
            ct_string key;
            if (gives_unit(&metadata.entries[j], &key)) {
                status = note_unit(plan, key, metadata.entries[j].value.as.string, error);
            }
        }
    }
    for (size_t i = 0; i < plan->input_count && status == CT_OK; i++) {
        status = add_rules(plan, &plan->inputs[i]) ? CT_OK : ct_heap_fail(plan->heap, error);
    }
    return status;
}
