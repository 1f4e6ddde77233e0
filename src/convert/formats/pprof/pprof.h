/* pprof's profile.proto. A profile is one protobuf message, whose fields are mostly tables:
 *
 *     sample type  a name and a unit; there is one for each column of values
 *     sample       ids of locations (innermost first), a value for each column, and labels
 *     location     an address, the id of a mapping, and lines (more than one if code was inlined)
 *     line         the id of a function
 *     function     a name
 *     mapping      the file and the addresses of a loaded module
 *     string       all text; the other messages hold an index into the strings
 *
 * README.md lists the files of this folder. */
#ifndef CT_FORMATS_PPROF_PPROF_H
#define CT_FORMATS_PPROF_PPROF_H

#include "convert/formats/formats.h"
#include "convert/import/importer.h"
#include "core/format/varint.h"

#include <regex.h>

/* The numbers of the fields of each message. */
enum {
    CT_PROFILE_SAMPLE_TYPE = 1,
    CT_PROFILE_SAMPLE = 2,
    CT_PROFILE_MAPPING = 3,
    CT_PROFILE_LOCATION = 4,
    CT_PROFILE_FUNCTION = 5,
    CT_PROFILE_STRING = 6,
    CT_PROFILE_DROP_FRAMES = 7,
    CT_PROFILE_KEEP_FRAMES = 8,
    CT_PROFILE_TIME = 9,
    CT_PROFILE_DURATION = 10,
    CT_PROFILE_PERIOD_TYPE = 11,
    CT_PROFILE_PERIOD = 12,
    CT_PROFILE_COMMENT = 13,
    CT_PROFILE_DEFAULT_TYPE = 14,
    CT_PROFILE_LAST_FIELD = 15,

    CT_VALUE_TYPE_NAME = 1,
    CT_VALUE_TYPE_UNIT = 2,

    CT_SAMPLE_LOCATION = 1,
    CT_SAMPLE_VALUE = 2,
    CT_SAMPLE_LABEL = 3,

    CT_LABEL_KEY = 1,
    CT_LABEL_TEXT = 2,
    CT_LABEL_NUMBER = 3,
    CT_LABEL_UNIT = 4,

    CT_PPROF_ID = 1, /* of a mapping, a location or a function */
    CT_MAPPING_START = 2,
    CT_MAPPING_OFFSET = 4,
    CT_MAPPING_FILE = 5,
    CT_LOCATION_MAPPING = 2,
    CT_LOCATION_ADDRESS = 3,
    CT_LOCATION_LINE = 4,
    CT_LINE_FUNCTION = 1,
    CT_FUNCTION_NAME = 2,
    CT_FUNCTION_SYSTEM_NAME = 3
};

/* The tree's metadata, from which an export rebuilds the profile. */
#define CT_PPROF_COLUMN "pprof.column"
#define CT_PPROF_LABEL "pprof.label"
#define CT_PPROF_COMMENT "pprof.comment"
#define CT_PPROF_PERIOD_TYPE "pprof.period_type"
#define CT_PPROF_PERIOD_UNIT "pprof.period_unit"

/* The keys of the profile's plain numbers, by field. The other fields have NULL. */
extern const char *const ct_pprof_number_keys[CT_PROFILE_LAST_FIELD + 1];

/* The column that is kept as CT_ARG_COUNT. */
#define CT_PPROF_CALLS "calls"

/* Goes before the key of a label that would pass for a column, or for one of calltree's args. */
#define CT_PPROF_LABEL_PREFIX "label."

/* ---- syntax.c -------------------------------------------------------------------------------- */

#define CT_WIRE_TYPE_BITS 3

typedef enum ct_wire_type {
    CT_WIRE_VARINT = 0,
    CT_WIRE_FIXED64 = 1,
    CT_WIRE_BYTES = 2,
    CT_WIRE_FIXED32 = 5
} ct_wire_type;

/* A protobuf message is a run of these. */
typedef struct ct_wire_field {
    uint64_t number;
    ct_wire_type type;
    uint64_t value;  /* of a varint */
    ct_string bytes; /* of CT_WIRE_BYTES; else empty */
} ct_wire_field;

typedef CT_ARRAY(uint64_t) ct_wire_numbers;

static inline ct_cursor ct_cursor_in(ct_string bytes)
{
    return ct_cursor_over(bytes.data, bytes.size);
}

/* False at the end of the message, and at anything that is no field, which cuts the cursor. */
bool ct_next_field(ct_cursor *message, ct_wire_field *field);

/* Appends the values of a repeated number, packed or not. If they are malformed it cuts `message`.
 * False means that the heap is out of memory. */
bool ct_append_numbers(ct_heap *heap, ct_cursor *message, const ct_wire_field *field,
                       ct_wire_numbers *numbers);

/* These spell a unit calltree's way, or pprof's. A unit that the other side has no word for stays
 * as it is. `*factor` says how many of calltree's units make one of pprof's. */
ct_string ct_unit_from_pprof(ct_string unit, int64_t *factor);
ct_string ct_unit_to_pprof(ct_string unit);

/* Compiles drop_frames or keep_frames. If the result is true, regfree() must follow. It is false
 * for syntax that Go and POSIX do not share, and for patterns that could cost far more than their
 * length. */
bool ct_pprof_compile(regex_t *pattern, ct_string text);

/* Whether a pattern matches all of a function's name, without its parameters. */
bool ct_pprof_matches(const regex_t *pattern, ct_string name);

/* ---- tables.c -------------------------------------------------------------------------------- */

/* A message's varints, by field number. */
typedef struct ct_varints {
    uint64_t of[CT_PROFILE_LAST_FIELD + 1];
} ct_varints;

typedef struct ct_pprof_string {
    ct_string text;
    ct_name name;      /* the text, once it has been interned */
    bool is_label;     /* some label has had this name */
    ct_name label_key; /* the key of the arg for such labels */
} ct_pprof_string;

/* A mapping, a function or a location. A location's frames are named at its first use. */
typedef struct ct_pprof_item {
    ct_string message;
    size_t first_frame; /* in the profile's `frames`, innermost first */
    uint32_t frame_count;
    bool drops_callees; /* drop_frames matched a frame here, so the stack ends above that frame */
    bool is_dropped;    /* it matched the outermost frame here */
} ct_pprof_item;

/* Everything in a profile but its samples. After a failure of the importer's scope, the functions
 * below give zeros and empty strings, so a caller need not check each result. */
typedef struct ct_pprof {
    ct_importer *importer;
    ct_string bytes;
    ct_varints numbers;
    ct_string period_type;
    ct_wire_numbers comments;
    CT_ARRAY(ct_string) types; /* the messages that describe the columns */
    CT_ARRAY(ct_pprof_string) strings;
    CT_ARRAY(ct_pprof_item) items;
    ct_map item_by_id; /* by field number and id */
    CT_ARRAY(ct_name) frames;
    bool has_drop;
    bool has_keep;
    regex_t drop;
    regex_t keep;
    ct_map is_dropped_by_name;
} ct_pprof;

/* Start with `importer` and `bytes`. Whatever it returns, ct_pprof_close() must follow. */
bool ct_pprof_open(ct_pprof *profile);
void ct_pprof_close(ct_pprof *profile);

/* Fails with CT_ERR_CORRUPT and "the pprof profile ...". `at` is NULL, or the byte at fault. */
bool ct_pprof_fail(const ct_pprof *profile, const char *at, const char *format, ...)
    CT_PRINTF(3, 4);

ct_varints ct_pprof_varints(const ct_pprof *profile, ct_string message);

/* A string of the profile, as it is or interned. */
ct_string ct_pprof_text(const ct_pprof *profile, uint64_t index);
ct_name ct_pprof_name(ct_pprof *profile, uint64_t index);

/* A location, which has at least one frame. NULL after a failure. */
const ct_pprof_item *ct_pprof_location(ct_pprof *profile, uint64_t id);

/* ---- write.c --------------------------------------------------------------------------------- */

ct_status ct_pprof_write(ct_exporter *exporter);

#endif
