/* Reading and writing timemory's JSON take time and memory in proportion to the file. */
#include "bench/workload.h"

#include <calltree/convert.h>
#include <stdio.h>
#include <unistd.h>

enum {
    SMALL_ROWS = 20000,
    GROWTH = 10,
    RANKS = 4,
    FAN_OUT = 9,
    ROUNDS = 3
};

/* Ten times the rows may cost half as much again for each, as they leave the caches. */
#define MOST_GROWTH 15.0

typedef struct job {
    const char *format;
    const char *path;
    ct_tree *tree;
} job;

/* Each row has two calls, so that its statistics are full of long reals. */
static ct_tree *tree_with_rows(size_t rows)
{
    ct_builder *builder = NULL;
    ct_error error;
    bench_check(ct_builder_new(NULL, &builder, &error), &error);
    ct_builder_add_metadata(builder, CT_KEY_UNIT, ct_string_value(ct_str("ns")));
    uint64_t random = 1;
    size_t regions = rows / RANKS / (FAN_OUT + 1);
    for (uint32_t rank = 0; rank < RANKS; rank++) {
        ct_recorder *recorder = ct_builder_recorder(builder, (ct_thread_key){.pid = rank});
        uint64_t time = 0;
        for (size_t i = 0; i < 2 * regions; i++) {
            char name[48];
            snprintf(name, sizeof name, "solver::region_%zu", i % regions);
            ct_enter(recorder, ct_intern(recorder, ct_str(name)), 0, time);
            for (int j = 0; j < FAN_OUT; j++) {
                snprintf(name, sizeof name, "kernel_%d", j);
                ct_enter(recorder, ct_intern(recorder, ct_str(name)), 0, time);
                time += workload_random(&random) % 10000000;
                ct_leave(recorder, time);
            }
            ct_leave(recorder, ++time);
        }
    }
    return workload_finish(builder);
}

static double time_writing(void *context)
{
    const job *work = context;
    const ct_setting keep_ranks = {"collapse", "threads"};
    ct_export_options options = {
        .format = work->format, .settings = &keep_ranks, .setting_count = 1};
    ct_error error;
    double start = bench_now();
    bench_check(ct_export(work->tree, work->path, &options, &error), &error);
    return bench_now() - start;
}

static void read_once(void *context)
{
    const job *work = context;
    ct_tree *tree = NULL;
    ct_error error;
    bench_check(ct_import(work->path, NULL, &tree, &error), &error);
    ct_tree_free(tree);
}

static double time_reading(void *context)
{
    double start = bench_now();
    read_once(context);
    return bench_now() - start;
}

static void measure_layout(const char *format, ct_tree *small_tree, ct_tree *large_tree)
{
    job small = {format, "small.json", small_tree};
    job large = {format, "large.json", large_tree};
    bench_side sides[] = {{time_writing, &small, 0},
                          {time_writing, &large, 0},
                          {time_reading, &small, 0},
                          {time_reading, &large, 0}};
    bench_race(sides, CT_COUNT_OF(sides), ROUNDS);
    double small_memory = bench_peak_memory(read_once, &small);
    double large_memory = bench_peak_memory(read_once, &large);
    double size = bench_file_size(large.path);

    bench_heading("%s, %.0f MB and a tenth of it", format, size / 1e6);
    bench_figure("reading", size / 1e6 / sides[3].best, "MB/s", BENCH_NO_TARGET, 0);
    bench_figure("writing", size / 1e6 / sides[1].best, "MB/s", BENCH_NO_TARGET, 0);
    bench_figure("peak memory in reading", large_memory / size, "x the file", BENCH_NO_TARGET, 0);
    bench_figure("time to read ten times as much", sides[3].best / sides[2].best, "x",
                 BENCH_AT_MOST, MOST_GROWTH);
    bench_figure("memory to read ten times as much", large_memory / small_memory, "x",
                 BENCH_AT_MOST, MOST_GROWTH);
    bench_figure("time to write ten times as much", sides[1].best / sides[0].best, "x",
                 BENCH_AT_MOST, MOST_GROWTH);
    unlink(small.path);
    unlink(large.path);
}

int main(void)
{
    ct_tree *small = tree_with_rows(bench_size(SMALL_ROWS));
    ct_tree *large = tree_with_rows(GROWTH * bench_size(SMALL_ROWS));
    measure_layout("timemory", small, large);
    measure_layout("timemory-tree", small, large);
    ct_tree_free(small);
    ct_tree_free(large);
    return 0;
}
