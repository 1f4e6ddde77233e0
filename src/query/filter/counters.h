/* A counter keeps its value until its next sample, so a window needs the last sample before it.
 * This source finds those samples in a reading of its own, and then gives its input with a copy of
 * each at the window's start, as a root ahead of its thread's calls. */
#ifndef CT_QUERY_FILTER_COUNTERS_H
#define CT_QUERY_FILTER_COUNTERS_H

#include "query/batch.h"

typedef struct ct_counters {
    ct_thread_source source;
    ct_thread_source *input;
    uint64_t since;
    ct_buffer samples; /* by thread, and then by time */
} ct_counters;

/* `is_wanted` has an item for each of the input's threads. Whatever it returns, ct_close_counters()
 * must follow, which also accepts a zeroed one. */
ct_status ct_open_counters(ct_counters *counters, ct_thread_source *input, const bool *is_wanted,
                           uint64_t since, ct_heap *heap, ct_error *error);
void ct_close_counters(ct_counters *counters);

#endif
