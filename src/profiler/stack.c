#include "profiler/stack.h"

#include "profiler/memory.h"

#include <signal.h>

enum {
    FIRST_CAPACITY = 64,
    LARGEST_FRAME = 1 << 16 /* anything farther off may be on another stack, since freed */
};

bool ct_zone_stack_grow(ct_zone_stack *stack)
{
    size_t capacity = stack->zones ? 2 * stack->capacity : FIRST_CAPACITY;
    ct_open_zone *zones = ct_heap_resize(&ct_profiler_heap, stack->zones,
                                         stack->capacity * sizeof *zones, capacity * sizeof *zones);
    if (!zones) {
        return false;
    }
    zones[0] = (ct_open_zone){.frame = UINTPTR_MAX, .stack_pointer = UINTPTR_MAX};
    zones[stack->count + 1].frame = 0;
    stack->zones = zones;
    stack->capacity = capacity;
    return true;
}

void ct_zone_stack_free(ct_zone_stack *stack)
{
    ct_heap_release(&ct_profiler_heap, stack->zones, stack->capacity * sizeof *stack->zones);
    *stack = (ct_zone_stack){0};
}

static stack_t signal_stack(void)
{
    stack_t own = {0};
    sigaltstack(NULL, &own);
    return own;
}

/* Its lowest address does not count: that is also the stack pointer of a function whose array it
 * is. */
static bool is_on(const stack_t *own, uintptr_t address)
{
    return address - (uintptr_t)own->ss_sp - 1 < own->ss_size;
}

static bool is_unwound(const stack_t *own, uintptr_t earlier, uintptr_t later)
{
    return is_on(own, earlier) == is_on(own, later) ? earlier <= later : is_on(own, earlier);
}

bool ct_is_unwound(uintptr_t earlier, uintptr_t later)
{
    stack_t own = signal_stack();
    return is_unwound(&own, earlier, later);
}

/* A signal handler may run on a stack of its own, anywhere in memory. If `stack_pointer` is on
 * that, gives the count of the zones that the handler interrupted, and else 0. */
static size_t count_interrupted(const ct_zone_stack *stack, uintptr_t stack_pointer)
{
    stack_t own = signal_stack();
    size_t count = is_on(&own, stack_pointer) ? stack->count : 0;
    while (count > 0 && is_on(&own, stack->zones[count].frame)) {
        count--;
    }
    return count;
}

static bool holds_code(const ct_sites *sites, const ct_open_zone *zone, uintptr_t code)
{
    const ct_site *site = zone->is_function ? ct_find_site(sites, zone->code, zone->id) : NULL;
    return site && code - zone->id < site->own_size;
}

/* If the caller is an open function, its call put the return address just below its stack pointer.
 * Else the stack is searched, which may first find a stale copy. That lies in the same frame, so it
 * can hide a jump but never feign one. Where a call pushes nothing, the stack pointer stands in. */
static uintptr_t find_frame(const ct_zone_stack *stack, const ct_sites *sites,
                            const ct_zone_place *place)
{
    uintptr_t frame = place->stack_pointer;
    while (CT_CALLS_PUSH && ct_stack_word(frame) != place->return_address) {
        frame += sizeof frame;
    }
    for (size_t i = stack->count; CT_CALLS_PUSH && place->is_function && i > 0; i--) {
        const ct_open_zone *caller = &stack->zones[i];
        uintptr_t pushed = caller->stack_pointer - sizeof frame;
        if (pushed >= frame && holds_code(sites, caller, place->return_address)) {
            bool is_near = pushed - frame < LARGEST_FRAME;
            return is_near && ct_stack_word(pushed) == place->return_address ? pushed : frame;
        }
    }
    return frame;
}

/* A function that begins in its own code is not inlined in any other. */
static bool is_left(const ct_open_zone *zone, const ct_zone_place *next, const ct_site *site)
{
    bool is_replaced = site->own_size > 0 && zone->is_function && zone->level == 0;
    return zone->return_address != next->return_address || zone->frame < next->stack_pointer ||
           (zone->id == next->id ? zone->code == next->code : is_replaced);
}

static size_t count_open(const ct_zone_stack *stack, size_t floor, const ct_zone_place *next,
                         const ct_site *site, uintptr_t frame)
{
    size_t count = stack->count;
    for (size_t i = count; i > floor && stack->zones[i].frame <= frame; i--) {
        count = is_left(&stack->zones[i], next, site) ? i - 1 : count;
    }
    return count;
}

size_t ct_place_zone(const ct_zone_stack *stack, const ct_sites *sites, const ct_zone_place *place,
                     ct_site *site, uintptr_t *frame)
{
    *frame = find_frame(stack, sites, place);
    size_t count = count_open(stack, 0, place, site, *frame);
    if (count < stack->count) {
        count =
            count_open(stack, count_interrupted(stack, place->stack_pointer), place, site, *frame);
    }
    const ct_open_zone *outer = &stack->zones[count];
    bool shares_frame = outer->frame <= *frame && outer->return_address == place->return_address;
    site->level = shares_frame ? (uint8_t)(outer->level + 1) : 0;
    site->frame_size = (uint32_t)(*frame - place->stack_pointer);
    return count;
}

/* A function that calls setjmp() is never inlined, so those inlined in it are all left. */
size_t ct_count_after_jump(const ct_zone_stack *stack, uintptr_t stack_pointer)
{
    stack_t own = signal_stack();
    size_t count = stack->count;
    for (size_t i = count; i > 0 && is_unwound(&own, stack->zones[i].stack_pointer, stack_pointer);
         i--) {
        const ct_open_zone *zone = &stack->zones[i];
        if (zone->stack_pointer != stack_pointer || (zone->is_function && zone->level > 0)) {
            count = i - 1;
        }
    }
    return count;
}

/* Of a function that recurses, the calls in lower frames were jumped out of. */
size_t ct_find_ending(const ct_zone_stack *stack, uintptr_t id, uintptr_t stack_pointer,
                      bool has_returned)
{
    size_t lower = 0;
    size_t i = stack->count;
    for (; i > 0 && stack->zones[i].frame < stack_pointer; i--) {
        lower = stack->zones[i].id == id ? i : lower;
    }
    if (has_returned && lower > 0) {
        return lower;
    }
    while (i > 0 && stack->zones[i].id != id) {
        i--;
    }
    return i > 0 ? i : lower;
}
