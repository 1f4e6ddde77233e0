#include "bench/bench.h"

#include "core/io/deflate.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static volatile uint64_t used_results;

static bool is_quick(void)
{
    return getenv("BENCH_QUICK") != NULL;
}

void bench_race(bench_side *sides, size_t count, int rounds)
{
    for (int round = 0; round < (is_quick() ? 1 : rounds); round++) {
        for (size_t i = 0; i < count; i++) {
            double seconds = sides[i].run ? sides[i].run(sides[i].context) : 0;
            if (round == 0 || seconds < sides[i].best) {
                sides[i].best = seconds;
            }
        }
    }
}

void bench_heading(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    putchar('\n');
    vprintf(format, arguments);
    putchar('\n');
    va_end(arguments);
}

static void end_row(double value, bench_goal goal, double target)
{
    if (goal != BENCH_NO_TARGET && !is_quick()) {
        bool is_met = goal == BENCH_AT_LEAST ? value >= target : value <= target;
        printf("  %s %g: %s", goal == BENCH_AT_LEAST ? ">=" : "<=", target,
               is_met ? "met" : "MISSED");
    }
    putchar('\n');
    fflush(stdout);
}

void bench_compare(const char *label, double ours, double peer, bench_goal goal, double target)
{
    printf("  %-46s %9.1f ms", label, ours * 1e3);
    if (peer == 0) {
        puts("  (peer skipped)");
        return;
    }
    double ratio = goal == BENCH_AT_MOST ? ours / peer : peer / ours;
    printf(" %9.1f ms %7.2fx %s", peer * 1e3, ratio, goal == BENCH_AT_MOST ? "time " : "speed");
    end_row(ratio, goal, target);
}

void bench_figure(const char *label, double value, const char *unit, bench_goal goal, double target)
{
    printf("  %-46s %9.2f %s", label, value, unit);
    end_row(value, goal, target);
}

double bench_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

size_t bench_size(size_t full)
{
    return is_quick() ? (full + 99) / 100 : full;
}

bool bench_wants_only_peers(void)
{
    return getenv("BENCH_PEERS") != NULL;
}

double bench_target(double with_isal, double with_zlib)
{
    return strstr(ct_deflate_library(), "zlib") ? with_zlib : with_isal;
}

const char *bench_reference(void)
{
    return getenv("BENCH_REFERENCE");
}

void bench_fail(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("benchmark failed: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
    va_end(arguments);
    exit(EXIT_FAILURE);
}

void bench_check(ct_status status, const ct_error *error)
{
    if (status != CT_OK) {
        bench_fail("%s", error->message);
    }
}

double bench_shell(const char *format, ...)
{
    char line[8192];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);

    fflush(stdout);
    double start = bench_now();
    /* NOLINTNEXTLINE(cert-env33-c): peers are commands, run as a user would run them */
    if (system(line) != 0) {
        bench_fail("%s", line);
    }
    return bench_now() - start;
}

double bench_peak_resident_bytes(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (double)usage.ru_maxrss * 1024;
}

double bench_peak_memory(void (*work)(void *context), void *context)
{
    int channel[2];
    double rise = 0;
    fflush(stdout);
    pid_t child = pipe(channel) == 0 ? fork() : -1;
    if (child < 0) {
        bench_fail("cannot start a child process");
    }
    if (child == 0) {
        double before = bench_peak_resident_bytes();
        work(context);
        rise = bench_peak_resident_bytes() - before;
        _exit(write(channel[1], &rise, sizeof rise) == sizeof rise ? 0 : 1);
    }
    close(channel[1]);
    if (read(channel[0], &rise, sizeof rise) != sizeof rise) {
        bench_fail("the child process gave no figure");
    }
    close(channel[0]);
    waitpid(child, NULL, 0);
    return rise;
}

double bench_file_size(const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0) {
        bench_fail("cannot find %s", path);
    }
    return (double)status.st_size;
}

void bench_use(uint64_t result)
{
    used_results += result;
}
