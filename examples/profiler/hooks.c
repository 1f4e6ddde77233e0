/* A function profiler for programs built with -finstrument-functions. Link it in, or preload
 * libcalltree_profiler.so. docs/recording.md describes it.
 *
 * This file has the hooks, and follows the threads and the process from start to exit. */
#include "files.h"
#include "memory.h"
#include "names.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default"), no_instrument_function))

/* Any other model may call malloc() when a thread first uses the variable. */
#define PER_THREAD _Thread_local __attribute__((tls_model("initial-exec")))

#define NANOSECONDS UINT64_C(1000000000)

enum {
    FIRST_STACK_CAPACITY = 512
};

enum {
    WAITING_FOR_A_CALL = 0,
    STARTING,
    RECORDING,
    STOPPED
};

/* When a thread exits, a later one takes its state over. */
typedef struct thread_state {
    struct thread_state *older;
    atomic_bool is_taken;
    atomic_bool is_recording; /* exit waits until it is not */
    ct_recorder *recorder;
    name_table names;
    const void **stack; /* the functions that are open */
    size_t depth;
    size_t capacity;
} thread_state;

static struct {
    atomic_int phase;
    ct_builder *builder;
    bool has_journal;
    bool has_handlers;
    pthread_key_t exit_key;
    thread_state *_Atomic newest;
    atomic_size_t dropped;
} profiler;

static PER_THREAD thread_state *self;
static PER_THREAD atomic_bool is_in_hook;

/* All processes of a machine share this clock, so their trees line up. */
static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * NANOSECONDS + (uint64_t)time.tv_nsec;
}

/* ---- Keeping hooks apart from each other and from exit --------------------------------------- */

/* False for a signal handler that has interrupted a hook. */
static bool begin_hook(void)
{
    if (atomic_load_explicit(&is_in_hook, memory_order_relaxed)) {
        return false;
    }
    atomic_store_explicit(&is_in_hook, true, memory_order_relaxed);
    atomic_signal_fence(memory_order_seq_cst);
    return true;
}

/* The thread raises its flag and then looks at the phase. Exit does the opposite, so at least one
 * of them sees the other. */
static bool may_record(void)
{
    if (!self) {
        return false;
    }
    atomic_store(&self->is_recording, true);
    return atomic_load(&profiler.phase) == RECORDING;
}

static void end_hook(void)
{
    if (self) {
        atomic_store_explicit(&self->is_recording, false, memory_order_release);
    }
    atomic_signal_fence(memory_order_seq_cst);
    atomic_store_explicit(&is_in_hook, false, memory_order_relaxed);
}

/* ---- Threads --------------------------------------------------------------------------------- */

static thread_state *take_state(void)
{
    for (thread_state *each = atomic_load(&profiler.newest); each; each = each->older) {
        if (!atomic_load(&each->is_taken) && !atomic_exchange(&each->is_taken, true)) {
            return each;
        }
    }
    thread_state *added = resize_pages(NULL, NULL, 0, sizeof *added);
    if (added) {
        atomic_store(&added->is_taken, true);
        added->older = atomic_load(&profiler.newest);
        while (!atomic_compare_exchange_weak(&profiler.newest, &added->older, added)) {
        }
    }
    return added;
}

static void start_thread(void)
{
    ct_thread_key key = {.pid = (uint32_t)getpid(), .tid = (uint32_t)syscall(SYS_gettid)};
    self->recorder = ct_builder_recorder(profiler.builder, key);
    ct_recorder_add_metadata(self->recorder, CT_KEY_PROCESS_NAME,
                             ct_string_value(ct_str(program_invocation_short_name)));
    char name[17] = "";
    prctl(PR_GET_NAME, name);
    if (strncmp(name, program_invocation_short_name, sizeof name - 2) != 0) {
        ct_recorder_add_metadata(self->recorder, CT_KEY_THREAD_NAME, ct_string_value(ct_str(name)));
    }
    pthread_setspecific(profiler.exit_key, self);
}

static void end_thread(void *state)
{
    (void)state;
    if (!self || !begin_hook()) {
        return;
    }
    thread_state *ended = self;
    if (may_record()) {
        ct_end_thread(ended->recorder, now());
    }
    ended->recorder = NULL;
    ended->depth = 0;
    self = NULL;
    atomic_store(&ended->is_recording, false);
    atomic_store(&ended->is_taken, false);
    end_hook();
}

/* ---- The process ----------------------------------------------------------------------------- */

/* The child starts a profile of its own, if it ever makes a call. */
static void restart_in_child(void)
{
    ct_builder_abandon(profiler.builder);
    profiler.builder = NULL;
    self = NULL;
    atomic_store(&profiler.newest, NULL);
    atomic_store(&profiler.dropped, 0);
    atomic_store(&profiler.phase, WAITING_FOR_A_CALL);
}

static bool start_builder(void)
{
    if (!profiler.has_handlers) {
        profiler.has_handlers = pthread_key_create(&profiler.exit_key, end_thread) == 0 &&
                                pthread_atfork(NULL, NULL, restart_in_child) == 0;
    }
    ct_allocator pages = {.resize = resize_pages};
    ct_builder_options options = {.allocator = &pages};
    if (!profiler.has_handlers || ct_builder_new(&options, &profiler.builder, NULL) != CT_OK) {
        return false;
    }
    choose_paths();
    profiler.has_journal = open_journal(profiler.builder);
    ct_builder_add_metadata(profiler.builder, CT_KEY_UNIT, ct_string_value(ct_str("ns")));
    return true;
}

/* The first call starts the profiler, since it may come from a constructor that runs before ours.
 */
static void join_profile(void)
{
    int phase = WAITING_FOR_A_CALL;
    if (atomic_compare_exchange_strong(&profiler.phase, &phase, STARTING)) {
        atomic_store(&profiler.phase, start_builder() ? RECORDING : STOPPED);
    }
    while (atomic_load(&profiler.phase) == STARTING) {
        sched_yield();
    }
    if (atomic_load(&profiler.phase) == RECORDING) {
        self = take_state();
    }
}

/* False if a thread stays in a hook: a signal handler may have interrupted it for good. */
static bool wait_for_hooks(void)
{
    uint64_t deadline = now() + NANOSECONDS;
    for (thread_state *each = atomic_load(&profiler.newest); each; each = each->older) {
        while (atomic_load(&each->is_recording)) {
            if (each == self || now() > deadline) {
                return false;
            }
            sched_yield();
        }
    }
    return true;
}

/* Priority 101 is the first to start and the last to stop that a program may use. */
__attribute__((constructor(101))) static void start_profiler(void)
{
    claim_paths();
}

__attribute__((destructor(101))) static void stop_profiler(void)
{
    bool has_recorded = atomic_exchange(&profiler.phase, STOPPED) == RECORDING;
    uint64_t end_time = now();
    bool is_idle = wait_for_hooks();
    save_earlier_programs();
    if (!has_recorded) {
        return;
    }
    if (is_idle && atomic_load(&profiler.dropped) > 0) {
        ct_builder_add_metadata(profiler.builder, CT_KEY_DROPPED,
                                ct_u64_value(atomic_load(&profiler.dropped)));
    }
    save_profile(profiler.builder, profiler.has_journal, is_idle, end_time);
}

/* ---- Calls ----------------------------------------------------------------------------------- */

static bool has_room_on_stack(void)
{
    if (self->depth < self->capacity) {
        return true;
    }
    size_t capacity = self->stack ? 2 * self->capacity : FIRST_STACK_CAPACITY;
    const void **stack =
        resize_pages(NULL, self->stack, self->capacity * sizeof *stack, capacity * sizeof *stack);
    if (stack) {
        self->stack = stack;
        self->capacity = capacity;
    }
    return stack != NULL;
}

static void enter(const void *function)
{
    if (!self->recorder) {
        start_thread();
    }
    if (has_room_on_stack()) {
        function_name found = name_of(&self->names, self->recorder, function);
        self->stack[self->depth++] = function;
        ct_enter(self->recorder, found.name, found.module, now());
    }
}

/* The functions above this one on the stack were skipped by longjmp(). If it is not there at all,
 * it began before a fork(). */
static void leave(const void *function)
{
    uint64_t time = now();
    size_t depth = self->depth;
    while (depth > 0 && self->stack[depth - 1] != function) {
        depth--;
    }
    if (depth > 0) {
        ct_unwind(self->recorder, depth, time);
        ct_leave(self->recorder, time);
        self->depth = depth - 1;
    }
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the compiler chooses these names */

EXPORTED void __cyg_profile_func_enter(void *function, void *call_site);
EXPORTED void __cyg_profile_func_exit(void *function, void *call_site);

void __cyg_profile_func_enter(void *function, void *call_site)
{
    (void)call_site;
    if (!begin_hook()) {
        atomic_fetch_add(&profiler.dropped, 1);
        return;
    }
    int saved_errno = errno;
    if (!self) {
        join_profile();
    }
    if (may_record()) {
        enter(function);
    }
    errno = saved_errno;
    end_hook();
}

void __cyg_profile_func_exit(void *function, void *call_site)
{
    (void)call_site;
    if (!begin_hook()) {
        return;
    }
    int saved_errno = errno;
    if (may_record()) {
        leave(function);
    }
    errno = saved_errno;
    end_hook();
}

/* NOLINTEND(bugprone-reserved-identifier) */
