#include "core/store/merge/plan.h"

#include "core/base/sum.h"
#include "core/base/value.h"
#include "core/format/process.h"

#include <stdlib.h>

ct_patcher ct_patcher_for(const ct_plan *plan, size_t place)
{
    const ct_place *own = ct_place_at(plan, place);
    const uint32_t *ids = ct_buffer_items(&plan->string_ids);
    const ct_arg_rule *rules = ct_buffer_items(&plan->arg_rules);
    const ct_conversion *by = &own->conversion;
    return (ct_patcher){
        .place = own,
        .string_ids = own->keeps_ids ? NULL : ids + own->first_id,
        .moves_times = by->factor != 1 || by->divisor != 1 || by->offset != 0,
        .rules = by->rule_count > 0 ? rules + by->first_rule : NULL,
    };
}

static uint64_t multiply(ct_patcher *patcher, uint64_t value, uint64_t factor)
{
    ct_sum product = factor == 1 ? ct_sum_of(value) : ct_sum_product(value, factor);
    patcher->is_too_large |= product.high != 0;
    return product.low;
}

/* Rounds both ends of a call down, so that calls nest and follow each other as they did. */
void ct_patch_times(ct_patcher *patcher, uint64_t *start, uint64_t *duration)
{
    const ct_conversion *by = &patcher->place->conversion;
    *start = multiply(patcher, *start, by->factor);
    *duration = multiply(patcher, *duration, by->factor);
    patcher->is_too_large |= *start > UINT64_MAX - by->offset;
    *start += by->offset;
    if (by->divisor > 1) {
        uint64_t rest = *start % by->divisor + *duration % by->divisor;
        patcher->has_rounded |= rest != 0;
        *start /= by->divisor;
        *duration = *duration / by->divisor + rest / by->divisor;
    }
}

static uint64_t convert_number(ct_patcher *patcher, const ct_arg_rule *rule, ct_raw_arg arg)
{
    ct_value value;
    ct_value_set_bits(&value, arg.type, arg.bits);
    if (arg.type == CT_DOUBLE) {
        double ratio = (double)rule->factor / (double)rule->divisor;
        value.as.f64 *= rule->is_squared ? ratio * ratio : ratio;
        return ct_value_bits(&value);
    }
    bool is_negative = arg.type == CT_I64 && value.as.i64 < 0;
    uint64_t size = is_negative ? 0 - arg.bits : arg.bits;
    for (uint32_t i = 0; i <= rule->is_squared; i++) {
        size = multiply(patcher, size, rule->factor);
        patcher->has_rounded |= size % rule->divisor != 0;
        size /= rule->divisor;
    }
    patcher->is_too_large |= arg.type == CT_I64 && size > INT64_MAX;
    return is_negative ? 0 - size : size;
}

static void patch_arg(ct_patcher *patcher, uint8_t *at, ct_raw_arg arg)
{
    if (patcher->string_ids) {
        arg.key = patcher->string_ids[arg.key];
        ct_put_u32(at, arg.key);
        if (arg.type == CT_STRING) {
            ct_put_u32(at + CT_ARG_PAYLOAD_AT, patcher->string_ids[arg.bits]);
        }
    }
    if (patcher->rules && arg.type != CT_STRING && arg.type != CT_BOOL) {
        const ct_arg_rule *rule =
            bsearch(&(ct_arg_rule){.key = arg.key}, patcher->rules,
                    (size_t)patcher->place->conversion.rule_count, sizeof *rule, ct_compare_rules);
        if (rule) {
            ct_put_u64(at + CT_ARG_PAYLOAD_AT, convert_number(patcher, rule, arg));
        }
    }
}

static void renumber(uint8_t *field, const uint32_t *ids)
{
    ct_put_u32(field, ids[ct_get_u32(field)]);
}

uint8_t *ct_patch_args(ct_patcher *patcher, uint8_t *at, uint32_t count)
{
    ct_raw_args args = {at, count};
    for (ct_raw_arg arg; ct_next_raw_arg(&args, &arg); at += args.next - at) {
        patch_arg(patcher, at, arg);
    }
    return at;
}

void ct_patch_node_head(ct_patcher *patcher, uint8_t *record)
{
    if (patcher->moves_times) {
        ct_node_head head = ct_get_node_head(record);
        ct_patch_times(patcher, &head.start, &head.duration);
        ct_put_node_head(record, &head);
    }
    if (patcher->string_ids) {
        renumber(record + CT_NODE_NAME_AT, patcher->string_ids);
        renumber(record + CT_NODE_CATEGORY_AT, patcher->string_ids);
    }
}

void ct_patch_section(ct_patcher *patcher, uint8_t *copy)
{
    const ct_place *place = patcher->place;
    uint8_t *at = ct_put_section_head(copy, place->key, place->node_count);
    for (size_t i = 0; i < place->node_count && ct_patches_nodes(patcher); i++) {
        ct_patch_node_head(patcher, at);
        ct_raw_args args = ct_raw_args_of(at);
        at = ct_patch_args(patcher, at + (args.next - at), args.remaining);
    }
}
