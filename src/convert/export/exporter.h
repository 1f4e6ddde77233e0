/* What a format's writer is given, and the help that writers share. An export has two steps, each a
 * function of the format's row in the table of formats:
 *
 *   - `prepare` may put other sources before the caller's, to round times or work out self times.
 *   - `write` visits the calls with ct_exporter_walk_all(), and writes their text to `out`.
 *
 * A *source* gives a tree's calls in batches, so that the tree need not be in memory
 * (query/batch.h). Its *head* is a ct_tree with the strings, metadata and threads, but no nodes.
 * One source can wrap another, and change the calls on their way. A call's *self time* is its
 * duration less that of its callees. */
#ifndef CT_CONVERT_EXPORT_EXPORTER_H
#define CT_CONVERT_EXPORT_EXPORTER_H

#include "convert/row.h"
#include "core/io/stream.h"
#include "query/aggregate/aggregator.h"
#include "query/filter/selection.h"
#include "query/sections.h"

/* One export. It must not move. */
typedef struct ct_exporter {
    ct_thread_source *source;
    const ct_tree *tree; /* the source's head, which has no nodes unless it has been gathered */
    ct_measure measure;  /* the unit and origin of the source's times */
    const ct_export_options *options;
    const char *path; /* NULL for memory */
    ct_writer *out;   /* a failure to write sticks here, and the format need not check it */
    ct_heap *heap;
    ct_error *error; /* not NULL */
    void *context;   /* for a row's `save` to tell its `write` which file is meant */

    const ct_format_row *row;
    ct_observer observer;

    /* The sources that may wrap the caller's, or take its place. */
    ct_converted rounded; /* from ct_exporter_round() */
    ct_matcher matcher;   /* serves `surveyed` */
    ct_selected surveyed; /* from ct_exporter_survey() or ct_prepare_events() */
    ct_copied copied;     /* from deliver.c, for calltree's own formats */
    ct_tree *held;        /* from ct_exporter_hold() */
    ct_thread_source held_source;
} ct_exporter;

/* These make the export go on with another source, or with a tree that the exporter then owns. */
void ct_exporter_use(ct_exporter *exporter, ct_thread_source *source);
void ct_exporter_hold(ct_exporter *exporter, ct_tree *tree);

/* Loads the whole source, so that `tree` has its nodes. This is only for a format whose output is
 * as large as the source anyway. */
ct_status ct_exporter_gather(ct_exporter *exporter);

/* Wraps the source in one whose times are whole numbers of `unit`, such as "us". With a NULL unit
 * the times stay as they are, but the threads are still sorted, and the source gets a head of its
 * own. */
ct_status ct_exporter_round(ct_exporter *exporter, const char *unit);

/* Either of these can be a format's `prepare`. Both read the source ahead to fill in its `facts`:
 * each thread's earliest start, and its shortest and longest duration. ct_exporter_survey() also
 * gives each call its `self` time. ct_prepare_events(), which is for Chrome and DFTracer, does
 * not, but rounds times that are finer than nanoseconds. */
ct_status ct_exporter_survey(ct_exporter *exporter);
ct_status ct_prepare_events(ct_exporter *exporter);

/* Frees the sources that those functions made. After a success, warns of what has been rounded. */
void ct_exporter_release(ct_exporter *exporter, ct_status status);

/* The setting's value, "" for a flag, or NULL. */
const char *ct_exporter_setting(const ct_exporter *exporter, const char *name);

/* Any of the functions may be NULL. They return false if they have filled in the exporter's
 * `error`, or if the heap is out of memory. `leave` follows the call's last callee. */
typedef struct ct_call_visitor {
    bool (*begin)(void *context, const ct_thread *thread);
    bool (*enter)(void *context, const ct_thread *thread, const ct_call *call);
    bool (*leave)(void *context, const ct_thread *thread, const ct_call *call);
    void *context;
} ct_call_visitor;

/* Visits the calls of the threads from `first` to before `end`, or of all threads. A walk reports
 * progress, and ends early once writing has failed. */
ct_status ct_exporter_walk(ct_exporter *exporter, size_t first, size_t end,
                           const ct_call_visitor *visitor);
ct_status ct_exporter_walk_all(ct_exporter *exporter, const ct_call_visitor *visitor);

/* Reports that so much more is done, and fails once writing has. */
ct_status ct_exporter_advance(ct_exporter *exporter, uint64_t amount, ct_error *error);

/* Whether the tree's unit is a time. If not, warns that the file will pass it off as one. */
bool ct_exporter_has_times(const ct_exporter *exporter);

/* Whether an arg stays even under `omit_args`, as the node would count differently without it. */
bool ct_is_vital_arg(const ct_exporter *exporter, const ct_node *node, ct_string key);

static inline bool ct_exporter_keeps_arg(const ct_exporter *exporter, const ct_node *node,
                                         ct_string key)
{
    return !exporter->options->omit_args || ct_is_vital_arg(exporter, node, key);
}

/* Writes (stored + origin) * 10^exponent exactly. The exponent lies between -30 and 9. */
void ct_write_time(ct_writer *out, uint64_t stored, int64_t origin, int exponent);

/* ---- Call paths ------------------------------------------------------------------------------ */

/* Adds the calls up by path, for the formats that hold stacks and no times. `aggregator` gets a
 * *row* for each path, with its children linked in order of name. Summaries, which are calls that
 * repeat time counted elsewhere, are left out. This also calls ct_expect_paths(). For that,
 * `spells_all` says whether the format writes a stack for every row, or only for those with self
 * time. Whatever it returns, ct_aggregator_free() must follow. */
ct_status ct_aggregator_paths(ct_exporter *exporter, ct_grouping by, bool spells_all,
                              ct_aggregator *aggregator);

/* Announces that `rows` paths will be written, and restarts the progress report with that total.
 * `frames` is the number of names in all their stacks together. A chain of n nested calls can take
 * n * n / 2 names, so more than 2^32 fail with CT_ERR_LIMIT. */
ct_status ct_expect_paths(ct_exporter *exporter, uint64_t rows, uint64_t frames);

/* To be called for each row written. */
static inline ct_status ct_path_written(ct_exporter *exporter)
{
    return ct_exporter_advance(exporter, 1, exporter->error);
}

#endif
