/* Selecting and weighing calls. ct_open_selected() wraps a thread source in another, whose batches
 * pass through up to three operators:
 *
 *     input --> counters --> filter --> look-ahead --> the reader's sink
 *                              |
 *                           matcher
 *
 * Other folders need only the last two parts of this header: queries, and the selected source.
 *
 * A *selection* is the set of options, such as --name and --since, that say which calls to keep.
 * To *weigh* is to replace each call's duration by a numeric arg, such as bytes, summed over the
 * call and its callees. A *query* is a selection, an arg to weigh by, or both.
 *
 * Terms:
 *
 *   - A *batch* is a stretch of one thread's calls, callers first, each with its depth (1 for a
 *     root).
 *   - A *source* gives batches to a *sink*, and one such pass is a *reading*.
 *   - An *operator* is a sink that hands changed batches to the next sink.
 *   - A *head* is a tree without its calls: only the strings, the metadata and the list of
 *     threads.
 *   - The *window* is the time from --since to --until.
 *   - An *enclosing* call is not selected itself, and is kept only as a caller of selected
 *     calls.
 *   - A *job* is all the input files of one command, taken as one tree. It is read a few threads
 *     at a time, and each such portion is a *piece*.
 *   - A *trace* has a node for each call, at its real time; a *profile* has a node for each call
 *     path, and no timeline.
 *   - A *scope* owns memory, which is freed all at once, and remembers the first failure. */
#ifndef CT_QUERY_FILTER_SELECTION_H
#define CT_QUERY_FILTER_SELECTION_H

#include "core/base/scope.h"
#include "query/batch.h"
#include "text/number.h"
#include "text/patterns.h"

/* ---- The matcher: matcher.c ------------------------------------------------------------------ */

/* A selection's lists of patterns. Where no names or no categories are asked for, all match. */
enum {
    /* In order, these hold --name, --category, --exclude, --exclude-category, --hide and
     * --rename. */
    CT_WANTED_NAMES,
    CT_WANTED_CATEGORIES,
    CT_EXCLUDED_NAMES,
    CT_EXCLUDED_CATEGORIES,
    CT_HIDDEN_NAMES,
    CT_RENAMES,
    CT_PATTERN_LIST_COUNT
};

/* The strings that the matcher adds after those of a tree: the keys of three args that a selection
 * may give a call, and the new names of --rename. Add the matcher's `own_count` to get an id. */
enum {
    CT_ADDED_FLAGS_KEY,
    CT_ADDED_UNSELECTED_KEY,
    CT_ADDED_WHOLE_KEY,
    CT_FIRST_NEW_NAME /* plus the id of a string that is renamed */
};

/* Lets a warning name a misspelt key of --where. Bit n is for condition n, up to 64 conditions.
 * It is set in `sought` once the condition was tried on a call, and in `found` once a call had
 * its key. */
typedef struct ct_key_search {
    uint64_t sought;
    uint64_t found;
} ct_key_search;

/* A selection's compiled patterns and --where conditions, with their remembered answers for the
 * strings of the latest tree. One thread of the program at a time may use a matcher. It points
 * into itself, so it must not be copied. */
typedef struct ct_matcher {
    ct_heap *heap;
    ct_patterns patterns[CT_PATTERN_LIST_COUNT];
    CT_ARRAY(struct ct_condition) conditions;
    ct_key_search keys;

    ct_scope tables; /* holds what follows, and fails if a new name finds no memory */
    uint64_t strings_id;
    uint32_t own_count; /* the tree's strings */
    ct_string *strings; /* those, and then the added ones */
    uint8_t *key_kinds;
    ct_arena new_names;
    uint8_t *matches; /* for each of the tree's strings: 0, or what ct_match_new_string() gave */
} ct_matcher;

/* Fails with CT_ERR_ARGUMENT or CT_ERR_MEMORY. Free the matcher either way; a zeroed one may be
 * freed too. */
ct_status ct_matcher_init(ct_matcher *matcher, const ct_selection *selection, ct_heap *heap,
                          ct_error *error);
void ct_matcher_free(ct_matcher *matcher);

/* Prepares the matcher for the calls of `head`. This also changes `head`: its table of strings
 * is replaced by the matcher's copy, which has the added strings at its end. */
ct_status ct_matcher_turn_to(ct_matcher *matcher, ct_tree *head, ct_error *error);

/* Says which lists of patterns match the tree's string `id`: the result has bit `1 <<
 * CT_WANTED_NAMES` and so on. The bit of CT_RENAMES says that the string has a new name. Call
 * ct_match_string(), which comes here only the first time for each string. */
unsigned ct_match_new_string(ct_matcher *matcher, uint32_t id);

static inline unsigned ct_match_string(ct_matcher *matcher, uint32_t id)
{
    return matcher->matches[id] != 0 ? matcher->matches[id] : ct_match_new_string(matcher, id);
}

/* Whether a call's args meet all conditions of --where. */
bool ct_meets_conditions(ct_matcher *matcher, const ct_tree *head, const ct_call *call);

/* The "size" of "size>=4096". */
ct_string ct_condition_key(const char *condition);

/* The text that a number or a bool is matched as, and grouped by. */
ct_number_text ct_scalar_text(const ct_value *value);

/* ---- The operators: counters.c, filter.c and lookahead.c ------------------------------------- */

/* Each takes its memory from a scope's heap, and so needs no freeing. The top of each one's file
 * says how it works. */

/* A *counter* is a value that changes over time, and a *sample* is a node that records it. These
 * are the last samples of each counter before a window, sorted by thread and then by time. */
typedef CT_ARRAY(struct ct_counter_sample) ct_counter_samples;

/* Reads the input up to the time `since` to find those samples. `is_wanted` says for each thread
 * whether to read it. Returns false on failure, with the reason in the scope. */
bool ct_find_counters(ct_scope *scope, ct_thread_source *input, const bool *is_wanted,
                      uint64_t since, ct_counter_samples *samples);

/* Reads the input into `sink`, and adds a copy of each sample as a root at the window's start. */
ct_status ct_read_with_counters(const ct_counter_samples *samples, ct_thread_source *input,
                                const ct_reading *reading, ct_batch_sink *sink, ct_error *error);

/* A selection's times, as stored numbers of one tree. */
typedef struct ct_time_bounds {
    uint64_t since;
    uint64_t until; /* UINT64_MAX is no bound */
    uint64_t least_duration;
} ct_time_bounds;

/* The operator that decides for each call whether it is selected, encloses or is dropped. Set
 * the fields down to `args`, and zero the rest. */
typedef struct ct_filter {
    ct_batch_sink sink; /* its `take` is ct_filter_batch() */
    ct_batch_sink *next;
    const ct_selection *selection;

    /* The key of the arg to weigh by, or NULL. If --clip cuts a call, this arg is cut in
     * proportion. */
    const char *weight;

    ct_matcher *matcher;
    ct_time_bounds window;
    bool clips;
    bool is_profile;
    ct_arena args; /* of the current batch's clipped calls; its heap serves the arrays too */

    bool has_selected;  /* any call or mark so far */
    bool has_new_paths; /* two siblings may now have one name */

    /* While the callees of a dropped call are being skipped, that call's depth; else UINT32_MAX. */
    uint32_t dropped_depth;

    /* Under --callees, the depth of the outermost matching call that has not ended; else 0. */
    uint32_t matched_depth;

    /* For each depth of the input, the matching depth in the output, where removed callers no
     * longer count. */
    CT_ARRAY(uint32_t) depths;

    CT_ARRAY(ct_call) calls;
} ct_filter;

ct_status ct_filter_batch(ct_batch_sink *sink, const ct_batch *batch, ct_error *error);

/* Counts of the nodes that were to be weighed. */
typedef struct ct_weighing {
    uint64_t nodes;
    uint64_t found;       /* those that have a number to weigh by */
    uint64_t unusable;    /* those of them where it is negative or not finite */
    uint64_t not_numbers; /* those that have some other value */
} ct_weighing;

/* The look-ahead reads its input twice. This is what the first reading, the *survey*, finds of
 * one thread. */
typedef struct ct_thread_survey {
    uint32_t node_count;  /* of the calls that stay */
    size_t first_outcome; /* in the look-ahead's `spanning` */
    ct_thread_facts facts;
} ct_thread_survey;

/* The operator that gives each call its *outcome*, which only its callees can tell: whether it
 * stays, its self time and its weight. Set the fields down to `threads`, and zero the rest. */
typedef struct ct_lookahead {
    ct_batch_sink sink;  /* its `take` is ct_look_ahead() */
    ct_batch_sink *next; /* NULL in the survey */
    bool edits;          /* if not, every call stays as it is, and gains only its self time */
    bool is_profile;     /* the result is a profile, so its starts are laid out anew */
    ct_string weight;    /* the arg to weigh by; its `data` may be NULL */
    uint64_t factor;     /* makes a weight into a stored number */
    uint32_t added_keys; /* the id of the first string that the matcher added */
    ct_arena args;       /* of the current batch; its heap serves the arrays too */

    /* What the survey finds. */
    ct_thread_survey *threads; /* a zeroed array to begin with */

    /* The outcomes of the calls that end in a later batch than they begin in, in order of their
     * starts. */
    CT_ARRAY(struct ct_outcome) spanning;

    ct_weighing weighing;
    unsigned places; /* the decimal places that the weights need to be whole */
    double weight_sum;
    bool has_enclosing;
    bool is_too_large;

    /* The current thread and batch. */
    ct_thread_survey *thread;
    size_t next_spanning;
    uint64_t latest_id;
    CT_ARRAY(struct ct_pending_call) open_calls; /* the first item stands for the thread */
    CT_ARRAY(struct ct_outcome) outcomes;        /* for each call of the batch */
    CT_ARRAY(uint64_t) starts;                   /* in a profile: the next start at each depth */
    CT_ARRAY(ct_call) calls;
} ct_lookahead;

ct_status ct_look_ahead(ct_batch_sink *sink, const ct_batch *batch, ct_error *error);

/* ---- Queries: query.c ------------------------------------------------------------------------ */

typedef struct ct_query {
    ct_selection selection;
    const char *weight; /* the arg to weigh by, unless the tree is weighed by it already; or NULL */
    bool always_weighs; /* weigh even a tree that is weighed by that arg already */

    /* The calls are only to be added up, as for a report. A trace then needs no look-ahead, and
     * is read once. The head keeps all threads, and enclosing calls are passed on even if no
     * selected call lies beneath them. */
    bool is_for_sums;

    /* With `is_for_sums`: the sink also looks at the calls that were not selected, through each
     * batch's `unfiltered`, as --outside does. So threads that are not wanted are read too, as
     * are the calls outside the window, unless --clip is given. */
    bool reads_all;

    /* If not NULL, says for each thread whether the selection's pids, tids and ranks want it. */
    const bool *is_wanted;

    /* The sink will not read the calls' `self`, so the work of finding it may be skipped. */
    bool omits_self;
} ct_query;

/* What a query met, for the warnings at its end. The counts of a job's pieces add up, and they hold
 * no pointer, so they can be sent between MPI ranks. */
typedef struct ct_query_counts {
    uint64_t selected; /* more than 0 if any node was */
    ct_key_search keys;
    ct_weighing weighing;
    uint64_t scale; /* the most decimal places that weighing has used */
} ct_query_counts;

/* Whether a selection could leave out or change anything. */
bool ct_selects_anything(const ct_selection *selection);

/* The same, but ignoring --pid, --tid and --rank, which keep or drop whole threads. */
bool ct_selects_calls(const ct_selection *selection);

/* Whether a selection picks calls by name, category or arg, and not their callees with them. */
bool ct_keeps_only_matches(const ct_selection *selection);

/* Whether the selection's pids, tids and ranks allow a thread. */
bool ct_selects_thread(const ct_selection *selection, ct_thread_key key, ct_metadata metadata);

/* Whether applying a selection to one file needs facts about the whole job. --since and --until
 * count from the job's first start, and a time without a unit is in the job's unit. */
bool ct_needs_whole_job(const ct_selection *selection);

/* Whether a tree with this head is yet to be weighed by `weight`, which may be NULL. */
bool ct_must_weigh(const ct_tree *head, const char *weight);

/* Whether a query selects anything, or has yet to weigh the tree. */
bool ct_changes_tree(const ct_query *query, const ct_tree *head);

/* Adds the keys of --where and of the weight to `options`, which tell a source what args to
 * give. Returns false if the arena is out of memory. */
bool ct_add_query_args(const ct_query *query, ct_scan_options *options, ct_arena *arena);

/* Appends the selection as the command's options would say it, "--name ^read$ --since 1ms", and a
 * NUL. A bare number gets the `unit` that it counts in. False means that memory ran out. */
bool ct_describe_selection(const ct_selection *selection, ct_string unit, ct_buffer *text);

void ct_add_query_counts(ct_query_counts *all, const ct_query_counts *more);

/* After the last piece: warns if nothing is left, and fails if nothing could be weighed. */
ct_status ct_conclude_query(const ct_query *query, const ct_query_counts *counts,
                            const ct_listener *warnings, ct_error *error);

/* Notes in a head's metadata that the tree is the result of `selection`. Unless `is_table`, it
 * also removes CT_KEY_TABLE_READY, which says that the nodes can be shown as they are as rows of
 * the profiler timemory's table. This and the next two change the head, so nothing else may be
 * using it. */
ct_status ct_note_selection(ct_tree *head, const ct_selection *selection, bool is_table,
                            ct_error *error);

/* Changes a head's metadata to that of a profile weighed by the arg `weight`, whose stored
 * numbers have `scale` decimal places. */
ct_status ct_weigh_head(ct_tree *head, const char *weight, unsigned scale, ct_error *error);

/* Where the input states no MPI ranks, a process is known by its position among all processes.
 * If a selection leaves out a whole process, this notes the old positions of the others in the
 * metadata of `head`, the result. For each thread of `input`, `is_kept` says whether it stays,
 * and `outputs` gives its index in `head`. */
ct_status ct_note_process_positions(ct_tree *head, const ct_tree *input, const bool *is_kept,
                                    const size_t *outputs, ct_error *error);

/* ---- The selected source: selected.c --------------------------------------------------------- */

/* What a query makes of a source, as a source of its own: read it through `source`. The struct
 * points into itself, so it must not be copied. */
typedef struct ct_selected {
    ct_thread_source source;
    ct_thread_source *input;
    ct_query query;
    ct_query_counts counts; /* whole after the look-ahead's survey, or else after a reading */

    ct_scope scope;
    ct_tree *head;   /* the threads that are left, with the matcher's strings */
    bool *is_wanted; /* for each of the input's threads */
    bool *is_read;   /* the same, in the current reading */
    size_t *inputs;  /* for each of the head's threads, its position in the input */
    size_t *outputs; /* and the reverse */

    bool filters;
    bool looks_ahead;
    ct_counter_samples counters;
    ct_filter filter;
    ct_lookahead ahead;
} ct_selected;

/* Opens a source that gives what `query` leaves of `input`. The matcher must have been made from
 * the query's selection, and must not be used for anything else until this source is closed.
 * With nothing to select or weigh, the calls only gain their self times, and the source its
 * `facts`. Whatever this returns, ct_close_selected() must follow, which also accepts a zeroed
 * struct. */
ct_status ct_open_selected(ct_selected *selected, ct_thread_source *input, const ct_query *query,
                           ct_matcher *matcher, ct_error *error);
void ct_close_selected(ct_selected *selected);

#endif
