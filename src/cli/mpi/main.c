/* calltree-mpi: calltree's own commands, run by all the ranks of an MPI job.
 *
 * Rank 0 reads the command line alone, so that help or a misuse is printed once. It then tells the
 * other ranks whether there is a job to join. If so, they run the same command line, and the
 * library shares the files among them. All ranks exit with rank 0's status. */
#include "cli/cli.h"

#include <calltree/mpi.h>
#include <stdlib.h>

static const cli_command *const commands[] = {&cli_info, &cli_convert,    &cli_report,
                                              &cli_diff, &cli_flamegraph, NULL};

static const cli_program program = {
    .name = "calltree-mpi",
    .summary = "Shares the files of a command among the ranks of an MPI job.",
    .commands = commands,
};

static bool has_joined_job;

/* Every rank calls this, and gets the number that rank 0 gave. */
static int broadcast(int number)
{
    MPI_Bcast(&number, 1, MPI_INT, 0, MPI_COMM_WORLD);
    return number;
}

/* input.c calls this when the command line has proved good and the work begins. On rank 0, it
 * wakes the other ranks, which are waiting in follow(). */
static void join_job(void)
{
    if (!cli_mpi.is_follower) {
        broadcast(true);
    }
    has_joined_job = true;
}

static cli_exit lead(char **arguments)
{
    cli_exit result = cli_run_program(&program, arguments);
    if (!has_joined_job) {
        broadcast(false);
    }
    return result;
}

/* All ranks but 0 run this. The argument of broadcast() is ignored on them, and its result is
 * whether rank 0 has begun a job. */
static void follow(char **arguments)
{
    if (broadcast(false)) {
        cli_run_program(&program, arguments);
        if (!has_joined_job) { /* this rank was started with other arguments */
            MPI_Abort(MPI_COMM_WORLD, CLI_MISUSE);
        }
    }
}

int main(int argc, char **argv)
{
    int thread_support = 0;
    int rank = 0;
    setenv("NO_COLOR", "1", true); /* Open MPI gives ranks a terminal, wherever its output goes */
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &thread_support);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    cli_mpi = (cli_mpi_rank){.is_follower = rank != 0, .join_job = join_job};
    ct_error error;
    cli_exit result = CLI_FAILURE;
    bool is_open = ct_mpi_open_crew(MPI_COMM_WORLD, &cli_mpi.crew, &error) == CT_OK;
    if (rank == 0) {
        result = is_open ? lead(argv + (argc > 0)) : cli_fail(&error);
    } else if (is_open) {
        follow(argv + (argc > 0));
    }
    ct_mpi_close_crew(cli_mpi.crew);
    int status = broadcast((int)result);
    MPI_Finalize();
    return status;
}
