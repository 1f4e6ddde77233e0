/* Loading unusual trees costs, for each byte, about what the standard `func` workload does. */
#include "bench/workload.h"

#include <stdio.h>
#include <unistd.h>

#define STANDARD "standard.ct"
#define UNUSUAL "unusual.ct"

enum {
    CALLS = 2000000,
    ROUNDS = 5,
    SMALL_FILE_CALLS = 10,
    SMALL_FILE_LOADS = 10000
};

/* Threads of calls with no children and no args, which are the most work for each byte. */
typedef struct shape {
    const char *label;
    size_t calls;
    size_t threads;
    bool has_distinct_names;
    uint64_t (*id_of)(uint64_t position);
} shape;

static uint64_t counted_id(uint64_t position)
{
    return position + 1;
}

static uint64_t random_id(uint64_t position)
{
    return workload_random(&position);
}

static uint64_t id_in_high_half(uint64_t position)
{
    return position << 32;
}

static uint64_t the_same_id(uint64_t position)
{
    (void)position;
    return 7;
}

static void write_shape(const shape *form, size_t calls, const char *path)
{
    ct_builder *builder = NULL;
    ct_error error;
    bench_check(ct_builder_new(NULL, &builder, &error), &error);
    size_t threads = bench_size(form->threads);
    for (size_t t = 0; t < threads; t++) {
        ct_recorder *recorder = ct_builder_recorder(builder, (ct_thread_key){1, (uint32_t)t, 0});
        for (size_t i = 0; i < calls / threads; i++) {
            char name[40] = "call";
            if (form->has_distinct_names) {
                snprintf(name, sizeof name, "solver::step_%zu", t * calls + i);
            }
            ct_add_node(recorder, &(ct_node_fields){.id = form->id_of(i), .name = ct_str(name)});
        }
    }
    ct_tree *tree = workload_finish(builder);
    bench_check(ct_save(tree, path, NULL, &error), &error);
    ct_tree_free(tree);
}

static double time_for_each_byte(void *path)
{
    double start = bench_now();
    ct_tree *tree = workload_load(path);
    double seconds = bench_now() - start;
    ct_tree_free(tree);
    return seconds / bench_file_size(path);
}

static double memory_for_each_byte(const char *path)
{
    return workload_load_memory(path) / bench_file_size(path);
}

static void compare_with_standard(const shape *form)
{
    write_shape(form, bench_size(form->calls), UNUSUAL);
    char standard[] = STANDARD;
    char unusual[] = UNUSUAL;
    bench_side sides[] = {{time_for_each_byte, standard, 0}, {time_for_each_byte, unusual, 0}};
    bench_race(sides, CT_COUNT_OF(sides), ROUNDS);

    bench_heading("%s, %.0f MB", form->label, bench_file_size(UNUSUAL) / 1e6);
    bench_figure("load time for each byte", sides[1].best / sides[0].best, "x func's",
                 BENCH_AT_MOST, 3);
    bench_figure("peak memory for each byte",
                 memory_for_each_byte(UNUSUAL) / memory_for_each_byte(STANDARD), "x func's",
                 BENCH_AT_MOST, 3);
    unlink(UNUSUAL);
}

static void time_small_file(void)
{
    write_shape(&(shape){.threads = 1, .id_of = counted_id}, SMALL_FILE_CALLS, UNUSUAL);
    double start = bench_now();
    for (size_t i = 0; i < SMALL_FILE_LOADS; i++) {
        ct_tree_free(workload_load(UNUSUAL));
    }
    double seconds = (bench_now() - start) / SMALL_FILE_LOADS;
    bench_heading("a file of %.0f bytes", bench_file_size(UNUSUAL));
    bench_figure("load and free", seconds * 1e6, "us", BENCH_NO_TARGET, 0);
}

int main(void)
{
    static const shape shapes[] = {
        {"20,000,000 calls in one thread", 20000000, 1, false, counted_id},
        {"100,000 threads", CALLS, 100000, false, counted_id},
        {"3,000,000 distinct names", 3000000, 1, true, counted_id},
        {"random ids", CALLS, 1, false, random_id},
        {"ids that are multiples of 2^32", CALLS, 1, false, id_in_high_half},
        {"one id for every call", CALLS, 1, false, the_same_id},
    };
    workload_write(WORKLOAD_FUNC, bench_size(CALLS), STANDARD);
    for (size_t i = 0; i < CT_COUNT_OF(shapes); i++) {
        compare_with_standard(&shapes[i]);
    }
    time_small_file();
    return 0;
}
