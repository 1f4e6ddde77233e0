/* Writes a tree as a DFTracer trace, which has one JSON object, or *record*, on each line. Calls
 * are written as the tracer writes them, in the order of their returns. Paths and commands are
 * written out, as in the tracer's first versions, and are not replaced by hashes. A *mark* is a
 * node that takes no time, such as an instant. Every mark becomes a counter record ("ph":"C"),
 * whose args say what kind of mark it is.
 *
 * Metadata records have "ph":"M" and two args, "name" and "value". The record's own name says what
 * kind it is:
 *
 *     record's name   what it gives                  args.name     args.value
 *     HH              a host ("host hash")           its name      its hash; we put its number
 *     PR              a property of the process      the key       the value
 *     CM              the program's custom metadata  the key       the value
 *     thread_name     the name of the thread         that name     "thread_name" again
 *     process_name    the name of the process        that name     "process_name" again
 *
 * One thread walks the calls and gives them their ids. It puts each call in a queue
 * (export/queue.h), whose workers run write_node() to make the text. */
#include "convert/formats/dftracer/dftracer.h"

#include "core/base/units.h"
#include "core/format/lacks.h"
#include "text/escape.h"
#include "text/slices.h"

#include <calltree/analyze.h>
#include <inttypes.h>

/* The tracer's names for its units. Item i stands for 10^(-3 * i) seconds. */
const char *const ct_time_metrics[] = {"SEC", "MS", "US", "NS", NULL};

/* Powers of ten, of a second. */
enum {
    MICROSECONDS = -6, /* the unit of a file that states none */
    NANOSECONDS = -9
};

typedef struct dftracer_writer {
    ct_exporter *exporter;
    ct_writer *out;   /* for text between the queued calls */
    int unit;         /* the file's unit is 10^unit seconds */
    int exponent;     /* a stored time, times 10^exponent, is in the file's unit */
    bool states_unit; /* a record of the unit is still to be written */
    ct_text_queue queue;
    ct_spellings json;  /* the tree's strings, already quoted and escaped */
    uint64_t latest_id; /* records are numbered from 1, so this is 0 until one is written */

    /* Of the current thread. */
    ct_thread_key key;
    bool needs_depths; /* each of its records must state its depth; see begin_thread() */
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

/* Ends a metadata record with its two args. */
static void end_metadata(const dftracer_writer *writer, ct_value name, ct_value value)
{
    ct_write_text(writer->out, ",\"args\":{\"name\":");
    ct_write_json_value(writer->out, &name);
    ct_write_text(writer->out, ",\"value\":");
    ct_write_json_value(writer->out, &value);
    ct_write_text(writer->out, "}}\n");
}

/* Writes a metadata record of the current thread. `kind` is the record's name, such as "PR". */
static void write_metadata(dftracer_writer *writer, ct_string kind, ct_value name, ct_value value)
{
    begin_record(writer->key, writer->out, ++writer->latest_id, kind, ct_str("dftracer"), 'M');
    end_metadata(writer, name, value);
}

/* Writes an entry in the form of a "thread_name" record. Unlike "PR" and "CM", that form has the
 * entry's value under "name", where Chrome's viewers and ct_trace_take_name() look for it. The arg
 * "value" only repeats the key. */
static void write_name_record(dftracer_writer *writer, const ct_arg *entry)
{
    write_metadata(writer, entry->key, entry->value, ct_string_value(entry->key));
}

/* Writes an entry of a thread's metadata, if the format has a record for it. The reader keeps "PR"
 * and "CM" records under keys such as "PR.key", and those become such records again. */
static void write_entry(dftracer_writer *writer, const ct_arg *entry)
{
    ct_string key = entry->key;
    if (ct_string_is(key, CT_KEY_THREAD_NAME) || ct_string_is(key, CT_KEY_PROCESS_NAME)) {
        write_name_record(writer, entry);
    } else if (ct_string_is(key, CT_KEY_RANK) && entry->value.type == CT_U64) {
        ct_number_text rank = ct_decimal_text(ct_sum_of(entry->value.as.u64), 0);
        write_metadata(writer, ct_str("PR"), ct_string_value(key),
                       ct_string_value(ct_str(rank.text)));
    } else if (ct_take_prefix(&key, CT_DFTRACER_CUSTOM)) {
        write_metadata(writer, ct_str("CM"), ct_string_value(key), entry->value);
    } else if (ct_take_prefix(&key, CT_DFTRACER_PROPERTY)) {
        write_metadata(writer, ct_str("PR"), ct_string_value(key), entry->value);
    }
}

/* Each thread opens with the record of a host, since equal pids may come from several hosts. */
static bool begin_thread(void *context, const ct_thread *thread)
{
    dftracer_writer *writer = context;
    ct_metadata metadata = ct_thread_metadata(thread);
    const ct_value *host = ct_metadata_find(metadata, CT_KEY_HOST_NAME);
    writer->key = ct_thread_key_of(thread);

    /* A reader nests calls by their times. Those are not enough if a call of no length lies on the
     * edge of another, or if a call is so long that it looks like damage. All records of a thread
     * that may have such a call get the field CT_EVENT_DEPTH. */
    writer->needs_depths =
        ct_needs_depths(writer->exporter, thread, writer->unit + writer->exponent);
    ct_queue_thread(&writer->queue, thread, NULL, 0);
    begin_record(writer->key, writer->out, ++writer->latest_id, ct_str("HH"), ct_str("dftracer"),
                 'M');
    ct_write_format(writer->out, ",\"" CT_EVENT_HOST "\":%" PRIu32, writer->key.host);
    end_metadata(writer, host && host->type == CT_STRING ? *host : ct_string_value(ct_str("")),
                 ct_u64_value(writer->key.host));
    for (size_t i = 0; i < metadata.count; i++) {
        write_entry(writer, &metadata.entries[i]);
    }
    if (writer->states_unit) {
        write_metadata(writer, ct_str("CM"), ct_string_value(ct_str("time_metric")),
                       ct_string_value(ct_str(ct_time_metrics[-writer->unit / 3])));
        writer->states_unit = false;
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

/* Writes the record of one call or mark. The two `tags` are the numbers that queue_call() passed
 * along: the record's id, and whether to write the depth. */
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

static bool queue_call(void *context, const ct_thread *thread, const ct_call *call)
{
    (void)thread;
    dftracer_writer *writer = context;
    ct_queue_call(&writer->queue, call, ++writer->latest_id, writer->needs_depths);
    return true;
}

/* Rounds a power of ten down to one that the tracer has a unit for: 0, -3, -6 or -9. So -4 gives
 * -6. Division rounds towards zero, and subtracting 2 first makes it round down. */
static int tracer_unit_for(int power)
{
    return power < 0 ? (power - 2) / 3 * 3 : 0;
}

/* The file's unit is the coarsest of the tracer's in which all times are whole numbers. The tree
 * has been rounded to nanoseconds if it was finer. */
static void choose_unit(dftracer_writer *writer)
{
    const ct_measure *measure = &writer->exporter->measure;
    int tree_unit = 0;
    writer->unit = MICROSECONDS; /* this stays if the tree's unit is not a time */
    writer->exponent = -(int)measure->scale;
    if (ct_exporter_has_times(writer->exporter) && ct_unit_exponent(measure->unit, &tree_unit)) {
        int stored = tree_unit - (int)measure->scale; /* a stored 1 is 10^stored seconds */
        writer->unit = tracer_unit_for(stored);
        writer->exponent = stored - writer->unit;
    }
    writer->states_unit = writer->unit != MICROSECONDS && writer->unit >= NANOSECONDS;
}

ct_status ct_dftracer_write(ct_exporter *exporter)
{
    dftracer_writer writer = {.exporter = exporter};
    choose_unit(&writer);
    ct_write_text(exporter->out, "[\n");
    ct_spell_strings(&writer.json, exporter->tree, ct_write_json_string, exporter->out);
    ct_queue_open(&writer.queue, write_node, &writer, exporter->out,
                  exporter->options->save.threads);
    writer.out = writer.queue.between;

    /* queue_call() is the visitor's `leave`, so each call comes after its callees. */
    ct_status status =
        ct_exporter_walk_all(exporter, &(ct_call_visitor){begin_thread, NULL, queue_call, &writer});
    ct_queue_close(&writer.queue);
    writer.out = exporter->out;

    /* A *lack entry* in the tree's metadata says why the tree is not the whole run, such as that
     * its file was cut short. We write those entries so that an import knows it too. Each record
     * needs a pid and a tid, and these borrow the last thread's, so a tree with no thread gets
     * none. */
    ct_metadata metadata = exporter->tree->metadata;
    bool has_thread = writer.latest_id > 0;
    for (size_t i = 0; has_thread && i < metadata.count; i++) {
        const ct_arg *entry = &metadata.entries[i];
        if (ct_is_lack_entry(entry)) {
            write_name_record(&writer, entry);
        }
    }
    ct_free_spellings(&writer.json);
    ct_write_text(exporter->out, "]\n");
    return status;
}
