/* Writing the digest of a thread's rows, which join.c reads. */
#include "query/aggregate/digest_kinds.h"
#include "query/aggregate/histogram.h"

typedef struct row_writer {
    ct_digest_writer out;
    ct_digester *digester;
    ct_buffer names; /* those written so far */
} row_writer;

/* A name's position among those of the digest. The next position is followed by its text. */
static void put_name(row_writer *write, uint32_t name)
{
    uint32_t *position = &ct_hints_for(write->digester, name)->position;
    const uint32_t *written = ct_buffer_items(&write->names);
    size_t count = write->names.size / sizeof *written;
    if (*position < count && written[*position] == name) {
        ct_digest_put(&write->out, *position);
        return;
    }
    *position = (uint32_t)count;
    write->out.is_out_of_memory |= !ct_buffer_append(&write->names, &name, sizeof name);
    ct_digest_put(&write->out, count);
    ct_digest_put_text(&write->out, ct_string_table_get(&write->digester->tally.names, name));
}

static void put_notes(row_writer *write)
{
    ct_digester *digester = write->digester;
    ct_digest_writer *out = &write->out;
    const ct_tally *tally = &digester->tally;
    ct_digest_put(out, tally->notes.summaries);
    ct_digest_put(out, tally->notes.marks);
    ct_digest_put(out, tally->notes.overlapping);
    ct_digest_put(out, tally->notes.named_by_arg);
    ct_digest_put(out, tally->notes.outside);
    ct_digest_put(out, tally->notes.untimed);
    put_name(write, (uint32_t)tally->notes.first_overlap);
    ct_digest_put(out, digester->first_start);
    ct_digest_put_words(out, &digester->last_end, sizeof digester->last_end);
    ct_digest_put(out, tally->metric_count);
    for (size_t i = 0; i < tally->options.calls.sum_count; i++) {
        ct_digest_put_text(out, digester->sum_units[i]);
        ct_digest_put(out, digester->uncounted[i]);
        digester->uncounted[i] = 0;
    }
}

static void put_figures(row_writer *write, uint32_t row)
{
    ct_digest_writer *out = &write->out;
    const ct_tally *tally = &write->digester->tally;
    if (tally->options.has_moments) {
        uint32_t category = ct_tally_at(tally, row)->category;
        put_name(write, category == CT_NO_CATEGORY ? 0 : category);
        ct_digest_put_words(out, ct_tally_moments(tally, row), sizeof(ct_moments));
    }
    for (size_t i = 0; i < tally->options.calls.sum_count; i++) {
        ct_digest_put_words(out, ct_tally_amount(tally, row, i), sizeof(ct_amount));
    }
    for (size_t i = 0; i < tally->metric_count; i++) {
        ct_digest_put_words(out, ct_tally_metric(tally, row, i), sizeof(ct_metric));
    }
    if (tally->options.has_histograms) {
        for (const ct_bucket *at = ct_first_bucket(tally, row); at;
             at = ct_next_bucket(tally, at)) {
            ct_digest_put(out, at->count);
            ct_digest_put(out, at->duration);
        }
        ct_digest_put(out, 0);
    }
}

/* Few rows have a thread, unfinished calls or sums past 64 bits, so one bit stands for those. */
static void put_row(row_writer *write, uint32_t index)
{
    ct_digest_writer *out = &write->out;
    const ct_tally_row *row = ct_tally_at(&write->digester->tally, index);
    bool is_rare =
        row->thread != CT_NO_THREAD || (row->unfinished | row->total.high | row->self.high) != 0;
    ct_digest_put(out, 2 * (uint64_t)(index - row->parent) + is_rare);
    put_name(write, row->name);
    ct_digest_put(out, row->calls);
    ct_digest_put(out, row->total.low);
    ct_digest_put(out, row->self.low);
    if (is_rare) {
        ct_digest_put(out, row->thread);
        ct_digest_put(out, row->unfinished);
        ct_digest_put(out, row->total.high);
        ct_digest_put(out, row->self.high);
    }
    put_figures(write, index);
}

void ct_write_rows(ct_digester *digester)
{
    ct_tally *tally = &digester->tally;
    uint32_t count = ct_tally_size(tally);
    row_writer write = {ct_begin_digest(&digester->bytes, &tally->measure, count > 1),
                        digester,
                        {.heap = &tally->heap}};
    put_notes(&write);
    ct_digest_put_words(&write.out, &ct_tally_at(tally, 0)->total, sizeof(ct_sum));
    ct_digest_put(&write.out, count - 1);
    for (uint32_t row = 1; row < count; row++) {
        put_row(&write, row);
    }
    if (tally->options.has_busy) {
        ct_put_periods(&write.out, &digester->periods);
        ct_put_periods(&write.out, &digester->outside_periods);
    }
    ct_buffer_free(&write.names);
    ct_end_digest(&write.out, &digester->error);
}
