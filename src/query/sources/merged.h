/* The merge of any number of parts (see reader.h), as one source of calls. The merge is planned
 * from the parts' heads before any call is read, and no more than a few pieces are ever held.
 *
 * Terms:
 *   - A *part* is one whole tree in a file. Only a packed file can have several.
 *   - A *piece* is some threads of one tree, which are read together.
 *   - A tree's *head* is all but its nodes: the strings, the metadata and the list of threads.
 *   - A *section* is the bytes of one thread in a plain (DFTCGRP2) file: its key, its records,
 *     and two lists of ids.
 *   - A *batch* is an array of one thread's calls, callers before callees. A *source* gives
 *     batches to a *sink*.
 *   - The *plan* of a merge gives each thread that has nodes a *place* (ct_place): its key, its
 *     offset and its conversion in the result. Places are numbered in the order of the inputs.
 *   - To *patch* a thread is to rewrite its key, its string ids and its times for the merged
 *     file.
 *   - A *trace* has a node for each call, at its real time. A *profile* has a node for each call
 *     path, and its durations are weights, such as counts of samples. */
#ifndef CT_QUERY_SOURCES_MERGED_H
#define CT_QUERY_SOURCES_MERGED_H

#include "core/store/merge/plan.h"
#include "query/sources/reader.h"
#include "query/sources/section_stream.h"

/* A part, by its reader and its number there. */
typedef struct ct_part_ref {
    ct_reader *reader;
    size_t number;
} ct_part_ref;

/* Where a thread of the merge comes from. */
typedef struct ct_thread_origin {
    uint32_t part;
    uint32_t thread; /* in the part */
    uint32_t piece;  /* among those of all parts */
    uint64_t offset; /* the `file_offset` that the thread has in its part */
} ct_thread_origin;

typedef CT_ARRAY(ct_thread_origin) ct_thread_origins;

/* Fits sections to a plan as their bytes pass, each to the next place. Start with the first three
 * fields. */
typedef struct ct_patching {
    const ct_plan *plan;
    size_t next_place;
    const char *name; /* of the input, if another MPI rank decided the plan; else NULL */
    bool has_rounded;
    ct_patcher patcher;
} ct_patching;

/* Writes the sections of the source's threads from `first` to before `end`, patched, to `sink`. The
 * first goes to the place `patching->next_place`, and each later one to the next. */
ct_status ct_write_patched(ct_patching *patching, ct_thread_source *source, size_t first,
                           size_t end, ct_sink *sink, ct_error *error);

/* To use one, zero it, set `parts`, `part_count`, `options` and `needs_start`, and call
 * ct_open_merged(). Then read `source`. It must not move. */
typedef struct ct_merged {
    ct_thread_source source;
    const ct_part_ref *parts; /* one or more, which must outlive it */
    size_t part_count;
    ct_piece_options options;
    bool needs_start; /* the source's `start` must be known, even if that takes a reading */

    ct_heap heap;
    ct_part *lone; /* a lone part needs no plan, and keeps every byte */
    ct_plan plan;
    ct_patching patching;
    ct_tree *head;
    ct_thread_origins origins; /* for each of the head's threads */
    CT_ARRAY(struct ct_merged_piece) pieces;

    /* For a conversion: its input, and a stand-in for that as the only part. */
    ct_thread_source *input;
    ct_reader input_reader;
    ct_part_ref input_part;
} ct_merged;

/* Whatever it returns, ct_close_merged() must follow, which also accepts a zeroed one. */
ct_status ct_open_merged(ct_merged *merged, ct_error *error);
void ct_close_merged(ct_merged *merged);

/* The path of the input that a thread of the merge comes from. */
static inline const char *ct_path_of_thread(const ct_merged *merged, size_t thread)
{
    return merged->parts[merged->origins.items[thread].part].reader->path;
}

/* A *conversion* is the merge of one source: its threads in order of key, each with a key of its
 * own, and in another unit if one is asked for. */
typedef ct_merged ct_converted;

/* A trace is rounded to whole numbers of `unit`, which may be NULL, and with `rounds_profiles` so
 * is a profile. `name` is for messages. Whatever it returns, ct_close_converted() must follow. */
ct_status ct_open_converted(ct_converted *converted, ct_thread_source *input, const char *name,
                            const char *unit, bool rounds_profiles, ct_error *error);

/* Accepts a zeroed one. Unless `warnings` is NULL, it hears if times were rounded. */
void ct_close_converted(ct_converted *converted, const ct_listener *warnings);

#endif
