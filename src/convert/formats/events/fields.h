/* The keys of an event, and of the object around the events. */
#ifndef CT_FORMATS_EVENTS_FIELDS_H
#define CT_FORMATS_EVENTS_FIELDS_H

#include "convert/formats/events/state.h"

/* The roles of fields, in the order of `field_keys` in fields.c. */
typedef enum ct_event_field {
    CT_FIELD_TIME,
    CT_FIELD_DURATION,
    CT_FIELD_NAME,
    CT_FIELD_CATEGORY,
    CT_FIELD_PHASE,
    CT_FIELD_PID,
    CT_FIELD_TID,
    CT_FIELD_ID,
    CT_FIELD_ARGS,
    CT_FIELD_SCOPED_ID,
    CT_FIELD_SCOPE,
    CT_FIELD_DEPTH,
    CT_FIELD_HOST,
    CT_FIELD_HOME_TID,
    CT_FIELD_RANK,
    CT_FIELD_EVENTS,
    CT_FIELD_BASE_US,
    CT_FIELD_BASE_NS,
    CT_FIELD_SHIFT,
    CT_FIELD_DISTRIBUTION,
    CT_FIELD_SAMPLES,
    CT_FIELD_OTHER
} ct_event_field;

typedef enum ct_record_kind {
    CT_RECORD_EMPTY,
    CT_RECORD_FULL,
    CT_RECORD_WRAPPER /* its array of events has just been opened */
} ct_record_kind;

/* The ct_key_classifier of fields, whose context is the reader. */
ct_key_use ct_classify_field(void *context, ct_string key);

/* Gives the latest event a field other than "args". If `token` opens a container, this reads the
 * rest of it. */
void ct_use_event_field(ct_event_reader *reader, ct_key_use use, ct_json_token token);

/* Reads on in an object, into the reader's event: to its end, or into its array of events. */
ct_record_kind ct_read_fields(ct_event_reader *reader);

#endif
