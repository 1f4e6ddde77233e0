#include "query/aggregate/spread.h"

/* Most rows of a large tally have one rank, and need no more than this. */
typedef struct adders {
    uint32_t latest; /* its rank plus two, so that CT_NO_RANK is not 0 */
    uint32_t shared; /* the position in the tally's `spreads` plus one, or 0 */
} adders;

typedef struct shared_spread {
    ct_spread earlier;
    ct_sum latest; /* what the latest rank has added */
} shared_spread;

_Static_assert(sizeof(adders) == sizeof(uint64_t), "a row has one word for its spread");

static adders *adders_of(const ct_aggregator *aggregator, uint32_t row)
{
    return (adders *)ct_buffer_items(&aggregator->figures[CT_SPREADS]) + row;
}

static shared_spread *shared_at(const ct_aggregator *aggregator, uint32_t link)
{
    return (shared_spread *)ct_buffer_items(&aggregator->spreads) + (link - 1);
}

static ct_spread spread_so_far(const ct_aggregator *aggregator, uint32_t row)
{
    adders known = *adders_of(aggregator, row);
    shared_spread all = known.shared > 0
                            ? *shared_at(aggregator, known.shared)
                            : (shared_spread){.latest = ct_aggregator_at(aggregator, row)->total};
    ct_spread spread = all.earlier;
    if (known.latest < 2) {
        return spread;
    }
    bool is_first = spread.rank_count++ == 0;
    spread.sum = ct_sum_add(spread.sum, all.latest);
    if (is_first || ct_sum_compare(all.latest, spread.min) < 0) {
        spread.min = all.latest;
    }
    int order = is_first ? 1 : ct_sum_compare(all.latest, spread.max);
    if (order >= 0) {
        spread.is_tied = order == 0;
        spread.max = all.latest;
        spread.slowest = known.latest - 2;
    }
    return spread;
}

bool ct_spread_add(ct_aggregator *aggregator, uint32_t row, uint32_t rank, ct_sum amount)
{
    adders *known = adders_of(aggregator, row);
    if (known->latest != 0 && known->latest != rank + 2) {
        shared_spread next = {.earlier = spread_so_far(aggregator, row)};
        if (known->shared == 0) {
            if (!ct_buffer_push(&aggregator->spreads, sizeof next)) {
                return false;
            }
            known->shared = (uint32_t)(aggregator->spreads.size / sizeof next);
        }
        *shared_at(aggregator, known->shared) = next;
    }
    known->latest = rank + 2;
    if (known->shared > 0) {
        ct_sum *latest = &shared_at(aggregator, known->shared)->latest;
        *latest = ct_sum_add(*latest, amount);
    }
    return true;
}

ct_spread ct_spread_of(const ct_aggregator *aggregator, uint32_t row)
{
    ct_spread spread = spread_so_far(aggregator, row);
    if (spread.rank_count < ct_group_of(aggregator, row)->rank_count) {
        spread.min = ct_sum_of(0);
        spread.is_tied |= ct_sum_is_zero(spread.max);
    }
    return spread;
}
