/* A trace that is being imported: timed events on their way into a builder.
 *
 * A format's reader finds each event's thread and adds the event as a *span*, which is a call or a
 * mark with a start and an end. Much is known only at the end of the file: the threads' keys and
 * names, the unit and origin of the times, and the ends of unfinished calls. ct_trace_settle()
 * fixes those, and ct_trace_nest() then turns each thread's spans into nested calls.
 *
 * All memory is the importer's scope's, and so is any failure.
 *
 * A *mark* is a node that takes no time, such as an instant. The *builder* makes the tree, and has
 * a *recorder* for each thread. A ct_name is the number of an interned string, and a *label*
 * (ct_event_label) is a pid, tid or rank as the file gives it, which may be text. "Our own export"
 * means a file that calltree wrote. */
#ifndef CT_FORMATS_EVENTS_TRACE_H
#define CT_FORMATS_EVENTS_TRACE_H

#include "convert/formats/events/events.h"
#include "core/record/spans.h"

/* What the order of a thread's events says about calls whose times tie. */
typedef enum ct_writing_order {
    CT_ORDER_AS_GIVEN = 0, /* by the spans' own `order` and `end_order` */
    CT_ORDER_OF_RETURN,    /* callees come before their callers */
    CT_ORDER_OF_ENTRY      /* callers come first, and each call has its depth */
} ct_writing_order;

enum {
    CT_DEEPEST_HINT = (1 << 28) - 1, /* the largest `depth` that a ct_span_hint holds */

    /* The bits of a hint's `traits`. */
    CT_SPAN_HAS_NO_END = 1,
    CT_SPAN_IS_AGGREGATE = 2, /* it sums up many short calls */
    CT_SPAN_IS_UNIQUE = 4,    /* no other call can have given the same record */
    CT_SPAN_HAS_TWIN = 8      /* an earlier span came from the same text */
};

/* What a reader knows of a span, beside what the tree will hold. */
typedef struct ct_span_hint {
    uint32_t line;
    uint32_t fingerprint; /* a checksum of its text in the file, or 0 */
    unsigned depth : 28;  /* larger for a callee than for its caller, or 0 */
    unsigned traits : 4;
} ct_span_hint;

typedef struct ct_trace_host {
    uint32_t number;
    ct_name name;
    ct_name hash;          /* by which a DFTracer file knows it */
    bool has_given_number; /* from our own export */
} ct_trace_host;

typedef struct ct_trace_process {
    uint32_t host; /* a position in the trace's `hosts` */
    ct_event_label pid;
    ct_event_label rank;
    ct_event_label parent; /* a pid */
    ct_name name;
    ct_recorder *first_recorder; /* once settled, that of its first thread with any span */
} ct_trace_process;

typedef struct ct_trace_thread {
    uint32_t process; /* a position in the trace's `processes` */
    ct_event_label tid;
    ct_name name;
    ct_writing_order order;
    ct_recorder *recorder;        /* holds the spans */
    CT_ARRAY(ct_span_hint) hints; /* one for each span */
    unsigned traits;              /* those that any of the spans has */
    ct_incidents dropped;         /* the spans that a reviser has taken out */
} ct_trace_thread;

/* Metadata that waits until the threads are settled. Its key will be `prefix` and the arg's key. */
typedef struct ct_trace_entry {
    size_t thread;
    bool is_of_process; /* it goes to the first thread of the thread's process */
    const char *prefix;
    ct_raw_arg arg;
} ct_trace_entry;

/* What has been wrong with the times since the latest ct_trace_report(). */
typedef struct ct_time_incidents {
    ct_incidents unfinished;
    ct_incidents negative;
    ct_incidents absurd;
    uint64_t absurd_years; /* of the first */
    ct_incidents out_of_range;
} ct_time_incidents;

/* A trace must not move. */
typedef struct ct_trace {
    ct_importer *importer;
    ct_heap *heap;
    const char *path;              /* of its first file, or NULL */
    CT_ARRAY(ct_trace_host) hosts; /* if there are none, all is on a nameless host 0 */
    CT_ARRAY(ct_trace_process) processes;
    CT_ARRAY(ct_trace_thread) threads;
    CT_ARRAY(ct_trace_entry) entries;
    ct_map process_by_label; /* by the host's position and the pid */
    ct_map thread_by_label;

    /* A stored time is the file's, times 10^places, plus `bias`. trace.c explains why. */
    int exponent; /* the file's unit is 10^exponent seconds */
    unsigned places;
    uint64_t bias;
    uint64_t earliest; /* of the stored times */
    uint64_t latest;
    uint64_t rounded_count;
    ct_time_incidents incidents;

    ct_names names;
} ct_trace;

/* ---- Spans and their times: trace.c ---------------------------------------------------------- */

/* A span with its times as the file has them. */
typedef struct ct_trace_span {
    ct_name name;
    ct_name category;
    uint32_t flags;
    uint32_t order; /* this and `end_order` settle ties, as in a ct_span */
    uint32_t end_order;
    ct_span_hint hint;
    ct_decimal start;
    ct_decimal duration;
    bool is_our_own;      /* calltree wrote it, so no duration is too long to be true */
    bool lacks_time_args; /* none of its args holds a time, so none needs scaling */
    const ct_raw_arg *args;
    size_t arg_count;
} ct_trace_span;

void ct_trace_open(ct_trace *trace, ct_importer *importer);

/* Makes the reader's latest event a call or, if `flags` says so, a mark. The fields are set one by
 * one, since clearing or returning the struct would cost more than all else here. */
static inline void ct_span_of_event(const ct_event_reader *reader, uint32_t flags,
                                    ct_trace_span *span)
{
    const ct_trace_event *event = &reader->event;
    bool has_no_end = !(flags & CT_MARK) && !event->has_duration;
    span->name = event->name;
    span->category = event->category;
    span->flags = event->flags | flags;
    span->order = 0;
    span->end_order = 0;
    span->hint =
        (ct_span_hint){(uint32_t)reader->line, event->fingerprint, event->depth & CT_DEEPEST_HINT,
                       has_no_end ? CT_SPAN_HAS_NO_END : 0};
    span->start = event->time;
    span->duration = event->duration;
    span->is_our_own = event->depth != 0;
    span->lacks_time_args = !(span->flags & CT_MARK) && !ct_tagged_arg(reader, CT_TAG_TIME);
    span->args = reader->args.items;
    span->arg_count = reader->args.count;
}

/* Stores a span in a thread. A duration that is negative or absurdly long becomes 0 and is
 * counted in the trace's `incidents`. */
void ct_trace_add(ct_trace *trace, ct_trace_thread *thread, const ct_trace_span *span);

/* The spans that have been added to a thread. There are as many as it has hints. */
static inline ct_kept_span *ct_spans_of(const ct_trace_thread *thread)
{
    return thread->recorder->spans.list.items;
}

/* Notes that the trace lasted until `time`, although no span shows it. Calls without an end can
 * then last that long. It does nothing unless such a call has been added. */
void ct_trace_reach(ct_trace *trace, ct_decimal time);

/* Lets `edit` change every arg added so far, to one that takes no more bytes. */
typedef void ct_arg_editor(void *context, const ct_kept_span *span, ct_raw_arg *arg);
void ct_trace_edit_args(ct_trace *trace, ct_arg_editor *edit, void *context);

/* Reports the trace's `incidents`, and clears them. False if the import has failed. */
bool ct_trace_report(ct_trace *trace);

/* How many stored units make a microsecond; 0 if they are longer. */
uint64_t ct_trace_microsecond(const ct_trace *trace);

/* Moves every span to its final start, and gives the builder its unit and origin. */
void ct_settle_times(ct_trace *trace, const ct_wrapper_fields *wrapper);

/* Fails the import, because the builder's heap is out of memory. */
void ct_trace_fail_memory(ct_trace *trace);

/* ---- Threads: threads.c ---------------------------------------------------------------------- */

/* Finds or adds a thread and its process. The result lasts until another thread is added, and is
 * NULL after a failure. A missing pid is 0, and a missing tid is the pid. */
ct_trace_thread *ct_trace_find_thread(ct_trace *trace, uint32_t host, ct_event_label pid,
                                      ct_event_label tid);

static inline ct_trace_process *ct_process_of(const ct_trace *trace, const ct_trace_thread *thread)
{
    return &trace->processes.items[thread->process];
}

static inline ct_trace_host ct_host_of(const ct_trace *trace, const ct_trace_process *process)
{
    return trace->hosts.count > 0 ? trace->hosts.items[process->host] : (ct_trace_host){0};
}

/* Takes the reader's latest event if it is a "thread_name" or a "process_name". Also takes an
 * event by which our own export says why its tree is not the whole run (core/format/lacks.h).
 * Returns false for any other event. */
bool ct_trace_take_name(ct_trace *trace, ct_trace_thread *thread, const ct_event_reader *reader);

/* Adds a ct_trace_entry. The prefix must outlive the trace. */
void ct_trace_keep_entry(ct_trace *trace, const ct_trace_thread *thread, bool is_of_process,
                         const char *prefix, ct_raw_arg arg);

/* 3 for a file such as "trace-3-of-8.pfw", as DLIO names them; else CT_NO_LABEL. Accepts NULL. */
ct_event_label ct_rank_in_name(const char *path);

/* Settles the times, and then the threads' keys and metadata. False if the import has failed. */
bool ct_trace_settle(ct_trace *trace, const ct_wrapper_fields *wrapper);

/* A thread's spans, sorted by their starts. Each entry's `key` is a start, and its `item` is a
 * position in `spans` and `hints`. */
typedef struct ct_sorted_spans {
    ct_trace_thread *thread;
    ct_kept_span *spans;
    ct_span_hint *hints;
    ct_sort_entry *entries;
    size_t count;   /* of the entries */
    bool has_moved; /* a span has a new start, so the entries must be sorted again */
} ct_sorted_spans;

/* A *reviser* lets a format change a thread just before it is nested: it may take entries out, and
 * move spans. It runs for several threads at once, so it must intern nothing. False means that the
 * scope is out of memory. */
typedef bool ct_thread_reviser(void *context, ct_sorted_spans *sorted);

/* Follows ct_trace_settle(), and leaves the builder ready to finish. `revise` may be NULL. */
bool ct_trace_nest(ct_trace *trace, ct_thread_reviser *revise, void *context);

#endif
