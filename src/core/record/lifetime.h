/* Making and freeing a builder and its recorders. */
#ifndef CT_CORE_RECORD_LIFETIME_H
#define CT_CORE_RECORD_LIFETIME_H

#include "core/record/recorder.h"

enum {
    CT_RECORDER_BUFFER_COUNT = 13
};

void ct_recorder_list_buffers(ct_recorder *recorder, ct_buffer *list[CT_RECORDER_BUFFER_COUNT]);

/* The body of ct_builder_journal() and ct_builder_flight_recorder(). */
ct_status ct_builder_add_journal(ct_builder *builder, const char *path, ct_journal_options options,
                                 ct_error *error);

/* Like ct_builder_recorder(), but makes none. */
ct_recorder *ct_builder_find_recorder(ct_builder *builder, ct_thread_key key);

/* Whether it is the one that was given out for `key`. Needs the lock, or a claim or a pause. */
bool ct_recorder_is_for(const ct_recorder *recorder, ct_thread_key key);

/* Stops the recorder, and frees its spans and stacks. */
void ct_recorder_drop_kept(ct_recorder *recorder);

/* Frees all that the recorder holds, but leaves it safe to call. */
void ct_recorder_retire(ct_recorder *recorder);

#endif
