/* Turning calls into partial sums, which partials.h explains, and those into a profile. */
#ifndef CT_QUERY_AGGREGATE_ACCUMULATOR_H
#define CT_QUERY_AGGREGATE_ACCUMULATOR_H

#include "query/aggregate/partials.h"

/* Checks what a caller of the library may have got wrong. */
ct_status ct_check_aggregator_options(const ct_aggregator_options *options, ct_error *error);

/* Says which args a source must give for these options. False means that the arena's heap is out of
 * memory. */
bool ct_want_args(const ct_aggregator_options *options, ct_arena *arena,
                  ct_scan_options *scan_options);

/* ---- For a job's workers, each of which reads some of the threads ---------------------------- */

/* Copies the options, and takes the allocator and the limit of `like`. A failure shows when the
 * accumulator is used. Free it in any case. */
void ct_accumulator_init(ct_accumulator *accumulator, const ct_aggregator_options *options,
                         const ct_heap *like, ct_scratch *scratch);
void ct_accumulator_free(ct_accumulator *accumulator);

/* ---- For a whole source ---------------------------------------------------------------------- */

/* The partials of a source, with all that they point to. It must not move. */
typedef struct ct_held_partials {
    ct_partials partials;
    ct_aggregator_options options;
    ct_heap heap;
    ct_scratch scratch;
    CT_ARRAY(ct_extent) extents;
} ct_held_partials;

/* The partials borrow the source's head. They stay in memory, unless `beside` names a place for a
 * scratch file. Whatever this returns, ct_release_partials() must follow, which also accepts a
 * zeroed struct. */
ct_status ct_hold_partials(ct_held_partials *held, ct_thread_source *source,
                           const ct_aggregator_options *options, const char *beside,
                           ct_error *error);
void ct_release_partials(ct_held_partials *held);

/* ---- Profiles, in profile.c ------------------------------------------------------------------ */

/* The options with which to make partials for a profile. `options` may be NULL. */
ct_aggregator_options ct_plan_aggregate(const ct_aggregate_options *options);

/* These are ct_aggregate() for such partials, and for a source. */
ct_status ct_aggregate_partials(const ct_partials *partials, ct_tree **profile, ct_error *error);
ct_status ct_aggregate_source(ct_thread_source *source, const ct_aggregate_options *options,
                              ct_tree **profile, ct_error *error);

#endif
