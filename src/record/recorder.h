/* A recorder writes one thread's section as the file will hold it, so finishing re-encodes
 * nothing. */
#ifndef CT_RECORD_RECORDER_H
#define CT_RECORD_RECORDER_H

#include "record/builder.h"

/* A recorder's first node decides which way in it serves. */
typedef enum ct_recording {
    CT_RECORDING_NOTHING = 0,
    CT_RECORDING_CALLS,
    CT_RECORDING_NODES
} ct_recording;

struct ct_recorder {
    ct_builder *builder;
    ct_thread_key key;
    ct_recording way;
    ct_recording accepts; /* `way`, until the recorder stops */
    bool is_stopped;

    uint32_t node_count; /* open calls included */
    ct_buffer section;   /* room for the head, then the finished records */
    ct_buffer ids;       /* encoded: the roots, then the children of each open call in turn */

    /* For enter and leave. */
    ct_buffer open_calls;
    ct_buffer args; /* encoded: those of each open call in turn */
    uint64_t latest_time;

    /* For whole nodes. */
    ct_buffer sequence; /* encoded */

    ct_string_set seen;
    ct_metadata_group metadata;
};

/* NULL if the heap refuses. */
ct_recorder *ct_recorder_new(ct_builder *builder, ct_thread_key key);
void ct_recorder_free(ct_recorder *recorder);

/* Frees what the recorder holds and stops it, but leaves it safe to call. */
void ct_recorder_retire(ct_recorder *recorder);

/* Whether the recorder can take another node in this way. If not, it has stopped. */
bool ct_recorder_admits_node(ct_recorder *recorder, ct_recording way);

/* Stop the recorder and keep the cause for ct_builder_finish(). */
void ct_recorder_fail(ct_recorder *recorder, ct_status status, const char *cause);
void ct_recorder_fail_memory(ct_recorder *recorder);

/* Turns a caller's value into a stored one, interning a string. False if the recorder stopped. */
bool ct_recorder_encode_arg(ct_recorder *recorder, ct_name key, const ct_value *value,
                            ct_raw_arg *arg);

/* Like ct_recorder_add_metadata(), for a key that may hold any bytes. */
void ct_recorder_add_entry(ct_recorder *recorder, ct_arg entry);

#endif
