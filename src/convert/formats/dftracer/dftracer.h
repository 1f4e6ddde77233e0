/* What the files that read and write DFTracer traces share. Such a trace has one JSON object, or
 * *record*, on each line. These words recur below:
 *
 *     span    a call or a mark (a node that takes no time), with its times, before it is nested
 *     name    a ct_name is the number of an interned string
 *     label   a ct_event_label is a pid, tid or rank as the file gives it, or CT_NO_LABEL
 *     tag     a small number for the key of an arg, by which the arg is found with no search
 *     job     all the input files of one command */
#ifndef CT_FORMATS_DFTRACER_DFTRACER_H
#define CT_FORMATS_DFTRACER_DFTRACER_H

#include "convert/formats/events/trace.h"
#include "core/base/sum.h"
#include "text/number.h"

/* A record named "PR" gives a property of a process, and one named "CM" gives custom metadata of
 * the traced program. Both are kept as metadata of the process's first thread, under one of these
 * prefixes and their own key. */
#define CT_DFTRACER_PROPERTY "PR."
#define CT_DFTRACER_CUSTOM "CM."

enum {
    /* How far a search follows parents. Pids are used again, so parents may seem to form a ring. */
    CT_MOST_GENERATIONS = 64
};

/* The values of the property `time_metric`, for units of 1, 10^-3, 10^-6 and 10^-9 seconds. */
extern const char *const ct_time_metrics[];

ct_status ct_dftracer_write(ct_exporter *exporter);

/* ---- Hashes ---------------------------------------------------------------------------------- */

/* The tracer writes a hash in place of each host, path and command. A metadata record defines the
 * hash: its arg "value" is the hash, and its arg "name" is the text that the hash stands for. The
 * record is named "HH" for a host, "FH" for a file, and "SH" for any other string. */
typedef enum ct_hash_kind {
    CT_NO_HASH = 0,
    CT_HOST_HASH,
    CT_FILE_HASH,
    CT_TEXT_HASH,
    CT_HASH_KINDS
} ct_hash_kind;

/* The kind of hash that the reader's latest record defines, going by its name. */
static inline ct_hash_kind ct_kind_defined_by(const ct_event_reader *reader)
{
    static const char *const records[] = {"HH", "FH", "SH", NULL};
    return (ct_hash_kind)ct_name_among(reader->names, reader->event.name, records);
}

/* Interns a hash as text, so that the number 123 and the string "123" are the same hash. */
static inline ct_name ct_spell_hash(ct_names *names, ct_raw_arg hash)
{
    return hash.type == CT_STRING
               ? (ct_name)hash.bits
               : ct_name_of(names, ct_str(ct_decimal_text(ct_sum_of(hash.bits), 0).text));
}

/* ---- What strings mean: meanings.c ----------------------------------------------------------- */

/* The args that the reader must find at once; see ct_tagged_arg(). The first are the hashes, whose
 * tags are their ct_hash_kind. */
typedef enum ct_dftracer_tag {
    CT_TAG_HOST_NAME = CT_HASH_KINDS,
    CT_TAG_LEVEL,
    CT_TAG_RESULT,
    CT_TAG_ITEM_SIZE,
    CT_TAG_BYTES,
    CT_TAG_CALLER, /* the tid of the thread that called a GPU's runtime */
    CT_TAG_DEVICE,
    CT_TAG_STREAM,
    CT_TAG_AGENT,    /* ROCm's device */
    CT_TAG_QUEUE,    /* ROCm's stream */
    CT_TAG_PARENT,   /* the pid that forked this one */
    CT_TAG_SETTINGS, /* "cfg", the object that holds the time metric */
    CT_TAG_TIME_METRIC
} ct_dftracer_tag;

/* What the result of a call counts: bytes for read(), and items for fread(). */
typedef enum ct_transfer {
    CT_MOVES_NOTHING = 0,
    CT_MOVES_BYTES,
    CT_MOVES_ITEMS
} ct_transfer;

/* What one string means. The same string may be the key of an arg, the name of a call or a hash,
 * so there are fields for each of these roles. */
typedef struct ct_meaning {
    bool is_known;    /* the next three fields are filled in */
    ct_arg_use use;   /* as a key */
    uint8_t transfer; /* as the name of a call */
    ct_name resolved; /* as the key of a hash: the key under which the hash's name goes */
    ct_name defined[CT_HASH_KINDS - 1]; /* as a hash of each kind: its name plus one, or 0 */
} ct_meaning;

/* All that is known of a trace's strings and hosts. Set `trace`, and zero the rest. */
typedef struct ct_meanings {
    ct_trace *trace;
    CT_ARRAY(ct_meaning) by_name;
    ct_meaning spare;      /* is handed out once memory has run out */
    ct_map text_by_number; /* of each hash that was written as a number */
    bool has_unresolved;   /* some span has a hash that was not yet defined */

    /* These give a position in the trace's `hosts`. */
    ct_map host_by_label; /* by the host's hash, name or number, with a tag that says which */
    ct_map host_by_pid;   /* of the host on which the pid was last seen */

    /* The latest question to ct_find_host(), and its answer, since most events repeat the host and
     * the pid of the one before. The `key` of `latest_label` holds a tag, and not a name. */
    ct_raw_arg latest_label;
    ct_event_label latest_pid;
    uint32_t latest_host;
} ct_meanings;

/* The result lasts until the next use of `meanings`. */
const ct_meaning *ct_meaning_of(ct_meanings *meanings, ct_name name);

/* Whether calls of this category are the C library's I/O, which have no callees. */
static inline bool ct_is_io_category(const ct_names *names, ct_name category)
{
    ct_string text = ct_text_of(names, category);
    return ct_string_is(text, "POSIX") || ct_string_is(text, "STDIO");
}

/* Makes `hash` stand for `name`. If the hash was defined before, this holds from now on. */
void ct_define_hash(ct_meanings *meanings, ct_hash_kind kind, ct_raw_arg hash, ct_name name);

/* Puts names in place of the hashes that are defined so far. */
void ct_resolve_hashes(ct_meanings *meanings, ct_event_args *args);

/* Finds or adds the host that the arg `label` names, and returns its position in the trace's
 * `hosts`. `tag` is CT_HOST_HASH if the arg is a hash, and CT_TAG_HOST_NAME if it is a name. If
 * `label` is NULL, the result is the host on which `pid` was last seen, or else 0. */
uint32_t ct_find_host(ct_meanings *meanings, unsigned tag, const ct_raw_arg *label,
                      ct_event_label pid);

/* The position of the host that our own export gave this number and name. */
uint32_t ct_find_numbered_host(ct_meanings *meanings, uint32_t number, ct_name name);

/* Resolves the hashes that are defined later or in another file, and numbers the hosts. */
void ct_settle_hashes(ct_meanings *meanings);

/* ---- A job's other files: neighbours.c ------------------------------------------------------- */

/* A forked worker inherits its parent's rank and table of hashes, so its own file repeats neither.
 * Any number of imports may ask the other files at a time, and no answer depends on their order. */
typedef struct ct_neighbours ct_neighbours;

/* These give NULL or false if the heap is out of memory. The heap and the paths must outlive the
 * neighbours. */
ct_neighbours *ct_neighbours_new(ct_heap *heap);
bool ct_neighbours_add(ct_neighbours *neighbours, const char *path);

/* Accepts NULL. */
void ct_neighbours_free(ct_neighbours *neighbours);

/* A process as any file of the job would know it. */
typedef struct ct_process_label {
    ct_string host; /* the text of its host's hash */
    ct_event_label pid;
} ct_process_label;

/* The process that forked `process`. The result's `pid` is CT_NO_LABEL if none is known. */
ct_process_label ct_parent_of(const ct_trace *trace, const ct_trace_process *process);

/* These two ask the neighbours of the trace's importer, if it has any. A failure becomes the
 * importer's. */

/* The rank of the process or of its nearest ancestor that has one, or CT_NO_LABEL. */
ct_event_label ct_ask_for_rank(ct_trace *trace, ct_process_label process);

/* The name that the files of `parent` and its ancestors give a hash, or else the first file that
 * has the hash; or CT_NAME_EMPTY. */
ct_name ct_ask_for_hash(ct_trace *trace, ct_process_label parent, ct_hash_kind kind,
                        ct_string hash);

/* ---- Aggregated records: aggregates.c -------------------------------------------------------- */

/* CT_NO_COUNT if either count is, or if the product passes 64 bits. */
static inline uint64_t ct_multiply_counts(uint64_t a, uint64_t b)
{
    ct_sum product = ct_sum_product(a, b);
    return a != CT_NO_COUNT && b != CT_NO_COUNT && product.high == 0 ? product.low : CT_NO_COUNT;
}

/* What an aggregated record says of the calls that it stands for. */
typedef struct ct_aggregate_record {
    bool is_count_exact;
    ct_decimal total; /* of their durations */
    bool has_bad_total;
    uint64_t result_sum; /* or CT_NO_COUNT */
    uint64_t item_bytes; /* what the results make if they count items, or CT_NO_COUNT */
} ct_aggregate_record;

/* Returns whether the latest event is an *aggregated record*, which sums up many short calls. If
 * so, fills in `record`, and adds CT_ARG_COUNT, CT_ARG_MIN and CT_ARG_MAX to the event's args. */
bool ct_read_aggregate(ct_event_reader *reader, ct_aggregate_record *record);

/* The time from the start of a trace's first call to the end of its last. */
typedef struct ct_life {
    uint64_t start;
    uint64_t end;
} ct_life;

ct_life ct_life_of(const ct_trace *trace);

/* Moves each of a thread's aggregated records into its likely caller. False means out of memory. */
bool ct_place_aggregates(const ct_trace *trace, ct_life life, ct_sorted_spans *sorted);

/* ---- Repeated lines: repeats.c --------------------------------------------------------------- */

/* Takes out the spans that a fork wrote a second time, and counts them in the thread's `dropped`.
 * False means out of memory. */
bool ct_drop_repeats(ct_heap *heap, ct_sorted_spans *sorted);

#endif
