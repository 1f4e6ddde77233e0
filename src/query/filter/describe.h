/* Saying what a selection asks for. */
#ifndef CT_QUERY_FILTER_DESCRIBE_H
#define CT_QUERY_FILTER_DESCRIBE_H

#include "base/buffer.h"

#include <calltree/analyze.h>

/* Whether any field is set that could leave out or change a call. */
bool ct_selects_anything(const ct_selection *selection);

/* Appends the selection as its options would say it, "--name ^read$ --since 1ms", and a NUL. False
 * means that the heap refused. */
bool ct_describe_selection(const ct_selection *selection, ct_buffer *text);

#endif
