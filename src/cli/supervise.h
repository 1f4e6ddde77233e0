/* Running a program for `calltree record`, as if the shell had run it: it gets the signals that are
 * sent to the command, and the command ends as it does. */
#ifndef CLI_SUPERVISE_H
#define CLI_SUPERVISE_H

#include "core/base/buffer.h"

/* A process that was seen to end. */
typedef struct cli_ending {
    long pid;
    uint64_t time; /* nanoseconds of CLOCK_MONOTONIC */
} cli_ending;

/* Waits for the program and all of its descendants. `endings` gets a cli_ending for the program and
 * for each descendant that outlived its parent. Returns 0, or the errno of a program that could not
 * start. Afterwards only SIGQUIT and SIGKILL stop the command. */
int cli_supervise(char **program, int *wait_status, ct_buffer *endings);

/* Returns the program's exit status, or dies of its signal. A shell's loop, for one, stops only if
 * Ctrl-C killed its command. */
int cli_exit_like(int wait_status);

#endif
