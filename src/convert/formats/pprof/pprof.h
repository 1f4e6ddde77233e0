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
 * A *column* is one thing that was measured, such as "samples" or "cpu". A *label* is a key with a
 * text or a number, which a program attached to a sample. A *frame* is one function of a call
 * stack, so a location with inlined code has several. A profile may carry two regular expressions:
 * a function that matches drop_frames and not keep_frames is removed from stacks, with its callees.
 *
 * In calltree's tree, one column gives the nodes' durations. The other columns and the labels
 * become *args*, which are keys and values on a node. README.md lists the files of this folder. */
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

/* Keys of the tree's metadata, from which an export rebuilds the profile. The first three occur
 * once for each column, label or comment, with its name or text as the value. */
#define CT_PPROF_COLUMN "pprof.column"
#define CT_PPROF_LABEL "pprof.label"
#define CT_PPROF_COMMENT "pprof.comment"
#define CT_PPROF_PERIOD_TYPE "pprof.period_type"
#define CT_PPROF_PERIOD_UNIT "pprof.period_unit"

/* The metadata keys for the profile's time, duration and period, indexed by field number. The
 * entries for the other fields are NULL. */
extern const char *const ct_pprof_number_keys[CT_PROFILE_LAST_FIELD + 1];

/* A column of this name counts calls, so it is kept in calltree's own arg for that, CT_ARG_COUNT.
 */
#define CT_PPROF_CALLS "calls"

/* A label's arg gets this prefix if its key is also the name of a column, or begins with "ct." as
 * calltree's own args do. So a label "cpu" may become "label.cpu". */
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

/* Reads the next field of a message. Returns false at the end of the message. It also returns
 * false for malformed bytes, and then sets `message->is_cut`, so check that after a loop. */
bool ct_next_field(ct_cursor *message, ct_wire_field *field);

/* Appends the values of `field`, a repeated number, to `numbers`. The field is either one varint,
 * or bytes that hold several ("packed"). If it is malformed, this sets `is_cut` in `message`, the
 * cursor that the field came from. Returns false only if memory runs out. */
bool ct_append_numbers(ct_heap *heap, ct_cursor *message, const ct_wire_field *field,
                       ct_wire_numbers *numbers);

/* These translate the name of a unit from pprof's spelling to calltree's, and back. An unknown
 * unit stays as it is. `*factor` is what to multiply values by: "minutes" gives "s" and 60. */
ct_string ct_unit_from_pprof(ct_string unit, int64_t *factor);
ct_string ct_unit_to_pprof(ct_string unit);

/* Compiles drop_frames or keep_frames. If the result is true, regfree() must follow. It is false
 * for syntax that Go and POSIX do not share, and for patterns that could cost far more than their
 * length. */
bool ct_pprof_compile(regex_t *pattern, ct_string text);

/* Whether a pattern matches all of a function's name, without its parameters. */
bool ct_pprof_matches(const regex_t *pattern, ct_string name);

/* ---- tables.c -------------------------------------------------------------------------------- */

/* The numbers in a message: `of[N]` is the value of field N, or 0 if it is absent or no varint. */
typedef struct ct_varints {
    uint64_t of[CT_PROFILE_LAST_FIELD + 1];
} ct_varints;

typedef struct ct_pprof_string {
    ct_string text;
    ct_name name;      /* calltree's id for the text, or CT_NAME_EMPTY until first use */
    bool is_label;     /* some label has had this name */
    ct_name label_key; /* the key of the arg for such labels */
} ct_pprof_string;

/* A mapping, a function or a location. A location's frames are named at its first use. */
typedef struct ct_pprof_item {
    ct_string message;  /* its undecoded bytes in the file */
    size_t first_frame; /* in the profile's `frames`, innermost first */
    uint32_t frame_count;
    bool drops_callees; /* one of its frames is dropped, and so is all that it calls */
    bool is_dropped;    /* its outermost frame is dropped, so nothing of it is left */
} ct_pprof_item;

/* Everything in a profile but its samples. After a failure of the importer's scope, the functions
 * below give zeros and empty strings, so a caller need not check each result. */
typedef struct ct_pprof {
    ct_importer *importer;
    ct_string bytes;
    ct_varints numbers;        /* the profile's own fields */
    ct_string period_type;     /* an undecoded message */
    ct_wire_numbers comments;  /* indexes in `strings` */
    CT_ARRAY(ct_string) types; /* the messages that describe the columns */
    CT_ARRAY(ct_pprof_string) strings;
    CT_ARRAY(ct_pprof_item) items;
    ct_map item_by_id;        /* by field number and id */
    CT_ARRAY(ct_name) frames; /* the names of the frames of all locations used so far */
    bool has_drop;            /* `drop` holds the compiled drop_frames */
    bool has_keep;            /* `keep` holds the compiled keep_frames */
    regex_t drop;
    regex_t keep;
    ct_map is_dropped_by_name; /* remembers the results of matching */
} ct_pprof;

/* Indexes a profile. The caller sets `importer` and `bytes` (the whole file), and zeroes the rest.
 * Returns false after a failure, which the importer's scope keeps. ct_pprof_close() must follow
 * either way. */
bool ct_pprof_open(ct_pprof *profile);
void ct_pprof_close(ct_pprof *profile);

/* Fails with CT_ERR_CORRUPT and "the pprof profile ...". `at` is NULL, or the byte at fault. */
bool ct_pprof_fail(const ct_pprof *profile, const char *at, const char *format, ...)
    CT_PRINTF(3, 4);

/* Decodes the numbers in one of the profile's messages. A damaged message fails the import. */
ct_varints ct_pprof_varints(const ct_pprof *profile, ct_string message);

/* These give the profile's string at `index`, as text or as a name in the tree that is being
 * built. An index that is out of range fails the import. */
ct_string ct_pprof_text(const ct_pprof *profile, uint64_t index);
ct_name ct_pprof_name(ct_pprof *profile, uint64_t index);

/* Gives the location with that id, with its frames named. It has at least one. NULL after a
 * failure. */
const ct_pprof_item *ct_pprof_location(ct_pprof *profile, uint64_t id);

/* ---- write.c --------------------------------------------------------------------------------- */

ct_status ct_pprof_write(ct_exporter *exporter);

#endif
