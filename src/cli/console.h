/* Results go to standard output, and everything else to standard error. */
#ifndef CLI_CONSOLE_H
#define CLI_CONSOLE_H

#include "cli/command.h"
#include "core/io/writer.h"

typedef struct cli_console {
    ct_sink sink;
    ct_heap heap;
    ct_writer writer;
} cli_console;

/* Returns a writer to standard output. */
ct_writer *cli_console_open(cli_console *console);

/* Flushes. Reports the work's own failure, or else a failure to write, and gives the exit status.
 */
cli_exit cli_console_close(cli_console *console, ct_status status, const ct_error *error);

/* Prints an error and returns CLI_FAILURE. A reader that has had enough, such as `head`, is no
 * error: a closed pipe prints nothing and succeeds. */
cli_exit cli_fail(const ct_error *error);

/* Likewise for a failure of the command's own. */
cli_exit cli_fail_because(const char *format, ...) CT_PRINTF(1, 2);

cli_exit cli_show_version(const char *program);

/* The path of an output as the library takes it. "-" and NULL are standard output. */
bool cli_is_standard_output(const char *output);
const char *cli_output_path(const char *output);

/* Whether standard output is a terminal that may be given colours. */
bool cli_wants_colour(void);

#endif
