#include "query/amount.h"

#include "core/base/value.h"
#include "core/format/keys.h"
#include "core/format/view.h"
#include "text/decimal.h"

bool ct_make_number(ct_value *value)
{
    if (value->type != CT_STRING) {
        return value->type != CT_BOOL;
    }
    ct_string text = value->as.string;
    bool is_negative = text.size > 0 && text.data[0] == '-';
    uint64_t size = 0;
    double real = 0;
    if (ct_parse_u64((ct_string){text.data + is_negative, text.size - is_negative}, &size) &&
        (!is_negative || size <= INT64_MAX)) {
        *value = is_negative ? ct_i64_value(-(int64_t)size) : ct_u64_value(size);
    } else if (ct_is_number(text) && ct_parse_double(text, &real)) {
        *value = ct_double_value(real);
    }
    return value->type != CT_STRING;
}

bool ct_is_aggregate(const ct_node *node, uint64_t *count)
{
    return (node->flags & CT_MARK) && ct_find_u64_arg(node, CT_ARG_COUNT, count);
}

static bool find_sum_of(const ct_node *node, ct_string key, ct_value *sum)
{
    ct_string suffix = ct_str("_sum");
    ct_arg arg;
    for (ct_arg_iterator args = ct_node_args(node); ct_next_arg(&args, &arg);) {
        if (arg.key.size == key.size + suffix.size && ct_string_starts_with(arg.key, key) &&
            ct_string_ends_with(arg.key, suffix)) {
            *sum = arg.value;
            return true;
        }
    }
    return false;
}

static bool speaks_for_all_calls(ct_string key)
{
    return ct_string_starts_with(key, ct_str(CT_ARG_PREFIX)) ||
           ct_string_ends_with(key, ct_str("_sum")) || ct_string_ends_with(key, ct_str("_min")) ||
           ct_string_ends_with(key, ct_str("_max"));
}

static ct_value repeated(ct_value number, uint64_t count)
{
    double real = 0;
    ct_value_as_real(&number, &real);
    if (number.type == CT_DOUBLE || real * (double)count >= 0x1p62 ||
        real * (double)count <= -0x1p62) {
        return ct_double_value(real * (double)count);
    }
    ct_value_set_bits(&number, number.type, ct_value_bits(&number) * count);
    return number;
}

bool ct_find_amount(const ct_node *node, ct_string key, ct_value *amount)
{
    uint64_t count = 1;
    bool is_each = ct_is_aggregate(node, &count) && !speaks_for_all_calls(key);
    if (is_each && find_sum_of(node, key, amount)) {
        is_each = false;
    } else if (!ct_node_find_arg(node, key, amount)) {
        return false;
    }
    if (ct_make_number(amount) && is_each) {
        *amount = repeated(*amount, count);
    }
    return true;
}
