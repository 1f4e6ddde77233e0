#include "profiler/zones.h"

#include "profiler/clock.h"
#include "profiler/memory.h"
#include "profiler/session.h"
#include "profiler/stack.h"
#include "profiler/symbols.h"
#include "record/calls.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    NAMING_PERIOD = 10000000, /* nanoseconds between looks at the thread's name */
    TEXT_SITE = 1             /* stands for the code of a site that is known by its ct_name */
};

static CT_PER_THREAD struct {
    unsigned epoch;
    ct_recorder *recorder; /* NULL while the profiler is not running */
    ct_zone_stack stack;
    ct_sites sites;
    size_t most_depth;
    ct_clock clock;
    uintptr_t idle; /* the activity outside the profiler: CT_IN_PROGRAM or CT_AFTER_VFORK */
    pid_t vfork_parent;
    size_t vfork_count; /* of the zones that were open then */
    ct_session *session;
    uint64_t next_naming;
    char name[CT_THREAD_NAME_SIZE];
} self = {.epoch = CT_NO_EPOCH};

static atomic_bool is_paused;
static atomic_uint unloads;
static pthread_key_t exit_key;
static atomic_bool has_exit_key;

/* ---- The thread ------------------------------------------------------------------------------ */

/* A thread that has only inherited the program's name has none. */
static void note_name(void)
{
    char name[sizeof self.name] = "";
    prctl(PR_GET_NAME, name);
    if (strcmp(name, self.name) != 0) {
        ct_shield shield;
        ct_shield_raise(&shield);
        memcpy(self.name, name, sizeof name);
        ct_recorder_add_metadata(self.recorder, CT_KEY_THREAD_NAME, ct_string_value(ct_str(name)));
        ct_shield_lower(&shield);
    }
}

/* Looking at the name now and then gets it into the journal of a program that is killed. */
static CT_NEVER_INLINE uint64_t set_clock(void)
{
    if (self.recorder && self.clock.latest >= self.next_naming) {
        self.next_naming = self.clock.latest + NAMING_PERIOD;
        note_name();
    }
    return ct_clock_set(&self.clock);
}

static CT_ALWAYS_INLINE uint64_t now(void)
{
    uint64_t time = 0;
    return ct_clock_read(&self.clock, &time) ? time : set_clock();
}

static void leave_session(void)
{
    ct_zone_stack_free(&self.stack);
    ct_sites_free(&self.sites);
    ct_session_release(self.session);
    self.session = NULL;
    self.recorder = NULL;
}

/* A later destructor may begin a zone, and this then runs again. */
static void end_thread(void *unused)
{
    (void)unused;
    ct_shield shield;
    ct_shield_raise(&shield);
    note_name();
    ct_retire_thread(self.recorder, now());
    leave_session();
    self.epoch = CT_NO_EPOCH;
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
        pthread_setspecific(exit_key, &self);
    }
    ct_thread_key key = {.pid = (uint32_t)getpid(), .tid = (uint32_t)syscall(SYS_gettid)};
    self.session = session;
    self.recorder = ct_session_recorder(session, key);
    self.most_depth = session->filter.depth > 0 ? session->filter.depth : SIZE_MAX;
    strncpy(self.name, program_invocation_short_name, sizeof self.name - 1);
    note_name();
}

/* The child of vfork() shares this memory with its parent, and must begin nothing in it. */
static CT_NEVER_INLINE void catch_up(bool is_for_function)
{
    if (self.idle == CT_AFTER_VFORK) {
        return;
    }
    ct_shield shield;
    ct_shield_raise(&shield);
    self.epoch = ct_session_epoch();
    ct_session *session = ct_session_join(is_for_function);
    if (session == self.session) {
        ct_sites_free(&self.sites);
        ct_session_release(session);
    } else {
        leave_session();
        if (session) {
            enter_session(session);
        }
    }
    ct_shield_lower(&shield);
}

static CT_ALWAYS_INLINE ct_recorder *current_recorder(bool is_for_function)
{
    if (CT_UNLIKELY(!ct_is_epoch(self.epoch) ||
                    (!self.recorder && is_for_function && ct_profiler_awaits_function))) {
        catch_up(is_for_function);
    }
    return self.recorder;
}

/* Once a library has gone, its addresses may come to mean other names. */
CT_EXPORTED int dlclose(void *handle)
{
    int (*next)(void *) = NULL;
    *(void **)&next = dlsym(RTLD_NEXT, "dlclose");
    int result = next ? next(handle) : 0;
    atomic_fetch_add(&unloads, 1);
    ct_session_advance();
    return result;
}

/* ---- Claiming the thread --------------------------------------------------------------------- */

/* Ends all zones but the first `count`, as unfinished. */
static void unwind_to(size_t count, uint64_t time)
{
    if (count < self.stack.count) {
        self.stack.count = count;
        ct_unwind(self.recorder, self.stack.zones[count].depth, time);
    }
}

/* A signal handler has jumped out of the profiler, which was beginning or ending a zone. That may
 * have reached the stack and not the recorder. */
static void repair(void)
{
    ct_shield shield;
    ct_shield_raise(&shield);
    self.clock = (ct_clock){.latest = self.clock.latest};
    size_t depth = 0;
    if (self.recorder && ct_recorder_repair(self.recorder, &depth) && self.stack.zones) {
        while (self.stack.zones[self.stack.count].depth > depth) {
            self.stack.count--;
        }
        ct_unwind(self.recorder, self.stack.zones[self.stack.count].depth, now());
    }
    ct_shield_lower(&shield);
}

static CT_NEVER_INLINE bool reclaim(uintptr_t stack_pointer)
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
    if (self.idle == CT_AFTER_VFORK && getpid() == self.vfork_parent) {
        self.idle = CT_IN_PROGRAM;
        unwind_to(self.vfork_count, self.clock.latest);
    }
    return true;
}

static CT_ALWAYS_INLINE void release(void)
{
    atomic_signal_fence(memory_order_seq_cst);
    ct_thread_activity = self.idle;
}

static CT_ALWAYS_INLINE void take(uintptr_t stack_pointer)
{
    ct_thread_activity = stack_pointer;
    atomic_signal_fence(memory_order_seq_cst);
}

/* The program calls its recorder itself to make a mark, and a handler may interrupt that. */
static CT_ALWAYS_INLINE bool is_in_recorder(void)
{
    return self.recorder && atomic_load_explicit(&self.recorder->is_busy, memory_order_relaxed);
}

/* False for a signal handler or a wrapped function that has interrupted the profiler. */
static CT_ALWAYS_INLINE bool claim(uintptr_t stack_pointer)
{
    if (CT_UNLIKELY(ct_thread_activity != CT_IN_PROGRAM) && !reclaim(stack_pointer)) {
        return false;
    }
    take(stack_pointer);
    if (CT_UNLIKELY(is_in_recorder())) {
        release();
        return false;
    }
    return true;
}

/* What the profiler's own work calls, such as a wrapped pwrite(), is no loss. */
static CT_NEVER_INLINE void count_dropped(void)
{
    if (ct_thread_activity != CT_IN_SHIELD && self.recorder &&
        !self.recorder->log.is_turning_over) {
        ct_note_add(self.session->builder->notes, CT_NOTE_DROPPED, 1);
    }
}

/* ---- Beginning a zone ------------------------------------------------------------------------ */

typedef enum naming {
    BY_FUNCTION,
    BY_LITERAL,
    BY_TEXT /* which may be another each time */
} naming;

static CT_NEVER_INLINE ct_site *learn_site(uintptr_t code, const void *subject, naming way)
{
    ct_shield shield;
    ct_shield_raise(&shield);
    ct_site site = {.code = code, .subject = (uintptr_t)subject};
    ct_symbol symbol = {.name = subject};
    if (way == BY_FUNCTION) {
        ct_find_symbol(site.subject, atomic_load(&unloads), &symbol);
        site.own_size = code - site.subject < symbol.size ? (uint32_t)symbol.size : 0;
    }
    if (way != BY_TEXT) {
        site.fate = (uint8_t)ct_fate_of(&self.session->filter, ct_str(symbol.name));
    }
    if (site.fate == CT_RECORDED) {
        site.name = ct_intern(self.recorder, ct_str(symbol.name));
        site.category = ct_intern(self.recorder, ct_str(symbol.module));
    }
    ct_site *added = ct_add_site(&self.sites, site);
    ct_shield_lower(&shield);
    return added;
}

/* A flight recorder must not remember every text, so there each is matched whenever it comes. */
static CT_NEVER_INLINE ct_fate fate_of_text(const char *text)
{
    const ct_filter *filter = &self.session->filter;
    if (!ct_has_patterns(filter)) {
        return CT_RECORDED;
    }
    bool is_kept = !ct_builder_has_ring(self.session->builder);
    ct_name name = is_kept ? ct_intern(self.recorder, ct_str(text)) : 0;
    const ct_site *known = is_kept ? ct_find_site(&self.sites, TEXT_SITE, name) : NULL;
    if (known) {
        return known->fate;
    }
    ct_shield shield;
    ct_shield_raise(&shield);
    ct_fate fate = ct_fate_of(filter, ct_str(text));
    if (is_kept) {
        ct_add_site(&self.sites, (ct_site){TEXT_SITE, name, .fate = (uint8_t)fate});
    }
    ct_shield_lower(&shield);
    return fate;
}

static CT_NEVER_INLINE bool grow_stack(void)
{
    ct_shield shield;
    ct_shield_raise(&shield);
    bool has_grown = ct_zone_stack_grow(&self.stack);
    ct_shield_lower(&shield);
    return has_grown;
}

static CT_NEVER_INLINE bool note_pause(void)
{
    ct_notes *notes = self.session->builder->notes;
    if (ct_note_get(notes, CT_NOTE_PAUSED) == 0) {
        ct_note_set(notes, CT_NOTE_PAUSED, 1);
    }
    return true;
}

static CT_ALWAYS_INLINE bool is_skipped_by_pause(void)
{
    return CT_UNLIKELY(atomic_load_explicit(&is_paused, memory_order_relaxed)) && note_pause();
}

/* There must be room. Returns whether the zone is to be recorded. */
static CT_ALWAYS_INLINE bool push(const ct_zone_place *place, uintptr_t frame, uint8_t level,
                                  ct_fate fate)
{
    size_t count = self.stack.count;
    ct_open_zone *zone = &self.stack.zones[count + 1];
    bool is_excluded = fate == CT_EXCLUDED || zone[-1].is_excluded || count >= self.most_depth;
    bool is_recorded = !is_excluded && fate == CT_RECORDED && !is_skipped_by_pause();
    zone->id = place->id;
    zone->stack_pointer = place->stack_pointer;
    zone->return_address = place->return_address;
    zone->code = place->code;
    zone->frame = frame;
    zone->depth = zone[-1].depth + is_recorded;
    zone->level = level;
    zone->is_function = place->is_function;
    zone->is_recorded = is_recorded;
    zone->is_excluded = is_excluded;
    atomic_signal_fence(memory_order_seq_cst); /* repair() trusts what the count takes in */
    self.stack.count = count + 1;
    return is_recorded;
}

/* Also ends the zones that the program has left to get here. */
static bool place_and_push(ct_zone_place *place, ct_site *site, ct_fate fate)
{
    const ct_open_zone *outer = &self.stack.zones[self.stack.count];
    if (place->return_address == 0) {
        *place = (ct_zone_place){place->id, outer->stack_pointer, outer->return_address, 0, false};
        return push(place, outer->frame, outer->level, fate);
    }
    uintptr_t frame = 0;
    size_t count = ct_place_zone(&self.stack, &self.sites, place, site, &frame);
    if (count < self.stack.count) {
        unwind_to(count, now());
    }
    return push(place, frame, site->level, fate);
}

/* False means that memory ran out. */
static bool open_zone(ct_zone_place *place, const void *subject, naming way)
{
    const void *fixed = way == BY_TEXT ? NULL : subject;
    ct_fate fate = way == BY_TEXT ? fate_of_text(subject) : CT_RECORDED;
    ct_site *site = ct_find_site(&self.sites, place->code, (uintptr_t)fixed);
    site = site ? site : learn_site(place->code, fixed, way);
    if (!site || (self.stack.count + 1 >= self.stack.capacity && !grow_stack())) {
        return false;
    }
    if (!place_and_push(place, site, way == BY_TEXT ? fate : site->fate)) {
        return true;
    }
    if (way == BY_TEXT) {
        ct_enter_text(self.recorder, ct_str(subject), 0, now());
    } else {
        ct_enter(self.recorder, site->name, site->category, now());
    }
    return true;
}

static CT_NEVER_INLINE void begin_slowly(uintptr_t id, uintptr_t stack_pointer,
                                         uintptr_t return_address, uintptr_t code,
                                         const void *subject, naming way)
{
    if (!claim(stack_pointer)) {
        count_dropped();
        return;
    }
    ct_zone_place place = {id, stack_pointer, return_address, code, way == BY_FUNCTION};
    if (current_recorder(place.is_function) && !open_zone(&place, subject, way)) {
        count_dropped();
    }
    release();
}

/* The usual case: a site that is known, inside a zone that is open. */
static CT_ALWAYS_INLINE bool begin_shortly(const ct_zone_place *place, const void *subject)
{
    size_t count = self.stack.count;
    if (CT_UNLIKELY(count == 0 || count + 1 >= self.stack.capacity || !ct_is_epoch(self.epoch) ||
                    is_in_recorder())) {
        return false;
    }

    /* Reading the clock waits for all that comes before it, so the search is better done after. */
    uint64_t time = self.stack.zones[count].is_excluded ? 0 : now();
    const ct_site *site = ct_find_site(&self.sites, place->code, (uintptr_t)subject);
    uintptr_t frame = site ? ct_usual_frame(&self.stack.zones[count], site, place) : 0;
    if (CT_UNLIKELY(frame == 0)) {
        return false;
    }
    if (push(place, frame, site->level, site->fate)) {
        ct_enter_inline(self.recorder, site->name, site->category, time);
    }
    return true;
}

static CT_ALWAYS_INLINE void begin(ct_zone_place place, const void *subject, naming way)
{
    if (way != BY_TEXT && !CT_UNLIKELY(ct_thread_activity != CT_IN_PROGRAM)) {
        take(place.stack_pointer);
        bool is_done = begin_shortly(&place, subject);
        release();
        if (!CT_UNLIKELY(!is_done)) {
            return;
        }
    }
    begin_slowly(place.id, place.stack_pointer, place.return_address, place.code, subject, way);
}

void ct_function_begin(const void *function, const void *return_address, uintptr_t code,
                       uintptr_t stack_pointer)
{
    ct_zone_place place = {(uintptr_t)function, stack_pointer, (uintptr_t)return_address, code,
                           true};
    begin(place, function, BY_FUNCTION);
}

char ct_zone_open(void *variable, const char *name, bool is_literal, const void *return_address)
{
    ct_zone_place place = {(uintptr_t)variable, CT_CALLERS_STACK, (uintptr_t)return_address,
                           CT_CALLERS_CODE, false};
    begin(place, name, is_literal ? BY_LITERAL : BY_TEXT);
    return 0;
}

void ct_profiler_begin(const char *name)
{
    begin_slowly(0, CT_CALLERS_STACK, 0, CT_CALLERS_CODE, name, BY_TEXT);
}

/* ---- Ending a zone --------------------------------------------------------------------------- */

static CT_ALWAYS_INLINE void pop(void)
{
    if (self.stack.zones[self.stack.count--].is_recorded) {
        ct_leave_inline(self.recorder, now());
    }
}

/* The zones inside this one were jumped out of. If it is not open at all, it began before the
 * recording did, or a switch of coroutines has ended it. */
static CT_NEVER_INLINE void end_out_of_turn(uintptr_t id, uintptr_t lowest_frame, bool has_returned)
{
    size_t number = ct_find_ending(&self.stack, id, lowest_frame, has_returned);
    if (number > 0 && number < self.stack.count) {
        unwind_to(number, now());
    }
    if (number > 0) {
        pop();
    }
}

/* Zones need no `lowest_frame`, since no two that are open have one variable. The test of the frame
 * has no branch, as `has_returned` would often be mispredicted. */
static CT_ALWAYS_INLINE bool is_innermost(uintptr_t id, uintptr_t lowest_frame, bool has_returned)
{
    const ct_open_zone *zone = &self.stack.zones[self.stack.count];
    uintptr_t own = lowest_frame - has_returned * sizeof id;
    return (zone->id == id) & (zone->frame >= own) & ((zone->frame == own) | !has_returned);
}

/* A handler that comes before the claim may empty the stack, by joining another session. */
static CT_ALWAYS_INLINE void end(uintptr_t id, uintptr_t stack_pointer, uintptr_t lowest_frame,
                                 bool has_returned)
{
    if (CT_UNLIKELY(self.stack.count == 0) || !claim(stack_pointer)) {
        return;
    }
    if (CT_UNLIKELY(self.stack.count == 0 || !is_innermost(id, lowest_frame, has_returned))) {
        end_out_of_turn(id, lowest_frame, has_returned);
    } else {
        pop();
    }
    release();
}

void ct_function_end(const void *function, uintptr_t stack_pointer, bool has_returned)
{
    end((uintptr_t)function, stack_pointer, stack_pointer, has_returned);
}

void ct_zone_end(void *variable)
{
    end((uintptr_t)variable, CT_CALLERS_STACK, 0, false);
}

void ct_profiler_end(void)
{
    end(0, CT_CALLERS_STACK, 0, false);
}

void ct_before_longjmp(uintptr_t target_stack_pointer)
{
    if (self.recorder && claim(target_stack_pointer)) {
        ct_thread_activity = CT_CALLERS_STACK;
        unwind_to(ct_count_after_jump(&self.stack, target_stack_pointer), now());
        release();
    }
}

/* A signal handler that switches away from the profiler, as a scheduler's may, will come back to
 * it. Until then no other stack may take it for abandoned. */
void ct_before_switch(bool may_come_back)
{
    if (claim(CT_CALLERS_STACK)) {
        unwind_to(0, self.stack.count > 0 ? now() : 0);
        release();
    } else if (may_come_back && ct_thread_activity > CT_SUSPENDED) {
        ct_thread_activity = CT_SUSPENDED;
    }
}

/* The child runs on its parent's stack, and its calls are recorded as the parent's. Those that it
 * leaves open end once the parent is seen again. */
void ct_before_vfork(void)
{
    if (claim(CT_CALLERS_STACK)) {
        if (self.idle == CT_IN_PROGRAM) {
            self.idle = CT_AFTER_VFORK;
            self.vfork_parent = getpid();
            self.vfork_count = self.stack.count;
        }
        release();
    }
}

/* ---- The rest of <calltree/profiler.h> ------------------------------------------------------- */

void ct_zone_arg(const char *key, ct_value value)
{
    if (claim(CT_CALLERS_STACK)) {
        if (self.stack.count > 0 && self.stack.zones[self.stack.count].is_recorded) {
            ct_add_arg(self.recorder, ct_intern(self.recorder, ct_str(key)), value);
        }
        release();
    }
}

/* A mark lasts no time, so a least duration leaves it out. */
static bool leaves_marks_out(void)
{
    const ct_zone_stack *stack = &self.stack;
    return self.session->filter.min_duration > 0 || stack->count >= self.most_depth ||
           (stack->count > 0 && stack->zones[stack->count].is_excluded) || is_skipped_by_pause();
}

ct_recorder *ct_profiler_recorder(void)
{
    if (!claim(CT_CALLERS_STACK)) {
        count_dropped();
        return NULL;
    }
    ct_recorder *recorder = current_recorder(false) && !leaves_marks_out() ? self.recorder : NULL;
    release();
    return recorder;
}

uint64_t ct_profiler_now(void)
{
    if (!claim(CT_CALLERS_STACK)) {
        return ct_system_time();
    }
    uint64_t time = now();
    release();
    return time;
}

void ct_profiler_pause(void)
{
    is_paused = true;
}

void ct_profiler_resume(void)
{
    is_paused = false;
}
