/* Calls are written as the tracer writes them: one a line, at their return. Names stand in place
 * of hashes, as they did in its first files. */

#include "convert/formats/dftracer/parts.h"
#include "convert/formats/events/writing.h"
#include "core/base/units.h"
#include "core/base/value.h"
#include "core/format/lacks.h"
#include "text/escape.h"
#include "text/number.h"
#include "text/slices.h"

#include <calltree/analyze.h>
#include <inttypes.h>

typedef struct dftracer_writer {
    ct_exporter *exporter;
    ct_writer *out;
    int exponent;            /* turns a stored number into the file's unit */
    int unit;                /* the power of ten that the file's is of a second */
    const char *time_metric; /* if one is still to be written */
    ct_thread_key key;
    bool needs_depths;
    ct_text_queue queue;
    ct_spellings json;
    uint64_t next_id;
} dftracer_writer;

static void begin_record(ct_thread_key key, ct_writer *out, uint64_t id, ct_string name,
                         ct_string category, char phase)
{
    ct_write_text(out, "{\"id\":");
    ct_write_u64(out, id);
    ct_write_text(out, ",\"name\":");
    ct_write_json_string(out, name);
    ct_write_text(out, ",\"cat\":");
    ct_write_json_string(out, category);
    ct_write_text(out, ",\"pid\":");
    ct_write_u64(out, key.pid);
    ct_write_text(out, ",\"tid\":");
    ct_write_u64(out, key.tid);
    ct_write_text(out, ",\"ph\":\"");
    ct_write_char(out, phase);
    ct_write_char(out, '"');
}

static void end_metadata(const dftracer_writer *writer, ct_value name, ct_value value)
{
    ct_write_text(writer->out, ",\"args\":{\"name\":");
    ct_write_json_value(writer->out, &name);
    ct_write_text(writer->out, ",\"value\":");
    ct_write_json_value(writer->out, &value);
    ct_write_text(writer->out, "}}\n");
}

static void write_metadata(dftracer_writer *writer, ct_string kind, ct_value name, ct_value value)
{
    begin_record(writer->key, writer->out, ++writer->next_id, kind, ct_str("dftracer"), 'M');
    end_metadata(writer, name, value);
}

static void write_entry(dftracer_writer *writer, const ct_arg *entry)
{
    ct_string key = entry->key;
    size_t prefix_size = strlen(CT_DFTRACER_CUSTOM);
    if (ct_string_is(key, CT_KEY_THREAD_NAME) || ct_string_is(key, CT_KEY_PROCESS_NAME)) {
        write_metadata(writer, key, entry->value, ct_string_value(key));
    } else if (ct_string_is(key, CT_KEY_RANK) && entry->value.type == CT_U64) {
        ct_number_text rank = ct_decimal_text(ct_sum_of(entry->value.as.u64), 0);
        write_metadata(writer, ct_str("PR"), ct_string_value(key),
                       ct_string_value(ct_str(rank.text)));
    } else if (ct_string_starts_with(key, ct_str(CT_DFTRACER_CUSTOM)) ||
               ct_string_starts_with(key, ct_str(CT_DFTRACER_PROPERTY))) {
        ct_string name = ct_after(key, prefix_size);
        write_metadata(writer, (ct_string){key.data, prefix_size - 1}, ct_string_value(name),
                       entry->value);
    }
}

static bool begin_thread(void *context, const ct_thread *thread)
{
    dftracer_writer *writer = context;
    ct_metadata metadata = ct_thread_metadata(thread);
    const ct_value *host = ct_metadata_find(metadata, CT_KEY_HOST_NAME);
    writer->key = ct_thread_key_of(thread);
    writer->needs_depths =
        ct_needs_depths(writer->exporter, thread, writer->unit + writer->exponent);
    ct_queue_thread(&writer->queue, thread, NULL, 0);
    begin_record(writer->key, writer->out, ++writer->next_id, ct_str("HH"), ct_str("dftracer"),
                 'M');
    ct_write_format(writer->out, ",\"" CT_EVENT_HOST "\":%" PRIu32, writer->key.host);
    end_metadata(writer, host && host->type == CT_STRING ? *host : ct_string_value(ct_str("")),
                 ct_u64_value(writer->key.host));
    for (size_t i = 0; i < metadata.count; i++) {
        write_entry(writer, &metadata.entries[i]);
    }
    if (writer->time_metric) {
        write_metadata(writer, ct_str("CM"), ct_string_value(ct_str("time_metric")),
                       ct_string_value(ct_str(writer->time_metric)));
        writer->time_metric = NULL;
    }
    return true;
}

static void write_args(const dftracer_writer *writer, ct_writer *out, const ct_node *node)
{
    bool has_args = false;
    ct_raw_arg arg;
    for (ct_raw_args args = ct_raw_args_of_node(node); ct_next_raw_arg(&args, &arg);) {
        if (ct_exporter_keeps_arg(writer->exporter, node, writer->json.strings[arg.key])) {
            ct_write_text(out, has_args ? "," : ",\"args\":{");
            ct_write_spelled(out, &writer->json, arg.key);
            ct_write_char(out, ':');
            ct_write_event_value(out, &writer->json, node, arg, writer->exponent);
            has_args = true;
        }
    }
    ct_write_text(out, has_args ? "}" : "");
}

/* The tags are the record's id, and whether it needs its depth. */
static void write_node(const void *context, ct_writer *out, const ct_queued_call *queued)
{
    const dftracer_writer *writer = context;
    const ct_node node = ct_node_of_call(queued->thread->thread, &queued->call);
    bool is_mark = node.flags & CT_MARK;
    begin_record(node.thread->key, out, queued->tags[0], node.name, node.category,
                 is_mark ? 'C' : 'X');
    ct_write_text(out, ",\"ts\":");
    ct_write_time(out, node.start, writer->exporter->measure.origin, writer->exponent);
    if (!is_mark) {
        ct_write_text(out, ",\"dur\":");
        ct_write_time(out, node.duration, 0, writer->exponent);
    }
    if (queued->tags[1]) {
        ct_write_text(out, ",\"" CT_EVENT_DEPTH "\":");
        ct_write_u64(out, queued->call.depth);
    }
    write_args(writer, out, &node);
    ct_write_text(out, "}\n");
}

static bool leave(void *context, const ct_thread *thread, const ct_call *call)
{
    (void)thread;
    dftracer_writer *writer = context;
    ct_queue_call(&writer->queue, call, ++writer->next_id, writer->needs_depths);
    return true;
}

/* Returns the power of ten that the file's unit is of a second. */
static int choose_unit(dftracer_writer *writer)
{
    const ct_measure *measure = &writer->exporter->measure;
    int unit = -6;
    writer->exponent = -(int)measure->scale;
    if (ct_exporter_has_times(writer->exporter) && ct_unit_exponent(measure->unit, &unit)) {
        int stored = unit - (int)measure->scale;
        for (unit = 0; unit > stored;) {
            unit -= 3;
        }
        writer->exponent = stored - unit;
    }
    return unit;
}

ct_status ct_dftracer_write(ct_exporter *exporter)
{
    dftracer_writer writer = {.exporter = exporter};
    writer.unit = choose_unit(&writer);
    writer.time_metric = writer.unit != -6 ? ct_dftracer_time_metric(writer.unit) : NULL;
    ct_write_text(exporter->out, "[\n");
    ct_spell_strings(&writer.json, exporter->tree, ct_write_json_string, exporter->out);
    ct_queue_open(&writer.queue, write_node, &writer, exporter->out,
                  exporter->options->save.threads);
    writer.out = writer.queue.between;
    ct_status status =
        ct_exporter_walk_all(exporter, &(ct_call_visitor){begin_thread, NULL, leave, &writer});
    ct_queue_close(&writer.queue);
    writer.out = exporter->out;
    ct_metadata metadata = exporter->tree->metadata;
    for (size_t i = 0; i < metadata.count && writer.next_id > 0; i++) {
        const ct_arg *entry = &metadata.entries[i];
        if (ct_is_lack_entry(entry)) {
            write_metadata(&writer, entry->key, entry->value, ct_string_value(entry->key));
        }
    }
    ct_free_spellings(&writer.json);
    ct_write_text(exporter->out, "]\n");
    return status;
}
