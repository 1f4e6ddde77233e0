/* What every way of recording shares: a recorder's state, its names and its failure. */
#ifndef CT_CORE_RECORD_RECORDER_H
#define CT_CORE_RECORD_RECORDER_H

#include "core/record/builder.h"
#include "core/record/journal/waiting.h"

/* A recorder's first node decides which way in it serves. */
typedef enum ct_recording {
    CT_RECORDING_NOTHING = 0,
    CT_RECORDING_CALLS,
    CT_RECORDING_EVENTS, /* calls, into a journal */
    CT_RECORDING_NODES,
    CT_RECORDING_SPANS,
    CT_RECORDING_STACKS
} ct_recording;

/* Kept as they come, for core/record/spans.h to nest. */
typedef struct ct_spans {
    ct_buffer list; /* of ct_kept_span, in the order of adding */
    ct_buffer args; /* encoded: those of each span in turn */
} ct_spans;

/* Merged by path as they come, for core/record/stacks.h to lay out. */
typedef struct ct_stacks {
    ct_buffer paths;
    ct_buffer cells;
    ct_buffer latest; /* of uint32_t: the paths along the latest stack */
    ct_map path_by_frame;
    ct_map cell_by_key;
    uint64_t total_weight;
} ct_stacks;

/* The atomic fields may be read without a claim. */
struct ct_recorder {
    atomic_bool is_busy;
    atomic_bool is_stopped;
    _Atomic ct_recording accepts; /* `way`, until the recorder stops */
    uint32_t node_count;          /* open calls included */
    atomic_uint_least32_t depth;  /* the count of open calls */
    uint32_t name_base;           /* this and the gate are the builder's */
    const atomic_bool *gate;
    uint64_t latest_time;
    uint64_t least_duration; /* the builder's */
    ct_waiting waiting;      /* open calls that neither `depth` nor `node_count` counts yet */
    ct_builder *builder;
    ct_log log;             /* takes the place of the nest if the builder has a journal */
    ct_section_writer nest; /* whole nodes use its `section` and `ids` too */

    ct_recording way;
    ct_thread_key key;
    ct_recorder *older;
    ct_lock pause; /* while another thread holds it and the gate is closed, claims wait */
    atomic_size_t dropped;
    uint64_t mended[CT_REPAIR_COUNT];
    bool is_spare; /* its thread has retired; changed under both a claim and the lock */
    ct_recorder *next_spare;
    bool has_failed;
    bool is_left_out;   /* finishing found it busy, and has said so */
    ct_buffer sequence; /* of whole nodes, encoded */
    ct_spans spans;
    ct_stacks stacks;
    ct_string_set seen;
    ct_metadata_group metadata;
};

/* It keeps what it has, and takes no more. */
void ct_recorder_stop(ct_recorder *recorder);

static CT_ALWAYS_INLINE uint32_t ct_recorder_depth(const ct_recorder *recorder)
{
    return atomic_load_explicit(&recorder->depth, memory_order_relaxed);
}

static CT_ALWAYS_INLINE void ct_recorder_set_depth(ct_recorder *recorder, uint32_t depth)
{
    atomic_store_explicit(&recorder->depth, depth, memory_order_relaxed);
}

/* The count of open calls, with those that wait. */
static CT_ALWAYS_INLINE uint32_t ct_recorder_full_depth(const ct_recorder *recorder)
{
    size_t count = ct_waiting_count(&recorder->waiting);
    return count > 0 ? ct_waiting_at(&recorder->waiting, count - 1)->depth
                     : ct_recorder_depth(recorder);
}

/* When the calls that are still open end, if the recording does at `end_time`. Those of a recorder
 * that failed end where it stopped. */
static inline uint64_t ct_recorder_end_time(const ct_recorder *recorder, uint64_t end_time)
{
    return end_time > recorder->latest_time && !recorder->has_failed ? end_time
                                                                     : recorder->latest_time;
}

/* ---- Claims ---------------------------------------------------------------------------------- */

/* Every public function works between a claim and a release. A claim raises the recorder's flag
 * and then looks at the gate; whoever stops or pauses recorders closes the gate and then looks at
 * the flags. So one of them sees the other, provided that each keeps its order. The compiler is
 * held to it here, and the processor by ct_builder_close_gate(), which fences for both. */

/* The first half of a claim. It fails for NULL, and for a recorder that this thread is inside
 * already, by way of a signal or a wrapped malloc(). */
static CT_ALWAYS_INLINE bool ct_recorder_take(ct_recorder *recorder)
{
    if (CT_UNLIKELY(!recorder || atomic_load_explicit(&recorder->is_busy, memory_order_relaxed))) {
        return false;
    }
    atomic_store_explicit(&recorder->is_busy, true, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    return true;
}

static CT_ALWAYS_INLINE bool ct_recorder_gate_is_open(const ct_recorder *recorder)
{
    return atomic_load_explicit(recorder->gate, memory_order_acquire);
}

/* The second half, at a closed gate. It releases the recorder if it fails. */
bool ct_recorder_pass_gate(ct_recorder *recorder);

static CT_ALWAYS_INLINE bool ct_recorder_claim(ct_recorder *recorder)
{
    return ct_recorder_take(recorder) &&
           (!CT_UNLIKELY(!ct_recorder_gate_is_open(recorder)) || ct_recorder_pass_gate(recorder));
}

static CT_ALWAYS_INLINE void ct_recorder_release(ct_recorder *recorder)
{
    atomic_store_explicit(&recorder->is_busy, false, memory_order_release);
}

/* Makes the events so far part of any journal, and shows the waiting calls after them. */
void ct_recorder_publish(ct_recorder *recorder);

/* A release, with which the claim's events become part of any journal. */
static inline void ct_recorder_commit(ct_recorder *recorder)
{
    ct_recorder_publish(recorder);
    ct_recorder_release(recorder);
}

/* A claim that counts the node as dropped if it fails while recording goes on. */
static CT_ALWAYS_INLINE bool ct_recorder_claim_for_node(ct_recorder *recorder)
{
    if (ct_recorder_claim(recorder)) {
        return true;
    }
    if (!ct_has_stopped(recorder)) {
        atomic_fetch_add_explicit(&recorder->dropped, 1, memory_order_relaxed);
    }
    return false;
}

/* For another thread, which has closed the gate. False if the recorder is busy after so many naps.
 */
bool ct_recorder_await_idle(ct_recorder *recorder, unsigned most_naps);

/* CT_ERR_ARGUMENT, for a recorder that stayed busy. */
ct_status ct_recorder_fail_busy(const ct_recorder *recorder, const char *result, ct_error *error);

/* ---- On a recorder that has been claimed ----------------------------------------------------- */

/* Stop the recorder and keep the cause for ct_builder_finish(). */
void ct_recorder_fail(ct_recorder *recorder, ct_status status, const char *cause);
void ct_recorder_fail_like(ct_recorder *recorder, const ct_error *cause);
void ct_recorder_fail_memory(ct_recorder *recorder);

/* The slow half of ct_recorder_admits_node(). */
bool ct_recorder_take_up(ct_recorder *recorder, ct_recording way);

/* Whether the recorder can take another node in this way. If not, it has stopped. */
static CT_ALWAYS_INLINE bool ct_recorder_admits_node(ct_recorder *recorder, ct_recording way)
{
    return (recorder->accepts == way && recorder->node_count < UINT32_MAX) ||
           ct_recorder_take_up(recorder, way);
}

/* Each builder adds a base of its own to its ids, so that another's names are not taken for its
 * own. The first two strings are the same in all. */
static CT_ALWAYS_INLINE uint32_t ct_id_of_name(const ct_recorder *recorder, ct_name name)
{
    return name > CT_NAME_FLAGS ? name - recorder->name_base : name;
}

static inline ct_name ct_name_of_id(const ct_recorder *recorder, uint32_t id)
{
    return id > CT_NAME_FLAGS ? id + recorder->name_base : id;
}

/* Turns a name into its id, or stops the recorder if it is not its builder's. */
static CT_ALWAYS_INLINE bool ct_recorder_resolve(ct_recorder *recorder, ct_name *name)
{
    *name = ct_id_of_name(recorder, *name);
    if (CT_UNLIKELY(*name >=
                    atomic_load_explicit(&recorder->builder->name_count, memory_order_relaxed))) {
        ct_recorder_fail(recorder, CT_ERR_ARGUMENT, "a ct_name did not come from this builder");
        return false;
    }
    return true;
}

/* Returns the latest time that the recorder has seen, `time` included. */
static CT_ALWAYS_INLINE uint64_t ct_recorder_advance(ct_recorder *recorder, uint64_t time)
{
    recorder->latest_time = time > recorder->latest_time ? time : recorder->latest_time;
    return recorder->latest_time;
}

/* Like ct_intern(), but gives the string's id. */
uint32_t ct_recorder_intern(ct_recorder *recorder, ct_string text);

/* Turns a caller's value into a stored one, interning a string. False if the recorder stopped. */
bool ct_recorder_encode_arg(ct_recorder *recorder, uint32_t key, const ct_value *value,
                            ct_raw_arg *arg);

/* Adds metadata, to any journal too. */
void ct_recorder_put_entry(ct_recorder *recorder, const ct_arg *entry);

/* Adds it in memory alone. With `renames`, a name replaces the one before. */
ct_status ct_recorder_keep_entry(ct_recorder *recorder, const ct_arg *entry, bool renames,
                                 ct_error *error);

/* ---- Without a claim ------------------------------------------------------------------------- */

/* Like ct_recorder_add_metadata(), for a key that may hold any bytes. */
void ct_recorder_add_entry(ct_recorder *recorder, ct_arg entry);

#endif
