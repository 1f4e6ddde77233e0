/* The report that lists single calls. */
#ifndef CT_REPORT_SLOWEST_CALLS_H
#define CT_REPORT_SLOWEST_CALLS_H

#include "query/aggregate/partials.h"
#include "query/aggregate/rows.h"

/* The tally is empty, and lends its memory and its measure. */
ct_status ct_list_slowest_calls(ct_aggregator *aggregator, const ct_partials *partials,
                                const char *path, const ct_report_options *options,
                                ct_error *error);

#endif
