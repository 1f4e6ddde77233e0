/* Hints that GCC and Clang understand. None changes what the code does. */
#ifndef CT_CORE_BASE_COMPILER_H
#define CT_CORE_BASE_COMPILER_H

#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define CT_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define CT_ALWAYS_INLINE inline __attribute__((always_inline))
#define CT_NEVER_INLINE __attribute__((noinline))
#define CT_COLD __attribute__((cold)) /* code that leads to such a call is compiled for size */
#define CT_UNLIKELY(condition) __builtin_expect(!!(condition), 0)
#else
#define CT_PRINTF(format_at, first_at)
#define CT_ALWAYS_INLINE inline
#define CT_NEVER_INLINE
#define CT_COLD
#define CT_UNLIKELY(condition) (condition)
#endif

/* The amalgamation pastes the core's headers into one .c file. Clang would then warn of their
 * inline functions that only the other libraries call. An ordinary build is not affected. */
#if defined(__clang__) && __INCLUDE_LEVEL__ == 0
#pragma clang diagnostic ignored "-Wunused-function"
#endif

#define CT_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Starts to fetch the memory `distance` bytes from `base`, which need not exist. */
static CT_ALWAYS_INLINE void ct_prefetch(const void *base, ptrdiff_t distance)
{
#if defined(__GNUC__)
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): a pointer may not be moved outside its block */
    __builtin_prefetch((const void *)((uintptr_t)base + (uintptr_t)distance));
#else
    (void)base;
    (void)distance;
#endif
}

#endif
