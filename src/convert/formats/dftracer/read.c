/* Reads DFTracer's traces, which have one JSON object, or *record*, on each line. The shared
 * reader in ../events parses each into an *event*, and this file decides what each phase ("ph")
 * becomes:
 *
 *     X       a call
 *     C, A    a *mark*, which is a node that takes no time: a counter, or an *aggregated
 *             record*, which sums up many short calls
 *     M       metadata, whose kind is the record's name:
 *               HH, FH, SH    the host, file or string that a hash stands for
 *               PR, CM        a property of the process, or the program's custom metadata
 *               thread_name, process_name
 *
 * Calls and marks are stored as *spans* (../events/trace.h), which are nested by time at the end.
 * A record's thread is given by its host, pid and tid. The tracer writes a call when it returns,
 * so callees come before their callers. One trace may go on through several files.
 *
 * The args that matter here, such as "ret" and "level", have small numbers called *tags*
 * (meanings.c), by which ct_tagged_arg() finds them at once. "Our own export" means a file that
 * write.c wrote. */
#include "convert/formats/dftracer/dftracer.h"

#include "convert/formats/formats.h"
#include "core/base/error.h"
#include "core/base/units.h"
#include "core/format/lacks.h"

#include <calltree/analyze.h>
#include <inttypes.h>
#include <stdio.h>

#define NO_HOST UINT32_MAX

typedef struct dftracer_reader {
    ct_event_reader events;
    ct_trace trace;
    ct_meanings meanings;
    uint32_t given_host; /* the position of the host that our own export has set, or NO_HOST */
    bool has_time_metric;
    bool has_start;    /* the call with which the tracer opens a process */
    bool has_end;      /* the call with which it closes one, or a closing bracket */
    ct_name bytes_key; /* CT_ARG_BYTES, once a call has needed it */
    uint64_t call_count;
    uint64_t aggregate_count;
    ct_life life; /* from the first call's start to the last one's end */

    /* Each of these counts the records of one kind, for a message. */
    ct_incidents unknown;
    ct_incidents other_metrics; /* "time_metric" records that contradict the first */
    ct_incidents uncounted;     /* aggregated records whose count is only a lower bound */
    ct_incidents unsized;       /* aggregated records whose bytes are not known */
} dftracer_reader;

static ct_arg_use classify_arg(void *meanings, ct_name key)
{
    return ct_meaning_of(meanings, key)->use;
}

static bool is_named(const dftracer_reader *reader, ct_name name, const char *text)
{
    return ct_name_is(&reader->trace.names, name, text);
}

/* The value of the latest event's arg with that tag, or CT_NO_COUNT. */
static uint64_t tagged_count(const dftracer_reader *reader, ct_dftracer_tag tag)
{
    const ct_raw_arg *arg = ct_tagged_arg(&reader->events, tag);
    return arg ? ct_count_in(&reader->trace.names, arg) : CT_NO_COUNT;
}

/* ---- Threads --------------------------------------------------------------------------------- */

static bool is_gpu_category(ct_string category)
{
    static const char *const starts[] = {"CUDA", "CUPTI",           "HIP",     "HSA",
                                         "ROC",  "KERNEL_DISPATCH", "MEMORY_", "SCRATCH_MEMORY"};
    bool is_gpu = false;
    for (size_t i = 0; i < CT_COUNT_OF(starts); i++) {
        is_gpu |= ct_string_starts_with(category, ct_str(starts[i]));
    }
    return is_gpu;
}

/* A GPU's records all carry the tid of the thread that drained their buffer. Work on the device
 * belongs to its stream or queue, and a call of the runtime belongs to its caller. */
static ct_event_label true_tid(dftracer_reader *reader)
{
    const ct_trace_event *event = &reader->events.event;
    ct_string category = ct_text_of(&reader->trace.names, event->category);
    uint64_t caller = tagged_count(reader, CT_TAG_CALLER);
    uint64_t device = tagged_count(reader, CT_TAG_DEVICE);
    uint64_t stream = tagged_count(reader, CT_TAG_STREAM);
    if (!is_gpu_category(category) && (device == CT_NO_COUNT || stream == CT_NO_COUNT)) {
        return event->tid;
    }
    bool is_queue = stream == CT_NO_COUNT;
    if (is_queue) {
        stream = tagged_count(reader, CT_TAG_QUEUE);
        device = device != CT_NO_COUNT ? device : tagged_count(reader, CT_TAG_AGENT);
    }
    if (stream == CT_NO_COUNT || (caller <= UINT32_MAX && strstr(category.data, "API"))) {
        return caller <= UINT32_MAX ? caller : event->tid;
    }
    char label[sizeof "GPU  stream " + 2 * sizeof(ct_number_text)];
    snprintf(label, sizeof label, "GPU %" PRIu64 " %s %" PRIu64, device != CT_NO_COUNT ? device : 0,
             is_queue ? "queue" : "stream", stream);
    return CT_TEXT_LABEL | ct_name_of(&reader->trace.names, ct_str(label));
}

/* The latest event's thread, or NULL after a failure. In our own export the host has been given
 * and the tids are right already, so neither is worked out from the args. */
static ct_trace_thread *find_thread(dftracer_reader *reader)
{
    const unsigned gpu_tags = 1U << CT_TAG_CALLER | 1U << CT_TAG_STREAM | 1U << CT_TAG_QUEUE;
    const ct_trace_event *event = &reader->events.event;
    uint32_t host = reader->given_host;
    ct_event_label tid = event->tid;
    if (host == NO_HOST) {
        unsigned tag =
            ct_tagged_arg(&reader->events, CT_HOST_HASH) ? CT_HOST_HASH : CT_TAG_HOST_NAME;
        host =
            ct_find_host(&reader->meanings, tag, ct_tagged_arg(&reader->events, tag), event->pid);
        tid = event->tags & gpu_tags ? true_tid(reader) : tid;
    }
    return ct_trace_find_thread(&reader->trace, host, event->pid, tid);
}

/* A forked worker has its parent's rank, which this file or another may give. */
static ct_event_label inherited_rank(ct_trace *trace, const ct_trace_process *process)
{
    for (size_t i = 0;
         i < CT_MOST_GENERATIONS && process->rank == CT_NO_LABEL && process->parent != CT_NO_LABEL;
         i++) {
        size_t found = ct_map_get(&trace->process_by_label, process->host, process->parent);
        const ct_trace_process *parent =
            found != CT_MAP_ABSENT ? &trace->processes.items[found] : NULL;
        /* Of a parent, this file may hold no more than the lines that the fork inherited. */
        if (!parent || (parent->rank == CT_NO_LABEL && parent->parent == CT_NO_LABEL)) {
            return ct_ask_for_rank(trace, ct_parent_of(trace, process));
        }
        process = parent;
    }
    return process->rank;
}

/* ---- Metadata -------------------------------------------------------------------------------- */

/* Sets the unit of the trace's times from a value such as "NS". Ignores NULL and unknown values. */
static void take_time_metric(dftracer_reader *reader, const ct_raw_arg *value)
{
    unsigned number =
        value && value->type == CT_STRING
            ? ct_name_among(&reader->trace.names, (ct_name)value->bits, ct_time_metrics)
            : 0;
    int exponent = -3 * ((int)number - 1); /* the numbers 1 to 4 are SEC, MS, US and NS */
    if (number > 0 && reader->has_time_metric) {
        ct_note_event(&reader->events, exponent != reader->trace.exponent, &reader->other_metrics);
    } else if (number > 0) {
        reader->trace.exponent = exponent;
        reader->has_time_metric = true;
    }
}

static void take_property(dftracer_reader *reader, const ct_trace_thread *thread,
                          const char *prefix, ct_raw_arg property)
{
    uint64_t number = ct_count_in(&reader->trace.names, &property);
    if (is_named(reader, property.key, "time_metric")) {
        take_time_metric(reader, &property);
    } else if (is_named(reader, property.key, "rank") && number <= UINT32_MAX) {
        ct_process_of(&reader->trace, thread)->rank = number;
    } else {
        ct_trace_keep_entry(&reader->trace, thread, true, prefix, property);
    }
}

/* Takes an HH, FH or SH record, which says that `hash` stands for `name`. An HH record from our
 * own export has the host's number instead, and all records that follow belong to that host. */
static void take_definition(dftracer_reader *reader, ct_hash_kind kind, const ct_raw_arg *hash,
                            ct_name name)
{
    const ct_trace_event *event = &reader->events.event;
    if (kind == CT_HOST_HASH && event->host <= UINT32_MAX) {
        reader->given_host = ct_find_numbered_host(&reader->meanings, (uint32_t)event->host, name);
        return;
    }
    ct_define_hash(&reader->meanings, kind, *hash, name);
    if (kind == CT_HOST_HASH) {
        reader->given_host = NO_HOST;
        (void)ct_find_host(&reader->meanings, CT_HOST_HASH, hash, event->pid); /* notes the pid */
    }
}

static void take_metadata(dftracer_reader *reader)
{
    /* The newest tracer's tables of files and of a workflow's entities, which hold no time. */
    static const char *const tables[] = {"FS", "EH", "ET", "ER", NULL};
    ct_name record = reader->events.event.name;
    const ct_raw_arg *name = ct_find_event_arg(&reader->events, "name");
    const ct_raw_arg *value = ct_find_event_arg(&reader->events, "value");
    bool has_pair = name && name->type == CT_STRING && value;
    ct_hash_kind kind = ct_kind_defined_by(&reader->events);
    if (has_pair && kind != CT_NO_HASH) {
        take_definition(reader, kind, value, (ct_name)name->bits);
        return;
    }
    ct_trace_thread *thread = find_thread(reader);
    if (!thread || ct_trace_take_name(&reader->trace, thread, &reader->events)) {
        return;
    }
    bool is_custom = is_named(reader, record, "CM");
    if (has_pair && (is_custom || is_named(reader, record, "PR"))) {
        take_property(reader, thread, is_custom ? CT_DFTRACER_CUSTOM : CT_DFTRACER_PROPERTY,
                      (ct_raw_arg){(ct_name)name->bits, value->type, value->bits});
    } else {
        ct_note_event(&reader->events, !ct_name_among(&reader->trace.names, record, tables),
                      &reader->unknown);
    }
}

/* ---- Calls and marks ------------------------------------------------------------------------- */

/* Gives a read or a write the arg CT_ARG_BYTES. That is its `result` or, if the result counts
 * items, `item_bytes`. Returns false if it should have the arg, but the bytes are not known. */
static bool add_bytes(dftracer_reader *reader, uint64_t result, uint64_t item_bytes)
{
    ct_event_reader *events = &reader->events;
    unsigned transfer = ct_meaning_of(&reader->meanings, events->event.name)->transfer;
    if (transfer == CT_MOVES_NOTHING || ct_tagged_arg(events, CT_TAG_BYTES) ||
        !ct_is_io_category(events->names, events->event.category)) {
        return true;
    }
    uint64_t bytes = transfer == CT_MOVES_ITEMS ? item_bytes : result;
    if (bytes == CT_NO_COUNT) {
        return false;
    }
    if (reader->bytes_key == CT_NAME_EMPTY) {
        reader->bytes_key = ct_name_of(events->names, ct_str(CT_ARG_BYTES));
    }
    (void)CT_APPEND(events->heap, &events->args, (ct_raw_arg){reader->bytes_key, CT_U64, bytes});
    return true;
}

/* The tracer opens a process with a call "start", and closes it with "end". */
static void note_start_or_end(dftracer_reader *reader, const ct_trace_thread *thread)
{
    const ct_trace_event *event = &reader->events.event;
    uint64_t parent = tagged_count(reader, CT_TAG_PARENT);
    if (event->duration.whole == 0 && is_named(reader, event->name, "end")) {
        reader->has_end = true;
        take_time_metric(reader, event->has_numeric_phase
                                     ? ct_tagged_arg(&reader->events, CT_TAG_TIME_METRIC)
                                     : NULL);
    } else if ((reader->call_count == 0 || parent <= UINT32_MAX) &&
               is_named(reader, event->name, "start")) {
        ct_trace_process *process = ct_process_of(&reader->trace, thread);
        process->parent = parent <= UINT32_MAX ? parent : process->parent;
        reader->has_start |=
            reader->call_count == 0 && is_named(reader, event->category, "dftracer");
    }
}

static void take_call(dftracer_reader *reader, ct_trace_thread *thread)
{
    const ct_trace_event *event = &reader->events.event;
    note_start_or_end(reader, thread);
    uint64_t result = tagged_count(reader, CT_TAG_RESULT);
    if (result != CT_NO_COUNT) {
        (void)add_bytes(reader, result,
                        ct_multiply_counts(result, tagged_count(reader, CT_TAG_ITEM_SIZE)));
    }
    ct_trace_span span;
    ct_span_of_event(&reader->events, 0, &span);
    uint64_t level = tagged_count(reader, CT_TAG_LEVEL);
    if (level != CT_NO_COUNT && !span.is_our_own) {
        /* The depth settles ties in time. A depth of 0 means unknown, hence the 1. */
        span.hint.depth = (unsigned)(level + 1) & CT_DEEPEST_HINT;
    }
    /* Tells repeats.c that an equal line can only be a copy. A tracer that is set to write args
     * also gives each call a different id. A "level" proves that setting. The newest version writes
     * no levels, so there we go by args on a call that took some time. */
    if (event->has_id && (level != CT_NO_COUNT || (event->has_args && event->duration.whole > 0))) {
        span.hint.traits |= CT_SPAN_IS_UNIQUE;
    }
    ct_trace_add(&reader->trace, thread, &span);
    reader->call_count++;
}

/* Our own export writes every mark as a counter, and its args already say what it is. */
static void take_mark(dftracer_reader *reader, ct_trace_thread *thread)
{
    ct_event_reader *events = &reader->events;
    ct_aggregate_record record = {0};
    bool is_ours = events->event.flags & CT_MARK;
    bool is_aggregate = !is_ours && ct_read_aggregate(events, &record);
    if (ct_note_event(events, record.has_bad_total, &events->timeless)) {
        return;
    }
    if (is_aggregate) {
        reader->aggregate_count++;
        ct_note_event(events, !record.is_count_exact, &reader->uncounted);
        ct_note_event(events,
                      record.result_sum != CT_NO_COUNT &&
                          !add_bytes(reader, record.result_sum, record.item_bytes),
                      &reader->unsized);
    } else if (!is_ours && events->event.phase == 'C') {
        ct_add_event_arg(events, CT_ARG_COUNTER, CT_BOOL, true);
    }
    ct_trace_span span;
    ct_span_of_event(events, CT_MARK, &span);
    span.duration = record.total; /* ct_trace_add() turns this into the arg CT_ARG_LENGTH */
    span.hint.traits = is_aggregate ? CT_SPAN_IS_AGGREGATE : 0;

    /* repeats.c ignores spans whose fingerprint is 0, so counters are never dropped as copies. */
    span.hint.fingerprint = is_aggregate ? span.hint.fingerprint : 0;
    ct_trace_add(&reader->trace, thread, &span);
}

static void take_event(dftracer_reader *reader)
{
    char phase = reader->events.event.phase;
    if (phase == 'M') {
        take_metadata(reader);
        return;
    }
    bool is_unknown = phase != 'X' && phase != 'C' && phase != 'A';
    if (ct_note_event(&reader->events, is_unknown, &reader->unknown) ||
        !ct_check_event_times(&reader->events)) {
        return;
    }
    ct_resolve_hashes(&reader->meanings, &reader->events.args);
    ct_trace_thread *thread = find_thread(reader);
    if (!thread) {
        return;
    }
    thread->order = CT_ORDER_OF_RETURN; /* tells ct_trace_nest() how to settle ties in time */
    if (phase == 'X') {
        take_call(reader, thread);
    } else {
        take_mark(reader, thread);
    }
}

/* ---- Files ----------------------------------------------------------------------------------- */

static bool read_file(dftracer_reader *reader, ct_importer *importer)
{
    ct_event_reader *events = &reader->events;
    ct_event_options options = {classify_arg, &reader->meanings, .takes_fingerprints = true};
    reader->unknown = (ct_incidents){0};
    ct_event_reader_open(events, importer, importer->source, &reader->trace.names, options);
    while (ct_next_event(events)) {
        take_event(reader);
    }
    ct_event_reader_close(events);
    reader->has_end |= events->is_closed;
    if (ct_event_reader_report(events) && reader->other_metrics.count > 0) {
        return ct_scope_fail(importer->scope, CT_ERR_CORRUPT, reader->other_metrics.offset,
                             "line %" PRIu64 " gives the trace a second, different time_metric; "
                             "give the files that were joined one by one",
                             reader->other_metrics.line);
    }
    return ct_importer_report_incidents(importer, &reader->unknown, "skipped",
                                        "record of an unknown kind", "records of unknown kinds") &&
           ct_trace_report(&reader->trace) && ct_importer_next_file(importer);
}

/* Whether the trace seems to be cut short, although no line is broken: a tracer that is killed
 * between two flushes leaves a "start" and no "end". Forked workers often end so, and thus this
 * counts only for a process with a rank. It is false if the tree's metadata already reports a cut.
 */
static bool was_killed(const dftracer_reader *reader)
{
    const ct_trace *trace = &reader->trace;
    ct_value reason;
    ct_string known_cut = ct_lack_entry(CT_LACKS_CUT, "").key;
    return reader->has_start && !reader->has_end &&
           !ct_metadata_group_find(&trace->importer->builder->metadata, known_cut, &reason) &&
           (trace->processes.items[0].rank != CT_NO_LABEL ||
            ct_rank_in_name(trace->path) != CT_NO_LABEL);
}

/* Runs on each thread's sorted spans, just before they are nested. Drops the lines that a fork
 * wrote twice, and moves aggregated records into their likely callers. */
static bool revise_thread(void *context, ct_sorted_spans *sorted)
{
    const dftracer_reader *reader = context;
    return ct_drop_repeats(reader->trace.heap, sorted) &&
           (!(sorted->thread->traits & CT_SPAN_IS_AGGREGATE) ||
            ct_place_aggregates(&reader->trace, reader->life, sorted));
}

/* Once all files are read, fills in ranks and hashes, and nests the spans into calls. */
static bool make_calls(dftracer_reader *reader)
{
    static const char *const time_keys[] = {"dur_sum", "dur_min", "dur_max"};
    ct_trace *trace = &reader->trace;
    for (size_t i = 0; i < trace->processes.count; i++) {
        trace->processes.items[i].rank = inherited_rank(trace, &trace->processes.items[i]);
    }
    ct_settle_hashes(&reader->meanings);
    if (!ct_trace_settle(trace, &(ct_wrapper_fields){.rank = CT_NO_LABEL})) {
        return false;
    }
    if (reader->aggregate_count > 0) {
        reader->life = ct_life_of(trace);
        for (size_t i = 0; i < CT_COUNT_OF(time_keys); i++) {
            ct_importer_set_arg_unit(trace->importer, ct_str(time_keys[i]),
                                     ct_str(ct_time_unit(trace->exponent)));
        }
    }
    return ct_trace_nest(trace, revise_thread, reader);
}

static void warn_of_repeats_and_aggregates(const dftracer_reader *reader, ct_importer *importer)
{
    ct_incidents repeats = {.line = UINT64_MAX};
    for (size_t i = 0; i < reader->trace.threads.count; i++) {
        const ct_incidents *dropped = &reader->trace.threads.items[i].dropped;
        repeats.line = dropped->count > 0 ? ct_u64_min(repeats.line, dropped->line) : repeats.line;
        repeats.count += dropped->count;
    }
    ct_importer_mention(importer, &repeats, "left out", "repeat of a line that a fork wrote twice",
                        "repeats of lines that a fork wrote twice");
    ct_importer_mention(importer, &reader->uncounted, "gave the fewest possible calls to",
                        "aggregated record without a count", "aggregated records without a count");
    ct_importer_mention(importer, &reader->unsized, "gave no " CT_ARG_BYTES " to",
                        "aggregated record whose items vary in size",
                        "aggregated records whose items vary in size");
    /* Where only short calls are aggregated, few of them are inside others. */
    if (reader->aggregate_count > reader->call_count) {
        ct_warn(&importer->warnings, CT_ERR_FORMAT, 0,
                "the trace holds %" PRIu64 " aggregated record%s and %" PRIu64
                " timed call%s; records do not nest, so each one's self time includes its callees",
                reader->aggregate_count, ct_plural(reader->aggregate_count), reader->call_count,
                ct_plural(reader->call_count));
    }
}

static void read_dftracer(ct_importer *importer)
{
    dftracer_reader reader = {.meanings.trace = &reader.trace, .given_host = NO_HOST};
    ct_trace_open(&reader.trace, importer);
    bool has_bracket = ct_string_starts_with(importer->head, ct_str("["));

    /* read_file() moves `source` on to the trace's next file, or sets it to NULL. */
    while (importer->source) {
        if (!read_file(&reader, importer)) {
            return;
        }
    }
    if (has_bracket && was_killed(&reader)) {
        ct_importer_report_damage(importer, CT_ERR_TRUNCATED, 0,
                                  "the file is cut short: it has the tracer's start, but neither "
                                  "its end nor a closing bracket");
    }
    if (ct_scope_is_ok(importer->scope) && make_calls(&reader)) {
        warn_of_repeats_and_aggregates(&reader, importer);
    }
}

static ct_status probe_dftracer(ct_importer *importer)
{
    ct_event_probe probe;
    ct_status status = ct_probe_events(importer, &probe);
    return status == CT_OK && !probe.is_dftracer ? CT_ERR_FORMAT : status;
}

const ct_format_row ct_dftracer_format = {
    .about = {"dftracer", "a DFTracer trace", ".pfw", .can_import = true, .can_export = true},
    .probe = probe_dftracer,
    .read = read_dftracer,
    .is_text = true,
    .is_stream = true,
    .reads_ahead = true,
    .prepare = ct_prepare_events,
    .write = ct_dftracer_write,
};
