/* What a tally holds: rows, and the figures beside them. Its sums have 128 bits where a tree's
 * have 64.
 *
 * Each group of threads has a row of depth 0, with the sum of its roots, from which its other rows
 * hang. A row always comes after its parent. */
#ifndef CT_QUERY_AGGREGATE_ROWS_H
#define CT_QUERY_AGGREGATE_ROWS_H

#include "core/base/map.h"
#include "core/format/string_table.h"
#include "query/aggregate/figures.h"
#include "query/aggregate/metrics.h"
#include "query/aggregate/ranks.h"

#include <calltree/analyze.h>

#define CT_NO_ROW UINT32_MAX
#define CT_NO_THREAD UINT32_MAX
#define CT_OF_SPANS (UINT32_MAX - 1) /* as a row's `thread`: it has async spans, not calls */
#define CT_NO_CATEGORY UINT32_MAX

typedef struct ct_aggregator_row {
    ct_sum total; /* in a flat tally, a call inside another of its row adds nothing to it */
    ct_sum self;
    uint64_t calls; /* 0 where the source did not count them */
    uint64_t unfinished;
    uint32_t name;     /* in the tally's `names` */
    uint32_t category; /* likewise; empty if its calls disagree; kept only with moments */
    uint32_t thread;   /* its CT_ARG_THREAD, or its interval; else CT_NO_THREAD */
    uint32_t depth;
    uint32_t parent;
    union {
        uint32_t outermost; /* in a walk: the depth of its latest call inside no other */
        uint32_t group;     /* once digests are joined */
    };
    uint32_t
        first_child; /* these two serve ct_aggregator_row_for(), and then ct_aggregator_link() */
    uint32_t next_sibling;
} ct_aggregator_row;

typedef struct ct_group {
    uint32_t row;
    const ct_member *members;
    size_t member_count;
    size_t rank_count;
    bool has_bin; /* its ranks are known by the range from `first_rank` to `last_rank` */
    uint64_t first_rank;
    uint64_t last_rank;
    ct_sum first_start; /* of its calls in the latest job that had it */
    ct_sum last_end;
    ct_string label; /* for people, once it is needed */
} ct_group;

typedef enum ct_partial_kind {
    CT_PARTIAL_ROWS = 0,
    CT_PARTIAL_STATISTICS,
    CT_PARTIAL_SLOWEST
} ct_partial_kind;

typedef struct ct_period {
    uint64_t start;
    uint64_t end;
} ct_period;

/* Equal intervals of a job's time, in its measure. */
typedef struct ct_intervals {
    uint64_t first_start;
    uint64_t width;
    uint64_t skipped;  /* from the run's start to `first_start`: the intervals before the window */
    ct_period covered; /* by both the run and the window */
} ct_intervals;

typedef struct ct_aggregator_options {
    ct_aggregate_options calls;
    ct_partial_kind kind;
    bool has_moments;
    bool has_histograms;
    bool has_metrics;
    bool has_spreads; /* if a group has several ranks */
    size_t slowest;   /* how many calls CT_PARTIAL_SLOWEST keeps */
    bool omits_args;  /* of those */

    /* One row a name. All later options need this one, and the next four name rows otherwise. */
    bool is_flat;
    bool names_by_category;
    bool has_one_name;   /* the empty one */
    bool splits_by_rank; /* with `has_one_name`: a row's `thread` is its rank's first member */
    const char *naming_arg;
    bool lists_spans; /* async spans have rows too */
    bool has_busy;
    ct_text_list outside; /* with `has_busy` */

    /* Beneath each name's row hangs one for each interval that its calls touch. */
    const char *every;
    ct_intervals timeline; /* ct_hold_partials() sets this if it has no width, given any window */

    /* A heat map is first digested without intervals, and then for the names that it draws. */
    bool defers_intervals;
    const ct_string *drawn_names; /* NULL for all */
    size_t drawn_count;
} ct_aggregator_options;

static inline bool ct_needs_first_start(const ct_aggregator_options *options)
{
    return options->every || options->kind == CT_PARTIAL_SLOWEST;
}

/* What was met in the latest job, beside its rows. */
typedef struct ct_aggregator_notes {
    ct_sum summed;  /* of all roots */
    ct_sum elapsed; /* of a trace */
    ct_sum calls;
    ct_sum unfinished;
    uint64_t summaries; /* those left out */
    uint64_t marks;
    uint64_t overlapping;   /* the calls whose children overlap, and the threads whose roots do */
    uint64_t first_overlap; /* the name of a call that does */
    uint64_t named_by_arg;
    uint64_t outside; /* the calls that the patterns of that name matched */
    uint64_t untimed; /* the calls of aggregated records */
} ct_aggregator_notes;

typedef enum ct_figure_kind {
    CT_MOMENTS,
    CT_SPREADS,
    CT_HISTOGRAMS,
    CT_BUSY,
    CT_AMOUNTS, /* `sum_count` a row */
    CT_METRICS, /* `metric_count` a row */
    CT_FIGURE_KINDS
} ct_figure_kind;

typedef struct ct_aggregator {
    ct_heap heap;
    ct_aggregator_options options;
    ct_string_table names; /* the first is empty */
    ct_map row_by_key;     /* for the children of a row beyond its first few */
    ct_measure measure;
    ct_string *sum_units;
    size_t metric_count;
    bool splits_totals; /* upside down, and not self times */

    ct_buffer rows;
    ct_buffer figures[CT_FIGURE_KINDS]; /* in step with the rows, if the options ask for them */
    ct_buffer spreads;                  /* of the rows that several ranks share */
    ct_buffer buckets;                  /* of all histograms */
    ct_buffer bucket_slots;
    uint64_t bucket_seed;
    ct_arena arena;

    ct_group *groups;
    size_t group_count;
    ct_map group_by_key;
    ct_ranks ranks;            /* of the latest job */
    ct_aggregator_notes notes; /* likewise */
} ct_aggregator;

/* Makes an empty tally, with the allocator and the limit of `like`. */
void ct_rows_init(ct_aggregator *aggregator, const ct_heap *like,
                  const ct_aggregator_options *options);
void ct_aggregator_free(ct_aggregator *aggregator);

/* Removes the rows, and keeps their memory and the names. */
void ct_aggregator_clear(ct_aggregator *aggregator);

/* Zeroed memory that lasts as long as the tally, or NULL. */
void *ct_aggregator_array(ct_aggregator *aggregator, size_t count, size_t item_size);

static inline uint32_t ct_aggregator_size(const ct_aggregator *aggregator)
{
    return (uint32_t)(aggregator->rows.size / sizeof(ct_aggregator_row));
}

static inline ct_aggregator_row *ct_aggregator_at(const ct_aggregator *aggregator, uint32_t row)
{
    return (ct_aggregator_row *)ct_buffer_items(&aggregator->rows) + row;
}

static inline ct_moments *ct_aggregator_moments(const ct_aggregator *aggregator, uint32_t row)
{
    return (ct_moments *)ct_buffer_items(&aggregator->figures[CT_MOMENTS]) + row;
}

static inline ct_sum *ct_aggregator_busy(const ct_aggregator *aggregator, uint32_t row)
{
    return (ct_sum *)ct_buffer_items(&aggregator->figures[CT_BUSY]) + row;
}

static inline ct_amount *ct_aggregator_amount(const ct_aggregator *aggregator, uint32_t row,
                                              size_t sum)
{
    ct_amount *amounts = ct_buffer_items(&aggregator->figures[CT_AMOUNTS]);
    return &amounts[row * aggregator->options.calls.sum_count + sum];
}

static inline ct_metric *ct_aggregator_metric(const ct_aggregator *aggregator, uint32_t row,
                                              size_t index)
{
    ct_metric *metric = ct_buffer_items(&aggregator->figures[CT_METRICS]);
    return &metric[row * aggregator->metric_count + index];
}

static inline ct_string ct_aggregator_name(const ct_aggregator *aggregator, uint32_t row)
{
    return ct_string_table_get(&aggregator->names, ct_aggregator_at(aggregator, row)->name);
}

static inline bool ct_is_span_row(const ct_aggregator *aggregator, uint32_t row)
{
    return ct_aggregator_at(aggregator, row)->thread == CT_OF_SPANS;
}

/* Whether the extremes and the variance are known for all of the row's calls. */
bool ct_aggregator_has_moments(const ct_aggregator *aggregator, uint32_t row);

/* To put rows in an order, unlink them all and link siblings from the last to the first: each
 * becomes its parent's first child. No row can be found or added after that. */
void ct_aggregator_unlink(const ct_aggregator *aggregator);
void ct_aggregator_link(const ct_aggregator *aggregator, uint32_t row);

/* The next linked row in pre-order, or CT_NO_ROW at the end of its group. */
uint32_t ct_aggregator_next(const ct_aggregator *aggregator, uint32_t row);

/* Finds a row or adds it. CT_NO_ROW means that there is no room; ct_aggregator_fail() then says
 * why. */
uint32_t ct_aggregator_row_for(ct_aggregator *aggregator, uint32_t parent, uint32_t name,
                               uint32_t thread);
ct_status ct_aggregator_fail(const ct_aggregator *aggregator, ct_error *error);

/* The same, but tries `*hint` first, which may be any number, and leaves the row there. */
static inline uint32_t ct_aggregator_row_near(ct_aggregator *aggregator, uint32_t *hint,
                                              uint32_t parent, uint32_t name, uint32_t thread)
{
    const ct_aggregator_row *row = ct_aggregator_at(
        aggregator, (size_t)*hint * sizeof *row < aggregator->rows.size ? *hint : 0);
    if (row->parent != parent || row->name != name || row->thread != thread) {
        *hint = ct_aggregator_row_for(aggregator, parent, name, thread);
    }
    return *hint;
}

/* Adds a row that nothing will look for. */
uint32_t ct_aggregator_add_row(ct_aggregator *aggregator, uint32_t parent, uint32_t name,
                               uint32_t thread);

/* The text's place in `names`. A failure is left in `*error`, and gives 0. */
uint32_t ct_aggregator_intern(ct_aggregator *aggregator, ct_string text, ct_error *error);

/* CT_ERR_LIMIT: the row's count of calls passes 64 bits. */
ct_status ct_aggregator_fail_count(const ct_aggregator *aggregator, uint32_t row, ct_error *error);

static inline const ct_group *ct_group_of(const ct_aggregator *aggregator, uint32_t row)
{
    return &aggregator->groups[ct_aggregator_at(aggregator, row)->group];
}

/* Whether the groups are worth naming: there are several, or they were asked for. */
static inline bool ct_has_groups(const ct_aggregator *aggregator)
{
    return aggregator->group_count > 1 || aggregator->options.calls.by != CT_BY_ALL;
}

static inline void ct_note_category(ct_aggregator_row *row, uint32_t category)
{
    row->category = row->category == CT_NO_CATEGORY || row->category == category ? category : 0;
}

#endif
