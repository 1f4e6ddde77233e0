/* The packed form: its size beside the usual compressors', and its speed against .ct.gz. */
#include "bench/storing.h"
#include "bench/workload.h"

#include <calltree/convert.h>
#include <calltree/record.h>
#include <glob.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    TIMED_CALLS = 500000,
    SIZED_CALLS = 200000,     /* zstd -19 takes about a second for each 10,000 */
    LARGEST_SAMPLE = 6000000, /* in bytes: all of them, and under --quick only the small ones */
    CALLS_TO_BEAT_SOURCE = 5000,
    CALLS_TO_BEAT_XZ = 2000,
    ROUNDS = 9,
    SLOW_ROUNDS = 2, /* for saving a large tree */
    LARGE_CALLS = 20000,
    LABEL_SIZE = 128
};

/* ---- Inputs ---------------------------------------------------------------------------------- */

static ct_tree *import(const char *path)
{
    ct_tree *tree = NULL;
    ct_error error;
    bench_check(ct_import(path, NULL, &tree, &error), &error);
    return tree;
}

static size_t calls_in(const ct_tree *tree)
{
    size_t calls = 0;
    for (size_t i = 0; i < ct_tree_thread_count(tree); i++) {
        ct_node node;
        for (size_t k = 0; ct_thread_node(ct_tree_thread(tree, i), k, &node); k++) {
            calls += (node.flags & CT_MARK) == 0;
        }
    }
    return calls;
}

static const char *name_of(const char *path)
{
    return strrchr(path, '/') + 1;
}

typedef void input_use(void *context, const char *name, const ct_tree *tree, const char *source);

static void use_samples(input_use *use, void *context)
{
    static const char *const patterns[] = {"dftracer/*.pfw*", "dftracer/*/*.pfw*", "chrome/*.json*",
                                           "chrome/*/*.json"};
    const char *shared = getenv("BENCH_SHARED");
    glob_t found = {0};
    for (size_t i = 0; shared && i < CT_COUNT_OF(patterns); i++) {
        char pattern[4096];
        snprintf(pattern, sizeof pattern, "%s/samples/%s", shared, patterns[i]);
        glob(pattern, i > 0 ? GLOB_APPEND : 0, NULL, &found);
    }
    if (found.gl_pathc == 0) {
        puts("  skipped: the real samples, which are not there");
    }
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i];
        if (bench_file_size(path) <= (double)bench_size(LARGEST_SAMPLE)) {
            ct_tree *tree = import(path);
            use(context, name_of(path), tree, path);
            ct_tree_free(tree);
        }
    }
    globfree(&found);
}

static void use_workloads(size_t calls, input_use *use, void *context)
{
    for (workload kind = WORKLOAD_IO; kind <= WORKLOAD_FUNC; kind++) {
        ct_tree *tree = workload_finish(workload_record(kind, calls));
        use(context, workload_name(kind), tree, NULL);
        ct_tree_free(tree);
        if (bench_reference()) {
            char name[LABEL_SIZE];
            snprintf(name, sizeof name, "%s by the reference", workload_name(kind));
            workload_write(kind, calls, "reference.ct");
            tree = import("reference.ct");
            use(context, name, tree, NULL);
            ct_tree_free(tree);
        }
    }
    if (!bench_reference()) {
        puts("  skipped: the reference's order of nodes, without --reference");
    }
}

/* ---- Speed ----------------------------------------------------------------------------------- */

static void race(const ct_tree *tree, unsigned threads, bool is_saving)
{
    contender packed = {tree, threads, "timed.ctz"};
    contender gzipped = {tree, threads, "timed.ct.gz"};
    double (*work)(void *context) = is_saving ? timed_save : timed_load;
    bench_side sides[] = {{work, &packed, 0}, {work, &gzipped, 0}};
    bench_race(sides, CT_COUNT_OF(sides),
               is_saving && calls_in(tree) > LARGE_CALLS ? SLOW_ROUNDS : ROUNDS);
    char label[LABEL_SIZE];
    snprintf(label, sizeof label, "%s, %s", is_saving ? "save" : "load",
             threads == 1 ? "one thread" : "two threads");
    bench_compare(label, sides[0].best, sides[1].best, BENCH_AT_LEAST, is_saving ? 2 : 3);
}

static void compare_speeds(void *context, const char *name, const ct_tree *tree, const char *source)
{
    (void)context;
    size_t calls = calls_in(tree);
    if (source && calls <= CALLS_TO_BEAT_SOURCE) {
        return;
    }
    bench_heading(".ctz against .ct.gz: %s, %zu calls", name, calls);
    for (unsigned threads = 1; threads <= 2; threads++) {
        race(tree, threads, true);
        race(tree, threads, false);
    }
}

/* ---- Size ------------------------------------------------------------------------------------ */

enum {
    GZIP,
    ZSTD,
    XZ,
    COMPRESSOR_COUNT
};

static const char *const compressors[COMPRESSOR_COUNT] = {"gzip -6", "zstd -19", "xz -6"};

typedef struct aggregator {
    bool has[COMPRESSOR_COUNT];
    size_t traces; /* the large DFTracer samples, against their .pfw.gz */
    double worst_of_source;
    double log_sum_of_source;
    double worst_of_xz;
    double worst_of_gzip; /* for another order than the builder's */
} aggregator;

static void find_compressors(aggregator *totals)
{
    for (size_t i = 0; i < COMPRESSOR_COUNT; i++) {
        bench_shell("%s </dev/null >probe 2>/dev/null || true", compressors[i]);
        totals->has[i] = bench_file_size("probe") > 0;
        if (!totals->has[i]) {
            printf("  skipped: %s, which is not installed\n", compressors[i]);
        }
    }
}

/* Prints the size of a file, which may be NULL, and then each compressed size, or else a dash. */
static void print_sizes(const aggregator *totals, const char *path, double sizes[COMPRESSOR_COUNT])
{
    if (path) {
        printf(" %9.0f", bench_file_size(path));
    } else {
        printf(" %9s", "-");
    }
    for (size_t i = 0; i < COMPRESSOR_COUNT; i++) {
        sizes[i] = 0;
        if (path && totals->has[i]) {
            bench_shell("%s <%s >compressed", compressors[i], path);
            sizes[i] = bench_file_size("compressed");
            printf(" %8.0f", sizes[i]);
        } else {
            printf(" %8s", "-");
        }
    }
}

static void compare_sizes(void *context, const char *name, const ct_tree *tree, const char *source)
{
    aggregator *totals = context;
    size_t calls = calls_in(tree);
    timed_save(&(contender){tree, 1, "sized.ct"});
    timed_save(&(contender){tree, 1, "sized.ctz"});
    if (source) {
        /* gzip fails on the trace of a killed job, after it has given all that there is. */
        bench_shell("gzip -dcf <'%s' >source 2>/dev/null || test -s source", source);
    }
    double packed = bench_file_size("sized.ctz");
    double of_source[COMPRESSOR_COUNT];
    double of_plain[COMPRESSOR_COUNT];
    printf("  %-36s %6zu", name, calls);
    print_sizes(totals, source ? "source" : NULL, of_source);
    print_sizes(totals, "sized.ct", of_plain);
    printf(" %8.0f\n", packed);

    if (source && strstr(name, ".pfw") && calls > CALLS_TO_BEAT_SOURCE) {
        double gzipped = strstr(name, ".gz") ? bench_file_size(source) : of_source[GZIP];
        totals->traces++;
        totals->worst_of_source = fmax(totals->worst_of_source, packed / gzipped);
        totals->log_sum_of_source += log(packed / gzipped);
    }
    if (strstr(name, "reference")) {
        totals->worst_of_gzip = fmax(totals->worst_of_gzip, packed / of_plain[GZIP]);
    } else if (calls > CALLS_TO_BEAT_XZ && totals->has[XZ]) {
        totals->worst_of_xz = fmax(totals->worst_of_xz, packed / of_plain[XZ]);
    }
}

static void print_verdicts(const aggregator *totals)
{
    if (totals->traces > 0) {
        bench_figure("of .pfw.gz, over 5,000 calls: the worst", totals->worst_of_source, "x",
                     BENCH_AT_MOST, 1.0 / 3);
        bench_figure("of .pfw.gz, over 5,000 calls: geometric mean",
                     exp(totals->log_sum_of_source / (double)totals->traces), "x", BENCH_AT_MOST,
                     0.25);
    }
    if (totals->worst_of_xz > 0) {
        bench_figure("of plain xz, over 2,000 calls: the worst", totals->worst_of_xz, "x",
                     BENCH_AT_MOST, 1);
    }
    if (totals->worst_of_gzip > 0) {
        bench_figure("of plain gzip, reference's order: the worst", totals->worst_of_gzip, "x",
                     BENCH_AT_MOST, 1);
    }
}

int main(void)
{
    use_workloads(bench_size(TIMED_CALLS), compare_speeds, NULL);
    use_samples(compare_speeds, NULL);

    aggregator totals = {0};
    bench_heading("sizes in bytes");
    find_compressors(&totals);
    printf("  %-36s %6s %9s %8s %8s %8s %9s %8s %8s %8s %8s\n", "", "calls", "source", "gzip",
           "zstd", "xz", "plain", "gzip", "zstd", "xz", ".ctz");
    use_samples(compare_sizes, &totals);
    use_workloads(bench_size(SIZED_CALLS), compare_sizes, &totals);
    print_verdicts(&totals);
    return 0;
}
