/* Nanoseconds of CLOCK_MONOTONIC, which all processes of a machine share, read from the cycle
 * counter. A thread asks the system a few times a millisecond, and in between counts on at the rate
 * that it last saw. So nothing is calibrated at the start, and the two clocks never drift apart. */
#ifndef CT_PROFILER_CLOCK_H
#define CT_PROFILER_CLOCK_H

#include <stdbool.h>
#include <stdint.h>

/* One for each thread. Start from zero. To *set* a clock is to ask the system for the time, and to
 * note it in `time` with the counter's value in `ticks`. */
typedef struct ct_clock {
    uint64_t ticks; /* when it was last set */
    uint64_t time;
    uint64_t rate;   /* nanoseconds in 2^32 ticks */
    uint64_t span;   /* the ticks for which that holds; 0 without a counter */
    uint64_t latest; /* the time last given, since setting the clock may move it back */
} ct_clock;

/* CLOCK_MONOTONIC, from the system. */
uint64_t ct_system_time(void);

/* What must be added to that time to give the wall clock's, on which hosts line up. */
int64_t ct_wall_clock_origin(void);

/* Whether the processor has a counter that ticks at one rate in every power state. */
bool ct_has_steady_ticks(void);

static inline uint64_t ct_ticks(void)
{
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#else
    return 0;
#endif
}

/* Returns `time`, or the latest time given if that is later, so that the clock never goes back. */
static inline uint64_t ct_clock_advance(ct_clock *clock, uint64_t time)
{
    clock->latest = time > clock->latest ? time : clock->latest;
    return clock->latest;
}

/* Works out the time from the counter alone. False means that the last setting is too old for
 * that, and the caller must call ct_clock_set(). */
static inline bool ct_clock_read(ct_clock *clock, uint64_t *time)
{
    uint64_t passed = clock->span > 0 ? ct_ticks() - clock->ticks : 0;
    if (passed >= clock->span) {
        return false;
    }
    *time = ct_clock_advance(clock, clock->time + (passed * clock->rate >> 32));
    return true;
}

/* Asks the system for the time, and returns it. */
uint64_t ct_clock_set(ct_clock *clock);

#endif
