/* Which columns a report has, and what stands in each. */
#ifndef CT_REPORT_REPORT_COLUMNS_H
#define CT_REPORT_REPORT_COLUMNS_H

#include "query/aggregate/histogram.h"
#include "query/aggregate/partials.h"
#include "report/sheet.h"

typedef struct ct_reporter {
    const ct_partials *partials;
    ct_report_options options;
    ct_report_order order;
    ct_aggregator aggregator;
    ct_sheet sheet;
    const ct_percentile *percentiles; /* for each row, as many as the options list */
    bool has_threads_in_rows;
    bool has_spans;
} ct_reporter;

/* Gives the sheet its columns and its `cell_at`. */
void ct_add_report_columns(ct_reporter *report);

static inline bool ct_shares_are_of_self(const ct_reporter *report)
{
    return report->aggregator.options.is_flat && report->order != CT_SORT_TOTAL;
}

#endif
