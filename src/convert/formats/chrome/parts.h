/* What the files that read and write Chrome traces share. */
#ifndef CT_FORMATS_CHROME_PARTS_H
#define CT_FORMATS_CHROME_PARTS_H

#include "convert/export/exporter.h"
#include "convert/export/queue.h"
#include "convert/formats/events/event.h"
#include "convert/formats/events/events.h"

/* ---- Keys for viewers ------------------------------------------------------------------------ */

/* What the reader keeps for the writer alone, so that a trace shows in a viewer as it did. */

/* An arg: the event's phase, where the writer could not tell it from the node. */
#define CT_EXTRA_PHASE CT_EXTRA_PREFIX "ph"
#define CT_EXTRA_ID CT_EXTRA_PREFIX "id"

/* The name and the category of the async pairs that are calls. */
#define CT_CLANG_SOURCE "Source"

/* The writer's own ids for async spans begin so, and are not kept. */
#define CT_OWN_ID_PREFIX "ct."

/* Threads' metadata has this prefix, and then the name of a metadata event. */
#define CT_CHROME_PREFIX "chrome."

typedef struct ct_chrome_record {
    const char *name;
    const char *arg;
    bool is_of_process;
} ct_chrome_record;

/* The metadata events that are kept so. NULL past the end. */
static inline const ct_chrome_record *ct_chrome_record_at(size_t index)
{
    static const ct_chrome_record records[] = {
        {"process_labels", "labels", true},
        {"process_sort_index", "sort_index", true},
        {"thread_sort_index", "sort_index", false},
    };
    return index < CT_COUNT_OF(records) ? &records[index] : NULL;
}

/* ---- Pairs: pairs.c -------------------------------------------------------------------------- */

/* Begin and end events, which may come in any order, and so are paired at the end of the file. */

/* One half of a pair. Halves pair only within their group. */
typedef struct ct_half {
    uint64_t group;
    ct_decimal time;
    size_t args_at;
    uint32_t line;
    uint32_t arg_count;
    uint32_t thread;
    uint32_t order;
    uint32_t flags;
    ct_name name;
    ct_name category;
    uint32_t outer; /* in the order of the file, the begin around it: its position plus one, or 0 */
    uint32_t partner; /* likewise, its other half */
    bool is_end;
} ct_half;

typedef struct ct_pairs {
    ct_timeline *timeline;
    ct_buffer halves;
    ct_buffer args;      /* of ct_raw_arg */
    ct_buffer innermost; /* of uint32_t: for each thread, its open begin as in `outer` */
    ct_incidents unstamped;
    ct_incidents stray;
} ct_pairs;

void ct_pairs_open(ct_pairs *pairs, ct_timeline *timeline);
void ct_pairs_close(ct_pairs *pairs);

/* Takes the name, category, time and args from the event, and the rest from `half`. */
void ct_keep_half(ct_pairs *pairs, ct_half half, const ct_trace_event *event);

/* Adds a span to the timeline for each begin. */
void ct_join_halves(ct_pairs *pairs);

/* ---- Args on their way out: write_args.c ----------------------------------------------------- */

/* Writing a node's args as the trace that it came from had them. */

/* What a node's args say about its event. */
typedef struct ct_event_traits {
    char phase; /* or NUL */
    bool has_id;
    bool has_scope; /* as an instant */
    bool is_counter;
    bool has_length;
    uint64_t length;
    bool has_link;
    uint64_t link;
} ct_event_traits;

typedef struct ct_chrome_args {
    const ct_exporter *exporter;
    int exponent; /* turns a stored number into microseconds */
    const ct_tree *head;
    ct_heap *heap;
    ct_spellings json;
    ct_string_table json_keys; /* see CT_KEY_JSON_PREFIX */
    uint8_t *roles;            /* for each of the head's strings, as a key */
    bool has_special_keys;
} ct_chrome_args;

/* Whatever it returns, ct_chrome_args_close() must follow. After this any thread may use them. */
ct_status ct_chrome_args_open(ct_chrome_args *args, const ct_exporter *exporter, int exponent);
void ct_chrome_args_close(ct_chrome_args *args);

ct_event_traits ct_traits_of_node(const ct_chrome_args *args, const ct_node *node);

/* Writes the keys that were kept for viewers, each after a comma. The end of a pair has only those
 * that say which pair it is. */
void ct_write_extras(const ct_chrome_args *args, ct_writer *out, const ct_node *node, bool is_end);

/* Writes the key "args" after a comma, if there are any. */
void ct_write_chrome_args(const ct_chrome_args *args, ct_writer *out, const ct_node *node,
                          bool is_counter);

/* ---- The writer: write.c --------------------------------------------------------------------- */

/* Writing a Chrome trace. */

ct_status ct_chrome_write(ct_exporter *exporter);

#endif
