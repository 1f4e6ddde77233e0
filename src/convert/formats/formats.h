/* The formats of other tools, and what their readers and writers share. Each format has a folder
 * here and a page in docs/formats. README.md says how one is put together. */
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

/* The name of the frame under which samples with no stack are counted. */
#define CT_NO_STACK "(no stack)"

/* ct_scope_check() for a writer. The exporter's functions describe a failure in the exporter's
 * `error`, and this copies it to the writer's scope. */
static inline bool ct_export_step(ct_scope *scope, const ct_exporter *exporter, ct_status status)
{
    if (status != CT_OK) {
        ct_fail_like(ct_scope_error(scope), exporter->error);
    }
    return ct_scope_check(scope, status);
}

#endif
