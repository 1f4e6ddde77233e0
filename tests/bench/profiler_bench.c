/* What a zone costs beside its clock, and what `calltree record` adds beside `uftrace record`. */
#include "bench/bench.h"
#include "profiler/clock.h"

#include <calltree/profiler.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    ZONES = 2000000,
    CALLS = 4000000,
    BUSY_ROUNDS = 400,
    FORKS = 2000,
    ROUNDS = 5
};

static double read_clock_twice(void *context)
{
    (void)context;
    size_t count = bench_size(ZONES);
    bool has_ticks = ct_has_steady_ticks();
    uint64_t sum = 0;
    double start = bench_now();
    for (size_t i = 0; i < count; i++) {
        sum -= has_ticks ? ct_ticks() : ct_system_time();
        sum += has_ticks ? ct_ticks() : ct_system_time();
    }
    bench_use(sum);
    return bench_now() - start;
}

/* Without options the profiler is not started. */
static double record_zones(void *options)
{
    ct_error error;
    size_t count = bench_size(ZONES);
    if (options) {
        bench_check(ct_profiler_start("zones.ctz", options, &error), &error);
    }
    double start = bench_now();
    for (size_t i = 0; i < count; i++) {
        CT_ZONE("zone");
    }
    double seconds = bench_now() - start;
    bench_check(ct_profiler_stop(&error), &error);
    return seconds;
}

static void compare_with_the_clock(void)
{
    bench_side sides[] = {
        {read_clock_twice, NULL, 0},
        {record_zones, &(ct_profiler_options){0}, 0},
        {record_zones, &(ct_profiler_options){.keep_last = 4 << 20}, 0},
        {record_zones, NULL, 0},
    };
    bench_race(sides, CT_COUNT_OF(sides), ROUNDS);
    bench_heading("%zu zones, against two bare reads of their clock each", bench_size(ZONES));
    bench_compare("into a journal", sides[1].best, sides[0].best, BENCH_AT_MOST, 1.6);
    bench_compare("into a flight recorder of 4 MB", sides[2].best, sides[0].best, BENCH_NO_TARGET,
                  0);
    bench_compare("while the profiler is not running", sides[3].best, sides[0].best,
                  BENCH_NO_TARGET, 0);
}

static double run_behind(void *prefix)
{
    bench_shell("rm -rf uftrace.data calltree.ctz");
    return bench_shell("%s '%s' %zu", (const char *)prefix, TRACED_PROGRAM, bench_size(CALLS));
}

/* What uftrace leaves too: raw events, which the commands can read. */
static double run_leaving_journal(void *context)
{
    (void)context;
    double seconds =
        bench_shell("LD_PRELOAD=./profiler.so '%s' %zu unsaved", TRACED_PROGRAM, bench_size(CALLS));
    bench_shell("rm calltree.ctj");
    return seconds;
}

static bool has_uftrace(void)
{
    bench_shell("command -v uftrace >uftrace.path || true");
    return bench_file_size("uftrace.path") > 0;
}

static void compare_with_uftrace(void)
{
    bench_shell("cp '%s' profiler.so", PROFILER);
    bool has_peer = has_uftrace();
    char bare[] = "";
    char peer[] = "uftrace record --no-libcall --no-event";
    char ours[] = "calltree record --";
    bench_side sides[] = {{run_behind, bare, 0},
                          {has_peer ? run_behind : NULL, peer, 0},
                          {run_behind, ours, 0},
                          {run_leaving_journal, NULL, 0}};
    bench_race(sides, CT_COUNT_OF(sides), ROUNDS);
    run_behind(ours);
    bench_shell("calltree info calltree.ctz --json | grep -q '\"calls\": %zu,'", bench_size(CALLS));
    bench_heading("Time added to a program of %zu calls: calltree record, uftrace record",
                  bench_size(CALLS));
    bench_compare("until the packed file is written", sides[2].best - sides[0].best,
                  has_peer ? sides[1].best - sides[0].best : 0, BENCH_AT_MOST, 0.5);
    bench_compare("recording alone, which leaves the journal", sides[3].best - sides[0].best,
                  has_peer ? sides[1].best - sides[0].best : 0, BENCH_NO_TARGET, 0);
    bench_figure("the packed file", bench_file_size("calltree.ctz") / (double)bench_size(CALLS),
                 "bytes a call", BENCH_NO_TARGET, 0);
}

/* ---- A busy program -------------------------------------------------------------------------- */

/* An irregular program from beside the checkout, which makes 48,000 calls a round. ./unsaved is the
 * same, but it ends before any profiler can save. */
static bool build_busy(void)
{
    char source[4096];
    const char *shared = getenv("BENCH_SHARED");
    snprintf(source, sizeof source, "%s/peers/busy.c", shared ? shared : ".");
    if (access(source, R_OK) != 0) {
        return false;
    }
    bench_shell(
        "cc -O1 -finstrument-functions -c '%s' && cc busy.o -o busy && "
        "echo 'void _exit(int); __attribute__((destructor)) void end(void) { _exit(0); }' | "
        "cc busy.o -x c - -o unsaved",
        source);
    return true;
}

static double run_busy(void *prefix)
{
    bench_shell("rm -rf uftrace.data calltree.ctz");
    return bench_shell("%s ./busy %zu", (const char *)prefix, bench_size(BUSY_ROUNDS));
}

static double run_unsaved(void *profiler)
{
    bench_shell("rm -f calltree.ctj");
    return bench_shell("LD_PRELOAD=%s ./unsaved %zu", (const char *)profiler,
                       bench_size(BUSY_ROUNDS));
}

static void compare_on_busy_program(void)
{
    char bare[] = "";
    char peer[] = "uftrace record --no-libcall --no-event";
    char ours[] = "calltree record --";
    bool has_peer = has_uftrace();
    bench_side sides[] = {
        {run_busy, bare, 0}, {has_peer ? run_busy : NULL, peer, 0}, {run_busy, ours, 0}};
    bench_race(sides, CT_COUNT_OF(sides), ROUNDS);
    bench_heading("Time added to busy %zu: calltree record, uftrace record",
                  bench_size(BUSY_ROUNDS));
    bench_compare("until the packed file is written", sides[2].best - sides[0].best,
                  has_peer ? sides[1].best - sides[0].best : 0, BENCH_AT_MOST,
                  bench_target(0.6, 1));
}

/* BENCH_EARLIER_PROFILER names the libcalltree_profiler.so of release 1.1.0. */
static void compare_recording_on_busy(void)
{
    char bare[] = "";
    char peer[] = "uftrace record --no-libcall --no-event -t 10us";
    char ours[] = "calltree record --min-duration 10us --";
    char own_profiler[] = "./profiler.so";
    char *earlier = getenv("BENCH_EARLIER_PROFILER");
    bool has_peer = has_uftrace();
    bench_side sides[] = {{run_busy, bare, 0},
                          {has_peer ? run_busy : NULL, peer, 0},
                          {run_busy, ours, 0},
                          {earlier ? run_unsaved : NULL, earlier, 0},
                          {run_unsaved, own_profiler, 0}};
    bench_race(sides, CT_COUNT_OF(sides), ROUNDS);
    bench_heading("Time added to busy %zu by recording", bench_size(BUSY_ROUNDS));
    bench_compare("--min-duration 10us, against uftrace -t 10us", sides[2].best - sides[0].best,
                  has_peer ? sides[1].best - sides[0].best : 0, BENCH_AT_MOST, 0.6);
    bench_compare("recording alone, against release 1.1.0", sides[4].best - sides[0].best,
                  earlier ? sides[3].best - sides[0].best : 0, BENCH_AT_MOST, 1.15);

    /* Journals only grow, so the folder is at its largest when the program ends. */
    bench_shell("rm calltree.ctj && %s sh -c './busy %zu && cat $CALLTREE_FOLDER/* >folder'", ours,
                bench_size(BUSY_ROUNDS));
    bench_figure("the folder under --min-duration 10us", bench_file_size("folder") / 1e6, "MB",
                 BENCH_AT_MOST, 16);
}

/* ---- Saving after the program has gone ------------------------------------------------------- */

/* The shell runs in a child, whose own children's peak then leaves out all earlier commands. */
static void show_peak(const char *label, const char *command)
{
    fflush(stdout);
    if (fork() == 0) {
        bench_shell("rm -f calltree.ctz; %s 2>/dev/null; test -s calltree.ctz", command);
        struct rusage usage;
        getrusage(RUSAGE_CHILDREN, &usage);
        bench_figure(label, (double)usage.ru_maxrss * 1024 / 1e6, "MB", BENCH_AT_MOST, 64);
        fflush(stdout);
        _exit(0);
    }
    int status = 0;
    if (wait(&status) < 0 || status != 0) {
        bench_fail("%s saved nothing", command);
    }
}

static void measure_saving(void)
{
    char command[4096];
    const char *program = access("busy", X_OK) == 0 ? "./busy" : TRACED_PROGRAM;
    double seconds = 0.1 + (double)bench_size(1400) / 1000;
    bench_heading("Peak memory of calltree record");
    snprintf(command, sizeof command, "timeout -s INT %f calltree record '%s' 1000000000", seconds,
             program);
    show_peak("after Ctrl-C", command);
    snprintf(command, sizeof command, "calltree record timeout -s SEGV %f '%s' 1000000000", seconds,
             program);
    show_peak("after a crash", command);
    snprintf(command, sizeof command, "calltree record '%s' 1000 forks %zu", TRACED_PROGRAM,
             bench_size(FORKS));
    show_peak("after many forks", command);
}

int main(void)
{
    bool has_busy = build_busy();
    if (has_busy) {
        compare_on_busy_program();
    } else {
        bench_heading("The program busy: skipped, for want of its source");
    }
    if (bench_wants_only_peers()) {
        return 0;
    }
    compare_with_the_clock();
    compare_with_uftrace();
    if (has_busy) {
        compare_recording_on_busy();
    }
    measure_saving();
    return 0;
}
