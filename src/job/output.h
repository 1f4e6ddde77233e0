/* What is asked of an output before any input is read. */
#ifndef CT_JOB_OUTPUT_H
#define CT_JOB_OUTPUT_H

#include "job/job.h"

typedef struct ct_output_plan {
    const char *path;
    const ct_format *format; /* NULL for a report */
    bool keeps_everything;   /* of the trees that it is given */
    bool may_be_earlier_result;
} ct_output_plan;

/* CT_ERR_ARGUMENT if the output is one of the inputs, by any name, and would lose some of it. Only
 * calltree's own formats can keep all of a file. A file of a directory may still be replaced if the
 * others have its calls: this then sets `may_be_earlier_result`, and ct_check_replaced() decides
 * once the duplicates are known. */
ct_status ct_check_output(const ct_job *job, const ct_inputs *inputs, ct_output_plan *output,
                          ct_error *error);
ct_status ct_check_replaced(const ct_inputs *inputs, const char *path, const bool *is_duplicate,
                            ct_error *error);

/* Fails as writing to `path` would, if the file cannot be made. Leaves nothing behind. */
ct_status ct_try_output(const ct_job *job, const char *path, ct_error *error);

#endif
