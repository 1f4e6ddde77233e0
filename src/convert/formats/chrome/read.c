/* Reads Chrome's trace events, which clang, PyTorch, Node.js and many others write. The shared
 * reader of JSON events does the parsing, and this file decides what each phase ("ph") becomes:
 *
 *     X              a call
 *     B E            the two halves of a call; pairs.c joins them at the end of the file
 *     b e, S F       the two halves of an async span, which becomes a mark with a length
 *     M              a name or a setting of a thread or a process
 *     any other      a mark
 *
 * Fields that only viewers use are kept as args "ct.event.KEY", so that write.c can put them back.
 *
 * A *mark* is a node that takes no time, and an *async span* is work that need not nest, such as a
 * request. Calls and marks are stored as *spans* (../events/trace.h), which are nested by time at
 * the end. A *group* is a set of halves that may pair with each other. "Our own export" means a
 * file that write.c wrote. */
#include "convert/formats/chrome/chrome.h"

#include "convert/formats/formats.h"
#include "core/base/hash.h"
#include "text/slices.h"

/* Sets the group of an async pair apart from those of calls, which are the positions of threads. */
#define ASYNC_GROUP (UINT64_C(1) << 63)

enum {
    TAG_AVERAGE = 1 /* the arg "avg ms", by which we know clang's totals */
};

typedef struct chrome_reader {
    ct_event_reader events;
    ct_trace trace;
    ct_pairs pairs;
    ct_map async_groups;           /* by id and category */
    size_t group_count;            /* of async groups; also the number of the next one */
    CT_ARRAY(size_t) open_sources; /* the groups of clang's open "Source" pairs */
    uint32_t order;                /* counts the events that have a thread */
    bool has_calls_in_halves;
    bool has_more_than_metadata;
    ct_incidents unknown;
    ct_incidents samples;
} chrome_reader;

static ct_arg_use classify_arg(void *context, ct_name key)
{
    const ct_trace *trace = context;
    ct_string text = ct_text_of(&trace->names, key);
    return (ct_arg_use){ct_string_is(text, "avg ms") ? TAG_AVERAGE : 0,
                        ct_importer_wants_arg(trace->importer, text)};
}

/* ---- Calls and marks ------------------------------------------------------------------------- */

/* Whether the latest call repeats time that others count. Those are clang's total for each kind of
 * event, PyTorch's span over the whole trace, and its copy of an annotation on a GPU's stream. */
static bool is_summary(const chrome_reader *reader)
{
    ct_string name = ct_text_of(&reader->trace.names, reader->events.event.name);
    ct_string category = ct_text_of(&reader->trace.names, reader->events.event.category);
    return (ct_tagged_arg(&reader->events, TAG_AVERAGE) && ct_take_prefix(&name, "Total ")) ||
           (ct_string_is(category, "Trace") && ct_take_prefix(&name, "PyTorch Profiler")) ||
           ct_string_is(category, "gpu_user_annotation");
}

/* Adds the latest event's phase to its args, so that write.c can write the same phase. */
static void keep_phase(chrome_reader *reader)
{
    ct_name phase = ct_name_of(&reader->trace.names, (ct_string){&reader->events.event.phase, 1});
    ct_add_event_arg(&reader->events, CT_EXTRA_PHASE, CT_STRING, phase);
}

/* Takes an arg out of the latest event, if it is text that begins with `start`. */
static bool take_out_arg(chrome_reader *reader, const char *key, const char *start)
{
    ct_event_args *args = &reader->events.args;
    ct_raw_arg *arg = ct_find_event_arg(&reader->events, key);
    if (!arg || arg->type != CT_STRING ||
        !ct_string_starts_with(ct_value_in(&reader->trace.names, *arg).as.string, ct_str(start))) {
        return false;
    }
    args->count--;
    memmove(arg, arg + 1, (args->count - (size_t)(arg - args->items)) * sizeof *arg);
    return true;
}

/* A *flow* is an arrow between two calls, from an event of phase "s" to one of phase "f" with the
 * same id. A tree calls that a *link*. If the latest event is such an end, this renames its id to
 * CT_ARG_LINK_FROM or CT_ARG_LINK_TO and returns true. The id must be a number, and an "f" must
 * have "bp":"e", which binds it to the call around it and not to the next call. */
static bool make_link(chrome_reader *reader, char phase)
{
    const ct_raw_arg *id = ct_find_event_arg(&reader->events, CT_EXTRA_ID);
    if (!id || id->type != CT_U64 ||
        !(phase == 's' || (phase == 'f' && take_out_arg(reader, CT_EXTRA_PREFIX "bp", "e")))) {
        return false;
    }
    ct_find_event_arg(&reader->events, CT_EXTRA_ID)->key = /* the arg may have moved */
        ct_name_of(&reader->trace.names, ct_str(phase == 's' ? CT_ARG_LINK_FROM : CT_ARG_LINK_TO));
    return true;
}

/* Makes the latest event's args say what kind of mark it is: a counter, an instant, a link, or
 * else whatever its phase says. We drop what write.c would write anyway: "s":"t", which confines
 * an instant to its thread, and the id and the phase of an async span whose id write.c made up. */
static void describe_mark(chrome_reader *reader)
{
    char phase = reader->events.event.phase;
    if (phase == 'C') {
        ct_add_event_arg(&reader->events, CT_ARG_COUNTER, CT_BOOL, true);
    } else if (phase == 'i' || phase == 'I') {
        (void)take_out_arg(reader, CT_EXTRA_PREFIX "s", "t");
    } else {
        bool is_own_span = take_out_arg(reader, CT_EXTRA_ID, CT_OWN_ID_PREFIX) && phase == 'b';
        if (!is_own_span && !make_link(reader, phase)) {
            keep_phase(reader);
        }
    }
    ct_note_event(&reader->events, phase == 'P', &reader->samples); /* a profiler's samples */
}

static void take_span(chrome_reader *reader, ct_trace_thread *thread, uint32_t flags)
{
    ct_trace_span span;
    ct_span_of_event(&reader->events, flags, &span);
    span.order = reader->order;
    if (span.is_our_own) {
        /* We wrote callers first, with depths, by which ct_trace_nest() now settles ties. */
        thread->order = CT_ORDER_OF_ENTRY;
    } else if (flags & CT_MARK) {
        span.duration = (ct_decimal){0};
    }
    ct_trace_add(&reader->trace, thread, &span);
}

/* ---- Halves ---------------------------------------------------------------------------------- */

static bool is_clang_source(const chrome_reader *reader)
{
    const ct_trace_event *event = &reader->events.event;
    return event->id == 0 && event->category == event->name &&
           ct_name_is(&reader->trace.names, event->name, CT_CLANG_SOURCE);
}

/* clang gives all of its "Source" pairs one id, so only the order of the file pairs them. */
static size_t group_of_source(chrome_reader *reader, bool is_end)
{
    size_t group = reader->group_count++;
    if (!is_end) {
        (void)CT_APPEND(reader->trace.heap, &reader->open_sources, group);
    } else if (reader->open_sources.count > 0) {
        group = reader->open_sources.items[--reader->open_sources.count];
    }
    return group;
}

/* Async halves belong together if they share category, scope and id, and for a local id the pid. */
static size_t group_of_async(chrome_reader *reader)
{
    const ct_trace_event *event = &reader->events.event;
    uint64_t seed = reader->events.seed;
    uint64_t scope = ct_hash_pair(event->scope, event->has_local_id ? event->pid + 1 : 0, seed);
    uint64_t id = ct_hash_pair(event->id, scope, seed);
    size_t group = ct_map_get(&reader->async_groups, id, event->category);
    if (group == CT_MAP_ABSENT) {
        group = reader->group_count++;
        (void)ct_map_set(reader->trace.heap, &reader->async_groups, id, event->category, group);
    }
    return group;
}

static void take_half(chrome_reader *reader, const ct_trace_thread *thread)
{
    char phase = reader->events.event.phase;
    uint32_t position = (uint32_t)(thread - reader->trace.threads.items);
    ct_half half = {.group = position,
                    .thread = position,
                    .order = reader->order,
                    .is_end = ct_is_one_of(phase, "EeF")};
    if (phase == 'B' || phase == 'E') {
        reader->has_calls_in_halves = true;
    } else if (is_clang_source(reader)) {
        half.group = ASYNC_GROUP | group_of_source(reader, half.is_end);
    } else {
        half.group = ASYNC_GROUP | group_of_async(reader);
        half.flags = CT_MARK;
    }
    if (phase == 'b' || phase == 'S') {
        keep_phase(reader);
    }
    ct_keep_half(&reader->pairs, half, &reader->events);
}

/* ---- Events ---------------------------------------------------------------------------------- */

/* Our own export names a process "rank 3" or "rank 3: NAME", and gives the rank in a field of its
 * own too. This takes the rank from that field, and restores the name. */
static void take_rank(chrome_reader *reader, ct_trace_process *process)
{
    ct_string name = ct_text_of(&reader->trace.names, process->name);
    process->rank = reader->events.event.rank;
    if (ct_take_prefix(&name, "rank ")) {
        const char *colon = strstr(name.data, ": ");
        size_t size = colon ? (size_t)(colon + 2 - name.data) : name.size;
        process->name = ct_name_of(&reader->trace.names, ct_after(name, size));
    }
}

static void take_metadata(chrome_reader *reader, ct_trace_thread *thread)
{
    const ct_trace_event *event = &reader->events.event;
    ct_trace *trace = &reader->trace;
    if (ct_trace_take_name(trace, thread, &reader->events) && event->rank != CT_NO_LABEL) {
        take_rank(reader, ct_process_of(trace, thread));
    }
    for (size_t i = 0; i < CT_COUNT_OF(ct_viewer_settings); i++) {
        const ct_viewer_setting *setting = &ct_viewer_settings[i];
        const ct_raw_arg *arg = ct_find_event_arg(&reader->events, setting->arg);
        if (arg && arg->bits != 0 && ct_name_is(&trace->names, event->name, setting->name)) {
            ct_trace_keep_entry(trace, thread, setting->is_of_process, CT_CHROME_PREFIX,
                                (ct_raw_arg){event->name, arg->type, arg->bits});
        }
    }
}

static void take_timed_event(chrome_reader *reader, ct_trace_thread *thread)
{
    ct_trace_event *event = &reader->events.event;
    char phase = event->phase;
    bool begins_async = phase == 'b' || phase == 'S';
    bool begins_source = begins_async && is_clang_source(reader);
    if (begins_source) {
        event->flags &= ~(uint32_t)CT_MARK;
    }
    if (phase == 'X') {
        /* The kept phase tells write.c to leave "dur" out again. */
        if (!event->has_duration) {
            keep_phase(reader);
        }
        take_span(reader, thread, is_summary(reader) ? CT_SUMMARY : 0);
    } else if (phase == 'B' || phase == 'E' || (event->depth == 0 && strchr("beSF", phase))) {
        take_half(reader, thread);
    } else if (phase != 'e' && phase != 'F') {
        /* This is a mark, or an async begin that has a depth. The latter is from our own export and
         * has its length too, so it needs no pairing, and its end is ignored. */
        describe_mark(reader);
        take_span(reader, thread, begins_source ? 0 : CT_MARK);
    }
}

static void take_event(chrome_reader *reader)
{
    const ct_trace_event *event = &reader->events.event;
    reader->has_more_than_metadata |= event->phase != 'M';
    if (ct_note_event(&reader->events, event->phase == '?', &reader->unknown)) {
        return;
    }
    ct_event_label tid = event->home_tid != CT_NO_LABEL ? event->home_tid : event->tid;
    ct_trace_thread *thread = ct_trace_find_thread(&reader->trace, 0, event->pid, tid);
    reader->order++;
    if (thread && event->phase == 'M') {
        take_metadata(reader, thread);
    } else if (thread && ct_check_event_times(&reader->events)) {
        take_timed_event(reader, thread);
    }
}

/* ---- The file -------------------------------------------------------------------------------- */

/* Whether the thread's calls were written as they returned, as clang does. In the order of the
 * file, the ends then never go back in time, but some start does. */
static bool is_written_at_return(const ct_trace_thread *thread)
{
    const ct_kept_span *previous = NULL;
    bool has_start_fallen = false;
    for (size_t i = 0; i < thread->hints.count; i++) {
        const ct_kept_span *span = &ct_spans_of(thread)[i];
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

/* Joins the halves, and nests all spans into calls. ct_trace_nest() settles ties in time by each
 * thread's `order`, which we guess only in a file that has no "B" or "E" events. */
static bool make_calls(chrome_reader *reader)
{
    ct_trace *trace = &reader->trace;
    ct_importer *importer = trace->importer;
    for (size_t i = 0; i < trace->threads.count && !reader->has_calls_in_halves; i++) {
        ct_trace_thread *thread = &trace->threads.items[i];
        if (thread->order == CT_ORDER_AS_GIVEN && is_written_at_return(thread)) {
            thread->order = CT_ORDER_OF_RETURN;
        }
    }
    if (!ct_join_halves(&reader->pairs) || !ct_trace_settle(trace, &reader->events.wrapper) ||
        !ct_trace_nest(trace, NULL, NULL)) {
        return false;
    }
    ct_importer_mention(importer, &reader->samples, "left as marks", "record of samples",
                        "records of samples");
    return ct_importer_report_incidents(importer, &reader->pairs.stray, "skipped",
                                        "end without a begin", "ends without a begin") &&
           ct_importer_report_incidents(importer, &reader->pairs.unstamped, "gave no length to",
                                        "call whose begin has ts 0",
                                        "calls whose begins have ts 0") &&
           ct_importer_report_incidents(importer, &reader->unknown, "skipped",
                                        "event of an unknown kind", "events of unknown kinds") &&
           ct_trace_report(trace);
}

/* Whether the file was read to its end, and had records, but none that is an event. */
static bool is_other_json(const chrome_reader *reader)
{
    const ct_event_reader *events = &reader->events;
    return events->damaged.count > events->cut.count && reader->order == 0 &&
           reader->unknown.count == 0 && !events->has_wrapper &&
           events->json.window.error.status == CT_OK;
}

static void read_chrome(ct_importer *importer)
{
    chrome_reader reader = {.pairs.trace = &reader.trace};
    ct_event_reader *events = &reader.events;
    ct_trace_open(&reader.trace, importer);
    ct_event_reader_open(events, importer, importer->source, &reader.trace.names,
                         (ct_event_options){classify_arg, &reader.trace, .keeps_extras = true});
    while (ct_next_event(events)) {
        take_event(&reader);
    }
    ct_event_reader_close(events);
    if (is_other_json(&reader)) {
        ct_scope_check(importer->scope, ct_importer_refuse(importer, "JSON without trace events",
                                                           ct_scope_error(importer->scope)));
        return;
    }

    /* convert.c refuses a file that gives no calls, unless this says that it is a sound empty
     * trace. */
    importer->may_be_empty = events->is_closed && !reader.has_more_than_metadata &&
                             events->damaged.count + events->samples.count == 0;
    if (ct_event_reader_report(events)) {
        make_calls(&reader);
    }
}

/* The events may follow any amount of other keys, so this takes all JSON that no other format has.
 */
static ct_status probe_chrome(ct_importer *importer)
{
    ct_event_probe probe;
    ct_status status = ct_probe_events(importer, &probe);
    return status == CT_OK && !probe.is_json ? CT_ERR_FORMAT : status;
}

const ct_format_row ct_chrome_format = {
    .about = {"chrome", "a Chrome trace", ".json", .can_import = true, .can_export = true},
    .probe = probe_chrome,
    .read = read_chrome,
    .is_text = true,
    .is_stream = true,
    .reads_ahead = true,
    .prepare = ct_prepare_events,
    .write = ct_chrome_write,
};
