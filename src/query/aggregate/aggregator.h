/* The aggregator holds calls that have been added up. Reports, diffs, flame graphs and exports of
 * stacks all read one.
 *
 * It is a forest of *rows*. Each *group* of threads (all of them, a process, a thread or a bin of
 * ranks) has a row of depth 0, whose total is that of the group's roots. Beneath it is one row for
 * each call path, or in a flat report for each name:
 *
 *     row 0  (the group)          row 0  (the group)
 *       row 1  main                 row 1  main
 *         row 2  read               row 2  read
 *         row 3  solve              row 3  solve
 *           row 4  read
 *
 * Rows are known by their index, and a row always comes after its parent. Whatever only some
 * reports need, such as variances, is in arrays beside the rows. Sums have 128 bits.
 *
 * All memory and the first failure are in the aggregator's scope. A function that returns false,
 * NULL or CT_NO_ROW has left its reason there.
 *
 * Terms:
 *
 *   - A *job* is all the input files of one command, taken as one tree. Each of its threads is
 *     first added up in an aggregator of its own, and the results are then *joined* in one for
 *     the job.
 *   - A *rank* is an MPI process together with the processes that it forked.
 *   - A *bin* is a range of ranks.
 *   - A *member* is a thread together with its rank and its position in the job.
 *   - A rank's *leader* is the index of its first member in `ranks.members`.
 *   - A *head* is a tree without its calls: only the strings, the metadata and the list of
 *     threads.
 *   - A *measure* says what a tree's numbers mean: their unit, their decimal places and the
 *     origin of its times.
 *   - A *scope* owns memory, which is freed all at once, and remembers the first failure.
 *   - A *mark* is a node of no duration that is not a call, such as an instant event.
 *   - An *aggregated record* is a mark that stands for many short calls, with their count and
 *     summed time.
 *   - An *async span* is a mark for work that does not nest, such as a request; its length is an
 *     arg.
 *   - A *summary* is a call that repeats time that is counted elsewhere. */
#ifndef CT_QUERY_AGGREGATE_AGGREGATOR_H
#define CT_QUERY_AGGREGATE_AGGREGATOR_H

#include "core/base/map.h"
#include "core/format/string_table.h"
#include "query/aggregate/histogram.h"
#include "query/aggregate/ranks.h"
#include "query/aggregate/statistics.h"
#include "query/batch.h"

#include <calltree/analyze.h>

/* ---- What to add up -------------------------------------------------------------------------- */

/* What is kept of each thread until the threads are joined. */
typedef enum ct_partial_kind {
    CT_PARTIAL_ROWS = 0,
    CT_PARTIAL_STATISTICS, /* the counts of a ct_statistics */
    CT_PARTIAL_SLOWEST     /* its longest single calls */
} ct_partial_kind;

/* Which text of a call names its row. */
typedef enum ct_naming {
    CT_NAMED_BY_NAME = 0,
    CT_NAMED_BY_CATEGORY,
    CT_NAMED_BY_ARG,
    CT_NAMED_ALIKE /* every call has the empty name */
} ct_naming;

typedef struct ct_period {
    uint64_t start;
    uint64_t end;
} ct_period;

/* The equal intervals into which --every cuts the timeline, in the job's unit. The *window* is
 * the time from --since to --until, and the *run* is the time from the first call to the last. */
typedef struct ct_intervals {
    uint64_t first_start; /* of interval 0, which is the first that the selection's window meets */
    uint64_t width;
    uint64_t skipped;  /* the time from the run's start to `first_start` */
    ct_period covered; /* the time that lies both in the run and in the window */
} ct_intervals;

typedef struct ct_aggregator_options {
    /* The public options: how threads are grouped, which args are summed, and so on. */
    ct_aggregate_options calls;

    ct_partial_kind kind;

    /* Each row keeps the minimum, maximum, mean and variance of its durations, and its category. */
    bool has_moments;

    bool has_histograms; /* of each row's durations, for percentiles */
    bool has_metrics;    /* the extra values in a table from the profiler timemory */

    /* Each row keeps a ct_spread. Joining clears this unless some group has several ranks. */
    bool has_spreads;

    size_t slowest; /* how many calls CT_PARTIAL_SLOWEST keeps */

    /* There is a row for each name, and not for each call path. All the options below apply only
     * if this is set. */
    bool is_flat;

    ct_naming naming;
    const char *naming_arg; /* the key, for CT_NAMED_BY_ARG */
    bool splits_by_rank;    /* with CT_NAMED_ALIKE: each rank has a row */
    bool lists_spans;       /* async spans have rows too */
    bool has_busy;          /* each row keeps how long any of its calls was running */
    ct_text_list outside;   /* the patterns of the calls whose time is not busy time */

    /* Beneath each name's row is a row for each interval of this length that its calls touch. */
    const char *every;

    /* ct_hold_partials() works this out from `every`, unless its `width` is set already. */
    ct_intervals timeline;

    /* These are for a heat map, which reads the calls twice. The first time, `defers_intervals`
     * makes it ignore `every`. The second time, only the `drawn_names` get intervals. */
    bool defers_intervals;
    const ct_string *drawn_names; /* NULL for all */
    size_t drawn_count;
} ct_aggregator_options;

/* Whether the result shows times that count from the start of the job's first call. */
static inline bool ct_needs_first_start(const ct_aggregator_options *options)
{
    return options->every || options->kind == CT_PARTIAL_SLOWEST;
}

/* ---- The result ------------------------------------------------------------------------------ */

#define CT_NO_ROW UINT32_MAX
#define CT_NO_CATEGORY UINT32_MAX

/* A row's `tag` tells it from siblings of the same name. Under --every it is the number of the
 * row's interval. Under `splits_by_rank` it is the leader of the row's rank. For a profile from
 * timemory it may be a thread's number, from the arg CT_ARG_THREAD. Otherwise it is one of
 * these. */
#define CT_NO_TAG UINT32_MAX
#define CT_ASYNC_TAG (UINT32_MAX - 1) /* the row has async spans, and not calls */

typedef struct ct_aggregator_row {
    ct_sum total; /* a call inside another call of the same row adds nothing to this */
    ct_sum self;
    uint64_t calls;      /* 0 where the source did not count them */
    uint64_t unfinished; /* the calls that never returned */
    uint32_t name;       /* an id in the aggregator's `names` */
    uint32_t tag;
    uint32_t parent;
    uint32_t depth;
    uint32_t category; /* also such an id; the empty name if the row's calls disagree */
    union {
        uint32_t outermost; /* while a thread is added up: see outermost_mask() in add.c */
        uint32_t group;     /* once threads are joined: an index in `groups` */
    };
    uint32_t first_child;
    uint32_t next_sibling;
} ct_aggregator_row;

/* The time from a first start to a last end, which may pass 64 bits. If `end` is less than
 * `start`, the range is empty. */
typedef struct ct_time_range {
    ct_sum start;
    ct_sum end;
} ct_time_range;

typedef struct ct_group {
    uint32_t row;
    const ct_member *members; /* the first of its threads */
    size_t rank_count;        /* of the ranks that have calls in it */
    bool has_bin;             /* people know it by the range from `first_rank` to `last_rank` */
    uint64_t first_rank;
    uint64_t last_rank;
    ct_time_range time; /* of its calls, in the latest job that had any */
    ct_string label;    /* for people, once it is needed */
} ct_group;

/* What is counted beside the rows, for notes and warnings. */
typedef enum ct_note_kind {
    CT_SKIPPED_SUMMARY,
    CT_SKIPPED_MARK,
    CT_OVERLAP,      /* a call whose children overlap, or a thread whose roots do */
    CT_NAMING_ARG,   /* a call that has the `naming_arg` */
    CT_OUTSIDE_CALL, /* a call that matches `outside` */
    CT_UNTIMED_CALL, /* a call in an aggregated record, of which busy time knows nothing */
    CT_NOTE_KINDS
} ct_note_kind;

/* Totals and counts for the whole aggregator, as opposed to one row. */
typedef struct ct_aggregator_notes {
    ct_sum summed;  /* the total of all roots */
    ct_sum elapsed; /* of a trace */
    ct_sum calls;
    ct_sum unfinished;
    uint64_t counts[CT_NOTE_KINDS];
    uint32_t first_overlap; /* the name of a call that overlaps another */
} ct_aggregator_notes;

/* One of the args that the options ask to add up. */
typedef struct ct_summed_arg {
    ct_string key;
    ct_string unit;
    uint64_t values;      /* how many calls have it */
    uint64_t non_numbers; /* how many of those values were no numbers */
} ct_summed_arg;

/* How a row's total is divided among the ranks. */
typedef struct ct_spread {
    ct_sum sum; /* without the processes that have no rank */
    ct_sum min;
    ct_sum max;
    uint32_t slowest;    /* the `leader` of the rank that has `max` */
    uint32_t rank_count; /* of the ranks that added to the row; the others have 0 */
    bool is_tied;        /* another rank has as much as the slowest */
} ct_spread;

/* The struct points into itself, so it must not be copied. */
typedef struct ct_aggregator {
    ct_heap heap; /* what the scope draws on */
    ct_scope scope;
    ct_arena arena;
    ct_aggregator_options options;
    ct_measure measure;
    ct_string_table names; /* id 0 is the empty name */
    ct_summed_arg *summed_args;
    size_t metric_count;
    bool splits_totals; /* --callers splits total time among the callers, and not self time */

    CT_ARRAY(ct_aggregator_row) rows;
    ct_map row_by_key; /* finds the children of a row beyond its first few */

    /* These are indexed by row. Each is filled only if the options ask for it. */
    CT_ARRAY(ct_moments) moments;
    CT_ARRAY(ct_amount) amounts; /* for each row, one for each summed arg */
    CT_ARRAY(ct_metric) metrics; /* for each row, `metric_count` */
    CT_ARRAY(ct_sum) busy;
    CT_ARRAY(struct ct_row_ranks) row_ranks;
    ct_histograms histograms;

    CT_ARRAY(struct ct_open_spread) spreads; /* of the rows that several ranks added to */
    ct_group *groups;
    size_t group_count;
    ct_map group_by_key;

    /* These two describe the job that was joined last, since a diff joins two in one aggregator. */
    ct_ranks ranks;
    ct_aggregator_notes notes;
} ct_aggregator;

/* These two make an empty aggregator. The first takes the allocator and the memory limit from
 * `like`. The second takes them from `head`, along with its measure. A failure is left in the
 * scope. */
void ct_aggregator_open(ct_aggregator *aggregator, const ct_heap *like,
                        const ct_aggregator_options *options);
void ct_aggregator_init(ct_aggregator *aggregator, const ct_tree *head,
                        const ct_aggregator_options *options);

/* One of these two must follow, to free the aggregator. The second also returns its first
 * failure. */
void ct_aggregator_free(ct_aggregator *aggregator);
ct_status ct_aggregator_close(ct_aggregator *aggregator, ct_error *error);

/* Adds up all of a source's threads. The source's head must outlive the aggregator. */
ct_status ct_aggregator_add_source(ct_aggregator *aggregator, ct_thread_source *source,
                                   ct_error *error);

/* Zeroed memory that lasts as long as the aggregator, or NULL. */
void *ct_aggregator_array(ct_aggregator *aggregator, size_t count, size_t item_size);

/* ---- Reading rows ---------------------------------------------------------------------------- */

static inline uint32_t ct_aggregator_size(const ct_aggregator *aggregator)
{
    return (uint32_t)aggregator->rows.count;
}

static inline ct_aggregator_row *ct_aggregator_at(const ct_aggregator *aggregator, uint32_t row)
{
    return &aggregator->rows.items[row];
}

static inline ct_string ct_aggregator_name(const ct_aggregator *aggregator, uint32_t row)
{
    return ct_string_table_get(&aggregator->names, aggregator->rows.items[row].name);
}

/* A row's sum of an arg. `sum` is the arg's index in `options.calls.sums`. */
static inline ct_amount *ct_aggregator_amount(const ct_aggregator *aggregator, uint32_t row,
                                              size_t sum)
{
    return &aggregator->amounts.items[row * aggregator->options.calls.sum_count + sum];
}

static inline ct_metric *ct_row_metrics(const ct_aggregator *aggregator, uint32_t row)
{
    return &aggregator->metrics.items[row * aggregator->metric_count];
}

static inline ct_group *ct_group_of(const ct_aggregator *aggregator, uint32_t row)
{
    return &aggregator->groups[aggregator->rows.items[row].group];
}

/* Whether the groups are worth naming: there are several, or they were asked for. */
static inline bool ct_has_groups(const ct_aggregator *aggregator)
{
    return aggregator->group_count > 1 || aggregator->options.calls.by != CT_BY_ALL;
}

/* The statistics of a row's durations. NULL if they were not asked for, or if some of the row's
 * calls came without durations of their own. */
const ct_moments *ct_row_moments(const ct_aggregator *aggregator, uint32_t row);

/* How a row's total is divided among the ranks of its group. Needs `has_spreads`. */
ct_spread ct_row_spread(const ct_aggregator *aggregator, uint32_t row);

/* These two put rows in an order for ct_aggregator_next(). The first empties every row's list of
 * children. The second puts a row at the front of its parent's list, so link siblings from the
 * last to the first. ct_aggregator_row_for() needs the original lists, and must not be called
 * afterwards. */
void ct_aggregator_unlink(const ct_aggregator *aggregator);
void ct_aggregator_link(const ct_aggregator *aggregator, uint32_t row);

/* The next linked row in pre-order, or CT_NO_ROW at the end of the group. */
uint32_t ct_aggregator_next(const ct_aggregator *aggregator, uint32_t row);

/* ---- Making rows ----------------------------------------------------------------------------- */

/* Returns the text's id in `names`, or 0 after a failure. */
uint32_t ct_aggregator_intern(ct_aggregator *aggregator, ct_string text);

/* Finds the child of `parent` with this name and tag, or adds it. */
uint32_t ct_aggregator_row_for(ct_aggregator *aggregator, uint32_t parent, uint32_t name,
                               uint32_t tag);

/* Adds a row that nothing will look for, such as a group's, whose parent is CT_NO_ROW. */
uint32_t ct_aggregator_add_row(ct_aggregator *aggregator, uint32_t parent, uint32_t name,
                               uint32_t tag);

/* Removes the rows and the notes, and keeps the names and the memory. */
void ct_aggregator_clear(ct_aggregator *aggregator);

/* Adds to a row's total and to its spread. `leader` says which rank the time belongs to, or is
 * CT_NO_RANK. All that one rank adds to a row must come before what the next adds. */
void ct_add_row_total(ct_aggregator *aggregator, uint32_t row, uint32_t leader, ct_sum total);

/* Fails the scope, because a row's count of calls has passed 64 bits. */
void ct_fail_row_count(ct_aggregator *aggregator, uint32_t row);

static inline void ct_add_row_calls(ct_aggregator *aggregator, uint32_t index, uint64_t calls,
                                    uint64_t unfinished)
{
    ct_aggregator_row *row = ct_aggregator_at(aggregator, index);
    row->calls += calls;
    row->unfinished += unfinished;
    if (CT_UNLIKELY(row->calls < calls || row->unfinished < unfinished)) {
        ct_fail_row_count(aggregator, index);
    }
}

/* Notes the category of one of a row's calls. If two differ, the row gets id 0, the empty name. */
static inline void ct_note_category(ct_aggregator_row *row, uint32_t category)
{
    row->category = row->category == CT_NO_CATEGORY || row->category == category ? category : 0;
}

#endif
