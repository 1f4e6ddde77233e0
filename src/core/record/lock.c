/* A lock whose word is the identity of the thread that holds it, so that a signal handler on that
 * thread is refused instead of waiting for ever. Waiters spin for a while, and then sleep between
 * looks. Also here: keeping errno, cancellation and signals from interfering with recording.
 *
 * A *builder* makes a tree from calls as they happen, and each thread gives it calls through a
 * *recorder* of its own. The *host* is the program that is being recorded. */
#include "core/record/lock.h"

#include "core/io/os.h"

#include <errno.h>
#include <pthread.h>

enum {
    LOCK_SPINS = 2000, /* a few microseconds: longer than it takes to intern a string */
    NAP_NANOSECONDS = 20000
};

ct_host_state ct_save_host_state(void)
{
    ct_host_state state = {.saved_errno = errno};
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &state.cancel_state);
    return state;
}

void ct_restore_host_state(ct_host_state state)
{
    pthread_setcancelstate(state.cancel_state, &state.cancel_state);
    errno = state.saved_errno;
}

void ct_block_signals(ct_signal_mask *mask, bool is_wanted)
{
    mask->is_changed = is_wanted;
    if (is_wanted) {
        sigset_t all;
        sigfillset(&all);
        sigemptyset(&mask->before); /* the kernel fills in only its own part */
        pthread_sigmask(SIG_BLOCK, &all, &mask->before);
    }
}

void ct_unblock_signals(const ct_signal_mask *mask)
{
    if (mask->is_changed) {
        pthread_sigmask(SIG_SETMASK, &mask->before, NULL);
    }
}

void ct_nap(void)
{
    ct_host_state host = ct_save_host_state();
    ct_os_nap(NAP_NANOSECONDS);
    ct_restore_host_state(host);
}

/* A thread is known by the address of its errno, which unlike a pthread_t is sure to be an integer.
 */
static uintptr_t this_thread(void)
{
    return (uintptr_t)&errno;
}

bool ct_lock_await(ct_lock *lock, uint64_t most_naps)
{
    for (uint64_t looks = 0;; looks++) {
        uintptr_t holder = atomic_load(&lock->holder);
        if (holder == 0 || holder == this_thread() ||
            (looks >= LOCK_SPINS && looks - LOCK_SPINS >= most_naps)) {
            return holder == 0;
        }
        if (looks >= LOCK_SPINS) {
            ct_nap();
        }
    }
}

bool ct_lock_take(ct_lock *lock)
{
    uintptr_t holder = 0;
    while (!atomic_compare_exchange_strong(&lock->holder, &holder, this_thread())) {
        if (!ct_lock_await(lock, UINT64_MAX)) {
            return false;
        }
        holder = 0;
    }
    return true;
}

void ct_lock_give(ct_lock *lock)
{
    atomic_store_explicit(&lock->holder, 0, memory_order_release);
}
