/* The flat layout: a list of rows for each rank, in pre-order. */
#include "convert/formats/timemory/output.h"
#include "convert/formats/timemory/timemory.h"
#include "core/base/error.h"
#include "text/decimal.h"
#include "text/escape.h"
#include "text/number.h"

#include <limits.h>

static ct_status read_settings(const ct_exporter *exporter, ct_aggregate_options *grouping)
{
    static const char *const words[] = {
        [CT_BY_ALL] = "all", [CT_BY_PROCESS] = "threads", [CT_BY_THREAD] = "none"};
    const char *collapse = ct_exporter_setting(exporter, "collapse");
    for (int by = CT_BY_ALL; collapse && by <= CT_BY_THREAD; by++) {
        grouping->by = strcmp(collapse, words[by]) == 0 ? (ct_grouping)by : grouping->by;
    }
    if (collapse && grouping->by == CT_BY_DEFAULT) {
        return ct_fail(exporter->error, CT_ERR_ARGUMENT, 0,
                       "--collapse takes none, threads or all, not '%.100s'", collapse);
    }
    const char *node_count = ct_exporter_setting(exporter, "node-count");
    uint64_t bins = 0;
    if (node_count && !ct_parse_u64(ct_str(node_count), &bins)) {
        return ct_fail(exporter->error, CT_ERR_ARGUMENT, 0,
                       "--node-count takes a whole number, not '%.100s'", node_count);
    }
    grouping->bins = bins < UINT_MAX ? (unsigned)bins : UINT_MAX;
    return CT_OK;
}

static ct_status write_row(ct_timemory_output *output, size_t index)
{
    size_t size = ct_row_label(output->rows, index, NULL, 0);
    output->text.size = 0;
    char *label = ct_buffer_push(&output->text, ct_size_add(size, 1));
    if (!label) {
        return ct_heap_fail(output->text.heap, output->exporter->error);
    }
    ct_row_label(output->rows, index, label, size + 1);
    ct_row row;
    ct_row_at(output->rows, index, &row);
    ct_timemory_measurement measurement;
    ct_timemory_measure(output, &row.node, &measurement);

    ct_writer *out = output->out;
    ct_write_text(out, "{\"hash\":");
    ct_write_u64(out, row.hash);
    ct_write_text(out, ",\"prefix\":");
    ct_write_json_string(out, (ct_string){label, size});
    ct_write_text(out, ",\"depth\":");
    ct_write_u64(out, row.depth);
    ct_write_char(out, ',');
    ct_timemory_write_measurement(output, &measurement);
    ct_write_text(out, ",\"rolling_hash\":");
    ct_write_u64(out, row.rolling_hash);
    ct_write_char(out, '}');
    return ct_path_written(output->exporter);
}

static ct_status write_ranks(ct_timemory_output *output)
{
    uint64_t frames = 0; /* a label is indented by its depth */
    ct_row listed;
    for (size_t i = 0; ct_row_at(output->rows, i, &listed); i++) {
        frames += listed.depth + 1;
    }
    ct_status status = ct_expect_paths(output->exporter, ct_row_count(output->rows), frames);
    if (status != CT_OK) {
        return status;
    }
    ct_timemory_write_head(output, "ranks");
    for (size_t i = 0; i < ct_timemory_rank_count(output) && status == CT_OK; i++) {
        const ct_timemory_rank *rank = ct_timemory_rank_at(output, i);
        ct_write_format(output->out, "%s{\"rank\":%zu,\"graph_size\":%zu,\"graph\":[",
                        i > 0 ? "," : "", i, rank->end_row - rank->first_row);
        for (size_t row = rank->first_row; row < rank->end_row && status == CT_OK; row++) {
            ct_write_text(output->out, row > rank->first_row ? "," : "");
            status = write_row(output, row);
        }
        ct_write_text(output->out, "]}");
    }
    ct_write_text(output->out, CT_TIMEMORY_TAIL);
    return status;
}

ct_status ct_timemory_write_flat(ct_exporter *exporter)
{
    ct_aggregate_options grouping = {.warnings = exporter->options->warnings};
    ct_status status = read_settings(exporter, &grouping);
    if (status != CT_OK) {
        return status;
    }
    bool is_ready = grouping.by == CT_BY_DEFAULT && grouping.bins == 0 &&
                    ct_metadata_find(ct_tree_metadata(exporter->tree), CT_KEY_TABLE_READY);
    ct_timemory_output output;
    status = ct_timemory_output_open(&output, exporter, is_ready ? NULL : &grouping);
    if (status == CT_OK) {
        status = write_ranks(&output);
    }
    ct_timemory_output_close(&output);
    return status;
}
