/* What the parts of an event reader share. */
#ifndef CT_FORMATS_EVENTS_STATE_H
#define CT_FORMATS_EVENTS_STATE_H

#include "convert/formats/events/event.h"
#include "convert/import/importer.h"
#include "core/base/arena.h"
#include "core/io/read_ahead.h"

/* ---- Layouts: layouts.c ---------------------------------------------------------------------- */

/* Matching records against the layouts that have been seen before.
 *
 * A tracer writes a few layouts of record, millions of times. A layout is the constant text between
 * a record's values, and the kind of each value:
 *
 *     {"name":   STRING   ,"ts":   TIME   ,"ph":"X","args":{"ret":   UNSIGNED   }}
 *
 * So a match compares the constant text, parses only the values, and looks up no key. Layouts that
 * begin alike share their first steps, in a trie. A record that has an array, a nested arg or an
 * escape has no layout, and is read the general way, as is the first record of each layout. Both
 * ways give the same event, and intern its strings in the same order.
 *
 * Matching changes nothing, so other threads may do it while the reader's thread learns. */

enum {
    CT_MOST_LAYOUT_VALUES = 48,
    CT_MATCH_NOTES_SIZE = CT_CHUNK_SIZE
};

typedef enum ct_value_kind {
    CT_KIND_STRING,   /* without escapes */
    CT_KIND_UNSIGNED, /* up to 19 digits */
    CT_KIND_TIME,     /* the value of "ts" or "dur", as digits with or without a point */
    CT_KIND_WORD,     /* any other number, or true, false or null */
    CT_KIND_NONE      /* one that a layout cannot hold */
} ct_value_kind;

/* What the reader does with a value. The usual cases have actions of their own, for speed. */
typedef enum ct_value_action {
    CT_SET_TIME,
    CT_SET_DURATION,
    CT_SET_NAME,
    CT_SET_CATEGORY,
    CT_SET_PID,
    CT_SET_TID,
    CT_SET_ID,
    CT_SET_DEPTH,
    CT_ADD_STRING_ARG,
    CT_ADD_UNSIGNED_ARG,
    CT_ADD_ANY_ARG,
    CT_USE_ANY_FIELD,
    CT_SKIP_VALUE
} ct_value_action;

typedef struct ct_value_use {
    ct_value_action action;
    ct_key_use key;
} ct_value_use;

/* The values that are not skipped, and what all records of the layout have in common. */
typedef struct ct_layout {
    ct_trace_event event;
    uint32_t line_breaks;
    uint32_t value_count;
    ct_value_use uses[];
} ct_layout;

typedef struct ct_matched_value {
    uint64_t number; /* for a string its size, and for a time its whole part */
    union {
        const char *text;  /* where the value begins, at any quote */
        uint64_t fraction; /* of a time */
    } as;
} ct_matched_value;

/* A record that has matched, with the white space and commas before it. Its values follow it. */
typedef struct ct_match {
    const ct_layout *layout;
    uint32_t at; /* where the gap before it begins, if it lies in a chunk */
    uint32_t gap_size;
    uint32_t gap_line_breaks;
    uint32_t size;
    uint32_t fingerprint;
    bool has_comma;
    ct_matched_value values[];
} ct_match;

#define CT_MOST_MATCH_SIZE (sizeof(ct_match) + CT_MOST_LAYOUT_VALUES * sizeof(ct_matched_value))

/* Start with `memory.heap`, and end with ct_arena_free(). */
typedef struct ct_layouts {
    struct ct_layout_step *_Atomic first;
    bool takes_fingerprints;
    size_t longest_record;
    ct_arena memory;
    size_t step_count;
} ct_layouts;

/* A value of a record that is being learnt. */
typedef struct ct_layout_value {
    ct_string text; /* with any quotes */
    ct_value_kind kind;
    bool is_time;
    ct_value_use use;
} ct_layout_value;

/* What kind of value begins at `at`, and where it ends. */
ct_value_kind ct_kind_of_value(const char *at, bool is_time, const char **end);

/* Adds the layout of `event`, whose text has these values. Returns false if that adds nothing: the
 * layout is known, or cannot be held, or the heap refused, which sets `*was_refused`. */
bool ct_add_layout(ct_layouts *layouts, const ct_trace_event *event, const ct_layout_value *values,
                   size_t count, bool *was_refused);

/* Whether a record of a known layout follows `at`, in text that ends with padding. `match` has
 * CT_MOST_MATCH_SIZE bytes. */
bool ct_match_record(const ct_layouts *layouts, const char *at, ct_match *match);

/* The `examine` of a read-ahead source, whose context is the layouts. It notes the chunk's matches
 * in order. The last has no layout, and lies past the end of the chunk. */
void ct_match_chunk(const ct_chunk *chunk, void *layouts);

static inline size_t ct_match_size(const ct_match *match)
{
    return sizeof *match + match->layout->value_count * sizeof *match->values;
}

/* Tells records apart that have the same name, thread and times. It is 0 for a very short text. */
uint32_t ct_fingerprint_of(ct_string text);

/* ---- The reader ------------------------------------------------------------------------------ */

/* What the parts of an event reader share. */

/* What the object around "traceEvents" says. */
typedef struct ct_trace_facts {
    int64_t base_ns;
    int64_t shift_ns;
    ct_frame_header rank;
} ct_trace_facts;

typedef struct ct_event_reader {
    ct_json json;
    ct_importer *importer;
    ct_names *names;
    ct_trace_event event; /* the latest, which lasts until the next */
    ct_trace_event blank; /* copying it is faster than how compilers clear so many bytes */
    uint64_t line;
    uint64_t offset;
    uint64_t record_count; /* of those begun, sound or not */

    bool keeps_extras; /* see CT_EXTRA_PREFIX */
    /* Optional: picks the args of calls that are read even if the import does not want them. */
    bool (*needs_arg)(const ct_importer *importer, ct_string key);

    ct_trace_facts facts;
    bool has_wrapper;
    bool has_commas; /* between events */
    bool is_closed;  /* the array of events has had its last bracket */
    bool is_in_wrapper;
    bool is_recovering;
    uint64_t seed;
    ct_incidents damaged;
    ct_incidents cut;
    ct_incidents timeless;
    ct_incidents stray_commas;
    ct_incidents decimal_commas;
    ct_incidents backslashes;
    ct_incidents samples;
    ct_incidents clashes; /* of facts */

    ct_buffer args;     /* of ct_raw_arg */
    ct_buffer key;      /* the dotted key of a nested arg */
    ct_buffer key_ends; /* of size_t: its size at each level */
    ct_buffer text;     /* an array, as JSON */
    ct_map json_keys;   /* the ct_names that CT_KEY_JSON_PREFIX has been written for */
    ct_key_guesser field_keys;
    ct_key_guesser arg_keys;

    ct_layouts layouts;
    uint64_t failed_lessons; /* records from which no layout could be learnt */
    ct_match *match;         /* room for one */
    ct_source *ahead;        /* NULL, or the source whose threads match records in advance */
    const ct_match *noted;   /* the first of their matches that has not been passed */
    uint64_t noted_offset;   /* of the chunk that it belongs to */
} ct_event_reader;

/* ---- Args: args.c ---------------------------------------------------------------------------- */

/* An event's args keep their types. Nested objects flatten to dotted keys, and arrays become JSON
 * text. */

/* The ct_key_classifier of args, whose context is the reader. */
ct_key_use ct_classify_arg(void *context, ct_string key);

/* Whether an event keeps the arg. `phase` is 0 if the args come before it. */
bool ct_is_arg_kept(ct_key_use use, char phase);

/* Reads the value of the key "args" into the latest event. */
void ct_read_event_args(ct_event_reader *reader);

/* Reads the rest of the value that `token` began, and gives it to the event under `key`. */
void ct_read_event_arg(ct_event_reader *reader, ct_name key, const ct_json_token *token);

/* Gives the event another arg. This may move the others. */
void ct_add_event_arg(ct_event_reader *reader, ct_raw_arg arg);

/* ---- Fields: fields.c ------------------------------------------------------------------------ */

/* The keys of an event, and of the object around the events. */

/* The roles of fields, in the order of `field_keys` in fields.c. */
typedef enum ct_event_field {
    CT_FIELD_TIME,
    CT_FIELD_DURATION,
    CT_FIELD_NAME,
    CT_FIELD_CATEGORY,
    CT_FIELD_PHASE,
    CT_FIELD_PID,
    CT_FIELD_TID,
    CT_FIELD_ID,
    CT_FIELD_ARGS,
    CT_FIELD_SCOPED_ID,
    CT_FIELD_SCOPE,
    CT_FIELD_DEPTH,
    CT_FIELD_HOST,
    CT_FIELD_HOME_TID,
    CT_FIELD_RANK,
    CT_FIELD_EVENTS,
    CT_FIELD_BASE_US,
    CT_FIELD_BASE_NS,
    CT_FIELD_SHIFT,
    CT_FIELD_DISTRIBUTION,
    CT_FIELD_SAMPLES,
    CT_FIELD_OTHER
} ct_event_field;

typedef enum ct_record_kind {
    CT_RECORD_EMPTY,
    CT_RECORD_FULL,
    CT_RECORD_WRAPPER /* its array of events has just been opened */
} ct_record_kind;

/* The ct_key_classifier of fields, whose context is the reader. */
ct_key_use ct_classify_field(void *context, ct_string key);

/* Gives the latest event a field other than "args". If `token` opens a container, this reads the
 * rest of it. */
void ct_use_event_field(ct_event_reader *reader, ct_key_use use, ct_json_token token);

/* Reads on in an object, into the reader's event: to its end, or into its array of events. */
ct_record_kind ct_read_fields(ct_event_reader *reader);

/* ---- Matches: matched.c ---------------------------------------------------------------------- */

/* The reader's use of layouts: learning them, and making events of their matches. */

/* Learns from the latest event, which was read the general way and needed no repair. */
void ct_learn_layout(ct_event_reader *reader);

/* If the next record has a known layout, reads it into the reader's event and returns true. */
bool ct_read_matched_event(ct_event_reader *reader);

#endif
