/* What is kept of a job's pieces until the last has been read: a record of each in memory, and in a
 * scratch file whatever cannot be read from the input again. Pieces may come in any order, from any
 * threads. */
#ifndef CT_JOB_SPOOL_H
#define CT_JOB_SPOOL_H

#include "job/duplicates.h"
#include "query/filter/selected.h"
#include "query/sources/merged.h"

typedef struct ct_spooled_thread {
    ct_extent bytes; /* its section or its digest; empty if the thread is not wanted */
    ct_thread_key key;
    uint32_t node_count;
} ct_spooled_thread;

/* Unless it has a source, it can travel. */
typedef struct ct_spooled {
    ct_origin origin;
    ct_query_counts counts;
    ct_first_start start;
    uint64_t base; /* counts on top of each of its offsets, its threads' too */

    /* Either the first record of an input stands for all of it, through `kept` or `packed`... */
    ct_job_source *kept;
    ct_extent packed;
    uint64_t is_newly_packed; /* as the pass asks, and not just copied */

    /* ... or the first of each part has its head, and each has threads. Their bytes lie in the
     * scratch file or, if that first record has one, in the `kept` plain file. */
    ct_extent head;
    ct_extent threads; /* of ct_spooled_thread */
} ct_spooled;

typedef struct ct_spool {
    ct_scratch scratch;
    pthread_mutex_t lock;
    ct_buffer records; /* of ct_spooled */
    ct_buffer prints;  /* of ct_print */

    /* These are set by ct_spool_open_parts(). */
    ct_buffer places;  /* of ct_part_place */
    ct_buffer firsts;  /* of const ct_spooled *: the first record of each of those */
    ct_buffer readers; /* those that the spool owns */
} ct_spool;

/* `beside` is as for ct_scratch_open(). */
void ct_spool_open(ct_spool *spool, const char *beside, ct_heap *heap);
void ct_spool_close(ct_spool *spool);

ct_status ct_spool_write(ct_spool *spool, const void *bytes, size_t size, ct_extent *extent,
                         ct_error *error);

/* Adds a piece whose bytes have been written, with its prints, or else adds nothing. */
ct_status ct_spool_add(ct_spool *spool, const ct_spooled *record, const ct_buffer *prints,
                       ct_error *error);

/* Drops the records and prints of an input. No other thread may be adding. */
void ct_spool_forget(ct_spool *spool, size_t input);

/* Once all pieces are in: puts the records in order, and drops those of duplicate inputs. */
ct_status ct_spool_settle(ct_spool *spool, const bool *is_duplicate, ct_error *error);

static inline size_t ct_record_count(const ct_spool *spool)
{
    return spool->records.size / sizeof(ct_spooled);
}

static inline ct_spooled *ct_record_at(const ct_spool *spool, size_t index)
{
    return (ct_spooled *)ct_buffer_items(&spool->records) + index;
}

static inline size_t ct_spooled_part_count(const ct_spool *spool)
{
    return spool->places.size / sizeof(ct_part_place);
}

/* After settling: lists the parts, with a reader for each. If `weight` is not NULL, the threads'
 * bytes are digests that were weighed by it. */
ct_status ct_spool_open_parts(ct_spool *spool, const ct_inputs *inputs, const char *weight,
                              size_t piece_size, ct_error *error);

/* Appends the threads of one of those parts, with offsets that need no base. */
ct_status ct_spool_list_threads(ct_spool *spool, const ct_spooled *first, ct_buffer *threads,
                                ct_error *error);

#endif
