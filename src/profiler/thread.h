/* A thread's part in the recording: its recorder, its clock and its open zones. Whatever uses them
 * first *claims* the thread, which keeps a signal handler from using them too. */
#ifndef CT_PROFILER_THREAD_H
#define CT_PROFILER_THREAD_H

#include "profiler/clock.h"
#include "profiler/session.h"
#include "profiler/stack.h"

typedef struct ct_thread_state {
    unsigned epoch;
    ct_recorder *recorder; /* NULL while the profiler is not running, and the stack is then empty */
    ct_zone_stack stack;
    ct_sites sites;
    size_t most_depth;
    ct_clock clock;
    uintptr_t idle;     /* the activity outside the profiler: CT_IN_PROGRAM or CT_AFTER_VFORK */
    size_t vfork_count; /* of the zones that were open at the vfork() */
    ct_session *session;
    uint64_t next_naming;
    char name[CT_THREAD_NAME_SIZE];
} ct_thread_state;

extern CT_PER_THREAD ct_thread_state ct_self;

/* The count of the calls of dlclose(). */
extern atomic_uint ct_unloads;

/* False for a signal handler or a wrapped function that has interrupted the profiler. Repairs the
 * thread if a handler has jumped out of an earlier claim. */
bool ct_thread_claim(uintptr_t stack_pointer);
void ct_thread_release(void);

/* A whole claim or release, if the activity before the claim is CT_IN_PROGRAM. */
static CT_ALWAYS_INLINE void ct_thread_set_activity(uintptr_t activity)
{
    atomic_signal_fence(memory_order_seq_cst);
    ct_thread_activity = activity;
    atomic_signal_fence(memory_order_seq_cst);
}

void ct_thread_count_dropped(void);

/* The thread is about to do one of these things. */
CT_EXPORTED void ct_before_longjmp(uintptr_t target_stack_pointer);
CT_EXPORTED void ct_before_switch(bool may_come_back);
CT_EXPORTED void ct_before_vfork(void);

/* ---- On a thread that has been claimed ------------------------------------------------------- */

/* Joins the session that is running now, if any. */
ct_recorder *ct_thread_recorder(bool is_for_function);

uint64_t ct_thread_now(void);

/* Ends all zones but the first `count`, as unfinished. */
void ct_thread_unwind(size_t count, uint64_t time);

#endif
