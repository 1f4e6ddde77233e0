/* Timed events on their way into a builder. What is known only at the end of a file is settled
 * here: the threads' keys and names, the unit, the origin, and the ends of unfinished calls.
 *
 * A failure is left for the builder to report, and sets `names.has_failed`. */
#ifndef CT_FORMATS_EVENTS_TIMELINE_H
#define CT_FORMATS_EVENTS_TIMELINE_H

#include "convert/formats/events/reader.h"
#include "record/spans.h"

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
    ct_label pid;
    ct_label rank;
    ct_label parent; /* a pid */
    ct_name name;
    uint32_t number;
    ct_recorder *first_recorder;
} ct_timeline_process;

typedef struct ct_timeline_thread {
    uint32_t process; /* a position in `processes` */
    ct_label tid;
    ct_name name;
    ct_writing_order order;
    ct_recorder *recorder;
    ct_buffer hints;      /* of ct_span_hint: one for each span */
    unsigned traits;      /* those that any of them has */
    ct_incidents dropped; /* the spans that a reviser has taken out */
} ct_timeline_thread;

typedef struct ct_timeline {
    ct_importer *importer;
    ct_buffer hosts; /* the first has no name, until a reader gives it one */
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

#endif
