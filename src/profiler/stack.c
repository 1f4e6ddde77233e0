/* Works out which of a thread's open zones the program has left without ending them, by a
 * longjmp(), an exception or a switch of coroutines.
 *
 * Each open zone has a *frame*: the address on the stack at which its function's return address
 * lies. Stacks grow down, so a zone that begins in a higher frame than an open zone's shows that
 * the open zone's function is gone. Zones that share a frame, as inlined functions do, are told
 * apart by the instruction that began them, their *site*. stack.h has an example.
 *
 * A *zone* is a stretch of the program that is timed as one call: a block with a CT_ZONE, or a
 * call of a function that was built with -finstrument-functions. A zone's *level* is how many
 * zones are open around it in the same frame. Open zones are numbered from 1, the outermost first,
 * and zones[0] stands for the top of the stack. */
#include "profiler/stack.h"

#include <signal.h>

enum {
    FIRST_SLOT_COUNT = 128,
    FIRST_CAPACITY = 64,
    LARGEST_FRAME = 1 << 16 /* anything farther off may be on another stack, since freed */
};

/* ---- Memory ---------------------------------------------------------------------------------- */

static bool grow_sites(ct_sites *table)
{
    ct_sites larger = *table;
    larger.slot_count = table->slots ? 2 * table->slot_count : FIRST_SLOT_COUNT;
    larger.slots = ct_heap_allocate_zeroed(&ct_profiler_heap, larger.slot_count * sizeof(ct_site));
    if (!larger.slots) {
        return false;
    }
    for (size_t i = 0; table->slots && i < table->slot_count; i++) {
        const ct_site *site = &table->slots[i];
        *ct_site_slot(&larger, site->code, site->subject) = *site;
    }
    ct_sites_free(table);
    *table = larger;
    return true;
}

ct_site *ct_add_site(ct_sites *table, ct_site site)
{
    if (table->count >= table->slot_count / 2 && !grow_sites(table)) {
        return NULL;
    }
    ct_site *slot = ct_site_slot(table, site.code, site.subject);
    table->count++;
    *slot = site;
    return slot;
}

void ct_sites_free(ct_sites *table)
{
    ct_heap_release(&ct_profiler_heap, table->slots, table->slot_count * sizeof(ct_site));
    *table = (ct_sites){0};
}

/* A signal handler must not jump away while the zones move. */
bool ct_zone_stack_grow(ct_zone_stack *stack)
{
    ct_critical section;
    ct_enter_critical(&section);
    size_t capacity = stack->zones ? 2 * stack->capacity : FIRST_CAPACITY;
    ct_open_zone *zones = ct_heap_resize(&ct_profiler_heap, stack->zones,
                                         stack->capacity * sizeof *zones, capacity * sizeof *zones);
    if (zones) {
        zones[0] = (ct_open_zone){.frame = UINTPTR_MAX, .stack_pointer = UINTPTR_MAX};
        zones[stack->count + 1].frame = 0; /* ct_usual_frame() reads this while no zone is open */
        *stack = (ct_zone_stack){zones, stack->count, capacity};
    }
    ct_leave_critical(&section);
    return zones != NULL;
}

void ct_zone_stack_free(ct_zone_stack *stack)
{
    ct_heap_release(&ct_profiler_heap, stack->zones, stack->capacity * sizeof *stack->zones);
    *stack = (ct_zone_stack){0};
}

/* ---- The stack of signal handlers ------------------------------------------------------------ */

/* A handler may run on a stack of its own, which lies anywhere in memory. Addresses on that stack
 * cannot be compared with those on the thread's usual one. */
static stack_t signal_stack(void)
{
    stack_t own = {0};
    sigaltstack(NULL, &own);
    return own;
}

/* Whether an address lies on the signal stack. The subtraction wraps around for one below it. The
 * stack's lowest address does not count: if the signal stack is a local array, that address is
 * also the stack pointer of the function that declares it. */
static bool is_on(const stack_t *own, uintptr_t address)
{
    return address - (uintptr_t)own->ss_sp - 1 < own->ss_size;
}

/* Whether the function whose stack pointer was `earlier` is gone, now that the pointer is `later`.
 * On one stack, it is gone unless `later` is lower. Across the two stacks, it is gone if it was on
 * the signal stack. */
static bool is_unwound(const stack_t *own, uintptr_t earlier, uintptr_t later)
{
    return is_on(own, earlier) == is_on(own, later) ? earlier <= later : is_on(own, earlier);
}

bool ct_is_unwound(uintptr_t earlier, uintptr_t later)
{
    stack_t own = signal_stack();
    return is_unwound(&own, earlier, later);
}

/* If `stack_pointer` is on the signal stack, gives the count of the zones that the handler
 * interrupted, which stay open wherever they lie. Otherwise gives 0. */
static size_t count_interrupted(const ct_zone_stack *stack, uintptr_t stack_pointer)
{
    stack_t own = signal_stack();
    size_t count = is_on(&own, stack_pointer) ? stack->count : 0;
    while (count > 0 && is_on(&own, stack->zones[count].frame)) {
        count--;
    }
    return count;
}

/* ---- Frames ---------------------------------------------------------------------------------- */

/* Whether `code` lies in the function of an open zone. */
static bool holds_code(const ct_sites *sites, const ct_open_zone *zone, uintptr_t code)
{
    const ct_site *site = zone->is_function ? ct_find_site(sites, zone->code, zone->id) : NULL;
    return site && code - zone->id < site->own_size;
}

/* Finds the frame of a zone that begins, by searching the stack upwards for its return address.
 * The search may stop early, at a stale copy of that address among the function's own variables. A
 * frame that is too low can hide a jump, but never feigns one.
 *
 * The second loop corrects that where it can. If the caller is an open function, its call put the
 * return address just below its own stack pointer. On a processor whose calls push nothing, the
 * stack pointer stands in for the frame. */
static uintptr_t find_frame(const ct_zone_stack *stack, const ct_sites *sites,
                            const ct_zone_location *location)
{
    uintptr_t frame = location->stack_pointer;
    while (CT_CALLS_PUSH && ct_stack_word(frame) != location->return_address) {
        frame += sizeof frame;
    }
    for (size_t i = stack->count; CT_CALLS_PUSH && location->is_function && i > 0; i--) {
        const ct_open_zone *caller = &stack->zones[i];
        uintptr_t pushed = caller->stack_pointer - sizeof frame;
        if (pushed >= frame && holds_code(sites, caller, location->return_address)) {
            bool is_near = pushed - frame < LARGEST_FRAME;
            return is_near && ct_stack_word(pushed) == location->return_address ? pushed : frame;
        }
    }
    return frame;
}

/* Whether an open zone is gone, now that the zone `next` begins in the same frame or a higher one.
 * The open zone stays only if the two can share a frame, so it is gone in each of these cases:
 *
 * 1. It has another return address, or its frame lies below the new stack pointer.
 *
 * 2. The same zone begins again at the same instruction.
 *
 * 3. It is the function that owned the frame (level 0), and `next` is another function that was
 * not inlined (`own_size` is above 0), and so owns the frame now. */
static bool is_left(const ct_open_zone *zone, const ct_zone_location *next, const ct_site *site)
{
    bool is_replaced = site->own_size > 0 && zone->is_function && zone->level == 0;
    return zone->return_address != next->return_address || zone->frame < next->stack_pointer ||
           (zone->id == next->id ? zone->code == next->code : is_replaced);
}

/* How many zones stay open when `next` begins in `frame`. The first `floor` always do. */
static size_t count_open(const ct_zone_stack *stack, size_t floor, const ct_zone_location *next,
                         const ct_site *site, uintptr_t frame)
{
    size_t count = stack->count;
    for (size_t i = count; i > floor && stack->zones[i].frame <= frame; i--) {
        count = is_left(&stack->zones[i], next, site) ? i - 1 : count;
    }
    return count;
}

/* Asking for the signal stack takes a system call, so that is done only if a zone seems gone. */
size_t ct_locate_zone(const ct_zone_stack *stack, const ct_sites *sites,
                      const ct_zone_location *location, ct_site *site, uintptr_t *frame)
{
    *frame = find_frame(stack, sites, location);
    size_t count = count_open(stack, 0, location, site, *frame);
    if (count < stack->count) {
        count = count_open(stack, count_interrupted(stack, location->stack_pointer), location, site,
                           *frame);
    }
    const ct_open_zone *outer = &stack->zones[count];
    bool shares_frame = outer->frame <= *frame && outer->return_address == location->return_address;
    site->level = shares_frame ? (uint8_t)(outer->level + 1) : 0;
    site->frame_size = (uint32_t)(*frame - location->stack_pointer);
    return count;
}

/* Zones with a lower stack pointer than the jump's are left. Those with the same one belong to the
 * function that called setjmp(), and stay, unless they are functions that were inlined in it. A
 * function that calls setjmp() is never inlined, so the jump cannot land in one of those. */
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

/* A function that recurses has several open zones with one id. The one that ends is normally the
 * innermost whose frame is not below the stack pointer, and any in lower frames were jumped out
 * of. But if the function `has_returned`, its own frame is below the stack pointer too, and it is
 * the outermost of those lower zones, which is `lower`. */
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
