/* A profile's tables. Fields come in any order, so these are gathered before the samples are read.
 * The first failure sticks; functions then give zeros and empty strings. */
#ifndef CT_FORMATS_PPROF_PROFILE_H
#define CT_FORMATS_PPROF_PROFILE_H

#include "convert/formats/pprof/pprof.h"
#include "convert/import/importer.h"

#include <calltree/calltree.h>
#include <regex.h>

/* ---- Patterns -------------------------------------------------------------------------------- */

/* A profile's own regular expressions, drop_frames and keep_frames. */

/* Start from {0}, which matches nothing. */
typedef struct ct_frame_pattern {
    bool is_compiled;
    regex_t compiled;
} ct_frame_pattern;

/* ---- The profile ----------------------------------------------------------------------------- */

/* A message's varints, by field number. */
typedef struct ct_varints {
    uint64_t of[CT_PROFILE_LAST_FIELD + 1];
} ct_varints;

typedef struct ct_pprof_column {
    ct_name key; /* of its arg */
    ct_name unit;
    int64_t factor; /* turns its values into our unit */
} ct_pprof_column;

/* What drop_frames does to a stack at a location. */
typedef enum ct_pprof_cut {
    CT_PPROF_UNCUT,
    CT_PPROF_CUT_BENEATH, /* a function that was inlined there is dropped */
    CT_PPROF_CUT_HERE
} ct_pprof_cut;

typedef struct ct_pprof_location {
    size_t first_frame; /* in the profile's `frames`, innermost first */
    size_t frame_count; /* at least 1 */
    ct_pprof_cut cut;
} ct_pprof_location;

typedef struct ct_pprof {
    ct_importer *importer;
    ct_status status;
    ct_string bytes;
    ct_varints numbers;
    ct_string period_type;
    ct_buffer strings; /* of ct_string */
    ct_map name_by_index;
    ct_buffer types;    /* of ct_string: the messages */
    ct_buffer comments; /* of uint64_t */
    ct_buffer messages; /* of ct_string: the mappings, locations and functions */
    ct_map message_by_id;
    ct_buffer columns;
    ct_map column_by_name;
    ct_buffer locations; /* those that have been needed */
    ct_map location_by_id;
    ct_buffer frames; /* of ct_name */
    ct_frame_pattern drop;
    ct_frame_pattern keep;
    ct_map is_dropped_by_name;
} ct_pprof;

/* `bytes` must outlive the profile. Whatever its status, ct_pprof_close() must follow. */
void ct_pprof_open(ct_pprof *profile, ct_importer *importer, ct_string bytes);
void ct_pprof_close(ct_pprof *profile);

/* CT_ERR_CORRUPT, for the message that starts at `place`. */
void ct_pprof_fail(ct_pprof *profile, const char *place, const char *format, ...) CT_PRINTF(3, 4);

/* Takes the result of an allocation, and returns whether all is still well. */
bool ct_pprof_has_memory(ct_pprof *profile, bool has_memory);

ct_varints ct_pprof_varints(ct_pprof *profile, ct_string message);
ct_string ct_pprof_string(ct_pprof *profile, uint64_t index);

/* Interns a string. Only its first use costs its length. */
ct_name ct_pprof_name(ct_pprof *profile, uint64_t index);

/* Names a location's frames, if this is its first use. */
ct_pprof_location ct_pprof_locate(ct_pprof *profile, uint64_t id);

/* Records the samples, once the columns are known. */
void ct_pprof_record(ct_pprof *profile, size_t weighing_column);

#endif
