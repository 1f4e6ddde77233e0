/* Importing a large DFTracer trace, beside simdjson and zlib; and exporting its tree. */
#include "bench/simdjson/peer.h"
#include "bench/workload.h"
#include "core/format/tree.h"

#include <calltree/convert.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <zlib.h>

enum {
    CALLS = 2300000, /* a little over 500 MB */
    ROUNDS = 3,
    THREADS = 16,
    FILES = 4000,
    PID = 380010,
    BLOCK_SIZE = 256 << 10
};

#define HOST "\"hhash\":\"2dbbcec2c820dc4c\""

/* ---- The trace: a data loader's threads, each step of which reads one file ------------------- */

typedef struct tracer {
    FILE *file;
    uint64_t random;
    uint64_t id;
    uint64_t clocks[THREADS];
    bool is_named[FILES];
} tracer;

static void begin_call(tracer *trace, size_t thread, const char *name, const char *category,
                       uint64_t start)
{
    trace->clocks[thread] += workload_random(&trace->random) % 200;
    fprintf(trace->file,
            "{\"id\":%" PRIu64 ",\"name\":\"%s\",\"cat\":\"%s\",\"pid\":%d,\"tid\":%zu,"
            "\"ts\":%" PRIu64 ",\"dur\":%" PRIu64 ",\"ph\":\"X\",\"args\":{" HOST,
            ++trace->id, name, category, PID, PID + thread, start, trace->clocks[thread] - start);
    trace->clocks[thread] += 1 + workload_random(&trace->random) % 20;
}

static void write_io(tracer *trace, size_t thread, const char *name, uint64_t step, uint64_t hash)
{
    begin_call(trace, thread, name, "POSIX", trace->clocks[thread]);
    fprintf(trace->file, ",\"p_idx\":%" PRIu64 ",\"level\":2,\"fhash\":\"%016" PRIx64 "\"", step,
            hash);
}

static void write_step(tracer *trace, size_t thread)
{
    uint64_t file = workload_random(&trace->random) % FILES;
    uint64_t hash = (file + 1) * UINT64_C(0x9e3779b97f4a7c15);
    if (!trace->is_named[file]) {
        trace->is_named[file] = true;
        fprintf(trace->file,
                "{\"id\":%" PRIu64 ",\"name\":\"FH\",\"cat\":\"dftracer\",\"pid\":%d,\"tid\":%d,"
                "\"ph\":\"M\",\"args\":{" HOST ",\"name\":\"/scratch/train/img_%04" PRIu64
                ".npz\",\"value\":\"%016" PRIx64 "\"}}\n",
                ++trace->id, PID, PID, file, hash);
    }
    uint64_t step = ++trace->id;
    uint64_t start = trace->clocks[thread]++;
    write_io(trace, thread, "open64", step, hash);
    fputs(",\"flags\":524288,\"ret\":18}}\n", trace->file);
    for (uint64_t i = 0, reads = 2 + workload_random(&trace->random) % 24; i < reads; i++) {
        write_io(trace, thread, "pread", step, hash);
        fprintf(trace->file, ",\"ret\":262144,\"offset\":%" PRIu64 ",\"count\":262144}}\n",
                i << 18);
    }
    write_io(trace, thread, "close", step, hash);
    fputs(",\"ret\":0}}\n", trace->file);
    begin_call(trace, thread, "NPZReader.read_index", "data_loader", start);
    fprintf(trace->file, ",\"p_idx\":-1,\"level\":1,\"image_idx\":%" PRIu64 "}}\n", file);
}

static void write_trace(const char *path, size_t calls, size_t threads)
{
    tracer trace = {.file = fopen(path, "w"), .random = 1};
    if (!trace.file) {
        bench_fail("cannot write %s", path);
    }
    fprintf(trace.file,
            "[\n{\"id\":0,\"name\":\"HH\",\"cat\":\"dftracer\",\"pid\":%d,\"tid\":%d,\"ph\":\"M\","
            "\"args\":{" HOST ",\"name\":\"node183\",\"value\":\"2dbbcec2c820dc4c\"}}\n",
            PID, PID);
    for (size_t i = 0; i < threads; i++) {
        trace.clocks[i] = UINT64_C(1760614064024181);
    }
    for (size_t steps = 0; trace.id - steps < calls; steps++) {
        write_step(&trace, (size_t)(workload_random(&trace.random) % threads));
    }
    if (fputs("]", trace.file) < 0 || fclose(trace.file) != 0) {
        bench_fail("cannot write %s", path);
    }
}

/* ---- The contenders -------------------------------------------------------------------------- */

typedef struct input {
    const char *path;
    unsigned threads;
} input;

static ct_tree *tree_in(const input *file)
{
    ct_import_options options = {.load.threads = file->threads, .strict = true};
    ct_tree *tree = NULL;
    ct_error error;
    bench_check(ct_import(file->path, &options, &tree, &error), &error);
    return tree;
}

static double import(void *context)
{
    double start = bench_now();
    ct_tree *tree = tree_in(context);
    double seconds = bench_now() - start;
    ct_tree_free(tree);
    return seconds;
}

static void import_once(void *context)
{
    (void)import(context);
}

static double inflate_alone(void *context)
{
    static char block[BLOCK_SIZE];
    double start = bench_now();
    gzFile file = gzopen(((const input *)context)->path, "rb");
    if (!file || gzbuffer(file, BLOCK_SIZE / 2) != 0) {
        bench_fail("cannot inflate");
    }
    while (gzread(file, block, sizeof block) > 0) {
    }
    gzclose(file);
    return bench_now() - start;
}

#ifdef HAS_SIMDJSON
static double parse_with_simdjson(void *context)
{
    const char *path = ((const input *)context)->path;
    size_t size = (size_t)bench_file_size(path);
    char *text = calloc(size + PEER_PADDING, 1);
    FILE *file = fopen(path, "r");
    if (!text || !file || fread(text, 1, size, file) != size || fclose(file) != 0) {
        bench_fail("cannot read %s", path);
    }
    uint64_t partial = 0;
    double start = bench_now();
    if (peer_parse_lines(text, size, &partial) == 0) {
        bench_fail("simdjson found no records");
    }
    double seconds = bench_now() - start;
    bench_use(partial);
    free(text);
    return seconds;
}
#else
static double (*const parse_with_simdjson)(void *context) = NULL;
#endif

/* ---- The comparisons ------------------------------------------------------------------------- */

static void compare_memory(const char *label, input file)
{
    double peak = bench_peak_memory(import_once, &file);
    ct_tree *tree = tree_in(&file);
    bench_figure(label, peak / (double)tree->file_size, "x", BENCH_AT_MOST, 1.4);
    ct_tree_free(tree);
}

static void compare_with_simdjson(const char *label, input file)
{
    bench_side sides[] = {{import, &file, 0}, {parse_with_simdjson, &file, 0}};
    bench_race(sides, CT_COUNT_OF(sides), ROUNDS);
    bench_compare(label, sides[0].best, sides[1].best, BENCH_AT_MOST, 1.1);
}

static void compare_times(void)
{
    input gzipped = {"large.pfw.gz", 2};
    bench_side sides[] = {
        {import, &(input){"large.pfw", 1}, 0},
        {import, &(input){"large.pfw", 2}, 0},
        {import, &gzipped, 0},
        {inflate_alone, &gzipped, 0},
        {import, &(input){"small.pfw", 1}, 0},
    };
    bench_race(sides, CT_COUNT_OF(sides), ROUNDS);
    bench_compare("two threads, against one", sides[1].best, sides[0].best, BENCH_NO_TARGET, 0);
    bench_compare(".gz on two threads, against zlib's inflate", sides[2].best, sides[3].best,
                  BENCH_NO_TARGET, 0);
    bench_compare("against a tenth of the input", sides[0].best, sides[4].best, BENCH_AT_MOST, 12);
}

static void compare_chrome(void)
{
    input chrome = {"large.json", 1};
    ct_tree *tree = tree_in(&(input){"large.pfw", 2});
    ct_error error;
    bench_check(ct_export(tree, chrome.path, NULL, &error), &error);
    ct_tree_free(tree);
    compare_with_simdjson("as a Chrome trace, against simdjson's parse", chrome);
    remove(chrome.path);
}

static void time_exports(void)
{
    static const char *const formats[] = {"chrome", "dftracer", "csv", "folded", "pprof"};
    bench_heading("Exporting that tree to /dev/null, on two threads");
    ct_tree *tree = tree_in(&(input){"large.pfw", 2});
    for (size_t i = 0; i < CT_COUNT_OF(formats); i++) {
        ct_error error;
        double start = bench_now();
        bench_check(ct_export(tree, "/dev/null",
                              &(ct_export_options){.format = formats[i], .save.threads = 2},
                              &error),
                    &error);
        bench_figure(formats[i], (bench_now() - start) * 1e3, "ms", BENCH_NO_TARGET, 0);
    }
    ct_tree_free(tree);
}

int main(void)
{
    size_t calls = bench_size(CALLS);
    write_trace("large.pfw", calls, THREADS);
    bench_heading("Importing a .pfw of %zu calls and %.0f MB", calls,
                  bench_file_size("large.pfw") / 1e6);
    compare_with_simdjson("one thread, against simdjson's parse", (input){"large.pfw", 1});
    compare_chrome();
    if (bench_wants_only_peers()) {
        return 0;
    }
    write_trace("small.pfw", calls / 10, THREADS);
    bench_shell("gzip -k large.pfw");
    compare_times();
    compare_memory("peak memory over the tree's file", (input){"large.pfw", 1});
    write_trace("single.pfw", calls, 1);
    compare_memory("the same, with all calls in one thread", (input){"single.pfw", 1});
    time_exports();
    return 0;
}
