/* Beginning and ending zones. A zone is a CT_ZONE, or a call of an instrumented function.
 *
 * Every zone goes on the thread's stack of open zones, even one that a filter leaves out. Its
 * *fate* says whether it also goes to the recorder. The name and the fate are worked out once for
 * each *site*, the instruction in the program that begins the zone, and kept in the thread's table.
 *
 * Beginning and ending each have a fast path, which is inline and calls no function. It serves when
 * the site is known, the program's stack looks as it did the last time, and the clock and the
 * recorder need no attention. If not, it changes nothing, and the slow path does all of the work.
 *
 * `ct_self` is the running thread's state, and its *recorder* stores the thread's calls. The
 * thread is *acquired* while that state is in use, which keeps signal handlers out (thread.c). A
 * zone's *frame* is the address on the stack of its function's return address, and its *level*
 * counts the open zones that share that frame (stack.h). The *epoch* is a number that changes at
 * each start, stop, fork or dlclose(), and so tells a thread that what it remembers is out of
 * date. A *critical section* is a stretch in which no signal handler can run on the thread
 * (host.c). A *mark* is a node that is no call, such as an instant or the value of a counter.
 *
 * `!CT_UNLIKELY(!x)` is x, with a hint to the compiler that it is usually true. */
#include "core/record/calls.h"
#include "profiler/thread.h"

enum {
    TEXT_SITE = 1 /* stands for the code of a site that is known by its ct_name */
};

static atomic_bool is_paused;

/* ---- Beginning a zone ------------------------------------------------------------------------ */

/* Where a zone's name comes from. Its `subject` is the function or the text. */
typedef enum naming {
    BY_FUNCTION,
    BY_LITERAL,
    BY_TEXT /* a string that may be another each time, so the site cannot remember it */
} naming;

/* Works out the name and the fate for a new site, and adds it to the thread's table. NULL means
 * that memory ran out. */
static ct_site *learn_site(uintptr_t code, const void *subject, naming way)
{
    ct_critical section;
    ct_enter_critical(&section);
    ct_site site = {.code = code, .subject = (uintptr_t)subject};
    ct_symbol symbol = {.name = subject};
    if (way == BY_FUNCTION) {
        ct_find_symbol(site.subject, &symbol);
        site.own_size = code - site.subject < symbol.size ? (uint32_t)symbol.size : 0;
    }
    if (way != BY_TEXT) {
        site.fate = (uint8_t)ct_fate_of(&ct_self.session->filter, ct_str(symbol.name));
    }
    if (site.fate == CT_RECORDED) {
        ct_recorder *recorder = ct_self.recorder;
        site.name = ct_id_of_name(recorder, ct_intern(recorder, ct_str(symbol.name)));
        site.category = ct_id_of_name(recorder, ct_intern(recorder, ct_str(symbol.module)));
    }
    ct_site *added = ct_add_site(&ct_self.sites, site);
    ct_leave_critical(&section);
    return added;
}

/* The fate of a zone whose name is not a literal. Matching the patterns is slow, so the result is
 * kept in the table of sites, as a made-up site with the code TEXT_SITE and the text's id as its
 * subject. But under `keep_last`, where the recording is a ring of fixed size, memory must not
 * grow, so there each text is matched whenever it comes. */
static ct_fate fate_of_text(const char *text)
{
    const ct_filter *filter = &ct_self.session->filter;
    if (!ct_has_patterns(filter)) {
        return CT_RECORDED;
    }
    bool is_kept = !ct_builder_has_ring(ct_self.session->builder);
    ct_name name = is_kept ? ct_intern(ct_self.recorder, ct_str(text)) : 0;
    const ct_site *known = is_kept ? ct_find_site(&ct_self.sites, TEXT_SITE, name) : NULL;
    if (known) {
        return known->fate;
    }
    ct_critical section;
    ct_enter_critical(&section);
    ct_fate fate = ct_fate_of(filter, ct_str(text));
    if (is_kept) {
        ct_add_site(&ct_self.sites, (ct_site){TEXT_SITE, name, .fate = (uint8_t)fate});
    }
    ct_leave_critical(&section);
    return fate;
}

/* The first zone that a pause leaves out also marks the tree as not the whole run. */
static bool is_skipped_by_pause(void)
{
    ct_notes *notes = ct_self.session->builder->notes;
    bool is_skipped = is_paused;
    if (is_skipped && ct_note_get(notes, CT_NOTE_PAUSED) == 0) {
        ct_note_set(notes, CT_NOTE_PAUSED, 1);
    }
    return is_skipped;
}

/* Whether the depth or an open zone leaves out whatever begins now. */
static CT_ALWAYS_INLINE bool is_within_excluded(void)
{
    size_t count = ct_self.stack.count;
    return count >= ct_self.most_depth || ct_self.stack.zones[count].fate == CT_EXCLUDED;
}

/* Puts a zone on the stack, which must have room. */
static CT_ALWAYS_INLINE void push(const ct_zone_location *location, uintptr_t frame, uint8_t level,
                                  ct_fate fate)
{
    size_t count = ct_self.stack.count;
    ct_open_zone *zone = &ct_self.stack.zones[count + 1];
    zone->id = location->id;
    zone->stack_pointer = location->stack_pointer;
    zone->return_address = location->return_address;
    zone->code = location->code;
    zone->frame = frame;
    zone->depth = zone[-1].depth + (fate == CT_RECORDED);
    zone->level = level;
    zone->fate = (uint8_t)fate;
    zone->is_function = location->is_function;
    atomic_signal_fence(memory_order_seq_cst); /* a repair trusts what the count takes in */
    ct_self.stack.count = count + 1;
}

/* Ends the zones that the program has left to get here. Returns the new zone's frame. */
static uintptr_t locate(ct_zone_location *location, ct_site *site)
{
    if (location->return_address == 0) { /* from ct_profiler_begin() */
        const ct_open_zone *outer = &ct_self.stack.zones[ct_self.stack.count];
        *location =
            (ct_zone_location){location->id, outer->stack_pointer, outer->return_address, 0, false};
        site->level = outer->level;
        return outer->frame;
    }
    uintptr_t frame = ct_usual_frame(&ct_self.stack, site, location);
    size_t count = frame != 0
                       ? ct_self.stack.count
                       : ct_locate_zone(&ct_self.stack, &ct_self.sites, location, site, &frame);
    if (count < ct_self.stack.count) {
        ct_thread_unwind(count, ct_thread_now());
    }
    return frame;
}

/* False means that memory ran out. */
static bool open_zone(ct_zone_location *location, const void *subject, naming way)
{
    const void *fixed = way == BY_TEXT ? NULL : subject;
    ct_fate fate = way == BY_TEXT ? fate_of_text(subject) : CT_RECORDED;
    ct_site *site = ct_find_site(&ct_self.sites, location->code, (uintptr_t)fixed);
    site = site ? site : learn_site(location->code, fixed, way);
    if (!site || (ct_self.stack.count + 1 >= ct_self.stack.capacity &&
                  !ct_zone_stack_grow(&ct_self.stack))) {
        return false;
    }
    uintptr_t frame = locate(location, site);
    fate = way == BY_TEXT ? fate : site->fate;
    fate = is_within_excluded() ? CT_EXCLUDED : fate;
    fate = fate == CT_RECORDED && is_skipped_by_pause() ? CT_HIDDEN : fate;
    push(location, frame, site->level, fate);

    ct_recorder *recorder = ct_self.recorder;
    if (fate == CT_RECORDED && way == BY_TEXT) {
        ct_enter_text(recorder, ct_str(subject), 0, ct_thread_now());
    } else if (fate == CT_RECORDED) {
        ct_enter(recorder, ct_name_of_id(recorder, site->name),
                 ct_name_of_id(recorder, site->category), ct_thread_now());
    }
    return true;
}

/* The location comes as separate arguments, so that the fast path can keep it in registers. */
static CT_NEVER_INLINE void begin_slowly(uintptr_t id, uintptr_t stack_pointer,
                                         uintptr_t return_address, uintptr_t code,
                                         const void *subject, naming way)
{
    if (!ct_thread_acquire(stack_pointer)) {
        ct_thread_count_dropped();
        return;
    }
    ct_zone_location location = {id, stack_pointer, return_address, code, way == BY_FUNCTION};
    if (ct_thread_recorder(location.is_function) && !open_zone(&location, subject, way)) {
        ct_thread_count_dropped();
    }
    ct_thread_release();
}

/* Returns whether the zone has been dealt with; if not, the slow path must run. While the profiler
 * is off, the stack of zones has no capacity, so the test for a full stack catches that case too.
 * There is then nothing to do, unless this function is the one that starts the profiler. */
static CT_ALWAYS_INLINE bool begin_fast(const ct_zone_location *location, const void *subject)
{
    if (CT_UNLIKELY(!ct_is_epoch(ct_self.epoch))) {
        return false;
    }
    if (CT_UNLIKELY(ct_self.stack.count + 1 >= ct_self.stack.capacity)) {
        return !ct_self.recorder && !(location->is_function && ct_profiler_awaits_function);
    }

    /* Reading the clock waits for all that comes before it, so the search is better done after. */
    uint64_t time = 0;
    bool is_excluded = is_within_excluded();
    if (CT_UNLIKELY(!is_excluded && (is_paused || !ct_clock_read(&ct_self.clock, &time)))) {
        return false;
    }
    const ct_site *site = ct_find_site(&ct_self.sites, location->code, (uintptr_t)subject);
    uintptr_t frame = site ? ct_usual_frame(&ct_self.stack, site, location) : 0;
    if (CT_UNLIKELY(frame == 0)) {
        return false;
    }
    if (CT_UNLIKELY(is_excluded || site->fate != CT_RECORDED)) {
        push(location, frame, site->level, is_excluded ? CT_EXCLUDED : site->fate);
        return true;
    }
    ct_recorder *recorder = ct_self.recorder;
    if (!ct_recorder_set_busy(recorder)) {
        return false;
    }
    push(location, frame, site->level, CT_RECORDED);
    bool is_done = ct_enter_fast(recorder, site->name, site->category, time);
    if (CT_UNLIKELY(!is_done)) {
        ct_self.stack.count--;
    }
    ct_recorder_release(recorder);
    return is_done;
}

static CT_ALWAYS_INLINE void begin(ct_zone_location location, const void *subject, naming way)
{
    if (way != BY_TEXT && !CT_UNLIKELY(ct_thread_activity != CT_IN_PROGRAM)) {
        ct_thread_set_activity(location.stack_pointer);
        bool is_done = begin_fast(&location, subject);
        ct_thread_set_activity(CT_IN_PROGRAM);
        if (!CT_UNLIKELY(!is_done)) {
            return;
        }
    }
    begin_slowly(location.id, location.stack_pointer, location.return_address, location.code,
                 subject, way);
}

void ct_function_begin(const void *function, const void *return_address, uintptr_t code,
                       uintptr_t stack_pointer)
{
    ct_zone_location location = {(uintptr_t)function, stack_pointer, (uintptr_t)return_address,
                                 code, true};
    begin(location, function, BY_FUNCTION);
}

char ct_zone_open(void *variable, const char *name, bool is_literal, const void *return_address)
{
    ct_zone_location location = {(uintptr_t)variable, CT_CALLERS_STACK, (uintptr_t)return_address,
                                 CT_CALLERS_CODE, false};
    begin(location, name, is_literal ? BY_LITERAL : BY_TEXT);
    return 0;
}

void ct_profiler_begin(const char *name)
{
    begin_slowly(0, CT_CALLERS_STACK, 0, CT_CALLERS_CODE, name, BY_TEXT);
}

/* ---- Ending a zone --------------------------------------------------------------------------- */

/* Any zones inside this one were jumped out of. If it is not open at all, it began before the
 * recording did, or a switch of coroutines has ended it. */
static CT_NEVER_INLINE void end_slowly(uintptr_t id, uintptr_t stack_pointer,
                                       uintptr_t lowest_frame, bool has_returned)
{
    if (!ct_thread_acquire(stack_pointer)) {
        return;
    }
    size_t number = ct_find_ending(&ct_self.stack, id, lowest_frame, has_returned);
    if (number > 0) {
        uint64_t time = ct_thread_now();
        ct_thread_unwind(number, time);
        if (ct_self.stack.zones[ct_self.stack.count--].fate == CT_RECORDED) {
            ct_leave(ct_self.recorder, time);
        }
    }
    ct_thread_release();
}

/* Whether the zone that ends is the innermost open one. A function may recurse, so its id is not
 * enough: the zone's frame must also be at least `lowest_frame`, or exactly one word below that if
 * the function `has_returned`. A CT_ZONE gives 0 for `lowest_frame`, since its id is the address
 * of a variable and so is unique. The test has no branch, as `has_returned` would often be
 * mispredicted. */
static CT_ALWAYS_INLINE bool is_innermost(uintptr_t id, uintptr_t lowest_frame, bool has_returned)
{
    const ct_open_zone *zone = &ct_self.stack.zones[ct_self.stack.count];
    uintptr_t own = lowest_frame - has_returned * sizeof id;
    return (zone->id == id) & (zone->frame >= own) & ((zone->frame == own) | !has_returned);
}

/* Returns whether the zone has been dealt with. The stack of zones may be empty: the profiler may
 * be off, or a signal handler may have joined another session just before the thread was acquired.
 */
static CT_ALWAYS_INLINE bool end_fast(uintptr_t id, uintptr_t lowest_frame, bool has_returned)
{
    size_t count = ct_self.stack.count;
    if (CT_UNLIKELY(count == 0)) {
        return true;
    }
    if (CT_UNLIKELY(!is_innermost(id, lowest_frame, has_returned))) {
        return false;
    }
    if (!CT_UNLIKELY(ct_self.stack.zones[count].fate != CT_RECORDED)) {
        uint64_t time = 0;
        ct_recorder *recorder = ct_self.recorder;
        if (CT_UNLIKELY(!ct_clock_read(&ct_self.clock, &time) || !ct_recorder_set_busy(recorder))) {
            return false;
        }
        bool is_done = ct_leave_fast(recorder, time);
        ct_recorder_release(recorder);
        if (CT_UNLIKELY(!is_done)) {
            return false;
        }
    }
    ct_self.stack.count = count - 1;
    return true;
}

static CT_ALWAYS_INLINE void end(uintptr_t id, uintptr_t stack_pointer, uintptr_t lowest_frame,
                                 bool has_returned)
{
    if (!CT_UNLIKELY(ct_thread_activity != CT_IN_PROGRAM)) {
        ct_thread_set_activity(stack_pointer);
        bool is_done = end_fast(id, lowest_frame, has_returned);
        ct_thread_set_activity(CT_IN_PROGRAM);
        if (!CT_UNLIKELY(!is_done)) {
            return;
        }
    }
    end_slowly(id, stack_pointer, lowest_frame, has_returned);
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

/* ---- The rest of <calltree/profiler.h> ------------------------------------------------------- */

void ct_zone_arg(const char *key, ct_value value)
{
    if (ct_thread_acquire(CT_CALLERS_STACK)) {
        if (ct_self.stack.count > 0 &&
            ct_self.stack.zones[ct_self.stack.count].fate == CT_RECORDED) {
            ct_add_arg(ct_self.recorder, ct_intern(ct_self.recorder, ct_str(key)), value);
        }
        ct_thread_release();
    }
}

/* A mark lasts no time, so a least duration leaves it out. */
static bool leaves_marks_out(void)
{
    return ct_self.session->filter.min_duration > 0 ||
           (ct_self.stack.count > 0 && is_within_excluded()) || is_skipped_by_pause();
}

ct_recorder *ct_profiler_recorder(void)
{
    if (!ct_thread_acquire(CT_CALLERS_STACK)) {
        ct_thread_count_dropped();
        return NULL;
    }
    ct_recorder *recorder =
        ct_thread_recorder(false) && !leaves_marks_out() ? ct_self.recorder : NULL;
    ct_thread_release();
    return recorder;
}

uint64_t ct_profiler_now(void)
{
    if (!ct_thread_acquire(CT_CALLERS_STACK)) {
        return ct_system_time();
    }
    uint64_t time = ct_thread_now();
    ct_thread_release();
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
