/* The recording of the whole process, from its start to its file, and through fork and exit.
 *
 * A *session* is one builder with its files. It begins at ct_profiler_start(). But if the profiler
 * is preloaded, or the environment names an output, the mode is automatic: a session begins with
 * the first zone and lasts until exit, and ct_profiler_start() only asks for a copy of it.
 *
 * Threads do not look here for each zone. Each remembers its session and the *epoch*, a number that
 * changes at every start, stop and fork, and comes back to ct_session_join() when it has changed.
 *
 * A child of fork() leaves its parent's session alone, and begins its own with its first zone.
 *
 * A *zone* is a stretch of the program that is timed as one call: a block with a CT_ZONE, or a
 * call of a function that was built with -finstrument-functions. A *builder* collects the calls of
 * all threads, each of which adds its own through a *recorder*. A *journal* is the file to which a
 * running program writes its calls as they happen, so that they survive a crash. Its *notes* are a
 * few numbers in its header, such as when the process ended. A *critical section* is a stretch in
 * which no signal handler can run on the thread (host.c). */
#include "profiler/profiler.h"

#include "core/base/error.h"
#include "profiler/clock.h"
#include "profiler/launch.h"

#include <dirent.h>
#include <errno.h>
#include <link.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* These are NULL unless the linker had a reason to take their files from the archive. So they tell
 * whether the program calls ct_profiler_start(), and whether it may have instrumented functions. */
#pragma weak ct_profiler_start
extern const bool ct_profiler_has_hooks __attribute__((weak, visibility("hidden")));

/* The epoch while one of a child's threads makes the profiler the child's own. */
#define RESTARTING (CT_NO_EPOCH - 1)

enum {
    MOST_SAVING_THREADS = 4
};

typedef enum mode {
    UNDECIDED = 0,
    OFF,
    STARTED,  /* by ct_profiler_start() */
    AUTOMATIC /* from the first call until exit */
} mode;

static struct {
    pthread_mutex_t saving; /* held by start, snapshot, stop and exit, which may take long */
    pthread_mutex_t lock;   /* guards the rest, and is all that a recording thread waits for */
    mode mode;
    ct_request request;
    ct_file_name copy;   /* what ct_profiler_start() asked of an automatic recording */
    ct_session *running; /* NULL until a call needs it, as in the child of a fork() */
    int64_t origin;      /* what turns our times into those of the wall clock */
    _Atomic pid_t owner; /* the process whose memory this is */

    /* Where to say so if this process cannot record: the notes in the journal of `calltree record`,
     * or in the parent's. They stay mapped through a fork(), even for a child that may open no
     * file. */
    ct_notes *ancestor_notes;
} profiler = {.saving = PTHREAD_MUTEX_INITIALIZER, .lock = PTHREAD_MUTEX_INITIALIZER};

static atomic_uint first_epoch = 1;  /* serves until there is a page for the epoch */
static atomic_uint latest_epoch = 1; /* a copy that is not wiped in a child */
atomic_uint *_Atomic ct_profiler_epoch = &first_epoch;
atomic_bool ct_profiler_awaits_function;

/* ---- Children -------------------------------------------------------------------------------- */

static void advance_epoch(void)
{
    atomic_store(ct_profiler_epoch, atomic_fetch_add(&latest_epoch, 1) + 1);
}

/* Makes the profiler a new child's own. The parent's other threads do not exist in the child, and
 * may have held any lock, so the locks are made anew. */
static void restart_in_child(void)
{
    ct_profiler_restart_memory();
    pthread_mutex_init(&profiler.saving, NULL);
    pthread_mutex_init(&profiler.lock, NULL);
    ct_builder *inherited = profiler.running ? profiler.running->builder : NULL;
    ct_builder_abandon(inherited);
    if (inherited && inherited->log.journal && !profiler.ancestor_notes) {
        profiler.ancestor_notes = inherited->notes;
    }
    profiler.running = NULL;
    profiler.copy.text[0] = '\0';
    profiler.owner = getpid();
    advance_epoch();
}

/* clone() and _Fork() run no handlers of pthread_atfork(). But the kernel wipes the epoch's page
 * in their children, so an epoch of 0 means a new child. The first thread to see that restarts the
 * profiler, and any others wait for it. */
unsigned ct_session_epoch(void)
{
    ct_critical section;
    ct_enter_critical(&section);
    unsigned epoch = 0;
    if (atomic_compare_exchange_strong(ct_profiler_epoch, &epoch, RESTARTING)) {
        restart_in_child();
    }
    while ((epoch = atomic_load(ct_profiler_epoch)) == RESTARTING) {
        sched_yield();
    }
    ct_leave_critical(&section);
    return epoch;
}

void ct_session_advance_epoch(void)
{
    ct_critical section;
    ct_enter_critical(&section);
    ct_session_epoch(); /* restarts the profiler if this is a new child */
    advance_epoch();
    ct_leave_critical(&section);
}

bool ct_session_is_borrowed(void)
{
    ct_session_epoch(); /* a new child with memory of its own becomes the owner here */
    return profiler.owner != getpid();
}

/* Moves the epoch to a page that the kernel zeroes in a child. */
static void watch_for_children(void)
{
    profiler.owner = getpid();
    pthread_atfork(NULL, NULL, restart_in_child);
    atomic_uint *word =
        mmap(NULL, sizeof *word, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (word != MAP_FAILED) {
        madvise(word, sizeof *word, MADV_WIPEONFORK);
        atomic_store(word, atomic_load(&latest_epoch));
        ct_profiler_epoch = word;
    }
}

/* Tells an ancestor's recording that this process is missing from it. */
static void note_missing(const ct_error *cause)
{
    if (profiler.ancestor_notes) {
        ct_note_add(profiler.ancestor_notes, CT_NOTE_MISSING, 1);
        ct_note_set(profiler.ancestor_notes, CT_NOTE_CAUSE, (uint64_t)cause->system_error);
    }
}

/* ---- Beginning ------------------------------------------------------------------------------- */

/* A program that links the profiler but never starts it is recorded from its first instrumented
 * function. Otherwise a linked profiler is off until the environment or a caller asks for it. */
static void decide_mode(void)
{
    watch_for_children();
    ct_request_from_environment(&profiler.request);
    profiler.origin = ct_wall_clock_origin();
    if (profiler.request.is_under_record) {
        profiler.ancestor_notes = ct_map_run_notes(&profiler.request);
    }
#ifdef CT_PRELOADED
    profiler.mode = AUTOMATIC;
#else
    profiler.mode = profiler.request.is_asked ? AUTOMATIC : OFF;
    ct_profiler_awaits_function =
        profiler.mode == OFF && &ct_profiler_has_hooks != NULL && ct_profiler_start == NULL;
#endif
}

/* The mode is decided on first use, since a library's constructor may begin a zone before ours has
 * run. */
static void lock(void)
{
    pthread_mutex_lock(&profiler.lock);
    if (profiler.mode == UNDECIDED) {
        decide_mode();
    }
}

static void unlock(void)
{
    pthread_mutex_unlock(&profiler.lock);
}

void ct_session_release(ct_session *session)
{
    if (session && atomic_fetch_sub(&session->users, 1) == 1) {
        ct_builder_free(session->builder);
        ct_heap_release(&ct_profiler_heap, session, sizeof *session);
    }
}

/* If the journal cannot be made and there is no caller to try another path, recording to memory is
 * better than nothing. That is not so if the size is limited, or if `calltree record` needs it. */
static ct_status begin_session(bool may_do_without_journal, ct_error *error)
{
    ct_session *session = ct_heap_allocate_zeroed(&ct_profiler_heap, sizeof *session);
    if (!session) {
        return ct_heap_fail(&ct_profiler_heap, error);
    }
    atomic_init(&session->users, 1);
    const ct_request *request = &profiler.request;
    ct_builder_options options = {.allocator = &ct_profiler_heap.allocator};
    ct_status status = ct_builder_new(&options, &session->builder, error);
    if (status == CT_OK) {
        status = ct_files_open(&session->files, request, session->builder, error);
    }
    if (status == CT_ERR_IO && may_do_without_journal && request->keep_last == 0 &&
        !request->is_under_record) {
        ct_profiler_complain(error->message);
        ct_profiler_complain("recording to memory instead");
    } else if (status != CT_OK) {
        ct_session_release(session);
        profiler.mode = OFF;
        return status;
    }
    ct_builder_add_metadata(session->builder, CT_KEY_UNIT, ct_string_value(ct_str("ns")));
    ct_builder_add_metadata(session->builder, CT_KEY_ORIGIN, ct_i64_value(profiler.origin));
    session->filter = request->filter;
    ct_apply_filter(&session->filter, session->builder);
    profiler.running = session;
    return CT_OK;
}

ct_session *ct_session_join(bool is_for_function)
{
    lock();
    if (is_for_function && atomic_exchange(&ct_profiler_awaits_function, false)) {
        profiler.mode = AUTOMATIC;
        advance_epoch();
    }
    ct_error error;
    if (profiler.mode != OFF && !profiler.running && begin_session(true, &error) != CT_OK) {
        ct_profiler_complain(error.message);
        note_missing(&error);
    }
    ct_session *session = profiler.running;
    if (session) {
        atomic_fetch_add(&session->users, 1);
    }
    unlock();
    return session;
}

/* What ct_profiler_start() does in the automatic mode: it notes the path, to which stop() will
 * write a snapshot. */
static ct_status ask_for_copy(const char *path, const ct_profiler_options *options, ct_error *error)
{
    ct_status status = ct_request_add_limits(&profiler.request, options, error);
    if (status == CT_OK) {
        ct_file_name absolute;
        ct_make_absolute(&absolute, path);
        ct_tag_path(profiler.copy.text, sizeof profiler.copy.text, absolute.text,
                    ct_rank_tag().text);
    }
    return status;
}

static ct_status start(const char *path, const ct_profiler_options *options, ct_error *error)
{
    ct_error_clear(error);
    if (!path || path[0] == '\0') {
        return ct_fail_null(error, "ct_profiler_start", "a path");
    }
    if ((profiler.mode == STARTED && profiler.running) || profiler.copy.text[0] != '\0') {
        return ct_fail(error, CT_ERR_ARGUMENT, 0, "the profiler has been started already");
    }
    if (profiler.mode == AUTOMATIC) {
        return ask_for_copy(path, options, error);
    }
    profiler.mode = OFF;
    if (ct_request_from_caller(&profiler.request, path, options, error) == CT_OK &&
        begin_session(false, error) == CT_OK) {
        profiler.mode = STARTED;
        ct_profiler_awaits_function = false;
        advance_epoch();
    }
    return profiler.mode == STARTED ? CT_OK : error->status;
}

/* ---- Saving ---------------------------------------------------------------------------------- */

/* `tasks` is /proc/self/task. A thread that has only inherited the program's name gets none. */
static void name_thread(ct_builder *builder, int tasks, const char *tid)
{
    char path[NAME_MAX + 8];
    char name[CT_THREAD_NAME_SIZE];
    snprintf(path, sizeof path, "%s/comm", tid);
    int descriptor = openat(tasks, path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0) {
        return;
    }
    ssize_t size = read(descriptor, name, sizeof name);
    close(descriptor);
    name[size > 0 ? size - 1 : 0] = '\0';
    if (size > 0 && strncmp(name, program_invocation_short_name, CT_THREAD_NAME_SIZE - 1) != 0) {
        ct_thread_key key = {.pid = (uint32_t)getpid(), .tid = (uint32_t)strtoul(tid, NULL, 10)};
        ct_builder_name_thread(builder, key, ct_str(name));
    }
}

/* Threads report their own names, but one that was named by another and has slept since could not.
 * opendir() would call malloc(), which a handler that exits may have interrupted. */
static void name_all_threads(ct_builder *builder)
{
    int tasks = ct_file_open("/proc/self/task", O_RDONLY | O_DIRECTORY, 0);
    if (tasks < 0) {
        return;
    }
    struct dirent64 entries[2];
    for (long size = 0; (size = syscall(SYS_getdents64, tasks, entries, sizeof entries)) > 0;) {
        for (long at = 0; at < size;) {
            const struct dirent64 *entry = (const void *)((const char *)entries + at);
            name_thread(builder, tasks, entry->d_name);
            at += entry->d_reclen;
        }
    }
    close(tasks);
}

static ct_status snapshot(const char *path, ct_error *error)
{
    ct_session *session = ct_session_join(false);
    if (!session) {
        return ct_fail(error, CT_ERR_ARGUMENT, 0, "the profiler is not running");
    }
    name_all_threads(session->builder);
    ct_status status = ct_builder_snapshot(session->builder, ct_system_time(), path, NULL, error);
    ct_session_release(session);
    return status;
}

/* How many threads may compress the output. Starting one calls malloc(), which is unsafe if exit()
 * was called from a signal handler. A handler runs with its signal blocked, so more than one
 * thread is used only if no signal was blocked when the critical section began. */
static unsigned threads_to_save_with(const ct_critical *section)
{
    cpu_set_t cores;
    if (!section->signals.is_changed || !sigisemptyset(&section->signals.before) ||
        sched_getaffinity(0, sizeof cores, &cores) != 0) {
        return 1;
    }
    return CPU_COUNT(&cores) < MOST_SAVING_THREADS ? (unsigned)CPU_COUNT(&cores)
                                                   : MOST_SAVING_THREADS;
}

/* Notes that the recording ends now, and returns the time. Under a least duration, it also notes a
 * cut-off. Whoever reads the recording leaves out the open calls that began then or later, since
 * they have not lasted long enough. */
static uint64_t note_end(ct_builder *builder)
{
    uint64_t time = ct_system_time();
    ct_note_set(builder->notes, CT_NOTE_END, time);
    if (builder->least_duration > 0) {
        uint64_t too_young = time > builder->least_duration ? time - builder->least_duration : 0;
        ct_note_set(builder->notes, CT_NOTE_TOO_YOUNG, too_young + CT_NOTE_TIME_STEP);
    }
    return time;
}

/* The lock is only tried, since its holder may be the very thread that a signal handler has
 * interrupted. The pid is compared because a child of vfork() sees its parent's session, which
 * goes on. */
void ct_session_note_exit(void)
{
    if (pthread_mutex_trylock(&profiler.lock) == 0) {
        if (profiler.running && profiler.running->builder->process == getpid()) {
            note_end(profiler.running->builder);
        }
        unlock();
    }
}

static ct_status save(ct_session *session, const ct_critical *section, ct_error *error)
{
    ct_builder *builder = session->builder;
    name_all_threads(builder);
    const char *path = session->files.output.text;
    ct_save_options options = {.threads = threads_to_save_with(section)};
    ct_status status = ct_builder_save(builder, note_end(builder), path, &options, error);

    /* If an error happened during the recording, the first save only reports it. A second save
     * then writes the calls from before the error. If that fails too and there is no journal, this
     * process's calls are lost. */
    if (status != CT_OK &&
        ct_builder_save(builder, note_end(builder), path, &options, NULL) != CT_OK &&
        !builder->log.journal) {
        note_missing(error);
    }
    return status;
}

/* Ends the session, if there is one, and saves it. */
static ct_status finish(const ct_critical *section, ct_error *error)
{
    lock();
    ct_session *session = profiler.running;
    profiler.running = NULL;
    profiler.mode = OFF;
    ct_profiler_awaits_function = false;
    unlock();
    if (!session) {
        return CT_OK;
    }
    ct_status status = save(session, section, error);
    advance_epoch();
    ct_files_close(&session->files);
    ct_session_release(session);
    return status;
}

/* An automatic recording goes on until exit, so stopping it only writes any copy. */
static ct_status stop(const ct_critical *section, ct_error *error)
{
    ct_error_clear(error);
    lock();
    bool is_automatic = profiler.mode == AUTOMATIC;
    unlock();
    ct_status status = CT_OK;
    if (profiler.copy.text[0] != '\0') {
        status = snapshot(profiler.copy.text, error);
        profiler.copy.text[0] = '\0';
    } else if (!is_automatic) {
        status = finish(section, error);
    }
    return status;
}

/* `calltree record` saves the journal later. Doing so here would add to the time of any process
 * that waits for this one. */
static void leave_journal_to_record(void)
{
    lock();
    ct_session *session = profiler.running;
    unlock();
    if (session) {
        name_all_threads(session->builder);
        note_end(session->builder);
    }
}

/* ---- Ways in --------------------------------------------------------------------------------- */

/* Start, snapshot, stop and exit run one at a time, each in a critical section. */
static void begin_long_work(ct_critical *section)
{
    ct_enter_critical(section);
    ct_session_epoch(); /* restarts the profiler if this is a new child */
    pthread_mutex_lock(&profiler.saving);
}

static ct_status end_long_work(const ct_critical *section, ct_status status)
{
    pthread_mutex_unlock(&profiler.saving);
    ct_leave_critical(section);
    return status;
}

ct_status ct_session_start(const char *path, const ct_profiler_options *options, ct_error *error)
{
    ct_critical section;
    ct_error own_error;
    begin_long_work(&section);
    lock();
    ct_status status = start(path, options, error ? error : &own_error);
    unlock();
    if (status != CT_OK && !error) {
        ct_profiler_complain(own_error.message);
    }
    return end_long_work(&section, status);
}

ct_status ct_session_snapshot(const char *path, ct_error *error)
{
    ct_critical section;
    begin_long_work(&section);
    return end_long_work(&section, snapshot(path, error));
}

ct_status ct_session_stop(ct_error *error)
{
    ct_critical section;
    ct_error own_error;
    begin_long_work(&section);
    return end_long_work(&section, stop(&section, error ? error : &own_error));
}

/* Whether this code stays until the process ends, unlike a library that dlclose() may unload. */
static bool is_permanent(void)
{
#ifdef CT_PRELOADED
    return true;
#else
    /* NOLINTNEXTLINE(bugprone-reserved-identifier): the linker's name for this file's header */
    extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));

    /* True if the program headers of this code's ELF file are those of the main program. */
    return (uintptr_t)&__ehdr_start + __ehdr_start.e_phoff == getauxval(AT_PHDR);
#endif
}

/* Each copy of the profiler in the process calls this, but only the first call counts. */
void ct_session_prepare(void)
{
    static atomic_bool is_prepared;
    if (atomic_exchange(&is_prepared, true)) {
        return;
    }
    ct_critical section;
    begin_long_work(&section);
    lock();
    if (profiler.request.is_under_record) {
        ct_end_earlier_programs(&profiler.request);
    } else if (profiler.mode == AUTOMATIC || ct_profiler_awaits_function) {
        ct_request_to_environment(&profiler.request);
    }
    unlock();
    at_quick_exit(ct_session_note_exit);
    end_long_work(&section, CT_OK);
}

/* Runs at exit. Its parameters are those that on_exit() gives. */
static void end_process(int status, void *unused)
{
    (void)status;
    (void)unused;
    ct_critical section;
    ct_error error;
    begin_long_work(&section);
    if (stop(&section, &error) != CT_OK) {
        ct_profiler_complain(error.message);
    }
    ct_save_earlier_programs(&profiler.request);
    if (profiler.request.is_under_record) {
        leave_journal_to_record();
    } else if (finish(&section, &error) != CT_OK) {
        ct_profiler_complain(error.message);
    }
    end_long_work(&section, CT_OK);
}

/* The destructors of shared libraries run after this one, and may have zones. A function that is
 * registered now runs after them all. */
__attribute__((destructor(101))) static void arrange_end(void)
{
#ifdef __GLIBC__
    if (is_permanent() && on_exit(end_process, NULL) == 0) {
        return;
    }
#endif
    end_process(0, NULL);
}
