/* Spans: calls that are given whole, with start and end, in any order. They are listed as they
 * come, and nested by time when the builder finishes. Importers of traces also work on the list. */
#ifndef CT_CORE_RECORD_SPANS_H
#define CT_CORE_RECORD_SPANS_H

#include "core/base/sort.h"
#include "core/record/recorder.h"

/* Until the builder finishes, an importer may change any field but `args_at` and `arg_count`, and
 * any arg that keeps its size. */
typedef struct ct_kept_span {
    uint64_t start;
    uint64_t end;
    size_t args_at; /* its args end where those of the next span begin */
    ct_name name;
    ct_name category;
    uint32_t flags;
    uint32_t order; /* these two as in ct_span */
    uint32_t end_order;
    uint32_t arg_count;
} ct_kept_span;

static inline ct_kept_span *ct_span_list(const ct_spans *spans)
{
    return (ct_kept_span *)(void *)spans->list.data;
}

static inline size_t ct_span_count(const ct_spans *spans)
{
    return spans->list.size / sizeof(ct_kept_span);
}

/* Gives the latest span an arg. */
void ct_spans_add_arg(ct_recorder *recorder, ct_raw_arg arg);

/* Writes the spans as nested calls to an empty writer. False means that memory ran out. */
bool ct_spans_nest(const ct_spans *spans, ct_section_writer *writer);

typedef struct ct_nesting_rules {
    uint64_t slack; /* a span may pass its caller's end by so much, if that is under 1% of itself */
    bool consumes;  /* the spans' memory may be given back on the way, so they can only be freed */
} ct_nesting_rules;

/* The two steps of ct_spans_nest(). `sorted` holds a ct_sort_entry for each span, and an importer
 * may take entries out between the steps. */
bool ct_spans_sort(const ct_spans *spans, ct_buffer *sorted);
bool ct_spans_nest_sorted(const ct_spans *spans, const ct_buffer *sorted, ct_nesting_rules rules,
                          ct_section_writer *writer);

/* Sorts the entries that are left, after spans have moved. */
bool ct_spans_sort_again(const ct_spans *spans, ct_buffer *sorted);

#endif
