/* Adds up the calls of each thread on its own. The result for one thread, packed into bytes, is
 * a *partial*; partials.h says how those are then added together. This header also declares how
 * they become a *profile*, which is a tree with one node for each call path.
 *
 * Terms:
 *
 *   - A *source* gives a tree's calls in batches, and its *head* is that tree without the calls:
 *     the strings, the metadata and the list of threads.
 *   - An *accumulator* takes such batches and makes partials.
 *   - A *job* is all the input files of one command, taken as one tree.
 *   - A *scratch file* is temporary storage, and an *extent* is an offset and a size in it. */
#ifndef CT_QUERY_AGGREGATE_ACCUMULATOR_H
#define CT_QUERY_AGGREGATE_ACCUMULATOR_H

#include "query/aggregate/partials.h"

/* Fails with CT_ERR_ARGUMENT if the grouping is not a ct_grouping, or a summed arg has no key. */
ct_status ct_check_aggregator_options(const ct_aggregator_options *options, ct_error *error);

/* Sets `*scan_options` to ask a source for only the args that `options` need. The list of keys
 * is put in the arena. Returns false if memory runs out. */
bool ct_want_args(const ct_aggregator_options *options, ct_arena *arena,
                  ct_scan_options *scan_options);

/* ---- For a job's workers, each of which reads some of the threads ---------------------------- */

/* Starts an accumulator that appends its partials to `scratch`. It copies the options, and makes
 * a heap with the same allocator and memory limit as `like`. Set its `extents`, and then give
 * batches to its `sink`, which reports any failure of this function. Free it in any case. */
void ct_accumulator_init(ct_accumulator *accumulator, const ct_aggregator_options *options,
                         const ct_heap *like, ct_scratch *scratch);
void ct_accumulator_free(ct_accumulator *accumulator);

/* ---- For a whole source ---------------------------------------------------------------------- */

/* The partials of a source, with all that they point to. The struct points into itself, so it
 * must not be copied. */
typedef struct ct_held_partials {
    ct_partials partials;
    ct_aggregator_options options;
    ct_heap heap;
    ct_scratch scratch;
    CT_ARRAY(ct_extent) extents;
} ct_held_partials;

/* Reads the source, and leaves a partial for each of its threads in `held->partials`. The
 * source's head must outlive them. If `beside` is NULL they stay in memory; otherwise they may
 * go to a scratch file near that path. Whatever this returns, ct_release_partials() must follow,
 * which also accepts a zeroed struct. */
ct_status ct_hold_partials(ct_held_partials *held, ct_thread_source *source,
                           const ct_aggregator_options *options, const char *beside,
                           ct_error *error);
void ct_release_partials(ct_held_partials *held);

/* ---- Profiles, in profile.c ------------------------------------------------------------------ */

/* The options with which to make partials for a profile. `options` may be NULL. */
ct_aggregator_options ct_plan_aggregate(const ct_aggregate_options *options);

/* These two make a new profile, as the public ct_aggregate() does for a tree. The first takes
 * partials that were made with the options from ct_plan_aggregate(). */
ct_status ct_aggregate_partials(const ct_partials *partials, ct_tree **profile, ct_error *error);
ct_status ct_aggregate_source(ct_thread_source *source, const ct_aggregate_options *options,
                              ct_tree **profile, ct_error *error);

#endif
