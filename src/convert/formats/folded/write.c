#include "convert/formats/folded/folded.h"

#include "convert/export/exporter.h"
#include "core/base/error.h"
#include "core/base/value.h"
#include "text/escape.h"
#include "text/number.h"

#include <inttypes.h>

typedef struct folded_writer {
    ct_exporter *exporter;
    ct_aggregator aggregator;
    ct_buffer stack;      /* the text of the current path */
    ct_buffer frame_ends; /* of size_t: its size at each depth */
    ct_writer speller;    /* appends to `stack` */
    bool has_lines;
} folded_writer;

/* Readers take a final number for a weight, a leading # for a comment and ; for a separator. */
static void mend_frame(ct_buffer *stack, size_t from)
{
    char *text = ct_buffer_items(stack);
    ct_string frame = {text + from, stack->size - from};
    ct_string number;
    if (ct_folded_take_weight(&frame, &number) && number.data > frame.data) {
        text[(size_t)(number.data - text) - 1] = '_';
    }
    if (text[0] == '#') {
        text[0] = '_';
    }
    for (size_t i = from; i < stack->size; i++) {
        if (text[i] == ';') {
            text[i] = ':';
        }
    }
}

static void append_frame(folded_writer *writer, ct_string name)
{
    while (name.size > 0 && name.data[name.size - 1] == ' ') {
        name.size--;
    }
    size_t from = writer->stack.size + (writer->stack.size > 0);
    ct_write_text(&writer->speller, from > 0 ? ";" : "");
    ct_write_shown(&writer->speller, name.size > 0 ? name : ct_str("(unnamed)"));
    ct_writer_flush(&writer->speller);
    if (!ct_writer_failed(&writer->speller)) {
        mend_frame(&writer->stack, from);
    }
}

static void append_thread(folded_writer *writer, const ct_thread *thread)
{
    ct_thread_key key = ct_thread_key_of(thread);
    ct_write_format(&writer->speller, "P%" PRIu32 "/T%" PRIu32, key.pid, key.tid);
    if (key.host != 0) {
        ct_write_format(&writer->speller, "@%" PRIu32, key.host);
    }
    ct_writer_flush(&writer->speller);
}

static ct_status write_row(folded_writer *writer, uint32_t index)
{
    ct_exporter *exporter = writer->exporter;
    const ct_aggregator_row *row = ct_aggregator_at(&writer->aggregator, index);
    if (row->depth > 0) {
        writer->stack.size = ((const size_t *)ct_buffer_items(&writer->frame_ends))[row->depth - 1];
        append_frame(writer, ct_aggregator_name(&writer->aggregator, index));
    }
    writer->frame_ends.size = row->depth * sizeof(size_t);
    if (!ct_buffer_append(&writer->frame_ends, &writer->stack.size, sizeof(size_t)) ||
        ct_writer_failed(&writer->speller)) {
        return ct_heap_fail(exporter->heap, exporter->error);
    }
    if (row->depth == 0) {
        return CT_OK;
    }
    if (!ct_sum_is_zero(row->self)) {
        /* A first line that stood alone might be taken for a title. */
        if (!writer->has_lines && ct_folded_is_like_title(ct_text_in(&writer->stack))) {
            ct_write(exporter->out, writer->stack.data, writer->stack.size);
            ct_write_text(exporter->out, " 0\n");
        }
        writer->has_lines = true;
        ct_write(exporter->out, writer->stack.data, writer->stack.size);
        ct_write_char(exporter->out, ' ');
        ct_write_decimal(exporter->out, row->self, 0);
        ct_write_char(exporter->out, '\n');
    }
    return ct_path_written(exporter);
}

static ct_status write_groups(folded_writer *writer, bool keeps_threads)
{
    const ct_aggregator *aggregator = &writer->aggregator;
    ct_status status = CT_OK;
    for (size_t i = 0; i < aggregator->group_count && status == CT_OK; i++) {
        writer->stack.size = 0;
        if (keeps_threads) {
            append_thread(writer, aggregator->groups[i].members[0].thread);
        }
        for (uint32_t row = aggregator->groups[i].row; row != CT_NO_ROW && status == CT_OK;
             row = ct_aggregator_next(aggregator, row)) {
            status = write_row(writer, row);
        }
    }
    return status;
}

static void tell_unit(const ct_exporter *exporter)
{
    const ct_measure *measure = &exporter->measure;
    if (measure->scale != 0 || !ct_string_is(measure->unit, "samples")) {
        ct_warn(&exporter->options->warnings, CT_ERR_FORMAT, 0,
                "folded stacks hold no unit: a weight of 1 stands for %s %.100s",
                ct_decimal_text(ct_sum_of(1), measure->scale).text, measure->unit.data);
    }
}

ct_status ct_folded_write(ct_exporter *exporter)
{
    bool keeps_threads = ct_exporter_setting(exporter, "folded-threads") != NULL;
    folded_writer writer = {
        .exporter = exporter,
        .stack.heap = exporter->heap,
        .frame_ends.heap = exporter->heap,
    };
    ct_buffer_sink sink = ct_sink_to_buffer(&writer.stack);
    ct_writer_open(&writer.speller, &sink.sink, exporter->heap);
    ct_status status = ct_aggregator_paths(exporter, keeps_threads ? CT_BY_THREAD : CT_BY_ALL,
                                           false, &writer.aggregator);
    if (status == CT_OK) {
        status = write_groups(&writer, keeps_threads);
    }
    if (status == CT_OK) {
        tell_unit(exporter);
    }
    (void)ct_writer_close(&writer.speller, NULL); /* each frame has been checked */
    ct_buffer_free(&writer.frame_ends);
    ct_buffer_free(&writer.stack);
    ct_aggregator_free(&writer.aggregator);
    return status;
}
