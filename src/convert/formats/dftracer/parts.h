/* What the files that read and write DFTracer traces share. */
#ifndef CT_FORMATS_DFTRACER_PARTS_H
#define CT_FORMATS_DFTRACER_PARTS_H

#include "convert/export/exporter.h"
#include "convert/formats/events/event.h"
#include "convert/formats/events/events.h"
#include "convert/import/importer.h"
#include "core/base/sum.h"
#include "text/number.h"

/* ---- Records --------------------------------------------------------------------------------- */

/* What those who read and write DFTracer's records must agree on. */

/* A process's properties (PR) and the program's own keys (CM) are kept as metadata of its first
 * thread, under the record's name, a dot and the key. */
#define CT_DFTRACER_PROPERTY "PR."
#define CT_DFTRACER_CUSTOM "CM."

/* The `time_metric` of the unit that is 10^exponent seconds, or NULL. */
static inline const char *ct_dftracer_time_metric(int exponent)
{
    static const char *const metrics[] = {"SEC", "MS", "US", "NS"};
    return exponent <= 0 && exponent >= -9 && exponent % 3 == 0 ? metrics[-exponent / 3] : NULL;
}

enum {
    CT_MOST_GENERATIONS = 64 /* pids are used again, so ancestors may seem to form a ring */
};

typedef enum ct_hash_kind {
    CT_HOST_HASH,
    CT_FILE_HASH,
    CT_TEXT_HASH,
    CT_HASH_KINDS
} ct_hash_kind;

/* The kind of hash that a metadata record of this name defines, or CT_HASH_KINDS. */
static inline ct_hash_kind ct_kind_defined_by(const ct_names *names, ct_name record)
{
    static const char *const records[CT_HASH_KINDS] = {"HH", "FH", "SH"};
    unsigned kind = 0;
    while (kind < CT_HASH_KINDS && !ct_name_is(names, record, records[kind])) {
        kind++;
    }
    return (ct_hash_kind)kind;
}

/* Only a hash's text counts, whether or not it is quoted. */
static inline ct_name ct_spell_hash(ct_names *names, ct_raw_arg hash)
{
    return hash.type == CT_STRING
               ? (ct_name)hash.bits
               : ct_name_of(names, ct_str(ct_decimal_text(ct_sum_of(hash.bits), 0).text));
}

/* Whether there is an arg, and it is a whole number from 0 on, quoted or not. The tracer has
 * written -1 as unsigned. */
static inline bool ct_count_in(const ct_names *names, const ct_raw_arg *arg, uint64_t *count)
{
    ct_decimal number = {.whole = arg ? arg->bits : 0};
    bool is_number = arg && (arg->type == CT_U64 || ct_decimal_in(names, arg, &number));
    *count = number.whole;
    return is_number && !number.is_negative && number.fraction == 0 && *count <= INT64_MAX;
}

/* ---- Roles: roles.c -------------------------------------------------------------------------- */

/* What the keys of args, and the names of calls, mean in a DFTracer trace. */

typedef enum ct_arg_role {
    CT_ROLE_UNKNOWN = 0, /* not yet looked at */
    CT_ROLE_PLAIN,
    CT_ROLE_LEVEL,
    CT_ROLE_RESULT,
    CT_ROLE_ITEM_SIZE,
    CT_ROLE_BYTES,
    CT_ROLE_CALLER, /* the tid of the thread that called a GPU's runtime */
    CT_ROLE_DEVICE,
    CT_ROLE_STREAM,
    CT_ROLE_AGENT,  /* ROCm's device */
    CT_ROLE_QUEUE,  /* and its stream */
    CT_ROLE_PARENT, /* the pid that forked this one */
    CT_ROLE_HOST_NAME,
    CT_ROLE_HOST_HASH, /* these three are in the order of ct_hash_kind */
    CT_ROLE_FILE_HASH,
    CT_ROLE_TEXT_HASH,
    CT_ROLE_COUNT
} ct_arg_role;

/* What the result of a call of some name counts. */
typedef enum ct_transfer {
    CT_MOVES_NOTHING = 0,
    CT_MOVES_BYTES,
    CT_MOVES_ITEMS
} ct_transfer;

typedef struct ct_meaning {
    ct_name resolved; /* the key under which a hash's name goes */
    uint8_t role;     /* as a key */
    bool is_wanted;   /* likewise */
    uint8_t transfer; /* as a call's name */
    bool is_io;       /* as a category: its calls are the C library's, and have no callees */
} ct_meaning;

/* Start with `importer`, `names` and `known.heap`, and end with ct_buffer_free() of `known`. */
typedef struct ct_meanings {
    const ct_importer *importer;
    ct_names *names;
    ct_buffer known; /* a ct_meaning for each ct_name */
} ct_meanings;

/* For ct_event_reader's `needs_arg`. */
bool ct_dftracer_needs_arg(const ct_importer *importer, ct_string key);

/* Whether CT_ARG_BYTES is to be worked out. */
bool ct_wants_bytes(const ct_importer *importer);

/* The slow half of ct_meaning_of(). */
ct_meaning ct_learn_meaning(ct_meanings *meanings, ct_name name);

static inline ct_meaning ct_meaning_of(ct_meanings *meanings, ct_name name)
{
    const ct_meaning *known = ct_buffer_items(&meanings->known);
    bool is_known =
        name < meanings->known.size / sizeof *known && known[name].role != CT_ROLE_UNKNOWN;
    return is_known ? known[name] : ct_learn_meaning(meanings, name);
}

/* ---- Hashes: hashes.c ------------------------------------------------------------------------ */

/* DFTracer writes a hash in place of each host, path and command, and names each hash in a record
 * of its own. Here they turn back into names, and hosts get their numbers. */

#define CT_NO_HOST UINT32_MAX

typedef struct ct_resolved_hash {
    uint64_t bits;
    ct_type type;
    ct_name name;
} ct_resolved_hash;

typedef struct ct_hashes {
    ct_timeline *timeline;
    ct_meanings meanings;
    ct_map name_by_hash;
    ct_map host_by_label; /* a hash, a name or a number */
    ct_map host_by_pid;   /* the latest */
    bool has_unresolved;
    bool has_given_numbers;

    /* Most events have the host and the file of the one before. */
    ct_resolved_hash latest_resolved[CT_ROLE_COUNT];
    ct_raw_arg latest_label;
    ct_frame_header latest_pid;
    uint32_t latest_host;
} ct_hashes;

/* What an event's args said, beside themselves. */
typedef struct ct_arg_facts {
    unsigned roles;                 /* a bit for each that an arg had */
    ct_raw_arg args[CT_ROLE_COUNT]; /* as they were written, for those roles only */
} ct_arg_facts;

/* The arg that had the role, or NULL. */
static inline const ct_raw_arg *ct_arg_in_role(const ct_arg_facts *facts, ct_arg_role role)
{
    return facts->roles >> role & 1 ? &facts->args[role] : NULL;
}

void ct_hashes_open(ct_hashes *hashes, ct_timeline *timeline);
void ct_hashes_close(ct_hashes *hashes);

/* `role` is that of a hash. A later definition replaces an earlier one from there on. */
void ct_define_hash(ct_hashes *hashes, ct_arg_role role, ct_raw_arg hash, ct_name name);

/* Puts names in place of the hashes that are known so far, and takes a call's unwanted args out. */
void ct_resolve_args(ct_hashes *hashes, ct_trace_event *event, ct_arg_facts *facts);

/* The position of the host that a hash or a name stands for or, if `label` has the key 0, of the
 * latest one on which the pid was seen. */
uint32_t ct_find_host(ct_hashes *hashes, ct_raw_arg label, ct_frame_header pid);

/* The position of the host that is to have this number. */
uint32_t ct_find_numbered_host(ct_hashes *hashes, uint32_t number);

/* Resolves the hashes whose names came after them or are in another file, and numbers the hosts. */
void ct_hashes_settle(ct_hashes *hashes);

/* ---- Aggregated records: aggregates.c -------------------------------------------------------- */

/* An aggregated record stands for the calls of one kind that began in one interval. It becomes a
 * mark with CT_ARG_COUNT, whose length is their sum. */

#define CT_UNKNOWN_BYTES UINT64_MAX

static inline uint64_t ct_bytes_of_items(uint64_t count, uint64_t size)
{
    ct_sum product = ct_sum_product(count, size);
    return product.high == 0 ? product.low : CT_UNKNOWN_BYTES;
}

typedef struct ct_aggregate_record {
    uint64_t calls;
    bool is_count_exact;
    ct_decimal total;
    bool has_bad_total;
    bool has_results;
    uint64_t result_sum;
    uint64_t item_bytes; /* if the results count items */
} ct_aggregate_record;

/* Whether the reader's latest event is an aggregated record. If so, gives it the args that say so.
 */
bool ct_read_aggregate(ct_event_reader *reader, ct_aggregate_record *record);

/* The time from the first call of a file to the end of its last. */
typedef struct ct_life {
    uint64_t start;
    uint64_t end;
} ct_life;

ct_life ct_life_of(const ct_timeline *timeline);

/* A record does not say who made its calls. This moves it, within its interval, into the call that
 * had the most time of its own there. `sorted` is a ct_thread_reviser's. */
bool ct_place_aggregates(const ct_timeline *timeline, ct_meanings *meanings, ct_life life,
                         const ct_timeline_thread *thread, ct_buffer *sorted);

/* ---- Repeated lines: repeats.c --------------------------------------------------------------- */

/* A fork inherits the tracer's buffer, so the lines in it are written twice. But two real calls can
 * give the same line too, if it has no args and the clock did not tick between them. */

/* Gives a hint its fingerprint, and says whether its record is unique. */
void ct_take_fingerprint(const ct_event_reader *reader, bool has_level, ct_span_hint *hint);

/* Takes the repeated calls out of ct_spans_sort()'s entries. False means that the heap refused. */
bool ct_drop_repeats(const ct_timeline_thread *thread, ct_buffer *sorted, ct_incidents *dropped);

/* ---- The writer: write.c --------------------------------------------------------------------- */

/* Writing a DFTracer trace. */

ct_status ct_dftracer_write(ct_exporter *exporter);

#endif
