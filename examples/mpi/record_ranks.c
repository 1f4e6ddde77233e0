/* Estimates pi on every rank of an MPI job, records the calls, and saves them all as one file.
 *
 * usage: mpiexec -n 4 record_ranks FILE */
#include <calltree/mpi.h>

#include <stdio.h>
#include <time.h>

enum {
    ROUNDS = 3,
    SLICES = 100000 /* for each rank in each round */
};

/* In microseconds, the default unit. Unlike MPI_Wtime(), it has one origin on all ranks. */
static uint64_t now(void)
{
    struct timespec time;
    timespec_get(&time, TIME_UTC);
    return (uint64_t)time.tv_sec * 1000000 + (uint64_t)time.tv_nsec / 1000;
}

static void enter(ct_recorder *recorder, const char *name, const char *category)
{
    ct_enter(recorder, ct_intern(recorder, ct_str(name)), ct_intern(recorder, ct_str(category)),
             now());
}

/* The area under 4 / (1 + x^2) in one of `count` strips between 0 and 1. */
static double integrate(ct_recorder *recorder, int strip, int count)
{
    enter(recorder, "integrate", "compute");
    ct_add_arg(recorder, ct_intern(recorder, ct_str("strip")), ct_i64_value(strip));
    double width = 1.0 / count / SLICES;
    double area = 0;
    for (int slice = 0; slice < SLICES; slice++) {
        double x = ((double)strip * SLICES + slice + 0.5) * width;
        area += 4 / (1 + x * x) * width;
    }
    ct_leave(recorder, now());
    return area;
}

static double estimate_pi(ct_recorder *recorder, int rank, int rank_count)
{
    enter(recorder, "estimate_pi", "compute");
    double pi = 0;
    for (int round = 0; round < ROUNDS; round++) {
        double own = integrate(recorder, round * rank_count + rank, ROUNDS * rank_count);
        double sum = 0;
        enter(recorder, "MPI_Allreduce", "mpi");
        MPI_Allreduce(&own, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        ct_leave(recorder, now());
        pi += sum;
    }
    ct_leave(recorder, now());
    return pi;
}

static ct_status run(const char *path, int rank, int rank_count, ct_error *error)
{
    /* Without a builder nothing is recorded, and the rank still does its part of the work. */
    ct_builder *builder = NULL;
    ct_status status = ct_builder_new(NULL, &builder, error);
    ct_recorder *recorder = ct_builder_recorder(builder, (ct_thread_key){.pid = (uint32_t)rank});
    double pi = estimate_pi(recorder, rank, rank_count);

    ct_tree *tree = NULL;
    if (status == CT_OK) {
        status = ct_builder_finish(builder, 0, &tree, error);
    }
    /* Either all ranks go on to the save, or none does. */
    status = ct_mpi_agree(MPI_COMM_WORLD, status, error);
    if (status == CT_OK) {
        status = ct_mpi_save(MPI_COMM_WORLD, tree, path, NULL, error);
    }
    if (status == CT_OK && rank == 0) {
        printf("pi is about %.6f; %s holds the calls of %d ranks\n", pi, path, rank_count);
    }
    ct_tree_free(tree);
    ct_builder_free(builder);
    return status;
}

int main(int argc, char **argv)
{
    int rank = 0;
    int rank_count = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &rank_count);

    ct_error error = {.message = "usage: record_ranks FILE"};
    ct_status status = argc == 2 ? run(argv[1], rank, rank_count, &error) : CT_ERR_ARGUMENT;
    if (status != CT_OK && rank == 0) {
        fprintf(stderr, "%s\n", error.message);
    }
    MPI_Finalize();
    return status == CT_OK ? 0 : 1;
}
