/* Reading the JSON events that Chrome's and DFTracer's traces share, such as
 *
 *     {"name":"read","cat":"POSIX","pid":7,"tid":7,"ts":120,"dur":15,"ph":"X","args":{"ret":4096}}
 *
 * A *record* is the text of one such object, and an *event* is what the reader makes of it. The
 * keys of the record are its *fields*, and the keys inside "args" are its *args*. The *phase*,
 * "ph", says what kind of event it is. README.md in this folder gives the way through the files.
 *
 * Other words that recur below:
 *
 *     name      a ct_name is the number of an interned string
 *     mark      a node that takes no time, such as an instant or a counter's value
 *     tag       a small number that a format gives an arg's key, to find the arg with no search
 *     layout    the constant text between a record's values, which later records often repeat
 *     wrapper   the object around the events, {"traceEvents": [...], ...}, if the file has one
 *     scope     a ct_scope owns memory and keeps the first failure (core/base/scope.h)
 *     head      the first 64 KiB of a file */
#ifndef CT_FORMATS_EVENTS_EVENTS_H
#define CT_FORMATS_EVENTS_EVENTS_H

#include "convert/export/exporter.h"
#include "convert/export/queue.h"
#include "convert/import/importer.h"
#include "core/base/array.h"
#include "core/base/value.h"
#include "core/format/keys.h"
#include "core/format/view.h"
#include "text/escape.h"
#include "text/number.h"

/* Fields of our own, which other readers ignore, keep what the formats cannot say. */
#define CT_EVENT_DEPTH "ct.depth" /* the event's depth, which settles ties in time */
#define CT_EVENT_HOST "ct.host"   /* the number of the host of all events that follow */
#define CT_EVENT_TID "ct.tid"     /* the thread that the event was moved from */
#define CT_EVENT_RANK "ct.rank"   /* the rank that was put before the name of a process */
#define CT_TRACE_SHIFT "ct.shift" /* the nanoseconds that were moved from each time to the base */

/* An *extra* is a field that only viewers use, such as "cname". It is kept as an arg whose key has
 * this prefix, so that an export can write it back. */
#define CT_EXTRA_PREFIX "ct.event."

/* The tree's metadata has an entry "json.KEY" for each arg that was an object, an array or null. */
#define CT_KEY_JSON_PREFIX "json."

/* Ten years. A longer call comes from a clock that wrapped, or from a time in place of a length. */
#define CT_LONGEST_CALL_SECONDS UINT64_C(315576000)

/* A pid, tid, host or rank as the file gives it: a number of 32 bits, or CT_TEXT_LABEL plus the
 * ct_name of any other text, or CT_NO_LABEL. So `label <= UINT32_MAX` tests for a number. */
typedef uint64_t ct_event_label;
#define CT_TEXT_LABEL (UINT64_C(1) << 32)
#define CT_NO_LABEL (UINT64_C(1) << 33)

/* Stands for a count that is absent or unknown. */
#define CT_NO_COUNT UINT64_MAX

enum {
    /* An object under a longer key stays JSON text, or each of its members would repeat the key. */
    CT_LONGEST_FLATTENED_KEY = 128,

    CT_NAME_CACHE_BITS = 10,
    CT_MOST_ARG_TAGS = 32,
    CT_TAG_TIME = CT_MOST_ARG_TAGS - 1, /* the reader's own, for a call's args that hold times */
    CT_MOST_LAYOUT_VALUES = 48
};

/* ---- Names and args: event.c ----------------------------------------------------------------- */

typedef struct ct_cached_name {
    uint64_t words[2]; /* the first and the last eight bytes of the text */
    uint32_t size;
    ct_name name;
} ct_cached_name;

/* Interns strings in a builder that only one thread uses. Set `builder` and `scope`, and zero the
 * rest. Any failure goes to the scope, and the name is then CT_NAME_EMPTY. */
typedef struct ct_names {
    ct_builder *builder;
    ct_scope *scope;
    ct_cached_name cache[1 << CT_NAME_CACHE_BITS]; /* of short strings; see fields.c */
} ct_names;

/* Interns the text. */
ct_name ct_name_of(ct_names *names, ct_string text);

/* The name of text that has been interned, or else CT_NAME_EMPTY. */
ct_name ct_find_name(const ct_names *names, const char *text);

static inline ct_string ct_text_of(const ct_names *names, ct_name name)
{
    return ct_string_table_get(&names->builder->strings, name);
}

static inline bool ct_name_is(const ct_names *names, ct_name name, const char *text)
{
    return ct_string_is(ct_text_of(names, name), text);
}

/* The position of the name in a list that ends with NULL, plus one; or 0 if it is not there. */
unsigned ct_name_among(const ct_names *names, ct_name name, const char *const *texts);

/* An arg's value, with the text in place of an interned string's number. */
ct_value ct_value_in(const ct_names *names, ct_raw_arg arg);

/* Whether `arg` is not NULL, and is a number, quoted or not. */
bool ct_decimal_in(const ct_names *names, const ct_raw_arg *arg, ct_decimal *number);

/* The arg's value if it is a whole number from 0 on, quoted or not; else CT_NO_COUNT. Accepts NULL.
 */
uint64_t ct_count_in(const ct_names *names, const ct_raw_arg *arg);

/* Whether an arg holds a time, which a file has in its own unit. `flags` are its node's. */
static inline bool ct_is_time_arg(ct_string key, uint32_t flags)
{
    return flags & CT_MARK
               ? ct_is_in_tree_unit(key)
               : ct_string_is(key, CT_ARG_UNSELECTED) || ct_string_is(key, CT_ARG_WHOLE);
}

/* ---- The reader: reader.c -------------------------------------------------------------------- */

/* An event's fields. Its args are in the reader. */
typedef struct ct_trace_event {
    char phase; /* DFTracer's numbers become its letters; '?' is any that is not one letter */
    bool has_numeric_phase;
    bool has_time;
    bool has_duration;
    bool has_bad_number; /* in its time or duration */
    bool has_id;
    bool has_local_id; /* the id holds only within its process */
    bool has_args;     /* whether or not any was kept */
    ct_name name;
    ct_name category;
    uint32_t flags;       /* from the arg CT_ARG_FLAGS */
    uint32_t depth;       /* from CT_EVENT_DEPTH, or 0 */
    uint32_t fingerprint; /* of its record, if the options ask for that */
    uint32_t tags;        /* a bit for each tag that one of its args has */
    ct_event_label pid;
    ct_event_label tid;
    ct_event_label host;     /* from CT_EVENT_HOST */
    ct_event_label home_tid; /* from CT_EVENT_TID */
    ct_event_label rank;     /* from CT_EVENT_RANK */
    uint64_t id;             /* the field "id" or "id2": its number, or a hash of its text */
    uint64_t scope;          /* likewise the field "scope", which qualifies the id */
    ct_decimal time;
    ct_decimal duration;
} ct_trace_event;

/* What a format wants done with the args that have some key. An arg with a tag can be had at once
 * from ct_tagged_arg(), whether or not it is wanted in the tree. */
typedef struct ct_arg_use {
    uint8_t tag; /* a number of the format's own below CT_TAG_TIME, or 0 for none */
    bool is_wanted;
} ct_arg_use;

typedef struct ct_event_options {
    ct_arg_use (*classify_arg)(void *context, ct_name key); /* always the same for one key */
    void *context;
    bool keeps_extras;       /* keep fields for viewers as args, and note which args were JSON */
    bool takes_fingerprints; /* give each event a checksum of its record */
} ct_event_options;

/* The fields of the *wrapper*, which is the object around an array "traceEvents". */
typedef struct ct_wrapper_fields {
    int64_t base_ns;  /* is added to every time */
    int64_t shift_ns; /* from CT_TRACE_SHIFT */
    ct_event_label rank;
} ct_wrapper_fields;

/* What the reader does with one value of a record. */
typedef struct ct_value_use {
    ct_name key; /* of the arg that the value becomes, or CT_NO_ARG */
    uint8_t tag;
    bool is_kept;  /* in `args`; an arg may have a tag without that */
    uint8_t field; /* see fields.c; 0 for an arg, or for a field that means nothing to us */
    bool is_time;  /* the field is "ts" or "dur" */
    bool is_extra;
    ct_json_type type; /* in a layout, of the values that match; see ct_matched_value */
    uint32_t at;       /* where the value begins in its record, perhaps with white space */
} ct_value_use;

#define CT_NO_ARG UINT32_MAX

typedef CT_ARRAY(ct_raw_arg) ct_event_args;

/* A reader must not move while it is open. */
typedef struct ct_event_reader {
    /* The latest event, which lasts until the next. */
    ct_trace_event event;
    ct_event_args args;
    ct_raw_arg tagged[CT_MOST_ARG_TAGS];
    ct_string record;
    uint64_t line; /* where the record begins */
    uint64_t offset;

    /* What the file has shown so far. */
    ct_wrapper_fields wrapper;
    uint64_t record_count; /* of those begun, valid or not */
    uint64_t end_offset;   /* once the reader is closed */
    bool has_wrapper;
    bool is_in_wrapper;
    bool has_commas;    /* between events */
    bool is_closed;     /* the array of events has had its closing bracket */
    bool is_recovering; /* no event has been found since the latest damage */

    /* Each of these counts one kind of fault, for ct_event_reader_report(). */
    ct_incidents damaged;
    ct_incidents cut;      /* the last damaged record, if the file ends inside it */
    ct_incidents timeless; /* events without usable times */
    ct_incidents stray_commas;
    ct_incidents decimal_commas;
    ct_incidents backslashes; /* records with a backslash that begins no escape */
    ct_incidents samples;     /* items of the wrapper's array "samples", which we skip */
    ct_incidents clashes;     /* between the fields of several wrappers */

    ct_json json;
    ct_importer *importer;
    ct_names *names;
    ct_heap *heap; /* that of the names' scope */
    ct_event_options options;
    uint64_t seed;    /* for hashing ids */
    ct_buffer text;   /* for putting a key together, or an array as JSON */
    ct_map json_keys; /* the keys that have their entry under CT_KEY_JSON_PREFIX */

    /* fields.c lists what it does with each value, and layouts.c learns from the list. */
    ct_value_use uses[CT_MOST_LAYOUT_VALUES];
    size_t use_count;
    uint32_t value_at; /* the `at` of the value that is being read */
    bool fits_layout;  /* the list tells all that the record has */
    struct ct_layouts *layouts;
} ct_event_reader;

/* Starts reading events from `source`. If that is the importer's own `source`, the importer's
 * threads share the work. Any failure goes to the scope of `names`. ct_event_reader_close() must
 * follow. */
void ct_event_reader_open(ct_event_reader *reader, ct_importer *importer, ct_source *source,
                          ct_names *names, ct_event_options options);
void ct_event_reader_close(ct_event_reader *reader);

/* Reads the next event. False at the end, or after a failure. */
bool ct_next_event(ct_event_reader *reader);

/* Reports the damage that the reader has met, even after it is closed. False if the import has
 * failed. */
bool ct_event_reader_report(ct_event_reader *reader);

/* Counts the latest event among some incidents, if `has_happened`, and returns that. */
static inline bool ct_note_event(const ct_event_reader *reader, bool has_happened,
                                 ct_incidents *incidents)
{
    if (CT_UNLIKELY(has_happened)) {
        ct_note_incident(incidents, reader->line, reader->offset);
    }
    return has_happened;
}

/* Whether the latest event has usable times. If not, it is counted as skipped. */
static inline bool ct_check_event_times(ct_event_reader *reader)
{
    return !ct_note_event(reader, !reader->event.has_time || reader->event.has_bad_number,
                          &reader->timeless);
}

/* The latest event's last arg with that tag, or NULL. */
static inline const ct_raw_arg *ct_tagged_arg(const ct_event_reader *reader, unsigned tag)
{
    return reader->event.tags >> tag & 1 ? &reader->tagged[tag] : NULL;
}

/* The latest event's first kept arg with that key, or NULL. Adding an arg may move the others. */
ct_raw_arg *ct_find_event_arg(const ct_event_reader *reader, const char *key);
void ct_add_event_arg(ct_event_reader *reader, const char *key, ct_type type, uint64_t bits);

/* ---- Inside the reader: fields.c and layouts.c ----------------------------------------------- */

typedef enum ct_record_kind {
    CT_RECORD_EMPTY,
    CT_RECORD_FULL,
    CT_RECORD_WRAPPER /* its array of events has just been opened */
} ct_record_kind;

/* A value that a layout has matched. What it holds depends on the `type` of its ct_value_use:
 *
 *     CT_JSON_STRING      `text`, after the quote, and its size as `number`
 *     CT_JSON_UNSIGNED    `text` and `number`
 *     CT_JSON_NUMBER      a time: `number` and `fraction`, as in a ct_decimal
 *     CT_JSON_NONE        any other word: `text` */
typedef struct ct_matched_value {
    uint64_t number;
    union {
        const char *text;
        uint64_t fraction;
    } as;
} ct_matched_value;

extern const ct_trace_event ct_blank_event;

/* Reads on in an object, into the reader's event: to its end, or into its array of events. */
ct_record_kind ct_read_fields(ct_event_reader *reader);

/* Gives the event the values of a record, just as ct_read_fields() would. */
void ct_use_matched_values(ct_event_reader *reader, const ct_value_use *uses,
                           const ct_matched_value *values, size_t count);

/* With several `threads`, the others match records in advance. */
void ct_layouts_open(ct_event_reader *reader, unsigned threads);
void ct_layouts_close(ct_event_reader *reader);

/* Learns from the latest event, which ct_read_fields() has read. */
void ct_learn_layout(ct_event_reader *reader);

/* If the next record has a known layout, reads it into the reader's event and returns true. */
bool ct_read_matched_event(ct_event_reader *reader);

/* A checksum that tells records apart which have the same name, thread and times. It is 0 for a
 * very short record. */
uint32_t ct_fingerprint_of(ct_string record);

/* ---- Telling the formats apart: probe.c ------------------------------------------------------ */

/* What the first events of a file say about who wrote it. */
typedef struct ct_event_probe {
    size_t event_count;
    bool is_json; /* it has events, or else is valid as far as it was read */
    bool is_dftracer;
    bool begins_with_start; /* its first call is the one with which DFTracer opens a process */
    bool is_our_export;
    bool is_newest; /* of DFTracer's versions: the one that can hold all of a host's processes */
    uint64_t first_pid; /* of its first call */
    uint64_t host;      /* a checksum of the first host hash, or 0 */
} ct_event_probe;

/* Reads the importer's `head`. Fails only with CT_ERR_MEMORY. */
ct_status ct_probe_events(ct_importer *importer, ct_event_probe *probe);

/* Opens `input` on a file, sets the importer's `path` and `head` to that file's, and probes it.
 * Whatever it returns, ct_import_input_close() must follow. A file that cannot be read just has no
 * events. */
ct_status ct_probe_file(ct_importer *importer, const char *path, ct_import_input *input,
                        ct_event_probe *probe);

/* ---- For the writers of events: event.c and fields.c ----------------------------------------- */

/* Whether a field is an extra. */
bool ct_is_extra_field(ct_string key);

/* Whether a writer must give each event of a thread the field CT_EVENT_DEPTH. That is so if a node
 * has no length, since its times may then not say which call it is in. It is also so if a call
 * lasts ten years, which a reader takes for damage unless a depth shows that we wrote it. A time
 * of 1 in the tree is 10^exponent seconds. */
bool ct_needs_depths(const ct_exporter *exporter, const ct_thread *thread, int exponent);

/* Writes an arg's value. If that is a time, it is multiplied by 10^exponent like all others. */
static inline void ct_write_event_value(ct_writer *out, const ct_spellings *json,
                                        const ct_node *node, ct_raw_arg arg, int exponent)
{
    if (arg.type == CT_STRING) {
        ct_write_spelled(out, json, (uint32_t)arg.bits);
    } else if (arg.type != CT_U64) {
        ct_value value;
        ct_view_value(json->strings, arg, &value);
        ct_write_json_value(out, &value);
    } else if (exponent != 0 && ct_is_time_arg(json->strings[arg.key], node->flags)) {
        ct_write_time(out, arg.bits, 0, exponent);
    } else {
        ct_write_u64(out, arg.bits);
    }
}

#endif
