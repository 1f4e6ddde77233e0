/* timemory's text table, and the values in it, which the writer of timemory's JSON needs too. */
#ifndef CT_REPORT_TIMEMORY_TABLE_H
#define CT_REPORT_TIMEMORY_TABLE_H

#include "core/base/arena.h"
#include "query/aggregate/statistics.h"

#include <calltree/analyze.h>

/* What a profile's metadata and args say of its table. */
typedef struct ct_timemory_content {
    size_t value_count; /* the metrics of each row, each of which takes a line */
    ct_string metrics[CT_MOST_METRICS];
    ct_string units[CT_MOST_METRICS];
    double divisor;        /* turns a stored duration into the first of those units */
    int precision;         /* in decimal places */
    double *children_sums; /* for each line, the sum of that metric over the row's children */
    bool has_statistics;   /* some row has extremes and a variance */
} ct_timemory_content;

/* `rows` are the tree's. False means that the arena's heap is out of memory. */
bool ct_timemory_content_init(ct_timemory_content *content, const ct_tree *tree,
                              const ct_rows *rows, ct_arena *arena);

/* One of a node's metrics, in the unit that is shown. The first defaults to the node's duration. */
ct_metric ct_timemory_value(const ct_timemory_content *content, const ct_node *node, size_t index);

ct_status ct_write_timemory_table(const ct_tree *profile, const char *path, ct_error *error);

#endif
