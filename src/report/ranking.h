/* Choosing and ordering a tally's rows. */
#ifndef CT_REPORT_RANKING_H
#define CT_REPORT_RANKING_H

#include "query/aggregate/rows.h"

/* Gives a row's weight, or false to leave the row out. */
typedef bool ct_row_weigher(void *context, uint32_t row, ct_sum *weight);

typedef struct ct_ranking {
    uint32_t *rows; /* lasts as long as the tally */
    size_t count;
    size_t cut_count; /* of the rows that were wanted, but beyond `top` */
} ct_ranking;

typedef struct ct_rank_order {
    ct_row_weigher *weigh;
    void *context;
    size_t top;         /* unless it is 0, only this many rows stay */
    bool is_each_group; /* `top` is for each group, whose rows stand together */
    bool adds_callers;  /* the ancestors of each are listed too, whatever they weigh */
} ct_rank_order;

/* Lists rows heaviest first; ties go to the shallower, and then by name. The groups' own rows are
 * never listed. False means that the tally's heap refused. */
bool ct_rank_rows(ct_aggregator *aggregator, const ct_rank_order *order, ct_ranking *ranking);

#endif
