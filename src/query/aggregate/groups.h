/* Which threads add up together. */
#ifndef CT_QUERY_AGGREGATE_GROUPS_H
#define CT_QUERY_AGGREGATE_GROUPS_H

#include "query/aggregate/partials.h"
#include "query/aggregate/rows.h"

/* Makes the tally's ranks, of the threads whose digests have calls. */
ct_status ct_rank_partials(ct_aggregator *aggregator, ct_partial_reader *reader, ct_error *error);

/* Puts the members of those ranks in groups, and returns the row of each one's group; NULL if the
 * heap refused. A group of an earlier job is taken over by one with its rank and its place there.
 */
const uint32_t *ct_make_groups(ct_aggregator *aggregator);

#endif
