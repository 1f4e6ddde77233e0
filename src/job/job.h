/* What all the steps of one public call share: its options, its memory and its listeners. */
#ifndef CT_JOB_JOB_H
#define CT_JOB_JOB_H

#include "convert/observer.h"
#include "core/base/heap.h"
#include "core/base/pages.h"

#include <calltree/job.h>

/* It must not move. */
typedef struct ct_job {
    ct_job_options options; /* settled; their allocator draws on the budget */
    ct_heap budget;
    ct_allocator allocator;
    const ct_allocator *callers_allocator; /* for a result, which outlives the job */
    ct_thrift thrift;
    ct_observer observer;
    bool is_answering;    /* all inputs have been read */
    ct_listener warnings; /* the caller's, but under `strict` the first about damage is kept back */
    ct_error damage;      /* ... here, to fail with once the inputs are read */

    ct_lack_level refused_lack; /* the least that fails it under `strict` */

    ct_crew *crew;    /* the options', where the call can use one; else NULL */
    bool is_relieved; /* CT_ERR_CANCELLED means only that others do the rest */
} ct_job;

/* `options` may be NULL. Whatever it returns, ct_job_close() must follow. */
ct_status ct_job_open(ct_job *job, const ct_job_options *options, ct_error *error);

/* Returns `status`, with `cause` in `error`, or else a failure for `strict`. */
ct_status ct_job_close(ct_job *job, ct_status status, const ct_error *cause, ct_error *error);

#endif
