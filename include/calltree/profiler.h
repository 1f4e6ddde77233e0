/* calltree: a profiler for the whole process, on Linux. Link calltree::profiler (CMake) or
 * calltree-profiler (pkg-config). docs/recording.md is its guide.
 *
 *     ct_profiler_start("run.ctz", NULL, NULL);
 *     CT_ZONE("load");
 *
 * A zone is a timed block, or a function that was built with -finstrument-functions.
 *
 * Any thread may call any of these functions. All but ct_profiler_start(), ct_profiler_snapshot()
 * and ct_profiler_stop() may also be used in a signal handler or a wrapped malloc(), keep errno,
 * and leave any failure for ct_profiler_stop() to report. Strings are borrowed for the call only.
 *
 * Define CT_PROFILER_OFF and nothing is left of this header, so the library need not be linked. */
#ifndef CALLTREE_PROFILER_H
#define CALLTREE_PROFILER_H

#include <calltree/calltree.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The environment gives whatever is left at its default: CALLTREE_KEEP_LAST, and so on. */
typedef struct ct_profiler_options {
    size_t keep_last;    /* the most bytes of recording to keep; default: all */
    const char *journal; /* a file or a directory; default: beside the output; "": use memory */

    /* These leave calls out while recording, and mean what they do in a ct_selection. Patterns are
     * POSIX extended regular expressions, without back-references. */
    uint64_t min_duration; /* in nanoseconds */
    size_t depth;          /* the levels to keep; 1 is the roots alone */
    const char *exclude;   /* calls with such a name go, with their callees */
    const char *hide;      /* calls with such a name go, and their callees take their place */
} ct_profiler_options;

#ifndef CT_PROFILER_OFF

/* Exported, so that a program and its libraries share one profiler. */
#pragma GCC visibility push(default)

/* Records every thread into a journal, until ct_profiler_stop() or exit saves the tree at `path`,
 * in nanoseconds. In a job of several ranks, run.ctz becomes run.rank-3.ctz, and a child process
 * adds its pid. Under `calltree record`, which records from the first call on, `path` gets a copy.
 *
 * Fails with CT_ERR_ARGUMENT for a bad pattern or if it has been started already, or as
 * ct_builder_journal() does; but if the journal's name is taken, it picks another. If `error` is
 * NULL, a failure is printed. */
ct_status ct_profiler_start(const char *path, const ct_profiler_options *options, ct_error *error);

/* Saves what has been recorded so far, with open zones as CT_UNFINISHED, while the threads go on.
 * Fails as ct_save() does, or with CT_ERR_ARGUMENT if the profiler is not running. */
ct_status ct_profiler_snapshot(const char *path, ct_error *error);

/* Saves the tree and removes the journal. Threads may run on, and the profiler may be started
 * again. Does nothing if it is not running. If recording failed, this saves what came before and
 * reports the failure; if saving fails, the journal stays. Exit calls it, and prints any error. */
ct_status ct_profiler_stop(ct_error *error);

/* Times the rest of the block. `name` is any C string, and a literal is fastest. */
#define CT_ZONE(name) CT_ZONE_NUMBERED(name, __COUNTER__)

/* Gives an arg to the innermost zone: CT_ZONE_ARG("bytes", ct_u64_value(size)). */
#define CT_ZONE_ARG(key, value) ct_zone_arg(key, value)

/* These make a zone where no block can hold one: in callbacks, or from another language. The second
 * ends the thread's innermost zone of this kind. Such a zone must end before the zone or the
 * instrumented function that it began in. If it does not, it ends with that one, as unfinished. */
void ct_profiler_begin(const char *name);
void ct_profiler_end(void);

/* Between these, no thread records the zones that it begins. Zones that are open go on. */
void ct_profiler_pause(void);
void ct_profiler_resume(void);

/* The calling thread's recorder and the time, for the marks, counters, async spans and links of
 * <calltree/record.h>. Ask again for each use. The recorder is NULL, which those functions accept,
 * while the profiler is not running, and wherever its options leave marks out. */
ct_recorder *ct_profiler_recorder(void);
uint64_t ct_profiler_now(void);

/* Private to the macros. A zone is known by the address of its variable. */
#define CT_ZONE_NUMBERED(name, number) CT_ZONE_VARIABLE(name, number)
#define CT_ZONE_VARIABLE(name, number)                                                             \
    __attribute__((cleanup(ct_zone_end), unused)) char ct_zone_##number = ct_zone_open(            \
        &ct_zone_##number, name, __builtin_constant_p(name), __builtin_return_address(0))
char ct_zone_open(void *variable, const char *name, bool is_literal, const void *return_address);
void ct_zone_end(void *variable);
void ct_zone_arg(const char *key, ct_value value);

#pragma GCC visibility pop

#else

#define CT_LEAVES_NOTHING static inline __attribute__((always_inline, no_instrument_function))

CT_LEAVES_NOTHING ct_status ct_profiler_stop(ct_error *error)
{
    if (error != NULL) {
        memset(error, 0, sizeof *error);
    }
    return CT_OK;
}

CT_LEAVES_NOTHING ct_status ct_profiler_snapshot(const char *path, ct_error *error)
{
    (void)path;
    return ct_profiler_stop(error);
}

CT_LEAVES_NOTHING ct_status ct_profiler_start(const char *path, const ct_profiler_options *options,
                                              ct_error *error)
{
    (void)options;
    return ct_profiler_snapshot(path, error);
}

CT_LEAVES_NOTHING ct_recorder *ct_profiler_recorder(void)
{
    return NULL;
}

CT_LEAVES_NOTHING uint64_t ct_profiler_now(void)
{
    return 0;
}

CT_LEAVES_NOTHING void ct_profiler_begin(const char *name)
{
    (void)name;
}

CT_LEAVES_NOTHING void ct_profiler_end(void)
{
}

CT_LEAVES_NOTHING void ct_profiler_pause(void)
{
}

CT_LEAVES_NOTHING void ct_profiler_resume(void)
{
}

/* sizeof evaluates nothing, but its operands count as used. */
#define CT_ZONE(name) ((void)sizeof(name))
#define CT_ZONE_ARG(key, value) ((void)sizeof(key), (void)sizeof(value))

#endif

#ifdef __cplusplus
}
#endif

#endif
