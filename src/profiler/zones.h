/* Beginning and ending zones. An instrumented function is a zone too. */
#ifndef CT_PROFILER_ZONES_H
#define CT_PROFILER_ZONES_H

#include "profiler/host.h"

/* The bodies of the hooks. See profiler/stack.h for what they are told. */
CT_EXPORTED void ct_function_begin(const void *function, const void *return_address, uintptr_t code,
                                   uintptr_t stack_pointer);
CT_EXPORTED void ct_function_end(const void *function, uintptr_t stack_pointer, bool has_returned);

#endif
