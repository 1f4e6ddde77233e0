/* The process's recording, from its start to its file, and through fork and exit.
 *
 * A process may hold several copies of the profiler: in the program, in its libraries and
 * preloaded. All ways in are exported, so the loader sends them to one copy, and the others stay
 * idle. */
#ifndef CT_PROFILER_SESSION_H
#define CT_PROFILER_SESSION_H

#include "profiler/files.h"
#include "profiler/host.h"

#include <stdatomic.h>

#define CT_NO_EPOCH UINT_MAX

enum {
    CT_THREAD_NAME_SIZE = 16 /* the kernel's, with the NUL */
};

/* Stopping never waits for a thread. The builder then takes nothing more, and is freed when the
 * last of its threads has noticed. */
typedef struct ct_session {
    ct_builder *builder;
    atomic_size_t users;
    ct_filter filter;
    ct_files files;
} ct_session;

/* The epoch is a number that changes whenever what threads remember is out of date. It lies in a
 * page that the kernel wipes in a child, so a child notices even if clone() made it. */
extern atomic_uint *_Atomic ct_profiler_epoch __attribute__((visibility("hidden")));

/* The profiler is off, and the first instrumented function will start it. */
extern atomic_bool ct_profiler_awaits_function __attribute__((visibility("hidden")));

static inline bool ct_is_epoch(unsigned epoch)
{
    atomic_uint *word = atomic_load_explicit(&ct_profiler_epoch, memory_order_acquire);
    return epoch == atomic_load_explicit(word, memory_order_relaxed);
}

/* The present epoch, once a child has made the profiler its own. Call it behind a shield. */
unsigned ct_session_epoch(void);
void ct_session_advance(void);

/* Whether this process runs in the memory of another, as the child of vfork() does. */
bool ct_session_is_borrowed(void);

/* The running session, which the caller must release, or NULL. Call it behind a shield. */
ct_session *ct_session_join(bool is_for_function);
void ct_session_release(ct_session *session);

/* A thread's recorder, with the names of its process and its host, and any rank. */
ct_recorder *ct_session_recorder(ct_session *session, ct_thread_key key);

/* Notes in the journal that the process ends now. Safe in a signal handler. */
CT_EXPORTED void ct_session_note_exit(void);

/* Runs before the program does. */
CT_EXPORTED void ct_session_prepare(void);

/* The bodies of the public functions. */
CT_EXPORTED ct_status ct_session_start(const char *path, const ct_profiler_options *options,
                                       ct_error *error);
CT_EXPORTED ct_status ct_session_snapshot(const char *path, ct_error *error);
CT_EXPORTED ct_status ct_session_stop(ct_error *error);

#endif
