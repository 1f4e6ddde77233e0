/* A job for mpi_bench.c: converts a directory, and prints the ranks' peak memory.
 *
 * usage: mpi_ranks DIRECTORY FILE */
#include "mpi/ranks.h"
#include "bench/workload.h"
#include "core/format/tree.h"

/* Lets MPI set up whatever it needs for messages and files, which is its own memory. */
static void warm_up(const char *path)
{
    ct_error error;
    ct_builder *builder = NULL;
    bench_check(ct_builder_new(NULL, &builder, &error), &error);
    ct_enter(ct_builder_recorder(builder, (ct_thread_key){0}), 0, 0, 0);
    ct_tree *tree = workload_finish(builder);
    bench_check(ct_mpi_save(MPI_COMM_WORLD, tree, path, NULL, &error), &error);
    ct_tree_free(tree);
}

/* The bytes of the sections that this rank wrote. */
static double share_of(const char *directory, int rank, int rank_count)
{
    ct_error error;
    ct_inputs *inputs = NULL;
    ct_tree *tree = NULL;
    bench_check(ct_inputs_list(&directory, 1, NULL, &inputs, &error), &error);
    ct_input_run share = ct_run_of_rank(inputs, rank, rank_count);
    bench_check(ct_inputs_import(inputs, share.first, share.count, NULL, &tree, &error), &error);
    double size = (double)(tree->file_size - tree->head.size);
    ct_tree_free(tree);
    ct_inputs_free(inputs);
    return size;
}

static double sum_of(double own)
{
    double sum = 0;
    MPI_Allreduce(&own, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    return sum;
}

static void print_largest(int rank, const char *label, double own, const char *unit, double target)
{
    double largest = 0;
    MPI_Reduce(&own, &largest, 1, MPI_DOUBLE, MPI_MAX, 0, MPI_COMM_WORLD);
    if (rank == 0) {
        bench_figure(label, largest, unit, target > 0 ? BENCH_AT_MOST : BENCH_NO_TARGET, target);
    }
}

int main(int argc, char **argv)
{
    int rank = 0;
    int rank_count = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &rank_count);
    if (argc != 3) {
        bench_fail("usage: mpi_ranks DIRECTORY FILE");
    }
    const char *directory = argv[1];
    const char *path = argv[2];
    warm_up(path);

    ct_error error;
    double before = bench_peak_resident_bytes();
    bench_check(ct_mpi_convert(MPI_COMM_WORLD, &directory, 1, NULL, path, NULL, &error), &error);
    double peak = bench_peak_resident_bytes() - before;

    double share = share_of(directory, rank, rank_count);
    double table = bench_file_size(path) - sum_of(share);
    print_largest(rank, "string table", table / 1e6, "MB", 0);
    print_largest(rank, "largest share of 8 ranks", share / 1e6, "MB", 0);
    print_largest(rank, "largest peak beyond MPI's own", peak / 1e6, "MB", 0);
    print_largest(rank, "worst (peak - table) / share", (peak - table) / share, "x", 2);
    MPI_Finalize();
    return 0;
}
