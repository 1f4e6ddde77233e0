/* Checking the links of threads that are too long to hold. */
#ifndef CT_QUERY_SOURCES_LINKS_H
#define CT_QUERY_SOURCES_LINKS_H

#include "query/batch.h"

/* Sets `*are_valid` if the threads of a source that can be written are in the builder's order, and
 * have no fault that ct_verify() would find in one. For any others only that function can tell. */
ct_status ct_check_ordered_links(ct_thread_source *source, bool *are_valid, ct_error *error);

#endif
