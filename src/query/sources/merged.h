/* Any number of parts as one source: their merge, which is planned from their heads before any call
 * is read. Pieces are loaded on every core and given to the sink in the order of the merge. */
#ifndef CT_QUERY_SOURCES_MERGED_H
#define CT_QUERY_SOURCES_MERGED_H

#include "core/store/merge/plan.h"
#include "query/sources/reader.h"
#include "query/sources/section_stream.h"

/* A part, by its reader and its number there. */
typedef struct ct_part_place {
    ct_reader *reader;
    size_t number;
} ct_part_place;

/* Where a thread of the merge comes from. */
typedef struct ct_thread_origin {
    uint32_t part;
    uint32_t thread; /* in the part */
    uint32_t piece;  /* among those of all parts */
    uint32_t place;  /* in the plan */
} ct_thread_origin;

/* Start with the fields down to `needs_start`. It must not move. */
typedef struct ct_merged {
    ct_thread_source source;
    const ct_part_place *parts; /* one or more, which must outlive it */
    size_t part_count;
    ct_piece_options options;
    bool needs_start;

    ct_heap heap;
    ct_part *lone; /* a lone part needs no plan, and keeps every byte */
    ct_plan plan;
    ct_tree *head;
    ct_buffer origins; /* of ct_thread_origin, for each of the head's threads */
    ct_buffer pieces;
    ct_buffer starts; /* of ct_first_start, for each part */
} ct_merged;

/* Whatever it returns, ct_close_merged() must follow, which also accepts a zeroed one. */
ct_status ct_open_merged(ct_merged *merged, ct_error *error);
void ct_close_merged(ct_merged *merged);

static inline ct_thread_origin ct_origin_of_thread(const ct_merged *merged, size_t thread)
{
    return ((const ct_thread_origin *)ct_buffer_items(&merged->origins))[thread];
}

/* The merge of one source: its threads in order of key, each with a key of its own, and in another
 * unit if one is asked for. It must not move. */
typedef struct ct_converted {
    ct_thread_source source;
    ct_thread_source *input;
    ct_heap heap;
    ct_plan plan;
    ct_tree *head;
    bool has_rounded;
} ct_converted;

/* A trace is rounded to whole numbers of `unit`, which may be NULL, and with `rounds_profiles` so
 * is a profile. `name` is for messages. Whatever it returns, ct_close_converted() must follow. */
ct_status ct_open_converted(ct_converted *converted, ct_thread_source *input, const char *name,
                            const char *unit, bool rounds_profiles, ct_error *error);

/* Accepts a zeroed one. Unless `warnings` is NULL, it hears if times were rounded. */
void ct_close_converted(ct_converted *converted, const ct_listener *warnings);

typedef struct ct_patching {
    const ct_plan *plan;
    size_t next_place;
    const char *name; /* of the input, for a plan that was decided elsewhere; else NULL */
    bool *has_rounded;
} ct_patching;

/* Patches sections as they pass, each for the next place. */
ct_status ct_write_patched(const ct_patching *patching, ct_thread_source *source, size_t first,
                           size_t end, ct_sink *sink, ct_error *error);

#endif
