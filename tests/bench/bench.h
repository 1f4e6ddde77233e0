/* What the benchmark suites share. Any failure ends the program. */
#ifndef BENCH_BENCH_H
#define BENCH_BENCH_H

#include "core/base/compiler.h"

#include <calltree/calltree.h>

/* One side of a comparison. `run` does the work once and returns the seconds that count. */
typedef struct bench_side {
    double (*run)(void *context);
    void *context;
    double best; /* set by bench_race(); 0 for a side whose `run` is NULL */
} bench_side;

/* Runs the sides in turn, round after round, so that noise falls on all alike. */
void bench_race(bench_side *sides, size_t count, int rounds);

typedef enum bench_goal {
    BENCH_NO_TARGET,
    BENCH_AT_LEAST,
    BENCH_AT_MOST
} bench_goal;

void bench_heading(const char *format, ...) CT_PRINTF(1, 2);

/* Prints two times and their ratio: the peer's over ours (a speed-up), except that for
 * BENCH_AT_MOST it is ours over the peer's. A peer's time of 0 prints as skipped. */
void bench_compare(const char *label, double ours, double peer, bench_goal goal, double target);

/* Prints any other figure. */
void bench_figure(const char *label, double value, const char *unit, bench_goal goal,
                  double target);

double bench_now(void);

/* `full`, or a hundredth of it under --quick. */
size_t bench_size(size_t full);

/* Whether only the main comparisons with peers are wanted. */
bool bench_wants_only_peers(void);

/* The target that holds for this build's deflate library. */
double bench_target(double with_isal, double with_zlib);

/* The reference serializer's path, or NULL. */
const char *bench_reference(void);

_Noreturn void bench_fail(const char *format, ...) CT_PRINTF(1, 2);
void bench_check(ct_status status, const ct_error *error);

/* Runs a line of sh, which must succeed, and returns the seconds that it took. */
double bench_shell(const char *format, ...) CT_PRINTF(1, 2);

/* Of this process, so far. */
double bench_peak_resident_bytes(void);

/* Runs `work` in a child process, and returns the bytes by which its peak resident memory rose. */
double bench_peak_memory(void (*work)(void *context), void *context);

double bench_file_size(const char *path);

/* Keeps the compiler from dropping the work that made `result`. */
void bench_use(uint64_t result);

#endif
