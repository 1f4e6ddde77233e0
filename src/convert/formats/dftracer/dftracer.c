/* DFTracer's traces: one JSON record a line. */
#include "convert/formats/formats.h"

#include "convert/export/exporter.h"
#include "convert/formats/dftracer/neighbours.h"
#include "convert/formats/dftracer/parts.h"
#include "convert/formats/events/events.h"
#include "convert/formats/events/state.h"
#include "core/base/error.h"
#include "core/base/units.h"
#include "core/format/keys.h"
#include "core/format/lacks.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct dftracer_reader {
    ct_event_reader events;
    ct_hashes hashes;
    ct_arg_facts facts;  /* of the latest event */
    uint32_t given_host; /* by our own export, or CT_NO_HOST */
    bool has_time_metric;
    bool wants_bytes;
    bool has_start;
    bool has_end;      /* the call of that name, or a closing bracket */
    ct_name bytes_key; /* once a call has had them */
    uint64_t call_count;
    uint64_t aggregate_count;
    ct_life life;
    ct_incidents unknown;
    ct_incidents other_metrics;
    ct_incidents uncounted;
    ct_incidents unsized;
    ct_timeline timeline;
} dftracer_reader;

static bool is_named(const dftracer_reader *reader, uint64_t name, const char *text)
{
    return ct_name_is(&reader->timeline.names, (ct_name)name, text);
}

static const ct_raw_arg *arg_named(dftracer_reader *reader, const char *key)
{
    return ct_find_event_arg(&reader->events.event, &reader->timeline.names, key);
}

static bool count_in_role(const dftracer_reader *reader, ct_arg_role role, uint64_t *count)
{
    return ct_count_in(&reader->timeline.names, ct_arg_in_role(&reader->facts, role), count);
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

/* A GPU's records all carry the thread that drained their buffer. Work on the device belongs to its
 * stream, and a call of the runtime to its caller. */
static ct_frame_header true_tid(dftracer_reader *reader, const ct_trace_event *event)
{
    ct_names *names = &reader->timeline.names;
    ct_string category = ct_text_of(names, event->category);
    uint64_t caller = 0;
    uint64_t device = 0;
    uint64_t stream = 0;
    bool has_caller = count_in_role(reader, CT_ROLE_CALLER, &caller) && caller <= UINT32_MAX;
    bool has_device = count_in_role(reader, CT_ROLE_DEVICE, &device);
    bool has_stream = count_in_role(reader, CT_ROLE_STREAM, &stream);
    if (reader->given_host != CT_NO_HOST ||
        !(is_gpu_category(category) || (has_device && has_stream))) {
        return event->tid;
    }
    bool has_queue = !has_stream && count_in_role(reader, CT_ROLE_QUEUE, &stream);
    if (has_queue && !has_device) {
        (void)count_in_role(reader, CT_ROLE_AGENT, &device);
    }
    if (!(has_stream || has_queue) || (has_caller && strstr(category.data, "API"))) {
        return has_caller ? caller : event->tid;
    }
    char label[sizeof "GPU  stream " + 2 * sizeof(ct_number_text)];
    snprintf(label, sizeof label, "GPU %" PRIu64 " %s %" PRIu64, device,
             has_queue ? "queue" : "stream", stream);
    return CT_TEXT_LABEL | ct_name_of(names, ct_str(label));
}

/* Resolves the event's args, and finds its thread. */
static size_t thread_of(dftracer_reader *reader, ct_trace_event *event)
{
    const ct_arg_facts *facts = &reader->facts;
    ct_resolve_args(&reader->hashes, event, &reader->facts);
    uint32_t host = reader->given_host;
    if (host == CT_NO_HOST) {
        const ct_raw_arg *label = ct_arg_in_role(facts, CT_ROLE_HOST_HASH);
        label = label ? label : ct_arg_in_role(facts, CT_ROLE_HOST_NAME);
        host = ct_find_host(&reader->hashes, label ? *label : (ct_raw_arg){0}, event->pid);
    }
    bool may_be_moved = ct_arg_in_role(facts, CT_ROLE_CALLER) ||
                        ct_arg_in_role(facts, CT_ROLE_STREAM) ||
                        ct_arg_in_role(facts, CT_ROLE_QUEUE);
    return ct_timeline_find_thread(&reader->timeline, host, event->pid,
                                   may_be_moved ? true_tid(reader, event) : event->tid);
}

/* A forked worker has its parent's rank, which this file or another may give. */
static ct_frame_header inherited_rank(ct_timeline *timeline, const ct_timeline_process *process)
{
    const ct_timeline_process *all = ct_buffer_items(&timeline->processes);
    for (size_t i = 0;
         i < CT_MOST_GENERATIONS && process->rank == CT_NO_LABEL && process->parent != CT_NO_LABEL;
         i++) {
        size_t parent = ct_map_get(&timeline->process_by_label, process->host, process->parent);
        /* Of a parent, this file may hold no more than the lines that the fork inherited. */
        if (parent == CT_MAP_ABSENT ||
            (all[parent].rank == CT_NO_LABEL && all[parent].parent == CT_NO_LABEL)) {
            ct_string host =
                ct_text_of(&timeline->names, ct_timeline_host_at(timeline, process->host)->hash);
            return ct_ask_for_rank(timeline->importer, &timeline->names,
                                   (ct_process_label){host, process->parent});
        }
        process = &all[parent];
    }
    return process->rank;
}

/* ---- Metadata -------------------------------------------------------------------------------- */

static void take_time_metric(dftracer_reader *reader, const ct_raw_arg *value)
{
    for (int exponent = 0; value && ct_dftracer_time_metric(exponent); exponent -= 3) {
        if (value->type != CT_STRING ||
            !is_named(reader, value->bits, ct_dftracer_time_metric(exponent))) {
            continue;
        }
        if (!reader->has_time_metric) {
            reader->timeline.exponent = exponent;
        } else if (reader->timeline.exponent != exponent) {
            ct_note_event(&reader->events, &reader->other_metrics);
        }
        reader->has_time_metric = true;
    }
}

static void take_property(dftracer_reader *reader, size_t thread, const char *prefix,
                          ct_raw_arg entry)
{
    uint64_t rank = 0;
    if (is_named(reader, entry.key, "time_metric")) {
        take_time_metric(reader, &entry);
    } else if (is_named(reader, entry.key, "rank") &&
               ct_count_in(&reader->timeline.names, &entry, &rank) && rank <= UINT32_MAX) {
        ct_timeline_process_of(&reader->timeline, thread)->rank = rank;
    } else {
        ct_timeline_keep_entry(&reader->timeline, thread, true, prefix, entry);
    }
}

static void take_host(dftracer_reader *reader, const ct_trace_event *event, ct_raw_arg hash,
                      ct_name name)
{
    reader->given_host = CT_NO_HOST;
    if (event->host <= UINT32_MAX) {
        reader->given_host = ct_find_numbered_host(&reader->hashes, (uint32_t)event->host);
        ct_timeline_host_at(&reader->timeline, reader->given_host)->name = name;
        return;
    }
    hash.key = ct_name_of(&reader->timeline.names, ct_str("hhash"));
    ct_define_hash(&reader->hashes, CT_ROLE_HOST_HASH, hash, name);
    (void)ct_find_host(&reader->hashes, hash, event->pid);
}

/* The newest tracer's tables of files and of a workflow's entities, which hold no time. */
static bool is_table_row(const dftracer_reader *reader, ct_name name)
{
    return is_named(reader, name, "FS") || is_named(reader, name, "EH") ||
           is_named(reader, name, "ET") || is_named(reader, name, "ER");
}

static void take_metadata(dftracer_reader *reader, ct_trace_event *event)
{
    const ct_raw_arg *name = arg_named(reader, "name");
    const ct_raw_arg *value = arg_named(reader, "value");
    bool has_pair = name && name->type == CT_STRING && value;
    ct_hash_kind kind =
        has_pair ? ct_kind_defined_by(&reader->timeline.names, event->name) : CT_HASH_KINDS;
    if (kind == CT_HOST_HASH) {
        take_host(reader, event, *value, (ct_name)name->bits);
        return;
    }
    if (kind != CT_HASH_KINDS) {
        ct_define_hash(&reader->hashes, (ct_arg_role)(CT_ROLE_HOST_HASH + kind), *value,
                       (ct_name)name->bits);
        return;
    }
    size_t thread = thread_of(reader, event);
    if (thread == CT_MAP_ABSENT || ct_timeline_take_name(&reader->timeline, thread, event)) {
        return;
    }
    bool is_custom = is_named(reader, event->name, "CM");
    if (has_pair && (is_custom || is_named(reader, event->name, "PR"))) {
        take_property(reader, thread, is_custom ? CT_DFTRACER_CUSTOM : CT_DFTRACER_PROPERTY,
                      (ct_raw_arg){(ct_name)name->bits, value->type, value->bits});
    } else if (!is_table_row(reader, event->name)) {
        ct_note_event(&reader->events, &reader->unknown);
    }
}

/* ---- Calls and marks ------------------------------------------------------------------------- */

/* `result` is what the call returned, or the sum of that, and `item_bytes` is what that makes if it
 * counts items. Returns false if the bytes are not known for that reason. */
static bool add_bytes(dftracer_reader *reader, const ct_trace_event *event, uint64_t result,
                      uint64_t item_bytes)
{
    ct_meanings *meanings = &reader->hashes.meanings;
    ct_transfer transfer = (ct_transfer)ct_meaning_of(meanings, event->name).transfer;
    if (transfer == CT_MOVES_NOTHING || !ct_meaning_of(meanings, event->category).is_io ||
        ct_arg_in_role(&reader->facts, CT_ROLE_BYTES)) {
        return true;
    }
    uint64_t bytes = transfer == CT_MOVES_ITEMS ? item_bytes : result;
    if (bytes == CT_UNKNOWN_BYTES) {
        return false;
    }
    if (reader->bytes_key == CT_NAME_EMPTY) {
        reader->bytes_key = ct_name_of(&reader->timeline.names, ct_str(CT_ARG_BYTES));
    }
    ct_add_event_arg(&reader->events, (ct_raw_arg){reader->bytes_key, CT_U64, bytes});
    return true;
}

static void take_call(dftracer_reader *reader, const ct_trace_event *event, size_t thread)
{
    uint64_t number = 0;
    if (reader->wants_bytes && count_in_role(reader, CT_ROLE_RESULT, &number)) {
        uint64_t size = 0;
        bool has_size = count_in_role(reader, CT_ROLE_ITEM_SIZE, &size);
        (void)add_bytes(reader, event, number,
                        has_size ? ct_bytes_of_items(number, size) : CT_UNKNOWN_BYTES);
    }
    if (count_in_role(reader, CT_ROLE_PARENT, &number) && number <= UINT32_MAX &&
        is_named(reader, event->name, "start")) {
        ct_timeline_process_of(&reader->timeline, thread)->parent = number;
    }
    ct_timed_span timed;
    ct_span_of_event(&reader->events, 0, &timed);
    bool has_level = count_in_role(reader, CT_ROLE_LEVEL, &number);
    if (has_level && !timed.is_our_own) {
        timed.hint.depth = (unsigned)(number + 1) & CT_DEEPEST_HINT;
    }
    ct_take_fingerprint(&reader->events, has_level, &timed.hint);
    ct_timeline_add(&reader->timeline, thread, &timed);
    reader->call_count++;
}

/* Our own export writes every mark so, and its args say what it is. */
static void take_mark(dftracer_reader *reader, const ct_trace_event *event, size_t thread)
{
    ct_aggregate_record record = {0};
    bool is_foreign = !(event->flags & CT_MARK);
    bool is_aggregate = is_foreign && ct_read_aggregate(&reader->events, &record);
    if (record.has_bad_total) {
        ct_note_event(&reader->events, &reader->events.timeless);
        return;
    }
    if (record.has_results && !add_bytes(reader, event, record.result_sum, record.item_bytes)) {
        ct_note_event(&reader->events, &reader->unsized);
    }
    if (is_foreign && !is_aggregate && event->phase == 'C') {
        ct_name key = ct_name_of(&reader->timeline.names, ct_str(CT_ARG_COUNTER));
        ct_add_event_arg(&reader->events, (ct_raw_arg){key, CT_BOOL, true});
    }
    ct_timed_span timed;
    ct_span_of_event(&reader->events, CT_MARK, &timed);
    timed.duration = record.total;
    if (is_aggregate) {
        timed.hint.traits = CT_SPAN_IS_AGGREGATE;
        ct_take_fingerprint(&reader->events, false, &timed.hint);
    }
    ct_timeline_add(&reader->timeline, thread, &timed);
    reader->aggregate_count += is_aggregate;
    if (is_aggregate && !record.is_count_exact) {
        ct_note_event(&reader->events, &reader->uncounted);
    }
}

static void take_timed_event(dftracer_reader *reader, ct_trace_event *event)
{
    bool is_call = event->phase == 'X';
    if (is_call && event->duration.whole == 0 && is_named(reader, event->name, "end")) {
        reader->has_end = true;
        take_time_metric(reader,
                         event->has_numeric_phase ? arg_named(reader, "cfg.time_metric") : NULL);
    } else if (reader->call_count == 0) {
        reader->has_start |=
            is_named(reader, event->name, "start") && is_named(reader, event->category, "dftracer");
    }
    size_t thread = thread_of(reader, event);
    if (thread == CT_MAP_ABSENT) {
        return;
    }
    ct_timeline_thread_at(&reader->timeline, thread)->order = CT_ORDER_OF_RETURN;
    if (is_call) {
        take_call(reader, event, thread);
    } else {
        take_mark(reader, event, thread);
    }
}

static void take_event(dftracer_reader *reader, ct_trace_event *event)
{
    if (event->phase == 'M') {
        take_metadata(reader, event);
    } else if (event->phase != 'X' && event->phase != 'C' && event->phase != 'A') {
        ct_note_event(&reader->events, &reader->unknown);
    } else if (!event->has_time || event->has_bad_number) {
        ct_note_event(&reader->events, &reader->events.timeless);
    } else {
        take_timed_event(reader, event);
    }
}

/* ---- Files ----------------------------------------------------------------------------------- */

static ct_status read_part(dftracer_reader *reader, ct_importer *importer)
{
    reader->unknown = (ct_incidents){0};
    ct_event_options options = {.takes_fingerprints = true, .needs_arg = ct_dftracer_needs_arg};
    ct_event_reader_open(&reader->events, importer, importer->source, &reader->timeline.names,
                         options);
    for (ct_trace_event *event = NULL; (event = ct_next_event(&reader->events)) != NULL;) {
        take_event(reader, event);
    }
    ct_status status = ct_event_reader_report(&reader->events);
    reader->has_end |= reader->events.is_closed;
    ct_event_reader_close(&reader->events);
    if (status == CT_OK && reader->other_metrics.count > 0) {
        return ct_fail(importer->error, CT_ERR_CORRUPT, reader->other_metrics.offset,
                       "line %" PRIu64 " gives the trace a second, different time_metric; "
                       "give the files that were joined one by one",
                       reader->other_metrics.line);
    }
    if (status == CT_OK) {
        status = ct_importer_lose(importer, &reader->unknown, "record of an unknown kind",
                                  "records of unknown kinds");
    }
    if (status == CT_OK) {
        status = ct_timeline_report(&reader->timeline);
    }
    return status == CT_OK ? ct_importer_end_part(importer) : status;
}

static void describe_args(const dftracer_reader *reader, const ct_importer *importer)
{
    static const char *const keys[] = {"dur_sum", "dur_min", "dur_max"};
    for (size_t i = 0; i < CT_COUNT_OF(keys) && reader->aggregate_count > 0; i++) {
        ct_importer_set_arg_unit(importer, ct_str(keys[i]),
                                 ct_str(ct_time_unit(reader->timeline.exponent)));
    }
}

static bool revise_thread(void *context, ct_timeline_thread *thread, ct_buffer *sorted)
{
    dftracer_reader *reader = context;
    return ct_drop_repeats(thread, sorted, &thread->dropped) &&
           (!(thread->traits & CT_SPAN_IS_AGGREGATE) ||
            ct_place_aggregates(&reader->timeline, &reader->hashes.meanings, reader->life, thread,
                                sorted));
}

static ct_incidents count_repeats(const ct_timeline *timeline)
{
    ct_incidents all = {0};
    for (size_t i = 0; i < ct_timeline_thread_count(timeline); i++) {
        const ct_incidents *own = &ct_timeline_thread_at(timeline, i)->dropped;
        if (own->count > 0 && (all.count == 0 || own->line < all.line)) {
            all.line = own->line;
        }
        all.count += own->count;
    }
    return all;
}

static void settle(dftracer_reader *reader, const ct_importer *importer)
{
    ct_timeline *timeline = &reader->timeline;
    ct_timeline_process *processes = ct_buffer_items(&timeline->processes);
    for (size_t i = 0; i < timeline->processes.size / sizeof *processes; i++) {
        processes[i].rank = inherited_rank(timeline, &processes[i]);
    }
    ct_hashes_settle(&reader->hashes);
    ct_timeline_settle(timeline, &(ct_trace_facts){.rank = CT_NO_LABEL});
    reader->life = reader->aggregate_count > 0 ? ct_life_of(timeline) : reader->life;

    /* Placing aggregated records interns names, which only one thread may do. */
    unsigned threads = reader->aggregate_count > 0 ? 1 : ct_feed_threads(importer->feed);
    ct_timeline_nest(timeline, threads, revise_thread, reader);
    ct_incidents repeated = count_repeats(timeline);
    describe_args(reader, importer);
    ct_importer_mention(importer, &repeated, "left out", "repeat of a line that a fork wrote twice",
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

/* A tracer that is killed between two flushes leaves only whole lines. Forked workers often end so,
 * but a rank's own process should not. */
static bool was_killed(const dftracer_reader *reader, const ct_importer *importer)
{
    const ct_timeline *timeline = &reader->timeline;
    ct_value reason;
    ct_string key = ct_lack_entry(CT_LACKS_CUT, "").key;
    return reader->has_start && !reader->has_end &&
           !ct_metadata_group_find(&importer->builder->metadata, key, &reason) &&
           ct_timeline_thread_count(timeline) > 0 &&
           (ct_timeline_process_of(timeline, 0)->rank != CT_NO_LABEL ||
            ct_rank_in_name(timeline->path) != CT_NO_LABEL);
}

static ct_status read_dftracer(ct_importer *importer)
{
    dftracer_reader reader = {.given_host = CT_NO_HOST, .wants_bytes = ct_wants_bytes(importer)};
    ct_timeline_open(&reader.timeline, importer);
    ct_hashes_open(&reader.hashes, &reader.timeline);
    bool has_bracket = ct_string_starts_with(importer->head, ct_str("["));
    ct_status status = CT_OK;
    while (status == CT_OK && importer->source) {
        status = read_part(&reader, importer);
    }
    if (status == CT_OK && has_bracket && was_killed(&reader, importer)) {
        status = ct_importer_damage(importer, CT_ERR_TRUNCATED, 0,
                                    "the file is cut short: it has the tracer's start, but neither "
                                    "its end nor a closing bracket");
    }
    if (status == CT_OK) {
        settle(&reader, importer);
    }
    ct_hashes_close(&reader.hashes);
    ct_timeline_close(&reader.timeline);
    return status;
}

static ct_status probe_dftracer(ct_importer *importer)
{
    ct_event_survey survey;
    ct_status status = ct_survey_events(importer, &survey);
    return status == CT_OK && !survey.is_dftracer ? CT_ERR_FORMAT : status;
}

const ct_format_row ct_dftracer_format = {
    .about = {"dftracer", "a DFTracer trace", ".pfw", true, true, NULL, 0},
    .probe = probe_dftracer,
    .read = read_dftracer,
    .is_text = true,
    .is_stream = true,
    .reads_ahead = true,
    .prepare = ct_prepare_events,
    .write = ct_dftracer_write,
};
