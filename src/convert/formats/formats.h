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

/* For a CT_ARRAY with a map that finds its items by a pair of integers. Gives the item with that
 * key, which is added as zeros if it is new. NULL means that the heap is out of memory. */
#define CT_FIND_OR_ADD(heap, array, map, first, second)                                            \
    ct_find_or_add(heap, array, sizeof *(array)->items, map, first, second)

static inline void *ct_find_or_add(ct_heap *heap, void *array, size_t item_size, ct_map *map,
                                   uint64_t first, uint64_t second)
{
    size_t position = ct_map_get(map, first, second);
    if (position == CT_MAP_ABSENT) {
        void *added = ct_array_extend(heap, array, item_size, 1);
        return added && ct_map_set(heap, map, first, second, map->count) ? added : NULL;
    }
    char *items = NULL;
    memcpy(&items, array, sizeof items); /* every CT_ARRAY begins with this pointer */
    return items + position * item_size;
}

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
