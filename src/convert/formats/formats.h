/* The formats of other tools. Each has a folder here, and a page in docs/formats. */
#ifndef CT_FORMATS_FORMATS_H
#define CT_FORMATS_FORMATS_H

#include "convert/row.h"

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

#endif
