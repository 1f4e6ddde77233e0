/* The two standard workloads: eight threads, two to a process. */
#ifndef BENCH_WORKLOAD_H
#define BENCH_WORKLOAD_H

#include "bench/bench.h"

typedef enum workload {
    WORKLOAD_IO,  /* shallow I/O calls with four args each */
    WORKLOAD_FUNC /* deep function calls, 2,000 names, no args */
} workload;

const char *workload_name(workload kind);

/* Records the workload with enter and leave. The caller finishes and frees the builder. */
ct_builder *workload_record(workload kind, size_t calls);

/* Finishes a builder, frees it, and returns the tree. */
ct_tree *workload_finish(ct_builder *builder);

/* Writes the workload to a file: by the reference if there is one, else by the builder. */
void workload_write(workload kind, size_t calls, const char *path);

ct_tree *workload_load(const char *path);

/* The peak resident memory of loading a file, in bytes. */
double workload_load_memory(const char *path);

/* A seeded generator. */
uint64_t workload_random(uint64_t *state);

#endif
