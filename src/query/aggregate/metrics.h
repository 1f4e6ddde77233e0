/* One of the several values that a row of timemory's table may have, in its display unit. Value K
 * is the args ct.value.K.total, .min, .max and .variance. */
#ifndef CT_QUERY_AGGREGATE_METRICS_H
#define CT_QUERY_AGGREGATE_METRICS_H

#include <calltree/calltree.h>

enum {
    CT_MOST_METRICS = 64
};

typedef struct ct_metric {
    double count;
    double total;
    double min;
    double max;
    double variance;
    bool is_present;
    bool has_statistics;
} ct_metric;

/* How many values the tree's metadata names. */
size_t ct_metric_count(const ct_tree *tree);

ct_metric ct_read_metric(const ct_node *node, size_t index);
void ct_join_metric(ct_metric *sum, const ct_metric *more);

/* Gives the innermost open call the value's args. */
void ct_record_metric(ct_recorder *recorder, size_t index, const ct_metric *metric);

#endif
