/* Living inside another program. A zone may begin in its malloc(), or in a signal handler that has
 * interrupted anything at all. */
#ifndef CT_PROFILER_HOST_H
#define CT_PROFILER_HOST_H

#include "core/base/compiler.h"
#include "core/record/lock.h"

#include <calltree/calltree.h>

#define CT_EXPORTED __attribute__((visibility("default")))

/* Where the running function was called from: the next instruction, and the stack pointer. */
#define CT_CALLERS_CODE ((uintptr_t)__builtin_return_address(0))
#define CT_CALLERS_STACK ((uintptr_t)__builtin_dwarf_cfa())

/* Any other model may call malloc() when a thread first uses the variable. */
#define CT_PER_THREAD _Thread_local __attribute__((tls_model("initial-exec")))

/* What a thread is doing. While it begins or ends a zone, its activity is the program's stack
 * pointer. A zone that begins lower on the stack has then interrupted it, and is dropped. One that
 * begins higher shows that a signal handler has jumped out of the profiler. */
enum {
    CT_IN_PROGRAM = 0,
    CT_AFTER_VFORK, /* in the program, but perhaps as the child of vfork() */
    CT_IN_SHIELD,   /* a zone that begins now is the profiler's own doing */
    CT_SUSPENDED    /* a handler has switched from the profiler to another coroutine */
};

extern CT_PER_THREAD volatile uintptr_t ct_thread_activity;

/* What slow work must leave as it found. */
typedef struct ct_shield {
    ct_host_state host;
    uintptr_t activity;
    ct_signal_mask signals;
} ct_shield;

/* In between, no handler runs on this thread and it is not cancelled, so it may hold a lock. */
void ct_shield_raise(ct_shield *shield);
void ct_shield_lower(const ct_shield *shield);

/* Writes a line to standard error, for a failure that has no caller to go to. */
void ct_profiler_complain(const char *message);

#endif
