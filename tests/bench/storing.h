/* Timed saves and loads of a file, as sides of a race. The path's extension picks the encoding. */
#ifndef BENCH_STORING_H
#define BENCH_STORING_H

#include "bench/bench.h"

typedef struct contender {
    const ct_tree *tree;
    unsigned threads;
    const char *path;
} contender;

/* Each takes a contender and returns seconds. Saving is at the default level. */
double timed_save(void *context);
double timed_load(void *context);

#endif
