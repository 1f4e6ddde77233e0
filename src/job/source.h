/* One input of a job, as a row of pieces. calltree's own files come in many, any other in one, and
 * a file that is skipped in none. Messages name the path. */
#ifndef CT_JOB_SOURCE_H
#define CT_JOB_SOURCE_H

#include "convert/import.h"
#include "job/inputs.h"
#include "query/sources/reader.h"

/* All that it points to must outlive the source. */
typedef struct ct_source_request {
    const ct_inputs *inputs;
    size_t index;
    const ct_import_options *options; /* settled */
    const ct_piece_options *pieces;
    ct_observer *observer; /* hears of progress */
    ct_listener warnings;
    atomic_long *keeps_left; /* how many more files may stay open, or NULL for none */
} ct_source_request;

typedef struct ct_job_source {
    ct_reader *reader; /* NULL if the file was skipped */
    const ct_format_row *row;

    /* It can be read again without being opened again: by its reader or, if that is a stream,
     * through `descriptor`. */
    bool is_kept;
    int descriptor;

    atomic_uint users;
    ct_source_request request;
    ct_allocator allocator;
    ct_import_task task;
    ct_open_import import;
    ct_part *part; /* of the latest piece */
    size_t next_part;
    size_t next_piece; /* of that part */
    double
        share_read; /* after a failure: of the bytes that were left for the piece; 0 if unknown */
    uint64_t size_taken;
    uint64_t size_counted; /* as progress; 0 where the intake counts */
} ct_job_source;

/* Whatever it returns, end `*source`. */
ct_status ct_open_source(const ct_source_request *request, ct_job_source **source, ct_error *error);

/* Gives the next piece, which may still have to be loaded, or NULL at the end. The caller frees it,
 * also after a failure, and before the source ends. */
ct_status ct_source_take(ct_job_source *source, ct_piece **piece, size_t *part, ct_error *error);

/* A source that is kept lives on after its end, if it is shared, until it is released. The last
 * two accept NULL. */
ct_job_source *ct_share_source(ct_job_source *source);
void ct_end_source(ct_job_source *source);
void ct_release_source(ct_job_source *source);

/* Finds the format of a regular file, or NULL for one that would be skipped. Some JSON shows
 * only at its end that it is no trace, so to be sure it `reads_all`. */
ct_status ct_peek_format(const ct_inputs *inputs, size_t index, const ct_import_options *options,
                         bool reads_all, const ct_format_row **row, ct_error *error);

#endif
