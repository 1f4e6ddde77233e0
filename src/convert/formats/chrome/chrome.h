/* What the files that read and write Chrome traces share. Such a trace is a list of JSON *events*,
 * and an event's *phase* ("ph") says what kind it is. A *mark* is a node that takes no time. An
 * *async span* is work that does not nest, such as a request, and becomes a mark with its length
 * as an arg. An *extra* is a field that only viewers use, which is kept as an arg
 * "ct.event.FIELD". */
#ifndef CT_FORMATS_CHROME_CHROME_H
#define CT_FORMATS_CHROME_CHROME_H

#include "convert/formats/events/trace.h"

/* ---- What the reader keeps for the writer, so that a viewer shows a trace as it did ---------- */

/* The keys of two args that keep an event's "ph" and "id". The phase is kept only where the writer
 * could not work it out from the node. */
#define CT_EXTRA_PHASE CT_EXTRA_PREFIX "ph"
#define CT_EXTRA_ID CT_EXTRA_PREFIX "id"

/* clang writes the time spent in each header as a pair of async events with this name and
 * category. Those pairs become calls, while all other async pairs become marks. */
#define CT_CLANG_SOURCE "Source"

/* The writer makes up ids such as "ct.17" for async spans that have none. The reader drops those.
 */
#define CT_OWN_ID_PREFIX "ct."

/* A *viewer setting* is a metadata event such as "thread_sort_index". It is kept in a thread's
 * metadata, under this prefix and the event's name. */
#define CT_CHROME_PREFIX "chrome."

typedef struct ct_viewer_setting {
    const char *name;
    const char *arg; /* holds its value */
    bool is_of_process;
} ct_viewer_setting;

extern const ct_viewer_setting ct_viewer_settings[3];

ct_status ct_chrome_write(ct_exporter *exporter);

/* ---- Pairs: pairs.c -------------------------------------------------------------------------- */

/* One half of a pair: a begin event or an end event. Halves refer to each other by their *numbers*.
 * A number is a position plus one, so that 0 means none. */
typedef struct ct_half {
    uint64_t group; /* only halves of one group can pair; for "B" and "E" it is `thread` */
    ct_decimal time;
    size_t args_at; /* in the `args` of the pairs */
    uint32_t arg_count;
    uint32_t line;
    uint32_t thread; /* its position in the trace */
    uint32_t order;  /* among the file's events */
    uint32_t flags;
    ct_name name;
    ct_name category;

    /* These two are guesses from the order of the file, and are made only for "B" and "E". */
    uint32_t outer;   /* the number of the begin that was open when this begin came */
    uint32_t partner; /* the number of its other half */
    bool is_end;
    bool is_stray; /* it is an end that has found no begin */
} ct_half;

/* All the halves of a file, which wait here until it ends. Set `trace`, and zero the rest. */
typedef struct ct_pairs {
    ct_trace *trace;
    CT_ARRAY(ct_half) halves;
    ct_event_args args;
    CT_ARRAY(uint32_t) innermost; /* for each thread, the number of its open begin */
    ct_incidents unstamped;       /* begins whose time was 0 by mistake */
    ct_incidents stray;           /* ends that have no begin */
} ct_pairs;

/* Keeps the reader's latest event as a half. The caller sets `group`, `thread`, `order`, `flags`
 * and `is_end` in `half`, and the rest comes from the event. */
void ct_keep_half(ct_pairs *pairs, ct_half half, const ct_event_reader *reader);

/* Adds a span to the trace for each begin. False if the import has failed. */
bool ct_join_halves(ct_pairs *pairs);

#endif
