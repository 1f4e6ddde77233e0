/* What an arg of a call amounts to as a number, for --sum, --weight, --where and --clip.
 *
 * For an ordinary call the amount is the arg's value. Some tracers write numbers as text, so "4096"
 * counts as 4096.
 *
 * An *aggregated record* is one node that stands for many short calls, and has their number as the
 * arg ct.count. DFTracer writes such records. It gives an arg that varied among the calls as
 * KEY_sum, KEY_min and KEY_max, and an arg that was the same in all of them as plain KEY:
 *
 *     read  ct.count=10  size_sum=700  size_min=50  size_max=90  block=512  ct.bytes=700
 *
 * Here the amount of `size` is 700, and that of `block` is 10 * 512. The keys with those three
 * endings, and calltree's own keys such as ct.bytes, already speak of all ten calls.
 *
 * Terms:
 *   - An *arg* is a key with a typed value, on a call.
 *   - `head` is the tree whose string table has the keys and the string values. */
#include "query/batch.h"
#include "text/decimal.h"

bool ct_make_number(ct_value *value)
{
    if (value->type != CT_STRING) {
        return value->type != CT_BOOL;
    }
    ct_string text = value->as.string;
    bool is_negative = text.size > 0 && text.data[0] == '-';
    uint64_t magnitude = 0;
    double real = 0;
    if (ct_parse_u64((ct_string){text.data + is_negative, text.size - is_negative}, &magnitude) &&
        (!is_negative || magnitude <= INT64_MAX)) {
        *value = is_negative ? ct_i64_value(-(int64_t)magnitude) : ct_u64_value(magnitude);
    } else if (ct_is_number(text) && ct_parse_double(text, &real)) {
        *value = ct_double_value(real);
    }
    return value->type != CT_STRING;
}

bool ct_find_sum_arg(const ct_tree *head, const ct_call *call, ct_string key, ct_raw_arg *sum)
{
    for (ct_raw_args args = ct_raw_args_at(call->args); ct_next_raw_arg(&args, sum);) {
        ct_string own = head->strings[sum->key];
        if (own.size == key.size + strlen("_sum") && ct_string_starts_with(own, key) &&
            ct_string_ends_with(own, ct_str("_sum"))) {
            return true;
        }
    }
    return false;
}

static bool speaks_of_all_calls(ct_string key)
{
    return ct_string_starts_with(key, ct_str(CT_ARG_PREFIX)) ||
           ct_string_ends_with(key, ct_str("_sum")) || ct_string_ends_with(key, ct_str("_min")) ||
           ct_string_ends_with(key, ct_str("_max"));
}

/* An integer stays exact, unless the product comes near to what 64 bits hold. */
static void multiply(ct_value *number, uint64_t count)
{
    double real = 0;
    ct_value_as_real(number, &real);
    real *= (double)count;
    if (number->type == CT_DOUBLE || real >= 0x1p62 || real <= -0x1p62) {
        *number = ct_double_value(real);
    } else {
        /* In two's complement, this product is right for a negative i64 too. */
        ct_value_set_bits(number, number->type, ct_value_bits(number) * count);
    }
}

bool ct_find_call_amount(const ct_thread *thread, const ct_call *call, ct_string key,
                         ct_value *amount)
{
    const ct_tree *head = thread->tree;
    uint64_t count = 1;
    ct_raw_arg arg;
    /* An aggregated record's plain KEY is the value of each of its calls, and must be multiplied by
     * their count. If it has KEY_sum, that is the amount as it stands. */
    bool is_of_each_call = ct_call_is_aggregate(head, call, &count) && !speaks_of_all_calls(key);
    if (is_of_each_call && ct_find_sum_arg(head, call, key, &arg)) {
        is_of_each_call = false;
    } else if (!ct_find_call_arg(head, call, key, &arg)) {
        return false;
    }
    ct_view_value(head->strings, arg, amount);
    if (ct_make_number(amount) && is_of_each_call) {
        multiply(amount, count);
    }
    return true;
}
