/* The two hooks that code built with -finstrument-functions calls, at the start and the end of
 * every function. They only note where they were called from, and pass that on to zones.c. */
#include "profiler/profiler.h"

/* The C library has hooks that do nothing. A library that links the profiler and is opened later
 * would get those, unless its calls are bound to these when it is linked. */
#ifdef CT_PRELOADED
#define HOOK CT_EXPORTED
#else
#define HOOK __attribute__((visibility("protected")))
#endif

/* By this, session.c can tell that the linker took this file from the archive. */
extern const bool ct_profiler_has_hooks;
const bool ct_profiler_has_hooks = true;

/* NOLINTBEGIN(bugprone-reserved-identifier): the compiler chooses these names */

HOOK void __cyg_profile_func_enter(void *function, void *return_address);
HOOK void __cyg_profile_func_exit(void *function, void *return_address);

void __cyg_profile_func_enter(void *function, void *return_address)
{
    ct_function_begin(function, return_address, CT_CALLERS_CODE, CT_CALLERS_STACK);
}

/* A compiler may jump here as the function's last act, instead of calling. The hook's own return
 * address is then the function's, which tells zones.c that the function's frame is gone already. */
void __cyg_profile_func_exit(void *function, void *return_address)
{
    ct_function_end(function, CT_CALLERS_STACK, CT_CALLERS_CODE == (uintptr_t)return_address);
}

/* NOLINTEND(bugprone-reserved-identifier) */
