/* What the machine allows: the least work that reads, checks or writes a file. It shares only
 * the allocator with the library, and keeps nothing that it builds. Each returns seconds. */
#ifndef BENCH_FLOOR_H
#define BENCH_FLOOR_H

#include <calltree/calltree.h>

/* Reads a file into huge pages. */
double floor_read(const char *path);

/* Checks every size, string id and arg type of a file in memory, and indexes each thread's ids. */
double floor_scan(const ct_bytes *file);

/* Writes the bytes to a new file with one call. */
double floor_write(const ct_bytes *file, const char *path);

#endif
