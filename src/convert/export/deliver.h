/* Runs a format's writer into a file or memory. A format is given by its *row* in the table of
 * formats (../row.h), and a *source* gives the calls of the tree (query/batch.h). */
#ifndef CT_CONVERT_EXPORT_DELIVER_H
#define CT_CONVERT_EXPORT_DELIVER_H

#include "convert/export/exporter.h"

/* Exports a source to `bytes` or, if that is NULL, to `path`. The options have been checked. */
ct_status ct_deliver(const ct_format_row *row, ct_thread_source *source, const char *path,
                     ct_bytes *bytes, const ct_export_options *options, ct_error *error);

/* For a format's `save`: runs the format's `write` into one file. */
ct_status ct_exporter_save(ct_exporter *exporter, const char *path);

/* The options with which a format's file is saved to `path`, which is NULL for memory. */
ct_save_options ct_save_options_for(const ct_format_row *row, ct_save_options asked,
                                    const char *path);

/* The `prepare` of calltree's own formats. Under `omit_args` it keeps only flags and counts. */
ct_status ct_prepare_own_file(ct_exporter *exporter);

/* calltree's plain file, DFTCGRP2, as the tools of dftracer-utils understand it: microseconds, no
 * marks (nodes that take no time), no metadata, levels that count from 1, and ids that are unique
 * across threads. */
extern const ct_format_row ct_dftracer_utils_format;

#endif
