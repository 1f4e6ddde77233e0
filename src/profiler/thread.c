#include "profiler/thread.h"

#include "core/record/calls.h"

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
atomic_uint ct_unloads;

static pthread_key_t exit_key;
static atomic_bool has_exit_key;

/* ---- The thread ------------------------------------------------------------------------------ */

/* A thread that has only inherited the program's name has none. */
static void note_name(void)
{
    char name[sizeof ct_self.name] = "";
    prctl(PR_GET_NAME, name);
    if (strcmp(name, ct_self.name) != 0) {
        ct_shield shield;
        ct_shield_raise(&shield);
        memcpy(ct_self.name, name, sizeof name);
        ct_recorder_add_metadata(ct_self.recorder, CT_KEY_THREAD_NAME,
                                 ct_string_value(ct_str(name)));
        ct_shield_lower(&shield);
    }
}

/* Looking at the name now and then gets it into the journal of a program that is killed. */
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

/* A later destructor may begin a zone, and this then runs again. */
static void end_thread(void *unused)
{
    (void)unused;
    ct_shield shield;
    ct_shield_raise(&shield);
    note_name();
    ct_retire_thread(ct_self.recorder, ct_thread_now());
    leave_session();
    ct_self.epoch = CT_NO_EPOCH;
    ct_shield_lower(&shield);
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

static void enter_session(ct_session *session)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_exit_key);
    if (atomic_load(&has_exit_key)) {
        pthread_setspecific(exit_key, &ct_self);
    }
    ct_thread_key key = {.pid = (uint32_t)getpid(), .tid = (uint32_t)syscall(SYS_gettid)};
    ct_self.session = session;
    ct_self.recorder = ct_session_recorder(session, key);
    ct_self.most_depth = session->filter.depth > 0 ? session->filter.depth : SIZE_MAX;
    strncpy(ct_self.name, program_invocation_short_name, sizeof ct_self.name - 1);
    note_name();
}

/* The child of vfork() shares this memory with its parent, and must begin nothing in it. */
static void catch_up(bool is_for_function)
{
    if (ct_self.idle == CT_AFTER_VFORK) {
        return;
    }
    ct_shield shield;
    ct_shield_raise(&shield);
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
    ct_shield_lower(&shield);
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
    ct_session_advance();
    return result;
}

/* ---- Claiming the thread --------------------------------------------------------------------- */

void ct_thread_unwind(size_t count, uint64_t time)
{
    if (count < ct_self.stack.count) {
        ct_self.stack.count = count;
        ct_unwind(ct_self.recorder, ct_self.stack.zones[count].depth, time);
    }
}

/* A signal handler has jumped out of the profiler, which was beginning or ending a zone. That may
 * have reached the stack and not the recorder. */
static void repair(void)
{
    ct_shield shield;
    ct_shield_raise(&shield);
    ct_self.clock = (ct_clock){.latest = ct_self.clock.latest};
    size_t depth = 0;
    if (ct_self.recorder && ct_recorder_repair(ct_self.recorder, &depth) && ct_self.stack.zones) {
        while (ct_self.stack.zones[ct_self.stack.count].depth > depth) {
            ct_self.stack.count--;
        }
        ct_unwind(ct_self.recorder, ct_self.stack.zones[ct_self.stack.count].depth,
                  ct_thread_now());
    }
    ct_shield_lower(&shield);
}

static bool reclaim(uintptr_t stack_pointer)
{
    uintptr_t activity = ct_thread_activity;
    if (activity == CT_IN_SHIELD || activity == CT_SUSPENDED ||
        (activity != CT_AFTER_VFORK && !ct_is_unwound(activity, stack_pointer))) {
        return false;
    }
    ct_thread_activity = stack_pointer;
    if (activity != CT_AFTER_VFORK) {
        repair();
    }
    if (ct_self.idle == CT_AFTER_VFORK && !ct_session_is_borrowed()) {
        ct_self.idle = CT_IN_PROGRAM;
        ct_thread_unwind(ct_self.vfork_count, ct_self.clock.latest);
    }
    return true;
}

void ct_thread_release(void)
{
    ct_thread_set_activity(ct_self.idle);
}

/* The program calls its recorder itself to make a mark, and a handler may interrupt that. */
static bool is_in_recorder(void)
{
    return ct_self.recorder &&
           atomic_load_explicit(&ct_self.recorder->is_busy, memory_order_relaxed);
}

bool ct_thread_claim(uintptr_t stack_pointer)
{
    if (CT_UNLIKELY(ct_thread_activity != CT_IN_PROGRAM) && !reclaim(stack_pointer)) {
        return false;
    }
    ct_thread_set_activity(stack_pointer);
    if (CT_UNLIKELY(is_in_recorder())) {
        ct_thread_release();
        return false;
    }
    return true;
}

/* What the profiler's own work calls, such as a wrapped pwrite(), is no loss. */
void ct_thread_count_dropped(void)
{
    if (ct_thread_activity != CT_IN_SHIELD && ct_self.recorder &&
        !ct_self.recorder->log.is_turning_over) {
        ct_note_add(ct_self.session->builder->notes, CT_NOTE_DROPPED, 1);
    }
}

/* ---- Jumps ----------------------------------------------------------------------------------- */

void ct_before_longjmp(uintptr_t target_stack_pointer)
{
    if (ct_self.recorder && ct_thread_claim(target_stack_pointer)) {
        ct_thread_activity = CT_CALLERS_STACK;
        ct_thread_unwind(ct_count_after_jump(&ct_self.stack, target_stack_pointer),
                         ct_thread_now());
        ct_thread_release();
    }
}

/* A signal handler that switches away from the profiler, as a scheduler's may, will come back to
 * it. Until then no other stack may take it for abandoned. */
void ct_before_switch(bool may_come_back)
{
    if (ct_thread_claim(CT_CALLERS_STACK)) {
        ct_thread_unwind(0, ct_self.stack.count > 0 ? ct_thread_now() : 0);
        ct_thread_release();
    } else if (may_come_back && ct_thread_activity > CT_SUSPENDED) {
        ct_thread_activity = CT_SUSPENDED;
    }
}

/* The child runs on its parent's stack, and its calls are recorded as the parent's. Those that it
 * leaves open end once the parent is seen again. */
void ct_before_vfork(void)
{
    if (ct_thread_claim(CT_CALLERS_STACK)) {
        if (ct_self.idle == CT_IN_PROGRAM) {
            ct_self.idle = CT_AFTER_VFORK;
            ct_self.vfork_count = ct_self.stack.count;
        }
        ct_thread_release();
    }
}
