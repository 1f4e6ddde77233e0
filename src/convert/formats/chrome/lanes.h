/* Viewers need the calls of a thread to nest. Those that overlap are moved to further lanes, each
 * of which is written as a thread of its own. */
#ifndef CT_FORMATS_CHROME_LANES_H
#define CT_FORMATS_CHROME_LANES_H

#include "query/batch.h"

#define CT_NO_LANE SIZE_MAX

/* Start with every heap set. */
typedef struct ct_lanes {
    ct_buffer lanes;
    ct_buffer callers; /* of size_t: the lane at each depth */
} ct_lanes;

/* Takes a thread's calls in order. Lanes count from 0, and a new one is the next number.
 * CT_NO_LANE means that the heap refused. */
size_t ct_choose_lane(ct_lanes *lanes, const ct_call *call);

/* Leaves them ready for another thread. */
void ct_lanes_free(ct_lanes *lanes);

#endif
