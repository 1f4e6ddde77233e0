/* Partial sums, and the steps that make and join them.
 *
 * A *partial* is one thread, added up: a few bytes that state their own unit and hold no pointer.
 * Workers make partials in any order, and put them in a scratch file. They are then joined in the
 * order of the ranks, so no result depends on which worker made which.
 *
 *     calls --> accumulator --> partials --> join --> aggregator --> report
 *               (a worker's)    (a thread's)          (the job's)
 *
 * Partials are never stored for later: only the build that wrote one reads it.
 *
 * Terms:
 *
 *   - A *job* is all the input files of one command, taken as one tree.
 *   - An *accumulator* takes a thread's calls in batches and makes its partial.
 *   - An *aggregator* holds calls that have been added up, with one *row* for each call path, or
 *     for each name in a *flat* report.
 *   - To *join* is to add all partials to one aggregator.
 *   - A *rank* is an MPI process together with the processes that it forked.
 *   - A *member* is a thread together with its rank and its position in the job.
 *   - A *head* is a tree without its calls: only the strings, the metadata and the list of
 *     threads.
 *   - A *measure* says what a tree's numbers mean: their unit, their decimal places and the
 *     origin of its times.
 *   - A *scratch file* is temporary storage, and an *extent* is an offset and a size in it.
 *   - A *scope* owns memory, which is freed all at once, and remembers the first failure. */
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

    /* Where each thread's partial lies. The extent is empty for a thread that was not read. */
    const ct_extent *extents;

    /* A *strict* job treats a warning as a failure, and stores it here. ct_aggregator_join() then
     * fails with it, so that no output is written. It may be NULL. */
    const ct_error *damage;

    /* These three may be NULL. `inputs` has the name of each thread's file. */
    const char *const *inputs;
    const char *name;      /* of the job, for messages */
    const char *selection; /* in words, for a heading */

    /* For a heat map, which reads the calls again. */
    ct_thread_source *source;
    const char *beside; /* where its scratch file goes, as for ct_scratch_open() */
    uint64_t last_end;  /* of all calls */

    /* How many workers the join may use; 0 means 1. */
    unsigned threads;

    /* The selection picked calls without their callees, as --name does without --callees.
     * --callers then divides total time among the callers, and not self time. */
    bool is_of_matches;

    uint64_t first_start; /* of the job's calls before any selection; for CT_PARTIAL_SLOWEST */
} ct_partials;

/* ---- Making them ----------------------------------------------------------------------------- */

/* The sink that takes batches of calls and makes partials. Each worker has one. It points into
 * itself, so it must not be copied. After a failure it can only be freed. */
typedef struct ct_accumulator {
    ct_batch_sink sink;
    ct_scratch *scratch; /* where the partials go */

    /* The owner sets this to an array with an item for each thread of the head that is being
     * read. The accumulator notes there where it put each partial. */
    ct_extent *extents;

    ct_aggregator aggregator; /* of the current thread; its scope serves all of the accumulator */
    ct_buffer partial;        /* the current thread's bytes */
    void *state;              /* private to the function that takes the batches */

    /* The compiled patterns of --outside, which name the calls that do not count as busy time. */
    ct_patterns outside;

    uint64_t last_end;  /* of all threads so far */
    uint64_t head_seed; /* these two identify the head whose measure the aggregator has */
    uint64_t strings_id;
} ct_accumulator;

/* There is one of these for each ct_partial_kind. It takes a batch, and after a thread's last it
 * writes the thread's partial. A failure is left in the scope. */
void ct_add_to_rows(ct_accumulator *accumulator, const ct_batch *batch);
void ct_add_to_counts(ct_accumulator *accumulator, const ct_batch *batch);
void ct_add_to_slowest(ct_accumulator *accumulator, const ct_batch *batch);

/* Returns the accumulator's `state`. The first call allocates it, as `size` zeroed bytes.
 * Returns NULL if memory runs out. */
void *ct_accumulator_state(ct_accumulator *accumulator, size_t size);

/* Starts the current thread's partial with its header, and returns the buffer to append to. */
ct_buffer *ct_begin_partial(ct_accumulator *accumulator, bool has_calls);

/* These append to a partial. They return nothing, because running out of memory is reported
 * through the scope that owns the buffer. */
static inline void ct_partial_put(ct_buffer *partial, uint64_t number)
{
    ct_buffer_append_varint(partial, number);
}

void ct_partial_put_text(ct_buffer *partial, ct_string text);

/* Appends a struct of `size` bytes, which must hold no pointers, as a varint for each 64-bit
 * word. */
void ct_partial_put_words(ct_buffer *partial, const void *words, size_t size);

/* Lets ct_write_row_partial() write each name's text only once in a partial. Names are numbered
 * as they are written, and the numbers run on from one partial to the next. A name is thus new
 * to the current partial if its number is at most `earlier_count`. Start zeroed. */
typedef struct ct_written_names {
    /* For each name's id: its latest number, or 0 if it was never written. */
    CT_ARRAY(uint64_t) numbers;

    uint64_t count;         /* in all partials so far */
    uint64_t earlier_count; /* in those before the current one */
} ct_written_names;

/* Writes the rows of the accumulator's aggregator, whose calls ran during `time`. */
void ct_write_row_partial(ct_accumulator *accumulator, ct_written_names *names, ct_time_range time);

/* ---- Reading them ---------------------------------------------------------------------------- */

/* Converts times to another measure. A duration is multiplied by `factor`. A start is multiplied
 * too, and then has `offset` added. `has_overflowed` is set once any result does not fit. */
typedef struct ct_scale {
    uint64_t factor;
    uint64_t offset;
    bool has_overflowed;
} ct_scale;

/* The conversion from one measure to another. If there is none, because `to` is coarser than
 * `from` or measures something else, the result has `has_overflowed` set. */
ct_scale ct_scale_between(const ct_measure *from, const ct_measure *to);
uint64_t ct_scale_duration(ct_scale *scale, uint64_t duration);
uint64_t ct_scale_start(ct_scale *scale, uint64_t start);

static inline ct_sum ct_scale_sum(ct_scale *scale, ct_sum sum)
{
    scale->has_overflowed |= scale->factor != 1 && !ct_sum_multiply(&sum, scale->factor);
    return sum;
}

/* Reads a job's partials one at a time, for an aggregator. Set the first two fields, and zero
 * the rest. */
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

/* Fetches the partial of the head's thread number `thread`, and reads its header. Returns false
 * if the thread has no partial, or if the aggregator's scope has failed. */
bool ct_open_partial(ct_partial_reader *reader, size_t thread);

/* Fails the scope if the open partial was cut or overflowed its scale. */
void ct_close_partial(ct_partial_reader *reader);
ct_status ct_fail_damaged_partial(ct_error *error);

/* These read back what the ct_partial_put functions wrote. Reading past the end sets
 * `body.is_cut`, which ct_close_partial() reports. */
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

/* Looks up in `head` the unit of each arg of --sum. The aggregator adopts that unit if it has
 * none for the arg yet, or a coarser one. This also resets the arg's counts of values. */
void ct_adopt_arg_units(ct_aggregator *aggregator, const ct_tree *head);

/* Joins partials of the kind CT_PARTIAL_ROWS, and warns of oddities such as overlapping calls.
 * Unless the options have `has_spreads`, it may be called again for a second job, which then
 * adds to the same rows. */
bool ct_aggregator_join(ct_aggregator *aggregator, const ct_partials *partials);

/* The step of ct_aggregator_join() that adds the rows, once each member knows its `group_row`. */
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

/* A row's *busy time* is how long at least one of its calls was running in a rank. To find it,
 * each partial lists *periods*: when each call started and ended. This struct collects those of
 * one thread, in *runs* within which the starts never fall. Start zeroed, with `bytes.heap` set
 * to a scope's heap. */
typedef struct ct_periods {
    ct_buffer bytes;
    size_t run_offset; /* where the latest run begins, with its size */
    uint64_t latest_start;
    uint64_t last_end;
} ct_periods;

/* Notes that a call of `row` ran during `period`. Row 0 stands for the calls that match
 * --outside. */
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
