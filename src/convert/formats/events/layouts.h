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
#ifndef CT_FORMATS_EVENTS_LAYOUTS_H
#define CT_FORMATS_EVENTS_LAYOUTS_H

#include "base/arena.h"
#include "convert/formats/events/event.h"
#include "convert/formats/events/keys.h"
#include "io/read_ahead.h"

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

#endif
