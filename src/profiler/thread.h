/* A thread's part in the recording: its recorder, its clock and its open zones. Whatever uses them
 * first *acquires* the thread, which keeps a signal handler from using them too.
 *
 * A *zone* is a stretch of the program that is timed as one call: a block with a CT_ZONE, or a
 * call of a function that was built with -finstrument-functions. A *session* is one recording of
 * the process, from its start until it is saved. A *builder* collects the calls of all threads,
 * each of which adds its own through a *recorder*. The *epoch* is a number that changes at each
 * start, stop, fork or dlclose(), and so tells a thread that what it remembers is out of date. A
 * *site* is an instruction that begins zones (stack.h), and the thread's *activity* says whether
 * it is in the program or in the profiler (profiler.h). */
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

/* Acquires the running thread, given the program's stack pointer. After true, ct_thread_release()
 * must follow. It returns false in a signal handler or a wrapped function that has interrupted the
 * profiler. If a handler has jumped out of the profiler since the thread was last acquired, it
 * repairs the thread's state. */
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
