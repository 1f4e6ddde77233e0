/* What Perfetto and speedscope need: strict JSON with "traceEvents" first, a first event with no
 * category, callers before callees, ids of 31 bits, and times that survive a double. */

#include "convert/formats/chrome/parts.h"
#include "convert/formats/events/writing.h"
#include "core/base/numbering.h"
#include "core/base/units.h"
#include "core/base/value.h"
#include "core/format/keys.h"
#include "core/format/lacks.h"
#include "query/batch.h"
#include "text/decimal.h"
#include "text/escape.h"
#include "text/number.h"
#include "text/slices.h"

#include <inttypes.h>
#include <stdio.h>

/* ---- Lanes ----------------------------------------------------------------------------------- */

/* Viewers need the calls of a thread to nest. Those that overlap are moved to further lanes, each
 * of which is written as a thread of its own. */

#define CT_NO_LANE SIZE_MAX

/* Start with every heap set. */
typedef struct ct_lanes {
    ct_buffer lanes;
    ct_buffer callers; /* of size_t: the lane at each depth */
} ct_lanes;

enum {
    /* Only the newest lanes are tried, so that any pattern of overlaps takes linear time. */
    LANES_TRIED = 256
};

typedef struct lane_state {
    uint64_t floor;      /* nothing may start before this */
    ct_buffer open_ends; /* of uint64_t, outermost first */
} lane_state;

static size_t lane_count(const ct_lanes *lanes)
{
    return lanes->lanes.size / sizeof(lane_state);
}

static lane_state *lane_at(const ct_lanes *lanes, size_t index)
{
    return (lane_state *)ct_buffer_items(&lanes->lanes) + index;
}

static bool has_room(lane_state *tried, uint64_t start, uint64_t end)
{
    if (start < tried->floor) {
        return false;
    }
    while (tried->open_ends.size > 0) {
        uint64_t open_end = *(const uint64_t *)ct_buffer_last(&tried->open_ends, sizeof open_end);
        if (open_end > start) {
            return end <= open_end;
        }
        tried->floor = open_end;
        tried->open_ends.size -= sizeof open_end;
    }
    return true;
}

static size_t find_room(ct_lanes *lanes, size_t preferred, uint64_t start, uint64_t end)
{
    size_t count = lane_count(lanes);
    if (preferred < count && has_room(lane_at(lanes, preferred), start, end)) {
        return preferred;
    }
    for (size_t i = count > LANES_TRIED ? count - LANES_TRIED : 0; i < count; i++) {
        if (has_room(lane_at(lanes, i), start, end)) {
            return i;
        }
    }
    lane_state added = {.open_ends.heap = lanes->lanes.heap};
    return ct_buffer_append(&lanes->lanes, &added, sizeof added) ? count : CT_NO_LANE;
}

/* Takes a thread's calls in order. Lanes count from 0, and a new one is the next number.
 * CT_NO_LANE means that the heap refused. */
static size_t choose_lane(ct_lanes *lanes, const ct_call *call)
{
    size_t chosen = 0;
    lanes->callers.size = (call->depth - 1) * sizeof chosen;
    if (call->depth > 1) {
        chosen = *(const size_t *)ct_buffer_last(&lanes->callers, sizeof chosen);
    }
    if (call->duration > 0) {
        uint64_t end = ct_saturating_add(call->start, call->duration);
        chosen = find_room(lanes, chosen, call->start, end);
        if (chosen == CT_NO_LANE ||
            !ct_buffer_append(&lane_at(lanes, chosen)->open_ends, &end, sizeof end)) {
            return CT_NO_LANE;
        }
        lane_at(lanes, chosen)->floor = call->start;
    }
    return ct_buffer_append(&lanes->callers, &chosen, sizeof chosen) ? chosen : CT_NO_LANE;
}

/* Leaves them ready for another thread. */
static void free_lanes(ct_lanes *lanes)
{
    for (size_t i = 0; i < lane_count(lanes); i++) {
        ct_buffer_free(&lane_at(lanes, i)->open_ends);
    }
    ct_buffer_free(&lanes->lanes);
    ct_buffer_free(&lanes->callers);
}

/* ---- The writer ------------------------------------------------------------------------------ */

/* Up to here, a double holds a number of microseconds to well under a nanosecond. */
#define LARGEST_EXACT_TIME (UINT64_C(1) << 50)

enum {
    RANK_SHIFT = 40 /* puts a rank above the ids of its flows, and within what a double holds */
};

/* How a thread appears in the file. */
typedef struct track {
    uint32_t pid;
    uint32_t tid;         /* of its first lane_state */
    uint32_t home_tid;    /* the one that an import is to give back */
    int64_t negative_tid; /* the one that a Chrome trace had, or 0 */
    uint64_t first_link;  /* added to their ids */
    bool needs_depths;
} track;

typedef struct chrome_writer {
    ct_exporter *exporter;
    ct_writer *out;
    int exponent;   /* turns a stored number into microseconds */
    uint64_t shift; /* taken from every start */
    bool is_timed;
    bool is_from_chrome;
    bool has_many_ranks;
    ct_chrome_args args;
    ct_numbering numbering;
    ct_map pids;         /* the number for each host and pid */
    ct_map written;      /* the pairs of numbers in use; with CT_NO_LABEL, a pid */
    uint64_t call_count; /* so far */
    ct_text_queue queue;

    track track;
    ct_lanes lanes;
    ct_buffer tids; /* of uint32_t: the number of each lane_state */
} chrome_writer;

/* An event on its way out. */
typedef struct event {
    const chrome_writer *writer;
    ct_writer *out;
    const ct_node *node;
    const track *track;
    const ct_queued_call *queued; /* its tags are its lane's tid, and a number of its own */
    ct_event_traits traits;
} event;

static void begin_event(const track *own, ct_writer *out, char phase, ct_string name, uint32_t tid)
{
    ct_write_text(out, ",\n{\"ph\":\"");
    ct_write_char(out, phase);
    ct_write_text(out, "\",\"name\":");
    ct_write_json_string(out, name);
    ct_write_text(out, ",\"pid\":");
    ct_write_u64(out, own->pid);
    ct_write_text(out, ",\"tid\":");
    if (own->negative_tid < 0) {
        ct_write_i64(out, own->negative_tid);
    } else {
        ct_write_u64(out, tid);
    }
    if (tid != own->home_tid && (phase != 'M' || tid == own->tid)) {
        ct_write_format(out, ",\"" CT_EVENT_TID "\":%" PRIu32, own->home_tid);
    }
}

static void begin_metadata(const chrome_writer *writer, const char *kind)
{
    begin_event(&writer->track, writer->out, 'M', ct_str(kind), writer->track.tid);
}

static void write_name(const chrome_writer *writer, const char *kind, ct_string name)
{
    begin_metadata(writer, kind);
    ct_write_text(writer->out, ",\"args\":{\"name\":");
    ct_write_json_string(writer->out, name);
    ct_write_text(writer->out, "}}");
}

/* ---- Nodes ----------------------------------------------------------------------------------- */

/* The only calls that the reader makes of async pairs are clang's, which all have the id 0. */
static bool is_source_call(const ct_node *node)
{
    return !(node->flags & CT_MARK) && ct_string_is(node->name, CT_CLANG_SOURCE) &&
           ct_string_is(node->category, CT_CLANG_SOURCE);
}

static void begin_node(const event *made, char phase, uint64_t time)
{
    const chrome_writer *writer = made->writer;
    begin_event(made->track, made->out, phase, made->node->name,
                phase == 'X' ? (uint32_t)made->queued->tags[0] : made->track->tid);
    if (made->node->category.size > 0 || (phase != 'X' && strchr("besf", phase))) {
        ct_write_text(made->out, ",\"cat\":");
        ct_write_spelled(made->out, &writer->args.json, made->queued->call.category);
    }
    ct_write_text(made->out, ",\"ts\":");
    ct_write_time(made->out, time - writer->shift, 0, writer->exponent);
}

static void write_duration(const event *made, uint64_t duration)
{
    ct_write_text(made->out, ",\"dur\":");
    ct_write_time(made->out, duration, 0, made->writer->exponent);
}

static void end_node(const event *made, bool is_end_of_pair)
{
    const chrome_writer *writer = made->writer;
    if (made->track->needs_depths) {
        ct_write_text(made->out, ",\"" CT_EVENT_DEPTH "\":");
        ct_write_u64(made->out, made->queued->call.depth);
    }
    if (made->traits.phase != 'b' || !is_source_call(made->node)) {
        ct_write_extras(&writer->args, made->out, made->node, is_end_of_pair);
    }
    if (!is_end_of_pair) {
        ct_write_chrome_args(&writer->args, made->out, made->node, made->traits.is_counter);
    }
    ct_write_char(made->out, '}');
}

static void begin_half(const event *made, char phase, uint64_t time)
{
    begin_node(made, phase, time);
    if (is_source_call(made->node)) {
        ct_write_text(made->out, ",\"id\":0");
    } else if (!made->traits.has_id) {
        ct_write_format(made->out, ",\"id\":\"" CT_OWN_ID_PREFIX "%" PRIu64 "\"",
                        made->queued->tags[1]);
    }
}

/* The begin has the length too, for an import to take the node whole from there. */
static void write_pair(const event *made)
{
    const ct_node *node = made->node;
    bool is_mark = node->flags & CT_MARK;
    bool is_older = made->traits.phase == 'S';
    uint64_t length = is_mark ? made->traits.length : node->duration;
    begin_half(made, is_older ? 'S' : 'b', node->start);
    write_duration(made, length);
    end_node(made, false);
    if (!is_mark || !(node->flags & CT_UNFINISHED) || length > 0) {
        begin_half(made, is_older ? 'F' : 'e', ct_saturating_add(node->start, length));
        end_node(made, true);
    }
}

static void write_mark(const event *made)
{
    const ct_event_traits *traits = &made->traits;
    char phase = traits->phase;
    if (phase == '\0') {
        phase = traits->is_counter ? 'C' : 'i';
    }
    begin_node(made, phase, made->node->start);
    if (phase == 'i' && !traits->has_scope) {
        ct_write_text(made->out, ",\"s\":\"t\"");
    } else if ((phase == 's' || phase == 'f') && traits->has_link && !traits->has_id) {
        ct_write_text(made->out, phase == 's' ? ",\"id\":" : ",\"bp\":\"e\",\"id\":");
        ct_write_u64(made->out, made->track->first_link + traits->link);
    }
    end_node(made, false);
}

static void write_node(const void *context, ct_writer *out, const ct_queued_call *queued)
{
    const chrome_writer *writer = context;
    const ct_node view = ct_node_of_call(queued->thread->thread, &queued->call);
    const ct_node *node = &view;
    event made = {
        writer, out, node, queued->thread->state, queued, ct_traits_of_node(&writer->args, node)};
    bool was_pair = made.traits.phase == 'b' || made.traits.phase == 'S';
    if (made.traits.has_length || (was_pair && (node->flags & CT_MARK || is_source_call(node)))) {
        write_pair(&made);
    } else if (node->flags & CT_MARK) {
        write_mark(&made);
    } else {
        begin_node(&made, 'X', node->start);
        if (made.traits.phase != 'X') { /* else it had no end, and viewers left it out */
            write_duration(&made, node->duration);
        }
        end_node(&made, false);
    }
}

static bool add_lane(chrome_writer *writer)
{
    uint32_t tid = ct_fresh_number(&writer->numbering);
    begin_event(&writer->track, writer->out, 'M', ct_str("thread_name"), tid);
    ct_write_format(writer->out, ",\"args\":{\"name\":\"overlapping calls of %" PRIu32 "\"}}",
                    writer->track.tid);
    return ct_buffer_append(&writer->tids, &tid, sizeof tid);
}

/* A trace that was made for viewers is left as they showed it. A pair's number is that of the calls
 * that have ended before it. */
static bool queue_call(void *context, const ct_thread *thread, const ct_call *call)
{
    (void)thread;
    chrome_writer *writer = context;
    size_t lane = writer->is_from_chrome ? 0 : choose_lane(&writer->lanes, call);
    if (lane == CT_NO_LANE || (lane == writer->tids.size / sizeof(uint32_t) && !add_lane(writer))) {
        return false;
    }
    const uint32_t *tids = ct_buffer_items(&writer->tids);
    ct_queue_call(&writer->queue, call, tids[lane], ++writer->call_count - call->depth);
    return true;
}

/* ---- Threads --------------------------------------------------------------------------------- */

static bool is_free(const chrome_writer *writer, uint64_t pid, uint64_t tid)
{
    return ct_map_get(&writer->written, pid, tid) == CT_MAP_ABSENT;
}

/* Perfetto may take a tid of 0 for the pid. */
static bool may_keep_tid(const chrome_writer *writer, ct_thread_key key)
{
    ct_thread_key main_thread = {key.pid, key.pid, key.host};
    return key.tid <= INT32_MAX && is_free(writer, writer->track.pid, key.tid) &&
           (key.tid != 0 || key.pid == 0 ||
            !ct_tree_find_thread(writer->exporter->tree, main_thread));
}

/* Its own name or, if it lost its number, that number. */
static void write_label(const chrome_writer *writer, const ct_thread *thread, const char *key,
                        uint32_t number, uint32_t original)
{
    ct_string name;
    if (ct_find_text_entry(ct_thread_metadata(thread), key, &name)) {
        write_name(writer, key, name);
    } else if (number != original) {
        write_name(writer, key, ct_str(ct_decimal_text(ct_sum_of(original), 0).text));
    }
}

static void write_record(const chrome_writer *writer, const ct_chrome_record *record,
                         const ct_value *value)
{
    begin_metadata(writer, record->name);
    ct_write_format(writer->out, ",\"args\":{\"%s\":", record->arg);
    ct_write_json_value(writer->out, value);
    ct_write_text(writer->out, "}}");
}

/* A process that has no labels of its own is labelled with its host. */
static void write_records(const chrome_writer *writer, const ct_thread *thread, bool is_first)
{
    for (size_t i = 0; ct_chrome_record_at(i); i++) {
        char key[sizeof CT_CHROME_PREFIX "process_sort_index"];
        snprintf(key, sizeof key, CT_CHROME_PREFIX "%s", ct_chrome_record_at(i)->name);
        const ct_value *value = ct_metadata_find(thread->metadata, key);
        if (!value && is_first && ct_string_is(ct_str(ct_chrome_record_at(i)->arg), "labels")) {
            value = ct_metadata_find(thread->metadata, CT_KEY_HOST_NAME);
        }
        if (value) {
            write_record(writer, ct_chrome_record_at(i), value);
        }
    }
}

static void write_ranked_name(const chrome_writer *writer, const ct_thread *thread, uint64_t rank)
{
    ct_string name = ct_str("");
    ct_find_text_entry(thread->metadata, CT_KEY_PROCESS_NAME, &name);
    ct_buffer text = {.heap = writer->exporter->heap};
    char start[sizeof "rank " + sizeof(ct_number_text)];
    snprintf(start, sizeof start, "rank %" PRIu64, rank);
    name = ct_join_texts(&text, ct_str(start), name.size > 0 ? ": " : "", name);
    if (name.data) {
        begin_metadata(writer, CT_KEY_PROCESS_NAME);
        ct_write_format(writer->out,
                        ",\"" CT_EVENT_RANK "\":%" PRIu64 ",\"args\":{\"name\":", rank);
        ct_write_json_string(writer->out, name);
        ct_write_text(writer->out, "}}");
    } else {
        ct_heap_fail(text.heap, writer->exporter->error);
    }
    ct_buffer_free(&text);
}

/* Viewers have rules of their own for these, so only the same tid shows the same. */
static int64_t negative_tid_of(const ct_thread *thread)
{
    ct_string label = ct_str("");
    uint64_t magnitude = 0;
    if (!ct_find_text_entry(thread->metadata, "original_tid", &label)) {
        ct_find_text_entry(thread->metadata, CT_KEY_THREAD_NAME, &label);
    }
    bool is_negative = thread->key.tid >= CT_FIRST_FRESH_PID && label.data[0] == '-' &&
                       ct_parse_u64(ct_after(label, 1), &magnitude);
    return is_negative && magnitude <= INT32_MAX ? -(int64_t)magnitude : 0;
}

/* The ranks of a job that was traced for Chrome each number their flows from 1. */
static void describe_thread(chrome_writer *writer, const ct_thread *thread, bool is_first)
{
    uint64_t rank = 0;
    bool has_rank = ct_find_u64_entry(thread->metadata, CT_KEY_RANK, &rank) &&
                    (writer->has_many_ranks || !writer->is_from_chrome);
    writer->track.first_link = has_rank && writer->is_from_chrome ? rank << RANK_SHIFT : 0;
    writer->track.negative_tid = writer->is_from_chrome ? negative_tid_of(thread) : 0;
    if (is_first && has_rank) {
        write_ranked_name(writer, thread, rank);
    } else if (is_first) {
        write_label(writer, thread, CT_KEY_PROCESS_NAME, writer->track.pid, thread->key.pid);
    }
    write_records(writer, thread, is_first);
    write_label(writer, thread, CT_KEY_THREAD_NAME, writer->track.tid, thread->key.tid);
}

/* The format has no hosts, so equal pids from two of them must get different numbers. */
static bool begin_thread(void *context, const ct_thread *thread)
{
    chrome_writer *writer = context;
    ct_thread_key key = ct_thread_key_of(thread);
    size_t known = ct_map_get(&writer->pids, key.host, key.pid);
    if (known != CT_MAP_ABSENT) {
        writer->track.pid = (uint32_t)known;
    } else if (key.pid <= INT32_MAX && is_free(writer, key.pid, CT_NO_LABEL)) {
        writer->track.pid = key.pid;
    } else {
        writer->track.pid = ct_fresh_number(&writer->numbering);
    }
    uint32_t tid = may_keep_tid(writer, key) ? key.tid : ct_fresh_number(&writer->numbering);
    writer->track.home_tid = is_free(writer, writer->track.pid, key.tid) ? key.tid : tid;
    writer->track.tid = tid;
    writer->tids.size = 0;
    if (!ct_buffer_append(&writer->tids, &tid, sizeof tid) ||
        !ct_map_put(&writer->pids, key.host, key.pid, writer->track.pid) ||
        !ct_map_put(&writer->written, writer->track.pid, CT_NO_LABEL, 0) ||
        !ct_map_put(&writer->written, writer->track.pid, key.tid, 0)) {
        return false;
    }
    describe_thread(writer, thread, known == CT_MAP_ABSENT);
    writer->track.needs_depths = ct_needs_depths(writer->exporter, thread, writer->exponent - 6);
    ct_queue_thread(&writer->queue, thread, &writer->track, sizeof writer->track);
    free_lanes(&writer->lanes);
    return writer->exporter->error->status == CT_OK;
}

static ct_status write_threads(chrome_writer *writer)
{
    ct_exporter *exporter = writer->exporter;
    ct_string source = ct_str("");
    ct_find_text_entry(exporter->tree->metadata, CT_KEY_SOURCE, &source);
    writer->is_from_chrome = ct_string_is(source, "chrome");
    const ct_value *first_rank = NULL;
    for (size_t i = 0; i < exporter->tree->thread_count; i++) {
        ct_thread_key key = exporter->tree->threads[i].key;
        const ct_value *rank = ct_metadata_find(exporter->tree->threads[i].metadata, CT_KEY_RANK);
        first_rank = first_rank ? first_rank : rank;
        writer->has_many_ranks |= rank && !ct_value_equal(rank, first_rank);
        if (!ct_reserve_number(&writer->numbering, key.pid) ||
            !ct_reserve_number(&writer->numbering, key.tid)) {
            return ct_heap_fail(exporter->heap, exporter->error);
        }
    }
    ct_queue_open(&writer->queue, write_node, writer, exporter->out,
                  exporter->options->save.threads);
    writer->out = writer->queue.between;
    ct_status status =
        ct_exporter_walk_all(exporter, &(ct_call_visitor){begin_thread, queue_call, NULL, writer});
    ct_queue_close(&writer->queue);
    writer->out = exporter->out;
    return status;
}

/* ---- The file -------------------------------------------------------------------------------- */

static void choose_unit(chrome_writer *writer)
{
    const ct_exporter *exporter = writer->exporter;
    int unit = -6;
    writer->is_timed =
        ct_exporter_has_times(exporter) && ct_unit_exponent(exporter->measure.unit, &unit);
    writer->exponent = (writer->is_timed ? unit + 6 : 0) - (int)exporter->measure.scale;
    uint64_t earliest = UINT64_MAX;
    for (size_t i = 0; i < exporter->tree->thread_count; i++) {
        if (exporter->tree->threads[i].node_count > 0) {
            earliest = ct_u64_min(earliest, exporter->source->facts[i].earliest);
        }
    }
    bool is_inexact = writer->is_timed && writer->exponent < 0 && earliest > LARGEST_EXACT_TIME / 2;
    writer->shift = is_inexact && earliest <= INT64_MAX ? earliest : 0;
}

static void write_base(const chrome_writer *writer)
{
    ct_writer *out = writer->out;
    int64_t origin = writer->exporter->measure.origin;
    if (writer->is_timed && (origin != 0 || writer->shift != 0)) {
        ct_write_text(out, ",\n\"baseTimeNanoseconds\":");
        ct_write_time(out, writer->shift, origin, writer->exponent + 3);
    }
    if (writer->shift != 0) {
        ct_write_text(out, ",\n\"" CT_TRACE_SHIFT "\":");
        ct_write_time(out, writer->shift, 0, writer->exponent + 3);
    }
}

static void write_lacks(ct_writer *out, ct_metadata metadata, uint32_t pid)
{
    for (size_t i = 0; i < metadata.count; i++) {
        if (ct_is_lack_entry(&metadata.entries[i])) {
            ct_write_text(out, ",\n{\"ph\":\"M\",\"name\":");
            ct_write_json_string(out, metadata.entries[i].key);
            ct_write_format(
                out, ",\"pid\":%" PRIu32 ",\"tid\":%" PRIu32 ",\"args\":{\"name\":", pid, pid);
            ct_write_json_string(out, metadata.entries[i].value.as.string);
            ct_write_text(out, "}}");
        }
    }
}

ct_status ct_chrome_write(ct_exporter *exporter)
{
    ct_heap *heap = exporter->heap;
    chrome_writer writer = {
        .exporter = exporter,
        .out = exporter->out,
        .numbering = {.taken.heap = heap, .next = CT_FIRST_FRESH_PID},
        .pids.heap = heap,
        .written.heap = heap,
        .lanes = {.lanes.heap = heap, .callers.heap = heap},
        .tids.heap = heap,
    };
    choose_unit(&writer);
    const ct_thread *first = ct_tree_thread(exporter->tree, 0);
    uint32_t first_pid = first ? ct_thread_key_of(first).pid & INT32_MAX : 0;
    ct_write_format(writer.out,
                    "{\"traceEvents\":[\n{\"ph\":\"M\",\"name\":\"process_sort_index\","
                    "\"pid\":%" PRIu32 ",\"tid\":%" PRIu32 ",\"args\":{\"sort_index\":0}}",
                    first_pid, first_pid);
    write_lacks(writer.out, exporter->tree->metadata, first_pid);
    ct_status status = ct_chrome_args_open(&writer.args, exporter, writer.exponent);
    if (status == CT_OK) {
        status = write_threads(&writer);
    }
    ct_write_text(writer.out, "\n]");
    write_base(&writer);
    ct_write_text(writer.out, "}\n");

    ct_chrome_args_close(&writer.args);
    ct_buffer_free(&writer.tids);
    free_lanes(&writer.lanes);
    ct_map_free(&writer.written);
    ct_map_free(&writer.pids);
    ct_map_free(&writer.numbering.taken);
    return status;
}
