/* Chrome's trace events, which clang, PyTorch, Node.js and many others write, and Perfetto and
 * speedscope show. */
#include "convert/formats/formats.h"

#include "convert/export/exporter.h"
#include "convert/formats/chrome/parts.h"
#include "convert/formats/events/events.h"
#include "convert/formats/events/state.h"
#include "core/base/hash.h"
#include "core/base/value.h"
#include "core/format/keys.h"
#include "text/slices.h"

/* A group of halves is a thread's position, or else has this bit and a number in order of sight. */
#define ASYNC_GROUP (UINT64_C(1) << 63)

typedef struct chrome_reader {
    ct_event_reader events;
    ct_pairs pairs;
    ct_map async_groups;
    uint64_t group_count;
    ct_buffer open_sources; /* of uint64_t: the groups of clang's open "Source" pairs */
    uint32_t order;
    bool has_calls_in_halves;
    bool has_more_than_metadata;
    ct_incidents unused;
    ct_incidents samples;
    ct_timeline timeline;
} chrome_reader;

static bool needs_arg(const ct_importer *importer, ct_string key)
{
    (void)importer;
    return ct_string_is(key, "avg ms");
}

/* clang's total for each kind of event; PyTorch's span over the whole trace, and the copy of an
 * annotation that it puts on a GPU's stream. */
static bool is_summary(chrome_reader *reader, const ct_trace_event *event)
{
    ct_names *names = &reader->timeline.names;
    ct_string name = ct_text_of(names, event->name);
    if (name.data[0] == 'T' && ct_string_starts_with(name, ct_str("Total "))) {
        return ct_find_event_arg(event, names, "avg ms") != NULL;
    }
    if (ct_name_is(names, event->category, "gpu_user_annotation")) {
        return true;
    }
    return name.data[0] == 'P' && ct_string_starts_with(name, ct_str("PyTorch Profiler")) &&
           ct_name_is(names, event->category, "Trace");
}

static void add_arg(chrome_reader *reader, const char *key, ct_type type, uint64_t bits)
{
    ct_name name = ct_name_of(&reader->timeline.names, ct_str(key));
    ct_add_event_arg(&reader->events, (ct_raw_arg){name, type, bits});
}

static void keep_phase(chrome_reader *reader, char phase)
{
    add_arg(reader, CT_EXTRA_PHASE, CT_STRING,
            ct_name_of(&reader->timeline.names, (ct_string){&phase, 1}));
}

/* Takes a text arg out of the event, if it begins with `start`. Returns whether it did. */
static bool take_out(chrome_reader *reader, const char *key, const char *start)
{
    ct_names *names = &reader->timeline.names;
    ct_trace_event *event = &reader->events.event;
    const ct_raw_arg *arg = ct_find_event_arg(event, names, key);
    if (!arg || arg->type != CT_STRING ||
        !ct_string_starts_with(ct_text_of(names, (ct_name)arg->bits), ct_str(start))) {
        return false;
    }
    size_t at = (size_t)(arg - event->args);
    memmove(event->args + at, arg + 1, (--event->arg_count - at) * sizeof *arg);
    return true;
}

/* The two ends of a flow with a numeric id are what the builder calls a link. */
static bool make_link(chrome_reader *reader, ct_trace_event *event)
{
    ct_names *names = &reader->timeline.names;
    const ct_raw_arg *id = ct_find_event_arg(event, names, CT_EXTRA_ID);
    if (!id || id->type != CT_U64 ||
        (event->phase == 'f' && !take_out(reader, CT_EXTRA_PREFIX "bp", "e"))) {
        return false;
    }
    size_t at = (size_t)(ct_find_event_arg(event, names, CT_EXTRA_ID) - event->args);
    event->args[at].key =
        ct_name_of(names, ct_str(event->phase == 's' ? CT_ARG_LINK_FROM : CT_ARG_LINK_TO));
    return true;
}

/* Leaves the args saying what kind of mark the event is. */
static void describe_mark(chrome_reader *reader, ct_trace_event *event)
{
    char phase = event->phase;
    if (phase == 'C') {
        add_arg(reader, CT_ARG_COUNTER, CT_BOOL, true);
    } else if (phase == 'i' || phase == 'I') {
        (void)take_out(reader, CT_EXTRA_PREFIX "s", "t");
    } else if (!(take_out(reader, CT_EXTRA_ID, CT_OWN_ID_PREFIX) && phase == 'b') &&
               !((phase == 's' || phase == 'f') && make_link(reader, event))) {
        keep_phase(reader, phase);
    }
    if (phase == 'P') {
        ct_note_event(&reader->events, &reader->samples);
    }
}

static void take_span(chrome_reader *reader, size_t thread, uint32_t flags)
{
    ct_timed_span timed;
    ct_span_of_event(&reader->events, flags, &timed);
    timed.span.order = reader->order;
    if (timed.is_our_own) {
        ct_timeline_thread_at(&reader->timeline, thread)->order = CT_ORDER_OF_ENTRY;
    } else if (flags & CT_MARK) {
        timed.duration = (ct_decimal){0};
    }
    ct_timeline_add(&reader->timeline, thread, &timed);
}

static bool is_source_pair(const chrome_reader *reader, const ct_trace_event *event)
{
    return event->id == 0 && event->category == event->name &&
           ct_name_is(&reader->timeline.names, event->name, CT_CLANG_SOURCE);
}

/* clang gives all of its "Source" pairs one id, so only the order of the file pairs them. */
static uint64_t group_of_source(chrome_reader *reader, bool is_end)
{
    ct_buffer *open = &reader->open_sources;
    uint64_t group = ASYNC_GROUP | reader->group_count++;
    if (is_end && open->size > 0) {
        group = *(const uint64_t *)ct_buffer_last(open, sizeof group);
        open->size -= sizeof group;
    } else if (!is_end) {
        ct_names_append(&reader->timeline.names, open, &group, sizeof group);
    }
    return group;
}

static uint64_t group_of_async(chrome_reader *reader, const ct_trace_event *event)
{
    uint64_t seed = reader->events.seed;
    uint64_t place = ct_hash_pair(event->scope, event->has_local_id ? event->pid + 1 : 0, seed);
    uint64_t id = ct_hash_pair(event->id, place, seed);
    size_t group = ct_map_get(&reader->async_groups, id, event->category);
    if (group == CT_MAP_ABSENT) {
        group = (size_t)reader->group_count++;
        ct_names_put(&reader->timeline.names, &reader->async_groups, id, event->category, group);
    }
    return ASYNC_GROUP | group;
}

static void take_half(chrome_reader *reader, const ct_trace_event *event, size_t thread)
{
    ct_half half = {
        .group = thread,
        .line = (uint32_t)reader->events.line,
        .thread = (uint32_t)thread,
        .order = reader->order,
        .is_end = event->phase == 'E' || event->phase == 'e' || event->phase == 'F',
    };
    bool is_async = event->phase != 'B' && event->phase != 'E';
    if (!is_async) {
        reader->has_calls_in_halves = true;
    } else if (is_source_pair(reader, event)) {
        half.group = group_of_source(reader, half.is_end);
    } else {
        half.group = group_of_async(reader, event);
        half.flags = CT_MARK;
    }
    if (is_async && !half.is_end) {
        keep_phase(reader, event->phase);
    }
    ct_keep_half(&reader->pairs, half, event);
}

/* Our own export puts "rank N" or "rank N: " before the name of a process. */
static void take_rank(chrome_reader *reader, const ct_trace_event *event, size_t thread)
{
    ct_timeline_process *process = ct_timeline_process_of(&reader->timeline, thread);
    ct_string name = ct_text_of(&reader->timeline.names, process->name);
    process->rank = event->rank;
    if (ct_string_starts_with(name, ct_str("rank "))) {
        const char *colon = strstr(name.data, ": ");
        size_t size = colon ? (size_t)(colon + 2 - name.data) : name.size;
        process->name = ct_name_of(&reader->timeline.names, ct_after(name, size));
    }
}

static void take_metadata(chrome_reader *reader, const ct_trace_event *event, size_t thread)
{
    ct_timeline *timeline = &reader->timeline;
    if (ct_timeline_take_name(timeline, thread, event) && event->rank != CT_NO_LABEL) {
        take_rank(reader, event, thread);
    }
    for (size_t i = 0; ct_chrome_record_at(i); i++) {
        const ct_chrome_record *record = ct_chrome_record_at(i);
        const ct_raw_arg *arg = ct_name_is(&timeline->names, event->name, record->name)
                                    ? ct_find_event_arg(event, &timeline->names, record->arg)
                                    : NULL;
        if (arg && arg->bits != 0) {
            ct_timeline_keep_entry(timeline, thread, record->is_of_process, CT_CHROME_PREFIX,
                                   (ct_raw_arg){event->name, arg->type, arg->bits});
        }
    }
}

static void take_timed_event(chrome_reader *reader, ct_trace_event *event, size_t thread)
{
    char phase = event->phase;
    if ((phase == 'b' || phase == 'S') && is_source_pair(reader, event)) {
        event->flags &= ~(uint32_t)CT_MARK;
    }
    if (phase == 'X') {
        if (!event->has_duration) {
            keep_phase(reader, phase);
        }
        take_span(reader, thread, is_summary(reader, event) ? CT_SUMMARY : 0);
    } else if (!strchr("BEbeSF", phase)) {
        describe_mark(reader, event);
        take_span(reader, thread, CT_MARK);
    } else if (event->depth == 0 || phase == 'B' || phase == 'E') {
        take_half(reader, event, thread);
    } else if (phase == 'b' || phase == 'S') {
        /* Our own export gives the length too, so the node keeps its place. */
        describe_mark(reader, event);
        take_span(reader, thread, is_source_pair(reader, event) ? 0 : CT_MARK);
    }
}

static void take_event(chrome_reader *reader, ct_trace_event *event)
{
    reader->has_more_than_metadata |= event->phase != 'M';
    if (CT_UNLIKELY(event->phase == '?')) {
        ct_note_event(&reader->events, &reader->unused);
        return;
    }
    ct_frame_header tid = event->home_tid != CT_NO_LABEL ? event->home_tid : event->tid;
    size_t thread = ct_timeline_find_thread(&reader->timeline, 0, event->pid, tid);
    if (thread == CT_MAP_ABSENT) {
        return;
    }
    reader->order++;
    if (event->phase == 'M') {
        take_metadata(reader, event, thread);
    } else if (!event->has_time || event->has_bad_number) {
        ct_note_event(&reader->events, &reader->events.timeless);
    } else {
        take_timed_event(reader, event, thread);
    }
}

/* Some writers, clang among them, write a call when it returns: ends never fall, but starts do. */
static bool is_written_at_return(const ct_spans *spans)
{
    const ct_kept_span *list = ct_buffer_items(&spans->list);
    const ct_kept_span *previous = NULL;
    bool has_start_fallen = false;
    for (size_t i = 0; i < ct_span_count(spans); i++) {
        const ct_kept_span *span = &list[i];
        if (span->flags & CT_MARK) {
            continue;
        }
        if (previous && span->end < previous->end) {
            return false;
        }
        has_start_fallen |= previous && span->start < previous->start;
        previous = span;
    }
    return has_start_fallen;
}

static void find_writing_orders(const chrome_reader *reader)
{
    for (size_t i = 0; i < ct_timeline_thread_count(&reader->timeline); i++) {
        ct_timeline_thread *thread = ct_timeline_thread_at(&reader->timeline, i);
        if (thread->order == CT_ORDER_AS_GIVEN && !reader->has_calls_in_halves &&
            is_written_at_return(&thread->recorder->spans)) {
            thread->order = CT_ORDER_OF_RETURN;
        }
    }
}

static ct_status end_reading(chrome_reader *reader, ct_importer *importer)
{
    const ct_event_reader *events = &reader->events;
    bool has_other_records = events->damaged.count > events->cut.count;
    if (has_other_records && reader->order == 0 && reader->unused.count == 0 &&
        !events->has_wrapper && !reader->timeline.names.has_failed &&
        events->json.window.error.status == CT_OK) {
        return ct_importer_refuse(importer, "JSON without trace events");
    }
    importer->may_be_empty = events->is_closed && !reader->has_more_than_metadata &&
                             events->damaged.count + events->samples.count == 0;
    ct_status status = ct_event_reader_report(&reader->events);
    if (status != CT_OK) {
        return status;
    }
    find_writing_orders(reader);
    ct_join_halves(&reader->pairs);
    ct_timeline_settle(&reader->timeline, &events->facts);
    ct_timeline_nest(&reader->timeline, ct_feed_threads(importer->feed), NULL, NULL);
    ct_importer_mention(importer, &reader->samples, "left as marks", "record of samples",
                        "records of samples");
    const ct_trouble troubles[] = {
        {&reader->pairs.stray, "skipped", "end without a begin", "ends without a begin"},
        {&reader->pairs.unstamped, "gave no length to", "call whose begin has ts 0",
         "calls whose begins have ts 0"},
        {&reader->unused, "skipped", "event of an unknown kind", "events of unknown kinds"},
    };
    status = ct_importer_report(importer, troubles, CT_COUNT_OF(troubles));
    return status == CT_OK ? ct_timeline_report(&reader->timeline) : status;
}

static ct_status read_chrome(ct_importer *importer)
{
    chrome_reader reader = {.async_groups.heap = importer->heap,
                            .open_sources.heap = importer->heap};
    ct_timeline_open(&reader.timeline, importer);
    ct_pairs_open(&reader.pairs, &reader.timeline);
    ct_event_options options = {.keeps_extras = true, .needs_arg = needs_arg};
    ct_event_reader_open(&reader.events, importer, importer->source, &reader.timeline.names,
                         options);
    for (ct_trace_event *event = NULL; (event = ct_next_event(&reader.events)) != NULL;) {
        take_event(&reader, event);
    }
    ct_status status = end_reading(&reader, importer);
    ct_event_reader_close(&reader.events);
    ct_buffer_free(&reader.open_sources);
    ct_map_free(&reader.async_groups);
    ct_pairs_close(&reader.pairs);
    ct_timeline_close(&reader.timeline);
    return status;
}

/* The events may follow any amount of other keys, so all JSON that is left is taken. */
static ct_status probe_chrome(ct_importer *importer)
{
    ct_event_survey survey;
    ct_status status = ct_survey_events(importer, &survey);
    return status == CT_OK && !survey.is_json ? CT_ERR_FORMAT : status;
}

const ct_format_row ct_chrome_format = {
    .about = {"chrome", "a Chrome trace", ".json", true, true, NULL, 0},
    .probe = probe_chrome,
    .read = read_chrome,
    .is_text = true,
    .is_stream = true,
    .reads_ahead = true,
    .prepare = ct_prepare_events,
    .write = ct_chrome_write,
};
