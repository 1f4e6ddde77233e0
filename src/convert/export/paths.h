/* A tree added up by call path, for the formats that hold stacks and no times. */
#ifndef CT_CONVERT_EXPORT_PATHS_H
#define CT_CONVERT_EXPORT_PATHS_H

#include "convert/export/exporter.h"
#include "query/aggregate/tally.h"

/* Fills in and links a tally, with each row's children in order of name. Summaries are left out.
 * Whatever it returns, ct_tally_free() must follow. `spells_all` says that rows of no self weight
 * are written too. */
ct_status ct_tally_paths(ct_exporter *exporter, ct_grouping by, bool spells_all, ct_tally *tally);

/* Begins the writing of so many rows, whose depths add up to `frames`. Where each row spells its
 * stack, a deep chain grows with its square, so more than 2^32 frames are CT_ERR_LIMIT. */
ct_status ct_expect_paths(ct_exporter *exporter, uint64_t rows, uint64_t frames);

/* To be called for each row written. */
static inline ct_status ct_path_written(ct_exporter *exporter)
{
    return ct_exporter_advance(exporter, 1, exporter->error);
}

#endif
