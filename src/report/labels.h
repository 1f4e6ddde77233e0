/* What a view's rows stand for, and what people should call them. */
#ifndef CT_REPORT_LABELS_H
#define CT_REPORT_LABELS_H

#include "query/aggregate/rows.h"

/* What the rows of such a tally are named after: "Name", "Category" or an arg. */
const char *ct_name_title(const ct_report_options *options);

/* A row's name for people, who would overlook an empty one. */
ct_string ct_shown_name(const ct_aggregator *aggregator, uint32_t row);

/* These texts last as long as the tally. Their `data` is NULL if its heap refused. A member's is
 * "rank 3, pid 812, tid 815 worker", or "process 812 in a.json" where the source names no rank. */
ct_string ct_join_text(ct_aggregator *aggregator, const ct_string *parts, size_t count);
ct_string ct_describe_member(ct_aggregator *aggregator, const ct_member *member, ct_grouping by);
ct_string ct_describe_group(ct_aggregator *aggregator, uint32_t row);

/* Names the rows of a tally that `splits_by_rank`: "3", or as a member where there is no rank. A
 * failure is left in `*error`. */
void ct_name_ranks(ct_aggregator *aggregator, ct_error *error);

/* Larger doubles weigh more. */
ct_sum ct_weight_of_real(double real);

/* When an interval starts, counted from the run's first start. */
ct_sum ct_interval_start(const ct_aggregator *aggregator, uint64_t interval);

/* The same for people, with the digits that tell it from its neighbours. */
ct_number_text ct_interval_start_text(const ct_aggregator *aggregator, uint64_t interval);

/* A sum over the part of its interval that the run and the window cover, for each second, or for
 * each unit if that is no time. NaN if they cover none of it. */
double ct_rate_of(const ct_aggregator *aggregator, uint64_t interval, double sum);
const char *ct_rate_suffix(const ct_aggregator *aggregator);

/* "time", or "weight" for any other unit. */
const char *ct_weight_noun(const ct_measure *measure);

#endif
