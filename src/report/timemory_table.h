/* Writes a profile as the text table of the profiler timemory. The values in that table are
 * offered separately, because the writer of timemory's JSON needs them too.
 *
 * A *profile* is a tree with one node for each call path, and each node is a *row* of the table.
 * A *metric* is one of the things that were measured for every row, such as time or memory. */
#ifndef CT_REPORT_TIMEMORY_TABLE_H
#define CT_REPORT_TIMEMORY_TABLE_H

#include "core/base/arena.h"
#include "query/aggregate/statistics.h"

#include <calltree/analyze.h>

/* What a profile's metadata and args say of its table. */
typedef struct ct_timemory_content {
    /* How many metrics each row has. Each takes a line of the table. */
    size_t value_count;

    ct_string metrics[CT_MOST_METRICS]; /* their names */
    ct_string units[CT_MOST_METRICS];

    /* A node's duration divided by this is in the unit `units[0]`. */
    double divisor;

    int precision; /* in decimal places */

    /* The sum of a metric over a row's children, at index row * value_count + metric. */
    double *children_sums;

    bool has_statistics; /* some row has extremes and a variance */
} ct_timemory_content;

/* Fills in `content`, with memory from the arena. `rows` must be what ct_flatten() made of
 * `tree`. Returns false if memory runs out. */
bool ct_timemory_content_init(ct_timemory_content *content, const ct_tree *tree,
                              const ct_rows *rows, ct_arena *arena);

/* A node's metric number `index`, in the unit that the table shows. Metrics are stored as args.
 * If the node has none for metric 0, its duration is used. */
ct_metric ct_timemory_value(const ct_timemory_content *content, const ct_node *node, size_t index);

ct_status ct_write_timemory_table(const ct_tree *profile, const char *path, ct_error *error);

#endif
