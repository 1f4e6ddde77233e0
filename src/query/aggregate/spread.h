/* How a row's total is shared among the ranks, which must add to it one after another. */
#ifndef CT_QUERY_AGGREGATE_SPREAD_H
#define CT_QUERY_AGGREGATE_SPREAD_H

#include "query/aggregate/rows.h"

typedef struct ct_spread {
    ct_sum sum; /* without the processes that are no ranks */
    ct_sum min;
    ct_sum max;
    uint32_t slowest;    /* the position of that rank's first member */
    uint32_t rank_count; /* of those that added to it; the others have 0 */
    bool is_tied;        /* another rank has as much as the slowest */
} ct_spread;

/* Comes before `amount` joins the row's total. `rank` is the position of the rank's first member,
 * or CT_NO_RANK. False means that the heap refused. */
bool ct_spread_add(ct_aggregator *aggregator, uint32_t row, uint32_t rank, ct_sum amount);

ct_spread ct_spread_of(const ct_aggregator *aggregator, uint32_t row);

#endif
