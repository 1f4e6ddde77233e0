#include "bench/workload.h"

#include "core/base/hash.h"

#include <stdio.h>

enum {
    THREADS = 8,
    IO_DEPTH = 5,
    FUNC_DEPTH = 40,
    FUNCTIONS = 2000,
    FILES = 5000,
    RETURN_PERCENT = 48
};

typedef struct simulated_thread {
    ct_recorder *recorder;
    unsigned process;
    uint64_t now;
    size_t depth;
    uint64_t functions[FUNC_DEPTH + 1]; /* of the open calls, after a 0 for the root's caller */
    uint64_t *random;
} simulated_thread;

uint64_t workload_random(uint64_t *state)
{
    const uint64_t fixed_seed = 0x2545f4914f6cdd1d;
    return ct_hash_pair(++*state, 0, fixed_seed);
}

static uint64_t below(const simulated_thread *thread, uint64_t bound)
{
    return workload_random(thread->random) % bound;
}

static ct_name name_of(const simulated_thread *thread, const char *text)
{
    return ct_intern(thread->recorder, ct_str(text));
}

static void add_arg(const simulated_thread *thread, const char *key, ct_value value)
{
    ct_add_arg(thread->recorder, name_of(thread, key), value);
}

static void enter_io(const simulated_thread *thread)
{
    static const char *const calls[] = {"open64", "read",  "write", "lseek64",
                                        "close",  "fsync", "stat"};
    ct_name name = name_of(thread, calls[below(thread, CT_COUNT_OF(calls))]);
    ct_enter(thread->recorder, name, name_of(thread, "POSIX"), thread->now);

    char text[64];
    snprintf(text, sizeof text, "host-%u", thread->process);
    add_arg(thread, "hhash", ct_string_value(ct_str(text)));
    snprintf(text, sizeof text, "/data/train/img_%u.npz", (unsigned)below(thread, FILES));
    add_arg(thread, "fhash", ct_string_value(ct_str(text)));
    uint64_t size = (uint64_t)4096 << below(thread, 8);
    add_arg(thread, "count", ct_u64_value(size));
    add_arg(thread, "ret", ct_i64_value(below(thread, 50) == 0 ? -1 : (int64_t)size));
}

/* Each function has four callees. */
static void enter_function(simulated_thread *thread)
{
    uint64_t function = (thread->functions[thread->depth] * 31 + 1 + below(thread, 4)) % FUNCTIONS;
    thread->functions[thread->depth + 1] = function;
    char text[64];
    snprintf(text, sizeof text, "solver::step_%u", (unsigned)function);
    ct_name name = name_of(thread, text);
    ct_enter(thread->recorder, name, name_of(thread, "function"), thread->now);
}

static void leave_call(simulated_thread *thread)
{
    thread->now += 1 + below(thread, (uint64_t)1 << below(thread, 9));
    ct_leave(thread->recorder, thread->now);
    thread->depth--;
}

static void make_call(simulated_thread *thread, workload kind)
{
    size_t deepest = kind == WORKLOAD_IO ? IO_DEPTH : FUNC_DEPTH;
    while (thread->depth == deepest || (thread->depth > 0 && below(thread, 100) < RETURN_PERCENT)) {
        leave_call(thread);
    }
    thread->now += below(thread, 4);
    if (kind == WORKLOAD_IO) {
        enter_io(thread);
    } else {
        enter_function(thread);
    }
    thread->depth++;
}

const char *workload_name(workload kind)
{
    return kind == WORKLOAD_IO ? "io" : "func";
}

ct_builder *workload_record(workload kind, size_t calls)
{
    ct_builder *builder = NULL;
    ct_error error;
    bench_check(ct_builder_new(NULL, &builder, &error), &error);

    uint64_t random = 0;
    simulated_thread threads[THREADS];
    for (unsigned i = 0; i < THREADS; i++) {
        threads[i] = (simulated_thread){
            .recorder = ct_builder_recorder(builder, (ct_thread_key){1000 + i / 2, 2000 + i, 0}),
            .process = i / 2,
            .now = 1750000000000000,
            .random = &random,
        };
    }
    for (size_t i = 0; i < calls; i++) {
        make_call(&threads[workload_random(&random) % THREADS], kind);
    }
    for (size_t i = 0; i < THREADS; i++) {
        while (threads[i].depth > 0) {
            leave_call(&threads[i]);
        }
    }
    return builder;
}

ct_tree *workload_finish(ct_builder *builder)
{
    ct_tree *tree = NULL;
    ct_error error;
    bench_check(ct_builder_finish(builder, 0, &tree, &error), &error);
    ct_builder_free(builder);
    return tree;
}

void workload_write(workload kind, size_t calls, const char *path)
{
    if (bench_reference()) {
        bench_shell("'%s' generate %s %zu '%s'", bench_reference(), workload_name(kind), calls,
                    path);
        return;
    }
    ct_tree *tree = workload_finish(workload_record(kind, calls));
    ct_error error;
    bench_check(ct_save(tree, path, NULL, &error), &error);
    ct_tree_free(tree);
}

ct_tree *workload_load(const char *path)
{
    ct_tree *tree = NULL;
    ct_error error;
    bench_check(ct_load(path, NULL, &tree, &error), &error);
    return tree;
}

static void load_and_free(void *path)
{
    ct_tree_free(workload_load(*(const char **)path));
}

double workload_load_memory(const char *path)
{
    return bench_peak_memory(load_and_free, &path);
}
