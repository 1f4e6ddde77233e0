/* A flight recorder's block begins with its *context*: the calls that are open then, with their
 * args. It is worked out from the block before, so recording keeps no stack of its own. */
#ifndef CT_CORE_RECORD_JOURNAL_CONTEXT_H
#define CT_CORE_RECORD_JOURNAL_CONTEXT_H

#include "core/format/tree.h"

/* Writes the context that follows `events`, in at most `room` bytes, and returns its size. */
size_t ct_write_context(ct_range events, uint8_t *context, size_t room);

/* The count of calls that are open after a block's events, given the count before them. */
uint32_t ct_depth_after(ct_range events, uint32_t depth);

#endif
