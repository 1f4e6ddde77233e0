/* A recorder: one thread's share of a builder. This header has what every way of recording needs.
 *
 * A recorder takes no lock, yet it must be safe against two things. A signal handler or a wrapped
 * malloc() may call it while its own thread is inside it. And another thread may want to finish the
 * builder, or to copy it for a snapshot. One flag, `is_busy`, serves for both. Every public
 * function *acquires* the recorder, does its work, and releases it:
 *
 *     the recording thread                 a thread that stops or pauses recorders
 *     1. if is_busy is set, give up        1. close the builder's gate
 *     2. set is_busy                       2. make all threads pass a memory fence
 *     3. if the gate is closed, wait       3. wait until is_busy is clear
 *        or stop (the slow path)           4. use the recorder
 *     4. record, and clear is_busy
 *
 * Each writes its own flag before it reads the other's, so at least one of them sees the other.
 * The recording thread needs only the compiler to keep that order, since the other thread's fence
 * deals with the processor. Where the system has no such fence the gate stays closed, and the slow
 * path has a fence of its own.
 *
 * Words used here:
 *   - A *builder* makes a tree from calls as they happen, and each thread gives it calls through
 *     a *recorder* of its own.
 *   - The *gate* is a flag of the builder's that every recording call reads; it is closed to
 *     stop or pause the recorders.
 *   - A *journal* is a file that calls are recorded into instead of memory, so that they survive
 *     a kill.
 *   - A call is *open* from its enter until its leave.
 *   - A *span* is a call that is given whole, after it has ended.
 *   - A *stack* is a sampled call stack with a *weight*, such as a count of samples.
 *   - If only calls of some least duration are kept, an open call *waits* on a stack, unwritten,
 *     until it has lasted that long.
 *   - A *frame* is one level of a stack, and a *path* is the frames from a root down to a call. */
#ifndef CT_CORE_RECORD_RECORDER_H
#define CT_CORE_RECORD_RECORDER_H

#include "core/base/array.h"
#include "core/record/builder.h"
#include "core/record/journal/waiting.h"

/* The ways of recording. A recorder's first node decides which one it serves. */
typedef enum ct_recording {
    CT_RECORDING_NOTHING = 0,
    CT_RECORDING_CALLS,  /* enter and leave, in memory */
    CT_RECORDING_EVENTS, /* enter and leave, into a journal */
    CT_RECORDING_NODES,
    CT_RECORDING_SPANS,
    CT_RECORDING_STACKS
} ct_recording;

/* A span that waits to be nested. Until the builder finishes, an importer may change any field but
 * `args_at` and `arg_count`, and any arg that keeps its size. */
typedef struct ct_kept_span {
    uint64_t start;
    uint64_t end;
    size_t args_at; /* its args end where those of the next span begin */
    ct_name name;
    ct_name category;
    uint32_t flags;
    uint32_t order; /* this and `end_order` break ties between equal times; see ct_span */
    uint32_t end_order;
    uint32_t arg_count;
} ct_kept_span;

/* What spans.c keeps until the builder finishes. */
typedef struct ct_spans {
    CT_ARRAY(ct_kept_span) list; /* in the order of adding */
    ct_buffer args;              /* encoded: those of each span in turn */
} ct_spans;

/* One call path. Its links are positions among the paths and the args: see stacks.c. */
typedef struct ct_stack_path {
    uint64_t self_weight; /* of the stacks that end here */
    ct_frame frame;       /* with the ids of its names */
    uint32_t parent;
    uint32_t first_child;
    uint32_t last_child;
    uint32_t next_sibling;
    size_t first_arg;
    size_t last_arg;
} ct_stack_path;

/* One arg of a call path, with the position of the path's next arg. */
typedef struct ct_path_arg {
    ct_raw_arg arg;
    size_t next;
} ct_path_arg;

/* What stacks.c keeps until the builder finishes. */
typedef struct ct_stacks {
    CT_ARRAY(ct_stack_path) paths;
    CT_ARRAY(ct_path_arg) args;
    CT_ARRAY(uint32_t) latest; /* the paths along the latest stack, from its root */
    ct_map path_by_frame;
    ct_map arg_by_key;
    uint64_t total_weight;
} ct_stacks;

/* The atomic fields may be read without acquiring the recorder. Those that every call uses come
 * first, so that they share cache lines. */
struct ct_recorder {
    atomic_bool is_busy;
    atomic_bool is_stopped;       /* it keeps what it has, and takes no more */
    _Atomic ct_recording accepts; /* equals `way`, or CT_RECORDING_NOTHING once it has stopped */
    uint32_t node_count;          /* open calls included */
    atomic_uint_least32_t depth;  /* the count of open calls */
    uint32_t name_base; /* this, `gate` and `least_duration` are copies of the builder's */
    const atomic_bool *gate;
    uint64_t latest_time;
    uint64_t least_duration;
    ct_waiting waiting; /* open calls that may yet be too short, and are not counted above */
    ct_builder *builder;
    ct_log log;               /* where calls go if the builder has a journal */
    ct_section_writer writer; /* where they go otherwise, as the file will hold them */

    ct_recording way;
    ct_thread_key key;
    ct_recorder *older; /* the next in the builder's list */
    ct_lock pause;      /* while another thread holds this and the gate is closed, calls wait */
    atomic_size_t dropped;
    uint64_t
        repair_counts[CT_REPAIR_COUNT]; /* how often it repaired each mistake of the caller's */
    bool is_spare; /* it has no thread; changed only when acquired and under the builder's lock */
    ct_recorder *next_spare;
    bool has_failed;
    bool is_left_out;   /* finishing found it busy, and has said so */
    ct_buffer sequence; /* encoded: the ids of whole nodes, in the order of their calls */
    ct_spans spans;
    ct_stacks stacks;
    ct_string_set seen; /* strings that it can intern without the builder's lock */
    ct_metadata_group metadata;
};

static CT_ALWAYS_INLINE uint32_t ct_recorder_depth(const ct_recorder *recorder)
{
    return atomic_load_explicit(&recorder->depth, memory_order_relaxed);
}

static CT_ALWAYS_INLINE void ct_recorder_set_depth(ct_recorder *recorder, uint32_t depth)
{
    atomic_store_explicit(&recorder->depth, depth, memory_order_relaxed);
}

/* When the calls that are still open end, if the recording ends at `end_time`. Those of a recorder
 * that failed end where it stopped. */
uint64_t ct_recorder_end_time(const ct_recorder *recorder, uint64_t end_time);

/* ---- Acquiring and releasing ----------------------------------------------------------------- */

/* Steps 1 and 2 above. False for NULL, and for a recorder that this thread is inside already. */
static CT_ALWAYS_INLINE bool ct_recorder_set_busy(ct_recorder *recorder)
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

/* Step 3, at a closed gate. It releases the recorder if it fails. */
bool ct_recorder_pass_gate(ct_recorder *recorder);

static inline bool ct_recorder_acquire(ct_recorder *recorder)
{
    /* The double negation only tells the compiler that the gate is usually open. */
    return ct_recorder_set_busy(recorder) &&
           (!CT_UNLIKELY(!ct_recorder_gate_is_open(recorder)) || ct_recorder_pass_gate(recorder));
}

/* Counts a node as dropped, unless recording has stopped anyway. Returns false. */
bool ct_recorder_drop_node(ct_recorder *recorder);

static inline bool ct_recorder_acquire_for_node(ct_recorder *recorder)
{
    return ct_recorder_acquire(recorder) || ct_recorder_drop_node(recorder);
}

static CT_ALWAYS_INLINE void ct_recorder_release(ct_recorder *recorder)
{
    atomic_store_explicit(&recorder->is_busy, false, memory_order_release);
}

/* Makes the events that were just written part of any journal, and releases the recorder. */
void ct_recorder_commit(ct_recorder *recorder);

/* For a thread that has closed the gate. False if the recorder is still busy after so many naps. */
bool ct_recorder_await_idle(ct_recorder *recorder, unsigned most_naps);

/* CT_ERR_ARGUMENT, for a recorder that stayed busy. `result` ends the message. */
ct_status ct_recorder_fail_busy(const ct_recorder *recorder, const char *result, ct_error *error);

/* ---- On a recorder that has been acquired ---------------------------------------------------- */

void ct_recorder_stop(ct_recorder *recorder);

/* These stop the recorder, keep the cause for ct_builder_finish(), and return false. */
bool ct_recorder_fail(ct_recorder *recorder, ct_status status, const char *cause);
bool ct_recorder_fail_like(ct_recorder *recorder, const ct_error *cause);
bool ct_recorder_fail_memory(ct_recorder *recorder);

/* Returns `had_memory`, and fails if it is false. */
static inline bool ct_recorder_check_memory(ct_recorder *recorder, bool had_memory)
{
    return !CT_UNLIKELY(!had_memory) || ct_recorder_fail_memory(recorder);
}

/* Fails unless a caller's array has items to go with its count, and the format can count them. */
bool ct_recorder_check_list(ct_recorder *recorder, const void *items, size_t count);

/* The slow half of ct_recorder_admits_node(). */
bool ct_recorder_choose_way(ct_recorder *recorder, ct_recording way);

/* Whether the recorder can take another node in this way. If not, it has stopped. */
static inline bool ct_recorder_admits_node(ct_recorder *recorder, ct_recording way)
{
    return (recorder->accepts == way && recorder->node_count < UINT32_MAX) ||
           ct_recorder_choose_way(recorder, way);
}

/* A ct_name is a string's id plus a random base of its builder's, so that the names of another
 * builder are noticed. The first two strings are the same in every builder, and get no base. */
static CT_ALWAYS_INLINE uint32_t ct_id_of_name(const ct_recorder *recorder, ct_name name)
{
    return name > CT_NAME_FLAGS ? name - recorder->name_base : name;
}

static inline ct_name ct_name_of_id(const ct_recorder *recorder, uint32_t id)
{
    return id > CT_NAME_FLAGS ? id + recorder->name_base : id;
}

/* Turns a name into its id, in place. Fails if the name is not this builder's. */
static inline bool ct_recorder_resolve(ct_recorder *recorder, ct_name *name)
{
    *name = ct_id_of_name(recorder, *name);
    return *name < atomic_load_explicit(&recorder->builder->name_count, memory_order_relaxed) ||
           ct_recorder_fail(recorder, CT_ERR_ARGUMENT, "a ct_name did not come from this builder");
}

/* Returns the latest time that the recorder has seen, `time` included. */
static inline uint64_t ct_recorder_advance(ct_recorder *recorder, uint64_t time)
{
    recorder->latest_time = time > recorder->latest_time ? time : recorder->latest_time;
    return recorder->latest_time;
}

/* Like ct_intern(), but gives the string's id. */
uint32_t ct_recorder_intern(ct_recorder *recorder, ct_string text);

/* Turns a caller's value into a stored one, interning a string. False if the recorder stopped. */
bool ct_recorder_encode_arg(ct_recorder *recorder, uint32_t key, const ct_value *value,
                            ct_raw_arg *arg);

/* Adds to the thread's metadata, in memory and in any journal. */
void ct_recorder_put_entry(ct_recorder *recorder, const ct_arg *entry);

/* Adds to the thread's metadata in memory, and not in the journal. With `renames`, an entry that
 * names the thread, its process or its host replaces any earlier entry with that key. */
ct_status ct_recorder_keep_entry(ct_recorder *recorder, const ct_arg *entry, bool renames,
                                 ct_error *error);

/* Acquires the recorder itself: ct_recorder_add_metadata(), for a key that may hold any bytes. */
void ct_recorder_add_entry(ct_recorder *recorder, ct_arg entry);

/* ---- For finishing: lifetime.c, pause.c and describe.c --------------------------------------- */

/* Whether the recorder still serves the thread `key`. The caller holds the builder's lock, or has
 * acquired or paused the recorder. */
bool ct_recorder_is_for(const ct_recorder *recorder, ct_thread_key key);

/* Stops the recorder, and frees its spans and stacks. */
void ct_recorder_free_spans_and_stacks(ct_recorder *recorder);

/* Frees all that the recorder holds, but leaves it safe to call. */
void ct_recorder_retire(ct_recorder *recorder);

/* Fills a new private builder with what `builder`, which has no journal, holds in memory. The
 * caller holds the builder's `saving`. */
ct_status ct_copy_recording(ct_builder *builder, ct_builder *copy, ct_error *error);

/* Adds the metadata that follows from what was recorded. `used` are the recorders that will be
 * saved, in the file's order. Unless `is_recording`, no thread gets another's counts or rank. */
ct_status ct_describe_threads(ct_builder *builder, ct_recorder *const *used, size_t count,
                              bool is_recording, ct_error *error);

#endif
