/* The scheduler: it reads a run of inputs piece by piece, on several threads, and hands each piece
 * to its caller. Neither the warnings nor an error depend on the number of threads. */
#ifndef CT_JOB_SCAN_H
#define CT_JOB_SCAN_H

#include "job/source.h"

/* Where a piece comes from. */
typedef struct ct_origin {
    uint64_t input;  /* its position in the list */
    uint64_t part;   /* of a packed file; else 0 */
    uint64_t number; /* counts the pieces of the input */
} ct_origin;

static inline bool ct_comes_before(ct_origin a, ct_origin b)
{
    return a.input != b.input ? a.input < b.input : a.number < b.number;
}

typedef struct ct_scanned {
    ct_origin origin;
    unsigned worker; /* below CT_MOST_WORKERS; no two threads share one */
    ct_job_source *input;
    bool opens_part;
    ct_piece *piece; /* it may still have to be loaded */
} ct_scanned;

typedef ct_status ct_piece_handler(void *context, const ct_scanned *scanned, ct_error *error);

typedef struct ct_scan {
    ct_source_request
        request; /* for the first input; all that it allocates is charged to `budget` */
    size_t count;
    ct_heap *budget;

    ct_piece_handler *handle;  /* runs in parallel */
    ct_piece_handler *deliver; /* optional: follows `handle`, a piece at a time and in order */
    void (*rest)(void *context, unsigned worker); /* optional: frees what a worker remembers */
    void (*forget)(void *context, size_t input);  /* undoes `handle` */
    void *context;
} ct_scan;

/* Where the workers' pieces together pass the budget, it goes on with fewer workers, and begins
 * the unfinished inputs again. No piece is delivered twice. `*formats` gains the bit for each
 * input's row in the table of formats. `error` is not NULL. */
ct_status ct_run_scan(const ct_scan *scan, uint64_t *formats, ct_error *error);

/* As ct_fail_room(), and suggests a limit. That is a guess from the `share` of its work, from 0 to
 * 1, that `needer` had done. */
ct_status ct_refuse_job(const ct_heap *budget, const char *needer, double share, ct_error *error);

#endif
