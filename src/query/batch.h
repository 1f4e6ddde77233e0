/* Calls in batches, which is how every report, selection and export sees a tree.
 *
 * A *thread source* has a *head*, which is a tree without its nodes: strings, metadata and a list
 * of threads. On request, the source gives each thread's calls to a *sink*, some thousands at a
 * time, callers before callees. Each call has its depth, and that alone says how the calls nest:
 *
 *     main            batch 1:  main (1), read (2), solve (2)      is_first
 *       read          batch 2:  step (3), write (2)                is_last
 *       solve
 *         step        `solve` is still open when batch 1 ends. It has ended when a call of
 *       write         depth 2 or less arrives, or when the last batch is over.
 *
 * An *operator*, such as the filter, is a sink that hands changed batches to the next sink. Each
 * sink keeps a stack of the open calls from one batch to the next, so none needs a whole thread.
 *
 * Terms:
 *   - A *node* is a call, or a mark such as an instant. A *record* is a node as a plain file
 *     stores it.
 *   - A *section* is the bytes of one thread in a plain (DFTCGRP2) file: its key, its records,
 *     and two lists of ids.
 *   - A *mark* is a node that is no call, such as an instant. A *summary* is a call that repeats
 *     time that is counted elsewhere.
 *   - A call's *self time* is its duration less that of its callees.
 *   - A *selection* is the calls that options such as --name and --since keep. */
#ifndef CT_QUERY_BATCH_H
#define CT_QUERY_BATCH_H

#include "core/base/array.h"
#include "core/format/piece.h"
#include "core/format/view.h"

enum {
    CT_USUAL_BATCH_SIZE = 1024 /* calls, where the source may choose; they stay in the cache */
};

typedef struct ct_call {
    uint64_t start;
    uint64_t duration;
    uint64_t self; /* set only by the look-ahead of query/filter */
    uint64_t id;
    const uint8_t *args; /* their count and then the args, as a record holds them */
    uint32_t name;       /* the id of one of the head's strings, as is the category */
    uint32_t category;
    uint32_t depth; /* a root has 1 */
    uint32_t flags;
    bool has_known_args; /* some arg has a ct_key_kind */
    bool is_folded;      /* it only marks where a selection folded a call into its caller */
} ct_call;

/* The args of a call that has none. */
extern const uint8_t ct_no_args[CT_COUNT_SIZE];

/* A batch lasts until the sink returns. A thread that is read gives one batch or more, which may be
 * empty, and every reading cuts the thread at the same calls. */
typedef struct ct_batch {
    const ct_thread *thread; /* one of the head's */
    const ct_call *calls;
    size_t count;
    bool is_first;
    bool is_last;
    const struct ct_batch *unfiltered; /* the batch that a selection made this one of, or NULL */
} ct_batch;

/* A sink is the first member of the struct that implements it. */
typedef struct ct_batch_sink {
    ct_status (*take)(struct ct_batch_sink *sink, const ct_batch *batch, ct_error *error);
} ct_batch_sink;

/* Which args are needed, so that a source can skip the rest. It may give more than it is asked for.
 * Zeroed options ask for all args. */
typedef struct ct_scan_options {
    bool limits_args; /* to `args`, and those that begin with CT_ARG_PREFIX, except CT_ARG_BYTES */
    const char *const *args;
    size_t arg_count;
} ct_scan_options;

/* What one pass over a source asks for. */
typedef struct ct_reading {
    size_t first; /* the threads from here to before `end` */
    size_t end;
    const bool *is_wanted; /* NULL, or says for each of the head's threads whether to read it */
    ct_scan_options scan_options;

    /* Calls that lie wholly outside the window may be left out. Beneath a caller that is given,
     * one call outside the window then stands for the skipped time. */
    bool has_window;
    uint64_t since;
    uint64_t until;
} ct_reading;

/* When a tree began: with its first call that is no summary or, if it has none, its first node. */
typedef struct ct_first_start {
    uint64_t time;
    uint64_t kind; /* one of the following; of two starts, the higher kind wins */
} ct_first_start;

enum {
    CT_START_UNKNOWN = 0,
    CT_START_OF_NOTHING,
    CT_START_OF_MARK,
    CT_START_OF_CALL
};

/* What a format's writer must know of a thread before it writes the first call. */
typedef struct ct_thread_facts {
    uint64_t earliest; /* start */
    uint64_t shortest; /* duration */
    uint64_t longest;
} ct_thread_facts;

/* A source is the first member of the struct that implements it. It may be read any number of
 * times, by one thread of the program at a time. */
typedef struct ct_thread_source {
    const ct_tree *head;
    ct_status (*read)(struct ct_thread_source *source, const ct_reading *reading,
                      ct_batch_sink *sink, ct_error *error);

    /* Writes the DFTCGRP2 sections of the threads from `first` to before `end`. It is NULL if the
     * source has only calls; query/sections.h then makes sections of them. */
    ct_status (*write)(struct ct_thread_source *source, size_t first, size_t end, ct_sink *sink,
                       ct_error *error);

    ct_first_start start;
    const ct_thread_facts *facts; /* for each thread, or NULL */
    size_t batch_size;            /* of a tree's source; 0 is the usual size */
} ct_thread_source;

/* A tree that has its nodes is its own head. */
ct_thread_source ct_source_of_tree(const ct_tree *tree);

static inline ct_reading ct_reading_of_all(const ct_thread_source *source, ct_scan_options options)
{
    return (ct_reading){.end = source->head->thread_count, .scan_options = options};
}

static inline bool ct_reads_thread(const ct_reading *reading, size_t thread)
{
    return !reading->is_wanted || reading->is_wanted[thread];
}

/* Whether the reading's window meets something that runs from `least` to `most`. */
static inline bool ct_reads_times(const ct_reading *reading, uint64_t least, uint64_t most)
{
    return !reading->has_window || (most >= reading->since && least <= reading->until);
}

static inline size_t ct_thread_position(const ct_thread *thread)
{
    return (size_t)(thread - thread->tree->threads);
}

/* Sets the source's `start`, by reading the whole source unless the start is known. */
ct_status ct_find_first_start(ct_thread_source *source, ct_error *error);
/* Replaces `*all` with `more` if that is of a higher kind, or of the same kind and earlier. */
void ct_join_first_start(ct_first_start *all, ct_first_start more);

/* Raises `*end` to the last end of a call in the wanted threads, but not beyond `bound`. */
ct_status ct_find_last_end(ct_thread_source *source, const bool *is_wanted, uint64_t bound,
                           uint64_t *end, ct_error *error);

/* Adds a key to a copy of `options->args` in the arena. With `is_amount`, it also adds the key
 * under which an aggregated record has the sum. False means that the arena is out of memory. */
bool ct_add_scan_arg(ct_scan_options *options, ct_string key, bool is_amount, ct_arena *arena);
/* Whether the options ask for the arg with this key. */
bool ct_scans_arg(const ct_scan_options *options, ct_string key);

/* ---- One call -------------------------------------------------------------------------------- */

/* Fills `*call` from a record of a tree with this head. The call's args point into the record. */
static CT_ALWAYS_INLINE void ct_call_of_record(const ct_tree *head, const uint8_t *record,
                                               uint32_t depth, ct_call *call)
{
    ct_node_head stored = ct_get_node_head(record);
    *call = (ct_call){
        .start = stored.start,
        .duration = stored.duration,
        .id = stored.id,
        .args = ct_record_args(record),
        .name = stored.name,
        .category = stored.category,
        .depth = depth,
    };
    call->flags = ct_flags_among(head, call->args, &call->has_known_args);
}

/* A node with no links, for the functions that read a node's args. */
static inline ct_node ct_node_of_call(const ct_thread *thread, const ct_call *call)
{
    return (ct_node){
        .id = call->id,
        .name = thread->tree->strings[call->name],
        .category = thread->tree->strings[call->category],
        .start = call->start,
        .duration = call->duration,
        .flags = call->flags,
        .children = {0, call->args},
        .arg_count = ct_get_u32(call->args),
        .thread = thread,
    };
}

/* The first arg with a key. False if there is none. */
static inline bool ct_find_call_arg(const ct_tree *head, const ct_call *call, ct_string key,
                                    ct_raw_arg *arg)
{
    for (ct_raw_args args = ct_raw_args_at(call->args); ct_next_raw_arg(&args, arg);) {
        if (ct_string_equal(head->strings[arg->key], key)) {
            return true;
        }
    }
    return false;
}

/* Finds the call's first arg whose key is of this kind, such as CT_COUNT_KEY for ct.count, and sets
 * `*value`. If there is none, or it is no u64, returns false and leaves `*value` alone. */
bool ct_find_known_arg(const ct_tree *head, const ct_call *call, ct_key_kind kind, uint64_t *value);

/* Whether the call is an *aggregated record*: a mark that stands for `*count` short calls, which
 * the tracer did not keep one by one. Its CT_ARG_LENGTH is their summed time. */
static inline bool ct_call_is_aggregate(const ct_tree *head, const ct_call *call, uint64_t *count)
{
    return (call->flags & CT_MARK) && ct_find_known_arg(head, call, CT_COUNT_KEY, count);
}

/* A call's duration or, for an aggregated record, that of the calls that it stands for. */
static inline uint64_t ct_counted_duration(const ct_tree *head, const ct_call *call)
{
    uint64_t duration = call->duration;
    if (ct_call_is_aggregate(head, call, &(uint64_t){0})) {
        ct_find_known_arg(head, call, CT_LENGTH_KEY, &duration);
    }
    return duration;
}

/* The one rule for self time: takes a callee's `time` from what its caller has left, which never
 * falls below 0. Returns how much it took. */
static inline uint64_t ct_take_self_time(uint64_t *self, uint64_t time)
{
    uint64_t taken = time < *self ? time : *self;
    *self -= taken;
    return taken;
}

/* When calls are added up, a node with one of these flags is left out, and its children count as
 * children of its parent. */
static inline uint32_t ct_ignored_flags(bool counts_summaries)
{
    return counts_summaries ? CT_MARK : CT_MARK | CT_SUMMARY;
}

/* ---- Args as numbers: amount.c --------------------------------------------------------------- */

/* Makes `*value` a u64, an i64 or a double. A text such as "4096" or "-1.5e3" becomes the first of
 * those types that holds it. False, with `*value` as it was, for a bool or any other text. */
bool ct_make_number(ct_value *value);

/* Finds the arg KEY_sum, in which an aggregated record has the sum of its calls' arg KEY. */
bool ct_find_sum_arg(const ct_tree *head, const ct_call *call, ct_string key, ct_raw_arg *sum);

/* What a call adds to the sum of an arg. False if the call has no such arg. `*amount` is a number,
 * unless the value cannot be read as one. */
bool ct_find_call_amount(const ct_thread *thread, const ct_call *call, ct_string key,
                         ct_value *amount);

#endif
