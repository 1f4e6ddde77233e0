/* Writing the digest of a thread's rows, which join.c reads. */
#include "query/aggregate/histogram.h"
#include "query/aggregate/partial_kinds.h"

typedef struct row_writer {
    ct_partial_writer out;
    ct_accumulator *accumulator;
    ct_buffer names; /* those written so far */
} row_writer;

/* A name's position among those of the digest. The next position is followed by its text. */
static void put_name(row_writer *write, uint32_t name)
{
    uint32_t *position = &ct_hints_for(write->accumulator, name)->position;
    const uint32_t *written = ct_buffer_items(&write->names);
    size_t count = write->names.size / sizeof *written;
    if (*position < count && written[*position] == name) {
        ct_partial_put(&write->out, *position);
        return;
    }
    *position = (uint32_t)count;
    write->out.is_out_of_memory |= !ct_buffer_append(&write->names, &name, sizeof name);
    ct_partial_put(&write->out, count);
    ct_partial_put_text(&write->out,
                        ct_string_table_get(&write->accumulator->aggregator.names, name));
}

static void put_notes(row_writer *write)
{
    ct_accumulator *accumulator = write->accumulator;
    ct_partial_writer *out = &write->out;
    const ct_aggregator *aggregator = &accumulator->aggregator;
    ct_partial_put(out, aggregator->notes.summaries);
    ct_partial_put(out, aggregator->notes.marks);
    ct_partial_put(out, aggregator->notes.overlapping);
    ct_partial_put(out, aggregator->notes.named_by_arg);
    ct_partial_put(out, aggregator->notes.outside);
    ct_partial_put(out, aggregator->notes.untimed);
    put_name(write, (uint32_t)aggregator->notes.first_overlap);
    ct_partial_put(out, accumulator->first_start);
    ct_partial_put_words(out, &accumulator->last_end, sizeof accumulator->last_end);
    ct_partial_put(out, aggregator->metric_count);
    for (size_t i = 0; i < aggregator->options.calls.sum_count; i++) {
        ct_partial_put_text(out, accumulator->sum_units[i]);
        ct_partial_put(out, accumulator->uncounted[i]);
        accumulator->uncounted[i] = 0;
    }
}

static void put_figures(row_writer *write, uint32_t row)
{
    ct_partial_writer *out = &write->out;
    const ct_aggregator *aggregator = &write->accumulator->aggregator;
    if (aggregator->options.has_moments) {
        uint32_t category = ct_aggregator_at(aggregator, row)->category;
        put_name(write, category == CT_NO_CATEGORY ? 0 : category);
        ct_partial_put_words(out, ct_aggregator_moments(aggregator, row), sizeof(ct_moments));
    }
    for (size_t i = 0; i < aggregator->options.calls.sum_count; i++) {
        ct_partial_put_words(out, ct_aggregator_amount(aggregator, row, i), sizeof(ct_amount));
    }
    for (size_t i = 0; i < aggregator->metric_count; i++) {
        ct_partial_put_words(out, ct_aggregator_metric(aggregator, row, i), sizeof(ct_metric));
    }
    if (aggregator->options.has_histograms) {
        for (const ct_bucket *at = ct_first_bucket(aggregator, row); at;
             at = ct_next_bucket(aggregator, at)) {
            ct_partial_put(out, at->count);
            ct_partial_put(out, at->duration);
        }
        ct_partial_put(out, 0);
    }
}

/* Few rows have a thread, unfinished calls or sums past 64 bits, so one bit stands for those. */
static void put_row(row_writer *write, uint32_t index)
{
    ct_partial_writer *out = &write->out;
    const ct_aggregator_row *row = ct_aggregator_at(&write->accumulator->aggregator, index);
    bool is_rare =
        row->thread != CT_NO_THREAD || (row->unfinished | row->total.high | row->self.high) != 0;
    ct_partial_put(out, 2 * (uint64_t)(index - row->parent) + is_rare);
    put_name(write, row->name);
    ct_partial_put(out, row->calls);
    ct_partial_put(out, row->total.low);
    ct_partial_put(out, row->self.low);
    if (is_rare) {
        ct_partial_put(out, row->thread);
        ct_partial_put(out, row->unfinished);
        ct_partial_put(out, row->total.high);
        ct_partial_put(out, row->self.high);
    }
    put_figures(write, index);
}

void ct_write_rows(ct_accumulator *accumulator)
{
    ct_aggregator *aggregator = &accumulator->aggregator;
    uint32_t count = ct_aggregator_size(aggregator);
    row_writer write = {ct_begin_partial(&accumulator->bytes, &aggregator->measure, count > 1),
                        accumulator,
                        {.heap = &aggregator->heap}};
    put_notes(&write);
    ct_partial_put_words(&write.out, &ct_aggregator_at(aggregator, 0)->total, sizeof(ct_sum));
    ct_partial_put(&write.out, count - 1);
    for (uint32_t row = 1; row < count; row++) {
        put_row(&write, row);
    }
    if (aggregator->options.has_busy) {
        ct_put_periods(&write.out, &accumulator->periods);
        ct_put_periods(&write.out, &accumulator->outside_periods);
    }
    ct_buffer_free(&write.names);
    ct_end_partial(&write.out, &accumulator->error);
}
