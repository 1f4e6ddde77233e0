/* The profiler's clock: nanoseconds of CLOCK_MONOTONIC, at the cost of reading the cycle counter.
 *
 * Each thread has a ct_clock. *Setting* it reads the counter and the system's clock together, and
 * works out the counter's rate since the last setting. For a short span of ticks after that, the
 * time is computed from the counter alone (ct_clock_read() in clock.h). Where there is no steady
 * counter the span is 0, and every reading asks the system. */
#include "profiler/clock.h"

#include <stdatomic.h>
#include <time.h>

#if defined(__x86_64__) && !defined(CT_PORTABLE)
#include <cpuid.h>
#define HAS_COUNTER
#endif

enum {
    LONGEST_SPAN = 1 << 20,  /* ticks between settings: a fraction of a millisecond */
    SLOWEST_READING = 1 << 9 /* ticks; a slower setting was interrupted, and is not used */
};

uint64_t ct_system_time(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

/* A reading may be interrupted, so the quickest of a few is taken. */
int64_t ct_wall_clock_origin(void)
{
    int64_t origin = 0;
    uint64_t quickest = UINT64_MAX;
    for (int i = 0; i < 4; i++) {
        struct timespec wall;
        uint64_t before = ct_system_time();
        clock_gettime(CLOCK_REALTIME, &wall);
        uint64_t reading = ct_system_time() - before;
        if (reading < quickest) {
            quickest = reading;
            origin =
                (int64_t)wall.tv_sec * 1000000000 + wall.tv_nsec - (int64_t)(before + reading / 2);
        }
    }
    return origin;
}

bool ct_has_steady_ticks(void)
{
#ifdef HAS_COUNTER
    static atomic_uint features; /* kept, since a virtual machine takes microseconds to answer */
    if (atomic_load_explicit(&features, memory_order_relaxed) == 0) {
        unsigned unused = 0;
        unsigned power_features = 0;
        __get_cpuid(0x80000007, &unused, &unused, &unused, &power_features);

        /* The lowest bit is set so that 0 always means "not asked yet". */
        atomic_store(&features, power_features | 1);
    }
    return atomic_load_explicit(&features, memory_order_relaxed) & 1 << 8; /* "invariant TSC" */
#else
    return false;
#endif
}

uint64_t ct_clock_set(ct_clock *clock)
{
    if (!ct_has_steady_ticks()) {
        return ct_clock_advance(clock, ct_system_time());
    }
    uint64_t before = ct_ticks();
    uint64_t time = ct_system_time();
    uint64_t reading = ct_ticks() - before;
    clock->span = 0;
    if (reading <= SLOWEST_READING) {
        /* The system's time is taken to belong to the middle of the reading. `ticks` and
         * `passed` are the ticks and the nanoseconds since the last setting. */
        uint64_t ticks = before + reading / 2 - clock->ticks;
        uint64_t passed = time - clock->time;

        /* A rate serves for at most twice as long as it was watched, which bounds its error. After
         * a second or more the machine may have slept, so the watch begins anew. */
        if (ticks > 0 && ticks <= UINT32_MAX && passed <= UINT32_MAX) {
            clock->rate = (passed << 32) / ticks;
            clock->span = 2 * ticks < LONGEST_SPAN ? 2 * ticks : LONGEST_SPAN;
        }
        clock->ticks += ticks;
        clock->time = time;
    }
    return ct_clock_advance(clock, time);
}
