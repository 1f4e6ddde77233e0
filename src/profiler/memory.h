/* The profiler's memory, which never comes from malloc(). */
#ifndef CT_PROFILER_MEMORY_H
#define CT_PROFILER_MEMORY_H

#include "core/base/heap.h"

/* Safe in a signal handler. */
extern ct_heap ct_profiler_heap;

/* For the child of a fork(), whatever the parent's other threads were doing. */
void ct_profiler_restart_memory(void);

#endif
