/* calltree: recording beyond enter and leave. The rules of <calltree/calltree.h> hold here too:
 * every function accepts a NULL builder or recorder, a recorder is used by one thread at a time
 * and for one way in (enter and leave, spans, stacks or whole nodes), and a failure stops the
 * recorder and is reported when the builder finishes. */
#ifndef CALLTREE_RECORD_H
#define CALLTREE_RECORD_H

#include <calltree/calltree.h>

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Spans ----------------------------------------------------------------------------------- */

/* A call whose end is known. Start from {0}.
 *
 * `order` and `end_order` settle what equal times leave open, and may stay 0. They number the
 * span's beginning and its end among the events of its thread. */
typedef struct ct_span {
    ct_name name;
    ct_name category;
    uint64_t start;
    uint64_t duration; /* a CT_MARK is stored with 0, and any other length as the arg "ct.length" */
    uint32_t flags;
    uint32_t order;
    uint32_t end_order;
} ct_span;

/* Adds a span, to which ct_add_arg() then gives args. Spans come in any order, and are nested
 * when the builder finishes, in O(n log n):
 *   - A span goes into the innermost one that it starts before the end of, and ends no later than.
 *     So one that overlaps another without nesting is kept whole, beside it.
 *   - Of equal intervals, the outer is the one with the lower `order`, else the higher `end_order`,
 *     else the one that was added later.
 *   - A span of duration 0 is inside what starts at its time, and after what ends then, unless its
 *     `end_order` says otherwise. It adopts others only by `end_order`, and a mark never does.
 *   - Children are in start order.
 * A span that ends past 2^64 is CT_ERR_ARGUMENT. */
void ct_add_span(ct_recorder *recorder, const ct_span *span);

/* ---- Weighted stacks ------------------------------------------------------------------------- */

typedef struct ct_frame {
    ct_name name;
    ct_name category;
} ct_frame;

/* Adds `weight` to the path through `frames`, outermost first. Equal paths merge into one node,
 * whose duration is the weight of all stacks through it; siblings lie side by side in the order in
 * which they were first seen. A stack of no frames is counted under "(no stack)". Unless its
 * metadata says otherwise, the tree is a profile in "samples".
 *
 * ct_add_arg() then gives an arg to the innermost frame alone: numbers with one key and type add
 * up, and of other values the first is kept. A sum that passes 64 bits is CT_ERR_LIMIT. */
void ct_add_stack(ct_recorder *recorder, const ct_frame *frames, size_t depth, uint64_t weight);

/* A further weight of the latest stack: a number that is added to an arg of each of its frames,
 * so that, like the duration, it includes all that is beneath a node. */
void ct_add_metric(ct_recorder *recorder, ct_name key, ct_value value);

#ifdef __cplusplus
}
#endif

#endif
