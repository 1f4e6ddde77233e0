/* The sink that makes digests, which query/aggregate/partials.h explains. */
#ifndef CT_QUERY_AGGREGATE_ACCUMULATOR_H
#define CT_QUERY_AGGREGATE_ACCUMULATOR_H

#include "query/aggregate/partial_kinds.h"

/* It copies the options, and takes the allocator and the limit of `like`. A failure shows when it
 * is used. Free it in any case. */
void ct_accumulator_init(ct_accumulator *accumulator, const ct_aggregator_options *options,
                         const ct_heap *like, ct_scratch *scratch);
void ct_accumulator_free(ct_accumulator *accumulator);

/* Checks what a caller of the library may have got wrong. */
ct_status ct_check_aggregator_options(const ct_aggregator_options *options, ct_error *error);

/* Says which args the digests need. False means that the heap refused. */
bool ct_want_args(const ct_aggregator_options *options, ct_arena *arena, ct_scan_options *wants);

/* The digests of a source. It must not move. */
typedef struct ct_held_partials {
    ct_partials partials;
    ct_aggregator_options options;
    ct_heap heap;
    ct_scratch scratch;
    ct_buffer extents;
    ct_thread_source tree_source;
} ct_held_partials;

/* They borrow the source's head. They stay in memory unless `beside` names a place for a scratch
 * file. Whatever these return, ct_release_partials() must follow, which also accepts a zeroed one.
 */
ct_status ct_hold_partials(ct_held_partials *held, ct_thread_source *source,
                           const ct_aggregator_options *options, const char *beside,
                           ct_error *error);
ct_status ct_hold_tree(ct_held_partials *held, const ct_tree *tree, const char *name,
                       const ct_aggregator_options *options, ct_error *error);
void ct_release_partials(ct_held_partials *held);

#endif
