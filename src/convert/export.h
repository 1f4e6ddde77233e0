/* Exporting a source. */
#ifndef CT_CONVERT_EXPORT_H
#define CT_CONVERT_EXPORT_H

#include "convert/row.h"
#include "query/batch.h"

/* Checks the options, and finds the format that they or the path ask for. */
ct_status ct_check_export(const char *path, const ct_export_options *options,
                          const ct_format_row **row, ct_error *error);

/* As ct_export_memory() if there are `bytes`, and else as ct_export(). Memory comes from the
 * allocator of the source's head. */
ct_status ct_export_source(ct_thread_source *source, const char *path, ct_bytes *bytes,
                           const ct_export_options *options, ct_error *error);

#endif
