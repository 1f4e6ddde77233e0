/* What -finstrument-functions calls. */
#include "profiler/zones.h"

/* The C library has hooks that do nothing. A library that links the profiler and is opened later
 * would get those, unless its calls are bound to these when it is linked. */
#ifdef CT_PRELOADED
#define HOOK CT_EXPORTED
#else
#define HOOK __attribute__((visibility("protected")))
#endif

extern const bool ct_profiler_has_hooks;
const bool ct_profiler_has_hooks = true;

/* NOLINTBEGIN(bugprone-reserved-identifier): the compiler chooses these names */

HOOK void __cyg_profile_func_enter(void *function, void *return_address);
HOOK void __cyg_profile_func_exit(void *function, void *return_address);

void __cyg_profile_func_enter(void *function, void *return_address)
{
    ct_function_begin(function, return_address, CT_CALLERS_CODE, CT_CALLERS_STACK);
}

void __cyg_profile_func_exit(void *function, void *return_address)
{
    ct_function_end(function, CT_CALLERS_STACK, CT_CALLERS_CODE == (uintptr_t)return_address);
}

/* NOLINTEND(bugprone-reserved-identifier) */
