/* Questions about a job of 64 ranks, and its storing, beside DuckDB. Both have two threads. */

/* NOLINTNEXTLINE(bugprone-reserved-identifier): for wait4() */
#define _DEFAULT_SOURCE

#include "bench/bench.h"
#include "bench/workload.h"

#include <calltree/record.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    RANKS = 64,
    LONG_THREAD_CALLS = 20000000,
    ROUNDS = 3,
    LINE_SIZE = 1000
};

#define DUCKDB "duckdb -csv -c \"SET threads = 2; "
#define ADD_UP "SELECT name, count(*), sum(dur) FROM "
#define READ_JSON(files)                                                                           \
    "read_json('" files "', format = 'newline_delimited', ignore_errors = true, columns = "        \
    "{name: 'VARCHAR', cat: 'VARCHAR', pid: 'BIGINT', tid: 'BIGINT', ts: 'BIGINT', "               \
    "dur: 'BIGINT', ph: 'VARCHAR'"

/* Ten times the ranks: files that are named, unlike those of a directory, count each time. */
#define TENFOLD(files) "$(for i in 0 1 2 3 4 5 6 7 8 9; do echo " files "; done)"

typedef struct command {
    const char *line;
    double megabytes; /* the most that it has had resident */
} command;

static double run_command(void *context)
{
    command *work = context;
    char line[LINE_SIZE];
    snprintf(line, sizeof line, "exec %s >/dev/null 2>warnings", work->line);
    double start = bench_now();
    pid_t child = fork();
    if (child == 0) {
        execl("/bin/sh", "sh", "-c", line, (char *)NULL);
        _exit(EXIT_FAILURE);
    }
    int status = 0;
    struct rusage usage;
    if (child < 0 || wait4(child, &status, 0, &usage) != child || status != 0) {
        bench_fail("%s failed", work->line);
    }
    double megabytes = (double)usage.ru_maxrss * 1024 / 1e6;
    work->megabytes = megabytes > work->megabytes ? megabytes : work->megabytes;
    return bench_now() - start;
}

typedef struct row {
    const char *label;
    const char *ours;
    const char *peer; /* may be NULL */
    bench_goal goal;
    double target;
    double most_megabytes; /* 0 for no target */
} row;

static bool has_duckdb;

static void measure(const row *work)
{
    command ours = {.line = work->ours};
    command peer = {.line = work->peer};
    bool is_duckdb = work->peer && strstr(work->peer, "duckdb");
    bool has_peer = work->peer && (has_duckdb || !is_duckdb);
    bench_side sides[] = {{run_command, &ours, 0}, {has_peer ? run_command : NULL, &peer, 0}};
    bench_race(sides, 2, bench_size(100) == 100 ? ROUNDS : 1);
    if (work->peer) {
        bench_compare(work->label, sides[0].best, sides[1].best, work->goal, work->target);
    } else {
        bench_figure(work->label, sides[0].best * 1e3, "ms", BENCH_NO_TARGET, 0);
    }
    if (work->most_megabytes > 0) {
        bench_figure("  peak memory", ours.megabytes, "MB", BENCH_AT_MOST, work->most_megabytes);
    }
    if (is_duckdb && has_peer) {
        bench_figure("  DuckDB's", peer.megabytes, "MB", BENCH_NO_TARGET, 0);
    }
}

static void measure_all(const row *rows, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        measure(&rows[i]);
    }
}

#define REPORT "calltree report --threads 2 "
#define CONVERT "calltree convert --threads 2 -o - "
#define FLAT REPORT "job.ctz --flat "

static void beside_duckdb(void)
{
    bench_shell("gzip -dc $(ls job/*.pfw.gz | head -n %d) >half.pfw", RANKS / 2);
    const row rows[] = {
        {"flat report of the directory", REPORT "job --flat",
         DUCKDB ADD_UP READ_JSON("job/*.pfw.gz") "}) WHERE ph = 'X' GROUP BY name\"", BENCH_AT_MOST,
         bench_target(0.4, 0.65), 100},
        {"store it", "calltree convert --threads 2 job -o job.ctz",
         DUCKDB "COPY (FROM " READ_JSON(
             "job/*.pfw.gz") ", args: 'JSON'}) WHERE ph = 'X') TO 'job.parquet' "
                             "(FORMAT parquet, COMPRESSION zstd)\"",
         BENCH_AT_MOST, bench_target(0.4, 0.6), 160},
        {"flat report of the stored file", FLAT, DUCKDB ADD_UP "'job.parquet' GROUP BY name\"",
         BENCH_AT_MOST, bench_target(1.25, 1.7), 64},
        {"the same as JSON", FLAT "--format json", DUCKDB ADD_UP "'job.parquet' GROUP BY name\"",
         BENCH_AT_MOST, 3, 64},
        {"flat report of one plain file of 32 ranks", REPORT "half.pfw --flat",
         DUCKDB ADD_UP READ_JSON("half.pfw") "}) WHERE ph = 'X' GROUP BY name\"", BENCH_AT_MOST,
         0.6, 250},
    };
    bench_heading("The job, against DuckDB");
    measure_all(rows, CT_COUNT_OF(rows));
    bench_figure("the stored file", bench_file_size("job.ctz") / 1e6, "MB", BENCH_NO_TARGET, 0);
    if (has_duckdb) {
        bench_figure("  DuckDB's", bench_file_size("job.parquet") / 1e6, "MB", BENCH_NO_TARGET, 0);
    }
}

static void of_the_stored_file(void)
{
    static const row rows[] = {
        {"tree report", REPORT "job.ctz", NULL, BENCH_NO_TARGET, 0, 64},
        {"diff", "calltree diff --threads 2 job.ctz job.ctz", NULL, BENCH_NO_TARGET, 0, 64},
        {"flame graph", "calltree flamegraph --threads 2 job.ctz -o -", NULL, BENCH_NO_TARGET, 0,
         64},
        {"one process, against all", FLAT "--pid $PID", FLAT, BENCH_AT_MOST, 0.1, 0},
        {"--name, likewise", FLAT "--name '^read$'", FLAT, BENCH_AT_MOST, 1.25, 0},
        {"--min-duration, likewise", FLAT "--min-duration 10us", FLAT, BENCH_AT_MOST, 1.25, 0},
        {"percentiles, against none", FLAT "--percentiles 50,99", FLAT, BENCH_AT_MOST, 1.25, 100},
        {"--where, likewise", FLAT "--where 'ret>1000'", FLAT, BENCH_AT_MOST, 2, 0},
        {"--group, likewise", FLAT "--group fname", FLAT, BENCH_AT_MOST, 2, 0},
        {"--weight, likewise", FLAT "--weight ct.bytes", FLAT, BENCH_AT_MOST, 2, 0},
        {"the 20 slowest, likewise", REPORT "job.ctz --slowest 20", FLAT, BENCH_AT_MOST, 2, 100},
        {"--outside, likewise", REPORT "job.ctz --group category --outside '^compute$'", FLAT,
         BENCH_AT_MOST, 2, 100},
        {"a heat map of each millisecond", FLAT "--every 1ms --by process --format svg", NULL,
         BENCH_NO_TARGET, 0, 100},
        {"every second, likewise", FLAT "--every 1s", FLAT, BENCH_AT_MOST, 1.5, 100},
        {"as folded stacks, likewise", CONVERT "job.ctz --to folded", FLAT, BENCH_AT_MOST, 1.3, 64},
        {"as Chrome JSON", CONVERT "job.ctz --to chrome", NULL, BENCH_NO_TARGET, 0, 64},
        {"as CSV", CONVERT "job.ctz --to csv", NULL, BENCH_NO_TARGET, 0, 64},
        {"unpack it", "calltree convert --threads 2 job.ctz -o job.ct", NULL, BENCH_NO_TARGET, 0,
         100},
        {"flat report of the plain file", REPORT "job.ct --flat", NULL, BENCH_NO_TARGET, 0, 100},
    };
    bench_heading("The stored job");
    measure_all(rows, CT_COUNT_OF(rows));
}

static void on_two_threads(void)
{
    static const row rows[] = {
        {"flat report of the directory", REPORT "job --flat", REPORT "job --flat --threads 1",
         BENCH_AT_LEAST, 1.7, 0},
        {"flat report of the stored file", FLAT, FLAT "--threads 1", BENCH_AT_LEAST, 1.7, 0},
        {"tree report of the stored file", REPORT "job.ctz", REPORT "job.ctz --threads 1",
         BENCH_AT_LEAST, 1.7, 0},
        {"flat report of the plain file", REPORT "job.ct --flat",
         REPORT "job.ct --flat --threads 1", BENCH_AT_LEAST, 1.7, 0},
    };
    bench_heading("Two threads against one");
    measure_all(rows, CT_COUNT_OF(rows));
}

static void compare_memory(const char *label, const char *once, const char *tenfold)
{
    command few = {.line = once};
    command many = {.line = tenfold};
    run_command(&few);
    run_command(&many);
    bench_figure(label, many.megabytes / few.megabytes, "x", BENCH_AT_MOST, 1.3);
    bench_figure("  peak memory", many.megabytes, "MB", BENCH_NO_TARGET, 0);
}

static void at_ten_times_the_ranks(void)
{
    bench_heading("Peak memory at ten times the ranks");
    compare_memory("flat report of the traces", REPORT "job --flat",
                   REPORT "--flat " TENFOLD("job/*"));
    compare_memory("store them", "calltree convert --threads 2 job -o job.ctz",
                   "calltree convert --threads 2 -o large.ctz " TENFOLD("job/*"));
    compare_memory("flat report of the stored file", FLAT, REPORT "large.ctz --flat");
}

/* One root, over calls that take 100 us each and go up to four deep. */
static void record_long_thread(size_t calls)
{
    ct_builder *builder = NULL;
    ct_error error;
    bench_check(ct_builder_new(NULL, &builder, &error), &error);
    bench_check(ct_builder_journal(builder, "long.journal", 0, &error), &error);
    ct_recorder *recorder = ct_builder_recorder(builder, (ct_thread_key){1, 1, 0});
    ct_name names[] = {ct_intern(recorder, ct_str("work")), ct_intern(recorder, ct_str("read"))};
    ct_name size = ct_intern(recorder, ct_str("size"));
    ct_enter(recorder, names[0], 0, 0);
    uint64_t random = 0;
    for (size_t i = 0, depth = 0; i < calls; i++) {
        uint64_t choice = workload_random(&random);
        bool is_read = choice / 4096 % 4 == 0;
        ct_enter(recorder, names[is_read], 0, 100 * (uint64_t)i + choice % 32);
        if (is_read) {
            ct_add_arg(recorder, size, ct_u64_value(4096));
        }
        for (depth++; depth > choice / 32 % 4; depth--) {
            ct_leave(recorder, 100 * (uint64_t)i + 50 + choice / 128 % 32);
        }
    }
    ct_builder_free(builder);
}

static void of_one_long_thread(void)
{
    static const char *const commands[] = {
        "convert -o long.ctz",
        "convert -o - --to dftcgrp2",
        "convert -o short.ctz --min-duration 1ms",
        "convert -o - --to chrome",
        "convert -o - --to dftracer",
        "convert -o - --to csv",
        "convert -o - --to folded",
        "convert -o - --to pprof",
        "report --flat",
        "report --weight size",
        "report --format timemory",
        "print --name read",
        "verify",
    };
    size_t calls = bench_size(LONG_THREAD_CALLS);
    record_long_thread(calls);
    for (int is_packed = 0; is_packed < 2; is_packed++) {
        const char *path = is_packed ? "long.ctz" : "long.journal";
        bench_heading("Peak memory for one thread of %zu calls, from %s", calls, path);
        for (size_t i = (size_t)is_packed; i < CT_COUNT_OF(commands); i++) {
            char line[LINE_SIZE / 2];
            snprintf(line, sizeof line, "calltree %s %s --threads 2", commands[i], path);
            command work = {.line = line};
            run_command(&work);
            bench_figure(commands[i], work.megabytes, "MB", BENCH_AT_MOST, 64);
        }
    }
    char line[LINE_SIZE / 2];
    snprintf(line, sizeof line, CONVERT "long.ctz --to chrome --since %zu --until %zu", 50 * calls,
             50 * calls + calls / 10);
    measure(&(row){"a thousandth as Chrome JSON, against a flat report", line,
                   REPORT "long.ctz --flat", BENCH_AT_MOST, 0.05, 0});
}

static void name_a_process(void)
{
    char pid[32] = "";
    bench_shell(
        "gzip -dc $(ls job/* | head -n 1) | sed -n '/\"pid\"/{s/.*\"pid\": *//;s/,.*//p;q;}' >pid");
    FILE *file = fopen("pid", "r");
    if (!file || fscanf(file, "%31s", pid) != 1) {
        bench_fail("the job's first trace has no pid");
    }
    fclose(file);
    setenv("PID", pid, 1);
}

/* $BENCH_JOB may name a job that has been made already. */
static bool make_job(void)
{
    const char *made = getenv("BENCH_JOB");
    const char *shared = getenv("BENCH_SHARED");
    if (made) {
        bench_shell("ln -s '%s' job", made);
        return true;
    }
    if (!shared || access(shared, R_OK) != 0) {
        return false;
    }
    bench_shell("python3 '%s/peers/job.py' '%s/samples/dftracer/g4-dlio-resnet50.pfw.gz' %zu job "
                ">/dev/null",
                shared, shared, bench_size(100) == 100 ? (size_t)RANKS : 2);
    return true;
}

int main(void)
{
    if (!bench_wants_only_peers()) {
        of_one_long_thread();
    }
    if (!make_job()) {
        bench_heading("The job: skipped, for want of the samples");
        return 0;
    }
    bench_shell("! command -v duckdb >/dev/null || : >has-duckdb");
    has_duckdb = access("has-duckdb", F_OK) == 0;
    name_a_process();
    beside_duckdb();
    if (bench_wants_only_peers()) {
        return 0;
    }
    of_the_stored_file();
    on_two_threads();
    at_ten_times_the_ranks();
    return 0;
}
