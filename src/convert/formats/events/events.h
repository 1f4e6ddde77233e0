/* From a file of events to a builder's calls, for the readers of Chrome's and DFTracer's traces. */
#ifndef CT_FORMATS_EVENTS_EVENTS_H
#define CT_FORMATS_EVENTS_EVENTS_H

#include "convert/formats/events/state.h"
#include "convert/import/importer.h"
#include "core/record/spans.h"

/* ---- The first events: survey.c -------------------------------------------------------------- */

/* What the first events of a file say about who wrote it. */

typedef struct ct_event_survey {
    size_t event_count;
    bool is_json; /* it has events, or else is sound as far as it was read */
    bool is_dftracer;
    bool begins_with_start; /* its first call is the one with which DFTracer opens a process */
    bool is_our_export;
    bool is_newest;     /* of DFTracer's layouts: the one that can hold all of a host's processes */
    uint64_t first_pid; /* of its first call */
    uint64_t host;      /* a checksum of the first host hash, or 0 */
} ct_event_survey;

/* Reads the importer's `head`. Fails with CT_ERR_MEMORY. */
ct_status ct_survey_events(ct_importer *importer, ct_event_survey *survey);

/* Opens `feed` on a file, and makes that the importer's. Whatever it returns, ct_feed_close() must
 * follow. It fails as above: a file that cannot be read just has no events. */
ct_status ct_survey_file(ct_importer *importer, const char *path, ct_feed *feed,
                         ct_event_survey *survey);

/* ---- Reading: reader.c ----------------------------------------------------------------------- */

/* Reading events: in a "traceEvents" array, in a bare array or one after another. After damage,
 * reading goes on with the next event. */

/* What a format asks of the reader. */
typedef struct ct_event_options {
    bool keeps_extras; /* see CT_EXTRA_PREFIX */
    bool takes_fingerprints;
    bool (*needs_arg)(const ct_importer *importer, ct_string key); /* see ct_event_reader */
} ct_event_options;

/* An event reader must not move. If `source` is the importer's own, its threads share the work. A
 * failure is kept for ct_event_reader_report(). */
void ct_event_reader_open(ct_event_reader *reader, ct_importer *importer, ct_source *source,
                          ct_names *names, ct_event_options options);

/* The next event, or NULL at the end or after a failure. */
ct_trace_event *ct_next_event(ct_event_reader *reader);

/* Counts the latest event among the incidents, which may be the reader's own. */
static inline void ct_note_event(const ct_event_reader *reader, ct_incidents *incidents)
{
    ct_note_incident(incidents, reader->line, reader->offset);
}

/* Returns the failure, if there was one, and else reports the damage. */
ct_status ct_event_reader_report(ct_event_reader *reader);

void ct_event_reader_close(ct_event_reader *reader);

/* ---- The timeline: timeline.c ---------------------------------------------------------------- */

/* Timed events on their way into a builder. What is known only at the end of a file is settled
 * here: the threads' keys and names, the unit, the origin, and the ends of unfinished calls.
 *
 * A failure is left for the builder to report, and sets `names.has_failed`. */

/* What the order of a thread's events says about calls whose times tie. */
typedef enum ct_writing_order {
    CT_ORDER_AS_GIVEN = 0, /* by the spans' own `order` and `end_order` */
    CT_ORDER_OF_RETURN,    /* callees come before their callers */
    CT_ORDER_OF_ENTRY      /* callers come first, and each call has its depth */
} ct_writing_order;

enum {
    CT_DEEPEST_HINT = (1 << 28) - 1,

    CT_SPAN_HAS_NO_END = 1,
    CT_SPAN_IS_AGGREGATE = 2,
    CT_SPAN_IS_UNIQUE = 4, /* no other call can have given the same record */
    CT_SPAN_HAS_TWIN = 8   /* an earlier span came from the same text */
};

/* What a reader knows of a span, beside what the tree will hold. */
typedef struct ct_span_hint {
    uint32_t line;
    uint32_t fingerprint; /* of its record, or 0 */
    unsigned depth : 28;  /* larger for a callee than for its caller, or 0 */
    unsigned traits : 4;
} ct_span_hint;

typedef struct ct_timeline_host {
    uint32_t number;
    ct_name name;
    ct_name hash; /* by which a DFTracer file first knew it, as text */
} ct_timeline_host;

typedef struct ct_timeline_process {
    uint32_t host; /* a position in `hosts` */
    ct_frame_header pid;
    ct_frame_header rank;
    ct_frame_header parent; /* a pid */
    ct_name name;
    uint32_t number;
    ct_recorder *first_recorder;
} ct_timeline_process;

typedef struct ct_timeline_thread {
    uint32_t process; /* a position in `processes` */
    ct_frame_header tid;
    ct_name name;
    ct_writing_order order;
    ct_recorder *recorder;
    ct_buffer hints;      /* of ct_span_hint: one for each span */
    unsigned traits;      /* those that any of them has */
    ct_incidents dropped; /* the spans that a reviser has taken out */
} ct_timeline_thread;

typedef struct ct_timeline {
    ct_importer *importer;
    const char *path; /* of the first part, or NULL */
    ct_buffer hosts;  /* the first has no name, until a reader gives it one */
    ct_buffer processes;
    ct_buffer threads;
    ct_map process_by_label;
    ct_map thread_by_label;

    /* A stored time is the source's, times 10^places, plus `bias`. */
    int exponent; /* of the source's unit, in seconds */
    unsigned places;
    uint64_t bias;    /* 2^63 once a time has been negative */
    uint64_t largest; /* magnitude */
    uint64_t earliest;
    uint64_t latest;
    uint64_t rounded;

    ct_incidents unfinished;
    ct_incidents negative;
    ct_incidents absurd;
    uint64_t absurd_years; /* of the first */
    ct_incidents out_of_range;

    ct_buffer entries; /* of threads' metadata */
    ct_names names;
} ct_timeline;

/* A call or a mark. `span` holds all but its times. */
typedef struct ct_timed_span {
    ct_span span;
    ct_decimal start;
    ct_decimal duration;
    ct_span_hint hint;
    bool is_our_own; /* calltree wrote it, so no duration is too long to be true */
    const ct_raw_arg *args;
    size_t arg_count;
} ct_timed_span;

void ct_timeline_open(ct_timeline *timeline, ct_importer *importer);
void ct_timeline_close(ct_timeline *timeline);

static inline ct_timeline_thread *ct_timeline_thread_at(const ct_timeline *timeline, size_t index)
{
    return (ct_timeline_thread *)ct_buffer_items(&timeline->threads) + index;
}

static inline size_t ct_timeline_thread_count(const ct_timeline *timeline)
{
    return timeline->threads.size / sizeof(ct_timeline_thread);
}

static inline ct_timeline_process *ct_timeline_process_of(const ct_timeline *timeline,
                                                          size_t thread)
{
    ct_timeline_process *processes = ct_buffer_items(&timeline->processes);
    return &processes[ct_timeline_thread_at(timeline, thread)->process];
}

static inline ct_timeline_host *ct_timeline_host_at(const ct_timeline *timeline, size_t index)
{
    return (ct_timeline_host *)ct_buffer_items(&timeline->hosts) + index;
}

/* A duration that is negative or absurd becomes 0. */
void ct_timeline_add(ct_timeline *timeline, size_t thread, const ct_timed_span *timed);

/* Lets the calls without an end so far last until a time at which no span is kept. */
void ct_timeline_reach(ct_timeline *timeline, ct_decimal time);

/* Reports what has been wrong with the times since the last report. */
ct_status ct_timeline_report(ct_timeline *timeline);

/* Lets `edit` change every arg added so far, to one that takes no more bytes. */
typedef void ct_arg_editor(void *context, const ct_kept_span *span, ct_raw_arg *arg);
void ct_timeline_edit_args(ct_timeline *timeline, ct_arg_editor *edit, void *context);

/* Makes the reader's latest event a call or, if `flags` says so, a mark. Returning it would cost
 * more than all else here. */
static inline void ct_span_of_event(const ct_event_reader *reader, uint32_t flags,
                                    ct_timed_span *timed)
{
    const ct_trace_event *event = &reader->event;
    bool has_no_end = !(flags & CT_MARK) && !event->has_duration;
    timed->span = (ct_span){event->name, event->category, .flags = event->flags | flags};
    timed->start = event->time;
    timed->duration = event->duration;
    timed->hint = (ct_span_hint){(uint32_t)reader->line, 0, event->depth & CT_DEEPEST_HINT,
                                 has_no_end ? CT_SPAN_HAS_NO_END : 0};
    timed->is_our_own = event->depth != 0;
    timed->args = event->args;
    timed->arg_count = event->arg_count;
}

/* How many stored units make a microsecond; 0 if they are longer. */
uint64_t ct_timeline_microsecond(const ct_timeline *timeline);

/* Moves every span to its final start, and gives the builder its unit and origin. */
void ct_settle_times(ct_timeline *timeline, const ct_trace_facts *facts);

/* ---- Threads: threads.c ---------------------------------------------------------------------- */

/* A timeline's threads. Each records under a provisional key, since a label can get a number that
 * is clear of the real ones only when all of those are known. */

/* Finds or adds a thread and its process. Returns its position, or CT_MAP_ABSENT after a failure.
 * With no pid it is 0, and with no tid it is the pid. */
size_t ct_timeline_find_thread(ct_timeline *timeline, uint32_t host, ct_frame_header pid,
                               ct_frame_header tid);

/* 3 for a file such as "trace-3-of-8.pfw", as DLIO names them; else CT_NO_LABEL. Accepts NULL. */
ct_frame_header ct_rank_in_name(const char *path);

/* Takes the name from a "thread_name" or "process_name" event, or the reason from one by which our
 * own export says what it lacks. False for any other. */
bool ct_timeline_take_name(ct_timeline *timeline, size_t thread, const ct_trace_event *event);

/* Gives the thread, or else the first thread of its process, metadata under `prefix` and the
 * entry's key. The prefix must outlive the timeline. */
void ct_timeline_keep_entry(ct_timeline *timeline, size_t thread, bool is_of_process,
                            const char *prefix, ct_raw_arg entry);

/* Settles the times, and then the threads' keys and metadata. */
void ct_timeline_settle(ct_timeline *timeline, const ct_trace_facts *facts);

/* ---- Nesting: nesting.c ---------------------------------------------------------------------- */

/* Turning each of a timeline's threads from spans into nested calls. */

/* A reader's last word on a thread. `sorted` is ct_spans_sort()'s; it may take entries out, and
 * must sort anew if it moves a span. False means that the heap refused. */
typedef bool ct_thread_reviser(void *context, ct_timeline_thread *thread, ct_buffer *sorted);

/* Follows ct_timeline_settle(), and leaves the builder ready to finish. `revise` may be NULL; with
 * several `threads` it runs for several of the timeline's threads at once. */
void ct_timeline_nest(ct_timeline *timeline, unsigned threads, ct_thread_reviser *revise,
                      void *context);

#endif
