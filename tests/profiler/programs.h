/* Building the programs of tests/fixtures/programs as a user would, and asking about their trees.
 */
#ifndef TEST_PROFILER_PROGRAMS_H
#define TEST_PROFILER_PROGRAMS_H

#include "profiler/results.h"

/* What links the profiler. */
const char *profiler_flags(void);

/* `compiler` may hold options, and `rest` follows the source: "-o work", say. */
void compile(const char *compiler, const char *source, const char *rest);

/* Builds NAME.c as NAME, with -finstrument-functions. */
void instrument(const char *name);

/* Each path of names, sorted, with its count of calls: "main 1, main/work 5". */
const char *paths_in(const char *file);

/* A column of a function's row in the flat report, or 0 if it has no row. */
uint64_t figure_of(const char *file, const char *name, const char *column);

/* A member of `calltree info --json`. */
uint64_t count_in(const char *file, const char *member);

#define MILLISECONDS(count) ((count)*UINT64_C(1000000))

#endif
