/* An event's args keep their types. Nested objects flatten to dotted keys, and arrays become JSON
 * text. */
#ifndef CT_FORMATS_EVENTS_ARGS_H
#define CT_FORMATS_EVENTS_ARGS_H

#include "convert/formats/events/state.h"

/* The ct_key_classifier of args, whose context is the reader. */
ct_key_use ct_classify_arg(void *context, ct_string key);

/* Whether an event keeps the arg. `phase` is 0 if the args come before it. */
bool ct_is_arg_kept(ct_key_use use, char phase);

/* Reads the value of the key "args" into the latest event. */
void ct_read_event_args(ct_event_reader *reader);

/* Reads the rest of the value that `token` began, and gives it to the event under `key`. */
void ct_read_event_arg(ct_event_reader *reader, ct_name key, const ct_json_token *token);

/* Gives the event another arg. This may move the others. */
void ct_add_event_arg(ct_event_reader *reader, ct_raw_arg arg);

#endif
