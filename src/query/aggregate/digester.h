/* The sink that makes digests, which query/aggregate/digests.h explains. */
#ifndef CT_QUERY_AGGREGATE_DIGESTER_H
#define CT_QUERY_AGGREGATE_DIGESTER_H

#include "query/aggregate/digest_kinds.h"

/* It copies the options, and takes the allocator and the limit of `like`. A failure shows when it
 * is used. Free it in any case. */
void ct_digester_init(ct_digester *digester, const ct_tally_options *options, const ct_heap *like,
                      ct_scratch *scratch);
void ct_digester_free(ct_digester *digester);

/* Checks what a caller of the library may have got wrong. */
ct_status ct_check_tally_options(const ct_tally_options *options, ct_error *error);

/* Says which args the digests need. False means that the heap refused. */
bool ct_want_args(const ct_tally_options *options, ct_arena *arena, ct_wants *wants);

/* The digests of a source. It must not move. */
typedef struct ct_held_digests {
    ct_digests digests;
    ct_tally_options options;
    ct_heap heap;
    ct_scratch scratch;
    ct_buffer extents;
    ct_thread_source tree_source;
} ct_held_digests;

/* They borrow the source's head. They stay in memory unless `beside` names a place for a scratch
 * file. Whatever these return, ct_release_digests() must follow, which also accepts a zeroed one.
 */
ct_status ct_hold_digests(ct_held_digests *held, ct_thread_source *source,
                          const ct_tally_options *options, const char *beside, ct_error *error);
ct_status ct_hold_tree(ct_held_digests *held, const ct_tree *tree, const char *name,
                       const ct_tally_options *options, ct_error *error);
void ct_release_digests(ct_held_digests *held);

#endif
