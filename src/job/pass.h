/* Reading a job. A scan opens each input once, and hands its pieces on in one of three ways:
 *
 *   - to `deliver`, as they are;
 *   - to a digester, through the job's selection, which suits a question that needs nothing of
 *     the whole job beforehand;
 *   - or else to the spool, whose parts then make one source with the selection applied. */
#ifndef CT_JOB_PASS_H
#define CT_JOB_PASS_H

#include "core/base/workers.h"
#include "job/job.h"
#include "job/keep.h"
#include "query/aggregate/accumulator.h"

/* They add up over processes, and hold no pointer. */
typedef struct ct_findings {
    ct_query_counts counts;
    uint64_t formats; /* a bit for each row of the table that some input had */
} ct_findings;

/* It must not move. */
typedef struct ct_pass {
    ct_job *job;
    const ct_inputs *inputs;
    size_t first;
    size_t count;
    ct_query query;
    ct_piece_options pieces; /* the query's wants are added */
    ct_keeping keeping;
    uint64_t later_size; /* of the inputs that the job will read next, for its progress */

    ct_piece_handler *deliver; /* gets each piece loaded, in order */
    void *context;
    const ct_aggregator_options *counting;

    const char *replaced; /* the output, if it is an input that must prove to be a duplicate */

    /* A plain file that a crew may write from where the pieces are. */
    const char *plain_path;
    bool sync;

    ct_findings findings;
    bool has_found_nothing;   /* it failed because every input was skipped */
    ct_thread_source *source; /* after digesting it is only a head */

    ct_heap heap; /* within the budget, so that the trees that take its allocator are too */
    ct_arena arena;
    ct_spool spool;
    ct_merged merged;
    ct_matcher matcher;
    ct_selected selected;
    ct_converted converted;
    struct ct_pass_worker *workers[CT_MOST_WORKERS];
} ct_pass;

/* Begins a pass over all of the inputs, with the job's selection, that wants every arg. Scratch
 * files go beside the path `output`, which may be NULL. ct_close_pass() must follow, which warns of
 * rounded times if `status` is CT_OK. */
void ct_open_pass(ct_pass *pass, ct_job *job, const ct_inputs *inputs, const char *output);
void ct_close_pass(ct_pass *pass, ct_status status);

/* Reads the inputs, gives the warnings, and sets the options' `found` and the pass's `source`. */
ct_status ct_run_pass(ct_pass *pass, ct_error *error);

/* Two steps of that, for a crew. Before each, the spool must have the prints of all inputs. The
 * first is ct_look_closer(), and the second drops the duplicates and puts the spool in order. */
ct_status ct_refine_prints(ct_pass *pass, ct_error *error);
ct_status ct_settle_pass(ct_pass *pass, const ct_listener *warnings, ct_error *error);

#endif
