/* A thread's open zones, and how to tell which of them the program has left without returning.
 *
 * A longjmp(), or an exception under Clang, skips the ends of the calls that it leaves. So each
 * zone keeps its *frame*: the address on the stack at which its function's return address lies.
 * Stacks grow down, so a callee's frame is always lower than its caller's. If a zone begins in a
 * frame that is higher than an open zone's, that one's function is gone.
 *
 * In the same frame, the new zone may be a function that was inlined, or a further CT_ZONE. It then
 * has the same return address, and begins at another instruction than any that is open there.
 * Otherwise the frame has been used again. So an inlined call that was jumped out of may stay open,
 * but only until it is made again or its frame returns, which keeps the depth bounded. */
#ifndef CT_PROFILER_STACK_H
#define CT_PROFILER_STACK_H

#include "core/base/compiler.h"
#include "profiler/sites.h"

/* Whether a call pushes its return address, so that the stack can be searched for it. */
#if defined(__x86_64__) || defined(__i386__)
#define CT_CALLS_PUSH true
#else
#define CT_CALLS_PUSH false
#endif

/* Where a zone begins. One of ct_profiler_begin() has no return address, and takes the place of the
 * zone around it. */
typedef struct ct_zone_place {
    uintptr_t id; /* the function, or the zone's variable */
    uintptr_t stack_pointer;
    uintptr_t return_address;
    uintptr_t code; /* as in ct_site */
    bool is_function;
} ct_zone_place;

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

/* Start from zero. Zones count from 1, after an entry that stands for the top of the stack. */
typedef struct ct_zone_stack {
    ct_open_zone *zones;
    size_t count;
    size_t capacity;
} ct_zone_stack;

/* Makes room for one more. False means that memory ran out. Call it behind a shield. */
bool ct_zone_stack_grow(ct_zone_stack *stack);
void ct_zone_stack_free(ct_zone_stack *stack);

/* The stack is read wherever it may be, so AddressSanitizer's guards must not count. */
__attribute__((no_sanitize("address"))) static inline uintptr_t ct_stack_word(uintptr_t address)
{
    return *(const uintptr_t *)address; /* NOLINT(performance-no-int-to-ptr): it was a pointer */
}

/* The frame of a zone that begins just as the last one at its site did, inside the innermost zone.
 * Else 0. The site's size may be too large, after an alloca(), so the stack is read only as far as
 * it is known to go: to the innermost frame, or with none open to that of the latest root. */
static CT_ALWAYS_INLINE uintptr_t ct_usual_frame(const ct_zone_stack *stack, const ct_site *site,
                                                 const ct_zone_place *place)
{
    const ct_open_zone *innermost = &stack->zones[stack->count];
    uintptr_t known_top = innermost[stack->count == 0].frame;
    uintptr_t frame = place->stack_pointer + site->frame_size;
    unsigned level = (frame == innermost->frame) * (innermost->level + 1U);
    bool is_usual = frame <= known_top && level == site->level &&
                    (!CT_CALLS_PUSH || ct_stack_word(frame) == place->return_address);
    return is_usual ? frame : 0;
}

/* Finds the frame of any zone, and teaches its site the size and the level. Returns how many of the
 * zones are still open. */
size_t ct_place_zone(const ct_zone_stack *stack, const ct_sites *sites, const ct_zone_place *place,
                     ct_site *site, uintptr_t *frame);

/* Whether what once had the stack pointer `earlier` must be gone, if it is now `later`. */
bool ct_is_unwound(uintptr_t earlier, uintptr_t later);

/* How many of the zones stay open when longjmp() restores this stack pointer. */
size_t ct_count_after_jump(const ct_zone_stack *stack, uintptr_t stack_pointer);

/* The number of the zone that ends, or 0 if it is not open. A function's frame lies above the stack
 * pointer, unless it `has_returned` by jumping to the hook as its last act. */
size_t ct_find_ending(const ct_zone_stack *stack, uintptr_t id, uintptr_t stack_pointer,
                      bool has_returned);

#endif
