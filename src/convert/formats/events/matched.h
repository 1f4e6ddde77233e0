/* The reader's use of layouts (layouts.h): learning them, and making events of their matches. */
#ifndef CT_FORMATS_EVENTS_MATCHED_H
#define CT_FORMATS_EVENTS_MATCHED_H

#include "convert/formats/events/state.h"

/* Learns from the latest event, which was read the general way and needed no repair. */
void ct_learn_layout(ct_event_reader *reader);

/* If the next record has a known layout, reads it into the reader's event and returns true. */
bool ct_read_matched_event(ct_event_reader *reader);

#endif
