/* The `calltree` command. Each subcommand is defined in the file of its name, except that diff and
 * flamegraph are in report.c. options.c reads the command line and runs the one that it names. */
#include "cli/cli.h"

static const cli_command *const commands[] = {&cli_info,       &cli_print,  &cli_verify,
                                              &cli_convert,    &cli_report, &cli_diff,
                                              &cli_flamegraph, &cli_record, NULL};

static const cli_program program = {
    .name = "calltree",
    .summary = "Reads, converts, compares and draws call trees.",
    .commands = commands,
};

int main(int argc, char **argv)
{
    return (int)cli_run_program(&program, argv + (argc > 0));
}
