/* pprof's profile.proto: stacks with a value in each of several columns. */
#ifndef CT_FORMATS_PPROF_PPROF_H
#define CT_FORMATS_PPROF_PPROF_H

#include "convert/formats/formats.h"
#include "core/format/varint.h"

/* ---- Protocol buffers ------------------------------------------------------------------------ */

/* Protocol buffers on the wire: a message is a run of fields, each a number, a type and a value. */

#define CT_WIRE_TYPE_BITS 3

typedef enum ct_wire_type {
    CT_WIRE_VARINT = 0,
    CT_WIRE_FIXED64 = 1,
    CT_WIRE_BYTES = 2,
    CT_WIRE_FIXED32 = 5
} ct_wire_type;

typedef struct ct_wire_field {
    uint64_t number;
    ct_wire_type type;
    uint64_t value;  /* of a varint */
    ct_string bytes; /* of CT_WIRE_BYTES; else empty */
} ct_wire_field;

static inline ct_cursor ct_cursor_in(ct_string bytes)
{
    return ct_cursor_over(bytes.data, bytes.size);
}

/* False at the end of the message, and at anything that is no field, which cuts the cursor. */
bool ct_next_field(ct_cursor *message, ct_wire_field *field);

/* Appends a repeated number's values, packed or not, as uint64_t. If they are malformed it cuts
 * `message`. False means that the heap refused. */
bool ct_append_numbers(ct_cursor *message, const ct_wire_field *field, ct_buffer *numbers);

/* ---- The profile ----------------------------------------------------------------------------- */

/* The tree's metadata, from which an export rebuilds the columns and labels. */
#define CT_PPROF_COLUMN "pprof.column"
#define CT_PPROF_LABEL "pprof.label"
#define CT_PPROF_COMMENT "pprof.comment"
#define CT_PPROF_TIME "pprof.time_nanos"
#define CT_PPROF_DURATION "pprof.duration_nanos"
#define CT_PPROF_PERIOD "pprof.period"
#define CT_PPROF_PERIOD_TYPE "pprof.period_type"
#define CT_PPROF_PERIOD_UNIT "pprof.period_unit"

/* The column that is kept as CT_ARG_COUNT. */
#define CT_PPROF_CALLS "calls"

/* Before the key of a label that would pass for a column, or for one of calltree's own args. */
#define CT_PPROF_LABEL_PREFIX "label."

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

ct_status ct_pprof_probe(struct ct_importer *importer);
ct_status ct_pprof_read(struct ct_importer *importer);
ct_status ct_pprof_write(struct ct_exporter *exporter);

/* Spell a unit our way, or pprof's. One that the other side has no word for stays as it is.
 * `*factor` says how many of ours make one of theirs. */
ct_string ct_unit_from_pprof(ct_string unit, int64_t *factor);
ct_string ct_unit_to_pprof(ct_string unit);

#endif
