/* A profile that came from pprof gets its columns and labels back, node by node. Any other tree is
 * added up by thread and path, into a column of calls and one of self weight. */
#include "base/error.h"
#include "base/units.h"
#include "base/value.h"
#include "convert/export/paths.h"
#include "convert/formats/pprof/encoder.h"
#include "format/keys.h"
#include "text/number.h"
#include "text/slices.h"

typedef struct pprof_writer {
    ct_pprof_encoder encoder;
    ct_metadata metadata;
    ct_string weight; /* the name of the column that weighs */
    ct_string unit;
    int exponent; /* turns a stored number into that unit */
} pprof_writer;

static ct_string text_entry(const pprof_writer *writer, const char *key, const char *fallback)
{
    ct_string text = ct_str(fallback);
    ct_find_text_entry(writer->metadata, key, &text);
    return text;
}

static bool is_entry(const ct_arg *entry, const char *key)
{
    return entry->value.type == CT_STRING && ct_string_is(entry->key, key);
}

static bool has_entry(const pprof_writer *writer, const char *key, ct_string text)
{
    for (size_t i = 0; i < writer->metadata.count; i++) {
        const ct_arg *entry = &writer->metadata.entries[i];
        if (is_entry(entry, key) && ct_string_equal(entry->value.as.string, text)) {
            return true;
        }
    }
    return false;
}

static ct_string unit_of_arg(const pprof_writer *writer, ct_string key, const char *fallback)
{
    ct_string unit = ct_unit_of_arg(writer->encoder.exporter->tree, key.data);
    return unit.data == key.data ? ct_str(fallback) : unit;
}

static void encode_weight(pprof_writer *writer, ct_sum weight)
{
    weight = ct_sum_round(weight, writer->exponent < 0 ? (unsigned)-writer->exponent : 0);
    for (int i = 0; i < writer->exponent && weight.high == 0; i++) {
        weight = ct_sum_product(weight.low, 10);
    }
    ct_pprof_put_value(&writer->encoder, weight, false);
}

/* ---- By path --------------------------------------------------------------------------------- */

static ct_status write_group(pprof_writer *writer, const ct_tally *tally, const ct_group *group,
                             bool has_calls)
{
    ct_pprof_encoder *encoder = &writer->encoder;
    ct_status status = CT_OK;
    for (uint32_t index = ct_tally_next(tally, group->row); index != CT_NO_ROW && status == CT_OK;
         index = ct_tally_next(tally, index)) {
        const ct_tally_row *row = ct_tally_at(tally, index);
        ct_pprof_put_frame(encoder, row->depth, ct_tally_name(tally, index));
        if (row->calls != 0 || !ct_sum_is_zero(row->self)) {
            if (has_calls) {
                ct_pprof_put_value(encoder, ct_sum_of(row->calls), false);
            }
            encode_weight(writer, row->self);
            ct_pprof_put_sample(encoder, ct_thread_key_of(group->members[0].thread));
        }
        status = ct_path_written(encoder->exporter);
    }
    return status;
}

static ct_status write_paths(pprof_writer *writer)
{
    ct_pprof_encoder *encoder = &writer->encoder;
    ct_exporter *exporter = encoder->exporter;
    ct_tally tally;
    ct_status status = ct_tally_paths(exporter, CT_BY_THREAD, true, &tally);
    bool has_calls = !exporter->measure.is_profile || !ct_sum_is_zero(tally.notes.calls);
    if (has_calls) {
        ct_pprof_put_type(encoder, CT_PROFILE_SAMPLE_TYPE, ct_str(CT_PPROF_CALLS), ct_str("count"));
    }
    ct_pprof_put_type(encoder, CT_PROFILE_SAMPLE_TYPE, writer->weight, writer->unit);
    for (size_t i = 0; i < tally.group_count && status == CT_OK; i++) {
        status = write_group(writer, &tally, &tally.groups[i], has_calls);
    }
    ct_tally_free(&tally);
    return status;
}

/* ---- By node --------------------------------------------------------------------------------- */

/* Returns whether it is other than 0. */
static bool encode_column(pprof_writer *writer, const ct_node *node, uint64_t self,
                          ct_string column)
{
    if (ct_string_equal(column, writer->weight)) {
        encode_weight(writer, ct_sum_of(self));
        return self != 0;
    }
    ct_value value = ct_u64_value(0);
    if (!(node->flags & CT_ENCLOSING)) {
        ct_node_find_arg(node, ct_string_is(column, CT_PPROF_CALLS) ? ct_str(CT_ARG_COUNT) : column,
                         &value);
    }
    uint64_t bits = value.type == CT_U64 || value.type == CT_I64 ? value.as.u64 : 0;
    bool is_negative = value.type == CT_I64 && value.as.i64 < 0;
    ct_pprof_put_value(&writer->encoder, ct_sum_of(is_negative ? 0 - bits : bits), is_negative);
    return bits != 0;
}

/* Undoes what the reader did to a key that was taken. */
static ct_string label_of(const pprof_writer *writer, ct_string key)
{
    ct_string rest = key;
    if (!ct_take_prefix(&rest, CT_PPROF_LABEL_PREFIX)) {
        return key;
    }
    bool was_taken = ct_string_starts_with(rest, ct_str(CT_ARG_PREFIX)) ||
                     has_entry(writer, CT_PPROF_COLUMN, rest);
    return was_taken ? rest : key;
}

static void encode_labels(pprof_writer *writer, const ct_node *node)
{
    ct_arg arg;
    for (ct_arg_iterator args = ct_node_args(node); ct_next_arg(&args, &arg);) {
        if (arg.value.type <= CT_I64 && has_entry(writer, CT_PPROF_LABEL, arg.key)) {
            ct_pprof_put_label(&writer->encoder, (ct_arg){label_of(writer, arg.key), arg.value},
                               unit_of_arg(writer, arg.key, ""));
        }
    }
}

static bool write_node(void *context, const ct_thread *thread, const ct_call *call)
{
    pprof_writer *writer = context;
    ct_pprof_encoder *encoder = &writer->encoder;
    const ct_node node = ct_node_of_call(thread, call);
    ct_pprof_put_frame(encoder, call->depth, node.name);
    bool has_values = false;
    encoder->values.size = 0;
    for (size_t i = 0; i < writer->metadata.count; i++) {
        const ct_arg *entry = &writer->metadata.entries[i];
        if (is_entry(entry, CT_PPROF_COLUMN)) {
            has_values |= encode_column(writer, &node, call->self, entry->value.as.string);
        }
    }
    if (has_values && !encoder->exporter->options->omit_args) {
        encode_labels(writer, &node);
    }
    if (has_values) {
        ct_pprof_put_sample(encoder, thread->key);
    }
    return true;
}

static ct_status write_nodes(pprof_writer *writer)
{
    ct_exporter *exporter = writer->encoder.exporter;
    for (size_t i = 0; i < writer->metadata.count; i++) {
        const ct_arg *entry = &writer->metadata.entries[i];
        if (is_entry(entry, CT_PPROF_COLUMN)) {
            ct_string column = entry->value.as.string;
            bool weighs = ct_string_equal(column, writer->weight);
            ct_pprof_put_type(&writer->encoder, CT_PROFILE_SAMPLE_TYPE, column,
                              weighs ? writer->unit : unit_of_arg(writer, column, "count"));
        }
    }
    ct_status status = ct_exporter_survey(exporter);
    return status == CT_OK
               ? ct_exporter_walk_all(exporter, &(ct_call_visitor){NULL, write_node, NULL, writer})
               : status;
}

/* ---- The profile ----------------------------------------------------------------------------- */

static void write_fact(pprof_writer *writer, const char *key, unsigned field)
{
    const ct_value *value = ct_metadata_find(writer->metadata, key);
    if (value && value->type == CT_I64) {
        ct_pprof_put_number(&writer->encoder, field, value->as.u64);
    }
}

static void write_facts(pprof_writer *writer)
{
    ct_pprof_encoder *encoder = &writer->encoder;
    write_fact(writer, CT_PPROF_TIME, CT_PROFILE_TIME);
    write_fact(writer, CT_PPROF_DURATION, CT_PROFILE_DURATION);
    write_fact(writer, CT_PPROF_PERIOD, CT_PROFILE_PERIOD);
    if (ct_metadata_find(writer->metadata, CT_PPROF_PERIOD_TYPE)) {
        ct_pprof_put_type(encoder, CT_PROFILE_PERIOD_TYPE,
                          text_entry(writer, CT_PPROF_PERIOD_TYPE, ""),
                          text_entry(writer, CT_PPROF_PERIOD_UNIT, ""));
    }
    for (size_t i = 0; i < writer->metadata.count; i++) {
        if (is_entry(&writer->metadata.entries[i], CT_PPROF_COMMENT)) {
            ct_pprof_put_text(encoder, CT_PROFILE_COMMENT,
                              writer->metadata.entries[i].value.as.string);
        }
    }
    ct_pprof_put_text(encoder, CT_PROFILE_DEFAULT_TYPE, writer->weight);
}

static void choose_unit(pprof_writer *writer, const ct_exporter *exporter)
{
    const ct_measure *measure = &exporter->measure;
    int exponent = 0;
    bool is_time = ct_unit_exponent(measure->unit, &exponent);
    writer->weight = text_entry(writer, CT_KEY_WEIGHT, is_time ? "wall" : measure->unit.data);
    writer->unit = is_time ? ct_str("ns") : measure->unit;
    writer->exponent = (is_time ? exponent + 9 : 0) - (int)measure->scale;
    if (writer->exponent < 0) {
        ct_warn(&exporter->options->warnings, CT_ERR_LIMIT, 0,
                "pprof holds no fractions, so the weights were rounded to whole %.100s",
                writer->unit.data);
    }
}

ct_status ct_pprof_write(ct_exporter *exporter)
{
    pprof_writer writer = {.metadata = ct_tree_metadata(exporter->tree)};
    ct_pprof_begin(&writer.encoder, exporter);
    choose_unit(&writer, exporter);
    bool has_columns = has_entry(&writer, CT_PPROF_COLUMN, writer.weight);
    ct_status status = has_columns ? write_nodes(&writer) : write_paths(&writer);
    write_facts(&writer);
    return ct_pprof_end(&writer.encoder, status);
}
