/* Declares the file formats of other tools, and includes what their readers and writers share.
 *
 * A format is described by a ct_format_row: its name, and its functions to recognize, read and
 * write a file. It is called a row because convert/table.c lists them all in one table. Each
 * format has a folder here and a page in docs/formats. README.md says how one is put together. */
#ifndef CT_FORMATS_FORMATS_H
#define CT_FORMATS_FORMATS_H

#include "convert/export/exporter.h"
#include "convert/row.h"
#include "core/base/array.h"
#include "core/base/error.h"
#include "core/base/map.h"
#include "core/base/scope.h"

extern const ct_format_row ct_aspt_format;
extern const ct_format_row ct_ark_format;
extern const ct_format_row ct_ark_modules_format;
extern const ct_format_row ct_chrome_format;
extern const ct_format_row ct_csv_format;
extern const ct_format_row ct_dftracer_format;
extern const ct_format_row ct_easy_profiler_format;
extern const ct_format_row ct_folded_format;
extern const ct_format_row ct_hpcrun_flat_format;
extern const ct_format_row ct_hpcrun_dump_format;
extern const ct_format_row ct_perf_format;
extern const ct_format_row ct_pprof_format;
extern const ct_format_row ct_timemory_format;
extern const ct_format_row ct_timemory_tree_format;

/* A profiler may take a sample without getting its call stack. A reader counts such samples in a
 * root node of this name, so that the totals stay right. */
#define CT_NO_STACK "(no stack)"

/* Checks the result of one of the exporter's functions, on behalf of a format's writer:
 *
 *     if (!ct_export_step(scope, exporter, ct_exporter_walk_all(exporter, &visitor))) ...
 *
 * A writer keeps its memory and its first failure in a scope (core/base/scope.h), but the
 * exporter's functions describe a failure in `exporter->error`. So this copies that error to the
 * scope. Returns false if the scope has failed, now or earlier. */
static inline bool ct_export_step(ct_scope *scope, const ct_exporter *exporter, ct_status status)
{
    if (status != CT_OK) {
        ct_fail_like(ct_scope_error(scope), exporter->error);
    }
    return ct_scope_check(scope, status);
}

#endif
