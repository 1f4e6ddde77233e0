/* Writes a tree as a pprof profile, which is a protobuf message with these fields:
 *
 *     sample type  the name and unit of a *column*, one thing that was measured, such as "cpu"
 *     sample       a call stack as ids of locations, a value for each column, and *labels* (keys
 *                  with a text or a number)
 *     location     an id, and the id of its function
 *     function     an id and a name
 *     string       all text; the other messages hold an index into the strings
 *
 * A node's *weight* is its duration, which may also be a count such as samples. Its self weight
 * excludes its children's. A tree that was imported from pprof has its other columns and its
 * labels as *args* (keys and values on a node), and lists them in its metadata. It gets them back,
 * with a sample for each node. Any other tree is added up by thread and call path, into a column
 * of calls and a column of self weight.
 *
 * A protobuf message is preceded by its size, so it is built in a buffer and then moved into the
 * message around it. The put_ functions fill such a buffer, and the write_ functions write to the
 * output. The fields of the profile itself may come in any order. So each sample is written at
 * once, a function and its location when its name is first seen, and the strings last. The
 * functions that fill the buffers return nothing: the writer's scope, which owns the memory,
 * remembers if it ran out. */
#include "convert/formats/pprof/pprof.h"
#include "core/base/units.h"
#include "core/base/utf8.h"
#include "core/format/keys.h"
#include "core/format/lacks.h"
#include "text/number.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct pprof_writer {
    ct_exporter *exporter;
    ct_scope scope;
    ct_metadata metadata;
    CT_ARRAY(ct_string) columns; /* their names, if the tree came from pprof */
    ct_string weight;            /* the name of the column that holds the weights */
    bool names_default;          /* write that name as the profile's default column */
    ct_string unit;              /* of that column */
    int exponent;                /* a stored weight times 10^exponent is in that unit */
    uint64_t clamped;            /* how many values were too large for 63 bits */

    ct_string_table strings;
    ct_map functions;      /* a set of the strings that have a function and a location */
    ct_wire_numbers stack; /* the current locations, the root first */
    ct_buffer values;      /* of the current sample, packed */
    ct_buffer inner;       /* a message within `message` */
    ct_buffer message;     /* a message of the profile */
} pprof_writer;

/* ---- Messages -------------------------------------------------------------------------------- */

static void put_number(ct_buffer *message, unsigned field, uint64_t value)
{
    ct_buffer_append_varint(message, field << CT_WIRE_TYPE_BITS | CT_WIRE_VARINT);
    ct_buffer_append_varint(message, value);
}

/* Moves the content of `inner` into a field of `message`. */
static void put_message(ct_buffer *message, unsigned field, ct_buffer *inner)
{
    ct_buffer_append_varint(message, field << CT_WIRE_TYPE_BITS | CT_WIRE_BYTES);
    ct_buffer_append_varint(message, inner->size);
    ct_buffer_append(message, inner->data, inner->size);
    inner->size = 0;
}

/* Writes a field of the profile: a number, or the size of a message. */
static void write_field(const pprof_writer *writer, unsigned field, ct_wire_type type,
                        uint64_t value)
{
    uint8_t bytes[2 * CT_VARINT_MOST_SIZE];
    uint8_t *end = ct_put_varint(ct_put_varint(bytes, field << CT_WIRE_TYPE_BITS | type), value);
    ct_write(writer->exporter->out, bytes, (size_t)(end - bytes));
}

/* Moves the content of `message` into a field of the profile. */
static void write_message(pprof_writer *writer, unsigned field)
{
    write_field(writer, field, CT_WIRE_BYTES, writer->message.size);
    ct_write(writer->exporter->out, writer->message.data, writer->message.size);
    writer->message.size = 0;
}

/* The index of a text in the profile's strings, to which it is added if it is new. */
static uint64_t index_of(pprof_writer *writer, ct_string text)
{
    const ct_interned *string = NULL;
    ct_scope_check(&writer->scope, ct_string_table_intern(&writer->strings, text, &string,
                                                          ct_scope_error(&writer->scope)));
    return string ? string->id : 0;
}

/* Writes the name and unit of a column or of the period. `unit` is in calltree's spelling. */
static void write_type(pprof_writer *writer, unsigned field, ct_string name, ct_string unit)
{
    put_number(&writer->message, CT_VALUE_TYPE_NAME, index_of(writer, name));
    put_number(&writer->message, CT_VALUE_TYPE_UNIT, index_of(writer, ct_unit_to_pprof(unit)));
    write_message(writer, field);
}

/* Strict protobuf libraries refuse a string that is not UTF-8, so other bytes become U+FFFD. */
static void write_strings(pprof_writer *writer)
{
    for (uint32_t i = 0; i < ct_string_table_count(&writer->strings); i++) {
        for (ct_string text = ct_string_table_get(&writer->strings, i); text.size > 0;) {
            ct_string character = text;
            bool is_valid = ct_utf8_next(&text) != CT_NOT_UTF8;
            character.size -= text.size;
            character = is_valid ? character : ct_str("\xef\xbf\xbd");
            ct_buffer_append(&writer->message, character.data, character.size);
        }
        write_message(writer, CT_PROFILE_STRING);
    }
}

/* ---- Samples --------------------------------------------------------------------------------- */

/* Makes `name` the innermost function of the current stack, at `depth`, which is 1 for a root. A
 * name has one function and one location, which are written at its first use. The function's field
 * "system name" is left out, since pprof would shorten a name that equalled it. */
static void enter_frame(pprof_writer *writer, size_t depth, ct_string name)
{
    uint64_t index = index_of(writer, name);
    uint64_t id = index + 1; /* pprof allows no id of 0 */
    if (ct_map_get(&writer->functions, index, 0) == CT_MAP_ABSENT) {
        ct_map_set(&writer->scope.heap, &writer->functions, index, 0, 0);
        put_number(&writer->message, CT_PPROF_ID, id);
        put_number(&writer->message, CT_FUNCTION_NAME, index);
        write_message(writer, CT_PROFILE_FUNCTION);

        put_number(&writer->message, CT_PPROF_ID, id);
        put_number(&writer->inner, CT_LINE_FUNCTION, id);
        put_message(&writer->message, CT_LOCATION_LINE, &writer->inner);
        write_message(writer, CT_PROFILE_LOCATION);
    }
    writer->stack.count = ct_size_min(writer->stack.count, depth - 1);
    (void)CT_APPEND(&writer->scope.heap, &writer->stack, id);
}

/* Adds the next column's value to the current sample. A ct_sum has 128 bits, and pprof takes 63. */
static void add_value(pprof_writer *writer, ct_sum value)
{
    bool fits = value.high == 0 && value.low <= INT64_MAX;
    writer->clamped += !fits;
    ct_buffer_append_varint(&writer->values, fits ? value.low : INT64_MAX);
}

/* Like add_value(), but first converts a weight to the column's unit. */
static void add_weight(pprof_writer *writer, ct_sum weight)
{
    weight = ct_sum_round(weight, writer->exponent < 0 ? (unsigned)-writer->exponent : 0);
    for (int i = 0; i < writer->exponent && weight.high == 0; i++) {
        weight = ct_sum_product(weight.low, 10);
    }
    add_value(writer, weight);
}

/* Begins a sample with the current stack and the values that were added. Labels may follow. */
static void begin_sample(pprof_writer *writer)
{
    for (size_t i = writer->stack.count; i-- > 0;) {
        ct_buffer_append_varint(&writer->inner, writer->stack.items[i]);
    }
    put_message(&writer->message, CT_SAMPLE_LOCATION, &writer->inner);
    put_message(&writer->message, CT_SAMPLE_VALUE, &writer->values);
}

static void add_label(pprof_writer *writer, ct_string key, ct_value value, ct_string unit)
{
    put_number(&writer->inner, CT_LABEL_KEY, index_of(writer, key));
    if (value.type == CT_STRING) {
        put_number(&writer->inner, CT_LABEL_TEXT, index_of(writer, value.as.string));
    } else {
        put_number(&writer->inner, CT_LABEL_NUMBER, value.as.u64);
        put_number(&writer->inner, CT_LABEL_UNIT, index_of(writer, ct_unit_to_pprof(unit)));
    }
    put_message(&writer->message, CT_SAMPLE_LABEL, &writer->inner);
}

/* Adds a pid, tid or host as a label. It is written as text, since pprof loses a numeric label of
 * 0. */
static void add_id_label(pprof_writer *writer, const char *key, uint32_t id)
{
    ct_number_text digits = ct_decimal_text(ct_sum_of(id), 0);
    add_label(writer, ct_str(key), ct_string_value(ct_str(digits.text)), ct_str(""));
}

static void end_sample(pprof_writer *writer, ct_thread_key thread)
{
    if (thread.pid != 0 || thread.tid != 0) {
        add_id_label(writer, "pid", thread.pid);
        add_id_label(writer, "tid", thread.tid);
    }
    if (thread.host != 0) {
        add_id_label(writer, "host", thread.host);
    }
    write_message(writer, CT_PROFILE_SAMPLE);
}

/* ---- Any tree: a sample for each call path --------------------------------------------------- */

/* ct_aggregator_paths() adds up the calls. It gives a *group* for each thread, which is that
 * group's only member, and a *row* for each call path in it. The rows are visited in pre-order. */
static bool write_paths(pprof_writer *writer)
{
    ct_exporter *exporter = writer->exporter;
    ct_aggregator paths;
    ct_status status = ct_aggregator_paths(exporter, CT_BY_THREAD, true, &paths);
    /* A profile of samples does not know how many calls there were, and gets no such column. */
    bool has_calls = !exporter->measure.is_profile || !ct_sum_is_zero(paths.notes.calls);
    if (has_calls) {
        write_type(writer, CT_PROFILE_SAMPLE_TYPE, ct_str(CT_PPROF_CALLS), ct_str("count"));
    }
    write_type(writer, CT_PROFILE_SAMPLE_TYPE, writer->weight, writer->unit);
    for (size_t i = 0; status == CT_OK && i < paths.group_count; i++) {
        uint32_t index = paths.groups[i].row;
        while (status == CT_OK && (index = ct_aggregator_next(&paths, index)) != CT_NO_ROW) {
            const ct_aggregator_row *path = ct_aggregator_at(&paths, index);
            enter_frame(writer, path->depth, ct_aggregator_name(&paths, index));
            if (path->calls != 0 || !ct_sum_is_zero(path->self)) {
                if (has_calls) {
                    add_value(writer, ct_sum_of(path->calls));
                }
                add_weight(writer, path->self);
                begin_sample(writer);
                end_sample(writer, ct_thread_key_of(paths.groups[i].members[0].thread));
            }
            status = ct_path_written(exporter);
        }
    }
    ct_aggregator_free(&paths);
    return ct_export_step(&writer->scope, exporter, status);
}

/* ---- A tree that came from pprof: a sample for each node ------------------------------------- */

static bool is_entry(const ct_arg *entry, const char *key)
{
    return entry->value.type == CT_STRING && ct_string_is(entry->key, key);
}

/* Whether the metadata has an entry with that key and text. */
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

/* The unit that the metadata gives an arg, or `otherwise`. Where there is none, ct_unit_of_arg()
 * returns the key itself, which the comparison of pointers detects. */
static ct_string unit_of_arg(const pprof_writer *writer, ct_string key, const char *otherwise)
{
    ct_string unit = ct_unit_of_arg(writer->exporter->tree, key.data);
    return unit.data == key.data ? ct_str(otherwise) : unit;
}

/* Adds a node's value for a column other than the weights, which is in one of the node's args.
 * Returns whether the value is other than 0. */
static bool add_column(pprof_writer *writer, const ct_node *node, ct_string column)
{
    ct_value value = ct_u64_value(0);
    /* An enclosing node was kept by a filter only for its callees, so its own values do not
     * count. */
    if (!(node->flags & CT_ENCLOSING)) {
        ct_node_find_arg(node, ct_string_is(column, CT_PPROF_CALLS) ? ct_str(CT_ARG_COUNT) : column,
                         &value);
    }
    uint64_t bits = value.type == CT_U64 || value.type == CT_I64 ? value.as.u64 : 0;
    if (value.type == CT_I64) { /* may be negative, which add_value() cannot take */
        ct_buffer_append_varint(&writer->values, bits);
    } else {
        add_value(writer, ct_sum_of(bits));
    }
    return bits != 0;
}

/* Adds a label for each of the node's args that was a label when it was imported. If a label's key
 * clashed with a column's or with calltree's own, the reader renamed it, as in "label.cpu". This
 * gives it its old key back. */
static void add_arg_labels(pprof_writer *writer, const ct_node *node)
{
    ct_arg arg;
    for (ct_arg_iterator args = ct_node_args(node); ct_next_arg(&args, &arg);) {
        /* The types up to CT_I64 are strings and integers, which are all that a label can hold. */
        if (arg.value.type <= CT_I64 && has_entry(writer, CT_PPROF_LABEL, arg.key)) {
            ct_string bare = arg.key;
            bool was_taken = ct_take_prefix(&bare, CT_PPROF_LABEL_PREFIX) &&
                             (ct_string_starts_with(bare, ct_str(CT_ARG_PREFIX)) ||
                              has_entry(writer, CT_PPROF_COLUMN, bare));
            add_label(writer, was_taken ? bare : arg.key, arg.value,
                      unit_of_arg(writer, arg.key, ""));
        }
    }
}

static bool write_node(void *context, const ct_thread *thread, const ct_call *call)
{
    pprof_writer *writer = context;
    const ct_node node = ct_node_of_call(thread, call);
    enter_frame(writer, call->depth, node.name);
    bool has_values = call->self != 0;
    writer->values.size = 0;
    for (size_t i = 0; i < writer->columns.count; i++) {
        if (ct_string_equal(writer->columns.items[i], writer->weight)) {
            add_weight(writer, ct_sum_of(call->self));
        } else {
            has_values |= add_column(writer, &node, writer->columns.items[i]);
        }
    }
    if (has_values) {
        begin_sample(writer);
        if (!writer->exporter->options->omit_args) {
            add_arg_labels(writer, &node);
        }
        end_sample(writer, thread->key);
    }
    return ct_scope_is_ok(&writer->scope);
}

/* Writes the name and unit of a column.
 *
 * If two columns had the type "cpu", the reader renamed the second to "cpu.N", where N is its
 * position. This normally writes it as "cpu" again. But the column with the weights must stay the
 * profile's default, and naming "cpu" as the default would pick the first. So if "cpu.N" has the
 * weights and is the last column, no default is named, since pprof then takes the last. If it has
 * the weights and is not the last, it keeps the name "cpu.N". */
static void write_column_type(pprof_writer *writer, size_t position)
{
    ct_string column = writer->columns.items[position];
    bool has_weights = ct_string_equal(column, writer->weight);
    char ending[32];
    size_t size = (size_t)snprintf(ending, sizeof ending, ".%zu", position);
    ct_string type = {column.data, column.size - size};
    bool drops_number = ct_string_ends_with(column, ct_str(ending)) &&
                        has_entry(writer, CT_PPROF_COLUMN, type) &&
                        (!has_weights || position + 1 == writer->columns.count);
    writer->names_default &= !(has_weights && drops_number);
    write_type(writer, CT_PROFILE_SAMPLE_TYPE, drops_number ? type : column,
               has_weights ? writer->unit : unit_of_arg(writer, column, "count"));
}

static bool write_nodes(pprof_writer *writer)
{
    ct_exporter *exporter = writer->exporter;
    for (size_t i = 0; i < writer->metadata.count; i++) {
        const ct_arg *entry = &writer->metadata.entries[i];
        if (is_entry(entry, CT_PPROF_COLUMN)) {
            (void)CT_APPEND(&writer->scope.heap, &writer->columns, entry->value.as.string);
        }
    }
    for (size_t i = 0; i < writer->columns.count; i++) {
        write_column_type(writer, i);
    }
    ct_call_visitor visitor = {.enter = write_node, .context = writer};
    return ct_export_step(&writer->scope, exporter, ct_exporter_survey(exporter)) &&
           ct_export_step(&writer->scope, exporter, ct_exporter_walk_all(exporter, &visitor));
}

/* ---- The profile ----------------------------------------------------------------------------- */

static void write_metadata(pprof_writer *writer)
{
    for (unsigned field = 0; field <= CT_PROFILE_LAST_FIELD; field++) {
        const char *key = ct_pprof_number_keys[field];
        const ct_value *value = key ? ct_metadata_find(writer->metadata, key) : NULL;
        if (value && value->type == CT_I64) {
            write_field(writer, field, CT_WIRE_VARINT, value->as.u64);
        }
    }
    ct_string period_type;
    ct_string period_unit = ct_str("");
    if (ct_find_text_entry(writer->metadata, CT_PPROF_PERIOD_TYPE, &period_type)) {
        ct_find_text_entry(writer->metadata, CT_PPROF_PERIOD_UNIT, &period_unit);
        write_type(writer, CT_PROFILE_PERIOD_TYPE, period_type, period_unit);
    }
    for (size_t i = 0; i < writer->metadata.count; i++) {
        const ct_arg *entry = &writer->metadata.entries[i];
        ct_string comment = entry->value.as.string;
        /* A "lack" is an entry which says that part of the run is missing from the tree. It becomes
         * a comment, such as "lacks.cut: the reason", which read.c turns back into an entry. */
        char lack[sizeof(ct_lack)];
        if (ct_is_lack_entry(entry)) {
            snprintf(lack, sizeof lack, "%s: %s", entry->key.data, comment.data);
            comment = ct_str(lack);
        }
        if (ct_is_lack_entry(entry) || is_entry(entry, CT_PPROF_COMMENT)) {
            write_field(writer, CT_PROFILE_COMMENT, CT_WIRE_VARINT, index_of(writer, comment));
        }
    }
    if (writer->names_default) {
        write_field(writer, CT_PROFILE_DEFAULT_TYPE, CT_WIRE_VARINT,
                    index_of(writer, writer->weight));
    }
}

/* Chooses the name and the unit of the column of weights. Times become nanoseconds, and any other
 * unit stays. The name is the one in the metadata, or else "wall" for a time, or else the unit. */
static void choose_unit(pprof_writer *writer)
{
    const ct_measure *measure = &writer->exporter->measure;
    int exponent = 0;
    bool is_time = ct_unit_exponent(measure->unit, &exponent);
    writer->weight = is_time ? ct_str("wall") : measure->unit;
    ct_find_text_entry(writer->metadata, CT_KEY_WEIGHT, &writer->weight);
    writer->unit = is_time ? ct_str("ns") : measure->unit;
    writer->exponent = (is_time ? exponent + 9 : 0) - (int)measure->scale;
    if (writer->exponent < 0) {
        ct_warn(&writer->exporter->options->warnings, CT_ERR_LIMIT, 0,
                "pprof holds no fractions, so the weights were rounded to whole %.100s",
                writer->unit.data);
    }
}

ct_status ct_pprof_write(ct_exporter *exporter)
{
    pprof_writer writer = {
        .exporter = exporter,
        .metadata = ct_tree_metadata(exporter->tree),
        .names_default = true,
        .values.heap = &writer.scope.heap,
        .inner.heap = &writer.scope.heap,
        .message.heap = &writer.scope.heap,
    };
    ct_scope_open(&writer.scope, exporter->heap);
    ct_string_table_init(&writer.strings, &writer.scope.heap);
    index_of(&writer, ct_str("")); /* must be string 0 */
    choose_unit(&writer);
    bool has_columns = has_entry(&writer, CT_PPROF_COLUMN, writer.weight);
    if (has_columns ? write_nodes(&writer) : write_paths(&writer)) {
        write_metadata(&writer);
        write_strings(&writer);
    }
    if (writer.clamped > 0 && ct_scope_is_ok(&writer.scope)) {
        ct_warn(&exporter->options->warnings, CT_ERR_LIMIT, 0,
                "wrote pprof's largest number for %" PRIu64 " value%s of more than 63 bits",
                writer.clamped, ct_plural(writer.clamped));
    }
    return ct_scope_close(&writer.scope, exporter->error);
}
