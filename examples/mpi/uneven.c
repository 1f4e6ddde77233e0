/* An MPI program that knows nothing of calltree, for docs/recording-mpi.md to record. Rank 2 slows
 * down halfway through, and the others wait for it. */
#include <mpi.h>
#include <time.h>

enum {
    STEPS = 20
};

static void compute(int rank, int step)
{
    long milliseconds = rank == 2 && step >= STEPS / 2 ? 20 : 5;
    nanosleep(&(struct timespec){.tv_nsec = milliseconds * 1000000}, NULL);
}

static void exchange(void)
{
    MPI_Barrier(MPI_COMM_WORLD);
}

int main(int argc, char **argv)
{
    int rank = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    for (int step = 0; step < STEPS; step++) {
        compute(rank, step);
        exchange();
    }
    MPI_Finalize();
    return 0;
}
