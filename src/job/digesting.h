/* Reading a job into the digests of its threads, from which any question is answered. */
#ifndef CT_JOB_DIGESTING_H
#define CT_JOB_DIGESTING_H

#include "job/pass.h"

/* It must not move. */
typedef struct ct_digesting {
    ct_digests digests; /* whole once the job has been read */
    ct_pass pass;
    ct_held_digests held;
    ct_buffer selection; /* in words */
} ct_digesting;

/* ct_digesting_close() must follow. */
void ct_digesting_open(ct_digesting *work, ct_job *job, const ct_inputs *inputs,
                       const char *output);
void ct_digesting_close(ct_digesting *work);

/* With `needs_calls`, the pass's source can be read afterwards. */
ct_status ct_digest_job(ct_digesting *work, const ct_tally_options *counting, bool needs_calls,
                        ct_error *error);

#endif
