/* Reading a job into the digests of its threads, from which any question is answered. */
#ifndef CT_JOB_SUMMING_H
#define CT_JOB_SUMMING_H

#include "job/pass.h"

/* It must not move. */
typedef struct ct_summing {
    ct_partials partials; /* whole once the job has been read */
    ct_pass pass;
    ct_held_partials held;
    ct_buffer selection; /* in words */
} ct_summing;

/* ct_summing_close() must follow. */
void ct_summing_open(ct_summing *work, ct_job *job, const ct_inputs *inputs, const char *output);
void ct_summing_close(ct_summing *work);

/* With `needs_calls`, the pass's source can be read afterwards. */
ct_status ct_sum_job(ct_summing *work, const ct_aggregator_options *counting, bool needs_calls,
                     ct_error *error);

#endif
