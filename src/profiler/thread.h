/* A thread's part in the recording: its recorder, its clock and its open zones. Whatever uses them
 * first *acquires* the thread, which keeps a signal handler from using them too. */
#ifndef CT_PROFILER_THREAD_H
#define CT_PROFILER_THREAD_H

#include "profiler/clock.h"
#include "profiler/stack.h"

typedef struct ct_thread_state {
    unsigned epoch;        /* as of which `session` and `sites` are up to date */
    ct_recorder *recorder; /* NULL while the profiler is not running, and the stack is then empty */
    ct_zone_stack stack;
    ct_sites sites;
    size_t most_depth;
    ct_clock clock;
    uintptr_t idle;     /* the activity outside the profiler: CT_IN_PROGRAM or CT_AFTER_VFORK */
    size_t vfork_count; /* of the zones that were open at the vfork() */
    ct_session *session;
    uint64_t next_naming; /* when to look at the thread's name again */
    char name[CT_THREAD_NAME_SIZE];
} ct_thread_state;

extern CT_PER_THREAD ct_thread_state ct_self;

/* False for a signal handler or a wrapped function that has interrupted the profiler. Repairs the
 * thread if a handler has jumped out of the profiler since it was last acquired. */
bool ct_thread_acquire(uintptr_t stack_pointer);
void ct_thread_release(void);

/* This is all of acquiring or releasing, if the activity before was CT_IN_PROGRAM. */
static CT_ALWAYS_INLINE void ct_thread_set_activity(uintptr_t activity)
{
    atomic_signal_fence(memory_order_seq_cst);
    ct_thread_activity = activity;
    atomic_signal_fence(memory_order_seq_cst);
}

/* Counts a zone that could not be recorded. */
void ct_thread_count_dropped(void);

/* ---- On a thread that has been acquired ------------------------------------------------------ */

/* Joins the session that is running now, if any, and returns the thread's recorder or NULL. */
ct_recorder *ct_thread_recorder(bool is_for_function);

uint64_t ct_thread_now(void);

/* Ends all zones but the first `count`, as unfinished. */
void ct_thread_unwind(size_t count, uint64_t time);

#endif
