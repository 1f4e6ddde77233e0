/* The longest single calls of a job. */
#ifndef CT_QUERY_AGGREGATE_SLOWEST_H
#define CT_QUERY_AGGREGATE_SLOWEST_H

#include "query/aggregate/partial_kinds.h"

typedef struct ct_slow_call {
    uint64_t duration;
    uint64_t start;
    const ct_member *member; /* once digests are joined */
    size_t args_at;          /* until then: where its args are, among the digester's */
    ct_string name;
    ct_string category;
    ct_string args; /* a JSON object */
} ct_slow_call;

/* Gives `calls`, which the caller frees, longest first and then earliest, and the tally's ranks.
 * The texts last as long as the tally. */
ct_status ct_join_slowest(ct_aggregator *aggregator, const ct_partials *partials, ct_buffer *calls,
                          ct_error *error);

#endif
