/* Calls in batches, which is how every report, selection and export sees a tree.
 *
 * A *source* has a head (strings, metadata and a list of threads) and gives each thread's calls to
 * a *sink*, some thousands at a time, callers before callees. An *operator*, such as the filter, is
 * a sink that hands changed batches to the next sink. Each keeps a stack of the open calls from one
 * batch to the next, so none needs a whole thread. */
#ifndef CT_QUERY_BATCH_H
#define CT_QUERY_BATCH_H

#include "core/format/piece.h"
#include "core/format/view.h"
#include "query/amount.h"

enum {
    CT_USUAL_BATCH_SIZE = 1024 /* calls, where the source may choose; they stay in the cache */
};

typedef struct ct_call {
    uint64_t start;
    uint64_t duration;
    uint64_t self; /* only from a source that has `facts` */
    uint64_t id;
    const uint8_t *args; /* their count and then the args, as a record holds them */
    uint32_t name;
    uint32_t category;
    uint32_t depth; /* a root has 1; earlier calls that were as deep or deeper have ended */
    uint32_t flags;
    bool has_known_args; /* some arg has a ct_key_kind */
    bool is_folded;      /* see query/filter/filter.h */
} ct_call;

/* The args of a call that has none. */
extern const uint8_t ct_no_args[CT_COUNT_SIZE];

/* It lasts until the sink returns. A thread that is read gives one batch or more, which may be
 * empty, and every reading cuts it at the same calls. */
typedef struct ct_batch {
    const ct_thread *thread; /* one of the head's */
    const ct_call *calls;
    size_t count;
    bool is_first;
    bool is_last;
    const struct ct_batch *unfiltered; /* what a selection made it of; or NULL */
} ct_batch;

/* The first member of the struct that implements it. */
typedef struct ct_batch_sink {
    ct_status (*take)(struct ct_batch_sink *sink, const ct_batch *batch, ct_error *error);
} ct_batch_sink;

/* Which args are needed. Zeroed, it asks for all. A source may give more than it is asked for. */
typedef struct ct_scan_options {
    bool limits_args; /* to `args`, and those that begin with CT_ARG_PREFIX, except CT_ARG_BYTES */
    const char *const *args;
    size_t arg_count;
} ct_scan_options;

typedef struct ct_reading {
    size_t first; /* the threads from here to before `end` */
    size_t end;
    const bool *is_wanted; /* if not NULL, for each of the head's threads */
    ct_scan_options wants;

    /* Calls that lie wholly outside the window may be left out. Beneath a caller that is given,
     * one call outside the window then stands for their time. */
    bool has_window;
    uint64_t since;
    uint64_t until;
} ct_reading;

/* When a tree began: with its first call that is no summary or, if it has none, its first node. */
typedef struct ct_first_start {
    uint64_t time;
    uint64_t kind; /* one of the following; the highest wins */
} ct_first_start;

enum {
    CT_START_UNKNOWN = 0,
    CT_START_OF_NOTHING,
    CT_START_OF_MARK,
    CT_START_OF_CALL
};

/* What a writer must know of a thread before its first call. */
typedef struct ct_thread_facts {
    uint64_t earliest; /* start */
    uint64_t shortest; /* duration */
    uint64_t longest;
} ct_thread_facts;

/* The first member of the struct that implements it. One thread at a time may use it, any number
 * of times. */
typedef struct ct_thread_source {
    const ct_tree *head;
    ct_status (*read)(struct ct_thread_source *source, const ct_reading *reading,
                      ct_batch_sink *sink, ct_error *error);

    /* Writes the sections of the threads from `first` to before `end`. It is NULL if the source
     * has only calls; query/sections.h then makes sections of them. */
    ct_status (*write)(struct ct_thread_source *source, size_t first, size_t end, ct_sink *sink,
                       ct_error *error);

    ct_first_start start;
    const ct_thread_facts *facts; /* for each thread, or NULL */
    size_t batch_size;            /* of a tree's source; 0 is the usual size */
} ct_thread_source;

/* A tree that has its nodes is its own head. */
ct_thread_source ct_source_of_tree(const ct_tree *tree);

static inline ct_reading ct_reading_of_all(const ct_thread_source *source, ct_scan_options wants)
{
    return (ct_reading){.end = source->head->thread_count, .wants = wants};
}

static inline bool ct_reads_thread(const ct_reading *reading, size_t thread)
{
    return !reading->is_wanted || reading->is_wanted[thread];
}

/* Whether the window meets something that runs from `least` to `most`. */
static inline bool ct_reads_times(const ct_reading *reading, uint64_t least, uint64_t most)
{
    return !reading->has_window || (most >= reading->since && least <= reading->until);
}

static inline size_t ct_thread_position(const ct_thread *thread)
{
    return (size_t)(thread - thread->tree->threads);
}

/* Sets the source's `start`, by reading all of it unless that is known. */
ct_status ct_find_first_start(ct_thread_source *source, ct_error *error);
void ct_join_first_start(ct_first_start *all, ct_first_start more);

/* Raises `*end` to the last end of a call in the wanted threads, but not beyond `bound`. */
ct_status ct_find_last_end(ct_thread_source *source, const bool *is_wanted, uint64_t bound,
                           uint64_t *end, ct_error *error);

/* Adds a key to a copy of `wants->args` in the arena. With `is_amount`, also the key under which
 * an aggregated record has the sum. False means that the heap refused. */
bool ct_want_arg(ct_scan_options *wants, ct_string key, bool is_amount, ct_arena *arena);
bool ct_wants_arg(const ct_scan_options *wants, ct_string key);

/* ---- One call -------------------------------------------------------------------------------- */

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

/* A view with no links, for the functions that read a node's args. */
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

/* Leaves `*value` alone, and gives false, unless the first arg of that kind is a u64. */
bool ct_find_known_arg(const ct_tree *head, const ct_call *call, ct_key_kind kind, uint64_t *value);

/* As ct_is_aggregate() and ct_find_amount(). */
static inline bool ct_call_is_aggregate(const ct_tree *head, const ct_call *call, uint64_t *count)
{
    return (call->flags & CT_MARK) && ct_find_known_arg(head, call, CT_COUNT_KEY, count);
}

bool ct_find_call_amount(const ct_thread *thread, const ct_call *call, ct_string key,
                         ct_value *amount);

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

/* The flags of the nodes whose children take their place when calls are added up. */
static inline uint32_t ct_ignored_flags(bool counts_summaries)
{
    return counts_summaries ? CT_MARK : CT_MARK | CT_SUMMARY;
}

/* Empties an array and makes room for `count` items. NULL means that the heap refused. */
static inline void *ct_buffer_refill(ct_buffer *array, size_t count, size_t item_size)
{
    array->size = 0;
    return ct_buffer_push(array, ct_size_multiply(count, item_size));
}

#endif
