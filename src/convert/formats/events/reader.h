/* Reading events: in a "traceEvents" array, in a bare array or one after another. After damage,
 * reading goes on with the next event. */
#ifndef CT_FORMATS_EVENTS_READER_H
#define CT_FORMATS_EVENTS_READER_H

#include "convert/formats/events/state.h"

/* What a format asks of the reader. */
typedef struct ct_event_options {
    bool keeps_extras; /* see CT_EXTRA_PREFIX */
    bool takes_fingerprints;
    bool (*needs_arg)(const ct_importer *importer, ct_string key); /* see ct_event_reader */
} ct_event_options;

/* An event reader must not move. If `source` is the importer's own, its threads share the work. A
 * failure is kept for ct_event_reader_report(). */
void ct_event_reader_open(ct_event_reader *reader, ct_importer *importer, ct_source *source,
                          ct_names *names, ct_event_options options);

/* The next event, or NULL at the end or after a failure. */
ct_trace_event *ct_next_event(ct_event_reader *reader);

/* Counts the latest event among the incidents, which may be the reader's own. */
static inline void ct_note_event(const ct_event_reader *reader, ct_incidents *incidents)
{
    ct_note_incident(incidents, reader->line, reader->offset);
}

/* Returns the failure, if there was one, and else reports the damage. */
ct_status ct_event_reader_report(ct_event_reader *reader);

void ct_event_reader_close(ct_event_reader *reader);

#endif
