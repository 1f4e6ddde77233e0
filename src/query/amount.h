/* What an arg amounts to, wherever args are added up, weighed by or compared. */
#ifndef CT_QUERY_AMOUNT_H
#define CT_QUERY_AMOUNT_H

#include <calltree/calltree.h>

/* Leaves a u64, an i64 or a double, reading a text such as "4096" or "-1.5e3" as the first of those
 * that holds it. False, with `*value` as it was, for a bool or any other text. */
bool ct_make_number(ct_value *value);

/* Whether the node is a mark that stands for `*count` calls that were not kept one by one. */
bool ct_is_aggregate(const ct_node *node, uint64_t *count);

/* What the node adds to the sum of an arg; false if it has none. It is a number, unless the value
 * cannot count. An aggregate gives KEY_sum, or else a KEY that never varied once for each call. */
bool ct_find_amount(const ct_node *node, ct_string key, ct_value *amount);

#endif
