/* What each thread records. An instrumented function is a zone too. */
#ifndef CT_PROFILER_ZONES_H
#define CT_PROFILER_ZONES_H

#include "profiler/host.h"

/* Where the running function was called from: the next instruction, and the stack pointer. */
#define CT_CALLERS_CODE ((uintptr_t)__builtin_return_address(0))
#define CT_CALLERS_STACK ((uintptr_t)__builtin_dwarf_cfa())

/* The bodies of the hooks. See profiler/stack.h for what they are told. */
CT_EXPORTED void ct_function_begin(const void *function, const void *return_address, uintptr_t code,
                                   uintptr_t stack_pointer);
CT_EXPORTED void ct_function_end(const void *function, uintptr_t stack_pointer, bool has_returned);

/* The thread is about to do one of these things. */
CT_EXPORTED void ct_before_longjmp(uintptr_t target_stack_pointer);
CT_EXPORTED void ct_before_switch(bool may_come_back);
CT_EXPORTED void ct_before_vfork(void);

#endif
