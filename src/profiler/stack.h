/* A thread's open zones, and how to tell which of them the program has left without returning.
 *
 * A longjmp(), or an exception under Clang, skips the ends of the calls that it leaves. So each
 * zone keeps its *frame*: the address on the stack at which its function's return address lies.
 * Stacks grow down, so a callee's frame is always lower than its caller's:
 *
 *     0x7f00  main
 *     0x7e80    parse        If a zone now begins with the frame 0x7e80, or any higher one,
 *     0x7e00      expect     then `expect` is gone, and is ended as unfinished.
 *
 * In the same frame as an open zone, the new zone may be a function that was inlined, or a further
 * CT_ZONE. It then has the same return address, and begins at another instruction than any zone
 * that is open there. Otherwise the frame has been used again, and its zones are gone. So an
 * inlined call that was jumped out of may stay open, but only until it is made again or its frame
 * returns, which keeps the depth bounded.
 *
 * Finding a frame takes a search of the stack. So each *site*, an instruction in the program that
 * begins zones, remembers where its frame lay the last time, and that is tried first.
 *
 * A *zone* is a stretch of the program that is timed as one call: a block with a CT_ZONE, or a
 * call of a function that was built with -finstrument-functions. Its *fate* says whether a filter
 * leaves it out, or it goes to the thread's *recorder*, which stores the calls. */
#ifndef CT_PROFILER_STACK_H
#define CT_PROFILER_STACK_H

#include "profiler/profiler.h"

/* Whether a call pushes its return address, so that the stack can be searched for it. */
#if defined(__x86_64__) || defined(__i386__)
#define CT_CALLS_PUSH true
#else
#define CT_CALLS_PUSH false
#endif

/* ---- Sites ----------------------------------------------------------------------------------- */

/* What a thread has learnt of one site. */
typedef struct ct_site {
    uintptr_t code;    /* the instruction after the call of the profiler; 0 in an empty slot */
    uintptr_t subject; /* the function or the literal that gives the name */
    uint32_t name;     /* the recorder's ids of the name and the category */
    uint32_t category;
    uint32_t frame_size; /* from the stack pointer there to the return address, when last seen */
    uint32_t own_size; /* of the function's code; 0 if `code` lies in one that it was inlined in */
    uint8_t level;     /* that of its ct_open_zone, when last seen */
    uint8_t fate;      /* a ct_fate */
} ct_site;

/* A hash table with the sites in its slots. It is searched for every call, so it cannot afford
 * ct_map's function call, stronger hash and second fetch from memory. Start from zero. */
typedef struct ct_sites {
    ct_site *slots;
    size_t slot_count;
    size_t count;
} ct_sites;

/* The slot that holds the site, or the empty one where it belongs. */
static inline ct_site *ct_site_slot(const ct_sites *table, uintptr_t code, uintptr_t subject)
{
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    for (size_t at = (size_t)((code + 3 * subject) * golden_ratio >> 32);; at++) {
        ct_site *slot = &table->slots[at & (table->slot_count - 1)];
        if ((slot->code == code && slot->subject == subject) || slot->code == 0) {
            return slot;
        }
    }
}

static inline ct_site *ct_find_site(const ct_sites *table, uintptr_t code, uintptr_t subject)
{
    ct_site *slot = table->slots ? ct_site_slot(table, code, subject) : NULL;
    return slot && slot->code != 0 ? slot : NULL;
}

/* Returns the table's copy, which lasts until the next is added. NULL means that memory ran out. */
ct_site *ct_add_site(ct_sites *table, ct_site site);
void ct_sites_free(ct_sites *table);

/* ---- Zones ----------------------------------------------------------------------------------- */

/* Where the program is when a zone begins. A zone of ct_profiler_begin() has no return address, and
 * counts as lying where the zone around it does. */
typedef struct ct_zone_location {
    uintptr_t id; /* the function, or the zone's variable */
    uintptr_t stack_pointer;
    uintptr_t return_address;
    uintptr_t code; /* as in ct_site */
    bool is_function;
} ct_zone_location;

/* A zone that has begun, whether or not it is recorded. It starts with its ct_zone_location. */
typedef struct ct_open_zone {
    uintptr_t id;
    uintptr_t stack_pointer;
    uintptr_t return_address;
    uintptr_t code;
    uintptr_t frame;
    uint32_t depth;   /* how many calls the recorder has open, up to and with this one */
    uint8_t level;    /* how many zones are open around it in the same frame, modulo 256 */
    bool is_function; /* with a level above 0, it was inlined */
    uint8_t fate;     /* a ct_fate */
} ct_open_zone;

/* Start from zero. Zones count from 1, after an item that stands for the top of the stack. */
typedef struct ct_zone_stack {
    ct_open_zone *zones;
    size_t count;
    size_t capacity;
} ct_zone_stack;

/* Makes room for one more. False means that memory ran out. */
bool ct_zone_stack_grow(ct_zone_stack *stack);
void ct_zone_stack_free(ct_zone_stack *stack);

/* The stack is read wherever it may be, so AddressSanitizer's guards must not count. */
__attribute__((no_sanitize("address"))) static inline uintptr_t ct_stack_word(uintptr_t address)
{
    return *(const uintptr_t *)address; /* NOLINT(performance-no-int-to-ptr): it was a pointer */
}

/* The quick way to a new zone's frame. It guesses that the frame is as far above the stack pointer
 * as it was the last time at this site. It returns that frame if the return address is there and
 * no open zone has been left, and else 0.
 *
 * After an alloca(), the guess may lie beyond the top of the stack. So it is read only up to
 * `known_top`, which is the innermost zone's frame. With no zone open, zones[1] still has the
 * frame of the latest outermost zone, and that is used. */
static CT_ALWAYS_INLINE uintptr_t ct_usual_frame(const ct_zone_stack *stack, const ct_site *site,
                                                 const ct_zone_location *location)
{
    const ct_open_zone *innermost = &stack->zones[stack->count];
    uintptr_t known_top = innermost[stack->count == 0].frame;
    uintptr_t frame = location->stack_pointer + site->frame_size;

    /* One more than the innermost zone's level if the two share a frame, and else 0. */
    unsigned level = (frame == innermost->frame) * (innermost->level + 1U);
    bool is_usual = frame <= known_top && level == site->level &&
                    (!CT_CALLS_PUSH || ct_stack_word(frame) == location->return_address);
    return is_usual ? frame : 0;
}

/* Finds the frame of any zone, and stores its size and level in the site. Returns how many of the
 * zones are still open. */
size_t ct_locate_zone(const ct_zone_stack *stack, const ct_sites *sites,
                      const ct_zone_location *location, ct_site *site, uintptr_t *frame);

/* Whether the function whose stack pointer was `earlier` must be gone, now that it is `later`. */
bool ct_is_unwound(uintptr_t earlier, uintptr_t later);

/* How many of the zones stay open when longjmp() restores this stack pointer. */
size_t ct_count_after_jump(const ct_zone_stack *stack, uintptr_t stack_pointer);

/* The number of the zone that ends, or 0 if it is not open. A function's frame lies above the stack
 * pointer, unless it `has_returned` by jumping to the hook as its last act. */
size_t ct_find_ending(const ct_zone_stack *stack, uintptr_t id, uintptr_t stack_pointer,
                      bool has_returned);

#endif
