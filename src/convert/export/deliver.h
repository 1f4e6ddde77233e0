/* Running a format's writer into a file or memory. */
#ifndef CT_CONVERT_EXPORT_DELIVER_H
#define CT_CONVERT_EXPORT_DELIVER_H

#include "convert/export/exporter.h"

/* DFTCGRP2 as dftracer-utils understands it: microseconds, no marks, no metadata, levels that count
 * from 1, and ids that are unique across threads. */
extern const ct_format_row ct_dftracer_utils_format;

/* The `prepare` of calltree's own formats. Under `omit_args` it keeps only flags and counts. */
ct_status ct_prepare_own_file(ct_exporter *exporter);

/* Writes the exporter's tree to `bytes` or, if that is NULL, to the exporter's path. */
ct_status ct_exporter_deliver(ct_exporter *exporter, ct_bytes *bytes);

/* Runs the row's `write` into a file, atomically, and gzipped if the options or the path say so. */
ct_status ct_exporter_save(ct_exporter *exporter, const char *path);

#endif
