#include "convert/export/paths.h"

#include "base/error.h"
#include "base/sort.h"
#include "base/value.h"

#include <inttypes.h>

static bool has_earlier_name(const void *context, size_t a, size_t b)
{
    return ct_string_compare(ct_tally_name(context, (uint32_t)a),
                             ct_tally_name(context, (uint32_t)b)) < 0;
}

static bool link_by_name(ct_tally *tally)
{
    size_t count = ct_tally_size(tally);
    ct_sort_entry *sorted = ct_tally_array(tally, count, sizeof *sorted);
    if (!sorted) {
        return false;
    }
    for (uint32_t row = 0; row < count; row++) {
        sorted[row] = (ct_sort_entry){ct_tally_at(tally, row)->parent, row};
    }
    if (!ct_sort_entries(sorted, count, has_earlier_name, tally, &tally->heap)) {
        return false;
    }
    ct_tally_unlink(tally);
    for (size_t i = count; i-- > 0;) {
        if (ct_tally_at(tally, (uint32_t)sorted[i].item)->depth > 0) {
            ct_tally_link(tally, (uint32_t)sorted[i].item);
        }
    }
    return true;
}

ct_status ct_tally_paths(ct_exporter *exporter, ct_grouping by, bool spells_all, ct_tally *tally)
{
    ct_tally_options options = {.calls = {.by = by}};
    ct_tally_init(tally, exporter->tree, &options);
    ct_status status = ct_tally_add_source(tally, exporter->source, exporter->error);
    if (status != CT_OK) {
        return status;
    }
    uint64_t frames = 0;
    for (uint32_t i = 0; i < ct_tally_size(tally); i++) {
        const ct_tally_row *row = ct_tally_at(tally, i);
        frames += spells_all || !ct_sum_is_zero(row->self) ? row->depth : 0;
    }
    status = ct_expect_paths(exporter, ct_tally_size(tally) - tally->group_count, frames);
    return status != CT_OK || link_by_name(tally) ? status
                                                  : ct_heap_fail(&tally->heap, exporter->error);
}

ct_status ct_expect_paths(ct_exporter *exporter, uint64_t rows, uint64_t frames)
{
    if (frames > UINT32_MAX) {
        return ct_fail(exporter->error, CT_ERR_LIMIT, 0,
                       "as %s the tree would take %" PRIu64 " frames; cut it down with --depth",
                       exporter->row->about.name, frames);
    }
    exporter->observer.done = 0;
    exporter->observer.total = rows;
    return CT_OK;
}
