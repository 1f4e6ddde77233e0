/* The subcommands, each of which is one file. */
#ifndef CLI_COMMAND_H
#define CLI_COMMAND_H

#include <stdbool.h>

typedef enum cli_exit {
    CLI_SUCCESS = 0,
    CLI_FAILURE = 1, /* bad input, failed I/O or a failed check */
    CLI_MISUSE = 2
} cli_exit;

struct cli_parser;

typedef struct cli_command {
    const char *program; /* set as it is run */
    const char *name;
    const char *synopsis; /* what follows the name */
    const char *summary;
    const char *examples; /* indented lines */
    int file_count;       /* how many it takes, or 0 for one or more */
    const char *operand;  /* what it takes, if not "a file to read" */
    bool runs_operands;   /* they are a command line, so its own options end at the first */

    /* Declares its options to the parser, calls cli_parse(), and does its work. */
    cli_exit (*run)(struct cli_parser *parser);
} cli_command;

extern const cli_command cli_info;
extern const cli_command cli_print;
extern const cli_command cli_verify;
extern const cli_command cli_convert;
extern const cli_command cli_report;
extern const cli_command cli_diff;
extern const cli_command cli_flamegraph;
extern const cli_command cli_record;

#endif
