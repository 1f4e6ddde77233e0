/* The public functions that start, snapshot and stop the profiler. Their work is done in session.c.
 *
 * They have a file of their own because the linker takes a file from an archive only if the program
 * uses it. session.c can therefore tell whether the program calls any of them. If it does, nothing
 * is recorded until it says so. If not, recording begins with the first instrumented function. */
#include "profiler/profiler.h"

/* Takes the hooks and the zones from the archive too, for libraries that the program opens. */
extern const bool ct_profiler_has_hooks;
__attribute__((used)) static const bool *const hooks = &ct_profiler_has_hooks;

ct_status ct_profiler_start(const char *path, const ct_profiler_options *options, ct_error *error)
{
    return ct_session_start(path, options, error);
}

ct_status ct_profiler_snapshot(const char *path, ct_error *error)
{
    return ct_session_snapshot(path, error);
}

ct_status ct_profiler_stop(ct_error *error)
{
    return ct_session_stop(error);
}
