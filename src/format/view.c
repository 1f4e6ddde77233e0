/* The public functions that read nodes and args. */
#include "format/view.h"

#include "base/sum.h"
#include "format/keys.h"
#include "text/decimal.h"

bool ct_thread_node(const ct_thread *thread, size_t index, ct_node *node)
{
    if (index >= thread->node_count) {
        return false;
    }
    ct_view_node(thread, index, node);
    return true;
}

bool ct_thread_find_node(const ct_thread *thread, uint64_t id, ct_node *node)
{
    return ct_thread_node(thread, ct_id_index_find(&thread->index, id), node);
}

uint64_t ct_id_at(ct_ids ids, size_t index)
{
    return index < ids.count ? ct_get_id(ids, index) : 0;
}

ct_arg_iterator ct_node_args(const ct_node *node)
{
    ct_raw_args args = ct_raw_args_of_node(node);
    return (ct_arg_iterator){args.remaining, args.next, node->thread->tree->strings};
}

bool ct_next_arg(ct_arg_iterator *args, ct_arg *arg)
{
    if (args->remaining == 0) {
        return false;
    }
    ct_raw_arg raw;
    args->encoded = ct_get_arg(args->encoded, &raw);
    args->remaining--;

    arg->key = args->strings[raw.key];
    ct_view_value(args->strings, raw, &arg->value);
    return true;
}

bool ct_node_arg(const ct_node *node, size_t index, ct_arg *arg)
{
    if (index >= node->arg_count) {
        return false;
    }
    ct_arg_iterator args = ct_node_args(node);
    for (size_t i = 0; i <= index; i++) {
        ct_next_arg(&args, arg);
    }
    return true;
}

bool ct_node_find_arg(const ct_node *node, ct_string key, ct_value *value)
{
    ct_arg arg;
    for (ct_arg_iterator args = ct_node_args(node); ct_next_arg(&args, &arg);) {
        if (ct_string_equal(arg.key, key)) {
            *value = arg.value;
            return true;
        }
    }
    return false;
}

/* ---- Amounts --------------------------------------------------------------------------------- */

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
