/* What the profiler's files share, apart from the state of each thread (thread.h).
 *
 * The profiler lives inside someone else's program. A zone may begin in that program's malloc(), or
 * in a signal handler that has interrupted anything at all, the profiler included. So nothing that
 * a zone can reach calls malloc() or uses stdio's streams, and whatever takes a lock does so in a
 * critical section, where no handler can run.
 *
 * A *zone* is a stretch of the program that is timed as one call: a block with a CT_ZONE, or a
 * call of a function that was built with -finstrument-functions. A *builder* collects the calls of
 * all threads, each of which adds its own through a *recorder*. A *journal* is the file to which a
 * running program writes its calls as they happen, so that they survive a crash. Its *notes* are a
 * few numbers in its header, such as when the process ended. A *mark* is a node that is no call,
 * such as an instant or the value of a counter. `keep_last` limits a journal to that many bytes,
 * by dropping its oldest calls. */
#ifndef CT_PROFILER_PROFILER_H
#define CT_PROFILER_PROFILER_H

#include "core/record/builder.h"

#include <calltree/profiler.h>
#include <limits.h>

/* A process may hold several copies of the profiler: in the program, in its libraries, and
 * preloaded. Every way in is exported, so the loader sends all calls to one copy. */
#define CT_EXPORTED __attribute__((visibility("default")))

/* Where the running function was called from: the next instruction, and the stack pointer. */
#define CT_CALLERS_CODE ((uintptr_t)__builtin_return_address(0))
#define CT_CALLERS_STACK ((uintptr_t)__builtin_dwarf_cfa())

/* A thread-local variable. With any other TLS model, a thread's first use of it may call malloc().
 */
#define CT_PER_THREAD _Thread_local __attribute__((tls_model("initial-exec")))

/* ---- host.c: critical sections and memory ---------------------------------------------------- */

/* What a thread is doing: one of these, or else the program's stack pointer while the thread is
 * beginning or ending a zone. thread.c says what the pointer is for. */
enum {
    CT_IN_PROGRAM = 0,
    CT_AFTER_VFORK, /* in the program, but perhaps as the child of vfork() */
    CT_IN_CRITICAL, /* in a critical section, so a zone that begins now is our own doing */
    CT_SUSPENDED    /* a handler has switched from the profiler to another coroutine */
};

extern CT_PER_THREAD volatile uintptr_t ct_thread_activity;

/* In a critical section, no signal handler runs on the thread and it cannot be cancelled, so it may
 * hold a lock. Leaving restores errno. Sections may nest. */
typedef struct ct_critical {
    ct_host_state host;
    uintptr_t activity;
    ct_signal_mask signals;
} ct_critical;

void ct_enter_critical(ct_critical *section);
void ct_leave_critical(const ct_critical *section);

/* Writes a line to standard error, for a failure that has no caller to go to. */
void ct_profiler_complain(const char *message);

/* Safe in a signal handler. */
extern ct_heap ct_profiler_heap;

/* For the child of a fork(), whatever the parent's other threads were doing. */
void ct_profiler_restart_memory(void);

/* ---- request.c: what the caller or the environment asked for --------------------------------- */

typedef struct ct_file_name {
    char text[2 * PATH_MAX];
} ct_file_name;

/* The options of ct_profiler_options that leave calls out. An empty pattern is none. */
typedef struct ct_filter {
    uint64_t min_duration;
    size_t depth;
    char exclude[2 * PATH_MAX];
    char hide[2 * PATH_MAX];
} ct_filter;

/* What a filter does with a zone. */
typedef enum ct_fate {
    CT_RECORDED = 0,
    CT_HIDDEN,  /* it is left out, and its callees take its place */
    CT_EXCLUDED /* it is left out with its callees */
} ct_fate;

/* Paths are absolute, since the program may change its directory. */
typedef struct ct_request {
    ct_file_name output;
    ct_file_name journal; /* empty for none */
    size_t keep_last;
    ct_filter filter;
    pid_t first_pid;      /* any other process adds its pid to the names */
    bool is_asked;        /* the environment names an output */
    bool is_under_record; /* `calltree record` runs the program, and `output` is its folder */
    bool may_follow_exec; /* an earlier program of this process may have left a journal */
} ct_request;

/* A variable that makes no sense is complained of, and ignored. */
void ct_request_from_environment(ct_request *request);

/* The environment gives whatever the options leave open. Fails as ct_request_add_limits() does. */
ct_status ct_request_from_caller(ct_request *request, const char *path,
                                 const ct_profiler_options *options, ct_error *error);

/* Gives a request the options' filter and `keep_last`, except where it has its own. Fails with
 * CT_ERR_ARGUMENT for a bad pattern. */
ct_status ct_request_add_limits(ct_request *request, const ct_profiler_options *options,
                                ct_error *error);

/* Tells the programs that this process starts where to write, and that they are not the first. */
void ct_request_to_environment(const ct_request *request);

void ct_make_absolute(ct_file_name *name, const char *path);

static inline bool ct_has_patterns(const ct_filter *filter)
{
    return filter->exclude[0] != '\0' || filter->hide[0] != '\0';
}

/* Safe in a signal handler. */
ct_fate ct_fate_of(const ct_filter *filter, ct_string name);

/* Makes a new builder apply the filter to durations and marks, and says in its metadata what is
 * left out. The filter must outlive the builder. */
void ct_apply_filter(ct_filter *filter, ct_builder *builder);

/* ---- files.c: where a recording goes --------------------------------------------------------- */

typedef struct ct_files {
    ct_file_name output;
    ct_file_name journal;
    void *lock; /* a mapping that keeps the journal locked, to show that it is in use */
} ct_files;

/* Names the output, and gives the builder a journal under a name that is free. */
ct_status ct_files_open(ct_files *files, const ct_request *request, ct_builder *builder,
                        ct_error *error);
void ct_files_close(ct_files *files);

/* A process that calls exec leaves the journal of its earlier program behind.
 * ct_save_earlier_programs() saves each such journal as an output of its own. Under `calltree
 * record`, which saves them itself, ct_end_earlier_programs() notes in each that its program has
 * ended now. */
void ct_save_earlier_programs(const ct_request *request);
void ct_end_earlier_programs(const ct_request *request);

/* Under `calltree record`: maps the notes of its CT_RUN_JOURNAL, or gives NULL. */
ct_notes *ct_map_run_notes(const ct_request *request);

/* ---- symbols.c: the names of functions ------------------------------------------------------- */

typedef struct ct_symbol {
    const char *name;   /* lasts for ever, or lies in `unnamed` */
    const char *module; /* the name of the program or the library */
    size_t size;        /* of the function's code, or 0 if that is not known */
    char unnamed[NAME_MAX + 32];
} ct_symbol;

/* The count of the calls of dlclose(), after each of which an address may mean something new. */
extern atomic_uint ct_unloads;

/* A function with no symbol is named module+0xoffset. Call it in a critical section. */
void ct_find_symbol(uintptr_t function, ct_symbol *symbol);

/* ---- session.c: one recording of the process ------------------------------------------------- */

enum {
    CT_THREAD_NAME_SIZE = 16 /* the kernel's, with the NUL */
};

/* Stopping never waits for a thread. The builder then takes nothing more, and the session is freed
 * when the last of its users has noticed and released it. */
typedef struct ct_session {
    ct_builder *builder;
    atomic_size_t users;
    ct_filter filter;
    ct_files files;
} ct_session;

/* The epoch is a number that changes whenever what threads remember is out of date: at a start, a
 * stop, a fork or a dlclose(). So one comparison tells a thread that it may go on as before. The
 * number lies in a page that the kernel wipes in a child, even in one that clone() made. */
extern atomic_uint *_Atomic ct_profiler_epoch __attribute__((visibility("hidden")));

#define CT_NO_EPOCH UINT_MAX

static inline bool ct_is_epoch(unsigned epoch)
{
    atomic_uint *word = atomic_load_explicit(&ct_profiler_epoch, memory_order_acquire);
    return epoch == atomic_load_explicit(word, memory_order_relaxed);
}

/* The profiler is off, and the first instrumented function will start it. */
extern atomic_bool ct_profiler_awaits_function __attribute__((visibility("hidden")));

/* Gives the present epoch. In a new child, first makes the profiler the child's own. */
unsigned ct_session_epoch(void);
void ct_session_advance_epoch(void);

/* Whether this process runs in the memory of another, as the child of vfork() does. */
bool ct_session_is_borrowed(void);

/* The running session, which the caller must release, or NULL. It begins a session if one is due.
 * `is_for_function` means that an instrumented function is asking, which may start the profiler
 * (see ct_profiler_awaits_function). Call it in a critical section. */
ct_session *ct_session_join(bool is_for_function);
void ct_session_release(ct_session *session);

/* Runs before the program does. */
CT_EXPORTED void ct_session_prepare(void);

/* Notes in the journal that the process ends now. Safe in a signal handler. */
CT_EXPORTED void ct_session_note_exit(void);

/* The bodies of ct_profiler_start(), ct_profiler_snapshot() and ct_profiler_stop(). */
CT_EXPORTED ct_status ct_session_start(const char *path, const ct_profiler_options *options,
                                       ct_error *error);
CT_EXPORTED ct_status ct_session_snapshot(const char *path, ct_error *error);
CT_EXPORTED ct_status ct_session_stop(ct_error *error);

/* ---- thread.c and zones.c: what the hooks and the wrappers call ------------------------------ */

/* `code` and `stack_pointer` are those of the hook's caller. `has_returned` means that the function
 * jumped to the hook as its last act, so that its frame is gone already. */
CT_EXPORTED void ct_function_begin(const void *function, const void *return_address, uintptr_t code,
                                   uintptr_t stack_pointer);
CT_EXPORTED void ct_function_end(const void *function, uintptr_t stack_pointer, bool has_returned);

/* The thread is about to do one of these things. */
CT_EXPORTED void ct_before_longjmp(uintptr_t target_stack_pointer);
CT_EXPORTED void ct_before_switch(bool may_come_back);
CT_EXPORTED void ct_before_vfork(void);

#endif
