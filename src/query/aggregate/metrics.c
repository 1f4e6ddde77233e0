#include "query/aggregate/metrics.h"

#include "core/format/keys.h"

#include <math.h>
#include <stdio.h>

typedef struct arg_key {
    char text[48];
} arg_key;

static arg_key key_of(size_t index, const char *figure)
{
    arg_key key;
    snprintf(key.text, sizeof key.text, CT_ARG_VALUE_PREFIX "%zu.%s", index, figure);
    return key;
}

size_t ct_metric_count(const ct_tree *tree)
{
    ct_metadata metadata = ct_tree_metadata(tree);
    size_t count = 0;
    for (size_t i = 0; i < metadata.count && count < CT_MOST_METRICS; i++) {
        count += ct_string_is(metadata.entries[i].key, CT_KEY_TABLE_METRIC);
    }
    return count;
}

static bool read_figure(const ct_node *node, size_t index, const char *figure, double *real)
{
    ct_value value;
    return ct_node_find_arg(node, ct_str(key_of(index, figure).text), &value) &&
           ct_value_as_real(&value, real);
}

ct_metric ct_read_metric(const ct_node *node, size_t index)
{
    uint64_t count = 0;
    ct_find_u64_arg(node, CT_ARG_COUNT, &count);
    ct_metric metric = {.count = (double)count};
    metric.is_present = read_figure(node, index, "total", &metric.total);
    metric.has_statistics = metric.is_present && count > 0 &&
                            read_figure(node, index, "min", &metric.min) &&
                            read_figure(node, index, "max", &metric.max) &&
                            read_figure(node, index, "variance", &metric.variance);
    return metric;
}

void ct_join_metric(ct_metric *sum, const ct_metric *more)
{
    if (!more->is_present) {
        return;
    }
    if (!sum->is_present) {
        *sum = *more;
        return;
    }
    double count = sum->count + more->count;
    sum->has_statistics = sum->has_statistics && more->has_statistics;
    if (sum->has_statistics) {
        double step = more->total / more->count - sum->total / sum->count;
        double squares = sum->variance * (sum->count - 1) + more->variance * (more->count - 1) +
                         step * step * sum->count * more->count / count;
        sum->variance = squares / (count - 1);
        sum->min = fmin(sum->min, more->min);
        sum->max = fmax(sum->max, more->max);
    }
    sum->count = count;
    sum->total += more->total;
}

static void record_figure(ct_recorder *recorder, size_t index, const char *figure, double real)
{
    ct_name key = ct_intern(recorder, ct_str(key_of(index, figure).text));
    ct_add_arg(recorder, key, ct_double_value(real));
}

void ct_record_metric(ct_recorder *recorder, size_t index, const ct_metric *metric)
{
    if (metric->is_present) {
        record_figure(recorder, index, "total", metric->total);
    }
    if (metric->has_statistics) {
        record_figure(recorder, index, "min", metric->min);
        record_figure(recorder, index, "max", metric->max);
        record_figure(recorder, index, "variance", metric->variance);
    }
}
