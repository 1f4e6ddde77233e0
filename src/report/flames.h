/* The frames of a flame graph: which of a tally's rows are drawn, and where. */
#ifndef CT_REPORT_FLAMES_H
#define CT_REPORT_FLAMES_H

#include "query/aggregate/rows.h"

enum {
    CT_FLAME_WIDTH = 1180, /* of the bottom frame, in pixels */
    CT_LONGEST_FLAME_NAME = 300
};

typedef struct ct_flame {
    ct_string name; /* perhaps cut short; lasts as long as the tally */
    bool is_name_cut;
    bool is_group;
    uint32_t row;
    uint32_t level; /* 0 is the frame for all, which is not listed */
    double left;    /* in pixels, from the left of that frame */
    double width;
} ct_flame;

typedef struct ct_flames {
    ct_flame *frames; /* a caller comes before its callees; lasts as long as the tally */
    size_t count;
    size_t omitted_count; /* of the rows that weigh something */
    uint32_t top_level;
} ct_flames;

/* `frame_size` is about how many bytes a frame takes beside its name. False means that the tally's
 * heap refused. */
bool ct_lay_out_flames(ct_aggregator *aggregator, size_t frame_size, ct_flames *flames);

#endif
