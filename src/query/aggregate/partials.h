/* A *digest* is one thread, added up: a few bytes that name their own unit and point
 * at nothing. Workers make them in any order. An answer joins them in the order of the ranks, so it
 * does not depend on who made which. Only the build that made a digest reads it. */
#ifndef CT_QUERY_AGGREGATE_PARTIALS_H
#define CT_QUERY_AGGREGATE_PARTIALS_H

#include "core/base/sum.h"
#include "core/format/tree.h"
#include "core/format/varint.h"
#include "core/io/scratch.h"

/* The digests of a job. */
typedef struct ct_partials {
    const ct_tree *head; /* only its metadata, and its threads' keys and metadata, are read */
    const struct ct_aggregator_options *counting; /* how they were made */
    ct_scratch *scratch;
    const ct_extent *extents; /* for each thread; empty for one that was not read */

    /* These four may be NULL. */
    const ct_error *damage;    /* where a strict job keeps the warning that fails it */
    const char *const *inputs; /* for each thread, the name of its file */
    const char *name;          /* for messages */
    const char *selection;     /* in words, for a heading */

    /* What they were made of, if it can be read again, and the place for a scratch file. */
    struct ct_thread_source *source;
    const char *beside;
    uint64_t last_end; /* of the calls in them; only with a `source` */

    unsigned threads;     /* the most to join them with; 0 means 1 */
    bool is_of_matches;   /* as CT_KEY_MATCHES_ONLY says of a stored selection */
    uint64_t first_start; /* of the job's calls before any selection; for CT_PARTIAL_SLOWEST */
} ct_partials;

/* ---- Writing one ----------------------------------------------------------------------------- */

typedef struct ct_partial_writer {
    ct_buffer *bytes;
    bool is_out_of_memory;
} ct_partial_writer;

ct_partial_writer ct_begin_partial(ct_buffer *bytes, const ct_measure *measure, bool has_calls);
ct_status ct_end_partial(const ct_partial_writer *out, ct_error *error);

static inline void ct_partial_put(ct_partial_writer *out, uint64_t number)
{
    out->is_out_of_memory |= !ct_buffer_append_varint(out->bytes, number);
}

void ct_partial_put_text(ct_partial_writer *out, ct_string text);

/* A struct without pointers, as 64-bit words, most of which are small. */
void ct_partial_put_words(ct_partial_writer *out, const void *words, size_t size);

/* ---- Reading them ---------------------------------------------------------------------------- */

/* Takes a duration to another measure by `factor`, and a start by `factor` and then `offset`. */
typedef struct ct_scale {
    uint64_t factor;
    uint64_t offset;
    bool has_overflowed;
} ct_scale;

/* It has overflowed already if `to` does not hold all of the numbers of `from`. */
ct_scale ct_scale_between(const ct_measure *from, const ct_measure *to);
uint64_t ct_scale_duration(ct_scale *scale, uint64_t duration);
uint64_t ct_scale_start(ct_scale *scale, uint64_t start);

static inline ct_sum ct_scale_sum(ct_scale *scale, ct_sum sum)
{
    scale->has_overflowed |= scale->factor != 1 && !ct_sum_multiply(&sum, scale->factor);
    return sum;
}

typedef struct ct_partial {
    ct_cursor body; /* cut it, to say that it makes no sense */
    ct_scale scale;
    uint64_t offset; /* of the body, in the scratch file */
    bool has_calls;
} ct_partial;

static inline uint64_t ct_partial_take(ct_partial *partial)
{
    return ct_cursor_varint(&partial->body);
}

ct_string ct_partial_take_text(ct_partial *partial);
void ct_partial_take_words(ct_partial *partial, void *words, size_t size);

ct_status ct_fail_damaged_partial(ct_error *error);

/* Reads no more of a thread's digest than it must. */
ct_status ct_partial_has_calls(const ct_partials *partials, size_t thread, bool *has_calls,
                               ct_error *error);

typedef struct ct_partial_reader {
    const ct_partials *partials;
    ct_measure measure; /* what each digest's scale leads to */
    ct_buffer bytes;    /* the caller frees it */
} ct_partial_reader;

/* Gives `join` a thread's digest, if it has one. It is an error if that is cut or overflows its
 * scale. */
typedef ct_status ct_partial_joiner(void *context, ct_partial *partial, ct_error *error);
ct_status ct_read_partial(ct_partial_reader *reader, size_t thread, ct_partial_joiner *join,
                          void *context, ct_error *error);

#endif
