/* Saying what a selection asks for. */
#ifndef CT_QUERY_FILTER_DESCRIBE_H
#define CT_QUERY_FILTER_DESCRIBE_H

#include "core/base/buffer.h"

#include <calltree/analyze.h>

/* Whether any field is set that could leave out or change a call. */
bool ct_selects_anything(const ct_selection *selection);

/* Likewise, without the pids, tids and ranks, which need no look at any call. */
bool ct_selects_calls(const ct_selection *selection);

/* Whether it picks calls by name, category or arg, and not their callees with them. */
static inline bool ct_keeps_only_matches(const ct_selection *asked)
{
    return asked->names.count + asked->categories.count + asked->conditions.count > 0 &&
           !asked->keeps_callees;
}

/* Appends the selection as its options would say it, "--name ^read$ --since 1ms", and a NUL. A bare
 * number gets the `unit` that it counts in. False means that the heap refused. */
bool ct_describe_selection(const ct_selection *selection, ct_string unit, ct_buffer *text);

#endif
