/* calltree: count, edit, merge, aggregate and report call trees.
 *
 * The rules at the head of calltree.h hold here too. A function that makes a tree leaves its input
 * as it was; the caller owns the result, which has the input's allocator and may outlive it. */
#ifndef CALLTREE_ANALYZE_H
#define CALLTREE_ANALYZE_H

#include <calltree/calltree.h>
#include <calltree/sum.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The args of a profile's node, each optional. Its duration is the total, callees included. */
#define CT_ARG_COUNT "ct.count"           /* u64: the calls that it stands for */
#define CT_ARG_UNFINISHED "ct.unfinished" /* u64: those of them that never ended */
#define CT_ARG_SELF "ct.self"             /* u64: the total without callees */
#define CT_ARG_MIN "ct.min"               /* u64: the shortest call */
#define CT_ARG_MAX "ct.max"               /* u64: the longest call */
#define CT_ARG_VARIANCE "ct.variance"     /* double: of the calls, over count - 1 */
#define CT_ARG_THREAD "ct.thread"         /* u64: its thread's number, if a section has several */
#define CT_ARG_BYTES "ct.bytes"           /* u64: what a read or a write moved */

/* u64, in a selection: the time of a call's callees that were left out, which is not self time. */
#define CT_ARG_UNSELECTED "ct.unselected"

/* u64, in a selection: the duration of a call, or the length of a span, before it was clipped. */
#define CT_ARG_WHOLE "ct.whole"

/* Metadata with a meaning here. */
#define CT_KEY_WEIGHT "weight"               /* tree, string: what the durations were taken from */
#define CT_KEY_RANK "rank"                   /* thread, u64: its process's rank in the job */
#define CT_KEY_ORIGINAL_HOST "original_host" /* thread, u64: its host before a key collided */
#define CT_KEY_SINGLE_CALLS "single_calls"   /* thread of a profile, bool: each node is one call */

/* ---- Statistics ------------------------------------------------------------------------------ */

enum {
    CT_STATISTICS_LEVELS = 64
};

typedef struct ct_level {
    uint64_t calls;
    ct_sum duration_sum;
} ct_level;

/* A call is a node that is not a mark. All but `nodes` and `marks` count calls only. */
typedef struct ct_statistics {
    uint64_t processes;
    uint64_t threads;
    uint64_t nodes;
    uint64_t calls;
    uint64_t unfinished;
    uint64_t marks;
    uint64_t summaries;
    uint64_t roots;
    uint64_t leaves;
    uint64_t depth; /* a root has depth 1 */
    ct_sum duration_sum;
    ct_sum root_duration_sum;
    uint64_t first_start;
    ct_sum elapsed;                        /* from the first start to the last end */
    ct_level levels[CT_STATISTICS_LEVELS]; /* by depth; the last holds all deeper calls too */

    /* The sums of the threads' metadata of these names: what their recorders could not keep. */
    uint64_t dropped_calls;
    uint64_t clamped_times;
    uint64_t unmatched_leaves;
} ct_statistics;

/* Counts what ct_walk() meets in every thread. Fails with CT_ERR_MEMORY. */
ct_status ct_tree_statistics(const ct_tree *tree, ct_statistics *statistics, ct_error *error);

/* ---- What a tree lacks ----------------------------------------------------------------------- */

/* Each level also fails the checks that those before it fail. */
typedef enum ct_lack_level {
    CT_LACK_WANTED = 0, /* a filter, a selection or a flight recorder's older calls */
    CT_LACK_MINOR,      /* dropped calls, which fail a `strict` job */
    CT_LACK_SALVAGED,   /* what salvage left out, which fails `calltree diff --fail-above` */
    CT_LACK_FAULT /* a cut trace, a stopped recorder or a missing process: fails ct_job_verify() */
} ct_lack_level;

typedef struct ct_lack {
    const char *kind; /* a static text: "cut", "stopped", "process", "dropped"... */
    ct_lack_level level;
    char reason[512];
} ct_lack;

/* Why a tree is not the whole run: one answer for each kind of loss, the worst first. False means
 * that there are no more. */
bool ct_tree_lack(const ct_tree *tree, size_t index, ct_lack *lack);

/* ---- Transform ------------------------------------------------------------------------------- */

typedef enum ct_verdict {
    CT_KEEP = 0,
    CT_DROP,             /* with all of its descendants, which the callback never sees */
    CT_SPLICE,           /* its children take its place */
    CT_KEEP_IF_ENCLOSING /* only if one of its descendants is kept */
} ct_verdict;

/* What a callback may change. It starts as the node's own; new text is copied on return. */
typedef struct ct_edit {
    ct_string name;
    ct_string category;
    uint64_t start; /* ignored in a profile, whose nodes are laid side by side anew */
    uint64_t duration;
} ct_edit;

/* Gives the node one more arg, after those that it has. Only `edit_node` may call it, with the
 * `edit` that it was given. The key and the value are copied at once, and ct_transform() reports
 * any failure. */
void ct_edit_add_arg(ct_edit *edit, const char *key, ct_value value);

/* A NULL function changes nothing. Nodes come in the order of ct_walk(). */
typedef struct ct_editor {
    ct_verdict (*edit_node)(void *context, const ct_node *node, size_t depth, ct_edit *edit);
    bool (*keeps_thread)(void *context, const ct_thread *thread);
    void *context;

    /* Entries to add after those of the tree, and of each thread that is kept. A thread's entries
     * are copied on return, so they must not be local to the function. */
    ct_metadata metadata;
    ct_metadata (*thread_metadata)(void *context, const ct_thread *thread);
} ct_editor;

/* Makes an edited copy. If nothing was changed it has the same bytes; otherwise ids count from 1,
 * and empty threads and unused strings are gone. The time of a node that is removed becomes its
 * caller's self time. Fails with CT_ERR_MEMORY, or with CT_ERR_ARGUMENT for an invalid verdict or
 * value, or for added metadata that ct_tree_measure() would read. */
ct_status ct_transform(const ct_tree *tree, const ct_editor *editor, ct_tree **edited,
                       ct_error *error);

/* Makes a profile in which each node, marks included, weighs its own numeric arg `key` plus the
 * weight of its descendants. Nodes with no such arg in or below them are left out. The unit is the
 * metadata "unit.KEY", or else `key`. `warnings`, which may be NULL, hears of negative values,
 * which weigh nothing. Fails with CT_ERR_ARGUMENT if the tree has nodes but none with the arg,
 * CT_ERR_LIMIT if a thread's sum passes 64 bits, or CT_ERR_MEMORY. */
ct_status ct_weigh(const ct_tree *tree, const char *key, const ct_listener *warnings,
                   ct_tree **profile, ct_error *error);

/* ---- Select ---------------------------------------------------------------------------------- */

typedef struct ct_number_list {
    const uint64_t *items;
    size_t count;
} ct_number_list;

typedef struct ct_text_list {
    const char *const *items;
    size_t count;
} ct_text_list;

/* A call must pass every field that is set, and may match any item of a list. Patterns are POSIX
 * extended regular expressions; the C library compiles them, in memory from malloc(). A time is a
 * text such as "1.5ms", or a bare number in the tree's unit. */
typedef struct ct_selection {
    ct_number_list pids;
    ct_number_list tids;
    ct_number_list ranks;        /* as the threads' CT_KEY_RANK gives them */
    ct_text_list names;          /* patterns */
    ct_text_list categories;     /* patterns */
    ct_text_list conditions;     /* on args, and all must hold: "KEY=PATTERN", "KEY!=N", "KEY>N" */
    ct_text_list excluded_names; /* patterns of calls that go, with their callees */
    ct_text_list excluded_categories; /* likewise */
    ct_text_list hidden_names;        /* patterns of calls whose callees take their place */
    ct_text_list renames;             /* "PATTERN=TEXT" replaces each match; \1 is a group */
    const char *since;                /* a time, from the first start */
    const char *until;                /* likewise */
    const char *least_duration;       /* a time */
    size_t depth;                     /* the levels to keep; 1 is the roots alone */
    bool keeps_callees;               /* of the calls that match */
    bool clips;                       /* cut calls off at `since` and `until` */
    ct_text_list amounts; /* the args that are then cut in proportion, beside "ct.bytes" */
} ct_selection;

/* Copies the selected calls, and those that enclose them with the flag CT_ENCLOSING, so that the
 * result reports as the selection would. Fails with CT_ERR_ARGUMENT for a bad pattern or a time
 * that does not suit the tree, or CT_ERR_MEMORY. */
ct_status ct_select(const ct_tree *tree, const ct_selection *selection, ct_tree **selected,
                    ct_error *error);

/* ---- Merge ----------------------------------------------------------------------------------- */

typedef struct ct_merge_options {
    const char *const *names; /* of the trees, for messages; default: "tree 1", "tree 2"... */
    const char *unit;         /* of the result: "ps", "ns", "us", "ms", "s"; default: the finest */
    bool rounds;              /* to whole numbers of `unit`, where a scale would keep them exact */
    size_t max_memory;        /* as in ct_load_options */
    unsigned threads;         /* the most threads to copy with; default: the caller's only */
    ct_listener warnings;     /* hears of rounding, and of inputs that weigh different things */
} ct_merge_options;

/* Puts every thread that has nodes into one tree, sorted by key, with its ids as they were. If a
 * thread's key is taken, its process moves to a host number that no input uses. The result is a
 * profile if any input is. Merging one tree converts its unit.
 *
 * Fails with CT_ERR_ARGUMENT if two units measure different things, CT_ERR_LIMIT if a converted
 * number passes 64 bits, or CT_ERR_MEMORY. */
ct_status ct_merge(const ct_tree *const *trees, size_t count, const ct_merge_options *options,
                   ct_tree **merged, ct_error *error);

/* ---- Aggregate ------------------------------------------------------------------------------- */

typedef enum ct_grouping {
    CT_BY_DEFAULT = 0, /* CT_BY_ALL, unless a function says otherwise */
    CT_BY_ALL,         /* collapse all processes */
    CT_BY_PROCESS,     /* collapse the threads of each process */
    CT_BY_THREAD       /* keep threads apart */
} ct_grouping;

/* Which calls add up together. Marks never count. */
typedef struct ct_aggregate_options {
    ct_grouping by;
    unsigned bins;           /* groups of ranks: merged under CT_BY_ALL, else only labelled */
    bool counts_summaries;   /* as calls; by default their children take their place */
    const char *const *sums; /* numeric args to add up, of each row's own calls */
    size_t sum_count;
    ct_listener warnings; /* hears of overlapping calls, and of args that cannot count */

    /* Upside down: each function's self time, by the paths that led to it. Where a selection has
     * picked calls without their callees, it is their total time. */
    bool callers;
} ct_aggregate_options;

/* Makes a profile with one thread for each group and one node for each path of names, in order of
 * first sight, with the CT_ARG_ args that the input can supply. The input may be a profile. Fails
 * with CT_ERR_LIMIT if a sum passes 64 bits, CT_ERR_ARGUMENT or CT_ERR_MEMORY. */
ct_status ct_aggregate(const ct_tree *tree, const ct_aggregate_options *options, ct_tree **profile,
                       ct_error *error);

/* ---- Flatten --------------------------------------------------------------------------------- */

#define CT_NO_PARENT SIZE_MAX

typedef struct ct_rows ct_rows;

typedef struct ct_row {
    ct_node node;
    size_t depth;          /* 0 for a root */
    size_t parent;         /* the index of a row, or CT_NO_PARENT */
    uint64_t hash;         /* of the name and the depth, as timemory has it on 64-bit Linux */
    uint64_t rolling_hash; /* the sum of the hierarchy */
} ct_row;

/* Lists the nodes that are not marks in pre-order, rank by rank; aggregate first for one row a call
 * path. The caller owns `*rows`, which borrows the tree and never changes. Fails with
 * CT_ERR_MEMORY. */
ct_status ct_flatten(const ct_tree *tree, ct_rows **rows, ct_error *error);

/* Accepts NULL. */
void ct_rows_free(ct_rows *rows);

/* False means that there is no such row. */
size_t ct_row_count(const ct_rows *rows);
bool ct_row_at(const ct_rows *rows, size_t index, ct_row *row);

/* Writes a label such as "|03|0>>>   |_solve" as snprintf() does, and returns its whole size. */
size_t ct_row_label(const ct_rows *rows, size_t index, char *label, size_t capacity);

/* Returns how many hashes lead from the root to the row, both included, and writes them if they
 * all fit. */
size_t ct_row_hierarchy(const ct_rows *rows, size_t index, uint64_t *hashes, size_t capacity);

/* ---- Reports --------------------------------------------------------------------------------- */

/* These functions write to `path` as ct_save() does, so "/dev/stdout" serves too. They fail with
 * CT_ERR_IO, CT_ERR_MEMORY, CT_ERR_LIMIT for a sum that cannot be held, or CT_ERR_ARGUMENT for
 * options that do not go together or units that cannot be compared. */

typedef enum ct_report_format {
    CT_REPORT_TABLE = 0, /* for people */
    CT_REPORT_TIMEMORY,  /* timemory's table, which is neither flat, sorted nor cut short */
    CT_REPORT_JSON,      /* these two give exact numbers in the tree's unit */
    CT_REPORT_CSV,
    CT_REPORT_SVG /* a heat map, for `every` */
} ct_report_format;

typedef enum ct_report_order {
    CT_SORT_DEFAULT = 0, /* by total in a tree, and by self in a flat report */
    CT_SORT_TOTAL,
    CT_SORT_SELF,
    CT_SORT_CALLS,
    CT_SORT_NAME,
    CT_SORT_SUM, /* the first of `calls.sums` */
    CT_SORT_MAX,
    CT_SORT_MEAN,
    CT_SORT_PERCENTILE /* number `sorting_percentile` of the `percentiles`, from 0 */
} ct_report_order;

/* NOLINTNEXTLINE(clang-analyzer-optin.performance.Padding): new fields are appended */
typedef struct ct_report_options {
    ct_report_format format;
    ct_report_order order;
    size_t top;         /* the most rows of a group, beside their callers; default: all */
    const char *by_arg; /* one row for each value of this arg */
    bool by_category;   /* one row for each category */
    bool flat;          /* one row for each name */
    bool raw;           /* CSV cells keep their bytes, even those of a spreadsheet formula */
    bool colour;        /* a table may use a terminal's escape codes */
    ct_aggregate_options calls;

    /* A diff takes none of these. */
    const double *percentiles; /* of a row's durations, from 0 to 100; each is less than 1% low */
    size_t percentile_count;
    size_t sorting_percentile;
    const char *every; /* such as "1s": a flat row for each interval from the first start on */
    size_t slowest;    /* list this many of the longest calls, and add nothing up */
    bool by_rank;      /* one row for each rank, or for each process that has none */

    /* With `flat` or a `by_`: how long at least one of a row's calls runs in a rank, added over the
     * ranks. `outside` implies it, and leaves out the time in which a call whose name matches one
     * of these patterns runs in the same rank. For ct_job_report(), that need not be selected. */
    bool busy;
    ct_text_list outside;
} ct_report_options;

/* Fails with CT_ERR_ARGUMENT if the options do not go together, whatever the tree. */
ct_status ct_check_report_options(const ct_report_options *options, ct_error *error);

/* Says where the time, or any other weight, went. */
ct_status ct_report(const ct_tree *tree, const char *path, const ct_report_options *options,
                    ct_error *error);

typedef enum ct_diff_metric {
    CT_METRIC_DEFAULT = 0, /* both; only the sum of a profile, or of calls that were selected */
    CT_METRIC_ELAPSED,
    CT_METRIC_SUMMED
} ct_diff_metric;

typedef struct ct_diff_options {
    const char *before_name; /* for messages */
    const char *after_name;
    ct_report_options report; /* groups are matched by rank, and then by their order in it */

    /* The gate fails runs that are not whole, and a figure of the job or of any group that grew by
     * more than `fail_above` percent. Its verdict goes to the totals, and into JSON. */
    bool has_gate;
    double fail_above;
    ct_diff_metric metric;
} ct_diff_options;

/* In the finer of the two trees' units. */
typedef struct ct_diff_totals {
    ct_sum summed_before;
    ct_sum summed_after;
    ct_sum elapsed_before;
    ct_sum elapsed_after;
    bool has_elapsed; /* both trees are traces */
    bool has_calls_before;
    bool has_calls_after;
    ct_lack lack_before; /* the worst, or zeros; a rank that only the other tree has is a fault */
    ct_lack lack_after;
    char failure[1024]; /* why the gate fails; empty if it passes, or if there is none */
} ct_diff_totals;

/* Lists what changed, largest first. `totals`, which may be NULL, is filled in even if writing
 * then fails. The warnings tell if the runs differ in processes, or one was cut short. */
ct_status ct_diff(const ct_tree *before, const ct_tree *after, const char *path,
                  const ct_diff_options *options, ct_diff_totals *totals, ct_error *error);

typedef struct ct_flamegraph_options {
    const char *title;
    const ct_tree *base;   /* colour by the change from this tree; all threads then add up */
    const char *name;      /* of the tree, for messages */
    const char *base_name; /* likewise */
    ct_aggregate_options calls;
} ct_flamegraph_options;

/* Draws one self-contained SVG of at most about 3 MB, by leaving out the thinnest frames. */
ct_status ct_flamegraph(const ct_tree *tree, const char *path, const ct_flamegraph_options *options,
                        ct_error *error);

#ifdef __cplusplus
}
#endif

#endif
