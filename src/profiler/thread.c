/* Each thread's part in the recording: joining and leaving the session, its name, and keeping its
 * state whole against signal handlers and jumps.
 *
 * A thread *acquires* its state by storing the program's stack pointer in `ct_thread_activity`, and
 * releases it by clearing that. If a zone begins and finds a pointer there, one of two things has
 * happened, and since stacks grow down the pointer tells which:
 *
 *   - The new zone lies lower. A signal handler has interrupted the profiler, which will go on when
 *     the handler returns. The zone is dropped, and counted.
 *   - The new zone lies no lower. A handler has jumped out of the profiler, which will never go on.
 *     The state is repaired, and the zone is recorded.
 *
 * A *zone* is a stretch of the program that is timed as one call: a block with a CT_ZONE, or a
 * call of a function that was built with -finstrument-functions. A *session* is one recording of
 * the process, from its start until it is saved. A *builder* collects the calls of all threads,
 * each of which adds its own through a *recorder*. The *epoch* is a number that changes at each
 * start, stop, fork or dlclose(), and so tells a thread that what it remembers is out of date. A
 * *critical section* is a stretch in which no signal handler can run on the thread (host.c). The
 * other values of `ct_thread_activity` are in profiler.h, and `ct_self` is the running thread's
 * state (thread.h). */
#include "profiler/thread.h"

#include "core/record/calls.h"
#include "profiler/launch.h"

#include <calltree/analyze.h>
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    NAMING_PERIOD = 10000000 /* nanoseconds between looks at the thread's name */
};

CT_PER_THREAD ct_thread_state ct_self = {.epoch = CT_NO_EPOCH};

static pthread_key_t exit_key;
static atomic_bool has_exit_key;

/* ---- The thread ------------------------------------------------------------------------------ */

/* Records the thread's name if it has changed. `ct_self.name` starts as the program's, so a thread
 * that has only inherited that name gets none. */
static void note_name(void)
{
    char name[sizeof ct_self.name] = "";
    prctl(PR_GET_NAME, name);
    if (strcmp(name, ct_self.name) != 0) {
        ct_critical section;
        ct_enter_critical(&section);
        memcpy(ct_self.name, name, sizeof name);
        ct_recorder_add_metadata(ct_self.recorder, CT_KEY_THREAD_NAME,
                                 ct_string_value(ct_str(name)));
        ct_leave_critical(&section);
    }
}

/* Sets the thread's clock from the system's, and returns the time. Now and then it also looks at
 * the thread's name, so that the name is in the recording even if the program is killed. */
static uint64_t set_clock(void)
{
    if (ct_self.recorder && ct_self.clock.latest >= ct_self.next_naming) {
        ct_self.next_naming = ct_self.clock.latest + NAMING_PERIOD;
        note_name();
    }
    return ct_clock_set(&ct_self.clock);
}

uint64_t ct_thread_now(void)
{
    uint64_t time = 0;
    return ct_clock_read(&ct_self.clock, &time) ? time : set_clock();
}

static void leave_session(void)
{
    ct_zone_stack_free(&ct_self.stack);
    ct_sites_free(&ct_self.sites);
    ct_session_release(ct_self.session);
    ct_self.session = NULL;
    ct_self.recorder = NULL;
}

/* Runs when a thread exits. A later destructor may begin a zone, and this then runs again. */
static void end_thread(void *unused)
{
    (void)unused;
    ct_critical section;
    ct_enter_critical(&section);
    note_name();
    ct_retire_thread(ct_self.recorder, ct_thread_now());
    leave_session();
    ct_self.epoch = CT_NO_EPOCH;
    ct_leave_critical(&section);
}

static void make_exit_key(void)
{
    atomic_store(&has_exit_key, pthread_key_create(&exit_key, end_thread) == 0);
}

/* Priority 101 is the first to start and the last to stop that a program may use. */
__attribute__((constructor(101))) static void prepare(void)
{
    ct_session_prepare();
}

/* This code may be part of a library that is being unloaded. */
__attribute__((destructor(101))) static void delete_exit_key(void)
{
    if (atomic_exchange(&has_exit_key, false)) {
        pthread_key_delete(exit_key);
    }
}

static void describe_process(ct_recorder *recorder)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    ct_string program = ct_str(program_invocation_short_name);
    ct_recorder_add_metadata(recorder, CT_KEY_PROCESS_NAME, ct_string_value(program));
    ct_recorder_add_metadata(recorder, CT_KEY_HOST_NAME, ct_string_value(ct_str(host)));
    uint64_t rank = 0;
    if (ct_launcher_rank(&rank)) {
        ct_recorder_add_metadata(recorder, CT_KEY_RANK, ct_u64_value(rank));
    }
}

static void enter_session(ct_session *session)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_exit_key);
    if (atomic_load(&has_exit_key)) {
        pthread_setspecific(exit_key, &ct_self);
    }
    ct_thread_key key = {.pid = (uint32_t)getpid(), .tid = (uint32_t)syscall(SYS_gettid)};
    ct_self.session = session;
    ct_self.recorder = ct_builder_recorder(session->builder, key);
    describe_process(ct_self.recorder);
    ct_self.most_depth = session->filter.depth > 0 ? session->filter.depth : SIZE_MAX;
    strncpy(ct_self.name, program_invocation_short_name, sizeof ct_self.name - 1);
    note_name();
}

/* The epoch has changed. If the session is still the same, a library was unloaded, so the thread
 * forgets the names that it knew by address. The child of vfork() shares this memory with its
 * parent, and must change nothing in it. */
static void catch_up(bool is_for_function)
{
    if (ct_self.idle == CT_AFTER_VFORK) {
        return;
    }
    ct_critical section;
    ct_enter_critical(&section);
    ct_self.epoch = ct_session_epoch();
    ct_session *session = ct_session_join(is_for_function);
    if (session == ct_self.session) {
        ct_sites_free(&ct_self.sites);
        ct_session_release(session);
    } else {
        leave_session();
        if (session) {
            enter_session(session);
        }
    }
    ct_leave_critical(&section);
}

ct_recorder *ct_thread_recorder(bool is_for_function)
{
    if (CT_UNLIKELY(!ct_is_epoch(ct_self.epoch) ||
                    (!ct_self.recorder && is_for_function && ct_profiler_awaits_function))) {
        catch_up(is_for_function);
    }
    return ct_self.recorder;
}

/* Once a library has gone, its addresses may come to mean other names. */
CT_EXPORTED int dlclose(void *handle)
{
    int (*next)(void *) = NULL;
    *(void **)&next = dlsym(RTLD_NEXT, "dlclose");
    int result = next ? next(handle) : 0;
    atomic_fetch_add(&ct_unloads, 1);
    ct_session_advance_epoch();
    return result;
}

/* ---- Acquiring the thread -------------------------------------------------------------------- */

void ct_thread_unwind(size_t count, uint64_t time)
{
    if (count < ct_self.stack.count) {
        ct_self.stack.count = count;
        ct_unwind(ct_self.recorder, ct_self.stack.zones[count].depth, time);
    }
}

/* A signal handler has jumped out of the profiler, which was beginning or ending a zone. The change
 * may have reached the stack of zones and not the recorder, or the reverse, so the deeper is cut
 * back. */
static void repair(void)
{
    ct_critical section;
    ct_enter_critical(&section);
    ct_self.clock = (ct_clock){.latest = ct_self.clock.latest};
    size_t depth = 0;
    if (ct_self.recorder && ct_recorder_repair(ct_self.recorder, &depth) && ct_self.stack.zones) {
        while (ct_self.stack.zones[ct_self.stack.count].depth > depth) {
            ct_self.stack.count--;
        }
        ct_unwind(ct_self.recorder, ct_self.stack.zones[ct_self.stack.count].depth,
                  ct_thread_now());
    }
    ct_leave_critical(&section);
}

/* The slow half of acquiring, for any activity but CT_IN_PROGRAM. Returns false if the profiler is
 * still at work on this thread, and true after a vfork() or a jump out of the profiler. */
static bool acquire_again(uintptr_t stack_pointer)
{
    uintptr_t activity = ct_thread_activity;
    if (activity == CT_IN_CRITICAL || activity == CT_SUSPENDED ||
        (activity != CT_AFTER_VFORK && !ct_is_unwound(activity, stack_pointer))) {
        return false;
    }
    ct_thread_activity = stack_pointer;
    if (activity != CT_AFTER_VFORK) {
        repair();
    }
    if (ct_self.idle == CT_AFTER_VFORK && !ct_session_is_borrowed()) { /* the parent is back */
        ct_self.idle = CT_IN_PROGRAM;
        ct_thread_unwind(ct_self.vfork_count, ct_self.clock.latest);
    }
    return true;
}

void ct_thread_release(void)
{
    ct_thread_set_activity(ct_self.idle);
}

/* Whether the program is inside the thread's recorder. It calls the recorder itself to record an
 * instant or a counter, and a signal handler may interrupt that. */
static bool is_in_recorder(void)
{
    return ct_self.recorder &&
           atomic_load_explicit(&ct_self.recorder->is_busy, memory_order_relaxed);
}

bool ct_thread_acquire(uintptr_t stack_pointer)
{
    if (CT_UNLIKELY(ct_thread_activity != CT_IN_PROGRAM) && !acquire_again(stack_pointer)) {
        return false;
    }
    ct_thread_set_activity(stack_pointer);
    if (CT_UNLIKELY(is_in_recorder())) {
        ct_thread_release();
        return false;
    }
    return true;
}

/* Counts a lost zone in the recording. A zone in a function that the profiler itself calls, such
 * as a wrapped pwrite(), is no loss. That is the case in a critical section, and while the
 * recorder is moving on to a new block (`is_turning_over`). */
void ct_thread_count_dropped(void)
{
    if (ct_thread_activity != CT_IN_CRITICAL && ct_self.recorder &&
        !ct_self.recorder->log.is_turning_over) {
        ct_note_add(ct_self.session->builder->notes, CT_NOTE_DROPPED, 1);
    }
}

/* ---- Jumps ----------------------------------------------------------------------------------- */

/* The thread is acquired as if the jump had landed, since it may be a handler's jump out of the
 * profiler. */
void ct_before_longjmp(uintptr_t target_stack_pointer)
{
    if (ct_self.recorder && ct_thread_acquire(target_stack_pointer)) {
        ct_thread_activity = CT_CALLERS_STACK; /* from here on, the real stack pointer counts */
        ct_thread_unwind(ct_count_after_jump(&ct_self.stack, target_stack_pointer),
                         ct_thread_now());
        ct_thread_release();
    }
}

/* A switch of coroutines ends all open zones. But a signal handler that switches away from the
 * profiler, as a scheduler's may, will come back. Until then the thread must not be repaired. */
void ct_before_switch(bool may_come_back)
{
    if (ct_thread_acquire(CT_CALLERS_STACK)) {
        ct_thread_unwind(0, ct_self.stack.count > 0 ? ct_thread_now() : 0);
        ct_thread_release();
    } else if (may_come_back && ct_thread_activity > CT_SUSPENDED) { /* a stack pointer */
        ct_thread_activity = CT_SUSPENDED;
    }
}

/* The child runs on its parent's stack, and its calls are recorded as the parent's. Those that it
 * leaves open end once the parent is seen again. */
void ct_before_vfork(void)
{
    if (ct_thread_acquire(CT_CALLERS_STACK)) {
        if (ct_self.idle == CT_IN_PROGRAM) {
            ct_self.idle = CT_AFTER_VFORK;
            ct_self.vfork_count = ct_self.stack.count;
        }
        ct_thread_release();
    }
}
