/* Partial sums, and the steps that make and join them.
 *
 * A *partial* is one thread, added up: a few bytes that state their own unit and hold no pointer.
 * Workers make partials in any order, and put them in a scratch file. They are then joined in the
 * order of the ranks, so no result depends on which worker made which.
 *
 *     calls --> accumulator --> partials --> join --> aggregator --> report
 *               (a worker's)    (a thread's)          (the job's)
 *
 * Partials are never stored for later: only the build that wrote one reads it. */
#ifndef CT_QUERY_AGGREGATE_PARTIALS_H
#define CT_QUERY_AGGREGATE_PARTIALS_H

#include "core/format/varint.h"
#include "core/io/scratch.h"
#include "query/aggregate/aggregator.h"
#include "text/patterns.h"

/* The partials of a job. */
typedef struct ct_partials {
    const ct_tree *head; /* only its metadata, and its threads' keys and metadata, are read */
    const ct_aggregator_options *plan; /* how they were made */
    ct_scratch *scratch;
    const ct_extent *extents; /* where each thread's lies; empty for a thread that was not read */

    /* These four may be NULL. */
    const ct_error *damage;    /* where a strict job keeps the warning that fails it */
    const char *const *inputs; /* for each thread, the name of its file */
    const char *name;          /* of the job, for messages */
    const char *selection;     /* in words, for a heading */

    /* For a heat map, which reads the calls again. */
    ct_thread_source *source;
    const char *beside; /* where its scratch file goes, as for ct_scratch_open() */
    uint64_t last_end;  /* of all calls */

    unsigned threads;     /* the most to join them with; 0 means 1 */
    bool is_of_matches;   /* the selection picked calls without their callees */
    uint64_t first_start; /* of the job's calls before any selection; for CT_PARTIAL_SLOWEST */
} ct_partials;

/* ---- Making them ----------------------------------------------------------------------------- */

/* The sink that makes partials. Each worker has one. It must not move, and after a failure it can
 * only be freed. */
typedef struct ct_accumulator {
    ct_batch_sink sink;
    ct_scratch *scratch; /* where the partials go */
    ct_extent *extents;  /* where each lies, for the threads of the head that is being read */

    ct_aggregator aggregator; /* of the current thread; its scope serves all of the accumulator */
    ct_buffer partial;        /* the current thread's bytes */
    void *state;              /* private to the function that takes the batches */
    ct_patterns outside;      /* the options', compiled */
    uint64_t last_end;        /* of all threads so far */
    uint64_t head_seed;       /* these two identify the head whose measure the aggregator has */
    uint64_t strings_id;
} ct_accumulator;

/* There is one of these for each ct_partial_kind. It takes a batch, and after a thread's last it
 * writes the thread's partial. A failure is left in the scope. */
void ct_add_to_rows(ct_accumulator *accumulator, const ct_batch *batch);
void ct_add_to_counts(ct_accumulator *accumulator, const ct_batch *batch);
void ct_add_to_slowest(ct_accumulator *accumulator, const ct_batch *batch);

/* The accumulator's `state`, which is zeroed at first; NULL if the scope is out of memory. */
void *ct_accumulator_state(ct_accumulator *accumulator, size_t size);

/* Starts the current thread's partial, and returns its bytes. */
ct_buffer *ct_begin_partial(ct_accumulator *accumulator, bool has_calls);

/* The buffer belongs to a scope, which notices if memory runs out. */
static inline void ct_partial_put(ct_buffer *partial, uint64_t number)
{
    ct_buffer_append_varint(partial, number);
}

void ct_partial_put_text(ct_buffer *partial, ct_string text);

/* Writes a struct that has no pointers as 64-bit words, most of which are small. */
void ct_partial_put_words(ct_buffer *partial, const void *words, size_t size);

/* What ct_write_row_partial() remembers of the names that it has written. Start zeroed. */
typedef struct ct_written_names {
    CT_ARRAY(uint64_t) numbers; /* for each name: what `count` was just after it was last written */
    uint64_t count;             /* in all partials so far */
    uint64_t earlier_count;     /* in those before the current one */
} ct_written_names;

/* Writes the rows of the accumulator's aggregator, whose calls ran during `time`. */
void ct_write_row_partial(ct_accumulator *accumulator, ct_written_names *names, ct_time_range time);

/* ---- Reading them ---------------------------------------------------------------------------- */

/* Converts to another measure: a duration by `factor`, and a start by `factor` and then `offset`.
 */
typedef struct ct_scale {
    uint64_t factor;
    uint64_t offset;
    bool has_overflowed;
} ct_scale;

/* The result has overflowed already if `to` is coarser than `from`, or measures something else. */
ct_scale ct_scale_between(const ct_measure *from, const ct_measure *to);
uint64_t ct_scale_duration(ct_scale *scale, uint64_t duration);
uint64_t ct_scale_start(ct_scale *scale, uint64_t start);

static inline ct_sum ct_scale_sum(ct_scale *scale, ct_sum sum)
{
    scale->has_overflowed |= scale->factor != 1 && !ct_sum_multiply(&sum, scale->factor);
    return sum;
}

/* Reads a job's partials one at a time, for an aggregator. Start with the first two fields. */
typedef struct ct_partial_reader {
    ct_aggregator *aggregator;
    const ct_partials *partials;
    ct_measure measure; /* what all partials are converted to, once the first has been opened */
    ct_buffer bytes;

    /* Of the open partial. */
    ct_cursor body;  /* set its `is_cut` to say that the bytes make no sense */
    ct_scale scale;  /* from its measure to the aggregator's */
    uint64_t offset; /* of `bytes` in the scratch file */
} ct_partial_reader;

/* False means that the thread has no partial, or that the aggregator's scope has failed. */
bool ct_open_partial(ct_partial_reader *reader, size_t thread);

/* Fails the scope if the open partial was cut or overflowed its scale. */
void ct_close_partial(ct_partial_reader *reader);
ct_status ct_fail_damaged_partial(ct_error *error);

static inline uint64_t ct_partial_take(ct_partial_reader *reader)
{
    return ct_cursor_varint(&reader->body);
}

ct_string ct_partial_take_text(ct_partial_reader *reader);
void ct_partial_take_words(ct_partial_reader *reader, void *words, size_t size);

/* ---- Joining them ---------------------------------------------------------------------------- */

/* The partials must have been made with the aggregator's options, and their head must outlive it.
 * The functions that return false leave the reason in its scope. */

/* Sets the aggregator's `ranks`, whose members are the threads that have calls. */
bool ct_rank_partials(ct_aggregator *aggregator, const ct_partials *partials);

/* Gives each summed arg its unit in `head`, if that is the first or finer than the one so far. */
void ct_adopt_arg_units(ct_aggregator *aggregator, const ct_tree *head);

/* Joins partials of rows, and warns of what was odd. Unless the aggregator has spreads, a second
 * job may follow, and adds to the same rows. */
bool ct_aggregator_join(ct_aggregator *aggregator, const ct_partials *partials);

/* The step of ct_aggregator_join() that adds the rows, once the groups are made. */
bool ct_join_row_partials(ct_aggregator *aggregator, const ct_partials *partials);

/* Joins partials of the kind CT_PARTIAL_STATISTICS. */
ct_status ct_join_statistics(const ct_partials *partials, ct_statistics *statistics,
                             ct_error *error);

typedef struct ct_slow_call {
    uint64_t duration;
    uint64_t start;
    const ct_member *member;
    ct_string name;
    ct_string category;
    ct_string args;     /* a JSON object */
    size_t args_offset; /* slowest.c's own */
} ct_slow_call;

/* Joins partials of the kind CT_PARTIAL_SLOWEST. The `*count` calls are longest first, and then
 * earliest first, and last as long as the aggregator. */
bool ct_join_slowest(ct_aggregator *aggregator, const ct_partials *partials,
                     const ct_slow_call **calls, size_t *count);

/* ---- Busy time, which busy.c explains -------------------------------------------------------- */

/* When one thread's calls ran. Start with {.bytes.heap = the heap of a scope}. */
typedef struct ct_periods {
    ct_buffer bytes;
    size_t run_offset; /* where the latest run begins, with its size */
    uint64_t latest_start;
    uint64_t last_end;
} ct_periods;

/* Row 0 stands for the calls that match `outside`. */
void ct_add_period(ct_periods *periods, uint32_t row, ct_period period);

/* Appends the periods to a partial, and empties them. */
void ct_put_periods(ct_buffer *partial, ct_periods *periods);

/* Where the periods of a job lie in the scratch file, rank by rank. Start zeroed. */
typedef struct ct_busy_plan {
    CT_ARRAY(uint32_t) rows; /* the aggregator's row for each row of each partial */
    CT_ARRAY(struct ct_period_list) lists;
    CT_ARRAY(size_t) rank_ends; /* for each rank, the count of lists up to its last */
} ct_busy_plan;

/* Steps over what one ct_put_periods() wrote, and notes where it lies. The open partial's
 * `row_count` rows must be the last of the plan's `rows`. */
void ct_plan_periods(ct_busy_plan *plan, ct_partial_reader *reader, size_t row_count);

/* Adds each rank's busy times to the aggregator's rows. */
bool ct_add_busy_times(ct_aggregator *aggregator, const ct_busy_plan *plan,
                       const ct_partials *partials);

#endif
