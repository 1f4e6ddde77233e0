/* Saving and loading .ct.gz: on two threads against one, and against a pipe through gzip. */
#include "bench/storing.h"
#include "bench/workload.h"

#include <stdio.h>

enum {
    CALLS = 2000000,
    FEWER_CALLS = 500000, /* for saving, which is slow, and to show what starting up costs a load */
    LEVEL = 6,            /* gzip's default */
    SAVE_ROUNDS = 3,
    LOAD_ROUNDS = 7
};

/* Does the work of `side` with a pipe to or from `command` in place of its file. */
static double through_pipe(contender side, double (*work)(void *context), const char *command,
                           const char *mode)
{
    double start = bench_now();
    /* NOLINTNEXTLINE(cert-env33-c): a shell's pipeline is the peer */
    FILE *pipe = popen(command, mode);
    if (!pipe) {
        bench_fail("cannot run %s", command);
    }
    char path[32];
    snprintf(path, sizeof path, "/dev/fd/%d", fileno(pipe));
    side.path = path;
    double seconds = bench_now() - start;
    seconds += work(&side);
    start = bench_now();
    if (pclose(pipe) != 0) {
        bench_fail("%s failed", command);
    }
    return seconds + bench_now() - start;
}

static double save_through_gzip(void *context)
{
    char command[32];
    snprintf(command, sizeof command, "gzip -%d >theirs.gz", LEVEL);
    return through_pipe(*(const contender *)context, timed_save, command, "w");
}

static double load_through_gzip(void *context)
{
    return through_pipe(*(const contender *)context, timed_load, "gzip -dc ours.gz", "r");
}

static void compare_saves(const ct_tree *tree)
{
    contender two = {tree, 2, "ours.gz"};
    contender one = {tree, 1, "ours.gz"};
    bench_side sides[] = {
        {timed_save, &two, 0}, {timed_save, &one, 0}, {save_through_gzip, &one, 0}};
    bench_race(sides, CT_COUNT_OF(sides), SAVE_ROUNDS);
    bench_compare("save, two threads against one", sides[0].best, sides[1].best, BENCH_AT_LEAST,
                  1.7);
    bench_compare("save, two threads against | gzip", sides[0].best, sides[2].best, BENCH_AT_LEAST,
                  1);
    bench_compare("save, one thread against | gzip", sides[1].best, sides[2].best, BENCH_NO_TARGET,
                  0);
    bench_figure("size against gzip's", bench_file_size("ours.gz") / bench_file_size("theirs.gz"),
                 "x", BENCH_NO_TARGET, 0);
}

static void compare_loads(void)
{
    contender one = {.threads = 1, .path = "ours.gz"};
    bench_side sides[] = {{timed_load, &one, 0}, {load_through_gzip, &one, 0}};
    bench_race(sides, CT_COUNT_OF(sides), LOAD_ROUNDS);
    bench_compare("load, against gzip -dc |", sides[0].best, sides[1].best, BENCH_AT_LEAST, 1);
}

static ct_tree *begin_workload(workload kind, size_t calls)
{
    workload_write(kind, calls, "plain.ct");
    bench_heading("gzip at level %d: %s, %zu calls, %.0f MB", LEVEL, workload_name(kind), calls,
                  bench_file_size("plain.ct") / 1e6);
    ct_tree *tree = NULL;
    ct_error error;
    bench_check(ct_load("plain.ct", NULL, &tree, &error), &error);
    return tree;
}

/* An argument picks one workload. */
int main(int count, char **arguments)
{
    for (workload kind = WORKLOAD_IO; kind <= WORKLOAD_FUNC; kind++) {
        if (count > 1 && strcmp(arguments[1], workload_name(kind)) != 0) {
            continue;
        }
        ct_tree *tree = begin_workload(kind, bench_size(FEWER_CALLS));
        compare_saves(tree);
        ct_tree_free(tree);
        compare_loads();

        tree = begin_workload(kind, bench_size(CALLS));
        timed_save(&(contender){tree, 2, "ours.gz"});
        ct_tree_free(tree);
        compare_loads();
    }
    return 0;
}
