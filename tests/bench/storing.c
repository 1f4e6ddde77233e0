#include "bench/storing.h"

double timed_save(void *context)
{
    const contender *side = context;
    ct_error error;
    double start = bench_now();
    ct_save_options options = {.threads = side->threads};
    bench_check(ct_save(side->tree, side->path, &options, &error), &error);
    return bench_now() - start;
}

double timed_load(void *context)
{
    const contender *side = context;
    ct_tree *tree = NULL;
    ct_error error;
    double start = bench_now();
    bench_check(ct_load(side->path, &(ct_load_options){.threads = side->threads}, &tree, &error),
                &error);
    double seconds = bench_now() - start;
    ct_tree_free(tree);
    return seconds;
}
