/* Several processes that share a job. Each reads a run of the inputs, and the first then makes the
 * result. These are the points at which they meet; mpi/crew.c is the transport.
 *
 * All are collective. A process that fails goes straight to `end`, and the others then fail at the
 * point that they reach next. */
#ifndef CT_JOB_CREW_H
#define CT_JOB_CREW_H

#include "job/inputs.h"

#include <calltree/job.h>

struct ct_pass;

struct ct_crew {
    bool leads;

    ct_status (*list)(ct_crew *crew, const char *const *paths, size_t path_count,
                      const ct_import_options *options, ct_inputs **inputs, ct_error *error);

    /* Narrows the pass to this process's run. */
    ct_status (*begin_pass)(ct_crew *crew, struct ct_pass *pass, ct_error *error);

    /* Leaves every process with the `findings` of all. */
    ct_status (*join_findings)(ct_crew *crew, struct ct_pass *pass, ct_error *error);

    /* Settles the spools. It then moves them to the leader's, or writes the pass's `plain_path`
     * from where they are. Sets the job's `is_relieved` where nothing is left to do. */
    ct_status (*gather)(ct_crew *crew, struct ct_pass *pass, ct_error *error);

    /* Gives every process the same outcome. `*error` explains `status` on entry. */
    ct_status (*end)(ct_crew *crew, ct_status status, ct_error *error);
};

#endif
