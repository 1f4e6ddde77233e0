/* Planning a merge from the heads of its inputs, wherever their nodes are:
 *
 *   1. ct_plan_add() takes each input in turn.
 *   2. ct_plan_decide() gives each thread its key and its place, and makes the file's head.
 *   3. A patcher fits each thread to its place, in any order and on any thread or rank.
 *   4. ct_plan_warn() says what the result has lost. */
#ifndef CT_STORE_MERGE_PLANNER_H
#define CT_STORE_MERGE_PLANNER_H

#include "store/merge/plan.h"

void ct_plan_init(ct_plan *plan, ct_heap *heap);
void ct_plan_free(ct_plan *plan);

/* Copies the strings, the metadata, and the key and size of each thread that has nodes. It reads no
 * node and keeps no pointer. `name` is for messages, and may be NULL. */
ct_status ct_plan_add(ct_plan *plan, const ct_tree *tree, const char *name, ct_error *error);

/* Appends the id of one more string to `string_ids`, for joining another plan's. */
ct_status ct_plan_add_string(ct_plan *plan, ct_string text, ct_error *error);

/* Needs one input or more, and fills the empty `head`. The plan's `strings` are then gone. */
ct_status ct_plan_decide(ct_plan *plan, ct_buffer *head, ct_error *error);

/* `has_rounded` is whether any patcher has. */
void ct_plan_warn(const ct_plan *plan, bool has_rounded, const ct_listener *warnings);

#endif
