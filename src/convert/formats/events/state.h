/* What the parts of an event reader share. */
#ifndef CT_FORMATS_EVENTS_STATE_H
#define CT_FORMATS_EVENTS_STATE_H

#include "convert/formats/events/layouts.h"
#include "convert/import/importer.h"

/* What the object around "traceEvents" says. */
typedef struct ct_trace_facts {
    int64_t base_ns;
    int64_t shift_ns;
    ct_label rank;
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

#endif
