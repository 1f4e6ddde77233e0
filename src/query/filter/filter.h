/* The one filter: an operator that decides, call by call, what a selection makes of it.
 *
 *   - A call that is selected goes on as it is, or clipped to the window.
 *   - A call that is folded into its caller, as by --exclude or --hide, does not go on. In a
 *     profile, whose callers may state their self time, a call that `is_folded` marks its place.
 *   - Any other goes on with the flag CT_ENCLOSING, so that its time is not taken for its caller's
 *     self time. Only later calls show whether it does enclose a selected one. The sums of a report
 *     cope with that, and for everything else query/filter/lookahead.h removes those that do not.
 */
#ifndef CT_QUERY_FILTER_FILTER_H
#define CT_QUERY_FILTER_FILTER_H

#include "query/filter/matcher.h"

#include <calltree/analyze.h>

/* A selection's times, as stored numbers of one tree. */
typedef struct ct_time_bounds {
    uint64_t since;
    uint64_t until; /* UINT64_MAX is no bound */
    uint64_t least_duration;
} ct_time_bounds;

/* Start with ct_filter_init(), and set `next` before each reading. */
typedef struct ct_filter {
    ct_batch_sink sink;
    ct_batch_sink *next;
    const ct_selection *selection;
    const char *weight;
    ct_matcher *matcher;
    ct_time_bounds window;
    bool clips;
    bool is_profile;

    bool has_selected; /* a call, or a mark */
    bool has_new_paths;

    uint32_t dropped_depth; /* of the latest call if its callees go with it, or UINT32_MAX */
    uint32_t matched_depth; /* of the outermost open call that was wanted with its callees, or 0 */
    ct_buffer depths; /* of uint32_t: for each open call, the new depth of its callees less 1 */
    ct_buffer calls;
    ct_arena args;
} ct_filter;

/* Whether the meaning of a selection for one of a job's inputs depends on the others. */
bool ct_needs_whole_job(const ct_selection *selection);

/* `first_start` is that of `head`, if the selection has a window. The arg `weight`, which may be
 * NULL, is clipped like the selection's amounts. Fails with CT_ERR_ARGUMENT for a time that does
 * not suit the tree. Free it either way; a zeroed one may be freed too. */
ct_status ct_filter_init(ct_filter *filter, const ct_selection *selection, const char *weight,
                         ct_matcher *matcher, const ct_tree *head, uint64_t first_start,
                         ct_error *error);
void ct_filter_free(ct_filter *filter);

#endif
