/* Spans: calls that are given whole, with start and end, in any order. They are listed as they
 * come, and nested by time when the builder finishes. Importers of traces also work on the list.
 *
 * A *builder* makes a tree from calls as they happen, and each thread gives it calls through a
 * *recorder* of its own. The *writer* encodes nested calls as the file holds them. */
#ifndef CT_CORE_RECORD_SPANS_H
#define CT_CORE_RECORD_SPANS_H

#include "core/base/sort.h"
#include "core/record/recorder.h"

/* Gives the latest span an arg. */
void ct_spans_add_arg(ct_recorder *recorder, ct_raw_arg arg);

/* Writes the spans as nested calls to an empty writer. False means that memory ran out. */
bool ct_spans_nest(const ct_spans *spans, ct_section_writer *writer);

typedef struct ct_nesting_rules {
    uint64_t slack; /* a span may pass its caller's end by so much, if that is under 1% of itself */
    bool consumes;  /* the spans' memory may be given back on the way, so they can only be freed */
} ct_nesting_rules;

/* An entry for each span, in order of start. */
typedef CT_ARRAY(ct_sort_entry) ct_span_order;

/* The two steps of ct_spans_nest(). An importer may take entries out between them. */
bool ct_spans_sort(ct_heap *heap, const ct_spans *spans, ct_span_order *sorted);
bool ct_spans_nest_sorted(const ct_spans *spans, const ct_span_order *sorted,
                          ct_nesting_rules rules, ct_section_writer *writer);

/* Sorts the entries of `sorted` again, after an importer has changed the times of their spans. */
bool ct_spans_sort_again(const ct_spans *spans, ct_span_order *sorted);

#endif
