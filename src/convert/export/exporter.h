/* What a format's writer is given, and the help that writers share. */
#ifndef CT_CONVERT_EXPORT_EXPORTER_H
#define CT_CONVERT_EXPORT_EXPORTER_H

#include "convert/observer.h"
#include "convert/row.h"
#include "core/io/writer.h"
#include "query/aggregate/aggregator.h"
#include "query/filter/selected.h"
#include "query/sections.h"

/* It must not move. */
typedef struct ct_exporter {
    ct_thread_source *source;
    const ct_tree *tree; /* the source's head, which has no nodes unless it has been gathered */
    ct_measure measure;
    const ct_export_options *options;
    const char *path; /* NULL for memory */
    ct_writer *out;   /* its failure is reported for the writer */
    ct_heap *heap;
    ct_error *error; /* not NULL */
    void *context;   /* for a row's `save` to tell its `write` which file is meant */

    const ct_format_row *row;
    ct_observer observer;

    /* What may have taken the place of the caller's source. */
    ct_converted rounded;
    ct_matcher matcher;
    ct_selected surveyed;
    ct_copied copied;
    ct_tree *held;
    ct_thread_source held_source;
} ct_exporter;

/* Go on with another source, or with a tree, which the exporter then owns. */
void ct_exporter_use(ct_exporter *exporter, ct_thread_source *source);
void ct_exporter_hold(ct_exporter *exporter, ct_tree *tree);

/* Makes `tree` a whole tree, for a source that is no larger than what will be written. */
ct_status ct_exporter_gather(ct_exporter *exporter);

/* Goes on in whole numbers of a unit of time or, if that is NULL, in the same unit. */
ct_status ct_exporter_round(ct_exporter *exporter, const char *unit);

/* Each can be a row's `prepare`. The first gives the source its `facts`, and calls their `self`.
 * The second does so after rounding times that are finer than nanoseconds. */
ct_status ct_exporter_survey(ct_exporter *exporter);
ct_status ct_prepare_events(ct_exporter *exporter);

/* Frees all those. After a success, warns of what has been rounded. */
void ct_exporter_release(ct_exporter *exporter, ct_status status);

/* The setting's value, "" for a flag, or NULL. */
const char *ct_exporter_setting(const ct_exporter *exporter, const char *name);

/* Any of the functions may be NULL. They return false if they have filled in the exporter's
 * `error`, or if the heap refused. `leave` follows the call's last callee. */
typedef struct ct_call_visitor {
    bool (*begin)(void *context, const ct_thread *thread);
    bool (*enter)(void *context, const ct_thread *thread, const ct_call *call);
    bool (*leave)(void *context, const ct_thread *thread, const ct_call *call);
    void *context;
} ct_call_visitor;

/* Visits the calls of the threads from `first` to before `end`, or of all. They report progress,
 * and end early once writing has failed. */
ct_status ct_exporter_walk(ct_exporter *exporter, size_t first, size_t end,
                           const ct_call_visitor *visitor);
ct_status ct_exporter_walk_all(ct_exporter *exporter, const ct_call_visitor *visitor);

/* Reports that so much more is done, and fails once writing has. */
ct_status ct_exporter_advance(ct_exporter *exporter, uint64_t amount, ct_error *error);

/* Whether the tree's unit is a time. If not, warns that the file will pass it off as one. */
bool ct_exporter_has_times(const ct_exporter *exporter);

/* Whether an arg stays even under `omit_args`, since the node would count differently without it.
 */
bool ct_is_vital_arg(const ct_exporter *exporter, const ct_node *node, ct_string key);

static inline bool ct_exporter_keeps_arg(const ct_exporter *exporter, const ct_node *node,
                                         ct_string key)
{
    return !exporter->options->omit_args || ct_is_vital_arg(exporter, node, key);
}

/* Writes (stored + origin) * 10^exponent exactly. The exponent lies between -30 and 9. */
void ct_write_time(ct_writer *out, uint64_t stored, int64_t origin, int exponent);

/* ---- Call paths ------------------------------------------------------------------------------ */

/* A tree added up by call path, for the formats that hold stacks and no times. */

/* Fills in and links a tally, with each row's children in order of name. Summaries are left out.
 * Whatever it returns, ct_aggregator_free() must follow. `spells_all` says that rows of no self
 * weight are written too. */
ct_status ct_aggregator_paths(ct_exporter *exporter, ct_grouping by, bool spells_all,
                              ct_aggregator *aggregator);

/* Begins the writing of so many rows, whose depths add up to `frames`. Where each row spells its
 * stack, a deep chain grows with its square, so more than 2^32 frames are CT_ERR_LIMIT. */
ct_status ct_expect_paths(ct_exporter *exporter, uint64_t rows, uint64_t frames);

/* To be called for each row written. */
static inline ct_status ct_path_written(ct_exporter *exporter)
{
    return ct_exporter_advance(exporter, 1, exporter->error);
}

#endif
