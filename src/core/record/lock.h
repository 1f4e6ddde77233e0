/* Tools for code that runs inside someone else's program, perhaps in its signal handlers: a lock
 * that cannot deadlock its own thread, and ways to leave the calling thread as it was found.
 *
 * A *builder* makes a tree from calls as they happen, and each thread gives it calls through a
 * *recorder* of its own. The *host* is the program that is being recorded, and a *nap* is one
 * ct_nap(). */
#ifndef CT_CORE_RECORD_LOCK_H
#define CT_CORE_RECORD_LOCK_H

#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

enum {
    CT_PATIENCE = 25000 /* how many naps to wait for a busy recorder: about two seconds */
};

/* A spin lock that knows its holder. A tracer's malloc() or a signal handler can come back into the
 * builder on the thread that holds the lock, where a mutex would wait for ever. Start from zero. */
typedef struct ct_lock {
    atomic_uintptr_t holder;
} ct_lock;

/* False means that this thread holds it already. Safe in a signal handler. */
bool ct_lock_take(ct_lock *lock);
void ct_lock_give(ct_lock *lock);

/* Waits until the lock is free, and does not take it. False if this thread holds it, or if another
 * still does after so many naps. */
bool ct_lock_await(ct_lock *lock, uint64_t most_naps);

/* Sleeps for some microseconds. Unlike a yield, a sleep lets a thread of lower priority run. */
void ct_nap(void);

/* What our system calls must not disturb in the host program: its errno, and its choice of where a
 * thread may be cancelled. A thread that was cancelled in one would leave its recorder busy.
 * ct_save_host_state() saves errno and forbids cancelling, until ct_restore_host_state(). */
typedef struct ct_host_state {
    int saved_errno;
    int cancel_state;
} ct_host_state;

ct_host_state ct_save_host_state(void);
void ct_restore_host_state(ct_host_state state);

typedef struct ct_signal_mask {
    bool is_changed;
    sigset_t before;
} ct_signal_mask;

/* With `is_wanted`, no handler runs on this thread between the two, so none can jump out. */
void ct_block_signals(ct_signal_mask *mask, bool is_wanted);
void ct_unblock_signals(const ct_signal_mask *mask);

#endif
