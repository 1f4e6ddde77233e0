/* Making a directory count each thing once. Its files may be copies, links, conversions or
 * selections of each other, or snapshots of one process.
 *
 * Each thread gets a fingerprint, at first of little more than what its file says of it. Threads
 * can repeat each other only if they agree in pid, tid, host and rank, and only the files that have
 * such threads are read again, with every arg. */
#ifndef CT_JOB_DUPLICATES_H
#define CT_JOB_DUPLICATES_H

#include "job/prints.h"

/* From the prints of all inputs, keeps those of the scan's run. It takes them anew wherever the
 * calls must decide. The scan has only its request, its count and its budget. */
ct_status ct_look_closer(const ct_scan *scan, ct_buffer *prints, ct_error *error);

/* After that, and with the prints of all inputs again: sets `is_duplicate` for the inputs to leave
 * out, and warns of each. It fails, and names two files, if something might still count twice.
 * Of two equal files, the one at the path `yielding`, which may be NULL, is left out. */
ct_status ct_find_duplicates(const ct_inputs *inputs, ct_buffer *prints, const char *yielding,
                             bool *is_duplicate, const ct_listener *warnings, ct_error *error);

#endif
