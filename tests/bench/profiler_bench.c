/* What a zone costs beside its clock, and what `calltree record` adds beside `uftrace record`. */
#include "bench/bench.h"
#include "profiler/clock.h"

#include <calltree/profiler.h>
#include <stdio.h>
#include <unistd.h>

enum {
    ZONES = 2000000,
    CALLS = 4000000,
    BUSY_ROUNDS = 400,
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

static void compare_with_uftrace(void)
{
    bench_shell("cp '%s' profiler.so", PROFILER);
    bench_shell("command -v uftrace >uftrace.path || true");
    bool has_peer = bench_file_size("uftrace.path") > 0;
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

static double run_busy_behind(void *prefix)
{
    bench_shell("rm -rf uftrace.data calltree.ctz");
    return bench_shell("%s ./busy %zu", (const char *)prefix, bench_size(BUSY_ROUNDS));
}

/* An irregular program from beside the checkout, which makes 48,000 calls a round. */
static void compare_on_busy_program(void)
{
    bench_shell("{ command -v uftrace && cc -O1 -finstrument-functions -o busy "
                "\"$BENCH_SHARED/peers/busy.c\"; } >/dev/null 2>&1 || true");
    if (access("busy", X_OK) != 0) {
        bench_heading("The program busy: skipped, for want of its source or of uftrace");
        return;
    }
    char bare[] = "";
    char peer[] = "uftrace record --no-libcall --no-event";
    char ours[] = "calltree record --";
    bench_side sides[] = {
        {run_busy_behind, bare, 0}, {run_busy_behind, peer, 0}, {run_busy_behind, ours, 0}};
    bench_race(sides, CT_COUNT_OF(sides), ROUNDS);
    bench_heading("Time added to busy %zu: calltree record, uftrace record",
                  bench_size(BUSY_ROUNDS));
    bench_compare("until the packed file is written", sides[2].best - sides[0].best,
                  sides[1].best - sides[0].best, BENCH_AT_MOST, bench_target(0.6, 1));
}

int main(void)
{
    compare_on_busy_program();
    if (bench_wants_only_peers()) {
        return 0;
    }
    compare_with_the_clock();
    compare_with_uftrace();
    return 0;
}
