/* A profile that came from pprof gets its columns and labels back, node by node. Any other tree is
 * added up by thread and path, into a column of calls and one of self weight. */
#include "convert/export/exporter.h"
#include "convert/formats/pprof/pprof.h"
#include "core/base/error.h"
#include "core/base/map.h"
#include "core/base/sum.h"
#include "core/base/units.h"
#include "core/base/utf8.h"
#include "core/base/value.h"
#include "core/format/keys.h"
#include "core/format/lacks.h"
#include "core/format/string_table.h"
#include "text/number.h"
#include "text/slices.h"

#include <inttypes.h>
#include <stdio.h>

/* ---- Messages -------------------------------------------------------------------------------- */

/* Writing a profile's messages. The first failure sticks, and ct_pprof_end() reports it. */

typedef struct ct_pprof_encoder {
    ct_exporter *exporter;
    bool has_memory;
    uint64_t clamped;
    ct_string_table strings;
    ct_map functions; /* the names that have a function and a location */
    ct_buffer stack;  /* of uint64_t: locations, the root first */
    ct_buffer values; /* packed */
    ct_buffer labels; /* encoded */
    ct_buffer inner;
    ct_buffer message;
} ct_pprof_encoder;

static void check(ct_pprof_encoder *encoder, bool has_memory)
{
    encoder->has_memory = encoder->has_memory && has_memory;
}

static uint64_t index_of(ct_pprof_encoder *encoder, ct_string text)
{
    const ct_interned *string = NULL;
    check(encoder, ct_string_table_intern(&encoder->strings, text, &string, NULL) == CT_OK);
    return string ? string->id : 0;
}

static void put_number(ct_pprof_encoder *encoder, ct_buffer *message, unsigned number,
                       uint64_t value)
{
    check(encoder, ct_buffer_append_varint(message, number << CT_WIRE_TYPE_BITS | CT_WIRE_VARINT));
    check(encoder, ct_buffer_append_varint(message, value));
}

/* Moves the content of `inner` into a field of `message`. */
static void put_message(ct_pprof_encoder *encoder, ct_buffer *message, unsigned field,
                        ct_buffer *inner)
{
    check(encoder, ct_buffer_append_varint(message, field << CT_WIRE_TYPE_BITS | CT_WIRE_BYTES));
    check(encoder, ct_buffer_append_varint(message, inner->size));
    check(encoder, ct_buffer_append(message, inner->data, inner->size));
    inner->size = 0;
}

static void send_varint(const ct_pprof_encoder *encoder, uint64_t value)
{
    uint8_t bytes[CT_VARINT_MOST_SIZE];
    ct_write(encoder->exporter->out, bytes, (size_t)(ct_put_varint(bytes, value) - bytes));
}

static void send_message(ct_pprof_encoder *encoder, unsigned field)
{
    send_varint(encoder, field << CT_WIRE_TYPE_BITS | CT_WIRE_BYTES);
    send_varint(encoder, encoder->message.size);
    ct_write(encoder->exporter->out, encoder->message.data, encoder->message.size);
    encoder->message.size = 0;
}

static void ct_pprof_begin(ct_pprof_encoder *encoder, ct_exporter *exporter)
{
    ct_heap *heap = exporter->heap;
    *encoder = (ct_pprof_encoder){
        .exporter = exporter,
        .has_memory = true,
        .functions.heap = heap,
        .stack.heap = heap,
        .values.heap = heap,
        .labels.heap = heap,
        .inner.heap = heap,
        .message.heap = heap,
    };
    ct_string_table_init(&encoder->strings, heap);
    (void)index_of(encoder, ct_str(""));
}

/* Each writes a field of the profile. `unit` is ours, not pprof's. */
static void ct_pprof_put_number(ct_pprof_encoder *encoder, unsigned field, uint64_t value)
{
    send_varint(encoder, field << CT_WIRE_TYPE_BITS | CT_WIRE_VARINT);
    send_varint(encoder, value);
}

static void ct_pprof_put_text(ct_pprof_encoder *encoder, unsigned field, ct_string text)
{
    ct_pprof_put_number(encoder, field, index_of(encoder, text));
}

static void ct_pprof_put_type(ct_pprof_encoder *encoder, unsigned field, ct_string name,
                              ct_string unit)
{
    ct_buffer *message = &encoder->message;
    put_number(encoder, message, CT_VALUE_TYPE_NAME, index_of(encoder, name));
    put_number(encoder, message, CT_VALUE_TYPE_UNIT, index_of(encoder, ct_unit_to_pprof(unit)));
    send_message(encoder, field);
}

/* The function has no system name: if that equalled its name, pprof would shorten it. */
static void define_function(ct_pprof_encoder *encoder, uint64_t id, uint64_t name)
{
    ct_buffer *message = &encoder->message;
    put_number(encoder, message, CT_PPROF_ID, id);
    put_number(encoder, message, CT_FUNCTION_NAME, name);
    send_message(encoder, CT_PROFILE_FUNCTION);

    put_number(encoder, message, CT_PPROF_ID, id);
    put_number(encoder, &encoder->inner, CT_LINE_FUNCTION, id);
    put_message(encoder, message, CT_LOCATION_LINE, &encoder->inner);
    send_message(encoder, CT_PROFILE_LOCATION);
}

/* Cuts the current stack back to the callers of `depth`, and calls `name`. */
static void ct_pprof_put_frame(ct_pprof_encoder *encoder, size_t depth, ct_string name)
{
    uint64_t index = index_of(encoder, name);
    uint64_t id = index + 1;
    if (ct_map_get(&encoder->functions, index, 0) == CT_MAP_ABSENT) {
        check(encoder, ct_map_put(&encoder->functions, index, 0, 0));
        define_function(encoder, id, index);
    }
    encoder->stack.size = ct_size_min(encoder->stack.size, (depth - 1) * sizeof id);
    check(encoder, ct_buffer_append(&encoder->stack, &id, sizeof id));
}

/* These gather the current sample, which the last one writes. A value that passes 63 bits is
 * clamped, with a warning. */
static void ct_pprof_put_value(ct_pprof_encoder *encoder, ct_sum magnitude, bool is_negative)
{
    bool fits = magnitude.high == 0 && magnitude.low <= INT64_MAX;
    uint64_t value = fits ? magnitude.low : INT64_MAX;
    encoder->clamped += !fits;
    check(encoder, ct_buffer_append_varint(&encoder->values, is_negative ? 0 - value : value));
}

static void ct_pprof_put_label(ct_pprof_encoder *encoder, ct_arg label, ct_string unit)
{
    ct_buffer *inner = &encoder->inner;
    put_number(encoder, inner, CT_LABEL_KEY, index_of(encoder, label.key));
    if (label.value.type == CT_STRING) {
        put_number(encoder, inner, CT_LABEL_TEXT, index_of(encoder, label.value.as.string));
    } else {
        put_number(encoder, inner, CT_LABEL_NUMBER, label.value.as.u64);
        put_number(encoder, inner, CT_LABEL_UNIT, index_of(encoder, ct_unit_to_pprof(unit)));
    }
    put_message(encoder, &encoder->labels, CT_SAMPLE_LABEL, inner);
}

/* As text, since pprof loses a numeric label of 0. */
static void label_with_number(ct_pprof_encoder *encoder, const char *key, uint32_t number)
{
    ct_number_text digits = ct_decimal_text(ct_sum_of(number), 0);
    ct_pprof_put_label(encoder, (ct_arg){ct_str(key), ct_string_value(ct_str(digits.text))},
                       ct_str(""));
}

static void ct_pprof_put_sample(ct_pprof_encoder *encoder, ct_thread_key thread)
{
    if (thread.pid != 0 || thread.tid != 0) {
        label_with_number(encoder, "pid", thread.pid);
        label_with_number(encoder, "tid", thread.tid);
    }
    if (thread.host != 0) {
        label_with_number(encoder, "host", thread.host);
    }
    const uint64_t *stack = ct_buffer_items(&encoder->stack);
    for (size_t i = encoder->stack.size / sizeof *stack; i-- > 0;) {
        check(encoder, ct_buffer_append_varint(&encoder->inner, stack[i]));
    }
    ct_buffer *message = &encoder->message;
    put_message(encoder, message, CT_SAMPLE_LOCATION, &encoder->inner);
    put_message(encoder, message, CT_SAMPLE_VALUE, &encoder->values);
    check(encoder, ct_buffer_append(message, encoder->labels.data, encoder->labels.size));
    encoder->labels.size = 0;
    send_message(encoder, CT_PROFILE_SAMPLE);
}

/* Strict protobuf libraries refuse a string that is not UTF-8. */
static void send_string(ct_pprof_encoder *encoder, ct_string text)
{
    static const char replacement[] = "\xef\xbf\xbd";
    while (text.size > 0) {
        const char *character = text.data;
        bool is_valid = ct_utf8_next(&text) != CT_NOT_UTF8;
        check(encoder,
              ct_buffer_append(&encoder->message, is_valid ? character : replacement,
                               is_valid ? (size_t)(text.data - character) : strlen(replacement)));
    }
    send_message(encoder, CT_PROFILE_STRING);
}

/* Writes the strings, unless `status`, that of the work so far, is a failure. */
static ct_status ct_pprof_end(ct_pprof_encoder *encoder, ct_status status)
{
    const ct_exporter *exporter = encoder->exporter;
    for (uint32_t i = 0; i < ct_string_table_count(&encoder->strings) && status == CT_OK; i++) {
        send_string(encoder, ct_string_table_get(&encoder->strings, i));
    }
    if (status == CT_OK && !encoder->has_memory) {
        status = ct_heap_fail(exporter->heap, exporter->error);
    }
    if (status == CT_OK && encoder->clamped > 0) {
        ct_warn(&exporter->options->warnings, CT_ERR_LIMIT, 0,
                "wrote pprof's largest number for %" PRIu64 " value%s of more than 63 bits",
                encoder->clamped, ct_plural(encoder->clamped));
    }
    ct_string_table_free(&encoder->strings);
    ct_map_free(&encoder->functions);
    ct_buffer_free(&encoder->stack);
    ct_buffer_free(&encoder->values);
    ct_buffer_free(&encoder->labels);
    ct_buffer_free(&encoder->inner);
    ct_buffer_free(&encoder->message);
    return status;
}

/* ---- The writer ------------------------------------------------------------------------------ */

typedef struct pprof_writer {
    ct_pprof_encoder encoder;
    ct_metadata metadata;
    ct_string weight; /* the name of the column that weighs */
    bool names_default;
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

static ct_status write_group(pprof_writer *writer, const ct_aggregator *aggregator,
                             const ct_group *group, bool has_calls)
{
    ct_pprof_encoder *encoder = &writer->encoder;
    ct_status status = CT_OK;
    for (uint32_t index = ct_aggregator_next(aggregator, group->row);
         index != CT_NO_ROW && status == CT_OK; index = ct_aggregator_next(aggregator, index)) {
        const ct_aggregator_row *row = ct_aggregator_at(aggregator, index);
        ct_pprof_put_frame(encoder, row->depth, ct_aggregator_name(aggregator, index));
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
    ct_aggregator aggregator;
    ct_status status = ct_aggregator_paths(exporter, CT_BY_THREAD, true, &aggregator);
    bool has_calls = !exporter->measure.is_profile || !ct_sum_is_zero(aggregator.notes.calls);
    if (has_calls) {
        ct_pprof_put_type(encoder, CT_PROFILE_SAMPLE_TYPE, ct_str(CT_PPROF_CALLS), ct_str("count"));
    }
    ct_pprof_put_type(encoder, CT_PROFILE_SAMPLE_TYPE, writer->weight, writer->unit);
    for (size_t i = 0; i < aggregator.group_count && status == CT_OK; i++) {
        status = write_group(writer, &aggregator, &aggregator.groups[i], has_calls);
    }
    ct_aggregator_free(&aggregator);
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

/* Undoes what the reader did to a second column of one type. */
static ct_string type_of(const pprof_writer *writer, ct_string column, size_t position)
{
    char ending[32];
    size_t size = (size_t)snprintf(ending, sizeof ending, ".%zu", position);
    if (!ct_string_ends_with(column, ct_str(ending))) {
        return column;
    }
    ct_string type = {column.data, column.size - size};
    return has_entry(writer, CT_PPROF_COLUMN, type) ? type : column;
}

/* A second column of one type can be the default only as the last, or under a name of its own. */
static void write_types(pprof_writer *writer)
{
    const ct_arg *entries = writer->metadata.entries;
    size_t count = 0;
    for (size_t i = 0; i < writer->metadata.count; i++) {
        count += is_entry(&entries[i], CT_PPROF_COLUMN);
    }
    for (size_t i = 0, position = 0; position < count; i++) {
        if (!is_entry(&entries[i], CT_PPROF_COLUMN)) {
            continue;
        }
        ct_string column = entries[i].value.as.string;
        ct_string type = type_of(writer, column, position++);
        bool weighs = ct_string_equal(column, writer->weight);
        if (weighs) {
            type = position == count ? type : column;
            writer->names_default = type.size == column.size;
        }
        ct_pprof_put_type(&writer->encoder, CT_PROFILE_SAMPLE_TYPE, type,
                          weighs ? writer->unit : unit_of_arg(writer, column, "count"));
    }
}

static ct_status write_nodes(pprof_writer *writer)
{
    ct_exporter *exporter = writer->encoder.exporter;
    write_types(writer);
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
        const ct_arg *entry = &writer->metadata.entries[i];
        if (is_entry(entry, CT_PPROF_COMMENT)) {
            ct_pprof_put_text(encoder, CT_PROFILE_COMMENT, entry->value.as.string);
        } else if (ct_is_lack_entry(entry)) {
            char comment[sizeof(ct_lack)];
            snprintf(comment, sizeof comment, "%s: %s", entry->key.data,
                     entry->value.as.string.data);
            ct_pprof_put_text(encoder, CT_PROFILE_COMMENT, ct_str(comment));
        }
    }
    if (writer->names_default) {
        ct_pprof_put_text(encoder, CT_PROFILE_DEFAULT_TYPE, writer->weight);
    }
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
    pprof_writer writer = {.metadata = ct_tree_metadata(exporter->tree), .names_default = true};
    ct_pprof_begin(&writer.encoder, exporter);
    choose_unit(&writer, exporter);
    bool has_columns = has_entry(&writer, CT_PPROF_COLUMN, writer.weight);
    ct_status status = has_columns ? write_nodes(&writer) : write_paths(&writer);
    write_facts(&writer);
    return ct_pprof_end(&writer.encoder, status);
}
