/* Weighted stacks, which are merged into a tree of call paths as they come.
 *
 * Words used here:
 *   - A *builder* makes a tree from calls as they happen, and each thread gives it calls through
 *     a *recorder* of its own.
 *   - A *weight* is what a stack counts for, such as a number of samples.
 *   - A *frame* is one level of a stack, and a *path* is the frames from a root down to a call. */
#ifndef CT_CORE_RECORD_STACKS_H
#define CT_CORE_RECORD_STACKS_H

#include "core/record/recorder.h"

/* These three are for an importer whose source is a tree already. A path is known by a number, and
 * 0 is the empty path above the roots.
 *
 * ct_child_path() finds or adds the path that is `parent` followed by `frame`. `variant` is
 * usually 0; different values give separate siblings with the same name. ct_add_self_weight() adds
 * weight that belongs to the path `owner` itself and not to its callees, and ct_append_path_arg()
 * gives that path an arg. All three accept a NULL or stopped recorder, for which every path is 0.
 */
uint32_t ct_child_path(ct_recorder *recorder, uint32_t parent, ct_frame frame, uint32_t variant);
void ct_add_self_weight(ct_recorder *recorder, uint32_t owner, uint64_t weight);
void ct_append_path_arg(ct_recorder *recorder, uint32_t owner, ct_raw_arg arg);

/* The path of the latest stack, or 0. */
uint32_t ct_latest_path(const ct_recorder *recorder);

/* Gives the innermost frame of the latest stack an arg. */
void ct_stacks_add_arg(ct_recorder *recorder, ct_raw_arg arg);

/* Writes the paths as nested calls to an empty writer. False means that memory ran out. */
bool ct_stacks_nest(const ct_stacks *stacks, ct_section_writer *writer);

#endif
