/* calltree: the type of exact totals. */
#ifndef CALLTREE_SUM_H
#define CALLTREE_SUM_H

#include <stdint.h>

/* high * 2^64 + low. A sum of 64-bit durations can pass 64 bits, but no tree can pass 128. */
typedef struct ct_sum {
    uint64_t high;
    uint64_t low;
} ct_sum;

#endif
