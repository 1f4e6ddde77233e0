/* calltree-mpi: calltree's own commands, run by all the ranks of an MPI job.
 *
 * Rank 0 starts alone, so that help or a misuse is printed once. The others follow when it has come
 * as far as the inputs. */
#include "cli/console.h"
#include "cli/program.h"

#include <calltree/mpi.h>
#include <stdlib.h>

static const cli_command *const commands[] = {&cli_info, &cli_convert, &cli_report, &cli_diff,
                                              &cli_flamegraph};

static const cli_program program = {
    .name = "calltree-mpi",
    .summary = "Shares the files of a command among the ranks of an MPI job.",
    .commands = commands,
    .command_count = CT_COUNT_OF(commands),
};

/* Returns rank 0's `number`. */
static int follow_first(int number)
{
    MPI_Bcast(&number, 1, MPI_INT, 0, MPI_COMM_WORLD);
    return number;
}

static void begin(cli_partners *partners)
{
    if (partners->leads) {
        follow_first(true);
    }
    partners->has_begun = true;
}

static cli_exit run(cli_partners *partners, char **arguments)
{
    if (partners->leads) {
        cli_exit result = cli_run_program(&program, arguments, partners);
        if (!partners->has_begun) {
            follow_first(false);
        }
        return result;
    }
    if (follow_first(false)) {
        cli_run_program(&program, arguments, partners);
        if (!partners->has_begun) { /* it was started with other arguments */
            MPI_Abort(MPI_COMM_WORLD, CLI_MISUSE);
        }
    }
    return CLI_SUCCESS;
}

int main(int argc, char **argv)
{
    int thread_support = 0;
    int rank = 0;
    setenv("NO_COLOR", "1", true); /* Open MPI gives ranks a terminal, wherever its output goes */
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &thread_support);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    cli_partners partners = {.leads = rank == 0, .begin = begin};
    ct_error error;
    cli_exit result = CLI_FAILURE;
    if (ct_mpi_open_crew(MPI_COMM_WORLD, &partners.crew, &error) == CT_OK) {
        result = run(&partners, argv + (argc > 0));
    } else if (partners.leads) {
        cli_fail(&error);
    }
    ct_mpi_close_crew(partners.crew);
    int status = follow_first((int)result);
    MPI_Finalize();
    return status;
}
