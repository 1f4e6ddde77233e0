/* Hands the calls of a list of input files to a *sink*, which is a callback that takes them a
 * batch at a time. */
#ifndef CT_JOB_VISIT_H
#define CT_JOB_VISIT_H

#include "query/batch.h"

#include <calltree/job.h>

/* As ct_job_visit(), but in batches, so that no thread is ever whole. */
ct_status ct_job_read(const ct_inputs *inputs, const ct_job_options *options,
                      ct_scan_options scan_options, ct_batch_sink *sink, ct_error *error);

#endif
