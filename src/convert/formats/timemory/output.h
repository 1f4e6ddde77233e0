/* What the files that write timemory JSON share. */
#ifndef CT_FORMATS_TIMEMORY_OUTPUT_H
#define CT_FORMATS_TIMEMORY_OUTPUT_H

#include "convert/export/exporter.h"
#include "convert/formats/timemory/timemory.h"
#include "core/base/sum.h"
#include "report/timemory_cells.h"

/* ---- The output: output.c -------------------------------------------------------------------- */

/* What the writers of the two layouts share: the rows, their lists, and the JSON around and inside
 * them. Members stand in timemory's order, in which its own reader expects them. */

/* The rows of one process, or of several that were merged. A rank with no calls has none. */
typedef struct ct_timemory_rank {
    size_t first_row;
    size_t end_row;
    ct_thread_key key; /* of its first thread */
    uint64_t pid;      /* for the tree layout */
} ct_timemory_rank;

typedef struct ct_timemory_output {
    ct_exporter *exporter;
    ct_writer *out;
    const ct_tree *profile;
    ct_tree *owned; /* the profile, unless that is the exporter's tree */
    ct_rows *rows;
    ct_buffer ranks;
    ct_arena arena;
    ct_timemory_content content;
    unsigned scale;
    uint64_t process_count;
    ct_buffer text; /* scratch */
    bool has_written_measurement;
} ct_timemory_output;

/* Lists the rows of the exporter's tree, aggregated unless `grouping` is NULL. Whatever it returns,
 * ct_timemory_output_close() must follow. */
ct_status ct_timemory_output_open(ct_timemory_output *output, ct_exporter *exporter,
                                  const ct_aggregate_options *grouping);
void ct_timemory_output_close(ct_timemory_output *output);

static inline size_t ct_timemory_rank_count(const ct_timemory_output *output)
{
    return output->ranks.size / sizeof(ct_timemory_rank);
}

static inline ct_timemory_rank *ct_timemory_rank_at(const ct_timemory_output *output, size_t index)
{
    return (ct_timemory_rank *)ct_buffer_items(&output->ranks) + index;
}

/* Whether aggregating gives the node a row, or passes over it to its children. */
bool ct_timemory_has_row(const ct_thread *thread, const ct_call *call);

/* Ranks the source's threads that have such a node. */
ct_status ct_timemory_rank_source(ct_timemory_output *output, ct_ranks *ranks);

/* Writes the file up to the bracket that opens the list of ranks under `member`. */
void ct_timemory_write_head(const ct_timemory_output *output, const char *member);

/* The file from the bracket that closes that list. */
#define CT_TIMEMORY_TAIL "]}}}\n"

/* Writes what comes before the value at `index`, or after the last if that is their count. */
void ct_timemory_write_between(const ct_timemory_output *output, size_t index);

typedef struct ct_timemory_visit {
    size_t row;
    uint64_t thread;
} ct_timemory_visit;

/* Lists the threads that each row came from, by row and then by thread, and gives each rank its
 * `pid`. The output must have been aggregated by process. */
ct_status ct_timemory_list_visits(ct_timemory_output *output, ct_buffer *visits);

/* ---- Measurements: measurement.c ------------------------------------------------------------- */

/* A row's "entry" and "stats", on their way out. */

/* One value, in its display unit. */
typedef struct ct_timemory_amount {
    double total;
    double sum; /* of the statistics, as are the rest */
    double min;
    double max;
    double squares;
    double variance;
} ct_timemory_amount;

/* Only as many `values` are set as the component has. */
typedef struct ct_timemory_measurement {
    uint64_t laps;
    uint64_t sample_count; /* 0 if it has no statistics */
    bool is_duration;      /* then the first value is exactly `gained` - `lost` */
    ct_sum gained;
    ct_sum lost;
    ct_timemory_amount values[CT_MOST_METRICS];
} ct_timemory_measurement;

/* A node's inclusive measurement. A NULL `node` gives zeros. */
void ct_timemory_measure(const ct_timemory_output *output, const ct_node *node,
                         ct_timemory_measurement *measurement);

/* Takes a child's away, on the way to an exclusive one. Totals may become negative. */
void ct_timemory_subtract(const ct_timemory_output *output, ct_timemory_measurement *parent,
                          const ct_timemory_measurement *child);

/* Writes the members "entry" and "stats". */
void ct_timemory_write_measurement(ct_timemory_output *output,
                                   const ct_timemory_measurement *measurement);

#endif
