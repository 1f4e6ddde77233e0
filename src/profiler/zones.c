#include "profiler/zones.h"

#include "core/record/calls.h"
#include "profiler/symbols.h"
#include "profiler/thread.h"

enum {
    TEXT_SITE = 1 /* stands for the code of a site that is known by its ct_name */
};

static atomic_bool is_paused;

/* ---- Beginning a zone ------------------------------------------------------------------------ */

typedef enum naming {
    BY_FUNCTION,
    BY_LITERAL,
    BY_TEXT /* which may be another each time */
} naming;

static ct_site *learn_site(uintptr_t code, const void *subject, naming way)
{
    ct_shield shield;
    ct_shield_raise(&shield);
    ct_site site = {.code = code, .subject = (uintptr_t)subject};
    ct_symbol symbol = {.name = subject};
    if (way == BY_FUNCTION) {
        ct_find_symbol(site.subject, atomic_load(&ct_unloads), &symbol);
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
    ct_shield_lower(&shield);
    return added;
}

/* A flight recorder must not remember every text, so there each is matched whenever it comes. */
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
    ct_shield shield;
    ct_shield_raise(&shield);
    ct_fate fate = ct_fate_of(filter, ct_str(text));
    if (is_kept) {
        ct_add_site(&ct_self.sites, (ct_site){TEXT_SITE, name, .fate = (uint8_t)fate});
    }
    ct_shield_lower(&shield);
    return fate;
}

static bool grow_stack(void)
{
    ct_shield shield;
    ct_shield_raise(&shield);
    bool has_grown = ct_zone_stack_grow(&ct_self.stack);
    ct_shield_lower(&shield);
    return has_grown;
}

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

/* There must be room. */
static CT_ALWAYS_INLINE void push(const ct_zone_place *place, uintptr_t frame, uint8_t level,
                                  ct_fate fate)
{
    size_t count = ct_self.stack.count;
    ct_open_zone *zone = &ct_self.stack.zones[count + 1];
    zone->id = place->id;
    zone->stack_pointer = place->stack_pointer;
    zone->return_address = place->return_address;
    zone->code = place->code;
    zone->frame = frame;
    zone->depth = zone[-1].depth + (fate == CT_RECORDED);
    zone->level = level;
    zone->fate = (uint8_t)fate;
    zone->is_function = place->is_function;
    atomic_signal_fence(memory_order_seq_cst); /* a repair trusts what the count takes in */
    ct_self.stack.count = count + 1;
}

/* Ends the zones that the program has left to get here. Returns the frame, and teaches the site. */
static uintptr_t locate(ct_zone_place *place, ct_site *site)
{
    if (place->return_address == 0) {
        const ct_open_zone *outer = &ct_self.stack.zones[ct_self.stack.count];
        *place = (ct_zone_place){place->id, outer->stack_pointer, outer->return_address, 0, false};
        site->level = outer->level;
        return outer->frame;
    }
    uintptr_t frame = ct_usual_frame(&ct_self.stack, site, place);
    size_t count = frame != 0 ? ct_self.stack.count
                              : ct_place_zone(&ct_self.stack, &ct_self.sites, place, site, &frame);
    if (count < ct_self.stack.count) {
        ct_thread_unwind(count, ct_thread_now());
    }
    return frame;
}

/* False means that memory ran out. */
static bool open_zone(ct_zone_place *place, const void *subject, naming way)
{
    const void *fixed = way == BY_TEXT ? NULL : subject;
    ct_fate fate = way == BY_TEXT ? fate_of_text(subject) : CT_RECORDED;
    ct_site *site = ct_find_site(&ct_self.sites, place->code, (uintptr_t)fixed);
    site = site ? site : learn_site(place->code, fixed, way);
    if (!site || (ct_self.stack.count + 1 >= ct_self.stack.capacity && !grow_stack())) {
        return false;
    }
    uintptr_t frame = locate(place, site);
    fate = way == BY_TEXT ? fate : site->fate;
    fate = is_within_excluded() ? CT_EXCLUDED : fate;
    fate = fate == CT_RECORDED && is_skipped_by_pause() ? CT_HIDDEN : fate;
    push(place, frame, site->level, fate);

    ct_recorder *recorder = ct_self.recorder;
    if (fate == CT_RECORDED && way == BY_TEXT) {
        ct_enter_text(recorder, ct_str(subject), 0, ct_thread_now());
    } else if (fate == CT_RECORDED) {
        ct_enter(recorder, ct_name_of_id(recorder, site->name),
                 ct_name_of_id(recorder, site->category), ct_thread_now());
    }
    return true;
}

static CT_NEVER_INLINE void begin_slowly(uintptr_t id, uintptr_t stack_pointer,
                                         uintptr_t return_address, uintptr_t code,
                                         const void *subject, naming way)
{
    if (!ct_thread_claim(stack_pointer)) {
        ct_thread_count_dropped();
        return;
    }
    ct_zone_place place = {id, stack_pointer, return_address, code, way == BY_FUNCTION};
    if (ct_thread_recorder(place.is_function) && !open_zone(&place, subject, way)) {
        ct_thread_count_dropped();
    }
    ct_thread_release();
}

/* The usual case, which makes no call: a site that is known, where it was the last time. */
static CT_ALWAYS_INLINE bool begin_shortly(const ct_zone_place *place, const void *subject)
{
    if (CT_UNLIKELY(!ct_is_epoch(ct_self.epoch))) {
        return false;
    }
    if (CT_UNLIKELY(ct_self.stack.count + 1 >= ct_self.stack.capacity)) {
        return !ct_self.recorder && !(place->is_function && ct_profiler_awaits_function);
    }

    /* Reading the clock waits for all that comes before it, so the search is better done after. */
    uint64_t time = 0;
    bool is_excluded = is_within_excluded();
    if (CT_UNLIKELY(!is_excluded && (is_paused || !ct_clock_read(&ct_self.clock, &time)))) {
        return false;
    }
    const ct_site *site = ct_find_site(&ct_self.sites, place->code, (uintptr_t)subject);
    uintptr_t frame = site ? ct_usual_frame(&ct_self.stack, site, place) : 0;
    if (CT_UNLIKELY(frame == 0)) {
        return false;
    }
    if (CT_UNLIKELY(is_excluded || site->fate != CT_RECORDED)) {
        push(place, frame, site->level, is_excluded ? CT_EXCLUDED : site->fate);
        return true;
    }
    ct_recorder *recorder = ct_self.recorder;
    if (!ct_recorder_set_busy(recorder)) {
        return false;
    }
    push(place, frame, site->level, CT_RECORDED);
    bool is_done = ct_enter_fast(recorder, site->name, site->category, time);
    if (CT_UNLIKELY(!is_done)) {
        ct_self.stack.count--;
    }
    ct_recorder_release(recorder);
    return is_done;
}

static CT_ALWAYS_INLINE void begin(ct_zone_place place, const void *subject, naming way)
{
    if (way != BY_TEXT && !CT_UNLIKELY(ct_thread_activity != CT_IN_PROGRAM)) {
        ct_thread_set_activity(place.stack_pointer);
        bool is_done = begin_shortly(&place, subject);
        ct_thread_set_activity(CT_IN_PROGRAM);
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

/* Any zones inside this one were jumped out of. If it is not open at all, it began before the
 * recording did, or a switch of coroutines has ended it. */
static CT_NEVER_INLINE void end_slowly(uintptr_t id, uintptr_t stack_pointer,
                                       uintptr_t lowest_frame, bool has_returned)
{
    if (!ct_thread_claim(stack_pointer)) {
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

/* Zones need no `lowest_frame`, since no two that are open have one variable. The test of the frame
 * has no branch, as `has_returned` would often be mispredicted. */
static CT_ALWAYS_INLINE bool is_innermost(uintptr_t id, uintptr_t lowest_frame, bool has_returned)
{
    const ct_open_zone *zone = &ct_self.stack.zones[ct_self.stack.count];
    uintptr_t own = lowest_frame - has_returned * sizeof id;
    return (zone->id == id) & (zone->frame >= own) & ((zone->frame == own) | !has_returned);
}

/* A handler that comes before the claim may empty the stack, by joining another session. */
static CT_ALWAYS_INLINE bool end_shortly(uintptr_t id, uintptr_t lowest_frame, bool has_returned)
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
        bool is_done = end_shortly(id, lowest_frame, has_returned);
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
    if (ct_thread_claim(CT_CALLERS_STACK)) {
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
    if (!ct_thread_claim(CT_CALLERS_STACK)) {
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
    if (!ct_thread_claim(CT_CALLERS_STACK)) {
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
