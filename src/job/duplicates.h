/* Finding the files of a directory whose calls are all in its other files too: copies, links, and
 * the results of earlier conversions. Threads are compared by their fingerprints, which hold
 * across formats, units and merges, and leave out the args. */
#ifndef CT_JOB_DUPLICATES_H
#define CT_JOB_DUPLICATES_H

#include "job/scan.h"

/* A thread's fingerprint. It has no padding. */
typedef struct ct_print {
    uint64_t input;
    uint64_t thread; /* tells it from the input's others */
    uint64_t value;  /* from its pid, its tid and its calls */
    uint64_t host;   /* these two are 0 if the input does not say, as an export may not */
    uint64_t rank;
    uint32_t is_profile;
    uint32_t is_own_format;
} ct_print;

/* Whether the input was found in a directory, and is not the only one. */
bool ct_may_be_duplicate(const ct_inputs *inputs, size_t index);

/* Appends a ct_print for each thread of a loaded piece that the selection allows. */
ct_status ct_take_prints(const ct_scanned *scanned, const ct_selection *selection,
                         ct_buffer *prints, ct_error *error);

/* Sets `is_duplicate` for the inputs to leave out, and warns of each. Reorders `prints`. */
ct_status ct_find_duplicates(const ct_inputs *inputs, ct_buffer *prints, bool *is_duplicate,
                             const ct_listener *warnings, ct_error *error);

#endif
