/* What stands in the cells of timemory's table. The tree's metadata and args decide it. */
#ifndef CT_REPORT_TIMEMORY_CELLS_H
#define CT_REPORT_TIMEMORY_CELLS_H

#include "core/base/arena.h"
#include "query/aggregate/metrics.h"

#include <calltree/analyze.h>

enum {
    CT_LONGEST_TIMEMORY_CELL = 120
};

typedef enum ct_timemory_column {
    CT_TIMEMORY_LABEL,
    CT_TIMEMORY_COUNT,
    CT_TIMEMORY_DEPTH,
    CT_TIMEMORY_METRIC,
    CT_TIMEMORY_UNITS,
    CT_TIMEMORY_SUM,
    CT_TIMEMORY_MEAN,
    CT_TIMEMORY_MIN,
    CT_TIMEMORY_MAX,
    CT_TIMEMORY_VAR,
    CT_TIMEMORY_STDDEV,
    CT_TIMEMORY_SELF,
    CT_TIMEMORY_COLUMNS
} ct_timemory_column;

typedef struct ct_timemory_cell {
    char text[CT_LONGEST_TIMEMORY_CELL + 1];
    bool is_left_aligned;
} ct_timemory_cell;

typedef struct ct_timemory_content {
    const ct_rows *rows;
    size_t value_count; /* the lines of each row */
    ct_string metrics[CT_MOST_METRICS];
    ct_string units[CT_MOST_METRICS];
    double divisor; /* turns a stored number into the first of those units */
    int precision;
    double *children_sums; /* for each line */
    bool has_statistics;
} ct_timemory_content;

/* False means that the arena's heap refused. */
bool ct_timemory_content_init(ct_timemory_content *content, const ct_tree *tree,
                              const ct_rows *rows, ct_arena *arena);

/* One of a node's values, in its display unit. The first defaults to the duration. */
ct_metric ct_timemory_value(const ct_timemory_content *content, const ct_node *node, size_t index);

void ct_fill_timemory_line(const ct_timemory_content *content, size_t line,
                           ct_timemory_cell cells[CT_TIMEMORY_COLUMNS]);

#endif
