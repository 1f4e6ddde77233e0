/* What the files that read and write Chrome traces share. */
#ifndef CT_FORMATS_CHROME_CHROME_H
#define CT_FORMATS_CHROME_CHROME_H

#include "convert/formats/events/trace.h"

/* ---- What the reader keeps for the writer, so that a viewer shows a trace as it did ---------- */

/* Two args: the event's phase, where the writer could not tell it from the node, and its id. */
#define CT_EXTRA_PHASE CT_EXTRA_PREFIX "ph"
#define CT_EXTRA_ID CT_EXTRA_PREFIX "id"

/* The name and the category of clang's async pairs, which are calls where all others are marks. */
#define CT_CLANG_SOURCE "Source"

/* The writer's own ids for async spans begin so, and the reader does not keep them. */
#define CT_OWN_ID_PREFIX "ct."

/* The metadata events below are kept as a thread's metadata, under this prefix and their name. */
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
    uint32_t outer;   /* the number of the begin around it, by the order of the file */
    uint32_t partner; /* the number of its other half, by the order of the file */
    bool is_end;
    bool is_stray; /* it is an end that has found no begin */
} ct_half;

/* Start with `trace`. */
typedef struct ct_pairs {
    ct_trace *trace;
    CT_ARRAY(ct_half) halves;
    ct_event_args args;
    CT_ARRAY(uint32_t) innermost; /* for each thread, the number of its open begin */
    ct_incidents unstamped;       /* begins whose time was 0 by mistake */
    ct_incidents stray;
} ct_pairs;

/* Keeps the reader's latest event. `half` gives its group, thread, order, flags and `is_end`. */
void ct_keep_half(ct_pairs *pairs, ct_half half, const ct_event_reader *reader);

/* Adds a span to the trace for each begin. False if the import has failed. */
bool ct_join_halves(ct_pairs *pairs);

#endif
